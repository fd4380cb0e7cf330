"""ONNX's operators in the builder's terms. Many attributes became inputs over the opsets, so both forms are taken."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import eq
from typing import Any

import numpy as np

from guiapp.core.sizes import Size, differ, product
from guiapp.formats.builder import arithmetic, layers, patches, sequences, shapes
from guiapp.formats.builder.graphs.operators import GraphReader, Options, Result, Rule, binary_rules, unary_rules
from guiapp.formats.builder.graphs.sharing import is_uniform
from guiapp.formats.builder.values import (
    Constant,
    Node,
    Unsupported,
    Value,
    axis_of,
    constant,
    scalars,
    sizes,
    worth_reading,
)

# By TensorProto code. Types that the core lacks stand as the smallest one that holds them.
DTYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool", 10: "float16",
    11: "float64", 12: "uint32", 13: "uint64", 16: "bfloat16", 17: "uint8", 18: "uint8", 19: "uint8", 20: "uint8",
    21: "uint8", 22: "int8", 23: "uint8", 24: "uint8", 25: "uint8", 26: "int8",
}  # fmt: skip
_BFLOAT16 = 16
_PAD_MODES = {"constant": "zeros", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


# They change only the precision, training, or the quantised form of values; or they repeat what a shape says.
HARMLESS = {
    "stash_type", "saturate", "round_mode", "precision", "softmax_precision", "momentum", "seed", "is_test",
    "consumed_inputs", "broadcast", "output_sequence", "hidden_size", "num_outputs", "q_num_heads", "kv_num_heads",
    "block_size", "extrapolation_value", "storage_order",
}  # fmt: skip


class Attributes(Options):
    __slots__ = ("opset", "proto")
    opset: int
    proto: Any

    def numbers(self, graph: GraphReader, name: str, given: Value | None) -> list[int] | None:
        """A list that is an input in newer opsets and an attribute in older ones."""
        return graph.numbers(given) if given else self.get(name)

    def allow(self, *names: str) -> None:
        """These make no difference to this operator."""
        self.unread.difference_update(names)


def _window(a: Attributes) -> dict[str, Any]:
    padding, pads = a.get("auto_pad", "NOTSET").lower(), a.get("pads", ())
    if padding in ("notset", ""):
        if min(pads, default=0) < 0:
            raise Unsupported("its padding is negative")
        padding = layers.paired(pads[: len(pads) // 2], pads[len(pads) // 2 :])
    return {"stride": a.get("strides") or 1, "dilation": a.get("dilations"), "padding": padding}


def _kernel(g: GraphReader, a: Attributes, weights: Value) -> list[int]:
    shape = g.shape(constant(weights))
    if a.get("kernel_shape", shape[2:]) != shape[2:]:
        raise Unsupported("its kernel_shape is not that of its weights")
    return shape


def _with_computed_bias(g: GraphReader, x: Value, bias: Value | None) -> Value:
    if not isinstance(bias, Node):
        return x
    return _biased(g, x, shapes.unsqueeze(g, bias, [0, *range(2, x.rank)]))


def _conv(g: GraphReader, a: Attributes, x: Value, weights: Value, bias: Value | None = None, *_: Value) -> Value:
    outputs, inputs, *kernel = _kernel(g, a, weights)
    groups, window = a.get("group", 1), _window(a) | g.counting(weights, bias)
    result = layers.convolution(
        g, x, inputs * groups, outputs, kernel, groups, bias=isinstance(bias, Constant), **window
    )
    return _with_computed_bias(g, g.mark_zeros(result, weights), bias)


def _fused_conv(
    g: GraphReader, a: Attributes, x: Value, weights: Value, bias: Value | None = None, *summed: Value
) -> Result:
    result: Value = _conv(g, a, x, weights, bias)
    return _activated(g, a, _biased(g, result, summed[0] if summed else None))


def _conv_transpose(g: GraphReader, a: Attributes, x: Value, weights: Value, bias: Value | None = None) -> Value:
    inputs, outputs, *kernel = _kernel(g, a, weights)
    groups, window = a.get("group", 1), _window(a)
    if wanted := a.get("output_shape"):
        window |= {"output_size": wanted[-len(kernel) :]} | (
            {} if isinstance(window["padding"], str) else {"padding": 0}
        )
    window |= {"output_padding": a.get("output_padding"), "bias": isinstance(bias, Constant)} | g.counting(
        weights, bias
    )
    result = layers.convolution(g, x, inputs, outputs * groups, kernel, groups, "conv_transpose", **window)
    return _with_computed_bias(g, g.mark_zeros(result, weights), bias)


def _pool(type: str, g: GraphReader, a: Attributes, x: Value, *_: Value | None) -> Result:
    layout = "channels_last" if a.get("channels_last") else None
    own: dict[str, dict[str, Any]] = {
        "avg_pool": {"count_padding": "yes" if a.get("count_include_pad") else "no"},
        "lp_pool": {"power": a.get("p")},
    }
    result = layers.pool(
        g,
        type,
        x,
        a["kernel_shape"],
        ceil_mode=bool(a.get("ceil_mode")),
        layout=layout,
        **_window(a),
        **own.get(type, {}),
    )
    return g.with_indices(result)


def _global_pool(mode: str, g: GraphReader, a: Attributes, x: Value, *_: Value | None) -> Value:
    return g.add("global_pool", x, mode=mode, layout="channels_last" if a.get("channels_last") else None)


def _gemm(g: GraphReader, a: Attributes, x: Value, weights: Value, bias: Value | None = None) -> Value:
    x, weights = shapes.swapped(g, x, a.get("transA")), shapes.swapped(g, weights, a.get("transB"))
    alpha, beta = a.get("alpha", 1), a.get("beta", 1)
    if isinstance(weights, Constant) and isinstance(x, Node) and alpha == beta == 1:
        inputs, outputs = g.shape(weights)
        if bias is None or (isinstance(bias, Constant) and bias.dims[-1:] == (product(bias.dims),) == (outputs,)):
            return layers.linear(g, x, inputs, outputs, bool(bias), **g.counting(weights, bias))
    return _biased(
        g, arithmetic.times(g, layers.matmul(g, x, weights), alpha), bias and arithmetic.times(g, bias, beta)
    )


def _softmax(function: str, g: GraphReader, a: Attributes, x: Value, opset: int = 0) -> Value:
    opset = opset or a.opset
    axis = a.get("axis", -1 if opset >= 13 else 1)
    later = zip(x.dims[axis:][1:], x.sizes[axis:][1:], strict=True) if opset < 13 and axis != -1 else ()
    if not all(size == 1 and g.holds(formula, eq, 1) for size, formula in later):
        # These opsets normalise over `axis` and all later axes together.
        rows = arithmetic.unary(g, function, shapes.flatten(g, x, axis), axis=-1)
        return shapes.reshape(g, rows, x.sizes)
    return arithmetic.unary(g, function, x, axis=axis)


def _clip(g: GraphReader, a: Attributes, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if all(bound is None or (isinstance(bound, Constant) and bound.scalar is not None) for bound in (low, high)):
        bounds = [constant(bound).scalar if bound else a.get(name) for name, bound in (("min", low), ("max", high))]
        return arithmetic.clip(g, x, *bounds)
    for function, bound in (("maximum", low), ("minimum", high)):
        x = arithmetic.combine(g, function, x, bound) if bound else x
    return x


def _reduce(mode: str, g: GraphReader, a: Attributes, x: Value, given: Value | None = None) -> Value:
    axes = a.numbers(g, "axes", given) or ([] if a.get("noop_with_empty_axes") else None)
    return arithmetic.reduction(g, mode, x, axes, bool(a.get("keepdims", 1)))


def _summed(before: str | None, after: str | None, g: GraphReader, a: Attributes, x: Value, *axes: Value) -> Value:
    result = _reduce("sum", g, a, arithmetic.unary(g, before, x) if before else x, *axes)
    return arithmetic.unary(g, after, result) if after else result


def _global_norm(g: GraphReader, a: Attributes, x: Value) -> Value:
    if (power := a.get("p", 2)) not in (1, 2):
        return shapes.shaped(g, (*x.sizes[:2], *[1] * (x.rank - 2)), x, axes=[*range(2, x.rank)])
    return arithmetic.reduction(g, f"l{power:g}", x, range(2, x.rank), True)


def _remainder(g: GraphReader, a: Attributes, x: Value, y: Value) -> Value:
    if isinstance(x, Constant) and isinstance(y, Constant) and a.get("fmod"):
        quotient = arithmetic.cast(g, arithmetic.combine(g, "div", x, y), "int64")
        return arithmetic.combine(g, "sub", x, arithmetic.combine(g, "mul", y, quotient))
    return arithmetic.combine(g, "mod", x, y)


def _constant(g: GraphReader, a: Attributes) -> Constant:
    (name,) = a
    value = a[name]
    if isinstance(value, Constant):
        return value
    if not name.startswith(("value_int", "value_float")):
        raise Unsupported
    return Constant.of(value, "int64" if "int" in name else "float32")


def _filled(g: GraphReader, a: Attributes, shape: Value) -> Constant:
    dims: Any = sizes(shape)
    value = a.get("value") or Constant.of(0.0, "float32")
    fill = value.scalar
    data = np.full(dims, fill, object) if fill is not None and worth_reading(dims, value.dtype) else None
    return Constant(tuple(dims), value.dtype, data, fill=fill)


def _slice(g: GraphReader, a: Attributes, x: Value, *given: Value | None) -> Value:
    first, last, along, by = (*given, None, None, None, None)[:4]
    starts, ends = (sizes(first), sizes(last)) if first else (a["starts"], a["ends"])
    axes = a.numbers(g, "axes", along) or range(len(starts))
    for axis, start, end, step in zip(axes, starts, ends, g.numbers(by) if by else [1] * len(starts), strict=True):
        x = shapes.cut(g, x, axis, start, end, step)
    return x


def _split(g: GraphReader, a: Attributes, x: Value, given: Value | None = None) -> list[Value]:
    if lengths := sizes(given) if given else a.get("split"):
        return shapes.split(g, x, a.get("axis", 0), lengths)
    return shapes.split_evenly(g, x, a.get("axis", 0), len(g.op.outputs))


def _pad(
    g: GraphReader,
    a: Attributes,
    x: Value,
    given: Value | None = None,
    value: Value | None = None,
    along: Value | None = None,
) -> Value:
    pads: Sequence[Size] = sizes(given) if given else a["pads"]
    pairs = list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))
    if along:
        chosen = dict(zip([axis_of(axis, len(x.dims)) for axis in g.numbers(along)], pairs, strict=True))
        pairs = [chosen.get(axis, (0, 0)) for axis in range(len(x.dims))]
    value = value or Constant.of(a.get("value", 0.0), "float32")
    return shapes.pad(g, x, pairs, _PAD_MODES[a.get("mode", "constant")], value)


def _upsample(g: GraphReader, a: Attributes, x: Value, given: Value | None = None) -> Value:
    settings = layers.sampling(a.get("mode", "nearest").removeprefix("bi"), "asymmetric")
    factors = scalars(given) if given else a["scales"]
    if any(not isinstance(factor, int | float) or factor < 1 for factor in factors) and settings["mode"] == "nearest":
        settings["rounding"] = "simple"
    return layers.resize(g, x, factors, True, **settings)


def _resize(g: GraphReader, a: Attributes, x: Value, *given: Value | None) -> Value:
    if a.opset < 11:
        return _upsample(g, a, x, *given)
    _, factors, wanted = (*given, None, None, None)[:3]
    by_size = wanted is not None and wanted.dims != (0,)
    if a.get("keep_aspect_ratio_policy", "stretch") != "stretch" and by_size:
        raise Unsupported("it keeps the aspect ratio")
    settings = layers.sampling(
        a.get("mode", "nearest"),
        a.get("coordinate_transformation_mode", "half_pixel"),
        a.get("nearest_mode", "round_prefer_floor"),
        bool(a.get("antialias")),
    )
    coefficient, excluding = a.get("cubic_coeff_a", -0.75), bool(a.get("exclude_outside"))
    if settings["mode"] == "cubic":
        settings |= {"cubic_coefficient": None if coefficient == -0.75 else coefficient, "exclude_outside": excluding}
    return layers.resize(g, x, scalars(wanted if by_size else factors), not by_size, a.get("axes"), **settings)


def _shuffle(type: str, g: GraphReader, a: Attributes, x: Value) -> Value:
    return g.add(type, x, factor=a["blocksize"], order=a.get("mode", "DCR"))


def _epsilon(a: Attributes) -> float:
    return float(a.get("epsilon", 1e-5))


def _batch_norm(g: GraphReader, a: Attributes, x: Value, scale: Value, shift: Value, *_: Value) -> Result:
    if a.get("training_mode") or a.get("spatial") == 0 or any(port.key for port in g.op.outputs[1:]):
        raise Unsupported("its statistics are not one stored value for each channel")
    return layers.batch_norm(g, x, g.shape(constant(scale))[0], epsilon=_epsilon(a), **_affine(g, scale, shift))


def _affine(g: GraphReader, scale: Value, shift: Value | None) -> dict[str, Any]:
    """An exporter writes fixed ones and zeros where the author's norm learns no scale or no shift."""
    own = [None if _does_nothing(each, idle) else each for each, idle in ((scale, 1), (shift, 0))]
    return layers.learning(*own) | (g.counting(*filter(None, own)) if any(own) else {})


