import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication, QFileDialog

import guiapp
from guiapp.formats.export import export, source_code
from tests.helpers import conv, layer, network
from tests.ui.driving import choose, click, click_row, control, open_box, press

SMALL = network((1, 3, 16, 16), conv("first"), conv("second", out_channels=8), layer("pool", "max_pool", kernel=2))


def opened(open_window, shown=SMALL):
    window = open_window(shown)
    press(window, window.actions_by_name["Code"].shortcut().toString())
    return window, control(window, "Code")


def code_of(shown, to="pytorch"):
    return source_code(guiapp.analyse(shown), to).text


def marked(view):
    return [mark.cursor.block().text().strip() for mark in view.extraSelections()]


def save_as(window, monkeypatch, path, kind):
    def answer(parent, title, suggested, filters, chosen, options):
        return str(path), next(each for each in filters.split(";;") if kind in each)

    monkeypatch.setattr(QFileDialog, "getSaveFileName", answer)
    click(control(window, "Save the code"))


def test_the_code_follows_edits_and_undo(open_window):
    window, view = opened(open_window)
    assert "self.second = nn.Conv2d(4, 8, kernel_size=3)" in view.toPlainText()
    window.document.change("first", "out_channels", 24)
    assert "self.second = nn.Conv2d(24, 8, kernel_size=3)" in view.toPlainText()
    for name, keys in (("second", "Ctrl+D"), ("pool", "Del"), ("first", "Ctrl+/"), ("first", "Ctrl+Z")):
        click_row(window, name)
        before = view.toPlainText()
        press(window, keys)
        assert before != view.toPlainText() == code_of(window.document.network).rstrip("\n")


def test_the_framework_is_chosen_copied_and_remembered(open_window):
    window, view = opened(open_window)
    choose(control(window, "Framework"), "Keras")
    assert "layers.Conv2D(8, kernel_size=3" in view.toPlainText()
    click(control(window, "Copy the code"))
    assert QApplication.clipboard().text() == code_of(SMALL, "keras")
    other = open_window(SMALL)
    QApplication.clipboard().clear()
    press(other, "Ctrl+Shift+J")
    assert QApplication.clipboard().text().startswith("import keras")


def test_lines_and_layers_select_each_other(open_window):
    window, view = opened(open_window)
    click_row(window, "first")
    assert marked(view) == ["self.first = nn.Conv2d(3, 4, kernel_size=3)", "x = self.first(x)  # (1, 4, 14, 14)"]
    line = QTextCursor(view.document().find("self.second = ").block())
    click(view.viewport(), view.cursorRect(line).center() + QPoint(40, 0))
    assert window.document.current == "second"


def test_the_usual_keys_copy_text_and_not_layers(open_window):
    window, view = opened(open_window)
    press(window, "Ctrl+A")
    press(window, "Ctrl+C")
    assert QApplication.clipboard().text() == view.toPlainText()


def test_a_network_that_does_not_fit_shows_why_and_no_old_code(open_window):
    window, view = opened(open_window)
    window.document.change("second", "kernel", 99)
    assert not view.isVisible() and not control(window, "Copy the code").isEnabled()
    assert "second: The window spans 99 cells" in window.panels.current.reasons.text()
    press(window, "Ctrl+Shift+J")
    assert "must fit" in open_box(window).text()
    open_box(window).close()
    window.document.undo()
    assert view.isVisible()


def test_concealed_results_hide_the_code(open_window):
    window, view = opened(open_window)
    window.document.conceal(True)
    assert not view.isVisible()
    window.document.conceal(False)
    assert view.isVisible()


def test_a_long_network_catches_up_after_a_pause_but_copies_at_once(open_window, qtbot):
    window, view = opened(open_window, network((1, 3, 8, 8), *(conv(f"c{n}", kernel=1) for n in range(400))))
    window.document.change("c200", "out_channels", 77)
    click(control(window, "Copy the code"))
    assert "nn.Conv2d(77, 4" in QApplication.clipboard().text()
    assert view.is_stale
    qtbot.waitUntil(lambda: "nn.Conv2d(77, 4" in view.toPlainText())
    assert not view.is_stale


@pytest.mark.parametrize(
    ("typed", "kind", "written", "to"),
    [("a", "Keras", "a.py", "keras"), ("a.py", "ONNX", "a.onnx", "onnx"), ("a.ONNX", "PyTorch", "a.ONNX", "onnx")],
)
def test_saving(open_window, qtbot, monkeypatch, tmp_path, typed, kind, written, to):
    window, _ = opened(open_window)
    save_as(window, monkeypatch, tmp_path / typed, kind)
    qtbot.waitUntil(lambda: window.status.notice.text() == f"Exported {written}.", timeout=30_000)
    assert (tmp_path / written).read_bytes() == export(guiapp.analyse(SMALL), to)


def test_the_opened_model_is_never_saved_over(open_window, monkeypatch, tmp_path):
    window, _ = opened(open_window)
    (model := tmp_path / "trained.onnx").write_bytes(b"weights")
    window.files.adopt(SMALL, model)
    save_as(window, monkeypatch, model, "ONNX")
    assert "was read from" in open_box(window).text()
    open_box(window).close()
    assert model.read_bytes() == b"weights"
