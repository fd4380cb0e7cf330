"""Unsaved work survives a crash or a kill.

Each window keeps a draft beside a lock that it holds. A draft whose lock can be taken has lost its window.
"""

import json
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QLockFile, QObject, QStandardPaths, QTimer
from PySide6.QtWidgets import QMessageBox, QWidget

from guiapp.core.network import Network
from guiapp.formats.files import write_atomically
from guiapp.ui.document import Document
from guiapp.ui.widgets.controls import message_box
from guiapp.ui.widgets.long_commands import MOST_LAYERS_AT_ONCE
from guiapp.ui.widgets.task import QuietTask

DRAFT_DELAY_MS = 1000


def drafts_folder() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation)) / "drafts"


def _lock_of(draft: Path) -> QLockFile:
    lock = QLockFile(str(draft.with_suffix(".lock")))
    # A lock is stale only when its process has gone, however old it is.
    lock.setStaleLockTime(0)
    return lock


class _Draft(NamedTuple):
    network: Network
    path: Path | None
    checksum: int | None

    def encoded(self) -> bytes:
        content = {"path": self.path and str(self.path), "checksum": self.checksum, "network": self.network.to_dict()}
        return json.dumps(content).encode()


class Recovery(QObject):
    def __init__(self, document: Document, window: QWidget) -> None:
        super().__init__(window)
        self.document, self.window = document, window
        self.draft = drafts_folder() / f"{os.urandom(8).hex()}.json"
        self._lock = _lock_of(self.draft)
        self._written: Network | None = None
        self._timer = QTimer(self, singleShot=True, interval=DRAFT_DELAY_MS)
        self._timer.timeout.connect(self._keep_in_time)
        self._task = QuietTask(self)
        document.changed.connect(self._schedule)
        document.history.cleanChanged.connect(self._schedule)

    def _schedule(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _keep_in_time(self) -> None:
        document = self.document
        if len(document.network.layers) <= MOST_LAYERS_AT_ONCE or not document.is_modified:
            self.keep()
        elif self._task.is_busy:
            self._timer.start()
        elif document.network is not self._written:
            draft = _Draft(document.network, document.path, document.checksum)
            self._task.start(draft.encoded, partial(self._write, draft.network))

    def keep(self) -> bool:
        """Bring the draft up to date. Returns whether the work is safe."""
        document = self.document
        self._task.stop()
        if not document.is_modified:
            self.discard()
        elif document.network is not self._written:
            return self._write(document.network, _Draft(document.network, document.path, document.checksum).encoded())
        return True

    def _write(self, network: Network, data: bytes) -> bool:
        try:
            self.draft.parent.mkdir(parents=True, exist_ok=True)
            self._lock.tryLock(0)
            write_atomically(self.draft, data)
        except OSError as error:
            self.document.refused.emit(f"No recovery copy could be written: {error.strerror}.")
            return False
        self._written = network
        return True

    def discard(self) -> None:
        self._timer.stop()
        self._task.stop()
        self._written = None
        with suppress(OSError):
            self.draft.unlink()
        self._lock.unlock()

    def offer(self) -> None:
        """Ask about the drafts that windows left behind, the latest first, until one is restored."""
        for draft in sorted(drafts_folder().glob("*.json"), key=_age):
            lock = _lock_of(draft)
            if draft != self.draft and lock.tryLock(0):
                try:
                    if self._offer(draft):
                        return
                finally:
                    lock.unlock()

    def _offer(self, draft: Path) -> bool:
        try:
            content = json.loads(draft.read_bytes())
            network, path = Network.from_dict(content["network"]), Path(content["path"]) if content["path"] else None
        except (OSError, ValueError, KeyError, TypeError):
            return False  # Perhaps a newer version's draft, which that version can still offer.
        name = path.name if path else network.name or "an untitled network"
        box = message_box(
            self.window, "Unsaved work", f"Convscope stopped with unsaved changes to {name}.", QMessageBox.Icon.Question
        )
        restore = box.addButton("&Restore", QMessageBox.ButtonRole.AcceptRole)
        discard = box.addButton("&Discard", QMessageBox.ButtonRole.DestructiveRole)
        box.setEscapeButton(box.addButton("&Later", QMessageBox.ButtonRole.RejectRole))
        box.setDefaultButton(restore)
        box.exec()
        answer = box.clickedButton()
        if answer is restore:
            self.document.open(network, path)
            self.document.checksum = content.get("checksum")
            self.document.history.resetClean()
        if answer is discard or (answer is restore and self.keep()):
            draft.unlink(missing_ok=True)
        return answer is restore


def _age(draft: Path) -> float:
    try:
        return -draft.stat().st_mtime
    except OSError:
        return 0