def _does_nothing(value: Value | None, idle: int) -> bool:
    if not (isinstance(value, Constant) and value.is_fixed):
        return False
    data = value.stored.read() if value.stored else value.data
    return data is not None and bool((data == idle).all())


def _scaled(g: GraphReader, x: Value, scale: Value, shift: Value | None) -> Value:
    return _biased(g, arithmetic.combine(g, "mul", x, scale), shift)


def _layer_norm(
    statistic: str, g: GraphReader, a: Attributes, x: Value, scale: Value, shift: Value | None = None
) -> Value:
    axes = layers.trailing_axes(x, a.get("axis", -1))
    settings = {"axes": axes, "statistic": statistic, "epsilon": _epsilon(a)}
    own = x.dims[axes[0] :] if not isinstance(x, Node) or x.tensor else None
    usual = [isinstance(each, Constant) and own in (None, each.dims) for each in (scale, shift) if each]
    if not all(usual):
        return _scaled(g, g.add("layer_norm", x, affine=False, **settings), scale, shift)
    return g.add("layer_norm", x, **settings, **_affine(g, scale, shift))


def _skip_norm(g: GraphReader, a: Attributes, x: Value, skip: Value, scale: Value, *more: Value | None) -> Result:
    shift, bias = (*more, None, None)[:2]
    summed = arithmetic.combine(g, "add", _biased(g, x, bias), skip)
    a.setdefault("epsilon", 1e-12)
    return [_layer_norm("deviation", g, a, summed, scale, shift), None, None, summed]


