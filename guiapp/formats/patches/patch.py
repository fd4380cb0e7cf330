"""A change to source files: as a diff, and on the disk."""

import difflib
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from guiapp.core.errors import EditError, LoadError
from guiapp.formats.files import read_bytes, write_atomically

_BOM = "\ufeff"


class Change(NamedTuple):
    """The texts stand for the file's very bytes: they keep its byte order mark, and escape what is not UTF-8."""

    name: str
    path: Path | None
    """None for text that was pasted."""
    before: str
    after: str

    @staticmethod
    def of(name: str, path: Path | None, read: str, patched: str) -> "Change":
        """From texts as the reader has them, in which such bytes are replacement characters."""
        with suppress(OSError, LoadError):
            if path and path.is_file() and (data := read_bytes(path)).decode("utf-8-sig", "replace") == read:
                exact = data.decode("utf-8", "surrogateescape")
                runs = re.findall("[\udc80-\udcff\ufffd]+", exact)
                first, *parts = re.split("\ufffd+", patched)
                if len(parts) == len(runs):
                    after = first + "".join(run + part for run, part in zip(runs, parts, strict=True))
                    return Change(name, path, exact, _BOM * exact.startswith(_BOM) + after)
        return Change(name, path, read, patched)


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def legible(text: str) -> str:
    return encoded(text).decode("utf-8", "replace").replace(_BOM, "")


@dataclass(frozen=True)
class Patch:
    changes: tuple[Change, ...]
    note: str = ""
    """What it does beyond the edit that was asked for."""

    def diff(self) -> str:
        lines: list[str] = []
        for name, _, before, after in self.changes:
            # Only a line feed ends a line for git and patch, which need a tab after a name with a space.
            old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
            name += "\t" * (" " in name)
            lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def shown(self, context: int) -> list[str]:
        """For people: each hunk under the number of its first changed line, whatever the encoding and line ends."""
        lines = []
        for name, _, *texts in self.changes:
            old, new = (re.split(r"\r\n?|\n", legible(text).rstrip("\r\n")) for text in texts)
            for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(context):
                first = next(start for kind, start, *_ in hunk if kind != "equal")
                lines.append(f"{name}, line {first + 1}")
                for kind, start, end, new_start, new_end in hunk:
                    lines += [f"{' ' if kind == 'equal' else '-'}{line}" for line in old[start:end]]
                    lines += [f"+{line}" for line in new[new_start:new_end] if kind != "equal"]
        return lines

    def reversed(self) -> "Patch":
        return Patch(tuple(change._replace(before=change.after, after=change.before) for change in self.changes))

    def write(self, keeps_copies: bool = False) -> list[Path]:
        """Change all of the files or none (EditError). Returns the copies of the files as they were."""
        files = [(_unchanged_file(change), change) for change in self.changes]
        copies: list[Path] = []
        written = []
        try:
            for path, change in files:
                if keeps_copies:
                    copies.append(_copy_of(path, encoded(change.before)))
                write_atomically(path, encoded(change.after))
                written.append((path, change))
        except OSError as error:
            message = f"{change.name} cannot be written: {error.strerror}."
            try:
                for path, change in written:
                    write_atomically(path, encoded(change.before))
            except OSError:
                raise EditError(f"{message} {change.name} is already patched, and cannot be put back.") from None
            for copy in copies:
                copy.unlink()
            raise EditError(f"{message} Nothing was changed.") from None
        return copies


def _unchanged_file(change: Change) -> Path:
    if change.path is None:
        raise EditError("The code did not come from a file.")
    if change.path.suffix.lower() == ".ipynb":
        raise EditError("A notebook is not written to. Make the change in its cell.")
    with suppress(OSError, LoadError):
        if change.path.is_file() and read_bytes(change.path) == encoded(change.before):
            return change.path
    raise EditError(f"{change.name} has changed since it was read, so nothing was written.")


def _copy_of(path: Path, data: bytes) -> Path:
    """Beside the file, no more readable than it is, and never in place of an earlier copy."""
    for number in count(1):
        copy = path.with_name(f"{path.name}.orig{number if number > 1 else ''}")
        with suppress(FileExistsError):
            copy.touch(path.stat().st_mode & 0o666 | 0o200, exist_ok=False)
            break
    copy.write_bytes(data)
    return copy
