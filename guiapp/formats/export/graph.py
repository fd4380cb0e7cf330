"""The nodes, weights and size arithmetic of an ONNX graph, and the file that holds them."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from guiapp.analysis import Analysis
from guiapp.core.sizes import Atom, Dims, Size, plain
from guiapp.core.structure.unfolding import Instance
from guiapp.formats.export.names import identifier
from guiapp.formats.export.target import Outputs, Target, Variable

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
        key = repr((self._own, operator, inputs, attributes))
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

    def serialised(self, outputs: Outputs) -> bytes:
        # Importing onnx takes a second, so the graph is plain data until here.
        from onnx import ModelProto, TensorProto, helper, numpy_helper

        def element_type(dtype: str) -> int:
            return int(getattr(TensorProto, _ELEMENT_NAMES.get(dtype, dtype.upper())))

        def described(name: str, dims: Dims, dtype: str) -> Any:
            return helper.make_tensor_value_info(name, element_type(dtype), [plain(size) for size in dims])

        network = self.analysis.network
        model = ModelProto(ir_version=_IR_VERSION, producer_name="Convscope", doc_string=network.description)
        graph, needed, kept = model.graph, set[str](), []
        graph.input.extend(described(*each) for each in self._inputs)
        for layer, value in outputs:
            name = self.names.fresh(own) if (own := self.identifiers[layer]) in needed else own
            if self._renames.get(value.ref, value.ref) != name:
                self.nodes.append(OnnxNode("Identity", [value.ref], name, {}, ""))
            graph.output.append(described(name, self.dims_of(layer), value.dtype))
            needed.add(name)
        # A rule may try one way and then take another, which leaves nodes that nothing reads.
        converted: dict[str, Callable[[Any], Any]] = {"to": element_type, "value": numpy_helper.from_array}
        for operator, inputs, output, attributes, note in reversed(self.nodes):
            if (name := self._renames.get(output, output)) in needed:
                inputs = [self._renames.get(each, each) for each in inputs]
                needed.update(inputs)
                attributes |= {key: converted[key](attributes[key]) for key in converted.keys() & attributes.keys()}
                kept.append(helper.make_node(operator, inputs, [name], name, note or None, **attributes))
        graph.node.extend(reversed(kept))
        for name in [name for name in self._arrays if name in needed]:
            array = self._arrays.pop(name)
            data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
            graph.initializer.add(name=name, dims=array.shape, data_type=element_type(array.dtype.name), raw_data=data)
        graph.name = identifier(network.name or "network")
        model.opset_import.add(version=OPSET)
        return bytes(model.SerializeToString())
