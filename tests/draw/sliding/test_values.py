"""The values that figures show, against `analysis.evaluate` and sums worked by hand."""

import random

import numpy as np
import pytest

import guiapp
from guiapp.core.values.given import filters_of
from guiapp.core.values.pictures import pixels
from guiapp.draw.sketch import Label, Sketch
from guiapp.draw.sliding.animation import animation_of
from guiapp.draw.sliding.cell_styles import show_number
from guiapp.draw.sliding.figure import SlidingFigure
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.draw.sliding.values import broadcast_values, values_of
from guiapp.draw.theme import LIGHT
from tests.helpers import analysed, conv, layer

SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])


def with_data(shape, data, *layers, **options):
    entries = [layer("x", "input", shape=shape, data=data), *layers]
    return guiapp.analyse(guiapp.Network.from_dict({"layers": entries, **options}))


def drawn(analysis, name="l", cell=None, hover=None, size=(800, 450), **look):
    (figure := SlidingFigure(analysis, name, Look(**look))).draw(sketch := Sketch(*size, LIGHT), cell, hover)
    return figure, sketch


@pytest.mark.parametrize("seed", range(45))
def test_the_written_terms_add_up_to_what_evaluate_gives(seed):
    dice, rank, kind = random.Random(seed), seed % 3 + 1, ("conv", "conv_transpose", "binary_conv")[seed // 3 % 3]

    def axes(least, most):
        return [dice.randint(least, most) for _ in range(rank)]

    settings = {"kernel": axes(1, 3), "stride": axes(1, 3), "dilation": axes(1, 2), "padding": axes(0, 2)}
    if kind != "binary_conv":
        settings |= {"groups": dice.choice([1, 2]), "bias_values": [1, -2, 3, 0.5]}
    if kind == "conv":
        settings["padding_mode"] = dice.choice(["zeros", "reflect", "replicate", "circular"])
    shape = axes(5, 6)
    analysis = analysed((1, 4, *shape), layer("l", kind, out_channels=4, **settings))
    step, filter = analysis.steps["l"], seed % 4
    values = values_of(animation_of(step), analysis.steps, filter)
    x, weights = values.feed.whole(), filters_of(step, range(4))
    if kind == "conv_transpose":
        groups = settings["groups"]
        weights = weights.reshape(groups, 4 // groups, *weights.shape[1:]).swapaxes(1, 2).reshape(weights.shape)
    expected = analysis.evaluate("l", x, weights, settings.get("bias_values"))[0, filter]
    np.testing.assert_allclose(values.outputs(list(map(range, expected.shape))), expected)
    for index in (0, values.animation.count // 2, values.animation.count - 1):
        cell = values.animation.cell(index)
        taps = values.animation.taps(cell)
        sums = [(values.under_window(taps, c) * values.laid_kernel(c)).sum() for c in values.channels]
        assert values.working(cell).partial_sums.tolist() == sums
        assert values.working(cell).result == expected[cell]
        assert sum(sums) + settings.get("bias_values", [0] * 4)[filter] == expected[cell]
    if kind == "conv_transpose":
        stamps = values_of(animation_of(step, True), analysis.steps, filter)
        so_far, index = x.copy(), stamps.animation.count // 2
        so_far.reshape(4, -1)[:, index + 1 :] = 0
        found = stamps.outputs(list(map(range, expected.shape)), stamps.animation.cell(index))
        np.testing.assert_allclose(found, analysis.evaluate("l", so_far, weights, settings["bias_values"])[0, filter])


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (layer("l", "avg_pool", kernel=2, padding=1, count_padding="no"), [3, 4.5, 12]),
        (layer("l", "avg_pool", kernel=3, stride=1, padding="same"), [3.5, 4, 7, 8.5]),
        (layer("l", "avg_pool", kernel=2, divisor=5), [1.4, 3.4]),
        (layer("l", "lp_pool", kernel=2), [5, 13]),
        (layer("l", "max_pool", kernel=3, ceil_mode=True), [5, 12]),
        (layer("l", "global_pool"), [6]),
        (layer("l", "upsample", scale=2, mode="linear"), [3, 3.25, 3.75, 4.25, 4.75, 6.75, 10.25, 12]),
        (layer("l", "pad", pads=[[0, 0], [0, 0], [1, 0]], value=-7), [-7, 3, 4, 5, 12]),
    ],
)
def test_layers_without_weights(entry, expected):
    analysis = with_data([1, 1, 4], [3, 4, 5, 12], entry)
    values = values_of(animation_of(analysis.steps["l"]), analysis.steps)
    assert values.outputs([range(len(expected))]) == pytest.approx(expected)
    assert values.working((0,)).result == pytest.approx(expected[0])


def test_broadcasts():
    analysis = analysed((1, 3, 4, 5), layer("g", "global_pool"), layer("l", "sub", inputs=["x", "g"]))
    x, stretched, result = broadcast_values(animation_of(analysis.steps["l"]), [range(3), range(4), range(5)])
    np.testing.assert_array_equal(result, x - stretched[:, :1, :1])
    step = analysed((1, 1, 4), layer("l", "with_constant", function="sub", value=1, constant_first=True)).steps["l"]
    constant, values, out = broadcast_values(animation_of(step), [range(4)])
    assert set(constant) == {1} and out.tolist() == (1 - values).tolist()


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
def test_each_channel_has_its_partial_sum(layout):
    entry = conv("l", out_channels=1, weights=[["sobel-x", "identity", [[1] * 3] * 3]], bias_values=[5])
    shape = [1, 3, 4, 4] if layout == "channels_first" else [1, 4, 4, 3]
    _, sketch = drawn(with_data(shape, ["edge-x", "ramp", "edge-y"], entry, layout=layout), cell=(0, 0), numbers=True)
    line = max(mark.y for mark in sketch.marks if isinstance(mark, Label) and mark.text == "=")
    row = sorted((mark.x, mark.text) for mark in sketch.marks if isinstance(mark, Label) and abs(mark.y - line) < 2)
    assert " ".join(text for _, text in row) == "32 + 1 + 33 + 5 = 71"


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([conv("l")], {"Ordinary", "4 filters", "each 6 × 3 × 3", "4 × 6 × 6"}),
        ([conv("l", 1)], {"Pointwise", "each 6 × 1 × 1"}),
        ([conv("l", groups=2)], {"2 groups", "each 3 × 3 × 3"}),
        ([conv("l", 3, 6, groups=6)], {"Depthwise", "each 1 × 3 × 3", "and 2 more channels"}),
        ([conv("d", 3, 6, groups=6), layer("r", "activation"), conv("l", 1)], {"Separable", "each 6 × 1 × 1"}),
        ([layer("l", "depthwise_conv", kernel=3), conv("p", 1)], {"Separable", "each 1 × 3 × 3"}),
    ],
)
def test_each_kind_of_convolution_looks_like_itself(layers, words):
    analysis = analysed((1, 6, 8, 8), *layers)
    _, sketch = drawn(analysis, channels=True)
    assert words <= set(sketch.texts)
    weights = sum(np.prod(result.weight_shape) for result in analysis if result.weight_shape)
    assert f"= {weights} weights" in " ".join(sketch.texts)


