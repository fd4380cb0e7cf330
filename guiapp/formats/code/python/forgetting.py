"""Making unknown the variables that code which is not followed may have changed."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from guiapp.formats.code.python.budget import is_plain
from guiapp.formats.code.python.scopes import Function, Scope
from guiapp.formats.code.python.values import MISSING, Class, Instance, Unknown
from guiapp.formats.code.python.verbs import changes_data, only_looks

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine

_MUTABLE = (list, dict, set)
# The methods that making an instance sets off, at once or later.
_OF_A_LIFE = ("__new__", "__init__", "__del__")
# The libraries all of whose functions only look at what they are given.
_LOOKING = re.compile(r"(torch\w*|keras|tensorflow|logging|warnings|json|yaml|os|sys|plt|matplotlib|wandb|mlflow)\.")
# The libraries whose functions hand back a result in place of changing an argument.
_COMPUTING = re.compile(r"(numpy|scipy|sklearn|pandas|seaborn|cv2|PIL|einops|timm|tqdm|albumentations)\.")
# The exceptions, beside those whose names say so.
_WRITING = re.compile(r"operator\.|collections\.ChainMap|numpy\.(copyto|put\w*|place|nditer)\(")


def _members(owner: Any) -> dict[Any, Any] | None:
    """Of an object that holds settings. What is done to a layer is the framework's concern."""
    if isinstance(owner, Instance) and "statement" not in owner.state:
        return owner.attributes
    return owner.members if isinstance(owner, Class) else owner if isinstance(owner, dict) else None


def _place(node: ast.AST, scope: Scope) -> tuple[dict[Any, Any], Any] | None:
    """Where the value of a name, an attribute or an item is kept, if that can be told without running anything."""
    match node:
        case ast.Name(name) if holder := scope.holder(name):
            return holder.names, name
        case ast.Attribute(owner, name) if isinstance(held := _held(owner, scope), Instance):
            return held.attributes, name
        case ast.Attribute(owner, key) | ast.Subscript(owner, ast.Constant(key)):
            members = _members(_held(owner, scope))
            return None if members is None else (members, key)
    return None


def _held(node: ast.AST, scope: Scope) -> Any:
    return place[0].get(place[1], MISSING) if (place := _place(node, scope)) else MISSING


def _forget(node: ast.AST, scope: Scope, unknown: Unknown) -> None:
    """Only plain data: a layer or a function stays what it is."""
    if (place := _place(node, scope)) and is_plain(place[0].get(place[1])):
        place[0][place[1]] = unknown


def _forget_contents(node: ast.AST, scope: Scope, unknown: Unknown, held: Any = MISSING) -> None:
    """Other names may lead to the same container, so it is filled with the unknown too."""
    held = _held(node, scope) if held is MISSING else held
    if isinstance(held, _MUTABLE) or getattr(held, "is_array", False):
        for names in (scope.names, scope.top.names):
            names |= {name: unknown for name, value in names.items() if value is held}
        if place := _place(node, scope):
            place[0][place[1]] = unknown
    if getattr(held, "is_array", False):
        held.overwritten()
    elif isinstance(held, list):
        held[:] = [unknown] * max(len(held), 1)
    elif (members := _members(held)) and not isinstance(held, Class):
        members |= {key: unknown for key, value in members.items() if is_plain(value)}


def forget_arguments(machine: Machine, call: ast.Call, result: Unknown, scope: Scope, is_used: bool) -> None:
    """After a call of a function that is not in the text. `is_used` says that it is not made only for what it does."""
    path, is_method = result.path, result.path.count("()") > 1
    # A method such as `update` changes its own object, but a random generator shuffles its argument.
    changes = path.endswith(".shuffle()") if is_method else changes_data(path) or bool(_WRITING.match(path))
    is_library = _COMPUTING.match(path) or path.partition(".")[0] in sys.stdlib_module_names
    is_harmless = (is_library and (is_used or is_method)) or (is_method and changes_data(path)) or only_looks(path)
    for keyword in call.keywords if is_library else ():
        if keyword.arg in ("out", "output", "dst"):
            _forget_contents(_viewed(keyword.value, scope), scope, result)
    if "()" not in path or _LOOKING.match(path) or (is_harmless and not changes):
        return
    owner = _held(call.func.value, scope) if isinstance(call.func, ast.Attribute) else None
    if isinstance(owner, Instance) and owner.cls.is_foreign and not is_used:
        machine.environment.warn(f"that {path} leaves {owner} as it was is a guess.")
    # Only the values tell what an argument such as `widths[i]` is.
    is_latest = machine.site and machine.site[0] is call and ast.Starred not in map(type, call.args)
    values = dict(zip(call.args, machine.site[1], strict=False)) if machine.site and is_latest else {}
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        held = values.get(argument, _held(argument, scope))
        is_settings = isinstance(held, dict | Instance) and _members(held) is not None
        if isinstance(held, Function) or isinstance(argument, ast.Lambda):
            forget_effects(machine, ast.Expr(ast.Call(argument, [], []), lineno=call.lineno), scope)
        elif is_settings and not changes:
            if not isinstance(argument, ast.Dict | ast.Call):
                machine.environment.warn(f"that {path} leaves {ast.unparse(argument)} as it was is a guess.")
        elif not changes or argument in call.args[:1] or not call.args:
            if changes and (array := _viewed(argument, scope)) is not argument:
                argument, held = array, MISSING
            _forget_contents(argument, scope, result, held)


