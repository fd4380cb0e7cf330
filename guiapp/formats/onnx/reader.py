"""ONNX files. External data is never opened: a weight's shape stands in the model's own file."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import zip_longest
from operator import ne
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import AttributeProto, helper

from guiapp.core.collector import collector_paused
from guiapp.core.errors import LoadError, quoted
from guiapp.core.network import Network
from guiapp.core.sizes import Size
from guiapp.formats.builder.builder import Guard
from guiapp.formats.builder.graphs.checks import check_nesting, check_node_count, damage_reported
from guiapp.formats.builder.graphs.listing import network_of
from guiapp.formats.builder.graphs.operators import GraphReader, Progress, Rule, Values
from guiapp.formats.builder.naming import torch_scope, weight_scope
from guiapp.formats.builder.values import Constant, Node, Op, Port, Unsupported, Value, sizes
from guiapp.formats.onnx import parameters
from guiapp.formats.onnx.formulas import from_layers
from guiapp.formats.onnx.operators import HARMLESS, RULES, Attributes, as_output
from guiapp.formats.onnx.tensors import by_specification, constant_of, port_of, text_of

# The most that a protocol buffer can hold.
MAX_FILE_BYTES = 2**31
# Looking these up in their class takes longer than reading an attribute.
_INTS, _INT, _FLOAT = AttributeProto.INTS, AttributeProto.INT, AttributeProto.FLOAT
_TENSOR, _STRING = AttributeProto.TENSOR, AttributeProto.STRING
_STANDARD = ("", "ai.onnx")


@collector_paused()
def read_file(path: Path, progress: Progress | None = None) -> Network:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LoadError("An ONNX file holds at most 2 GiB; larger models keep their weights in external data.")
    with damage_reported("an ONNX model", DecodeError):
        model = onnx.ModelProto.FromString(path.read_bytes())
        if not model.HasField("graph"):
            raise LoadError("The file holds no graph: it is cut short, or not an ONNX model.")
        _check_expansion(model)
        graph = _OnnxGraph(model, progress)
        values: Values = {}
        stored = {tensor.name for tensor in model.graph.initializer[:]}
        inputs = [info for info in model.graph.input[:] if info.name not in stored]
        left_out = parameters.weights_among_inputs(model.graph, inputs[1:])
        for info in inputs:
            if info.name in left_out:
                port: Any = port_of(info.name, info)
                const = Constant.from_file(port.shape, port.dtype or "float32", lambda: None, port.names[0])
                values[info.name] = const
                if const.stored:
                    const.stored.is_plain = True
            else:
                values[info.name] = graph.add_input(port_of(info.name, info))
        return network_of(graph, [as_output(graph, each) for each in graph.run_body(model.graph, values)], path.stem)


class _OnnxGraph(GraphReader):
    def __init__(self, model: onnx.ModelProto, progress: Progress | None) -> None:
        self._opsets = {entry.domain: entry.version for entry in model.opset_import}
        if not self._opsets and model.ir_version >= 3:
            raise LoadError("The file names no operator set: it is cut short, or not an ONNX model.")
        self._opset = self._opsets.get("", self._opsets.get("ai.onnx", 1))
        self._values: Values = {}
        self._fills: dict[bytes, tuple[str, Any]] = {}
        rules = RULES | {"If": _OnnxGraph._branch}
        self._by_pytorch = model.producer_name == "pytorch"
        if self._by_pytorch:
            names_modules = any(text_of(node.name).startswith("/") for node in model.graph.node[-20:])
            rules["Identity"] = partial(parameters.merged_parameter, names_modules)
        self._spells_sizes_out = self._by_pytorch and any(
            entry.key.startswith("pkg.torch")
            for part in (model.graph, *model.graph.node[:20])
            for entry in part.metadata_props
        )
        self._constants_are_weights = not model.graph.initializer and parameters.has_weights_in_nodes(model.graph)
        for function in model.functions:
            rules.setdefault(_operator(function.domain, function.name, function.overload), _call_of(function))
        super().__init__("onnxruntime", "channels_first", rules, progress)
        self.ledger.merges = bool(parameters.MERGING.search(model.producer_name))
        self.ledger.numbers_calls = self._by_pytorch
        self._listed = parameters.listed_parameters(model.graph)
        self.ledger.modules = (
            None if self._listed is None else Counter(path.rpartition(".")[0] for path in self._listed)
        )
        self._functions = rules.keys() - RULES.keys()
        self.indirect = ("CastLike", *self._functions)

    def ignored(self, op: Op) -> Collection[str]:
        unread = op.options.unread
        if not unread or op.operator in self._functions:
            return ()
        usual = _defaults(op.operator, self._opset)
        return [name for name in unread - HARMLESS if op.options[name] != usual.get(name)]

    def is_standard(self, operator: str) -> bool:
        return bool(onnx.defs.has(operator))

    def learnable(self, inputs: Sequence[Value | None]) -> Sequence[Value | None]:
        schema = _schema(self.operator, self._opset)
        names = [each.name for each in schema.inputs] if schema else []
        return [
            value for value, name in zip_longest(inputs, names) if not parameters.NEVER_LEARNED.fullmatch(name or "")
        ]

    def usable(self, size: Size, inputs: Sequence[Node] = ()) -> Size:
        return from_layers(self, size, inputs) if self._spells_sizes_out else size

    def run_body(self, body: Any, values: Values, outer: Mapping[str, Any] | None = None) -> list[Value]:
        """Follow a graph, or a function whose caller has the attributes `outer`."""
        check_node_count(len(body.node))
        infos = {} if outer is not None else {info.name: info for info in body.value_info[:] + body.output[:]}
        if outer is None:
            stored = {tensor.name: constant_of(tensor) for tensor in body.initializer[:]}
            if self._by_pytorch:
                parameters.sort_out(stored, infos, self._listed)
                if self._listed is None:
                    parameters.mark_doubtful(body, stored)
                elif body.metadata_props:
                    parameters.mark_plain(body, stored, self._listed)
            values.update(stored.items())
            values |= {each.values.name: Constant(tuple(each.dims), "float32") for each in body.sparse_initializer}
        outputs = list(body.output) if outer is not None else [info.name for info in body.output]
        nodes = [self._node(proto, infos, outer) for proto in body.node[:]]
        keys = [*values, *[port.key for node in nodes for port in node.outputs if port.key]]
        if len(made := set(keys)) < len(keys):
            raise LoadError(f"Two tensors are named {quoted(Counter(keys).most_common(1)[0][0])}.")
        if missing := [name for name in outputs if name not in made]:
            raise LoadError(f"Nothing in the model makes its output {quoted(missing[0])}.")
        if not outputs:
            raise LoadError("The model has no outputs.")
        enclosing, self._values = self._values, values
        try:
            self.run(_sizes_last(nodes, values), values)
        finally:
            self._values = enclosing
        return [values[name] for name in outputs]

    def _node(self, proto: Any, infos: Mapping[str, Any], outer: Mapping[str, Any] | None) -> Op:
        # A slice of a repeated field is a list, which is several times faster to go through.
        inputs = proto.input[:]
        if "" in inputs:
            inputs = [name or None for name in inputs]
        operator = _operator(proto.domain, proto.op_type, proto.overload)
        given: dict[str, Any] = {}
        for attribute in proto.attribute[:]:
            if outer is not None and attribute.ref_attr_name:
                if attribute.ref_attr_name in outer:
                    given[attribute.name] = outer[attribute.ref_attr_name]
                continue
            if operator == "ConstantOfShape":
                # A model without its weights has one of these for each, all with the same value.
                if (written := attribute.SerializeToString()) not in self._fills:
                    self._fills[written] = attribute.name, _value(attribute)
                given.update([self._fills[written]])
                continue
            value = given[attribute.name] = _value(attribute)
            if type(value) is onnx.GraphProto:
                inputs += dict.fromkeys(_captured(value))
            elif type(value) is Constant and not self._constants_are_weights:
                value.weights, value.is_fixed = {}, self._by_pytorch
        attributes = Attributes(given)
        attributes.opset, attributes.proto = self._opset, proto
        if outer is None:
            ports = [port_of(name, infos.get(name)) for name in proto.output[:]]
            # These make no layer, and are half of the operators in many files.
            scope = [] if operator in ("Constant", "ConstantOfShape") else _scope(proto, operator, inputs)
        else:
            ports, scope = [Port(name) for name in proto.output], [*self.op.scope]
        return tuple.__new__(Op, (operator, inputs, ports, attributes, scope))

    def _branch(self, attributes: Attributes, condition: Value, *_: Value) -> list[Value]:
        """Exporters test sizes, as in a squeeze. The branch for the file's size is followed, under a guard."""
        branches = [[node.op_type for node in attributes[name].node] for name in ("then_branch", "else_branch")]
        squeezes = branches[0][-1:] == ["Squeeze"] and branches[1] == ["Identity"]
        (size,) = sizes(condition)
        if squeezes and not isinstance(self.resolve(size), int):
            taken = True
            self.guards.append(Guard(size, ne, 0, True))
        else:
            taken = self.holds(size, ne, 0)
        body = attributes["then_branch" if taken else "else_branch"]
        results = self.run_body(body, {name: self._values[name] for name in _captured(body)})
        # A branch may only pass a tensor on, and a layer must hold the guard.
        passed = [] if isinstance(size, int) else [self._values[name] for name in _captured(body)]
        return [
            self.append("activation", each, function="identity") if isinstance(each, Node) and each in passed else each
            for each in results
        ]

    def completed(self, node: Op, inputs: Sequence[Value | None]) -> Sequence[Port]:
        proto = node.options.proto
        if proto.domain not in _STANDARD or len(inputs) != len(proto.input):
            return node.outputs
        return by_specification(self, proto, self._opset, inputs, node.outputs)


