"""What every layer type has in common: declared settings, a shape rule, and the cells that it reads."""

from __future__ import annotations

import builtins
import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import MISSING, FrozenInstanceError, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar, dataclass_transform

from guiapp.core.errors import SettingError, ShapeError, quoted, suggestion
from guiapp.core.formula import Formula, Worked
from guiapp.core.links.link import IDENTITY, Link
from guiapp.core.notation import parse_size, plural, show_shape
from guiapp.core.remarks import MAX_REMARKS, Condition, ConditionKind, Remark, RemarkKind, remark
from guiapp.core.settings import (
    INPUTS,
    OWN_NUMBERS,
    SIGNED,
    Amount,
    Choice,
    Count,
    Flag,
    InputShape,
    Kind,
    LayerName,
    ListOf,
    Pattern,
    PatternOrLayer,
    Planes,
    SettingSpan,
    ShapePattern,
    SourceSpan,
    Text,
    holds_expressions,
    map_texts,
    texts_in,
    to_json,
)
from guiapp.core.sizes import Atom, Dims, Shape, Size, below, leaves, size_of, substitute
from guiapp.core.stored import StateEntry, StateKind, StoredShape
from guiapp.core.tensor import BYTES_PER_ELEMENT, LAYOUTS, Tensor, spatial_axes
from guiapp.core.window import ResolvedWindow

if TYPE_CHECKING:
    from guiapp.core.runtimes.base import Runtime

T = TypeVar("T")
L = TypeVar("L", bound="Layer")

# The settings that say where a layer came from. No result depends on them, and a copy does not inherit them.
PROVENANCE = ("module", "file", "line", "spans", "aliases", "state")
# What like layers may differ in.
_NOT_FOR_RULES = frozenset(("name", "inputs", "references", "likeness", *PROVENANCE, *OWN_NUMBERS))
_OF_ONE_CALL = ("requires", "spans", "extra_params", "extra_for")
_WRITTEN_LAST = (
    "requires",
    "expect",
    "module",
    "file",
    "line",
    "spans",
    "stored",
    "aliases",
    "state",
    "guards",
    "remarks",
)


class _LongText(Text):
    """Paths, and the names that converters join into one, may be far longer than a layer's name."""

    def parse(self, value: Any) -> Any:
        return value if isinstance(value, str) and value and value.isprintable() else super().parse(value)


