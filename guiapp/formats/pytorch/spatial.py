"""The functions that act on spatial axes: convolutions, pools, resizes and padding."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from guiapp.core.sizes import Dims, Expr, below, larger, product, smaller
from guiapp.formats.builder import layers, patches, scalars, shapes
from guiapp.formats.builder.arithmetic import whole_number
from guiapp.formats.builder.constants import listed
from guiapp.formats.builder.symbolic import SymInt, formula_of, symbolic
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Node, Rejected, Unsupported, Value, as_value, labelled
from guiapp.formats.pytorch.arguments import fitting, further, per_axis, real, some_cells, with_weights

_RESIZE_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}


def batched(graph: Tracer, rank: int, x: Value, apply: Callable[[Value], Value]) -> Value:
    """PyTorch takes an input that is one axis short as a single sample."""
    if x.rank != rank + 1:
        return apply(x)
    graph.odd = True
    return shapes.implicit(shapes.squeeze(graph, apply(shapes.implicit(shapes.unsqueeze(graph, x, [0]))), [0]))


def _window(rank: int, settings: dict[str, Any]) -> dict[str, Any]:
    for key in ("stride", "padding", "dilation", "output_padding"):
        if not isinstance(settings.get(key), int | str | None):
            settings[key] = per_axis(settings[key], rank)
            if len(settings[key]) not in (0, rank):
                raise Rejected("RuntimeError", f"{key} needs one number, or one for each of {rank} axes")
    return settings


def convolve(graph: Tracer, rank: int, x: Value, inputs: Any, outputs: Any, kernel: Any, **settings: Any) -> Value:
    sizes, window = per_axis(kernel, rank), _window(rank, settings)
    return batched(graph, rank, x, lambda x: layers.convolution(graph, x, inputs, outputs, sizes, **window))


def _kernel(rank: int, weight: Value) -> Dims:
    if weight.rank != rank + 2:
        raise Unsupported(f"its weights have {weight.rank} axes, not {rank + 2}")
    return weight.sizes


def conv(
    rank: int, graph: Tracer, input: Value, weight: Value, bias: Any = None, stride: Any = 1, padding: Any = 0,
    dilation: Any = 1, groups: Any = 1,
) -> Value:  # fmt: skip
    outputs, inputs, *kernel = _kernel(rank, weight)
    fitting(graph, bias, [outputs], "bias")
    window = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups, "bias": bias is not None}
    sizes = {"inputs": inputs * groups, "outputs": outputs, "kernel": kernel}
    return with_weights(graph, input, [weight, bias], partial(convolve, graph, rank, **sizes, **window))


def conv_transpose(
    rank: int, graph: Tracer, input: Value, weight: Value, bias: Any = None, stride: Any = 1, padding: Any = 0,
    output_padding: Any = 0, groups: Any = 1, dilation: Any = 1,
) -> Value:  # fmt: skip
    inputs, outputs, *kernel = _kernel(rank, weight)
    fitting(graph, bias, [outputs * groups], "bias")
    window = {"stride": stride, "padding": padding, "dilation": dilation, "output_padding": output_padding}
    sizes = {"inputs": inputs, "outputs": outputs * groups, "kernel": kernel, "groups": groups}
    apply = partial(convolve, graph, rank, type="conv_transpose", bias=bias is not None, **sizes, **window)
    return with_weights(graph, input, [weight, bias], apply)


def _pool(graph: Tracer, rank: int, x: Value, kind: str, kernel: Any, **settings: Any) -> Value:
    sizes, window = per_axis(kernel, rank), _window(rank, settings)
    is_plain = window.get("padding") == 0 and not window.get("divisor")
    # The program may ask for a window as large as the map, whatever that is.
    if (
        is_plain
        and x.rank == rank + 2 == len(sizes) + 2
        and all(isinstance(size, Expr) for size in sizes)
        and all(graph.usually(a, operator.eq, b) for a, b in zip(sizes, x.sizes[2:], strict=True))
    ):
        return labelled(graph.add("global_pool", x, mode=kind[:3]), kind)
    return batched(graph, rank, x, lambda x: layers.pool(graph, kind, x, sizes, **window))


def _with_indices(graph: Tracer, x: Value, result: Value, wanted: Any) -> Any:
    return (result, further(graph.opaque([x], result.sizes, "int64"), result, "indices")) if wanted else result


def max_pool(
    rank: int, graph: Tracer, input: Value, kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1,
    ceil_mode: Any = False, return_indices: Any = False,
) -> Any:  # fmt: skip
    window = {"stride": stride, "padding": padding, "dilation": dilation, "ceil_mode": bool(ceil_mode)}
    return _with_indices(graph, input, _pool(graph, rank, input, "max_pool", kernel_size, **window), return_indices)


def avg_pool(
    rank: int, graph: Tracer, input: Value, kernel_size: Any, stride: Any = None, padding: Any = 0,
    ceil_mode: Any = False, count_include_pad: Any = True, divisor_override: Any = None,
) -> Value:  # fmt: skip
    mean = {"count_padding": None if count_include_pad else "no", "divisor": divisor_override}
    window = {"stride": stride, "padding": padding, "ceil_mode": bool(ceil_mode)}
    return _pool(graph, rank, input, "avg_pool", kernel_size, **window, **mean)


def lp_pool(
    rank: int, graph: Tracer, input: Value, norm_type: Any, kernel_size: Any, stride: Any = None, ceil_mode: Any = False
) -> Value:
    window = {"stride": stride, "ceil_mode": bool(ceil_mode), "power": real(graph, norm_type)}
    return _pool(graph, rank, input, "lp_pool", kernel_size, **window)


def _adaptive_pool(mode: str, rank: int, graph: Tracer, input: Value, output_size: Any) -> Value:
    def apply(x: Value) -> Value:
        wanted = enumerate(per_axis(output_size, rank))
        sizes = [x.sizes[axis - rank] if size is None else size for axis, size in wanted]
        some_cells(graph, *sizes)
        return labelled(graph.add("adaptive_pool", x, output_size=sizes, mode=mode), f"adaptive_{mode}_pool")

    return batched(graph, rank, input, apply)


def adaptive_max_pool(rank: int, graph: Tracer, input: Value, output_size: Any, return_indices: Any = False) -> Any:
    return _with_indices(graph, input, _adaptive_pool("max", rank, graph, input, output_size), return_indices)


def _patch(graph: Tracer, rank: int, *window: Any) -> patches.PatchWindow:
    kernel, stride, dilation, padding = ([*map(graph.number, per_axis(value, rank))] for value in window)
    return patches.PatchWindow(kernel, stride, dilation, [(size, size) for size in padding])


def max_unpool(
    rank: int, graph: Tracer, input: Value, indices: Value | None, kernel_size: Any, stride: Any = None,
    padding: Any = 0, output_size: Any = None,
) -> Value:  # fmt: skip
    patch = _patch(graph, rank, kernel_size, stride or kernel_size, 1, padding)
    wanted = None if output_size is None else listed([output_size])[-rank:]
    for size, usual, step in zip(wanted or (), patch.covered(input.sizes), patch.stride, strict=False):
        if graph.usually(size, operator.le, usual - step) or graph.usually(size, operator.ge, usual + step):
            input = graph.refuse(input, "ValueError: output_size is a whole stride or more from what the windows cover")
    return patches.unpool(graph, input, indices, patch, wanted)


def unfold(
    graph: Tracer, input: Value, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Value:
    patch = _patch(graph, 2, kernel_size, stride, dilation, padding)
    if input.rank > 2 and any(graph.usually(count, operator.lt, 1) for count in patch.places(input.sizes)):
        input = graph.refuse(input, "RuntimeError: the kernel of unfold is larger than its padded input")
    return batched(graph, 2, input, lambda x: patches.unfold(graph, x, patch))


def fold(
    graph: Tracer, input: Value, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0,
    stride: Any = 1,
) -> Value:  # fmt: skip
    patch = _patch(graph, 2, kernel_size, stride, dilation, padding)
    if input.rank != 3 or graph.usually(input.sizes[1] % product(patch.kernel), operator.eq, 0):
        return batched(graph, 1, input, lambda x: patches.fold(graph, x, per_axis(output_size, 2), patch))
    return graph.refuse(input, "RuntimeError: the columns of fold are no multiple of the kernel's cells")


def interpolate(
    graph: Tracer, input: Value, size: Any = None, scale_factor: Any = None, mode: str = "nearest",
    align_corners: Any = None, recompute_scale_factor: Any = None, antialias: Any = False,
) -> Value:  # fmt: skip
    if (size is None) == (scale_factor is None):
        raise Rejected("ValueError", "exactly one of size and scale_factor must be given")
    if align_corners is not None and mode in ("nearest", "nearest-exact", "area"):
        input = graph.refuse(input, f"ValueError: align_corners cannot be set with the mode {mode}")
    if antialias and mode in ("nearest", "nearest-exact", "area", "linear", "trilinear"):
        input = graph.refuse(input, f"ValueError: antialias cannot be set with the mode {mode}")
    wrong_rank = mode in _RESIZE_RANKS and input.rank != _RESIZE_RANKS[mode] + 2
    x = graph.require(input, _RESIZE_RANKS[mode] + 2) if wrong_rank else input
    if size is None:
        size, scale_factor = _scaled(graph, x, scale_factor, mode == "area" or bool(recompute_scale_factor))
    if mode == "area":
        return shapes.shaped(graph, [*x.sizes[:2], *per_axis(size, x.rank - 2)], x, operator="area resize")
    settings: dict[str, Any] = {"scale": scale_factor} if size is None else _target(graph, x, size)
    if mode == "nearest-exact":
        settings["coordinates"] = "half_pixel"
    blend = "cubic" if mode == "bicubic" else "linear" if mode in _RESIZE_RANKS else mode.removesuffix("-exact")
    return graph.add(
        "upsample", x, mode=blend, align_corners=bool(align_corners), antialias=bool(antialias), **settings
    )


def _scaled(graph: Tracer, x: Value, scale: Any, by_size: bool) -> tuple[Any, Any]:
    """The new sizes where they say all, or else the scale in plain numbers, as it also places the samples."""
    scales = per_axis(scale, x.rank - 2)
    if any(isinstance(each, float) for each in scales):
        graph.rely_on_floats()
    if not by_size and not any(isinstance(each, Expr | scalars.Ratio) for each in scales):
        return None, scale
    wanted = [scalars.in_floats("mul", *pair, "float64") for pair in zip(x.sizes[2:], scales, strict=True)]
    sizes = [whole_number(graph, scalars.floor, each) for each in wanted]
    if by_size or all(graph.usually(a, operator.eq, b) for a, b in zip(wanted, sizes, strict=True)):
        return sizes, None
    numbers = [symbolic(graph, each) for each in scales]
    return None, [each.fixed() if isinstance(each, SymInt) else each for each in numbers]


def _target(graph: Tracer, x: Value, size: Any) -> dict[str, Any]:
    """`like` where the sizes are those of one other layer, as that is how a person would say it."""
    sizes = [0, 0, *listed([size])]
    like = len(sizes) == x.rank > 2 and isinstance(sizes[2], Expr) and layers._template(graph, sizes, range(2, x.rank))
    return {"like": like} if like else {"output_size": size}


def resize(
    graph: Tracer, img: Value, size: Any, interpolation: Any = "bilinear", max_size: Any = None, antialias: Any = True
) -> Value:
    """From torchvision, where a single size is that of the shorter side."""
    sizes, sides = listed([size]), img.sizes[-2:]
    if len(sizes) == 1:
        short, long = smaller(*sides), larger(*sides)
        if max_size is not None and graph.holds(long * sizes[0] // short, operator.gt, max_size):
            sizes = [sizes[0] * max_size // (long * sizes[0] // short), max_size]
            sizes = sizes[::-1] if graph.holds(sides[0], operator.ge, sides[1]) else sizes
        else:
            sizes = [side * sizes[0] // short for side in sides]
    # Pillow's numbers for the modes are taken too.
    name = {"0": "nearest", "2": "bilinear", "3": "bicubic"}.get(str(interpolation), str(interpolation))
    mode = name.rpartition(".")[2].lower().replace("_", "-")
    if mode not in ("nearest", "nearest-exact", "bilinear", "bicubic"):
        return shapes.shaped(graph, [*img.sizes[:-2], *sizes], img)
    blur = bool(antialias) and "nearest" not in mode
    return batched(graph, 2, img, lambda x: interpolate(graph, x, sizes, mode=mode, antialias=blur))


def center_crop(graph: Tracer, img: Value, output_size: Any) -> Value:
    """From torchvision, which rounds an odd surplus to the even side, and puts an odd cell of padding last."""
    pads = []
    for old, new in zip(img.sizes[:-3:-1], per_axis(output_size, 2)[::-1], strict=True):
        half = symbolic(graph, scalars.binary("div", old - new, 2))
        before = formula_of(half.rounded("round") if isinstance(half, SymInt) else round(half))
        if graph.usually(old, operator.lt, new):
            before = -((new - old) // 2)
        pads += [-before, new + before - old]
    return pad(graph, img, pads)


def pad(graph: Tracer, input: Value, pad: Any, mode: str = "constant", value: Any = None) -> Value:
    if len(sizes := listed([pad])) % 2:
        raise Rejected("RuntimeError", "the padding needs two numbers for each axis")
    pairs = [sizes[start : start + 2] for start in range(0, len(sizes), 2)][::-1]
    fill = value if isinstance(value, Node) else as_value(real(graph, value) or 0)
    pads = [[0, 0]] * (input.rank - len(pairs)) + pairs
    if isinstance(input, Node) and mode == "constant":
        cropped = [(size, pair) for size, pair in zip(input.sizes, pads, strict=False) if below(sum(pair), 0)]
        some_cells(graph, *(size + sum(pair) for size, pair in cropped))
    return shapes.pad(graph, input, pads, "zeros" if mode == "constant" else mode, fill)


def affine_grid(graph: Tracer, theta: Value, size: Any, align_corners: Any = None) -> Value:
    batch, _, *sides = listed([size])
    theta = graph.require(theta, 3, {0: batch, 1: len(sides), 2: len(sides) + 1})
    return shapes.shaped(graph, [batch, *sides, len(sides)], theta)


def grid_sample(
    graph: Tracer, input: Value, grid: Value, mode: Any = "bilinear", padding_mode: Any = "zeros",
    align_corners: Any = None,
) -> Value:  # fmt: skip
    if grid.rank != input.rank or graph.usually(grid.sizes[-1], operator.ne, input.rank - 2):
        input = graph.refuse(input, "RuntimeError: the grid needs a coordinate for each spatial axis on its last axis")
    x = graph.require(input, sizes={0: grid.sizes[0]})
    return shapes.shaped(graph, [*x.sizes[:2], *grid.sizes[1:-1]], x, grid)


def _shuffle(kind: str, graph: Tracer, x: Value, factor: Any) -> Value:
    if x.rank <= 4:
        return batched(graph, 2, x, lambda x: graph.add(kind, x, factor=factor))
    # All the axes before the channels are batch axes.
    result = graph.add(kind, shapes.merge_axes(graph, x, 0, -4), factor=factor)
    return shapes.reshape(graph, result, [*x.sizes[:-3], *result.sizes[1:]])


_RANKED: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (conv, conv_transpose, max_pool, avg_pool, lp_pool, max_unpool, adaptive_max_pool)},
    "adaptive_avg_pool": partial(_adaptive_pool, "avg"),
}
SPATIAL: dict[str, Callable[..., Any]] = {
    **{f"{name}{rank}d": partial(function, rank) for name, function in _RANKED.items() for rank in (1, 2, 3)},
    **{f.__name__: f for f in (unfold, fold, interpolate, pad, affine_grid, grid_sample)},
    "upsample": interpolate,
    "upsample_nearest": lambda g, input, size=None, scale_factor=None: interpolate(g, input, size, scale_factor),
    "upsample_bilinear": lambda g, input, size=None, scale_factor=None: interpolate(
        g, input, size, scale_factor, "bilinear", True
    ),
    "pixel_shuffle": lambda g, input, upscale_factor: _shuffle("pixel_shuffle", g, input, upscale_factor),
    "pixel_unshuffle": lambda g, input, downscale_factor: _shuffle("pixel_unshuffle", g, input, downscale_factor),
    "channel_shuffle": lambda g, input, groups: shapes.shuffle_channels(g, input, groups),
}
