"""OpenVINO's operations in the builder's terms."""

from functools import partial
from typing import Any

from guiapp.core.sizes import differ, smaller
from guiapp.formats.builder import arithmetic, layers, patches, sequences, shapes
from guiapp.formats.builder.graphs.operators import GraphReader, Options, Result, Rule, binary_rules, unary_rules
from guiapp.formats.builder.values import (
    Constant,
    Node,
    Unsupported,
    Value,
    axis_of,
    constant,
    scalars,
    sizes,
)

DTYPES = {
    "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64", "i4": "int8", "i8": "int8",
    "i16": "int16", "i32": "int32", "i64": "int64", "u1": "uint8", "u4": "uint8", "u8": "uint8", "u16": "uint16",
    "u32": "uint32", "u64": "uint64", "boolean": "bool", "bool": "bool",
}  # fmt: skip
_PAD_MODES = {"constant": "zeros", "edge": "replicate", "reflect": "reflect", "symmetric": "symmetric"}
_RESIZE_MODES = {"linear_onnx": "linear", "bilinear_pillow": "linear", "bicubic_pillow": "cubic"}


# Attributes that change only a precision or the type of an index, and the values for which the others change nothing.
HARMLESS: dict[str, tuple[str, ...] | None] = {
    **dict.fromkeys(("output_type", "index_element_type", "levels", "destination_type", "allow_axis_skip")),
    **dict.fromkeys(("m_pythondiv", "pads_begin", "pads_end", "exclude-pad", "exclude_pad", "cube_coeff")),
    **dict.fromkeys(("normalize_variance", "detect_negative", "detect_positive"), ("true", "1")),
    "auto_broadcast": ("numpy", "none", "explicit"),
    "mode": ("xnor-popcount", "half_to_even"),
    "across_channels": ("false", "0"),
}


class Attributes(Options):
    opset: int
    is_standard: bool

    def numbers(self, name: str) -> list[int]:
        return [int(item) for item in self.get(name, "").split(",") if item.strip()]

    def flag(self, name: str, default: bool = False) -> bool:
        return self[name].lower() in ("true", "1") if name in self else default

    def real(self, name: str) -> float | None:
        return float(self[name]) if name in self else None

    def word(self, name: str, default: str) -> str:
        return str(self.get(name, default)).lower()


def _window(a: Attributes) -> dict[str, Any]:
    padding: Any = a.word("auto_pad", "explicit")
    if padding in ("explicit", "notset"):
        before, after = a.numbers("pads_begin"), a.numbers("pads_end")
        if min(before + after, default=0) < 0:
            raise Unsupported("its padding is negative")
        padding = layers.paired(before, after)
    return {"stride": a.numbers("strides") or 1, "dilation": a.numbers("dilations"), "padding": padding}


def _weights(g: GraphReader, weights: Value, grouped: bool) -> tuple[int, int, int, list[int]]:
    """The groups, the two channel counts over all groups, and the kernel."""
    groups, first, second, *kernel = [1] * (not grouped) + g.shape(constant(weights))
    return groups, groups * first, groups * second, kernel


def _conv(grouped: bool, g: GraphReader, a: Attributes, x: Value, weights: Value) -> Value:
    groups, outputs, inputs, kernel = _weights(g, weights, grouped)
    result = layers.convolution(g, x, inputs, outputs, kernel, groups, bias=False, **_window(a), **g.counting(weights))
    return g.mark_zeros(result, weights)


def _binary_conv(g: GraphReader, a: Attributes, x: Value, weights: Value) -> Value:
    _, outputs, inputs, kernel = _weights(g, weights, False)
    return layers.convolution(
        g, x, inputs, outputs, kernel, 1, "binary_conv", pad_value=float(a.get("pad_value", 0)), **_window(a)
    )


def _transposed(
    grouped: bool, g: GraphReader, a: Attributes, x: Value, weights: Value, shape: Value | None = None
) -> Value:
    groups, inputs, outputs, kernel = _weights(g, weights, grouped)
    window = _window(a) | {"output_padding": a.numbers("output_padding"), "bias": False} | g.counting(weights)
    if shape:
        window["output_size"] = sizes(shape)
    return g.mark_zeros(layers.convolution(g, x, inputs, outputs, kernel, groups, "conv_transpose", **window), weights)


