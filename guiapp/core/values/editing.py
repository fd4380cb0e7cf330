"""Edits of a network's own numbers. Each gives a new network, or raises EditError."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from guiapp.core import edits
from guiapp.core.errors import EditError
from guiapp.core.inference import Inference
from guiapp.core.layers.convolution import Convolution
from guiapp.core.limits import MAX_OWN_NUMBERS
from guiapp.core.network import Network
from guiapp.core.notation import as_one, plural, show_shape
from guiapp.core.runtimes.weights import Layouts
from guiapp.core.settings import MADE_UP, OWN_NUMBERS
from guiapp.core.step import Step
from guiapp.core.values.evaluation import as_filters
from guiapp.core.values.given import Feed, branches, filters_of, grouping_of, is_plane
from guiapp.core.values.pictures import is_picture
from guiapp.core.values.text import parse_grid
from guiapp.core.values.windows import Values, kernel_of

PICTURE_SIDE = 128
_TOO_SMALL_FOR_A_PICTURE = 16
_NEEDS_THREE_TAPS = ("sobel-x", "sobel-y", "laplace", "sharpen")


class Place(NamedTuple):
    """Some of a layer's numbers."""

    setting: str
    path: tuple[int, ...] = ()
    """The channel of `data`, the filter of `bias_values`, or the filter and its channel of `weights`. Less is all."""
    cell: tuple[int, ...] = ()


def _step(analysis: Inference, name: str, setting: str) -> Step:
    step = analysis.steps[name]
    if setting != "data" and not (isinstance(step.layer, Convolution) and step.layer.enabled):
        raise EditError(f"{name} is no convolution, so it has no {'kernel' if setting == 'weights' else 'bias'}.")
    if setting == "bias_values" and not getattr(step.layer, "has_bias", False):
        raise EditError(f"{name} has no bias. Switch it on first.")
    if step.tensor is None:
        raise EditError(f"{name} must fit before it can have numbers.")
    return step


def _replaced(node: Any, path: Sequence[int], counts: Sequence[int], rank: int, new: Any) -> Any:
    """A tree with another node at `path`. What it says of channels that the layer has lost is kept."""
    if not path:
        return new
    if counts[0] > MAX_OWN_NUMBERS:
        raise EditError(f"Single values can be set on layers of up to {MAX_OWN_NUMBERS:,} channels.")
    listed = 0 if node is None or is_plane(node, rank) else len(node)
    children = branches(node, max(counts[0], listed), rank)
    children[path[0]] = _replaced(children[path[0]], path[1:], counts[1:], rank, new)
    while len(children) > 1 and children[-1] == MADE_UP:
        children.pop()
    return children[0] if prod(counts) == 1 == len(children) or children == [MADE_UP] else tuple(children)


