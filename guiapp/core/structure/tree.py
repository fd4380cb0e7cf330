"""The layers of an analysis as a tree of groups: uses of blocks, imported modules, and shared dotted names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, TypeAlias

from guiapp.core.errors import quoted, suggestion
from guiapp.core.layer import Outcome
from guiapp.core.sizes import PlainSize, Shape, plain, total
from guiapp.core.structure.plan import Part, Plan, member_of, written_in

if TYPE_CHECKING:
    from guiapp.core.inference import Inference

# A child is a group, or the name of a layer.
Child: TypeAlias = "Group | str"


class Group:
    """Layers that follow each other and belong together. Results are None where a member has none."""

    def __init__(self, analysis: Inference, part: Part) -> None:
        self._analysis, self.part = analysis, part
        self.path, self.name, self.label, self.block = part.path, part.name, part.label, part.block
        self.parent, self.depth, self.members = part.parent, part.depth, part.members

    def __repr__(self) -> str:
        return f"<group {self.name!r}: {self.shape}>"

    def under(self, analysis: Inference) -> Group:
        """The same layers with the results of another analysis, which must have them all."""
        part = Part(self.path, self.members)
        part.name, part.label, part.output = self.name, self.label, self.part.output
        return Group(analysis, part)

    @cached_property
    def children(self) -> tuple[Child, ...]:
        return _with_results(self._analysis, self.part.children)

    @property
    def output(self) -> str:
        return self.part.output or self.members[-1]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The layers outside that it reads."""
        if self.part.inputs is None:
            inside, steps = set(self.members), self._analysis.steps
            read = {source: None for name in self.members for source in steps[name].sources if source not in inside}
            self.part.inputs = tuple(read)
        return self.part.inputs

    @property
    def types(self) -> tuple[str, ...]:
        if self.part.types is None:
            self.part.types = tuple([self._analysis.steps[name].layer.type for name in self.members])
        return self.part.types

    @property
    def shape(self) -> Shape | None:
        return self._analysis[self.output].shape

    @property
    def field_size(self) -> tuple[int | None, ...] | None:
        """Of its output, on the network's input."""
        return self._analysis[self.output].field_size

    @cached_property
    def params(self) -> PlainSize:
        outcomes = self._outcomes
        return None if outcomes is None else plain(total([outcome.params for outcome in outcomes]))

    @cached_property
    def macs(self) -> PlainSize:
        outcomes = self._outcomes
        return None if outcomes is None else plain(total([outcome.macs for outcome in outcomes]))

    @cached_property
    def memory(self) -> PlainSize:
        """Bytes of all its layers' outputs."""
        steps = [self._analysis.steps[name] for name in self.members]
        sizes = [step.tensor.memory * step.layer.enabled for step in steps if step.tensor]
        return plain(total(sizes)) if len(sizes) == len(steps) else None

    @cached_property
    def _outcomes(self) -> list[Outcome] | None:
        steps = map(self._analysis.steps.__getitem__, self.members)
        outcomes = [outcome for step in steps if step.tensor and (outcome := step.outcome)]
        return outcomes if len(outcomes) == len(self.members) else None

    @cached_property
    def copies(self) -> int:
        """The 6 of "× 6": how many children it has if they are a repeat or a numbered stage of blocks, else 1."""
        part = self.part
        if str in map(type, part.children):
            return 1
        if part.is_stage is None:
            part.is_stage = self._is_stage([child for child in self.children if isinstance(child, Group)])
        return len(part.children) if part.is_stage or len(runs(self.children)) == 1 else 1

    def _is_stage(self, groups: list[Group]) -> bool:
        if self.block and all(group.block == self.block and group.label.isdigit() for group in groups):
            return True
        # The first of a stage often differs, by a shortcut that changes the size.
        rest = {group.types for group in groups[1:]}
        numbered = all(group.label[-1:].isdigit() for group in groups)
        alike = len(rest) == 1 and numbered and not Counter(groups[1].types) - Counter(groups[0].types)
        # Branches side by side, each at its own resolution, are no stage.
        return alike and all(not set(b.inputs).isdisjoint(a.members) for a, b in pairwise(groups))


def _with_results(analysis: Inference, children: Iterable[Part | str]) -> tuple[Child, ...]:
    return tuple([child if isinstance(child, str) else Group(analysis, child) for child in children])


def members_of(child: Child) -> tuple[str, ...]:
    return (child,) if isinstance(child, str) else child.members


def runs(children: Sequence[Child]) -> list[tuple[Child, ...]]:
    """The children in order, with neighbouring groups together that have the same layer types and output shape."""
    alike = groupby(children, lambda child: child if isinstance(child, str) else (child.types, child.shape))
    return [tuple(run) for _, run in alike]


class Tree(Mapping[str, Group]):
    """The groups by name, each before its children.

    Looking up also finds a module that is no group of the tree: one of a single layer, one that only wraps another, or
    all the calls of one together.
    """

    def __init__(self, analysis: Inference) -> None:
        self._analysis = analysis
        self.plan = analysis.memo.call(Plan, analysis.each(member_of), *written_in(analysis.network))
        """The very same object after an edit that leaves the groups, the layers' types and what they read alone."""
        self._groups: dict[str, Group] = {}
        """Those that have been asked for, and their siblings."""

    @cached_property
    def children(self) -> tuple[Child, ...]:
        """The top level."""
        return _with_results(self._analysis, self.plan.children)

    def __iter__(self) -> Iterator[str]:
        return iter(self.plan.parts)

    def __len__(self) -> int:
        return len(self.plan.parts)

    def __getitem__(self, name: str) -> Group:
        if name in self._groups:
            return self._groups[name]
        if part := self.plan.parts.get(name):
            siblings = self[part.parent].children if part.parent else self.children
            self._groups.update({child.name: child for child in siblings if isinstance(child, Group)})
            return self._groups[name]
        start = f"{name}."
        if members := [layer for layer, path in self.plan.paths.items() if f"{'.'.join(path)}.".startswith(start)]:
            return Group(self._analysis, Part(name, members))
        raise KeyError(f"There is no block or module {quoted(name)}.{suggestion(name, list(self)[:2000])}")

    def ancestors(self, child: Child) -> tuple[Group, ...]:
        """The groups around a layer or a group, the outermost first."""
        name = self.plan.parents.get(child) if isinstance(child, str) else child.parent
        return (*self.ancestors(group := self[name]), group) if name and name in self.plan.parts else ()


def descend(children: Iterable[Child]) -> Iterator[Group]:
    """The groups among them and all within, each before its children."""
    for child in children:
        if isinstance(child, Group):
            yield child
            yield from descend(child.children)
