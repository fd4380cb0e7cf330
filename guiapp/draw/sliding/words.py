"""What the sliding-window figure says."""

from collections.abc import Sequence
from math import prod

from guiapp.core.notation import plural, show_per_axis
from guiapp.draw import typography
from guiapp.draw.cells import Cell, cell_nouns, show_cell, show_cells, show_span
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.sliding.animation import WindowAnimation
from guiapp.draw.sliding.cell_styles import show_number
from guiapp.draw.sliding.rulers import Ruler
from guiapp.draw.sliding.tracks import CellKind, MappedTrack, SlidingTrack, StridedTrack, TransposedTrack
from guiapp.draw.sliding.values import LayerValues

_COPIES = {"reflect": "reflected", "symmetric": "mirrored", "replicate": "repeated", "circular": "wrapped"}


def cells_read(animation: WindowAnimation, cell: Cell) -> list[range]:
    """The cells, and not the padding or the inserted zeros, under the window."""
    found = []
    for track, taps in zip(animation.tracks, animation.taps(cell), strict=True):
        spacing = track.spacing if isinstance(track, SlidingTrack) else 1
        inside = taps[max(-(taps.start // taps.step), 0) : len(range(taps.start, track.size * spacing, taps.step))]
        hits = [index for index, at in enumerate(inside[: 2 * spacing]) if at % spacing == 0][:2]
        on_cells = inside[hits[0] :: hits[1] - hits[0] if hits[1:] else len(inside)] if hits else range(0)
        step = max(on_cells.step // spacing, 1)
        found.append(range(on_cells[0] // spacing, on_cells[-1] // spacing + 1, step) if on_cells else on_cells)
    return found


def step_caption(animation: WindowAnimation, cell: Cell) -> str:
    real = cells_read(animation, cell)
    count = prod(map(len, real))
    others = prod(map(len, animation.taps(cell))) - count
    if animation.stamps:
        lands = f"stamps onto output {show_cells(real)}" if count else "stamps onto no output"
        return f"Input {show_cell(cell)} {lands}" + (f", with {plural(others, 'cell')} cropped" if others else "")
    output = f"Output {show_cell(cell)}"
    if not count:
        return f"{output} {'reads no input cell' if others else 'is padding'}"
    rest = plural(others, "zero") if animation.transposed else f"{plural(others, 'cell')} beyond the edge"
    return f"{output} reads input {show_cells(real)}" + (f", and {rest}" if others else "")


def probe_caption(animation: WindowAnimation, position: Cell) -> str:
    readers = animation.readers(position)
    count = prod(map(len, readers))
    kind = max(track.kind(at) for track, at in zip(animation.tracks, position, strict=True))
    names = {
        CellKind.INSERTED: "This inserted zero",
        CellKind.PADDING: "This padding",
        CellKind.OVERHANG: "This overhang",
        CellKind.CROPPED: "This cropped cell",
    }
    cell = tuple(track.cell(at) or 0 for track, at in zip(animation.tracks, position, strict=True))
    name = names.get(kind) or f"{'Output' if animation.stamps else 'Input'} {show_cell(cell)}"
    if animation.stamps:
        return f"{name} gets {plural(count, 'stamp')}" + (f", from input {show_cells(readers)}" if count else "")
    copied = getattr(animation.tracks[0], "border", "zeros") != "zeros" and kind is CellKind.REAL
    if not count:
        return f"{name} is read only through the padding" if copied else f"{name} is never read"
    return f"{name} lies under the window of {plural(count, 'output')}: {show_cells(readers)}"


def padding_caption(animation: WindowAnimation) -> str:
    """What surrounds the cells under the window."""
    tracks = [track for track in animation.tracks if isinstance(track, StridedTrack)]
    if not tracks:
        return ""
    ends = [(t.before, t.after if isinstance(t, SlidingTrack) else t.end - t.size) for t in tracks]
    if animation.stamps:
        ends = [(max(before, 0), max(after, 0)) for before, after in ends]
    words = [str(before) if before == after else f"{before}|{after}" for before, after in ends]
    amount = (words[0] if len(set(words)) == 1 else " × ".join(words)).replace("-", "−")
    if len(set(ends)) == 1 and ends[0][0] != ends[0][1]:
        amount = f"{ends[0][0]} before, {ends[0][1]} after".replace("-", "−")
    if animation.stamps:
        return f"cropped by {amount}" if any(map(any, ends)) else "nothing cropped"
    padding = f"padding {amount}" if any(map(any, ends)) else "no padding"
    zeros = [track.spacing - 1 for track in tracks if isinstance(track, SlidingTrack)]
    noun = "zero" if set(zeros) == {1} else "zeros"
    return f"{padding}, {show_per_axis(zeros)} {noun} between cells" if any(zeros) else padding


def part_caption(rulers: Sequence[Ruler], lengths: Sequence[int], spacings: Sequence[int]) -> str:
    """Which cells a block shows, if that is not all of them."""
    parts = []
    for noun, ruler, length, spacing in zip(cell_nouns(len(lengths)), rulers, lengths, spacings, strict=True):
        if None in ruler:
            cells = [min(max(at, 0), (length - 1) * spacing) for at in ruler if at is not None]
            parts.append(f"{noun}s {show_span(-(-cells[0] // spacing), cells[-1] // spacing)}")
    return ", ".join(parts)


def legend_keys(animation: WindowAnimation) -> list[tuple[CellKind | str, str]]:
    """The same for every step, so that the legend holds still."""
    tracks, layer = animation.tracks, animation.step.layer
    windows = [track for track in tracks if isinstance(track, SlidingTrack)]
    stamps = [track for track in tracks if isinstance(track, TransposedTrack)]
    mapped = [track for track in tracks if isinstance(track, MappedTrack)]
    copies = _COPIES.get(getattr(layer, "border", None) or getattr(layer, "mode", ""))
    padding = f"{copies} padding" if copies else "padding"
    keys: list[tuple[CellKind | str, str, bool]] = [
        ("tap", "kernel cell" if windows or stamps else "read", True),
        ("copy" if copies else CellKind.PADDING, padding, any(max(w.before, w.after) > 0 for w in windows)),
        ("done padding", padding, any(m.own and (m.own.start > 0 or m.own.stop < m.steps) for m in mapped)),
        (CellKind.INSERTED, "inserted zero", any(w.spacing > 1 < w.size for w in windows)),
        (CellKind.OVERHANG, "overhang", any(w.end > w.length + max(w.after, 0) for w in windows)),
        (CellKind.UNREAD, "never read", any(track.drops_cells for track in tracks)),
        (CellKind.CROPPED, "cropped", any(len(s.positions) > s.size for s in stamps)),
        (CellKind.ADDED, "output padding", any(s.before < 0 or s.end < s.size for s in stamps)),
    ]
    return [(key, words) for key, words, present in keys if present]


def values_note(values: LayerValues) -> str:
    """Where the values come from, and which channels they are of."""
    notes, has_several = [values.origin], values.has_input and values.feed.shape[0] > 1
    if values.kernels is None:
        notes.append(f"channel {values.channel}" * has_several)
    else:
        notes += [f"input channel {values.channel}" * has_several, f"filter {values.filter}" * (values.filters > 1)]
    if values.animation.stamps:
        notes += ["the output sums all channels" * (len(values.channels) > 1)]
        notes += [f"bias {values.bias.item():g}"] if values.bias is not None and values.bias.any() else []
    return ", ".join(filter(None, notes))


def equals(*values: float) -> str:
    """The sign for a line of these values, as `show_number` gives them with two decimals."""
    shown = [float(show_number(value, 2).replace("−", "-") or "nan") for value in values]
    return "=" if all(abs(each - value) < 1e-9 for each, value in zip(shown, values, strict=True)) else "≈"


def _foot_lines(box: Rect, title: str, text: str) -> tuple[float, list[str]]:
    indent = typography.text_width(title, 12, True) + 10
    return indent, typography.wrapped(text, round(box.width - indent), 12)


def foot_height(box: Rect, title: str, text: str) -> float:
    return 16 * len(_foot_lines(box, title, text)[1]) + 2


def draw_foot(sketch: Sketch, box: Rect, title: str, text: str) -> None:
    """A word or two in bold, and a sentence that explains it."""
    if not sketch.captions:
        return
    (indent, lines), top = _foot_lines(box, title, text), box.bottom - foot_height(box, title, text) + 8
    sketch.text(box.left, top, title, 12, bold=True)
    for number, line in enumerate(lines):
        sketch.text(box.left + indent, top + 16 * number, line, 12, sketch.theme.muted)
