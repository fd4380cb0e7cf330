"""Building a network from what a program does to an example input, whether it is followed or really runs."""

import operator
import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from math import prod
from typing import Any

from guiapp.core.errors import ShapeError
from guiapp.core.layer import Context, Layer
from guiapp.core.layers.opaque import Opaque
from guiapp.core.limits import MAX_EXPRESSION_LENGTH, MAX_SETTING
from guiapp.core.memo import memo_for
from guiapp.core.network import Network
from guiapp.core.notation import parse_size
from guiapp.core.remarks import COMPARE, ROLES, Condition, Remark
from guiapp.core.running import with_extras_anchored
from guiapp.core.sizes import UNKNOWN, Atom, Dims, PlainSize, Size, below, leaves, size_of, substitute
from guiapp.core.step import Step
from guiapp.core.stored import StateEntry
from guiapp.core.tensor import Tensor, spatial_axes
from guiapp.formats.builder import empties, strides
from guiapp.formats.builder.aliases import Aliases, fitted
from guiapp.formats.builder.builder import Builder, Guard
from guiapp.formats.builder.scalars import least
from guiapp.formats.builder.state import State
from guiapp.formats.builder.symbolic import AS_FLOAT
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, Value, weights_in

# What stands in for a named or unknown size while tracing. A batch of 1 would vanish in a squeeze.
_ANY_BATCH, _ANY_SIZE = 2, 256
_SIGNS = {relation: sign for sign, relation in COMPARE.items()}
# What only feeds a logger or a plot is no part of the network.
_INSPECTING = ("opaque", "slice", "squeeze", "reduce", "with_constant", "activation", "cast", "gather")
_WEIGHTED = ("linear", "batch_norm", "group_norm", "layer_norm", "prelu", "embedding")


class Guess(str):
    """A note of something that was guessed, which the person may want to set right."""


class Line(int):
    """The number of a line that needs more than that to be found. It prints as in "line 12 of parts.py"."""

    file: str | None
    """None for the text that was opened."""
    label: str

    def __new__(cls, number: int, file: str | None = None, label: str = "") -> "Line":
        line = super().__new__(cls, number)
        line.file, line.label = file, label or str(number)
        return line

    def __str__(self) -> str:
        return self.label


def file_of(line: int | None) -> str | None:
    return line.file if isinstance(line, Line) else None


@dataclass(slots=True, eq=False)
class Origin:
    """The call that is being applied."""

    path: str = ""
    """The dotted name of the module that makes it."""
    name: str = ""
    """Set if that module is one of the framework's own layers: what its main layer is called."""
    operator: str = ""
    """What the framework calls the function or layer."""
    line: int | None = None
    """Where the program made the module; by default the line that is running."""
    file: str | None = None
    spans: Mapping[str, tuple[int, int, int, int]] = field(default_factory=dict)
    """By setting, where its argument stands in the source."""
    tied: bool = False


