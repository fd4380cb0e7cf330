"""Where a resize samples one axis: by the textbook, and as a runtime's floating point moves that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from guiapp.core.limits import MAX_TRACED_CELLS
from guiapp.core.links.maps import Indices, Resample
from guiapp.core.sizes import UNKNOWN, Size

TAPS = {"nearest": 1, "linear": 2, "cubic": 4}
_HALF = Fraction(1, 2)
# What each way of measuring adds to an output's index before it is scaled, and takes off afterwards.
OFFSETS = {
    "asymmetric": (Fraction(0), Fraction(0)),
    "half_pixel": (_HALF, _HALF),
    "pytorch_half_pixel": (_HALF, _HALF),
    "tf_half_pixel_for_nn": (_HALF, Fraction(0)),
}


class AxisResize(NamedTuple):
    size: Size
    out: Size
    scale: float | None
    mode: str
    coordinates: str
    aligned: bool
    rounding: str
    dtype: str = "float32"

    @property
    def keeps_size(self) -> bool:
        """Two unknown sizes compare equal, but need not be."""
        return self.size == self.out and self.size is not UNKNOWN

    @property
    def unchanged(self) -> "AxisResize":
        """The axis copied as it is."""
        return self._replace(scale=1, coordinates="asymmetric", aligned=False, rounding="floor")


# The cells that a nearest resize copies in a runtime: a list for each kernel that it may pick.
Kernels: TypeAlias = Callable[[AxisResize], Sequence[Indices]]


def scale_ratio(scale: float) -> Fraction:
    """The fraction that a typed or stored scale such as 0.333333 stands for."""
    simple = Fraction(scale).limit_denominator(1000)
    return simple if simple and abs(simple / Fraction(scale) - 1) < 1e-7 else Fraction(scale).limit_denominator(10**7)


@lru_cache(maxsize=256)
def resampled(axis: AxisResize, kernels: Kernels | None = None) -> Resample | None:
    """None if the sizes that it needs are not numbers."""
    exact = _exact(axis)
    if not (exact and kernels and exact.taps == 1 and isinstance(axis.size, int) and isinstance(axis.out, int)):
        return exact
    if max(axis.size, axis.out) > MAX_TRACED_CELLS or not (lists := kernels(axis)):
        return exact
    cells = exact.land(exact.runs(np.arange(axis.out))[0])
    theirs = exact.land(np.array(lists))
    shifts = np.array([theirs.min(axis=0), theirs.max(axis=0)]) - cells
    return replace(exact, shifts=shifts.astype(np.int32).tobytes()) if shifts.any() else exact


def _exact(axis: AxisResize) -> Resample | None:
    size, out, taps = axis.size, axis.out, TAPS[axis.mode]
    before, after = OFFSETS[axis.coordinates]
    if axis.scale is not None and not axis.aligned:
        step = 1 / scale_ratio(axis.scale)
    elif not isinstance(size, int) or not isinstance(out, int):
        return None
    elif axis.aligned and out > 1:
        step = Fraction(size - 1, out - 1)
    else:
        step = Fraction(0 if axis.aligned else size, out)
    start = before * step - after
    if (axis.aligned and after) or (axis.coordinates == "pytorch_half_pixel" and out == 1):
        start = Fraction(0)
    return Resample(size, out, step, start + (_nudge(axis, step) if taps == 1 else 0), taps, axis.aligned)


def rounding_of(axis: AxisResize) -> str:
    """With `simple` resolved: it rounds up on an axis that shrinks."""
    if axis.rounding != "simple":
        return axis.rounding
    gain = axis.out - axis.size if axis.scale is None else axis.scale - 1
    return "ceil" if isinstance(gain, int | float) and gain < 0 else "floor"


def _nudge(axis: AxisResize, step: Fraction) -> Fraction:
    """What to add to a position so that rounding it down gives the cell that nearest takes."""
    least = Fraction(1, 2 * step.denominator)
    return {"floor": Fraction(0), "ceil": 1 - least, "round_prefer_floor": _HALF - least}.get(rounding_of(axis), _HALF)
