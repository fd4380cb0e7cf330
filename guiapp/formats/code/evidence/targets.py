"""Turning what a script holds a model's output against, and the checks inside the model, into `expect`."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from guiapp.analysis import analyse
from guiapp.core import edits
from guiapp.core.layer import Layer
from guiapp.core.network import Network
from guiapp.core.notation import parse_size, show_shape
from guiapp.core.sizes import Size, differ, leaves, size_of, substitute
from guiapp.core.tensor import Tensor
from guiapp.formats.builder.symbolic import value_of
from guiapp.formats.code.evidence.messages import Report, Sizes
from guiapp.formats.code.evidence.uses import ModelUse, ScriptIndex, last_name, measured, operand, unscaled
from guiapp.formats.code.program import Program
from guiapp.formats.code.python.budget import Halt
from guiapp.formats.code.python.machine import PROGRAM_ERRORS, Evaluated
from guiapp.formats.code.python.scopes import Scope
from guiapp.formats.code.python.values import Instance
from guiapp.formats.code.tensor import Proxy

_SIGNS = re.compile(r"[Ll]oss|entropy|\.(fit|evaluate|predict|train_on_batch)\b|assert")
_USUAL_NAMES = re.compile(r"(model|net|network|cnn)(@\d+)?")
_MAKERS = ("ones", "zeros", "full", "rand", "randn", "empty")


def with_targets(
    program: Program, model: Instance, network: Network, is_alone: bool, keeps_input: bool, asked: str | None
) -> Network:
    """`is_alone` says that the text has no other model, so that a parameter called `model` must be this one.

    `asked` is the model as the user wrote it.
    """
    if not _SIGNS.search(program.machine.spans[None].source) or sum(layer.is_input for layer in network.layers) > 1:
        return network

    def is_made_alike(call: ast.Call) -> bool:
        """With other arguments, the same class gives other shapes."""
        if asked and "(" in asked:
            return ast.unparse(call) == ast.unparse(ast.parse(asked.strip()))
        calls = (node for node in ast.walk(program.tree) if isinstance(node, ast.Call))
        return len({ast.dump(node) for node in calls if last_name(node) == model.cls.name}) == 1

    def is_model(written: ast.expr, replaced: ast.expr) -> bool:
        if isinstance(written, ast.Name) and program.machine.globals.names.get(written.id) is model:
            return True
        if isinstance(replaced, ast.Call):
            return is_alone and last_name(replaced) == model.cls.name and is_made_alike(replaced)
        return is_alone and bool(_USUAL_NAMES.fullmatch(getattr(replaced, "id", "")))

    uses = list(ScriptIndex(program.tree, is_model).uses())
    if uses:
        # The tensors of the trace become constants, so what is evaluated from here on adds no layer.
        program.graph.restart()
        program.latest = None
    for use in uses:
        if network[_output_name(network)].expect is None:
            network = _with_target(program, network, use)
    if program.framework.runtime == "keras" and not keeps_input:
        # A Sequential without a flatten takes maps of any size, whatever it was declared for.
        is_strict = "wiring" in model.state or any(layer.type == "flatten" for layer in network.layers)
        for data in filter(None, (_shape(program, use.data) for use in uses if is_strict)):
            if (given := given_data(network, data)) is not network:
                return given
    return network


def _output_name(network: Network) -> str:
    return (network.outputs or network.default_outputs)[0]


def given_data(network: Network, data: Sizes) -> Network:
    """A Keras model with data that it was not built for, or the same network if it takes the data."""
    source = network.first_input
    built = [size if isinstance(size, int) and axis else None for axis, size in enumerate(source.shape)]
    # Keras adds or drops a last axis of 1 by itself.
    forms = [data, (*data, 1), *([data[:-1]] if data[-1] == 1 else [])]
    for form in forms:
        if len(form) == len(built) and all(
            None in pair or pair[0] == pair[1] for pair in zip(form, built, strict=True)
        ):
            return network
    shape = [source.shape[0], *data[1:]] if len(data) == len(built) else [size or "N" for size in data]
    return network.with_layer(source.changed(shape=shape, expect=built))


def _evaluated(program: Program, node: ast.expr) -> Any:
    machine, scope = program.machine, Scope(program.machine.globals)
    program.budget.renew()
    machine.scopes.append(scope)
    try:
        with suppress(Halt, *PROGRAM_ERRORS):
            return machine.evaluate(node, scope)
        return None
    finally:
        machine.scopes.pop()


def _sizes(program: Program, nodes: Sequence[ast.expr]) -> Sizes | None:
    """Sizes as they are written in a call. The text may give only some of them."""
    if len(nodes) == 1 and isinstance(nodes[0], ast.Tuple | ast.List):
        nodes = nodes[0].elts
    elif len(nodes) == 1 and isinstance(nodes[0], ast.Call) and last_name(nodes[0]) == "Size":
        return _sizes(program, nodes[0].args)
    elif len(nodes) == 1:
        whole = _evaluated(program, nodes[0])
        return _plain(whole) if isinstance(whole, tuple | list) else None
    if any(isinstance(node, ast.Starred) for node in nodes):
        return None
    return _plain([_evaluated(program, node) for node in nodes]) or None


def _plain(sizes: Sequence[Any]) -> Sizes:
    return tuple(int(size) if isinstance(size, int) and 0 < size < 2**31 else None for size in map(value_of, sizes))


def _shape(program: Program, node: ast.expr) -> Sizes | None:
    if isinstance(value := _evaluated(program, node), Proxy) and not value.live:
        with suppress(*PROGRAM_ERRORS):
            return _plain(value.dims) or None
    if not isinstance(node := unscaled(node), ast.Call):
        return None
    if last_name(node) in ("reshape", "view"):
        return _sizes(program, operand(node)[1])
    if last_name(node) in _MAKERS and node.args:
        is_listed = isinstance(node.args[0], ast.Tuple | ast.List)
        return _sizes(program, node.args[:1] if is_listed else node.args)
    return None


def _with_data(node: ast.expr, data: str, value: Any) -> ast.expr:
    """A copy of an expression with a value in place of the model's argument."""

    def rebuilt(part: Any) -> Any:
        if isinstance(part, list):
            return [rebuilt(item) for item in part]
        if not isinstance(part, ast.AST):
            return part
        if isinstance(part, ast.expr) and ast.dump(part) == data:
            return ast.copy_location(Evaluated(value), part)
        return ast.copy_location(type(part)(**{key: rebuilt(each) for key, each in ast.iter_fields(part)}), part)

    new: ast.expr = rebuilt(node)
    return new


