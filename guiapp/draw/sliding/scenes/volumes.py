"""A convolution as volumes: the input, the bank of filters and the output, with a lane for each group."""

from collections.abc import Mapping, Sequence
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from guiapp.core.errors import FieldUnavailable
from guiapp.core.notation import plural, show_shape
from guiapp.core.step import Step
from guiapp.core.values.windows import kernel_of
from guiapp.draw.cells import Cell, show_cell, show_cells
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.sliding import words
from guiapp.draw.sliding.animation import WindowAnimation, animation_of
from guiapp.draw.sliding.cell_styles import hull
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.draw.sliding.scene import Scene
from guiapp.draw.theme import mixed, translucent

# The channels run into the page this way.
_AWAY = np.array([0.8, -0.6])
_MOST_LINES = 20
_MOST_FILTERS = 8
_ARROW = 34


class Cuboid(NamedTuple):
    front: Rect
    depth: float
    shape: Cell
    """Channels, rows and columns."""

    @staticmethod
    def around(centre: tuple[float, float], shape: Cell, width: float, height: float, depth: float) -> "Cuboid":
        x, y = (np.array(centre) - _AWAY * depth / 2).tolist()
        return Cuboid(Rect(round(x - width / 2), round(y - height / 2), width, height), depth, shape)

    @property
    def bounds(self) -> Rect:
        across, up = (np.abs(_AWAY) * self.depth).tolist()
        return Rect(self.front.left, self.front.top - up, self.front.width + across, self.front.height + up)

    def shift(self, channel: float) -> np.ndarray:
        return np.asarray(_AWAY * self.depth * channel / self.shape[0])

    def cells(self, rows: range, columns: range) -> Rect:
        return self.front.cells(self.shape[1:], rows, columns)

    def sides(self, sketch: Sketch, first: float, last: float, fill: str) -> None:
        """The top and the right side of some channels."""
        corners, near, far = np.array(self.front.corners), self.shift(first), self.shift(last)
        for (a, b), shade in (((0, 1), 0.0), ((1, 2), 0.14)):
            face = [corners[a] + near, corners[a] + far, corners[b] + far, corners[b] + near]
            sketch.polygons([face], mixed(fill, "#1b2130", shade))

    def draw(self, sketch: Sketch, fill: str, stroke: str, lit: tuple[int, str] | None = None) -> None:
        front, corners, (channels, rows, columns) = self.front, np.array(self.front.corners), self.shape
        self.sides(sketch, 0, channels, mixed(fill, stroke, 0.16))
        if lit:
            self.sides(sketch, lit[0], min(lit[0] + max(1, 3 * channels / self.depth), channels), lit[1])
        sketch.rect(front, fill)
        lines = []
        if max(rows, columns) <= _MOST_LINES * (1 + (rows == 1)) and front.width >= 3 * columns:
            lines += [[(x, front.top), (x, front.bottom)] for x in np.linspace(front.left, front.right, columns + 1)]
            lines += [[(front.left, y), (front.right, y)] for y in np.linspace(front.top, front.bottom, rows + 1)]
        sketch.lines(lines, translucent(stroke, 0.3))
        count = min(channels, max(int(self.depth / 3), 1))
        sketch.lines(
            [corners[:3] + self.shift(at * channels / count) for at in range(1, count)], translucent(stroke, 0.75)
        )
        back = corners + self.shift(channels)
        sketch.polygons([[corners[0], *back[:3], *corners[2:]]], stroke=stroke)
        sketch.lines([corners[:3], np.array([corners[1], back[1], back[1]])], stroke)


def _face(sizes: Sequence[int]) -> Cell:
    """The last two axes; a line has one row."""
    return (1, *sizes)[-2:]


def _is_pointwise(step: Step) -> bool:
    windows = step.outcome.windows if step.outcome and step.layer.convolves else None
    plain = windows and all((w.window.kernel, w.window.stride, w.before, w.after) == (1, 1, 0, 0) for w in windows)
    return bool(plain and getattr(step.layer, "groups", step.layer.depthwise + 1) == 1)


