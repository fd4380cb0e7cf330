"""A convolution channel by channel: each input over its kernel and its partial sum, then the bias and the output."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from guiapp.core.links.cells import Mask
from guiapp.core.notation import plural
from guiapp.core.values.windows import Values, kernel_of
from guiapp.draw.cells import Cell
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.sliding import words
from guiapp.draw.sliding.block import FLAT, BlockFrame, CellBlock, in_three
from guiapp.draw.sliding.cell_styles import (
    CellStyle,
    cell_styles,
    paint,
    paint_gaps,
    plain_block,
    show_number,
    write,
)
from guiapp.draw.sliding.entries import Entry, bias_entries, input_entries, kernel_entries
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.draw.sliding.rulers import FEWEST_SLOTS, rulers_for
from guiapp.draw.sliding.scene import NoRoom, Scene
from guiapp.draw.sliding.scenes.volumes import Volumes, around, step_in_words, summary_of
from guiapp.draw.sliding.tracks import STILL, CellKind
from guiapp.draw.sliding.values import LayerValues
from guiapp.draw.theme import Theme, mixed

_TITLE, _TIMES, _SUM = 20, 26, 58
_GAP, _LEAST_COLUMN, _EXTRA = 26, 62, 72
_COMFORTABLE, _SMALLEST, _LARGEST = 17, 14, 40
_MOST_CHANNELS, _MOST_SLOTS = 8, 12
_LEAST_FOR_VOLUMES = 150


class _Plan(NamedTuple):
    channels: Sequence[int]
    """The input channels on show, which may include some that the filter does not read."""
    inputs: Cell
    outputs: Cell
    size: int


class SumsScene(Scene):
    """For one or two spatial axes. Raises NoRoom if the numbers would not be readable."""

    def __init__(self, values: LayerValues, box: Rect, look: Look) -> None:
        super().__init__(values.animation, box, look)
        self.values, self.animation = values, values.animation
        self.tracks = in_three(self.animation.tracks, STILL)
        self.kernel = tuple(in_three(kernel_of(self.animation.step), 1))
        products = plural(len(values.channels) * prod(self.kernel), "product")
        detail = (
            f"{products}{' and a bias' * (values.bias is not None)} make one value of output channel {values.filter}."
        )
        self._summary = (
            summary_of([self.animation])[0],
            f"{detail} {values.origin.capitalize()}{'.' * bool(values.origin)}",
        )
        room = box._replace(height=box.height - words.foot_height(box, *self._summary) - 4)
        self.plan = plan = self._plan(room)
        self.volumes: Volumes | None = None
        spare = room.height - self._height(plan.inputs, min(plan.size, 26))
        lanes = min(values.feed.shape[0] // len(values.channels), 3)
        if (height := min(spare, room.height * 0.45)) >= _LEAST_FOR_VOLUMES + 50 * (lanes - 1):
            above = room._replace(height=height - 16)
            self.volumes = Volumes([self.animation], 0, values.filter, above)
            room = Rect(room.left, above.bottom + 16, room.width, room.bottom - above.bottom - 16)
            self.plan = plan._replace(size=self._size(room, *plan[:3]))
        self._place(room)
        self.inputs: dict[int, CellBlock] = {}
        self.outputs: dict[int, CellBlock] = {}

    def _extras(self, channels: Sequence[int]) -> int:
        """Columns for the sum of the channels that are left out, and for the bias."""
        return (not set(channels).issuperset(self.values.channels)) + (self.values.bias is not None)

    def _widths(self, channels: Sequence[int], inputs: Cell, outputs: Cell, size: int) -> list[float]:
        column = max(max(inputs[2], self.kernel[2]) * size, _LEAST_COLUMN)
        return [
            *[column] * len(channels),
            *[_EXTRA - _GAP] * self._extras(channels),
            max(outputs[2] * size, _LEAST_COLUMN),
        ]

    def _height(self, inputs: Cell, size: int) -> float:
        return _TITLE + (inputs[1] + self.kernel[1]) * size + _TIMES + _SUM

    def _size(self, box: Rect, channels: Sequence[int], inputs: Cell, outputs: Cell) -> int:
        for size in range(_LARGEST, _SMALLEST - 1, -1):
            widths = self._widths(channels, inputs, outputs, size)
            height = max(self._height(inputs, size), _TITLE + outputs[1] * size + _SUM)
            if height <= box.height and sum(widths) + _GAP * (len(widths) - 1) <= box.width:
                return size
        return 0

    def _plan(self, box: Rect) -> _Plan:
        """More channels come before more cells."""
        read, count = self.values.channels, self.values.feed.shape[0]
        lists = [range(count)] * (count <= _MOST_CHANNELS) + [read[:most] for most in (_MOST_CHANNELS, 4, 3, 2, 1)]
        lengths = [len(track.positions) for track in self.tracks]
        plans = []
        for channels in lists:
            # Only having every term of the sum is worth a part as small as the window.
            for most in range(_MOST_SLOTS, (FEWEST_SLOTS if channels == read or len(channels) == 1 else 7) - 1, -1):
                inputs = tuple(
                    min(length, max(most, taps + 2)) for length, taps in zip(lengths, self.kernel, strict=True)
                )
                outputs = tuple(min(length, max(most - 2, FEWEST_SLOTS)) for length in self._shape)
                plans.append(plan := _Plan(channels, inputs, outputs, self._size(box, channels, inputs, outputs)))
                if plan.size >= (_COMFORTABLE if list(inputs) == lengths else 22 if most > FEWEST_SLOTS else 19):
                    return plan
        if (best := max(plans, key=lambda plan: plan.size)).size:
            return best
        raise NoRoom

    def _place(self, box: Rect) -> None:
        channels, inputs, outputs, size = self.plan
        widths = self._widths(*self.plan)
        gap = min((box.width - sum(widths)) / (len(widths) - 1), 2 * _GAP)
        lefts = box.centre[0] - (sum(widths) + gap * (len(widths) - 1)) / 2 + np.cumsum([0, *(w + gap for w in widths)])
        self._xs = [left + width / 2 for left, width in zip(lefts.tolist(), widths, strict=False)]
        self._signs = (lefts - gap / 2).tolist()
        height = max(self._height(inputs, size), _TITLE + outputs[1] * size + _SUM)
        top = box.top + (box.height - height) / 2 + _TITLE
        self._line = top - _TITLE + height - 18

        def frame(x: float, y: float, slots: Cell) -> BlockFrame:
            return BlockFrame(
                Rect(round(x - slots[2] * size / 2), round(y), slots[2] * size, slots[1] * size), slots, size, FLAT
            )

        self._input_frames = {channel: frame(x, top, inputs) for channel, x in zip(channels, self._xs, strict=False)}
        under = top + inputs[1] * size + _TIMES
        self.kernels = {
            channel: plain_block(x - self.kernel[2] * size / 2, under, self.kernel, size)
            for channel, x in zip(channels, self._xs, strict=False)
        }
        pitch = outputs[1] * size + _TITLE + 4
        filters = around(self.values.filter, self.values.filters, max(int((height - _SUM + 22) // pitch), 1))
        self._output_frames = {
            each: frame(self._xs[-1], top + slot * pitch, outputs) for slot, each in enumerate(filters)
        }
        self.bias = plain_block(self._xs[-2] - 15, self._line - 15, (1, 1, 1), 30)
        # A channel of another group is shown with the filter that has this one's place there.
        depth = len(self.values.channels)
        share = self.values.filters * depth // self.values.feed.shape[0]
        self._readers = {c: self.values.of_filter(c // depth * share + self.values.filter % share) for c in channels}

    def hit(self, x: float, y: float) -> SlidingHit | None:
        for filter, block in self.outputs.items():
            if cell := block.cell_at(x, y):
                is_chosen = filter == self.values.filter
                return SlidingHit("step", cell[-self.rank :]) if is_chosen else SlidingHit("filter", (filter,))
        return self.volumes.hit(x, y) if self.volumes else None

    def entries(self) -> Iterator[Entry]:
        for channel, block in self.kernels.items():
            yield from kernel_entries(self._readers[channel], block, channel)
        yield from bias_entries(self.values, self.bias)
        for channel, block in self.inputs.items():
            yield from input_entries(self.values, block, channel)

    def draw(self, sketch: Sketch, cell: Cell, hover: SlidingHit | None) -> str:
        self.outputs = {
            each: self.stepped_block(f"out {each}", frame, cell) for each, frame in self._output_frames.items()
        }
        cell = hover.cell if hover and hover.part == "step" else cell
        taps = in_three(self.animation.taps(cell), range(1))
        rulers = rulers_for([track.positions for track in self.tracks], taps, self.plan.inputs)
        self.inputs = self.kept(
            "inputs", rulers, lambda: {c: CellBlock(frame, rulers) for c, frame in self._input_frames.items()}
        )
        self.kept_marks(sketch, "still", None, self._draw_still)
        if self.volumes:
            self.volumes.draw_step(sketch, cell)
        self.kept_marks(sketch, "cells", rulers, self._draw_inputs)
        self._draw_window(sketch, cell)
        for filter, block in self.outputs.items():
            self.kept_marks(sketch, f"plane {filter}", block.rulers, partial(self._draw_output, filter=filter))
        self._draw_sum(sketch, cell)
        return step_in_words(self.animation, self.values.filter, cell)

    def _draw_still(self, sketch: Sketch) -> None:
        theme, styles = sketch.theme, cell_styles(sketch.theme)
        if self.volumes:
            self.volumes.draw_still(sketch)
        words.draw_foot(sketch, self.box, *self._summary)
        for channel, block in self.kernels.items():
            is_read, reader = channel in self.values.channels, self._readers[channel]
            x, above = block.frame.rect.centre[0], self._input_frames[channel].rect
            name = f"{'input channel' if above.width > 105 else 'input'} {channel}"
            sketch.text(x, above.top - 11, name, 12, None if is_read else theme.muted, is_read, "centre")
            label = f"{'× ' * is_read}{'flipped ' * reader.is_flipped}filter {reader.filter}"
            sketch.text(x, block.frame.rect.top - 11, label, 11, theme.muted, align="centre")
            style = styles["weight"] if is_read else CellStyle(mixed(theme.paper, theme.violet, 0.07), text=theme.muted)
            paint(sketch, block, block.present, style)
            write(sketch, block, block.present, reader.laid_kernel(channel).reshape(block.shape), style, fractions=True)
            if is_read:
                sketch.arrow((x, block.frame.rect.bottom + 5), (x, self._line - 16), theme.muted)
        for filter, frame in self._output_frames.items():
            is_chosen, name = filter == self.values.filter, "output channel" if frame.rect.width > 115 else "output"
            colour = None if is_chosen else theme.muted
            sketch.text(self._xs[-1], frame.rect.top - 11, f"{name} {filter}", 12, colour, is_chosen, "centre")

    def _cell_kinds(self, theme: Theme, channel: int) -> list[tuple[Mask, CellStyle]]:
        """An input's own cells, its inserted zeros and its padding."""
        block, styles = self.inputs[channel], cell_styles(theme)
        kinds = self.kept("kinds", block.rulers, lambda: block.kinds(self.tracks))
        own = styles[CellKind.REAL] if channel in self.values.channels else CellStyle(theme.cell, text=theme.muted)
        return [
            (block.present & (kinds <= CellKind.UNREAD), own),
            (kinds == CellKind.INSERTED, styles[CellKind.INSERTED]),
            (kinds > CellKind.INSERTED, styles[CellKind.PADDING]),
        ]

    def _draw_inputs(self, sketch: Sketch) -> None:
        """The window covers these cells, so that a step repaints only where it was and where it is."""
        for channel, block in self.inputs.items():
            for mask, style in self._cell_kinds(sketch.theme, channel):
                paint(sketch, block, mask, style, marked=False)
            paint_gaps(sketch, block)

    def _draw_window(self, sketch: Sketch, cell: Cell) -> None:
        """With the numbers of all the inputs."""
        styles, under = cell_styles(sketch.theme), self.inputs[self.plan.channels[0]].mask(self.animation.taps(cell))
        for channel, block in self.inputs.items():
            shown = self.kept_values(f"read {channel}", block, partial(self.values.under_window, channel=channel))
            kinds, taps = self._cell_kinds(sketch.theme, channel), under & (channel in self.values.channels)
            for mask, style in kinds:
                write(sketch, block, mask & ~taps, shown, style)
            for mask, style in ((kinds[0][0] & taps, styles["tap"]), (~kinds[0][0] & taps, styles["idle tap"])):
                paint(sketch, block, mask, style, marked=False)
                write(sketch, block, mask, shown, style)
            sketch.polygons(block.bounds(taps), stroke=sketch.theme.text, width=1.5)

    def _outputs_of(self, filter: int) -> Values:
        block = self.outputs[filter]
        return self.kept_values(f"results {filter}", block, lambda cells: self.values.of_filter(filter).outputs(cells))

    def _draw_output(self, sketch: Sketch, filter: int) -> None:
        block, theme = self.outputs[filter], sketch.theme
        style = cell_styles(theme)["done"] if filter == self.values.filter else CellStyle(theme.cell, text=theme.muted)
        paint(sketch, block, block.present, style)
        paint_gaps(sketch, block)
        if filter != self.values.filter:
            write(sketch, block, block.present, self._outputs_of(filter), style)

    def _draw_sum(self, sketch: Sketch, cell: Cell) -> None:
        values, theme, styles, y = self.values, sketch.theme, cell_styles(sketch.theme), self._line
        block, results = self.outputs[values.filter], self._outputs_of(values.filter)
        here = block.mask([[at] for at in cell])
        write(sketch, block, block.present & ~here, results, styles["done"])
        paint(sketch, block, here, styles["current"])
        write(sketch, block, here, results, styles["current"], bold=True)
        sketch.polygons(block.bounds(here), stroke=theme.text, width=1.5)
        sums = dict(zip(values.channels, values.partial_sums(cell).tolist(), strict=True))
        terms = [(slot, sums.pop(channel)) for slot, channel in enumerate(self.plan.channels) if channel in sums]
        if sums:
            terms.append((len(self.plan.channels), sum(sums.values())))
            for line, text in enumerate((f"{len(sums):,} more", "channel" + "s" * (len(sums) > 1))):
                sketch.text(self._xs[terms[-1][0]], y - 37 + 13 * line, text, 11, theme.muted, align="centre")
        size = 18 if max(len(show_number(value, 2)) for _, value in terms) < 6 else 14
        for slot, value in terms:
            sketch.text(self._xs[slot], y, show_number(value, 2), size, bold=True, align="centre")
        if values.bias is not None:
            terms.append((len(self._xs) - 2, values.bias.item()))
            sketch.text(self._xs[-2], y - 25, "bias", 11, theme.muted, align="centre")
            paint(sketch, self.bias, self.bias.present, styles["weight"])
            write(sketch, self.bias, self.bias.present, values.bias.reshape(1, 1, 1), styles["weight"], fractions=True)
        for (before, _), (slot, _) in pairwise(terms):
            x = (self._xs[before] + self._xs[slot]) / 2 if slot == before + 1 else self._signs[slot]
            sketch.text(x, y, "+", 16, theme.muted, align="centre")
            if slot > before + 1:
                sketch.lines([[(self._xs[before] + 30, y), (x - 14, y)]], theme.faint, dashed=True)
        total = (results[here] if here.any() else values.outputs([[at] for at in cell])).item()
        sign = words.equals(total, *(value for _, value in terms))
        left = self._xs[terms[-1][0]] + 15
        width = 48 + 8 * max(len(show_number(total, 2)) - 3, 0)
        chip = Rect(self._xs[-1] - width / 2, y - 15, width, 30)
        x = (left + chip.left) / 2 if terms[-1][0] == len(self._xs) - 2 else chip.left - 18
        sketch.text(x, y, sign, 16, theme.muted, align="centre")
        sketch.rect(chip, theme.unit, theme.text, 1.5)
        sketch.text(*chip.centre, show_number(total, 2), size, styles["current"].text, True, "centre")
