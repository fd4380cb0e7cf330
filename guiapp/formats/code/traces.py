"""Applying a model to an input, and turning what it did into a network."""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from guiapp.analysis import Analysis, analyse
from guiapp.core.layers.opaque import Opaque
from guiapp.core.network import Network
from guiapp.core.sizes import PlainSize, Size, leaves, size_of, substitute
from guiapp.formats.builder.builder import Guard
from guiapp.formats.builder.tracer import Origin
from guiapp.formats.code.program import LeftOut, Program, ShownNote
from guiapp.formats.code.python.budget import CannotFollow, Halt, OverLimit, Raised
from guiapp.formats.code.python.machine import PROGRAM_ERRORS, as_halt
from guiapp.formats.code.python.values import Instance
from guiapp.formats.code.tensor import live_tensors, tensors_in

_MENDING = ("pad", "slice", "crop", "upsample")


class TracedModel(NamedTuple):
    network: Network
    guards: tuple[Guard, ...]
    notes: tuple[str, ...]
    odd: bool = False
    complete: bool = True


def trace(
    program: Program,
    model: Instance,
    shapes: Sequence[Sequence[PlainSize]],
    forced: Iterable[ast.If] = (),
) -> TracedModel:
    # A guess that turns out well has just been traced.
    asked = model, [*map(tuple, shapes)], set(forced)
    if program.latest is None or program.latest[0] != asked:
        program.latest = None
        program.latest = asked, _traced(program, model, shapes, asked[2])
    result: TracedModel = program.latest[1]
    return result


def _traced(
    program: Program, model: Instance, shapes: Sequence[Sequence[PlainSize]], forced: set[ast.If]
) -> TracedModel:
    graph = program.graph
    graph.restart()
    program.framework.running.clear()
    program.budget.renew()
    program.budget.line = 0
    program.framework.tracing = True
    program.forced, program.size_branches, program.demands = forced, {}, []
    try:
        result = program.framework.trace(model, shapes)
    except OverLimit:
        raise
    except (Halt, *PROGRAM_ERRORS) as error:
        halt = as_halt(error)
        halt.line = halt.line or program.budget.line
        if graph.reliable:
            raise halt from None
        # The code may well have failed only because of the stand-in shapes after the first fault.
        reason = f"Line {halt.line}: this needs shapes that are not known." if isinstance(halt, Raised) else halt
        graph.notes.append(LeftOut(f"{reason} The layers after it are left out."))
        with graph.inside(Origin(name="rest", operator="The rest of the model", line=halt.line or None)):
            rest = graph.opaque([*graph.nodes.values()][-1:], None, params=None, reason="reading stopped at this line")
        partial = finish(program, program.framework.boundary.wrap(rest))
        return partial._replace(complete=False, guards=(*partial.guards, *input_guards(partial.network)))
    if not live_tensors(result):
        graph.notes.append(f"{model} returns no tensor that depends on its input.")
    return finish(program, result)


def finish(program: Program, result: Any) -> TracedModel:
    graph = program.graph
    if not graph.nodes:
        raise CannotFollow("the model takes no input.")
    if len(live_tensors(result)) < len(list(tensors_in(result))):
        last = next(reversed(graph.nodes.values()))
        graph.remark(
            "left_out", "The model returns a tensor that does not depend on its input, which is left out.", last
        )
    network = graph.finish(tensor.value for tensor in live_tensors(result))
    notes = [
        ShownNote(f"Line {layer.line}: {layer.operator} is not followed, so the shapes after it are unknown.")
        for layer in network.layers
        if isinstance(layer, Opaque) and layer.shape is None and layer.name != "rest"
    ]
    guards = tuple(map(graph.named, dict.fromkeys(graph.guards)))
    return TracedModel(network, guards, (*notes, *graph.notes), graph.odd)


