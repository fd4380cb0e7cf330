"""Field size and jump of every layer, in one pass down the network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from guiapp.core.collector import collector_paused
from guiapp.core.errors import FieldUnavailable
from guiapp.core.field import boxes, ends, rims, spans
from guiapp.core.field.boxes import Cover
from guiapp.core.field.ends import Ends
from guiapp.core.field.rims import AxisReach
from guiapp.core.field.spans import Unknowable
from guiapp.core.links.link import IDENTITY, WHOLE, Channels, Link
from guiapp.core.links.maps import AxisMap, Border, Cumulative, Resample, Window
from guiapp.core.links.passage import Passage, remembered
from guiapp.core.sizes import Dims, Size
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor


class Reach(NamedTuple):
    origin: str
    """The input that is measured: the first in the list that the layer depends on, or the map that it unfolds to."""
    lengths: Dims
    """Its spatial sizes."""
    axes: tuple[AxisReach | None, ...]
    sizes: tuple[int | None, ...]
    bound: bool = False
    """The sizes are only upper bounds."""
    uneven: bool = False
    """The channels came by different ways, so their fields may differ."""
    scrambled: bool = False
    """A reshape mixed positions into other axes, so `axes` overstates what one unit sees."""
    ends: Ends | None = None
    """Kept from the first layer on whose fields `axes` cannot describe, for as long as it can be."""
    widest_channels: Cover | None = None
    """Where the channels are uneven: some that see all that `axes` says, if any are known."""

    @property
    def jumps(self) -> tuple[int | float | None, ...]:
        ratios = [axis.span.jump if axis and axis.span else None for axis in self.axes]
        return tuple(None if r is None else r.numerator if r.denominator == 1 else float(r) for r in ratios)


_Way: TypeAlias = tuple[Reach, Passage | None]


@dataclass
class KnownReaches:
    """What earlier passes found. Each entry is replaced whole, and stands beside what it came from."""

    layers: dict[str, tuple[object, Reach]] = field(default_factory=dict)
    network: tuple[object, dict[str, Reach]] = (None, {})

    def __copy__(self) -> "KnownReaches":
        return KnownReaches(self.layers.copy(), self.network)


@collector_paused()
def measure(steps: Mapping[str, Step], known: KnownReaches, similar: KnownReaches | None = None) -> dict[str, Reach]:
    """The reach of each layer that fits and depends on an input with spatial axes. Uses and updates `known`.

    What is missing there may be in `similar`.
    """
    each = steps.values()
    whole = [*steps], [step.ways for step in each], [step.tensor for step in each]
    earlier, reaches = known.network
    if earlier == whole:
        return reaches
    reaches, entries = {}, known.layers
    input_order: dict[str, int] = {}
    for name, ways, out in zip(*whole, strict=True):
        if not out:
            continue
        if not ways:
            if out.spatial:
                reaches[name], input_order[name] = _start(name, out), len(input_order)
            continue
        source, first = ways[0]
        if len(ways) == 1 and first is None:
            if source in reaches:
                reaches[name] = reaches[source]
            continue
        if not (arriving := [(reaches[other], way) for other, way in ways if other in reaches]):
            continue
        if len(input_order) > 1:
            origin = min((reach.origin for reach, _ in arriving), key=input_order.__getitem__)
            arriving = [way for way in arriving if way[0].origin == origin]
        if first and first.link.rearrangement and _unfolds(reaches.get(source), first.tensor, out):
            reaches[name], input_order[name] = _start(name, out), input_order[arriving[0][0].origin]
            continue
        given, entry = (ways, out, arriving), entries.get(name)
        if similar and (shared := similar.layers.get(name)) and shared[0] == given:
            entry = shared
        elif entry is None or entry[0] != given:
            found = _combined(arriving, first.link if first else IDENTITY, out, len(arriving) == len(ways))
            # The very same object spares the layers below a comparison of its parts.
            entry = entries[name] = given, entry[1] if entry and entry[1] == found else found
        reaches[name] = entry[1]
    known.network = whole, reaches
    return reaches


def _start(name: str, out: Tensor) -> Reach:
    axes = tuple(AxisReach(axis, spans.ONE_CELL) for axis in out.spatial)
    return Reach(name, out.spatial_dims, axes, (1,) * len(axes))


def _unfolds(reach: Reach | None, tensor: Tensor, out: Tensor) -> bool:
    """Whether a flat input becomes a map here, such as 784 values a picture of 28 × 28."""
    flat = reach and len(tensor.dims) == 2 and reach.axes == (AxisReach(1, spans.ONE_CELL),)
    return bool(flat) and sum(size != 1 for size in out.spatial_dims) > 1


def _combined(ways: list[_Way], link: Link, out: Tensor, is_whole: bool) -> Reach:
    """`link` is that of the layer's first input. Unless `is_whole`, it has others that do not see the origin."""
    if len(ways) == 1:
        found = _through(*ways[0])
    elif link.channels is Channels.PLACES and not _moves_along(ways, link):
        found = _stacked(ways, link, out, is_whole)
    elif link.channels in (Channels.PLACES, Channels.TILES):
        found = _tiled(ways, link, out)
    else:
        found = _joined([_through(*way) for way in ways], out)
    needs_table = any(reach.ends for reach, _ in ways)
    if not needs_table and (found.scrambled or None in found.axes):
        # What follows a flatten nearly always reads all of it.
        needs_table = any(_is_lost(reach, found) and not (way and way.flattens) for reach, way in ways)
    try:
        return _with_table(found, ways, out) if needs_table else found
    except Unknowable:
        # With positions among the samples, not even a layer that reads a whole sample sees all that `axes` says.
        in_batch = found.scrambled and any(way and way.tensor.dims[:1] != out.dims[:1] for _, way in ways)
        return found._replace(bound=found.bound or in_batch, ends=ends.LOST)


