"""Layers that come, go or read something else, as calls that are added to the text or taken from it."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

from guiapp.core.inference import Inference
from guiapp.core.notation import as_one
from guiapp.core.step import Step
from guiapp.formats.builder.values import Node
from guiapp.formats.patches.numbers import formulas, is_equal
from guiapp.formats.patches.reading import Alternatives, SourceReading, callee, is_pure
from guiapp.formats.patches.spelling import WEIGHTED, CallSpelling, Spelling
from guiapp.formats.patches.text import SourceText, Unwritable, Way

if TYPE_CHECKING:
    from guiapp.formats.code.evaluations import Evaluation

_MOST_PLACES = 4
_ADDING = ("add", "append")
Writers = list[Callable[[], Iterator[Way]]]


def for_insertion(reading: SourceReading, wanted: Inference, chain: Sequence[Step], reader: str | None) -> Alternatives:
    """New layers in a row, on the way to `reader` or to the output."""
    source = chain[0].layer.inputs[0]
    applied = reading.makings[reader].applied if reader in reading.makings else None
    like = _model_size(wanted, chain[-1], reader)
    places = reading.expressions(source, applied)[:_MOST_PLACES]
    # For a layer that everything is to read, there is also the expression that gave the tensor.
    givers = reading.expressions(source, None)[::-1]
    places += [each for each in givers if isinstance(each.node, ast.Call | ast.BinOp)][:2]
    calls: Writers = [
        partial(_as_call, reading, wanted, chain, place, applied, each)
        for each in dict.fromkeys([like, None])
        for place in places
    ]
    items: Writers = [partial(_as_item, reading, chain, item, True) for item in _items(reading, reader)]
    items += [partial(_as_item, reading, chain, item, False) for item in _items(reading, source)]
    is_operand = bool(applied and places and applied in places[0].upwards())
    where = reading.line(reader or source)
    why_not = f"There is no place near {where} where {chain[0].layer.name} could be written for this tensor alone."
    if items and not is_operand and not Alternatives.of(items, "").ways:
        why_not = (
            f"The layers near {where} are a list of modules, and the framework has none for {chain[0].layer.name}."
        )
    return Alternatives.of([*calls[: len(places)], *items, *calls] if like else [*items, *calls], why_not)


def _model_size(wanted: Inference, step: Step, reader: str | None) -> str | None:
    """The layer whose size a new one gives: by its setting, or because they are then merged."""
    if like := step.layer.values.get("like"):
        return str(like)
    if step.layer.type == "pad" and step.tensor and reader:
        for name in wanted.steps[reader].sources:
            other = wanted.steps[name].tensor
            if name != step.layer.name and other and other.spatial_dims == step.tensor.spatial_dims:
                return name
    return None


def _statement(place: Evaluation) -> Evaluation | None:
    """The simple statement that an expression is a part of, if lines before it see the same variables."""
    for each in place.upwards():
        if each.scope is not place.scope or isinstance(each.node, ast.IfExp | ast.BoolOp):
            return None
        if isinstance(each.node, ast.stmt):
            return each if isinstance(each.node, ast.Assign | ast.AugAssign | ast.Return | ast.Expr) else None
    return None


def _variable_for(text: SourceText, node: ast.expr, taken: str | None = None) -> str:
    stem = {"pop": "skip", "": "branch"}.get(callee(node), f"{callee(node)}_out")
    return text.free_name(stem) if text.free_name(stem) != taken else text.free_name(f"other_{stem}")


def _of_that_size(reading: SourceReading, layer: str, place: Evaluation) -> list[str]:
    """Names for a layer's output, and then for other tensors of its spatial size."""
    sizes = reading.makings[layer].node.dims[2:] if layer in reading.makings and not reading.is_keras else None
    alike = [name for name, value in place.variables.items() if isinstance(value, Node) and value.dims[2:] == sizes]
    return list(dict.fromkeys([*reading.names_for(layer, place), *alike]))


