"""The sizes of one axis as a strip of cells, which shows those that fit and sets the one that is clicked."""

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from guiapp.advice.search.fitting import AxisSizes
from guiapp.core.notation import show_shape
from guiapp.ui.document import Document

_PITCH = 9
_HIGH = 14


class SizeStrip(QWidget):
    picked = Signal(int)
    pointed = Signal(str)
    """What becomes of the size under the mouse; nothing once the mouse has left."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.axis: AxisSizes | None = None
        self.current: int | None = None
        self._middle = 0
        self._hover: int | None = None
        self.setFixedHeight(_HIGH + self.fontMetrics().height() + 4)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_axis(self, axis: AxisSizes) -> None:
        moved = self.axis is None or (axis.current or 0) not in self.sizes
        self.axis = axis
        if moved:
            self._middle = axis.current or axis.smallest or 0
        self.show_current(axis.current)

    def show_current(self, size: int | None) -> None:
        if size and size != self.current and size not in self.sizes:
            self._middle = size
        self.current = size
        self.update()

    @property
    def sizes(self) -> range:
        """Those on show."""
        checked, count = self.axis.checked if self.axis else range(0), (self.width() - 2) // _PITCH
        start = max(min(self._middle - count // 2, checked.stop - count), checked.start)
        return range(start, min(start + count, checked.stop))

    def cell(self, size: int) -> QRectF:
        return QRectF(2 + (size - self.sizes.start) * _PITCH, 2, _PITCH - 1, _HIGH)

    def words(self, size: int) -> str:
        assert self.axis is not None
        tried, place = self.axis.tried, size - self.axis.checked.start
        if error := tried.errors[place]:
            return f"{size:,} does not fit at {error}"
        gives = f" and gives {show_shape(out.dims)}" if (out := tried.output(place)) else ""
        return f"{size:,} fits{gives}{'' if self.axis.is_exact(size) else ', leaving cells out'}"

    def paintEvent(self, event: QPaintEvent) -> None:
        axis, theme, sizes = self.axis, self.document.theme, self.sizes
        if axis is None:
            return
        fitting = [size for size in sizes if axis.fits(size)]
        with QPainter(self) as painter:
            for each in sizes:
                colour = theme.cell if not axis.fits(each) else theme.accent if axis.is_exact(each) else theme.few
                painter.fillRect(self.cell(each), QColor(colour))
            for size, colour in (
                (self._hover, theme.text),
                (self.current, theme.text if self.hasFocus() else theme.unit),
            ):
                if size is not None and size in sizes:
                    painter.setPen(QPen(QColor(colour), 2))
                    painter.drawRect(self.cell(size))
            # The numbers that matter most get their place first.
            landmarks = [size for size in fitting if axis.is_exact(size)] or fitting
            if len(landmarks) in (0, len(sizes)):
                landmarks = [size for size in sizes if size % 10 == 0]
            taken: list[QRectF] = []
            for size in (self.current, *sorted(landmarks, key=lambda size: abs(size - (self.current or 0)))):
                if size is not None and size in sizes:
                    width = self.fontMetrics().horizontalAdvance(str(size)) + 6
                    left = min(max(self.cell(size).center().x() - width / 2, 0), self.width() - width)
                    place = QRectF(left, _HIGH + 3, width, self.fontMetrics().height())
                    if not any(place.intersects(other) for other in taken):
                        taken.append(place)
                        painter.setPen(QColor(theme.text if size == self.current else theme.muted))
                        painter.drawText(place, Qt.AlignmentFlag.AlignCenter, str(size))

    def _size_at(self, event: QMouseEvent | QWheelEvent) -> int | None:
        size = self.sizes.start + int(event.position().x() - 2) // _PITCH
        return size if size in self.sizes else None

    def _point(self, size: int | None) -> None:
        if size != self._hover:
            self._hover = size
            self.pointed.emit(self.words(size) if size else "")
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point(self._size_at(event))

    def leaveEvent(self, event: QEvent) -> None:
        self._point(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (size := self._size_at(event)):
            self.picked.emit(size)

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = event.angleDelta().x() or (event.angleDelta().y() if self.hasFocus() else 0)
        if not turn or not self.sizes:
            event.ignore()
            return
        self._middle = self.sizes[len(self.sizes) // 2] - round(turn / 15)
        self._point(self._size_at(event))
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        sizes, now = self.axis.fitting if self.axis else [], self.current or 0
        if self.axis and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            sizes = self.axis.exact
        targets = {
            Qt.Key.Key_Left: [size for size in sizes if size < now][-1:],
            Qt.Key.Key_Right: [size for size in sizes if size > now][:1],
            Qt.Key.Key_Home: sizes[:1],
        }
        if Qt.Key(event.key()) not in targets:
            super().keyPressEvent(event)
        for size in targets.get(Qt.Key(event.key()), ()):
            self.picked.emit(size)
