"""The functions of `keras.ops`, `keras.activations`, `keras.backend` and TensorFlow, with their own signatures."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from guiapp.core.layers.elementwise import FUNCTIONS
from guiapp.core.layers.operands import OPERATIONS
from guiapp.core.tensor import BYTES_PER_ELEMENT
from guiapp.formats.builder import arithmetic, layers, sequences, shapes
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.constants import literal
from guiapp.formats.builder.values import Constant, Node, Unsupported, Value, sizes
from guiapp.formats.keras import images, weighted
from guiapp.formats.keras.calling import as_size, called, each, listed, sizes_of, spatial_axes

ACTIVATIONS = {name: name for name in FUNCTIONS if name not in ("clip", "other", "shrink")} | {
    "swish": "silu", "hard_silu": "hard_swish", "exponential": "exp", "absolute": "abs", "negative": "neg",
    "logical_not": "not", "tanh_shrink": "other", "stop_gradient": "identity", "copy": "identity", "linear": "identity",
    "arcsin": "asin", "arccos": "acos", "arctan": "atan",
    **dict.fromkeys(("sparse_plus", "sparse_sigmoid", "squareplus", "log1p", "expm1", "log2", "log10"), "other"),
    **dict.fromkeys(("arcsinh", "arccosh", "arctanh", "cbrt", "erfc", "erfinv", "exp2", "trunc", "sinc"), "other"),
}  # fmt: skip
ARITHMETIC = {name: name for name in OPERATIONS if name not in ("clip", "prelu", "shift", "affine", "broadcast")} | {
    "subtract": "sub", "multiply": "mul", "divide": "div", "true_divide": "div", "truediv": "div", "power": "pow",
    "floor_divide": "floor_div", "floordiv": "floor_div", "logical_and": "and", "logical_or": "or",
    "logical_xor": "xor", "arctan2": "atan2",
}  # fmt: skip
_WITHOUT_NAN = {"divide_no_nan": "div", "fmax": "maximum", "fmin": "minimum"}
_REDUCTIONS = ("mean", "sum", "max", "min", "prod", "std", "var", "any", "all", "logsumexp")
# The names of Keras's classes for operations, where they are not the function's name in other letters.
_CLASSES = {
    "rms_norm": "rms_normalization", "layer_norm": "layer_normalization", "batch_norm": "batch_normalization",
    "rgb_tohsv": "rgb_to_hsv", "hsv_torgb": "hsv_to_rgb",
}  # fmt: skip


def activated(b: Builder, activation: Any, x: Value, is_fused: bool = True) -> Value:
    """`activation` is a name, or a function of the builder and a tensor."""
    if activation in (None, "linear"):
        return x
    function = activation if callable(activation) else find("activations", activation)
    if function is None:
        return b.opaque([x], None, reason=f"its activation {str(activation)[:60]!r} is not known")
    result: Value = function(b, x)
    if isinstance(result, Node) and list(result.inputs) == [x]:
        result.is_fused = is_fused
    return result


def _with_operands(b: Builder, x: Value, *constants: Any) -> Value:
    """An activation whose constants are tensors, such as a learned slope."""
    for operand in constants:
        x = elementwise("mul", b, x, operand) if isinstance(operand, Value) else x
    return arithmetic.unary(b, "other", x)


def relu(b: Builder, x: Value, negative_slope: Any = 0, max_value: Any = None, threshold: Any = 0) -> Value:
    if any(isinstance(given, Value) for given in (negative_slope, max_value, threshold)):
        return _with_operands(b, x, negative_slope, max_value, threshold)
    if negative_slope and max_value is None and not threshold:
        return arithmetic.leaky_relu(b, x, negative_slope)
    if negative_slope or (threshold and max_value is not None):
        return arithmetic.unary(b, "other", x)
    return arithmetic.unary(b, "threshold", x, alpha=threshold) if threshold else arithmetic.clip(b, x, 0, max_value)


def softmax(function: str, b: Builder, x: Value, axis: Any = -1) -> Value:
    axes = listed(axis)
    if axes is None or len(axes) > 1:
        return b.opaque([x], x.sizes, axes=axes)
    return arithmetic.unary(b, function, x, axis=axes[0])


def _last_axis(function: str, b: Builder, x: Value, axis: Any = None) -> Value:
    return softmax(function, b, x, -1 if axis is None else axis)


def _gelu(usual: bool, b: Builder, x: Value, approximate: bool | None = None) -> Value:
    return arithmetic.unary(b, "gelu", x, approximate=bool(usual if approximate is None else approximate))


def older_hard_sigmoid(b: Builder, x: Value) -> Value:
    """Keras 3 changed its slope to 1/6."""
    return arithmetic.unary(b, "hard_sigmoid", x, alpha=0.2)


def _glu(b: Builder, x: Value, axis: int = -1) -> Value:
    values, gates = shapes.split_evenly(b, x, axis, 2)
    return arithmetic.combine(b, "mul", values, arithmetic.unary(b, "sigmoid", gates))


def normalize(b: Builder, x: Value, axis: Any = -1, order: int = 2, epsilon: float | None = None) -> Value:
    if order != 2 or axis is None:
        return b.opaque([x], x.sizes, axes=listed(axis))
    least = 1e-7 if epsilon is None else None if epsilon == 1e-12 else epsilon
    return b.add("layer_norm", x, axes=listed(axis), statistic="length", affine=False, epsilon=least)


def elementwise(function: str, b: Builder, x: Any, y: Any, *more: Any) -> Value:
    operands = [literal(b, operand) for operand in (x, y, *more)]
    nodes = [operand for operand in operands if isinstance(operand, Node)]
    if len(nodes) == len(operands) and len({(node.rank, node.dims[:1]) for node in nodes if node.tensor}) > 1:
        # Operations broadcast as NumPy does, where the merging layers line up the batch.
        return b.add("combine", *nodes, function=function)
    promoted = function == "div" and nodes and all("float" not in node.dtype for node in nodes)
    return arithmetic.combine(b, function, *operands, dtype="float32" if promoted else None)


def _without_nan(function: str, b: Builder, x: Any, y: Any) -> Any:
    return b.changes_values(elementwise(function, b, x, y), "What it gives in place of NaN is not kept.")


def typed(b: Builder, x: Value, dtype: Any) -> Value:
    """A call's result, where the call may name its type."""
    result = arithmetic.cast(b, x, dtype) if isinstance(dtype, str) and dtype in BYTES_PER_ELEMENT else x
    if result is not x and isinstance(result, Node):
        result.is_fused = True
    return result


