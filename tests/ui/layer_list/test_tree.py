"""Folded groups in the list. Costs are derived by hand, or are torchvision's."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import guiapp
from guiapp.core.blocks.grouping import change_use
from guiapp.ui.layer_list.gutter import Edge, Gutter
from tests.helpers import conv, layer, network
from tests.ui.driving import click, click_row, press, row_centre, rows
from tests.ui.layer_list.test_list import CTRL, SHIFT, drag


def pair(name, **settings):
    return [conv(f"{name}.conv", padding=1, **settings), layer(f"{name}.act", "activation")]


NET = network(
    (1, 4, 8, 8), *pair("a"), *pair("b", bias=False), layer("sum", "add", inputs=["a.act", "b.act"]), conv("head", 1)
)
RUN = network((1, 4, 8, 8), *pair("s1"), *pair("s2"), *pair("s3"), *pair("down", stride=2))


@pytest.fixture
def folded(open_window):
    window = open_window(NET)
    window.document.set_folded({"a", "b"})
    return window


def click_arrow(window, name):
    click(window.list.view.viewport(), QPoint(window.list.view.painter.spine, row_centre(window, name).y()))


def test_a_stage_of_resnet_50_reads_as_published(open_window):
    shown = rows(open_window("resnet-50"))
    assert len(shown) <= 24
    assert [shown[f"layer{n}"].copies for n in (1, 2, 3, 4)] == [3, 4, 6, 3]
    stage = shown["layer3"]
    # torchvision's layer3 has 7,098,368 parameters.
    assert (stage.output, stage.cells["field"], stage.costs) == ("1024 × 14 × 14", "267", ("7.1 M params",))
    assert shown["fc"].marks.role == "output"


def test_a_group_has_its_share_of_the_cost(folded):
    # 4·4·9 weights at 64 places in a and in b, and 4·4 in the head.
    assert rows(folded)["a"].share == pytest.approx(9 / 19) and rows(folded)["a"].measured == "9.22 k"
    folded.list.show_costs(["params"])
    assert rows(folded)["a"].cells["params"] == "148" and rows(folded)["a"].share == pytest.approx(148 / 312)
    folded.list.show_costs([])
    folded.document.apply(NET.with_input_shape(("N", 4, 8, 8)), "Shape")
    assert rows(folded)["a"].share == pytest.approx(9 / 19)


def test_the_arrow_folds_and_leaves_the_selection(folded):
    click_row(folded, "head")
    click_arrow(folded, "a")
    assert list(rows(folded)) == ["x", "a", "a.conv", "a.act", "b", "sum", "head"]
    assert rows(folded)["a.conv"].label == "conv" and folded.document.folded == {"b"}
    click_arrow(folded, "a")
    assert folded.document.folded == {"a", "b"} and folded.document.selection == ("head",)


def test_keys_walk_the_tree(folded):
    click_row(folded, "a")
    both = ("a.conv", "a.act")
    steps = [
        ("Right", both, {"b"}),
        ("Right", ("a.conv",), {"b"}),
        ("Down", ("a.act",), {"b"}),
        ("Left", both, {"b"}),
        ("Left", both, {"a", "b"}),
        ("Down", ("b.conv", "b.act"), {"a", "b"}),
        ("9", ("b.conv", "b.act"), set()),
        ("Alt+Down", ("b.conv",), set()),
        ("Alt+Up", ("a.act",), set()),
        ("1", ("a.act",), {"a", "b"}),
    ]
    for key, selection, groups in steps:
        press(folded, key)
        assert (folded.document.selection, folded.document.folded) == (selection, groups), key
    assert folded.list.view.picture.rows[1].holds == "selected: act"


def test_a_range_takes_folded_groups_whole_and_open_ones_as_far_as_it_goes(folded):
    folded.document.fold("b", False)
    click_row(folded, "a")
    click_row(folded, "b.conv", SHIFT)
    assert folded.document.selection == ("a.conv", "a.act", "b.conv")
    click_row(folded, "b")
    click_row(folded, "b.act", CTRL)
    assert folded.document.selection == ("b.conv",)


def test_commands_take_a_folded_group_whole(folded):
    click_row(folded, "b")
    press(folded, "Ctrl+/")
    assert rows(folded)["b"].state == "off"
    press(folded, "Del")
    assert list(rows(folded)) == ["x", "a", "sum", "head"]
    press(folded, "Ctrl+Z")
    assert list(rows(folded)) == ["x", "a", "b", "sum", "head"]


def test_rows_move_past_a_folded_group_and_groups_move_whole(folded):
    drag(folded, "b", below="head")
    assert list(rows(folded)) == ["x", "a", "sum", "head", "b"]
    click_row(folded, "head")
    press(folded, "Alt+Shift+Down")
    assert list(folded.document.network.positions)[-3:] == ["b.conv", "b.act", "head"]


def test_a_layer_steps_over_an_open_use(open_window):
    window = open_window("resnet-18")
    window.document.set_folded(())
    click_row(window, "maxpool")
    press(window, "Alt+Shift+Down")
    positions = window.document.network.positions
    assert positions["layer1.1.out"] + 1 == positions["maxpool"] == positions["layer2.0.conv1"] - 1


def test_the_gutter_wires_folded_rows(folded):
    edges = folded.list.view.rows.gutter.edges(0, 5)
    assert edges == {Edge(0, 1, 0), Edge(1, 2, 0), Edge(2, 3, 0), Edge(3, 4, 0), Edge(1, 3, 1)}
    folded.document.fold("b", False)
    assert Edge(1, 3, 0) in folded.list.view.rows.gutter.edges(0, 7)


def test_the_skips_of_a_dense_block_are_few_in_any_one_screen():
    layers, made = [], ["x"]
    for n in range(60):
        layers += [layer(f"cat{n}", "concat", inputs=["x", *made]), conv(f"conv{n}", 1)]
        made.append(f"conv{n}")
    net = network((1, 4, 8, 8), *layers)
    assert len(Gutter(net, net.positions).edges(60, 80)) < 150


def test_an_error_shows_through_a_folded_row(folded):
    folded.document.change("b.conv", "kernel", 11)
    shown = rows(folded)
    assert (shown["b"].state, shown["b"].output, shown["b"].costs) == ("error", "conv does not fit", ())
    assert (shown["a"].state, shown["head"].state) == ("fits", "waits")
    assert "100.0% of the known MACs" in folded.list.view.rows.index(1).data(Qt.ItemDataRole.AccessibleTextRole)


def test_a_warning_shows_through_a_folded_row(folded):
    # A kernel of 3 with a stride of 2 overlaps unevenly, which gives a checkerboard.
    up = layer("b.up", "conv_transpose", out_channels=4, kernel=3, stride=2)
    folded.document.apply(network((1, 4, 8, 8), *pair("a"), up, layer("b.act", "activation")), "Edit")
    assert (rows(folded)["a"].marks.warnings, rows(folded)["b"].marks.warnings) == (0, 1)


def test_a_branch_that_nothing_reads_is_marked(open_window):
    net = network((1, 4, 8, 8), *pair("side"), conv("head", inputs=["x"]))
    window = open_window(net)
    assert [row.marks.role for row in rows(window).values()] == ["", "unread", "", "unread", "output"]
    window.document.apply(net.with_outputs(("head",)), "Outputs")
    assert [row.marks.role for row in rows(window).values()] == ["", "unused", "unused", "unused", "output"]


def test_like_neighbours_share_a_row_until_it_is_opened(open_window):
    window = open_window(RUN)
    window.list.view.fold_to(1)
    assert [(row.label, row.copies) for row in rows(window).values()] == [("x", 1), ("s1–3", 3), ("down", 1)]
    assert rows(window)["s1 … s3"].costs == ("444 params",)
    click_row(window, "s1 … s3")
    press(window, "Right")
    assert list(rows(window)) == ["x", "s1", "s2", "s3", "down"]
    assert window.document.selection == ("s1.conv", "s1.act")
    press(window, "Left")
    assert list(rows(window)) == ["x", "s1 … s3", "down"]


@pytest.mark.parametrize(
    ("change", "shown"), [({"repeat": 0}, (0, "left out", "waits")), ({"enabled": False}, (1, "off", "off"))]
)
def test_a_use_without_layers_keeps_its_row(open_window, change, shown):
    net = change_use(guiapp.example("resnet-18"), "layer1", **change)
    window = open_window(net)
    row = rows(window)["layer1"]
    assert list(rows(window))[4:7] == ["maxpool", "layer1", "layer2"] and (row.copies, row.output, row.state) == shown
    click_row(window, "layer1")
    press(window, "Alt+Shift+Up")
    assert window.document.use == "layer1" and window.document.network == net


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("stride 2", ["down.conv"]),
        ("STRIDE 3", []),
        ("4x4x4", ["down.conv", "down.act"]),
        ("conv 3 × 3 field 5", ["s2.conv"]),
        ("output", ["down.act"]),
        ("<b>(", []),
    ],
)
def test_search_finds_what_rows_display(open_window, query, found):
    window = open_window(RUN)
    window.list.view.fold_to(1)
    window.list.search.setText(query)
    assert list(window.list.view.rows.positions) == found
    window.list.search.clear()
    assert len(rows(window)) == 3


def test_search_finds_a_block_by_its_name(open_window):
    window = open_window("u-net")
    window.list.search.setText("decoder channels 8")
    assert list(rows(window)) == ["decoder4"]
    click_arrow(window, "decoder4")
    assert len(rows(window)) > 1 and "decoder4" in window.document.folded


def test_a_layer_found_in_a_folded_group_is_renamed_in_sight(folded):
    press(folded, "Ctrl+F")
    QTest.keyClicks(folded.focusWidget(), "b.act\r")
    press(folded, "Esc")
    press(folded, "F2")
    QTest.keyClicks(folded.focusWidget(), "b.<i>relu\r")
    assert rows(folded)["b.<i>relu"].label == "<i>relu"
    tip = folded.list.view.rows.index(4).data(Qt.ItemDataRole.ToolTipRole)
    assert "&lt;i&gt;relu" in tip


def test_a_group_and_a_layer_may_have_one_name(open_window):
    window = open_window(network((1, 4, 8, 8), *pair("a"), conv("a", 1)))
    view = window.list.view
    assert [view.rows.row(n).family for n in (1, 4)] == ["group", "convolution"]
    view.select_row(4)
    assert window.document.selection == ("a",) and view.group is None


def test_the_local_field_stands_beside_the_field(open_window):
    gate = [layer("se.pool", "global_pool"), layer("se.scale", "mul", inputs=["c", "se.pool"])]
    net = network((1, 4, 8, 8), conv("c", padding=1), *gate)
    shown = rows(open_window(net))
    assert (shown["c"].local_field, shown["se"].local_field, shown["se"].cells["field"]) == ("", "3", "10")
