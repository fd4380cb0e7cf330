"""Which value of the builder each real tensor stands for."""

import weakref
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import torch

from guiapp.core.tensor import BYTES_PER_ELEMENT
from guiapp.formats.builder.scalars import Scalar
from guiapp.formats.builder.tracer import Origin
from guiapp.formats.builder.values import Constant, Node, Value, weights_in, worth_reading
from guiapp.formats.live.execution import NeedsValues, has_storage
from guiapp.formats.live.graph import Graph
from guiapp.formats.live.nested import found_in

_functorch = torch._C._functorch
_DTYPES = {getattr(torch, name): name for name in BYTES_PER_ELEMENT if hasattr(torch, name)}
# In the place of a formula: the values are drawn anew in each pass.
RANDOM = 0
_SAMPLE = 4096


def dtype_name(dtype: Any) -> str:
    """Complex, quantised and 8-bit floating types are shown as the core's type of their size."""
    return _DTYPES.get(dtype) or {1: "uint8", 2: "float16", 4: "float32"}.get(dtype.itemsize, "float64")


class Tensors:
    def __init__(self, graph: Graph, modules: Sequence[Any]) -> None:
        self._graph, self._modules = graph, modules
        self._values: dict[int, tuple[weakref.ref[Any], Value]] = {}
        self._formulas: dict[int, frozenset[Scalar]] = {}
        """By storage, the sizes that a constant's values were computed from."""
        self.emptied: Sequence[Node] = ()
        """The last layers of which nothing was kept. A tensor without cells is a constant, as no layer may be empty."""
        self.escaped: list[Node] = []
        """The layers whose values the model has taken out of PyTorch. What comes back in may be made from them."""

    def bind(self, tensor: Any, value: Value) -> None:
        self._values[id(tensor)] = weakref.ref(tensor), value

    def rebind(self, old: Node, new: Node) -> None:
        for key, (tensor, value) in self._values.items():
            if not self._graph.aliases.is_stale(value) and getattr(self._graph.current(value), "name", "") == old.name:
                self._values[key] = tensor, new

    def known(self, tensor: Any) -> Value | None:
        entry = self._values.get(id(tensor))
        return entry[1] if entry and entry[0]() is tensor else None

    def value(self, tensor: Any) -> Value:
        if (value := self.known(tensor)) is None:
            self.bind(tensor, value := self._first_seen(tensor))
            if isinstance(value, Constant) and (key := self._graph.state.keys.get(id(tensor))):
                value.key = key
        return value

    def _first_seen(self, tensor: Any) -> Value:
        dims, dtype = tuple(tensor.shape), dtype_name(tensor.dtype)
        if isinstance(tensor, torch.nn.Parameter):
            weights = Constant.parameter(dims, id(tensor), dtype)
            weights.is_dense = len(dims) < 2 or not _has_pattern(tensor)
            return weights
        # An `autograd.Function` that returns its input gives a view of it.
        whole = None if (base := tensor._base) is None else self.known(base)
        if whole and (base.shape, base.stride()) == (tensor.shape, tensor.stride()):
            return whole
        # `vmap` wraps and unwraps tensors out of sight.
        if _functorch.is_functorch_wrapped_tensor(tensor):
            inner = self._graph.current(self.value(_functorch.get_unwrapped(tensor)))
            if not isinstance(inner, Node):
                return Constant(dims, dtype, None, weights_in([inner]))
            self.escaped.append(inner)
            return self.from_outside(tensor)
        if tensor.is_meta and id(tensor) not in self._held:
            raise NeedsValues  # Compiled code made it, out of sight.
        if self.escaped and id(tensor) not in self._held:
            return self.from_outside(tensor)
        return Constant(dims, dtype)

    @cached_property
    def _held(self) -> set[int]:
        """The buffers and other tensors that the model holds."""
        buffers = [held for module in self._modules for held in module._buffers.values()]
        others = [held for module in self._modules for name, held in vars(module).items() if "_hooks" not in name]
        return {*map(id, buffers), *map(id, found_in(others, torch.Tensor, 3))}

    def from_outside(self, tensor: Any) -> Value:
        """A tensor that the model makes from plain numbers, after it has read some."""
        graph = self._graph
        graph.pin_inputs()
        reason = "its values were worked out outside PyTorch"
        value = graph.opaque(
            self.escaped, tuple(tensor.shape), dtype_name(tensor.dtype), reason=reason, multiplies="yes"
        )
        self.bind(tensor, value)
        return value

    def output(self, tensor: Any) -> Value:
        """One that is empty, such as a detector's boxes where it finds none, is an output of unknown length."""
        if tensor.numel() or not self.emptied:
            return self.value(tensor)
        stored = [*(node.dims for node in self.emptied), [size or None for size in tensor.shape]]
        with self._graph.inside(Origin()):
            reason = "it has no cells for the example's values"
            return self._graph.opaque(
                self.emptied, None, dtype_name(tensor.dtype), operator="empty", stored=stored, reason=reason
            )

    def formulas(self, tensors: Iterable[Any]) -> Iterator[Scalar]:
        """The sizes on which the values of the constants among these depend."""
        if self._formulas:
            for tensor in tensors:
                yield from self._formulas.get(_storage(tensor), ())

    def depends(self, tensor: Any, formulas: frozenset[Scalar]) -> None:
        if formulas:
            self._formulas[_storage(tensor)] = formulas
        elif self._formulas:
            self._formulas.pop(_storage(tensor), None)

    def read(self, tensor: Any, constant: Constant, is_pinned: bool) -> None:
        """Give a small constant its present values, unless they would be others at another input size."""
        if not (constant.weights or tensor.is_meta) and RANDOM not in self.formulas([tensor]):
            zeros = _zeros_in(tensor)
            constant.is_dense, constant.fill = zeros == 0, 0 if zeros == tensor.numel() else None
        if constant.weights or tensor.is_meta or not worth_reading(tensor.shape, constant.dtype):
            constant.data = None if constant.weights or not tensor.is_meta else constant.data
            return
        formulas = set(self.formulas([tensor]))
        if RANDOM in formulas or tensor.is_complex() or (formulas and not is_pinned):
            constant.data = None
        else:
            constant.known_dims, constant.data = tuple(tensor.shape), Constant.of(tensor.tolist()).data
            if constant.data is not None:
                constant.data = constant.data.reshape(tuple(tensor.shape))


def _zeros_in(tensor: Any) -> int | None:
    if tensor.is_meta or not has_storage(tensor) or tensor.is_quantized:
        return None
    return int(tensor.numel()) - int(torch.count_nonzero(tensor))


def _has_pattern(weights: Any) -> bool:
    """Whether a parameter was given zeros on purpose, as a Sobel kernel is. Its first cells tell."""
    cells = weights if weights.numel() <= _SAMPLE or not has_storage(weights) else weights[:1]
    zeros = _zeros_in(cells) or 0
    # A few are chance, and zeros throughout are there to be trained.
    return bool(cells.numel() / 100 <= zeros and (zeros < cells.numel() or weights.any()))


def _storage(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata) if has_storage(tensor) else id(tensor)


def holders(module: Any) -> dict[Hashable, int]:
    return {id(weights): weights.numel() for weights in module.parameters()}
