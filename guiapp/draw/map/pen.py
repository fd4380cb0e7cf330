"""Drawing in the map's units onto a sketch, through a camera."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from guiapp.draw import typography
from guiapp.draw.sketch import Floats, Point, Rect, Sketch

SMALLEST_TYPE = 6
"""Text that would come out smaller is left out."""
_BEND, _HEAD = 6, 6
_COARSE = 0.25
"""Below this scale, corners are sharp and edges have no heads."""

# What lies over what.
BANDS, FRAMES, EDGES, MARKED_EDGES, BEHIND_BOXES, BOXES, ON_BOXES, RINGS = range(0, 8_000, 1_000)


class Camera(NamedTuple):
    """A point of the map appears at `scale` times its coordinates, plus `x` and `y`."""

    scale: float = 1
    x: float = 0
    y: float = 0

    def to_map(self, x: float, y: float) -> Point:
        return (x - self.x) / self.scale, (y - self.y) / self.scale

    def to_page(self, rect: Rect) -> Rect:
        scale = self.scale
        return Rect(rect.left * scale + self.x, rect.top * scale + self.y, rect.width * scale, rect.height * scale)

    def moved(self, dx: float, dy: float) -> "Camera":
        return Camera(self.scale, self.x + dx, self.y + dy)

    def zoomed(self, scale: float, about: Point) -> "Camera":
        x, y = self.to_map(*about)
        return Camera(scale, about[0] - x * scale, about[1] - y * scale)

    @staticmethod
    def fitting(bounds: Rect, room: Rect, largest: float, smallest: float = 0) -> "Camera":
        scale = max(min(room.width / bounds.width, room.height / bounds.height, largest), smallest, 1e-6)
        (x, y), (to_x, to_y) = bounds.centre, room.centre
        return Camera(scale, round(to_x - x * scale), round(to_y - y * scale))


class Ink(NamedTuple):
    fill: str | None = None
    stroke: str | None = None
    width: float = 1
    dashed: bool = False


class Pen:
    """Collects shapes by their ink, since a mark costs far more than a shape in it. `finish` hands them over."""

    def __init__(self, sketch: Sketch, camera: Camera) -> None:
        self.sketch, self.theme, self.camera = sketch, sketch.theme, camera
        self.area = Rect(*camera.to_map(0, 0), sketch.width / camera.scale, sketch.height / camera.scale)
        """The part of the map that the sketch shows."""
        self.writes = camera.scale >= 0.3
        self.is_distant = camera.scale < 0.72
        """Fewer words are written, and larger than to scale."""
        self.is_coarse = camera.scale < _COARSE
        self._shapes: dict[tuple[int, bool, int, Ink], list[Sequence[Point]]] = defaultdict(list)
        self._boxes: dict[tuple[int, Ink], list[tuple[float, ...]]] = defaultdict(list)
        self._batches: list[tuple[int, bool, Ink, Floats]] = []
        self._texts: list[tuple[float, float, str, float, str, bool, str]] = []

    def box(self, depth: int, rect: Rect, ink: Ink, radius: float = 6) -> None:
        self._boxes[depth, ink].append((*rect, radius))

    def polygon(self, depth: int, points: Sequence[Point], ink: Ink) -> None:
        self._shapes[depth, True, len(points), ink].append(points)

    def line(self, depth: int, points: Sequence[Point], ink: Ink) -> None:
        self._shapes[depth, False, len(points), ink].append(points)

    def arrow(self, depth: int, points: list[Point], ink: Ink) -> None:
        """Along level and upright stretches. Bends are round, which tells edges that join from edges that cross."""
        if self.is_coarse:
            self.line(depth, points, ink)
            return
        # On whole pixels, where a line is crisp, and two on top of each other look like one.
        scale, left, top = self.camera
        points = [((round(x * scale + left) - left) / scale, (round(y * scale + top) - top) / scale) for x, y in points]
        (x, y), (dx, dy) = points[-1], _direction(points[-2], points[-1])
        base = bx, by = x - dx * _HEAD, y - dy * _HEAD
        self.polygon(depth, [(x, y), (bx + dy * 3, by + dx * 3), (bx - dy * 3, by - dx * 3)], Ink(ink.stroke))
        self.line(depth, _rounded([*points[:-1], base]), ink)

    def comb(self, depth: int, levels: list[float], tip: Point, ink: Ink) -> None:
        """Edges that bend off their level tracks into one upright arrow."""
        x, y = tip
        furthest = max(min(levels), max(levels), key=lambda level: abs(level - y))
        self.arrow(depth, [(x - _BEND, furthest), (x, furthest), tip], ink)
        if len(levels) > 1 and not self.is_coarse:
            scale, left, top = self.camera
            x, ys = (round(x * scale + left) - left) / scale, (np.round(np.array(levels) * scale + top) - top) / scale
            bend = np.array(_ARC) * (-_BEND, _BEND if y > furthest else -_BEND) + (x, 0)
            self._batches.append((depth, False, ink, bend + ys[:, None, None] * (0, 1)))

    def can_write(self, size: float) -> bool:
        return size * self.camera.scale >= SMALLEST_TYPE

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float,
        colour: str,
        bold: bool = False,
        align: str = "centre",
        room: float | None = None,
    ) -> None:
        scale = self.camera.scale
        if text and self.can_write(size):
            if room is not None:
                text = typography.shortened(text, room, size, bold)
            # Whole and half sizes only: each size of a word is rendered anew.
            size = int(size * scale * 2) / 2
            # Small type is hinted, and so may come out wider than its rough width.
            while room and size > SMALLEST_TYPE and typography.text_width(text, size, bold) > room * scale + 1:
                size -= 0.5
            self._texts.append((x * scale + self.camera.x, y * scale + self.camera.y, text, size, colour, bold, align))

    def finish(self) -> None:
        scale, shift = self.camera.scale, (self.camera.x + 0.5, self.camera.y + 0.5)
        batches = [(depth, closed, ink, np.array(shapes)) for (depth, closed, _, ink), shapes in self._shapes.items()]
        batches += self._batches
        batches += [(depth, True, ink, self._outlines(np.array(boxes))) for (depth, ink), boxes in self._boxes.items()]
        for depth, closed, ink, points in sorted(batches, key=lambda batch: batch[0]):
            width = ink.width * max(scale, 0.9 if depth in (MARKED_EDGES, RINGS) else 0.7)
            width = max(round(width), 1) if depth == EDGES and not self.is_coarse else width
            if closed:
                self.sketch.polygons(points * scale + shift, ink.fill, ink.stroke, width, ink.dashed)
            elif ink.stroke:
                self.sketch.lines(points * scale + shift, ink.stroke, width, ink.dashed)
        for text in self._texts:
            self.sketch.text(*text)

    def _outlines(self, boxes: Floats) -> Floats:
        corner, size, radius = boxes[:, None, :2], boxes[:, None, 2:4], boxes[:, None, 4:]
        steps = 1 if not radius.any() else 2 if self.is_coarse else 4 if radius.max() * self.camera.scale < 7 else 8
        sides, arcs = _corners(steps)
        outlines: Floats = corner + radius + sides * (size - 2 * radius) + arcs * radius
        return outlines


@cache
def _corners(steps: int) -> tuple[Floats, Floats]:
    """For each point of a rounded box: its corner, and its direction from the centre of that corner's arc."""
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, steps)).ravel() * np.pi / 2
    sides = np.array([(1.0, 1.0), (0, 1), (0, 0), (1, 0)]).repeat(steps, axis=0)
    return sides, np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _direction(start: Point, end: Point) -> Point:
    return (end[0] > start[0]) - (end[0] < start[0]), (end[1] > start[1]) - (end[1] < start[1])


def _rounded(points: list[Point]) -> list[Point]:
    result = points[:1]
    for before, (x, y), after in zip(points, points[1:], points[2:], strict=False):
        (ax, ay), (bx, by) = _direction(before, (x, y)), _direction((x, y), after)
        r = min(_BEND, abs(x - before[0] + y - before[1]), abs(after[0] - x + after[1] - y))
        result += [(x + r * (bx * b - ax * a), y + r * (by * b - ay * a)) for a, b in _ARC]
    return [*result, points[-1]]


_ARC = ((1, 0), (0.5, 0.134), (0.134, 0.5), (0, 1))
