"""The pixels of the map, kept so that pointing, panning and zooming need not draw it again."""

from collections.abc import Callable
from typing import TypeAlias

from PySide6.QtCore import QPointF, QRect, QRectF, QSize
from PySide6.QtGui import QPainter, QPixmap

from guiapp.draw.map.pen import Camera
from guiapp.draw.render import Raster
from guiapp.draw.sketch import Sketch
from guiapp.draw.theme import Theme
from guiapp.ui.widgets.canvas import Surface, raster_image

Drawing: TypeAlias = Callable[[Sketch, Camera], None]


class Strip:
    """A small picture beside the map, drawn again whenever its `state` is another."""

    def __init__(self) -> None:
        self._surface = Surface()
        self._state: object = None

    def paint(
        self, painter: QPainter, place: QRect, zoom: float, theme: Theme, state: object, draw: Callable[[Sketch], None]
    ) -> None:
        ratio = painter.device().devicePixelRatioF()
        if (state := (state, place.size(), zoom, ratio, theme)) != self._state:
            draw(sketch := Sketch(place.width() / zoom, place.height() / zoom, theme))
            self._surface.show(sketch, ratio * zoom)
            self._state = state
        painter.drawImage(place, self._surface.image)


class MapPicture:
    def __init__(self) -> None:
        self.is_rough = False
        """It was shifted or stretched since it was last drawn whole."""
        self._surface, self._raster = Surface(), Raster(blue_first=True)
        self._pixmap = QPixmap()
        self._camera: Camera | None = None
        self._theme: Theme | None = None

    def discard(self) -> None:
        self._camera = None

    def paint(self, painter: QPainter, place: QRect, camera: Camera, theme: Theme, draw: Drawing) -> None:
        """After a pan only the uncovered strips are drawn. After a zoom the pixels are stretched."""
        ratio = painter.device().devicePixelRatioF()
        size = QSize(round(place.width() * ratio), round(place.height() * ratio))
        if size.isEmpty():
            return

        def drawn(part: QRect, seen: Camera) -> Sketch:
            sketch = Sketch(part.width() / ratio, part.height() / ratio, theme)
            draw(sketch, seen.moved(-part.left() / ratio, -part.top() / ratio))
            return sketch

        kept = self._camera
        if kept is None or self._pixmap.size() != size or theme is not self._theme:
            # A pixmap shares the pixels of its image, which would be copied before they change.
            self._pixmap = QPixmap()
            self._surface.show(drawn(QRect(0, 0, size.width(), size.height()), camera), ratio)
            self._pixmap = QPixmap.fromImage(self._surface.image)
            self._camera, self._theme, self.is_rough = camera, theme, False
        elif kept.scale != camera.scale:
            self.is_rough, factor = True, camera.scale / kept.scale
            corner = QPointF(camera.x - kept.x * factor, camera.y - kept.y * factor) + place.topLeft().toPointF()
            painter.fillRect(place, theme.paper)
            painter.save()
            painter.setClipRect(place)
            painter.drawPixmap(QRectF(corner, place.size().toSizeF() * factor), self._pixmap, self._pixmap.rect())
            painter.restore()
            return
        elif any(shift := (round((camera.x - kept.x) * ratio), round((camera.y - kept.y) * ratio))):
            self._camera, self.is_rough = kept.moved(shift[0] / ratio, shift[1] / ratio), True
            whole = self._pixmap.rect()
            self._pixmap.scroll(*shift, whole)
            with QPainter(self._pixmap) as patching:
                for strip in _uncovered(whole, *shift):
                    patching.drawImage(strip.topLeft(), raster_image(self._raster, drawn(strip, self._camera), ratio))
        painter.drawPixmap(QRectF(place), self._pixmap, self._pixmap.rect())


def _uncovered(whole: QRect, dx: int, dy: int) -> list[QRect]:
    width, height = whole.width(), whole.height()
    strips = (
        QRect(0 if dx > 0 else width + dx, 0, abs(dx), height),
        QRect(0, 0 if dy > 0 else height + dy, width, abs(dy)),
    )
    return [strip & whole for strip in strips if not strip.isEmpty()]
