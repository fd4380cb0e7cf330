"""Darknet's `.cfg` files, by the rules of its `parser.c` as the YOLOv4 fork has them."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from guiapp.core.errors import LoadError, quoted
from guiapp.core.network import Network
from guiapp.core.notation import listed
from guiapp.core.sizes import Size, differ, product
from guiapp.formats.builder import arithmetic, layers, shapes
from guiapp.formats.builder.graphs.checks import check_node_count, damage_reported
from guiapp.formats.builder.graphs.listing import network_of
from guiapp.formats.builder.graphs.operators import ConfigReader, GraphReader, Options, Progress, Rule, Values
from guiapp.formats.builder.values import Op, Port, Unsupported, Value, computed
from guiapp.formats.files import read_text

# The keys that steer only training, or how boxes are decoded afterwards.
_HARMLESS = re.compile(
    r"batch|subdivisions|momentum|decay|learning_rate.*|burn.*|max_.*|min_.*|policy|steps?|scales|power|gamma|adam|B[12]|eps"
    r"|angle|saturation|exposure|hue|aspect|flip|blur|mosaic.*|mixup|cutmix|letter_box|label_smooth_eps|sgdr_.*|ema_alpha"
    r"|loss_scale|use_cuda_graph|optimized_memory|workspace.*|show_receptive_field|adversarial_lr|attention|gaussian_noise"
    r"|stopbackward|onlyforward|dont.*|train_only_bn|grad_centr|stream|wait_stream|clip|dropblock.*|noloss|flipped|shift"
    r"|anchors|jitter|random|resize.*|.*thresh.*|.*_normalizer|iou_loss|nms_kind|beta_nms|scale_x_y|new_coords|rescore"
    r"|.*_scale|bias_match|absolute|softmax|sqrt|max|focal_loss|objectness_smooth|counters_per_class|yolo_point|forced|type"
    r"|seen"
)
_ACTIVATIONS: dict[str, dict[str, Any]] = {
    **{name: {"function": name} for name in ("relu", "relu6", "elu", "selu", "gelu", "mish", "tanh")},
    **{name: {"function": "other"} for name in ("loggy", "relie", "ramp", "plse", "stair", "lhtan", "hard_mish")},
    "logistic": {"function": "sigmoid"},
    "swish": {"function": "silu"},
    "hardtan": {"function": "hard_tanh"},
    "leaky": {"function": "leaky_relu", "slope": 0.1},
    "revleaky": {"function": "leaky_relu", "slope": 0.1},
}
_HEADS = ("yolo", "gaussian_yolo", "region", "detection")
_SPELLINGS = {
    "convolutional": "conv", "max": "maxpool", "avg": "avgpool", "conn": "connected", "soft": "softmax",
    "local_avg": "local_avgpool", "network": "net", "silence": "empty",
}  # fmt: skip


class _Section(Options):
    kind: str

    def numbers(self, key: str, kind: type = int) -> list[Any]:
        try:
            return [kind(item) for item in self.get(key, "").split(",") if item]
        except ValueError:
            wanted = "whole numbers" if kind is int else "numbers"
            raise LoadError(
                f"Line {self.line}: {key} in [{self.kind}] takes {wanted}, not {quoted(self[key])}."
            ) from None

    def number(self, key: str, default: Any) -> Any:
        return (self.numbers(key, type(default)) or [default])[0]

    def strides(self) -> list[int]:
        stride = self.number("stride", 1)
        return [self.number(key, stride) for key in ("stride_y", "stride_x")]


def read_file(path: Path, progress: Progress | None = None) -> Network:
    net, *sections = _sections(read_text(path))
    with damage_reported("a Darknet model"):
        graph = ConfigReader(
            "generic", "channels_first", {kind: partial(_follow, rule) for kind, rule in _RULES.items()}, progress
        )
        sizes = [net.number(key, 0) for key in ("channels", "height", "width")]
        shape = (1, *sizes) if all(sizes) else (1, net.number("inputs", 0))
        if min(shape) < 1:
            raise LoadError(f"Line {net.line}: [net] needs a width, a height and channels above 0.")
        values: Values = {-1: graph.add_input(Port(-1, ("input",), shape))}
        net.get("inputs")
        _mention_unread(net, values[-1])
        graph.run([_op(index, section) for index, section in enumerate(sections)], values)
        heads = [index for index, section in enumerate(sections) if section.kind in _HEADS]
        return network_of(graph, [values[index] for index in dict.fromkeys([*heads, len(sections) - 1])], path.stem)


def _sections(text: str) -> list[_Section]:
    sections: list[_Section] = []
    for number, written in enumerate(text.splitlines(), 1):
        line = "".join(re.split("[#;]", written)[0].split())
        key, equals, value = line.partition("=")
        if re.fullmatch(r"\[.+\]", line):
            sections.append(section := _Section())
            section.kind, section.line = _SPELLINGS.get(kind := line[1:-1].lower(), kind), number
            check_node_count(len(sections))
        elif equals and sections:
            # Of two lines with one key, Darknet takes the first.
            key = f"a second {key}" if sections[-1].setdefault(key, value) != value else key
            sections[-1].setdefault(key, value)
            sections[-1].unread.add(key)
        elif line:
            raise LoadError(f"Line {number}: a Darknet file has [sections] and key=value, not {quoted(written)}.")
    if not sections or sections[0].kind != "net":
        raise LoadError("This is not a Darknet model: it does not begin with [net].")
    return sections


def _op(index: int, section: _Section) -> Op:
    named = section.numbers("layers" if section.kind == "route" else "from")
    others = [number + index * (number < 0) for number in named]
    for number, other in zip(named, others, strict=True):
        if not 0 <= other < index:
            raise LoadError(
                f"Line {section.line}: layer {index} reads {number}, which is not one of the layers before it."
            )
    if not others and section.kind in ("route", "shortcut", "sam", "scale_channels"):
        raise LoadError(f"Line {section.line}: [{section.kind}] does not say which layers it reads.")
    name = f"{section.kind}{index}"
    inputs = others if section.kind == "route" else [index - 1, *others]
    return Op(section.kind, inputs, [Port(index, (name + ":output",))], section, [name])


def _follow(rule: Rule, g: GraphReader, s: _Section, *inputs: Value) -> Value:
    result: Any = rule(g, s, *inputs)
    name = s.get("activation", "logistic" if s.kind in ("conv", "connected", "local") else "linear")
    if name in _ACTIVATIONS:
        result = arithmetic.fused(g, x=result, **_ACTIVATIONS[name])
    elif name != "linear":
        result = g.opaque([result], result.sizes, operator="activation")
        s.unread.add(f"the activation {quoted(name)}")
    _mention_unread(s, result)
    return computed(result)


def _mention_unread(section: _Section, value: Value) -> None:
    if keys := sorted(key for key in section.unread if not _HARMLESS.fullmatch(key.removeprefix("a second "))):
        message = f"[{section.kind}] on line {section.line} sets {listed(keys)}, which is not followed."
        computed(value).layer = computed(value).layer.remarked("not_followed", message)


def _normalised(g: GraphReader, s: _Section, make: Any, **shared: Any) -> Value:
    """A batch norm's shift takes the place of the bias."""
    normalises = any([s.number("batch_normalize", 0), s.number("cbn", 0)])
    result: Value = make(bias=not normalises, **shared)
    return layers.batch_norm(g, result, None, **shared) if normalises else result


