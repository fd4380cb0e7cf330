"""A widget that shows a sketch."""

from math import floor
from typing import Any

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from guiapp.draw.damage import Damage, DamageFinder
from guiapp.draw.render import Raster
from guiapp.draw.sketch import Sketch
from guiapp.ui.document import Document
from guiapp.ui.widgets.document_view import DocumentView

_ROOM = (520, 340)
_LEAST_ZOOM = 0.75


class Surface:
    """The pixels of a sketch in the screen's own format. Of the next sketch, only what differs is painted."""

    def __init__(self) -> None:
        self.image = QImage()
        self._raster, self._damage = Raster(blue_first=True), DamageFinder()

    def show(self, sketch: Sketch, scale: float) -> None:
        if self.image.size() != (size := QSize(*sketch.pixel_size(scale))):
            self.image = QImage(size, QImage.Format.Format_RGB32)
        if (damage := self._damage.since_last(sketch, scale)).boxes:
            painted = raster_image(self._raster, sketch, scale, damage)
            with QPainter(self.image) as painter:
                for left, top, width, height in damage.boxes:
                    painter.drawImage(left, top, painted, left, top, width, height)

    def paint(self, painter: QPainter, left: float = 0, top: float = 0) -> None:
        """Pixel for pixel."""
        size = self.image.size().toSizeF() / painter.device().devicePixelRatioF()
        painter.drawImage(QRectF(QPointF(left, top), size), self.image)


class Canvas(DocumentView):
    """Subclasses draw; this paints, at most once a frame however many changes came."""

    def __init__(self, document: Document, name: str) -> None:
        super().__init__(document)
        self.setAccessibleName(name)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setMinimumSize(260, 120)
        self.wanted_zoom = 1.0
        self.hover: Any = None
        """What the mouse points at, in the terms of the figure."""
        self._surface = Surface()
        self._sketch: Sketch | None = None
        self._painted: tuple[Sketch, float] | None = None

    def draw(self, sketch: Sketch) -> None:
        """Add the marks of the present state. Exports call this too, with their own size and theme."""
        raise NotImplementedError

    def natural_size(self) -> tuple[float, float] | None:
        """The size of a figure that has one of its own, rather than filling any page."""
        return None

    def refresh(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        self._sketch = None
        self.update()

    def point(self, hover: object) -> None:
        if hover != self.hover:
            self.hover = hover
            self.redraw()

    def leaveEvent(self, event: QEvent) -> None:
        self.point(None)

    @property
    def zoom(self) -> float:
        """Enlarges everything, type included. It gives way where the figure would be cramped, while type is legible."""
        fitting = min(self.width() / _ROOM[0], self.height() / _ROOM[1])
        return min(self.wanted_zoom, max(floor(fitting * 20) / 20, _LEAST_ZOOM, 1 / self.devicePixelRatioF()))

    def set_zoom(self, zoom: float) -> None:
        self.wanted_zoom = zoom
        self.redraw()

    @property
    def sketch(self) -> Sketch:
        """What is on show, drawn now if it is out of date."""
        size = (self.width() / self.zoom, self.height() / self.zoom)
        if self._sketch is None or (self._sketch.width, self._sketch.height) != size:
            self._sketch = Sketch(*size, self.document.theme)
            self.draw(self._sketch)
        return self._sketch

    def to_sketch(self, position: QPointF) -> tuple[float, float]:
        """A mouse position in the coordinates of the sketch, which is brought up to date."""
        sketch = self.sketch
        return position.x() * sketch.width / self.width(), position.y() * sketch.height / self.height()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (wanted := (self.sketch, self.devicePixelRatioF() * self.zoom)) != self._painted:
            self._surface.show(*wanted)
            self._painted = wanted
        with QPainter(self) as painter:
            self._surface.paint(painter)
            self.paint_focus(painter)

    def paint_focus(self, painter: QPainter) -> None:
        if self.hasFocus() and self.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange):
            painter.setPen(self.document.theme.accent)
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))


def raster_image(raster: Raster, sketch: Sketch, scale: float, damage: Damage | None = None) -> QImage:
    """It shares the raster's pixels, and so is valid until that paints again."""
    pixels = raster.paint(sketch, scale, damage)
    order = QImage.Format.Format_RGB32 if raster.blue_first else QImage.Format.Format_RGBX8888
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], order)


def canvas_of(view: QWidget) -> Canvas:
    """Every view is a canvas, or holds one."""
    canvas = view if isinstance(view, Canvas) else view.findChild(Canvas)
    assert canvas
    return canvas
