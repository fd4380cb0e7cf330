"""Recognising one layer of the author's in the several operators that an exporter made of it.

Each function looks back from a node that was just added, and may add a replacement that reads the idiom's source. The
parts are left alone: they drop out of the list unless something else reads them.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from guiapp.core.sizes import UNKNOWN, Dims, Size
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Constant, Node, Value

_POINTS = (-3.5, -1.25, 0.5, 4.0)
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": math.pow,
    "erf": math.erf,
    "tanh": math.tanh,
    "square": lambda x: x * x,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "softplus": lambda x: math.log1p(math.exp(x)),
    "relu6": lambda x: min(max(x, 0), 6),
    "hard_sigmoid": lambda x: min(max(x / 6 + 0.5, 0), 1),
}
# Each of these activations is the input times a gate.
_GATES: dict[str, Callable[[float], float]] = {
    "silu": _FUNCTIONS["sigmoid"],
    "hard_swish": _FUNCTIONS["hard_sigmoid"],
    "mish": lambda x: math.tanh(_FUNCTIONS["softplus"](x)),
    "gelu": lambda x: (1 + math.erf(x / math.sqrt(2))) / 2,
}
_CURVES = {name: [x * gate(x) for x in _POINTS] for name, gate in _GATES.items()}


def replaced(parts: Iterable[Node], node: Node) -> Node:
    for part in parts:
        part.replacement = node
    return node


def activation(graph: Builder, node: Node) -> Node | None:
    """SiLU, hard swish, Mish or GELU, recognised by its values so that the order of the operators does not matter."""
    if node.function not in ("mul", "div") or not node.inputs:
        return None
    gated = node if len(node.inputs) == 2 else node.source
    if gated.type != "mul":
        return None
    for root in (*gated.inputs, *(side.source for side in gated.inputs if side.type == "with_constant")):
        parts: list[Node] = []
        try:
            values = _curve(node, root, parts)
        except (ArithmeticError, ValueError):
            continue
        for name, curve in _CURVES.items():
            if all(abs(ours - theirs) < 2e-3 for ours, theirs in zip(values, curve, strict=True)):
                by_tanh = name == "gelu" and any(part.function == "tanh" for part in parts)
                return replaced(parts, graph.append("activation", root, function=name, approximate=by_tanh))
    return None


def _curve(value: Value, root: Node, parts: list[Node]) -> Sequence[float]:
    if value is root:
        return _POINTS
    if isinstance(value, Constant):
        if value.scalar is None:
            raise ValueError
        return [value.scalar] * len(_POINTS)
    assert isinstance(value, Node)
    function, operands = _FUNCTIONS.get(value.function), value.operands or value.inputs
    if getattr(value.layer, "alpha", None) is not None or getattr(value.layer, "beta", None) is not None:
        raise ValueError
    if not function or len(parts) > 12 or len(operands) != (1 if value.type == "activation" else 2):
        raise ValueError
    parts.append(value)
    return [*map(function, *(_curve(operand, root, parts) for operand in operands))]


def _chain(node: Node, *functions: str | tuple[str, ...]) -> list[Node] | None:
    """The node and those before it, if they compute these functions, last first. Ends with the source of them all."""
    chain = [node]
    for wanted in functions:
        if node.function not in ((wanted,) if isinstance(wanted, str) else wanted) or not node.fits or not node.tensor:
            return None
        chain.append(node := node.source)
    return chain


def layer_norm(graph: Builder, node: Node) -> Node | None:
    """`(x - mean) / sqrt(mean((x - mean) ** 2) + epsilon)` over one axis."""
    if node.type != "div" or node.source.type != "sub" or len(node.inputs) != 2:
        return None
    centred = node.source
    spread = _chain(node.inputs[1], "sqrt", "add", "reduce", ("pow", "square", "mul"))
    x, mean = centred.source, centred.inputs[-1]
    if not spread or mean.type != "reduce" or mean.source is not x or len(spread[1].inputs) != 1:
        return None
    first: Any = mean.layer
    if first.mode != "mean" or not first.keep_axes or len(first.axes) != 1:
        return None
    same_statistic = spread[2].layer.changed(name=first.name) == first
    if not same_statistic or any(list(part.inputs) != [x, mean] or part.type != "sub" for part in spread[3].inputs):
        return None
    if first.axes[0] not in (-1, len(x.dims) - 1, x.channel_axis if graph.layout == "channels_last" else 1):
        return None
    return replaced(
        [node, centred, mean, *spread],
        graph.append("layer_norm", x, axes=first.axes, affine=False, epsilon=getattr(spread[1].layer, "value", None)),
    )


def reshaped(graph: Builder, node: Node, wanted: Sequence[Size]) -> Node | None:
    """The idioms that end in a reshape."""
    if not node.fits or not node.tensor:
        return None
    x = node.source
    if -1 not in wanted or _fills_one_axis(x, wanted):
        if node.dims == x.dims and _known(x.dims):
            return x
        if x.type == "unsqueeze" and node.dims == x.source.dims and _known(x.dims):
            return x.source
        if len(wanted) == 2 < len(x.dims) and wanted[0] != -1 and node.dims[0] == x.dims[0]:
            return graph.append("flatten", x)
    return _group_norm(graph, node) or _shuffle(graph, node) or _repeat(graph, node) or one_dimensional(graph, node)


def _fills_one_axis(x: Node, wanted: Sequence[Size]) -> bool:
    """False where a fixed number stands for an axis that may vary, as in `view(1, -1)`: the -1 takes up the change."""
    channels = x.dims[x.channel_axis] if x.channel_axis is not None else None
    return wanted[0] == -1 or all(size == -1 or not isinstance(size, int) or size == channels != 1 for size in wanted)


def _known(*shapes: Dims) -> bool:
    return not any(size is UNKNOWN for shape in shapes for size in shape)


def _group_norm(graph: Builder, node: Node) -> Node | None:
    """An instance norm between a reshape to (batch, groups, rest) and one back."""
    chain = _chain(node, "reshape", "group_norm", "reshape")
    if not chain or chain[3].dims != node.dims or len(node.dims) < 3 or getattr(chain[1].layer, "groups", None):
        return None
    x, (batch, groups, *_) = chain[3], chain[1].dims
    if batch != x.dims[0] or not isinstance(groups, int) or x.dims[1] % groups != 0:
        return None
    return replaced(
        chain[:3],
        graph.append(
            "group_norm",
            x,
            groups=groups,
            affine=False,
            epsilon=chain[1].layer.values["epsilon"],
            layout="channels_first",
        ),
    )


# The permutes of six axes that shuffle pixels: the layer, its order, and where the factor stands before the permute.
_SHUFFLES = {
    (0, 1, 4, 2, 5, 3): ("pixel_shuffle", "crd", (2, 3)),
    (0, 3, 4, 1, 5, 2): ("pixel_shuffle", "dcr", (1, 2)),
    (0, 1, 3, 5, 2, 4): ("pixel_unshuffle", "crd", (3, 5)),
    (0, 3, 5, 1, 2, 4): ("pixel_unshuffle", "dcr", (3, 5)),
}


def _shuffle(graph: Builder, node: Node) -> Node | None:
    chain = _chain(node, "reshape", "permute", "reshape")
    found = _SHUFFLES.get(chain[1].layer.values["order"]) if chain else None
    if not chain or not found or len(chain[3].dims) != 4:
        return None
    (type, order, places), parts, x = found, chain[2].dims, chain[3]
    factor = parts[places[0]]
    cells = parts[4:] if type == "pixel_shuffle" else (parts[2] * factor, parts[4] * factor)
    if not isinstance(factor, int) or factor != parts[places[1]]:
        return None
    if cells != x.dims[2:] and (type == "pixel_shuffle" or parts[2::2] != tuple(size // factor for size in x.dims[2:])):
        return None
    result = graph.append(type, x, factor=factor, order=order, layout="channels_first")
    return replaced(chain[:3], result) if result.fits and result.dims[1:] == node.dims[1:] else None


def _unit_axes(shorter: Dims, longer: Dims) -> list[int]:
    """Where an axis of size 1 could have been inserted."""
    return [axis for axis, size in enumerate(longer) if size == 1 and longer[:axis] + longer[axis + 1 :] == shorter]


def _repeat(graph: Builder, node: Node) -> Node | None:
    """Nearest upsampling of one axis: a new axis after it, tiled, and merged with it."""
    chain = _chain(node, "reshape", "tile", ("unsqueeze", "reshape"))
    if not chain or not (tensor := chain[3].tensor) or not _known(tensor.dims):
        return None
    x, rank = chain[3], len(tensor.dims)
    counts = getattr(chain[1].layer, "repeats", ())
    tiled = [axis for axis, count in enumerate(counts) if count != 1]
    if len(counts) != rank + 1 or len(tiled) != 1 or tiled[0] not in _unit_axes(x.dims, chain[2].dims):
        return None
    axis, count = tiled[0] - 1, counts[tiled[0]]
    spatial = range(1, rank - 1) if graph.layout == "channels_last" else range(2, rank)
    if not isinstance(count, int) or axis not in spatial or len(spatial) > 3:
        return None
    if node.dims != tuple(size * count if index == axis else size for index, size in enumerate(x.dims)):
        return None
    scales, parts = [count if index == axis else 1 for index in spatial], chain[:3]
    if x.type == "upsample" and x.operands:
        earlier: Any = x.layer
        scales = [ours * theirs for ours, theirs in zip(scales, earlier.scale, strict=True)]
        x, parts = x.source, [*parts, x]
    result = graph.append("upsample", x, scale=scales)
    result.operands = [x]
    result.scope = [part for part in result.scope if not part.startswith("Repeat")]
    return replaced(parts, result)


_ALONG_AXES = ("kernel", "stride", "dilation", "padding", "output_padding", "output_size")


def one_dimensional(graph: Builder, node: Node) -> Node | None:
    """1-D windows that run as 2-D ones, between the insertion of a unit axis and its removal by `node`."""
    if graph.runtime.id != "tflite":
        # The other formats have 1-D operators, so a 2-D one is the author's choice.
        return None
    if not node.fits or not node.tensor or len(node.dims) != 3 or len(node.source.dims) != 4:
        return None
    for axis in _unit_axes(node.dims, node.source.dims):
        parts: list[Node] = []
        if axis in (1, 2) and _wrapped(node.source, axis, axis - 1, parts, set()):
            if not any(hasattr(part.layer, "kernel") for part in parts):
                return None
            if any(_fixes_batch(each) for part in parts for each in part.inputs) or _fixes_batch(node):
                return None
            for part in parts:
                part.replacement = part.replacement or _lowered(graph, part, axis - 1)
            return replaced([node], _as_rank_three(node.source))
    return None


def _fixes_batch(node: Node) -> bool:
    """A reshape that would move a larger batch into another axis."""
    shape: Any = node.layer.values["shape"] if node.type == "reshape" else ()
    return -1 in shape[1:] and isinstance(shape[0], int)


def _as_rank_three(node: Node) -> Node:
    return node.source if node.type in ("unsqueeze", "reshape") else node.replacement or node


def _on_axis(node: Node, setting: str, index: int) -> Any:
    value = getattr(node.layer, setting, None)
    return value[index] if isinstance(value, tuple) else value


def _wrapped(node: Node, axis: int, index: int, parts: list[Node], seen: set[Node]) -> bool:
    """Whether all ways back from a node lead to an inserted axis that nothing acts on. Lists those ways' nodes."""
    if node in seen:
        return True
    seen.add(node)
    if not node.fits or not node.tensor or len(node.dims) != 4 or node.dims[axis] != 1 or len(seen) > 200:
        return False
    if node.type in ("unsqueeze", "reshape"):
        return axis in _unit_axes(node.source.dims, node.dims)
    if node.replacement and node.replacement.tensor and len(node.replacement.dims) == 3:
        return True
    if hasattr(node.layer, "kernel"):
        idle = _on_axis(node, "kernel", index) == 1 and node.source.dims[axis] == 1 and not node.layer.layout
    elif node.type == "with_constant":
        idle = len(getattr(node.layer, "constant_shape", ())) <= 3 - axis
    else:
        idle = node.type in ("add", "mul") or (node.type == "activation" and "softmax" not in node.function)
    if not idle or node.replacement or not all(_wrapped(source, axis, index, parts, seen) for source in node.inputs):
        return False
    parts.append(node)
    return True


def _lowered(graph: Builder, node: Node, index: int) -> Node:
    changes = {name: _on_axis(node, name, 1 - index) for name in _ALONG_AXES if hasattr(node.layer, name)}
    if isinstance(changes.get("padding"), tuple):
        changes["padding"] = [changes["padding"]]
    return graph.like(node, *map(_as_rank_three, node.inputs), **changes)
