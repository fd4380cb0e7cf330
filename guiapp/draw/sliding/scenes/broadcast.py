"""Operands stretched to one shape and combined cell by cell."""

from math import prod

from guiapp.core.layers.windowed import axis_label
from guiapp.core.notation import show_shape
from guiapp.draw import typography
from guiapp.draw.cells import Cell, show_cell
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.sliding import layout
from guiapp.draw.sliding.animation import BroadcastAnimation
from guiapp.draw.sliding.block import CellBlock
from guiapp.draw.sliding.cell_styles import cell_styles, draw_legend, paint, paint_gaps, write
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.draw.sliding.scene import Scene, draw_caption, draw_slice_labels
from guiapp.draw.sliding.tracks import CellKind
from guiapp.draw.sliding.values import SIGNS, broadcast_values
from guiapp.draw.sliding.words import part_caption

_MOST_OPERANDS = 3
_ROW = 20


class BroadcastScene(Scene):
    def __init__(self, animation: BroadcastAnimation, box: Rect, look: Look) -> None:
        super().__init__(animation, box, look)
        self.animation = animation
        # Of many operands, those that stretch are the ones to see.
        by_size = sorted(range(1, len(animation.operands)), key=lambda index: prod(animation.sizes(index)))
        self.shown = [0, *sorted(by_size[: _MOST_OPERANDS - 1])]
        count = len(self.shown) + 1
        table = _ROW * (count + 1) + 10 if box.height > 290 + 130 * look.numbers else 0
        self._table = Rect(box.left, box.bottom - 26 - table, box.width, table)
        room = box._replace(height=box.height - 32 - table)
        arrange: layout.Arrange = layout.stacks if look.oblique else layout.beside if self.rank == 2 else layout.rows
        self.layout = layout.fitted(arrange, room, [tuple(self._shape)] * count, [(1, 1, 1)] * count, look.numbers)
        self.blocks: list[CellBlock] = []

    def hit(self, x: float, y: float) -> SlidingHit | None:
        cell = next(filter(None, (block.cell_at(x, y) for block in self.blocks)), None)
        return SlidingHit("step", cell[-self.rank :]) if cell else None

    def draw(self, sketch: Sketch, cell: Cell, hover: SlidingHit | None) -> str:
        animation, styles = self.animation, cell_styles(sketch.theme)
        self.blocks = [self.stepped_block(f"block {i}", frame, cell) for i, frame in enumerate(self.layout.frames)]
        out = self.blocks[-1]
        cell = hover.cell if hover else cell
        self.kept_marks(sketch, "around", out.rulers, self._draw_surroundings)
        values = None
        if self.look.numbers:
            values = self.kept("values", out.rulers, lambda: broadcast_values(animation, out.cells[-self.rank :]))
        here = out.mask([[at] for at in cell])
        done = out.before(cell)
        lit = [out.mask([[at] for at in animation.source(index, cell)]) for index in self.shown]
        paint(sketch, out, out.present & ~done & ~here, styles["waiting"])
        layers = [(-1, out, done, styles["done"]), (-1, out, here, styles["current"])]
        for index, block, source in zip(self.shown, self.blocks, lit, strict=False):
            own, rest = block.mask([range(size) for size in animation.sizes(index)]), block.present & ~source & ~here
            layers += [
                (index, block, rest & own, styles[CellKind.REAL]),
                (index, block, rest & ~own, styles["copy"]),
                (index, block, here & ~source, styles["idle tap"]),
                (index, block, source, styles["tap"]),
            ]
        for index, block, mask, style in layers:
            paint(sketch, block, mask, style, marked=not values)
            if values:
                write(sketch, block, mask, values[index].reshape(block.shape), style)
        for block in self.blocks:
            sketch.polygons(block.quads(here), stroke=sketch.theme.text, width=1.5)
        taken = [f"{animation.operands[index].name} {show_cell(animation.source(index, cell))}" for index in self.shown]
        more = len(animation.operands) - len(self.shown)
        return f"Output {show_cell(cell)} takes {' and '.join(taken + [f'{more} more'] * bool(more))}"

    def _axis_names(self) -> list[str]:
        step = self.animation.step
        assert step.ctx and step.tensor
        ctx, rank = step.ctx._replace(tensors=(step.tensor,)), len(step.tensor.dims)
        return [axis_label(ctx, axis).replace("channel count", "channel") for axis in range(rank)]

    def _draw_surroundings(self, sketch: Sketch) -> None:
        animation, theme, layer = self.animation, sketch.theme, self.animation.step.layer
        names = [*(animation.operands[index].name for index in self.shown), "Output"]
        sizes = [*map(animation.sizes, self.shown), animation.shape]
        axes = [self._axis_names()[axis] for axis in animation.axes]
        part = part_caption(self.blocks[0].rulers[-self.rank :], animation.shape, [1] * self.rank)
        sign = SIGNS.get(getattr(layer, "function", layer.type), "")
        signs = ["", *[sign] * (len(names) - 2), "=" if sign and len(names) > len(animation.operands) else "→"]
        in_rows = self.layout.arrangement == "rows"
        for index, (block, caption) in enumerate(zip(self.blocks, self.layout.captions, strict=True)):
            stretched = [axis for axis, own, out in zip(axes, sizes[index], animation.shape, strict=True) if own != out]
            detail = f"repeats along {', '.join(stretched)}" if stretched else part or " × ".join(axes)
            draw_caption(sketch, caption, names[index], show_shape(sizes[index]), detail, 0.5 * in_rows)
            paint_gaps(sketch, block)
            if self.rank == 3 and not (in_rows and index):
                draw_slice_labels(sketch, block, [f"{axes[0]} {at}" for at in block.cells[0]])
            x = caption.right + 16 if in_rows else (self.blocks[index - 1].frame.rect.right + caption.left) / 2
            size = 20 if len(signs[index]) == 1 else 11
            sketch.text(x, block.frame.rect.centre[1], signs[index], size, theme.muted, align="centre")
        if self._table.height:
            self._draw_table(sketch)
        styles = cell_styles(theme)
        draw_legend(
            sketch, self.box, [(styles["tap"], "read"), (styles[CellKind.REAL], "stored"), (styles["copy"], "repeated")]
        )

    def _draw_table(self, sketch: Sketch) -> None:
        """The whole shapes, lined up as the rule lines them up."""
        assert self.animation.step.tensor
        theme, box, out = sketch.theme, self._table, self.animation.step.tensor.dims
        operands = [self.animation.operands[index] for index in self.shown]
        names = min(max(typography.text_width(each.name, 12, True) for each in operands) + 16, 140)
        names = max(names, 64)
        pitch = min((box.width - names) / len(out), 76)
        left = box.centre[0] - (names + pitch * len(out)) / 2
        ys = [box.top + _ROW * (row + 0.5) for row in range(len(operands) + 2)]
        for name, y in zip([*(each.name for each in operands), "Output"], ys[1:], strict=True):
            sketch.text(left, y, name, 12, bold=True, room=names - 8)
        for axis, (title, size) in enumerate(zip(self._axis_names(), out, strict=True)):
            x, full = left + names + pitch * (axis + 0.5), show_shape([size])
            sketch.text(x, ys[0], title, 11, theme.muted, align="centre", room=pitch - 4)
            sketch.text(x, ys[-1], full, 12, bold=True, align="centre", room=pitch - 4)
            for operand, y in zip(operands, ys[1:], strict=False):
                own = "–" if operand.landing[axis] is None else show_shape([operand.size_on(axis)])
                grows = operand.size_on(axis) == 1 != size
                text, colour = (f"{own} → {full}", theme.accent) if grows else (own, None)
                sketch.text(x, y, text, 12, colour, align="centre", room=pitch - 4)
        rule = ys[-1] - _ROW / 2
        sketch.lines([[(left, rule), (left + names + pitch * len(out), rule)]], theme.border)
