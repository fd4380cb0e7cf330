"""Running statements."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Protocol

from guiapp.formats.builder.values import BadSetting, Rejected, Unsupported
from guiapp.formats.code.python.budget import (
    CONTAINERS,
    MAX_LAYERS_IN_A_WHILE,
    CannotFollow,
    Halt,
    NotKnown,
    OverLimit,
    Raised,
)
from guiapp.formats.code.python.builtins import EXCEPTIONS, ExceptionObject, builtins_for
from guiapp.formats.code.python.classes import make_class
from guiapp.formats.code.python.data import binary, compare, in_place
from guiapp.formats.code.python.decorators import decorated
from guiapp.formats.code.python.expressions import Expressions
from guiapp.formats.code.python.forgetting import forget_alternatives, forget_arguments, forget_counters
from guiapp.formats.code.python.scopes import Function, Scope
from guiapp.formats.code.python.values import (
    MISSING,
    ArrayLike,
    Class,
    Instance,
    Object,
    Stream,
    Unknown,
)

# What the host raises when a stand-in is misused, or lacks something. Which of the two, it does not tell.
PROGRAM_ERRORS = (
    TypeError, ValueError, LookupError, ArithmeticError, AttributeError, StopIteration, RuntimeError, Unsupported,
    AssertionError,
)  # fmt: skip
_UNKNOWN_KIND = "an exception"
_OF_TENSORS = ("live", "rank", "dims", "shape", "sizes", "axis", "dtype")
_NO_TENSORS = (tuple, list, dict, str, Instance, Class, Function, partial)


class Environment(Protocol):
    """Everything that a program uses but does not define."""

    def resolve(self, path: str) -> Any:
        """What a dotted name from a library stands for."""

    def replace(self, path: str, value: Any) -> None:
        """The program sets such a name."""

    def bind_imports(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None: ...

    def undefined(self, name: str) -> Any: ...

    def call_unknown(self, callee: Unknown, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    def combine_unknown(self, unknown: Unknown, sign: type[ast.AST], operands: tuple[Any, ...]) -> Any: ...

    def stand_in_base(self, base: Unknown, members: dict[str, Any]) -> Class: ...

    def constructing(self, instance: Instance) -> AbstractContextManager[None]: ...

    def decide(self, statement: ast.If, scope: Scope) -> bool:
        """Whether the first branch is taken."""

    def check(self, statement: ast.Assert, scope: Scope) -> bool: ...

    def skips(self, statement: ast.stmt, halt: Halt, scope: Scope) -> bool:
        """Whether the program goes on after a statement has failed."""

    def faults(self) -> int:
        """How many layers so far do not fit. PyTorch would have raised at each."""

    def rounds_float(self) -> None: ...

    def warn(self, text: str) -> None: ...

    def present_pass(self) -> int | None:
        """A number for the pass over the model, while one is under way."""

    def takes_as_given(self, unknown: Unknown) -> None:
        """The program asks whether it is None, and is told that it is not."""

    def as_call(self, forward: Any) -> Any:
        """What to call in place of a method named `forward`."""

    def runs_once(self, loop: ast.For | ast.While) -> bool: ...


class Evaluated(ast.expr):
    """Stands in a tree for an expression whose value is already known."""

    def __init__(self, result: Any) -> None:
        self.result = result


class Jump(NamedTuple):
    kind: type[ast.stmt]
    value: Any = None


def as_halt(error: Exception, operation: str = "") -> Halt:
    """`operation` is the program's name for the stand-in that was running."""
    if isinstance(error, Halt):
        return error
    if isinstance(error, RecursionError):
        return CannotFollow("calls are nested too deeply. Does a function call itself without end?")
    if isinstance(error, BadSetting) and re.search("at most|cannot be '", str(error)) and "padding" not in str(error):
        return CannotFollow(f"{operation or 'this'} is not followed: {str(error).rstrip('.')}.")
    if isinstance(error, Rejected):
        return Raised(error.kind, str(error))
    if isinstance(error, Unsupported):
        return CannotFollow(f"{operation or 'this'} is not followed{f', as {error}' if error.args else ''}.")
    if isinstance(error, AttributeError) and isinstance(error.obj, Unknown):
        return error.obj.absence()
    is_no_tensor = isinstance(error, AttributeError) and (error.obj is None or isinstance(error.obj, _NO_TENSORS))
    if is_no_tensor and isinstance(error, AttributeError) and error.name in _OF_TENSORS:
        return Raised("TypeError", f"{operation or 'this'} needs a tensor but is given {_described(error.obj)}")
    message = str(error).rpartition("<locals>.")[2]
    if operation:
        message = re.sub(r"^\S+\(\)", lambda _: f"{operation}()", message)
    message = re.sub(r"\b(Node|Constant|Proxy)\b", "Tensor", message)
    message = message.replace("'SymInt'", "'int'").replace("'Instance'", "'object'").replace("'Stream'", "'iterator'")
    return CannotFollow(f"{operation or 'this'} is not followed ({type(error).__name__}: {message[:200]}).")


