"""Where everything on the map lies, in the map's own units."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from guiapp.advice.pausable import Pausable
from guiapp.draw.map.graph import MapGraph
from guiapp.draw.map.lanes import lanes_of
from guiapp.draw.map.placing import ABOVE, ALONG, BELOW, EdgeRoute, Extent, Placing
from guiapp.draw.sketch import Floats, Point, Rect

TITLE = 18
"""The height of a frame's title."""
_TRACK = 6
_BAND_PADDING, _BAND_GAP, _ROW_GAP = 15, 5, 10


class Band(NamedTuple):
    level: int
    top: float
    bottom: float
    line: float
    """The y of its first lane."""


class _Gutter:
    """The tracks above or below a row. They hold the level stretches of edges, and the borders of frames."""

    def __init__(self) -> None:
        self.edges: dict[int, tuple[float, float]] = {}
        """From where to where, by source: the edges of one source share a track."""
        self.frames: dict[int, tuple[float, float]] = {}
        self.edge_offsets: dict[int, float] = {}
        self.frame_offsets: dict[int, float] = {}
        self.height = 0.0

    def stack(self, border: int) -> None:
        """What ends first lies innermost. A frame's border takes so many tracks, and encloses what ends in it."""
        items = [(right, -left, False, key) for key, (left, right) in self.edges.items()]
        items += [(right, -left, True, key) for key, (left, right) in self.frames.items()]
        ends: list[float] = []
        frame_starts: dict[int, float] = {}
        for right, minus_left, is_frame, key in sorted(items):
            left = -minus_left
            if is_frame:
                track = next((n + 1 for n in range(len(ends) - 1, -1, -1) if ends[n] > left), 0)
                ends[track : track + border] = [right] * border
                frame_starts[track + border] = left
                self.frame_offsets[key] = (track + border) * _TRACK + 2
            else:
                # An edge that passes a whole frame goes around it.
                lowest = max([above for above, start in frame_starts.items() if start > left], default=0)
                track = next((n for n in range(lowest, len(ends)) if ends[n] + 4 < left), len(ends))
                ends[track : track + 1] = [right]
                self.edge_offsets[key] = (track + 1) * _TRACK + 4
        self.height = len(ends) * _TRACK + 4 * bool(ends)


