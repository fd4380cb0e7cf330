"""What the map shows of a network: its layers and folded groups as nodes, and its open groups as frames."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

from guiapp.advice.pausable import Pausable
from guiapp.core.inference import Inference
from guiapp.core.structure.tree import Child, Group

SLICE = 256
"""The items that a step of the layout handles between two pauses."""
_MOST_PARTS = 3


class MapPart(NamedTuple):
    """A layer or a group: what a click selects."""

    name: str
    label: str
    members: tuple[str, ...]
    is_group: bool = False


@dataclass(slots=True)
class MapNode:
    kind: str
    """"layer", with the element-wise layers that follow it; "minor" for a run of those or of reshapes; "merge"; or
    "group". As volumes, "stack" and "merge"."""
    parts: list[MapPart]
    parent: str | None
    output: str
    """The layer whose resolution places it."""
    sources: list[int] = field(default_factory=list)
    level: int = 0
    exits: Sequence[str] = ()
    """Of a group: the layers that are read from outside it."""


class Frame(NamedTuple):
    """An open group, around the nodes from `first` to `last`."""

    part: MapPart
    first: int
    last: int


class MapGraph(NamedTuple):
    nodes: list[MapNode]
    """Each after those that it reads."""
    frames: list[Frame]
    """The inner before the outer."""
    node_of: dict[str, int]
    """By layer."""


def graph_of(analysis: Inference, folded: Collection[str], levels: dict[str, int]) -> Pausable[MapGraph]:
    steps, outputs = analysis.steps, set(analysis.outputs)
    readers = Counter(chain.from_iterable([step.sources for step in steps.values()]))
    graph = nodes, frames, node_of = MapGraph([], [], {})

    def add_layer(name: str, parent: Group | None) -> None:
        step, inside = steps[name], parent.name if parent else None
        layer, sources = step.layer, step.sources
        part = MapPart(name, name.removeprefix(f"{parent.path}.") if parent else name, (name,))
        minor = layer.family in ("elementwise", "shape") and len(sources) == 1 and layer.type != "opaque"
        if minor and readers[sources[0]] == 1 and sources[0] not in outputs:
            host = nodes[node_of[sources[0]]]
            fits = host.kind == "minor" or (host.kind == "layer" and layer.family == "elementwise" and host.sources)
            if fits and host.parent == inside and len(host.parts) < _MOST_PARTS:
                host.parts.append(part)
                host.output, node_of[name] = name, node_of[sources[0]]
                return
        kind = "minor" if minor else "merge" if layer.family == "merge" else "layer"
        node_of[name] = len(nodes)
        reads = [node_of[sources[0]]] if len(sources) == 1 else list(dict.fromkeys(map(node_of.__getitem__, sources)))
        nodes.append(MapNode(kind, [part], inside, name, reads))

    def add_folded(group: Group) -> None:
        node_of.update(dict.fromkeys(group.members, len(nodes)))
        sources = list(dict.fromkeys([node_of[source] for source in group.inputs]))
        nodes.append(MapNode("group", [part_of(group)], group.parent, group.output, sources))
        read_from_outside.update(group.inputs)

    def add(children: Iterable[Child], parent: Group | None) -> Pausable[None]:
        for child in children:
            if isinstance(child, str):
                add_layer(child, parent)
                if folded:
                    read_from_outside.update(steps[child].sources)
            elif child.name in folded:
                add_folded(child)
            else:
                first = len(nodes)
                yield from add(child.children, child)
                part, parts = part_of(child), nodes[first].parts
                if first == len(nodes) - 1 and nodes[first].kind == "layer":
                    # A convolution with its norm and activation is one box already, which takes the group's name.
                    parts[0] = parts[0]._replace(label=part.label)
                else:
                    frames.append(Frame(part, first, len(nodes) - 1))
            if not next(counter) % SLICE:
                yield

    read_from_outside, counter = set(outputs), count(1)
    yield from add(analysis.blocks.children, None)
    for node in nodes:
        if node.kind == "group":
            # A stage that hands on both a skip and its pooled map stands at the skip.
            node.exits = [name for name in reversed(node.parts[0].members) if name in read_from_outside]
            node.output = min(node.exits, key=levels.__getitem__, default=node.output)
        node.level = levels[node.output]
    return graph


def part_of(group: Group) -> MapPart:
    # A bare number says little, so `layer1.0` keeps its stage.
    label = ".".join(group.name.split(".")[-2:]) if group.label.isdigit() else group.label
    return MapPart(group.name, label, group.members, True)
