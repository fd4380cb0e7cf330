"""Putting values into text, within the budget, and without the host's own names for the stand-ins."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePath
from string import Formatter
from typing import TYPE_CHECKING, Any

from guiapp.formats.builder.symbolic import SymInt, value_of
from guiapp.formats.code.python.budget import CONTAINERS, Budget, CannotFollow, is_plain, parts_of
from guiapp.formats.code.python.numbers import as_python, is_numpy
from guiapp.formats.code.python.values import Class, Instance, NamedItems, Unknown, UnknownText, View, defines

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine


def _prints_as_in_python(value: Any) -> bool:
    if isinstance(value, CONTAINERS):
        return not isinstance(value, NamedItems | View) and all(map(_prints_as_in_python, parts_of(value)))
    return is_plain(value) or isinstance(value, SymInt)


def formatted(machine: Machine, value: Any, specification: Any = "", conversion: str | None = None) -> Any:
    """`conversion` is the letter after the `!` of a field."""
    if re.search(r"\d{3}", specification := str(specification)):
        raise CannotFollow("a format this wide is not followed.")
    machine.budget.allocate(machine.budget.weigh(value))
    if isinstance(value, Instance):
        if conversion is None and defines(value, "__format__"):
            return value.special("__format__", specification)
        for name in ("__str__", "__repr__")[conversion in ("r", "a") :]:
            if defines(value, name):
                return formatted(machine, value.special(name), specification)
    elif isinstance(value, Class):
        return UnknownText(machine, f"<class '{value}'>")  # Python's has the name of its module too.
    elif isinstance(getattr(value, "path", None), PurePath) and conversion != "r":
        value = str(value)
    if not _prints_as_in_python(value) or (is_numpy(value) and conversion == "r"):
        return UnknownText(machine, str(value))
    if isinstance(value, float):
        machine.deciding(value)
    text = format(Formatter().convert_field(as_python(value_of(value)), conversion), specification)
    _spell(machine.budget, text, value)
    return text


def joined(machine: Machine, separator: str, parts: list[Any]) -> Any:
    texts = [str(part) if isinstance(part, Unknown) else part for part in parts]
    machine.budget.allocate(sum(len(text) + len(separator) for text in texts))
    text = separator.join(texts)
    return UnknownText(machine, text) if any(isinstance(part, Unknown) for part in parts) else text


def with_percent(machine: Machine, template: str, values: Any) -> Any:
    budget = machine.budget
    if re.search(r"%[^%\sa-zA-Z]*(\*|\d{3})", re.sub(r"%\([^)]*\)", "%", template)):
        raise CannotFollow("a format this wide is not followed.")
    budget.allocate(len(template) + template.count("%") * (budget.weigh(values) + 100))
    if not _prints_as_in_python(values):
        return UnknownText(machine, template)
    _spell(budget, "", (values,))
    return template % values


def with_fields(machine: Machine, template: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`str.format`, whose own fields could reach the host's attributes."""

    def parts(template: str, automatic: Iterator[Any]) -> Iterator[Any]:
        for text, field, specification, conversion in Formatter().parse(template):
            yield text
            if field is not None:
                value = args[int(field)] if field.isdigit() else kwargs[field] if field else next(automatic)
                yield formatted(
                    machine, value, joined(machine, "", [*parts(specification or "", automatic)]), conversion
                )

    return joined(machine, "", [*parts(template, iter(args))])


def _spell(budget: Budget, text: str, value: Any) -> None:
    if isinstance(value, SymInt):
        budget.spelled.append((text, value))
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _spell(budget, str(item) if isinstance(item, SymInt) else "", item)


def rely_on_text(budget: Budget, *values: Any) -> None:
    """A size that is spelled in one of these may now decide something, so it needs a guard."""
    for value in values if budget.spelled else ():
        if isinstance(value, str):
            for text, size in budget.spelled:
                if text in value:
                    size.fixed()
            budget.spelled = [entry for entry in budget.spelled if entry[0] not in value]
        elif isinstance(value, list | tuple):
            rely_on_text(budget, *(item for item in value if isinstance(item, str)))
