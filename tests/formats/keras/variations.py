"""Programs of one call: each layer class and function of the installed Keras, with each argument varied in turn."""

import inspect
import re

import keras

from guiapp.formats.keras import operations
from tests.formats.keras.truth import IMPORTS

SHAPES = {1: (5, 4), 2: (4, 5, 4), 3: (3, 4, 3, 2)}
# What a class needs, and other values for each argument that is no flag. All are source text.
NEEDED = {
    "filters": "4", "kernel_size": "2", "units": "3", "pool_size": "2", "output_size": "2", "height": "3", "width": "4",
    "activation": "'tanh'", "head_dim": "3", "num_query_heads": "4", "num_key_value_heads": "2", "num_heads": "2",
    "key_dim": "3", "equation": "'abc,cd->abd'", "output_shape": "(None, 3)", "input_dim": "5", "output_dim": "3",
    "function": "lambda t: t[:, 1:] * 2", "axes": "2", "factor": "0.5", "height_factor": "0.2", "width_factor": "0.2",
    "scale": "0.5", "rate": "0.5", "stddev": "0.5", "dims": "(2, 1, 3)", "n": "3", "target_shape": "(-1, 8)",
    "cell": "L.GRUCell(3)", "layer": "L.Dense(3)", "num_bins": "4", "max_number": "2", "layers": "[L.Rescaling(2.0)]",
}  # fmt: skip
OTHER = {
    "strides": "2; 3", "dilation_rate": "2", "groups": "2; -1", "depth_multiplier": "2", "kernel_size": "1; 3",
    "padding": "'same'; 'causal'; 2; (1, 2); ((1, 0), (0, 2))", "cropping": "1; (0, 1); ((1, 0), (0, 2))",
    "output_padding": "0; 1", "data_format": "'channels_first'", "pool_size": "3", "output_size": "3",
    "activation": "'softmax'; 'glu'; 'hard_sigmoid'; 'leaky_relu'; 'gelu'; None; L.ELU(0.5); ops.gelu",
    "recurrent_activation": "'tanh'", "axis": "0; 1; 2; (1, 2); (-1, 1); None", "size": "3; (1, 3)",
    "interpolation": "'bicubic'; 'nearest'; 'bilinear'", "epsilon": "0.5", "max_value": "0.5; 6.0; 0.0", "alpha": "0.3",
    "negative_slope": "0.1", "threshold": "0.3", "shared_axes": "[1]; [1, 2]; 3", "lora_rank": "2", "value_dim": "5",
    "output_shape": "7; (2, 3)", "attention_axes": "1; (1, 2)", "sliding_window": "2", "score_mode": "'concat'",
    "fill_value": "1.0", "dropout": "0.5", "recurrent_dropout": "0.5", "bias_axes": "'d'", "mask_value": "1.0",
    "axes": "1; (1, 1)", "scale": "[1.0, 2.0, 3.0, 4.0]; 2", "offset": "-1; [1.0, 2.0, 3.0, 4.0]", "height": "7",
    "merge_mode": "'sum'; 'mul'; 'ave'; None", "backward_layer": "L.GRU(2, go_backwards=True)",
    "cell": "L.LSTMCell(3); L.SimpleRNNCell(3); [L.GRUCell(2), L.LSTMCell(3)]", "dtype": "'float16'; 'float64'",
    "layer": "L.Conv1D(2, 2); L.BatchNormalization(); L.Flatten(); L.GRU(2)", "trainable": "False",
    # Those of functions.
    "ord": "1", "order": "1", "k": "1", "n": "2", "decimals": "1", "b": "2", "initial": "0.5", "shift": "-1",
    "mode": "'reflect'; 'symmetric'", "constant_values": "2.0", "weights": "x", "num": "2",
}  # fmt: skip
SPECIAL = {
    "Normalization": {"mean": "0.5", "variance": "4.0"}, "GroupNormalization": {"groups": "1"},
    "Bidirectional": {"layer": "L.LSTM(3, return_sequences=True)"}, "Discretization": {"bin_boundaries": "[0.0, 1.0]"},
    "CategoryEncoding": {"num_tokens": "5"}, "IntegerLookup": {"vocabulary": "[1, 2]"},
    "STFTSpectrogram": {"frame_length": "2", "frame_step": "1", "fft_length": "2"},
}  # fmt: skip
CALLED_WITH = {
    "training": "True", "use_causal_mask": "True", "return_attention_scores": "True", "key": "x[:, ::-1]",
    "mask": "x[..., 0] > 0; ops.flip(x[..., 0] > 0, 1)", "query_mask": "x[..., 0] > 0", "value_mask": "x[..., 0] > 0",
    "attention_mask": "np.tril(np.ones((2, 5, 5), bool))", "initial_state": "x[:, -1, :3]; [x[:, -1, :3], x[:, 2, 1:]]",
}  # fmt: skip
OPERANDS = {
    "x2": "x[:, :1] + 9; 2; np.arange(1.0, 5, dtype='float32'); ops.ones((4, 4)); x[0, 0, 0] + 9", "dtype": "'int32'",
    "axis": "1", "axes": "[1]", "k": "2", "shift": "1", "output_size": "2", "pool_size": "2", "block_size": "2",
    "kernel": "np.ones((2, 2, 4, 4), 'float32'); np.eye(3, dtype='f')[..., None, None] * np.ones((4, 4), 'f')",
    "depthwise_kernel": "ops.ones((2, 2, 4, 1))", "pointwise_kernel": "ops.ones((1, 1, 4, 2))", "threshold": "0.3",
    "default_value": "2.0", "x_min": "-0.5; x[:, :1]", "x_max": "0.5", "source": "1", "destination": "3", "axis1": "1",
    "axis2": "2", "pad_width": "((0, 0), (1, 2), (0, 1), (0, 0))", "repeats": "2; (1, 2, 1, 1)", "num_classes": "3",
    "newshape": "(-1, 20, 4)", "indices_or_sections": "2; [1]", "indices": "[0, 1]; 1; ops.argmax(x, 1, keepdims=True)",
    "shape": "(2, 2, 3, 4); (3, 2, 4, 5, 4)", "start_indices": "(0, 1, 1, 0)", "size": "(2, 3); (7, 9)", "value": "x",
    "key": "x; (0, slice(1, 3)); (..., None, -1)", "mean": "ops.ones(5)", "variance": "ops.ones(5)",
    "xs": "[x, x * 2]", "condition": "x > 0, x, 2.0", "subscripts": "'bhwc,bhvc->bwv', x, x",
}  # fmt: skip


