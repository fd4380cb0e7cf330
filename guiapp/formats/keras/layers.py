"""Keras's layer classes, for source code and for configurations alike."""

from functools import partial
from operator import eq
from typing import Any

from guiapp.core.sizes import below
from guiapp.core.window import AxisWindow, halves
from guiapp.formats.builder import arithmetic, layers, shapes
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.constants import literal
from guiapp.formats.builder.values import Constant, Unsupported, Value
from guiapp.formats.keras import images, operations, sequences
from guiapp.formats.keras.calling import KerasLayer, KerasLayerClass, each, lacks_rank, listed, spatial_axes
from guiapp.formats.keras.masks import bounded
from guiapp.formats.keras.operations import activated

# At inference, these leave values as they are.
_TRAINING_ONLY = """
    Identity ActivityRegularization GaussianNoise AugMix CutMix MixUp RandAugment RandomBrightness
    RandomColorDegeneration RandomColorJitter RandomContrast RandomElasticTransform RandomErasing RandomFlip
    RandomGaussianBlur RandomGrayscale RandomHue RandomInvert RandomPerspective RandomPosterization RandomRotation
    RandomSaturation RandomSharpness RandomShear RandomTranslation RandomZoom RandomHeight RandomWidth
    Solarization
""".split()  # noqa: SIM905
# The core's setting that each argument goes into.
SETTINGS = {
    "filters": ("out_channels", "hidden_size"), "units": ("out_features", "hidden_size"), "pool_size": ("kernel",),
    "kernel_size": ("kernel", "kernel_size"), "strides": ("stride", "strides"), "padding": ("padding", "pads"),
    "dilation_rate": ("dilation", "dilation_rate"), "use_bias": ("bias",), "depth_multiplier": ("multiplier",),
    "size": ("scale",), "target_shape": ("shape",), "dims": ("order",), "negative_slope": ("slope",),
    "num_heads": ("heads",), "key_dim": ("key_size",), "input_dim": ("entries",), "output_dim": ("out_features",),
    "keepdims": ("keep_axes",), "interpolation": ("mode",), "activation": ("function",), "axis": ("axis", "axes"),
}  # fmt: skip


def _window(b: Builder, type: str, c: KerasLayer, x: Value, **settings: Any) -> Value:
    kernel = c["pool_size" if "pool" in type else "kernel_size"]
    # A kernel that is written out for each axis shows an input with the wrong number of them.
    kernel = list(each(kernel, c.rank)) if lacks_rank(x, c.rank + 2) else layers.per_axis(kernel)
    steps = {"stride": c["strides"], "dilation": c.get("dilation_rate")}
    given = {key: layers.per_axis(value) for key, value in steps.items() if value is not None}
    if "conv" in type and (channels := c.expects(x, -1 if c.layout == "channels_last" else 1)):
        given["in_channels"] = channels
    return b.add(type, x, kernel=kernel, padding=c["padding"].lower(), layout=c.layout, **given, **settings)


def _ranked(b: Builder, c: KerasLayer, x: Value) -> Value:
    return b.require(x, c.rank + 2) if lacks_rank(x, c.rank + 2) else x


def _conv(b: Builder, c: KerasLayer, x: Value) -> Value:
    settings = {"out_channels": c["filters"], "groups": c["groups"], "bias": bool(c["use_bias"])}
    return activated(b, c["activation"], _window(b, "conv", c, x, **settings))


def _depthwise(b: Builder, c: KerasLayer, x: Value) -> Value:
    bias, is_separable = bool(c["use_bias"]), c.kind.startswith("Separable")
    x = _window(b, "depthwise_conv", c, x, multiplier=c["depth_multiplier"], bias=bias and not is_separable)
    if is_separable:
        x = b.add("conv", x, out_channels=c["filters"], kernel=1, bias=bias, layout=c.layout)
    return activated(b, c["activation"], x)


def _transposed(b: Builder, c: KerasLayer, x: Value) -> Value:
    extra, same = c["output_padding"], c["padding"].lower() == "same"
    settings = {
        "out_channels": c["filters"],
        "bias": bool(c["use_bias"]),
        "output_padding": layers.per_axis(extra or 0),
    }
    x = _window(b, "conv_transpose", c, x, **settings)
    if extra is not None and not any(each(extra, 1)):
        # The profile reads zeros as None, whose result can be longer than that of zeros that are written out.
        windows = ([*map(b.number, each(c[key], c.rank))] for key in ("kernel_size", "strides", "dilation_rate"))
        for axis, kernel, stride, dilation in zip(spatial_axes(c.layout, c.rank), *windows, strict=True):
            span = AxisWindow(1, kernel, stride, dilation, "valid").span
            if (surplus := stride - (span % 2 if same else span)) > 0:
                before = span // 2 - halves(max(span - stride, 0), False)[0] if same else 0
                x = shapes.cut(b, x, axis, before, before - surplus or None)
    return activated(b, c["activation"], x)