def _instance_norm(g: GraphReader, a: Attributes, x: Value, scale: Value, shift: Value) -> Value:
    groups = a.get("num_groups")
    settings = {"groups": groups, "epsilon": _epsilon(a)}
    if groups and a.opset < 21 and differ(scale.dims[0], x.dims[1]):
        raise Unsupported("it has a scale for each group, not for each channel")
    if isinstance(scale, Node) or isinstance(shift, Node):
        scale, shift = (shapes.unsqueeze(g, each, [0, *range(2, x.rank)]) for each in (scale, shift))
        return _scaled(g, g.add("group_norm", x, affine=False, **settings), scale, shift)
    # An exporter writes ones and zeros as Constant nodes where the author's layer learns nothing.
    learned = any(constant(each).params or (each.dims == (1,) and constant(each).name) for each in (scale, shift))
    return g.add("group_norm", x, affine=learned, **settings, **(g.counting(scale, shift) if learned else {}))


def _dropout(g: GraphReader, a: Attributes, x: Value, rate: Value | None = None, trains: Value | None = None) -> Value:
    share = rate.scalar if isinstance(rate, Constant) else a.get("ratio")
    settings = {"rate": 0.5 if share is None else round(share, 6), "at_inference": bool(trains and scalars(trains)[0])}
    return g.add("dropout", x, **settings) if isinstance(x, Node) else x


