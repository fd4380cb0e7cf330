"""Slices, rows and columns of cells on the page, flat or in a parallel projection."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from math import floor
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from guiapp.core.links.cells import Mask
from guiapp.draw.cells import Cell
from guiapp.draw.sketch import Floats, Point, Rect
from guiapp.draw.sliding.rulers import Ruler
from guiapp.draw.sliding.tracks import Track

T = TypeVar("T")

_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)


def in_three(values: Sequence[T], filler: T) -> list[T]:
    """Every figure has slices, rows and columns; a layer with fewer axes has one of each that it lacks."""
    return [filler] * (3 - len(values)) + list(values)


def earlier_than(axes: Sequence[Sequence[int]], cell: Sequence[int]) -> Mask:
    """Which crossings of these positions come before `cell`, row by row."""
    earlier = np.zeros((), bool)
    for axis, last in reversed([*zip(np.ix_(*axes), cell, strict=True)]):
        earlier = (axis < last) | ((axis == last) & earlier)
    return earlier


class Projection(NamedTuple):
    """Where one column and one row further on lie, in units of the cell size."""

    column: Point
    row: Point
    stacked: bool = False
    """Slices lie under each other instead of side by side."""

    @property
    def thickness(self) -> float:
        """A cell's height through its centre, which is the room for a number."""
        return self.row[1] - self.column[1] * self.row[0] / self.column[0]

    def sheet(self, slots: Cell) -> Point:
        _, rows, columns = slots
        return columns * self.column[0] + rows * self.row[0], rows * self.row[1] - columns * self.column[1]

    def pitch(self, slots: Cell) -> Point:
        """From one slice to the next."""
        return (0, slots[1] * self.thickness + 0.45) if self.stacked else (self.sheet(slots)[0] + 1, 0)

    def extent(self, slots: Cell) -> Point:
        (width, height), (across, down) = self.sheet(slots), self.pitch(slots)
        return width + across * (slots[0] - 1), height + down * (slots[0] - 1)


FLAT = Projection((1, 0), (0, 1))
OBLIQUE = Projection((0.94, -0.24), (0.5, 0.48))
STACKED = Projection((1, -0.08), (0.55, 0.42), stacked=True)


class BlockFrame(NamedTuple):
    """The room that a block has, whichever cells are in it."""

    rect: Rect
    slots: Cell
    size: float
    projection: Projection


@dataclass(frozen=True)
class CellBlock:
    frame: BlockFrame
    rulers: tuple[Ruler, ...]

    @cached_property
    def shape(self) -> Cell:
        return tuple(map(len, self.rulers))

    @cached_property
    def vectors(self) -> Floats:
        """One column and one row on the page."""
        return np.asarray(np.array(self.frame.projection[:2]) * self.frame.size)

    @cached_property
    def origins(self) -> Floats:
        """The first corner of each slice."""
        rect, slots, size, projection = self.frame
        start = np.array([rect.left, rect.top - slots[2] * self.vectors[0, 1]])
        return np.asarray(start + np.arange(self.shape[0])[:, None] * np.array(projection.pitch(slots)) * size)

    @cached_property
    def centres(self) -> Floats:
        rows, columns = (np.arange(count)[:, None] + 0.5 for count in self.shape[1:])
        return np.asarray(self.origins[:, None, None] + (rows * self.vectors[1])[:, None] + columns * self.vectors[0])

    @cached_property
    def cells(self) -> list[list[int]]:
        """The rulers, with a harmless cell in each slot that has none."""
        return [[cell or 0 for cell in ruler] for ruler in self.rulers]

    @cached_property
    def present(self) -> Mask:
        return _outer([[cell is not None for cell in ruler] for ruler in self.rulers])

    def mask(self, chosen: Sequence[Collection[int]]) -> Mask:
        """The slots whose position is among the chosen on every axis."""
        pairs = zip(self.rulers, in_three(chosen, range(1)), strict=True)
        return _outer([[cell is not None and cell in cells for cell in ruler] for ruler, cells in pairs])

    def kinds(self, tracks: Sequence[Track]) -> NDArray[np.int_]:
        """What lies in each slot; -1 where cells are left out."""
        slices, rows, columns = np.ix_(*(list(map(t.kind, cells)) for t, cells in zip(tracks, self.cells, strict=True)))
        return np.where(self.present, np.maximum(np.maximum(slices, rows), columns), -1)

    def before(self, cell: Cell) -> Mask:
        """The slots that the animation has passed when it reaches `cell`."""
        return earlier_than(self.cells, in_three(cell, 0)) & self.present

    def shapes(self, mask: Mask, outline: Floats) -> Floats:
        """An outline, given in cells around the centre, on each chosen slot."""
        return np.asarray(self.centres[mask][:, None] + outline @ self.vectors)

    def quads(self, mask: Mask, inset: float = 0) -> Floats:
        return self.shapes(mask, (_SQUARE - 0.5) * (1 - 2 * inset / self.frame.size))

    def patches(self, mask: Mask) -> Iterator[tuple[Rect, tuple[int, int]]]:
        """The chosen slots of a flat block as a few rectangles, each with its numbers of rows and columns."""
        size = self.frame.size
        for (left, top), marks in zip(self.origins.tolist(), mask, strict=True):
            for first, stop in _runs([row.tobytes() for row in marks]):
                for start, end in _runs(marks[first].tolist()):
                    if marks[first, start]:
                        rows, columns = stop - first, end - start
                        yield (
                            Rect(left + start * size, top + first * size, columns * size, rows * size),
                            (rows, columns),
                        )

    def edges(self, mask: Mask) -> Floats:
        """The lines around the chosen slots, each drawn once and as long as it runs."""
        found = []
        for marks, (along, across) in ((mask, self.vectors), (mask.swapaxes(1, 2), self.vectors[::-1])):
            bordered = np.zeros((len(marks), marks.shape[1] + 1, marks.shape[2] + 2), bool)
            bordered[:, 1:, 1:-1] = marks
            bordered[:, :-1, 1:-1] |= marks
            slices, lines, ends = np.nonzero(bordered[..., 1:] != bordered[..., :-1])
            found.append(self.origins[slices] + lines[:, None] * across + ends[:, None] * along)
        return np.concatenate(found).reshape(-1, 2, 2)

    def bounds(self, mask: Mask) -> Floats:
        """On each slice that has chosen slots, the quadrilateral around them."""
        slices, rows, columns = np.nonzero(mask)
        if not len(slices):
            return np.zeros((0, 4, 2))
        first = np.array([columns.min(), rows.min()])
        corners = first + _SQUARE * (np.array([columns.max(), rows.max()]) + 1 - first)
        return np.asarray(self.origins[mask.any(axis=(1, 2))][:, None] + corners @ self.vectors)

    def cell_at(self, x: float, y: float) -> Cell | None:
        places = (np.array([x, y]) - self.origins) @ np.linalg.inv(self.vectors)
        for depth, (across, down) in zip(self.cells[0], places.tolist(), strict=True):
            if 0 <= down < self.shape[1] and 0 <= across < self.shape[2]:
                row, column = self.rulers[1][floor(down)], self.rulers[2][floor(across)]
                return None if row is None or column is None else (depth, row, column)
        return None


def _runs(items: Sequence[object]) -> Iterator[tuple[int, int]]:
    """The start and stop of each stretch of equal items."""
    return pairwise([0, *accumulate(len(list(run)) for _, run in groupby(items))])


def _outer(marks: list[list[bool]]) -> Mask:
    slices, rows, columns = (np.array(axis, bool) for axis in marks)
    return np.asarray(slices[:, None, None] & rows[:, None] & columns)
