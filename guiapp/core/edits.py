"""Edits. Each gives a new network in which the neighbours are connected again.

The functions make an edit at once. The classes describe one, so that a fix can be shown, compared and stored first.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from guiapp.core.errors import EditError, LoadError, SettingError
from guiapp.core.layer import Layer
from guiapp.core.layers import LAYER_TYPES
from guiapp.core.network import Network
from guiapp.core.notation import free_name
from guiapp.core.settings import texts_in
from guiapp.core.structure.draft import Draft
from guiapp.core.structure.entries import Template


def _rebuilt(network: Network, layers: Iterable[Layer], renames: dict[str, str] | None = None) -> Network:
    try:
        return network.with_layers(layers, renames)
    except LoadError as error:
        raise EditError(str(error)) from None


def change(network: Network, name: str, /, **values: Any) -> Network:
    """Set some of a layer's settings. Of settings that exclude each other, the new one unsets the rest."""
    return change_all(network, {name: values})


def change_all(network: Network, changes: Mapping[str, Mapping[str, Any]]) -> Network:
    """As `change`, for several layers by name. The network is put together once."""
    settings = {}
    try:
        for name, given in changes.items():
            layer, values = network[name], dict(given)
            if any(values.get(key) is not None for key in layer.alternatives):
                values = dict.fromkeys(layer.alternatives) | values
            if layer.is_input and "shape" in values:
                network = network.with_input_shape(values.pop("shape"), name)
            if values:
                settings[name] = values
        if network.structure and len(settings) > 1 and (quick := _with_plain_numbers(network, settings)):
            return quick
        changed = {name: network[name].changed(**values) for name, values in settings.items()}
        if len(changed) > 1:
            return network.with_layers([changed.get(layer.name, layer) for layer in network.layers])
        return network.with_layer(*changed.values()) if changed else network
    except SettingError:
        raise
    except ValueError as error:
        raise EditError(str(error)) from None


def _with_plain_numbers(network: Network, settings: Mapping[str, Mapping[str, Any]]) -> Network | None:
    """Where one number replaces another, it is written straight into the blocks. None for any other change."""
    draft, first = Draft(network.unfolding), next(iter(settings.values()))
    if any(type(value) is not int for value in first.values()):
        return None
    for name, values in settings.items():
        instance, entry, *_ = draft.now.origins[name]
        if values != first or not entry.formulas.keys().isdisjoint(values):
            return None
        draft.body(instance.block)[entry.name] = Template(entry.layer.changed(**values), entry.formulas)
    return network.with_structure(draft.structure())


def rename(network: Network, old: str, new: str) -> Network:
    new = new.strip()
    if new != old and new in network:
        raise EditError(f"Another layer is already named '{new}'.")
    try:
        renamed = network[old].changed(name=new)
    except ValueError as error:
        raise EditError(f"The layer's {error}.") from None
    layers = (renamed if layer.name == old else layer.rewired({old: new}) for layer in network.layers)
    return _rebuilt(network, layers, {old: new})


def insert(network: Network, after: str, block: Sequence[Layer], readers: Collection[str] | None = None) -> Network:
    """Put layers that are already wired below `after`, and let its readers read the last of them instead.

    `readers` limits that to some of them, to put the block on one branch only. The network's outputs then stay.
    """
    index = network.positions[after] + 1
    following, outputs = network.layers[index:], {}
    if any(after in layer.inputs for layer in block):
        exit_name = block[-1].name
        outputs = {after: exit_name} if readers is None else {}
        following = tuple(
            layer.reading({after: exit_name})
            if after in layer.inputs and (readers is None or layer.name in readers)
            else layer
            for layer in following
        )
    return _rebuilt(network, (*network.layers[:index], *block, *following), outputs)


