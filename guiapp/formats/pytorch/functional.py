"""The rest of `torch.nn.functional`: activations, normalisations and dense layers."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from guiapp.core.sizes import product
from guiapp.formats.builder import arithmetic, layers, sequences, shapes
from guiapp.formats.builder.constants import listed
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, Value
from guiapp.formats.pytorch.arguments import fitting, matching, real, with_weights

# PyTorch's name for each function of one value, and the core's.
_SAME = (
    "sigmoid tanh softsign abs neg sign square sqrt rsqrt reciprocal exp log erf floor ceil sin cos tan asin acos atan "
    "sinh cosh asinh acosh atanh"
)
_UNARY = {name: name for name in _SAME.split()} | {
    "logsigmoid": "log_sigmoid", "logical_not": "not", "isnan": "is_nan", "isinf": "is_inf", "isfinite": "is_finite",
    **dict.fromkeys(("tanhshrink", "log1p", "log2", "log10", "expm1", "angle", "bernoulli"), "other"),
}  # fmt: skip
_OF_ANY_TYPE = ("abs", "neg", "sign", "square", "floor", "ceil", "round", "is_nan", "is_inf", "is_finite")
_IN_PLACE = {name: name for name in ("relu", "relu6", "selu", "silu", "mish")} | {
    "hardswish": "hard_swish", "hardsigmoid": "hard_sigmoid",
}  # fmt: skip


def _unary(function: str, graph: Tracer, input: Value) -> Value:
    if function == "not":
        input = arithmetic.cast(graph, input, "bool")
    elif "float" not in input.dtype and function not in _OF_ANY_TYPE:
        input = arithmetic.cast(graph, input, "float32")
    return arithmetic.unary(graph, function, input)


def _activation(function: str, graph: Tracer, input: Value, inplace: Any = False) -> Value:
    """`Operation` sees to `inplace`."""
    return arithmetic.unary(graph, function, input)


def _tuned(graph: Tracer, function: str, x: Value, **constants: Any) -> Value:
    return arithmetic.unary(graph, function, x, **{key: real(graph, value) for key, value in constants.items()})


def softmax(function: str, graph: Tracer, input: Value, dim: Any = None, _stacklevel: Any = 3) -> Value:
    return arithmetic.unary(graph, function, input, axis=dim if dim is not None else int(input.rank not in (0, 1, 3)))


def glu(graph: Tracer, input: Value, dim: Any = -1) -> Value:
    half = input.sizes[input.axis(dim)] // 2
    values, gates = (shapes.cut(graph, input, dim, *ends) for ends in ((0, half), (half, None)))
    return arithmetic.combine(graph, "mul", values, arithmetic.unary(graph, "sigmoid", gates))


def prelu(graph: Tracer, input: Value, weight: Value) -> Value:
    return with_weights(graph, input, [weight], partial(graph.add, "prelu", alpha_shape=weight.sizes or [1]))


def dropout(graph: Tracer, input: Value, p: Any = 0.5, training: Any = True, inplace: Any = False) -> Value:
    # The rate changes no shape, so one that the text does not give is no reason to stop.
    rate = float(p) if isinstance(p, int | float) else 0.5
    return graph.add("dropout", input, rate=rate, at_inference=training is True and rate > 0)


def alpha_dropout(graph: Tracer, input: Value, p: Any = 0.5, training: Any = False, inplace: Any = False) -> Value:
    return dropout(graph, input, p, training)


def linear(graph: Tracer, input: Value, weight: Value, bias: Any = None) -> Value:
    if weight.rank not in (1, 2):
        raise Unsupported("its weights are no matrix")
    if isinstance(weight, Node) or weight.rank == 1:
        result = layers.matmul(graph, input, shapes.swapped(graph, weight))
        return result if bias is None else arithmetic.combine(graph, "add", result, bias)
    if isinstance(bias, Node) or (bias is not None and bias.dims != weight.dims[:1]):
        return arithmetic.combine(graph, "add", linear(graph, input, weight), bias)
    outputs, inputs = map(graph.number, weight.sizes)
    apply = partial(layers.linear, graph, inputs=inputs, outputs=outputs, bias=bias is not None)
    return with_weights(graph, input, [weight, bias], apply)


def norm(graph: Tracer, kind: str, x: Value, weight: Any, bias: Any, eps: Any, **settings: Any) -> Value:
    """`weight` and `bias` are tensors, or say whether a layer has them."""
    if kind != "layer_norm" and (given := next((w for w in (weight, bias) if isinstance(w, Constant)), None)):
        fitting(graph, bias, given.sizes, "bias")
        fitting(graph, given, [settings.get("in_channels") or product(given.sizes)], "weight")
        settings["in_channels"] = product(given.sizes)
    apply = partial(graph.add, kind, epsilon=real(graph, eps), **layers.learning(weight, bias), **settings)
    return with_weights(graph, x, [each for each in (weight, bias) if isinstance(each, Value)], apply)


def layer_norm(
    graph: Tracer, input: Value, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5,
    **more: Any,
) -> Value:  # fmt: skip
    sizes = listed([normalized_shape])
    axes = range(-len(sizes), 0)
    for role, each in (("weight", weight), ("bias", bias)) if None not in sizes else ():
        fitting(graph, each, sizes, role)
    x = graph.require(input, sizes={axis: size for axis, size in zip(axes, sizes, strict=True) if size is not None})
    return norm(graph, "layer_norm", x, weight, bias, eps, axes=axes, **more)


def rms_norm(graph: Tracer, input: Value, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Value:
    return layer_norm(graph, input, normalized_shape, weight, None, 2**-23 if eps is None else eps, statistic="rms")


def batch_statistics(graph: Tracer, x: Value, channels: Any, params: Any) -> Value:
    """A batch norm without running statistics mixes all cells of a channel, over the whole batch."""
    x = graph.require(x, sizes={1: channels}) if channels else x
    axes, reason = [0, *range(2, x.rank)], "it takes its statistics from the batch"
    return graph.opaque([x], x.sizes, params=params, axes=axes, reason=reason)


def batch_norm(
    graph: Tracer, input: Value, running_mean: Any, running_var: Any, weight: Any = None, bias: Any = None,
    training: Any = False, momentum: Any = 0.1, eps: Any = 1e-5,
) -> Value:  # fmt: skip
    if training or running_mean is None:
        if not all(isinstance(each, Constant | None) for each in (weight, bias)):
            return shapes.shaped(graph, input.sizes, input, weight, bias)
        return batch_statistics(graph, input, None, graph.charge(weight, bias))
    if isinstance(running_mean, Node) or isinstance(running_var, Node):
        return shapes.shaped(graph, input.sizes, input, running_mean, running_var, weight, bias)
    channels = product(running_mean.sizes) if isinstance(running_mean, Constant) else None
    result = norm(graph, "batch_norm", input, weight, bias, eps, in_channels=channels)
    is_stored = all(getattr(each, "key", "") for each in (running_mean, running_var))
    return result if is_stored else graph.changes_values(result, "Its fixed statistics are not kept.")


def instance_norm(
    graph: Tracer, input: Value, running_mean: Any = None, running_var: Any = None, weight: Any = None,
    bias: Any = None, use_input_stats: Any = True, momentum: Any = 0.1, eps: Any = 1e-5,
) -> Value:  # fmt: skip
    if (running_mean is None) != (running_var is None):
        raise Rejected("ValueError", "running_mean and running_var must be given together")
    if not use_input_stats:
        return batch_norm(graph, input, running_mean, running_var, weight, bias, eps=eps)
    return norm(graph, "group_norm", input, weight, bias, eps)


def normalize(graph: Tracer, input: Value, p: Any = 2, dim: Any = 1, eps: Any = 1e-12) -> Value:
    dim = range(input.rank) if dim is None else dim
    if p != 2:
        return shapes.shaped(graph, input.sizes, input, axes=listed([dim]))
    return norm(graph, "layer_norm", input, None, None, eps, axes=listed([dim]), statistic="length")


def local_response_norm(
    graph: Tracer, input: Value, size: Any, alpha: Any = 1e-4, beta: Any = 0.75, k: Any = 1.0
) -> Value:
    given = {"alpha": real(graph, alpha), "beta": real(graph, beta), "bias": real(graph, k)}
    return graph.add("lrn", input, size=size, **{key: value for key, value in given.items() if value is not None})


def embedding(
    graph: Tracer, input: Value, weight: Value, padding_idx: Any = None, max_norm: Any = None, norm_type: Any = 2.0,
    scale_grad_by_freq: Any = False, sparse: Any = False,
) -> Value:  # fmt: skip
    """The further arguments change only the table's values and gradients."""
    if getattr(weight, "key", "") in graph.state.normed and isinstance(input, Node):
        entries, features = weight.dims
        result: Value = graph.add("embedding", input, entries=entries, out_features=features, **graph.counting(weight))
    else:
        result = shapes.gather(graph, weight, input, 0)
    return result if max_norm is None else graph.changes_values(result, "Its max_norm is not kept.")


