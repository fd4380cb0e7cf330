"""Two things timed side by side, so that the result is a ratio and not a figure of one machine."""

import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import median
from time import perf_counter


@dataclass
class Comparison:
    name: str
    ours: Callable[[], object] | float
    """The work, or the seconds that it took, if it can be done only once."""
    reference_name: str
    reference: Callable[[], object]
    target: float | None = None
    """The most that ours may cost, as a share of the reference."""
    rounds: int = 7
    repeats: int = 1
    """How often ours runs in a round, if its runs differ; the round counts their mean."""

    in_bytes: bool = False
    """Both sides return the memory that they took, and are not timed."""

    def measure(self):
        """The median seconds of both sides. They take turns, so that a busy machine slows both."""
        if self.in_bytes:
            return self.ours(), self.reference()
        if isinstance(self.ours, float):
            return self.ours, median(_seconds(self.reference) for _ in range(self.rounds))
        self.ours(), self.reference()
        pairs = [(_seconds(self.ours, self.repeats), _seconds(self.reference)) for _ in range(self.rounds)]
        return tuple(map(median, zip(*pairs, strict=True)))


def _seconds(work, repeats=1):
    start = perf_counter()
    for _ in range(repeats):
        work()
    return (perf_counter() - start) / repeats


def peak_of(work):
    """For a comparison `in_bytes`."""

    def run():
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return run


@cache
def textbook_redraw():
    """The usual way to redraw with matplotlib: clear, six subplots, imshow and draw, at 900 × 600."""
    import numpy as np
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure((9, 6), 100))
    grids = np.random.default_rng(0).random((6, 32, 32))

    def redraw():
        canvas.figure.clear()
        for axes, grid in zip(canvas.figure.subplots(2, 3).flat, grids, strict=True):
            axes.imshow(grid)
        canvas.draw()

    return redraw
