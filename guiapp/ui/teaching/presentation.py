"""Presentation mode: the diagram and the form alone, on the whole screen and in large type."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QByteArray, QObject, QSettings, QSize, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from guiapp.core.notation import show_shape
from guiapp.ui.app.main_window import MainWindow
from guiapp.ui.document import Document
from guiapp.ui.teaching.classroom import Classroom
from guiapp.ui.teaching.practice_card import PracticeCard
from guiapp.ui.widgets.canvas import canvas_of
from guiapp.ui.widgets.controls import column, label, row
from guiapp.ui.widgets.document_view import DocumentView

_ZOOMS = (1.0, 1.15, 1.3, 1.5, 1.75, 2.0, 2.5, 3.0)
# A screen of any size is laid out as one of this size would be.
_STAGE = (960, 540)
_FORM_WIDTH = 290
_CARD_WIDTH = 340
_KEYS = ("Esc: leave", "PgUp, PgDn: layer", "Ctrl+1…{}: view", "Ctrl+P: play", "F11: form", "Ctrl +/−: size")


class Caption(DocumentView):
    """Stands in for the list: which layer this is, and what it makes of its input."""

    def __init__(self, document: Document, views: int) -> None:
        super().__init__(document)
        self.words, self.place = label(role="large"), label(role="muted")
        # Lines break between the keys only.
        keys = (key.format(views).replace(" ", "\N{NO-BREAK SPACE}").replace("/", "/\N{WORD JOINER}") for key in _KEYS)
        self.keys = label("     ".join(keys), "muted", wrap=True)
        self.keys.setObjectName("keys")
        self.words.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setLayout(column(line := row(self.words, self.place), self.keys, margin=4, spacing=2))
        line.setStretch(0, 1)

    def refresh(self) -> None:
        analysis, name = self.document.analysis, self.document.current
        result = analysis[name]
        arriving = ",  ".join(show_shape(tensor.dims) for tensor in result.step.inputs[:3])
        if result.step.error:
            flow = f"{arriving}  does not fit"
        elif result.shape is None:
            flow = f"waits for {result.waits_for}" if result.waits_for else "?"
        else:
            flow = f"{arriving}  →  " * bool(arriving) + show_shape(result.shape)
        self.words.setText(f"{name}:   {flow}")
        self.place.setText(f"{analysis.network.positions[name] + 1:,} of {len(analysis):,}")


class _SavedLayout(NamedTuple):
    """What is put back afterwards."""

    geometry: QByteArray
    state: Qt.WindowState
    panes: QByteArray
    stack: QByteArray
    hidden: dict[QWidget, bool]


class Presentation(QObject):
    def __init__(self, window: MainWindow, classroom: Classroom) -> None:
        super().__init__(window)
        self.window, self._classroom = window, classroom
        self._before: _SavedLayout | None = None
        self.zoom = 1.0
        self.caption = Caption(window.document, len(window.views.titles))
        self.caption.hide()
        window.centre.addWidget(self.caption)
        keys: dict[str, Callable[[], None]] = {
            "Esc": self.leave,
            "PgDown": partial(window.layers.select_neighbour, 1),
            "PgUp": partial(window.layers.select_neighbour, -1),
            "Ctrl++": partial(self._resize, 1),
            "Ctrl+=": partial(self._resize, 1),
            "Ctrl+-": partial(self._resize, -1),
        }
        self._shortcuts = [QShortcut(QKeySequence(key), window, slot) for key, slot in keys.items()]
        window.views.switched.connect(self._zoom_view)
        classroom.changed.connect(self._arrange)
        window.closing.connect(self.leave)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow_focus)
        window.toolbar.shape.returnPressed.connect(self._back_to_view)

    def _screen_size(self) -> QSize:
        return self.window.screen().size()

    def _follow_focus(self, _: QWidget | None, focused: QWidget | None) -> None:
        """The toolbar and the list come out for as long as a shortcut has put the cursor in them."""
        if self._before and focused and focused.window() is self.window:
            for part in (self.window.toolbar, self.window.list_card):
                part.setVisible(part.isAncestorOf(focused))

    def _back_to_view(self) -> None:
        if self._before:
            self.window.focus_view()

    def toggle(self) -> None:
        if self._before:
            self.leave()
        else:
            self.enter()

    def enter(self) -> None:
        window = self.window
        parts = (window.menuBar(), window.toolbar, window.list_card, window.panels, window.status)
        self._before = _SavedLayout(
            window.saveGeometry(),
            window.windowState(),
            window.panes.saveState(),
            window.stack.saveState(),
            {part: part.isHidden() for part in parts},
        )
        self._classroom.set_presenting(True)
        for part in parts:
            part.hide()
        window.showFullScreen()
        screen = self._screen_size()
        fitting = min(screen.width() / _STAGE[0], screen.height() / _STAGE[1])
        usual = min(_ZOOMS, key=lambda zoom: abs(zoom - fitting))
        chosen = QSettings().value("presentation/zoom", usual, type=float)
        self._switch(True, chosen if isinstance(chosen, float) and chosen in _ZOOMS else usual)
        if isinstance(running := self._classroom.running, PracticeCard):
            running.board.answer.setFocus()
        else:
            window.focus_view()

    def leave(self) -> None:
        window, before, self._before = self.window, self._before, None
        if before is None:
            return
        self._switch(False, 1.0)
        window.setWindowState(before.state)
        window.restoreGeometry(before.geometry)
        for part, hidden in before.hidden.items():
            part.setHidden(hidden)
        self._classroom.set_presenting(False)
        window.show_form(True)
        window.panes.restoreState(before.panes)
        window.stack.restoreState(before.stack)

    def _switch(self, on: bool, zoom: float) -> None:
        self.window.actions_by_name["present"].setChecked(on)
        self.caption.setVisible(on)
        for shortcut in self._shortcuts:
            shortcut.setEnabled(on)
        self._set_zoom(zoom)

    def _resize(self, step: int) -> None:
        self._set_zoom(_ZOOMS[min(max(_ZOOMS.index(self.zoom) + step, 0), len(_ZOOMS) - 1)])
        QSettings().setValue("presentation/zoom", self.zoom)

    def _set_zoom(self, zoom: float) -> None:
        self.zoom = zoom
        size = QApplication.font().pointSizeF() * zoom
        large_type = f"""
            QWidget {{ font-size: {size:.1f}pt; }}
            QLineEdit[role="title"], QLabel[role="large"] {{ font-size: {size * 1.2:.1f}pt; }}
            QLabel#keys, QTabBar, QToolButton[role="menu"] {{ font-size: {size / zoom:.1f}pt; }}"""
        self.window.panes.setStyleSheet(large_type if self._before else "")
        self._zoom_view()
        self._arrange()

    def _arrange(self) -> None:
        """A running lesson or practice round stays in sight."""
        if self._before:
            window, card = self.window, self._classroom.running
            if card:
                card.place(above_form=True)
            window.show_form(not window.form.isHidden())
            width = self._screen_size().width()
            side = min(round((_CARD_WIDTH if card else _FORM_WIDTH) * self.zoom), width * 2 // 5)
            window.panes.setSizes([side, width - side - 23, side])

    def _zoom_view(self) -> None:
        if (canvas := canvas_of(self.window.views.current)).wanted_zoom != self.zoom:
            canvas.set_zoom(self.zoom)