def program(shape, expression, dtype="float32"):
    return f"{IMPORTS}x = keras.Input({shape}, batch_size=2, dtype={dtype!r})\nmodel = keras.Model(x, {expression})\n"


def _parameters(function):
    return [
        p for p in inspect.signature(function).parameters.values() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]


def _others(parameter, table=OTHER):
    if isinstance(parameter.default, bool):
        return [str(not parameter.default)]
    return table[parameter.name].split("; ") if parameter.name in table else []


def _written(arguments):
    return ", ".join(f"{key}={value}" for key, value in arguments.items())


def _input_of(kind):
    """The shape, and the arguments of the call."""
    shape = SHAPES[int(found[1])] if (found := re.search(r"(\d)D", kind)) else SHAPES[2]
    if "ConvLSTM" in kind:
        return (2, *shape), "x"
    if re.search("RNN|GRU|LSTM|Bidi|Attention|Dense|Dot|Masking", kind):
        shape = SHAPES[1]
    if re.search("Embedding|RepeatVector|Lookup|Encoding", kind):
        shape = (5,)
    if kind in ("Add", "Average", "Concatenate", "Dot", "Maximum", "Minimum", "Multiply", "Subtract"):
        return shape, "[x, x * x]"
    if "Attention" in kind:
        return shape, "x, x * 2" if kind.startswith(("Multi", "Group")) else "[x, x * 2]"
    return (8, 1) if kind == "STFTSpectrogram" else shape, "x"


def of_layers():
    """Some of these Keras itself refuses."""
    classes = {cls: name for name, cls in sorted(vars(keras.layers).items())[::-1] if inspect.isclass(cls)}
    for cls, kind in classes.items():
        if not issubclass(cls, keras.Layer) or cls is keras.Layer:
            continue
        parameters, (shape, given) = _parameters(cls), _input_of(kind)
        needed = {p.name: NEEDED.get(p.name) for p in parameters if p.default is p.empty} | SPECIAL.get(kind, {})
        dtype = "int32" if re.search("Embedding|Lookup|Encoding", kind) else "float32"
        is_augmenting = "image_preprocessing" in cls.__module__ and kind not in ("Resizing", "CenterCrop")
        changes = [{p.name: value} for p in parameters for value in _others(p) if not is_augmenting]
        changes += [{"strides": "2"} | each for each in changes if each.keys() & {"padding", "output_padding"}] * (
            "strides" in [p.name for p in parameters]
        )
        if kind in ("Dense", "Conv2D", "BatchNormalization", "Activation", "Add", "Rescaling", "Embedding"):
            changes += [{key: value} for key in ("dtype", "trainable") for value in OTHER[key].split("; ")]
        calls = [f"L.{kind}({_written(needed | change)})({given})" for change in ({}, *changes)]
        for parameter in _parameters(cls.call):
            for value in CALLED_WITH.get(parameter.name, "").split("; "):
                calls += [f"L.{kind}({_written(needed)})({given}, {parameter.name}={value})"] * bool(value)
        if "Attention" in kind or "Pooling1D" in kind or "Pool1D" in kind or shape == SHAPES[1]:
            calls.append(f"L.{kind}({_written(needed)})({given.replace('x', 'L.Masking()(x)')})")
        yield from ((call, program(shape, call, dtype)) for call in dict.fromkeys(calls))


def of_functions():
    for package, prefix in (("ops", "ops"), ("ops", "ops.image"), ("activations", "keras.activations")):
        for name, real in vars(eval(prefix, {"ops": keras.ops, "keras": keras})).items():
            if not (inspect.isfunction(real) and operations.find(package, name)):
                continue
            parameters = _parameters(real)
            needed = [OPERANDS.get(p.name, "x").split("; ") for p in parameters if p.default is p.empty]
            usual = [options[0] for options in needed]
            lists = [[*usual[:at], each, *usual[at + 1 :]] for at, options in enumerate(needed) for each in options]
            for parameter in parameters:
                for value in _others(parameter) if parameter.default is not parameter.empty else ():
                    along = ["axis=1"] * (parameter.name in ("keepdims", "initial", "ord"))
                    lists.append([*usual, f"{parameter.name}={value}", *along])
            if name.endswith("_images"):
                lists = [["x", "1, 0, 1, 2"], ["x", "1, 0, 1, 2, data_format='channels_first'"]]
            if len(usual) == 2 and parameters[1].name == "x2":
                lists.append(["2.0", "x"])
            shape = (4, 5, 3) if "rgb" in name else (4, 6, 4) if "space" in name else SHAPES[2]
            calls = dict.fromkeys(f"{prefix}.{name}({', '.join(each)})" for each in lists)
            yield from ((call, program(shape, call)) for call in calls)