def test_the_matrix_is_the_guides_and_its_transpose_the_transposed_convolution():
    kernel = np.arange(1, 10).reshape(3, 3)
    scene = drawn(with_data([1, 1, 4, 4], "ramp", conv("l", 3, 1, weights=kernel)), matrix=True)[0].scene
    first = [1, 2, 3, 0, 4, 5, 6, 0, 7, 8, 9, 0, 0, 0, 0, 0]
    assert scene.matrix.tolist() == [np.roll(first, shift).tolist() for shift in (0, 1, 4, 5)]
    back = analysed((1, 1, 2, 2), layer("l", "conv_transpose", kernel=3, out_channels=1, weights=kernel))
    assert scene.back.tolist() == back.evaluate("l", scene.y.reshape(1, 1, 2, 2), kernel[None, None]).ravel().tolist()
    assert drawn(back, matrix=True)[0].scene.matrix.tolist() == scene.matrix.T.tolist()
    assert "up to 64 cells" in drawn(analysed((1, 1, 9, 9), conv("l")), matrix=True)[0].description


def test_a_picture_passes_through_a_stack():
    stack = conv("l", 3, 1, weights="sobel-x", stride=2), layer("r", "activation"), layer("p", "max_pool", kernel=2)
    analysis = with_data([1, 1, 65, 65], "picture", *stack)
    windows = np.lib.stride_tricks.sliding_window_view(pixels("picture", (65, 65), False)[0], (3, 3))[::2, ::2]
    edges = (windows * SOBEL).sum((2, 3))
    for name in "xlrp":
        figure, sketch = drawn(analysis, name)
        assert [panel.name for panel in figure.panels] == list("xlrp")
        np.testing.assert_array_equal(figure.panels[1].planes[0], edges)
        np.testing.assert_array_equal(figure.panels[3].planes[0], edges.clip(0).reshape(16, 2, 16, 2).max((1, 3)))
    cell = tuple(map(int, np.unravel_index(edges.argmin(), edges.shape)))
    _, sketch = drawn(analysis, hover=SlidingHit("layer", cell, "r"))
    assert f"max(0, −{-edges.min():g}) = 0" in sketch.texts
    assert show_number(edges.min()) in drawn(analysis, cell=cell)[1].texts