def _with_indices(g: GraphReader, result: Value) -> Result:
    # It says from which axis the indices count.
    g.op.options.get("axis")
    return g.with_indices(result, g.op.outputs[-1].dtype or "int64")


def _pool(type: str, g: GraphReader, a: Attributes, x: Value) -> Result:
    rounding = a.word("rounding_type", "floor")
    settings = _window(a) | {"ceil_mode": rounding != "floor", "textbook": rounding == "ceil_torch"}
    if type == "avg_pool":
        settings["count_padding"] = "no" if a.flag("exclude-pad", a.flag("exclude_pad")) else "yes"
    return _with_indices(g, layers.pool(g, type, x, a.numbers("kernel"), **settings))


def _adaptive_pool(mode: str, g: GraphReader, a: Attributes, x: Value, shape: Value) -> Result:
    wanted = layers.per_axis(sizes(shape))
    return _with_indices(g, g.add("adaptive_pool", x, mode=mode, output_size=wanted))


def _interpolate(g: GraphReader, a: Attributes, x: Value, *given: Value) -> Value:
    before, after = a.numbers("pads_begin"), a.numbers("pads_end")
    if any(before + after):
        if a.opset < 4:
            raise Unsupported("it pads before it resizes")
        # Lists that are too short are filled up with zeros.
        rank = len(x.dims)
        x = shapes.pad(g, x, list(zip((before + [0] * rank)[:rank], (after + [0] * rank)[:rank], strict=True)))
    mode, by_scale = a.word("mode", "nearest"), a.word("shape_calculation_mode", "sizes") == "scales"
    if a.opset < 4:
        coordinates = "align_corners" if a.flag("align_corners", True) else "asymmetric"
        settings = layers.sampling(mode, coordinates, "simple", a.flag("antialias"))
        return layers.resize(g, x, scalars(given[0]), False, a.numbers("axes"), **settings)
    # Version 4 takes both sizes and scales, and version 11 only the one that counts.
    wanted, *axes = given if a.opset >= 11 else (given[by_scale], *given[2:])
    coordinates = a.word("coordinate_transformation_mode", "half_pixel")
    if mode.endswith("pillow") and coordinates != "half_pixel":
        raise Unsupported("it resizes as Pillow does, but at other positions")
    settings = layers.sampling(
        _RESIZE_MODES.get(mode, mode),
        coordinates,
        a.word("nearest_mode", "round_prefer_floor"),
        a.flag("antialias") or mode.endswith("pillow"),
    )
    if (coefficient := a.real("cube_coeff")) not in (None, -0.75) and settings["mode"] == "cubic":
        settings["cubic_coefficient"] = coefficient
    return layers.resize(g, x, scalars(wanted), by_scale, g.numbers(axes[0]) if axes else None, **settings)


def _batch_norm(g: GraphReader, a: Attributes, *inputs: Value) -> Value:
    # Files of version 1 exist with the data first and with it third.
    x = next((value for value in inputs if isinstance(value, Node)), inputs[0])
    shared = g.counting(*[value for value in inputs if value is not x][:2])
    return layers.batch_norm(g, x, g.shape(constant(inputs[1]))[0], epsilon=a.real("epsilon"), **shared)


def _mvn(g: GraphReader, a: Attributes, x: Value, given: Value | None = None) -> Value:
    rank = len(x.dims)
    axes = g.numbers(given) if given else a.numbers("reduction_axes") or [*range(2 - a.flag("across_channels"), rank)]
    if rank > 3 and sorted(axis_of(axis, rank) for axis in axes) == [*range(2, rank)]:
        result = g.add("group_norm", x, affine=False, epsilon=a.real("eps"))
    else:
        result = g.add("layer_norm", x, axes=axes, affine=False, epsilon=a.real("eps"))
    outside = a.word("eps_mode", "") == "outside_sqrt"
    return g.changes_values(result, "It adds its epsilon outside the square root.") if outside else result


