"""What earlier analyses worked out, kept outside the networks so that those stay plain values.

An edit leaves most layers and their inputs as they were, so most results still hold. Threads need no lock: an entry
is replaced whole, and is used only after a check that it came from the very same layer and inputs.
"""

from copy import copy
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from guiapp.core.field.reach import KnownReach
from guiapp.core.network import Lineage, Network
from guiapp.core.running import Pass
from guiapp.core.step import Step


@dataclass
class Memo:
    """The latest results under each layer's name."""

    steps: dict[str, Step] = field(default_factory=dict)
    reaches: dict[str, KnownReach] = field(default_factory=dict)
    local_reaches: dict[str, KnownReach] = field(default_factory=dict)
    latest: Pass | None = None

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
