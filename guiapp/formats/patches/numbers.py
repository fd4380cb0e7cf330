"""Giving an expression another value: as a number, as a formula, or where the value comes from."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice, permutations
from math import isqrt, prod
from typing import TYPE_CHECKING, Any

from guiapp.core.notation import as_one
from guiapp.formats.patches.reading import SourceReading
from guiapp.formats.patches.text import SourceText, Unwritable, Way

if TYPE_CHECKING:
    from guiapp.formats.code.evaluations import Evaluation

_MOST_VARIABLES = 12
_OF_ONE: dict[str, Callable[[int], int]] = {"{}": lambda a: a, "{} // 2": lambda a: a // 2, "2 * {}": lambda a: 2 * a}
_OF_TWO: dict[str, Callable[[int, int], int]] = {
    "{} * ({} // 2)": lambda a, b: a * (b // 2),
    "{} + {}": lambda a, b: a + b,
    "{} * {}": lambda a, b: a * b,
}
_OF_THREE: dict[str, Callable[[int, int, int], int]] = {
    "{} + {} * {}": lambda a, b, c: a + b * c,
    "{} + ({} + 1) * {}": lambda a, b, c: a + (b + 1) * c,
}
# Numbers fit these by chance too easily, unless there are several to fit.
_RARE: dict[str, Callable[[int], int]] = {
    "({} - 1) // 2": lambda a: (a - 1) // 2,
    "{} - 1": lambda a: a - 1,
    "{} + 1": lambda a: a + 1,
    "3 * {}": lambda a: 3 * a,
    "4 * {}": lambda a: 4 * a,
    "{} // 4": lambda a: a // 4,
    "2**{}": lambda a: 2**a if 0 <= a < 32 else -1,
}


def formulas(rows: Sequence[tuple[Mapping[str, Any], Any]], related: Collection[str] | None = None) -> Iterator[str]:
    """Expressions that give each row's value from its variables, the simplest first.

    One value fits a variable by chance too easily, so only `related` ones are then tried.
    """
    values = [as_one(value) for _, value in rows]
    if any(type(value) is not int for value in values):
        yield from (name for name in rows[0][0] if all(is_equal(row.get(name), value) for row, value in rows))
        return
    names = [name for name in rows[0][0] if all(type(row.get(name)) is int for row, _ in rows)]
    rare = _RARE if len(set(values)) > 1 else {}
    names = [name for name in names if rare or related is None or name in related]
    names = sorted(names, key=lambda name: name not in (related or ()))[:_MOST_VARIABLES]
    growing = _OF_THREE if len(set(values)) > 2 else {}
    for count, forms in ((1, _OF_ONE), (2, _OF_TWO), (1, rare), (3, growing)):
        for form, function in forms.items():
            for chosen in permutations(names, count):
                pairs = zip(rows, values, strict=True)
                if all(function(*(row[name] for name in chosen)) == value for (row, _), value in pairs):
                    yield form.format(*chosen)


def is_equal(old: Any, new: Any) -> bool:
    if isinstance(old, tuple | list) and isinstance(new, tuple | list):
        return len(old) == len(new) and all(map(is_equal, old, new))
    return isinstance(as_one(old), int | float | str | None) and as_one(old) == as_one(new)


def is_literal(node: ast.AST) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def rewritten(text: SourceText, old: Evaluation, value: Any, factors: Sequence[int] = ()) -> Way:
    """The value in the form of the expression, of which all stays that can. `factors` multiply to it."""
    node = old.node
    if is_equal(old.value, value) and not (isinstance(old.value, tuple | list) and factors):
        return ()
    if isinstance(node, ast.Tuple | ast.List) and len(old.children) == len(node.elts):
        items = [value] * len(node.elts) if type(value) is int else value
        if isinstance(items, tuple | list) and len(items) == len(node.elts):
            return tuple(s for each, item in zip(old.children, items, strict=True) for s in rewritten(text, each, item))
    if type(value) is int and len(parts := _factors(old)) > 1 and (way := _as_product(text, parts, value, factors)):
        return way
    value = value if isinstance(old.value, tuple | list) else as_one(value)
    return (
        text.replacing(
            node, text.literal(list(value) if isinstance(node, ast.List) and isinstance(value, tuple) else value)
        ),
    )


def _factors(each: Evaluation) -> list[Evaluation]:
    if isinstance(each.node, ast.BinOp) and isinstance(each.node.op, ast.Mult) and type(each.value) is int:
        return [factor for child in each.children[:2] for factor in _factors(child)]
    return [each]


def _as_product(text: SourceText, parts: list[Evaluation], value: int, factors: Sequence[int]) -> Way:
    """`16 * 5 * 5` stays channels times height times width."""
    if len(factors) == 3 and len(parts) == 2:
        factors = [factors[0], factors[1] * factors[2]]
    if len(factors) != len(parts) or prod(factors) != value:
        # All but one factor may stay.
        for part in sorted(parts, key=lambda part: not is_literal(part.node)):
            if (rest := prod(other.value for other in parts if other is not part)) and value % rest == 0:
                return (text.replacing(part.node, str(value // rest)),)
        return ()

    def likeness(order: Sequence[int]) -> tuple[int, int]:
        pairs = list(zip((part.value for part in parts), order, strict=True))
        return sum((a == c) == (b == d) for a, b in pairs for c, d in pairs), sum(a == b for a, b in pairs)

    left, changing = max(([*factors[turn:], *factors[:turn]] for turn in range(len(parts))), key=likeness), []
    for part, factor in zip(parts, list(left), strict=True):
        if part.value == factor:
            left.remove(factor)
        else:
            changing.append(part)
    way = []
    for part, factor in zip(changing, left, strict=True):
        is_square = (
            isinstance(part.node, ast.BinOp) and isinstance(part.node.op, ast.Pow) and isqrt(factor) ** 2 == factor
        )
        way.append(text.replacing(*((part.node.left, str(isqrt(factor))) if is_square else (part.node, str(factor)))))
    return tuple(way)


def at_sources(
    reading: SourceReading, wanted: Sequence[tuple[Evaluation, Any]], factors: Sequence[int] = ()
) -> Iterator[Way]:
    """The values, changed where they come from: one step further up each time."""
    for _ in range(8):
        found = [(_source(reading, each), value) for each, value in wanted]
        wanted = [(source, value) for source, value in found if source]
        if len(wanted) < len(found):
            return
        if all(not isinstance(each.node, ast.Name | ast.Attribute | ast.Subscript) for each, _ in wanted):
            yield tuple(s for each, value in wanted for s in rewritten(reading.text(each.node), each, value, factors))
            return
        if len({each.node for each, _ in wanted}) == len(wanted):
            # An argument for this use alone can be changed without touching the variable that it passes.
            later = tuple(s for each, new in wanted for s in rewritten(reading.text(each.node), each, new, factors))
            yield from at_sources(reading, wanted, factors)
            yield later
            return


def _source(reading: SourceReading, each: Evaluation) -> Evaluation | None:
    """The expression that a variable, an attribute or an item has its value from."""
    node = each.node
    if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        return each
    name = getattr(node, "id", None) or getattr(node, "attr", None)
    holder = each.scope.holder(node.id) if isinstance(node, ast.Name) else None
    earlier = reading.record.evaluations[: each.number][::-1]
    for other in earlier:
        if isinstance(other.node, ast.Assign | ast.AnnAssign) and other.children and other not in each.upwards():
            for target in other.node.targets if isinstance(other.node, ast.Assign) else [other.node.target]:
                pairs = [(target, other.children[0])]
                if isinstance(target, ast.Tuple) and isinstance(other.node.value, ast.Tuple):
                    pairs = list(zip(target.elts, other.children[0].children, strict=False))
                for part, value in pairs:
                    is_named = name and name in (getattr(part, "id", None), getattr(part, "attr", None))
                    is_here = holder is None or (other.scope is holder and isinstance(part, ast.Name))
                    if is_named and is_here and is_equal(value.value, each.value):
                        return value
    if holder and holder.function and name in holder.function.parameters:
        return _argument(reading, each, holder.function, name or "")
    items = (
        other
        for other in earlier
        if other.parent and isinstance(other.parent.node, ast.List | ast.Tuple | ast.Dict | ast.Call)
        if is_literal(other.node) and is_equal(other.value, each.value) and not other.parent.parameters
    )
    # The item of a table, if no other there has the same value.
    found = {other.node: other for other in islice(items, 50)}
    return next(iter(found.values())) if len(found) == 1 else None


def _argument(reading: SourceReading, each: Evaluation, function: Any, name: str) -> Evaluation | None:
    holder = each.scope.holder(name)
    inside = [above for above in each.upwards() if above.scope is holder]
    call = inside[-1].parent if inside else None
    if call is None or not isinstance(call.node, ast.Call):
        raise Unwritable
    given = dict(zip(function.positional[bool(function.owner) :], call.node.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.node.keywords}
    if name in given:
        return call.of(given[name])
    signature = function.node.args
    defaults = dict(zip(function.positional[::-1], signature.defaults[::-1], strict=False))
    defaults |= {
        argument.arg: value for argument, value in zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    }
    return next((other for other in reading.record.evaluations if other.node is defaults.get(name)), None)


def passed_by_callers(reading: SourceReading, wanted: Sequence[tuple[Evaluation, Any]]) -> Iterator[Way]:
    """A parameter that has its default gets a keyword in just the calls that are to differ."""
    way: Way = ()
    for each, value in wanted:
        function, name = each.scope.function, getattr(each.node, "id", "")
        call = [above for above in each.upwards() if above.scope is each.scope][-1].parent
        if not (function and name in function.defaults and call and isinstance(call.node, ast.Call)):
            return
        text = reading.text(call.node)
        given = _argument(reading, each, function, name)
        is_given = given and given.parent is call
        way += (
            rewritten(text, given, value)
            if given and is_given
            else text.with_keyword(call.node, name, text.literal(as_one(value)))
        )
    yield way
