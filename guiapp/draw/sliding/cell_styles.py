"""How each kind of cell looks. Every kind has a mark or an outline of its own, so none depends on colour."""

from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice
from math import isfinite, isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from guiapp.core.links.cells import Mask
from guiapp.draw import typography
from guiapp.draw.sketch import Floats, Label, Rect, Sketch
from guiapp.draw.sliding.block import FLAT, BlockFrame, CellBlock
from guiapp.draw.sliding.tracks import CellKind
from guiapp.draw.theme import Theme, mixed, rgba


class CellStyle(NamedTuple):
    fill: str | None
    stroke: str | None = None
    mark: str = ""
    text: str | None = None
    solid: bool = False
    """The stroke is not dashed."""


_MANY_CELLS, _FEW_PATCHES = 200, 8
_TURN = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_DISC = np.stack([np.cos(_TURN), np.sin(_TURN)], 1)
_STROKES = {
    "slash": [np.array([(-0.28, 0.28), (0.28, -0.28)])],
    "cross": [np.array([(-0.2, 0.2), (0.2, -0.2)]), np.array([(-0.2, -0.2), (0.2, 0.2)])],
    "plus": [np.array([(-0.2, 0), (0.2, 0)]), np.array([(0, -0.2), (0, 0.2)])],
}


@cache
def cell_styles(theme: Theme) -> dict[CellKind | str, CellStyle]:
    soft = mixed(theme.few, theme.accent, 0.42)
    return {
        CellKind.REAL: CellStyle(theme.few),
        CellKind.UNREAD: CellStyle(theme.unread, mark="slash", text=theme.muted),
        CellKind.ADDED: CellStyle(None, theme.unit, "plus"),
        CellKind.INSERTED: CellStyle(theme.cell, mark="ring", text=theme.muted),
        CellKind.PADDING: CellStyle(None, theme.faint, text=theme.muted),
        CellKind.OVERHANG: CellStyle(None, theme.faint, "cross"),
        CellKind.CROPPED: CellStyle(None, theme.faint, "slash"),
        "copy": CellStyle(mixed(theme.paper, theme.few, 0.35), theme.faint, text=theme.muted),
        "tap": CellStyle(theme.accent, mark="dot", text=theme.on_accent),
        "idle tap": CellStyle(soft, mark="dot"),
        "overhanging tap": CellStyle(soft, mark="cross"),
        "waiting": CellStyle(theme.cell, text=theme.faint),
        "done": CellStyle(theme.unit_soft),
        "done padding": CellStyle(mixed(theme.paper, theme.unit_soft, 0.4), theme.unit),
        "current": CellStyle(theme.unit, text="#1b2130"),
        "weight": CellStyle(mixed(theme.paper, theme.violet, 0.2)),
    }


def paint(sketch: Sketch, block: CellBlock, mask: Mask, style: CellStyle, marked: bool = True) -> None:
    """`marked` is off where a number takes the place of the mark."""
    if not mask.any():
        return
    size, theme = block.frame.size, sketch.theme
    inset = 1 if size >= 24 else 0.5
    is_crowd = (
        style.fill and not style.mark and block.frame.projection is FLAT and inset < 1 and mask.sum() > _MANY_CELLS
    )
    if style.fill and is_crowd and len(patches := list(islice(block.patches(mask), _FEW_PATCHES))) < _FEW_PATCHES:
        # Tiles cost a tenth of polygons. Their gaps lie on two sides only, hence the shift.
        for rect, shape in patches:
            shifted = rect._replace(left=rect.left + 0.501, top=rect.top + 0.501)
            sketch.tiles(shifted, np.broadcast_to(rgba(style.fill), (*shape, 4)), gaps=True)
    elif style.fill:
        sketch.polygons(block.quads(mask, inset), style.fill)
    if style.stroke:
        sketch.lines(block.edges(mask), style.stroke, 1 + style.solid, dashed=not style.solid)
    if style.mark in _STROKES and marked:
        for stroke in _STROKES[style.mark]:
            sketch.lines(block.shapes(mask, stroke), theme.muted)
    elif style.mark == "dot" and marked:
        sketch.polygons(block.shapes(mask, _DISC * min(0.15, 4 / size)), style.text or theme.text)
    elif style.mark == "ring" and marked:
        sketch.polygons(block.shapes(mask, _DISC[:: 1 + (size < 20)] * min(0.16, 4.5 / size)), stroke=theme.faint)


