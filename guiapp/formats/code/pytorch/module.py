"""`nn.Module`: its members, its mode, its hooks, and what is done to it from outside."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from math import prod
from typing import Any

from guiapp.core.stored import PARAMETER, norm_keys
from guiapp.formats.builder.tracer import Origin, Tracer
from guiapp.formats.builder.values import Constant
from guiapp.formats.code.framework import Framework
from guiapp.formats.code.python.budget import CannotFollow, Raised
from guiapp.formats.code.python.values import MISSING, Class, Instance, Unknown, host_class, nothing, record, streamed
from guiapp.formats.code.python.verbs import changes_layers
from guiapp.formats.code.pytorch.chain import apply_in_order
from guiapp.formats.code.tensor import Proxy, live_tensors

_MOVING = "to to_empty cuda cpu xpu float half bfloat16 double type share_memory"
# These change values, gradients or files, and no shape.
_IMMATERIAL = (
    "zero_grad load_state_dict compile register_backward_hook register_full_backward_hook "
    "register_full_backward_pre_hook register_load_state_dict_pre_hook register_load_state_dict_post_hook "
    "register_state_dict_pre_hook register_state_dict_post_hook _register_load_state_dict_pre_hook "
    "_register_state_dict_hook"
)
# The members of PyTorch's modules for which there is no stand-in.
_LACKING = re.compile(
    r"__\w+__|\w*_hooks\w*|\w+_impl|_\w+_state_dict|[gs]et_extra_state|T_destination|call_super_init|dump_patches|ipu"
    r"|mtia|_(apply|buffers|parameters|version|named_members|non_persistent_buffers_set|slow_forward|get_item_by_idx)"
    r"|_\w+_backward_hook|_replicate_for_data_parallel"
)


def alter(module: Instance, reason: str) -> None:
    """It was changed in a way that is not followed, so what it gives is unknown."""
    module.state.setdefault("altered", reason)


def is_parameter(value: Any) -> bool:
    return isinstance(value, Proxy) and getattr(value.value, "holder", None) is not None


def registered(torch: Framework, module: Instance) -> list[tuple[str, Instance]]:
    """PyTorch does not look into plain lists, and names each child once."""
    names = {value: name for name, value in reversed(module.attributes.items()) if torch.is_layer(value)}
    return [(name, v) for name, v in module.attributes.items() if torch.is_layer(v) and names[v] == name]


def named_modules(
    torch: Framework, root: Instance, prefix: str = "", remove_duplicate: Any = True
) -> list[tuple[str, Instance]]:
    if not remove_duplicate:
        raise CannotFollow("remove_duplicate=False is not followed.")
    found: dict[Instance, str] = {}

    def visit(module: Instance, path: str) -> None:
        torch.machine.budget.tick()
        if module not in found:
            found[module] = path
            for name, child in registered(torch, module):
                visit(child, f"{path}.{name}".lstrip(".")[-200:])

    visit(root, prefix)
    return [(path, module) for module, path in found.items()]


def _named_tensors(
    torch: Framework,
    learned: bool,
    root: Instance,
    prefix: str = "",
    recurse: bool = True,
    remove_duplicate: Any = True,
) -> list[tuple[str, Any]]:
    _finished(root)
    found: dict[Any, tuple[str, Any]] = {}
    for path, module in named_modules(torch, root, prefix, remove_duplicate) if recurse else [(prefix, root)]:
        if learned and module.state.get("is_sealed"):
            found[module] = f"{path}.weight".lstrip("."), module.attribute("weight")
        for name, value in module.attributes.items():
            if is_parameter(value) if learned else isinstance(value, Proxy) and name in module.state.get("buffers", ()):
                found.setdefault(value.value.holder or id(value), (f"{path}.{name}".lstrip("."), value))
    return list(found.values())


def name_state(torch: Framework, module: Instance, prefix: str = "", outer: tuple[Instance, ...] = ()) -> None:
    """Tell the tracer of the keys of `state_dict()`. A module that is held twice has both paths."""
    state = module.state
    saved = {*state.get("buffers", ()), *(state.get("shapes") or ())}.difference(state.get("unsaved", ()))
    if "weight_v" in module.attributes or "weight_orig" in module.attributes:
        saved.discard("weight")  # A weight norm or a spectral norm computes it.
    keys: dict[str, str] = {}
    for name, (norm, _) in state.get("norms", {}).items():
        saved.discard(name)
        keys.update(zip(_held_as(norm, name), norm_keys(norm, prefix, name), strict=True))
    for name, value in module.attributes.items():
        if type(value) is Proxy and (name in saved or is_parameter(value)):
            if isinstance(tensor := torch.graph.current(value.value), Constant) and tensor.known_dims is not None:
                kind = PARAMETER if is_parameter(value) else "int64" if name == "num_batches_tracked" else tensor.dtype
                key = keys.get(name, f"{prefix}{name}")
                tensor.key = torch.graph.state.add(key, tensor.holder or tensor, tensor.dims, kind)
        elif torch.is_layer(value) and value not in outer:
            torch.machine.budget.tick()
            name_state(torch, value, f"{prefix}{name}.", (*outer, module))
    if "weight" in state.get("norms", ()):
        _name_normed(torch, module, prefix)


def _held_as(norm: str, name: str) -> list[str]:
    """The stand-in keeps the tensors of both forms of a norm as the older form does."""
    return norm_keys(norm.rpartition(".")[2], name=name)


def _name_normed(torch: Framework, module: Instance, prefix: str) -> None:
    norm, dim = module.state["norms"]["weight"]
    held = [module.attributes.get(name) for name in ("weight", *_held_as(norm, "weight"))]
    if type(dim) is not int or not all(isinstance(each, Proxy) for each in held) or is_parameter(held[0]):
        return
    weight, *parts = [torch.graph.current(each.value) for each in held if isinstance(each, Proxy)]
    # A module that is held twice goes by its first path.
    if isinstance(weight, Constant) and module.state.get("normed", (0, ""))[1] not in torch.graph.state.normed:
        key = torch.graph.state.add_norm(prefix, norm, dim, parts)
        # The older form brings the weight up to date only when the module is called.
        module.state["normed"], weight.key = (weight, key), key if "." in norm else ""


def _call(torch: Framework, module: Instance, /, *args: Any, **kwargs: Any) -> Any:
    return torch.enter(module, partial(_with_hooks, torch, module), args, kwargs)


def _shared(torch: Framework, module: Instance) -> list[Any]:
    """What PyTorch keeps in dictionaries, which a module shares with its shallow copies."""
    held = {name: id(v) for name, v in module.attributes.items() if isinstance(v, Proxy) or torch.is_layer(v)}
    return [held, *(len(module.state.get(key, ())) for key in ("hooks", "pre_hooks"))]


def _with_hooks(torch: Framework, module: Instance, /, *args: Any, **kwargs: Any) -> Any:
    for twin in module.state.get("shallow copies", ()):
        if _shared(torch, twin) != _shared(torch, module):
            alter(module, "it shares its weights, layers and hooks with a shallow copy, and one of the two is changed")
    if (reason := module.state.get("altered", torch.everything_altered)) and (inputs := live_tensors((args, kwargs))):
        origin = Origin(torch.graph.origin.path, torch.graph.origin.path, module.cls.name, module.line or None)
        return torch.boundary.call(origin, Tracer.opaque, inputs, None, params=None, reason=reason)
    if normed := module.state.get("normed"):
        normed[0].key = normed[1]
    for hook, with_kwargs in module.state.get("pre_hooks", ()):
        if (given := hook(module, args, kwargs) if with_kwargs else hook(module, args)) is not None:
            args, kwargs = given if with_kwargs else (given if isinstance(given, tuple) else (given,), kwargs)
    result = module.attribute("forward")(*args, **kwargs)
    if module.state.get("masks"):
        torch.graph.changes_values([x.value for x in live_tensors(result)], "It is pruned, and the mask is not kept.")
    for hook, with_kwargs in module.state.get("hooks", ()):
        given = hook(module, args, kwargs, result) if with_kwargs else hook(module, args, result)
        result = result if given is None else given
    return result


def _add_hook(
    key: str, module: Instance, hook: Any, *, prepend: bool = False, with_kwargs: bool = False, always_call: Any = False
) -> Instance:
    entry, state = (hook, with_kwargs), module.state
    state[key] = (entry, *state.get(key, ())) if prepend else (*state.get(key, ()), entry)

    def remove() -> None:
        state[key] = tuple(other for other in state[key] if other is not entry)

    return record(module.cls.machine, "handle", {"remove": remove})


def _finished(module: Instance, *_: Any, **__: Any) -> Instance:
    """A model that is moved or trained is complete."""
    module.state["finished"] = True
    return module


def _register(module: Instance, name: Any, value: Any = None, *_: Any, **options: Any) -> None:
    module.attributes[str(name)] = next((options[k] for k in ("module", "tensor", "param") if k in options), value)


def _register_buffer(module: Instance, name: Any, tensor: Any = None, persistent: Any = True) -> None:
    module.state["buffers"] = (*module.state.get("buffers", ()), name)
    if persistent is False:
        module.state["unsaved"] = (*module.state.get("unsaved", ()), name)
    module.attributes[str(name)] = tensor


def _at(module: Instance, target: str) -> Any:
    return reduce(Instance.attribute, target.split("."), module) if target else module


def missing(module: Instance, name: str) -> Any:
    """An attribute that is found nowhere else."""
    if name in module.attributes:
        return module.attributes[name]
    if name in (chains := module.state.get("parametrised", {})):
        original, *functions = chains[name]
        return reduce(lambda tensor, function: function(tensor), functions, original)
    if _LACKING.fullmatch(name) and name not in ("__len__", "__iter__", "__getitem__", "__name__"):
        raise CannotFollow(f"a module's {name} is not followed.")
    raise Raised("AttributeError", f"{module} has no attribute '{name}'")


def module_class(torch: Framework, modules_of: Callable[[Instance], Instance]) -> Class:
    """`modules_of` gives a module's `_modules`."""

    def children(module: Instance) -> Iterator[Instance]:
        return (child for _, child in registered(torch, module))

    def train(module: Instance, mode: Any = True) -> Instance:
        module.attributes["training"] = mode
        for child in children(module):
            child.attribute("train")(mode)
        return _finished(module)

    def apply(module: Instance, fn: Any) -> Instance:
        if isinstance(fn, Unknown):
            if changes_layers(fn.path):
                alter(module, f"{fn} is applied to it")
            else:
                torch.warn(f"{fn} is not in the text, and is taken to change only the values of weights.")
            return _finished(module)
        for child in list(children(module)):
            child.attribute("apply")(fn)
        fn(module)
        return _finished(module)

    def requires_grad_(module: Instance, requires_grad: Any = True) -> Instance:
        for _, tensor in parameters(module):
            tensor.assign("requires_grad", requires_grad)
        return module

    def set_submodule(root: Instance, target: str, module: Any, strict: Any = False) -> None:
        path, _, name = target.rpartition(".")
        _at(root, path).assign(name, module)

    def values(named: Callable[..., list[tuple[str, Any]]]) -> Callable[..., list[Any]]:
        return lambda module, recurse=True: [value for _, value in named(module, recurse=recurse)]

    parameters, buffers = partial(_named_tensors, torch, True), partial(_named_tensors, torch, False)
    members: dict[str, Any] = {
        **dict.fromkeys(_MOVING.split(), _finished),
        **dict.fromkeys(_IMMATERIAL.split(), nothing),
        **dict.fromkeys(("get_submodule", "get_parameter", "get_buffer"), _at),
        **dict.fromkeys(("add_module", "register_module", "register_parameter"), _register),
        **{function.__name__: function for function in (train, apply, requires_grad_, set_submodule)},
        "register_buffer": _register_buffer,
        "register_forward_hook": partial(_add_hook, "hooks"),
        "register_forward_pre_hook": partial(_add_hook, "pre_hooks"),
        "__call__": partial(_call, torch),
        "forward": partial(apply_in_order, torch),
        "training": False,
        "eval": lambda module: module.attribute("train")(False),
        "children": lambda module: list(children(module)),
        "named_children": partial(registered, torch),
        "modules": lambda module: [part for _, part in named_modules(torch, module)],
        "named_modules": lambda module, memo=None, *args, **kwargs: named_modules(torch, module, *args, **kwargs),
        "parameters": values(parameters),
        "named_parameters": parameters,
        "buffers": values(buffers),
        "named_buffers": buffers,
        "state_dict": lambda module, **_: Unknown(torch.machine, "state_dict()"),
        "extra_repr": lambda module: "",
        "_get_name": lambda module: module.cls.name,
        "__getattr__": lambda module, name: modules_of(module) if name == "_modules" else missing(module, name),
    }
    for kind in ("children", "modules", "parameters", "buffers"):
        members |= {name: streamed(members[name]) for name in (kind, f"named_{kind}")}
    return host_class(torch.machine, "Module", [], **members)


