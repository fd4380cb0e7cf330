"""The functions of PyTorch's table, and the members of a tensor, as a program uses them."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from guiapp.formats.builder import constants
from guiapp.formats.builder.tracer import Origin
from guiapp.formats.code.python.values import Unknown, first, nothing
from guiapp.formats.code.tensor import Boundary, Proxy, live_tensors, tensors_in
from guiapp.formats.pytorch import table
from guiapp.formats.pytorch.arguments import DTYPES


def apply(boundary: Boundary, name: str, operation: table.Operation, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call of a function, or of a method of the tensor `owner`."""
    spans = boundary.machine.spans_of(operation.parameters[owner is not None :], args)
    args = args if owner is None else (owner, *args)
    x = args[0] if args else None
    if isinstance(x, Unknown) and not tensors_in((args, kwargs)):
        return x  # Data that the text does not define stays unknown.
    if isinstance(x, Proxy) and operation.name in ("view", "reshape"):
        sizes = args[1] if len(args) == 2 and isinstance(args[1], list | tuple) else args[1:]
        args = (x, boundary.with_batch(x, sizes)) if sizes else args
    named = dict(zip(operation.parameters, args, strict=False)) | kwargs
    if not boundary.machine.scopes and "weight" in named:
        # At the top level every new tensor is taken for an input, until it turns out to be a weight.
        for weights in live_tensors([named.get("weight"), named.get("bias")]):
            if not weights.value.inputs:  # type: ignore[attr-defined]
                weights.become(boundary.constant(weights.dims))
    origin = Origin(boundary.graph.origin.path, operator=operation.name, spans=table.by_setting(spans))
    result = boundary.call(origin, operation, *args, **kwargs)
    is_same = isinstance(x, Proxy) and isinstance(result, Proxy) and result.value is x.value
    return x if is_same and not getattr(x, "is_array", False) else result


def function_of(boundary: Boundary, name: str, operation: table.Operation) -> Callable[..., Any]:
    function = partial(apply, boundary, name, operation, None)
    function.__name__ = name  # type: ignore[attr-defined]
    return function


class _Member(Unknown):
    """An attribute or a method that is not in the table, if a tensor has it at all."""

    def __init__(self, x: Proxy, name: str) -> None:
        super().__init__(x.boundary.machine, f"torch.Tensor.{name}()")
        self.x, self.name = x, name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        x = self.x
        result = apply(x.boundary, self.name, table.unfollowed(self.name, "Tensor."), x, *args, **kwargs)
        if _VIEWING.search(self.name) and isinstance(result, Proxy):
            x.boundary.graph.aliases.share(x.value, result.value)
        return result

    def named(self, variable: str) -> Unknown:
        return self


def member_of(x: Proxy, name: str) -> Any:
    """An attribute or method of a tensor."""
    if name in _PROPERTIES:
        return _PROPERTIES[name](x)
    operation = table.find(name, is_method=True)
    return partial(apply, x.boundary, name, operation, x) if operation else _Member(x, name)


def _size(x: Proxy, dim: Any = None) -> Any:
    return x.shape if dim is None else x.boundary.machine.subscript(x.shape, dim)


def _requiring_grad(x: Proxy, requires_grad: Any = True) -> Proxy:
    x.assign("requires_grad", requires_grad)
    return x


def _type(x: Proxy, *args: Any, **kwargs: Any) -> Any:
    if not args and not kwargs:
        return next(f"torch.{name}" for name, dtype in DTYPES.items() if "Tensor" in name and dtype == x.value.dtype)
    operation = table.find("type", is_method=True)
    assert operation
    return apply(x.boundary, "type", operation, x, *args, **kwargs)


_VIEWING = re.compile("strided|split|swap|view|adjoint|conj")
_PROPERTIES: dict[str, Callable[[Proxy], Any]] = {
    **dict.fromkeys(("real", "imag"), first),
    "data": lambda x: x.attribute("detach")() if x.live else x,
    **dict.fromkeys(("dim", "ndimension"), lambda x: lambda: x.rank),
    **dict.fromkeys(("backward", "register_hook", "retain_grad"), lambda x: nothing),
    "item": lambda x: lambda: x.attribute("reshape")(()).plain() if x.has_numbers else x.plain(),
    "tolist": lambda x: x.plain,
    "shape": lambda x: x.shape,
    "size": lambda x: partial(_size, x),
    "type": lambda x: partial(_type, x),
    "ndim": lambda x: x.rank,
    "T": lambda x: x.attribute("permute")(list(range(x.rank))[::-1]),
    "mT": lambda x: x.attribute("transpose")(-2, -1),
    "device": lambda x: "cpu",
    "dtype": lambda x: x.value.dtype,
    **dict.fromkeys(("is_cuda", "is_sparse", "is_quantized", "is_meta", "is_nested"), lambda x: False),
    "is_floating_point": lambda x: lambda: "float" in x.value.dtype,
    "new_tensor": lambda x: lambda data, **_: x.boundary.call("new_tensor", constants.literal, data),
    "requires_grad": lambda x: bool(getattr(x.value, "weights", None)),
    "requires_grad_": lambda x: partial(_requiring_grad, x),
    "grad": lambda x: None,
}
