"""The functions of `torch`, which are also methods of a tensor, and the methods that are no functions."""

import operator
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any, NamedTuple

from guiapp.core.sizes import product, smaller, total
from guiapp.formats.builder import arithmetic, layers, patches, sequences, shapes, strides
from guiapp.formats.builder.constants import assigned, blank, copied_into, listed, sized_or_written, subscripted
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, Value, labelled
from guiapp.formats.pytorch.arguments import DTYPES, further, matching, operand, some_cells

_BINARY = {
    "mul": "mul", "multiply": "mul", "true_divide": "div", "floor_divide": "floor_div", "maximum": "maximum",
    "minimum": "minimum", "remainder": "mod", "atan2": "atan2", "eq": "equal", "ne": "not_equal",
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "logical_and": "and", "logical_or": "or",
}  # fmt: skip
_REDUCTIONS = {"amax": "max", "amin": "min"} | {
    name: name for name in ("mean", "sum", "prod", "logsumexp", "any", "all", "argmax", "argmin")
}
_NO_VIEW = (
    "RuntimeError: view cannot merge axes that do not lie in order in memory, as after a permute, a transpose or a "
    "slice. Use reshape, or call contiguous() first"
)
_NORMS = {None: "l2", 2: "l2", "fro": "l2", 1: "l1"}


class Found(NamedTuple):
    values: Value
    indices: Value


def elementwise(function: str, graph: Tracer, /, *given: Any) -> Value:
    operands = [operand(graph, each) for each in given]
    if function == "div":
        operands = [arithmetic.cast(graph, x, "float32") if "float" not in x.dtype else x for x in operands]
    return arithmetic.combine(graph, function, *operands)


def _binary(function: str, graph: Tracer, input: Any, other: Any) -> Value:
    result = elementwise(function, graph, input, other)
    return arithmetic.cast(graph, result, "bool") if function in ("and", "or") else result


def _sum(function: str, graph: Tracer, input: Any, other: Any, *, alpha: Any = 1) -> Value:
    return elementwise(function, graph, input, other if alpha == 1 else elementwise("mul", graph, other, alpha))


def _diff(graph: Tracer, input: Value, n: Any = 1, dim: Any = -1, prepend: Any = None, append: Any = None) -> Value:
    if n and (prepend or append):
        input = shapes.concat(graph, [part for part in (prepend, input, append) if part], dim)
    for _ in range(graph.number(n)):
        later, earlier = (shapes.cut(graph, input, input.axis(dim), *ends) for ends in ((1, None), (0, -1)))
        input = arithmetic.combine(graph, "sub", later, earlier)
    return input


def _div(graph: Tracer, input: Any, other: Any, *, rounding_mode: Any = None) -> Value:
    result = elementwise("floor_div" if rounding_mode == "floor" else "div", graph, input, other)
    if rounding_mode != "trunc":
        return result
    return arithmetic.unary(graph, "other", result) if isinstance(result, Node) else _to(graph, result, "int64")


def _fmod(graph: Tracer, input: Value, other: Any) -> Value:
    """Unlike `remainder`, it has the sign of the dividend."""
    sizes = [arithmetic.unary(graph, "abs", x) for x in (input, operand(graph, other))]
    return elementwise("mul", graph, arithmetic.unary(graph, "sign", input), elementwise("mod", graph, *sizes))


def _clamp(graph: Tracer, input: Value, min: Any = None, max: Any = None) -> Value:
    if isinstance(min, int | float | None) and isinstance(max, int | float | None):
        return labelled(arithmetic.clip(graph, input, min, max), "clip")
    for function, bound in (("maximum", min), ("minimum", max)):
        input = input if bound is None else elementwise(function, graph, input, bound)
    return input


def _where(graph: Tracer, condition: Value, input: Any = None, other: Any = None) -> Value:
    if input is None:
        raise Unsupported("how many indices it gives depends on the data")
    return elementwise("where", graph, condition, input, other)


def _lerp(graph: Tracer, input: Value, end: Value, weight: Any) -> Value:
    return elementwise("add", graph, input, elementwise("mul", graph, weight, elementwise("sub", graph, end, input)))


def _last_word(target: Any) -> str:
    """Of a name such as "torch.cuda.HalfTensor", or of such a class."""
    return str(target).removesuffix("'>").rpartition(".")[2]


