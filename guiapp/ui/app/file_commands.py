"""New, open and save, recent files and examples. Nothing replaces unsaved work without asking."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar
from zlib import crc32

from PySide6.QtCore import QFileInfo, QObject, QSettings
from PySide6.QtWidgets import QFileDialog, QMenu, QMessageBox, QWidget

from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.draw.cells import default_layer
from guiapp.formats import native
from guiapp.formats.examples import example, example_groups
from guiapp.formats.files import read_bytes, write_atomically
from guiapp.formats.loading import FILE_KINDS, load
from guiapp.formats.native import is_network_file
from guiapp.ui.document import Document
from guiapp.ui.widgets.controls import literal, may_write, message_box
from guiapp.ui.widgets.task import BackgroundTask, Progress

T = TypeVar("T")

_RECENT_FILES = 8
_NEW = {
    "layers": [
        {"name": "image", "type": "input", "shape": [1, 3, 32, 32]},
        {"name": "conv1", "type": "conv", "out_channels": 16, "kernel": 3},
    ]
}
Button = QMessageBox.StandardButton


def _checksum(path: Path) -> int | None:
    """Of a network file that can be read. No other is saved over."""
    try:
        return crc32(read_bytes(path)) if is_network_file(path) and path.is_file() else None
    except (OSError, LoadError):
        return None


def _portable(name: str) -> str:
    """A name without the characters that Windows forbids, so that the file can go to any machine."""
    return "-".join(filter(None, map(str.strip, re.split(r'[<>:"/\\|?*\x00-\x1f]', name)))).strip(". ") or "Untitled"


class FileCommands(QObject):
    def __init__(self, document: Document, window: QWidget) -> None:
        super().__init__(window)
        self.document, self.window = document, window
        self.task: BackgroundTask | None = None
        """The file or the code being read, if any is."""
        self.openers: dict[str, Callable[[Path], None]] = {}
        """By lower-case suffix, what opens files that are not networks."""
        self.is_presenting = False
        self._encoded: tuple[Network | None, bytes] = (None, b"")
        self.recent = QMenu("Open &recent", window)
        self.recent.aboutToShow.connect(self._list_recent)
        self.examples = QMenu("E&xamples", window)
        self.examples.aboutToShow.connect(self._list_examples)

    @property
    def title(self) -> str:
        origin = self.document.path or self.document.origin
        return origin.name if origin else self.document.network.name or "Untitled"

    @property
    def stem(self) -> str:
        """What to call a file that is made from this network."""
        origin = self.document.origin
        if origin is None:
            return _portable(self.title)
        return _portable(origin.name[: -len(native.SUFFIX)] if is_network_file(origin) else origin.stem)

    def may_discard(self) -> bool:
        self.document.typing_ends.emit()
        if not self.document.is_modified:
            return True
        question = f"Save the changes to {self.title}?"
        if self.document.origin and not self.document.path:
            question = f"Save the changes as a network file? {self.title} stays as it is."
        box = message_box(self.window, "Unsaved changes", question, QMessageBox.Icon.Question)
        box.setStandardButtons(Button.Save | Button.Discard | Button.Cancel)
        answer = box.exec()
        return self.save() if answer == Button.Save else answer == Button.Discard

    def show(self, network: Network, unsaved: bool = False) -> bool:
        """Open a network that has no file, if the present one may go."""
        if not self.may_discard():
            return False
        self.document.open(network)
        if unsaved:
            self.document.history.resetClean()
        return True

    def show_example(self, network: Network) -> None:
        document = self.document
        document.typing_ends.emit()
        if self.is_presenting and document.is_modified and not document.origin:
            # As a step that can be undone, it loses nothing and so need not ask.
            document.apply(network, "Change the example", [default_layer(document.analyse(network))])
            document.replaced.emit()
            document.changed.emit()
        else:
            self.show(network)

    def new(self) -> None:
        self.show(Network.from_dict(_NEW))

    def choose_and_open(self) -> None:
        if path := self.choose("Open"):
            self.open(path)

    def choose(self, title: str) -> Path | None:
        patterns = {kind: [f"*{suffix}" for suffix in suffixes] for kind, suffixes in FILE_KINDS.items()}
        everything = [pattern for group in patterns.values() for pattern in group]
        filters = [
            f"{kind} ({' '.join(group)})" for kind, group in {"Networks and models": everything, **patterns}.items()
        ]
        name, _ = QFileDialog.getOpenFileName(
            self.window, title, str(self.folder), ";;".join([*filters, "All files (*)"])
        )
        return Path(name) if name else None

    def open(self, path: Path) -> None:
        """Read a file in the background. If it cannot be read, the open network stays."""
        if opener := self.openers.get(path.suffix.lower()):
            opener(path.absolute())
            return
        path = path.absolute()
        self.read(path.name, partial(load, path), partial(self._loaded, path, _checksum(path)), self.report_unreadable)

    def read(
        self,
        what: str,
        work: Callable[[Progress], T],
        done: Callable[[T], None],
        failed: Callable[[LoadError], None],
    ) -> BackgroundTask:
        """Read a network in the background, in place of any that is still being read."""
        if self.task:
            self.task.cancel()

        def read_and_analyse(progress: Progress) -> T:
            if isinstance(result := work(progress), Network):
                self.document.prepare(result)
            return result

        self.task = BackgroundTask(self.window, f"Reading {what}", read_and_analyse)
        self.task.ended.connect(self._ended)
        self.task.done.connect(done)
        self.task.failed.connect(failed)
        self.task.start()
        return self.task

    def _ended(self) -> None:
        if self.sender() is self.task:
            self.task = None

    def _loaded(self, path: Path, checksum: int | None, network: Network) -> None:
        if not self.may_discard():
            return
        if _checksum(path) == checksum:
            self.adopt(network, path)
        else:
            # It has changed since it was read, most likely by the save that was just offered.
            self.open(path)

    def adopt(self, network: Network, path: Path) -> None:
        """Show a network that was read from `path`."""
        self.document.open(network, path if is_network_file(path) else None, path)
        self.document.checksum = _checksum(path)
        self._remember(path)

    def report_unreadable(self, error: LoadError) -> None:
        message_box(self.window, "Cannot open the file", str(error)).open()

    def save(self) -> bool:
        self.document.typing_ends.emit()
        path = self.document.path
        if path is None:
            return self.save_as()
        if _checksum(path) in (None, self.document.checksum):
            return self.save_to(path)
        text = f"{path.name} has been changed elsewhere since this window read it."
        box = message_box(self.window, "The file has changed", text)
        beside = box.addButton("Save &as…", QMessageBox.ButtonRole.AcceptRole)
        over = box.addButton("&Overwrite", QMessageBox.ButtonRole.DestructiveRole)
        box.addButton(Button.Cancel)
        box.setDefaultButton(beside)
        box.exec()
        answer = box.clickedButton()
        return self.save_as() if answer is beside else answer is over and self.save_to(path)

    def save_as(self) -> bool:
        self.document.typing_ends.emit()
        suggested = str(self.folder / f"{self.stem}{native.SUFFIX}")
        name, _ = QFileDialog.getSaveFileName(self.window, "Save as", suggested, f"Networks (*{native.SUFFIX})")
        if not name:
            return False
        path = Path(name)
        if not is_network_file(path):
            path = path.with_name(path.name.removesuffix(".json").removesuffix(".convscope") + native.SUFFIX)
            if not may_write(self.window, path):
                return False
        return self.save_to(path)

    def prepare_saving(self, network: Network) -> None:
        """Any thread may call this."""
        self._encoded = (network, native.dumps(network).encode())

    def save_to(self, path: Path) -> bool:
        network, (known, data), self._encoded = self.document.network, self._encoded, (None, b"")
        data = data if known is network else native.dumps(network).encode()
        if not self.write(path, data):
            return False
        self.document.path = self.document.origin = path
        self.document.checksum = crc32(data)
        self.document.end_run()
        self.document.history.setClean()
        self.document.changed.emit()
        self._remember(path)
        return True

    def write(self, path: Path, data: bytes) -> bool:
        """Write any file atomically, and say so if that fails."""
        try:
            write_atomically(path, data)
        except OSError as error:
            self.report_unwritten(path, error)
            return False
        return True

    def report_unwritten(self, path: Path, error: OSError) -> None:
        kept = " The file that was there is unchanged." if QFileInfo(path).isFile() else ""
        message_box(self.window, "Cannot save", f"{path.name} was not saved: {error.strerror}.{kept}").open()

    @property
    def folder(self) -> Path:
        """Where file dialogs start."""
        latest = self.document.origin or next(iter(self._recent_paths()), None)
        return latest.parent if latest else Path.cwd()

    def _recent_paths(self) -> list[Path]:
        stored = QSettings().value("recent", [], type=list)
        return [Path(name) for name in stored] if isinstance(stored, list) else []

    def _remember(self, path: Path) -> None:
        paths = [path, *(other for other in self._recent_paths() if other != path)]
        QSettings().setValue("recent", [str(other) for other in paths[:_RECENT_FILES]])

    def _list_recent(self) -> None:
        self.recent.clear()
        for number, path in enumerate(self._recent_paths(), 1):
            self.recent.addAction(
                f"&{number}  {literal(path.name)}  ({literal(str(path.parent))})", partial(self.open, path)
            )
        if self.recent.isEmpty():
            self.recent.addAction("No recent files").setEnabled(False)

    def _list_examples(self) -> None:
        if not self.examples.isEmpty():
            return
        for group, names in sorted(example_groups().items(), key=lambda item: item[0] != "networks"):
            if group != "networks" and not self.examples.findChildren(QMenu):
                self.examples.addSeparator()
            title = f"&{group.replace('-', ' ').capitalize()}"
            menu = self.examples if group == "networks" else self.examples.addMenu(title)
            for network in sorted(map(example, names), key=lambda network: network.name.casefold()):
                menu.addAction(f"&{literal(network.name)}", partial(self.show_example, network))
