"""NumPy's arrays. NumPy itself works out small ones, and of the others only the shape is followed."""

from __future__ import annotations

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guiapp.formats.builder import arithmetic, shapes
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.constants import arange, blank, listed, literal, spaced
from guiapp.formats.builder.symbolic import SymInt, value_of
from guiapp.formats.builder.values import Constant, Value
from guiapp.formats.code.python.budget import CannotFollow
from guiapp.formats.code.python.builtins import Type, extreme
from guiapp.formats.code.python.data import binary, unknown_in
from guiapp.formats.code.python.numbers import as_numpy, as_python, is_numpy
from guiapp.formats.code.python.values import MISSING, Unknown
from guiapp.formats.code.tensor import Boundary, Proxy, in_floats, live_tensors

_MOST_NUMBERS = 1024
_DTYPE = re.compile(r"u?int(8|16|32|64)?|float(16|32|64)?|bool_?|double")
_OPERATORS = {
    "add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power", "floor_div": "floor_divide",
    "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor",
}  # fmt: skip
_METHODS = (
    "sum prod max min mean std var argmax argmin cumsum cumprod any all round clip repeat reshape ravel squeeze "
    "transpose swapaxes argsort nonzero dot take copy sort astype"
)
# What these make of a size mostly scales values, which changes no shape.
_SCALING = ("sqrt", "log", "log2", "log10", "exp")
_OF_EACH = "floor ceil trunc rint round abs absolute sign sqrt square exp log log2 log10 sin cos tanh"
# A write into what these give reaches their argument.
_VIEWS = (
    "split array_split hsplit vsplit dsplit flip fliplr flipud rot90 moveaxis rollaxis expand_dims atleast_1d "
    "atleast_2d atleast_3d asanyarray ascontiguousarray trim_zeros real"
)
_FUNCTIONS = (
    f"{_METHODS} {_OF_EACH} {_VIEWS} concatenate stack hstack vstack around power add subtract multiply divide "
    "floor_divide mod maximum minimum gcd lcm amax amin median unique roll append tile where array_equal "
    "count_nonzero isclose allclose"
)


class _NoNumbers(Exception):
    """NumPy cannot be asked: an argument is too large, or its values are not known."""


def unless_unknown(make: Callable[[Builder, Any], Any], graph: Builder, data: Any) -> Any:
    """Example data whose sizes or numbers the text does not give is itself unknown."""
    items = data if isinstance(data, list | tuple) else [data]
    unknown = [item for item in items if isinstance(item, Unknown)]
    return unknown[0] if unknown else make(graph, data)


def from_data(graph: Builder, data: Any, *_: Any, **__: Any) -> Any:
    return unless_unknown(literal, graph, data)


def _array(graph: Builder, data: Any, dtype: Any = None) -> Any:
    array = from_data(graph, data)
    if not isinstance(array, Value):
        return array
    if dtype is None:
        is_written = array is not data and array.dtype == "float32" and getattr(array, "data", None) is not None
        return replace(array, dtype="float64") if is_written and isinstance(array, Constant) else array
    return arithmetic.cast(graph, array, _dtype(dtype).name)


def filled(graph: Builder, shape: Any = (), *_: Any, size: Any = None, **__: Any) -> Any:
    return unless_unknown(blank, graph, shape if size is None else size)


def without_zeros(graph: Builder, *args: Any, **kwargs: Any) -> Any:
    if isinstance(result := filled(graph, *args, **kwargs), Constant):
        result.is_dense = True
    return result


# For arrays whose numbers are not known, or are formulas of sizes.
NUMPY: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("array", "asarray"), _array),
    **dict.fromkeys(("zeros", "empty", "full"), filled),
    **dict.fromkeys(("ones", "random.random", "random.random_sample"), without_zeros),
    **dict.fromkeys(("random.rand", "random.randn"), lambda graph, *sizes: without_zeros(graph, sizes)),
    **dict.fromkeys(
        ("random.randint", "random.normal", "random.uniform"),
        lambda graph, low=0, high=1, size=(), **_: filled(graph, size),
    ),
    "eye": lambda graph, n, m=None, *_, **named: blank(graph, [n, m or named.get("M") or n]),
    "identity": lambda graph, n, dtype=None: blank(graph, [n, n]),
    "linspace": lambda graph, start, stop, num=50: spaced(graph, start, stop, num),
    "arange": lambda graph, start, stop=None, step=1, dtype=None: arange(graph, start, stop, step),
    "stack": lambda graph, arrays, axis=0: shapes.stack(graph, arrays, axis),
    "expand_dims": lambda graph, a, axis: shapes.unsqueeze(graph, a, listed([axis])),
    "reshape": lambda graph, a, shape: shapes.reshape(graph, a, listed([shape])),
    "transpose": lambda graph, a, axes=None: shapes.permute(graph, a, axes or [*range(a.rank)][::-1]),
    "ravel": lambda graph, a: shapes.reshape(graph, a, [-1]),
    "squeeze": lambda graph, a, axis=None: shapes.squeeze(graph, a, None if axis is None else listed([axis])),
    "astype": _array,
}
_MAKERS = ("zeros", "ones", "full", "eye", "identity", "linspace", "arange")


