"""The few words that fit on a box."""

import re
from collections.abc import Iterable

from guiapp.advice.walk import channel_axis
from guiapp.core.inference import Inference
from guiapp.core.layer import Layer
from guiapp.core.notation import plural, show_compact, show_per_axis, show_shape
from guiapp.core.sizes import PlainSize, plain, total
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor
from guiapp.draw.map.graph import MapPart

MISFIT = "does not fit"
_SHORT = {
    "batch_norm": "BN", "group_norm": "GN", "layer_norm": "LN", "lrn": "LRN", "with_constant": "Const",
    "attach": "Attach", "cast": "Cast", "dropout": "Drop",
}  # fmt: skip


def short_kind(layer: Layer) -> str:
    return _SHORT.get(layer.type) or (layer.summary(2) if layer.type == "activation" else layer.title)


def title_of(part: MapPart, layer: Layer) -> str:
    """A layer that is only numbered, as in a Sequential, gets its kind too."""
    if part.label.isdigit():
        return f"{getattr(layer, 'short_title', layer.title).lower()} {part.label}"
    return part.label


def group_title(analysis: Inference, part: MapPart) -> str:
    copies = analysis.blocks[part.name].copies
    return f"{part.label} × {copies}" if copies > 1 else part.label


def in_two_lines(name: str) -> list[str]:
    """Broken as evenly as can be, after a separator or before a number or a capital."""
    breaks = [found.start() for found in re.finditer(r"(?<=[._/ -])(?=\w)|(?<=[a-z])(?=[A-Z0-9])", name)]
    at = min(breaks, key=lambda at: abs(2 * at - len(name)), default=0)
    return [name[:at].rstrip("._/ -"), name[at:]] if at else [name]


def no_shape(analysis: Inference, parts: Iterable[MapPart], step: Step) -> str:
    """Why there is no shape to show for some parts that end in `step`; nothing if there is one."""
    if (errors := analysis.errors) and any(name in errors for part in parts for name in part.members):
        return MISFIT
    return "" if step.tensor else "waits" if step.waits_for else "unknown"


def output_of(analysis: Inference, part: MapPart) -> str:
    """A group's result need not be that of its last layer."""
    return analysis.blocks[part.name].output if part.is_group else part.name


def cost_of(analysis: Inference, part: MapPart, cost: str) -> PlainSize:
    """Its "params" or "macs"; None unless all its layers have a shape."""
    steps = [analysis.steps[name] for name in part.members]
    return plain(total([getattr(step.outcome, cost) for step in steps])) if all(s.tensor for s in steps) else None


def channels_of(tensor: Tensor) -> str:
    return show_shape([tensor.dims[channel_axis(tensor)]]) if tensor.dims else "a scalar"


def without_batch(tensor: Tensor, separator: str = "×") -> str:
    return show_shape(tensor.dims[1:] or tensor.dims, separator)


def sizes_of(tensor: Tensor) -> str:
    return show_shape(tensor.spatial_dims) if tensor.spatial else ""


def detail_of(step: Step, tensor: Tensor) -> str:
    """As papers write it, such as "3×3 /2, 64"."""
    layer, channels = step.layer, channels_of(tensor)
    if not layer.enabled:
        return "off"
    if not step.sources:
        return f"{channels} ch" if tensor.spatial else without_batch(tensor)
    if not (windows := [resolved.window for resolved in (step.outcome.windows if step.outcome else None) or ()]):
        if layer.type == "linear":
            # Its features lie on the last axis, whatever the layout.
            return show_shape(tensor.dims[-1:])
        return f"{channels} ch" if tensor.spatial else channels
    text = show_shape([window.kernel for window in windows], "×")
    # A pool's stride is usually its kernel, which then goes without saying.
    if any(window.stride != (window.kernel if layer.pools else 1) for window in windows):
        stride = show_per_axis(window.stride for window in windows)
        text += f" {'↑' if layer.transposed else '/'}{stride}"
    if (dilation := show_per_axis(window.dilation for window in windows)) != "1":
        text += f" d{dilation}"
    return f"{layer.pools} {text}" if layer.pools else f"{text}{' dw' * layer.depthwise}, {channels}"


def described(analysis: Inference, part: MapPart) -> tuple[str, ...]:
    """All that the caption says of a layer or a group, after its name."""
    last = analysis[output_of(analysis, part)]
    steps = [analysis.steps[name] for name in part.members]
    facts = [plural(len(steps), "layer") if part.is_group else last.summary]
    if broken := next((step for step in steps if step.error), None):
        facts.append(f"{broken.layer.name} does not fit" if part.is_group else "does not fit")
    elif last.shape is None:
        facts.append(f"waits for {last.waits_for}" if last.waits_for else "shape unknown")
    else:
        facts.append(show_shape(last.shape))
        if last.field_size and None not in last.field_size:
            facts.append(f"field {'≤ ' * last.field_is_bound}{show_per_axis(last.field_size)}")
        for cost, noun in (("params", "parameters"), ("macs", "MACs")):
            if count := cost_of(analysis, part, cost):
                facts.append(f"{show_compact(count)} {noun}")
    return tuple(facts)