class Tracer(Builder):
    authored = pins_channels = True

    def __init__(self, runtime: str, layout: str, line: Callable[[], int], count: Callable[[], object]) -> None:
        """`line` tells which line is running. `count` is called for each layer, and may raise at a limit."""
        super().__init__(runtime, layout)
        self._line, self._count = line, count
        self.file: str | None = None
        """Of the calls whose origin names none."""
        self._origins: dict[Node, Origin] = {}
        self._lines: dict[Node, int] = {}
        self._dims: dict[str, Dims] = {}
        """Of every trace so far: a program may keep a size from an earlier one."""
        self.aliases = Aliases(self)
        self.knows_strides = runtime == "pytorch"
        """False once the program has chosen a memory format."""
        self.restart()

    def restart(self) -> None:
        """Begin another trace. The tensors and sizes of earlier ones become constants."""
        self.nodes, self.guards, self._required = {}, [], {}
        self.aliases.restart()
        self.notes: list[str] = []
        self._remarks: list[tuple[int, Remark]] = []
        """Each with the number of layers that there were when it was made."""
        self._spent: list[tuple[int, Size]] = []
        """The MACs of operations on constants alone, each with the number of layers that there were."""
        self._relied: set[Size] = set()
        """What the quiet guards measure that may have decided something after the last layer."""
        self._guarded: dict[str, int] = {}
        """By layer, the number of guards that there were when it was made."""
        self.origin, self.tied = Origin(), False
        self.reliable = True
        """False once a layer did not fit or was not followed. The shapes after it are stand-ins."""
        self._saw_all = True
        """Whether the pass has gone as it would, which it does after a slice that keeps nothing."""
        self.odd = False
        """Whether the input was taken in an unusual way, such as without a batch axis."""
        self.counted: set[Hashable] = set()
        """The holders of the parameters that are in the network."""
        self.names: dict[str, str] = {}
        """After `finish`: each layer's name in the network, by its provisional one."""
        self.state = State()
        self._roots: dict[str, frozenset[str]] = {}
        """By layer, the inputs that it is made from."""

    @property
    def operator(self) -> str:
        return self.origin.operator

    @property
    def line(self) -> int:
        return self._line()

    @contextmanager
    def inside(self, origin: Origin) -> Iterator[None]:
        outer, self.origin, self.tied = self.origin, origin, origin.tied
        try:
            yield
        finally:
            self.origin, self.tied = outer, outer.tied

    def note(self, text: str) -> None:
        self.notes.append(type(text)(f"Line {self.origin.line or self.line}: {text}"))

    def remark(self, code: str, message: str, node: Node | None = None) -> None:
        """Something for `problems` to say, at `node` or else at the next layer. `code` is one of `remarks.SEVERITY`."""
        self._remarks.append((list(self.nodes).index(node.name) if node else len(self.nodes), (code, message)))

    def remark_once(self, code: str, message: str) -> None:
        """For what may be true of every layer of a model."""
        if all(said != (code, message) for _, said in self._remarks):
            self.remark(code, message)

    @contextmanager
    def holding(self, weights: Mapping[Hashable, int]) -> Iterator[None]:
        """The layers made in here count exactly those of these parameters, by holder, that are not yet counted."""
        start, fresh = len(self.nodes), sum(count for holder, count in weights.items() if holder not in self.counted)
        yield
        if made := self.made_since(start):
            self.counted.update(weights)
            self.count_exactly(made[::-1], fresh)

    def is_computed(self, weights: Constant) -> bool:
        """A write to a parameter, or to a copy of it, leaves the holder but takes the key."""
        if weights.key:
            return weights.key in self.state.normed
        return not weights.holder or weights.holder in self.state.keys

    def name_tensors(self, node: Value, tensors: Mapping[str, Any]) -> None:
        if isinstance(node, Node):
            self.state.use(node, tensors)

    def name_weights(self, start: int, tensors: Mapping[str, Any]) -> None:
        """Of the layers made since there were `start`, the one with weights uses these."""
        made = self.made_since(start)
        if node := next((node for node in made if node.layer.convolves or node.type in _WEIGHTED), None):
            normed = self._normed(node, tensors.get("weight"))
            self.state.use(node, tensors, *normed)
            self.mark_computed(node, *(each for role, each in tensors.items() if role != "weight" or not normed))
            if any(type(x) is Constant and x.holder in self.state.keys and not x.key for x in tensors.values()):
                self.remark("computed_weights", "The pass changes its weights in a way that is not kept.", node)
            if node.layer.convolves or node.type == "linear":
                self.mark_zeros(node, weight := tensors.get("weight"))
                if node.type != "linear" and not getattr(weight, "holder", None):
                    node.strides = None  # The order of a computed kernel in memory has a say.

    def _normed(self, node: Node, weight: Any) -> list[StateEntry]:
        """The entry for a layer whose weight is just what a weight norm or a spectral norm gives."""
        if not (found := self.state.normed.get(getattr(weight, "key", ""))):
            return []
        entry, parts = found
        is_intact = weight.dims == entry[1] and all(getattr(self.current(part), "key", "") for part in parts)
        return [entry] if is_intact and (node.layer.convolves or node.type in ("linear", "embedding")) else []

    def mention_unused(self, parameters: Mapping[Hashable, tuple[str, int]]) -> None:
        """Given the name and the count of all of a model's parameters by holder, say which no layer counts."""
        unused = [entry for holder, entry in parameters.items() if holder not in self.counted and entry[1]]
        if unused and (self.reliable or self._saw_all) and self.nodes:
            names = [*dict.fromkeys(name for name, _ in unused)]
            listed = ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
            count = sum(count for _, count in unused)
            message = f"The total leaves out parameters that this pass never uses: {count:,} in {listed}."
            self._remarks.append((0, ("unused_parameters", message)))

    def input(self, shape: Sequence[PlainSize], name: str = "input", dtype: str = "float32") -> Node:
        node = self.append("input", shape=list(shape), dtype=dtype)
        dims = [size if isinstance(size, int) else _ANY_SIZE if axis else _ANY_BATCH for axis, size in enumerate(shape)]
        node.tensor, node.label = self._tensor(dims, dtype), name
        self._dims[node.name] = node.dims
        return node

    def current(self, value: Value) -> Value:
        """What a tensor holds after any writes in place. The output of an earlier trace is a constant."""
        if value not in self.aliases.views:
            if type(value) is not Node or value.layer.name in self.nodes:
                return value
        elif self.aliases.is_stale(value):
            start = len(self.guards)
            with self.inside(Origin(self.origin.path, operator="assignment")):
                self.aliases.read(value)
            self.rely_on_guards(start)
        value = self.aliases.read(value)
        return Constant(value.dims, value.dtype) if isinstance(value, Node) and value.name not in self.nodes else value

    def overwrite(self, target: Value, new: Value, operands: Iterable[Value] = ()) -> Value:
        """Store `new`, made from the `operands`, in a tensor for all that share its memory. Gives the tensor."""
        new = self.while_writing(target, fitted(self, self.current(target), new), operands)
        self.aliases.write(target, new)
        return target

    def while_writing(self, target: Value, new: Value, operands: Iterable[Any]) -> Value:
        """What comes out for `new` if an operand may be read after the operation has written over it."""
        shared = [each for each in operands if isinstance(each, Node) and self.aliases.overlap(target, each)]
        if not shared:
            return new
        return self.opaque([new, *shared], new.sizes, reason="it writes to memory that it is still reading")

    def undecided(self) -> None:
        """The program branches on something that is not known, so the layers from here on have no certain shape."""
        self.guards.append(Guard(1, operator.eq, self.line))

    def rely_on_floats(self) -> None:
        """A size that became a float, as under a square root, may now be a size again, or decide a branch."""
        self._relied.update(guard.size for guard in self.guards if guard.kept == AS_FLOAT)
        self.guards[:] = [guard._replace(kept="usual") if guard.kept == AS_FLOAT else guard for guard in self.guards]

    def rely_on_guards(self, start: int) -> None:
        """The guards from this one on decide a result, even if no layer comes after them."""
        self._relied.update(guard.size for guard in self.guards[start:])

    def started(self, node: Node) -> None:
        self._count()
        self._origins[node], self._guarded[node.name] = self.origin, len(self.guards)
        self._lines[node] = self.origin.line or self._line()
        if self.runtime.id == "keras":
            self._roots[node.name] = self._roots_of(node.inputs) or frozenset([node.name])

    def spent(self, macs: Size) -> None:
        if macs != 0 and self.nodes:
            # Keras code builds its model and computes its constants in one go, so their cost may not recur.
            self._spent.append((len(self.nodes), UNKNOWN if self.runtime.id == "keras" else macs))

    def place(self, layer: Layer, inputs: Sequence[Node]) -> Node:
        node = super().place(layer, inputs)
        self._dims[node.name] = node.dims
        if self.knows_strides and self.reliable:
            node.strides = strides.after(self, node, inputs)
        return node

    def refuse(self, x: Value, error: str) -> Value:
        """The framework raises on `x`, for a reason that no layer's rule knows. Gives what to go on with."""
        if not isinstance(x, Node):
            raise Rejected(*error.split(": ", 1))
        with self.inside(replace(self.origin, name=f"{self.origin.path}.check".lstrip("."))):
            return self.append("opaque", x, operator=self.operator, raises=error)

    def assume(self, node: Node, step: Step, ctx: Context) -> None:
        self._saw_all = (self.reliable or self._saw_all) and node.type == "slice"
        self.reliable, node.fits = False, not step.error
        dims = _as_intended(node.layer, ctx) if step.error else ctx.tensor.dims
        node.tensor = self._tensor(dims, ctx.tensor.dtype)

    def charge(self, *values: Value | None) -> int:
        fresh = {holder: count for holder, count in weights_in(values).items() if holder not in self.counted}
        self.counted.update(fresh)
        return sum(fresh.values())

    def counting(self, weights: Value, *more: Value | None) -> dict[str, Any]:
        fresh, rest = self.charge(weights), self.charge(*more)
        if not fresh:
            return {"tied": True, "extra_params": rest}
        cells = sum(prod(map(self.resolve, value.dims)) for value in (weights, *more) if value)
        return {"extra_params": fresh + rest - cells} if fresh + rest != cells else {}

    def resolve(self, size: Size) -> Size:
        if size is UNKNOWN:
            raise Unsupported("one of its sizes cannot be worked out")
        return substitute(size, self._size_at)

    def usable(self, size: Size, inputs: Sequence[Node] = ()) -> Size:
        """Sizes from an earlier trace become numbers, as do those that one Keras model takes from another."""
        roots = self._roots_of(inputs) if self.runtime.id == "keras" else None
        if not roots and all(atom.layer in self.nodes for atom in leaves(size)):
            return size

        def fixed(atom: Atom) -> Size | None:
            if atom.layer not in self.nodes:
                return self._size_at(atom)
            return self.number(size_of(atom.layer, atom.axis)) if roots and self._roots[atom.layer] - roots else None

        return substitute(size, fixed)

    def replay(
        self, nodes: Iterable[Node], guards: Iterable[Guard], given: Mapping[Node, Node], tied: bool, path: str
    ) -> dict[Node, Node]:
        """Apply layers again, to the `given` stand-ins for their inputs, inside the module `path`. Gives the copies."""
        copies = dict(given)
        names = {old.name: new.name for old, new in given.items()}
        moved = cache(lambda origin: replace(origin, path=f"{path}.{origin.path}".strip(".")[-200:]))
        # Each guard comes back as soon as the layers that it measures have.
        nodes, waiting = list(nodes), dict[int, list[Guard]]()
        places = {node.name: place + 1 for place, node in enumerate(nodes)}
        for guard in guards:
            waiting.setdefault(max((places.get(atom.layer, 0) for atom in leaves(guard.size)), default=0), []).append(
                guard
            )

        def restore(place: int) -> None:
            self.guards += [
                each._replace(size=self.usable(_renamed(each.size, names))) for each in waiting.get(place, ())
            ]

        restore(0)
        for place, node in enumerate(nodes, 1):
            source = replace(node, layer=node.layer.rewired(names))
            copy = self.like(source, *(copies[each] for each in node.inputs), tied=tied or node.layer.tied)
            copies[node], names[node.name], self._origins[copy] = copy, copy.name, moved(self._origins[node])
            self._lines[copy] = self._lines[node]
            restore(place)
        return copies

    def named(self, guard: Guard) -> Guard:
        """After `finish`: the guard in terms of the network's layers."""
        return guard._replace(size=_renamed(guard.size, self.names))

    def finish(self, results: Iterable[Value]) -> Network:
        """The layers so far, with `results` as the outputs."""
        ends = [value for value in map(self.current, results) if isinstance(value, Node)]
        self._allow_empty(ends)
        outputs = [self._after_guards(node).name for node in ends]
        kept, read = self._kept(outputs)
        if len(outputs) == 1 and outputs[0] not in read:
            kept.sort(key=lambda node: node.name == outputs[0] and bool(node.inputs))
        self.names, layers = {}, []
        uses: dict[str, int] = {}
        taken: set[str] = set()
        for origin, group in groupby(kept, self._origins.__getitem__):
            main = _main(nodes := list(group))
            for node in nodes:
                name = stem = _stem(node, origin, node is main)
                while name in taken:
                    uses[stem] = uses.get(stem, 1) + 1
                    name = f"{stem}_{uses[stem]}"
                taken.add(name)
                self.names[node.name] = name
                layers.append(self._final(node, origin))
        layers = self._with_remarks(kept, self._with_guards(kept, layers))
        if layers and layers[0].is_input and (rest := self.state.rest(kept)):
            layers[0] = layers[0].changed(state=rest)
        named = tuple(self.names[name] for name in outputs)
        network = Network(tuple(layers), runtime=self.runtime.id, layout=self.layout).with_outputs(named)
        network = with_extras_anchored(network)
        memo_for(network).alike = self.alike.copy()  # The first analysis need not apply the rules again.
        return network

    def _kept(self, outputs: Sequence[str]) -> tuple[list[Node], set[str]]:
        """The layers that belong in the network, and the names that they and the guards read."""
        read = {atom.layer for guard in self.guards if _role(guard) for atom in leaves(guard.size)}
        kept = []
        for name, node in reversed(self.nodes.items()):
            if name in read or name in outputs or not _is_idle(node, bool(outputs)):
                kept.append(node)
                read.update(node.needs)
        return kept[::-1], read

    def _allow_empty(self, ends: Sequence[Node]) -> None:
        """A slice may keep nothing, so long as no layer after it needs cells."""
        if not any(node.type == "slice" for node in self.nodes.values()):
            return
        idle = self.nodes.keys() - {node.name for node in self._kept([end.name for end in ends])[0]}
        early = {node.name: self._unless_empty(node) for node in empties.may_be_empty(self.nodes, idle)}
        added = 0
        for name in self.nodes if any(early.values()) else ():
            start = self._guarded[name] + added
            self.guards[start:start] = guards = early.get(name, [])
            added += len(guards)
            self._guarded[name] += added

    def _unless_empty(self, node: Node) -> list[Guard]:
        """Guards under which a slice has cells. One that has none loses its shape, for as long as its sizes stay."""
        axis, start, stop = (getattr(node.layer, key) for key in ("axis", "start", "stop"))
        if not -node.source.rank <= axis < node.source.rank:
            return []
        size, line = node.source.sizes[axis], self._lines[node]
        ends = [parse_size(end) if isinstance(end, str) else end for end in (start, size if stop is None else stop)]
        if node.fits:
            first, last = (size + end if below(self.resolve(end), 0) else end for end in ends)
            lengths = dict.fromkeys((size - first, last - first, last))
            return [Guard(each, operator.gt, line, True, "usual") for each in lengths if least(each) < 1]
        node.layer = Opaque(name=node.name, operator="slice", reason="it keeps no cells", params=0, multiplies="no")
        node.fits, sizes = True, dict.fromkeys([size, *(end for end in ends if not isinstance(end, int))])
        return [Guard(each - self.resolve(each), operator.eq, line, True, "usual") for each in sizes]

    def _after_guards(self, output: Node) -> Node:
        """What the code decides after its last layer is kept by a layer that changes nothing."""
        decided = set(self.guards[: self._guarded[output.name]])
        late = (guard for guard in self.guards if guard not in decided)
        if all(guard.quiet and guard.size not in self._relied and not self._fails(guard) for guard in late):
            return output
        with self.inside(Origin(name="size_check", line=self.guards[-1].line)):
            return self.append("activation", output, function="identity", implicit=True)

    def _fails(self, guard: Guard) -> bool:
        return guard.kept == "check" and not guard.relation(self.resolve(guard.size), 0)

    def _with_guards(self, nodes: Sequence[Node], layers: list[Layer]) -> list[Layer]:
        """Each layer keeps the guards from before it was made, unless a layer that it reads has them."""
        if not self.guards:
            return layers
        conditions: dict[Condition, int] = {}
        for position, guard in enumerate(self.guards):
            for condition in self._conditions(guard):
                conditions.setdefault(condition, position)
        listed, positions = list(conditions), list(conditions.values())
        met: dict[str, int] = {}
        for index, node in enumerate(nodes):
            start = max((met[source.name] for source in node.inputs), default=0)
            met[node.name] = max(start, bisect_left(positions, self._guarded[node.name])) if node.inputs else 0
            if own := listed[start : met[node.name]]:
                layers[index] = layers[index].changed(guards=own)
        return layers

    def _conditions(self, guard: Guard) -> list[Condition]:
        """A guard that cannot be written down holds for the present input alone."""
        if not (role := _role(guard)) or (isinstance(guard.size, int) and guard.relation(guard.size, 0)):
            return []
        size = _renamed(guard.size, self.names)
        line = guard.line.label if isinstance(guard.line, Line) else guard.line
        is_whole = all(atom.layer in self.names for atom in leaves(guard.size))
        if is_whole and size is not UNKNOWN and len(str(size)) <= MAX_EXPRESSION_LENGTH:
            return [(str(size), _SIGNS[guard.relation], line, role)]
        first = next(iter(self.nodes.values()))
        sizes = [size_of(self.names[first.name], axis) - size for axis, size in enumerate(first.dims)]
        return [(str(size), "==", line, role) for size in sizes if role != "check"]

    def _with_remarks(self, nodes: Sequence[Node], layers: list[Layer]) -> list[Layer]:
        made = {name: number for number, name in enumerate(self.nodes)}
        numbers = [made[node.name] for node in nodes]

        def next_layer(number: int) -> int:
            return next((index for index, each in enumerate(numbers) if each >= number), -1)

        uncounted: list[tuple[int, Remark]] = []
        for number, macs in self._spent:
            layer = layers[index := next_layer(number)]
            if isinstance(macs, int) and layer.extra_macs + macs <= MAX_SETTING:
                layers[index] = layer.changed(extra_macs=layer.extra_macs + macs)
            elif not uncounted:
                uncounted.append((number, ("uncounted_macs", "The total lacks the MACs of products of constants.")))
        for number, remark in dict.fromkeys(self._remarks + uncounted):
            index = next_layer(number)
            layers[index] = layers[index].remarked(*remark)
        return layers

    def _final(self, node: Node, origin: Origin) -> Layer:
        layer = node.layer.rewired(self.names) if node.layer.references else node.layer
        line = self._lines[node]
        file = file_of(line)
        # A subclass may give the arguments in another file than the one that makes the layer.
        spans = tuple(
            (key, *map(int, span))
            for key, span in origin.spans.items()
            if key in layer.settings and file_of(span[0]) == file
        )
        inputs = tuple([self.names[source.name] for source in node.inputs])
        provenance: dict[str, Any] = {"module": origin.path or None, "file": file or origin.file or self.file}
        provenance |= {"name": self.names[node.name], "inputs": inputs, "line": int(line) or None, "spans": spans}
        if state := self.state.used.get(node):
            provenance["state"] = state
        return layer.unchecked(**provenance)

    def _tensor(self, dims: Sequence[Size], dtype: str) -> Tensor:
        return Tensor(tuple(dims), dtype, spatial_axes(len(dims), self.layout == "channels_last"))

    def _roots_of(self, nodes: Sequence[Node]) -> frozenset[str]:
        return frozenset().union(*[self._roots[node.name] for node in nodes])

    def _size_at(self, atom: Atom) -> Size:
        dims = self._dims.get(atom.layer, ())
        return dims[atom.axis] if atom.axis < len(dims) else 1


