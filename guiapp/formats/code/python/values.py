"""What a pasted program can hold besides plain data.

A program reaches an attribute only through `Object.attribute`, never through the host's `getattr`, so it has no way
from one of these objects to the host's own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from guiapp.formats.code.python.budget import CannotFollow, Halt, NotKnown, OnlyAtRunTime, Raised

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine

MISSING: Any = object()
# Tells which scopes and instances are older than a generator.
CLOCK = count(1)
# The member of a base class, such as Enum, that reworks each class made from it. No program can spell it.
REMAKE = "remake a subclass"
# The member of an enumeration that holds the others.
BY_NAME = "members by name"


class Object:
    def attribute(self, name: str) -> Any:
        raise CannotFollow(f"the attribute {name} of {self} is not followed.")

    def assign(self, name: str, value: Any) -> None:
        raise CannotFollow(f"setting {name} of {self} is not followed.")

    def __repr__(self) -> str:
        return type(self).__name__.lower()


class Unknown(Object):
    """Something that the text does not define, such as a data set. It does no harm until a result depends on it."""

    def __init__(self, machine: Machine, path: str, variable: str = "") -> None:
        self.machine = machine
        self.path = path[-200:]
        self.variable = variable
        """The name that the program has given it, which may tell what it is."""
        self.line = machine.budget.line

    def __repr__(self) -> str:
        return self.path

    def attribute(self, name: str) -> Any:
        return self.machine.environment.resolve(f"{self.path}.{name}")

    def assign(self, name: str, value: Any) -> None:
        self.machine.environment.replace(f"{self.path}.{name}", value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.machine.environment.call_unknown(self, args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self.attribute(key) if isinstance(key, str) and key.isidentifier() else self

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def named(self, variable: str) -> Unknown:
        return Unknown(self.machine, self.path, variable)

    def absence(self) -> NotKnown:
        kind = OnlyAtRunTime if self.path.startswith(("torch.", "numpy.", "random.")) else NotKnown
        return kind(f"this depends on {self.path.removesuffix('()')}, whose value the text does not give.")

    def needed(self, *_: Any) -> Any:
        raise self.absence()

    __bool__ = __iter__ = __index__ = __float__ = __len__ = __delitem__ = __neg__ = __abs__ = needed
    # The program's own operators never get here, only those of the stand-ins.
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = needed
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __lt__ = __le__ = __gt__ = __ge__ = needed
    # For the stand-ins that take it for a tensor.
    shape = sizes = rank = dims = live = property(needed)


class ArrayLike(Object):
    """A stand-in that may know its numbers."""

    def plain(self) -> Any:
        raise NotImplementedError

    def single(self) -> Any:
        raise NotImplementedError

    def updated(self, result: Any) -> Any:
        """What a name holds after an operator such as `+=` has given `result`."""
        raise NotImplementedError

    def copied(self, copies: dict[int, Any]) -> Any:
        """For `copy.deepcopy`, whose copies so far are given by the originals' ids."""
        raise NotImplementedError

    def each(self, change: Callable[[Any], Any]) -> Any:
        raise NotImplementedError


