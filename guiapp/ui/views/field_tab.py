"""The receptive-field view: hover, click and arrow keys move the unit; hovering the input shows the reverse."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFileDialog, QWidget

from guiapp.draw.cells import Cell, clamped
from guiapp.draw.field.figure import FieldFigure
from guiapp.draw.field.picture import Picture, load_picture
from guiapp.draw.field.unit_figure import FieldHit, Pointer, UnitFigure
from guiapp.draw.sketch import Sketch
from guiapp.ui.document import Document
from guiapp.ui.widgets.canvas import Canvas
from guiapp.ui.widgets.controls import message_box
from guiapp.ui.widgets.task import BackgroundTask

T = TypeVar("T")
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp")
PICTURE_FILTERS = f"Pictures ({' '.join(f'*{suffix}' for suffix in _PICTURES)});;All files (*)"
# Axes count from the last, so that the keys mean the same in 1, 2 and 3 dimensions.
_MOVES = {
    Qt.Key.Key_Left: (-1, -1), Qt.Key.Key_Right: (-1, 1), Qt.Key.Key_Up: (-2, -1), Qt.Key.Key_Down: (-2, 1),
    Qt.Key.Key_PageUp: (-3, -1), Qt.Key.Key_PageDown: (-3, 1),
}  # fmt: skip


def moved(cell: Cell, size: Cell, event: QKeyEvent, across: int = -1) -> Cell | None:
    """Where an arrow or page key takes a cell, ten at a time with Shift. None for any other key.

    Left and right move along the axis `across`.
    """
    axis, step = _MOVES.get(Qt.Key(event.key()), (0, 0))
    axis = across if axis == -1 else axis
    if not step or -axis > len(cell):
        return None
    target = list(cell)
    target[axis] += step * (10 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
    return clamped(target, size)


class UnitCanvas(Canvas):
    """A figure of one unit, under the mouse and the arrow keys."""

    def __init__(self, document: Document, name: str) -> None:
        super().__init__(document, name)
        self._figure: UnitFigure | None = None
        self._depth: int | None = None
        document.unit_changed.connect(self._unit_chosen)

    def make_figure(self) -> UnitFigure:
        raise NotImplementedError

    @property
    def figure(self) -> UnitFigure:
        document, figure = self.document, self._figure
        if figure is None or figure.analysis is not document.analysis or figure.layer != document.current:
            figure = self._figure = self.make_figure()
            self.hover = self._depth = None
        return figure

    @property
    def pointer(self) -> Pointer:
        hover: Pointer = self.hover or Pointer()
        depth = self._depth if hover.depth is None else hover.depth
        return replace(hover, unit=hover.unit or self.document.unit, depth=depth)

    def draw(self, sketch: Sketch) -> None:
        self.figure.draw(sketch, self.pointer)
        self.setAccessibleDescription(self.figure.description)

    def _unit_chosen(self) -> None:
        self.hover = self._depth = None
        self.redraw()

    def _choose(self, hit: FieldHit) -> None:
        self.document.set_unit(hit.cell)
        self.point(Pointer(hovering=hit.part == "unit"))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        hit = self.figure.hit(*self.to_sketch(event.position()))
        if hit and hit.part in ("unit", "overview") and event.buttons() & Qt.MouseButton.LeftButton:
            self._choose(hit)
        elif hit and hit.part == "unit":
            self.point(Pointer(unit=hit.cell, hovering=True))
        elif hit and hit.part == "source":
            self.point(Pointer(probe=hit.cell, hovering=True))
        else:
            self.point(Pointer(depth=hit.cell[0]) if hit and hit.part == "depth" else None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        hit, traced = self.figure.hit(*self.to_sketch(event.position())), self.figure.traced
        if hit is None or traced is None or event.button() != Qt.MouseButton.LeftButton:
            return
        if hit.part in ("unit", "overview"):
            self._choose(hit)
        elif hit.part == "depth":
            self._depth = hit.cell[0]
        elif hit.part == "between":
            self.document.select([hit.layer])
            self.document.set_unit(hit.cell)
        elif region := traced.analysis.affected_units(traced.layer, hit.cell, traced.source).region():
            self.document.set_unit(tuple((first + last) // 2 for first, last in region.bounds))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        traced = self.figure.traced
        if traced is None or not self.figure.places:
            super().keyPressEvent(event)
            return
        size, source = traced.size(traced.layer), traced.size(traced.source)
        probing = bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        if probing and (probe := self.moved(self.pointer.probe or self._field_centre(), source, event)):
            self.point(Pointer(probe=probe, depth=probe[0] if len(probe) == 3 else None))
        elif unit := self.moved(self.pointer.unit, size, event):
            self.point(None)
            self.document.set_unit(unit)
        elif event.key() == Qt.Key.Key_Home:
            self.point(None)
            self.document.set_unit(None)
        else:
            super().keyPressEvent(event)

    def moved(self, cell: Cell | None, size: Cell, event: QKeyEvent) -> Cell | None:
        return moved(clamped(cell, size), size, event)

    def _field_centre(self) -> Cell:
        traced = self.figure.traced
        bounds = traced.field(self.pointer.unit).region(traced.source).bounds if traced else ()
        return tuple((first + last) // 2 for first, last in bounds)


class FieldTab(UnitCanvas):
    """A picture that is chosen or dropped here stays under the field of every network, until it is removed."""

    def __init__(self, document: Document) -> None:
        super().__init__(document, "Receptive field")
        self.setAcceptDrops(True)
        self.picture: Picture | None = None

    def make_figure(self) -> UnitFigure:
        return FieldFigure(self.document.analysis, self.document.current, self.picture)

    def choose_picture(self, folder: Path) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Put a picture under the field", str(folder), PICTURE_FILTERS)
        if name:
            self.open_picture(Path(name))

    def open_picture(self, path: Path) -> None:
        read_picture(self, path, load_picture, self.show_picture)

    def show_picture(self, picture: Picture | None) -> None:
        self.picture, self._figure = picture, None
        self.redraw()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        # Any other file goes on to the window, which opens it as a network.
        event.setAccepted(dropped_picture(event) is not None)

    def dropEvent(self, event: QDropEvent) -> None:
        if path := dropped_picture(event):
            event.acceptProposedAction()
            self.open_picture(path)
        else:
            event.ignore()


def read_picture(parent: QWidget, path: Path, read: Callable[[Path], T], done: Callable[[T], object]) -> None:
    task = BackgroundTask(parent, f"Reading {path.name}", lambda _: read(path))
    task.done.connect(done)
    task.failed.connect(lambda error: message_box(parent, "Cannot open the picture", str(error)).open())
    task.start()


def dropped_picture(event: QDropEvent) -> Path | None:
    paths = (Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile())
    return next((path for path in paths if path.suffix.lower() in _PICTURES), None)
