"""Knowing which module is running. A few of PyTorch's own are recorded whole, as the layers that they are."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import attrgetter
from typing import Any

import torch

from guiapp.core.stored import norm_keys
from guiapp.formats.builder.tracer import Origin
from guiapp.formats.builder.values import Constant
from guiapp.formats.live.recorder import Recorder
from guiapp.formats.live.tensors import holders
from guiapp.formats.pytorch.layers import LAYERS

nn = torch.nn
_WHOLE = ("MultiheadAttention", "RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell")
_NORMS = {
    "torch.nn.utils.weight_norm.WeightNorm": "weight_norm",
    "torch.nn.utils.spectral_norm.SpectralNorm": "spectral_norm",
    "torch.nn.utils.parametrizations._WeightNorm": "parametrizations.weight_norm",
    "torch.nn.utils.parametrizations._SpectralNorm": "parametrizations.spectral_norm",
}


def inner(module: Any) -> Any:
    """The model in a wrapper that only compiles it or spreads it over devices."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return inner(module.module)
    return inner(module._modules["_orig_mod"]) if "_orig_mod" in module._modules else module


def paths(model: Any) -> dict[Any, str]:
    """Every module with its dotted name, in which wrappers do not show."""
    found: dict[Any, str] = {}

    def visit(module: Any, path: str) -> None:
        if module is not None and module not in found:
            found[module] = path
            is_wrapper = bool(module._modules) and inner(module) is not module
            for name, child in module._modules.items():
                visit(child, path if is_wrapper else f"{path}.{name}" if path else name)

    visit(model, "")
    return found


