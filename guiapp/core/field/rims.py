"""What the units at the two ends of an axis see, where padding copies cells from further away than a span says.

Only those units are held, so the length of the axis does not matter, and the start needs no length at all.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np

from guiapp.core.field.spans import Span, Unknowable
from guiapp.core.links.maps import AxisMap, Border, Cumulative, Indices, TransposedWindow, Weights, Window
from guiapp.core.sizes import Size

_MAX_TAPS = 2**22
_ENDLESS = 2**40
_NONE = np.zeros((2, 0))


@dataclass(frozen=True, eq=False)
class Rim:
    head: Weights | None = None
    """For the first units, minus the first cell and then the last, so that a union is a maximum. None if not known."""
    tail: Weights | None = None
    copies: Size | None = None
    """Where the tail is not known only because so many cells were just mirrored there."""
    wraps: bool = False
    """Some cells come from the far end. Field sizes are measured around the ring, and so take no notice."""
    may_widen: bool = False
    """An end that is not known may see more than any other unit."""


_PLAIN = Rim(_NONE, _NONE)


class AxisReach(NamedTuple):
    """What the units of a tensor see of one spatial axis of the network's input."""

    axis: int | None
    """The tensor's axis along which the view moves, if there still is one."""
    span: Span | None
    shared: tuple[float, float] | None = None
    """A stretch that every unit sees, as after a global pool that was broadcast back."""
    rim: Rim | None = None

    def seen(self, units: Indices, size: Size) -> Weights:
        """The ends of these units' views, in the form of a rim. The axis has `size` units."""
        assert self.span
        first, last = self.span.at(units)
        table = np.array([-first, last])
        if self.shared:
            table = np.maximum(table.T, (-self.shared[0], self.shared[1])).T
        if self.rim:
            head, tail = self.rim.head, self.rim.tail
            if head is not None and head.size:
                inside = (units >= 0) & (units < head.shape[1])
                table[:, inside] = head[:, units[inside]]
            if tail is not None and tail.size and isinstance(size, int):
                inside = (units >= size - tail.shape[1]) & (units < size)
                table[:, inside] = tail[:, units[inside] - size]
        return table


def copies_from_afar(maps: tuple[AxisMap, ...], is_sequence: bool) -> bool:
    """Whether padding can hold cells from beyond the window. Centred windows mirror only their own."""
    # Only a circular pad that also crops has another map below its border.
    if not (isinstance(border := maps[-1], Border) or isinstance(border := maps[0], Border)):
        return False
    if border.mode == "circular":
        return is_sequence
    return not (_covers(maps[0], border.before) and _covers(maps[0], _after(border)))


def _after(border: Border) -> Size:
    return border.out - border.size - border.before


def _covers(window: AxisMap, copies: Size | None) -> bool:
    return isinstance(window, Window) and window.before == 0 and isinstance(copies, int) and 2 * copies < window.span


def through(before: AxisReach, after: AxisReach, axis_map: AxisMap, length: Size) -> Rim | None:
    """The rim of `after`, which `axis_map` makes of `before`. The network's input has `length` cells."""
    rim, size, out = before.rim or _PLAIN, axis_map.size, axis_map.out
    assert before.span and after.span
    border = axis_map if isinstance(axis_map, Border) else None
    head = tail = copies = None
    wraps = rim.wraps or bool(border and border.mode == "circular")
    try:
        if rim.head is not None and after.span.anchor is None:
            head = _head(before, rim.head.shape[1], axis_map)
        if not (isinstance(size, int) and isinstance(out, int) and after.span.anchor is None):
            if rim.tail is not None and not rim.tail.size:
                copies = _after(border) if border and border.mode != "circular" else 0
                tail = _NONE if isinstance(copies, int) and copies <= 0 else None
            elif _covers(axis_map, rim.copies):
                tail = _NONE
        elif rim.tail is not None:
            tail = _tail(before, rim.tail.shape[1], axis_map, size, out)
    except Unknowable:
        pass
    may_widen = rim.may_widen or ((head is None or tail is None) and len(before.span.pattern.first) > 1)
    return _trimmed(Rim(head, tail, copies, wraps, may_widen), after, out, length)


