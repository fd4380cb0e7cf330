"""The window with a source file: following it as it is saved, and patching it."""

import threading

import pytest
from PySide6.QtWidgets import QApplication

import guiapp
from guiapp.formats.running import process
from guiapp.ui.code import following
from guiapp.ui.code.following import Follower
from tests.formats.patches.test_edits import NET
from tests.ui.driving import answer_next_box, click, open_box


@pytest.fixture
def path(tmp_path):
    (tmp_path / "project").mkdir()
    (path := tmp_path / "project/net.py").write_text(NET)
    return path


@pytest.fixture
def window(open_window, path):
    window = open_window()
    window.files.adopt(guiapp.load(path), path)
    return window


def save(path, text):
    """As editors do: a new file takes the name."""
    path.with_suffix(".tmp").write_text(text)
    path.with_suffix(".tmp").replace(path)


def banner_of(window, qtbot):
    follower = window.findChild(Follower)
    qtbot.waitUntil(lambda: bool(follower.banner) and follower.banner.card.isVisible())
    return follower.banner


def patch_panel(window, qtbot):
    panel = window.panels.open("Code")
    qtbot.waitUntil(lambda: panel.apply.isVisible() and panel.apply.isEnabled())
    return panel


def test_saves_are_followed_and_the_place_is_kept(window, path, qtbot, monkeypatch):
    monkeypatch.setattr(process, "run", pytest.fail)
    document = window.document
    document.select(["two.conv"])
    document.fold("one")
    for stride, write in ((1, save), (3, save), (4, type(path).write_text)):
        write(path, "# moved down\n" * stride + NET.replace("stride=2", f"stride={stride}"))
        qtbot.waitUntil(lambda stride=stride: document.network["stem"].stride == stride)
        assert (document.selection, document.folded, document.is_modified) == (("two.conv",), {"one"}, False)
        assert document.changed_by_saving == {"stem"}
        assert window.status.notice.text() == "net.py was saved: stem changed."


def test_a_save_in_two_steps_shows_only_the_whole(window, path, qtbot, monkeypatch):
    """The first step is sound code, and is read while the editor is given time to finish."""
    strides, load = [], following.load

    def load_and_save_again(*arguments, **options):
        monkeypatch.setattr(following, "load", load)
        network = load(*arguments, **options)
        save(path, NET.replace("stride=2", "stride=4"))
        return network

    monkeypatch.setattr(following, "load", load_and_save_again)
    window.document.changed.connect(lambda: strides.append(window.document.network["stem"].stride))
    save(path, NET.replace("stride=2", "stride=3"))
    qtbot.waitUntil(lambda: bool(strides))
    assert strides == [4]


def test_an_imported_file_is_followed(window, path, qtbot):
    head, _, tail = NET.partition("class Net")
    (parts := path.with_name("parts.py")).write_text(head)
    save(path, f"import torch\nfrom torch import nn\nfrom parts import Block, SIDE\nclass Net{tail}")
    qtbot.waitUntil(lambda: window.document.network["one.conv"].file == "parts.py")
    save(parts, head.replace("size=3", "size=7"))
    qtbot.waitUntil(lambda: window.document.network["one.conv"].kernel == (7, 7))


@pytest.mark.parametrize("text", [NET.replace("self.pool(x)", "self.pool(x"), "", None])
def test_the_last_good_state_outlasts_a_bad_save(text, window, path, qtbot):
    good = window.document.network
    path.unlink() if text is None else save(path, text)
    banner = banner_of(window, qtbot)
    assert "last version that could be read" in banner.text.text()
    assert window.document.network is good
    save(path, NET.replace("stride=2", "stride=1"))
    qtbot.waitUntil(lambda: window.document.network["stem"].stride == 1)
    assert not banner.card.isVisible()


def test_it_asks_before_it_drops_edits(window, path, qtbot):
    window.document.change("stem", "kernel", 5)
    save(path, NET.replace("stride=2", "stride=1"))
    banner = banner_of(window, qtbot)
    assert window.document.network["stem"].kernel == 5
    click(banner.reload)
    assert (window.document.network["stem"].kernel, window.document.network["stem"].stride) == ((3, 3), 1)


def test_edits_that_reach_the_file_need_no_question(window, path, qtbot):
    window.document.change("stem", "stride", 1)
    save(path, NET.replace("stride=2", "stride=1"))
    qtbot.waitUntil(lambda: not window.document.is_modified)