def _with_target(program: Program, network: Network, use: ModelUse) -> Network:
    analysis, source = analyse(network), network.first_input
    arriving, leaving = analysis.steps[source.name].tensor, analysis.steps[_output_name(network)].tensor
    if use.target is None or not use.rule or arriving is None or len(analysis.outputs) > 1:
        return network
    tensor = measured(use.target) if use.rule == "assert" else use.target
    follows = [size_of(source.name, axis) for axis in range(len(arriving.dims))]
    if tensor and ast.dump(unscaled(tensor)) == ast.dump(unscaled(use.data)):
        return _expecting(network, follows, use.rule, use.line, use.is_flattened)

    def target_at(shape: Sequence[int]) -> Sizes | None:
        assert use.target
        node = _with_data(tensor or use.target, ast.dump(use.data), program.framework.boundary.constant(shape))
        return _shape(program, node) if tensor else _sizes(program, [node])

    # A size of the target that changes with the input is no constant.
    example = _shape(program, use.data)
    sizes = example if example and len(example) == len(arriving.dims) else (None, *arriving.dims[1:])
    probe = [size if isinstance(size, int) else 7 for size in sizes]
    other = [2 * size if axis in (0, *arriving.spatial) else size for axis, size in enumerate(probe)]
    target, changed = target_at(probe), target_at(other)
    if not target:
        return network
    wanted: list[Size | None] = [*target]
    for axis, (size, then) in enumerate(zip(target, changed or target, strict=False)):
        is_met = leaving and axis in leaving.spatial and leaving.dims[axis] == size
        if size != then or (is_met and use.rule == "assert"):
            wanted[axis] = None
    if not example or example[0] is None or target[0] in (None, example[0]):
        wanted[0] = follows[0]
    elif source.shape[0] != example[0]:
        wanted[0] = None
    sides = [probe[axis] for axis in arriving.spatial]
    start = 1 if network.layout == "channels_last" else len(target) - len(sides)
    if sides and start > 0 and list(target[start : start + len(sides)]) == sides and len(target) > max(len(sides), 2):
        wanted[start : start + len(sides)] = [follows[axis] for axis in arriving.spatial]
    return _expecting(network, wanted, use.rule, use.line, use.is_flattened)


