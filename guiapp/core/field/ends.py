"""The first and last input cell that each value of a tensor sees, in a table.

Spans need a view that moves evenly along one axis. A table also follows positions that are cut into windows, rolled
or picked from a list. It needs sizes that are numbers, and it stops at the border.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from math import prod

import numpy as np

from guiapp.core.field.boxes import matching_runs, whole_numbers
from guiapp.core.field.rims import AxisReach
from guiapp.core.field.spans import Unknowable
from guiapp.core.links.link import IDENTITY, Link
from guiapp.core.links.maps import AxisMap, Border, Cumulative, TransposedWindow, Weights, Window, number
from guiapp.core.links.passage import Passage, remembered
from guiapp.core.sizes import Dims
from guiapp.core.tensor import Tensor

_MAX_LENGTH = 2**16
_MAX_ENTRIES = 2**19
_MAX_TAPS = 2**22


@dataclass(frozen=True, eq=False)
class Ends:
    tables: tuple[Weights, ...]
    """For each axis of the input, minus the first cell and then the last, so that a union is a maximum.

    After that pair come the tensor's axes, of length 1 where nothing changes along them.
    """
    exact: bool

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ends) or (self.exact, len(self.tables)) != (other.exact, len(other.tables)):
            return False
        return all(map(np.array_equal, self.tables, other.tables))

    def per_unit(self, tensor: Tensor) -> list[Weights]:
        """The tables with each unit's channels taken together."""
        channels = tuple(axis + 1 for axis in tensor.channel_axes)
        return [_folded(table, channels).squeeze(channels) for table in self.tables]

    def has_uneven_channels(self, tensor: Tensor) -> bool:
        return any(table.shape[axis + 1] > 1 for axis in tensor.channel_axes for table in self.tables)

    def shared(self) -> list[tuple[float, float]]:
        """The stretch on each axis, if all values see the same one."""
        rows = [table.reshape(2, -1) for table in self.tables]
        alike = all((row == row[:, :1]).all() and np.isfinite(row[0, 0]) for row in rows)
        return [(-float(row[0, 0]), float(row[1, 0])) for row in rows] if alike else []

    def sizes(self, tensor: Tensor) -> tuple[int, ...]:
        return tuple(int(max((table[0] + table[1]).max(), -1)) + 1 for table in self.per_unit(tensor))

    def narrowest(self, tensor: Tensor) -> tuple[int, ...]:
        """Among the units that see anything; 0 if none does."""
        widths = [table[0] + table[1] + 1 for table in self.per_unit(tensor)]
        return tuple(int(np.min(each, where=each > 0, initial=np.max(each, initial=0))) for each in widths)


# A table was needed, and could not be had.
LOST = Ends((), False)


def tabulated(reach: AxisReach, dims: Dims) -> Weights:
    shape = [2] + [1] * len(dims)
    if reach.axis is None or reach.span is None:
        return np.array([-reach.shared[0], reach.shared[1]] if reach.shared else [-np.inf] * 2).reshape(shape)
    size = dims[reach.axis]
    if not isinstance(size, int) or size > _MAX_LENGTH or reach.span.anchor is not None:
        raise Unknowable
    shape[reach.axis + 1] = size
    return reach.seen(np.arange(size), size).reshape(shape)


def united(parts: Sequence[Ends]) -> Ends:
    if len(parts) == 1:
        return parts[0]
    tables = []
    for column in zip(*(part.tables for part in parts), strict=True):
        _check_size(np.broadcast_shapes(*(table.shape for table in column)))
        tables.append(reduce(np.maximum, column))
    return Ends(tuple(tables), all(part.exact for part in parts))


def through(ends: Ends, passage: Passage) -> Ends:
    if (link := passage.link) is IDENTITY:
        return ends
    if link.rearrangement:
        tables = [_rearranged(table, passage) for table in ends.tables]
    else:
        tables = [_routed(table, link, len(passage.out.dims)) for table in ends.tables]
    return Ends(tuple(tables), ends.exact and not link.bound)


def _rearranged(table: Weights, passage: Passage) -> Weights:
    dims, split, order, ordered, out = _stages(passage, None)
    return _reshaped(_reshaped(table, dims, split).transpose(order), ordered, out)


@remembered
def _stages(passage: Passage, _: None) -> tuple[tuple[int, ...], ...]:
    assert passage.link.rearrangement
    split, order = passage.link.rearrangement
    stages = whole_numbers(passage.tensor.dims, split, tuple(split[axis] for axis in order), passage.out.dims)
    if stages is None:
        raise Unknowable
    return *map(tuple, stages[:2]), (0, *(axis + 1 for axis in order)), *map(tuple, stages[2:])


def _folded(table: Weights, axes: tuple[int, ...]) -> Weights:
    """The maximum over these axes, which stay with length 1. Most have that already, and then nothing is copied."""
    return table.max(axis=axes, keepdims=True) if any(table.shape[axis] > 1 for axis in axes) else table


