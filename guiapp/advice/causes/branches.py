"""Why two branches arrive at a merge with different shapes."""

from fractions import Fraction
from itertools import accumulate, chain
from math import lcm
from operator import mul

from guiapp.advice.causes.diagnosis import Diagnosis, axis_setting, size_setting
from guiapp.advice.resizes import SizeChange, size_changes, total_scale
from guiapp.advice.walk import (
    BranchPair,
    branch_pair,
    channel_axis,
    first_setting,
    lineage,
    numbers,
    origin,
    output,
    windows_of,
)
from guiapp.core import window
from guiapp.core.errors import ShapeError
from guiapp.core.inference import Inference
from guiapp.core.layers.merging import Concat
from guiapp.core.links.maps import number
from guiapp.core.notation import axis_names, listed, plural, show_decimal, show_shape
from guiapp.core.sizes import Size, differ
from guiapp.core.step import Step


def clashing_branches(analysis: Inference, step: Step, error: ShapeError) -> Diagnosis | None:
    if "pair" not in error.facts:
        return None
    left, right = error.facts["pair"]
    branches = branch_pair(analysis, step.sources[left], step.sources[right])
    found = _diagnosed(analysis, step, error, branches)
    return found._replace(paths=branches.names(step.layer.name), facts={"branch_pair": branches, **found.facts})


def _diagnosed(analysis: Inference, step: Step, error: ShapeError, branches: BranchPair) -> Diagnosis:
    names = [step.sources[index] for index in error.facts["pair"]]
    one, other = tensors = [step.inputs[index] for index in error.facts["pair"]]
    rank = len(one.dims)
    if rank != len(other.dims):
        source = origin(analysis, names[rank > len(other.dims)], -1)
        broadcasts = "" if error.code == "rank" else ", which line up from the last"
        why = f"{source.layer.name} has fewer axes{broadcasts}."
        return Diagnosis(source.layer.name, first_setting(source, ("keep_axes", "shape", "axes")), why)
    axis = error.facts["axis"] % rank
    differing = [index for index in range(rank) if differ(one.dims[index], other.dims[index])]
    joined = step.layer.joined_axis(step.ctx) if isinstance(step.layer, Concat) and step.ctx else None
    if joined is not None and differing == [channel_axis(one)]:
        return Diagnosis(step.layer.name, "axis", f"It joins along axis {joined}, but the channels are on axis {axis}.")
    steps = [above for above in branches.steps if above.layer.type in ("permute", "reshape", "input")]
    if steps and len(differing) > 1 and sorted(map(str, one.dims)) == sorted(map(str, other.dims)):
        why = f"They hold the same sizes in another order, since {steps[-1].layer.name}."
        return Diagnosis(steps[-1].layer.name, first_setting(steps[-1], ("order", "shape")), why)
    spatial = [index for index in differing if index in one.spatial and index != joined]
    if spatial and one.spatial == other.spatial:
        lead = f"{names[0]} is {show_shape(one.spatial_dims)} but {names[1]} is {show_shape(other.spatial_dims)}."
        if axis not in spatial:
            lead = error.message
        index = one.spatial.index(spatial[0])
        found = _constant_resize(analysis, branches, index, [tensor.dims[spatial[0]] for tensor in tensors])
        if found := found or _resized_apart(analysis, branches, index, joined is None):
            return _wrong_skip(analysis, step, branches, names, found)._replace(lead=lead)
    # Of the two layers that set the sizes, the later one is the one that departed.
    sources = [origin(analysis, name, axis) for name in names]
    side = max((0, 1), key=lambda side: (sources[side] in branches.paths[side], len(branches.paths[side])))
    source = sources[side]
    why = f"{source.layer.name} sets the {tensors[side].dims[axis]}"
    why += f", and the shortcut keeps the {tensors[1 - side].dims[axis]}." if not branches.paths[1 - side] else "."
    return Diagnosis(source.layer.name, axis_setting(source, axis in one.spatial), why)


