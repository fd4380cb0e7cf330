"""The edits of the window as a patch of the code that was read: copying it, applying it, and taking it back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication

from guiapp.core.errors import EditError, LoadError
from guiapp.core.network import Network
from guiapp.core.notation import listed
from guiapp.core.sizes import Shape
from guiapp.formats.inputs import input_shapes
from guiapp.formats.patches.patch import Patch, encoded, legible
from guiapp.ui.code.following import Follower
from guiapp.ui.widgets.controls import message_box

if TYPE_CHECKING:
    from guiapp.formats.code import Pasted
    from guiapp.ui.app.main_window import MainWindow


class Patching(QObject):
    changed = Signal()
    """A patch was applied or taken back."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        follower = window.findChild(Follower)
        assert follower
        self.window, self.document, self.follower, self.reader = window, window.document, follower, follower.reader
        self._found: tuple[Pasted, Network, Patch | EditError] | None = None
        self._applied: list[tuple[Patch, tuple[Shape, ...]]] = []
        """Each with the input shapes that were asked for before it."""
        self.document.replaced.connect(self._applied.clear)

    @property
    def has_edits(self) -> bool:
        return self.reader.pasted is not None and self.document.network.layers != self.reader.pasted.layers

    @property
    def can_take_back(self) -> bool:
        """Until the code is changed again."""
        if not (pasted := self.reader.pasted) or not self._applied or self.has_edits:
            return False
        texts = {pasted.source, *(file.text for file in pasted.files)}
        return all(legible(change.after) in texts for change in self.latest.changes)

    @property
    def is_known(self) -> bool:
        """Whether `patch` has its answer at hand."""
        found = self._found
        return bool(found and found[0] is self.reader.pasted and found[1] is self.document.network)

    @property
    def latest(self) -> Patch:
        return self._applied[-1][0]

    def find(self, pasted: Pasted, network: Network) -> Patch | EditError:
        """Any thread may call this."""
        found = self._found
        if not (found and found[0] is pasted and found[1] is network):
            try:
                # What a fix leaves unfit may be cured by the line that it shares.
                found = pasted, network, pasted.patch_to(network, may_spread=bool(self.document.analyse(pasted).errors))
            except EditError as error:
                found = pasted, network, error
            self._found = found
        return found[2]

    def patch(self) -> Patch:
        """Raises EditError with the reason if there is none."""
        assert self.reader.pasted
        if isinstance(result := self.find(self.reader.pasted, self.document.network), EditError):
            raise result.with_traceback(None)
        return result

    def copy(self) -> None:
        patch = self.patch() if self.has_edits else self.latest
        QApplication.clipboard().setText(encoded(patch.diff()).decode(errors="replace"))
        self.window.status.say("Copied the patch.")

    def apply(self) -> None:
        self.document.typing_ends.emit()
        pasted = self.reader.pasted
        assert pasted
        is_asked = pasted.asked_shapes or (
            input_shapes(pasted) != input_shapes(self.document.network) and pasted.shape_guess
        )
        try:
            patch = self.patch()
            self._write(patch, input_shapes(self.document.network) if is_asked else (), "Patched")
        except (EditError, LoadError) as error:
            message_box(self.window, "Cannot apply the patch", str(error)).open()
        else:
            self._applied.append((patch, pasted.asked_shapes))
            self.changed.emit()

    def take_back(self) -> None:
        patch, shapes = self._applied[-1]
        try:
            self._write(patch.reversed(), shapes, "Restored")
        except (EditError, LoadError) as error:
            message_box(self.window, "Cannot take the patch back", str(error)).open()
        else:
            self._applied.pop()
            self.changed.emit()

    def _write(self, patch: Patch, shapes: tuple[Shape, ...], verb: str) -> None:
        pasted = self.reader.pasted
        assert pasted
        if not pasted.files:
            self.follower.show(pasted.read_again({None: patch.changes[0].after}, shapes), f"{verb} the pasted code")
        elif self.document.path:
            raise EditError(f"The window now shows {self.document.path.name}. Copy the patch, or open the code again.")
        else:
            patch.write()
            self.follower.reload(f"{verb} {listed([change.name for change in patch.changes])}", True, shapes)
