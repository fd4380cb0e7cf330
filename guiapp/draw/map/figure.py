"""The map of one analysis, as a figure."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

from guiapp.advice.pausable import Pausable
from guiapp.analysis import Analysis
from guiapp.core.notation import show_per_axis, show_shape
from guiapp.core.step import Step
from guiapp.draw import typography
from guiapp.draw.map.boxes import BoxStyle
from guiapp.draw.map.caption import MapCaption
from guiapp.draw.map.colours import Colouring
from guiapp.draw.map.fault import Fault
from guiapp.draw.map.graph import MapPart, graph_of, part_of
from guiapp.draw.map.layout import TITLE, Layout, laid_out
from guiapp.draw.map.levels import FLAT, Levels, levels_of
from guiapp.draw.map.options import MapLook
from guiapp.draw.map.pen import BANDS, EDGES, FRAMES, MARKED_EDGES, RINGS, Camera, Ink, Pen
from guiapp.draw.map.placing import EdgeRoute
from guiapp.draw.map.style import Style
from guiapp.draw.map.volumes import VolumeStyle
from guiapp.draw.map.words import described, group_title, short_kind
from guiapp.draw.sketch import MARGIN, Point, Rect, Sketch
from guiapp.draw.theme import mixed

SMALLEST_NAMED = 0.4
"""Below this scale, few names fit on their boxes."""
_LINE = 17
_LARGEST_ON_A_PAGE = 1.4


class Spot(NamedTuple):
    """A part of the map that can be pointed at. An open group has no node."""

    part: MapPart
    rect: Rect
    node: int | None


def map_of(
    analysis: Analysis, folded: Collection[str], look: MapLook, earlier: "MapFigure | None" = None
) -> Pausable["MapFigure"]:
    """Most edits change only numbers, and keep the layout of the `earlier` figure."""
    levels = earlier.levels if earlier and earlier.analysis is analysis else levels_of(analysis)
    yield
    wiring = analysis.each(_wiring), analysis.outputs, list(analysis.blocks)
    style = VolumeStyle(analysis) if look.style == "volumes" else BoxStyle(analysis, look.shapes)
    key = (frozenset(folded), look.style, style.key(), levels.of, wiring)
    layouts = earlier.layouts if earlier else []
    if (layout := next((layout for known, layout in layouts if known == key), None)) is None:
        yield
        layout = yield from laid_out(*(yield from style.arranged((yield from graph_of(analysis, folded, levels.of)))))
    before = [pair for pair in layouts if pair[1] is not layout][:1]
    return MapFigure(analysis, look, style, [(key, layout), *before], levels)


def _wiring(step: Step) -> tuple[object, ...]:
    """All that a layer's node and its size rest on."""
    return step.layer.name, step.sources, step.layer.module, short_kind(step.layer)


