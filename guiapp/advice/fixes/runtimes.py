"""Candidates for a layer that the textbook accepts but the runtime refuses, or sizes in another way."""

from collections.abc import Iterator

from guiapp.advice.fixes.branches import for_branches
from guiapp.advice.fixes.candidates import Candidate, Candidates, change, setting, spoken
from guiapp.advice.fixes.costs import AT_THE_CAUSE, SOUND, SYMPTOM, WORKAROUND
from guiapp.advice.fixes.inserts import insert_before
from guiapp.advice.fixes.layers import LAYER_CANDIDATES
from guiapp.advice.fixes.sizes import solved
from guiapp.advice.problem import Problem
from guiapp.advice.search.solve import as_padding
from guiapp.advice.walk import numbers, output, windows_of
from guiapp.core.edits import ChangeType, Edit, InsertAfter
from guiapp.core.inference import Inference
from guiapp.core.layers.borders import Pad
from guiapp.core.notation import show_per_axis, show_shape
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.step import Step


def for_runtime(analysis: Inference, problem: Problem, step: Step) -> Candidates:
    assert step.ctx is not None
    layer, name = step.layer, problem.layer
    textbook = Step(layer, step.sources, step.ctx._replace(runtime=RUNTIMES["generic"]))
    if textbook.error:
        code, facts = textbook.error.code, textbook.error.facts
        if code in LAYER_CANDIDATES:
            basic = Problem(name, "error", code, "", name, textbook.error.setting, facts=facts)
            yield from LAYER_CANDIDATES[code](analysis, basic, textbook)
    elif windows_of(textbook):
        yield from _explicit_borders(textbook)
        if wanted := numbers(output(textbook).spatial_dims):
            yield from solved(SOUND, step, wanted, ("padding", "output_padding", "ceil_mode"), count=2)
            yield None
            yield from solved(WORKAROUND, step, wanted, count=2)
    if layer.type == "binary_conv":
        yield Candidate(SOUND, f"Make {spoken(name)} an ordinary convolution", (ChangeType(step.layer.name, "conv"),))
    elif layer.depthwise and isinstance(count := step.ctx.channels, int):
        grouped = ChangeType(name, "conv", {"groups": count, "out_channels": count * getattr(layer, "multiplier", 1)})
        yield Candidate(SOUND, f"Make {spoken(name)} a grouped convolution", (grouped,))
    elif layer.type == "prelu":
        yield from LAYER_CANDIDATES["slope_mismatch"](analysis, problem, step)
    elif isinstance(layer, Pad) and textbook.tensor:
        yield from _pad_without_crops(step, layer)
    elif layer.family == "merge":
        yield from for_branches(analysis, problem, step)
        rank = max(len(tensor.dims) for tensor in step.inputs)
        short = {index: rank - len(tensor.dims) for index, tensor in enumerate(step.inputs) if len(tensor.dims) < rank}
        edits = tuple(insert_before(step, "unsqueeze", index, axes=list(range(lead))) for index, lead in short.items())
        yield Candidate(SOUND, f"Unsqueeze every input of {name} to {rank} axes", edits)
    spec = layer.settings.get(problem.setting or "")
    if spec and spec.tier != "hidden":
        yield setting(SYMPTOM, name, **{spec.name: spec.starter})
    plain = {"dilation": 1, "groups": 1, "padding": 0, "ceil_mode": False, "output_padding": 0, "output_size": None}
    unusual = {key: value for key, value in plain.items() if getattr(layer, key, value) != value}
    if unusual and windows_of(textbook):
        yield setting(SYMPTOM + 1, name, **unusual)


