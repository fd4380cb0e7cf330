"""Inputs, reshapes, permutes, shuffles, joins, reductions and lookups."""

from collections import Counter
from math import inf, prod

from guiapp.core.layer import Layer
from guiapp.core.layers.lookups import Embedding, Gather
from guiapp.core.layers.merging import Concat
from guiapp.core.layers.pooling import Reduce
from guiapp.core.layers.reshaping import Permute, Reshape, Squeeze, Unsqueeze
from guiapp.core.layers.resizing import PixelShuffle, PixelUnshuffle
from guiapp.core.layers.source import Input
from guiapp.core.sizes import size_of
from guiapp.formats.export.keras import KerasTarget
from guiapp.formats.export.onnx import OnnxTarget
from guiapp.formats.export.pytorch import PyTorchTarget
from guiapp.formats.export.script import unless
from guiapp.formats.export.target import Refusal, Variable, uniform, with_rank
from guiapp.formats.export.task import AnyTarget, Task, counted, rule


@rule("input", "shape dtype sample_rate")
def _input(task: Task, layer: Input) -> Variable:
    return task.target.input(task.outcome.tensor.dims, layer.dtype)


@rule("flatten")
def _flatten(task: Task, layer: Layer) -> Variable:
    return with_rank(task.target.flatten(task.target.arranged(task.held())), 2)


@rule("reshape", "shape")
def _reshape(task: Task, layer: Reshape) -> Variable:
    shape = list(task.sizes(lambda each: [each.ctx.resolve(size, "shape") for size in layer.shape]))
    dims, result = task.ctx.tensor.dims, task.outcome.tensor.dims
    if dims and shape and shape[0] == dims[0]:
        # The batch stays the batch, so the program works for other batch sizes too.
        shape[0] = size_of(task.step.sources[0], 0)
    return with_rank(task.target.reshape(task.target.arranged(task.held()), tuple(shape), result), len(shape))


@rule("squeeze", "axes")
def _squeeze(task: Task, layer: Squeeze) -> Variable:
    value, dims = task.target.arranged(task.held()), task.ctx.tensor.dims
    ones = tuple(axis for axis, size in enumerate(dims) if size == 1)
    axes = ones if layer.axes is None else tuple(sorted(task.ctx.axes(layer.axes, "axes")))
    return with_rank(task.target.squeeze(value, axes), len(dims) - len(axes)) if axes else value


@rule("unsqueeze", "axes")
def _unsqueeze(task: Task, layer: Unsqueeze) -> Variable:
    value, rank = task.target.arranged(task.held()), len(task.outcome.tensor.dims)
    axes = tuple(sorted(task.ctx.axes(layer.axes, "axes", rank)))
    return with_rank(task.target.unsqueeze(value, axes), rank) if axes else value


@rule("permute", "order")
def _permute(task: Task, layer: Permute) -> Variable:
    value = task.target.arranged(task.held(), layer.resolved_order(task.ctx))
    return with_rank(value, value.rank)


def aligned(task: Task) -> list[Variable]:
    """All inputs with their axes in one order, moving as few as can be."""
    target, values = task.target, [*map(task.target.values.__getitem__, task.step.sources)]
    values = [value if value.dtype == "float32" else target.typed(value, "float32") for value in values]
    orders = Counter([value.order for value in reversed(values)])
    order = orders.most_common(1)[0][0] if len(set(map(len, orders))) == 1 else None
    return values if len(orders) == 1 else [target.arranged(value, order) for value in values]


@rule("add sub mul div maximum minimum")
def _arithmetic(task: Task, layer: Layer) -> Variable:
    values = aligned(task)
    return task.target.combine(layer.type, values)._replace(order=max((value.order for value in values), key=len))


@rule("concat", "axis")
def _concat(task: Task, layer: Concat) -> Variable:
    first, *others = aligned(task)
    return task.target.concat([first, *others], first.order.index(layer.joined_axis(task.ctx))) if others else first