def _cast(g: GraphReader, a: Attributes, x: Value) -> Value:
    # The types of 8 bits and fewer that the core lacks round in their own ways.
    return arithmetic.cast(g, x if a["to"] <= _BFLOAT16 else _rounded(g, x), DTYPES[a["to"]])


def _cast_like(g: GraphReader, a: Attributes, x: Value, like: Value) -> Value:
    """A type of 8 bits may stand for a narrower one, so a constant loses its values."""
    is_unsure = isinstance(x, Constant) and like.dtype in ("int8", "uint8")
    return arithmetic.cast(g, _rounded(g, x) if is_unsure else x, like.dtype)


def _quantise(g: GraphReader, a: Attributes, x: Value, scale: Value, zero: Value | None = None) -> Value:
    a.allow("axis", "output_dtype")
    dtype = zero.dtype if zero else DTYPES.get(a.get("output_dtype", 0), "uint8")
    return arithmetic.cast(g, _rounded(g, x), dtype)


def _quantise_by_range(g: GraphReader, a: Attributes, x: Value) -> Result:
    """Its scale comes from all cells. It stays in floats, as the product that reads it is scaled back at once."""
    if isinstance(x, Node):
        axes = [*range(x.rank)] if x.tensor else [0]
        x = g.add("layer_norm", x, axes=axes, statistic="range", affine=False)
    return [_rounded(g, x), Constant((), "float32"), Constant((), "uint8")]


