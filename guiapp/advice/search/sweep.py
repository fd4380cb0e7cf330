"""Trying many input sizes at once.

Each layer's own rule is applied, so the answer is that of a full analysis. The work is shared: a layer meets
each distinct input once, and so do all the layers that have its settings. Windows meet only small inputs (see
`periods`).
"""

from collections.abc import Callable, Iterable, Sequence
from math import lcm
from operator import add
from typing import Any, NamedTuple, TypeAlias
from warnings import warn

from guiapp.advice.pausable import Pausable, finished
from guiapp.advice.search.periods import Periods, periods_of
from guiapp.advice.search.repeats import goes_on, likely_period
from guiapp.advice.walk import output, retried
from guiapp.advice.warnings.convolutions import unread_cells
from guiapp.core.inference import Inference, infer
from guiapp.core.layer import PROVENANCE, Context, Layer
from guiapp.core.network import Network
from guiapp.core.runtimes.base import Runtime
from guiapp.core.sizes import Shape
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor

Sizes: TypeAlias = tuple[int | None, ...]
"""One for each spatial axis of the input. None leaves the axis as it is."""

# The numbers of the tensors that reach a layer at one size.
_Row: TypeAlias = tuple[int, ...]
_ByRow: TypeAlias = dict[_Row, int]

_LABELS = {"name", "inputs", "tied", "implicit", "extra_params", "extra_for", "remarks", *PROVENANCE}
_RULES_BETWEEN_PAUSES = 64
_FEW = 2_000
# Tensors are numbered, which makes them cheap to compare. These two stand for none.
_FAILED, _UNKNOWN = -1, -2


class SweepResult(NamedTuple):
    """For each size that was tried..."""

    errors: list[str | None]
    """The first layer that does not fit."""
    drops: list[int]
    """A bit for each spatial axis on which some window leaves out cells at the end."""
    outputs: list[Tensor | None]
    """What the last layer gives."""
    blind: str | None
    """An opaque layer past which nothing could be checked at some size."""
    met: Sequence[tuple[Tensor, ...]] = ()
    """What reaches the first layer that does not fit."""
    period: int | None = None
    """If so many last results are proved to repeat for ever. `outputs` and `met` may then end early."""

    def output(self, place: int) -> Tensor | None:
        outputs, period = self.outputs, self.period
        if place < len(outputs) or not period:
            return outputs[place]
        rounds = (place - len(outputs)) // period + 1
        before, last = outputs[place - (rounds + 1) * period], outputs[place - rounds * period]
        if not before or not last:
            return None
        pairs = zip(before.dims, last.dims, strict=True)
        return last.resized(tuple(new if old == new else new + (new - old) * rounds for old, new in pairs))


def input_tensor(analysis: Inference) -> Tensor:
    """That of the first input, even if it is not the one that is expected."""
    step = analysis.steps[analysis.network.first_input.name]
    tensor: Tensor = step.error.facts["output"] if step.error else output(step)
    return tensor


def shape_with(analysis: Inference, sizes: Sizes) -> Shape:
    """The first input's shape with other spatial sizes."""
    given = dict(zip(input_tensor(analysis).spatial, sizes, strict=True))
    return tuple(given.get(axis) or size for axis, size in enumerate(analysis.network.first_input.shape))


def fitting_sizes(
    network: Network, sizes: Iterable[int], axes: Sequence[int] | None = None, runtime: str | None = None
) -> list[int]:
    """The sizes among these that give no error when the first input has them on every spatial axis.

    `axes` limits that to some of them, counted among the spatial axes. Raises ValueError for an axis that is not there.
    Warns if some of the sizes could be checked only as far as an opaque layer.
    """
    analysis = infer(network, runtime)
    rank = len(input_tensor(analysis).spatial)
    if not rank:
        raise ValueError(f"{network.first_input.name} has no spatial axes, so there are no sizes to try.")
    for axis in axes or ():
        if not -rank <= axis < rank:
            raise ValueError(f"The input's spatial axes are numbered 0 to {rank - 1}, so there is no axis {axis}.")
    chosen = range(rank) if axes is None else [axis % rank for axis in axes]
    tried = [size.__index__() for size in sizes if size >= 1]

    def trial(size: int) -> Sizes:
        return tuple(size if axis in chosen else None for axis in range(rank))

    if len(tried) > _FEW and max(tried) <= 2 * len(tried):
        whole = finished(sweep_up_to(analysis, trial, max(tried)))
        if not whole.blind:
            return [size for size in tried if whole.errors[size - 1] is None]
    trials = list(map(trial, tried))
    found = finished(sweep(analysis, trials))
    fits = [error is None for error in found.errors]
    if found.blind and type(network) is Network:
        warn(f"The sizes are checked only as far as {found.blind}, whose shape is not known.", stacklevel=2)
    elif found.blind:
        # The network still has its model, which can say what the code does at these sizes.
        for index, each in enumerate(trials):
            if fits[index] and found.outputs[index] is None:
                fits[index] = not infer(network, runtime, shape_with(analysis, each)).errors
    return [size for size, is_fit in zip(tried, fits, strict=True) if is_fit]