def one_hot(graph: Tracer, tensor: Value, num_classes: Any = -1) -> Value:
    if num_classes == -1:
        raise Unsupported("the number of classes depends on the data")
    return graph.opaque([tensor], [*tensor.sizes, num_classes], "int64")


def scaled_dot_product_attention(
    graph: Tracer, query: Value, key: Value, value: Value, attn_mask: Any = None, dropout_p: Any = 0.0,
    is_causal: Any = False, scale: Any = None, enable_gqa: Any = False,
) -> Value:  # fmt: skip
    settings = {"causal": bool(is_causal), "key_heads": key.sizes[-3] if enable_gqa else None}
    if len({type(query), type(key), type(value)}) > 1:
        query = matching(graph, query, key, [*key.sizes[:-2], value.sizes[-2], query.sizes[-1]], "key")
    if attn_mask is not None:
        # A mask, such as a table of position biases, fits only so many queries and keys.
        with graph.quietly("usual"):
            mask = zip(range(-1, -query.rank - 1, -1), attn_mask.sizes[::-1], strict=False)
            wanted = {axis: size for axis, size in mask if graph.holds(size, operator.ne, 1)}
            if -1 in wanted and graph.holds(wanted.pop(-1), operator.ne, key.sizes[-2]) and isinstance(query, Node):
                query = graph.refuse(query, "RuntimeError: the mask needs one column, or one for each key")
        query = graph.require(query, sizes=wanted) if wanted and isinstance(query, Node) else query
    result = sequences.attention(graph, query, key, value, attn_mask, scale=real(graph, scale), **settings)
    return graph.changes_values(result, "Its dropout is not kept.") if dropout_p else result


