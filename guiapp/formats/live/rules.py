"""The entry of PyTorch's table for a function, by the name under which a running model calls it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch

from guiapp.formats.builder.values import Node, Value
from guiapp.formats.pytorch import libraries, table

Rule = Callable[..., Any]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OPERATORS = {name: name for name in words("add sub mul div pow matmul eq ne lt le gt ge neg abs")} | {
    "truediv": "div", "floordiv": "floor_divide", "mod": "remainder", "and": "logical_and", "or": "logical_or",
    "invert": "logical_not",
}  # fmt: skip
_ALIASES = {
    **{f"__{operator}__": name for operator, name in _OPERATORS.items()},
    **{f"__i{operator}__": f"{name}_" for operator, name in _OPERATORS.items()},
    **{f"{kind}max_pool{n}d_with_indices": f"{kind}max_pool{n}d" for kind in ("", "adaptive_") for n in (1, 2, 3)},
    "data": "detach", "_threshold": "threshold", "log_sigmoid": "logsigmoid", "split_with_sizes": "split",
    "swapdims": "transpose", "_unsafe_view": "view", "positive": "detach", "negative": "neg", "absolute": "abs",
}  # fmt: skip
# `torch.batch_norm` and its like are no `F.batch_norm`. For each argument of the latter, its place in the former.
_KERNELS: dict[str, Sequence[int]] = {
    "batch_norm": (0, 3, 4, 1, 2, 5, 6, 7),
    "instance_norm": (0, 3, 4, 1, 2, 5, 6, 7),
    "layer_norm": range(5),
    "group_norm": range(5),
}
_SELECTING = words("where nonzero argwhere masked_select bincount nms one_hot")
_MIRRORED = {f"__r{operator}__": name for operator, name in _OPERATORS.items()} | {"rsub": "sub"}


def writes(name: str) -> bool:
    """Whether the function changes its first argument."""
    name = _ALIASES.get(name, name)
    return name in ("__setitem__", "__ixor__") or (name.endswith("_") and not name.endswith("__"))


def measures(name: str) -> bool:
    """Whether the function takes only the shape or the type from one of its tensors."""
    return name in ("to", "type", "new") or name.endswith(("_like", "_as")) or name.startswith("new_")


def selects(name: str, tensors: Sequence[Any], values: Sequence[Value]) -> bool:
    """Whether the shape of the function's result depends on the values that it is given."""
    if name == "__getitem__":
        return any(index.dtype == torch.bool for index in tensors[1:])
    if name in ("repeat_interleave", "tensor_split", "narrow", "topk"):
        return isinstance(values[-1], Node) and len(values) > 1
    return name in _SELECTING or name.startswith("unique")


@cache
def is_cellwise(name: str) -> bool:
    """Whether PyTorch itself says that the function works cell by cell."""
    packet: Any = getattr(torch.ops.aten, _MIRRORED.get(name) or _ALIASES.get(name, name), None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if hasattr(packet, "overloads") else []
    return any(torch.Tag.pointwise in overload.tags for overload in overloads)


@cache
def find(name: str, is_method: bool) -> Rule | None:
    if name in _MIRRORED and (mirrored := find(_MIRRORED[name], False)):
        return lambda graph, x, other, /, **more: mirrored(graph, other, x, **more)
    if name in ("T", "mT") and (permute := find("permute", True)):
        return lambda graph, x: permute(graph, x, _reversed(x.rank, x.rank if name == "T" else 2))
    found = table.find(_ALIASES.get(name, name).removeprefix("fft_").removeprefix("special_"), is_method)
    if found and name.strip("_") in ("and", "or", "iand", "ior", "invert"):
        # On whole numbers these work bit by bit.
        bitwise = table.operation("bitwise", libraries.cellwise, writes(name))
        return lambda graph, x, *others: (found if x.dtype == "bool" else bitwise)(graph, x, *others)
    if found and name in _KERNELS:
        return lambda graph, *args, **kwargs: found(graph, *_as_functional(name, args), **kwargs)
    if found is None and is_cellwise(name):
        return table.operation(name.rstrip("_"), libraries.cellwise, writes(name))
    return found or (table.unfollowed(name) if writes(name) else None)


def _as_functional(name: str, args: Sequence[Any]) -> Sequence[Any]:
    """The kernel has one argument more, about cuDNN."""
    return [args[place] for place in _KERNELS[name]] if len(args) > len(_KERNELS[name]) else args


def _reversed(rank: int, last: int) -> list[int]:
    return [*range(rank - last), *reversed(range(rank - last, rank))]
