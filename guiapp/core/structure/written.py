"""The JSON form of layers, variables and blocks."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from guiapp.core.errors import LoadError, SettingError, check_keys, quoted, sentence, suggestion
from guiapp.core.layers import LAYER_TYPES
from guiapp.core.limits import MAX_LAYERS
from guiapp.core.notation import free_name, plural
from guiapp.core.settings import SIGNED, Amount, Choice, Flag, Kind, ListOf, PatternOrLayer, Text, to_json
from guiapp.core.structure.entries import (
    COUNTER,
    Block,
    Entry,
    Expected,
    Structure,
    Template,
    Use,
    check_names,
    formula_in,
)
from guiapp.core.structure.expressions import amount, identifier

_USE_KEYS = ("name", "block", "inputs", "arguments", "repeat", "enabled", "expect", "names")
_BLOCK_KEYS = ("description", "arguments", "output", "layers")


def structure_from(data: Mapping[str, Any], outputs: tuple[str, ...] = ()) -> Structure:
    """From the keys `variables`, `blocks` and `layers`. Raises LoadError."""
    try:
        variables = definitions_from(_object(data, "variables"), (), "variable")
        written = _object(data, "blocks")
    except ValueError as error:
        raise LoadError(sentence(str(error))) from None
    blocks = {}
    for name, block in written.items():
        try:
            blocks[_parsed("name", Text(), name)] = _block_from(block, variables)
        except ValueError as error:
            raise LoadError(sentence(f"Block {quoted(name)}: {error}")) from None
    entries = entries_from(data.get("layers", ()), variables)
    structure = Structure(tuple(entries), variables, blocks, outputs)
    for holder, use in structure.uses():
        try:
            check_use(use, blocks)
        except ValueError as error:
            where = f"Block {quoted(holder)}: " if holder else ""
            raise LoadError(sentence(f"{where}Layer {quoted(use.name)}: {error}")) from None
    return structure


def read_again(structure: Structure) -> Structure:
    """Which texts are expressions depends on the names in scope, so it is settled anew when those change."""
    data = definitions_to_dict(structure) | {"layers": [entry.to_dict() for entry in structure.entries]}
    return structure_from(data, structure.outputs)


def definitions_from(data: Mapping[str, Any], outer: Collection[str], noun: str) -> dict[str, Amount]:
    """Variables, or a block's arguments. Raises ValueError."""
    try:
        names = [identifier(name) for name in data]
    except ValueError as error:
        raise ValueError(f"The {noun} {error}") from None
    known = {*names, *outer}
    return {name: amount_from(name, value, known) for name, value in zip(names, data.values(), strict=True)}


def amount_from(key: str, value: Any, known: Collection[str]) -> Amount:
    """Raises SettingError."""
    try:
        result = amount(value)
    except ValueError as error:
        raise SettingError(key, str(error)) from None
    check_names(key, result, SIGNED, known)
    return result


def entries_from(rows: Sequence[Any], known: Collection[str], ports: dict[str, Expected] | None = None) -> list[Entry]:
    """With names and inputs filled in. The `input` layers of a block go to `ports`."""
    taken = {row["name"] for row in rows if isinstance(row, Mapping) and isinstance(row.get("name"), str)}
    types, unnamed = Choice((*LAYER_TYPES, "block")), dict[str, int]()
    entries: list[Entry] = []
    previous: list[str] = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise LoadError(f"Layer {number} must be an object with a 'type', not {quoted(row)}.")
        values = dict(row)
        try:
            if "type" not in values:
                raise ValueError("'type' is missing")
            word = _parsed("type", types, values.pop("type"))
            if values.get("name") is None:
                unnamed[word] = unnamed.get(word, 0) + 1
                values["name"] = free_name(word, taken, unnamed[word])
                taken.add(values["name"])
            if ports is not None and word == "input":
                _read_port(values, known, ports)
            else:
                if values.get("inputs") is None:
                    values["inputs"] = previous if word == "block" or LAYER_TYPES[word].min_inputs else []
                elif isinstance(values["inputs"], str):
                    values["inputs"] = [values["inputs"]]
                entry = use_from(values, known) if word == "block" else Template.build(LAYER_TYPES[word], values, known)
                entries.append(entry)
            previous = [values["name"]]
        except ValueError as error:
            where = quoted(row["name"]) if isinstance(row.get("name"), str) else number
            raise LoadError(sentence(f"Layer {where}: {error}")) from None
    return entries


