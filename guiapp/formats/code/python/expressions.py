"""Evaluating expressions."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any, cast

from guiapp.formats.builder.symbolic import value_of
from guiapp.formats.builder.tracer import file_of
from guiapp.formats.code.python.budget import (
    CONTAINERS,
    HOST_ERRORS,
    MAX_ITEMS,
    Budget,
    CannotFollow,
    Raised,
    WrongCount,
    as_python_would,
    is_plain,
)
from guiapp.formats.code.python.data import attribute_of, binary, compare, pairs, refuse_unknown, unary, unknown_in
from guiapp.formats.code.python.forgetting import forget_arguments
from guiapp.formats.code.python.scopes import Function, Scope
from guiapp.formats.code.python.spans import Span, Spans
from guiapp.formats.code.python.strings import formatted, joined, rely_on_text
from guiapp.formats.code.python.values import (
    BY_NAME,
    MISSING,
    Class,
    Object,
    Stream,
    Super,
    Unknown,
    UnknownText,
)

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Environment, Machine

_READING_TEXT = ("len", "int", "float", "getattr", "hasattr", "list", "tuple", "map", "max", "min", "ord")
_OF_SCOPE = ("super", "locals", "vars", "globals")
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


@cache
def _rule_names(cls: type) -> list[tuple[type, str]]:
    return [(getattr(ast, name[1:]), name) for name in dir(cls) if name[0] == "_" and name[1].isupper()]


class Expressions:
    """Each method named after a node of the syntax tree evaluates that node."""

    environment: Environment
    builtins: dict[str, Any]
    exact: list[Any]
    """The built-in functions that fail on plain data just where Python's do."""

    def __init__(self) -> None:
        self.budget = Budget()
        self.globals = Scope()
        self._written: dict[int, float] = {}
        self.outside_steps = 0
        """How often the program has called or imported something that is not in the text, and so might raise."""
        self.site: tuple[ast.Call, list[Any]] | None = None
        """The latest call, with its positional arguments."""
        self.spans: dict[str | None, Spans] = {None: Spans()}
        """By file, as `file_of` names it."""
        self.machine = cast("Machine", self)
        cls: type = type(self)
        self._rules: dict[type, Callable[[Any, Scope], Any]] = {
            kind: getattr(self, name) for kind, name in _rule_names(cls)
        }

    def evaluate(self, node: ast.AST, scope: Scope) -> Any:
        rule = self._rules.get(type(node))
        if rule is None:
            raise CannotFollow(f"Python's {type(node).__name__.lower()} is not followed.")
        return rule(node, scope)

    def deciding(self, value: Any) -> Any:
        """A float that was not written out may come from a size, which then holds only as it is now."""
        if isinstance(value_of(value), float) and id(value) not in self._written:
            self.environment.rounds_float()
        return value

    def items(self, iterable: Any) -> list[Any]:
        """Everything that a loop over it would see."""
        if isinstance(iterable, Object):
            items = list(islice(self.walk(iterable), MAX_ITEMS + 1))
            self.budget.allocate(len(items))
            return items
        self.budget.allocate(len(iterable) if hasattr(iterable, "__len__") else 0)
        return list(self.walk(iterable))

    def walk(self, iterable: Any) -> Iterator[Any]:
        """The items one by one, for a loop that may stop early, or change what it goes over."""
        if isinstance(iterable, Stream):
            return self._drawn(iterable)
        if isinstance(iterable, str):
            rely_on_text(self.budget, iterable)
        try:
            return cast(Iterator[Any], iter(iterable))
        except TypeError as error:
            raise as_python_would(error, value_of(iterable)) from None

    def _drawn(self, stream: Stream) -> Iterator[Any]:
        # The first pass over the model is the one that is meant, and an iterator cannot be wound back to it.
        if (present := self.environment.present_pass()) is not None:
            if stream.used_in not in (None, present):
                raise CannotFollow("an iterator that an earlier call of the model has used is not followed.")
            stream.used_in = present
        for item in stream.items:
            self.budget.tick()
            yield item

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        budget = self.budget
        budget.tick()
        if type(function) is not Function:
            if is_plain(function):
                raise Raised("TypeError", f"'{type(function).__name__}' object is not callable")
            for argument in (*args, *kwargs.values()) if function is not self.builtins["len"] else ():
                if isinstance(argument, CONTAINERS):
                    budget.weigh(argument)
            if type(function) is Class and function.is_hosted and function.name != "partial":
                # A layer's constructor uses up an iterator, as in `Conv2d(3, 8, map(int, "31"))`.
                args = [self.items(each) if type(each) is Stream else each for each in args]
                kwargs = {name: self.items(each) if type(each) is Stream else each for name, each in kwargs.items()}
            if budget.spelled and any(function is self.builtins[name] for name in _READING_TEXT):
                rely_on_text(budget, *args)
        try:
            return budget.number(function(*args, **kwargs))
        except HOST_ERRORS as error:
            is_pythons = isinstance(function, BuiltinFunctionType) or function in self.exact
            raise as_python_would(error, *args, *kwargs.values()) if is_pythons else error from None

    def subscript(self, container: Any, key: Any) -> Any:
        if isinstance(container, dict):
            refuse_unknown(key)
        try:
            return container[key]
        except HOST_ERRORS as error:
            if isinstance(container, dict):
                refuse_unknown(tuple(container))
            raise as_python_would(error, container, key) from None

    def spans_of(self, names: Sequence[str], args: Sequence[Any]) -> dict[str, Span]:
        """For a stand-in that has just been called with `args`, whose parameters have these names."""
        return self.spans[file_of(self.site[0].lineno)].of_call(self.site, names, args) if self.site else {}

    def bind(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope.set(name, value.named(name) if isinstance(value, Unknown) else value)
            case ast.Attribute(owner, name):
                self.set_attribute(self.evaluate(owner, scope), name, value)
            case ast.Subscript(owner, key):
                container, index = self.evaluate(owner, scope), self._key(key, scope)
                if isinstance(container, dict) and isinstance(index, Unknown) and any(map(is_plain, container)):
                    index.needed()  # It may be any of the other keys.
                if isinstance(container, list) and isinstance(index, slice):
                    value = self.items(value)
                    self.budget.allocate(len(value), len(container))
                try:
                    container[index] = value
                except HOST_ERRORS as error:
                    raise as_python_would(error, container, index) from None
            case ast.Tuple(targets) | ast.List(targets):
                self._unpack(targets, value, scope)

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if not isinstance(owner, Object):
            if not is_plain(owner):
                raise CannotFollow(f"setting {name} of this is not followed.")
            raise Raised("AttributeError", f"'{name}' of {type(owner).__name__} cannot be set")
        if isinstance(name, Unknown):
            name.needed()
        owner.assign(name, value)

    def _unpack(self, targets: list[ast.expr], value: Any, scope: Scope) -> None:
        values = [value] * len(targets) if isinstance(value, Unknown) else self.items(value)
        star = next((index for index, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
        if star is not None and len(values) >= len(targets) - 1:
            end = len(values) - (len(targets) - star - 1)
            values[star:end] = [values[star:end]]
        if len(values) != len(targets):
            raise WrongCount("ValueError", f"{len(values)} values are unpacked into {len(targets)} names")
        for target, item in zip(targets, values, strict=True):
            self.bind(target.value if isinstance(target, ast.Starred) else target, item, scope)

    def _key(self, node: ast.expr, scope: Scope) -> Any:
        key = self.evaluate(node, scope)
        rely_on_text(self.budget, key)
        if isinstance(key, CONTAINERS):
            self.budget.weigh(key)
        return key

    def _spread(self, nodes: list[ast.expr], scope: Scope) -> tuple[list[Any], Unknown | None]:
        """With what is starred and unknown, if anything is. That stands as one item, for any number of them."""
        values, unknown = [], None
        for node in nodes:
            if not isinstance(node, ast.Starred):
                values.append(self.evaluate(node, scope))
            elif isinstance(spread := self.evaluate(node.value, scope), Unknown):
                values.append(unknown := spread)
            else:
                values += self.items(spread)
                self.budget.allocate(0, len(values))
        return values, unknown

    def _Constant(self, node: ast.Constant, scope: Scope) -> Any:
        if isinstance(value := node.value, bytes):
            return UnknownText(self.machine, repr(value))
        if type(value) is str and value.isidentifier():
            return sys.intern(value)  # As Python's compiler does, for old code that compares with `is`.
        if type(value) is float:
            self._written[id(value)] = value
        return self.budget.number(value)

    def _Name(self, node: ast.Name, scope: Scope) -> Any:
        if node.id in scope.names:
            return scope.names[node.id]
        if holder := scope.holder(node.id):
            if scope.function and node.id in scope.function.variables and node.id not in scope.elsewhere:
                raise CannotFollow(f"{node.id} is read before its function has set it.")
            return holder.names[node.id]
        if node.id in self.builtins:
            return self.builtins[node.id]
        self.outside_steps += 1
        return self.environment.undefined(node.id)

    def _Attribute(self, node: ast.Attribute, scope: Scope) -> Any:
        owner = self.evaluate(node.value, scope)
        return owner.attribute(node.attr) if isinstance(owner, Object) else attribute_of(self.machine, owner, node.attr)

    def _Subscript(self, node: ast.Subscript, scope: Scope) -> Any:
        container, key = self.evaluate(node.value, scope), self._key(node.slice, scope)
        self.budget.line = node.lineno
        if isinstance(container, str):
            rely_on_text(self.budget, container)
        if isinstance(container, Class) and (by_name := container.members.get(BY_NAME)) is not None:
            return self.subscript(by_name, key)
        if isinstance(container, Class) and container.find("__class_getitem__") is not MISSING:
            return container.attribute("__class_getitem__")(key)
        if isinstance(container, Class) or (callable(container) and not isinstance(container, Object)):
            return container  # A type with parameters, such as list[int].
        result = self.subscript(container, key)
        if isinstance(key, slice) and isinstance(result, list | tuple | str):
            self.budget.allocate(len(result))
        return result

    def _Slice(self, node: ast.Slice, scope: Scope) -> Any:
        return slice(*(part and self.evaluate(part, scope) for part in (node.lower, node.upper, node.step)))

    def _List(self, node: ast.List | ast.Tuple | ast.Set, scope: Scope) -> Any:
        values, unknown = self._spread(node.elts, scope)
        if unknown is not None:
            return unknown
        if isinstance(node, ast.Set):
            return self.call(self.builtins["set"], [values], {})
        return values if isinstance(node, ast.List) else tuple(values)

    _Tuple = _Set = _List

    def _Dict(self, node: ast.Dict, scope: Scope) -> Any:
        result: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                name = self._key(key, scope)
                result[name] = self.evaluate(value, scope)
            else:
                result |= pairs(self.machine, self.evaluate(value, scope))
        return _unless_mixed(result)

    def _BinOp(self, node: ast.BinOp, scope: Scope) -> Any:
        left, right = self.evaluate(node.left, scope), self.evaluate(node.right, scope)
        self.budget.line = node.lineno
        return binary(self.machine, type(node.op), left, right)

    def _UnaryOp(self, node: ast.UnaryOp, scope: Scope) -> Any:
        operand = self.evaluate(node.operand, scope)
        return unary(type(node.op), self.deciding(operand) if isinstance(node.op, ast.Not) else operand)

    def _BoolOp(self, node: ast.BoolOp, scope: Scope) -> Any:
        for operand in node.values[:-1]:
            value = self.evaluate(operand, scope)
            if isinstance(self.deciding(value), Unknown) or bool(value) == isinstance(node.op, ast.Or):
                return value
        return self.evaluate(node.values[-1], scope)

    def _Compare(self, node: ast.Compare, scope: Scope) -> Any:
        left, result = self.evaluate(node.left, scope), True
        for sign, operand in zip(node.ops, node.comparators, strict=True):
            if not result:
                break
            right = self.evaluate(operand, scope)
            for value in (left, right):
                if isinstance(value, float):
                    self.deciding(value)
            left, result = right, compare(self.machine, type(sign), left, right)
        return result

    def _IfExp(self, node: ast.IfExp, scope: Scope) -> Any:
        test = self.deciding(self.evaluate(node.test, scope))
        if isinstance(test, Unknown) and all(isinstance(part, ast.Constant) for part in (node.body, node.orelse)):
            return test
        return self.evaluate(node.body if test else node.orelse, scope)

    def _NamedExpr(self, node: ast.NamedExpr, scope: Scope) -> Any:
        value = self.evaluate(node.value, scope)
        while scope.is_comprehension and scope.parent:
            scope = scope.parent
        self.bind(node.target, value, scope)
        return value

    def _Lambda(self, node: ast.Lambda, scope: Scope) -> Any:
        return Function(self.machine, node, scope)

    def _JoinedStr(self, node: ast.JoinedStr, scope: Scope) -> Any:
        return joined(self.machine, "", [self.evaluate(part, scope) for part in node.values])

    def _FormattedValue(self, node: ast.FormattedValue, scope: Scope) -> Any:
        value = self.evaluate(node.value, scope)
        specification = self.evaluate(node.format_spec, scope) if node.format_spec else ""
        return formatted(self.machine, value, specification, chr(node.conversion) if node.conversion > 0 else None)

    def _super(self, scope: Scope) -> Super:
        if not (scope.function and scope.function.positional):
            raise Raised("RuntimeError", "super() is used outside a method")
        if scope.function.owner is None:
            raise CannotFollow("this use of super() is not followed.")
        return Super(scope.function.owner, scope.names.get(scope.function.positional[0]))

    def _Call(self, node: ast.Call, scope: Scope) -> Any:
        callee = node.func
        if type(callee) is ast.Name and callee.id in _OF_SCOPE and not scope.holder(callee.id):
            if callee.id != "super" and not node.args:
                return scope.top.names if callee.id == "globals" else scope.as_locals()
            # A class that was renamed for a post may still have its old name here.
            if callee.id == "super" and (not node.args or isinstance(self.evaluate(node.args[0], scope), Unknown)):
                return self._super(scope)
        function = self.evaluate(callee, scope)
        if type(callee) is ast.Attribute and callee.attr == "forward":
            function = self.environment.as_call(function)
        args, unknown = self._spread(node.args, scope)
        if unknown is not None and not _takes_any_number(function):
            unknown.needed()
        kwargs: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value, scope)
            for name, item in ((keyword.arg, value),) if keyword.arg else pairs(self.machine, value).items():
                if name in kwargs:
                    raise Raised("TypeError", f"the argument '{name}' is given twice")
                kwargs[name] = item
        self.budget.line, self.site = node.lineno, (node, args)
        result = self.call(function, args, kwargs)
        if type(function) is Unknown and type(result) is Unknown:
            forget_arguments(self.machine, node, result, scope, True)
        return result

    def _rounds(self, loops: list[ast.comprehension], items: Iterator[Any], scope: Scope) -> Iterator[None]:
        """`items` are those of the first loop."""
        for item in items:
            self.budget.allocate(1)
            self.bind(loops[0].target, item, scope)
            if not all(self.evaluate(test, scope) for test in loops[0].ifs):
                continue
            if loops[1:]:
                yield from self._rounds(loops[1:], self.walk(self.evaluate(loops[1].iter, scope)), scope)
            else:
                yield

    def _ListComp(self, node: _Comprehension, scope: Scope) -> Any:
        inner = Scope(scope.enclosing)
        inner.is_comprehension = True
        rounds = self._rounds(node.generators, self.walk(self.evaluate(node.generators[0].iter, scope)), inner)
        if isinstance(node, ast.DictComp):
            return _unless_mixed({self._key(node.key, inner): self.evaluate(node.value, inner) for _ in rounds})
        values = (self.evaluate(node.elt, inner) for _ in rounds)
        if isinstance(node, ast.GeneratorExp):
            return Stream(values)
        return self.call(self.builtins["set"], [[*values]], {}) if isinstance(node, ast.SetComp) else [*values]

    _SetComp = _GeneratorExp = _DictComp = _ListComp


def _unless_mixed(mapping: dict[Any, Any]) -> Any:
    """A key that is not known may be the same as another."""
    unknown = unknown_in(tuple(mapping))
    return unknown if unknown is not None and any(isinstance(key, int | str) for key in mapping) else mapping


def _takes_any_number(function: Any) -> bool:
    """False for the program's own functions and classes, in which defaults would fill the other places."""
    function = function.find("__init__") if isinstance(function, Class) else getattr(function, "func", function)
    return not isinstance(function, Function) or not (function.defaults or function.node.args.vararg)
