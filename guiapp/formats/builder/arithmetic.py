"""Element-wise operations, casts and reductions."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import isclose
from typing import Any

import numpy as np

from guiapp.core.layers.elementwise import USUAL_CONSTANTS
from guiapp.core.layers.operands import COMPARISONS
from guiapp.core.sizes import FLOAT_UNIT, Dims, Size, product, rounded
from guiapp.core.tensor import BYTES_PER_ELEMENT
from guiapp.formats.builder import idioms, scalars
from guiapp.formats.builder.builder import Builder, Guard
from guiapp.formats.builder.values import NARROW, Constant, Node, Value, as_value, axis_of, constant, derived

_MERGES = ("add", "sub", "mul", "div", "maximum", "minimum")
_COMMUTING = ("add", "mul", "maximum", "minimum", "equal", "not_equal", "and", "or", "xor", "mean")
DRAWN = "it depends on values that are drawn at random"
_POSITIVE = ("exp", "sigmoid", "softplus", "rsqrt", "reciprocal")
_ZERO_AT_ZERO = ("neg", "abs", "sign", "square", "sqrt", "tanh")
_REDUCING = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum", "all": "and", "any": "or"}


def unary(graph: Builder, function: str, x: Value, **settings: Any) -> Value:
    if isinstance(x, Constant):
        compute: Callable[..., Any] = partial(scalars.unary, function)
        if function in ("floor", "ceil"):
            compute = partial(whole_number, graph, compute)
        result = derived(x.dims, [x], np.frompyfunc(compute, 1, 1))
        result.is_dense = function in _POSITIVE or (x.is_dense and function in _ZERO_AT_ZERO)
        return result
    usual = USUAL_CONSTANTS.get(function, {})
    # A file holds a usual constant as the nearest 32-bit float.
    own = {key: given for key, given in settings.items() if not _is_near(given, usual.get(key))}
    return graph.add("activation", x, function=function, **own)


def whole_number(graph: Builder, rounding: Callable[..., Any], value: scalars.Scalar) -> Any:
    """A rounded size, as a plain formula. That is guarded, as a runtime's floats are one off at some sizes."""
    exact = rounding(value)
    if not isinstance(value, scalars.Ratio) or value.in_floats is None:
        return exact
    # One division of two sizes never crosses a whole number in double precision.
    if value.in_floats == rounded("float64", value.top, value.bottom):
        return exact
    error = rounding(scalars.Ratio(value.in_floats, FLOAT_UNIT)) - exact
    offset = here if isinstance(here := graph.resolve(error), int) else 0
    graph.guards.append(Guard(error - offset, operator.eq, graph.line, True, "floats"))
    return exact + offset


def _is_near(given: object, usual: float | None) -> bool:
    return isinstance(given, int | float) and usual is not None and isclose(given, usual, rel_tol=1e-6)


def fused(graph: Builder, function: str | None, x: Value, **settings: Any) -> Value:
    """The activation that a convolution or another layer applies itself."""
    if function is None:
        return x
    result = unary(graph, function, x, **settings)
    if isinstance(result, Node):
        result.is_fused = True
    return result


def leaky_relu(graph: Builder, x: Value, slope: float) -> Value:
    return unary(graph, "leaky_relu", x, slope=float(f"{slope:.6g}"))


def clip(graph: Builder, x: Value, low: float | None, high: float | None) -> Value:
    if isinstance(x, Constant):
        return derived(x.dims, [x], partial(_clipped, low, high))
    # Files write "no bound" as the largest float.
    low, high = (None if isinstance(bound, float) and abs(bound) > 1e38 else bound for bound in (low, high))
    if low == 0 and high in (None, 6):
        return unary(graph, "relu6" if high else "relu", x)
    return unary(graph, "clip", x, low=low, high=high)


def _clipped(low: float | None, high: float | None, data: Any) -> Any:
    for function, bound in (("maximum", low), ("minimum", high)):
        if bound is not None:
            data = np.frompyfunc(partial(scalars.binary, function, bound), 1, 1)(data)
    return data