def _described(value: Any) -> str:
    if isinstance(value, CONTAINERS):
        return type(value).__name__
    return "a function" if callable(value) and not isinstance(value, Object) else repr(value)[:60]


class Machine(Expressions):
    def __init__(self, environment: Environment) -> None:
        super().__init__()
        self.environment = environment
        self.builtins = builtins_for(self)
        self.scopes: list[Scope] = []
        """Of the program's functions that are running."""
        self.statement: ast.stmt | None = None
        """The top level's latest."""
        self.current: ast.stmt | None = None
        """The latest at any depth."""
        self.constructing = 0
        """How many of the constructors that are running make a layer."""
        self.exact = [self.builtins[name] for name in ("len", "int", "float", "range")]
        self._trying = 0
        self._handling: list[Raised] = []
        self._rules[Evaluated] = lambda node, _: node.result

    def run(self, statements: list[ast.stmt], scope: Scope) -> Jump | None:
        budget = self.budget
        for statement in statements:
            budget.line, self.current = statement.lineno, statement
            budget.tick()
            if scope is self.globals:
                self.statement = statement
            try:
                if jump := self.evaluate(statement, scope):
                    return jump  # type: ignore[no-any-return]
            except OverLimit:
                raise
            except (Halt, *PROGRAM_ERRORS) as error:
                halt = as_halt(error)
                halt.line = halt.line or budget.line
                catchable = self._trying and isinstance(halt, Raised)
                if catchable or not self.environment.skips(statement, halt, scope):
                    raise halt from None
        return None

    @contextmanager
    def apart(self) -> Iterator[None]:
        """For the top level of another file, wherever it is imported."""
        outer = self.scopes, self.constructing, self._trying, self.site, self.budget.line
        self.scopes, self.constructing, self._trying = [], 0, 0
        try:
            yield
        finally:
            self.scopes, self.constructing, self._trying, self.site, self.budget.line = outer

    def unless(self, kind: str, step: Callable[[], Any]) -> Any:
        """What `step` gives, or MISSING if it raises an exception of this kind."""
        self._trying += 1
        try:
            return step()
        except Raised as raised:
            if kind not in _kinds(raised):
                raise
            return MISSING
        finally:
            self._trying -= 1

    def run_function(self, function: Function, scope: Scope) -> Any:
        line = self.budget.line
        self.budget.tick()
        self.scopes.append(scope)
        try:
            if isinstance(function.node, ast.Lambda):
                result = self.evaluate(function.node.body, scope)
            else:
                jump = self.run(function.node.body, scope)
                result = jump.value if jump else None
        finally:
            self.scopes.pop()
        self.budget.line = line
        return result

    def _Expr(self, node: ast.Expr, scope: Scope) -> None:
        try:
            if isinstance(result := self.evaluate(node.value, scope), Unknown) and isinstance(node.value, ast.Call):
                forget_arguments(self, node.value, result, scope, False)
        except NotKnown:
            # What is only printed changes no shape.
            if getattr(getattr(node.value, "func", None), "id", "") != "print":
                raise

    def _Pass(self, node: ast.stmt, scope: Scope) -> None:
        pass

    def _Assign(self, node: ast.Assign, scope: Scope) -> None:
        value = self.evaluate(node.value, scope)
        for target in node.targets:
            self.bind(target, value, scope)

    def _AnnAssign(self, node: ast.AnnAssign, scope: Scope) -> None:
        if node.value:
            self.bind(node.target, self.evaluate(node.value, scope), scope)

    def _AugAssign(self, node: ast.AugAssign, scope: Scope) -> None:
        target = node.target
        if isinstance(target, ast.Attribute | ast.Subscript):
            # Its parts are evaluated once, though it is both read and set.
            target = copy(target)
            target.value = Evaluated(self.evaluate(target.value, scope))
            if isinstance(target, ast.Subscript):
                target.slice = Evaluated(self._key(target.slice, scope))
        old, operand = self.evaluate(target, scope), self.evaluate(node.value, scope)
        if not isinstance(old, ArrayLike):
            self.bind(target, in_place(self, type(node.op), old, operand), scope)
            return
        new = old.meanwhile(binary(self, type(node.op), old, operand), operand)
        is_part = isinstance(target, ast.Subscript) and isinstance(self.evaluate(target.value, scope), ArrayLike)
        self.bind(target, new if is_part else old.updated(new), scope)

    def _Delete(self, node: ast.Delete, scope: Scope) -> None:
        for target in node.targets:
            match target:
                case ast.Name(name):
                    scope.elsewhere.get(name, scope).names.pop(name, None)
                case ast.Subscript(owner, key):
                    del self.evaluate(owner, scope)[self._key(key, scope)]
                case ast.Attribute(owner, name):
                    self.builtins["delattr"](self.evaluate(owner, scope), name)
                case ast.Tuple(targets) | ast.List(targets):
                    self._Delete(ast.Delete(targets), scope)

    def _Return(self, node: ast.Return, scope: Scope) -> Jump:
        return Jump(ast.Return, node.value and self.evaluate(node.value, scope))

    def _Break(self, node: ast.Break | ast.Continue, scope: Scope) -> Jump:
        return Jump(type(node))

    _Continue = _Break

    def _If(self, node: ast.If, scope: Scope) -> Jump | None:
        return self.run(node.body if self.environment.decide(node, scope) else node.orelse, scope)

    def rounds(self, node: ast.For | ast.While, scope: Scope) -> Iterator[None]:
        """Pauses wherever the body of the loop is to run."""
        if isinstance(node, ast.For):
            for item in self.walk(self.evaluate(node.iter, scope)):
                self.bind(node.target, item, scope)
                yield
                self.budget.line = node.lineno
            return
        start = self.budget.layers
        while self.deciding(self.evaluate(node.test, scope)):
            yield
            self.budget.line = node.lineno
            if self.budget.layers - start > MAX_LAYERS_IN_A_WHILE:
                raise CannotFollow(f"this goes on after {MAX_LAYERS_IN_A_WHILE} layers. Is this an endless loop?")

    def _For(self, node: ast.For | ast.While, scope: Scope) -> Jump | None:
        once = self.environment.runs_once(node)
        for _ in self.rounds(node, scope):
            jump = self.run(node.body, scope)
            if jump and jump.kind is not ast.Continue:
                return jump if jump.kind is ast.Return else None
            if once:
                forget_counters(self, node, scope)
                return None
        return self.run(node.orelse, scope)

    _While = _For

    def _Match(self, node: ast.Match, scope: Scope) -> Jump | None:
        subject = self._key(node.subject, scope)
        for case in node.cases:
            if self._matches(case.pattern, subject, scope) and (not case.guard or self.evaluate(case.guard, scope)):
                return self.run(case.body, scope)
        return None

    def _matches(self, pattern: ast.pattern, subject: Any, scope: Scope) -> bool:
        match pattern:
            case ast.MatchValue(value):
                return bool(compare(self, ast.Eq, subject, self.evaluate(value, scope)))
            case ast.MatchSingleton(value):
                return bool(compare(self, ast.Is, subject, value))
            case ast.MatchOr(patterns):
                return any(self._matches(option, subject, scope) for option in patterns)
            case ast.MatchAs(None, name):
                if name:
                    scope.set(name, subject)
                return True
        raise CannotFollow("only literal patterns are followed in a match statement.")

    def _With(self, node: ast.With, scope: Scope) -> Jump | None:
        entered, suppresses = [], False
        for item in node.items:
            value = self.evaluate(item.context_expr, scope)
            suppresses |= isinstance(value, Unknown) and "suppress" in value.path
            if isinstance(value, Instance) and value.cls.find("__enter__") is not MISSING:
                entered.append(value)
                value = value.special("__enter__")
            elif isinstance(value, Stream):
                raise CannotFollow("a context manager that is made from a generator is not followed.")
            if item.optional_vars:
                self.bind(item.optional_vars, value, scope)
        steps = self.outside_steps
        try:
            jump = self.run(node.body, scope)
        except Raised as raised:
            if entered or suppresses:
                raise CannotFollow(f"what a context manager does with an exception is not followed. {raised}") from None
            raise
        if suppresses and self.outside_steps > steps:
            forget_alternatives(self, node.body, [], set(scope.names), scope)
        for manager in reversed(entered):
            manager.special("__exit__", None, None, None)
        return jump

    def _Try(self, node: ast.Try, scope: Scope) -> Jump | None:
        try:
            jump = self._attempt(node, scope)
        except Raised:
            if jump := self.run(node.finalbody, scope):
                return jump
            raise
        return self.run(node.finalbody, scope) or jump

    def _attempt(self, node: ast.Try, scope: Scope) -> Jump | None:
        faults, steps, earlier = self.environment.faults(), self.outside_steps, set(scope.names)
        try:
            self._trying += 1
            try:
                jump = self.run(node.body, scope)
            finally:
                self._trying -= 1
        except Raised as raised:
            handler = next((each for each in node.handlers if self._handles(each, _kinds(raised), scope)), None)
            if raised.kind == _UNKNOWN_KIND and node.handlers and handler is not node.handlers[0]:
                raise CannotFollow("which handler takes an exception from a library is not followed.") from None
            if handler is None:
                raise
            if handler.name:
                scope.set(handler.name, ExceptionObject(raised.kind) if raised.value is None else raised.value)
            self._handling.append(raised)
            try:
                return self.run(handler.body, scope)
            finally:
                self._handling.pop()
        recovering = [each for each in node.handlers if not isinstance(each.body[-1], ast.Raise)]
        misfits = (*EXCEPTIONS["RuntimeError"], "ValueError")
        if self.environment.faults() > faults and any(self._handles(each, misfits, scope) for each in recovering):
            raise CannotFollow("a layer that does not fit is tried here, and what happens then is not followed.")
        is_open = self.outside_steps > steps
        jump = jump or self.run(node.orelse, scope)
        if is_open and any(getattr(each.type, "id", "") != "KeyboardInterrupt" for each in recovering):
            unknown = forget_alternatives(self, node.body, recovering, earlier, scope)
            if jump and jump.kind is ast.Return and isinstance(jump.value, int | float | str):
                return Jump(ast.Return, unknown)
        return jump

    def _handles(self, handler: ast.ExceptHandler, kinds: tuple[str, ...], scope: Scope) -> bool:
        if handler.type is None:
            return True
        caught = self.evaluate(handler.type, scope)
        return any(str(each) in kinds for each in (caught if isinstance(caught, tuple) else [caught]))

    def _Raise(self, node: ast.Raise, scope: Scope) -> None:
        if node.exc is None and self._handling:
            raise self._handling[-1]
        failure = node.exc and self.evaluate(node.exc, scope)
        failure = failure() if isinstance(failure, Class) else failure
        if isinstance(failure, ExceptionObject):
            raise Raised(failure.kind, failure.message)
        if not isinstance(failure, Instance):
            raise Raised(_UNKNOWN_KIND)
        raised, order = Raised(failure.cls.name), failure.cls.order
        raised.ancestors = tuple(name for each in order for name in EXCEPTIONS.get(each.name, (each.name,)))
        raised.value = failure
        raise raised

    def _Assert(self, node: ast.Assert, scope: Scope) -> None:
        if not self.environment.check(node, scope):
            message = str(self.builtins["str"](self.evaluate(node.msg, scope))) if node.msg else ast.unparse(node.test)
            raise Raised("AssertionError", message)

    def _Global(self, node: ast.Global | ast.Nonlocal, scope: Scope) -> None:
        for name in node.names:
            if isinstance(node, ast.Nonlocal) and scope.parent:
                outer = scope.parent.holder(name)
                # The function around it may not have set the name yet.
                scope.elsewhere[name] = outer if outer and outer.parent else scope.parent
            elif scope.parent:
                scope.elsewhere[name] = scope.top

    _Nonlocal = _Global

    def _Import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        self.environment.bind_imports(node, scope)

    _ImportFrom = _Import

    def _FunctionDef(self, node: ast.FunctionDef, scope: Scope) -> None:
        scope.set(node.name, decorated(self, lambda: Function(self, node, scope), node.decorator_list, scope))

    def _ClassDef(self, node: ast.ClassDef, scope: Scope) -> None:
        scope.set(node.name, decorated(self, lambda: make_class(self, node, scope), node.decorator_list, scope))


def _kinds(raised: Raised) -> tuple[str, ...]:
    """The names of the exception's class and of its ancestors."""
    return raised.ancestors or EXCEPTIONS.get(raised.kind, (raised.kind, "Exception", "BaseException"))
