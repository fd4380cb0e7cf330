"""The left pane: a search box, column headings, the list and the totals."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from guiapp.ui.document import Document
from guiapp.ui.layer_list.content import COLUMNS, SHOW_COST
from guiapp.ui.layer_list.row_painter import colour
from guiapp.ui.layer_list.view import LayerView
from guiapp.ui.widgets.controls import LineEdit, column, describe, icon_button, row
from guiapp.ui.widgets.document_view import DocumentView
from guiapp.ui.widgets.idle_runner import IdleRunner
from guiapp.ui.widgets.long_commands import MOST_LAYERS_AT_ONCE


class _Band(QWidget):
    """A line of text in the list's columns, above or below it."""

    def __init__(self, view: LayerView, is_totals: bool) -> None:
        super().__init__()
        self._view, self._is_totals = view, is_totals
        self.setFixedHeight(self.fontMetrics().height() + 8)
        self._looks: object = None
        view.laid_out.connect(self._forget)
        view.rows_changed.connect(self._follow)

    def _follow(self) -> None:
        if self._looks is None or not self.isVisible() or self._looks != (self.texts, self._view.painter.geometry):
            self._forget()

    def _forget(self) -> None:
        self._looks = None
        self.update()

    @property
    def texts(self) -> tuple[str, str, dict[str, str]]:
        columns = self._view.rows.columns
        if not self._is_totals:
            titles = {key: COLUMNS[key].title for key in columns}
            measure = self._view.rows.content.measure
            titles["share"] = "Share" if measure in columns else COLUMNS[measure].title
            return f"in {self._view.place}" if self._view.place else "Layer", "Output", titles
        totals = self._view.document.analysis.totals
        cells = {key: SHOW_COST[key](getattr(totals, key)) for key in columns if key in SHOW_COST}
        return "Total" if totals.complete else "Total so far", "", cells

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, layout, texts = self._view.document.theme, self._view.painter, self.texts
        self._looks = (texts, layout.geometry)
        with QPainter(self) as painter:
            painter.fillRect(0, 0 if self._is_totals else self.height() - 1, self.width(), 1, colour(theme.border))
            pen = theme.text if self._is_totals else theme.muted
            layout.headings(painter, self.fontMetrics().ascent() + 3, *texts, pen)


class _ChangeBand(_Band):
    @property
    def texts(self) -> tuple[str, str, dict[str, str]]:
        changes = self._view.document.changes
        costs = [key for key in self._view.rows.columns if key in SHOW_COST]
        return "Since the baseline", "", {key: changes.of_total(key) for key in costs} if changes else {}


class LayerPane(DocumentView):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.search = LineEdit()
        self.search.setPlaceholderText("Find a layer")
        describe(self.search, "Find a layer", "Show only the rows with these words, such as: conv stride 2")
        self.search.textChanged.connect(self._search)
        self._reading = IdleRunner(self)
        self._reading.finished.connect(self._filter)
        self.options = QMenu(self)
        button = icon_button("columns", "Columns and filters")
        button.setMenu(self.options)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.view = LayerView(document)
        self.totals = _Band(self.view, is_totals=True)
        self.since = _ChangeBand(self.view, is_totals=True)
        self.setLayout(
            column(
                row(self.search, button, margin=6),
                _Band(self.view, is_totals=False),
                self.view,
                self.totals,
                self.since,
                spacing=0,
            )
        )
        self.setMinimumWidth(280)
        self._selection_before_search = document.selection
        document.replaced.connect(self._start_over)
        document.folding_changed.connect(self.invalidate)
        document.compared.connect(self.invalidate)
        self.view.search_obstructs.connect(self.search.clear)

    def refresh(self) -> None:
        self.view.sync()
        self.totals.setVisible(len(self.view.rows.columns) > 2)
        self.since.setVisible(len(self.view.rows.columns) > 2 and self.document.changes is not None)

    def show_costs(self, keys: Iterable[str]) -> None:
        self.view.rows.columns = ("field", "jump", *keys)
        self.invalidate()

    def hide_elementwise(self, hidden: bool) -> None:
        self.view.rows.hides_elementwise = hidden
        self.invalidate()

    def start_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def _start_over(self) -> None:
        self.view.rows.apart = frozenset()
        self._selection_before_search = self.document.selection
        self.search.clear()

    def _search(self, text: str) -> None:
        if text and len(self.document.analysis) > MOST_LAYERS_AT_ONCE:
            self._reading.start(self.view.rows.read_for_search(), 0, wait=False)
        else:
            self._filter()

    def _filter(self) -> None:
        rows, document, text = self.view.rows, self.document, self.search.text()
        self._reading.stop()
        if not rows.search:
            self._selection_before_search = document.selection
        group, rows.search = self.view.group, text.strip()
        if not rows.search and document.selection != self._selection_before_search:
            # What was found stays in sight.
            rows.reveal(group or document.current)
        self.invalidate()
        self.view.scrollTo(self.view.currentIndex())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        rows = self.view.rows
        if event.key() == Qt.Key.Key_Escape and self.search.text():
            self.search.clear()
            self.view.setFocus()
        elif self.search.hasFocus() and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Down):
            if self._reading.is_busy:
                self._filter()
            if rows.positions and self.document.current not in rows.positions:
                self.view.select_row(min(rows.positions.values()))
            elif rows.search:
                self._selection_before_search = ()
            self.view.setFocus()
        else:
            super().keyPressEvent(event)
