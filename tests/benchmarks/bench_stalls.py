"""The longest that the window goes without taking an event, during and after each action on the largest networks."""

import tempfile
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

from PySide6.QtCore import QEventLoop, QSettings, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

import guiapp
from guiapp.ui import launch
from guiapp.ui.widgets.idle_runner import IdleRunner
from guiapp.ui.widgets.task import BackgroundTask, QuietTask
from tests.benchmarks.networks import dense_stack, residual_stack
from tests.benchmarks.timing import Comparison, textbook_redraw

# Long enough for all that waits for a pause, the recovery copy included.
_QUIET, _LONGEST_WATCH = 2.5, 8


def longest_stall(window, act):
    """In seconds. It watches until the window has nothing left to do; a search may go on beyond that."""
    loop, ticks, start = QEventLoop(), QTimer(interval=2), perf_counter()
    times = [start]

    def tick():
        times.append(now := perf_counter())
        searches = any(each.is_busy and each.parent().isVisible() for each in window.findChildren(IdleRunner))
        works = window.findChild(BackgroundTask) or any(each.is_busy for each in window.findChildren(QuietTask))
        if not works and now - start > (_LONGEST_WATCH if searches else _QUIET):
            loop.quit()

    ticks.timeout.connect(tick)
    ticks.start()
    QTimer.singleShot(0, act)
    loop.exec()
    ticks.stop()
    return max(later - earlier for earlier, later in pairwise(times))


def _actions(window, network, folder):
    """Each is timed as it is yielded, and starts from where the one before left the window."""
    document, actions, path = window.document, window.actions_by_name, folder / "large.convscope.json"
    names = list(network.positions)
    middle = next(name for name in names[len(names) // 2 :] if network[name].type == "conv")
    first = next(name for name in names if network[name].type == "conv")
    guiapp.save(network, path)

    def edit():
        document.end_run()
        document.change(middle, "bias", not document.network[middle].bias)

    def export(name):
        with patch.object(QFileDialog, "getSaveFileName", return_value=(str(folder / name), "")):
            actions["Export as code or ONNX"].trigger()

    def through_dialog(action):
        actions[action].trigger()
        QTimer.singleShot(500, lambda: (dialog := QApplication.activeModalWidget()) and dialog.reject())

    yield "open", lambda: window.files.open(path)
    yield "select", lambda: document.select([middle])
    yield "edit and recovery copy", edit
    yield "save", actions["Save"].trigger
    yield "undo", actions["undo"].trigger
    for action in ("Duplicate", "Delete"):
        yield f"{action.lower()} a layer", actions[action].trigger
    yield "find", lambda: window.list.search.setText("conv 60")
    window.list.search.clear()
    yield "select all", actions["Select all"].trigger
    yield "select half", lambda: document.select(names[1 : len(names) // 2])
    for action in ("Copy", "Delete", "Paste"):
        yield f"{action.lower()} half", actions[action].trigger
    document.open(guiapp.Network(network.layers[: len(names) // 2]))
    document.select(names[1 : len(names) // 2])
    QApplication.processEvents()
    yield "duplicate half", actions["Duplicate"].trigger
    document.open(network)
    document.select([middle])
    QApplication.processEvents()
    yield "runtime", lambda: window.toolbar.runtime.chosen.emit("pytorch")
    yield "input size", lambda: window.toolbar.shape.textEdited.emit("1x4x64x64")
    yield "edit of the first layer", lambda: document.change(first, "dilation", 2)
    document.undo()
    QApplication.processEvents()
    for tabs, kind in ((window.views, "view"), (window.panels, "panel")):
        for title in tabs.titles[1:]:
            yield f"{title} {kind}", lambda tabs=tabs, title=title: tabs.open(title)
            yield f"edit, {title} {kind}", edit
        tabs.open(tabs.titles[0])
    yield "break", lambda: document.change(middle, "stride", 2)
    yield "Problems panel", lambda: window.panels.open("Problems")
    document.undo()
    yield "export as code", lambda: export("model.py")
    yield "export as ONNX", lambda: export("model.onnx")
    yield "copy as code", actions["Copy as code"].trigger
    yield "export the view", lambda: through_dialog("Export the view")
    yield "export the table", lambda: through_dialog("Export the shape table")
    yield "pin", actions["Pin as the baseline"].trigger
    yield "edit, pinned", edit
    with patch.object(QFileDialog, "getOpenFileName", return_value=(str(path), "")):
        yield "compare", actions["Compare with"].trigger
    yield "edit, Differences panel", edit


def comparisons():
    launch.application()
    for title, network in (("10,000 layers", residual_stack(9996)), ("3,600 densely joined layers", dense_stack(3600))):
        with tempfile.TemporaryDirectory() as folder:
            QSettings.setDefaultFormat(QSettings.Format.IniFormat)
            QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
            window = launch.open_window(guiapp.example("first-steps"))
            window.resize(1440, 900)
            for name, act in _actions(window, network, Path(folder)):
                stall = longest_stall(window, act)
                yield Comparison(f"{title}: {name}", stall, "textbook redraw", textbook_redraw(), 1, 3)
            window.document.history.setClean()
            window.close()
