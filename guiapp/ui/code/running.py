"""The one place in the window where code is run: a button that says so, with its Python and its progress."""

from contextlib import suppress
from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFileDialog, QLineEdit, QProgressBar, QPushButton, QSizePolicy, QSpinBox, QWidget

from guiapp.analysis import Analysis, analyse
from guiapp.formats.running import process, pythons
from guiapp.formats.running.request import TIME_LIMIT, Request
from guiapp.ui.widgets.controls import column, describe, label, row
from guiapp.ui.widgets.task import BackgroundTask, Progress

_RUN = "Run this code"
_CAUTION = "Running it can do all that you can on this computer, so run only code that you trust."


class RunBar(QWidget):
    asked = Signal()
    """The person pressed the button. The answer is a call of `start`."""
    stopped = Signal()
    done = Signal(object)
    failed = Signal(object)
    _advanced = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.task: BackgroundTask | None = None
        # Neither is ever the default button, so that Enter in a box runs nothing.
        self.button, choose = QPushButton(_RUN, autoDefault=False), QPushButton("Choose…", autoDefault=False)
        self.python = QLineEdit(pythons.usual_python())
        self.limit = QSpinBox(minimum=1, maximum=86_400, value=int(TIME_LIMIT), suffix=" s")
        self.limit.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.status, self._bar = label(_CAUTION, "muted"), QProgressBar(textVisible=False)
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._bar.setFixedSize(120, 8)
        self._bar.hide()
        describe(self.button, _RUN, "Run the code in a Python of your own, and record the model that it makes.")
        describe(self.python, "Python", "A Python that has the code's packages, or the folder of its environment.")
        describe(choose, "Choose a Python")
        describe(self.limit, "Time limit", "The run is stopped after this time.")
        self.button.setMinimumWidth(self.button.sizeHint().width() + 12)
        controls = row(self.button, label("in"), self.python, choose, label("for at most"), self.limit)
        report = row(self._bar, self.status)
        report.setAlignment(self._bar, Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(column(controls, report, spacing=4))
        self.button.clicked.connect(self._pressed)
        choose.clicked.connect(self._choose)
        self._advanced.connect(self._show)

    def start(self, request: Request) -> None:
        python = self.python.text().strip()
        request = replace(request, python=python or None, time_limit=self.limit.value())
        is_new = python != pythons.usual_python()

        def work(progress: Progress) -> Analysis:
            def watch(status: process.Status) -> None:
                progress(status.fraction)
                with suppress(RuntimeError):  # The dialog has gone.
                    self._advanced.emit(status)

            return analyse(process.run(request, watch, remembers=is_new))

        self.stop()
        self.task = BackgroundTask(self, "", work)
        self.task.ended.connect(self._ended)
        self.task.done.connect(self.done)
        self.task.failed.connect(self.failed)
        self.task.start()
        self.button.setText("Stop")
        self._bar.setValue(0)
        self._bar.show()

    def stop(self) -> None:
        if self.task:
            self.task.cancel()
        self._rest()

    def _pressed(self) -> None:
        if self.task:
            self.stop()
            self.stopped.emit()
        else:
            self.asked.emit()

    def _ended(self) -> None:
        if self.sender() is self.task:
            self._rest()

    def _rest(self) -> None:
        self.task = None
        self.button.setText(_RUN)
        self.status.setText(_CAUTION)
        self._bar.hide()

    def _show(self, status: process.Status) -> None:
        if self.task:
            self.status.setText(f"{status}   {status.printed}")
            self._bar.setValue(round(100 * status.fraction))

    def _choose(self) -> None:
        options = QFileDialog.Option.DontResolveSymlinks
        name, _ = QFileDialog.getOpenFileName(self, "Choose a Python", self.python.text(), options=options)
        if name:
            self.python.setText(name)
