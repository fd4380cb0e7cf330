"""Binding arguments as Keras does. Each one is honoured, or known not to matter, or makes the call unsupported."""

import inspect
import re
from ast import literal_eval
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from guiapp.formats.builder import arithmetic
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, Value, sizes
from guiapp.formats.keras.masks import bounded, flattened, is_passed_along, uncounted

# These bear on training, on storage or on the model's input, but on no shape, count or field.
_HARMLESS = re.compile(
    r"(.*_)?(initializer|regularizer|constraint|init|dropout|momentum)|dropout_[WU]|name|dtype|trainable|training|seed|"
    r"(batch_)?input_(shape|length|dim|dtype)|batch_size|autocast|weights|noise_shape|renorm.*|fused|synchronized|reuse|"
    r"unroll|use_cudnn|implementation|consume_less|unit_forget_bias|"
    r"zero_output_for_mask|flash_attention|(query|key|value)_shape|power_iterations|fill_(mode|value)|"
    r"out_type|lora_alpha"
)
# These change what a layer stores and learns, but not its shape or the cells that it reads.
_REWEIGHTING = ("lora_rank", "quantization_config")
QUANTISABLE = ("Dense", "EinsumDense", "Embedding")
_QUANTISED = re.compile(r"_from_|^(int[48]|float8|gptq|awq)")
KERAS_1 = {
    "border_mode": "padding", "subsample": "strides", "subsample_length": "strides", "nb_filter": "filters",
    "filter_length": "kernel_size", "pool_length": "pool_size", "atrous_rate": "dilation_rate", "bias": "use_bias",
}  # fmt: skip
_FIRST = "x1 a t xs input inputs input_tensor tensor value values features logits images params sequences"
# By other names for an argument, most of them TensorFlow's, the one that the tables use.
_SYNONYMS = KERAS_1 | dict.fromkeys(_FIRST.split(), "x") | {
    "x2": "y", "b": "y", "perm": "axes", "pattern": "axes", "shape": "newshape", "paddings": "pad_width",
    "multiples": "repeats", "rep": "repeats", "ksize": "pool_size", "slice_spec": "key", "keep_dims": "keepdims",
    "clip_value_min": "x_min", "clip_value_max": "x_max", "min_value": "x_min", "max_value": "x_max",
    "alpha": "negative_slope", "depth": "num_classes", "output_dim": "units", "p": "rate", "length": "size",
    "inner_activation": "recurrent_activation", "dim": "axis", "reduction_indices": "axis",
}  # fmt: skip


@lru_cache(512)
def is_harmless(name: str) -> bool:
    return bool(_HARMLESS.fullmatch(name))


def listed(value: Any) -> Any:
    return value if value is None else list(value) if isinstance(value, list | tuple) else [value]


def each(value: Any, count: int) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value] * count


def lacks_rank(x: Value, rank: int) -> bool:
    """Whether it is known to have another number of axes."""
    return (not isinstance(x, Node) or x.tensor is not None) and x.rank != rank


def as_size(given: Any) -> Any:
    """A size may be a tensor, worked out from `tf.shape`."""
    if isinstance(given, slice):
        return slice(*map(as_size, (given.start, given.stop, given.step)))
    return sizes(given)[0] if isinstance(given, Constant) and not given.dims else given


def sizes_of(given: Any) -> list[Any]:
    return sizes(given) if isinstance(given, Value) else [*map(as_size, listed(given))]


def named_sizes(sizes: Sequence[Any]) -> tuple[Any, ...]:
    """An input's shape with a letter for each None."""
    letters = ["N", *("L" if len(sizes) == 3 else "DHW"[5 - len(sizes) :]), *"CEFGIJKMOPQRS"]
    return tuple(letters[axis] if size is None else size for axis, size in enumerate(sizes))


def layout_of(data_format: str | None) -> str:
    return "channels_first" if (data_format or "").startswith(("NC", "channels_first")) else "channels_last"