class Method(Object):
    """A host function that stands in a class, and so takes the instance first."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


class Decorated(Object):
    """A property, static method or class method."""

    def __init__(self, kind: str, function: Any) -> None:
        self.kind = kind
        self.function = function
        self.setter: Any = None

    def attribute(self, name: str) -> Any:
        return self._with_setter if name == "setter" else super().attribute(name)

    def _with_setter(self, setter: Any) -> Decorated:
        self.setter = setter
        return self


def defines(member: Any, name: str) -> bool:
    """Whether it is an instance with this special method, as a descriptor is."""
    return type(member) is Instance and member.cls.find(name) is not MISSING


def bound(member: Any, instance: Instance | None, owner: Class) -> Any:
    if isinstance(member, Method):
        return member if instance is None else partial(member, instance)
    if not isinstance(member, Decorated):
        return member.special("__get__", instance, owner) if defines(member, "__get__") else member
    if member.kind == "property":
        return member if instance is None else member.function(instance)
    return partial(member.function, owner) if member.kind == "classmethod" else member.function


class Class(Object):
    def __init__(self, machine: Machine, name: str, bases: list[Class], members: dict[str, Any]) -> None:
        self.machine = machine
        self.name = name
        self.members = members
        # Keeping the last mention of each class gives Python's order for the hierarchies that models have.
        inherited = [ancestor for base in bases for ancestor in base.order]
        self.order: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        self.is_foreign: bool = any(base.is_foreign for base in bases)
        """Whether it may have members that are not known, as it derives from a class that is not in the text."""
        self.has_descriptors: bool = any(base.has_descriptors for base in bases) or any(
            defines(member, "__set__") for member in members.values()
        )
        self.is_hosted = False
        """Whether it stands in for a library's class."""
        self.fields: list[str] = [name for base in bases for name in base.fields]
        """The annotated names, of which a dataclass makes its arguments."""

    def __repr__(self) -> str:
        return self.name

    def find(self, name: str, after: Class | None = None) -> Any:
        for owner in self.order[self.order.index(after) + 1 :] if after else self.order:
            if name in owner.members:
                return owner.members[name]
        return MISSING

    def attribute(self, name: str) -> Any:
        if name in ("__name__", "__qualname__"):
            return self.name
        member = self.find(name)
        if member is MISSING:
            return self.from_object(name)
        return bound(member, None, self)

    def from_object(self, name: str) -> Any:
        """What every class inherits."""
        if name not in _OF_OBJECT:
            raise self.lacks(name)
        return _OF_OBJECT[name]

    def lacks(self, name: str) -> Halt:
        """Only of a class that is wholly in the text is it known what it does not have."""
        if name.startswith("__") or any(each.is_hosted for each in self.order) or self.is_foreign:
            return CannotFollow(f"the attribute {name} of {self} is not followed.")
        return Raised("AttributeError", f"{self} has no attribute '{name}'")

    def assign(self, name: str, value: Any) -> None:
        self.members[name] = value
        self.has_descriptors |= defines(value, "__set__")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.find("__new__") is not MISSING:
            raise CannotFollow(f"the __new__ of {self} is not followed.")
        if BY_NAME in self.members:
            for member in self.members[BY_NAME].values():
                if member is args[0] or member.attributes["value"] == args[0]:
                    return member
            raise Raised("ValueError", f"{args[0]} is not a valid {self}")
        instance = Instance(self)
        with self.machine.environment.constructing(instance):
            if (initialise := self.find("__init__")) is not MISSING:
                initialise(instance, *args, **kwargs)
        return instance