class _Derived(Generic[T]):
    """As `cached_property`, whose lock costs more in Python 3.11 than these values do."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        self.function, self.name, self.__doc__ = function, function.__name__, function.__doc__

    def __get__(self, layer: Any, kind: object = None) -> T:
        value = layer.__dict__[self.name] = self.function(layer)
        return value


class Setting(NamedTuple):
    """One field of a layer type: all that the file format, the form and the docs need to know of it."""

    name: str
    kind: Kind
    help: str
    default: Any
    """MISSING if a file must give it. A setting whose default is None may be left unset."""
    starter: Any
    """Its value in a newly added layer."""
    label: str
    tier: str
    """Where the form shows it: "main", "more" or "hidden"."""
    unset: str
    """What leaving it unset means, in a word or two."""
    since: int | Mapping[str, int]
    """The first file format that has it, or for each of its newer choices the first that has that."""


def setting(
    kind: Kind,
    help: str,
    *,
    default: Any = MISSING,
    starter: Any = MISSING,
    label: str = "",
    tier: str = "main",
    unset: str = "auto",
    since: int | Mapping[str, int] = 1,
) -> Any:
    spec = Setting("", kind, help, default, default if starter is MISSING else starter, label, tier, unset, since)
    return dataclasses.field(default=default, metadata={"setting": spec})


def element_type(help: str = "The type that comes out.", **options: Any) -> Any:
    return setting(Choice(tuple(BYTES_PER_ELEMENT)), help, label="Element type", **options)


def _hidden(kind: Kind, help: str, default: Any = None, since: int = 1) -> Any:
    return setting(kind, help, default=default, tier="hidden", since=since)


class Notice(NamedTuple):
    """Something worth saying about a layer that fits."""

    severity: str
    code: str
    message: str
    setting: str | None = None


class Outcome(NamedTuple):
    """What a layer makes of its inputs."""

    tensor: Tensor
    params: Size = 0
    macs: Size = 0
    weights: Dims | None = None
    windows: tuple[ResolvedWindow, ...] | None = None
    working: tuple[tuple[str, Worked], ...] = ()
    """How sizes came out, each with the name of its axis. Windows keep theirs in `windows`."""
    notices: tuple[Notice, ...] = ()
    counted: tuple[Formula, tuple[Any, ...]] | None = None
    """The formula that gave `params` and `macs`, and its arguments. It is written out only on request."""

    def costing(self, formula: Formula, *arguments: Any) -> Outcome:
        """The outcome with the parameters and MACs that a formula gives."""
        params, macs = formula.function(*arguments)
        return Outcome(self.tensor, params, macs, *self[3:7], (formula, arguments))


class Context(NamedTuple):
    """All that a layer's rule may look at."""

    tensors: tuple[Tensor, ...]
    names: tuple[str, ...]
    others: Mapping[str, Tensor]
    """The outputs of the layers that settings refer to."""
    runtime: Runtime
    channels_last: bool

    @property
    def tensor(self) -> Tensor:
        return self.tensors[0]

    @property
    def gives(self) -> str:
        """The first input in words, for messages."""
        return f"{self.names[0]} gives {show_shape(self.tensor.dims)}"

    @property
    def channel_axis(self) -> int:
        rank = len(self.tensors[0].dims)
        if rank < 2:
            raise ShapeError("rank", f"This needs a batch axis and a channel axis, but {self.gives}.")
        return rank - 1 if self.channels_last else 1

    @property
    def channels(self) -> Size:
        return self.tensors[0].dims[self.channel_axis]

    @property
    def spatial(self) -> tuple[int, ...]:
        """The spatial axes as the layout has them."""
        rank = len(self.tensors[0].dims)
        if axes := spatial_axes(rank, self.channels_last):
            return axes
        raise ShapeError(
            "rank",
            f"This needs a batch axis, a channel axis and 1 to 3 spatial axes, but {self.gives}, "
            f"which has {plural(rank, 'axis', 'axes')}.",
        )

    @property
    def sizes(self) -> Dims:
        axes = self.spatial
        return self.tensors[0].dims[axes[0] : axes[-1] + 1]

    def shaped(self, channels: Size, sizes: Dims) -> Tensor:
        """A tensor like the input, with other channels and spatial sizes."""
        first = self.tensors[0]
        dims = (first.dims[0], *sizes, channels) if self.channels_last else (first.dims[0], channels, *sizes)
        return Tensor(dims, first.dtype, self.spatial)

    def per_axis(self, value: T | tuple[T, ...], name: str) -> tuple[T, ...]:
        if not 1 <= (rank := len(self.tensors[0].dims) - 2) <= 3:
            rank = len(self.spatial)  # It says what is wrong.
        if not isinstance(value, tuple):
            return (value,) * rank
        if len(value) != rank:
            raise ShapeError(
                "axis_count",
                f"{name} has {plural(len(value), 'entry', 'entries')}, but {self.gives}, "
                f"which has {plural(rank, 'spatial axis', 'spatial axes')}.",
                name,
            )
        return value

    def check_one_per_axis(self, entries: tuple[object, ...], name: str, noun: str, nouns: str = "") -> None:
        if len(entries) != (rank := len(self.tensor.dims)):
            given, axes = plural(len(entries), noun, nouns), plural(rank, "axis", "axes")
            raise ShapeError("axis_count", f"{name} has {given}, but {self.gives}, which has {axes}.", name)

    def axis(self, index: int, name: str, rank: int | None = None) -> int:
        """An axis counted from the front; negative ones count from the back."""
        rank = len(self.tensor.dims) if rank is None else rank
        if not -rank <= index < rank:
            raise ShapeError("axis_range", f"There is no axis {index}: {self.gives}.", name)
        return index % rank

    def axes(self, indices: tuple[int, ...], name: str, rank: int | None = None) -> tuple[int, ...]:
        axes = tuple(self.axis(index, name, rank) for index in indices)
        if len(set(axes)) < len(axes):
            raise ShapeError("axis_range", f"{name} {list(indices)} names an axis twice.", name)
        return axes

    def resolve(self, amount: Amount, name: str, least: int | None = None) -> Size:
        """The value of a number or a size expression."""
        if not isinstance(amount, str):
            return amount

        def value_of(atom: Atom) -> Size | None:
            if atom.kind != "size":
                return None
            dims = self.others[atom.layer].dims
            if not -len(dims) <= atom.axis < len(dims):
                raise ShapeError("axis_range", f"{atom.layer} is {show_shape(dims)} and has no axis {atom.axis}.", name)
            return dims[atom.axis]

        try:
            size = substitute(parse_size(amount), value_of)
        except ZeroDivisionError:
            raise ShapeError("division_by_zero", f"{name} divides by zero in {amount}.", name) from None
        if least is not None and below(size, least):
            raise ShapeError("size_too_small", f"{name} must be at least {least}, but {amount} comes to {size}.", name)
        return size


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False, field_specifiers=(setting,))
def _with_fields(cls: type[T]) -> type[T]:
    """A dataclass without generated methods. Compiling those for fifty types would slow every launch."""
    cls.__doc__ = cls.__doc__ or cls.__name__
    return dataclass(init=False, kw_only=True, eq=False, repr=False)(cls)


