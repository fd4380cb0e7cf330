"""The forms in which PyTorch takes its arguments."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from guiapp.core.notation import show_shape
from guiapp.core.sizes import Expr, Size, product
from guiapp.formats.builder.builder import Relation
from guiapp.formats.builder.constants import listed
from guiapp.formats.builder.scalars import Ratio, least
from guiapp.formats.builder.tracer import Guess, Tracer
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, Value, as_value

DTYPES = {name: name for name in ("float16", "bfloat16", "float32", "float64", "int8", "uint8", "int16", "bool")} | {
    "int32": "int32", "int64": "int64", "float": "float32", "double": "float64", "half": "float16", "long": "int64",
    "int": "int32", "short": "int16", "byte": "uint8", "FloatTensor": "float32", "DoubleTensor": "float64",
    "LongTensor": "int64", "IntTensor": "int32", "BoolTensor": "bool", "ByteTensor": "uint8",
    "HalfTensor": "float16", "ShortTensor": "int16", "CharTensor": "int8",
}  # fmt: skip


def per_axis(value: Any, rank: int) -> list[Any]:
    values = listed([value])
    return values * rank if len(values) == 1 else values


def real(graph: Tracer, value: Any) -> float | None:
    """A number that decides values but no shape, so that one which is not known is no reason to stop."""
    number = value.scalar if isinstance(value, Constant) else value
    if isinstance(number, int | float):
        return float(number)
    if isinstance(value, Node) or getattr(value, "weights", None):
        raise Unsupported("one of its constants is learned, or computed from the data")
    if value is not None:
        graph.note(f"a constant of {graph.operator} is not known, and is left at its usual value.")
    return None


def operand(graph: Tracer, value: Any) -> Value:
    if isinstance(value, Value | int | float | Expr | Ratio):
        return as_value(value)
    if value is None or isinstance(value, list | tuple | dict | str):
        raise Rejected("TypeError", f"a tensor cannot be combined with {type(value).__name__.lower()}")
    if "()" in str(value) and not str(value).startswith(("math.", "random.")):
        raise Unsupported(f"the shape of {value} is not known")
    graph.note(Guess(f"{value} is not in the text, and is taken to be a single number."))
    return Constant((), "float32")


def fitting(graph: Tracer, weights: Any, sizes: Sequence[Size], role: str) -> None:
    """PyTorch refuses a bias or a scale of another shape."""
    if isinstance(weights, Value) and graph.resolve(product(weights.dims)) != graph.resolve(product(sizes)):
        have, wanted = (graph.resolve(product(each)) for each in (weights.dims, sizes))
        raise Rejected("RuntimeError", f"the {role} of {graph.operator} has {have} values, where {wanted} are needed")


def matching(graph: Tracer, x: Value, other: Any, sizes: Sequence[Size], role: str) -> Value:
    """`x`, behind PyTorch's error unless the `other` argument of its call, if there is one, has these sizes."""
    if not isinstance(other, Value) or not graph.reliable:
        return x
    pairs = zip(other.sizes, sizes, strict=False)
    if other.rank == len(sizes) and all(graph.usually(have, operator.eq, wanted) for have, wanted in pairs):
        return x
    have, wanted = (show_shape([*map(graph.resolve, each)]) for each in (other.sizes, sizes))
    return graph.refuse(x, f"RuntimeError: the {role} is {have}, where {wanted} is needed")


def some_cells(graph: Tracer, *sizes: Any, relation: Relation = operator.eq) -> None:
    """PyTorch lets these sizes of a result be 0, but no layer has such a shape."""
    doubtful = [size for size in sizes if isinstance(size, int | Expr) and least(size) < 1]
    if any(graph.usually(size, relation, 0) for size in doubtful):
        raise Unsupported("it gives no cells")


def with_weights(graph: Tracer, x: Value, weights: Sequence[Value | None], apply: Callable[..., Value]) -> Value:
    """`apply(x, **settings)`, for a layer that counts its own weights. They may also be computed from the data."""
    given = [each for each in weights if each is not None]
    if not any(isinstance(each, Node) for each in given):
        plain = [w for w in given if isinstance(w, Constant) and w.key not in graph.state.normed]
        if isinstance(x, Node) and any(w.weights and w.holder is None for w in plain):
            graph.remark_once("computed_weights", "Its weights are computed from parameters in a way that is not kept.")
        result = apply(x, **(graph.counting(*given) if given else {}))
        is_fixed = any(isinstance(w, Constant) and not (w.weights or w.key) for w in given)
        return graph.changes_values(result, "The values of its fixed weights are not kept.") if is_fixed else result
    dims, reason = apply(Constant(x.sizes, x.dtype)).sizes, "its weights are computed from the data"
    return graph.opaque([x, *given], dims, x.dtype, graph.charge(x, *given), reason=reason, multiplies="yes")


def further(result: Value, main: Value, label: str) -> Value:
    """A second result of the call that gave `main`. It is left out unless something reads it."""
    if isinstance(result, Node) and isinstance(main, Node):
        result.counted_by, result.label = result.counted_by or main, label
    return result
