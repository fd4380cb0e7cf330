"""Candidates for an error that one layer has with its one input."""

from collections.abc import Callable
from math import gcd, prod
from typing import Any

from guiapp.advice.fixes.branches import for_branches
from guiapp.advice.fixes.candidates import Candidate, Candidates, change, recount, removal, setting, spoken
from guiapp.advice.fixes.costs import AT_THE_CAUSE, SOUND, SYMPTOM, WORKAROUND
from guiapp.advice.fixes.inserts import insert_before, inserting, permuting, projecting
from guiapp.advice.fixes.sizes import input_shape, keeping_size, other_inputs, solved, with_channels
from guiapp.advice.problem import Problem
from guiapp.advice.resizes import unpadded_windows
from guiapp.advice.search.solve import collapsed
from guiapp.advice.search.sweep import input_tensor
from guiapp.advice.search.trials import analysed
from guiapp.advice.walk import channel_axis, is_unflattened, lineage, numbers, output, resizes_at_stride_one
from guiapp.core.edits import ChangeType, InsertAfter, RemoveLayer
from guiapp.core.inference import Inference
from guiapp.core.layers.borders import Pad
from guiapp.core.notation import listed, plural, show_shape
from guiapp.core.sizes import plain, product, size_of
from guiapp.core.step import Step


