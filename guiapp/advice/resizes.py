"""What the layers along a path do to the size of one spatial axis."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import prod
from typing import NamedTuple

from guiapp.advice.walk import main_index, output, windows_of
from guiapp.core.inference import Inference
from guiapp.core.links.link import IDENTITY
from guiapp.core.step import Step


class SizeChange(NamedTuple):
    """What one layer does to the size of one spatial axis."""

    step: Step
    size: int
    out: int
    scale: Fraction
    """What it would multiply the size by if it neither rounded nor lost cells at the border."""

    @property
    def name(self) -> str:
        return self.step.layer.name

    @property
    def drift(self) -> Fraction:
        return self.out - self.size * self.scale


def size_changes(analysis: Inference, path: Sequence[Step], index: int) -> list[SizeChange]:
    """The layers of a path that resize its `index`th spatial axis, as far up as that axis can be followed."""
    resizes, behind = [], None
    for step in reversed(path):
        if not step.sources:
            break
        main = main_index(analysis, step)
        before, after, link = step.inputs[main], output(step), step.links[main]
        if link is IDENTITY:
            continue
        if step.layer.implicit:
            # It adds or removes a leading axis, so the spatial axes keep their places from the back.
            behind = len(after.spatial) - index if behind is None else behind
            continue
        if behind is not None:
            index, behind = len(after.spatial) - behind, None
        if len(before.spatial) != len(after.spatial) or not 0 <= index < len(after.spatial):
            break
        size, out = before.spatial_dims[index], after.spatial_dims[index]
        if not isinstance(size, int) or not isinstance(out, int):
            break
        route, scale = link.routes[before.spatial[index]], Fraction(1)
        for axis_map in route.maps:
            scale *= Fraction(*axis_map.cycle or (1, 1))
        if route.source is None:
            scale = Fraction(out, size)
        if size != out or scale != 1:
            resizes.append(SizeChange(step, size, out, scale))
    return resizes[::-1]


def total_scale(resizes: Iterable[SizeChange]) -> Fraction:
    return prod((resize.scale for resize in resizes), start=Fraction(1))


def unpadded_windows(resizes: Iterable[SizeChange]) -> list[Step]:
    """The windows among them that change the size at stride 1."""
    return [resize.step for resize in resizes if resize.scale == 1 and windows_of(resize.step)]
