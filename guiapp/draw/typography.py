"""Fonts and text. Laying text out is most of matplotlib's cost, so on screen each word is rendered once."""

import re
import threading
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np
from matplotlib import font_manager, get_data_path
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from numpy.typing import NDArray

from guiapp.draw.theme import rgba

_FAMILY = "DejaVu Sans"
_IN_NUMBERS = frozenset("0123456789.,:()+−–-×/")
_PIECE = re.compile("[0-9]|[^0-9]+")
_ROUGH_SIZE = 48
# In units of the font size.
_SPACE = 0.33
ABOVE_BASELINE = 1.05
BELOW_BASELINE = 0.4
MIDDLE_TO_BASELINE = 0.36


@cache
def _family_with(character: str) -> str | None:
    """An installed font that has the character, the usual one first."""
    entries = sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.name != _FAMILY)
    for entry in entries:
        if entry.style == "normal" and "last resort" not in entry.name.lower():
            try:
                if font_manager.get_font(entry.fname).get_char_index(ord(character)):
                    return entry.name
            except (OSError, RuntimeError):
                continue
    return None


def printable(text: str) -> str:
    """The text with a box for each character that no installed font has."""
    return text if text.isascii() else "".join(c if c.isascii() or _family_with(c) else "□" for c in text)


def font(text: str, size: float, bold: bool) -> FontProperties:
    others = {family for character in text if not character.isascii() and (family := _family_with(character))}
    others.discard(_FAMILY)
    # Other fonts may have no bold face.
    return _font((_FAMILY, *sorted(others)), size, bold and not others)


@lru_cache(maxsize=256)
def _font(families: tuple[str, ...], size: float, bold: bool) -> FontProperties:
    return FontProperties(family=list(families), size=size, weight="bold" if bold else "normal")


