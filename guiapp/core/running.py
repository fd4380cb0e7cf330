"""Running the layers' rules from the top down, or after an edit only those that it reaches."""

from typing import NamedTuple

from guiapp.core.collector import collector_paused
from guiapp.core.field.positions import Heads, with_spatial
from guiapp.core.layer import Context, Layer
from guiapp.core.layers.reshaping import Permute
from guiapp.core.layers.source import Input
from guiapp.core.limits import MAX_SETTING
from guiapp.core.network import Network
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.runtimes.base import Runtime
from guiapp.core.step import Alike, Step, weight_counts
from guiapp.core.structure.wiring import Wiring, replaced
from guiapp.core.tensor import Tensor, into_layout

# How far below an input a permute is looked for.
_LOOK_AHEAD = 8


class Pass(NamedTuple):
    """The steps of one network, and what is needed to go on from them. Nothing in it is changed afterwards."""

    steps: dict[str, Step]
    tensors: dict[str, Tensor]
    layers: tuple[Layer, ...]
    setup: tuple[Wiring, Runtime, str]
    leading: set[str]
    """The layers that have a say in which axes of an input hold positions, and so can change steps above them."""


@collector_paused()
def pass_over(
    network: Network,
    runtime: Runtime,
    known: dict[str, Step],
    earlier: Pass | None = None,
    alike: "Alike | None" = None,
) -> Pass:
    """A step in `known` is used if it still holds. New steps are put there."""
    layers, setup = network.layers, (network.wiring, runtime, network.layout)
    steps: dict[str, Step] = {}
    tensors: dict[str, Tensor] = {}
    alike = alike or {}
    default_last = network.layout == "channels_last"

    def apply(layer: Layer, spatial: tuple[int, ...] | None = None) -> Step:
        name, sources, references = layer.name, layer.inputs, layer.references
        if not layer.enabled:
            sources, references = (network.main_input(layer),), ()
        if layer.layout:
            last = layer.layout == "channels_last"
        else:
            last = default_last if sources else _input_is_channels_last(network, layer, default_last)
        try:
            inputs = (tensors[sources[0]],) if len(sources) == 1 else tuple(map(tensors.__getitem__, sources))
            others = {other: tensors[other] for other in references} if references else {}
        except KeyError as missing:
            blocker = missing.args[0]
            step = steps[name] = Step(layer, sources, None, steps[blocker].waits_for or blocker)
            return step
        found, context = known.get(name), (inputs, sources, others, runtime, last)
        if found is None or found.layer is not layer or found.ctx != context:
            # Context(*context) takes twice as long.
            found = known[name] = Step(layer, sources, tuple.__new__(Context, context), None, alike)
        step = steps[name] = with_spatial(found, spatial) if spatial else found
        if step.tensor:
            tensors[name] = step.tensor
        return step

    if earlier and earlier.setup == setup:
        steps, tensors = earlier.steps.copy(), earlier.tensors.copy()
        stale, index = bytearray(len(layers)), -1
        for place in replaced(earlier.layers, layers):
            stale[place] = True
        while (index := stale.find(True, index + 1)) >= 0:
            if (name := layers[index].name) in earlier.leading:
                break
            before = steps[name]
            tensors.pop(name, None)
            step = apply(layers[index])
            if step.tensor != before.tensor or step.waits_for != before.waits_for:
                for place in network.wiring.readers[name]:
                    stale[place] = True
        else:
            return Pass(steps, tensors, layers, setup, earlier.leading)
        steps, tensors = {}, {}
    heads, leading = Heads(steps, apply), set[str]()
    behind = heads.inputs_behind
    for index, layer in enumerate(layers):
        step = apply(layer)
        if not step.sources:
            near = layers[index + 1 : index + 1 + _LOOK_AHEAD]
            leading.update([layer.name], (each.name for each in near if isinstance(each, Permute)))
            heads.meet(step)
        elif behind and not behind.keys().isdisjoint(layer.inputs + layer.references):
            leading.add(layer.name)
            heads.meet(step)
    return Pass(steps, tensors, layers, setup, leading)


def _input_is_channels_last(network: Network, layer: Layer, default: bool) -> bool:
    """An input that is at once permuted into the network's layout has the other one."""
    order = into_layout(len(layer.shape) if isinstance(layer, Input) else 0, default)
    name, start = layer.name, network.positions[layer.name] + 1
    for reader in network.layers[start : start + _LOOK_AHEAD]:
        if name in reader.inputs:
            if reader.family != "elementwise":
                return default != (isinstance(reader, Permute) and reader.enabled and reader.order == order)
            name = reader.name
    return default


def with_extras_anchored(network: Network) -> Network:
    """For a reader's result: notes the sizes that `extra_params` were counted for, so that they can follow an edit."""
    if not any(layer.extra_params for layer in network.layers):
        return network
    layers = []
    for step in pass_over(network, RUNTIMES[network.runtime], {}).steps.values():
        layer = step.layer
        if layer.extra_params and step.ctx and step.outcome:
            counts = weight_counts(layer, step.ctx, step.outcome)
            if all(isinstance(count, int) and count <= MAX_SETTING for count in counts):
                layer = layer.unchecked(extra_for=counts)
        layers.append(layer)
    return network.with_layers(layers)