def test_a_network_file_is_followed_but_not_the_windows_own_saves(window, path, qtbot):
    window.document.change("stem", "stride", 3)
    window.files.save_to(saved := path.with_name("net.convscope.json"))
    window.document.change("stem", "stride", 4)
    window.files.save()
    window.findChild(Follower).check()
    assert window.document.history.canUndo()
    save(saved, saved.read_text().replace('"stride": 4', '"stride": 1'))
    qtbot.waitUntil(lambda: window.document.network["stem"].stride == 1)


def test_a_file_that_was_run_is_run_again(open_window, path, qtbot):
    pytest.importorskip("torch")
    window = open_window()
    window.files.adopt(guiapp.load(path, run=True), path)
    save(path, NET.replace("stride=2", "stride=1"))
    qtbot.waitUntil(lambda: window.document.analysis["stem"].shape == (1, 8, 30, 30), timeout=120_000)
    assert hasattr(window.document.network, "request")


def test_a_cancelled_reading_says_that_the_file_is_newer(window, path, qtbot, monkeypatch):
    go_on, load = threading.Event(), following.load
    monkeypatch.setattr(following, "MOST_LAYERS_AT_ONCE", 0)
    monkeypatch.setattr(following, "load", lambda *given, **named: go_on.wait(60) and load(*given, **named))
    save(path, NET.replace("stride=2", "stride=1"))
    qtbot.waitUntil(lambda: window.files.task is not None)
    window.files.task.cancel()
    go_on.set()
    assert "This is an earlier version" in banner_of(window, qtbot).text.text()
    assert window.document.network["stem"].stride == 2


def test_a_save_waits_for_the_reading_of_another_file(window, path, qtbot, monkeypatch):
    go_on, read = threading.Event(), []
    monkeypatch.setattr(following, "MOST_LAYERS_AT_ONCE", 0)
    window.files.read("other", lambda progress: go_on.wait(60), read.append, pytest.fail)
    save(path, NET.replace("stride=2", "stride=1"))
    window.findChild(Follower).check()
    go_on.set()
    qtbot.waitUntil(lambda: window.document.network["stem"].stride == 1)
    assert read == [True]


def test_an_edit_is_copied_applied_and_taken_back(window, path, qtbot):
    window.document.change("stem", "stride", 1)
    panel = patch_panel(window, qtbot)
    click(panel.copy)
    assert "+        self.stem = nn.Conv2d(3, 8, (3, 3), stride=1)\n" in QApplication.clipboard().text()
    assert path.read_text() == NET
    click(panel.apply)
    assert path.read_text() == NET.replace("stride=2", "stride=1")
    assert not window.document.is_modified
    click(panel.take_back)
    assert (path.read_text(), window.document.network["stem"].stride) == (NET, 2)


def test_a_later_save_ends_the_way_back(window, path, qtbot):
    window.document.change("stem", "stride", 1)
    panel = patch_panel(window, qtbot)
    click(panel.apply)
    save(path, NET.replace("stride=2", "stride=3"))
    qtbot.waitUntil(lambda: not panel.take_back.isVisible())
    assert "stride=3" in panel.view.toPlainText()


def test_a_patch_is_not_applied_over_a_newer_file(window, path, qtbot):
    window.document.change("stem", "stride", 1)
    panel = patch_panel(window, qtbot)
    save(path, newer := f"{NET}# more\n")
    click(panel.apply)
    box = open_box(window)
    assert "has changed since it was read" in box.text()
    box.close()
    assert (path.read_text(), window.document.network["stem"].stride) == (newer, 1)


def test_the_panel_says_why_there_is_no_patch(window, qtbot):
    window.document.change("one.conv", "dilation", 2)
    panel = window.panels.open("Code")
    qtbot.waitUntil(lambda: "also makes two.conv" in panel.reasons.text())
    assert not panel.apply.isEnabled()


def test_pasted_code_is_patched_in_the_window(open_window, qtbot):
    from guiapp.formats.code import read_source

    window = open_window(read_source(NET))
    window.document.change("stem", "stride", 1)
    click(patch_panel(window, qtbot).apply)
    assert window.document.network.source == NET.replace("stride=2", "stride=1")


def test_the_status_line_says_whether_the_file_has_the_edits(window, qtbot):
    window.document.change("stem", "stride", 1)
    assert "unchanged" in window.status.notice.text()
    click(patch_panel(window, qtbot).apply)
    qtbot.waitUntil(lambda: window.status.notice.text().startswith("Patched net.py"))


def test_the_question_on_unsaved_edits_does_not_promise_to_write_the_code(window):
    window.document.change("stem", "stride", 1)
    asked = answer_next_box(window, "Cancel")
    assert not window.files.may_discard()
    assert asked == ["Save the changes as a network file? net.py stays as it is."]
