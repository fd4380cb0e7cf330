"""Caffe's `.prototxt` files, as they run in the test phase."""

import re
from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from guiapp.core.errors import LoadError, quoted
from guiapp.core.network import Network
from guiapp.core.sizes import Size
from guiapp.formats.builder import arithmetic, layers, shapes
from guiapp.formats.builder.graphs.checks import check_nesting, check_node_count, damage_reported
from guiapp.formats.builder.graphs.listing import network_of
from guiapp.formats.builder.graphs.operators import (
    ConfigReader,
    GraphReader,
    Options,
    Progress,
    Rule,
    Values,
    unary_rules,
)
from guiapp.formats.builder.values import Constant, Op, Port, Unsupported, Value, computed
from guiapp.formats.files import read_text

_TOKEN = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\w.+-]+|\n|[^\s,;]""")
# The fields that steer only training, or which kernel is used.
_HARMLESS = re.compile(
    r".*filler|engine|param|blobs_lr|weight_decay|loss_weight|propagate_down|include|exclude|phase|force_nd_im2col"
    r"|moving_average_fraction|stable_prod_grad|transpose"
)
_SOURCES = ("input", "data", "imagedata", "memorydata", "hdf5data", "windowdata", "dummydata", "annotateddata")


class _Message(Options):
    """Every field may repeat, so each holds a list."""

    shares: Sequence[bool] = ()
    """For its weights and its bias, whether an earlier layer has them."""

    def one(self, key: str, default: Any = None) -> Any:
        value = self.get(key, [default])[-1]
        if default is not None and isinstance(value, str | _Message) != isinstance(default, str | _Message):
            raise LoadError(f"Line {self.line}: {key} cannot be {quoted(value)}.")
        return value

    def per_axis(self, key: str, default: int | None) -> Any:
        stem = key.removesuffix("_size")
        sides, given = [self.one(f"{stem}_{side}", default) for side in "hw"], self.get(key, [default])
        if f"{stem}_h" not in self and f"{stem}_w" not in self:
            sides = given
        if None in sides:
            raise LoadError(f"Line {self.line}: the layer needs a {key}.")
        return sides[0] if len(set(sides)) == 1 else sides


class _Graph(ConfigReader):
    def ignored(self, op: Op) -> list[str]:
        return [key for key in op.options.unread if not _HARMLESS.fullmatch(key)]

    def reuses_weights(self, op: Op, inputs: Sequence[Value | None]) -> bool:
        return any(op.options.shares[:1])


def read_file(path: Path, progress: Progress | None = None) -> Network:
    net = _parsed(read_text(path))
    entries = net.get("layer", []) + net.get("layers", [])
    if not entries:
        solver = "net" in net or "train_net" in net
        raise LoadError(
            "This is a Caffe solver. Open the file that its net line names."
            if solver
            else "The file has no Caffe layers."
        )
    check_node_count(len(entries))
    with damage_reported("a Caffe model"):
        rules = {(kind := str(entry.one("type"))): _RULES.get(_plain(kind)) for entry in entries}
        graph = _Graph("generic", "channels_first", {kind: rule for kind, rule in rules.items() if rule}, progress)
        dims = net.get("input_dim", [])
        given = [shape["dim"] for shape in net.get("input_shape", [])] or [
            dims[i : i + 4] for i in range(0, len(dims), 4)
        ]
        values: Values = {}
        for index, name in enumerate(net.get("input", [])):
            values[name] = graph.add_input(Port(name, (name,), tuple(given[index]) if index < len(given) else None))
        if unknown := sorted(net.unread - {"name", "force_backward", "state", "debug_info"}):
            raise LoadError(f"A Caffe network has no field {quoted(unknown[0])}.")
        ops = _ops(graph, [entry for entry in entries if _runs_in_test(entry)], values)
        graph.run(ops, values)
        read = {key for op in ops for key in op.inputs}
        ends = [values[port.key] for op in ops for port in op.outputs if port.key not in read]
        return network_of(graph, ends, str(net.one("name") or path.stem))


def _parsed(text: str) -> _Message:
    """Protocol buffers' text form, which can be read without the schema."""
    nested, key, in_list, line = [_Message()], None, False, 1
    for token in _TOKEN.findall(text):
        line += token == "\n"
        if token[0] in "#\n" or (token == ":" and key):
            continue
        if key is None and token in "}>" and len(nested) > 1:
            nested.pop()
        elif key is None and token.isidentifier():
            key = token
        elif key and token == ("]" if in_list else "["):
            key, in_list = None if in_list else key, not in_list
        elif key and (token in "{<" or len(token) > 1 or token.isalnum()):
            value = _Message() if token in "{<" else _scalar(token)
            nested[-1].setdefault(key, []).append(value)
            nested[-1].unread.add(key)
            if isinstance(value, _Message):
                value.line = line
                nested.append(value)
                check_nesting(len(nested))
            key = key if in_list else None
        else:
            raise LoadError(f"Line {line}: {quoted(token)} cannot stand here in a Caffe file.")
    if key or len(nested) > 1:
        raise LoadError(f"The file ends before {key or f'the brace of line {nested[-1].line}'} is complete.")
    return nested[0]