def top_level_trace(program: Program) -> TracedModel:
    """The layers that the top level has applied to the example input that went furthest."""
    nodes = program.graph.nodes
    depths: dict[str, int] = {}
    for name, node in nodes.items():
        depths[name] = 1 + max((depths[source.name] for source in node.inputs), default=0)
    needs = {name: {*(source.name for source in node.inputs), *node.layer.references} for name, node in nodes.items()}
    needed = {max(reversed(depths), key=depths.__getitem__)}
    for name in reversed(nodes):
        if name in needed:
            needed |= needs[name]
    for name in nodes:
        if needs[name] and needs[name] <= needed:
            needed.add(name)
    program.graph.nodes = {name: node for name, node in nodes.items() if name in needed}
    return finish(program, None)


def with_mending_branches(
    program: Program, model: Instance, shapes: Sequence[Sequence[PlainSize]], plain: TracedModel
) -> TracedModel:
    """Take a branch such as `if x.shape != skip.shape: x = resize(...)` even where the sizes agree.

    If all that it adds changes nothing at this input, the network keeps it, and is then right for other inputs too.
    """
    branches = {branch: [*map(program.graph.named, guards)] for branch, guards in program.size_branches.items()}
    varying = varying_guards(plain.network, [guard for guards in branches.values() for guard in guards])
    forced = [branch for branch, guards in branches.items() if not set(guards).isdisjoint(varying)]
    if not forced:
        return plain
    try:
        other = trace(program, model, shapes, forced=forced)
    except Halt:
        return plain
    return other if _effects(other.network) == _effects(plain.network) else plain


def _effects(network: Network) -> list[Any]:
    steps = analyse(network).steps.values()
    idle = [step.layer.type in _MENDING and step.tensor and step.tensor.dims == step.inputs[0].dims for step in steps]
    return [(step.layer.type, step.tensor) for step, skipped in zip(steps, idle, strict=True) if not skipped]


def unguarded(network: Network) -> Network:
    """For trying other inputs on the branches that were taken."""
    return network.with_layers(layer.changed(guards=()) if layer.guards else layer for layer in network.layers)


def _value(guard: Guard, analysis: Analysis) -> Size | None:
    """None where a layer that the guard measures has no shape."""
    steps, sizes = analysis.steps, {}
    for atom in leaves(guard.size):
        tensor = steps[atom.layer].tensor if atom.layer in steps else None
        if tensor is None or atom.axis >= len(tensor.dims):
            return None
        sizes[atom] = tensor.dims[atom.axis]
    try:
        return substitute(guard.size, sizes.get)
    except ZeroDivisionError:
        return None


def holds(guards: Sequence[Guard], network: Network) -> bool:
    if not guards:
        return True
    analysis = analyse(network)
    values = [(guard, _value(guard, analysis)) for guard in guards]
    return all(guard.relation(value, 0) for guard, value in values if isinstance(value, int))


def varying_guards(network: Network, guards: Sequence[Guard]) -> list[Guard]:
    """Those that depend on the batch or the size of the input, and not just on channel counts."""
    if not guards:
        return []
    shape = network.first_input.shape
    channels = len(shape) - 1 if network.layout == "channels_last" else 1
    analysis = analyse(
        network, input_shape=[size if axis == channels else f"S{axis}" for axis, size in enumerate(shape)]
    )
    return [guard for guard in guards if not isinstance(_value(guard, analysis), int | None)]


def demanded_shape(program: Program, network: Network) -> tuple[Any, ...]:
    """The input's shape with the sizes that the code's own checks ask for."""
    source = network.first_input
    shape = list(source.shape)
    for guard in map(program.graph.named, program.demands):
        atoms = list(leaves(guard.size))
        if guard.relation is operator.ne and len(atoms) == 1 and atoms[0].layer == source.name:
            at_zero, at_one = (substitute(guard.size, lambda _: size) for size in (0, 1))  # noqa: B023
            if isinstance(at_zero, int) and at_one - at_zero in (1, -1) and 0 < abs(at_zero) < 2**20:
                shape[atoms[0].axis] = abs(at_zero)
    return tuple(shape)


def input_guards(network: Network) -> list[Guard]:
    """Guards that fail as soon as the first input changes."""
    source = network.first_input
    sizes = [(axis, size) for axis, size in enumerate(source.shape) if isinstance(size, int)]
    return [Guard(size_of(source.name, axis) - size, operator.eq, 0, quiet=True) for axis, size in sizes]