def remove(network: Network, names: Collection[str]) -> Network:
    """Delete layers. Whatever read one reads its main input instead."""
    stand_ins: dict[str, str] = {}
    kept: list[Layer] = []
    for layer in network.layers:
        if layer.name not in names:
            kept.append(layer.rewired(stand_ins))
        elif layer.inputs:
            main = network.main_input(layer)
            stand_ins[layer.name] = stand_ins.get(main, main)
        elif kept:
            stand_ins[layer.name] = kept[-1].name
    if not kept or kept[0].inputs or not all(map(set(names).isdisjoint, (layer.inputs for layer in kept))):
        raise EditError("The network needs its input. Change its shape instead.")
    return _rebuilt(network, kept, stand_ins)


def anchor_for(network: Network, names: Collection[str], after: str | None) -> str | None:
    """The nearest layer at or above `after` that is not among those that move."""
    above = network.layers[: network.positions[after] + 1] if after else ()
    return next((layer.name for layer in reversed(above) if layer.name not in names), None)


def move(network: Network, names: Collection[str], after: str | None) -> Network:
    """Take layers out and put them back, together, below `after` (None: at the top)."""
    if network.structure:
        # In one step, or the blocks would see layers go and others come.
        moved = move(network.flattened(), names, after)
        result = network if moved.layers == network.layers else _rebuilt(network, moved.layers)
        return result.with_outputs(moved.outputs) if moved.outputs != network.outputs else result
    after = anchor_for(network, names, after)
    index = -1 if after is None else network.positions[after]
    block = [layer for layer in network.layers if layer.name in names]
    others = [layer for layer in network.layers if layer.name not in names]
    place = sum(layer.name not in names for layer in network.layers[: index + 1])
    reordered = [*others[:place], *block, *others[place:]]
    if all(a is b for a, b in zip(reordered, network.layers, strict=True)):
        return network
    if any(not layer.inputs for layer in block):
        return _rebuilt(network, reordered)
    if index < 0:
        raise EditError("The first layer must be an input.")
    anchor, entry = network.layers[index].name, network.main_input(block[0])
    wired = [block[0]]
    for layer in block[1:]:
        # Rows that were apart become a chain.
        apart = not any(name in names for name in layer.inputs) and layer.inputs != (entry,)
        wired.append(layer.rewired({network.main_input(layer): wired[-1].name}) if apart else layer)
    return insert(remove(network, names), anchor, [layer.rewired({entry: anchor}) for layer in wired])


def paste(
    network: Network, after: str, block: Sequence[Layer], within: str | None = None, branch: bool = False
) -> tuple[Network, list[str]]:
    """Insert copies of layers under new names; also returns those. `within` is as for `Network.new_name`.

    What fed the block, or the main branch of that, is replaced by `after`. Other inputs from outside stay where the
    network has them. A `branch` keeps all its inputs, and nothing reads it.
    """
    prefix, used = network.names_near(after, within)
    taken, renames = set(used), {}
    # For each stem, a number below which none is free.
    lowest: dict[str, int] = {}
    for layer in block:
        name = layer.name
        if network.structure:
            name = re.sub(r"^.*\.(?=\D)", "", name).replace(".", "_")
        if name in taken:
            stem = re.sub(r"\d+$", "", name)
            name = free_name(stem, taken, lowest.get(stem, 2))
            lowest[stem] = int(name[len(stem) :])
        renames[layer.name] = prefix + name
        taken.add(name)
    outside = [name for layer in block for name in (*layer.inputs, *layer.references) if name not in renames]
    limit = network.positions[after]
    lost = [name for name in outside if network.positions.get(name, limit + 1) > limit]
    feeds = next((names for layer in block if (names := [name for name in layer.inputs if name not in renames])), [])
    if feeds and not branch and not {after, *lost}.intersection(feeds):
        lost.append(max(feeds, key=network.depths.__getitem__))
    renames |= dict.fromkeys(lost, after)
    own = {"tied": False, "extra_params": 0, "extra_for": (), "extra_macs": 0, "guards": (), "remarks": ()}
    copies = [layer.rewired(renames).without_provenance().changed(name=renames[layer.name], **own) for layer in block]
    return insert(network, after, copies, () if branch else None), [layer.name for layer in copies]


