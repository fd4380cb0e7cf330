"""Densely joined networks, rewritten so that following fields through them takes linear time.

In a DenseNet each concat has the inputs of the one before and one more. Here each extends a running join instead.
The running joins are steps of their own, so that a real concat counts only for the layers that read it.
"""

from collections.abc import Mapping
from copy import copy
from weakref import WeakKeyDictionary

from guiapp.core.layers.merging import Concat
from guiapp.core.links.link import IDENTITY
from guiapp.core.step import Step

# With fewer inputs, a concat is quicker to follow as it is.
_FEWEST = 4
# For each concat: its running join, and the step that passes that on. They are kept because reaches are
# remembered by step.
_REWRITTEN: WeakKeyDictionary[Step, tuple[Step, Step]] = WeakKeyDictionary()


def _running(name: str) -> str:
    return f"{name}\0"


def with_running_joins(steps: Mapping[str, Step]) -> Mapping[str, Step]:
    """Steps with the same fields and path counts. The very same object if no concat extends another."""
    latest: dict[str, str] = {}
    extended: dict[str, str] = {}
    for name, step in steps.items():
        if len(sources := step.sources) >= _FEWEST and (axis := channel_join(step)) is not None:
            if before := latest.get(sources[0]):
                shared = steps[before].sources
                if sources[: len(shared)] == shared and channel_join(steps[before]) == axis:
                    extended[name] = before
            latest[sources[0]] = name
    joins = {*extended, *extended.values()}
    if not joins or any(_running(name) in steps for name in joins):
        return steps
    rewritten: dict[str, Step] = {}
    for name, step in steps.items():
        if name in joins:
            before = extended.get(name)
            rewritten[_running(name)], step = _rewritten(step, steps[before] if before else None)
        rewritten[name] = step
    return rewritten


def channel_join(step: Step) -> int | None:
    """The axis of a concat that leaves positions alone."""
    layer, ctx, out = step.layer, step.ctx, step.tensor
    if not (isinstance(layer, Concat) and ctx and out and out.spatial):
        return None
    axis = layer.joined_axis(ctx)
    return None if axis in out.spatial or out.spatial != ctx.tensor.spatial else axis


def _rewritten(step: Step, before: Step | None) -> tuple[Step, Step]:
    assert step.ctx and step.outcome and step.tensor
    sources, tensors = step.sources, step.inputs
    if before and before.tensor:
        count = len(before.sources)
        sources, tensors = (_running(before.layer.name), *sources[count:]), (before.tensor, *tensors[count:])
    known = _REWRITTEN.get(step)
    if known is None or (known[0].sources, known[0].inputs) != (sources, tensors):
        join, passing = copy(step), copy(step)
        join.sources, join.inputs, join.ctx = sources, tensors, step.ctx._replace(tensors=tensors, names=sources)
        join.links = step.layer.links(join.ctx, step.outcome)
        passing.sources, passing.inputs, passing.links = (_running(step.layer.name),), (step.tensor,), (IDENTITY,)
        known = _REWRITTEN[step] = join, passing
    return known
