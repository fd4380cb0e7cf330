"""Pictures of silent faults.

Each is drawn from the analysis, not from the warning, so the same picture also shows the network once it is fixed.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from math import ceil, prod

import numpy as np

from guiapp.advice.problem import Problem
from guiapp.advice.walk import numbers, output, windows_of
from guiapp.advice.warnings.convolutions import NumericWindow, known_axes, overlaps
from guiapp.analysis import Analysis
from guiapp.core.errors import FieldUnavailable
from guiapp.core.field.region import Region
from guiapp.core.links.cells import Mask
from guiapp.core.links.maps import Indices, TransposedWindow, Window
from guiapp.core.notation import axis_names, listed, show_shape
from guiapp.draw.cells import show_cell, with_numbers
from guiapp.draw.grid import Grid, window_around
from guiapp.draw.problems.errors import worst_two
from guiapp.draw.problems.shapes import draw_batches, draw_stretches
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.theme import ramp, rgba

_MOST_CELLS = 16
_MOST_TAPS = 4096

_Illustration = Callable[[Sketch, Rect, Analysis, Problem], str]
"""Draws in the box, and returns a caption. Raises FieldUnavailable if there is nothing to draw."""


def has_picture(problem: Problem) -> bool:
    return problem.code in _PICTURES


def draw_warning(sketch: Sketch, analysis: Analysis, problem: Problem) -> str:
    """Draw the place of a warning as it is in `analysis`, which may have cured it. Returns that in words."""
    title, picture = _PICTURES[problem.code]
    present = any(other.code == problem.code and other.layer == problem.layer for other in analysis.problems)
    theme, room = sketch.theme, sketch.width - 40
    title = title.capitalize() if present else "Cured"
    colour = theme.severity(problem.severity) if present else theme.teal
    used = sketch.text(20, 24, title, 15, colour, bold=True, room=room - 30) + 10
    sketch.text(20 + used, 24, f"at {problem.layer}", 15, theme.muted, room=max(room - 30 - used, 0))
    box, caption = Rect(20, 48, room, sketch.height - 96), ""
    step = analysis.steps.get(problem.layer)
    if step and step.tensor and box.height > 40 and box.width > 100:
        try:
            caption = picture(sketch, box, with_numbers(analysis, problem.layer), problem)
        except FieldUnavailable as error:
            caption = str(error)
    sketch.paragraph(sketch.width / 2, sketch.height - 40, caption, room, 12, theme.muted, "centre")
    return f"{title} at {problem.layer}. {caption}"


def _centred(box: Rect, size: tuple[int, ...], spans: Sequence[range], fixed: Sequence[int] = ()) -> Grid:
    """A grid of the last two axes. An axis before them is held at `fixed`."""
    lead = max(len(size) - 2, 0)
    area = box if len(size) > 1 else box._replace(height=min(box.height, 40))
    shown = {axis: spans[axis] for axis in range(lead, len(size))}
    grid = Grid.fitted(area, size, shown, {axis: fixed[axis] if fixed else None for axis in range(lead)})
    return grid.moved(box.centre[0] - grid.rect.width / 2, box.centre[1] - grid.rect.height / 2)


def _field_grid(box: Rect, regions: Sequence[Region]) -> Grid:
    """The part of the input that holds the regions, with a margin."""
    if not all(regions) or not regions[0].size:
        raise FieldUnavailable("The central unit sees no input cell.")
    spans = []
    for size, ends in zip(regions[0].size, zip(*(region.bounds for region in regions), strict=True), strict=True):
        first, last = min(end[0] for end in ends), max(end[1] for end in ends)
        spans.append(window_around(size, (0, 0), (first, last), max(last - first + 5, 9)))
    return _centred(box, regions[0].size, spans)


def _block(region: Region, bounds: Sequence[tuple[int, int]]) -> Region:
    return Region(region.size, [tuple((2 << last) - (1 << first) for first, last in bounds)], True)


def _holes(sketch: Sketch, box: Rect, analysis: Analysis, problem: Problem) -> str:
    region, theme = analysis.receptive_field(problem.layer).region(), sketch.theme
    grid = _field_grid(box, [region])
    colours = grid.filled(theme.cell)
    colours[grid.touches(_block(region, region.bounds))] = rgba(theme.unit_soft)
    colours[grid.touches(region)] = rgba(theme.accent)
    grid.paint(sketch, colours)
    count = f"{'at most ' * (not region.exact)}{region.count:,} of the {region.spanned:,}"
    holes = " Orange cells are skipped." if region.count < region.spanned else ""
    return f"The central unit sees {count} input cells that it spans.{holes}"


def _future(sketch: Sketch, box: Rect, analysis: Analysis, problem: Problem) -> str:
    sizes, theme = numbers(output(analysis.steps[problem.layer]).spatial_dims) or (1,), sketch.theme
    # The middle step, unless only the first reads ahead, as through mirrored padding.
    views = []
    for at in ([max(size // 2 - 1, 0) for size in sizes], [0] * len(sizes)):
        region = analysis.receptive_field(problem.layer, at).region()
        if len(region.size) != 1:
            raise FieldUnavailable("The input is no sequence.")
        jump = (analysis[problem.layer].jump or (None,))[0] or region.size[0] / max(sizes)
        if region:
            views.append((min(ceil((max(at) + 1) * jump), region.size[0]) - 1, region))
    if not views:
        raise FieldUnavailable("These steps read only padding.")
    unit, region = next((view for view in views if view[1].bounds[0][1] > view[0]), views[0])
    grid = _field_grid(box, [region])
    colours, ((first, last),) = grid.filled(theme.cell), region.bounds
    colours[grid.touches(region)] = rgba(theme.accent)
    if last > unit:
        colours[grid.touches(region) & grid.touches(_block(region, [(unit + 1, last)]))] = rgba(theme.unit)
    grid.paint(sketch, colours)
    now = grid.outline([(unit, unit)])
    sketch.rect(now, stroke=theme.text, width=2)
    sketch.text(now.centre[0], now.top - 12, f"step {unit}", 12, align="centre")
    return f"Step {unit} reads steps {first} to {last}.{' Orange steps lie in its future.' if last > unit else ''}"


def _two_fields(sketch: Sketch, box: Rect, analysis: Analysis, problem: Problem) -> str:
    names = problem.facts.get("branches") or [path[-1] for path in problem.paths]
    if not all(name in analysis.steps for name in names):
        raise FieldUnavailable("A branch is gone.")
    fields = [analysis.receptive_field(name) for name in names]
    regions, theme = [field.region() for field in fields], sketch.theme
    grid = _field_grid(box._replace(top=box.top + 22, height=box.height - 22), regions)
    first, second = map(grid.touches, regions)
    colours = grid.filled(theme.cell)
    colours[first], colours[second] = rgba(theme.few), rgba(theme.unit_soft)
    colours[first & second] = ramp(theme.few, theme.unit_soft)[32]
    grid.paint(sketch, colours)
    for side, (name, region, colour) in enumerate(zip(names, regions, (theme.accent, theme.unit), strict=True)):
        outline = grid.outline(region.bounds)
        sketch.rect(outline.grown(-2 * side), stroke=colour, width=2)
        arms = np.array([[(-6, -6), (6, 6)], [(-6, 6), (6, -6)]] if side else [[(-8, 0), (8, 0)], [(0, -8), (0, 8)]])
        sketch.lines(arms + outline.centre, colour, 2)
        align, room = "left" if side else "right", box.width / 2 - 12
        sketch.text(box.centre[0] + (12 if side else -12), grid.rect.top - 14, name, 13, colour, True, align, room)
    return f"What unit {show_cell(fields[0].at)} of each sees of the input. The crosses mark the centres."


def _sources(axis: NumericWindow, units: Sequence[int], transposed: bool = False) -> tuple[Indices, Mask | bool]:
    through = (TransposedWindow if transposed else Window)(
        axis.size, axis.out, axis.before, axis.kernel, axis.stride, axis.dilation
    )
    return through.sources(np.array(units), axis.kernel)


def _overlaps(sketch: Sketch, box: Rect, analysis: Analysis, problem: Problem) -> str:
    step, theme = analysis.steps[problem.layer], sketch.theme
    axes = known_axes(windows_of(step))
    if not axes or max(axis.kernel for axis in axes) > _MOST_TAPS:
        raise FieldUnavailable("")
    at_end = problem.code == "unreached_outputs"
    spans = [
        window_around(axis.out, (0, 0), (axis.out - 1, axis.out - 1) if at_end else None, min(axis.out, _MOST_CELLS))
        for axis in axes
    ]
    counts = []
    for axis, cells in zip(axes, spans, strict=True):
        source, lands = _sources(axis, cells, step.layer.transposed)
        counts.append((lands & (source >= 0) & (source < axis.size)).sum(axis=1))
    shown = worst_two([len(overlaps(axis.kernel, axis.stride, axis.dilation)) > 1 for axis in axes])
    # Of a volume, the slice on which most stamps overlap.
    depth = prod(int(count.max()) for index, count in enumerate(counts) if index not in shown)
    table = np.atleast_2d(reduce(np.multiply.outer, [counts[index] for index in shown])) * depth
    grid = _centred(box, tuple(axes[index].out for index in shown), [spans[index] for index in shown])
    shades = table * 63 // max(table.max(), 1)
    if shades.shape == grid.tile_counts:
        grid.paint(sketch, ramp(theme.cell, theme.many)[shades])
    if min(grid.step) >= 15:
        for (down, across), count in np.ndenumerate(table):
            x, y = grid.rect.left + (across + 0.5) * grid.step[1], grid.rect.top + (down + 0.5) * grid.step[0]
            colour = theme.on_accent if shades[down, across] > 34 else theme.text
            sketch.text(x - 0.5, y - 0.5, str(count), 10, colour, align="centre")
    part = f"the {'end' if at_end else 'middle'} of " if grid.is_partial else ""
    sizes = show_shape(output(step).spatial_dims)
    return f"How many input cells each output draws on, in {part}a map of {sizes}.{_slice_words(shown, len(axes))}"


def _slice_words(shown: Sequence[int], rank: int) -> str:
    return f" The picture is a slice of {listed([axis_names(rank)[index] for index in shown])}." * (rank > 2)


def _taps(sketch: Sketch, box: Rect, analysis: Analysis, problem: Problem) -> str:
    axes, theme = known_axes(windows_of(analysis.steps[problem.layer])), sketch.theme
    if not axes or prod(axis.kernel for axis in axes) > _MOST_TAPS:
        raise FieldUnavailable("")
    if problem.code == "only_padding":
        units = [0 if axis.before >= axis.after else axis.out - 1 for axis in axes]
    else:
        units = [axis.out // 2 for axis in axes]
    places = [_sources(axis, [unit])[0][0] for unit, axis in zip(units, axes, strict=True)]
    landed = [int(((cells >= 0) & (cells < axis.size)).sum()) for cells, axis in zip(places, axes, strict=True)]
    shown = worst_two([count < axis.kernel for count, axis in zip(landed, axes, strict=True)])
    spans = [range(-axes[index].before, axes[index].size + axes[index].after) for index in shown]
    grid = _centred(box, tuple(axes[index].size for index in shown), spans)
    if min(grid.real_rect[2:]) >= 1:
        grid.paint(sketch, grid.filled(theme.few))
    taps = np.stack(np.meshgrid(*[places[index] for index in shown]), -1).reshape(-1, len(shown))
    inside = ((taps >= 0) & (taps < grid.size)).all(axis=1)
    sketch.rect(grid.place([(places[index][0], places[index][-1]) for index in shown]), stroke=theme.muted)
    for chosen, colour in ((inside, theme.accent), (~inside, theme.unit)):
        cells = [grid.place([(cell, cell) for cell in tap]).grown(-1).at_least(6) for tap in taps[chosen].tolist()]
        sketch.polygons([cell.corners for cell in cells], colour)
    count = prod(axis.kernel for axis in axes)
    if (lost := count - prod(landed)) in (0, count):
        verdict = f"every tap lands on {'padding' if lost else 'the map'}"
    else:
        verdict = f"{lost} of its {count} taps {'lands' if lost == 1 else 'land'} on padding"
    return f"The window of unit {show_cell(tuple(units))}: {verdict}.{_slice_words(shown, len(axes))}"


_PICTURES: dict[str, tuple[str, _Illustration]] = {
    "gridding": ("the field has holes", _holes),
    "checkerboard": ("the stamps overlap unevenly", _overlaps),
    "unreached_outputs": ("outputs that no stamp reaches", _overlaps),
    "taps_on_padding": ("taps that never reach the map", _taps),
    "only_padding": ("outputs that read only padding", _taps),
    "off_centre": ("the branches look at different places", _two_fields),
    "shifted_windows": ("the same size from other cells", _two_fields),
    "sees_future": ("a step reads later ones", _future),
    "batch_changed": ("rows are no longer samples", draw_batches),
    "broadcast": ("values are repeated to fit", draw_stretches),
    "swapped_layout": ("the channels seem to be on another axis", draw_stretches),
    "reshape_scrambles": ("a reshape does not move axes", draw_stretches),
}
