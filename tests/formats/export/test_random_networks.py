"""Every valid network of random.jsonl, in real PyTorch, ONNX Runtime and Keras.

The expected shapes and fields are the cases' own. Gradients find the cells that PyTorch and Keras read. ONNX
Runtime has none, so it must give PyTorch's values from PyTorch's weights.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import guiapp
from guiapp.formats.export import TITLES, ExportError, export
from tests import frameworks
from tests.helpers import cases

VALID = [case for case in cases("random.jsonl") if not case.values[0]["error_at"]]


def analysis_of(case, last=None):
    """The case's network, or only what the layer `last` needs."""
    network = guiapp.Network.from_dict(case["network"])
    needed = {last or network.layers[-1].name}
    for layer in reversed(network.layers):
        if layer.name in needed:
            needed.update(layer.inputs)
    return guiapp.analyse(network.with_layers(layer for layer in network.layers if layer.name in needed))


def assert_fields(case, build, whole):
    """The deepest layer with recorded fields reads just those cells."""
    if not case["fields"]:
        return
    order = [layer["name"] for layer in case["network"]["layers"]]
    layer = max((field["layer"] for field in case["fields"]), key=order.index)
    fields = [field for field in case["fields"] if field["layer"] == layer]
    analysis = analysis_of(case, layer)
    model = whole if layer == order[-1] else build(analysis)
    masks = frameworks.cells_read(model, analysis, layer, [field["at"] for field in fields])
    for field, mask in zip(fields, masks, strict=True):
        assert np.flatnonzero(mask).tolist() == [
            n for start, count in field["runs"] for n in range(start, start + count)
        ]


@pytest.mark.parametrize("case", VALID)
def test_pytorch_and_onnx_runtime(case):
    analysis = analysis_of(case)
    module, inputs = frameworks.torch_module(analysis), frameworks.random_inputs(analysis)
    outputs = frameworks.run_torch(module, inputs)
    assert list(outputs[0].shape) == case["shapes"][list(analysis)[-1].name]
    assert sum(weights.numel() for weights in module.parameters()) == analysis.totals.params
    frameworks.assert_same_values(frameworks.run_onnx(analysis, inputs, like=module), outputs)
    assert_fields(case, frameworks.torch_module, module)


@pytest.mark.parametrize("case", VALID)
def test_keras(case):
    pytest.importorskip("keras")
    analysis = analysis_of(case)
    try:
        model = frameworks.keras_model(analysis)
    except ExportError as error:
        for name in error.reasons:
            layer = analysis[name].layer
            assert layer.mode == "linear" and (layer.align_corners or len(analysis[name].shape) == 5)
        return
    wanted = case["shapes"][list(analysis)[-1].name]
    module, inputs = frameworks.torch_module(analysis), frameworks.random_inputs(analysis)
    outputs = frameworks.run_keras(model, inputs, like=module)
    assert list(outputs[0].shape) == list(model.output_shape) == wanted
    if not any(layer.type == "avg_pool" and layer.layer.padding == "same" for layer in analysis):
        frameworks.assert_same_values(outputs, frameworks.run_torch(module, inputs))
    assert_fields(case, frameworks.keras_model, model)


@pytest.mark.parametrize("to", TITLES)
def test_the_manual_counts_the_refusals(to):
    refused = 0
    for case in VALID:
        try:
            export(guiapp.analyse(guiapp.Network.from_dict(case.values[0]["network"])), to)
        except ExportError:
            refused += 1
    manual = (Path(__file__).parents[3] / "docs" / "limits.md").read_text(encoding="utf-8")
    assert re.search(rf"\| {TITLES[to]} \| {len(VALID) - refused} \| {refused} \|", manual), refused
