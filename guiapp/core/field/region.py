"""A set of positions on one layer's output, in any channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod
from operator import or_

import numpy as np

from guiapp.core.errors import FieldUnavailable
from guiapp.core.field.boxes import Box, Cover, box_mask, tidied
from guiapp.core.limits import MAX_DENSE_CELLS
from guiapp.core.links import cells as sets
from guiapp.core.links.cells import Mask
from guiapp.core.links.maps import Indices, traceable
from guiapp.core.tensor import Tensor


def grid_size(tensor: Tensor) -> tuple[int, ...]:
    """The spatial sizes of a tensor, which must be numbers within the limit."""
    return tuple([traceable(tensor.dims[axis]) for axis in tensor.spatial])


@dataclass(frozen=True)
class Region:
    size: tuple[int, ...]
    boxes: list[Box]
    exact: bool

    @staticmethod
    def of(cover: Cover, tensor: Tensor) -> "Region":
        boxes = list({tuple(box[axis] for axis in tensor.spatial) for box in cover.boxes})
        tidy = tidied(boxes, cover.exact)
        return Region(grid_size(tensor), list(tidy.boxes), tidy.exact)

    def __bool__(self) -> bool:
        return bool(self.boxes)

    def __contains__(self, cell: Sequence[int]) -> bool:
        return any(all(cells >> index & 1 for cells, index in zip(box, cell, strict=True)) for box in self.boxes)

    @property
    def is_everything(self) -> bool:
        return self.boxes == [(sets.ALL,) * len(self.size)]

    @cached_property
    def axis_masks(self) -> list[list[Mask]]:
        """For each box, its cells on each axis."""
        return [[sets.to_mask(*pair) for pair in zip(box, self.size, strict=True)] for box in self.boxes]

    @cached_property
    def bounds(self) -> tuple[tuple[int, int], ...]:
        """The first and last cell on each axis; nothing for an empty region."""
        unions = (reduce(or_, column) for column in zip(*self.boxes, strict=True))
        return tuple(map(sets.bounds, unions, self.size))

    @cached_property
    def count(self) -> int:
        if len(self.boxes) < 2:
            return sum(
                prod(sets.explicit(cells, size).bit_count() for cells, size in zip(box, self.size, strict=True))
                for box in self.boxes
            )
        # Cells that lie in the same boxes are alike, so one of each kind is enough.
        examples, repeats = [], []
        for masks in zip(*self.axis_masks, strict=True):
            packed = np.ascontiguousarray(np.packbits(masks, axis=0).T)
            kinds = packed.view(f"V{packed.shape[1]}").ravel()
            _, example, repeat = np.unique(kinds, return_index=True, return_counts=True)
            examples.append(example)
            repeats.append(repeat)
        total = self.at(examples).astype(object)
        for repeat in reversed(repeats):
            total = total @ repeat.astype(object)
        return int(total)

    @property
    def spanned(self) -> int:
        """How many cells lie within its bounds."""
        return prod(last - first + 1 for first, last in self.bounds)

    def at(self, indices: Sequence[Indices]) -> Mask:
        """The mask on the grid of the given cells of each axis, such as one slice of a volume."""
        result = np.zeros([len(cells) for cells in indices], bool)
        for masks in self.axis_masks:
            result |= box_mask([mask[cells] for mask, cells in zip(masks, indices, strict=True)])
        return result

    def every_cell(self) -> list[Indices]:
        if prod(self.size) > MAX_DENSE_CELLS:
            raise FieldUnavailable(f"A dense array may have up to {MAX_DENSE_CELLS:,} cells.")
        return [np.arange(size) for size in self.size]

    def mask(self) -> Mask:
        return self.at(self.every_cell())
