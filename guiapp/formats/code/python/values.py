"""What a pasted program can hold besides plain data.

A program reaches an attribute only through `Object.attribute`, never through the host's `getattr`, so it has no way
from one of these objects to the host's own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from guiapp.formats.code.python.budget import CannotFollow, Halt, NotKnown, OnlyAtRunTime, Raised

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine

MISSING: Any = object()
# The member of a base class, such as Enum, that reworks each class made from it. No program can spell it.
REMAKE = "remake a subclass"
# The member of an enumeration that holds the others.
BY_NAME = "members by name"
# The member of a class that says what keeps its instances from being followed.
OBSTACLE = "what is not followed"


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
        self.machine.outside_steps += 1
        for given in (*args, *kwargs.values()):
            if isinstance(given, Stream):
                given.items = iter(self.needed, None)  # How many items the call takes is not known.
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


class UnknownText(Unknown):
    """A string that shows something whose text in Python is not known. It still serves as a message or a label."""

    def __init__(self, machine: Machine, text: str) -> None:
        super().__init__(machine, "the text of an object()")
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def named(self, variable: str) -> Unknown:
        return self


class ArrayLike(Object):
    """A stand-in that may know its numbers."""

    def plain(self) -> Any:
        raise NotImplementedError

    def single(self) -> Any:
        raise NotImplementedError

    def meanwhile(self, result: Any, operand: Any) -> Any:
        """What an operator such as `+=` makes of `result`, as it writes while it reads the `operand`."""
        return result

    def updated(self, result: Any) -> Any:
        """What a name holds after an operator such as `+=` has given `result`."""
        raise NotImplementedError

    def copied(self, copies: dict[int, Any]) -> Any:
        """For `copy.deepcopy`, whose copies so far are given by the originals' ids."""
        raise NotImplementedError

    def kind(self) -> Any:
        """What `type` gives."""
        raise NotImplementedError


class Method(Object):
    """A host function that stands in a class, and so takes the instance first."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


class Decorated(Object):
    """A property, static method or class method."""

    def __init__(self, kind: str, function: Any, setter: Any = None) -> None:
        self.kind = kind
        self.function = function
        self.setter = setter

    def attribute(self, name: str) -> Any:
        if name == "setter":
            return partial(Decorated, self.kind, self.function)
        return self.function if name in ("fget", "__func__") else super().attribute(name)


def defines(member: Any, name: str) -> bool:
    """Whether it is an instance with this special method, as a descriptor is."""
    return isinstance(member, Instance) and member.cls.find(name) is not MISSING


def _is_written(member: Any) -> bool:
    """Whether it is a function of the program."""
    return hasattr(member, "node")


def _is_property(member: Any) -> bool:
    return type(member) is Decorated and member.kind == "property" and _is_written(member.function)


def bound(member: Any, instance: Instance | None, owner: Class) -> Any:
    if isinstance(member, Method):
        return member if instance is None else partial(member, instance)
    if not isinstance(member, Decorated):
        return member.special("__get__", instance, owner) if defines(member, "__get__") else member
    if member.kind.endswith("property"):
        return member if instance is None else member.function(instance)
    return partial(member.function, owner) if member.kind == "classmethod" else member.function


def _linearised(bases: list[Class]) -> list[Class]:
    """Python's order of ancestors: each before its own bases, and those in the order in which they are written."""
    if len(bases) < 2:
        return bases[0].order if bases else []
    lines, order = [*(base.order for base in bases), bases], []
    while lines:
        # Stand-ins do not always derive from each other as their originals do, so a conflict is no error.
        head = next((line[0] for line in lines if not any(line[0] in other[1:] for other in lines)), lines[0][0])
        order.append(head)
        lines = [rest for line in lines if (rest := [each for each in line if each is not head])]
    return order


