"""The tensors of a model's checkpoint, and which layers use them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from guiapp.core.limits import MAX_RANK
from guiapp.core.stored import StateEntry, norm_keys
from guiapp.formats.builder.values import Constant, Node, Value


class State:
    def __init__(self) -> None:
        self._entries: dict[str, StateEntry] = {}
        self.keys: dict[Hashable, str] = {}
        """The first key of each tensor."""
        self.used: dict[Node, tuple[StateEntry, ...]] = {}
        self.normed: dict[str, tuple[StateEntry, list[Value]]] = {}
        """By the key that a weight under a norm goes by, the entry for its layer and the tensors behind it."""

    def add(self, key: str, tensor: Hashable, shape: Iterable[Any], kind: str) -> str:
        """Gives the first key of the tensor, or nothing for one that a network cannot record."""
        sizes = tuple(shape)
        if len(key) > 1000 or key.count(".") > 100 or len(sizes) > MAX_RANK or not {int} >= set(map(type, sizes)):
            return ""
        first = self.keys.setdefault(tensor, key)
        self._entries[key] = key, sizes, kind, first * (first != key)
        return first

    def add_norm(self, prefix: str, norm: str, dim: int, parts: list[Value]) -> str:
        """Gives a key for the weight that one of `NORMS` computes from `parts`. No checkpoint has that key."""
        if not (entry := self._entries.get(norm_keys(norm, prefix)[0])):
            return ""
        self.normed[key := f"{entry[0]}.normed"] = (*entry[:3], f"{norm} dim={dim}"), parts
        return key

    def use(self, node: Node, tensors: Mapping[str, Any], *more: StateEntry) -> None:
        keys = {role: each.key for role, each in tensors.items() if type(each) is Constant and each.key}
        if "running_mean" in keys:
            keys["num_batches_tracked"] = keys["running_mean"].replace("running_mean", "num_batches_tracked")
        entries = [(*self._entries[key][:3], role) for role, key in keys.items() if key in self._entries]
        if more or entries:
            self.used[node] = (*more, *entries)

    def rest(self, nodes: Iterable[Node]) -> list[StateEntry]:
        """What these layers do not name: unused tensors, and further keys of used ones."""
        named = {entry[0] for node in nodes for entry in self.used.get(node, ())}
        return [entry for key, entry in self._entries.items() if key not in named or entry[3]]