def _moves_along(ways: list[_Way], link: Link) -> bool:
    """Whether a concat of channels joins an axis along which a view moves."""
    moving = {axis.axis for reach, _ in ways for axis in reach.axes if axis}
    return any(maps and axis in moving for axis, (_, maps) in enumerate(link.routes))


def _is_lost(before: Reach, after: Reach) -> bool:
    return (after.scrambled and not before.scrambled) or after.axes.count(None) > before.axes.count(None)


def _with_table(found: Reach, ways: list[_Way], out: Tensor) -> Reach:
    given = [_table(reach, way.tensor if way else out) for reach, way in ways]
    table = ends.united([ends.through(each, way) if way else each for each, (_, way) in zip(given, ways, strict=True)])
    before, way = ways[0]
    is_irregular = found.scrambled or None in found.axes
    if len(ways) == 1 and (way is None or way.only_moves):
        if way is None or way.keeps_units or not is_irregular:
            return found._replace(ends=table)
        if table.exact and not (table.has_uneven_channels(out) or given[0].has_uneven_channels(way.tensor)):
            return found._replace(sizes=before.sizes, bound=before.bound, ends=table)
        return found._replace(sizes=table.sizes(out), bound=not table.exact, ends=table)
    sizes = table.sizes(out)
    if None in found.axes and (stretches := table.shared()):
        # Every value sees the same, as after an attention's softmax, so no table is needed from here on.
        axes = tuple(AxisReach(None, None, each) for each in stretches)
        return Reach(found.origin, found.lengths, axes, sizes, not table.exact)
    if is_irregular or any(reach.scrambled for reach, _ in ways):
        return found._replace(sizes=sizes, bound=not table.exact, scrambled=True, ends=table)
    widest = tuple(size and max(size, other) for size, other in zip(found.sizes, sizes, strict=True))
    return found._replace(sizes=widest, ends=table)


def _table(reach: Reach, tensor: Tensor) -> Ends:
    if reach.ends and reach.ends.tables:
        return reach.ends
    if reach.ends or reach.scrambled or None in reach.axes:
        raise Unknowable
    tables = tuple(ends.tabulated(axis, tensor.dims) for axis in reach.axes if axis)
    return Ends(tables, not reach.bound and not reach.uneven)