def _to(graph: Tracer, input: Value, *targets: Any, other: Any = None, copy: Any = False) -> Value:
    """Among devices and flags, a type or a tensor that has it."""
    names = [each.dtype if isinstance(each, Value) else DTYPES.get(_last_word(each)) for each in (*targets, other)]
    return arithmetic.cast(graph, input, next(filter(None, names), input.dtype))


def _reduce(mode: str, graph: Tracer, input: Value, dim: Any = None, keepdim: Any = False) -> Value:
    axes = None if dim is None or not input.rank else listed([dim]) or ([] if mode in ("any", "all") else None)
    if mode == "mean" and isinstance(input, Node) and "float" not in input.dtype and graph.reliable:
        raise Unsupported("PyTorch takes no mean of whole numbers or truth values")
    if mode in ("sum", "prod") and "float" not in input.dtype:
        input = arithmetic.cast(graph, input, "int64")
    result = arithmetic.reduction(graph, mode, input, axes, bool(keepdim))
    if result is input and mode in ("any", "all"):
        return arithmetic.cast(graph, input, "bool")
    return result if result is input else labelled(result, mode)


def _spread(
    mode: str, graph: Tracer, input: Value, dim: Any = None, unbiased: Any = True, keepdim: Any = False, *,
    correction: Any = None,
) -> Value:  # fmt: skip
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    correction = int(bool(unbiased)) if correction is None else correction
    if correction != int(correction) or correction < 0:
        raise Unsupported("its correction is no count")
    result = _reduce(mode, graph, input, dim, keepdim)
    if isinstance(result, Node) and result is not input and result.type == "reduce":
        result.layer = result.layer.changed(correction=int(correction))
    return result


def _with_mean(
    mode: str, graph: Tracer, input: Value, dim: Any = None, unbiased: Any = True, keepdim: Any = False, *,
    correction: Any = None,
) -> tuple[Value, Value]:  # fmt: skip
    spread = _spread(mode, graph, input, dim, unbiased, keepdim, correction=correction)
    return spread, _reduce("mean", graph, input, None if isinstance(dim, bool) else dim, keepdim)


def _extreme(
    mode: str, graph: Tracer, input: Value, dim: Any = None, keepdim: Any = False, *, other: Any = None
) -> Any:
    if isinstance(dim, Value) or other is not None:
        return elementwise(f"{mode}imum", graph, input, dim if other is None else other)
    values = _reduce(mode, graph, input, dim, keepdim)
    if dim is None:
        return values
    return Found(values, further(_reduce(f"arg{mode}", graph, input, dim, keepdim), values, f"arg{mode}"))


def _unreduced(graph: Tracer, x: Value, dim: Any, keep: Any, dtype: str | None = None) -> Value:
    """A reduction that the core does not have."""
    axes = range(x.rank) if dim is None else [*map(x.axis, listed([dim]))]
    dims = [1 if axis in axes else size for axis, size in enumerate(x.sizes) if keep or axis not in axes]
    return graph.opaque([x], dims, dtype)


def _norm(graph: Tracer, input: Value, p: Any = 2, dim: Any = None, keepdim: Any = False, *, ord: Any = None) -> Value:
    if (p := p if ord is None else ord) == inf:
        return _reduce("max", graph, arithmetic.unary(graph, "abs", input), dim, keepdim)
    return _reduce(_NORMS[p], graph, input, dim, keepdim) if p in _NORMS else _unreduced(graph, input, dim, keepdim)


def _median(graph: Tracer, input: Value, dim: Any = None, keepdim: Any = False) -> Any:
    values = _unreduced(graph, input, dim, keepdim)
    if dim is None:
        return values
    return Found(values, further(_unreduced(graph, input, dim, keepdim, "int64"), values, "indices"))


def _check_cells(graph: Tracer, wanted: Any, there: Any) -> None:
    """A slice stops at the end of its axis, but these functions fail there."""
    if graph.usually(wanted, operator.gt, there):
        raise Unsupported("it asks for more cells than the axis has, which PyTorch refuses")


