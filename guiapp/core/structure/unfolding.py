"""From variables and blocks to the flat list of layers that inference runs on."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from guiapp.core.errors import LoadError, SettingError, quoted, sentence, suggestion
from guiapp.core.layer import Layer
from guiapp.core.limits import MAX_LAYERS, MAX_NAME_LENGTH, MAX_NESTING, MAX_USES
from guiapp.core.settings import map_texts, texts_in, to_json
from guiapp.core.structure.entries import (
    COUNTER,
    Entry,
    Expected,
    Structure,
    Template,
    Use,
    expected_layers,
    expected_with,
)
from guiapp.core.structure.expressions import evaluate, given, names_in, solved, worked_out

# From this many copies of blocks on, it pays to count before unfolding further.
_MANY_USES = 300


@dataclass(eq=False, slots=True)
class Instance:
    """One copy of a block in the unfolded list, or the network itself."""

    values: dict[str, int]
    """Of the variables and its arguments."""
    parent: Instance | None = None
    use: Use | None = None
    index: int | None = None
    """Which copy of a repeat it is."""
    prefix: str = ""
    """`layer3.1.`, or nothing for the network."""
    sources: tuple[str, ...] = ()
    """The unfolded layers that its inputs stand for."""
    start: int = 0
    stop: int = 0
    output: str = ""
    is_renamed: bool = False
    names: dict[str, str] = field(default_factory=dict)
    """The unfolded layer that each of its inputs and entries stands for."""
    uses: list[Use] = field(default_factory=list)

    @property
    def block(self) -> str | None:
        return self.use.block if self.use else None

    @property
    def path(self) -> str:
        return self.prefix[:-1]

    def chain(self) -> list[Instance]:
        """From the network down to this one."""
        return [*self.parent.chain(), self] if self.parent else [self]

    def outward(self, name: str, until: Instance | None = None) -> str:
        """What the network, or an instance around this one, calls a name in it."""
        instance = self
        while instance is not until and instance.use and instance.parent:
            name, instance = instance.use.inner(instance.index, name), instance.parent
        return name


class Site(NamedTuple):
    """A use in the unfolded list. One inside a block has a site in every copy of that block."""

    holder: Instance
    use: Use
    copies: tuple[Instance, ...]

    @property
    def path(self) -> str:
        return self.holder.prefix + self.use.name


class Placement(NamedTuple):
    """Where an unfolded layer is written, and all else that it was made from."""

    instance: Instance
    entry: Template
    facts: list[Any]
    layer: Layer
    """Without what a use expects of it."""
    position: int


class Unfolding:
    """Raises LoadError. Layers that are as in `earlier` are the same objects, so their results are remembered."""

    def __init__(self, structure: Structure, earlier: Unfolding | None = None) -> None:
        self.structure = structure
        self.layers: list[Layer] = []
        self.origins: dict[str, Placement] = {}
        self.sites: dict[str, Site] = {}
        self.instances: dict[str, Instance] = {}
        """By prefix."""
        self.flaw: str | None = None
        """The first name that leads nowhere, in a sentence. An edit under way may have such names."""
        self._earlier = earlier.origins if earlier else {}
        try:
            self.top = self.instances[""] = Instance(solved(structure.variables, {}, "variable"))
        except ValueError as error:
            raise LoadError(str(error)) from None
        self._fill(self.top, 0)
        self.outputs = tuple(self.find(self.top, name) or name for name in structure.outputs)
        self._earlier = {}

    def with_plain_settings(self, layer: Layer) -> Unfolding | None:
        """The usual edit, without unfolding again: new settings that touch no expression, wiring or `expect`."""
        old, (instance, entry, *_) = self.layer(layer.name), self.origins[layer.name]
        if type(old) is not type(layer) or old.references or layer.references:
            return None
        changes = {
            key: getattr(layer, key)
            for key in vars(old) | vars(layer)
            if key in layer.settings and getattr(old, key) != getattr(layer, key)
        }
        if not changes.keys().isdisjoint(("inputs", "expect", *entry.formulas)):
            return None
        new, result = Template(entry.layer.unchecked(**changes), entry.formulas), copy(self)
        entries = tuple([new if other is entry else other for other in self.structure.body(instance.block)])
        if instance.block is None:
            result.structure = replace(self.structure, entries=entries)
        else:
            block = replace(self.structure.blocks[instance.block], entries=entries)
            result.structure = replace(self.structure, blocks={**self.structure.blocks, instance.block: block})
        result.layers, result.origins = self.layers.copy(), self.origins.copy()
        for each in self.copies_of(instance.block) if instance.block else (instance,):
            twin = self.origins[name := each.names[entry.name]]
            made, shown = twin.layer, self.layers[twin.position]
            changed = made.unchecked(**changes)
            result.origins[name] = Placement(each, new, twin.facts, changed, twin.position)
            result.layers[twin.position] = changed if shown is made else shown.changed(**changes)
        return result

    def find(self, instance: Instance, name: str) -> str | None:
        """The unfolded layer that a name in an instance stands for. It may reach into a use: `stack.2.conv`."""
        if name in instance.names:
            return instance.names[name]
        for use in instance.uses:
            key = next((key for key, other in use.names.items() if other == name), None)
            if key is None and not name.startswith(f"{use.name}."):
                continue
            key, copies = key or name[len(use.name) + 1 :], self.sites[instance.prefix + use.name].copies
            if use.repeat is not None:
                number, _, key = key.partition(".")
                copies = copies[int(number) :] if number.isdecimal() and len(number) < 9 else ()
            if copies and (found := self.find(copies[0], key) if key else copies[0].output):
                return found
        return None

    def layer(self, name: str) -> Layer:
        return self.layers[self.origins[name].position]

    def members(self, part: Site | Instance) -> list[str]:
        copies = part.copies if isinstance(part, Site) else (part,)
        return [layer.name for layer in self.layers[copies[0].start : copies[-1].stop]] if copies else []

    def copies_of(self, block: str | None) -> Iterator[Instance]:
        return (instance for instance in self.instances.values() if instance.block == block)

    def site_of(self, instance: Instance) -> Site:
        assert instance.parent and instance.use
        return self.sites[instance.parent.prefix + instance.use.name]

    def _fill(self, instance: Instance, depth: int) -> None:
        names, layers, origins, earlier = instance.names, self.layers, self.origins, self._earlier
        values, prefix = instance.values, instance.prefix
        for entry in self.structure.body(instance.block):
            if isinstance(entry, Use):
                self._use(instance, entry, depth)
                continue
            local = entry.layer.name
            name = instance.outward(local) if instance.is_renamed else prefix + local
            facts: list[Any] = [names.get(other) or self._reach(instance, entry, other) for other in entry.needs]
            if entry.formulas:
                facts += map(values.get, entry.mentions)
            known = earlier.get(name)
            if known and known.entry is entry and known.facts == facts:
                layer = known.layer
            else:
                layer = _made(instance, entry, name, facts)
                if known and known.facts == facts and known.layer == layer:
                    layer = known.layer
            if local in names:
                self.flaw = self.flaw or f"Two layers are named {quoted(name)}."
            names[local], origins[name] = name, Placement(instance, entry, facts, layer, len(layers))
            layers.append(layer)
        instance.stop = len(layers)
        if len(layers) > MAX_LAYERS:
            raise _too_many(instance.path)

    def _reach(self, instance: Instance, reader: Entry | None, name: str) -> str:
        if found := self.find(instance, name):
            return found
        if not self.flaw:
            who = f"Layer {quoted(reader.name)} reads" if reader else "It gives or expects"
            where = f"Block {quoted(instance.block)}: " if instance.block else ""
            if any(entry.name == name for entry in self.structure.body(instance.block)):
                why = "which does not come before it. A layer reads only layers above it, so there can be no cycle."
            elif instance.block:
                why = f"but the block has no such layer. It sees only its own.{suggestion(name, instance.names)}"
            else:
                why = f"but no layer has that name.{suggestion(name, [*instance.names, *self.origins][:2000])}"
            self.flaw = f"{where}{who} {quoted(name)}, {why}"
        return instance.prefix + name

    def _use(self, holder: Instance, use: Use, depth: int) -> None:
        path, block = holder.prefix + use.name, self.structure.blocks[use.block]
        sources = tuple([holder.names.get(name) or self._reach(holder, use, name) for name in use.inputs])
        count = self._count(holder, use, path) if use.enabled else 0
        if count and (depth >= MAX_NESTING or len(path) > MAX_NAME_LENGTH):
            limit = f"{MAX_NESTING} blocks, and {MAX_NAME_LENGTH:,} characters of a name"
            raise LoadError(
                f"Block {quoted(use.block)} lies too deep inside blocks: the limit is {limit}. "
                "A block that contains itself needs a 'repeat' that comes to 0."
            )
        copies = []
        for number in range(count):
            index = None if use.repeat is None else number
            prefix = f"{path}." if index is None else f"{path}.{index}."
            if prefix in self.instances:
                raise LoadError(f"Two uses of blocks are named {quoted(prefix[:-1])}.")
            if len(self.instances) == _MANY_USES:
                self._check_size()
            if len(self.instances) > MAX_USES:
                raise _too_many_uses()
            inner = Instance(self._arguments(holder, use, index, prefix), holder, use, index, prefix, sources)
            inner.start, inner.is_renamed = len(self.layers), holder.is_renamed or bool(use.names)
            inner.names.update(zip(block.inputs, sources, strict=True))
            self.instances[prefix] = inner
            self._fill(inner, depth + 1)
            for name, expected in block.expects.items():
                self._expect(inner, inner.names[name], expected, prefix + name)
            inner.output = inner.names.get(block.output) or self._reach(inner, None, block.output)
            sources = (inner.output, *sources[1:])
            copies.append(inner)
            fixed = not number and not inner.uses
            if fixed and inner.start + count * (inner.stop - inner.start) > MAX_LAYERS:
                raise _too_many(path)
        if use.name in holder.names or path in self.sites:
            self.flaw = self.flaw or f"Two layers are named {quoted(path)}."
        self.sites[path] = Site(holder, use, tuple(copies))
        holder.uses.append(use)
        holder.names[use.name] = sources[0]
        if use.expect is not None and use.enabled:
            self._expect(holder, sources[0], use.expect, path)

    def _check_size(self) -> None:
        """Count ahead without making layers, so that a block which doubles at every level is refused at once."""
        sizes: dict[tuple[object, ...], tuple[int, int]] = {}

        def measure(instance: Instance, key: str | None, depth: int) -> tuple[int, int]:
            body = self.structure.body(key)
            uses = [entry for entry in body if isinstance(entry, Use)]
            layers, copies = len(body) - len(uses), 0
            for use in uses:
                for number in range(self._count(instance, use, "") if use.enabled and depth < MAX_NESTING else 0):
                    values = self._arguments(instance, use, None if use.repeat is None else number, "")
                    if (same := (use.block, *map(values.__getitem__, sorted(values)))) not in sizes:
                        sizes[same] = measure(Instance(values), use.block, depth + 1)
                    layers, copies = layers + sizes[same][0], copies + sizes[same][1] + 1
                    if layers > MAX_LAYERS or copies > MAX_USES:
                        raise OverflowError(
                            _too_many(use.block if key else use.name) if layers > MAX_LAYERS else _too_many_uses()
                        )
            return layers, copies

        try:
            measure(self.top, None, 0)
        except OverflowError as overflow:
            raise overflow.args[0] from None
        except LoadError:
            pass  # The unfolding comes to this fault too, and knows where it lies.

    @staticmethod
    def _count(holder: Instance, use: Use, path: str) -> int:
        try:
            count = 1 if use.repeat is None else evaluate(use.repeat, holder.values)
            if not 0 <= count <= MAX_USES:
                limit = "cannot be negative" if count < 0 else f"is past the limit of {MAX_USES:,}"
                raise ValueError(f"{limit}: it comes to {count:,}{given(names_in(use.repeat), holder.values)}")
        except ValueError as error:
            raise LoadError(f"Layer {quoted(path)}: 'repeat' {error}.") from None
        return count

    def _arguments(self, holder: Instance, use: Use, index: int | None, prefix: str) -> dict[str, int]:
        outer = holder.values if index is None else holder.values | {COUNTER: index}
        defaults, values = self.structure.blocks[use.block].arguments, self.top.values.copy()
        for name, value in use.arguments.items():
            try:
                values[name] = evaluate(value, outer)
            except ValueError as error:
                raise LoadError(f"Layer {quoted(prefix[:-1])}: the argument {quoted(name)} {error}.") from None
        if len(defaults) == len(use.arguments):
            return values
        try:
            return solved(
                {key: value for key, value in defaults.items() if key not in use.arguments}, values, "argument"
            )
        except ValueError as error:
            raise LoadError(f"Layer {quoted(prefix[:-1])}: {error}") from None

    def _expect(self, instance: Instance, name: str, expected: Expected, owner: str) -> None:
        """What is expected of a use, or of a block's input, is checked at the layer that stands for it."""
        renames = {other: self._reach(instance, None, other) for other in expected_layers(expected)}
        wanted = expected_with(expected, {}, renames)
        if name not in self.origins or wanted == name:
            return
        index, layer = self.origins[name].position, self.layer(name)
        try:
            if isinstance(wanted, tuple):
                wanted = map_texts(wanted, lambda text: worked_out(text, instance.values))
            self.layers[index] = layer.changed(expect=wanted)
        except ValueError as error:
            raise LoadError(sentence(f"Layer {quoted(owner)}: {error}")) from None
        if layer.expect not in (None, self.layers[index].expect):
            raise LoadError(f"{quoted(owner)} stands for {quoted(name)}, and they differ in 'expect'. Keep only one.")