def _stacked(ways: list[_Way], link: Link, out: Tensor, is_whole: bool) -> Reach:
    """A concat of channels. A set of them is as long as the output, so few are made, and one at a time."""
    parts = [_through(*way, follows_channels=False) for way in ways]
    found = _joined(parts, out, follows_channels=False)
    widest = [way for way, part in zip(ways, parts, strict=True) if _sees_as_much(part.axes, found.axes)]
    if is_whole and len(widest) == len(ways) and not any(reach.uneven for reach, _ in ways):
        return found._replace(widest_channels=boxes.everything(len(out.dims)))
    covers = filter(None, (_widest_channels(reach, way) for reach, way in widest if way))
    first = next(covers, None)
    return found._replace(widest_channels=first and reduce(boxes.united, covers, first))


def _tiled(ways: list[_Way], link: Link, out: Tensor) -> Reach:
    """A concat of positions. A unit sees what it saw in its own tile; a later window may straddle two."""
    parts, joined = [_through(*way) for way in ways], {route.source for route in link.routes if route.maps}
    found, columns = _joined(parts, out), list(zip(*(part.axes for part in parts), strict=True))
    axes = tuple(
        None if any(each and each.axis in joined for each in column) else axis
        for axis, column in zip(found.axes, columns, strict=True)
    )
    # Where the tiles differ, `axes` holds what they see together.
    alike = all(_sees_as_much(column, [axis] * len(ways)) for axis, column in zip(axes, columns, strict=True) if axis)
    keeps_units = joined.isdisjoint(out.channel_axes) and all(way and way.keeps_units for _, way in ways)
    sizes = tuple(
        max(size or 0 for size in column) if keeps_units and None not in column else None
        for column in zip(*(reach.sizes for reach, _ in ways), strict=True)
    )
    bound, scrambled = any(reach.bound for reach, _ in ways), not alike or any(reach.scrambled for reach, _ in ways)
    return Reach(found.origin, found.lengths, axes, sizes, bound, found.uneven, scrambled)


def _joined(parts: list[Reach], out: Tensor, follows_channels: bool = True) -> Reach:
    origin, lengths, axes = parts[0][:3]
    for part in parts[1:]:
        axes = tuple([_merged(left, right, out) for left, right in zip(axes, part.axes, strict=True)])
    bound = uneven = False
    for part in parts:
        bound, uneven = bound or part.bound or part.scrambled, uneven or part.uneven
    found = Reach(origin, lengths, axes, _sizes(axes, out, lengths), bound, uneven)
    if uneven and follows_channels:
        every = boxes.everything(len(out.dims))
        covers = [part.widest_channels if part.uneven else every for part in parts if _sees_as_much(part.axes, axes)]
        if known := [cover for cover in covers if cover]:
            return found._replace(widest_channels=reduce(boxes.united, known))
    return found


def _sees_as_much(part: Sequence[AxisReach | None], whole: Sequence[AxisReach | None]) -> bool:
    if part is whole:
        return None not in part
    return all(
        left and right and left[2:] == right[2:] and spans.alike(left.span, right.span)
        for left, right in zip(part, whole, strict=True)
    )


def _through(reach: Reach, passage: Passage | None, follows_channels: bool = True) -> Reach:
    if passage is None:
        return reach._replace(ends=None) if reach.ends else reach
    origin, lengths, link, tensor = reach.origin, reach.lengths, passage.link, passage.tensor
    uneven = link.channels is Channels.PLACES or (reach.uneven and not passage.mixes)
    widest = _widest_channels(reach, passage) if uneven and follows_channels else None
    bound = reach.bound or link.bound
    if reach.uneven and not widest and (link.channels is Channels.PICKS or not passage.keeps_channels):
        bound = True
    if passage.keeps_positions and not (link.rearrangement or reach.scrambled or reach.ends) and _on_map(reach, tensor):
        return Reach(origin, lengths, reach.axes, reach.sizes, bound, uneven, False, None, widest)
    axes = tuple([old and _axis_through(old, passage, lengths, index) for index, old in enumerate(reach.axes)])
    lost = bool(link.rearrangement) and any(
        old and old.span and tensor.dims[old.axis or 0] != 1 and passage.routes[old.axis or 0].source is None
        for old in reach.axes
    )
    scrambled = lost or (reach.scrambled and passage.only_moves)
    if passage.only_moves and passage.keeps_units:
        return Reach(origin, lengths, axes, reach.sizes, bound, uneven, scrambled, None, widest)
    if lost or reach.scrambled:
        # `axes` is right only for a unit that reads all that a sample holds.
        reads_all = passage.flattens if link.rearrangement else all(source is None for source, _ in passage.routes[1:])
        bound = bound or not reads_all
    return Reach(origin, lengths, axes, _sizes(axes, passage.out, lengths), bound, uneven, scrambled, None, widest)


