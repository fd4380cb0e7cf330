"""`guiapp.show`: the window in a process of its own.

Qt wants the main thread, and ends the process when it cannot reach a display. In a process of its own it can neither
hold up nor bring down a script, a debugger or a notebook's kernel, and it does not meet the Qt that OpenCV carries.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO, Any

from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.formats.live.recorded import Recorded

# The caller's own way to the package comes first, as that may be an entry that it added to its path.
_START = "import sys, pickle; sys.path[:] = pickle.load(sys.stdin.buffer); from guiapp.ui.showing import main; main()"
_READY = "ready"


class WindowError(RuntimeError):
    """The window cannot be opened."""


class WindowProcess:
    """A window that `show` opened. It stays when the program ends."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process
        self._waiting = threading.Thread(target=process.wait, daemon=True)
        self._waiting.start()

    def __repr__(self) -> str:
        return f"<Convscope window, {'open' if self.is_open else 'closed'}>"

    @property
    def is_open(self) -> bool:
        return self._waiting.is_alive()

    def wait(self, timeout: float | None = None) -> None:
        """Return when the window is closed, or after `timeout` seconds."""
        self._waiting.join(timeout)

    def close(self) -> None:
        """Edits that were not saved are offered again at the next start."""
        self._process.terminate()
        self.wait()


def open_elsewhere(network: Network, layer: str | None, block: bool) -> WindowProcess:
    """Returns once the window is up, or with `block` once it is closed."""
    # Importing OpenCV points Qt at the plugins of another version.
    environment = {key: value for key, value in os.environ.items() if not (key.startswith("QT_") and "cv2" in value)}
    # Only a caller that waits can run its model for the window: at any other time it may be training it.
    again = network.again if block and isinstance(network, Recorded) else None
    with tempfile.TemporaryFile() as errors:
        # In a session of its own, the window does not get the Ctrl+C that interrupts a cell.
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors,
            env=environment, start_new_session=True,
        )  # fmt: skip
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError), process.stdout as requests, process.stdin as replies:
            _send(replies, sys.path)
            _send(replies, (network, layer, again is not None))
            if (answer := _received(requests)) == _READY:
                window = WindowProcess(process)
                while again and (shapes := _received(requests)):
                    try:
                        _send(replies, again(shapes))
                    except LoadError:
                        _send(replies, None)
                window.wait(None if block else 0)
                return window
            if answer:
                process.wait()
                raise WindowError(answer)
        if process.wait() == 0:
            return WindowProcess(process)
        errors.seek(0)
        said = errors.read().decode(errors="replace").strip().splitlines()
    raise WindowError(f"The window could not be opened. {' '.join(said[-3:])}".strip())


def _send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


def _received(stream: IO[bytes]) -> Any:
    """None once the other process has closed its end."""
    try:
        return pickle.load(stream)
    except EOFError:
        return None


def main() -> None:
    """The window's process."""
    replies, requests = sys.stdin.buffer, os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    network, layer, has_model = _received(replies)
    try:
        from guiapp.ui.app.system_check import obstacle

        if reason := obstacle():
            return _send(requests, reason)
        from guiapp.ui import launch
    except ImportError as error:
        return _send(requests, f"The window needs {error.name or 'Qt'}, which cannot be imported here ({error}).")
    turn = threading.Lock()

    def again(shapes: Any) -> Network:
        with turn, suppress(BrokenPipeError):
            _send(requests, shapes)
            if isinstance(answer := _received(replies), Network):
                return answer
        raise LoadError("The model is no longer at hand.")

    launch.application()
    window = launch.open_window(Recorded.of(network, again) if has_model else network, layer=layer)
    _send(requests, _READY)
    sys.exit(launch.run(window))
