"""An error on the map: the paths that lead to it, what arrives, and where it begins."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from guiapp.advice.problem import Problem
from guiapp.analysis import Analysis
from guiapp.core.notation import show_per_axis
from guiapp.core.step import Step
from guiapp.draw.map.layout import Layout
from guiapp.draw.map.words import group_title, sizes_of, without_batch
from guiapp.draw.sketch import Point, Rect
from guiapp.draw.typography import rough_width


class Note(NamedTuple):
    text: str
    rect: Rect


class Fault:
    def __init__(self, analysis: Analysis, layout: Layout, problem: Problem, size: float) -> None:
        self.size, self._analysis = size, analysis
        self.problem, self._layout = problem, layout
        self.message = f"{problem.layer}: {problem.message}"
        node_of, step = layout.graph.node_of, analysis.steps[problem.layer]
        paths = problem.paths or tuple((source, problem.layer) for source in step.sources)
        edges = {(node_of[a], node_of[b]) for path in paths for a, b in pairwise(path)}
        self.routes = [route for route in layout.routes if route[:2] in edges]
        self._cause = node_of[problem.cause]
        self.notes: list[Note] = []
        target = node_of[problem.layer]
        self._way_in = {route.source: route for route in self.routes if route.target == target}
        self._note_arrivals(step, paths)
        if problem.cause != problem.layer:
            self._note_cause(analysis.steps[problem.cause])

    def _note_arrivals(self, step: Step, paths: tuple[tuple[str, ...], ...]) -> None:
        analysis, layout, node_of = self._analysis, self._layout, self._layout.graph.node_of
        target = node_of[step.layer.name]
        ends = [(path, tensor) for path in paths if len(path) > 1 and (tensor := analysis.steps[path[-2]].tensor)]
        by_size = len({tensor.spatial_dims for _, tensor in ends}) > 1 and all(tensor.spatial for _, tensor in ends)
        inside = []
        for path, tensor in ends:
            text = sizes_of(tensor) if by_size else without_batch(tensor, " × ")
            if route := self._way_in.get(node_of[path[-2]]):
                self._add(text, _beside(layout.points(route), self._room(text)))
            else:
                # It is made within the folded group, so no edge carries it.
                inside.append(f"{_short(path[-2])}: {text}")
        if inside:
            self._add(text := ", ".join(inside), _around(layout.boxes[target], self._room(text)))

    def _note_cause(self, step: Step) -> None:
        name = _short(step.layer.name)
        text = f"cause: {name}"
        if step.tensor and step.inputs and step.tensor.spatial and step.inputs[0].spatial:
            before, after = (show_per_axis(tensor.spatial_dims) for tensor in (step.inputs[0], step.tensor))
            text += f" turns {before} into {after}" * (before != after)
        self._add(text, _around(self._layout.boxes[self._cause], self._room(text)))

    def _room(self, text: str) -> Point:
        return rough_width(text, self.size) + 6, self.size + 2.5

    def _add(self, text: str, places: Iterator[Rect]) -> None:
        """In the first place that is clear of boxes, titles and notes, and if that can be, of edges too."""
        layout = self._layout
        clear = [
            rect
            for rect in places
            if not layout.nodes_in(rect) and not any(rect.meets(note.rect) for note in self.notes)
            if rect.left >= layout.bounds.left and rect.right <= layout.bounds.right + 16
            if not any(rect.meets(self._title_room(number)) for number in layout.frames_in(rect))
        ]
        if clear:
            self.notes.append(Note(text, next((rect for rect in clear if not layout.is_crossed(rect)), clear[0])))

    def _title_room(self, frame: int) -> Rect:
        place = self._layout.title_of(frame)
        title = group_title(self._analysis, self._layout.graph.frames[frame].part)
        return place._replace(width=min(place.width, rough_width(title, self.size)))


def _short(name: str) -> str:
    return name if len(name) <= 24 else f"…{name[-23:]}"


def _beside(points: list[Point], room: Point) -> Iterator[Rect]:
    """Places along an edge, from its end backwards."""
    width, height = room
    for (ax, ay), (bx, by) in reversed(list(pairwise(points))):
        if ax == bx:
            y = by + max(min((ay - by) / 2, 24), -24) - height / 2
            yield from (Rect(x, y, width, height) for x in (ax + 3, ax - 3 - width))
        else:
            x = max((ax + bx - width) / 2, bx - width - 40)
            for away in (2, 25, 28 + height):
                yield from (Rect(x, y, width, height) for y in (ay - away - height, ay + away))


def _around(box: Rect, room: Point) -> Iterator[Rect]:
    width, height = room
    middle = box.centre[0]
    for away in (5, 8 + height, 11 + 2 * height):
        for y in (box.bottom + away - 2, box.top - away - height):
            yield from (Rect(x, y, width, height) for x in (middle - width / 2, middle - width - 5, middle + 5))
    yield from (Rect(x, box.centre[1] + 3, width, height) for x in (box.left - width - 4, box.right + 6))
