"""Painting a sketch with matplotlib's renderers."""

from collections.abc import Iterable
from functools import cache, lru_cache
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox
from numpy.typing import NDArray

from guiapp.draw import typography
from guiapp.draw.damage import Damage
from guiapp.draw.sketch import Label, Shapes, Sketch, Tiles, placed
from guiapp.draw.theme import rgba, translucent

# A larger grid goes into a vector file as an image.
_MAX_VECTOR_TILES = 10_000


class Raster:
    """Paints sketches to pixels, reusing its buffer while the size stays the same."""

    def __init__(self, blue_first: bool = False) -> None:
        self.blue_first = blue_first
        """The pixels are BGRA, as screens have them. Qt would convert RGBA in threads, and wait for those."""
        self._renderer = RendererAgg(1, 1, 72)

    def paint(self, sketch: Sketch, scale: float = 1, damage: Damage | None = None) -> NDArray[np.uint8]:
        """Rows × columns × RGBA, valid until the next call. With `damage`, only the pixels in its boxes are right."""
        width, height = sketch.pixel_size(scale)
        if (self._renderer.width, self._renderer.height) != (width, height):
            self._renderer = RendererAgg(width, height, 72)
        renderer = self._renderer
        pixels = np.asarray(renderer.buffer_rgba())
        ordered = _blue_first if self.blue_first else str
        packed, paper = pixels.view(np.uint32)[..., 0], rgba(ordered(_background(sketch))).view(np.uint32)[0]
        boxes, marks = damage or ([(0, 0, width, height)], sketch.marks)
        for left, top, wide, high in boxes:
            packed[top : top + high, left : left + wide].fill(paper)
        transform, plain = _onto_pixels(scale, height), _agg_style(None, 0, False, False, 1)
        for mark in marks:
            if isinstance(mark, Label):
                left, _, _, bottom = placed(mark, scale)
                image = typography.text_image(mark.text, mark.size * scale, mark.bold, ordered(mark.colour))
                renderer.draw_image(plain, left, height - bottom, image)
            elif isinstance(mark, Shapes):
                style = _agg_style(mark.stroke and ordered(mark.stroke), mark.width, mark.closed, mark.dashed, scale)
                renderer.draw_path(style, _path(mark), transform, _floats(ordered(mark.fill)) if mark.fill else None)
            else:
                _blit_tiles(packed, mark, scale, paper, self.blue_first)
        return pixels


@lru_cache(maxsize=16)
def _onto_pixels(scale: float, height: int) -> Affine2D:
    return Affine2D.from_values(scale, 0, 0, -scale, 0, height)


@cache
def _blue_first(colour: str) -> str:
    return f"#{colour[5:7]}{colour[3:5]}{colour[1:3]}{colour[7:]}"


@cache
def _floats(colour: str) -> tuple[float, float, float, float]:
    red, green, blue, alpha = (rgba(colour) / 255).tolist()
    return red, green, blue, alpha


@lru_cache(maxsize=256)
def _codes(shapes: int, points: int, closed: bool) -> NDArray[np.uint8]:
    one = [Path.MOVETO] + [Path.LINETO] * (points - 1) + [Path.CLOSEPOLY] * closed
    return np.tile(np.array(one, np.uint8), shapes)


def _path(mark: Shapes) -> Path:
    points = np.concatenate([mark.points, mark.points[:, :1]], axis=1) if mark.closed else mark.points
    return Path(points.reshape(-1, 2), _codes(*mark.points.shape[:2], mark.closed))


def _styled(
    style: GraphicsContextBase, stroke: str | None, width: float, closed: bool, dashed: bool, scale: float
) -> GraphicsContextBase:
    style.set_linewidth(width * scale if stroke else 0)
    style.set_foreground(_floats(stroke or "#00000000"), isRGBA=True)
    style.set_joinstyle("miter" if closed else "round")
    if dashed:
        style.set_dashes(0, [2 * scale, 2 * scale])
    return style


@lru_cache(maxsize=256)
def _agg_style(stroke: str | None, width: float, closed: bool, dashed: bool, scale: float) -> GraphicsContextBase:
    """Agg only reads a style, whereas the renderers of vector files keep track of theirs."""
    return _styled(GraphicsContextBase(), stroke, width, closed, dashed, scale)


def _paint_shapes(renderer: RendererBase, mark: Shapes, transform: Affine2D, scale: float, clip: Bbox | None) -> None:
    style = _styled(renderer.new_gc(), mark.stroke, mark.width, mark.closed, mark.dashed, scale)
    if clip:
        style.set_clip_rectangle(clip)
    renderer.draw_path(style, _path(mark), transform, _floats(mark.fill) if mark.fill else None)
    style.restore()


