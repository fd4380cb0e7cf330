"""Totals, shared weights, computed operands, and answers that hold for some sizes only. Expected values are by hand."""

import numpy as np
import onnx
import pytest
from onnx import helper

import guiapp
from tests.formats.models.ir_files import Ir
from tests.formats.models.onnx_files import model, node, ones, tensor
from tests.formats.models.tflite_files import Lite
from tests.formats.models.truth import reopened


@pytest.fixture
def opened(tmp_path):
    def load(*arguments, newer_exporter=False, **constants):
        built = model(*arguments, **constants)
        if newer_exporter:
            built.producer_name = "pytorch"
            built.graph.metadata_props.add(key="pkg.torch.export.ExportedProgram.graph_signature")
        onnx.save(built, tmp_path / "m.onnx")
        return reopened(guiapp.load(tmp_path / "m.onnx"))

    return load


def trained(*shape):
    return np.random.default_rng(0).random(shape, "float32")


def branch(*nodes):
    return helper.make_graph(nodes, "branch", [], [tensor(nodes[-1].output[0], None)])


def shape_at(network, *shape):
    return guiapp.analyse(network, input_shape=shape)["y"].shape


@pytest.mark.parametrize(
    ("last", "complete"),
    [
        (node("Thing", "c", "y", domain="custom"), False),
        (node("Conv", "c c", "y"), False),
        (node("Hardmax", "c", "y"), True),
        (
            node(
                "If", "c", "y", then_branch=branch(node("Conv", "c w", "p")), else_branch=branch(node("Neg", "c", "q"))
            ),
            False,
        ),
    ],
)
def test_a_total_without_an_opaque_layers_products_is_not_complete(opened, last, complete):
    network = opened([1, 1, 4], node("Conv", "x w", "c"), last, w=ones(1, 1, 1), stored={"y": [1, 1, 4]})
    totals = guiapp.analyse(network).totals
    assert (totals.macs, totals.complete) == (4, complete)


@pytest.mark.parametrize(
    ("nodes", "params"),
    [
        ([node("PRelu", "x v", "a"), node("PRelu", "a v", "y")], 4),
        ([node("LayerNormalization", "x v u", "a"), node("LayerNormalization", "a v u", "y")], 8),
        ([node("LayerNormalization", "x one", "a"), node("LayerNormalization", "a one", "y")], 4),
        ([node("Gemm", "x w v", "a"), node("Gemm", "a w u", "y")], 24),
        ([node("Add", "w m", "s"), node("MatMul", "x s", "y")], 32),
        ([node("Concat", "w w", "s", axis=1), node("MatMul", "x s", "y")], 16),
        (
            [
                node("Split", "w", "p q", axis=1, num_outputs=2),
                node("MatMul", "x p", "a"),
                node("Gemm", "a q", "y", transB=1),
            ],
            16,
        ),
        (
            [node("Split", "w", "p q", num_outputs=2), node("MatMul", "x w", "a"), node("Gemm", "a q", "y", transB=1)],
            16,
        ),
        ([node("Gemm", "x w v", "a"), node("Gemm", "a m v", "y")], 36),
        ([node("Gemm", "x w one", "a"), node("Gemm", "a w one", "y")], 20),
        (
            [
                node("MatMul", "x w", "a"),
                node("Transpose", "w", "t"),
                node("MatMul", "a t", "b"),
                node("Add", "b v", "y"),
            ],
            20,
        ),
        (
            [node("MatMul", "x w", "a"), node("Add", "a v", "b"), node("MatMul", "b m", "c"), node("Add", "c v", "y")],
            36,
        ),
    ],
)
def test_shared_weights_count_once(opened, nodes, params):
    constants = {"v": trained(4), "u": trained(4), "one": ones(4), "w": trained(4, 4), "m": trained(4, 4)}
    assert guiapp.analyse(opened([1, 4], *nodes, **constants)).totals.params == params


@pytest.mark.parametrize(
    ("first", "second", "params", "complete"),
    [("/one/Norm", "/two/Norm", 8, True), ("/one/Norm", "/one_1/Norm", 4, True), ("", "", 8, False)],
)
def test_an_untrained_vector_that_an_exporter_merged_counts_for_each_module(opened, first, second, params, complete):
    nodes = node("LayerNormalization", "x v", "a", name=first), node("LayerNormalization", "a v", "y", name=second)
    totals = guiapp.analyse(opened([1, 4], *nodes, newer_exporter=True, v=ones(4) * 1e-6)).totals
    assert (totals.params, totals.complete) == (params, complete)


