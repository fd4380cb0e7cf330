"""The kinds of setting that a layer can have. A kind owns its parsing, its limits and its JSON form."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from guiapp.core.errors import quoted, suggestion
from guiapp.core.limits import MAX_NAME_LENGTH, MAX_OWN_NUMBERS, MAX_PICTURE_TEXT, MAX_RANK, MAX_SETTING
from guiapp.core.notation import parse_item, parse_shape, parse_size
from guiapp.core.window import PADDING_MODES

Ints: TypeAlias = int | tuple[int, ...]
# A size in a setting is a number or the text of a size expression.
Amount: TypeAlias = int | str
Amounts: TypeAlias = Amount | tuple[Amount, ...]
PaddingValue: TypeAlias = str | int | tuple[int | tuple[int, int], ...]

Pattern: TypeAlias = tuple[Amount | None, ...]
SettingSpan: TypeAlias = tuple[str, int, int, int, int]
# At the start of a shape pattern: any number of further axes.
ANY_AXES = "..."
RELATIONS = ("==", "!=", "<", "<=", ">", ">=")
# The settings that hold numbers for figures. No shape depends on them.
OWN_NUMBERS = ("data", "weights", "bias_values")
MADE_UP = "made-up"
PICTURE_URL = "data:image/"
KERNELS = {
    "sobel-x": "Sobel, upright edges", "sobel-y": "Sobel, level edges", "laplace": "Laplace", "box": "Box blur",
    "gaussian": "Gaussian blur", "sharpen": "Sharpen", "identity": "Identity", "zeros": "Zeros", MADE_UP: "Made up",
}  # fmt: skip
INPUTS = {
    "edge-x": "Upright edge", "edge-y": "Level edge", "dot": "Dot", "ramp": "Ramp", "digit": "Digit",
    "zeros": "Zeros", MADE_UP: "Made up", "picture": "Sample picture",
}  # fmt: skip
_SIGNS = frozenset((ANY_AXES, *RELATIONS))


@dataclass(frozen=True)
class Kind:
    is_number: ClassVar[bool] = False
    """A whole number may stand here, and so may an expression over variables."""

    def parse(self, value: Any) -> Any:
        """The immutable form of a JSON value. Raises ValueError, worded to follow the setting's name."""
        raise NotImplementedError


def to_json(value: Any) -> Any:
    return [to_json(item) if isinstance(item, tuple) else item for item in value] if isinstance(value, tuple) else value


class Words(str):
    """A text in a setting that is no name and no size expression."""


def _is_size(value: Any) -> bool:
    return isinstance(value, str) and not isinstance(value, Words) and value not in _SIGNS


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """Apply `change` to every name or size expression in a nested value."""
    if isinstance(value, tuple):
        return tuple(map_texts(item, change) for item in value)
    return change(value) if _is_size(value) else value


def texts_in(value: Any) -> list[str]:
    if isinstance(value, tuple):
        return [text for item in value for text in texts_in(item)]
    return [value] if _is_size(value) else []


def _items(value: Any, wanted: str, most: int = MAX_RANK) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"must be {wanted}, not {quoted(value)}")
    if len(value) > most:
        raise ValueError(f"has {len(value):,} entries, but at most {most:,} are allowed")
    return list(value)


@dataclass(frozen=True)
class Count(Kind):
    """A whole number."""

    is_number = True
    minimum: int = 1

    def parse(self, value: Any) -> Any:
        if type(value) is not int:
            number: Any = parse_item(value) if isinstance(value, str) else value
            if isinstance(number, float) and number.is_integer():
                number = int(number)
            if isinstance(number, bool) or not hasattr(number, "__index__"):
                raise ValueError(f"must be a whole number, not {quoted(value)}")
            value = int(number.__index__())
        if value > MAX_SETTING:
            raise ValueError(f"must be at most {MAX_SETTING:,}")
        if value < self.minimum:
            if value < -MAX_SETTING:
                raise ValueError(f"must be at least {self.minimum:,}")
            found = "zero" if value == 0 else f"negative ({value})" if value < 0 else str(value)
            raise ValueError(f"must be at least {self.minimum}, but is {found}")
        return value


SIGNED = Count(-MAX_SETTING)


@dataclass(frozen=True)
class SizeRule(Count):
    """A whole number, or an expression over named sizes and the sizes of other layers."""

    def parse(self, value: Any) -> Any:
        if isinstance(value, str):
            try:
                size = parse_size(value)
            except ValueError as error:
                raise ValueError(f"cannot be read: {error}") from None
            if not isinstance(size, int):
                return value.strip()
            value = size
        return super().parse(value)


@dataclass(frozen=True)
class Number(Kind):
    is_number = True
    minimum: float = -math.inf
    maximum: float = math.inf

    def parse(self, value: Any) -> Any:
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
            raise ValueError(f"must be a number, not {quoted(value)}")
        if not self.minimum <= value <= self.maximum:
            raise ValueError(f"must lie between {self.minimum:g} and {self.maximum:g}, but is {value:g}")
        return int(value) if value == int(value) and abs(value) <= MAX_SETTING else value


@dataclass(frozen=True)
class PerAxis(Kind):
    """One value for every spatial axis, or one for each."""

    item: Kind = Count()

    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return self.item.parse(value)
        if not 1 <= len(value) <= 3:
            raise ValueError(f"needs one entry for each of 1 to 3 spatial axes, but has {len(value):,}")
        return tuple(map(self.item.parse, value))


@dataclass(frozen=True)
class ListOf(Kind):
    item: Kind
    most: int = MAX_RANK

    def parse(self, value: Any) -> Any:
        return tuple(map(self.item.parse, _items(value, "a list", self.most)))


