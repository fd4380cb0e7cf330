"""The map as boxes with names."""

from collections.abc import Hashable
from math import ceil

from guiapp.advice.pausable import Pausable
from guiapp.analysis import Analysis
from guiapp.draw.map.colours import Colouring
from guiapp.draw.map.graph import SLICE, MapGraph, MapNode, MapPart
from guiapp.draw.map.layout import Layout
from guiapp.draw.map.pen import BEHIND_BOXES, BOXES, ON_BOXES, SMALLEST_TYPE, Ink, Pen
from guiapp.draw.map.placing import Extent
from guiapp.draw.map.style import MERGE, Style
from guiapp.draw.map.words import (
    MISFIT,
    channels_of,
    detail_of,
    in_two_lines,
    no_shape,
    short_kind,
    title_of,
    without_batch,
)
from guiapp.draw.sketch import Rect
from guiapp.draw.theme import mixed
from guiapp.draw.typography import rough_width

_HEIGHT, _STRIP, _MINOR_ROW = 46, 14, 15
_NARROWEST, _WIDEST, _WIDEST_MINOR = 80, 160, 72
_BEHIND = 4
_LEGIBLE = 7
"""The size of type on the page, in pixels, below which a box breaks its name and drops its detail."""
_TITLE, _DETAIL, _SMALL = 12, 10.5, 9.5


