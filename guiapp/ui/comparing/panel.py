"""Where the open network differs from the baseline. Choosing a difference selects its layer."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
)

from guiapp.advice.diff.report import Diff, Difference
from guiapp.ui.document import Document
from guiapp.ui.widgets.controls import button, column, label, row
from guiapp.ui.widgets.document_view import DocumentView

_MOST_ROWS = 200
# Larger networks are compared once the typing pauses, and the largest in the background.
_AT_ONCE_LAYERS, _PAUSE_MS = 60, 250
_COMPARING = "Comparing…"
_KINDS = {"shape": "Shape", "cells": "Other cells", "values": "Values", "order": "Order", "missing": "One side only"}


class _Spaced(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return super().sizeHint(option, index) + QSize(10, 8)


class DifferencesPanel(DocumentView):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.headline = label(role="heading", wrap=True)
        self.headline.setIndent(2)
        self.against = label(role="muted")
        self.unpin = button("Unpin", "Stop comparing (Shift+F3).")
        self.unpin.clicked.connect(document.unpin)
        self.table = table = QTableWidget(0, 2)
        table.setAccessibleName("Differences")
        table.setFrameShape(QFrame.Shape.NoFrame)
        table.setShowGrid(False)
        table.setItemDelegate(_Spaced(table))
        table.setTabKeyNavigation(False)
        table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        table.setVerticalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        for header in (table.horizontalHeader(), table.verticalHeader()):
            header.hide()
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().sectionResized.connect(table.resizeRowsToContents)
        table.itemSelectionChanged.connect(self._go_to_chosen)
        top = row(self.headline, self.against, self.unpin, spacing=10)
        top.setStretch(0, 1)
        self.setLayout(layout := column(top, table, spacing=2))
        layout.setContentsMargins(10, 0, 6, 2)
        self.setFocusProxy(table)
        self.found: Diff | None = None
        self._listed: list[Difference] = []
        self._state: object = None
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._show)
        document.compared.connect(self.invalidate)

    def refresh(self) -> None:
        document = self.document
        if (state := (document.changes, document.theme, document.is_comparing)) != self._state:
            self._state = state
            if self.found is None or document.is_comparing or len(document.analysis) <= _AT_ONCE_LAYERS:
                self._show()
            else:
                self.headline.setText(_COMPARING)
                self._pause.start()

    def _show(self) -> None:
        changes, theme = self.document.changes, self.document.theme
        self.found = found = changes.differences if changes and not self.document.is_comparing else None
        self.headline.setText(found.headline if found is not None else _COMPARING if changes else "")
        self.against.setText(f"Baseline: {changes.baseline.title}" if changes else "")
        rows: list[tuple[str, str, str]] = []
        if found is not None:
            self._listed = sorted(found, key=lambda each: each.is_merged_norm)[:_MOST_ROWS]
            rows = [
                (_KINDS[each.kind], theme.muted if each.is_merged_norm else theme.warning, each.message)
                for each in self._listed
            ]
            if len(found) > _MOST_ROWS:
                rows.append(("", theme.muted, f"And {len(found) - _MOST_ROWS:,} more, which convscope diff lists."))
            rows += [("Not compared", theme.violet, text) for text in found.unknown]
            rows += [("Note", theme.muted, text) for text in found.notes]
        self.table.setRowCount(0)
        self.table.setRowCount(len(rows))
        for number, (kind, colour, message) in enumerate(rows):
            items = QTableWidgetItem(kind), QTableWidgetItem(message.replace(" × ", "\xa0×\xa0"))
            items[0].setForeground(QColor(colour))
            for place, item in enumerate(items):
                item.setTextAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
                self.table.setItem(number, place, item)

    def _go_to_chosen(self) -> None:
        number = self.table.currentRow()
        if self.table.selectedItems() and 0 <= number < len(self._listed):
            layer = self._listed[number].right or self._listed[number].after
            if layer and layer in self.document.network:
                self.document.reveal(layer)
                self.document.select([layer])