def _global_pool(mode: str, b: Builder, c: KerasLayer, x: Value) -> Value:
    return b.add("global_pool", _ranked(b, c, x), mode=mode, keep_axes=bool(c["keepdims"]), layout=c.layout)


def _adaptive_pool(mode: str, b: Builder, c: KerasLayer, x: Value) -> Value:
    size = layers.per_axis(c["output_size"])
    return b.add("adaptive_pool", _ranked(b, c, x), mode=mode, output_size=size, layout=c.layout)


def _ends(c: KerasLayer, key: str) -> dict[int, Any]:
    pairs = [c[key]] if c.rank == 1 else each(c[key], c.rank)
    return dict(zip(spatial_axes(c.layout, c.rank), [each(pair, 2) for pair in pairs], strict=True))


def _zero_padding(b: Builder, c: KerasLayer, x: Value) -> Value:
    return shapes.pad(b, x, [_ends(c, "padding").get(axis, (0, 0)) for axis in range(c.rank + 2)])


def _cropping(b: Builder, c: KerasLayer, x: Value) -> Value:
    x = _ranked(b, c, x)
    for axis, (before, after) in _ends(c, "cropping").items():
        x = shapes.cut(b, x, axis, b.number(before), -b.number(after) or None)
    return x


def _upsampling(b: Builder, c: KerasLayer, x: Value) -> Value:
    method = c.get("interpolation", "nearest")
    return images.resampled(b, _ranked(b, c, x), each(c["size"], c.rank), True, method, c.layout)


def _resizing(b: Builder, c: KerasLayer, x: Value) -> Value:
    options = {key: c[key] for key in ("interpolation", "antialias", "crop_to_aspect_ratio", "pad_to_aspect_ratio")}
    return images.resize(b, x, [c["height"], c["width"]], **options, data_format=c.layout)


def _center_crop(b: Builder, c: KerasLayer, x: Value) -> Value:
    size = [c["height"], c["width"]]
    if not lacks_rank(x, 4) and any(map(below, x.dims[spatial_axes(c.layout, 2)[0] :], size)):
        # Keras enlarges an image that is too small.
        return images.resize(b, x, size, crop_to_aspect_ratio=True, data_format=c.layout)
    return b.add("crop", x, output_size=size, layout=c.layout)


def _norm(c: KerasLayer) -> dict[str, Any]:
    shifts = c["center"] and not c.get("rms_scaling")
    return {"epsilon": c["epsilon"], **layers.learning(c["scale"] or c.get("rms_scaling"), shifts)}


def _channel_layout(c: KerasLayer, x: Value) -> str:
    axis, *others = listed(c["axis"])
    if others or (axis != -1 and x.axis(axis) not in (1, x.rank - 1)):
        raise Unsupported("its channels are neither the second axis nor the last")
    return "channels_last" if axis == -1 or x.axis(axis) == x.rank - 1 else "channels_first"


def _batch_norm(b: Builder, c: KerasLayer, x: Value, training: Any = None) -> Value:
    layout = _channel_layout(c, x)
    if training not in (None, False):
        params = b.number(x.sizes[listed(c["axis"])[0]]) * (bool(c["scale"]) + bool(c["center"]))
        return b.opaque([x], x.sizes, params=params, reason="in training it uses the statistics of the batch")
    return b.add("batch_norm", x, layout=layout, **_norm(c))


def _group_norm(b: Builder, c: KerasLayer, x: Value) -> Value:
    groups = None if c["groups"] == -1 else c["groups"]
    return b.add("group_norm", x, groups=groups, layout=_channel_layout(c, x), **_norm(c))


def _rms_norm(b: Builder, c: KerasLayer, x: Value) -> Value:
    return b.add("layer_norm", x, axes=listed(c["axis"]), statistic="rms", only="scale", epsilon=c["epsilon"])


def _prelu(b: Builder, c: KerasLayer, x: Value) -> Value:
    shared = listed(c["shared_axes"] or [])
    return b.add("prelu", x, alpha_shape=[1 if axis in shared else x.sizes[axis] for axis in range(1, x.rank)])


