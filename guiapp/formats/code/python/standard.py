"""The parts of the standard library with which models work out their sizes."""

from __future__ import annotations

import ast
import itertools
import math
import operator
import re
from collections.abc import Callable
from copy import copy
from functools import partial, reduce
from typing import Any

from guiapp.formats.builder.symbolic import SymInt, value_of
from guiapp.formats.code.python.budget import VIEWS, CannotFollow
from guiapp.formats.code.python.builtins import Type, is_instance
from guiapp.formats.code.python.classes import Field, TupleType, dataclass, enumeration, replaced, tuple_class
from guiapp.formats.code.python.data import OPERATORS, binary, compare
from guiapp.formats.code.python.decorators import DECORATORS
from guiapp.formats.code.python.machine import Machine
from guiapp.formats.code.python.scopes import Function
from guiapp.formats.code.python.values import (
    BY_NAME,
    OBSTACLE,
    REMAKE,
    ArrayLike,
    Class,
    Instance,
    Method,
    NamedItems,
    Stream,
    Unknown,
    defines,
    first,
    host_class,
    named_tuple,
    nothing,
    record,
    streamed,
)

# The stand-ins act as today's PyTorch, so a comparison with any version of the past must find it later.
_RECENT = "2.99.0"
_VERSIONS = (
    "packaging.version.parse packaging.version.Version distutils.version.LooseVersion pkg_resources.parse_version"
)


_KINDS = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL", "KEYWORD_ONLY", "VAR_KEYWORD")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)