def with_reported_target(network: Network, report: Report) -> Network:
    """For a script whose target only its error message gives."""
    analysis = analyse(network)
    tensor, source = analysis.steps[_output_name(network)].tensor, network.first_input
    if tensor is None or network[_output_name(network)].expect is not None:
        return network
    batch, got = size_of(source.name, 0), report.got
    if report.kind == "batch":
        agrees = (source.shape[:1], tensor.dims[:1]) == (report.wanted, got)
        return _expecting(network, [batch, *[None] * (len(tensor.dims) - 1)], "equal") if agrees else network
    is_flattened = len(got) != len(tensor.dims) and network.runtime != "keras"
    if not is_flattened and tuple(tensor.dims[1:]) != got[1:]:
        return network
    one_hot = network.runtime == "keras" and getattr(network.layers[-1], "function", "") == "softmax"
    return _expecting(network, [batch, *report.wanted[1:]], "one_hot" if one_hot else "equal", 0, is_flattened)


def _expecting(
    network: Network, target: Sequence[Size | None], rule: str, line: int = 0, is_flattened: bool = False
) -> Network:
    analysis, source, layer = analyse(network), network.first_input, network[_output_name(network)]
    arriving, leaving = analysis.steps[source.name].tensor, analysis.steps[layer.name].tensor
    wanted = _as_output([*target], leaving, rule, network.runtime == "keras", is_flattened)
    if wanted is None or arriving is None or layer.is_input:
        return network
    now = [None if size is None else substitute(size, lambda atom: arriving.dims[atom.axis]) for size in wanted]
    where, shown = f"on line {line}" if line else "of the error message", show_shape(now)
    if rule == "one_hot" and now[-1] == 1 and leaving and leaving.dims[-1] != 1:
        message = (
            f"The target {where} holds one class number a sample, but the loss takes {leaving.dims[-1]} values. "
            "Use sparse_categorical_crossentropy, or to_categorical on the target."
        )
        return network.with_layer(layer.remarked("target_shape", message))
    if rule == "broadcast" and leaving and not is_flattened and _only_broadcasts(leaving.dims, now):
        message = (
            f"The output is {show_shape(leaving.dims)} and the target {where} is {shown}. The loss broadcasts one "
            "against the other without an error, and so compares the wrong values."
        )
        return network.with_layer(layer.remarked("target_shape", message))
    if rule == "broadcast" and is_flattened and leaving and len(target) > 1:
        return network
    expect: Any = [size if isinstance(size, int | None) else str(size) for size in wanted]
    if arriving.spatial and len(wanted) == len(arriving.dims) and leaving and len(leaving.dims) == len(wanted):
        pairs = enumerate(zip(now, leaving.dims, strict=True))
        others_agree = not any(
            size and differ(size, mine) for axis, (size, mine) in pairs if axis not in arriving.spatial
        )
        if others_agree and all(wanted[axis] == size_of(source.name, axis) for axis in arriving.spatial):
            expect = source.name if leaving.spatial == arriving.spatial else expect
    return network.with_layer(_with_expectation(layer, expect, line))


