import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from guiapp.core.layer import LAYER_TYPES
from tests.helpers import conv, layer, network
from tests.ui.driving import add, choose, click, click_row, control, press, rows, type_into


@pytest.fixture
def window(open_window):
    opened = open_window(network((1, 3, 20, 20), conv("a"), conv("b")))
    click_row(opened, "a")
    return opened


def test_each_keystroke_updates_list_formula_and_diagram_and_keeps_the_focus(window):
    box = control(window, "Kernel, height")
    type_into(box, "1")
    assert rows(window)["b"].output == "4 × 18 × 18"
    QTest.keyClicks(box, "1")
    assert (rows(window)["b"].output, rows(window)["b"].cells["field"]) == ("4 × 8 × 8", "13")
    assert window.form.readout.filled.text() == "⌊(20 + 0 − 11) / 1⌋ + 1 = 10"
    assert "sees rows 5–15, columns 5–15: 121 cells" in window.views.current.sketch.texts
    assert box.hasFocus() and box.text() == "11"


def test_a_run_of_steps_is_one_undo_even_inside_the_box(window):
    box = control(window, "Stride, width")
    box.setFocus()
    press(window, "Up")
    click(box, QPoint(box.width() - 8, 5))
    assert rows(window)["a"].summary == "Conv 3×3, stride 3"
    type_into(control(window, "Out channels"), "128")
    press(window, "Ctrl+Z")
    assert rows(window)["a"].output == "4 × 6 × 6" and control(window, "Out channels").text() == "4"
    press(window, "Ctrl+Z")
    assert rows(window)["a"].summary == "Conv 3×3" and not window.isWindowModified()
    press(window, "Ctrl+Shift+Z")
    assert box.text() == "3"


def test_unlinking_and_linking_axes(window):
    click(control(window, "Link kernel across axes"))
    type_into(control(window, "Kernel, width"), "7")
    assert rows(window)["a"].output == "4 × 18 × 14"
    click(control(window, "Link kernel across axes"))
    assert rows(window)["a"].output == "4 × 18 × 18"


def test_a_padding_mode_shows_its_amounts_and_editing_one_makes_it_explicit(window):
    choose(control(window, "Padding"), "causal")
    assert [control(window, f"{end}, width").text() for end in ("Padding", "Padding after")] == ["2", "0"]
    type_into(control(window, "Padding after, height"), "3")
    assert control(window, "Padding").currentText() == "explicit"
    assert (rows(window)["a"].output, rows(window)["a"].summary) == ("4 × 23 × 23", "Conv 3×3, pad 2|3")


def test_a_value_that_does_not_fit_is_taken_and_explained(window):
    type_into(control(window, "Kernel, height"), "224")
    assert [row.output for row in rows(window).values()][1:] == ["does not fit", "waits for a"]
    assert "224" in window.form.readout.problem.text() and "20" in window.form.readout.problem.text()
    assert "a does not fit" in window.views.current.sketch.texts


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("0", "Stride must be at least 1, but is zero."),
        ("x", "Stride must be a whole number, not 'x'."),
        ("", "Stride needs a value."),
    ],
)
def test_a_value_that_no_layer_can_have_is_explained_and_dropped_on_leaving(window, text, complaint):
    box = control(window, "Stride, height")
    type_into(box, text)
    assert window.form.complaint.text() == complaint and not window.isWindowModified()
    press(window, "Tab")
    assert box.text() == "1" and not window.form.complaint.isVisible()


