"""The toolbar, with the settings of the whole network."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolButton

from guiapp.core import edits
from guiapp.core.errors import EditError
from guiapp.core.network import Network
from guiapp.core.notation import parse_shape, show_shape
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.sizes import Shape
from guiapp.core.tensor import LAYOUTS
from guiapp.ui.widgets.controls import Chooser, TextBox, describe, label, mark_invalid, menu_button, row
from guiapp.ui.widgets.document_view import DocumentView
from guiapp.ui.widgets.long_commands import LongCommands
from guiapp.ui.widgets.style import icon


def _with_named_batch(text: str) -> Shape | str:
    """Keras writes the batch as None. Costs would then be unknown, while a name gives them per sample."""
    with suppress(ValueError):
        shape = parse_shape(text)
        if shape[:1] == (None,) and "N" not in shape:
            return ("N", *shape[1:])
    return text


class Toolbar(DocumentView):
    def __init__(self, commands: LongCommands, add: QAction, undo: QAction, redo: QAction, examples: QMenu) -> None:
        super().__init__(document := commands.document)
        self._commands = commands
        self.add = QToolButton()
        self.add.setText("+ Add layer")
        self.add.setProperty("role", "primary")
        describe(self.add, "Add layer", f"Add a layer below the selected one ({add.shortcut().toString()}).")
        self.add.clicked.connect(add.trigger)
        history = []
        for action in (undo, redo):
            action.setIcon(icon(action.objectName(), disabled=f"{action.objectName()}-off"))
            button = QToolButton()
            button.setDefaultAction(action)
            button.setAccessibleName(action.objectName().capitalize())
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            history.append(button)
        self.examples = menu_button("Examples", examples)

        self.shape = TextBox()
        self.shape.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.shape.setFixedWidth(self.fontMetrics().horizontalAdvance("0 × 0 × 000 × 000 × 000") + 16)
        describe(self.shape, "Input shape", "Every axis, the batch first, such as 1x3x224x224 or (None, 224, 224, 3).")
        self.shape.textEdited.connect(self._set_shape)
        self.shape.editingFinished.connect(self._leave_shape)
        self.order = Chooser(
            [(layout.replace("_", " ").capitalize(), layout) for layout in LAYOUTS],
            "Layout",
            "Whether the channel axis comes before or after the spatial axes.",
            fit=True,
        )
        self.order.chosen.connect(self._set_layout)
        self.runtime = Chooser(
            [(runtime.title, name) for name, runtime in RUNTIMES.items()], "Runtime", "Whose rules apply.", fit=True
        )
        self.runtime.chosen.connect(self._set_runtime)
        self._progress = label("Working out the shapes…  ", "warning")
        self._progress.hide()
        self._typing = self._is_entered = False
        self._complaint = ""
        document.typing_ends.connect(self._finish_shape)
        settings = (label("Input", "muted"), self.shape, self.order, label("  Runtime", "muted"), self.runtime)
        self.setLayout(row(self.add, *history, self.examples, None, self._progress, *settings))

    def refresh(self) -> None:
        network = self.document.analysis.network
        if not (self._typing or self._commands.is_typing):
            self.shape.show_text(show_shape(network.first_input.shape))
            self._complain("")
        self._progress.setVisible(self._commands.is_typing)
        self.order.show_value(network.layout)
        self.runtime.show_value(network.runtime)

    def _set_shape(self, text: str) -> None:
        document, name = self.document, self.document.network.first_input.name

        def apply(network: Network) -> None:
            self._typing = True
            try:
                document.apply(network, "Change shape", run=(name, "shape"))
            finally:
                self._typing = False
            if self._is_entered:
                self._finish_shape()

        self._is_entered = False
        try:
            self._commands.keystroke(lambda: edits.change(document.network, name, shape=_with_named_batch(text)), apply)
            self._complain("")
        except EditError as error:
            self._complain(error.naming("The input shape") + ".")
            document.refused.emit(self._complaint)
        self._progress.setVisible(self._commands.is_typing)

    def _complain(self, text: str) -> None:
        self._complaint = text
        mark_invalid(self.shape, bool(text))

    def _leave_shape(self) -> None:
        # After Enter, a long analysis may go on. After a click elsewhere, it must end before that click counts.
        self._is_entered = self._commands.is_typing and self.shape.hasFocus()
        if not self._is_entered:
            self._finish_shape()

    def _finish_shape(self) -> None:
        self._is_entered = False
        self._commands.finish()
        if complaint := self._complaint:
            self.document.abandon(self.document.network.first_input.name, "shape")
            self.document.refused.emit(f"{complaint} It stays as it was.")
        self.document.end_run()
        self.refresh()

    def _set_layout(self, layout: str) -> None:
        self._change("Change layout", None, layout=layout)

    def _set_runtime(self, runtime: str) -> None:
        self._change("Change runtime", "runtime", runtime=runtime)

    def _change(self, text: str, run: str | None, **settings: Any) -> None:
        self._commands.finish()
        network = replace(self.document.network, **settings)
        self._commands.edit(text, lambda: (network, None), lambda _: self.document.apply(network, text, run=run))
        if task := self._commands.task:
            # If it is cancelled, the box must not go on naming the new choice.
            task.dialog.finished.connect(self.refresh)
            task.dialog.canceled.connect(self.refresh)