@lru_cache(maxsize=256)
def _cell_under_pixels(cells: int, pixels: int, gap: int) -> NDArray[np.intp]:
    """Which cell each pixel shows; `cells` stands for a gap."""
    index = np.arange(pixels) * cells // pixels
    return np.where((np.arange(pixels) + gap) * cells // pixels != index, cells, index) if gap else index


def _blit_tiles(packed: NDArray[np.uint32], mark: Tiles, scale: float, paper: np.uint32, blue_first: bool) -> None:
    rect = mark.rect
    left, right, top, bottom = (round(edge * scale) for edge in (rect.left, rect.right, rect.top, rect.bottom))
    target = packed[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    if not target.size:
        return
    rows, columns = mark.colours.shape[:2]
    colours = np.full((rows + 1, columns + 1), paper)
    cells = np.ascontiguousarray(mark.colours).view(np.uint32)[..., 0]
    colours[:-1, :-1] = cells.byteswap() >> 8 | 0xFF000000 if blue_first else cells
    gap = max(round(scale), 1) * mark.gaps
    across = _cell_under_pixels(columns, right - left, gap)[max(-left, 0) :][: target.shape[1]]
    down = _cell_under_pixels(rows, bottom - top, gap)[max(-top, 0) :][: target.shape[0]]
    target[...] = colours.take(across, axis=1).take(down, axis=0)


def to_file_bytes(sketch: Sketch, file_format: str, scale: float = 2) -> bytes:
    """A "png" at `scale` pixels a unit, or an "svg" or "pdf" whose text is real text."""
    output = BytesIO()
    if file_format == "png":
        from PIL import Image

        image = Image.fromarray(Raster().paint(sketch, scale)).convert("RGB" if sketch.opaque else "RGBA")
        image.save(output, "png", dpi=(96 * scale,) * 2)
    else:
        _save_vectors(sketch, output, file_format)
    return output.getvalue()


def pdf_pages(sketches: Iterable[Sketch]) -> bytes:
    from matplotlib import rc_context
    from matplotlib.backends.backend_pdf import PdfPages

    output = BytesIO()
    # The fonts are written when the file is closed.
    with rc_context({"pdf.fonttype": 42}), PdfPages(output) as pages:
        for sketch in sketches:
            _save_vectors(sketch, pages, "pdf")
    return output.getvalue()


def _background(sketch: Sketch) -> str:
    return translucent(sketch.theme.paper, sketch.opaque)


def _save_vectors(sketch: Sketch, output: Any, file_format: str) -> None:
    from matplotlib import rc_context
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

    class Marks(Artist):
        def draw(self, renderer: RendererBase) -> None:
            _paint_vectors(renderer, sketch, Affine2D.from_values(1, 0, 0, -1, 0, sketch.height))

    figure = Figure((sketch.width / 72, sketch.height / 72), 72, facecolor=_background(sketch))
    figure.add_artist(Marks())
    with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        figure.savefig(output, format=file_format, dpi=72)


def paint_into(renderer: RendererBase, sketch: Sketch, box: Bbox) -> None:
    """Fill a box of the sketch's proportions on any of matplotlib's canvases. Pixels are painted as in the window."""
    scale = box.width / sketch.width
    if isinstance(renderer, RendererAgg):
        renderer.draw_image(renderer.new_gc(), round(box.x0), round(box.y0), Raster().paint(sketch, scale)[::-1])
    else:
        _paint_vectors(renderer, sketch, Affine2D.from_values(scale, 0, 0, -scale, box.x0, box.y1), box)


def _paint_vectors(renderer: RendererBase, sketch: Sketch, transform: Affine2D, clip: Bbox | None = None) -> None:
    # Lines and type are measured in points.
    scale = transform.get_matrix()[0, 0] / renderer.points_to_pixels(1)
    for mark in sketch.marks:
        if isinstance(mark, Shapes):
            _paint_shapes(renderer, mark, transform, scale, clip)
        elif isinstance(mark, Tiles):
            _paint_tiles(renderer, mark, transform, clip)
        else:
            text = typography.printable(mark.text)
            font = typography.font(text, mark.size * scale, mark.bold)
            x, y = transform.transform((mark.x, mark.y + mark.size * typography.MIDDLE_TO_BASELINE))
            x -= mark.align * renderer.get_text_width_height_descent(text, font, False)[0]
            style = renderer.new_gc()
            style.set_foreground(mark.colour)
            renderer.draw_text(
                style, x, renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y, text, font, 0
            )
            style.restore()


def _paint_tiles(renderer: RendererBase, mark: Tiles, transform: Affine2D, clip: Bbox | None) -> None:
    rect, (rows, columns) = mark.rect, mark.colours.shape[:2]
    if rows * columns > _MAX_VECTOR_TILES or (not mark.gaps and rows * columns > 1):
        style = renderer.new_gc()
        style.set_clip_rectangle(clip)
        # Viewers smooth an image as they enlarge it, so the cells are made several pixels wide.
        zoom = max(1, 1024 // max(rows, columns))
        image = mark.colours.repeat(zoom, axis=0).repeat(zoom, axis=1)
        (left, top), (right, bottom) = transform.transform([(rect.left, rect.top), (rect.right, rect.bottom)])
        renderer.draw_image(
            style, left, bottom, image, Affine2D().scale(right - left, bottom - top).translate(0, top - bottom)
        )
        style.restore()
        return
    step = np.array([rect.width / columns, rect.height / rows])
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (step - mark.gaps)
    packed = np.ascontiguousarray(mark.colours).view(np.uint32)[..., 0]
    for colour in np.unique(packed):
        corners = np.argwhere(packed == colour)[:, ::-1] * step + (rect.left, rect.top)
        cells = Shapes(corners[:, None] + square, True, f"#{colour.tobytes().hex()}", None, 0, False)
        _paint_shapes(renderer, cells, transform, 1, clip)