def _constant_resize(analysis: Inference, branches: BranchPair, index: int, ends: list[Size]) -> Diagnosis | None:
    """A resize to a number, as an export at one size leaves behind. Nothing above it bears on what it gives."""
    found = []
    for side, path in enumerate(branches.paths):
        for place, step in enumerate(path):
            size = getattr(step.layer, "output_size", None) if step.layer.type == "upsample" else None
            if step.layer.enabled and size and numbers(size if isinstance(size, tuple) else (size,)):
                later = size_changes(analysis, path[place + 1 :], index)
                if number(output(step).spatial_dims[index]) * total_scale(later) != ends[1 - side]:
                    found.append((analysis.network.positions[step.layer.name], side, step))
    if not found:
        return None
    _, side, step = max(found, key=lambda entry: entry[0])
    why = (
        f"{step.layer.name} always resizes to {show_shape(output(step).spatial_dims)}: its size is a constant, "
        "so it does not follow the input."
    )
    return Diagnosis(step.layer.name, "output_size", why, facts={"constant_resize": side})


def _wrong_skip(
    analysis: Inference, merge: Step, branches: BranchPair, names: list[str], found: Diagnosis
) -> Diagnosis:
    """Where a decoder has gone up to a size that its encoder had too, but is joined to another level."""
    if not found.facts.get("scaled"):
        return found
    for side, path in enumerate(branches.paths):
        skip, sizes = branches.paths[1 - side], output(analysis.steps[names[side]]).spatial_dims
        resizes = [resize for resize in size_changes(analysis, path, 0) if resize.scale != 1]
        if not resizes or resizes[-1].scale < 1 or total_scale(size_changes(analysis, skip, 0)) != 1:
            continue
        up = resizes[-1]
        if any(step.layer.type == "concat" for step in path[path.index(up.step) :]):
            continue
        twin = next((s for s in lineage(analysis, up.step.sources[0]) if output(s).spatial_dims == sizes), None)
        reader = skip[0] if skip else merge
        if twin is None or branches.start not in reader.sources or twin.layer.name in reader.sources:
            continue
        why = (
            f"{up.name} turns {up.size} into {up.out}, the size of {twin.layer.name}, "
            f"but the skip comes from {branches.start}."
        )
        facts = {**found.facts, "skip": (reader.layer.name, branches.start, twin.layer.name)}
        # A factor that no single reduction has may as well be the slip.
        if up.scale > 2:
            return Diagnosis(up.name, size_setting(up.step, strided=True), why, facts=facts)
        return Diagnosis(reader.layer.name, "inputs", why, facts=facts)
    return found


def _weighed(resizes: list[SizeChange]) -> list[tuple[Fraction, SizeChange]]:
    """Each resize with the cells by which it changes the size at the end of the path."""
    scales = accumulate((resize.scale for resize in reversed(resizes)), mul, initial=Fraction(1))
    return [(resize.drift * scale, resize) for resize, scale in zip(reversed(resizes), scales, strict=False)][::-1]


