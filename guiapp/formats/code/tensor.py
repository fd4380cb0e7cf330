"""What a program takes for a tensor, and the boundary between the program's values and the builder's."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from guiapp.core.sizes import Expr
from guiapp.formats.builder import arithmetic, constants, layers, scalars
from guiapp.formats.builder.aliases import starts_dense
from guiapp.formats.builder.constants import Sizes
from guiapp.formats.builder.scalars import Ratio
from guiapp.formats.builder.symbolic import SymInt, symbolic
from guiapp.formats.builder.tracer import Guess, Origin, Tracer
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, Value, labelled, weights_in
from guiapp.formats.code.python.budget import VIEWS, CannotFollow, Halt, OnlyAtRunTime, OverLimit, Raised
from guiapp.formats.code.python.machine import PROGRAM_ERRORS, Machine, as_halt
from guiapp.formats.code.python.numbers import as_python
from guiapp.formats.code.python.values import MISSING, ArrayLike, Instance, Stream, Unknown, named_tuple
from guiapp.formats.code.usual import USUAL_CLASSES, usual_value

_PLAIN = frozenset((int, float, bool, str, type(None)))
_IN_NUMPY: dict[str, Any] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "floor_div": np.floor_divide,
    "mod": np.mod,
}  # fmt: skip
_CLASSES = re.compile(r"class|label|categor|\by(_\w+)?\.shape", re.IGNORECASE)
_BATCH = re.compile(r"batch|^(bs|B|N)$", re.IGNORECASE)


class Boundary:
    """Calls the functions of a framework's table, which know nothing of the interpreter."""

    def __init__(
        self, machine: Machine, graph: Tracer, member: Callable[[Proxy, str], Any], elementwise: Callable[..., Any]
    ) -> None:
        """`member` gives a tensor's attributes. `elementwise(function, graph, *operands)` carries out its operators."""
        self.machine, self.graph, self.member, self.elementwise = machine, graph, member, elementwise
        self.is_applying: Callable[[], bool] = bool
        """Whether a layer is being applied."""
        self.array: type[Proxy] = Proxy
        """The class of NumPy's arrays."""
        self.shared: list[tuple[Any, Proxy, Value]] = []
        """The numbers of each array that a tensor shares its memory with, that tensor, and what it held at first."""
        self.overwritten: list[Any] = []
        """The numbers of each array with views that code outside the text has written into."""

    def unwrap(self, value: Any, unknowns: list[Unknown] | None = None) -> Any:
        """For a table. What the text does not give is guessed, or else left as it is and added to `unknowns`."""
        if isinstance(value, Proxy):
            return value.value
        if isinstance(value, SymInt):
            return value.formula
        if isinstance(value, list | tuple):
            if type(value) is tuple and _PLAIN.issuperset(map(type, value)):
                return value
            items = [item if type(item) in _PLAIN else self.unwrap(item, unknowns) for item in value]
            return items if isinstance(value, list) else Sizes(items) if type(value) is Sizes else tuple(items)
        if isinstance(value, dict):
            return {key: item if type(item) in _PLAIN else self.unwrap(item, unknowns) for key, item in value.items()}
        if isinstance(value, slice):
            return slice(*self.unwrap((value.start, value.stop, value.step), unknowns))
        if isinstance(value, (Stream, *VIEWS)):
            return self.unwrap(self.machine.items(value), unknowns)
        if isinstance(value, Unknown):
            value = self._guessed(value)
        if isinstance(value, Unknown) and unknowns is not None:
            unknowns.append(value)
        return as_python(value)

    def _guessed(self, unknown: Unknown) -> Any:
        what, usual = unknown.variable, usual_value(unknown.variable)
        if usual is MISSING:
            if not _CLASSES.search(unknown.path):
                return unknown
            what, usual = "the number of classes", USUAL_CLASSES
        self.graph.note(Guess(f"the text does not give {what}, so {usual} is a guess."))
        return usual

    def wrap(self, result: Any) -> Any:
        """For the program."""
        if isinstance(result, Value):
            return Proxy(self, result)
        if isinstance(result, Expr | Ratio):
            return symbolic(self.graph, result)
        if isinstance(result, list | tuple):
            items = [self.wrap(item) for item in result]
            if names := getattr(result, "_fields", None):
                return named_tuple(**dict(zip(names, items, strict=True)))
            return items if isinstance(result, list) else tuple(items)
        return {key: self.wrap(item) for key, item in result.items()} if isinstance(result, dict) else result

    def call(self, origin: Origin | str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """`function(graph, ...)`. A name stands for an operation of the module that is running."""
        graph = self.graph
        if isinstance(origin, str):
            origin = Origin(graph.origin.path, operator=origin)
        unknowns: list[Unknown] = []
        with graph.inside(origin):
            try:
                given, named = self.unwrap(args, unknowns), self.unwrap(kwargs, unknowns)
                return self.wrap(function(graph, *given, **named))
            except OverLimit:
                raise
            except (Halt, *PROGRAM_ERRORS) as error:
                inputs = [x.value for x in live_tensors((args, kwargs))]
                if type(error) is Unsupported and inputs:
                    return self.wrap(graph.opaque(inputs, None, params=None, reason=str(error) or None))
                if type(error) is TypeError and inputs and not unknowns and "unexpected keyword" not in str(error):
                    return self.wrap(
                        graph.opaque(inputs, None, params=None, reason="its arguments have a form that is not known")
                    )
                is_unknown = unknowns and isinstance(error, Rejected)
                halt = unknowns[0].absence() if is_unknown else as_halt(error, origin.operator)
                # A wrong input is the fault of the call, and anything else that of the layer's settings.
                halt.line = halt.line or (0 if isinstance(error, AttributeError) else origin.line or 0)
                raise halt from None

    def function(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """A table's function as the program calls it. Data that the text does not define stays unknown."""

        def call(*args: Any, **kwargs: Any) -> Any:
            if args and isinstance(args[0], Unknown) and not tensors_in((args, kwargs)):
                return args[0]
            return self.call(name, function, *args, **kwargs)

        return call

    def with_batch(self, x: Proxy, sizes: Sequence[Any]) -> Sequence[Any]:
        """The sizes of a reshape, the first of which may be a batch size that the text does not give."""
        if sizes and isinstance(sizes[0], Unknown) and _BATCH.search(sizes[0].path):
            self.graph.note(f"{sizes[0]} is not in the text, and is taken to be the batch size.")
            return [x.shape[0], *sizes[1:]]
        return sizes

    def input(self, shape: Sequence[Any], name: str = "input", dtype: str = "float32") -> Proxy:
        return Proxy(self, self.graph.input(shape, name, dtype))

    def constant(self, shape: Sequence[Any]) -> Any:
        """A tensor that does not depend on the input's values. It is no layer."""
        return self.call("tensor", constants.blank, shape)


def _operators(function: str) -> tuple[Callable[[Proxy, Any], Any], Callable[[Proxy, Any], Any]]:
    """An operator and its mirror image."""
    return lambda x, other: x.combined(function, x, other), lambda x, other: x.combined(function, other, x)


class Proxy(ArrayLike):
    """A handle on a value of the builder. The tracer knows what it holds after operations in place."""

    is_array = False
    """Whether it is NumPy's."""
    _extras: dict[str, Any] | None = None
    """The attributes that the program has set."""

    def __init__(self, boundary: Boundary, value: Value) -> None:
        self.boundary = boundary
        self._value = value

    def __repr__(self) -> str:
        return f"a tensor of shape {list(self.dims)}"

    @property
    def value(self) -> Value:
        return self.boundary.graph.current(self._value)

    @property
    def live(self) -> bool:
        """Whether it depends on the present input."""
        return isinstance(self.value, Node)

    @property
    def rank(self) -> int:
        return self.value.rank

    @property
    def dims(self) -> tuple[Any, ...]:
        return tuple(map(self.boundary.graph.resolve, self.value.dims))

    @property
    def shape(self) -> tuple[Any, ...]:
        graph = self.boundary.graph
        return Sizes([symbolic(graph, *pair) for pair in zip(self.value.sizes, self.dims, strict=True)])

    @property
    def has_numbers(self) -> bool:
        return getattr(self.value, "data", None) is not None

    def become(self, other: Proxy) -> Proxy:
        self._value = other._value
        return self

    def plain(self) -> Any:
        if not isinstance(value := self.value, Constant) or value.data is None:
            raise OnlyAtRunTime("this depends on the values in a tensor, and only shapes are followed.")
        self.boundary.machine.environment.rounds_float()  # Its numbers may have been made from a size as a float.
        return self.boundary.wrap(value.data.tolist())

    def single(self) -> Any:
        """Its one number, however many axes hold it."""
        number = self.plain()
        while isinstance(number, list) and len(number) == 1:
            number = number[0]
        if isinstance(number, list):
            raise Raised("ValueError", f"{self} is not a single number")
        return number

    def kind(self) -> Any:
        return self.boundary.machine.environment.resolve("torch.Tensor")

    def combined(self, function: str, *operands: Any) -> Any:
        apply = self.boundary.elementwise

        def combine(graph: Tracer, *given: Any) -> Any:
            result = apply(function, graph, *given)
            return in_floats(graph, function, result, given, result.dtype) if type(result) is Constant else result

        return self.boundary.call(function, combine, *operands)

    def attribute(self, name: str) -> Any:
        if name == "numpy":
            return lambda force=False: self.boundary.array(self.boundary, self.value)
        return self._extras[name] if self._extras and name in self._extras else self.boundary.member(self, name)

    def assign(self, name: str, value: Any) -> None:
        """Of a tensor's attributes, only `data` changes what it holds."""
        if name != "data":
            self._extras = (self._extras or {}) | {name: value}
            return
        if not isinstance(value, Proxy):
            raise CannotFollow("a tensor is given data that is not known.")
        new, holder = value.value, getattr(self.value, "holder", None)
        if holder is not None and not (value.live and self.boundary.machine.scopes):
            # A pass that fills a kernel from other parameters uses those too.
            sources = weights_in([new]) if self.boundary.is_applying() else {}
            new = Constant.parameter(value.dims, holder, new.dtype)
            new.weights = sources | new.weights
            new.is_dense = not isinstance(value.value, Constant) or starts_dense(value.value)
        self._value = new

    def copied(self, copies: dict[int, Any]) -> Proxy:
        if not isinstance(value := self.value, Constant):
            return Proxy(self.boundary, copy(value))
        holders = {old: copies.setdefault(id(old), object()) for old in value.weights}
        weights = {holders[old]: count for old, count in value.weights.items()}
        return Proxy(self.boundary, replace(value, weights=weights, holder=holders.get(value.holder)))

    def __bool__(self) -> bool:
        return bool(self.single())

    def __index__(self) -> int:
        return int(self.single())

    def __float__(self) -> float:
        return float(self.single())

    def __len__(self) -> int:
        return int(self.boundary.machine.subscript(self.shape, 0))

    def __iter__(self) -> Iterator[Any]:
        self.boundary.machine.budget.allocate(count := len(self))
        return (self[index] for index in range(count))

    def __getitem__(self, key: Any) -> Any:
        return self.boundary.call("indexing", constants.subscripted, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.boundary.call("assignment", constants.assigned, self, key, value)

    def meanwhile(self, result: Any, operand: Any) -> Any:
        graph = self.boundary.graph
        if (
            graph.runtime.id == "pytorch"
            and isinstance(operand, Proxy)
            and graph.aliases.overlap(self.value, operand.value)
        ):
            return self.boundary.call("assignment", Tracer.while_writing, self, result, [operand])
        return result

    def updated(self, result: Any) -> Any:
        """After `+=` and its like, which in PyTorch change the tensor itself."""
        if self.boundary.graph.runtime.id != "pytorch" or not isinstance(result, Proxy):
            return result
        self.boundary.call("assignment", Tracer.overwrite, self, result)
        return self

    def __neg__(self) -> Any:
        return self.boundary.call("neg", arithmetic.unary, "neg", self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self.boundary.call("abs", arithmetic.unary, "abs", self)

    def __invert__(self) -> Any:
        return self.boundary.call("not", arithmetic.unary, "not", self)

    def __matmul__(self, other: Proxy) -> Any:
        return self.boundary.call("matmul", lambda *given: labelled(layers.matmul(*given), "matmul"), self, other)

    __hash__ = ArrayLike.__hash__
    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("sub")
    __mul__, __rmul__ = _operators("mul")
    __truediv__, __rtruediv__ = _operators("div")
    __pow__, __rpow__ = _operators("pow")
    __floordiv__, __rfloordiv__ = _operators("floor_div")
    __mod__, __rmod__ = _operators("mod")
    __and__, __rand__ = _operators("and")
    __or__, __ror__ = _operators("or")
    __xor__, __rxor__ = _operators("xor")
    __lt__, __gt__ = _operators("less")[0], _operators("greater")[0]
    __le__, __ge__ = _operators("less_equal")[0], _operators("greater_equal")[0]

    def __eq__(self, other: object) -> Any:
        return other is not None and self.combined("equal", self, other)

    def __ne__(self, other: object) -> Any:
        return other is None or self.combined("not_equal", self, other)


def in_floats(graph: Tracer, function: str, result: Constant, operands: Sequence[Any], dtype: str) -> Constant:
    """Numbers in a constant round as its floats do, where the builder works in exact fractions."""
    if function not in _IN_NUMPY or "float" not in dtype or result.data is None:
        return result
    numbers = [each.data if isinstance(each, Constant) else np.array(each, dtype=object) for each in operands]
    if dtype not in ("float32", "float64") or any(each is None for each in numbers):
        return replace(result, data=None)

    def operation(*pair: Any) -> Any:
        if function in ("floor_div", "mod"):
            # No formula gives what floats make of these, so they hold only at the present sizes.
            pair = tuple(n.fixed() if isinstance(n := symbolic(graph, each), SymInt) else n for each in pair)
        if all(isinstance(n, int | float) for n in pair):
            return float(_IN_NUMPY[function](*np.array(pair, dtype)))
        left, right = (scalars.in_floats("mul", n, 1, dtype) if isinstance(n, float) else n for n in pair)
        return scalars.in_floats(function, left, right, dtype)

    try:
        with np.errstate(all="ignore"):
            return replace(result, data=np.array(np.frompyfunc(operation, 2, 1)(*numbers), dtype=object))
    except ArithmeticError:
        return replace(result, data=None)


def held_by(value: Any, depth: int = 4) -> list[Any]:
    """What nested containers hold."""
    if isinstance(value, Instance) and value.cls.fields and "statement" not in value.state:
        value = value.attributes  # A dataclass that is no layer.
    if isinstance(value, list | tuple | dict) and depth:
        items = [*(value.values() if isinstance(value, dict) else value)][: 8**depth]
        return [found for item in items for found in held_by(item, depth - 1)]
    return [value]


def tensors_in(value: Any) -> list[Proxy]:
    return [part for part in held_by(value) if isinstance(part, Proxy)]


def live_tensors(value: Any) -> list[Proxy]:
    return [tensor for tensor in tensors_in(value) if tensor.live]


def mapped(value: Any, change: Callable[[Proxy], Any]) -> Any:
    """The same structure, with each tensor changed."""
    if isinstance(value, list | tuple) and tensors_in(value):
        items = [mapped(item, change) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, dict) and tensors_in(value):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, Instance) and tensors_in(value):
        value = copy(value)
        value.attributes = mapped(value.attributes, change)
    return change(value) if isinstance(value, Proxy) else value