def stages_of(animation: WindowAnimation, steps: Mapping[str, Step]) -> list[WindowAnimation]:
    """The layer alone, or both halves of the separable convolution that it is part of."""

    def source(step: Step) -> Step:
        step = steps[step.sources[0]]
        return source(step) if step.layer.type in ("activation", "batch_norm", "dropout") else step

    step = animation.step
    candidates = [step] if _is_pointwise(step) else steps.values() if _is_depthwise(animation) else []
    for second in (each for each in candidates if _is_pointwise(each)):
        first = source(second)
        if first.layer.convolves and not _is_pointwise(first) and step in (first, second):
            try:
                pair = [animation if each is step else animation_of(each) for each in (first, second)]
            except FieldUnavailable:
                break
            stages = [each for each in pair if isinstance(each, WindowAnimation) and each.grouping]
            if len(stages) == 2 and _is_depthwise(stages[0]):
                return stages
    return [animation]


def _is_depthwise(animation: WindowAnimation) -> bool:
    return bool(animation.grouping and animation.grouping[0] == animation.grouping[2] > 1)


def _grouping(stage: WindowAnimation) -> tuple[int, int, int]:
    assert stage.grouping
    return stage.grouping


def _filter_shape(stage: WindowAnimation) -> Cell:
    inputs, _, groups = _grouping(stage)
    return (inputs // groups, *kernel_of(stage.step))


def _weights(stage: WindowAnimation) -> int:
    return _grouping(stage)[1] * prod(_filter_shape(stage))


def summary_of(stages: Sequence[WindowAnimation]) -> tuple[str, str]:
    """The kind of convolution, and what it does and costs."""
    first, (inputs, outputs, groups) = stages[0], _grouping(stages[0])
    cost = f"{show_shape((outputs, *_filter_shape(first)))} = {plural(_weights(first), 'weight')}"
    ordinary = _grouping(stages[-1])[1] * inputs * prod(kernel_of(first.step))
    against = f", not {ordinary:,}."
    if len(stages) > 1:
        parts = list(map(_weights, stages))
        cost = f"{parts[0]:,} + {parts[1]:,} = {sum(parts):,} weights"
        return "Separable", f"Each channel is filtered alone, and then a 1×1 mixes them: {cost}{against}"
    if _is_depthwise(first):
        return "Depthwise", f"Each filter reads one channel, so the channels never mix: {cost}{against}"
    if groups > 1:
        reads = f"only the {inputs // groups:,} channels of its group"
        return plural(groups, "group"), f"Each filter reads {reads}: {cost}{against}"
    reads = f"all {inputs:,} channels" if inputs > 1 else "the one channel"
    if prod(kernel_of(first.step)) == 1:
        return "Pointwise", f"Each filter mixes {reads} of one cell, and sees no neighbour: {cost}."
    return "Transposed" if first.transposed else "Ordinary", f"Each filter reads {reads} and makes one channel: {cost}."


def around(chosen: int, count: int, most: int) -> list[int]:
    """The first few of `count`, with the chosen one among them."""
    shown = list(range(min(count, most)))
    return shown if chosen in shown else [*shown[:-1], chosen]


class Volumes:
    """The cuboids in a box. `chosen` is the stage whose `filter` is at work."""

    def __init__(self, stages: Sequence[WindowAnimation], chosen: int, filter: int, box: Rect) -> None:
        self.stages, self.chosen, self.box = stages, chosen, box
        inputs, outputs, self.groups = _grouping(stages[0])
        self.filter, self.share = min(filter, _grouping(stages[chosen])[1] - 1), outputs // self.groups
        self.group = None if chosen else self.filter // self.share
        self.room = box._replace(top=box.top + 40, height=box.height - 40)
        most = min(max(int(self.room.height // 62), 2), 4)
        self.lanes = around(self.group or 0, self.groups, most)
        if len(self.lanes) < self.groups:
            self.room = self.room._replace(height=self.room.height - 16)
        self.high = self.room.height / len(self.lanes)
        shares = [1, 1.25 if self.share > 1 else 0.7, 1] + [1.1, 1] * (len(stages) - 1)
        unit = min((box.width - _ARROW * (len(shares) - 1)) / sum(shares), max(self.high * 1.1, 170))
        edges = np.cumsum([0, *(share * unit + _ARROW for share in shares)])
        left = box.centre[0] - (edges[-1] - _ARROW) / 2
        self.columns = [
            Rect(left + x, self.room.top, s * unit, self.room.height) for x, s in zip(edges, shares, strict=False)
        ]
        shapes = [
            (inputs // self.groups, *_face([t.size for t in stages[0].tracks])),
            (self.share, *_face(stages[0].shape)),
        ]
        shapes += [(_grouping(stage)[1], *_face(stage.shape)) for stage in stages[1:]]
        side = min(unit, self.high - 14)
        self._deepest = max(*(shape[0] for shape in shapes), outputs * (len(stages) - 1))
        self._reach = min(side * 0.5, self._deepest * min(side / 8, 14))
        depth, (rows, columns) = self._depth(max(shape[0] for shape in shapes[:2])), np.max(shapes, 0)[1:].tolist()
        self._cell = min((unit - 0.8 * depth) / columns, (self.high - 14 - 0.6 * depth) / rows, 26)
        self.maps = [
            {lane: self._map(shape, column.centre[0], y) for lane, y in self._middles(index < 2).items()}
            for index, (shape, column) in enumerate(zip(shapes, self.columns[::2], strict=True))
        ]
        self.banks = [self._bank(index) for index in range(len(stages))]

    def _middles(self, in_lanes: bool) -> dict[int, float]:
        if not in_lanes:
            return {0: self.room.centre[1]}
        return {lane: self.room.top + (slot + 0.5) * self.high for slot, lane in enumerate(self.lanes)}

    def _depth(self, channels: int) -> float:
        """In proportion while single channels can be told apart."""
        share = channels / self._deepest
        return float(max(self._reach * share ** (1 if self._deepest <= 16 else 0.5), 4))

    def _map(self, shape: Cell, x: float, y: float) -> Cuboid:
        width, height = (max(count * self._cell, 8) for count in shape[:0:-1])
        return Cuboid.around((x, y), shape, width, height, self._depth(shape[0]))

    def _bank(self, index: int) -> dict[int, Cuboid]:
        """As many filters as keep about the scale of the input, so that each is seen to be as deep as what it reads."""
        stage, column = self.stages[index], self.columns[2 * index + 1]
        _, outputs, groups = _grouping(stage)
        channels, *kernel = _filter_shape(stage)
        (rows, columns), depth, share = _face(kernel), self._depth(channels), outputs // groups
        cell, high = max(self._cell, min(9, 30 / max(rows, columns))), self.high if index == 0 else self.room.height
        wide, tall = columns * cell + 0.8 * depth, rows * cell + 0.6 * depth

        def scale(count: int, across: int) -> float:
            return min(
                (column.width / across - 10) / wide, (high / ceil(count / across) - 20 - 8 * (groups > 1)) / tall, 1
            )

        count = min(share, _MOST_FILTERS)
        while count > 1 and max(scale(count, across) for across in (1, 2, 3)) < 0.72:
            count -= 1
        across = max((1, 2, 3), key=lambda across: scale(count, across))
        size, down, bank = max(scale(count, across), 0.2), ceil(count / across), {}
        for lane, middle in self._middles(index == 0).items():
            chosen = self.filter - lane * share if index == self.chosen and self.filter // share == lane else 0
            for slot, own in enumerate(around(chosen, share, count)):
                x = column.centre[0] + (slot % across - (across - 1) / 2) * (wide * size + 10)
                y = middle + (slot // across - (down - 1) / 2) * (tall * size + 20) - 6 * (down > 1)
                shape = (channels, rows, columns)
                bank[lane * share + own] = Cuboid.around(
                    (x, y), shape, columns * cell * size, rows * cell * size, depth * size
                )
        return bank

    def _is_lit(self, lane: int) -> bool:
        return self.group in (None, lane)

    def draw_still(self, sketch: Sketch) -> None:
        theme, last = sketch.theme, self.chosen + 1
        faded = mixed(theme.paper, theme.cell, 0.8), theme.faint
        for index, cuboids in enumerate(self.maps):
            for lane, cuboid in cuboids.items():
                lit = (self.filter % cuboid.shape[0], theme.unit) if index == last and self._is_lit(lane) else None
                colours = (theme.unit_soft, theme.unit) if index else (theme.few, theme.accent)
                if index == 1 < last:
                    colours = mixed(theme.paper, theme.teal, 0.22), theme.teal
                cuboid.draw(sketch, *(colours if index <= last and self._is_lit(lane) else faded), lit)
        for index, bank in enumerate(self.banks):
            for filter, cuboid in bank.items():
                works = index < self.chosen or (index, filter) == (self.chosen, self.filter)
                share, stroke = (0.42, theme.violet) if works else (0.1, mixed(theme.paper, theme.violet, 0.45))
                cuboid.draw(sketch, mixed(theme.paper, theme.violet, share), stroke)
                x, y = cuboid.front.centre[0], cuboid.front.bottom + 8
                sketch.text(x, y, str(filter), 10, theme.text if works else theme.muted, works, "centre")
            self._draw_arrows(sketch, index)
        self._draw_captions(sketch)

    def _draw_arrows(self, sketch: Sketch, index: int) -> None:
        theme, boxes = sketch.theme, [cuboid.bounds for cuboid in self.banks[index].values()]
        left, right = min(box.left for box in boxes) - 8, max(box.right for box in boxes) + 8
        for lane, y in self._middles(True).items():
            colour = theme.muted if self._is_lit(lane) and index <= self.chosen else theme.faint
            start = self.maps[index][lane].bounds.right + 8
            if index:
                end = self.room.centre[1] + (y - self.room.centre[1]) * 0.2
                sketch.arrow((start, y), (left, end), colour)
            else:
                sketch.text((start + left) / 2, y, "∗", 20, colour, align="centre")
        for lane, y in self._middles(index == 0).items():
            colour = theme.muted if self._is_lit(lane) and index <= self.chosen else theme.faint
            end = self.maps[index + 1][lane].bounds.left - 8
            spare = max(end - right - 44, 0) / 2
            sketch.arrow((right + spare, y), (end - spare, y), colour)

    def _draw_captions(self, sketch: Sketch) -> None:
        first, theme = self.stages[0], sketch.theme
        captions = [("Input", show_shape((_grouping(first)[0], *(track.size for track in first.tracks))))]
        for stage, bank in zip(self.stages, self.banks, strict=True):
            filters = _grouping(stage)[1]
            title = plural(filters, "filter") if len(bank) == filters else f"{len(bank)} of {filters:,} filters"
            name = "Output" if len(self.stages) == 1 else stage.step.layer.name
            each = "each " * (filters > 1) + show_shape(_filter_shape(stage))
            captions += [(title, each), (name, show_shape((filters, *stage.shape)))]
        highest = min(each.bounds.top for part in (*self.maps, *self.banks) for each in part.values())
        top = max(highest - 50, self.box.top)
        for column, (title, detail) in zip(self.columns, captions, strict=True):
            x, room = column.centre[0], column.width + _ARROW + 8
            sketch.text(x, top + 9, title, 13, bold=True, align="centre", room=room)
            sketch.text(x, top + 26, detail, 12, theme.muted, align="centre", room=room)
        if left_out := self.groups - len(self.lanes):
            more = f"and {plural(left_out, 'more channel' if _is_depthwise(first) else 'more group')}"
            sketch.text(self.columns[1].centre[0], self.room.bottom + 8, more, 11, theme.muted, align="centre")

    def draw_step(self, sketch: Sketch, cell: Cell) -> None:
        """The window through every channel that it reads, and the cell that comes of it."""
        theme, read = sketch.theme, words.cells_read(self.stages[0], cell)
        here = [range(at, at + 1) for at in (0, *cell)[-2:]]
        for lane in filter(self._is_lit, self.lanes):
            if all(read):
                _draw_tube(sketch, self.maps[0][lane], [range(1), *read][-2:], theme.accent)
            if self.chosen:
                _draw_tube(sketch, self.maps[1][lane], here, theme.teal)
        out = self.maps[self.chosen + 1][self.group or 0]
        channel = self.filter % out.shape[0]
        if channel:
            sheet = np.array(out.front.corners) + out.shift(channel)
            sketch.polygons([sheet], translucent(theme.unit, 0.16), theme.unit, dashed=True)
        spot = np.array(out.cells(*here).at_least(5).corners) + out.shift(channel)
        sketch.polygons([spot], theme.unit, theme.text, 1.5)

    def hit(self, x: float, y: float) -> SlidingHit | None:
        for filter, cuboid in self.banks[self.chosen].items():
            if cuboid.bounds.grown(4).holds(x, y):
                return SlidingHit("filter", (filter,))
        for lane, cuboid in self.maps[self.chosen + 1].items():
            across, down = cuboid.shift(self.filter % cuboid.shape[0]).tolist()
            front, shape = cuboid.front, self.stages[self.chosen].shape
            if self._is_lit(lane) and front.holds(x - across, y - down):
                row = int((y - down - front.top) / front.height * cuboid.shape[1])
                column = int((x - across - front.left) / front.width * cuboid.shape[2])
                return SlidingHit("step", (shape[0] // 2, row, column)[-len(shape) :])
            if not self._is_lit(lane) and cuboid.bounds.holds(x, y):
                return SlidingHit("filter", (lane * self.share,))
        return None


def _draw_tube(sketch: Sketch, cuboid: Cuboid, cells: Sequence[range], colour: str) -> None:
    near = np.array(cuboid.cells(*cells).at_least(5).corners)
    far = near + cuboid.shift(cuboid.shape[0])
    sketch.polygons([hull(np.concatenate([near, far]))], translucent(colour, 0.3), colour)
    sketch.lines([[near[1], far[1]]], colour)
    rows, columns = cells
    if len(rows) * len(columns) <= 49 and cuboid.front.width >= 5 * cuboid.shape[2]:
        taps = [cuboid.cells(range(y, y + 1), range(x, x + 1)).grown(-0.5).corners for y in rows for x in columns]
        sketch.polygons(taps, colour)
    else:
        sketch.polygons([near], colour)
    sketch.polygons([near], stroke=sketch.theme.text, width=1.5)


def step_in_words(animation: WindowAnimation, filter: int, cell: Cell) -> str:
    inputs, outputs, groups = _grouping(animation)
    group, depth = filter // (outputs // groups), inputs // groups
    channels = show_cells([range(group * depth, (group + 1) * depth)], ["channel"])
    read = words.cells_read(animation, cell)
    reads = f"reads input {channels} at {show_cells(read)}" if all(read) else "reads no input cell"
    return f"Output {show_cell(cell)} of channel {filter} {reads}"


class VolumesScene(Scene):
    def __init__(self, animation: WindowAnimation, steps: Mapping[str, Step], box: Rect, look: Look) -> None:
        super().__init__(animation, box, look)
        self.animation, stages = animation, stages_of(animation, steps)
        self._summary = summary_of(stages)
        self._foot = words.foot_height(box, *self._summary)
        room = box._replace(height=box.height - self._foot - 6)
        self.volumes = Volumes(stages, int(stages[0] is not animation), look.filter, room)

    def hit(self, x: float, y: float) -> SlidingHit | None:
        return self.volumes.hit(x, y)

    def draw(self, sketch: Sketch, cell: Cell, hover: SlidingHit | None) -> str:
        cell = hover.cell if hover and hover.part == "step" else cell
        self.kept_marks(sketch, "still", None, self.volumes.draw_still)
        self.kept_marks(sketch, "foot", None, lambda page: words.draw_foot(page, self.box, *self._summary))
        self.volumes.draw_step(sketch, cell)
        return step_in_words(self.animation, self.volumes.filter, cell)
