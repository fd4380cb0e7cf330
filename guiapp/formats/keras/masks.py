"""What a call reads or learns beyond its rule: above all, the masks that a layer is called with."""

from collections.abc import Iterable
from typing import Any

from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Node, Value

# An output cell of these reads at least the input cell at its own place.
_CELL_BY_CELL = (
    "activation", "with_constant", "combine", "cast", "add", "sub", "mul", "div", "maximum", "minimum", "dropout",
)  # fmt: skip
_IN_PLACE = (*_CELL_BY_CELL, "linear", "embedding", "batch_norm", "layer_norm", "prelu", "recurrent", "attention")
CONSTANT_OUTPUT = "One of the model's outputs is a constant, which is not kept."


def flattened(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in flattened(item)]
    return [] if value is None else [value]


def bounded(b: Builder, result: Any, others: Iterable[Any], reason: str, **settings: Any) -> Any:
    """The result of a call that may also read `others`, and any cell of its input."""
    others = [other for other in others if isinstance(other, Value)]
    if isinstance(result, list | tuple):
        return [bounded(b, each, others, reason, **settings) for each in result]
    if isinstance(result, dict):
        return {key: bounded(b, each, others, reason, **settings) for key, each in result.items()}
    result = b.opaque([result, *others], result.sizes, reason=reason, **settings)
    if isinstance(result, Node):
        result.is_fused = True
    return result


def uncounted(b: Builder, result: Any, reason: str) -> Any:
    """The result of a call whose shape is known, but not all of its parameters."""
    return bounded(b, result, (), reason, params=None, axes=[-1])


def read_in_place(data: Any) -> set[Node]:
    """The nodes of which each cell of the data reads at least the one at its own place."""
    read = {x for x in flattened(data) if isinstance(x, Node)}
    waiting = list(read)
    while waiting:
        if (node := waiting.pop()).type in _IN_PLACE or _acts_on_features(node):
            aligned = node.inputs[:1] if node.type in ("recurrent", "attention") else node.inputs
            waiting += (fresh := set(aligned) - read)
            read |= fresh
    return read


def is_passed_along(mask: Any, data: Any) -> bool:
    """Whether it is a mask such as Keras makes itself: each cell comes from one that the data at that place reads."""
    read = read_in_place(data)
    waiting = [mask]
    while waiting:
        if not isinstance(node := waiting.pop(), Node):
            return False
        if node not in read:
            if node.type not in _CELL_BY_CELL and not _acts_on_features(node):
                return False
            read.add(node)
            waiting += node.inputs
    return True


def _acts_on_features(node: Node) -> bool:
    if node.type not in ("reduce", "unsqueeze", "squeeze", "concat") or not (node.tensor and node.source.tensor):
        return False
    last = max(node.rank, node.source.rank) - 1
    values = node.layer.values
    return last > 1 and flattened(values.get("axes", values.get("axis"))) in ([-1], [last])