def _rescaling(b: Builder, c: KerasLayer, x: Value) -> Value:
    if c["offset"] == 0 and isinstance(c["scale"], int | float):
        return arithmetic.combine(b, "mul", x, float(c["scale"]))
    given = [literal(b, c[key]).dims for key in ("scale", "offset") if isinstance(c[key], list | tuple | Constant)]
    shape = arithmetic.broadcast_dims(b, [(), *given])
    # Keras lines a list up with the channels.
    shape += (1,) * (x.rank - 2) if len(shape) == 1 and b.layout == "channels_first" else ()
    return _affine(b, c, x, c["scale"], c["offset"], shape)


def _normalization(b: Builder, c: KerasLayer, x: Value) -> Value:
    """Statistics that are not given come from `adapt`."""
    mean, variance = c["mean"], c["variance"]
    if not (isinstance(mean, int | float) and isinstance(variance, int | float) and variance >= 0):
        return _affine(b, c, x, None, None)
    spread = max(variance**0.5, 1e-7)
    return _affine(b, c, x, *((spread, mean) if c["invert"] else (1 / spread, -mean / spread)))


def _affine(b: Builder, c: KerasLayer, x: Value, scale: Any, offset: Any, shape: Any = ()) -> Value:
    dtype = None if "float" in x.dtype else c.dtype or "float32"
    numbers = {"value": scale, "offset": offset}
    known = numbers if all(isinstance(number, int | float) for number in numbers.values()) else {}
    return b.add("with_constant", x, function="affine", constant_shape=shape, **known, dtype=dtype)


def _layer_norm(b: Builder, c: KerasLayer, x: Value) -> Value:
    result: Value = b.add("layer_norm", x, axes=listed(c["axis"]), **_norm(c))
    return b.changes_values(result, "Its rms_scaling is not kept.") if c["rms_scaling"] else result


def _embedding(b: Builder, c: KerasLayer, x: Value) -> Value:
    result: Value = b.add(
        "embedding", x, entries=c["input_dim"], out_features=c["output_dim"], dtype=c.dtype or "float32"
    )
    return b.changes_values(result, _MASK) if c["mask_zero"] else result


def _spectral_norm(b: Builder, c: KerasLayer, x: Value, training: Any = None) -> Any:
    result = c["layer"](b, x)
    reason = "in training it rescales its kernel"
    return bounded(b, result, (), reason, axes=[-1], multiplies="yes") if training else result


def _dense(b: Builder, c: KerasLayer, x: Value) -> Value:
    settings = {"out_features": c["units"], "in_features": c.expects(x, -1), "bias": bool(c["use_bias"])}
    return activated(b, c["activation"], b.add("linear", x, **settings))


def _lambda(b: Builder, c: KerasLayer, x: Any) -> Any:
    return c["function"](b, x, **c["arguments"] or {})


def _merge(b: Builder, c: KerasLayer, x: Any) -> Value:
    function, parts = _MERGES[c.kind], listed(x)
    if c.kind not in ("Add", "Subtract", "Maximum") and all(getattr(part, "tensor", None) for part in parts):
        # Keras lines up the batch. Its profile does so for the other three.
        rank = max(part.rank for part in parts)
        parts = [shapes.unsqueeze(b, p, range(1, 1 + rank - p.rank)) if 0 < p.rank < rank else p for p in parts]
    return arithmetic.combine(b, function, *parts)


def _flatten(b: Builder, c: KerasLayer, x: Value) -> Value:
    if c.layout == "channels_first" and x.rank > 2:
        x = shapes.permute(b, x, [0, *range(2, x.rank), 1])
    return shapes.flatten(b, x) if x.rank > 1 else shapes.unsqueeze(b, x, [1])


def _time_distributed(b: Builder, c: KerasLayer, x: Value, training: Any = None) -> Any:
    if getattr(c["layer"], "kind", "") == "Dense":
        return c["layer"](b, x)
    batch, steps, *rest = x.sizes
    folded = shapes.implicit(shapes.reshape(b, x, [batch * steps, *rest]))
    frames = c["layer"](b, folded, **{"training": True} if training else {})
    return shapes.implicit(shapes.reshape(b, frames, [batch, steps, *frames.sizes[1:]]))


def _dropout(b: Builder, c: KerasLayer, x: Value, training: Any = None) -> Value:
    return b.add("dropout", x, rate=0.5 if c.get("rate") is None else c["rate"], at_inference=training in (True, 1))


