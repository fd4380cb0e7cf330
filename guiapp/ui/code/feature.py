"""The Code panel, and the actions that copy and save a network as code."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from guiapp.ui.code.reading import CodeReader

if TYPE_CHECKING:
    from guiapp.ui.app.main_window import MainWindow
    from guiapp.ui.code.export_commands import ExportCommands
    from guiapp.ui.code.panel import CodePanel


def install(window: MainWindow) -> None:
    @cache
    def commands() -> ExportCommands:
        from guiapp.ui.code.export_commands import ExportCommands

        return ExportCommands(window)

    def panel() -> CodePanel:
        from guiapp.ui.code.panel import CodePanel
        from guiapp.ui.code.patching import Patching

        return CodePanel(window.document, commands(), Patching(window))

    def announce_patch() -> None:
        document, pasted = window.document, reader and reader.pasted
        has_patch = bool(pasted and pasted.layers != document.network.layers)
        window.panels.set_badge("Code", "±" * has_patch)
        if has_patch and not (document.is_previewing or document.path):
            window.status.remind("Your code is unchanged so far. The Code tab has these edits as a patch.")

    reader = window.findChild(CodeReader)
    window.add_panel("Code", panel)
    window.document.changed.connect(announce_patch)
    window.add_action("File", "Export as &code or ONNX…", "Ctrl+Shift+X", lambda: commands().save())
    window.add_action("Edit", "Copy as c&ode", "Ctrl+Shift+J", lambda: commands().copy())
