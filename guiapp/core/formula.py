"""Formulas that both compute a number and show their working.

A formula is an ordinary function. Run on sizes it gives the number; run on `Term`s it gives the text. A plain 0 or 1
that changes nothing, such as a flag that is off, leaves no trace in the text.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

from guiapp.core.notation import show_count
from guiapp.core.sizes import Size, larger, product, smaller

_SUM, _PRODUCT, _ATOM = range(3)


class Term:
    """A piece of a written formula."""

    def __init__(self, text: str, binding: int = _ATOM) -> None:
        self.text = text
        self.binding = binding

    @staticmethod
    def of(value: object) -> Term:
        if isinstance(value, Term):
            return value
        text = str(value).replace("-", "−")
        return Term(text, _SUM if any(sign in text for sign in "+−*/") else _ATOM)

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __add__(self, other: object) -> Term:
        return self if other == 0 else Term(f"{self.text} + {Term.of(other).within(_PRODUCT)}", _SUM)

    __radd__ = __add__

    def __sub__(self, other: object) -> Term:
        return Term(f"{self.text} − {Term.of(other).within(_PRODUCT)}", _SUM)

    def __mul__(self, other: object) -> Term | int:
        if other in (0, 1):
            return self if other else 0
        return Term(f"{self.within(_PRODUCT)} × {Term.of(other).within(_PRODUCT)}", _PRODUCT)

    __rmul__ = __mul__

    def __truediv__(self, other: object) -> Term:
        return self if other == 1 else Term(self.over(other, "", "").text, _PRODUCT)

    def __mod__(self, other: object) -> Term:
        return Term(f"{self.within(_ATOM)} mod {Term.of(other).within(_ATOM)}", _SUM)

    def __floordiv__(self, other: object) -> Term:
        return self.over(other, "⌊", "⌋")

    def over(self, other: object, opening: str, closing: str) -> Term:
        return Term(f"{opening}{self.within(_PRODUCT)} / {Term.of(other).within(_ATOM)}{closing}")


def ceil_div(dividend: Any, divisor: Any) -> Any:
    if isinstance(dividend, Term):
        return dividend.over(divisor, "⌈", "⌉")
    return (dividend + divisor - 1) // divisor


def shared(count: Any, parts: Any) -> Any:
    """A division that leaves nothing over."""
    return (count if parts == 1 else count.over(parts, "(", ")")) if isinstance(count, Term) else count // parts


def trunc_div(dividend: Any, divisor: Any) -> Any:
    """Division that rounds toward zero, as in C."""
    if isinstance(dividend, Term):
        return dividend.over(divisor, "trunc(", ")")
    return larger(dividend, 0) // divisor - larger(-dividend, 0) // divisor


def largest(*values: Any) -> Any:
    if isinstance(values[0], Term):
        return Term(f"max({', '.join(Term.of(value).text for value in values)})")
    return reduce(larger, values)


def smallest(left: Any, right: Any) -> Any:
    return Term(f"min({left.text}, {Term.of(right).text})") if isinstance(left, Term) else smaller(left, right)


class Formula:
    """Wraps a function whose parameter names are the words of the formula.

    The `optional` ones are left out where they are 0 or 1. A tuple is the factors of a product, or several such.
    """

    def __init__(
        self, function: Callable[..., Any], words: tuple[str, ...] = (), optional: tuple[str, ...] = ()
    ) -> None:
        self.function, self.optional = function, optional
        self.words = words or function.__code__.co_varnames[: function.__code__.co_argcount]

    def __call__(self, *arguments: Any) -> Worked:
        return Worked(self.function(*arguments), self, arguments)


class Worked(NamedTuple):
    """A number together with how it came out."""

    value: Size
    formula: Formula
    arguments: tuple[Any, ...]

    @property
    def rule(self) -> str:
        """The formula in words, such as `⌊(in + pad − span) / stride⌋ + 1`."""
        return self._written(in_words=True)

    @property
    def filled(self) -> str:
        """The formula in numbers, such as `⌊(10 + 0 − 3) / 2⌋ + 1 = 4`."""
        return self._equal_to(Term.of(self.value).text)

    @property
    def filled_as_count(self) -> str:
        """The same with commas in the result."""
        return self._equal_to(show_count(self.value)) if isinstance(self.value, int) else self.filled

    def _equal_to(self, result: str) -> str:
        written = self._written(in_words=False)
        return result if written == Term.of(self.value).text else f"{written} = {result}"

    def _written(self, in_words: bool) -> str:
        formula = self.formula
        terms = [
            value
            if isinstance(value, bool) or (word in formula.optional and _is_trivial(value))
            else _term(value, word.strip("_").replace("_", " ") if in_words else None)
            for word, value in zip(formula.words, self.arguments, strict=True)
        ]
        return Term.of(formula.function(*terms)).text


def _is_trivial(value: object) -> bool:
    return all(each == 1 for each in value) if isinstance(value, tuple) else value in (0, 1)


def _term(value: Any, word: str | None) -> Any:
    if not isinstance(value, tuple):
        return Term(word) if word else Term.of(value)
    if not value or isinstance(value[0], tuple):
        return tuple(_term(each, word) for each in value)
    return (Term(word or Term.of(product(map(Term.of, value))).within(_ATOM)),)  # type: ignore[arg-type]


class Explanation(NamedTuple):
    """How a number comes out: its formula in words, and with the numbers filled in. Each may have a line an axis."""

    rule: str
    filled: str

    @staticmethod
    def of(working: Iterable[tuple[str, Worked]]) -> Explanation:
        """From each axis's name and working. Axes that agree are given once."""
        axes = list(working)
        if all(worked == axes[0][1] for _, worked in axes):
            axes = axes[:1]
        filled = [worked.filled for _, worked in axes]
        lines = [f"{axis}: {text}" for (axis, _), text in zip(axes, filled, strict=True)]
        rules = dict.fromkeys(worked.rule for _, worked in axes)
        return Explanation("\n".join(rules), "\n".join(lines if len(set(filled)) > 1 else filled[:1]))

    def __str__(self) -> str:
        if "\n" in self.rule + self.filled:
            return f"{self.rule}\n{self.filled}"
        return f"{self.rule} = {self.filled}"


def costs(*optional: str) -> Callable[[Callable[..., tuple[Any, Any]]], Formula]:
    """Declares a formula that gives a layer's parameters and its MACs."""
    return lambda function: Formula(function, optional=optional)


AS_GIVEN = Formula(lambda wanted_size: wanted_size)