def _as_call(
    reading: SourceReading, wanted: Inference, chain: Sequence[Step], place: Evaluation, applied: Evaluation | None,
    like: str | None,
) -> Iterator[Way]:  # fmt: skip
    text, statement = reading.text(place.node), _statement(place)
    spelling = Spelling(text, reading.is_keras)
    lines: list[str] = []
    moved: Way = ()
    other = None
    if like:
        beside = [each for each in reading.expressions(like, applied) if statement and _statement(each) is statement]
        if beside and not is_pure(beside[0].node):
            other = _variable_for(text, beside[0].node)
            lines, moved = [f"{other} = {text.of(beside[0].node)}"], (text.replacing(beside[0].node, other),)
        elif beside:
            other = text.of(beside[0].node)
        elif not (applied and (other := next(iter(_of_that_size(reading, like, applied)), None))):
            return
    calls = []
    for step in chain:
        if step.layer.type in WEIGHTED and (not reading.is_keras or "self" in place.scope.names):
            name, members = _as_member(reading, wanted, step, place, spelling)
            calls.append(CallSpelling(f"self.{name}(@)"))
            moved += members
        elif step.layer.type in WEIGHTED and len(uses := list(_alike_at(reading, wanted, step, place))) > 1:
            rows = [(next((up.variables for up in each.upwards() if up.variables), {}), new) for each, new in uses]
            calls.append(CallSpelling(f"{spelling.module(step, partial(_in_each_use, rows))}(@)"))
        else:
            calls.append(spelling.call(step, other if step is chain[-1] else None))
    moved += spelling.imports

    def applying(variable: str) -> list[str]:
        found = [line for call in calls for line in (*call.before, f"{variable} = {call.template}")]
        return [line.replace("@", variable) for line in found]

    if statement and isinstance(place.node, ast.Name):
        yield text.lines_before(statement.node, [*lines, *applying(place.node.id)]), *moved
    if isinstance(getattr(place.node, "ctx", None), ast.Store):
        return
    if all(call.is_simple for call in calls) and (statement or not lines):
        template = "@"
        for call in calls:
            template = call.template.replace("@", template)
        before = [text.lines_before(statement.node, lines)] if statement and lines else []
        yield *before, *text.around(place.node, template), *moved
    elif statement:
        variable = _variable_for(text, place.node, other)
        own = f"{variable} = {text.of(place.node)}"
        is_first = not moved or text.place(place.node)[0] < moved[0].start
        lines = [own, *lines] if is_first else [*lines, own]
        yield (
            text.lines_before(statement.node, [*lines, *applying(variable)]),
            text.replacing(place.node, variable),
            *moved,
        )


def _as_member(
    reading: SourceReading, wanted: Inference, step: Step, place: Evaluation, spelling: Spelling
) -> tuple[str, Way]:
    """A layer with weights is made in `__init__`. If the class has several uses, their arguments say how."""
    owner, text = place.scope.names.get("self"), spelling.text
    scopes = {
        id(each.scope.names.get("self")): each.scope
        for each in reversed(reading.record.evaluations)
        if each.scope.function and each.scope.function.name == "__init__"
        if place.scope.function and each.scope.function.owner is place.scope.function.owner
    }
    if id(owner) not in scopes:
        raise Unwritable
    steps = {id(each.scope.names.get("self")): new for each, new in _alike_at(reading, wanted, step, place)}
    rows = [(scopes[use].names, each) for use, each in steps.items() if use in scopes]
    others = [scope.names for use, scope in scopes.items() if use not in steps]
    module = spelling.module(step, partial(_in_each_use, rows))
    if others:
        module += f" if {_condition([variables for variables, _ in rows], others)} else {spelling.identity()}"
    name = text.free_name(re.sub(r"\W|\d+$", "", step.layer.name.rpartition(".")[2]).lstrip("0123456789") or "layer")
    function = scopes[id(owner)].function
    assert function and isinstance(function.node, ast.FunctionDef)
    if reading.text(function.node) is not text:
        raise Unwritable
    return name, (text.lines_after(function.node.body[-1], [f"self.{name} = {module}"]),)


def _alike_at(
    reading: SourceReading, wanted: Inference, step: Step, place: Evaluation
) -> Iterator[tuple[Evaluation, Step]]:
    """The new layers of a type that stand at one place in the text, each with its time through that place."""
    for new in wanted.steps.values():
        if new.layer.name not in reading.network and new.layer.type == step.layer.type and new.tensor:
            yield from (
                (each, new) for each in reading.expressions(new.layer.inputs[0], None) if each.node is place.node
            )


def _in_each_use(rows: Sequence[tuple[dict[str, Any], Step]], read: Callable[[Step], Any]) -> Any:
    """What to write for something that is read from a step, given the variables of each use."""
    values = [(variables, read(each)) for variables, each in rows]
    if not values:
        raise Unwritable
    formula = next(formulas(values), None) if type(as_one(values[0][1])) is int else None
    is_constant = all(is_equal(value, values[0][1]) for _, value in values)
    if not (formula or is_constant):
        raise Unwritable
    return formula if formula and (formula.isidentifier() or not is_constant) else as_one(values[0][1])


def _condition(true: Sequence[dict[str, Any]], false: Sequence[dict[str, Any]]) -> str:
    """A test such as `stride != 1 or cin != cout` that tells the two kinds of use apart."""
    rows = [*true, *false]
    names = [name for name in rows[0] if all(type(row.get(name)) is int for row in rows)]
    tests = {f"{name} != 1": [row[name] != 1 for row in rows] for name in names}
    tests |= {f"{a} != {b}": [row[a] != row[b] for row in rows] for a, b in combinations(names, 2)}
    safe = {test: results for test, results in tests.items() if not any(results[len(true) :])}
    if not all(any(results[row] for results in safe.values()) for row in range(len(true))):
        raise Unwritable
    return " or ".join(test for test, results in safe.items() if any(results))


