"""A generator function runs a piece at a time, so the statements that hold a `yield` are the host's generators."""

from __future__ import annotations

import ast
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

from guiapp.formats.code.python.budget import CannotFollow
from guiapp.formats.code.python.values import Instance

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Jump, Machine
    from guiapp.formats.code.python.scopes import Scope

_Steps = Generator[Any, None, "Jump | None"]


def yields(node: ast.AST) -> bool:
    if (known := vars(node).get("yields")) is None:
        parts = () if isinstance(node, ast.FunctionDef | ast.Lambda) else ast.iter_child_nodes(node)
        known = vars(node)["yields"] = isinstance(node, ast.Yield | ast.YieldFrom) or any(map(yields, parts))
    return bool(known)


def resumable(machine: Machine, body: list[ast.stmt], scope: Scope) -> Iterator[Any]:
    steps = _block(machine, body, scope)
    while True:
        line = machine.budget.line
        machine.scopes.append(scope)
        try:
            item = next(steps, steps)
        finally:
            machine.scopes.pop()
        machine.budget.line = line
        if item is steps:
            return
        yield item


def _block(machine: Machine, statements: list[ast.stmt], scope: Scope) -> _Steps:
    for each in statements:
        if jump := (yield from _statement(machine, each, scope)) if yields(each) else machine.run([each], scope):
            return jump
    return None


def _statement(machine: Machine, statement: ast.stmt, scope: Scope) -> _Steps:
    machine.budget.line = statement.lineno
    match statement:
        case ast.Expr(ast.Yield(value)):
            yield value and machine.evaluate(value, scope)
            return None
        case ast.Expr(ast.YieldFrom(value)):
            yield from machine.walk(machine.evaluate(value, scope))
            return None
        case ast.If():
            is_taken = machine.environment.decide(statement, scope)
            return (yield from _block(machine, statement.body if is_taken else statement.orelse, scope))
        case ast.For() | ast.While():
            for _ in machine.rounds(statement, scope):
                jump = yield from _block(machine, statement.body, scope)
                if jump and jump.kind is not ast.Continue:
                    return jump if jump.kind is ast.Return else None
            return (yield from _block(machine, statement.orelse, scope))
        # Python cleans up after any other generator when it frees it, which is not followed.
        case ast.Try(body, [], [], final) if scope.function and scope.function.is_manager:
            jump = yield from _block(machine, body, scope)
            return (yield from _block(machine, final, scope)) or jump
        case ast.With([ast.withitem(manager, None)], body):
            if not isinstance(machine.evaluate(manager, scope), Instance):
                return (yield from _block(machine, body, scope))
    raise CannotFollow("a yield in this place is not followed.")
