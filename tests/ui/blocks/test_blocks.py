import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QLabel

from tests.helpers import conv, layer, network
from tests.ui.driving import answer_next_box, choose, click, click_row, control, pick, press, type_into

NET = network((1, 4, 20, 20), conv("a", padding=1), layer("r", "activation"), conv("z"))


@pytest.fixture
def window(open_window):
    return open_window(NET)


@pytest.fixture
def block(window):
    """`a` and `r` are the use `block1`, which is selected."""
    window.document.select(["a", "r"])
    press(window, "Ctrl+Shift+B")
    return window


def names(window):
    return list(window.document.network.positions)[1:]


def answer(window, text):
    (dialog,) = (each for each in window.findChildren(QDialog) if each.isVisible())
    dialog.box.selectAll()
    QTest.keyClicks(dialog.box, f"{text}\r")
    if not dialog.isVisible():
        window.activateWindow()
    return dialog


def key(window, keys):
    window.list.view.setFocus()
    press(window, keys)


def test_a_use_has_a_form_and_stays_selected_as_it_repeats(block):
    assert block.form.name.text() == "block1" and not block.form.kind.isVisible()
    type_into(control(block, "Repeat"), "12")
    assert len(block.document.selection) == 24 and block.form.use_page.facts.shown["Parameters"] == "1,776"  # 12 × 148
    press(block, "Ctrl+Z")
    assert names(block) == ["block1.a", "block1.r", "z"]


def test_a_use_without_layers_is_not_mistaken_for_the_layer_before(block):
    type_into(control(block, "Repeat"), "0")
    assert names(block) == ["z"] and block.form.name.text() == "block1"
    click_row(block, "z")
    assert block.form.name.text() == "z"
    press(block, "Up")
    assert block.form.name.text() == "block1" and control(block, "Repeat").text() == "0"
    key(block, "Ctrl+D")
    assert names(block) == ["z"] and "no layers" in block.status.notice.text()
    key(block, "Del")
    assert list(block.document.network.positions) == ["x", "z"] and not block.document.network.structure


def test_an_edit_in_a_block_changes_every_use_until_one_is_detached(block):
    key(block, "Ctrl+D")
    click_row(block, "block1.a")
    assert block.form.note.text.text() == "In the block 'block'.\nAn edit changes both uses."
    type_into(control(block, "Out channels"), "6")
    click(control(block, "Detach"))
    type_into(control(block, "Out channels"), "7")
    assert [block.document.network[f"block{n}.a"].out_channels for n in (1, 2)] == [7, 6]
    assert "changes" not in block.form.note.text.text()


def test_switching_a_use_off_leaves_the_others_on(block):
    key(block, "Ctrl+D")
    before = block.document.network
    key(block, "Ctrl+/")
    assert names(block) == ["block1.a", "block1.r", "z"] and block.document.network["block1.a"].enabled
    key(block, "Ctrl+/")
    assert block.document.network == before


def test_ungrouping_gives_the_layers_back(block):
    key(block, "Ctrl+U")
    assert block.document.network == NET and block.document.selection == ("a", "r")


def test_an_unknown_name_in_a_block_may_become_an_argument(block):
    key(block, "Ctrl+D")
    click_row(block, "block2.a")
    type_into(control(block, "Out channels"), "2 * c")
    press(block, "Shift+Return")
    press(block, "Ctrl+Shift+Up")
    assert control(block, "Argument c").text() == "2" and not block.variables.isVisible()
    type_into(control(block, "Argument c"), "5")
    assert [block.document.network[f"block{n}.a"].out_channels for n in (1, 2)] == [4, 10]
    type_into(control(block, "Argument c"), "")
    assert block.document.network["block2.a"].out_channels == 4 and control(block, "Argument c").text() == ""


def test_an_argument_may_count_the_copies_whichever_copy_is_selected(block):
    click(control(block, "Argument"))
    answer(block, "d = 1")
    type_into(control(block, "Repeat"), "3")
    click_row(block, "block1.1.a")
    type_into(control(block, "Dilation, height"), "d")
    click(control(block, "Show the use"))
    type_into(control(block, "Argument d"), "2 ** i")
    assert [block.document.network[f"block1.{n}.a"].dilation for n in range(3)] == [1, 2, 4]
    assert control(block, "Argument d").result == "= 2"


def test_a_box_takes_arithmetic_and_shows_it_with_its_result(window):
    click_row(window, "a")
    type_into(box := control(window, "Out channels"), "128*2")
    click_row(window, "z")
    click_row(window, "a")
    assert (box.text(), box.result, window.document.network["a"].out_channels) == ("128*2", "= 256", 256)
    type_into(box, "8")
    assert box.result == "" and not window.document.network.structure


