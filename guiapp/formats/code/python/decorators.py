"""Decorators: those of the standard library that change what a call gives, and those of other libraries."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from guiapp.formats.builder.symbolic import SymInt
from guiapp.formats.code.python.budget import CannotFollow
from guiapp.formats.code.python.builtins import Type, is_instance
from guiapp.formats.code.python.scopes import Function, Scope
from guiapp.formats.code.python.values import (
    ArrayLike,
    Class,
    Decorated,
    Instance,
    Object,
    Unknown,
    host_class,
)

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine

# The libraries' decorators that give the same shapes from the same arguments, by the end of their dotted names.
_IMMATERIAL = re.compile(
    r"^(typing(_extensions)?|torch\.(jit|_jit_internal|_dynamo|compiler|fx)|numba|beartype|typeguard|pytest)\.|(^|\.)("
    # Gradients, precision and compilation.
    r"no_grad|enable_grad|set_grad_enabled|inference_mode|autocast|custom_[fb]wd|once_differentiable|auto_fp16"
    r"|force_fp32|compile|(tf|tensorflow)\.function|maybe_allow_in_graph|weak_module|weak_script\w*|script_method"
    # Registries and exports, which hand back what they are given.
    r"|_?register(_\w+)?|(keras|tf)_export|keras_serializable|serializable"
    # Documentation, checks and measurements.
    r"|\w*docstrings?\w*|(do_not_)?doc\w*|\w*deprecated\w*|deprecate_kwarg|abstractmethod|final|overrides?|overload"
    r"|unique|total_ordering|beartype|typechecked|jaxtyped|profile|record_function|rank_zero_only|filter_traceback"
    r"|handle_legacy_interface)$"
)


class _Wrapped(Function):
    """It keeps the signature of the function, so it can still be chosen as a model's builder."""

    around: Callable[..., Any]

    def __init__(self, function: Any) -> None:
        if not isinstance(function, Function):
            raise CannotFollow(f"a decorator around {function} is not followed.")
        vars(self).update(vars(function), extras=dict(function.extras))
        self.plain = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.around(*args, **kwargs)


def decorated(machine: Machine, make: Callable[[], Any], nodes: list[ast.expr], scope: Scope) -> Any:
    """What a `def` or a `class` binds."""
    decorators = [machine.evaluate(node, scope) for node in nodes if not _is_immaterial(machine, node, scope)]
    value = make()
    for decorator in reversed(decorators):
        if not isinstance(decorator, Unknown):
            value = decorator(value)
        elif not _IMMATERIAL.search(decorator.path.removesuffix("()")):
            value = _hidden(decorator, value)
    return value


def _is_immaterial(machine: Machine, node: ast.expr, scope: Scope) -> bool:
    """Told before it is evaluated, as a stand-in such as that of `torch.compile` is made for another use."""
    head = node.func if isinstance(node, ast.Call) else node
    if not isinstance(head, ast.Attribute) or any(isinstance(part, ast.Call) for part in ast.walk(head)):
        return False
    owner = machine.evaluate(head.value, scope)
    return isinstance(owner, Unknown) and bool(_IMMATERIAL.search(f"{owner.path}.{head.attr}"))


def _hidden(decorator: Unknown, value: Any) -> Any:
    """The decorator may have put anything in its place."""
    name = decorator.path.removesuffix("()")
    refusal = f"the decorator {name} is not in the text, so what it makes of {value} is not known."
    if isinstance(value, Decorated):
        return Decorated(value.kind, _hidden(decorator, value.function))
    if not isinstance(value, Function):
        raise CannotFollow(refusal)

    def call(*args: Any, **kwargs: Any) -> Any:
        # What it does to anything but a tensor cannot stand as a layer.
        if not (tensors := [each for each in (*args, *kwargs.values()) if isinstance(each, ArrayLike)]):
            raise CannotFollow(refusal)
        return Unknown(decorator.machine, f"{value.name} under {name}")(*tensors)

    wrapped = _Wrapped(value)
    wrapped.around = call
    return wrapped


def _context_manager(function: Any) -> Function:
    wrapped = _Wrapped(function)
    function.is_manager, advance = True, function.machine.builtins["next"]

    def manager(*args: Any, **kwargs: Any) -> Any:
        steps = function(*args, **kwargs)
        methods = {"__enter__": lambda _: advance(steps), "__exit__": lambda *_: advance(steps, None)}
        cls = host_class(function.machine, function.name, [], **methods)
        cls.is_foreign = True
        return cls()

    wrapped.around = manager
    return wrapped


def _varies(value: Any) -> bool:
    return any(map(_varies, value)) if isinstance(value, tuple) else isinstance(value, SymInt | ArrayLike | Unknown)


def _cached(function: Any, maxsize: int | None = None, typed: bool = False) -> Any:
    if isinstance(function, Unknown):
        return function
    wrapped = _Wrapped(function)
    remembering = lru_cache(maxsize, typed)(wrapped.plain)

    def call(*args: Any, **kwargs: Any) -> Any:
        wrapped.machine.budget.weigh(given := (*args, *kwargs.values()))
        if not _varies(given):
            return remembering(*args, **kwargs)
        # Sizes and tensors belong to one pass, so they cannot be kept as keys.
        if isinstance(result := wrapped.plain(*args, **kwargs), Instance):
            raise CannotFollow("a cache of objects by a size, a tensor or an unknown value is not followed.")
        return result

    wrapped.around, wrapped.extras["cache_clear"] = call, lambda: remembering.cache_clear()
    return wrapped


def _lru_cache(maxsize: Any = 128, typed: bool = False) -> Any:
    return (
        _cached(maxsize, 128, typed)
        if isinstance(maxsize, Object)
        else lambda function: _cached(function, maxsize, typed)
    )


def _dispatching(position: int, function: Any) -> Function:
    """`position` is that of the argument whose type decides."""
    wrapped = _Wrapped(function)
    registered: dict[Any, Any] = {}

    def register(kind: Any, own: Any = None) -> Any:
        if isinstance(kind, Function):
            hint = next((each.annotation for each in kind.node.args.args if each.annotation), None)
            kind, own = hint and kind.closure and kind.machine.evaluate(hint, kind.closure), kind
        if own is None:
            return partial(register, kind)
        registered[kind] = own
        return own

    def call(*args: Any, **kwargs: Any) -> Any:
        answers = {kind: is_instance(args[position], kind) for kind in registered}
        fitting = [kind for kind, answer in answers.items() if answer is not False]
        is_known = all(isinstance(kind, Class | Type | tuple) for kind in registered)
        if len(fitting) > 1 or not is_known or any(isinstance(answer, Unknown) for answer in answers.values()):
            raise CannotFollow(f"which function {wrapped} picks for this type is not followed.")
        return (registered[fitting[0]] if fitting else wrapped.plain)(*args, **kwargs)

    wrapped.around, wrapped.extras["register"] = call, register
    return wrapped


DECORATORS: dict[str, Any] = {
    "contextlib.contextmanager": _context_manager,
    "functools.cached_property": partial(Decorated, "cached_property"),
    "abc.abstractproperty": partial(Decorated, "property"),
    "functools.cache": _cached,
    "functools.lru_cache": _lru_cache,
    "functools.singledispatch": partial(_dispatching, 0),
    "functools.singledispatchmethod": partial(_dispatching, 1),
}
