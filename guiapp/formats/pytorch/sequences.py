"""Recurrent layers, attention and transformers, as functions of their settings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from guiapp.core.sizes import product
from guiapp.formats.builder import layers, sequences, shapes, strides
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Constant, Node, Unsupported, Value, labelled
from guiapp.formats.pytorch.arguments import further, matching
from guiapp.formats.pytorch.functional import FUNCTIONAL, layer_norm
from guiapp.formats.pytorch.tensors import elementwise

Settings = dict[str, Any]


@dataclass(frozen=True)
class ModuleArgument:
    """One of PyTorch's layers as an argument of another."""

    kind: str
    settings: Settings


def _sequence(graph: Tracer, x: Value) -> Value:
    graph.odd |= x.rank == 2
    return x if x.rank in (2, 3) else graph.require(x, 3)


def _made_time_first(graph: Tracer, result: Value, settings: Settings) -> None:
    """PyTorch computes with the time axis first. With `batch_first`, it gives a transposed view of that."""
    if isinstance(result, Node) and graph.knows_strides and graph.reliable:
        is_swapped = settings["batch_first"] and result.rank == 3
        result.strides = strides.transposed(result) if is_swapped else strides.CONTIGUOUS


def _unit(cell: str, settings: Settings) -> Settings:
    unit = {"cell": cell, "hidden_size": settings["hidden_size"], "biases": 2 * bool(settings["bias"])}
    return unit | {"activation": settings.get("nonlinearity", "tanh")}


def _with_states(graph: Tracer, x: Value, states: list[Any], settings: Settings, stack: list[int], batch: Any) -> Value:
    """The core's layer checks the states that are computed, but has no inputs for constants. `batch` is an axis."""
    widths = settings.get("proj_size") or settings["hidden_size"], settings["hidden_size"]
    for state, width in zip(states, widths, strict=False):
        if isinstance(state, Constant):
            samples = [] if batch is None else state.sizes[-2:-1] or [x.sizes[batch]]
            x = matching(graph, x, state, [*stack, *samples, width], "initial state")
            if samples and isinstance(x, Node) and samples[0] != x.sizes[batch]:
                x = graph.require(x, sizes={batch: samples[0]})
    return x


def _noting(graph: Tracer, results: list[Value], states: list[Any]) -> list[Value]:
    if any(isinstance(state, Constant) and (state.weights or state.fill != 0) for state in states):
        graph.changes_values(results[0], "Its initial state is not kept.")
    return results


def recurrent(cell: str, graph: Tracer, settings: Settings, input: Value, hx: Any = None) -> Any:
    x, depth, ways = _sequence(graph, input), graph.number(settings["num_layers"]), 1 + bool(settings["bidirectional"])
    initial = [] if hx is None else list(hx) if cell == "lstm" else [hx]
    names = ("hidden", "cell")[: 1 + (cell == "lstm")]
    unit: Settings = _unit(cell, settings) | {
        "direction": "both" if ways == 2 else "forward",
        "time_axis": int(bool(settings["batch_first"]) and x.rank == 3),
        "projection": settings.get("proj_size") or None,
    }
    results: list[Settings] = [{}, *({"result": name, "direction_axis": 0} for name in names)]
    finals = []
    x = _with_states(graph, x, initial, settings, [depth * ways], 1 - unit["time_axis"] if x.rank == 3 else None)
    for level in range(depth):
        states = [shapes.cut(graph, s, 0, level * ways, (level + 1) * ways) if depth > 1 else s for s in initial]
        features = None if level else settings["input_size"]
        x, *last = _noting(graph, sequences.recurrent(graph, x, states, results, in_features=features, **unit), initial)
        labelled(x, f"l{level}")
        finals.append([labelled(state, f"{name}_l{level}") for name, state in zip(names, last, strict=True)])
    _made_time_first(graph, x, settings)
    stacks = [further(shapes.concat(graph, parts, 0), x, name) for name, *parts in zip(names, *finals, strict=True)]
    return x, tuple(stacks) if cell == "lstm" else stacks[0]


def step(cell: str, graph: Tracer, settings: Settings, input: Value, hx: Any = None) -> Any:
    x = input if input.rank in (1, 2) else graph.require(input, 2)
    states = [] if hx is None else list(hx) if cell == "lstm" else [hx]
    results = [{"result": name} for name in ("hidden", "cell")[: 1 + (cell == "lstm")]]
    unit: Settings = _unit(cell, settings) | {"single_step": True, "in_features": settings["input_size"]}
    x = _with_states(graph, x, states, settings, [], 0 if x.rank == 2 else None)
    hidden, *others = _noting(graph, sequences.recurrent(graph, x, states, results, **unit), states)
    return (hidden, labelled(others[0], "cell")) if others else hidden


