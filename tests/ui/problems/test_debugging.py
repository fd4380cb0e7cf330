"""The Problems and Input sizes panels, the warning pictures, solving and mirroring, used as a person does."""

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from guiapp.advice.fixes import ranking as fixes
from guiapp.advice.search import sweep
from tests.advice.faulty import halving, unet, up
from tests.helpers import conv, network
from tests.ui.driving import click, click_row, control, press, type_into

ODD = unet((1, 3, 90, 90), 2)


@pytest.fixture
def settled(qtbot):
    def panel(window, title):
        found = window.open_panel(title)
        qtbot.waitUntil(lambda: not found.search.is_busy)
        return found

    return panel


def hover(widget, inside=True):
    QApplication.sendEvent(widget, QEvent(QEvent.Type.Enter if inside else QEvent.Type.Leave))


def shape(window):
    return window.document.network.first_input.shape


def test_choosing_a_problem_selects_its_cause_and_marks_the_field_and_both_paths(open_window, settled):
    window = open_window(ODD)
    panel = settled(window, "Problems")
    click(panel.list.viewport(), panel.list.visualRect(panel.list.model().index(0)).center())
    assert "d2 rounds 45 down to 22" in panel.message.text()
    assert window.document.current == "d2"
    assert [key for key, label in window.form.page.labels.items() if label.property("role") == "at_fault"] == [
        "ceil_mode"
    ]
    assert window.document.traced == ({"e2", "j2"}, {"e2", "d2", "mid", "u2", "j2"})


def test_a_fix_is_previewed_on_hover_taken_with_one_click_and_undone_with_one_key(open_window, settled):
    window = open_window(unet((1, 1, 1001), 4))
    document, before = window.document, window.document.network
    crop = next(button for button in settled(window, "Problems").suggestions.buttons if "Crop" in button.text())
    hover(crop)
    assert (document.analysis.errors, document.network) == ({}, before)
    hover(crop, inside=False)
    assert list(document.analysis.errors) == ["j4"]
    click(crop)
    assert (document.analysis.errors, len(document.network.layers)) == ({}, len(before.layers) + 4)
    press(window, "Ctrl+Z")
    assert document.network == before


def test_the_best_fix_can_be_taken_from_the_keyboard(open_window, settled):
    window = open_window(ODD)
    settled(window, "Problems")
    press(window, "Ctrl+.")
    assert window.document.is_previewing
    press(window, "Return")
    assert (shape(window), window.document.is_previewing) == ((1, 3, 90, 90), False)
    assert not window.document.analysis.errors


def test_fixes_for_one_network_are_never_tried_on_the_next(open_window, settled):
    window = open_window(network((1, 4, 8, 8), up("up", 3)))
    button = settled(window, "Problems").suggestions.buttons[0]
    window.document.replaced.connect(lambda: hover(button))
    window.document.open(ODD)
    assert not window.document.is_previewing


def test_long_names_leave_the_kind_of_problem_and_the_whole_fix_readable(open_window, settled):
    name = "decoder.blocks.3.upsampling.convolution"
    panel = settled(open_window(network((1, 4, 8, 8), up(name, 3, padding=1, output_padding=1))), "Problems")
    button = panel.suggestions.buttons[0]
    assert panel.list.model().index(0).data().splitlines() == ["Checkerboard", f"at {name}"]
    assert button.text().split() == f"Give {name} kernel 4 and output_padding 0".split()
    assert button.geometry().right() < panel.suggestions.width()


@pytest.mark.parametrize("title", ["Problems", "Input sizes", "Code"])
def test_no_search_runs_during_an_edit_or_for_a_hidden_panel(open_window, qtbot, monkeypatch, title):
    window = open_window(unet((1, 3, 88, 88), 2))
    panel, searches = window.open_panel(title), []
    for module, name in ((fixes, "_candidates"), (sweep, "_Table")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, real=real: searches.append(real) or real(*given))
    window.document.change("x", "shape", (1, 3, 90, 90))
    QApplication.processEvents()
    assert searches == []
    if title == "Code":
        qtbot.wait(200)
    else:
        qtbot.waitUntil(lambda: not panel.search.is_busy)
    assert bool(searches) == (title != "Code")


def test_the_picture_of_a_warning_follows_the_preview_of_its_fix(open_window, settled):
    window = open_window(network((1, 1, 21, 21), *(conv(name, dilation=2, padding=2) for name in "abc")))
    press(window, "F8")
    picture, button = control(window, "Picture of the warning"), settled(window, "Problems").suggestions.buttons[0]
    assert picture.sketch.marks
    assert "sees 49 of the 169" in picture.accessibleDescription()
    hover(button)
    assert picture.sketch.marks
    assert picture.accessibleDescription().startswith("Cured at c. The central unit sees 169 of the 169")
    click(button)
    assert not picture.isVisible()


def test_the_strip_gives_the_rule_and_sets_the_size_that_is_clicked(open_window, settled):
    window = open_window(ODD)
    panel = settled(window, "Input sizes")
    strip = panel.strips[1]
    assert panel.rules[1].text() == "Widths that fit: multiples of 4. Smallest: 4."
    assert strip.words(94) == "94 does not fit at j2"
    click(strip, strip.cell(96).center().toPoint())
    assert shape(window) == (1, 3, 88, 96)
    settled(window, "Input sizes")
    QTest.keyClick(strip, Qt.Key.Key_Right)
    assert shape(window) == (1, 3, 88, 100)
    assert "discard 11 output cells" in panel.footer.text()


@pytest.mark.parametrize(("key", "extra"), [(Qt.Key.Key_Return, 1), (Qt.Key.Key_Escape, 0)])
def test_solving_previews_a_setting_and_applies_it_only_when_told(open_window, key, extra):
    window = open_window(network((1, 4, 7, 7), up("up", 3, padding=1)))
    press(window, "Ctrl+B")
    height = control(window, "Wanted height")
    type_into(height, "14")
    assert window.document.analysis["up"].shape == (1, 4, 14, 14)
    QTest.keyClick(height, key)
    assert (window.document.network["up"].output_padding, window.document.is_previewing) == (extra, False)
    assert window.document.history.count() == extra


def test_mirroring_adds_and_selects_the_layer_that_restores_the_size(open_window):
    window = open_window(network((1, 3, 30, 45), halving("down")))
    press(window, "Ctrl+M")
    assert window.document.analysis[window.document.current].shape == (1, 3, 30, 45)
    assert window.document.current == "down_mirror"


@pytest.mark.parametrize(("keys", "words"), [("Ctrl+B", "no setting that decides"), ("Ctrl+M", "can be mirrored")])
def test_a_layer_that_cannot_be_solved_or_mirrored_says_so(open_window, qtbot, keys, words):
    window = open_window(ODD)
    click_row(window, "x")
    with qtbot.waitSignal(window.document.refused) as refusal:
        press(window, keys)
    assert words in refusal.args[0]