def test_layers_that_keras_numbered_are_not_calls_of_one(tmp_path):
    ir = Ir([1, 4]).add("slopes", "Identity", ones(4)).add("act/a", "PReLU", "x", "slopes")
    path = ir.add("act_1/y", "PReLU", "act/a", "slopes").save(tmp_path)
    assert guiapp.analyse(guiapp.load(path)).totals.params == 8


def test_recurrent_layers_may_share_one_of_their_matrices(opened):
    nodes = node("RNN", "x w r", "a"), node("RNN", "x v r", "b"), node("Add", "a b", "y")
    network = opened([3, 1, 2], *nodes, w=trained(1, 4, 2), v=trained(1, 4, 2), r=trained(1, 4, 4))
    assert guiapp.analyse(network).totals.params == 8 + 8 + 16


@pytest.mark.parametrize(("state", "params"), [(trained(1, 1, 4), 28), (ones(1, 1, 4) * 0, 24)])
def test_an_initial_state_counts_if_it_is_learned(opened, state, params):
    network = opened([3, 1, 2], node("RNN", "x w r   h", "y"), w=trained(1, 4, 2), r=trained(1, 4, 4), h=state)
    assert guiapp.analyse(network).totals.params == params


def test_weights_that_stand_in_constant_operators_count(opened):
    value = onnx.numpy_helper.from_array(trained(4, 4))
    stored = [helper.make_node("Constant", [], [name], value=value) for name in "wp"]
    network = opened([4, 4], *stored, node("Add", "x p", "a"), node("MatMul", "a w", "y"))
    assert guiapp.analyse(network).totals.params == 32


def test_what_pytorch_marks_as_not_learned_does_not_count(tmp_path):
    built = model([1, 1, 4], node("Conv", "x k", "a"), node("Mul", "a g", "y"), k=trained(1, 1, 3), g=trained(1))
    built.producer_name = "pytorch"
    for name, kind in (("k", "BUFFER"), ("g", "PARAMETER")):
        notes = built.graph.value_info.add(name=name).metadata_props
        notes.add(key="pkg.torch.export.graph_signature.InputSpec.kind", value=kind)
    onnx.save(built, tmp_path / "m.onnx")
    assert guiapp.analyse(guiapp.load(tmp_path / "m.onnx")).totals.params == 1


@pytest.mark.parametrize(("name", "params"), [("gain", 1), ("onnx::Mul_5", 1), ("/Constant_output_0", 0)])
def test_a_single_number_counts_if_it_is_the_models_own(tmp_path, name, params):
    built = model([1, 4], node("Mul", f"x {name}", "y"), **{name: np.float32(0.3)})
    built.producer_name = "pytorch"
    onnx.save(built, tmp_path / "m.onnx")
    assert guiapp.analyse(guiapp.load(tmp_path / "m.onnx")).totals.params == params


def test_the_fixed_ones_of_a_norm_without_a_scale_do_not_count(opened):
    scale = helper.make_node("Constant", [], ["s"], value=onnx.numpy_helper.from_array(ones(40)))
    network = opened([1, 40], scale, node("LayerNormalization", "x s b", "y"), newer_exporter=True, b=trained(40))
    assert (guiapp.analyse(network).totals.params, network.layers[-1].only) == (40, "shift")


@pytest.mark.parametrize(("first", "second", "params"), [("fc", "fc_1", 16), ("layers.0", "layers.1", 32)])
def test_a_copied_matrix_counts_once_for_each_module(opened, first, second, params):
    nodes = [node("Identity", "w", "onnx::MatMul_2"), node("MatMul", "x w", "a", name=f"/{first}/MatMul")]
    nodes.append(node("MatMul", "a onnx::MatMul_2", "y", name=f"/{second}/MatMul"))
    assert guiapp.analyse(opened([1, 4], *nodes, newer_exporter=True, w=trained(4, 4))).totals.params == params


def test_the_scales_of_quantised_weights_are_not_parameters(tmp_path):
    ir = Ir([1, 4]).add("f", "Convert", np.ones(4, "int8"), destination_type="f32")
    ir.add("w", "Multiply", "f", trained(4)).add("y", "Add", "x", "w")
    assert guiapp.analyse(guiapp.load(ir.save(tmp_path))).totals.params == 4


