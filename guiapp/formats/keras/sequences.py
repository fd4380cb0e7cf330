"""Keras's recurrent and attention layers, and its other products of tensors."""

from functools import partial
from math import prod
from string import ascii_lowercase
from typing import Any

from guiapp.formats.builder import arithmetic, layers, sequences, shapes
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Constant, Unsupported, Value
from guiapp.formats.keras.calling import KerasLayer, KerasLayerClass, each, lacks_rank, listed
from guiapp.formats.keras.operations import ACTIVATIONS, activated, normalize

_CELLS = {"SimpleRNN": "rnn", "GRU": "gru", "LSTM": "lstm"}
_GATES = "recurrent_activation"
_MERGES = {"concat": "concat", "sum": "sum", "mul": "mul", "ave": "mean"}


def _cell(c: Any) -> dict[str, Any]:
    """The type and the settings of the core's layer."""
    cell = c["cell"] if getattr(c, "kind", "") == "RNN" else c
    kind = getattr(cell, "kind", "").removesuffix("Cell")
    if (kind not in _CELLS and not kind.startswith("ConvLSTM")) or cell.others or c.others:
        raise Unsupported("its cell is not known")
    biases = int(bool(cell["use_bias"])) * (1 + bool(cell.get("reset_after")))
    if kind in _CELLS:
        name = cell["activation"] or "linear"
        function = ACTIVATIONS.get(name, "other") if isinstance(name, str) else "other"
        own = {"cell": _CELLS[kind], "activation": function, "reset_after": bool(cell.get("reset_after", True))}
        return {"type": "recurrent", "hidden_size": cell["units"], "biases": biases, **own}
    window = {key: layers.per_axis(cell[key]) for key in ("kernel_size", "strides", "dilation_rate")}
    own = {"same": cell["padding"].lower() == "same", "layout": cell.layout}
    return {"type": "conv_lstm", "hidden_size": cell["filters"], "biases": biases, **window, **own}


def _run(b: Builder, c: KerasLayer, inputs: list[Value], **way: str) -> list[Value]:
    """The output, and then the states if the layer returns them."""
    settings, (x, *states) = _cell(c) | way, inputs
    type = settings.pop("type")
    rank = 3 if type == "recurrent" else c.rank + 3
    if lacks_rank(x, rank):
        x = b.require(x, rank)
    results = ["sequence" if c["return_sequences"] else "hidden"]
    if c["return_state"]:
        results += ["hidden", "cell"] if settings.get("cell", "lstm") == "lstm" else ["hidden"]
    distinct = list(dict.fromkeys(results))
    made = sequences.recurrent(b, x, states, [{"result": result} for result in distinct], type, **settings)
    if c["stateful"]:
        b.changes_values(made, "It keeps its state from one call to the next.")
    if c.get("cell", c).get(_GATES, "sigmoid") != "sigmoid":
        b.changes_values(made, "Its recurrent_activation is not kept.")
    if any(isinstance(state, Constant) for state in states):
        b.changes_values(made, "Its initial state is not kept.")
    return [made[distinct.index(result)] for result in results]


def _recurrent(b: Builder, c: KerasLayer, x: Any, initial_state: Any = None) -> Any:
    inputs = listed(x) + listed(initial_state or [])
    results = _run(b, c, inputs, direction="reversed" if c["go_backwards"] else "forward")
    return results if c["return_state"] else results[0]


