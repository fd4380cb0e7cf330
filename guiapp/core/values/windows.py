"""The values of layers that read along axes: convolutions, pools, pads, crops and resizes.

Any part of the output can be had alone, so a figure of a huge map computes only the cells on show.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from guiapp.core.errors import NoValues
from guiapp.core.layer import Layer
from guiapp.core.layers.borders import Pad
from guiapp.core.layers.convolution import BinaryConv
from guiapp.core.layers.pooling import AdaptivePool, GlobalPool, LpPool
from guiapp.core.layers.resizing import Upsample
from guiapp.core.links.maps import AxisMap, Bins, Border, Indices, Resample, Window, number
from guiapp.core.step import Step
from guiapp.core.window import ResolvedWindow

Values: TypeAlias = NDArray[np.float64]
Reader: TypeAlias = Callable[[list[Indices]], Values]
"""Gives batch × channels × the crossings of the cells that are listed for each axis."""

_NO_CELL = -1
_MOST_GATHERED = 2_000_000


class _Taps(NamedTuple):
    """One axis, as taps × outputs."""

    cells: Indices
    shares: Values | None = None
    """What each tap counts for, in a mean or a blend."""


def pooling_of(layer: Layer) -> str:
    """ "max", "avg", "lp", or "" for a layer that is no pool."""
    return layer.mode if isinstance(layer, AdaptivePool | GlobalPool) else layer.pools


def kernel_of(step: Step) -> tuple[int, ...]:
    assert step.outcome
    return tuple(resolved.window.kernel for resolved in step.outcome.windows or ())


def fill_of(layer: Layer) -> float:
    """What a tap finds where there is no cell."""
    if isinstance(layer, Pad):
        return float(layer.value)
    return float(layer.pad_value) if isinstance(layer, BinaryConv) else -np.inf if pooling_of(layer) == "max" else 0


def as_bits(values: Values) -> Values:
    return np.where(values > 0, 1.0, -1.0)


def slide(
    step: Step,
    axes: Sequence[int],
    units: Sequence[ArrayLike],
    read: Reader,
    weights: Values | None = None,
    bias: Values | None = None,
) -> Values:
    """Batch × channels × the crossings of the outputs `units` on the tensor's `axes`.

    `weights` are filters × the channels of a group × the kernel, also for a transposed layer. The channels that
    `read` gives are shared out among the filters accordingly, so one filter or one channel can be had alone.
    """
    layer, rank = step.layer, len(axes)
    taps = [_taps(step, axis, np.asarray(each, np.int64)) for axis, each in zip(axes, units, strict=True)]
    needed = [np.unique(each.cells.clip(0)) for each in taps]
    found = read(needed)
    if isinstance(layer, BinaryConv) and weights is not None:
        found, weights = as_bits(found), as_bits(weights)
    # One more cell on each axis holds the fill, and is where the index -1 leads.
    source = np.full((*found.shape[:2], *(size + 1 for size in found.shape[2:])), fill_of(layer), float)
    source[tuple(map(slice, found.shape))] = found
    taps = [
        each._replace(cells=np.where(each.cells < 0, _NO_CELL, cells.searchsorted(each.cells)))
        for each, cells in zip(taps, needed, strict=True)
    ]
    if pooling_of(layer) == "max":
        # Axis by axis and tap by tap, which needs no copy of every window.
        for axis, each in enumerate(taps, 2):
            source = reduce(np.maximum, (source.take(cells, axis) for cells in each.cells))
        return source
    count = taps[0].cells.shape[1]
    rows = max(_MOST_GATHERED * count // (prod(found.shape[:2]) * prod(each.cells.size for each in taps)), 1)
    parts = []
    for start in range(0, count, rows):
        first = _Taps(*(None if each is None else each[:, start : start + rows] for each in taps[0]))  # type: ignore[arg-type]
        parts.append(_reduced(layer, _gathered(source, [first, *taps[1:]]), [first, *taps[1:]], weights))
    result = np.concatenate(parts, 2)
    return result if bias is None else result + bias.reshape(-1, *[1] * rank)


def _gathered(source: Values, taps: list[_Taps]) -> Values:
    """Batch × channels × the taps of each axis × the outputs of each axis."""
    rank, places = len(taps), np.zeros((), np.int64)
    for axis, (each, size) in enumerate(zip(taps, source.shape[2:], strict=True)):
        places = places * size + _along(each.cells % size, axis, rank)
    return source.reshape(*source.shape[:2], -1).take(places, 2)


def _along(values: NDArray[Any], axis: int, rank: int) -> NDArray[Any]:
    """Taps × outputs of one axis, ready to broadcast against the windows."""
    return np.expand_dims(values, [other for other in range(2 * rank) if other not in (axis, rank + axis)])


def _reduced(layer: Layer, windows: Values, taps: list[_Taps], weights: Values | None) -> Values:
    rank, pooling = len(taps), pooling_of(layer)
    over, outputs = tuple(range(2, 2 + rank)), windows.shape[2 + rank :]
    if weights is not None:
        groups = windows.shape[1] // weights.shape[1]
        columns = windows.reshape(len(windows), groups, -1, prod(outputs))
        sums = weights.reshape(groups, len(weights) // groups, -1) @ columns
        return sums.reshape(len(windows), len(weights), *outputs)
    if pooling:
        counts = reduce(np.multiply.outer, [each.shares.sum(0) for each in taps if each.shares is not None])
        if not isinstance(layer, LpPool):
            return np.asarray(windows.sum(over) / (getattr(layer, "divisor", None) or counts))
        if (power := float(layer.power)) == np.inf:
            return np.asarray(np.abs(windows).max(over))
        # PyTorch scales a window that hangs over the edge up to the whole kernel.
        return np.asarray(((windows**power).sum(over) * (prod(windows.shape[2 : 2 + rank]) / counts)) ** (1 / power))
    for axis, each in enumerate(taps):
        if each.shares is not None:
            windows = windows * _along(each.shares, axis, rank)
    return np.asarray(windows.sum(over))


def _taps(step: Step, axis: int, units: Indices) -> _Taps:
    layer, ctx, outcome = step.layer, step.ctx, step.outcome
    assert ctx and outcome
    if outcome.windows:
        return _of_window(step, outcome.windows[ctx.spatial.index(axis)], units)
    size = number(ctx.tensor.dims[axis])
    if pooling_of(layer):
        first, last = Bins(size, 1 if isinstance(layer, GlobalPool) else outcome.tensor.dims[axis]).runs(units)
        cells = first + np.arange((last - first).max() + 1)[:, None]
        return _Taps(np.where(cells <= last, cells, _NO_CELL), (cells <= last).astype(float))
    (link,) = step.links
    if link.bound:
        raise NoValues(f"Which cells {layer.name} reads is not known exactly.")
    maps = link.routes[axis].maps if link.routes else ()
    if isinstance(layer, Upsample) and isinstance(maps[0], Resample) and maps[0].taps > 1:
        return _blend(step, layer, maps[0], units)
    return _Taps(reduce(_copied, maps, units)[None])


def _of_window(step: Step, resolved: ResolvedWindow, units: Indices) -> _Taps:
    layer = step.layer
    window, before, after = resolved.window, number(resolved.before), number(resolved.after)
    size, offsets = number(window.size), np.arange(window.kernel)[:, None] * window.dilation
    if layer.transposed:
        cells, off_step = np.divmod(units + before - offsets, window.stride)
        return _Taps(np.where((off_step == 0) & (cells >= 0) & (cells < size), cells, _NO_CELL))
    cells = units * window.stride - before + offsets
    if (mode := getattr(layer, "border", "zeros")) != "zeros":
        return _Taps(Border(size, size + before + after, before, mode).land(cells))
    inside = (cells >= 0) & (cells < size)
    counted = cells < size + max(after, 0) if getattr(layer, "counts_padding", layer.pools == "lp") else inside
    if _counts_overhang(step):
        counted = np.ones_like(inside)
    return _Taps(np.where(inside, cells, _NO_CELL), counted.astype(float))


def _counts_overhang(step: Step) -> bool:
    """Whether a pool also counts the taps that rounding up takes beyond its padding."""
    runtime = step.ctx and step.ctx.runtime.id
    if runtime == "openvino" and getattr(step.layer, "counts_padding", False):
        return any(each.before or each.after for each in step.windows)
    return runtime == "onnxruntime" and step.layer.pools == "lp"


def _copied(units: Indices, through: AxisMap) -> Indices:
    if isinstance(through, Border | Resample):
        return through.land(through.runs(units)[0])
    assert isinstance(through, Window)
    cells = units * through.stride - number(through.before)
    return np.where((cells >= 0) & (cells < number(through.size)), cells, _NO_CELL)


def _blend(step: Step, layer: Upsample, resample: Resample, units: Indices) -> _Taps:
    positions = units * float(resample.step) + float(resample.start)
    cells = np.floor(positions).astype(np.int64) + np.arange(resample.taps)[:, None] - (resample.taps // 2 - 1)
    away = np.abs(cells - positions)
    shares = 1 - away
    if layer.mode == "cubic":
        if layer.cubic_coefficient is None and step.ctx and step.ctx.runtime.id == "keras":
            raise NoValues(f"Keras' backends differ in their cubic curve. Give {layer.name} a cubic_coefficient.")
        steep = -0.75 if layer.cubic_coefficient is None else float(layer.cubic_coefficient)
        near, far = ((steep + 2) * away - steep - 3) * away**2 + 1, steep * (away - 1) * (away - 2) ** 2
        shares = np.where(away <= 1, near, far)
        if layer.exclude_outside:
            shares *= resample.land(cells) == cells
            shares /= shares.sum(0)
    return _Taps(resample.land(cells), shares)
