"""An immutable list of layers, and its JSON form."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from guiapp.core.collector import collector_paused
from guiapp.core.displayed import Displayed
from guiapp.core.errors import EditError, LoadError, quoted, sentence, suggestion
from guiapp.core.layer import Layer
from guiapp.core.layers.source import Input
from guiapp.core.limits import MAX_LAYERS
from guiapp.core.notation import free_name, listed
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.settings import Amount, Choice, Kind, ListOf, Text
from guiapp.core.sizes import PlainSize, size_of
from guiapp.core.structure.entries import Structure, Template
from guiapp.core.structure.landing import landed
from guiapp.core.structure.places import places_below, spellings
from guiapp.core.structure.unfolding import Unfolding
from guiapp.core.structure.wiring import Wiring, check_count
from guiapp.core.structure.written import amount_from, chained, definitions_to_dict, read_again, structure_from
from guiapp.core.tensor import LAYOUTS

FORMAT = 2
_KEYS = ("format", "name", "description", "runtime", "layout", "outputs", "variables", "blocks", "layers")


class Lineage:
    """A token that a network shares with all that edits make of it, under which their results are remembered."""


@dataclass(frozen=True)
class Network(Displayed):
    """Every layer names its inputs, and reads only layers above it. Making one checks that (LoadError).

    With variables or blocks, `layers` are the unfolded ones, and an edit of them changes what they unfold from.
    """

    layers: tuple[Layer, ...]
    name: str = ""
    runtime: str = "generic"
    layout: str = "channels_first"
    description: str = ""
    outputs: tuple[str, ...] = ()
    """In the model's own order. Without them, `Inference.outputs` works out which they are."""
    structure: Structure | None = field(default=None, hash=False, repr=False, kw_only=True)
    """The network as it is written, if it has variables, blocks or expressions."""
    _unfolding: Unfolding | None = field(default=None, compare=False, repr=False, kw_only=True)
    lineage: Lineage = field(default_factory=Lineage, compare=False, repr=False, kw_only=True)
    _wiring: Wiring | None = field(default=None, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if self._wiring is None or not self._wiring.fits(self.layers):
            object.__setattr__(self, "_wiring", Wiring(self.layers))
        for name in self.outputs:
            if name not in self.positions:
                hint = suggestion(name, list(self.positions)[:2000])
                raise LoadError(f"'outputs' lists {quoted(name)}, but no layer has that name.{hint}")

    @property
    def wiring(self) -> Wiring:
        """The very same object after an edit that changes no name, type or connection."""
        assert self._wiring
        return self._wiring

    @cached_property
    def positions(self) -> dict[str, int]:
        return self.wiring.positions

    @property
    def depths(self) -> dict[str, int]:
        return self.wiring.depths

    @cached_property
    def unfolding(self) -> Unfolding:
        """Where each layer is written, and the uses of blocks."""
        return self._unfolding or Unfolding(
            self.structure or Structure(tuple(map(Template, self.layers)), outputs=self.outputs)
        )

    @property
    def variables(self) -> dict[str, int]:
        """Their values. `structure.variables` has them as written."""
        return dict(self.unfolding.top.values) if self.structure else {}

    def with_variables(self, /, **values: Amount) -> Network:
        """With other numbers or expressions for some variables. Raises EditError, a ValueError."""
        known = self.variables
        for name in values:
            if name not in known:
                hint = suggestion(name, known) or (f" There are: {listed(list(known), most=8)}." if known else "")
                raise EditError(f"The network has no variable {quoted(name)}.{hint}")
        if not self.structure:
            return self
        new = {name: amount_from(name, value, known) for name, value in values.items()}
        return self.with_structure(replace(self.structure, variables={**self.structure.variables, **new}))

    def with_structure(self, structure: Structure) -> Network:
        """Raises EditError if it does not unfold."""
        try:
            return self._with(**_unfolded(Unfolding(structure, self._unfolding)))
        except LoadError as error:
            raise EditError(str(error)) from None

    def flattened(self) -> Network:
        """The same layers, without variables and blocks."""
        return self._with(structure=None, _unfolding=None) if self.structure else self

    def _with(self, **changes: Any) -> Network:
        """A plain `Network`, since what a subclass knows of its source no longer holds."""
        return Network(**{name: getattr(self, name) for name in _FIELDS} | changes)

    def new_name(self, stem: str, after: str, within: str | None = None, taken: Collection[str] = ()) -> str:
        """A name for a new layer below `after`, which puts it into the block that is there.

        At the end of a block it puts it after the use, unless `within` is the path of that copy, such as `layer3.1`.
        """
        prefix, used = self.names_near(after, within)
        return prefix + free_name(stem, {*used, *taken})

    def names_near(self, after: str, within: str | None = None) -> tuple[str, Collection[str]]:
        """How the name of a new layer below `after` begins, and what it cannot go on with."""
        if not self.structure:
            return "", self.positions
        places = places_below(self.unfolding, after)
        place = next((place for place in places if place.path == within), places[0])
        inner = (name.removeprefix(place.prefix) for name in self.positions if name.startswith(place.prefix))
        return place.prefix, {*place.names, *inner, *(name for use in place.uses for name in use.names.values())}

    def __getitem__(self, name: str) -> Layer:
        return self.layers[self.positions[name]]

    def __contains__(self, name: object) -> bool:
        return name in self.positions

    @property
    def first_input(self) -> Input:
        first = self.layers[0]
        assert isinstance(first, Input), "the first layer has nothing to read"
        return first

    def main_input(self, layer: Layer) -> str:
        """The input with the longest way behind it, which stands in for the layer when it is off or gone."""
        return layer.inputs[0] if len(layer.inputs) == 1 else max(layer.inputs, key=self.depths.__getitem__)

    def with_layers(self, layers: Iterable[Layer], renames: Mapping[str, str] | None = None) -> Network:
        """With other layers. The outputs follow `renames`, and those that are then gone are dropped."""
        layers, outputs, renames = tuple(layers), self.outputs, renames or {}
        if outputs and (renames or not self.wiring.fits(layers)):
            names = {layer.name for layer in layers}
            outputs = tuple(new for old in outputs if (new := renames.get(old, old)) in names)
        if not self.structure:
            return replace(self, layers=layers, outputs=outputs)
        if not self.wiring.fits(layers):
            Wiring(layers)  # Its complaints are plainer than those of unfolding.
        unfolding = landed(self.unfolding, layers, renames)
        # An output that the edit does not name follows its block.
        wanted = [renames.get(old, new) for old, new in zip(self.outputs, unfolding.outputs, strict=True)]
        if (outputs := tuple(name for name in wanted if name in unfolding.origins)) != unfolding.outputs:
            unfolding = Unfolding(_with_outputs(unfolding, outputs), unfolding)
        return self._with(**_unfolded(unfolding))

    @property
    def default_outputs(self) -> tuple[str, ...]:
        """The last layer, and any other that computes what nothing uses."""
        # A use at the end may give another layer than the last one unfolded.
        last = self.unfolding.top.names[self.structure.entries[-1].name] if self.structure else self.layers[-1].name
        return (*(name for name in self.wiring.loose_ends if name != last), last)

    def with_outputs(self, names: tuple[str, ...]) -> Network:
        """They are written down only where they are not the default."""
        if names == (self.outputs or self.default_outputs):
            return self
        return (
            self.with_structure(_with_outputs(self.unfolding, names))
            if self.structure
            else replace(self, outputs=names)
        )

    def with_layer(self, layer: Layer) -> Network:
        """With `layer` in place of the one of its name."""
        index = self.positions[layer.name]
        if self.structure and (unfolding := self.unfolding.with_plain_settings(layer)):
            network = self._with(**_unfolded(unfolding))
        else:
            network = self.with_layers((*self.layers[:index], layer, *self.layers[index + 1 :]))
        if network.structure and not network.structure.variables.keys().isdisjoint(Template(layer).named_sizes):
            # A size that is named as a variable is that variable.
            return network.with_structure(read_again(network.structure))
        return network

    def with_input_shape(self, shape: Sequence[PlainSize] | str, name: str | None = None) -> Network:
        """With another shape for the first input, or the named one. Other uses of its named sizes follow."""
        old = self[name] if name else self.first_input
        new = old.changed(shape=shape)
        assert isinstance(old, Input) and isinstance(new, Input)
        lost = {size: axis for axis, size in enumerate(old.shape) if isinstance(size, str) and size not in new.shape}
        network = self.with_layer(new)
        if not lost or len(new.shape) != len(old.shape):
            return network
        start = self.positions[old.name] + 1
        given: dict[PlainSize, PlainSize] = {name: new.shape[axis] for name, axis in lost.items()}

        def following(position: int, layer: Layer) -> Layer:
            if isinstance(layer, Input) and layer.name != old.name and not given.keys().isdisjoint(layer.shape):
                return layer.changed(shape=[given.get(size) or size for size in layer.shape])
            if position < start:
                return layer
            return layer.with_sizes(lambda atom: size_of(old.name, lost[atom.text]) if atom.text in lost else None)

        return self.with_layers([following(*entry) for entry in enumerate(network.layers)])

    @staticmethod
    @collector_paused()
    def from_dict(data: Mapping[str, Any]) -> Network:
        if not isinstance(data, Mapping):
            raise LoadError(f"A network is an object with a list of 'layers', not {quoted(data)}.")
        version = data.get("format", FORMAT)
        if isinstance(version, bool) or not isinstance(version, int | float) or not version >= 1:
            raise LoadError(f"'format' must be a version number such as {FORMAT}, not {quoted(version)}.")
        if version > FORMAT:
            raise LoadError(
                f"This is format {version}, from a newer Convscope. This one reads format {FORMAT}; please update it."
            )
        for key in data:
            if key not in _KEYS:
                raise LoadError(f"A network has no key {quoted(key)}.{suggestion(key, _KEYS)}")
        entries = data.get("layers")
        if not isinstance(entries, list | tuple):
            raise LoadError(
                "'layers' is missing." if entries is None else f"'layers' must be a list, not {quoted(entries)}."
            )
        check_count(len(entries))
        kinds: dict[str, Kind] = {
            "name": Text(),
            "description": Text(),
            "runtime": Choice(tuple(RUNTIMES)),
            "layout": Choice(LAYOUTS),
            "outputs": ListOf(Text(), MAX_LAYERS),
        }
        options = {}
        for key, kind in kinds.items():
            try:
                if data.get(key) not in (None, ""):
                    options[key] = kind.parse(data[key])
            except ValueError as error:
                raise LoadError(sentence(f"The network's '{key}' {error}")) from None
        structure = structure_from(data, options.get("outputs", ()))
        if structure.is_flat:
            return Network(
                tuple([entry.layer for entry in structure.entries if isinstance(entry, Template)]), **options
            )
        return Network(**options | _unfolded(Unfolding(structure)))

    def to_dict(self) -> dict[str, Any]:
        written = self.structure.entries if self.structure else self.layers
        entries = chained([entry.to_dict() for entry in written])
        texts = {key: text for key, text in (("name", self.name), ("description", self.description)) if text}
        # The oldest format that holds it all, so that an older Convscope opens whatever it can.
        version = 2
        if not (self.outputs or self.structure):
            version = max(layer.oldest_format(entry) for layer, entry in zip(self.layers, entries, strict=True))
        header = {"format": version, **texts, "runtime": self.runtime, "layout": self.layout}
        if self.outputs:
            header["outputs"] = list((self.structure or self).outputs)
        return header | (definitions_to_dict(self.structure) if self.structure else {}) | {"layers": entries}


_FIELDS = [each.name for each in fields(Network)]


def _with_outputs(unfolding: Unfolding, names: Iterable[str]) -> Structure:
    written = dict(zip(unfolding.outputs, unfolding.structure.outputs, strict=True))
    outputs = (written.get(name) or [*spellings(unfolding, unfolding.top, name), name][0] for name in names)
    return replace(unfolding.structure, outputs=tuple(outputs))


def _unfolded(unfolding: Unfolding) -> dict[str, Any]:
    """The fields of a network that follow from its structure."""
    if unfolding.flaw:
        raise LoadError(unfolding.flaw)
    structure = None if unfolding.structure.is_flat else unfolding.structure
    layers = tuple(unfolding.layers)
    return {
        "layers": layers,
        "outputs": unfolding.outputs,
        "structure": structure,
        "_unfolding": structure and unfolding,
    }
