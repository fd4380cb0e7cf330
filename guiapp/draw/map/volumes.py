"""The map as papers draw networks: a slab's face follows the size of a map, and its thickness the channels."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from math import log2
from os.path import commonprefix
from typing import NamedTuple

from guiapp.advice.pausable import Pausable
from guiapp.advice.walk import channel_axis
from guiapp.core.notation import show_count
from guiapp.core.tensor import Tensor
from guiapp.draw.map.colours import Colouring
from guiapp.draw.map.graph import SLICE, MapGraph, MapNode, MapPart
from guiapp.draw.map.lanes import lanes_of
from guiapp.draw.map.layout import Layout
from guiapp.draw.map.levels import FLAT
from guiapp.draw.map.pen import BOXES, Ink, Pen
from guiapp.draw.map.placing import ABOVE, ALONG, EdgeRoute, Extent
from guiapp.draw.map.style import MERGE, Style
from guiapp.draw.map.words import MISFIT, channels_of, group_title, no_shape, sizes_of, title_of
from guiapp.draw.sketch import Point, Rect
from guiapp.draw.theme import mixed
from guiapp.draw.typography import rough_width

_TALLEST, _SHORTEST = 150, 10
_DEPTH, _RISE = 0.4, 0.25
"""How far a slab's width runs to the right and upward, as shares of its length."""
_SPACE = 3
_CAPTION = 48
_MOST_SLABS = 8
_WIDEST_CAPTION = 130


class _Slab(NamedTuple):
    part: int
    layer: str
    thickness: float
    height: float
    length: float
    """From front to back. A vector has none."""