def _dtype(given: Any) -> np.dtype[Any]:
    if not _DTYPE.fullmatch(str(given)):
        raise CannotFollow(f"NumPy's element type {given} is not followed.")
    return np.dtype(str(given))


class Array(Proxy):
    is_array = True

    def __init__(self, boundary: Boundary, value: Value, numbers: NDArray[Any] | None = None) -> None:
        """`numbers` take the place of `value`. They share memory with those of its views."""
        super().__init__(boundary, value)
        self._numbers = numbers
        self.shares_memory = False

    @property
    def numbers(self) -> NDArray[Any] | None:
        if any(tensor.value is not first for tensor, first in self._tensors()):
            raise CannotFollow("a write into memory that an array shares with a tensor is not followed.")
        if self._numbers is not None and any(np.may_share_memory(n, self._numbers) for n in self.boundary.overwritten):
            raise CannotFollow("values that are not known are written into an array with a view.")
        return self._numbers

    def _tensors(self) -> list[tuple[Proxy, Value]]:
        """Those that share its memory, each with what it held at first."""
        shared = self.boundary.shared if self._numbers is not None else []
        return [(tensor, first) for numbers, tensor, first in shared if np.may_share_memory(numbers, self._numbers)]

    @property
    def value(self) -> Value:
        if self.numbers is None:
            return super().value
        data = self.numbers.astype(object) if np.isfinite(self.numbers).all() else None
        return Constant(self.numbers.shape, self.numbers.dtype.name, data, is_dense=bool(self.numbers.all()))

    def kind(self) -> Any:
        return self.boundary.machine.environment.resolve("numpy.ndarray")

    def attribute(self, name: str) -> Any:
        call = partial(_call, self.boundary)
        match name:
            case "shape" | "ndim" | "dtype" | "size":
                own = {"ndim": self.rank, "dtype": self.value.dtype, "size": math.prod(self.shape)}
                return own.get(name, self.shape)
            case "T":
                return call("transpose", self)
            case "tolist" | "item":
                return self.plain if name == "tolist" else lambda: call("reshape", self, ()).plain()
            case "copy" | "flatten":
                return lambda: (self if name == "copy" else call("ravel", self)).copied({})
            case "reshape" | "transpose":
                return lambda *sizes: call(name, self, sizes[0] if len(sizes) == 1 else sizes or None)
            case "sort":
                return lambda: self.__setitem__(..., call("sort", self))
        if name in _METHODS.split():
            return partial(call, name, self)
        if name in ("fill", "resize", "put", "partition", "flat", "view"):
            raise CannotFollow(f"the {name} of a NumPy array is not followed.")
        return lambda *args, **kwargs: Unknown(self.boundary.machine, f"numpy.ndarray.{name}")(self, *args, **kwargs)

    def assign(self, name: str, value: Any) -> None:
        raise CannotFollow(f"setting the {name} of a NumPy array is not followed.")

    def copied(self, copies: dict[int, Any]) -> Any:
        numbers = None if self.numbers is None else self.numbers.copy()
        return Array(self.boundary, super().copied(copies).value, numbers)

    def combined(self, function: str, *operands: Any) -> Any:
        self.boundary.machine.budget.weigh(operands)
        if any(type(each) is Proxy for each in operands):
            return super().combined(function, *operands)
        if not _has_formulas(operands) or function not in ("add", "sub", "mul", "div"):
            try:
                return _computed(self.boundary, getattr(np, _OPERATORS.get(function, function)), operands, {})
            except _NoNumbers:
                pass
        is_narrow = all(each.value.dtype == "float32" for each in operands if isinstance(each, Proxy))
        dtype = "float32" if is_narrow else "float64"

        def combine(graph: Any, *given: Any) -> Any:
            given = tuple(literal(graph, each) if isinstance(each, list | tuple) else each for each in given)
            result = self.boundary.elementwise(function, graph, *given)
            if type(result) is Constant and "float" in result.dtype:
                return replace(in_floats(graph, function, result, given, dtype), dtype=dtype)
            return result

        return _as_array(self.boundary.call(function, combine, *operands))

    def updated(self, result: Any) -> Any:
        self[...] = result
        return self

    def overwritten(self) -> None:
        """By numbers that are not known."""
        if self._numbers is not None and self.shares_memory:
            self.boundary.overwritten.append(self._numbers)
        with suppress(CannotFollow):  # Whatever reads it then is refused.
            self[...] = self.boundary.constant(self.shape)

    def __getitem__(self, key: Any) -> Any:
        if self.numbers is not None:
            try:
                return _computed(self.boundary, operator.getitem, (self, key), {})
            except _NoNumbers:
                return Unknown(self.boundary.machine, "numpy.ndarray.__getitem__()")
        part = _as_array(super().__getitem__(key))
        return as_numpy(part.plain()) if isinstance(part, Array) and part.has_numbers and not part.rank else part

    def __setitem__(self, key: Any, value: Any) -> None:
        for tensor, _ in self._tensors():
            tensor[...] = self.boundary.constant(tensor.shape)  # Neither's numbers are known from here on.
        if self.numbers is not None:
            try:
                _computed(self.boundary, operator.setitem, (self, key, value), {})
                return
            except _NoNumbers:
                if self.shares_memory:
                    raise CannotFollow("values that are not known are written into an array with a view.") from None
                self._value, self._numbers = self.value, None
        super().__setitem__(key, value)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return _call(self.boundary, "abs", self)

    def __invert__(self) -> Any:
        return _call(self.boundary, "invert", self)

    def __matmul__(self, other: Proxy) -> Any:
        return super().__matmul__(other) if type(other) is Proxy else _call(self.boundary, "matmul", self, other)


