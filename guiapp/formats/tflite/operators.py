"""TFLite's built-in operators in the builder's terms."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from guiapp.core.sizes import Size, product
from guiapp.formats.builder import arithmetic, layers, patches, shapes
from guiapp.formats.builder.graphs import batches
from guiapp.formats.builder.graphs.operators import GraphReader, Rule, binary_rules, unary_rules
from guiapp.formats.builder.values import Constant, Node, Unsupported, Value, constant, scalars, sizes

_FUSED = (None, "relu", "clip", "relu6", "tanh", "sign")
_PADDINGS = ("same", "valid")
# Options that change only how values are quantised or stored, or that repeat what the tensors say.
HARMLESS = {
    "QuantizedBiasType", "AsymmetricQuantizeInputs", "PotScaleInt16", "WeightsFormat", "InDataType", "OutDataType",
    "OutType", "OutputType", "ValuesCount", "Num", "NumSplits", "DepthMultiplier", "Min", "Max",
    "NumBits", "NarrowRange",
}  # fmt: skip


def _activated(rule: Rule) -> Rule:
    def fused(g: GraphReader, o: Any, *inputs: Value | None) -> Value:
        result: Any = rule(g, o, *inputs)
        function = _FUSED[o.FusedActivationFunction()]
        return arithmetic.fused(g, function, result, **({"low": -1, "high": 1} if function == "clip" else {}))

    return fused


def _window(o: Any, axes: str = "HW") -> dict[str, Any]:
    window = {"padding": _PADDINGS[o.Padding()], "stride": [getattr(o, f"Stride{axis}")() for axis in axes]}
    if hasattr(o, "DilationHFactor"):
        window["dilation"] = [getattr(o, f"Dilation{axis}Factor")() for axis in axes]
    return window


def _channels(x: Value) -> int | None:
    size = x.dims[-1] if isinstance(x, Node) and x.tensor and x.dims else None
    return size if isinstance(size, int) else None


def _weighted(g: GraphReader, weights: Value, bias: Value | None) -> dict[str, Any]:
    return {"bias": bool(bias)} | g.counting(weights, bias)


def _convolved(g: GraphReader, x: Value, weights: Value, bias: Value | None, *counts: Any, **window: Any) -> Value:
    window |= _weighted(g, weights, bias)
    return g.mark_zeros(layers.convolution(g, x, *counts, **window), weights)


def _conv(g: GraphReader, o: Any, x: Value, weights: Value, bias: Value | None = None) -> Value:
    outputs, *kernel, inputs = g.shape(constant(weights))
    # Groups are not stored: they follow from the channels.
    groups = max((_channels(x) or inputs) // inputs, 1)
    return _convolved(g, x, weights, bias, inputs * groups, outputs, kernel, groups, **_window(o))


def _depthwise(g: GraphReader, o: Any, x: Value, weights: Value, bias: Value | None = None) -> Value:
    _, *kernel, outputs = g.shape(constant(weights))
    inputs = _channels(x) or outputs // (o.DepthMultiplier() or 1)
    inputs = inputs if outputs % inputs == 0 else outputs
    return _convolved(g, x, weights, bias, inputs, outputs, kernel, inputs, **_window(o))


def _conv_3d(g: GraphReader, o: Any, x: Value, weights: Value, bias: Value | None = None) -> Value:
    *kernel, inputs, outputs = g.shape(constant(weights))
    return _convolved(g, x, weights, bias, inputs, outputs, kernel, **_window(o, "DHW"))


def _transposed(
    axes: str, g: GraphReader, o: Any, shape: Value, weights: Value, x: Value, bias: Value | None = None
) -> Value:
    dims, window = g.shape(constant(weights)), _window(o, axes)
    outputs, kernel = (dims[0], dims[1:3]) if axes == "HW" else (dims[3], dims[:3])
    wanted = sizes(shape)[1:-1]
    patch = patches.PatchWindow(
        kernel, window["stride"], window.get("dilation", (1, 1)), [window["padding"]] * len(axes)
    )
    usual = patch.covered(x.sizes[1:-1])
    if wanted != usual and wanted != [*map(g.resolve, usual)]:
        window["output_size"] = wanted
    return _convolved(g, x, weights, bias, dims[-1], outputs, kernel, 1, "conv_transpose", **window)


def _pool(type: str, g: GraphReader, o: Any, x: Value) -> Value:
    return layers.pool(g, type, x, [o.FilterHeight(), o.FilterWidth()], **_window(o))


def _fully_connected(g: GraphReader, o: Any, x: Value, weights: Value, bias: Value | None = None) -> Value:
    if not o.KeepNumDims() and ((isinstance(x, Node) and not x.tensor) or len(x.dims) != 2):
        features = weights.sizes[-1]
        x = shapes.flatten(g, x) if product(x.dims[1:]) == features else shapes.reshape(g, x, [-1, features])
    if isinstance(weights, Node):
        result = layers.matmul(g, x, shapes.swapped(g, weights))
        return arithmetic.combine(g, "add", result, bias) if bias else result
    outputs, inputs = g.shape(constant(weights))
    return g.mark_zeros(layers.linear(g, x, inputs, outputs, **_weighted(g, weights, bias)), weights)


def _lrn(g: GraphReader, o: Any, x: Value) -> Value:
    # TensorFlow scales the sum of the squares, and the core their mean.
    size = 2 * o.Radius() + 1
    return g.add("lrn", x, size=size, alpha=o.Alpha() * size, beta=o.Beta(), bias=o.Bias())


def _resize(mode: str, g: GraphReader, o: Any, x: Value, size: Value) -> Value:
    aligned, centred = o.AlignCorners(), o.HalfPixelCenters()
    coordinates = "align_corners" if aligned else "half_pixel" if centred else "asymmetric"
    settings = layers.sampling(mode, coordinates, "floor" if coordinates == "asymmetric" else "round_prefer_ceil")
    if aligned and centred:
        if mode != "nearest":
            raise Unsupported("it both aligns corners and centres cells, which TFLite refuses")
        settings["coordinates"] = "tf_half_pixel_for_nn"
    return layers.resize(g, x, scalars(size), False, (1, 2), **settings)


def _pad(g: GraphReader, x: Value, pads: Value, mode: str = "zeros", value: Value | None = None) -> Value:
    return shapes.pad(g, x, batches.pairs(pads), mode, value)


def _reshape(g: GraphReader, o: Any, x: Value, shape: Value | None = None) -> Value:
    if shape and len(shape.dims) == 1:
        return shapes.reshape(g, x, sizes(shape))
    return shapes.reshape(g, x, [o.NewShape(index) for index in range(min(o.NewShapeLength(), 100))])


def _slice(g: GraphReader, o: Any, x: Value, begin: Value, lengths: Value) -> Value:
    for axis, (start, length) in enumerate(zip(sizes(begin), sizes(lengths), strict=True)):
        whole = start == 0 and length == x.sizes[axis]
        x = shapes.cut(g, x, axis, start, None if length == -1 or whole else start + length)
    return x


def _strided_slice(g: GraphReader, o: Any, x: Value, begin: Value, end: Value, strides: Value) -> Value:
    masks = (o.BeginMask(), o.EndMask(), o.EllipsisMask(), o.NewAxisMask(), o.ShrinkAxisMask())
    if o.Offset():
        if any(masks) or begin.dims != (x.rank,):
            raise Unsupported("it gives lengths in place of ends, but not for each axis")
        end = arithmetic.combine(g, "add", begin, end)
    return shapes.strided_slice(g, x, begin, end, strides, masks)


def _gather(g: GraphReader, o: Any, x: Value, indices: Value) -> Value:
    if o.BatchDims():
        raise Unsupported("it gathers by batch")
    return shapes.gather(g, x, indices, o.Axis())


def _reduce(mode: str, g: GraphReader, o: Any, x: Value, axes: Value) -> Value:
    if mode.startswith("arg"):
        return arithmetic.cast(g, arithmetic.reduction(g, mode, x, g.numbers(axes), False), _output_type(g))
    return arithmetic.reduction(g, mode, x, g.numbers(axes), bool(o.KeepDims()))


def _softmax(g: GraphReader, o: Any, x: Value) -> Value:
    if not (beta := o.Beta()):
        return g.opaque([x], x.sizes, axes=[-1], reason="it multiplies its input by 0")
    return arithmetic.unary(g, "softmax", arithmetic.times(g, x, beta), axis=-1)


def _select(g: GraphReader, o: Any, condition: Value, x: Value, y: Value) -> Value:
    """A plain list of conditions lies along the first axis."""
    if condition.rank == 1 < x.rank:
        condition = shapes.unsqueeze(g, condition, [*range(1, x.rank)])
    return arithmetic.combine(g, "where", condition, x, y)


def _output_type(g: GraphReader) -> str:
    return g.op.outputs[0].dtype or "float32"


def _axis(g: GraphReader, value: Value) -> int:
    (axis,) = g.numbers(value)
    return axis


def _squeeze(g: GraphReader, o: Any, x: Value) -> Value:
    return shapes.squeeze(g, x, [o.SqueezeDims(index) for index in range(min(o.SqueezeDimsLength(), 100))])


def _broadcast_args(g: GraphReader, o: Any, *given: Value) -> Constant:
    dims: Sequence[Size] = arithmetic.broadcast_dims(g, [tuple(sizes(shape)) for shape in given])
    return Constant.of(dims)


_WITH_ACTIVATION: dict[str, Rule] = {
    **binary_rules(ADD="add", SUB="sub", MUL="mul", DIV="div"),
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _depthwise,
    "CONV_3D": _conv_3d,
    "TRANSPOSE_CONV": partial(_transposed, "HW"),
    "CONV_3D_TRANSPOSE": partial(_transposed, "DHW"),
    "MAX_POOL_2D": partial(_pool, "max_pool"),
    "AVERAGE_POOL_2D": partial(_pool, "avg_pool"),
    "L2_POOL_2D": lambda g, o, x: g.changes_values(_pool("lp_pool", g, o, x), "It takes the mean of the squares."),
    "FULLY_CONNECTED": _fully_connected,
    "CONCATENATION": lambda g, o, *parts: shapes.concat(g, parts, o.Axis()),
    "L2_NORMALIZATION": lambda g, o, x: g.add("layer_norm", x, statistic="length", affine=False),
}

_ELEMENTWISE = {
    **unary_rules(
        RELU="relu", RELU6="relu6", ELU="elu", TANH="tanh",
        LOGISTIC="sigmoid", HARD_SWISH="hard_swish", ABS="abs", NEG="neg", SIGN="sign", SQUARE="square", SQRT="sqrt",
        RSQRT="rsqrt", EXP="exp", LOG="log", FLOOR="floor", CEIL="ceil", ROUND="round", SIN="sin", COS="cos",
        LOGICAL_NOT="not",
    ),
    **binary_rules(
        ADD_N="add", MAXIMUM="maximum", MINIMUM="minimum", POW="pow", FLOOR_DIV="floor_div", FLOOR_MOD="mod",
        SQUARED_DIFFERENCE="squared_difference", ATAN2="atan2", EQUAL="equal", NOT_EQUAL="not_equal", LESS="less",
        LESS_EQUAL="less_equal", GREATER="greater", GREATER_EQUAL="greater_equal", LOGICAL_AND="and", LOGICAL_OR="or",
        BITWISE_XOR="xor", RIGHT_SHIFT="shift", SELECT_V2="where",
    ),
}  # fmt: skip

RULES: dict[str, Rule] = {
    **_ELEMENTWISE,
    **{name: _activated(rule) for name, rule in _WITH_ACTIVATION.items()},
    **{
        name: partial(_reduce, name.lower().removeprefix("reduce_"))
        for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL")
    },
    "ARG_MAX": partial(_reduce, "argmax"),
    "ARG_MIN": partial(_reduce, "argmin"),
    **dict.fromkeys(("CUMSUM", "REVERSE_V2"), lambda g, o, x, axes: shapes.along_axes(g, x, axes)),
    "DYNAMIC_UPDATE_SLICE": shapes.same_shape,
    "TOPK_V2": lambda g, o, x, count: shapes.top(g, x, sizes(count)[0], -1, g.op.outputs[-1].dtype),
    "GATHER_ND": lambda g, o, x, indices: shapes.gather_nd(g, x, indices),
    "UNSORTED_SEGMENT_PROD": lambda g, o, x, segments, count: shapes.segment_products(x, segments, *sizes(count)),
    "DENSIFY": lambda g, o, x: x,
    "FAKE_QUANT": lambda g, o, x: g.changes_values(x),
    "CAST": lambda g, o, x: arithmetic.cast(g, x, _output_type(g)),
    "QUANTIZE": lambda g, o, x: arithmetic.cast(g, g.changes_values(x), _output_type(g)),
    "DEQUANTIZE": lambda g, o, x: g.changes_values(arithmetic.dequantise(g, x)),
    "RELU_N1_TO_1": lambda g, o, x: arithmetic.clip(g, x, -1, 1),
    "RELU_0_TO_1": lambda g, o, x: arithmetic.clip(g, x, 0, 1),
    "GELU": lambda g, o, x: arithmetic.unary(g, "gelu", x, approximate=bool(o.Approximate())),
    "LEAKY_RELU": lambda g, o, x: arithmetic.leaky_relu(g, x, o.Alpha()),
    "PRELU": lambda g, o, x, slopes: arithmetic.prelu(g, x, slopes),
    "SOFTMAX": _softmax,
    "SELECT": _select,
    "LOG_SOFTMAX": lambda g, o, x: arithmetic.unary(g, "log_softmax", x, axis=-1),
    "LOCAL_RESPONSE_NORMALIZATION": _lrn,
    "BATCH_MATMUL": lambda g, o, x, y: layers.matmul(g, shapes.swapped(g, x, o.AdjX()), shapes.swapped(g, y, o.AdjY())),
    "RESIZE_BILINEAR": partial(_resize, "linear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, "nearest"),
    "DEPTH_TO_SPACE": lambda g, o, x: g.add("pixel_shuffle", x, factor=o.BlockSize(), order="dcr"),
    "SPACE_TO_DEPTH": lambda g, o, x: g.add("pixel_unshuffle", x, factor=o.BlockSize(), order="dcr"),
    "SPACE_TO_BATCH_ND": lambda g, o, x, block, pads: batches.space_to_batch(g, x, block, pads),
    "BATCH_TO_SPACE_ND": lambda g, o, x, block, crops: batches.batch_to_space(g, x, block, crops),
    "PAD": lambda g, o, x, pads: _pad(g, x, pads),
    "PADV2": lambda g, o, x, pads, value=None: _pad(g, x, pads, value=value),
    "MIRROR_PAD": lambda g, o, x, pads: _pad(g, x, pads, ("reflect", "symmetric")[o.Mode()]),
    "RESHAPE": _reshape,
    "SQUEEZE": _squeeze,
    "EXPAND_DIMS": lambda g, o, x, axis: shapes.unsqueeze(g, x, g.numbers(axis)),
    "TRANSPOSE": lambda g, o, x, order: shapes.permute(g, x, g.numbers(order)),
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "GATHER": _gather,
    "EMBEDDING_LOOKUP": lambda g, o, indices, table: shapes.gather(g, table, indices, 0),
    "SPLIT": lambda g, o, axis, x: shapes.split_evenly(g, x, _axis(g, axis), o.NumSplits()),
    "SPLIT_V": lambda g, o, x, lengths, axis: shapes.split(g, x, _axis(g, axis), sizes(lengths)),
    "PACK": lambda g, o, *parts: shapes.stack(g, parts, o.Axis()),
    "UNPACK": lambda g, o, x: shapes.unstack(g, x, o.Axis(), len(g.op.outputs)),
    "TILE": lambda g, o, x, repeats: shapes.tile(g, x, sizes(repeats)),
    "BROADCAST_TO": lambda g, o, x, shape: arithmetic.expand(g, x, sizes(shape)),
    "BROADCAST_ARGS": _broadcast_args,
    "SHAPE": lambda g, o, x: shapes.shape_of(x),
    "RANK": lambda g, o, x: Constant.of(len(x.dims)),
    "FILL": lambda g, o, shape, value: shapes.filled(g, shape, value),
    "ZEROS_LIKE": lambda g, o, x: arithmetic.expand(g, Constant.of(0, x.dtype), x.sizes),
    "RANGE": lambda g, o, start, stop, step: shapes.counting(start, stop, step),
}
