"""Basic controls without Qt's traps: no markup, no silent clamping, no wheel edits, no swallowed undo."""

import html
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QAction, QFocusEvent, QKeyEvent, QKeySequence, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QBoxLayout,
    QComboBox,
    QDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from guiapp.core.notation import parse_item
from guiapp.core.structure.expressions import Values, worked_out
from guiapp.formats.outputs import is_replaceable, not_ours
from guiapp.ui.widgets.style import icon, set_role


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A label that shows its text as it is."""
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setProperty("role", role)
    if wrap:
        widget.setWordWrap(True)
        # Without this, one long name would widen the whole pane.
        widget.setMinimumWidth(40)
    return widget


def show_text(widget: QLabel, text: str, role: str | None = None) -> None:
    """A label without text takes no room."""
    widget.setText(text)
    widget.setVisible(bool(text))
    if role is not None:
        set_role(widget, role)


def tooltip(text: str) -> str:
    """Plain text as a tooltip that wraps."""
    return f"<p>{html.escape(text)}</p>" if text else ""


def literal(text: str) -> str:
    """Plain text for a button, tab or menu, which would take & for a mnemonic."""
    return text.replace("&", "&&")


def describe(widget: QWidget, name: str, help: str = "") -> None:
    widget.setAccessibleName(name)
    widget.setAccessibleDescription(help)
    widget.setToolTip(tooltip(help))


def _filled(layout: QBoxLayout, items: Iterable[QWidget | QLayout | None], margin: int, spacing: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QWidget):
            layout.addWidget(item)
        else:
            layout.addLayout(item)
    return layout


def row(*items: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Widgets side by side; None is a stretch."""
    return _filled(QHBoxLayout(), items, margin, spacing)


def column(*items: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, margin, spacing)


def tab_stops(parent: QWidget) -> list[QWidget]:
    return [
        widget
        for widget in (parent, *parent.findChildren(QWidget))
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        and not widget.focusProxy()
        and widget.window() is parent.window()
    ]


def chain_tabs(after: QWidget, parent: QWidget) -> None:
    """Put widgets that were made late where they stand in the tab order, instead of at its end."""
    for widget in tab_stops(parent):
        QWidget.setTabOrder(after, widget)
        after = widget


def card(*items: QWidget | QBoxLayout) -> QFrame:
    frame = QFrame()
    frame.setProperty("role", "card")
    frame.setLayout(column(*items, spacing=0))
    return frame


def rule() -> QFrame:
    line = QFrame()
    line.setProperty("role", "rule")
    line.setFixedHeight(1)
    return line


def scrolled(name: str, layout: QBoxLayout) -> QScrollArea:
    """A page that wraps to its width and scrolls down."""
    page, scroller = QWidget(), QScrollArea(widgetResizable=True)
    page.setObjectName("page")
    page.setLayout(layout)
    scroller.setAccessibleName(name)
    scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    scroller.setWidget(page)
    return scroller


def button(text: str, help: str = "", role: str = "") -> QPushButton:
    """Enter presses it while it has the focus."""
    made = QPushButton(text, autoDefault=True)
    made.setProperty("role", role)
    describe(made, text.replace("&", "").rstrip("…"), help)
    return made


def dialog_buttons(dialog: QDialog, text: str) -> tuple[QPushButton, QPushButton]:
    """One that cancels, and the default one, which accepts."""
    cancel, confirm = button("Cancel"), button(text, role="primary")
    confirm.setDefault(True)
    cancel.clicked.connect(dialog.reject)
    confirm.clicked.connect(dialog.accept)
    return cancel, confirm


def icon_button(picture: str, name: str, help: str = "") -> QToolButton:
    button = QToolButton()
    button.setIcon(icon(picture))
    button.setProperty("role", "flat")
    button.setFixedSize(24, 24)
    describe(button, name, help or name)
    return button


def link_button(text: str = "", help: str = "") -> QToolButton:
    """A quiet button that reads as a link."""
    button = QToolButton()
    button.setText(text)
    button.setProperty("role", "link")
    describe(button, text.strip("+ "), help)
    return button


def menu_button(text: str, menu: QMenu) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setAccessibleName(text)
    button.setProperty("role", "menu")
    button.setMenu(menu)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button