def _bidirectional(b: Builder, c: KerasLayer, x: Any, initial_state: Any = None) -> Any:
    forward, backward, mode = c["layer"], c["backward_layer"] or c["layer"], c["merge_mode"]
    x, *states = listed(x) + listed(initial_state or [])
    alike = _cell(forward) == _cell(backward) and forward.get(_GATES) == backward.get(_GATES)
    if forward["go_backwards"]:
        raise Unsupported("its forward layer runs backward")
    if alike and mode and not states and not forward["return_state"]:
        return _run(b, forward, [x], direction="both", merge=_MERGES[mode])[0]
    one, *ends = _run(b, forward, [x, *states[: len(states) // 2]])
    other, *starts = _run(b, backward, [x, *states[len(states) // 2 :]], direction="backward")
    if mode == "concat":
        merged = [shapes.concat(b, [one, other], -1)]
    else:
        merged = [arithmetic.combine(b, _MERGES[mode].replace("sum", "add"), one, other)] if mode else [one, other]
    return [*merged, *ends, *starts] if ends or not mode else merged[0]


def _attended(b: Builder, query: Value, key: Value, value: Value, mask: Any, scores: bool, **settings: Any) -> Any:
    attend = partial(sequences.attention, b, query, key, value, mask, **settings)
    return (attend(), attend(result="weights", further_result=True)) if scores else attend()


def _multi_head(
    b: Builder, c: KerasLayer, query: Value, value: Value, key: Value | None = None, *, attention_mask: Any = None,
    return_attention_scores: bool = False, use_causal_mask: bool = False,
) -> Any:  # fmt: skip
    widths = listed(c.get("output_shape") or [])
    if "head_dim" in c:
        own = {"heads": c["num_query_heads"], "key_heads": c["num_key_value_heads"], "key_size": c["head_dim"]}
    else:
        axes = listed(c["attention_axes"] or [*range(1, query.rank - 1)])
        if query.rank - 1 in map(query.axis, axes):
            raise Unsupported("it attends along its heads")
        own = {"heads": c["num_heads"], "key_size": c["key_dim"], "value_size": c["value_dim"] or c["key_dim"]}
        own |= {
            "axes": [query.axis(axis) - query.rank for axis in axes],
            "out_features": prod(widths) if widths else None,
        }
    if len(widths) > 1:
        raise Unsupported("its output has several axes of features")
    own |= {"bias": bool(c["use_bias"]), "causal": bool(use_causal_mask)}
    return _attended(b, query, key or value, value, attention_mask, return_attention_scores, **own)


def _attention(
    b: Builder, c: KerasLayer, x: list[Value], *, return_attention_scores: bool = False, use_causal_mask: bool = False
) -> Any:
    query, value, key = (*x, x[1])[:3]
    if c.get("score_mode") == "dot":
        own = {"learned_scale": True} if c["use_scale"] else {"scale": 1}
        return _attended(b, query, key, value, None, return_attention_scores, causal=bool(use_causal_mask), **own)
    # Scores that are sums are no matrix product, so only the shapes are followed.
    params = 1 + bool(c["use_scale"]) if "score_mode" in c else b.number(query.sizes[-1]) * bool(c["use_scale"])
    output = b.opaque(x, (*query.sizes[:-1], value.sizes[-1]), params=params, multiplies="yes")
    return (output, b.opaque(x, (*query.sizes[:-1], value.sizes[-2]))) if return_attention_scores else output


def _dot(b: Builder, c: KerasLayer, x: list[Value]) -> Value:
    pair = [*zip(x, each(c["axes"], 2), strict=True)]
    letters = iter(ascii_lowercase[2:])
    terms = [
        "a" + "".join("b" if index == side.axis(axis) else next(letters) for index in range(1, side.rank))
        for side, axis in pair
    ]
    kept = "".join(term[1:] for term in terms).replace("b", "")
    operands = [normalize(b, side, axis) if c["normalize"] else side for side, axis in pair]
    result = sequences.einsum(b, f"{','.join(terms)}->a{kept}", operands)
    return result if kept else shapes.unsqueeze(b, result, [1])


def _einsum_dense(b: Builder, c: KerasLayer, x: Value) -> Value:
    given, kernel, result = c["equation"].replace(" ", "").replace("->", ",").split(",")
    # The output's shape leaves out the batch, or the axes of a leading ellipsis.
    sizes = dict(zip(result[1:].strip("."), listed(c["output_shape"]), strict=True))
    shape = [-1 if letter in given else sizes[letter] for letter in kernel]
    own = {"equation": c["equation"], "constant_shapes": [shape], "learned": True, "bias_axes": c["bias_axes"]}
    return activated(b, c["activation"], b.add("einsum", x, **own))


_RUNNING = "return_sequences=False return_state=False go_backwards=False stateful=False"
_GATED = "units activation='tanh' recurrent_activation='sigmoid' use_bias=True *"
_UNITS = {"SimpleRNN": "units activation='tanh' use_bias=True *", "LSTM": _GATED, "GRU": f"{_GATED} reset_after=True"}
_CONV_LSTM = (
    "filters kernel_size strides=1 padding='valid' data_format=None dilation_rate=1 activation='tanh' "
    f"recurrent_activation='sigmoid' use_bias=True * {_RUNNING}"
)
_GROUPED = KerasLayerClass(_multi_head, "head_dim num_query_heads num_key_value_heads dropout=0 use_bias=True")


def _one_step(b: Builder, c: KerasLayer, *_: Any) -> Value:
    raise Unsupported("a cell is followed only inside an RNN layer")


LAYERS = {
    **{kind: KerasLayerClass(_recurrent, f"{units} {_RUNNING}") for kind, units in _UNITS.items()},
    **{f"{kind}Cell": KerasLayerClass(_one_step, units) for kind, units in _UNITS.items()},
    **{f"ConvLSTM{rank}D": KerasLayerClass(_recurrent, _CONV_LSTM) for rank in (1, 2, 3)},
    "RNN": KerasLayerClass(_recurrent, f"cell {_RUNNING}"),
    "Bidirectional": KerasLayerClass(_bidirectional, "layer merge_mode='concat' weights=None backward_layer=None"),
    "MultiHeadAttention": KerasLayerClass(
        _multi_head, "num_heads key_dim value_dim=None dropout=0 use_bias=True output_shape=None attention_axes=None"
    ),
    **dict.fromkeys(("GroupedQueryAttention", "GroupQueryAttention"), _GROUPED),
    "Attention": KerasLayerClass(_attention, "use_scale=False score_mode='dot' dropout=0"),
    "AdditiveAttention": KerasLayerClass(_attention, "use_scale=True dropout=0"),
    "Dot": KerasLayerClass(_dot, "axes normalize=False"),
    "EinsumDense": KerasLayerClass(_einsum_dense, "equation output_shape activation=None bias_axes=None"),
}
