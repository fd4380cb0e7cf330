"""Python's built-in names, as far as models use them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from guiapp.formats.builder.symbolic import SymInt, value_of
from guiapp.formats.code.python.budget import CannotFollow, Raised, is_plain
from guiapp.formats.code.python.data import attribute_of, binary, formatted, pairs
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
NO_ACCESS = "pasted code has no access to files, the network or other programs."


class ExceptionObject(Object):
    """An exception or its class."""

    def __init__(self, kind: str, message: str = "") -> None:
        self.kind = kind
        self.message = message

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
        self.as_base: Class | None = None
        """What a class that derives from it inherits."""

    def __repr__(self) -> str:
        return self.name

    def attribute(self, name: str) -> Any:
        if self.name == "object" and name in ("__init__", "__setattr__", "__getattribute__"):
            return lambda instance, *args: instance.cls.from_object(name)(instance, *args)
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


def is_instance(value: Any, kind: Any) -> Any:
    """True, False or an Unknown."""
    if isinstance(kind, tuple):
        answers = [is_instance(value, option) for option in kind]
        return any(each is True for each in answers) or next((each for each in answers if each is not False), False)
    if isinstance(kind, Unknown) and isinstance(value, Instance):
        return any(each.name == kind.path for each in value.cls.order)
    if isinstance(kind, Unknown):
        is_abstract = kind.path.startswith(("collections.", "typing.", "numbers.", "numpy.", "types."))
        return kind if isinstance(value, Unknown) or (is_abstract and value is not None) else False
    if isinstance(value, Unknown):
        return value
    if isinstance(kind, Class):
        return isinstance(value, Instance) and kind in value.cls.order
    return isinstance(kind, Type) and (kind.holds(value) or bool(kind.as_base and is_instance(value, kind.as_base)))


def extreme(kind: str, values: list[Any]) -> Any:
    def pick(best: Any, value: Any) -> Any:
        for one, other in ((best, value), (value, best)):
            if isinstance(one, Unknown):
                return one
            if isinstance(one, SymInt):
                return one.extreme(other, kind)
        return max(best, value) if kind == "max" else min(best, value)

    return reduce(pick, values)


def _refuse(name: str, *args: Any, **kwargs: Any) -> None:
    reason = NO_ACCESS if name in ("open", "__import__") else "only the code in the text is followed."
    raise CannotFollow(f"{name}() is not available: {reason}")


def _types(machine: Machine) -> dict[str, Type]:
    def whole(value: Any = 0, base: int | None = None) -> Any:
        if base is not None:
            return machine.budget.number(int(value, base))
        value = value.single() if isinstance(value, ArrayLike) else value
        machine.made_whole(value)
        return value.rounded("trunc") if isinstance(value, SymInt) else machine.budget.number(int(value))

    def make_set(values: Any = ()) -> set[Any]:
        machine.budget.weigh(members := machine.items(values))
        return set(members)

    def is_float(value: Any) -> bool:
        return isinstance(value_of(value), float)

    def of(kind: type) -> Callable[[Any], bool]:
        return lambda value: isinstance(value, kind)

    types = [
        Type("bool", bool, of(bool)),
        Type("int", whole, lambda v: isinstance(v, int) or (isinstance(v, SymInt) and v.is_whole())),
        Type("float", lambda value=0.0: value if isinstance(value, SymInt) else float(value), is_float),
        Type("str", lambda value="": formatted(machine.budget, value), of(str)),
        Type("list", lambda values=(): machine.items(values), of(list)),
        Type("tuple", lambda values=(): tuple(machine.items(values)), of(tuple)),
        Type("set", make_set, of(set)),
        Type("dict", lambda source=(), /, **more: pairs(machine, source) | more, of(dict)),
        Type("range", range, of(range)),
        Type("slice", slice, of(slice)),
        Type("object", Object, of(object)),
    ]
    return {kind.name: kind for kind in types}


def builtins_for(machine: Machine) -> dict[str, Any]:
    items, budget, types = machine.items, machine.budget, _types(machine)

    def type_of(value: Any) -> Any:
        if isinstance(value, Unknown):
            return value
        if isinstance(value, ArrayLike):
            return machine.environment.resolve("torch.Tensor")
        return value.cls if isinstance(value, Instance) else next(t for t in types.values() if t.holds(value))

    def get_attribute(owner: Any, name: str, default: Any = MISSING) -> Any:
        try:
            return attribute_of(machine, owner, name)
        except Raised as raised:
            if default is MISSING or raised.kind != "AttributeError":
                raise
            return default

    def has_attribute(owner: Any, name: str) -> Any:
        """Whether a library has a name is known only if there is a stand-in for it."""
        if is_plain(owner) and hasattr(owner, name):
            return True
        if isinstance(owner, Instance) and name in owner.attributes:
            return True
        found = get_attribute(owner, name, absent)
        is_open = isinstance(found, Unknown) and (not isinstance(owner, Instance) or owner.cls.is_foreign)
        return found if is_open else found is not absent

    def ordered(values: Any, key: Any = None, reverse: bool = False) -> list[Any]:
        entries = items(values)
        budget.weigh(keys := [machine.call(key, [entry], {}) for entry in entries] if key else entries)
        return [entries[index] for index in sorted(range(len(keys)), key=keys.__getitem__, reverse=bool(reverse))]

    def best(kind: str, *values: Any, key: Any = None, default: Any = MISSING) -> Any:
        entries = items(values[0]) if len(values) == 1 else list(values)
        if not entries and default is not MISSING:
            return default
        return ordered(entries, key, kind == "max")[0] if key else extreme(kind, entries)

    def rounded(value: Any, digits: int | None = None) -> Any:
        machine.made_whole(value)
        if isinstance(value, Unknown):
            return value
        if isinstance(value, SymInt):
            if digits is None:
                return value.rounded("round")
            value = value.fixed()
        return round(value) if digits is None else round(value, max(-20, min(digits, 20)))

    def take(iterator: list[Any], default: Any = MISSING) -> Any:
        if isinstance(iterator, Unknown):
            return iterator
        if isinstance(iterator, Stream):
            iterator.resume(not iterator)
        if not iterator and default is MISSING:
            raise Raised("StopIteration")
        return iterator.pop(0) if iterator else default

    def length(value: Any) -> Any:
        if isinstance(value, ArrayLike):
            return machine.subscript(value.attribute("shape"), 0)
        return value if isinstance(value, Unknown) else len(value)

    def zipped(*sources: Any, strict: bool = False) -> list[Any]:
        walks = [each.drained() if isinstance(each, Stream) else items(each) for each in sources]
        rows = Stream(zip(*walks, strict=strict))
        for source in sources:
            if isinstance(source, Stream) and not source:
                source.resume(True)
        return rows

    def watched(function: Callable[..., Any]) -> Callable[..., Stream]:
        return lambda *args, **kwargs: machine.watches.run(partial(function, *args, **kwargs))

    absent = Object()
    identities: dict[int, tuple[int, Any]] = {}
    functions: dict[str, Any] = {
        "__name__": "__main__",
        "abs": lambda value: value if isinstance(value, Unknown) else abs(value),
        "all": lambda values: all(items(values)),
        "any": lambda values: any(items(values)),
        "callable": lambda value: (
            value.cls.find("__call__") is not MISSING if isinstance(value, Instance) else callable(value)
        ),
        "dir": lambda owner: host_class(machine, "dir", [], __contains__=lambda _, name: has_attribute(owner, name))(),
        "delattr": lambda owner, name: owner.attribute("__delattr__")(name),
        "format": partial(formatted, budget),
        "frozenset": types["set"],
        "id": lambda value: identities.setdefault(id(value), (len(identities), value))[0],
        "chr": chr,
        "divmod": lambda a, b: (binary(budget, ast.FloorDiv, a, b), binary(budget, ast.Mod, a, b)),
        "enumerate": lambda values, start=0: Stream(enumerate(items(values), start)),
        "filter": lambda test, values: Stream(v for v in items(values) if machine.call(test or bool, [v], {})),
        "getattr": get_attribute,
        "hasattr": has_attribute,
        "isinstance": is_instance,
        "issubclass": lambda cls, kind: isinstance(cls, Class) and is_instance(Instance(cls), kind),
        "iter": lambda values: values if isinstance(values, Unknown | Stream) else Stream(items(values)),
        "len": length,
        "map": lambda function, *sources: Stream(machine.call(function, list(row), {}) for row in zipped(*sources)),
        "max": partial(best, "max"),
        "min": partial(best, "min"),
        "next": take,
        "ord": ord,
        "pow": partial(binary, budget, ast.Pow),
        "print": nothing,
        "repr": types["str"],
        "xrange": types["range"],
        "reversed": lambda values: Stream(items(values)[::-1]),
        "round": rounded,
        "setattr": machine.set_attribute,
        "sorted": ordered,
        "sum": lambda values, start=0: reduce(partial(binary, budget, ast.Add), items(values), start),
        "super": Super,
        "type": type_of,
        "vars": lambda owner: attribute_of(machine, owner, "__dict__"),
        "zip": zipped,
    }
    functions |= {name: watched(functions[name]) for name in ("enumerate", "filter", "map", "zip")}
    functions |= {name: partial(Decorated, name) for name in ("property", "staticmethod", "classmethod")}
    functions |= {name: partial(_refuse, name) for name in ("open", "__import__", "exec", "eval", "compile")}
    return functions | types | {name: ExceptionObject(name) for name in EXCEPTIONS}
