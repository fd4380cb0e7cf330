"""Finding the models in a program, the likeliest first."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from guiapp.core.errors import LoadError, quoted, suggestion
from guiapp.formats.code.effects import names_set, trains
from guiapp.formats.code.program import Program
from guiapp.formats.code.python.budget import CannotFollow
from guiapp.formats.code.python.scopes import Function
from guiapp.formats.code.python.values import MISSING, Class, Decorated, Instance, Unknown, first, host_class
from guiapp.formats.code.usual import is_settings, usual_value

TOP_LEVEL = "(top level)"
_INSTANCE, _DEFINITION, _LOOSE, _PART = range(4)
_COMPUTING = ("convolution", "pooling", "upsampling", "dense")
_Trees = dict[Instance, dict[Instance, str]]


class ModelCandidate(NamedTuple):
    label: str
    """A variable or a call, which can be given back to choose it."""
    make: Callable[[], Any] | None
    """None for the layers that the top level applies itself."""
    tier: int
    """Candidates of one tier are equally likely."""
    name: str = ""
    note: str = ""


def candidates(program: Program) -> list[ModelCandidate]:
    definitions = _definitions(program)
    uses = _uses(definitions)
    trees = {model: program.framework.descendants(model) for model in program.made}
    roots = _roots(program, trees)
    leaves = [model for model in roots if program.framework.is_leaf(model)]
    models = [model for model in roots if model not in leaves]
    found = _top_level(program, has_models=bool(definitions or models), has_leaves=bool(leaves))
    listed = leaves and not found
    found += _instances(program, models, trees, definitions, uses)
    found += _new_models(program, definitions, uses)
    if listed:
        found.append(
            ModelCandidate(f"the layers from line {leaves[0].line}", partial(_listed, program, leaves), _LOOSE)
        )
    if not found and not program.broken:
        blocks = [node for node in program.tree.body if isinstance(node, ast.FunctionDef) and node.args.args]
        found = [_from_block(program, node.name) for node in blocks[::-1] if program.makes_layers(node)]
    return sorted(found, key=lambda candidate: candidate.tier)


def _roots(program: Program, trees: _Trees) -> list[Instance]:
    """What the program has made that is part of nothing else."""
    framework = program.framework
    inner = {layer for model, tree in trees.items() for layer in tree if layer is not model}
    roots = [m for m in trees if m not in inner and not (program.broken and not framework.defines_entry(m))]
    return [model for model in roots if len(trees[model]) > 1 or framework.variable_of(model) != "self"]


def _top_level(program: Program, has_models: bool, has_leaves: bool) -> list[ModelCandidate]:
    """The layers that the top level applies itself, if they may be the network."""
    framework, nodes = program.framework, program.graph.nodes.values()
    if program.broken or not any(node.inputs for node in nodes):
        return []
    # A hand-made kernel is no network, if the layers that the text makes were never reached.
    computes = any(node.layer.family in _COMPUTING for node in nodes) or not has_leaves or framework.calls
    if computes and (framework.has_loose_layers or not has_models):
        return [ModelCandidate(TOP_LEVEL, None, _LOOSE if framework.builds_at_top else _INSTANCE - 1)]
    return [ModelCandidate(TOP_LEVEL, None, _LOOSE)] if len(framework.calls) > 1 and not framework.builds_at_top else []


def _instances(
    program: Program, models: list[Instance], trees: _Trees, definitions: dict[str, ast.stmt], uses: dict[str, set[str]]
) -> Iterator[ModelCandidate]:
    instantiated = {cls.name for tree in trees.values() for layer in tree for cls in layer.cls.order}
    unused = [name for name, node in definitions.items() if isinstance(node, ast.ClassDef) and name not in instantiated]
    variables, called = {model: program.framework.variable_of(model) for model in models}, program.framework.calls
    for model in sorted(
        models, key=lambda m: (variables[m] not in ("model", "net"), m not in called, -len(trees[m]), -m.line)
    ):
        is_part = any(model.cls.name in uses[name] - {name} for name in unused) or "Loss" in model.cls.name
        is_tried = model in called and (len(called) == 1 or variables[model] in ("model", "net"))
        is_part |= len(trees[model]) == 1 and not is_tried and (len(models) > 1 or bool(unused))
        label = variables[model] or f"{model.cls.name} on line {model.line}"
        name = model.cls.name if model.cls.name in definitions else ""
        yield ModelCandidate(label, partial(first, model), _PART if is_part else _INSTANCE, name)


def _new_models(
    program: Program, definitions: dict[str, ast.stmt], uses: dict[str, set[str]]
) -> Iterator[ModelCandidate]:
    """A new model from each definition, the largest first."""
    sizes = {name: sum(_length(definitions[used]) for used in uses[name]) for name in definitions}
    for name in sorted(definitions, key=lambda name: (-sizes[name], -definitions[name].lineno)):
        is_part = "Loss" in name or any(name in uses[other] for other in definitions if other not in uses[name])
        yield _from_definition(program, name, _PART if is_part else _DEFINITION)


def chosen(program: Program, found: list[ModelCandidate], wanted: str) -> ModelCandidate:
    """By its label or its class, or else as an expression such as `Net(num_classes=2)`."""
    wanted = wanted.strip()
    matches = [c for c in found if c.label == wanted] or [c for c in found if c.name == wanted]
    if matches:
        # Arguments that the person has typed are no guesses.
        return matches[0]._replace(note="") if matches[0].label == wanted and wanted.endswith(")") else matches[0]
    try:
        node = ast.parse(wanted[:2000], mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise LoadError(f"{quoted(wanted)} is neither a name nor a call such as Net(num_classes=2).") from None
    names = program.machine.globals.names
    if isinstance(head := getattr(node, "func", node), ast.Name) and head.id not in names:
        if failure := program.failure_of(head.id):
            raise failure
        raise LoadError(f"The text defines no {quoted(head.id)}.{suggestion(head.id, list(names)[:2000])}")
    if isinstance(head, ast.Name) and isinstance(names[head.id], Unknown) and (failure := program.failure_of(head.id)):
        raise failure
    if isinstance(node, ast.Name) and isinstance(names[node.id], Class | Function):
        return _from_definition(program, node.id, 0)
    if blanks := [part.arg for part in ast.walk(node) if isinstance(part, ast.keyword) and _is_blank(part.value)]:
        raise LoadError(f"Put a value in place of the dots for {', '.join(map(str, blanks))}.")
    return ModelCandidate(wanted, partial(_evaluated, program, wanted[:2000]), 0, getattr(head, "id", ""))


def needs_demonstration(tree: ast.Module, wanted: str) -> bool:
    """Whether a chosen model may need what is under `if __name__ == "__main__"`. If not, that cannot get in its way."""
    blocks = [node for node in tree.body if isinstance(node, ast.If) and "__name__" in _names_in(node.test)]
    names = {name for block in blocks for statement in block.body for name in names_set(statement)}
    imports = [node for block in blocks for node in ast.walk(block) if isinstance(node, ast.alias)]
    names |= {(alias.asname or alias.name).partition(".")[0] for alias in imports}
    used = {name for node in tree.body if node not in blocks for name in _free_names(node)} if names else set()
    words = set(re.findall(r"\b\w+\b(?!\s*=[^=])", wanted))
    return not wanted.strip().endswith(")") or wanted == TOP_LEVEL or bool(names & (words | used))


def _free_names(statement: ast.AST) -> set[str]:
    """Those that it reads and nowhere sets."""
    parts = list(ast.walk(statement))
    own = {part.arg for part in parts if isinstance(part, ast.arg)}
    own |= {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    return {part.id for part in parts if isinstance(part, ast.Name)} - own


def _is_blank(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is ...


def _length(node: ast.stmt) -> int:
    return (node.end_lineno or node.lineno) - node.lineno + 1


def _names_in(node: ast.AST) -> set[str]:
    names: set[str] = set()
    # Faster than `ast.walk`, and every reading goes through each class.
    parts: list[Any] = [node]
    for part in parts:
        if (kind := type(part)) is ast.Name:
            names.add(part.id)
        elif kind is ast.Attribute:
            names.add(part.attr)
            parts.append(part.value)
        elif kind is list:
            parts += part
        elif kind is not ast.Constant:
            parts += [getattr(part, field) for field in getattr(part, "_fields", ())]
    return names


def _definitions(program: Program) -> dict[str, ast.stmt]:
    """The classes that are layers, and the functions that seem to make a model."""
    framework, names = program.framework, program.machine.globals.names
    nodes = [s for top in program.tree.body for s in (top.body if isinstance(top, ast.If | ast.With) else [top])]
    found: dict[str, ast.stmt] = {
        node.name: node
        for node in nodes
        if isinstance(node, ast.ClassDef)
        and isinstance(cls := names.get(node.name), Class)
        and framework.base in cls.order
    }

    imported = _imported(program)

    def makes_model(node: ast.FunctionDef) -> bool:
        called = {name for call in ast.walk(node) if isinstance(call, ast.Call) for name in _names_in(call.func)}
        returns = any(isinstance(part, ast.Return) and part.value for part in ast.walk(node)) and not trains(node)
        return bool(called & {"Sequential", "Model", "Functional", *found, *imported}) and (
            returns or framework.builds_at_top
        )

    for node in nodes:
        if isinstance(node, ast.FunctionDef) and isinstance(names.get(node.name), Function) and makes_model(node):
            found[node.name] = node
    # A plain class may hold the recipe, as in LeNet.build(...).
    holders = [n for n in nodes if isinstance(n, ast.ClassDef) and isinstance(names.get(n.name), Class) and not found]
    found |= {
        f"{holder.name}.{node.name}".removesuffix(".__init__"): node
        for holder in holders
        for node in holder.body
        if isinstance(node, ast.FunctionDef) and makes_model(node)
    }
    return found or ({} if program.made else imported)


def _imported(program: Program) -> dict[str, ast.stmt]:
    """The layers' classes that the text takes from other files, and the functions there that return a model."""
    nodes, base = program.imports.definitions(), program.framework.base
    makers = {"Sequential", "Model"} | {each.name for each in nodes if isinstance(each, Class) and base in each.order}

    def makes_model(value: Class | Function) -> bool:
        if isinstance(value, Class):
            return base in value.order
        called = [part.func for part in ast.walk(value.node) if isinstance(part, ast.Call)]
        return any(makers & _names_in(each) for each in called) and not trains(value.node)

    return {
        name: nodes[value]
        for name, value in program.machine.globals.names.items()
        if isinstance(value, Class | Function) and value in nodes and makes_model(value)
    }