class Layout:
    """Made by `laid_out`."""

    def __init__(self, graph: MapGraph, extents: Sequence[Extent]) -> None:
        self.graph, self.extents = graph, extents
        self.rows: list[int] = []
        self.boxes: list[Rect] = []
        self.frames: list[Rect] = []
        self.routes: list[EdgeRoute] = []
        self.bands: list[Band] = []
        self.drops: dict[int, float] = {}
        self.bounds = Rect(0, 0, 0, 0)
        self._tracks: dict[tuple[int, int, int], int] = {}
        self._lines: list[float] = []
        self._halves: dict[tuple[int, int], float] = defaultdict(float)
        self._gutters: dict[tuple[int, int], _Gutter] = defaultdict(_Gutter)
        self._box_edges = self._frame_edges = self._route_edges = np.zeros((0, 4))
        self._ends = (np.zeros(0, np.intp), np.zeros(0, np.intp))

    def line_of(self, node: int) -> float:
        """The y at which edges meet a node's sides."""
        return self._lines[self.rows[node]]

    def title_of(self, frame: int) -> Rect:
        """The room for a frame's title, clear of the edges that come down into a merge."""
        rect, first = self.frames[frame], self.graph.frames[frame].first
        indent = 26 if len(self.graph.nodes[first].sources) > 1 and self.boxes[first].width < 30 else 7
        return Rect(rect.left + indent, rect.top + 2, rect.width - indent - 5, TITLE - 3)

    def branches_off(self, number: int) -> bool:
        """Whether a route only leaves the track of a longer one, as most do in a dense block."""
        source, _, _, row, side, _ = self.routes[number]
        return bool(side) and self._tracks[source, row, side] != number

    def level_of(self, route: EdgeRoute) -> float:
        """The y of its level stretch."""
        source, _, _, row, side, _ = route
        away = self._halves[row, side] + self._gutters[row, side].edge_offsets[source] if side else 0
        return self._lines[row] + side * away

    def points(self, route: EdgeRoute) -> list[Point]:
        source, target, turn, _, _, entry = route
        start, end, y = self.boxes[source], self.boxes[target], self.level_of(route)
        if turn is None:
            points = [(start.right, y)]
        elif turn < start.right:
            points = [(turn, start.bottom), (turn, y)]
        else:
            points = [(start.right, self.line_of(source)), (turn, self.line_of(source)), (turn, y)]
        if entry == ALONG:
            return [*points, (end.left, y)]
        x = end.left + end.width / 2
        return [*points, (x, y), (x, end.top if entry == ABOVE else end.bottom)]

    def nodes_in(self, area: Rect) -> list[int]:
        return _meeting(self._box_edges, area)

    def frames_in(self, area: Rect) -> list[int]:
        """The inner before the outer."""
        return _meeting(self._frame_edges, area)

    def routes_in(self, area: Rect) -> list[int]:
        """One that branches off counts only from there."""
        return _meeting(self._route_edges, area)

    def is_crossed(self, area: Rect) -> bool:
        """Whether an edge runs through it."""
        ends = (pair for number in self.routes_in(area)[:50] for pair in pairwise(self.points(self.routes[number])))
        return any(
            area.meets(Rect(min(ax, bx), min(ay, by), abs(ax - bx), abs(ay - by))) for (ax, ay), (bx, by) in ends
        )

    @cached_property
    def band_ends(self) -> dict[int, tuple[int, int]]:
        """By level, the first and the last node that has a name on it."""
        ends: dict[int, tuple[int, int]] = {}
        for index, node in enumerate(self.graph.nodes):
            if node.kind in ("layer", "group"):
                ends[node.level] = ends.get(node.level, (index,))[0], index
        return ends

    def routes_at(self, node: int) -> list[int]:
        sources, targets = self._ends
        found: list[int] = np.flatnonzero((sources == node) | (targets == node)).tolist()
        return found

    def build(self) -> Pausable[None]:
        nodes = self.graph.nodes
        places = list(zip([node.level for node in nodes], (yield from lanes_of(nodes)), strict=True))
        numbers = {place: number for number, place in enumerate(sorted(set(places)))}
        self.rows = [numbers[place] for place in places]
        placing = Placing(self.graph, self.extents, self.rows)
        yield from placing.run()
        self.routes, self.drops, self._tracks = placing.routes, placing.drops, placing.tracks
        yield from self._fill_gutters(placing)
        self._stack_rows(list(numbers))
        yield
        lines = self._lines
        self.boxes = [
            Rect(left, lines[row] - above, width, above + below)
            for left, row, (width, above, below, _) in zip(placing.lefts, self.rows, self.extents, strict=True)
        ]
        for number, ((left, right), rows) in enumerate(zip(placing.sides, placing.spans, strict=True)):
            top, bottom = (
                lines[row] + side * (self._halves[row, side] + self._gutters[row, side].frame_offsets[number])
                for row, side in zip(rows, (ABOVE, BELOW), strict=True)
            )
            self.frames.append(Rect(left, top, right - left, bottom - top))
        yield from self._index()

    def _fill_gutters(self, placing: Placing) -> Pausable[None]:
        gutters = self._gutters
        for (source, row, side), number in placing.tracks.items():
            _, target, turn, *_ = self.routes[number]
            gutters[row, side].edges[source] = (turn or 0, placing.lefts[target] + self.extents[target].width / 2)
        for number, ((left, right), (top, bottom)) in enumerate(zip(placing.sides, placing.spans, strict=True)):
            gutters[top, ABOVE].frames[number] = gutters[bottom, BELOW].frames[number] = (left, right)
        for (_, side), gutter in gutters.items():
            gutter.stack(TITLE // _TRACK if side == ABOVE else 1)
            yield

    def _stack_rows(self, places: list[tuple[int, int]]) -> None:
        halves, y = self._halves, 0.0
        for row, (_, above, below, _) in set(zip(self.rows, self.extents, strict=True)):
            halves[row, ABOVE], halves[row, BELOW] = max(halves[row, ABOVE], above), max(halves[row, BELOW], below)
        for level, lanes in groupby(range(len(places)), lambda row: places[row][0]):
            top, rows = y, list(lanes)
            for row in rows:
                above, below = self._gutters[row, ABOVE].height, self._gutters[row, BELOW].height
                # A first track or two fit in the padding, so that a new skip moves nothing.
                y += max(_BAND_PADDING, above + 5) if row == rows[0] else _ROW_GAP + above
                self._lines.append(y := y + halves[row, ABOVE])
                y += halves[row, BELOW] + (max(_BAND_PADDING, below + 5) if row == rows[-1] else below)
            self.bands.append(Band(level, top, y, self._lines[rows[0]]))
            y += _BAND_GAP

    def _index(self) -> Pausable[None]:
        boxes = self._box_edges = _edges_of(self.boxes)
        boxes[:, 2] += [extent.after for extent in self.extents]
        self._frame_edges = _edges_of(self.frames)
        columns = []
        for field in (0, 1, 4):
            yield
            columns.append(np.fromiter(map(itemgetter(field), self.routes), np.intp, len(self.routes)))
        sources, targets, sides = columns
        self._ends = sources, targets
        # Side by side in memory, each edge of the routes is quicker to search.
        self._route_edges = np.empty((4, len(sources))).T
        for side, outermost in enumerate((np.minimum, np.minimum, np.maximum, np.maximum)):
            yield
            self._route_edges[:, side] = outermost(boxes[:, side].take(sources), boxes[:, side].take(targets))
        branches = sides != 0
        branches[list(self._tracks.values())] = False
        self._route_edges[branches, 0] = boxes[:, 0].take(targets[branches])
        reach = max(gutter.height for gutter in self._gutters.values()) + max(self._halves.values())
        self._route_edges += (0, -reach, 0, reach)
        everything = np.vstack([boxes, self._frame_edges])
        left, right = float(everything[:, 0].min()), float(everything[:, 2].max())
        self.bounds = Rect(left, 0, right - left, self.bands[-1].bottom)


def laid_out(graph: MapGraph, extents: Sequence[Extent]) -> Pausable[Layout]:
    layout = Layout(graph, extents)
    yield from layout.build()
    return layout


def _edges_of(rects: list[Rect]) -> Floats:
    """Left, top, right and bottom."""
    edges = np.fromiter(chain.from_iterable(rects), float).reshape(-1, 4)
    edges[:, 2:] += edges[:, :2]
    return edges


def _meeting(edges: Floats, area: Rect) -> list[int]:
    left, top, right, bottom = edges.T
    meets = (left <= area.right) & (right >= area.left) & (top <= area.bottom) & (bottom >= area.top)
    found: list[int] = np.flatnonzero(meets).tolist()
    return found
