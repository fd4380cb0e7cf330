"""Operations that rearrange, cut and join tensors, and that make constants from sizes."""

import operator
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from guiapp.core.formula import ceil_div
from guiapp.core.limits import MAX_RANK
from guiapp.core.notation import parse_size
from guiapp.core.sizes import Size, below, larger, product, size_of, smaller, total
from guiapp.formats.builder import idioms
from guiapp.formats.builder.arithmetic import broadcast_dims, cast, expand
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.scalars import least
from guiapp.formats.builder.sequences import embedding
from guiapp.formats.builder.values import (
    Constant,
    Node,
    Rejected,
    Unsupported,
    Value,
    axis_of,
    computed,
    constant,
    derived,
    scalars,
    sizes,
    weights_in,
)

# Files write "to the end" as a billion, or as the largest number that they can hold.
_ENDLESS = 10**9 - 1
_MOST_PARTS = 4096


def shape_of(x: Value) -> Constant:
    return Constant(None, measures=x.layer.name) if isinstance(x, Node) and not x.tensor else Constant.of(x.sizes)


def filled(graph: Builder, shape: Value, value: Value) -> Value:
    result = expand(graph, value, sizes(shape))
    if isinstance(result, Constant) and isinstance(value, Constant):
        result.fill = value.scalar
    return result


def nonzero(x: Value) -> Constant:
    """Before ONNX had Range, exporters counted by asking where ones are not zero."""
    if not isinstance(x, Constant) or len(x.dims) != 1 or not x.fill:
        raise Unsupported
    count: Any = x.dims[0]
    return derived([1, count], [Constant.of(0)], lambda _: [[*range(count)]])


