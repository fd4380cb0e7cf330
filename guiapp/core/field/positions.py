"""Which axes of an input hold positions: those that the first window slides along.

A layout only says where they are when a window reads the input directly. Here they are followed back from the window
through the permutes, reshapes and other layers before it.
"""

from collections.abc import Callable
from copy import copy

from guiapp.core.field.boxes import matching_runs, whole_numbers
from guiapp.core.layer import Layer
from guiapp.core.layers.attention import Attention
from guiapp.core.layers.recurrent import ConvLstm, Recurrent
from guiapp.core.links.link import IDENTITY, Link
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor, spatial_axes

_ON_MAPS = {"adaptive_pool", "global_pool", "upsample", "crop", "pixel_shuffle", "pixel_unshuffle"}
# With these the data is probably in the wrong order, so the window says nothing about it.
_MISREAD = {"channel_mismatch", "feature_mismatch", "rank", "axis_range"}


class Heads:
    """The layers between each input and its first window, as inference meets them."""

    def __init__(self, steps: dict[str, Step], apply: Callable[[Layer, tuple[int, ...] | None], Step]) -> None:
        self.inputs_behind: dict[str, str] = {}
        """For each such layer, its input. Empty once every input has met a window."""
        self._layers: dict[str, list[Layer]] = {}
        self._steps, self._apply = steps, apply

    def meet(self, step: Step) -> None:
        """Takes note of the latest step. If it shows that earlier ones had the wrong axes, they are applied again."""
        name, behind = step.layer.name, self.inputs_behind
        root = next((behind[source] for source in step.sources if source in behind), None) if step.sources else name
        if root is None:
            return
        slid = _slid_axes(step)
        if not slid or step.sources[0] not in behind:
            behind[name] = root
            self._layers.setdefault(root, []).append(step.layer)
            return
        head = self._layers.pop(root)
        found = self._followed_back(head, step.sources[0], slid)
        for layer in head:
            del behind[layer.name]
        if any((tensor := self._steps[key].tensor) and tensor.spatial != axes for key, axes in found.items()):
            for layer in (*head, step.layer):
                self._apply(layer, found.get(layer.name))

    def _followed_back(self, head: list[Layer], last: str, slid: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        found = {last: slid}
        for layer in reversed(head):
            step, axes = self._steps[layer.name], found.get(layer.name)
            if axes and step.tensor:
                for source, link, tensor in zip(step.sources, step.links, step.inputs, strict=True):
                    if source in self.inputs_behind and (before := _before(axes, step, link, tensor)):
                        found.setdefault(source, before)
        if head[0].name not in found:
            return {}
        # Only an input is a sequence without having channels.
        labelled = [head[0].name, *(name for name in found if (t := self._steps[name].tensor) and len(t.dims) > 2)]
        return {name: found[name] for name in labelled if len(found[name]) <= 3}


def with_spatial(step: Step, axes: tuple[int, ...] | None) -> Step:
    """The step, with these as the spatial axes of its output."""
    if not axes or not step.outcome or not step.tensor or step.tensor.spatial == axes:
        return step
    tensor, links, step = step.tensor._replace(spatial=axes), step.links, copy(step)
    assert step.outcome
    step.tensor, step.outcome = tensor, step.outcome._replace(tensor=tensor)
    step.links = links
    return step


def _slid_axes(step: Step) -> tuple[int, ...]:
    """The axes of its first input that a layer moves along, if it is one that does."""
    layer, ctx = step.layer, step.ctx
    if ctx is None or not ctx.tensors or not layer.enabled or (step.error and step.error.code in _MISREAD):
        return ()
    rank = len(ctx.tensor.dims)
    if layer.convolves or layer.pools or layer.type in _ON_MAPS:
        return spatial_axes(rank, ctx.channels_last)
    if step.error:
        return ()
    if isinstance(layer, Recurrent) and not layer.single_step:
        return (layer.time_axis % rank,)
    if isinstance(layer, ConvLstm):
        return (1, *(axis + 1 for axis in spatial_axes(rank - 1, ctx.channels_last)))
    return tuple(sorted(axis % rank for axis in layer.axes)) if isinstance(layer, Attention) else ()


def _before(axes: tuple[int, ...], step: Step, link: Link, tensor: Tensor) -> tuple[int, ...]:
    """The axes of a layer's input that become these axes of its output."""
    if link is IDENTITY:
        return axes
    assert step.tensor
    dims, out = tensor.dims, step.tensor.dims
    found = {axis for axis, route in enumerate(link.routes) if route.source in axes}
    if step.layer.family == "pooling" and found <= set(tensor.spatial):
        # A side of a map that is averaged away was a side all the same.
        found |= {axis for axis in tensor.spatial if link.routes[axis].source is None}
    if link.rearrangement:
        regrouped = {axis for axis in axes if out[axis] != 1} - {route.source for route in link.routes}
        if regrouped and (sizes := whole_numbers(dims, out)):
            for old, new in matching_runs(*sizes):
                if regrouped.intersection(range(len(out))[new]):
                    run = range(len(dims))[old]
                    found.update([axis for axis in run if axis in tensor.spatial] or run)
        # An axis of size 1 could have come from anywhere.
        found = {axis for axis in found if dims[axis] != 1}
        if found == {axis for axis in tensor.spatial if dims[axis] != 1}:
            return tensor.spatial
    return tuple(sorted(found))
