"""Exports and figures end in a checksum, by which a later one knows that it may replace them.

A mark without a checksum would not do: it survives when someone trains the model or edits the code.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from guiapp.formats.files import write_atomically

Piece = bytes | memoryview
_SEAL = re.compile(rb"Convscope.checksum ([0-9a-f]{8})")
_TAIL = 128


class _Place(NamedTuple):
    """Where a format has room for a remark that its readers pass over."""

    wrap: Callable[[bytes], bytes]
    before: bytes = b""
    """It goes before the last of these bytes, or else at the end."""


def _png_text(text: bytes) -> bytes:
    chunk = b"tEXtConvscope\0" + text
    return (len(chunk) - 4).to_bytes(4) + chunk + crc32(chunk).to_bytes(4)


def _counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data


_PLACES = {
    "py": _Place(lambda text: b"\n# Convscope " + text + b"\n"),
    **dict.fromkeys(("svg", "md"), _Place(lambda text: b"<!-- Convscope " + text + b" -->\n")),
    "pdf": _Place(lambda text: b"% Convscope " + text + b"\n", b"startxref"),
    "png": _Place(_png_text, b"\0\0\0\0IEND"),
    "gif": _Place(lambda text: b"\x21\xfe" + _counted(b"Convscope " + text) + b"\0", b";"),
    # An entry of the model's metadata_props, which is field 14.
    "onnx": _Place(
        lambda text: b"\x72" + _counted(b"\x0a" + _counted(b"written_by") + b"\x12" + _counted(b"Convscope " + text))
    ),
}


def sealed(data: bytes, file_format: str) -> bytes:
    place = _PLACES[file_format]
    at = data.rindex(place.before)
    return b"".join([memoryview(data)[:at], place.wrap(b"checksum %08x" % crc32(data)), data[at:]])


def joined_and_sealed(pieces: Sequence[Piece], file_format: str) -> bytes:
    """For a large file whose seal goes at the end. It is copied once."""
    checksum = 0
    for piece in pieces:
        checksum = crc32(piece, checksum)
    return b"".join([*pieces, _PLACES[file_format].wrap(b"checksum %08x" % checksum)])


def is_replaceable(path: Path) -> bool:
    """Whether writing to `path` loses nothing but an output of Convscope that nobody has changed. Raises OSError."""
    if not path.is_file() or not (size := path.stat().st_size):
        return True
    with path.open("rb") as file:
        file.seek(max(size - _TAIL, 0))
        if not (found := _SEAL.search(file.read())):
            return False
        file.seek(0)
        data = file.read()
    if data.endswith(b"\r\n"):
        # Git and Windows change line ends, which is no edit.
        data = data.replace(b"\r\n", b"\n")
    for place in _PLACES.values():
        seal = place.wrap(b"checksum " + found[1])
        if (at := data.rfind(seal, -_TAIL)) >= 0:
            return crc32(data[at + len(seal) :], crc32(memoryview(data)[:at])) == int(found[1], 16)
    return False


def not_ours(name: object) -> str:
    return f"{name} is not an earlier output of Convscope, or has been changed since."


def write_output(path: Path, data: bytes, force: bool = False) -> None:
    """Raises FileExistsError rather than replace someone's work, and any other OSError."""
    if not force and not is_replaceable(path):
        raise FileExistsError(not_ours(path))
    write_atomically(path, data)