@pytest.mark.parametrize("size", [(260, 200), (596, 390), (1400, 900)])
@pytest.mark.parametrize("shape", [(2, 9), (6, 5, 5), (64, 40, 3), (2, 4, 4, 4), (512, 1, 1), ("C", "H", 7)])
def test_every_figure_draws_at_every_size(shape, size):
    entries = conv("l", 3, 2, padding=1), layer("l", "depthwise_conv", kernel=1, multiplier=3, padding=2)
    for entry in (*entries, layer("l", "conv_transpose", kernel=2, stride=2, out_channels=4, groups=2)):
        for look in ({"channels": True}, {"channels": True, "numbers": True}, {"matrix": True}, {}):
            figure, _ = drawn(with_data([1, *shape], "picture", entry), size=size, filter=99, **look)
            assert figure.description.startswith(("Output", "The matrix"))
            assert all(0 <= entry.rect.left < entry.rect.right <= size[0] for entry in figure.entries())


def test_a_damaged_picture_is_named():
    figure, _ = drawn(with_data([1, 1, 32, 32], "data:image/png;base64,AAAA", conv("l")))
    assert "not a PNG or JPEG" in figure.description


@pytest.mark.parametrize("kind", ["conv", "binary_conv", "conv_transpose"])
def test_a_layer_reads_what_the_one_before_is_shown_to_give(kind):
    first = layer("a", kind, kernel=2, out_channels=2)
    steps = with_data([1, 2, 4, 4], ["digit"], first, layer("l", "max_pool", kernel=1)).steps
    gives, reads = (values_of(animation_of(steps[name]), steps, 1) for name in "al")
    cells = list(map(range, gives.animation.shape))
    np.testing.assert_array_equal(reads.inputs(cells), gives.outputs(cells))


def test_a_mean_is_written_with_the_sum_and_the_count_that_give_it():
    small = with_data([1, 1, 5], [[0.25] * 5], layer("l", "avg_pool", kernel=5))
    assert "1.25 / 5 = 0.25" in drawn(small, numbers=True)[1].texts
    # The last window holds a 6, one cell of padding and one beyond that, and OpenVINO counts all three.
    pool = layer("l", "avg_pool", kernel=3, stride=2, padding=1, ceil_mode=True, count_padding="yes")
    overhanging = with_data([1, 1, 4], [[6] * 4], pool, runtime="openvino")
    assert "6 / 3 = 2" in drawn(overhanging, cell=(2,), numbers=True)[1].texts