def _uses(definitions: dict[str, ast.stmt]) -> dict[str, set[str]]:
    """For each definition, itself and all that it needs."""
    if len(definitions) == 1:
        return {name: {name} for name in definitions}
    direct = {name: _names_in(node) & definitions.keys() for name, node in definitions.items()}
    uses = {}
    for name in definitions:
        reached, frontier = {name}, [name]
        while frontier:
            fresh = direct[frontier.pop()] - reached
            reached |= fresh
            frontier += fresh
        uses[name] = reached
    return uses


def _calls_for(program: Program, name: str) -> list[tuple[str, Any]]:
    """The functions that a definition's model is made by, each with how its call begins."""
    head, _, method = name.partition(".")
    maker = program.machine.globals.names[head]
    start = head, maker.find("__init__") if isinstance(maker, Class) else maker
    if not method:
        return [start]
    member = maker.find(method)
    if isinstance(member, Decorated):
        return [(name, member.function)]
    is_method = getattr(member, "positional", [])[:1] == ["self"]
    return [start, (method, member)] if is_method else [(name, member)]


def _required(function: Function) -> list[str]:
    # Unlike `function.required`, this keeps the first parameter of a static method.
    parameters = function.parameters[function.name == "__init__" :]
    return [key for key in parameters if key not in function.defaults and key not in ("self", "cls")]


