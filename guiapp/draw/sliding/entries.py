"""The numbers on show that can be changed, and where they lie."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from guiapp.core.values.editing import Place
from guiapp.draw.sketch import Rect
from guiapp.draw.sliding.block import CellBlock
from guiapp.draw.sliding.values import LayerValues


class Entry(NamedTuple):
    layer: str
    place: Place
    rect: Rect
    value: float


def _rect(block: CellBlock, slot: tuple[int, ...]) -> Rect:
    (x, y), width = block.centres[slot].tolist(), block.frame.size
    height = width * block.frame.projection.thickness
    return Rect(x - width / 2, y - height / 2, width, height)


def input_entries(values: LayerValues, block: CellBlock, channel: int) -> Iterator[Entry]:
    """The input's own cells, and not its padding or inserted zeros."""
    animation, rank = values.animation, len(values.animation.tracks)
    if not values.has_input:
        return
    slots: list[list[tuple[int, int]]] = []
    for track, ruler in zip(animation.tracks, block.rulers[-rank:], strict=True):
        spacing, size = getattr(track, "spacing", 1), track.steps if animation.stamps else track.size
        places = [(slot, at) for slot, at in enumerate(ruler) if at is not None and at % spacing == 0]
        slots.append([(slot, at // spacing) for slot, at in places if 0 <= at // spacing < size])
    if not all(slots):
        return
    for index, value in np.ndenumerate(values.inputs([[cell for _, cell in axis] for axis in slots], channel)):
        slot, cell = zip(*(axis[at] for axis, at in zip(slots, index, strict=True)), strict=True)
        rect = _rect(block, (0,) * (3 - rank) + slot)
        yield Entry(animation.step.layer.name, Place("data", (channel,), cell), rect, float(value))


def kernel_entries(values: LayerValues, block: CellBlock, channel: int, as_laid: bool = True) -> Iterator[Entry]:
    assert values.kernels is not None
    path, flipped = (values.filter, channel - values.channel), as_laid and values.is_flipped
    kernel = values.kernels[path[1]]
    for slot in np.ndindex(kernel.shape):
        tap = tuple(size - 1 - at if flipped else at for at, size in zip(slot, kernel.shape, strict=True))
        rect = _rect(block, (0,) * (3 - kernel.ndim) + slot)
        yield Entry(values.animation.step.layer.name, Place("weights", path, tap), rect, float(kernel[tap]))


def bias_entries(values: LayerValues, block: CellBlock) -> Iterator[Entry]:
    if values.bias is not None:
        place = Place("bias_values", (values.filter,))
        yield Entry(values.animation.step.layer.name, place, _rect(block, (0, 0, 0)), values.bias.item())