def standard_library(machine: Machine) -> dict[str, Any]:
    items, builtins = machine.items, machine.builtins
    multiply = partial(binary, machine, ast.Mult)

    def rounding(how: str) -> Callable[[Any], Any]:
        def rounded(value: Any) -> Any:
            if isinstance(value, Unknown):
                return value
            value = value.single() if isinstance(value, ArrayLike) else value
            machine.deciding(value)
            return value.rounded(how) if isinstance(value, SymInt) else getattr(math, how)(value)

        return rounded

    def product(values: Any, *, start: Any = 1) -> Any:
        return values if isinstance(values, Unknown) else reduce(multiply, items(values), start)

    def fold(function: Any, values: Any, *start: Any) -> Any:
        return reduce(lambda left, right: machine.call(function, [left, right], {}), items(values), *start)

    def tuple_type(name: str, fields: Any, *, defaults: Any = None, module: Any = None) -> Any:
        names = fields.replace(",", " ").split() if isinstance(fields, str) else items(fields)
        kind = TupleType(name, names, {})
        kind.assign("__defaults__", items(defaults or ()))

        def subclass(cls: Class) -> Any:
            cls.members[OBSTACLE] = "the tuple"
            return cls if len(cls.members) > 1 else kind

        kind.as_base = Class(machine, name, [], {REMAKE: subclass})
        return kind

    def abstract(name: str, kinds: Any, *methods: str) -> Type:
        """An instance is one if it has these methods."""

        def holds(value: Any) -> bool:
            is_tensor = isinstance(value, ArrayLike) and name in ("Iterable", "Sized", "Collection")
            return isinstance(value, kinds) or is_tensor or (bool(methods) and all(defines(value, m) for m in methods))

        return Type(name, nothing, holds)

    def getter(get: Callable[[Any, Any], Any]) -> Callable[..., Any]:
        return lambda *keys: lambda owner: tuple(get(owner, k) for k in keys) if keys[1:] else get(owner, keys[0])

    spaces = Class(machine, "namespace", [], {"__init__": Method(lambda space, /, **own: space.attributes.update(own))})
    spaces.assign(
        "__eq__",
        Method(lambda one, other: compare(machine, ast.Eq, one.attributes, getattr(other, "attributes", None))),
    )
    sized = (list, tuple, range, str, dict, set, frozenset, *VIEWS)
    kinds = [
        abstract("Sequence", list | tuple | range | str),
        abstract("Iterable", (*sized, Stream), "__iter__"),
        abstract("Sized", sized, "__len__"),
        abstract("Collection", sized, "__len__", "__iter__", "__contains__"),
        Type("Hashable", nothing, _is_hashable),
        Type("Callable", nothing, builtins["callable"]),
    ]
    exact = "sqrt log log2 log10 log1p exp sin cos tan tanh pow gcd isqrt isnan isinf fabs pi e inf"
    return {
        **{f"math.{how}": rounding(how) for how in ("floor", "ceil", "trunc")},
        **{f"math.{name}": getattr(math, name) for name in exact.split()},
        "math.isclose": lambda a, b, **limits: math.isclose(*(machine.deciding(float(n)) for n in (a, b)), **limits),
        "math.prod": product,
        **{f"{module}.{kind}": kind for module in ("collections.abc", "typing") for kind in kinds},
        **{f"typing.{name.title()}": builtins[name] for name in ("list", "tuple", "dict")},
        **{f"operator.{OPERATORS[sign].__name__}": partial(binary, machine, sign) for sign in _ARITHMETIC},
        "operator.itemgetter": getter(machine.subscript),
        "operator.attrgetter": getter(lambda owner, path: reduce(builtins["getattr"], path.split("."), owner)),
        "functools.partial": _partial_class(machine),
        **DECORATORS,
        "functools.reduce": fold,
        **{f"itertools.{name}": function for name, function in _iterators(machine).items()},
        **{f"collections.{name}": builtins.pop(name) for name in ("OrderedDict", "defaultdict")},
        "collections.namedtuple": tuple_type,
        "typing.NamedTuple": Class(machine, "NamedTuple", [], {REMAKE: tuple_class}),
        "enum.Enum": Class(machine, "Enum", [], {REMAKE: enumeration}),
        **dict.fromkeys(("enum.EnumMeta", "enum.EnumType"), Type("EnumType", nothing, _is_enumeration)),
        "enum.Flag": Class(machine, "Flag", [], {REMAKE: partial(_refuse_class, "the flags of")}),
        "copy.copy": _shallow_copy,
        "types.MethodType": partial,
        "functools.wraps": lambda wrapped: partial(_wrapping, wrapped),
        "inspect.signature": partial(_signature, machine),
        **{f"inspect.Parameter.{kind}": kind for kind in _KINDS},
        "inspect.getfullargspec": partial(_argument_names, machine),
        "torch.__version__": _RECENT,
        **dict.fromkeys(
            _VERSIONS.split(), lambda text: tuple(map(int, re.findall(r"\d{1,9}", text.partition("+")[0])))
        ),
        "inspect.isfunction": lambda value: value if isinstance(value, Unknown) else isinstance(value, Function),
        "inspect.isclass": lambda value: is_instance(value, builtins["type"]),
        "numbers.Integral": Type("Integral", nothing, lambda value: isinstance(value_of(value), int)),
        **dict.fromkeys(("numbers.Number", "numbers.Real"), abstract("Number", int | float | SymInt)),
        **{f"{module}.Mapping": builtins["dict"] for module in ("collections.abc", "typing")},
        **dict.fromkeys(("abc.ABC", "typing.Generic", "typing.Protocol"), Class(machine, "ABC", [], {})),
        "copy.deepcopy": lambda value: _deep_copy(machine, value, {}),
        "dataclasses.dataclass": dataclass,
        "dataclasses.field": Field,
        "dataclasses.replace": replaced,
        **dict.fromkeys(("types.SimpleNamespace", "argparse.Namespace"), spaces),
        "argparse.ArgumentParser": lambda *_, **__: _argument_parser(machine, spaces),
        "typing.cast": lambda kind, value: value,
        "typing.TYPE_CHECKING": False,
        "tqdm.tqdm": first,
    }


def _is_enumeration(value: Any) -> bool:
    return isinstance(value, Class) and BY_NAME in value.members


def _is_hashable(value: Any) -> bool:
    if isinstance(value, Instance):
        return defines(value, "__hash__") or not defines(value, "__eq__")
    return not (isinstance(value, list | dict | set) or getattr(value, "is_array", False))


def _refuse_class(what: str, cls: Class) -> None:
    raise CannotFollow(f"{what} {cls} are not followed.")


