"""Leaving a model, and the process around it, as they were found."""

import operator
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

_LEAVES = frozenset((int, float, bool, str, bytes, type(None), torch.Tensor, torch.nn.Parameter))
# A forward pass has no business with these, and they are most of what a module holds.
_IDLE = frozenset(name for name in vars(torch.nn.Module()) if "hook" in name) - {"_forward_hooks", "_forward_pre_hooks"}
# How far to look into what a module holds, and the longest container that is searched for more.
_DEPTH, _LONGEST = 4, 1_000
_SHARED_BY_THREADS = ("logging", "threading", "queue", "asyncio", "concurrent", "multiprocessing", "_io")
_VISIBLE_SET = torch.overrides.wrap_torch_function(lambda tensor, *_, **__: (tensor,))(torch.Tensor.set_)


@contextmanager
def preserved(modules: Iterable[Any]) -> Iterator[None]:
    """Afterwards the modules hold what they held before, as do their lists, caches, helpers and hooks."""
    saved: dict[int, tuple[Any, Any]] = {}

    def keep(held: Any, depth: int) -> None:
        if id(held) in saved:
            return
        inner: Iterable[Any] = ()
        if isinstance(held, dict):
            saved[id(held)] = held, [*held, *held.values()]
            inner = held.values() if len(held) < _LONGEST else ()
        elif isinstance(held, list | set | deque | tuple):
            if not isinstance(held, tuple):
                saved[id(held)] = held, list(held)
            inner = held if len(held) < _LONGEST else ()
        elif isinstance(held, MethodType):
            inner = [held.__self__]
        elif isinstance(held, FunctionType):
            inner = [cell.cell_contents for cell in held.__closure__ or () if cell != CellType()]
        elif isinstance(held, torch.Generator):
            saved[id(held)] = held, held.get_state()
        elif not isinstance(held, type | ModuleType | torch.Tensor) and id(held) not in own:
            is_private = type(held).__module__.partition(".")[0] not in _SHARED_BY_THREADS
            if is_private and type(attributes := getattr(held, "__dict__", None)) is dict:
                keep(attributes, depth)
        if depth:
            for item in inner:
                if type(item) not in _LEAVES:
                    keep(item, depth - 1)

    own = {id(module): vars(module) for module in modules}
    before = [(attributes, attributes.copy()) for attributes in own.values()]
    empty = []
    for attributes in own.values():
        for name, held in attributes.items():
            if (
                name in _IDLE
                or (kind := type(held)) in _LEAVES
                or (kind is tuple and _LEAVES.issuperset(map(type, held)))
            ):
                continue
            if isinstance(held, (dict, set)) and not held:
                empty.append(held)
            else:
                keep(held, 0 if name in ("_parameters", "_buffers", "_modules") else _DEPTH)
    try:
        yield
    finally:
        for attributes, contents in before:
            for name in attributes.keys() - contents.keys():
                del attributes[name]
            attributes.update(contents)
        for held in empty:
            held.clear()
        for held, contents in saved.values():
            _refill(held, contents)


def _differ(now: Any, then: list[Any]) -> bool:
    return len(now) != len(then) or any(map(operator.is_not, now, then))


def _refill(held: Any, contents: Any) -> None:
    if isinstance(held, torch.Generator):
        held.set_state(contents)
    elif isinstance(held, dict):
        if _differ([*held, *held.values()], contents):
            held.clear()
            for key, value in zip(contents, contents[len(contents) // 2 :], strict=False):
                held[key] = value
    elif _differ(held, contents):
        held.clear()
        (held.update if isinstance(held, set) else held.extend)(contents)


@contextmanager
def undisturbed(device: Any) -> Iterator[None]:
    """Plain, repeatable execution without gradients. The random generators are put back afterwards."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if device.type != "cpu":
            generator = torch.get_device_module(device)
            stack.callback(generator.set_rng_state, generator.get_rng_state(device), device)
        # The fused transformer kernel would hide its layers.
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        if "torch._dynamo.eval_frame" in sys.modules and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # Unlike the other methods, `set_` passes every `TorchFunctionMode` by.
        if "set_" not in vars(torch.Tensor):
            torch.Tensor.set_ = _VISIBLE_SET
            stack.callback(delattr, torch.Tensor, "set_")
        stack.enter_context(torch.no_grad())
        yield
