"""Candidates for an output that is not what one may `expect`."""

from collections.abc import Iterator
from math import prod
from typing import Any

from guiapp.advice.causes.demands import as_merge, without_expectation
from guiapp.advice.fixes.branches import at_the_cause, other_sides
from guiapp.advice.fixes.candidates import Candidate, Candidates, Strategy, change, spoken
from guiapp.advice.fixes.costs import AT_THE_CAUSE, SOUND, SYMPTOM, WORKAROUND
from guiapp.advice.fixes.inserts import insert_before, inserting
from guiapp.advice.fixes.layers import for_rows
from guiapp.advice.fixes.sizes import keeping_size, other_inputs, solved, with_channels
from guiapp.advice.problem import Problem
from guiapp.advice.resizes import SizeChange, unpadded_windows
from guiapp.advice.search.solve import collapsed
from guiapp.advice.walk import channel_axis, lineage, numbers, output, windows_of
from guiapp.core.edits import InsertAfter
from guiapp.core.inference import Inference
from guiapp.core.notation import plural, show_shape
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor

_MOST_STAGES = 4


def for_expectation(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    name, facts = problem.layer, problem.facts
    tensor, unmet = facts["output"], facts.get("unmet", {})
    if step.layer.is_input:
        if unmet and "like" not in facts:
            given = (None, *tensor.dims[1:])
            words = f"Build the model for {show_shape(given[1:])}"
            yield Candidate(SOUND, words, (change(name, expect=given),), changes_count=True)
        return
    fitting = without_expectation(analysis, step)
    if facts.get("unflattened"):
        dense = fitting.steps[problem.cause]
        words = f"Flatten {spoken(dense.sources[0])} before {problem.cause}"
        yield inserting(AT_THE_CAUSE - 1, words, dense, "flatten")._replace(changes_count=True)
    if not unmet:
        yield from _other_rank(step, tensor, facts.get("rank"))
        return
    if facts.get("rows"):
        reshape = fitting.steps[problem.cause]
        yield from for_rows(analysis, reshape)
        last = next(filter(windows_of, lineage(fitting, problem.cause)), None)
        if last and prod(numbers(output(reshape).dims[1:]) or ()) == output(last).dims[channel_axis(output(last))]:
            yield from _more_stages(last, (1,) * len(output(last).spatial))
    if (axis := channel_axis(tensor)) in unmet and axis and isinstance(unmet[axis], int):
        yield from with_channels(AT_THE_CAUSE, fitting, name, unmet[axis])
    if "branch_pair" in facts and (merge := as_merge(fitting, name, facts["like"])):
        yield from at_the_cause(fitting, problem, merge)
        yield from other_sides(analysis, problem)
        yield from _matching(step, tensor, {"like": facts["like"]}, merge.inputs[1].spatial_dims)
    elif wanted := unmet.keys() & tensor.spatial and numbers(unmet.get(a, tensor.dims[a]) for a in tensor.spatial):
        yield from _other_map(fitting, problem, step, tensor, wanted)
        yield from other_inputs(AT_THE_CAUSE + 2, analysis, name)
    elif not facts.get("rows"):
        yield from other_inputs(SOUND, analysis, name)


def _appending(cost: float, words: str, step: Step, kind: str, /, **values: Any) -> Candidate:
    """A new last layer, which takes over what was expected of the old one."""
    layer = step.layer
    edits = change(layer.name, expect=None), InsertAfter(layer.name, kind, values | {"expect": layer.expect})
    return Candidate(cost, words, edits)


def _other_rank(step: Step, tensor: Tensor, rank: int | None) -> Iterator[Candidate]:
    name, dims = step.layer.name, tensor.dims
    if rank is None:
        return
    ones = [axis for axis in range(1, len(dims)) if dims[axis] == 1][::-1][: max(len(dims) - rank, 0)]
    if ones:
        kept = show_shape([size for axis, size in enumerate(dims) if axis not in ones])
        yield _appending(AT_THE_CAUSE, f"Squeeze {spoken(name)} to {kept}", step, "squeeze", axes=sorted(ones))
    if rank == 2 < len(dims):
        yield _appending(SOUND, f"Pool {spoken(name)} to one value a channel", step, "global_pool", keep_axes=False)
        yield _appending(SOUND + 1, f"Flatten {spoken(name)}", step, "flatten")
    for axis in dict.fromkeys((len(dims), 1)) if rank == len(dims) + 1 else ():
        grown = show_shape([*dims[:axis], 1, *dims[axis:]])
        yield _appending(SOUND, f"Unsqueeze {spoken(name)} to {grown}", step, "unsqueeze", axes=[axis])


def _matching(step: Step, tensor: Tensor, target: dict[str, Any], sizes: Any) -> Iterator[Candidate]:
    name, size = step.layer.name, show_shape(sizes)
    words = f"Resize {spoken(name)} to {size}"
    resize = _appending(WORKAROUND + 1, words, step, "upsample", name="resize", mode="linear", **target)
    yield resize._replace(strategy=Strategy.ENLARGE)
    have, want = numbers(tensor.spatial_dims), numbers(sizes)
    # Cropping away much of the map would compare cells that have nothing to do with each other.
    if have and want and all(new <= old < 1.25 * new for old, new in zip(have, want, strict=True)):
        yield _appending(WORKAROUND, f"Crop {spoken(name)} to {size}", step, "crop", **target)


def _other_map(
    fitting: Inference, problem: Problem, step: Step, tensor: Tensor, wanted: tuple[int, ...]
) -> Iterator[Candidate]:
    resizes: list[SizeChange] = problem.facts.get("resizes", [])
    if resizes:
        last = resizes[-1].step
        yield from solved(SOUND, last, wanted, ("padding", "output_padding", "output_size", "scale"))
        yield from solved(SOUND + 5, last, wanted, ("kernel",))
        yield from _more_stages(last, wanted)
    if unpadded := unpadded_windows(resizes):
        yield keeping_size(AT_THE_CAUSE, unpadded)
    if prod(wanted) == 1 or (min(wanted) == 1 and len(wanted) > 1):
        words = f"Pool {spoken(step.layer.name)} to {show_shape(wanted)}"
        yield _appending(WORKAROUND, words, step, "adaptive_pool", name="pool", output_size=collapsed(wanted))
    else:
        for candidate in _matching(step, tensor, {"output_size": collapsed(wanted)}, wanted):
            yield candidate._replace(cost=SYMPTOM)


def _more_stages(last: Step, wanted: tuple[int, ...]) -> Iterator[Candidate]:
    """Halving or doubling the map before the last window, as a GAN needs for images of another size."""
    count = last.inputs[0].dims[channel_axis(last.inputs[0])]
    sizes = numbers(output(last).spatial_dims)
    if not windows_of(last) or not isinstance(count, int) or not sizes or len(set(wanted)) > 1:
        return
    kind, verb = ("conv", "halves") if sizes > wanted else ("conv_transpose", "doubles")
    stage = insert_before(last, kind, name="stage", out_channels=count, kernel=4, stride=2, padding=1)
    for stages in range(1, _MOST_STAGES + 1):
        some = plural(stages, "stride-2 stage") if stages > 1 else "a stride-2 stage"
        words = f"Add {some} before {spoken(last.layer.name)} (kernel 4, padding 1), which {verb} the map"
        yield Candidate(AT_THE_CAUSE + stages, words + " each time" * (stages > 1), (stage,) * stages)
