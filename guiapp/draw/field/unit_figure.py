"""What the figures of one unit share: the pointer, the shading of cells, the captions and the legend."""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from guiapp.analysis import Analysis
from guiapp.core.errors import FieldUnavailable
from guiapp.draw import typography
from guiapp.draw.cells import Cell, clamped, show_cell, show_extent
from guiapp.draw.field.traced import TracedLayers
from guiapp.draw.grid import Grid
from guiapp.draw.problems.errors import draw_error
from guiapp.draw.sketch import MARGIN, Rect, Sketch
from guiapp.draw.theme import Theme, ramp, rgba

_LEGEND = 24
_KEYS = {
    "unit": "unit",
    "paths": "few to many paths",
    "local": "local field",
    "faded": "faded: not seen",
    "padding": "padding",
    "skip": "skip",
    "unread": "never read",
    "affected": "affected",
}


@dataclass(frozen=True)
class Pointer:
    """What the person has chosen or points at. Each figure reads the parts that it has a use for."""

    unit: Cell | None = None
    """None is the central unit."""
    probe: Cell | None = None
    """A cell of the input, whose reverse field is shown."""
    depth: int | None = None
    """The slice of a 3-D input. None follows the field."""
    axis: int = -1
    """The spatial axis of the axis figure, counted from the last."""
    hovering: bool = False
    """The mouse is on the figure, which must not scroll under it."""


class FieldHit(NamedTuple):
    part: str
    """ "unit", "source", "depth" (of the source), "between" or "overview" (of the unit's whole axis)."""
    layer: str
    cell: Cell


@cache
def _palette(theme: Theme) -> NDArray[np.uint32]:
    """Few to many paths, then a cell that is not seen, never read, and affected."""
    colours = np.vstack([ramp(theme.few, theme.many), rgba(theme.cell), rgba(theme.unread), rgba(theme.unit_soft)])
    return colours.view(np.uint32)[:, 0]


def _shaded(sums: NDArray[np.float64], shades: int) -> NDArray[np.uint8]:
    low, high = sums.min(), sums.max()
    if high <= low * (1 + 1e-9):
        return np.array(shades * 0.55, np.uint8)
    sums -= low
    sums *= (shades - 1) ** 2 / (high - low)
    # The root keeps the thin edge of a deep field visible.
    return np.sqrt(sums.astype(np.float32)).astype(np.uint8)