def use_from(values: Mapping[str, Any], known: Collection[str]) -> Use:
    """Raises ValueError."""
    check_keys(values, _USE_KEYS, "a use of a block")
    if "block" not in values:
        raise ValueError("'block' is missing")
    repeat = None if values.get("repeat") is None else amount_from("repeat", values["repeat"], known)
    inner = known if repeat is None else {*known, COUNTER}
    return Use(
        _parsed("name", Text(), values["name"]),
        _parsed("block", Text(), values["block"]),
        _parsed("inputs", ListOf(Text(), 10_000), values["inputs"]),
        {identifier(key): amount_from(key, value, inner) for key, value in _object(values, "arguments").items()},
        repeat,
        _parsed("enabled", Flag(), values.get("enabled", True)),
        _expected(values.get("expect"), known),
        {key: _parsed("names", Text(), name) for key, name in _object(values, "names").items()},
    )


def check_use(use: Use, blocks: Mapping[str, Block]) -> None:
    if (block := blocks.get(use.block)) is None:
        raise ValueError(f"there is no block {quoted(use.block)}.{suggestion(use.block, blocks)}")
    for name in use.arguments:
        if name not in block.arguments:
            raise ValueError(f"{quoted(use.block)} has no argument {quoted(name)}.{suggestion(name, block.arguments)}")
    if len(use.inputs) != len(block.inputs):
        raise ValueError(
            f"it has {plural(len(use.inputs), 'input')}, but {quoted(use.block)} takes {len(block.inputs)}"
        )


def _block_from(data: Any, variables: Collection[str]) -> Block:
    if not isinstance(data, Mapping) or not isinstance(data.get("layers"), list | tuple):
        raise ValueError(f"it must be an object with a list of 'layers', not {quoted(data)}")
    check_keys(data, _BLOCK_KEYS, "a block")
    if len(data["layers"]) > MAX_LAYERS:
        raise ValueError(f"it has {len(data['layers']):,} layers; the limit is {MAX_LAYERS:,}")
    arguments = definitions_from(_object(data, "arguments"), variables, "argument")
    ports: dict[str, Expected] = {}
    entries = entries_from(data["layers"], {*variables, *arguments}, ports)
    if not ports or not all(entry.inputs for entry in entries):
        raise ValueError("its first layer must be of type 'input', and the others need something to read")
    seen = set(ports)
    for entry in entries:
        if entry.name in seen:
            raise ValueError(f"two layers are named {quoted(entry.name)}")
        seen.add(entry.name)
    ends_with_input = data["layers"][-1]["type"].strip().lower() == "input"
    output = _parsed("output", Text(), data.get("output") or (list(ports)[-1] if ends_with_input else entries[-1].name))
    description = _parsed("description", Text(), data["description"]) if data.get("description") else ""
    expects = {name: expected for name, expected in ports.items() if expected is not None}
    return Block(tuple(ports), tuple(entries), output, arguments, description, expects)


def _read_port(values: Mapping[str, Any], known: Collection[str], ports: dict[str, Expected]) -> None:
    if "shape" in values:
        raise ValueError("the input of a block has no 'shape': it takes whatever the use reads")
    check_keys(values, ("name", "expect"), "the input of a block")
    if (name := _parsed("name", Text(), values["name"])) in ports:
        raise ValueError("two inputs have that name")
    ports[name] = _expected(values.get("expect"), known)


def _expected(value: Any, known: Collection[str]) -> Any:
    if value is None or not formula_in("expect", PatternOrLayer(), value, known):
        return None if value is None else _parsed("expect", PatternOrLayer(), value)
    return Template.build(LAYER_TYPES["flatten"], {"name": "use", "expect": value}, known).formulas["expect"]


def _parsed(key: str, kind: Kind, value: Any) -> Any:
    try:
        return kind.parse(value)
    except ValueError as error:
        raise SettingError(key, str(error)) from None


def _object(data: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value = {} if data.get(key) is None else data[key]
    if not isinstance(value, Mapping):
        raise SettingError(key, f"must be an object of names and values, not {quoted(value)}")
    return value


def chained(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the `inputs` of the layers that read the one before."""
    for previous, row in pairwise(rows):
        if row.get("inputs") == [previous["name"]]:
            del row["inputs"]
    return rows


def definitions_to_dict(structure: Structure) -> dict[str, Any]:
    """The keys `variables` and `blocks`, where there are any."""
    blocks = {name: _block_to_dict(block) for name, block in structure.blocks.items()}
    return {key: value for key, value in (("variables", dict(structure.variables)), ("blocks", blocks)) if value}


def _block_to_dict(block: Block) -> dict[str, Any]:
    ports = [
        {"name": name, "type": "input"} | ({"expect": to_json(block.expects[name])} if name in block.expects else {})
        for name in block.inputs
    ]
    rows = chained([*ports, *(entry.to_dict() for entry in block.entries)])
    output = "" if block.output == rows[-1]["name"] else block.output
    values = (block.description, dict(block.arguments), output, rows)
    return {key: value for key, value in zip(_BLOCK_KEYS, values, strict=True) if value}
