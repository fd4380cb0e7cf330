"""A sound call of each ONNX operator, and other values for its attributes and optional inputs.

Values go by the names in the operator's schema, so that one serves as an attribute in old opsets and an input in new.
"""

from typing import NamedTuple

import numpy as np

RANDOM = np.random.default_rng(0)
MAP = (1, 4, 4, 5)


def real(*shape):
    return RANDOM.uniform(0.3, 0.7, shape).astype("float32")


def small(*shape, dtype="uint8"):
    return RANDOM.integers(20, 40, shape).astype(dtype)


def floats(*values):
    return np.array(values, "float32")


class Call(NamedTuple):
    values: dict
    """The inputs and attributes that are always given. The input that has none gets `x`."""
    others: dict
    """For optional inputs and for attributes, the values to try. A dictionary among them changes several at once."""
    x: np.ndarray
    learned: str
    """The inputs that are parameters."""


def call(learned="", x=None, others=None, **values):
    return Call(values, others or {}, real(*MAP) if x is None else x, learned)


# For the attributes that a call does not list.
USUAL = {
    "auto_pad": ["SAME_UPPER", "SAME_LOWER", "VALID"], "dilations": [[2, 1]], "strides": [[2, 3]],
    "pads": [[1, 0, 0, 1]], "kernel_shape": [[2, 2]], "axis": [0, 1, 2, -1], "axes": [[2], [1, 3], [-1]],
    "p": [1, 3], "approximate": ["tanh"], "ceil_mode": [{"ceil_mode": 1, "strides": [3, 2]}],
    "count_include_pad": [{"count_include_pad": 1, "pads": [1] * 4}], "reduction": ["add"], "stash_type": [1],
    "noop_with_empty_axes": [1, {"noop_with_empty_axes": 1, "axes": [2]}], "softmax_precision": [1], "precision": [1],
}  # fmt: skip
BY_TYPE = {"INT": [0, 1], "FLOAT": [0.3]}

SCALE, ZERO = np.float32(0.5), np.uint8(0)
QUANTISED = {
    **{f"{name}_scale": SCALE for name in "xXyYzwaAbBC"},
    **{f"{name}_zero_point": ZERO for name in "xXyYzwaAbBC"},
}
POOL = {"kernel_shape": [2, 2]}
TRUTHS, WHOLES = RANDOM.random(MAP) < 0.5, small(*MAP)


def _grouped(weights, shape):
    return {"group": [{"group": 2, weights: shape}]}


def _recurrent(gates, *functions):
    def weights(ways):
        return {"W": real(ways, gates * 3, 2) / 4, "R": real(ways, gates * 3, 3) / 4}

    others = {
        "B": [real(1, gates * 6)], "sequence_lens": [np.array([3], "int32")], "P": [real(1, 9)], "hidden_size": [3],
        "initial_h": [np.zeros((1, 1, 3), "float32")], "initial_c": [np.zeros((1, 1, 3), "float32")],
        "direction": ["reverse", {"direction": "bidirectional", **weights(2)}], "clip": [5.0],
        "activations": [list(functions), ["Softsign"] * len(functions)],
        "activation_alpha": [[0.3]], "activation_beta": [[0.3]],
    }  # fmt: skip
    return call("W R B P", real(4, 1, 2), others, hidden_size=3, **weights(1))


