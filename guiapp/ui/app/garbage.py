"""Old objects are searched for garbage only while nobody waits.

An edit frees what it replaces at once, since results hold no cycles. At Python's own pace, the collector would search
the whole network and its history every few edits, which takes longer than the edits do.
"""

import gc

from PySide6.QtCore import QObject, QTimer

# Young objects are searched in batches of a few milliseconds. The last number is for a sitting without any pause.
_THRESHOLDS = (20_000, 2, 200)
_PAUSE_MS = 30_000


class Collector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.set_threshold(*_THRESHOLDS)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._collect)

    def put_off(self) -> None:
        self._pause.start()

    def _collect(self) -> None:
        gc.collect()