class UnitPainter:
    """One drawing."""

    def __init__(self, sketch: Sketch, traced: TracedLayers, pointer: Pointer) -> None:
        self.sketch, self.theme, self.traced, self.pointer = sketch, sketch.theme, traced, pointer
        self.field = traced.field(pointer.unit)
        self.probe = pointer.probe and clamped(pointer.probe, traced.size(traced.source))
        self.affected = traced.analysis.affected_units(traced.layer, self.probe, traced.source) if self.probe else None
        self.places: list[tuple[str, str, Grid, Cell]] = []
        """The grids that can be pointed at: part, layer, grid, and the position on the axes that it does not show."""
        self.keys = {"unit"}
        self.source_caption = (
            traced.probe_caption(self.field, self.probe) if self.probe else traced.field_caption(self.field)
        )
        self.local = None if self.probe else traced.local_region(self.field)
        if self.local:
            self.source_caption += f"; locally {show_extent(self.local)}"
        self.unit_caption = self._unit_caption()

    def draw(self, page: Rect) -> None:
        raise NotImplementedError

    @property
    def description(self) -> str:
        return f"{self.traced.layer}, {self.unit_caption}. On {self.traced.source}, {self.source_caption}."

    def _unit_caption(self) -> str:
        if not self.field.at:
            return "its units, taken together"
        if not self.affected:
            return f"unit {show_cell(self.field.at)}"
        region = self.affected.region()
        verb = "affects" if region.exact else "affects at most"
        return f"{verb} {show_extent(region)}" if region else "affects no unit"

    def colours(self, name: str, grid: Grid) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
        """The colour of each tile of a layer's grid, and which tiles are never read, if any."""
        palette, read = _palette(self.theme), self.traced.read.region(name)
        shades, unread = len(palette) - 3, None
        seen = grid.touches(self.field.region(name))
        index = np.full(seen.shape, shades, np.uint8)
        if not read.is_everything and np.count_nonzero(never := ~grid.touches(read)):
            self.keys.add("unread")
            index[unread := never] = shades + 1
        if count := np.count_nonzero(seen):
            self.keys.add("paths")
            counts = self.field.path_counts.get(name)
            # Picking cells by a mask costs more than shading them.
            part = slice(None) if count == seen.size else seen
            index[part] = _shaded(grid.sums(counts)[part] if counts else np.ones(1), shades)
        if self.affected and name != self.traced.source:
            index[grid.touches(self.affected.region(name))] = shades + 2
        return palette.take(index)[..., None].view(np.uint8), unread

    def draw_local(self, grid: Grid) -> None:
        """Frames the local field on a grid of the source."""
        if self.local:
            self.keys.add("local")
            self.sketch.rect(grid.outline(self.local.bounds), stroke=self.theme.text, width=2)

    def draw_legend(self, page: Rect) -> None:
        sketch, theme = self.sketch, self.theme
        shown = [key for key in _KEYS if key in self.keys and sketch.captions]
        widths = [(40 if key == "paths" else 12) + 22 + typography.text_width(_KEYS[key], 11) for key in shown]
        edges = map(round, accumulate(widths, initial=page.left))
        fills = {"unit": theme.unit, "unread": theme.unread, "affected": theme.unit_soft, "faded": theme.cell}
        y = round(page.bottom + _LEGEND / 2)
        for key, (x, end) in zip(shown, pairwise(edges), strict=True):
            if end - 16 > sketch.width:
                break
            swatch = Rect(x, y - 6, 40 if key == "paths" else 12, 12)
            if key == "paths":
                sketch.tiles(swatch, ramp(theme.few, theme.many, 5)[None])
            elif key == "padding":
                sketch.rect(swatch, stroke=theme.muted, dashed=True)
            elif key == "local":
                sketch.rect(swatch.grown(-1), stroke=theme.text, width=2)
            elif key == "skip":
                sketch.lines([[(x + 6, y - 7), (x + 6, y + 7)]], theme.unit, 1.5, dashed=True)
            else:
                sketch.rect(swatch, fills[key])
            if key == "unread":
                sketch.lines([[(x + 2, y + 4), (x + 10, y - 4)]], theme.muted)
            sketch.text(swatch.right + 6, y, _KEYS[key], 11, theme.muted)


class UnitFigure:
    """Draws one layer's field for any pointer, and says what lies under a point of the latest drawing."""

    def __init__(self, analysis: Analysis, layer: str) -> None:
        self.analysis = analysis
        self.layer = layer
        self.traced: TracedLayers | None = None
        self.description = ""
        self.places: list[tuple[str, str, Grid, Cell]] = []
        self._obstacle = ""
        try:
            self.traced = TracedLayers(analysis, layer)
        except FieldUnavailable as error:
            self._obstacle = str(error)

    def painter(self, sketch: Sketch, traced: TracedLayers, pointer: Pointer) -> UnitPainter:
        raise NotImplementedError

    def draw(self, sketch: Sketch, pointer: Pointer | None = None) -> None:
        self.places = []
        step = self.analysis.steps[self.layer]
        if step.tensor is None:
            self.description = draw_error(sketch, self.analysis, self.layer)
            return
        self.description = self._obstacle or "This network has no spatial axes, so every unit sees all of its input."
        try:
            if self.traced and self.traced.size(self.traced.source):
                painter = self.painter(sketch, self.traced, pointer or Pointer())
                page = Rect(MARGIN, 12, sketch.width - 2 * MARGIN, sketch.height - 20 - _LEGEND)
                if min(page.width, page.height) >= 130:
                    painter.draw(page)
                    painter.draw_legend(page)
                self.places, self.description = painter.places, painter.description
                return
        except FieldUnavailable as error:
            self.description = str(error)
        sketch.marks.clear()
        sketch.message(f"No field to draw for {self.layer}", [self.description])

    def hit(self, x: float, y: float) -> FieldHit | None:
        for part, layer, grid, rest in self.places:
            if (cell := grid.cell_at(x, y)) is not None:
                return FieldHit(part, layer, tuple(cell.get(axis, position) for axis, position in enumerate(rest)))
        return None
