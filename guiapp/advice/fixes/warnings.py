"""Candidates for warnings and notes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from guiapp.advice.fixes.branches import permutation
from guiapp.advice.fixes.candidates import Candidate, Candidates, change, recount, setting, spoken
from guiapp.advice.fixes.costs import AT_THE_CAUSE, SOUND, WORKAROUND
from guiapp.advice.fixes.inserts import insert_before, permuting, projecting, unsqueezing
from guiapp.advice.fixes.layers import for_misread_axes, for_rows, keeping_batch
from guiapp.advice.fixes.sizes import solved, with_channels
from guiapp.advice.problem import Problem
from guiapp.advice.search.solve import as_padding, collapsed, solutions
from guiapp.advice.walk import channel_axis, numbers, output, retried, windows_of
from guiapp.advice.warnings.convolutions import known_axes
from guiapp.core.edits import ChangeType
from guiapp.core.inference import Inference
from guiapp.core.limits import MAX_SETTING
from guiapp.core.notation import listed
from guiapp.core.step import Step
from guiapp.core.window import span_of


def _reshaped_window(step: Step, kernels: Sequence[int], dilations: Sequence[int]) -> dict[str, Any]:
    """Other kernels or dilations, with the padding that keeps the output size."""
    windows, pairs = windows_of(step), []
    for resolved, kernel, dilation in zip(windows, kernels, dilations, strict=True):
        before, after = numbers((resolved.before, resolved.after)) or (0, 0)
        total = max(before + after + span_of(kernel, dilation) - resolved.window.span, 0)
        pairs.append((total, 0) if before and not after else (total // 2, total - total // 2))
    values = {"kernel": collapsed(kernels), "dilation": collapsed(dilations)}
    if not isinstance(getattr(step.layer, "padding", 0), str) and any(s.before != 0 or s.after != 0 for s in windows):
        values["padding"] = as_padding(pairs)
    return {key: value for key, value in values.items() if value != getattr(step.layer, key)}


def _gridding(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    steps = [analysis.steps[name] for name in problem.paths[0]]
    old = [max(resolved.window.dilation for resolved in windows_of(each)) for each in steps]
    places = range(len(steps))
    plans = [[place % 3 + 1 for place in places], [2 ** (place % 8) for place in places], [1, *old[1:]]]
    if old[0] > 2:
        # Undilated layers come first, so the rates need not start at 1.
        plans.insert(0, [place + 2 for place in places])
    for rank, rates in enumerate(plans):
        edits = []
        for each, rate in zip(steps, rates, strict=True):
            windows = [resolved.window for resolved in windows_of(each)]
            dilations = [rate if window.dilation > 1 else 1 for window in windows]
            edits.append(change(each.layer.name, **_reshaped_window(each, [w.kernel for w in windows], dilations)))
        noun = "dilations" if rates[1:] else "dilation"
        words = f"Give {spoken(listed(problem.paths[0], most=3))} {noun} {listed(rates, most=6)}"
        yield Candidate(AT_THE_CAUSE + rank, words, tuple(edits))


def _checkerboard(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    windows, name = [resolved.window for resolved in windows_of(step)], problem.layer
    strides, sizes = [window.stride for window in windows], numbers(output(step).spatial_dims)
    for cost, longer in enumerate((True, False), AT_THE_CAUSE):
        kernels = [max((w.kernel + longer * (w.stride - 1)) // w.stride, 1) * w.stride for w in windows]
        if max(kernels) > MAX_SETTING:
            continue
        changed = {"kernel": collapsed(kernels), **({"dilation": 1} if any(w.dilation > 1 for w in windows) else {})}
        if sizes is None:
            crops = as_padding([((k - s) // 2, (k - s + 1) // 2) for k, s in zip(kernels, strides, strict=True)])
            yield setting(cost, name, padding=crops, output_padding=0, **changed)
            continue
        trial = retried(step, step.layer.changed(**changed))
        if solution := next(solutions(trial, sizes, ("padding", "output_padding")), None):
            yield setting(cost, name, **changed | solution.settings)
    exact = all(resolved.out == resolved.window.size * resolved.window.stride for resolved in windows_of(step))
    size = {"scale": collapsed(strides)} if exact else {"output_size": sizes}
    resize = insert_before(step, "upsample", name="resize", **size)
    convolve = ChangeType(step.layer.name, "conv", {"kernel": 3, "stride": 1, "dilation": 1, "padding": "same"})
    yield Candidate(AT_THE_CAUSE + 0.5, "Resize, then convolve", (resize, convolve))


def _unreached(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    if sizes := numbers(output(step).spatial_dims):
        yield from solved(AT_THE_CAUSE, step, sizes)
    yield from _checkerboard(analysis, problem, step)


def _taps_on_padding(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    axes = known_axes(windows_of(step))
    kernels = [axis.kernel for axis in axes]
    dilations = [max(min(axis.dilation, axis.widest_dilation), 1) for axis in axes]
    yield setting(AT_THE_CAUSE, problem.layer, **_reshaped_window(step, kernels, dilations))
    live = [len(axis.live_taps) for axis in axes]
    plain = [axis.dilation if count > 1 else 1 for axis, count in zip(axes, live, strict=True)]
    yield setting(SOUND, problem.layer, **_reshaped_window(step, live, plain))


def _only_padding(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    yield setting(AT_THE_CAUSE, problem.layer, padding=collapsed([(s.window.span - 1) // 2 for s in windows_of(step)]))


def _batch(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    name, dims = problem.layer, step.inputs[0].dims
    if step.layer.type == "squeeze":
        yield setting(AT_THE_CAUSE, name, axes=tuple(axis for axis, size in enumerate(dims) if axis and size == 1))
        return
    yield from for_rows(analysis, step)
    shape = getattr(step.layer, "shape", ())
    if len(shape) > 2:
        rest = (-1, *(size for size in shape[2:] if size != -1))
        for cost, sample in enumerate(dict.fromkeys([rest, (-1,)]), AT_THE_CAUSE):
            yield recount(cost, name, ", which keeps the batch", shape=(keeping_batch(step), *sample))


def _scrambles(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    if order := permutation(step.inputs[0].dims, output(step).dims):
        edit = ChangeType(problem.layer, "permute", {"order": order})
        yield Candidate(AT_THE_CAUSE, f"Make {spoken(problem.layer)} a permute by {order}", (edit,))


def _centred(step: Step) -> Iterator[dict[str, Any]]:
    """Ways to give a window the same output size about another centre."""
    axes = known_axes(windows_of(step))
    if axes:
        yield {"padding": collapsed([(axis.span - 1) // 2 for axis in axes])}
        totals = [axis.before + axis.after for axis in axes]
        yield {"padding": as_padding([(total // 2, total - total // 2) for total in totals])}
        yield {"padding": as_padding([(axis.after, axis.before) for axis in axes])}
        yield {"padding": "same"}


def _off_centre(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    windows = [above for above in problem.facts["branch_pair"].steps if windows_of(above)]
    for above in sorted(windows, key=lambda above: above.layer.name != problem.cause)[:4]:
        for cost, values in enumerate(_centred(above), AT_THE_CAUSE if above.layer.name == problem.cause else SOUND):
            yield setting(cost, above.layer.name, **values)
    cause = analysis.steps[problem.cause]
    if axes := known_axes(windows_of(cause)):
        odd = _reshaped_window(cause, [axis.kernel | 1 for axis in axes], [axis.dilation for axis in axes])
        yield setting(WORKAROUND, problem.cause, **odd)
    elif cause.layer.type == "pad" and cause.ctx:
        totals = numbers(new - old for new, old in zip(output(cause).dims, cause.inputs[0].dims, strict=True)) or ()
        even = change(problem.cause, pads=[(total // 2, total - total // 2) for total in totals])
        yield Candidate(AT_THE_CAUSE, f"Share the pads of {problem.cause} between both ends", (even,))


def _broadcast(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    index, partner = problem.facts["pair"]
    name, tensor, other = step.sources[index], step.inputs[index], step.inputs[partner]
    if problem.cause_setting == "keep_axes":
        yield setting(AT_THE_CAUSE, problem.cause, keep_axes=True)
    if (lead := len(other.dims) - len(tensor.dims)) > 0:
        for cost, start in enumerate(dict.fromkeys((other.spatial[0] if len(other.spatial) == lead else 1, 1))):
            yield unsqueezing(SOUND + cost, step, index, range(start, start + lead))
    elif order := permutation(tensor.dims, other.dims):
        yield permuting(SOUND, step, index, order)
    elif tensor.spatial_dims != other.spatial_dims:
        yield from solved(SOUND, analysis.steps[problem.cause], numbers(other.spatial_dims) or ())
    elif isinstance(count := other.dims[channel_axis(other)], int):
        yield projecting(SOUND + 1, step, index, count)
        if problem.cause_setting != "shape":
            yield from with_channels(SOUND, analysis, name, count)


def _made_causal(step: Step) -> Candidate | None:
    layer, name = step.layer, step.layer.name
    if layer.type in ("group_norm", "layer_norm"):
        edit = ChangeType(name, "layer_norm", {"axes": (channel_axis(output(step)),)})
        return Candidate(0, f"Normalise {spoken(name)} over the channels of each step", (edit,))
    cures: dict[str, Any] = {"causal": True, "direction": "forward", "padding_mode": "zeros"}
    cures["mode"] = {"upsample": "nearest", "pad": "zeros"}.get(layer.type)
    values = {key: value for key, value in cures.items() if value and getattr(layer, key, value) != value}
    return setting(0, name, **values) if values else None


def _causal(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    cures = [cure for name in problem.paths[0] if (cure := _made_causal(analysis.steps[name]))]
    names = problem.facts["padded"]
    if names:
        edits = [change(name, padding="causal") for name in names]
        cures.insert(0, Candidate(0, f"Give {spoken(listed(names, most=3))} padding causal", tuple(edits)))
    if cures:
        words = listed([cures[0].description, *(c.description[0].lower() + c.description[1:] for c in cures[1:])])
        yield Candidate(AT_THE_CAUSE, words, tuple(edit for cure in cures for edit in cure.edits))
    if not names:
        return
    edits = []
    for each in (analysis.steps[name] for name in names):
        before = windows_of(each)[0].window.span - 1
        pads = [(before * (axis in output(each).spatial), 0) for axis in range(3)]
        edits += [change(each.layer.name, padding=0), insert_before(each, "pad", pads=pads)]
    yield Candidate(SOUND, f"Pad {spoken(listed(names, most=3))} with Pad layers, on the left only", tuple(edits))


def _same_cells(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    twin = problem.paths[0][-1]
    for cost, (name, model) in enumerate(((problem.layer, twin), (twin, problem.layer)), AT_THE_CAUSE):
        axes = known_axes(windows_of(analysis.steps[model]))
        yield setting(cost, name, padding=as_padding([(axis.before, axis.after) for axis in axes]))


def _unread(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    if "ceil_mode" in step.layer.settings:
        yield setting(SOUND, problem.layer, ceil_mode=True)
    yield setting(SOUND + 1, problem.layer, padding="same")


def _keep_branch(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    edits = tuple(change(layer.name, guards=[]) for layer in analysis.network.layers if layer.guards)
    yield Candidate(0, "Keep these layers, whatever the code would do", edits)


SILENT_CANDIDATES: dict[str, Callable[[Inference, Problem, Step], Candidates]] = {
    "other_branch": _keep_branch,
    "gridding": _gridding,
    "checkerboard": _checkerboard,
    "unreached_outputs": _unreached,
    "taps_on_padding": _taps_on_padding,
    "only_padding": _only_padding,
    "batch_changed": _batch,
    "reshape_scrambles": _scrambles,
    "off_centre": _off_centre,
    "broadcast": _broadcast,
    "sees_future": _causal,
    "shifted_windows": _same_cells,
    "unread_border": _unread,
    "swapped_layout": for_misread_axes,
}