def _head(before: AxisReach, count: int, axis_map: AxisMap) -> Weights:
    assert before.span
    most = axis_map.out if isinstance(axis_map.out, int) else _ENDLESS
    if isinstance(axis_map, Cumulative):
        table = before.seen(np.arange(count), axis_map.size)
        if axis_map.backward or not count or not before.span.jump:
            return table
        # Later units keep what these saw, until their own views go further.
        count += ceil(max(table[1].max() - before.span.last.max(), 0) / before.span.jump) + len(before.span.last)
        return np.maximum.accumulate(before.seen(_units(0, min(count, most)), axis_map.size), axis=1)
    if not count and not isinstance(axis_map, Border):
        return _NONE
    outputs, inputs, cells = _first_repeat(axis_map)
    return _read(before, axis_map, _units(0, min(outputs * -((cells.min() - count) // inputs), most)))


def _tail(before: AxisReach, count: int, axis_map: AxisMap, size: int, out: int) -> Weights:
    if isinstance(axis_map, Cumulative) or not (count or (isinstance(axis_map, Border) and _after(axis_map) != 0)):
        return _NONE
    outputs, inputs, cells = _first_repeat(axis_map)
    return _read(before, axis_map, _units(max(outputs * -((cells.max() + count - size) // inputs), 0), out))


@lru_cache(maxsize=64)
def _first_repeat(axis_map: AxisMap) -> tuple[int, int, Indices]:
    if not axis_map.cycle or not axis_map.cycle[1]:
        raise Unknowable
    return *axis_map.cycle, axis_map.sources(_units(0, axis_map.cycle[0]), 1)[0]


def _units(start: int, stop: int) -> Indices:
    if stop - start > _MAX_TAPS:
        raise Unknowable
    return np.arange(start, stop)


def _read(before: AxisReach, axis_map: AxisMap, units: Indices) -> Weights:
    if not len(units):
        return _NONE
    size = axis_map.size if isinstance(axis_map.size, int) else _ENDLESS
    strided = isinstance(axis_map, Window | TransposedWindow)
    taps = getattr(axis_map, "kernel", 0) or 2 * (_first_repeat(axis_map)[1] // _first_repeat(axis_map)[0] + 4)
    if len(units) * taps > _MAX_TAPS:
        raise Unknowable
    cells, counted = axis_map.sources(units, taps)
    if isinstance(axis_map, Border):
        if axis_map.mode == "circular" and size == _ENDLESS:
            raise Unknowable
        cells = replace(axis_map, size=size).land(cells)
    elif not strided:
        cells = cells.clip(0, size - 1)
    inside = counted & (cells >= 0) & (cells < size)
    table: Weights = before.seen(cells, axis_map.size).max(axis=2, where=inside, initial=-np.inf)
    return table


def _trimmed(rim: Rim, reach: AxisReach, size: Size, length: Size) -> Rim | None:
    """Cut off at the input's border, and without the inner units that see no more than their span."""
    head, tail = rim.head, rim.tail
    if head is not None and head.size:
        head = np.minimum(head, _border(length))
        beyond = np.flatnonzero((head > reach.seen(np.arange(head.shape[1]), size)).any(axis=0))
        head = head[:, : beyond[-1] + 1] if len(beyond) else _NONE
    if tail is not None and tail.size and isinstance(size, int):
        tail = np.minimum(tail, _border(length))
        beyond = np.flatnonzero((tail > reach.seen(np.arange(size - tail.shape[1], size), size)).any(axis=0))
        tail = tail[:, beyond[0] :] if len(beyond) else _NONE
    if head is not None and tail is not None and not (head.size or tail.size or rim.may_widen):
        return None
    return Rim(head, tail, rim.copies, rim.wraps, rim.may_widen)


def merged(left: AxisReach, right: AxisReach, size: Size) -> Rim:
    """One of the two may be the same for every unit."""
    parts = [part for part in (left, right) if part.span]
    rims = [part.rim or _PLAIN for part in parts]
    shared = next((part.shared for part in (left, right) if not part.span), None)

    def united(tables: list[Weights | None], at_end: bool) -> Weights | None:
        counts = [table.shape[1] for table in tables if table is not None]
        if len(counts) < len(tables):
            return None
        units = np.arange(max(counts)) + (size - max(counts) if at_end and isinstance(size, int) else 0)
        table: Weights = np.max([part.seen(units, size) for part in parts], axis=0)
        return np.maximum(table.T, (-shared[0], shared[1])).T if shared else table

    head, tail = united([rim.head for rim in rims], False), united([rim.tail for rim in rims], True)
    # Along one way, a mirror only brings cells closer together. Two ways may move apart.
    may_widen = any(rim.may_widen for rim in rims) or head is None or tail is None
    return Rim(head, tail, None, any(rim.wraps for rim in rims), may_widen)


def widest(rim: Rim, length: Size) -> int:
    """The widest view of these units."""
    if rim.wraps:
        return 0
    if rim.may_widen:
        raise Unknowable
    tables = [np.minimum(table, _border(length)) for table in (rim.head, rim.tail) if table is not None]
    return int(max((table.sum(axis=0).max(initial=-1) for table in tables), default=-1)) + 1


def overall(rim: Rim, seen: tuple[float, float], length: Size) -> tuple[float, float]:
    """What all units see together, if by their spans it is `seen`. The stretch stays at least as wide."""
    table = np.hstack([_NONE, *(table for table in (rim.head, rim.tail) if table is not None)])
    first, last = np.minimum(table.max(axis=1, initial=-np.inf), _border(length)[:, 0]).tolist()
    if rim.wraps and last > seen[1] and isinstance(length, int):
        # The same stretch of the ring one turn on, which shows that it holds the input's end.
        return seen[0] + length, seen[1] + length
    if rim.wraps or (-first >= seen[0] and last <= seen[1]):
        return seen
    last = max(last, min(seen[1], _border(length)[1, 0]))
    return min(-first, max(seen[0], 0), last - seen[1] + seen[0]), last


def _border(length: Size) -> Weights:
    return np.array([[0], [length - 1 if isinstance(length, int) else np.inf]])