def _own_tensor(module: Any, name: str) -> Proxy | None:
    """None, after marking the module as altered, if the tensor is one that the stand-in does not keep."""
    if not isinstance(module, Instance):
        return None
    if not isinstance(tensor := module.attributes.get(name), Proxy) or not isinstance(tensor.value, Constant):
        alter(module, f"its {name} is computed in a way that is not known")
        return None
    return tensor


def prune(module: Instance, function: str) -> None:
    """Some of its weights are held at zero, and which ones depends on their values."""
    if function not in ("remove", "is_pruned"):
        for tensor in filter(is_parameter, module.attributes.values()):
            tensor.attribute("mul_")(tensor.boundary.constant(tensor.shape))
    # `remove` drops one mask, and `global_unstructured` is told of the module once for each that it adds.
    masks = module.state.get("masks", 0)
    module.state["masks"] = max(masks + {"remove": -1, "is_pruned": 0}.get(function, 1), 0)


def _put_under(norm: str, dim: Any, module: Instance, name: str, tensors: dict[str, Constant]) -> None:
    boundary, norms = module.attributes[name].boundary, module.state.get("norms", {})
    module.attributes |= {key: Proxy(boundary, value) for key, value in tensors.items()}
    # One norm on top of another has no `dim` that an export could write.
    module.state["norms"] = norms | {name: (norm, None if name in norms else dim)}


