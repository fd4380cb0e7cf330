"""How to cut a large input into tiles whose outputs, put together, equal that of the whole."""

from math import lcm
from typing import NamedTuple

import numpy as np

from guiapp.advice.pausable import Pausable, finished
from guiapp.advice.search.sweep import input_tensor, shape_with
from guiapp.advice.search.trials import at_shape
from guiapp.advice.walk import numbers, output
from guiapp.core.collector import collector_paused
from guiapp.core.errors import FieldUnavailable
from guiapp.core.field.rims import AxisReach
from guiapp.core.field.spans import Span
from guiapp.core.inference import Inference, infer
from guiapp.core.links.link import IDENTITY
from guiapp.core.links.maps import AxisMap, Border, Resample, Window, number
from guiapp.core.network import Network
from guiapp.core.notation import listed, plural
from guiapp.core.step import Step

_MAX_TILE = 2**21


class AxisTiling(NamedTuple):
    alignment: int
    """Tiles start on multiples of this, and their size differs from the whole input's by a multiple of it."""
    halo: tuple[int, int]
    """Output cells to discard at the start and the end of a tile, except where that is the input's own border."""
    overlap: int
    """Input cells that neighbouring tiles share, at tile sizes that differ from the present one by whole alignments."""
    fields: tuple[int, ...]
    """The widths that the field takes, depending on where a unit stands."""

    @property
    def words(self) -> str:
        start = f"on multiples of {self.alignment}" if self.alignment > 1 else "anywhere"
        before, after = self.halo
        discard = f", then discard {plural(before, 'output cell')}"
        discard += " at each cut" if before == after else f" at each tile's start and {after} at its end"
        varies = (
            f" The field is {listed(self.fields, 'or')} wide, depending on the position." if self.fields[1:] else ""
        )
        overlap = plural(self.overlap, "cell")
        return f"start tiles {start} and overlap them by {overlap}{discard if before or after else ''}.{varies}"


Tiling = tuple[AxisTiling, ...]


@collector_paused()
def tiling(network: Network, layer: str | None = None, runtime: str | None = None) -> Tiling:
    """For each spatial axis, how tiles reproduce a layer; by default the last. Raises FieldUnavailable if none do."""
    return finished(search_tiling(infer(network, runtime), layer))


