"""Which layer reads which. Most edits leave that as it is, so it is checked and worked out once for all of them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from operator import attrgetter, is_not

from guiapp.core.errors import LoadError, quoted, suggestion
from guiapp.core.layer import Layer
from guiapp.core.limits import MAX_LAYERS
from guiapp.core.notation import plural

_CONNECTIONS = attrgetter("type", "name", "inputs", "references", "expect")


class Wiring:
    """The names, types and connections of a list of layers. Raises LoadError if they are not sound."""

    def __init__(self, layers: tuple[Layer, ...]) -> None:
        _check(layers)
        self._layers = layers
        self.positions = {layer.name: index for index, layer in enumerate(layers)}

    def fits(self, layers: Sequence[Layer]) -> bool:
        """Whether these layers are wired in just this way."""
        own = self._layers
        return len(layers) == len(own) and all(
            _CONNECTIONS(layer := layers[index]) == _CONNECTIONS(own[index]) and (layer.enabled or layer.inputs)
            for index in replaced(own, layers)
        )

    @cached_property
    def depths(self) -> dict[str, int]:
        depths: dict[str, int] = {}
        for layer in self._layers:
            depths[layer.name] = 1 + max(map(depths.__getitem__, layer.inputs), default=0)
        return depths

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        """For each layer, the positions of those that read it or take a size from it."""
        readers: dict[str, list[int]] = {name: [] for name in self.positions}
        for index, layer in enumerate(self._layers):
            for name in layer.inputs + layer.references:
                readers[name].append(index)
        return readers

    @cached_property
    def loose_ends(self) -> list[str]:
        """The layers that compute what nothing uses."""
        used: set[str] = set()
        for layer in self._layers:
            used.update(layer.inputs)
            if layer.references:
                used.update(name for name in layer.references if name != layer.expect)
        return [layer.name for layer in self._layers if layer.inputs and layer.name not in used]


def replaced(old: Sequence[object], new: Sequence[object]) -> Iterator[int]:
    """The positions at which two lists do not hold the very same object."""
    return compress(count(), map(is_not, old, new))


def check_count(count: int) -> None:
    if not count:
        raise LoadError("A network needs at least one layer, an input.")
    if count > MAX_LAYERS:
        raise LoadError(f"The network has {count:,} layers; the limit is {MAX_LAYERS:,}.")


def _check(layers: tuple[Layer, ...]) -> None:
    check_count(len(layers))
    above: set[str] = set()
    for layer in layers:
        if layer.name in above:
            raise LoadError(f"Two layers are named {quoted(layer.name)}.")
        if not (above.issuperset(layer.inputs) and above.issuperset(layer.references)):
            missing = next(name for name in (*layer.inputs, *layer.references) if name not in above)
            raise LoadError(f"Layer {quoted(layer.name)} {_why_unreachable(layers, layer, missing)}")
        inputs = len(layer.inputs)
        if (layer.max_inputs is not None and inputs > layer.max_inputs) or (not inputs and layer.min_inputs):
            raise LoadError(f"Layer {quoted(layer.name)} {_wrong_input_count(layer, bool(above))}")
        if not (layer.enabled or inputs):
            raise LoadError(f"Layer {quoted(layer.name)} is an input, which cannot be switched off.")
        above.add(layer.name)


def _wrong_input_count(layer: Layer, has_layers_above: bool) -> str:
    if layer.inputs:
        return f"has {plural(len(layer.inputs), 'input')}, but {layer.type} takes {layer.max_inputs or 'none'}."
    return "has no inputs." if has_layers_above else "has nothing to read: the first layer must be of type 'input'."


def _why_unreachable(layers: tuple[Layer, ...], layer: Layer, missing: str) -> str:
    needs = {other.name: (*other.inputs, *other.references) for other in layers}
    verb = "reads" if missing in layer.inputs else "takes a size from"
    if missing not in needs:
        return f"{verb} {quoted(missing)}, but no layer has that name.{suggestion(missing, list(needs)[:2000])}"
    reached, frontier = {missing}, [missing]
    while frontier:
        fresh = set(needs.get(frontier.pop(), ())) - reached
        reached |= fresh
        frontier += fresh
    if layer.name in reached:
        through = "itself" if missing == layer.name else f"{quoted(missing)}, which depends on it in turn"
        return f"{verb} {through}: that is a cycle."
    return f"{verb} {quoted(missing)}, which comes later. List each layer after those that it needs."
