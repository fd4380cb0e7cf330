"""Arithmetic on the single values of small constants, which may depend on the sizes of layers."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

from guiapp.core.sizes import FLOAT_UNIT, Atom, Expr, Size, larger, rounded, smaller


@dataclass(frozen=True)
class Ratio:
    """A fraction of sizes: exporters compute many sizes in floating point and round them afterwards."""

    top: Size
    bottom: Size
    in_floats: Size | None = field(default=None, compare=False)
    """What a runtime's floating point makes of it, in `FLOAT_UNIT`s, if that may be something else."""


Scalar: TypeAlias = int | float | Expr | Ratio


def ratio(value: Scalar) -> Ratio:
    if isinstance(value, float):
        # A stored 0.3333333 stands for a third.
        simple = Fraction(value).limit_denominator(1000)
        close = math.isclose(simple, value, rel_tol=1e-7)
        return Ratio(*(simple if close else Fraction(value).limit_denominator(10**7)).as_integer_ratio())
    return value if isinstance(value, Ratio) else Ratio(value, 1)


def _over(top: Size, bottom: Size) -> Scalar:
    if isinstance(bottom, int) and bottom < 0:
        top, bottom = -top, -bottom
    return top if bottom == 1 else Ratio(top, bottom)


def least(size: Size) -> float:
    """A lower bound, given that every axis holds at least one cell."""
    if isinstance(size, int):
        return size
    bound = 0.0 if size.terms else -math.inf
    for factors, count in size.terms.items():
        if count < 0 and len(factors) == 1 and factors[0].kind == "floor":
            dividend, divisor = factors[0].operands
            if isinstance(divisor, int) and math.isfinite(low := least(-dividend)):
                bound += count * (-low // divisor)  # As in `-(-size // 3)`, which rounds up.
                continue
        lows = [*map(_least_of_atom, factors)]
        if factors and (count < 0 or min(lows) < 0):
            return -math.inf
        bound += count * math.prod(lows)
    return bound


def _least_of_atom(atom: Atom) -> float:
    if not atom.operands:
        return 1
    lows = [*map(least, atom.operands)]
    if atom.kind == "floor":
        if isinstance(divisor := atom.operands[1], int) and math.isfinite(lows[0]):
            return lows[0] // divisor
        return 0 if min(lows) >= 0 else -math.inf
    return max(lows) if atom.kind == "max" else min(lows)


def _positive_part(size: Size) -> Size:
    return size if least(size) >= 0 else 0 if least(-size) >= 0 else larger(size, 0)


def _is_positive(size: Size) -> Size:
    return 1 if least(size) >= 1 else smaller(_positive_part(size), 1)


def floor(value: Scalar) -> Size:
    return (
        value.top // value.bottom
        if isinstance(value, Ratio)
        else math.floor(value)
        if isinstance(value, float)
        else value
    )


def truncate(value: Scalar) -> Size:
    if not isinstance(value, Ratio):
        return int(value) if isinstance(value, float) else value
    top, bottom = value.top, value.bottom
    down = top // bottom
    if down * bottom == top or min(least(top), least(bottom)) >= 0:
        return down
    # As one term, so that a product of such sizes does not multiply out.
    return larger(down, smaller(-(-top // bottom), 0))


def _add(left: Ratio, right: Ratio, sign: int = 1) -> Scalar:
    if left.bottom == right.bottom:
        return _over(left.top + sign * right.top, left.bottom)
    return _over(left.top * right.bottom + sign * right.top * left.bottom, left.bottom * right.bottom)


def _div(left: Ratio, right: Ratio) -> Scalar:
    return _over(left.top * right.bottom, left.bottom * right.top)


def _less(left: Ratio, right: Ratio) -> Size:
    return _is_positive(ratio(_add(right, left, -1)).top)


def _extreme(pick: Callable[[Size, Size], Size]) -> Callable[[Ratio, Ratio], Scalar]:
    return lambda a, b: _over(pick(a.top * b.bottom, b.top * a.bottom), a.bottom * b.bottom)


# Each operation on plain numbers, and on ratios of sizes.
_BINARY: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Ratio, Ratio], Scalar] | None]] = {
    "add": (operator.add, _add),
    "sub": (operator.sub, lambda a, b: _add(a, b, -1)),
    "mul": (operator.mul, lambda a, b: _over(a.top * b.top, a.bottom * b.bottom)),
    "div": (lambda a, b: a / b if isinstance(a, float) or isinstance(b, float) or a % b else a // b, _div),
    "floor_div": (operator.floordiv, lambda a, b: floor(_div(a, b))),
    "mod": (operator.mod, lambda a, b: _add(a, Ratio(b.top * floor(_div(a, b)), b.bottom), -1)),
    "pow": (math.pow, None),
    "maximum": (max, _extreme(larger)),
    "minimum": (min, _extreme(smaller)),
    "less": (operator.lt, _less),
    "greater": (operator.gt, lambda a, b: _less(b, a)),
    "less_equal": (operator.le, lambda a, b: 1 - _less(b, a)),
    "greater_equal": (operator.ge, lambda a, b: 1 - _less(a, b)),
    "equal": (operator.eq, lambda a, b: 1 - _less(a, b) - _less(b, a)),
    "not_equal": (operator.ne, lambda a, b: _less(a, b) + _less(b, a)),
    "and": (operator.and_, lambda a, b: a.top * b.top),
    "or": (operator.or_, lambda a, b: larger(a.top, b.top)),
}


def binary(function: str, left: Scalar, right: Scalar) -> Scalar:
    """Raises ArithmeticError for a value that cannot be worked out."""
    on_numbers, on_sizes = _BINARY.get(function, (None, None))
    if on_numbers and isinstance(left, int | float) and isinstance(right, int | float):
        result: int | float = on_numbers(left, right) + 0
        if abs(result) < 2**64:
            return result
    elif on_sizes:
        return on_sizes(ratio(left), ratio(right))
    raise ArithmeticError


def in_floats(function: str, left: Scalar, right: Scalar, dtype: str) -> Scalar:
    """`binary` as floating point does it."""
    result = binary(function, left, right)
    if isinstance(result, float) and dtype == "float32":
        return rounded(dtype, *result.as_integer_ratio()) / FLOAT_UNIT  # type: ignore[operator]
    if not isinstance(result, Ratio) or function not in ("add", "sub", "mul", "div", "maximum", "minimum"):
        return result
    if is_exact(left) and is_exact(right) and isinstance(result.bottom, int) and result.bottom.bit_count() == 1:
        return result
    operation = _BINARY[function][1]
    assert operation
    unrounded = ratio(operation(_as_stored(left), _as_stored(right)))
    return Ratio(result.top, result.bottom, rounded(dtype, unrounded.top, unrounded.bottom))


def is_exact(value: Scalar) -> bool:
    """Whether floating point holds the very fraction that it stands for."""
    if isinstance(value, float):
        return _as_stored(value) == ratio(value)
    return not isinstance(value, Ratio) or value.in_floats is None


def _as_stored(value: Scalar) -> Ratio:
    if isinstance(value, Ratio) and value.in_floats is not None:
        return Ratio(value.in_floats, FLOAT_UNIT)
    return Ratio(*value.as_integer_ratio()) if isinstance(value, float) else ratio(value)


def unary(function: str, value: Scalar) -> Scalar:
    """Raises ArithmeticError for a value that cannot be worked out."""
    match function:
        case "floor":
            return floor(value)
        case "ceil":
            return -floor(binary("sub", 0, value))
        case "neg" | "not":
            return binary("sub", int(function == "not"), value)
        case "abs":
            return binary("maximum", value, binary("sub", 0, value))
        case "relu":
            return binary("maximum", value, 0)
        case "reciprocal":
            return binary("div", 1, value)
        case "sqrt":
            return binary("pow", value, 0.5)
        case "log" | "log2" | "log10" | "exp" if isinstance(value, int | float):
            result: float = getattr(math, function)(value)
            return result
        # So near a half, a framework's 32-bit floats may round the other way.
        case "round" if isinstance(value, int | float) and not 0 < abs(value % 1 - 0.5) < 1e-6 * max(abs(value), 1):
            return float(round(value)) if isinstance(value, float) else value
    raise ArithmeticError


def where(condition: Scalar, then: Scalar, otherwise: Scalar) -> Scalar:
    if isinstance(condition, int | float):
        return then if condition else otherwise
    return binary("add", otherwise, binary("mul", condition, binary("sub", then, otherwise)))