def _attend(graph: Tracer, operands: list[Value], masks: list[Any], **settings: Any) -> Value:
    given = [mask for mask in masks if isinstance(mask, Value)]
    computed = [mask for mask in given if isinstance(mask, Node)]
    if len({type(each) for each in operands}) == 1 and len(computed) < 2:
        mask = next(iter(computed or given), None)
        result = sequences.attention(graph, operands[0], operands[1], operands[2], mask, **settings)
        return sequences.with_weights(graph, result, *given)
    # The layer has no inputs for these, but its rule still gives the shape and the parameters.
    result = graph.add(
        "attention", *(Constant(tuple(map(graph.resolve, x.dims)), "float32") for x in operands), **settings
    )
    dims = list(operands[0].sizes)
    if "result" in settings:
        time = settings["axes"][0]
        batch = [size for axis, size in enumerate(dims[:-1]) if axis != time % len(dims)]
        extra = settings["learned_key"] + settings["zero_key"]
        dims = [*batch, *result.dims[len(batch) : -2], dims[time], operands[1].sizes[time] + extra]
    reason = "it has several computed masks, or a constant for its query, key or value"
    params = graph.charge(result, *operands, *given)
    return graph.opaque([*operands, *given], dims, params=params, reason=reason, multiplies="yes")


def _checked(graph: Tracer, settings: Settings, x: Value, key: Value, value: Value, padding: Any, mask: Any) -> Value:
    """The query, once the arguments that the core's layer does not see are held against it."""
    if not key.rank == value.rank == x.rank:
        return x
    time = int(bool(settings["batch_first"]) and x.rank == 3)
    batch, queries, keys = x.sizes[1 - time : 2 - time] * (x.rank == 3), x.sizes[time], key.sizes[time]
    for role, each in (("key", key), ("value", value)) if len({type(x), type(key), type(value)}) > 1 else ():
        x = matching(graph, x, each, [*((*batch, keys) if time else (keys, *batch)), each.sizes[-1]], role)
    x = matching(graph, x, padding, [*batch, keys], "padding mask")
    heads = [product(batch) * settings["num_heads"]] * (getattr(mask, "rank", 0) == 3)
    return matching(graph, x, mask, [*heads, queries, keys], "mask")


def multihead_attention(
    graph: Tracer, settings: Settings, query: Value, key: Value, value: Value, key_padding_mask: Any = None,
    need_weights: Any = True, attn_mask: Any = None, average_attn_weights: Any = True, is_causal: Any = False,
) -> tuple[Value, Value | None]:  # fmt: skip
    width, x = settings["embed_dim"], _sequence(graph, query)
    key, value = (x if each is query else each for each in (key, value))
    # PyTorch may pass over a mask that is said to be causal.
    is_read = not is_causal or need_weights or key_padding_mask is not None
    checked = _checked(graph, settings, x, key, value, key_padding_mask, attn_mask if is_read else None)
    operands = [checked if each is x else each for each in (x, key, value)]
    # `is_causal` promises that the mask is the causal one.
    masks = [None if is_causal else attn_mask, key_padding_mask]
    layer = {
        "heads": settings["num_heads"],
        "axes": [-2] if settings["batch_first"] else [0],
        "in_features": [width, settings.get("kdim") or width, settings.get("vdim") or width],
        "bias": bool(settings["bias"]),
        "learned_key": bool(settings.get("add_bias_kv")),
        "zero_key": bool(settings.get("add_zero_attn")),
        "causal": bool(is_causal),
    }
    output = _attend(graph, operands, masks, **layer)
    # The fused kernel gives a contiguous one, but runs only in evaluation without gradients.
    _made_time_first(graph, output, settings)
    if not need_weights:
        return output, None
    result = "mean_weights" if average_attn_weights else "weights"
    return output, further(
        _attend(graph, operands, masks, **layer, result=result, further_result=True), output, "weights"
    )


@contextmanager
def _child(graph: Tracer, name: str) -> Iterator[None]:
    """Inside a module that PyTorch's own layer holds under this name."""
    outer = graph.origin
    with graph.inside(replace(outer, path=f"{outer.path}.{name}".lstrip("."), name=f"{outer.name}.{name}", spans={})):
        yield


def _activated(graph: Tracer, activation: Any, x: Value) -> Value:
    if isinstance(activation, ModuleArgument) and activation.kind in ("ReLU", "GELU", "SiLU"):
        return FUNCTIONAL[activation.kind.lower()](graph, x, **activation.settings)  # type: ignore[no-any-return]
    if (name := activation if isinstance(activation, str) else getattr(activation, "__name__", "")) in FUNCTIONAL:
        return FUNCTIONAL[name](graph, x)  # type: ignore[no-any-return]
    return shapes.shaped(graph, x.sizes, x, operator="activation")


def _norm(graph: Tracer, name: str, settings: Settings, x: Value) -> Value:
    with _child(graph, name):
        return layer_norm(graph, x, settings["d_model"], True, settings["bias"], settings["layer_norm_eps"])


