"""Keeping the window in step with its file, as that is saved in an editor."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from PySide6.QtCore import QFileSystemWatcher, QObject, Qt, QTimer, Signal

from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.core.notation import listed, plural
from guiapp.core.sizes import Shape
from guiapp.formats import native
from guiapp.formats.files import read_bytes
from guiapp.formats.loading import CODE_SUFFIXES, load
from guiapp.ui.code.reading import CodeReader
from guiapp.ui.widgets.controls import button, card, label, row, show_text
from guiapp.ui.widgets.long_commands import MOST_LAYERS_AT_ONCE
from guiapp.ui.widgets.task import BackgroundTask, Progress

if TYPE_CHECKING:
    from guiapp.ui.app.main_window import MainWindow

_WRITTEN_BY_HAND = (*CODE_SUFFIXES, ".json", ".cfg", ".prototxt")
# An editor saves in several steps.
_SETTLE_MS = 15


def install(window: MainWindow) -> None:
    Follower(window)


class Follower(QObject):
    followed = Signal()
    """The window now shows another version of its source."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        reader = window.findChild(CodeReader)
        assert reader
        self.window, self.document, self.reader = window, window.document, reader
        self.banner: Banner | None = None
        self._origin: Path | None = None
        self._seen: dict[Path, bytes | None] = {}
        """What each file held when it was last looked at. None if it could not be read."""
        self._shown: dict[Path, bytes | None] = {}
        """What they held when the network on show was read."""
        self._watcher: QFileSystemWatcher | None = None
        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settle.timeout.connect(self.check)
        self._ahead: tuple[dict[Path, bytes | None], Network] | None = None
        """What the files held and gave while the editor was still given time to finish."""
        self._task: BackgroundTask | None = None
        self.document.replaced.connect(self._start)
        self.document.changed.connect(self._notice_saving)

    def _notice_saving(self) -> None:
        if self.document.origin != self._origin:
            self._start()

    def _start(self) -> None:
        self._origin, self._seen, self._ahead, self._task = self.document.origin, {}, None, None
        self._watch(self._files())
        self._shown = dict(self._seen)
        if self.banner:
            self.banner.hide()

    def _files(self) -> list[Path]:
        origin = self._origin
        if not origin or origin.suffix.lower() not in _WRITTEN_BY_HAND:
            return []
        if self.document.path:
            return [origin]
        if self.reader.ran:
            named = {origin.parent / layer.file for layer in self.reader.ran.layers if layer.file}
            return [origin, *(path for path in named if "site-packages" not in path.parts)]
        return [origin, *(file.path for file in self.reader.pasted.files[1:])] if self.reader.pasted else [origin]

    def _watch(self, paths: Iterable[Path]) -> None:
        """The folders too: a file that is saved by renaming another is a new file to the system."""
        self._seen = {path: self._seen[path] if path in self._seen else _content(path) for path in paths}
        if not (self._seen or self._watcher):
            return
        if not self._watcher:
            self._watcher = QFileSystemWatcher(self)
            self._watcher.fileChanged.connect(self._touched)
            self._watcher.directoryChanged.connect(self._touched)
        places = {each for path in self._seen for each in (path, path.parent, path.resolve().parent)}
        wanted = {str(place) for place in places if place.is_file() or place.is_dir()}
        watched = {*self._watcher.files(), *self._watcher.directories()}
        if watched - wanted:
            self._watcher.removePaths([*watched - wanted])
        if wanted - watched:
            self._watcher.addPaths([*wanted - watched])

    def _touched(self) -> None:
        # Not started anew, or a busy folder would put it off for ever.
        if not self._settle.isActive():
            self._settle.start()
            self._read_ahead()

    def _read_ahead(self) -> None:
        """Most saves are complete at the first sign of them, so the wait can be spent on reading."""
        now = {path: _content(path) for path in self._seen}
        is_own_save = self.document.path and crc32(now.get(self.document.path) or b"") == self.document.checksum
        if now != self._seen and all(now.values()) and not (is_own_save or self._reads_in_background):
            with suppress(LoadError):
                self._ahead = now, self._loader(None)(None)

    @property
    def _reads_in_background(self) -> bool:
        return bool(self.reader.ran) or len(self.document.network.layers) > MOST_LAYERS_AT_ONCE

    def _loader(self, shapes: tuple[Shape, ...] | None) -> Callable[[Progress | None], Network]:
        origin, pasted = self._origin, self.reader.pasted
        assert origin
        if not pasted or self.document.path:
            return partial(load, origin)
        asked = list(pasted.asked_shapes if shapes is None else shapes) or None
        return partial(load, origin, model=pasted.asked_model, input_shape=asked)

    def check(self) -> None:
        """Read the files again if one has changed."""
        if (task := self.window.files.task) and task is not self._task:
            # Reading now would cancel what the person asked for.
            task.ended.connect(self._touched, Qt.ConnectionType.UniqueConnection)
            return
        now, ahead, self._ahead = {path: _content(path) for path in self._seen}, self._ahead, None
        changed = [path for path in now if now[path] != self._seen[path]]
        self._seen = now
        self._watch(now)
        if not changed:
            return
        saved = self.document.path and now.get(self.document.path)
        if now == self._shown or (saved and crc32(saved) == self.document.checksum):
            self._shown = dict(now)
            if self.banner:
                self.banner.hide()
        else:
            self.reload(f"{changed[0].name} was saved", ahead=ahead)

    def reload(
        self,
        cause: str,
        drops_edits: bool = False,
        shapes: tuple[Shape, ...] | None = None,
        ahead: tuple[dict[Path, bytes | None], Network] | None = None,
    ) -> None:
        """`shapes` are for inputs that the code does not give itself."""
        origin, ran = self._origin, self.reader.ran
        self._seen = {path: _content(path) for path in self._seen}
        if fault := self._fault():
            self._tell(f"{fault} This is the last version that could be read.")
            return
        assert origin
        if ran and not self.document.path:
            if self._has_edits() and not drops_edits:
                self._ask(cause)
                return
            from guiapp.formats.running import process, request

            # Only here is anything run, and only because the person had this very file run.
            def run(progress: Progress | None) -> Network:
                again = replace(ran.request, source=request.source_of(origin))
                return process.run(again, lambda status: progress and progress(status.fraction))

            work: Callable[[Progress | None], Network] = run
        else:
            work = self._loader(shapes)
        done = partial(self._read, cause, drops_edits, origin, dict(self._seen))
        if self._reads_in_background:
            self._task = self.window.files.read(origin.name, work, done, self._unreadable)
            self._task.ended.connect(self._notice_cancelling)
            return
        try:
            network = ahead[1] if ahead and ahead[0] == self._seen else work(None)
        except LoadError as error:
            self._unreadable(error)
        else:
            done(network)

    def _notice_cancelling(self) -> None:
        if self._origin and self._task and self._task is self.sender() and self._task.is_cancelled:
            self._tell(f"Reading {self._origin.name} was cancelled. This is an earlier version.")

    def _fault(self) -> str:
        """The reader mends pasted text by leaving lines out, which would show half of a file that is being typed."""
        for path, content in self._seen.items():
            if content is None and path == self._origin:
                return f"{path.name} is gone or cannot be read."
            was = self._shown.get(path)
            error = _syntax_error(path, content) if content and content != was else ""
            if error and not (was and _syntax_error(path, was)):
                return error
        return ""

    def _unreadable(self, error: LoadError) -> None:
        # The fault may lie in a file that was not imported before.
        self._watch([*self._seen, *(file.path for file in getattr(error.__context__, "files", ())[1:])])
        self._tell(f"{str(error).splitlines()[0]} This is the last version that could be read.")

    def _has_edits(self) -> bool:
        """In the form, on the command line, or to the text in the dialog."""
        self.document.typing_ends.emit()
        content = self._origin and self._shown.get(self._origin)
        if self.document.is_modified or not (self._origin and content):
            return self.document.is_modified
        if self.document.path:
            try:
                return Network.from_dict(native.parse_json(content)) != self.document.network
            except LoadError:
                return True
        source = self.reader.ran.request.source if self.reader.ran else getattr(self.reader.pasted, "source", None)
        is_script = source is not None and self._origin.suffix.lower() != ".ipynb"
        return is_script and str(source).split() != content.decode("utf-8-sig", "replace").split()

    def _read(
        self, cause: str, drops_edits: bool, origin: Path, contents: dict[Path, bytes | None], network: Network
    ) -> None:
        if origin != self._origin:
            return
        if not drops_edits and self._has_edits() and not _is_same(network, self.document.network):
            self._ask(cause)
            return
        if self.document.path:
            self.document.checksum = crc32(contents[origin] or b"")
        self.show(network, cause)
        self._watch(self._files())
        self._shown = {path: contents.get(path, content) for path, content in self._seen.items()}

    def show(self, network: Network, cause: str) -> None:
        """Another version of the open network."""
        from guiapp.formats.patches.sameness import differences

        old = self.document.network
        changed, added, removed = differences(old, network)
        if self.reader.pasted or self.reader.ran:
            # The runtime is the window's choice, since code does not name one.
            network = network if network.layout != old.layout else replace(network, runtime=old.runtime)
        self.reader.remember(network)
        self.followed.emit()
        self.document.follow(network, [*changed, *added])
        if self.banner:
            self.banner.hide()
        parts = [f"{listed(changed, most=3)} changed"] * bool(changed)
        parts += [
            f"{plural(len(names), 'layer')} {verb}" for names, verb in ((added, "added"), (removed, "removed")) if names
        ]
        self.window.status.say(f"{cause}: {', '.join(parts) or 'the network is the same'}.")

    def _ask(self, cause: str) -> None:
        self._tell(f"{cause}, and this window has edits that the file lacks.", partial(self.reload, cause, True))

    def _tell(self, text: str, reload: Callable[[], None] | None = None) -> None:
        if not self.banner:
            self.banner = Banner()
            self.window.add_banner(self.banner.card)
        self.banner.show(text, reload)