def _resized_apart(analysis: Inference, branches: BranchPair, index: int, cellwise: bool) -> Diagnosis | None:
    resizes = [size_changes(analysis, path, index) for path in branches.paths]
    if total_scale(resizes[0]) != total_scale(resizes[1]):
        return _scaled_apart(branches, resizes)
    weighed = [_weighed(path) for path in resizes]
    totals = [sum(cells for cells, _ in path) for path in weighed]
    if totals[0] == totals[1]:
        return None
    side = max((0, 1), key=lambda side: (abs(totals[side]), -totals[side]))
    ordered = [*resizes[side], *resizes[1 - side]]
    if cellwise and (found := _not_restored(resizes[side], index)):
        first = [resize for resize in ordered if resize.name == found.cause]
        return found._replace(facts={"resizes": first + [resize for resize in ordered if resize not in first]})
    suspects = [(abs(cells), resize) for cells, resize in weighed[side] if cells * totals[side] > 0]
    guilty = max(suspects, key=lambda suspect: suspect[0])[1]
    why, setting = _drift_in_words(guilty, resizes[side], index)
    if others := [resize.name for _, resize in suspects if resize is not guilty]:
        why += f" (also {listed(others, most=3)})"
    rival = max(weighed[1 - side], key=lambda entry: abs(entry[0]), default=None)
    if rival and rival[0]:
        why += f", while {_drift_in_words(rival[1], resizes[1 - side], index)[0]}"
    elif any(resize.scale > 1 for resize in resizes[side][resizes[side].index(guilty) + 1 :]):
        why += f", so the way up gives {resizes[side][-1].out}"
    sides = guilty.step.inputs[0].spatial_dims
    why = f"In the {axis_names(len(sides))[index]}, {why}." if len(set(sides)) > 1 else f"{why}."
    if opposed := [(abs(cells), resize) for cells, resize in weighed[side] if cells * totals[side] < 0]:
        why += f" Besides, {_drift_in_words(max(opposed, key=lambda entry: entry[0])[1], resizes[side], index)[0]}."
    facts = {"resizes": [guilty, *(resize for resize in ordered if resize is not guilty)]}
    if not (multiple := _even_multiple(analysis, branches.start, resizes, index)):
        return Diagnosis(guilty.name, setting, why, facts=facts)
    *_, root = lineage(analysis, guilty.name)
    lower = number(output(root).spatial_dims[index]) // multiple * multiple
    nearest = f"are {lower} and {lower + multiple}" if lower else f"is {multiple}"
    why += f" Input sides that are multiples of {multiple} avoid the rounding; the nearest {nearest}."
    return Diagnosis(guilty.name, setting, why, facts={**facts, "multiple": multiple})


def undoing_pairs(resizes: list[SizeChange]) -> list[tuple[SizeChange, SizeChange]]:
    """Each transposed layer of a path, after the layer whose reduction it undoes. The innermost pair is first."""
    downs, pairs = [], []
    for resize in resizes:
        if resize.scale < 1:
            downs.append(resize)
        elif resize.scale > 1 and downs:
            down = downs.pop()
            if down.scale * resize.scale == 1 and resize.step.layer.transposed:
                pairs.append((down, resize))
    return pairs


def _not_restored(resizes: list[SizeChange], index: int) -> Diagnosis | None:
    """A decoder that repeats the windows of its encoder, but lacks the output padding that this size needs."""
    down, up = next(((down, up) for down, up in undoing_pairs(resizes) if up.out != down.size), (None, None))
    if not down or not up or not down.step.layer.convolves or up.size != down.out:
        return None
    forward, backward = (windows_of(resize.step)[index] for resize in (down, up))
    if (forward.window.span, forward.before, forward.after) != (backward.window.span, backward.before, backward.after):
        return None
    stride, least = backward.window.stride, up.out - backward.window.output_padding
    if not least <= down.size < least + stride:
        return None
    sizes = f"{least} and {least + 1} both" if stride == 2 else f"{least} to {least + stride - 1} all"
    returned = ("the smaller" if stride == 2 else "the smallest") if up.out == least else up.out
    why = (
        f"Sizes {sizes} shrink to {down.out} at {down.name}, and {up.name} returns {returned}. "
        f"It needs output_padding {down.size - least} to give {down.size}."
    )
    return Diagnosis(up.name, "output_padding", why)


