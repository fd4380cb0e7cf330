import numpy as np
import pytest

import guiapp
from guiapp.advice.runtimes import Verdict, compare
from tests.disagreements import DISAGREEMENTS
from tests.helpers import analysed, conv, layer


def verdicts(row):
    return {finding.runtime.id: finding.verdict for finding in row.findings}


@pytest.mark.parametrize(("network", "textbook", "expected"), DISAGREEMENTS)
def test_the_eight_disagreements(network, textbook, expected):
    (row,) = compare(guiapp.analyse(network)).differing
    assert (row.dims and row.dims[2:]) == textbook
    findings = {finding.runtime.id: finding for finding in row.findings}
    for runtime, (verdict, words) in expected.items():
        assert findings[runtime].verdict.value == verdict, runtime
        assert words in findings[runtime].reason
    assert all(finding.reason.endswith(".") and ". " not in finding.reason for finding in row.findings)


CEIL_POOL = layer("pool", "max_pool", kernel=2, padding=1, ceil_mode=True)


def test_a_difference_shows_only_where_it_begins():
    comparison = compare(analysed([1, 2, 5, 5], conv("a", 1), CEIL_POOL, conv("b", 1)))
    assert [row.layer.name for row in comparison.differing] == ["pool"]
    assert comparison.headline == "The runtimes first differ at pool."


def test_goes_on_below_a_layer_that_the_networks_runtime_refuses():
    comparison = compare(analysed([1, 2, 5, 5], CEIL_POOL, conv("b", 2, padding=1), runtime="tflite"))
    assert [(row.layer.name, row.dims) for row in comparison.differing] == [("pool", (1, 2, 3, 3)), ("b", (1, 4, 4, 4))]


def test_layers_get_the_inputs_of_the_networks_runtime():
    comparison = compare(analysed([1, 2, 5, 5], CEIL_POOL, conv("b", 4), runtime="openvino"))
    assert comparison.layers[-1].dims == (1, 4, 1, 1)


def test_an_error_that_all_share_is_no_disagreement():
    comparison = compare(analysed([1, 2, 4, 4], conv("a", 9), conv("b")))
    assert not comparison.differing
    assert [row.layer.name for row in comparison.layers] == ["a"]
    assert comparison.standings()[0].finding.verdict is Verdict.REFUSES


def test_what_has_no_evidence_is_unverified_not_agreeing():
    comparison = compare(analysed([1, 2, 9], conv("a"), layer("relu", "activation")))
    convolution, relu = map(verdicts, comparison.layers)
    assert set(relu.values()) == {Verdict.UNVERIFIED}
    assert (convolution["pytorch"], convolution["tflite"]) == (Verdict.AGREES, Verdict.UNVERIFIED)
    standings = {standing.finding.runtime.id: standing for standing in comparison.standings()}
    assert standings["pytorch"].summary == "PyTorch agrees on 1 layer; 1 more is unverified."
    assert standings["tflite"].finding.verdict is Verdict.UNVERIFIED


@pytest.mark.parametrize("size", ["H", None])
def test_a_difference_shows_at_a_size_that_is_not_a_number(size):
    found = verdicts(compare(analysed([1, 2, size, size], CEIL_POOL)).layers[0])
    assert (found["pytorch"], found["openvino"]) == (Verdict.AGREES, Verdict.SHAPE)


def test_helper_layers_other_than_a_pad():
    layers = [layer("z", "input", shape=[4, 4]), layer("sum", "add", inputs=["x", "z"])]
    crop = layer("crop", "pad", pads=[[0, 0], [0, 0], [-1, 0], [0, 0]])
    merge, cropped = map(verdicts, compare(analysed([1, 2, 4, 4], *layers, crop)).layers)
    assert merge["armnn"] is cropped["tflite"] is Verdict.HELPER


def test_follows_edits_and_leaves_out_layers_that_are_off():
    network = analysed([1, 2, 5, 5], CEIL_POOL).network
    assert verdicts(compare(guiapp.analyse(network)).layers[0])["mnn"] is Verdict.SHAPE
    assert verdicts(compare(guiapp.analyse(network, input_shape=(1, 2, 6, 6))).layers[0])["mnn"] is Verdict.AGREES
    assert compare(guiapp.analyse(network.with_layer(network["pool"].changed(enabled=False)))).layers == ()


def test_settings_that_do_not_suit_the_input_are_no_crash():
    wrong = [conv("a", [3, 3, 3]), layer("b", "pad", inputs=["x"], pads=[[1, 1]], mode="reflect")]
    for shape in ([1, 2, 8, 8], [4, 4], [1, 2, 3, 4, 5, 6, 7]):
        assert not compare(analysed(shape, *wrong, layer("c", "prelu", inputs=["x"]))).layers[0].differs


def test_a_resize_that_a_runtime_rounds_otherwise_is_no_agreement():
    def verdicts(side, **settings):
        analysis = analysed((1, 1, side), conv("c", 1), layer("up", "upsample", **settings))
        return {each.finding.runtime.id: each.finding.verdict for each in compare(analysis).standings()}

    # In double precision 90 × 0.7 is just under 63, and in single precision 41 × (2 / 82) is just under 1.
    assert int(90 * 0.7) == 62 and np.float32(41) * (np.float32(2) / np.float32(82)) < 1
    assert verdicts(90, scale=0.7)["pytorch"] is Verdict.SHAPE
    assert verdicts(2, output_size=82)["pytorch"] is Verdict.CELLS
    assert verdicts(90, scale=2)["pytorch"] is Verdict.AGREES
