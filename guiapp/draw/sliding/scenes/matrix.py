"""A small convolution as the matrix that it is, beside its transpose."""

from collections.abc import Iterator
from math import prod

import numpy as np

from guiapp.core.links.maps import Indices
from guiapp.core.notation import plural, show_shape
from guiapp.core.values.given import filters_of
from guiapp.core.values.windows import Values, slide
from guiapp.draw.cells import Cell, show_cell
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.sliding import words
from guiapp.draw.sliding.block import CellBlock, in_three
from guiapp.draw.sliding.cell_styles import CellStyle, cell_styles, paint, plain_block, write
from guiapp.draw.sliding.entries import Entry, input_entries, kernel_entries
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.draw.sliding.scene import NoRoom, Scene
from guiapp.draw.sliding.tracks import CellKind
from guiapp.draw.sliding.values import LayerValues
from guiapp.draw.theme import mixed

MOST_CELLS = 64
_TITLE, _SIGN, _GAP = 22, 26, 44
_LARGEST = 34


class MatrixScene(Scene):
    """All channels if they fit the limit, or else the part from one to another. Raises NoRoom."""

    def __init__(self, values: LayerValues, box: Rect, look: Look) -> None:
        animation = self.animation = values.animation
        super().__init__(animation, box, look)
        self.values, (count, *sizes) = values, values.feed.shape
        if max(prod(sizes), animation.count) > MOST_CELLS:
            raise NoRoom(
                f"The matrix would be {show_shape((animation.count, prod(sizes)))} for each pair of channels. "
                f"It is drawn for maps of up to {MOST_CELLS} cells, so give the input a smaller size."
            )
        is_whole = max(count * prod(sizes), values.filters * animation.count) <= MOST_CELLS
        channels = range(count) if is_whole else values.channels[:1]
        filters = range(values.filters) if is_whole else range(values.filter, values.filter + 1)
        weights = filters_of(animation.step, filters)[:, : None if is_whole else 1]
        self._first_row = filters.index(values.filter) * animation.count
        self.x = values.feed.read(channels, list(map(range, sizes)))
        ones = np.eye(self.x.size).reshape(-1, *self.x.shape)
        # Each column is what the layer makes of an input with a single 1.
        self.matrix, self._tapped = self._applied(ones, weights).T, self._applied(ones, np.ones_like(weights)).T > 0
        self.y = self._applied(self.x[None], weights)[0]
        self.back = self.matrix.T @ self.y
        name = "Cᵀ" if animation.transposed else "C"
        self._names = name, "C" if animation.transposed else "Cᵀ"
        other = "The ordinary" if animation.transposed else "The transposed"
        detail = (
            f"Each row holds the kernel at one place. {other} convolution, {self._names[1]}, restores only the size."
        )
        if not is_whole:
            detail += f" Shown: from input channel {values.channel} to output channel {values.filter}."
        if values.bias is not None and any(animation.step.layer.values["bias_values"]):
            detail += " The bias is added afterwards."
        self._summary = "Matrix", detail
        self._place(box._replace(height=box.height - words.foot_height(box, *self._summary) - 8), weights)

    def _applied(self, batch: Values, weights: Values) -> Values:
        def read(cells: list[Indices]) -> Values:
            return batch[np.ix_(*map(np.arange, batch.shape[:2]), *cells)]

        animation = self.animation
        return slide(animation.step, animation.axes, list(map(range, animation.shape)), read, weights).reshape(
            len(batch), -1
        )

    def _place(self, box: Rect, weights: Values) -> None:
        rows, columns = self.matrix.shape
        above = 2 * _TITLE + 6
        fixed = 2 * _SIGN + _GAP
        size = int(
            min((box.width - fixed) / (rows + columns + 2), (box.height - above) / (max(rows, columns) + 1), _LARGEST)
        )
        if size < 3:
            raise NoRoom("The matrix needs more room.")
        left = box.centre[0] - ((rows + columns + 2) * size + fixed) / 2
        top = box.centre[1] - ((max(rows, columns) + 1) * size + above) / 2
        tall = (max(rows, columns) + 1) * size + above
        self.sides: list[tuple[CellBlock, CellBlock, CellBlock]] = []
        self.maps: list[CellBlock] = []
        for height, width in ((rows, columns), (columns, rows)):
            y = top + _TITLE
            is_plain = weights.shape[:2] == (1, 1) and self.x.shape[0] == 1 and self.rank < 3
            if is_plain and not self.maps and width > height:
                self.maps = self._maps(
                    Rect(left, top, (width + 1) * size + _SIGN, (width - height) * size - 14), size, weights
                )
                y += (tall - (height + 1) * size - above) * bool(self.maps)
            under = y + size + _TITLE + 6
            self.sides.append((
                plain_block(left, y, (1, 1, width), size),
                plain_block(left, under, (1, height, width), size),
                plain_block(left + width * size + _SIGN, under, (1, height, 1), size),
            ))  # fmt: skip
            left += (width + 1) * size + _SIGN + _GAP

    def _maps(self, box: Rect, size: int, weights: Values) -> list[CellBlock]:
        """The input, the kernel and the output in their own shapes, if there is room above the matrix."""
        shapes = [tuple(in_three(shape, 1)) for shape in (self.x.shape[1:], weights.shape[2:], self.animation.shape)]
        fits = (
            (box.width - 80) / sum(shape[2] for shape in shapes),
            (box.height - _TITLE) / max(shape[1] for shape in shapes),
        )
        if (size := int(min(*fits, max(size, 34)))) < 15:
            return []
        left, middle = box.left, box.top + _TITLE + max(shape[1] for shape in shapes) * size / 2
        blocks = []
        for shape in shapes:
            blocks.append(plain_block(left, middle - shape[1] * size / 2, shape, size))
            left += shape[2] * size + 40
        return blocks

    def hit(self, x: float, y: float) -> SlidingHit | None:
        if self.maps and (cell := self.maps[2].cell_at(x, y)):
            return SlidingHit("step", cell[-self.rank :])
        (_, matrix, result), (vector, transpose, _) = self.sides
        for block, axis in ((matrix, 1), (result, 1), (vector, 2), (transpose, 2)):
            if cell := block.cell_at(x, y):
                if 0 <= (index := cell[axis] - self._first_row) < self.animation.count:
                    return SlidingHit("step", self.animation.cell(index))
                return SlidingHit("filter", (cell[axis] // self.animation.count,))
        return None

    def entries(self) -> Iterator[Entry]:
        if self.maps:
            yield from kernel_entries(self.values, self.maps[1], self.values.channel, as_laid=False)
            if not self.animation.transposed:
                yield from input_entries(self.values, self.maps[0], self.values.channel)

    def draw(self, sketch: Sketch, cell: Cell, hover: SlidingHit | None) -> str:
        cell = hover.cell if hover and hover.part == "step" else cell
        row, theme, styles = self._first_row + self.animation.index(cell), sketch.theme, cell_styles(sketch.theme)
        self.kept_marks(sketch, "still", None, self._draw_still)
        (x, matrix, y), (given, transpose, back) = self.sides
        read, here = self._tapped[row], np.arange(len(self.y)) == row
        inputs, outputs = (styles[CellKind.REAL], styles["tap"]), (styles["done"], styles["current"])
        parts = [
            (x, self.x, read, inputs),
            (y, self.y, here, outputs),
            (given, self.y, here, outputs),
            (back, self.back, read, inputs),
        ]
        if self.maps:
            parts += [(self.maps[0], self.x, read, inputs), (self.maps[2], self.y, here, outputs)]
        for block, values, lit, pair in parts:
            for mask, style in zip((~lit.reshape(block.shape), lit.reshape(block.shape)), pair, strict=True):
                paint(sketch, block, mask, style, marked=False)
                write(sketch, block, mask, values.reshape(block.shape), style)
        line = np.outer(here, np.ones_like(read))
        sketch.polygons([*matrix.bounds(line[None]), *transpose.bounds(line.T[None])], stroke=theme.text, width=1.5)
        taps = plural(int(read.sum()), "weight")
        return f"Output {show_cell(cell)} is row {row} of {self._names[0]} times x: {taps}, and zeros elsewhere"

    def _draw_still(self, sketch: Sketch) -> None:
        theme, weight = sketch.theme, cell_styles(sketch.theme)["weight"]
        empty = CellStyle(mixed(theme.paper, theme.cell, 0.7))
        forward = (self.matrix, self._tapped, "x", self._names[0], "y")
        backward = (self.matrix.T, self._tapped.T, "y", self._names[1], "x′")
        for (vector, block, result), (matrix, tapped, given, name, gives) in zip(
            self.sides, (forward, backward), strict=True
        ):
            rect, shown = block.frame.rect, block.frame.size >= 13
            paint(sketch, block, ~tapped[None], empty)
            paint(sketch, block, tapped[None], weight if shown else CellStyle(mixed(theme.paper, theme.violet, 0.55)))
            write(sketch, block, tapped[None], matrix[None], weight, fractions=True)
            sketch.heading(rect.left, vector.frame.rect.top - 11, given, "in a row", max(rect.width, 90), 12)
            sketch.heading(rect.left, rect.top - 11, name, show_shape(matrix.shape), max(rect.width + 16, 84), 12)
            sketch.text(rect.right + _SIGN / 2, rect.centre[1], "=", 16, theme.muted, align="centre")
            sketch.text(result.frame.rect.centre[0], rect.top - 11, gives, 12, bold=True, align="centre")
        if self.maps and self.values.kernels is not None:
            kernel, top = self.maps[1], min(block.frame.rect.top for block in self.maps) - 11
            paint(sketch, kernel, kernel.present, weight)
            write(sketch, kernel, kernel.present, self.values.kernels[0].reshape(kernel.shape), weight, fractions=True)
            for block, sign, name in zip(self.maps, ("", "∗", "="), ("input x", "kernel", "output y"), strict=True):
                rect = block.frame.rect
                sketch.text(rect.centre[0], top, name, 12, bold=True, align="centre")
                sketch.text(rect.left - 20, rect.centre[1], sign, 18, theme.muted, align="centre")
        words.draw_foot(sketch, self.box, *self._summary)