@lru_cache(maxsize=256)
def _usual_font(size: float, bold: bool) -> FontProperties:
    """By its file, since looking a font up by name scores every installed one, anew for each size."""
    return FontProperties(fname=Path(get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf"), size=size)


def _screen_font(word: str, size: float, bold: bool) -> FontProperties:
    usual = _usual_font(size, bold)
    if word.isascii() or all(font_manager.get_font(str(usual.get_file())).get_char_index(ord(c)) for c in word):
        return usual
    return font(word, size, bold)


class _Ruler(threading.local):
    """One for each thread: a GIF is drawn in the background, and matplotlib's renderers are not thread-safe."""

    def __init__(self) -> None:
        self.renderer = RendererAgg(1, 1, 72)


_RULER = _Ruler()


@lru_cache(maxsize=8192)
def word_width(word: str, size: float, bold: bool) -> float:
    if _is_number(word):
        return sum(_advance(character, size, bold) for character in word)
    if len(pieces := _pieces(word)) > 1:
        first, *middle, last = pieces
        ends = _measured(f"{first}0", size, bold) + _measured(f"0{last}", size, bold) - _measured("00", size, bold)
        return ends + sum(_advance(piece, size, bold) for piece in middle)
    return _measured(word, size, bold) if word else 0


def _is_number(word: str) -> bool:
    """Numbers change with every frame and have no kerning, so they are put together from single characters."""
    return len(word) > 1 and _IN_NUMBERS.issuperset(word)


def _pieces(word: str) -> list[str]:
    """Digits have no kerning either, and the names of a network's layers differ in little else."""
    return _PIECE.findall(word) if word.replace("…", "").isascii() else [word]


@lru_cache(maxsize=2048)
def _measured(word: str, size: float, bold: bool) -> float:
    word = printable(word)
    return float(_RULER.renderer.get_text_width_height_descent(word, _screen_font(word, size, bold), False)[0])


@lru_cache(maxsize=2048)
def _advance(piece: str, size: float, bold: bool) -> float:
    if piece in "123456789":
        return _advance("0", size, bold)
    return _measured(f"0{piece}0", size, bold) - _measured("00", size, bold)


@lru_cache(maxsize=1024)
def text_width(text: str, size: float, bold: bool = False) -> float:
    words = text.split(" ")
    return sum(word_width(word, size, bold) for word in words) + size * _SPACE * (len(words) - 1)


@lru_cache(maxsize=2048)
def _ink(word: str, size: float, bold: bool) -> NDArray[np.uint8]:
    """How much of each pixel the word covers."""
    if len(pieces := list(word) if _is_number(word) else _pieces(word)) > 1:
        return _in_a_row([(_ink(piece, size, bold), _advance(piece, size, bold)) for piece in pieces])
    baseline = round(size * ABOVE_BASELINE)
    width, height = int(word_width(word, size, bold) + size / 4) + 5, baseline + round(size * BELOW_BASELINE)
    renderer, word = RendererAgg(width, height, 72), printable(word)
    if word:
        renderer.draw_text(renderer.new_gc(), 1, baseline, word, _screen_font(word, size, bold), 0)
    return np.array(np.asarray(renderer.buffer_rgba())[::-1, :, 3])


def _in_a_row(parts: list[tuple[NDArray[np.uint8], float]]) -> NDArray[np.uint8]:
    """Each part comes with the distance from its start to the next one's."""
    if len(parts) == 1:
        return parts[0][0]
    lefts = [round(left) for left in accumulate((advance for _, advance in parts[:-1]), initial=0.0)]
    width = max(left + ink.shape[1] for left, (ink, _) in zip(lefts, parts, strict=True))
    row = np.zeros((len(parts[0][0]), width), np.uint8)
    for left, (ink, _) in zip(lefts, parts, strict=True):
        row[:, left : left + ink.shape[1]] |= ink
    return row


@lru_cache(maxsize=1024)
def text_ink(text: str, size: float, bold: bool) -> NDArray[np.uint8]:
    """How much of each pixel a line covers, bottom row first, with one spare column on the left."""
    space = size * _SPACE
    return _in_a_row([(_ink(word, size, bold), word_width(word, size, bold) + space) for word in text.split(" ")])


@lru_cache(maxsize=1024)
def text_image(text: str, size: float, bold: bool, colour: str) -> NDArray[np.uint8]:
    """The ink as RGBA pixels."""
    ink = text_ink(text, size, bold)
    image = np.full(ink.shape, rgba(colour).view(np.uint32)[0])[..., None].view(np.uint8)
    image[..., 3] = ink
    return image


def _without_middle(text: str, keep: int) -> str:
    return f"{text[: keep // 2].rstrip('.')}…{text[-(keep - keep // 2) :].lstrip('.')}"


@lru_cache(maxsize=2048)
def elided(text: str, width: float, size: float, bold: bool = False) -> str:
    """The text, with its middle left out if that is needed to fit."""
    if (full := text_width(text[:200], size, bold)) <= width:
        return text[:200]
    keep = int(min(len(text), 200) * width / full)
    while keep > 2:
        keep -= 1
        short = _without_middle(text, keep)
        if text_width(short, size, bold) <= width:
            return short
    return "…"


@lru_cache(maxsize=1024)
def abbreviated(name: str, width: float, size: float, bold: bool = False) -> str:
    """A layer's name that fits. The numbers in a dotted path tell it from its like, so they go last."""
    if len(name) > 200 or "." not in name or text_width(name, size, bold) <= width:
        return elided(name, width, size, bold)
    short = tail = re.sub(r"^([^.0-9]+\.)+(?=.*\.)", "…", name)
    for letters in (5, 3):
        if text_width(short, size, bold) > width:
            short = re.sub(f"([A-Za-z]{{{letters}}})[A-Za-z]{{3,}}", r"\1…", tail)
    return short if text_width(short, size, bold) <= width else elided(tail, width, size, bold)


def wrapped(text: str, width: float, size: float, bold: bool = False) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and text_width(f"{lines[-1]} {word}", size, bold) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(elided(word, width, size, bold))
    return lines


@lru_cache(maxsize=32768)
def rough_width(text: str, size: float, bold: bool = False) -> float:
    """The width without kerning, which is quick enough for every name of a large network."""
    return sum([_advance(character, _ROUGH_SIZE, bold) for character in text]) * size / _ROUGH_SIZE


@lru_cache(maxsize=4096)
def shortened(text: str, width: float, size: float, bold: bool = False) -> str:
    """Like `elided`, by rough widths. Of a numbered name, the start and the number say most: "deco…1"."""
    keep, short = min(len(text), int(width / size * 4) + 1), text
    number = re.search(r"\d[\d._]*[a-z]?$", text[-20:])
    while keep > 2 and rough_width(short, size, bold) > width:
        keep -= 1
        if number and keep > len(number[0]):
            short = f"{text[: keep - len(number[0])].rstrip('.')}…{number[0]}"
        else:
            short = _without_middle(text, keep)
    return short
