"""Why a layer does not fit, as a picture."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from guiapp.advice.walk import numbers
from guiapp.analysis import Analysis
from guiapp.core.links.maps import number
from guiapp.core.notation import show_shape
from guiapp.core.step import OTHER_BRANCH, Step
from guiapp.core.tensor import Tensor
from guiapp.core.window import ResolvedWindow
from guiapp.draw import typography
from guiapp.draw.grid import Grid
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.theme import rgba, translucent


def draw_error(sketch: Sketch, analysis: Analysis, layer: str) -> str:
    """Draw the error of a layer, or of the one that it waits for. Returns what it says in words."""
    step = analysis.steps[analysis.steps[layer].waits_for or layer]
    if step.error is None:
        words = _why_unknown(analysis, step.layer.name)
        sketch.message(f"The shape of {layer} is not known", [words])
        return words
    name, room = step.layer.name, sketch.width - 40
    title = f"{name} does not fit" if name == layer else f"{layer} waits for {name}, which does not fit"
    sketch.text(20, 24, title, 15, sketch.theme.error, bold=True, room=room)
    top = sketch.paragraph(20, 42, step.error.message, min(room, 640), 13) + 20
    box = Rect(20, top, room, sketch.height - top - 20)
    if box.height > 90 and box.width > 200:
        facts = step.error.facts
        windows: tuple[ResolvedWindow, ...] = facts.get("windows") or ()
        sizes = [size for resolved in windows for size in (resolved.window.size, resolved.before, resolved.after)]
        if step.error.code == "window_too_large" and numbers(sizes):
            _draw_window(sketch, box, step, windows)
        elif not ("pair" in facts and _draw_two_maps(sketch, box, step, facts["pair"])):
            _draw_shapes(sketch, box, step)
    return f"{title}. {step.error.message}"


def _why_unknown(analysis: Analysis, name: str) -> str:
    branches = (p.message for p in analysis.problems if p.layer == name and p.code == OTHER_BRANCH)
    return next(branches, f"Nothing says what shape {name} gives. Enter it in that layer's form.")


def worst_two(at_fault: Sequence[bool]) -> list[int]:
    """The axes to draw, in their order: those at fault, and otherwise the last."""
    return sorted(sorted(range(len(at_fault)), key=lambda axis: (not at_fault[axis], -axis))[:2])


def _draw_window(sketch: Sketch, box: Rect, step: Step, windows: tuple[ResolvedWindow, ...]) -> None:
    """The window laid over the padded input, hanging over its edge."""
    theme = sketch.theme
    shown = worst_two([number(resolved.out) < 1 for resolved in windows])
    axes = [(number(s.window.size), number(s.before), number(s.after), s.window) for s in (windows[i] for i in shown)]
    size = tuple(length for length, *_ in axes)
    reach = {
        i: range(-before, max(length + after, window.span - before))
        for i, (length, before, after, window) in enumerate(axes)
    }
    area = Rect(box.left, box.top + 28, box.width, box.height - 52 if len(axes) == 2 else 40)
    frame = Grid.fitted(area, size, reach, {})
    frame = frame.moved(box.left + (box.width - frame.rect.width) / 2, area.top)
    padded = {i: range(-before, length + after) for i, (length, before, after, _) in enumerate(axes)}
    grid = Grid(frame.place([(cells.start, cells.stop - 1) for cells in padded.values()]).at_least(2), size, padded, {})
    window_rect = frame.place([(-before, window.span - before - 1) for _, before, _, window in axes])
    sketch.rect(window_rect, theme.error_soft)
    sketch.rect(grid.rect, theme.paper)
    grid.paint(sketch, grid.filled(theme.few))
    sketch.rect(window_rect, stroke=theme.error, width=2)
    if frame.distinct:
        taps = product(*(range(-before, window.span - before, window.dilation) for _, before, _, window in axes))
        dots = [frame.place([(cell, cell) for cell in tap]).centre for tap in taps]
        diamond = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)]) * min(min(frame.step) * 0.2, 5)
        sketch.polygons(np.array(dots)[:, None] + diamond, translucent(theme.error, 0.85))
    left = min(frame.rect.left, box.right - 260)
    sketch.heading(left, box.top + 10, step.sources[0], show_shape(size), box.right - left)
    span = show_shape(window.span for *_, window in axes)
    sketch.text(left, frame.rect.bottom + 16, f"the window spans {span}", 12, theme.error)


def _draw_two_maps(sketch: Sketch, box: Rect, step: Step, pair: tuple[int, int]) -> bool:
    """Two maps at one scale, with the cells that have no partner struck out."""
    theme = sketch.theme
    sizes = [numbers(step.inputs[index].spatial_dims) or () for index in pair]
    if not all(sizes) or len(sizes[0]) != len(sizes[1]) or sizes[0] == sizes[1]:
        return False
    axes = worst_two([one != other for one, other in zip(*sizes, strict=True)])
    planes = [tuple(size[axis] for axis in axes) for size in sizes]
    common, most = tuple(map(min, *planes)), tuple(map(max, *planes))
    stacked = len(axes) == 1
    half = Rect(
        box.left, box.top + 28, box.width if stacked else box.width / 2 - 20, 30 if stacked else box.height - 52
    )
    frame = Grid.fitted(half, most, dict(enumerate(map(range, most))), {})
    width = max(frame.rect.width, min(half.width, 200))
    start = box.left if stacked else box.centre[0] - width - 20
    for place, (index, plane) in enumerate(zip(pair, planes, strict=True)):
        left, top = (start, half.top + place * 80) if stacked else (start + place * (width + 40), half.top)
        rect = frame.moved(left, top).place([(0, length - 1) for length in plane]).at_least(2)
        grid = Grid(rect, plane, dict(enumerate(map(range, plane))), {})
        colours, extra = grid.filled(theme.few), np.ones(grid.tile_counts, bool)
        shares = [length / whole for length, whole in zip(common, plane, strict=True)]
        rows, columns = (int(count * share + 1e-9) for count, share in zip(extra.shape, [1, *shares][-2:], strict=True))
        extra[:rows, :columns] = False
        colours[extra] = rgba(theme.error if not grid.distinct else theme.error_soft)
        grid.paint(sketch, colours, extra)
        sketch.rect(
            frame.moved(left, top).place([(0, length - 1) for length in common]), stroke=theme.accent, width=1.5
        )
        sketch.heading(left, top - 18, step.sources[index], show_shape(sizes[place]), width + 30)
    bottom = half.top + frame.rect.height + (80 if stacked else 0)
    sketch.text(start, bottom + 16, "cells outside the frame have no partner", 12, theme.error)
    return True


def _draw_shapes(sketch: Sketch, box: Rect, step: Step) -> None:
    """What arrives, axis by axis, with the axis at fault marked and what the layer was built for beneath."""
    assert step.error
    theme, facts = sketch.theme, step.error.facts
    rows: list[tuple[str, Tensor]] = [
        (step.sources[i], step.inputs[i]) for i in facts.get("pair", range(len(step.inputs)))
    ]
    if "output" in facts:
        rows = [(step.layer.name, facts["output"])]
    rows = rows[: int(box.height // 76)]
    rank = max((len(tensor.dims) for _, tensor in rows), default=0)
    if not rank:
        return
    widest = max(typography.text_width(show_shape([size]), 16, True) for _, tensor in rows for size in tensor.dims)
    pitch = min(max(widest + 28, 72), box.width / rank)
    by_channels = step.error.code in ("groups_indivisible", "channels_indivisible")
    axis = step.ctx.channel_axis if step.ctx and by_channels else facts.get("axis")
    y = box.top
    for name, tensor in rows:
        sketch.heading(box.left, y + 8, name, tensor.dtype, box.width, 13)
        for index, size in enumerate(tensor.dims):
            at_fault = axis is not None and index == axis % len(tensor.dims)
            cell = Rect(box.left + (rank - len(tensor.dims) + index) * pitch, y + 22, pitch - 6, 40)
            sketch.rect(cell, theme.error_soft if at_fault else theme.cell, theme.error if at_fault else None, 2)
            colour = theme.error if at_fault else None
            sketch.text(*cell.centre, show_shape([size]), 16, colour, at_fault, "centre", cell.width - 6)
        y += 76
    setting = step.error.setting
    value = step.layer.to_dict().get(setting) if setting and setting not in ("inputs", "requires", "expect") else None
    if value is not None and y + 20 < box.bottom:
        sketch.heading(box.left, y + 12, step.layer.name, f"has {setting} {value}", box.width, 13)
