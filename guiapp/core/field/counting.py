"""Carrying path counts down a network.

Counts are kept by position. Where a layer picks among channels, as a slice or a pixel shuffle does, it matters
which channels a path runs through, so paths travel in bundles that share them.
"""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import product
from math import isqrt, prod
from operator import or_
from typing import NamedTuple, TypeAlias

import numpy as np

from guiapp.core.field import boxes, paths
from guiapp.core.field.boxes import Box, Cover
from guiapp.core.field.paths import Factor, Paths
from guiapp.core.field.region import grid_size
from guiapp.core.links import cells as sets
from guiapp.core.links.cells import ALL, Cells
from guiapp.core.links.link import WHOLE, Link
from guiapp.core.links.link import Channels as Effect
from guiapp.core.links.maps import Lookup, Window, number
from guiapp.core.links.passage import Passage, Ways, remembered
from guiapp.core.tensor import Tensor

# The channels of a bundle, as boxes that hold all of each spatial axis. None if a reshape lost track of them.
Channels: TypeAlias = tuple[Box, ...] | None
Bundle: TypeAlias = tuple[Channels, Paths]

_Bundles: TypeAlias = dict[Channels, Paths]

_MAX_BUNDLES = 256
# With fewer layers, or more branches side by side, every count is kept.
_MAX_KEPT, _MAX_WAITING = 400, 16


class PathCounts:
    """The counts on each layer. A deep network keeps a few, and works out the others from those when asked."""

    def __init__(self, names: Sequence[str], wiring: Sequence[Ways], top: Tensor, unit: Sequence[int]) -> None:
        """From a unit of the first of `names`. They are the layers that it reads, from the last, with their ways."""
        self._names, self._wiring = names, wiring
        self._known: dict[str, _Bundles | None] = {}
        self._resumed_at: list[int] = []
        self._waiting_there: list[dict[str, _Bundles]] = []
        waiting: dict[str, _Bundles] = {names[0]: {_every_channel(top): paths.one_path(top, unit)}}
        stretch, place = isqrt(len(names) // 8), 0
        while place < len(names):
            if len(names) < _MAX_KEPT or len(waiting) > _MAX_WAITING:
                self._follow(waiting, place, place + stretch + 1, self._known)
            else:
                self._resumed_at.append(place)
                self._waiting_there.append(waiting.copy())
                self._follow(waiting, place, place + stretch + 1, {})
            place += stretch + 1

    def get(self, name: str) -> Paths | None:
        if name not in self._known and name in self._places:
            place = self._places[name]
            index = bisect(self._resumed_at, place) - 1
            waiting = self._waiting_there[index].copy()
            self._follow(waiting, self._resumed_at[index], place, {})
            self._known[name] = waiting.get(name)
        bundles = self._known.get(name)
        return reduce(paths.added, bundles.values()) if bundles else None

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self._names, range(len(self._names)), strict=True))

    def _follow(self, waiting: dict[str, _Bundles], start: int, stop: int, kept: dict[str, _Bundles | None]) -> None:
        """Bundles are shared between layers, so none is ever changed."""
        for name, ways in zip(self._names[start:stop], self._wiring[start:stop], strict=True):
            bundles = kept[name] = waiting.pop(name, None)
            if not bundles:
                continue
            if len(bundles) > _MAX_BUNDLES:
                bundles = {None: reduce(paths.added, bundles.values())}
            for source, passage in ways:
                if passage and passage.passes_channels and len(bundles) == 1 and _every_channel(passage.out) in bundles:
                    passage = None
                if passage is None and source not in waiting:
                    waiting[source] = bundles
                    continue
                arrived = waiting[source] = dict(waiting.get(source, ()))
                for bundle in bundles.items():
                    for channels, counts in _rule(passage, bundle[0])(bundle, passage) if passage else (bundle,):
                        arrived[channels] = paths.added(arrived[channels], counts) if channels in arrived else counts


# Many edits, such as of a bias or an activation, leave every way as it was.
count_paths = lru_cache(maxsize=1)(PathCounts)


def _every_channel(tensor: Tensor) -> tuple[Box, ...]:
    return ((ALL,) * len(tensor.dims),)


def _moving(passage: Passage) -> list[int]:
    """The input's axes that carry positions."""
    return [axis for axis in passage.tensor.spatial if passage.routes[axis].source in passage.out.spatial]


@remembered
def _rule(passage: Passage, channels: Channels) -> Callable[[Bundle, Passage], Iterable[Bundle]]:
    link, out, moving = passage.link, passage.out, _moving(passage)
    grid_size(passage.tensor)
    if link.rearrangement:
        shuffles = len(moving) == len(out.spatial) and any(link.routes[axis].maps for axis in moving)
        return _shuffled if shuffles else _picked
    has_all = channels == _every_channel(out)
    if has_all and passage.on_channels is Effect.PLACES:
        return _whole
    # The common case needs no boxes: each axis that is not a position is read whole, or passed on whole.
    reads_all = all(
        source is None or (not maps and source not in out.spatial and (source == 0 or has_all))
        for axis, (source, maps) in enumerate(passage.routes)
        if axis not in moving
    )
    return _whole if reads_all else _picked


def _whole(bundle: Bundle, passage: Passage) -> Iterable[Bundle]:
    arriving = paths.back(bundle[1], passage)
    return [(_every_channel(passage.tensor), arriving)] if arriving else ()


def _picked(bundle: Bundle, passage: Passage) -> Iterable[Bundle]:
    """Through a link on some of whose axes it depends on the channels what is read."""
    channels, counts = bundle
    supports = tuple([(axis, _support(counts.factors[axis])) for axis in _selecting(passage, None)])
    pick = _pick(passage, (channels, supports))
    if pick.passage is None:
        return ()
    arriving = paths.back(counts if pick.exact else counts._replace(exact=False), pick.passage)
    return [(pick.channels, _kept(arriving, pick.reached, passage.tensor))] if arriving else ()


