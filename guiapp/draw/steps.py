"""A figure step by step: the frames of a GIF, or the pages of a PDF."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from guiapp.core.field.region import Region
from guiapp.draw.cells import Cell
from guiapp.draw.export import Drawing, Page
from guiapp.draw.field.figure import FieldFigure
from guiapp.draw.field.traced import middle_cell
from guiapp.draw.field.unit_figure import Pointer
from guiapp.draw.render import pdf_pages
from guiapp.draw.sketch import Sketch
from guiapp.draw.sliding.figure import SlidingFigure

MOST_STEPS = {"gif": 20_000, "pdf": 500}


class NoAnimation(ValueError):
    """The message says why."""


class Steps(NamedTuple):
    layer: str
    length: int
    drawing: Callable[[int], Drawing]

    def first(self, most: int | None) -> "Steps":
        return self._replace(length=min(most or self.length, self.length))

    def check_length(self, file_format: str) -> None:
        if self.length > (limit := MOST_STEPS[file_format]):
            unit = "frames" if file_format == "gif" else "pages"
            raise NoAnimation(f"{self.layer} would take {self.length:,} {unit}; the limit is {limit:,}.")


def window_steps(figure: SlidingFigure, start: Cell | None = None) -> Steps:
    """Every place of the window, from `start` and round again."""
    animation = figure.animation
    if animation is None:
        raise NoAnimation(f"{figure.layer} has no window to animate. {figure.obstacle}")
    first, count = animation.index(figure.resolved(start)) if start else 0, animation.count
    return Steps(figure.layer, count, lambda step: partial(figure.draw, cell=animation.cell((first + step) % count)))


def field_steps(figure: FieldFigure, unit: Cell | None = None) -> Steps:
    """The field growing, layer by layer, into that of `unit`."""
    traced = figure.traced
    if traced is None or traced.layer == traced.source or not traced.size(traced.source):
        raise NoAnimation(f"{figure.layer} has no field that grows.")
    final, names = traced.field(unit), [*traced.main_way, traced.layer]

    def drawing(step: int) -> Drawing:
        name = names[step]
        cell = _cell_below(final.at, traced.size(traced.layer), final.region(name))
        frame = FieldFigure(figure.analysis, name, figure.picture, framed_as=(traced, final))
        return partial(frame.draw, pointer=Pointer(unit=cell))

    return Steps(figure.layer, len(names), drawing)


def _cell_below(unit: Cell, size: Cell, region: Region) -> Cell:
    """The cell of the region that lies most nearly under the unit, so that a causal field grows backwards only."""
    if not region or len(region.size) != len(size):
        return middle_cell(region)
    places = (np.add(unit, 0.5) / size * region.size - 0.49).tolist()
    seen = map(np.flatnonzero, region.axis_masks[0])
    return tuple(int(cells[np.abs(cells - place).argmin()]) for cells, place in zip(seen, places, strict=True))


def pdf_of(steps: Steps, page: Page, progress: Callable[[float], None] = lambda fraction: None) -> bytes:
    """A page for each step. `progress` may raise to cancel."""
    steps.check_length("pdf")

    def sketches() -> Iterator[Sketch]:
        for step in range(steps.length):
            progress(step / steps.length)
            yield page.sketched(steps.drawing(step))

    return pdf_pages(sketches())
