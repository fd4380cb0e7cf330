"""Sets of tensor cells as small unions of boxes, and how they pass through links.

A box holds one set of cells for each axis. One is not enough: parallel 1×7 and 7×1 branches make a cross.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import product
from math import prod
from operator import or_
from typing import NamedTuple, TypeAlias

import numpy as np

from guiapp.core.limits import MAX_TRACED_CELLS
from guiapp.core.links.cells import ALL, Cells, Mask, from_mask, to_mask
from guiapp.core.links.link import IDENTITY, Link, Rearrangement
from guiapp.core.links.maps import AxisMap, traceable
from guiapp.core.links.passage import Passage, remembered
from guiapp.core.sizes import Dims

Box: TypeAlias = tuple[Cells, ...]

MAX_BOXES = 400


class Cover(NamedTuple):
    boxes: tuple[Box, ...]
    exact: bool = True
    """False if the boxes may hold cells that do not belong."""


def everything(rank: int) -> Cover:
    return Cover(((ALL,) * rank,))


def united(first: Cover, second: Cover) -> Cover:
    if first == second:
        return first
    exact = first.exact and second.exact
    if len(first.boxes) == len(second.boxes) == 1:
        # A residual block's usual case: one branch reads all that the other does.
        hull = tuple(map(or_, first.boxes[0], second.boxes[0]))
        if hull in (first.boxes[0], second.boxes[0]):
            return Cover((hull,), exact)
    return tidied(first.boxes + second.boxes, exact)


def tidied(boxes: Sequence[Box], exact: bool) -> Cover:
    """Drop boxes that another contains, and join those that differ on one axis only."""
    if len(boxes) < 2:
        return Cover(tuple(boxes), exact)
    for axis in range(len(boxes[0])):
        joined: dict[Box, Cells] = {}
        for box in boxes:
            others = box[:axis] + box[axis + 1 :]
            joined[others] = joined.get(others, 0) | box[axis]
        if len(joined) < len(boxes):
            boxes = [(*others[:axis], cells, *others[axis:]) for others, cells in joined.items()]
    if len(boxes) > MAX_BOXES:
        return Cover((tuple(reduce(or_, sets) for sets in zip(*boxes, strict=True)),), False)
    kept = [box for box in boxes if not any(other is not box and _holds(other, box) for other in boxes)]
    return Cover(tuple(kept), exact)


def _holds(outer: Box, inner: Box) -> bool:
    return tuple(map(or_, outer, inner)) == outer


def back(cover: Cover, link: Link, dims: Dims, out: Dims) -> Cover:
    """The cells of a layer's input that the given cells of its output read."""
    if link is IDENTITY:
        return cover
    if link.rearrangement and (moved := _rearranged(cover, link.rearrangement, dims, out, backwards=True)):
        return moved
    boxes = []
    for box in cover.boxes:
        read = []
        for source, maps in link.routes:
            cells = ALL if source is None else box[source]
            for axis_map in maps:
                cells = _step(axis_map, cells, backwards=True)
            read.append(cells)
        if all(read):
            boxes.append(tuple(read))
    return tidied(boxes, cover.exact and not link.bound and not link.rearrangement)


def forward(cover: Cover, link: Link, dims: Dims, out: Dims) -> Cover:
    """The cells of a layer's output that read any of the given cells of its input."""
    if link is IDENTITY:
        return cover
    if link.rearrangement and (moved := _rearranged(cover, link.rearrangement, dims, out, backwards=False)):
        return moved
    boxes = []
    for box in cover.boxes:
        reached = [ALL] * len(out)
        for cells, (source, maps) in zip(box, link.routes, strict=True):
            if source is not None:
                for axis_map in reversed(maps):
                    cells = _step(axis_map, cells, backwards=False)
                reached[source] = cells
        if all(reached):
            boxes.append(tuple(reached))
    return tidied(boxes, cover.exact and not link.bound and not link.rearrangement)


def read_through(passage: Passage, cover: Cover) -> Cover:
    axes = passage.passes_channels
    if len(axes) == len(cover.boxes) == 1 and cover.boxes[0][axes[0]] == ALL:
        return cover
    return _read_through(passage, cover)


