"""One layer's output for given arrays."""

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from guiapp.core.errors import NoValues
from guiapp.core.layer import Layer
from guiapp.core.layers.borders import Crop, Pad, Slice
from guiapp.core.layers.convolution import Convolution
from guiapp.core.layers.dense import Linear, MatMul
from guiapp.core.layers.elementwise import Activation, Cast, Dropout, PRelu
from guiapp.core.layers.merging import Arithmetic, Concat
from guiapp.core.layers.normalising import BatchNorm, GroupNorm, LayerNorm, LocalResponseNorm
from guiapp.core.layers.operands import WithConstant
from guiapp.core.layers.pooling import Reduce
from guiapp.core.layers.reshaping import Permute
from guiapp.core.layers.resizing import Upsample
from guiapp.core.links.maps import number
from guiapp.core.notation import plural, show_shape
from guiapp.core.runtimes.weights import filter_order
from guiapp.core.sizes import Dims
from guiapp.core.step import Step
from guiapp.core.stored import contradicts
from guiapp.core.values.functions import ACTIVATIONS, COMBINATIONS, REDUCTIONS
from guiapp.core.values.operands import landings, slope_dims
from guiapp.core.values.windows import Values, kernel_of, pooling_of, slide

_RESHAPES = ("flatten", "reshape", "squeeze", "unsqueeze", "pixel_shuffle", "pixel_unshuffle")


def evaluate(
    step: Step, x: ArrayLike | Sequence[ArrayLike], weights: ArrayLike | None = None, bias: ArrayLike | None = None
) -> Values:
    """As `Analysis.evaluate`."""
    layer, name = step.layer, step.layer.name
    if len(step.sources) > 1 and not (isinstance(x, list | tuple) and len(x) == len(step.sources)):
        raise NoValues(f"{name} reads {plural(len(step.sources), 'layer')}, so x must be a list of as many arrays.")
    several = isinstance(x, list | tuple) and len(step.sources) > 1
    inputs = [_array(each, "x") for each in (x if several else [x])]  # type: ignore[union-attr]
    step = sized_for(step, [each.shape for each in inputs])
    assert step.ctx and step.outcome
    if not (step.sources and layer.enabled):
        return inputs[0].copy()
    wanted, given = step.outcome.weights, None if weights is None else _array(weights, "weights")
    if isinstance(layer, WithConstant):
        wanted = tuple(step.ctx.resolve(size, "constant_shape") for size in layer.constant_shape)
    if given is None and isinstance(layer, Convolution | Linear | PRelu):
        raise NoValues(f"{name} needs weights of {show_shape(wanted or ())}.")
    if given is not None and given.shape != wanted:
        takes = "no weights" if wanted is None else f"weights of {show_shape(wanted)}, not {show_shape(given.shape)}"
        raise NoValues(f"{name} takes {takes}.")
    shift = None if bias is None else _array(bias, "bias")
    if shift is not None and shift.shape != (shape := _bias_shape(step)):
        takes = "no bias" if shape is None else f"a bias of {show_shape(shape)}, not {show_shape(shift.shape)}"
        raise NoValues(f"{name} takes {takes}.")
    if given is not None and isinstance(layer, Convolution):
        given = as_filters(step, given, step.ctx.runtime.layout_at(layer, step.ctx), kernel_of(step))
    return computed(step, inputs, given, shift)


def _array(values: object, name: str) -> Values:
    try:
        if np.iscomplexobj(array := np.asarray(values)) or array.dtype.kind in "OSU":
            raise TypeError
    except (TypeError, ValueError):
        raise NoValues(f"{name} must be an array of real numbers.") from None
    return array.astype(float, copy=False)


def _bias_shape(step: Step) -> Dims | None:
    layer, ctx, outcome = step.layer, step.ctx, step.outcome
    assert ctx and outcome
    if isinstance(layer, Convolution | Linear) and getattr(layer, "bias", False):
        return (outcome.tensor.dims[-1 if isinstance(layer, Linear) else ctx.channel_axis],)
    return outcome.weights if isinstance(layer, BatchNorm | GroupNorm | LayerNorm) else None