class Class(Object):
    def __init__(self, machine: Machine, name: str, bases: list[Class], members: dict[str, Any]) -> None:
        self.machine = machine
        self.name = name
        self.members = members
        self.order: list[Class] = [self, *_linearised(bases)]
        self.is_foreign: bool = any(base.is_foreign for base in bases)
        """Whether it may have members that are not known, as it derives from a class that is not in the text."""
        self.has_descriptors: bool = any(base.has_descriptors for base in bases) or any(
            _is_property(member) or defines(member, "__set__") for member in members.values()
        )
        self.is_hosted = False
        """Whether it stands in for a library's class."""
        self.doc: str | None = None
        self.parameters: dict[str, Any] | None = None
        """Those of a stand-in's constructor, if they are all known."""
        self.annotations: dict[str, str] = {}
        """Of its own body, as text."""
        self.fields: dict[str, Any] = {name: v for cls in self.order[:0:-1] for name, v in cls.fields.items()}
        """Those of a dataclass."""
        self.instances: type[Instance] = Instance

    def __repr__(self) -> str:
        return self.name

    def find(self, name: str, after: Class | None = None) -> Any:
        for owner in self.order[self.order.index(after) + 1 :] if after else self.order:
            if name in owner.members:
                return owner.members[name]
        return MISSING

    def attribute(self, name: str) -> Any:
        if name in ("__name__", "__qualname__"):
            return self.members.get(name, self.name)
        if name == "__doc__" and not self.is_hosted:
            return self.members.get(name, self.doc)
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
        self.has_descriptors |= _is_property(value) or defines(value, "__set__")
        self.settle()

    def settle(self) -> None:
        """Choose what its instances are. A framework's tables tell its layers apart by identity."""
        compares = any(self.find(name) is not MISSING for name in ("__eq__", "__lt__", "__gt__"))
        is_layer = any(
            each.is_hosted and ("forward" in each.members or "__call__" in each.members) for each in self.order
        )
        self.instances = Comparable if compares and not is_layer else Instance

    def __iter__(self) -> Iterator[Any]:
        if BY_NAME not in self.members:
            raise CannotFollow(f"a loop over {self} is not followed.")
        return iter(dict.fromkeys(self.members[BY_NAME].values()))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if BY_NAME in self.members:
            for member in self.members[BY_NAME].values():
                if member is args[0] or member.attributes["value"] == args[0]:
                    return member
            if isinstance(args[0], Unknown) or "_missing_" in self.members:
                return Unknown(self.machine, f"{self}()")
            raise Raised("ValueError", f"{args[0]} is not a valid {self}")
        if (obstacle := self.find(OBSTACLE)) is not MISSING:
            raise CannotFollow(f"{obstacle} of {self} is not followed.")
        instance = self.instances(self)
        with self.machine.environment.constructing(instance):
            if (initialise := self.find("__init__")) is not MISSING:
                initialise(instance, *args, **kwargs)
            elif (args or kwargs) and not (self.is_foreign or any(each.is_hosted for each in self.order)):
                raise Raised("TypeError", f"{self}() takes no arguments")
        return instance


class Instance(Object):
    def __init__(self, cls: Class) -> None:
        self.cls = cls
        self.attributes: dict[str, Any] = {}
        self.line = cls.machine.budget.line
        self.state: dict[str, Any] = {}
        """What a framework's stand-in keeps about it, out of the program's reach."""

    def __repr__(self) -> str:
        return self.cls.name

    def attribute(self, name: str, falls_back: bool = True) -> Any:
        if self.cls.has_descriptors and _is_property(member := self.cls.find(name)):
            fallback = self.cls.find("__getattr__")
            if not (name in self.attributes or _is_written(fallback)):
                return member.function(self)
            if (value := self.cls.machine.unless("AttributeError", partial(member.function, self))) is not MISSING:
                return value
            if name in self.attributes:
                raise CannotFollow(f"{name} is both a property and an attribute of {self}, which is not followed.")
            return fallback(self, name)
        if name in self.attributes:
            if self.cls.has_descriptors and defines(member := self.cls.find(name), "__set__"):
                return bound(member, self, self.cls) if defines(member, "__get__") else self.attributes[name]
            return self.attributes[name]
        if (member := self.cls.find(name)) is not MISSING:
            value = bound(member, self, self.cls)
            if type(member) is Decorated and member.kind == "cached_property":
                self.attributes[name] = value
            return value
        if name in ("__class__", "__dict__"):
            return self.cls if name == "__class__" else self.attributes
        if name == "__doc__":
            return self.cls.attribute(name)
        fallback = MISSING if name in _OF_OBJECT else self.cls.find("__getattr__")
        if fallback is not MISSING and (falls_back or not _is_written(fallback)):
            return fallback(self, name)
        return partial(self.cls.from_object(name), self)

    def assign(self, name: str, value: Any) -> None:
        if (own := self.cls.find("__setattr__")) is MISSING:
            self.store(name, value)
        else:
            own(self, name, value)

    def store(self, name: str, value: Any) -> None:
        if (member := self.cls.find(name)) is MISSING and name not in ("__class__", "__dict__"):
            self.attributes[name] = value
        elif isinstance(member, Decorated) and member.setter:
            member.setter(self, value)
        elif isinstance(member, Decorated) and member.kind == "property" and type(value) in (int, float, str):
            raise Raised("AttributeError", f"the property '{name}' of {self} has no setter")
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
        if isinstance(member, Method):
            return member(self, *args, **kwargs)
        return bound(member, self, self.cls)(*args, **kwargs)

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
            return self._until("IndexError", partial(_at_next, self, count()))
        source = self.special("__iter__")
        if defines(source, "__next__"):
            return self._until("StopIteration", partial(source.special, "__next__"))
        return self.cls.machine.walk(source)

    def _until(self, kind: str, step: Callable[[], Any]) -> Iterator[Any]:
        while (item := self.cls.machine.unless(kind, step)) is not MISSING:
            yield item

    def __len__(self) -> Any:
        return self.special("__len__")

    def __bool__(self) -> bool:
        if self.cls.find("__bool__") is not MISSING:
            return bool(self.special("__bool__"))
        return self.cls.find("__len__") is MISSING or len(self) > 0


