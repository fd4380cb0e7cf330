"""Holding an imported model against the shapes that its runtime gives."""

import numpy as np
import pytest

import guiapp
from guiapp.formats import native


def reopened(network):
    return native.loads(native.dumps(network))


def onnx_shapes(path, shape):
    """The shape of every tensor that depends on the input's values, when ONNX Runtime runs the model."""
    import onnx

    runtime = pytest.importorskip("onnxruntime")
    model = onnx.load(path)
    weights = {tensor.name for tensor in model.graph.initializer}
    (source,) = (info for info in model.graph.input if info.name not in weights)
    flowing = [source.name]
    for node in model.graph.node:
        inputs = node.input[:1] if node.op_type == "CastLike" else node.input
        if node.op_type not in ("Shape", "Size") and any(name in flowing for name in inputs):
            flowing += filter(None, node.output[: 1 if node.op_type == "DynamicQuantizeLinear" else None])
    del model.graph.output[:], model.graph.value_info[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in flowing[1:])
    for axis, dim in enumerate(source.type.tensor_type.shape.dim):
        dim.dim_param = f"size{axis}"
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    dtype = onnx.helper.tensor_dtype_to_np_dtype(source.type.tensor_type.elem_type)
    feed = {source.name: np.random.default_rng(0).random(shape).astype(dtype)}
    results = runtime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    return {name: result.shape for name, result in zip(flowing[1:], results, strict=True)}


def differences(network, shapes, input_shape=None):
    """The errors, and the layers whose shape is that of none of the tensors that they stand for."""
    analysis = guiapp.analyse(network, input_shape=input_shape)
    found = [f"{name}: {error.message}" for name, error in analysis.errors.items()]
    found += [f"{each.layer}: {each.message}" for each in analysis.problems if each.code == "stored_shape"]
    compared = 0
    for layer in analysis:
        if theirs := {tuple(shapes[name]) for name in (layer.name, *layer.layer.aliases) if name in shapes}:
            compared += 1
            if layer.shape not in theirs:
                found.append(f"{layer.name} ({layer.summary}) is {layer.shape}, not {theirs}")
    assert compared
    return found


def wrong_cells(analysis, name, run, x, exactly=True):
    """What is wrong with the fields of a layer's units, by changing each cell of the input `x` and calling `run`."""
    source, result = analysis.steps[analysis["x"].name].tensor, analysis[name].step.tensor
    if not source.spatial or not result or not all(isinstance(size, int) for size in result.dims):
        return None
    random, y = np.random.default_rng(0), run(x).astype(float)
    others = tuple(axis for axis in range(y.ndim) if axis not in result.spatial)
    grid = [x.shape[axis] for axis in source.spatial]
    moved = np.zeros((*[y.shape[axis] for axis in result.spatial], *grid), bool)
    for cell in np.ndindex(*grid):
        place = tuple(dict(zip(source.spatial, cell, strict=True)).get(axis, slice(None)) for axis in range(x.ndim))
        for change in (9, -9):
            other = x.copy()
            other[place] = ~x[place] if x.dtype == bool else x[place] + change * random.uniform(0.5, 1, x[place].shape)
            after = run(other)
            if after.shape != y.shape:
                return "its shape depends on the values"
            same = (abs(after - y) <= 1e-5) | (after == y) | (np.isnan(y) & (after != after))
            moved[(..., *cell)] |= ~same.all(others)
    units = [*np.ndindex(moved.shape[: len(result.spatial)])]
    for at in {*units[:: len(units) // 4 + 1], units[-1]}:
        field = analysis.receptive_field(name, at=at or None)
        mask = field.mask(analysis["x"].name)
        if (moved[at] & ~mask).any() or (exactly and field.exact and (moved[at] != mask).any()):
            return f"unit {at} reads {np.argwhere(moved[at]).tolist()}, not {np.argwhere(mask).tolist()}"
    return None
