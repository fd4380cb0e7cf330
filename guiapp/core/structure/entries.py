"""A network as it is written: variables, blocks, and entries that are layers or uses of blocks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

from guiapp.core import settings
from guiapp.core.errors import SettingError, UnknownName, quoted, suggestion
from guiapp.core.layer import Layer
from guiapp.core.notation import parse_item, split_list
from guiapp.core.settings import Amount, Kind, map_texts, texts_in, to_json
from guiapp.core.structure.expressions import names_in, parse, parsed_or_none, substituted
from guiapp.core.window import PADDING_MODES

# Counts the copies of a repeat, in its arguments.
COUNTER = "i"
# An `expect`: a layer's name, or a pattern that may hold expressions.
Expected: TypeAlias = str | tuple[Amount | None, ...] | None


@dataclass(frozen=True, eq=False)
class Template:
    """A layer whose settings may hold expressions."""

    layer: Layer
    """Its values for the keys of `formulas` are stand-ins."""
    formulas: Mapping[str, Any] = field(default_factory=dict)
    """The settings with an expression in them, as written."""

    @classmethod
    def build(cls, kind: type[Layer], values: Mapping[str, Any], known: Collection[str]) -> Template:
        """From JSON values, where `known` are the names in scope. Raises ValueError."""
        if not known and not kind.is_input:
            with suppress(ValueError):  # Most layers have only numbers.
                return cls(kind.build(values))
        formulas, stand_ins = {}, {}
        for key, value in values.items():
            may_be_text = type(value) is not int and key not in ("name", "inputs") and key in kind.settings
            if may_be_text and (found := formula_in(key, kind.settings[key].kind, value, known)):
                formulas[key], stand_ins[key] = found, map_texts(found, lambda text: 1)
        if not formulas:
            return cls(kind.build(values))
        layer = kind.build({**values, **stand_ins})
        # The other entries of a list take their usual form.
        return cls(layer, {key: _with_texts(value, getattr(layer, key)) for key, value in formulas.items()})

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.layer.inputs

    @cached_property
    def written(self) -> dict[str, Any]:
        """The settings that do not have their default."""
        given = self.layer.given
        if not self.formulas:
            return given
        merged = given | dict(self.formulas)
        return {key: merged[key] for key in self.layer.settings if key in merged}

    @cached_property
    def references(self) -> tuple[str, ...]:
        if not self.formulas:
            return self.layer.references
        return tuple(dict.fromkeys([*self.layer.references, *_layers_in(tuple(self.formulas.values()))]))

    @cached_property
    def needs(self) -> tuple[str, ...]:
        return (*self.inputs, *self.references)

    @cached_property
    def mentions(self) -> tuple[str, ...]:
        """The names in its expressions."""
        return _names_in(tuple(self.formulas.values()))

    @property
    def named_sizes(self) -> tuple[str, ...]:
        """The names among its sizes, be they variables or not."""
        values = vars(self.layer) | dict(self.formulas)
        return _names_in(tuple([values[key] for key in self.layer.sized_settings if key in values]))

    def wired(self, name: str | None = None, inputs: Collection[str] | None = None) -> Template:
        inputs = self.inputs if inputs is None else tuple(inputs)
        return Template(self.layer.changed(name=name or self.name, inputs=inputs), self.formulas)

    def rewired(self, renames: Mapping[str, str]) -> Template:
        if not any(name in renames for name in self.needs):
            return self
        formulas = {key: _substituted(value, {}, renames) for key, value in self.formulas.items()}
        return Template(self.layer.rewired(renames), formulas)

    def substituted(self, values: Mapping[str, Amount]) -> Template:
        if not any(name in values for name in self.mentions):
            return self
        formulas = {key: _substituted(value, values) for key, value in self.formulas.items()}
        numbers = {key: formulas.pop(key) for key in self.formulas if not texts_in(formulas[key])}
        return Template(self.layer.changed(**numbers), formulas)

    def to_dict(self) -> dict[str, Any]:
        entry = self.layer.to_dict()
        if not self.formulas:
            return entry
        order = [key for key in self.written if key in self.formulas or key not in ("name", "requires", "expect")]
        written = {key: to_json(self.written[key]) for key in order}
        return {"name": self.name, "type": self.layer.type} | written | {k: entry[k] for k in entry if k not in written}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and (self.layer.type, self.written) == (other.layer.type, other.written)

    def __hash__(self) -> int:
        return hash(self.layer)


@dataclass(frozen=True)
class Use:
    """An entry that stands for the layers of a block."""

    name: str
    block: str
    inputs: tuple[str, ...] = ()
    arguments: Mapping[str, Amount] = field(default_factory=dict)
    repeat: Amount | None = None
    enabled: bool = True
    expect: Expected = None
    names: Mapping[str, str] = field(default_factory=dict)
    """What some of its layers are called in place of `use.layer`, by the part after `use.`."""

    @property
    def references(self) -> tuple[str, ...]:
        return expected_layers(self.expect)

    @property
    def mentions(self) -> tuple[str, ...]:
        counted = [name for name in _names_in(tuple(self.arguments.values())) if not self._counts(name)]
        return (*counted, *names_in(self.repeat), *expected_names(self.expect))

    def _counts(self, name: str) -> bool:
        return name == COUNTER and self.repeat is not None

    def inner(self, index: int | None, name: str) -> str:
        """A name in one of its copies, as the list that holds the use knows it."""
        key = name if index is None else f"{index}.{name}"
        return self.names.get(key) or f"{self.name}.{key}"

    def wired(self, name: str | None = None, inputs: Collection[str] | None = None) -> Use:
        return replace(self, name=name or self.name, inputs=self.inputs if inputs is None else tuple(inputs))

    def rewired(self, renames: Mapping[str, str]) -> Use:
        inputs = tuple(renames.get(name, name) for name in self.inputs)
        return replace(self, inputs=inputs, expect=expected_with(self.expect, {}, renames))

    def substituted(self, values: Mapping[str, Amount]) -> Use:
        inner = {name: value for name, value in values.items() if not self._counts(name)}
        if any(self._counts(n) for name in self.mentions if name in inner for n in names_in(inner[name])):
            raise ValueError(f"'{COUNTER}' counts the copies of {quoted(self.name)}, so it cannot name a value there")
        return replace(
            self,
            arguments={name: substituted(value, inner) for name, value in self.arguments.items()},
            repeat=None if self.repeat is None else substituted(self.repeat, values),
            expect=expected_with(self.expect, values),
        )

    def to_dict(self) -> dict[str, Any]:
        entry = {"name": self.name, "type": "block", "block": self.block, "inputs": list(self.inputs)}
        optional = {
            "repeat": self.repeat,
            "arguments": dict(self.arguments) or None,
            "enabled": None if self.enabled else False,
            "expect": to_json(self.expect),
            "names": dict(self.names) or None,
        }
        return entry | {key: value for key, value in optional.items() if value is not None}


Entry: TypeAlias = Template | Use


@dataclass(frozen=True)
class Block:
    inputs: tuple[str, ...]
    """The names of its `input` layers."""
    entries: tuple[Entry, ...]
    output: str
    arguments: Mapping[str, Amount] = field(default_factory=dict)
    """With their defaults."""
    description: str = ""
    expects: Mapping[str, Expected] = field(default_factory=dict)
    """What some of its inputs are expected to be."""

    @property
    def mentions(self) -> set[str]:
        """The variables that it uses itself."""
        names = {name for entry in self.entries for name in entry.mentions}
        names.update(name for expected in self.expects.values() for name in expected_names(expected))
        names.update(_names_in(tuple(self.arguments.values())))
        return names - {name for name, default in self.arguments.items() if name not in names_in(default)}


@dataclass(frozen=True)
class Structure:
    entries: tuple[Entry, ...]
    variables: Mapping[str, Amount] = field(default_factory=dict)
    blocks: Mapping[str, Block] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()

    @property
    def is_flat(self) -> bool:
        plain = (isinstance(entry, Template) and not entry.formulas for entry in self.entries)
        return not self.variables and not self.blocks and all(plain)

    def body(self, block: str | None) -> tuple[Entry, ...]:
        """The entries of a block, or for None of the network."""
        return self.entries if block is None else self.blocks[block].entries

    def uses(self) -> Iterator[tuple[str | None, Use]]:
        """Every use as written, with the block that holds it."""
        for key in (None, *self.blocks):
            yield from ((key, entry) for entry in self.body(key) if isinstance(entry, Use))

    def needed_by(self, entries: Collection[Entry]) -> dict[str, Block]:
        """The blocks that these entries use, directly or not."""
        needed, waiting = set(), list(entries)
        while waiting:
            if isinstance(entry := waiting.pop(), Use) and entry.block not in needed:
                needed.add(entry.block)
                waiting += self.blocks[entry.block].entries
        return {name: block for name, block in self.blocks.items() if name in needed}


def formula_in(key: str, kind: Kind, value: Any, known: Collection[str]) -> Any:
    """A setting's JSON value as a formula, or None if it holds no expression. Raises SettingError."""
    while isinstance(kind, settings.PerAxis | settings.ListOf | settings.BeforeAfter):
        kind = kind.item
    keeps_names = isinstance(kind, settings.SizeRule | settings.Pads | settings.ShapePattern | settings.InputShape)
    if not (keeps_names or kind.is_number):
        return None
    if isinstance(value, str):
        is_mode = isinstance(kind, settings.Padding) and value.strip().lower() in PADDING_MODES
        if is_mode or isinstance(kind, settings.LayerName):
            return None
        if isinstance(kind, settings.InputShape):
            value = [None if size == -1 else size for size in map(parse_item, split_list(value))]
    value = _tuples(value)
    if keeps_names:
        return value if any(_is_worked_out(text, kind, known) for text in texts_in(value)) else None
    # What the setting takes as it is, such as "3" or "inf", is no expression.
    texts = [t for t in texts_in(value) if t.strip() in known or _tried(kind.parse, t) is None]
    for text in texts:
        check_names(key, text, kind, known)
    return value if texts else None


