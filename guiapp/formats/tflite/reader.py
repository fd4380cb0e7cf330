"""TFLite files, float or quantised."""

import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from guiapp.core.collector import collector_paused
from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.core.notation import plural
from guiapp.formats.builder.graphs.checks import check_node_count, damage_reported
from guiapp.formats.builder.graphs.listing import network_of
from guiapp.formats.builder.graphs.operators import GraphReader, Progress, Values
from guiapp.formats.builder.values import Constant, Node, Op, Port, Value, stored_shape
from guiapp.formats.tflite.operators import HARMLESS, RULES

MAX_FILE_BYTES = 2**32
_OPERATORS = {code: name for name, code in vars(tflite.BuiltinOperator).items() if name.isupper()}
_OPTIONS = {code: name for name, code in vars(tflite.BuiltinOptions).items() if name.endswith("Options")}
_DTYPES = {
    0: "float32", 1: "float16", 2: "int32", 3: "uint8", 4: "int64", 6: "bool", 7: "int16", 9: "int8", 10: "float64",
    12: "uint64", 15: "uint32", 16: "uint16", 17: "int8", 18: "bfloat16",
}  # fmt: skip
_READABLE = (0, 1, 2, 3, 4, 6, 7, 9, 10)
# Their first axis is a count of what they find, not the batch.
_SEARCHES = ("WHERE", "UNIQUE", "GATHER", "GATHER_ND", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
_OWN_WORDS = ("convolution", "Conv2D", "Conv3D", "depthwise", "conv_transpose", "MatMul")


@collector_paused()
def read_file(path: Path, progress: Progress | None = None) -> Network:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LoadError(f"The file is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB.")
    data = path.read_bytes()
    if data[4:8] != b"TFL3":
        raise LoadError("This is not a TFLite model: it lacks the mark TFL3 that one begins with.")
    with damage_reported("a TFLite model", struct.error):
        model = tflite.Model.GetRootAs(data)
        if not model.SubgraphsLength():
            raise LoadError("The file holds no graph.")
        body, graph = model.Subgraphs(0), _TfliteGraph("tflite", "channels_last", RULES, progress)
        check_node_count(max(body.OperatorsLength(), body.TensorsLength() // 4, model.OperatorCodesLength()))
        tensors = [body.Tensors(index) for index in range(body.TensorsLength())]
        ports = [_port(index, tensor) for index, tensor in enumerate(tensors)]
        operators = [_operator(model.OperatorCodes(index)) for index in range(model.OperatorCodesLength())]
        nodes = [_node(body.Operators(index), operators, ports) for index in range(body.OperatorsLength())]
        values: Values = {}
        for index in _listed(body.InputsAsNumpy()):
            # The runtime allocates a batch of 1 until it is told otherwise.
            port, allocated = ports[index], _listed(tensors[index].ShapeAsNumpy())
            values[index] = graph.add_input(
                port._replace(shape=stored_shape([*allocated[:1], *(port.shape or ())[1:]]))
            )
        if (others := model.SignatureDefsLength() - 1) > 0 and isinstance(first := next(iter(values.values())), Node):
            message = f"The file has {plural(others, 'further signature')}. Only its first graph is read."
            first.layer = first.layer.remarked("left_out", message)
        made = {port.key for node in nodes for port in node.outputs}
        for index, tensor in enumerate(tensors):
            if index not in made and index not in values:
                values[index] = _constant(model, data, tensor, ports[index])
        graph.run(nodes, values)
        return network_of(
            graph, [values[index] for index in _listed(body.OutputsAsNumpy())], path.stem, blank_biases=True
        )


class _TfliteGraph(GraphReader):
    def ignored(self, op: Op) -> list[str]:
        return list(op.options.ignored())

    def is_standard(self, operator: str) -> bool:
        return hasattr(tflite.BuiltinOperator, operator)

    def completed(self, node: Op, inputs: Sequence[Value | None]) -> Sequence[Port]:
        """A first axis that may vary is stored as the 1 that it is for the allocated batch."""
        single = all(value.tensor and value.dims[:1] == (1,) for value in inputs if isinstance(value, Node))
        if not single or node.operator in _SEARCHES:
            return node.outputs
        return [
            port._replace(shape=(port.shape[0] or 1, *port.shape[1:])) if port.shape else port for port in node.outputs
        ]


class _Options:
    """An operator's table of options, or their zeros if the file has none. Notes which ones a rule asks for."""

    def __init__(self, table: Any = None) -> None:
        self._table, self._read = table, set[str]()

    def __getattr__(self, name: str) -> Any:
        self._read.add(name)
        return int if self._table is None else getattr(self._table, name)

    def ignored(self) -> list[str]:
        return [name for name in _fields(self._table.__class__) - self._read if getattr(self._table, name)()]


@cache
def _fields(kind: Any) -> set[str]:
    """The options of a table that hold one value. Its lists are the shape or the axes, which every rule reads."""
    methods = {name: each for name, each in vars(kind).items() if name[0].isupper() and hasattr(each, "__code__")}
    plain = {name for name, method in methods.items() if method.__code__.co_argcount == 1}
    return {name for name in plain if not name.endswith(("AsNumpy", "Length", "IsNone"))} - HARMLESS


def _listed(vector: Any) -> list[int]:
    """The bindings give 0 for a vector that is absent."""
    return [] if isinstance(vector, int) else list(vector[:100_000].tolist())


def _port(index: int, tensor: Any) -> Port:
    # Where the signature has -1, the shape holds a placeholder.
    sizes = _listed(tensor.ShapeSignatureAsNumpy()) or _listed(tensor.ShapeAsNumpy())
    name = (tensor.Name() or b"")[:100_000].decode(errors="replace") or f"tensor{index}"
    return Port(index, (name,), stored_shape(sizes) if sizes or tensor.HasRank() else None, _DTYPES.get(tensor.Type()))


def _constant(model: Any, data: bytes, tensor: Any, port: Port) -> Constant:
    dtype = port.dtype or "float32"
    if tensor.Buffer() >= model.BuffersLength():
        raise ValueError("a tensor lies in a buffer that is not there")
    buffer = model.Buffers(tensor.Buffer())
    # Large models keep their buffers behind the tables.
    stored = (
        np.frombuffer(data, np.uint8, buffer.Size(), buffer.Offset()) if buffer.Offset() > 1 else buffer.DataAsNumpy()
    )
    shape = _listed(tensor.ShapeAsNumpy())

    def read() -> Any:
        if 0 in shape:
            return np.zeros(0)
        if isinstance(stored, int) or not len(stored) or tensor.Type() not in _READABLE or tensor.Sparsity():
            return None
        return np.frombuffer(stored, np.dtype(dtype).newbyteorder("<"))

    const = Constant.from_file(shape, dtype, read, port.names[0])
    if tensor.IsVariable():
        const.weights = {}
    return const


def _operator(code: Any) -> str:
    number = code.BuiltinCode()
    if number == tflite.BuiltinOperator.CUSTOM:
        name = (code.CustomCode() or b"CUSTOM").decode(errors="replace")
        return f"custom.{name}" if name in RULES else str(name)
    return str(_OPERATORS.get(number, f"builtin operator {number}"))


def _node(operator: Any, operators: Sequence[str], ports: Sequence[Port]) -> Op:
    options: Any = None
    if (table := operator.BuiltinOptions()) and (
        kind := getattr(tflite, _OPTIONS.get(operator.BuiltinOptionsType(), ""), None)
    ):
        options = kind()
        options.Init(table.Bytes, table.Pos)
    inputs = [None if index < 0 else index for index in _listed(operator.InputsAsNumpy())]
    outputs = [ports[index] for index in _listed(operator.OutputsAsNumpy())]
    name = operators[operator.OpcodeIndex()]
    scope = _scope(outputs[0].names[0]) if outputs else []
    if not scope and len(inputs) > 1 and inputs[1] is not None and ("CONV" in name or name == "FULLY_CONNECTED"):
        scope = _scope(ports[inputs[1]].names[0])
    return Op(name, inputs, outputs, _Options(options), scope)


def _scope(name: str) -> list[str]:
    """The converter joins the paths of all that it fused. The convolution's own says most."""
    paths = [path.split("/") for path in name.split(";") if path] or [[]]
    return next((path for path in paths if path and path[-1].startswith(_OWN_WORDS)), paths[0])[:-1]
