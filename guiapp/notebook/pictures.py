"""The pictures inside displays."""

from functools import partial

import numpy as np

from guiapp.analysis import Analysis
from guiapp.core.links.cells import Mask
from guiapp.draw.cells import default_layer
from guiapp.draw.export import Page, still
from guiapp.draw.map.options import MapLook
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.theme import LIGHT, rgba
from guiapp.draw.views import map_figure
from guiapp.notebook import markup
from guiapp.notebook.markup import SHARPNESS


def map_picture(analysis: Analysis, description: str) -> str:
    figure, layer = map_figure(analysis, MapLook(), None), default_layer(analysis, "map")
    size = figure.natural_size(layer)
    page = Page.around(size, LIGHT, "png", SHARPNESS)
    return markup.image(still(partial(figure.draw, current=layer), page, "png"), "png", size[0], description)


def cells_picture(plane: Mask, description: str) -> str:
    rows, columns = plane.shape
    # Whole pixels for each cell, so that no gap in a field is lost.
    side = min(max((1280 if rows == 1 else 480) // max(rows, columns), 1), 16 * SHARPNESS)
    width, height = columns * side, max(rows * side, 12 * SHARPNESS)

    def draw(sketch: Sketch) -> None:
        colours = np.where(plane[..., None], rgba(LIGHT.accent), rgba(LIGHT.unread))
        sketch.tiles(Rect(0, 0, sketch.width, sketch.height), colours, gaps=side >= 4 * SHARPNESS)

    return markup.image(
        still(draw, Page(width, height, LIGHT, SHARPNESS), "png"), "png", width / SHARPNESS, description
    )