def for_misread_axes(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    source = analysis.steps[problem.cause]
    name = source.layer.name
    if shape := problem.facts.get("input_shape"):
        reshaped, network = input_shape(0, name, [plain(size) for size in shape]), analysis.network
        if problem.facts.get("unbatched"):
            lent = [layer for layer in network.layers if layer.type != "reshape" and layer.implicit]
            reshaped = reshaped._replace(edits=(*(RemoveLayer(layer.name) for layer in lent), *reshaped.edits))
            if tuple(shape[1:]) == output(source).dims:
                words = f"Add the batch axis with unsqueeze(0), so that {name} is {show_shape(shape)}"
                reshaped = reshaped._replace(description=words)
        yield reshaped
    if order := problem.facts.get("order"):
        meant = show_shape([output(source).dims[axis] for axis in order])
        if source.sources:
            edit = insert_before(step, "permute", order=order)
        else:
            edit = InsertAfter(name, "permute", {"order": order})
        yield Candidate(1, f"Permute {spoken(name)} by {list(order)}, to {meant}", (edit,))
        if shape := getattr(source.layer, "shape", None) if not source.sources else None:
            # Data that the first layer's in_channels disagrees with exists. A mere shape was probably mistyped.
            cost = 2 if problem.code == "channel_mismatch" else 0
            yield input_shape(cost, name, [shape[axis] for axis in order])


def _channel_count(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    assert step.ctx is not None
    layer, count, key = step.layer, step.ctx.channels, problem.setting or "in_channels"
    expected = getattr(layer, key)
    if problem.cause_setting == "axis":
        yield setting(0, problem.cause, axis=step.ctx.channel_axis)
    if isinstance(count, int):
        cost = SYMPTOM if "order" in problem.facts or "input_shape" in problem.facts else AT_THE_CAUSE
        values = {key: count}
        if getattr(layer, "groups", None) == expected != 1 and "out_channels" in layer.settings:
            values |= {"groups": count, "out_channels": count * (getattr(layer, "out_channels", 1) // expected or 1)}
        elif (groups := getattr(layer, "groups", None)) and count % groups:
            values["groups"] = gcd(count, groups)
        yield recount(cost, layer.name, **values)
    if "order" not in problem.facts and "input_shape" not in problem.facts:
        yield from with_channels(SOUND, analysis, step.sources[0], expected)
        if step.inputs[0].spatial:
            yield projecting(SYMPTOM, step, 0, expected, " first")


def _groups(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    assert step.ctx is not None
    name, count = step.layer.name, step.ctx.channels
    groups, outputs = getattr(step.layer, "groups", 1), getattr(step.layer, "out_channels", None)
    if not isinstance(count, int):
        count = groups
    if outputs and outputs % groups == 0 and (outputs == groups or abs(count - groups) < groups / 2):
        yield recount(AT_THE_CAUSE, name, groups=count, out_channels=count * (outputs // groups))
    shared = gcd(count, outputs or 0)
    divisors = [number for number in range(1, min(shared, 2 * groups, 100_000) + 1) if shared % number == 0]
    yield setting(SOUND, name, groups=min(divisors, key=lambda number: abs(number - groups)))
    if count % groups:
        yield from with_channels(SOUND + 1, analysis, step.sources[0], max(round(count / groups), 1) * groups)
    elif outputs:
        yield recount(AT_THE_CAUSE, name, out_channels=-(-outputs // groups) * groups)


def _shuffle_channels(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    assert step.ctx is not None
    count, block, rank = step.ctx.channels, problem.facts["multiple"], len(step.ctx.spatial)
    if isinstance(count, int):
        # The channels that were given are often those wanted after the shuffle.
        costs = (AT_THE_CAUSE, SOUND) if count <= 4 else (SOUND, AT_THE_CAUSE)
        for cost, wanted in zip(costs, (count * block, -(-count // block) * block), strict=True):
            yield from with_channels(cost, analysis, step.sources[0], wanted)
            yield projecting(cost + WORKAROUND, step, 0, wanted, " first")
        for factor in range(2, 9):
            if count % factor**rank == 0:
                yield setting(SOUND + 1, step.layer.name, factor=factor)


def _features(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    name, tensor, source = step.layer.name, step.inputs[0], step.sources[0]
    expected, cause = getattr(step.layer, "in_features", 0), analysis.steps[problem.cause]
    if isinstance(expected, tuple):
        yield setting(AT_THE_CAUSE, name, in_features=problem.facts.get("given", ()))
        yield setting(SOUND, problem.cause, out_features=problem.facts.get("wanted"))
        return
    if len(tensor.dims) > 2 and product(tensor.dims[1:]) == expected:
        yield inserting(0, f"Flatten {spoken(source)} first", step, "flatten")
    elif tensor.spatial and tensor.dims[channel_axis(tensor)] == expected:
        yield inserting(0, f"Pool {spoken(source)} to one value a channel first", step, "global_pool", keep_axes=False)
        yield permuting(1, step, 0, (0, *tensor.spatial, 1), " first")
    elif is_unflattened(step) and isinstance(count := product(tensor.dims[1:]), int):
        edits = insert_before(step, "flatten"), change(name, in_features=count)
        yield Candidate(0, f"Flatten {spoken(source)} first, and give {spoken(name)} in_features {count}", edits)
    if problem.facts.get("unbatched"):
        return
    if isinstance(tensor.dims[-1], int):
        # A count that takes in the batch would hold for this batch size alone.
        yield setting(SYMPTOM if len(tensor.dims) == 1 else AT_THE_CAUSE, name, in_features=tensor.dims[-1])
    if "out_features" in cause.layer.settings and cause is not step:
        yield setting(SOUND, problem.cause, out_features=expected)
    elif cause.layer.is_input and len(tensor.dims) == 2:
        yield input_shape(SOUND, problem.cause, (plain(tensor.dims[0]), expected))
    elif cause.layer.type in ("flatten", "reshape") and (grid := cause.inputs[0]).spatial:
        if problem.cause_setting == "shape":
            yield from for_rows(analysis, cause)
            return
        sliding = [above for above in lineage(analysis, problem.cause) if not above.layer.transposed]
        if unpadded := list(filter(resizes_at_stride_one, reversed(sliding))):
            yield keeping_size(SOUND - 0.5, unpadded)
        yield from other_inputs(SOUND, analysis, name)
        channels, cells = grid.dims[channel_axis(grid)], product(grid.spatial_dims)
        if isinstance(cells, int) and expected % cells == 0:
            yield from with_channels(SOUND + 0.5, analysis, cause.sources[0], expected // cells)
        if isinstance(channels, int) and (side := round((expected / channels) ** (1 / len(grid.spatial)))):
            words = f"Pool to {show_shape([side] * len(grid.spatial))} before {problem.cause}, for any input size"
            cost = WORKAROUND if side > 1 else SOUND - 1
            yield inserting(cost, words, cause, "adaptive_pool", name="pool", output_size=side)


def _more_room(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    """A larger input, or one reduction fewer on the way."""
    yield from other_inputs(SOUND + 1, analysis, problem.layer)
    resizes = problem.facts.get("resizes", ())
    for layer in [resize.step.layer for resize in resizes if resize.scale < 1][-1:]:
        yield removal(SOUND + (2 if layer.family == "pooling" else 4), layer.name)
        if layer.convolves:
            yield setting(SOUND + 2, layer.name, stride=1)
    if unpadded := unpadded_windows(resizes):
        yield keeping_size(SOUND + 3, unpadded)


def _window_too_large(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    name, windows = problem.layer, problem.facts.get("windows", ())
    rooms = numbers(resolved.window.size + resolved.before + resolved.after for resolved in windows)
    misread = WORKAROUND if "order" in problem.facts else 0
    if rooms:
        axes = [(resolved.window, room) for resolved, room in zip(windows, rooms, strict=True)]
        kernel = [min(axis.kernel, (room - 1) // max(axis.dilation, 1) + 1) for axis, room in axes]
        if step.layer.pools and set(kernel) == {1}:
            yield removal(AT_THE_CAUSE + misread, name)
        else:
            yield setting(SOUND + misread, name, kernel=collapsed(kernel))
        dilation = [min(axis.dilation, (room - 1) // max(axis.kernel - 1, 1)) for axis, room in axes]
        if min(dilation) >= 1:
            yield setting(AT_THE_CAUSE + misread, name, dilation=collapsed(dilation))
        wanted = tuple(max(resolved.out, 1) for resolved in windows)
        yield from solved(WORKAROUND + misread, step, wanted, ("padding", "ceil_mode"))
    if "order" not in problem.facts:
        yield from _more_room(analysis, problem, step)


def _border_too_wide(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    key = "mode" if isinstance(step.layer, Pad) else "padding_mode"
    yield setting(SOUND, problem.layer, **{key: "replicate"})
    yield setting(WORKAROUND, problem.layer, **{key: "zeros"})
    yield from _more_room(analysis, problem, step)


def _cropped_away(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    layer, axis = step.layer, problem.facts.get("axis")
    if layer.transposed:
        yield setting(SOUND, layer.name, padding=0)
    elif isinstance(layer, Pad):
        pads = [[end if isinstance(end, int) and end > 0 else 0 for end in pad] for pad in layer.pads]
        kept = [pads[index] if index == axis else old for index, old in enumerate(layer.pads)]
        yield Candidate(
            WORKAROUND, f"Let {spoken(layer.name)} crop nothing on axis {axis}", (change(layer.name, pads=kept),)
        )
        yield Candidate(SYMPTOM, f"Let {spoken(layer.name)} crop nothing", (change(layer.name, pads=pads),))
    elif layer.type == "slice":
        yield setting(SYMPTOM, layer.name, start=0)
        yield setting(SYMPTOM, layer.name, stop=None)
    elif layer.type == "crop" and step.ctx:
        target: dict[str, Any] = {key: getattr(layer, key) for key in layer.alternatives}
        words = f"Resize {spoken(step.sources[0])} up to that size first"
        yield inserting(WORKAROUND, words, step, "upsample", name="resize", mode="linear", **target)
    yield from _more_room(analysis, problem, step)


def _size_indivisible(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    assert step.ctx is not None
    factor, source = problem.facts["multiple"], step.sources[0]
    yield from other_inputs(SOUND, analysis, problem.layer)
    if sizes := numbers(step.ctx.sizes):
        up, down = (tuple(-(-size // factor) * factor for size in sizes), [size - size % factor for size in sizes])
        for resize in problem.facts.get("resizes", ()):
            kept = numbers(resize.step.inputs[0].spatial_dims) if resize.scale == 1 else up
            yield from solved(AT_THE_CAUSE, resize.step, kept or up, ("padding", "ceil_mode", "output_padding"))
        growth = dict(zip(step.ctx.spatial, (new - old for new, old in zip(up, sizes, strict=True)), strict=True))
        pads = [(0, growth.get(axis, 0)) for axis in range(len(step.inputs[0].dims))]
        yield inserting(WORKAROUND, f"Pad {spoken(source)} to {show_shape(up)}", step, "pad", pads=pads)
        yield inserting(WORKAROUND + 1, f"Crop {spoken(source)} to {show_shape(down)}", step, "crop", output_size=down)


def keeping_batch(step: Step) -> int | str:
    """The batch size as a reshape should give it."""
    batch = step.inputs[0].dims[0]
    return batch if isinstance(batch, int) else str(size_of(step.sources[0], 0))


def for_rows(analysis: Inference, step: Step) -> Candidates:
    """For a reshape such as `view(-1, 400)`, which was meant to leave one row a sample."""
    name, shape = step.layer.name, getattr(step.layer, "shape", ())
    if len(shape) <= 2:
        words = f"Let {spoken(name)} flatten each sample, which keeps the batch"
        words += " (from axis 1, not 0)" * (len(shape) == 1)
        yield Candidate(AT_THE_CAUSE - 1, words, (ChangeType(name, "flatten"),), changes_count=True)
    elif (sizes := numbers(shape[1:])) and min(sizes) > 0 and len(step.inputs[0].dims) == 2:
        yield from with_channels(AT_THE_CAUSE + 1, analysis, step.sources[0], prod(sizes))
    if shape[:1] == (-1,) and numbers(shape[1:]):
        # The sizes that the reshape was written for are those at which it also fits with the batch held.
        held = change(name, shape=(keeping_batch(step), *shape[1:])).apply(analysis.network)
        yield from other_inputs(SOUND, (yield from analysed(held, analysis.runtime)), name)


def _reshape(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    name, dims, shape = problem.layer, step.inputs[0].dims, list(getattr(step.layer, "shape", ()))
    if not dims or not shape:
        return
    batch, values, rest = keeping_batch(step), product(dims[1:]), shape[1:]
    yield from for_rows(analysis, step)
    yield recount(AT_THE_CAUSE, name, shape=(batch, *rest))
    for cost, axis in enumerate(range(len(rest)), SOUND):
        others = numbers(rest[:axis] + rest[axis + 1 :])
        if others is not None and isinstance(values, int) and min(others, default=1) > 0 and values % prod(others) == 0:
            first = -1 if shape[0] == -1 else batch
            yield recount(cost, name, shape=(first, *rest[:axis], values // prod(others), *rest[axis + 1 :]))
    if len(shape) == len(dims):
        yield recount(SOUND + 5, name, shape=(batch, *(-1 if not isinstance(s, int) else s for s in dims[1:])))
    if len(shape) > 2:
        yield recount(SYMPTOM, name, shape=(batch, -1))
    if shape[0] != -1:
        yield from other_inputs(SOUND + 4, analysis, name)


def for_axes(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    """Settings that were written for another number of axes, or an input with too few or too many."""
    if "pair" in problem.facts:
        yield from for_branches(analysis, problem, step)
        return
    layer, dims, cause = step.layer, step.inputs[0].dims, analysis.steps[problem.cause].layer
    rank, source = len(dims), step.sources[0]
    if getattr(cause, "keep_axes", True) is False:
        yield setting(AT_THE_CAUSE, cause.name, keep_axes=True)
    if cause.type in ("flatten", "squeeze") and cause is not layer:
        yield removal(SOUND, cause.name)
    if problem.facts.get("steps_are_maps"):
        shape = (str(size_of(source, 0)), str(size_of(source, 1)), -1)
        words = f"Flatten each step of {source} first"
        yield inserting(AT_THE_CAUSE, words, step, "reshape", name="flatten", shape=shape)._replace(changes_count=True)
    if problem.code == "rank":
        count = len(kernel) if isinstance(kernel := getattr(layer, "kernel", 0), tuple) else 2
        if rank == 2 and step.ctx:
            axes = tuple(range(1, count + 1) if step.ctx.channels_last else range(2, count + 2))
            words = f"Give {spoken(source)} {plural(count, 'spatial axis', 'spatial axes')} of size 1"
            yield inserting(WORKAROUND, words, step, "unsqueeze", axes=axes)
            if count == 1:
                words = f"Read the {dims[1]} values of {source} as steps with one channel"
                yield inserting(WORKAROUND - 1, words, step, "unsqueeze", axes=[3 - axes[0]])
        elif rank > 5 and 1 in dims[1:]:
            extra = dims.index(1, 1)
            yield inserting(SOUND, f"Squeeze axis {extra} of {source}", step, "squeeze", axes=[extra])
    elif problem.setting == "order":
        yield setting(SOUND, layer.name, order=(0, *range(2, rank), 1)[:rank])
    elif problem.setting == "pads":
        pads = [*[(0, 0)] * rank, *getattr(layer, "pads", ())][-rank:]
        yield Candidate(
            SOUND, f"Give {spoken(layer.name)} one pair of pads for each axis", (change(layer.name, pads=pads),)
        )
    elif problem.code == "axis_count":
        per_axis = ("kernel", "stride", "dilation", "padding", "output_padding", "output_size", "scale")
        values = {
            key: collapsed([*[value[0]] * 3, *value][2 - rank :])
            for key in per_axis
            if isinstance(value := getattr(layer, key, None), tuple) and len(value) != rank - 2
        }
        if 1 in dims[1:] and (rank == 5 or (rank == 4 and layer.values.get("kernel") and "kernel" in values)):
            extra = dims.index(1, 1)
            yield inserting(SOUND - 1, f"Squeeze axis {extra} of {source}", step, "squeeze", axes=[extra])
        yield setting(SOUND, layer.name, f", which makes it {rank - 2}D", **values)
    elif problem.setting in ("axis", "axes"):
        yield setting(SYMPTOM, layer.name, **{problem.setting: -1 if problem.setting == "axis" else (-1,)})


def _types(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    dtypes = sorted({tensor.dtype for tensor in step.inputs}, key=lambda name: ("float" not in name, name))
    for cost, dtype in enumerate(dtypes):
        odd = [index for index, tensor in enumerate(step.inputs) if tensor.dtype != dtype]
        casts = tuple(insert_before(step, "cast", index, dtype=dtype) for index in odd)
        who = listed([step.sources[index] for index in odd], most=3)
        yield Candidate(SOUND + cost, f"Cast {spoken(who)} to {dtype}", casts)
        if problem.cause_setting == "dtype":
            yield setting(SOUND + cost + 0.5, problem.cause, dtype=dtype)


def _slopes(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    tensor = step.inputs[0]
    axis = channel_axis(tensor)
    if len(tensor.dims) > 1 and isinstance(count := tensor.dims[axis], int):
        for shape in ((count,), (count, *[1] * (len(tensor.dims) - axis - 1)))[::-1]:
            yield setting(AT_THE_CAUSE, problem.layer, ", a slope for each channel", alpha_shape=shape)
    yield setting(SOUND, problem.layer, ", one slope for all", alpha_shape=(1,))


def _one_size(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    layer = step.layer
    for key in layer.alternatives:
        if (value := getattr(layer, key)) is not None:
            yield Candidate(SOUND, f"Keep only {key} on {layer.name}", (change(layer.name, **{key: value}),))
    first = layer.settings[layer.alternatives[0]]
    yield setting(SYMPTOM, layer.name, **{first.name: first.starter})


def _second_input(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    above = analysis.network.layers[: analysis.network.positions[problem.layer]]
    alike = [layer.name for layer in above if analysis.steps[layer.name].tensor == step.inputs[0]]
    for rank, name in enumerate([name for name in reversed(alike) if name != step.sources[0]][:3]):
        edit = change(problem.layer, inputs=[name, *step.sources])
        yield Candidate(SOUND + rank, f"Let {spoken(problem.layer)} read {spoken(name)} too", (edit,))


def _other_size(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    yield from other_inputs(SOUND, analysis, problem.layer)


def _constant(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    yield from other_inputs(SOUND, analysis, problem.layer)
    if shape := problem.facts.get("constant_shape"):
        words = f"Make the constant of {problem.layer} {show_shape(shape)}"
        if problem.facts.get("is_table"):
            image = show_shape(input_tensor(analysis).spatial_dims)
            words = f"Build the position table for an image size of {image}, which makes it {show_shape(shape)}"
        cost = AT_THE_CAUSE if problem.cause == problem.layer else SOUND + 1
        yield Candidate(cost, words, (change(problem.layer, constant_shape=shape, params=None),))


LAYER_CANDIDATES: dict[str, Callable[[Inference, Problem, Step], Candidates]] = {
    "channel_mismatch": _channel_count,
    "groups_indivisible": _groups,
    "channels_indivisible": _shuffle_channels,
    "feature_mismatch": _features,
    "window_too_large": _window_too_large,
    "border_too_wide": _border_too_wide,
    "cropped_away": _cropped_away,
    "crop_too_large": _cropped_away,
    "empty_output": _more_room,
    "size_indivisible": _size_indivisible,
    "reshape_mismatch": _reshape,
    "rank": for_axes,
    "axis_count": for_axes,
    "axis_range": for_axes,
    "mixed_types": _types,
    "slope_mismatch": _slopes,
    "size_choice": _one_size,
    "too_few_inputs": _second_input,
    "constant_mismatch": _constant,
    "single_cell": _more_room,
    "matrix_mismatch": _other_size,
}
