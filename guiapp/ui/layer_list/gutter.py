"""The wiring beside the list: a spine through neighbouring rows, and lanes for skips."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from guiapp.core.network import Network

MAX_LANES = 6


class Edge(NamedTuple):
    top: int
    bottom: int
    lane: int
    """0 is the spine."""


def _last_reads(network: Network, rows: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """Each layer with the last row that reads it."""
    for name, readers in network.wiring.readers.items() if rows else ():
        for position in reversed(readers):
            reader = network.layers[position]
            if reader.name in rows and (name not in reader.references or name in reader.inputs):
                yield name, rows[reader.name]
                break


class Gutter:
    def __init__(self, network: Network, rows: Mapping[str, int]) -> None:
        """`rows` has the row of each layer, which a folded group shares. One without is stood in for by its input."""
        self._nearest: dict[str, int | None] = dict(rows)
        self._inputs: dict[int, list[tuple[str, ...]]] = {}
        for layer in network.layers if rows else ():
            if (row := rows.get(layer.name)) is not None:
                self._inputs.setdefault(row, []).append(layer.inputs)
            else:
                self._nearest[layer.name] = self._nearest[network.main_input(layer)] if layer.inputs else None
        self._rows = list(self._inputs)
        # The spine passes the headings of open groups.
        self._below = dict(pairwise(self._rows))
        self._ends: dict[int, int] = {}
        """Of each row that skips start from, where the longest ends."""
        for name, bottom in _last_reads(network, rows):
            if (top := self._nearest[name]) is not None and bottom > self._ends.get(top, self._below.get(top, top)):
                self._ends[top] = bottom
        # Short skips take the inner lanes. Skips from one row share a lane.
        taken: list[list[tuple[int, int]]] = []
        by_length = sorted(self._ends.items(), key=lambda span: (span[1] - span[0], span[0]))
        self._lane = {top: self._free_lane(taken, top, bottom) for top, bottom in by_length}
        self.lanes = len(taken)

    @staticmethod
    def _free_lane(taken: list[list[tuple[int, int]]], top: int, bottom: int) -> int:
        for lane, spans in enumerate(taken, 1):
            place = bisect_left(spans, (top, bottom))
            if (place == 0 or spans[place - 1][1] <= top) and (place == len(spans) or spans[place][0] >= bottom):
                spans.insert(place, (top, bottom))
                return lane
        if len(taken) < MAX_LANES:
            taken.append([(top, bottom)])
        return len(taken)

    def edges(self, first: int, last: int, among: Collection[int] | None = None, at: int | None = None) -> set[Edge]:
        """The edges that show between two rows: all, those `among` some rows, or those that end `at` one.

        Ends out of sight are brought to the border, where the hundreds of skips of a dense block become a few.
        """
        bottoms = {*self._rows[bisect_left(self._rows, first) : bisect_right(self._rows, last) + 1], *(among or ())}
        spans = [span for span in self._ends.items() if span[0] <= last < span[1]]
        for bottom in bottoms if at is None else {*bottoms, at}:
            if bottom >= first:
                tops = {top for inputs in self._inputs.get(bottom, ()) for top in map(self._nearest.get, inputs)}
                spans += [(top, bottom) for top in tops if top is not None and top != bottom and top <= last]
        ends = {
            (max(top, first - 1), min(bottom, last + 1), 0 if self._below[top] == bottom else self._lane[top])
            for top, bottom in spans
            if (among is None or (top in among and bottom in among)) and at in (None, top, bottom)
        }
        return set(map(Edge._make, ends))