def sweep_up_to(analysis: Inference, trial: Callable[[int], Sizes], last: int) -> Pausable[SweepResult]:
    """The sizes from 1 on. Those past a proved repeat are not tried, but follow from it."""
    found = yield from until_repeating(analysis, trial, last // 4)
    if not found or not found.period:
        return (yield from sweep(analysis, list(map(trial, range(1, last + 1)))))
    rounds = last // found.period
    errors = found.errors + found.errors[-found.period :] * rounds
    drops = found.drops + found.drops[-found.period :] * rounds
    return found._replace(errors=errors[:last], drops=drops[:last])


def until_repeating(analysis: Inference, trial: Callable[[int], Sizes], most: int) -> Pausable[SweepResult | None]:
    """The sizes from 1 until the results are proved to repeat, if that happens by `most`."""
    first, second, period = trial(1), trial(2), 1
    for index in range(len(first)):
        if first[index] != second[index]:
            if (own := likely_period(analysis.network, index)) is None:
                return None
            period = lcm(period, own)
    if analysis.network.first_input.expect is None:
        # The coarsest map must be well larger than its windows. Unpadded and dilated ones need more.
        for count in (18 * period + 16, 72 * period + 256):
            if count <= most:
                found = yield from sweep(analysis, list(map(trial, range(1, count + 1))), period)
                if found.period:
                    return found
    return None


def sweep(analysis: Inference, trials: Sequence[Sizes], period: int | None = None) -> Pausable[SweepResult]:
    """Try each of the sizes, which all set the same axes. With a `period`, they rise by one at a time."""
    if not trials:
        return SweepResult([], [], [], None)
    network, first = analysis.network, input_tensor(analysis)
    if not all(isinstance(size, int) for size in first.spatial_dims):
        # Settings that use a named size must follow the input instead.
        network = network.with_input_shape(shape_with(analysis, trials[0]))
    table = _Table(analysis.runtime, len(trials), period)
    dims, numbers = list(first.dims), []
    for sizes in trials:
        for axis, size in zip(first.spatial, sizes, strict=True):
            dims[axis] = size or first.dims[axis]
        numbers.append(table.number(first.resized(tuple(dims))))
    columns = {network.first_input.name: table.column(numbers)}
    if (root := network.first_input).expect is not None:
        inputs = (retried(analysis.steps[root.name], root.changed(shape=shape_with(analysis, each))) for each in trials)
        table.errors = [root.name if step.error else None for step in inputs]
    for layer in network.layers[1:]:
        if not layer.enabled:
            columns[layer.name] = columns[network.main_input(layer)]
        elif not layer.inputs and not layer.references:
            step = analysis.steps[layer.name]
            columns[layer.name] = table.column([table.number(step.tensor)] * len(trials))
            if step.error:
                table.errors = [error or layer.name for error in table.errors]
        else:
            last = (layer.layout or network.layout) == "channels_last"
            arriving = tuple(columns[name] for name in (*layer.inputs, *layer.references))
            columns[layer.name] = yield from table.through(layer, last, arriving)
        yield
    ends = table.columns[columns[network.layers[-1].name]]
    outputs = [table.tensors[number] if number >= 0 else None for number in ends]
    return SweepResult(table.errors, table.drops, outputs, table.blind, table.met, table.period)


class _Table:
    """A column holds the number of one layer's tensor at each size. Columns are numbered too."""

    def __init__(self, runtime: Runtime, count: int, period: int | None) -> None:
        self.runtime = runtime
        self.period = period
        """None once a layer is not sure to repeat with it."""
        self.errors: list[str | None] = [None] * count
        self.met: list[tuple[Tensor, ...]] = [()] * count
        self.drops = [0] * count
        self.blind: str | None = None
        self.tensors: list[Tensor] = []
        self.columns: list[tuple[int, ...]] = []
        self._numbers: dict[Any, int] = {}
        self._whole_columns: dict[Any, int] = {}
        self._results: dict[Any, tuple[_ByRow, _ByRow]] = {}

    def number(self, tensor: Tensor | None) -> int:
        return _UNKNOWN if tensor is None else self._numbered(tensor, self.tensors)

    def column(self, numbers: Iterable[int]) -> int:
        return self._numbered(tuple(numbers), self.columns)

    def _numbered(self, value: Any, known: list[Any]) -> int:
        number = self._numbers.setdefault(value, len(known))
        if number == len(known):
            known.append(value)
        return number

    def through(self, layer: Layer, last: bool, arriving: tuple[int, ...]) -> Pausable[int]:
        ignored = _LABELS if layer.type == "opaque" else _LABELS | {"stored"}
        rule = (layer.type, last, len(layer.inputs), *(v for key, v in layer.values.items() if key not in ignored))
        if (known := self._whole_columns.get((rule, arriving))) is not None:
            return known
        results, drops = self._results.setdefault(rule, ({}, {}))
        rows = list(zip(*(self.columns[column] for column in arriving), strict=True))
        periods: Periods | None = None
        for count, row in enumerate(set(rows).difference(results), 1):
            if min(row) < 0:
                results[row] = _UNKNOWN
            elif not (periods and self._repeated(layer, last, row, periods, results, drops)):
                step = self._step(layer, last, row)
                results[row] = self._result(step, row, drops)
                if not periods and step.ctx and step.tensor:
                    periods = periods_of(layer, step.ctx, step.tensor)
            if count % _RULES_BETWEEN_PAUSES == 0:
                yield
        if period := self.period:
            for pair in set(zip(rows[-2 * period : -period], rows[-period:], strict=True)):
                if not self._goes_on(layer, last, pair, results):
                    self.period = None
                    break
        numbers = list(map(results.__getitem__, rows))
        if _FAILED in numbers:
            for trial, number in enumerate(numbers):
                if number == _FAILED and not self.errors[trial]:
                    self.errors[trial] = layer.name
                    self.met[trial] = tuple([self.tensors[each] for each in rows[trial][: len(layer.inputs)]])
        if drops:
            self.drops = [bits | drops.get(row, 0) for bits, row in zip(self.drops, rows, strict=True)]
        column = self._whole_columns[rule, arriving] = self.column(numbers)
        return column

    def _repeated(self, layer: Layer, last: bool, row: _Row, periods: Periods, results: _ByRow, drops: _ByRow) -> bool:
        """Takes a window's result from that for a small input with the same remainders, if that fits."""
        tensor = self.tensors[row[0]]
        if len(tensor.dims) != periods.rank:
            return False
        dims, growth = periods.reduced(tensor.dims)
        small = (self._numbered(Tensor(dims, tensor.dtype, tensor.spatial), self.tensors),)
        if (number := results.get(small)) is None:
            number = results[small] = self._result(self._step(layer, last, small), small, drops)
        if number < 0:
            return False
        out = self.tensors[number]
        results[row] = self._numbered(Tensor(tuple(map(add, out.dims, growth)), out.dtype, out.spatial), self.tensors)
        if small in drops:
            drops[row] = drops[small]
        return True

    def _goes_on(self, layer: Layer, last: bool, rows: tuple[_Row, _Row], results: _ByRow) -> bool:
        if min(rows[0]) < 0 or min(rows[1]) < 0:
            return max(map(min, rows)) < 0
        out, later = (self.tensors[results[row]] if results[row] >= 0 else None for row in rows)
        return goes_on(layer, self._context(layer, last, rows[0]), self._context(layer, last, rows[1]), out, later)

    def _context(self, layer: Layer, last: bool, row: _Row) -> Context:
        tensors, count = tuple([self.tensors[number] for number in row]), len(layer.inputs)
        others = dict(zip(layer.references, tensors[count:], strict=True)) if len(row) > count else {}
        return Context(tensors[:count], layer.inputs, others, self.runtime, last)

    def _step(self, layer: Layer, last: bool, row: _Row) -> Step:
        return Step(layer, layer.inputs, self._context(layer, last, row))

    def _result(self, step: Step, row: _Row, drops: _ByRow) -> int:
        layer = step.layer
        if step.outcome is None:
            return _FAILED
        if step.tensor is None:
            self.blind = self.blind or layer.name
        elif step.inputs and step.tensor is step.inputs[0]:
            return row[0]
        elif not layer.transposed:
            for index, resolved in enumerate(step.outcome.windows or ()):
                if resolved.window.stride > 1 and unread_cells(resolved):
                    drops[row] = drops.get(row, 0) | 1 << index
        return self.number(step.tensor)
