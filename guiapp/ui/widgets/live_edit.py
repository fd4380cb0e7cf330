"""Edits that happen as one types, and the line that explains a refused value or offers to define an unknown name."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from guiapp.core.adding.starters import with_channels_followed
from guiapp.core.blocks.variables import add_variable, set_argument, starting_value
from guiapp.core.errors import EditError, UnknownName
from guiapp.core.network import Network
from guiapp.core.structure.entries import COUNTER
from guiapp.core.structure.unfolding import Instance
from guiapp.ui.widgets.controls import NumberBox, TextBox, button, column, label, mark_invalid, show_text
from guiapp.ui.widgets.document_view import DocumentView


class Typed(NamedTuple):
    label: str
    """What the box is called in a complaint."""
    value: Any
    present: Any = None
    """What the box came to before. A new variable starts so that it still does."""
    scope: Instance | None = None
    """Whose names an expression in the box may use."""
    use: str | None = None
    """The use to select afterwards."""


class _Attempt(NamedTuple):
    text: str
    run: Hashable
    edit: Callable[[Network], Network]
    typed: Typed


def _has_blank(value: object) -> bool:
    return value is None or (isinstance(value, list | tuple) and any(map(_has_blank, value)))


class LiveEdit(QWidget):
    """Each keystroke edits the network as it was before the first, so what the text passes through leaves no trace."""

    def __init__(self, owner: DocumentView) -> None:
        super().__init__()
        self._owner, self.document = owner, owner.document
        self.complaint = label(role="error", wrap=True)
        self.as_variable = button("Make it a variable", "Enter does the same.")
        self.as_argument = button("Make it an argument", "Each use of the block then has its own value. Shift+Enter.")
        for offer in (self.as_variable, self.as_argument):
            # The focus stays in the box, or what is typed there would be dropped.
            offer.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            offer.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            offer.clicked.connect(partial(self._define, offer is self.as_argument))
        self.setLayout(column(self.complaint, self.as_variable, self.as_argument))
        self._invalid: QWidget | None = None
        self._refused: _Attempt | None = None
        self._unknown: dict[str, int] = {}
        self.hide()
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._focus_moved)
        self.document.value_ends.connect(self.drop)
        self.document.typing_ends.connect(self.drop)

    def attempt(self, text: str, run: Hashable, edit: Callable[[Network], Network], typed: Typed) -> None:
        """Apply an edit as part of a run, or explain why not. The network then keeps the last value that it could."""
        before = self.document.before(run)
        try:
            network = with_channels_followed(before, edit(before), self.document.analyse)
        except EditError as error:
            reason = f"{typed.label} needs a value" if _has_blank(typed.value) else error.naming(typed.label)
            box = self.window().focusWidget()
            if isinstance(box, NumberBox) and isinstance(box.value(), str) and self.document.network is not before:
                # The 2 of an unfinished `2 * width` is not left in force.
                line, words, cursor = box.lineEdit(), box.text(), box.lineEdit().cursorPosition()
                self.document.apply(before, text, run=run)
                line.setText(words)
                line.setCursorPosition(cursor)
            self.complain(reason if reason.endswith((".", "?")) else f"{reason}.")
            self._refused = _Attempt(text, run, edit, typed)
            if isinstance(box, NumberBox):
                box.show_result(None)
            if isinstance(box, NumberBox | TextBox):
                self._invalid = box
                mark_invalid(box, True)
            if isinstance(error, UnknownName) and COUNTER not in error.names:
                self._offer(error.names, typed)
            return
        self.clear()
        self.document.apply(network, text, run=run, use=typed.use)

    def _offer(self, names: tuple[str, ...], typed: Typed) -> None:
        values = typed.scope.values if typed.scope else self.document.network.variables
        self._unknown = dict.fromkeys(names, starting_value(typed.value, names, values, typed.present))
        defined = ", ".join(f"{name} = {value}" for name, value in self._unknown.items())
        self.as_variable.setText(f"Make variable {defined}   ↵")
        self.as_argument.setText(f"Make argument {defined}   ⇧↵")
        self.as_variable.show()
        self.as_argument.setVisible(bool(typed.scope and typed.scope.block))

    def _define(self, as_argument: bool) -> None:
        if not self._refused:
            return
        (text, run, edit, typed), unknown = self._refused, self._unknown
        block = typed.scope.block if as_argument and typed.scope else None

        def defining(network: Network) -> Network:
            for name, value in unknown.items():
                network = set_argument(network, block, name, value) if block else add_variable(network, name, value)
            return edit(network)

        self.attempt(text, run, defining, typed)
        if not self._refused:
            self.document.end_run()

    def complain(self, text: str) -> None:
        self.clear()
        show_text(self.complaint, text)
        self.as_variable.hide()
        self.as_argument.hide()
        self.show()

    def clear(self) -> None:
        if self._invalid:
            mark_invalid(self._invalid, False)
        self._invalid, self._refused, self._unknown = None, None, {}
        self.complaint.clear()
        self.hide()

    def drop(self) -> None:
        """Take back a refused value. Typing 1.5 passes through 1, which the person never meant."""
        if self._refused and self._invalid:
            (text, run, *_), complaint = self._refused, self.complaint.text()
            self.clear()
            self.document.apply(self.document.before(run), text, run=run)
            self._owner.invalidate()
            self.document.refused.emit(f"{complaint} It stays as it was.")

    def take_key(self, event: QKeyEvent) -> None:
        """For the keys that the boxes pass on."""
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and self._unknown:
            self._define(bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        elif is_enter or event.key() == Qt.Key.Key_Escape:
            self.drop()

    def _focus_moved(self, old: QWidget | None, new: QWidget | None) -> None:
        if old and new and old.window() is new.window() and self._owner.isAncestorOf(old):
            self.drop()
            self.document.end_run()
            if isinstance(old, TextBox) and old.property("role") != "title":
                self._owner.invalidate()