class Instance(Object):
    def __init__(self, cls: Class) -> None:
        self.cls = cls
        self.born = next(CLOCK)
        self.attributes: dict[str, Any] = {}
        self.line = cls.machine.budget.line
        self.state: dict[str, Any] = {}
        """What a framework's stand-in keeps about it, out of the program's reach."""

    def __repr__(self) -> str:
        return self.cls.name

    def attribute(self, name: str) -> Any:
        if name in self.attributes:
            if self.cls.has_descriptors and defines(member := self.cls.find(name), "__set__"):
                return bound(member, self, self.cls) if defines(member, "__get__") else self.attributes[name]
            return self.attributes[name]
        if (member := self.cls.find(name)) is not MISSING:
            return bound(member, self, self.cls)
        if name in ("__class__", "__dict__"):
            return self.cls if name == "__class__" else self.attributes
        if name not in _OF_OBJECT and (fallback := self.cls.find("__getattr__")) is not MISSING:
            return fallback(self, name)
        return partial(self.cls.from_object(name), self)

    def assign(self, name: str, value: Any) -> None:
        if (own := self.cls.find("__setattr__")) is MISSING:
            self.store(name, value)
        else:
            own(self, name, value)

    def store(self, name: str, value: Any) -> None:
        if isinstance(member := self.cls.find(name), Decorated) and member.setter:
            member.setter(self, value)
        elif defines(member, "__set__"):
            member.special("__set__", self, value)
        elif name == "__class__" and isinstance(value, Class):
            self.cls = value
        elif name in ("__class__", "__dict__"):
            raise CannotFollow(f"setting {name} is not followed.")
        else:
            self.attributes[name] = value

    def special(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if (member := self.cls.find(name)) is MISSING:
            if self.cls.is_foreign:
                raise CannotFollow(f"the {name} of {self} is not in the text.")
            raise Raised("TypeError", f"{self} has no {name}")
        return member(self, *args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.special("__call__", *args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self.special("__getitem__", key)

    def __delitem__(self, key: Any) -> None:
        self.special("__delitem__", key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.special("__setitem__", key, value)

    def __iter__(self) -> Iterator[Any]:
        if self.cls.find("__iter__") is MISSING and self.cls.find("__getitem__") is not MISSING:
            return iter([self[index] for index in self.cls.machine.items(range(len(self)))])
        return iter(self.cls.machine.items(self.special("__iter__")))

    def __len__(self) -> Any:
        return self.special("__len__")

    def __bool__(self) -> bool:
        if self.cls.find("__bool__") is not MISSING:
            return bool(self.special("__bool__"))
        return self.cls.find("__len__") is MISSING or len(self) > 0


class Super(Object):
    def __init__(self, owner: Any, instance: Any) -> None:
        if not (isinstance(instance, Instance) and owner in instance.cls.order):
            if not (isinstance(instance, Instance) and isinstance(owner, Class)):
                raise CannotFollow("this use of super() is not followed.")
            raise Raised("TypeError", f"super() is given {owner}, which is not the class of self")
        self.owner = owner
        self.instance = instance

    def attribute(self, name: str) -> Any:
        member = self.instance.cls.find(name, after=self.owner)
        if member is MISSING:
            return partial(self.instance.cls.from_object(name), self.instance)
        return bound(member, self.instance, self.instance.cls)


def nothing(*args: Any, **kwargs: Any) -> None:
    pass


_OF_OBJECT: dict[str, Callable[..., Any]] = {
    "__init__": nothing,
    "__setattr__": Instance.store,
    "__getattribute__": Instance.attribute,
    "__delattr__": lambda instance, name: instance.attributes.pop(name),
}


def first(value: Any, /, *args: Any, **kwargs: Any) -> Any:
    return value


def host_class(machine: Machine, name: str, bases: list[Class], **members: Any) -> Class:
    """A class whose methods are host functions. Programs can subclass it."""
    wrapped = {k: Method(v) if callable(v) and not isinstance(v, Object) else v for k, v in members.items()}
    cls = Class(machine, name, bases, wrapped)
    cls.is_hosted = True
    return cls


def record(machine: Machine, name: str, attributes: dict[str, Any]) -> Instance:
    instance = Instance(host_class(machine, name, []))
    instance.attributes = attributes
    return instance


class Stream(list[Any]):
    """An iterator. Its items are worked out at once, and used up from the front."""

    is_spent = False
    """Whether a loop has taken the last of its items."""
    resume: Callable[[bool], None] = staticmethod(nothing)
    """Told whenever items are asked for, and whether that ends it."""

    def drained(self) -> Iterator[Any]:
        while self:
            self.resume(False)
            self.is_spent = len(self) == 1
            yield self.pop(0)
        self.resume(True)


def streamed(function: Callable[..., Iterable[Any]]) -> Callable[..., Stream]:
    """For a stand-in whose original gives an iterator."""
    return lambda *args, **kwargs: Stream(function(*args, **kwargs))


class View(list[Any]):
    """The keys, values or items of a mapping, as they are whenever they are read."""

    def __init__(self, current: Callable[[], Iterable[Any]]) -> None:
        super().__init__(current())
        self._current = current

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._current()))

    def __len__(self) -> int:
        return len(list(self._current()))


class NamedItems(tuple[Any, ...]):
    """A tuple whose items also have names."""

    names: tuple[str, ...] = ()


def named_tuple(**items: Any) -> NamedItems:
    result = NamedItems(items.values())
    result.names = tuple(items)
    return result