@_with_fields
class Layer:
    type: ClassVar[str]
    _required: ClassVar[set[str]]
    _newer_settings: ClassVar[set[str]]
    _referring_settings: ClassVar[list[str]]
    sized_settings: ClassVar[list[str]]
    """Those in which a size may be a name."""
    title: ClassVar[str]
    since: ClassVar[int]
    """The first file format that has this type."""
    settings: ClassVar[dict[str, Setting]]
    family: ClassVar[str]
    """Groups the palette and colours the list."""
    min_inputs: ClassVar[int] = 1
    max_inputs: ClassVar[int | None] = 1
    uses_layout: ClassVar[bool] = True
    alternatives: ClassVar[tuple[str, ...]] = ()
    """Settings of which exactly one must be set."""
    is_input: ClassVar[bool] = False
    convolves: ClassVar[bool] = False
    """True of every convolution, transposed ones included."""
    transposed: ClassVar[bool] = False
    depthwise: ClassVar[bool] = False
    pools: ClassVar[str] = ""
    """What a pool with a window keeps: "max", "avg" or "lp"."""
    moves_axes: ClassVar[bool] = False
    """An output axis may mean something else than the input axis in its place."""

    name: str = setting(Text(), "What other layers call this one.", tier="hidden")
    inputs: tuple[str, ...] = _hidden(ListOf(Text(), 10_000), "The layers that it reads.", ())
    enabled: bool = _hidden(Flag(), "A layer that is off passes its input on.", True)
    layout: str | None = setting(
        Choice(LAYOUTS),
        "Where the channel axis is, if not where the network has it.",
        default=None,
        tier="more",
        unset="as the network",
    )
    requires: Pattern | None = _hidden(ShapePattern(), "The shape that its first input must have.", since=2)
    expect: Pattern | str | None = _hidden(PatternOrLayer(), "Its output's shape, or a layer of that size.", since=2)
    tied: bool = _hidden(Flag(), "It reuses the weights of an earlier layer, so they are not counted again.", False)
    implicit: bool = _hidden(Flag(), "A reader added it around one of the author's layers.", False, since=2)
    extra_params: int = _hidden(SIGNED, "Parameters that it holds beyond those that its settings give.", 0, since=2)
    extra_for: tuple[int, ...] = _hidden(
        ListOf(Count(0), 3), "The outputs, inputs and weights for which `extra_params` was counted.", (), since=2
    )
    extra_macs: int = _hidden(Count(0), "MACs that the model spends on constants alone before it.", 0, since=2)
    data: Any = _hidden(Planes(tuple(INPUTS)), "The values that figures show it reading, or an input giving.", since=2)
    guards: tuple[Condition, ...] = _hidden(
        ListOf(ConditionKind(), 10_000), "The sizes for which the model's code comes to this layer.", (), since=2
    )
    remarks: tuple[Remark, ...] = _hidden(ListOf(RemarkKind(), MAX_REMARKS), "What its reader had to say.", (), since=2)
    module: str | None = _hidden(_LongText(), "The dotted path of the module that it came from.", since=2)
    file: str | None = _hidden(_LongText(), "The source file that it came from.", since=2)
    line: int | None = _hidden(Count(), "The line of source code that it came from.")
    spans: tuple[SettingSpan, ...] = _hidden(
        ListOf(SourceSpan(), 1_000), "Where the source gives each setting.", (), since=2
    )
    stored: tuple[Shape, ...] = _hidden(ListOf(StoredShape(), 10_001), "A model file's input and output shapes.", ())
    state: tuple[StateEntry, ...] = _hidden(
        ListOf(StateKind(), 100_000), "The tensors of a PyTorch checkpoint that it uses.", (), since=2
    )
    aliases: tuple[str, ...] = _hidden(ListOf(_LongText(), 100_000), "Other names for it, such as a model file's.", ())

    def __init__(self, **values: Any) -> None:
        # The defaults stay on the class: small layers make a pass over thousands of them much faster.
        self.__dict__.update(values)
        if not self._required <= values.keys() <= self.settings.keys():
            wrong = (self._required - values.keys()) | (values.keys() - self.settings.keys())
            raise TypeError(f"{self.type} lacks or does not take {sorted(wrong)}")

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"A layer cannot be changed in place. Use layer.changed({name}=...).")

    def infer(self, ctx: Context) -> Outcome:
        """The shape rule. Raises ShapeError if the inputs do not fit."""
        return Outcome(ctx.tensor)

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        """For each input, the cells that an output cell reads."""
        return (IDENTITY,)

    def applies(self, name: str) -> bool:
        """Whether a setting has any effect, given the others."""
        return True

    def summary(self, spatial_rank: int) -> str:
        """The layer in a few words, for its row in the list."""
        return self.title

    @classmethod
    def build(cls, values: Mapping[str, Any]) -> Self:
        """A layer from JSON values. Raises ValueError with a message that names the setting."""
        parsed = cls._parsed(values)
        if missing := cls._required.difference(parsed):
            raise ValueError(f"'{next(name for name in cls.settings if name in missing)}' is missing")
        layer = object.__new__(cls)
        layer.__dict__.update(parsed)
        return layer

    @classmethod
    def starter(cls, name: str) -> Self:
        """A layer with sensible settings, as the palette adds it."""
        values: dict[str, Any] = {key: spec.starter for key, spec in cls.settings.items()} | {"name": name}
        return cls(**values)

    @classmethod
    def _parsed(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        parsed = {}
        for key, value in values.items():
            spec = cls.settings.get(key)
            if spec is None:
                visible = [name for name, known in cls.settings.items() if known.tier != "hidden"]
                hint = suggestion(key, [*cls.settings, "type"]) or f" Its fields are: {', '.join(visible)}."
                raise ValueError(f"{cls.type} has no field {quoted(key)}.{hint}")
            try:
                parsed[key] = None if value is None and spec.default is None else spec.kind.parse(value)
            except ValueError as error:
                raise SettingError(key, str(error)) from None
        return parsed

    def changed(self, **values: Any) -> Self:
        """A copy with other settings, which are checked as in a file."""
        return self.unchecked(**self._parsed(values))

    def unchecked(self, **values: Any) -> Self:
        """As `changed`, for values that are already in the form that a layer holds them in."""
        layer, specs = object.__new__(type(self)), self.settings
        held = layer.__dict__
        held.update(self.__dict__)
        for key, value in values.items():
            if key in specs and value != specs[key].default:
                held[key] = value
            else:
                held.pop(key, None)
            if key not in _NOT_FOR_RULES:
                held.pop("likeness", None)
                held.pop("references", None)
        return layer

    def remarked(self, code: str, message: str) -> Self:
        """With something more for `problems` to say. `code` is one of `remarks.SEVERITY`."""
        return self.changed(remarks=[*dict.fromkeys([*self.remarks, remark(code, message)])][:MAX_REMARKS])

    def converted(self, kind: builtins.type[L]) -> L:
        """A layer of another type that keeps the settings which both have, but not what was true of this call."""
        layer = kind.starter(self.name)
        for key, value in self.given.items():
            theirs = kind.settings.get(key)
            if theirs and key not in _OF_ONE_CALL and theirs.kind == self.settings[key].kind:
                layer = layer.changed(**{key: value})
        return layer

    @property
    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.settings}

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, without the settings that have their default."""
        entry = {"name": self.name, "type": self.type}
        for key, value in self.given.items():
            entry[key] = to_json(value)
        return entry | {key: entry.pop(key) for key in (*_WRITTEN_LAST, *OWN_NUMBERS) if key in entry}

    @property
    def given(self) -> dict[str, Any]:
        """The settings that do not have their default."""
        values = self.__dict__
        return {
            key: values[key] for key, spec in self.settings.items() if key in values and values[key] != spec.default
        }

    @classmethod
    def oldest_format(cls, entry: Mapping[str, Any]) -> int:
        """The first file format that can hold this JSON form of a layer."""
        version = cls.since
        for key in cls._newer_settings.intersection(entry):
            since = cls.settings[key].since
            version = max(version, since if isinstance(since, int) else since.get(entry[key], 1))
        return version

    def without_provenance(self) -> Self:
        return self.changed(**{key: self.settings[key].default for key in PROVENANCE})

    @_Derived
    def likeness(self) -> tuple[object, ...]:
        """Layers that agree in this do the same to the same inputs."""
        return (self.type, *[item for item in self.__dict__.copy().items() if item[0] not in _NOT_FOR_RULES])

    @_Derived
    def references(self) -> tuple[str, ...]:
        """The layers whose sizes the settings use."""
        names: list[str] = []
        for key in self._referring_settings:
            if (value := self.__dict__.get(key)) is None:
                continue
            if self._names_a_layer(key):
                names.append(value)
            else:
                names += [atom.layer for text in texts_in(value) for atom in leaves(parse_size(text)) if atom.layer]
        return tuple(dict.fromkeys(names)) if names else ()

    def _names_a_layer(self, key: str) -> bool:
        return isinstance(getattr(self, key), str) and isinstance(self.settings[key].kind, LayerName)

    def rewired(self, renames: Mapping[str, str]) -> Self:
        """This layer, reading and referring to other layers."""
        if renames.keys().isdisjoint(self.inputs) and renames.keys().isdisjoint(self.references):
            return self
        layer = self
        if self.references:
            layer = self.with_sizes(
                lambda atom: size_of(renames[atom.layer], atom.axis) if atom.layer in renames else None
            )
            named = (key for key in self._referring_settings if self._names_a_layer(key))
            layer = layer.changed(**{key: renames.get(name := getattr(self, key), name) for key in named})
        return layer.reading(renames)

    def reading(self, renames: Mapping[str, str]) -> Self:
        """With some inputs replaced. Only the new names are checked, since a join may have thousands."""
        self._parsed({"inputs": [renames[name] for name in renames.keys() & self.inputs]})
        return self.unchecked(inputs=tuple(map(renames.get, self.inputs, self.inputs)))

    def with_sizes(self, value_of: Callable[[Atom], Size | None]) -> Self:
        """This layer, with the names or layer sizes in its size expressions replaced."""

        def rewrite(text: str) -> str:
            size = substitute(parse_size(text), value_of)
            return text if size == parse_size(text) else str(size)

        changes = {
            key: new
            for key in self._referring_settings
            if not self._names_a_layer(key) and (new := map_texts(getattr(self, key), rewrite)) != getattr(self, key)
        }
        return self.changed(**changes) if changes else self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layer) and type(other) is type(self) and self.given == other.given

    def __hash__(self) -> int:
        return hash((self.type, self.name, self.inputs))

    def __repr__(self) -> str:
        return f"Layer({self.to_dict()})"


LAYER_TYPES: dict[str, type[Layer]] = {}


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False, field_specifiers=(setting,))
def layer_type(name: str | None = None, title: str = "", since: int = 1) -> Callable[[type[L]], type[L]]:
    """Makes a class an immutable dataclass and, if it is given a name, a type that files and the palette know."""

    def declare(cls: type[L]) -> type[L]:
        cls = _with_fields(cls)
        specs = {field.name: field.metadata["setting"] for field in dataclasses.fields(cls)}
        cls.settings = {
            key: spec._replace(name=key, label=spec.label or key.replace("_", " ").capitalize())
            for key, spec in specs.items()
        }
        cls._required = {key for key, spec in specs.items() if spec.default is MISSING}
        cls._newer_settings = {key for key, spec in specs.items() if spec.since != 1}
        cls._referring_settings = [
            key for key, spec in specs.items() if holds_expressions(spec.kind) or isinstance(spec.kind, LayerName)
        ]
        cls.sized_settings = [
            key for key, spec in specs.items() if holds_expressions(spec.kind) or isinstance(spec.kind, InputShape)
        ]
        if name:
            cls.type, cls.title, cls.since = name, title, since
            LAYER_TYPES[name] = cls
        return cls

    return declare