def test_an_unknown_name_becomes_a_variable_that_keeps_the_value_and_steps(window):
    assert not window.variables.isVisible()
    click_row(window, "a")
    type_into(control(window, "Out channels"), "2 * width")
    click(control(window, "Make it a variable"))
    assert window.document.network.variables == {"width": 2} and window.document.network["a"].out_channels == 4
    control(window, "Variable width").setFocus()
    press(window, "Up")
    press(window, "Up")
    assert control(window, "Out channels").result == "= 8"
    press(window, "Ctrl+Z")
    press(window, "Ctrl+Z")
    assert window.document.network == NET and not window.variables.isVisible()


def test_a_step_of_a_setting_that_is_an_argument_is_for_that_use(window):
    for _ in range(2):
        pick(window, "conv, norm")
    click_row(window, "conv_block2.conv")
    control(window, "Stride, height").setFocus()
    press(window, "Up")
    assert [window.document.network[f"conv_block{n}.conv"].stride for n in (1, 2)] == [1, 2]
    assert control(window, "Stride, height").text() == "stride"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("Variable n", "m", "cycle"),
        ("Variable n", "4 // (2 - 2)", "divides by zero"),
        ("Variable n", "2 ** 20", "limit"),
        ("Repeat", "n ** 15", "50,000"),
        ("Repeat", "1 - n", "negative"),
        ("Repeat", "", "needs a value"),
    ],
)
def test_what_cannot_unfold_is_explained_and_loses_nothing(block, name, text, words):
    type_into(control(block, "Repeat"), "n")
    press(block, "Return")
    type_into(control(block, "Variable n"), "2")
    press(block, "Ctrl+Shift+N")
    answer(block, "m = n + 1")
    before = block.document.network
    type_into(control(block, name), text)
    assert words in (block.form if name == "Repeat" else block.variables).live.complaint.text()
    block.list.view.setFocus()
    assert block.document.network == before and words in block.status.notice.text()


def test_a_variable_is_renamed_and_removed_from_its_name(window):
    pick(window, "conv ch=2*w")
    for text, then in (("&Rename…", {"width": 2}), ("Re&move", {})):
        click(control(window, f"Rename or remove {next(iter(window.document.network.variables))}"))
        menu = QApplication.activePopupWidget()
        action = next(action for action in menu.actions() if action.text() == text)
        click(menu, menu.actionGeometry(action).center())
        if then:
            assert "not a name" in answer(window, "<b>w").complaint.text()
            answer(window, "width")
        assert window.document.network.variables == then and window.document.network["conv1"].out_channels == 4


def test_the_channels_that_a_ready_block_takes_follow_edits_above(window):
    pick(window, "inverted ch=8")
    key(window, "Ctrl+D")
    expanded = [f"inverted{n}.0.expand.0.conv" for n in (1, 2)]
    assert [window.document.network[name].out_channels for name in expanded] == [24, 48]
    click_row(window, "z")
    type_into(control(window, "Out channels"), "10")
    assert [window.document.network[name].out_channels for name in expanded] == [60, 48]


@pytest.mark.parametrize(("line", "words"), [("conv colour=2", "has no 'colour'"), ("residual stride=0", "at least 1")])
def test_the_palette_stays_open_on_a_bad_setting(window, line, words):
    pick(window, line)
    palette = QApplication.activePopupWidget()
    assert words in palette.about.text() and window.document.network == NET
    palette.close()


def test_a_kept_block_is_in_the_palette_of_other_networks(block):
    type_into(control(block, "Block name"), "mine")
    press(block, "Return")
    key(block, "Ctrl+Shift+L")
    asked = answer_next_box(block, "Yes")
    key(block, "Ctrl+Shift+L")
    assert "Replace it?" in asked[0]
    block.document.open(NET)
    block.activateWindow()
    QApplication.processEvents()
    pick(block, "mine repeat=2")
    assert names(block)[3:] == ["mine1.0.a", "mine1.0.r", "mine1.1.a", "mine1.1.r"]


def test_the_clipboard_carries_blocks_and_variables(block):
    type_into(control(block, "Repeat"), "depth")
    press(block, "Return")
    key(block, "Ctrl+C")
    block.document.open(NET)
    key(block, "Ctrl+V")
    type_into(control(block, "Variable depth"), "2")
    assert names(block)[3:] == ["block1.0.a", "block1.0.r", "block1.1.a", "block1.1.r"]


