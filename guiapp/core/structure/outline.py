"""The tree as rows, for the list and the table of shapes, and the words that describe a group there."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from guiapp.core.layer import Layer
from guiapp.core.notation import plural
from guiapp.core.sizes import PlainSize
from guiapp.core.structure.entries import Use
from guiapp.core.structure.plan import Part
from guiapp.core.structure.tree import Child, Group, members_of, runs
from guiapp.core.structure.unfolding import Site

if TYPE_CHECKING:
    from guiapp.core.inference import Inference

FIRST_COPY = ("first", "1 - min(i, 1)")
"""The argument by which a ready block knows the first copy of a repeat. Nobody needs to see or set it."""

SHORTEST_RUN = 3
_LONG_SUMMARY = 32
_MINOR = ("elementwise", "shape")


class Run(Group):
    """Like neighbours, all folded, in one row."""

    def __init__(self, analysis: Inference, groups: Sequence[Group]) -> None:
        first, last = groups[0], groups[-1]
        super().__init__(analysis, Part(f"{first.name} … {last.label}", [group.part for group in groups]))
        self.children = self.groups = tuple(groups)
        end = last.label.removeprefix(re.split(r"\d", first.label)[0])
        self.label = f"{_telling(first.label, first.name)}–{end if end[:1].isdigit() else last.label}"
        self.parent, self.depth = first.parent, first.depth
        self.block = first.block if all(group.block == first.block for group in groups) else None
        self.part.output, self.copies = last.output, len(groups)


class EmptyUse(Group):
    """A use that is switched off or repeated 0 times. It has no layers, and so no place in the tree."""

    def __init__(self, analysis: Inference, path: str, use: Use, position: int) -> None:
        super().__init__(analysis, Part(path, ()))
        self.use, self.position = use, position
        self.label, self.block, self.copies = use.name, use.block, int(not use.enabled)


class OutlineRow(NamedTuple):
    child: Child
    label: str
    depth: int
    is_open: bool = False
    """The lines of its children follow."""

    @property
    def name(self) -> str:
        return self.child if isinstance(self.child, str) else self.child.name


def outline(
    analysis: Inference, folded: Container[str], apart: Container[str] = (), shows: Callable[[str], bool] | None = None
) -> list[OutlineRow]:
    """The rows in sight. Groups in `apart` join no run. With `shows`, only those layers and the groups around them."""
    lines: list[OutlineRow] = []
    empty, positions = _empty_uses(analysis), analysis.network.positions

    def listed(children: Sequence[Child], parent: Group | None) -> Iterator[Child]:
        if uses := empty.pop(parent.path if parent else "", None):
            children = sorted(
                [*uses, *children], key=lambda c: c.position if isinstance(c, EmptyUse) else positions[members_of(c)[0]]
            )
        # The row of a repeat says "× 6" already, and was opened to see the six.
        folded_here = sum([child.name in folded for child in children if not isinstance(child, str)])
        if folded_here >= SHORTEST_RUN and not (parent and parent.copies > 1):
            children = _with_runs(analysis, children, lambda group: group.name in folded and group.name not in apart)
        return iter(children)

    # For each open group: the rest of its children, and the paths of the groups around them, the nearest first.
    pending: list[tuple[Iterator[Child], tuple[str, ...]]] = [(listed(analysis.blocks.children, None), ())]
    while pending:
        (children, prefixes), depth = pending[-1], len(pending) - 1
        for child in children:
            if isinstance(child, str):
                if not shows or shows(child):
                    lines.append(OutlineRow(child, _label(child, prefixes), depth))
            elif not shows or not child.members or any(map(shows, child.members)):
                is_open = type(child) is Group and child.name not in folded
                lines.append(OutlineRow(child, _telling(child.label, child.name), depth, is_open))
                if is_open:
                    pending.append((listed(child.children, child), (f"{child.path}.", *prefixes)))
                    break
        else:
            pending.pop()
    return lines


def _label(name: str, prefixes: tuple[str, ...]) -> str:
    # A use may name a layer as if it lay further out.
    for prefix in prefixes:
        if name.startswith(prefix):
            return _telling(name[len(prefix) :] or name, name)
    return name


def _telling(label: str, name: str) -> str:
    """A bare number says little, so `layer1.0` keeps its stage."""
    return ".".join(name.split(".")[-2:]) if label.isdigit() else label


def _with_runs(analysis: Inference, children: Sequence[Child], may_join: Callable[[Group], bool]) -> list[Child]:
    result: list[Child] = []
    for joins, part in groupby(children, lambda child: type(child) is Group and may_join(child)):
        neighbours = list(part)
        if not joins or len(neighbours) < SHORTEST_RUN:
            result += neighbours
            continue
        for run in runs(neighbours):
            groups = [group for group in run if isinstance(group, Group)]
            # Without a shape, nothing says that they are alike.
            is_run = len(groups) >= SHORTEST_RUN and groups[0].shape is not None
            result += [Run(analysis, groups)] if is_run else groups
    return result


def _empty_uses(analysis: Inference) -> dict[str, list[EmptyUse]]:
    """By the path of the group that lists them."""
    found: dict[str, list[EmptyUse]] = {}
    if not analysis.network.structure:
        return found
    unfolding = analysis.network.unfolding
    for path, (holder, use, copies) in unfolding.sites.items():
        if copies:
            continue
        position = holder.start
        for entry in unfolding.structure.body(holder.block):
            if entry.name == use.name:
                break
            if not isinstance(entry, Use):
                position += 1
            elif made := unfolding.sites[holder.prefix + entry.name].copies:
                position = made[-1].stop
        around = next(each for each in reversed(holder.chain()) if each.stop > each.start or not each.parent)
        is_only_copy = around.parent and len(unfolding.site_of(around).copies) == 1
        key = unfolding.site_of(around).path if is_only_copy else around.path
        found.setdefault(key, []).append(EmptyUse(analysis, path, use, position))
    return found


def describe_layer(analysis: Inference, name: str) -> str:
    """Its summary. Inputs lose the path that they share with it, and many are counted."""
    summary, inputs = analysis[name].summary, analysis.network[name].inputs
    if len(summary) <= _LONG_SUMMARY or len(inputs) < 2 or (listing := ", ".join(inputs)) not in summary:
        return summary
    if len(inputs) > 4:
        return summary.replace(listing, f"of {len(inputs):,} inputs")
    paths = [name[: dot.end()] for dot in re.finditer(r"\.", name)]
    short = (min([source, *map(source.removeprefix, paths)], key=len) for source in inputs)
    return summary.replace(listing, ", ".join(short))


def describe_group(analysis: Inference, group: Group) -> str:
    """The block and what its arguments come to, or else the layers that matter most."""
    if group.block:
        site = analysis.network.unfolding.sites.get(group.path)
        return ", ".join([group.block, *(_arguments(site) if site else ())])
    children = group.part.children
    numbered = sum([child.label[-1:].isdigit() for child in children if isinstance(child, Part)])
    if group.copies > 1 or (numbered > 1 and numbered >= len(children) - 1):
        return f"{plural(max(group.copies, numbered), 'block')}, {plural(len(group.members), 'layer')}"
    layers = [analysis.steps[name].layer for name in group.members]
    major = [name for name, layer in zip(group.members, layers, strict=True) if layer.family not in _MINOR]
    if len(major) == 1 and len(layers) <= 4:
        return " · ".join(analysis[layer.name].summary if layer.name in major else _kind(layer) for layer in layers)
    kinds = Counter(_kind(layer) for layer in layers if layer.family not in _MINOR or not major)
    return ", ".join(f"{count:,} {kind}" if count > 1 else kind for kind, count in kinds.most_common(4)) + (
        ", …" * (len(kinds) > 4)
    )


def _arguments(site: Site) -> Iterator[str]:
    for name, written in site.use.arguments.items():
        # These say nothing new: a value handed on, what the row above shows, and the mark of the first copy.
        if written == name or name == "in_channels" or (name, written) == FIRST_COPY or not site.copies:
            continue
        first, last = (site.copies[end].values[name] for end in (0, -1))
        value = f"{first}" if first == last else f"{first} to {last}"
        yield f"{value} channel{'s' * (value != '1')}" if name == "channels" else f"{name} {value}"


def _kind(layer: Layer) -> str:
    if layer.type == "activation":
        return layer.summary(2)
    title: str = getattr(layer, "short_title", layer.title)
    return title if title[1:2].isupper() else title.lower()


def share_of(part: PlainSize, whole: PlainSize) -> float | None:
    """None unless both are numbers, or numbers times the same named batch."""
    if isinstance(part, int):
        return part / whole if isinstance(whole, int) and whole else None
    ours, all_of_them = (re.fullmatch(r"(\d+)\*([\w*]+)", str(size)) for size in (part, whole))
    return int(ours[1]) / int(all_of_them[1]) if ours and all_of_them and ours[2] == all_of_them[2] else None


class Marks(NamedTuple):
    role: str = ""
    """As in `_roles`. A group has that of a layer in it, but is unused only if all of them are."""
    warnings: int = 0


def marks_of(analysis: Inference, warned: Iterable[str]) -> dict[str, Marks]:
    """Only the layers that have any. `warned` has a layer once for each of its warnings."""
    found, warnings = _roles(analysis), Counter(warned)
    return {name: Marks(found.get(name, ""), warnings[name]) for name in (*found, *warnings)}


def marks_for(child: Child, marks: Mapping[str, Marks]) -> Marks:
    members = members_of(child)
    inside = [marks[name] for name in members if name in marks]
    found = [each.role for each in inside]
    role = next((role for role in ("unread", "output") if role in found), "")
    if not role and "unused" in found:
        role = "unused" if found.count("unused") == len(members) else "part unused"
    return Marks(role, sum(each.warnings for each in inside))


def _roles(analysis: Inference) -> dict[str, str]:
    """Where the network ends: "output", "unread" or "unused", by layer.

    An unread layer is an output only because nothing reads it. An unused one leads to none of the named outputs.
    """
    network = analysis.network
    found = dict.fromkeys(analysis.outputs, "output")
    if not network.outputs:
        # An imported model returns its loose ends on purpose.
        ends = (network[name] for name in analysis.outputs[:-1])
        return found | {layer.name: "unread" for layer in ends if not (layer.module or layer.aliases or layer.line)}
    needed = set(network.outputs)
    for layer in reversed(network.layers):
        if layer.name in needed:
            needed.update(layer.inputs, layer.references)
        else:
            found[layer.name] = "unused"
    return found
