"""The names of the library, and how a model is tried on an input."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from guiapp.core.notation import listed
from guiapp.core.sizes import PlainSize
from guiapp.formats.builder import einops
from guiapp.formats.builder.constants import Sizes
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import weights_in
from guiapp.formats.code.framework import ExampleCall, Framework
from guiapp.formats.code.python.budget import CannotFollow
from guiapp.formats.code.python.builtins import Type, is_instance
from guiapp.formats.code.python.machine import Machine
from guiapp.formats.code.python.values import MISSING, Class, Instance, Unknown, first, nothing
from guiapp.formats.code.pytorch import module
from guiapp.formats.code.pytorch.containers import containers
from guiapp.formats.code.pytorch.leaves import FAMILIES, Leaves, repeated
from guiapp.formats.code.pytorch.makers import makers
from guiapp.formats.code.pytorch.module import name_state
from guiapp.formats.code.pytorch.state import Rollback
from guiapp.formats.code.pytorch.tensors import function_of, member_of
from guiapp.formats.code.tensor import Proxy, tensors_in
from guiapp.formats.pytorch import spatial, table, tensors
from guiapp.formats.pytorch.arguments import DTYPES
from guiapp.formats.pytorch.layers import COMPANIONS, LAYERS, LayerClass

# These give a module that computes the same shapes from as many parameters.
_WRAPPERS = "DataParallel DistributedDataParallel Variable compile script convert_sync_batchnorm"
# The library's other functions that are given a module, and leave its layers as they are.
_LOOKING = re.compile(r"\.(optim|onnx|jit|hub|profiler|tensorboard|distributed|fx|export)\.|\.(save|clip_grad\w+)$")
# A module, and the kernels that have the name of a function of `torch.nn.functional` but other arguments or results.
_NOT_AS_IN_FUNCTIONAL = {
    f"torch.{name}"
    for name in ("fft", "adaptive_max_pool1d", "binary_cross_entropy_with_logits", "embedding", "instance_norm")
}
_NORMS: dict[str, Callable[..., Any]] = {"weight_norm": module.weight_norm, "spectral_norm": module.spectral_norm}
_SWITCHES = (
    "is_available is_scripting is_tracing _is_tracing is_in_onnx_export is_compiling is_exporting is_autocast_enabled "
    "has_torch_function has_torch_function_unary has_torch_function_variadic"
)


class TorchStandIn(Framework):
    runtime = "pytorch"
    layout = "channels_first"
    entry = "forward"
    aliases = {  # noqa: RUF012
        "nn": "torch.nn", "F": "torch.nn.functional", "functional": "torch.nn.functional", "T": "torch", "th": "torch",
        "TF": "torchvision.transforms.functional", "init": "torch.nn.init", "transforms": "torchvision.transforms",
    }  # fmt: skip
    star_imports = ("torch.nn", "torch", "einops", "einops.layers.torch", "torchsummary", "timm")
    tensor_member = staticmethod(member_of)
    elementwise = staticmethod(tensors.elementwise)

    def __init__(self, machine: Machine, graph: Tracer) -> None:
        super().__init__(machine, graph)
        self.base = module.module_class(self, self._modules_of)
        self._leaves, self._rollback = Leaves(self), Rollback()
        self._modes: dict[Instance, dict[Instance, Any]] = {}
        """By model, the `training` of its modules when it was first given an example input."""
        made = makers(self.boundary)
        self._known: dict[str, Any] = {"Module": self.base, **made, **containers(self, made["Parameter"])}
        self._known |= self._helpers()

    def find(self, path: str) -> Any:
        package, name = path.partition(".")[0], path.rpartition(".")[2]
        if (
            name in ("summary", "rearrange", "Rearrange", "Reduce", "DropPath", "to_2tuple", "_log_api_usage_once")
            or package == "einops"
        ):
            return self._outside_torch(package, name)
        if package in ("torchvision", "timm"):
            return self._outside_torch(package, name) if "datasets" not in path else MISSING
        if package != "torch" or re.search(r"\.(optim|data|distributions|prune|quantized|ao|sparse|masked)\b", path):
            return MISSING
        if name.startswith("channels_last"):
            self.graph.knows_strides = False
        if ".init." in path:
            return _initialised
        if ".linalg." in path and name != "matmul":
            return {"vector_norm": self.function("norm", name), "norm": self._matrix_norm}.get(name, MISSING)
        if name in _NORMS:
            return partial(_NORMS[name], f"parametrizations.{name}" if ".parametrizations." in path else name)
        if name in LAYERS:
            return self.leaf_class(name, LAYERS[name])
        if name in self._known and path not in ("torch.utils.checkpoint", "torch.export", "torch.trace"):
            return self._known[name]
        if path == f"torch.{name}" and name in DTYPES:
            return DTYPES[name]
        if path in ("torch.nn.functional.softmax", "torch.nn.functional.log_softmax", "torch.nn.functional.softmin"):
            # Their third argument only places a warning. That of `torch.softmax` is the type.
            return lambda *args, **kwargs: self.function(name, name)(*args[:2], *args[3:], **kwargs)
        return MISSING if path in _NOT_AS_IN_FUNCTIONAL else self.function(name, name)

    def function(self, entry: str, name: str) -> Any:
        if name.startswith("_") or not (table.find(entry) or name.endswith("_")):
            return MISSING
        return function_of(self.boundary, name, table.find(entry) or table.unfollowed(name))

    def _matrix_norm(self, input: Any, ord: Any = None, dim: Any = None, keepdim: Any = False, **more: Any) -> Any:
        """`linalg.norm`, whose `ord` means something else over two axes."""
        dim, keepdim = more.pop("axis", dim), more.pop("keepdims", keepdim)
        is_of_vectors = ord in (None, "fro") or isinstance(dim, int)
        norm = self.function("norm", "norm") if is_of_vectors else Unknown(self.machine, "torch.linalg.norm")
        return norm(input, ord, dim, keepdim, **more)

    def leaf_class(self, name: str, kind: LayerClass) -> Class:
        return self._leaves.class_of(name, kind)

    def enter(self, layer: Instance, apply: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.running or self.machine.constructing or not tensors_in((args, kwargs)):
            return super().enter(layer, apply, args, kwargs)
        parts = self.descendants(layer)
        if not self.tracing and not self.is_training:
            self._modes.setdefault(layer, {part: part.attributes.get("training", False) for part in parts})
        with self._rollback.watching([self.machine.globals.names, *(part.attributes for part in parts)]):
            return super().enter(layer, apply, args, kwargs)

    def trace(self, model: Instance, shapes: Sequence[Sequence[PlainSize]]) -> Any:
        """In the mode of the example call, or else in evaluation mode."""
        self._rollback.undo()
        parts, modes = self.descendants(model), self._modes.get(model)
        for part in parts:
            if modes is not None or "training" in part.attributes:
                part.attributes["training"] = (modes or {}).get(part, False)
        if modes and modes[model] is True:
            self.graph.notes.append("The model is read in training mode, as the text calls it that way.")
        name_state(self, model)
        result = super().trace(model, shapes)
        self.graph.mention_unused(self._parameters(parts))
        self._mention_unregistered(model, parts)
        idle = [path for part, path in parts.items() if part.state.get("is_sealed") and part not in self.graph.counted]
        if idle and self.graph.reliable and self.graph.nodes:
            message = f"The total leaves out the parameters of {listed(idle[:6])}, which this pass never uses."
            self.graph.remark("unused_parameters", message, next(iter(self.graph.nodes.values())))
        return result

    def _mention_unregistered(self, model: Instance, parts: dict[Instance, str]) -> None:
        holders = (part for part in parts if "leaf" not in part.state)
        if not any("." in name for part in holders for name, _ in self.children(part)):
            return
        registered = {part for _, part in module.named_modules(self, model)}
        strays = {part: path for part, path in parts.items() if part not in registered}
        lost = self._parameters(strays)
        for holder in self._parameters({part: parts[part] for part in registered}):
            lost.pop(holder, None)
        if names := [*dict.fromkeys(label for label, _ in lost.values())]:
            self.graph.notes.append(
                f"The total counts {listed(names[:6])}, but PyTorch's parameters() does not look into a plain list or "
                "dictionary. For training, use nn.ModuleList or nn.ModuleDict."
            )

    def _parameters(self, parts: dict[Instance, str]) -> dict[Hashable, tuple[str, int]]:
        found: dict[Hashable, tuple[str, int]] = {}
        for part, path in parts.items():
            for name, tensor in part.attributes.items():
                if type(tensor) is Proxy:
                    label = path if "leaf" in part.state else f"{path}.{name}".lstrip(".")
                    found |= {holder: (label, count) for holder, count in weights_in([tensor.value]).items()}
        return found

    def handed_over(self, callee: Unknown, layer: Instance) -> None:
        if ".prune." in callee.path and callee.path.startswith("torch."):
            module.prune(layer, callee.path.rpartition(".")[2])
        elif callee.path.startswith("torch.") and not _LOOKING.search(callee.path):
            self.alter(layer, f"it is given to {callee}")
        elif not callee.path.startswith("torch."):
            super().handed_over(callee, layer)

    def alter(self, layer: Instance, reason: str) -> None:
        module.alter(layer, reason)

    def _modules_of(self, owner: Instance) -> Instance:
        view = Instance(self._known["ModuleDict"])
        view.attributes = owner.attributes
        return view

    def _outside_torch(self, package: str, name: str) -> Any:
        if name in COMPANIONS:
            return self.leaf_class(name, COMPANIONS[name])
        if package == "einops" or name == "rearrange":
            return self.boundary.function(name, einops.FUNCTIONS[name]) if name in einops.FUNCTIONS else MISSING
        if name in ("resize", "center_crop"):
            return self.boundary.function(name, getattr(spatial, name))
        others = {
            "summary": partial(self._summary, package == "torchsummary"),
            "to_2tuple": partial(repeated, 2),
            "trunc_normal_": _initialised,
            "_log_api_usage_once": nothing,
        }
        return others.get(name, MISSING)

    def _helpers(self) -> dict[str, Any]:
        def family(name: str) -> Type:
            def holds(value: Any) -> bool:
                return isinstance(value, Instance) and value.state.get("leaf") in FAMILIES[name]

            kind = Type(name, partial(_refuse, name), holds)
            if name == "_BatchNorm":
                kind.as_base = self.leaf_class(name, LAYERS["SyncBatchNorm"])
            return kind

        return {
            **dict.fromkeys(_WRAPPERS.split(), first),
            **dict.fromkeys(_SWITCHES.split(), lambda *_: False),
            **dict.fromkeys(("manual_seed", "_log_api_usage_once", "_assert"), nothing),
            **{name: family(name) for name in FAMILIES},
            **{f"register_module_{when}_hook": self._hook_all for when in ("forward", "forward_pre")},
            **{f"_{n}": partial(repeated, rank) for rank, n in enumerate(("single", "pair", "triple", "quadruple"), 1)},
            **{f"remove_{norm}": partial(module.remove_norm, norm) for norm in _NORMS},
            "register_parametrization": module.register_parametrization,
            "_ntuple": lambda count, name="": partial(repeated, count),
            "skip_init": lambda cls, *args, **kwargs: cls(*args, **kwargs),
            "Size": Type("Size", lambda sizes=(): Sizes(self.machine.items(sizes)), lambda v: isinstance(v, Sizes)),
            "device": lambda *_: "cpu",
            "isinstance": _is_scripted_instance,
            "device_count": lambda: 0,
            "annotate": lambda kind, value: value,
            "checkpoint": _checkpoint,
            "data_parallel": lambda module, inputs, *_, **__: module(inputs),
            "export": lambda model, args, *_, **__: self._example(model, args),
            "trace": lambda model, example_inputs, **_: self._example(model, example_inputs),
        }

    def _hook_all(self, hook: Any, **_: Any) -> None:
        self.everything_altered = "a hook is registered for all modules"

    def _example(self, model: Any, inputs: Any) -> Any:
        if self.is_layer(model) and not isinstance(inputs, Unknown):
            self.calls.setdefault(model, ExampleCall(inputs if isinstance(inputs, tuple) else (inputs,), {}))
        return model

    def _summary(
        self, adds_batch: bool, model: Any, input_size: Any = None, *_: Any, input_data: Any = None, **__: Any
    ) -> None:
        """torchsummary takes the shape of one sample, and torchinfo that of a batch."""
        if isinstance(input_size, list | tuple):
            shapes = input_size if isinstance(input_size[0], list | tuple) else [input_size]
            input_data = tuple(self.boundary.constant([1] * adds_batch + list(shape)) for shape in shapes)
        if input_data is not None:
            self._example(model, tuple(input_data) if isinstance(input_data, list) else input_data)


def _initialised(tensor: Any = None, *_: Any, **__: Any) -> Any:
    return (
        tensor.attribute("normal_")() if isinstance(tensor, Proxy) and (tensor.live or tensor.has_numbers) else tensor
    )


def _is_scripted_instance(value: Any, kind: Any) -> Any:
    """`torch.jit.isinstance`, which also looks into containers."""
    if isinstance(value, list | tuple | dict) or getattr(kind, "name", "") != "Tensor":
        raise CannotFollow("torch.jit.isinstance is followed only for a tensor.")
    return is_instance(value, kind)


def _checkpoint(
    function: Any, *args: Any, use_reentrant: Any = None, preserve_rng_state: Any = True, **kwargs: Any
) -> Any:
    return function(*args, **kwargs)


def _refuse(name: str, *args: Any, **kwargs: Any) -> None:
    raise CannotFollow(f"{name} is not followed.")
