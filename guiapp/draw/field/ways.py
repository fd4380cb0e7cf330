"""Which layers lead to which, and which of them move cells. Most edits leave all that as it is."""

from collections import defaultdict
from typing import NamedTuple

from guiapp.core.field.joins import channel_join
from guiapp.core.inference import Inference
from guiapp.core.step import Step


class Station(NamedTuple):
    """All that the ways rest on, of one layer."""

    name: str
    sources: tuple[str, ...]
    rank: int
    """The number of its spatial axes."""
    changes_field: bool
    """Inputs and merges count too."""
    moved_axes: int
    """A bit for each spatial axis on which a cell can read another than its own."""


def _station(step: Step) -> Station:
    out = step.tensor.spatial if step.tensor else ()
    changes_field, moved = len(step.sources) != 1, 0
    # The links of a dense block's concats grow with the square of its length.
    if out and not (changes_field and channel_join(step) is not None):
        for link, tensor in zip(step.links, step.inputs, strict=True):
            if not link.routes:
                continue
            for number, axis in enumerate(tensor.spatial):
                source, maps = link.routes[axis]
                changes_field = changes_field or bool(maps) or source is None
                if len(out) != len(tensor.spatial) or link.rearrangement:
                    moved = -1
                elif maps or source != out[number]:
                    moved |= 1 << number
    return Station(step.layer.name, step.sources, len(out), changes_field, moved)


_Way = tuple[int, str, int]
"""Up to a layer: how many on it change the field, the last of those, and how many layers it has in all."""


class Ways:
    def __init__(self, stations: list[Station]) -> None:
        self.stations = stations
        self.places = {station.name: place for place, station in enumerate(stations)}
        self.readers: dict[str, list[str]] = defaultdict(list)
        self._behind: dict[str, int] = {}
        """For each layer, a bit at its own place and at that of each layer that it depends on."""
        self._longest: dict[str, dict[str, _Way]] = {}
        for place, (name, sources, *_) in enumerate(stations):
            behind = 1 << place
            for source in sources:
                behind |= self._behind[source]
                self.readers[source].append(name)
            self._behind[name] = behind
        self._turning = [(place, each.name) for place, each in enumerate(stations) if each.rank and each.changes_field]

    def __getitem__(self, name: str) -> Station:
        return self.stations[self.places[name]]

    def feeds(self, earlier: str, later: str) -> bool:
        """A layer feeds itself."""
        return bool(self._behind[later] >> self.places[earlier] & 1)

    def between(self, source: str, layer: str) -> list[str]:
        """The layers on the way at which the field changes, and any other inputs."""
        chosen = self._behind[layer] & ~self._behind[source] & ~(1 << self.places[layer])
        bits = f"{chosen:0{len(self.stations)}b}"[::-1]
        return [name for place, name in self._turning if bits[place] == "1"]

    def main_way(self, source: str, layer: str) -> list[str]:
        """The most layers of `between` of which each feeds the next. The others lie on side branches."""
        longest, way = self._longest_from(source), list[str]()
        while layer in longest and (layer := longest[layer][1]):
            way.append(layer)
        return way[::-1]

    def distance(self, source: str, layer: str) -> int:
        """How many layers of any kind lie between the two on the main way."""
        return self._longest_from(source)[layer][2]

    def _longest_from(self, start: str) -> dict[str, _Way]:
        if start in self._longest:
            return self._longest[start]
        before, through = {}, {start: (0, "", 0)}
        for name, sources, rank, changes_field, _ in self.stations[self.places[start] + 1 :]:
            best = (-1, "", 0)
            for source in sources:
                if source in through and through[source][0] > best[0]:
                    best = through[source]
            count, last, layers = best
            if count >= 0:
                before[name] = best
                through[name] = (count + 1, name, layers + 1) if rank and changes_field else (count, last, layers + 1)
        self._longest[start] = before
        return before


def ways_of(analysis: Inference) -> Ways:
    return analysis.memo.call(Ways, analysis.each(_station))