def _at_next(sequence: Instance, indices: Iterator[int]) -> Any:
    return sequence[next(indices)]


def _relation(name: str) -> Callable[[Instance, Any], Any]:
    return lambda left, right: left.special(name, right) if defines(left, name) else NotImplemented


class Comparable(Instance):
    """An instance whose class says how it compares, so that the host's lists, dictionaries and sorting ask it."""

    __eq__, __lt__, __le__, __gt__, __ge__ = map(_relation, ("__eq__", "__lt__", "__le__", "__gt__", "__ge__"))

    def __ne__(self, other: object) -> Any:
        if defines(self, "__ne__"):
            return self.special("__ne__", other)
        return equal if (equal := self.__eq__(other)) is NotImplemented else not equal

    def __hash__(self) -> int:
        return operator.index(self.special("__hash__")) if callable(self.cls.find("__hash__")) else id(self)


class Super(Object):
    def __init__(self, owner: Any, instance: Any) -> None:
        self.cls = instance.cls if isinstance(instance, Instance) else instance
        if not (isinstance(self.cls, Class) and isinstance(owner, Class)):
            raise CannotFollow("this use of super() is not followed.")
        if owner not in self.cls.order:
            raise Raised("TypeError", f"super() is given {owner}, which is not the class of self")
        self.owner = owner
        self.instance = instance

    def attribute(self, name: str) -> Any:
        member = self.cls.find(name, after=self.owner)
        if member is MISSING:
            return partial(self.cls.from_object(name), self.instance)
        return bound(member, None if self.instance is self.cls else self.instance, self.cls)


def nothing(*args: Any, **kwargs: Any) -> None:
    pass


_OF_OBJECT: dict[str, Callable[..., Any]] = {
    "__init__": nothing,
    "__init_subclass__": nothing,
    "__setattr__": Instance.store,
    "__getattribute__": lambda instance, name: instance.attribute(name, falls_back=False),
    "__delattr__": lambda instance, name: instance.attributes.pop(name),
}


def first(value: Any, /, *args: Any, **kwargs: Any) -> Any:
    return value


def host_class(machine: Machine, name: str, bases: list[Class], **members: Any) -> Class:
    """A class whose methods are host functions. Programs can subclass it."""
    wrapped = {k: Method(v) if callable(v) and not isinstance(v, Object) else v for k, v in members.items()}
    cls = Class(machine, name, bases, wrapped)
    cls.is_hosted = True
    if "__eq__" in members or any(base.instances is Comparable for base in bases):
        cls.settle()
    return cls


def record(machine: Machine, name: str, attributes: dict[str, Any]) -> Instance:
    instance = Instance(host_class(machine, name, []))
    instance.attributes = attributes
    return instance


class Stream(Object):
    """An iterator."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.items = iter(items)
        self.used_in: int | None = None
        """The pass over the model that has taken items from it."""

    def __iter__(self) -> Iterator[Any]:
        # It may have no end, and only `Machine.walk` keeps to the limits.
        raise CannotFollow("an iterator is not followed here.")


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

    def __contains__(self, item: object) -> bool:
        return item in list(self)


class NamedItems(tuple[Any, ...]):
    """A tuple whose items also have names."""

    names: tuple[str, ...] = ()
    maker: Any = None
    """Its type, if the program has made that."""


def named_tuple(**items: Any) -> NamedItems:
    result = NamedItems(items.values())
    result.names = tuple(items)
    return result