def counting(start: Value, stop: Value, step: Value) -> Constant:
    """The constant `range(start, stop, step)`."""
    (first,), (last,), (stride,) = sizes(start), sizes(stop), sizes(step)
    length = larger(-((first - last) // stride), 0) if isinstance(last - first, int) else -((first - last) // stride)
    count: Any = length
    return derived(
        [length], [Constant.of(0, start.dtype)], lambda _: [first + index * stride for index in range(count)]
    )


def _relaid(x: Value, dims: Sequence[Size]) -> Constant:
    return derived(dims, [constant(x)], lambda data: data.reshape(dims))


def reshape(graph: Builder, x: Value, shape: Sequence[Size], zero_copies: bool = False) -> Value:
    wanted = [x.sizes[axis] if size == 0 and zero_copies else size for axis, size in enumerate(shape)]
    if isinstance(x, Constant):
        rest = product(size for size in wanted if size != -1)
        return _relaid(x, [product(x.dims) // rest if size == -1 else size for size in wanted])
    x = computed(x)
    if graph.authored and x.tensor and x.rank > 1 and wanted == [x.sizes[0], -1]:
        return graph.append("flatten", x)
    node = graph.append("reshape", x, shape=wanted)
    return node if graph.authored else idioms.reshaped(graph, node, wanted) or node


def flatten(graph: Builder, x: Value, axis: int = 1) -> Value:
    """A matrix, with the axes before `axis` as its rows."""
    if isinstance(x, Node) and axis == 1:
        return graph.add("flatten", x)
    return reshape(graph, x, [product(x.sizes[:axis]), -1])


def merge_axes(graph: Builder, x: Value, first: int, last: int = -1) -> Value:
    """The axes from `first` to `last` as one."""
    first, last, own = x.axis(first), x.axis(last), x.sizes
    if (first, last) == (1, x.rank - 1):
        return flatten(graph, x)
    return reshape(graph, x, [*own[:first], product(own[first : last + 1]), *own[last + 1 :]])


def squeeze(graph: Builder, x: Value, axes: Sequence[int] | None) -> Value:
    if isinstance(x, Node):
        if not axes and not all(isinstance(size, int) for size in x.dims):
            # Which axes go depends on sizes that are not numbers yet; the layer decides when they are.
            return graph.add("squeeze", x)
        node = graph.append("squeeze", x, axes=axes or None)
        return idioms.one_dimensional(graph, node) or node
    gone = [axis_of(axis, len(x.dims)) for axis in axes or ()] or [i for i, size in enumerate(x.dims) if size == 1]
    return _relaid(x, [size for axis, size in enumerate(x.dims) if axis not in gone])


def unsqueeze(graph: Builder, x: Value, axes: Sequence[int]) -> Value:
    if isinstance(x, Node):
        return graph.add("unsqueeze", x, axes=axes)
    rank, old = len(x.dims) + len(axes), list(reversed(x.dims))
    new = {axis_of(axis, rank) for axis in axes}
    return _relaid(x, [1 if axis in new else old.pop() for axis in range(rank)])


def implicit(value: Value) -> Value:
    """Marks the layer that has just made a value as none of the author's, so that no advice blames it."""
    if isinstance(value, Node) and value.type in ("reshape", "squeeze", "unsqueeze"):
        value.layer = value.layer.changed(implicit=True)
    return value


def permute(graph: Builder, x: Value, order: Sequence[int] | None) -> Value:
    """No order reverses the axes."""
    order = list(order or reversed(range(len(x.dims))))
    if isinstance(x, Node):
        return graph.add("permute", x, order=order)
    return derived([x.dims[axis] for axis in order], [constant(x)], lambda data: data.transpose(order))


def transpose(graph: Builder, x: Value, one: int, other: int) -> Value:
    # With an axis that is not there, the layer is still made, so that it shows the fault.
    order = list(range(max(x.rank, one + 1, other + 1, -one, -other) if max(abs(one), abs(other)) < MAX_RANK else 0))
    if not order:
        raise Rejected("IndexError", "its input has no such axis")
    order[one], order[other] = order[other], order[one]
    return permute(graph, x, order)


def swapped(graph: Builder, x: Value, swap: object = True) -> Value:
    """With its last two axes exchanged, if `swap` is true."""
    return transpose(graph, x, -2, -1) if swap and x.rank > 1 else x


def _from_empty_slice(graph: Builder, x: Value, axis: int) -> list[Node]:
    """The layers from `x` back to a slice that keeps nothing of an axis, if they only work on its cells one by one."""
    chain: list[Node] = []
    while isinstance(x, Node):
        chain.append(x)
        if x.type == "slice" and not x.fits:
            return chain if not x.tensor or (x.layer.values["axis"] - axis) % max(x.rank, 1) == 0 else []
        if not graph.authored or x.type not in ("activation", "with_constant", "cast") or x.params:
            break
        x = x.source
    return []


def _leave_out(graph: Builder, chain: Sequence[Node]) -> None:
    """Unless something else reads them, and only at the sizes that make the slice empty."""
    for step in chain[:-1]:
        step.fits = False
    axis, start, stop = (chain[-1].layer.values[key] for key in ("axis", "start", "stop"))
    if stop != 0 and start != stop:
        ends = [parse_size(end) for end in (start, stop) if isinstance(end, str)]
        with graph.quietly("usual"):
            for size in (chain[-1].source.sizes[axis], *ends):
                graph.number(size)


def concat(graph: Builder, parts: Sequence[Value], axis: int) -> Value:
    constants = [part for part in parts if isinstance(part, Constant)]
    if len(constants) == len(parts):
        dims = list(parts[0].dims)
        dims[axis] = total([part.dims[axis] for part in parts])
        return derived(dims, constants, lambda *data: np.concatenate(data, axis))
    # A slice that keeps nothing is no fault where it is joined to others.
    emptied = [_from_empty_slice(graph, part, axis) for part in parts]
    if not all(emptied):
        parts = [part for part, chain in zip(parts, emptied, strict=True) if not chain]
        for chain in filter(None, emptied if graph.authored else ()):
            _leave_out(graph, chain)
    nodes: list[Node] = []
    leading: list[Constant] = []
    for part in parts:
        if isinstance(part, Node):
            node = computed(cast(graph, part, nodes[0].dtype)) if nodes and nodes[0].tensor and part.tensor else part
            while leading:
                node = _attached(graph, node, leading.pop(), axis, "before")
            nodes.append(node)
        elif nodes:
            nodes[-1] = _attached(graph, nodes[-1], constant(part), axis, "after")
        else:
            leading.append(constant(part))
    return nodes[0] if len(nodes) == 1 else graph.add("concat", *nodes, axis=axis)


def _attached(graph: Builder, node: Node, const: Constant, axis: int, end: str) -> Node:
    if 0 in const.dims:
        return node
    # Exporters fix the batch of a token that the author's code repeats for any batch.
    others = [-1, *const.dims[1:]]
    sizes = {"cells": const.dims[axis], "others": others, "params": graph.charge(const)}
    joined = graph.append("attach", node, axis=axis, end=end, **sizes)
    joined.label = "cat"
    graph.name_tensors(joined, {"constant": const})
    # Without a checkpoint's keys, a token that is repeated for the batch cannot be told from one that is computed.
    if graph.runtime.id == "pytorch":
        graph.mark_computed(joined, const)
    return joined


def stack(graph: Builder, parts: Sequence[Value], axis: int) -> Value:
    return concat(graph, [unsqueeze(graph, part, [axis]) for part in parts], axis)


def cut(graph: Builder, x: Value, axis: int, start: Size | None, stop: Size | None, step: int = 1) -> Value:
    """`start:stop:step` on one axis, as in Python."""
    if isinstance(x, Constant) and x.measures and isinstance(start, int) and isinstance(stop, int | None):
        return _measured(x.measures, start, _ENDLESS if stop is None else stop, step)
    if isinstance(x, Constant):
        return _cut_constant(x, axis_of(axis, len(x.dims)), start, stop, step)
    if step < 0:
        from_end = start in (None, -1) or (isinstance(start, int) and start >= _ENDLESS)
        if step == -1 and from_end and (stop is None or below(stop, -_ENDLESS)):
            return graph.opaque([x], x.sizes, axes=[axis], reason="it reverses an axis")
        raise Unsupported("it steps backwards")
    start = 0 if start is None or below(start, -_ENDLESS) else start
    stop = None if stop is None or below(_ENDLESS, stop) else stop
    if start == 0 and stop is None and step == 1:
        return x
    first = smaller(start, _ENDLESS) if isinstance(start, int) else start
    return graph.add("slice", x, axis=axis, start=first, stop=stop, step=step)


def outside(graph: Builder, x: Value, axis: int, start: Any, stop: Any) -> list[list[Value]]:
    """What lies before and after a slice of an axis, each in a list that is empty if nothing does."""
    parts = []
    for ends in ((0, start or 0), (stop, None)):
        first, last = (parse_size(end) if isinstance(end, str) else end for end in ends)
        size = x.sizes[axis]
        if first is None or last == 0:
            is_empty = True
        else:
            is_empty = graph.usually(first, operator.ge, size) if last is None else graph.usually(last, operator.eq, 0)
        parts.append([] if is_empty else [cut(graph, x, axis, first, last)])
    return parts


def _measured(layer: str, start: int, stop: int, step: int) -> Constant:
    """Some sizes of a layer whose number of axes is not known, if they can be told without it."""
    stop = 0 if start < 0 and stop >= _ENDLESS else stop
    if step != 1 or not (0 <= start <= stop <= MAX_RANK or -MAX_RANK <= start <= stop <= 0):
        raise Unsupported("the shape of its input is not known")
    return Constant.of([size_of(layer, axis) for axis in range(start, stop)])


def _cut_constant(x: Constant, axis: int, start: Size | None, stop: Size | None, step: int) -> Constant:
    dims = list(x.dims)
    part: Any = slice(start, stop, step)
    size = dims[axis]
    if isinstance(size, int) and isinstance(start or 0, int) and isinstance(stop or 0, int):
        dims[axis] = len(range(size)[part])
    elif step > 0:
        first, last = (
            size + end if below(end, 0) else size if below(_ENDLESS, end) else smaller(end, size) if end else 0
            for end in (start or 0, size if stop is None else stop)
        )
        dims[axis] = ceil_div(last - first, step)
    else:
        raise Unsupported("it steps backwards")
    return derived(dims, [x], lambda data: data[(slice(None),) * axis + (part,)])


def pick(graph: Builder, x: Value, axis: int, index: Size) -> Value:
    """One cell of an axis, which then goes."""
    is_last = index == -1
    if graph.authored and not isinstance(index, int) and least(index) < 0:
        is_last = graph.usually(index, operator.eq, -1)
    return squeeze(graph, cut(graph, x, axis, index, None if is_last else index + 1), [axis])


def indexed(graph: Builder, x: Value, entries: Sequence[Any]) -> Value:
    """`x[entries]` as in NumPy: each entry is a size, a slice, None for a new axis, an ellipsis or a tensor."""
    if (used := sum(entry is not None and entry is not ... for entry in entries)) > x.rank:
        raise Rejected("IndexError", f"a tensor with {x.rank} axes is given {used} indices")
    tensors = [entry for entry in entries if isinstance(entry, Value)]
    if len(tensors) > 1 and all(isinstance(each, Constant) and each.dtype != "bool" for each in (x, *tensors)):
        start = next(place for place, entry in enumerate(entries) if isinstance(entry, Value))
        end = start + len(tensors)
        if all(entry == slice(None) for entry in (*entries[:start], *entries[end:])):
            chosen = broadcast_dims(graph, [each.dims for each in tensors])
            return Constant((*x.dims[:start], *chosen, *x.dims[end:]), x.dtype, None, weights_in([x]))
    if len(tensors) > 1 or any(entry.dtype == "bool" for entry in tensors):
        raise Unsupported("it indexes with a mask, or with several tensors")
    axis = 0
    for position, entry in enumerate(entries):
        if entry is Ellipsis:
            axis = len(x.dims) - sum(later is not None for later in entries[position + 1 :])
        elif entry is None:
            x, axis = unsqueeze(graph, x, [axis]), axis + 1
        elif isinstance(entry, slice):
            x, axis = cut(graph, x, axis, entry.start, entry.stop, graph.number(entry.step or 1)), axis + 1
        elif isinstance(entry, Value):
            x, axis = gather(graph, x, entry, axis), axis + entry.rank
        else:
            x = pick(graph, x, axis, entry)
    return x


def strided_slice(
    graph: Builder, x: Value, begin: Value, end: Value, strides: Value | None, masks: Sequence[int]
) -> Value:
    """TensorFlow's form, whose bit masks are: begin, end, ellipsis, new axis and shrink."""
    starts = sizes(begin)
    steps = graph.numbers(strides) if strides else [1] * len(starts)
    entries: list[Any] = []
    for index, (start, stop, step) in enumerate(zip(starts, sizes(end), steps, strict=True)):
        no_start, no_stop, ellipsis, new, shrink = (mask >> index & 1 for mask in masks)
        part = slice(None if no_start else start, None if no_stop else stop, step)
        entries.append(... if ellipsis else None if new else (part.start or 0) if shrink else part)
    return indexed(graph, x, entries)


def gather(graph: Builder, x: Value, indices: Value, axis: int) -> Value:
    if isinstance(x, Constant) and x.measures:
        return _relaid(Constant.of([size_of(x.measures, each) for each in graph.numbers(indices)]), indices.dims)
    axis = axis_of(axis, len(x.dims))
    dims = (*x.sizes[:axis], *indices.sizes, *x.sizes[axis + 1 :])
    if isinstance(x, Node) and 0 in indices.dims:
        raise Unsupported("it gives no cells")
    if isinstance(x, Constant) and isinstance(indices, Constant):
        return derived(dims, [x, indices], lambda data, chosen: np.take(data, chosen.astype(np.int64), axis))
    if isinstance(x, Node) and isinstance(indices, Constant) and indices.data is not None and len(indices.dims) < 2:
        chosen = sizes(indices)
        if not indices.dims:
            return pick(graph, x, axis, chosen[0])
        (step, *others) = {after - before for before, after in pairwise(chosen)} or {1}
        if not others and isinstance(step, int) and step > 0 and (len(chosen) == 1 or not below(chosen[0], 0)):
            # A slice stops at the end of its axis, where an index fails.
            is_inside = not graph.authored or graph.usually(chosen[-1], operator.lt, x.sizes[axis])
            if is_inside:
                return cut(graph, x, axis, chosen[0], None if chosen[-1] == -1 else chosen[-1] + 1, step)
    if isinstance(x, Constant):
        if axis == 0 and x.rank == 2:
            return embedding(graph, x, indices)
        return graph.opaque([x, indices], dims, x.dtype, graph.charge(x))
    if not isinstance(indices, Constant):
        return graph.add("gather", x, indices, axis=axis)
    known = indices.data is not None and all(isinstance(index, int) for index in indices.data.flat)
    return graph.add("gather", x, axis=axis, index_shape=indices.dims, indices=sizes(indices) if known else None)


def gather_elements(graph: Builder, x: Value, indices: Value, axis: int) -> Value:
    """One cell of `x` for each index, at the index's own place on the other axes."""
    if isinstance(x, Constant):
        return shaped(graph, indices.sizes, x, indices)
    if isinstance(indices, Constant):
        return graph.add("gather", x, axis=axis, index_shape=indices.dims, per_element=True)
    return graph.add("gather", x, indices, axis=axis, per_element=True)


def gather_nd(graph: Builder, x: Value, indices: Value, batch_axes: int = 0) -> Value:
    *places, depth = indices.sizes
    return shaped(graph, (*places, *x.sizes[batch_axes + graph.number(depth) :]), x, indices)


def top(graph: Builder, x: Value, count: Size, axis: int = -1, index_type: str | None = None) -> list[Value]:
    """The largest values along an axis, and their indices."""
    dims = list(x.sizes)
    dims[axis] = count
    return [graph.opaque([x], dims, dtype, axes=[axis]) for dtype in (x.dtype, index_type or "int64")]


def segment_products(x: Value, segments: Value, count: Size) -> Constant:
    """How TensorFlow multiplies groups of sizes together for an einsum."""
    groups = list(zip(sizes(segments), sizes(x), strict=True))
    if not isinstance(count, int) or count > MAX_RANK:
        raise Unsupported
    return Constant.of([product(size for group, size in groups if group == index) for index in range(count)], x.dtype)


def _length(x: Value, axis: int) -> Size:
    """The size of an axis: a number if weights have set it, which reads better than an expression."""
    axis = axis_of(axis, len(x.dims))
    fixed = isinstance(x, Node) and axis == x.channel_axis and isinstance(x.dims[axis], int)
    return (x.dims if fixed else x.sizes)[axis]


def split(graph: Builder, x: Value, axis: int, lengths: Sequence[Size]) -> list[Value]:
    """One of the lengths may be -1, which takes what is left."""
    if -1 in lengths:
        rest = _length(x, axis) - total([length for length in lengths if length != -1])
        lengths = [rest if length == -1 else length for length in lengths]
    return [cut(graph, x, axis, start, stop) for start, stop in pairwise(accumulate(lengths, initial=0))]


def split_evenly(graph: Builder, x: Value, axis: int, count: int) -> list[Value]:
    """Where the size does not divide, the last part is shorter."""
    if not 1 <= count <= _MOST_PARTS:
        raise Unsupported(f"it makes {count} parts")
    length = ceil_div(_length(x, axis), count)
    return [
        cut(graph, x, axis, index * length, None if index == count - 1 else (index + 1) * length)
        for index in range(count)
    ]


def equal_parts(length: Size, count: int) -> list[Size]:
    """The lengths for a split into equal parts."""
    if count > _MOST_PARTS:
        raise Unsupported(f"it makes {count} parts")
    return [length] * count


def unstack(graph: Builder, x: Value, axis: int, count: int) -> list[Value]:
    return [pick(graph, x, axis, index) for index, _ in enumerate(equal_parts(1, count))]


def tile(graph: Builder, x: Value, repeats: Sequence[Size]) -> Value:
    if (missing := len(repeats) - len(x.dims)) > 0:
        x = unsqueeze(graph, x, range(missing))
    if isinstance(x, Node):
        return graph.add("tile", x, repeats=repeats)
    counts: list[Any] = [1] * -missing + list(repeats)
    dims = [size * count for size, count in zip(x.dims, counts, strict=True)]
    return derived(dims, [constant(x)], lambda data: np.tile(data, counts))


def repeat_each(graph: Builder, x: Value, times: Size, axis: int) -> Value:
    """Each cell of an axis, several times in a row."""
    axis, wanted = x.axis(axis), list(x.sizes)
    wanted[axis] *= times
    copies = tile(graph, unsqueeze(graph, x, [axis + 1]), [times] + [1] * (x.rank - axis - 1))
    return reshape(graph, copies, wanted)


def shuffle_channels(graph: Builder, x: Value, groups: int, axis: int = 1) -> Value:
    axis, own = x.axis(axis), x.sizes
    grouped = reshape(graph, x, [*own[:axis], groups, -1, *own[axis + 1 :]])
    return reshape(graph, transpose(graph, grouped, axis, axis + 1), own)


def pad(
    graph: Builder, x: Value, pairs: Sequence[Sequence[Size]], mode: str = "zeros", value: Value | None = None
) -> Value:
    if isinstance(x, Node):
        fill = constant(value).scalar if value and mode == "zeros" else 0
        if fill is None:
            raise Unsupported("the value that it pads with is not known")
        return graph.add("pad", x, pads=pairs, mode=mode, **({"value": fill} if fill else {}))
    dims = [size + before + after for size, (before, after) in zip(x.dims, pairs, strict=True)]

    def compute(data: Any) -> Any:
        if mode != "zeros":
            raise ArithmeticError
        shape: Any = dims
        result: Any = np.full(shape, scalars(value)[0] if value else 0, np.object_)
        result[tuple(slice(before, before + size) for size, (before, _) in zip(x.dims, pairs, strict=True))] = data
        return result

    return derived(dims, [constant(x)], compute)


def scatter(x: Value, indices: Value, updates: Value) -> Constant:
    """A list of sizes with some of them replaced."""
    items = scalars(x)
    if len(x.dims) != 1:
        raise Unsupported
    places: list[Any] = sizes(indices)
    for place, update in zip(places, scalars(updates), strict=True):
        items[place] = update
    return Constant.of(items, x.dtype)


def shaped(graph: Builder, dims: Sequence[Size], x: Value, *others: Value | None, **settings: Any) -> Value:
    """An operator that is not followed, but whose specification gives its shape."""
    inputs = [x, *others]
    params = graph.charge(*inputs) if any(isinstance(value, Node) for value in inputs) else 0
    return graph.opaque(inputs, dims, x.dtype, params, **settings)


def same_shape(graph: Builder, _: object, x: Value, *others: Value | None) -> Value:
    """The rule of an operator that is not followed but keeps the shape of its first input."""
    return shaped(graph, x.sizes, x, *others)


def along_axes(graph: Builder, x: Value, axes: Value) -> Value:
    """An operator that moves or sums cells along some axes only, such as a reversal."""
    return shaped(graph, x.sizes, x, axes=graph.numbers(axes) or None)