def _normalise(g: GraphReader, a: Attributes, x: Value, axes: Value) -> Value:
    # Its epsilon bounds the sum of the squares, and the core's bounds the root of that.
    epsilon = float(a.get("eps", 0)) ** 0.5
    result = g.add("layer_norm", x, axes=g.numbers(axes), statistic="length", affine=False, epsilon=epsilon)
    return (
        g.changes_values(result, "It adds its epsilon to the squares.") if a.word("eps_mode", "") == "add" else result
    )


def _lrn(g: GraphReader, a: Attributes, x: Value, axes: Value) -> Value:
    constants = {key: a.real(key) for key in ("alpha", "beta", "bias") if key in a}
    return g.add("lrn", x, size=int(a["size"]), **constants) if g.numbers(axes) == [1] else g.opaque([x], x.sizes)


def _pad(g: GraphReader, a: Attributes, x: Value, before: Value, after: Value, value: Value | None = None) -> Value:
    pairs = list(zip(sizes(before), sizes(after), strict=True))
    return shapes.pad(g, x, pairs, _PAD_MODES[a.word("pad_mode", "constant")], value)


def _slice(
    g: GraphReader, a: Attributes, x: Value, starts: Value, stops: Value, steps: Value, given: Value | None = None
) -> Value:
    ends = zip(sizes(starts), sizes(stops), g.numbers(steps), strict=True)
    for axis, (start, stop, step) in zip(g.numbers(given) if given else range(len(x.dims)), ends, strict=False):
        x = shapes.cut(g, x, axis, start, stop, step)
    return x


def _strided_slice(
    g: GraphReader, a: Attributes, x: Value, begin: Value, end: Value, strides: Value | None = None
) -> Value:
    names = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
    masks = [sum(bit << index for index, bit in enumerate(a.numbers(name)[:64])) for name in names]
    return shapes.strided_slice(g, x, begin, end, strides, masks)


def _gather(g: GraphReader, a: Attributes, x: Value, indices: Value, axis: Value) -> Value:
    if int(a.get("batch_dims", 0)):
        raise Unsupported("it gathers by batch")
    return shapes.gather(g, x, indices, *g.numbers(axis))


def _broadcast(g: GraphReader, a: Attributes, x: Value, shape: Value, mapping: Value | None = None) -> Value:
    wanted = sizes(shape)
    if a.word("mode", "numpy") == "explicit":
        kept = g.numbers(mapping)
        x = shapes.unsqueeze(g, x, [axis for axis in range(len(wanted)) if axis not in kept])
    return arithmetic.expand(g, x, wanted)


def _shuffle(type: str, g: GraphReader, a: Attributes, x: Value) -> Value:
    order = "crd" if a.word("mode", "blocks_first") == "depth_first" else "dcr"
    return g.add(type, x, factor=int(a.get("block_size", 1)), order=order)


def _squeeze(g: GraphReader, a: Attributes, x: Value, given: Value | None = None) -> Value:
    """Since 2024.3, an axis that is not of size 1 stays."""
    axes = g.numbers(given) if given else []
    if not isinstance(x, Node) or x.tensor:
        able = [axis for axis in axes if not differ(g.resolve(x.dims[axis]), 1)]
        if axes and not able:
            return x
        axes = able
    return shapes.squeeze(g, x, axes)


def _top(g: GraphReader, a: Attributes, x: Value, count: Value) -> Result:
    axis = int(a["axis"])
    return shapes.top(g, x, smaller(sizes(count)[0], x.sizes[axis]), axis, g.op.outputs[-1].dtype)


def _gather_nd(g: GraphReader, a: Attributes, x: Value, indices: Value) -> Value:
    batch_axes = int(a.get("batch_dims", 0))
    if a.opset < 8 and batch_axes > 1:
        raise Unsupported("it merges its batch axes")
    return shapes.gather_nd(g, x, indices, batch_axes)


def _attention(g: GraphReader, a: Attributes, query: Value, key: Value, value: Value, *more: Value) -> Value:
    mask, scale = (*more, None, None)[:2]
    if len(more) > 2 or (scale and constant(scale).scalar is None):
        raise Unsupported("it has sinks, or a scale that is not known")
    mask = None if a.flag("causal") or (mask and not mask.rank) else mask
    factor = constant(scale).scalar if scale else None
    return sequences.attention(g, query, key, value, mask, causal=a.flag("causal"), scale=factor)