def _from_definition(program: Program, name: str, tier: int) -> ModelCandidate:
    names = program.machine.globals.names
    calls = {
        start: _required(function) if isinstance(function, Function) else []
        for start, function in _calls_for(program, name)
    }
    required = list(dict.fromkeys(key for keys in calls.values() for key in keys))
    if required and (call := _shown_call(program, name)):
        note = f"The arguments of {name} are taken from line {call.lineno}, which is a guess."
        return ModelCandidate(ast.unparse(call), partial(_evaluated, program, ast.unparse(call)), tier, name, note)
    # Each argument as it would be typed.
    given = {key: key for key in required if key in names and not isinstance(names[key], Unknown)}
    guessed = {key: text for key in required if key not in given and (text := _likely(program, key, required))}
    # A Keras shape is guessed later, from the layers, and the members of a settings object one by one.
    texts = {key: key for key in required if _is_shape(program, key) or is_settings(key)} | given | guessed
    missing = [key for key in required if key not in texts]
    shown = {key: f"{key}={texts.get(key, '...')}" for key in required}
    label = ".".join(f"{start}({', '.join(shown[key] for key in keys)})" for start, keys in calls.items())

    def make() -> Any:
        if missing:
            raise CannotFollow(
                f"the model {name} needs {', '.join(missing)}, which the text does not give. "
                f"Add a line such as model = {label}."
            )
        return _evaluated(program, label)

    return ModelCandidate(label, make, tier, name, _guess_note(name, guessed))


