"""The line at the foot of the window: the network in brief, or what was just done or refused."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QSizePolicy

from guiapp.core.notation import plural, show_compact
from guiapp.ui.document import Document
from guiapp.ui.widgets.controls import label, row, tooltip
from guiapp.ui.widgets.document_view import DocumentView
from guiapp.ui.widgets.island import Island
from guiapp.ui.widgets.style import set_role

_NOTICE_MS = 8000


class StatusLine(DocumentView):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.summary = label(role="muted")
        self.notice = label(role="muted")
        self.notice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        line = row(self.summary, self.notice, spacing=24)
        line.setStretch(1, 1)
        line.setContentsMargins(4, 0, 4, 0)
        self.setLayout(row(Island(line)))
        self._timer = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._timer.timeout.connect(self.refresh)
        document.refused.connect(self._refuse)

    def refresh(self) -> None:
        analysis = self.document.analysis
        parts, totals = [plural(len(analysis), "layer")], analysis.totals
        if errors := len(analysis.errors):
            parts.append(plural(errors, "error"))
        else:
            changes = self.document.changes
            lead = "" if totals.complete else "at least "
            for cost, noun in (("params", "parameters"), ("macs", "MACs")):
                change = changes.of_total(cost) if changes else ""
                if ((count := getattr(totals, cost)) or change) and len(text := show_compact(count)) < 20:
                    parts.append(f"{lead}{text} {noun}" + f" ({change})" * (0 < len(change) < 24))
        self.summary.setText("   ·   ".join(parts))
        self._timer.stop()
        self._show(
            "Preview: nothing has changed yet." if self.document.is_previewing else analysis.network.description,
            "muted",
        )

    def say(self, text: str, role: str = "") -> None:
        self._show(text, role)
        self._timer.start()

    def remind(self, text: str) -> None:
        """In place of the description, until the document changes."""
        self._show(text, "")

    def _refuse(self, text: str) -> None:
        self.say(text, "error")

    def _show(self, text: str, role: str) -> None:
        if text != self.notice.text():
            self.notice.setText(text)
            self.notice.setToolTip(tooltip(text))
        set_role(self.notice, role)
