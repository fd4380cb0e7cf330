"""How many paths lead from a unit to each cell. A path is a chain of kernel taps; channels are not told apart.

Counts are a sum of terms, each the outer product of one vector per spatial axis. A chain of layers keeps one
term, and a merge adds the terms of its branches. A plane with more terms than rows becomes a table, with one term
a row, and stays one while it is small: deep residual networks would otherwise multiply their terms out again at
every merge.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import frexp, prod
from typing import NamedTuple

import numpy as np

from guiapp.core.links.maps import AxisMap, Indices, Weights, number
from guiapp.core.links.passage import Passage, remembered
from guiapp.core.tensor import Tensor

# Past this many stored numbers the terms are blended into one, which keeps each axis's profile.
_MAX_STORED = 200_000
_RESCALE_ABOVE = 2.0**200
# A table grows by less than 2**20 a layer.
_MAX_UNCHECKED = 8
# On so few cells, one product with a matrix is quicker than a sum for each tap.
_MAX_MATRIX = 64


class Factor(NamedTuple):
    start: int
    weights: Weights
    """A row for each cell from `start` on, and a column for each term."""


class Paths(NamedTuple):
    factors: dict[int, Factor]
    """By tensor axis."""
    amounts: Weights
    """What each term is multiplied by."""
    exponent: int = 0
    """The counts are these numbers times two to this power, so that they cannot overflow."""
    exact: bool = True
    table: Weights | None = None
    """The same counts multiplied out, if they are kept that way."""
    unchecked: int = 0
    """How many layers ago the table was last held against the range of floats."""

    def at(self, indices: Sequence[Indices]) -> Weights:
        """The scaled counts on the grid of the given cells of each axis."""
        rows = []
        for (start, weights), cells in zip(self.factors.values(), indices, strict=True):
            inside = (cells >= start) & (cells < start + len(weights))
            rows.append(weights[np.where(inside, cells - start, 0)] * inside[:, None])
        return _summed(rows, self.amounts)


def _summed(rows: list[Weights], amounts: Weights) -> Weights:
    if not rows:
        return np.array(amounts.sum())
    partial = amounts
    for weights in rows[:-1]:
        partial = partial[..., None, :] * weights
    return partial @ rows[-1].T


@lru_cache(maxsize=16)
def _one_term_a_row(rows: int) -> tuple[Weights, Weights]:
    return np.eye(rows), np.ones(rows)


def _table(axes: Sequence[int], top: int, left: int, counts: Weights, exponent: int, exact: bool, age: int) -> Paths:
    if age > _MAX_UNCHECKED:
        (counts, exponent), age = _in_range(counts, exponent), 0
    selector, amounts = _one_term_a_row(len(counts))
    factors = {axes[0]: Factor(top, selector), axes[1]: Factor(left, counts.T)}
    return Paths(factors, amounts, exponent, exact, counts, age)


def one_path(tensor: Tensor, unit: Sequence[int]) -> Paths:
    factors = {axis: Factor(cell, np.ones((1, 1))) for axis, cell in zip(tensor.spatial, unit, strict=True)}
    return Paths(factors, np.ones(1))


def back(paths: Paths, passage: Passage) -> Paths | None:
    """The counts on a layer's input, or None if every path ends in padding."""
    link, tensor, out = passage.link, passage.tensor, passage.out
    if passage.keeps_positions:
        return paths._replace(exact=False) if link.bound else paths
    if paths.table is not None and _stays_a_table(passage, None) and (table := _table_back(paths, passage)):
        return table
    terms, exponent = len(paths.amounts), paths.exponent
    unused = dict(paths.factors)
    factors = {}
    for axis in tensor.spatial:
        source, maps = passage.routes[axis]
        if source in unused:
            start, weights = unused.pop(source)
        else:
            start, weights = 0, np.ones((number(tensor.dims[axis] if source is None else out.dims[source]), terms))
        start, weights = _carried(start, weights, passage, axis)
        if not len(weights):
            return None
        if maps or paths.unchecked:
            weights, exponent = _in_range(weights, exponent)
        factors[axis] = Factor(start, weights)
    amounts = paths.amounts
    for _, weights in unused.values():
        amounts = amounts * weights.sum(axis=0)
    if unused:
        amounts, exponent = _in_range(amounts, exponent)
    return Paths(factors, amounts, exponent, paths.exact and not link.bound)


@remembered
def _stays_a_table(passage: Passage, _: None) -> bool:
    """Not on a much finer grid, where the same few terms are less work than a row each."""
    link, tensor, out = passage.link, passage.tensor, passage.out
    return bool(link.routes) and (
        tuple([link.routes[axis].source for axis in tensor.spatial]) == out.spatial
        and number(tensor.dims[tensor.spatial[0]]) < 1.5 * number(out.dims[out.spatial[0]])
    )


def _is_storable(table: Weights) -> bool:
    return 0 < len(table) * sum(table.shape) <= _MAX_STORED


def _table_back(paths: Paths, passage: Passage) -> Paths | None:
    """None if the counts on the input are no table: there are none, or a term a row would be too many."""
    (rows, columns), axes = paths.factors.values(), passage.tensor.spatial
    assert paths.table is not None
    top, table = _carried(rows.start, paths.table, passage, axes[0])
    if not _is_storable(table):
        return None
    left, turned = _carried(columns.start, table.T, passage, axes[1])
    if not len(turned):
        return None
    exact = paths.exact and not passage.link.bound
    return _table(axes, top, left, turned.T, paths.exponent, exact, paths.unchecked + 1)