@rule("reduce", "axes mode keep_axes correction")
def _reduce(task: Task, layer: Reduce) -> Variable:
    value, reduced = task.floats(), task.ctx.axes(layer.axes, "axes")
    if not reduced:
        return value
    if layer.mode.startswith("arg") and len(reduced) > 1:
        raise Refusal(f"{task.target.title} takes {layer.mode} along one axis only.")
    result = task.target.reduce(value, layer.mode, tuple(sorted(map(value.order.index, reduced))), layer.keep_axes)
    if layer.correction and layer.applies("correction"):
        result = _corrected(task, layer, result, reduced)
    left = [axis for axis in value.order if layer.keep_axes or axis not in reduced]
    dtype = {"argmax": "int64", "argmin": "int64", "any": "bool", "all": "bool"}.get(layer.mode, value.dtype)
    return Variable(result.ref, tuple(map(sorted(left).index, left)), dtype)


def _corrected(task: Task, layer: Reduce, spread: Variable, axes: tuple[int, ...]) -> Variable:
    target = task.target
    if isinstance(target, PyTorchTarget):
        value = task.floats()
        held = uniform(sorted(map(value.order.index, axes)))
        options = {"keepdim": layer.keep_axes or None, "correction": unless(layer.correction, 1)}
        return target.method(value, layer.mode, dim=held, **options)
    cells = prod(counted(task.ctx.tensor.dims[axis], f"axis {axis}") for axis in axes)
    factor = cells / (cells - layer.correction) if cells > layer.correction else inf
    return target.combine("mul", [spread, factor if layer.mode == "var" else factor**0.5])


@rule("pixel_shuffle pixel_unshuffle", "factor order")
def _shuffle(task: Task, layer: PixelShuffle | PixelUnshuffle) -> Variable:
    target = task.target
    if layer.factor == 1:
        return task.held()
    if len(task.ctx.spatial) == 2:
        order = "either" if 1 in (task.ctx.channels, task.outcome.tensor.dims[task.ctx.channel_axis]) else layer.order
        if shuffled := _own_shuffle(target, task.features(), layer.factor, order, isinstance(layer, PixelShuffle)):
            return shuffled
    moves, out = task.local.step.links[0].rearrangement, task.local.outcome.tensor.dims
    assert moves
    target.note(f"{layer.title} by {layer.factor}.")
    batch = size_of(task.step.sources[0], 0)
    split = target.reshape(target.arranged(task.held()), (batch, *moves.split[1:]), moves.split)
    moved = target.permute(with_rank(split, len(moves.split)), moves.order)
    return with_rank(target.reshape(moved, (batch, *out[1:]), out), len(out))


def _own_shuffle(target: AnyTarget, value: Variable, factor: int, order: str, to_space: bool) -> Variable | None:
    match target:
        case PyTorchTarget() if order != "dcr":
            return target.module(value, "PixelShuffle" if to_space else "PixelUnshuffle", factor)
        case KerasTarget() if order != "crd" and target.channels_last:
            return target.apply("ops.depth_to_space" if to_space else "ops.space_to_depth", value, factor)
        case OnnxTarget() if to_space:
            return target.node("DepthToSpace", value, blocksize=factor, mode="DCR" if order == "dcr" else "CRD")
        case OnnxTarget() if order != "crd":
            return target.node("SpaceToDepth", value, blocksize=factor)
    return None


@rule("gather", "axis indices index_shape")
def _gather(task: Task, layer: Gather) -> Variable:
    value, axis = task.held(), task.ctx.axis(layer.axis, "axis")
    if len(task.step.sources) > 1 or not layer.indices or len(task.outcome.tensor.dims) != value.rank:
        raise Refusal("Convscope writes a gather only if its indices are one known list.")
    return task.target.take(value, value.order.index(axis), list(layer.indices))


@rule("embedding", "entries out_features learned dtype")
def _embedding(task: Task, layer: Embedding) -> Variable:
    if not layer.learned:
        raise Refusal("The values of its table are not known.")
    target, table = task.target, (layer.entries, layer.out_features)
    value = target.typed(target.arranged(task.held()), "int64")
    if isinstance(target, PyTorchTarget):
        ref = target.module(value, "Embedding", *table).ref
    elif isinstance(target, KerasTarget):
        ref = target.layer(value, "Embedding", *table).ref
    else:
        ref = target.emit("Gather", target.weights("weight", table), value.ref)
    return Variable(ref, tuple(range(value.rank + 1)), "float32")