def _explicit_borders(textbook: Step) -> Iterator[Candidate]:
    """The same values from an unpadded layer, with a Pad before it or a crop after it."""
    layer, windows, tensor = textbook.layer, windows_of(textbook), output(textbook)
    ends = []
    for window, before, after, worked in windows:
        if textbook.layer.transposed:
            ends.append(numbers((-before, worked.value + before - window.full_size)))
        else:
            overhang = (worked.value - 1) * window.stride + window.span - window.size - before
            ends.append(numbers((before, max(numbers((after, overhang)) or [0]) if window.ceil_mode else after)))
    pairs = [pair for pair in ends if pair]
    if len(pairs) < len(ends):
        return
    by_axis = dict(zip(tensor.spatial, pairs, strict=True))
    pads = [by_axis.get(axis, (0, 0)) for axis in range(len(tensor.dims))]
    unpadded = {"padding": 0, "ceil_mode": False, "output_padding": 0, "output_size": None, "padding_mode": "zeros"}
    plain = change(layer.name, **{key: value for key, value in unpadded.items() if key in layer.settings})
    if textbook.layer.transposed:
        words = f"Leave {spoken(layer.name)} unpadded and trim it to {show_shape(tensor.spatial_dims)} afterwards"
        yield Candidate(
            AT_THE_CAUSE + 1, words, (plain, InsertAfter(layer.name, "pad", {"name": "trim", "pads": pads}))
        )
        yield Candidate(AT_THE_CAUSE + 2 + SOUND, f"{words}, with slices", (plain, *_slices_after(layer.name, pads)))
        return
    explicit = as_padding(pairs)
    if getattr(layer, "padding", None) != explicit:
        yield setting(AT_THE_CAUSE - 1, layer.name, ", which reads the same cells", padding=explicit)
    befores, afters = (show_per_axis(side) for side in zip(*pairs, strict=True))
    words = f"Add a Pad layer ({befores} before, {afters} after) and leave {spoken(layer.name)} unpadded"
    if layer.pools == "max":
        # Zeros could win a maximum that the pool's own padding never does. Repeated border cells cannot.
        yield Candidate(AT_THE_CAUSE, words, (plain, insert_before(textbook, "pad", pads=pads, mode="replicate")))
        yield Candidate(SYMPTOM, f"{words}; its zeros count", (plain, insert_before(textbook, "pad", pads=pads)))
    else:
        mode = getattr(layer, "padding_mode", "zeros")
        yield Candidate(AT_THE_CAUSE, words, (plain, insert_before(textbook, "pad", pads=pads, mode=mode)))


def _slices_after(name: str, pads: list[tuple[int, ...]]) -> list[Edit]:
    """Slices for the negative amounts, then a Pad for the others."""
    grown = [[max(end, 0) for end in pad] for pad in pads]
    edits: list[Edit] = [InsertAfter(name, "pad", {"pads": grown})] if any(map(any, grown)) else []
    for axis, (before, after) in enumerate(pads):
        if min(before, after) < 0:
            ends = {"start": max(-before, 0), "stop": after if after < 0 else None}
            edits.append(InsertAfter(name, "slice", {"axis": axis, **ends}))
    return edits


def _pad_without_crops(step: Step, layer: Pad) -> Iterator[Candidate]:
    assert step.ctx is not None
    pads = [pair for pad in layer.amounts(step.ctx) if (pair := numbers(pad))]
    if len(pads) == len(layer.pads) and min(min(pad) for pad in pads) < 0:
        grown = change(layer.name, pads=[[max(end, 0) for end in pad] for pad in pads])
        slices = _slices_after(layer.name, [tuple(min(end, 0) for end in pad) for pad in pads])
        yield Candidate(AT_THE_CAUSE, f"Crop with slices after {layer.name} instead", (grown, *slices))
        zeros = change(layer.name, mode="zeros")
        yield Candidate(
            WORKAROUND, f"Pad {spoken(layer.name)} with zeros and crop with slices", (grown, zeros, *slices)
        )
    for cost, mode in enumerate(("replicate", "reflect", "zeros"), SOUND):
        yield setting(cost, layer.name, mode=mode)
