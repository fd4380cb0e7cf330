"""Using the window as a person does, and reading what it displays."""

from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from guiapp.core.adding.starters import add_layer


def press(window, keys):
    """Press a shortcut such as "Ctrl+Z" wherever the focus is."""
    combination = QKeySequence(keys)[0]
    target = QApplication.activePopupWidget() or window
    QTest.keyClick(target.focusWidget() or target, combination.key(), combination.keyboardModifiers())
    QApplication.processEvents()


def control(parent, name):
    """The visible control with this accessible name."""
    QApplication.processEvents()
    (found,) = (w for w in parent.findChildren(QWidget) if w.accessibleName() == name and w.isVisible())
    return found


def click(widget, position=None, modifiers=Qt.KeyboardModifier.NoModifier):
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, modifiers, position or widget.rect().center())
    QApplication.processEvents()


def type_into(widget, text):
    """Replace what a box holds, key by key."""
    widget.setFocus()
    widget.selectAll()
    if text:
        QTest.keyClicks(widget, text)
    else:
        QTest.keyClick(widget, Qt.Key.Key_Backspace)
    QApplication.processEvents()


def choose(box, text):
    box.setFocus()
    box.showPopup()
    assert box.findText(text) >= 0, f"{text} is not on offer"
    box.view().setCurrentIndex(box.model().index(box.findText(text), 0))
    QTest.keyClick(box.view(), Qt.Key.Key_Return)
    # Offscreen, a closed popup does not hand the keyboard back by itself.
    box.window().activateWindow()
    QApplication.processEvents()


def rows(window):
    """What the list shows, by the name of the layer or group."""
    model = window.list.view.rows
    return {name: model.row(number) for number, name in enumerate(model.names)}


def row_centre(window, name):
    view = window.list.view
    if name not in view.rows.names:
        window.document.reveal(name)
    index = view.rows.index(view.rows.names.index(name))
    view.scrollTo(index)
    return QPoint(view.painter.name_left(view.rows.lines[index.row()]) + 20, view.visualRect(index).center().y())


def click_row(window, name, modifiers=Qt.KeyboardModifier.NoModifier):
    window.list.view.setFocus()
    click(window.list.view.viewport(), row_centre(window, name), modifiers)


def open_box(window):
    """The message box on show."""
    (box,) = (box for box in window.findChildren(QMessageBox) if box.isVisible())
    return box


def answer_next_box(window, text):
    """Click a button of the modal box that is about to open. Returns a list that will hold the box's text."""
    asked = []

    def answer():
        box = open_box(window)
        asked.append(box.text())
        next(button for button in box.buttons() if text in button.text().replace("&", "")).click()

    QTimer.singleShot(0, window, answer)
    return asked


def add(window, kind):
    """Add a layer of a type, as the palette does."""
    after, within = window.layers.place()
    window.layers.insert("Add", partial(add_layer, window.document.analysis, after, kind, within))


def pick(window, line, keys="Ctrl+K", enter="Return"):
    """Type a line into the palette, and press Enter."""
    press(window, keys)
    QTest.keyClicks(QApplication.activePopupWidget().search, line)
    press(window, enter)
    if not QApplication.activePopupWidget():
        window.activateWindow()
    QApplication.processEvents()
