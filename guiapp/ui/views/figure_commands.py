"""Exporting the view on show, its animation and the shape table."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QMimeData, QObject
from PySide6.QtWidgets import QApplication, QWidget

from guiapp.draw.export import STILL_FORMATS, Page, still
from guiapp.draw.gif import gif_of
from guiapp.draw.steps import pdf_of
from guiapp.formats.native import is_network_file
from guiapp.formats.outputs import sealed
from guiapp.ui.app.main_window import MainWindow
from guiapp.ui.views.figure_dialogs import TABLES, FigureDialog, TableDialog, image_of, page_on_screen
from guiapp.ui.views.sliding_canvas import SlidingCanvas
from guiapp.ui.widgets.canvas import Canvas, canvas_of
from guiapp.ui.widgets.controls import may_write
from guiapp.ui.widgets.saving import ask_for_path
from guiapp.ui.widgets.task import BackgroundTask

_FIGURES = (*STILL_FORMATS, "gif")
_MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf"}


class FigureCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        self._choices: dict[str, object] = {}
        self._folder: Path | None = None

    @property
    def _canvas(self) -> Canvas:
        return canvas_of(self.window.views.current)

    def export_view(self) -> None:
        if isinstance(canvas := self._canvas, SlidingCanvas):
            # What is saved must be the step in the preview.
            canvas.pause()
        dialog = FigureDialog(self.window, canvas, self._choices)
        dialog.copy.clicked.connect(lambda: self._copy_from(dialog))
        dialog.save.clicked.connect(lambda: self._save_from(dialog))
        dialog.open()

    def export_animation(self, view: str) -> None:
        self.window.views.open(view)
        if isinstance(canvas := self._canvas, SlidingCanvas) and canvas.count:
            self._choices["Format"] = "gif"
            self.export_view()
        else:
            self.window.status.say(f"{self.window.document.current} has no window to animate.", "error")

    def copy_view(self) -> None:
        canvas = self._canvas
        size = canvas.natural_size()
        self._copy(canvas, Page.around(size, canvas.document.theme, "png") if size else page_on_screen(canvas), "png")

    def export_table(self) -> None:
        dialog = TableDialog(self.window, self.window.document.analysis)
        dialog.copy.clicked.connect(lambda: self._copy_table(dialog))
        dialog.save.clicked.connect(lambda: self._save_table(dialog))
        dialog.open()

    def _copy(self, canvas: Canvas, page: Page, file_format: str) -> None:
        """Always as pixels too, for programs that take nothing else."""
        clipboard = QApplication.clipboard()
        if media_type := _MEDIA_TYPES.get(file_format):
            content = QMimeData()
            content.setData(media_type, QByteArray(still(canvas.draw, page, file_format)))
            content.setImageData(image_of(canvas, page))
            clipboard.setMimeData(content)
        else:
            clipboard.setImage(image_of(canvas, page))
        self.window.status.say("Copied the view.")

    def _copy_from(self, dialog: FigureDialog) -> None:
        self._copy(dialog.canvas, dialog.page, dialog.file_format)
        dialog.accept()

    def _save_from(self, dialog: FigureDialog) -> None:
        canvas, page, file_format = dialog.canvas, dialog.page, dialog.file_format
        name = f"{self.window.document.current} {self.window.views.current_title.lower()}"
        speed, steps = dialog.speed.value(), dialog.chosen_steps()
        if not (path := self._ask_for_path(dialog, name, file_format.upper(), file_format)):
            return
        dialog.accept()
        if steps:
            work = partial(gif_of, steps, page, speed) if file_format == "gif" else partial(pdf_of, steps, page)
            task = BackgroundTask(self.window, f"Drawing {path.name}", work)
            task.done.connect(partial(self._write, path))
            self.window.closing.connect(task.wait)
            task.start()
        else:
            data = still(canvas.draw, page, file_format)
            canvas.redraw()
            self._write(path, data)

    def _copy_table(self, dialog: TableDialog) -> None:
        QApplication.clipboard().setText(dialog.text)
        self.window.status.say("Copied the shape table.")
        dialog.accept()

    def _save_table(self, dialog: TableDialog) -> None:
        name = f"{self.window.document.network.name} shapes"
        if path := self._ask_for_path(dialog, name, *TABLES[dialog.format.value()]):
            dialog.accept()
            self._write(path, dialog.text.encode())

    def _ask_for_path(self, parent: QWidget, name: str, title: str, ending: str) -> Path | None:
        if not (path := ask_for_path(parent, self._folder or self.window.files.folder, name, title, ending)):
            return None
        # A table has no room for a checksum, so only a network in its place is known to be someone's work.
        if not may_write(parent, path, is_output=ending in _FIGURES or is_network_file(path)):
            return None
        self._folder = path.parent
        return path

    def _write(self, path: Path, data: bytes) -> None:
        ending = path.suffix[1:].lower()
        if self.window.files.write(path, sealed(data, ending) if ending in _FIGURES else data):
            self.window.status.say(f"Saved {path.name}.")
