"""How PyTorch lays a tensor out in memory, which decides whether `view` can give it another shape.

Strides are kept only where PyTorch's choice is certain on every device. Elsewhere they are None, and any view passes.
"""

import operator
from collections.abc import Sequence
from math import prod

from guiapp.core.layers.borders import Slice
from guiapp.core.layers.reshaping import Permute
from guiapp.core.sizes import Dims, Size, product
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Constant, Node, Strides, Value

CONTIGUOUS: Strides = ()
VIEWING = frozenset(("permute", "slice", "reshape", "flatten", "squeeze", "unsqueeze", "dropout"))

_FRESH = frozenset(("input", "linear", "matmul", "embedding", "layer_norm", "reduce"))
_CELLWISE = frozenset(("activation", "cast", "with_constant", "add", "sub", "mul", "div"))
# These answer a map that has its channels last in memory with another such map.
_OF_MAPS = frozenset(("conv", "conv_transpose", "batch_norm", "max_pool", "avg_pool", "adaptive_pool", "upsample"))
_KEEPING = (_OF_MAPS | VIEWING | {"group_norm", "concat", "pad", "pixel_shuffle"}) - {"permute", "slice"}


def after(graph: Builder, node: Node, inputs: Sequence[Node]) -> Strides | None:
    """The strides of what a layer gives."""
    layer = node.layer
    if (kind := layer.type) in _FRESH:
        return CONTIGUOUS if getattr(layer, "statistic", "") not in ("rms", "length") else None
    if kind == "concat" and any(_has_channels_first(graph, each) for each in inputs):
        return CONTIGUOUS
    if not inputs or (x := inputs[0]).strides is None:
        return None
    if kind in _CELLWISE:
        if getattr(layer, "function", "") == "broadcast":
            return _expanded(x, node)
        # The first operand with a say decides, and a constant may have come first.
        has_say = kind == "with_constant" and sum(size != 1 for size in getattr(layer, "constant_shape", ())) > 1
        return None if has_say or x.dims != node.dims else packed(graph, x, node)
    if kind in _KEEPING and all(each.strides == CONTIGUOUS for each in inputs):
        return CONTIGUOUS
    if kind in _OF_MAPS:
        order = _order(graph, x) if x.rank == 4 and 1 not in (*x.dims[1:], *node.dims[1:]) else None
        return _in_order(node, order) if order in ([0, 1, 2, 3], [0, 2, 3, 1]) else None
    if kind not in VIEWING:
        return None
    strides = list(_spelt_out(x))
    if isinstance(layer, Permute):
        return tuple([strides[axis] for axis in layer.order])
    if isinstance(layer, Slice):
        strides[layer.axis] += (layer.step,)
    if kind in ("slice", "dropout"):
        return tuple(strides)
    view = _regrouped(graph, x, node.dims, node.sizes)
    if view is None:
        return CONTIGUOUS
    # A batch of one sample could have any stride. With more samples, it is the one that it had.
    return (strides[0], *view[1:]) if x.dims[:1] == node.dims[:1] == (1,) else view


def packed(graph: Builder, x: Node, result: Node) -> Strides | None:
    """Those of a new tensor whose axes lie in the order that those of `x` do."""
    if not x.strides:
        return x.strides
    order = _order(graph, x)
    return None if order is None else _in_order(result, order)


def pack(results: Sequence[Value], operands: Sequence[Value]) -> None:
    """For an operation whose results are contiguous if its operands are. A vector has no say."""
    if all(
        x.strides == CONTIGUOUS if isinstance(x, Node) else isinstance(x, Constant) and len(x.known_dims or ()) == 1
        for x in operands
    ):
        for result in results:
            if isinstance(result, Node):
                result.strides = CONTIGUOUS


def of_diagonal(x: Node, one: int, other: int) -> Strides:
    own = _spelt_out(x)
    rest = [factors for axis, factors in enumerate(own) if axis not in (one, other)]
    return (*rest, (product(own[one]) + product(own[other]),))


def of_windows(x: Node, axis: int, step: Size) -> Strides:
    own = _spelt_out(x)
    return (*own[:axis], (*own[axis], step), *own[axis + 1 :], own[axis])


def contiguous(x: Node) -> Strides:
    """An axis of one cell may keep an odd stride, by which a convolution takes the map for one with channels last."""
    return CONTIGUOUS if x.strides == CONTIGUOUS or x.rank < 4 or 1 not in x.dims[1:] else _of_sizes(x.sizes)