def _with_weights(network: Network, step: Step, path: Sequence[int], node: Any) -> Network:
    inputs, outputs, groups = grouping_of(step)
    old = step.layer.values["weights"]
    new = _replaced(old, path, (outputs, inputs // groups), len(kernel_of(step)), node)
    return edits.change(network, step.layer.name, weights=None if new == MADE_UP else new)


def _as_node(grid: Values) -> Any:
    if grid.size > MAX_OWN_NUMBERS:
        raise EditError(f"That would hold {grid.size:,} numbers; the limit is {MAX_OWN_NUMBERS:,}. Use a smaller map.")
    return grid.tolist()


def _with_plane(network: Network, feed: Feed, path: Sequence[int], node: Any) -> Network:
    count, *sizes = feed.shape
    old = network[feed.holder].data
    if feed.passed_on is not None and path:
        old = tuple(_as_node(feed.read(range(count), list(map(range, sizes)))))
        old = network[feed.holder].changed(data=old).data
    return edits.change(network, feed.holder, data=_replaced(old, path, (count,), len(sizes), node))


def with_value(network: Network, analysis: Inference, name: str, place: Place, value: float) -> Network:
    """With one number changed. `analysis` is of the network as it is drawn, which has numbers for named sizes."""
    step = _step(analysis, name, place.setting)
    if place.setting == "bias_values":
        biases = list(step.layer.values["bias_values"])
        biases += [0] * (place.path[0] + 1 - len(biases))
        biases[place.path[0]] = value
        return edits.change(network, name, bias_values=biases if any(biases) else ())
    if place.setting == "weights":
        plane = filters_of(step, place.path[:1])[0, place.path[1]]
        plane[place.cell] = value
        return _with_weights(network, step, place.path, _as_node(plane))
    feed = Feed(analysis.steps, name)
    _as_node(np.broadcast_to(0.0, feed.shape[1:]))
    plane = feed.read(place.path, list(map(range, feed.shape[1:])))[0]
    plane[place.cell] = value
    return _with_plane(network, feed, place.path, _as_node(plane))


def with_preset(network: Network, analysis: Inference, name: str, place: Place, preset: str) -> Network:
    """With a named kernel or input, or a picture. A kernel or an input that is too small to show it grows."""
    step = _step(analysis, name, place.setting)
    if place.setting == "weights":
        network, kernel = _with_weights(network, step, place.path, preset), kernel_of(step)
        if preset in _NEEDS_THREE_TAPS and min(kernel) < 3:
            network = edits.change(network, name, kernel=as_one([max(taps, 3) for taps in kernel]))
        return network
    feed = Feed(analysis.steps, name)
    if not is_picture(preset):
        if place.path or feed.passed_on is None:
            return _with_plane(network, feed, place.path, preset)
        return edits.change(network, feed.root, data=preset)
    # A picture enters where the data does, and passes through the layers on the way.
    while step.sources:
        if step.layer.data is not None:
            network = edits.change(network, step.layer.name, data=None)
        step = analysis.steps[step.sources[0]]
    feed = Feed(analysis.steps, step.layer.name)
    if len(feed.shape) != 3:
        raise EditError(f"A picture needs an input with two spatial axes, and {feed.holder} has {len(feed.shape) - 1}.")
    if max(feed.shape[1:]) < _TOO_SMALL_FOR_A_PICTURE:
        network = _resized(network, feed, (PICTURE_SIDE,) * 2)
    return edits.change(network, feed.holder, data=preset)


def _resized(network: Network, feed: Feed, shape: Sequence[int]) -> Network:
    """With an input whose last spatial axes, and then channels, have these sizes."""
    if tuple(shape) == feed.shape[-len(shape) :]:
        return network
    if not network[feed.holder].is_input:
        reads = show_shape(feed.shape[-len(shape) :])
        raise EditError(f"The grid is {show_shape(shape)}, but {feed.holder} reads {reads}.")
    dims = list(network[feed.holder].values["shape"])
    for axis, size in zip([feed.channel_axis or 1, *feed.tensor.spatial][::-1], shape[::-1], strict=False):
        dims[axis] = size
    return network.with_input_shape(dims, feed.holder)


def _with_axes(grid: Values, least: int, most: int, what: str) -> Values:
    """With axes of size 1 added or removed."""
    if least == 1 and grid.ndim == 2 and grid.shape[1] == 1:
        grid = grid.T
    while grid.ndim > least and len(grid) == 1 and (grid.ndim > most or prod(grid.shape[:-least]) == 1):
        grid = grid[0]
    if grid.ndim > most:
        raise EditError(f"The grid is {show_shape(grid.shape)}, but {what} has at most {plural(most, 'axis', 'axes')}.")
    return grid.reshape((1,) * (least - grid.ndim) + grid.shape)


def with_text(network: Network, analysis: Inference, name: str, place: Place, text: str) -> Network:
    """With a pasted plane, filter or whole array, in PyTorch's order. The kernel or the input takes its size."""
    grid = parse_grid(text)
    step = _step(analysis, name, place.setting)
    if place.setting == "data":
        feed = Feed(analysis.steps, name)
        rank = len(feed.shape) - 1
        grid = _with_axes(grid, rank, rank + 1, "an input")
        node = _as_node(grid)
        return _with_plane(_resized(network, feed, grid.shape), feed, place.path if grid.ndim == rank else (), node)
    inputs, outputs, groups = grouping_of(step)
    if place.setting == "bias_values":
        if grid.size == 1 and place.path:
            return with_value(network, analysis, name, place, grid.item())
        if grid.size not in (1, outputs):
            raise EditError(f"{name} has {plural(outputs, 'filter')}, but there are {grid.size:,} biases.")
        return edits.change(network, name, bias_values=_as_node(np.broadcast_to(grid.ravel(), outputs)))
    rank = len(kernel_of(step))
    grid = _with_axes(grid, rank, rank + 2, "a kernel")
    if (kernel := grid.shape[-rank:]) != kernel_of(step):
        network = edits.change(network, name, kernel=as_one(kernel))
    if grid.ndim == rank + 2 and step.layer.transposed:
        if grid.shape != (wanted := (inputs, outputs // groups, *kernel)):
            raise EditError(f"{name} takes weights of {show_shape(wanted)}, not {show_shape(grid.shape)}.")
        grid = as_filters(step, grid, Layouts().conv_transpose, kernel)
    if grid.ndim > rank and (depth := grid.shape[-rank - 1]) != inputs // groups:
        raise EditError(f"A filter of {name} has {plural(inputs // groups, 'channel')}, but the grid has {depth:,}.")
    if grid.ndim < rank + 2:
        return _with_weights(network, step, place.path if grid.ndim == rank else place.path[:1] or (0,), _as_node(grid))
    if len(grid) != outputs:
        if step.layer.depthwise:
            raise EditError(f"{name} has {plural(outputs, 'filter')}, but the grid has {len(grid):,}.")
        network = edits.change(network, name, out_channels=len(grid))
    return edits.change(network, name, weights=_as_node(grid))


def without_numbers(network: Network) -> Network:
    """With made-up values everywhere again."""
    for name in [layer.name for layer in network.layers if not layer.given.keys().isdisjoint(OWN_NUMBERS)]:
        layer = network[name]
        network = edits.change(
            network, name, **{key: layer.settings[key].default for key in OWN_NUMBERS if key in layer.given}
        )
    return network
