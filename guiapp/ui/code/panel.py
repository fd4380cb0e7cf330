"""The network as PyTorch or Keras source, which follows the edits, or the code that was read and its patch."""

from difflib import SequenceMatcher
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication, QPushButton, QStackedWidget

from guiapp.analysis import Analysis
from guiapp.core.errors import EditError
from guiapp.formats.export import TITLES, ExportError, Source, source_code
from guiapp.ui.code.export_commands import LANGUAGES, ExportCommands
from guiapp.ui.code.patching import Patching
from guiapp.ui.code.source_view import SourceView
from guiapp.ui.document import Document
from guiapp.ui.widgets.controls import Chooser, column, describe, label, row, scrolled
from guiapp.ui.widgets.document_view import DocumentView
from guiapp.ui.widgets.task import QuietTask

# The code of a longer network is written in the background once the typing pauses, so that no keystroke waits for it.
_MOST_LAYERS_AT_ONCE = 300
_PAUSE_MS = 200
_ORIGINAL, _PATCH = "original", "patch"


def _tint(colour: str) -> QColor:
    tint = QColor(colour)
    tint.setAlpha(44)
    return tint


class CodePanel(DocumentView):
    def __init__(self, document: Document, commands: ExportCommands, patching: Patching) -> None:
        super().__init__(document)
        self.commands, self.patching, self._reader = commands, patching, patching.reader
        self.language = Chooser()
        self.language.setMinimumContentsLength(6)
        self.copy, self.save = QPushButton("Copy"), QPushButton("Save…")
        self.apply, self.take_back = QPushButton("Apply"), QPushButton("Take back")
        self.view = SourceView()
        self.note = label(role="muted", wrap=True)
        self.note.setIndent(6)
        self.headline, self.reasons = label(role="heading", wrap=True), label(role="muted", wrap=True)
        self._notice = scrolled("Why there is no code", column(self.headline, self.reasons, None, margin=12))
        self._notice.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        describe(self.language, "Framework", "The framework to write code for, or the code that was read.")
        describe(self.copy, "Copy the code", "Copy all of the code (Ctrl+Shift+J).")
        describe(self.save, "Save the code", "Save as PyTorch, Keras or ONNX (Ctrl+Shift+X).")
        describe(self.apply, "Apply the patch", "Make these changes in the code, unless it has changed meanwhile.")
        describe(self.take_back, "Take the patch back", "Put the code back as it was before the patch.")
        self.view.setAccessibleName("Code")
        self._pages = QStackedWidget()
        self._pages.addWidget(self.view)
        self._pages.addWidget(self._notice)
        controls = (self.language, self.copy, self.save, self.apply, self.take_back)
        self.setLayout(column(line := row(*controls, self.note, None, margin=4, spacing=4), self._pages, spacing=0))
        line.setStretchFactor(self.note, 1)
        self.setStyleSheet("QComboBox, QPushButton { padding-top: 2px; padding-bottom: 2px; }")
        self.setFocusProxy(self.view)

        self._source = Source("", {})
        self._written: tuple[Analysis, str] | None = None
        self._revealed: tuple[str, str] | None = None
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._after_pause)
        self._task = QuietTask(self)
        self.language.chosen.connect(self._choose_language)
        self.copy.clicked.connect(self._copy)
        self.apply.clicked.connect(patching.apply)
        self.take_back.clicked.connect(patching.take_back)
        self.save.clicked.connect(commands.save)
        self._file: str | None = None
        """Of a project, the one that Original shows."""
        self._has_patch = False
        self._texts: dict[str | None, str] = {}
        self._earlier: dict[str | None, str] = {}
        """By file, the code as it is and as it was before the latest save."""
        patching.follower.followed.connect(self._keep_texts)
        patching.changed.connect(self.invalidate)
        self.view.line_chosen.connect(self._select_layer)
        document.replaced.connect(self._offer_languages)
        self._offer_languages()

    def refresh(self) -> None:
        self.view.show_theme(self.document.theme)
        self._offer_patch()
        if self.language.value() == _PATCH:
            self._show_patch(waits=True)
        elif self.language.value() == _ORIGINAL:
            self._show_original()
        elif self._written == (self.document.analysis, self.commands.language):
            self._mark()
        elif (self._written or self._task.is_busy) and self._is_long:
            self._wait()
        else:
            self._write()

    @property
    def _is_long(self) -> bool:
        return len(self.document.analysis) > _MOST_LAYERS_AT_ONCE

    def _wait(self) -> None:
        self.view.set_stale(True)
        self._task.stop()
        self._pause.start()

    def _offer_languages(self) -> None:
        """A network that was read from code begins with that code."""
        self._has_patch, self._texts = False, {}
        self._keep_texts()
        self._list_languages(_ORIGINAL if self._reader.pasted else self.commands.language)

    def _list_languages(self, chosen: str) -> None:
        own = [("Original", _ORIGINAL)] * bool(self._reader.pasted) + [("Patch", _PATCH)] * self._has_patch
        self.language.set_options([*own, *((TITLES[language], language) for language in LANGUAGES)])
        self.language.show_value(chosen)
        self._forget()

    def _keep_texts(self) -> None:
        pasted = self._reader.pasted
        texts: dict[str | None, str] = {file.name: file.text for file in pasted.files[1:]} if pasted else {}
        self._earlier, self._texts = self._texts, {**texts, pasted.file: pasted.source} if pasted else {}

    def _offer_patch(self) -> None:
        """The patch takes the place of the code while there are edits."""
        patching = self.patching
        if (has_patch := patching.has_edits or patching.can_take_back) != self._has_patch:
            self._has_patch, shown = has_patch, self.language.value()
            self._list_languages(shown if shown in LANGUAGES else _PATCH if has_patch else _ORIGINAL)
        is_patch = self.language.value() == _PATCH
        self.save.setVisible(not is_patch)
        self.apply.setVisible(is_patch and patching.has_edits)
        self.take_back.setVisible(is_patch and patching.can_take_back)
        self.note.setVisible(is_patch and bool(self.note.text()))

    def _after_pause(self) -> None:
        if not self.isVisible():
            self.invalidate()
        elif self.language.value() == _PATCH and self._is_long and self.patching.has_edits and self._reader.pasted:
            find = partial(self.patching.find, self._reader.pasted, self.document.network)
            self._task.start(find, lambda _: self.invalidate())
        elif self.language.value() == _PATCH:
            self._show_patch(waits=False)
        else:
            self._write()

    def _show_patch(self, waits: bool) -> None:
        """Checking a patch reads the code several times, so it waits for a pause in the typing."""
        self.apply.setEnabled(False)
        if self.patching.has_edits and not self.patching.is_known and waits:
            self.copy.setEnabled(False)
            self._wait()
            return
        try:
            patch = self.patching.patch() if self.patching.has_edits else self.patching.latest
        except EditError as error:
            self.note.hide()
            self._say("These edits cannot be written as a patch.", str(error))
            return
        lines = patch.shown(2)
        self._source = Source("\n".join(lines), {})
        self.note.setText(patch.note if self.patching.has_edits else "This patch has been applied.")
        self.note.setVisible(bool(self.note.text()))
        self.view.show_text(self._source.text)
        self.view.show_numbers(False)
        theme = self.document.theme
        colours = {"+": _tint(theme.teal), "-": _tint(theme.error)}
        tints = {n: colours[line[0]] for n, line in enumerate(lines) if line[:1] in colours}
        self.view.mark([], tints)
        if self._revealed != (self._source.text, _PATCH):
            self._revealed = self._source.text, _PATCH
            self.view.verticalScrollBar().setValue(min(tints) - 1 if max(tints) not in self.view.visible_lines else 0)
        self._pages.setCurrentWidget(self.view)
        self.copy.setEnabled(True)
        self.apply.setEnabled(True)

    def _copy(self) -> None:
        if self.language.value() == _PATCH:
            self.patching.copy()
        elif self.language.value() == _ORIGINAL:
            QApplication.clipboard().setText(self._source.text)
        else:
            self.commands.copy()

    def _saved_lines(self) -> dict[int, QColor]:
        """Those that the latest save changed."""
        old, new = (texts.get(self._file, "").splitlines() for texts in (self._earlier, self._texts))
        changes = SequenceMatcher(None, old, new).get_opcodes() if old and old != new else []
        tint = _tint(self.document.theme.teal)
        return {line: tint for kind, _, _, start, end in changes if kind != "equal" for line in range(start, end)}

    def _show_original(self) -> None:
        from guiapp.formats.code import plain

        pasted, network = self._reader.pasted, self.document.network
        assert pasted
        current = network[self.document.current]
        self._file = current.file if current.line else self._file
        # Of the layers on one line, a click chooses the first.
        layers = {each.line - 1: each.name for each in network.layers[::-1] if each.line and each.file == self._file}
        self._source = Source(plain(self._texts.get(self._file, pasted.source)), layers)
        self._show_source()

    def _write(self) -> None:
        self._pause.stop()
        if not self.isVisible():
            self.invalidate()
            return
        wanted = (self.document.analysis, self.commands.language)

        def write() -> Source | ExportError:
            try:
                return source_code(*wanted)
            except ExportError as error:
                return error.with_traceback(None)

        def show(source: Source | ExportError) -> None:
            if wanted[0] is not self.document.analysis:
                return  # It was edited while the panel was hidden.
            self._written = wanted
            if isinstance(source, ExportError):
                self._say(source.headline, *source.listed)
            else:
                self._source = source
                self._show_source()

        if self._is_long:
            self.view.set_stale(True)
            self._task.start(write, show)
        else:
            show(write())

    def _show_source(self) -> None:
        is_original = self.language.value() == _ORIGINAL
        self.view.show_text(self._source.text)
        self.view.show_numbers(is_original)
        self._pages.setCurrentWidget(self.view)
        self.copy.setEnabled(True)
        self._mark()

    def _say(self, headline: str, *reasons: str) -> None:
        self.headline.setText(headline)
        self.reasons.setText("\n".join(reasons))
        self._pages.setCurrentWidget(self._notice)
        self.copy.setEnabled(False)

    def _mark(self) -> None:
        """Tint the current layer's lines, and go to them when the selection has moved."""
        current = self.document.current
        wanted = (current, self._source.twins.get(current))
        lines = [number for number, layer in self._source.layers.items() if layer in wanted]
        if self.language.value() == _ORIGINAL:
            layer = self.document.network[current]
            if layer.line and layer.file != self._file:
                self._show_original()
                return
            lines = [layer.line - 1] if layer.line else []
        self.view.mark(lines, self._saved_lines() if self.language.value() == _ORIGINAL else None)
        if lines and self._revealed != (current, self.commands.language):
            self._revealed = (current, self.commands.language)
            if not any(line in self.view.visible_lines for line in lines):
                self.view.reveal(lines[0])

    def _forget(self) -> None:
        self._task.stop()
        self._pause.stop()
        self._source, self._written, self._revealed = Source("", {}), None, None
        self._file = self._reader.pasted.file if self._reader.pasted else None

    def _choose_language(self, language: str) -> None:
        if language in LANGUAGES:
            self.commands.set_language(language)
        self._forget()
        self.refresh()

    def _select_layer(self, line: int) -> None:
        layer = self._source.layers.get(line)
        # A line of a block stands for the selected layer too, if that is in another use.
        if layer and layer in self.document.network and self._source.twins.get(self.document.current) != layer:
            self.document.select([layer])
