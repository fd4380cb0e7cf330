"""The operations that several rules need of every target. Axes are those of a tensor as the target holds it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

from guiapp.analysis import Analysis
from guiapp.core import window
from guiapp.core.sizes import UNKNOWN, Atom, Dims, Size, below, named, substitute
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor
from guiapp.core.window import Pair, ResolvedWindow
from guiapp.formats.export.formulas import is_settled
from guiapp.formats.export.names import Names
from guiapp.formats.export.sharing import weight_owners

Axes: TypeAlias = tuple[int, ...]
Options: TypeAlias = dict[str, Any]


class Refusal(Exception):
    """The current layer cannot be written for this target. The message says why."""


class Variable(NamedTuple):
    """A tensor in the exported program."""

    ref: str
    order: Axes
    """For each of its axes, which axis of the network's tensor that is. They differ while channels are moved."""
    dtype: str

    @property
    def rank(self) -> int:
        return len(self.order)


Outputs: TypeAlias = list[tuple[str, Variable]]


class Cut(NamedTuple):
    """`start:stop:step`, as in Python."""

    start: Size = 0
    stop: Size | None = None
    step: int = 1


class Filters(NamedTuple):
    inputs: Any
    outputs: Any
    groups: Any
    """These are numbers, or in a part of a network formulas."""
    bias: bool
    depthwise: bool


def gives(resolved: ResolvedWindow, padding: str | Pair, ceil_mode: bool = False) -> bool:
    """Whether the textbook window with this padding reads the same cells as `resolved`."""
    other = window.resolve(resolved.window._replace(padding=padding, ceil_mode=ceil_mode))
    return other.before == resolved.before and other.out == resolved.out and other.out is not UNKNOWN


def plain_pads(windows: Sequence[ResolvedWindow], ceil_mode: bool = False, even: bool = False) -> list[Pair] | None:
    """Amounts that a layer can take as numbers, if there are any. With `even`, both ends get the same."""
    pads = []
    for resolved in windows:
        before, after = resolved.before, resolved.before if even else resolved.after
        if not (is_settled(before) and is_settled(after)) or below(before, 0) or below(after, 0):
            return None
        if not gives(resolved, (before, after), ceil_mode):
            return None
        pads.append((before, after))
    return pads


def uniform(values: Sequence[Any]) -> Any:
    """One value if all axes agree, as people write it."""
    return values[0] if len(set(values)) == 1 else tuple(values)