def _carried(start: int, weights: Weights, passage: Passage, axis: int) -> tuple[int, Weights]:
    count, terms = weights.shape
    if count <= _MAX_MATRIX >= terms and (found := _matrix(passage, axis, start, count)):
        return found[0], found[1].dot(weights)
    return _tap_by_tap(start, weights, passage.routes[axis].maps)


def _tap_by_tap(start: int, weights: Weights, maps: Sequence[AxisMap]) -> tuple[int, Weights]:
    for axis_map in maps:
        if len(weights):
            start, weights = axis_map.carry(start, weights)
    return start, weights


@lru_cache(maxsize=1024)
def _matrix(passage: Passage, axis: int, start: int, count: int) -> tuple[int, Weights] | None:
    """None if there is nothing to carry them through, or if the matrix could be large."""
    maps = passage.routes[axis].maps
    is_small = maps and all(number(axis_map.size) <= 4 * _MAX_MATRIX for axis_map in maps)
    return _tap_by_tap(start, np.eye(count), maps) if is_small else None


def _in_range(weights: Weights, exponent: int) -> tuple[Weights, int]:
    peak = weights.max()
    if 1 / _RESCALE_ABOVE < peak < _RESCALE_ABOVE:
        return weights, exponent
    power = frexp(peak)[1]
    return np.ldexp(weights, -power), exponent + power


def added(first: Paths, second: Paths) -> Paths:
    exponent, exact = max(first.exponent, second.exponent), first.exact and second.exact
    if first.table is not None and second.table is not None:
        return _added_tables(first, second, exponent, exact)
    amounts = np.concatenate([np.ldexp(part.amounts, part.exponent - exponent) for part in (first, second)])
    factors = {axis: _side_by_side(factor, second.factors[axis]) for axis, factor in first.factors.items()}
    return _shortened(Paths(factors, *_in_range(amounts, exponent), exact))


def _added_tables(first: Paths, second: Paths, exponent: int, exact: bool) -> Paths:
    (top, left, one), (row, column, other) = _placed(first, exponent), _placed(second, exponent)
    if (top, left, one.shape) == (row, column, other.shape):
        total = one + other
    else:
        parts = (top, left, one), (row, column, other)
        bottom, right = max(top + len(one), row + len(other)), max(left + one.shape[1], column + other.shape[1])
        top, left = min(top, row), min(left, column)
        total = np.zeros((bottom - top, right - left))
        for row, column, table in parts:
            total[row - top : row - top + len(table), column - left : column - left + table.shape[1]] += table
    paths = _table([*first.factors], top, left, total, exponent, exact, max(first.unchecked, second.unchecked) + 1)
    return paths if _is_storable(total) else _blended(paths)


def _placed(paths: Paths, exponent: int) -> tuple[int, int, Weights]:
    """A table's first row and column, and its numbers for another exponent."""
    (rows, columns), table = paths.factors.values(), paths.table
    assert table is not None
    return (
        rows.start,
        columns.start,
        table if paths.exponent == exponent else table * 2.0 ** (paths.exponent - exponent),
    )


def _side_by_side(left: Factor, right: Factor) -> Factor:
    start = min(left.start, right.start)
    end = max(left.start + len(left.weights), right.start + len(right.weights))
    split = left.weights.shape[1]
    weights = np.zeros((end - start, split + right.weights.shape[1]))
    weights[left.start - start :][: len(left.weights), :split] = left.weights
    weights[right.start - start :][: len(right.weights), split:] = right.weights
    return Factor(start, weights)


def _shortened(paths: Paths) -> Paths:
    """The same counts in fewer terms, once there are more terms than lines of cells along the last axis."""
    if not paths.factors:
        return paths._replace(amounts=paths.amounts.sum(keepdims=True))
    lengths = [len(weights) for _, weights in paths.factors.values()]
    terms, lines = len(paths.amounts), prod(lengths[:-1])
    if min(terms, lines) * sum(lengths) > _MAX_STORED and min(terms, lines) > 1:
        return _blended(paths)
    if terms <= lines:
        return paths
    dense = _summed([weights for _, weights in paths.factors.values()], paths.amounts).reshape(lines, -1)
    power = frexp(dense.max())[1]
    if len(lengths) == 2:
        top, left = [factor.start for factor in paths.factors.values()]
        return _table([*paths.factors], top, left, np.ldexp(dense, -power), paths.exponent + power, paths.exact, 0)
    positions = np.unravel_index(np.arange(lines), lengths[:-1] or [1])
    columns = [np.eye(length)[:, cells] for length, cells in zip(lengths[:-1], positions, strict=False)]
    columns.append(np.ldexp(dense.T, -power))
    factors = {axis: Factor(paths.factors[axis].start, w) for axis, w in zip(paths.factors, columns, strict=True)}
    return Paths(factors, np.ones(lines), paths.exponent + power, paths.exact)


def _blended(paths: Paths) -> Paths:
    totals = {axis: weights.sum(axis=0) for axis, (_, weights) in paths.factors.items()}
    masses = paths.amounts * np.prod(list(totals.values()), axis=0)
    shares = masses / (masses.sum() or 1)
    factors = {
        axis: Factor(start, (weights @ (shares / np.maximum(totals[axis], 1e-300)))[:, None])
        for axis, (start, weights) in paths.factors.items()
    }
    return Paths(factors, *_in_range(masses.sum(keepdims=True), paths.exponent), exact=False)
