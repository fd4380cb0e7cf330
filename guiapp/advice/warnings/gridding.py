"""Stacked dilations that leave holes in the field which no later convolution fills."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from math import prod
from typing import NamedTuple

from guiapp.advice.problem import Problem
from guiapp.advice.walk import lineage, windows_of
from guiapp.advice.warnings.convolutions import is_dilated
from guiapp.core.inference import Inference
from guiapp.core.links.cells import Cells, smeared
from guiapp.core.links.link import IDENTITY
from guiapp.core.notation import listed, show_per_axis
from guiapp.core.step import Step

_MAX_WIDTH = 2**18


class AxisField(NamedTuple):
    """What one unit sees of one axis of an endless input."""

    first: int
    cells: Cells
    """Bit 0 is the cell `first`."""
    jump: int

    @property
    def solid(self) -> bool:
        return not self.cells & (self.cells + 1)


class Holes(NamedTuple):
    fields: list[AxisField]
    dilated: str
    """The latest dilated layer on the way."""


def gridding(analysis: Inference, dilated: list[Step]) -> Iterator[Problem]:
    if not dilated:
        return
    names = {step.layer.name for step in dilated}
    holes: dict[str, Holes] = {}
    carried_on: set[str] = set()
    positions, solid = analysis.network.positions, cache(partial(_solid_fields, analysis))
    last = positions[dilated[-1].layer.name]
    # Running joins only add steps, so no dilated layer is skipped.
    for name, step in islice(analysis.field_steps.items(), positions[dilated[0].layer.name], None):
        if not holes and positions[step.layer.name] > last:
            break
        if (name not in names and (not holes or holes.keys().isdisjoint(step.sources))) or step.tensor is None:
            continue
        inherited = [holes[source] for source in step.sources if source in holes]
        arriving = [holes[s].fields if s in holes else solid(s) for s in step.sources]
        fields = _fields_after(step, arriving) if all(arriving) else None
        if fields is None:
            continue
        if not all(field.solid for field in fields):
            holes[name] = Holes(fields, name if name in names else inherited[0].dilated)
        if name in holes or step.layer.family != "pooling":
            carried_on.update(step.sources)
    for name in dict.fromkeys(found.dilated for name, found in holes.items() if name not in carried_on):
        if problem := _reported(analysis, name, holes[name].fields):
            yield problem


def _solid_fields(analysis: Inference, name: str) -> list[AxisField]:
    """Nothing if the field differs from unit to unit."""
    fields, reach = [], analysis.reaches.get(name)
    for axis in reach.axes if reach else ():
        span = axis.span if axis and not axis.shared else None
        if span is None or len(span.first) > 1 or span.jump.denominator > 1:
            return []
        if not 0 <= span.last[0] - span.first[0] < _MAX_WIDTH:
            return []
        fields.append(AxisField(int(span.first[0]), (2 << int(span.last[0] - span.first[0])) - 1, span.jump.numerator))
    return fields


def _fields_after(step: Step, arriving: list[list[AxisField]]) -> list[AxisField] | None:
    if windows := windows_of(step):
        if step.layer.transposed or len(windows) != len(arriving[0]):
            return None
        fields = []
        for (first, cells, jump), (window, before, _, _) in zip(arriving[0], windows, strict=True):
            if not isinstance(before, int) or cells.bit_length() + window.span * jump > _MAX_WIDTH:
                return None
            seen = smeared(cells, window.kernel, window.dilation * jump)
            fields.append(AxisField(first - before * jump, seen, jump * window.stride))
        return fields
    if step.layer.family == "merge":
        if len({tuple(field.jump for field in fields) for fields in arriving}) > 1:
            return None
        merged = []
        for column in zip(*arriving, strict=True):
            first, cells = min(field.first for field in column), 0
            for field in column:
                if field.first - first > _MAX_WIDTH:
                    return None
                cells |= field.cells << (field.first - first)
            merged.append(AxisField(first, cells, column[0].jump))
        return merged
    if step.links == (IDENTITY,):
        return arriving[0]
    if step.layer.type in ("pad", "crop", "slice") and step.tensor and len(step.tensor.spatial) == len(arriving[0]):
        shifted = []
        for field, axis in zip(arriving[0], step.tensor.spatial, strict=True):
            maps = step.links[0].routes[axis].maps
            offsets = [axis_map.offset for axis_map in maps if isinstance(axis_map.offset, int)]
            if len(offsets) < len(maps) or any(axis_map.cycle != (1, 1) for axis_map in maps):
                return None
            shifted.append(field._replace(first=field.first - sum(offsets) * field.jump))
        return shifted
    return None


def _reported(analysis: Inference, name: str, fields: list[AxisField]) -> Problem | None:
    above = reversed([*lineage(analysis, name)])
    stack = [step for step in above if any(resolved.window.kernel > 1 for resolved in windows_of(step))]
    dilated = [step for step in stack if is_dilated(windows_of(step))]
    if len(stack) < 2:
        # The holes of one dilated layer on its own are what it is for.
        return None
    shown = stack if len(stack) <= 6 else dilated
    rates = [show_per_axis([resolved.window.dilation for resolved in windows_of(step)]) for step in shown]
    seen = prod(field.cells.bit_count() for field in fields)
    spanned = prod(field.cells.bit_length() for field in fields)
    noun = "dilations" if shown[1:] else "dilation"
    message = (
        f"With {noun} {listed(rates, most=6)}, a unit sees only {seen:,} of the {spanned:,} "
        "input cells that it spans. Rates that start at 1 and grow gently, such as 1, 2, 3, leave no holes."
    )
    cause = next((step for step in dilated if _opens_holes(analysis, step)), dilated[0]).layer.name
    paths = (tuple(step.layer.name for step in dilated),)
    return Problem(name, "warning", "gridding", message, cause, "dilation", "dilation", paths)


def _opens_holes(analysis: Inference, step: Step) -> bool:
    fields = _fields_after(step, [_solid_fields(analysis, step.sources[0])])
    return fields is not None and not all(field.solid for field in fields)