def spatial_axes(layout: str, rank: int) -> range:
    first = 2 if layout == "channels_first" else 1
    return range(first, first + rank)


def _sorted_out(given: Mapping[str, Any], known: Container[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments that are known, under their present names, and the others that may matter."""
    named = {
        key if key in known or _SYNONYMS.get(key, "") not in known else _SYNONYMS[key]: given[key] for key in given
    }
    rest = {key: value for key, value in named.items() if key not in known and not is_harmless(key)}
    return {key: named[key] for key in named if key in known}, {
        key: rest[key] for key in rest if _is_on(key, rest[key])
    }


def _is_on(key: str, value: Any) -> bool:
    """Keras 2 writes a `groups` of 1 also for the convolutions that have none."""
    return not isinstance(value, int | float | str | list | tuple | dict | None) or (
        bool(value) and (key, value) != ("groups", 1)
    )


def _refuse(others: Mapping[str, Any]) -> None:
    if others:
        raise Unsupported(f"its argument {next(iter(others))[:60]!r} is not followed")


@cache
def parameters(function: Callable[..., Any]) -> list[str]:
    return [*inspect.signature(function).parameters][1:]


@cache
def _fits(function: Callable[..., Any], count: int, keywords: tuple[str, ...]) -> bool:
    try:
        inspect.signature(function).bind(*range(count + 1), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def called(function: Callable[..., Any], builder: Builder, /, *args: Any, **kwargs: Any) -> Any:
    """Call an entry of a table with the arguments that Keras was given."""
    known, others = _sorted_out(kwargs, parameters(function)) if kwargs else ({}, {})
    masks = flattened([others.pop(key) for key in [*others] if key.endswith("mask")])
    _refuse(others)
    if not _fits(function, len(args), tuple(known)):
        raise Unsupported("it is called with arguments that are not followed")
    result = function(builder, *args, **known)
    # A layer is a dict too, of its settings.
    data = [value for value in (*args, *known.values()) if not isinstance(value, KerasLayer)] if masks else ()
    if foreign := [mask for mask in masks if not is_passed_along(mask, data)]:
        return bounded(builder, result, foreign, "its mask may come from other cells than those that it reads")
    return builder.changes_values(result, "Its mask is not kept.") if masks else result


def computing_type(policy: Any) -> str | None:
    """The type of floats that a layer casts its inputs to, from its `dtype`: a name, or a serialised policy."""
    if isinstance(policy, Mapping):
        policy = policy.get("config", {}).get("name")
    found = re.fullmatch(r"(mixed_)?(b?float16|float32|float64)", policy) if isinstance(policy, str) else None
    return found[2] if found else None


def _is_set_by_weights(x: Node, axis: int) -> bool:
    if x.channel_axis == x.axis(axis):
        return True
    while x.inputs and x.axis(axis) == x.rank - 1:
        if x.channel_axis == x.rank - 1 or x.type in ("recurrent", "conv_lstm", "embedding", "attention", "einsum"):
            return True
        mixes = x.layer.moves_axes or x.type in ("flatten", "reshape", "permute", "reduce", "squeeze", "unsqueeze")
        if not x.source.tensor or (mixes and x.type not in ("global_pool", "concat", "slice", "pad")):
            break
        x, axis = x.source, -1
    return False


class Signature(NamedTuple):
    positional: list[str]
    defaults: dict[str, Any]


@cache
def _signature(text: str) -> Signature:
    words = [word.partition("=") for word in text.split()]
    positional = [word.partition("=")[0] for word in text.partition("*")[0].split()]
    return Signature(positional, {name: literal_eval(default) for name, _, default in words if default})


class KerasLayerClass(NamedTuple):
    rule: Callable[..., Any]
    """Takes the builder, the layer and the arguments of Keras's `call`."""
    parameters: str | None = ""
    """Those of the constructor, as in Python but without commas. None if none of them matters."""

    @property
    def signature(self) -> Signature | None:
        return None if self.parameters is None else _signature(self.parameters)


class KerasLayer(dict[str, Any]):
    """A layer as it was constructed: its settings, with the defaults. Calling it adds it to a builder."""

    def __init__(self, kind: str, cls: KerasLayerClass, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.kind, self.rule = kind, cls.rule
        self.positional, self.defaults = cls.signature or ([], {})
        given, others = _sorted_out(kwargs, (*self.positional, *self.defaults))
        self.others = others if cls.signature else {}
        """The arguments that it has no rule for."""
        self.dtype = computing_type(kwargs.get("dtype"))
        self.built: Sequence[Any] = ()
        """The shape of the input that its weights were made for, if they have been."""
        if kind in QUANTISABLE and _QUANTISED.search(str(kwargs.get("dtype"))):
            self.others["quantization_config"] = kwargs["dtype"]
        if cls.signature and len(args) > len(self.positional):
            self.others[f"number {len(self.positional) + 1}"] = args[len(self.positional)]
        super().__init__(self.defaults | dict(zip(self.positional, args, strict=False)) | given)

    def __missing__(self, key: str) -> Any:
        raise Rejected("TypeError", f"{self.kind} is not given its argument '{key}'")

    def __call__(self, builder: Builder, /, *args: Any, **kwargs: Any) -> Any:
        _refuse({key: value for key, value in self.others.items() if key not in _REWEIGHTING})
        if self.dtype and self.kind not in ("InputLayer", "Embedding"):
            args = tuple(self._autocast(builder, each) for each in args)
        if self.built and args and isinstance(x := args[0], Node) and x.tensor and x.rank == len(self.built):
            sized = [axis for axis in self._weighted_axes(x.rank) if self.expects(x, axis)]
            if sized and not self.names_its_channels:
                builder.require(x, sizes={axis: self.built[axis] for axis in sized})
        result = called(self.rule, builder, self, *args, **kwargs)
        if self.others:
            return uncounted(
                builder, result, f"with its argument {next(iter(self.others))!r}, its parameters are not known"
            )
        return result

    def _autocast(self, builder: Builder, x: Any) -> Any:
        if isinstance(x, list | tuple):
            return [self._autocast(builder, each) for each in x]
        is_float = isinstance(x, Node) and x.tensor and "float" in x.dtype
        return arithmetic.cast(builder, x, self.dtype) if is_float and self.dtype else x

    @property
    def names_its_channels(self) -> bool:
        """Whether its layer in the core has a setting for the size that its weights expect."""
        return bool(re.fullmatch(r"Dense|\w*Conv(olution)?\dD(Transpose)?", self.kind))

    def _weighted_axes(self, rank: int) -> list[int]:
        """The axes of the input whose sizes its weights depend on."""
        if self.kind == "PReLU":
            return [axis for axis in range(1, rank) if axis not in listed(self["shared_axes"] or [])]
        if re.fullmatch("(Batch|Layer|Group|RMS)Normalization", self.kind):
            learns = self.kind[0] == "B" or self.get("scale", True) or self["center"]
            return [axis for axis in listed(self["axis"]) if learns and -rank <= axis < rank]
        return [-1] if self.kind in ("LSTM", "GRU", "SimpleRNN", "RNN", "Bidirectional", "EinsumDense") else []

    def expects(self, x: Value, axis: int) -> int | None:
        """The size that its weights were made for, unless earlier weights give it: then edits may flow through."""
        if not isinstance(x, Node) or not x.tensor or x.rank != len(self.built):
            return None
        size = self.built[axis]
        return size if isinstance(size, int) and not (x.dims[axis] == size and _is_set_by_weights(x, axis)) else None

    @property
    def layout(self) -> str:
        return self.get("data_format") or "channels_last"

    @property
    def rank(self) -> int:
        """The 2 of Conv2D."""
        return int(self.kind.removesuffix("Transpose")[-2])
