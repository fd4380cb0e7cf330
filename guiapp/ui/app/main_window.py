"""The main window: it lays the panes out and gives features places to plug in."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QPoint, QSettings, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QSizePolicy, QSplitter, QWidget

from guiapp.core.network import Network
from guiapp.draw.theme import DARK, LIGHT
from guiapp.ui.app import menus
from guiapp.ui.app.bottom_panel import BottomPanel
from guiapp.ui.app.file_commands import FileCommands
from guiapp.ui.app.garbage import Collector
from guiapp.ui.app.recovery import Recovery
from guiapp.ui.app.start_card import StartCard
from guiapp.ui.app.status import StatusLine
from guiapp.ui.app.toolbar import Toolbar
from guiapp.ui.blocks.commands import BlockCommands
from guiapp.ui.blocks.variables_bar import VariablesBar
from guiapp.ui.document import HIDDEN, Document
from guiapp.ui.form.form import Form
from guiapp.ui.layer_list.commands import LayerCommands
from guiapp.ui.layer_list.pane import LayerPane
from guiapp.ui.widgets.controls import card, chain_tabs, column, literal
from guiapp.ui.widgets.long_commands import LongCommands
from guiapp.ui.widgets.style import apply_theme, icon
from guiapp.ui.widgets.tabs import Tabs
from guiapp.ui.widgets.task import BackgroundTask

_MENUS = ("&File", "&Edit", "&Layer", "&Blocks", "&Check", "&View", "Lear&n", "&Help")
_COST_COLUMNS = ("params", "macs", "memory")
_LIST_WIDTH = 350
_NARROW_WINDOW, _NARROW_LIST = 1100, 280
_VIEWS_WIDTH, _ABOVE_PANELS = 500, 460
# The tabs, a small sliding window and its controls. The panel below gives way to them.
_LEAST_ABOVE_PANELS = 300
_PAUSE_MS = 400


class MainWindow(QMainWindow):
    closing = Signal()
    """Before the layout is remembered: a feature that changed it puts it back."""

    def __init__(self, network: Network, features: Iterable[Callable[["MainWindow"], object]]) -> None:
        super().__init__()
        self.setWindowIcon(icon("convscope"))
        self.setAcceptDrops(True)
        self.document = Document(network, self)
        self.actions_by_name: dict[str, QAction] = {}
        self.menus = {title.replace("&", ""): self.menuBar().addMenu(title) for title in _MENUS}
        self.commands = LongCommands(self.document, self)
        self.list = LayerPane(self.document)
        self.views = Tabs("Views")
        self.form = Form(self.document)
        self.panels = BottomPanel()
        self.status = StatusLine(self.document)
        self.files = FileCommands(self.document, self)
        self.layers = LayerCommands(self.commands, self.list.view)
        self.blocks = BlockCommands(self.layers, self)
        self.blocks.done.connect(self.status.say)
        self.variables = VariablesBar(self.document)
        self.recovery = Recovery(self.document, self)

        menus.add_file_actions(self)
        menus.add_edit_actions(self)
        menus.add_block_actions(self)
        named = self.actions_by_name
        self.toolbar = Toolbar(self.commands, named["add"], named["undo"], named["redo"], self.files.examples)
        self._lay_out()
        for install in features:
            install(self)
        menus.add_view_actions(self)
        menus.add_last_actions(self)
        menus.arrange(self)
        self._restore()
        self.document.changed.connect(self._show_state)
        Collector(self.document, self)
        self.document.replaced.connect(self._fit_list_later)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._widen_list)
        self.document.changed.connect(self._pause.start)
        # Once the person has sized the list, edits leave it alone.
        self.panes.splitterMoved.connect(lambda: self._pause.blockSignals(True))
        self._pause.start()
        self.document.history.cleanChanged.connect(self._show_state)
        self.list.view.activated.connect(self.focus_form)
        self._show_state()
        self.list.view.setFocus()

    def _lay_out(self) -> None:
        self.list_card, self.form_card = card(self.variables, self.list), card(self.form)
        self.list.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.centre = column(self.views)
        self.centre.setStretch(0, 1)
        middle = QWidget(minimumHeight=_LEAST_ABOVE_PANELS)
        middle.setLayout(self.centre)
        self.stack = QSplitter(Qt.Orientation.Vertical)
        self.stack.addWidget(middle)
        self.stack.addWidget(self.panels)
        self.stack.setChildrenCollapsible(False)
        self.stack.setStretchFactor(0, 1)
        self.panes = QSplitter()
        for pane in (self.list_card, self.stack, self.form_card):
            self.panes.addWidget(pane)
        self.panes.setChildrenCollapsible(False)
        self.panes.setStretchFactor(1, 1)
        for splitter in (self.stack, self.panes):
            splitter.setHandleWidth(7)
        central = QWidget()
        central.setLayout(layout := column(self.toolbar, self.panes, self.status))
        layout.setContentsMargins(8, 2, 8, 6)
        layout.setStretch(1, 1)
        self.setCentralWidget(central)

    def add_action(
        self,
        menu: str,
        text: str,
        shortcut: str | QKeySequence.StandardKey,
        slot: Callable[[], object],
        name: str = "",
        remembered: bool = False,
        in_quiz: bool = False,
    ) -> QAction:
        """A menu entry. A remembered one is a switch whose state outlasts the window.

        While results are concealed it is refused, unless `in_quiz` says that it gives none away.
        """
        action = QAction(text, self)
        action.setObjectName(name or text.replace("&", "").rstrip("…"))
        action.setShortcut(QKeySequence(shortcut))
        if remembered:
            action.setCheckable(True)
            action.setChecked(bool(QSettings().value(f"switches/{action.objectName()}", False, type=bool)))
            action.toggled.connect(self._remember_switch)
        action.triggered.connect(lambda: self._run(slot, in_quiz))
        self.menus[menu].addAction(action)
        # On the window too, so that the shortcut works while the menu bar is hidden.
        self.addAction(action)
        self.actions_by_name[action.objectName()] = action
        return action

    def _run(self, slot: Callable[[], object], in_quiz: bool) -> None:
        self.commands.finish()
        if self.document.concealed and not in_quiz:
            self.document.refused.emit("The results are hidden until you answer.")
        else:
            slot()

    def add_view(self, title: str, make: Callable[[], QWidget]) -> None:
        self.views.add(title, make)
        self.add_action("View", title, f"Ctrl+{len(self.views.titles)}", partial(self.views.focus, title), in_quiz=True)

    def add_panel(self, title: str, make: Callable[[], QWidget]) -> None:
        self.panels.add(title, make)
        self.add_action("View", title, f"Alt+{len(self.panels.titles)}", partial(self.open_panel, title), in_quiz=True)

    def add_banner(self, banner: QWidget) -> None:
        self.centre.insertWidget(0, banner)

    def open_panel(self, title: str) -> QWidget:
        self.panels.show()
        return self.panels.focus(title)

    def show_start_card(self) -> None:
        if layout := self.list_card.layout():
            layout.addWidget(start := StartCard(self))
            chain_tabs(self.list.view, start)

    def open_palette(self, only: str = "") -> None:
        """`only` is "blocks" or "merges"."""
        from guiapp.ui.blocks.palette import Palette  # Not at launch, which it would slow.

        palette = Palette(self, self.layers, only)
        palette.move(self.toolbar.add.mapToGlobal(QPoint(0, self.toolbar.add.height() + 4)))
        palette.show()

    def save(self, write: Callable[[], bool]) -> None:
        def finish(_: None) -> None:
            if write():
                self.status.say(f"Saved {self.files.title}.")

        self.document.typing_ends.emit()
        self.commands.run("Save", partial(self.files.prepare_saving, self.document.network), finish)

    def show_columns(self) -> None:
        keys = [key for key in _COST_COLUMNS if self.actions_by_name[f"column/{key}"].isChecked()]
        self.list.show_costs(keys)
        self._fit_list()

    def _fit_list(self) -> None:
        """Give the list the width that its columns need, up to a share of the window."""
        if self.list.isVisible():
            left, middle, right = self.panes.sizes()
            least = _NARROW_LIST if self.width() < _NARROW_WINDOW else _LIST_WIDTH
            most = max(min(self.width() * 2 // 5, left + middle - _VIEWS_WIDTH), least)
            wanted = min(max(left + self.list.view.painter.shortfall, _LIST_WIDTH), most)
            self.panes.setSizes([wanted, middle + left - wanted, right])

    def _widen_list(self) -> None:
        if self.list.view.painter.cuts_shapes:
            self._fit_list()

    def _fit_list_later(self) -> None:
        QTimer.singleShot(0, self, self._fit_list)

    def hide_elementwise(self) -> None:
        self.list.hide_elementwise(self.actions_by_name["hide_elementwise"].isChecked())

    def show_theme(self) -> None:
        theme = DARK if self.actions_by_name["dark"].isChecked() else LIGHT
        apply_theme(self, theme)
        self.document.set_theme(theme)

    def focus_view(self) -> None:
        self.views.focus(self.views.current_title)

    def show_form(self, shown: bool) -> None:
        """Its card stays while it holds something else."""
        if not shown and self.form.isAncestorOf(self.focusWidget()):
            self.focus_view()
        self.form.setVisible(shown)
        parts = self.form_card.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
        self.form_card.setHidden(all(part.isHidden() for part in parts))

    def focus_form(self) -> None:
        self.show_form(True)
        self.form.focus_first_field()

    def rename(self) -> None:
        self.show_form(True)
        self.form.start_renaming()

    def focus_shape(self) -> None:
        self.toolbar.shape.setFocus()
        self.toolbar.shape.selectAll()

    def choose_runtime(self) -> None:
        self.toolbar.runtime.setFocus()
        self.toolbar.runtime.showPopup()

    def choose_example(self) -> None:
        self.files.examples.popup(self.toolbar.examples.mapToGlobal(QPoint(0, self.toolbar.examples.height())))

    def _show_state(self) -> None:
        history = self.document.history
        for tabs in (self.views, self.panels):
            tabs.cover(HIDDEN if self.document.concealed else "")
        self.setWindowTitle(f"{self.files.title.replace('[*]', '[*][*]')}[*] – Convscope")
        self.setWindowModified(self.document.is_modified)
        for name, text, possible in (
            ("undo", history.undoText(), history.canUndo()),
            ("redo", history.redoText(), history.canRedo()),
        ):
            self.actions_by_name[name].setEnabled(possible)
            self.actions_by_name[name].setText(f"&{name.capitalize()} {literal(text[:1].lower() + text[1:])}".strip())
            self.actions_by_name[name].setToolTip(name.capitalize())

    def _remember_switch(self, checked: bool) -> None:
        QSettings().setValue(f"switches/{self.sender().objectName()}", checked)

    def _restore(self) -> None:
        settings = QSettings()
        if not settings.contains("switches/dark"):
            dark = self.actions_by_name["dark"]
            dark.blockSignals(True)
            dark.setChecked(QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark)
            dark.blockSignals(False)
        self.show_theme()
        self.show_columns()
        self.hide_elementwise()
        room = self.screen().availableGeometry()
        # The title bar and the frame come on top of this size.
        self.resize(min(1440, room.width() - 8), min(900, room.height() - 40))
        self.panes.setSizes([_LIST_WIDTH, max(self.width() - 680, 300), 300])
        restorers = {
            "geometry": self.restoreGeometry,
            "panes": self.panes.restoreState,
        }
        for key, restore in restorers.items():
            if isinstance(state := settings.value(key), QByteArray):
                restore(state)
        for key, tabs in (("view", self.views), ("panel", self.panels)):
            if (title := settings.value(key)) in tabs.titles:
                tabs.bar.setCurrentIndex(tabs.titles.index(title))
        if self.panels.bar.currentIndex():
            # The first tab, Problems, folds by what it has to say.
            self.panels.set_folded(bool(settings.value("panels_folded", False, type=bool)))
        spare = max(self.height() // 4, self.height() - _ABOVE_PANELS)
        height = settings.value("panel_height", min(self.panels.open_height, spare), type=int)
        self.panels.open_height = height if isinstance(height, int) and height > 0 else self.panels.open_height

    def resizeEvent(self, event: QResizeEvent) -> None:
        if (event.size().width() < _NARROW_WINDOW) != (0 < event.oldSize().width() < _NARROW_WINDOW):
            self._fit_list_later()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.files.may_discard():
            event.ignore()
            return
        self.closing.emit()
        for task in self.findChildren(BackgroundTask):
            task.cancel()
        self.recovery.discard()
        settings = QSettings()
        settings.setValue("geometry", self.saveGeometry())
        settings.setValue("panes", self.panes.saveState())
        settings.setValue("panel_height", self.panels.open_height)
        settings.setValue("view", self.views.current_title)
        settings.setValue("panel", self.panels.current_title)
        settings.setValue("panels_folded", self.panels.is_folded)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if files := [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]:
            event.acceptProposedAction()
            self.files.open(Path(files[0]))