def _schema(operator: str, opset: int) -> Any:
    try:
        return onnx.defs.get_schema(operator, opset)
    except (onnx.defs.SchemaError, TypeError):
        return None


@lru_cache(maxsize=1024)
def _defaults(operator: str, opset: int) -> dict[str, Any]:
    """The attributes that a standard operator has when they are left out."""
    attributes = schema.attributes if (schema := _schema(operator, opset)) else {}
    return {name: _value(each.default_value) for name, each in attributes.items() if each.default_value.name}


def _sizes_last(nodes: list[Op], values: Values) -> list[Op]:
    """Shape arithmetic moved to where it is first needed, so that it can rely on the layers up to there."""
    if {node.operator for node in nodes}.isdisjoint(("Shape", "Size")):
        return nodes
    computed: set[object] = {key for key, value in values.items() if isinstance(value, Node)}
    places = {}
    for index, node in enumerate(nodes):
        if node.operator != "Shape" and not computed.isdisjoint(node.inputs):
            computed.update([port.key for port in node.outputs])
            places[index] = index
    needed: dict[object, int] = {}
    for index, node in reversed([*enumerate(nodes)]):
        if index not in places:
            places[index] = min([needed.get(port.key, len(nodes)) for port in node.outputs], default=index)
        for key in node.inputs:
            needed[key] = min(needed.get(key, places[index]), places[index])
    return [nodes[index] for index in sorted(range(len(nodes)), key=places.__getitem__)]