class Target(ABC):
    """An operation that may return None does so where the target has no such layer; the rules then build it."""

    title: ClassVar[str]
    reserved: ClassVar[frozenset[str]] = frozenset()
    has_channels_last: ClassVar[bool] = False
    """Whether its windows work on channels-last data as it is."""

    step: Step
    """The layer being written."""

    def __init__(self, analysis: Analysis, entries: Sequence[str] | None = None, taken: Sequence[str] = ()) -> None:
        """With `entries` it writes a part of a network with variables or blocks, whose steps are added as they come."""
        self.analysis = analysis
        self.is_part, self.is_block = entries is not None, False
        self.steps: dict[str, Step] = analysis.steps if entries is None else {}
        self.names = Names([*self.reserved, *taken])
        self.identifiers = self.names.for_all(analysis.steps if entries is None else entries)
        self.values: dict[str, Variable] = {}
        """The output of each layer so far."""
        self._labelled: set[str] = set()
        self._known: dict[object, str] = {}
        self._note = ""
        self.owners = weight_owners(analysis) if entries is None else {}
        self._sharing = {owner: owner for owner in self.owners.values() if owner} | self.owners
        self._shared: dict[str, tuple[str, dict[object, str]]] = {}
        """By owner, the first layer that was written with its weights, and what that one made."""

    @property
    def shares_weights(self) -> bool:
        return self.step.layer.name in self._sharing

    def knows_by_name(self, role: str) -> bool:
        """Whether the current layer's tensor in this role is one that a checkpoint will fill."""
        return False

    def once(self, description: object, make: Callable[[], str]) -> str:
        """What `make` gives, which holds weights. Layers that share their weights get the same one."""
        name = self.step.layer.name
        if not (owner := self._sharing.get(name)):
            return make()
        first, made = self._shared.setdefault(owner, (name, {}))
        if description not in made:
            if first != name:
                raise Refusal(f"It shares the weights of {first}, but in {self.title} it would need other settings.")
            made[description] = make()
        return made[description]

    @property
    def channels_last(self) -> bool:
        return self.has_channels_last and bool(self.step.ctx and self.step.ctx.channels_last)

    def spatial(self, value: Variable) -> Axes:
        return tuple(range(1, value.rank - 1) if self.channels_last else range(2, value.rank))

    def label(self, role: str = "") -> str:
        """The identifier of the current layer, or of a helper that plays this role for it."""
        layer = self.step.layer
        own = self.identifiers[layer.name]
        if role in ("", layer.type) and own not in self._labelled:
            self._labelled.add(own)
            return own
        return self.names.fresh(f"{own}_{role}")

    def note(self, text: str) -> None:
        """Tell the reader something about the next operation."""
        self._note = text

    def tensor_of(self, layer: str) -> Tensor:
        tensor = self.steps[layer].tensor
        assert tensor
        return tensor

    def dims_of(self, layer: str) -> Dims:
        return self.tensor_of(layer).dims

    def locate(self, atom: Atom) -> tuple[str, int]:
        """A layer and an axis of its output where a size can be read."""
        if atom.layer:
            return atom.layer, atom.axis % len(self.dims_of(atom.layer))
        inputs = (name for name in self.values if not self.steps[name].sources)
        for names in (self.step.sources, inputs):
            for name in names:
                if named(atom.text) in (dims := self.dims_of(name)):
                    return name, dims.index(named(atom.text))
        raise Refusal(f"No input has the size {atom.text}.")

    def folded(self, size: Size) -> Size:
        """The size, with numbers in place of other layers' sizes wherever those are known."""

        def number(atom: Atom) -> Size | None:
            known = self.dims_of(atom.layer)[atom.axis] if atom.layer else None
            return known if isinstance(known, int) else None

        if size is UNKNOWN:
            raise Refusal("One of its sizes is unknown. Give the input a size.")
        return substitute(size, number)

    def arranged(self, value: Variable, order: Sequence[int] | None = None) -> Variable:
        """The value with the network's axes in this order; by default in their own."""
        order = tuple(range(value.rank) if order is None else order)
        if order == value.order:
            return value
        return self.permute(value, tuple(map(value.order.index, order)))._replace(order=order)

    def typed(self, value: Variable, dtype: str) -> Variable:
        return value if value.dtype == dtype else self.cast(value, dtype)._replace(dtype=dtype)

    def crop(self, value: Variable, amounts: dict[int, tuple[int, int]]) -> Variable:
        return self.slice(value, {axis: Cut(before, -after or None) for axis, (before, after) in amounts.items()})

    @abstractmethod
    def input(self, dims: Dims, dtype: str) -> Variable: ...

    @abstractmethod
    def finish(self, value: Variable) -> Variable:
        """Mark a value as the output of the current layer."""

    @abstractmethod
    def stored(self, shape: tuple[int, ...], fill: float, learned: bool, role: str = "constant") -> Variable:
        """A constant, or a parameter that starts as one. `role` is as in the layer's `state`."""

    @abstractmethod
    def padding(self, kind: str, windows: Sequence[ResolvedWindow], border: str) -> Options | None:
        """How the target's own "conv", "max" or "avg" layer is told to pad like this."""

    @abstractmethod
    def convolve(
        self, value: Variable, windows: Sequence[ResolvedWindow], filters: Filters, padding: Options
    ) -> Variable: ...

    @abstractmethod
    def pool(
        self, value: Variable, mode: str, windows: Sequence[ResolvedWindow], padding: Options
    ) -> Variable | None: ...

    @abstractmethod
    def reduce(self, value: Variable, mode: str, axes: Axes, keep_axes: bool) -> Variable: ...

    @abstractmethod
    def pad(self, value: Variable, amounts: dict[int, Pair], fill: float) -> Variable:
        """Add a constant. An amount that is not a number may turn out negative, and then crops."""

    @abstractmethod
    def border(self, value: Variable, amounts: dict[int, Pair], mode: str) -> Variable | None: ...

    @abstractmethod
    def slice(self, value: Variable, cuts: dict[int, Cut]) -> Variable: ...

    @abstractmethod
    def take(self, value: Variable, axis: int, cells: list[int]) -> Variable: ...

    @abstractmethod
    def concat(self, values: Sequence[Variable], axis: int) -> Variable: ...

    @abstractmethod
    def combine(self, operation: str, operands: Sequence[Variable | float]) -> Variable:
        """Broadcast add, sub, mul, div, pow, maximum, minimum or matmul. The first operand is a tensor."""

    @abstractmethod
    def clip(self, value: Variable, low: float, high: float) -> Variable: ...

    @abstractmethod
    def cast(self, value: Variable, dtype: str) -> Variable: ...

    @abstractmethod
    def flatten(self, value: Variable) -> Variable: ...

    @abstractmethod
    def reshape(self, value: Variable, shape: Dims, result: Dims) -> Variable:
        """`shape` is what is asked for and may hold a -1; `result` is what comes out."""

    @abstractmethod
    def squeeze(self, value: Variable, axes: Axes) -> Variable: ...

    @abstractmethod
    def unsqueeze(self, value: Variable, axes: Axes) -> Variable:
        """The axes rise, and are counted in the output."""

    @abstractmethod
    def permute(self, value: Variable, order: Axes) -> Variable: ...


def with_rank(value: Variable, rank: int) -> Variable:
    """A value that has just been given another number of axes."""
    return value._replace(order=tuple(range(rank)))
