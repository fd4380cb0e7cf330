"""The class statement, and the kinds of class that the standard library builds: dataclasses, enums and named tuples."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from guiapp.formats.code.python.budget import CannotFollow, Raised
from guiapp.formats.code.python.builtins import ExceptionObject, Type
from guiapp.formats.code.python.data import attribute_of, compare
from guiapp.formats.code.python.scopes import Function, Scope
from guiapp.formats.code.python.values import (
    BY_NAME,
    MISSING,
    OBSTACLE,
    REMAKE,
    Class,
    Decorated,
    Instance,
    Method,
    NamedItems,
    Object,
    Unknown,
    defines,
    named_tuple,
)

if TYPE_CHECKING:
    from guiapp.formats.code.python.machine import Machine

_PLAIN_NEW = re.compile(r"(return|(\w+) =) (super\(\)|object)\.__new__\(cls[\w*, ]*\)(?(2); return \2)")
_ORDERINGS = {"__lt__": ast.Lt, "__le__": ast.LtE, "__gt__": ast.Gt, "__ge__": ast.GtE}


def make_class(machine: Machine, node: ast.ClassDef, scope: Scope) -> Any:
    given = [machine.evaluate(base, scope) for base in node.bases]
    keywords = {str(each.arg): machine.evaluate(each.value, scope) for each in node.keywords}
    body = Scope(scope.enclosing)
    body.methods = []
    machine.run(node.body, body)
    machine.budget.line = node.lineno
    members = body.names
    cls = Class(machine, node.name, [_base(machine, each, members) for each in given if str(each) != "object"], members)
    cls.doc = ast.get_docstring(node, clean=False)
    for each in node.body:
        if isinstance(each, ast.AnnAssign) and isinstance(each.target, ast.Name):
            cls.annotations[each.target.id] = ast.unparse(each.annotation)
    machine.budget.allocate(len(cls.order) + len(cls.fields))
    # A wrapper from outside the class stands where its method would.
    for function in (*body.methods, *members.values()):
        if isinstance(function, Function) and function.owner is None:
            function.owner = cls
    for name, member in list(members.items()):
        if name in ("__new__", "__getattribute__", "__del__") and not _only_makes(member):
            members[OBSTACLE] = f"the {name}"
        elif name in ("__init_subclass__", "__class_getitem__") and isinstance(member, Function):
            members[name] = Decorated("classmethod", member)
        elif defines(member, "__set_name__"):
            member.special("__set_name__", cls, name)
    maker = keywords.pop("metaclass", None)
    if isinstance(maker, Class) and any(
        isinstance(m, Function | Decorated) for c in maker.order for m in c.members.values()
    ):
        raise CannotFollow(f"the metaclass of {cls} is not followed.")
    cls.settle()
    if isinstance(hook := cls.find("__init_subclass__", after=cls), Decorated):
        hook.function(cls, **keywords)
    return cls if (remake := cls.find(REMAKE)) is MISSING else remake(cls)


def _only_makes(member: Any) -> bool:
    """Whether it is a `__new__` that does no more than the inherited one."""
    if not (isinstance(member, Function) and isinstance(member.node, ast.FunctionDef)):
        return False
    body = "; ".join(map(ast.unparse, member.node.body[ast.get_docstring(member.node) is not None :]))
    return bool(_PLAIN_NEW.fullmatch(body))


def _base(machine: Machine, base: Any, members: dict[str, Any]) -> Class:
    if isinstance(base, Unknown):
        return machine.environment.stand_in_base(base, members)
    if isinstance(base, Type) and base.as_base:
        return base.as_base
    if isinstance(base, ExceptionObject):
        start = Method(lambda error, *args: error.assign("args", args))
        return Class(machine, base.kind, [], {"__init__": start})
    if isinstance(base, Class):
        return base
    # Its instances would be numbers, strings, lists or tensors.
    is_abstract = not isinstance(base, Type) or base.is_abstract
    stand_in = Class(machine, str(base), [], {} if is_abstract else {OBSTACLE: f"the base {base}"})
    stand_in.is_foreign = True
    return stand_in


class Field(Object):
    """`dataclasses.field`. Its other options bear on nothing that is followed."""

    def __init__(
        self,
        *,
        default: Any = MISSING,
        default_factory: Any = None,
        init: Any = True,
        compare: Any = True,
        kw_only: Any = None,
        **_: Any,
    ) -> None:
        self.default, self.factory, self.init, self.compare, self.kw_only = (
            default,
            default_factory,
            init,
            compare,
            kw_only,
        )
        self.is_passing = False
        """Whether it is an `InitVar`, which only goes on to `__post_init__`."""


def dataclass(
    cls: Any = None, /, *, init: Any = True, eq: Any = True, order: Any = False, kw_only: Any = False, **others: Any
) -> Any:
    if cls is None:
        return partial(dataclass, init=init, eq=eq, order=order, kw_only=kw_only, **others)
    for name, annotation in cls.annotations.items():
        kw_only = kw_only or annotation.endswith("KW_ONLY")
        if "ClassVar" not in annotation and not annotation.endswith("KW_ONLY"):
            field = cls.fields[name] = given if isinstance(given := cls.find(name), Field) else Field(default=given)
            field.kw_only, field.is_passing = (
                kw_only if field.kw_only is None else field.kw_only,
                "InitVar" in annotation,
            )
            if given is field:
                del cls.members[name]
                cls.members |= {} if field.default is MISSING else {name: field.default}

    def key(instance: Instance) -> tuple[Any, ...]:
        return tuple(instance.attribute(name) for name, f in cls.fields.items() if f.compare and not f.is_passing)

    def relation(sign: type[ast.AST], left: Instance, right: Any) -> Any:
        is_alike = isinstance(right, Instance) and right.cls is left.cls
        return compare(cls.machine, sign, key(left), key(right)) if is_alike else NotImplemented

    made: dict[str, Callable[..., Any]] = {"__init__": partial(_initialise, cls, others.get("frozen"))} if init else {}
    made |= {"__eq__": partial(relation, ast.Eq)} if eq else {}
    made |= {name: partial(relation, sign) for name, sign in _ORDERINGS.items() if order}
    if (eq and others.get("frozen")) or others.get("unsafe_hash"):
        made["__hash__"] = lambda instance: cls.machine.builtins["hash"](key(instance))
    if others.get("frozen"):
        made["__setattr__"] = partial(_set_frozen, cls)
    for name in made.keys() - cls.members.keys():
        cls.assign(name, Method(made[name]))
    return cls


def _set_frozen(cls: Class, instance: Instance, name: str, value: Any) -> None:
    if instance.cls is cls or name in cls.fields:
        raise Raised("AttributeError", f"cannot assign to field '{name}'")
    instance.store(name, value)


def _initialise(cls: Class, is_frozen: Any, instance: Instance, /, *args: Any, **kwargs: Any) -> None:
    taken = [name for name, field in cls.fields.items() if field.init]
    given = dict(zip((name for name in taken if not cls.fields[name].kw_only), args, strict=False))
    if not cls.is_foreign and (len(given) < len(args) or any(name in given or name not in taken for name in kwargs)):
        raise Raised("TypeError", f"{cls}() is given an argument that it does not take")
    given |= kwargs
    for name, field in cls.fields.items():
        if name not in given:
            given[name] = field.default if field.factory is None else field.factory()
        if given[name] is MISSING and field.init:
            raise Raised("TypeError", f"{cls}() is not given its argument '{name}'")
    passing = [given.pop(name) for name, field in cls.fields.items() if field.is_passing]
    for name, value in given.items():
        if value is not MISSING:
            (instance.store if is_frozen else instance.assign)(name, value)
    if defines(instance, "__post_init__"):
        instance.special("__post_init__", *passing)


def replaced(instance: Any, /, **changes: Any) -> Any:
    """`dataclasses.replace`."""
    if isinstance(instance, Unknown):
        return instance
    kept = {name: instance.attribute(name) for name, f in instance.cls.fields.items() if f.init and name not in changes}
    return instance.cls(**kept | changes)


class TupleType(Type):
    def __init__(self, name: str, names: list[str], defaults: dict[str, Any]) -> None:
        super().__init__(name, self._make, lambda value: getattr(value, "maker", None) is self, True)
        self.names, self.defaults = names, defaults

    def _make(self, /, *args: Any, **kwargs: Any) -> NamedItems:
        given = dict(zip(self.names, args, strict=False))
        if len(given) < len(args) or any(name in given or name not in self.names for name in kwargs):
            raise Raised("TypeError", f"{self}() is given an argument that it does not take")
        given = self.defaults | given | kwargs
        made = named_tuple(**{key: given[key] for key in self.names})
        made.maker = self
        return made

    def attribute(self, name: str) -> Any:
        # Older code sets `__new__.__defaults__`.
        return self if name == "__new__" else tuple(self.names) if name == "_fields" else super().attribute(name)

    def assign(self, name: str, value: Any) -> None:
        if name == "__defaults__":
            self.defaults = dict(zip(self.names[::-1], value[::-1], strict=False))
        else:
            super().assign(name, value)


def tuple_class(cls: Class) -> TupleType:
    if any(name.startswith("__") and isinstance(member, Function) for name, member in cls.members.items()):
        raise CannotFollow(f"the special methods of the named tuple {cls} are not followed.")
    return TupleType(cls.name, [*cls.annotations], cls.members)


def enumeration(cls: Class) -> Class:
    if isinstance(cls.find("__init__"), Function) or cls.find("_generate_next_value_") is not MISSING:
        raise CannotFollow(f"how {cls} makes its members is not followed.")
    own: dict[str, Callable[..., Any]] = {"__str__": lambda member: f"{cls}.{member.attributes['name']}"}
    # With `int` or `str` as another base, a member equals its value.
    if cls.find(OBSTACLE) is not MISSING:
        own = {
            "__hash__": lambda member: hash(member.attributes["value"]),
            "__eq__": lambda member, other: member.attributes["value"] == other,
            "__getattr__": lambda member, name: attribute_of(cls.machine, member.attributes["value"], name),
        }
    members: dict[str, Instance] = {}
    written = {k: v for k, v in cls.members.items() if not (isinstance(v, Method | Decorated) or k[0] == k[-1] == "_")}
    for name, function in own.items():
        cls.members.setdefault(name, Method(function))
    cls.settle()
    for name, value in written.items():
        values = [member.attributes["value"] for member in members.values()]
        if isinstance(value, Unknown) and value.path == "enum.auto()":
            value = max((each for each in values if isinstance(each, int)), default=0) + 1
        members[name] = [*members.values()][values.index(value)] if value in values else cls.instances(cls)
        members[name].attributes = {"name": name, "value": value} | members[name].attributes
    cls.members |= members | {BY_NAME: members, "__members__": members}
    return cls