def _iterators(machine: Machine) -> dict[str, Any]:
    def walk(values: Any) -> Any:
        """With a look at the clock for each item, as the host may skip any number of them."""
        return machine.walk(Stream(machine.walk(values)))

    def accumulate(values: Any, func: Any = None, *, initial: Any = None) -> Any:
        step = partial(binary, machine, ast.Add) if func is None else lambda *pair: machine.call(func, [*pair], {})
        return itertools.accumulate(walk(values), step, initial=initial)

    def product(*sources: Any, repeat: int = 1) -> Any:
        return itertools.product(*binary(machine, ast.Mult, [*map(machine.items, sources)], repeat))

    def chained(sources: Any) -> Stream:
        return Stream(itertools.chain.from_iterable(map(walk, walk(sources))))

    functions: dict[str, Callable[..., Any]] = {
        "accumulate": accumulate,
        "product": product,
        "count": itertools.count,
        "repeat": itertools.repeat,
        "cycle": lambda values: itertools.cycle(walk(values)),
        "islice": lambda values, *bounds: itertools.islice(walk(values), *bounds),
        "pairwise": lambda values: itertools.pairwise(walk(values)),
        "zip_longest": lambda *sources, fillvalue=None: itertools.zip_longest(*map(walk, sources), fillvalue=fillvalue),
    }
    chain = Type("chain", lambda *sources: chained(sources), lambda _: False)
    chain.members["from_iterable"] = chained
    return {name: streamed(function) for name, function in functions.items()} | {"chain": chain}


def _partial_class(machine: Machine) -> Class:
    def initialise(curried: Instance, function: Any, /, *args: Any, **kwargs: Any) -> None:
        curried.attributes |= {"func": function, "args": args, "keywords": kwargs}

    def call(curried: Instance, /, *args: Any, **kwargs: Any) -> Any:
        held = curried.attributes
        return machine.call(held["func"], [*held["args"], *args], held["keywords"] | kwargs)

    return host_class(machine, "partial", [], __init__=initialise, __call__=call)


def _wrapping(wrapped: Any, wrapper: Any) -> Any:
    if isinstance(wrapped, Function) and isinstance(wrapper, Function):
        wrapper.name = wrapped.name
        wrapper.extras |= wrapped.extras | {"__wrapped__": wrapped, "__doc__": wrapped.attribute("__doc__")}
    return wrapper


def _signature(machine: Machine, function: Any) -> Any:
    if isinstance(function, Class) and function.parameters is not None:
        names: dict[str, Any] = {}
        for name in function.parameters:
            # Only a norm's bias must be given by name.
            kind = "KEYWORD_ONLY" if name == "bias" and "affine" in function.parameters else "POSITIONAL_OR_KEYWORD"
            names[name] = record(machine, name, {"name": name, "kind": kind})
        return record(machine, "signature", {"parameters": names})
    if isinstance(function, Class) and isinstance(start := function.find("__init__"), Function):
        signature = _signature(machine, start)
        signature.attributes["parameters"].pop(next(iter(start.positional), ""), None)
        return signature
    if not isinstance(function, Function):
        return Unknown(machine, "inspect.signature()")
    while isinstance(inner := function.extras.get("__wrapped__"), Function):
        machine.budget.tick()
        function = inner
    given, empty = function.node.args, machine.environment.resolve("inspect.Parameter.empty")
    groups = (given.posonlyargs, given.args, [given.vararg], given.kwonlyargs, [given.kwarg])
    kinds: dict[str, Any] = dict(zip(_KINDS, groups, strict=True))
    shared = {kind: kind for kind in kinds} | {"empty": empty}
    parameters = {}
    for kind, arguments in kinds.items():
        for name in (argument.arg for argument in arguments if argument):
            own = {"name": name, "kind": kind, "default": function.defaults.get(name, empty)}
            parameters[name] = record(machine, name, shared | own)
    return record(machine, "signature", {"parameters": parameters})


def _argument_names(machine: Machine, function: Any) -> Any:
    if not isinstance(function, Function):
        return Unknown(machine, "inspect.getfullargspec()")
    given, defaults = function.node.args, function.defaults
    keywords = function.parameters[len(function.positional) :]
    return named_tuple(
        args=list(function.positional),
        varargs=given.vararg and given.vararg.arg,
        varkw=given.kwarg and given.kwarg.arg,
        defaults=tuple(defaults[name] for name in function.positional if name in defaults) or None,
        kwonlyargs=keywords,
        kwonlydefaults={name: defaults[name] for name in keywords if name in defaults} or None,
        annotations=Unknown(machine, "annotations"),
    )