def _scalar(token: str) -> Any:
    if token[0] in "\"'":
        return token[1:-1]
    if re.fullmatch(r"[+-]?\d{1,20}", token):
        return int(token)
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?f?", token):
        return float(token.removesuffix("f"))
    return {"true": True, "false": False}.get(token.lower(), token)


def _plain(kind: str) -> str:
    """One spelling for `InnerProduct` and the older `INNER_PRODUCT`."""
    return kind.replace("_", "").lower()


def _runs_in_test(entry: _Message) -> bool:
    def met(rule: _Message) -> bool:
        return rule.one("phase", "TEST") == "TEST" and "stage" not in rule and rule.one("min_level", 0) <= 0

    return any(map(met, entry["include"])) if "include" in entry else not any(map(met, entry.get("exclude", [])))


def _ops(graph: _Graph, entries: Sequence[_Message], values: Values) -> list[Op]:
    """A layer may write over its input, so each name stands for the latest tensor that has it."""
    latest: dict[Hashable, Hashable] = {name: name for name in values}
    ops: list[Op] = []
    weights: set[str] = set()
    for number, entry in enumerate(entries):
        for group in [key for key in entry if key.endswith("_param")]:
            entry.update(fields := entry.one(group, _Message()))
            entry.unread.update(fields)
        kind, name, tops = str(entry.one("type")), str(entry.one("name", "")), entry.get("top", [])
        if _plain(kind) in _SOURCES:
            for index, top in enumerate(tops):
                latest[top], values[top] = top, _source(graph, entry, index, str(top))
            continue
        if missing := [bottom for bottom in entry.get("bottom", []) if bottom not in latest]:
            raise LoadError(
                f"Line {entry.line}: {quoted(name)} reads {quoted(missing[0])}, which no layer before it makes."
            )
        shared = [each.one("name") if isinstance(each, _Message) else each for each in entry.get("param", [])]
        entry.shares = [each in weights for each in shared]
        weights.update(filter(None, shared))
        inputs = [latest[bottom] for bottom in entry.get("bottom", [])]
        ports = [Port((number, top), () if top in latest else (str(top),)) for top in tops]
        ops.append(Op(kind, inputs, ports, entry, [name] if name else []))
        latest |= {top: (number, top) for top in tops}
    return ops


def _source(graph: _Graph, entry: _Message, index: int, name: str) -> Value:
    if given := entry.get("shape"):
        return graph.add_input(Port(name, (name,), tuple(given[min(index, len(given) - 1)]["dim"])))
    batch = entry.one("batch_size", 1)
    if index:
        return Constant((batch,), "float32")
    sizes = [entry.one("crop_size") or entry.one(side) or entry.one(f"new_{side}") for side in ("height", "width")]
    channels = entry.one("channels") or (3 if entry.one("is_color", True) else 1)
    node = computed(graph.add_input(Port(name, (name,), (batch, channels, *sizes))))
    if "channels" not in entry:
        message = (
            f"The shape of {name} is that of the data set, which is not read. It is taken to have {channels} channels."
        )
        node.layer = node.layer.remarked("guessed_input", message)
    return node


def _conv(type: str, g: GraphReader, m: _Message, *inputs: Value) -> list[Value]:
    """Several inputs go through the same weights."""
    if m.one("axis", 1) != 1:
        raise Unsupported("its channels are not on axis 1")
    window = {"stride": m.per_axis("stride", 1), "padding": m.per_axis("pad", 0), "dilation": m.per_axis("dilation", 1)}
    given = m.one("num_output", 0), m.per_axis("kernel_size", None), m.one("group", 1), type
    bias = bool(m.one("bias_term", True))
    return [
        layers.convolution(g, x, None, *given, bias=bias, **window | ({"tied": True} if index else _bias_apart(m)))
        for index, x in enumerate(inputs)
    ]


