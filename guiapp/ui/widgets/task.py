"""Long work off the UI thread: with progress and cancel if someone waits for it, and otherwise quietly."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QProgressBar, QProgressDialog, QWidget

from guiapp.core.errors import LoadError
from guiapp.ui.widgets.controls import label

T = TypeVar("T")
Progress = Callable[[float], None]

_SHOW_AFTER_MS = 300
_NEVER_MS = 2**31 - 1
_STEPS = 1000
# A repaint takes the interpreter's lock back dozens of times, and would wait 5 ms for a working thread each time.
_SWITCH_SECONDS = 0.0002


class _TaskCancelled(BaseException):
    """Not an Exception, so that the work cannot mistake it for a fault of its input."""


def _start_thread(run: Callable[[], None]) -> threading.Thread:
    sys.setswitchinterval(_SWITCH_SECONDS)
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


class BackgroundTask(QObject):
    """Runs `work(progress)` in a thread. Unless it is cancelled, `done` or `failed` follows, on the UI thread.

    `failed` carries a `refusal`. Any other exception is a fault, and is raised again on the UI thread.
    Without a `text` there is no progress box, which would take the keyboard.
    """

    done = Signal(object)
    failed = Signal(object)
    ended = Signal()
    _advanced = Signal(int)
    _returned = Signal()

    def __init__(
        self, parent: QWidget, text: str, work: Callable[[Progress], Any], refusal: type[Exception] = LoadError
    ) -> None:
        super().__init__(parent)
        self._work, self._refusal = work, refusal
        self.is_cancelled = False
        self._reported = 0
        self._outcome: list[tuple[object, Exception | None]] = []
        # The bar only shows that work goes on, until that says how far it is.
        self.dialog = QProgressDialog("", "Cancel", 0, 0, parent)
        self.dialog.setLabel(label(text))
        self.dialog.setWindowTitle("Convscope")
        self.dialog.setWindowModality(Qt.WindowModality.WindowModal)
        self.dialog.setMinimumDuration(_SHOW_AFTER_MS if text else _NEVER_MS)
        self.dialog.setAutoReset(False)
        self.dialog.canceled.connect(self.cancel)
        self.dialog.rejected.connect(self.cancel)
        self._advanced.connect(self._advance)
        self._returned.connect(self._finish)

    def start(self) -> None:
        self.dialog.setValue(0)
        self._thread = _start_thread(self._run)

    def wait(self) -> None:
        if not self.is_cancelled:
            self._thread.join()
            self._finish()

    def cancel(self) -> None:
        self.is_cancelled = True
        self.dialog.reset()

    def _run(self) -> None:
        result, failure = None, None
        try:
            result = self._work(self._progress)
        except _TaskCancelled:
            pass
        except Exception as error:
            failure = error
        self._outcome.append((result, failure))
        with suppress(RuntimeError):  # The window has gone.
            self._returned.emit()

    def _progress(self, fraction: float) -> None:
        if self.is_cancelled:
            raise _TaskCancelled
        if (step := int(fraction * _STEPS)) >= self._reported + 10:
            self._reported = step
            self._advanced.emit(step)

    def _advance(self, step: int) -> None:
        # A modal dialog's setValue runs the event loop, which could finish the task under it.
        if not self.is_cancelled and (bar := self.dialog.findChild(QProgressBar)):
            bar.setMaximum(_STEPS)
            bar.setValue(step)

    def _finish(self) -> None:
        if not self._outcome:
            return  # `wait` came first.
        result, failure = self._outcome.pop()
        self.dialog.reset()
        self.dialog.deleteLater()
        self.deleteLater()
        self.ended.emit()
        if self.is_cancelled:
            return
        if failure and not isinstance(failure, self._refusal):
            raise failure
        (self.failed if failure else self.done).emit(failure or result)


class QuietTask(QObject):
    """Works out what a widget is to show, in a thread. Only the latest request is answered, on the UI thread."""

    _returned = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._wanted: tuple[Callable[[], Any], Callable[[Any], object]] | None = None
        self._outcome: tuple[object, object, Exception | None] = (None, None, None)
        self.is_busy = False
        self._returned.connect(self._finish)

    def start(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        self._wanted = (work, done)
        self._go_on()

    def stop(self) -> None:
        self._wanted = None

    def _go_on(self) -> None:
        if (request := self._wanted) and not self.is_busy:
            self.is_busy = True
            _start_thread(lambda: self._run(request))

    def _run(self, request: tuple[Callable[[], Any], object]) -> None:
        result, failure = None, None
        try:
            result = request[0]()
        except Exception as error:
            failure = error
        self._outcome = (request, result, failure)
        with suppress(RuntimeError):  # The window has gone.
            self._returned.emit()

    def _finish(self) -> None:
        (request, result, failure), self._outcome, self.is_busy = self._outcome, (None, None, None), False
        if request is not self._wanted or self._wanted is None:
            self._go_on()
            return
        done, self._wanted = self._wanted[1], None
        if failure:
            raise failure
        done(result)
