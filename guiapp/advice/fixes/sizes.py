"""Candidates that give a layer another size or channel count."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from guiapp.advice.fixes.candidates import Candidate, Candidates, Strategy, change, recount, setting, spoken
from guiapp.advice.search.fitting import axis_sizes, nearest_sizes
from guiapp.advice.search.solve import collapsed, free_settings, solutions
from guiapp.advice.search.sweep import Sizes, input_tensor, shape_with
from guiapp.advice.walk import channel_axis, numbers, origin, output, windows_of
from guiapp.core.inference import Inference
from guiapp.core.notation import axis_names, listed, plural, show_shape
from guiapp.core.sizes import PlainSize
from guiapp.core.step import Step


def solved(
    cost: float, step: Step, wanted: tuple[int, ...], free: Collection[str] | None = None, count: int = 1
) -> Iterator[Candidate]:
    """Settings with which one layer gives the wanted spatial size."""
    allowed = [key for key in free_settings(step.layer) if free is None or key in free]
    if not allowed or not step.ctx or not 3 <= len(step.inputs[0].dims) <= 5 or min(wanted, default=0) < 1:
        return
    if len(numbers(step.ctx.sizes) or ()) != len(wanted):
        return
    for rank, solution in enumerate(islice(solutions(step, wanted, allowed), count)):
        if solution.settings:
            remark = f", so it gives {show_shape(wanted)}"
            yield setting(cost + rank, step.layer.name, remark, **solution.settings)


def other_inputs(cost: float, analysis: Inference, through: str, least: float = 0) -> Candidates:
    """The nearest input sizes that fit. `least` is the smallest share of the present size that is of any use."""
    found, sides, rule = yield from nearest_sizes(analysis, through)
    current = numbers(input_tensor(analysis).spatial_dims) or ()
    if rule and not rule.periodic:
        # Of the few sizes that a network was built for, it was probably the roundest.
        found = [(max(sides, key=_roundness),) * len(current)]
    elif not rule and found and len(axes := [i for i, size in enumerate(current) if found[0][i] != size]) == 1:
        (index,) = axes
        axis = yield from axis_sizes(analysis, index, found[0])
        if axis.fitting and not axis.pattern.periodic:
            sizes: Sizes = (*current[:index], max(axis.fitting, key=_roundness), *current[index + 1 :])
            remark = f" ({axis_names(len(current))[index]}s that fit: {axis.pattern.words})"
            yield other_input(cost, analysis, sizes, remark if axis.fitting[1:] else "")
            return
    for rank, sizes in enumerate(sizes for sizes in found if _is_useful(sizes, current, least)):
        remark = f" (sides that fit: {rule.words})" if rule and sides[1:] and not rank and len(rule.words) < 45 else ""
        yield other_input(cost + rank / 10, analysis, sizes, remark)


def input_shape(cost: float, name: str, shape: Sequence[PlainSize]) -> Candidate:
    return Candidate(cost, f"Give {spoken(name)} the shape {show_shape(shape)}", (change(name, shape=tuple(shape)),))


def other_input(cost: float, analysis: Inference, sizes: Sizes, remark: str = "") -> Candidate:
    edit = change(analysis.network.first_input.name, shape=shape_with(analysis, sizes))
    return Candidate(cost, f"Use an input of {show_shape(sizes)}{remark}", (edit,))


def _is_useful(sizes: Sizes, current: Sequence[int], least: float) -> bool:
    """A square image that fits only when stretched does so by chance."""
    shares = [(new or old) / old for new, old in zip(sizes, current, strict=True)]
    stretched = len(set(current)) == 1 and max(shares) > 1.5 * min(shares)
    return min(shares) >= least and not stretched


def _roundness(size: int) -> int:
    return size & -size


def keeping_size(cost: float, steps: Sequence[Step]) -> Candidate:
    """Padding with which each of the windows, all of stride 1, keeps its size."""
    changes = []
    for step in steps:
        spans = [resolved.window.span for resolved in windows_of(step)]
        # Numbers suit every runtime. PyTorch's pools, for one, have no "same".
        padding = collapsed([span // 2 for span in spans]) if all(span % 2 for span in spans) else "same"
        changes.append(change(step.layer.name, padding=padding))
    who = listed([step.layer.name for step in steps], most=3)
    return Candidate(cost, f"Pad {spoken(who)} to keep the size", tuple(changes), strategy=Strategy.KEEP_SIZE)


def with_channels(cost: float, analysis: Inference, name: str, count: int) -> Candidates:
    """Change the layer that decides how many channels the named one gives."""
    tensor = output(analysis.steps[name])
    axis = channel_axis(tensor)
    source = origin(analysis, name, axis)
    layer = source.layer
    if key := next((key for key in ("out_channels", "out_features") if key in layer.settings), None):
        yield recount(cost, layer.name, **{key: count})
    elif layer.is_input:
        shape = [count if index == axis else size for index, size in enumerate(getattr(layer, "shape", ()))]
        yield Candidate(
            cost, f"Give {spoken(layer.name)} {plural(count, 'channel')}", (change(layer.name, shape=tuple(shape)),)
        )
    elif layer.type == "pixel_shuffle":
        block = getattr(layer, "factor", 1) ** len(tensor.spatial)
        yield from with_channels(cost, analysis, source.sources[0], count * block)