def prelu(graph: Builder, x: Value, slopes: Value) -> Value:
    if not isinstance(slopes, Constant):
        return combine(graph, "prelu", x, slopes)
    return graph.add("prelu", x, alpha_shape=graph.shape(slopes) or [1], **graph.counting(slopes))


def broadcast_dims(graph: Builder, shapes: Sequence[Dims]) -> Dims:
    rank = max(map(len, shapes))
    columns = zip(*[(1,) * (rank - len(shape)) + shape for shape in shapes], strict=True)
    return tuple([_stretched(graph, column) for column in columns])


def _stretched(graph: Builder, column: Sequence[Size]) -> Size:
    sizes = [size for size in column if size != 1] or [1]
    return sizes[0] if len(sizes) == 1 else next((size for size in sizes if graph.resolve(size) != 1), sizes[0])


def combine(graph: Builder, function: str, *given: Value | scalars.Scalar, dtype: str | None = None) -> Value:
    """An element-wise operation on any mix of layers, constants and numbers, broadcast from the last axis."""
    operands = [as_value(operand) for operand in given]
    nodes = [value for value in operands if isinstance(value, Node)]
    constants = [value for value in operands if isinstance(value, Constant)]
    if not nodes:
        return _worked_out(graph, function, constants)
    if function == "where":
        dtype = _promoted(operands[1:])
    elif function not in (*COMPARISONS, "broadcast") and (widest := _promoted(operands)) != nodes[0].dtype:
        dtype = dtype or widest
    if len(nodes) == 1:
        result = nodes[0]
        by_one = function == "mul" and all(const.scalar == 1 and not const.dims for const in constants)
        if by_one and not dtype and not graph.authored:
            return result
    elif function in _MERGES and len({node.dtype for node in nodes}) == 1:
        result = graph.append(function, *nodes)
    else:
        result = graph.append("combine", *nodes, function=function, dtype=dtype)
    if constants:
        dims, params = broadcast_dims(graph, [const.dims for const in constants]), graph.charge(*constants)
        if len(nodes) == 1 or params or any(size != 1 for size in dims):
            result = graph.append(
                "with_constant",
                result,
                function=function,
                constant_shape=dims,
                learned=bool(params),
                params=params if params and params != product(dims) else None,
                value=constants[0].scalar if len(operands) == 2 and not params else None,
                constant_first=operands[0] is constants[0] and function not in _COMMUTING,
                dtype=None if dtype == result.dtype else dtype,
            )
            graph.mark_computed(result, *constants)
            if len(operands) == 2:
                graph.name_tensors(result, {"constant": constants[0]})
            if function in ("mul", "and", "where"):
                masks = constants if function != "where" else operands[:1]
                graph.mark_zeros(result, *(mask for mask in masks if _tells_places_apart(mask, result)))
        elif function != "where":
            graph.changes_values(result, "One of its operands is a number that is not kept.")
    if result is not nodes[0]:
        result.operands = operands
    return result if graph.authored else idioms.activation(graph, result) or idioms.layer_norm(graph, result) or result


def _tells_places_apart(mask: Value, result: Node) -> bool:
    axes = result.tensor.spatial if result.tensor else ()
    return any(mask.dims[axis - result.rank] != 1 for axis in axes if result.rank - axis <= mask.rank)


def times(graph: Builder, x: Value, factor: float) -> Value:
    return x if factor == 1 else combine(graph, "mul", x, factor)


def _promoted(operands: Sequence[Value]) -> str:
    """Floats outrank whole numbers, and those truth values. Within a kind, a constant gives way to the data."""

    def rank(value: Value) -> tuple[int, bool, int]:
        kind = 2 if "float" in value.dtype else value.dtype != "bool"
        return kind, isinstance(value, Node), BYTES_PER_ELEMENT[value.dtype]

    return max(operands, key=rank).dtype


