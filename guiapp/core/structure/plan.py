"""Which layers form which groups. No result has a say in that, so one plan serves most edits of a network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from guiapp.core.collector import collector_paused

if TYPE_CHECKING:
    from guiapp.core.network import Network
    from guiapp.core.step import Step

Path: TypeAlias = tuple[str, ...]
Uses: TypeAlias = dict[str, tuple[str, str]]
"""By the path of a use, or of one copy of a repeat: its block, and the layer that it gives."""
# Modules that lie deeper than this stay with their parent.
_DEEPEST = 32


class Member(NamedTuple):
    """All that the groups depend on in a layer."""

    name: str
    type: str
    sources: tuple[str, ...]
    module: str | None
    tied: bool
    is_added: bool
    """No file or source code gave it."""


def member_of(step: Step) -> tuple[Any, ...]:
    """The fields of a `Member`, which takes twice as long to make."""
    layer = step.layer
    is_added = bool(layer.inputs) and not (layer.aliases or layer.line)
    return layer.name, layer.type, step.sources, layer.module, layer.tied, is_added


def written_in(network: Network) -> tuple[dict[str, str], Uses]:
    """The dotted paths of the layers that lie in blocks, and the uses of those."""
    if not network.structure:
        return {}, {}
    unfolding = network.unfolding
    paths = {
        name: origin.instance.prefix + origin.entry.layer.name
        for name, origin in unfolding.origins.items()
        if origin.instance.parent
    }
    uses: Uses = {}
    for path, (_, use, copies) in unfolding.sites.items():
        uses[path] = use.block, copies[-1].output if copies else ""
        # The only copy of a repeat is no group of its own.
        if len(copies) > 1:
            uses |= {copy.path: (use.block, copy.output) for copy in copies}
    return paths, uses


class Part:
    """A group without its results."""

    def __init__(self, path: str, children: Iterable[Part | str]) -> None:
        self.path = path
        """The dotted path of the module or the use."""
        self.name = path
        """Unique among groups: the path, with `#1`, `#2`, ... where a module runs more than once."""
        self.label = path
        """The name without its parent's path."""
        self.children = tuple(children)
        self.members: tuple[str, ...] = tuple([name for child in self.children for name in _members(child)])
        """All its layers, in list order."""
        self.parent: str | None = None
        self.depth = 0
        self.output: str | None = None
        self.block: str | None = None
        """The block that this is a use of."""
        # The first group that needs one of these works it out.
        self.types: tuple[str, ...] | None = None
        self.inputs: tuple[str, ...] | None = None
        self.is_stage: bool | None = None


def _members(child: Part | str) -> tuple[str, ...]:
    return (child,) if isinstance(child, str) else child.members


class Plan:
    @collector_paused()
    def __init__(self, fields: list[tuple[Any, ...]], written: dict[str, str], uses: Uses) -> None:
        members = list(map(Member._make, fields))
        self._members, self._uses = {member.name: member for member in members}, uses
        self._tied = {member.name for member in members if member.tied}
        self.paths = _paths(members, written)
        self.children = tuple(self._grouped(list(self.paths), 0))
        self.parts: dict[str, Part] = {}
        """By name, each before its children."""
        self.parents: dict[str, str] = {}
        """The group that each layer lies directly in."""
        parts = list(_descend(self.children))
        calls, seen = Counter(part.path for part in parts), Counter[str]()
        for part in parts:
            while (calls[part.path] > 1 and part.name == part.path) or part.name in self.parts:
                seen[part.path] += 1
                part.name = part.label = f"{part.path}#{seen[part.path]}"
            self.parts[part.name] = part
        for part in parts:
            part.block, part.output = uses.get(part.path, (None, None))
            for child in part.children:
                if isinstance(child, str):
                    self.parents[child] = part.name
                else:
                    child.parent, child.depth = part.name, part.depth + 1
                    child.label = child.name.removeprefix(f"{part.path}.")

    def _grouped(self, names: list[str], level: int) -> Iterator[Part | str]:
        paths = self.paths
        for word, run in groupby(names, lambda name: paths[name][level : level + 1]):
            members = list(run)
            if not word or (len(members) == 1 and not self._uses):
                yield from members
                continue
            children = list(self._grouped(members, level + 1))
            path = ".".join(paths[members[0]][: level + 1])
            if path in self._uses:
                if len(children) == 1 and isinstance(only := children[0], Part) and only.path == f"{path}.0":
                    children = list(only.children)
                yield Part(path, children)
                continue
            for call in [children] if self._tied.isdisjoint(members) else self._calls(children):
                yield from call if len(call) == 1 else [Part(path, call)]

    def _calls(self, children: list[Part | str]) -> list[list[Part | str]]:
        """A module that runs twice in a row shows as the same modules over again, with their weights tied."""
        keys = [
            (
                self.paths[child] if isinstance(child, str) else child.path,
                [self._members[n].type for n in _members(child)],
            )
            for child in children
        ]
        for size in range(1, len(keys) // 2 + 1):
            if len(keys) % size == 0 and keys[size:] == keys[:-size]:
                return [children[start : start + size] for start in range(0, len(keys), size)]
        return [children]


def _paths(members: list[Member], written: dict[str, str]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for name, _, sources, module, _, _ in members:
        if name in written:
            words = written[name].split(".")[:-1]
        else:
            words = module.split(".") if module else name.split(".")[:-1] if sources else []
        paths[name] = tuple(filter(None, words[:_DEEPEST])) if words else ()
    # A layer that someone added in the middle of a module does not cut that in two.
    runs = [list(run) for _, run in groupby(members, lambda member: member.is_added and not paths[member.name])]
    for before, run, after in zip(runs, runs[1:], runs[2:], strict=False):
        if not paths[run[0].name] and run[0].is_added and not after[0].tied:
            pairs = zip(paths[before[-1].name], paths[after[0].name], strict=False)
            shared = tuple(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            paths.update((member.name, shared) for member in run)
    return paths


def _descend(children: Iterable[Part | str]) -> Iterator[Part]:
    for child in children:
        if isinstance(child, Part):
            yield child
            yield from _descend(child.children)
