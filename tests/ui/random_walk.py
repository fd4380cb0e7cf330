"""A seeded random walk over the real window's actions."""

import random

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QPoint, QRect, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCheckBox

import guiapp
from guiapp.core.blocks.editing import site_at
from guiapp.core.layer import LAYER_TYPES
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.structure.outline import outline
from guiapp.core.structure.tree import members_of
from guiapp.ui.layer_list.content import Content
from guiapp.ui.widgets.controls import Chooser, NumberBox, TextBox
from tests.ui.driving import add, choose, click, click_row, pick, press, row_centre, type_into

_KEYS = [
    "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z", "Ctrl+D", "Ctrl+/", "Del", "Del", "Ctrl+C", "Ctrl+X", "Ctrl+V", "Alt+Shift+Up",
    "Alt+Shift+Down", "Shift+Down", "Up", "Ctrl+Shift+P", "Ctrl+Shift+H", "Ctrl+M", "Ctrl+.", "F8",
    "Ctrl+Shift+B", "Ctrl+Shift+B", "Ctrl+Shift+A", "Ctrl+Shift+T", "Ctrl+Shift+Up", "Ctrl+U",
]  # fmt: skip
_SHAPES = ["1x3x20x20", "2x4x33", "1,2,6,9,7", "(None, 3, 32, 32)", "N,3,H,W", "1x8", "1x3x224x224"]
_TYPED = [
    "1",
    "2",
    "2",
    "3",
    "3",
    "4",
    "12",
    "0",
    "-1",
    "",
    "x",
    "1, -1",
    "n",
    "2*n",
    "m + 1",
    "2 ** i",
    "1 // (n - 2)",
]
_LINES = [
    "residual",
    "inverted stride=2",
    "conv, norm ch=n",
    "squeeze",
    "block",
    "block repeat=m",
    "conv k=1",
    "concat",
]
_MOST_LAYERS = 30