def as_output(g: GraphReader, x: Value) -> Value:
    """In the type that the model gives it."""
    if not isinstance(x, Node) or x.layer.values.get("statistic") != "range":
        return x
    result = g.append("cast", x, dtype="uint8")
    result.aliases, x.aliases = x.aliases, []
    return result


def _rounded(g: GraphReader, x: Value) -> Value:
    """A tensor that is quantised. That is not worked out, so a constant loses its values."""
    return replace(x, data=None) if isinstance(x, Constant) else g.changes_values(x)


def _dequantise(g: GraphReader, a: Attributes, x: Value, scale: Value, zero: Value | None = None) -> Value:
    a.allow("axis")
    return g.changes_values(arithmetic.dequantise(g, x, DTYPES.get(a.get("output_dtype", 0), scale.dtype)))


def _widened(g: GraphReader, result: Value) -> Value:
    """Integer convolutions and products give 32-bit sums, unless they stand between a dynamic quantise pair."""
    if isinstance(result, Node) and "float" in result.dtype:
        result.awaits_scale = True
        return result
    return arithmetic.cast(g, result, "int32")


def _multiply(g: GraphReader, a: Attributes, x: Value, y: Value) -> Value:
    if isinstance(x, Node) and x.awaits_scale and isinstance(y, Constant):
        x.awaits_scale = False
        return x
    return arithmetic.combine(g, "mul", x, y)


def _shape(g: GraphReader, a: Attributes, x: Value) -> Value:
    whole = shapes.shape_of(x)
    return whole if not a.get("start") and "end" not in a else shapes.cut(g, whole, 0, a.get("start", 0), a.get("end"))


def _max_unpool(g: GraphReader, a: Attributes, x: Value, indices: Value, shape: Value | None = None) -> Value:
    rank = len(kernel := a["kernel_shape"])
    pads = a.get("pads", [0] * 2 * rank)
    patch = patches.PatchWindow(
        kernel, a.get("strides", [1] * rank), [1] * rank, [*zip(pads[:rank], pads[rank:], strict=True)]
    )
    return patches.unpool(g, x, indices, patch, sizes(shape) if shape else None)


def _recurrent(cell: str, g: GraphReader, a: Attributes, x: Value, weights: Value, *more: Value | None) -> Result:
    hidden, bias, lengths, *states, peepholes = (*more, *[None] * 6)[:6]
    functions = [name.decode().lower() for name in a.get("activations", ())]
    direction = {"forward": "forward", "reverse": "backward", "bidirectional": "both"}[a.get("direction", "forward")]
    usual = {"rnn": functions[:1], "gru": ["sigmoid", "tanh"], "lstm": ["sigmoid", "tanh", "tanh"]}[cell]
    if cell == "rnn" and usual not in ([], ["tanh"], ["relu"]):
        raise Unsupported("it has an unusual activation")
    if lengths or peepholes or "clip" in a or a.get("input_forget") or functions not in ([], usual, usual * 2):
        raise Unsupported("it has sequence lengths, peepholes, clipping or unusual gates")
    time = int(a.get("layout", 0))
    if isinstance(bias, Node) or (time and any(isinstance(state, Node) for state in states)):
        raise Unsupported("its bias or its state is computed from the data")
    results: list[dict[str, Any]] = [
        {"result": name, "direction_axis": time + (name == "sequence")} for name in ("sequence", "hidden", "cell")
    ]
    shared = g.counting(weights, hidden, bias)
    results[0] |= {"extra_params": shared.get("extra_params", 0)}
    return sequences.recurrent(
        g,
        x,
        # Exporters store a state of zeros as if it were learned.
        [None if isinstance(state, Constant) and is_uniform(state) else state for state in states],
        results[: len(g.op.outputs)],
        cell=cell,
        hidden_size=g.shape(constant(hidden))[-1],
        in_features=g.shape(constant(weights))[-1],
        direction=direction,
        time_axis=time,
        biases=2 * bool(bias),
        activation=usual[0] if cell == "rnn" and usual else "tanh",
        reset_after=cell != "gru" or bool(a.get("linear_before_reset")),
        tied="tied" in shared,
    )


