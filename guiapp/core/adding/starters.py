"""New layers with settings that suit the place where they are added."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from guiapp.core import edits
from guiapp.core.blocks.clipboard import paste_use
from guiapp.core.blocks.grouping import change_use
from guiapp.core.blocks.variables import set_settings, written
from guiapp.core.errors import EditError
from guiapp.core.inference import Inference
from guiapp.core.layer import Layer
from guiapp.core.layers.merging import Merge
from guiapp.core.limits import MAX_SETTING
from guiapp.core.network import Network
from guiapp.core.settings import Amount
from guiapp.core.sizes import size_of
from guiapp.core.structure.draft import arguments_of
from guiapp.core.structure.entries import Structure, Use
from guiapp.core.structure.expressions import substituted

_STEMS = {
    "conv_transpose": "up", "depthwise_conv": "depthwise", "binary_conv": "binary", "max_pool": "pool",
    "avg_pool": "pool", "activation": "act", "batch_norm": "norm", "linear": "fc",
}  # fmt: skip
_NEIGHBOURS = 8


def add_layer(analysis: Inference, after: str, kind: type[Layer], within: str | None = None) -> tuple[Network, str]:
    """The network with a new layer below `after`, and that layer's name. `within` is as for `Network.new_name`."""
    network = analysis.network
    layer = kind.starter(network.new_name(_STEMS.get(kind.type, kind.type), after, within))
    layer = layer.changed(shape=network.first_input.shape) if kind.is_input else _placed(analysis, layer, after)
    if not kind.convolves:
        return edits.insert(network, after, [layer]), layer.name
    layer = layer.changed(**_like_neighbours(analysis, layer, after))
    network = edits.insert(network, after, [layer])
    if network.structure and getattr(layer, "out_channels", 0) == _channels(analysis, after):
        place = network.unfolding.origins[layer.name].instance.prefix
        network = set_settings(network, [layer.name], out_channels=_written_channels(analysis, after, place))
    return network, layer.name


def add_block(
    analysis: Inference, after: str, clipping: Structure, within: str | None = None
) -> tuple[Network, list[str]]:
    """With a use of a ready block below `after`, and its layers. An argument `in_channels` gets what arrives there."""
    (use,), network = clipping.entries, analysis.network
    assert isinstance(use, Use)
    if "in_channels" in clipping.blocks[use.block].arguments and _channels(analysis, after):
        channels = _written_channels(analysis, after, network.names_near(after, within)[0])
        use = replace(use, arguments={**use.arguments, "in_channels": channels})
    return paste_use(network, after, replace(clipping, entries=(use,)), within)


def with_channels_followed(before: Network, network: Network, analyse: Callable[[Network], Inference]) -> Network:
    """After an edit of `before`: an argument `in_channels` goes on saying what arrives, if it did or its use is new."""
    analysis: Inference | None = None
    for path in network.unfolding.top.names if network.structure else ():
        if not (told := _told_channels(network, path)):
            continue
        if analysis is None or analysis.network is not network:
            analysis = analyse(network)
        source, count = told
        if _channels(analysis, source) in (None, count):
            continue
        old = _told_channels(before, path)
        if old is None or old[1] == count == _channels(analyse(before), old[0]):
            network = change_use(network, path, arguments={"in_channels": _written_channels(analysis, source, "")})
    return network


def _told_channels(network: Network, path: str) -> tuple[str, int] | None:
    """What a use reads, and its argument `in_channels`."""
    site = network.unfolding.sites.get(path) if network.structure else None
    if not (site and site.copies and "in_channels" in network.unfolding.structure.blocks[site.use.block].arguments):
        return None
    return site.copies[0].sources[0], site.copies[0].values["in_channels"]


def _channels(analysis: Inference, name: str) -> int | None:
    tensor = analysis.steps[name].tensor
    count = tensor.dims[-1 if tensor.spatial[0] == 1 else 1] if tensor and tensor.spatial else None
    return count if isinstance(count, int) and 0 < count <= MAX_SETTING else None


def _convolutions_above(network: Network, name: str) -> Iterator[Layer]:
    while (layer := network[name]).inputs:
        if layer.convolves and layer.enabled:
            yield layer
        name = network.main_input(layer)


def _written_channels(analysis: Inference, after: str, place: str) -> Amount:
    """The channels of `after`, as the expression that gives them, if one holds in the instance with that prefix."""
    network, count = analysis.network, _channels(analysis, after) or 1
    source = next((layer for layer in _convolutions_above(network, after) if not layer.depthwise), None)
    if not (source and getattr(source, "out_channels", None) == count and written(network, source.name)):
        return count
    instance, entry, *_ = network.unfolding.origins[source.name]
    value: Amount = entry.formulas.get("out_channels", count)
    for around in reversed(instance.chain()):
        if around.prefix == place:
            return value
        value = substituted(value, arguments_of(network.unfolding.structure, around))
    return count


