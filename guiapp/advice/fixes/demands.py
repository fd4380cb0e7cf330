"""Candidates for an input that is not what a layer `requires`."""

from guiapp.advice.fixes.candidates import Candidate, Candidates, change, spoken
from guiapp.advice.fixes.costs import AT_THE_CAUSE, SOUND
from guiapp.advice.fixes.inserts import permuting
from guiapp.advice.fixes.layers import for_axes
from guiapp.advice.fixes.sizes import other_inputs, with_channels
from guiapp.advice.problem import Problem
from guiapp.advice.walk import channel_axis, numbers
from guiapp.core.edits import InsertAfter
from guiapp.core.inference import Inference
from guiapp.core.layers.normalising import BatchNorm, GroupNorm, LayerNorm
from guiapp.core.layers.opaque import Opaque
from guiapp.core.notation import show_shape
from guiapp.core.step import Step
from guiapp.core.tensor import into_layout


def for_requirement(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    layer, tensor, source = step.layer, step.inputs[0], step.sources[0]
    rank, unmet = len(tensor.dims), problem.facts.get("unmet")
    if not unmet:
        if isinstance(layer, BatchNorm | GroupNorm):
            words = f"Make {spoken(layer.name)} a {max(rank - 2, 1)}D norm"
            yield Candidate(AT_THE_CAUSE + 1, words, (change(layer.name, requires=(None,) * rank),))
        yield from for_axes(analysis, problem, step)
        return
    if problem.facts.get("channels_last"):
        moved = permuting(0, step, 0, into_layout(rank, channels_last=True), " first")
        if isinstance(layer, LayerNorm):
            back = InsertAfter(layer.name, "permute", {"order": into_layout(rank, channels_last=False)})
            moved = Candidate(0, f"{moved.description}, and back after {layer.name}", (*moved.edits, back))
        yield moved
    # Counted from the back, an axis has the same place in the pattern as in the shape.
    pattern, given = list(layer.requires or ()), {axis - rank: tensor.dims[axis] for axis in unmet}
    # A size that follows another layer is not this one's to choose.
    if numbers(given.values()) and numbers(pattern[axis] for axis in given):
        values = {"requires": tuple(given.get(axis, size) for axis, size in enumerate(pattern, -len(pattern)))}
        # An opaque layer's count of parameters was worked out for the size that it asked for.
        edit = change(layer.name, **values, **{"params": None} if isinstance(layer, Opaque) else {})
        words = (
            f"Make {spoken(layer.name)} for {show_shape([*given.values()])} in place of {show_shape([*unmet.values()])}"
        )
        yield Candidate(AT_THE_CAUSE, words, (edit,), changes_count=True)
    if list(unmet) == [channel_axis(tensor)] and isinstance(problem.facts["wanted"], int):
        yield from with_channels(SOUND, analysis, source, problem.facts["wanted"])
    yield from other_inputs(SOUND + 1, analysis, layer.name)
