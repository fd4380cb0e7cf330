"""The receptive-field figure: one unit, and its cells on the input and on the layers between."""

from math import ceil, floor, inf

import numpy as np
from numpy.typing import NDArray

from guiapp.analysis import Analysis
from guiapp.core.field.region import Region
from guiapp.core.field.trace import ReceptiveField
from guiapp.draw import typography
from guiapp.draw.cells import show_cells
from guiapp.draw.field.picture import Picture
from guiapp.draw.field.traced import TracedLayers, mask_on
from guiapp.draw.field.unit_figure import Pointer, UnitFigure, UnitPainter
from guiapp.draw.grid import Grid, window_around
from guiapp.draw.sketch import MARGIN, Rect, Sketch
from guiapp.draw.theme import ramp, rgba, translucent

_HEADING = 44
_DEPTH_BAR = 34
_WIDEST_PADDING = 64
_OPAQUE = rgba("#000000").view(np.uint32)

_Framing = tuple[TracedLayers, ReceptiveField] | None


class FieldFigure(UnitFigure):
    def __init__(
        self, analysis: Analysis, layer: str, picture: Picture | None = None, framed_as: _Framing = None
    ) -> None:
        """With `framed_as`, a later layer and its field, the input is laid out for those, and so holds still."""
        super().__init__(analysis, layer)
        self.picture, self.framed_as = picture, framed_as

    def painter(self, sketch: Sketch, traced: TracedLayers, pointer: Pointer) -> UnitPainter:
        return _FieldPainter(sketch, traced, pointer, self)


