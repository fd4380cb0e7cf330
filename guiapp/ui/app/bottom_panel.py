"""The tabs under the diagram, which fold down to their bar."""

from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSizePolicy, QSplitter, QWidget

from guiapp.ui.widgets.controls import describe, icon_button, label, link_button, row
from guiapp.ui.widgets.style import icon, set_role
from guiapp.ui.widgets.tabs import Tabs

_HEIGHT = 220
_TOO_LOW = 100
_GAPS = 40
_UNLIMITED = 2**24 - 1


class BottomPanel(Tabs):
    def __init__(self) -> None:
        super().__init__("Panels")
        self.is_folded, self._words = False, ""
        self.open_height = _HEIGHT
        self.summary = label(role="muted")
        self.summary.setMinimumWidth(1)
        self.more = link_button("Show why", "Open the problem, with its cause and fixes (F8).")
        self._brief = QWidget()
        self._brief.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._brief.setLayout(row(None, self.summary, self.more, spacing=10))
        self._brief.hide()
        self.arrow = icon_button("down", "Fold the panel")
        self.arrow.clicked.connect(self.toggle)
        self.head.insertWidget(2, self._brief, 1)
        self.head.addWidget(self.arrow)
        self.head.setContentsMargins(0, 0, 4, 0)
        self.bar.tabBarClicked.connect(lambda: self.set_folded(False))
        self.bar.currentChanged.connect(lambda: self.set_folded(False))

    def summarise(self, words: str, role: str, has_more: bool) -> None:
        """What the bar says while the panel is folded."""
        self._words = words
        self._fit_words()
        set_role(self.summary, role)
        self.more.setVisible(has_more)

    def _fit_words(self) -> None:
        """The kind of problem stays, where its place does not fit beside it."""
        others = self.bar.sizeHint().width() + self.more.sizeHint().width() + self.arrow.width() + _GAPS
        fits = self.fontMetrics().horizontalAdvance(self._words) <= self.width() - others
        self.summary.setText(self._words if fits else self._words.partition(" at ")[0])

    def toggle(self) -> None:
        self.set_folded(not self.is_folded and not self.isHidden())
        self.show()

    def set_folded(self, folded: bool) -> None:
        if folded != self.is_folded:
            self.is_folded = folded
            self.body.setHidden(folded)
            self._brief.setVisible(folded)
            self.arrow.setIcon(icon("up" if folded else "down"))
            describe(self.arrow, *["Unfold the panel" if folded else "Fold the panel"] * 2)
            self._take_room()
            self.show_page()

    def _take_room(self) -> None:
        height = self.head.sizeHint().height() + 2 * self.frameWidth() if self.is_folded else self.open_height
        self.setMaximumHeight(height if self.is_folded else _UNLIMITED)
        if isinstance(splitter := self.parentWidget(), QSplitter):
            splitter.setSizes([splitter.height() - height - splitter.handleWidth(), height])

    def showEvent(self, event: QShowEvent) -> None:
        self._take_room()
        super().showEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_words()
        if not self.is_folded and self.isVisible() and self.height() >= _TOO_LOW:
            self.open_height = self.height()

    def open(self, title: str) -> QWidget:
        self.set_folded(False)
        if self.isVisible() and self.height() < _TOO_LOW:
            self._take_room()
        return super().open(title)
