"""Operations that are layers in their own right: windows, resizes, dense layers and normalisations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from guiapp.core.links.sampling import OFFSETS, TAPS
from guiapp.core.sizes import Size, differ, leaves, size_of
from guiapp.formats.builder import scalars
from guiapp.formats.builder.arithmetic import cast, whole_number
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.sequences import einsum
from guiapp.formats.builder.values import Constant, Node, Unsupported, Value, axis_of

_LISTS = (list, tuple)
_PER_AXIS = ("stride", "padding", "dilation", "output_padding", "output_size")


def per_axis(values: Any) -> Any:
    """One value if all axes agree, as people write it."""
    if not isinstance(values, _LISTS):
        return values
    if not 1 <= len(values) <= 3:
        raise Unsupported(f"it has {len(values)} spatial axes")
    first = values[0]
    return first if not isinstance(first, _LISTS) and values.count(first) == len(values) else values


def paired(before: Sequence[int], after: Sequence[int]) -> list[Any]:
    return [first if first == last else [first, last] for first, last in zip(before, after, strict=True)]


def _window(graph: Builder, kernel: Any, window: dict[str, Any]) -> dict[str, Any]:
    """Settings that are None or empty keep their default. A kernel that is written out fixes the number of axes."""
    given = {key: value for key, value in window.items() if value or value == 0}
    for key in _PER_AXIS:
        if key in given:
            given[key] = per_axis(given[key])
    given["kernel"] = kernel if graph.pins_channels else per_axis(kernel)
    return given


def _checked(graph: Builder, x: Value, axis: int, expected: int | None) -> int | None:
    """The size that weights expect, unless earlier weights give it: then edits may flow through the network."""
    if graph.pins_channels or not isinstance(x, Node):
        return expected
    dims = x.tensor and x.tensor.dims
    given = dims and x.channel_axis == axis % len(dims) and dims[axis] == expected
    return None if given else expected


def _channel_axis(graph: Builder, layout: str | None) -> int:
    return -1 if (layout or graph.layout) == "channels_last" else 1


def convolution(
    graph: Builder,
    x: Value,
    inputs: int | None,
    outputs: int,
    kernel: Any,
    groups: int = 1,
    type: str = "conv",
    **window: Any,
) -> Value:
    """`inputs` and `outputs` count all channels, over all groups."""
    settings = _window(graph, kernel, window)
    if type == "conv" and not graph.pins_channels and 1 < groups == inputs and outputs % groups == 0:
        type, settings["multiplier"] = "depthwise_conv", outputs // groups
    else:
        settings |= {"out_channels": outputs} | ({"groups": groups} if groups != 1 else {})
    return graph.add(
        type, x, in_channels=_checked(graph, x, _channel_axis(graph, window.get("layout")), inputs), **settings
    )


def pool(graph: Builder, type: str, x: Value, kernel: Any, **window: Any) -> Value:
    return graph.add(type, x, **_window(graph, kernel, window))


def linear(graph: Builder, x: Value, inputs: int | None, outputs: int, bias: bool, **more: Any) -> Value:
    return graph.add("linear", x, out_features=outputs, in_features=_checked(graph, x, -1, inputs), bias=bias, **more)


def matmul(graph: Builder, left: Value, right: Value) -> Value:
    if any(isinstance(each, Constant) and 0 in (each.known_dims or ()) for each in (left, right)):
        raise Unsupported("one of its constants has no cells")
    if isinstance(left, Node) and isinstance(right, Constant) and len(right.dims) == 2:
        inputs, outputs = graph.shape(right)
        result = linear(graph, left, inputs, outputs, bias=False, **graph.counting(right))
        graph.name_tensors(result, {"transposed": right})
        return graph.mark_zeros(graph.mark_computed(result, right), right)
    if isinstance(left, Node) and isinstance(right, Node) and min(left.rank, right.rank) > 1:
        return graph.add("matmul", left, cast(graph, right, left.dtype))
    rows, columns = "...i" * (left.rank > 1), "k" * (right.rank > 1)
    stacks = "..." * (right.rank > 1)
    return einsum(graph, f"{rows}j,{stacks}j{columns}->{rows or stacks}{columns}", [left, right])


def batch_norm(graph: Builder, x: Value, channels: int | None, **settings: Any) -> Value:
    axis = _channel_axis(graph, settings.get("layout"))
    return graph.add("batch_norm", x, in_channels=_checked(graph, x, axis, channels), **settings)


def learning(scale: object, shift: object) -> dict[str, Any]:
    """The settings of a normalisation that learns a scale, a shift, both or neither."""
    return {
        "affine": bool(scale or shift),
        "only": None if bool(scale) == bool(shift) else "scale" if scale else "shift",
    }


def trailing_axes(x: Value, first: int) -> list[int]:
    return [*range(first if first < 0 else first - len(x.dims), 0)]


def resize(
    graph: Builder,
    x: Value,
    wanted: Sequence[scalars.Scalar],
    by_scale: bool,
    axes: Sequence[int] | None = None,
    **settings: Any,
) -> Value:
    """Resize `axes`, by default all, by the `wanted` scales or to the `wanted` sizes."""
    if isinstance(x, Node) and not x.tensor and not axes:
        own = tuple(size_of(x.layer.name, axis) for axis in range(len(wanted)))
    else:
        own = x.sizes
    rank = len(own)
    given = dict(zip([axis_of(axis, rank) for axis in axes or range(rank)], wanted, strict=True))
    targets: list[Size] = []
    scales: list[float | None] = []
    for axis, size in enumerate(own):
        value = given.get(axis, 1 if by_scale else size)
        if by_scale and isinstance(value, scalars.Ratio) and not graph.authored:
            target = whole_number(graph, scalars.floor, scalars.in_floats("mul", size, value, "float32"))
        else:
            target = scalars.floor(scalars.binary("mul", size, value) if by_scale else value)
        targets.append(target)
        factor = value if by_scale else target // size if target // size * size == target else None
        scales.append(_as_typed(factor) if isinstance(factor, int | float) else None)
    if isinstance(x, Constant):
        # Transformers resize their position embeddings to the input.
        return Constant(tuple(targets), x.dtype, weights=x.weights)

    def stays(axis: int) -> bool:
        if by_scale or scales[axis] is not None:
            return scales[axis] == 1
        if isinstance(x, Node) and not x.tensor:
            return False
        target, size = graph.resolve(targets[axis]), x.dims[axis]
        # Exporters write the batch as a number, or take it from another layer.
        return target == size if axis else not differ(target, size)

    options = {"channels_first": (1, range(2, rank)), "channels_last": (rank - 1, range(1, rank - 1))}
    for layout in sorted(options, key=lambda layout: layout != graph.layout):
        channel, spatial = options[layout]
        if 3 <= rank <= 5 and stays(0) and stays(channel):
            if None not in (factors := [scales[axis] for axis in spatial]):
                settings["scale"] = per_axis(factors)
            elif like := _template(graph, _usable(graph, targets, spatial), spatial):
                settings["like"] = like
            else:
                settings["output_size"] = per_axis([targets[axis] for axis in spatial])
            return graph.add("upsample", x, layout=layout, **settings)
    return graph.opaque([x], targets, reason="it resizes the batch or the channels")


def _usable(graph: Builder, targets: list[Size], spatial: Sequence[int]) -> list[Size]:
    """The targets, changed in place to what a file's reader makes of them."""
    for axis in () if graph.authored else spatial:
        targets[axis] = graph.usable(targets[axis])
    return targets


