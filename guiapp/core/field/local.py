"""The network without its paths through whole-map pools and statistics. Its fields are the local fields."""

from collections.abc import Mapping
from copy import copy

from guiapp.core.links.link import IDENTITY, Route
from guiapp.core.step import Step


def without_whole_maps(steps: Mapping[str, Step]) -> Mapping[str, Step]:
    """Such a pool becomes an input of its own, and such a norm reads cell by cell. `steps` itself if there is none."""
    changed = {}
    for name, step in steps.items():
        family = step.layer.family
        if family == "pooling" and _pools_whole_map(step):
            changed[name] = local = copy(step)
            local.sources, local.inputs, local.links = (), (), ()
        elif family == "elementwise" and _reads_whole_map(step):
            changed[name] = local = copy(step)
            link, spatial = step.links[0], _sides(step)
            routes = tuple(Route(axis) if axis in spatial else route for axis, route in enumerate(link.routes))
            local.links = (link._replace(routes=routes),)
    return {**steps, **changed} if changed else steps


def _sides(step: Step) -> tuple[int, ...]:
    """The axes of the map. These two layers go by the layout, whatever a permute has put there."""
    by_layout = step.layer.type in ("group_norm", "global_pool")
    return step.ctx.spatial if by_layout and step.ctx else step.inputs[0].spatial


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
