"""The constants that a program writes out or makes from sizes."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

from guiapp.core.limits import MAX_RANK
from guiapp.core.sizes import UNKNOWN, Expr, Size, product
from guiapp.formats.builder import arithmetic, scalars, shapes
from guiapp.formats.builder.aliases import fitted
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import BadSetting, Constant, Node, Rejected, Unsupported, Value, as_value, sizes

_MOST_NUMBERS = 10_000


class Sizes(tuple[Any, ...]):
    """A `torch.Size`. The older ways to make a tensor take it for a shape, and any other tuple for values."""

    def __getitem__(self, key: Any) -> Any:
        return Sizes(super().__getitem__(key)) if isinstance(key, slice) else super().__getitem__(key)

    def __add__(self, other: Any) -> Any:
        return Sizes((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Sizes((*other, *self)) if isinstance(other, tuple) else NotImplemented


def sized_or_written(graph: Builder, given: Sequence[Any], dtype: str = "float32") -> Value:
    """The arguments of `torch.Tensor(...)` and `x.new(...)`."""
    if len(given) == 1 and isinstance(given[0], list | tuple | range | Value) and type(given[0]) is not Sizes:
        return arithmetic.cast(graph, literal(graph, given[0]), dtype)
    result = blank(graph, listed(given or [0]), dtype)
    result.is_dense = True
    return result


def listed(values: Sequence[Any]) -> list[Any]:
    """The sizes of a call that takes them one by one, as one sequence, or in tensors."""
    items = values[0] if len(values) == 1 and isinstance(values[0], list | tuple | range) else values
    if len(items) > _MOST_NUMBERS:
        raise Unsupported("a list of sizes is too long")
    if set(map(type, items)) == {int}:
        return list(items)
    return [size for item in items for size in (sizes(item) if isinstance(item, Value) else [item])]


def blank(graph: Builder, shape: Any, dtype: str = "float32") -> Constant:
    """A constant of which only the shape is known."""
    dims = listed([shape])
    if len(dims) > MAX_RANK:
        raise Unsupported(f"a tensor may have at most {MAX_RANK} axes")
    if not all(isinstance(size, int | Expr) for size in dims):
        raise BadSetting("TypeError", "the sizes of a tensor must be whole numbers")
    return Constant(tuple(dims), dtype)


def literal(graph: Builder, data: Any) -> Value:
    """A tensor from a number or from nested lists. The numbers of a flat list are kept."""
    if isinstance(data, Value):
        return data
    shape: list[Size] = []
    inner = data
    while isinstance(inner, list | tuple | range) and len(shape) <= MAX_RANK:
        shape.append(len(inner))
        inner = inner[0] if inner else 0.0
    if isinstance(inner, Value) or (len(shape) == 1 and any(isinstance(item, Value) for item in data)):
        return shapes.stack(graph, [literal(graph, item) for item in data], 0)
    flat = [data] if not shape else data if len(shape) == 1 and len(data) <= _MOST_NUMBERS else [inner]
    if not all(isinstance(number, int | float | Expr | scalars.Ratio) for number in flat):
        raise BadSetting("TypeError", "a tensor holds only numbers")
    dtype = min({as_value(number).dtype for number in flat} or {"float32"}, key=["float32", "int64", "bool"].index)
    result = Constant.of(data, dtype) if flat is data or not shape else blank(graph, shape, dtype)
    result.is_dense = _has_no_zero(data, len(shape))
    return result


def _has_no_zero(data: Any, rank: int) -> bool:
    items = [data]
    for _ in range(rank):
        if len(items) * len(items[0]) > _MOST_NUMBERS or not all(isinstance(row, list | tuple) for row in items):
            return False
        items = [item for row in items for item in row]
    return all(isinstance(item, int | float) and item for item in items)


def arange(graph: Builder, start: Any, stop: Any = None, step: Any = 1) -> Constant:
    bounds = [0, start, step] if stop is None else [start, stop, step]
    start, stop, step = (listed([bound])[0] for bound in bounds)
    if all(isinstance(bound, int | Expr) for bound in (start, stop, step)):
        return shapes.counting(*map(as_value, (start, stop, step)))
    if not all(isinstance(bound, int | float | Expr | scalars.Ratio) for bound in (start, stop, step)):
        raise BadSetting("TypeError", "a range needs numbers")
    steps = scalars.in_floats("div", scalars.in_floats("sub", stop, start, "float64"), step, "float64")
    return blank(graph, [arithmetic.whole_number(graph, partial(scalars.unary, "ceil"), steps)])


def spaced(graph: Builder, start: Any, end: Any, steps: Any) -> Constant:
    if (
        isinstance(steps, int)
        and steps <= _MOST_NUMBERS
        and all(isinstance(bound, int | float) for bound in (start, end))
    ):
        return Constant.of([start + (end - start) * step / max(steps - 1, 1) for step in range(steps)], "float32")
    return blank(graph, [steps])


def subscripted(graph: Tracer, x: Value, key: Any) -> Value:
    result = _indexed(graph, x, key)
    if type(result) is Constant and type(whole := graph.current(x)) is Constant:
        result.is_dense, result.fill = whole.is_dense, whole.fill
        # Such as `scale[:, None, None]`, which still has the cells of a stored tensor in their order.
        items = key if type(key) is tuple else [key]
        if whole.key and all(item in (None, ...) or type(item) is slice for item in items) and result.known_dims:
            is_whole = UNKNOWN not in result.dims and graph.resolve(product(result.dims)) == product(whole.dims)
            result.key = whole.key if is_whole else ""
    return result


def _indexed(graph: Tracer, x: Value, key: Any) -> Value:
    """`x[key]` as a program writes it, in which lists and small tensors may stand for indices and sizes."""

    def entry(given: Any) -> Any:
        if isinstance(given, slice):
            return slice(*listed([[given.start, given.stop, given.step]]))
        if isinstance(given, list | tuple | range):
            return literal(graph, given)
        if isinstance(given, bool) or not (given is None or given is ... or isinstance(given, int | Expr | Value)):
            raise Unsupported("this kind of index is not known")
        return given

    if isinstance(key, list) and any(item is None or isinstance(item, list | tuple | slice) for item in key):
        key = tuple(key) if len(key) < 32 else key  # PyTorch, like the NumPy of old, takes such a list for a tuple.
    entries = [*map(entry, key if isinstance(key, tuple) else [key])]
    result = shapes.indexed(graph, x, entries)
    if not any(isinstance(each, Value) and each.rank for each in entries):
        result = copy(result) if result is x and isinstance(x, Node) else result
        graph.aliases.share(x, result)
    elif isinstance(result, Node):
        result = copy(result)
        result.strides = None
    return result


def assigned(graph: Tracer, x: Value, key: Any, value: Any) -> None:
    """`x[key] = value`."""
    entries = key if isinstance(key, tuple) else (key,)
    is_plain = all(each is None or each is ... or type(each) in (int, Expr, slice) for each in entries)
    sources = [each for each in (value, *entries) if isinstance(each, Value)]
    if isinstance(value, list | tuple):
        sources.append(value := literal(graph, value))
    if is_plain and isinstance(x, Node) and isinstance(value, Value | int | float):
        part = subscripted(graph, x, key)
        graph.overwrite(part, copied_into(graph, part, as_value(value)), sources)
        return
    if isinstance(x, Node) and any(isinstance(each, list) for each in entries):
        # The cells are not followed, but these layers show an index or a value that does not fit.
        with suppress(Unsupported):
            sources.append(part := subscripted(graph, x, key))
            if isinstance(value, Node):
                sources.append(fitted(graph, part, copied_into(graph, part, value)))
    graph.overwrite(x, shapes.shaped(graph, x.sizes, x, *sources))


def copied_into(graph: Tracer, target: Value, source: Value) -> Value:
    """`source`, broadcast to the shape of `target`."""
    if source.rank > target.rank:
        source = shapes.squeeze(graph, source, range(source.rank - target.rank))
    is_alike = isinstance(source, Node) and source.dims == target.dims
    if isinstance(target, Node) and graph.reliable and (is_alike or isinstance(source, Constant)):
        # No layer compares the two, and at another input they may differ.
        start = len(graph.guards)
        for have, wanted in zip(source.sizes[::-1], target.sizes[::-1], strict=False):
            if have != 1 and not graph.usually(have, operator.eq, wanted) and graph.usually(have, operator.ne, 1):
                raise Rejected("RuntimeError", "the value does not have the shape of the cells that it is written to")
        graph.rely_on_guards(start)
    result = source if is_alike else arithmetic.expand(graph, source, target.sizes)
    if isinstance(result, Constant) and isinstance(source, Constant):
        result.is_dense, result.fill = source.is_dense or bool(source.scalar), source.scalar
    return result
