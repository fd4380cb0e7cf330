"""The sliding window, axis and growth tabs, and exporting them."""

import pytest
from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

import guiapp
from guiapp.ui.views.figure_dialogs import TableDialog
from guiapp.ui.widgets.task import BackgroundTask
from tests.benchmarks.networks import residual_stack
from tests.helpers import conv, network
from tests.ui.driving import answer_next_box, choose, click, control, press, type_into


def sliding(window):
    press(window, "Ctrl+2")
    return window.views.current.canvas


def said(canvas):
    assert canvas.sketch.marks
    return canvas.accessibleDescription()


def spot(block, row, column):
    return QPoint(*map(int, block.centres[0, row, column]))


@pytest.fixture
def saving_to(tmp_path, monkeypatch):
    def name(typed):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / typed), ""))
        return tmp_path / typed

    return name


def test_keys_step_and_the_other_views_follow(open_window):
    canvas = sliding(window := open_window("stride-2-padded"))
    for key in ("Right", "Down"):
        press(window, key)
    assert said(canvas) == "Output (1, 1) reads input rows 1–3, columns 1–3"
    assert (window.document.unit, window.views.current.counter.text()) == ((1, 1), "5 / 9")
    press(window, "End")
    press(window, "Right")
    assert canvas.cell == (0, 0)


def test_the_mouse_scrubs_hovers_and_chooses(open_window):
    canvas = sliding(window := open_window("stride-2-padded"))
    control(window, "Step").setValue(7)
    assert said(canvas).startswith("Output (2, 1)")
    QTest.mouseMove(canvas, spot(canvas.figure.scene.field, 2, 2))
    assert said(canvas) == "Input (1, 1) lies under the window of 4 outputs: rows 0–1, columns 0–1"
    click(canvas, spot(canvas.figure.scene.stepped, 0, 2))
    assert canvas.cell == (0, 2)


def test_it_plays_through_edits_and_stops_when_hidden(open_window, qtbot):
    canvas = sliding(window := open_window("half-padding"))
    choose(control(window, "Speed"), "50 / s")
    click(control(window, "Play"))
    qtbot.waitUntil(lambda: canvas.index >= 3)
    type_into(control(window, "Kernel, height"), "5")
    assert canvas.is_playing and canvas.count == 9
    press(window, "Ctrl+1")
    assert not canvas.is_playing


def test_the_switches_show_what_is_drawn(open_window):
    canvas = sliding(window := open_window("transposed-stride-2"))
    click(control(window, "Stamps"))
    assert (canvas.count, said(canvas)) == (4, "Input (0, 0) stamps onto output rows 0–2, columns 0–2")
    window.document.open(network((1, 4, 6, 6), conv("c")))
    assert not control(window, "Channels").isChecked()
    click(control(window, "Channels"))
    assert {"Ordinary", "4 filters", "each 4 × 3 × 3"} <= set(canvas.sketch.texts)


def test_the_axis_turns_and_a_point_of_growth_selects_its_layer(window):
    press(window, "Ctrl+3")
    press(window, "Up")
    assert "of the height" in said(window.views.current)
    press(window, "Ctrl+4")
    said(canvas := window.views.current)
    chart, levels = canvas.figure.charts["Field size"]
    click(canvas, QPoint(int(chart.x[2]), int(levels[2, 0])))
    assert window.document.current == window.document.network.layers[2].name


@pytest.mark.parametrize("view", ["Ctrl+1", "Ctrl+2", "Ctrl+3", "Ctrl+4"])
def test_every_view_is_saved_and_copied(window, saving_to, view):
    press(window, view)
    press(window, "Ctrl+Shift+C")
    assert QApplication.clipboard().image().width() > window.views.width()
    path = saving_to("resolved")
    press(window, "Ctrl+E")
    choose(control(window, "Format"), "SVG")
    click(control(window, "Save"))
    assert f">{window.document.current}<" in path.with_suffix(".svg").read_text(encoding="utf-8")
    QApplication.clipboard().clear()


def test_a_gif_is_drawn_in_the_background(open_window, saving_to, qtbot):
    window, path = open_window("stride-2-padded"), saving_to("a.gif")
    press(window, "Ctrl+P")
    press(window, "Ctrl+Shift+G")
    assert not window.views.current.canvas.is_playing
    choose(control(window, "Size"), "Small")
    click(control(window, "Save"))
    qtbot.waitUntil(path.exists)
    with Image.open(path) as gif:
        assert (gif.n_frames, gif.size) == (9, (800, 450))


def test_a_cancelled_gif_leaves_the_old_file(open_window, saving_to, qtbot):
    window, path = open_window(network((1, 1, 100, 100), conv("c"))), saving_to("a.gif")
    path.write_text("old")
    press(window, "Ctrl+Shift+G")
    save = control(window, "Save")
    asked = answer_next_box(window, "Yes")
    click(save)
    assert "not an earlier output" in asked[0]
    window.findChild(BackgroundTask).dialog.canceled.emit()
    qtbot.waitUntil(lambda: window.findChild(BackgroundTask) is None)
    assert path.read_text() == "old"


@pytest.mark.parametrize(("title", "words"), [("CSV", "1 x 1 x 3 x 3"), ("Markdown", "| conv"), ("LaTeX", "tabular")])
def test_the_shape_table_is_copied(open_window, title, words):
    press(window := open_window("stride-2-padded"), "Ctrl+T")
    choose(control(window, "Format"), title)
    click(control(window, "Copy"))
    assert words in QApplication.clipboard().text()


def test_the_table_of_a_large_network_is_made_in_the_background(qtbot):
    qtbot.addWidget(dialog := TableDialog(None, guiapp.analyse(residual_stack(2004))))
    assert not dialog.save.isEnabled()
    qtbot.waitUntil(dialog.save.isEnabled)
    assert "act500" in dialog.text and "act500" in dialog.preview.toPlainText()
