"""The axis view: left and right move the unit, and up and down turn to another axis."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from guiapp.core.notation import axis_names
from guiapp.draw.axis.figure import AxisFigure
from guiapp.draw.cells import Cell, clamped
from guiapp.draw.field.unit_figure import Pointer, UnitFigure
from guiapp.ui.document import Document
from guiapp.ui.views.field_tab import UnitCanvas, moved
from guiapp.ui.widgets.controls import Chooser, column, row

_TURNS = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}


class AxisTab(UnitCanvas):
    def __init__(self, document: Document) -> None:
        super().__init__(document, "Axis")
        self._axis = -1
        self._rank = 0
        self.chooser = Chooser((), "Spatial axis", "The axis that the rows run along. Up and Down change it too.")
        self.chooser.chosen.connect(self._turn_to)
        self.setLayout(column(row(None, self.chooser), None, margin=8))

    def make_figure(self) -> UnitFigure:
        return AxisFigure(self.document.analysis, self.document.current)

    @property
    def axis(self) -> int:
        """Counted from the last."""
        return max(self._axis, -max(self._rank, 1))

    @property
    def pointer(self) -> Pointer:
        return replace(super().pointer, axis=self.axis)

    def refresh(self) -> None:
        super().refresh()
        reach = self.document.analysis[self.document.current].reach
        rank = len(reach.sizes) if reach else 0
        if rank != self._rank:
            self._rank = rank
            self.chooser.set_options((name.capitalize(), axis) for axis, name in enumerate(axis_names(rank), -rank))
        self.chooser.show_value(self.axis)
        self.chooser.setVisible(rank > 1)

    def _turn_to(self, axis: int) -> None:
        self._axis = axis
        self.refresh()

    def moved(self, cell: Cell | None, size: Cell, event: QKeyEvent) -> Cell | None:
        sideways = event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right)
        return moved(clamped(cell, size), size, event, self.axis) if sideways else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if turn := _TURNS.get(Qt.Key(event.key())):
            self._turn_to(min(self.axis + turn, -1))
        else:
            super().keyPressEvent(event)
