"""A network that still has the program which it was traced from, and so can ask it about another input."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from guiapp.core.layer import Layer
from guiapp.core.network import Network


@dataclass(frozen=True, eq=False)
class Traced(Network):
    """It equals the plain network of the same layers, and an edit makes it one."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and fields_of(self) == fields_of(other)

    def __hash__(self) -> int:
        return hash(tuple(fields_of(self).values()))

    def plain(self) -> Network:
        return Network(**fields_of(self), lineage=self.lineage, _wiring=self.wiring)

    def with_layers(self, layers: Iterable[Layer], renames: Mapping[str, str] | None = None) -> Network:
        layers = tuple(layers)
        return self if layers == self.layers else self.plain().with_layers(layers, renames)


def fields_of(network: Network) -> dict[str, Any]:
    return {each.name: getattr(network, each.name) for each in fields(Network) if each.compare}
