"""Shapes that a model file stores for a layer, and whether they still apply."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from guiapp.core.errors import quoted
from guiapp.core.settings import Choice, Count, InputShape, Kind, ListOf
from guiapp.core.sizes import UNKNOWN, Dims, Shape, Size
from guiapp.core.tensor import BYTES_PER_ELEMENT, Tensor

# The output of a layer of which not even the number of axes is known.
SHAPELESS = Tensor((UNKNOWN,), "float32", ())


class StoredShape(InputShape):
    """Like an input's shape, but it may be a scalar."""

    def parse(self, value: Any) -> Any:
        return () if value in ([], ()) else super().parse(value)


PARAMETER = "parameter"
StateEntry: TypeAlias = tuple[str, tuple[int, ...], str, str]
"""A tensor of a checkpoint: its key, its shape, `PARAMETER` or a buffer's element type, and its role in a layer.

An input lists those that no layer uses. There the role is the key that the same tensor also has, or empty.
"""
NORMS = {
    "weight_norm": "{0}_v {0}_g",
    "spectral_norm": "{0}_orig {0}_u {0}_v",
    "parametrizations.weight_norm": "parametrizations.{0}.original1 parametrizations.{0}.original0",
    "parametrizations.spectral_norm": "parametrizations.{0}.original parametrizations.{0}.0._u "
    "parametrizations.{0}.0._v",
}
"""Wrappers in `torch.nn.utils`. A layer under one lists the first of its keys, in a role like `weight_norm dim=0`."""


def norm_keys(norm: str, prefix: str = "", name: str = "weight") -> list[str]:
    """The keys from which a norm computes a module's tensor. The first has that tensor's shape."""
    return [prefix + key.format(name) for key in NORMS[norm].split()]


class StateKind(Kind):
    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) != 4 or not all(isinstance(t, str) for t in value[::3]):
            raise ValueError(f"takes entries of [key, shape, kind, role], not {quoted(value)}")
        key, shape, kind, role = value
        if not key or len(key) > 1000 or key.count(".") > 100:
            raise ValueError(f"cannot have the key {quoted(key)}")
        sizes = ListOf(Count(0)).parse(shape)
        return key, sizes, Choice((PARAMETER, *BYTES_PER_ELEMENT)).parse(kind), role


def stored_output(stored: Sequence[Shape], tensors: Sequence[Tensor]) -> Dims | None:
    """The last of the stored shapes, if the inputs still have the others. A name stands for the size that it meets."""
    *inputs, output = stored
    if [len(shape) for shape in inputs] != [len(tensor.dims) for tensor in tensors]:
        return None
    met: dict[str | None, Size] = {}
    for shape, tensor in zip(inputs, tensors, strict=True):
        for entry, size in zip(shape, tensor.dims, strict=True):
            if entry is not None and size != (entry if isinstance(entry, int) else met.setdefault(entry, size)):
                return None
    return tuple(entry if isinstance(entry, int) else met.get(entry, UNKNOWN) for entry in output)


def contradicts(stored: Sequence[object], dims: Dims) -> bool:
    """Whether two shapes differ in their number of axes, or where both have a number."""
    return len(stored) != len(dims) or any(
        theirs != ours and isinstance(theirs, int) and isinstance(ours, int)
        for theirs, ours in zip(stored, dims, strict=True)
    )