def _parametrised(function: str, *names: str) -> Rule:
    """An activation whose constants are further inputs."""

    def rule(g: GraphReader, a: Attributes, x: Value, *given: Value) -> Value:
        return arithmetic.unary(g, function, x, **{n: scalars(c)[0] for n, c in zip(names, given, strict=False)})

    return rule


def _divide(g: GraphReader, a: Attributes, x: Value, y: Value) -> Value:
    return arithmetic.combine(g, "floor_div" if "int" in x.dtype and a.flag("m_pythondiv", True) else "div", x, y)


def _fake_quantise(g: GraphReader, a: Attributes, x: Value, *_: Value) -> Value:
    """With two levels it is the sign that feeds a binary convolution; otherwise it is a quantise pair."""
    return arithmetic.unary(g, "sign", x) if a.get("levels") == "2" and isinstance(x, Node) else g.changes_values(x)


def _reduce(mode: str, g: GraphReader, a: Attributes, x: Value, axes: Value) -> Value:
    return arithmetic.reduction(g, mode, x, g.numbers(axes), a.flag("keep_dims"))


def _scatter(g: GraphReader, a: Attributes, x: Value, indices: Value, updates: Value, *more: Value) -> Value:
    if isinstance(x, Constant) and x.data is not None and len(x.dims) == 1 and a.word("reduction", "none") == "none":
        return shapes.scatter(x, indices, updates)
    return shapes.same_shape(g, a, x, indices, updates)


_ELEMENTWISE = {
    **unary_rules(
        ReLU="relu", Relu="relu", Mish="mish", Sigmoid="sigmoid", Tanh="tanh",
        HSigmoid="hard_sigmoid", HSwish="hard_swish", SoftPlus="softplus",
        SoftSign="softsign", Abs="abs", Negative="neg", Sign="sign", Sqrt="sqrt", Exp="exp", Log="log", Erf="erf",
        Floor="floor", Ceiling="ceil", Round="round", Sin="sin", Cos="cos", Tan="tan", Asin="asin", Acos="acos",
        Atan="atan", Sinh="sinh", Cosh="cosh", Asinh="asinh", Acosh="acosh", Atanh="atanh", LogicalNot="not",
        BitwiseNot="other", IsNaN="is_nan", IsInf="is_inf", IsFinite="is_finite",
    ),
    **binary_rules(
        Add="add", Subtract="sub", Multiply="mul", Power="pow", FloorMod="mod", Maximum="maximum",
        Minimum="minimum", SquaredDifference="squared_difference", Equal="equal", NotEqual="not_equal", Less="less",
        LessEqual="less_equal", Greater="greater", GreaterEqual="greater_equal", LogicalAnd="and", LogicalOr="or",
        LogicalXor="xor", BitwiseAnd="and", BitwiseOr="or", BitwiseXor="xor", BitwiseLeftShift="shift",
        BitwiseRightShift="shift", Select="where",
    ),
}  # fmt: skip

