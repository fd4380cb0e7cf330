"""Small things that a newcomer meets in the first minutes."""

import sys
from dataclasses import replace
from itertools import product

import pytest
from PySide6.QtWidgets import QApplication, QFileDialog, QToolButton

import guiapp
from guiapp.cli.gui import FIRST_EXAMPLE
from guiapp.core import edits
from guiapp.core.network import Network
from guiapp.ui.app import menus
from guiapp.ui.app.start_card import StartCard
from guiapp.ui.form.use_page import UsePage
from tests.ui.driving import click, click_row, control, pick, press, rows, type_into


@pytest.mark.parametrize("box", ["Stride, height", "Input shape", "Find a layer"])
@pytest.mark.parametrize("keys", ["Ctrl+E", "Ctrl+K", "Ctrl+D", "Ctrl+U"])
def test_text_boxes_leave_the_menus_their_shortcuts(window, box, keys):
    (action,) = (action for action in window.actions_by_name.values() if action.shortcut().toString() == keys)
    action.triggered.disconnect()
    fired = []
    action.triggered.connect(lambda: fired.append(keys))
    control(window, box).setFocus()
    press(window, keys)
    assert fired == [keys]


def test_backspace_deletes_on_a_mac_in_the_list_alone(open_window, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        window = open_window()
    click_row(window, "conv2")
    window.focus_view()
    press(window, "Backspace")
    assert "conv2" in rows(window)
    click_row(window, "conv2")
    press(window, "Backspace")
    assert "conv2" not in rows(window)


@pytest.mark.parametrize(
    ("name", "stem"), [('v2: a/b\\c*"d"?', "v2-a-b-c-d"), ("<?>", "Untitled"), ("Net 1.5 é.", "Net 1.5 é")]
)
def test_a_suggested_file_name_is_allowed_on_windows(open_window, name, stem):
    assert open_window(replace(guiapp.example("first-steps"), name=name)).files.stem == stem


def test_the_buttons_of_the_file_dialog_have_room_for_their_icons(window):
    dialog = QFileDialog(window, options=QFileDialog.Option.DontUseNativeDialog)
    dialog.show()
    buttons = [button for button in dialog.findChildren(QToolButton) if button.isVisible()]
    for button in buttons:
        image = button.grab().toImage()
        inside = range(7, min(image.width(), image.height()) - 7)
        assert len({image.pixel(x, y) for x in inside for y in inside}) > 2, button.objectName()
    dialog.close()
    assert len(buttons) == 6


def test_the_u_net_opens_with_every_block_folded_and_says_its_channels(open_window):
    shown = rows(open_window("u-net"))
    assert len(shown) == 1 + 5 + 4 + 4 + 1
    assert shown["down2"].summary == "double_conv, 128 channels"


def test_a_ready_block_keeps_its_mark_of_the_first_copy_out_of_sight(window):
    pick(window, "residual ch=32 stride=2 repeat=3")
    assert sorted(rows(window)[window.document.use].summary.split(", ")) == ["32 channels", "residual", "stride 2"]
    assert "first" not in window.findChild(UsePage).arguments.names


def test_an_unknown_shape_is_not_called_a_misfit(open_window):
    layers = [{"name": "x", "type": "input", "shape": [1, 3, 8, 8]}, {"name": "odd", "type": "opaque"}]
    window = open_window(Network.from_dict({"layers": layers}))
    window.document.select(["odd"])
    canvas = window.views.current
    canvas.grab()
    assert "Nothing says what shape odd gives" in canvas.accessibleDescription()


def test_a_stride_of_2_breaks_nothing_in_the_first_network():
    for strides in product((1, 2), repeat=3):
        network = guiapp.example(FIRST_EXAMPLE)
        for number, stride in enumerate(strides, 1):
            network = edits.change(network, f"conv{number}", stride=stride)
        analysis = guiapp.analyse(network)
        assert not analysis.problems
        assert analysis["conv3"].shape[-1] == -(-12 // 2 ** strides.count(2))


def test_the_start_card_leads_on_and_then_goes(open_window):
    window = open_window(FIRST_EXAMPLE)
    before = window.views.geometry()
    window.show_start_card()
    click(control(window, "Lessons"))
    assert "1." in QApplication.activePopupWidget().actions()[0].text()
    QApplication.activePopupWidget().close()
    assert window.views.geometry() == before
    click(control(window, "New network"))
    assert list(rows(window)) == ["image", "conv1"] and window.findChild(StartCard).isHidden()


def test_typing_names_a_problem_without_moving_the_diagram(window):
    click_row(window, "conv2")
    panels, height = window.panels, window.views.height()
    assert panels.height() < 45 and panels.summary.text() == "Everything fits."
    type_into(control(window, "Stride, height"), "2")
    assert window.views.height() == height and panels.summary.text() == "Shape mismatch at join"
    click(panels.more)
    assert panels.current.message.isVisible() and panels.height() > 150
    height = window.views.height()
    type_into(control(window, "Stride, height"), "1")
    assert window.views.height() == height
    click_row(window, "conv1")
    assert panels.height() < 45


def test_problems_opens_for_a_command_that_breaks_the_network_and_for_a_broken_one(window):
    click_row(window, "up1")
    press(window, "Del")
    broken = window.document.network
    assert window.panels.height() > 150
    press(window, "Ctrl+Z")
    assert window.panels.height() < 45
    window.document.open(broken)
    assert window.panels.height() > 150


def test_a_panel_keeps_its_height_through_folding_and_a_restart(open_window):
    window = open_window()
    press(window, "Alt+2")
    window.stack.setSizes([window.stack.height() - 257, 250])
    press(window, "Ctrl+J")
    window.close()
    window = open_window(size=None)
    assert window.panels.is_folded
    press(window, "Ctrl+J")
    assert window.panels.height() == 250


def test_the_order_of_the_menus_names_only_entries_that_exist(window):
    texts = [action.text().replace("&", "") for action in window.findChildren(type(window.menuBar().actions()[0]))]
    entries = [entry for sections in menus._ORDER.values() for section in sections for entry in section]
    starts = [start for entry in entries for start in ([entry] if isinstance(entry, str) else entry[1:])]
    assert [start for start in starts if not any(text.startswith(start) for text in texts)] == []
    assert window.menus["File"].actions()[-1].text() == "&Quit"


@pytest.mark.parametrize("dark", [False, True])
def test_a_disabled_undo_is_fainter_than_an_enabled_one(window, dark):
    window.actions_by_name["dark"].setChecked(dark)
    window.show_theme()

    def contrast():
        image = control(window.toolbar, "Undo").grab().toImage()
        shades = [image.pixelColor(x, y).lightness() for x in range(9, 33) for y in range(5, image.height() - 5)]
        return max(shades) - min(shades)

    disabled = contrast()
    window.document.change("conv1", "bias", False)
    assert disabled < contrast() * 0.6


def test_on_a_laptop_the_code_leaves_room_for_every_tab(open_window):
    window = open_window("u-net")
    window.panels.open("Code")
    QApplication.processEvents()
    assert window.panels.bar.width() >= window.panels.bar.sizeHint().width()


def test_the_folded_bar_cuts_no_word(open_window):
    window = open_window("resnet-18")
    window.document.change("layer1.0.conv1", "dilation", 2)
    window.panels.set_folded(True)
    QApplication.processEvents()
    summary = window.panels.summary
    assert summary.text().startswith("Shape mismatch") and summary.width() >= summary.sizeHint().width()


def test_the_steps_of_a_gif_are_within_its_dialog(window):
    press(window, "Ctrl+Shift+G")
    dialog = QApplication.activeModalWidget()
    assert dialog.frames.isVisible() and dialog.rect().contains(dialog.frames.geometry())
    dialog.close()


def test_an_example_with_a_picture_shows_it_whatever_was_switched_on(window):
    canvas = window.views.open("Sliding window").canvas
    canvas.toggle("channels")
    window.files.show_example(guiapp.example("edge-detection"))
    assert len(canvas.figure.panels) == 4


def test_a_small_window_keeps_room_for_the_sliding_window(open_window, qtbot):
    window = open_window(FIRST_EXAMPLE)
    window.open_panel("Problems")
    canvas = window.views.open("Sliding window").canvas
    window.resize(960, 520)
    qtbot.waitUntil(lambda: window.views.width() > window.list.width())
    assert canvas.sketch and canvas.figure.scene and window.panels.height() >= 100


def test_the_list_opens_wide_enough_for_the_arguments_of_resnet_50(window, qtbot):
    window.document.open(guiapp.example("resnet-50"))
    row = rows(window)["layer2"]
    assert row.summary == "bottleneck, 128 channels, stride 2"
    texts = [row.summary, *row.costs, row.measured]
    qtbot.waitUntil(
        lambda: (painter := window.list.view.painter).width > painter.left + sum(map(painter.small.width, texts)) + 25
    )


def test_no_widget_of_the_form_is_left_to_the_garbage_collector(open_window):
    """It may run in any thread, and in the middle of a repaint."""
    before = set(QApplication.topLevelWidgets())
    window = open_window("tcn")
    for name in window.document.network.positions:
        window.document.select([name])
    assert {each for each in QApplication.topLevelWidgets() if not each.parent()} - before == {window}
