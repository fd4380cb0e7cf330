"""Field size, resolution and cost against depth, as arrays with an entry for each layer."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from guiapp.analysis import Analysis, analyse
from guiapp.core.sizes import Size
from guiapp.core.step import Step

_SOURCES = attrgetter("sources")


class Growth:
    """What is not known, or not a number, is NaN."""

    def __init__(self, analysis: Analysis) -> None:
        single = with_one_sample(analysis)
        self.per_sample = single is not analysis
        """The batch size is open, so `macs` is for one sample."""
        analysis = single
        steps, reaches = analysis.steps, analysis.reaches
        self.names = list(steps)
        inputs = (step.tensor for step in steps.values() if step.tensor and step.tensor.spatial)
        first = next(inputs, None)
        self.rank = rank = len(first.spatial) if first else 0
        self.input_size = _numbers([first.spatial_dims if first else ()], rank)[0]
        self.depth, parents = analysis.memo.call(_depths, self.names, analysis.each(_SOURCES))
        """The number of layers on the longest way from an input."""
        self.parent = parents
        """The layer before each on that way. An input is its own."""
        found = [reaches.get(name) for name in steps]
        self.field = _numbers([reach.sizes if reach else () for reach in found], rank)
        self.is_bound = np.array([bool(reach and reach.bound) for reach in found])
        self.size = _numbers(analysis.each(_sizes), rank)
        self.error = np.zeros(len(steps), bool)
        self.error[[analysis.network.positions[name] for name in analysis.errors]] = True
        self.macs, self.params = _numbers(analysis.each(_costs), 2).T


def _sizes(step: Step) -> tuple[Size, ...]:
    return step.tensor.spatial_dims if step.tensor else ()


def _costs(step: Step) -> tuple[Size, ...]:
    return (step.outcome.macs, step.outcome.params) if step.outcome else ()


def _depths(names: list[str], inputs: list[tuple[str, ...]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    places = {name: place for place, name in enumerate(names)}
    depths: list[int] = []
    parents: list[int] = []
    for place, sources in enumerate(inputs):
        if len(sources) == 1:
            parent = places[sources[0]]
        else:
            parent = max(map(places.__getitem__, sources), key=depths.__getitem__, default=place)
        parents.append(parent)
        depths.append(depths[parent] + 1 if sources else 0)
    return np.array(depths), np.array(parents)


def with_one_sample(analysis: Analysis) -> Analysis:
    network = analysis.network
    for name, step in analysis.steps.items():
        if not step.sources and step.tensor and step.tensor.dims and not isinstance(step.tensor.dims[0], int):
            network = network.with_input_shape([1, *(analysis[name].shape or ())[1:]], name)
    if network is analysis.network:
        return analysis
    single = analyse(network, analysis.runtime.id)
    return single if single.errors.keys() == analysis.errors.keys() else analysis


def _numbers(rows: Sequence[tuple[Size | None, ...]], length: int) -> NDArray[np.float64]:
    # Deep networks repeat few different rows.
    kinds = {row: number for number, row in enumerate(dict.fromkeys(rows))}
    table = [
        [min(size, 1e300) if isinstance(size, int) else np.nan for size in row]
        if len(row) == length
        else [np.nan] * length
        for row in kinds
    ]
    return np.array(table, float).take([kinds[row] for row in rows], axis=0)