def sized_for(step: Step, shapes: Sequence[tuple[int, ...]]) -> Step:
    """The step on inputs of these shapes, which may have another batch and give numbers to named sizes."""
    name = step.layer.name
    if step.ctx and step.tensor and step.sources:
        for shape, tensor in zip(shapes, step.inputs, strict=True):
            if contradicts(shape[1:], tensor.dims[1:]) or len(shape) != len(tensor.dims) or 0 in shape:
                raise NoValues(f"{name} reads {show_shape(tensor.dims)}, but x is {show_shape(shape)}.")
        tensors = tuple(tensor.resized(shape) for shape, tensor in zip(shapes, step.inputs, strict=True))
        if tensors != step.inputs:
            step = Step(step.layer, step.sources, step.ctx._replace(tensors=tensors))
        if step.tensor and not all(isinstance(size, int) for size in step.tensor.dims):
            raise NoValues(f"{name} gives {show_shape(step.tensor.dims)}. Analyse it with an input_shape of numbers.")
    if step.tensor is None:
        raise NoValues(f"{name} does not fit. {step.error.message}" if step.error else f"{name} has no known shape.")
    return step


def as_filters(step: Step, weights: Values, layout: str, kernel: Sequence[int]) -> Values:
    """Weights in a runtime's layout, as filters × the channels of a group × the kernel."""
    layer, ctx = step.layer, step.ctx
    assert isinstance(layer, Convolution) and ctx
    outputs, groups = map(number, layer.grouping(ctx.channels))
    sizes = {"g": [groups], "o": [outputs // groups], "i": [number(ctx.channels) // groups], "K": kernel}
    order = filter_order(layout)
    split = weights.reshape([prod(sizes[part]) for part in order])
    return split.transpose([order.index(part) for part in "goiK"]).reshape(outputs, -1, *kernel)


def computed(step: Step, inputs: list[Values], weights: Values | None = None, bias: Values | None = None) -> Values:
    """The output of a step whose sizes are those of `inputs`. A convolution's weights are filters, as for `slide`."""
    assert step.tensor
    with np.errstate(all="ignore"):
        result = np.array(_by_kind(step, inputs, weights, bias), float)
    return result.reshape([number(size) for size in step.tensor.dims])


def _by_kind(step: Step, inputs: list[Values], weights: Values | None, bias: Values | None) -> ArrayLike:
    layer, ctx, x = step.layer, step.ctx, inputs[0]
    assert ctx and step.tensor
    if not layer.enabled or (isinstance(layer, Dropout) and not layer.at_inference):
        return x
    if isinstance(layer, Pad | Crop | Slice):
        units = [range(number(size)) for size in step.tensor.dims]
        return slide(step, range(x.ndim), units, lambda cells: x[np.ix_(*cells)][None, None])
    if isinstance(layer, Convolution | Upsample) or pooling_of(layer):
        return _slid(step, x, weights, bias)
    if isinstance(layer, Activation) and layer.function in ACTIVATIONS:
        return activated(layer, x, layer.softmax_axis(ctx))
    if isinstance(layer, Arithmetic | PRelu | WithConstant):
        return combined(layer, _operands(step, inputs, weights))
    if isinstance(layer, Concat):
        return np.concatenate(inputs, layer.joined_axis(ctx))
    if isinstance(layer, Linear) and weights is not None:
        return x @ weights.T + (0 if bias is None else bias)
    if isinstance(layer, MatMul):
        return x @ inputs[1]
    if isinstance(layer, Reduce):
        return _summarised(layer, x, ctx.axes(layer.axes, "axes"))
    if isinstance(layer, BatchNorm | GroupNorm | LayerNorm | LocalResponseNorm):
        return _normalised(step, x, weights, bias)
    if isinstance(layer, Cast) and layer.dtype != "bfloat16":
        return x.astype(layer.dtype)
    if isinstance(layer, Permute):
        return x.transpose(layer.resolved_order(ctx))
    if layer.type in _RESHAPES:
        moved = step.links[0].rearrangement
        return x.reshape([number(size) for size in moved.split]).transpose(moved.order) if moved else x
    raise _no_rule(layer)


def _no_rule(layer: Layer) -> NoValues:
    return NoValues(f"Convscope does not compute the values of {layer.name} ({layer.summary(2)}).")


def _slid(step: Step, x: Values, weights: Values | None, bias: Values | None) -> Values:
    ctx, outcome = step.ctx, step.outcome
    assert ctx and outcome
    planes = np.moveaxis(x, ctx.channel_axis, 1)

    def read(cells: list[np.ndarray]) -> Values:
        return reduce(lambda part, axis: part.take(cells[axis], 2 + axis), range(len(cells)), planes)

    is_global = step.layer.type == "global_pool"
    units = [range(1 if is_global else number(outcome.tensor.dims[axis])) for axis in ctx.spatial]
    return np.moveaxis(slide(step, ctx.spatial, units, read, weights, bias), 1, ctx.channel_axis)


def activated(layer: Activation, x: Values, axis: int | None = None) -> Values:
    options: dict[str, float] = layer.constants | ({} if axis is None else {"axis": axis})
    if layer.function == "gelu":
        options["approximate"] = layer.approximate
    return np.asarray(ACTIVATIONS[layer.function](x, **options), float)


def _operands(step: Step, inputs: list[Values], weights: Values | None) -> list[Values]:
    layer, ctx, outcome = step.layer, step.ctx, step.outcome
    assert ctx and outcome
    if isinstance(layer, PRelu) and weights is not None:
        return [inputs[0], weights.reshape([number(size) for size in slope_dims(layer, ctx)])]
    if isinstance(layer, WithConstant):
        if weights is None and layer.value is None:
            raise NoValues(f"The constant of {layer.name} is not known. Give it as the weights.")
        constant = np.array(float(layer.value or 0)) if weights is None else weights
        stretched = np.broadcast_to(constant, [number(size) for size in outcome.tensor.dims])
        return [inputs[0], stretched][:: -1 if layer.constant_first else 1]
    return [
        x.reshape([1 if own is None else x.shape[own] for own in landing])
        for x, landing in zip(inputs, landings(layer, ctx, outcome), strict=True)
    ]


def combined(layer: Layer, operands: Sequence[Values]) -> Values:
    """What a layer that broadcasts makes of its operands."""
    function = getattr(layer, "function", layer.type)
    if function == "mean":
        return np.asarray(reduce(np.add, operands) / len(operands))
    if function not in COMBINATIONS:
        raise _no_rule(layer)
    return np.asarray(reduce(COMBINATIONS[function], operands), float)


def _summarised(layer: Reduce, x: Values, axes: tuple[int, ...]) -> ArrayLike:
    if layer.mode.startswith("arg"):
        flat = np.moveaxis(x, sorted(axes), range(len(axes))).reshape(prod(x.shape[axis] for axis in axes), -1)
        return np.asarray(flat.argmax(0) if layer.mode == "argmax" else flat.argmin(0))
    options = {"ddof": layer.correction} if layer.applies("correction") else {}
    return np.asarray(REDUCTIONS[layer.mode](x, axes, keepdims=True, **options))


def _normalised(step: Step, x: Values, scale: Values | None, shift: Values | None) -> Values:
    layer, ctx = step.layer, step.ctx
    assert ctx
    if isinstance(layer, LocalResponseNorm):
        squares = np.moveaxis(x**2, ctx.channel_axis, -1)
        padded = np.pad(squares, [(0, 0)] * (x.ndim - 1) + [(layer.size // 2, (layer.size - 1) // 2)])
        means = np.lib.stride_tricks.sliding_window_view(padded, layer.size, -1).mean(-1)
        divisor = (float(layer.bias) + float(layer.alpha) * means) ** float(layer.beta)
        return np.asarray(x / np.moveaxis(divisor, -1, ctx.channel_axis))
    assert isinstance(layer, BatchNorm | GroupNorm | LayerNorm)
    statistic = getattr(layer, "statistic", "deviation")
    if statistic == "range":
        raise _no_rule(layer)
    usual = 1e-12 if statistic == "length" else 1e-3 if ctx.runtime.id == "keras" else 1e-5
    epsilon = usual if layer.epsilon is None else float(layer.epsilon)
    axes = ctx.axes(layer.axes, "axes") if isinstance(layer, LayerNorm) else (ctx.channel_axis,)
    # With the axes of the scale last, it broadcasts as it is.
    last = tuple(range(-len(axes), 0))
    x = np.moveaxis(x, axes, last)
    if isinstance(layer, BatchNorm):
        x = x / np.sqrt(1 + epsilon)
    elif statistic == "length":
        x = x / np.maximum(np.sqrt((x**2).sum(last, keepdims=True)), epsilon)
    else:
        parts, over = x, last
        if isinstance(layer, GroupNorm):
            groups = layer.groups or x.shape[-1]
            parts, over = x.reshape(len(x), -1, groups, x.shape[-1] // groups), (1, 3)
        if statistic == "deviation":
            parts = parts - parts.mean(over, keepdims=True)
        x = (parts / np.sqrt((parts**2).mean(over, keepdims=True) + epsilon)).reshape(x.shape)
    x = x * (1 if scale is None else scale) + (0 if shift is None else shift)
    return np.asarray(np.moveaxis(x, last, axes))
