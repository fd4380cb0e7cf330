"""Placing nodes along their rows, and reserving a way for each edge.

Nodes are taken in order, and each goes to the right of all that its row holds. An upright stretch of an edge is
reserved in the same way on every row that it passes. A level stretch runs along a row where that is clear, and
otherwise in the row's gutter, where there are no boxes. So nothing overlaps, and what comes before an edit keeps its
place.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from guiapp.advice.pausable import Pausable
from guiapp.draw.map.graph import SLICE, MapGraph

ABOVE, ALONG, BELOW = -1, 0, 1
_GAP = 20
_CLEAR = 14
"""From whatever a row holds to an upright stretch."""
_TURN = 7
"""From a box to where its edges branch off."""
_PADDING = 8


class Extent(NamedTuple):
    """The room that a node takes. Its edges meet it at the height from which `above` and `below` are measured."""

    width: float
    above: float
    below: float
    after: float = 0
    """Kept free on its right, for a label on the edge."""


class EdgeRoute(NamedTuple):
    source: int
    target: int
    turn: float | None
    """The x of the upright stretch by the source, if there is one."""
    row: int
    side: int
    """With `row`, where the level stretch runs."""
    entry: int
    """The side at which it meets the target; ALONG is from the left."""


class Placing:
    def __init__(self, graph: MapGraph, extents: Sequence[Extent], rows: Sequence[int]) -> None:
        self._nodes, self._frames, self._extents, self._rows = graph.nodes, graph.frames, extents, rows
        count = max(rows) + 1
        self.lefts: list[float] = []
        self.routes: list[EdgeRoute] = []
        self.tracks: dict[tuple[int, int, int], int] = {}
        """A source's edges in one gutter share a track. By source, row and side: the route that goes furthest."""
        self.spans = [(min(part), max(part)) for part in (rows[f.first : f.last + 1] for f in graph.frames)]
        """The first and last row of each frame."""
        self.sides = [[0.0, 0.0] for _ in graph.frames]
        """The left and right of each frame."""
        self.drops: dict[int, float] = {}
        """The x at which edges leave a node from its bottom."""
        self._readers = Counter(chain.from_iterable([node.sources for node in graph.nodes]))
        self._turns: list[float] = []
        self._taken = [float(-_GAP)] * count
        """How far each row is taken, by anything."""
        self._blocked = [(float(-_GAP), -1)] * count
        """How far its middle line is taken by a box or a level stretch, and from which node that comes."""

    def run(self) -> Pausable[None]:
        nodes, rows, taken = self._nodes, self._rows, self._taken
        opening, closing, branches = defaultdict(list), defaultdict(list), defaultdict(list)
        for number, frame in enumerate(self._frames):
            opening[frame.first].append(number)
            closing[frame.last].append(number)
        for index, node in enumerate(nodes):
            if len(node.sources) == 1 and self._turns_first(node.sources[0], index):
                branches[node.sources[0]].append(index)
        pause = 0
        for index, extent in enumerate(self._extents):
            for number in reversed(opening.get(index, ())):
                top, bottom = self.spans[number]
                inner = number != opening[index][-1]
                start = max(taken[top : bottom + 1]) + (_PADDING if inner else _PADDING / 2)
                taken[top : bottom + 1] = [start] * (bottom + 1 - top)
            entered_below = self._place(index, extent)
            for number in closing.get(index, ()):
                self._close(number)
            self._turns.append(taken[rows[index]] + _TURN)
            if index in branches:
                self._branch(index, branches[index], entered_below)
            if len(self.routes) > pause:
                pause += SLICE
                yield
        self._tighten()

    def _turns_first(self, source: int, target: int) -> bool:
        """Whether the only edge into a node changes row at its source. A lone way up does so last."""
        rises = self._nodes[target].level < self._nodes[source].level
        return self._rows[source] != self._rows[target] and not (rises and self._readers[source] == 1)

    def _place(self, index: int, extent: Extent) -> bool:
        """Returns whether an edge enters the node from below."""
        rows, taken, blocked, turns, routes = self._rows, self._taken, self._blocked, self._turns, self.routes
        row, sources, half = rows[index], self._nodes[index].sources, extent.width / 2
        left = taken[row] + _GAP
        entered_below = False
        if len(sources) == 1 and self._turns_first(source := sources[0], index):
            turn = self.drops.get(source, turns[source])
            side = ALONG if blocked[row][0] < turn else ABOVE if rows[source] < row else BELOW
            if side:
                self.tracks[source, row, side] = len(routes)
            routes.append(EdgeRoute(source, index, turn, row, side, side))
            entered_below = side == BELOW
        elif sources:
            reached = [rows[source] for source in sources]
            top, bottom = min(row, *reached), max(row, *reached)
            if top < bottom:
                left = max(left, max(taken[top:row] + taken[row + 1 : bottom + 1]) + _GAP - half)
                taken[top : bottom + 1] = [left + half - _TURN + 1] * (bottom + 1 - top)
                entered_below = bottom > row
            tracks = self.tracks
            for source, start in zip(sources, reached, strict=True):
                entry = ALONG if start == row else ABOVE if start < row else BELOW
                if blocked[start][1] == source and blocked[start][0] >= self.lefts[source]:
                    routes.append(EdgeRoute(source, index, None, start, ALONG, entry))
                    blocked[start] = (left + half, source)
                else:
                    side = -entry or ABOVE
                    tracks[source, start, side] = len(routes)
                    # A dense block has thousands, and EdgeRoute(...) takes twice as long.
                    routes.append(tuple.__new__(EdgeRoute, (source, index, turns[source], start, side, entry or ABOVE)))
        self.lefts.append(left)
        taken[row] = left + extent.width + extent.after
        blocked[row] = (left + extent.width, index)
        return entered_below

    def _branch(self, index: int, readers: list[int], entered_below: bool) -> None:
        """Reserves the upright stretch from a node to the rows of its branches."""
        taken, row, node, extent = self._taken, self._rows[index], self._nodes[index], self._extents[index]
        reached = [self._rows[reader] for reader in readers]
        top, bottom = min(row, *reached), max(row, *reached)
        free = max(taken[top:row] + taken[row + 1 : bottom + 1]) + _CLEAR
        middle = self.lefts[index] + extent.width / 2
        if not entered_below and free <= middle and all(self._nodes[r].level > node.level for r in readers):
            x = self.drops[index] = middle
        else:
            x = self._turns[index] = max(self._turns[index], free)
            self._blocked[row] = (x, index)
        for other in range(top, bottom + 1):
            taken[other] = max(taken[other], x - _TURN + 1)

    def _close(self, number: int) -> None:
        top, bottom = self.spans[number]
        right = self.sides[number][1] = max(self._taken[top : bottom + 1]) + _PADDING
        self._taken[top : bottom + 1] = [right] * (bottom + 1 - top)

    def _tighten(self) -> None:
        """A frame begins just before its leftmost member."""
        starts = list(self.lefts)
        for frame, sides in zip(self._frames, self.sides, strict=True):
            sides[0] = starts[frame.first] = min(starts[frame.first : frame.last + 1]) - _PADDING
