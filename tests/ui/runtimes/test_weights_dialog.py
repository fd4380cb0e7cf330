import pytest
from PySide6.QtWidgets import QApplication

from tests.helpers import network
from tests.ui.driving import choose, click, control, press, type_into


@pytest.fixture
def asked(open_window):
    window = open_window(network([1, 12, 12, 32], layout="channels_last"))
    press(window, "Ctrl+Shift+K")
    return window, QApplication.activeModalWidget()


def listed(dialog):
    choices = control(dialog, "Layers with these weights")
    return [" ".join(choices.item(number).text().split()) for number in range(choices.count())]


def test_fills_in_kernel_channels_and_multiplier(asked):
    window, dialog = asked
    type_into(control(dialog, "Weight shape"), "3x3x32x2 in ONE")
    assert control(dialog, "Stored by").currentText() == "ONE"
    assert listed(dialog)[0] == "Depthwise convolution [H, W, C, M] kernel 3×3, 32 channels, multiplier 2"
    assert dialog.message.text() == "It goes below x and gives 1 × 10 × 10 × 64."
    press(dialog, "Return")
    added = window.document.network[window.document.current]
    assert (added.type, added.kernel, added.in_channels, added.multiplier) == ("depthwise_conv", (3, 3), 32, 2)
    window.document.undo()
    assert len(window.document.network.layers) == 1


def test_arrows_choose_another_reading_and_say_if_it_fits(asked):
    window, dialog = asked
    type_into(control(dialog, "Weight shape"), "3x3x32x2 in ONE")
    press(dialog, "Down")
    assert dialog.message.text().startswith("It will not fit below x: in_channels is 2")
    click(control(dialog, "Add layer"))
    assert window.document.network.layers[-1].type == "conv_transpose"


def test_the_chosen_runtime_replaces_a_typed_one(asked):
    _, dialog = asked
    type_into(control(dialog, "Weight shape"), "3x3x32x64 in ONE")
    choose(control(dialog, "Stored by"), "Keras")
    assert listed(dialog)[0] == "Convolution [H, W, I/g, O] kernel 3×3, 32 channels to 64"
    dialog.reject()


def test_bad_text_is_explained_and_adds_nothing(asked):
    window, dialog = asked
    type_into(control(dialog, "Weight shape"), "3x0x3")
    assert dialog.message.text().startswith("'0' is not a size")
    press(dialog, "Return")
    assert dialog.isVisible()
    type_into(control(dialog, "Weight shape"), "3x3x3 in ONE")
    assert dialog.message.text() == "No convolution of ONE has weights of 3 × 3 × 3."
    press(dialog, "Escape")
    assert not window.document.is_modified


def test_the_layer_goes_below_a_folded_group_and_not_into_every_use_of_its_block(open_window):
    window = open_window("resnet-50")
    press(window, "Ctrl+Shift+K")
    type_into(control(dialog := QApplication.activeModalWidget(), "Weight shape"), "2048x2048x1x1")
    press(dialog, "Return")
    names = list(window.document.network.positions)
    assert len(names) == 177 and names[-4:] == [window.document.current, "avgpool", "flatten", "fc"]
