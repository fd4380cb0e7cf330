"""The network without its paths through whole-map pools and statistics. Its fields are the local fields."""

from copy import copy

from guiapp.core.links.link import IDENTITY, Route
from guiapp.core.step import Step
from guiapp.core.tensor import spatial_axes


def without_whole_map(step: Step) -> Step | None:
    """Such a pool becomes an input of its own, and such a norm reads cell by cell. None for any other layer."""
    family, local = step.layer.family, None
    if family == "pooling" and _pools_whole_map(step):
        local = copy(step)
        local.sources, local.inputs, local.links = (), (), ()
    elif family == "elementwise" and _reads_whole_map(step):
        local, link, spatial = copy(step), step.links[0], _sides(step)
        routes = tuple(Route(axis) if axis in spatial else route for axis, route in enumerate(link.routes))
        local.links = (link._replace(routes=routes),)
    return local


def _sides(step: Step) -> tuple[int, ...]:
    """The axes of the map. These two layers go by the layout, whatever a permute has put there."""
    tensor, ctx = step.inputs[0], step.ctx
    by_layout = (
        ctx and step.layer.type in ("group_norm", "global_pool") and spatial_axes(len(tensor.dims), ctx.channels_last)
    )
    return by_layout or tensor.spatial


def _reads_whole_map(step: Step) -> bool:
    if len(step.links) != 1 or (link := step.links[0]) is IDENTITY or not step.tensor:
        return False
    tensor = step.inputs[0]
    sides = [axis for axis in _sides(step) if tensor.dims[axis] != 1]
    return bool(sides) and step.tensor.dims == tensor.dims and all(link.routes[axis].source is None for axis in sides)


def _pools_whole_map(step: Step) -> bool:
    if not step.tensor or step.links == (IDENTITY,) or step.links[0].rearrangement:
        return False
    tensor, routes = step.inputs[0], step.links[0].routes
    places = [routes[axis].source for axis in _sides(step) if tensor.dims[axis] != 1]
    return bool(places) and all(place is None or step.tensor.dims[place] == 1 for place in places)
