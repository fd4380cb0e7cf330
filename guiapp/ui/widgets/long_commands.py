"""Commands that take long on a large network. There they run in the background, with progress and cancel.

The next key or click waits for the command before it, so commands take effect in order and none is lost.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QWidget

from guiapp.core.errors import EditError
from guiapp.core.network import Network
from guiapp.ui.document import Document
from guiapp.ui.widgets.task import BackgroundTask, QuietTask

T = TypeVar("T")
Edited = tuple[Network, str | Sequence[str] | None]
"""A network, and what to select in it."""

MOST_LAYERS_AT_ONCE = 1200
_Type = QEvent.Type
_INPUT = (_Type.ShortcutOverride, _Type.KeyPress, _Type.InputMethod, _Type.MouseButtonPress, _Type.Wheel, _Type.Drop)


class LongCommands(QObject):
    def __init__(self, document: Document, window: QWidget) -> None:
        super().__init__(window)
        self.document, self._window = document, window
        self.task: BackgroundTask | None = None
        self._typing = QuietTask(self)
        self._typed: Callable[[], None] | None = None
        document.replaced.connect(self._drop_keystroke)
        document.typing_ends.connect(self.finish)

    def run(
        self,
        text: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Any], object] | None = None,
        refusal: type[Exception] = EditError,
        layers: int = 0,
    ) -> None:
        """`work` must touch no widget. `layers` is about how many it will add."""
        failed = failed or (lambda error: self.document.refused.emit(str(error)))
        if len(self.document.network.layers) + layers <= MOST_LAYERS_AT_ONCE:
            try:
                result = work()
            except refusal as error:
                failed(error)
            else:
                done(result)
            return
        self.task = BackgroundTask(self._window, f"{text}…", lambda _: work(), refusal)
        self.task.ended.connect(self._ended)
        self.task.done.connect(partial(self._done, text, self.document.network, done))
        self.task.failed.connect(failed)
        self._window.windowHandle().installEventFilter(self)
        self.task.start()

    def edit(
        self, text: str, edit: Callable[[], Edited], done: Callable[[Edited], object] | None = None, layers: int = 0
    ) -> None:
        """As `Document.attempt`, unless `done` applies the result."""
        selection = self.document.selection

        def work() -> Edited:
            network, select = result = edit()
            if len(network.layers) > MOST_LAYERS_AT_ONCE:
                self.document.prepare(network, [select] if isinstance(select, str) else select or selection)
            return result

        self.run(text, work, done or (lambda result: self.document.attempt(text, lambda: result)), layers=layers)

    def keystroke(self, edit: Callable[[], Network], apply: Callable[[Network], None]) -> None:
        """The edit of a keystroke, which takes the place of the one before if that is still being analysed.

        Raises EditError as `edit` does.
        """
        self._drop_keystroke()
        before, network = self.document.network, edit()

        def finish() -> None:
            self._drop_keystroke()
            apply(network if self.document.network is before else edit())

        if len(network.layers) <= MOST_LAYERS_AT_ONCE:
            finish()
        else:
            self._typed = finish
            self._typing.start(partial(self.document.prepare, network, self.document.selection), lambda _: finish())

    def _drop_keystroke(self) -> None:
        self._typing.stop()
        self._typed = None

    @property
    def is_typing(self) -> bool:
        return self._typed is not None

    def undo(self) -> None:
        self._travel("Undo", -1, self.document.undo)

    def redo(self) -> None:
        self._travel("Redo", 1, self.document.redo)

    def _travel(self, text: str, direction: int, step: Callable[[], None]) -> None:
        network = self.document.neighbour(direction)
        regained = max(len(network.layers) - len(self.document.network.layers), 0)
        self.edit(text, lambda: (network, None), lambda _: step(), regained)

    def finish(self) -> None:
        """Wait for the command that is under way, if one is."""
        if self._typed:
            self._typed()
        # A cut goes on to delete.
        while (task := self.task) and not task.is_cancelled:
            task.wait()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _INPUT:
            self.finish()
        return False

    def _ended(self) -> None:
        if self.sender() is self.task:
            self.task = None
            self._window.windowHandle().removeEventFilter(self)

    def _done(self, text: str, network: Network, done: Callable[[Any], object], result: object) -> None:
        if self.document.network is network:
            done(result)
        else:
            self.document.refused.emit(f"{text} was not done, because the network changed meanwhile.")