def _clip(b: Builder, x: Value, x_min: Any = None, x_max: Any = None) -> Value:
    if not any(isinstance(bound, Value | list | tuple) for bound in (x_min, x_max)):
        return arithmetic.clip(b, x, x_min, x_max)
    x = x if x_min is None else elementwise("maximum", b, x, x_min)
    return x if x_max is None else elementwise("minimum", b, x, x_max)


def reduction(mode: str, b: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    if mode in ("mean", "max") and isinstance(x, Node) and x.tensor and x.rank > 2:
        spatial = tuple(spatial_axes(b.layout, x.rank - 2))
        if x.tensor.spatial == spatial == tuple(sorted(map(x.axis, listed(axis) or ()))):
            return b.add("global_pool", x, mode="avg" if mode == "mean" else mode, keep_axes=bool(keepdims))
    return arithmetic.reduction(b, mode, literal(b, x), listed(axis), bool(keepdims))


def _position(mode: str, b: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Value:
    return typed(b, reduction(mode, b, x, axis, keepdims), "int32")


def _older_position(mode: str, usual: int, b: Builder, x: Any, axis: Any = None, output_type: Any = None) -> Value:
    return typed(b, reduction(mode, b, x, usual if axis is None else axis), output_type)


def _average(b: Builder, x: Any, axis: Any = None, weights: Any = None) -> Value:
    if weights is not None:
        raise Unsupported("its argument 'weights' is not followed")
    return reduction("mean", b, x, axis)


def _pad(b: Builder, x: Value, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Value:
    widths = np.array(pad_width.data if isinstance(pad_width, Constant) else pad_width, dtype=object)
    pairs, value = np.broadcast_to(widths, (x.rank, 2)).tolist(), literal(b, constant_values or 0)
    if isinstance(value, Node):
        raise Unsupported("the value that it pads with is computed from the data")
    if mode.lower() == "symmetric":
        return b.opaque([x], [size + sum(pair) for size, pair in zip(x.sizes, pairs, strict=True)])
    return shapes.pad(b, x, pairs, "zeros" if mode.lower() == "constant" else mode.lower(), value)


def _split(b: Builder, x: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    if isinstance(indices_or_sections, Value):
        indices_or_sections = sizes(indices_or_sections) if indices_or_sections.rank else as_size(indices_or_sections)
    if not isinstance(indices_or_sections, list | tuple):
        return shapes.split_evenly(b, x, axis, b.number(indices_or_sections))
    ends = zip([0, *indices_or_sections], [*indices_or_sections, None], strict=True)
    return [shapes.cut(b, x, axis, start, stop) for start, stop in ends]


def _split_by_sizes(b: Builder, x: Value, num_or_size_splits: Any, axis: int = 0) -> list[Value]:
    if isinstance(num_or_size_splits, list | tuple):
        return shapes.split(b, x, axis, sizes_of(num_or_size_splits))
    return _split(b, x, num_or_size_splits, axis)


def _concatenate(usual: int, b: Builder, x: Any, axis: int | None = None) -> Value:
    return shapes.concat(b, [literal(b, part) for part in listed(x)], usual if axis is None else axis)


def _move_axis(b: Builder, x: Value, source: Any, destination: Any) -> Value:
    return shapes.permute(b, x, np.moveaxis(np.empty(range(x.rank)), source, destination).shape)


def _repeat(b: Builder, x: Value, repeats: Any, axis: int | None = None) -> Value:
    if axis is None or isinstance(repeats, list | tuple | Value):
        raise Unsupported
    if 3 <= x.rank <= 5 and x.axis(axis) in spatial_axes(b.layout, x.rank - 2):
        return layers.resize(b, x, [repeats], True, [axis])
    return shapes.repeat_each(b, x, repeats, axis)


def _along(b: Builder, x: Value, axis: Any = None) -> Value:
    return b.opaque([x], x.sizes, axes=listed(axis))


def _flat(b: Builder, x: Value, axis: int | None) -> Value:
    """Without an axis, NumPy works on all cells in a row."""
    return shapes.reshape(b, x, [-1]) if axis is None else x


def _running(b: Builder, x: Value, axis: int | None = None, dtype: Any = None) -> Value:
    return typed(b, _along(b, _flat(b, x, axis), axis), dtype)


def _statistic(b: Builder, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    """A reduction that the core has no word for. It reads the cells that a sum does."""
    return arithmetic.unary(b, "other", reduction("sum", b, x, axis, keepdims))


def _where(b: Builder, condition: Any, x: Any = None, y: Any = None) -> Value:
    if x is None or y is None:
        raise Unsupported("its shape depends on the values")
    return elementwise("where", b, condition, x, y)


def _slice(b: Builder, x: Value, start_indices: Any, shape: Any) -> Value:
    for axis, (start, length) in enumerate(zip(sizes_of(start_indices), sizes_of(shape), strict=True)):
        x = shapes.cut(b, x, axis, start, None if length in (-1, None) else start + length)
    return x


def _difference(b: Builder, x: Value, n: int = 1, axis: int = -1) -> Value:
    for _ in shapes.equal_parts(1, n):
        x = elementwise("sub", b, shapes.cut(b, x, axis, 1, None), shapes.cut(b, x, axis, 0, -1))
    return x


def _one_hot(b: Builder, x: Value, num_classes: int, axis: int = -1, dtype: Any = None) -> Value:
    cells = arithmetic.cast(b, shapes.unsqueeze(b, x, [axis]), "float32")
    shape = [num_classes if index == x.axis(axis, 1) else 1 for index in range(x.rank + 1)]
    return typed(b, arithmetic.combine(b, "equal", cells, Constant(tuple(shape), "float32")), dtype or "float32")


def _take(b: Builder, x: Any, indices: Any, axis: int | None = None) -> Value:
    return shapes.gather(b, _flat(b, literal(b, x), axis), literal(b, indices), axis or 0)


def _take_along(b: Builder, x: Value, indices: Any, axis: int | None = None) -> Value:
    x, indices = _flat(b, x, axis), literal(b, indices)
    dims = list(arithmetic.broadcast_dims(b, [x.sizes, indices.sizes]))
    dims[axis or 0] = indices.sizes[axis or 0]
    return shapes.shaped(b, dims, x, indices)


def _blank_like(b: Builder, x: Value, dtype: Any = None) -> Value:
    return Constant(x.sizes, dtype if dtype in BYTES_PER_ELEMENT else x.dtype)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(lambda f, b, x: arithmetic.unary(b, f, literal(b, x)), f) for name, f in ACTIVATIONS.items()},
    **{name: partial(lambda f, b, x, y: elementwise(f, b, x, y), f) for name, f in ARITHMETIC.items()},
    **{name: partial(reduction, mode) for mode in _REDUCTIONS for name in (mode, f"reduce_{mode}")},
    **{name: partial(_without_nan, function) for name, function in _WITHOUT_NAN.items()},
    **{mode: partial(_position, mode) for mode in ("argmax", "argmin")},
    **{name: partial(reduction, name[1:]) for name in ("amax", "amin")},
    **{name: partial(softmax, name) for name in ("softmax", "log_softmax")},
    **{f: partial(lambda f, b, x, alpha=1: arithmetic.unary(b, f, x, alpha=alpha), f) for f in ("elu", "celu")},
    **dict.fromkeys(("clip", "clip_by_value"), _clip),
    **dict.fromkeys(("concatenate", "concat"), partial(_concatenate, 0)),
    **dict.fromkeys(("transpose", "permute_dimensions"), lambda b, x, axes=None: shapes.permute(b, x, axes)),
    **dict.fromkeys(("flip", "reverse"), _along),
    **dict.fromkeys(("repeat", "repeat_elements"), _repeat),
    **dict.fromkeys(("cumsum", "cumprod"), _running),
    **dict.fromkeys(("median", "ptp"), _statistic),
    **dict.fromkeys(("tril", "triu"), lambda b, x, k=0: _along(b, x, [-1])),
    **images.FUNCTIONS,
    **weighted.FUNCTIONS,
    **dict.fromkeys(("get_item", "getitem"), lambda b, x, key: shapes.indexed(b, x, [*map(as_size, each(key, 1))])),
    **dict.fromkeys(("zeros_like", "ones_like"), _blank_like),
    "sort": lambda b, x, axis=-1: _running(b, x, axis),
    "sparsemax": lambda b, x, axis=-1: _along(b, x, axis),
    "count_nonzero": lambda b, x, axis=None, keepdims=False: typed(b, _statistic(b, x, axis, keepdims), "int32"),
    "prod": lambda b, x, axis=None, keepdims=False, dtype=None: typed(
        b, reduction("prod", b, x, axis, keepdims), dtype
    ),
    "relu": relu,
    "leaky_relu": lambda b, x, negative_slope=0.2: relu(b, x, negative_slope),
    "threshold": lambda b, x, threshold, default_value: arithmetic.unary(
        b, "threshold", x, alpha=threshold, beta=default_value
    ),
    "hard_shrink": lambda b, x, threshold=0.5: arithmetic.unary(b, "shrink", x, alpha=threshold),
    "soft_shrink": lambda b, x, threshold=0.5: arithmetic.unary(b, "shrink", x, alpha=threshold, beta=threshold),
    "squareplus": lambda builder, x, b=4: arithmetic.unary(builder, "other", x),
    "round": lambda b, x, decimals=0: arithmetic.unary(b, "other" if decimals else "round", literal(b, x)),
    "gelu": partial(_gelu, True),
    "glu": _glu,
    "normalize": normalize,
    "l2_normalize": lambda b, x, axis=None, epsilon=1e-12: normalize(b, x, axis, 2, epsilon**0.5),
    "cast": lambda b, x, dtype: arithmetic.cast(b, literal(b, x), dtype),
    "add_n": lambda b, x: elementwise("add", b, *x),
    "stack": lambda b, x, axis=0: shapes.stack(b, [literal(b, part) for part in listed(x)], axis),
    "unstack": lambda b, x, num=None, axis=0: shapes.unstack(b, x, axis, num or b.number(x.sizes[x.axis(axis)])),
    "reshape": lambda b, x, newshape: shapes.reshape(
        b, literal(b, x), [-1 if n is None else n for n in sizes_of(newshape)]
    ),
    "expand_dims": lambda b, x, axis=-1: shapes.unsqueeze(b, literal(b, x), listed(axis)),
    "squeeze": lambda b, x, axis=None: shapes.squeeze(b, x, listed(axis)),
    "swapaxes": lambda b, x, axis1, axis2: shapes.transpose(b, x, axis1, axis2),
    "moveaxis": _move_axis,
    "tile": lambda b, x, repeats: shapes.tile(b, literal(b, x), sizes_of(repeats)),
    "broadcast_to": lambda b, x, shape: arithmetic.expand(b, literal(b, x), [size or 1 for size in sizes_of(shape)]),
    "where": _where,
    "slice": _slice,
    "diff": _difference,
    "one_hot": _one_hot,
    "ravel": lambda b, x: shapes.reshape(b, x, [-1]),
    "top_k": lambda b, x, k, sorted=True, is_stable=True: shapes.top(b, x, k, index_type="int32"),
    "take_along_axis": _take_along,
    "average": _average,
    "norm": lambda b, x, ord=None, axis=None, keepdims=False: _statistic(b, x, axis, keepdims),
    "moments": lambda b, x, axes, keepdims=False: [reduction(mode, b, x, axes, keepdims) for mode in ("mean", "var")],
    "convert_to_tensor": lambda b, x, dtype=None: typed(b, literal(b, x), dtype),
    "einsum": lambda b, subscripts, *operands: sequences.einsum(b, subscripts, [literal(b, x) for x in operands]),
    "take": _take,
    "shape": lambda b, x: shapes.shape_of(x),
    "roll": lambda b, x, shift, axis=None: _along(b, x, axis),
    "pad": _pad,
    "split": _split,
    # Where a package has another signature under the same name.
    "activations.gelu": partial(_gelu, False),
    "backend.concatenate": partial(_concatenate, -1),
    "backend.repeat": lambda b, x, n: shapes.tile(b, shapes.unsqueeze(b, x, [1]), [1, n, 1]),
    "tensorflow.gelu": partial(_gelu, False),
    **{f"tensorflow.{f}": partial(_last_axis, f) for f in ("softmax", "log_softmax")},
    "tensorflow.split": _split_by_sizes,
    "tensorflow.one_hot": lambda b, indices, depth, *, axis=None, dtype=None: _one_hot(
        b, indices, depth, -1 if axis is None else axis, dtype
    ),
    "tensorflow.moments": lambda b, x, axes, *, keepdims=False: _FUNCTIONS["moments"](b, x, axes, keepdims),
    **{
        f"{package}.{mode}": partial(_older_position, mode, usual)
        for package, usual in (("tensorflow", 0), ("backend", -1))
        for mode in ("argmax", "argmin")
    },
    **dict.fromkeys(
        ("tensorflow.cumsum", "tensorflow.cumprod", "backend.cumsum", "backend.cumprod"),
        lambda b, x, axis=0: _along(b, x, axis),
    ),
    "backend.hard_sigmoid": older_hard_sigmoid,
    "tensorflow.gather": lambda b, x, indices, *, axis=None: shapes.gather(
        b, literal(b, x), literal(b, indices), axis or 0
    ),
    "tensorflow.identity": lambda b, x: arithmetic.unary(b, "identity", literal(b, x)),
    "tensorflow.slice": lambda b, x, begin, size: _slice(b, x, begin, size),
    "tensorflow.bias_add": lambda b, x, bias: elementwise("add", b, x, bias),
    "backend.bias_add": lambda b, x, bias: elementwise("add", b, x, bias),
    "backend.gather": lambda b, x, indices: _take(b, x, indices, 0),
}

# These do something else than the table's function of that name, or take other arguments.
_NAMESAKES = (
    "ops.identity", "tensorflow.normalize", "tensorflow.conv_transpose", "tensorflow.batch_normalization",
    "backend.batch_normalization",
)  # fmt: skip


def find(package: str, name: str) -> Callable[..., Any] | None:
    """A function of `ops`, `activations`, `backend` or `tensorflow`. It takes the builder first."""
    if f"{package}.{name}" in _NAMESAKES:
        return None
    return _FUNCTIONS.get(f"{package}.{name}") or _FUNCTIONS.get(name)


def apply_class(b: Builder, kind: str, settings: dict[str, Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Keras 3 makes an object of each call of a function, which keeps some of the arguments as its settings."""
    name = re.sub(r"(?<=[a-zA-Z])(?=[A-Z][a-z]|K$)", "_", kind).lower()
    if (function := find("ops", _CLASSES.get(name, name))) is None:
        raise Unsupported
    settings = dict(settings)
    first = [settings.pop("subscripts")] if "subscripts" in settings else []
    if name == "batch_norm":
        # Its setting `axis` stands between the tensors.
        args, settings = args[:3], settings | dict(zip(("offset", "scale"), args[3:], strict=False))
    return called(function, b, *first, *args, **settings | kwargs)
