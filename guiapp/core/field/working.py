"""How a layer's field size and jump come out.

Fields are measured from tables of first and last cells, since the textbook's recurrence fails after an upsampling or
at a merge of shifted branches. So the recurrence is shown only where it gives the measured number, and elsewhere
the table's own two cells are.
"""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction

import numpy as np

from guiapp.core.field.reach import Reach
from guiapp.core.field.rims import AxisReach
from guiapp.core.formula import Formula, Worked, ceil_div, largest
from guiapp.core.links.link import IDENTITY, Route
from guiapp.core.links.maps import Border, TransposedWindow, Window
from guiapp.core.step import Step

_SAME_FIELD = Formula(lambda field_before: field_before)
_WINDOW = Formula(lambda field_before, span, jump_before: field_before + (span - 1) * jump_before)
_WHOLE = Formula(lambda field_before, cells, jump_before: field_before + (cells - 1) * jump_before)
_STAMPS = Formula(
    lambda field_before, span, stride, jump_before: field_before + (ceil_div(span, stride) - 1) * jump_before
)
_ENDS = Formula(lambda last_cell_seen, first_cell_seen: last_cell_seen - first_cell_seen + 1)

_SAME_JUMP = Formula(lambda jump_before: jump_before)
_STRIDED = Formula(lambda jump_before, stride: jump_before * stride)
_STAMPED = Formula(lambda jump_before, stride: jump_before / stride)
_RESIZED = Formula(lambda jump_before, scale: jump_before / scale)


def field_working(step: Step, reaches: Mapping[str, Reach]) -> list[Worked]:
    """One for each spatial axis of the network's input, or none if any has no formula."""
    reach = reaches.get(step.layer.name)
    if not reach or not step.sources:
        return []
    return _agreeing((size, _fields(step, reaches, reach, axis)) for axis, size in enumerate(reach.sizes))


def jump_working(step: Step, reaches: Mapping[str, Reach]) -> list[Worked]:
    reach = reaches.get(step.layer.name)
    if not reach or not step.sources:
        return []
    jumps = [axis.span.jump if axis and axis.span else None for axis in reach.axes]
    return _agreeing((jump, _jumps(step, reaches, reach, axis)) for axis, jump in enumerate(jumps))


def _agreeing(axes: Iterable[tuple[object, Iterator[Worked]]]) -> list[Worked]:
    found = [next((worked for worked in tried if worked.value == measured), None) for measured, tried in axes]
    return [worked for worked in found if worked] if all(found) else []


def _ways(
    step: Step, reaches: Mapping[str, Reach], reach: Reach, axis: int
) -> Iterator[tuple[int, int | None, AxisReach | None, Route | None]]:
    """For each input that sees the same origin: its place, its field size and reach, and how the layer reads it."""
    for index, (source, link) in enumerate(zip(step.sources, step.links, strict=True)):
        if (before := reaches.get(source)) and before.origin == reach.origin:
            along, route = before.axes[axis], None
            if link is not IDENTITY and along and along.axis is not None:
                source_axis, maps = link.routes[along.axis]
                route = Route(source_axis, tuple(each for each in maps if not isinstance(each, Border)))
            yield index, before.sizes[axis], along, route


def _fields(step: Step, reaches: Mapping[str, Reach], reach: Reach, axis: int) -> Iterator[Worked]:
    ways = list(_ways(step, reaches, reach, axis))
    sizes = [size for _, size, _, _ in ways if size is not None]
    if len(ways) == len(sizes) > 1:
        words = tuple(f"field {number}" for number in range(1, len(sizes) + 1))
        yield Formula(largest, words)(*sizes)
    elif len(ways) == len(sizes) == 1:
        index, size, before, route = ways[0]
        if route and before and before.span and before.axis is not None:
            jump, cells = before.span.jump, step.inputs[index].dims[before.axis]
            match route:
                case (None, _) if isinstance(cells, int):
                    yield _WHOLE(size, cells, jump)
                case (_, (Window() as window,)):
                    yield _WINDOW(size, window.span, jump)
                case (_, (TransposedWindow() as window,)):
                    yield _STAMPS(size, window.span, window.stride, jump)
        yield _SAME_FIELD(size)
    if (after := reach.axes[axis]) and not reach.scrambled and (ends := _widest_ends(step, after)):
        yield _ENDS(int(ends[1]), int(ends[0]))


def _widest_ends(step: Step, reach: AxisReach) -> tuple[float, float] | None:
    """The first and last cell of the first unit that sees most, as if the input had no border."""
    if reach.span is None or reach.axis is None or step.tensor is None:
        ends = reach.shared
    else:
        units = step.tensor.dims[reach.axis]
        first, last = reach.span.first, reach.span.last
        if reach.shared:
            if not isinstance(units, int):
                return None
            first, last = reach.span.at(np.array([0, units - 1]))
            first, last = np.minimum(first, reach.shared[0]), np.maximum(last, reach.shared[1])
        unit = (last - first)[: units if isinstance(units, int) and units else None].argmax()
        ends = first[unit], last[unit]
    return ends if ends and np.isfinite(ends).all() else None


def _jumps(step: Step, reaches: Mapping[str, Reach], reach: Reach, axis: int) -> Iterator[Worked]:
    for _, _, before, route in _ways(step, reaches, reach, axis):
        if before and before.span:
            jump = before.span.jump
            match route.maps if route else ():
                case (Window() as window,):
                    yield _STRIDED(jump, window.stride)
                case (TransposedWindow() as window,):
                    yield _STAMPED(jump, window.stride)
                case (other,) if other.cycle and other.cycle != (1, 1):
                    yield _RESIZED(jump, Fraction(*other.cycle))
            yield _SAME_JUMP(jump)
