"""Named, derived and unknown sizes.

A size is an `int` or an `Expr`. Both take `+ - * //`, so every shape rule is written once. An `Expr` is
kept as a sum of products, which makes equal sizes compare equal and lets differences cancel.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from math import gcd, prod
from typing import NamedTuple, TypeAlias

from guiapp.core.limits import MAX_EXPRESSION_LENGTH


class Atom(NamedTuple):
    """A factor that arithmetic cannot take apart: a name, another layer's size, a floor, a min or a max."""

    text: str
    kind: str
    operands: tuple[Size, ...] = ()
    layer: str = ""
    axis: int = 0


Product: TypeAlias = tuple[Atom, ...]


class Expr:
    """A size that is not a number."""

    __slots__ = ("terms", "text")

    def __init__(self, terms: dict[Product, int], text: str) -> None:
        self.terms = terms
        self.text = text

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __add__(self, other: Size) -> Size:
        if self is UNKNOWN or other is UNKNOWN:
            return UNKNOWN
        if isinstance(other, int) and other == 0:
            return self
        return _total([*self.terms.items(), *_terms(other).items()])

    def __mul__(self, other: Size) -> Size:
        if self is UNKNOWN or other is UNKNOWN:
            return 0 if other == 0 else UNKNOWN
        if isinstance(other, int) and other == 1:
            return self
        return _total(
            (tuple(sorted(left + right, key=_text_of)), left_count * right_count)
            for left, left_count in self.terms.items()
            for right, right_count in _terms(other).items()
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        if self is UNKNOWN or other is UNKNOWN:
            return UNKNOWN
        return _floor_by_number(self, other) if isinstance(other, int) else _floor_by_expr(self, other)

    def __rfloordiv__(self, other: int) -> Size:
        return UNKNOWN if self is UNKNOWN else _floor_by_expr(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: int) -> Size:
        return other - other // self * self


Size: TypeAlias = int | Expr
Dims: TypeAlias = tuple[Size, ...]
PlainSize: TypeAlias = int | str | None
Shape: TypeAlias = tuple[PlainSize, ...]

UNKNOWN = Expr({}, "?")
FLOAT_UNIT = 2**64


def named(name: str) -> Size:
    return _single(Atom(name, "name"))


@lru_cache(maxsize=8192)
def size_of(layer: str, axis: int) -> Size:
    """The size of one axis of another layer's output."""
    return _single(Atom(f"size({layer!r}, {axis})", "size", layer=layer, axis=axis))


def plain(size: Size) -> PlainSize:
    """A size as users' programs see it: a number, text, or None when it is unknown."""
    if isinstance(size, int):
        return size
    return None if size is UNKNOWN else size.text


def product(sizes: Iterable[Size]) -> Size:
    return prod(sizes)


def total(sizes: Sequence[Size]) -> Size:
    """The sum of many sizes, in one pass."""
    if Expr not in map(type, sizes):
        return sum(sizes)
    varying = [size for size in sizes if not isinstance(size, int)]
    constant = sum(size for size in sizes if isinstance(size, int))
    if any(size is UNKNOWN for size in varying):
        return UNKNOWN
    return _total([((), constant), *(term for size in varying for term in size.terms.items())])


def below(size: Size, limit: Size) -> bool:
    """Whether `size` is certainly less than `limit`."""
    difference = size - limit
    return isinstance(difference, int) and difference < 0


def differ(left: Size, right: Size) -> bool:
    """Whether two sizes are certainly not equal."""
    difference = left - right
    return isinstance(difference, int) and difference != 0


def larger(left: Size, right: Size) -> Size:
    return _extreme("max", left, right)


def smaller(left: Size, right: Size) -> Size:
    return _extreme("min", left, right)


def rounded(kind: str, top: Size, bottom: Size) -> Size:
    """The "float32" or "float64" that is nearest to a fraction, counted in `FLOAT_UNIT`s."""
    if isinstance(top, int) and isinstance(bottom, int):
        value = max(min(top, abs(bottom) << 100), -abs(bottom) << 100) / bottom
        return int((array("f", [value])[0] if kind == "float32" else value) * FLOAT_UNIT)
    return UNKNOWN if UNKNOWN in (top, bottom) else _single(Atom(f"{kind}({top}, {bottom})", kind, (top, bottom)))


def leaves(size: Size) -> Iterator[Atom]:
    """The names and layer sizes that a size is made of."""
    for factors in _terms(size):
        for atom in factors:
            if not atom.operands:
                yield atom
            for operand in atom.operands:
                yield from leaves(operand)


def substitute(size: Size, value_of: Callable[[Atom], Size | None]) -> Size:
    """Replace each name or layer size for which `value_of` has an answer."""
    if isinstance(size, int) or size is UNKNOWN:
        return size
    result: Size = 0
    for factors, count in size.terms.items():
        term: Size = count
        for atom in factors:
            term = term * _substituted(atom, value_of)
        result = result + term
    return result


def _substituted(atom: Atom, value_of: Callable[[Atom], Size | None]) -> Size:
    if not atom.operands:
        value = value_of(atom)
        return _single(atom) if value is None else value
    left, right = substitute(atom.operands[0], value_of), substitute(atom.operands[1], value_of)
    if atom.kind.startswith("float"):
        return rounded(atom.kind, left, right)
    return left // right if atom.kind == "floor" else _extreme(atom.kind, left, right)


def _text_of(atom: Atom) -> str:
    return atom.text


def _terms(size: Size) -> dict[Product, int]:
    return {(): size} if isinstance(size, int) else size.terms


def _single(atom: Atom) -> Size:
    if atom.kind != "floor" and len(atom.text) <= MAX_EXPRESSION_LENGTH:
        return Expr({(atom,): 1}, atom.text)
    return _total([((atom,), 1)])


def _total(parts: Iterable[tuple[Product, int]]) -> Size:
    sums: dict[Product, int] = {}
    for factors, count in parts:
        sums[factors] = sums.get(factors, 0) + count
    order = sorted(sums, key=lambda factors: (sums[factors] < 0, -len(factors), [*map(_text_of, factors)]))
    terms = {factors: sums[factors] for factors in order if sums[factors]}
    if not any(terms):
        return terms.get((), 0)
    text = _write(terms)
    return Expr(terms, text) if len(text) <= MAX_EXPRESSION_LENGTH else UNKNOWN


def _lone_floor(terms: dict[Product, int]) -> tuple[Size, int] | None:
    """The dividend and divisor, if the terms are one floor by a number plus a constant."""
    varying = [(factors, count) for factors, count in terms.items() if factors]
    if len(varying) != 1:
        return None
    factors, count = varying[0]
    if count != 1 or len(factors) != 1 or factors[0].kind != "floor":
        return None
    dividend, divisor = factors[0].operands
    return (dividend + terms.get((), 0) * divisor, divisor) if isinstance(divisor, int) else None


def _write(terms: dict[Product, int]) -> str:
    if floor := _lone_floor(terms):
        return f"{_bracketed(floor[0])}//{floor[1]}"
    text = ""
    for factors, count in terms.items():
        bare = len(factors) == 1 and (count == 1 or (count == -1 and bool(text)))
        words = [f"({atom.text})" if atom.kind == "floor" and not bare else atom.text for atom in factors]
        if abs(count) != 1 or not factors:
            words.insert(0, str(abs(count)))
        text += ("-" if count < 0 else "+" if text else "") + "*".join(words)
    return text


def _bracketed(size: Size) -> str:
    text = str(size)
    return f"({text})" if any(sign in text for sign in "+-*/") else text


def _floor(dividend: Size, divisor: Size) -> Size:
    return _single(Atom(f"{_bracketed(dividend)}//{_bracketed(divisor)}", "floor", (dividend, divisor)))


def _floor_by_number(dividend: Expr, divisor: int) -> Size:
    if divisor < 0:
        return -dividend // -divisor
    constant = dividend.terms.get((), 0)
    varying = [(factors, count) for factors, count in dividend.terms.items() if factors]
    whole = _total((factors, count // divisor) for factors, count in varying if count % divisor == 0)
    whole += constant // divisor
    rest = [(factors, count) for factors, count in varying if count % divisor]
    if not rest:
        return whole
    common = gcd(divisor, *(count for _, count in rest))
    reduced = _total([*((factors, count // common) for factors, count in rest)])
    reduced += constant % divisor // common
    if nested := _lone_floor(_terms(reduced)):
        return whole + nested[0] // (nested[1] * divisor // common)
    return whole + _floor(reduced, divisor // common)


def _floor_by_expr(dividend: Size, divisor: Expr) -> Size:
    if dividend == divisor:
        return 1
    if len(divisor.terms) > 1:
        return _floor(dividend, divisor)
    ((shared, count),) = divisor.terms.items()
    cancelled = []
    for factors, times in _terms(dividend).items():
        remaining = list(factors)
        for atom in shared:
            if atom not in remaining:
                return _floor(dividend, divisor)
            remaining.remove(atom)
        cancelled.append((tuple(remaining), times))
    return _total(cancelled) // count


def _extreme(kind: str, left: Size, right: Size) -> Size:
    difference = left - right
    if isinstance(difference, int):
        return left if (difference > 0) == (kind == "max") else right
    if difference is UNKNOWN:
        return UNKNOWN
    return _single(Atom(f"{kind}({left}, {right})", kind, (left, right)))