def test_a_tflite_file_with_further_signatures_is_not_complete(tmp_path):
    paths = (Lite([1, 4]).add("y", "RELU", "x").save(tmp_path, signatures=count) for count in (1, 2))
    assert [guiapp.analyse(guiapp.load(path)).totals.complete for path in paths] == [True, False]


def test_inputs_are_parameters_only_in_a_file_that_stores_none(opened):
    nodes = node("Conv", "x w", "a"), node("MatMul", "a fc.weight", "y")
    assert guiapp.analyse(opened([1, 1, 4], *nodes, inputs={"w": [1, 1, 2], "fc.weight": [3, 5]})).totals.params == 17
    nodes = node("Conv", "x w", "a"), node("Conv", "a template", "y")
    analysis = guiapp.analyse(opened([1, 1, 4], *nodes, inputs={"template": [1, 1, 2]}, w=trained(1, 1, 2)))
    assert (analysis["template"].type, analysis.totals.params) == ("input", 2)


def test_indices_have_the_type_that_the_file_asks_for(tmp_path):
    lite = Lite([1, 4]).add("y", "ARG_MAX", "x", [1], options="ArgMax", OutputType=2, dtype="int32")
    assert guiapp.analyse(guiapp.load(lite.save(tmp_path)))["y"].dtype == "int32"


CAUSAL = np.tri(6, dtype="float32")
FIRST_TAPS = np.float32([1, 1, 0])


@pytest.mark.parametrize(
    ("nodes", "exact"),
    [
        ([node("Conv", "x w", "y")], True),
        ([node("Conv", "x folded", "y")], False),
        ([node("Mul", "w taps", "k"), node("Identity", "k", "j"), node("Conv", "x j", "y")], False),
        ([node("Mul", "w gain", "k"), node("Conv", "x k", "y")], True),
        ([node("MatMul", "x m", "y")], True),
        ([node("MatMul", "x causal", "y")], False),
        ([node("Trilu", "m", "k"), node("MatMul", "x k", "y")], False),
        ([node("Add", "x m", "a"), node("Softmax", "a", "y")], True),
        ([node("Add", "x low", "a"), node("Softmax", "a", "y")], False),
        ([node("Mul", "x causal", "y")], False),
    ],
)
def test_a_field_through_a_constant_that_masks_is_a_bound(opened, nodes, exact):
    w = trained(6, 6, 3)
    constants = {"w": w, "folded": w * FIRST_TAPS, "taps": FIRST_TAPS, "gain": trained(6, 1, 1), "m": trained(6, 6)}
    network = opened([1, 6, 6], *nodes, **constants, causal=CAUSAL, low=(CAUSAL - 1) * 1e4)
    assert guiapp.analyse(network).receptive_field("y", at=(1,)).exact == exact


@pytest.mark.parametrize(
    ("operator", "inputs"),
    [("Conv", "x w s"), ("InstanceNormalization", "x v s"), ("BatchNormalization", "x v v s v"), ("Dropout", "x s")],
)
def test_a_computed_operand_is_an_input(opened, operator, inputs):
    mean = node("ReduceMean", "x axes", "s", keepdims=0)
    constants = {"axes": [0, 2], "w": ones(2, 2, 1), "v": trained(2)}
    analysis = guiapp.analyse(
        opened([1, 2, 5], mean, node(operator, inputs, "y"), stored={"y": [1, 2, 5]}, **constants)
    )
    assert "s" in analysis and analysis.receptive_field("y", at=(2,)).mask().all()


def test_a_view_with_a_fixed_batch_keeps_it(opened):
    assert shape_at(opened([1, 2, 3], node("Reshape", "x to", "y"), to=[1, -1]), 2, 2, 3) == (1, 12)
    assert shape_at(opened([1, 6], node("Reshape", "x to", "y"), to=[1, -1]), 2, 6) == (1, 12)
    assert shape_at(opened([1, 2, 3], node("Reshape", "x to", "y"), to=[0, -1]), 2, 2, 3) == (2, 6)


def test_a_wrapped_window_with_a_fixed_batch_keeps_it(tmp_path):
    lite = Lite([1, 8, 2]).add("wide", "RESHAPE", "x", [1, 1, -1, 2]).conv("c", "wide", (4, 1, 3, 2))
    assert shape_at(guiapp.load(lite.add("y", "RESHAPE", "c", [1, -1, 4]).save(tmp_path)), 2, 8, 2) == (1, 14, 4)