def _attention(g: GraphReader, a: Attributes, query: Value, key: Value, value: Value, *more: Value | None) -> Value:
    if query.rank != 4 or any(more[1:]) or a.get("softcap"):
        raise Unsupported("it splits its heads itself, has a cache or caps its scores")
    groups = None if key.dims[1] == query.dims[1] else g.number(key.sizes[1])
    mask = more[0] if more else None
    return sequences.attention(
        g, query, key, value, mask, causal=bool(a.get("is_causal")), scale=a.get("scale"), key_heads=groups
    )


def _with_constants(function: str, **defaults: tuple[str, float]) -> Rule:
    """An activation. For each of its constants: the attribute that holds it, and that attribute's default."""
    return lambda g, a, x: arithmetic.unary(g, function, x, **{key: a.get(*entry) for key, entry in defaults.items()})


def _gated(function: str, g: GraphReader, a: Attributes, gate: Value, x: Value) -> Value:
    own = {"beta": a.get("alpha", 1)} if function == "silu" else {"approximate": a.get("approximate") == "tanh"}
    return arithmetic.combine(g, "mul", arithmetic.unary(g, function, gate, **own), x)


def _biased(g: GraphReader, x: Value, bias: Value | None) -> Value:
    return arithmetic.combine(g, "add", x, bias) if bias else x


def _fused_product(g: GraphReader, a: Attributes, x: Value, y: Value) -> Value:
    if a.get("transBatchA") or a.get("transBatchB"):
        raise Unsupported("it transposes its batch axes")
    x, y = shapes.swapped(g, x, a.get("transA")), shapes.swapped(g, y, a.get("transB"))
    return arithmetic.times(g, layers.matmul(g, x, y), a.get("alpha", 1))


def _activated(g: GraphReader, a: Attributes, x: Value) -> Result:
    """ONNX Runtime's optimiser keeps the parameters of a fused activation in attributes of other names."""
    if "activation" not in a:
        return x
    given = a.get("activation_params") or [a[key] for key in ("activation_alpha", "activation_beta") if key in a]
    own = Attributes(zip(("min", "max") if a["activation"] == "Clip" else ("alpha", "beta"), given, strict=False))
    return RULES[a["activation"]](g, own, x)


def _grid_sample(g: GraphReader, a: Attributes, x: Value, grid: Value) -> Value:
    return shapes.shaped(g, (*x.sizes[:2], *grid.sizes[1:-1]), x, grid)


def _quantised(rule: Rule, *positions: int, zero: int | None = None) -> Rule:
    """The rule of a quantised operator, whose other inputs are scales and zero points.

    The result has the type of the input at `zero`, and is in floats if that is left out.
    """

    def quantised(g: GraphReader, a: Attributes, *inputs: Value | None) -> Result:
        given = dict(enumerate(inputs))
        result: Any = rule(g, a, *map(given.get, positions))
        if zero is not None:
            result = arithmetic.cast(g, result, point.dtype if (point := given.get(zero)) else "float32")
        changed: Result = g.changes_values(result)
        return changed

    return quantised


def _quantised_concat(g: GraphReader, a: Attributes, scale: Value, zero: Value, *parts: Value) -> Value:
    constant(scale)
    return shapes.concat(g, parts[::3], a["axis"])


_ELEMENTWISE = {
    **unary_rules(
        Relu="relu", Mish="mish", Sigmoid="sigmoid", Tanh="tanh", HardSwish="hard_swish", Softplus="softplus",
        Softsign="softsign", Abs="abs", Neg="neg", Sign="sign", Sqrt="sqrt", Exp="exp",
        Reciprocal="reciprocal", Log="log", Erf="erf", Floor="floor", Ceil="ceil", Round="round", Sin="sin", Cos="cos",
        Tan="tan", Asin="asin", Acos="acos", Atan="atan", Sinh="sinh", Cosh="cosh", Asinh="asinh", Acosh="acosh",
        Atanh="atanh", Not="not", BitwiseNot="other", IsNaN="is_nan", IsInf="is_inf", Log1p="other", Expm1="other",
    ),
    **binary_rules(
        Add="add", Sum="add", Sub="sub", Div="div", Max="maximum", Min="minimum",
        Mean="mean", Equal="equal", Less="less", LessOrEqual="less_equal", Greater="greater", Where="where",
        GreaterOrEqual="greater_equal", And="and", Or="or", Xor="xor", BitwiseAnd="and", BitwiseOr="or",
        BitwiseXor="xor", BitShift="shift",
    ),
}  # fmt: skip

