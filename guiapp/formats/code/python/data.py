"""Operators and methods on plain data, each held within the budget before the host carries it out."""

from __future__ import annotations

import ast
import operator
import re
from collections import OrderedDict, defaultdict, namedtuple
from collections.abc import Callable
from functools import partial
from math import prod
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from guiapp.formats.builder.symbolic import SymInt, value_of
from guiapp.formats.code.python.budget import (
    CONTAINERS,
    HOST_ERRORS,
    Budget,
    CannotFollow,
    Raised,
    as_python_would,
    is_plain,
    parts_of,
)
from guiapp.formats.code.python.numbers import as_numpy, as_python, is_numpy
from guiapp.formats.code.python.strings import joined, rely_on_text, with_fields, with_percent
from guiapp.formats.code.python.values import (
    ArrayLike,
    Instance,
    NamedItems,
    Object,
    Unknown,
    defines,
    named_tuple,
)

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow, ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift, ast.BitAnd: operator.and_, ast.BitOr: operator.or_,
    ast.BitXor: operator.xor, ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
    ast.Not: operator.not_, ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Is: operator.is_, ast.IsNot: operator.is_not,
}  # fmt: skip
# What a library defines is nothing that the program has made.
_OF_LIBRARY = re.compile(r"(torch|keras|tensorflow|numpy|inspect|typing|dataclasses)\.[\w.]+")
_SEQUENCES = (list, tuple, str)
_OF_DICT = "get items keys values pop update setdefault copy clear popitem"
_OF_SETS = "union intersection difference symmetric_difference issubset issuperset isdisjoint"
_FILLING = ("extend", "update", "difference_update", "intersection_update", *_OF_SETS.split())
_SEARCHING = ("get", "pop", "setdefault", "index", "count", "remove", "discard")
_METHODS: dict[type, str] = {
    list: "append extend insert pop remove reverse sort index count copy clear",
    tuple: "index count",
    range: "index count",
    dict: _OF_DICT,
    defaultdict: _OF_DICT,
    OrderedDict: f"{_OF_DICT} move_to_end",
    frozenset: f"{_OF_SETS} copy",
    set: f"{_OF_SETS} copy add discard remove clear update difference_update intersection_update",
    str: "rpartition splitlines islower isupper isnumeric isdecimal isalnum casefold "
    "lower upper strip lstrip rstrip split rsplit startswith endswith find count isdigit isalpha capitalize "
    "title partition index rfind removeprefix removesuffix rindex swapcase isspace isidentifier",
    float: "is_integer",
    int: "bit_length",
}
# Plain data also stands for the members of an IntEnum, and for devices and element types.
_STANDS_FOR: dict[type, tuple[Any, ...]] = {
    tuple: (namedtuple("Fields", "")(),),
    int: (SimpleNamespace(name=0, value=0),),
    str: (SimpleNamespace(type=0, is_floating_point=0, is_complex=0, itemsize=0, decode=0, name=0, value=0),),
}


def unknown_in(value: Any) -> Unknown | None:
    """The value has been weighed."""
    if isinstance(value, CONTAINERS):
        return next((found for part in parts_of(value) if (found := unknown_in(part)) is not None), None)
    return value if isinstance(value, Unknown) else None


def refuse_unknown(value: Any) -> None:
    """For what the host would compare, and find to differ from everything."""
    if (unknown := unknown_in(value)) is not None:
        unknown.needed()


def unary(sign: type[ast.AST], operand: Any) -> Any:
    if isinstance(operand, Instance) and sign is not ast.Not:
        return operand.special(f"__{OPERATORS[sign].__name__}__")
    if is_numpy(operand) and sign is not ast.Not:
        number = as_python(operand)
        return as_numpy(not number if type(number) is bool and sign is ast.Invert else OPERATORS[sign](number))
    return operand if isinstance(operand, Unknown) else OPERATORS[sign](operand)


def binary(machine: Machine, sign: type[ast.AST], left: Any, right: Any) -> Any:
    if isinstance(left, Object) or isinstance(right, Object):
        for operand in (left, right):
            if isinstance(operand, Unknown):
                return machine.environment.combine_unknown(operand, sign, (left, right))
        name = OPERATORS[sign].__name__.strip("_")
        for owner, method, other in ((left, f"__{name}__", right), (right, f"__r{name}__", left)):
            if defines(owner, method) and (result := owner.special(method, other)) is not NotImplemented:
                return result
    elif is_numpy(left) or is_numpy(right):
        return _in_numpy(machine, sign, as_python(left), as_python(right))
    try:
        return _on_data(machine, sign, left, right)
    except HOST_ERRORS as error:
        raise as_python_would(error, left, right) from None