def check_names(key: str, text: Amount, kind: Kind, known: Collection[str]) -> None:
    """Raises SettingError unless `text` comes to a number from the names that are `known`."""
    if isinstance(text, int):
        return
    try:
        expression = parse(text)
    except ValueError as error:
        if isinstance(kind, settings.Count):
            raise SettingError(key, str(error)) from None
        raise SettingError(key, _refusal(kind, text)) from None
    if expression.layers:
        raise SettingError(key, f"cannot use the size of a layer, as {quoted(text)} does")
    if unknown := [name for name in expression.names if name not in known]:
        reason = _refusal(kind, text)
        if known or unknown[0] != text.strip():
            hint = " It counts the copies in the arguments of a repeat." if unknown[0] == COUNTER else ""
            ending = f"no variable or argument is named {quoted(unknown[0])}.{hint or suggestion(unknown[0], known)}"
            reason = f"{reason} Also, {ending}" if reason.endswith((".", "?")) else f"{reason}: {ending}"
        raise UnknownName(key, reason, tuple(unknown))


def _refusal(kind: Kind, text: str) -> str:
    try:
        kind.parse(text)
    except ValueError as error:
        return str(error)
    return f"cannot be {quoted(text)}"


def _is_worked_out(text: str, kind: Kind, known: Collection[str]) -> bool:
    if isinstance(parse_item(text), int) or (expression := parsed_or_none(text)) is None:
        return False
    if any(name in known for name in expression.names):
        return True
    if isinstance(kind, settings.InputShape):
        return not expression.names and not expression.layers
    return _tried(settings.SizeRule(settings.SIGNED.minimum).parse, text) is None