def paint_gaps(sketch: Sketch, block: CellBlock) -> None:
    """Dots where cells are left out."""
    for axis, along in ((2, (1, 0)), (1, (0, 1))):
        if gaps := [slot for slot, cell in enumerate(block.rulers[axis]) if cell is None]:
            across = [slot for slot, cell in enumerate(block.rulers[3 - axis]) if cell is not None]
            mask = np.zeros(block.shape, bool)
            np.moveaxis(mask, axis, 2)[:, across[len(across) // 2], gaps] = True
            centres = block.shapes(mask, np.outer((-0.27, 0, 0.27), along)).reshape(-1, 1, 2)
            sketch.polygons(centres + _DISC * min(max(block.frame.size / 16, 1), 1.7), sketch.theme.muted)


@lru_cache(maxsize=4096)
def show_number(value: float, decimals: int = 1, fractions: bool = False) -> str:
    """Below 1 it keeps two digits. With `fractions`, a ninth is 1/9."""
    if isnan(value):
        return ""
    if fractions and isfinite(value) and round(value, 1) != value:
        ratio = Fraction(value).limit_denominator(256)
        if ratio and abs(ratio - value) < 1e-12 and (abs(ratio.numerator) == 1 or round(value, 2) != value):
            return str(ratio).replace("-", "−")
    value = round(value, 9) + 0.0
    if abs(value) >= 1e7 or abs(value) < 1:
        return f"{value:.{2 if abs(value) < 1 else 3}g}".replace("e+0", "e").replace("-", "−")
    decimals = 2 if fractions else decimals if decimals > 1 or abs(value) < 100 else 0
    return f"{round(value, decimals):.10g}".replace("-", "−")


def can_number(frame: BlockFrame) -> bool:
    return frame.size >= 13 and frame.size * frame.projection.thickness >= 11


def write(
    sketch: Sketch,
    block: CellBlock,
    mask: Mask,
    values: NDArray[np.float64],
    style: CellStyle,
    bold: bool = False,
    fractions: bool = False,
) -> None:
    frame = block.frame
    if not (can_number(frame) and mask.any()):
        return
    size = round(min(max(frame.size * frame.projection.thickness**0.5 * 0.46, 9), 20))
    colour = style.text or sketch.theme.text
    for (x, y), value in zip(block.centres[mask].tolist(), values[mask].tolist(), strict=True):
        if text := show_number(value, 1, fractions):
            length = len(text) + 0.4 * (value < 0)
            fitting = size if len(text) < 3 else min(size, int(frame.size * 1.25 / length + 1.5))
            sketch.marks.append(Label(x, y, text, fitting, colour, bold, 0.5))


def plain_block(left: float, top: float, shape: tuple[int, ...], size: float) -> CellBlock:
    """A flat block that shows all of its cells."""
    width, height = FLAT.extent(shape)
    frame = BlockFrame(Rect(round(left), round(top), width * size, height * size), shape, size, FLAT)
    return CellBlock(frame, tuple(tuple(range(length)) for length in shape))


def draw_legend(sketch: Sketch, box: Rect, entries: list[tuple[CellStyle, str]]) -> None:
    if not sketch.captions:
        return
    for (x, y), (style, words) in zip(legend_places(box, [words for _, words in entries]), entries, strict=True):
        swatch = plain_block(x, y - 7, (1, 1, 1), 14)
        paint(sketch, swatch, swatch.present, style)
        if style.mark == "digit":
            sketch.text(x + 7, y, "2", 10, style.text, align="centre")
        sketch.text(x + 19, y, words, 11, sketch.theme.muted)


def legend_places(box: Rect, labels: list[str]) -> list[tuple[float, float]]:
    """Entries wrap onto further lines, the last of which lies at the foot of `box`."""
    places, x, line = [], box.left, 0
    for words in labels:
        width = 19 + typography.text_width(words, 11)
        if x + width > box.right and x > box.left:
            x, line = box.left, line + 1
        places.append((x, line))
        x += width + 14
    return [(x, box.bottom - 8 - 18 * (line - row)) for x, row in places]


def hull(points: Floats) -> Floats:
    """The convex hull, by Andrew's monotone chain."""
    ordered = sorted(set(map(tuple, points.reshape(-1, 2).tolist())))
    outline: list[tuple[float, ...]] = []
    for side in (ordered, ordered[::-1]):
        chain: list[tuple[float, ...]] = []
        for x, y in side:
            while len(chain) > 1:
                (x0, y0), (x1, y1) = chain[-2:]
                if (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0):
                    break
                chain.pop()
            chain.append((x, y))
        outline += chain[:-1]
    return np.array(outline)