def _is_idle(node: Node, has_outputs: bool) -> bool:
    """Whether it is left out where nothing reads it."""
    layer = node.layer
    if not node.fits and node.function in ("opaque", "broadcast", "slice"):
        return False
    learns = layer.extra_params or getattr(layer, "params", 0) or getattr(layer, "learned", False)
    return bool(node.counted_by or (has_outputs and node.type in _INSPECTING and not learns))


def _role(guard: Guard) -> str:
    """Empty if the network does not keep it."""
    return "branch" if not guard.quiet else guard.kept if guard.kept in ROLES else ""


def _renamed(size: Size, names: Mapping[str, str]) -> Size:
    return substitute(size, lambda atom: size_of(names[atom.layer], atom.axis) if atom.layer in names else None)


def _main(nodes: Sequence[Node]) -> Node:
    """Of the layers that one call made, the one that the author would say it is."""
    if len(nodes) == 1:
        return nodes[0]
    return max(
        reversed(nodes),
        key=lambda n: (hasattr(n.layer, "kernel"), not (n.is_fused or n.counted_by), n.type != "squeeze"),
    )


def _stem(node: Node, origin: Origin, is_main: bool) -> str:
    word = node.label or getattr(node.layer, "operator", "").rpartition(".")[2].lower() or node.function
    stem = (
        word if not node.inputs else origin.name if origin.name and is_main else f"{origin.name or origin.path}.{word}"
    )
    return re.sub(r"[^\w./ -]", "_", stem.lstrip(".")).strip()[-200:] or "layer"


