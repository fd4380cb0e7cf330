"""The window's own actions. All are on offer in a quiz. Features add theirs through `MainWindow.add_action`."""

from __future__ import annotations

import sys
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut

from guiapp.ui.app.help_dialogs import show_about, show_shortcuts

if TYPE_CHECKING:
    from guiapp.ui.app.main_window import MainWindow

Keys = QKeySequence.StandardKey

# Features install their entries one after another, but people look for them by task. For each menu, its sections,
# each with the starts of its entries' texts. A submenu is a title with such starts.
_Section = tuple[str | tuple[str, ...], ...]
_ORDER: dict[str, tuple[_Section, ...]] = {
    "File": (
        ("New", "Open", "Examples", "Read a model"),
        ("Save",),
        ("Export", "Copy"),
        ("Quit",),
    ),
    "Edit": (("Undo", "Redo"), ("Cut", "Copy", "Paste"), ("Select all", "Find")),
    "Layer": (
        ("Add layer", "Add from", "Duplicate", "Mirror"),
        ("Add a parallel", "Merge"),
        ("Rename", "Solve", "Switch", "Delete"),
        ("Move", "Select"),
    ),
    "Check": (
        ("Next problem", "Previous problem", "Go to the fixes"),
        ("Choose a runtime", "Next runtime", "Previous runtime"),
        ("Compare", "Pin", "Unpin"),
    ),
    "View": (
        ("Receptive field", "Sliding window", "Axis", "Growth", "Map"),
        ("Problems", "Input sizes", "Runtimes", "Code", "Differences"),
        ("Bottom panel", "Form"),
        (("&List", "Parameters", "MACs", "Memory", "Hide"), ("&Go to", "Go to", "Choose an example"), "Dark"),
    ),
    "Learn": (
        ("Lessons", "Choose a lesson", "Open a lesson", "Practice"),
        ("Hint", "Solution", "Reset", "Next", "Previous", "Leave"),
        ("Play", "Put a picture", "Remove the picture"),
        ("Presentation", "Export", "Save"),
    ),
}


def add_file_actions(window: MainWindow) -> None:
    files, add = window.files, partial(window.add_action, in_quiz=True)
    add("File", "&New", "Ctrl+N", files.new)
    add("File", "&Open…", "Ctrl+O", files.choose_and_open)
    window.menus["File"].addMenu(files.recent)
    window.menus["File"].addMenu(files.examples)
    add("File", "&Save", "Ctrl+S", partial(window.save, files.save))
    add("File", "Save &as…", "Ctrl+Shift+S", partial(window.save, files.save_as))


