"""The axis figure: one spatial axis through the layers as rows of cells, and the cone from a unit down to the input."""

from math import ceil, floor, log2

import numpy as np
from numpy.typing import NDArray

from guiapp.core.links.maps import Indices
from guiapp.core.notation import axis_names, plural
from guiapp.draw import typography
from guiapp.draw.axis.rows import AxisRow, AxisRows, Wire
from guiapp.draw.cells import show_cells
from guiapp.draw.field.traced import TracedLayers, mask_on, middle_cell
from guiapp.draw.field.unit_figure import Pointer, UnitFigure, UnitPainter
from guiapp.draw.grid import Grid, round_step
from guiapp.draw.sketch import Floats, Point, Rect, Sketch
from guiapp.draw.theme import rgba, translucent

_HEADING = 50
_FOOT = 44
_LEAST_ROW = 20
_WIDEST_CELL = 56
# In pixels: narrower cells are zoomed in on if the field allows it. Below the second, only a few get lines.
_READABLE_CELL = 6
_WIRED_CELL = 3
_FEW_CELLS = 32
_MOST_LINES = 600


class AxisFigure(UnitFigure):
    """Keeps its rows, and the stretch of the ruler on show, from one drawing to the next."""

    key = (0, 0)
    rows: AxisRows | None = None
    view: tuple[float, float] | None = None

    def painter(self, sketch: Sketch, traced: TracedLayers, pointer: Pointer) -> UnitPainter:
        return _AxisPainter(sketch, traced, pointer, self)


def _within(cells: Indices, span: range) -> NDArray[np.bool_]:
    return (cells >= span.start) & (cells < span.stop)


def _centre_of(grid: Grid, cells: Indices) -> Floats:
    return np.asarray(grid.rect.left + (cells - grid.spans[1].start + 0.5) * grid.step[1] - 0.5 * grid.distinct)


def _bowed(lines: Floats) -> Floats:
    """Curved a little, since a skip mostly runs along the very line that the taps take."""
    ends, along = np.reshape(lines, (-1, 2, 1, 2)), np.arange(9)[:, None] / 8
    return np.asarray(ends[:, 0] * (1 - along) + ends[:, 1] * along + along * (1 - along) * (48, 0))


