"""Faults that no framework reports, and facts worth a note. All of it runs on every keystroke."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple, TypeAlias

from guiapp.advice.causes.layouts import looks_swapped, swapped
from guiapp.advice.problem import Problem
from guiapp.advice.walk import numbers, origin, windows_of
from guiapp.advice.warnings.causality import sees_future
from guiapp.advice.warnings.convolutions import check_windows, shifted_twins, unread_cells
from guiapp.advice.warnings.gridding import gridding
from guiapp.advice.warnings.merges import accidental_broadcast, middles_of, off_centre
from guiapp.advice.warnings.reshapes import reshape_faults
from guiapp.core.inference import Inference
from guiapp.core.layer import Notice
from guiapp.core.layers.borders import Pad
from guiapp.core.links.link import IDENTITY
from guiapp.core.notation import plural, show_per_axis, show_shape
from guiapp.core.sizes import below
from guiapp.core.step import Step

_Course: TypeAlias = tuple[str, tuple[str, ...], bool]
"""A step's name, its sources, and whether it leaves the centre of a field where it is."""


class _Windowed(NamedTuple):
    step: Step
    notices: tuple[Notice, ...]
    is_centred: bool
    is_dilated: bool


def _traits(step: Step) -> tuple[_Course | None, _Windowed | None]:
    if step.outcome is None or step.tensor is None:
        return None, None
    layer, sources = step.layer, step.sources
    if windows := step.outcome.windows:
        reads_zeros = layer.convolves and getattr(layer, "padding_mode", "zeros") == "zeros"
        found = _Windowed(step, *check_windows(windows, layer.transposed, reads_zeros))
        return (layer.name, sources[:1], found.is_centred), found
    centred = layer.type == "concat" or step.links.count(IDENTITY) == len(sources) > 0
    return (layer.name, sources, centred), None


def _uneven_joins(courses: Iterable[_Course | None]) -> list[str]:
    """The layers that join branches which need not line up."""
    # The latest layer that may have moved the centre of each one's field. Branches that share it line up.
    movers: dict[str, str] = {}
    found = []
    for name, sources, centred in filter(None, courses):
        if len(sources) > 1:
            centred = centred and movers[sources[0]] == movers[sources[-1]]
            if not (centred := centred and len(set(map(movers.__getitem__, sources))) == 1):
                found.append(name)
        movers[name] = movers[sources[0]] if centred else name
    return found


def silent_faults(analysis: Inference) -> Iterator[Problem]:
    traits = analysis.each(_traits)
    courses, checked = [course for course, _ in traits], [each for _, each in traits if each]
    windowed, dilated = [each.step for each in checked], [each.step for each in checked if each.is_dilated]
    for step, notices, _, _ in [each for each in checked if each.notices]:
        for notice in notices:
            if notice.code != "unread_border" or not _spares_only_padding(analysis, step):
                yield Problem.of(step.layer.name, notice)
    middles = cache(partial(middles_of, analysis))
    for step in map(analysis.steps.__getitem__, analysis.memo.call(_uneven_joins, courses)):
        if step.layer.family == "merge":
            found = accidental_broadcast(analysis, step)
            if not found and len(set(map(middles, step.sources))) > 1:
                found = off_centre(analysis, step)
            if found:
                yield found
    yield from reshape_faults(analysis)
    if windowed:
        yield from _swapped_input(analysis, windowed[0])
        yield from gridding(analysis, dilated)
        yield from shifted_twins(windowed)
        yield from _field_covers_input(analysis, windowed)
    yield from sees_future(analysis)


def _spares_only_padding(analysis: Inference, step: Step) -> bool:
    """Whether the cells that a window leaves over are those which a Pad layer has just added."""
    source = analysis.steps[step.sources[0]]
    if not (isinstance(source.layer, Pad) and source.layer.enabled and source.ctx and step.ctx):
        return False
    pads = source.layer.amounts(source.ctx)
    left_over = zip(step.ctx.spatial, map(unread_cells, windows_of(step)), strict=True)
    return not any(count and below(pads[axis][1], count) for axis, count in left_over)


def _swapped_input(analysis: Inference, first: Step) -> Iterator[Problem]:
    ctx = first.ctx
    assert ctx is not None
    if len(ctx.spatial) < 2 or getattr(first.layer, "in_channels", None):
        return
    if not looks_swapped(ctx.tensor.dims, ctx.channels_last):
        return
    source = origin(analysis, first.sources[0], ctx.channel_axis)
    thin = windows_of(first)[0 if ctx.channels_last else -1]
    # A window that is 1 wide on the thin axis was made for it, as when a signal is given a spare axis.
    if source.layer.is_input and thin.window.kernel > 1 and not first.layer.transposed:
        found, name = swapped(source, ctx.channels_last), first.layer.name
        yield Problem(name, "warning", "swapped_layout", found.why, found.cause, None, "shape", facts=found.facts)


def _field_covers_input(analysis: Inference, windows: list[Step]) -> Iterator[Problem]:
    """One note, at the first layer past which a good part of the windows add no context."""
    # With branches, the widest path says little: the short ones go on gaining context.
    if analysis.errors or any(len(step.sources) > 1 for step in analysis.steps.values()):
        return
    root, reaches = analysis.network.first_input.name, analysis.reaches
    sizes = (tensor := analysis.steps[root].tensor) and numbers(tensor.spatial_dims)
    if not sizes:
        return
    for number, step in enumerate(windows):
        reach = reaches.get(step.layer.name)
        if reach is None or reach.origin != root or reach.bound or (reach.sizes[0] or 0) < sizes[0]:
            continue
        local = all(axis and axis.span and not axis.shared for axis in reach.axes)
        local = local and analysis[step.layer.name].local_field_size == reach.sizes
        if local and all((field or 0) >= size for field, size in zip(reach.sizes, sizes, strict=True)):
            later = sum(map(_widens, windows[number + 1 :]))
            if later and 5 * later >= sum(map(_widens, windows)):
                name = step.layer.name
                message = (
                    f"The field is {show_per_axis(reach.sizes)} wide here, which already covers the input of "
                    f"{show_shape(sizes)}. {plural(later, 'later window')} can add context only near the border."
                )
                yield Problem(name, "note", "field_covers_input", message, name)
            return


def _widens(step: Step) -> bool:
    return not step.layer.transposed and any(resolved.window.span > 1 for resolved in windows_of(step))
