"""The first and last input cell that each unit of one axis sees, as if the input had no border.

After a transposed or resized layer that depends on where the unit stands, in a pattern that repeats. A
`Span` holds one repeat, so it needs no sizes and works for named ones too.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import gcd, lcm
from typing import NamedTuple

import numpy as np

from guiapp.core.links.maps import AxisMap, Cumulative, Indices, Weights
from guiapp.core.sizes import Size

_MAX_PERIOD = 2**18
_MAX_EXACT_FLOAT = 2**52


class Unknowable(Exception):
    """The span depends on a size that is not a number, or is too large to hold exactly."""


@dataclass(frozen=True, eq=False)
class Pattern:
    """One repeat, from 0. Compared by identity: alike blocks have the same object, and so find their answers cached."""

    first: Weights
    last: Weights
    """A unit that reads nothing has an infinite `first` and minus that as `last`."""
    jump: Fraction

    def at(self, units: Indices) -> tuple[Weights, Weights]:
        if len(self.first) == self.jump.denominator == 1:
            moved = units * float(self.jump)
            return self.first + moved, self.last + moved
        repeats, phase = np.divmod(units, len(self.first))
        moved = np.round(repeats * (len(self.first) * self.jump.numerator / self.jump.denominator))
        return self.first[phase] + moved, self.last[phase] + moved


class Span(NamedTuple):
    pattern: Pattern
    start: float
    """What is added to each first cell of the pattern."""
    end: float
    anchor: object = None
    """Spans with different anchors are shifted against each other by an unknown amount."""

    @property
    def first(self) -> Weights:
        return self.pattern.first + self.start

    @property
    def last(self) -> Weights:
        return self.pattern.last + self.end

    @property
    def jump(self) -> Fraction:
        return self.pattern.jump

    def at(self, units: Indices) -> tuple[Weights, Weights]:
        first, last = self.pattern.at(units)
        return first + self.start, last + self.end


def _span_of(first: Weights, last: Weights, jump: Fraction) -> Span:
    start, end = float(first.min()), float(last.max())
    if start == np.inf:
        start = end = 0
    return Span(_pattern((first - start).tobytes(), (last - end).tobytes(), jump), start, end)


@lru_cache(maxsize=512)
def _pattern(first: bytes, last: bytes, jump: Fraction) -> Pattern:
    return Pattern(np.frombuffer(first), np.frombuffer(last), jump)


ONE_CELL = _span_of(np.zeros(1), np.zeros(1), Fraction(1))


def _tabulated(period: int, size: Size) -> Indices:
    """The units to work out: one repeat, or the whole axis where that is much shorter."""
    if isinstance(size, int) and period > max(size, 1024):
        period = size
    if period > _MAX_PERIOD:
        raise Unknowable
    return np.arange(period)


def through(span: Span, axis_map: AxisMap) -> Span:
    pattern, start, end, _ = _through(span.pattern, axis_map)
    anchor = span.anchor if isinstance(axis_map.offset, int) else _anchor(span, axis_map)
    return Span(pattern, span.start + start, span.end + end, anchor)


@lru_cache(maxsize=2048)
def _anchor(span: Span, axis_map: AxisMap) -> object:
    return object()


@lru_cache(maxsize=2048)
def _through(pattern: Pattern, axis_map: AxisMap) -> Span:
    period, cycle = len(pattern.first), axis_map.cycle
    if cycle is None or (period > 1 and not isinstance(axis_map.offset, int)):
        raise Unknowable
    outputs, inputs = cycle
    units = _tabulated(outputs * period // gcd(period, inputs), axis_map.out)
    jump = pattern.jump * inputs / outputs
    if max(jump.numerator, jump.denominator) > _MAX_EXACT_FLOAT:
        raise Unknowable
    sources, counted = axis_map.sources(units, period)
    first, last = pattern.at(sources)
    return _span_of(
        first.min(axis=1, where=counted, initial=np.inf), last.max(axis=1, where=counted, initial=-np.inf), jump
    )


def merged(left: Span, right: Span, size: Size) -> Span:
    if left.anchor is not right.anchor:
        raise Unknowable
    if left.pattern is right.pattern:
        return Span(left.pattern, min(left.start, right.start), max(left.end, right.end), left.anchor)
    pattern, start, end, _ = _merged(
        left.pattern, Span(right.pattern, right.start - left.start, right.end - left.end), size
    )
    return Span(pattern, left.start + start, left.end + end, left.anchor)


@lru_cache(maxsize=2048)
def _merged(left: Pattern, right: Span, size: Size) -> Span:
    in_step = left.jump == right.jump
    units = _tabulated(lcm(len(left.first), len(right.first)), size) if in_step else _every_unit(size)
    (left_first, left_last), (right_first, right_last) = left.at(units), right.at(units)
    jump = min(left.jump, right.jump, key=lambda value: (value.denominator, -value))
    return _span_of(np.minimum(left_first, right_first), np.maximum(left_last, right_last), jump)


def _every_unit(size: Size) -> Indices:
    if not isinstance(size, int):
        raise Unknowable
    return _tabulated(size, size)


def _outer_units(span: Span, size: Size) -> Indices:
    """The first and last repeat of an axis, where the extremes lie."""
    if not isinstance(size, int):
        raise Unknowable
    period = min(len(span.first), size)
    return np.concatenate([np.arange(period), np.arange(size - period, size)])


@lru_cache(maxsize=2048)
def overall(span: Span, size: Size) -> tuple[float, float]:
    """What all the units of an axis see together."""
    first, last = span.at(_outer_units(span, size))
    return float(first.min()), float(last.max())


def far_end(span: Span, axis_map: Cumulative) -> tuple[float, float]:
    """What every unit of a cumulative map sees besides its own view: that of the unit where the map starts."""
    if span.anchor is not None or not isinstance(axis_map.size, int):
        raise Unknowable
    first, last = overall(span, axis_map.size)
    return (last, last) if axis_map.backward else (first, first)


def widest(span: Span | None, shared: tuple[float, float] | None, size: Size) -> int:
    """The widest view of any unit. `shared` is a stretch that every unit sees besides its own."""
    if span is None:
        width = shared[1] - shared[0] if shared else -1
    elif shared is None:
        width = _widest(span.pattern, size) + span.end - span.start
    else:
        width = _widest_with(span, shared, size)
    if width > _MAX_EXACT_FLOAT:
        raise Unknowable
    return int(max(width, -1)) + 1


@lru_cache(maxsize=2048)
def _widest(pattern: Pattern, size: Size) -> float:
    return float((pattern.last - pattern.first)[: size if isinstance(size, int) else None].max())


@lru_cache(maxsize=2048)
def _widest_with(span: Span, shared: tuple[float, float], size: Size) -> float:
    first, last = span.at(_outer_units(span, size))
    return float((np.maximum(last, shared[1]) - np.minimum(first, shared[0])).max())


def narrowest(span: Span, size: Size) -> int:
    """The narrowest view of any unit that sees something; 0 if none does."""
    widths = (span.last - span.first)[: size if isinstance(size, int) else None]
    return int(widths[widths >= 0].min()) + 1 if (widths >= 0).any() else 0


def alike(left: Span | None, right: Span | None) -> bool:
    if left is None or right is None:
        return left is right
    if left.pattern is right.pattern:
        return (left.start, left.end) == (right.start, right.end)
    return left.jump == right.jump and np.array_equal(left.first, right.first) and np.array_equal(left.last, right.last)


def beyond(last: Weights, jump: Fraction) -> int:
    """How far the first units, whose views end at `last`, see past the cells that they stand for."""
    own = np.ceil(np.arange(1, len(last) + 1) * float(jump.numerator) / jump.denominator) - 1
    return int(max((last - own).max(), 0))


def mean_ends(span: Span) -> tuple[float, float] | None:
    """Where the field of unit 0 begins and ends on average, as fields differ after an upsampling."""
    first, last = _mean_ends(span.pattern)
    first, last = first + span.start, last + span.end
    return (first, last) if first <= last else None


@lru_cache(maxsize=512)
def _mean_ends(pattern: Pattern) -> tuple[float, float]:
    starts = np.arange(len(pattern.first)) * float(pattern.jump)
    with np.errstate(invalid="ignore"):
        return float((pattern.first - starts).mean()), float((pattern.last - starts).mean())
