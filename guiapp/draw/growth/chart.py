"""One small chart of a value against depth. Past a point for each pixel, it draws what each pixel column spans."""

from collections.abc import Callable
from copy import copy
from math import ceil, floor, log2

import numpy as np
from numpy.typing import NDArray

from guiapp.draw.grid import round_step
from guiapp.draw.sketch import Floats, Rect, Sketch

# Corners of a marker around its centre, so that lines differ by more than colour.
_ROUND = np.array([(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 10, endpoint=False)])
MARKERS = (_ROUND, np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.9, np.array([(0, -1.3), (1.2, 0.9), (-1.2, 0.9)]))


class Chart:
    """`x` holds each layer's position on the page, and `spacing` is the distance between two depths."""

    def __init__(self, sketch: Sketch, rect: Rect, x: Floats, spacing: float, top: float, logarithmic: bool) -> None:
        self.sketch, self.rect, self.x, self.spacing, self.logarithmic = sketch, rect, x, spacing, logarithmic
        self.top = top = max(top, 1)
        intervals = max(min(rect.height / 16, 6), 1)
        if logarithmic:
            self.ticks = [2**power for power in range(0, floor(log2(top)) + 1, ceil(log2(top) / intervals))]
        else:
            self.ticks = list(range(0, floor(top) + 1, round_step(top / intervals)))

    def at_depths(self, depths: NDArray[np.int64]) -> "Chart":
        """The same scales, for the layers of another network."""
        other = copy(self)
        other.x = self.rect.left + (depths + 0.5) * self.spacing
        return other

    def y(self, values: Floats | float) -> Floats:
        share = np.log2(np.maximum(values, 1)) / log2(self.top) if self.logarithmic else np.divide(values, self.top)
        return np.asarray(self.rect.bottom - share * self.rect.height)

    def draw_scale(self, show: Callable[[int], str]) -> None:
        sketch, rect = self.sketch, self.rect
        levels = [round(float(self.y(float(tick)))) for tick in self.ticks]
        sketch.lines([[(rect.left, y), (rect.right, y)] for y in levels], sketch.theme.cell)
        sketch.lines([rect.corners[2:]], sketch.theme.faint)
        for tick, y in zip(self.ticks, levels, strict=True):
            sketch.text(rect.left - 6, y, show(tick), 10, sketch.theme.muted, align="right")

    def line(
        self, values: Floats, parent: NDArray[np.int64], colour: str, style: int, hollow: NDArray[np.bool_]
    ) -> None:
        """Each layer is joined to its parent, so that branches fork. A value that is not known leaves a gap."""
        sketch, (points, known, segments) = self.sketch, self._course(values, parent)
        if self.spacing < 1:
            # Each column also spans the step from the layer before.
            steps = np.column_stack([segments[:, 1, 0], segments[:, 0, 1]])
            left, top, bottom = self._columns(np.concatenate([points[known], steps]))
            sketch.polygons(_boxes(left - 0.5, left + 1.5, top - 1, bottom + 1), colour)
            return
        sketch.lines(segments, colour, 1.75 if self.spacing > 3 else 1.25, dashed=style > 0)
        if self.spacing >= 9:
            shape = MARKERS[style % len(MARKERS)] * 3
            sketch.polygons(points[known & ~hollow, None] + shape, colour)
            sketch.polygons(points[known & hollow, None] + shape, sketch.theme.paper, colour, 1.25)

    def trail(self, values: Floats, parent: NDArray[np.int64], colour: str) -> None:
        """A broad line without markers, which still shows behind another that runs the same way."""
        if self.spacing < 1:
            self.line(values, parent, colour, 0, np.zeros(len(values), bool))
        else:
            self.sketch.lines(self._course(values, parent)[2], colour, 4 if self.spacing > 3 else 2.5)

    def _course(self, values: Floats, parent: NDArray[np.int64]) -> tuple[Floats, NDArray[np.bool_], Floats]:
        points, known = np.column_stack([self.x, self.y(values)]), ~np.isnan(values)
        joined = known & known[parent]
        return points, known, np.stack([points[parent[joined]], points[joined]], axis=1)

    def levels(self, values: Floats, colour: str) -> None:
        """A dash across each bar."""
        x, y, half = self.x[values > 0], self.y(values[values > 0]), max(min(self.spacing * 0.35, 16) + 2, 1)
        self.sketch.polygons(_boxes(x - half, x + half, y - 1.5, y + 1.5), colour)

    def bars(self, bottoms: Floats, tops: Floats, colour: str) -> None:
        shown = tops > bottoms
        x, top, bottom = self.x[shown], self.y(tops[shown]), self.y(bottoms[shown])
        half = min(self.spacing * 0.35, 16)
        if self.spacing < 2:
            x, top, _ = self._columns(np.column_stack([x, top]))
            left, right, bottom = x, x + 1, np.full(len(x), self.rect.bottom)
        else:
            left = np.round(x - half)
            right, bottom = left + max(round(2 * half), 1), bottom - (bottoms[shown] > 0)
        # However small a cost is, it shows.
        self.sketch.polygons(_boxes(left, right, np.minimum(top, bottom - 1), bottom), colour)

    @staticmethod
    def _columns(points: Floats) -> tuple[Floats, Floats, Floats]:
        """For each pixel column that holds points: its left edge, and the least and greatest y."""
        left, column = np.unique(np.floor(points[:, 0]), return_inverse=True)
        top, bottom = np.full(len(left), np.inf), np.full(len(left), -np.inf)
        np.minimum.at(top, column, points[:, 1])
        np.maximum.at(bottom, column, points[:, 1])
        return left, top, bottom


def _boxes(left: Floats, right: Floats, top: Floats, bottom: Floats) -> Floats:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)]).transpose(2, 0, 1)
