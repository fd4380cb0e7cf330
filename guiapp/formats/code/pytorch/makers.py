"""The functions that make tensors, such as `torch.zeros` and `nn.Parameter`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from guiapp.formats.builder import arithmetic, constants
from guiapp.formats.builder.aliases import starts_dense
from guiapp.formats.builder.symbolic import value_of
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Constant, Node, as_value
from guiapp.formats.code.arrays import Array, unless_unknown
from guiapp.formats.code.python.builtins import Type
from guiapp.formats.code.python.values import Unknown
from guiapp.formats.code.pytorch.module import is_parameter
from guiapp.formats.code.pytorch.tensors import function_of
from guiapp.formats.code.tensor import Boundary, Proxy
from guiapp.formats.pytorch import table
from guiapp.formats.pytorch.arguments import DTYPES, operand


def _blank(graph: Tracer, *sizes: Any, size: Any = None) -> Any:
    return unless_unknown(constants.blank, graph, sizes[0] if len(sizes) == 1 else sizes if size is None else size)


def _written(graph: Tracer, data: Any) -> Any:
    return unless_unknown(constants.literal, graph, data)


def _legacy(graph: Tracer, *given: Any) -> Any:
    return unless_unknown(constants.sized_or_written, graph, given)


def _full(graph: Tracer, size: Any, fill_value: Any) -> Any:
    if isinstance(result := _blank(graph, size), Unknown) or isinstance(fill_value, Unknown):
        return result
    return constants.copied_into(graph, result, operand(graph, fill_value))


def _normal(graph: Tracer, mean: Any = 0, std: Any = 1, size: Any = None) -> Any:
    return _blank(graph, size) if size else arithmetic.combine(graph, "add", mean, std)


def _randint(graph: Tracer, low: Any = 0, high: Any = None, size: Any = None) -> Any:
    result = _blank(graph, high if size is None else size)
    return result if isinstance(result, Unknown) else arithmetic.cast(graph, result, "int64")


def _arange(graph: Tracer, start: Any = 0, end: Any = None, step: Any = 1) -> Constant:
    return constants.arange(graph, start, end, step)


def _is_tensor(kind: str, value: Any) -> bool:
    """`kind` is Tensor, or a name such as LongTensor."""
    return isinstance(value, Proxy) and not value.is_array and (kind == "Tensor" or value.value.dtype == DTYPES[kind])


def makers(boundary: Boundary) -> dict[str, Any]:
    def plain(name: str, function: Callable[..., Any], **fixed: Any) -> Callable[..., Any]:
        return partial(function_of(boundary, name, table.operation(name, function)), **fixed)

    def example(make: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """At the top level, a new tensor of which only the shape is known is an example input."""
        result = make(*args, **kwargs)
        if not isinstance(result, Proxy) or boundary.machine.scopes or isinstance(result.value, Node):
            return result
        is_written = make in legacy.values() and isinstance(args[0] if args else None, list)
        is_example = result.rank > 1 and all(result.dims) and not is_written
        return boundary.input(result.dims, dtype=result.value.dtype) if is_example else result

    def sharing(make: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        tensor = make(*args, **kwargs)
        if args and isinstance(args[0], Array) and args[0].numbers is not None:
            boundary.shared.append((args[0].numbers, tensor, tensor.value))
        return tensor

    def parameter(data: Any = None, requires_grad: Any = True) -> Any:
        if isinstance(data, Unknown):
            return Unknown(boundary.machine, f"{data.path.removesuffix('()')}()")
        dims = [0] if data is None else [*map(value_of, data.dims)]
        weights = Constant.parameter(dims, dtype="float32" if data is None else data.value.dtype)
        if data is not None and isinstance(values := data.value, Constant):
            weights.is_dense = starts_dense(values)
        tensor = Proxy(boundary, weights)
        if requires_grad is not True:
            tensor.assign("requires_grad", requires_grad)
        return tensor

    legacy = {name: plain(name, _legacy, dtype=name) for name in DTYPES if name.endswith("Tensor")}
    legacy["Tensor"] = plain("Tensor", _legacy, dtype="float32")
    sized: dict[str, Callable[..., Any]] = dict.fromkeys(("randn", "rand", "zeros", "ones", "empty"), _blank)
    sized |= {"full": _full, "normal": _normal, "randint": _randint}
    return {
        **{name: partial(example, plain(name, function)) for name, function in sized.items()},
        **{name: Type(name, partial(example, make), partial(_is_tensor, name)) for name, make in legacy.items()},
        "tensor": plain("tensor", _written),
        **{name: partial(sharing, plain(name, _written)) for name in ("as_tensor", "from_numpy")},
        "arange": plain("arange", _arange),
        "linspace": plain("linspace", constants.spaced),
        "eye": plain("eye", lambda graph, n, m=None: _blank(graph, [n, n if m is None else m])),
        "randperm": plain("randperm", lambda graph, n: _randint(graph, size=[n])),
        "scalar_tensor": plain("scalar_tensor", lambda graph, s: as_value(s)),
        "Parameter": Type("Parameter", parameter, is_parameter, takes_unknown=True),
        "is_tensor": partial(_is_tensor, "Tensor"),
    }