RULES: dict[str, Rule] = {
    **_ELEMENTWISE,
    **{
        f"Reduce{name}": partial(_reduce, {"LogicalAnd": "all", "LogicalOr": "any"}.get(name, name.lower()))
        for name in ("Mean", "Sum", "Max", "Min", "Prod", "L1", "L2", "LogicalAnd", "LogicalOr")
    },
    **dict.fromkeys(("CumSum", "Reverse", "GRN"), shapes.same_shape),
    "Roll": lambda g, a, x, shifts, axes: shapes.along_axes(g, x, axes),
    "TopK": _top,
    "GatherND": _gather_nd,
    "GatherElements": lambda g, a, x, indices: shapes.gather_elements(g, x, indices, int(a["axis"])),
    "GridSample": lambda g, a, x, grid: shapes.shaped(g, (*x.sizes[:2], *grid.sizes[1:-1]), x, grid),
    "ScaledDotProductAttention": _attention,
    "DeformableConvolution": lambda g, a, *inputs: patches.deformable(g, *inputs),
    "Elu": lambda g, a, x: arithmetic.unary(g, "elu", x, alpha=float(a.get("alpha", 1))),
    "Gelu": lambda g, a, x: arithmetic.unary(g, "gelu", x, approximate=a.word("approximation_mode", "erf") == "tanh"),
    "Selu": _parametrised("selu", "alpha", "beta"),
    "Swish": _parametrised("silu", "beta"),
    "HardSigmoid": _parametrised("hard_sigmoid", "alpha", "beta"),
    **dict.fromkeys(("ScatterUpdate", "ScatterElementsUpdate", "ScatterNDUpdate"), _scatter),
    **dict.fromkeys(
        ("SoftMax", "Softmax"), lambda g, a, x: arithmetic.unary(g, "softmax", x, axis=int(a.get("axis", 1)))
    ),
    **dict.fromkeys(("PReLU", "PRelu"), lambda g, a, x, slopes: arithmetic.prelu(g, x, slopes)),
    "Convolution": partial(_conv, False),
    "GroupConvolution": partial(_conv, True),
    "BinaryConvolution": _binary_conv,
    "ConvolutionBackpropData": partial(_transposed, False),
    "GroupConvolutionBackpropData": partial(_transposed, True),
    "MaxPool": partial(_pool, "max_pool"),
    "AvgPool": partial(_pool, "avg_pool"),
    "AdaptiveAvgPool": partial(_adaptive_pool, "avg"),
    "AdaptiveMaxPool": partial(_adaptive_pool, "max"),
    "Interpolate": _interpolate,
    "Einsum": lambda g, a, *operands: sequences.einsum(g, a["equation"], operands),
    "MatMul": lambda g, a, x, y: layers.matmul(
        g, shapes.swapped(g, x, a.flag("transpose_a")), shapes.swapped(g, y, a.flag("transpose_b"))
    ),
    "BatchNormInference": _batch_norm,
    "MVN": _mvn,
    "GroupNormalization": lambda g, a, x, *learned: g.add(
        "group_norm", x, groups=int(a["num_groups"]), epsilon=a.real("epsilon"), **g.counting(*learned)
    ),
    "NormalizeL2": _normalise,
    "LRN": _lrn,
    "LogSoftmax": lambda g, a, x: arithmetic.unary(g, "log_softmax", x, axis=int(a.get("axis", 1))),
    "Clamp": lambda g, a, x: arithmetic.clip(g, x, float(a["min"]), float(a["max"])),
    "Divide": _divide,
    "Mod": lambda g, a, x, y: g.changes_values(arithmetic.combine(g, "mod", x, y), "It keeps the dividend's sign."),
    "Convert": lambda g, a, x: arithmetic.cast(g, x, DTYPES.get(a["destination_type"], "float32")),
    "ConvertLike": lambda g, a, x, like: arithmetic.cast(g, x, like.dtype),
    "FakeQuantize": _fake_quantise,
    "FakeConvert": lambda g, a, x, *_: g.changes_values(x),
    "Identity": lambda g, a, x: x,
    "ShapeOf": lambda g, a, x: shapes.shape_of(x),
    "Range": lambda g, a, start, stop, step: shapes.counting(start, stop, step),
    "Reshape": lambda g, a, x, shape: shapes.reshape(g, x, sizes(shape), a.flag("special_zero")),
    "Squeeze": _squeeze,
    "Unsqueeze": lambda g, a, x, axes: shapes.unsqueeze(g, x, g.numbers(axes)),
    "Transpose": lambda g, a, x, order: shapes.permute(g, x, g.numbers(order)),
    "Concat": lambda g, a, *parts: shapes.concat(g, parts, int(a["axis"])),
    "Split": lambda g, a, x, axis: shapes.split_evenly(g, x, g.numbers(axis)[0], int(a["num_splits"])),
    "VariadicSplit": lambda g, a, x, axis, lengths: shapes.split(g, x, g.numbers(axis)[0], sizes(lengths)),
    "Tile": lambda g, a, x, repeats: shapes.tile(g, x, sizes(repeats)),
    "Slice": _slice,
    "StridedSlice": _strided_slice,
    "Gather": _gather,
    "Broadcast": _broadcast,
    "Pad": _pad,
    "DepthToSpace": partial(_shuffle, "pixel_shuffle"),
    "SpaceToDepth": partial(_shuffle, "pixel_unshuffle"),
    "ShuffleChannels": lambda g, a, x: shapes.shuffle_channels(g, x, int(a.get("group", 1)), int(a.get("axis", 1))),
}
