"""Python's built-in names, as far as models use them."""

from __future__ import annotations

import ast
import builtins
import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from guiapp.formats.builder.symbolic import SymInt, value_of
from guiapp.formats.code.python.budget import CannotFollow, Raised, is_plain
from guiapp.formats.code.python.data import attribute_of, binary, pairs, refuse_unknown
from guiapp.formats.code.python.numbers import as_numpy, is_numpy
from guiapp.formats.code.python.scopes import Function
from guiapp.formats.code.python.strings import formatted
from guiapp.formats.code.python.values import (
    MISSING,
    ArrayLike,
    Class,
    Decorated,
    Instance,
    Object,
    Stream,
    Super,
    Unknown,
    UnknownText,
    View,
    defines,
    host_class,
    nothing,
)

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine

EXCEPTIONS = {
    name: tuple(each.__name__ for each in cls.__mro__)
    for name, cls in vars(builtins).items()
    if isinstance(cls, type) and issubclass(cls, BaseException)
}
# The libraries' types that plain data may have, and the libraries whose other types it never has.
_ABSTRACT = re.compile(r"(collections|typing|numbers|numpy|types)\.|.*(abc|six)")
_CONCRETE = re.compile(r"(torch\w*|keras|tensorflow|timm|PIL|pathlib|enum)\.")
NO_ACCESS = "pasted code has no access to files, the network or other programs."


class ExceptionObject(Object):
    """An exception or its class."""

    def __init__(self, kind: str, message: str = "") -> None:
        self.kind = kind
        self.message = message

    def __repr__(self) -> str:
        return self.kind

    def __call__(self, *args: Any) -> ExceptionObject:
        return ExceptionObject(self.kind, " ".join(map(str, args)))


