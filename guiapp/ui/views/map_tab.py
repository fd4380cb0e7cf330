"""The map's tab: its controls, and what the mouse and the keys do on it."""

from functools import partial

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent, QNativeGestureEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QMenu, QSizePolicy, QWidget

from guiapp.core.blocks.connecting import check_connection, connect, has_room
from guiapp.core.errors import EditError
from guiapp.core.structure.folding import folded_to_depth
from guiapp.draw.map import walking
from guiapp.draw.map.figure import Spot
from guiapp.draw.map.graph import MapPart
from guiapp.draw.map.options import COLOURS, STYLES, MapLook
from guiapp.ui.document import Document
from guiapp.ui.views.map_view import MapView
from guiapp.ui.widgets.controls import Chooser, button, column, describe, literal, row

_Key = Qt.Key
_ARROWS = {_Key.Key_Left: (-1, 0), _Key.Key_Right: (1, 0), _Key.Key_Up: (0, -1), _Key.Key_Down: (0, 1)}
_ZOOM_STEP = 1.25
_PAN_STEP = 80
_DEEPEST = 99


class MapCanvas(MapView):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._press: tuple[QPointF, Spot | None] | None = None
        """Where a button went down, or where a pan has got to, and what was there."""
        self._panning = False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            is_left = event.button() == Qt.MouseButton.LeftButton
            self._press, self._panning = (event.position(), self.spot_at(event.position()) if is_left else None), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = event.position()
        if self._press and event.buttons() and self.figure:
            start, spot = self._press
            moved = position - start
            if self._panning or self.wire or moved.manhattanLength() >= QApplication.startDragDistance():
                if spot is None or spot.node is None:
                    self._press, self._panning = (position, None), True
                    self.setCursor(Qt.CursorShape.ClosedHandCursor)
                    self.look_through(self.camera.moved(moved.x(), moved.y()))
                    return
                self._draw_wire(spot, position)
        self.point(spot := self.spot_at(position))
        self.setCursor(Qt.CursorShape.PointingHandCursor if spot else Qt.CursorShape.ArrowCursor)

    def _draw_wire(self, spot: Spot, position: QPointF) -> None:
        """At the edge of the view the map slides along, so that a far box can be reached."""
        x, y, view = position.x(), position.y(), self.viewport
        dx, dy = min(max(x, view.left()), view.right()) - x, min(max(y, view.top()), view.bottom()) - y
        if dx or dy:
            self.look_through(self.camera.moved(dx, dy))
        self.wire = (spot, (x, y))
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, wire, self._press, self.wire = self._press, self.wire, None, None
        self.unsetCursor()
        self.update()
        spot = self.spot_at(event.position())
        if wire and spot and spot.node != wire[0].node:
            self._connect(wire[0], spot.part, event.globalPosition().toPoint())
        elif press and spot and not self._panning and (wire or press[1] == spot):
            self._select(spot.part, event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if spot := self.spot_at(event.position()):
            self._toggle(spot.part)
        else:
            self.fit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self.figure:
            return
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(_ZOOM_STEP ** (event.angleDelta().y() / 120), event.position().toTuple())
            return
        delta = event.pixelDelta() if not event.pixelDelta().isNull() else event.angleDelta() * (_PAN_STEP / 120)
        dx, dy = delta.x(), delta.y()
        is_low = self.figure.layout.bounds.height * self.camera.scale <= self.viewport.height()
        if not dx and (is_low or event.modifiers() & Qt.KeyboardModifier.ShiftModifier):
            dx, dy = dy, 0
        self.look_through(self.camera.moved(dx, dy))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(1 + event.value(), (event.position().x(), event.position().y()))
            return True
        return super().event(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu, spot = self._menu(), self.spot_at(QPointF(event.pos()))
        if spot and spot.part.is_group:
            verb = "Fold" if spot.node is None else "Open"
            menu.addAction(literal(f"{verb} {spot.part.label}"), partial(self._toggle, spot.part))
        if spot and (around := self._around(spot.part)):
            menu.addAction(literal(f"Fold {around}"), partial(self._fold, around))
        if self.document.analysis.blocks:
            menu.addAction("Fold all\t1", partial(self._fold_to, 1))
            menu.addAction("Open all\t9", partial(self._fold_to, _DEEPEST))
        menu.addAction("Fit\tF", self.fit)
        menu.popup(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, figure, document = _Key(event.key()), self.figure, self.document
        shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if (
            not figure
            or not self.is_ready
            or event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier)
        ):
            super().keyPressEvent(event)
            return
        spot = figure.spot_of(document.current)
        if key in _ARROWS:
            dx, dy = _ARROWS[key]
            if shift:
                self.look_through(self.camera.moved(-dx * _PAN_STEP, -dy * _PAN_STEP))
            else:
                self._select((walking.along(figure, spot, dx > 0) if dx else walking.across(figure, spot, dy > 0)).part)
        elif key in (_Key.Key_Home, _Key.Key_End):
            self._select(figure.spot_of(document.analysis.network.layers[0 if key == _Key.Key_Home else -1].name).part)
        elif key in (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Space):
            self._toggle(figure.part_for(document.selection, document.current))
        elif key == _Key.Key_Backspace:
            if around := self._around(spot.part):
                self._fold(around)
        elif key in (_Key.Key_Plus, _Key.Key_Equal, _Key.Key_Minus):
            self.zoom_by(1 / _ZOOM_STEP if key == _Key.Key_Minus else _ZOOM_STEP)
            self.bring_into_sight(spot.rect)
        elif key in (_Key.Key_F, _Key.Key_0):
            self.fit()
        elif _Key.Key_1 <= key <= _Key.Key_9:
            self._fold_to(_DEEPEST if key == _Key.Key_9 else key - _Key.Key_0)
        elif key == _Key.Key_Escape and self.wire:
            self._press = self.wire = None
            self.update()
        else:
            super().keyPressEvent(event)

    def _select(self, part: MapPart, modifiers: Qt.KeyboardModifier = Qt.KeyboardModifier.NoModifier) -> None:
        names, members = list(part.members), set(part.members)
        if modifiers & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier):
            others = [name for name in self.document.selection if name not in members]
            names = others if members.issubset(self.document.selection) else others + names
        self.document.select(names)

    def _around(self, part: MapPart) -> str | None:
        """The open group that holds a part."""
        tree = self.document.analysis.blocks
        around = tree.ancestors(tree[part.name] if part.is_group else part.name)
        return around[-1].name if around else None

    def _toggle(self, part: MapPart) -> None:
        """A group opens or folds; a layer folds the group that it is in."""
        if part.is_group:
            self.fold_around(part.members[0], self.document.folded ^ {part.name})
        elif around := self._around(part):
            self._fold(around)

    def _fold(self, group: str) -> None:
        self.fold_around(self.document.analysis.blocks[group].members[0], self.document.folded | {group})

    def _fold_to(self, depth: int) -> None:
        self.document.set_folded(folded_to_depth(self.document.analysis.blocks, depth))

    def _menu(self) -> QMenu:
        menu = QMenu(self)
        menu.aboutToHide.connect(menu.deleteLater)
        return menu

    def _connect(self, start: Spot, target: MapPart, where: QPoint) -> None:
        """A merge takes one more input. For anything else, a menu asks how the two are to meet."""
        assert self.figure
        document, source = self.document, self.figure.leaving(start)
        document.preview(None)
        if not all(name in document.network for name in (source, *target.members)):
            return
        try:
            check_connection(document.network, source, target.members)
        except EditError as error:
            document.refused.emit(str(error))
            return

        def join(how: str) -> None:
            document.attempt("Connect", lambda: connect(document.network, source, target.members, how))

        if not target.is_group and has_room(document.network[target.name]):
            join("append")
            return
        menu = self._menu()
        for text, how in (
            (f"Add {source} to the input of {target.name}", "add"),
            (f"Concatenate {source} with the input of {target.name}", "concat"),
            (f"Let {target.name} read {source} instead", "replace"),
        ):
            menu.addAction(literal(text), partial(join, how))
        menu.popup(where)


def _colour_words(name: str, short: bool = False) -> str:
    title = COLOURS[name]
    return title if short else f"Colour by {title if title == 'MACs' else title.lower()}"


class MapTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.canvas = MapCanvas(document)
        self.style_chooser = Chooser([(title, name) for name, title in STYLES.items()], "Style", fit=True)
        self.colour_chooser = Chooser([(_colour_words(name), name) for name in COLOURS], "Colour", fit=True)
        self.shapes = QCheckBox("Shapes")
        describe(self.shapes, "Shapes", "Show on the edges the shapes that they carry.")
        fit = button("Fit", "Show all of the map (F). Ctrl and the wheel zoom.")
        fit.clicked.connect(self.canvas.fit)
        for signal in (self.style_chooser.chosen, self.colour_chooser.chosen, self.shapes.toggled):
            signal.connect(self._show_look)
        controls = row(self.style_chooser, self.colour_chooser, self.shapes, None, fit)
        controls.setContentsMargins(10, 6, 3, 2)
        self.setLayout(column(controls, self.canvas, spacing=0))
        self.canvas.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusProxy(self.canvas)

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_narrow = self.width() < 36 * self.fontMetrics().horizontalAdvance("M")
        for index, name in enumerate(COLOURS):
            self.colour_chooser.setItemText(index, _colour_words(name, is_narrow))

    def _show_look(self) -> None:
        style = self.style_chooser.value()
        # Volumes have their shapes in their captions.
        self.shapes.setEnabled(style == "boxes")
        self.canvas.set_look(MapLook(style, self.colour_chooser.value(), self.shapes.isChecked()))
