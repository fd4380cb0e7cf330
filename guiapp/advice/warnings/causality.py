"""A network that seems meant to read the past only, and reads ahead."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from guiapp.advice.problem import Problem
from guiapp.advice.walk import output, windows_of
from guiapp.core.field.reach import look_ahead
from guiapp.core.inference import Inference
from guiapp.core.layers.borders import Pad
from guiapp.core.notation import plural
from guiapp.core.step import Step


def sees_future(analysis: Inference) -> Iterator[Problem]:
    root = analysis.steps[analysis.network.first_input.name].tensor
    if root is None or len(root.spatial) != 1:
        return
    steps = [step for name, step in analysis.steps.items() if name in analysis.reaches and step.layer.enabled]
    causal = any(_is_causal(analysis, step) for step in steps)
    if not causal and not any(each.window.dilation > 1 for step in steps for each in windows_of(step)):
        return
    ahead = cache(partial(_ahead, analysis))
    leaking = [
        step
        for step in _leaking(analysis, ahead)
        if ahead(step.layer.name) > max(map(ahead, step.sources)) and _is_suspect(step, causal)
    ]
    if not leaking:
        return
    first, name = leaking[0], leaking[-1].layer.name
    padded = tuple(step.layer.name for step in leaking if _pads_the_end(step))
    message = _how_far(analysis, name, ahead(name))
    if padded:
        message += (
            " The padding is at both ends. If the network must not see the future, pad (kernel − 1) × dilation before "
            "and nothing after."
        )
    if other := next((step for step in leaking if not _pads_the_end(step)), None):
        message += f" The network has causal layers, but {other.layer.name} {_why(other)}."
    setting = _setting(first)
    own = _setting(leaking[-1])
    paths = (tuple(step.layer.name for step in leaking),)
    severity = "warning" if causal else "note"
    yield Problem(name, severity, "sees_future", message, first.layer.name, own, setting, paths, {"padded": padded})


def _how_far(analysis: Inference, name: str, steps: int) -> str:
    reach, sizes = analysis.reaches[name], output(analysis.steps[name]).spatial_dims
    axis = reach.axes[0]
    if (
        axis
        and axis.span
        and len(axis.span.last) == axis.span.jump == 1
        and not (axis.shared or axis.rim or reach.ends)
    ):
        length = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], int) else 0
        unit = max(length // 2 - 1, 0)
        if not length or unit + steps < length:
            return f"Here step {unit} reads up to step {unit + steps}."
    return f"A step here reads up to {plural(steps, 'input step')} ahead."


def _ahead(analysis: Inference, name: str) -> int:
    """At least this much is read ahead; where the whole is not known, what is away from the border."""
    if name not in analysis.reaches:
        return 0
    reach, tensor = analysis.reaches[name], output(analysis.steps[name])
    source = output(analysis.steps[reach.origin])
    if (steps := look_ahead(reach, tensor, source)) is None:
        axes = tuple(axis and axis._replace(rim=None) for axis in reach.axes)
        steps = look_ahead(reach._replace(axes=axes, ends=None), tensor, source)
    return steps or 0


def _leaking(analysis: Inference, ahead: Callable[[str], int]) -> list[Step]:
    """The layers whose look-ahead reaches the last sequence before an output. A later shift may undo it."""
    ends, found = set(analysis.outputs), set[str]()
    for name, step in reversed(analysis.steps.items()):
        is_sequence = step.tensor and any(size != 1 for size in step.tensor.spatial_dims)
        if name in ends and not is_sequence:
            ends.update(step.sources)
        elif name in ends or name in found:
            found.add(name)
            if ahead(name) or not is_sequence:
                found.update(step.sources)
    return [step for name, step in analysis.steps.items() if name in found and ahead(name) and step.sources]


def _is_causal(analysis: Inference, step: Step) -> bool:
    layer, windows = step.layer, windows_of(step)
    if layer.type == "attention":
        return bool(getattr(layer, "causal", False))
    source = analysis.steps[step.sources[0]] if step.sources else None
    if layer.type == "slice" and source and len(windows_of(source)) == 1:
        # Padding at both ends, and then the end cut off.
        padded = windows_of(source)[0]
        cut = output(source).spatial_dims[0] - output(step).spatial_dims[0]
        return getattr(layer, "start", 0) == 0 and padded.before == padded.window.span - 1 == cut != 0
    if len(windows) != 1 or layer.family != "convolution":
        return False
    window, before, after, _ = windows[0]
    if isinstance(window.padding, str) and window.padding != "valid":
        return window.padding == "causal"
    if source and source.ctx and isinstance(source.layer, Pad) and source.layer.enabled and step.ctx:
        more = source.layer.amounts(source.ctx)[step.ctx.spatial[0]]
        before, after = before + more[0], after + more[1]
    return after == 0 and before != 0 and before in (window.span - 1, window.span - window.stride)


def _pads_the_end(step: Step) -> bool:
    windows = windows_of(step)
    return len(windows) == 1 and not step.layer.transposed and windows[0].after != 0


def _is_suspect(step: Step, causal: bool) -> bool:
    if _pads_the_end(step):
        return causal or step.layer.convolves
    windows = windows_of(step)
    # Without padding the output is shorter, and may be meant to line up with the input's end. So may a crop.
    trims = step.layer.type in ("slice", "crop") or (windows and all(each.before == 0 for each in windows))
    return causal and not trims


def _why(step: Step) -> str:
    layer = step.layer
    if layer.type == "attention":
        return "attends to later steps too"
    if layer.type in ("recurrent", "conv_lstm"):
        return "also runs backward through time"
    if layer.family == "elementwise":
        return "takes its statistics from the whole sequence"
    if layer.family == "merge":
        return "hands every step a value that depends on later ones"
    if _setting(step) in ("padding_mode", "mode") and layer.type != "upsample":
        return "fills its padding with later steps"
    return "reads later steps"


def _setting(step: Step) -> str | None:
    if _pads_the_end(step) or step.layer.transposed:
        return "padding"
    return next((key for key in ("causal", "direction", "padding_mode", "mode") if key in step.layer.settings), None)
