"""Pinning a baseline and comparing with a file. The Differences panel is there only while there is a baseline."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from guiapp.core.network import Network
from guiapp.formats.loading import load
from guiapp.ui.app.main_window import MainWindow
from guiapp.ui.widgets.task import QuietTask

_TITLE = "Differences"
_PAUSE_MS = 250


class Comparing(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.document = window, window.document
        window.add_action("Check", "Compare &with…", "Ctrl+Shift+W", self.choose_file)
        window.add_action("Check", "Pin as the &baseline", "F3", self.pin)
        self._unpin = window.add_action("Check", "&Unpin the baseline", "Shift+F3", self.document.unpin)
        self._unpin.setEnabled(False)
        window.add_action("View", _TITLE, "Ctrl+F3", self.show_differences)
        self._task, self._pause = QuietTask(self), QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._compare)
        self.document.changed.connect(self._follow)
        window.panels.switched.connect(self._follow)

    def pin(self) -> None:
        self.document.typing_ends.emit()
        self.document.pin(self.document.network, self.window.files.title, is_ancestor=True)
        self.window.status.say("Pinned. The list, the totals and Growth now show what your edits change.")

    def show_differences(self) -> None:
        if self.document.baseline:
            self.window.open_panel(_TITLE)
        else:
            self.document.refused.emit("Pin a baseline first (F3), or choose Check ▸ Compare with.")

    def choose_file(self) -> None:
        if path := self.window.files.choose("Compare with"):
            self.compare_with(path)

    def compare_with(self, path: Path) -> None:
        files = self.window.files
        files.read(path.name, partial(load, path.absolute()), partial(self._loaded, path.name), files.report_unreadable)

    def _loaded(self, name: str, network: Network) -> None:
        self.document.pin(network, name, is_ancestor=False)
        self.window.open_panel(_TITLE)

    def _compare(self) -> None:
        changes, is_shown = self.document.changes, self.window.panels.current_title == _TITLE
        if changes and self.document.is_comparing and (is_shown or not changes.baseline.is_ancestor):
            self._task.start(lambda: changes.differences, lambda _: self.document.compared.emit())

    def _follow(self) -> None:
        if self.document.is_comparing:
            self._pause.start()
        tabs, is_pinned = self.window.panels, self.document.baseline is not None
        if is_pinned == self._unpin.isEnabled():
            return
        self._unpin.setEnabled(is_pinned)
        if _TITLE not in tabs.titles:
            tabs.add(_TITLE, self._make_panel)
        if not is_pinned and tabs.current_title == _TITLE:
            tabs.bar.setCurrentIndex(0)
        tabs.bar.setTabVisible(tabs.titles.index(_TITLE), is_pinned)

    def _make_panel(self) -> QWidget:
        from guiapp.ui.comparing.panel import DifferencesPanel

        return DifferencesPanel(self.document)
