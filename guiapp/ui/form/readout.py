"""Under the form: what is wrong with the layer, how its size comes out, and what it costs."""

from collections.abc import Sequence
from itertools import chain, repeat

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QEnterEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from guiapp.analysis import Analysis
from guiapp.core.inference import LayerResult
from guiapp.formats.facts import Fact, facts_of
from guiapp.ui.widgets.controls import column, label, rule, show_text
from guiapp.ui.widgets.island import Island

_INDENT = 12
_LEAST = QSize(40, 1)


class _Lines(QLabel):
    """Wraps to the width that it is given. A QLabel would try out several widths whenever its text changes."""

    def __init__(self, role: str = "") -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)

    def enterEvent(self, event: QEnterEvent) -> None:
        # Only from now on, since text that can be selected takes several times as long to lay out.
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def sizeHint(self) -> QSize:
        return _LEAST

    def minimumSizeHint(self) -> QSize:
        return _LEAST


class _Name(QLabel):
    """A fact's name. Where it has a formula, it reads as a link, and a click or the space bar opens that."""

    activated = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._fact = ""
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setAlignment(Qt.AlignmentFlag.AlignTop)

    def show_fact(self, fact: Fact, is_open: bool) -> None:
        self._fact = fact.name if fact.explanation else ""
        arrow = (" ▾" if is_open else " ▸") if self._fact else ""
        if fact.name + arrow == self.text() != "":
            return
        show_text(self, fact.name + arrow, "link" if arrow else "muted")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus if arrow else Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor if arrow else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._fact:
            self.activated.emit(self._fact)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return):
            self.activated.emit(self._fact)
        else:
            super().keyPressEvent(event)


class Facts(QWidget):
    """Names at the left, values at the right. A name that is a link opens its formula under it, for every layer."""

    def __init__(self) -> None:
        super().__init__()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(3)
        self._grid.setColumnStretch(1, 1)
        self._rows: list[tuple[_Name, QLabel, QLabel, QLabel]] = []
        self._facts: Sequence[Fact] = ()
        self._open: set[str] = set()

    @property
    def shown(self) -> dict[str, str]:
        return {fact.name: fact.value for fact in self._facts}

    def _add_row(self) -> None:
        name, value, words, filled = _Name(), _Lines(), _Lines("muted"), _Lines()
        name.activated.connect(self._toggle)
        value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop)
        words.setContentsMargins(_INDENT, 0, 0, 0)
        filled.setContentsMargins(_INDENT, 0, 0, 5)
        row = 3 * len(self._rows)
        self._grid.addWidget(name, row, 0)
        self._grid.addWidget(value, row, 1)
        self._grid.addWidget(words, row + 1, 0, 1, 2)
        self._grid.addWidget(filled, row + 2, 0, 1, 2)
        self._rows.append((name, value, words, filled))

    def _toggle(self, name: str) -> None:
        self._open ^= {name}
        self.show_facts(self._facts)

    def show_facts(self, facts: Sequence[Fact]) -> None:
        self._facts = facts
        while len(self._rows) < len(facts):
            self._add_row()
        for (name, *others), fact in zip(self._rows, chain(facts, repeat(Fact("", ""))), strict=False):
            opened = fact.explanation if fact.name in self._open else None
            name.show_fact(fact, bool(opened))
            for widget, text in zip(others, (fact.value, *(opened or ("", ""))), strict=True):
                show_text(widget, text)


class Readout(Island):
    def __init__(self) -> None:
        self.problem = _Lines()
        self.heading = label("How the size comes out", "heading")
        self.rule = _Lines("muted")
        self.filled = _Lines("large")
        self.span = _Lines("muted")
        self._divider = rule()
        self._table = Facts()
        parts = (self.problem, self._divider, self.heading, self.rule, self.filled, self.span, rule(), self._table)
        super().__init__(column(*parts, spacing=7))

    @property
    def facts(self) -> dict[str, str]:
        return self._table.shown

    def show_layer(self, analysis: Analysis, result: LayerResult) -> None:
        own = [problem for problem in analysis.problems if problem.layer == result.name]
        if result.waits_for:
            show_text(self.problem, f"This layer waits for {result.waits_for}, which has no shape yet.", "muted")
        elif not result.layer.enabled:
            show_text(self.problem, "This layer is switched off, and passes its input on.", "muted")
        else:
            worst = next((level for level in ("error", "warning") if any(p.severity == level for p in own)), "muted")
            show_text(self.problem, "\n".join(problem.message for problem in own), worst)

        explanations = result.explanations
        size, span = explanations.get("shape"), explanations.get("span")
        show_text(self.rule, size.rule if size else "")
        show_text(self.filled, size.filled if size else "")
        show_text(self.span, "\n".join(map(_as_span, span)) if span else "")
        for widget in (self._divider, self.heading):
            widget.setVisible(bool(size))
        self._table.show_facts(facts_of(analysis, result, explanations))


def _as_span(text: str) -> str:
    return text if "\n" in text else f"span = {text}"
