"""The resolution at which each layer works, as a level: the larger, the coarser."""

from functools import lru_cache
from math import log2, prod
from typing import NamedTuple

from guiapp.core.field.rims import AxisReach
from guiapp.core.inference import Inference
from guiapp.core.layer import Layer
from guiapp.core.tensor import Tensor

FLAT = 10_000
"""The level of what has no positions left, such as a classifier's head."""


class Levels(NamedTuple):
    of: dict[str, int]
    off_the_map: set[str]
    """The layers whose own sizes say nothing of their level, or that have none."""


def levels_of(analysis: Inference) -> Levels:
    """A level is the base-2 logarithm of the input cells per unit, so the borders that windows trim do not count."""
    reaches, rank = analysis.reaches, analysis.spatial_rank
    first = next(iter(analysis.steps.values())).tensor
    levels: dict[str, int] = {}
    cells: dict[int, int] = {}
    unplaced: list[str] = []
    for name, step in analysis.steps.items():
        tensor, sources = step.tensor, step.sources
        level: int | None
        if not sources:
            level = _by_size(first, tensor) or 0 if tensor and tensor.spatial else None
        elif tensor is None:
            level = _by_settings(step.layer, min([levels[source] for source in sources]), levels, rank)
        elif len(sources) == 1 and tensor == step.inputs[0] and tensor.spatial and levels[sources[0]] != FLAT:
            level = levels[sources[0]]
        elif len(tensor.spatial) != (len(reach.axes) if (reach := reaches.get(name)) else rank) or (
            set(tensor.spatial_dims) == {1} and (step.layer.family != "convolution" or levels[sources[0]] == FLAT)
        ):
            level = None
        elif reach and (by_jump := _by_jump(reach.axes)) is not None:
            level = levels[reach.origin] + by_jump
        elif _cells(tensor) and _cells(first):
            level = _by_size(first, tensor, cells)
        else:
            level = _by_settings(step.layer, min([levels[source] for source in sources]), levels, rank)
        if level is None or level == FLAT:
            level = FLAT
            unplaced.append(name)
        elif level not in cells and tensor and (count := _cells(tensor)):
            cells[level] = count
        levels[name] = level
    _place_detours(analysis, levels, unplaced)
    return Levels(levels, set(unplaced))


@lru_cache(maxsize=4096)
def _by_jump(axes: tuple[AxisReach | None, ...]) -> int | None:
    jumps = [abs(axis.span.jump) for axis in axes if axis and axis.span and axis.span.jump]
    return round(sum(map(log2, jumps))) if len(jumps) == len(axes) else None


def _cells(tensor: Tensor | None) -> int | None:
    sizes = [size for size in tensor.spatial_dims if isinstance(size, int)] if tensor else []
    return prod(sizes) if tensor and sizes and len(sizes) == len(tensor.spatial) else None


def _by_size(first: Tensor | None, tensor: Tensor, known: dict[int, int] | None = None) -> int | None:
    """For a map whose jump was lost on the way, as in attention. A single cell is no map."""
    whole, cells = _cells(first), _cells(tensor)
    if not first or not whole or not cells or cells == 1 or tensor.dims[0] != first.dims[0]:
        return None
    return next((level for level, count in (known or {}).items() if count == cells), round(log2(whole / cells)))


def _by_settings(layer: Layer, level: int, levels: dict[str, int], rank: int) -> int:
    """For a layer with no result, or with only named sizes. So an error leaves the map in its shape."""
    if not layer.enabled:
        return level
    if layer.type in ("flatten", "global_pool") or (layer.type == "adaptive_pool" and layer.output_size == 1):  # type: ignore[attr-defined]
        return FLAT
    if layer.family == "upsampling" and layer.references:
        return levels[layer.references[0]]
    if level == FLAT or layer.family not in ("convolution", "pooling", "upsampling"):
        return level
    factor = next(filter(None, (getattr(layer, name, None) for name in ("stride", "scale", "factor", "kernel"))), 1)
    factors = factor if isinstance(factor, tuple) else (factor,) * rank
    change = round(sum(log2(each) for each in factors if isinstance(each, int | float) and each > 0))
    return level - change if layer.family == "upsampling" else level + change


def _place_detours(analysis: Inference, levels: dict[str, int], unplaced: list[str]) -> None:
    """Layers without positions that lead back into a map, as in squeeze-excite or attention, stay at its level."""
    if not unplaced:
        return
    steps = analysis.steps
    feeds = {source for name, step in steps.items() if levels[name] != FLAT for source in step.sources}
    for name in reversed(unplaced):
        if name in feeds:
            feeds.update(steps[name].sources)
    for name in unplaced:
        if name in feeds:
            levels[name] = min([levels[source] for source in steps[name].sources], default=FLAT)
