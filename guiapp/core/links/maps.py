"""Which input cells each output cell reads, along one axis.

Every layer is described with these few maps. Each answers three questions: about sets of cells (the exact
field), about weights on cells (path counts), and about an endless axis (field size and jump).
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from guiapp.core.errors import FieldUnavailable
from guiapp.core.limits import MAX_TRACED_CELLS
from guiapp.core.links import cells as sets
from guiapp.core.links.cells import Cells, Mask
from guiapp.core.sizes import Size
from guiapp.core.window import span_of

Indices: TypeAlias = NDArray[np.int64]
Weights: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class AxisMap:
    size: Size
    out: Size

    @property
    def extent(self) -> Size:
        """About how many cells tracing this map touches; not a number if it cannot be traced."""
        return self.size + self.out

    @property
    def cycle(self) -> tuple[int, int] | None:
        """`(m, n)` such that moving `m` output cells moves what is read by `n` input cells, if any."""
        return None

    @property
    def offset(self) -> Size:
        """The shift of the axis, which may be unknown although the rest of the map is known."""
        return 0

    def back(self, units: Cells) -> Cells:
        """The input cells that these output cells read."""
        raise NotImplementedError

    def forward(self, cells: Cells) -> Cells:
        """The output cells that read any of these input cells."""
        raise NotImplementedError

    def carry(self, start: int, weights: Weights) -> tuple[int, Weights]:
        """Hand the rows of `weights`, which belong to the outputs from `start` on, to the cells they read."""
        raise NotImplementedError

    def sources(self, units: Indices, keep: int) -> tuple[Indices, Mask | bool]:
        """For each unit a row of the cells that it reads on an endless axis, and which entries count.

        Only the first and last `keep` of a long row are needed.
        """
        raise NotImplementedError


def number(size: Size) -> int:
    """A size that the caller has already found to be known."""
    assert isinstance(size, int)
    return size


def traceable(size: Size, most: int = MAX_TRACED_CELLS) -> int:
    """A size that must be a number within the limit."""
    if not isinstance(size, int):
        raise FieldUnavailable("The field needs sizes that are numbers. Give the input a size.")
    if size > most:
        raise FieldUnavailable(f"Fields are traced on axes of up to {MAX_TRACED_CELLS:,} cells.")
    return size


def _ends(count: int, keep: int) -> Indices:
    return np.arange(count) if count <= 2 * keep else np.r_[0:keep, count - keep : count]


@dataclass(frozen=True)
class _Strided(AxisMap):
    """Ties coarse cell `u` to the fine cells `u*stride - before + tap*dilation`."""

    before: Size = 0
    kernel: int = 1
    stride: int = 1
    dilation: int = 1

    @property
    def span(self) -> int:
        return span_of(self.kernel, self.dilation)

    @property
    def extent(self) -> Size:
        if not isinstance(self.before, int):
            return self.before
        return self.size + self.out + abs(self.before) + self.span

    @property
    def offset(self) -> Size:
        return self.before

    @property
    def _shift(self) -> int:
        return self.before if isinstance(self.before, int) else 0

    def _to_fine(self, cells: Cells, coarse: Size, fine: Size) -> Cells:
        starts = sets.spread(sets.explicit(cells, number(coarse)), self.stride)
        taps = sets.smeared(starts, self.kernel, self.dilation)
        return sets.clipped(sets.shifted(taps, -self._shift), number(fine))

    def _to_coarse(self, cells: Cells, coarse: Size, fine: Size) -> Cells:
        reached = sets.smeared(sets.explicit(cells, number(fine)), self.kernel, self.dilation)
        starts = sets.shifted(reached, self._shift - self.span + 1)
        return sets.clipped(sets.thinned(starts, self.stride), number(coarse))


@dataclass(frozen=True)
class Window(_Strided):
    """A sliding window over zero padding. With one tap it is a shift, a crop or a slice."""

    @property
    def cycle(self) -> tuple[int, int]:
        return 1, self.stride

    def back(self, units: Cells) -> Cells:
        if units == sets.ALL and self.stride == 1 and 0 <= self._shift <= number(self.out) - number(self.size):
            return units  # Spares each input of a wide concat a pass over all the channels.
        return self._to_fine(units, self.out, self.size)

    def forward(self, cells: Cells) -> Cells:
        return self._to_coarse(cells, self.out, self.size)

    def carry(self, start: int, weights: Weights) -> tuple[int, Weights]:
        length = (len(weights) - 1) * self.stride + 1
        first = start * self.stride - self._shift
        if self.kernel == self.stride == 1 and 0 <= first <= number(self.size) - length:
            return first, weights
        # Laid out like the weights, which may be a table on its side.
        order: Literal["C", "F"] = "F" if weights.strides[0] < weights.strides[1] else "C"
        result = np.zeros((length + self.span - 1, weights.shape[1]), order=order)
        if self.kernel <= len(weights):
            result[: length : self.stride] = weights
            flat, row_step = result.ravel(order), self.dilation * (weights.shape[1] if order == "C" else 1)
            first_tap = flat.copy()
            for shift in range(row_step, self.kernel * row_step, row_step):
                flat[shift:] += first_tap[:-shift]
        else:
            for row, begin in zip(weights, range(0, length, self.stride), strict=True):
                result[begin : begin + self.span : self.dilation] += row
        return max(first, 0), result[max(-first, 0) : max(number(self.size) - first, 0)]

    def sources(self, units: Indices, keep: int) -> tuple[Indices, Mask | bool]:
        return (units * self.stride - self._shift)[:, None] + _ends(self.kernel, keep) * self.dilation, True


@dataclass(frozen=True)
class TransposedWindow(_Strided):
    """Each input cell writes to the outputs that a window would have read."""

    @property
    def cycle(self) -> tuple[int, int]:
        return self.stride, 1

    def back(self, units: Cells) -> Cells:
        return self._to_coarse(units, self.size, self.out)

    def forward(self, cells: Cells) -> Cells:
        return self._to_fine(cells, self.size, self.out)

    def carry(self, start: int, weights: Weights) -> tuple[int, Weights]:
        start += self._shift
        first = max(-((self.span - 1 - start) // self.stride), 0)
        last = min((start + len(weights) - 1) // self.stride, number(self.size) - 1)
        result = np.zeros((max(last - first + 1, 0), weights.shape[1]))
        if len(result):
            padded = np.zeros((len(weights) + 2 * self.span, weights.shape[1]))
            padded[self.span : -self.span] = weights
            origin = first * self.stride - start + self.span
            for tap in range(origin, origin + self.span, self.dilation):
                result += padded[tap :: self.stride][: len(result)]
        return first, result

    def sources(self, units: Indices, keep: int) -> tuple[Indices, Mask | bool]:
        starts = (units + self._shift)[:, None] - _ends(self.kernel, keep * self.stride) * self.dilation
        return starts // self.stride, starts % self.stride == 0


@dataclass(frozen=True)
class _Runs(AxisMap):
    """Each output cell reads one unbroken run of input cells."""

    def runs(self, units: Indices) -> tuple[Indices, Indices]:
        """The first and last cell of each unit's run on an endless axis."""
        raise NotImplementedError

    def land(self, cells: Indices) -> Indices:
        """Where cells beyond the border are taken from."""
        return np.clip(cells, 0, number(self.size) - 1)

    @cached_property
    def _landed(self) -> tuple[Indices, Indices]:
        first, last = self.runs(np.arange(number(self.out)))
        return self.land(first), self.land(last)

    def back(self, units: Cells) -> Cells:
        chosen, size = sets.to_mask(units, number(self.out)), number(self.size)
        first, last = self._landed
        opened = np.bincount(first[chosen], minlength=size + 1)
        closed = np.bincount(last[chosen] + 1, minlength=size + 1)
        return sets.from_mask(np.cumsum(opened - closed)[:size] > 0)

    def forward(self, cells: Cells) -> Cells:
        so_far = np.r_[0, np.cumsum(sets.to_mask(cells, number(self.size)))]
        first, last = self._landed
        return sets.from_mask(so_far[last + 1] > so_far[first])

    def carry(self, start: int, weights: Weights) -> tuple[int, Weights]:
        first, last = (ends[start : start + len(weights)] for ends in self._landed)
        lowest = int(first.min())
        result = np.zeros((int(last.max()) - lowest + 1, weights.shape[1]))
        longest = int((last - first).max()) + 1
        if longest <= len(weights):
            for step in range(longest):
                inside = first + step <= last
                np.add.at(result, first[inside] + step - lowest, weights[inside])
        else:
            for row, begin, end in zip(weights, first - lowest, last - lowest, strict=True):
                result[begin : end + 1] += row
        return lowest, result

    def sources(self, units: Indices, keep: int) -> tuple[Indices, Mask | bool]:
        first, last = (ends[:, None] for ends in self.runs(units))
        steps = np.arange(min(keep, int((last - first).max()) + 1))
        return np.hstack([np.minimum(first + steps, last), np.maximum(last - steps, first)]), True


