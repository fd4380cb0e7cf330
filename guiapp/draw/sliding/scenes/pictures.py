"""A picture beside what each layer of a short stack makes of it, with the arithmetic of one cell."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from guiapp.core.errors import FieldUnavailable, NoValues
from guiapp.core.layers.elementwise import Activation
from guiapp.core.notation import show_shape
from guiapp.core.step import Step
from guiapp.core.values.given import Feed, as_planes, filters_of, grouping_of, output_of
from guiapp.core.values.windows import Values
from guiapp.draw import typography
from guiapp.draw.cells import Cell, show_cell
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.sliding import words, working
from guiapp.draw.sliding.animation import Animation, WindowAnimation, animation_of
from guiapp.draw.sliding.cell_styles import show_number
from guiapp.draw.sliding.entries import Entry
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.draw.sliding.scene import Scene
from guiapp.draw.sliding.values import LayerValues, values_of
from guiapp.draw.theme import Theme, ramp, translucent

_MOST_PANELS = 4
_GAP, _CAPTION, _SCALE = 30, 38, 26
_LEAST_WIDTH = 104
_KEEP_THE_SCALE = ("relu", "leaky_relu", "abs", "identity", "gelu", "silu")


@dataclass(frozen=True)
class Panel:
    step: Step
    planes: Values
    channel: int
    """The one on show, unless the panel is in colour."""
    in_colour: bool
    is_signed: bool
    """Blue below zero and orange above, and not from black to white."""
    top: float
    """The value that gets the strongest colour."""

    @property
    def name(self) -> str:
        return self.step.layer.name

    @cached_property
    def strongest(self) -> Cell:
        """Where the values change most, away from the rim: a cell whose arithmetic has something to show."""
        plane = np.nan_to_num(self.planes[self.channel], posinf=0, neginf=0)
        if min(plane.shape) < 8:
            return plane.shape[0] // 2, plane.shape[1] // 2
        top, left = (size // 4 for size in plane.shape)
        inner = plane[top:-top, left:-left]
        change = inner if self.is_signed else np.hypot(*np.gradient(inner))
        row, column = np.unravel_index(change.argmax(), change.shape)
        return top + int(row), left + int(column)

    def ramp(self, theme: Theme) -> NDArray[np.uint8]:
        if self.is_signed:
            return np.vstack([ramp(theme.many, theme.paper, 128)[:-1], ramp(theme.paper, "#d95f00", 128)])
        return ramp("#000000", "#ffffff", 255)

    def colours(self, theme: Theme, most: float) -> NDArray[np.uint8]:
        """Rows × columns × RGBA, thinned out to about `most` a side."""
        every = max(int(max(self.planes.shape[1:]) // most), 1)
        shares = (
            np.nan_to_num(self.planes[slice(None) if self.in_colour else self.channel, ::every, ::every]) / self.top
        )
        if self.in_colour:
            return np.dstack([*(shares.clip(0, 1) * 255).round(), np.full(shares.shape[1:], 255)]).astype(np.uint8)
        levels = (shares.clip(-1, 1) + 1) * 127 if self.is_signed else shares.clip(0, 1) * 254
        return np.asarray(self.ramp(theme).take(levels.round().astype(np.intp), 0))


def _after(before: Panel, step: Step, planes: Values, filter: int) -> Panel:
    """A layer without weights keeps the scale of colours, so that what it does to the values shows."""
    channel, layer = min(filter, len(planes) - 1), step.layer
    keeps_channels = len(planes) == len(before.planes)
    if layer.convolves and layer.enabled:
        keeps_channels &= grouping_of(step)[2] == len(planes)
        gains = filters_of(step, [channel]).sum()
        if gains > 1e-9 and not (before.is_signed or layer.transposed):
            return Panel(step, planes, channel, before.in_colour and keeps_channels, False, float(before.top * gains))
    elif not isinstance(layer, Activation) or layer.function in _KEEP_THE_SCALE:
        return Panel(step, planes, channel, before.in_colour and keeps_channels, before.is_signed, before.top)
    sizes = np.nan_to_num(np.abs(planes[channel]), posinf=0).ravel()
    top = np.percentile(sizes[:: len(sizes) // 8192 | 1], 98) or sizes.max() or 1
    return Panel(step, planes, channel, False, True, float(f"{top:.2g}"))


def panels_of(steps: Mapping[str, Step], name: str, filter: int) -> list[Panel]:
    """The picture, the way from it to a layer, and on from there; none if no picture reaches the layer."""
    try:
        root = output_of(steps, name)[1] if Feed(steps, name).is_picture else None
        chain = [steps[name]]
        while root and chain[0].layer.name != root:
            chain.insert(0, steps[chain[0].sources[0]])
        if not root or chain[0].sources:
            return []
        planes = [_planes(steps, step) for step in chain]
    except NoValues:
        return []
    with suppress(NoValues):
        while len(chain) < _MOST_PANELS:
            step = next((each for each in steps.values() if each.sources[:1] == (chain[-1].layer.name,)), None)
            if step is None or step.layer.data is not None:
                break
            planes.append(_planes(steps, step))
            chain.append(step)
    panels = [Panel(chain[0], planes[0], 0, len(planes[0]) == 3, False, 255)]
    for step, each in zip(chain[1:], planes[1:], strict=True):
        panels.append(_after(panels[-1], step, each, filter))
    return [panels[0], *panels[1:][1 - _MOST_PANELS :]]


def _planes(steps: Mapping[str, Step], step: Step) -> Values:
    output = output_of(steps, step.layer.name)[0]
    spatial = step.tensor.spatial if step.tensor else ()
    if output.ndim != 4 or spatial not in ((1, 2), (2, 3)):
        raise NoValues("A picture has two spatial axes.")
    return as_planes(output, 1 if spatial == (2, 3) else 3)


class PicturesScene(Scene):
    def __init__(
        self, animation: Animation, steps: Mapping[str, Step], panels: list[Panel], box: Rect, look: Look
    ) -> None:
        super().__init__(animation, box, look)
        self.steps, self.panels = steps, panels
        self.chosen = [panel.step for panel in panels].index(animation.step)
        self._working: list[Entry] = []
        heights = [working.room_for(each, box.width, box.height * 0.3)[1] for each in self._values if each]
        foot = max([*heights, working.RESULT_ALONE]) + 14
        self._foot = Rect(box.left, box.bottom - foot + 10, box.width, foot - 10)
        room = box._replace(height=box.height - foot)
        sizes = np.array([panel.planes.shape[1:] for panel in panels])
        across = room.width - _GAP * (len(panels) - 1)
        least = min(_LEAST_WIDTH, across / len(panels))
        fits = [(across - least * count) / np.sort(sizes[:, 1])[count:].sum() for count in range(len(panels))]
        # One scale for all, so that a stride is seen to shrink the map.
        self.scale = scale = max(min(*fits, (room.height - _CAPTION - _SCALE) / sizes[:, 0].max()), 1e-3)
        widths = np.maximum(sizes[:, 1] * scale, least).tolist()
        left = room.centre[0] - (sum(widths) + _GAP * (len(panels) - 1)) / 2
        tall = sizes[:, 0].max() * scale
        self._top = room.top + (room.height - tall + _CAPTION - _SCALE) / 2
        self.rects, self._columns = [], []
        for (height, width), column in zip((sizes * scale).tolist(), widths, strict=True):
            corner = round(left + (column - width) / 2), round(self._top + (tall - height) / 2)
            self.rects.append(Rect(*corner, max(round(width), 2), max(round(height), 2)))
            self._columns.append(Rect(left, self._top, column, tall))
            left += column + _GAP

    @cached_property
    def _values(self) -> list[LayerValues | None]:
        found: list[LayerValues | None] = []
        for panel in self.panels:
            try:
                animation = animation_of(panel.step)
            except FieldUnavailable:
                animation = None
            found.append(
                values_of(animation, self.steps, panel.channel) if isinstance(animation, WindowAnimation) else None
            )
        return found

    def hit(self, x: float, y: float) -> SlidingHit | None:
        for index, (panel, rect) in enumerate(zip(self.panels, self.rects, strict=True)):
            if rect.holds(x, y):
                shares = ((y - rect.top) / rect.height, (x - rect.left) / rect.width)
                # The original has no arithmetic, so it stands for the same place on the layer after it.
                index = index or self.chosen or min(len(self.panels) - 1, 1)
                panel = self.panels[index]
                cell = tuple(int(share * size) for share, size in zip(shares, panel.planes.shape[1:], strict=True))
                return SlidingHit("step", cell) if index == self.chosen else SlidingHit("layer", cell, panel.name)
        return None

    def entries(self) -> Iterator[Entry]:
        return iter(self._working)

    def _cells(self, index: int, rows: range, columns: range) -> Rect:
        return self.rects[index].cells(self.panels[index].planes.shape[1:], rows, columns).at_least(6)

    def draw(self, sketch: Sketch, cell: Cell, hover: SlidingHit | None) -> str:
        index, names = self.chosen, [panel.name for panel in self.panels]
        if hover and hover.part in ("step", "layer"):
            index, cell = names.index(hover.layer) if hover.layer in names else index, hover.cell
        panel, values, theme = self.panels[index], self._values[index], sketch.theme
        self.kept_marks(sketch, "still", None, self._draw_still)
        here = [range(at, at + 1) for at in cell]
        marks = [self._cells(index, *here)]
        read = words.cells_read(values.animation, cell) if values else here
        follows = index and panel.step.sources[0] == names[index - 1]
        if follows and all(read) and (values or panel.planes.shape == self.panels[index - 1].planes.shape):
            marks.append(self._cells(index - 1, *read))
            sketch.lines(
                [[(marks[1].right, marks[1].centre[1]), (marks[0].left, marks[0].centre[1])]],
                translucent(theme.text, 0.55),
                dashed=True,
            )
        # Light inside dark shows on any picture.
        sketch.polygons([mark.grown(2).corners for mark in marks], stroke="#1b2130", width=2)
        sketch.polygons([mark.grown(0.5).corners for mark in marks], stroke="#ffffff", width=1.25)
        self._working = []
        if values and values.operation != "copy":
            shaded = self.panels[index - 1].top if follows and not self.panels[index - 1].is_signed else None
            self._working = list(working.draw_working(sketch, self._foot, values, values.working(cell), shaded)())
        else:
            sketch.text(
                *self._foot.centre, self._in_a_line(index, cell), 18, bold=True, align="centre", room=self.box.width
            )
        where = f"{panel.name}: " if index != self.chosen else ""
        if values:
            notes = [f"channel {values.channel}"] * (values.feed.shape[0] > 1 and panel.in_colour)
            notes += ["made-up kernel"] * (values.kernels is not None and panel.step.layer.values["weights"] is None)
            return where + words.step_caption(values.animation, cell) + f" ({', '.join(notes)})" * bool(notes)
        return where + (f"Output {show_cell(cell)}" if index else f"Pixel {show_cell(cell)}")

    def _in_a_line(self, index: int, cell: Cell) -> str:
        panel, layer = self.panels[index], self.panels[index].step.layer
        if not index:
            return ", ".join(show_number(value) for value in panel.planes[:, cell[0], cell[1]][:3].tolist())
        result = panel.planes[panel.channel][cell].item()
        if not (isinstance(layer, Activation) and layer.enabled) or "softmax" in layer.function:
            return show_number(result, 2)
        given = Feed(self.steps, layer.name).read([panel.channel], [[at] for at in cell]).item()
        call = "max(0, {})" if layer.function == "relu" else f"{layer.summary(2)}({{}})"
        return f"{call.format(show_number(given, 2))} {words.equals(result, given)} {show_number(result, 2)}"

    def _draw_still(self, sketch: Sketch) -> None:
        theme = sketch.theme
        for index, (panel, rect, column) in enumerate(zip(self.panels, self.rects, self._columns, strict=True)):
            sketch.tiles(rect, panel.colours(theme, 3 * max(rect.width, rect.height)))
            is_chosen, x, room = index == self.chosen, column.centre[0], column.width + _GAP - 6
            sketch.rect(
                rect.grown(0.5 + is_chosen / 2), stroke=theme.accent if is_chosen else theme.faint, width=1 + is_chosen
            )
            title = panel.step.layer.summary(2) if index else panel.name
            title = title if typography.text_width(title, 12, True) <= room else title.partition(",")[0]
            sketch.text(x, column.top - 29, title, 12, theme.accent if is_chosen else None, True, "centre", room)
            detail = show_shape(panel.planes.shape[1:])
            if len(panel.planes) > 1 and not panel.in_colour:
                detail += f", channel {panel.channel}"
            sketch.text(x, column.top - 13, detail, 11, theme.muted, align="centre", room=room)
            if index:
                before, y = self.rects[index - 1], column.centre[1]
                middle = (before.right + rect.left) / 2
                if panel.step.sources[0] == self.panels[index - 1].name:
                    sketch.arrow((middle - 9, y), (middle + 9, y), theme.muted)
                else:
                    sketch.text(middle, y, "…", 14, theme.muted, align="centre")
            bar = Rect(round(x - 18), round(column.bottom + 11), 36, 8)
            sketch.tiles(bar, panel.ramp(theme)[None])
            sketch.rect(bar, stroke=theme.faint, width=0.75)
            low = show_number(-panel.top * panel.is_signed)
            sketch.text(bar.left - 4, bar.centre[1], low, 10, theme.muted, align="right")
            sketch.text(bar.right + 4, bar.centre[1], show_number(panel.top), 10, theme.muted)
