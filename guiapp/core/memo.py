"""What earlier analyses worked out, kept outside the networks so that those stay plain values.

An edit leaves most layers and their inputs as they were, so most results still hold. Threads need no lock: an entry
is replaced whole, and is used only after a check that it came from the very same layer and inputs.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from guiapp.core.collector import collector_paused
from guiapp.core.field.reach import KnownReaches
from guiapp.core.network import Lineage, Network
from guiapp.core.running import Pass
from guiapp.core.step import Alike, Step
from guiapp.core.structure.wiring import replaced

T = TypeVar("T")


@dataclass
class Memo:
    """The latest results under each layer's name."""

    steps: dict[str, Step] = field(default_factory=dict)
    reaches: KnownReaches = field(default_factory=KnownReaches)
    local_reaches: KnownReaches = field(default_factory=KnownReaches)
    latest: Pass | None = None
    alike: Alike = field(default_factory=dict)
    """A reader's steps, from which the first pass takes its outcomes."""
    calls: dict[Callable[..., Any], tuple[Any, Any]] = field(default_factory=dict)
    """What each function was last given, and what came of it."""

    @collector_paused()
    def each(self, function: Callable[[Step], T], steps: list[Step]) -> list[T]:
        """The function of every step. It is called only for those that it did not get last time."""
        before, known = self.calls.get(function) or ((), ())
        if len(before) == len(steps):
            values = list(known)
            for index in replaced(before, steps):
                values[index] = function(steps[index])
        else:
            moved = dict(zip(before, known, strict=True))
            values = [moved[step] if step in moved else function(step) for step in steps]
        self.calls[function] = steps, values
        return values

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """The very same result as last time, if the arguments are equal."""
        entry = self.calls.get(function)
        result: T = entry[1] if entry and entry[0] == arguments else function(*arguments)
        self.calls[function] = arguments, result
        return result

    def copy(self) -> "Memo":
        return replace(self, **{key: copy(held) for key, held in vars(self).items()})


# No result refers to its network, so a memo goes when the last network of its lineage does.
_MEMOS: WeakKeyDictionary[Lineage, Memo] = WeakKeyDictionary()


def memo_for(network: Network) -> Memo:
    memo = _MEMOS.get(network.lineage)
    # Renamed and removed layers leave entries behind.
    if memo is None or len(memo.steps) > 2 * len(network.layers):
        memo = _MEMOS[network.lineage] = Memo()
    return memo