def test_the_wheel_does_not_edit_a_box_without_focus(window):
    none = Qt.KeyboardModifier.NoModifier
    for name in ("Kernel, height", "Padding"):
        wheel = QWheelEvent(
            QPointF(5, 5),
            QPointF(5, 5),
            QPoint(),
            QPoint(0, -120),
            Qt.MouseButton.NoButton,
            none,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(control(window, name), wheel)
    assert not window.isWindowModified()


def test_inputs_are_chosen_from_earlier_layers(window):
    click_row(window, "b")
    chooser = control(window, "Input 1")
    choose(chooser, "x  ·  3 × 20 × 20")
    assert [chooser.itemText(index) for index in range(chooser.count())] == ["x  ·  3 × 20 × 20", "a  ·  4 × 18 × 18"]
    assert rows(window)["b"].output == "4 × 18 × 18"


def test_renaming_and_changing_the_type(window):
    press(window, "F2")
    QTest.keyClicks(window.focusWidget(), "<b>\r")
    choose(control(window, "Layer type"), "Max pool")
    assert (rows(window)["<b>"].summary, rows(window)["b"].output) == ("Max pool 3×3", "4 × 4 × 4")


def test_a_half_typed_name_is_not_lost_by_choosing_another_layer(window):
    press(window, "F2")
    QTest.keyClicks(window.focusWidget(), "stem")
    press(window, "Alt+Down")
    assert list(rows(window)) == ["x", "stem", "b"] and window.form.name.text() == "b"


def test_the_input_shape_is_typed_in_the_toolbar(window):
    press(window, "Ctrl+I")
    QTest.keyClicks(window.focusWidget(), "(None, 3, 50)")
    assert rows(window)["b"].output == "4 × 46"
    assert control(window, "Kernel, length").text() == "3"
    assert window.form.readout.facts["MACs"] == "N × 1,728"  # a: 48 cells × 3 × 4 channels × 3 taps
    press(window, "Ctrl+Z")
    assert window.toolbar.shape.text() == "1 × 3 × 20 × 20"


def test_an_unset_stride_steps_from_the_kernel(open_window):
    window = open_window(network((1, 1, 12, 12), layer("p", "max_pool", kernel=3)))
    control(window, "Stride, height").setFocus()
    press(window, "Up")
    assert rows(window)["p"].output == "1 × 3 × 3"


def test_tab_goes_through_the_form_from_top_to_bottom(window):
    press(window, "Ctrl+Return")
    names = []
    for _ in range(5):
        names.append(window.focusWidget().accessibleName())
        press(window, "Tab")
    assert names == ["Out channels", "Kernel, height", "Kernel, width", "Link kernel across axes", "Stride, height"]


def test_every_type_has_a_form_with_every_setting_and_its_help(window):
    for kind in LAYER_TYPES.values():
        add(window, kind)
        page = window.form.page
        page.expander.setChecked(True)
        wanted = {name for name, spec in kind.settings.items() if spec.tier != "hidden"} - {"layout"}
        assert set(page.editors) - {"inputs", "layout", "expect"} == wanted
        assert all(page.labels[name].toolTip() for name in wanted)
        press(window, "Ctrl+Z")


@pytest.mark.parametrize("key", ["Tab", "Return", "Alt+Down"])
def test_a_refused_value_leaves_none_of_its_prefixes(window, key):
    start = window.document.network
    type_into(control(window, "Stride, height"), "2.5")
    press(window, key)
    assert window.document.network == start and not window.isWindowModified()
    assert key == "Alt+Down" or "whole number" in window.status.notice.text()


def test_a_refused_shape_leaves_none_of_its_prefixes(window):
    type_into(window.toolbar.shape, "1x3x224x0")
    press(window, "Return")
    assert window.toolbar.shape.text() == "1 × 3 × 20 × 20" and "zero" in window.status.notice.text()


def test_thousands_may_be_separated(window):
    type_into(control(window, "Out channels"), "2,048")
    assert rows(window)["a"].output == "2048 × 18 × 18"


def test_stepping_through_the_types_and_back_loses_nothing(window):
    start = window.document.network
    window.form.kind.setFocus()
    for key in ["Down"] * 12 + ["Up"] * 12:
        press(window, key)
    assert window.document.network == start and not window.isWindowModified()


def test_a_constant_shows_only_where_it_applies_and_takes_any_number(open_window):
    window = open_window(network((1, 3, 8, 8), layer("act", "activation")))
    window.document.select(["act"])
    window.form.page.expander.setChecked(True)
    low = window.form.page.editors["low"]
    assert low.isHidden()
    choose(control(window, "Function"), "clip")
    for typed, held in (("-2.5", -2.5), ("1e-5", 0.00001), ("0", 0), ("-inf", "-inf"), ("", None)):
        type_into(low.box, typed)
        assert low.isVisible() and low.box.text() == typed and window.document.network["act"].low == held


@pytest.mark.parametrize(
    ("kind", "setting", "typed", "held"),
    [
        ("gather", "index_shape", "[]", ()),
        ("gather", "index_shape", "2, 3", (2, 3)),
    ],
)
def test_a_shape_of_no_axes_is_typed_and_shown_alike(window, kind, setting, typed, held):
    add(window, LAYER_TYPES[kind])
    window.form.page.expander.setChecked(True)
    box = window.form.page.editors[setting].box
    type_into(box, typed)
    window.form.refresh()
    assert getattr(window.document.network[window.document.current], setting) == held and box.text() == typed


def test_a_number_opens_its_formula_and_keeps_it_open_for_the_next_layer(open_window, qtbot):
    window = open_window("first-steps")

    def labels():
        return [each for each in window.form.readout.findChildren(QLabel) if each.isVisible()]

    click_row(window, "conv2")
    assert "4 + (3 − 1) × 2 = 8" not in [each.text() for each in labels()]
    link = next(each for each in labels() if each.text() == "Field ▸")
    qtbot.waitUntil(lambda: link.width() > 20)
    qtbot.mouseClick(link, Qt.MouseButton.LeftButton, pos=QPoint(8, 8))
    assert "4 + (3 − 1) × 2 = 8" in [each.text() for each in labels()]
    click_row(window, "conv3")
    assert "8 + (3 − 1) × 2 = 12" in [each.text() for each in labels()]


def test_of_many_inputs_the_last_have_boxes_and_all_are_kept(open_window):
    names = [f"c{number}" for number in range(12)]
    sides = (conv(name, inputs=["x"]) for name in names)
    window = open_window(network((1, 3, 8, 8), *sides, layer("join", "concat", inputs=names[:11])))
    click_row(window, "join")
    choose(control(window, "Input 11"), "c11  ·  4 × 6 × 6")
    click(control(window, "3 earlier inputs…"))
    choose(control(window, "Input 1"), "c10  ·  4 × 6 × 6")
    assert window.document.network["join"].inputs == ("c10", *names[1:10], "c11")
