"""Carrying out a model's operations, on shapes alone or on values, without changing any tensor that it holds."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch

from guiapp.formats.live.nested import leaves, mapped
from guiapp.formats.live.rules import words
from guiapp.formats.live.sizes import NUMBERS

META = torch.device("meta")
# Larger weights are not worth computing with: only a small one can decide what a model does.
_MOST_VALUES = 4096
_CELLWISE = words(
    "relu relu6 leaky_relu elu selu gelu silu mish hardswish hardsigmoid hardtanh sigmoid tanh softmax log_softmax "
    "batch_norm layer_norm group_norm instance_norm add sub mul div"
)
# These treat each sample by itself. With each, the number of axes from which the first is a batch.
_BATCHED = {"linear": 2, "interpolate": 3} | {
    f"{kind}{rank}d": rank + 2
    for kind in ("conv", "conv_transpose", "max_pool", "avg_pool", "adaptive_avg_pool", "adaptive_max_pool")
    for rank in (1, 2, 3)
}


class NeedsValues(BaseException):
    """Shapes alone do not settle what the model does. No `except Exception` of the model's may catch this."""


class Executor(ExitStack):
    """On leaving it, whatever was written to the model's own tensors is undone."""

    def __init__(self, device: Any, with_values: bool) -> None:
        super().__init__()
        self.device, self.with_values = device, with_values
        self._twins: dict[int, tuple[Any, Any]] = {}
        self._saved: set[int] = set()

    def blank(self, shape: Sequence[Any], dtype: Any) -> Any:
        return torch.zeros(shape, dtype=dtype, device=self.device) if self.with_values else _empty(shape, dtype)

    def protect(self, tensor: Any) -> None:
        """Before a write to a tensor that was there before the recording."""
        if tensor.is_meta or torch.nn.parameter.is_lazy(tensor) or not has_storage(tensor):
            return
        storage = tensor.untyped_storage()
        if storage._cdata not in self._saved:
            self._saved.add(storage._cdata)
            self.callback(_refill, storage, storage.clone())
        if not tensor.is_inference():
            # A backward pass that is still to come would refuse a tensor whose count of writes has moved.
            self.enter_context(torch.autograd._unsafe_preserve_version_counter(tensor))
            self.callback(_lay_out, tensor, storage, *_layout(tensor))

    def run(
        self, name: str, function: Any, args: Any, kwargs: Any, tensors: Sequence[Any], is_live: bool
    ) -> tuple[Any, Any]:
        """The result, and the first argument as the function got it. `is_live`: an argument depends on the input."""
        on_shapes = not self.with_values and (is_live or any(map(_is_shape_only, tensors)))
        if on_shapes and name in ("set_", "resize_", "resize_as_") and not args[0].is_meta:
            raise NeedsValues  # Only its twin would get the new shape.
        if on_shapes and (result := _shortcut(name, function, args, kwargs, tensors)) is not None:
            return result, args[0]

        def given(item: Any) -> Any:
            if type(item) in NUMBERS:
                return item.inner.value
            if isinstance(item, torch.Tensor) and (
                item.is_meta if self.with_values else on_shapes and not item.is_meta
            ):
                # A single number may stand for a size, which has to be read.
                return item if on_shapes and not item.ndim and item is not tensors[0] else self._twin(item)
            return item

        args, kwargs = mapped(args, given), mapped(kwargs, given) if kwargs else {}
        if on_shapes and name in ("to", "cpu", "cuda", "type", "type_as", "pin_memory"):
            return _converted(name, args, kwargs), args[0]
        if on_shapes and name.startswith(("conv", "linear")) and len({tensor.dtype for tensor in tensors}) > 1:
            raise NeedsValues  # Only the real kernel minds.
        if on_shapes and "device" in kwargs:
            kwargs["device"] = META
        return function(*args, **kwargs), args[0] if args else None

    def _twin(self, tensor: Any) -> Any:
        """The same shape without values, or zeros for a tensor that has none."""
        if self.with_values:
            if id(tensor) not in self._twins:
                self._twins[id(tensor)] = tensor, self.blank(tensor.shape, tensor.dtype)
            return self._twins[id(tensor)][1]
        if not has_storage(tensor) or tensor.is_quantized:
            raise NeedsValues
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META)


def _refill(storage: Any, contents: Any) -> None:
    if storage.nbytes() != contents.nbytes():
        storage.resize_(contents.nbytes())
    storage.copy_(contents)


def _layout(tensor: Any) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _lay_out(tensor: Any, storage: Any, *layout: Any) -> None:
    """Undo `resize_`, `t_` and their like."""
    if _layout(tensor) != layout or tensor.untyped_storage()._cdata != storage._cdata:
        tensor.set_(storage, *layout)


def has_storage(tensor: Any) -> bool:
    return tensor.layout == torch.strided and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)


def _is_shape_only(tensor: Any) -> bool:
    if isinstance(tensor, torch.nn.Parameter) and not torch.nn.parameter.is_lazy(tensor):
        return bool(tensor.is_meta or tensor.numel() > _MOST_VALUES)
    return bool(tensor.is_meta)


def _empty(shape: Sequence[Any], dtype: Any) -> Any:
    return torch.empty(shape, dtype=dtype, device=META)


