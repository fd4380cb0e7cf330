"""On a large network, commands run in the background."""

import gc
import json
import threading
import time

import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel

from guiapp.ui import document as document_module
from guiapp.ui.app import garbage, recovery
from guiapp.ui.code import export_commands
from guiapp.ui.layer_list import pane
from guiapp.ui.widgets import long_commands
from tests.helpers import conv, network
from tests.ui.driving import choose, press, type_into

NET = network((1, 3, 16, 16), conv("a", 3), conv("b", 3), conv("c", 3))


@pytest.fixture
def large(open_window, monkeypatch):
    for module in (long_commands, recovery, pane, garbage):
        monkeypatch.setattr(module, "MOST_LAYERS_AT_ONCE", 0)
    monkeypatch.setattr(document_module, "_MOST_LAYERS_COMPARED_AT_ONCE", 0)
    window = open_window(NET)
    window.document.select(["b"])
    return window


@pytest.fixture
def gate(large, monkeypatch):
    """Commands do not end until this is set."""
    event, prepare = threading.Event(), large.document.prepare
    monkeypatch.setattr(large.document, "prepare", lambda *arguments: event.wait(10) and prepare(*arguments))
    yield event
    event.set()


def names(window):
    return "".join(name[0] for name in window.document.network.positions)


def test_keys_that_come_at_once_all_count_in_order(large, qtbot):
    control, plain = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.NoModifier
    keys = [("D", control), ("D", control), ("Z", control), ("X", control), ("Down", plain), ("V", control)]
    for key, modifiers in keys:
        QTest.keyClick(large.windowHandle(), Qt.Key[f"Key_{key}"], modifiers)
    # The copy of b was cut, which selected c, the last.
    qtbot.waitUntil(lambda: names(large) == "xabcb")
    assert large.document.analysis[large.document.current].shape == (1, 4, 8, 8)
    assert large.document.history.count() == 3


def test_a_slow_command_shows_progress_and_can_be_cancelled(large, gate, qtbot):
    choose(large.toolbar.runtime, "PyTorch")
    dialog = large.commands.task.dialog
    qtbot.waitUntil(dialog.isVisible)
    QTest.keyClick(dialog, Qt.Key.Key_Escape)
    assert large.toolbar.runtime.value() == NET.runtime
    gate.set()
    qtbot.waitUntil(lambda: large.commands.task is None)
    assert large.document.network is NET


def test_a_command_never_overwrites_what_came_meanwhile(large, gate, qtbot):
    large.layers.delete()
    large.document.change("a", "kernel", 5)
    gate.set()
    qtbot.waitUntil(lambda: "Delete was not done" in large.status.notice.text())
    assert names(large) == "xabc" and large.document.analysis["a"].shape == (1, 4, 12, 12)


def test_saving_waits_for_the_command(large, tmp_path):
    large.files.save_to(path := tmp_path / "net.convscope.json")
    large.layers.delete()
    assert large.files.save()
    assert [layer["name"] for layer in json.loads(path.read_text())["layers"]] == ["x", "a", "c"]


def test_closing_waits_for_an_export(large, tmp_path, monkeypatch):
    path, export = tmp_path / "model.py", export_commands.export
    monkeypatch.setattr(export_commands, "export", lambda *arguments: time.sleep(0.05) or export(*arguments))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
    press(large, "Ctrl+Shift+X")
    assert large.close() and path.read_text().count("nn.Conv2d(") == 3


def test_a_search_follows_the_typing_and_enter_waits_for_it(large, qtbot):
    large.document.change("c", "stride", 2)
    large.list.search.setText("conv")
    qtbot.waitUntil(lambda: large.list.view.rows.names == ["a", "b", "c"])
    large.list.start_search()
    QTest.keyClicks(large.list.search, "stride 2\r")
    assert large.list.view.rows.names == ["c"] and large.document.current == "c"


@pytest.mark.parametrize("then", ["", "Return", "Tab", "Ctrl+S"])
def test_a_typed_shape_arrives_however_the_typing_ends(large, then, qtbot, tmp_path):
    large.files.save_to(path := tmp_path / "net.convscope.json")
    type_into(large.toolbar.shape, "1x3x20x32")
    if then:
        press(large, then)
    qtbot.waitUntil(lambda: large.document.analysis["c"].shape == (1, 4, 14, 26))
    assert large.toolbar.shape.text() == ("1 × 3 × 20 × 32" if then else "1x3x20x32")
    assert large.document.history.count() == 1
    if then == "Ctrl+S":
        qtbot.waitUntil(lambda: json.loads(path.read_text())["layers"][0]["shape"] == [1, 3, 20, 32])


def test_a_shape_that_is_still_being_analysed_says_so_and_can_be_undone(large, gate, qtbot):
    large.document.change("a", "kernel", 5)
    type_into(large.toolbar.shape, "1x3x20x32")
    assert any(each.isVisible() and "Working" in each.text() for each in large.toolbar.findChildren(QLabel))
    press(large, "Ctrl+Z")
    gate.set()
    qtbot.waitUntil(lambda: large.document.history.canRedo())
    assert large.document.analysis["a"].shape == (1, 4, 12, 12) and large.toolbar.shape.text() == "1 × 3 × 16 × 16"


def test_old_garbage_is_left_while_a_large_network_is_in_use(large, monkeypatch):
    searches, pause = [], large.findChild(garbage.Collector).findChild(QTimer)
    monkeypatch.setattr(gc, "collect", lambda: searches.append(1))
    pause.timeout.emit()
    assert not searches and pause.isActive()
    monkeypatch.setattr(garbage, "MOST_LAYERS_AT_ONCE", 100)
    pause.timeout.emit()
    assert searches


def test_a_refusal_is_told(large, qtbot):
    QApplication.clipboard().setText('{"name": ')
    large.layers.paste()
    qtbot.waitUntil(lambda: large.status.notice.text().startswith("Cannot paste."))


def test_the_recovery_copy_is_written_and_discarded(large, qtbot):
    large.document.change("a", "kernel", 5)
    qtbot.waitUntil(large.recovery.draft.exists)
    assert json.loads(large.recovery.draft.read_text())["network"] == large.document.network.to_dict()
    large.document.undo()
    qtbot.waitUntil(lambda: not large.recovery.draft.exists())


def test_a_comparison_shows_nothing_stale_while_it_is_worked_out(large, qtbot):
    rows = large.list.view.rows
    large.document.pin(NET, "other", is_ancestor=False)
    panel = large.open_panel("Differences")
    for kernel, words in ((5, ("was 4×10×10",)), (3, ())):
        large.document.change("c", "kernel", kernel)
        assert (panel.headline.text(), panel.table.rowCount(), rows.since(3).words) == ("Comparing…", 0, ())
        qtbot.waitUntil(lambda: panel.found is not None)
        assert large.list.view.picture.rows[3].since[:1] == words and len(panel.found) == len(words)
