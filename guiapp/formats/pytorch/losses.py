"""The losses that a model may return beside its prediction."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from guiapp.core.sizes import Size
from guiapp.formats.builder import arithmetic, shapes
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Unsupported, Value


def _reduced(graph: Tracer, each: Value, size_average: Any, reduce: Any, reduction: Any) -> Value:
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
    if reduction not in ("none", "sum", "mean"):
        raise Unsupported("its reduction is not known")
    return each if reduction == "none" else arithmetic.reduction(graph, reduction, each, None, False)


def _matched(graph: Tracer, input: Value, sizes: Sequence[Size | None]) -> Value:
    """These losses do not broadcast."""
    return graph.require(input, len(sizes), {axis: size for axis, size in enumerate(sizes) if size is not None})


def _distance(
    function: str, graph: Tracer, input: Value, target: Value, size_average: Any = None, reduce: Any = None,
    reduction: Any = "mean", weight: Any = None,
) -> Value:  # fmt: skip
    if weight is not None:
        raise Unsupported("it is weighted")
    each = arithmetic.unary(graph, function, arithmetic.combine(graph, "sub", input, target))
    return _reduced(graph, each, size_average, reduce, reduction)


def smooth_l1_loss(
    graph: Tracer, input: Value, target: Value, size_average: Any = None, reduce: Any = None, reduction: Any = "mean",
    beta: Any = 1.0,
) -> Value:  # fmt: skip
    return _distance("other", graph, input, target, size_average, reduce, reduction)


def binary_cross_entropy(
    graph: Tracer, input: Value, target: Value, weight: Any = None, size_average: Any = None, reduce: Any = None,
    reduction: Any = "mean", pos_weight: Any = None,
) -> Value:  # fmt: skip
    each = shapes.shaped(graph, input.sizes, _matched(graph, input, target.sizes), target)
    for factor in (weight, pos_weight):
        each = each if factor is None else arithmetic.combine(graph, "mul", each, factor)
    return _reduced(graph, each, size_average, reduce, reduction)


def cross_entropy(
    graph: Tracer, input: Value, target: Value, weight: Any = None, size_average: Any = None, ignore_index: Any = -100,
    reduce: Any = None, reduction: Any = "mean", label_smoothing: Any = 0.0,
) -> Value:  # fmt: skip
    dims = [input.sizes[0], *input.sizes[2:]] if input.rank > 1 else []
    wanted: list[Size | None] = list(target.sizes)
    if "float" not in target.dtype or target.rank != input.rank:
        wanted.insert(1, None)  # It holds the classes' numbers, not their probabilities.
    each = shapes.shaped(graph, dims, _matched(graph, input, wanted), target, weight)
    return _reduced(graph, each, size_average, reduce, reduction)


LOSSES: dict[str, Callable[..., Any]] = {
    "mse_loss": partial(_distance, "square"),
    "l1_loss": partial(_distance, "abs"),
    "smooth_l1_loss": smooth_l1_loss,
    **dict.fromkeys(("binary_cross_entropy", "binary_cross_entropy_with_logits"), binary_cross_entropy),
    **dict.fromkeys(("cross_entropy", "nll_loss"), cross_entropy),
}