def _converted(name: str, args: Any, kwargs: Any) -> Any:
    """A move to another device or type, of which only the type is kept."""
    x, dtype = args[0], args[0].dtype
    for target in leaves((args[1:], kwargs)):
        if isinstance(target, torch.dtype):
            dtype = target
        elif name == "type" and isinstance(target, str):
            dtype = getattr(torch, target.rpartition(".")[2]).dtype
        elif isinstance(getattr(target, "dtype", None), torch.dtype):
            dtype = target.dtype
    return x.to(dtype, copy=bool(kwargs.get("copy")), memory_format=kwargs.get("memory_format", torch.preserve_format))


def _shortcut(name: str, function: Any, args: Any, kwargs: Any, tensors: Sequence[Any]) -> Any:
    """PyTorch works out these shapes in Python, many times slower, and first takes a second to import that."""
    if not args or args[0] is not tensors[0] or "dtype" in kwargs or "out" in kwargs or torch.dtype in map(type, args):
        return None
    x, stem = args[0], name.removesuffix("_")
    dtype, shape = x.dtype, x.shape
    if not dtype.is_floating_point or any(other.dtype != dtype for other in tensors[1:]):
        return None
    if name in _BATCHED:
        # The order of the result in memory decides whether it can be viewed, and may follow that of an argument.
        is_plain = name == "linear" or all(tensor.is_contiguous() for tensor in tensors)
        return _without_samples(function, args, kwargs, tensors) if is_plain and len(shape) >= _BATCHED[name] else None
    if name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        return _recurrent(*args)
    if name == "dropout" and kwargs.get("training") is False:
        return x
    is_plain = name in ("matmul", "__matmul__") or (name in ("roll", "pad") and x.is_contiguous())
    if is_plain and (sizes := _moved(name, shape, mapped(args[1:], _number), mapped(kwargs, _number))):
        return _empty(sizes, dtype)
    if stem not in _CELLWISE or (len(tensors) > 1 and "norm" not in stem and not _covers(shape, tensors[1].shape)):
        return None
    if stem != name or kwargs.get("inplace"):
        return x
    if x.is_contiguous() or "softmax" in stem or stem == "layer_norm":
        return _empty(shape, dtype)
    # By itself, a tensor hands the order of its axes in memory on.
    return torch.empty_like(x, device=META) if len(tensors) == 1 and "norm" not in stem else None


def _number(item: Any) -> Any:
    return item.inner.value if type(item) in NUMBERS else item


def _moved(name: str, shape: Any, args: Any, kwargs: Any) -> list[int] | None:
    """The shape after a roll, a padding with zeros or a product, where the arguments are plainly right."""
    sizes, rank = list(shape), len(shape)
    if name == "roll" and not args and kwargs.keys() == {"shifts", "dims"}:
        shifts, axes = kwargs["shifts"], kwargs["dims"]
        is_paired = type(shifts) is type(axes) is tuple and len(shifts) == len(axes) > 0
        return sizes if is_paired and {*map(type, shifts + axes)} == {int} and {*axes} <= {*range(rank)} else None
    if name == "pad" and len(args) == 1 and kwargs == {"mode": "constant", "value": None}:
        if len(pads := args[0]) % 2 or len(pads) > 2 * rank or not all(type(n) is int and n >= 0 for n in pads):
            return None
        for place, cells in enumerate(pads):
            sizes[-1 - place // 2] += cells
        return sizes if 1 not in sizes[1:] else None
    if name in ("matmul", "__matmul__") and len(args) == 1 and rank > 2 and isinstance(other := args[0], torch.Tensor):
        return [*sizes[:-1], other.shape[-1]] if other.shape[:-1] == (*sizes[:-2], sizes[-1]) else None
    return None


def _covers(shape: Any, other: Any) -> bool:
    pairs = zip(shape[::-1], other[::-1], strict=False)
    return bool(shape == other or (len(other) <= len(shape) and all(small in (1, big) for big, small in pairs)))


def _without_samples(function: Any, args: Any, kwargs: Any, tensors: Sequence[Any]) -> Any:
    """The real kernel, with its checks, on a batch of no samples. None if it refuses."""
    x = tensors[0]

    def given(item: Any) -> Any:
        if isinstance(item, torch.Tensor) and not item.is_cpu:
            # Memory that is never touched costs nothing.
            return torch.empty(item.shape, dtype=item.dtype, device="cpu")
        return _number(item)

    try:
        batch = torch.empty((0, *x.shape[1:]), dtype=x.dtype, device="cpu")
        result = function(batch, *mapped(args[1:], given), **mapped(kwargs, given))
    except (RuntimeError, ValueError):
        return None
    return _empty((x.shape[0], *result.shape[1:]), x.dtype) if isinstance(result, torch.Tensor) else None


def _recurrent(x: Any, state: Any, *settings: Any) -> Any:
    """PyTorch would go through the sequence step by step. The module has checked the sizes."""
    states = list(leaves(state))
    if len(settings) != 7 or not isinstance(settings[0], list):
        return None
    sequence = _empty((*x.shape[:2], states[0].shape[-1] * (1 + settings[5])), x.dtype)
    return sequence, *(_empty(each.shape, x.dtype) for each in states)
