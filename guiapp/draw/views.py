"""Choosing a figure by its view and layer, for the command line and for `guiapp.plot`."""

from functools import partial

from guiapp.advice.pausable import finished
from guiapp.analysis import Analysis
from guiapp.core.notation import axis_names, plural
from guiapp.core.structure.folding import ROWS_ON_A_SCREEN, folded_to_depth, folded_to_rows
from guiapp.draw.axis.figure import AxisFigure
from guiapp.draw.cells import Cell, show_cell, with_numbers
from guiapp.draw.export import Drawing
from guiapp.draw.field.figure import FieldFigure
from guiapp.draw.field.picture import Picture
from guiapp.draw.field.unit_figure import Pointer
from guiapp.draw.growth.figure import GrowthFigure
from guiapp.draw.map.figure import MapFigure, map_of
from guiapp.draw.map.options import MapLook
from guiapp.draw.sliding.figure import SlidingFigure
from guiapp.draw.sliding.options import Look

VIEWS = ("field", "window", "axis", "growth", "map")


class NoFigure(ValueError):
    """What is asked for cannot be drawn. With `names_option`, the message starts with the guilty option's name."""

    def __init__(self, message: str, names_option: bool = False) -> None:
        super().__init__(message)
        self.names_option = names_option


def _check_cell(cell: Cell | None, size: tuple[object, ...], what: str) -> None:
    if cell is None:
        return
    if len(cell) != len(size):
        raise NoFigure(f"at needs {plural(len(size), 'number')} for {what}, not {len(cell)}.", True)
    if any(at < 0 or (isinstance(length, int) and at >= length) for at, length in zip(cell, size, strict=True)):
        raise NoFigure(f"at {show_cell(cell)} lies outside {what}, which is {' × '.join(map(str, size))}.", True)


def check_unit(analysis: Analysis, layer: str, at: Cell | None) -> None:
    if tensor := with_numbers(analysis, layer).steps[layer].tensor:
        _check_cell(at, tensor.spatial_dims, layer)


def map_figure(analysis: Analysis, look: MapLook, depth: int | None) -> MapFigure:
    tree = analysis.blocks
    folded = folded_to_depth(tree, depth) if depth else folded_to_rows(tree, ROWS_ON_A_SCREEN)
    return finished(map_of(analysis, folded, look))


def sliding_figure(analysis: Analysis, layer: str, look: Look, at: Cell | None) -> SlidingFigure:
    figure = SlidingFigure(analysis, layer, look)
    if figure.animation:
        _check_cell(at, figure.animation.shape, f"the input of {layer}" if figure.shows_stamps else layer)
        if not 0 <= look.filter < figure.filters:
            raise NoFigure(f"filter counts from 0, and {layer} has {plural(figure.filters, 'channel')} to show.", True)
        if look.matrix and (not figure.grouping or analysis[layer].type == "binary_conv"):
            raise NoFigure(f"matrix needs a convolution, and {layer} is {analysis[layer].summary}.", True)
    elif analysis.steps[layer].tensor:
        raise NoFigure(f"{layer} has no window to draw. {figure.obstacle}")
    return figure


def field_drawing(
    analysis: Analysis, layer: str, view: str, at: Cell | None, axis: str | None = None, picture: Picture | None = None
) -> Drawing:
    """One of the three views of a receptive field: "field", "axis" or "growth"."""
    check_unit(analysis, layer, at)
    if view == "axis":
        figure = AxisFigure(analysis, layer)
        index = axis_names(3).index(axis or "width") - 3
        if figure.traced and axis and -index > len(figure.traced.size(figure.traced.source)):
            raise NoFigure(f"The input has no {axis}.")
        return partial(figure.draw, pointer=Pointer(unit=at, axis=index))
    if view == "growth":
        return GrowthFigure(analysis, layer).draw
    return partial(FieldFigure(analysis, layer, picture).draw, pointer=Pointer(unit=at))
