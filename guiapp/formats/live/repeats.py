"""Blocks repeat. A call just like one that was run and checked gives a copy of that one's layer."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import torch

from guiapp.formats.builder.values import Constant, Node
from guiapp.formats.live.execution import META
from guiapp.formats.live.graph import Graph, Mark
from guiapp.formats.live.nested import PLAIN
from guiapp.formats.live.rules import words
from guiapp.formats.live.tensors import Tensors

# What these give depends on no value of a constant, and is either new or written over their input.
_CELLWISE = words("batch_norm relu relu_ hardtanh leaky_relu gelu silu hardswish sigmoid")
_COMMON = _CELLWISE | words("conv1d conv2d conv3d linear layer_norm group_norm add add_ mul")


class Likeness(NamedTuple):
    key: Hashable
    nodes: list[Node]
    holders: set[Hashable]
    constants: list[Constant]


class Repeats:
    def __init__(self, graph: Graph, tensors: Tensors) -> None:
        self._graph, self._tensors = graph, tensors
        self._known: dict[Hashable, tuple[Node, Any, dict[str, int]]] = {}
        """The layer, and the shape, strides and type of the real result, or None if that was written over the input.

        Last come the roles of the stored tensors, each with its place among the call's constants.
        """

    def likeness(self, name: str, args: Any, kwargs: Any) -> Likeness | None:
        """All that decides the outcome of a call, if it is of the common kind."""
        graph, tensors = self._graph, self._tensors
        if name not in _COMMON or not args or "out" in kwargs or not graph.is_plain or tensors.escaped:
            return None
        key: list[Any] = [name, *kwargs]
        nodes: list[Node] = []
        holders: set[Hashable] = set()
        constants: list[Constant] = []
        for item in (*args, *kwargs.values()):
            if type(item) in PLAIN or (type(item) is tuple and PLAIN.issuperset(map(type, item))):
                key.append((type(item), item))
            elif not isinstance(item, torch.Tensor):
                return None
            elif type(value := graph.current(tensors.value(item))) is Node:
                if name in _CELLWISE and not nodes and item.is_contiguous():
                    # No size matters to these, except the channels to a norm.
                    key.append((value.dtype, item.dtype, value.rank, name == "batch_norm" and value.dims[1:2]))
                else:
                    key.append((value.tensor, item.stride()))
                nodes.append(value)
            elif type(value) is not Constant or not nodes or value.holder in graph.counted or value.holder in holders:
                return None
            elif value.holder is not None and len(value.weights) == 1:
                key.append(("learned", value.known_dims, item.dtype, item.stride(), bool(value.key), value.is_dense))
                holders.add(value.holder)
                constants.append(value)
            elif name == "batch_norm" and not value.weights:
                key.append(("fixed", value.known_dims, item.dtype, bool(value.key)))
                constants.append(value)
            else:
                return None
        return Likeness(tuple(key), nodes, holders, constants) if nodes else None

    def repeated(self, call: Likeness, x: Any) -> Any:
        """The result, or None for a call that is the first of its kind. `x` is its first argument."""
        if (known := self._known.get(call.key)) is None:
            return None
        graph, (node, result, roles) = self._graph, known
        copy = graph.like(node, *call.nodes)
        graph.counted.update(call.holders)
        graph.name_tensors(copy, {role: call.constants[place] for role, place in roles.items()})
        if result is None:
            graph.overwrite(self._tensors.value(x), copy, call.nodes[1:])
            return x
        shape, strides, dtype = result
        if shape == copy.dims:
            result = torch.empty_strided(shape, strides, dtype=dtype, device=META)
        else:
            result = torch.empty(x.shape, dtype=dtype, device=META)
        self._tensors.bind(result, copy)
        return result

    def keep(self, call: Likeness, mark: Mark, result: Any, x: Any) -> None:
        """If the call made one layer, and nothing else came of it."""
        graph, made = self._graph, self._graph.since(mark)
        is_silent = graph.mark().remarks == mark.remarks
        if len(made) == 1 and graph.is_plain and len(graph.guards) == mark.guards and is_silent:
            is_direct = [node.name for node in made[0].inputs] == [node.name for node in call.nodes]
            if is_direct and made[0].type != "opaque" and not made[0].layer.references:
                places = {constant.key: place for place, constant in enumerate(call.constants)}
                roles = {role: places[key] for key, _, _, role in graph.state.used.get(made[0], ()) if key in places}
                real = None if result is x else (result.shape, result.stride(), result.dtype)
                self._known[call.key] = made[0], real, roles
