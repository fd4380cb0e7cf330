"""Showing the map: its figure, the camera on it, and the marks of pointing and selecting that lie over it."""

from functools import partial

from PySide6.QtCore import QPointF, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QResizeEvent

from guiapp.advice.pausable import finished
from guiapp.core.notation import plural
from guiapp.draw.map.caption import MapCaption, draw_caption
from guiapp.draw.map.figure import SMALLEST_NAMED, MapFigure, Spot, map_of
from guiapp.draw.map.options import MapLook
from guiapp.draw.map.pen import Camera
from guiapp.draw.sketch import Point, Rect, Sketch
from guiapp.ui.document import Document
from guiapp.ui.views.map_picture import MapPicture, Strip
from guiapp.ui.widgets.canvas import Canvas
from guiapp.ui.widgets.idle_runner import IdleRunner

SMALLEST_SCALE, LARGEST_SCALE = 0.03, 4
_LARGEST_FIT, _LEGIBLE = 1.15, 0.75
_SMALLEST_AT_FIRST = 0.12
"""A map that would fit only at a scale where its boxes run together opens at its beginning."""
_AT_ONCE = 2000
"""A network of more layers is laid out between events."""
_CAPTION = 44
_EDGE = 14
_REST_MS = 90
_MOST_MARKED_EDGES = 40