class VolumeStyle(Style):
    has_bands = False

    def key(self) -> Hashable:
        return tuple([step.tensor for step in self.analysis.steps.values()])

    def arranged(self, graph: MapGraph) -> Pausable[tuple[MapGraph, list[Extent]]]:
        graph = self._stacked(self._without_minors(graph))
        yield
        nodes = graph.nodes
        extents = []
        for start in range(0, len(nodes), SLICE // 4):
            extents += [MERGE if n.kind == "merge" else self._extent(n) for n in nodes[start : start + SLICE // 4]]
            yield
        # A slab's own height shows its resolution, so one row will do. A pyramid, which branches, keeps its levels.
        in_one_row = [replace(node, level=0) for node in nodes]
        rises = any(FLAT > nodes[source].level > node.level for node in nodes for source in node.sources)
        if not (rises and any((yield from lanes_of(in_one_row)))):
            nodes[:] = in_one_row
        # The captions of a row share a baseline.
        rows = list(zip([node.level for node in nodes], (yield from lanes_of(nodes)), strict=True))
        below = defaultdict[tuple[int, int], float](float)
        for row, extent in zip(rows, extents, strict=True):
            below[row] = max(below[row], extent.below)
        extents = [e if e is MERGE else e._replace(below=below[row]) for row, e in zip(rows, extents, strict=True)]
        return graph, extents

    def _without_minors(self, graph: MapGraph) -> MapGraph:
        """Element-wise layers and reshapes go unshown, and their edges pass through. One that does not fit stays."""
        nodes: list[MapNode] = []
        moved: list[int] = []
        errors = self.analysis.errors
        for node in graph.nodes:
            broken = [part for part in node.parts if part.name in errors and not part.is_group]
            if node.kind == "minor" and not broken:
                moved.append(moved[node.sources[0]])
                continue
            sources = list(dict.fromkeys([moved[source] for source in node.sources]))
            parts = list(dict.fromkeys(broken if node.kind == "minor" else [node.parts[0], *broken]))
            moved.append(len(nodes))
            kind = "merge" if node.kind == "merge" else "stack"
            output = node.output if node.kind == "group" else parts[0].name
            nodes.append(MapNode(kind, parts, node.parent, output, sources, node.level))
        return MapGraph(nodes, [], {name: moved[index] for name, index in graph.node_of.items()})

    def _stacked(self, graph: MapGraph) -> MapGraph:
        """Layers in a chain whose maps are about one size stand together under one caption."""
        readers = Counter(source for node in graph.nodes for source in node.sources)
        nodes: list[MapNode] = []
        moved: list[int] = []
        for node in graph.nodes:
            sources = [moved[source] for source in node.sources]
            if len(sources) == 1 and readers[node.sources[0]] == 1 and self._joins(host := nodes[sources[0]], node):
                host.parts += node.parts
                host.output = node.output
                moved.append(sources[0])
            else:
                moved.append(len(nodes))
                node.sources = sources
                nodes.append(node)
        return MapGraph(nodes, [], {name: moved[index] for name, index in graph.node_of.items()})

    def _joins(self, host: MapNode, node: MapNode) -> bool:
        if "merge" in (host.kind, node.kind) or host.parts[0].is_group or node.parts[0].is_group or not host.sources:
            return False
        if (host.level, host.parent) != (node.level, node.parent) or len(host.parts) >= _MOST_SLABS:
            return False
        before, after = (self._slab(0, each.output) for each in (host, node))
        is_pool = all(self.analysis.steps[part.name].layer.family == "pooling" for part in host.parts)
        # One caption must be true of them all, but for a pool that leads them.
        alike = self._caption(host)[1] == self._caption(node)[1] or is_pool
        return alike and abs(before.height - after.height) < 0.1 * before.height

    @cached_property
    def _largest(self) -> int:
        tensors = {step.tensor for step in self.analysis.steps.values() if step.tensor}
        return max([size for tensor in tensors for size in tensor.spatial_dims if isinstance(size, int)], default=1)

    def _slab(self, part: int, name: str) -> _Slab:
        step = self.analysis.steps[name]
        if (tensor := step.tensor) is None or not tensor.dims:
            return _Slab(part, name, 8, 40, 40)
        channels = tensor.dims[-1 if step.layer.type == "linear" else channel_axis(tensor)]
        channels = channels if isinstance(channels, int) else 16
        if not tensor.spatial:
            return _Slab(part, name, 8, min(10 + 5 * max(channels, 1) ** 0.4, _TALLEST), 0)
        # Both scales are compressed, or the last maps of most networks would vanish.
        sides = [
            max(_TALLEST * (size / self._largest) ** 0.55, _SHORTEST) if isinstance(size, int) else _TALLEST / 2
            for size in tensor.spatial_dims[-2:]
        ]
        thickness = min(1.5 + 0.62 * max(channels, 1) ** 0.5, 18 + log2(max(channels, 1)))
        return _Slab(part, name, thickness, sides[0], sides[1] if len(sides) > 1 else _SHORTEST)

    def _slabs(self, node: MapNode) -> list[_Slab]:
        if not node.parts[0].is_group:
            return [self._slab(number, part.name) for number, part in enumerate(node.parts)]
        group, steps = node.parts[0], self.analysis.steps
        if (copies := self.analysis.blocks[group.name].copies) > 1:
            return [self._slab(0, node.output)] * min(copies, _MOST_SLABS)
        # A short chain shows its layers; anything larger is one volume.
        inner = [name for name in group.members if steps[name].layer.family not in ("elementwise", "shape")]
        is_chain = 0 < len(inner) <= 4 and all(steps[name].layer.family != "merge" for name in inner)
        return [self._slab(0, name) for name in (inner if is_chain else [node.output])]

    def _caption(self, node: MapNode) -> tuple[str, str, str]:
        name, step = self._name(node.parts), self.analysis.steps[node.output]
        if (reason := no_shape(self.analysis, node.parts, step)) or step.tensor is None:
            return name, reason, ""
        return name, _amount(step.tensor, step.layer.type == "linear"), sizes_of(step.tensor)

    def _name(self, parts: list[MapPart]) -> str:
        steps = self.analysis.steps
        if parts[0].is_group:
            return group_title(self.analysis, parts[0])
        main = [part for part in parts if steps[part.name].layer.family != "pooling"] or parts
        main = [part for part in main if steps[part.name].layer.type == steps[main[-1].name].layer.type]
        if len(main) == 1:
            return title_of(main[0], steps[main[0].name].layer) if main[0].label.isdigit() else main[0].name
        stem = commonprefix([part.name for part in main]).rstrip("._-/ ")  # noqa: RUF071
        return f"{stem if len(stem) > 1 else steps[main[0].name].layer.title.lower()} × {len(main)}"

    def _extent(self, node: MapNode) -> Extent:
        slabs, (name, *lines) = self._slabs(node), self._caption(node)
        words = max(rough_width(name, 12, True), *(rough_width(line, 10.5) for line in lines))
        half = max([slab.height + slab.length * _RISE for slab in slabs]) / 2
        return Extent(max(_run(slabs), min(words + 2, _WIDEST_CAPTION)), half, half + _CAPTION)

    def _fronts(self, layout: Layout, index: int) -> list[tuple[_Slab, Rect]]:
        slabs, fronts = self._slabs(layout.graph.nodes[index]), []
        left, line = layout.boxes[index].centre[0] - _run(slabs) / 2, layout.line_of(index)
        for slab in slabs:
            fronts.append(
                (slab, Rect(left, line - (slab.height - slab.length * _RISE) / 2, slab.thickness, slab.height))
            )
            left += slab.thickness + _space_after(slab)
        return fronts

    def path_of(self, layout: Layout, route: EdgeRoute) -> list[Point]:
        """Edges reach the slabs themselves, which may be narrower than their captions."""
        points, nodes = layout.points(route), layout.graph.nodes
        if nodes[route.source].kind != "merge" and points[0][1] == points[1][1]:
            slab, front = self._fronts(layout, route.source)[-1]
            points[0] = (front.right + slab.length * _DEPTH, points[0][1])
        if nodes[route.target].kind != "merge" and route.entry == ALONG:
            points[-1] = (self._fronts(layout, route.target)[0][1].left, points[-1][1])
        elif nodes[route.target].kind != "merge" and route.entry == ABOVE:
            x = points[-1][0]
            tops = [
                front.top - min((x - front.left) / _DEPTH, slab.length) * _RISE
                for slab, front in self._fronts(layout, route.target)
                if front.left <= x <= front.right + slab.length * _DEPTH
            ]
            points[-1] = (x, min(tops, default=points[-1][1]))
        return points

    def part_rects(self, layout: Layout, index: int) -> list[Rect]:
        node = layout.graph.nodes[index]
        if len(node.parts) == 1:
            return [layout.boxes[index]]
        return [
            Rect(
                front.left,
                front.top - slab.length * _RISE,
                front.width + slab.length * _DEPTH,
                front.height + slab.length * _RISE,
            )
            for slab, front in self._fronts(layout, index)
        ]

    def draw(self, pen: Pen, layout: Layout, index: int, colouring: Colouring) -> None:
        node, rect, theme, steps = layout.graph.nodes[index], layout.boxes[index], pen.theme, self.analysis.steps
        if node.kind == "merge":
            self.draw_merge(pen, node, rect)
            return
        name, amount, sizes = self._caption(node)
        fronts = self._fronts(layout, index)
        for depth, (slab, front) in enumerate(fronts, BOXES):
            part, step = node.parts[slab.part], steps[slab.layer]
            if colouring.by == "type" and part.is_group and slab.layer != node.output:
                part = MapPart(slab.layer, "", (slab.layer,))
            colour, share = colouring.shade(part, theme)
            if step.error or (part.is_group and amount == MISFIT):
                colour, share = theme.error, 0.14
            elif step.tensor is None or not step.layer.enabled:
                colour, share = theme.faint, 0
            # On a scale, the front has the legend's shade.
            share = share + 0.3 if colouring.by == "type" else share + 0.02
            _draw_slab(pen, depth, front, slab.length, colour, share, bool(step.waits_for))
        x, room = rect.centre[0], rect.width + 14
        pen.text(x, rect.bottom - 34, name, 12, theme.text, True, room=room)
        pen.text(x, rect.bottom - 19, amount, 10.5, theme.error if amount == MISFIT else theme.muted, room=room)
        pen.text(x, rect.bottom - 6, sizes, 10.5, theme.muted, room=room)


def _amount(tensor: Tensor, is_linear: bool) -> str:
    if tensor.dims and (is_linear or not tensor.spatial):
        return show_count(tensor.dims[-1])
    return f"{channels_of(tensor)} ch"


def _space_after(slab: _Slab) -> float:
    return _SPACE if slab.length else 3 * _SPACE


def _run(slabs: list[_Slab]) -> float:
    """From the first slab's front to the furthest back corner."""
    left = right = 0.0
    for slab in slabs:
        right = max(right, left + slab.thickness + slab.length * _DEPTH)
        left += slab.thickness + _space_after(slab)
    return right


def _draw_slab(pen: Pen, depth: int, front: Rect, length: float, colour: str, share: float, dashed: bool) -> None:
    dx, dy = length * _DEPTH, -length * _RISE
    top_left, top_right, bottom_right, _ = front.corners
    faces = [(front.corners, 1.0)]
    if length:
        for (ax, ay), (bx, by), shade in ((top_left, top_right, 0.45), (top_right, bottom_right, 0.68)):
            faces.append(([(ax, ay), (bx, by), (bx + dx, by + dy), (ax + dx, ay + dy)], shade))
    for points, shade in faces:
        pen.polygon(depth, points, Ink(mixed(pen.theme.paper, colour, share * shade), colour, 0.9, dashed))