@dataclass(frozen=True)
class Border(_Runs):
    """Padding that repeats input cells: `reflect`, `symmetric`, `replicate` or `circular`."""

    before: Size
    mode: str

    @property
    def extent(self) -> Size:
        return self.size + self.out if isinstance(self.before, int) else self.before

    @property
    def cycle(self) -> tuple[int, int]:
        return 1, 1

    @property
    def offset(self) -> Size:
        return self.before

    def runs(self, units: Indices) -> tuple[Indices, Indices]:
        cells = units - (self.before if isinstance(self.before, int) else 0)
        return cells, cells

    def land(self, cells: Indices) -> Indices:
        size = number(self.size)
        if self.mode == "replicate":
            return super().land(cells)
        if self.mode == "circular":
            return cells % size
        turn = 2 * size - 1 if self.mode == "symmetric" else 2 * size - 2
        cells = cells % max(turn + (self.mode == "symmetric"), 1)
        return np.minimum(cells, turn - cells)


@dataclass(frozen=True)
class Bins(_Runs):
    """Adaptive pooling: the outputs share the input out, and overlap where it does not divide."""

    @property
    def cycle(self) -> tuple[int, int] | None:
        if not isinstance(self.size, int) or not isinstance(self.out, int):
            return None
        return Fraction(self.out, self.size).as_integer_ratio()

    def runs(self, units: Indices) -> tuple[Indices, Indices]:
        size, out = number(self.size), number(self.out)
        return units * size // out, ((units + 1) * size - 1) // out


