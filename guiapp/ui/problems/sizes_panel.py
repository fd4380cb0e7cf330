"""The Input sizes panel: the rule of each axis over a strip of sizes, and how to tile."""

from functools import partial
from itertools import chain

from PySide6.QtWidgets import QLabel

from guiapp.advice.search.fitting import AxisSizes, SizeReport, search_report
from guiapp.advice.search.sweep import input_tensor, shape_with
from guiapp.core.edits import SetSettings
from guiapp.core.network import Network
from guiapp.core.notation import show_shape
from guiapp.ui.document import Document
from guiapp.ui.problems.size_strip import SizeStrip
from guiapp.ui.problems.suggestions import Suggestion, SuggestionButtons
from guiapp.ui.widgets.controls import column, describe, label, row, scrolled, tooltip
from guiapp.ui.widgets.document_view import DocumentView
from guiapp.ui.widgets.idle_runner import IdleRunner
from guiapp.ui.widgets.style import set_role

_HELP = (
    "Blue sizes fit; faint ones fit but leave cells out. Click one to use it. "
    "Left and Right go to the next that fits, with Shift the next that leaves nothing out."
)


def _rule_in_words(axis: AxisSizes) -> str:
    exact = f". No cell left out: {axis.exact_rule}" if axis.exact_rule else ""
    smallest = f". Smallest: {axis.smallest:,}" if axis.smallest and axis.smallest != axis.pattern.start else ""
    return f"{axis.name.capitalize()}s that fit: {axis.rule}{exact}{smallest}."


class SizesPanel(DocumentView):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.report: SizeReport | None = None
        self._network: Network | None = None
        self.search = IdleRunner(self)
        self.search.finished.connect(self._show_report)
        self.verdict, self.footer = label(wrap=True), label(role="muted", wrap=True)
        self.suggestions = SuggestionButtons(document, 2)
        self.rules: list[QLabel] = [label(wrap=True) for _ in range(3)]
        self.strips = [SizeStrip(document) for _ in range(3)]
        for index, strip in enumerate(self.strips):
            strip.picked.connect(partial(self._use, index))
            strip.pointed.connect(partial(self._show_rule, index))
        axes = chain.from_iterable(zip(self.rules, self.strips, strict=True))
        layout = column(self.verdict, self.suggestions, *axes, self.footer, None, margin=6, spacing=2)
        self.suggestions.taken.connect(self.strips[0].setFocus)
        self.setLayout(row(scrolled("Input sizes", layout), margin=1))
        self._clear("")
        document.replaced.connect(self._forget)

    def refresh(self) -> None:
        document = self.document
        if not document.is_previewing and document.network is not self._network:
            edited = self._network is not None
            self._network, tensor = document.network, input_tensor(document.analysis)
            if not tensor.spatial:
                self._clear("The input has no spatial axes, so there are no sizes to try.")
                return
            if self.report is None or len(self.report.axes) != len(tensor.spatial):
                self._clear("Trying sizes…")
            for strip, size in zip(self.strips, tensor.spatial_dims, strict=False):
                strip.show_current(size if isinstance(size, int) else None)
            self._mark_stale(True)
            self.search.start(search_report(document.analysis), len(document.network.layers), wait=edited)

    def _forget(self) -> None:
        self.report = self._network = None

    def _clear(self, words: str) -> None:
        self.search.stop()
        self.report = None
        self.verdict.setText(words)
        self.verdict.show()
        self.suggestions.show_suggestions(())
        for widget in (*self.rules, *self.strips, self.footer):
            widget.hide()

    def _mark_stale(self, stale: bool) -> None:
        self.suggestions.setEnabled(not stale)
        for words in (self.verdict, *self.rules):
            set_role(words, "muted" if stale else "")

    def _show_report(self, report: SizeReport) -> None:
        self.report, first = report, self.document.network.first_input.name
        self.verdict.setText(report.verdict)
        self.verdict.setVisible(bool(report.blind or (report.error_at and not report.nearest)))
        self.suggestions.show_suggestions(
            [
                Suggestion(f"Use {show_shape(shape)}", report.verdict, (SetSettings(first, {"shape": shape}),))
                for shape in report.nearest
            ]
        )
        for index, axis in enumerate(report.axes):
            describe(self.strips[index], f"Sizes of the {axis.name}")
            self.strips[index].setAccessibleDescription(f"{_rule_in_words(axis)} {_HELP}")
            self.rules[index].setToolTip(tooltip(_HELP))
            self.strips[index].show_axis(axis)
            self._show_rule(index, "")
            self.rules[index].show()
            self.strips[index].show()
        checked = "; ".join(f"{axis.name} {axis.checked_words}" for axis in report.axes)
        self.footer.setText("\n".join([*report.tiling_words, f"Checked: {checked}."]))
        self.footer.show()
        self._mark_stale(False)
        if self.hasFocus():
            self.strips[0].setFocus()

    def _show_rule(self, index: int, pointed: str) -> None:
        if self.report and index < len(self.report.axes):
            axis, words = self.report.axes[index], self.rules[index]
            # The height is held, or the strip would move from under the mouse.
            words.setMinimumHeight(words.height() if pointed else 0)
            words.setText(f"{axis.name.capitalize()} {pointed}." if pointed else _rule_in_words(axis))

    def _use(self, index: int, size: int) -> None:
        """Set one axis. If the others are at fault too, they take the sizes at which this one was checked."""
        if self.report is None:
            return
        document, axis = self.document, self.report.axes[index]
        others = axis.held if self.report.nearest and not self.search.is_busy else (None,) * len(axis.held)
        shape = shape_with(document.analysis, (*others[:index], size, *others[index + 1 :]))
        document.apply(document.network.with_input_shape(shape), "Change input size", run=("input size", index))
