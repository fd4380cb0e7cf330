"""The views, and their export."""

from functools import cache, partial
from typing import TYPE_CHECKING, cast

from PySide6.QtWidgets import QMenu, QWidget

from guiapp.ui.app.main_window import MainWindow
from guiapp.ui.views.field_tab import FieldTab
from guiapp.ui.widgets.controls import menu_button

if TYPE_CHECKING:
    from guiapp.ui.views.figure_commands import FigureCommands
    from guiapp.ui.views.sliding_tab import SlidingTab

_SLIDING = "Sliding window"


def install(window: MainWindow) -> None:
    def sliding_tab() -> QWidget:
        from guiapp.ui.views.sliding_tab import SlidingTab

        return SlidingTab(window.document)

    def axis_tab() -> QWidget:
        from guiapp.ui.views.axis_tab import AxisTab

        return AxisTab(window.document)

    def growth_tab() -> QWidget:
        from guiapp.ui.views.growth_tab import GrowthTab

        return GrowthTab(window.document)

    def map_tab() -> QWidget:
        from guiapp.ui.views.map_tab import MapTab

        return MapTab(window.document)

    def play() -> None:
        # The focus stays in the form, so that the settings can change while the window moves.
        cast("SlidingTab", window.views.open(_SLIDING)).canvas.toggle_play()

    @cache
    def commands() -> "FigureCommands":
        from guiapp.ui.views.figure_commands import FigureCommands

        return FigureCommands(window)

    window.add_view("Receptive field", partial(FieldTab, window.document))
    window.add_view(_SLIDING, sliding_tab)
    window.add_view("Axis", axis_tab)
    window.add_view("Growth", growth_tab)
    window.add_view("Map", map_tab)
    window.add_action("Learn", "&Play or pause the window", "Ctrl+P", play)
    menu = QMenu(window)
    for text, shortcut, slot in (
        ("&Export the view…", "Ctrl+E", lambda: commands().export_view()),
        ("Cop&y the view", "Ctrl+Shift+C", lambda: commands().copy_view()),
        ("Export the sliding window as a &GIF…", "Ctrl+Shift+G", lambda: commands().export_animation(_SLIDING)),
        ("Export the shape &table…", "Ctrl+T", lambda: commands().export_table()),
    ):
        menu.addAction(window.add_action("File", text, shortcut, slot))
    window.views.corner.addWidget(menu_button("Export", menu))