class Banner:
    """Not a dialog, which would take the keyboard from the editor at each save."""

    def __init__(self) -> None:
        self.text = label(wrap=True)
        self.reload = button("Drop my edits", "Show the file as it is now.")
        self.keep = button("Keep my edits", "Go on with the network as it is here.")
        line = row(self.text, self.reload, self.keep, margin=8)
        line.setStretch(0, 1)
        self.card = card(line)
        self._reload: Callable[[], None] | None = None
        self.reload.clicked.connect(lambda: self._reload and self._reload())
        self.keep.clicked.connect(self.card.hide)

    def show(self, text: str, reload: Callable[[], None] | None) -> None:
        self._reload = reload
        show_text(self.text, text, "" if reload else "error")
        self.reload.setVisible(bool(reload))
        self.keep.setVisible(bool(reload))
        self.card.show()

    def hide(self) -> None:
        self.card.hide()


def _content(path: Path) -> bytes | None:
    try:
        return read_bytes(path) if path.is_file() else None
    except (OSError, LoadError):
        return None


def _syntax_error(path: Path, content: bytes) -> str:
    from guiapp.formats.notebooks import line_label, script_of

    is_notebook = path.suffix.lower() == ".ipynb"
    try:
        text = script_of(content) if is_notebook else content.decode("utf-8-sig", "replace")
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text if is_notebook or path.suffix.lower() == ".py" else "")
    except SyntaxError as error:
        line = line_label(text)(error.lineno or 1) if is_notebook else error.lineno or 1
        return f"{path.name}, line {line}: {error.msg.rstrip('.')}" + "." * (not error.msg.endswith("?"))
    except (ValueError, LoadError, RecursionError, MemoryError):
        pass  # The reader says what is wrong.
    return ""


def _is_same(read: Network, shown: Network) -> bool:
    """As when the person has carried the window's edits into the code."""
    from guiapp.formats.patches.sameness import is_same

    return is_same(read, shown) if hasattr(read, "patch_to") else read == shown
