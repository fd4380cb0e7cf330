"""Functional models: the layers between their inputs and outputs, kept as they were traced and applied again."""

import ast
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from guiapp.formats.builder.builder import Guard
from guiapp.formats.builder.symbolic import value_of
from guiapp.formats.builder.values import Node
from guiapp.formats.code.keras.building import weights_of
from guiapp.formats.code.python.scopes import Function
from guiapp.formats.code.python.values import Instance
from guiapp.formats.code.tensor import Boundary
from guiapp.formats.keras.calling import is_harmless
from guiapp.formats.keras.masks import flattened

_UNCOUNTED = "uncounted_macs", "The total lacks the MACs of products of constants."


class Wiring(NamedTuple):
    inputs: list[Node]
    keys: list[Any]
    """What its inputs are called in a dictionary."""
    nodes: list[Node]
    outputs: Any
    guards: list[Guard]


@dataclass(eq=False)
class LayerCall:
    """One call of a layer."""

    layer: Instance
    is_leaf: bool
    weights: dict[Hashable, int]
    """Those of its own weights that it uses."""
    settings: dict[str, Any]
    """Those that one of Keras's own layers had at the time."""


class _OpenCall(NamedTuple):
    """A call of the program's own code. Keras runs that at each pass, so it sees the last value of a variable."""

    layer: Instance
    numbers: dict[str, Any]
    """Those that its function took from outside."""
    given: Any
    nodes: list[Node]
    outputs: list[Any]