RULES: dict[str, Rule] = {
    **_ELEMENTWISE,
    **{
        f"Reduce{name}": partial(_reduce, mode)
        for name, mode in {
            "Mean": "mean",
            "Sum": "sum",
            "Max": "max",
            "Min": "min",
            "Prod": "prod",
            "L1": "l1",
            "L2": "l2",
            "LogSumExp": "logsumexp",
        }.items()
    },
    **dict.fromkeys(("Hardmax", "Trilu", "ScatterND", "ScatterElements", "Scatter"), shapes.same_shape),
    **dict.fromkeys(("CumSum", "CumProd"), lambda g, a, x, axis: shapes.along_axes(g, x, axis)),
    "Mul": _multiply,
    "Mod": _remainder,
    "Pow": lambda g, a, x, y: arithmetic.cast(g, arithmetic.combine(g, "pow", x, y), x.dtype),
    "ReduceLogSum": partial(_summed, None, "log"),
    "ReduceSumSquare": partial(_summed, "square", None),
    "GeGLU": partial(_gated, "gelu"),
    "SwiGLU": partial(_gated, "silu"),
    "MaxUnpool": _max_unpool,
    "DeformConv": lambda g, a, x, weights, offsets, *more: patches.deformable(g, x, offsets, weights, *more),
    **{cell.upper(): partial(_recurrent, cell) for cell in ("rnn", "gru", "lstm")},
    "Attention": _attention,
    "Elu": _with_constants("elu", alpha=("alpha", 1)),
    "Celu": _with_constants("celu", alpha=("alpha", 1)),
    "Selu": _with_constants("selu", alpha=("alpha", 1.6732632), beta=("gamma", 1.050701)),
    "Swish": _with_constants("silu", beta=("alpha", 1)),
    "HardSigmoid": _with_constants("hard_sigmoid", alpha=("alpha", 0.2), beta=("beta", 0.5)),
    "ThresholdedRelu": _with_constants("threshold", alpha=("alpha", 1)),
    "Shrink": _with_constants("shrink", alpha=("lambd", 0.5), beta=("bias", 0)),
    "Gelu": lambda g, a, x: arithmetic.unary(g, "gelu", x, approximate=a.get("approximate") == "tanh"),
    "TopK": lambda g, a, x, k=None: shapes.top(g, x, sizes(k)[0] if k else a["k"], a.get("axis", -1)),
    "NonZero": lambda g, a, x: shapes.nonzero(x),
    "GatherND": lambda g, a, x, indices: shapes.gather_nd(g, x, indices, a.get("batch_dims", 0)),
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": partial(_pool, "max_pool"),
    "AveragePool": partial(_pool, "avg_pool"),
    "LpPool": partial(_pool, "lp_pool"),
    "GlobalAveragePool": partial(_global_pool, "avg"),
    "GlobalMaxPool": partial(_global_pool, "max"),
    "GlobalLpPool": _global_norm,
    "Gemm": _gemm,
    "Einsum": lambda g, a, *operands: sequences.einsum(g, a["equation"], operands),
    "MatMul": lambda g, a, x, y: layers.matmul(g, x, y),
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": _instance_norm,
    "GroupNormalization": _instance_norm,
    "LayerNormalization": partial(_layer_norm, "deviation"),
    "RMSNormalization": partial(_layer_norm, "rms"),
    "LpNormalization": lambda g, a, x: g.add(
        "layer_norm", x, axes=[a.get("axis", -1)], statistic="length", affine=False, epsilon=0
    ),
    "MeanVarianceNormalization": lambda g, a, x: g.add(
        "layer_norm", x, axes=a.get("axes", [0, 2, 3]), affine=False, epsilon=a.get("epsilon", 0)
    ),
    "LRN": lambda g, a, x: g.add(
        "lrn", x, size=a["size"], **{key: a[key] for key in ("alpha", "beta", "bias") if key in a}
    ),
    "LeakyRelu": lambda g, a, x: arithmetic.leaky_relu(g, x, a.get("alpha", 0.01)),
    "PRelu": lambda g, a, x, slopes: arithmetic.prelu(g, x, slopes),
    "Softmax": partial(_softmax, "softmax"),
    "LogSoftmax": partial(_softmax, "log_softmax"),
    "Clip": _clip,
    "Dropout": _dropout,
    "Identity": lambda g, a, x: x,
    "Cast": _cast,
    "CastLike": _cast_like,
    "ArgMax": lambda g, a, x: arithmetic.reduction(g, "argmax", x, [a.get("axis", 0)], bool(a.get("keepdims", 1))),
    "ArgMin": lambda g, a, x: arithmetic.reduction(g, "argmin", x, [a.get("axis", 0)], bool(a.get("keepdims", 1))),
    "Constant": _constant,
    "ConstantOfShape": _filled,
    "Shape": _shape,
    "Size": lambda g, a, x: Constant.of(product(x.sizes)),
    "Range": lambda g, a, start, stop, step: shapes.counting(start, stop, step),
    "Reshape": lambda g, a, x, shape=None: shapes.reshape(
        g, x, sizes(shape) if shape else a["shape"], not a.get("allowzero")
    ),
    "Flatten": lambda g, a, x: shapes.flatten(g, x, a.get("axis", 1)),
    "Squeeze": lambda g, a, x, axes=None: shapes.squeeze(g, x, a.numbers(g, "axes", axes)),
    "Unsqueeze": lambda g, a, x, axes=None: shapes.unsqueeze(g, x, a.numbers(g, "axes", axes)),
    "Transpose": lambda g, a, x: shapes.permute(g, x, a.get("perm")),
    "Concat": lambda g, a, *parts: shapes.concat(g, parts, a["axis"]),
    "Gather": lambda g, a, x, indices: shapes.gather(g, x, indices, a.get("axis", 0)),
    "GatherElements": lambda g, a, x, indices: shapes.gather_elements(g, x, indices, a.get("axis", 0)),
    "Expand": lambda g, a, x, shape: arithmetic.expand(g, x, sizes(shape)),
    "Tile": lambda g, a, x, repeats: shapes.tile(g, x, sizes(repeats)),
    "Slice": _slice,
    "Split": _split,
    "Pad": _pad,
    "Upsample": _upsample,
    "Resize": _resize,
    "GridSample": _grid_sample,
    "DepthToSpace": partial(_shuffle, "pixel_shuffle"),
    "SpaceToDepth": partial(_shuffle, "pixel_unshuffle"),
    "QuantizeLinear": _quantise,
    "DequantizeLinear": _dequantise,
    "DynamicQuantizeLinear": _quantise_by_range,
    "QLinearConv": _quantised(_conv, 0, 3, 8, zero=7),
    "ConvInteger": lambda g, a, x, weights, *_: _widened(g, _conv(g, a, x, weights)),
    "QLinearMatMul": _quantised(lambda g, a, x, y: layers.matmul(g, x, y), 0, 3, zero=7),
    "MatMulInteger": lambda g, a, x, y, *_: _widened(g, layers.matmul(g, x, y)),
}

