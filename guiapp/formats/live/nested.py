"""The containers in which tensors and sizes are passed around."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

PLAIN = frozenset((int, float, bool, str, type(None)))
_SEQUENCES, _CONTAINERS = (list, tuple), (list, tuple, dict, slice)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, _SEQUENCES):
        for item in value:
            if type(item) not in PLAIN:
                yield from leaves(item) if isinstance(item, _CONTAINERS) else (item,)
            elif type(item) is str:
                yield item
    elif isinstance(value, dict):
        yield from leaves(list(value.values()))
    elif isinstance(value, slice):
        yield from leaves((value.start, value.stop, value.step))
    else:
        yield value


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same arguments with each leaf changed. Plain numbers and texts stay."""
    if isinstance(value, _SEQUENCES):
        items = [item if type(item) in PLAIN else mapped(item, change) for item in value]
        if isinstance(value, list):
            return items
        if type(value).__name__ == "Size" and all(type(item) is int for item in items):
            return type(value)(items)  # `x.new(size)` takes a plain tuple for values.
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if isinstance(value, dict):
        return {key: item if type(item) in PLAIN else mapped(item, change) for key, item in value.items()}
    if isinstance(value, slice):
        return slice(*mapped((value.start, value.stop, value.step), change))
    return change(value)


def found_in(value: Any, kind: type, depth: int = 8) -> Iterator[Any]:
    """What a model returns, in its order, also from dataclasses and other objects."""
    if isinstance(value, kind):
        yield value
    elif depth and type(value) not in PLAIN and not callable(value):
        if isinstance(value, Mapping):
            items = list(value.values())
        elif isinstance(value, _SEQUENCES):
            items = list(value)
        else:
            slots = [getattr(value, name, None) for name in getattr(type(value), "__slots__", ())]
            items = [*slots, *getattr(value, "__dict__", {}).values()]
        for item in items:
            yield from found_in(item, kind, depth - 1)
