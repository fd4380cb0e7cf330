"""Reading a model from pasted code, and asking what the code does not tell."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.core.notation import plural
from guiapp.core.remarks import INCOMPLETE
from guiapp.formats.loading import CODE_SUFFIXES, load
from guiapp.ui.widgets.controls import button, card, label, row
from guiapp.ui.widgets.task import Progress

if TYPE_CHECKING:
    from guiapp.formats.code import Pasted
    from guiapp.formats.running.request import Ran
    from guiapp.ui.app.main_window import MainWindow
    from guiapp.ui.code.dialog import CodeDialog


def install(window: MainWindow) -> None:
    reader = CodeReader(window)
    window.layers.paste_text = reader.paste
    window.files.openers |= dict.fromkeys(CODE_SUFFIXES, reader.open_file)
    window.add_action("File", "Read a &model from code…", "Ctrl+Shift+V", reader.revisit)


class CodeReader(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.document = window, window.document
        self.pasted: Pasted | None = None
        """What the open network was read from. It outlasts edits, as the layers' line numbers do."""
        self.ran: Ran | None = None
        """The run that gave the open network, if one did."""
        self.banner: QWidget | None = None
        self.document.replaced.connect(self._opened)
        self.document.changed.connect(self._offer_another_run)
        self._opened()

    def paste(self, text: str) -> None:
        from guiapp.formats.code import read_source

        self._start(lambda _: read_source(text), None)

    def open_file(self, path: Path) -> None:
        self._start(lambda progress: load(path, progress), path)

    def revisit(self) -> None:
        """Ask about the open network's code, or else for new code."""
        if self.ran:
            self._ask(self.ran, self.ran.request.file)
        else:
            self._ask(self.pasted or "", self.document.origin if self.pasted and not self.document.path else None)

    def run_again(self) -> None:
        assert self.ran
        dialog = self._ask(self.ran, self.ran.request.file)
        dialog.ask_shapes(self.document.network)
        dialog.run()

    def _offer_another_run(self) -> None:
        is_needed = False
        if self.ran and self.document.network is not self.ran:
            from guiapp.formats.inputs import input_shapes
            from guiapp.formats.running.request import needs_another_run

            is_resized = input_shapes(self.document.network) != input_shapes(self.ran)
            is_needed = is_resized and needs_another_run(self.document.analysis)
        if is_needed and not self.banner:
            again = button("Run the code again", "Run the code, and record the model at this size.")
            again.clicked.connect(self.run_again)
            line = row(label("At this size the code may do something else.", wrap=True), again, margin=8)
            line.setStretch(0, 1)
            self.banner = card(line)
            self.window.add_banner(self.banner)
        if self.banner:
            self.banner.setVisible(is_needed)

    def _start(self, work: Callable[[Progress], Any], path: Path | None) -> None:
        what = path.name if path else "the code"
        self.window.files.read(what, work, partial(self._read, path), partial(self._unreadable, path))

    def _read(self, path: Path | None, network: Pasted) -> None:
        # The dialog also offers to run what could not be followed.
        if network.has_guesses or any(code in INCOMPLETE for layer in network.layers for code, _ in layer.remarks):
            self._ask(network, path)
        else:
            self._show(network, path)

    def _unreadable(self, path: Path | None, error: LoadError) -> None:
        from guiapp.formats.code import CodeError, NoModelError

        # A file's error is the reader's, with the file's name in front.
        if isinstance(cause := error.__context__ if path else error, CodeError):
            self._ask(cause.source, path)
        elif path and isinstance(cause, NoModelError) and (source := _runnable(path)):
            self._ask(source, path)
        elif path:
            self.window.files.report_unreadable(error)
        else:
            self.document.refused.emit(f"Cannot paste. {error}")

    def _ask(self, about: Pasted | Ran | str, path: Path | None) -> CodeDialog:
        from guiapp.ui.code.dialog import CodeDialog

        dialog = CodeDialog(self.window, about, lambda network: self._show(network, path), path)
        dialog.open()
        return dialog

    def _show(self, network: Network, path: Path | None) -> bool:
        if not self.window.files.may_discard():
            return False
        if path:
            self.window.files.adopt(network, path)
        else:
            self.document.open(network)
        if not getattr(network, "notes", ()):
            self.window.status.say(f"Read {plural(len(network.layers), 'layer')} from the code.")
        return True

    def _opened(self) -> None:
        self.remember(self.document.network)

    def remember(self, network: Network) -> None:
        # Told by an attribute, so that the reader is not imported before there is code to read.
        self.pasted = cast("Pasted", network) if hasattr(network, "has_guesses") else None
        self.ran = cast("Ran", network) if hasattr(network, "request") else None


def _runnable(path: Path) -> str:
    from guiapp.formats.running.request import source_of

    try:
        return source_of(path) if path.is_file() else ""
    except LoadError:
        return ""
