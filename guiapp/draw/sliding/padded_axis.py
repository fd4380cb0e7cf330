"""The strip that shows how an axis off the page is padded."""

from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.sliding.block import CellBlock
from guiapp.draw.sliding.cell_styles import cell_styles, paint, paint_gaps, plain_block
from guiapp.draw.sliding.rulers import FEWEST_SLOTS, part_of
from guiapp.draw.sliding.tracks import CellKind, MappedTrack

HEIGHT = 70
_CELL = 13
_NAMES = 28


def _draw_names(sketch: Sketch, box: Rect, left: float, caption: str) -> None:
    muted = sketch.theme.muted
    sketch.text(box.centre[0], box.top + 8, caption, 12, muted, align="centre", room=box.width)
    sketch.text(left - 8, box.top + 20 + _CELL / 2, "in", 11, muted, align="right")
    sketch.text(left - 8, box.top + HEIGHT - 4 - _CELL / 2, "out", 11, muted, align="right")


def draw_padded_axis(sketch: Sketch, box: Rect, name: str, track: MappedTrack) -> None:
    assert track.own is not None
    ends = f"{track.own.start} before and {track.steps - track.own.stop} after".replace("-", "−")
    everything = range(min(track.own.start, 0), max(track.own.stop, track.steps))
    ruler = part_of(everything, everything, max(int((box.width - _NAMES) // _CELL), FEWEST_SLOTS))
    styles, left = cell_styles(sketch.theme), box.centre[0] + (_NAMES - len(ruler) * _CELL) / 2
    _draw_names(sketch, box, left, f"The {name} goes from {track.size} to {track.steps}: {ends}")
    for top, cells, shared, alone in (
        (box.top + 20, track.own, styles[CellKind.REAL], styles[CellKind.UNREAD]),
        (box.top + HEIGHT - 4 - _CELL, range(track.steps), styles["done"], styles["done padding"]),
    ):
        block = CellBlock(plain_block(left, top, (1, 1, len(ruler)), _CELL).frame, ((0,), (0,), ruler))
        kept = block.mask([track.own]) & block.mask([range(track.steps)])
        paint(sketch, block, kept, shared)
        paint(sketch, block, block.mask([cells]) & ~kept, alone)
        paint_gaps(sketch, block)
    sketch.lines(block.centres[kept][:, None] - [(0, _CELL / 2), (0, HEIGHT - 24 - _CELL * 1.5)], sketch.theme.faint)