def isolate(network: Network, name: str, keys: Collection[str] = ()) -> Network:
    """Detach the uses around a layer, and make numbers of these settings, so that an edit changes only that layer."""
    if not network.structure:
        return network
    draft = Draft(network.unfolding)
    instance = draft.own(draft.now.origins[name].instance.prefix)
    entry = draft.now.origins[name].entry
    numbers = {key: getattr(network[name], key) for key in keys if key in entry.formulas}
    numbers = {key: value for key, value in numbers.items() if not texts_in(value)}
    formulas = {key: formula for key, formula in entry.formulas.items() if key not in numbers}
    draft.body(instance.block)[entry.name] = Template(entry.layer.changed(**numbers), formulas)
    draft.drop_unused()
    return network.with_structure(draft.structure())


@dataclass(frozen=True)
class Isolate:
    layer: str
    keys: tuple[str, ...] = ()

    def apply(self, network: Network) -> Network:
        return isolate(network, self.layer, self.keys)


@dataclass(frozen=True)
class SetSettings:
    layer: str
    settings: dict[str, Any] = field(hash=False)

    def apply(self, network: Network) -> Network:
        return change(network, self.layer, **self.settings)


@dataclass(frozen=True)
class ChangeType:
    """The layer keeps the settings that both types have, apart from those given."""

    layer: str
    type: str
    settings: dict[str, Any] = field(default_factory=dict, hash=False)

    def apply(self, network: Network) -> Network:
        return network.with_layer(network[self.layer].converted(LAYER_TYPES[self.type]).changed(**self.settings))


@dataclass(frozen=True)
class InsertBefore:
    """A new layer on the way to one input of `layer`."""

    layer: str
    index: int
    type: str
    settings: dict[str, Any] = field(hash=False)

    def apply(self, network: Network) -> Network:
        index = network.positions[self.layer]
        inputs, above = list(network[self.layer].inputs), network.layers[index - 1].name
        within = network.unfolding.origins[self.layer].instance.path if network.structure else None
        new = _new_layer(network, self.type, self.settings, inputs[self.index], above, within)
        inputs[self.index] = new.name
        reader = network[self.layer].changed(inputs=inputs)
        return _rebuilt(network, (*network.layers[:index], new, reader, *network.layers[index + 1 :]))


@dataclass(frozen=True)
class InsertAfter:
    """A new layer that everything reads in place of `layer`."""

    layer: str
    type: str
    settings: dict[str, Any] = field(hash=False)

    def apply(self, network: Network) -> Network:
        return insert(network, self.layer, [_new_layer(network, self.type, self.settings, self.layer, self.layer)])


@dataclass(frozen=True)
class AddLayer:
    """A layer that is already named and wired. As a `branch` it is read by nothing."""

    layer: Layer
    branch: bool = False

    def apply(self, network: Network) -> Network:
        return insert(network, self.layer.inputs[0], [self.layer], readers=() if self.branch else None)


@dataclass(frozen=True)
class RemoveLayer:
    layer: str

    def apply(self, network: Network) -> Network:
        return remove(network, [self.layer])


Edit: TypeAlias = SetSettings | ChangeType | InsertBefore | InsertAfter | AddLayer | RemoveLayer | Isolate


def apply_all(edits: Iterable[Edit], network: Network) -> Network:
    for edit in edits:
        network = edit.apply(network)
    return network


def isolating(edits: Iterable[Edit], network: Network) -> tuple[Isolate, ...]:
    """What must come before these edits to keep them from other uses of a block. Nothing if they touch no block."""
    origins = network.unfolding.origins if network.structure else {}
    return tuple(
        Isolate(edit.layer, tuple(edit.settings) if isinstance(edit, SetSettings) else ())
        for edit in edits
        if isinstance(edit.layer, str) and edit.layer in origins and origins[edit.layer].instance.parent
    )


def _new_layer(
    network: Network, kind: str, settings: dict[str, Any], source: str, above: str, within: str | None = None
) -> Layer:
    """A `name` among the settings is the stem of its name."""
    name = network.new_name(settings.get("name", kind), above, within)
    return LAYER_TYPES[kind].build(settings | {"name": name, "inputs": [source]})