def _in_numpy(machine: Machine, sign: type[ast.AST], left: Any, right: Any) -> Any:
    """Where NumPy gives an infinity or an array, the host's error is not the program's."""
    if type(left) is bool and type(right) is bool:
        sign = ast.BitOr if sign is ast.Add else ast.BitAnd if sign is ast.Mult else sign
    return as_numpy(_on_data(machine, sign, left, right))


def in_place(machine: Machine, sign: type[ast.AST], left: Any, right: Any) -> Any:
    """What `+=` and its like give, for anything but a tensor."""
    method = f"__i{OPERATORS[sign].__name__.strip('_')}__"
    if defines(left, method) and (result := left.special(method, right)) is not NotImplemented:
        return result
    if (isinstance(left, list) and sign is ast.Add) or (isinstance(left, dict) and sign is ast.BitOr):
        attribute_of(machine, left, "extend" if sign is ast.Add else "update")(right)
        return left
    result = binary(machine, sign, left, right)
    if isinstance(left, list | set) and isinstance(result, list | set):
        return getattr(operator, method)(left, right)
    return result


def _on_data(machine: Machine, sign: type[ast.AST], left: Any, right: Any) -> Any:
    budget = machine.budget
    if sign is ast.Mod and isinstance(left, str):
        return with_percent(machine, left, right)
    if isinstance(left, ArrayLike) or getattr(right, "is_array", False):
        return OPERATORS[sign](left, right)
    if isinstance(left, _SEQUENCES) or isinstance(right, _SEQUENCES):
        if sign is ast.Mult:
            sequence, times = (left, right) if isinstance(left, _SEQUENCES) else (right, left)
            budget.allocate(len(sequence) * operator.index(times))
            return sequence * operator.index(times)
        if isinstance(left, _SEQUENCES) and isinstance(right, _SEQUENCES):
            budget.allocate(len(left) + len(right))
    elif isinstance(left, CONTAINERS):
        budget.allocate(budget.weigh((left, right)))
    elif sign in (ast.Pow, ast.LShift) and isinstance(left, int) and isinstance(right, int) and right > 64:
        budget.number(left and (abs(left) > 1 or sign is ast.LShift) and 2**65)
    return budget.number(OPERATORS[sign](left, right))


def compare(machine: Machine, sign: type[ast.AST], left: Any, right: Any) -> Any:
    if sign in (ast.Is, ast.IsNot):
        same = _identical(machine, left, right)
        return same if isinstance(same, Unknown) else same == (sign is ast.Is)
    rely_on_text(machine.budget, left, right)
    is_search = sign in (ast.In, ast.NotIn)
    for operand in (left, tuple(right) if is_search and isinstance(right, dict) else right):
        if isinstance(operand, CONTAINERS):
            machine.budget.weigh(operand)
        if (unknown := unknown_in(operand)) is not None:
            return unknown
    if is_search:
        return _contains(machine, right, left) == (sign is ast.In)
    if sign in (ast.Eq, ast.NotEq) and type(left) is Instance and defines(left, "__eq__"):
        return bool(left.special("__eq__", right)) == (sign is ast.Eq)
    if type(left) is partial and type(right) is partial and sign in (ast.Eq, ast.NotEq):
        left, right = (left.func, left.args), (right.func, right.args)  # A method is bound anew each time.
    try:
        answer = OPERATORS[sign](left, right)
    except HOST_ERRORS as error:
        raise as_python_would(error, left, right) from None
    return as_numpy(answer) if is_numpy(left) or is_numpy(right) else answer


def _identical(machine: Machine, left: Any, right: Any) -> Any:
    if isinstance(left, Unknown) and isinstance(right, Unknown) and left.path == right.path and "()" not in left.path:
        return True
    for one, other in ((left, right), (right, left)) if left is not right else ():
        if isinstance(one, Unknown) and other is None:
            machine.environment.takes_as_given(one)
        elif isinstance(one, Unknown) and (isinstance(other, bool) or not _OF_LIBRARY.fullmatch(one.path)):
            return one
    kind = tuple if isinstance(left, tuple) else type(value_of(left))
    if left is right or kind not in (int, float, str, tuple) or not isinstance(value_of(right), kind):
        return left is right
    if isinstance(right, bool) or is_numpy(left) != is_numpy(right) or not compare(machine, ast.Eq, left, right):
        return False
    # Python keeps one object for each small number. Other equal values may be one object or two.
    is_kept = kind is int and not is_numpy(left) and -5 <= left <= 256
    return is_kept or Unknown(machine, "whether two equal values are one object")