def _bias_apart(m: _Message) -> dict[str, Any]:
    """The settings of a layer that shares only its weights, or only its bias."""
    weights, bias = (*m.shares, False, False)[:2]
    return {"extra_params": (weights - bias) * m.one("num_output", 0) * bool(m.one("bias_term", True))}


def _pool(g: GraphReader, m: _Message, x: Value) -> Value:
    mode = {"MAX": "max", 0: "max", "AVE": "avg", 1: "avg"}[m.one("pool") or 0]
    stride, pad = m.per_axis("stride", 1), m.per_axis("pad", 0)
    ceil = all([m.one("round_mode") not in ("FLOOR", 1), m.one("ceil_mode", True)])
    if m.one("global_pooling", False):
        return g.add("global_pool", x, mode=mode)
    kernel, own = m.per_axis("kernel_size", None), {}
    kernels, strides = (each if isinstance(each, list) else [each] * 2 for each in (kernel, stride))
    if ceil and pad == 0 and any(step > taps for step, taps in zip(strides, kernels, strict=True)):
        # Without padding, Caffe keeps a last window that starts beyond the input.
        ceil, pad, own = False, [[0, step - 1] for step in strides], {"count_padding": "no"} if mode == "avg" else {}
    return layers.pool(g, f"{mode}_pool", x, kernel, stride=stride, padding=pad, ceil_mode=ceil, **own)


def _inner_product(g: GraphReader, m: _Message, x: Value) -> Value:
    axis = m.one("axis", 1)
    if not computed(x).tensor and axis == 1:
        x = shapes.flatten(g, x)
    elif x.axis(axis) < x.rank - 1:
        x = shapes.merge_axes(g, x, axis)
    return layers.linear(g, x, None, m.one("num_output", 0), bool(m.one("bias_term", True)), **_bias_apart(m))


def _eltwise(g: GraphReader, m: _Message, *inputs: Value) -> Value:
    function = {"PROD": "mul", 0: "mul", "SUM": "add", 1: "add", "MAX": "maximum", 2: "maximum"}[
        m.get("operation", [1])[-1]
    ]
    factors = m.get("coeff", [1] * len(inputs))
    first, *rest = (arithmetic.times(g, x, factor) for x, factor in zip(inputs, factors, strict=True))
    if all(computed(x).tensor for x in inputs) and any(1 in x.dims[1:] for x in inputs):
        # Caffe does not broadcast.
        first = g.require(first, rest[-1].rank, dict(enumerate(rest[-1].sizes)))
    return g.add(function, first, *rest)


def _scale(function: str, g: GraphReader, m: _Message, x: Value, other: Value | None = None) -> Value:
    """Scale and Bias, whose operand lines up with `axis` and is learned unless it is a second input."""
    axis, count, shifts = x.axis(m.one("axis", 1)), m.one("num_axes", 1), m.one("bias_term", False)
    node = computed(x)
    per_channel = function == "mul" and not other and (axis, count) == (1, 1) and not g.tied
    if per_channel and node.type == "batch_norm" and not node.layer.values["affine"] and m["top"] == m["bottom"]:
        node.layer = node.layer.changed(affine=True, only=None if shifts else "scale")
        return node
    count = other.rank if other else x.rank - axis if count < 0 else count
    shape: list[Size] = [*x.sizes[axis : axis + count], *[1] * (x.rank - axis - count)]
    if not other:
        return g.add("with_constant", x, function="affine" if shifts else function, constant_shape=shape, learned=True)
    added = [*range(axis), *range(axis + count, x.rank)]
    result = g.add(function, x, shapes.unsqueeze(g, other, added) if added else other)
    return g.add("with_constant", result, function="add", constant_shape=shape, learned=True) if shifts else result


def _batch_norm(g: GraphReader, m: _Message, x: Value) -> Value:
    epsilon = m.one("eps", 1e-5)
    if m.one("use_global_stats", True):
        return layers.batch_norm(g, x, None, affine=False, epsilon=epsilon)
    return g.add("layer_norm", x, axes=[0, *range(2, x.rank)], affine=False, epsilon=epsilon)


