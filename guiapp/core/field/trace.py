"""Following cells through a whole network, from a unit down to the inputs or from a cell up."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import index

import numpy as np

from guiapp.core.displayed import Displayed
from guiapp.core.errors import FieldUnavailable
from guiapp.core.field import boxes
from guiapp.core.field.boxes import Cover
from guiapp.core.field.counting import PathCounts, count_paths
from guiapp.core.field.region import Region, grid_size
from guiapp.core.links.cells import ALL, Mask
from guiapp.core.links.link import Channels
from guiapp.core.links.maps import Weights
from guiapp.core.links.passage import Ways
from guiapp.core.notation import plural, show_shape
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor


def _tensor(step: Step) -> Tensor:
    if step.tensor is None:
        own = "does not fit" if step.error else "has no known shape"
        reason = f"waits for {step.waits_for}" if step.waits_for else own
        raise FieldUnavailable(f"{step.layer.name} {reason}, so it has no cells.")
    return step.tensor


def _checked_cell(step: Step, at: Sequence[int] | None) -> tuple[int, ...]:
    size, name = grid_size(_tensor(step)), step.layer.name
    if at is None:
        return tuple(length // 2 for length in size)
    cell = tuple(map(index, at))
    if len(cell) != len(size):
        raise FieldUnavailable(
            f"{name} has {plural(len(size), 'spatial axis', 'spatial axes')}, so {cell} is no unit of it."
        )
    if not all(0 <= position < length for position, length in zip(cell, size, strict=True)):
        raise FieldUnavailable(f"{cell} lies outside {name}, which is {show_shape(size)}.")
    return cell


def _cover_of(tensor: Tensor, cell: tuple[int, ...]) -> Cover:
    box = [ALL] * len(tensor.dims)
    for axis, position in zip(tensor.spatial, cell, strict=False):
        box[axis] = ALL if tensor.dims[axis] == 1 else 1 << position
    return Cover((tuple(box),))


class Trace(Displayed):
    """A set of cells on each of several layers."""

    def __init__(self, steps: Mapping[str, Step], covers: dict[str, Cover], default: str) -> None:
        self._steps = steps
        self._covers = covers
        self._regions: dict[str, Region] = {}
        self.default = default
        """The layer that `mask` and `region` describe unless another is named."""

    @cached_property
    def layers(self) -> list[str]:
        """The layers that the trace passes, in list order. A running join has the name of another."""
        covers = self._covers
        return [name for name, step in self._steps.items() if name in covers and step.layer.name == name]

    @property
    def exact(self) -> bool:
        """False if the cells are only a bound: the true ones lie among them."""
        return self.region().exact

    def region(self, layer: str | None = None) -> Region:
        name = layer or self.default
        if name not in self._regions:
            self._regions[name] = Region.of(self._covers.get(name, Cover(())), _tensor(self._steps[name]))
        return self._regions[name]

    def mask(self, layer: str | None = None) -> Mask:
        """The cells as an array over the layer's spatial axes."""
        return self.region(layer).mask()


class ReceptiveField(Trace):
    """The cells that one unit depends on, on the input and on every layer between."""

    def __init__(self, steps: Mapping[str, Step], layer: str, at: Sequence[int] | None) -> None:
        self.layer = layer
        self.at = _checked_cell(steps[layer], at)
        covers, first, self._passed = _trace_back(steps, layer, self.at)
        super().__init__(steps, covers, first)

    @cached_property
    def path_counts(self) -> PathCounts:
        """Scaled counts for each layer that a path reaches."""
        steps, names = self._steps, tuple(self._passed)
        return count_paths(names, tuple([steps[name].ways for name in names]), _tensor(steps[self.layer]), self.at)

    def paths(self, layer: str | None = None) -> Weights:
        """How many chains of kernel taps lead from the unit to each cell. Whole numbers up to 2**53."""
        region, counts = self.region(layer), self.path_counts.get(layer or self.default)
        if counts is None:
            return np.zeros(region.mask().shape)
        if not counts.exact:
            raise FieldUnavailable("The paths through this network cannot be counted exactly.")
        with np.errstate(over="ignore"):
            return np.ldexp(counts.at(region.every_cell()) * region.mask(), counts.exponent)


def cells_read(steps: Mapping[str, Step], layer: str) -> Trace:
    """The cells that any unit of a layer depends on. The others are never read."""
    covers, first, _ = _trace_back(steps, layer, ())
    return Trace(steps, covers, first)


def units_affected(steps: Mapping[str, Step], source: str, at: Sequence[int] | None, layer: str) -> Trace:
    """The units that depend on one cell of `source`, on every layer up to `layer`."""
    _tensor(steps[layer])
    covers = {source: _cover_of(_tensor(steps[source]), _checked_cell(steps[source], at))}
    names = [*steps]
    wiring = [(name, steps[name].ways) for name in names[: names.index(layer) + 1]]
    picked = None
    for name, ways in wiring:
        found = None
        for origin, passage in ways:
            if cover := covers.get(origin):
                if passage and passage.on_channels is Channels.PLACES:
                    # A dense block would carry a box for each of its layers, though only a pick can tell them apart.
                    picked = _picked_from(wiring) if picked is None else picked
                    passage = passage if name in picked else None
                if passage:
                    cover = boxes.reached_through(passage, cover)
                found = boxes.united(found, cover) if found else cover
        if found:
            covers[name] = found
    return Trace(steps, covers, layer)


def _picked_from(wiring: list[tuple[str, Ways]]) -> set[str]:
    """The layers of which a later one reads some channels only, before anything mixes them."""
    picked: set[str] = set()
    for name, ways in reversed(wiring):
        for source, passage in ways:
            effect = passage.on_channels if passage else Channels.KEEPS
            if effect is Channels.PICKS or (name in picked and effect is not Channels.MIXES):
                picked.add(source)
    return picked


def _trace_back(steps: Mapping[str, Step], layer: str, at: tuple[int, ...]) -> tuple[dict[str, Cover], str, list[str]]:
    """The cells on each layer, the first input among those, and the layers with any cells, from the last."""
    covers = {layer: _cover_of(_tensor(steps[layer]), at)}
    names, inputs, passed = [*steps], [], []
    for name in names[names.index(layer) :: -1]:
        if cover := covers.get(name):
            if not (ways := steps[name].ways):
                inputs.append(name)
            if cover.boxes:
                passed.append(name)
            for source, passage in ways:
                read = boxes.read_through(passage, cover) if passage else cover
                covers[source] = boxes.united(covers[source], read) if source in covers else read
    return covers, next((name for name in reversed(inputs) if _tensor(steps[name]).spatial), inputs[-1]), passed