def _as_output(
    target: list[Size | None], output: Tensor | None, rule: str, is_keras: bool, is_flattened: bool
) -> list[Size | None] | None:
    """The shape that the model's output must have for a target, or None if that does not follow."""
    rank = len(output.dims) if output else None
    if is_flattened:
        one_each = rule != "classes" and all(size == 1 for size in target[1:])
        return [target[0], *[1] * (rank - 1)] if rank and one_each else None
    if rule == "classes" and is_keras:
        return [*(target[:-1] if target[-1] == 1 and len(target) > 1 else target), None]
    if rule == "classes":
        return None if rank in (None, len(target)) else [target[0], None, *target[1:]]
    if is_keras and rule != "assert":
        if rank is None:
            return None
        if len(target) == rank - 1 and (len(target) == 1 or (output and output.dims[-1] == 1)):
            return [*target, 1]
        if len(target) == rank + 1 and target[-1] == 1:
            return target[:-1]
    return target


def _only_broadcasts(dims: Sequence[Size], target: Sequence[Size | None]) -> bool:
    pairs = [(one, other) for one, other in zip(dims[::-1], target[::-1], strict=False) if other is not None]
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    return (bool(differing) or len(dims) != len(target)) and all(1 in pair for pair in differing)


def _with_expectation(layer: Layer, expect: Any, line: int) -> Layer:
    others = [span for span in layer.spans if span[0] != "expect"]
    return layer.changed(expect=expect, spans=[*others, ("expect", int(line), 0, int(line), 0)] if line else others)


def with_checks(network: Network) -> Network:
    """Each assertion inside the model that one size equals something becomes what is expected of that layer."""
    for name in [layer.name for layer in network.layers if any(guard[3] == "check" for guard in layer.guards)]:
        for guard in network[name].guards:
            size, relation, line, role = guard
            is_equation = role == "check" and relation == "=="
            if is_equation and (changed := _solved_for_latest(network, parse_size(str(size)), _number(line))):
                network = network.with_layer(changed)
                kept = [other for other in network[name].guards if other != guard]
                network = network.with_layer(network[name].changed(guards=kept))
        layer = network[name]
        if layer.implicit and layer.type == "activation" and not layer.guards:
            network = edits.remove(network, [name])
    return network


def _number(line: int | str) -> int:
    """From a label such as "17 (cell 4, line 3)". A line of another file is no place in the text, and gives 0."""
    number, _, rest = str(line).partition(" ")
    return 0 if rest.startswith("of ") else int(number)


def _solved_for_latest(network: Network, gap: Size, line: int) -> Layer | None:
    atoms = sorted(set(leaves(gap)), key=lambda atom: (network.positions.get(atom.layer, -1), atom.axis))
    if not atoms or not all(atom.layer for atom in atoms) or [atom.layer for atom in atoms].count(atoms[-1].layer) > 1:
        return None
    atom, layer = atoms[-1], network[atoms[-1].layer]
    own = size_of(atom.layer, atom.axis)
    wanted = next((rest for rest in (own - gap, own + gap) if atom not in leaves(rest)), None)
    step = analyse(network).steps[layer.name]
    tensor = step.tensor or (step.error.facts.get("output") if step.error else None)
    if wanted is None or tensor is None or isinstance(layer.expect, str) or (isinstance(wanted, int) and wanted < 0):
        return None
    pattern = [*(layer.expect or [None] * len(tensor.dims))]
    if len(pattern) != len(tensor.dims) or pattern[atom.axis] is not None:
        return None
    pattern[atom.axis] = wanted if isinstance(wanted, int) else str(wanted)
    return _with_expectation(layer, pattern, line)
