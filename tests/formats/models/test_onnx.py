"""ONNX files written node by node, and the models that come with the onnx package."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import guiapp
from tests.formats.models.onnx_files import model, node, ones
from tests.formats.models.truth import differences, onnx_shapes, reopened

LIGHT = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))
IMAGE, LARGER = [1, 4, 10, 12], [2, 4, 90, 18]


@pytest.fixture
def load(tmp_path):
    def loader(proto):
        onnx.save(proto, tmp_path / "model.onnx")
        return reopened(guiapp.load(tmp_path / "model.onnx"))

    return loader


def codes(analysis, name):
    return [problem.code for problem in analysis.problems if problem.layer == name]


def test_there_are_nine_light_models():
    assert len(LIGHT) == 9


@pytest.mark.parametrize("path", LIGHT, ids=lambda path: path.stem)
def test_the_light_models_agree_with_onnx_inference(path):
    graph = onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True).graph
    infos = [info for info in (*graph.value_info, *graph.output) if info.type.tensor_type.shape.dim]
    shapes = {info.name: [dim.dim_value for dim in info.type.tensor_type.shape.dim] for info in infos}
    network = guiapp.load(path)
    analysis = guiapp.analyse(network)
    assert [layer.type for layer in analysis if layer.type in ("opaque", "input")] == ["input"]
    assert differences(network, shapes) == []
    assert all(each.output[0] in analysis for each in graph.node if each.op_type in ("Conv", "Gemm", "LRN", "Concat"))


def scales(*values):
    return np.array(values, "float32")


SINGLES = {
    "same_lower": model(IMAGE, node("Conv", "x w", "y", auto_pad="SAME_LOWER", strides=[2, 3]), w=ones(6, 4, 2, 4)),
    "transposed to a size": model(
        IMAGE, node("ConvTranspose", "x w", "y", auto_pad="SAME_UPPER", strides=[2, 2], group=2), w=ones(4, 3, 3, 3)
    ),
    "pad on some axes": model(IMAGE, node("Pad", "x p  a", "y"), p=[1, -2], a=[-1]),
    "pad as an attribute": model(IMAGE, node("Pad", "x", "y", pads=[0, 0, 1, 2, 0, 0, 3, 4]), opset=10),
    "uneven split": model(IMAGE, node("Split", "x", "y b c d", axis=2, num_outputs=4)),
    "slice as attributes": model(IMAGE, node("Slice", "x", "y", starts=[1], ends=[-2], axes=[2]), opset=9),
    "scale in single precision": model(IMAGE, node("Resize", "x  s", "y"), s=scales(1, 1, 1.3, 0.5)),
    "resize on some axes": model(IMAGE, node("Resize", "x  s", "y", axes=[3]), s=scales(2.5)),
    "space to depth": model(IMAGE, node("SpaceToDepth", "x", "y", blocksize=2)),
    "flatten elsewhere": model(IMAGE, node("Flatten", "x", "y", axis=-1)),
    "reshape that copies": model(IMAGE, node("Reshape", "x s", "y"), s=[0, 2, -1, 0]),
    "old softmax": model(IMAGE, node("Softmax", "x", "y"), opset=11),
    "reduce everything": model(IMAGE, node("ReduceL2", "x", "y")),
    "top values": model(IMAGE, node("TopK", "x k", "y i", axis=1), k=[3]),
    "unpooling": model(
        IMAGE,
        node("MaxPool", "x", "p i", kernel_shape=[2, 2], strides=[2, 2]),
        node("MaxUnpool", "p i", "y", kernel_shape=[2, 2], strides=[2, 2]),
    ),
    "a constant resized to the input": model(
        IMAGE,
        node("Shape", "x", "size", start=2),
        node("Resize", "table   size", "positions", mode="linear", axes=[2, 3]),
        node("Add", "x positions", "y"),
        table=ones(1, 4, 3, 3),
    ),
    "crop or pad": model(IMAGE, node("CenterCropPad", "x s", "y", axes=[2, 3]), s=[8, 14]),
}


@pytest.mark.parametrize("name", SINGLES)
def test_operator_forms_agree_with_the_runtime(name, load, tmp_path):
    network = load(SINGLES[name])
    for shape in (IMAGE, LARGER):
        assert differences(network, onnx_shapes(tmp_path / "model.onnx", shape), shape) == []


def test_a_scale_is_rounded_as_each_runtime_rounds_it():
    torch = pytest.importorskip("torch")
    layers = [{"type": "input", "shape": [1, 1, 90]}, {"name": "up", "type": "upsample", "scale": 0.7}]
    network = guiapp.Network.from_dict({"layers": layers})
    analysis = guiapp.analyse(network, runtime="pytorch")
    assert analysis["up"].shape == torch.nn.functional.interpolate(torch.zeros(1, 1, 90), scale_factor=0.7).shape
    assert codes(analysis, "up") == ["runtime_differs"]
    assert guiapp.analyse(network)["up"].shape == (1, 1, 63)


@pytest.mark.parametrize("length", [2, 5, 8, 9, 30, 77])
def test_integer_division_of_sizes_rounds_toward_zero(length, load, tmp_path):
    nodes, size = [node("Shape", "x", "s", start=2)], "s"
    for level in range(2):
        steps = ("Sub", "eight"), ("Div", "three"), ("Add", "eight")
        nodes += [node(step, f"{size} {by}", size := f"{step}{level}") for step, by in steps]
    nodes += node("ReduceProd", size, "area"), node("Concat", "none area", "pads", axis=0), node("Pad", "x pads", "y")
    network = load(model([1, 1, "h", "w"], *nodes, eight=[8], three=[3], none=[0] * 7))
    shape = (1, 1, length, 20)
    assert differences(network, onnx_shapes(tmp_path / "model.onnx", shape), shape) == []


def test_a_resize_of_channels_last_data_with_open_sizes(load):
    network = load(model([1, "h", "w", 3], node("Resize", "x   s", "y"), s=[1, 20, 30, 3]))
    assert guiapp.analyse(network, input_shape=(1, 7, 9, 3))["y"].shape == (1, 20, 30, 3)


def around_a_custom_operator(**options):
    return model(
        IMAGE,
        node("Conv", "x w", "before"),
        node("Mystery", "before", "odd", domain="custom"),
        node("Shape", "odd", "size", start=2, end=4),
        node("Concat", "lead size", "wanted", axis=0),
        node("Resize", "odd  s", "large"),
        node("Resize", "large   wanted", "after"),
        w=ones(4, 4, 3, 3),
        s=scales(1, 1, 2, 2),
        lead=[1, 4],
        **options,
    )


def test_an_opaque_layer_has_the_stored_shape_only_while_that_applies(load):
    network = load(around_a_custom_operator(stored={"odd": [1, 4, 5, 6]}))
    analysis = guiapp.analyse(network)
    assert (analysis["odd"].type, analysis["odd"].shape) == ("opaque", (1, 4, 5, 6))
    assert analysis["large"].shape == (1, 4, 10, 12)
    assert analysis["large"].field_is_bound and not analysis["before"].field_is_bound
    resized = guiapp.analyse(network, input_shape=(1, 4, 20, 20))
    assert resized["odd"].shape == (None,) * 4
    assert "opaque_shape" in codes(resized, resized["odd"].name)
    assert not resized.errors


def test_the_layers_after_an_opaque_one_wait_for_an_entered_shape(load):
    network = load(around_a_custom_operator())
    analysis = guiapp.analyse(network)
    assert [analysis[name].shape for name in ("before", "odd", "after")] == [(1, 4, 8, 10), None, None]
    assert not analysis.errors
    data = network.to_dict()
    (opaque,) = (layer for layer in data["layers"] if layer["type"] == "opaque" and "Mystery" in layer["operator"])
    opaque["shape"] = [1, 4, 5, 6]
    entered = guiapp.analyse(guiapp.Network.from_dict(data))
    assert [entered[name].shape for name in ("large", "after")] == [(1, 4, 10, 12), (1, 4, 5, 6)]


def test_reordering_the_channels_keeps_fields_small(load):
    nodes = node("Gather", "x order", "swapped", axis=1), node("Conv", "swapped w", "y")
    analysis = guiapp.analyse(load(model(IMAGE, *nodes, order=[2, 1, 0], w=ones(2, 3, 3, 3))))
    assert (analysis["y"].field_size, analysis["y"].field_is_bound) == ((3, 3), False)
    assert analysis.receptive_field("y").mask().sum() == 9


def test_a_wrong_stored_shape_is_reported_once_and_only_at_the_stored_size(load):
    stored = {"a": [1, 4, 9, 9], "y": [1, 4, 9, 9]}
    network = load(model(IMAGE, node("Conv", "x w", "a"), node("Relu", "a", "y"), w=ones(4, 4, 3, 3), stored=stored))
    (problem,) = (each for each in guiapp.analyse(network).problems if each.code == "stored_shape")
    assert problem.message == "The model's file stores 1 × 4 × 9 × 9 here, but the layer gives 1 × 4 × 8 × 10."
    assert "stored_shape" not in [each.code for each in guiapp.analyse(network, input_shape=LARGER).problems]


def test_external_data_is_never_read(tmp_path):
    proto = model(IMAGE, node("Conv", "x w", "a"), node("Pad", "a p", "y"), w=ones(6, 4, 3, 3), p=[0, 0, 1, 1] * 2)
    path = tmp_path / "model.onnx"
    onnx.save(proto, path, save_as_external_data=True, location="weights.data", size_threshold=0)
    present = guiapp.load(path)
    (tmp_path / "weights.data").unlink()
    assert guiapp.load(path) == present
    analysis = guiapp.analyse(present)
    assert analysis["a"].shape == (1, 6, 8, 10)
    assert "external data file, which is never opened" in analysis["y"].layer.reason


def test_functions_are_unfolded_with_their_attributes(load):
    pool = node("MaxPool", "a", "b")
    pool.attribute.append(helper.make_attribute_ref("kernel_shape", onnx.AttributeProto.INTS, ref_attr_name="size"))
    function = helper.make_function("custom", "Shrink", ["a"], ["b"], [pool], [helper.make_opsetid("", 19)], ["size"])
    network = load(model(IMAGE, node("Shrink", "x", "y", domain="custom", size=[3, 5]), functions=[function]))
    assert guiapp.analyse(network)["y"].shape == (1, 4, 8, 8)


def test_a_second_image_stays_an_input_where_weights_do_not(load):
    nodes = node("Add", "x other", "sum"), node("Conv", "sum w", "y")
    analysis = guiapp.analyse(load(model(IMAGE, *nodes, inputs={"other": IMAGE, "w": [6, 4, 3, 3]})))
    assert [layer.type for layer in analysis] == ["input", "input", "add", "conv"]
    assert analysis["y"].params == 6 * 4 * 3 * 3


def test_a_model_that_does_not_fit_opens_with_its_error(load):
    nodes = node("Conv", "x w", "a"), node("Relu", "a", "y")
    analysis = guiapp.analyse(load(model(IMAGE, *nodes, w=ones(6, 5, 3, 3))))
    assert [error.code for error in analysis.errors.values()] == ["channel_mismatch"]
    assert analysis["y"].waits_for == analysis["a"].name


def test_an_open_batch_is_not_named_like_another_axis(load):
    points = model([None, "N", 3], node("Relu", "x", "y"))
    assert load(points).first_input.shape == ("N1", "N", 3)
