"""Arithmetic from imported models. Of a constant that is more than one number, a network keeps the shape only."""

from math import nan

from guiapp.core.layers.constants import Constant
from guiapp.core.layers.operands import Attach, Combine, Tile, WithConstant
from guiapp.core.sizes import Dims, size_of
from guiapp.formats.export.pytorch import PyTorchTarget
from guiapp.formats.export.rules.borders import MOST_PIECES, padded
from guiapp.formats.export.rules.shaping import aligned
from guiapp.formats.export.target import Refusal, Variable, with_rank
from guiapp.formats.export.task import Task, counted, rule

# With these values a constant changes nothing.
_NEUTRAL = {"add": 0.0, "sub": 0.0, "mul": 1.0, "div": 1.0, "pow": 1.0}
_NOT_HELD = "It uses a constant, such as a mask or a table, whose values the network does not hold."


@rule("combine", "function dtype")
def _combine(task: Task, layer: Combine) -> Variable:
    target, values = task.target, aligned(task)
    if layer.function == "mean":
        result = target.combine("div", [target.combine("add", values), len(values)])
    elif layer.function == "squared_difference":
        result = target.combine("mul", [target.combine("sub", values)] * 2)
    elif layer.function in (*_NEUTRAL, "maximum", "minimum"):
        result = target.combine(layer.function, values)
    else:
        raise Refusal(f"Convscope cannot write the function {layer.function}.")
    return result._replace(order=max((value.order for value in values), key=len))


def _numbers(dims: Dims) -> tuple[int, ...]:
    return tuple(counted(size, "the size of its constant") for size in dims)


@rule("with_constant", "function constant_shape value offset constant_first learned params dtype")
def _with_constant(task: Task, layer: WithConstant) -> Variable:
    target, value, rank = task.target, task.floats(), len(task.outcome.tensor.dims)
    operations = {"affine": ["mul", "add"], "broadcast": ["add"]}.get(layer.function, [layer.function])
    several: dict[str, list[Constant | None]] = {"affine": [layer.value, layer.offset], "broadcast": [0]}
    given = several.get(layer.function, [layer.value])
    known = None if None in given else [float(number or 0) for number in given]
    if known is not None and operations[0] not in (*_NEUTRAL, "maximum", "minimum"):
        raise Refusal(f"Convscope cannot write the function {layer.function}.")
    if known is None and operations[0] not in _NEUTRAL:
        raise Refusal(f"It takes the {layer.function} with a constant whose value is not known.")
    is_learned, is_named = layer.learned or bool(layer.params), target.knows_by_name("constant")
    if known is None and not (is_learned or is_named):
        raise Refusal(_NOT_HELD)
    if layer.params and not layer.constant_shape:
        raise Refusal("It stands for weights that the network counts, but whose use it does not record.")
    if layer.function == "broadcast" and not is_learned and isinstance(target, PyTorchTarget):
        value = target.arranged(value)
        sizes = task.sizes(lambda each: [each.ctx.resolve(size, "constant_shape") for size in layer.constant_shape])
        return with_rank(target.combine("add", [value, target.method(value, "new_zeros", sizes)]), rank)
    shape = _numbers(tuple(task.ctx.resolve(size, "constant_shape") for size in layer.constant_shape))
    if rank > value.rank:
        value = target.arranged(value)
    elif shape and value.order != tuple(range(rank)):
        shape = tuple(((1,) * (rank - len(shape)) + shape)[axis] for axis in value.order)
    for index, operation in enumerate(operations):
        fill = known[index] if known else _NEUTRAL[operation] if is_learned else nan
        swapped = layer.constant_first and operation in ("sub", "div", "pow")
        plain = operation in _NEUTRAL and not (shape or is_learned or is_named or swapped)
        operands: list[Variable | float] = [value, fill if plain else target.stored(shape, fill, is_learned)]
        value = target.combine(operation, operands[::-1] if swapped else operands)._replace(order=value.order)
    return value if rank == value.rank else with_rank(value, rank)


@rule("attach", "axis cells end others params")
def _attach(task: Task, layer: Attach) -> Variable:
    target, value, dims = task.target, task.target.arranged(task.floats()), task.ctx.tensor.dims
    axis, (cells,) = task.ctx.axis(layer.axis, "axis"), _numbers((task.ctx.resolve(layer.cells, "cells"),))
    first = layer.end == "before"
    if not (layer.params or target.knows_by_name("constant")):
        raise Refusal(_NOT_HELD)
    shape = _numbers(tuple(cells if each == axis else size if each else 1 for each, size in enumerate(dims)))
    if isinstance(target, PyTorchTarget):
        batch = [size_of(task.step.sources[0], 0)] * bool(axis)
        token = target.method(target.stored(shape, 0.0, True), "expand", *batch, *[-1] * (len(shape) - len(batch)))
        return target.concat([token, value] if first else [value, token], axis)
    value = padded(target, value, {axis: (cells, 0) if first else (0, cells)})
    rest = task.sizes(lambda each: each.ctx.tensor.dims)[axis]
    constant = padded(target, target.stored(shape, 0.0, learned=True), {axis: (0, rest) if first else (rest, 0)})
    return target.combine("add", [value, constant])


@rule("tile", "repeats")
def _tile(task: Task, layer: Tile) -> Variable:
    value = task.held()
    for axis, repeats in enumerate(layer.repeats, value.rank - len(layer.repeats)):
        if (count := counted(task.ctx.resolve(repeats, "repeats"), "its repeats")) > 1:
            if count > MOST_PIECES:
                raise Refusal(f"{count:,} copies are too many to write out.")
            value = task.target.concat([value] * count, value.order.index(axis))
    return value