class MapView(Canvas):
    def __init__(self, document: Document) -> None:
        super().__init__(document, "Map")
        self.look = MapLook()
        self.camera = Camera()
        self.figure: MapFigure | None = None
        self.wire: tuple[Spot, Point] | None = None
        """An edge being drawn: where it starts, and the mouse."""
        self.follows_size = True
        """The map is kept fitted, until the person pans or zooms."""
        self._opened = True
        self._at_beginning: Camera | None = None
        """How a map that was too long to fit opened. It may fit a larger view."""
        self._shown: tuple[object, ...] = ()
        self._current = ""
        self._anchor: str | None = None
        self._map, self._margin, self._caption = MapPicture(), Strip(), Strip()
        self._runner = IdleRunner(self)
        self._runner.finished.connect(self._show)
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self.sharpen)
        document.folding_changed.connect(self.invalidate)
        document.replaced.connect(self._start_over)

    @property
    def is_ready(self) -> bool:
        """Whether the figure is that of the document as it is now."""
        return self.figure is not None and self.figure.analysis is self.document.analysis and not self._runner.is_busy

    def _start_over(self) -> None:
        self.figure, self.hover, self.wire, self._opened, self._shown = None, None, None, True, ()

    def set_look(self, look: MapLook) -> None:
        self._opened |= look.style != self.look.style
        self.look = look
        self.invalidate()

    def fold_around(self, anchor: str, folded: frozenset[str]) -> None:
        """Change the folding, and keep the box of this layer where it is."""
        self._anchor = anchor
        self.document.set_folded(folded)

    def refresh(self) -> None:
        document = self.document
        wanted = (document.analysis, document.folded, self.look)
        if wanted != self._shown:
            self._shown = wanted
            work = map_of(*wanted, self.figure)
            if len(document.analysis) > _AT_ONCE:
                self._runner.start(work, 0, wait=False)
            else:
                self._runner.stop()
                self._show(finished(work))
        elif self.is_ready:
            self._follow_selection()
        self.update()

    def _show(self, figure: MapFigure) -> None:
        before, self.figure = self.figure, figure
        anchor, self._anchor = self._anchor or self.document.current, None
        if before is None or self._opened:
            self._open_camera()
        elif before.layout is not figure.layout:
            self._hold_still(before, figure, anchor)
        self.hover = self.wire = None
        self._follow_selection()
        self.redraw()

    def _open_camera(self) -> None:
        assert self.figure
        self._opened, self._current = False, self.document.current
        self.fit()
        if self.camera.scale < _SMALLEST_AT_FIRST * self.zoom:
            bounds, room = self.figure.layout.bounds, self._room()
            scale = _LEGIBLE * self.zoom
            self.camera, self.follows_size = Camera(scale, round(room.left - bounds.left * scale), room.top), False
            self.look_through(self.camera)
            if self.document.analysis.errors:
                self.bring_into_sight(self.figure.spot_of(self._current).rect)
            self._at_beginning = self.camera

    def _hold_still(self, before: MapFigure, figure: MapFigure, anchor: str) -> None:
        """The box at work stays where it is on the screen, unless a fitted map has to be fitted again."""
        same_layers = before.analysis is figure.analysis
        fitted = self._fitted()
        outgrown = not _within(self.camera.to_page(figure.layout.bounds), self._room().grown(_EDGE))
        if self.follows_size and (same_layers or outgrown) and fitted.scale >= min(self.camera.scale, SMALLEST_NAMED):
            self.camera = fitted
            return
        if not (self.follows_size and not outgrown) and all(
            anchor in each.layout.graph.node_of for each in (before, figure)
        ):
            old, new = (each.layout.boxes[each.layout.graph.node_of[anchor]] for each in (before, figure))
            scale = self.camera.scale
            dy = old.centre[1] - new.centre[1]
            self.camera = self.camera.moved(round((old.left - new.left) * scale), round(dy * scale))
        self.follows_size &= not outgrown
        self.camera = self._kept_in_sight(self.camera)

    def _follow_selection(self) -> None:
        assert self.figure
        if (current := self.document.current) != self._current:
            if self.figure.fault(current) is not self.figure.fault(self._current):
                self.redraw()
            self._current = current
            self.bring_into_sight(self.figure.spot_of(current).rect)
        name, facts, error = self._caption_words()
        self.setAccessibleDescription(f"{name}: {', '.join(facts)}. {error}".strip())

    @property
    def viewport(self) -> QRect:
        """Where the map itself shows. The camera's coordinates are the widget's."""
        left = round(self.figure.margin * self.zoom) if self.figure else 0
        return QRect(left, 0, max(self.width() - left, 1), max(self.height() - round(_CAPTION * self.zoom), 1))

    def _room(self) -> Rect:
        view = self.viewport
        return Rect(
            view.left() + _EDGE / 2, _EDGE / 2, max(view.width() - 1.5 * _EDGE, 1), max(view.height() - _EDGE, 1)
        )

    def _fitted(self) -> Camera:
        assert self.figure
        return Camera.fitting(self.figure.layout.bounds, self._room(), _LARGEST_FIT * self.zoom, SMALLEST_SCALE)

    def fit(self) -> None:
        if self.figure:
            self.camera, self.follows_size = self._fitted(), True
            self.redraw()

    def look_through(self, camera: Camera) -> None:
        self.camera, self.follows_size = self._kept_in_sight(camera), False
        self.update()

    def _kept_in_sight(self, camera: Camera) -> Camera:
        """The map cannot be pushed out of the view."""
        assert self.figure
        shown, room = camera.to_page(self.figure.layout.bounds), self._room()
        x, y = room.centre
        dx = min(max(0, min(x, room.left + shown.width) - shown.right), max(x, room.right - shown.width) - shown.left)
        dy = min(max(0, min(y, room.top + shown.height) - shown.bottom), max(y, room.bottom - shown.height) - shown.top)
        return camera.moved(round(dx), round(dy))

    def zoom_by(self, factor: float, about: Point | None = None) -> None:
        if self.figure:
            scale = min(max(self.camera.scale * factor, SMALLEST_SCALE), LARGEST_SCALE)
            self.look_through(self.camera.zoomed(scale, about or self._room().centre))

    def bring_into_sight(self, rect: Rect) -> None:
        shown, room = self.camera.to_page(rect), self._room()
        if not _within(shown, room.grown(_EDGE / 2)):
            room = room.grown(-min(room.width, room.height) / 5)
            dx = max(min(0, room.right - shown.right), room.left - shown.left)
            dy = max(min(0, room.bottom - shown.bottom), room.top - shown.top)
            self.look_through(self.camera.moved(round(dx), round(dy)))

    def spot_at(self, position: QPointF) -> Spot | None:
        if self.figure and self.is_ready and self.viewport.contains(position.toPoint()):
            return self.figure.spot_at(*self.camera.to_map(position.x(), position.y()))
        return None

    def point(self, hover: object) -> None:
        if hover != self.hover:
            self.hover = hover
            self.update()

    def set_zoom(self, zoom: float) -> None:
        super().set_zoom(zoom)
        if self.figure:
            self._open_camera()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.figure and (self.follows_size or self.camera is self._at_beginning):
            self._open_camera()

    def redraw(self) -> None:
        self._map.discard()
        super().redraw()

    def sharpen(self) -> None:
        """Once panning or zooming rests, the picture is drawn whole."""
        if self._map.is_rough:
            self.redraw()

    @property
    def sketch(self) -> Sketch:
        """What the camera shows of the map. The widget is painted from kept pictures of this."""
        zoom = self.zoom
        sketch = Sketch(self.width() / zoom, self.height() / zoom, self.document.theme)
        if self.figure:
            self.figure.draw_part(sketch, Camera(*(value / zoom for value in self.camera)), self._current)
        return sketch

    def _whole(self) -> MapFigure:
        document = self.document
        if self.figure and self.is_ready:
            return self.figure
        return finished(map_of(document.analysis, document.folded, self.look, self.figure))

    def draw(self, sketch: Sketch) -> None:
        """An export shows all of the map, wherever the camera is."""
        self._whole().draw(sketch, self.document.current)

    def natural_size(self) -> tuple[float, float]:
        return self._whole().natural_size(self.document.current)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, figure, view, zoom = self.document.theme, self.figure, self.viewport, self.zoom
        with QPainter(self) as painter:
            below = QRect(0, view.height(), self.width(), self.height() - view.height())
            words = self._caption_words()
            legend = figure.colouring if figure and figure.look.colour != "type" else None
            self._caption.paint(painter, below, zoom, theme, (words, legend), partial(draw_caption, words, legend))
            if figure is None:
                painter.fillRect(view, theme.paper)
                return
            camera = self.camera
            draw = partial(figure.draw_part, current=self._current)
            self._map.paint(painter, view, camera.moved(-view.left(), 0), theme, draw)
            if view.left():
                upright = Camera(camera.scale / zoom, 0, camera.y / zoom)
                state = (upright, figure.band_labels, figure.layout.bands)
                draw_margin = partial(figure.draw_margin_alone, camera=upright)
                self._margin.paint(painter, QRect(0, 0, view.left(), view.height()), zoom, theme, state, draw_margin)
            if self._map.is_rough:
                self._rest.start()
            if self.is_ready:
                painter.setClipRect(view)
                self._mark(painter, figure)
                painter.setClipping(False)
            self.paint_focus(painter)

    def _mark(self, painter: QPainter, figure: MapFigure) -> None:
        theme, camera, layout, view = self.document.theme, self.camera, figure.layout, self.viewport
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        area = Rect(*camera.to_map(view.left(), 0), view.width() / camera.scale, view.height() / camera.scale)

        def ring(spot: Spot, colour: str, width: float) -> None:
            is_whole = spot.node is None or spot.rect == layout.boxes[spot.node]
            rect = camera.to_page(spot.rect).grown(2.5 if is_whole and spot.node is not None else 0)
            is_round = spot.node is not None and layout.graph.nodes[spot.node].kind == "merge"
            radius = rect.width / 2 if is_round else (6 * camera.scale + 2 if is_whole else 3)
            painter.setPen(QPen(QColor(colour), width))
            painter.drawRoundedRect(QRectF(*rect), radius, radius)

        if isinstance(hover := self.hover, Spot):
            painter.setPen(QPen(QColor(theme.accent), 2))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            for number in (
                layout.routes_at(hover.node)[:_MOST_MARKED_EDGES] if hover.node is not None and not self.wire else ()
            ):
                points = figure.path_of(layout.routes[number])
                painter.drawPolyline(
                    [QPointF(x * camera.scale + camera.x, y * camera.scale + camera.y) for x, y in points]
                )
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            ring(hover, theme.accent, 1)
        for spot in figure.selected(self.document.selection, area):
            ring(spot, theme.accent, 2.2)
        if self.wire:
            start = camera.to_page(self.wire[0].rect)
            painter.setPen(QPen(QColor(theme.accent), 2, Qt.PenStyle.DashLine))
            painter.drawLine(QPointF(start.right, start.centre[1]), QPointF(*self.wire[1]))

    def _caption_words(self) -> MapCaption:
        document, figure = self.document, self.figure
        if figure is None or not self.is_ready:
            return MapCaption("", (f"Laying out {plural(len(document.analysis), 'layer')}…",), "")
        part = self.hover.part if self.hover else figure.part_for(document.selection, document.current)
        return figure.caption(part, document.current)


def _within(inner: Rect, outer: Rect) -> bool:
    across = outer.left <= inner.left and inner.right <= outer.right
    return across and outer.top <= inner.top and inner.bottom <= outer.bottom