def _scaled_apart(branches: BranchPair, resizes: list[list[SizeChange]]) -> Diagnosis:
    scales = [total_scale(path) for path in resizes]
    side = max((0, 1), key=lambda side: max(scales[side], 1 / scales[side]))
    resizing = [resize for resize in resizes[side] if resize.scale != 1]
    excess = scales[side] / scales[1 - side]
    # Without any one of these the paths would agree. A pool is there to reduce, so it is the last to be suspected.
    suspects = [resize for resize in resizing if resize.scale == excess] or resizing[-1:]
    *others, guilty = [resize for resize in suspects if not resize.step.layer.pools] or suspects
    facts = {"resizes": [guilty, *(each for each in chain(*resizes) if each is not guilty)], "scaled": True}
    turns = f"{guilty.name} turns {guilty.size} into {guilty.out}"
    beside = [step for step in branches.paths[1 - side] if windows_of(step)]
    pointwise = len(beside) == 1 and all(resolved.window.kernel == 1 for resolved in windows_of(beside[0]))
    if excess < 1 and not resizes[1 - side] and pointwise:
        name = beside[0].layer.name
        return Diagnosis(name, "stride", f"{turns}, but the projection {name} lacks that stride.", facts=facts)
    other = "the other" if branches.paths[1 - side] else "the shortcut"
    why = f"{turns}: its path {_scaling(scales[side], 'the size')}, while {other} {_scaling(scales[1 - side], 'it')}."
    if others:
        names = listed([resize.name for resize in others], "or", most=3)
        why += f" The fault may as well lie in {names}, which also {_scaling(excess, 'it')}."
    return Diagnosis(guilty.name, size_setting(guilty.step, strided=True), why, facts=facts)


def _scaling(scale: Fraction, what: str) -> str:
    if scale == 1:
        return f"keeps {what}"
    return f"{'divides' if scale < 1 else 'multiplies'} {what} by {show_decimal(float(max(scale, 1 / scale)))}"


def _only_rounds(resize: SizeChange, index: int) -> bool:
    """Whether the layer scales exactly every size that it divides."""
    windows = windows_of(resize.step)
    if not windows:
        return resize.drift == 0 and first_setting(resize.step, ("scale", "factor")) is not None
    axis = windows[index].window
    if resize.step.layer.transposed:
        return resize.drift == 0 and axis.output_size is None
    return window.resolve(axis._replace(size=axis.span * axis.stride)).out == axis.span


def _drift_in_words(resize: SizeChange, path: list[SizeChange], index: int) -> tuple[str, str | None]:
    name, size, out, windows = resize.name, resize.size, resize.out, windows_of(resize.step)
    if not windows:
        return f"{name} turns {size} into {out}", size_setting(resize.step)
    axis, before, after, _ = windows[index]
    if resize.step.layer.transposed:
        wanted = size * axis.stride
        down = next((earlier for earlier in path if (earlier.size, earlier.out) == (wanted, size)), None)
        if down and -axis.stride < resize.drift < 0:
            both = f"{out} and {wanted} both shrink to {size} at {down.name}, and {name} returns the smaller"
            return both, "output_padding"
        setting = "output_padding" if -axis.stride < resize.drift < 0 else size_setting(resize.step)
        return f"{name} turns {size} into {out}, not {wanted}", setting
    if _only_rounds(resize, index):
        setting = "ceil_mode" if "ceil_mode" in resize.step.layer.settings else "stride"
        return f"{name} rounds {size} {'down' if resize.drift < 0 else 'up'} to {out}", setting
    if axis.stride > 1:
        alone = f"stride {axis.stride} alone gives {show_decimal(size / axis.stride)}"
        return f"{name} turns {size} into {out}, where {alone}", "padding"
    needs = f"its window of {axis.span} needs {plural(axis.span - 1, 'cell')} of padding in all, not {before + after}"
    even = ", and an even window cannot be padded equally at both ends" if axis.span % 2 == 0 else ""
    return f"{name} turns {size} into {out}: {needs}{even}", "padding"


def _even_multiple(analysis: Inference, start: str | None, resizes: list[list[SizeChange]], index: int) -> int | None:
    """The step of the input sizes at which nothing on either path rounds, where that follows without a search."""
    if start is None:
        return None
    trunk = list(lineage(analysis, start))[::-1]
    root, shared = trunk[0].tensor, size_changes(analysis, trunk, index)
    paths = [shared + path for path in resizes]
    if trunk[0].sources or root is None or not all(_only_rounds(resize, index) for path in paths for resize in path):
        return None
    if index >= len(root.spatial) or root.spatial_dims[index] != next(path[0].size for path in paths if path):
        return None
    return lcm(*(scale.denominator for path in paths for scale in accumulate((each.scale for each in path), mul)))