def _check_expansion(model: onnx.ModelProto) -> None:
    """Functions that call functions can unfold into any number of operators."""
    bodies = {_operator(each.domain, each.name, each.overload): each.node for each in model.functions}
    counts: dict[str, int] = {}

    def count(nodes: Any, depth: int) -> int:
        check_nesting(depth)
        names = [_operator(node.domain, node.op_type, node.overload) for node in nodes]
        for name in names:
            if name in bodies and name not in counts and name not in RULES:
                counts[name] = count(bodies[name], depth + 1)
        return len(names) + sum(counts.get(name, 0) for name in names)

    check_node_count(len(model.graph.node))
    if bodies:
        check_node_count(count(model.graph.node, 0))


def _call_of(function: onnx.FunctionProto) -> Rule:
    def call(graph: _OnnxGraph, attributes: Attributes, *inputs: Value | None) -> list[Value]:
        values: Values = {name: value for name, value in zip(function.input, inputs, strict=False) if value}
        if len(values) < len(function.input):
            raise Unsupported("it is a function that is called without some of its inputs")
        defaults = {attribute.name: _value(attribute) for attribute in function.attribute_proto}
        return graph.run_body(function, values, defaults | attributes)

    return call


def _operator(domain: str, name: str, overload: str) -> str:
    if not (domain or overload):
        return name
    return (name if domain in _STANDARD else f"{domain}.{name}") + (f":{overload}" if overload else "")


def _captured(body: onnx.GraphProto) -> Iterator[str]:
    """The tensors that a nested graph takes from those around it."""
    own = {"", *(each.name for each in (*body.input, *body.initializer)), *(o for n in body.node for o in n.output)}
    for node in body.node:
        nested = [name for each in node.attribute if each.type == AttributeProto.GRAPH for name in _captured(each.g)]
        yield from (name for name in (*node.input, *nested) if name not in own)
    yield from (info.name for info in body.output if info.name not in own)


def _scope(proto: Any, operator: str, inputs: Sequence[Any]) -> list[str]:
    name = text_of(proto.name)
    if name.startswith("/"):
        return torch_scope(name)
    # A convolution that took in a batch norm is filed under the norm, but its weights keep their name.
    if operator == "Conv" and len(inputs) > 1 and (scope := weight_scope(text_of(inputs[1] or ""))):
        return scope
    for entry in proto.metadata_props[:]:
        if entry.key == "pkg.torch.onnx.name_scopes":
            # A Python list of module paths, which ends with the operator's own name.
            paths = [path.strip(" '") for path in text_of(entry.value).strip("[]").split(",")][:-1]
            return paths[-1].split(".") if paths and paths[-1] else []
    made_up = not name or name.startswith(("node_", "n0", proto.op_type)) or name.lstrip("n").isdigit()
    return [] if made_up else [part for part in name.split(";")[0].split("/") if part]


def _value(attribute: AttributeProto) -> Any:
    if (kind := attribute.type) == _INTS:
        return attribute.ints[:]
    if kind == _INT:
        return attribute.i
    if kind == _FLOAT:
        return attribute.f
    if kind == _TENSOR:
        const = constant_of(attribute.t)
        const.name = ""
        return const
    if kind == _STRING:
        return text_of(attribute.s)
    return helper.get_attribute_value(attribute)
