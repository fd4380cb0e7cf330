"""How a layer is written by hand: as a module, and as a call on a tensor."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from guiapp.core.notation import as_one
from guiapp.core.step import Step
from guiapp.formats.patches.sameness import settings_of
from guiapp.formats.patches.text import SourceText, Unwritable, Way
from guiapp.formats.pytorch.layers import LAYERS

WEIGHTED = ("conv", "conv_transpose", "linear", "batch_norm")
_TORCH_CLASSES = {name.lower(): name for name in LAYERS}
_AXES = {1: ["t"], 2: ["h", "w"], 3: ["d", "h", "w"]}


def interpolation(mode: str, rank: int) -> str:
    return {"linear": ("linear", "bilinear", "trilinear")[rank - 1], "cubic": "bicubic"}.get(mode, mode)


def torch_pads(pads: Sequence[Sequence[Any]], least: int) -> tuple[Any, ...]:
    """From the last axis backwards, for at least so many axes."""
    count = max([least, *(len(pads) - axis for axis, pair in enumerate(pads) if any(pair))])
    return tuple(end for pair in pads[::-1][:count] for end in pair)


def keras_pads(step: Step, crops: bool = False) -> Any:
    pairs = tuple(tuple(-end if crops else end for end in pair) for pair in _borders(step)[1:-1])
    return pairs[0] if len(pairs) == 1 else pairs


class CallSpelling(NamedTuple):
    template: str
    """`@` is the tensor."""
    before: tuple[str, ...] = ()
    """Statements that it needs."""

    @property
    def is_simple(self) -> bool:
        return not self.before and self.template.count("@") == 1


class Spelling:
    """For one file, whose imports it collects."""

    def __init__(self, text: SourceText, is_keras: bool) -> None:
        self.text, self.is_keras = text, is_keras
        self.imports: Way = ()

    def _made(self, path: str, /, *args: Any, **keywords: Any) -> str:
        """Text stands for itself. A keyword whose value is None is left out."""
        name, imports = self.text.named(path)
        self.imports += imports
        given = [*map(str, args), *(f"{key}={value}" for key, value in keywords.items() if value is not None)]
        return f"{name}({', '.join(given)})"

    def module(self, step: Step, number: Callable[[Callable[[Step], Any]], Any] | None = None) -> str:
        """`number` says what to write for something that is read from a step, where the text makes several."""
        if not step.tensor or (step.layer.references and not self.is_keras):
            raise Unwritable
        say = number or (lambda read: as_one(read(step)))
        return self._keras(step, say) if self.is_keras else self._torch(step, say)

    def identity(self) -> str:
        return self._made("keras.layers.Identity" if self.is_keras else "torch.nn.Identity")

    def _options(self, step: Step, say: Callable[..., Any], **names: str) -> dict[str, Any]:
        """The settings that are not at their default, by the framework's names."""
        given = {
            name: say(lambda s, key=key: getattr(s.layer, key))
            for key, name in names.items()
            if key in step.layer.given
        }
        return {
            name: self.text.literal(value) if value in ("same", "valid") else value for name, value in given.items()
        }

    def _torch(self, step: Step, say: Callable[..., Any]) -> str:
        assert step.tensor
        kind, values, rank = step.layer.type, settings_of(step.layer), max(len(step.inputs[0].dims) - 2, 1)

        def made(name: str, /, *args: Any, **keywords: Any) -> str:
            return self._made(f"torch.nn.{name.replace('#', f'{rank}d')}", *args, **keywords)

        def size(axis: int, of_input: bool) -> Any:
            return say(lambda s: (s.inputs[0] if of_input else s.tensor).dims[axis])

        keys = ("stride", "padding", "output_padding", "dilation", "groups", "bias", "ceil_mode")
        options = self._options(step, say, **{key: key for key in keys})
        match kind:
            case "conv" | "conv_transpose":
                name = "Conv#" if kind == "conv" else "ConvTranspose#"
                return made(name, size(1, True), size(1, False), as_one(values["kernel"]), **options)
            case "linear":
                return made("Linear", size(-1, True), size(-1, False), **options)
            case "batch_norm":
                return made("BatchNorm#", size(1, True))
            case "max_pool" | "avg_pool":
                return made(f"{kind[:3].title()}Pool#", as_one(values["kernel"]), **options)
            case "adaptive_pool" | "global_pool":
                pool = made(f"Adaptive{values['mode'].title()}Pool#", as_one(values.get("output_size", 1)))
                return pool if values.get("keep_axes", True) else f"{pool}\n{made('Flatten')}"
            case "flatten":
                return made("Flatten")
            case "dropout":
                return made("Dropout", values["rate"])
            case "upsample":
                return made("Upsample", **self._resizing(step, None))
            case "pixel_shuffle" | "pixel_unshuffle":
                return made(kind.title().replace("_", ""), values["factor"])
            case "pad" | "crop":
                names = {"zeros": "Zero", "reflect": "Reflection", "replicate": "Replication", "circular": "Circular"}
                return made(f"{names[values.get('mode', 'zeros')]}Pad#", torch_pads(_borders(step), rank))
            case "activation" if name := _TORCH_CLASSES.get(values["function"].replace("_", ""), ""):
                given = [values[key] for key in ("slope", "alpha") if values[key] is not None]
                return made(name, *given, dim=(values["axis"] or 1) if "softmax" in name.lower() else None)
            case "permute":
                # PyTorch has no module for it.
                name = self.text.free_name(f"Permute{''.join(map(str, values['order']))}_").removesuffix("_")
                base, imports = self.text.named("torch.nn.Module")
                body = f"\t\treturn {self.call(step, None).template.replace('@', 'x')}"
                self.imports += (
                    *imports,
                    self.text.defining([f"class {name}({base}):", "\tdef forward(self, x):", body]),
                )
                return f"{name}()"
            case "unsqueeze" if len(values["axes"]) and step.inputs[0].dims[1:] and min(values["axes"]) > 0:
                return made("Unflatten", 1, (*step.tensor.dims[1 : 2 + len(values["axes"])],))
        raise Unwritable

    def _keras(self, step: Step, say: Callable[..., Any]) -> str:
        assert step.tensor
        kind, values, rank = step.layer.type, settings_of(step.layer), max(len(step.inputs[0].dims) - 2, 1)
        literal = self.text.literal

        def made(name: str, /, *args: Any, **keywords: Any) -> str:
            return self._made(f"keras.layers.{name.replace('#', f'{rank}D')}", *args, **keywords)

        options = self._options(step, say, stride="strides", dilation="dilation_rate", groups="groups", bias="use_bias")
        if values.get("padding", 0) not in (0, "valid") or values.get("ceil_mode"):
            options["padding"] = literal("causal" if values["padding"] == "causal" else "same")
        average = "Max" if "max" in (kind[:3], values.get("mode")) else "Average"
        match kind:
            case "conv" | "conv_transpose":
                filters = say(lambda s: s.layer.out_channels)
                return made(
                    "Conv#" if kind == "conv" else "Conv#Transpose", filters, as_one(values["kernel"]), **options
                )
            case "linear":
                return made("Dense", say(lambda s: s.layer.out_features), **options)
            case "batch_norm":
                return made("BatchNormalization")
            case "max_pool" | "avg_pool":
                return made(f"{average}Pooling#", as_one(values["kernel"]), **options)
            case "global_pool":
                return made(f"Global{average}Pooling#", keepdims=values["keep_axes"] or None)
            case "flatten":
                return made("Flatten")
            case "reshape" | "squeeze" | "unsqueeze":
                return made("Reshape", tuple(size if isinstance(size, int) else -1 for size in step.tensor.dims[1:]))
            case "permute":
                return made("Permute", values["order"][1:])
            case "dropout":
                return made("Dropout", values["rate"])
            case "activation":
                return made("Activation", literal(values["function"]))
            case "upsample":
                mode = literal(interpolation(values["mode"], rank))
                if values["scale"] is None:
                    if not all(isinstance(size, int) for size in step.tensor.spatial_dims):
                        raise Unwritable
                    return made("Resizing", *step.tensor.spatial_dims, interpolation=mode)
                return made("UpSampling#", as_one(values["scale"]), interpolation=None if "nearest" in mode else mode)
            case "pad" | "crop":
                is_crop = any(end < 0 for pair in _borders(step) for end in pair)
                return made("Cropping#" if is_crop else "ZeroPadding#", keras_pads(step, is_crop))
        raise Unwritable

    def _resizing(self, step: Step, like: str | None) -> dict[str, Any]:
        values = step.layer.values
        mode = interpolation(values["mode"], len(step.inputs[0].spatial))
        return {
            "size": f"{like}.shape[2:]" if like else as_one(values["output_size"]),
            "scale_factor": as_one(values["scale"]),
            "mode": None if mode == "nearest" else self.text.literal(mode),
            "align_corners": values["align_corners"] or None,
        }

    def call(self, step: Step, like: str | None) -> CallSpelling:
        """For a layer without weights. `like` is the tensor whose size it is to give, whatever that size is."""
        if not step.tensor:
            raise Unwritable
        kind, values, rank = step.layer.type, settings_of(step.layer), len(step.inputs[0].spatial)
        if self.is_keras:
            if like and kind in ("upsample", "crop") and rank == 2:
                mode = self.text.literal(interpolation(values["mode"], rank)) if kind == "upsample" else None
                name = "Resizing" if mode else "CenterCrop"
                return CallSpelling(
                    f"{self._made(f'keras.layers.{name}', f'*{like}.shape[1:3]', interpolation=mode)}(@)"
                )
            return CallSpelling(f"{self._keras(step, lambda read: as_one(read(step)))}(@)")
        if step.layer.references and not like:
            raise Unwritable

        def function(name: str, /, *args: Any, **keywords: Any) -> str:
            return self._made(f"torch.nn.functional.{name.replace('#', f'{rank}d')}", "@", *args, **keywords)

        if like and kind in ("pad", "crop"):
            return self._matching(step, like, function)
        match kind:
            case "flatten":
                is_function = "torch.flatten(" in self.text.text
                return CallSpelling(self._made("torch.flatten", "@", 1) if is_function else "@.flatten(1)")
            case "permute":
                return CallSpelling(f"@.permute({', '.join(map(str, values['order']))})")
            case "reshape":
                return CallSpelling(f"@.reshape({', '.join(map(str, values['shape']))})")
            case "squeeze" | "unsqueeze":
                axes = sorted(values["axes"] or [""], reverse=kind == "squeeze")
                return CallSpelling("@" + "".join(f".{kind}({axis})" for axis in axes))
            case "cast":
                name, imports = self.text.named(f"torch.{values['dtype']}")
                self.imports += imports
                return CallSpelling(f"@.to({name})")
            case "adaptive_pool" | "global_pool":
                pooled = function(f"adaptive_{values['mode']}_pool#", as_one(values.get("output_size", 1)))
                return CallSpelling(pooled if values.get("keep_axes", True) else f"{pooled}.flatten(1)")
            case "max_pool" | "avg_pool":
                keys = {key: key for key in ("stride", "padding", "dilation", "ceil_mode")}
                options = self._options(step, lambda read: as_one(read(step)), **keys)
                return CallSpelling(function(f"{kind}#", as_one(values["kernel"]), **options))
            case "upsample":
                return CallSpelling(function("interpolate", **self._resizing(step, like)))
            case "pixel_shuffle" | "pixel_unshuffle":
                return CallSpelling(function(kind, values["factor"]))
            case "pad" | "crop":
                mode = None if values.get("mode", "zeros") == "zeros" else self.text.literal(values["mode"])
                return CallSpelling(
                    function("pad", torch_pads(_borders(step), rank), mode=mode, value=values.get("value") or None)
                )
            case "dropout":
                return CallSpelling(function("dropout", values["rate"], training="self.training"))
            case "activation" if re.fullmatch(r"\w+", name := values["function"]):
                given = [values[key] for key in ("slope", "alpha") if values[key] is not None]
                return CallSpelling(function(name, *given, dim=(values["axis"] or 1) if "softmax" in name else None))
        raise Unwritable

    def _matching(self, step: Step, like: str, function: Callable[..., str]) -> CallSpelling:
        """A centred pad or crop that works out its borders, and so holds at every input size."""
        axes = step.inputs[0].spatial
        if len(axes) not in _AXES:
            raise Unwritable
        names = [self.text.free_name(f"d{letter}") for letter in _AXES[len(axes)]]
        if step.layer.type == "pad":
            gaps = [f"{like}.shape[{axis}] - @.shape[{axis}]" for axis in axes]
            template = function("pad", f"[{', '.join(f'{name} // 2, {name} - {name} // 2' for name in names[::-1])}]")
        else:
            gaps = [f"(@.shape[{axis}] - {like}.shape[{axis}]) // 2" for axis in axes]
            parts = [f"{name} : {name} + {like}.shape[{axis}]" for name, axis in zip(names, axes, strict=True)]
            template = f"@[:, :, {', '.join(parts)}]"
        return CallSpelling(template, (f"{', '.join(names)} = {', '.join(gaps)}",))


def _borders(step: Step) -> list[tuple[int, int]]:
    if step.layer.type == "pad":
        pairs = step.layer.values["pads"]
    else:
        assert step.tensor
        gaps = [old - new for old, new in zip(step.inputs[0].dims, step.tensor.dims, strict=True)]
        pairs = [(-(gap // 2), gap // 2 - gap) if isinstance(gap, int) else (0, 0) for gap in gaps]
    if any(not isinstance(end, int) for pair in pairs for end in pair):
        raise Unwritable
    return list(pairs)