# What ONNX Runtime's quantiser and optimiser write in its own domain.
RULES |= {
    f"com.microsoft.{name}": rule
    for name, rule in {
        "QuantizeLinear": RULES["QuantizeLinear"],
        "DequantizeLinear": RULES["DequantizeLinear"],
        "QLinearAdd": _quantised(RULES["Add"], 0, 3),
        "QLinearMul": _quantised(RULES["Mul"], 0, 3),
        "QLinearSigmoid": _quantised(RULES["Sigmoid"], 0),
        "QLinearLeakyRelu": _quantised(RULES["LeakyRelu"], 0),
        "QLinearSoftmax": lambda g, a, x, *_: _softmax("softmax", g, a, x, a.get("opset", 13)),
        "QLinearAveragePool": RULES["AveragePool"],
        "QLinearGlobalAveragePool": RULES["GlobalAveragePool"],
        "QLinearConcat": _quantised_concat,
        "QGemm": _quantised(_gemm, 0, 3, 6, zero=8),
        "QLinearWhere": _quantised(RULES["Where"], 0, 1, 4),
        "QuickGelu": lambda g, a, x: arithmetic.unary(g, "silu", x, beta=a.get("alpha", 1.702)),
        **dict.fromkeys(
            ("Gelu", "BiasGelu", "FastGelu"),
            lambda g, a, x, bias=None: arithmetic.unary(
                g, "gelu", _biased(g, x, bias), approximate="Fast" in g.operator
            ),
        ),
        "FusedGemm": lambda g, a, *inputs: _activated(g, a, _gemm(g, a, *inputs)),
        "FusedMatMul": _fused_product,
        "FusedConv": _fused_conv,
        "SkipLayerNormalization": _skip_norm,
    }.items()
}