def test_inputs_that_share_a_name_share_its_size(opened):
    network = opened(["n", 4], node("Add", "x h", "y"), inputs={"h": ["n", 4]})
    assert guiapp.analyse(network, input_shape=(3, 4))["h"].shape == (3, 4)


def test_an_if_that_tests_a_size_holds_only_where_the_test_agrees(opened):
    choice = node(
        "If",
        "long",
        "y",
        then_branch=branch(node("MaxPool", "x", "p", kernel_shape=[3])),
        else_branch=branch(node("Identity", "x", "q")),
    )
    test = [node("Shape", "x", "s", start=2), node("Greater", "s k", "long"), choice]
    long, short = opened([1, 1, 9], *test, k=[6]), opened([1, 1, 4], *test, k=[6])
    assert [shape_at(long, 1, 1, size) for size in (7, 6)] == [(1, 1, 5), None]
    assert [shape_at(short, 1, 1, size) for size in (7, 6)] == [None, (1, 1, 6)]


@pytest.mark.parametrize(("factor", "rounding"), [(1.3, "Floor"), (0.6, "Ceil"), (0.5, "Floor")])
def test_a_size_computed_in_floats_is_right_or_unknown(opened, factor, rounding):
    steps = [node("Shape", "x", "s", start=2), node("Cast", "s", "f", to=1), node("Mul", "f k", "m")]
    steps += [node(rounding, "m", "r"), node("Cast", "r", "n", to=7), node("Resize", "x   n", "y", axes=[2])]
    network = opened([1, 1, "L"], *steps, k=np.float32(factor))
    found = {size: shape_at(network, 1, 1, size) for size in range(2, 200)}
    true = {size: int(getattr(np, rounding.lower())(np.float32(size) * np.float32(factor))) for size in found}
    assert all(shape in (None, (1, 1, true[size])) for size, shape in found.items())
    assert sum(shape is None for shape in found.values()) <= (0 if factor == 0.5 else 20)


