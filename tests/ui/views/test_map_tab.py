import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from guiapp.ui.views.figure_dialogs import FigureDialog
from tests.benchmarks.networks import recorded, residual_stack
from tests.helpers import conv, layer, network
from tests.ui.driving import choose, press

LEFT = Qt.MouseButton.LeftButton
NETWORK = network(
    (1, 4, 16, 16),
    conv("stem", 1),
    conv("block.one", 1),
    conv("block.two", 1),
    layer("sum", "add", inputs=["stem", "block.two"]),
    conv("head", 1),
)


@pytest.fixture
def mapped(open_window):
    window = open_window(NETWORK, (1440, 900))
    press(window, "Ctrl+5")
    QApplication.processEvents()
    return window, window.views.current.canvas


def at(canvas, name):
    return QPoint(*map(round, canvas.camera.to_page(canvas.figure.spot_of(name).rect).centre))


def pixels(canvas):
    image = canvas.grab().toImage()
    return np.array(image.constBits()).astype(int)


def drag(canvas, start, end):
    QTest.mousePress(canvas, LEFT, pos=start)
    QTest.mouseMove(canvas, end)
    QTest.mouseRelease(canvas, LEFT, pos=end)


def test_clicks_select_and_fold(mapped):
    window, canvas = mapped
    QTest.mouseClick(canvas, LEFT, pos=at(canvas, "block.one"))
    assert window.document.selection == ("block.one",)
    QTest.mouseDClick(canvas, LEFT, pos=at(canvas, "block.one"))
    assert window.document.folded == {"block"}
    QTest.mouseClick(canvas, LEFT, pos=at(canvas, "block.one"))
    assert window.document.selection == ("block.one", "block.two")
    QTest.mouseClick(canvas, LEFT, Qt.KeyboardModifier.ControlModifier, at(canvas, "head"))
    assert window.document.selection == ("block.one", "block.two", "head")


def test_keys_walk_fold_and_zoom(mapped):
    window, canvas = mapped
    walked = []
    for key in ("Home", "Right", "Right", "Right", "Right", "Left"):
        press(window, key)
        walked.append(window.document.current)
    assert walked == ["x", "stem", "block.one", "block.two", "sum", "block.two"]
    press(window, "Backspace")
    assert window.document.folded == {"block"} and window.document.network == NETWORK
    press(window, "Return")
    assert not window.document.folded
    fitted = canvas.camera
    press(window, "=")
    assert canvas.camera.scale == pytest.approx(fitted.scale * 1.25)
    press(window, "F")
    assert canvas.camera == fitted


def test_a_drag_to_a_merge_adds_an_input_and_a_loop_is_refused(mapped):
    window, canvas = mapped
    drag(canvas, at(canvas, "x"), at(canvas, "sum"))
    assert window.document.network["sum"].inputs == ("stem", "block.two", "x")
    window.document.undo()
    drag(canvas, at(canvas, "head"), at(canvas, "stem"))
    assert window.document.network == NETWORK and "loop" in window.status.notice.text()


@pytest.mark.parametrize(("entry", "kind"), [(0, "add"), (1, "concat"), (2, None)])
def test_a_drag_to_another_layer_asks_how(mapped, entry, kind):
    window, canvas = mapped
    drag(canvas, at(canvas, "stem"), at(canvas, "head"))
    menu = QApplication.activePopupWidget()
    menu.actions()[entry].trigger()
    menu.close()
    edited = window.document.network
    read = edited[edited["head"].inputs[0]]
    assert (read.type, read.inputs) == (kind, ("sum", "stem")) if kind else read.name == "stem"


def test_a_panned_picture_is_the_one_drawn_anew_and_an_edit_keeps_the_view(mapped):
    window, canvas = mapped
    before, corner = canvas.camera, QPoint(canvas.width() - 60, 20)
    canvas.repaint()
    drag(canvas, corner, corner + QPoint(-30, 12))
    assert canvas.camera == before.moved(-30, 12)
    shifted = pixels(canvas)
    canvas.sharpen()
    # They may differ in how an outline is smoothed at a seam.
    assert (abs(pixels(canvas) - shifted) > 24).mean() < 1e-4
    window.document.change("stem", "kernel", 3)
    assert canvas.camera == before.moved(-30, 12)


def test_the_export_is_the_whole_map_in_the_chosen_style(mapped):
    window, canvas = mapped
    choose(window.views.current.style_chooser, "Volumes")
    canvas.zoom_by(3)
    press(window, "Ctrl+E")
    dialog = window.findChild(FigureDialog)
    assert {"x", "head", "4 ch", "16 × 16"} <= set(dialog.page.sketched(canvas.draw).texts)
    assert dialog.page.width == pytest.approx(2 * canvas.natural_size()[0], abs=1)
    dialog.close()


def test_a_very_large_network_is_laid_out_between_events(mapped, qtbot):
    window, canvas = mapped
    window.document.open(residual_stack(2400))
    assert not canvas.is_ready and canvas.spot_at(canvas.rect().center().toPointF()) is None
    canvas.repaint()
    qtbot.waitUntil(lambda: canvas.is_ready)
    assert len(canvas.figure.layout.graph.node_of) == 2401


def test_a_wide_map_opens_whole_and_names_its_levels(open_window):
    canvas = open_window(recorded("Inception-v3"), (1440, 900)).views.open("Map").canvas
    QApplication.processEvents()
    assert all(canvas.viewport.contains(at(canvas, name)) for name in ("x", "fc"))
    assert "Mixed_6a … Mixed_6e" in canvas.sketch.texts


def test_no_lone_level_is_named_among_boxes_that_have_names(open_window):
    canvas = open_window("u-net", (1272, 680)).views.open("Map").canvas
    QApplication.processEvents()
    assert "pool3" in canvas.sketch.texts and not [text for text in canvas.sketch.texts if " … " in text]
