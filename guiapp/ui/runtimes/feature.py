"""The Runtimes panel, and adding a layer from the shape of its weights."""

from typing import TYPE_CHECKING, cast

from guiapp.ui.app.main_window import MainWindow

if TYPE_CHECKING:
    from guiapp.ui.runtimes.panel import RuntimesPanel

_TITLE = "Runtimes"


def install(window: MainWindow) -> None:
    def panel() -> "RuntimesPanel":
        from guiapp.ui.runtimes.panel import RuntimesPanel

        return RuntimesPanel(window.document)

    def step(direction: int) -> None:
        cast("RuntimesPanel", window.open_panel(_TITLE)).step(direction)

    def ask_for_weights() -> None:
        from guiapp.ui.runtimes.weights_dialog import WeightsDialog

        WeightsDialog(window.layers, window).open()

    window.add_panel(_TITLE, panel)
    window.add_action("Layer", "Add from &weight shape…", "Ctrl+Shift+K", ask_for_weights)
    window.add_action("Check", "Next &runtime difference", "F7", lambda: step(1))
    window.add_action("Check", "Previous runtime &difference", "Shift+F7", lambda: step(-1))
