"""Functions that libraries of models call, and that a running model shows under their own names."""

from collections.abc import Callable
from typing import Any

from guiapp.core.sizes import Expr, total
from guiapp.formats.builder import arithmetic, constants, shapes
from guiapp.formats.builder.constants import blank, listed
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Node, Unsupported, Value
from guiapp.formats.pytorch import spatial
from guiapp.formats.pytorch.tensors import TORCH, elementwise


def cellwise(graph: Tracer, /, *args: Any, **kwargs: Any) -> Value:
    """Any function that works cell by cell."""
    operands = [each for each in (*args, *kwargs.values()) if isinstance(each, Value)]
    if len(operands) == 1 and isinstance(operands[0], Node):
        return arithmetic.unary(graph, "other", operands[0])
    dims = arithmetic.broadcast_dims(graph, [each.sizes for each in operands])
    return shapes.shaped(graph, dims, *operands)


def _filled(graph: Tracer, *sizes: Any, size: Any = None) -> Value:
    return blank(graph, listed(sizes or [size or ()]))


def _meshgrid(graph: Tracer, *tensors: Any, indexing: Any = "ij") -> tuple[Value, ...]:
    axes = tensors[0] if isinstance(tensors[0], list | tuple) else tensors
    if any(axis.rank != 1 for axis in axes):
        raise Unsupported("its inputs are not vectors")
    order = [1, 0, *range(2, len(axes))] if indexing == "xy" and len(axes) > 1 else range(len(axes))
    sizes = [axes[place].sizes[0] for place in order]
    lines = [shapes.unsqueeze(graph, x, [a for a in range(len(axes)) if a != order[n]]) for n, x in enumerate(axes)]
    return tuple([arithmetic.expand(graph, line, sizes) for line in lines])


def _broadcast(graph: Tracer, *tensors: Value) -> tuple[Value, ...]:
    sizes = arithmetic.broadcast_dims(graph, [x.sizes for x in tensors])
    return tuple([arithmetic.expand(graph, x, sizes) for x in tensors])


def _added(graph: Tracer, input: Value, result: Value, beta: Any, alpha: Any) -> Value:
    result = result if alpha == 1 else elementwise("mul", graph, result, alpha)
    if beta == 0:
        return result
    return elementwise("add", graph, result, input if beta == 1 else elementwise("mul", graph, input, beta))


def _vector_norm(graph: Tracer, input: Value, ord: Any = 2, dim: Any = None, keepdim: Any = False) -> Any:
    return TORCH["norm"](graph, input, ord, dim, keepdim)


def _tensor_split(graph: Tracer, input: Value, indices: Any = None, dim: Any = 0, sections: Any = None) -> Any:
    axis = input.axis(dim)
    count = sections or indices
    if isinstance(count, Expr) or (isinstance(count, Value) and not count.rank):
        count = graph.number(listed([count])[0])
    if isinstance(count, int):
        # The first parts are the longer ones.
        lengths = [(input.sizes[axis] + count - 1 - index) // count for index in range(count)]
        ends = [total(lengths[: index + 1]) for index in range(count - 1)]
    else:
        ends = listed([indices])
    return tuple([shapes.cut(graph, input, axis, *part) for part in zip([0, *ends], [*ends, None], strict=True)])


def _convolution(
    graph: Tracer, input: Value, weight: Value, bias: Any, stride: Any, padding: Any, dilation: Any, transposed: Any,
    output_padding: Any, groups: Any, *backend: Any,
) -> Value:  # fmt: skip
    """As scripted code calls it."""
    rank = weight.rank - 2
    if transposed:
        return spatial.conv_transpose(
            rank, graph, input, weight, bias, stride, padding, output_padding, groups, dilation
        )
    return spatial.conv(rank, graph, input, weight, bias, stride, padding, dilation, groups)


def _cosine_similarity(graph: Tracer, x1: Value, x2: Value, dim: Any = 1, eps: Any = 1e-8) -> Value:
    def length(x: Value) -> Any:
        return TORCH["clamp_min"](graph, _vector_norm(graph, x, 2, dim, True), eps)

    pair = (x1, x2) if x1.rank == x2.rank else _broadcast(graph, x1, x2)
    units = [elementwise("div", graph, x, length(x)) for x in pair]
    return arithmetic.reduction(graph, "sum", elementwise("mul", graph, *units), [dim], False)


LIBRARIES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("zeros", "ones", "empty", "rand", "randn"), _filled),
    **dict.fromkeys(("tensor", "as_tensor"), lambda g, data: constants.literal(g, data)),
    "addmm": lambda g, input, mat1, mat2, *, beta=1, alpha=1: _added(g, input, TORCH["mm"](g, mat1, mat2), beta, alpha),
    "baddbmm": lambda g, input, batch1, batch2, *, beta=1, alpha=1: _added(
        g, input, TORCH["bmm"](g, batch1, batch2), beta, alpha
    ),
    **dict.fromkeys(("vector_norm", "linalg_vector_norm"), _vector_norm),
    **dict.fromkeys(("convolution", "_convolution"), _convolution),
    "new_tensor": lambda g, input, data: constants.literal(g, data),
    "full": lambda g, size, fill_value: blank(g, size),
    "eye": lambda g, n, m=None: blank(g, [n, n if m is None else m]),
    "arange": lambda g, start=0, end=None, step=1: constants.arange(g, start, end, step),
    "linspace": lambda g, start, end, steps: blank(g, [steps]),
    "broadcast_tensors": _broadcast,
    "meshgrid": _meshgrid,
    "addcdiv": lambda g, input, tensor1, tensor2, *, value=1: TORCH["add"](
        g, input, elementwise("div", g, tensor1, tensor2), alpha=value
    ),
    "tensor_split": _tensor_split,
    "cosine_similarity": _cosine_similarity,
}