FUNCTIONAL: dict[str, Callable[..., Any]] = {
    **{name: partial(_unary, function) for name, function in _UNARY.items()},
    **{name: partial(_activation, function) for name, function in _IN_PLACE.items()},
    **{name: partial(softmax, name) for name in ("softmax", "log_softmax")},
    **dict.fromkeys(("dropout", "dropout2d", "dropout3d"), dropout),
    "dropout1d": lambda g, input, p=0.5, training=True, inplace=False: dropout(
        g, input if input.rank in (2, 3) else g.require(input, 3), p, training
    ),
    "alpha_dropout": alpha_dropout,
    **{f.__name__: f for f in (glu, prelu, linear, layer_norm, rms_norm, batch_norm, instance_norm, normalize)},
    **{f.__name__: f for f in (local_response_norm, embedding, one_hot, scaled_dot_product_attention)},
    "softmin": lambda g, input, dim=None, _stacklevel=3: softmax("softmax", g, _unary("neg", g, input), dim),
    "leaky_relu": lambda g, input, negative_slope=0.01, inplace=False: _tuned(
        g, "leaky_relu", input, slope=negative_slope
    ),
    # Outside training, the slope is the middle of its range.
    "rrelu": lambda g, input, lower=1 / 8, upper=1 / 3, training=False, inplace=False: _tuned(
        g, "leaky_relu", input, slope=(lower + upper) / 2
    ),
    "elu": lambda g, input, alpha=1.0, inplace=False: _tuned(g, "elu", input, alpha=alpha),
    "celu": lambda g, input, alpha=1.0, inplace=False: _tuned(g, "celu", input, alpha=alpha),
    "gelu": lambda g, input, approximate="none": arithmetic.unary(g, "gelu", input, approximate=approximate == "tanh"),
    # A high threshold only avoids an overflow. A low one makes another function.
    "softplus": lambda g, input, beta=1.0, threshold=20.0: (
        _tuned(g, "softplus", input, beta=beta) if threshold >= 15 else _tuned(g, "other", input)
    ),
    "hardtanh": lambda g, input, min_val=-1.0, max_val=1.0, inplace=False: _tuned(
        g, "hard_tanh", input, low=min_val, high=max_val
    ),
    "threshold": lambda g, input, threshold, value, inplace=False: _tuned(
        g, "threshold", input, alpha=threshold, beta=value
    ),
    "hardshrink": lambda g, input, lambd=0.5: _tuned(g, "shrink", input, alpha=lambd),
    "softshrink": lambda g, input, lambd=0.5: _tuned(g, "shrink", input, alpha=lambd, beta=lambd),
    "round": lambda g, input, *, decimals=0: _unary("other" if decimals else "round", g, input),
    "trunc": lambda g, input: arithmetic.unary(g, "other", input),
    "nan_to_num": lambda g, input, nan=0.0, posinf=None, neginf=None: arithmetic.unary(g, "other", input),
    "group_norm": lambda g, input, num_groups, weight=None, bias=None, eps=1e-5: norm(
        g, "group_norm", input, weight, bias, eps, groups=num_groups
    ),
}