def _topk(graph: Tracer, input: Value, k: Any, dim: Any = -1, largest: Any = True, sorted: Any = True) -> Found:
    _check_cells(graph, k := listed([k])[0], input.sizes[input.axis(dim)])
    some_cells(graph, k)
    values, indices = shapes.top(graph, input, k, input.axis(dim))
    return Found(values, further(indices, values, "indices"))


def _sort(graph: Tracer, input: Value, dim: Any = -1, descending: Any = False, stable: Any = False) -> Found:
    return _topk(graph, input, input.sizes[input.axis(dim)], dim)


def _along(graph: Tracer, x: Value, axes: Any, dtype: str | None = None) -> Value:
    """An operation that moves or sums cells along some axes, by default all, and keeps the shape."""
    return graph.opaque([x], x.sizes, dtype, axes=None if axes is None else listed([axes]) or None)


def _diagonal(graph: Tracer, input: Value, offset: Any = 0, dim1: Any = 0, dim2: Any = 1) -> Value:
    rows, columns = input.sizes[dim1] + min(offset, 0), input.sizes[dim2] - max(offset, 0)
    others = [size for axis, size in enumerate(input.sizes) if axis not in (input.axis(dim1), input.axis(dim2))]
    some_cells(graph, rows, columns, relation=operator.le)
    result = shapes.shaped(graph, [*others, smaller(rows, columns)], input)
    if isinstance(input, Node) and isinstance(result, Node) and input.strides is not None:
        result.strides = strides.of_diagonal(input, input.axis(dim1), input.axis(dim2))
    return result


def _squeeze(graph: Tracer, input: Value, dim: Any = None) -> Value:
    """Unlike the core's layer, this leaves an axis alone that is longer than 1."""
    asked, start = range(input.rank) if dim is None or not input.rank else listed([dim]), len(graph.guards)
    with graph.quietly("" if dim is None else "usual"):
        axes = [axis for axis in asked if graph.holds(input.sizes[input.axis(axis)], operator.eq, 1)]
    if dim is None and isinstance(input, Node):
        return shapes.squeeze(graph, input, None)
    if not axes:
        graph.rely_on_guards(start)
    return shapes.squeeze(graph, input, axes) if axes else input


def _view(graph: Tracer, input: Value, *shape: Any, size: Any = None) -> Value:
    sizes = listed(shape or [size])
    if any(isinstance(each, str | None) for each in sizes):
        raise Unsupported("it reads the memory as another element type")
    if isinstance(input, Node) and graph.reliable and not strides.can_view(graph, input, sizes):
        input = graph.refuse(input, _NO_VIEW)
    return _reshape(graph, input, sizes)


def _reshape(graph: Tracer, input: Value, *sizes: Any, shape: Any = None) -> Value:
    result = shapes.reshape(graph, input, listed(sizes or [shape]))
    if isinstance(result, Constant) and graph.resolve(product(result.dims)) != graph.resolve(product(input.dims)):
        raise Rejected("RuntimeError", "a constant does not have as many values as its new shape")
    return result


def _unflatten(graph: Tracer, input: Value, dim: Any, sizes: Any) -> Value:
    axis = input.axis(dim)
    return _reshape(graph, input, [*input.sizes[:axis], *sizes, *input.sizes[axis + 1 :]])


def _flatten(graph: Tracer, input: Value, start_dim: Any = 0, end_dim: Any = -1) -> Value:
    return shapes.merge_axes(graph, input, start_dim, end_dim) if input.rank else _reshape(graph, input, 1)