def test_branches_are_added_and_merged_in_one_step_each(window):
    click_row(window, "r")
    key(window, "Ctrl+Shift+A")
    click_row(window, "r", Qt.KeyboardModifier.ControlModifier)
    pick(window, "", "Ctrl+Shift+E")
    assert window.document.network["z"].inputs == ("concat1",) and window.document.analysis["concat1"].shape[1] == 8
    click_row(window, "r")
    pick(window, "max pool k=3 stride=1 pad=1", enter="Shift+Return")
    assert window.document.network["pool1"].inputs == ("a",) and window.document.analysis["concat1"].shape[1] == 12
    click_row(window, "concat1")
    for _ in range(3):
        click(control(window, "Add an input"))
    assert window.document.network["concat1"].inputs[3:] == ("a", "x")
    assert not control(window, "Add an input").isEnabled()


def test_a_layer_goes_into_a_block_below_a_row_of_it_and_after_a_selected_use(block):
    pick(block, "dropout")
    click_row(block, "block1.r")
    pick(block, "conv")
    assert names(block) == ["block1.a", "block1.r", "block1.conv1", "dropout1", "z"]
    assert block.document.analysis["block1.conv1"].shape == (1, 4, 20, 20)


def test_padding_is_one_edit_unless_uneven(window):
    click_row(window, "a")
    type_into(control(window, "Padding, height"), "2")
    assert window.document.network["a"].padding == 2
    uneven = control(window, "Uneven padding")
    QTest.keyClick(uneven, Qt.Key.Key_Space)
    type_into(control(window, "Padding after, width"), "0")
    assert window.document.analysis["a"].shape == (1, 4, 20, 20)
    QTest.keyClick(uneven, Qt.Key.Key_Space)
    assert window.document.network["a"].padding == 2


@pytest.mark.parametrize(
    ("text", "is_met"), [("4 x 18 x 18", True), ("1, ?, 18, 18", True), ("20x20", False), ("x", False), ("", True)]
)
def test_what_is_expected_is_a_shape_or_a_layer(window, text, is_met):
    click_row(window, "z")
    window.form.page.expander.setChecked(True)
    type_into(control(window, "Expect"), text)
    press(window, "Tab")
    assert bool(window.document.network["z"].expect) == bool(text)
    assert any(p.layer == "z" and p.severity != "note" for p in window.document.analysis.problems) != is_met


def test_the_last_sizes_can_be_expected_of_a_layer_that_fails_what_is_expected(window):
    window.document.change("z", "expect", [1, 1, 1, 1])
    click_row(window, "z")
    type_into(control(window, "Expect"), "18 x 18")
    assert not window.document.analysis.errors


def test_the_last_sizes_can_be_expected_of_a_use(block):
    type_into(control(block, "Expect"), "20 x 20")
    assert block.document.network.structure.entries[1].expect == ("...", 20, 20)
    assert not block.document.analysis.errors


@pytest.mark.parametrize("then", ["Ctrl+S", "Alt+Down"])
def test_a_typed_name_of_a_block_counts_without_enter(block, then, tmp_path):
    block.files.save_to(path := tmp_path / "net.convscope.json")
    type_into(control(block, "Block name"), "stage")
    press(block, then)
    assert [*block.document.network.structure.blocks] == ["stage"]
    assert ("stage" in path.read_text()) == (then == "Ctrl+S")


def test_a_use_reads_and_expects_what_is_chosen(block):
    key(block, "Ctrl+D")
    choose(control(block, "Input 1"), "x  ·  4 × 20 × 20")
    type_into(control(block, "Expect"), "x")
    use = block.document.network.structure.entries[2]
    assert (use.inputs, use.expect) == (("x",), "x")


def test_names_stay_text(block):
    markup = "<img src=x>&<b>"
    type_into(control(block, "Block name"), markup)
    press(block, "Return")
    press(block, "F2")
    QTest.keyClicks(block.focusWidget(), f"{markup}\r")
    assert block.document.use == markup
    type_into(control(block, "Repeat"), markup)
    assert markup in block.form.complaint.text()
    click_row(block, f"{markup}.a")
    assert markup in block.form.note.text.text()
    press(block, "Ctrl+K")
    palette = QApplication.activePopupWidget()
    QTest.keyClicks(palette.search, "<img")
    assert palette.choices.item(0).text() == markup and markup in palette.about.text()
    labels = [each for parent in (palette, block.form, block.variables) for each in parent.findChildren(QLabel)]
    assert {each.textFormat() for each in labels} == {Qt.TextFormat.PlainText}
    palette.close()
