"""Which of an ONNX file's tensors are parameters. The format does not say, but its writers leave signs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import onnx

from guiapp.formats.builder.graphs.operators import GraphReader
from guiapp.formats.builder.values import Constant, Stored, Value
from guiapp.formats.onnx.tensors import port_of, text_of

# The writers that store equal constants once.
MERGING = re.compile(r"(?i)torch|tf2onnx|keras|quantize|onnxruntime")
# By their names in the schemas, the inputs that hold statistics, a quantisation or a geometry.
NEVER_LEARNED = re.compile(r"(input_)?(mean|var)|.+_(scale|zero_point)|scales|rois?|values|window|boxes|theta")
_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_KIND, _FOLDED = "pkg.torch.export.graph_signature.InputSpec.kind", "pkg.onnxscript.optimizer.folded_from"
_PATH = re.compile(r"(onnx::)?[A-Za-z_]\w*|\w+(\.\w+)+")
_PARAMETER_NAME = re.compile(r"\.\w*(weight|bias)\w*$")
# The words that people have for parameters, in the last part of a path.
_LEARNED = re.compile(r"(?i)weight|bias|gamma|beta|alpha|token|embed|(layer|logit)_?scale|param|quer|latent|^[wb]$")
# The older exporter's names for what it has folded.
_MADE_UP = re.compile(r"onnx::.*|\d+")
_PRODUCTS = ("MatMul", "RNN", "GRU", "LSTM")
_SPREADING = re.compile(r"(index|index_select|gather|embedding|expand|repeat|tile|upsample\w+?)(_\d+)?")
_NORMS = ("Div", "Reshape", "LayerNormalization", "InstanceNormalization")
_WEIGHTED = (
    "Conv", "ConvTranspose", "Gemm", "PRelu", "BatchNormalization", "InstanceNormalization", "GroupNormalization",
    "LayerNormalization",
)  # fmt: skip


def listed_parameters(graph: onnx.GraphProto) -> list[str] | None:
    """The paths of the model's parameters, which PyTorch's newer exporter lists."""
    return re.findall(r"PARAMETER target='([^']+)'", signature) if (signature := _signature(graph)) else None


def _signature(graph: onnx.GraphProto) -> str:
    return next((text_of(entry.value) for entry in graph.metadata_props if entry.key == _SIGNATURE), "")


def mark_plain(graph: onnx.GraphProto, stored: Mapping[str, Constant], listed: list[str]) -> None:
    """A listed parameter is no mask, unless its module holds another kind of tensor that it may be multiplied by."""
    others = re.findall(r"(?:BUFFER|CONSTANT_TENSOR) target='([^']+)'", _signature(graph))
    masking = {path.rpartition(".")[0] for path in others}
    for path in listed:
        if (const := stored.get(path)) and const.stored and path.rpartition(".")[0] not in masking:
            const.stored.is_plain = True


def mark_doubtful(graph: onnx.GraphProto, stored: Mapping[str, Constant]) -> None:
    """PyTorch's older exporter stores buffers as it does parameters, so only a name or a use can vouch for one."""
    unclear = {
        name: holder
        for name, const in stored.items()
        for holder in const.weights
        if isinstance(holder, Stored) and not _LEARNED.search(const.name.rpartition(".")[2])
    }
    normed: set[str] = set()
    for node in graph.node[:] if unclear else ():
        operator, inputs = node.op_type, node.input[:]
        # A norm that the exporter took apart ends with a vector for its scale and one for its shift.
        ends_norm = operator in ("Mul", "Add") and not normed.isdisjoint(inputs)
        for name in unclear.keys() & inputs:
            const = stored[name]
            is_weight = operator in (*_WEIGHTED, *_PRODUCTS) or (ends_norm and const.params in const.dims)
            if operator.endswith(("Normalization", "PRelu")) or (is_weight and _MADE_UP.fullmatch(const.name)):
                del unclear[name]
        if operator in _NORMS or (ends_norm and operator == "Mul"):
            normed.update(node.output)
    for holder in unclear.values():
        holder.may_be_fixed = True


def sort_out(stored: Mapping[str, Constant], infos: Mapping[str, Any], listed: list[str] | None) -> None:
    """Correct what counts among the initialisers of an export from PyTorch."""
    paths = tuple(listed or ())
    for name, const in stored.items():
        notes = {entry.key: entry.value for entry in infos[name].metadata_props[:]} if name in infos else {}
        if _FOLDED in notes and listed is not None:
            sources = [source.strip(" '") for source in text_of(notes[_FOLDED])[1:-1].split(",")]
            learned = any(source.startswith(paths) for source in sources)
            if const.stored:
                # A table that is looked up is stored at the size of the result, and a source may be stored too.
                const.stored.may_be_fixed = any(
                    _SPREADING.fullmatch(source) or (source in stored and source in paths) for source in sources
                )
        elif _KIND in notes:
            learned = notes[_KIND] == "PARAMETER"
        else:
            # The older exporter writes a plain number as an operator, so a stored one comes from the model's own.
            if listed is not None or const.weights or not _PATH.fullmatch(const.name):
                continue
            learned = True
        if not learned:
            const.weights, const.is_fixed = {}, True
        elif "float" in const.dtype and not const.weights and 0 not in const.dims:
            holder = Stored(lambda: None, const.dtype)
            holder.is_plain, const.weights = True, {holder: 1}


def merged_parameter(names_modules: bool, graph: GraphReader, attributes: Any, x: Value) -> Value:
    """PyTorch's older exporter stores equal tensors once, and makes each of the others with an Identity."""
    if not isinstance(x, Constant):
        return x
    if names_modules and str(graph.op.outputs[0].key).startswith("onnx::"):
        # Under a name of its own making, it may also be a copy of one parameter for a second use.
        graph.ledger.copied.update(x.weights)
        return x
    return replace(x, weights={object(): count for count in x.weights.values()})


def has_weights_in_nodes(graph: onnx.GraphProto) -> bool:
    """Paddle's exporter keeps parameters in Constant operators, which in other files hold what is not learned."""
    constants = {name for node in graph.node if node.op_type == "Constant" for name in node.output}
    weighted = (node for node in graph.node if node.op_type in (*_WEIGHTED, "MatMul"))
    return any(not constants.isdisjoint(node.input[1:2]) for node in weighted)


def weights_among_inputs(graph: onnx.GraphProto, inputs: Iterable[Any]) -> set[str]:
    """An export without parameters lists them as inputs. Those have a parameter's name, or only serve as weights."""
    ports = [port_of(info.name, info) for info in inputs]
    candidates = {str(port.key) for port in ports if port.shape and all(isinstance(size, int) for size in port.shape)}
    if not candidates:
        return candidates
    stored = {tensor.name for tensor in graph.initializer}
    if any(node.op_type in _WEIGHTED and not stored.isdisjoint(node.input[1:2]) for node in graph.node):
        return set()
    origins = {name: name for name in candidates}
    weights: set[str] = set()
    data: set[str] = set()
    for node in graph.node:
        for position, name in enumerate(node.input):
            if origin := origins.get(name):
                if node.op_type in ("Identity", "Transpose") and node.output:
                    origins[node.output[0]] = origin
                else:
                    (weights if position and node.op_type in _WEIGHTED else data).add(origin)
    return (weights - data) | set(filter(_PARAMETER_NAME.search, candidates))