_CONV = {"B": [real(4)], **_grouped("W", real(4, 2, 2, 2))}
_MATRIX = {"transA": [1], "transB": [1], "C": [real(4), real(4, 4), real(4, 1)]}
_ACTIVATED = {"activation": ["Tanh", "Sigmoid"]}
_CACHE = {"past_key": real(1, 2, 3, 3), "past_value": real(1, 2, 3, 3)}
_HEADS = {"x": real(1, 4, 6), "q_num_heads": 2, "kv_num_heads": 2}
_RESIZE = {
    "mode": ["linear", "cubic"], "nearest_mode": ["ceil", "floor", "round_prefer_ceil"],
    "sizes": [{"scales": floats(), "sizes": [1, 4, 7, 3]}], "scales": [floats(1, 2, 1, 1), floats(1, 1, 0.5, 0.6)],
    "roi": [{"roi": floats(0, 0, 0.2, 0.2, 1, 1, 0.8, 0.8), "coordinate_transformation_mode": "tf_crop_and_resize"}],
    "coordinate_transformation_mode": [
        {"coordinate_transformation_mode": coordinates, "mode": mode}
        for coordinates in ("asymmetric", "align_corners", "half_pixel_symmetric", "pytorch_half_pixel")
        for mode in ("nearest", "linear")
    ],
    "keep_aspect_ratio_policy": [
        {"keep_aspect_ratio_policy": "not_larger", "scales": floats(), "sizes": [9, 9], "axes": [2, 3]}
    ],
    "axes": [{"axes": [3, 2], "scales": floats(2, 1.5)}],
    "antialias": [{"antialias": 1, "mode": "linear", "scales": floats(1, 1, 0.5, 0.5)}],
    "exclude_outside": [{"exclude_outside": 1, "mode": "cubic"}],
    "cubic_coeff_a": [{"cubic_coeff_a": -0.5, "mode": "cubic"}],
}  # fmt: skip
_QUANTISING = {
    "axis": [{"axis": 1, "y_scale": real(4), "x_scale": real(4)}],
    "block_size": [{"block_size": 2, "axis": 1, "y_scale": real(1, 2, 4, 5), "x_scale": real(1, 2, 4, 5)}],
    "x_zero_point": [ZERO], "y_zero_point": [np.int8(0)],
}  # fmt: skip
_VALUES = {"value_int": 3, "value_ints": [1, 2], "value_float": 0.5, "value_floats": [2.0], "value": np.array([[1, 2]])}
_PLACES = np.zeros((1, 4, 2, 2), "int64")