def _shallow_copy(value: Any) -> Any:
    if defines(value, "__copy__"):
        return value.special("__copy__")
    if getattr(value, "is_array", False):
        return value.copied({})
    twin = copy(value) if isinstance(value, list | dict | set | Instance) else value
    if isinstance(twin, Instance):
        if twin.state.get("is_sealed"):
            raise CannotFollow(f"a shallow copy of {twin} is not followed.")
        value.state.setdefault("shallow copies", [value]).append(twin)
        twin.attributes, twin.state = dict(twin.attributes), dict(twin.state)
        if (items := value.state.get("items")) is not None:
            twin.state["items"] = twin.attributes if items is value.attributes else dict(items)
    return twin


def _deep_copy(machine: Machine, value: Any, copies: dict[int, Any]) -> Any:
    machine.budget.allocate(1)
    if id(value) in copies:
        return copies[id(value)]
    twin: Any
    deep = partial(_deep_copy, machine, copies=copies)
    if isinstance(value, Instance) and BY_NAME not in value.cls.members:
        if any(defines(value, name) for name in ("__deepcopy__", "__getstate__", "__setstate__", "__reduce__")):
            raise CannotFollow(f"how {value} copies itself is not followed.")
        machine.budget.count_layer()
        twin = copies[id(value)] = copy(value)
        twin.attributes, twin.state = deep(value.attributes), deep(value.state)
        return twin
    if isinstance(value, ArrayLike):
        return copies.setdefault(id(value), value.copied(copies))
    if isinstance(value, dict | set) or type(value) is list:
        twin = copies[id(value)] = copy(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value) if type(value) is list else ():
            twin[key] = deep(item)
        return twin
    if type(value) is partial and isinstance(value.func, Method):
        return partial(value.func, *map(deep, value.args))  # A method goes with its instance.
    if not isinstance(value, tuple) or all(map(operator.is_, parts := [*map(deep, value)], value)):
        return value
    twin = type(value)(parts)
    if isinstance(value, NamedItems):
        vars(twin).update(vars(value))
    return twin


def _argument_parser(machine: Machine, spaces: Class) -> Instance:
    """Every option has its default, unless the program hands the parser a list of its own."""
    defaults: dict[str, Any] = {}
    declared: dict[str, tuple[str, dict[str, Any]]] = {}

    def add_argument(*flags: str, **settings: Any) -> None:
        name = settings.get("dest") or max(flags, key=lambda flag: flag.startswith("--")).lstrip("-").replace("-", "_")
        switch = {"store_true": False, "store_false": True}.get(settings.get("action", ""))
        value = settings.get("default", defaults.get(name, switch))
        if isinstance(value, str) and "type" in settings:
            value = settings["type"](value)
        if settings.get("required") or not (flags[0].startswith("-") or settings.get("nargs") == "?"):
            value = Unknown(machine, f"--{name}")
        # Of the options that share a name, the first gives its default.
        if all(name != other for other, _ in declared.values()):
            defaults[name] = value
        declared.update(dict.fromkeys(flags, (name, settings)))

    def parse(args: Any = None, namespace: Any = None) -> Instance:
        given = defaults | ({} if namespace is None else namespace.attributes)
        is_written = isinstance(args, list | tuple) and all(isinstance(word, str) for word in args)
        words = [
            p for word in (args if is_written else ()) for p in (word.split("=", 1) if word[:2] == "--" else [word])
        ]
        while words:
            name, settings = declared.get(words.pop(0), ("", {}))
            action = settings.get("action", "store")
            if action in ("store_true", "store_false"):
                given[name] = action == "store_true"
            elif name and words and action == "store" and "nargs" not in settings:
                given[name] = settings.get("type", str)(words.pop(0))
            else:
                given, words = {name: Unknown(machine, f"--{name}") for name in given}, []
        options: Instance = spaces() if namespace is None else namespace
        options.attributes |= given
        return options

    methods: dict[str, Any] = {
        "add_argument": add_argument,
        "set_defaults": lambda **values: defaults.update(values),
        "parse_args": parse,
        "parse_known_args": lambda *args, **kwargs: (parse(*args, **kwargs), []),
        **dict.fromkeys(("add_argument_group", "add_mutually_exclusive_group"), lambda *_, **__: parser),
    }
    parser: Instance = record(machine, "parser", methods)
    return parser
