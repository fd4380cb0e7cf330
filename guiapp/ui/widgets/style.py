"""The look of the widgets, from the same theme as the figures."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from guiapp.draw.theme import Theme

# Qt's own file dialog, which opens where the desktop has none.
_FILE_DIALOG_ICONS = {
    "backButton": "left",
    "forwardButton": "right",
    "toParentButton": "up",
    "newFolderButton": "new-folder",
    "listModeButton": "list",
    "detailModeButton": "columns",
}


@cache
def _icon_folder() -> str:
    return Path(str(files("guiapp.resources").joinpath("icons"))).as_posix()


def icon(name: str, disabled: str = "") -> QIcon:
    """`disabled` names a fainter one. On a dark ground, the one that Qt makes is brighter than the icon itself."""
    made = QIcon(f"{_icon_folder()}/{name}.svg")
    if disabled:
        made.addFile(f"{_icon_folder()}/{disabled}.svg", mode=QIcon.Mode.Disabled)
    return made


def set_role(widget: QWidget, role: str) -> None:
    """Choose one of the looks below, such as "muted", "error", "primary" or "at_fault"."""
    if (widget.property("role") or "") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def apply_theme(window: QWidget, theme: Theme) -> None:
    role = QPalette.ColorRole
    colours = {
        role.Window: theme.window, role.WindowText: theme.text, role.Base: theme.paper, role.Text: theme.text,
        role.AlternateBase: theme.window, role.Button: theme.paper, role.ButtonText: theme.text,
        role.Highlight: theme.accent, role.HighlightedText: theme.on_accent, role.PlaceholderText: theme.muted,
        role.ToolTipBase: theme.paper, role.ToolTipText: theme.text, role.Link: theme.accent, role.Mid: theme.border,
    }  # fmt: skip
    palette = QPalette(QColor(theme.paper), QColor(theme.window))
    for part, colour in colours.items():
        palette.setColor(part, QColor(colour))
    for part in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, part, QColor(theme.faint))
    QApplication.setPalette(palette)
    window.setStyleSheet(_style_sheet(theme))


def _style_sheet(t: Theme) -> str:
    icons, large = _icon_folder(), round(QApplication.font().pointSizeF() * 1.25, 1)
    dialog_icons = "".join(
        f'QFileDialog #{button} {{ qproperty-icon: url("{icons}/{name}.svg"); }}'
        for button, name in _FILE_DIALOG_ICONS.items()
    )
    return f"""
    QWidget {{ color: {t.text}; }}
    QWidget:disabled {{ color: {t.faint}; }}
    QMainWindow, QDialog, QMenuBar {{ background: {t.window}; border: none; }}
    QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
    QMenuBar::item {{ padding: 4px 9px; background: transparent; }}
    QMenuBar::item:selected {{ background: {t.selection}; border-radius: 4px; }}
    QMenu {{ background: {t.paper}; border: 1px solid {t.border}; padding: 4px; }}
    QMenu::item {{ padding: 5px 22px 5px 14px; border-radius: 4px; }}
    QMenu::item:selected {{ background: {t.selection}; }}
    QMenu::separator {{ height: 1px; background: {t.border}; margin: 4px 6px; }}
    QToolTip {{ background: {t.paper}; color: {t.text}; border: 1px solid {t.border}; padding: 4px; }}
    QSplitter::handle {{ background: {t.window}; }}
    QFrame[role="card"] {{ background: {t.paper}; border: 1px solid {t.border}; }}
    QFrame[role="rule"] {{ background: {t.border}; }}
    QScrollArea, QScrollArea > QWidget > QWidget#page {{ background: {t.paper}; border: none; }}
    QAbstractItemView, QPlainTextEdit, QTextEdit {{
        background: {t.paper}; border: none; outline: none;
        selection-background-color: {t.selection}; selection-color: {t.text}; }}
    QHeaderView::section {{
        background: {t.paper}; color: {t.muted}; border: none; border-bottom: 1px solid {t.border}; padding: 3px 6px; }}
    QLabel[role="muted"] {{ color: {t.muted}; }}
    QLabel[role="error"] {{ color: {t.error}; }}
    QLabel[role="warning"] {{ color: {t.warning}; }}
    QLabel[role="heading"] {{ font-weight: bold; }}
    QLabel[role="at_fault"] {{ color: {t.error}; font-weight: bold; }}
    QLineEdit, QAbstractSpinBox, QComboBox, QPushButton, QToolButton {{
        background: {t.paper}; border: 1px solid {t.border}; border-radius: 5px; padding: 3px 6px; }}
    QPushButton, QToolButton {{ padding: 4px 11px; }}
    QPushButton:hover, QToolButton:hover, QPushButton:checked, QToolButton:checked {{ background: {t.selection}; }}
    QLineEdit:focus, QAbstractSpinBox:focus, QComboBox:focus, QPushButton:focus, QToolButton:focus {{
        border-color: {t.accent}; }}
    QLineEdit[role="title"] {{ border-color: transparent; font-weight: bold; font-size: {large}pt; padding-left: 0; }}
    QLabel[role="large"] {{ font-size: {large}pt; }}
    QLineEdit[role="title"]:hover {{ border-color: {t.border}; }}
    QLineEdit[role="title"]:focus {{ border-color: {t.accent}; }}
    QLineEdit[role="invalid"], QAbstractSpinBox[role="invalid"] {{
        border-color: {t.error}; background: {t.error_soft}; }}
    QAbstractButton[role="primary"] {{ background: {t.accent}; border-color: {t.accent}; color: {t.on_accent}; }}
    QAbstractButton[role="primary"]:focus, QAbstractButton[role="primary"]:hover {{
        background: {t.accent}; border-color: {t.text}; }}
    QAbstractButton[role="primary"]:disabled {{ background: {t.cell}; border-color: {t.border}; color: {t.faint}; }}
    QToolButton[role="flat"] {{ background: transparent; border-color: transparent; padding: 2px; color: {t.muted}; }}
    QToolButton[role="flat"]:hover {{ background: {t.selection}; }}
    QToolButton[role="flat"]:focus {{ border-color: {t.accent}; }}
    QToolButton[role="link"], QToolButton[role="name"] {{
        background: transparent; border-color: transparent; padding: 2px 0; }}
    QToolButton[role="link"], QLabel[role="link"] {{ color: {t.accent}; }}
    QLabel[role="link"]:focus {{ background: {t.selection}; }}
    QToolButton[role="link"]:hover, QToolButton[role="name"]:hover {{ background: {t.selection}; }}
    QToolButton[role="link"]:focus, QToolButton[role="name"]:focus {{ border-color: {t.accent}; }}
    QToolButton[role="menu"] {{ padding-right: 22px; }}
    QToolButton::menu-indicator {{ image: none; }}
    QToolButton[role="menu"]::menu-indicator {{
        image: url("{icons}/down.svg"); width: 10px; height: 10px; subcontrol-position: center right; right: 7px; }}
    QAbstractSpinBox {{ padding: 3px 0 3px 3px; }}
    QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{ border: none; width: 16px; }}
    QAbstractSpinBox::up-arrow {{ image: url("{icons}/up.svg"); width: 9px; height: 9px; }}
    QAbstractSpinBox::down-arrow {{ image: url("{icons}/down.svg"); width: 9px; height: 9px; }}
    QComboBox {{ combobox-popup: 0; padding: 4px 6px 4px 8px; }}
    QComboBox::drop-down {{ border: none; width: 20px; }}
    QComboBox::down-arrow {{ image: url("{icons}/down.svg"); width: 10px; height: 10px; }}
    QComboBox QAbstractItemView, QComboBox QAbstractItemView:focus {{ border: 1px solid {t.faint}; padding: 3px; }}
    QCheckBox::indicator {{
        width: 14px; height: 14px; border: 1px solid {t.faint}; border-radius: 4px; background: {t.paper}; }}
    QCheckBox::indicator:checked {{ background: #2f6bea; border-color: #2f6bea; image: url("{icons}/tick.svg"); }}
    QCheckBox::indicator:focus {{ border-color: {t.text}; }}
    QTabBar {{ qproperty-drawBase: 0; }}
    QTabBar QToolButton {{ padding: 0; border: none; border-radius: 0; }}
    QTabBar::scroller {{ width: 40px; }}
    QTabBar::tear {{ width: 0; border: none; }}
    QTabBar QToolButton::left-arrow {{ image: url("{icons}/left.svg"); width: 12px; height: 12px; }}
    QTabBar QToolButton::right-arrow {{ image: url("{icons}/right.svg"); width: 12px; height: 12px; }}
    QFileDialog QToolButton {{ padding: 3px; }}
    {dialog_icons}
    QTabBar::tab {{
        background: transparent; color: {t.muted}; padding: 7px 6px; margin: 0 6px;
        border-bottom: 2px solid transparent; }}
    QTabBar::tab:selected {{ color: {t.accent}; border-bottom-color: {t.accent}; }}
    QTabBar::tab:selected:focus {{ background: {t.selection}; }}
    QTabBar::tab:hover:!selected {{ color: {t.text}; }}
    QScrollBar {{ background: {t.paper}; border: none; }}
    QScrollBar:vertical {{ width: 10px; }}
    QScrollBar:horizontal {{ height: 10px; }}
    QScrollBar::handle {{ background: {t.unread}; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 24px; }}
    QScrollBar::handle:vertical {{ min-width: 0; }}
    QScrollBar::handle:horizontal {{ min-height: 0; }}
    QScrollBar::handle:hover {{ background: {t.faint}; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
    """
