"""Handing a program's calls of Keras's own layers and functions to the table in `formats.keras`."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from difflib import get_close_matches
from functools import partial
from typing import Any

from guiapp.formats.builder import arithmetic, constants, shapes
from guiapp.formats.builder.tracer import Origin, Tracer
from guiapp.formats.builder.values import Constant, Node, Value, constant, weights_in
from guiapp.formats.code.arrays import NUMPY, filled, from_data, without_zeros
from guiapp.formats.code.python.budget import CannotFollow, Raised
from guiapp.formats.code.python.values import MISSING, Instance, Unknown, nothing
from guiapp.formats.code.tensor import Boundary, Proxy
from guiapp.formats.keras import operations
from guiapp.formats.keras.calling import (
    KerasLayer,
    KerasLayerClass,
    called,
    computing_type,
    is_harmless,
    listed,
    parameters,
)
from guiapp.formats.keras.layers import LAYERS, SETTINGS
from guiapp.formats.keras.versions import in_present_words

LEAVES = LAYERS | {"InputLayer": KerasLayerClass(lambda b, c, x: x, "shape=None batch_size=None dtype=None")}
# These decide values only, so a model can be read without them.
_CONSTANTS = ("rate", "epsilon", "negative_slope", "alpha", "max_value", "threshold", "theta", "offset")
# These take a mask after their input.
_MASKED = re.compile("Softmax|Attention|RNN|GRU|LSTM|Bidirectional|TimeDistributed|Lambda|Pooling1D|BatchNorm")
_PER_AXIS = ("kernel_size", "strides", "dilation_rate", "pool_size")


def _meshgrid(graph: Tracer, *vectors: Value, indexing: str = "xy") -> list[Value]:
    sizes = [size for vector in vectors for size in constant(vector).sizes]
    sizes[:2] = sizes[1::-1] if indexing == "xy" else sizes[:2]
    return [Constant(tuple(sizes), vector.dtype, weights=weights_in([vector])) for vector in vectors]


def _converted(graph: Tracer, x: Any, dtype: Any = None, *_: Any, **__: Any) -> Any:
    tensor = from_data(graph, x)
    return operations.typed(graph, tensor, dtype) if isinstance(tensor, Node) else tensor


# What only a program calls: a configuration holds the results.
_MAKING: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("shape", "int_shape"), lambda graph, x, **_: x.sizes),
    **dict.fromkeys(("zeros", "full", "fill"), filled),
    **dict.fromkeys(("ones", "normal", "uniform", "random_normal"), without_zeros),
    **dict.fromkeys(("convert_to_tensor", "array"), _converted),
    "eye": NUMPY["eye"],
    "arange": NUMPY["arange"],
    "range": lambda graph, start, limit=None, delta=1, **_: constants.arange(graph, start, limit, delta),
    "linspace": lambda graph, start, stop, num=50, endpoint=True, dtype=None: constants.blank(graph, [num]),
    "meshgrid": _meshgrid,
    "ndim": lambda graph, x: x.rank,
}
_ARRAY_METHODS: dict[str, Any] = {
    **dict.fromkeys(("numpy", "copy"), lambda graph, x: x),
    **dict.fromkeys(("flatten", "ravel"), lambda graph, x: shapes.reshape(graph, x, [-1])),
    "astype": lambda graph, x, dtype: arithmetic.cast(graph, x, "int64" if "int" in str(dtype) else "float32"),
    "reshape": lambda graph, x, *sizes: shapes.reshape(graph, x, constants.listed(sizes)),
    "transpose": lambda graph, x, *axes: shapes.permute(graph, x, constants.listed(axes)),
}


def construct(
    layer: Instance, kind: str, args: Sequence[Any], kwargs: dict[str, Any], data_format: str, policy: Any = None
) -> None:
    """Bind the constructor's arguments, which become the layer's attributes."""
    bound = KerasLayer(kind, LEAVES[kind], args, in_present_words(kind, kwargs))
    for key in bound.others if re.search("Conv|Pool", kind) else ():
        if meant := get_close_matches(key[:50], bound.positional, 1, 0.75):
            raise Raised("ValueError", f"{kind} has no argument '{key}'. It may be meant for '{meant[0]}'")
    if "data_format" in bound:
        bound["data_format"] = bound["data_format"] or data_format
    bound.dtype = bound.dtype or (None if kwargs.get("dtype") else computing_type(policy))
    spans = layer.cls.machine.spans_of(bound.positional, args)
    if kind.startswith("Separable"):
        # Its two layers both have a window, of which the arguments give only one.
        spans = {key: spans[key] for key in ("filters", "depth_multiplier") if key in spans}
    layer.attributes |= kwargs | bound
    if re.search(r"\dD", kind):
        # Keras writes these out for each axis, and programs index them.
        layer.attributes |= {key: (bound[key],) * bound.rank for key in _PER_AXIS if type(bound.get(key)) is int}
        if kind.startswith("UpSampling") and bound.rank > 1 and type(bound["size"]) is int:
            layer.attributes["size"] = (bound["size"],) * bound.rank
        if "pool_size" in bound and bound["strides"] is None:
            # To the program it is the pool's size. The layer leaves it unset, to follow an edit of that.
            del layer.attributes["strides"]
    layer.state |= {"leaf": kind, "bound": bound}
    layer.state["spans"] = {setting: span for key, span in spans.items() for setting in SETTINGS.get(key, (key,))}


def apply(boundary: Boundary, layer: Instance, graph: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    for x in listed(args[0]) or [None] if args and layer.state["leaf"] != "Lambda" else ():
        if isinstance(x, Unknown):
            x.needed()
        if not isinstance(x, Value):
            raise Raised("TypeError", f"{layer} needs a tensor")
    kind = layer.state["leaf"]
    if len(args) >= len(parameters(LEAVES[kind].rule)) and isinstance(args[-1], Value) and not _MASKED.search(kind):
        raise Raised("TypeError", f"{layer} is given too many tensors. Several go in one list, as in Add()([x, y])")
    bound = _for_table(boundary, layer)
    if args and isinstance(x := args[0], Node) and graph.reliable:
        # A shared layer has the weights of its first call in this trace.
        trace, first = layer.state.get("built for", (None, ()))
        if trace is not graph.counted:
            layer.state["built for"] = graph.counted, x.dims
        elif first != x.dims:
            bound.built = first
    result = bound(graph, *args, **kwargs)
    if guessed := layer.state.pop("guessed", None):
        graph.changes_values(result, f"Its {guessed} is not in the text.")
    return result


def _for_table(boundary: Boundary, layer: Instance) -> KerasLayer:
    bound: KerasLayer = copy(layer.state["bound"])
    for key in [key for key in bound if key == "input_dim" or not is_harmless(key)]:
        unknowns: list[Unknown] = []
        value = layer.attributes.get(key)
        if key in ("layer", "backward_layer", "cell", "activation", "function") and callable(value):
            bound[key] = _calling_back(boundary, value)
        elif bound.kind != "Lambda":
            bound[key] = boundary.unwrap(value, unknowns)
        if unknowns and key in ("mean", "variance"):
            bound[key] = None
        elif unknowns and key in _CONSTANTS:
            boundary.graph.note(f"{unknowns[0]} is not in the text, so {key} has its usual value.")
            bound[key] = bound.defaults.get(key)
            if key != "rate":
                layer.state["guessed"] = key
        elif unknowns and bound.kind != "Rescaling":
            unknowns[0].needed()
    return bound


def _calling_back(boundary: Boundary, callee: Any) -> Callable[..., Any]:
    """A layer or a function of the program, as the table calls it."""

    def call(graph: Tracer, /, *args: Any, **kwargs: Any) -> Any:
        with graph.inside(Origin(graph.origin.name)):
            return boundary.unwrap(callee(*boundary.wrap(args), **kwargs))

    if not isinstance(callee, Instance) or "bound" not in callee.state:
        return call
    # A wrapper such as Bidirectional reads the settings of the layer inside it.
    inner = _for_table(boundary, callee)
    inner.rule = lambda graph, _, x, training=None: call(graph, x, **{"training": training} if training else {})
    return inner


def function(boundary: Boundary, package: str, name: str, defaults: dict[str, str]) -> Any:
    """As the program calls it, or MISSING. `defaults` are Keras's global settings."""
    if name in _MAKING:
        return boundary.function(name, _MAKING[name])
    if (entry := operations.find(package, name)) is None:
        return MISSING

    def call(graph: Tracer, /, *args: Any, **kwargs: Any) -> Any:
        if name == "cast" and any(isinstance(value, Unknown) for value in (*args, *kwargs.values())):
            return graph.changes_values(args[0], "The type that it is cast to is not in the text.")
        if name in operations.ARITHMETIC or name.startswith("clip"):
            for unknown in [value for value in args if isinstance(value, Unknown)]:
                graph.note(f"{unknown} is not in the text, and is taken to be a single number.")
                args = tuple(constants.blank(graph, []) if value is unknown else value for value in args)
        if name == "reshape" and len(args) == 2 and isinstance(args[1], list | tuple):
            args = args[0], boundary.unwrap(boundary.with_batch(boundary.wrap(args[0]), args[1]))
        if package != "tensorflow" and "data_format" in parameters(entry)[len(args) :]:
            kwargs = defaults | kwargs
        return called(entry, graph, *args, **kwargs)

    return boundary.function(name, call)


def member_of(x: Proxy, name: str) -> Any:
    members = {
        "get_shape": lambda: x.shape,
        "ndim": x.rank,
        "dtype": x.value.dtype,
        "name": "tensor",
        "set_shape": nothing,
    }
    if name in ("shape", "_keras_shape", *members):
        return members.get(name, x.shape)
    if name.startswith("__"):
        raise Raised("AttributeError", f"a tensor has no attribute '{name}'")
    if x.live and name not in ("reshape", "squeeze"):
        # Inside a layer it is the backend's own tensor, which may have any member.
        raise CannotFollow(f"a tensor's '{name[:60]}' is not followed.")
    if name.startswith("assign"):
        return lambda *_, **__: x
    if name == "value":
        return x
    # A constant may be an array of NumPy.
    if name in ("tolist", "item", "T"):
        return member_of(x, "transpose")() if name == "T" else x.plain
    method = _ARRAY_METHODS.get(name) or operations.find("ops", name)
    return partial(x.boundary.call, name, method, x) if method else Unknown(x.boundary.machine, f"an array's {name}")
