"""`nn.Sequential`, and the lists and dictionaries of modules and parameters."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from guiapp.formats.code.framework import Framework
from guiapp.formats.code.python.budget import Raised
from guiapp.formats.code.python.values import Class, Instance, Unknown, View, host_class
from guiapp.formats.code.pytorch.module import is_parameter
from guiapp.formats.code.tensor import Proxy


def containers(torch: Framework, parameter: Callable[[Any], Any]) -> dict[str, Class]:
    """`parameter` is `nn.Parameter`."""
    machine = torch.machine

    def holds_parameters(container: Instance) -> bool:
        return parameter_list in container.cls.order or parameter_dict in container.cls.order

    def held(container: Instance) -> dict[str, Any]:
        """An unknown or absent layer keeps its place."""
        tensors = holds_parameters(container)
        return {
            key: value
            for key, value in container.attributes.items()
            if key.isdigit() or isinstance(value, Unknown) or torch.is_layer(value) or (tensors and is_parameter(value))
        }

    def put(container: Instance, key: Any, item: Any) -> None:
        if isinstance(item, Proxy) and holds_parameters(container):
            item = item if is_parameter(item) else parameter(item)
        elif not (item is None or torch.is_layer(item) or isinstance(item, Unknown)):
            is_foreign = isinstance(item, Instance) and item.cls.is_foreign
            if not (is_foreign or holds_parameters(container)):
                raise Raised("TypeError", f"{container} takes modules, not {type(item).__name__.lower()}")
        container.attributes[str(key)] = item

    def append(container: Instance, module: Any) -> Instance:
        torch.edit(container)
        position = container.state.get("count", 0)
        if len(container.attributes) != position:
            position = len(held(container))
        put(container, position, module)
        container.state["count"] = position + 1
        return container

    def extend(container: Instance, modules: Any = None) -> Instance:
        for module in machine.items(modules) if modules is not None else ():
            append(container, module)
        return container

    def renumbering(change: Callable[..., Any]) -> Callable[..., Any]:
        def changed(container: Instance, *args: Any) -> Any:
            modules = list(held(container).values())
            result = change(modules, *args)
            for name in held(container):
                del container.attributes[name]
            container.state.pop("count", None)
            extend(container, modules)
            return container if result is None else result

        return changed

    def taken(modules: list[Any], key: Any = -1) -> Any:
        module = machine.subscript(modules, key)
        del modules[key]
        return module

    def item(container: Instance, key: Any) -> Any:
        if isinstance(key, int) and container.state.get("count") == len(container.attributes) > key >= 0:
            return container.attributes[str(key)]
        entries = machine.subscript(list(held(container).items()), key)
        if not isinstance(key, slice):
            return entries[1]
        if sequential not in container.cls.order:
            return extend(Instance(container.cls), [module for _, module in entries])
        part = Instance(sequential)
        part.attributes = dict(entries)
        return part

    def start(container: Instance, *modules: Any) -> None:
        if len(modules) == 1 and isinstance(modules[0], dict):
            update(container, modules[0])
        else:
            extend(container, modules)

    def forward(container: Instance, input: Any) -> Any:
        for module in held(container).values():
            input = machine.call(module, [input], {})
        return input

    def update(container: Instance, modules: Any = None, parameters: Any = None) -> None:
        given = modules or parameters or ()
        if holds_parameters(container) and isinstance(given, dict) and not isinstance(given, OrderedDict):
            given = {key: given[key] for key in sorted(given)}  # As a ParameterDict does, and a ModuleDict does not.
        for key, value in machine.builtins["dict"](given).items():
            put(container, key, value)

    def repeated(container: Instance, times: int) -> Instance:
        machine.budget.allocate(times * len(modules := list(held(container).values())))
        return extend(Instance(container.cls), modules * times)

    listing: dict[str, Any] = {
        "__init__": lambda container, modules=None, values=None: extend(
            container, values if modules is None else modules
        ),
        "__iter__": lambda container: list(held(container).values()),
        "__len__": lambda container: len(held(container)),
        "__getitem__": item,
        "__setitem__": lambda container, index, new: put(container, machine.subscript([*held(container)], index), new),
        "__add__": lambda container, other: extend(extend(Instance(container.cls), container), other),
        "append": append,
        **dict.fromkeys(("extend", "__iadd__"), extend),
        **dict.fromkeys(("pop", "__delitem__"), renumbering(taken)),
        "insert": renumbering(list.insert),
    }
    in_order: dict[str, Any] = {"__init__": start, "forward": forward, "__mul__": repeated, "__rmul__": repeated}
    in_order["__imul__"] = lambda container, times: extend(container, repeated(container, times - 1))
    mapping: dict[str, Any] = {
        **dict.fromkeys(("__init__", "update"), update),
        "__iter__": lambda container: list(held(container)),
        "__contains__": lambda container, key: key in held(container),
        **dict.fromkeys(("pop", "__delitem__"), lambda container, key: container.attributes.pop(key)),
        "__getitem__": lambda container, key: machine.subscript(container.attributes, key),
        "__setitem__": put,
        "__len__": listing["__len__"],
        "keys": lambda container: View(lambda: held(container)),
        "values": lambda container: View(lambda: held(container).values()),
        "items": lambda container: View(lambda: held(container).items()),
        "clear": lambda container: container.attributes.clear(),
        "get": lambda container, key, default=None: held(container).get(key, default),
    }
    sequential = host_class(machine, "Sequential", [torch.base], **listing | in_order)
    parameter_list = host_class(machine, "ParameterList", [torch.base], **listing)
    parameter_dict = host_class(machine, "ParameterDict", [torch.base], **mapping)
    module_list = host_class(machine, "ModuleList", [torch.base], **listing)
    module_dict = host_class(machine, "ModuleDict", [torch.base], **mapping)
    return {cls.name: cls for cls in (sequential, module_list, module_dict, parameter_list, parameter_dict)}
