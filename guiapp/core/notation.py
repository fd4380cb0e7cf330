"""Sizes and shapes as people type and read them."""

import ast
import operator
import re
from collections.abc import Callable, Container, Iterable, Sequence
from functools import lru_cache
from math import isclose
from typing import Any

from guiapp.core.errors import quoted
from guiapp.core.limits import MAX_EXPRESSION_LENGTH
from guiapp.core.sizes import Expr, PlainSize, Shape, Size, larger, named, rounded, size_of, smaller

_OPERATORS: dict[type[ast.operator], Callable[[Size, Size], Size]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_UNKNOWN_WORDS = {"?", "none", "null"}


@lru_cache(maxsize=4096)
def parse_size(text: str) -> Size:
    """Read numbers, names, `size('layer', axis)`, `+ - * // %`, `min` and `max`. Nothing is executed."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"a size expression may have at most {MAX_EXPRESSION_LENGTH:,} characters")
    try:
        return _evaluate(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError, ZeroDivisionError):
        raise ValueError(
            f"{quoted(text)} is not a size: use numbers, names, size('layer', axis), + - * // %, min and max"
        ) from None


def _evaluate(node: ast.expr) -> Size:
    match node:
        case ast.Constant(int(number)) if not isinstance(number, bool):
            return number
        case ast.Name(name):
            return named(name)
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left), _evaluate(right))
        case ast.Call(ast.Name("min" | "max" as function), [left, right], []):
            return (smaller if function == "min" else larger)(_evaluate(left), _evaluate(right))
        case ast.Call(ast.Name("float32" | "float64" as kind), [left, right], []):
            return rounded(kind, _evaluate(left), _evaluate(right))
        case ast.Call(ast.Name("size"), [ast.Constant(str(layer)) | ast.Name(layer), axis], []):
            if isinstance(index := _evaluate(axis), int):
                return size_of(layer, index)
    raise ValueError


def split_list(text: str) -> list[str]:
    """The items of a typed list such as `1x3x8`, `(None, 8, 3)` or `torch.Size([1, 3, 8])`."""
    text = re.sub(r"^\s*(?:(?:torch\.|tf\.)?(?:Size|TensorShape)(?=\()|shape\s*=)", "", text).strip()
    while text[:1] + text[-1:] in ("()", "[]") and _balanced(text[1:-1]):
        text = text[1:-1].strip()
    if "(" in text or "," in text:
        items, start = [], 0
        for comma in re.finditer(",", text):
            if _balanced(text[start : comma.start()]):
                items.append(text[start : comma.start()])
                start = comma.end()
        items.append(text[start:])
    else:
        # A lower-case x separates sizes, unless it is part of a word such as "index".
        items = re.split(r"\s*[×*;]\s*|\s+[xX]\s+|(?<=[\dA-Z?])x|x(?=[\d?])|(?<=\d)X(?=\d)|\s+", text)
    items = [item.strip() for item in items]
    return items[:-1] if items[-1] == "" else items


def _balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            return False
    return depth == 0


def parse_item(text: str) -> PlainSize:
    text = text.strip().replace("−", "-")
    if re.fullmatch(r"[+-]?\d{1,30}", text):
        return int(text)
    return None if text.lower() in _UNKNOWN_WORDS else text


def parse_shape(text: str) -> Shape:
    """Read a typed input shape. As in many tools, -1 stands for an unknown size."""
    sizes = [parse_item(item.strip("'\"")) for item in split_list(text)]
    for size in sizes:
        if isinstance(size, str) and not size.isidentifier():
            raise ValueError(f"{quoted(size)} is not a size: write a whole number, a name such as N, or ?")
    return tuple(None if size == -1 else size for size in sizes)


def show_shape(sizes: Iterable[Size | PlainSize], separator: str = " × ") -> str:
    words = ["?" if size is None else str(size) for size in sizes]
    if len(words) > 1:
        words = [f"({word})" if not word.isalnum() and re.search(r".[-+*/]", word) else word for word in words]
    return separator.join(words) or "a scalar"


def show_per_axis(values: Iterable[Size | PlainSize | float]) -> str:
    """One value if all axes agree, else each of them."""
    words = [_show_ratio(value) if isinstance(value, float) else show_shape([value]) for value in values]
    return words[0] if len(set(words)) == 1 else "×".join(words)


def _show_ratio(value: float) -> str:
    parts = round(1 / value) if 1e-300 < value < 1 else 0
    if parts > 1 and isclose(parts * value, 1, rel_tol=1e-5):
        return f"1/{parts}"
    return f"{value:.4g}" if value < 1000 else show_decimal(value)


def show_decimal(value: float) -> str:
    """Every digit before the point, and at most three after it."""
    return f"{round(value, 3):.15g}"


def show_count(count: Size | PlainSize) -> str:
    """A count in full, such as 1,234,567."""
    return _with_factor(count, lambda number: f"{number:,}")


def show_compact(count: Size | PlainSize) -> str:
    """A count to three figures, such as 1.23 M."""
    return _with_factor(count, lambda number: _scaled(number, 1000, ["", " k", " M", " G", " T", " P"]))


def show_ms(time: float) -> str:
    """To four figures, or to the millisecond."""
    return f"{time:,.0f} ms" if time >= 1000 else f"{time:.4g} ms"


def with_ms(text: str, time: float | None) -> str:
    return f"{text} ({show_ms(time)})" if text and time else text


def show_bytes(count: Size | PlainSize) -> str:
    return _with_factor(count, lambda number: _scaled(number, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]))


def _with_factor(count: Size | PlainSize, show: Callable[[int], str]) -> str:
    if isinstance(count, int):
        return show(count)
    text = count.text if isinstance(count, Expr) else count or "?"
    per_sample = re.fullmatch(r"(\d+)\*(\w+)", text)
    return f"{per_sample[2]} × {show(int(per_sample[1]))}" if per_sample else text


def _scaled(number: int, base: int, units: list[str]) -> str:
    value = float(number)
    for unit in units[:-1]:
        if value < 999.5:
            return f"{value:.3g}{unit}"
        value /= base
    return f"{value:.3g}{units[-1]}" if value < 999.5 else f"{value:,.0f}{units[-1]}"


def axis_names(spatial_rank: int) -> tuple[str, ...]:
    if spatial_rank > 3:
        return tuple(f"axis {number}" for number in range(1, spatial_rank + 1))
    return ((), ("length",), ("height", "width"), ("depth", "height", "width"))[spatial_rank]


def as_one(value: Any) -> Any:
    """A number that is the same for each axis, said once. Anything else stays as it is."""
    are_numbers = isinstance(value, tuple | list) and all(type(each) in (int, float) for each in value)
    return value[0] if are_numbers and len(set(value)) == 1 else value


def free_name(stem: str, taken: Container[str], start: int = 1) -> str:
    """`stem` with the first number that makes it new."""
    while f"{stem}{start}" in taken:
        start += 1
    return f"{stem}{start}"


def plural(count: Size, noun: str, nouns: str = "") -> str:
    return f"{show_count(count)} {noun if count == 1 else nouns or noun + 's'}"


def listed(words: Sequence[object], joiner: str = "and", most: int = 4) -> str:
    """Words as in a sentence: "a, b and c"."""
    texts = [str(word) for word in words]
    if len(texts) > most:
        texts[most - 1 :] = [f"{len(texts) - most + 1:,} more"]
    return f"{', '.join(texts[:-1])} {joiner} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def one_line(text: str) -> str:
    """Without control characters, and with single spaces."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
