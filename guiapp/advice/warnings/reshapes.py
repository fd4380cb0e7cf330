"""Silent faults of layers that rearrange values."""

from collections.abc import Iterator
from typing import NamedTuple

from guiapp.advice.problem import Problem
from guiapp.advice.walk import lineage, output
from guiapp.core.inference import Inference
from guiapp.core.links.link import IDENTITY
from guiapp.core.notation import show_count, show_shape
from guiapp.core.sizes import UNKNOWN, Size, differ, product
from guiapp.core.step import Step


def reshape_faults(analysis: Inference) -> Iterator[Problem]:
    found = list(filter(None, analysis.each(_suspect)))
    yield from _changed_batches(analysis, [each.step for each in found if each.changes_batch])
    for step in (each.step for each in found if each.scrambles):
        message = (
            f"This turns {show_shape(step.inputs[0].dims)} into {show_shape(output(step).dims)}, but a reshape keeps "
            "the values in their order, so it scrambles the map. To move an axis, use a permute."
        )
        yield Problem(step.layer.name, "warning", "reshape_scrambles", message, step.layer.name, "shape", "shape")
    if len(flattens := [each.step for each in found if each.flattens]) > 1:
        yield from _flatten_orders(analysis, flattens)


class _Suspect(NamedTuple):
    step: Step
    changes_batch: bool
    scrambles: bool
    flattens: bool


def _suspect(step: Step) -> _Suspect | None:
    layer = step.layer
    if layer.family != "shape" or not step.tensor or len(step.sources) != 1 or not layer.enabled or layer.implicit:
        return None
    flattens = len(step.tensor.dims) == 2 and bool(step.inputs[0].spatial)
    found = _Suspect(step, _changes_batch(step), _scrambles(step), flattens)
    return found if any(found[1:]) else None


def _scrambles(step: Step) -> bool:
    before, after = step.inputs[0].dims, output(step).dims
    if step.layer.type != "reshape" or not 2 < len(before) == len(after) or before[0] != after[0]:
        return False
    old, new = ([str(size) for size in dims if size != 1] for dims in (before, after))
    return old != new and sorted(old) == sorted(new)


def _changes_batch(step: Step) -> bool:
    if step.layer.type != "reshape" and not (step.layer.type == "squeeze" and getattr(step.layer, "axes", ()) is None):
        return False
    before, after = step.inputs[0].dims, output(step).dims
    if len(before) < 2 or (after[:1] == before[:1] and before[0] is not UNKNOWN):
        return False
    return differ(product(before[1:]), product(after[1:]))


def _changed_batches(analysis: Inference, changers: list[Step]) -> Iterator[Problem]:
    """Attention folds heads or windows into the batch and unfolds them later. Only a change that lasts is a fault."""
    root = analysis.steps[analysis.network.first_input.name].tensor
    if not changers or root is None:
        return
    batch, names = root.dims[0], {step.layer.name for step in changers}
    blamed: dict[str, str] = {}
    restored: set[str] = set()
    for name, step in analysis.steps.items():
        if name not in names and blamed.keys().isdisjoint(step.sources):
            continue
        culprits = [blamed[source] for source in step.sources if source in blamed]
        if culprits and step.tensor and step.tensor.dims[:1] == (batch,) and (batch is not UNKNOWN or name in names):
            restored.update(culprits)
        elif culprits:
            blamed[name] = culprits[0]
        elif name in names and step.inputs[0].dims[0] == batch and (name in analysis.reaches or not root.spatial):
            blamed[name] = name
    for name in dict.fromkeys(blamed.values()):
        if name not in restored:
            step = analysis.steps[name]
            setting = "shape" if step.layer.type == "reshape" else "axes"
            yield Problem(name, "warning", "batch_changed", _batch_message(step, batch), name, setting, setting)


def _batch_message(step: Step, batch: Size) -> str:
    before, after = step.inputs[0].dims, output(step).dims
    if step.layer.type == "squeeze":
        return f"With a batch of 1, squeezing every axis removes the batch axis too, and leaves {show_shape(after)}."
    if len(after) == 1:
        return (
            f"Nothing fails here, but the batch axis is flattened too, which leaves one row of {show_count(after[0])}."
        )
    who = "the -1" if getattr(step.layer, "shape", ())[:1] == (-1,) else "the shape"
    change = f"turns a batch of {batch} into {after[0]}" if after and batch is not UNKNOWN else "changes the batch size"
    return (
        f"Nothing fails here, but {who} {change}: each sample has {show_count(product(before[1:]))} values, and each "
        f"row now holds {show_count(product(after[1:]))}."
    )


def _flatten_orders(analysis: Inference, flattens: list[Step]) -> Iterator[Problem]:
    """The same map flattened twice with its axes in different orders, as in a port between frameworks."""
    seen: dict[str, tuple[str, str]] = {}
    for step in flattens:
        tensor, name = step.inputs[0], step.layer.name
        letters = iter("DHW"[3 - len(tensor.spatial) :] if len(tensor.spatial) > 1 else "L")
        order = ", ".join(next(letters, "?") if axis in tensor.spatial else "C" for axis in range(1, len(tensor.dims)))
        for base in lineage(analysis, step.sources[0]):
            if base.layer.type != "permute" and base.links != (IDENTITY,):
                break
        other, other_order = seen.setdefault(base.layer.name, (name, order))
        if other_order != order and sum(size != 1 for size in tensor.dims[1:]) > 1:
            message = (
                f"This and {other} both flatten {base.layer.name} to {show_count(output(step).dims[1])} values, in "
                f"different orders ({order} against {other_order}). Weights trained after one need a permute before "
                "the other, or their columns reordered."
            )
            paths = ((base.layer.name, other), (base.layer.name, name))
            yield Problem(name, "note", "flatten_order", message, name, paths=paths)
