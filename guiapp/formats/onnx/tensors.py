"""What is known of an ONNX tensor: from its file, or from the specification of the operator that makes it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from guiapp.core.sizes import UNKNOWN, Shape, Size, plain
from guiapp.core.stored import contradicts
from guiapp.formats.builder.graphs.operators import GraphReader
from guiapp.formats.builder.values import Constant, Port, Value, stored_shape
from guiapp.formats.onnx.operators import DTYPES

_CODES = {dtype: code for code, dtype in reversed(DTYPES.items())}
_READABLE = {code: np.dtype(dtype).newbyteorder("<") for dtype, code in _CODES.items() if dtype != "bfloat16"}


def text_of(value: str | bytes) -> str:
    """Protocol buffers hand over bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


def port_of(name: str, info: Any) -> Port:
    if info is None:
        # Port(...) takes twice as long.
        return tuple.__new__(Port, (name, (text_of(name),), None, None, None))
    tensor = info.type.tensor_type
    sizes = [dim.dim_value or dim.dim_param for dim in tensor.shape.dim[:]]
    shape = stored_shape(sizes) if sizes or tensor.HasField("shape") else None
    return Port(name, (text_of(name),), shape, DTYPES.get(tensor.elem_type))


def constant_of(tensor: TensorProto) -> Constant:
    code = tensor.data_type
    const = Constant.from_file(
        tensor.dims[:], DTYPES.get(code, "float32"), partial(_values, tensor, code), text_of(tensor.name)
    )
    if const.data is None and tensor.data_location == TensorProto.EXTERNAL:
        const.missing = "it needs values from the external data file, which is never opened"
    return const


def _values(tensor: TensorProto, code: int) -> Any:
    if code not in _READABLE or tensor.data_location:
        return None
    if raw := tensor.raw_data:
        return np.frombuffer(raw, _READABLE[code])
    # `to_array` takes five times as long over the small tensors that are read.
    if listed := tensor.float_data if code == 1 else tensor.int64_data if code == 7 else None:
        return np.array(listed[:], _READABLE[code])
    return numpy_helper.to_array(tensor)


def by_specification(
    graph: GraphReader, proto: Any, opset: int, inputs: Sequence[Value | None], ports: Sequence[Port]
) -> Sequence[Port]:
    """The outputs of a standard operator without a rule, with what ONNX's own inference adds to the stored shapes."""
    meanings: dict[object, Size] = {}

    def as_name(size: Size) -> Size:
        meanings[str(size)] = size
        return size

    general, here = (_inferred(proto, opset, inputs, written) for written in (as_name, graph.resolve))
    completed = []
    for port in ports:
        if (found := here.get(port.key)) and _says_more(found.shape, port.shape):
            port = port._replace(shape=found.shape)
        port = port._replace(dtype=port.dtype or (found.dtype if found else None))
        if (found := general.get(port.key)) and found.shape is not None:
            sizes = tuple(size if isinstance(size, int) else meanings.get(size, UNKNOWN) for size in found.shape)
            # ONNX's inference leaves some named sizes as they are where it would change a number.
            now = here[port.key].shape if port.key in here else None
            wrong = UNKNOWN in sizes or (now is not None and contradicts(now, tuple(map(graph.resolve, sizes))))
            port = port._replace(sizes=None if wrong else sizes)
        completed.append(port)
    return completed


def _inferred(
    proto: Any, opset: int, inputs: Sequence[Value | None], written: Callable[[Size], Size]
) -> dict[object, Port]:
    try:
        types, data = {}, {}
        for name, value in zip(proto.input, inputs, strict=True):
            if value:
                dims = [plain(written(size)) for size in value.sizes]
                types[name] = helper.make_tensor_type_proto(_CODES[value.dtype], dims)
            items = value.data if isinstance(value, Constant) else None
            if value and items is not None and all(isinstance(item, int | float) for item in items.flat):
                data[name] = numpy_helper.from_array(items.astype(value.dtype))
        schema = onnx.defs.get_schema(proto.op_type, opset)
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types, data)
    except Exception:  # Its C++ side raises many types, and each only means that there is no answer.
        return {}
    return {name: port_of(name, helper.make_value_info(name, kind)) for name, kind in found.items()}


def _says_more(inferred: Shape | None, stored: Shape | None) -> bool:
    return inferred is not None and (stored is None or (None in stored and None not in inferred))