def _as_typed(scale: float) -> float:
    """1.3, where the file has the nearest 32-bit float to that."""
    stored = 0 < scale < 1e6 and isinstance(scale, float) and float(np.float32(scale)) == scale
    return float(str(np.float32(scale))) if stored else scale


def _template(graph: Builder, targets: Sequence[Size], spatial: Sequence[int]) -> str | None:
    """The layer whose spatial sizes these are."""
    name = next((atom.layer for atom in leaves(targets[spatial[0]])), None)
    theirs = graph.nodes[name].sizes if name and name in graph.nodes else ()
    return name if len(theirs) == len(targets) and all(theirs[axis] == targets[axis] for axis in spatial) else None


def sampling(mode: str, coordinates: str, rounding: str = "floor", antialias: bool = False) -> dict[str, Any]:
    """A resize's settings from ONNX's words for them, which OpenVINO shares."""
    if mode not in TAPS or coordinates not in (*OFFSETS, "align_corners"):
        raise Unsupported(f"it samples by {mode[:40]!r} at {coordinates[:40]!r} positions")
    settings: dict[str, Any] = {"mode": mode, "antialias": antialias}
    if coordinates == "align_corners":
        settings |= {"align_corners": True} | ({"coordinates": "asymmetric"} if mode == "nearest" else {})
    elif coordinates != ("asymmetric" if mode == "nearest" else "half_pixel"):
        settings["coordinates"] = coordinates
    if mode == "nearest" and rounding != ("round_prefer_ceil" if coordinates.endswith("half_pixel") else "floor"):
        settings["rounding"] = rounding
    return settings