def _worked_out(graph: Builder, function: str, constants: Sequence[Constant]) -> Constant:
    dims = broadcast_dims(graph, [const.dims for const in constants])
    if function == "where":
        return derived(dims, constants, np.frompyfunc(scalars.where, 3, 1), constants[1].dtype)
    dtype = "bool" if function in COMPARISONS else _promoted(constants)
    if dtype == "int64" and not any(const.dims for const in constants if const.dtype == dtype):
        # A plain number does not widen a tensor.
        dtype = next((const.dtype for const in constants if const.dtype in NARROW), dtype)

    def operation(left: scalars.Scalar, right: scalars.Scalar) -> scalars.Scalar:
        if dtype in ("float32", "float64") and not graph.authored:
            return scalars.in_floats(function, left, right, dtype)
        result = scalars.binary(function, left, right)
        if "int" not in dtype:
            return result
        # Exporters spell out each layer's size from the input's. Rounding down keeps those formulas short.
        plain = isinstance(result, scalars.Ratio) and graph.never_negative(scalars.floor(result))
        return scalars.floor(result) if plain else scalars.truncate(result)

    result = derived(dims, constants, lambda *data: reduce(np.frompyfunc(operation, 2, 1), data), dtype)
    if function in ("mul", "div", "pow"):
        # One overall factor, as in spectral norm, masks nothing.
        factors = constants if function == "mul" else constants[:1]
        result.is_dense = all(each.is_dense or (product(each.dims) == 1 and each.scalar != 0) for each in factors)
    elif function in ("add", "sub"):
        result.is_dense = any(const.is_dense and (const.weights or const.missing == DRAWN) for const in constants)
    return result


def expand(graph: Builder, x: Value, shape: Sequence[Size]) -> Value:
    if isinstance(x, Constant):
        dims = broadcast_dims(graph, [x.dims, tuple(shape)])
        return derived(dims, [x], lambda data: np.broadcast_to(data, [*map(graph.number, dims)]))
    return combine(graph, "broadcast", x, Constant(tuple(shape)))


def cast(graph: Builder, x: Value, dtype: str) -> Value:
    if isinstance(x, Node):
        return x if x.tensor and x.dtype == dtype else graph.add("cast", x, dtype=dtype)
    x = constant(x)
    if x.known_dims is None:
        return x
    if dtype == "bool" and x.dtype != "bool":
        return combine(graph, "not_equal", x, Constant.of(0))
    if x.dtype == "bool" != dtype:
        return derived(x.dims, [x], lambda data: data * 1, dtype)
    truncated = np.frompyfunc(partial(whole_number, graph, scalars.truncate), 1, 1)
    return derived(x.dims, [x], truncated if "int" in dtype else lambda data: data, dtype)


def dequantise(graph: Builder, x: Value, dtype: str = "float32") -> Value:
    """Undoes the cast of a quantise step, so that a pair leaves no nodes."""
    if isinstance(x, Constant):
        data = x.data if "float" in x.dtype else None
        return Constant(x.known_dims, dtype, data, x.weights, x.name)
    if isinstance(x, Node) and x.type == "cast" and x.source.dtype == dtype:
        x.replacement = x.source
        return x.source
    return cast(graph, x, dtype)


def reduction(graph: Builder, mode: str, x: Value, axes: Sequence[int] | None, keep: bool) -> Value:
    """`axes` of None means all."""
    if axes is None:
        axes = range(len(x.dims))
    if not axes:
        return x
    if isinstance(x, Node):
        rank = len(x.dims) if x.tensor else 0
        distinct = {axis % rank if -rank <= axis < rank else axis: axis for axis in axes}
        return graph.add("reduce", x, mode=mode, axes=list(distinct.values()), keep_axes=keep)
    gone = {axis_of(axis, len(x.dims)) for axis in axes}
    dims = [1 if axis in gone else size for axis, size in enumerate(x.dims) if keep or axis not in gone]

    def compute(data: Any) -> Any:
        if len(gone) < data.ndim:
            raise ArithmeticError
        return np.full([1] * len(dims), reduce(partial(scalars.binary, _REDUCING.get(mode, mode)), data.flat), object)

    return derived(dims, [constant(x)], compute)