def _made(instance: Instance, entry: Template, name: str, facts: list[Any]) -> Layer:
    inputs = tuple(facts[: len(entry.inputs)])
    renames = {old: new for old, new in zip(entry.needs, facts, strict=False) if old != new}
    if not entry.formulas and not renames and name == entry.name:
        return entry.layer
    written = (entry.rewired(renames) if entry.references else entry).written
    settings = written | {"name": name, "inputs": inputs}
    try:
        if len(name) > MAX_NAME_LENGTH:
            raise SettingError("name", f"may have at most {MAX_NAME_LENGTH:,} characters")
        for key in entry.formulas:
            value = written[key]
            try:
                value = map_texts(value, lambda text: worked_out(text, instance.values))
            except ValueError as error:
                raise SettingError(key, str(error)) from None
            try:
                settings[key] = entry.layer.settings[key].kind.parse(value)
            except ValueError as error:
                raise SettingError(key, f"{error}, from {_how(written[key], instance)}") from None
    except ValueError as error:
        raise LoadError(sentence(f"Layer {quoted(name)}: {error}")) from None
    return type(entry.layer)(**settings)


def _how(formula: Any, instance: Instance) -> str:
    return quoted(to_json(formula)) + given(tuple(n for t in texts_in(formula) for n in names_in(t)), instance.values)


def _too_many_uses() -> LoadError:
    return LoadError(f"The network uses blocks more than {MAX_USES:,} times, which is the limit.")


def _too_many(path: str) -> LoadError:
    where = f", at {quoted(path)}" if path else ""
    return LoadError(f"The network unfolds to more than {MAX_LAYERS:,} layers{where}; that is the limit.")
