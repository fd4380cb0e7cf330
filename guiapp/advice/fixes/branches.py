"""Candidates for branches that arrive at a merge with different shapes."""

from collections.abc import Iterator
from fractions import Fraction
from math import ceil, floor

from guiapp.advice.causes.branches import undoing_pairs
from guiapp.advice.fixes.candidates import Candidate, Candidates, Strategy, change, setting, spoken
from guiapp.advice.fixes.costs import AT_THE_CAUSE, SOUND, SYMPTOM, WORKAROUND
from guiapp.advice.fixes.inserts import insert_before, inserting, permuting, projecting, unsqueezing
from guiapp.advice.fixes.sizes import input_shape, keeping_size, other_input, other_inputs, solved, with_channels
from guiapp.advice.problem import Problem
from guiapp.advice.resizes import SizeChange, size_changes, total_scale, unpadded_windows
from guiapp.advice.search.solve import collapsed, settings_in_words, solutions
from guiapp.advice.search.sweep import input_tensor
from guiapp.advice.walk import (
    BranchPair,
    branch_pair,
    channel_axis,
    lineage,
    numbers,
    output,
    resizes_at_stride_one,
    windows_of,
)
from guiapp.core.inference import Inference
from guiapp.core.layers.merging import Concat
from guiapp.core.layers.resizing import Upsample
from guiapp.core.layers.windowed import Windowed
from guiapp.core.notation import listed, plural, show_shape
from guiapp.core.sizes import differ
from guiapp.core.step import Step

_GENTLE = ("padding", "output_padding", "ceil_mode")
_MAX_RESIZES = 6
_MAX_BRANCHES = 32