@remembered
def _read_through(passage: Passage, cover: Cover) -> Cover:
    return back(cover, passage.link, passage.tensor.dims, passage.out.dims)


@remembered
def reached_through(passage: Passage, cover: Cover) -> Cover:
    return forward(cover, passage.link, passage.tensor.dims, passage.out.dims)


def _step(axis_map: AxisMap, cells: Cells, backwards: bool) -> Cells:
    extent = traceable(axis_map.extent, 2 * MAX_TRACED_CELLS)
    # Square networks ask the same twice. Long axes stay out of the cache, to keep it small.
    return (_remembered_step if extent < 20_000 else _remembered_step.__wrapped__)(axis_map, cells, backwards)


@lru_cache(maxsize=2048)
def _remembered_step(axis_map: AxisMap, cells: Cells, backwards: bool) -> Cells:
    return cells and (axis_map.back(cells) if backwards else axis_map.forward(cells))


def whole_numbers(*stages: Dims) -> list[list[int]] | None:
    """The shapes, if they hold only numbers and equally many cells. A named batch that they all share counts as 1."""
    if all(stage and stage[0] == stages[0][0] and not isinstance(stage[0], int) for stage in stages):
        stages = tuple((1, *stage[1:]) for stage in stages)
    known = [[size for size in stage if isinstance(size, int)] for stage in stages]
    are_numbers = all(len(sizes) == len(stage) for sizes, stage in zip(known, stages, strict=True))
    return known if are_numbers and len(set(map(prod, known))) == 1 else None


def _rearranged(cover: Cover, rule: Rearrangement, dims: Dims, out: Dims, backwards: bool) -> Cover | None:
    """The exact image of a cover, or None if the sizes are not known or too large to follow."""
    known = whole_numbers(dims, rule.split, tuple(rule.split[axis] for axis in rule.order), out)
    if known is None:
        return None
    order = rule.order
    if backwards:
        known.reverse()
        order = tuple(order.index(axis) for axis in range(len(order)))
    try:
        boxes = [tuple(box[axis] for axis in order) for box in _reshaped(list(cover.boxes), known[0], known[1])]
        return tidied(_reshaped(boxes, known[2], known[3]), cover.exact)
    except OverflowError:
        return None


def _reshaped(boxes: list[Box], old: list[int], new: list[int]) -> list[Box]:
    if old == new:
        return boxes
    groups = list(matching_runs(old, new))
    return [
        sum(parts, ())
        for box in boxes
        for parts in product(*(_regrouped(box[before], old[before], new[after]) for before, after in groups))
    ]


def matching_runs(old: Sequence[int], new: Sequence[int]) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of old and new axes that hold the same number of cells."""
    i = j = 0
    while i < len(old) and j < len(new):
        first_i, first_j = i, j
        i, j = i + 1, j + 1
        while (have := prod(old[first_i:i])) != (need := prod(new[first_j:j])):
            i, j = (i + 1, j) if have < need else (i, j + 1)
        yield slice(first_i, i), slice(first_j, j)
    yield slice(i, None), slice(j, None)


def _regrouped(box: Box, old: list[int], new: list[int]) -> list[Box]:
    if old == new:
        return [box]
    if not new or all(cells == ALL for cells in box):
        return [(ALL,) * len(new)]
    if prod(old) > MAX_TRACED_CELLS:
        raise OverflowError
    return _boxes_of(box_mask([to_mask(*pair) for pair in zip(box, old, strict=True)]).reshape(new))


def box_mask(masks: Sequence[Mask]) -> Mask:
    return reduce(np.logical_and.outer, masks, np.array(True))


def _boxes_of(mask: Mask) -> list[Box]:
    if mask.ndim == 1:
        return [(from_mask(mask),)]
    rows_by_pattern: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(mask.reshape(len(mask), -1).any(axis=1)).tolist():
        rows_by_pattern.setdefault(mask[row].tobytes(), []).append(row)
    boxes = []
    for rows in rows_by_pattern.values():
        chosen = np.zeros(len(mask), bool)
        chosen[rows] = True
        boxes += [(from_mask(chosen), *rest) for rest in _boxes_of(mask[rows[0]])]
    return boxes
