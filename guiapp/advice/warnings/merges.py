"""Silent faults where branches meet."""

from fractions import Fraction
from functools import lru_cache

from guiapp.advice.causes.diagnosis import axis_setting, size_setting
from guiapp.advice.problem import Problem
from guiapp.advice.walk import branch_pair, channel_axis, first_setting, lineage, origin, output, windows_of
from guiapp.core.field.rims import AxisReach
from guiapp.core.field.spans import mean_ends
from guiapp.core.inference import Inference
from guiapp.core.notation import axis_names, show_decimal, show_shape
from guiapp.core.step import Step


def accidental_broadcast(analysis: Inference, step: Step) -> Problem | None:
    """Gates, means and constants are broadcast on purpose. What is left is probably a mistake."""
    out = output(step)
    if step.layer.type == "concat" or all(tensor.dims == out.dims for tensor in step.inputs):
        return None
    additive = step.layer.type in ("add", "sub")
    for index in sorted(range(len(step.inputs)), key=lambda index: len(step.inputs[index].dims)):
        name, tensor = step.sources[index], step.inputs[index]
        lead = len(out.dims) - len(tensor.dims)
        if tensor.dims == out.dims or not tensor.dims or not (lead or additive) or not _is_data(analysis, name):
            continue
        partner = max((i for i in range(len(step.inputs)) if i != index), key=lambda i: len(step.inputs[i].dims))
        other, shown = step.inputs[partner], show_shape(tensor.dims)
        if lead:
            has_batch = tensor.dims[0] == other.dims[0] and (len(tensor.dims) > 1 or tensor.dims[0] != 1)
            source = origin(analysis, name, -1)
            channels_on_width = len(tensor.dims) == 2 and other.spatial[-1:] == (lead + 1,)
            misplaced = tensor.dims[0] != 1 or (channels_on_width and tensor.dims[1] == other.dims[1] != 1)
            if not (has_batch and misplaced):
                continue
            why = f"{name} ({shown}) has fewer axes, so its batch axis lines up with axis {lead} of the other"
            setting = first_setting(source, ("keep_axes", "shape", "axes"))
        else:
            stretched = [axis for axis in range(1, len(out.dims)) if tensor.dims[axis] == 1 != out.dims[axis]]
            if not stretched:
                continue
            axis = stretched[0]
            source = origin(analysis, name, axis)
            both = any(size == 1 != whole for size, whole in zip(other.dims[::-1], out.dims[::-1], strict=False))
            mutual = both and _is_data(analysis, step.sources[partner]) and len(out.dims) < 4
            if not mutual and not _shrank_by_accident(source, axis):
                continue
            why = f"{name} is {shown}, so its 1 on axis {axis} is repeated {out.dims[axis]} times"
            setting = axis_setting(source, axis in out.spatial)
        message = (
            f"{why}: with {step.sources[partner]} ({show_shape(other.dims)}) it gives {show_shape(out.dims)}. "
            "Nothing fails, but this broadcast is probably an accident."
        )
        branches = branch_pair(analysis, name, step.sources[partner])
        facts = {"pair": (index, partner), "branch_pair": branches}
        paths = branches.names(step.layer.name)
        return Problem(step.layer.name, "warning", "broadcast", message, source.layer.name, None, setting, paths, facts)
    return None


def _is_data(analysis: Inference, name: str) -> bool:
    """Whether a layer depends on an input, unlike a constant."""
    return name in analysis.reaches or [*lineage(analysis, name)][-1].layer.is_input


def _shrank_by_accident(source: Step, axis: int) -> bool:
    tensor, windows = output(source), windows_of(source)
    if axis == channel_axis(tensor):
        return source.layer.family in ("input", "convolution", "upsampling") and bool(tensor.spatial)
    if not windows or axis not in tensor.spatial:
        return False
    window = windows[tensor.spatial.index(axis)].window
    # A window as large as a sizeable map is a global pool by other means.
    return window.size in (2, 3) or (source.layer.family == "convolution" and window.span != window.size)


