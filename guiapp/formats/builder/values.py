"""The tensors that a builder works with: the output of a layer, or a constant."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from math import prod
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from guiapp.core.layer import Layer
from guiapp.core.limits import MAX_EXPRESSION_LENGTH, MAX_RANK, MAX_SETTING
from guiapp.core.sizes import UNKNOWN, Dims, Expr, PlainSize, Shape, Size, size_of
from guiapp.core.stored import contradicts
from guiapp.core.tensor import Tensor
from guiapp.formats.builder.scalars import Scalar, ratio

Strides = tuple[Dims, ...]
"""For each axis, the factors of its step in memory. Empty for a contiguous tensor."""

LONGEST_NAME = 40
NARROW = ("int8", "uint8", "int16", "uint16")
# Longer constants are weights, of which only the shape is read.
_MOST_INTEGERS = 1024
_INTEGERS = ("int32", "int64")
_MOST_FLOATS = 2 * MAX_RANK


class Unsupported(Exception):
    """An operation cannot be followed, so it becomes an opaque layer. The message says why."""


class Rejected(Unsupported):
    """The framework itself would refuse the operation, with an exception of this `kind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class BadSetting(Rejected):
    """A setting that no layer may have, such as a stride of 0."""


class Port(NamedTuple):
    """One output of an operator, with what the file stores about it."""

    key: Hashable
    names: Sequence[str] = ()
    shape: Shape | None = None
    dtype: str | None = None
    sizes: Dims | None = None
    """Its sizes as expressions, where the format's specification settles them for any input size."""


class Op(NamedTuple):
    """One operator as a file has it."""

    operator: str
    inputs: Sequence[Hashable | None]
    outputs: Sequence[Port]
    options: Any = None
    """Its attributes, in whatever form its reader likes."""
    scope: Sequence[str] = ()
    """The author's name for it, outermost module first."""


def stored_shape(sizes: Sequence[object]) -> Shape | None:
    """A shape from a file, in which anything but a positive number or a name is an unknown size."""
    if len(sizes) > MAX_RANK:
        return None
    return tuple([_stored_size(size) for size in sizes])


def _stored_size(size: object) -> PlainSize:
    if isinstance(size, int | float) and 0 < size <= MAX_SETTING and size == int(size):
        return int(size)
    return size if isinstance(size, str) and size else None


def worth_reading(shape: Sequence[Size], dtype: str) -> bool:
    count = 1
    for size in shape:
        if not isinstance(size, int) or size < 0:
            return False
        count *= size
    return count <= (_MOST_INTEGERS if dtype in _INTEGERS else _MOST_FLOATS)


class Stored:
    """The values of a file's tensor, which are read only where they matter. It also holds them as weights."""

    __slots__ = ("dtype", "is_plain", "may_be_fixed", "read")

    def __init__(self, read: Callable[[], NDArray[Any] | None], dtype: str) -> None:
        self.read, self.dtype = read, dtype
        self.is_plain = False
        """It is known to be no mask, even if its values cannot be read."""
        self.may_be_fixed = False
        """It counts as learned, though its file leaves that open."""


class Value:
    """A tensor in the graph that is being built."""

    __slots__ = ()
    if TYPE_CHECKING:

        @property
        def dims(self) -> Dims:
            """Its sizes at the present input."""

        @property
        def sizes(self) -> Dims:
            """Its sizes as formulas, which follow a new input."""

        @property
        def dtype(self) -> str: ...

    def __repr__(self) -> str:
        return "a tensor"

    @property
    def rank(self) -> int:
        return len(self.dims)

    def axis(self, index: int, extra: int = 0) -> int:
        """An axis counted from the front, of this tensor or of one with `extra` more axes."""
        return axis_of(index, self.rank + extra)


@dataclass(slots=True, eq=False, repr=False)
class Constant(Value):
    """A tensor that does not depend on the input's values. Its shape and values may depend on sizes."""

    known_dims: Dims | None
    dtype: str = "int64"
    data: NDArray[np.object_] | None = None
    weights: dict[Hashable, int] = field(default_factory=dict)
    """The learned values that it is made from: how many from each holder, such as a parameter."""
    name: str = ""
    missing: str = "it depends on values that are not known before the model runs"
    """Why there is no data."""
    measures: str = ""
    """The layer whose shape this is, if not even the number of its axes is known."""
    fill: Scalar | None = None
    """The one value of all its cells, which is known even where their number is not."""
    holder: Hashable = None
    """Set if it is a parameter itself, and not just made from some."""
    is_dense: bool = False
    """No cell of it is held at 0, as those of a mask or of a Sobel kernel are."""
    key: str = field(default="", init=False)
    """The tensor of the model's checkpoint whose cells these are, in their order. `replace` drops it."""
    stored: Stored | None = field(default=None, init=False)
    is_fixed: bool = field(default=False, init=False)
    """Its file says that it is not learned, even if it stands where a layer has weights."""

    @staticmethod
    def of(values: Any, dtype: str = "int64") -> Constant:
        data = np.array(values, dtype=object)
        return Constant(data.shape, dtype, data)

    @staticmethod
    def parameter(dims: Sequence[int], holder: Hashable = None, dtype: str = "float32") -> Constant:
        """Learned values. Those of one holder count once, however often they are used."""
        holder = object() if holder is None else holder
        return Constant(tuple(dims), dtype, None, {holder: prod(dims)}, holder=holder, is_dense=True)

    @staticmethod
    def from_file(
        shape: Sequence[int], dtype: str, read: Callable[[], NDArray[Any] | None], name: str = ""
    ) -> Constant:
        if shape and (len(shape) > 32 or min(shape) < 0):
            raise ValueError(f"a constant has the shape {list(shape[:32])}")
        count, is_whole = prod(shape), dtype in _INTEGERS
        data = read() if count <= (_MOST_INTEGERS if is_whole else _MOST_FLOATS) else None
        const = Constant(tuple(shape), dtype, None if data is None else data.astype(object).reshape(shape), {}, name)
        if count > 1 and not is_whole:
            const.stored = Stored(read, dtype)
            if dtype != "bool":
                const.weights[const.stored] = count
        return const

    @property
    def dims(self) -> Dims:
        if self.known_dims is None:
            raise Unsupported("the shape of one of its constants is not known")
        return self.known_dims

    @property
    def sizes(self) -> Dims:
        return self.dims

    @property
    def params(self) -> int:
        return sum(self.weights.values())

    @property
    def scalar(self) -> float | None:
        """Its value, if it is one plain number."""
        value = self.data.item() if self.data is not None and self.data.size == 1 else None
        return value if isinstance(value, (int, float)) else None


def weights_in(values: Iterable[Value | None]) -> dict[Hashable, int]:
    return {key: count for each in values if isinstance(each, Constant) for key, count in each.weights.items()}


def derived(
    dims: Sequence[Size], sources: Sequence[Constant], compute: Callable[..., Any], dtype: str = ""
) -> Constant:
    """A constant made from others. `compute` gets their data, if they all have some."""
    first = sources[0]
    weights = weights_in(sources) if len(sources) > 1 else first.weights.copy()
    result = Constant(tuple(dims), dtype or first.dtype, None, weights, first.name)
    for source in sources:
        if source.data is None:
            result.missing = source.missing
            return result
    # A vector of any type may be a list of widths.
    if worth_reading(dims, "int64" if len(dims) == 1 else result.dtype):
        try:
            data = np.array(compute(*[source.data for source in sources]), object)
        except (ArithmeticError, ValueError, TypeError):
            return result
        if data.shape == result.known_dims and not _may_wrap(data, result.dtype):
            result.data = data
    return result


def _may_wrap(data: NDArray[np.object_], dtype: str) -> bool:
    """Whether a value may lie outside a narrow type, where it would not be the one that exact arithmetic gives."""
    if dtype not in NARROW:
        return False
    limits = np.iinfo(dtype)
    return not all(isinstance(value, int | float) and limits.min <= value <= limits.max for value in data.flat)


@dataclass(slots=True, eq=False, repr=False)
class Node(Value):
    """A layer and its output. The layer has a provisional name until the network is put together."""

    layer: Layer
    inputs: Sequence[Node]
    tensor: Tensor | None
    scope: Sequence[str]
    aliases: list[str] = field(default_factory=list)
    fits: bool = True
    stored: Shape | None = None
    """Its shape according to the file."""
    replacement: Node | None = None
    """The node that answers to its names if nothing reads it in the end."""
    is_fused: bool = False
    """It finishes the node before it, as a fused activation does, and leaves the file's names to that one."""
    awaits_scale: bool = False
    """It ran on values that were quantised on the fly, so the next multiplication only undoes that."""
    channel_axis: int | None = None
    """The axis whose size weights have set, so that no input size can change it."""
    operands: Sequence[Value] = ()
    """Its operator's inputs in their order, constants included, where an idiom needs them."""

    counted_by: Node | None = None
    """The layer that counts the cost of the call of which this is a further result."""
    params: Size | None = None
    """What its layer counts, if that fits."""
    label: str = ""
    """The word for it in its name, where a program's own call says more than the layer's type."""
    strides: Strides | None = None
    """How PyTorch lays it out, where that is certain."""

    def __copy__(self) -> Node:
        """Each write in place makes one, and `copy` is many times slower with slots."""
        return Node(*_fields_of(self))

    def note_stored(self, shape: Shape | None) -> None:
        """Of the shapes stored for the tensors that a node stands for, one that differs from ours matters most."""
        if self.stored is None or (shape is not None and self.tensor and contradicts(shape, self.tensor.dims)):
            self.stored = shape

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def type(self) -> str:
        return self.layer.type

    @property
    def function(self) -> str:
        """What an element-wise node computes; the type of any other."""
        return getattr(self.layer, "function", self.layer.type)

    @property
    def needs(self) -> list[str]:
        """The layers that must be in a network that it is in."""
        others = [*self.inputs, self.counted_by] if self.counted_by else self.inputs
        names = [other.layer.name for other in others]
        names += self.layer.references
        return names

    @property
    def source(self) -> Node:
        return self.inputs[0]

    @property
    def dims(self) -> Dims:
        if self.tensor is None:
            raise Unsupported("the shape of its input is not known")
        return self.tensor.dims

    @property
    def sizes(self) -> Dims:
        if self.type == "cast":
            return self.source.sizes
        return tuple([size_of(self.layer.name, axis) for axis in range(len(self.dims))])

    @property
    def dtype(self) -> str:
        return self.tensor.dtype if self.tensor else "float32"


_fields_of = attrgetter(*(each.name for each in fields(Node)))


def as_value(operand: Value | Scalar) -> Value:
    """A plain number or a formula stands for a tensor without axes."""
    if isinstance(operand, Value):
        return operand
    return Constant.of(
        operand, "bool" if isinstance(operand, bool) else "int64" if isinstance(operand, int | Expr) else "float32"
    )


def labelled(result: Value, word: str) -> Value:
    """With `word` for it in a traced network's names."""
    if isinstance(result, Node):
        result.label = word
    return result


def constant(value: Value | None) -> Constant:
    if not isinstance(value, Constant):
        raise Unsupported("an input that is usually a constant is computed from the data")
    return value


def computed(value: Value) -> Node:
    if not isinstance(value, Node):
        raise Unsupported("it acts on a constant")
    return value


def scalars(value: Value | None) -> list[Scalar]:
    const = constant(value)
    if const.data is None:
        raise Unsupported(const.missing)
    items: list[Scalar] = const.data.ravel().tolist()
    return items


def whole(value: Scalar) -> Size:
    if isinstance(value, int):
        return int(value)
    exact = ratio(value)
    if exact.bottom != 1 or exact.top is UNKNOWN:
        raise Unsupported("one of its sizes is not a whole number")
    return exact.top


def sizes(value: Value | None) -> list[Size]:
    return [item if type(item) is int else whole(item) for item in scalars(value)]


def amount(size: Size) -> int | str:
    """A size as a layer's setting holds it."""
    if isinstance(size, int):
        return size
    # The layers in it are yet to get their real, longer names.
    if size is UNKNOWN or len(size.text) + LONGEST_NAME * size.text.count("#") > MAX_EXPRESSION_LENGTH:
        raise Unsupported("one of its sizes cannot be worked out")
    return size.text


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Rejected("IndexError", f"its input has no axis {axis}")
    return axis % rank
