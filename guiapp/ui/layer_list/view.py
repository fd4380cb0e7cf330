"""The list of layers: selecting, folding, and dragging to reorder."""

from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QEvent, QItemSelection, QItemSelectionModel, QPoint, QRect, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QListView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from guiapp.core.structure.folding import folded_to_depth
from guiapp.core.structure.outline import EmptyUse, Run
from guiapp.core.structure.tree import Group
from guiapp.ui.document import Document
from guiapp.ui.layer_list.moving import move_to, next_gap
from guiapp.ui.layer_list.row_painter import RowPainter, ShownRow, Wires, colour, row_height
from guiapp.ui.layer_list.rows import Index, LayerRows

HIGHLIGHT_MS = 1100
_Key = Qt.Key
_Select = QItemSelectionModel.SelectionFlag


class _RowSize(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, row_height(option.font))


class _Picture(NamedTuple):
    """All that is on show."""

    painter: RowPainter
    rows: dict[int, ShownRow]
    wires: list[Wires]


class LayerView(QListView):
    """Paints the rows that have changed in one pass, which is several times faster than a delegate call for each."""

    laid_out = Signal()
    """All is to be painted anew."""
    rows_changed = Signal()
    search_obstructs = Signal()
    """New layers would be out of sight."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        # To name the class of a widget that Qt made, PySide would first build every widget class, which slows launch.
        self.setViewport(QWidget())
        self.document = document
        self.rows = LayerRows(document, self)
        self.setModel(self.rows)
        self.setItemDelegate(_RowSize(self))
        self.setAccessibleName("Layers")
        self.setUniformItemSizes(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.highlight = QTimer(self, singleShot=True, interval=HIGHLIGHT_MS)
        self.highlight.timeout.connect(self._repaint_changes)
        self.selectionModel().selectionChanged.connect(self._tell_document)
        self._picture: _Picture | None = None
        self._syncing = False
        self._seen = document.analysis
        self._selection: tuple[str, ...] = ()
        self._press: QPoint | None = None
        self._drop_row: int | None = None

    def sync(self) -> None:
        document, rows, scrolled = self.document, self.rows, self.verticalScrollBar().value()
        cursor = self.currentIndex().row()
        name = rows.names[cursor] if cursor >= 0 else None
        was_syncing, self._syncing = self._syncing, True
        try:
            if rows.sync():
                self._picture = None
                self.doItemsLayout()
                self.verticalScrollBar().setValue(scrolled)
                cursor = rows.names.index(name) if name in rows.names else -1
            self._show_selection(cursor)
        finally:
            self._syncing = was_syncing
        if document.analysis is not self._seen:
            self._seen = document.analysis
            self.highlight.start()
        self._repaint_changes()

    def _show_selection(self, cursor: int) -> None:
        """Qt's selection is only the keyboard's and the mouse's state. What is painted is the document's."""
        rows, model, selection = self.rows, self.selectionModel(), self.document.selection
        has_moved, self._selection = selection[-1:] != self._selection[-1:], selection
        if (empty := self._empty_row()) is not None:
            model.setCurrentIndex(rows.index(empty), _Select.ClearAndSelect)
            return
        if rows.layers_in(self._selected_rows(), cursor) == list(selection):
            return
        wanted = sorted({rows.positions[name] for name in selection if name in rows.positions})
        # The rows that stand for just the selection: the current layer's, or those of the groups around it.
        around, exact = rows.positions.get(self.document.current, wanted[-1] if wanted else None), []
        own = around
        while around is not None and len(names := rows.layers_of(around)) <= len(selection):
            exact += [around] * (set(names) == set(selection))
            around = rows.parent_of(around)
        if exact:
            own = cursor if cursor in exact else exact[0]
            wanted = [own]
        ranges = QItemSelection()
        starts = [row for index, row in enumerate(wanted) if index == 0 or wanted[index - 1] != row - 1]
        ends = [row for index, row in enumerate(wanted, 1) if index == len(wanted) or wanted[index] != row + 1]
        for start, end in zip(starts, ends, strict=True):
            ranges.select(rows.index(start), rows.index(end))
        model.select(ranges, _Select.ClearAndSelect)
        if own is not None:
            index = rows.index(own)
            if has_moved:
                rect, view = self.visualRect(index), self.viewport().rect()
                far = not view.adjusted(0, -rect.height(), 0, rect.height()).intersects(rect)
                self.scrollTo(index, self.ScrollHint.PositionAtCenter if far else self.ScrollHint.EnsureVisible)
            # Folding must not scroll back to the selection.
            self.setAutoScroll(False)
            model.setCurrentIndex(index, _Select.NoUpdate)
            self.setAutoScroll(True)

    @property
    def group(self) -> Group | None:
        """The group whose row the selection is."""
        row = self.currentIndex().row()
        child = self.rows.lines[row].child if row >= 0 else None
        return child if type(child) is Group and set(child.members) == set(self.document.selection) else None

    def _use_at(self, row: int) -> str | None:
        """The path of the use of a block that a row stands for, unless a search shows only a part of it."""
        child = self.rows.lines[row].child
        if not isinstance(child, Group) or isinstance(child, Run) or not child.block:
            return None
        return child.path if len(self.rows.layers_of(row)) == len(child.members) else None

    def _empty_row(self) -> int | None:
        """The row of the selected use, if that has no layers to mark it by."""
        if len(self.document.selection) > 1 or not (use := self.document.use):
            return None
        lines = enumerate(self.rows.lines)
        return next((row for row, line in lines if isinstance(line.child, EmptyUse) and line.child.path == use), None)

    def _selected_rows(self) -> set[int]:
        selection = self.selectionModel().selection()
        parts = map(selection.at, range(selection.count()))
        return {row for part in parts for row in range(part.top(), part.bottom() + 1)}

    def _tell_document(self) -> None:
        if self._syncing:
            return
        rows = self._selected_rows()
        if len(rows) == 1 and (use := self._use_at(min(rows))):
            self.document.select_use(use)
        elif names := self.rows.layers_in(rows, self.currentIndex().row()):
            self.document.select(names)
        elif not rows:
            # Some layer is always selected, since the form and the diagram show it.
            self.sync()

    def select_row(self, row: int) -> None:
        self.setCurrentIndex(self.rows.index(row))
        self.selectionModel().select(self.rows.index(row), _Select.ClearAndSelect)
        if use := self._use_at(row):
            self.document.select_use(use)
        else:
            self.document.select(self.rows.layers_of(row))

    def select_neighbour(self, direction: int) -> None:
        if (row := self.rows.next_closed(self.currentIndex().row(), direction)) is not None:
            self.select_row(row)

    def set_open(self, row: int, is_open: bool, deeply: bool = False) -> None:
        if isinstance(group := self.rows.lines[row].child, Group):
            self.rows.set_open(group, is_open, deeply)
            self.sync()

    def fold_to(self, depth: int) -> None:
        self.rows.apart = frozenset()
        self.document.set_folded(folded_to_depth(self.document.analysis.blocks, depth))
        self.sync()
        self.scrollTo(self.currentIndex())

    def _go_in(self, row: int, deeply: bool) -> None:
        """Open a group; or go to the selected part of one, or to its first row."""
        line = self.rows.lines[row]
        if line.is_open and not deeply:
            self.select_row(row + 1)
        else:
            self.set_open(row, True, deeply)
            if isinstance(line.child, Run) and len(self._selected_rows()) > 1:
                self.select_row(row)
            self.scrollTo(self.currentIndex())

    def _go_out(self, row: int, deeply: bool) -> None:
        """Fold a group, gather its run again, or else go to the group around it."""
        rows, line = self.rows, self.rows.lines[row]
        if line.is_open:
            self.set_open(row, False, deeply)
            return
        if type(line.child) is Group and line.name in rows.apart:
            before, tree = len(rows.lines), self.document.analysis.blocks
            rows.apart -= {name for name, group in tree.items() if group.parent == line.child.parent}
            self.sync()
            if len(rows.lines) < before:
                self.select_row(rows.positions[line.child.members[0]])
                return
        if (parent := rows.parent_of(row)) is not None:
            self.select_row(parent)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, row = event.key(), self.currentIndex().row()
        child = self.rows.lines[row].child if row >= 0 else None
        modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        deeply = modifiers == Qt.KeyboardModifier.ShiftModifier
        if child is not None and key in (_Key.Key_Left, _Key.Key_Right) and (deeply or not modifiers):
            (self._go_out if key == _Key.Key_Left else self._go_in)(row, deeply)
        elif _Key.Key_1 <= key <= _Key.Key_9 and (deeply or not modifiers) and self.document.analysis.blocks:
            self.fold_to(len(self.document.analysis.blocks) + 1 if key == _Key.Key_9 else key - _Key.Key_0)
        else:
            super().keyPressEvent(event)

    @property
    def place(self) -> str:
        """The open group whose own row has scrolled out of sight."""
        visible = self._visible_rows()
        parent = self.rows.parent_of(visible.start) if visible else None
        return "" if parent is None else self.rows.names[parent]

    def _visible_rows(self) -> range:
        height, offset = row_height(self.font()), self.verticalScrollBar().value()
        return range(
            min(offset // height, len(self.rows.names)),
            min((offset + self.viewport().height()) // height + 1, len(self.rows.names)),
        )

    def _relayout(self) -> None:
        self._picture = None
        self.viewport().update()
        self.laid_out.emit()

    def _repaint_changes(self) -> None:
        old, self._picture = self._picture, None
        if old is None or not self.isVisible():
            self._relayout()
            return
        (layout, rows, wires), viewport = self.picture, self.viewport()
        if layout.geometry != old.painter.geometry or rows.keys() != old.rows.keys():
            viewport.update()
        else:
            offset = -self.verticalScrollBar().value()
            for number, shown in rows.items():
                (node, text), (old_node, old_text) = layout.looks(shown), old.painter.looks(old.rows[number])
                if node != old_node or text != old_text:
                    left = layout.wires_end if node == old_node else 0
                    viewport.update(left, offset + number * layout.height, layout.width, layout.height)
            if wires != old.wires:
                viewport.update(0, 0, layout.wires_end, viewport.height())
        self.rows_changed.emit()

    @property
    def picture(self) -> _Picture:
        if self._picture is None:
            document, rows, visible = self.document, self.rows, self._visible_rows()
            selection, empty = set(document.selection), self._empty_row()
            shown = {number: self._shown(number, selection, empty) for number in visible}
            painter = RowPainter(
                self.font(), document.theme, self.viewport().width(), rows.gutter.lanes, rows.columns,
                list(shown.values()), bool(document.analysis.blocks), rows.largest_share,
            )  # fmt: skip
            self._picture = _Picture(painter, shown, self._wires(visible))
        return self._picture

    @property
    def painter(self) -> RowPainter:
        return self.picture.painter

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._relayout()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.verticalScrollBar().setSingleStep(row_height(self.font()) // 2)
        if event.size().height() <= self.visualRect(self.currentIndex()).bottom() < event.oldSize().height():
            self.scrollTo(self.currentIndex())
        self._relayout()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        self._picture = None

    def _shown(self, number: int, selection: set[str], empty: int | None) -> ShownRow:
        rows, line, row = self.rows, self.rows.lines[number], self.rows.row(number)
        changed, since = rows.since(number)
        before = rows.earlier(number) if self.highlight.isActive() or self.document.is_previewing else None
        if before and before is not row:
            changed |= {key for key, text in row.cells.items() if before.cells[key] != text}
            changed |= {"output"} if before.output != row.output else set()
        if empty is not None:
            return ShownRow(line, row, changed, number == empty, since=since)
        names = rows.layers_of(number)
        count, holds = len(selection.intersection(names)), ""
        if 0 < count < len(names) and not line.is_open and isinstance(line.child, Group):
            path = line.child.parent if isinstance(line.child, Run) else line.child.path
            first = next(name for name in names if name in selection)
            holds = f"selected: {count:,} layers" if count > 1 else f"selected: {first.removeprefix(f'{path}.')}"
        is_new = not line.is_open and not self.document.changed_by_saving.isdisjoint(names)
        return ShownRow(line, row, changed, 0 < count == len(names), holds, is_new, since)

    def _wires(self, visible: range) -> list[Wires]:
        document, rows = self.document, self.rows
        theme, edges = document.theme, partial(rows.gutter.edges, visible.start, visible.stop)
        wires = [Wires(edges(), theme.faint, 1)]
        if document.current in rows.positions:
            wires.append(Wires(edges(at=rows.positions[document.current]), theme.muted, 1.3))
        for path, names in reversed(list(enumerate(document.traced[:2]))):
            among = {rows.positions[name] for name in names if name in rows.positions}
            wires.append(Wires(edges(among), (theme.accent, theme.unit)[path], 3, dashed=path == 1))
        return wires

    def paintEvent(self, event: QPaintEvent) -> None:
        (layout, rows, wires), theme, region = self.picture, self.document.theme, event.region()
        offset = -self.verticalScrollBar().value()
        places = ((offset + number * layout.height, shown) for number, shown in rows.items())
        due = [(top, shown) for top, shown in places if region.intersects(QRect(0, top, layout.width, layout.height))]
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for top, shown in due:
                layout.ground(painter, top, shown)
                if region.intersects(QRect(layout.wires_end, top, layout.width, layout.height)):
                    layout.row(painter, top, shown)
            if not rows:
                painter.setPen(colour(theme.muted))
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, "No layer matches.")
            if event.rect().left() < layout.wires_end:
                for each in wires:
                    layout.wires(painter, offset, each)
                for top, shown in due:
                    layout.node(painter, top, shown)
            if self._drop_row is not None:
                painter.fillRect(0, offset + self._drop_row * layout.height - 1, layout.width, 3, colour(theme.accent))
            elif self.hasFocus() and self.currentIndex().isValid():
                # Filled, since on a scaled screen a pen spills into the next row, which is not repainted with it.
                painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
                top, width, height = offset + self.currentIndex().row() * layout.height, layout.width, layout.height
                for y, x in ((top, 0), (top + height - 1, width - 1)):
                    painter.fillRect(0, y, width, 1, colour(theme.accent))
                    painter.fillRect(x, top, 1, height, colour(theme.accent))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position, modifiers = event.position().toPoint(), event.modifiers()
        self._press, row = None, self.indexAt(position).row()
        if row < 0:
            return
        line, is_left = self.rows.lines[row], event.button() == Qt.MouseButton.LeftButton
        names, selection = self.rows.layers_of(row), self.document.selection
        is_selected = bool(names) and set(names) <= set(selection)
        if is_left and isinstance(line.child, Group) and position.x() < self.painter.name_left(line):
            self.set_open(row, not line.is_open, deeply=bool(modifiers))
        elif is_left and modifiers == Qt.KeyboardModifier.ControlModifier:
            # By layers, not by rows, so that a part of a selected group can be taken out.
            clicked = set(names)
            self.document.select(
                [*(name for name in selection if name not in clicked), *(() if is_selected else names)]
            )
        else:
            self._press = position if is_left and not modifiers and names else None
            # A press on a selected row may start dragging all of the selection, or open the menu for it.
            if modifiers or not is_selected:
                super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        row = self.indexAt(event.position().toPoint()).row()
        line = self.rows.lines[row] if row >= 0 and event.button() == Qt.MouseButton.LeftButton else None
        self._press = None
        if line and isinstance(line.child, Group) and not isinstance(line.child, EmptyUse):
            # On the arrow, the first click has done it.
            if event.position().x() >= self.painter.name_left(line):
                self.set_open(row, not line.is_open)
        elif line:
            self.activated.emit(self.rows.index(row))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = event.position().toPoint()
        if self._press and (
            self._drop_row is not None or (position - self._press).manhattanLength() >= QApplication.startDragDistance()
        ):
            bar, height = self.verticalScrollBar(), row_height(self.font())
            bar.setValue(bar.value() + min(position.y() - 12, 0) + max(position.y() + 12 - self.viewport().height(), 0))
            self._drop_row = min(max(round((position.y() + bar.value()) / height), 0), len(self.rows.names))
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, target = self._press, self._drop_row
        self._press = self._drop_row = None
        if target is not None:
            self.viewport().update()
            self.move_selection(target)
        elif press and (index := self.indexAt(press)).isValid():
            self.select_row(index.row())

    def step_selection(self, direction: int) -> None:
        rows, selection = self.rows, set(self.document.selection)
        own = {rows.positions[name] for name in selection if name in rows.positions}
        if not all(selection.issuperset(rows.layers_of(row)) for row in own):
            # A part of a folded group moves among its own neighbours, which must be in sight for that.
            for name in selection:
                rows.reveal(name)
            self.sync()
        if (gap := next_gap(rows, selection, direction)) is not None:
            self.move_selection(gap)

    def move_selection(self, gap: int) -> None:
        move_to(self.rows, gap)