def _training_only(b: Builder, c: KerasLayer, x: Value, training: Any = None) -> Value:
    if training in (None, False) or c.kind in ("Identity", "ActivityRegularization"):
        return arithmetic.unary(b, "identity", x)
    if c.kind == "GaussianNoise":
        b.changes_values(x := arithmetic.unary(b, "identity", x), "It adds noise at inference too.")
        return x
    sizes = None if c.kind in ("RandomHeight", "RandomWidth") else x.sizes
    return b.opaque([x], sizes, reason="in training it changes its input at random", multiplies="yes")


def _random_crop(b: Builder, c: KerasLayer, x: Value, training: Any = None) -> Value:
    """Keras 3 declares the cropped shape, but at inference some of its releases pass the image on as it is."""
    axes, wanted = [axis - 4 for axis in spatial_axes(c.layout, 2)], (c["height"], c["width"])
    if training not in (None, False):
        new = dict(zip(map(x.axis, axes), wanted, strict=True))
        sizes = [new.get(axis, size) for axis, size in enumerate(x.sizes)]
        return b.opaque([x], sizes, reason="in training it crops at random")
    if all(b.holds(x.sizes[axis], eq, size) for axis, size in zip(axes, wanted, strict=True)):
        return arithmetic.unary(b, "identity", x)
    return b.opaque([x], None, reason="whether it crops at inference depends on the release of Keras")


def _by_rank(rank: int) -> dict[str, KerasLayerClass]:
    window, ending = "kernel_size strides=1 padding='valid'", "activation=None use_bias=True"
    usual = "data_format=None dilation_rate=1"
    extra = "data_format=None output_padding=None dilation_rate=1" if rank == 3 else f"output_padding=None {usual}"
    layout = "" if rank == 1 else "data_format=None"
    classes = {
        "Conv#": KerasLayerClass(_conv, f"filters {window} {usual} groups=1 {ending}"),
        "Conv#Transpose": KerasLayerClass(_transposed, f"filters {window} {extra} {ending}"),
        "DepthwiseConv#": KerasLayerClass(_depthwise, f"{window} depth_multiplier=1 {usual} {ending}"),
        "SeparableConv#": KerasLayerClass(_depthwise, f"filters {window} {usual} depth_multiplier=1 {ending}"),
        "ZeroPadding#": KerasLayerClass(_zero_padding, "padding=1 data_format=None"),
        "Cropping#": KerasLayerClass(_cropping, f"cropping={int(rank != 2)} {layout}"),
        "UpSampling#": KerasLayerClass(_upsampling, f"size=2 {layout}" + " interpolation='nearest'" * (rank == 2)),
        "SpatialDropout#": KerasLayerClass(_DROPOUT.rule, f"rate {layout}"),
    }
    for word, mode in (("Max", "max"), ("Average", "avg")):
        rule = partial(lambda type, b, c, x: _window(b, type, c, x), f"{mode}_pool")
        classes[f"{word}Pooling#"] = KerasLayerClass(rule, "pool_size=2 strides=None padding='valid' data_format=None")
        classes[f"Global{word}Pooling#"] = KerasLayerClass(
            partial(_global_pool, mode), "data_format=None keepdims=False"
        )
        classes[f"Adaptive{word}Pooling#"] = KerasLayerClass(
            partial(_adaptive_pool, mode), "output_size data_format=None"
        )
    return {
        spelling.replace("#", f"{rank}D"): cls
        for name, cls in classes.items()
        for spelling in (name, name.replace("Conv", "Convolution").replace("Average", "Avg").replace("Pooling", "Pool"))
    }


_DROPOUT = KerasLayerClass(_dropout, "rate")
_MERGES = {"Add": "add", "Subtract": "sub", "Multiply": "mul", "Average": "mean"}
_MERGES |= {"Maximum": "maximum", "Minimum": "minimum"}
_MASK = "The mask that it passes to later layers is not kept."
_NORM = "epsilon=1e-3 center=True scale=True"