class Calls:
    """Which call made each node. Models share layers, so which of them counts a weight is decided for each trace."""

    def __init__(self, boundary: Boundary) -> None:
        self.graph, self._boundary = boundary.graph, boundary
        self.innermost: dict[Node, LayerCall] = {}
        self.outermost: dict[Node, LayerCall] = {}
        self._open: list[_OpenCall] = []

    def note_variables(self, layer: Instance, given: Any, result: Any, start: int) -> None:
        """`given` are the call's arguments and keywords, and `start` is the number of nodes before it."""
        if numbers := _outer_numbers(layer):
            nodes = self.graph.made_since(start)
            given, result = self._boundary.unwrap((given, result))
            self._open.append(_OpenCall(layer, numbers, given, nodes, flattened(result)))

    @contextmanager
    def of(self, layer: Instance, is_leaf: bool) -> Iterator[None]:
        graph, nodes, start = self.graph, self.graph.nodes, len(self.graph.nodes)
        said, spent = len(graph._remarks), len(graph._spent)
        yield
        if len(nodes) > start:
            # A replay copies layers, so what was said during the call goes onto the last of its own.
            last = next(reversed(nodes.values()))
            for code, message in [each for _, each in graph._remarks[said:]] + [_UNCOUNTED] * (
                len(graph._spent) > spent
            ):
                last.layer = last.layer.remarked(code, message)
            del graph._remarks[said:], graph._spent[spent:]
        used = {holder: count for holder, count in weights_of(layer).items() if holder in self.graph.counted}
        call = LayerCall(layer, is_leaf, used, _settings(layer) if is_leaf else {})
        for node in self.graph.made_since(start):
            self.outermost[node] = call
            # A Lambda has no weights to share, so a fixed kernel in it stays uncounted.
            if (is_leaf and layer.state["leaf"] != "Lambda") or used:
                self.innermost.setdefault(node, call)

    def replay(self, model: Instance, wiring: Wiring, given: Sequence[Node], path: str) -> Any:
        """Apply a functional model to other inputs, and give its outputs."""
        graph, groups = self.graph, dict[LayerCall, list[Node]]()
        copies, rest, redone = dict(zip(wiring.inputs, given, strict=True)), wiring.nodes, set[Node]()
        changed = [each for each in self._open if each.nodes and each.numbers != _outer_numbers(each.layer)]
        # A call comes before those inside it.
        for stale in sorted(changed, key=lambda each: (int(each.nodes[-1].name[1:]), -len(each.nodes))):
            if (first := next((index for index, node in enumerate(rest) if node in stale.nodes), None)) is not None:
                copies = graph.replay(rest[:first], wiring.guards, copies, False, path)
                args, kwargs = self._boundary.wrap(_replaced(stale.given, copies))
                result = stale.layer(*args, **kwargs)
                copies |= dict(zip(stale.outputs, flattened(self._boundary.unwrap(result)), strict=True))
                redone.update(stale.nodes)
                rest = [node for node in rest[first:] if node not in redone]
        copies = graph.replay(rest, wiring.guards, copies, False, path)
        for node in wiring.nodes:
            if node in redone:
                continue
            if call := self.innermost.get(node):
                groups.setdefault(call, []).append(copies[node])
            elif model in graph.counted:
                graph.count_exactly([copies[node]], 0)
        for call, nodes in groups.items():
            if call.is_leaf:
                is_tied = call.layer in graph.counted
                for node in nodes:
                    if node.layer.tied != is_tied and (node.params != 0 or not is_tied):
                        node.layer = node.layer.changed(tied=is_tied)
            else:
                graph.count_exactly(nodes, sum(n for holder, n in call.weights.items() if holder not in graph.counted))
            graph.counted.update([call.layer, *call.weights])
            self.innermost |= dict.fromkeys(nodes, replace(call))
        graph.counted.add(model)
        return _replaced(wiring.outputs, copies)

    def changes(self, wiring: Wiring) -> dict[str, Instance]:
        """The settings that the program has assigned since it applied their layers, which Keras reads at each call."""
        calls = dict.fromkeys(self.innermost[node] for node in wiring.nodes if node in self.innermost)
        pairs = ((call, key) for call in calls for key in call.settings)
        return {key: call.layer for call, key in pairs if call.layer.attributes.get(key) is not call.settings[key]}

    def in_keras_order(self, wiring: Wiring, ends: Sequence[Node]) -> list[Instance | Node]:
        """As in `model.layers`: the furthest from the outputs first. An input stands for its layer."""
        inside = set(wiring.nodes)

        def owner(node: Node) -> Any:
            call = self.outermost.get(node) if node in inside else None
            return call or node

        depths: dict[Any, int] = dict.fromkeys(map(owner, ends), 0)
        for node in reversed(wiring.nodes):
            for source in node.inputs:
                if owner(source) is not owner(node):
                    depths[owner(source)] = max(depths.get(owner(source), 0), depths.get(owner(node), 0) + 1)
        deepest: dict[Any, int] = {}
        seen, waiting = set(), list(reversed(ends))
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                part = getattr(owner(node), "layer", None) if isinstance(owner(node), LayerCall) else node
                deepest[part] = max(deepest.get(part, 0), depths.get(owner(node), 0))
                waiting += reversed(node.inputs) if node in inside else ()
        deepest |= {node: 0 for node in wiring.inputs if node not in deepest}
        parts = [part for part in deepest if part not in inside]
        return sorted(parts, key=lambda part: -deepest[part])


def _outer_numbers(layer: Instance) -> dict[str, Any]:
    function = layer.attributes.get("function") if layer.state.get("leaf") == "Lambda" else layer.cls.find("call")
    if not isinstance(function, Function):
        return {}
    names = {node.id for node in ast.walk(function.node) if isinstance(node, ast.Name)} - {*function.parameters}
    found = {name: value_of(scope.names[name]) for name in names if (scope := function.closure.holder(name))}
    return {name: value for name, value in found.items() if isinstance(value, int | float)}


def _settings(layer: Instance) -> dict[str, Any]:
    return {key: layer.attributes.get(key) for key in layer.state["bound"] if not is_harmless(key)}


def _replaced(outputs: Any, copies: dict[Node, Node]) -> Any:
    if isinstance(outputs, dict):
        return {key: _replaced(item, copies) for key, item in outputs.items()}
    if isinstance(outputs, list | tuple):
        return [_replaced(item, copies) for item in outputs]
    return copies.get(outputs, outputs) if isinstance(outputs, Node) else outputs
