"""A part of a layer's cells placed on the page: where each cell lies, and what shows in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guiapp.core.field.paths import Factor, Paths
from guiapp.core.field.region import Region
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.theme import rgba

# Cells at least this many pixels wide get lines between them, and marks of their own.
_DISTINCT = 5
Extent = tuple[int, int]


def round_step(least: float) -> int:
    """The smallest of 1, 2, 5, 10, 20, … that is at least this."""
    power: int = 10 ** max(floor(log10(max(least, 1))), 0)
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)


def window_around(size: int, pad: Extent, cells: Extent | None, length: int) -> range:
    """`length` cells of a padded axis, centred on `cells` as far as the ends allow, and never cutting them off."""
    low, high = -pad[0], size + pad[1]
    first, last = cells or (size // 2, size // 2)
    length = max(length, last - first + 1)
    start = max(min((first + last + 2 - length) // 2, high - length), low)
    return range(start, min(start + length, high))


@dataclass
class Grid:
    """Shows one or two axes. Cells outside `0 .. size - 1` are padding; the other axes are held at `fixed`."""

    rect: Rect
    size: tuple[int, ...]
    shown: dict[int, range]
    """The visible cells by axis: rows, then columns. A single axis runs left to right."""
    fixed: dict[int, int | None]
    """None looks through the whole axis."""

    def __post_init__(self) -> None:
        rect, size, shown = self.rect, self.size, self.shown
        *rows, columns = shown.values()
        self.spans = rows[0] if rows else range(1), columns
        self.step = rect.height / len(self.spans[0]), rect.width / len(columns)
        """A cell's height and width."""
        self.distinct = min(self.step) >= _DISTINCT
        self.real = {axis: range(max(cells.start, 0), min(cells.stop, size[axis])) for axis, cells in shown.items()}
        """The visible cells that are not padding."""

    @staticmethod
    def fitted(
        box: Rect, size: tuple[int, ...], shown: dict[int, range], fixed: dict[int, int | None], largest: float = 44
    ) -> "Grid":
        """The largest grid in the top left of `box`, with square cells unless that would make it a sliver."""
        *others, columns = map(len, shown.values())
        if not others:
            width = round(min(box.width, largest * columns))
            return Grid(Rect(round(box.left), round(box.top), width, round(box.height)), size, shown, fixed)
        step = _whole(min(box.width / columns, box.height / others[0], largest))
        width, height = (max(round(step * count), 16 * (step < _DISTINCT)) for count in (columns, others[0]))
        return Grid(Rect(round(box.left), round(box.top), width, height), size, shown, fixed)

    def moved(self, left: float, top: float) -> "Grid":
        return Grid(self.rect._replace(left=round(left), top=round(top)), self.size, self.shown, self.fixed)

    @property
    def is_partial(self) -> bool:
        return any(len(cells) < self.size[axis] for axis, cells in self.real.items())

    @cached_property
    def real_rect(self) -> Rect:
        return self.place([(cells.start, cells.stop - 1) for cells in self.real.values()])

    def place(self, extents: Sequence[Extent]) -> Rect:
        """Where a block lies, given its first and last cell on each shown axis."""
        (top, bottom), (left, right) = extents if len(extents) == 2 else ((0, 0), extents[0])
        (rows, columns), (high, wide) = self.spans, self.step
        x, y = self.rect.left + (left - columns.start) * wide, self.rect.top + (top - rows.start) * high
        return Rect(x, y, (right - left + 1) * wide, (bottom - top + 1) * high)

    def outline(self, bounds: Sequence[Extent]) -> Rect:
        """Where a block lies, given its bounds on every axis; large enough to see."""
        return self.place([bounds[axis] for axis in self.shown]).at_least(7)

    def cell_at(self, x: float, y: float) -> dict[int, int] | None:
        if not self.real_rect.holds(x, y):
            return None
        (rows, columns), (high, wide) = self.spans, self.step
        position = (rows.start + floor((y - self.rect.top) / high), columns.start + floor((x - self.rect.left) / wide))
        return {
            axis: min(max(cell, cells.start), cells.stop - 1)
            for (axis, cells), cell in zip(self.real.items(), position[-len(self.shown) :], strict=True)
        }

    @cached_property
    def _bins(self) -> list[range]:
        """For each axis, the first cell of each tile. A tile holds several cells where they are under a pixel."""
        pixels = dict(zip(self.shown, self.step[-len(self.shown) :], strict=True))
        bins = {axis: cells[:: ceil(1 / pixels[axis] - 1e-9)] for axis, cells in self.real.items()}
        for axis, cell in self.fixed.items():
            bins[axis] = range(0, self.size[axis], self.size[axis]) if cell is None else range(cell, cell + 1)
        return [bins[axis] for axis in range(len(self.size))]

    @cached_property
    def tile_counts(self) -> tuple[int, int]:
        *rows, columns = (len(self._bins[axis]) for axis in self.shown)
        return rows[0] if rows else 1, columns

    def filled(self, colour: str) -> NDArray[np.uint8]:
        """One colour for every tile."""
        return np.full(self.tile_counts, rgba(colour).view(np.uint32)[0])[..., None].view(np.uint8)

    def touches(self, region: Region) -> NDArray[np.bool_]:
        """Which tiles hold a cell of the region."""
        if region.is_everything:
            return np.ones(self.tile_counts, bool)
        result = np.zeros(self.tile_counts, bool)
        for masks in region.axis_masks:
            # No box is empty, so each has a cell on an axis that is looked through.
            if all(cell is None or masks[axis][cell] for axis, cell in self.fixed.items()):
                *rows, columns = [
                    _pooled(masks[axis][cells.start : cells.stop], self._bins[axis], np.logical_or)
                    for axis, cells in self.real.items()
                ]
                result |= rows[0][:, None] & columns if rows else columns
        return result

    def sums(self, paths: Paths) -> NDArray[np.float64]:
        """The scaled path counts of each tile."""
        pooled = [
            _pooled(_rows_of(factor, bins), bins, np.add)
            for factor, bins in zip(paths.factors.values(), self._bins, strict=True)
        ]
        amounts = paths.amounts
        for axis in self.fixed:
            amounts = amounts * pooled[axis][0]
        *rows, columns = (pooled[axis] for axis in self.shown)
        sums: NDArray[np.float64] = (rows[0] * amounts if rows else amounts[None]) @ columns.T
        return sums

    def paint(self, sketch: Sketch, colours: NDArray[np.uint8], struck: NDArray[np.bool_] | None = None) -> None:
        """Draw the padding and the tiles, with a slash through the struck ones."""
        if self.real != self.shown:
            self._paint_padding(sketch)
        sketch.tiles(self.real_rect, colours, self.distinct)
        if struck is not None and self.distinct:
            high, wide = self.step
            centres = (np.argwhere(struck)[:, None, ::-1] + 0.5) * (wide, high) + self.real_rect[:2] - 0.5
            sketch.lines(centres + np.array([(-0.3, 0.3), (0.3, -0.3)]) * min(self.step), sketch.theme.muted, 0.8)

    def _paint_padding(self, sketch: Sketch) -> None:
        outer, inner, (high, wide) = self.rect, self.real_rect, self.step
        if min(self.step) < 8:
            sketch.rect(outer.grown(0.5), stroke=sketch.theme.faint, dashed=True)
            return
        lines: list[tuple[float, ...]] = []
        for x in [column * wide + outer.left - 0.5 for column in range(len(self.spans[1]) + 1)]:
            through = not inner.left <= x < inner.right - 1
            parts = [(outer.top, outer.bottom)] if through else [(outer.top, inner.top), (inner.bottom, outer.bottom)]
            lines += [(x, start, x, end) for start, end in parts if end > start]
        for y in [row * high + outer.top - 0.5 for row in range(len(self.spans[0]) + 1)]:
            through = len(self.shown) == 2 and not inner.top <= y < inner.bottom - 1
            parts = [(outer.left, outer.right)] if through else [(outer.left, inner.left), (inner.right, outer.right)]
            lines += [(start, y, end, y) for start, end in parts if end > start]
        sketch.lines(np.reshape(lines, (-1, 2, 2)), sketch.theme.faint, dashed=True)


def _whole(step: float) -> float:
    """Cells of whole pixels look even, which matters once single cells can be told apart."""
    return floor(step) if step >= _DISTINCT else max(step, 1e-9)


def _rows_of(factor: Factor, bins: range) -> NDArray[np.float64]:
    inside = factor.weights[max(bins.start - factor.start, 0) : max(bins.stop - factor.start, 0)]
    if len(inside) == bins.stop - bins.start:
        return inside
    rows = np.zeros((bins.stop - bins.start, factor.weights.shape[1]))
    rows[max(factor.start - bins.start, 0) :][: len(inside)] = inside
    return rows


def _pooled(values: NDArray[Any], bins: range, combine: np.ufunc) -> NDArray[Any]:
    return values if bins.step == 1 else combine.reduceat(values, np.arange(0, len(values), bins.step), axis=0)