def _crop(g: GraphReader, m: _Message, x: Value, like: Value) -> Value:
    axes, offsets = range(x.axis(m.one("axis", 2)), x.rank), m.get("offset", [0])
    for axis, offset in zip(axes, offsets * len(axes) if len(offsets) == 1 else offsets, strict=True):
        x = shapes.cut(g, x, axis, offset, like.sizes[axis] + offset)
    # A slice that reaches past the end keeps fewer cells, which Caffe refuses.
    return g.add("activation", x, function="identity", requires=[*[None] * axes.start, *like.sizes[axes.start :]])


def _slice(g: GraphReader, m: _Message, x: Value) -> list[Value]:
    axis, points = m.one("slice_dim", m.one("axis", 1)), m.get("slice_point")
    if not points:
        return shapes.split_evenly(g, x, axis, len(g.op.outputs))
    return [shapes.cut(g, x, axis, start, stop) for start, stop in zip([0, *points], [*points, None], strict=True)]


def _reshape(g: GraphReader, m: _Message, x: Value) -> Value:
    axis, count = m.one("axis", 0), m.one("num_axes", -1)
    start = axis if axis >= 0 else x.rank + axis + 1
    rest = x.sizes[start + count :] if count >= 0 else ()
    return shapes.reshape(g, x, [*x.sizes[:start], *m.one("shape").get("dim", []), *rest], zero_copies=True)


def _lrn(g: GraphReader, m: _Message, x: Value) -> Value:
    if m.one("norm_region", "ACROSS_CHANNELS") != "ACROSS_CHANNELS":
        return shapes.shaped(g, x.sizes, x, axes=[2, 3])
    return g.add(
        "lrn", x, size=m.one("local_size", 5), alpha=m.one("alpha", 1), beta=m.one("beta", 0.75), bias=m.one("k", 1)
    )


def _power(g: GraphReader, m: _Message, x: Value) -> Value:
    for function, key, idle in (("mul", "scale", 1), ("add", "shift", 0), ("pow", "power", 1)):
        x = x if m.one(key, idle) == idle else arithmetic.combine(g, function, x, m.one(key))
    return x


def _relu(g: GraphReader, m: _Message, x: Value) -> Value:
    slope = m.one("negative_slope", 0)
    return arithmetic.leaky_relu(g, x, slope) if slope else arithmetic.unary(g, "relu", x)


def _prelu(g: GraphReader, m: _Message, x: Value) -> Value:
    shape = [1] if m.one("channel_shared", False) else [x.sizes[1], *[1] * (x.rank - 2)]
    return g.add("with_constant", x, function="prelu", constant_shape=shape, learned=True)


def _score(g: GraphReader, m: _Message, *inputs: Value) -> list[Value]:
    """A loss or an accuracy: one number."""
    return [g.opaque(inputs, [1]) for _ in g.op.outputs]


_RULES: dict[str, Rule] = {
    **unary_rules(sigmoid="sigmoid", tanh="tanh", absval="abs", bnll="softplus", exp="exp", log="log", relu6="relu6"),
    **dict.fromkeys(("convolution", "convolutiondepthwise", "depthwiseconvolution"), partial(_conv, "conv")),
    **dict.fromkeys(
        ("softmaxwithloss", "softmaxloss", "euclideanloss", "sigmoidcrossentropyloss", "hingeloss"), _score
    ),
    "accuracy": _score,
    "deconvolution": partial(_conv, "conv_transpose"),
    "pooling": _pool,
    "innerproduct": _inner_product,
    "eltwise": _eltwise,
    "scale": partial(_scale, "mul"),
    "bias": partial(_scale, "add"),
    "batchnorm": _batch_norm,
    "crop": _crop,
    "slice": _slice,
    "reshape": _reshape,
    "lrn": _lrn,
    "power": _power,
    "relu": _relu,
    "prelu": _prelu,
    "elu": lambda g, m, x: arithmetic.unary(g, "elu", x, alpha=m.one("alpha", 1)),
    "softmax": lambda g, m, x: arithmetic.unary(g, "softmax", x, axis=m.one("axis", 1)),
    "dropout": lambda g, m, x: g.add("dropout", x, rate=m.one("dropout_ratio", 0.5)),
    "concat": lambda g, m, *parts: shapes.concat(g, parts, m.one("concat_dim", m.one("axis", 1))),
    "flatten": lambda g, m, x: shapes.merge_axes(g, x, m.one("axis", 1), m.one("end_axis", -1)),
    "permute": lambda g, m, x: shapes.permute(g, x, [*dict.fromkeys([*m.get("order", []), *range(x.rank)])]),
    "split": lambda g, m, x: [x] * len(g.op.outputs),
}