def _contains(machine: Machine, container: Any, item: Any) -> bool:
    if defines(container, "__contains__"):
        return bool(container.special("__contains__", item))
    if isinstance(container, str | dict | set | list | tuple):
        return item in container
    for each in machine.walk(container):
        machine.budget.tick()
        if each is item or compare(machine, ast.Eq, each, item):
            return True
    return False


def attribute_of(machine: Machine, value: Any, name: str) -> Any:
    """An attribute of anything. Of plain data, only the listed methods exist."""
    if isinstance(value, Object):
        return value.attribute(name)
    if is_numpy(value) and name not in ("is_integer", "bit_length") and hasattr(np.int64, name):
        return machine.environment.resolve("numpy.array")(value).attribute(name)
    budget = machine.budget
    if isinstance(value, range | slice) and name in ("start", "stop", "step"):
        return getattr(value, name)
    if name == "is_integer" or (name == "bit_length" and isinstance(value, SymInt)):
        value = value.fixed() if isinstance(value, SymInt) else value
        machine.deciding(value)
    if name == "__name__" and isinstance(value, partial) and hasattr(value, name):
        return getattr(value, name)
    if name == "__kwdefaults__" and isinstance(value, partial) and hasattr(value, "__name__"):
        return Unknown(machine, f"{value.__name__}.{name}")
    if name == "type" and value == "cpu":
        return value
    if isinstance(value, NamedItems) and name in value.names:
        return value[value.names.index(name)]
    if isinstance(value, NamedItems) and name in ("_fields", "_asdict", "_replace"):
        fields = dict(zip(value.names, value, strict=True))
        return {"_asdict": fields.copy, "_replace": lambda **new: (value.maker or named_tuple)(**fields | new)}.get(
            name, value.names
        )
    if isinstance(value, str) and name in ("format", "join", "replace"):
        return {
            "format": lambda *args, **kwargs: with_fields(machine, value, args, kwargs),
            "join": lambda parts: joined(machine, value, machine.items(parts)),
            "replace": lambda old, new, count=-1: joined(machine, new, value.split(old, count)),
        }[name]
    if isinstance(value, tuple) and name in ("numel", "as_list", "rank", "ndims"):
        # Shapes are tuples here.
        methods = {"numel": lambda: _product(budget, value), "as_list": lambda: machine.items(value)}
        return methods.get(name, len(value))
    if isinstance(value, str) and name in ("zfill", "ljust", "rjust", "center"):
        return partial(_padded, budget, getattr(value, name))
    kind = tuple if isinstance(value, tuple) else type(as_python(value_of(value)))
    if name not in _METHODS.get(kind, "").split():
        if (
            not is_plain(value_of(value))
            or isinstance(value, NamedItems)
            or any(hasattr(each, name) for each in (kind, *_STANDS_FOR.get(kind, ())))
        ):
            raise CannotFollow(
                f"the attribute {name} of {kind.__name__ if is_plain(value) else 'this'} is not followed."
            )
        raise Raised("AttributeError", f"{kind.__name__} has no attribute '{name}'")

    def method(*args: Any, **kwargs: Any) -> Any:
        if isinstance(value, str) or name in _SEARCHING:
            rely_on_text(budget, value, *args)
        if name in _FILLING:
            args = tuple(map(partial(pairs, machine) if isinstance(value, dict) else machine.items, args))
            budget.allocate(sum(map(len, args)), len(value))
        budget.weigh((args, value) if name == "sort" else args)
        if name in _SEARCHING and not isinstance(value, str) and (name != "pop" or isinstance(value, dict)):
            budget.weigh(searched := (*args[:1], *value))
            refuse_unknown(searched)
        if name == "sort":
            value[:] = machine.builtins["sorted"](value, **kwargs)
            return None
        try:
            result = getattr(value, name)(*args, **kwargs)
        except HOST_ERRORS as error:
            raise as_python_would(error, value, *args) from None
        if isinstance(result, list | dict | set | str) and name not in ("get", "pop", "setdefault"):
            budget.allocate(len(result))
        return result

    return method


def _padded(budget: Budget, pad: Callable[..., str], width: Any, *fill: Any) -> str:
    budget.allocate(operator.index(width))
    return pad(width, *fill)


def pairs(machine: Machine, source: Any) -> dict[Any, Any]:
    if isinstance(source, dict):
        machine.budget.allocate(len(source))
        return dict(source)
    if defines(source, "keys"):
        source = [(key, source[key]) for key in machine.items(source.special("keys"))]
    entries = [machine.items(entry) for entry in machine.items(source)]
    machine.budget.weigh(keys := [entry[:1] for entry in entries])
    refuse_unknown(keys)
    return dict(entries)


def _product(budget: Budget, values: tuple[Any, ...]) -> Any:
    return budget.number(prod(value for value in values[:64] if not isinstance(value, _SEQUENCES)))
