"""The code, which model in it and which input shape, with what they give. It is read again as any of them changes.

It is run only by the button that says so.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QComboBox, QDialog, QGridLayout, QLineEdit, QPushButton

from guiapp.analysis import Analysis, analyse
from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.core.notation import plural, show_shape
from guiapp.core.remarks import INCOMPLETE
from guiapp.formats.code import CodeError, NoModelError, Pasted, plain, read_text
from guiapp.formats.inputs import input_shapes, parse_shapes, with_shapes
from guiapp.formats.running.request import Ran, Request, RunError, needs_another_run
from guiapp.ui.app.main_window import MainWindow
from guiapp.ui.code.running import RunBar
from guiapp.ui.code.source_view import SourceView
from guiapp.ui.widgets.controls import card, column, describe, dialog_buttons, label, row, scrolled
from guiapp.ui.widgets.style import set_role
from guiapp.ui.widgets.task import BackgroundTask

_PAUSE_MS = 200
_HINT = "The code is read without being run."
_OFFER = "What cannot be read from the text can be recorded by running it, with the button below."


class CodeDialog(QDialog):
    def __init__(
        self, window: MainWindow, about: Pasted | Ran | str, show: Callable[[Network], bool], file: Path | None = None
    ) -> None:
        """`show` takes the network, and says whether it was opened."""
        super().__init__(window)
        self.setWindowTitle("Read a model from code")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._show, self._file = show, file
        self._network: Network | None = None
        self._ran: Ran | None = None
        """The latest run, while the code and the model are those that were run."""
        self._source = (
            about if isinstance(about, str) else about.request.source if isinstance(about, Ran) else about.source
        )
        self._arguments = about.request.arguments if isinstance(about, Ran) else ()
        self._task: BackgroundTask | None = None
        self._model: str | None = None
        self._shape: str | None = None
        """The person's own answers. Until there is one, its box follows the code."""
        self._is_accepted = False

        self.editor = SourceView(editable=True)
        self.editor.show_theme(window.document.theme)
        self.editor.show_numbers(True)
        self.editor.setPlaceholderText("Paste PyTorch or Keras source here, or what print(model) gives.")
        self.editor.setPlainText(plain(self._source))
        self.model, self.shape = QComboBox(editable=True), QLineEdit()
        self.model.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.model.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.model.setCompleter(None)  # type: ignore[arg-type]
        self._model_title, self._shape_title = label(), label()
        self.verdict, self.notes = label(wrap=True), label(role="muted", wrap=True)
        self.notes.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.runner = RunBar()
        cancel, self.confirm = dialog_buttons(self, "Open")
        self.editor.setAccessibleName("Source code")
        describe(self.model, "Model", "A class, a variable, or a call such as UNet(3, 2).")
        describe(
            self.shape, "Input shape", "Every axis, the batch first, such as 1, 3, 224, 224. Put ; between inputs."
        )
        describe(self.confirm, "Open", "Open the network (Ctrl+Enter).")
        self._lay_out(cancel)

        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._read)
        self.editor.edited.connect(self._edited)
        self.runner.asked.connect(self.run)
        self.runner.stopped.connect(self._read)
        self.runner.done.connect(self._found)
        self.runner.failed.connect(self._failed)
        self.model.editTextChanged.connect(self._choose_model)
        self.shape.textEdited.connect(self._choose_shape)
        QShortcut(QKeySequence("Ctrl+Return"), self).activated.connect(self.accept)
        self._title(False, False)
        if isinstance(about, str):
            self.editor.setFocus()
            self._read()
        elif isinstance(about, Ran):
            self._model, self._shape = about.request.model, _shown(about) if about.request.shapes else None
            self.runner.python.setText(about.request.python or self.runner.python.text())
            self.shape.setText(_shown(about))
            self._found(analyse(about))
        else:
            self._model = about.asked_model
            self._shape = _shown(about) if about.asked_shape else None
            self.shape.setText(_shown(about))
            self._found(analyse(about))
            (self.model if about.model_is_guess else self.shape).setFocus(Qt.FocusReason.TabFocusReason)

    def _lay_out(self, cancel: QPushButton) -> None:
        questions = QGridLayout()
        questions.setVerticalSpacing(3)
        for place, (title, box) in enumerate(((self._model_title, self.model), (self._shape_title, self.shape))):
            questions.addWidget(title, 0, place)
            questions.addWidget(box, 1, place)
            questions.setColumnStretch(place, 3 - place)
        findings = scrolled("What was read", column(self.verdict, self.notes, None, margin=8, spacing=4))
        findings.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        findings.setFixedHeight(7 * self.fontMetrics().lineSpacing())
        buttons = row(None, cancel, self.confirm)
        self.setLayout(stack := column(card(self.editor), margin=14, spacing=10))
        stack.addLayout(questions)
        stack.addWidget(card(findings))
        stack.addWidget(self.runner)
        stack.addLayout(buttons)
        stack.setStretch(0, 1)
        self.resize(780, 660)

    def accept(self) -> None:
        """An answer that was just typed is read first."""
        if self.runner.task:
            return
        if self._pause.isActive():
            self._read()
        self._is_accepted = self._task is not None
        if not self._task and self._network and self._show(self._network):
            super().accept()

    def done(self, result: int) -> None:
        self._stop()
        super().done(result)

    def ask_shapes(self, network: Network) -> None:
        """As if the shapes of its inputs had been typed."""
        self._shape = _shown(network)
        self.shape.setText(self._shape)
        self._read()

    def run(self) -> None:
        self._stop()
        try:
            shapes = parse_shapes(self._shape)
        except LoadError as error:
            self._failed(error)
            return
        # The editor shows plain quotes and spaces, which a string in the file may not have.
        source = self.editor.toPlainText() if self.editor.is_edited else self._source
        self._say(None, "The code is running.", "muted")
        self.runner.start(Request(source, self._file, self._model, shapes, self._arguments))

    def _edited(self) -> None:
        self._ran = None
        self._pause.start()

    def _choose_model(self, text: str) -> None:
        self._model = text.strip() or None
        self._edited()

    def _choose_shape(self, text: str) -> None:
        self._shape = text.strip() or None
        self._pause.start()

    def _stop(self) -> None:
        self._pause.stop()
        self.runner.stop()
        self._is_accepted = False
        if self._task:
            self._task.cancel()
        self._task = None

    def _read(self) -> None:
        self._stop()
        text, model, shape = self.editor.toPlainText(), self._model, self._shape
        if self._ran:
            self._follow(self._ran)
            return
        if not text.strip():
            self._say(None, "A library's model has to be run, with the button below." if model else _HINT, "muted")
            return
        self._task = BackgroundTask(
            self, "", lambda _: analyse(read_text(text, model, parse_shapes(shape), self._file))
        )
        self._task.done.connect(self._found)
        self._task.failed.connect(self._failed)
        self._task.start()

    def _follow(self, ran: Ran) -> None:
        """A recording holds for other sizes as far as its formulas do."""
        try:
            shapes = parse_shapes(self._shape)
            layers = with_shapes(ran, shapes).layers
        except LoadError as error:
            self._failed(error)
            return
        analysis = analyse(replace(ran, layers=layers, request=replace(ran.request, shapes=shapes)))
        has_ranks = all(len(new) == len(old) for new, old in zip(shapes, input_shapes(ran), strict=False))
        if layers != ran.layers and (needs_another_run(analysis) or not has_ranks):
            self._say(None, "At this size the code may do something else. Run it again to see what.", "warning")
        else:
            self._found(analysis)
        self._ran = ran

    def _found(self, analysis: Analysis) -> None:
        network = analysis.network
        assert isinstance(network, Pasted | Ran)
        self._task, self._ran = None, network if isinstance(network, Ran) else None
        self._offer(network.models, network.model)
        if self._shape is None and not (self.shape.hasFocus() and self.shape.isModified()):
            self.shape.setText(_shown(network))
        if isinstance(network, Pasted):
            self._title(network.model_is_guess, bool(network.shape_guess))
            notes = list(network.notes[:100])
            if needs_another_run(analysis) or any(each.code in INCOMPLETE for each in analysis.problems):
                notes.insert(0, _OFFER)
        else:
            remarks = [remark for layer in network.layers for remark in layer.remarks]
            self._title(False, any(code == "guessed_input" for code, _ in remarks))
            notes = ["Recorded by running the code.", *(text for _, text in remarks[:100])]
        count, last = plural(len(analysis), "layer"), analysis[network.layers[-1].name]
        if fault := next(iter(analysis.errors.items()), None):
            name, error = fault
            line = network[name].line if self._holds(network[name].file) else None
            self._say(network, f"{count}. {name} does not fit: {error.message}", "warning", line, notes)
        else:
            output = "is not known" if last.shape is None else f"is {show_shape(last.shape)}"
            self._say(network, f"{count}. The output {output}.", "", notes=notes)
        if self._is_accepted:
            self.accept()

    def _holds(self, file: str | None) -> bool:
        """Whether a layer's file is the one in the editor."""
        return not file or Path(file).name == (self._file.name if self._file else "<code>")

    def _failed(self, error: LoadError) -> None:
        self._task, self._is_accepted = None, False
        if isinstance(error, RunError):
            if error.models:
                self._offer(error.models, error.models[0])
            headline, *details = str(error).split("\n")
            self._say(None, headline, "error", error.line, details)
            return
        if isinstance(error, CodeError) and error.models:
            self._offer(error.models, error.models[0])
            self._title(error.line is None and self._model is None, False)
        self._say(
            None,
            str(error),
            "error",
            error.line if isinstance(error, CodeError) else None,
            [_OFFER] * isinstance(error, CodeError | NoModelError),
        )

    def _offer(self, models: tuple[str, ...], chosen: str) -> None:
        self.model.blockSignals(True)
        if models != tuple(map(self.model.itemText, range(self.model.count()))):
            self.model.clear()
            self.model.addItems(models)
            self.model.setEditText(self._model or chosen)
        elif self._model is None and not self.model.hasFocus():
            self.model.setEditText(chosen)
        self.model.blockSignals(False)

    def _title(self, model_is_guess: bool, shape_is_guess: bool) -> None:
        self._model_title.setText("Which model, with which arguments?" if model_is_guess else "Model")
        self._shape_title.setText("Which input shape?" if shape_is_guess else "Input shape")
        set_role(self._model_title, "heading" if model_is_guess else "")
        set_role(self._shape_title, "heading" if shape_is_guess else "")

    def _say(
        self, network: Network | None, verdict: str, role: str, line: int | None = None, notes: Sequence[str] = ()
    ) -> None:
        self._network = network
        self.verdict.setText(verdict)
        set_role(self.verdict, role)
        self.notes.setText("\n".join(notes))
        self.editor.mark([line - 1] if line else [])
        if line and not self.editor.is_edited:
            self.editor.setTextCursor(QTextCursor(self.editor.document().findBlockByNumber(line - 1)))
            self.editor.centerCursor()


def _shown(network: Network) -> str:
    return "; ".join(map(show_shape, input_shapes(network)))
