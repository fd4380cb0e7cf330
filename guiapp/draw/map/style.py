"""What a style of the map decides: its nodes, their sizes, and how they are drawn."""

from collections.abc import Hashable

from guiapp.advice.pausable import Pausable
from guiapp.analysis import Analysis
from guiapp.draw.map.colours import Colouring
from guiapp.draw.map.graph import MapGraph, MapNode
from guiapp.draw.map.layout import Layout
from guiapp.draw.map.pen import BOXES, ON_BOXES, Ink, Pen
from guiapp.draw.map.placing import EdgeRoute, Extent
from guiapp.draw.sketch import Point, Rect
from guiapp.draw.theme import mixed

MERGE = Extent(20, 10, 10)
_SIGNS = {"add": ((0, 1), (1, 0)), "sub": ((1, 0),), "mul": ((0.75, 0.75), (0.75, -0.75))}
_LETTERS = {"concat": "C", "matmul": "@", "div": "÷", "maximum": "∨", "minimum": "∧"}


class Style:
    has_bands = True

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis

    def key(self) -> Hashable:
        """What its layout rests on, beyond the layers' names, kinds, wiring and levels."""
        raise NotImplementedError

    def arranged(self, graph: MapGraph) -> Pausable[tuple[MapGraph, list[Extent]]]:
        """The graph as this style shows it, and the room that each of its nodes takes."""
        raise NotImplementedError

    def part_rects(self, layout: Layout, index: int) -> list[Rect]:
        """One for each part of a node. Where they overlap, the later lies on top."""
        raise NotImplementedError

    def path_of(self, layout: Layout, route: EdgeRoute) -> list[Point]:
        return layout.points(route)

    def draw(self, pen: Pen, layout: Layout, index: int, colouring: Colouring) -> None:
        raise NotImplementedError

    def draw_merge(self, pen: Pen, node: MapNode, rect: Rect) -> None:
        theme, step, (x, y) = pen.theme, self.analysis.steps[node.parts[0].name], rect.centre
        colour = theme.error if step.error else theme.unit if step.tensor and step.layer.enabled else theme.faint
        ink = Ink(mixed(theme.paper, colour, 0.14), colour, 2 if step.error else 1.2, bool(step.waits_for))
        pen.box(BOXES, rect, ink, rect.width / 2)
        for dx, dy in _SIGNS.get(step.layer.type, ()):
            pen.line(ON_BOXES, [(x - 5 * dx, y - 5 * dy), (x + 5 * dx, y + 5 * dy)], Ink(None, theme.text, 1.3))
        if step.layer.type not in _SIGNS:
            pen.text(x, y, _LETTERS.get(step.layer.type, "f"), 15 if pen.is_distant else 11, theme.text)
