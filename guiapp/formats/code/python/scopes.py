"""Variables, and the functions that a program defines."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from guiapp.formats.code.python.budget import CannotFollow, Raised
from guiapp.formats.code.python.generators import resumable, yields
from guiapp.formats.code.python.values import MISSING, Class, Method, Stream

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine


_OWN_SCOPES = (ast.FunctionDef, ast.ClassDef)


def _assigned(statements: list[Any]) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, ast.Assign | ast.AugAssign | ast.For):
            targets = [*statement.targets] if isinstance(statement, ast.Assign) else [statement.target]
            for target in targets:
                if isinstance(target, ast.Name):
                    yield target.id
                targets += getattr(target, "elts", ())
        if not isinstance(statement, _OWN_SCOPES):
            for block in ("body", "orelse", "handlers", "finalbody"):
                yield from _assigned(getattr(statement, block, []))


class Scope:
    _given: tuple[dict[str, Any], set[str]] | None = None
    """What `locals` gave last, and the names that were in it."""

    def __init__(self, parent: Scope | None = None, function: Function | None = None) -> None:
        self.names: dict[str, Any] = {}
        self.parent = parent
        self.function = function
        self.elsewhere: dict[str, Scope] = {}
        """Where the names declared global or nonlocal live."""
        self.methods: list[Function] | None = None
        """The functions that are defined in it, if it is the body of a class."""
        self.is_comprehension = False

    @property
    def enclosing(self) -> Scope:
        """What a function or a class that is defined here can see, which the body of a class is not."""
        return self.parent if self.methods is not None and self.parent else self

    @property
    def top(self) -> Scope:
        """That of its file."""
        return self.parent.top if self.parent else self

    def holder(self, name: str) -> Scope | None:
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.elsewhere.get(name, scope.parent)
        return scope

    def as_locals(self) -> dict[str, Any]:
        if self.parent is None or self.methods is not None:
            return self.names
        if self._given and self._given[0].keys() - self._given[1]:
            raise CannotFollow("what a function writes into locals() is not followed: versions of Python differ.")
        self._given = dict(self.names), {*self.names}
        return self._given[0]

    def set(self, name: str, value: Any) -> None:
        self.elsewhere.get(name, self).names[name] = value


class Function(Method):
    def __init__(self, machine: Machine, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> None:
        self.machine = machine
        self.node = node
        self.name = node.name if isinstance(node, ast.FunctionDef) else "<lambda>"
        self.closure = scope.enclosing
        if scope.methods is not None:
            scope.methods.append(self)
        self.owner: Class | None = None
        self.extras: dict[str, Any] = {}
        self.is_manager = False
        """Whether it is a generator that `contextmanager` always runs to its end."""
        signature = node.args
        self.positional = [argument.arg for argument in (*signature.posonlyargs, *signature.args)]
        self.parameters = self.positional + [argument.arg for argument in signature.kwonlyargs]
        given = [*zip(self.positional[::-1], signature.defaults[::-1], strict=False)][::-1]
        given += [(a.arg, d) for a, d in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if d]
        self.defaults = {name: machine.evaluate(default, scope) for name, default in given}

    def __repr__(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def required(self) -> list[str]:
        """The parameters without a default, less `self`."""
        return [name for name in self.parameters[bool(self.owner) :] if name not in self.defaults]

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names that it assigns to."""
        return frozenset(_assigned(self.node.body) if isinstance(self.node, ast.FunctionDef) else ())

    @cached_property
    def is_generator(self) -> bool:
        if not any(spans.may_yield for spans in self.machine.spans.values()):
            return False
        return isinstance(self.node, ast.FunctionDef) and any(map(yields, self.node.body))

    def attribute(self, name: str) -> Any:
        if name == "__get__":
            return lambda instance, owner=None: partial(self, instance)
        if name in self.extras:
            return self.extras[name]
        if name == "__doc__":
            return ast.get_docstring(self.node, clean=False) if isinstance(self.node, ast.FunctionDef) else None
        if not name.startswith("__"):
            raise Raised("AttributeError", f"the function {self} has no attribute '{name}'")
        return self.name if name == "__name__" else super().attribute(name)

    def assign(self, name: str, value: Any) -> None:
        if name == "__defaults__":
            kept = {key: default for key, default in self.defaults.items() if key not in self.positional}
            self.defaults = kept | dict(zip(self.positional[::-1], (value or ())[::-1], strict=False))
        elif name in ("__code__", "__kwdefaults__"):
            super().assign(name, value)
        self.extras[name] = value

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        scope = Scope(self.closure, self)
        scope.names = self._bind(args, kwargs)
        if self.is_generator:
            return Stream(resumable(self.machine, self.node.body, scope))  # type: ignore[arg-type]
        return self.machine.run_function(self, scope)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        signature, names, others = self.node.args, dict(zip(self.positional, args, strict=False)), {}
        if len(args) > len(self.positional) and not signature.vararg:
            raise Raised("TypeError", f"{self}() takes {len(self.positional)} arguments but is given {len(args)}")
        for name, value in kwargs.items():
            is_named = name in self.parameters[len(signature.posonlyargs) :]
            if is_named and name in names:
                raise Raised("TypeError", f"{self}() is given '{name}' twice")
            if is_named:
                names[name] = value
            elif signature.kwarg:
                others[name] = value
            else:
                raise Raised("TypeError", f"{self}() has no argument '{name}'")
        for name in self.parameters:
            if names.setdefault(name, self.defaults.get(name, MISSING)) is MISSING:
                raise Raised("TypeError", f"{self}() is not given its argument '{name}'")
        if signature.vararg:
            names[signature.vararg.arg] = args[len(self.positional) :]
        if signature.kwarg:
            names[signature.kwarg.arg] = others
        return names
