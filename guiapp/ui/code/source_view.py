"""Python source that is cheap to update: only changed lines are replaced, and only visible ones coloured."""

import re
from collections.abc import Mapping, Sequence

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
    QTextLayout,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from guiapp.draw.theme import LIGHT, Theme

# Each group is named after its colour in the theme.
_TOKENS = re.compile(
    r'(?P<teal>""".*"""|"[^"]*"|\'[^\']*\')|(?P<muted>#.*)'
    r"|\b(?P<violet>import|from|as|class|def|return|if|elif|else|for|while|with|in|True|False|None)\b"
    r"|(?<=\.)(?P<accent>[A-Z]\w+)(?=\()|\b(?P<warning>\d[\d.]*(?:e-\d+)?)\b"
)
_UNCOLOURED = -1


class SourceView(QPlainTextEdit):
    line_chosen = Signal(int)
    """The person moved the cursor to this line."""
    edited = Signal()

    def __init__(self, editable: bool = False) -> None:
        super().__init__()
        self._numbers = _LineNumbers(self)
        self._numbers.hide()
        self.setUndoRedoEnabled(editable)
        self.setTabChangesFocus(True)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        if editable:
            self.document().contentsChange.connect(self._recolour)
        else:
            self.setReadOnly(True)
            self.setTextInteractionFlags(
                Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
            )
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(self.font().pointSizeF() * 0.92)
        self.setFont(font)
        self.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self.setCornerWidget(QWidget())
        self.document().setDocumentMargin(6)
        self._lines = [""]
        self._theme = LIGHT
        self._colouring = 0
        """Counts the themes shown. A line keeps the count at which it was coloured."""
        self._updating = self.is_stale = False
        self.cursorPositionChanged.connect(self._cursor_moved)
        self.blockCountChanged.connect(self._place_numbers)
        self.updateRequest.connect(self._repaint_numbers)

    @property
    def is_edited(self) -> bool:
        return self.document().isUndoAvailable()

    def show_numbers(self, shown: bool) -> None:
        self._numbers.setVisible(shown)
        self._place_numbers()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_numbers()

    def _place_numbers(self) -> None:
        width = 0 if self._numbers.isHidden() else self.fontMetrics().horizontalAdvance(f"{self.blockCount():3} ")
        if width != self.viewportMargins().left():
            self.setViewportMargins(width, 0, 0, 0)
        inside = self.contentsRect()
        self._numbers.setGeometry(inside.left(), inside.top(), width, self.viewport().height())

    def _repaint_numbers(self) -> None:
        self._numbers.update()

    def paint_numbers(self, painter: QPainter) -> None:
        painter.setFont(self.font())
        painter.setPen(QColor(self._theme.muted))
        block = self.firstVisibleBlock()
        for _ in range(len(self.visible_lines) + 3):
            if block.isValid():
                top = round(self.blockBoundingGeometry(block).translated(self.contentOffset()).top())
                place = QRect(0, top, self._numbers.width() - 3, self.fontMetrics().height())
                painter.drawText(place, Qt.AlignmentFlag.AlignRight, str(block.blockNumber() + 1))
            block = block.next()

    def _recolour(self, position: int, removed: int, added: int) -> None:
        for end in (position, position + added):
            self.document().findBlock(end).setUserState(_UNCOLOURED)
        self.edited.emit()

    def set_stale(self, stale: bool) -> None:
        """Code that lags behind the network is faded, until the next `show_text`."""
        if stale != self.is_stale:
            self.is_stale = stale
            self.viewport().update()

    def show_text(self, text: str) -> None:
        self.set_stale(False)
        old, new = self._lines, text.removesuffix("\n").split("\n")
        if new == old:
            return
        # At least one line is replaced on both sides, so that there are no line breaks to add or take away.
        most = min(len(old), len(new)) - 1
        head = next((n for n in range(most) if old[n] != new[n]), most)
        tail = next((n for n in range(most - head) if old[-1 - n] != new[-1 - n]), most - head)
        document, bars = self.document(), (self.verticalScrollBar(), self.horizontalScrollBar())
        scrolled = [bar.value() for bar in bars]
        last = document.findBlockByNumber(len(old) - tail - 1)
        cursor = QTextCursor(document.findBlockByNumber(head))
        cursor.setPosition(last.position() + last.length() - 1, QTextCursor.MoveMode.KeepAnchor)
        self._updating = True
        cursor.insertText("\n".join(new[head : len(new) - tail]))
        self._updating = False
        for number in (head, len(new) - tail - 1):
            document.findBlockByNumber(number).setUserState(_UNCOLOURED)
        for bar, value in zip(bars, scrolled, strict=True):
            bar.setValue(value)
        self._lines = new

    def show_theme(self, theme: Theme) -> None:
        if theme is not self._theme:
            self._theme = theme
            self._colouring += 1
            self.viewport().update()

    def mark(self, lines: Sequence[int], tints: Mapping[int, QColor] | None = None) -> None:
        marks = []
        for number, colour in (dict.fromkeys(lines, QColor(self._theme.cell)) | dict(tints or {})).items():
            mark = QTextEdit.ExtraSelection()
            look = QTextCharFormat()
            look.setBackground(colour)
            look.setProperty(QTextFormat.Property.FullWidthSelection, True)
            mark.format, mark.cursor = look, QTextCursor(self.document().findBlockByNumber(number))
            marks.append(mark)
        self.setExtraSelections(marks)

    @property
    def visible_lines(self) -> range:
        first = self.verticalScrollBar().value()
        return range(first, first + max(self.viewport().height() // self.fontMetrics().lineSpacing() - 1, 1))

    def reveal(self, line: int) -> None:
        if line not in self.visible_lines:
            self.verticalScrollBar().setValue(line - len(self.visible_lines) // 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        block = self.firstVisibleBlock()
        for _ in range(len(self.visible_lines) + 3):
            if block.isValid() and block.userState() != self._colouring:
                block.setUserState(self._colouring)
                block.layout().setFormats(self._colours(block.text()))
                self.document().markContentsDirty(block.position(), block.length())
            block = block.next()
        super().paintEvent(event)
        if self.is_stale:
            veil = QColor(self._theme.paper)
            veil.setAlpha(150)
            with QPainter(self.viewport()) as painter:
                painter.fillRect(event.rect(), veil)

    def _colours(self, line: str) -> list[QTextLayout.FormatRange]:
        ranges = []
        for token in _TOKENS.finditer(line[:1000]):
            part, look = QTextLayout.FormatRange(), QTextCharFormat()
            look.setForeground(QColor(getattr(self._theme, token.lastgroup or "text")))
            part.start, part.length, part.format = token.start(), len(token[0]), look
            ranges.append(part)
        return ranges

    def event(self, event: QEvent) -> bool:
        # Being read-only, it would leave these keys to the window, which copies and selects layers.
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            keys = QKeySequence.StandardKey
            if event.matches(keys.Copy) or event.matches(keys.SelectAll):
                event.accept()
                return True
        return super().event(event)

    def _cursor_moved(self) -> None:
        if not self._updating and not self.textCursor().hasSelection():
            self.line_chosen.emit(self.textCursor().blockNumber())


class _LineNumbers(QWidget):
    def __init__(self, view: SourceView) -> None:
        super().__init__(view)
        self._paint = view.paint_numbers

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._paint(painter)