def add_edit_actions(window: MainWindow) -> None:
    layers, add = window.layers, partial(window.add_action, in_quiz=True)
    add("Edit", "&Undo", Keys.Undo, window.commands.undo, name="undo")
    add("Edit", "&Redo", Keys.Redo, window.commands.redo, name="redo").setShortcuts(
        [QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")]
    )
    in_list = [
        add("Edit", "Cu&t", Keys.Cut, layers.cut),
        add("Edit", "&Copy", Keys.Copy, layers.copy),
        add("Edit", "&Paste", Keys.Paste, layers.paste),
    ]
    add("Edit", "Select &all", Keys.SelectAll, window.list.view.selectAll)
    add("Edit", "&Find a layer", Keys.Find, window.list.start_search)

    in_list += [
        add("Layer", "&Add layer…", "Ctrl+K", window.open_palette, name="add"),
        add("Layer", "&Duplicate", "Ctrl+D", layers.duplicate),
        add("Layer", "Add a parallel &branch", "Ctrl+Shift+A", window.blocks.add_branch),
        add("Layer", "&Merge branches…", "Ctrl+Shift+E", partial(window.open_palette, "merges")),
        add("Layer", "&Rename", "F2", window.rename),
        add("Layer", "Switch &off or on", "Ctrl+/", layers.toggle),
        add("Layer", "De&lete", "Del", layers.delete),
        add("Layer", "Move &up", "Alt+Shift+Up", partial(layers.move, -1)),
        add("Layer", "Move dow&n", "Alt+Shift+Down", partial(layers.move, 1)),
    ]
    add("Layer", "Select &previous", "Alt+Up", partial(layers.select_neighbour, -1))
    add("Layer", "Select ne&xt", "Alt+Down", partial(layers.select_neighbour, 1))
    window.list.view.addActions(in_list)
    if sys.platform == "darwin":
        # A Mac's delete key is Backspace. Only in the list: the map folds with it.
        backspace = QShortcut(QKeySequence("Backspace"), window.list.view)
        backspace.setContext(Qt.ShortcutContext.WidgetShortcut)
        backspace.activated.connect(window.actions_by_name["Delete"].trigger)


def add_block_actions(window: MainWindow) -> None:
    blocks, add = window.blocks, partial(window.add_action, "Blocks", in_quiz=True)
    add("&Add a block…", "Ctrl+Shift+I", partial(window.open_palette, "blocks"))
    window.list.view.addAction(add("&Make a block", "Ctrl+Shift+B", blocks.make_block))
    add("&Select the block around", "Ctrl+Shift+Up", blocks.select_around)
    add("&Detach this use", "Ctrl+Shift+T", blocks.detach)
    add("&Ungroup", "Ctrl+U", blocks.ungroup)
    add("&Keep in the palette", "Ctrl+Shift+L", blocks.keep)
    window.menus["Blocks"].addSeparator()
    add("Add a &variable…", "Ctrl+Shift+N", window.variables.ask_for_new)


def add_view_actions(window: MainWindow) -> None:
    add = partial(window.add_action, in_quiz=True)
    columns = {"params": ("&Parameters", "P"), "macs": ("&MACs", "M"), "memory": ("Memor&y", "Y")}
    switch = partial(add, "View", remembered=True)
    options = [
        switch(f"{title} column", f"Ctrl+Shift+{key}", window.show_columns, f"column/{column}")
        for column, (title, key) in columns.items()
    ]
    options.append(switch("&Hide element-wise layers", "Ctrl+Shift+H", window.hide_elementwise, "hide_elementwise"))
    window.list.options.addActions(options)
    add("View", "For&m", "F11", lambda: window.show_form(window.form.isHidden()))
    add("View", "&Bottom panel", "Ctrl+J", window.panels.toggle)
    switch("&Dark theme", "Ctrl+Shift+D", window.show_theme, "dark")
    add("View", "Go to the &list", "Ctrl+L", window.list.view.setFocus)
    add("View", "Go to the dia&gram", "Ctrl+G", window.focus_view)
    add("View", "Go to the &form", "Ctrl+Return", window.focus_form)
    add("View", "Go to the &input shape", "Ctrl+I", window.focus_shape)
    add("Check", "Choose a run&time", "Ctrl+R", window.choose_runtime)
    add("View", "Choose an e&xample", "Ctrl+Shift+O", window.choose_example)


def add_last_actions(window: MainWindow) -> None:
    add = partial(window.add_action, in_quiz=True)
    add("File", "&Quit", "Ctrl+Q", window.close)
    add("Help", "&Keyboard shortcuts", "F1", partial(show_shortcuts, window, window.menus))
    add("Help", "&About Convscope", "Shift+F1", partial(show_about, window))


def arrange(window: MainWindow) -> None:
    """Put the entries in order. One that the table does not name comes last."""
    for title, sections in _ORDER.items():
        menu = window.menus[title]
        left = menu.actions()
        for action in left:
            menu.removeAction(action)
        for section in sections:
            if not menu.isEmpty():
                menu.addSeparator()
            for entry in section:
                target, starts = (menu, (entry,)) if isinstance(entry, str) else (menu.addMenu(entry[0]), entry[1:])
                for start in starts:
                    found = [action for action in left if action.text().replace("&", "").startswith(start)]
                    target.addActions(found)
                    left = [action for action in left if action not in found]
        menu.addActions(left)