class RandomWalk:
    def __init__(self, window, seed):
        self.window, self.random = window, random.Random(seed)

    def step(self):
        moves = [
            self.key,
            self.key,
            self.select,
            self.fold,
            self.edit,
            self.edit,
            self.edit,
            self.add,
            self.look,
            self.point,
            self.on_the_map,
            self.whole,
            self.pick,
        ]
        self.random.choice(moves)()
        self.wait_for_commands()
        if len(self.window.document.network.layers) > _MOST_LAYERS:
            self.window.document.select(list(self.window.document.network.positions)[_MOST_LAYERS // 2 :])
            self.window.layers.delete()
            self.wait_for_commands()
        QApplication.processEvents()
        self.check_list_pixels()
        self.window.repaint()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait_for_commands(self):
        """A repeat can make the network so large that they run in the background."""
        self.window.commands.finish()
        # Offscreen, a closed progress box does not hand the keyboard back by itself.
        if not self.window.isActiveWindow():
            self.window.activateWindow()

    def key(self):
        self.window.list.view.setFocus()
        press(self.window, self.random.choice(_KEYS))

    def select(self):
        click_row(self.window, self.random.choice(self.window.list.view.rows.names))

    def fold(self):
        pane, choice = self.window.list, self.random.random()
        view = pane.view
        if choice < 0.2:
            type_into(pane.search, self.random.choice(["conv", "stride 2", "x 2", "output", "<b>(", "3x3"]))
            press(self.window, "Return")
            self.check_display()
            self.key()
            pane.search.clear()
        elif choice < 0.5:
            spot = row_centre(self.window, self.random.choice(view.rows.names))
            click(view.viewport(), QPoint(view.painter.spine, spot.y()))
        else:
            view.setFocus()
            press(
                self.window, self.random.choice(["Left", "Left", "Right", "Shift+Left", "Shift+Right", "1", "2", "9"])
            )

    def add(self):
        common = [LAYER_TYPES[name] for name in ("conv", "max_pool", "conv_transpose", "add")]
        add(self.window, self.random.choice([*LAYER_TYPES.values(), *common * 5]))

    def pick(self):
        line, keys = self.random.choice([("", "Ctrl+Shift+E"), *((line, "Ctrl+K") for line in _LINES)])
        pick(self.window, line, keys, self.random.choice(["Return", "Return", "Shift+Return"]))
        if refused := QApplication.activePopupWidget():
            refused.close()
            self.window.activateWindow()

    def edit(self):
        kinds = (NumberBox, TextBox, Chooser, QCheckBox)
        panes = (self.window.form, self.window.variables)
        widget = self.random.choice([w for p in panes for kind in kinds for w in p.findChildren(kind) if w.isVisible()])
        if isinstance(widget, Chooser):
            widget.setFocus()
            choose(widget, widget.itemText(self.random.randrange(widget.count())))
        elif isinstance(widget, QCheckBox):
            click(widget, QPoint(7, widget.height() // 2))
        else:
            type_into(widget, self.random.choice(_TYPED))
            press(self.window, self.random.choice(["Tab", "Up", "Return", "Shift+Return"]))
        self.window.list.view.setFocus()

    def look(self):
        tabs = self.random.choice([self.window.views, self.window.panels])
        tabs.open(self.random.choice(tabs.titles))

    def point(self):
        page = self.window.views.current
        canvas = getattr(page, "canvas", page)
        spot = QPoint(self.random.randrange(canvas.width()), self.random.randrange(canvas.height()))
        QTest.mouseMove(canvas, spot)
        if self.random.random() < 0.5:
            click(canvas, spot)

    def on_the_map(self):
        canvas = self.window.views.focus("Map").canvas
        QApplication.processEvents()
        if self.random.random() < 0.5:
            press(self.window, self.random.choice(["Left", "Right", "Down", "Return", "Backspace", "1", "9", "-", "F"]))
            return
        canvas.fit()
        boxes = self.random.choices(canvas.figure.layout.boxes, k=2)
        start, end = (QPoint(*map(round, canvas.camera.to_page(box).centre)) for box in boxes)
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
        QTest.mouseMove(canvas, end)
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=end)
        if menu := QApplication.activePopupWidget():
            self.random.choice(menu.actions()).trigger()
            menu.close()
            # Offscreen, a closed popup does not hand the keyboard back by itself.
            self.window.activateWindow()

    def whole(self):
        toolbar = self.window.toolbar
        if self.random.random() < 0.5:
            choose(toolbar.runtime, RUNTIMES[self.random.choice([*RUNTIMES, *["generic"] * 10])].title)
        else:
            type_into(toolbar.shape, self.random.choice(_SHAPES))
            press(self.window, "Return")

    def check_list_pixels(self):
        """The list repaints only what has changed, which must leave what painting it afresh gives."""
        window, pane = self.window, self.window.list
        for kind in (QEvent.Type.LayoutRequest, QEvent.Type.UpdateRequest):
            QCoreApplication.sendPostedEvents(None, kind)
        # Below the search box, whose cursor blinks.
        part = QRect(pane.mapTo(window, QPoint()), pane.size()).adjusted(0, pane.search.geometry().bottom() + 1, 0, 0)
        left = pane.screen().grabWindow(window.winId(), *part.getRect()).toImage()
        pane.view.scrollContentsBy(0, 0)
        fresh = window.grab(part).toImage().convertToFormat(left.format())
        old, new = (np.frombuffer(image.constBits(), np.uint8).astype(np.int16) for image in (left, fresh))
        # A clipped curve may round differently.
        assert np.abs(old - new).max() < 16

    def check_display(self):
        """What is shown equals an analysis that shares nothing with the window's."""
        document = self.window.document
        document.preview(None)
        fresh = guiapp.analyse(guiapp.Network.from_dict(document.network.to_dict()))
        model = self.window.list.view.rows
        content = Content(fresh, model.columns)
        shown = [model.row(number) for number in range(len(model.lines))]
        if not (model.search or model.hides_elementwise):
            assert shown == [content.row(line) for line in outline(fresh, document.folded, model.apart)]
            closed = [name for line in model.lines if not line.is_open for name in members_of(line.child)]
            assert closed == list(document.network.positions)
            assert any(row.state == "error" for row in shown) == bool(fresh.errors)
        for line, row in zip(model.lines, shown, strict=True):
            if isinstance(line.child, str):
                assert row == content.row(line)
        selected = len(document.selection)
        title = document.current if selected == 1 else f"{selected:,} layers"
        title = site_at(document.network, document.use).use.name if document.use else title
        assert self.window.form.name.text() == title
        assert self.window.variables.isVisible() == bool(document.network.variables)
        assert [problem.message for problem in document.analysis.problems] == [p.message for p in fresh.problems]