def for_branches(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    yield from for_this_merge(analysis, problem, step)
    sizes_met = {step.inputs[index].spatial_dims for index in problem.facts.get("pair", ())}
    if "branch_pair" not in problem.facts or len(sizes_met) == 1:
        return
    yield from other_sides(analysis, problem)


def other_sides(analysis: Inference, problem: Problem) -> Candidates:
    multiple = problem.facts.get("multiple")
    yield from other_inputs(AT_THE_CAUSE + 2 if multiple else WORKAROUND + 4, analysis, problem.layer, least=0.5)
    if multiple and (sizes := numbers(input_tensor(analysis).spatial_dims)):
        # The sizes that the message names, in case others that fit lie nearer.
        for rounded in (floor, ceil):
            sides = tuple(max(rounded(Fraction(size, multiple)), 1) * multiple for size in sizes)
            yield other_input(AT_THE_CAUSE + 2.05, analysis, sides)


def for_this_merge(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    """The candidates that leave the input size alone."""
    if "branch_pair" not in problem.facts:
        return
    pair = problem.facts["pair"]
    one, other = (step.inputs[index] for index in pair)
    if len(one.dims) != len(other.dims):
        yield from _ranks(analysis, problem, step)
        return
    differing = [axis for axis in range(len(one.dims)) if differ(one.dims[axis], other.dims[axis])]
    if isinstance(step.layer, Concat) and len(differing) == 1:
        yield setting(0 if problem.cause_setting == "axis" else SYMPTOM + 5, problem.layer, axis=differing[0])
    for cost, (index, model) in enumerate((pair[::-1], pair), SOUND):
        if order := permutation(step.inputs[index].dims, step.inputs[model].dims):
            yield permuting(cost, step, index, order)
    if any(axis in one.spatial for axis in differing) and one.spatial == other.spatial:
        yield from at_the_cause(analysis, problem, step)
        yield from _adapters(problem, step)
    if channel_axis(one) in differing and not isinstance(step.layer, Concat):
        yield from _channels(analysis, problem, step)
    cause = analysis.steps[problem.cause].layer
    if cause.is_input:
        for tensor in (one, other):
            if shape := numbers(tensor.dims):
                yield input_shape(SOUND, cause.name, shape)


def _ranks(analysis: Inference, problem: Problem, step: Step) -> Iterator[Candidate]:
    short, long = sorted(problem.facts["pair"], key=lambda index: len(step.inputs[index].dims))
    few, many = len(step.inputs[short].dims), step.inputs[long]
    if problem.cause_setting == "keep_axes":
        yield setting(AT_THE_CAUSE, problem.cause, keep_axes=True)
    added = many.spatial if len(many.dims) - few == len(many.spatial) else range(few, len(many.dims))
    for cost, axes in enumerate(dict.fromkeys([tuple(added), (1,), (0,)]), SOUND):
        if few + len(axes) == len(many.dims) > max(axes):
            yield unsqueezing(cost, step, short, axes)
    if few == 2:
        yield inserting(WORKAROUND, f"Flatten {spoken(step.sources[long])}", step, "flatten", long)


def permutation(have: tuple[object, ...], want: tuple[object, ...]) -> list[int] | None:
    """The order that turns one shape into the other."""
    order: list[int] = []
    for size in want:
        order += [axis for axis, old in enumerate(have) if old == size and axis not in order][:1]
    return order if len(order) == len(have) == len(want) else None


def at_the_cause(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    """Other settings for the layers that resize, so that their path ends at the size of the other."""
    branches: BranchPair = problem.facts["branch_pair"]
    ends = [numbers(step.inputs[index].spatial_dims) for index in problem.facts["pair"]]
    if "constant_resize" in problem.facts:
        yield from _following(analysis, problem, step)
        return
    if skip := problem.facts.get("skip"):
        reader, old, new = skip
        inputs = [new if source == old else source for source in analysis.network[reader].inputs]
        words = f"Let {spoken(reader)} read {new} in place of {old}"
        yield Candidate(AT_THE_CAUSE - 2, words, (change(reader, inputs=inputs),), True, strategy=("inputs",))
    if not ends[0] or not ends[1]:
        windows = [above.layer for above in branches.steps if windows_of(above)]
        if names := [layer.name for layer in windows if getattr(layer, "padding", "") != "same"]:
            yield _same_padding(AT_THE_CAUSE, names)
        return
    rank, scaled = len(ends[0]), problem.facts.get("scaled", False)
    tables = [[size_changes(analysis, path, index) for index in range(rank)] for path in branches.paths]
    resizes: list[SizeChange] = problem.facts.get("resizes", [])
    latest_first = sorted(resizes[1:], key=lambda resize: -analysis.network.positions[resize.name])
    for place, resize in enumerate([*resizes[:1], *latest_first][:_MAX_RESIZES]):
        side = int(resize.step in branches.paths[1])
        have, want = ends[side] or (), ends[1 - side] or ()
        outs = numbers(output(resize.step).spatial_dims) or ()
        below = set(branches.paths[side][branches.paths[side].index(resize.step) + 1 :])
        later = [total_scale(each for each in table if each.step in below) for table in tables[side]]
        exact = [out + (end - got) / scale for out, got, end, scale in zip(outs, have, want, later, strict=False)]
        cost = (AT_THE_CAUSE + 1 if resize.name == problem.cause else SOUND) + place / 2
        undone = [numbers(resize.step.inputs[0].spatial_dims) or ()] * bool(scaled)
        for wanted in dict.fromkeys([*undone, tuple(map(ceil, exact)), tuple(map(floor, exact))]):
            if scaled:
                yield from solved(cost + SOUND, resize.step, wanted, ("stride", "scale", "factor", *_GENTLE))
                continue
            # Making up in one layer for what others lost works, but cures nothing.
            sizes = numbers(resize.step.inputs[0].spatial_dims) or ()
            drifts = [abs(out - size * resize.scale) for out, size in zip(wanted, sizes, strict=False)]
            price = cost + SYMPTOM * any(drift >= 1 and drift >= resize.scale for drift in drifts)
            yield from solved(price, resize.step, wanted, _GENTLE)
            # Another kernel means other weights.
            yield from solved(price + SOUND - 5, resize.step, wanted, ("kernel",))
            yield None
        if isinstance(resize.step.layer, Upsample) and not scaled:
            target = step.sources[problem.facts["pair"][1 - side]]
            edit = change(resize.name, like=target)
            yield Candidate(cost, f"Let {spoken(resize.name)} resize like {target}", (edit,), strategy=("like",))
    yield from _border_losses(analysis, problem, step)
    if not scaled:
        yield from _level_by_level(tables[0][0] + tables[1][0])
        for table in tables:
            yield from _restoring(problem, table)
    for side, path in enumerate(branches.paths if scaled else ()):
        # The path that did not shrink, such as a projection that lacks the stride of its block.
        for above in [above for above in path if windows_of(above) and all(above is not r.step for r in resizes)][:1]:
            cost = AT_THE_CAUSE - 1 if above.layer.name == problem.cause else WORKAROUND
            yield from solved(cost, above, ends[1 - side] or (), ("stride",))


def _following(analysis: Inference, problem: Problem, step: Step) -> Iterator[Candidate]:
    """For a resize whose size is a constant: the size of the other branch, or the factor that gives it."""
    side, name, positions = problem.facts["constant_resize"], problem.cause, analysis.network.positions
    resize, other = analysis.steps[name], problem.facts["pair"][1 - side]
    sizes = step.inputs[other].spatial_dims
    # A resize can only follow a layer that is listed before it.
    above = (each for each in lineage(analysis, step.sources[other]) if positions[each.layer.name] < positions[name])
    if model := next((each.layer.name for each in above if output(each).spatial_dims == sizes), None):
        edit = change(name, like=model)
        yield Candidate(AT_THE_CAUSE - 1, f"Let {spoken(name)} resize like {model}", (edit,), strategy=("like",))
    have, want = numbers(resize.inputs[0].spatial_dims), numbers(sizes)
    if have and want and not any(new % old for old, new in zip(have, want, strict=False)):
        scale = collapsed([new // old for old, new in zip(have, want, strict=False)])
        words = f"Give {spoken(name)} {settings_in_words({'scale': scale})} in place of its constant size"
        yield Candidate(AT_THE_CAUSE, words, (change(name, scale=scale),), strategy=("scale",))
    if want:
        yield setting(SOUND, name, output_size=collapsed(want))


def _same_padding(cost: float, names: list[str]) -> Candidate:
    edits = tuple(change(name, padding="same") for name in names)
    return Candidate(cost, f"Give {spoken(listed(names, most=3))} padding same", edits)


def _border_losses(analysis: Inference, problem: Problem, step: Step) -> Iterator[Candidate]:
    """Padding for all the windows that change the size at stride 1, on the way to any input of the merge."""
    pairs = [branch_pair(analysis, step.sources[0], other) for other in step.sources[1:_MAX_BRANCHES]]
    losing = list(filter(resizes_at_stride_one, dict.fromkeys(above for pair in pairs for above in pair.steps)))
    if len(losing) > 1:
        yield keeping_size(AT_THE_CAUSE, losing)
    if any(above.layer.name == problem.cause for above in losing):
        # In a U-Net, the windows below this merge will lose their borders too.
        unpadded = [
            layer.name
            for layer in analysis.network.layers
            if isinstance(layer, Windowed) and layer.convolves and not layer.transposed and layer.stride == 1
            if layer.padding in (0, "valid") and layer.kernel != 1
        ]
        if len(unpadded) > len(losing):
            yield _same_padding(SOUND + 5, unpadded)


def _level_by_level(resizes: list[SizeChange]) -> Iterator[Candidate]:
    """Where no merge lies between, each upsampling takes the size from before the reduction that it undoes."""
    downs, targets = [], {}
    for resize in resizes:
        if resize.scale < 1:
            downs.append(resize)
        elif isinstance(resize.step.layer, Upsample) and downs:
            targets[resize.name] = downs.pop().step.sources[0]
    if len(targets) > 1:
        unpadded = unpadded_windows(resizes)
        padding = keeping_size(0, unpadded)
        words = f"Let {spoken(listed([*targets], most=3))} resize to the sizes on the way down"
        words += f", and p{padding.description[1:]}" if unpadded else ""
        edits = tuple(change(name, like=like) for name, like in targets.items())
        yield Candidate(SOUND, words, edits + padding.edits)


def _restoring(problem: Problem, table: list[list[SizeChange]]) -> Iterator[Candidate]:
    """Settings with which every transposed layer of a path gives back the size that its counterpart took."""
    changes = {}
    for down, up in {up.name: (down, up) for resizes in table for down, up in undoing_pairs(resizes)}.values():
        ctx, wanted = up.step.ctx, numbers(down.step.inputs[0].spatial_dims)
        assert ctx is not None
        arriving = ctx.shaped(ctx.channels, output(down.step).spatial_dims)
        trial = Step(up.step.layer, up.step.sources, ctx._replace(tensors=(arriving,)))
        solution = wanted and next(solutions(trial, wanted, ("output_padding", "padding")), None)
        if solution and solution.settings:
            changes[up.name] = solution.settings
    if len(changes) > 1:
        alike = {settings_in_words(values) for values in changes.values()}
        what = alike.pop() if len(alike) == 1 else "the output padding that restores each size"
        edits = tuple(change(name, **values) for name, values in changes.items())
        cost = AT_THE_CAUSE if problem.cause in changes else SOUND
        yield Candidate(cost, f"Give {spoken(listed([*changes], most=3))} {what}", edits)


def _adapters(problem: Problem, step: Step) -> Iterator[Candidate]:
    """Layers that bring every other input to the size of one."""
    pair, branches = problem.facts["pair"], problem.facts["branch_pair"]
    scaled = problem.facts.get("scaled", False)
    for side, index in enumerate(pair):
        target, tensor = step.sources[index], step.inputs[index]
        odd = [i for i, other in enumerate(step.inputs) if other.spatial_dims != tensor.spatial_dims]
        if len(odd) > _MAX_BRANCHES:
            continue
        who, size = listed([step.sources[i] for i in odd], most=3), show_shape(tensor.spatial_dims)
        # Cropping or padding by half the map would join cells that have nothing to do with each other.
        trim = SYMPTOM + 20 if scaled else WORKAROUND
        spreads = any(resize.step in branches.paths[side] for resize in problem.facts.get("resizes", ())[:1])
        crops = tuple(insert_before(step, "crop", i, like=target) for i in odd)
        yield Candidate(trim, f"Crop {spoken(who)} to {size}", crops, strategy=Strategy.CROP, spreads=spreads)
        sizes, have = numbers(tensor.spatial_dims), numbers(step.inputs[pair[1 - side]].spatial_dims)
        grows = not sizes or not have or sizes > have
        resizes = tuple(insert_before(step, "upsample", i, name="resize", like=target, mode="linear") for i in odd)
        concat = isinstance(step.layer, Concat)
        cost = (SOUND if scaled and concat else WORKAROUND + 1) if grows else SYMPTOM + 1
        strategy = Strategy.ENLARGE if grows else Strategy.SHRINK
        yield Candidate(cost, f"Resize {spoken(who)} to {size}", resizes, strategy=strategy, spreads=spreads)
        if not sizes or not have or len(odd) > 1:
            continue
        gaps = {axis: new - old for axis, new, old in zip(tensor.spatial, sizes, have, strict=True)}
        if min(gaps.values()) >= 0:
            pads = [(gap // 2, gap - gap // 2) for gap in (gaps.get(axis, 0) for axis in range(len(tensor.dims)))]
            padding = insert_before(step, "pad", odd[0], pads=pads)
            yield Candidate(trim + 2, f"Pad {spoken(who)} to {size}", (padding,), strategy=Strategy.PAD)
        elif scaled:
            strides = [-(-old // new) for new, old in zip(sizes, have, strict=True)]
            stride, count = collapsed(strides), step.inputs[odd[0] if concat else index].dims[channel_axis(tensor)]
            shortcut = len(branches.paths[1 - side]) <= len(branches.paths[side])
            cost = AT_THE_CAUSE if shortcut and not concat else WORKAROUND
            shown = stride if isinstance(stride, int) else show_shape(strides)
            words = f"Project {spoken(who)} with a {_pointwise(step)} convolution of stride {shown}"
            yield inserting(
                cost, words, step, "conv", odd[0], name="project", kernel=1, stride=stride, out_channels=count
            )
            pool = {"name": "pool", "kernel": stride, "ceil_mode": True}
            yield inserting(SOUND + 1, f"Pool {spoken(who)} to {size}", step, "avg_pool", odd[0], **pool)


def _pointwise(step: Step) -> str:
    rank = len(step.inputs[0].spatial)
    return show_shape([1] * rank, "×") if rank > 1 else "pointwise"


def _channels(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    pair, branches = problem.facts["pair"], problem.facts["branch_pair"]
    for side, index in enumerate(pair):
        name, tensor = step.sources[index], step.inputs[index]
        count = step.inputs[pair[1 - side]].dims[channel_axis(tensor)]
        if not isinstance(count, int):
            continue
        shortcut = len(branches.paths[side]) < len(branches.paths[1 - side])
        if any(above.layer.family in ("convolution", "upsampling", "dense", "input") for above in branches.paths[side]):
            yield from with_channels(AT_THE_CAUSE - shortcut + 0.5, analysis, name, count)
        cost = AT_THE_CAUSE if shortcut else SYMPTOM
        if tensor.spatial:
            yield projecting(cost, step, index, count, f" with a {_pointwise(step)} convolution")
        else:
            words = f"Project {spoken(name)} to {plural(count, 'feature')}"
            yield inserting(cost, words, step, "linear", index, name="project", out_features=count)