class Type(Object):
    """A type that is no `Class`: how to make one, and how to tell one."""

    def __init__(
        self, name: str, make: Callable[..., Any], holds: Callable[[Any], bool], takes_unknown: bool = False
    ) -> None:
        self.takes_unknown = takes_unknown
        self.name = name
        self.make = make
        self.holds = holds
        self.is_abstract = make is nothing
        self.members: dict[str, Any] = {}
        self.as_base: Class | None = None
        """What a class that derives from it inherits."""

    def __repr__(self) -> str:
        return self.name

    def attribute(self, name: str) -> Any:
        if self.name == "object" and name in ("__init__", "__setattr__", "__getattribute__"):
            return lambda instance, *args: instance.cls.from_object(name)(instance, *args)
        if name in self.members:
            return self.members[name]
        if self.as_base and (member := self.as_base.find(name)) is not MISSING:
            return member
        return self.name if name == "__name__" else super().attribute(name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (
            args[0] if args and isinstance(args[0], Unknown) and not self.takes_unknown else self.make(*args, **kwargs)
        )

    def assign(self, name: str, value: Any) -> None:
        if name not in ("__annotations__", "__doc__"):
            super().assign(name, value)

    def __getitem__(self, parameters: Any) -> Type:
        return self

    def __or__(self, other: Any) -> tuple[Any, ...]:
        return self, other

    __ror__ = __or__


def is_instance(value: Any, kind: Any) -> Any:
    """True, False or an Unknown."""
    if isinstance(kind, tuple):
        answers = [is_instance(value, option) for option in kind]
        return any(each is True for each in answers) or next((each for each in answers if each is not False), False)
    if kind is None:
        return value is None  # As in `int | None`.
    if isinstance(kind, Unknown):
        if isinstance(value, Instance) and any(each.name == kind.path for each in value.cls.order):
            return True
        if kind.path in ("numpy.ndarray", "numpy.generic") and isinstance(value, ArrayLike):
            return kind.path == "numpy.ndarray" and getattr(value, "is_array", False)
        is_abstract = _ABSTRACT.match(kind.path) or (is_plain(value_of(value)) and not _CONCRETE.match(kind.path))
        is_open = is_abstract and value is not None and not (kind.path == "numpy.ndarray" and is_plain(value))
        return kind if isinstance(value, Unknown | Class | Type) or is_open else False
    if isinstance(value, Unknown):
        return value
    if isinstance(kind, Class):
        return isinstance(value, Instance) and kind in value.cls.order
    if isinstance(kind, ExceptionObject):
        names = [each.name for each in value.cls.order] if isinstance(value, Instance) else [getattr(value, "kind", "")]
        return any(kind.kind in EXCEPTIONS.get(name, ()) for name in names)
    if not isinstance(kind, Type):
        raise CannotFollow("isinstance with this as its type is not followed.")
    if isinstance(value, Instance) and any(each.name == kind.name and each.is_foreign for each in value.cls.order):
        return True
    return kind.holds(value) or bool(kind.as_base and is_instance(value, kind.as_base))


def extreme(kind: str, values: list[Any]) -> Any:
    def pick(best: Any, value: Any) -> Any:
        for one, other in ((best, value), (value, best)):
            if isinstance(one, Unknown):
                return one
            if isinstance(one, SymInt) and isinstance(other, int | float | SymInt):
                return one.extreme(other, kind)
        return max(best, value) if kind == "max" else min(best, value)

    best = reduce(pick, values)
    return as_numpy(best) if any(is_numpy(each) and value_of(each) == value_of(best) for each in values) else best


def _refuse(name: str, *args: Any, **kwargs: Any) -> None:
    reason = NO_ACCESS if name == "open" else "only the code in the text is followed."
    raise CannotFollow(f"{name}() is not available: {reason}")


def _types(machine: Machine) -> dict[str, Type]:
    def whole(value: Any = 0, base: int | None = None) -> Any:
        if base is not None:
            return machine.budget.number(int(value, base))
        value = value.single() if isinstance(value, ArrayLike) else value
        value = value.special("__int__") if defines(value, "__int__") else value
        machine.deciding(value)
        return value.rounded("trunc") if isinstance(value, SymInt) else machine.budget.number(int(value))

    def members(values: Any) -> list[Any]:
        machine.budget.weigh(listed := machine.items(values))
        refuse_unknown(listed)
        return listed

    def mapping(kind: Callable[..., Any]) -> Callable[..., Any]:
        return lambda source=(), /, **more: kind(pairs(machine, source) | more)

    def with_default(factory: Any = None, source: Any = (), /, **more: Any) -> Any:
        make = None if factory is None else lambda: machine.call(factory, [], {})
        return defaultdict(make, pairs(machine, source) | more)

    def type_of(value: Any) -> Any:
        if isinstance(value, ArrayLike):
            return value.kind()
        if isinstance(value, Instance) or getattr(value, "maker", None):
            return value.cls if isinstance(value, Instance) else value.maker
        is_named = isinstance(value, Class | Type | SymInt) or (is_plain(value) and type(value).__name__ in named)
        if is_numpy(value) or not is_named:
            return Unknown(machine, "types.type()")
        return named["type"] if isinstance(value, Class | Type) else named[type(value_of(value)).__name__]

    def is_int(value: Any) -> bool:
        return isinstance(value_of(value), int) and not is_numpy(value)

    def is_float(value: Any) -> bool:
        return isinstance(value_of(value), float)

    def of(kind: type) -> Callable[[Any], bool]:
        return lambda value: isinstance(value, kind)

    types = [
        Type("bool", lambda value=False: bool(machine.deciding(value)), of(bool)),
        Type("int", whole, is_int),
        Type("float", lambda value=0.0: value.as_float() if isinstance(value, SymInt) else float(value), is_float),
        Type("str", lambda value="": formatted(machine, value, "", "s"), of(str)),
        Type("list", lambda values=(): machine.items(values), lambda v: isinstance(v, list) and type(v) is not View),
        Type("tuple", lambda values=(): tuple(machine.items(values)), of(tuple)),
        Type("set", lambda values=(): set(members(values)), of(set)),
        Type("frozenset", lambda values=(): frozenset(members(values)), of(frozenset)),
        Type("dict", mapping(dict), of(dict)),
        Type("OrderedDict", mapping(OrderedDict), of(OrderedDict)),
        Type("defaultdict", with_default, of(defaultdict)),
        Type("bytes", partial(_refuse, "bytes"), lambda value: False),
        Type("NoneType", nothing, of(type(None))),
        Type("type", type_of, lambda value: isinstance(value, Class | Type)),
        Type("range", range, of(range)),
        Type("slice", slice, of(slice)),
        Type("object", Object, of(object)),
    ]
    named = {kind.name: kind for kind in types}
    named["dict"].members["fromkeys"] = lambda keys, value=None: dict.fromkeys(members(keys), value)
    return named


def builtins_for(machine: Machine) -> dict[str, Any]:
    items, walk, budget, types = machine.items, machine.walk, machine.budget, _types(machine)

    def get_attribute(owner: Any, name: Any, default: Any = MISSING) -> Any:
        if isinstance(name, Unknown):
            return Unknown(machine, "getattr()")
        if default is MISSING:
            return attribute_of(machine, owner, name)
        found = machine.unless("AttributeError", lambda: attribute_of(machine, owner, name))
        return default if found is MISSING else found

    def delete_attribute(owner: Any, name: str) -> None:
        if isinstance(owner, Class):
            del owner.members[name]
        elif not isinstance(owner, Unknown):
            attribute_of(machine, owner, "__delattr__")(name)

    def is_subclass(cls: Any, kind: Any) -> Any:
        if isinstance(cls, Class):
            return is_instance(Instance(cls), kind)
        return cls if isinstance(cls, Unknown) else cls is kind or Unknown(machine, "issubclass()")

    def hashed(value: Any) -> Any:
        budget.weigh(value)
        refuse_unknown(value)
        return hash(value)

    def has_attribute(owner: Any, name: str) -> Any:
        """Whether a library has a name is known only if there is a stand-in for it."""
        if is_plain(owner) and isinstance(name, str) and (hasattr(owner, name) or name.startswith("__")):
            return hasattr(owner, name)
        if isinstance(owner, Instance) and name in owner.attributes:
            return True
        found = get_attribute(owner, name, absent)
        is_open = isinstance(found, Unknown) and (not isinstance(owner, Instance) or owner.cls.is_foreign)
        return found if is_open else found is not absent

    def ordered(values: Any, key: Any = None, reverse: bool = False) -> list[Any]:
        entries = items(values)
        budget.weigh(keys := [machine.call(key, [entry], {}) for entry in entries] if key else entries)
        refuse_unknown([*map(machine.deciding, keys)])
        return [entries[index] for index in sorted(range(len(keys)), key=keys.__getitem__, reverse=bool(reverse))]

    def best(kind: str, *values: Any, key: Any = None, default: Any = MISSING) -> Any:
        entries = items(values[0]) if len(values) == 1 else list(values)
        if not entries and default is not MISSING:
            return default
        return ordered(entries, key, kind == "max")[0] if key else extreme(kind, entries)

    def rounded(value: Any, digits: int | None = None) -> Any:
        machine.deciding(value)
        if isinstance(value, Unknown):
            return value
        if isinstance(value, SymInt):
            if digits is None:
                return value.rounded("round")
            value = value.fixed()
        return round(value) if digits is None else round(value, max(-400, min(digits, 400)))

    def take(iterator: Any, default: Any = MISSING) -> Any:
        if isinstance(iterator, Unknown):
            return iterator
        if isinstance(iterator, Stream):
            item = next(walk(iterator), MISSING)
        else:
            item = machine.unless("StopIteration", lambda: iterator.special("__next__"))
        if item is MISSING and default is MISSING:
            raise Raised("StopIteration")
        return default if item is MISSING else item

    def length(value: Any) -> Any:
        if isinstance(value, ArrayLike):
            return machine.subscript(value.attribute("shape"), 0)
        if isinstance(value, Instance):
            return value.special("__len__")
        return value if isinstance(value, Unknown) else len(items(value) if isinstance(value, Class) else value)

    def backwards(values: Any) -> Any:
        if defines(values, "__reversed__"):
            return values.special("__reversed__")
        if isinstance(values, Instance) and isinstance(values.cls.find("__getitem__"), Function):
            return Stream(values[index] for index in reversed(range(len(values))))
        return Stream(reversed(values if type(values) in (list, range) else items(values)))

    def mapped(function: Any, *sources: Any) -> Stream:
        return Stream(machine.call(function, list(row), {}) for row in zip(*map(walk, sources), strict=False))

    def kept(test: Any, values: Any) -> Stream:
        return Stream(v for v in walk(Stream(walk(values))) if machine.call(bool if test is None else test, [v], {}))

    def names_of(owner: Any) -> Any:
        cls = host_class(machine, "dir", [], __contains__=lambda _, name: has_attribute(owner, name))
        cls.is_foreign = True
        return cls()

    def absolute(value: Any) -> Any:
        if isinstance(value, Instance):
            return value.special("__abs__")
        return value if isinstance(value, Unknown) else as_numpy(abs(value)) if is_numpy(value) else abs(value)

    def is_callable(value: Any) -> Any:
        if isinstance(value, Unknown):
            return not isinstance(value, UnknownText) and (bool(_CONCRETE.match(value.path)) or value)
        return value.cls.find("__call__") is not MISSING if isinstance(value, Instance) else callable(value)

    absent = Object()
    identities: dict[int, tuple[int, Any]] = {}
    functions: dict[str, Any] = {
        "__name__": "__main__",
        "abs": absolute,
        "NotImplemented": NotImplemented,
        "Ellipsis": ...,
        "hash": hashed,
        "all": lambda values: all(walk(Stream(walk(values)))),
        "any": lambda values: any(walk(Stream(walk(values)))),
        "callable": is_callable,
        "dir": names_of,
        "delattr": delete_attribute,
        "format": lambda value, specification="": formatted(machine, value, specification),
        "id": lambda value: identities.setdefault(id(value), (len(identities), value))[0],
        "chr": chr,
        "divmod": lambda a, b: (binary(machine, ast.FloorDiv, a, b), binary(machine, ast.Mod, a, b)),
        "enumerate": lambda values, start=0: Stream(enumerate(walk(values), start)),
        "filter": kept,
        "getattr": get_attribute,
        "hasattr": has_attribute,
        "isinstance": is_instance,
        "issubclass": is_subclass,
        "iter": lambda values: values if isinstance(values, Unknown | Stream) else Stream(walk(values)),
        "len": length,
        "map": mapped,
        "max": partial(best, "max"),
        "min": partial(best, "min"),
        "next": take,
        "ord": ord,
        "pow": partial(binary, machine, ast.Pow),
        "print": nothing,
        "repr": lambda value: formatted(machine, value, "", "r"),
        "xrange": types["range"],
        "reversed": backwards,
        "round": rounded,
        "setattr": machine.set_attribute,
        "sorted": ordered,
        "sum": lambda values, start=0: reduce(partial(binary, machine, ast.Add), items(values), start),
        "super": Super,
        "vars": lambda owner: attribute_of(machine, owner, "__dict__"),
        "zip": lambda *sources, strict=False: Stream(zip(*map(walk, sources), strict=strict)),
    }
    functions |= {name: partial(Decorated, name) for name in ("property", "staticmethod", "classmethod")}
    functions |= {name: partial(_refuse, name) for name in ("open", "exec", "eval", "compile")}
    return functions | types | {name: ExceptionObject(name) for name in EXCEPTIONS}
