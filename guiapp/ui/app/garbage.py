"""Old objects are searched for garbage only while nobody waits.

An edit frees what it replaces at once, since results hold no cycles. At Python's own pace, the collector would search
the whole network and its history every few edits, which takes longer than the edits do.
"""

import gc

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from guiapp.ui.document import Document
from guiapp.ui.widgets.long_commands import MOST_LAYERS_AT_ONCE

# Young objects are searched in batches of a few milliseconds. The last number is for a sitting without any pause.
_THRESHOLDS = (20_000, 2, 200)
_PAUSE_MS = 30_000


class Collector(QObject):
    def __init__(self, document: Document, window: QWidget) -> None:
        super().__init__(window)
        self._document, self._window = document, window
        gc.set_threshold(*_THRESHOLDS)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._collect)
        document.changed.connect(self._pause.start)

    def _collect(self) -> None:
        # With a large network it takes up to a second, so it waits until the person is in another window.
        if len(self._document.network.layers) > MOST_LAYERS_AT_ONCE and self._window.isActiveWindow():
            self._pause.start()
        elif self._window.isVisible():
            gc.collect()