def _viewed(node: ast.expr, scope: Scope) -> ast.expr:
    """The array of which an expression such as `np.fliplr(a)[1:]` may be a view, or else the expression."""
    return next((part for part in _sources(node) if getattr(_held(part, scope), "is_array", False)), node)


def _sources(node: ast.expr) -> Iterator[ast.expr]:
    yield node
    match node:
        case ast.Attribute(owner) | ast.Subscript(owner):
            yield from _sources(owner)
        case ast.Call(function, args):
            for part in (function, *args[:1]):
                yield from _sources(part)


def _stores(code: Iterable[ast.AST]) -> Iterator[ast.expr]:
    for node in (part for each in code for part in ast.walk(each)):
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield node


def forget_alternatives(
    machine: Machine, body: list[ast.stmt], handlers: list[ast.ExceptHandler], earlier: set[str], scope: Scope
) -> Unknown:
    """The body has used something outside the text, so it might have stopped. `earlier` are the names set before it."""
    unknown = Unknown(machine, f"whether the block at line {body[0].lineno} fails")
    replaced = [target for target in _stores(body) if getattr(target, "id", "") in earlier]
    for target in (*replaced, *_stores(handlers)):
        if _held(target, scope) is not MISSING:
            _forget(target, scope, unknown)
    return unknown


def forget_counters(machine: Machine, loop: ast.For | ast.While, scope: Scope) -> None:
    """Only the first round of the loop was followed."""
    for node in ast.walk(loop):
        if isinstance(node, ast.AugAssign):
            unknown = Unknown(machine, f"the later rounds of the loop on line {loop.lineno}")
            _forget(node.target, scope, unknown)
            if isinstance(node.target, ast.Subscript) and isinstance(_held(node.target.value, scope), list):
                _forget_contents(node.target.value, scope, unknown)


def _reached(statement: ast.stmt, scope: Scope) -> list[ast.AST]:
    """The statement, and the program's functions that it may call."""
    code: list[ast.AST] = [statement]
    for each in code:
        for node in ast.walk(each):
            if isinstance(node, ast.Call):
                callee = _held(node.func, scope)
                if isinstance(node.func, ast.Attribute) and isinstance(
                    owner := _held(node.func.value, scope), Instance
                ):
                    callee = owner.cls.find(node.func.attr) if _members(owner) is not None else callee
                called = map(callee.find, _OF_A_LIFE) if isinstance(callee, Class) else [callee]
                code += [each.node for each in called if isinstance(each, Function) and each.node not in code]
    return code


def forget_effects(machine: Machine, statement: ast.stmt, scope: Scope) -> None:
    """Of a statement that has stopped on the way, or that code outside the text may run."""
    unknown = Unknown(machine, f"what line {statement.lineno} does")
    code = _reached(statement, scope)
    given = [part for call in ast.walk(statement) if isinstance(call, ast.Call) for part in _given(call)]
    for each in code:
        nodes = list(ast.walk(each))
        parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
        own = {node.id for node in _stores([each]) if isinstance(node, ast.Name) and each is not statement}
        if isinstance(each, ast.FunctionDef) and each.name in _OF_A_LIFE:
            made = {argument.arg for argument in each.args.args[:1]}
            parameters, own = parameters - made, own | made
        for name in (name for node in nodes if isinstance(node, ast.Global) for name in node.names):
            own.discard(name)
            _forget(ast.Name(name), scope, unknown)
        if any(isinstance(node, ast.Name) and node.id == "exec" for node in nodes):
            for name in [name for name in scope.names if not name.startswith("__")]:
                _forget_contents(ast.Name(name), scope, unknown)
                _forget(ast.Name(name), scope, unknown)
        for owner, target in _changes(nodes):
            # What is changed may be any part of a container, or any item of a loop over one.
            while isinstance(owner, ast.Subscript) and _held(owner, scope) is MISSING:
                owner, target = owner.value, None
            for loop in (node for node in nodes if isinstance(node, ast.For) and each is statement):
                if getattr(owner, "id", None) in [getattr(name, "id", "") for name in _stores([loop.target])]:
                    for source in ast.walk(loop.iter):
                        if isinstance(_held(source, scope), list | dict):
                            _forget_contents(source, scope, unknown)
            name = getattr(owner, "id", "")
            # A parameter may be any of the statement's arguments.
            for holder in given if name in parameters else () if name in own else [owner]:
                if isinstance(target, ast.Attribute):
                    if _members(_held(holder, scope)) is not None:
                        _forget(ast.Attribute(holder, target.attr), scope, unknown)
                elif (
                    isinstance(held := _held(holder, scope), dict) and target and isinstance(target.slice, ast.Constant)
                ):
                    held[target.slice.value] = unknown
                elif (isinstance(held, _MUTABLE) or getattr(held, "is_array", False)) and name != "__all__":
                    _forget_contents(holder, scope, unknown)


def _given(call: ast.Call) -> list[ast.expr]:
    receiver = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    return [*receiver, *call.args, *(keyword.value for keyword in call.keywords)]


def _changes(nodes: list[ast.AST]) -> Iterator[tuple[ast.expr, ast.Attribute | ast.Subscript | None]]:
    """Each object that is changed, with the part of it if a method does not do it."""
    for node in nodes:
        match node:
            case ast.Attribute(owner, _, ast.Store() | ast.Del()) | ast.Subscript(owner, _, ast.Store() | ast.Del()):
                yield owner, node
            case ast.Expr(ast.Call(ast.Attribute(owner))):
                yield owner, None
            case ast.Call(ast.Attribute(owner, method)) if changes_data(method) or method == "setdefault":
                yield owner, None