def _on_map(reach: Reach, tensor: Tensor) -> bool:
    """Whether each view moves along the tensor's own spatial axis, as in any plain network."""
    return tuple([axis and axis.axis for axis in reach.axes]) == tensor.spatial


def _widest_channels(reach: Reach, passage: Passage) -> Cover | None:
    """Where the channels that see most go, as long as they hold every position."""
    cover = reach.widest_channels if reach.uneven else boxes.everything(len(passage.tensor.dims))
    return cover and _channels_through(passage, (cover, frozenset([axis.axis for axis in reach.axes if axis])))


@remembered
def _channels_through(passage: Passage, asking: tuple[Cover, frozenset[int | None]]) -> Cover | None:
    (cover, moving), link, tensor, out = asking, passage.link, passage.tensor, passage.out
    if link.rearrangement and any(route.maps for route in link.routes):
        return None
    kept = all(axis in moving or route == (axis, ()) for axis, route in enumerate(link.routes))
    if kept and len(out.dims) == len(tensor.dims) and not link.rearrangement and not link.bound:
        return cover
    across = link._replace(routes=tuple(WHOLE if axis in moving else route for axis, route in enumerate(link.routes)))
    dims, after = tensor.dims, out.dims
    if link.rearrangement:
        # Sides that a reshape leaves whole do not matter to the channels, and may be names.
        places = {link.routes[axis].source for axis in moving if axis is not None}
        if None in places:
            return None
        dims = tuple(1 if axis in moving else size for axis, size in enumerate(dims))
        after = tuple(1 if axis in places else size for axis, size in enumerate(after))
        across = across._replace(rearrangement=link.rearrangement._replace(split=after))
    try:
        cover = boxes.forward(cover, across, dims, after)
    except FieldUnavailable:
        return None
    return cover if cover.boxes and cover.exact else None


def _axis_through(reach: AxisReach, passage: Passage, lengths: Dims, index: int) -> AxisReach | None:
    axis, span, shared, rim = reach
    if axis is None or span is None:
        return reach
    source, maps = passage.routes[axis]
    if not maps and source == axis:
        return reach
    try:
        if source is None or (maps and _all_read_everything(maps[-1])):
            return _together(reach, passage.tensor, lengths[index])
        has_rim = rim or (maps and rims.copies_from_afar(maps, is_sequence=len(lengths) == 1))
        for axis_map in reversed(maps):
            before = AxisReach(axis, span, shared, rim) if has_rim else None
            if isinstance(axis_map, Cumulative):
                shared = _hull(spans.far_end(span, axis_map), shared)
            else:
                span = spans.through(span, axis_map)
            if before:
                rim = rims.through(before, AxisReach(source, span, shared), axis_map, lengths[index])
    except Unknowable:
        return None
    return AxisReach(source, span, shared, rim)


def _all_read_everything(axis_map: AxisMap) -> bool:
    """Enlarging a map of too few cells to move along. On an endless axis it would read cells that do not exist."""
    size = axis_map.size
    if not isinstance(size, int) or size > 3 or isinstance(axis_map, Window | Border) or axis_map.out == size:
        return False
    return size == 1 or (isinstance(axis_map, Resample) and size < axis_map.taps)


def _merged(left: AxisReach | None, right: AxisReach | None, out: Tensor) -> AxisReach | None:
    if left is None or right is None:
        return None
    if left is right:
        return left
    shared = _hull(left.shared, right.shared)
    axis, span = (left if left.span else right)[:2]
    if left.span and right.span:
        if axis is None or axis != right.axis:
            return None
        try:
            span = spans.merged(left.span, right.span, out.dims[axis])
        except Unknowable:
            return None
    rim = rims.merged(left, right, out.dims[axis]) if axis is not None and (left.rim or right.rim) else None
    return AxisReach(axis, span, shared, rim)


def _hull(left: tuple[float, float] | None, right: tuple[float, float] | None) -> tuple[float, float] | None:
    return (min(left[0], right[0]), max(left[1], right[1])) if left and right else left or right


