"""PyTorch's own layers as a program holds them, with settings and weights that it may read and replace."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from guiapp.formats.builder.symbolic import SymInt, value_of
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, weights_in
from guiapp.formats.code.framework import Framework
from guiapp.formats.code.python.budget import CannotFollow, Raised
from guiapp.formats.code.python.values import Class, Decorated, Instance, Unknown, host_class, nothing
from guiapp.formats.code.pytorch.module import alter
from guiapp.formats.code.tensor import Proxy, live_tensors
from guiapp.formats.pytorch import table, weights
from guiapp.formats.pytorch.arguments import per_axis
from guiapp.formats.pytorch.layers import LAYERS, LayerClass
from guiapp.formats.pytorch.sequences import ModuleArgument, Settings

_INFERRED = ("in_features", "in_channels", "num_features", "input_size")
# What a sealed layer holds. The stand-in has only its settings.
_INSIDE = re.compile(
    r"_?(\w+_)?(weight|bias)\w*|running_\w+|out_proj|layers|(self|multihead)_attn|(linear|norm|dropout)\d|encoder"
    r"|decoder|activation\w*|head_dim|mode|_qkv_same_embed_dim"
)
_LACKING = re.compile(r"_(output_padding|check_input_dim|apply_instance_norm|fill_padding\w+)|m(in|ax)_val|value|name")
# The settings that a sealed layer reads afresh at each call.
_UNSEALED = {"batch_first", "stride", "padding", "dilation", "output_padding", "eps", "momentum", "dropout", "training"}


class SealedPart(Unknown):
    """Something inside a sealed layer. To change it is to change the layer."""

    def __init__(self, owner: Instance, path: str) -> None:
        super().__init__(owner.cls.machine, path)
        self.owner = owner

    def attribute(self, name: str) -> Any:
        if name.startswith("register_forward"):
            self.assign(name, None)
        return SealedPart(self.owner, f"{self.path}.{name}")

    def assign(self, name: str, value: Any) -> None:
        if name != "requires_grad":
            alter(self.owner, f"{self.path} is changed")

    def __setitem__(self, key: Any, value: Any) -> None:
        if not re.search("weight|bias", self.path):
            self.assign("", value)

    def named(self, variable: str) -> Unknown:
        return self


class Leaves:
    def __init__(self, torch: Framework) -> None:
        self.torch = torch
        self._classes: dict[str, Class] = {}

    def class_of(self, name: str, kind: LayerClass) -> Class:
        if name not in self._classes:
            members: dict[str, Any] = {
                "__init__": partial(self._initialise, name, kind),
                "forward": partial(self._forward, kind),
                "__getattr__": self._missing,
            }
            if weights.has_weights(name):
                members |= dict.fromkeys(("reset_parameters", "_reset_parameters", "flatten_parameters"), nothing)
                members["reset_running_stats"] = nothing
            if kind.rank:
                members["_conv_forward"] = lambda layer, input, weight, bias=None: self._apply(
                    kind, layer, (input,), {}, {"weight": weight, "bias": bias}
                )
            if name == "Embedding":
                members["from_pretrained"] = Decorated("classmethod", _from_pretrained)
            self._classes[name] = host_class(self.torch.machine, name, [self.torch.base], **members)
            if not (kind.signature.endswith("...") or name in FAMILIES["RNNBase"]):
                self._classes[name].parameters = kind.defaults
        return self._classes[name]

    def _initialise(self, name: str, kind: LayerClass, layer: Instance, /, *args: Any, **kwargs: Any) -> None:
        machine = self.torch.machine
        machine.budget.count_layer()
        try:
            settings = kind.settings(name, args, kwargs)
        except Rejected as error:
            raise Raised(error.kind, str(error)) from None
        spans = table.by_setting(machine.spans_of(list(kind.defaults), args))
        for key, value in settings.items():
            if type(value) is Proxy and value.has_numbers and key != "_weight":
                value = settings[key] = value.plain()
            if not self.torch.running and self._is_made_up(value):
                alter(layer, f"its {key} is taken from a shape that is not known")
            if type(value) is SymInt and key in _INFERRED:
                # Made inside `forward` from the size that reaches it, the layer fits any input.
                settings[key] = None if self.torch.running and key != "input_size" else value.value
        for key in ("kernel_size", "stride", "padding", "dilation", "output_padding") if kind.rank else ():
            if key in settings and not isinstance(settings[key], str):
                settings[key] = repeated(kind.rank, settings[key])
        if isinstance(settings.get("normalized_shape"), int):
            settings["normalized_shape"] = (settings["normalized_shape"],)
        settings.pop("device", None), settings.pop("dtype", None)
        shapes = weights.shapes_of(name, {key: value_of(value) for key, value in settings.items()})
        is_sealed = shapes is None and weights.has_weights(name)
        layer.state |= {"leaf": name, "built": settings, "spans": spans, "shapes": shapes, "is_sealed": is_sealed}
        layer.attributes |= settings
        if name.startswith(("MaxPool", "MaxUnpool", "AvgPool")) and settings["stride"] is None:
            layer.attributes["stride"] = settings["kernel_size"]
        if kind.rank:
            layer.attributes["transposed"] = "Transpose" in name
            layer.attributes.setdefault("output_padding", (0,) * kind.rank)
            if isinstance(padding := settings["padding"], tuple):
                layer.attributes["_reversed_padding_repeated_twice"] = [size for size in padding[::-1] for _ in "ab"]
        if is_sealed and settings.get("bias") is True and not weights.is_composite(name):
            del layer.attributes["bias"]
        for key, dims in (shapes or {}).items():
            make = Constant.parameter if key in ("weight", "bias") else partial(Constant, dtype="float32")
            layer.attributes[key] = None if dims is None else Proxy(self.torch.boundary, make(dims))

    def _is_made_up(self, value: Any) -> bool:
        """Whether it is a size that may have been read after a layer which is not followed."""
        nodes = self.torch.graph.nodes.values() if type(value) is SymInt else ()
        return any(node.type == "opaque" and node.layer.values["shape"] is None for node in nodes)

    def _missing(self, layer: Instance, name: str) -> Any:
        if layer.state.get("is_sealed") and _INSIDE.fullmatch(name):
            return SealedPart(layer, f"{layer.state['leaf']}.{name}")
        if _LACKING.fullmatch(name):
            raise CannotFollow(f"the {name} of {layer} is not followed.")
        return self.torch.base.find("__getattr__")(layer, name)

    def _settings(self, layer: Instance) -> Settings:
        """As they are now, since a program may change them. Those that only size the weights stay as they were."""
        built, now = layer.state["built"], layer.attributes
        fixed = weights.sizing_settings(layer.state["leaf"])
        settings = {key: value if key in fixed else now.get(key, value) for key, value in built.items()}
        if built.get("stride", 1) is None and settings["stride"] == settings["kernel_size"] == built["kernel_size"]:
            settings["stride"] = None  # It goes on following the kernel.
        if settings.get("padding_mode", "zeros") != "zeros" and "padding" in built:
            settings["padding"] = built["padding"]
        if layer.state["is_sealed"]:
            for key, value in now.items():
                is_changed = value is not built[key] if key in built else _INSIDE.fullmatch(key)
                if is_changed and key not in _UNSEALED:
                    alter(layer, f"its {key} is changed")
        for key, value in settings.items():
            if type(value) is Instance and self.torch.is_leaf(value):
                inner = self.torch.boundary.unwrap(self._settings(value))
                is_plain = value.state.keys().isdisjoint(("altered", "hooks", "pre_hooks"))
                settings[key] = ModuleArgument(value.state["leaf"], inner) if is_plain else value
        return settings

    def _forward(self, kind: LayerClass, layer: Instance, /, *args: Any, **kwargs: Any) -> Any:
        if "leaf" not in layer.state:
            raise Raised("AttributeError", f"{layer} never calls super().__init__()")
        tensors = {key: layer.attribute(key) for key in layer.state["shapes"] or () if key != "num_batches_tracked"}
        return self._apply(kind, layer, args, kwargs, tensors)

    def _apply(
        self, kind: LayerClass, layer: Instance, args: tuple[Any, ...], kwargs: dict[str, Any], tensors: dict[str, Any]
    ) -> Any:
        torch, state = self.torch, layer.state
        if args and isinstance(args[0], Unknown):
            args[0].needed()
        if torch.running == [layer] and not torch.tracing and live_tensors(args):
            # A method such as `decode` tries a part of its model.
            selves: Iterator[Any] = (next(iter(scope.names.values()), None) for scope in torch.machine.scopes)
            torch.has_loose_layers |= not any(torch.is_layer(each) and torch.defines_entry(each) for each in selves)
        settings = self._settings(layer)
        if layer.attributes.get("training") is True and "track_running_stats" in settings:
            settings["track_running_stats"] = False
        origin = torch.as_leaf(layer, state["is_sealed"])
        if any(isinstance(tensor, Unknown) for tensor in tensors.values()):
            alter(layer, "its weights are not in the text")
        apply = partial(_applied, state["leaf"], kind, state["shapes"], state.get("altered"))
        return torch.boundary.call(origin, apply, settings, tensors, *args, **kwargs)


def _applied(
    name: str, kind: LayerClass, shapes: weights.Shapes | None, altered: str | None, graph: Tracer, settings: Settings,
    tensors: dict[str, Any], /, *args: Any, **kwargs: Any,
) -> Any:  # fmt: skip
    if altered:
        raise Unsupported(altered)
    if not tensors:
        return kind.apply(graph, settings, *args, **kwargs)
    is_as_built = shapes is not None and all(
        shapes[key] is None if tensor is None else not isinstance(tensor, Node) and tensor.dims == shapes[key]
        for key, tensor in tensors.items()
    )
    if not is_as_built:
        return weights.with_other_weights(name, graph, settings, tensors, *args, **kwargs)
    learned, start = weights_in(tensors.values()), len(graph.nodes)
    with graph.holding(learned):
        result = kind.apply(graph, settings, *args, **kwargs)
    graph.name_weights(start, {role: graph.current(tensor) for role, tensor in tensors.items() if tensor})
    if isinstance(result, Constant):
        return replace(result, weights=weights_in([*args, *kwargs.values()]) | learned)
    return result


def _from_pretrained(cls: Class, embeddings: Any, freeze: Any = True, *args: Any, **kwargs: Any) -> Any:
    return cls(*embeddings.shape, *args, _freeze=freeze, **kwargs)


def repeated(count: int, value: Any) -> tuple[Any, ...]:
    return tuple(per_axis(value.plain() if isinstance(value, Proxy) else value, count))


# The private base classes, by which programs pick out a family of layers.
FAMILIES = {
    base: [name for name in LAYERS if re.fullmatch(pattern, name)]
    for base, pattern in {
        "_BatchNorm": r"(Sync|Lazy)?BatchNorm.*", "_InstanceNorm": r"(Lazy)?InstanceNorm.*", "RNNBase": "RNN|GRU|LSTM",
        "_NormBase": r".*(Batch|Instance)Norm.*", "_ConvNd": r"(Lazy)?Conv.*", "_ConvTransposeNd": r".*ConvTranspose.*",
        "_MaxPoolNd": "MaxPool.*", "_AvgPoolNd": "AvgPool.*", "_DropoutNd": ".*Dropout.*",
    }.items()
}  # fmt: skip
