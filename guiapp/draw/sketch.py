"""A figure as a list of marks, in logical pixels from the top left.

Views describe what to draw here; `render` has matplotlib paint it, for the screen or for a file. There is no
artist per cell or label, which is what keeps a redraw within a frame.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import dist
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from guiapp.draw import typography
from guiapp.draw.theme import Theme, mixed, translucent

Point: TypeAlias = tuple[float, float]
Floats: TypeAlias = NDArray[np.float64]

MARGIN = 20
"""Around every figure."""


class Rect(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> Point:
        return self.left + self.width / 2, self.top + self.height / 2

    @property
    def corners(self) -> list[Point]:
        """Clockwise from the top left."""
        return [(self.left, self.top), (self.right, self.top), (self.right, self.bottom), (self.left, self.bottom)]

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom

    def meets(self, other: "Rect") -> bool:
        across = self.left <= other.right and other.left <= self.right
        return across and self.top <= other.bottom and other.top <= self.bottom

    def grown(self, by: float) -> "Rect":
        return Rect(self.left - by, self.top - by, self.width + 2 * by, self.height + 2 * by)

    def cells(self, shape: Sequence[int], rows: range, columns: range) -> "Rect":
        """Where some rows and columns lie, if it is a grid of that shape."""
        high, wide = self.height / shape[0], self.width / shape[1]
        size = (columns[-1] + 1 - columns[0]) * wide, (rows[-1] + 1 - rows[0]) * high
        return Rect(self.left + columns[0] * wide, self.top + rows[0] * high, *size)

    def at_least(self, side: float) -> "Rect":
        (x, y), width, height = self.centre, max(self.width, side), max(self.height, side)
        return Rect(x - width / 2, y - height / 2, width, height)


class Shapes(NamedTuple):
    """Polygons or open lines that share a style. `points` is shapes × points × 2."""

    points: NDArray[np.float64]
    closed: bool
    fill: str | None
    stroke: str | None
    width: float
    dashed: bool


class Label(NamedTuple):
    """`x` is the anchor that `align` (0 left, 0.5 centre, 1 right) refers to, `y` the middle of the line."""

    x: float
    y: float
    text: str
    size: float
    colour: str
    bold: bool
    align: float


class Tiles(NamedTuple):
    """A grid of opaque colours, rows × columns × RGBA, with lines of the paper between them if `gaps`."""

    rect: Rect
    colours: NDArray[np.uint8]
    gaps: bool


Mark: TypeAlias = Shapes | Label | Tiles

_ALIGN = {"left": 0.0, "centre": 0.5, "right": 1.0}


@lru_cache(maxsize=1024)
def placed(label: Label, scale: float) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of a label's image, in pixels."""
    x, y, text, size, _, bold, align = label
    size *= scale
    left = round(x * scale - (align and align * typography.text_width(text, size, bold))) - 1
    top = round(y * scale + size * typography.MIDDLE_TO_BASELINE) - round(size * typography.ABOVE_BASELINE)
    height, width = typography.text_ink(text, size, bold).shape
    return left, top, left + width, top + height


def _box_around(label: Label) -> tuple[float, float, float, float]:
    width, reach = typography.text_width(label.text, label.size, label.bold), label.size * 0.45 + 2
    left = label.x - label.align * width
    return left - 2, label.y - reach, left + width + 2, label.y + reach


def _outside(start: Point, end: Point, boxes: list[tuple[float, float, float, float]]) -> Iterator[list[Point]]:
    """The parts of a segment that lie in none of the boxes, which are given by their edges."""
    (x, y), dx, dy = start, end[0] - start[0], end[1] - start[1]
    (west, east), (north, south) = sorted((x, end[0])), sorted((y, end[1]))
    hidden = []
    for left, top, right, bottom in boxes:
        if top <= south and north <= bottom and left <= east and west <= right:
            across = sorted(((left - x) / (dx or 1e-9), (right - x) / (dx or 1e-9)))
            down = sorted(((top - y) / (dy or 1e-9), (bottom - y) / (dy or 1e-9)))
            if (enter := max(across[0], down[0])) < min(leave := min(across[1], down[1]), 1):
                hidden.append((enter, leave))
    reached = 0.0
    for enter, leave in [*sorted(hidden), (1.0, 1.0)]:
        if enter > reached:
            yield [(x + dx * share, y + dy * share) for share in (reached, enter)]
        reached = max(reached, leave)