def _sizes(axes: tuple[AxisReach | None, ...], out: Tensor, lengths: Dims) -> tuple[int | None, ...]:
    return tuple([axis and _size(axis, out, length) for axis, length in zip(axes, lengths, strict=True)])


def _is_on_channels(reach: AxisReach | None, tensor: Tensor) -> bool:
    """Whether a layer has taken these positions for its channels. A unit then sees them all."""
    axis = reach.axis if reach else None
    return axis is not None and axis in tensor.channel_axes and tensor.dims[axis] != 1


def _together(reach: AxisReach, tensor: Tensor, length: Size) -> AxisReach:
    """What all the units along the axis see."""
    if reach.axis is None or reach.span is None or reach.span.anchor is not None:
        raise Unknowable
    seen = _hull(spans.overall(reach.span, tensor.dims[reach.axis]), reach.shared)
    return AxisReach(None, None, rims.overall(reach.rim, seen, length) if reach.rim and seen else seen)


def _size(reach: AxisReach, out: Tensor, length: Size) -> int | None:
    try:
        if _is_on_channels(reach, out):
            reach = _together(reach, out, length)
        size = spans.widest(reach.span, reach.shared, 1 if reach.axis is None else out.dims[reach.axis])
        return max(size, rims.widest(reach.rim, length)) if reach.rim else size
    except Unknowable:
        return None


def narrowest(reach: Reach, out: Tensor) -> tuple[int | None, ...]:
    """The least that a unit sees on each axis, if it sees anything. Where the most is a bound, that bound."""
    if reach.bound or (not out.spatial and len(out.dims) <= 2 and not reach.ends):
        return reach.sizes
    if reach.scrambled or None in reach.axes:
        return reach.ends.narrowest(out) if reach.ends and reach.ends.tables else (None,) * len(reach.axes)
    if reach.uneven and not reach.widest_channels and len(out.dims) - len(out.spatial) > 2:
        return (None,) * len(reach.axes)
    return tuple(
        size and axis and _narrowest(axis, out, size) for axis, size in zip(reach.axes, reach.sizes, strict=True)
    )


def _narrowest(reach: AxisReach, out: Tensor, widest: int) -> int | None:
    if reach.span is None or reach.axis is None or _is_on_channels(reach, out):
        return widest
    if not reach.shared:
        return spans.narrowest(reach.span, out.dims[reach.axis]) or widest
    try:
        return Ends((ends.tabulated(reach._replace(rim=None), out.dims),), True).narrowest(out)[0]
    except Unknowable:
        return None


def look_ahead(reach: Reach, out: Tensor, source: Tensor) -> int | None:
    """Unit `u` stands for the input's steps up to `(u + 1) × jump − 1`. The most steps that any reads after those."""
    if len(reach.axes) != 1 or not out.spatial or reach.ends == ends.LOST:
        return None
    (axis,), (length,) = reach.axes, source.spatial_dims
    long = [size for size in out.spatial_dims if size != 1] or [1]
    units = out.dims[axis.axis] if axis and axis.axis is not None else long[0] if len(long) == 1 else None
    span = axis.span if axis else None
    if reach.ends and isinstance(units, int) and isinstance(length, int):
        last = reach.ends.per_unit(out)[0][1]
        jump = span.jump if span else Fraction(length, units)
        return spans.beyond(np.minimum(last.ravel(), length - 1), jump) if last.size in (1, units) else None
    if not axis or units is None or reach.scrambled or _is_on_channels(axis, out) or (span and span.anchor is not None):
        return None
    if span is None:
        if not isinstance(units, int) or not isinstance(length, int):
            return None
        return spans.beyond(np.array([min(axis.shared[1] if axis.shared else -1, length - 1)]), Fraction(length, units))
    head = axis.rim.head if axis.rim else np.zeros((2, 0))
    if head is None or (axis.shared and not (isinstance(units, int) and isinstance(length, int))):
        return None
    # The pattern repeats, a stretch that all units share is furthest ahead of the first, and at the end of the axis
    # padding only brings in earlier cells.
    count = head.shape[1] + len(span.pattern.last)
    last = axis.seen(np.arange(min(count, units) if isinstance(units, int) else count), units)[1]
    return spans.beyond(np.minimum(last, length - 1) if isinstance(length, int) else last, span.jump)
