"""What the axis figure shows, apart from pixels: which layers get a row, where their cells lie, and the wiring."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from guiapp.core.field.taps import cells_tapped
from guiapp.core.links import cells as sets
from guiapp.core.links.link import Route
from guiapp.core.links.maps import Indices, Window
from guiapp.core.step import Step
from guiapp.draw.field.traced import TracedLayers, spread

# A cell that reads more than this many is drawn as a cone, not with a line for each.
_MOST_TAPS = 32


class AxisRow(NamedTuple):
    """A layer's cells on a ruler whose unit is one cell of the input, with 0 at the input's centre."""

    name: str
    size: int
    pitch: float
    padding: tuple[int, int]
    has_axis: bool
    """False for a layer without positions, which is drawn as one wide cell."""
    left_out: int
    """How many layers that move cells have no row between this one and the one below."""

    def edge(self, cell: float) -> float:
        return (cell - self.size / 2) * self.pitch


class Wire(NamedTuple):
    """One input of a row's layer, followed back to a row."""

    source: int
    row: str


class AxisRows:
    """The rows for one axis and a number of rows that fit, the input first."""

    def __init__(self, traced: TracedLayers, axis: int, most: int) -> None:
        self.traced, self.axis = traced, axis
        self._steps = traced.analysis.steps
        self._rank = len(traced.size(traced.source))
        self._taps: dict[tuple[str, int, int], list[int]] = {}
        self._wires: dict[str, list[Wire]] = {}
        between = [name for name in traced.between if traced.ways[name].rank == self._rank]
        self.hides_merges = False
        """Skips then have no row to end on."""
        if len(between) > most - 2:
            # Without the skips' lines, a side branch among the rows would pass for a link of the chain.
            way = map(traced.ways.__getitem__, traced.main_way)
            moving = [each.name for each in way if each.rank == self._rank and each.moved_axes >> axis & 1]
            self.hides_merges, between = len(moving) < len(between), moving
        names = [traced.source, *between, traced.layer]
        places = spread(len(names), min(len(names), most))
        if traced.source == traced.layer:
            places = [0]
        self.rows = [
            self._row(names[place], place - below - 1) for below, place in zip([-1, *places], places, strict=False)
        ]
        self.left_out = sum(row.left_out for row in self.rows)

    def _spatial(self, name: str) -> tuple[int, ...]:
        tensor = self._steps[name].tensor
        return tensor.spatial if tensor else ()

    def _row(self, name: str, left_out: int) -> AxisRow:
        traced, axis = self.traced, self.axis
        whole, size = traced.size(traced.source)[axis], traced.size(name)
        if len(size) != self._rank:
            return AxisRow(name, 1, whole, (0, 0), False, left_out)
        pitch = traced.pitch(name, axis)
        room = int(max(whole / 4, 4) / pitch)
        before, after = (min(pad, room) for pad in traced.padding(name)[axis])
        return AxisRow(name, size[axis], pitch, (before, after), True, left_out)

    @cached_property
    def extent(self) -> tuple[float, float]:
        return (
            min(row.edge(-row.padding[0]) for row in self.rows),
            max(row.edge(row.size + row.padding[1]) for row in self.rows),
        )

    def wires_of(self, row: AxisRow) -> list[Wire]:
        """The rows that a row reads, through layers that leave the cells where they are."""
        if row.name not in self._wires:
            shown = {each.name for each in self.rows if each.has_axis}
            sources = self._steps[row.name].sources if row.has_axis else ()
            self._wires[row.name] = [
                Wire(place, name) for place, source in enumerate(sources) for name in self._rows_behind(source, shown)
            ]
        return self._wires[row.name]

    def nearest_feeding(self, row: AxisRow) -> list[str]:
        """The nearest row below on which a row depends, if there is one."""
        below = reversed(self.rows[: self.rows.index(row)])
        return next(([each.name] for each in below if self.traced.ways.feeds(each.name, row.name)), [])

    def _rows_behind(self, start: str, shown: set[str]) -> list[str]:
        found, visited, frontier = [], {start}, [start]
        while frontier:
            name = frontier.pop()
            if name in shown:
                found.append(name)
            elif (station := self.traced.ways[name]).rank == self._rank and not station.moved_axes >> self.axis & 1:
                frontier += [source for source in station.sources if source not in visited]
                visited.update(station.sources)
        return found

    def taps(self, name: str, source: int, cells: Indices) -> tuple[Indices, Indices]:
        """Pairs of a cell and what it reads of one input, padding included; none where they are many or not certain."""
        step = self._steps[name]
        if (window := self._plain_window(step, source)) and window.kernel <= _MOST_TAPS:
            return cells.repeat(window.kernel), window.sources(cells, window.kernel)[0].ravel()
        for cell in cells.tolist():
            if (name, source, cell) not in self._taps:
                self._taps[name, source, cell] = self._find_taps(step, source, cell)
        found = [self._taps[name, source, cell] for cell in cells.tolist()]
        return cells.repeat([len(taps) for taps in found]), np.array([tap for taps in found for tap in taps], np.int64)

    def _plain_window(self, step: Step, source: int) -> Window | None:
        """Most layers read through one window or cell by cell, which needs no tracing."""
        link, spatial = step.links[source], step.inputs[source].spatial
        if link.bound or link.rearrangement or len(spatial) != self._rank:
            return None
        route = link.routes[spatial[self.axis]] if link.routes else Route(spatial[self.axis])
        if route.source != self._spatial(step.layer.name)[self.axis]:
            return None
        if not route.maps:
            return Window(1, 1)
        is_window = step.outcome and step.outcome.windows and len(route.maps) == 1
        return route.maps[0] if is_window and isinstance(route.maps[0], Window) else None

    def _find_taps(self, step: Step, source: int, cell: int) -> list[int]:
        cells = cells_tapped(step, source, self.axis, cell)
        if cells is None:
            return []
        cells = sets.explicit(cells, self.traced.size(step.sources[source])[self.axis])
        windows = step.outcome.windows if step.outcome else None
        if (windows[self.axis].window.kernel if windows else cells.bit_count()) > _MOST_TAPS:
            return []
        taps = []
        while cells:
            taps.append(cells.bit_length() - 1)
            cells ^= 1 << taps[-1]
        return taps