def weight_norm(norm: str, module: Any, name: str = "weight", dim: Any = 0) -> Any:
    """The weight becomes a direction of its own shape, and a length for each index of one axis."""
    if (weight := _own_tensor(module, name)) is not None:
        old = weight.value
        assert isinstance(old, Constant)
        axis = None if dim in (None, -1) else old.axis(dim)
        dims = [] if axis is None else [size if each == axis else 1 for each, size in enumerate(weight.dims)]
        length = Constant.parameter(dims)
        both = replace(old, weights=old.weights | length.weights, holder=None)
        _put_under(norm, -1 if dim is None else dim, module, name, {name: both, f"{name}_g": length, f"{name}_v": old})
    return module


def spectral_norm(
    norm: str, module: Any, name: str = "weight", n_power_iterations: Any = 1, eps: Any = 0, dim: Any = None
) -> Any:
    """The weight is divided by one number. Two buffers estimate it, and only training changes them."""
    if (weight := _own_tensor(module, name)) is not None:
        old = weight.value
        assert isinstance(old, Constant)
        dim = int("ConvTranspose" in module.state.get("leaf", "")) if dim is None else dim
        tensors = {name: replace(old, holder=None), f"{name}_orig": old}
        if type(dim) is int and old.rank > ("." in norm):
            others = list(old.dims)
            for key, size in ((f"{name}_u", others.pop(old.axis(dim))), (f"{name}_v", prod(others))):
                _register_buffer(module, key)
                tensors[key] = Constant((size,), old.dtype)
        _put_under(norm, dim, module, name, tensors)
    return module


def remove_norm(norm: str, module: Any, name: str = "weight") -> Any:
    first, *others = norm_keys(norm, name=name)
    if _own_tensor(module, first) is not None:
        module.attributes[name] = module.attributes.pop(first)
        for key in others:
            module.attributes.pop(key, None)
        module.state["norms"] = {key: each for key, each in module.state.get("norms", {}).items() if key != name}
    return module


def register_parametrization(module: Any, tensor_name: str, parametrization: Any, *, unsafe: Any = False) -> Any:
    if not isinstance(module, Instance):
        return module
    chains = module.state.get("parametrised", {})
    if not isinstance(parametrization, Instance) or parametrization.cls.find("right_inverse") is not MISSING:
        alter(module, f"its {tensor_name} is stored in another form")
    elif tensor_name in chains or _own_tensor(module, tensor_name) is not None:
        chain = chains.get(tensor_name) or (module.attributes.pop(tensor_name),)
        module.state["parametrised"] = chains | {tensor_name: (*chain, parametrization)}
    return module