def _shown_call(program: Program, name: str) -> ast.Call | None:
    """A call in a function that is never run, such as a demonstration, whose arguments can be told from outside."""
    known = {key for key, value in program.machine.globals.names.items() if not isinstance(value, Unknown)}
    for function in program.tree.body:
        if isinstance(function, ast.FunctionDef):
            usable = known & _free_names(function)
            for call in ast.walk(function):
                if isinstance(call, ast.Call) and getattr(call.func, "id", "") == name and _free_names(call) <= usable:
                    return call
    return None


def _from_block(program: Program, name: str) -> ModelCandidate:
    """A function that applies layers to its first argument."""
    framework, function = program.framework, program.machine.globals.names[name]
    guessed = {key: usual_value(key, is_argument=True) for key in getattr(function, "required", ())[1:]}
    guessed = {key: value for key, value in guessed.items() if value is not MISSING}
    members = {framework.entry: lambda _, x: function(x, **guessed)}
    make = host_class(program.machine, name, [framework.base], **members)
    return ModelCandidate(name, make, _DEFINITION, name, _guess_note(name, guessed))


def _guess_note(name: str, guessed: dict[str, Any]) -> str:
    values = ", ".join(f"{key}={value}" for key, value in guessed.items())
    return f"The text does not give the arguments of {name}, so {values} is a guess." if guessed else ""


def _is_shape(program: Program, argument: str) -> bool:
    """Whether it holds several sizes, which a name such as `input_size` leaves open."""
    return "shape" in argument or bool(
        re.fullmatch(r"(in|inputs?|img|image|obs|state|board)_?(dims?|size)|n_in", argument)
        and re.search(rf"\b{argument}\[|(Input\(|shape=|\*){argument}\b", program.source)
    )


def _likely(program: Program, argument: str, arguments: list[str]) -> str:
    """The source of a usual value for an argument, or of a class of the text that it is named after."""
    word = argument.replace("_", "").lower()
    for name, cls in program.machine.globals.names.items():
        if isinstance(cls, Class) and program.framework.defines_entry(Instance(cls)):
            if word == "block" and name.lower().endswith(("block", "bottleneck")):
                return name
            if name.lower() == word and not getattr(cls.find("__init__"), "required", ()):
                return f"{name}()"
    if argument in ("layers", "num_blocks") and "_make_layer" in _names_in(program.tree):
        return "[2, 2, 2, 2]"
    if argument == "depth" and "height" in arguments:
        return "3"
    if argument == "activation" and program.framework.builds_at_top:
        return "'relu'"
    if _is_shape(program, argument):
        sides_alone = f"{argument}[1]" in program.source and not re.search(
            rf"(Conv2d\(|in_channels=|\*){argument}\b|{argument}\[2\]", program.source
        )
        return "" if "Conv2d" not in program.source else "(64, 64)" if sides_alone else "(3, 64, 64)"
    value = usual_value(argument, is_argument=True)
    return "" if value is MISSING else repr(value)


def _evaluated(program: Program, expression: str) -> Any:
    """The model that an expression gives, or else the last one that it makes."""
    node, start = ast.parse(expression, mode="eval").body, len(program.made)
    for part in ast.walk(node):
        vars(part)["lineno"] = 0
    result = program.machine.evaluate(node, program.machine.globals)
    if isinstance(node, ast.Attribute) and isinstance(result, Class | Function):
        result = result()
    if program.framework.is_layer(result):
        return result
    if isinstance(result, Unknown) and "()" in result.path:
        result.needed()  # What was made on the way is only a part of it.
    returned = [item for item in result if program.framework.is_layer(item)] if isinstance(result, tuple) else []
    made = sorted(program.made[start:], key=lambda layer: not program.framework.is_leaf(layer))
    return [result, *made, *returned[:1]][-1]


def _listed(program: Program, leaves: list[Instance]) -> Instance:
    if len(leaves) == 1:
        return leaves[0]
    return program.framework.in_order(leaves)