def _blurred(g: GraphReader, s: _Section, x: Value) -> Value:
    """With antialiasing, a fixed blur takes the stride."""
    if not (kind := s.number("antialiasing", 0)):
        return x
    window = {"kernel": 2} if kind == 2 else {"kernel": 3, "padding": 1}
    return g.add("depthwise_conv", x, stride=layers.per_axis(s.strides()), bias=False, tied=True, **window)


def _conv(g: GraphReader, s: _Section, x: Value) -> Value:
    size, padding, dilation = s.number("size", 1), s.number("padding", 0), s.number("dilation", 1)
    padding, dilation = size // 2 if s.number("pad", 0) else padding, dilation if size > 1 else 1
    # The size is worked out without the dilation, and the windows start as with it.
    before = padding * dilation
    after = 2 * padding + (size - 1) * (dilation - 1) - before
    window: dict[str, Any] = {"dilation": dilation, "padding": layers.paired([before] * 2, [after] * 2)}
    window["stride"] = 1 if s.number("antialiasing", 0) else s.strides()
    make = partial(layers.convolution, g, x, None, s.number("filters", 1), size, s.number("groups", 1), **window)
    return _blurred(g, s, _normalised(g, s, make, tied=bool(s.numbers("share_index"))))


def _pool(type: str, g: GraphReader, s: _Section, x: Value) -> Value:
    if s.number("maxpool_depth", 0):
        return shapes.shaped(g, (x.sizes[0], s.number("out_channels", 1), *x.sizes[2:]), x, axes=[1])
    size = s.number("size", s.number("stride", 1))
    total = s.number("padding", size - 1)
    own = {"count_padding": "no"} if type == "avg_pool" else {}
    padding = layers.paired([total // 2] * 2, [total - total // 2] * 2)
    stride = 1 if s.number("antialiasing", 0) else s.strides()
    return _blurred(g, s, layers.pool(g, type, x, size, stride=stride, padding=padding, **own))


def _route(g: GraphReader, s: _Section, *parts: Value) -> Value:
    groups, chosen = s.number("groups", 1), s.number("group_id", 0)
    parts = tuple([shapes.split_evenly(g, part, 1, groups)[chosen] for part in parts]) if groups > 1 else parts
    return shapes.concat(g, parts, 1)


def _shortcut(g: GraphReader, s: _Section, x: Value, *others: Value) -> Value:
    """The output has the shape of the layer before, whatever is added to it."""
    weighted: Any = {"none": 0, "per_channel": x.dims[1]}.get(s.get("weights_type", "none"), 1) * (len(others) + 1)
    s.get("weights_normalization")
    if any(differ(*pair) for other in others for pair in zip(x.dims[2:], other.dims[2:], strict=True)):
        reason = "it adds maps of different sizes, which the forks of Darknet do differently"
        return g.opaque([x, *others], x.sizes, params=weighted, reason=reason)
    # Only the channels that both have are added.
    fitted = [
        shapes.pad(g, each, [(0, 0), (0, x.sizes[1] - each.sizes[1]), (0, 0), (0, 0)])
        if differ(x.dims[1], each.dims[1])
        else each
        for each in others
    ]
    result = g.add("add", x, *fitted)
    return g.add("with_constant", result, learned=True, params=weighted) if weighted else result


def _upsample(g: GraphReader, s: _Section, x: Value) -> Value:
    stride, factor = s.number("stride", 2), s.number("scale", 1.0)
    if stride < 0:
        raise Unsupported("its stride is negative")
    return arithmetic.times(g, g.add("upsample", x, scale=stride), factor)


def _reorg(g: GraphReader, s: _Section, x: Value) -> Value:
    stride, (batch, channels, *sizes) = s.number("stride", 1), x.sizes
    if extra := s.number("extra", 0):
        return shapes.shaped(g, (batch, product(x.sizes[1:]) + extra), x)
    if s.number("reverse", 0):
        return shapes.shaped(g, (batch, channels // stride**2, *(size * stride for size in sizes)), x)
    return shapes.shaped(g, (batch, channels * stride**2, *(size // stride for size in sizes)), x)


def _head(g: GraphReader, s: _Section, x: Value) -> Value:
    """It keeps the shape, and needs so many values for each box."""
    boxes, classes = s.number("num", 1), s.number("classes", 1 if s.kind == "detection" else 20)
    if s.kind == "detection":
        wanted: Size = s.number("side", 7) ** 2 * ((1 + s.number("coords", 1)) * boxes + classes)
        x = _flat(g, x)
    else:
        coordinates = s.number("coords", 8 if s.kind == "gaussian_yolo" else 4)
        wanted = (len(s.numbers("mask")) or boxes) * (coordinates + 1 + classes)
    return g.add("activation", g.require(x, sizes={1: wanted}) if computed(x).tensor else x, function="other")


def _flat(g: GraphReader, x: Value) -> Value:
    return x if computed(x).tensor and x.rank == 2 else shapes.flatten(g, x)


def _softmax(g: GraphReader, s: _Section, x: Value) -> Value:
    if s.number("groups", 1) != 1 or s.number("temperature", 1.0) != 1:
        return shapes.shaped(g, (x.sizes[0], product(x.sizes[1:])), x)
    return arithmetic.unary(g, "softmax", _flat(g, x), axis=1)


def _crop(g: GraphReader, s: _Section, x: Value) -> Value:
    result = g.add(
        "crop", x, output_size=layers.per_axis([s.number(f"crop_{side}", 1) for side in ("height", "width")])
    )
    return result if s.number("noadjust", 0) else g.add("with_constant", result, function="affine")


def _gate(g: GraphReader, s: _Section, x: Value, other: Value) -> Value:
    s.get("scale_wh")
    return g.add("mul", other, x)


_RULES: dict[str, Rule] = {
    "conv": _conv,
    "maxpool": partial(_pool, "max_pool"),
    "local_avgpool": partial(_pool, "avg_pool"),
    "avgpool": lambda g, s, x: g.add("global_pool", x),
    "connected": lambda g, s, x: _normalised(g, s, partial(layers.linear, g, _flat(g, x), None, s.number("output", 1))),
    "route": _route,
    "shortcut": _shortcut,
    "upsample": _upsample,
    "softmax": _softmax,
    "crop": _crop,
    "batchnorm": lambda g, s, x: layers.batch_norm(g, x, None),
    "dropout": lambda g, s, x: g.add("dropout", x, rate=s.number("probability", 0.2)),
    **dict.fromkeys(("activation", "cost", "empty"), lambda g, s, x: x),
    **dict.fromkeys(("sam", "scale_channels"), _gate),
    **dict.fromkeys(("reorg", "reorg3d"), _reorg),
    **dict.fromkeys(_HEADS, _head),
}
