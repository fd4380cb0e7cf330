"""Sizes that a program reads from a tensor. They keep their formula, so that the network follows a new input."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from guiapp.core.sizes import FLOAT_UNIT, UNKNOWN, Expr, Size, smaller
from guiapp.formats.builder import scalars
from guiapp.formats.builder.arithmetic import whole_number
from guiapp.formats.builder.builder import Builder, Guard, Relation
from guiapp.formats.builder.scalars import Ratio, Scalar

# The guard on a size that became a plain float. It mostly goes on to scale values, which changes no shape.
AS_FLOAT = "float"
_Operator = Callable[["SymInt", Any], Any]


def _arithmetic(function: str, on_values: Callable[[Any, Any], Any]) -> tuple[_Operator, _Operator]:
    """An operator and its mirror image."""

    def apply(graph: Builder, left: Any, right: Any) -> Any:
        if not all(isinstance(operand, int | float | SymInt) for operand in (left, right)):
            return NotImplemented
        if function in ("div", "floor_div", "mod") and not value_of(right):
            _fix(graph, right)  # The program may catch the error, and other sizes would not raise it.
        if abs(value := on_values(value_of(left), value_of(right))) > 2**64:
            raise OverflowError("a size grows past the limit of 2**64")
        pair = formula_of(left), formula_of(right)
        if function in ("floor_div", "mod") and not all(map(scalars.is_exact, pair)):
            _fix(graph, left, right)
            return value
        return symbolic(graph, scalars.in_floats(function, *pair, "float64"), value)

    return lambda self, other: apply(self.graph, self, other), lambda self, other: apply(self.graph, other, self)


def _comparison(relation: Relation) -> _Operator:
    def compare(self: SymInt, other: Any) -> Any:
        if not isinstance(other, int | float | SymInt):
            return NotImplemented
        if abs(value_of(other)) == float("inf"):
            return relation(self.value, other)
        answer = relation(self.value, value_of(other))
        if self.graph.holds(self.formula, relation, formula_of(other)) != answer:
            _fix(self.graph, self, other)
        return answer

    return compare


def _fix(graph: Builder, *numbers: Any) -> None:
    """For a result that hangs on how floats round, and so holds only while these keep their values."""
    for number in numbers:
        if isinstance(number, SymInt):
            number.fixed()


def _power(base: Any, exponent: Any) -> Any:
    if not (isinstance(base, int | float) and isinstance(exponent, int | float)):
        return NotImplemented
    if exponent > 1024 and abs(base) >= 2:
        raise OverflowError("a size grows past the limit of 2**64")
    return base**exponent


def _nearest(value: Ratio) -> Size:
    """Halves go to the even side: one is taken off where rounding up lands exactly on an odd number."""
    size, over = value.top, value.bottom
    return (2 * size + over) // (2 * over) - 1 + smaller((2 * size - over) % (4 * over), 1)


_ROUNDINGS: dict[str, tuple[Callable[[Ratio], Size], Callable[[float], int]]] = {
    "floor": (scalars.floor, math.floor),
    "ceil": (lambda value: -(-value.top // value.bottom), math.ceil),
    "round": (_nearest, round),
}


class SymInt:
    """A number that is `value` at the present input, and `formula` at any. After a division it may be a fraction."""

    is_numpy = False
    """Whether one of NumPy's functions gave it."""

    def __init__(self, graph: Builder, formula: Expr | Ratio, value: int | float) -> None:
        self.graph = graph
        self.formula = formula
        self.value = value

    def __repr__(self) -> str:
        return str(self.value)

    def __hash__(self) -> int:
        # A key that is not found is compared with nothing, so only this tells that it was looked for.
        return hash(self.fixed())

    __add__, __radd__ = _arithmetic("add", operator.add)
    __sub__, __rsub__ = _arithmetic("sub", operator.sub)
    __mul__, __rmul__ = _arithmetic("mul", operator.mul)
    __truediv__, __rtruediv__ = _arithmetic("div", operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic("floor_div", operator.floordiv)
    __mod__, __rmod__ = _arithmetic("mod", operator.mod)
    _larger, _smaller = _arithmetic("maximum", max)[0], _arithmetic("minimum", min)[0]
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __invert__(self) -> Any:
        return -self - 1

    def __abs__(self) -> Any:
        return self.extreme(-self, "max")

    def __pow__(self, power: Any) -> Any:
        if isinstance(power, int) and 1 <= power <= 4:
            return self if power == 1 else self * self ** (power - 1)
        if isinstance(power, float):
            return float(self) ** power
        return _power(self.fixed(), power.fixed() if isinstance(power, SymInt) else power)

    def __rpow__(self, base: Any) -> Any:
        return _power(base, self.fixed())

    def __rshift__(self, bits: int) -> Any:
        return self // 2 ** min(bits, 64)

    def __lshift__(self, bits: int) -> Any:
        return self * 2 ** min(bits, 64)

    def __and__(self, mask: int) -> Any:
        return self % (mask + 1) if mask >= 0 and not mask & (mask + 1) else operator.index(self) & mask

    def __or__(self, other: Any) -> Any:
        return operator.index(self) | other

    __ror__ = __or__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        return operator.index(self.fixed())  # type: ignore[arg-type]

    def __float__(self) -> float:
        with self.graph.quietly(AS_FLOAT):
            return float(self.fixed())

    def fixed(self) -> int | float:
        """The plain number, for a use that cannot follow the input."""
        parts = scalars.ratio(self.formula)
        here = Ratio(self.graph.resolve(parts.top), self.graph.resolve(parts.bottom))
        self.graph.holds(self.formula, operator.eq, self.value if self.is_whole() else here)
        return self.value

    def as_float(self) -> SymInt:
        return SymInt(self.graph, self.formula, float(self.value))

    def is_whole(self) -> bool:
        return isinstance(self.value, int)

    def rounded(self, how: str) -> Any:
        """`how` is "trunc", "floor", "ceil" or "round"."""
        if not isinstance(self.formula, Ratio):
            return SymInt(self.graph, self.formula, int(self.value))
        how = how if how != "trunc" else "ceil" if self.value < 0 else "floor"
        rounding, on_value = _ROUNDINGS[how]
        return symbolic(self.graph, whole_number(self.graph, rounding, self.formula), on_value(self.value))

    def extreme(self, other: Any, kind: str) -> Any:
        return self._larger(other) if kind == "max" else self._smaller(other)


def symbolic(graph: Builder, formula: Scalar, value: Any = None) -> Any:
    """A formula as a number for a program. It is a plain one if nothing in it can vary, or it is too long to keep."""
    if isinstance(formula, int | float):
        return formula if value is None else value
    parts = scalars.ratio(formula)
    if value is None:
        top, bottom = (graph.resolve(part) for part in (parts.top, parts.bottom))
        assert isinstance(top, int) and isinstance(bottom, int), "a program is traced at an input of plain numbers"
        value = top / bottom if isinstance(formula, Ratio) else top
        if parts.in_floats is not None and isinstance(units := graph.resolve(parts.in_floats), int):
            value = units / FLOAT_UNIT
    if parts.top is UNKNOWN or parts.bottom is UNKNOWN:
        graph.guards.append(Guard(UNKNOWN, operator.eq, graph.line))
        return value
    return value if isinstance(parts.top, int) and isinstance(parts.bottom, int) else SymInt(graph, formula, value)


def value_of(number: Any) -> Any:
    return number.value if isinstance(number, SymInt) else number


def formula_of(number: Any) -> Any:
    return number.formula if isinstance(number, SymInt) else number
