"""The functions of `keras.ops` and `tf.nn` that do a layer's work with weights that the caller holds."""

from collections.abc import Callable
from functools import partial
from typing import Any

from guiapp.formats.builder import arithmetic, layers, sequences, shapes
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.constants import literal
from guiapp.formats.builder.values import Unsupported, Value, constant
from guiapp.formats.keras.calling import layout_of, listed


def on_spatial_axes(x: Value, values: Any, layout: str) -> Any:
    """TensorFlow also takes a list of one, or a list over all axes."""
    if isinstance(values, list | tuple) and len(values) in (1, x.rank):
        return (values[1:-1] if layout == "channels_last" else values[2:]) or values[0]
    return values


def padding_of(padding: Any, *others: str) -> str:
    """Keras checks this word in its layers only. Given another, its functions compute one shape and declare another."""
    if not isinstance(padding, str) or padding.lower() not in ("valid", "same", *others):
        raise Unsupported("its padding is neither valid nor same")
    return padding.lower()


def _convolution(
    type: str, b: Builder, x: Value, kernel: Any, strides: Any = 1, padding: Any = "valid", data_format: Any = None,
    dilation_rate: Any = 1, *, paddings: tuple[str, ...] = (),
) -> Value:  # fmt: skip
    weights, layout = constant(literal(b, kernel)), layout_of(data_format)
    padding = padding_of(padding, *paddings)
    *window, first, second = b.shape(weights)
    if type == "conv_transpose":
        sizes = {"out_channels": first, "in_channels": second}
    elif type == "depthwise_conv":
        sizes = {"multiplier": second, "in_channels": first}
    else:
        with b.quietly():
            channels = b.number(x.sizes[-1 if layout == "channels_last" else 1])
        groups = channels // first if channels % first == 0 else 1
        sizes = {"out_channels": second, "in_channels": first * groups, "groups": groups}
    stride, dilation = (layers.per_axis(on_spatial_axes(x, each or 1, layout)) for each in (strides, dilation_rate))
    settings = {"kernel": window, "stride": stride, "dilation": dilation, "padding": padding, "layout": layout}
    result = b.mark_computed(b.add(type, x, bias=False, **sizes, **settings, **b.counting(weights)), weights)
    return b.mark_zeros(result, weights) if max(window, default=1) > 1 else result


def _transposed(
    b: Builder, x: Value, kernel: Any, strides: Any = 1, padding: str = "valid", output_padding: Any = None,
    data_format: Any = None, dilation_rate: Any = 1,
) -> Value:  # fmt: skip
    if output_padding is not None:
        raise Unsupported("its argument 'output_padding' is not followed")
    return _convolution("conv_transpose", b, x, kernel, strides, padding, data_format, dilation_rate)


def _separable(
    b: Builder, x: Value, depthwise_kernel: Any, pointwise_kernel: Any, strides: Any = 1, padding: str = "valid",
    data_format: Any = None, dilation_rate: Any = 1,
) -> Value:  # fmt: skip
    x = _convolution("depthwise_conv", b, x, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return _convolution("conv", b, x, pointwise_kernel, data_format=data_format)


def _tensorflow(type: str) -> Callable[..., Value]:
    return lambda b, x, filters, strides, padding, data_format=None, dilations=None: _convolution(
        type, b, x, filters, strides, padding, data_format, dilations
    )


def matmul(b: Builder, x: Any, y: Any, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    left, right = shapes.swapped(b, literal(b, x), transpose_a), shapes.swapped(b, literal(b, y), transpose_b)
    return layers.matmul(b, left, right)


def _tensordot(b: Builder, x: Any, y: Any, axes: Any = 2) -> Value:
    x, y = literal(b, x), literal(b, y)
    ours, theirs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(listed, axes)
    left, right = [*"abcdefghijklm"[: x.rank]], [*"nopqrstuvwxyz"[: y.rank]]
    for one, other in zip(ours, theirs, strict=True):
        right[y.axis(other)] = left[x.axis(one)]
    kept = "".join(letter for letter in left + right if (letter in left) != (letter in right))
    return sequences.einsum(b, f"{''.join(left)},{''.join(right)}->{kept}", [x, y])


def _dot(b: Builder, x: Any, y: Any) -> Value:
    x, y = literal(b, x), literal(b, y)
    if not x.rank or not y.rank:
        return arithmetic.combine(b, "mul", x, y)
    return matmul(b, x, y) if y.rank == 2 else _tensordot(b, x, y, [-1, -min(y.rank, 2)])


def _scaled(b: Builder, x: Value, axes: list[int], **operands: Any) -> Value:
    """Combine `x` with tensors that have only these of its axes."""
    for function, operand in operands.items():
        if operand is not None:
            operand, own = literal(b, operand), [*map(x.axis, axes)]
            shape = [size if axis in own else 1 for axis, size in enumerate(x.sizes)]
            trails = own == [*range(x.rank - len(own), x.rank)]
            x = arithmetic.combine(b, function, x, operand if trails else shapes.reshape(b, operand, shape))
    return x


def _layer_norm(
    b: Builder, x: Value, gamma: Any = None, beta: Any = None, axis: Any = -1, epsilon: Any = None, **own: Any
) -> Value:
    plain = b.add("layer_norm", x, axes=listed(axis), affine=False, epsilon=epsilon or 1e-7, **own)
    return _scaled(b, plain, listed(axis), mul=gamma, add=beta)


def _batch_norm(
    b: Builder, x: Value, mean: Any, variance: Any, axis: int, offset: Any = None, scale: Any = None,
    epsilon: float = 1e-3,
) -> Value:  # fmt: skip
    spread = arithmetic.unary(b, "sqrt", arithmetic.combine(b, "add", literal(b, variance), epsilon))
    return _scaled(b, x, [axis], sub=mean, div=spread, mul=scale, add=offset)


def _attention(
    b: Builder, query: Value, key: Value, value: Value, bias: Any = None, mask: Any = None, scale: Any = None,
    is_causal: bool = False,
) -> Value:  # fmt: skip
    if bias is not None or mask is not None or query.dims[2] != key.dims[2]:
        learned = b.charge(bias if isinstance(bias, Value) else None)
        others = [each for each in (bias, mask) if isinstance(each, Value)]
        dims = (*query.sizes[:-1], value.sizes[-1])
        return b.opaque([query, key, value, *others], dims, params=learned, multiplies="yes")
    return sequences.attention(b, query, key, value, None, axes=[1], scale=scale, causal=bool(is_causal))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "conv": partial(_convolution, "conv"),
    "depthwise_conv": partial(_convolution, "depthwise_conv"),
    "conv_transpose": _transposed,
    "separable_conv": _separable,
    "matmul": matmul,
    "dot": _dot,
    "tensordot": _tensordot,
    "batch_normalization": _batch_norm,
    "layer_normalization": lambda b, x, gamma=None, beta=None, axis=-1, epsilon=None: _layer_norm(
        b, x, gamma, beta, axis, epsilon
    ),
    "rms_normalization": lambda b, x, scale=None, axis=-1, epsilon=None: _layer_norm(
        b, x, scale, None, axis, epsilon, statistic="rms"
    ),
    "dot_product_attention": _attention,
    "backend.conv1d": partial(_convolution, "conv", paddings=("causal",)),
    **dict.fromkeys(("backend.conv2d", "backend.conv3d"), partial(_convolution, "conv")),
    **dict.fromkeys(("tensorflow.conv2d", "tensorflow.conv3d"), _tensorflow("conv")),
    "tensorflow.depthwise_conv2d": _tensorflow("depthwise_conv"),
}
