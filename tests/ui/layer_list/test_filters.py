"""Every command under every filter does what it does to the same layers with nothing hidden."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from guiapp.core.layer import LAYER_TYPES
from guiapp.ui.layer_list.hidden import rows_of_hidden
from tests.helpers import conv, layer, network
from tests.ui.driving import add, click_row, press, rows


def block(name, source):
    return [
        conv(f"{name}.conv1", padding=1),
        layer(f"{name}.bn1", "batch_norm"),
        layer(f"{name}.relu1", "activation"),
        conv(f"{name}.conv2", padding=1),
        layer(f"{name}.bn2", "batch_norm"),
        layer(f"{name}.sum", "add", inputs=[source, f"{name}.bn2"]),
        layer(f"{name}.relu2", "activation"),
    ]


NET = network((1, 4, 8, 8), conv("stem", padding=1), *block("one", "stem"), *block("two", "one.relu2"), conv("head"))
ONE = [entry["name"] for entry in block("one", "")]
# The filter, the search, the first and last row that are clicked, and the layers that are meant.
VIEWS = {
    "hidden": (True, "", "one.conv1", "one.sum", ONE),
    "hidden, one row": (True, "", "one.conv1", "one.conv1", ONE[:3]),
    "searched": (False, "one.", "one.conv1", "one.relu2", ONE),
    "searched apart": (False, "conv", "one.conv1", "one.conv2", ["one.conv1", "one.conv2"]),
    "both": (True, "one.", "one.conv1", "one.sum", ONE),
    "both apart": (True, "conv", "one.conv1", "one.conv2", ONE[:5]),
}
COMMANDS = ["Del", "Ctrl+D", "Ctrl+/", "Ctrl+C", "Ctrl+X", "Ctrl+C Ctrl+V", "add", "to the end"]


def outcome(window, command):
    QApplication.clipboard().clear()
    window.list.view.setFocus()
    if command == "add":
        add(window, LAYER_TYPES["max_pool"])
    elif command == "to the end":
        window.list.view.move_selection(len(rows(window)))
    else:
        for keys in command.split():
            press(window, keys)
    found = window.document.network, QApplication.clipboard().text()
    assert found != (NET, "")
    return found


@pytest.mark.parametrize("view", VIEWS)
def test_every_command_under_every_filter(view, open_window):
    hides, search, first, last, meant = VIEWS[view]
    window = open_window(NET)
    for command in COMMANDS:
        window.list.hide_elementwise(False)
        window.document.open(NET)
        window.document.select(meant)
        wanted = outcome(window, command)
        window.document.open(NET)
        window.list.hide_elementwise(hides)
        window.list.search.setText(search)
        click_row(window, first)
        click_row(window, last, Qt.KeyboardModifier.ShiftModifier)
        assert outcome(window, command) == wanted, command
        press(window, "Ctrl+Z")
        assert window.document.network == NET


def test_a_copy_of_rows_that_lie_apart_reads_nothing_of_the_original(open_window):
    window = open_window(NET)
    window.document.select(["one.conv1", "one.conv2"])
    press(window, "Ctrl+D")
    first, second = (window.document.network[name] for name in window.document.selection)
    assert (first.inputs, second.inputs) == (("one.conv2",), (first.name,))


def test_a_row_moves_with_its_hidden_layers_and_past_those_of_others(open_window):
    plain = network((1, 4, 8, 8), *block("a", "")[:5], conv("head"))
    window = open_window(plain)
    window.list.hide_elementwise(True)
    click_row(window, "a.conv1")
    press(window, "Alt+Shift+Down")
    layers = window.document.network.layers
    assert [each.name for each in layers[1:]] == ["a.conv2", "a.bn2", "a.conv1", "a.bn1", "a.relu1", "head"]
    assert [each.inputs for each in layers[1:]] == [(each.name,) for each in layers[:-1]]
    press(window, "Alt+Shift+Up")
    assert window.document.network == plain


def test_a_selection_that_the_search_hides_is_left_alone(open_window):
    window = open_window(NET)
    click_row(window, "stem")
    window.list.search.setText("two.")
    for keys in ("Del", "Ctrl+X", "Ctrl+D", "Ctrl+/", "Alt+Shift+Down"):
        press(window, keys)
        assert window.document.network == NET
    add(window, LAYER_TYPES["max_pool"])
    assert window.document.current in rows(window)


def test_layers_at_the_start_of_a_branch_go_with_the_layer_that_they_lead_to():
    before = [layer("n", "batch_norm"), layer("r", "activation"), conv("c", padding=1)]
    net = network((1, 4, 8, 8), *before, layer("sum", "add", inputs=["x", "c"]), layer("last", "activation"))
    assert rows_of_hidden(net, {"n", "r", "last"}) == {"n": "c", "r": "c", "last": "sum"}


def test_keys_move_no_row_past_those_that_a_search_hides(open_window):
    window = open_window(NET)
    window.list.search.setText("conv1")
    click_row(window, "one.conv1")
    press(window, "Alt+Shift+Down")
    assert window.document.network == NET and "search" in window.status.notice.text()


def test_a_paste_puts_a_cut_group_back(open_window):
    window = open_window(NET)
    window.document.set_folded({"one", "two"})
    click_row(window, "one")
    press(window, "Ctrl+X")
    press(window, "Ctrl+V")
    assert window.document.network == NET


def test_a_cut_and_pasted_use_does_not_go_into_the_next_block(open_window):
    window = open_window("resnet-18")
    click_row(window, "layer1.1")
    press(window, "Ctrl+X")
    press(window, "Ctrl+V")
    assert window.document.analysis.totals.params == 11_689_512


def test_a_second_delete_takes_the_next_row_whole(open_window):
    window = open_window(NET)
    window.document.set_folded({"one", "two"})
    click_row(window, "one")
    press(window, "Del")
    press(window, "Del")
    assert list(window.document.network.positions) == ["x", "stem", "head"]


def test_a_layer_is_added_below_a_folded_row_and_not_into_it(open_window):
    window = open_window("resnet-50")
    count = len(window.document.network.layers)
    assert window.document.current not in rows(window)
    add(window, LAYER_TYPES["max_pool"])
    network, new = window.document.network, window.document.current
    assert len(network.layers) == count + 1 and network["avgpool"].inputs == (new,) and new in rows(window)