def _check_size(shape: Sequence[int]) -> None:
    if prod(shape) > 2 * _MAX_ENTRIES:
        raise Unknowable


def _reshaped(table: Weights, old: tuple[int, ...], new: tuple[int, ...]) -> Weights:
    if old == new:
        return table
    before, after, regrouped = _regrouping(table.shape, old, new)
    table = (table if table.shape == before else np.broadcast_to(table, before)).reshape(after)
    # Axes that only shared a run with the positions shrink again.
    for axis in regrouped:
        if (table == (line := table.take([0], axis))).all():
            table = line
    return table


@lru_cache(maxsize=256)
def _regrouping(shape: tuple[int, ...], old: tuple[int, ...], new: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    """What a table is stretched to, what it is then reshaped to, and which axes of that are newly cut."""
    before, after, regrouped = [2], [2], []
    for source, target in matching_runs(old, new):
        varies = prod(shape[1:][source]) > 1
        before += [size if varies else 1 for size in old[source]]
        for size in new[target]:
            regrouped += [len(after)] * (varies and size > 1 and old[source] != new[target])
            after.append(size if varies else 1)
    _check_size(before)
    return tuple(before), tuple(after), tuple(regrouped)


def _routed(table: Weights, link: Link, rank: int) -> Weights:
    whole = tuple(axis for axis, route in enumerate(link.routes, 1) if route.source is None)
    table = _folded(table, whole)
    places = {}
    for axis, (source, maps) in enumerate(link.routes, 1):
        if source is not None:
            if source in places:
                raise Unknowable
            places[source] = axis
            for axis_map in reversed(maps):
                table = _mapped(table, axis, axis_map)
    shape = [table.shape[places[axis]] if axis in places else 1 for axis in range(rank)]
    return table.transpose(0, *(places[axis] for axis in sorted(places)), *whole).reshape(2, *shape)


def _mapped(table: Weights, axis: int, axis_map: AxisMap) -> Weights:
    size, out = axis_map.size, axis_map.out
    # A concat or a pad: some of the new cells read nothing.
    places = isinstance(axis_map, Window) and axis_map.kernel == axis_map.stride == 1 and out != size
    if table.shape[axis] == 1 and not places:
        return table
    if not isinstance(size, int) or not isinstance(out, int) or not isinstance(axis_map.offset, int):
        raise Unknowable
    if isinstance(axis_map, Cumulative):
        turn = (slice(None),) * axis + (slice(None, None, -1 if axis_map.backward else 1),)
        return np.maximum.accumulate(table[turn], axis=axis)[turn]
    shape = [out if index == axis else length for index, length in enumerate(table.shape)]
    _check_size(shape)
    if isinstance(axis_map, Border):
        return _bordered(table, axis, axis_map, size, out)
    if isinstance(axis_map, Window):
        return np.moveaxis(_slid(np.moveaxis(table, axis, -1), axis_map, size, out), -1, axis)
    taps = axis_map.kernel if isinstance(axis_map, TransposedWindow) else 2 * (size // out + 4)
    if prod(shape) * taps > _MAX_TAPS:
        raise Unknowable
    cells, counted = axis_map.sources(np.arange(out), taps)
    read = table.take(cells.T, axis, mode="clip")
    if isinstance(axis_map, TransposedWindow):
        inside = (counted & (cells >= 0) & (cells < size)).T
        read = np.where(inside.reshape(*inside.shape, *[1] * (table.ndim - axis - 1)), read, -np.inf)
    result: Weights = read.max(axis=axis)
    return result


def _bordered(table: Weights, axis: int, border: Border, size: int, out: int) -> Weights:
    """Only the added cells are looked up. The others are one stretch of the table."""
    before = number(border.before)
    if not 0 <= before <= out - size:
        return table.take(border.land(np.arange(out) - before), axis)
    left, right = (table.take(border.land(np.arange(*ends)), axis) for ends in ((-before, 0), (size, out - before)))
    return np.concatenate([left, table, right], axis)


def _slid(table: Weights, window: Window, size: int, out: int) -> Weights:
    """The maximum under each place of a window on the last axis."""
    before, length = number(window.before), (out - 1) * window.stride + window.span
    _check_size((*table.shape[:-1], length))
    first, stop = max(-before, 0), min(size, length - before)
    if stop - first == length and table.shape[-1] == size:
        padded = table[..., first:stop]
    else:
        padded = np.full((*table.shape[:-1], length), -np.inf)
        if first < stop:
            padded[..., first + before : stop + before] = table if table.shape[-1] == 1 else table[..., first:stop]
    done = 1
    while done < window.kernel:
        more = min(done, window.kernel - done)
        padded = np.maximum(padded[..., : -more * window.dilation], padded[..., more * window.dilation :])
        done += more
    return padded[..., :: window.stride]
