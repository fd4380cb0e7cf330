"""What the pictures of a window and of a broadcast share."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

from guiapp.core.values.windows import Values
from guiapp.draw import typography
from guiapp.draw.cells import Cell
from guiapp.draw.sketch import Mark, Rect, Sketch
from guiapp.draw.sliding.animation import Animation
from guiapp.draw.sliding.block import BlockFrame, CellBlock, in_three
from guiapp.draw.sliding.entries import Entry
from guiapp.draw.sliding.layout import SLICE_LABEL
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.draw.sliding.rulers import rulers_for
from guiapp.draw.sliding.values import Axes

T = TypeVar("T")


class NoRoom(Exception):
    """A scene cannot be drawn in its box. A message is for the person."""


class Scene:
    """One layer laid out in one box. It draws any step, and says what lies under a point of the latest."""

    def __init__(self, animation: Animation, box: Rect, look: Look) -> None:
        self.rank, self.box, self.look = len(animation.shape), box, look
        self._shape = in_three(animation.shape, 1)
        self._kept: dict[str, tuple[Hashable, Any]] = {}

    def draw(self, sketch: Sketch, cell: Cell, hover: SlidingHit | None) -> str:
        """Returns the step in words."""
        raise NotImplementedError

    def hit(self, x: float, y: float) -> SlidingHit | None:
        raise NotImplementedError

    def entries(self) -> Iterator[Entry]:
        """The numbers of the latest drawing that can be changed."""
        return iter(())

    def kept(self, name: str, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave last time, if the key is the same. Most of a picture stays from step to step."""
        if name not in self._kept or self._kept[name][0] != key:
            self._kept[name] = key, make()
        found: T = self._kept[name][1]
        return found

    def kept_marks(self, sketch: Sketch, name: str, key: Hashable, draw: Callable[[Sketch], object]) -> None:
        def make() -> list[Mark]:
            draw(scratch := Sketch(sketch.width, sketch.height, sketch.theme, sketch.captions))
            return scratch.marks

        sketch.marks += self.kept(name, key, make)

    def kept_values(self, name: str, block: CellBlock, find: Callable[[Axes], Values]) -> Values:
        """A value for each slot of a block."""
        return self.kept(name, block.rulers, lambda: find(block.cells[-self.rank :]).reshape(block.shape))

    def stepped_block(self, name: str, frame: BlockFrame, cell: Cell) -> CellBlock:
        """The part of the steps around a cell."""
        here = [range(position, position + 1) for position in in_three(cell, 0)]
        rulers = rulers_for([range(length) for length in self._shape], here, frame.slots)
        return self.kept(name, rulers, lambda: CellBlock(frame, rulers))


def draw_caption(sketch: Sketch, box: Rect, name: str, size: str, detail: str, align: float = 1) -> None:
    """`align` is 0 for the top of the box and 1 for its foot."""
    lines = typography.wrapped(detail, round(box.width), 11)[:2]
    top = box.top + 12 + align * (box.height - 26 - 13 * len(lines) - 3 * bool(lines))
    if typography.text_width(f"{name[:8]}  {size}", 14, True) > box.width:
        sketch.heading(box.left, top, name, size.replace(" ", ""), box.width, 12)
    else:
        sketch.heading(box.left, top, name, size, box.width)
    for number, line in enumerate(lines):
        sketch.text(box.left, top + 17 + 13 * number, line, 11, sketch.theme.muted)


def draw_slice_labels(sketch: Sketch, block: CellBlock, labels: list[str], below: bool = False) -> None:
    rect, slots, size, projection = block.frame
    for (x, y), words in zip(block.origins.tolist(), labels, strict=True):
        if projection.stacked:
            sketch.text(x - 5, y + 4, words.split()[-1], 10, sketch.theme.muted, align="right")
        else:
            room = projection.pitch(slots)[0] * size - 4
            words = words if typography.text_width(words, 10) <= room else words.split()[-1]
            sketch.text(x, (rect.bottom + 1 if below else y - SLICE_LABEL) + 8, words, 10, sketch.theme.muted)