@remembered
def _selecting(passage: Passage, _: None) -> list[int]:
    """Positions of the output that select among the input's channels or, worse, among its other positions."""
    moving = _moving(passage)
    followed = {passage.routes[axis].source for axis in moving}
    across = {route.source for axis, route in enumerate(passage.routes) if axis not in moving}
    rest = [axis for axis in passage.out.spatial if axis not in followed]
    return [axis for axis in rest if passage.link.rearrangement or axis in across]


class _Pick(NamedTuple):
    passage: Passage | None
    """What carries the counts; None if no path comes through."""
    channels: Channels = None
    reached: Mapping[int, Cells] = {}
    exact: bool = True


@remembered
def _pick(passage: Passage, asking: tuple[Channels, tuple[tuple[int, Cells], ...]]) -> _Pick:
    channels, supports = asking[0], dict(asking[1])
    link, tensor, out = passage.link._replace(routes=passage.routes), passage.tensor, passage.out
    if not all(supports.values()):
        return _Pick(None)
    moving = _moving(passage)
    still = [axis for axis in tensor.spatial if axis not in moving]
    across = [route for axis, route in enumerate(link.routes) if axis not in moving]
    asked = tuple(
        tuple(box[axis] & supports.get(axis, ALL) for axis in range(len(box)))
        for box in channels or _every_channel(out)
    )
    vague = channels is None or any(cells.bit_count() > 1 for cells in supports.values())
    read = boxes.back(Cover(asked), link if link.rearrangement else _reading_all(link, moving), tensor.dims, out.dims)
    if not read.boxes:
        return _Pick(None)
    places = {tuple(box[axis] for axis in still) for box in read.boxes}
    reached = dict(zip(still, (reduce(or_, cells) for cells in zip(*places, strict=True)), strict=True))
    picks = any(link.routes[axis].source is not None for axis in still) or any(
        isinstance(each, Window | Lookup) for route in across for each in route.maps
    )
    picks = picks or bool(link.rearrangement and any(tensor.dims[axis] != 1 for axis in still))
    exact = len(places) == 1 and not (vague and picks) and (read.exact or not picks)
    found = None if vague or not read.exact else _channels(read.boxes, tensor)
    return _Pick(Passage(_reading_all(link, still), tensor, out), found, reached, exact)


def _shuffled(bundle: Bundle, passage: Passage) -> Iterator[Bundle]:
    """Through a pixel shuffle or unshuffle, which gives each place within a block its own channels."""
    channels, counts = bundle
    link, tensor, out = passage.link, passage.tensor, passage.out
    axes = out.spatial
    to_fine = number(out.dims[axes[0]]) > number(tensor.dims[axes[0]])
    fine, coarse = (out, tensor) if to_fine else (tensor, out)
    factor = number(fine.dims[axes[0]]) // number(coarse.dims[axes[0]])
    read = boxes.back(Cover(channels or _every_channel(out)), link, tensor.dims, out.dims)
    if not read.exact or factor ** len(axes) > _MAX_BUNDLES or (channels is None and not to_fine):
        if arriving := paths.back(counts._replace(exact=counts.exact and to_fine), passage):
            yield None, arriving
        return
    whole = None if to_fine else paths.back(counts, passage)
    for place in product(range(factor), repeat=len(axes)):
        combs = {a: sets.smeared(1 << at, number(coarse.dims[a]), factor) for a, at in zip(axes, place, strict=True)}
        if whole:
            found = [box for box in read.boxes if all(box[axis] & comb for axis, comb in combs.items())]
            if found and _is_any(part := _kept(whole, combs, tensor)):
                yield _channels(found, tensor), part
        elif _is_any(part := _kept(counts, combs, out)) and (arriving := paths.back(part, passage)):
            asked = [
                tuple(combs.get(axis, cells) for axis, cells in enumerate(box))
                for box in channels or _every_channel(out)
            ]
            picked = boxes.back(Cover(tuple(asked)), link, tensor.dims, out.dims).boxes
            yield channels and _channels(picked, tensor), arriving


def _reading_all(link: Link, axes: Sequence[int]) -> Link:
    return link._replace(routes=tuple(WHOLE if axis in axes else route for axis, route in enumerate(link.routes)))


def _channels(found: Sequence[Box], tensor: Tensor) -> Channels:
    widened = {tuple(ALL if axis in tensor.spatial else cells for axis, cells in enumerate(box)) for box in found}
    return tuple(sorted(boxes.tidied(list(widened), True).boxes))


def _support(factor: Factor) -> Cells:
    """The cells of one axis that any path reaches."""
    reached = factor.weights.sum(axis=1) > 0
    return sets.explicit(sets.from_mask(reached), len(reached)) << factor.start


def _is_any(counts: Paths) -> bool:
    return bool(np.any(prod(weights.any(axis=0) for _, weights in counts.factors.values())))


def _kept(counts: Paths, cells: Mapping[int, Cells], tensor: Tensor) -> Paths:
    """Only the paths that end on these cells of these axes."""
    if not cells and counts.table is None:
        return counts
    factors = dict(counts.factors)
    for axis, chosen in cells.items():
        if chosen != ALL:
            start, weights = factors[axis]
            mask = sets.to_mask(chosen, number(tensor.dims[axis]))[start : start + len(weights)]
            factors[axis] = Factor(start, weights * mask[:, None])
    return counts._replace(factors=factors, table=None)
