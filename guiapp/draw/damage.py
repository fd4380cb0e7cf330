"""Which parts of a picture differ from the one before. Most edits, and every move of the mouse, leave most of it."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from guiapp.draw.sketch import Label, Mark, Shapes, Sketch, Tiles, placed

_BLOCKS = 32
"""The page is cut into so many rows and columns, and an area is an integer with a bit for each block."""
_ROW = (1 << _BLOCKS) - 1
_EVERYTHING = (1 << _BLOCKS**2) - 1
_COLUMN_OR_ROW = {1: _ROW, _BLOCKS: _EVERYTHING // _ROW}
_RUN = re.compile("1+")


class Damage(NamedTuple):
    boxes: list[tuple[int, int, int, int]]
    """Left, top, width and height in pixels."""
    marks: list[Mark]
    """All that reach into the boxes."""


class DamageFinder:
    def __init__(self) -> None:
        self._page: object = None
        self._keys: list[Hashable] = []
        self._areas: dict[Hashable, int] = {}

    def since_last(self, sketch: Sketch, scale: float) -> Damage:
        width, height = sketch.pixel_size(scale)
        wide, high = -(-width // _BLOCKS), -(-height // _BLOCKS)
        page = (width, height, scale, sketch.theme.paper, sketch.opaque)
        before = self._areas if page == self._page else {}
        keys = [mark if isinstance(mark, Label) else _key(mark) for mark in sketch.marks]
        kept = [key for key in keys if key in before]
        damaged, areas = 0, {}
        for key, mark in zip(keys, sketch.marks, strict=True):
            if (area := before.get(key)) is None:
                area = _area(*_edges(mark, scale), wide, high)
                damaged |= area
            areas[key] = area
        for key in before.keys() - areas.keys():
            damaged |= before[key]
        # The marks that stay must also lie over each other as they did.
        if page != self._page or kept != [key for key in self._keys if key in areas]:
            damaged = _EVERYTHING
        self._page, self._keys, self._areas = page, keys, areas
        boxes = [(x * wide, y * high, columns * wide, rows * high) for x, y, columns, rows in _rectangles(damaged)]
        return Damage(boxes, [mark for key, mark in zip(keys, sketch.marks, strict=True) if areas[key] & damaged])


@dataclass(frozen=True)
class _Unhashed:
    """Comparing a long array is far quicker than hashing it."""

    data: bytes = field(hash=False)


def _key(mark: Shapes | Tiles) -> Hashable:
    if isinstance(mark, Shapes):
        return mark.points.tobytes(), mark.points.shape, mark[1:]
    colours = mark.colours.tobytes()
    return colours if len(colours) < 4096 else _Unhashed(colours), mark.colours.shape, mark.rect, mark.gaps


def _edges(mark: Mark, scale: float) -> tuple[float, float, float, float]:
    """Left, top, right and bottom, in pixels, of all that painting the mark can touch."""
    if isinstance(mark, Label):
        return placed(mark, scale)
    if isinstance(mark, Shapes):
        xs, ys = mark.points.reshape(-1, 2).T
        # Agg lets a mitre reach out by the square of the width, and may shift a shape onto whole pixels.
        reach = (mark.width * scale) ** 2 / 2 + 2.5
        left, top, right, bottom = float(xs.min()), float(ys.min()), float(xs.max()), float(ys.max())
    else:
        reach, left, top, right, bottom = 1, mark.rect.left, mark.rect.top, mark.rect.right, mark.rect.bottom
    return left * scale - reach, top * scale - reach, right * scale + reach, bottom * scale + reach


@lru_cache(maxsize=2048)
def _area(left: float, top: float, right: float, bottom: float, wide: int, high: int) -> int:
    return _bits(left / wide, right / wide, 1) * _bits(top / high, bottom / high, _BLOCKS)


def _bits(low: float, high: float, stride: int) -> int:
    """A bit for each block from `low` to `high`. In this order, an edge that is no number takes the whole page."""
    start, stop = int(min(max(0, low), _BLOCKS)), int(max(min(_BLOCKS, high + 1), 0))
    return _COLUMN_OR_ROW[stride] & (1 << stop * stride) - (1 << start * stride)


def _rectangles(area: int) -> Iterator[tuple[int, int, int, int]]:
    top = 0
    for row, alike in groupby([area >> row * _BLOCKS & _ROW for row in range(_BLOCKS)]):
        rows = len(list(alike))
        for run in _RUN.finditer(f"{row:b}"[::-1]):
            yield run.start(), top, len(run[0]), rows
        top += rows