def search_tiling(analysis: Inference, layer: str | None = None) -> Pausable[Tiling]:
    name = analysis[layer].name if layer else analysis.network.layers[-1].name
    sizes = numbers(input_tensor(analysis).spatial_dims)
    if not sizes:
        raise FieldUnavailable("Tiles need sizes that are numbers. Give the input a size.")
    if analysis.steps[name].tensor is None:
        raise FieldUnavailable(f"Tiles need a network that fits, down to {name}.")
    steps = _needed(analysis, name)
    if name not in analysis.reaches or analysis.reaches[name].origin != analysis.network.first_input.name:
        raise FieldUnavailable(f"{name} does not depend on the first input.")
    spans = {}
    for key, step in steps.items():
        spans[key] = _spans(analysis, step)
        yield
    alignments = [lcm(*(found[index].jump.numerator for found in spans.values())) for index in range(len(sizes))]
    # A tile so large that its two borders do not meet in any layer.
    fields = [field or 0 for field in analysis.reaches[name].sizes]
    bases = [
        size - max(size - 4 * field - 256, 0) // a * a for size, field, a in zip(sizes, fields, alignments, strict=True)
    ]
    large = tuple(size + a * (2 * field // a + 2) for size, field, a in zip(bases, fields, alignments, strict=True))
    if max(large) > _MAX_TILE:
        raise FieldUnavailable(f"The field is too wide for tiles of up to {_MAX_TILE:,} cells.")
    tile = yield from at_shape(analysis, shape_with(analysis, large))
    for step in steps.values():
        yield
        grown = tile.steps[step.layer.name].tensor
        for index, span in enumerate(spans[step.layer.name]):
            axis = _axis(analysis, step.layer.name, index)
            more = (large[index] - sizes[index]) * span.jump.denominator // span.jump.numerator
            if grown is None or grown.dims[axis] != number(output(step).dims[axis]) + more:
                raise FieldUnavailable(
                    f"{step.layer.name} does not follow the size of the input, so tiles would differ."
                )
    found = []
    for index, (size, alignment, span) in enumerate(zip(large, alignments, spans[name], strict=True)):
        first, last = yield from _untouched(tile, {key: tile.field_steps[key] for key in steps}, index)
        out = number(output(tile.steps[name]).dims[_axis(tile, name, index)])
        advance = min(int((last - first + 1) * span.jump), size) // alignment * alignment
        widths = sorted({int(width) + 1 for width in span.last - span.first if width >= 0})
        found.append(AxisTiling(alignment, (first, out - 1 - last), size - advance, tuple(widths)))
    return tuple(found)


def _needed(analysis: Inference, name: str) -> dict[str, Step]:
    """The layers between the input and the named one."""
    names = {name}
    for key, step in reversed([*analysis.field_steps.items()]):
        if key in names:
            names.update(step.sources)
    return {key: step for key, step in analysis.field_steps.items() if key in names and key in analysis.reaches}


def _spans(analysis: Inference, step: Step) -> list[Span]:
    name = step.layer.name
    reach = analysis.reaches[name]
    spans = [axis.span for axis in reach.axes if axis and axis.span and not axis.shared and axis.span.jump]
    if reach.origin != analysis.network.first_input.name:
        raise FieldUnavailable(f"Tiles are worked out for one input, but there is also {reach.origin}.")
    if numbers(output(step).spatial_dims) is None:
        raise FieldUnavailable(f"Tiles need sizes that are numbers, which those of {name} are not.")
    pooled = step.layer.type in ("global_pool", "adaptive_pool")
    if (
        pooled
        or len(spans) < len(reach.axes)
        or reach.scrambled
        or any(link.bound and not step.layer.convolves for link in step.links)
    ):
        raise FieldUnavailable(f"The network is not fully convolutional, from {name} on.")
    for axis_map in (found for link in step.links for route in link.routes for found in route.maps):
        if isinstance(axis_map, Border) and axis_map.mode == "circular":
            raise FieldUnavailable(f"{name} wraps around to the far side of the map, which a tile does not hold.")
        if isinstance(axis_map, Resample) and axis_map.aligned_corners:
            raise FieldUnavailable(f"{name} aligns corners, so it samples other places in a tile than in the whole.")
    return spans


def _axis(analysis: Inference, name: str, index: int) -> int:
    reach: AxisReach | None = analysis.reaches[name].axes[index]
    assert reach is not None and reach.axis is not None
    return reach.axis


def _untouched(tile: Inference, steps: dict[str, Step], index: int) -> Pausable[tuple[int, int]]:
    """The first and last output cell of a tile that neither padding nor missing neighbours have changed."""
    clean: dict[str, tuple[int, int]] = {}
    for name, step in steps.items():
        first, last = 0, number(output(step).dims[_axis(tile, name, index)]) - 1
        for source, link in zip(step.sources, step.links, strict=True):
            if source in clean:
                ends = clean[source]
                for axis_map in () if link is IDENTITY else reversed(link.routes[_axis(tile, source, index)].maps):
                    ends = _clean_after(axis_map, ends)
                first, last = max(first, ends[0]), min(last, ends[1])
        if first > last:
            raise FieldUnavailable(f"No cell of {step.layer.name} is the same in a tile as in the whole.")
        clean[name] = first, last
        yield
    return first, last


def _clean_after(axis_map: AxisMap, ends: tuple[int, int]) -> tuple[int, int]:
    if isinstance(axis_map, Border):
        axis_map = Window(axis_map.size, axis_map.out, axis_map.before)
    if isinstance(axis_map, Window):
        # Tiles grow with the depth, so looking at every unit of every window would take quadratic time.
        before, out = number(axis_map.before), number(axis_map.out)
        first = -(-(ends[0] + before) // axis_map.stride)
        last = (ends[1] + before - axis_map.span + 1) // axis_map.stride
        return min(max(first, 0), out), min(max(last, -1), out - 1)
    units = np.arange(number(axis_map.out))
    sources, counted = axis_map.sources(units, 1)
    early, late = (units[(outside & counted).any(axis=1)] for outside in (sources < ends[0], sources > ends[1]))
    return int(early.max(initial=-1)) + 1, int(late.min(initial=len(units))) - 1
