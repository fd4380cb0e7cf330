"""Copying and saving the network as code or as an ONNX model."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QFileInfo, QObject, QSettings
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from guiapp.formats.export import SUFFIXES, TITLES, ExportError, Source, export, source_code
from guiapp.formats.export.names import identifier
from guiapp.formats.files import write_atomically
from guiapp.ui.widgets.controls import may_write, message_box
from guiapp.ui.widgets.task import BackgroundTask, Progress

if TYPE_CHECKING:
    from guiapp.ui.app.main_window import MainWindow

LANGUAGES = ("pytorch", "keras")
_FILTERS = {f"{title} {'code' if to in LANGUAGES else 'model'} (*{SUFFIXES[to]})": to for to, title in TITLES.items()}


class ExportCommands(QObject):
    """These take the real network, never a preview."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        self._reset_language()
        window.document.replaced.connect(self._reset_language)

    def _reset_language(self) -> None:
        """Code goes back out in the framework that it came in."""
        network, stored = self.window.document.network, str(QSettings().value("code/language"))
        wanted = network.runtime if any(layer.line for layer in network.layers) else stored
        self.language = wanted if wanted in LANGUAGES else LANGUAGES[0]

    def set_language(self, language: str) -> None:
        self.language = language
        QSettings().setValue("code/language", language)

    def copy(self) -> None:
        document, language = self.window.document, self.language

        def hand_over(source: Source) -> None:
            QGuiApplication.clipboard().setText(source.text)
            self.window.status.say(f"Copied the {TITLES[language]} code.")

        def write() -> Source:
            return source_code(document.analyse(document.network), language)

        self.window.commands.run("Copy as code", write, hand_over, self._failed, ExportError)

    def save(self) -> None:
        window = self.window
        # Code that was read from a file has that file's name, which the export should not suggest.
        stem = f"{identifier(window.document.network.name or 'network').lower()}_model"
        name, kind = QFileDialog.getSaveFileName(
            window,
            "Export",
            str(window.files.folder / f"{stem}.py"),
            ";;".join(_FILTERS),
            next(text for text, to in _FILTERS.items() if to == self.language),
            QFileDialog.Option.DontConfirmOverwrite,
        )
        if not name:
            return
        path, to = Path(name), _FILTERS.get(kind, self.language)
        if path.suffix.lower() == SUFFIXES["onnx"]:
            to = "onnx"
        elif path.suffix.lower() != SUFFIXES[to]:
            path = path.with_name(path.name.removesuffix(".py") + SUFFIXES[to])
        origin = window.document.origin
        if origin and all(QFileInfo(each).exists() for each in (origin, path)) and path.samefile(origin):
            text = f"{path.name} is the file that this network was read from, and holds more than an export does."
            message_box(window, "Cannot export", f"{text} Choose another name.").open()
            return
        if not may_write(window, path, is_output=True):
            return
        analysis = window.document.analyse(window.document.network)

        def write(progress: Progress) -> OSError | None:
            """In the background too, since a model's weights may be hundreds of megabytes."""
            data = export(analysis, to)
            progress(1)
            try:
                write_atomically(path, data)
            except OSError as error:
                return error
            return None

        task = BackgroundTask(window, f"Writing {path.name}", write, ExportError)
        task.done.connect(partial(self._written, path))
        task.failed.connect(self._failed)
        window.closing.connect(task.wait)
        task.start()

    def _written(self, path: Path, error: OSError | None) -> None:
        if error:
            self.window.files.report_unwritten(path, error)
        else:
            self.window.status.say(f"Exported {path.name}.")

    def _failed(self, error: ExportError) -> None:
        message_box(self.window, "Cannot export", str(error)).open()
