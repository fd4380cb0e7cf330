"""The sliding-window figure on screen, with the state of its animation. Every control has a key here too."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QDragEnterEvent,
    QDropEvent,
    QHideEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QMenu

from guiapp.core.values.pictures import is_picture
from guiapp.draw.cells import Cell
from guiapp.draw.sketch import Sketch
from guiapp.draw.sliding.animation import WindowAnimation
from guiapp.draw.sliding.entries import Entry
from guiapp.draw.sliding.figure import SlidingFigure
from guiapp.draw.sliding.options import Look, SlidingHit
from guiapp.ui.document import Document
from guiapp.ui.views.field_tab import dropped_picture, moved
from guiapp.ui.views.sliding_values import ValueEditor
from guiapp.ui.widgets.canvas import Canvas

Key = Qt.Key

SPEEDS = (0.5, 1, 2, 4, 8, 16, 50)
"""Steps a second."""
SWITCH_KEYS = {
    Key.Key_O: "oblique",
    Key.Key_N: "numbers",
    Key.Key_S: "stamps",
    Key.Key_C: "channels",
    Key.Key_M: "matrix",
}
_SPEED_KEYS = {Key.Key_Plus: 1, Key.Key_Equal: 1, Key.Key_Minus: -1}
_STEP_KEYS = {Key.Key_Left: -1, Key.Key_Right: 1}


class SlidingCanvas(Canvas):
    state_changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document, "Sliding window")
        self.look = Look()
        self.speed: float = 2
        self._figure: SlidingFigure | None = None
        self._cell: Cell | None = None
        """None starts from the document's unit, or else from the first cell."""
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)
        document.unit_changed.connect(self._start_over)
        document.replaced.connect(self._open)
        self.setAcceptDrops(True)
        self.values = ValueEditor(self)
        self._pointed: Entry | None = None
        """The number under the mouse, where Ctrl+V pastes."""

    @property
    def figure(self) -> SlidingFigure:
        document, old = self.document, self._figure
        if old and (old.analysis, old.layer, old.look) == (document.analysis, document.current, self.look):
            return old
        new = self._figure = SlidingFigure(document.analysis, document.current, self.look)
        self.hover = self._pointed = None
        if old and (
            old.layer != new.layer or (old.animation and new.animation and old.shows_stamps != new.shows_stamps)
        ):
            self._cell = None
        return new

    @property
    def count(self) -> int:
        """How many steps there are to show."""
        return self.figure.animation.count if self.figure.animation else 0

    @property
    def cell(self) -> Cell:
        figure = self.figure
        first = (0,) * len(figure.animation.shape) if figure.animation else ()
        wanted = (self._cell, self.document.unit if self._steps_are_units else None)
        start = None if figure.panels else first
        return figure.resolved(next((cell for cell in wanted if cell and len(cell) == len(first)), start))

    @property
    def index(self) -> int:
        return self.figure.animation.index(self.cell) if self.figure.animation else 0

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    @property
    def _steps_are_units(self) -> bool:
        """Whether a step is what the other views call a unit."""
        animation = self.figure.animation
        if not isinstance(animation, WindowAnimation) or animation.stamps or not animation.step.tensor:
            return False
        return animation.axes == animation.step.tensor.spatial

    def draw(self, sketch: Sketch) -> None:
        self.figure.draw(sketch, self.cell, self.hover)
        self.setAccessibleDescription(self.figure.description)

    def refresh(self) -> None:
        if not self.count:
            self._timer.stop()
        self.redraw()
        self.state_changed.emit()

    def pause(self) -> None:
        if self.is_playing:
            self.choose(self.cell)

    def toggle_play(self) -> None:
        if self.is_playing:
            self.pause()
        elif self.count:
            self.hover = None
            self._timer.start(round(1000 / self.speed))
            self.refresh()

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self._timer.setInterval(round(1000 / speed))
        self.state_changed.emit()

    def is_on(self, switch: str) -> bool:
        return self.figure.shows_channels if switch == "channels" else getattr(self.look, switch)

    def toggle(self, switch: str) -> None:
        """Of two switches that ask for different figures, the later one holds."""
        look, is_on = self.look, not self.is_on(switch)
        if is_on and switch != "numbers":
            channels = None if look.channels else look.channels
            look = replace(look, matrix=False, channels=channels)
            look = replace(look, oblique=False, stamps=False) if switch in ("channels", "matrix") else look
        self.set_look(replace(look, **{switch: is_on}))

    def turn_filter(self, by: int) -> None:
        count = self.figure.filters
        self.set_look(replace(self.look, filter=(min(self.look.filter, count - 1) + by) % count))

    def entries(self) -> list[Entry]:
        """The numbers on show that can be changed."""
        return self.figure.entries() if self.sketch and self.count else []

    def _entry_at(self, position: QPointF) -> Entry | None:
        point = self.to_sketch(position)
        return next((entry for entry in self.entries() if entry.rect.holds(*point)), None)

    def edit_first(self) -> None:
        self.pause()
        if not self.entries():
            self.values.show_numbers()
        if entries := self.entries():
            self.values.begin(entries[0])

    def set_look(self, look: Look) -> None:
        self.values.end()
        self.look = look
        self.refresh()

    def step(self, by: int) -> None:
        self.go_to(self.index + by)

    def go_to(self, index: int) -> None:
        if self.count and self.figure.animation:
            self.choose(self.figure.animation.cell(index % self.count))

    def choose(self, cell: Cell) -> None:
        """Pause at a step. The other views follow."""
        self._timer.stop()
        if self._steps_are_units:
            self.document.set_unit(cell)
        self._cell, self.hover = cell, None
        self.refresh()

    def _advance(self) -> None:
        if animation := self.figure.animation:
            self._cell = animation.cell((self.index + 1) % animation.count)
        self.refresh()

    def _open(self) -> None:
        """A network that comes with a picture shows it, which the switches of the last one would prevent."""
        if is_picture(self.document.network.first_input.data):
            self.look = Look()
        self._start_over()

    def _start_over(self) -> None:
        self._cell = None
        self.invalidate()

    def _hit(self, event: QMouseEvent) -> SlidingHit | None:
        return self.figure.hit(*self.to_sketch(event.position())) if self.count else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        hit = self._hit(event)
        if hit and hit.part == "step" and event.buttons() & Qt.MouseButton.LeftButton:
            self.choose(hit.cell)
        elif not self.values.entry and (not self.is_playing or hit is None):
            self._pointed = None if hit and hit.part != "tap" else self._entry_at(event.position())
            shape = Qt.CursorShape.IBeamCursor if self._pointed else Qt.CursorShape.ArrowCursor
            self.setCursor(Qt.CursorShape.PointingHandCursor if hit and hit.part == "filter" else shape)
            self.point(hit)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointed = None
        super().leaveEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        hit, animation = self._hit(event), self.figure.animation
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if entry := self._entry_at(event.position()):
            self.pause()
            self.values.begin(entry)
            self.point(None)
        elif hit is None:
            return
        elif hit.part == "filter":
            self.set_look(replace(self.look, filter=hit.cell[0]))
        elif hit.part == "layer":
            self.document.select([hit.layer])
            self.choose(hit.cell)
        elif hit.part == "step":
            self.choose(hit.cell)
        elif (
            hit.part == "tap" and isinstance(animation, WindowAnimation) and all(readers := animation.readers(hit.cell))
        ):
            self.choose(tuple(steps[len(steps) // 2] for steps in readers))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.values.fill(menu, self._entry_at(QPointF(event.pos())))
        menu.popup(event.globalPos())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        # Any other file goes on to the window, which opens it as a network.
        event.setAccepted(dropped_picture(event) is not None)

    def dropEvent(self, event: QDropEvent) -> None:
        event.setAccepted(bool(path := dropped_picture(event)))
        if path:
            self.values.open_picture(path)

    def event(self, event: QEvent) -> bool:
        # Over a number, Ctrl+V pastes a grid and not layers.
        if isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Paste) and (entry := self._pointed):
            if event.type() == QEvent.Type.KeyPress:
                self.values.paste(entry.layer, entry.place)
            event.accept()
            return True
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.values.follow_cell()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()
        self.state_changed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, animation, modifiers = Key(event.key()), self.figure.animation, event.modifiers()
        if not (animation and self.count) or modifiers & (
            Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
        ):
            super().keyPressEvent(event)
        elif key == Key.Key_Space:
            self.toggle_play()
        elif key in _STEP_KEYS:
            self.step(_STEP_KEYS[key] * (10 if modifiers & Qt.KeyboardModifier.ShiftModifier else 1))
        elif key in (Key.Key_Home, Key.Key_End):
            self.go_to(0 if key == Key.Key_Home else -1)
        elif key in _SPEED_KEYS:
            self.set_speed(SPEEDS[min(max(SPEEDS.index(self.speed) + _SPEED_KEYS[key], 0), len(SPEEDS) - 1)])
        elif key in (Key.Key_Return, Key.Key_Enter):
            self.edit_first()
        elif key == Key.Key_F:
            self.turn_filter(-1 if modifiers & Qt.KeyboardModifier.ShiftModifier else 1)
        elif key in SWITCH_KEYS:
            self.toggle(SWITCH_KEYS[key])
        elif cell := moved(self.cell, animation.shape, event):
            self.choose(cell)
        else:
            super().keyPressEvent(event)
