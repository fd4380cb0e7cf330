"""Where a command's input comes from and its output goes. `-` is standard input or output."""

import argparse
import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO, TypeVar

from guiapp.core.errors import LoadError
from guiapp.formats.files import write_atomically
from guiapp.formats.outputs import is_replaceable, not_ours

T = TypeVar("T")

STANDARD = "-"


class UsageError(Exception):
    """The call cannot be carried out as it was given."""


def read_with(read: Callable[[Path], T], name: str) -> T:
    if name != STANDARD:
        return read(Path(name))
    from guiapp.formats.streams import as_file

    if sys.stdin is None:
        raise UsageError("Standard input is closed.")
    try:
        with as_file(sys.stdin.buffer, "stdin") as path:
            return read(path)
    except OSError as error:
        raise LoadError(f"Standard input cannot be read: {error.strerror}.") from None


def write(content: str | bytes) -> None:
    """Text is UTF-8, whatever the locale: names and the × sign must survive a pipe."""
    if sys.stdout is None:
        raise UsageError("Standard output is closed.")
    try:
        if isinstance(content, bytes):
            sys.stdout.buffer.write(content)
        else:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
            sys.stdout.write(content)
        sys.stdout.flush()
    except OSError as error:
        _silence(sys.stdout)
        if not _reader_has_left(error):
            raise UsageError(f"Standard output cannot be written: {error.strerror}.") from None


def tell(text: str) -> None:
    """A line on standard error. That nobody listens changes no exit status."""
    if sys.stderr is not None:
        try:
            print(text, file=sys.stderr, flush=True)
        except OSError:
            _silence(sys.stderr)


def _reader_has_left(error: OSError) -> bool:
    """As `head` does when it has had enough, which is no fault. Windows reports it as EINVAL."""
    return error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL)


def _silence(stream: TextIO) -> None:
    """Python would meet the same error again when it closes the stream."""
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def add_output_arguments(parser: argparse.ArgumentParser, help: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", default=STANDARD, required=required, help=help)
    parser.add_argument("--force", action="store_true", help="replace OUT even if it is not an earlier output")


def named_format(arguments: argparse.Namespace, formats: Collection[str]) -> str | None:
    """What --format or else the ending of -o says."""
    suffix = Path(arguments.output).suffix[1:].lower()
    if suffix in formats and arguments.format not in (None, suffix):
        raise UsageError(f"{arguments.output} is not a name for --format {arguments.format}.")
    return arguments.format or (suffix if suffix in formats else None)


class Output:
    """The place that -o names. It is checked at once, so that a refusal does not wait for the work."""

    def __init__(self, arguments: argparse.Namespace, read: Iterable[str | None], is_text: bool) -> None:
        self._name, self._force = arguments.output, arguments.force
        self._is_standard = self._name == STANDARD or (
            self._name.startswith(("/dev/", "/proc/")) and _same_file(self._name, 1)
        )
        if self._is_standard:
            if not is_text and sys.stdout and sys.stdout.isatty():
                raise UsageError("The output is not text. Name a file for it with -o.")
            return
        sources: list[str | int] = [0 if name == STANDARD else name for name in read if name]
        with self._reported():
            if Path(self._name).is_file() and any(_same_file(self._name, source) for source in sources):
                raise UsageError(f"{self._name} is a file being read. Name another with -o.")
            self._check()

    def write(self, data: bytes) -> None:
        if self._is_standard:
            write(data)
            return
        with self._reported(), _tidy_on_termination():
            self._check()
            write_atomically(Path(self._name), data)

    def _check(self) -> None:
        if not self._force and not is_replaceable(Path(self._name)):
            raise UsageError(f"{not_ours(self._name)} Name another file, or replace it with --force.")

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # On Windows a name that no file can have is EINVAL too.
            if not (_reader_has_left(error) and error.filename is None):
                raise UsageError(f"{self._name} cannot be written: {error.strerror}.") from None


def _same_file(name: str, other: str | int) -> bool:
    try:
        return os.path.samestat(Path(name).stat(), os.fstat(other) if isinstance(other, int) else Path(other).stat())
    except OSError:
        return False


@contextmanager
def _tidy_on_termination() -> Iterator[None]:
    """As an exception, SIGTERM lets a write that is under way be taken back."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