@dataclass(frozen=True)
class Blocks(_Runs):
    """Grouped channels: each block of `outputs` reads its own block of `inputs`."""

    inputs: int
    outputs: int

    @property
    def cycle(self) -> tuple[int, int]:
        return self.outputs, self.inputs

    def runs(self, units: Indices) -> tuple[Indices, Indices]:
        first = units // self.outputs * self.inputs
        return first, first + self.inputs - 1


@dataclass(frozen=True)
class Cumulative(_Runs):
    """Each output reads its own cell and all before it, as a recurrent layer does, or all after it."""

    backward: bool = False

    def runs(self, units: Indices) -> tuple[Indices, Indices]:
        return (units, np.full_like(units, number(self.size) - 1)) if self.backward else (np.zeros_like(units), units)

    def carry(self, start: int, weights: Weights) -> tuple[int, Weights]:
        if self.backward:
            return start, np.pad(weights, ((0, number(self.size) - start - len(weights)), (0, 0))).cumsum(axis=0)
        return 0, np.pad(weights, ((start, 0), (0, 0)))[::-1].cumsum(axis=0)[::-1]


@dataclass(frozen=True)
class Lookup(_Runs):
    """Each output copies the cell that a list names. Negative ones count from the end."""

    cells: tuple[int, ...]

    def runs(self, units: Indices) -> tuple[Indices, Indices]:
        cells = np.array(self.cells)[units] % number(self.size)
        return cells, cells


@dataclass(frozen=True)
class Resample(_Runs):
    """Output `u` samples the input at `u*step + start`, with 1 (nearest), 2 (linear) or 4 (cubic) taps."""

    step: Fraction
    start: Fraction
    taps: int
    aligned_corners: bool = False
    shifts: bytes = b""
    """Where floating point moves nearest cells: for each output the least shift, and then for each the greatest."""

    @property
    def _shifts(self) -> NDArray[np.int32]:
        return np.frombuffer(self.shifts, np.int32).reshape(2, -1)

    @property
    def sure(self) -> bool:
        """False if the cell depends on which kernel the runtime picks."""
        return not self.shifts or bool((self._shifts[0] == self._shifts[1]).all())

    @property
    def cycle(self) -> tuple[int, int]:
        if self.aligned_corners:
            # The sample points do not repeat, so the whole axis is the cycle.
            return number(self.out), number(self.size)
        turns = -(-number(self.out) // self.step.denominator) if self.shifts else 1
        return turns * self.step.denominator, turns * self.step.numerator

    def runs(self, units: Indices) -> tuple[Indices, Indices]:
        scale = int(np.lcm(self.step.denominator, self.start.denominator))
        cell, remainder = np.divmod(units * int(self.step * scale) + int(self.start * scale), scale)
        if self.shifts:
            place = units % self.cycle[0]
            least, most = self._shifts[:, np.minimum(place, number(self.out) - 1)] * (place < number(self.out))
            # The shifts count from the cell at the border, where the sample lies beyond it.
            cell = np.where((place == units) & ((least != 0) | (most != 0)), self.land(cell), cell)
            return cell + least, cell + most
        if self.taps == 1:
            return cell, cell
        # On a cell's centre the other taps have no weight.
        between = (remainder > 0).astype(np.int64)
        return cell - between * (self.taps // 2 - 1), cell + between * (self.taps // 2)