class Sketch:
    def __init__(self, width: float, height: float, theme: Theme, captions: bool = True, opaque: bool = True) -> None:
        self.captions = captions
        """Without them a figure leaves out its title, its sentences and its legend. Its parts keep their names."""
        self.opaque = opaque
        self.width = width
        self.height = height
        self.theme = theme
        self.marks: list[Mark] = []

    def pixel_size(self, scale: float) -> tuple[int, int]:
        return max(round(self.width * scale), 1), max(round(self.height * scale), 1)

    @property
    def texts(self) -> list[str]:
        return [mark.text for mark in self.marks if isinstance(mark, Label)]

    def polygons(
        self,
        points: ArrayLike,
        fill: str | None = None,
        stroke: str | None = None,
        width: float = 1,
        dashed: bool = False,
    ) -> None:
        if (array := np.asarray(points, float)).size:
            self.marks.append(Shapes(array, True, fill, stroke, width, dashed))

    def wash(self, points: ArrayLike, colour: str, opacity: float) -> None:
        """Polygons that tint the bare paper. Agg fills with an opaque colour six times as fast."""
        self.polygons(points, mixed(self.theme.paper, colour, opacity) if self.opaque else translucent(colour, opacity))

    def lines(self, points: ArrayLike, stroke: str, width: float = 1, dashed: bool = False) -> None:
        if (array := np.asarray(points, float)).size:
            self.marks.append(Shapes(array, False, None, stroke, width, dashed))

    def lines_behind_text(self, segments: ArrayLike, stroke: str, width: float = 1) -> None:
        """Straight lines that break off wherever they would cross text that is already there."""
        boxes = [_box_around(mark) for mark in self.marks if isinstance(mark, Label)]
        ends = np.reshape(segments, (-1, 2, 2)).tolist()
        pieces = [piece for start, end in ends for piece in _outside(start, end, boxes)]
        self.lines(pieces, stroke, width)

    def rect(
        self, rect: Rect, fill: str | None = None, stroke: str | None = None, width: float = 1, dashed: bool = False
    ) -> None:
        self.polygons([rect.corners], fill, stroke, width, dashed)

    def arrow(self, start: Point, end: Point, stroke: str, width: float = 1.25) -> None:
        x, y = end
        length = dist(start, end) or 1
        dx, dy = (x - start[0]) * 5 / length, (y - start[1]) * 5 / length
        barbs = [((x - dx + side * dy, y - dy - side * dx), end) for side in (0.7, -0.7)]
        self.lines([(start, end), *barbs], stroke, width)

    def tiles(self, rect: Rect, colours: NDArray[np.uint8], gaps: bool = False) -> None:
        if colours.size:
            self.marks.append(Tiles(rect, colours, gaps))

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = 12,
        colour: str | None = None,
        bold: bool = False,
        align: str = "left",
        room: float | None = None,
    ) -> float:
        """One line of plain text, shortened to `room` if given. Returns its width."""
        if room is not None:
            text = typography.elided(text, round(room), size, bold)
        if text:
            self.marks.append(Label(x, y, text, size, colour or self.theme.text, bold, _ALIGN[align]))
        return typography.text_width(text, size, bold)

    def caption(self, x: float, y: float, text: str, room: float, colour: str | None = None) -> None:
        """A sentence on what the figure shows. It is set smaller before any of it is left out."""
        if self.captions:
            size = next((size for size in (12, 11, 10) if typography.text_width(text[:200], size) < room - 1), 9)
            self.text(x, y, text, size, colour, room=room)

    def paragraph(
        self,
        x: float,
        top: float,
        text: str,
        room: float,
        size: float = 12,
        colour: str | None = None,
        align: str = "left",
    ) -> float:
        """Wrapped text. Returns the y at which it ends."""
        for line in typography.wrapped(text, round(room), size):
            self.text(x, top + size * 0.7, line, size, colour, align=align)
            top += size * 1.4
        return top

    def heading(self, x: float, y: float, name: str, detail: str, room: float, size: float = 14) -> None:
        """A bold name followed by a quieter detail."""
        left_over = room - typography.text_width(name[:200], size, True) - 12
        detail = typography.elided(detail, round(max(room * 0.7, left_over)), size)
        name = typography.abbreviated(name, round(room - typography.text_width(detail, size) - 10), size, True)
        used = self.text(x, y, name, size, bold=True)
        self.text(x + used + 10, y, detail, size, self.theme.muted)

    def message(self, title: str, lines: Sequence[str] = ()) -> None:
        """Words in place of a figure."""
        x, y, room = self.width / 2, self.height * 0.4, min(self.width - 48, 460)
        self.text(x, y, title, 15, bold=True, align="centre", room=room)
        y += 18
        for line in lines:
            y = self.paragraph(x, y, line, room, 13, self.theme.muted, "centre") + 4