def _block(graph: Tracer, settings: Settings, x: Value, attentions: dict[str, tuple[Any, ...]]) -> Value:
    """An attention is given by the memory that it reads, if any, its two masks and whether it is causal."""
    width, inner, bias = settings["d_model"], settings["dim_feedforward"], bool(settings["bias"])
    heads = settings | {"embed_dim": width, "num_heads": settings["nhead"]}
    for number, name in enumerate([*attentions, "linear2"], 1):
        y = _norm(graph, f"norm{number}", settings, x) if settings["norm_first"] else x
        if name in attentions:
            memory, mask, padding, causal = attentions[name]
            with _child(graph, name):
                y, _ = multihead_attention(
                    graph, heads, y, memory or y, memory or y, padding, False, mask, True, causal
                )
        else:
            with _child(graph, "linear1"):
                y = layers.linear(graph, y, width, inner, bias)
            with _child(graph, "activation"):
                y = _activated(graph, settings["activation"], y)
            with _child(graph, name):
                y = layers.linear(graph, y, inner, width, bias)
        with _child(graph, f"add{number}"):
            x = elementwise("add", graph, x, y)
        x = x if settings["norm_first"] else _norm(graph, f"norm{number}", settings, x)
    if isinstance(x, Node):
        x.strides = None  # They differ between PyTorch's fused kernel and its plain code.
    return x


def encoder_layer(
    graph: Tracer, settings: Settings, src: Value, src_mask: Any = None, src_key_padding_mask: Any = None,
    is_causal: Any = False,
) -> Value:  # fmt: skip
    return _block(graph, settings, src, {"self_attn": (None, src_mask, src_key_padding_mask, is_causal)})


def decoder_layer(
    graph: Tracer, settings: Settings, tgt: Value, memory: Value, tgt_mask: Any = None, memory_mask: Any = None,
    tgt_key_padding_mask: Any = None, memory_key_padding_mask: Any = None, tgt_is_causal: Any = False,
    memory_is_causal: Any = False,
) -> Value:  # fmt: skip
    attentions = {
        "self_attn": (None, tgt_mask, tgt_key_padding_mask, tgt_is_causal),
        "multihead_attn": (memory, memory_mask, memory_key_padding_mask, memory_is_causal),
    }
    return _block(graph, settings, tgt, attentions)


def _stack(
    block: Callable[..., Value], graph: Tracer, layer: Any, count: Any, norm: Any, x: Value, *args: Any, **kwargs: Any
) -> Value:
    if not isinstance(layer, ModuleArgument) or not (
        norm is None or (isinstance(norm, ModuleArgument) and norm.kind == "LayerNorm")
    ):
        raise Unsupported("its layers are not PyTorch's own")
    for number in range(graph.number(count)):
        with _child(graph, f"layers.{number}"):
            x = block(graph, layer.settings, x, *args, **kwargs)
    if norm is None:
        return x
    with _child(graph, "norm"):
        return layer_norm_layer(graph, norm.settings, x)


def layer_norm_layer(graph: Tracer, settings: Settings, input: Value) -> Value:
    scale = bool(settings["elementwise_affine"])
    return layer_norm(
        graph, input, settings["normalized_shape"], scale, scale and bool(settings["bias"]), settings["eps"]
    )


def encoder(
    graph: Tracer, settings: Settings, src: Value, mask: Any = None, src_key_padding_mask: Any = None,
    is_causal: Any = None,
) -> Value:  # fmt: skip
    parts = settings["encoder_layer"], settings["num_layers"], settings["norm"]
    return _stack(encoder_layer, graph, *parts, src, mask, src_key_padding_mask, is_causal)


def decoder(graph: Tracer, settings: Settings, tgt: Value, *args: Any, **kwargs: Any) -> Value:
    """It takes the arguments of its layers."""
    parts = settings["decoder_layer"], settings["num_layers"], settings["norm"]
    return _stack(decoder_layer, graph, *parts, tgt, *args, **kwargs)


def transformer(
    graph: Tracer, settings: Settings, src: Value, tgt: Value, src_mask: Any = None, tgt_mask: Any = None,
    memory_mask: Any = None, src_key_padding_mask: Any = None, tgt_key_padding_mask: Any = None,
    memory_key_padding_mask: Any = None, src_is_causal: Any = None, tgt_is_causal: Any = None,
    memory_is_causal: Any = False,
) -> Value:  # fmt: skip
    if settings["custom_encoder"] is not None or settings["custom_decoder"] is not None:
        raise Unsupported("it has an encoder or a decoder of its own")
    layer, masks = ModuleArgument("", settings), (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
    with _child(graph, "encoder"):
        count = settings["num_encoder_layers"]
        x = _stack(encoder_layer, graph, layer, count, None, src, src_mask, src_key_padding_mask, src_is_causal)
        memory = _norm(graph, "norm", settings, x)
    with _child(graph, "decoder"):
        count = settings["num_decoder_layers"]
        x = _stack(decoder_layer, graph, layer, count, None, tgt, memory, *masks, tgt_is_causal, memory_is_causal)
        return _norm(graph, "norm", settings, x)
