"""What a statement that is not followed may have done, as far as its syntax tells."""

import ast
import re
from collections.abc import Iterator

_TRAINING = {"backward", "zero_grad", "fit", "fit_generator", "train_on_batch", "GradientTape", "apply_gradients"}
_CHANGING = re.compile(
    r"add|setattr|apply|add_module|set_submodule|register_(forward|param|module)\w*|append|insert|pop"
)
_SHOWING = ("print", "size", "tuple", "list", "format")
REPORTING = re.compile(r"print|pprint|warn|warning|debug|info|error|exit|set_trace")


def trains(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Attribute) and part.attr in _TRAINING for part in ast.walk(node))


def only_reports(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(_, name))):
            return bool(REPORTING.fullmatch(name))
    return isinstance(statement, ast.Raise | ast.Pass)


def only_checks(statement: ast.stmt | None) -> bool:
    """Whether it does no more than report something, or stop the program."""
    if isinstance(statement, ast.If):
        return all(map(only_reports, (*statement.body, *statement.orelse)))
    return statement is not None and (isinstance(statement, ast.Assert) or only_reports(statement))


def _calls(node: ast.AST) -> list[ast.Call]:
    """The outermost ones that may do more than show a value."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", "")) not in _SHOWING:
        return [node]
    return [call for part in ast.iter_child_nodes(node) for call in _calls(part)]


def closing_call(statements: list[ast.stmt]) -> ast.Call | None:
    """The call, as in `print(model(x).shape)`, after which a program does nothing but print."""
    for statement in reversed(statements):
        match statement:
            case ast.If(_, body, []) | ast.With(_, body):
                return closing_call(body)
            case ast.Expr(value) | ast.Assign([ast.Name()], value):
                if (calls := _calls(value)) or isinstance(statement, ast.Assign):
                    return calls[0] if len(calls) == 1 and isinstance(calls[0].func, ast.Name) else None
            case _:
                break
    return None


def stores_into(node: ast.AST) -> bool:
    """Whether it may change an object that it is given."""
    return any(
        (
            (isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(part.ctx, ast.Load))
            and getattr(part, "attr", "") not in ("requires_grad", "trainable")
        )
        or _CHANGING.fullmatch(getattr(part, "attr", getattr(part, "id", "")))
        for part in ast.walk(node)
    )


def names_set(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def names_changed(statement: ast.stmt) -> Iterator[str]:
    """The variables into whose objects it stores, or whose methods it calls only for what they do."""
    for node in () if isinstance(statement, ast.ClassDef | ast.FunctionDef) else ast.walk(statement):
        match node:
            case ast.Expr(ast.Call(ast.Attribute(_, "copy_" | "load_state_dict"))):
                pass
            case (
                ast.Attribute(owner, _, ast.Store())
                | ast.Subscript(owner, _, ast.Store() | ast.Del())
                | ast.Expr(ast.Call(ast.Attribute(owner)))
            ):
                while isinstance(owner, ast.Attribute | ast.Subscript):
                    owner = owner.value
                if isinstance(owner, ast.Name):
                    yield owner.id