def message_box(
    parent: QWidget, title: str, text: str, kind: QMessageBox.Icon = QMessageBox.Icon.Warning
) -> QMessageBox:
    """A plain-text box that deletes itself once closed. The caller opens it."""
    box = QMessageBox(kind, title, text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.finished.connect(box.deleteLater)
    return box


def _passed_to_history(widget: QWidget, event: QKeyEvent) -> bool:
    """Text fields keep Ctrl+Z for their own undo. Here every keystroke is already an edit of the document."""
    for keys, name in ((QKeySequence.StandardKey.Undo, "undo"), (QKeySequence.StandardKey.Redo, "redo")):
        if event.matches(keys) and (action := widget.window().findChild(QAction, name)):
            action.trigger()
            return True
    return False


def _is_for_the_menus(event: QEvent) -> bool:
    """On Linux a text field claims Ctrl+E, K, D and U for Emacs's editing, which hides the commands with those keys."""
    return (
        isinstance(event, QKeyEvent)
        and event.type() == QEvent.Type.ShortcutOverride
        and event.modifiers() == Qt.KeyboardModifier.ControlModifier
        and event.key() in (Qt.Key.Key_E, Qt.Key.Key_K, Qt.Key.Key_D, Qt.Key.Key_U)
    )


class LineEdit(QLineEdit):
    def event(self, event: QEvent) -> bool:
        return not _is_for_the_menus(event) and super().event(event)


class TextBox(LineEdit):
    def show_text(self, text: str) -> None:
        if text != self.text():
            self.setText(text)
            self.setCursorPosition(len(text) if self.hasFocus() else 0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not _passed_to_history(self, event):
            super().keyPressEvent(event)


class NumberBox(QAbstractSpinBox):
    """A spin box that takes any text, and leaves it to the core to say what is wrong with it."""

    edited = Signal()

    def __init__(self, minimum: float = 0, step: float = 1, whole: bool = True) -> None:
        super().__init__()
        self._minimum, self._step, self._whole = minimum, step, whole
        self.start: float | None = None
        """Where stepping begins while the box is empty or holds an expression."""
        self.is_stepping = False
        """While `edited` tells of a step, as against typing."""
        self._result: QLabel | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setMinimumWidth(44)
        self.lineEdit().textEdited.connect(self.edited)
        self.lineEdit().textChanged.connect(self._make_room)

    def event(self, event: QEvent) -> bool:
        return not _is_for_the_menus(event) and super().event(event)

    def sizeHint(self) -> QSize:
        return QSize(64, self.fontMetrics().height() + 10)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._make_room()

    def _make_room(self) -> None:
        """The arrows give way to a long number: 4096 must never show as 096."""
        cramped = self.fontMetrics().horizontalAdvance(self.text() + self.result) > self.width() - 27
        symbols = self.ButtonSymbols.NoButtons if cramped else self.ButtonSymbols.UpDownArrows
        if symbols != self.buttonSymbols():
            self.setButtonSymbols(symbols)

    def value(self) -> Any:
        """A number, None if the box is empty, or else its text."""
        text = self.text().strip()
        if self._whole and re.fullmatch(r"\d{1,3}([, ]\d{3})+", text):
            text = re.sub(r"\D", "", text)
        if isinstance(number := parse_item(text), int):
            return number
        if self._whole:
            return text or None
        try:
            return float(text.replace(",", ".")) if any(map(str.isdigit, text)) else text or None
        except ValueError:
            return text

    def number(self, variables: Values | None = None) -> Any:
        """As `value`, with an expression worked out where that can be done."""
        with suppress(ValueError):
            return worked_out(value, variables or {}) if isinstance(value := self.value(), str) else value
        return self.value()

    @property
    def result(self) -> str:
        return self._result.text() if self._result else ""

    def show_result(self, result: object) -> None:
        """What the expression in the box comes to, at its right edge. None takes that away."""
        if isinstance(result, int | float):
            self.start = result
        text = "" if result is None else f"= {result}"
        if text == self.result:
            return
        if not self._result:
            self._result = label(role="muted")
            self._result.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            self.lineEdit().setLayout(line := row(None, self._result))
            line.setContentsMargins(0, 0, 4, 0)
        self._result.setText(text)
        self.lineEdit().setTextMargins(0, 0, self.fontMetrics().horizontalAdvance(text) + 8 if text else 0, 0)
        self._make_room()

    def show_value(self, value: object, placeholder: str = "", result: object = None) -> None:
        self.lineEdit().setPlaceholderText(placeholder)
        self.show_result(result if isinstance(value, str) and result != value else None)
        if str(value) != self.text() and value != self.value():
            self.lineEdit().setText("" if value is None else str(value))
            self.lineEdit().setCursorPosition(0)

    def stepEnabled(self) -> QAbstractSpinBox.StepEnabledFlag:
        return QAbstractSpinBox.StepEnabledFlag.StepUpEnabled | QAbstractSpinBox.StepEnabledFlag.StepDownEnabled

    def stepBy(self, steps: int) -> None:
        value = self.value()
        if isinstance(value, str) and not (self.result and self.start is not None):
            return
        value = self.start if value is None or isinstance(value, str) else value
        stepped = max(0 if value is None else round(value + steps * self._step, 9), self._minimum)
        self.lineEdit().setText(str(int(stepped) if stepped == int(stepped) else stepped))
        self.selectAll()
        self.is_stepping = True
        self.edited.emit()
        self.is_stepping = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not _passed_to_history(self, event):
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()


class Chooser(QComboBox):
    """Options as (text, value). `chosen` fires only for the person's own choice."""

    chosen = Signal(object)

    def __init__(
        self, options: Iterable[tuple[str, Any]] = (), name: str = "", help: str = "", fit: bool = False
    ) -> None:
        """With `fit` it is as wide as its longest option."""
        super().__init__()
        describe(self, name, help)
        self._values: list[Any] = []
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        policy = QComboBox.SizeAdjustPolicy
        self.setSizeAdjustPolicy(policy.AdjustToContents if fit else policy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setMaxVisibleItems(20)
        self.set_options(options)
        self.activated.connect(self._choose)

    def set_options(self, options: Iterable[tuple[str, Any]]) -> None:
        pairs = list(options)
        self._values = [value for _, value in pairs]
        self.clear()
        self.addItems([text for text, _ in pairs])

    def value(self) -> Any:
        return self._values[self.currentIndex()]

    def show_value(self, value: object) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else -1)

    def _choose(self, index: int) -> None:
        self.chosen.emit(self._values[index])

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()


class LayerChooser(Chooser):
    """Chooses a layer. The list may be thousands long, so it is filled only when someone turns to it."""

    def __init__(self, unset: str | None = None) -> None:
        super().__init__()
        self._unset = unset
        self._names: Callable[[], list[str]] = list
        self._caption: Callable[[str], str] = str
        self._shown: str | None = None
        self._options: list[tuple[str, str | None]] = []

    def show_layer(self, name: str | None, names: Callable[[], list[str]], caption: Callable[[str], str] = str) -> None:
        self._shown, self._names, self._caption = name, names, caption
        if self.hasFocus():
            self._fill()
        else:
            self._offer([name], str)

    def _offer(self, names: list[str | None], caption: Callable[[str], str]) -> None:
        options = [(caption(name) if name else self._unset or "", name) for name in names]
        if options != self._options:
            self._options = options
            self.set_options(options)

    def _fill(self) -> None:
        self._offer([*([None] if self._unset else []), *self._names()], self._caption)
        self.show_value(self._shown)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Closed, it shows the name alone, as there is seldom room for the shape."""
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        if self._shown:
            option.currentText = self._shown
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._fill()
        super().focusInEvent(event)

    def showPopup(self) -> None:
        self._fill()
        longest = max((text for text, _ in self._options), key=len, default="")
        self.view().setMinimumWidth(min(self.fontMetrics().horizontalAdvance(longest) + 40, 520))
        super().showPopup()


def mark_invalid(widget: QWidget, invalid: bool) -> None:
    set_role(widget, "invalid" if invalid else "")


def may_write(parent: QWidget, path: Path, is_output: bool = False) -> bool:
    """Asks before a file is replaced. For an export or a figure, it warns if the file is not an earlier one."""
    try:
        if not path.is_file():
            return True
        text = not_ours(path.name) if is_output and not is_replaceable(path) else f"{path.name} exists."
    except OSError as error:
        message_box(parent, "Cannot save", f"{path.name} was not saved: {error.strerror}.").open()
        return False
    return may_replace(parent, "file", text)


def may_replace(parent: QWidget, noun: str, text: str) -> bool:
    box = message_box(parent, f"Replace the {noun}?", f"{text} Replace it?", QMessageBox.Icon.Question)
    box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
    box.setDefaultButton(QMessageBox.StandardButton.No)
    return box.exec() == QMessageBox.StandardButton.Yes
