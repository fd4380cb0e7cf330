"""The settings that decide a layer's values, in one spelling for all that mean the same."""

from math import inf
from typing import Any

from guiapp.core.layer import Layer
from guiapp.core.layers.elementwise import FUNCTIONS, Activation
from guiapp.core.layers.operands import OPERATIONS, WithConstant
from guiapp.core.settings import OWN_NUMBERS
from guiapp.core.step import Step

# These only check or count, or say which axes are meant, which is compared by the axes' names.
_NOT_COMPARED = {
    *Layer.__annotations__, *OWN_NUMBERS,
    "in_channels", "in_features", "further_result", "axis", "axes", "time_axis",
    "direction_axis", "params", "learned", "others", "constant_shape", "index_shape", "alpha_shape", "biases",
    "shape", "multiplies", "reason", "raises", "dtype", "sample_rate",
}  # fmt: skip
_CLIPS: dict[tuple[float, float], str] = {(0, inf): "relu", (0, 6): "relu6"}
RISING = {FUNCTIONS[name] for name in ("relu", "relu6", "leaky_relu", "elu", "selu", "sigmoid", "tanh", "clip")}


def rounded(value: Any) -> Any:
    """Model files hold single precision."""
    if isinstance(value, float) or value in ("inf", "-inf"):
        return float(f"{float(value):.5g}")
    return value


def own_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A depthwise convolution follows the channels that it is given."""
    if "outputs for each channel" not in settings:
        return settings
    return {key: value for key, value in settings.items() if key not in ("output channels", "groups")}


def plain_settings(layer: Layer) -> dict[str, Any]:
    return {
        key.replace("_", " "): spec.unset if (value := getattr(layer, key)) is None else rounded(value)
        for key, spec in layer.settings.items()
        if key not in _NOT_COMPARED and layer.applies(key)
    }


def activation_settings(layer: Activation) -> dict[str, Any]:
    function, constants = layer.function, layer.constants
    if function in ("clip", "hard_tanh"):
        function = _CLIPS.get((constants["low"], constants["high"]), "clip")
    elif function == "leaky_relu" and constants["slope"] == 0:
        function = "relu"
    if function in _CLIPS.values():
        constants = {}
    form = {"form": "the tanh approximation" if layer.approximate else "the exact curve"} if function == "gelu" else {}
    return {"function": FUNCTIONS[function]} | {name: rounded(float(value)) for name, value in constants.items()} | form


def norm_settings(step: Step, runtime: str) -> dict[str, Any]:
    layer: Any = step.layer
    settings = {"function": layer.summary(0).partition(",")[0]}
    if layer.type == "group_norm" and step.ctx and layer.groups not in (None, step.ctx.channels):
        settings["groups"] = layer.groups
    elif layer.type == "group_norm":
        settings["function"] = "Instance norm"
    usual = {"rms": 1e-6, "length": 1e-12}.get(
        getattr(layer, "statistic", ""), 1e-3 if runtime in ("keras", "tflite") else 1e-5
    )
    learns = (f"a {layer.only}" if layer.only else "a scale and a shift") if layer.affine else "nothing"
    return settings | {"epsilon": rounded(float(usual if layer.epsilon is None else layer.epsilon)), "learns": learns}


def constant_steps(layer: WithConstant) -> list[dict[str, Any]]:
    """A division is a product and a subtraction a sum. Steps that change nothing are left out."""
    function, first = layer.function, layer.constant_first and layer.function not in ("add", "mul")
    value, offset = (None if each is None else float(each) for each in (layer.value, layer.offset))
    if function == "affine":
        steps = [("mul", value), ("add", offset)]
    elif function == "sub":
        steps = [("mul", -1.0), ("add", value)] if first else [("add", value and -value)]
    elif function == "div" and not first and value != 0:
        steps = [("mul", value and 1 / value)]
    else:
        side = {"constant's side": "left" if first else "right"} if function not in ("add", "mul") else {}
        return [] if (function, value) in _IDLE and not first else [_with_constant(function, value) | side]
    return [_with_constant(*step) for step in steps if step not in _IDLE]


_IDLE = (("mul", 1), ("add", 0), ("pow", 1))


def _with_constant(function: str, value: float | None) -> dict[str, Any]:
    return {"function": OPERATIONS[function], "constant": rounded(value)}