def _like_neighbours(analysis: Inference, layer: Layer, after: str) -> dict[str, Any]:
    """A convolution keeps the channels that a convolution has set, and pads as the nearest one with a window does."""
    network, values = analysis.network, dict[str, Any]()
    above = list(islice(_convolutions_above(network, after), _NEIGHBOURS))
    following = network.layers[network.positions[after] + 1 :][:_NEIGHBOURS]
    below = [other for other in following if other.convolves and other.enabled]
    if "out_channels" in layer.settings:
        is_demanded = not below or getattr(below[0], "in_channels", None) or below[0].depthwise
        if (above or (following and is_demanded)) and (count := _channels(analysis, after)):
            values["out_channels"] = count
        elif below and not is_demanded:
            values["out_channels"] = below[0].values["out_channels"]
    wide = (other.values for other in (*above, *below) if not other.transposed and _widest(other.values["kernel"]) > 1)
    if not layer.transposed and (model := next(wide, None)):
        pads = model["padding"]
        values["padding"] = pads if isinstance(pads, str) else layer.values["kernel"] // 2 * bool(_widest(pads))
    return values


def _widest(value: Any) -> int:
    return max(map(_widest, value)) if isinstance(value, tuple) else int(value)


def retype(analysis: Inference, name: str, kind: type[Layer]) -> Network:
    """The network with a layer turned into another type, which keeps the settings that both have."""
    network, old = analysis.network, analysis.network[name]
    if type(old) is kind:
        return network
    layer = old.converted(kind)
    if old is network.first_input:
        raise EditError("The first layer must be an input.")
    if not kind.min_inputs:
        return network.with_layer(layer.changed(inputs=(), enabled=True))
    if len(old.inputs) > 1 and kind.max_inputs is None:
        return network.with_layer(layer)
    source = network.main_input(old) if old.inputs else network.layers[network.positions[name] - 1].name
    return network.with_layer(_placed(analysis, layer, source))


def _placed(analysis: Inference, layer: Layer, source: str) -> Layer:
    values: dict[str, Any] = {"inputs": [source]}
    tensor = analysis.steps[source].tensor
    if isinstance(layer, Merge):
        values["inputs"] = [_partner(analysis, source, layer.type == "concat"), source]
    elif tensor:
        rank = len(tensor.dims)
        if layer.type == "pad":
            values["pads"] = [(1, 1) if axis in tensor.spatial else (0, 0) for axis in range(rank)]
        elif layer.type == "permute":
            values["order"] = [0, *range(2, rank), 1][:rank]
        elif layer.type == "reshape" and rank:
            values["shape"] = [tensor.dims[0] if isinstance(tensor.dims[0], int) else str(size_of(source, 0)), -1]
    return layer.changed(**values)


def further_input(analysis: Inference, name: str) -> str | None:
    """An earlier layer that a merge does not read yet. It prefers one that fits, then one that nothing reads."""
    network, layer = analysis.network, analysis.network[name]
    read = {source for other in network.layers for source in other.inputs}
    model = analysis.steps[layer.inputs[0]].tensor
    place = network.unfolding.origins[name].instance.prefix if network.structure else ""

    def merit(other: str) -> tuple[bool, ...]:
        tensor = analysis.steps[other].tensor
        fits = bool(tensor and model and tensor.spatial_dims == model.spatial_dims)
        is_same = bool(tensor and model and tensor.dims == model.dims)
        return other.startswith(place), fits and (is_same or layer.type == "concat"), other not in read

    earlier = (other.name for other in reversed(network.layers[: network.positions[name]]))
    return max((other for other in earlier if other not in layer.inputs), key=merit, default=None)


def _partner(analysis: Inference, source: str, any_channels: bool) -> str:
    """The nearest earlier layer that fits beside `source`, with real work between the two."""
    network, tensor = analysis.network, analysis.steps[source].tensor
    work_between = False
    earlier = network.layers[: network.positions[source] + 1]
    for later, layer in zip(reversed(earlier), reversed(earlier[:-1]), strict=False):
        work_between = work_between or later.family != "elementwise"
        other = analysis.steps[layer.name].tensor
        if not (work_between and tensor and other):
            continue
        if other.spatial_dims == tensor.spatial_dims if any_channels else other.dims == tensor.dims:
            return layer.name
    return earlier[max(len(earlier) - 2, 0)].name
