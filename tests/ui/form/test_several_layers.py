import pytest
from PySide6.QtCore import QPoint, Qt

from tests.helpers import conv, layer, network
from tests.ui.driving import choose, click, control, press, type_into

NET = network(
    (1, 3, 64, 64),
    conv("a", kernel=[3, 3], bias=False, padding="same"),
    conv("b", kernel=5, stride=[1, 1]),
    layer("p", "max_pool", kernel=3),
    conv("c"),
)


@pytest.fixture
def window(open_window):
    opened = open_window(NET)
    opened.document.select(["a", "b"])
    return opened


def values(window, setting, names="abc"):
    return [getattr(window.document.network[name], setting) for name in names]


def test_an_edit_changes_every_selected_layer_in_one_undo_step(window):
    box = control(window, "Kernel, height")
    assert (window.form.name.text(), box.text(), box.lineEdit().placeholderText()) == ("2 layers", "", "mixed")
    assert control(window, "Stride, height").text() == "1"
    type_into(box, "11")
    assert values(window, "kernel") == [11, 11, 3] and values(window, "padding", "ab") == ["same", 0]
    press(window, "Ctrl+Z")
    assert window.document.network == NET and box.text() == ""


def test_mixed_flags_and_choices(window):
    window.form.page.expander.setChecked(True)
    bias, padding = control(window, "Bias"), control(window, "Padding")
    assert (bias.checkState(), padding.currentIndex()) == (Qt.CheckState.PartiallyChecked, -1)
    for wanted in (True, False, True):
        click(bias, QPoint(6, bias.height() // 2))
        assert values(window, "bias", "ab") == [wanted] * 2
    choose(padding, "full")
    assert values(window, "padding") == ["full", "full", 0]


def test_mixed_padding_becomes_even(window):
    type_into(control(window, "Padding, height"), "2")
    assert values(window, "padding") == [2, 2, 0]


def test_a_refused_value_changes_none_of_them(window):
    type_into(control(window, "Kernel, height"), "1.5")
    press(window, "Return")
    assert window.document.network == NET


def test_layers_of_different_types_show_what_they_share(window):
    window.document.select(["p", "a"])
    shown = {name for name, editor in window.form.page.editors.items() if editor.isVisible()}
    assert shown == {"kernel", "stride", "padding", "dilation"} and window.form.kind.currentIndex() == -1
    type_into(control(window, "Stride, height"), "2")
    assert values(window, "stride", "ap") == [2, 2]
    choose(window.form.kind, "Average pool")
    assert values(window, "type", "ap") == ["avg_pool"] * 2


def test_renaming_is_for_the_current_layer(window):
    window.form.name.setFocus()
    press(window, "Return")
    assert window.document.network == NET
    press(window, "F2")
    assert (window.document.selection, window.form.name.text()) == (("b",), "b")


def selecting(open_window, *layers):
    window = open_window(network((1, 3, 64, 64), *layers))
    window.document.select(["a", "b"])
    return window


def test_an_axis_is_edited_alone_and_each_layer_keeps_its_others(open_window):
    window = selecting(open_window, conv("a", kernel=[3, 5]), conv("b", kernel=[7, 1]))
    link, height, width = (
        control(window, name) for name in ("Link kernel across axes", "Kernel, height", "Kernel, width")
    )
    assert not link.isChecked()
    type_into(height, "11")
    assert values(window, "kernel", "ab") == [(11, 5), (11, 1)]
    assert (height.text(), width.text(), width.lineEdit().placeholderText()) == ("11", "", "mixed")
    press(window, "Down")
    assert values(window, "kernel", "ab") == [(10, 5), (10, 1)]
    click(link)
    assert values(window, "kernel", "ab") == [10, 10]


@pytest.mark.parametrize("setting", ["kernel", "stride"])
def test_unlinking_square_windows_keeps_their_widths(open_window, setting):
    # A pool's stride is its kernel until it is set.
    window = selecting(open_window, layer("a", "max_pool", kernel=3), layer("b", "max_pool", kernel=5))
    click(control(window, f"Link {setting} across axes"))
    type_into(control(window, f"{setting.capitalize()}, height"), "12")
    assert values(window, setting, "ab") == [(12, 3), (12, 5)]


def test_each_layer_keeps_the_padding_that_is_not_edited(open_window):
    window = selecting(open_window, conv("a", kernel=5, padding="same"), conv("b", padding=[[0, 1], [3, 4]]))
    type_into(control(window, "Padding, height"), "7")
    assert values(window, "padding", "ab") == [((7, 2), 2), ((7, 1), (3, 4))]
    click(control(window, "Uneven padding"), QPoint(6, 8))
    assert values(window, "padding", "ab") == [(7, 2), (7, 3)]


def test_explicit_padding_is_what_each_mode_came_to(open_window):
    window = selecting(open_window, conv("a", kernel=5, padding="same"), conv("b", kernel=3, padding="same"))
    choose(control(window, "Padding"), "explicit")
    assert values(window, "padding", "ab") == [2, 1]


def test_each_pad_layer_keeps_its_other_amounts(open_window):
    first, second = ((0, 0), (0, 0), (1, 2), (3, 4)), ((0, 0), (0, 0), (5, 6), (3, 8))
    window = selecting(open_window, layer("a", "pad", pads=first), layer("b", "pad", pads=second))
    assert [control(window, f"Axis 3, {end}").text() for end in ("before", "after")] == ["3", ""]
    type_into(control(window, "Axis 2, before"), "9")
    assert [pads[2:] for pads in values(window, "pads", "ab")] == [((9, 2), (3, 4)), ((9, 6), (3, 8))]