class _AxisPainter(UnitPainter):
    def __init__(self, sketch: Sketch, traced: TracedLayers, pointer: Pointer, figure: AxisFigure) -> None:
        super().__init__(sketch, traced, pointer)
        self.figure = figure
        self.rank = len(traced.size(traced.source))
        self.axis = max(self.rank + pointer.axis, 0)
        self.axis_name = axis_names(self.rank)[self.axis]
        self.grids: dict[str, Grid] = {}
        self._fields: dict[str, Rect | None] = {}
        """Where the visible part of the field lies on each row."""
        if not self.probe:
            self.source_caption = self._field_caption()

    def _field_caption(self) -> str:
        region = self.field.region(self.traced.source)
        if not region:
            return self.source_caption
        (first, last), count = region.bounds[self.axis], int(mask_on(region, self.axis).sum())
        cells = show_cells([range(first, last + 1)])
        amount = plural(count, "cell") if count == last - first + 1 else f"{count:,} of these {last - first + 1:,}"
        local = "; locally {}–{}".format(*self.local.bounds[self.axis]) if self.local else ""
        return f"{'sees' if region.exact else 'sees at most'} {cells} of the {self.axis_name}: {amount}{local}"

    def draw(self, page: Rect) -> None:
        traced, sketch, figure = self.traced, self.sketch, self.figure
        body = Rect(page.left, page.top + _HEADING, page.width, page.height - _HEADING - _FOOT)
        key = (self.axis, max(int(body.height // _LEAST_ROW), 2))
        if figure.rows is None or figure.key != key:
            figure.key, figure.rows, figure.view = key, AxisRows(traced, *key), None
        model = figure.rows
        rows = model.rows
        longest = max(typography.text_width(row.name[:40], 12, row in (rows[0], rows[-1])) for row in rows)
        labels = min(max(longest, 34) + 14, page.width * 0.28)
        sizes = max(typography.text_width(f"{row.size:,}", 11) for row in rows) + 12
        lane = Rect(page.left + labels, body.top, page.width - labels - sizes, body.height)
        if figure.view is None or not self.pointer.hovering:
            figure.view = self._view(model, lane.width)
        self._place(rows, lane, figure.view)

        detail = f"along the {self.axis_name}" + (" (at an example size)" if traced.has_stand_in_size else "")
        if model.left_out:
            detail += f", {plural(model.left_out, 'row')}{' and skips' * model.hides_merges} left out"
        elif model.hides_merges:
            detail += ", skips left out"
        room = page.width - 120 * (self.rank > 1)
        if typography.text_width(traced.layer[:200], 14, True) + typography.text_width(detail, 14) + 14 > room:
            # The caption names the axis too.
            detail = detail.removeprefix(f"along the {self.axis_name}, ")
        if sketch.captions:
            sketch.heading(page.left, page.top + 10, traced.layer, detail, room)
        caption = f"{self.unit_caption if self.field.at else 'it'} {self.source_caption}"
        if self.probe:
            caption = f"{self.source_caption}; {self.unit_caption}"
        elif len(rows) == 1:
            caption = "the input: choose a later layer to see its cone"
        sketch.caption(page.left, page.top + 29, caption, page.width, self.theme.muted)
        self._draw_cone(model)
        for row in rows:
            self._draw_row(row, page, labels)
        self._draw_ruler(rows[0])
        if figure.view != model.extent and rows[-1].has_axis:
            self._draw_overview(rows[-1], Rect(lane.left, page.bottom - 14, lane.width, 9), page.left, labels)

    def _view(self, model: AxisRows, width: float) -> tuple[float, float]:
        """All of the axis if its cells can be told apart or the field is wide, else the part around the field."""
        low, high = model.extent
        edges = [
            row.edge(cell) for row in model.rows if (cells := self._bounds(row)) for cell in (cells[0], cells[1] + 1)
        ]
        finest = min(row.pitch for row in model.rows)
        if finest * width / (high - low) >= _READABLE_CELL:
            return low, high
        first, last = min(edges), max(edges)
        # Lengths come in steps, so that the zoom holds still while the unit moves.
        length = max(finest * width / 14, 2 ** (ceil(2 * log2((last - first) * 1.1)) / 2))
        if length > 0.8 * (high - low):
            return low, high
        former = self.figure.view
        if former and former[0] <= first and last <= former[1] and abs(former[1] - former[0] - length) < 1e-6:
            return former
        start = min(max((first + last - length) / 2, low), high - length)
        return start, start + length

    def _bounds(self, row: AxisRow) -> tuple[int, int] | None:
        """The first and last cell of the field on a row."""
        region = self.field.region(row.name)
        return None if not region else region.bounds[self.axis] if row.has_axis else (0, 0)

    def _place(self, rows: list[AxisRow], lane: Rect, view: tuple[float, float]) -> None:
        low, high = view
        finest = min(row.pitch for row in rows)
        scale = min(lane.width / (high - low), _WIDEST_CELL / finest)
        if finest * scale >= _READABLE_CELL:
            scale = floor(finest * scale) / finest
        origin = round(lane.centre[0] - (low + high) / 2 * scale)
        spacing = min(lane.height / max(len(rows) - 0.5, 1), 110)
        height = round(min(max(finest * scale, 9), spacing * 0.42, 36))
        top = lane.top + (lane.height - height - spacing * (len(rows) - 1)) / 2
        for number, row in enumerate(reversed(rows)):
            first = max(ceil(low / row.pitch + row.size / 2 - 1e-6), -row.padding[0])
            stop = min(floor(high / row.pitch + row.size / 2 + 1e-6), row.size + row.padding[1])
            first = min(first, row.size - 1)
            cells = range(first, max(stop, first + 1, 1))
            rect = Rect(
                origin + row.edge(first) * scale, round(top + number * spacing), len(cells) * row.pitch * scale, height
            )
            size, axis = (self.traced.size(row.name), self.axis) if row.has_axis else ((1,), 0)
            others = dict.fromkeys(other for other in range(len(size)) if other != axis)
            self.grids[row.name] = Grid(rect, size, {axis: cells}, others)
            self._fields[row.name] = self._field_on(row)

    def _field_on(self, row: AxisRow) -> Rect | None:
        grid, bounds = self.grids[row.name], self._bounds(row)
        if bounds is None:
            return None
        first, last = max(bounds[0], grid.spans[1].start), min(bounds[1], grid.spans[1].stop - 1)
        return grid.place([(first, last)]) if first <= last else None

    def _draw_cone(self, model: AxisRows) -> None:
        """A line for each tap where they can be told apart, over the outline of the whole."""
        rows = {row.name: row for row in model.rows}
        below = dict(zip(list(rows)[1:], rows, strict=False))
        cones: list[list[Point]] = []
        taps, skips, pads = ([np.zeros((0, 2, 2))] for _ in range(3))
        for name, row in reversed(list(rows.items())[1:]):
            if (upper := self._fields[name]) is None:
                continue
            # Lines across layers that are left out would pass for the whole wiring.
            wires = [] if row.left_out else model.wires_of(row)
            sources = [wire.row for wire in wires]
            if row.left_out or not row.has_axis or (not wires and self.traced.analysis.steps[name].sources):
                sources += model.nearest_feeding(row)
            for source in dict.fromkeys(sources):
                if (lower := self._fields[source]) and (source == below[name] or len(sources) == 1):
                    cones.append([*upper.corners[:1:-1], *lower.corners[1::-1]])
            for wire in wires if sum(map(len, taps + skips)) < _MOST_LINES else ():
                if wire.row == below[name]:
                    self._wire(model, name, wire, taps, pads)
                elif not (model.left_out or model.hides_merges):
                    self._wire(model, name, wire, skips, [])
        tap_lines, skip_lines = np.concatenate(taps), np.concatenate(skips)
        theme, crowded = self.theme, len(tap_lines) > 250
        self.sketch.wash(cones, theme.accent, 0.1 if len(tap_lines) else 0.2)
        if len(skip_lines):
            self.keys.add("skip")
            self.sketch.lines(_bowed(skip_lines), translucent(theme.unit, 0.55 if crowded else 0.9), dashed=True)
        self.sketch.lines(np.concatenate(pads), theme.faint, 0.8)
        self.sketch.lines(tap_lines, translucent(theme.accent, 0.5 if crowded else 0.8), 0.7 if crowded else 1.1)

    def _wire(self, model: AxisRows, name: str, wire: Wire, lines: list[Floats], pads: list[Floats]) -> None:
        upper, lower = self.grids[name], self.grids[wire.row]
        seen = mask_on(self.field.region(wire.row), self.axis)
        if min(upper.step[1], lower.step[1]) < _WIRED_CELL and np.count_nonzero(seen) > _FEW_CELLS:
            return
        start, stop = upper.real[self.axis].start, upper.real[self.axis].stop
        cells = mask_on(self.field.region(name), self.axis)[start:stop].nonzero()[0] + start
        if len(cells) > _MOST_LINES:
            return
        cells, taps = model.taps(name, wire.source, cells)
        ends = np.empty((len(taps), 2, 2))
        ends[:, :, 1] = upper.rect.bottom - 1, lower.rect.top
        ends[:, 0, 0], ends[:, 1, 0] = _centre_of(upper, cells), _centre_of(lower, taps)
        shown, inside = _within(taps, lower.spans[1]), _within(taps, range(len(seen)))
        lines.append(ends[shown & inside & seen.take(taps, mode="clip")])
        pads.append(ends[shown & ~inside])

    def _draw_row(self, row: AxisRow, page: Rect, room: float) -> None:
        sketch, theme, traced, grid = self.sketch, self.theme, self.traced, self.grids[row.name]
        y, is_top = grid.rect.centre[1], row.name == traced.layer
        ends = is_top or row.name == traced.source
        name = typography.abbreviated(row.name, round(room - 8), 12, ends)
        sketch.text(page.left, y, name, 12, theme.text if ends else theme.muted, ends)
        sketch.text(page.right, y, f"{row.size:,}" if row.has_axis else "", 11, theme.muted, align="right")
        if not row.has_axis:
            sketch.rect(grid.rect, theme.unit)
            return
        grid.paint(sketch, *self.colours(row.name, grid))
        if grid.real != grid.shown:
            self.keys.add("padding")
        if self.affected and not is_top:
            self.keys.add("affected")
        if is_top and (marker := self._fields[row.name]):
            sketch.rect(marker._replace(width=marker.width - grid.distinct).at_least(5), theme.unit, theme.text)
        if row.name == traced.source:
            self.draw_local(grid)
        if self.probe and row.name == traced.source:
            sketch.rect(grid.outline([(cell, cell) for cell in self.probe]), theme.unit_soft, theme.text, 1.5)
        part = "unit" if is_top else "source" if row.name == traced.source else "between"
        left, top, width, height = grid.rect
        reach = Grid(Rect(left, top - 5, width, height + 10), grid.size, grid.shown, grid.fixed)
        # A cell amid the field stands in on the axes that the rows do not show.
        rest = self.field.at if is_top else middle_cell(self.field.region(row.name))
        self.places.append((part, row.name, reach, rest))

    def _draw_ruler(self, row: AxisRow) -> None:
        grid = self.grids[row.name]
        cells = grid.real[self.axis]
        room = typography.text_width(str(cells.stop), 10) + 14
        every = round_step(room / grid.step[1])
        marked = np.arange(ceil(cells.start / every) * every, cells.stop, every)
        for cell, x in zip(marked.tolist(), _centre_of(grid, marked).tolist(), strict=True):
            self.sketch.text(x, grid.rect.bottom + 10, str(cell), 10, self.theme.muted, align="centre")

    def _draw_overview(self, row: AxisRow, box: Rect, left: float, room: float) -> None:
        """The unit's whole axis, with the part on show framed."""
        sketch, theme, part = self.sketch, self.theme, self.grids[row.name]
        bar = Grid(box, part.size, {self.axis: range(row.size)}, part.fixed)
        sketch.text(left, box.centre[1], "zoomed", 10, theme.muted, room=room - 2)
        sketch.tiles(box, rgba(theme.cell)[None, None])
        cells, unit = part.real[self.axis], self.field.at[self.axis]
        sketch.rect(bar.place([(cells.start, cells.stop - 1)]).at_least(8), theme.few, theme.muted)
        sketch.rect(bar.place([(unit, unit)]).at_least(3), theme.unit)
        self.places.append(("overview", row.name, bar, self.field.at))