def _items(reading: SourceReading, layer: str | None) -> list[Evaluation]:
    """The expressions that put a layer's module, or one around it, into a list of layers."""
    modules = reading.makings[layer].modules if layer in reading.makings else ()
    found = []
    for module in modules[:0:-1] or modules:
        for each in reading.record.evaluations:
            if each.value is module and each.parent and each.parent.scope is each.scope:
                holder = each.parent.node
                is_listed = isinstance(holder, ast.List | ast.Tuple) or callee(holder) in ("Sequential", *_ADDING)
                found += [each] if is_listed else []
    return found[:_MOST_PLACES]


def _as_item(reading: SourceReading, chain: Sequence[Step], item: Evaluation, is_before: bool) -> Iterator[Way]:
    assert item.parent
    text, holder = reading.text(item.node), item.parent.node
    spelling = Spelling(text, reading.is_keras)
    modules = [module for step in chain for module in spelling.module(step).split("\n")]
    if callee(holder) in _ADDING and (statement := _statement(item)):
        lines = [f"{text.of(holder.func)}({module})" for module in modules]
        yield (text.lines_before if is_before else text.lines_after)(statement.node, lines), *spelling.imports
    elif isinstance(holder, ast.Tuple) and isinstance(holder.elts[0], ast.Constant):
        # A name and a module, as in an OrderedDict.
        names = [text.literal(text.free_name(re.sub(r"\(.*|.*\.", "", m.partition("(")[0]).lower())) for m in modules]
        pairs = [f"({name}, {module})" for name, module in zip(names, modules, strict=True)]
        yield *(text.items_before if is_before else text.items_after)(holder, pairs), *spelling.imports
    else:
        yield *(text.items_before if is_before else text.items_after)(item.node, modules), *spelling.imports


def _operand(reading: SourceReading, layer: str) -> tuple[SourceText, Evaluation, Evaluation]:
    """The expression that applies a layer, and the part of it that gives its main input."""
    applied = reading.makings[layer].applied if layer in reading.makings else None
    source = reading.network.main_input(reading.network[layer])
    parts = [each for each in reading.expressions(source, applied) if applied and applied in each.upwards()]
    if not (applied and parts and reading.gives(applied.value, layer)):
        raise Unwritable
    return reading.text(applied.node), applied, parts[0]


def for_removal(reading: SourceReading, layer: str) -> Alternatives:
    def unwrapped() -> Iterator[Way]:
        text, applied, part = _operand(reading, layer)
        statement = applied.parent.node if applied.parent else None
        if isinstance(statement, ast.Assign) and [text.of(each) for each in statement.targets] == [text.of(part.node)]:
            yield (text.removing(statement),)
        yield text.around(part.node, "@", applied.node, needs_brackets=not isinstance(statement, ast.stmt))

    def unlisted(item: Evaluation) -> Iterator[Way]:
        statement = _statement(item) if item.parent and callee(item.parent.node) in _ADDING else None
        yield (reading.text(item.node).removing((statement or item).node),)

    def without_activation() -> Iterator[Way]:
        call = reading.call(layer)
        for keyword in call.node.keywords if call and reading.network[layer].type == "activation" else ():
            if keyword.arg == "activation":
                yield (reading.text(keyword.value).removing(keyword),)

    writers: Writers = [
        without_activation,
        *(partial(unlisted, item) for item in _items(reading, layer)[:1]),
        unwrapped,
    ]
    return Alternatives.of(writers, f"The code that makes {layer} on {reading.line(layer)} also does other things.")


def for_replacement(reading: SourceReading, step: Step) -> Alternatives:
    """A layer that its call cannot give is written anew."""
    layer = step.layer.name

    def constructor() -> Iterator[Way]:
        call = reading.call(layer)
        if call and call is not reading.makings[layer].applied:
            text = reading.text(call.node)
            module = (spelling := Spelling(text, reading.is_keras)).module(step)
            if "\n" not in module:
                yield text.replacing(call.node, module), *spelling.imports

    def application() -> Iterator[Way]:
        text, applied, part = _operand(reading, layer)
        like = step.layer.values.get("like")
        for name in [*_of_that_size(reading, like, applied)[:3], None] if like else [None]:
            if (call := (spelling := Spelling(text, reading.is_keras)).call(step, name)).is_simple:
                yield *text.around(part.node, call.template, applied.node), *spelling.imports

    why_not = f"The call on {reading.line(layer)} has no argument that gives {layer} as it is now."
    return Alternatives.of([constructor, application], why_not)


def for_rewiring(reading: SourceReading, layer: str, old: str, new: str) -> Alternatives:
    def ways() -> Iterator[Way]:
        if layer in reading.makings and (applied := reading.makings[layer].applied):
            for place in [each for each in reading.expressions(old, applied) if applied in each.upwards()][:2]:
                text = reading.text(place.node)
                yield from ((text.replacing(place.node, name),) for name in reading.names_for(new, applied)[:3])

    return Alternatives.of([ways], f"No variable holds the output of {new} where {layer} is applied.")