@dataclass(frozen=True)
class BeforeAfter(Kind):
    """One amount for both ends of an axis, or `[before, after]`."""

    item: Kind

    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return self.item.parse(value)
        if len(value) != 2:
            raise ValueError(f"takes pairs of [before, after], not {quoted(value)}")
        return tuple(map(self.item.parse, value))


@dataclass(frozen=True)
class Choice(Kind):
    options: tuple[str, ...]

    def parse(self, value: Any) -> Any:
        if isinstance(value, str) and (word := value.strip().lower()) in self.options:
            return word
        hint = suggestion(value, self.options) or f" Use one of: {', '.join(self.options)}."
        raise ValueError(f"cannot be {quoted(value)}.{hint}")


@dataclass(frozen=True)
class Planes(Kind):
    """A name, nested lists of numbers, or lists of both. `values.given` says what they stand for."""

    names: tuple[str, ...]

    def parse(self, value: Any) -> Any:
        left = MAX_OWN_NUMBERS

        def node(value: Any, depth: int) -> Any:
            nonlocal left
            value = value.tolist() if hasattr(value, "tolist") else value
            if not isinstance(value, list | tuple | str):
                value = [value]
            lists = not isinstance(value, str) and any(
                isinstance(item, list | tuple | str) or hasattr(item, "__len__") for item in value
            )
            left -= 1 if isinstance(value, str) else 0 if lists else len(value)
            if left < 0:
                raise ValueError(f"may hold at most {MAX_OWN_NUMBERS:,} numbers")
            if isinstance(value, str):
                return self._name(value)
            if not value or depth > 5:
                raise ValueError("cannot hold an empty list, or lists more than 5 deep")
            if lists and any(isinstance(item, int | float) for item in value):
                raise ValueError(f"cannot mix numbers with lists or names, as {quoted(value)} does")
            return tuple([node(item, depth + 1) for item in value] if lists else map(Number().parse, value))

        return node(value, 1)

    def _name(self, text: str) -> str:
        if "picture" not in self.names or not text.startswith(PICTURE_URL):
            return str(Choice(self.names).parse(text))
        if len(text) > MAX_PICTURE_TEXT:
            raise ValueError(f"may hold a picture of at most {MAX_PICTURE_TEXT:,} characters")
        return text


class Padding(Kind):
    """A mode such as `same`, or amounts per axis."""

    is_number = True

    def parse(self, value: Any) -> Any:
        if isinstance(value, str) and not isinstance(parse_item(value), int):
            return Choice(PADDING_MODES).parse(value)
        return PerAxis(BeforeAfter(Count(0))).parse(value)


class Pads(Kind):
    """`[before, after]` for every axis of a tensor."""

    def parse(self, value: Any) -> Any:
        entries = ListOf(BeforeAfter(SizeRule(-MAX_SETTING))).parse(value)
        if not all(isinstance(entry, tuple) for entry in entries):
            raise ValueError(f"takes one pair of [before, after] for every axis, not {quoted(value)}")
        return entries


class Flag(Kind):
    def parse(self, value: Any) -> Any:
        if not isinstance(value, bool):
            raise ValueError(f"must be true or false, not {quoted(value)}")
        return value


class Text(Kind):
    def parse(self, value: Any) -> Any:
        if not isinstance(value, str):
            raise ValueError(f"must be text, not {quoted(value)}")
        if len(value) > MAX_NAME_LENGTH:
            raise ValueError(f"may have at most {MAX_NAME_LENGTH:,} characters")
        if not value.strip():
            raise ValueError("cannot be empty")
        if not value.isprintable() and any(c < " " or "\ud800" <= c <= "\udfff" for c in value):
            raise ValueError(f"cannot hold line breaks or control characters, as {quoted(value)} does")
        return value


class LayerName(Text):
    """The name of an earlier layer."""


class ShapePattern(Kind):
    """For each axis a number, a size expression, or null for any size. It may start with `ANY_AXES`."""

    def parse(self, value: Any) -> Any:
        sizes = _items(value, "a list of sizes", MAX_RANK + 1)
        start = (ANY_AXES,) if sizes[:1] == [ANY_AXES] else ()
        return (*start, *(None if size is None else SizeRule(0).parse(size) for size in sizes[len(start) :]))


class PatternOrLayer(ShapePattern, LayerName):
    def parse(self, value: Any) -> Any:
        return (LayerName() if isinstance(value, str) else ShapePattern()).parse(value)


class SourceSpan(Kind):
    """Where source code gives a setting. As in `ast`, lines count from 1, and columns in UTF-8 bytes from 0."""

    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) != 5:
            raise ValueError(f"takes entries of [setting, line, column, end line, end column], not {quoted(value)}")
        return (Text().parse(value[0]), *map(Count(0).parse, value[1:]))


class InputShape(Kind):
    """Numbers, names and unknown sizes, as a list or as typed text."""

    def parse(self, value: Any) -> Any:
        if isinstance(value, str):
            try:
                value = parse_shape(value)
            except ValueError as error:
                raise ValueError(f"cannot be read: {error}") from None
        sizes = _items(value, "a list of sizes")
        if not sizes:
            raise ValueError("needs at least one axis")
        return tuple(map(self._size, sizes))

    @staticmethod
    def _size(size: Any) -> Any:
        if isinstance(size, str):
            size = parse_item(Text().parse(size))
        if size == -1:
            raise ValueError("must be at least 1, but is negative (-1). Write null for an unknown size")
        return size if size is None or isinstance(size, str) else Count().parse(size)


def holds_expressions(kind: Kind) -> bool:
    if isinstance(kind, PerAxis | ListOf | BeforeAfter):
        return holds_expressions(kind.item)
    return isinstance(kind, SizeRule | Pads | ShapePattern)