def off_centre(analysis: Inference, step: Step) -> Problem | None:
    reaches, sizes = analysis.reaches, output(step).spatial_dims
    base = reaches.get(step.sources[0])
    for name, tensor in zip(step.sources[1:], step.inputs[1:], strict=True):
        reach = reaches.get(name)
        if not base or not reach or reach.origin != base.origin or base.scrambled or reach.scrambled:
            continue
        if _middles(reach.axes) == _middles(base.axes):
            continue
        for index, (left, right) in enumerate(zip(base.axes, reach.axes, strict=True)):
            if not (left and right and left.span and right.span) or left.span.anchor is not right.span.anchor:
                continue
            ends = mean_ends(left.span), mean_ends(right.span)
            if not ends[0] or not ends[1] or not (shift := (sum(ends[1]) - sum(ends[0])) / 2):
                continue
            if left.span.jump != right.span.jump or not tensor.spatial_dims == step.inputs[0].spatial_dims == sizes:
                continue
            if abs(shift) >= left.span.jump / 2 and (
                found := _misaligned(analysis, step, name, index, shift, ends[0][1] == ends[1][1])
            ):
                return found
    return None


def middles_of(analysis: Inference, name: str) -> tuple[float | None, ...] | None:
    """Branches that agree in these are not off centre."""
    return _middles(reach.axes) if (reach := analysis.reaches.get(name)) else None


@lru_cache(maxsize=4096)
def _middles(axes: tuple[AxisReach | None, ...]) -> tuple[float | None, ...]:
    """Twice the centre of each axis's field. Comparing these settles the thousands of inputs of a DenseNet quickly."""
    return tuple(sum(ends) if axis and axis.span and (ends := mean_ends(axis.span)) else None for axis in axes)


def _centre(analysis: Inference, name: str, index: int) -> tuple[float, Fraction] | None:
    reach = analysis.reaches.get(name)
    axis = reach.axes[index] if reach and index < len(reach.axes) else None
    ends = mean_ends(axis.span) if axis and axis.span else None
    return (sum(ends) / 2, axis.span.jump) if axis and axis.span and ends else None


def _misaligned(analysis: Inference, step: Step, name: str, index: int, shift: float, level: bool) -> Problem | None:
    """`level` says that the fields end at the same cell, which is how causal branches line up."""
    rank, first = len(output(step).spatial), step.sources[0]
    if level and rank == 1:
        return None
    branches = branch_pair(analysis, first, name)
    pushes, coarsest = [], Fraction(0)
    for sign, path in zip((-1, 1), branches.paths, strict=True):
        before = _centre(analysis, branches.start, index) if branches.start else None
        for above in path:
            if above.layer.type == "slice" or (level and getattr(above.layer, "padding", None) == "causal"):
                return None
            centre = _centre(analysis, above.layer.name, index)
            if before is None or centre is None:
                return None
            coarsest = max(coarsest, centre[1])
            # A stride moves the natural centre to the middle of the cells that a unit stands for.
            push = centre[0] - before[0] - float(centre[1] - before[1]) / 2
            pushes.append((push * sign * shift, above))
            before = centre
    # Going down to a coarse grid and back cannot place a field better than to half of one of its cells.
    if not pushes or abs(shift) < coarsest / 2 or index >= rank:
        return None
    start = _centre(analysis, branches.start, index) if branches.start else None
    if start and coarsest > start[1] and abs(shift) == coarsest / 2:
        return None
    cause = max(pushes, key=lambda push: push[0])[1]
    distance = f"{show_decimal(abs(shift))} input {'cell' if abs(shift) == 1 else 'cells'}"
    message = (
        f"The fields of {first} and {name} are centred {distance} "
        f"apart in the {axis_names(rank)[index]}, so cells that describe different places are joined. "
        f"{cause.layer.name} shifts them most."
    )
    facts = {"branch_pair": branches, "branches": (first, name)}
    paths, setting = branches.names(step.layer.name), size_setting(cause)
    return Problem(step.layer.name, "warning", "off_centre", message, cause.layer.name, None, setting, paths, facts)