class MapFigure:
    """Made by `map_of`."""

    def __init__(
        self,
        analysis: Analysis,
        look: MapLook,
        style: Style,
        layouts: list[tuple[object, Layout]],
        levels: Levels,
    ) -> None:
        self.analysis, self.look, self.levels = analysis, look, levels
        self.layouts = layouts
        """Its layout and the one before, to which an undo or folding back returns, each with what it rests on."""
        self.layout = layout = layouts[0][1]
        self._style = style
        self.colouring = Colouring(analysis, layout.graph.nodes, look.colour)
        self._faults: dict[tuple[str, float], Fault] = {}
        self._facts: dict[tuple[str, bool], tuple[str, ...]] = {}

    def fault(self, layer: str | None = None, size: float = 11.5) -> Fault | None:
        """The error of that layer, or else the first."""
        if not (errors := self.analysis.errors):
            return None
        name = layer if layer and layer in errors else next(iter(errors))
        if (name, size) not in self._faults:
            problem = next(each for each in self.analysis.problems if (each.layer, each.severity) == (name, "error"))
            self._faults[name, size] = Fault(self.analysis, self.layout, problem, size)
        return self._faults[name, size]

    def spots_of(self, node: int) -> list[Spot]:
        parts = self.layout.graph.nodes[node].parts
        return [Spot(*pair, node) for pair in zip(parts, self._style.part_rects(self.layout, node), strict=True)]

    def spot_of(self, layer: str) -> Spot:
        """What stands for a layer."""
        spots = self.spots_of(self.layout.graph.node_of[layer])
        return next((spot for spot in spots if spot.part.name == layer), spots[0])

    def spot_at(self, x: float, y: float) -> Spot | None:
        """A box, or the title of an open group."""
        layout, point = self.layout, Rect(x, y, 0, 0)
        for node in layout.nodes_in(point):
            if layout.boxes[node].holds(x, y):
                spots = self.spots_of(node)
                return next((spot for spot in reversed(spots) if spot.rect.holds(x, y)), spots[-1])
        for number in layout.frames_in(point):
            if y < (rect := layout.frames[number]).top + TITLE:
                return Spot(layout.graph.frames[number].part, rect, None)
        return None

    def part_for(self, selection: Sequence[str], current: str) -> MapPart:
        """The open group that is selected whole, or else what stands for the current layer."""
        if len(selection) > 1:
            for group in self.analysis.blocks.ancestors(current):
                if len(group.members) == len(selection) and set(group.members) == set(selection):
                    return part_of(group)
        return self.spot_of(current).part

    def leaving(self, spot: Spot) -> str:
        """The layer whose result an edge drawn from a spot carries: that of the whole box, where the spot is one."""
        assert spot.node is not None
        node = self.layout.graph.nodes[spot.node]
        if node.kind == "layer" and spot.part is node.parts[0]:
            return node.parts[-1].name
        return node.output if spot.part.is_group else spot.part.name

    def caption(self, part: MapPart, current: str) -> MapCaption:
        if (key := (part.name, part.is_group)) not in self._facts:
            self._facts[key] = described(self.analysis, part)
        fault = self.fault(current)
        return MapCaption(part.name, self._facts[key], fault.message if fault else "")

    def path_of(self, route: EdgeRoute) -> list[Point]:
        return self._style.path_of(self.layout, route)

    def selected(self, selection: Sequence[str], area: Rect) -> Iterator[Spot]:
        """What is selected whole in an area, and what holds the current layer. A frame stands for its contents."""
        layout, chosen, covered = self.layout, set(selection), set[int]()
        for number in reversed(layout.frames_in(area)) if len(chosen) > 1 else ():
            part, first, last = layout.graph.frames[number]
            if first not in covered and chosen.issuperset(part.members):
                covered.update(range(first, last + 1))
                yield Spot(part, layout.frames[number], None)
        node_of = layout.graph.node_of
        for node in {node_of.get(name) for name in chosen}.intersection(layout.nodes_in(area)) - covered:
            assert node is not None
            spots = self.spots_of(node)
            yield from [spot for spot in spots if not chosen.isdisjoint(spot.part.members)] or spots[:1]

    @cached_property
    def band_labels(self) -> list[tuple[str, str]]:
        """The size and the jump of each level. Where windows trim the maps, the first and the last size."""
        if not self._style.has_bands:
            return []
        analysis, steps = self.analysis, self.analysis.steps
        first: dict[int, str] = {}
        last: dict[int, str] = {}
        for node in self.layout.graph.nodes:
            name = node.output
            if node.kind != "minor" and steps[name].tensor and name not in self.levels.off_the_map:
                first.setdefault(node.level, name)
                last[node.level] = name
        labels = []
        for level, *_ in self.layout.bands:
            if level not in first:
                labels.append(("flat" if level == FLAT else "?", ""))
                continue
            ends = [tensor.spatial_dims for names in (first, last) if (tensor := steps[names[level]].tensor)]
            are_square = all(len(set(dims)) == 1 for dims in ends)
            sizes = dict.fromkeys([show_shape(dims[:1] if are_square else dims, "×") for dims in ends])
            jump = analysis[first[level]].jump
            size, apart = "–".join(sizes), f"jump {show_per_axis(jump)}" if jump and None not in jump else ""
            # Formulas over named sizes are too long for the margin.
            labels.append((apart or "?", "") if "/" in size or "(" in size else (size, apart))
        return labels

    @cached_property
    def margin(self) -> int:
        """The room on the left for the levels' labels."""
        widths = [max(typography.rough_width(a, 12, True), typography.rough_width(b, 9.5)) for a, b in self.band_labels]
        return min(max(ceil(max(widths) / 16) * 16, 48), 112) + 16 if widths else 0

    def draw_part(self, sketch: Sketch, camera: Camera, current: str | None = None) -> None:
        """What the camera shows of the map itself."""
        pen, layout, theme = Pen(sketch, camera), self.layout, sketch.theme
        area, fault = pen.area.grown(12), self.fault(current, 18 if pen.is_distant else 11.5)
        self._draw_bands(pen)
        for number in layout.frames_in(area):
            rect, place = layout.frames[number], layout.title_of(number)
            if any(band.top < rect.top and rect.bottom < band.bottom for band in layout.bands):
                pen.box(FRAMES, rect, Ink(theme.paper))
            pen.box(FRAMES + 1, rect, Ink(None, mixed(theme.paper, theme.accent, 0.45), 0.9))
            title = group_title(self.analysis, layout.graph.frames[number].part)
            size, bold = (14, False) if pen.is_distant else (10, True)
            pen.text(place.left, place.centre[1], title, size, theme.accent, bold, "left", place.width)
        self._draw_edges(pen, area, fault)
        for index in layout.nodes_in(area):
            self._style.draw(pen, layout, index, self.colouring)
        if self._style.has_bands and camera.scale < SMALLEST_NAMED:
            self._name_bands(pen)
        if fault and fault.problem.cause != fault.problem.layer:
            pen.box(RINGS, self.spot_of(fault.problem.cause).rect, Ink(None, theme.unit, 2.4))
        if fault and pen.can_write(fault.size):
            for text, rect in fault.notes:
                pen.box(RINGS + 1, rect, Ink(theme.paper), 3)
                pen.text(*rect.centre, text, fault.size, theme.error, room=rect.width)
        pen.finish()

    def _draw_edges(self, pen: Pen, area: Rect, fault: Fault | None) -> None:
        layout, theme, steps = self.layout, pen.theme, self.analysis.steps
        nodes, plain, waiting = layout.graph.nodes, Ink(None, theme.muted, 1.1), Ink(None, theme.faint, 1.1, True)
        branches: dict[tuple[int, int, Ink], list[EdgeRoute]] = defaultdict(list)
        for number in layout.routes_in(area):
            route = layout.routes[number]
            ink = plain if steps[nodes[route.source].output].tensor else waiting
            if layout.branches_off(number):
                branches[route.target, route.entry, ink].append(route)
            else:
                pen.arrow(EDGES, self.path_of(route), ink)
        for (_, _, ink), routes in branches.items():
            pen.comb(EDGES, [layout.level_of(route) for route in routes], layout.points(routes[0])[-1], ink)
        for route in fault.routes if fault else ():
            left, right = layout.boxes[route.source].left, layout.boxes[route.target].right
            if left <= area.right and right >= area.left:
                pen.arrow(MARKED_EDGES, self.path_of(route), Ink(None, theme.error, 1.6))

    def _draw_bands(self, pen: Pen) -> None:
        area, ink = pen.area.grown(8), Ink(mixed(pen.theme.paper, pen.theme.cell, 0.5))
        for _, top, bottom, _ in self.layout.bands if self._style.has_bands else ():
            if top < area.bottom and bottom > area.top:
                pen.box(BANDS, Rect(area.left, top, area.width, bottom - top), ink, 0)

    def _name_bands(self, pen: Pen) -> None:
        """Where boxes are too small for names, each level has its first and last beside them, if there is room."""
        layout, size, names = self.layout, 11 / pen.camera.scale, []
        for level, top, bottom, line in layout.bands:
            if level not in layout.band_ends or bottom - top < size:
                continue
            first, last = ends = layout.band_ends[level]
            # Boxes set their names as small as 7 pixels before they break them.
            room = min(layout.boxes[node].width for node in ends) * pen.camera.scale * 0.88
            labels = [layout.graph.nodes[node].parts[0].label[:40] for node in dict.fromkeys(ends)]
            if pen.writes and max(typography.rough_width(label, 7) for label in labels) <= room:
                continue
            text = " … ".join(labels)
            width, y = typography.rough_width(text, size) * 1.1, min(max(line - size / 2, top), bottom - size)
            for left, align in (
                (layout.boxes[last].right + size, "left"),
                (layout.boxes[first].left - width - 1.5 * size, "right"),
            ):
                rect = Rect(left, y, width, size)
                inside = layout.bounds.left <= left and rect.right <= layout.bounds.right
                if inside and not (layout.nodes_in(rect) or layout.is_crossed(rect)):
                    names.append((left if align == "left" else rect.right, y + size / 2, text, align))
                    break
        # Among boxes that have names, a lone one would pass for another layer.
        if not pen.writes or 2 * len(names) >= len(layout.bands):
            for x, y, text, align in names:
                pen.text(x, y, text, size, pen.theme.muted, align=align)

    def draw_margin(self, sketch: Sketch, camera: Camera, left: float = 10) -> None:
        """The levels' labels. Each stays in sight while its band is."""
        for (size, jump), band in zip(self.band_labels, self.layout.bands, strict=False):
            top, bottom, line = (y * camera.scale + camera.y for y in (band.top, band.bottom, band.line))
            y, room = min(max(line, 18), bottom - min(18, (bottom - top) / 2)), self.margin - 12
            if bottom - top >= 11 and -20 < y < sketch.height + 20:
                both = bool(jump) and bottom - top >= 30
                sketch.text(
                    left, y - 7 * both, size, 12 if bottom - top >= 16 else 9.5, sketch.theme.muted, True, room=room
                )
                sketch.text(left, y + 8, jump * both, 9.5, sketch.theme.muted, room=room)

    def draw_margin_alone(self, sketch: Sketch, camera: Camera) -> None:
        self._draw_bands(pen := Pen(sketch, camera))
        pen.finish()
        self.draw_margin(sketch, camera)

    def _footer(self, width: float, current: str | None) -> tuple[list[str], float]:
        """The lines of an error's message, and the height of them and the legend."""
        fault = self.fault(current)
        lines = typography.wrapped(fault.message, width - 2 * MARGIN, 12)[:4] if fault else []
        rows = len(lines) + (self.look.colour != "type")
        return lines, rows and rows * _LINE + 6

    def natural_size(self, current: str | None = None) -> tuple[float, float]:
        """The page that holds it at scale 1, with nothing to crop."""
        bounds = self.layout.bounds
        width = max(bounds.width + self.margin + 2 * MARGIN, 420 if self._footer(420, current)[1] else 0)
        return width, bounds.height + MARGIN + self._footer(width, current)[1]

    def draw(self, sketch: Sketch, current: str | None = None) -> None:
        """All of it, fitted to the page."""
        lines, footer = self._footer(sketch.width, current)
        room = Rect(
            self.margin + MARGIN, MARGIN / 2, sketch.width - self.margin - 2 * MARGIN, sketch.height - MARGIN - footer
        )
        camera = Camera.fitting(self.layout.bounds, room, _LARGEST_ON_A_PAGE)
        camera = camera._replace(scale=round(camera.scale, 2)) if abs(camera.scale - 1) < 0.005 else camera
        self.draw_part(sketch, camera, current)
        self.draw_margin(sketch, camera, MARGIN * 0.75)
        y = camera.to_page(self.layout.bounds).bottom + 6 + _LINE / 2
        for row, line in enumerate(lines):
            sketch.text(MARGIN, y + row * _LINE, line, 12, sketch.theme.error)
        self.colouring.draw_legend(sketch, sketch.width - MARGIN, y + len(lines) * _LINE)