def transposed(x: Node) -> Strides:
    """Those of a sequence that was made with its first two axes exchanged."""
    return _in_order(x, [1, 0, 2])


def can_view(graph: Builder, x: Node, shape: Sequence[Size]) -> bool:
    """False only where PyTorch certainly refuses. The answer is guarded."""
    if not x.strides:
        return True
    dims, cells = [graph.resolve(size) for size in shape], product(x.dims)
    if dims.count(-1) == 1 and (rest := -product(dims)):
        dims[dims.index(-1)] = cells // rest
    if product(dims) != cells or not all(isinstance(size, int) and size > 0 for size in dims):
        return True
    with graph.quietly("usual"):
        is_possible = _regrouped(graph, x, tuple(dims), tuple(shape), guarded=True) is not None
        # An axis of one cell is in nobody's way, but may be once it has more.
        own = {product(dims[:axis]) for axis, size in enumerate(dims) if size == 1 != shape[axis]}
        spans = (_step(graph, each) * size for each, size in zip(x.strides, x.dims, strict=True) if size != 1)
        is_outermost = next(spans, None) == _step(graph, x.strides[0])
        for axis, size in enumerate(x.dims):
            if not is_possible or (size == 1 and product(x.dims[:axis]) not in own and (axis or not is_outermost)):
                graph.number(x.sizes[axis])
    return is_possible


def _step(graph: Builder, factors: Dims) -> int:
    return prod(map(graph.resolve, factors))  # type: ignore[arg-type]


def _of_sizes(sizes: Dims) -> Strides:
    return tuple([sizes[axis + 1 :] for axis in range(len(sizes))])


def _spelt_out(x: Node) -> Strides:
    return x.strides or _of_sizes(x.sizes)


def _order(graph: Builder, x: Node) -> list[int] | None:
    """The axes from the outermost in memory to the innermost. None if one is broadcast."""
    steps = [_step(graph, factors) for factors in _spelt_out(x)]
    return None if 0 in steps else sorted(range(x.rank), key=lambda axis: (-steps[axis], x.dims[axis] == 1))


def _has_channels_first(graph: Builder, x: Node) -> bool:
    """Whether PyTorch certainly does not take it for a map that has its channels last in memory."""
    return x.rank not in (4, 5) or (bool(x.strides) and 1 not in x.dims[1:] and _order(graph, x) == [*range(x.rank)])


def _in_order(x: Node, order: list[int]) -> Strides:
    if order == sorted(order) and 1 not in x.dims[1:]:
        return CONTIGUOUS
    sizes = x.sizes
    strides = _of_sizes(tuple([sizes[axis] for axis in order]))
    return tuple([strides[order.index(axis)] for axis in range(x.rank)])


def _expanded(x: Node, result: Node) -> Strides:
    lead = result.rank - x.rank
    own = zip(_spelt_out(x), x.dims, result.dims[lead:], strict=True)
    return (*[(0,)] * lead, *(factors if old == new else (0,) for factors, old, new in own))


def _regrouped(graph: Builder, x: Node, dims: Dims, sizes: Dims, guarded: bool = False) -> Strides | None:
    """The strides of a view, or None if one of its axes would have to span a gap in memory."""
    runs: list[tuple[Size, Dims]] = []
    reaches: list[Dims] = []
    reach: Dims = ()
    for cells, size, factors in reversed([*zip(x.dims, x.sizes, _spelt_out(x), strict=True)]):
        if cells != 1:
            is_joined = runs and _step(graph, factors) == _step(graph, reach)
            runs.append((cells, factors) if not is_joined else (runs[-1][0] * cells, runs.pop()[1]))
            if is_joined and guarded:
                graph.holds(product(factors), operator.eq, product(reach))
            reach = (*factors, size)
            reaches[len(runs) - 1 :] = [reach]
    strides: list[Dims] = []
    left: Size = 1
    factors = ()
    for cells, size in zip(dims[::-1], sizes[::-1], strict=True):
        if left == 1 != cells:
            (left, factors), reach = runs.pop(0), reaches.pop(0)
        if left % cells:
            return None
        strides.append(factors)
        left, factors = left // cells, (*factors, size)
        if guarded and left == 1 != cells and runs and -1 not in factors:
            graph.holds(product(factors), operator.eq, product(reach))
    return tuple(strides[::-1])
