import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QSettings
from PySide6.QtWidgets import QApplication

import guiapp
from guiapp.ui import launch
from guiapp.ui.app import recovery
from guiapp.ui.blocks import commands


@pytest.fixture
def open_window(qtbot, tmp_path, monkeypatch):
    """Opens real windows, on a network or an example's name, with settings and drafts of their own."""
    launch.application()
    # What an earlier test has copied would be pasted, and code opens a dialog.
    QApplication.clipboard().clear()
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    monkeypatch.setattr(recovery, "drafts_folder", lambda: tmp_path / "drafts")
    monkeypatch.setattr(commands, "own_blocks_folder", lambda: tmp_path / "blocks")
    windows = []

    def opener(network="first-steps", size=(1280, 720)):
        window = launch.open_window(guiapp.example(network) if isinstance(network, str) else network)
        windows.append(window)
        if size:
            window.resize(*size)
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        return window

    yield opener
    for window in windows:
        window.document.history.setClean()
        window.close()
        window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()], "a window was left open"


@pytest.fixture
def window(open_window):
    return open_window()
