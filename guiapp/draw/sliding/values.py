"""The values that a figure shows of a layer. The arithmetic is the core's."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from guiapp.core.errors import NoValues
from guiapp.core.layers.convolution import BinaryConv, Convolution
from guiapp.core.layers.elementwise import PRelu
from guiapp.core.layers.operands import WithConstant
from guiapp.core.layers.pooling import AvgPool, LpPool
from guiapp.core.links.maps import Indices
from guiapp.core.step import Step
from guiapp.core.values.evaluation import combined
from guiapp.core.values.given import COPYING, Feed, biases_of, filters_of
from guiapp.core.values.presets import counted, made_up
from guiapp.core.values.windows import Values, as_bits, fill_of, pooling_of, slide
from guiapp.draw.cells import Cell
from guiapp.draw.sliding.animation import BroadcastAnimation, WindowAnimation
from guiapp.draw.sliding.block import earlier_than
from guiapp.draw.sliding.tracks import CellKind, SlidingTrack, Track

Axes: TypeAlias = Sequence[Sequence[int]]

MAX_TAPS = 4096
MAX_FILTER = 32_768
SIGNS = {"add": "+", "sub": "−", "mul": "×", "div": "÷", "maximum": "max", "minimum": "min"}
_SHORT_CONSTANTS = {None, *(tenths / 10 for tenths in range(-999, 1000) if tenths)}


def _any_axis(marks: Sequence[Sequence[bool]]) -> NDArray[np.bool_]:
    found = np.zeros([len(axis) for axis in marks], bool)
    for index, axis in enumerate(marks):
        found[(slice(None),) * index + (np.array(axis, bool),)] = True
    return found


class Working(NamedTuple):
    """One step written out for one input channel. NaN stands where there is no value."""

    values: Values
    weights: Values | None
    terms: Values
    """The products, or in a pool the values that count."""
    result: float
    partial_sums: Values | None = None
    """For each channel that the filter reads."""


def _operation(animation: WindowAnimation) -> str | None:
    layer, grouping = animation.step.layer, animation.grouping
    if (taps := prod(len(taps) for taps in animation.taps(animation.cell(0)))) > MAX_TAPS:
        return None
    if isinstance(layer, Convolution):
        if not grouping or taps * grouping[0] // grouping[2] > MAX_FILTER:
            return None
        return "xnor" if isinstance(layer, BinaryConv) else "sum"
    if isinstance(layer, LpPool):
        return "norm" if layer.power in (1, 2, 3, 4) else None
    return "copy" if layer.type in COPYING else pooling_of(layer) or None


def values_of(animation: WindowAnimation, steps: Mapping[str, Step], filter: int = 0) -> "LayerValues | None":
    """None for a layer whose arithmetic is not shown."""
    if operation := _operation(animation):
        try:
            values = LayerValues(animation, Feed(steps, animation.step.layer.name), operation, filter)
            values.outputs([[0]] * len(animation.tracks))
        except NoValues:
            return None
        return values
    return None


class LayerValues:
    """One output channel, and the input channels that it reads. Of those, `channel` is the one on show."""

    def __init__(self, animation: WindowAnimation, feed: Feed, operation: str, filter: int) -> None:
        self.animation, self.feed, layer = animation, feed, animation.step.layer
        self.operation = operation
        """ "sum", "xnor", "max", "avg", "norm" or "copy"."""
        self.has_input = feed.is_map and animation.axes == feed.tensor.spatial
        """False for a pad or slice of other axes than a map's, whose cells are only counted."""
        if not (self.has_input or operation == "copy"):
            raise NoValues("The channels are not a number.")
        count = feed.shape[0] if self.has_input else 1
        inputs, self.filters, groups = animation.grouping or (count, count, count)
        self.filter = min(filter, self.filters - 1)
        group, depth = self.filter // (self.filters // groups), inputs // groups
        self.channels = range(group * depth, (group + 1) * depth)
        self.channel = self.channels[0]
        self.skips_padding = operation == "max" or (isinstance(layer, AvgPool) and not layer.counts_padding)
        self.divisor = layer.divisor if isinstance(layer, AvgPool) else None
        self.power = float(layer.power) if isinstance(layer, LpPool) else 1
        self.bias = biases_of(animation.step, [self.filter])

    def of_filter(self, filter: int) -> "LayerValues":
        return self if filter == self.filter else LayerValues(self.animation, self.feed, self.operation, filter)

    @cached_property
    def kernels(self) -> Values | None:
        """The filter: a kernel for each of its channels, as a framework would store them."""
        if not self.animation.step.layer.convolves:
            return None
        kernels: Values = filters_of(self.animation.step, [self.filter])[0]
        return as_bits(kernels) if self.operation == "xnor" else kernels

    @property
    def is_flipped(self) -> bool:
        return self.animation.transposed and not self.animation.stamps

    def laid_kernel(self, channel: int) -> Values:
        """As it lies on the window."""
        assert self.kernels is not None
        kernel: Values = self.kernels[channel - self.channel]
        return np.flip(kernel) if self.is_flipped else kernel

    @property
    def origin(self) -> str:
        """Where the values come from."""
        layer = self.animation.step.layer
        parts = ["input"] * (not self.feed.is_own) + ["kernels"] * (layer.convolves and layer.values["weights"] is None)
        notes = [f"input from {self.animation.step.sources[0]}"] * (self.feed.passed_on is not None)
        return ", ".join(notes + [f"made-up {parts[0] if self.has_own else 'values'}" for _ in parts[:1]])

    @property
    def has_own(self) -> bool:
        return self.feed.is_own or getattr(self.animation.step.layer, "weights", None) is not None

    def _read(self, channels: Sequence[int], cells: Sequence[Sequence[int] | Indices]) -> Values:
        if self.has_input:
            return self.feed.read(channels, cells)
        return counted([track.size for track in self.animation.tracks], cells)[None]

    def inputs(self, cells: Axes, channel: int | None = None) -> Values:
        values: Values = self._read([self.channel if channel is None else channel], cells)[0]
        return as_bits(values) if self.operation == "xnor" else values

    def under_window(self, positions: Axes, channel: int | None = None) -> Values:
        """What the window finds at these positions, padding and inserted zeros included."""
        held = [[_held(track, at) for at in axis] for track, axis in zip(self.animation.tracks, positions, strict=True)]
        values = self.inputs([[cell or 0 for cell, _ in axis] for axis in held], channel)
        fill = np.nan if self.skips_padding else fill_of(self.animation.step.layer)
        values[_any_axis([[cell is None for cell, _ in axis] for axis in held])] = fill
        values[_any_axis([[beyond for _, beyond in axis] for axis in held])] = np.nan
        return values

    def outputs(self, cells: Axes, latest: Cell | None = None) -> Values:
        """With `latest`, only the input cells up to that one have stamped."""

        def read(cells: list[Indices]) -> Values:
            values = self._read(self.channels, cells)[None]
            if latest is None:
                return values
            return np.where(earlier_than([axis.tolist() for axis in cells], (*latest[:-1], latest[-1] + 1)), values, 0)

        animation, weights = self.animation, None if self.kernels is None else self.kernels[None]
        with np.errstate(all="ignore"):
            found: Values = slide(animation.step, animation.axes, cells, read, weights, self.bias)[0, 0]
        return found

    def partial_sums(self, cell: Cell) -> Values:
        """Each kernel as a filter of its own."""
        assert self.kernels is not None
        step, axes, units = self.animation.step, self.animation.axes, [[at] for at in cell]
        return slide(step, axes, units, lambda at: self._read(self.channels, at)[None], self.kernels[:, None]).ravel()

    def working(self, cell: Cell) -> Working:
        here = [[position] for position in cell]
        if self.animation.stamps:
            value, kernel = self.inputs(here), self.laid_kernel(self.channel)
            return Working(value, kernel, value * kernel, value.item())
        values = self.under_window(self.animation.taps(cell))
        if self.kernels is None:
            return Working(values, None, values, self.outputs(here).item())
        kernel, sums = self.laid_kernel(self.channel), self.partial_sums(cell)
        result = sums.sum().item() + (0 if self.bias is None else self.bias.item())
        return Working(values, kernel, values * kernel, result, sums)


