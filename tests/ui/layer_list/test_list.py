import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from guiapp.ui.layer_list.gutter import Edge
from tests.ui.driving import click, click_row, control, press, row_centre, rows

NAMES = ["image", "conv1", "pool1", "conv2", "conv3", "up1", "join", "head"]
SHIFT, CTRL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def drag(window, name, below):
    viewport, start = window.list.view.viewport(), row_centre(window, name)
    end = row_centre(window, below) + QPoint(0, 12)
    QTest.mousePress(viewport, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(viewport, end)
    QTest.mouseRelease(viewport, Qt.MouseButton.LeftButton, pos=end)


def test_it_opens_on_an_example_with_its_skip_in_the_gutter(window):
    assert list(rows(window)) == NAMES
    assert (rows(window)["conv3"].output, rows(window)["conv3"].cells) == ("16 × 5 × 5", {"field": "12", "jump": "4"})
    assert Edge(2, 6, 1) in window.list.view.rows.gutter.edges(0, 8)


def test_adding_from_the_palette(window):
    click_row(window, "head")
    click(control(window, "Add layer"))
    QTest.keyClicks(QApplication.activePopupWidget().search, "pool")
    press(window, "Down")
    press(window, "Return")
    assert (rows(window)["pool2"].summary, rows(window)["pool2"].output) == ("Avg pool 2×2", "4 × 5 × 5")
    assert window.form.name.text() == "pool2"


def test_dragging_reorders_and_undo_restores(window):
    drag(window, "conv2", below="conv3")
    assert list(rows(window))[3:5] == ["conv3", "conv2"] and rows(window)["conv2"].output == "16 × 5 × 5"
    press(window, "Ctrl+Z")
    assert list(rows(window)) == NAMES


def test_dragging_takes_the_whole_selection(window):
    click_row(window, "conv2")
    click_row(window, "conv3", SHIFT)
    drag(window, "conv2", below="head")
    assert list(rows(window))[-3:] == ["head", "conv2", "conv3"]


def test_arrow_keys_select_and_the_form_follows(window):
    click_row(window, "pool1")
    press(window, "Down")
    assert window.form.name.text() == "conv2"
    press(window, "Shift+Down")
    assert window.document.selection == ("conv2", "conv3")
    press(window, "Alt+Shift+Up")
    assert list(rows(window))[2:5] == ["conv2", "conv3", "pool1"]


def test_deleting_several_reconnects_their_neighbours(window):
    click_row(window, "conv1")
    click_row(window, "conv2", CTRL)
    press(window, "Del")
    assert (rows(window)["pool1"].output, rows(window)["head"].output) == ("3 × 10 × 10", "4 × 10 × 10")


def test_deleting_the_input_is_refused_with_the_reason(window):
    click_row(window, "image")
    press(window, "Del")
    assert list(rows(window)) == NAMES and "needs its input" in window.status.notice.text()


def test_switching_off_duplicating_copying_and_pasting(window):
    click_row(window, "pool1")
    press(window, "Ctrl+/")
    assert (rows(window)["pool1"].state, rows(window)["head"].output) == ("off", "4 × 20 × 20")
    press(window, "Ctrl+/")
    press(window, "Ctrl+C")
    click_row(window, "head")
    press(window, "Ctrl+V")
    press(window, "Ctrl+D")
    assert [(name, row.output) for name, row in rows(window).items()][-2:] == [
        ("pool2", "4 × 5 × 5"),
        ("pool3", "4 × 2 × 2"),
    ]


def test_cost_columns_have_totals(window):
    press(window, "Ctrl+Shift+P")
    # 3·8·9 + 8 for conv1; with 1,168, 2,320, 520 and 68 for the others.
    assert rows(window)["conv1"].cells["params"] == "224"
    assert window.list.totals.isVisible() and window.list.totals.texts == ("Total", "", {"params": "4.3 k"})


def test_what_an_edit_changed_is_highlighted_briefly(window, qtbot):
    def highlighted():
        view = window.list.view
        image, x = view.viewport().grab().toImage(), view.painter.output_left - 2
        return [
            name
            for name in NAMES
            if image.pixelColor(x, row_centre(window, name).y() - 8).name() == window.document.theme.changed
        ]

    window.list.view.highlight.setInterval(200)
    window.document.change("conv2", "out_channels", 5)
    assert highlighted() == ["conv2"]
    qtbot.waitUntil(lambda: not highlighted())


def test_searching_and_hiding_elementwise_layers(open_window):
    window = open_window("resnet-18")
    press(window, "Ctrl+Shift+H")
    assert list(rows(window))[:4] == ["image", "conv1", "maxpool", "layer1"]
    press(window, "Ctrl+F")
    QTest.keyClicks(window.focusWidget(), "DOWN conv\r")
    assert list(rows(window)) == [f"layer{n}{rest}" for n in (2, 3, 4) for rest in ("", ".0", ".0.shortcut", ".0.down")]
    assert window.form.name.text() == "layer2.0.down"
    press(window, "Esc")
    assert {"maxpool", "layer2.0.down"} <= set(rows(window))


@pytest.mark.parametrize("name", ["layer1.0.conv1", "layer1.0.out"])
def test_moving_away_and_back_keeps_the_shortcuts(open_window, name):
    window = open_window("resnet-18")
    start = window.document.network.flattened()
    window.document.apply(start, "Flatten")
    click_row(window, name)
    for key in ["Alt+Shift+Up"] * 2:
        press(window, key)
    assert window.document.network.positions[name] == start.positions[name] - 2
    for key in ["Alt+Shift+Down"] * 2:
        press(window, key)
    assert window.document.network == start


def test_a_merge_cut_and_pasted_in_place_keeps_its_skip(open_window):
    window = open_window("first-steps")
    start = window.document.network
    click_row(window, "join")
    press(window, "Ctrl+X")
    click_row(window, "up1")
    press(window, "Ctrl+V")
    assert window.document.network == start


@pytest.mark.parametrize("scale", [1.5, 2])
def test_on_a_scaled_screen_the_selection_stays_within_its_row(window, scale):
    """What it paints beyond would be left behind, as only the rows that change are repainted."""
    click_row(window, "conv2")
    view = window.list.view
    image = QImage(view.viewport().size() * scale, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(scale)
    image.fill(window.document.theme.paper)
    view.viewport().render(image)
    rect, x = view.visualRect(view.currentIndex()), image.width() // 2
    top, bottom = round(rect.top() * scale), round((rect.bottom() + 1) * scale)
    paper, accent = window.document.theme.paper, window.document.theme.accent
    assert [image.pixelColor(x, y).name() for y in (top - 1, top, bottom - 1, bottom)] == [paper, accent, accent, paper]
