"""The nodes, weights and size arithmetic of an ONNX graph, and the file that holds them."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from guiapp.analysis import Analysis
from guiapp.core.sizes import Atom, Dims, Size, plain
from guiapp.core.structure.unfolding import Instance
from guiapp.formats.export.names import identifier
from guiapp.formats.export.target import Outputs, Target, Variable
from guiapp.formats.outputs import Piece

OPSET = 22
_IR_VERSION = 10
# Weights past this are filled in when the model is loaded, so that any network makes a file of modest size.
MAX_STORED_BYTES = 256 * 2**20
_ELEMENT_NAMES = {"float32": "FLOAT", "float64": "DOUBLE"}


class OnnxNode(NamedTuple):
    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]
    note: str


def _in_list(instance: Instance) -> str:
    name = identifier(instance.use.name if instance.use else "")
    return name if instance.index is None else f"{name}.{instance.index}"


class OnnxGraph(Target):
    title = "ONNX"

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        self._inputs: list[tuple[str, Dims, str]] = []
        self._arrays: dict[str, Any] = {}
        self.nodes: list[OnnxNode] = []
        self._renames: dict[str, str] = {}
        self._weight_names: set[str] = set()
        self._stored = 0
        self._random = np.random.default_rng(0)

    @property
    def _own(self) -> str:
        return self.identifiers[self.step.layer.name]

    def emit(self, operator: str, *inputs: str, **attributes: Any) -> str:
        attributes = {key: value for key, value in attributes.items() if value is not None}
        key = self._own, operator, inputs, repr(attributes)
        if key not in self._known:
            # No identifier has a slash, so these names never meet those of layers.
            self._known[key] = f"{self._own}/{operator}_{len(self.nodes)}"
            self.nodes.append(OnnxNode(operator, list(inputs), self._known[key], attributes, self._note))
        self._note = ""
        return self._known[key]

    def node(self, operator: str, value: Variable, *inputs: str, **attributes: Any) -> Variable:
        return value._replace(ref=self.emit(operator, value.ref, *inputs, **attributes))

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        key = repr((values, dtype))
        if key not in self._known:
            self._known[key] = f"constant/{len(self._known)}"
            self._arrays[self._known[key]] = np.array(values, dtype)
        return self._known[key]

    def weights(self, role: str, shape: tuple[int, ...], fill: float | None = None, fan_in: int = 1) -> str:
        """Learnable values, named as in PyTorch. Unless a `fill` is given they are random, and the same each time."""
        return self.once((role, shape), lambda: self._new_weights(self._weight_name(role), shape, fill, fan_in))

    def _new_weights(self, name: str, shape: tuple[int, ...], fill: float | None, fan_in: int = 1) -> str:
        spread = fan_in**-0.5
        if self._stored + 4 * prod(shape) > MAX_STORED_BYTES:
            value = np.array([spread**2 if fill is None else fill], np.float32)
            self.nodes.append(OnnxNode("ConstantOfShape", [self.constant(shape)], name, {"value": value}, ""))
            return name
        self._stored += 4 * prod(shape)
        if fill is None:
            values = self._random.random(shape, np.float32)
            values *= 2 * spread
            values -= spread
        else:
            values = np.full(shape, fill, np.float32)
        self._arrays[name] = values
        return name

    def _weight_name(self, role: str) -> str:
        layer, network = self.step.layer, self.analysis.network
        name = next((key for key, _, _, known in layer.state if known == role), None)
        if name is None and network.structure:
            instance, entry, *_ = network.unfolding.origins[layer.name]
            name = ".".join([*(_in_list(each) for each in instance.chain()[1:]), identifier(entry.name), role])
        if name is None or name in self._weight_names or "/" in name or name in self.names:
            name = f"{self._own}.{role}"
        while name in self._weight_names:
            name += "_"
        self._weight_names.add(name)
        return name

    def integers(self, sizes: Dims) -> str:
        """A vector of sizes: a constant, or worked out from shapes as the model runs."""
        sizes = tuple(map(self.folded, sizes))
        if all(isinstance(size, int) for size in sizes):
            return self.constant(sizes)
        parts = [self._size(size) for size in sizes]
        return self.emit("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    def _size(self, size: Size) -> str:
        if isinstance(size, int):
            return self.constant((size,))
        total = ""
        for factors, count in size.terms.items():
            term, *others = [*map(self._factor, factors), *[self._size(count)] * (count != 1 or not factors)]
            for other in others:
                term = self.emit("Mul", term, other)
            total = self.emit("Add", total, term) if total else term
        return total

    def _factor(self, atom: Atom) -> str:
        if not atom.operands:
            layer, axis = self.locate(atom)
            value = self.values[layer]
            return self.emit("Shape", value.ref, start=value.order.index(axis), end=value.order.index(axis) + 1)
        left, right = map(self._size, atom.operands)
        if atom.kind != "floor":
            return self.emit(atom.kind.capitalize(), left, right)
        # Div rounds toward zero, so the remainder goes first.
        return self.emit("Div", self.emit("Sub", left, self.emit("Mod", left, right)), right)

    def input(self, dims: Dims, dtype: str) -> Variable:
        self._inputs.append((self._own, dims, dtype))
        return Variable(self._own, tuple(range(len(dims))), dtype)

    def stored(self, shape: tuple[int, ...], fill: float, learned: bool, role: str = "constant") -> Variable:
        def make() -> str:
            is_saved = any(known == role for *_, known in self.step.layer.state)
            return self._new_weights(self._weight_name(role) if is_saved else self.label("constant"), shape, fill)

        name = self.once((shape, fill), make)
        return Variable(name, tuple(range(len(shape))), "float32")

    def finish(self, value: Variable) -> Variable:
        if value.ref.startswith(f"{self._own}/"):
            self._renames[value.ref] = self._own
        return value

    def serialised(self, outputs: Outputs) -> list[Piece]:
        """The file, in pieces. The library would copy the weights three times, in calls that stall other threads."""
        # Importing onnx takes a second, so the graph is plain data until here.
        from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

        def element_type(dtype: str) -> int:
            return int(getattr(TensorProto, _ELEMENT_NAMES.get(dtype, dtype.upper())))

        def described(name: str, dims: Dims, dtype: str) -> Any:
            return helper.make_tensor_value_info(name, element_type(dtype), [plain(size) for size in dims])

        network, renames = self.analysis.network, self._renames
        ends, needed = GraphProto(input=[described(*each) for each in self._inputs]), set[str]()
        for layer, value in outputs:
            name = self.names.fresh(own) if (own := self.identifiers[layer]) in needed else own
            if renames.get(value.ref, value.ref) != name:
                self.nodes.append(OnnxNode("Identity", [value.ref], name, {}, ""))
            ends.output.append(described(name, self.dims_of(layer), value.dtype))
            needed.add(name)
        converted: dict[str, Callable[[Any], Any]] = {"to": element_type, "value": numpy_helper.from_array}
        written: dict[str, bytes] = {}
        as_input = cache(lambda name: _field(1, str(renames.get(name, name)).encode()))
        graph: list[Piece] = []
        # A rule may try one way and then take another, which leaves nodes that nothing reads.
        for operator, inputs, output, attributes, note in reversed(self.nodes):
            if (name := renames.get(output, output)) in needed or output in needed:
                needed.update(inputs)
                if (key := repr(attributes)) not in written or "value" in attributes:
                    given = {key: converted[key](attributes[key]) for key in converted.keys() & attributes.keys()}
                    made = (helper.make_attribute(*entry) for entry in sorted((attributes | given).items()))
                    written[key] = b"".join(_field(5, each.SerializeToString()) for each in made)
                own_name = [_field(2, name.encode()), _field(3, name.encode()), _field(4, operator.encode())]
                doc = _field(6, note.encode()) if note else b""
                graph.append(_field(1, b"".join([*map(as_input, inputs), *own_name, written[key], doc])))
        graph.reverse()
        graph.append(GraphProto(name=identifier(network.name or "network")).SerializeToString())
        for name, array in self._arrays.items():
            if name in needed:
                data = array.astype(array.dtype.newbyteorder("<"), copy=False).reshape(-1).view(np.uint8).data
                tensor = TensorProto(name=name, dims=array.shape, data_type=element_type(array.dtype.name))
                head = tensor.SerializeToString() + _start(9, len(data))
                graph += [_start(5, len(head) + len(data)), head, data]
        graph.append(ends.SerializeToString())
        model = ModelProto(ir_version=_IR_VERSION, producer_name="Convscope", doc_string=network.description)
        versions = ModelProto(opset_import=[{"version": OPSET}])
        return [model.SerializeToString(), _start(7, sum(map(len, graph))), *graph, versions.SerializeToString()]


def _start(number: int, length: int) -> bytes:
    """What precedes that many bytes in a field of a protocol buffer. The numbers are those of onnx.proto."""
    digits = [number << 3 | 2]
    while length > 127:
        digits.append(length & 127 | 128)
        length >>= 7
    return bytes([*digits, length])


def _field(number: int, data: bytes) -> bytes:
    return _start(number, len(data)) + data