def _split(
    graph: Tracer, tensor: Value, split_size_or_sections: Any = None, dim: Any = 0, split_size: Any = None
) -> Any:
    sizes, axis = split_size if split_size_or_sections is None else split_size_or_sections, tensor.axis(dim)
    if isinstance(sizes, list | tuple):
        return tuple(shapes.split(graph, graph.require(tensor, sizes={axis: total(listed([sizes]))}), axis, sizes))
    with graph.quietly("usual"):
        count = graph.number(-(-tensor.sizes[axis] // sizes))
    return tuple(shapes.split(graph, tensor, axis, shapes.equal_parts(sizes, count)))


def _chunk(graph: Tracer, input: Value, chunks: Any, dim: Any = 0) -> Any:
    return _split(graph, input, (input.sizes[input.axis(dim)] + chunks - 1) // chunks, dim)


def _unbind(graph: Tracer, input: Value, dim: Any = 0) -> Any:
    return tuple(shapes.unstack(graph, input, input.axis(dim), graph.number(input.sizes[dim])))


def _narrow(graph: Tracer, input: Value, dim: Any, start: Any, length: Any) -> Value:
    start, length = listed([[start, length]])
    size, from_end = input.sizes[input.axis(dim)], isinstance(start, int) and start < 0
    _check_cells(graph, -start if from_end else start + length, size)
    if from_end:
        _check_cells(graph, length, -start)
    return shapes.cut(
        graph, input, input.axis(dim), start, None if from_end and start + length == 0 else start + length
    )


def _movedim(graph: Tracer, input: Value, source: Any, destination: Any) -> Value:
    sources, places = ([*map(input.axis, listed([axes]))] for axes in (source, destination))
    order = [axis for axis in range(input.rank) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return shapes.permute(graph, input, order)


def _transpose(graph: Tracer, input: Value, dim0: Any, dim1: Any = None, *more: Any) -> Value:
    """An array of NumPy takes the whole order."""
    order = listed([dim0] if dim1 is None else [dim0, dim1, *more])
    return shapes.transpose(graph, input, *order) if len(order) == 2 else shapes.permute(graph, input, order)


def _windows(graph: Tracer, input: Value, dimension: Any, size: Any, step: Any) -> Value:
    some_cells(graph, size)
    dims, axis = list(input.sizes), input.axis(dimension)
    (dims[axis],) = patches.PatchWindow([graph.number(size)], [graph.number(step)], [1], [(0, 0)]).places([dims[axis]])
    result = shapes.shaped(graph, [*dims, size], input)
    if isinstance(input, Node) and isinstance(result, Node) and input.strides is not None:
        result.strides = strides.of_windows(input, axis, step)
    return result


def _counts(graph: Tracer, x: Value, given: Any) -> list[Any]:
    counts = listed(given)
    some_cells(graph, *(counts if isinstance(x, Node) else ()))
    return counts


def _expand(graph: Tracer, input: Value, *sizes: Any, size: Any = None) -> Value:
    wanted = _counts(graph, input, sizes or [size])
    if len(wanted) < input.rank or -1 in wanted[: len(wanted) - input.rank]:
        input = graph.require(input, len(wanted))
    # Only the input is stretched, never the size that is asked for.
    own = zip(range(-1, -len(wanted) - 1, -1), wanted[::-1], input.dims[::-1], strict=False)
    if ones := {axis: size for axis, size, cells in own if graph.resolve(size) == 1 != graph.resolve(cells)}:
        input = graph.require(input, sizes=ones)
    return arithmetic.expand(graph, input, [1 if each == -1 else each for each in wanted])


def _repeat(graph: Tracer, input: Value, *sizes: Any, repeats: Any = None) -> Value:
    counts = _counts(graph, input, sizes or [repeats])
    return shapes.tile(graph, input if len(counts) >= input.rank else graph.require(input, len(counts)), counts)


def _product(rank: int, graph: Tracer, input: Value, mat2: Value) -> Value:
    """`mm` and `bmm` do not broadcast."""
    if mat2.rank != rank:
        input = graph.refuse(input, f"RuntimeError: the second factor has {mat2.rank} axes, not {rank}")
    elif input.rank != rank or (rank == 3 and graph.resolve(input.dims[0]) != graph.resolve(mat2.dims[0])):
        input = graph.require(input, rank, {0: mat2.sizes[0]} if rank == 3 else None)
    return layers.matmul(graph, input, mat2)


def _index_select(graph: Tracer, input: Value, dim: Any, index: Value) -> Value:
    if index.rank > 1:
        input = graph.refuse(input, f"IndexError: the index of index_select has {index.rank} axes, not 1")
    return shapes.gather(graph, input, _flatten(graph, index) if index.rank != 1 else index, dim)


def _repeat_interleave(graph: Tracer, input: Value, repeats: Any, dim: Any = None, *, output_size: Any = None) -> Value:
    if isinstance(repeats, Value) and repeats.rank:
        raise Unsupported("each cell has a count of its own")
    (times,) = _counts(graph, input, [repeats])
    return shapes.repeat_each(graph, _flatten(graph, input) if dim is None else input, times, dim or 0)


def _cat(graph: Tracer, tensors: Any, dim: Any = 0) -> Value:
    if not isinstance(tensors, list | tuple) or not tensors:
        raise Rejected("TypeError", "a list of tensors is needed to concatenate")
    if len(tensors) == 1:
        return graph.add("concat", *tensors, axis=dim)
    # An empty vector is skipped, whatever the others' shapes.
    return shapes.concat(graph, [part for part in tensors if part.dims != (0,)] or tensors, dim)


def _vstack(graph: Tracer, tensors: Any) -> Value:
    rows = [x if x.rank > 1 else shapes.unsqueeze(graph, x, range(2 - x.rank)) for x in tensors]
    return _cat(graph, rows)


def _spectrum(is_real: bool, graph: Tracer, input: Value, n: Any = None, dim: Any = -1, norm: Any = None) -> Value:
    return _spectra(is_real, graph, input, None if n is None else [n], [dim])


def _spectra(is_real: bool, graph: Tracer, input: Value, s: Any = None, dim: Any = (-2, -1), norm: Any = None) -> Value:
    dims = list(input.sizes)
    for axis, size in zip(dim, listed([s]), strict=True) if s is not None else ():
        dims[input.axis(axis)] = dims[axis] if size == -1 else size
    if is_real:
        dims[dim[-1]] = dims[input.axis(dim[-1])] // 2 + 1
    return graph.opaque([input], dims, operator="fft", multiplies="yes")


def _like(graph: Tracer, input: Value) -> Value:
    return blank(graph, input.sizes, input.dtype)


def _new(graph: Tracer, input: Value, *sizes: Any, size: Any = None) -> Value:
    return blank(graph, listed(sizes or [size or ()]), input.dtype)


def _same(graph: Tracer, input: Value) -> Value:
    return input


def _einsum(graph: Tracer, equation: Any, *operands: Any) -> Value:
    return sequences.einsum(graph, equation, operands[0] if isinstance(operands[0], list | tuple) else operands)


TORCH: dict[str, Callable[..., Any]] = {
    **{name: partial(_binary, function) for name, function in _BINARY.items()},
    **{name: partial(_sum, name[:3]) for name in ("add", "sub", "subtract")},
    **{name: partial(_reduce, mode) for name, mode in _REDUCTIONS.items()},
    **{name: partial(_spread, name) for name in ("std", "var")},
    **{f"{name}_mean": partial(_with_mean, name) for name in ("std", "var")},
    **{name: partial(_extreme, name) for name in ("max", "min")},
    **{f"{name}_like": _like for name in ("zeros", "ones", "empty", "rand", "randn")},
    **{
        name: partial(_spectra if "2" in name else _spectrum, name[0] == "r")
        for name in ("fft", "ifft", "rfft", "fft2", "ifft2", "rfft2")
    },
    **{f.__name__[1:]: f for f in (_squeeze, _reshape, _unflatten, _flatten, _split, _chunk, _unbind, _narrow, _where)},
    **{
        f.__name__[1:]: f
        for f in (_fmod, _topk, _sort, _median, _diagonal, _norm, _lerp, _repeat_interleave, _vstack, _einsum)
    },
    **dict.fromkeys(("div", "divide"), _div),
    "diff": _diff,
    **dict.fromkeys(("clamp", "clip"), _clamp),
    **dict.fromkeys(("cat", "concat", "concatenate"), _cat),
    "transpose": _transpose,
    "swapaxes": lambda g, input, axis0, axis1: _transpose(g, input, axis0, axis1),
    **dict.fromkeys(("movedim", "moveaxis"), _movedim),
    **dict.fromkeys(("clone", "detach"), _same),
    "mm": partial(_product, 2),
    "bmm": partial(_product, 3),
    **dict.fromkeys(("outer", "ger"), lambda g, input, vec2: sequences.einsum(g, "i,j->ij", [input, vec2])),
    **dict.fromkeys(
        ("cumsum", "cumprod"), lambda g, input, dim: _along(g, input, dim, None if "float" in input.dtype else "int64")
    ),
    **dict.fromkeys(("tril", "triu"), lambda g, input, diagonal=0: _along(g, input, (-2, -1))),
    **dict.fromkeys(("fftshift", "ifftshift"), lambda g, input, dim=None: _along(g, input, dim)),
    **dict.fromkeys(("hann_window", "hamming_window"), lambda g, window_length, periodic=True: blank(g, window_length)),
    "pow": lambda g, input, exponent: elementwise("pow", g, input, exponent),
    "clamp_min": lambda g, input, min: _clamp(g, input, min),
    "clamp_max": lambda g, input, max: _clamp(g, input, None, max),
    "masked_fill": lambda g, input, mask, value: elementwise("where", g, mask, value, input),
    "matmul": lambda g, input, other: layers.matmul(g, input, other),
    "mv": lambda g, input, vec: sequences.einsum(g, "ij,j->i", [input, vec]),
    "dot": lambda g, input, tensor: sequences.einsum(
        g, "i,i->", [matching(g, input, tensor, input.sizes, "second vector"), tensor]
    ),
    "flip": lambda g, input, *axes, dims=None: _along(g, input, listed(axes or [dims])),
    "fliplr": lambda g, input: _along(g, input, 1),
    "flipud": lambda g, input: _along(g, input, 0),
    "roll": lambda g, input, shifts, dims=None: _along(g, input, dims),
    "renorm": lambda g, input, p, dim, maxnorm: _along(g, input, None),
    "argsort": lambda g, input, dim=-1, descending=False, stable=False: _along(g, input, dim, "int64"),
    "full_like": lambda g, input, fill_value: _like(g, input),
    "stack": lambda g, tensors, dim=0: shapes.stack(g, tensors, dim),
    "hstack": lambda g, tensors: _cat(g, [x if x.rank else _flatten(g, x) for x in tensors], int(tensors[0].rank > 1)),
    "permute": lambda g, input, *order, dims=None: shapes.permute(g, input, listed(order or [dims])),
    "t": lambda g, input: shapes.swapped(g, input if input.rank < 3 else g.require(input, 2)),
    "unsqueeze": lambda g, input, dim: shapes.unsqueeze(g, input, [dim]),
    "broadcast_to": _expand,
    "tile": lambda g, input, *repeats, dims=None: shapes.tile(g, input, _counts(g, input, repeats or [dims])),
    "select": lambda g, input, dim, index: shapes.pick(g, input, input.axis(dim), index),
    "index_select": _index_select,
    "gather": lambda g, input, dim, index, sparse_grad=False: shapes.gather_elements(g, input, index, dim),
    "ravel": lambda g, input: _flatten(g, input),
    "addcmul": lambda g, input, tensor1, tensor2, *, value=1: _sum(
        "add", g, input, elementwise("mul", g, tensor1, tensor2), alpha=value
    ),
    "numel": lambda g, input: product(input.sizes),
}
METHODS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("contiguous", "cpu", "numpy", "pin_memory"), _same),
    **dict.fromkeys(("to", "type", "type_as", "astype", "cuda"), _to),
    **{
        name: partial(_to, other=name)
        for name in ("float", "double", "half", "bfloat16", "long", "int", "bool", "byte")
    },
    "new": lambda g, input, *given: sized_or_written(g, given, input.dtype),
    **dict.fromkeys(("new_zeros", "new_ones", "new_empty"), _new),
    "view_as": lambda g, input, other: _view(g, input, other.sizes),
    "reshape_as": lambda g, input, other: _reshape(g, input, other.sizes),
    "requires_grad": lambda g, input, requires_grad=True: input,
    "new_full": lambda g, input, size, fill_value: _new(g, input, size),
    "zero": _like,
    "normal": lambda g, input, mean=0, std=1: _like(g, input),
    "uniform": lambda g, input, low=0, to=1: _like(g, input),
    "fill": lambda g, input, value: copied_into(g, input, operand(g, value)),
    "copy": lambda g, input, src=None, non_blocking=False: (
        input if src is None else copied_into(g, input, operand(g, src))
    ),
    "__getitem__": subscripted,
    "__setitem__": assigned,
    "view": _view,
    "expand": _expand,
    "expand_as": lambda g, input, other: _expand(g, input, other.sizes),
    "repeat": _repeat,
    "unfold": _windows,
    "where": lambda g, input, condition, other: _where(g, condition, input, other),
    "nelement": TORCH["numel"],
}