def _held(track: Track, position: int) -> tuple[int | None, bool]:
    """The cell at a position, and whether the position lies beyond even the padding."""
    return track.cell(position), isinstance(track, SlidingTrack) and track.kind(position) is CellKind.OVERHANG


def broadcast_values(animation: BroadcastAnimation, cells: Axes) -> list[Values] | None:
    """Each operand, made up and stretched, and then the result; None for a function whose arithmetic is not shown."""
    layer = animation.step.layer
    constant = layer.value if isinstance(layer, WithConstant) else None
    # A constant that a cell cannot show whole would make the arithmetic look wrong.
    if (
        not (getattr(layer, "function", layer.type) in SIGNS or isinstance(layer, PRelu))
        or constant not in _SHORT_CONSTANTS
    ):
        return None
    operands = []
    for index in range(len(animation.operands)):
        own = [
            [0 if size == 1 else cell for cell in axis]
            for size, axis in zip(animation.sizes(index), cells, strict=True)
        ]
        choices: Sequence[float] = range(2, 10)
        if isinstance(layer, PRelu):
            choices = (0.1, 0.2, 0.5) if index else range(-4, 5)
        elif isinstance(layer, WithConstant) and constant and index != layer.constant_first:
            choices = (float(constant),)
        # One layer read twice has the same values both times.
        operands.append(made_up(own, choices, animation.operands.index(animation.operands[index]) * 7))
    return [*operands, combined(layer, operands)]
