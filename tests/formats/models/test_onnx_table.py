"""The whole table of ONNX operators against ONNX Runtime: shapes, types, parameters and the cells that are read.

Each operator is run at each opset where its inputs or attributes changed, with each attribute and optional input varied
in turn, and with each constant input in turn computed from the data.
"""

from functools import cache

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import guiapp
from guiapp.formats.onnx.operators import HARMLESS, RULES
from tests.formats.models.onnx_calls import BY_TYPE, CALLS, USUAL, call
from tests.formats.models.onnx_files import model, node, ones
from tests.formats.models.truth import wrong_cells

runtime = pytest.importorskip("onnxruntime")
OLDEST = 9
# No network computes with text, a sparse constant has no rule, and NumPy lacks the type that is rounded.
NOT_TRIED = {"value_string", "value_strings", "sparse_value", "round_mode"}
# A change of a cell that they read need not show in the result.
FLAT = ("Arg", "Equal", "Less", "Greater", "And", "Or", "Is", "Cast", "QLinear", "Bit", "ReduceMax", "ReduceMin")


@cache
def schemas():
    """For each operator, its schemas that differ from the one before in more than types."""
    own = runtime.capi._pybind_state.get_all_operator_schema()
    found = {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        versions = found.setdefault(f"{schema.domain}.{schema.name}".lstrip("."), [])
        if schema.since_version <= OLDEST:
            versions.clear()
        if not (schema.deprecated and versions) and (not versions or signature(schema) != signature(versions[-1])):
            versions.append(schema)
    return found | {f"{each.domain}.{each.name}": [each] for each in own if each.domain == "com.microsoft"}


def signature(schema):
    inputs = [(each.name, each.option) for each in schema.inputs]
    return inputs, {name: each.default_value for name, each in schema.attributes.items()}


def variations(schema, usual):
    yield "", {}
    optional = [each.name for each in schema.inputs if each.option.name == "Optional" and each.name not in usual.values]
    inputs = [each.name for each in schema.inputs if each.name in usual.others]
    for name in dict.fromkeys([*schema.attributes, *optional, *inputs]):
        if name not in NOT_TRIED:
            kind = schema.attributes[name].type.name if name in schema.attributes else ""
            values = usual.others.get(name) or USUAL.get(name) or BY_TYPE.get(kind)
            assert values, f"onnx_calls.py has no value for {name}"
            yield from ((name, value if isinstance(value, dict) else {name: value}) for value in values)


def built(schema, usual, changes, computed=None):
    """A model of one call, its input, its parameters, and its constants. `computed` depends on all of the input."""
    values = {name: value for name, value in (usual.values | changes).items() if value is not None}
    x, inputs, constants, params = values.pop("x", usual.x), [], {}, 0
    for each in schema.inputs:
        given = values.get(each.name, None if "x" in inputs or each.option.name == "Optional" else "x")
        for value in given if each.option.name == "Variadic" and isinstance(given, list) else [given]:
            if value is None or isinstance(value, str):
                inputs.append(value or "")
                continue
            inputs.append(name := f"{each.name}_{len(inputs)}")
            constants[name] = np.asarray(value)
            params += np.size(value) * (each.name in usual.learned.split() and name != computed)
    attributes = {
        name: numpy_helper.from_array(value) if name == "value" and np.ndim(value) else np.asarray(value).tolist()
        for name, value in values.items()
        if name in schema.attributes
    }
    count = len(schema.outputs) + (schema.name == "Split")
    if schema.name == "BatchNormalization" and not values.get("training_mode"):
        count = 1
    if schema.name == "Attention" and "past_key" not in values:
        count = 1
    outputs, nodes = [f"y{index}" for index in range(count)], []
    if computed:
        kind = helper.np_dtype_to_tensor_dtype(constants[computed].dtype)
        constants["gain"] = np.float32(0.1 if kind == onnx.TensorProto.FLOAT else 0)
        steps = [("Cast", "x", {"to": 1}), ("ReduceMean", "s0", {"keepdims": 0}), ("Mul", "s1 gain", {})]
        steps += [("Cast", computed, {"to": 1}), ("Add", "s2 s3", {}), ("Cast", "s4", {"to": kind})]
        nodes = [node(name, given, f"s{index}", **more) for index, (name, given, more) in enumerate(steps)]
        inputs[inputs.index(computed)] = "s5"
    while inputs and not inputs[-1]:
        inputs.pop()
    nodes.append(helper.make_node(schema.name, inputs, outputs, domain=schema.domain, **attributes))
    result = model(x.shape, *nodes, opset=17 if schema.domain else max(schema.since_version, OLDEST), **constants)
    result.opset_import.add(domain="com.microsoft", version=1)
    result.graph.input[0].type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(x.dtype)
    del result.graph.output[:]
    result.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return result, x, params, constants


def runner(proto):
    """ONNX Runtime, or the reference implementation where that has no kernel."""
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = runtime.InferenceSession(proto.SerializeToString(), options)
    except Exception as error:
        if not any(words in str(error) for words in ("NOT_IMPLEMENTED", "under development", "deprecated", "No Op")):
            raise
        session = ReferenceEvaluator(proto)
    return lambda x: [np.asarray(y) for y in session.run(None, {"x": x})]


def opened(proto, folder):
    onnx.save(proto, folder / "m.onnx")
    return guiapp.analyse(guiapp.load(folder / "m.onnx"))


def faults(proto, x, params, folder, computed=False):
    """None if the runtime refuses the model."""
    operator = proto.graph.node[-1].op_type
    try:
        run = runner(proto)
        results = run(x)
    except Exception:
        return None
    if operator in ("Shape", "Size", "Constant", "ConstantOfShape", "Range"):
        return wrong_values(proto, results[0], folder)
    analysis = opened(proto, folder)
    found = [error.message for error in analysis.errors.values()]
    if analysis.totals.complete and not computed and analysis.totals.params != params:
        found.append(f"{analysis.totals.params} parameters, not {params}")
    if operator == "DynamicQuantizeLinear":
        # Its scale and zero point are no layers.
        results = results[:1]
    for index, y in enumerate(results):
        layer = analysis[f"y{index}"]
        if layer.shape is None or None in layer.shape:
            found += [] if layer.type == "opaque" else [f"y{index} has no shape"]
        elif (layer.shape, layer.dtype) != (y.shape, y.dtype.name):
            found.append(f"y{index} is {layer.dtype} {layer.shape}, not {y.dtype} {y.shape}")
        else:
            exactly = not (computed or index or operator.startswith(FLAT))
            with np.errstate(all="ignore"):
                found.append(wrong_cells(analysis, f"y{index}", lambda x, at=index: run(x)[at], x, exactly))
    return [*filter(None, found)]


def wrong_values(proto, y, folder):
    """A constant makes no layer, so its values are read off a tensor that is tiled by them."""
    steps = [node("Flatten", "u", "f", axis=0), node("Reshape", "f line", "r"), node("Cast", "r", "n", to=7)]
    proto.graph.node.extend([node("Concat", "y0", "u", axis=0), *steps] if y.ndim else steps[1:])
    if not y.ndim:
        proto.graph.node[-2].input[0] = "y0"
    proto.graph.node.extend([node("Add", "n one", "m"), node("Tile", "unit m", "tiled")])
    proto.graph.initializer.extend(numpy_helper.from_array(np.array([v]), k) for k, v in (("line", -1), ("one", 1)))
    proto.graph.input.append(helper.make_tensor_value_info("unit", 1, [1] * max(y.size, 1)))
    proto.graph.output[0].name = "tiled"
    shape, wanted = opened(proto, folder)["tiled"].shape, tuple(y.ravel().astype(int) + 1) or (1,)
    return [] if shape is None or None in shape or shape == wanted else [f"{shape}, not {wanted}"]


@pytest.mark.parametrize("operator", RULES)
def test_each_attribute_and_input_is_honoured_or_makes_the_layer_opaque(operator, tmp_path):
    usual, found, tried, ran = CALLS.get(operator.split(".")[-1], call()), [], set(), set()
    for schema in schemas()[operator]:
        # ONNX Runtime crashes on this operator if a zero point is computed.
        computed = {name for name in built(schema, usual, {})[3] if "zero" in name and schema.name == "QLinearWhere"}
        for name, changes in variations(schema, usual):
            proto, x, params, constants = built(schema, usual, changes)
            tried.add(name)
            if (wrong := faults(proto, x, params, tmp_path)) is None:
                continue
            ran.add(name)
            found += [f"opset {schema.since_version}, {name}: {fault}" for fault in wrong]
            for each in constants.keys() - computed:
                computed.add(each)
                wrong = faults(*built(schema, usual, changes, each)[:3], tmp_path, computed=True)
                found += [f"opset {schema.since_version}, computed {each}: {fault}" for fault in wrong or ()]
    assert not found, "\n".join(found)
    assert ran == tried, f"The runtime refused every value of {tried - ran}"


@pytest.mark.parametrize(("operator", "inputs"), [("Relu", "x"), ("Conv", "x w"), ("Add", "x w"), ("MatMul", "x w")])
def test_an_attribute_that_no_rule_knows_makes_the_layer_opaque(operator, inputs, tmp_path):
    layer = opened(model([1, 2, 2], node(operator, inputs, "y", halo=2), w=ones(2, 2, 2)), tmp_path)["y"].layer
    assert layer.type == "opaque" and "halo" in layer.reason


def test_the_harmless_attributes_are_in_the_schemas():
    assert {name for schema in onnx.defs.get_all_schemas_with_history() for name in schema.attributes} >= HARMLESS
