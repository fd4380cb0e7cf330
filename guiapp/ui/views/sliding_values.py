"""Changing the numbers of the sliding window: typing into a cell, pasting a grid, presets and pictures."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu

from guiapp.core.errors import EditError
from guiapp.core.network import Network
from guiapp.core.settings import INPUTS, KERNELS
from guiapp.core.values import editing
from guiapp.core.values.editing import Place
from guiapp.core.values.pictures import as_url, is_picture
from guiapp.core.values.text import parse_number
from guiapp.draw.field.picture import load_picture
from guiapp.draw.sliding.animation import WindowAnimation
from guiapp.draw.sliding.cell_styles import show_number
from guiapp.draw.sliding.entries import Entry
from guiapp.draw.sliding.options import Look
from guiapp.ui.views.field_tab import PICTURE_FILTERS, read_picture
from guiapp.ui.widgets.controls import TextBox, describe, mark_invalid

if TYPE_CHECKING:
    from guiapp.ui.views.sliding_canvas import SlidingCanvas

Key = Qt.Key
_NOUNS = {"data": "input", "weights": "kernel", "bias_values": "bias"}


class _CellBox(TextBox):
    ended = Signal(int)
    """With how many cells to move on."""
    cancelled = Signal()
    grid_pasted = Signal()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in (Key.Key_Tab, Key.Key_Backtab, Key.Key_Escape):
            if event.type() == QEvent.Type.KeyPress and event.key() == Key.Key_Escape:
                self.cancelled.emit()
            elif event.type() == QEvent.Type.KeyPress:
                self.ended.emit(1 if event.key() == Key.Key_Tab else -1)
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Key.Key_Return, Key.Key_Enter):
            self.ended.emit(0)
        elif event.matches(QKeySequence.StandardKey.Paste) and not _is_number(QApplication.clipboard().text()):
            self.grid_pasted.emit()
        else:
            super().keyPressEvent(event)
            event.accept()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            self.ended.emit(0)


def _is_number(text: str) -> bool:
    try:
        parse_number(text)
    except EditError:
        return False
    return True


class ValueEditor(QObject):
    def __init__(self, canvas: "SlidingCanvas") -> None:
        super().__init__(canvas)
        self.canvas, self.document = canvas, canvas.document
        self.entry: Entry | None = None
        """The number that is being typed."""
        self._is_applying = False
        """Any change but that of the typing ends it."""
        self.box = box = _CellBox(canvas)
        box.hide()
        box.setAlignment(Qt.AlignmentFlag.AlignCenter)
        describe(box, "Value", "A number such as -1, 0.5 or 1/9. Tab goes on to the next. Or paste a whole grid.")
        box.textEdited.connect(self._typed)
        box.ended.connect(self.end)
        box.cancelled.connect(self._cancel)
        box.grid_pasted.connect(self._paste_into_box)
        self.document.changed.connect(self._follow)
        self.document.typing_ends.connect(self.end)

    def begin(self, entry: Entry) -> None:
        self.end()
        self.document.preview(None)
        self.document.end_run()
        self._place_box(entry)
        short = show_number(entry.value, 2, True).replace("−", "-")
        self.box.setText(short if "/" in short else f"{entry.value:.10g}")
        mark_invalid(self.box, False)
        self.box.show()
        self.box.setFocus()
        self.box.selectAll()

    def _place_box(self, entry: Entry) -> None:
        self.entry, zoom = entry, self.canvas.zoom
        place = QRectF(0, 0, max(entry.rect.width + 4, 34) * zoom, max(entry.rect.height, 22) * zoom)
        place.moveCenter(QPointF(*entry.rect.centre) * zoom)
        self.box.setStyleSheet(f"QLineEdit {{ font-size: {round(14 * zoom)}px; padding: 0; }}")
        self.box.setGeometry(place.toRect())

    def follow_cell(self) -> None:
        """Keep the box on its number when the figure is laid out again."""
        if old := self.entry:
            entries = (each for each in self.canvas.entries() if each[:2] == old[:2])
            if entry := next(entries, None):
                self._place_box(entry)
            else:
                self.end()

    def _typed(self, text: str) -> None:
        mark_invalid(self.box, not _is_number(text))
        if (entry := self.entry) and _is_number(text):
            self._is_applying = True
            edit = partial(editing.with_value, value=parse_number(text))
            is_done = self._attempt("Change", edit, entry.layer, entry.place, run=entry.place)
            self._is_applying = False
            if not is_done:
                self._close()

    def end(self, move: int = 0) -> None:
        """What is no number is taken back."""
        if not (entry := self.entry):
            return
        try:
            parse_number(self.box.text())
        except EditError as error:
            self._cancel()
            self.document.refused.emit(str(error))
            return
        self._close()
        entries = self.canvas.entries() if move else []
        places = [each.place for each in entries]
        if entry.place in places:
            self.begin(entries[(places.index(entry.place) + move) % len(entries)])

    def _cancel(self) -> None:
        if entry := self.entry:
            self.document.apply(self.document.before(entry.place), "Change a value", run=entry.place)
            self._close()

    def _close(self) -> None:
        if self.entry:
            self.entry = None
            self.document.end_run()
            if self.box.hasFocus():
                self.canvas.setFocus()
            self.box.hide()

    def _follow(self) -> None:
        if not self._is_applying:
            self._close()

    def _paste_into_box(self) -> None:
        if entry := self.entry:
            self._close()
            self.paste(entry.layer, entry.place)

    def _attempt(
        self, verb: str, edit: Callable[..., Network], layer: str, place: Place, run: Place | None = None
    ) -> bool:
        self.document.preview(None)
        made = partial(edit, self.document.network, self.canvas.figure.sized, layer, place)
        return self.document.attempt(f"{verb} the {_NOUNS[place.setting]}", made, run)

    def paste(self, layer: str, place: Place) -> None:
        text = QApplication.clipboard().text()
        if self._attempt("Paste", partial(editing.with_text, text=text), layer, place):
            self.show_numbers()

    def choose(self, layer: str, place: Place, preset: str) -> None:
        if self._attempt("Choose", partial(editing.with_preset, preset=preset), layer, place):
            if is_picture(preset):
                self.canvas.set_look(Look(filter=self.canvas.look.filter))
                if not self.canvas.figure.panels:
                    self.document.refused.emit(f"The picture does not reach {layer}. Select a layer near the input.")
            else:
                self.show_numbers()

    def show_numbers(self) -> None:
        look = self.canvas.look
        if not (look.matrix or self.canvas.figure.panels):
            self.canvas.set_look(replace(look, numbers=True))

    def _choose_picture(self) -> None:
        folder = self.document.origin.parent if self.document.origin else ""
        name, _ = QFileDialog.getOpenFileName(self.canvas, "Use a picture as the input", str(folder), PICTURE_FILTERS)
        if name:
            self.open_picture(Path(name))

    def open_picture(self, path: Path) -> None:
        read_picture(self.canvas, path, lambda file: as_url(load_picture(file).image), self._use_picture)

    def _use_picture(self, url: str) -> None:
        self.choose(self.document.current, Place("data"), url)

    def fill(self, menu: QMenu, entry: Entry | None = None) -> None:
        """What can be done with the layer's numbers, or with those of one plane."""
        for old in menu.findChildren(QMenu):
            old.deleteLater()
        menu.clear()
        canvas, layer = self.canvas, self.document.current
        if entry:
            self._add_presets(menu, entry.layer, entry.place._replace(cell=()))
            return
        filters = canvas.figure.filters
        convolutions = [panel.name for panel in canvas.figure.panels if panel.step.layer.convolves]
        if canvas.figure.grouping or convolutions:
            name = layer if canvas.figure.grouping else convolutions[0]
            chosen = min(canvas.look.filter, filters - 1)
            self._add_presets(_submenu(menu, "Every &kernel" if filters > 1 else "&Kernel"), name, Place("weights"))
            if filters > 1 and canvas.figure.grouping:
                self._add_presets(_submenu(menu, f"&Filter {chosen}"), name, Place("weights", (chosen,)))
        self._add_presets(_submenu(menu, "&Input"), layer, Place("data"))
        menu.addSeparator()
        menu.addAction("&Type a value\tEnter", canvas.edit_first)
        if filters > 1:
            menu.addAction("&Next output channel\tF", partial(canvas.turn_filter, 1))
        if canvas.figure.grouping:
            matrix = menu.addAction("As a &matrix\tM", partial(canvas.toggle, "matrix"))
            matrix.setCheckable(True)
            matrix.setChecked(canvas.look.matrix)
        menu.addAction("&Remove my values", self._remove)

    def _add_presets(self, menu: QMenu, layer: str, place: Place) -> None:
        figure = self.canvas.figure
        # Only a picture shows on a layer that has no window.
        has_cells = bool(figure.panels) or isinstance(figure.animation, WindowAnimation)
        for preset, title in {"data": INPUTS, "weights": KERNELS}.get(place.setting, {}).items():
            menu.addAction(title, partial(self.choose, layer, place, preset)).setEnabled(
                has_cells or is_picture(preset)
            )
        if place.setting == "data":
            menu.addAction("My own picture…", self._choose_picture)
        menu.addSeparator()
        menu.addAction("Paste a grid", partial(self.paste, layer, place)).setEnabled(has_cells)

    def _remove(self) -> None:
        self.document.attempt("Remove the values", partial(editing.without_numbers, self.document.network))


def _submenu(menu: QMenu, title: str) -> QMenu:
    menu.addMenu(inner := QMenu(title, menu))
    return inner
