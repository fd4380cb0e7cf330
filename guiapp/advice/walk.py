"""Walking up the network from a layer that fits, to find where a size came from."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from guiapp.core.inference import Inference
from guiapp.core.layer import Layer
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor
from guiapp.core.window import ResolvedWindow

MAX_WALK = 1_000


def output(step: Step) -> Tensor:
    """The output of a layer that is known to fit."""
    assert step.tensor is not None
    return step.tensor


def retried(step: Step, layer: Layer) -> Step:
    """Another layer in the place of this one."""
    return Step(layer, step.sources, step.ctx)


def windows_of(step: Step) -> tuple[ResolvedWindow, ...]:
    return (step.outcome.windows or ()) if step.outcome else ()


def resizes_at_stride_one(step: Step) -> bool:
    strides = {resolved.window.stride for resolved in windows_of(step)}
    return strides == {1} and step.inputs[0].spatial_dims != output(step).spatial_dims


def numbers(sizes: Iterable[object]) -> tuple[int, ...] | None:
    """The sizes, if all of them are numbers."""
    sizes = tuple(sizes)
    known = tuple(size for size in sizes if isinstance(size, int))
    return known if len(known) == len(sizes) else None


def channel_axis(tensor: Tensor) -> int:
    return next((axis for axis in range(1, len(tensor.dims)) if axis not in tensor.spatial), len(tensor.dims) - 1)


def first_setting(step: Step, names: Iterable[str]) -> str | None:
    return next((name for name in names if getattr(step.layer, name, None) is not None), None)


def main_index(analysis: Inference, step: Step) -> int:
    """Which input carries the map: the latest that is not merely broadcast, as a gate is."""
    if len(step.sources) == 1:
        return 0
    sizes, positions = output(step).spatial_dims, analysis.network.positions
    return max(
        range(len(step.sources)), key=lambda i: (step.inputs[i].spatial_dims == sizes, positions[step.sources[i]])
    )


def lineage(analysis: Inference, name: str) -> Iterator[Step]:
    """The named layer, then each layer on the main way up to an input."""
    for _ in range(MAX_WALK):
        step = analysis.steps[name]
        yield step
        if not step.sources:
            return
        name = step.sources[main_index(analysis, step)]


def axis_before(layer: Layer, axis: int, rank_before: int, rank_after: int) -> int | None:
    """Where an axis of an implicit layer was in its input, counted from the back. None for one that it makes."""
    from_back = axis % rank_after - rank_after
    return from_back if -from_back <= min(rank_before, rank_after) - (layer.type == "reshape") else None


def origin(analysis: Inference, name: str, axis: int) -> Step:
    """The layer that gave an axis of the named layer its size."""
    for step in lineage(analysis, name):
        if not step.sources:
            break
        before, after = step.inputs[main_index(analysis, step)], output(step)
        is_passed = step.layer.implicit and after.dims
        if is_passed and (moved := axis_before(step.layer, axis, len(before.dims), len(after.dims))):
            axis = moved
            continue
        if len(before.dims) != len(after.dims) or (after.dims and before.dims[axis] != after.dims[axis]):
            break
        chooses = step.layer.enabled and first_setting(step, ("out_channels", "out_features"))
        if chooses and after.dims and axis % len(after.dims) == channel_axis(after):
            break
    return step


class BranchPair(NamedTuple):
    start: str | None
    """The last layer that both paths share, if there is one."""
    paths: tuple[list[Step], list[Step]]
    """Each from below `start` down to its end."""

    @property
    def steps(self) -> list[Step]:
        return [*self.paths[0], *self.paths[1]]

    def names(self, merge: str) -> tuple[tuple[str, ...], ...]:
        shared = (self.start,) if self.start else ()
        return tuple((*shared, *(step.layer.name for step in path), merge) for path in self.paths)


def branch_pair(analysis: Inference, left: str, right: str) -> BranchPair:
    positions = analysis.network.positions
    walks = lineage(analysis, left), lineage(analysis, right)
    heads: list[Step | None] = [next(walk) for walk in walks]
    paths: tuple[list[Step], list[Step]] = [], []
    while heads[0] is not heads[1]:
        places = [positions[head.layer.name] if head else -1 for head in heads]
        side = int(places[1] > places[0])
        if later := heads[side]:
            paths[side].append(later)
        heads[side] = next(walks[side], None)
    return BranchPair(heads[0].layer.name if heads[0] else None, (paths[0][::-1], paths[1][::-1]))


def is_unflattened(step: Step) -> bool:
    """Whether a layer that acts on the last axis gets the width of an image there."""
    tensor = step.inputs[0]
    return len(tensor.spatial) > 1 and len(tensor.dims) - 1 in tensor.spatial