class BoxStyle(Style):
    def __init__(self, analysis: Analysis, shapes: bool) -> None:
        super().__init__(analysis)
        self._shapes = shapes
        self._narrowest = _NARROWEST + 20 * (analysis.spatial_rank > 2)

    def key(self) -> Hashable:
        return self._narrowest, self._shapes and tuple([step.tensor for step in self.analysis.steps.values()])

    def arranged(self, graph: MapGraph) -> Pausable[tuple[MapGraph, list[Extent]]]:
        extents = []
        for start in range(0, len(graph.nodes), SLICE):
            extents += [self._extent(node) for node in graph.nodes[start : start + SLICE]]
            yield
        if self._shapes:
            labels = [self._edge_label(graph, index) for index in range(len(extents))]
            # In steps, so that a digit more seldom moves anything.
            widths = [label and ceil(rough_width(label, _SMALL) / 12) * 12 + 4 for label in labels]
            extents = [
                extent._replace(after=width or extent.after) for extent, width in zip(extents, widths, strict=True)
            ]
        return graph, extents

    def _extent(self, node: MapNode) -> Extent:
        """From names and kinds alone, so that no change of a number resizes a box."""
        if node.kind == "merge":
            return MERGE
        steps, first = self.analysis.steps, node.parts[0]
        if node.kind == "minor":
            width = max([rough_width(short_kind(steps[part.name].layer), _SMALL) for part in node.parts])
            half = len(node.parts) * _MINOR_ROW / 2 + 1.5
            return Extent(min(ceil(width) + 12, _WIDEST_MINOR), half, half)
        width = rough_width(self._title(first), _TITLE, True)
        if node.kind == "layer" and len(node.parts) > 1:
            width = max(width, sum(self._strip_widths(node)) - 16)
        return Extent(
            min(max(ceil(width / 8) * 8 + 16, self._narrowest), _WIDEST),
            _HEIGHT / 2,
            _HEIGHT / 2,
            _BEHIND * first.is_group,
        )

    def _strip_widths(self, node: MapNode) -> list[float]:
        return [rough_width(short_kind(self.analysis.steps[part.name].layer), _SMALL) + 8 for part in node.parts[1:]]

    def _edge_label(self, graph: MapGraph, index: int) -> str:
        """Nothing for a group that hands on several shapes, as the label would be false of some of its edges."""
        node, steps = graph.nodes[index], self.analysis.steps
        tensor = steps[node.output].tensor
        return without_batch(tensor) if tensor and all(steps[name].tensor == tensor for name in node.exits) else ""

    def part_rects(self, layout: Layout, index: int) -> list[Rect]:
        node, rect = layout.graph.nodes[index], layout.boxes[index]
        if len(node.parts) == 1:
            return [rect]
        if node.kind == "minor":
            height = rect.height / len(node.parts)
            return [Rect(rect.left, rect.top + row * height, rect.width, height) for row in range(len(node.parts))]
        rects, left, widths = [rect], rect.left, self._strip_widths(node)
        for width in widths:
            rects.append(Rect(left, rect.bottom - _STRIP, width * rect.width / sum(widths), _STRIP))
            left = rects[-1].right
        return rects

    def draw(self, pen: Pen, layout: Layout, index: int, colouring: Colouring) -> None:
        node, rect = layout.graph.nodes[index], layout.boxes[index]
        if node.kind == "merge":
            self.draw_merge(pen, node, rect)
        else:
            self._draw_box(pen, node, self.part_rects(layout, index) if pen.writes else [], rect, colouring)
        if self._shapes and pen.writes:
            x, y = rect.right + 6 + _BEHIND / 2 * (node.kind == "group"), layout.line_of(index) - 8
            leaving = [
                route for route in map(layout.routes.__getitem__, layout.routes_at(index)) if route.source == index
            ]
            if leaving and all(route.turn == layout.drops.get(index, -1) for route in leaving):
                x, y = rect.centre[0] + 5, rect.bottom + 8
            pen.text(x, y, self._edge_label(layout.graph, index), _SMALL, pen.theme.muted, align="left")

    def _draw_box(self, pen: Pen, node: MapNode, rects: list[Rect], rect: Rect, colouring: Colouring) -> None:
        theme, steps, first, minor = pen.theme, self.analysis.steps, node.parts[0], node.kind == "minor"
        reason = no_shape(self.analysis, node.parts, steps[first.members[-1]])
        broken, waits = reason == MISFIT, reason not in ("", MISFIT)
        is_off = not first.is_group and not minor and not steps[first.name].layer.enabled
        colour, share = (theme.error, 0.14) if broken else colouring.shade(first, theme)
        if waits or is_off or (minor and not broken):
            colour, share = theme.faint, 0
        ink = Ink(mixed(theme.paper, colour, share), colour, 2 if broken else 1 if minor else 1.2, waits)
        pen.box(BOXES, rect, ink, 4 if minor else 6)
        if first.is_group and not pen.is_coarse:
            behind = Rect(rect.left + _BEHIND, rect.top - _BEHIND, rect.width, rect.height)
            pen.box(BEHIND_BOXES, behind, Ink(theme.paper, colour, 0.8, waits))
        if not rects:
            return
        if pen.is_distant:
            self._write_large(
                pen, node, rect, colouring, theme.error if broken else theme.muted if waits else theme.text
            )
            return
        rule = Ink(None, mixed(theme.paper, colour, max(0.4, share + 0.25)), 0.8)
        for number, (part, place) in enumerate(zip(node.parts, rects, strict=True)):
            if number or minor:
                step = steps[part.name]
                tint = theme.error if step.error else theme.text if share > 0.3 else theme.muted
                text = short_kind(step.layer)
                pen.text(*place.centre, text, _SMALL, tint if step.layer.enabled else theme.faint, room=place.width - 4)
                if not step.layer.enabled:
                    (x, y), half = place.centre, min(rough_width(text, _SMALL), place.width - 4) / 2
                    pen.line(ON_BOXES, [(x - half, y), (x + half, y)], Ink(None, theme.muted))
            if number:
                pen.line(ON_BOXES, place.corners[:2], rule)
            if number > 1 and not minor:
                pen.line(ON_BOXES, place.corners[::3], rule)
        if not minor:
            (x, y), room = rect.centre, rect.width - 6
            above, below = (y - 13.5, y + 0.5) if len(rects) > 1 else (y - 8, y + 9)
            pen.text(
                x, above, self._title(first), _TITLE, theme.muted if waits or is_off else theme.text, True, room=room
            )
            tint = theme.error if broken else theme.text if share > 0.3 else theme.muted
            pen.text(x, below, self._detail(node, first, colouring), _DETAIL, tint, room=room)

    def _title(self, part: MapPart) -> str:
        return part.label if part.is_group else title_of(part, self.analysis.steps[part.name].layer)

    def _write_large(self, pen: Pen, node: MapNode, rect: Rect, colouring: Colouring, colour: str) -> None:
        """From afar a box has its name, as large as fits, and its detail only if that stays legible."""
        first, scale, (x, y), room = node.parts[0], pen.camera.scale, rect.centre, rect.width * 0.88

        def fitting(*lines: str) -> float:
            return room / max(1, *(rough_width(line, 1) for line in lines))

        def write(lines: list[str], size: float, pitch: float, colour: str, room: float | None = None) -> None:
            for row, line in enumerate(lines):
                pen.text(x, y + (row - (len(lines) - 1) / 2) * pitch, line, size, colour, room=room)

        if node.kind == "minor":
            kinds = [short_kind(self.analysis.steps[part.name].layer) for part in node.parts]
            write(kinds, min(fitting(*kinds), _MINOR_ROW - 2), _MINOR_ROW, pen.theme.muted)
        elif fitting(name := self._title(first)) * scale < _LEGIBLE:
            # The whole name says more than a part of it and the detail.
            lines = in_two_lines(name)
            size = max(min(fitting(*lines), 9 / scale, _HEIGHT * 0.45), (SMALLEST_TYPE + 0.01) / scale)
            write(lines, size, size * 1.05, colour, rect.width * 0.97)
        else:
            detail = self._detail(node, first, colouring)
            size = min(fitting(detail), 8.5 / scale, 17)
            has_detail = size * scale >= _LEGIBLE
            pen.text(x, y - 9 * has_detail, name, min(fitting(name), 10.5 / scale), colour, room=room + 1)
            if has_detail:
                pen.text(x, y + 11, detail, size, colour if colouring.by != "type" else pen.theme.muted)

    def _detail(self, node: MapNode, part: MapPart, colouring: Colouring) -> str:
        step = self.analysis.steps[node.output if part.is_group else part.name]
        if (reason := no_shape(self.analysis, [part], step)) or step.tensor is None:
            return reason
        if colouring.by != "type" and step.sources and colouring.value(part) != 0:
            return colouring.in_words(part)
        if not part.is_group:
            return detail_of(step, step.tensor)
        channels = f"{channels_of(step.tensor)}{' ch' * bool(step.tensor.spatial)}"
        copies = self.analysis.blocks[part.name].copies
        return f"{channels_of(step.tensor)}, × {copies}" if copies > 1 else channels
