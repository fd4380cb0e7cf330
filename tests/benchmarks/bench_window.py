"""From a key or a mouse move to the repainted window, against the textbook redraw."""

import subprocess
import sys
import tempfile
from itertools import cycle

from PySide6.QtCore import QPoint, QSettings, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import guiapp
from guiapp.ui import launch
from tests import helpers
from tests.benchmarks.networks import residual_stack, ten_layers
from tests.benchmarks.timing import Comparison, textbook_redraw
from tests.ui.driving import control

_LAUNCH = """
import os, sys
from guiapp.cli import main
from guiapp.core.collector import collector_paused
with collector_paused():  # As when `main` imports it.
    from guiapp.ui.widgets.canvas import Canvas
paint = Canvas.paintEvent
def paint_and_leave(self, event):
    paint(self, event)
    os._exit(0)
Canvas.paintEvent = paint_and_leave
main([])
"""
_IMPORTS = "import os, PySide6.QtWidgets, matplotlib.backends.backend_qtagg; os._exit(0)"


def repainted(act):
    def run():
        act()
        # Twice: the first pass lays out, and the second paints what that moved.
        QApplication.processEvents()
        QApplication.processEvents()

    return run


def against_redraw(name, act, share):
    return Comparison(name, repainted(act), "textbook redraw", textbook_redraw(), share, rounds=9, repeats=6)


def hovering(canvas, part):
    assert canvas.sketch.marks
    rect = next(grid.real_rect for kind, _, grid, _ in canvas.figure.places if kind == part)
    spots = cycle(
        QPoint(int(rect.left + rect.width * x / 7 + 3), int(rect.top + rect.height * y / 5 + 3))
        for y in range(5)
        for x in range(7)
    )
    return lambda: QTest.mouseMove(canvas, next(spots))


def _window_comparisons(title, network, layer, share):
    window = launch.open_window(network)
    window.resize(1440, 900)
    window.activateWindow()
    QTest.qWait(500)
    last = window.document.current

    def editing(name, setting="Dilation, height"):
        window.document.select([name])
        box, keys = control(window, setting), cycle([Qt.Key.Key_Up] * 3 + [Qt.Key.Key_Down] * 3)
        box.setFocus()
        return lambda: QTest.keyClick(box, next(keys))

    for view in window.views.titles:
        window.views.open(view)
        yield against_redraw(f"{title}: edit, {view} view", editing(layer), share)
    window.views.open(window.views.titles[0])
    for panel in window.panels.titles[1:]:
        window.panels.open(panel)
        yield against_redraw(f"{title}: edit, {panel} panel", editing(layer), share)
    window.panels.open(window.panels.titles[0])
    yield against_redraw(f"{title}: edit that breaks the network", editing(layer, "Stride, height"), share)

    window.document.change(layer, "kernel", 5)
    history = cycle([window.document.undo, window.document.redo])
    yield against_redraw(f"{title}: undo", lambda: next(history)(), share)
    while window.document.history.canUndo():
        window.document.undo()
    names = list(network.positions)
    choices = cycle([layer, last, names[len(names) // 3], names[-2], names[2]])
    yield against_redraw(f"{title}: selection", lambda: window.document.select([next(choices)]), share)
    views = cycle(window.views.titles)

    def change_tab():
        # Hidden views keep their drawing until something changes, which would leave nothing to time.
        window.document.select([next(choices)])
        window.views.open(next(views))

    yield against_redraw(f"{title}: selection and tab change", change_tab, share)

    window.document.select([last])
    for part in ("unit", "source"):
        act = hovering(window.views.open(window.views.titles[0]), part)
        yield against_redraw(f"{title}: hover on the {part}", act, 1 / 30 if share < 1 / 5 else None)
    window.document.history.setClean()
    window.close()


def _sketching_comparisons():
    layers = [helpers.conv(f"c{number}", padding=1) for number in range(200)]
    window = launch.open_window(helpers.network((1, 3, 64, 64), *layers))
    window.resize(1440, 900)
    window.activateWindow()
    QTest.qWait(500)

    def stepping(name):
        box, keys = control(window, name), cycle([Qt.Key.Key_Up] * 3 + [Qt.Key.Key_Down] * 3)
        box.setFocus()
        return lambda: QTest.keyClick(box, next(keys))

    window.document.select(list(window.document.network.positions)[1:])
    yield against_redraw("200 selected layers: edit", stepping("Out channels"), 1 / 6)
    window.document.open(guiapp.example("resnet-50"))
    yield against_redraw("ResNet-50: step of a variable", stepping("Variable width"), 1 / 10)
    window.document.history.setClean()
    window.close()


def _python(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def comparisons():
    launch.application()
    cases = [
        ("10 layers", ten_layers(), "conv3", 1 / 15),
        ("ResNet-50", guiapp.example("resnet-50"), "layer3.1.conv2", 1 / 10),
        ("1,000 layers", residual_stack(1000), "conv125", 1 / 5),
    ]
    for title, network, layer, share in cases:
        with tempfile.TemporaryDirectory() as folder:
            QSettings.setDefaultFormat(QSettings.Format.IniFormat)
            QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
            yield from _window_comparisons(title, network, layer, share)
    with tempfile.TemporaryDirectory() as folder:
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
        yield from _sketching_comparisons()
    yield Comparison(
        "launch to first diagram", _python(_LAUNCH), "importing Qt and matplotlib's canvas", _python(_IMPORTS), 1.3
    )
