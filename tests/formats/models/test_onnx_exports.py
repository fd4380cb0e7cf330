"""Real exports of real architectures, tensor by tensor against ONNX Runtime."""

import numpy as np
import pytest

import guiapp
from tests.formats.models.torch_zoo import ZOO, export, nn, torch
from tests.formats.models.truth import differences, onnx_shapes, reopened

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_agrees(path, shapes):
    network = guiapp.load(path)
    assert network.runtime == "onnxruntime"
    assert reopened(network) == network
    assert not guiapp.analyse(network).errors
    for shape in shapes:
        assert differences(reopened(network), onnx_shapes(path, shape), shape) == []
    return network


# Only the newer exporter takes segnet.
@pytest.mark.parametrize("name", [name for name in ZOO if name != "segnet"])
def test_dynamic_exports_follow_a_new_input_size(name, tmp_path):
    assert_agrees(path := tmp_path / "model.onnx", export(name, path, 17, dynamic=True))


@pytest.mark.parametrize(
    ("name", "opset"),
    [("anchor_free", 9), ("retinanet", 9), ("wavenet", 9), ("yolo", 10), ("unet", 11), ("convnext", 13)],
)
def test_older_opsets(name, opset, tmp_path):
    shapes = export(name, path := tmp_path / "model.onnx", opset, dynamic=opset > 9)
    network = assert_agrees(path, shapes if opset > 9 else shapes[:1])
    assert "opaque" not in {layer.type for layer in network.layers}


@pytest.mark.parametrize(
    ("name", "opset"), [("efficientnet", 18), ("unpadded_pyramid", 18), ("wavenet", 18), ("vit", 23)]
)
def test_the_newer_exporter(name, opset, tmp_path):
    pytest.importorskip("onnxscript")
    assert_agrees(path := tmp_path / "model.onnx", export(name, path, opset, dynamic=True, dynamo=True))


@pytest.mark.parametrize("form", ["qdq", "dynamic", "optimised"])
def test_quantising_or_optimising_leaves_the_authors_layers(form, tmp_path):
    runtime, tools = pytest.importorskip("onnxruntime"), pytest.importorskip("onnxruntime.quantization")
    source, path = tmp_path / "float.onnx", tmp_path / "model.onnx"
    shapes = export("efficientnet", source, 17, dynamic=True)

    class Samples(tools.CalibrationDataReader):
        left = iter([{"x": np.random.default_rng(0).random(shapes[0], "float32")}])

        def get_next(self):
            return next(self.left, None)

    if form == "qdq":
        tools.quantize_static(source, path, Samples(), per_channel=True)
    elif form == "dynamic":
        tools.quantize_dynamic(source, path, weight_type=tools.QuantType.QUInt8)
    else:
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(path)
        runtime.InferenceSession(source, options)
    analysis = guiapp.analyse(assert_agrees(path, shapes), input_shape=shapes[0])
    quantising = [layer.name for layer in analysis if layer.layer.values.get("statistic") == "range"]
    assert len(quantising) == (5 if form == "dynamic" else 0)
    assert [layer.type for layer in analysis if layer.name not in quantising] == [
        "input", "pad", "conv", "activation", "pad", "depthwise_conv", "global_pool", "conv", "activation", "conv",
        "activation", "mul", "global_pool", "flatten", "linear",
    ]  # fmt: skip
    assert analysis.totals.params == sum(each.numel() for each in ZOO["efficientnet"][0]().parameters())


@pytest.mark.parametrize("name", ["cyclegan", "super_resolution", "unet", "yolo"])
def test_fields_are_the_cells_with_a_gradient(name, tmp_path):
    shape, _ = export(name, path := tmp_path / "model.onnx", 17, dynamic=True)
    analysis, model = guiapp.analyse(guiapp.load(path), input_shape=shape), ZOO[name][0]().eval().double()
    last = list(analysis)[-1]
    corner = tuple(0 if axis in last.step.tensor.spatial else slice(None) for axis in range(len(last.shape)))
    x = torch.randn(16, *shape[1:], dtype=torch.double, requires_grad=True)
    model(x)[corner].sum().backward()
    field = analysis.receptive_field(last.name, at=[0] * len(last.step.tensor.spatial))
    assert field.exact
    assert np.array_equal(field.mask(), x.grad.abs().sum((0, 1)).numpy() > 0)


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if stride > 1 else nn.Identity()

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


@pytest.mark.parametrize("with_weights", [True, False])
def test_resnet_18_has_the_fields_of_the_shipped_example(with_weights, tmp_path):
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    model = nn.Sequential(
        nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1), *map(Block, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000),
    )  # fmt: skip
    path = tmp_path / "resnet.onnx"
    torch.onnx.export(model.eval(), (torch.zeros(1, 3, 224, 224),), path, dynamo=False, export_params=with_weights)

    def fields(network):
        analysis = guiapp.analyse(network)
        return sorted(
            (layer.shape, layer.field_size, layer.jump, analysis.receptive_field(layer.name).mask().tobytes())
            for layer in analysis
            if layer.type in ("input", "conv", "max_pool", "add")
        )

    found = fields(guiapp.load(path))
    assert found == fields(guiapp.example("resnet-18"))
    # 7 + 2×2 + 4×2×4 + 2×4 + 3×2×8 + 2×8 + 3×2×16 + 2×16 + 3×2×32 = 435.
    assert (len(found), max(size for _, size, _, _ in found)) == (30, (435, 435))
