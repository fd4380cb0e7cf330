"""Dictionaries as base classes, and the libraries' dictionaries whose items are attributes: a project's settings."""

from __future__ import annotations

import ast
from functools import partial
from typing import Any

from guiapp.formats.code.python.budget import Raised
from guiapp.formats.code.python.data import attribute_of, compare, pairs
from guiapp.formats.code.python.machine import Machine
from guiapp.formats.code.python.values import Class, Instance, defines, host_class, nothing

_WITH_ATTRIBUTES = (
    "easydict.EasyDict yacs.config.CfgNode fvcore.common.config.CfgNode ml_collections.ConfigDict munch.Munch"
)


def _items(mapping: Instance) -> dict[Any, Any]:
    items: dict[Any, Any] = mapping.state.setdefault("items", {})
    return items


def dictionary_class(machine: Machine) -> Class:
    def method(name: str, mapping: Instance, /, *args: Any, **kwargs: Any) -> Any:
        return attribute_of(machine, _items(mapping), name)(*args, **kwargs)

    def put(mapping: Instance, key: Any, value: Any) -> None:
        machine.budget.weigh(key)
        _items(mapping)[key] = value

    def item(mapping: Instance, key: Any) -> Any:
        if key not in _items(mapping) and defines(mapping, "__missing__"):
            return mapping.special("__missing__", key)
        return machine.subscript(_items(mapping), key)

    def store(mapping: Instance, name: str, value: Any) -> None:
        if name == "__dict__" and value is mapping:
            mapping.attributes = _items(mapping)
        else:
            mapping.store(name, value)

    members: dict[str, Any] = {
        **{
            name: partial(method, name)
            for name in ["get", "items", "keys", "values", "pop", "update", "setdefault", "copy", "clear", "popitem"]
        },
        "__init__": partial(method, "update"),
        "__getitem__": item,
        "__contains__": lambda mapping, key: compare(machine, ast.In, key, _items(mapping)),
        "__eq__": lambda mapping, other: compare(machine, ast.Eq, _items(mapping), other),
        "__setitem__": put,
        "__setattr__": store,
        "__delitem__": partial(method, "pop"),
        "__iter__": partial(method, "keys"),
        "__len__": lambda mapping: len(_items(mapping)),
    }
    return host_class(machine, "dict", [], **members)


def settings_library(machine: Machine, dictionary: Class) -> dict[str, Any]:
    def put(settings: Instance, key: Any, value: Any) -> None:
        is_plain = settings.cls.name == "Munch" or type(value) is not dict
        settings.attributes[key] = value if is_plain else settings.cls(value)

    def start(settings: Instance, items: Any = None, /, **more: Any) -> None:
        settings.state["items"] = settings.attributes
        more.pop("new_allowed", None)
        for key, value in (pairs(machine, items or ()) | more).items():
            put(settings, key, value)

    def missing(settings: Instance, name: str) -> Any:
        if name.startswith(("merge_from", "load", "to_", "from")):
            raise settings.cls.lacks(name)
        raise Raised("AttributeError", f"{settings} has no attribute '{name}'")

    members: dict[str, Any] = {
        **dict.fromkeys(("__init__", "update"), start),
        **dict.fromkeys(("__setattr__", "__setitem__"), put),
        **dict.fromkeys(("freeze", "defrost"), nothing),
        "clone": lambda settings: machine.environment.resolve("copy.deepcopy")(settings),
        "__getattr__": missing,
    }
    paths = _WITH_ATTRIBUTES.split()
    return {path: host_class(machine, path.rpartition(".")[2], [dictionary], **members) for path in paths}