class _FieldPainter(UnitPainter):
    def __init__(self, sketch: Sketch, traced: TracedLayers, pointer: Pointer, figure: FieldFigure) -> None:
        super().__init__(sketch, traced, pointer)
        self.picture, self.framed_as = figure.picture, figure.framed_as

    def draw(self, page: Rect) -> None:
        if len(self.traced.size(self.traced.source)) == 1:
            self._draw_rows(page)
        else:
            self._draw_planes(page)

    def _draw_planes(self, page: Rect) -> None:
        traced, sketch = self.traced, self.sketch
        side = min(max(page.height * 0.19, 56), 132)
        has_strip = page.height > (500 if self.picture else 315) and not self.framed_as
        names = traced.sample(int((page.width + 24) // max(side + 36, 108))) if has_strip else []
        strip = side + 56 if names else 0
        body = Rect(page.left, page.top + _HEADING, page.width, page.height - strip - _HEADING - 18)
        alone = traced.source == traced.layer
        unit_room = 0 if alone else min(max(page.width * 0.3, 130), 300)
        gutter = 0 if alone else max(page.width * 0.06, 24)
        inset = 0.0
        if self.picture and not alone and page.width > 400:
            unit_room = max(page.width * 0.2, 130)
            inset = min(page.width * 0.21, body.height - 30) + gutter
        room = body.width - unit_room - gutter - inset
        source = self._plane(traced.source, body._replace(width=room), 56, zoom=not self.picture)
        # What the grids leave over goes evenly around them, up to a distance that the cone bridges well.
        spare = room - source.rect.width
        left = page.left + inset + max(spare - 140, 0) / 2
        source = source.moved(left, body.top)
        self._draw_source(source, page.top, page.right - left if alone else page.width, alone)
        if inset:
            self._draw_inset(source, Rect(left - inset, body.top, inset - gutter, source.rect.height))
        if not alone:
            unit_left = source.rect.right + gutter + min(spare, 140)
            self._draw_unit_plane(source, Rect(unit_left, body.top, page.right - unit_left, body.height), unit_room)
        if names:
            sketch.lines([[(page.left, page.bottom - strip), (page.right, page.bottom - strip)]], self.theme.border)
            self._draw_strip(names, Rect(page.left, page.bottom - strip + 10, page.width, strip - 16), side)

    def _draw_source(self, grid: Grid, top: float, room: float, alone: bool) -> None:
        traced, name = self.traced, self.traced.source
        left = grid.rect.left
        room = min(room, self.sketch.width - MARGIN - left)
        detail = traced.size_text(name) + (" (for example)" if traced.has_stand_in_size else "")
        self.sketch.heading(left, top + 10, name, detail, room)
        caption = (
            "the input: choose a later layer to see its field" if alone and not self.probe else self.source_caption
        )
        self.sketch.caption(left, top + 29, caption, room, self.theme.muted)
        self._paint_field("unit" if alone else "source", name, grid, outline=2)
        self.draw_local(grid)
        if self.probe:
            marker = grid.outline([(cell, cell) for cell in self.probe])
            self.sketch.rect(marker, self.theme.unit_soft, self.theme.text, 1.5)
        if grid.fixed:
            self._draw_depth_bar("unit" if alone else "depth", name, grid, self.field.region(name))
        elif grid.is_partial:
            words = show_cells(list(grid.real.values()))
            self.sketch.text(left, grid.rect.bottom + 11, f"zoomed to {words}", 11, self.theme.muted, room=room)

    def _draw_inset(self, source: Grid, box: Rect) -> None:
        """The unit's part of the picture, enlarged."""
        sketch, region = self.sketch, self.field.region(self.traced.source)
        if not region:
            return
        shown = {axis: range(region.bounds[axis][0], region.bounds[axis][1] + 1) for axis in source.shown}
        grid = Grid.fitted(box._replace(height=box.width), source.size, shown, source.fixed, box.width)
        top = max(box.centre[1] - grid.rect.height / 2 - 12, box.top)
        grid = grid.moved(box.right - grid.rect.width, top)
        frame, field = grid.rect.grown(1), source.outline(region.bounds)
        sketch.tiles(grid.rect, self._picture_on(grid, blank=True))
        sketch.rect(frame, stroke=self.theme.unit, width=2)
        rays = [(frame.corners[1], field.corners[0]), (frame.corners[2], field.corners[3])]
        sketch.lines(rays, translucent(self.theme.unit, 0.75), dashed=True)
        words = "what the unit sees" + ("" if region.exact else ", at most")
        sketch.paragraph(box.right, frame.bottom + 7, words, box.width + 10, 12, self.theme.muted, "right")

    def _picture_on(self, grid: Grid, blank: bool = False) -> NDArray[np.uint8]:
        """The picture's colour on each tile of a grid of the source, faded or blank where the unit does not see it."""
        assert self.picture
        indices = [
            cells.start + np.arange(count) * len(cells) // count
            for cells, count in zip(grid.real.values(), grid.tile_counts[-len(grid.shown) :], strict=True)
        ]
        colours = self.picture.cells([grid.size[axis] for axis in grid.shown], indices)
        if self.traced.source == self.traced.layer:
            return colours
        seen, packed = grid.touches(self.field.region(self.traced.source)), colours.view(np.uint32)[..., 0]
        if blank:
            return np.where(seen[..., None], colours, rgba(self.theme.paper))
        if not seen.all():
            self.keys.add("faded")
        # A quarter of the picture and three of the paper, on all four bytes at once.
        faded = (packed >> 2 & 0x3F3F3F3F) + (rgba(self.theme.paper) // 4 * 3).view(np.uint32) | _OPAQUE
        return np.where(seen, packed, faded)[..., None].view(np.uint8)

    def _draw_unit_plane(self, source: Grid, box: Rect, room: float) -> None:
        traced, sketch = self.traced, self.sketch
        grid = self._plane(traced.layer, Rect(box.left, box.top, room, box.height - _HEADING), 44, whole=True)
        below = _DEPTH_BAR if grid.fixed else 0
        middle = max(source.rect.centre[1] - grid.rect.height / 2 - 12, self._clear_of_cone(source, grid) - below)
        grid = grid.moved(box.left, max(min(middle, box.bottom - grid.rect.height - _HEADING - below), box.top))
        marker = self._paint_unit(grid)
        if grid.fixed:
            self._draw_depth_bar("unit", traced.layer, grid, (self.affected or self.field).region(traced.layer))
        y = grid.rect.bottom + below + 16
        name, size, caption = traced.layer, traced.size_text(traced.layer), self.unit_caption
        lines, top = [caption], y + 11
        if typography.text_width(f"{name}  {size}", 14, bold=True) > box.width:
            both = f"{size}, {caption}"
            size, lines = "", [both] if typography.text_width(both, 12) < box.width + 9 else [size, caption]
        sketch.heading(box.left, y, name, size, box.width + 10)
        for line in lines if sketch.captions else ():
            top = sketch.paragraph(box.left, top, line, box.width + 10, 12, self.theme.muted)
        if (region := self.field.region(traced.source)) and not self.probe:
            field = source.outline(region.bounds)
            rays = [(field.corners[1], marker.corners[0]), (marker.corners[3], field.corners[2])]
            sketch.lines_behind_text(rays, translucent(self.theme.unit, 0.75))

    def _clear_of_cone(self, source: Grid, grid: Grid) -> float:
        """The highest top of the unit's grid at which the central unit's cone passes over the caption under it."""
        # A field that is only a bound may be wider than the layer's field size.
        is_exact = self.field.region(self.traced.source).exact
        sizes = (self.traced.analysis[self.traced.layer].field_size if is_exact else None) or ()
        rows, columns = [cells or inf for cells in sizes[-2:]] if len(sizes) > 1 else (inf, inf)
        (x, y), (high, wide) = source.real_rect.centre, source.step
        x, y = x + min(columns * wide, source.real_rect.width) / 2, y + min(rows * high, source.real_rect.height) / 2
        rect, unit = grid.rect, grid.outline([(size // 2, size // 2) for size in grid.size])
        share = min((rect.left - x) / (unit.left - x), 0.75)
        return y - (share * (rect.bottom - unit.bottom) + 4) / (1 - share) - rect.height

    def _draw_strip(self, names: list[str], box: Rect, side: float) -> None:
        traced, sketch = self.traced, self.sketch
        way = {name: place for place, name in enumerate(traced.main_way)}
        names = sorted(names, key=lambda name: name not in way)
        pitch = min((box.width + 24) / len(names), side + 64)
        left = box.left + (box.width + 24 - pitch * len(names)) / 2
        for index, name in enumerate(names):
            x = left + index * pitch
            grid = self._plane(name, Rect(x, box.top + 36, side, side), 24, in_strip=True)
            grid = grid.moved(x, grid.rect.top + (side - grid.rect.height) / 2)
            room = min(pitch - 10, box.right + MARGIN / 2 - x)
            sketch.text(x, box.top + 8, typography.abbreviated(name, round(room), 12, True), 12, bold=True)
            detail = traced.size_text(name) + (", part" if grid.is_partial else "")
            sketch.text(x, box.top + 24, detail, 11, self.theme.muted, room=room + 4)
            self._paint_field("between", name, grid)
            if index + 1 < len(names):
                centre, y = (grid.rect.right + x + pitch) / 2, box.top + 36 + side / 2
                after = names[index + 1]
                if not traced.ways.feeds(name, after) or (name in way) != (after in way):
                    # A side branch begins.
                    sketch.lines([[(x + pitch - 8, box.top), (x + pitch - 8, box.bottom)]], self.theme.border)
                    continue
                sketch.arrow((centre - 7, y), (centre + 7, y), self.theme.faint)
                if name in way and way[after] - way[name] > 1:
                    skipped = traced.ways.distance(traced.source, after) - traced.ways.distance(traced.source, name) - 1
                    for line, words in enumerate((f"via {skipped}", "layers" if skipped > 1 else "layer")):
                        sketch.text(centre, y + 14 + 11 * line, words, 9, self.theme.muted, align="centre")

    def _draw_rows(self, page: Rect) -> None:
        """One spatial axis: the layers lie under each other."""
        traced, sketch = self.traced, self.sketch
        alone = traced.source == traced.layer
        names = [] if alone else traced.sample(int((page.height - 230) // 38))
        names = [name for name in names if len(traced.size(name)) == 1]
        pitch = min((page.height - 230) / max(len(names), 1), 64)
        box, size = Rect(page.left, page.top + _HEADING, page.width, 30), traced.size(traced.source)
        source = self._plane(traced.source, box, 44)
        in_line = [*names, traced.layer] if len(traced.size(traced.layer)) == 1 else names
        if source.is_partial and not self.framed_as:
            source = Grid.fitted(box, size, {0: self._widened(source.spans[1], in_line)}, {})
        self._draw_source(source, page.top, page.width, alone)
        y = source.rect.bottom + 26
        for name in names:
            grid = self._under(source, name, y + 18, min(pitch - 24, 20))
            sketch.heading(page.left, y + 8, name, traced.size_text(name), page.width, 12)
            self._paint_field("between", name, grid)
            y += pitch
        if alone:
            return
        sketch.heading(page.left, y + 14, traced.layer, traced.size_text(traced.layer), page.width)
        sketch.caption(page.left, y + 33, self.unit_caption, page.width, self.theme.muted)
        box = Rect(page.left, y + 48, page.width, 30)
        if traced.layer not in in_line:
            self._paint_unit(self._plane(traced.layer, box, 88, whole=True))
            return
        grid = self._under(source, traced.layer, box.top, 30)
        self._paint_unit(grid)
        if source.is_partial:
            # The zoom follows the unit, so the unit is chosen on the whole axis, which holds still.
            self.places.pop()
            sketch.text(page.left, y + 94, f"all of {traced.layer}", 11, self.theme.muted, room=page.width)
            self._paint_unit(self._plane(traced.layer, box._replace(top=y + 104, height=14), 88, whole=True))

    def _ruler(self, name: str) -> tuple[float, float]:
        """Where a row begins and how long its cells are, in cells of the source."""
        (whole,), (size,) = self.traced.size(self.traced.source), self.traced.size(name)
        pitch = self.traced.pitch(name, 0)
        if pitch * (size - 1) >= whole:
            pitch = whole / size
        return max(whole - size * pitch, 0) / 2, pitch

    def _widened(self, cells: range, names: list[str]) -> range:
        """Cells of the source, and those above the field on each of these rows."""
        first, stop = cells.start, cells.stop
        for name in names:
            start, pitch = self._ruler(name)
            for low, high in self.field.region(name).bounds:
                first, stop = min(first, floor(start + low * pitch)), max(stop, ceil(start + (high + 1) * pitch))
        return range(first, min(stop, max(cells.stop, self.traced.size(self.traced.source)[0])))

    def _under(self, source: Grid, name: str, top: float, height: float) -> Grid:
        """A row at the source's zoom, each cell under those that it stands for, so that a causal field looks it."""
        (start, pitch), size, shown = self._ruler(name), self.traced.size(name), source.real[0]
        first = min(max(ceil((shown.start - start) / pitch - 1e-6), 0), size[0] - 1)
        stop = min(max(floor((shown.stop - start) / pitch + 1e-6), first + 1), size[0])
        for low, high in self.field.region(name).bounds:
            first, stop = min(first, low), max(stop, high + 1)
        left, right = (
            source.real_rect.left + (min(start + cell * pitch, shown.stop) - shown.start) * source.step[1]
            for cell in (first, stop)
        )
        return Grid(Rect(left, round(top), max(right - left, 1), round(height)), size, {0: range(first, stop)}, {})

    def _plane(
        self, name: str, box: Rect, largest: float, whole: bool = False, in_strip: bool = False, zoom: bool = True
    ) -> Grid:
        """A layer's grid: all of it if its cells can be seen or the field is wide, else the part around the field."""
        size = self.traced.size(name)
        if not size:
            return Grid.fitted(box, (1, 1), {0: range(1), 1: range(1)}, {}, min(largest, box.height))
        traced, field = self.framed_as if self.framed_as and name == self.traced.source else (self.traced, self.field)
        bounds = field.region(name).bounds
        axes = range(max(len(size) - 2, 0), len(size))
        fixed: dict[int, int | None] = {axis: self._slice(name, axis) for axis in range(axes.start)}
        if fixed and not in_strip:
            box = box._replace(height=box.height - _DEPTH_BAR + 14)
        pads = [(0, 0)] * len(size) if whole else traced.padding(name)
        pads = [(min(before, _WIDEST_PADDING), min(after, _WIDEST_PADDING)) for before, after in pads]
        if len(size) == 1:
            box, fits = box._replace(height=min(box.height, 30)), box.width / 4
        else:
            fits = min(box.width, box.height) / 3.5
        longest = max(size[axis] + sum(pads[axis]) for axis in axes)
        length = longest
        if zoom and not whole and longest > fits and bounds:
            widest = max(bounds[axis][1] - bounds[axis][0] + 1 for axis in axes)
            # Lengths come in steps, so that the zoom holds still while the unit moves.
            roomy = max(int(fits / (1.6 if in_strip else 3.5)), 1 << (widest + widest // 4 + 1).bit_length())
            length = roomy if roomy * 2 < longest else longest
        shown = {axis: window_around(size[axis], pads[axis], bounds[axis] if bounds else None, length) for axis in axes}
        return Grid.fitted(box, size, shown, fixed, largest)

    def _slice(self, name: str, axis: int) -> int:
        size, region = self.traced.size(name), self.field.region(name)
        if name == self.traced.source != self.traced.layer and self.pointer.depth is not None and axis == 0:
            return min(max(self.pointer.depth, 0), size[0] - 1)
        seen = np.flatnonzero(mask_on(region, axis)) if region else [size[axis] // 2]
        return int(seen[len(seen) // 2])

    def _paint_field(self, part: str, name: str, grid: Grid, outline: float = 0) -> None:
        if self.picture and name == self.traced.source:
            self._paint_picture(grid)
        else:
            grid.paint(self.sketch, *self.colours(name, grid))
        if grid.real != grid.shown:
            self.keys.add("padding")
        if outline and (region := self.field.region(name)):
            self.sketch.rect(grid.outline(region.bounds), stroke=self.theme.unit, width=outline)
        self.places.append((part, name, grid, tuple(grid.fixed.get(axis) or 0 for axis in range(len(grid.size)))))

    def _paint_picture(self, grid: Grid) -> None:
        # Lines between small cells would hide more of the picture than they show.
        if min(grid.step) >= 12:
            grid.paint(self.sketch, self._picture_on(grid))
            return
        if grid.real != grid.shown:
            self.sketch.rect(grid.rect.grown(0.5), stroke=self.theme.faint, dashed=True)
        self.sketch.tiles(grid.real_rect, self._picture_on(grid))

    def _paint_unit(self, grid: Grid) -> Rect:
        theme, unit = self.theme, self.field.at
        colours = grid.filled(theme.cell)
        region = self.affected.region() if self.affected and unit else None
        if region:
            self.keys.add("affected")
            colours[grid.touches(region)] = rgba(theme.unit_soft)
        grid.paint(self.sketch, colours)
        if region:
            self.sketch.rect(grid.outline(region.bounds), stroke=theme.text, width=1.5)
        marker = grid.outline([(cell, cell) for cell in unit or (0, 0)])
        self.sketch.rect(
            marker._replace(width=marker.width - 1, height=marker.height - 1) if grid.distinct else marker, theme.unit
        )
        if unit:
            self.places.append(("unit", self.traced.layer, grid, unit))
        return marker

    def _draw_depth_bar(self, part: str, name: str, grid: Grid, region: Region) -> None:
        """The slices of a volume side by side, with those that the region touches filled in."""
        depth, current = grid.size[0], grid.fixed[0] or 0
        box = Rect(grid.rect.left, grid.rect.bottom + 8, max(grid.rect.width, 120), 12)
        bar = Grid.fitted(box, grid.size, {0: range(depth)}, dict.fromkeys(range(1, len(grid.size))), 28)
        colours = np.where(
            bar.touches(region)[..., None], ramp(self.theme.few, self.theme.many)[35], rgba(self.theme.cell)
        )
        bar.paint(self.sketch, colours)
        self.sketch.rect(bar.place([(current, current)]).at_least(4), stroke=self.theme.text, width=1.5)
        words = f"slice {current} of 0–{depth - 1}" if depth > 1 else "its only slice"
        self.sketch.text(
            box.left, box.bottom + 10, words + (", zoomed" if grid.is_partial else ""), 11, self.theme.muted
        )
        self.places.append((part, name, bar, self.field.at if part == "unit" else (0,) * len(grid.size)))
