"""From the nodes of a followed graph to the list that people see."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from guiapp.core.errors import LoadError
from guiapp.core.layer import Layer
from guiapp.core.layers.opaque import Opaque
from guiapp.core.layers.pooling import GlobalPool
from guiapp.core.layers.windowed import Windowed
from guiapp.core.memo import memo_for
from guiapp.core.network import Network
from guiapp.core.running import with_extras_anchored
from guiapp.core.sizes import Dims, Shape
from guiapp.core.stored import contradicts
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.empties import may_be_empty
from guiapp.formats.builder.naming import module_path, readable, short_names
from guiapp.formats.builder.values import Node, Value, stored_shape, weights_in

_BIASED = ("conv", "depthwise_conv", "conv_transpose", "linear")


def network_of(graph: Builder, outputs: Sequence[Value], name: str, blank_biases: bool = False) -> Network:
    """`blank_biases` is for formats that give a layer a bias of zeros and add its real one afterwards."""
    results = [value for value in outputs if isinstance(value, Node)]
    # A branch that leads to no output is still the author's.
    windows = [
        node
        for node in graph.nodes.values()
        if (node.aliases and not node.replacement and isinstance(node.layer, Windowed))
        or (graph.authored and node.params)
    ]
    nodes = _needed(graph, results + windows)
    if not nodes:
        raise LoadError("The model has no input tensor.")
    if not graph.authored:
        nodes = _folded(graph, nodes, results, blank_biases)
        _allow_empty(graph, nodes)
    listed = set(nodes)
    for node in graph.nodes.values():
        if node.aliases and node not in listed and (replacement := _replacement(node, listed)):
            replacement.aliases += node.aliases
    for node in nodes:
        _as_global_pool(graph, node)
    if len(results) < len(outputs):
        message = "An output of the model that is a constant is left out."
        nodes[-1].layer = nodes[-1].layer.remarked("other_values", message)
    names = short_names(nodes)
    disputed: set[Node] = set()
    layers = tuple([_final(graph, node, names, disputed) for node in nodes])
    ends = tuple([names[end] for result in results if (end := _replacement(result, listed))])
    network = Network(layers, readable(name)[:200], graph.runtime.id, graph.layout).with_outputs(ends)
    memo_for(network).alike = graph.alike
    return with_extras_anchored(network)


def _needed(graph: Builder, ends: Sequence[Node]) -> list[Node]:
    needed, nodes = {end.name for end in ends}, []
    for name, node in reversed(graph.nodes.items()):
        if name in needed or not node.inputs:
            nodes.append(node)
            needed.update(node.needs)
    return nodes[::-1]


def _allow_empty(graph: Builder, nodes: Sequence[Node]) -> None:
    """No layer may give an empty tensor, but a runtime takes one unless a later layer needs its cells."""
    if not graph.emptied:
        return
    harmless = set(may_be_empty(graph.nodes, graph.nodes.keys() - {node.name for node in nodes}))
    for node in graph.emptied:
        if node.type != "slice" or node in harmless:
            reason = "its result has no cells"
            node.layer = Opaque(name=node.name, operator=node.type, params=0, multiplies="no", reason=reason)


def _replacement(node: Node | None, listed: Container[Node]) -> Node | None:
    seen = set()
    while node and node not in listed and node not in seen:
        seen.add(node)
        node = node.replacement
    return node if node in listed else None


def _folded(graph: Builder, nodes: list[Node], ends: Sequence[Node], blank_biases: bool) -> list[Node]:
    """Without the nodes that only apply the bias, scale or shift of the layer before them."""
    readers = Counter([*ends, *(source for node in nodes for source in node.inputs)])
    hosts: dict[Node, Node] = {}
    seen: set[object] = set()
    for node in nodes:
        if hosts:
            node.inputs = [hosts.get(source, source) for source in node.inputs]
        if node.type != "with_constant":
            continue
        host, holders = node.source, weights_in(node.operands).keys()
        # A layer counts all of its weights or none, so it takes in only a constant that counts as they do.
        alike = not holders or (holders <= seen if host.layer.tied else getattr(node.layer, "learned", False))
        seen.update(holders)
        if alike and node.fits and readers[host] == 1 and host.tensor and not node.layer.guards:
            last = (host.layer.layout or graph.layout) == "channels_last"
            if changes := _absorbing(host, node, last, blank_biases):
                host.layer = host.layer.unchecked(**changes, remarks=(*host.layer.remarks, *node.layer.remarks))
                hosts[node] = node.replacement = host
                readers[host] = readers[node]
                host.note_stored(node.stored)
    return [node for node in nodes if node not in hosts]


def _absorbing(host: Node, node: Node, channels_last: bool, blank_biases: bool) -> dict[str, Any] | None:
    layer: Any = host.layer
    rank, shape = len(host.dims), getattr(node.layer, "constant_shape", ())
    if not rank or len(shape) > rank or not host.fits:
        return None
    if layer.type == "with_constant":
        pair = (layer.function, node.function) == ("mul", "add") and layer.constant_shape == shape
        # Two plain numbers stay two layers, which keep their values.
        pair = pair and layer.value is None and not layer.params
        return (
            {"function": "affine", "constant_first": False}
            if pair and layer.learned == getattr(node.layer, "learned", None)
            else None
        )
    if layer.type == "layer_norm":
        axes = [axis % rank for axis in layer.axes]
    else:
        axes = [rank - 1 if channels_last or layer.type == "linear" else 1]
    if (1,) * (rank - len(shape)) + shape != tuple(size if axis in axes else 1 for axis, size in enumerate(host.dims)):
        return None
    if layer.type in _BIASED and node.function == "add" and (blank_biases or not layer.bias):
        return {"bias": True}
    if layer.type in ("layer_norm", "group_norm") and node.function in ("mul", "add"):
        if not layer.affine:
            return {"affine": True, "only": "scale" if node.function == "mul" else "shift"}
        if layer.only == "scale" and node.function == "add":
            return {"only": None}
    return None


def _as_global_pool(graph: Builder, node: Node) -> None:
    layer: Any = node.layer
    if layer.type == "reduce" and layer.mode in ("mean", "max") and node.fits and (tensor := node.source.tensor):
        rank, first = len(tensor.dims), graph.layout == "channels_first"
        usual = tuple(range(2, rank) if first else range(1, rank - 1))
        if usual and tensor.spatial == usual == tuple(sorted(axis % rank for axis in layer.axes)):
            mode = "avg" if layer.mode == "mean" else "max"
            node.layer = GlobalPool(name=layer.name, mode=mode, keep_axes=layer.keep_axes)


def _final(graph: Builder, node: Node, names: dict[Node, str], disputed: set[Node]) -> Layer:
    layer, name = node.layer, names[node]
    if layer.references:
        layer = layer.rewired({old: names[_replacement(graph.nodes[old], names) or node] for old in layer.references})
    changes: dict[str, Any] = {}
    if node.type == "squeeze" and not layer.values["axes"] and not _all_numbers(node.source):
        # Which axes go is open, so the file's shape and ours can both be right.
        disputed.add(node)
    elif disputed and not disputed.isdisjoint(node.inputs):
        # One wrong shape makes all later ones differ. It is reported where it begins.
        if node.stored is None or not node.tensor or contradicts(node.stored, node.dims):
            disputed.add(node)
    elif (
        node.stored is not None
        and node.tensor
        and node.fits
        and not layer.stored
        and contradicts(node.stored, node.dims)
    ):
        disputed.add(node)
        stored = tuple(size if isinstance(size, int) else None for size in node.stored)
        changes["stored"] = (*(_numbers(source.dims) for source in node.inputs), stored)
    aliases = [alias for alias in dict.fromkeys(node.aliases) if alias != name and alias and alias.isprintable()]
    inputs = tuple([names[source] for source in node.inputs])
    return layer.unchecked(
        name=name, inputs=inputs, module=layer.module or module_path(node), aliases=tuple(aliases), **changes
    )


def _all_numbers(node: Node) -> bool:
    return node.tensor is not None and all(isinstance(size, int) for size in node.dims)


def _numbers(dims: Dims) -> Shape:
    return stored_shape(dims) or ()
