"""A window over its input while the output fills in, or a kernel stamped once for each input cell."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from guiapp.core.layers.borders import Pad
from guiapp.core.links.cells import Mask
from guiapp.core.notation import show_shape
from guiapp.core.step import Step
from guiapp.draw.cells import Cell
from guiapp.draw.sketch import Floats, Rect, Sketch
from guiapp.draw.sliding import layout, padded_axis, words, working
from guiapp.draw.sliding.animation import WindowAnimation
from guiapp.draw.sliding.block import CellBlock, in_three
from guiapp.draw.sliding.cell_styles import (
    CellStyle,
    can_number,
    cell_styles,
    draw_legend,
    hull,
    legend_places,
    paint,
    paint_gaps,
    write,
)
from guiapp.draw.sliding.entries import Entry, input_entries
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.draw.sliding.rulers import rulers_for
from guiapp.draw.sliding.scene import Scene, draw_caption, draw_slice_labels
from guiapp.draw.sliding.tracks import STILL, CellKind, MappedTrack, SlidingTrack
from guiapp.draw.sliding.values import values_of
from guiapp.draw.theme import Theme, mixed, translucent

_LEAST_FOR_GRIDS = 150
_LEAST_FOR_WORKING = 72
_CAPTION_ALIGNS: dict[str, list[float]] = {"under": [1, 0], "lifted": [0.5, 0.5]}
_SLICE_WORDS = {
    CellKind.INSERTED: "zeros",
    CellKind.PADDING: "pad",
    CellKind.OVERHANG: "over",
    CellKind.CROPPED: "crop",
}


class WindowScene(Scene):
    """`field` is the block that the window lies on, and `stepped` the one with a cell for each step."""

    def __init__(self, animation: WindowAnimation, steps: Mapping[str, Step], box: Rect, look: Look) -> None:
        super().__init__(animation, box, look)
        self.animation, self.tracks = animation, in_three(animation.tracks, STILL)
        layer = animation.step.layer
        # Without numbers, padding that copies the input would look like any other.
        numbered = look.numbers or (isinstance(layer, Pad) and layer.mode != "zeros")
        self.samples = values_of(animation, steps, look.filter) if numbered else None
        self._working: Callable[[], Iterator[Entry]] = lambda: iter(())
        self.keys = words.legend_keys(animation)
        self._copies = any(key == "copy" for key, _ in self.keys)
        self._notes = ["no numbers for this layer"] if look.numbers and not self.samples else []
        if self.samples and (note := words.values_note(self.samples)):
            self._notes.append(note)
        if animation.stamps:
            self._notes.insert(0, "shade: overlap" if self.samples else "stamps on a cell in the end")
        self._order = slice(None, None, -1 if animation.stamps else 1)
        """Turns (field, stepped) into (input, output), and back."""
        self._lay_out()
        self.field = self.stepped = CellBlock(self._field_frame, ((), (), ()))

    def _lay_out(self) -> None:
        animation, box = self.animation, self.box
        top = legend_places(box, [*(label for _, label in self.keys), *self._notes])[0][1] - 16
        box = box._replace(height=top - box.top)
        self._pads: list[tuple[Rect, str, MappedTrack]] = []
        needed = _LEAST_FOR_GRIDS + 70 * bool(self.samples) + 90 * (self.rank == 3)
        for name, padded in animation.other_pads:
            if box.height > needed:
                box, foot = _split(box, padded_axis.HEIGHT)
                self._pads.append((foot, name, padded))
        self.layout, self._panel = self._best_layout(box, max(box.height * 0.28, _LEAST_FOR_WORKING))
        if self._panel and self._panel.height > _LEAST_FOR_WORKING:
            # The working gives way if that brings the whole input into sight.
            tight = self._best_layout(box, _LEAST_FOR_WORKING)
            if self._is_whole(tight[0]) and not self._is_whole(self.layout):
                self.layout, self._panel = tight
        self._field_frame, self._stepped_frame = self.layout.frames[self._order]
        self._field_caption, self._stepped_caption = self.layout.captions[self._order]
        track, field, stepped = self.tracks[2], self._field_frame, self._stepped_frame
        keeps_size = (
            isinstance(track, SlidingTrack) and track.steps == track.size and field.slots[2] == len(track.positions)
        )
        if self.rank == 1 and self.layout.arrangement == "under" and keeps_size:
            # Under the input's own cells, a causal window is seen to be causal.
            left = field.rect.left - track.positions.start * field.size
            self._stepped_frame = stepped._replace(rect=stepped.rect._replace(left=left))
            self._stepped_caption = self._stepped_caption._replace(left=min(left, self._stepped_caption.right - 200))

    def _best_layout(self, box: Rect, for_working: float) -> tuple[layout.BlockLayout, Rect | None]:
        """The grids, and the place of the arithmetic if there is any."""
        choices: list[tuple[Rect, Rect | None]] = [(box, None)]
        if self.samples and self.samples.operation != "copy":
            choices = [_split(box, working.room_for(self.samples, box.width, for_working)[1])]
            width, height = working.room_for(self.samples, box.width * 0.48, box.height)
            if height > working.RESULT_ALONE:
                side = Rect(box.right - width, box.centre[1] - height / 2, width, height)
                choices.append((box._replace(width=box.width - width - 16), side))
        found = [(self._fitted(arrange, room), panel) for room, panel in choices for arrange in self._arrangements]
        return max(found, key=lambda pair: pair[0].merit)

    @cached_property
    def _lengths(self) -> list[Cell]:
        """The slots that the input and the output would need."""
        return [tuple(len(track.positions) for track in self.tracks), tuple(self._shape)][self._order]

    def _is_whole(self, found: layout.BlockLayout) -> bool:
        return [frame.slots for frame in found.frames] == self._lengths

    @property
    def _arrangements(self) -> list[layout.Arrange]:
        if self.look.oblique:
            return [layout.stacks if self.rank == 3 else layout.lifted]
        return [layout.beside, layout.under] if self.rank == 2 else [layout.under]

    def _fitted(self, arrange: layout.Arrange, box: Rect) -> layout.BlockLayout:
        taps = [track.taps(track.steps // 2) for track in self.tracks]
        spans = [(len(taps[0]), *(each.stop - each.start for each in taps[1:])), (1, 1, 1)]
        # Stamps come with their overlap counts.
        return layout.fitted(
            arrange, box, self._lengths, spans[self._order], bool(self.samples) or self.animation.stamps
        )

    def hit(self, x: float, y: float) -> SlidingHit | None:
        for part, block in (("step", self.stepped), ("tap", self.field)):
            if cell := block.cell_at(x, y):
                return SlidingHit(part, cell[-self.rank :])
        return None

    def entries(self) -> Iterator[Entry]:
        yield from self._working()
        if self.samples and can_number(self.field.frame):
            yield from input_entries(
                self.samples, self.stepped if self.animation.stamps else self.field, self.samples.channel
            )

    def draw(self, sketch: Sketch, cell: Cell, hover: SlidingHit | None) -> str:
        # The part under the mouse follows the chosen cell, so that it does not slide away.
        self.stepped = self.stepped_block("stepped", self._stepped_frame, cell)
        cell = hover.cell if hover and hover.part == "step" else cell
        probe = hover.cell if hover and hover.part == "tap" else None
        self.field = self._field_block(cell)
        if probe:
            taps, steps = self.field.mask([[at] for at in probe]), self.stepped.mask(self.animation.readers(probe))
        else:
            taps, steps = self.field.mask(self.animation.taps(cell)), self.stepped.mask([[at] for at in cell])
        window, here = self.field.bounds(taps), self.stepped.bounds(steps)
        beam, lines = self._beam(window, here)
        sketch.wash([beam], sketch.theme.accent, 0.08)
        self.kept_marks(sketch, "around", (self.field.rulers, self.stepped.rulers), self._draw_surroundings)
        self.kept_marks(sketch, "foot", None, self._draw_foot)
        (self._draw_stamped if self.animation.stamps else self._draw_read)(sketch, cell, taps)
        self._draw_stepped(sketch, cell, steps)
        theme = sketch.theme
        sketch.lines_behind_text(lines, translucent(theme.text, 0.3 if self.samples else 0.5))
        sketch.polygons(np.concatenate([window, here]), stroke=theme.text, width=2 if self.layout.size > 16 else 1.5)
        if self.samples and self._panel:
            self._working = working.draw_working(sketch, self._panel, self.samples, self.samples.working(cell))
        return words.probe_caption(self.animation, probe) if probe else words.step_caption(self.animation, cell)

    def _field_block(self, cell: Cell) -> CellBlock:
        taps = in_three(self.animation.taps(cell), range(1))
        for axis, (track, step) in enumerate(zip(self.tracks, in_three(cell, 0), strict=True)):
            # Padding after the end reads nothing, and is shown beside the last cell.
            if not taps[axis] and isinstance(track, MappedTrack) and track.own and step >= track.own.stop:
                taps[axis] = range(track.size - 1, track.size)
        rulers = rulers_for([track.positions for track in self.tracks], taps, self._field_frame.slots)
        return self.kept("field", rulers, lambda: CellBlock(self._field_frame, rulers))

    @property
    def kinds(self) -> NDArray[np.int_]:
        return self.kept("kinds", self.field.rulers, lambda: self.field.kinds(self.tracks))

    @property
    def overlaps(self) -> NDArray[np.float64]:
        """How many steps touch each slot of the field."""

        def make() -> NDArray[np.float64]:
            pairs = zip(self.tracks, self.field.cells, strict=True)
            slices, rows, columns = np.ix_(*([len(track.readers(at)) for at in cells] for track, cells in pairs))
            return np.asarray(slices * rows * columns, float)

        return self.kept("overlaps", self.field.rulers, make)

    def _style(self, theme: Theme, kind: CellKind) -> CellStyle:
        return cell_styles(theme)["copy" if self._copies and kind is CellKind.PADDING else kind]

    def _draw_read(self, sketch: Sketch, cell: Cell, taps: Mask) -> None:
        field, kinds, styles, samples = self.field, self.kinds, cell_styles(sketch.theme), self.samples
        values = self.kept_values("read", field, samples.under_window) if samples else None
        layers = [((kinds == kind) & ~taps, self._style(sketch.theme, kind)) for kind in self._present_kinds]
        real, beyond = kinds <= CellKind.UNREAD, kinds == CellKind.OVERHANG
        layers += [
            (taps & real, styles["tap"]),
            (taps & ~real & ~beyond, styles["idle tap"]),
            (taps & beyond, styles["overhanging tap"]),
        ]
        for mask, style in layers:
            numbered = values is not None and can_number(field.frame)
            paint(sketch, field, mask, style, marked=not numbered or style.mark in ("slash", "cross"))
            if values is not None:
                write(sketch, field, mask, values, style)
        if self._copies and (copied := taps & (kinds == CellKind.PADDING)).any():
            pairs = zip(self.tracks, field.cells, np.nonzero(copied), strict=True)
            held = [[track.cell(cells[slot]) for slot in slots] for track, cells, slots in pairs]
            originals = np.any([field.mask([[at or 0] for at in each]) for each in set(zip(*held, strict=True))], 0)
            sketch.polygons(field.quads(originals & ~taps, 2), stroke=sketch.theme.accent, width=1.5)

    @property
    def _present_kinds(self) -> list[CellKind]:
        return self.kept("present", self.field.rulers, lambda: [p for p in CellKind if (self.kinds == p).any()])

    @cached_property
    def _most_overlaps(self) -> int:
        """The count of a cell far from the edges, where it is greatest."""
        counts = []
        for track in self.tracks:
            middle = track.taps(track.steps // 2)
            counts.append(max(len(track.readers(at)) for at in middle[max(len(middle) // 2 - 32, 0) :][:64]))
        return prod(counts)

    def _draw_stamped(self, sketch: Sketch, cell: Cell, taps: Mask) -> None:
        field, kinds, theme, overlaps = self.field, self.kinds, sketch.theme, self.overlaps
        styles, inside = cell_styles(theme), kinds == CellKind.REAL
        reached = self._reached(cell) & inside
        values = overlaps
        if self.samples:
            values = self.samples.outputs(field.cells[-self.rank :], cell).reshape(field.shape)
        for kind in (CellKind.CROPPED, CellKind.ADDED):
            paint(sketch, field, kinds == kind, styles[kind])
        for count in np.unique(overlaps[inside]).tolist():
            share, alike = min(max(count - 1, 0) / max(self._most_overlaps - 1, 1), 1), inside & (overlaps == count)
            fill = mixed(mixed(theme.paper, theme.unit_soft, 0.75), theme.unit, share)
            style = CellStyle(fill, text=styles["current"].text if share > 0.4 else None)
            paint(sketch, field, alike & reached, style)
            write(sketch, field, alike & reached, values, style)
            # Grey shows the checkerboard that is still to come.
            style = CellStyle(mixed(theme.cell, theme.faint, 0.6 * share), text=None if share > 0.4 else theme.muted)
            paint(sketch, field, alike & ~reached, style)
            if not self.samples:
                write(sketch, field, alike & ~reached, values, style)
        sketch.polygons(field.quads(taps, 2), stroke=theme.accent, width=2 if field.frame.size > 16 else 1.25)

    def _reached(self, cell: Cell) -> Mask:
        """The slots of the field on which some step up to `cell` has stamped."""
        firsts = [
            [next(iter(track.readers(at)), -1) for at in cells]
            for track, cells in zip(self.tracks, self.field.cells, strict=True)
        ]
        earliest = CellBlock(self.field.frame, tuple(map(tuple, firsts)))
        return (earliest.before(cell) | earliest.mask([[at] for at in cell])) & (self.overlaps > 0)

    def _draw_stepped(self, sketch: Sketch, cell: Cell, steps: Mask) -> None:
        stepped, styles, samples, stamps = self.stepped, cell_styles(sketch.theme), self.samples, self.animation.stamps
        done, rest = stepped.before(cell) & ~steps, stepped.present & ~steps
        if stamps:
            layers = [(rest, styles[CellKind.REAL]), (steps, styles["tap"])]
        else:
            own = stepped.mask([getattr(track, "own", None) or range(track.steps) for track in self.tracks])
            layers = [(done & own, styles["done"]), (done & ~own, styles["done padding"]), (steps, styles["current"])]
            if samples and samples.has_own:
                # With numbers of one's own, the whole result is what one wants to see.
                layers.append((rest & ~done & own, CellStyle(sketch.theme.cell, text=sketch.theme.muted)))
            else:
                paint(sketch, stepped, rest & ~done & own, styles["waiting"])
            paint(sketch, stepped, rest & ~done & ~own, styles[CellKind.PADDING])
        values = (
            self.kept_values("results", stepped, samples.inputs if stamps else samples.outputs) if samples else None
        )
        for mask, style in layers:
            paint(sketch, stepped, mask, style, marked=values is None)
            if values is not None:
                write(sketch, stepped, mask, values, style, bold=mask is steps)

    def _beam(self, window: Floats, here: Floats) -> tuple[Floats, Floats]:
        """The shade and the lines that join the window to its cell."""
        if not (len(window) and len(here)):
            return np.zeros((0, 2)), np.zeros((0, 2, 2))
        if self.layout.arrangement == "under":
            upper, lower = (here, window) if self.animation.stamps else (window, here)
            corners = np.array([upper[0, 3], upper[-1, 2], lower[-1, 1], lower[0, 0]])
            return corners, corners[np.array([(0, 3), (1, 2)])]
        outline = hull(np.concatenate([window, here]))
        if self.layout.arrangement == "lifted":
            return outline, np.stack([window[0], here[0]], 1)
        on_window = (outline[:, None] == window.reshape(-1, 2)).all(axis=2).any(axis=1)
        return outline, np.stack([outline, np.roll(outline, 1, 0)], 1)[on_window != np.roll(on_window, 1)]

    def _draw_surroundings(self, sketch: Sketch) -> None:
        animation, tracks, rank = self.animation, self.animation.tracks, self.rank
        sizes, spacings = [t.size for t in tracks], [t.spacing if isinstance(t, SlidingTrack) else 1 for t in tracks]
        names = ("Output", "Input") if animation.stamps else ("Input", "Output")
        aligns = _CAPTION_ALIGNS.get(self.layout.arrangement, [0, 0])[self._order]
        part = words.part_caption(self.field.rulers[-rank:], sizes, spacings) or words.padding_caption(animation)
        draw_caption(sketch, self._field_caption, names[0], show_shape(sizes), part, aligns[0])
        part = words.part_caption(self.stepped.rulers[-rank:], animation.shape, [1] * rank)
        draw_caption(sketch, self._stepped_caption, names[1], show_shape(animation.shape), part, aligns[1])
        for block in (self.field, self.stepped):
            paint_gaps(sketch, block)
            if rank == 3:
                below = self.layout.arrangement == "under" and block.frame is self.layout.frames[1]
                draw_slice_labels(sketch, block, [self._slice_label(block, at) for at in block.cells[0]], below)

    def _draw_foot(self, sketch: Sketch) -> None:
        animation = self.animation
        for box, name, track in self._pads:
            padded_axis.draw_padded_axis(sketch, box, name, track)
        styles = cell_styles(sketch.theme)
        entries = [(styles[key], label) for key, label in self.keys]
        if animation.stamps:
            entries[0] = CellStyle(None, sketch.theme.accent, solid=True), "stamp"
        notes = [CellStyle(sketch.theme.unit_soft, mark="" if self.samples else "digit")] * animation.stamps
        notes.append(CellStyle(sketch.theme.cell, mark="digit" if self.samples else "slash"))
        draw_legend(sketch, self.box, [*entries, *zip(notes, self._notes, strict=False)])

    def _slice_label(self, block: CellBlock, position: int) -> str:
        if block is self.stepped:
            return f"slice {position}"
        track = self.tracks[0]
        return _SLICE_WORDS.get(track.kind(position)) or f"slice {track.cell(position)}"


def _split(box: Rect, foot: float) -> tuple[Rect, Rect]:
    return box._replace(height=box.height - foot - 10), box._replace(top=box.bottom - foot, height=foot)