def _as_intended(layer: Layer, ctx: Context) -> Dims:
    """A likely shape for a layer that does not fit, so that the layers after it can be read too."""
    values, dims = layer.values, list(max(ctx.tensors, key=lambda tensor: len(tensor.dims)).dims)
    unchecked = {
        key: layer.settings[key].default for key in ("in_channels", "in_features", "requires") if values.get(key)
    }
    if unchecked and (found := Step(layer.changed(**unchecked), ctx.names, ctx).tensor):
        return found.dims
    with suppress(ShapeError):
        if layer.type == "reshape":
            sizes = [ctx.resolve(size, "shape") for size in values["shape"]]
            return tuple(size if isinstance(size, int) and size > 0 else 1 for size in sizes)
        if layer.type == "concat":
            axis = ctx.axis(values["axis"], "axis")
            dims[axis] = sum(tensor.dims[axis] for tensor in ctx.tensors if len(tensor.dims) == len(dims))
        if isinstance(wanted := values.get("kernel") or values.get("order"), tuple):
            rank = len(wanted) + (2 if "kernel" in values else 0)
            dims = (dims + [dims[-1] if dims else 1] * rank)[:rank]
        if "out_channels" in values and len(dims) > 1:
            dims[-1 if ctx.channels_last else 1] = values["out_channels"]
    return tuple(dims)