def state(module: Any, prefix: str = "", outer: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The keys and tensors of `state_dict()`, without running its hooks. Wrappers do not show."""
    module = inner(module)
    for name, tensor in (*module._parameters.items(), *module._buffers.items()):
        if not (tensor is None or name in module._non_persistent_buffers_set or nn.parameter.is_lazy(tensor)):
            yield prefix + name, tensor
    for name, child in module._modules.items():
        if child is not None and id(child) not in outer:
            yield from state(child, f"{prefix}{name}.", (*outer, id(module)))


@cache
def _kind(cls: type) -> str:
    """The layer of `torch.nn` that a class is or derives from."""
    names = (each.__name__ for each in cls.__mro__ if each.__module__.startswith("torch.nn."))
    return next((name for name in names if name in LAYERS and "Transformer" not in name), "")


class ModuleWatcher:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._running: list[list[Any]] = []
        """The path and kind of each module that has been entered, and the origin of a layer once it has one."""
        self._norms: dict[Any, Callable[[], str]] = {}
        """By a module under a norm, or its list of parametrizations, what gives the key of its weight."""
        self.raised_in: tuple[BaseException, Origin] | None = None
        recorder.origin = self.origin

    def watch(self, module: Any, path: str) -> None:
        """Until the module's attributes are put back. Its own `eval` is not called, as some change weights in it."""
        if isinstance(module, torch.jit.ScriptModule):
            if hasattr(module, "training"):
                self._recorder.executor.callback(setattr, module, "training", module.training)
                module.training = False
            return
        chain = getattr(module._modules.get("parametrizations"), "weight", None)
        steps = list(chain if isinstance(chain, nn.ModuleList) else module._forward_pre_hooks.values())
        norm = len(steps) == 1 and _NORMS.get(f"{type(steps[0]).__module__}.{type(steps[0]).__name__}")
        if norm and getattr(steps[0], "name", "weight") == "weight":
            self._norms[module] = self._norms[chain] = partial(self._normed_key, module, path, norm, steps[0].dim)
        forward = inner(module) if module._modules and inner(module) is not module else module.forward
        entry = partial(self._enter, module, forward, path)
        entry.__wrapped__ = forward  # type: ignore[attr-defined]
        vars(module).update(forward=entry, training=False, _compiled_call_impl=None)

    def _normed_key(self, module: Any, path: str, norm: str, dim: int) -> str:
        try:
            parts = [self._recorder.tensors.value(attrgetter(key)(module)) for key in norm_keys(norm)]
        except AttributeError:  # The spectral norm of a vector has no buffers.
            return ""
        return self._recorder.graph.state.add_norm(f"{path}." if path else "", norm, dim, parts)

    def _name_normed(self, module: Any, weight: Any) -> None:
        """A weight that the norm has not computed in this pass may be out of date, and gets no key."""
        if isinstance(value := self._recorder.tensors.known(weight), Constant) and value.weights and not value.holder:
            value.key = self._norms[module]()

    def origin(self) -> Origin:
        running: list[Any] = self._running[-1] if self._running else ["", "", None]
        path, kind, origin = running
        if origin is None:
            file, line = self._recorder.graph.place_in_code()
            name = "" if not kind else f"{kind.lower()}_{path}" if path.isdigit() else path or kind.lower()
            origin = Origin(path, name, line=line or None, file=file)
            running[2] = origin if kind else None
        assert isinstance(origin, Origin)
        return origin

    def _enter(self, module: Any, forward: Callable[..., Any], path: str, /, *args: Any, **kwargs: Any) -> Any:
        if self._recorder.is_busy:
            return forward(*args, **kwargs)
        kind = _kind(module.__class__)
        self._running.append([path, kind, None])
        try:
            if module in self._norms:
                if isinstance(module, nn.utils.parametrize.ParametrizationList):
                    self._name_normed(module, weight := forward(*args, **kwargs))
                    return weight
                if "weight" in vars(module):
                    self._name_normed(module, module.weight)
            is_whole = kind in _WHOLE or (kind.startswith("Conv") and module.padding_mode != "zeros")
            if is_whole and _is_unchanged(module, forward, kind):
                return self._whole(module, forward, kind, args, kwargs)
            try:
                return forward(*args, **kwargs)
            except ValueError:
                # A norm checks its input before it calls anything.
                if kind.startswith(("BatchNorm", "InstanceNorm")) and _is_unchanged(module, forward, kind):
                    return self._whole(module, forward, kind, args, kwargs)
                raise
        except Exception as error:
            if not self.raised_in or self.raised_in[0] is not error:
                self.raised_in = error, self.origin()
            raise
        finally:
            self._running.pop()

    def _whole(self, module: Any, forward: Callable[..., Any], kind: str, args: Any, kwargs: Any) -> Any:
        recorder, layer = self._recorder, LAYERS[kind]
        recorder.is_busy = True
        try:
            settings = {key: getattr(module, key, default) for key, default in layer.defaults.items()}
            if kind == "MultiheadAttention":
                settings |= {"bias": module.in_proj_bias is not None, "add_bias_kv": module.bias_k is not None}
            elif not isinstance(settings["bias"], bool):
                settings["bias"] = settings["bias"] is not None

            def rule(graph: Any, /, *given: Any, **named: Any) -> Any:
                start, result = len(graph.nodes), layer.apply(graph, settings, *given, **named)
                if kind.startswith("Conv"):
                    graph.name_weights(start, {role: self._held(module, role) for role in ("weight", "bias")})
                return result

            return recorder.record(kind, forward, args, kwargs, rule, holders(module))
        finally:
            recorder.is_busy = False

    def _held(self, module: Any, role: str) -> Any:
        """A tensor of a module that is recorded whole. One that is parametrised is computed out of sight."""
        if (tensor := getattr(module, role)) is None:
            return None
        if not nn.utils.parametrize.is_parametrized(module, role):
            return self._recorder.graph.current(self._recorder.tensors.value(tensor))
        value = Constant(tuple(tensor.shape), "float32", None, holders(module))
        if role == "weight" and module in self._norms:
            value.key, value.is_dense = self._norms[module](), True
        return value


def _is_unchanged(module: Any, forward: Any, kind: str) -> bool:
    """Whether it computes what PyTorch's own class does."""
    base = getattr(nn, kind)
    is_same = getattr(type(module), "_conv_forward", None) is getattr(base, "_conv_forward", None)
    return is_same and getattr(forward, "__func__", None) is base.forward
