"""OpenVINO IR: an `.xml` graph, and the `.bin` of the same name for the constants that shapes are computed from."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from guiapp.core.collector import collector_paused
from guiapp.core.errors import LoadError, quoted
from guiapp.core.network import Network
from guiapp.formats.builder.graphs.checks import check_nesting, check_node_count, damage_reported
from guiapp.formats.builder.graphs.listing import network_of
from guiapp.formats.builder.graphs.operators import GraphReader, Progress, Values
from guiapp.formats.builder.naming import torch_scope
from guiapp.formats.builder.values import Constant, Op, Port, Value, stored_shape
from guiapp.formats.files import read_bytes
from guiapp.formats.openvino.operators import DTYPES, HARMLESS, RULES, Attributes

# Their further inputs hold a quantisation or a geometry.
_NEVER_LEARNING = re.compile(r"Interpolate|FakeQuantize|FakeConvert|(PS)?ROI|DetectionOutput|Proposal")
_READABLE = ("f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "boolean")


@collector_paused()
def read_file(path: Path, progress: Progress | None = None) -> Network:
    with damage_reported("an OpenVINO model", ParseError), ExitStack() as files:
        net = _parsed(read_bytes(path), progress)
        beside = (path.with_suffix(suffix) for suffix in (".bin", ".BIN", ".Bin"))
        weights = next((files.enter_context(each.open("rb")) for each in beside if each.is_file()), None)
        elements = net.findall("layers/layer")
        check_node_count(len(elements))
        sources = {
            (edge.attrib["to-layer"], edge.attrib["to-port"]): (edge.attrib["from-layer"], edge.attrib["from-port"])
            for edge in net.iterfind("edges/edge")
        }
        tensor_names = {name for port in net.iterfind("layers/layer/output/port") for name in _names(port)}
        graph = _OpenVinoGraph("openvino", "channels_first", RULES, progress)
        values: Values = {}
        nodes, results, seen = [], [], set()
        for element in elements:
            node = _node(element, sources, tensor_names)
            if element.attrib["id"] in seen:
                raise LoadError(f"Two layers have the id {quoted(element.attrib['id'])}.")
            seen.add(element.attrib["id"])
            if node.operator == "Parameter":
                values[node.outputs[0].key] = graph.add_input(_declared(node))
            elif node.operator == "Const":
                values[node.outputs[0].key] = _constant(node.options, element.get("name", ""), weights, path)
            elif node.operator == "Result":
                results.append(node.inputs[0])
            else:
                nodes.append(node)
        graph.run(nodes, values)
        if not results:
            raise LoadError("The model has no Result layer, so it has no outputs.")
        return network_of(graph, [values[key] for key in results], path.stem)


class _OpenVinoGraph(GraphReader):
    indirect = ("ConvertLike",)

    def ignored(self, op: Op) -> list[str]:
        allowed = {name: HARMLESS.get(name, ()) for name in op.options.unread}
        return [name for name, words in allowed.items() if words is not None and op.options[name].lower() not in words]

    def learnable(self, inputs: Sequence[Value | None]) -> Sequence[Value | None]:
        return inputs[:1] if _NEVER_LEARNING.match(self.operator) else inputs

    def is_standard(self, operator: str) -> bool:
        return bool(self.op.options.is_standard)


def _parsed(data: bytes, progress: Progress | None) -> Element:
    # Parsing so many would take long, only to refuse them.
    check_node_count(data.count(b"<layer "))
    depth, source = 0, BytesIO(data)
    try:
        for count, (event, element) in enumerate(ElementTree.iterparse(source, ("start", "end"))):
            net: Element = element
            depth += 1 if event == "start" else -1
            check_nesting(depth)
            if progress and count % 4096 == 0:
                progress(0.2 * source.tell() / len(data))
    except DefusedXmlException:
        raise LoadError("The XML declares entities, which a model never does, so it is not read.") from None
    if net.tag != "net":
        raise LoadError(f"This XML is not an OpenVINO model: it begins with {quoted(net.tag)}, not 'net'.")
    if (version := int(net.get("version", "11"))) < 10:
        raise LoadError(
            f"This is IR version {version}; versions from 10 (OpenVINO 2020) on are read. Convert it again."
        )
    return net


def _names(port: Element) -> list[str]:
    return [name.replace("\\,", ",") for name in re.split(r"(?<!\\),", port.get("names", "")) if name]


def _node(element: Element, sources: dict[tuple[str, str], tuple[str, str]], tensor_names: set[str]) -> Op:
    number, name, operator = element.attrib["id"], element.get("name", ""), element.attrib["type"]
    attributes = Attributes(data.attrib if (data := element.find("data")) is not None else {})
    attributes.opset = int(digits[0]) if (digits := re.search(r"\d{1,3}$", element.get("version", ""))) else 1
    attributes.is_standard = element.get("version", "").startswith("opset")
    inputs = []
    for port in element.iterfind("input/port"):
        if (number, port.attrib["id"]) not in sources:
            raise LoadError(f"No edge leads to input {quoted(port.attrib['id'])} of the layer {quoted(name)}.")
        inputs.append(sources[number, port.attrib["id"]])
    outputs: list[Port] = []
    for port in element.iterfind("output/port"):
        names = _names(port) + ([] if outputs or name in tensor_names or not name else [name])
        # A port without dims is a scalar or has an unknown rank.
        dims = [int(dim.text or -1) if (dim.text or "").strip().isdigit() else None for dim in port.iterfind("dim")]
        dtype = DTYPES.get(port.get("precision", "").lower().replace("fp", "f"))
        outputs.append(Port((number, port.attrib["id"]), names, stored_shape(dims) if dims else None, dtype))
    return Op(operator, inputs, outputs, attributes, _scope(name))


def _declared(node: Op) -> Port:
    port, shape = node.outputs[0], node.options.get("shape", "...")
    sizes = (
        None if shape == "..." else [int(size) if size.strip().isdigit() else None for size in shape.split(",") if size]
    )
    dtype = DTYPES.get(node.options.get("element_type"), port.dtype)
    return port._replace(
        names=port.names or ["input"], shape=port.shape if sizes is None else stored_shape(sizes), dtype=dtype
    )


def _scope(name: str) -> list[str]:
    name = name.removesuffix("/WithoutBiases")
    if name.startswith("/"):
        return torch_scope(name)
    if name.startswith("__module."):
        return name.split("/")[0].split(".")[1:]
    made_up = re.fullmatch(r"node_.*|n\d+(_\d+)?|[A-Z][A-Za-z0-9]*_\d+|aten::.*|\d*", name)
    return [] if made_up else name.split("/")[:-1] or [name]


def _constant(attributes: Attributes, name: str, weights: BinaryIO | None, path: Path) -> Constant:
    kind, offset, size = attributes["element_type"], int(attributes["offset"]), int(attributes["size"])
    dtype = DTYPES.get(kind, "float32")
    if weights and not 0 <= offset <= offset + size <= weights.seek(0, 2):
        raise LoadError(f"{path.stem}.bin is cut short or belongs to another model: {quoted(name)} lies past its end.")

    def read() -> Any:
        if weights is None or kind not in _READABLE:
            return None
        weights.seek(offset)
        return np.frombuffer(weights.read(size), np.dtype(dtype).newbyteorder("<"))

    const = Constant.from_file(attributes.numbers("shape"), dtype, read, name.removesuffix("_compressed"))
    if weights is None:
        const.missing = "it needs values from the .bin file, which is not beside the .xml"
    return const