@pytest.mark.parametrize(("divisor", "expected"), [(2, (1, 1, 8)), (5, None)])
def test_a_spelled_out_size_follows_an_edited_stride_or_is_unknown(opened, divisor, expected):
    convs = [node("Conv", "x w", "a", strides=[2]), node("Conv", "a w", "b", strides=[2])]
    size = [
        node("Shape", "x", "s", start=2),
        node("Sub", "s one", "t"),
        node("Div", "t k", "u"),
        node("Add", "u one", "n"),
    ]
    resize = node("Resize", "b   n", "y", axes=[2])
    network = opened([1, 1, "L"], *convs, *size, resize, newer_exporter=True, w=ones(1, 1, 1), one=[1], k=[divisor])
    assert shape_at(network, 1, 1, 24) == (1, 1, 23 // divisor + 1)
    first = network[guiapp.analyse(network)["a"].name]
    assert shape_at(network.with_layer(first.changed(stride=3)), 1, 1, 24) == expected


def test_unknown_options_of_openvino_and_tflite_make_a_layer_opaque(tmp_path):
    ir = Ir([1, 2, 4, 4]).add("y", "MVN", "x", [2, 3], opset=6, normalize_variance="false", eps=1e-5)
    assert "normalize_variance" in guiapp.analyse(guiapp.load(ir.save(tmp_path)))["y"].layer.reason
    lite = Lite([1, 4]).add("y", "RELU", "x", options="LeakyRelu", Alpha=0.5)
    assert "Alpha" in guiapp.analyse(guiapp.load(lite.save(tmp_path)))["y"].layer.reason


def test_an_empty_slice_before_a_convolution_is_an_error(opened):
    nodes = node("Slice", "x a a a", "none"), node("Conv", "none w", "y")
    assert guiapp.analyse(opened((1, 1, 4, 4), *nodes, a=[2], w=ones(1, 1, 3, 3))).errors


def test_dynamic_quantisation_reads_the_whole_map(opened, tmp_path):
    nodes = (
        node("DynamicQuantizeLinear", "x", "q scale zero"),
        node("ConvInteger", "q w zero", "sums"),
        node("Cast", "sums", "floats", to=1),
        node("Mul", "floats scale", "y"),
    )
    analysis = guiapp.analyse(opened((1, 1, 9, 9), *nodes, w=np.full((1, 1, 3, 3), 5, "uint8")))
    assert (analysis["y"].field_size, analysis["y"].local_field_size) == ((9, 9), (3, 3))
    assert [layer.type for layer in analysis] == ["input", "layer_norm", "conv"]
    assert guiapp.analyse(opened((1, 4), nodes[0]))["q"].dtype == "uint8"
    with pytest.raises(guiapp.ExportError):
        guiapp.export(analysis, "onnx")
    session, x = pytest.importorskip("onnxruntime").InferenceSession, trained(1, 1, 9, 9)
    run = session(model(x.shape, *nodes, w=np.full((1, 1, 3, 3), 5, "uint8")).SerializeToString()).run
    before = run(None, {"x": x})[0][0, 0, 0, 0]
    x[0, 0, 8, 8] = 1000
    assert run(None, {"x": x})[0][0, 0, 0, 0] != before


@pytest.mark.parametrize(
    ("signature", "is_bound"),
    [
        ("", True),
        ("p: PARAMETER target='conv.weight'\nb: BUFFER target='conv.mask'", True),
        ("p: PARAMETER target='conv.weight'\nb: BUFFER target='norm.running_mean'", False),
    ],
)
def test_a_kernel_in_external_data_may_be_masked(signature, is_bound, tmp_path):
    built = model((1, 2, 9, 9), node("Conv", "x conv.weight", "y"), **{"conv.weight": np.tril(ones(2, 2, 3, 3))})
    if signature:
        built.producer_name = "pytorch"
        built.graph.metadata_props.add(key="pkg.torch.export.ExportedProgram.graph_signature", value=signature)
    onnx.save(built, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert guiapp.analyse(guiapp.load(tmp_path / "m.onnx"))["y"].field_is_bound == is_bound


def test_a_mask_before_a_softmax_may_be_in_external_data(tmp_path):
    nodes = node("Add", "x mask", "a"), node("Softmax", "a", "y")
    built = model((1, 9, 9), *nodes, mask=np.triu(ones(9, 9), 1) * -1000)
    onnx.save(built, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert guiapp.analyse(guiapp.load(tmp_path / "m.onnx"))["y"].field_is_bound


@pytest.mark.parametrize(
    ("name", "complete"),
    [("head.anchors", False), ("mean", False), ("onnx::Mul_12", False), ("block.gamma", True), ("pos_embed", True)],
)
def test_the_older_exporter_does_not_say_which_tensors_are_buffers(name, complete, tmp_path):
    built = model((1, 4, 5, 5), node("Mul", f"x {name}", "y"), **{name: trained(4, 1, 1)})
    built.producer_name = "pytorch"
    onnx.save(built, tmp_path / "m.onnx")
    totals = guiapp.analyse(guiapp.load(tmp_path / "m.onnx")).totals
    assert (totals.params, totals.complete) == (4, complete)


def test_a_number_that_the_older_exporter_folded_may_not_be_learned(tmp_path):
    built = model((1, 4), node("Div", "x onnx::Div_24", "y"), **{"onnx::Div_24": np.float32(35)})
    built.producer_name = "pytorch"
    onnx.save(built, tmp_path / "m.onnx")
    assert not guiapp.analyse(guiapp.load(tmp_path / "m.onnx")).totals.complete


@pytest.mark.parametrize(("name", "complete"), [("497", True), ("onnx::Conv_497", True), ("blur.filt", False)])
def test_a_kernel_that_the_older_exporter_folded_is_learned(name, complete, tmp_path):
    built = model((1, 4, 5, 5), node("Conv", f"x {name}", "y"), **{name: trained(2, 4, 3, 3)})
    built.producer_name = "pytorch"
    onnx.save(built, tmp_path / "m.onnx")
    assert guiapp.analyse(guiapp.load(tmp_path / "m.onnx")).totals.complete == complete


@pytest.mark.parametrize(
    ("last", "constants"),
    [
        (node("Slice", "x a b c", "y"), {"a": [4], "b": [4], "c": [1]}),
        (node("Pad", "x a", "y"), {"a": [0, -4, 0, 0]}),
        (node("Split", "x a", "y rest", axis=1), {"a": [0, 4]}),
        (node("Expand", "x a", "y"), {"a": [0, 1, 4]}),
    ],
)
def test_an_empty_result_is_no_error(opened, last, constants):
    analysis = guiapp.analyse(opened((1, 4), last, **constants))
    assert not analysis.errors
    assert None in (analysis["y"].shape or [None])
    assert "no cells" in analysis["y"].layer.reason