def _as_array(result: Any) -> Any:
    return Array(result.boundary, result.value) if type(result) is Proxy else result


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _has_formulas(value: Any) -> bool:
    return any(
        _has_formulas(each.plain()) if isinstance(each, Array) and each.has_numbers else isinstance(each, SymInt)
        for each in _leaves(value)
        if getattr(each, "numbers", None) is None
    )


def _concrete(value: Any) -> Any:
    """For NumPy. A size holds only as it is now."""
    match value:
        case Array(numbers=numbers) if numbers is not None:
            return numbers
        case Proxy() if value.has_numbers:
            return np.array(_concrete(value.plain()), _dtype(value.value.dtype))
        case SymInt():
            return value.fixed()
        case list() | tuple() | range() if len(value) <= _MOST_NUMBERS:
            return (tuple if isinstance(value, tuple) else list)(map(_concrete, value))
        case slice():
            return slice(*_concrete((value.start, value.stop, value.step)))
        case Type() | str() if _DTYPE.fullmatch(str(value)):
            return _dtype(value)
    if value is None or value is ... or isinstance(value, int | float):
        return as_python(value)
    raise _NoNumbers


def _cells(value: Any) -> int:
    return sum(getattr(each, "size", 1) for each in _leaves(value))


def _computed(boundary: Boundary, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    boundary.machine.budget.weigh(args)
    source = args[0] if args else None
    args, kwargs = _concrete(args), {name: _concrete(value) for name, value in kwargs.items()}
    given, name = [*args, *kwargs.values()], function.__name__
    for number in () if name in _SCALING else _leaves(given):
        boundary.machine.deciding(number)
    # No result has more cells than its arguments give when they are broadcast against each other.
    parts = [part for each in given for part in (each if name[1:] == "etitem" and type(each) is tuple else [each])]
    most = math.prod(max(_cells(part), 1) for part in parts)
    if name in ("repeat", "tile"):
        most *= math.prod(int(np.max(each, initial=1)) for each in _leaves(given[1:]) if each is not None)
    pieces = max((each for each in given[1:] if isinstance(each, int)), default=0) if "split" in name else 0
    if most > _MOST_NUMBERS**2 or pieces > _MOST_NUMBERS:
        raise _NoNumbers
    with warnings.catch_warnings(action="ignore"):
        result = _wrapped(boundary, function(*args, **kwargs))
    for part in _leaves(result):
        if isinstance(source, Array) and isinstance(part, Array) and np.may_share_memory(args[0], part.numbers):
            source.shares_memory = part.shares_memory = True
    return result


def _wrapped(boundary: Boundary, result: Any) -> Any:
    if isinstance(result, list | tuple):
        return (list if isinstance(result, list) else tuple)(_wrapped(boundary, each) for each in result)
    if not isinstance(result, np.ndarray | np.generic):
        return result
    dtype = _dtype(result.dtype).name
    # Other single numbers round or wrap around differently from Python's.
    if isinstance(result, np.generic) and dtype in ("int64", "int32", "float64", "bool"):
        return as_numpy(result.item())
    return Array(boundary, Constant(result.shape, dtype), np.asarray(result) if result.size <= _MOST_NUMBERS else None)


def _with_formulas(boundary: Boundary, name: str, args: tuple[Any, ...]) -> Any:
    """What keeps following the input's sizes, or MISSING."""
    machine, x = boundary.machine, args[0]
    if isinstance(x, Array) and x.rank == 1 and x.has_numbers:
        x = x.plain()
    is_flat = isinstance(x, list | tuple) and all(isinstance(each, int | float | SymInt) for each in x)
    if len(args) == 2 and name in ("maximum", "minimum") and all(isinstance(n, int | float | SymInt) for n in args):
        return extreme(name[:3], [*args])
    if len(args) == 1 and is_flat and name in ("sum", "prod", "max", "min"):
        combine = partial(binary, machine, ast.Add if name == "sum" else ast.Mult)
        return extreme(name, [*x]) if name in ("max", "min") else reduce(combine, x)
    if len(args) == 1 and name in ("floor", "ceil", "trunc", "round", "abs"):
        function = machine.builtins.get(name) or machine.environment.resolve(f"math.{name}")
        is_float = any(isinstance(value_of(each), float) for each in _leaves(x))
        like = machine.builtins["float" if is_float else "int"]
        if is_flat or isinstance(x, SymInt):
            return _call(boundary, "array", [like(function(each)) for each in x]) if is_flat else like(function(x))
    if len(args) == 1 and isinstance(x, SymInt) and name in _SCALING:
        return _call(boundary, name, float(x))
    return MISSING


def _call(boundary: Boundary, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(out := kwargs.pop("out", None), Array):
        result = _call(boundary, name, *args, **kwargs)
        if isinstance(result, Unknown) or "where" in kwargs:
            out.overwritten()
            return out
        return out.updated(result)
    if out is not None:
        raise CannotFollow(f"this out of numpy.{name} is not followed.")
    boundary.machine.budget.weigh(given := (*args, *kwargs.values()))
    has_formulas = _has_formulas(given)
    if has_formulas and not kwargs and (result := _with_formulas(boundary, name, args)) is not MISSING:
        return as_numpy(result)
    outline = None
    if name in _MAKERS:
        shaping = {key: value for key, value in kwargs.items() if key not in ("dtype", "endpoint")}
        outline = _as_array(boundary.function(f"numpy.{name}", NUMPY[name])(*args, **shaping))
    is_small = outline is None or (
        isinstance(outline, Array) and outline.rank < 3 and math.prod(outline.dims) <= _MOST_NUMBERS
    )
    if is_small and "random" not in name and name != "empty" and not (has_formulas and name in NUMPY):
        try:
            return _computed(boundary, np.ndarray.astype if name == "astype" else getattr(np, name), args, kwargs)
        except _NoNumbers:
            pass
    if outline is not None:
        is_other = isinstance(outline, Array) and kwargs.keys() & {"dtype", "endpoint"}
        return _as_array(boundary.constant(outline.shape)) if is_other else outline
    if name in NUMPY and not any(isinstance(each, str) for each in _leaves(args[:1])):
        return _as_array(boundary.function(f"numpy.{name}", NUMPY[name])(*args, **kwargs))
    if name in _OF_EACH.split() and len(given) == 1 and isinstance(x := given[0], Proxy) and not x.live:
        return _as_array(boundary.constant(x.shape))
    if (unknown := unknown_in(given)) is not None and not live_tensors(given):
        return unknown
    return Unknown(boundary.machine, f"numpy.{name}")(*args, **kwargs)


def _number(boundary: Boundary, dtype: str, value: Any = 0) -> Any:
    if isinstance(value, SymInt) and dtype == "float32":
        value = float(value)
    if isinstance(value, SymInt) and dtype in ("int", "int32", "int64", "float", "float64"):
        number = boundary.machine.builtins[dtype.rstrip("2346")](value)
        return number if dtype in ("int", "float") else as_numpy(number)
    array = _call(boundary, "array", value, dtype)
    number = array[()] if isinstance(array, Array) and not array.rank else array
    return as_python(number) if dtype in ("int", "float") else number  # Old names of Python's own types.


def numpy_member(boundary: Boundary, name: str) -> Any:
    """What `numpy.name` stands for, or MISSING."""
    name = "prod" if name == "product" else name
    if name in ("pi", "e", "inf", "newaxis"):
        return getattr(np, name)
    if _DTYPE.fullmatch(name):
        return Type(name, partial(_number, boundary, name), partial(_is_number, name))
    return partial(_call, boundary, name) if name in NUMPY or name in _FUNCTIONS.split() else MISSING


def _is_number(dtype: str, value: Any) -> bool:
    if is_numpy(value) or (isinstance(value, int | float | SymInt) and dtype in ("int", "float", "bool")):
        raise CannotFollow(f"whether a number is one of NumPy's {dtype} is not followed.")
    return isinstance(value, Array) and not value.rank and value.value.dtype == dtype