LAYERS: dict[str, KerasLayerClass] = {
    **_by_rank(1),
    **_by_rank(2),
    **_by_rank(3),
    **sequences.LAYERS,
    **dict.fromkeys(_TRAINING_ONLY, KerasLayerClass(_training_only, None)),
    **dict.fromkeys(("Dropout", "AlphaDropout", "GaussianDropout"), _DROPOUT),
    **dict.fromkeys(_MERGES, KerasLayerClass(_merge)),
    "Dense": KerasLayerClass(_dense, "units activation=None use_bias=True"),
    "Embedding": KerasLayerClass(
        _embedding,
        "input_dim output_dim embeddings_initializer=None embeddings_regularizer=None embeddings_constraint=None "
        "mask_zero=False",
    ),
    "Masking": KerasLayerClass(lambda b, c, x: b.changes_values(arithmetic.unary(b, "identity", x), _MASK), None),
    "BatchNormalization": KerasLayerClass(_batch_norm, f"axis=-1 momentum=0.99 {_NORM} * mode=0"),
    "GroupNormalization": KerasLayerClass(_group_norm, f"groups=32 axis=-1 {_NORM}"),
    "LayerNormalization": KerasLayerClass(_layer_norm, f"axis=-1 {_NORM} * rms_scaling=False"),
    "RMSNormalization": KerasLayerClass(_rms_norm, "axis=-1 epsilon=1e-6"),
    "UnitNormalization": KerasLayerClass(lambda b, c, x: operations.normalize(b, x, c["axis"], 2, 1e-12), "axis=-1"),
    "Activation": KerasLayerClass(
        lambda b, c, x: activated(b, "identity" if c["activation"] in (None, "linear") else c["activation"], x, False),
        "activation",
    ),
    "ReLU": KerasLayerClass(
        lambda b, c, x: operations.relu(b, x, c["negative_slope"], c["max_value"], c["threshold"]),
        "max_value=None negative_slope=0 threshold=0",
    ),
    "LeakyReLU": KerasLayerClass(
        lambda b, c, x: arithmetic.leaky_relu(b, x, c["negative_slope"]), "negative_slope=0.3"
    ),
    "ELU": KerasLayerClass(lambda b, c, x: arithmetic.unary(b, "elu", x, alpha=c["alpha"]), "alpha=1"),
    "ThresholdedReLU": KerasLayerClass(
        lambda b, c, x: arithmetic.unary(b, "threshold", x, alpha=c["theta"]), "theta=1"
    ),
    "PReLU": KerasLayerClass(
        _prelu, "alpha_initializer=None alpha_regularizer=None alpha_constraint=None shared_axes=None"
    ),
    "Softmax": KerasLayerClass(lambda b, c, x: operations.softmax("softmax", b, x, c["axis"]), "axis=-1"),
    "Rescaling": KerasLayerClass(_rescaling, "scale offset=0"),
    "Normalization": KerasLayerClass(_normalization, "axis=-1 mean=None variance=None invert=False"),
    "Resizing": KerasLayerClass(
        _resizing,
        "height width interpolation='bilinear' crop_to_aspect_ratio=False pad_to_aspect_ratio=False "
        "fill_mode='constant' fill_value=0 antialias=False data_format=None",
    ),
    "RandomCrop": KerasLayerClass(_random_crop, "height width seed=None data_format=None"),
    "CenterCrop": KerasLayerClass(_center_crop, "height width data_format=None"),
    "Concatenate": KerasLayerClass(lambda b, c, x: shapes.concat(b, listed(x), c["axis"]), "axis=-1"),
    "Flatten": KerasLayerClass(_flatten, "data_format=None"),
    "Reshape": KerasLayerClass(lambda b, c, x: shapes.reshape(b, x, [x.sizes[0], *c["target_shape"]]), "target_shape"),
    "Permute": KerasLayerClass(lambda b, c, x: shapes.permute(b, x, [0, *c["dims"]]), "dims"),
    "RepeatVector": KerasLayerClass(lambda b, c, x: shapes.tile(b, shapes.unsqueeze(b, x, [1]), [1, c["n"], 1]), "n"),
    "SpectralNormalization": KerasLayerClass(_spectral_norm, "layer power_iterations=1"),
    "TimeDistributed": KerasLayerClass(_time_distributed, "layer"),
    "Lambda": KerasLayerClass(
        _lambda,
        "function output_shape=None mask=None arguments=None",
    ),
    # Layers that `keras.applications` defines for itself.
    "applications.LayerScale": KerasLayerClass(
        lambda b, c, x: arithmetic.combine(b, "mul", x, Constant.parameter([c["projection_dim"]])),
        "init_values projection_dim",
    ),
    "applications.StochasticDepth": KerasLayerClass(
        lambda b, c, x: b.add("dropout", x, rate=c["drop_path_rate"]), "drop_path_rate"
    ),
    "applications.CustomScaleLayer": KerasLayerClass(
        lambda b, c, x: arithmetic.combine(b, "add", x[0], arithmetic.combine(b, "mul", x[1], c["scale"])), "scale"
    ),
}