CALLS = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "GeGLU", "SwiGLU"), call("B", B=real(*MAP))),
    **dict.fromkeys(("Less", "LessOrEqual", "Greater", "GreaterOrEqual"), call("B", B=real(4, 1, 1))),
    **dict.fromkeys(("And", "Or", "Xor"), call(x=TRUTHS, B=TRUTHS[0, 0])),
    **dict.fromkeys(("BitwiseAnd", "BitwiseOr", "BitwiseXor"), call(x=WHOLES, B=np.uint8(7))),
    **dict.fromkeys(("Sum", "Mean", "Max", "Min"), call("data_0", data_0=["x", real(4, 1, 1), "x"])),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), call(**POOL)),
    **dict.fromkeys(("CumSum", "CumProd"), call(axis=np.array(2))),
    **dict.fromkeys(("Scatter", "ScatterElements"), call("updates", indices=_PLACES, updates=real(1, 4, 2, 2))),
    "Equal": call(x=WHOLES.astype("int32"), B=np.int32(30)),
    **dict.fromkeys(("Softmax", "LogSoftmax"), call(others={"axis": [1, 2, -1]})),
    "ReduceProd": call(x=real(*MAP) + 0.5),
    "Not": call(x=TRUTHS),
    "BitwiseNot": call(x=WHOLES),
    "BitShift": call(x=WHOLES, others={"direction": ["RIGHT"]}, Y=np.uint8(1), direction="LEFT"),
    "Pow": call("Y", Y=real(4, 1, 1)),
    "Mod": call("B", B=real(4, 1, 1), fmod=1),
    "Where": call("Y", condition=TRUTHS[0, 0], Y=real(4, 1, 1)),
    "PRelu": call("slope", slope=real(4, 1, 1)),
    "Trilu": call(others={"k": [np.array(1)]}),
    "ScatterND": call("updates", indices=np.array([[0, 1]]), updates=real(1, 4, 5)),
    "MaxUnpool": call(others={"output_shape": [[1, 4, 9, 11]]}, I=np.arange(80).reshape(MAP), **POOL),
    "DeformConv": call(
        "W B offset mask",
        others={
            **_CONV, "mask": [real(1, 4, 3, 4)], "pads": [{"pads": [1, 0, 0, 1], "offset": real(1, 8, 4, 5)}],
            "strides": [{"strides": [2, 3], "offset": real(1, 8, 2, 2)}],
            "dilations": [{"dilations": [2, 1], "offset": real(1, 8, 2, 4)}],
        },
        W=real(4, 4, 2, 2), offset=real(1, 8, 3, 4),
    ),
    "RNN": _recurrent(1, "Relu"),
    "GRU": _recurrent(3, "Sigmoid", "Tanh"),
    "LSTM": _recurrent(4, "Sigmoid", "Tanh", "Tanh"),
    "Attention": call(
        x=real(1, 2, 4, 3),
        others={
            "attn_mask": [np.tri(4, dtype=bool)], "past_key": [_CACHE], "past_value": [_CACHE],
            "nonpad_kv_seqlen": [[3]], "q_num_heads": [_HEADS], "kv_num_heads": [_HEADS],
        },
        K="x", V="x",
        learned="past_key past_value",
    ),
    "TopK": call(others={"k": [2]}, k=1, K=[1]),
    "GatherND": call(indices=np.array([[[0, 1]]])),
    "Conv": call("W B", others=_CONV, W=real(4, 4, 2, 2)),
    "ConvTranspose": call(
        "W B",
        others={
            **_CONV, "output_shape": [{"output_shape": [7, 9], "strides": [2, 2]}],
            "output_padding": [{"output_padding": [1, 0], "strides": [2, 2]}],
        },
        W=real(4, 4, 2, 2),
    ),
    "Gemm": call("B C", real(4, 4), _MATRIX, B=real(4, 4), C=real(4)),
    "MatMul": call("B", others={"B": [real(5), real(4, 5, 3), real(2, 1, 5, 3)]}, B=real(5, 3)),
    "Einsum": call(
        "Inputs", others={"equation": ["bchw,cw->bw", "...hw,hw", "bchw,ow->bcho"]},
        Inputs=["x", real(4, 5)], equation="bchw,co->bohw",
    ),
    "BatchNormalization": call(
        "scale B", **{name: real(4) for name in ("scale", "B", "mean", "var", "input_mean", "input_var")}
    ),
    "InstanceNormalization": call("scale B", scale=real(4), B=real(4)),
    "GroupNormalization": call(
        "scale bias", others={"num_groups": [4, {"num_groups": 2, "scale": real(2), "bias": real(2)}]},
        scale=real(4), bias=real(4), num_groups=2,
    ),
    "LayerNormalization": call("Scale B", others={"B": [real(5)], "Scale": [real(4, 5)]}, Scale=real(5)),
    "RMSNormalization": call("scale", scale=real(5)),
    "LRN": call(others={"size": [1]}, size=3),
    "Clip": call(others={"min": [np.float32(0.1)], "max": [np.float32(0.9)]}),
    "Dropout": call(others={"ratio": [np.float32(0.3)], "training_mode": [np.array(False)]}),
    "Cast": call(others={"to": [6, 9, 10]}, to=11),
    "CastLike": call(target_type=np.float64(0)),
    "Shape": call(others={"start": [1, -1], "end": [1, -1]}),
    "Reshape": call(others={"allowzero": [{"allowzero": 1, "shape": [1, 4, 20]}]}, shape=[0, 2, -1, 5]),
    "Squeeze": call(x=real(1, 4, 1, 5), others={"axes": [[2], [0, -2]]}),
    "Unsqueeze": call(axes=[1]),
    "Transpose": call(others={"perm": [[0, 1, 3, 2], [0, 2, 3, 1]]}),
    "Concat": call("inputs", inputs=["x", real(*MAP), "x"], axis=1),
    "Gather": call(others={"indices": [np.array(-1), np.array([[0], [0]])]}, indices=[0, 0]),
    "GatherElements": call(indices=_PLACES),
    "Expand": call(x=real(1, 1, 4, 1), shape=[2, 3, 1, 5]),
    "Tile": call(repeats=[1, 2, 2, 1]),
    "Slice": call(
        others={"starts": [[-3]], "ends": [[-1], [99]], "steps": [[2], {"steps": [-1], "starts": [3], "ends": [0]}]},
        starts=[1], ends=[3], axes=[2],
    ),
    "Split": call(
        others={"split": [{"split": [1, 3], "num_outputs": None}], "num_outputs": [2], "axis": [2, 3]},
        axis=1, num_outputs=2,
    ),
    "Pad": call(
        others={
            "mode": ["reflect", "edge", "wrap"], "constant_value": [np.float32(2)],
            "pads": [[0, 1, -1, 0, 0, 0, 1, -2]], "axes": [{"axes": [-1], "pads": [1, 2]}],
        },
        pads=[0, 0, 1, 2, 0, 0, 2, 0],
    ),
    "Upsample": call(others={"mode": ["linear"]}, scales=floats(1, 1, 2, 1.5)),
    "Resize": call(others=_RESIZE, roi=floats(), scales=floats(1, 1, 2, 1.5)),
    "GridSample": call("grid", others={"mode": ["nearest"], "padding_mode": ["border"]}, grid=real(1, 2, 3, 2)),
    "DepthToSpace": call(others={"mode": ["CRD"], "blocksize": [1]}, blocksize=2),
    "SpaceToDepth": call(x=real(1, 2, 4, 6), others={"mode": ["CRD"], "blocksize": [1]}, blocksize=2),
    "QuantizeLinear": call(others=_QUANTISING | {"output_dtype": [3]}, y_scale=SCALE),
    "DequantizeLinear": call(x=WHOLES, others=_QUANTISING | {"output_dtype": [10]}, x_scale=SCALE),
    "QLinearConv": call(
        "w B", WHOLES, {"B": [small(4, dtype="int32")], **_grouped("w", small(4, 2, 2, 2))},
        w=small(4, 4, 2, 2), **QUANTISED | {"y_scale": np.float32(20)},
    ),
    "ConvInteger": call("w", WHOLES, _grouped("w", small(4, 2, 2, 2)), w=small(4, 4, 2, 2), **QUANTISED),
    "QLinearMatMul": call("b", WHOLES, b=small(5, 3), **QUANTISED | {"y_scale": np.float32(10)}),
    "MatMulInteger": call("B", WHOLES, B=small(5, 3), **QUANTISED),
    "Constant": call(others={name: [{"value": None, name: value}] for name, value in _VALUES.items()}, value=real(1)),
    "ConstantOfShape": call(others={"value": [np.array([3])]}, input=[2, 3]),
    "Range": call(others={"delta": [np.array(-2)]}, start=np.array(1), limit=np.array(8), delta=np.array(3)),
    # ONNX Runtime's own.
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), call("B", WHOLES, B=small(4, 1, 1), **QUANTISED)),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool"), call(x=WHOLES, **QUANTISED)),
    "QLinearSoftmax": call(x=WHOLES, others={"opset": [11]}, opset=13, **QUANTISED),
    "QLinearAveragePool": call(x=WHOLES, **POOL, **QUANTISED),
    "QLinearConcat": call(x=WHOLES, inputs=["x", SCALE, ZERO] * 2, axis=1, **QUANTISED),
    "QLinearWhere": call("Y", WHOLES, condition=TRUTHS, Y=small(*MAP), **QUANTISED),
    "QGemm": call(
        "B C", small(4, 4),
        _MATRIX | {"C": [small(4, dtype="int32")], "y_scale": [{"y_scale": None, "y_zero_point": None}]},
        B=small(4, 4), **QUANTISED,
    ),
    "SkipLayerNormalization": call(
        "gamma beta bias", real(1, 4, 5), {"beta": [real(5)], "bias": [real(5)]}, skip="x", gamma=real(5)
    ),
    "BiasGelu": call("B", B=real(5)),
    "FastGelu": call("bias", others={"bias": [real(5)]}),
    "FusedGemm": call("B C", real(4, 4), _MATRIX | _ACTIVATED, B=real(4, 4), activation="Relu"),
    "FusedMatMul": call("B", real(2, 2, 4, 4), B=real(2, 2, 4, 4)),
    "FusedConv": call(
        "W B Z",
        others={
            **_CONV, "activation": ["Relu"], "Z": [real(1, 4, 3, 4)],
            "activation_params": [{"activation": "Clip", "activation_params": [-99.0, 99.0]}],
        },
        W=real(4, 4, 2, 2), activation="LeakyRelu", activation_params=[0.3],
    ),
}  # fmt: skip
