"""What the Blocks menu does, and adding a parallel branch."""

from pathlib import Path

from PySide6.QtCore import QObject, QStandardPaths, Signal
from PySide6.QtWidgets import QWidget

from guiapp.core.blocks import branches, grouping
from guiapp.core.blocks.editing import site_at
from guiapp.core.blocks.variables import with_variables_as_arguments
from guiapp.core.errors import EditError, quoted
from guiapp.formats.blocks import keep_block
from guiapp.ui.layer_list.commands import LayerCommands
from guiapp.ui.widgets.controls import may_replace


def own_blocks_folder() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppDataLocation)) / "blocks"


class BlockCommands(QObject):
    done = Signal(str)
    """With a sentence on something that the window does not otherwise show."""

    def __init__(self, layers: LayerCommands, window: QWidget) -> None:
        super().__init__(window)
        self.document, self._layers, self._window = layers.document, layers, window

    def _use(self) -> str | None:
        """The selected use, or else the innermost one around the current layer."""
        document, network = self.document, self.document.network
        path = document.use or (network.structure and network.unfolding.origins[document.selection[-1]].instance.path)
        if not path:
            document.refused.emit("Select a use of a block, or a layer in one.")
        return path or None

    def make_block(self) -> None:
        if names := self._layers.chosen():
            try:
                network, path = grouping.make_block(self.document.network, names)
                network = with_variables_as_arguments(network, site_at(network, path).use.block)
            except EditError as error:
                self.document.refused.emit(str(error))
            else:
                self.document.apply(network, "Make a block", use=path)

    def select_around(self) -> None:
        if path := self._use():
            site = site_at(self.document.network, path)
            if self.document.use:
                path = site.holder.path if path == site.path else site.path
            self.document.select_use(path)

    def detach(self) -> None:
        network, path = self.document.network, self._use() or ""
        if path and self.document.attempt("Detach", lambda: grouping.detach(network, path)):
            block = site_at(self.document.network, path).use.block
            self.done.emit(f"{quoted(path)} is the only use of the block {quoted(block)}.")

    def ungroup(self) -> None:
        if path := self._use():
            self.document.attempt("Ungroup", lambda: grouping.ungroup(self.document.network, path))

    def add_branch(self) -> None:
        if names := self._layers.chosen():
            self._layers.insert("Add a branch", lambda: branches.add_branch(self.document.network, names))

    def keep(self) -> None:
        if path := self._use():
            self._keep(path, replace=False)

    def _keep(self, path: str, replace: bool) -> None:
        try:
            file = keep_block(self.document.analyse(self.document.network), path, own_blocks_folder(), replace)
        except FileExistsError as error:
            if not replace and may_replace(self._window, "block", str(error)):
                self._keep(path, replace=True)
        except (EditError, OSError) as error:
            self.document.refused.emit(f"The block was not kept: {getattr(error, 'strerror', None) or error}")
        else:
            self.done.emit(f"The block is in the palette now. Its file is {file}.")