def _tried(read: Callable[[str], Any], text: str) -> Any:
    try:
        return read(text)
    except ValueError:
        return None


def _tuples(value: Any, depth: int = 2) -> Any:
    return tuple(_tuples(item, depth - 1) for item in value) if depth and isinstance(value, list | tuple) else value


def _with_texts(formula: Any, parsed: Any) -> Any:
    if isinstance(formula, tuple):
        return tuple(map(_with_texts, formula, parsed))
    return parse_item(formula) if isinstance(formula, str) else parsed


def _substituted(value: Any, values: Mapping[str, Amount], layers: Mapping[str, str] | None = None) -> Any:
    return map_texts(value, lambda text: substituted(text, values, layers))


def _names_in(value: Any) -> tuple[str, ...]:
    return tuple({name: None for text in texts_in(value) for name in names_in(text)})


def _layers_in(value: Any) -> tuple[str, ...]:
    return tuple(layer for text in texts_in(value) if (found := parsed_or_none(text)) for layer in found.layers)


def expected_names(expected: Expected) -> tuple[str, ...]:
    return () if isinstance(expected, str) else _names_in(expected)


def expected_layers(expected: Expected) -> tuple[str, ...]:
    return (expected,) if isinstance(expected, str) else _layers_in(expected)


def expected_with(expected: Expected, values: Mapping[str, Amount], layers: Mapping[str, str] | None = None) -> Any:
    if isinstance(expected, str):
        return (layers or {}).get(expected, expected)
    return _substituted(expected, values, layers)
