"""The functions of `keras.ops` and TensorFlow that resize, pool, cut and rearrange images."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from guiapp.core.sizes import Size
from guiapp.formats.builder import arithmetic, layers, shapes
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Unsupported, Value
from guiapp.formats.keras.calling import each, lacks_rank, layout_of, sizes_of, spatial_axes
from guiapp.formats.keras.weighted import on_spatial_axes, padding_of

_INTERPOLATIONS = {"nearest": "nearest", "nearest_neighbor": "nearest", "bilinear": "linear", "bicubic": "cubic"}


def resampled(
    b: Builder, x: Value, wanted: Sequence[Size], by_scale: bool, method: str, layout: str, **more: Any
) -> Value:
    if not lacks_rank(x, len(wanted) + 1) and getattr(x, "tensor", True):
        raise Unsupported("its image is not in a batch")
    mode = _INTERPOLATIONS.get(str(method).lower().rpartition(".")[2])
    if mode is None or more.get("keeps_aspect"):
        pairs = zip(spatial_axes(layout, len(wanted)), wanted, strict=True)
        new = {axis: x.sizes[axis] * size if by_scale else size for axis, size in pairs}
        return b.opaque([x], [new.get(axis, size) for axis, size in enumerate(x.sizes)])
    repeats = by_scale and mode == "nearest"
    settings = {} if repeats else layers.sampling(mode, "half_pixel", "round_prefer_ceil", bool(more.get("antialias")))
    settings["scale" if by_scale else "output_size"] = layers.per_axis(wanted)
    return b.add("upsample", x, layout=layout, **settings)


def resize(
    b: Builder, x: Value, size: Any, interpolation: str = "bilinear", antialias: bool = False,
    crop_to_aspect_ratio: bool = False, pad_to_aspect_ratio: bool = False, fill_mode: str = "constant",
    fill_value: float = 0, data_format: str | None = None,
) -> Value:  # fmt: skip
    more = {"antialias": antialias, "keeps_aspect": crop_to_aspect_ratio or pad_to_aspect_ratio}
    return resampled(b, x, sizes_of(size), False, interpolation, layout_of(data_format), **more)


def _pool(
    type: str, b: Builder, x: Value, pool_size: Any, strides: Any = None, padding: str = "valid",
    data_format: Any = None,
) -> Value:  # fmt: skip
    layout = layout_of(data_format)
    window = {"stride": on_spatial_axes(x, strides, layout), "padding": padding_of(padding), "layout": layout}
    return layers.pool(b, type, x, layers.per_axis(on_spatial_axes(x, pool_size, layout)), **window)


def _adaptive_pool(mode: str, b: Builder, x: Value, output_size: Any, data_format: Any = None) -> Value:
    size = layers.per_axis(output_size)
    return b.add("adaptive_pool", x, mode=mode, output_size=size, layout=layout_of(data_format))


def _shuffle(type: str, b: Builder, x: Value, block_size: int, data_format: Any = "channels_last") -> Value:
    result = b.add(type, x, factor=block_size, order="dcr", layout=(layout := layout_of(data_format)))
    if layout == "channels_first":
        b.changes_values(result, "With the channels first, Keras's backends put them in different orders.")
    return result


def _margins(x: Value, given: Sequence[Any], data_format: Any, sign: int) -> dict[int, list[Any]]:
    """By axis, the cells before and after. Of these two and the target size, any one may be left out."""
    if x.rank != 4:
        raise Unsupported("its images are not in a batch")
    margins = {}
    for index, axis in enumerate(spatial_axes(layout_of(data_format), 2)):
        before, after, target = given[index::2]
        if [before, after, target].count(None) != 1:
            raise Unsupported("it needs exactly two of the margins and the target size")
        both = None if target is None else (target - x.sizes[axis]) * sign
        margins[axis] = [both - after if before is None else before, both - before if after is None else after]
    return margins


def _pad_images(
    b: Builder, x: Value, top_padding: Any = None, left_padding: Any = None, bottom_padding: Any = None,
    right_padding: Any = None, target_height: Any = None, target_width: Any = None, data_format: Any = None,
) -> Value:  # fmt: skip
    given = top_padding, left_padding, bottom_padding, right_padding, target_height, target_width
    margins = _margins(x, given, data_format, 1)
    return shapes.pad(b, x, [margins.get(axis, (0, 0)) for axis in range(4)])


def _crop_images(
    b: Builder, x: Value, top_cropping: Any = None, left_cropping: Any = None, bottom_cropping: Any = None,
    right_cropping: Any = None, target_height: Any = None, target_width: Any = None, data_format: Any = None,
) -> Value:  # fmt: skip
    given = top_cropping, left_cropping, bottom_cropping, right_cropping, target_height, target_width
    for axis, (before, after) in _margins(x, given, data_format, -1).items():
        x = shapes.cut(b, x, axis, before, x.sizes[axis] - after)
    return x


def _patches(
    b: Builder, x: Value, size: Any, strides: Any = None, dilation_rate: Any = 1, padding: str = "valid",
    data_format: Any = None,
) -> Value:  # fmt: skip
    layout, kernel = layout_of(data_format), each(size, 2)
    if x.rank != 4 or len(kernel) != 2:
        raise Unsupported("its images are not a batch with two spatial axes")
    steps = each(on_spatial_axes(x, strides, layout) or kernel, 2)
    dims = list(x.sizes)
    for axis, cells, step, gap in zip(spatial_axes(layout, 2), kernel, steps, each(dilation_rate, 2), strict=True):
        span = 1 if padding_of(padding) == "same" else (cells - 1) * gap + 1
        dims[axis] = (dims[axis] - span) // step + 1
    dims[3 if layout == "channels_last" else 1] *= kernel[0] * kernel[1]
    return b.opaque([x], dims)


def _on_colours(channels: int, b: Builder, x: Value, data_format: Any = None) -> Value:
    axis = x.axis(-1 if layout_of(data_format) == "channels_last" else -3)
    if channels == 1:
        return arithmetic.reduction(b, "sum", b.add("with_constant", x, function="mul"), [axis], True)
    return b.opaque([x], x.sizes, axes=[axis])


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("max_pool", "max_pool2d"), partial(_pool, "max_pool")),
    **dict.fromkeys(("average_pool", "avg_pool", "avg_pool2d"), partial(_pool, "avg_pool")),
    **dict.fromkeys(("rgb_to_hsv", "hsv_to_rgb"), partial(_on_colours, 3)),
    "rgb_to_grayscale": partial(_on_colours, 1),
    "adaptive_max_pool": partial(_adaptive_pool, "max"),
    "adaptive_average_pool": partial(_adaptive_pool, "avg"),
    "resize": resize,
    "depth_to_space": partial(_shuffle, "pixel_shuffle"),
    "space_to_depth": partial(_shuffle, "pixel_unshuffle"),
    "pad_images": _pad_images,
    "crop_images": _crop_images,
    "extract_patches": _patches,
    "tensorflow.extract_patches": lambda b, x, sizes, strides, rates, padding: _patches(
        b, x, sizes[1:3], strides, rates[1:3], padding
    ),
    "tensorflow.resize": lambda b, x, size, method="bilinear", preserve_aspect_ratio=False, antialias=False: (
        b.opaque([x], None, reason="it keeps the aspect ratio")
        if preserve_aspect_ratio
        else resize(b, x, size, method, antialias)
    ),
}
