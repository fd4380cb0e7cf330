"""Which input sizes fit: the nearest ones, and the rule for each axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from guiapp.advice.pausable import Pausable, finished
from guiapp.advice.search.rules import SizePattern, rule_of
from guiapp.advice.search.sweep import Sizes, SweepResult, input_tensor, shape_with, sweep, sweep_up_to
from guiapp.advice.search.tiles import Tiling, search_tiling
from guiapp.advice.search.trials import at_shape
from guiapp.advice.walk import numbers
from guiapp.core.errors import FieldUnavailable
from guiapp.core.inference import Inference, infer
from guiapp.core.network import Network
from guiapp.core.notation import axis_names, listed, show_shape
from guiapp.core.sizes import Shape

USUAL_LIMIT = 1_024
MAX_SIZES = 100_000
# How far from the present size two axes are varied against each other.
_GRID_REACH = 16


@dataclass(frozen=True)
class AxisSizes:
    """The sizes of one axis that fit while the other axes are held."""

    name: str
    index: int
    current: int | None
    held: Sizes
    checked: range
    tried: SweepResult
    smallest: int | None
    """The smallest size that fits, if every size below it was checked."""

    def fits(self, size: int) -> bool:
        return self.tried.errors[self.checked.index(size)] is None

    def is_exact(self, size: int) -> bool:
        """Whether the size fits and no window leaves out cells at the end."""
        return self.fits(size) and not self.tried.drops[self.checked.index(size)] >> self.index & 1

    @cached_property
    def fitting(self) -> list[int]:
        return list(filter(self.fits, self.checked))

    @cached_property
    def exact(self) -> list[int]:
        return list(filter(self.is_exact, self.fitting))

    @cached_property
    def pattern(self) -> SizePattern:
        return rule_of(self.fitting, self.checked)

    @property
    def rule(self) -> str:
        return str(self.pattern)

    @cached_property
    def exact_rule(self) -> str | None:
        """The rule for `exact`, where that is a narrower one."""
        return str(rule_of(self.exact, self.checked)) if 0 < len(self.exact) < len(self.fitting) else None

    @property
    def nearest(self) -> tuple[int, ...]:
        """The next size that fits on each side of the present one."""
        return _around([size for size in self.fitting if size != self.current], self.current or 0)

    @property
    def checked_words(self) -> str:
        others = [size for index, size in enumerate(self.held) if index != self.index]
        names = [name for name in axis_names(len(self.held)) if name != self.name]
        held = listed([f"{name} {size or 'unknown'}" for name, size in zip(names, others, strict=True)])
        return f"{self.checked[0]:,} to {self.checked[-1]:,}" + (held and f", at {held}")


@dataclass(frozen=True)
class SizeReport:
    shape: Shape
    error_at: str | None
    """The first layer that does not fit at the present shape."""
    axes: tuple[AxisSizes, ...]
    nearest: tuple[Shape, ...]
    """The nearest input shapes that fit, if the present one does not."""
    tiling: Tiling | None
    no_tiling: str
    """Why there is no `tiling`."""

    @property
    def blind(self) -> str | None:
        """An opaque layer past which other sizes could not be checked."""
        return next((axis.tried.blind for axis in self.axes if axis.tried.blind), None)

    @property
    def verdict(self) -> str:
        words = f"{show_shape(self.shape)} fits."
        if self.error_at:
            nearest = listed([show_shape(shape) for shape in self.nearest])
            words = f"{show_shape(self.shape)} does not fit at {self.error_at}."
            if nearest:
                words += f" Nearest that fit: {nearest}."
            elif not any(axis.smallest for axis in self.axes):
                words += " No size that was tried cures that."
        return words + (f" Other sizes are checked only as far as {self.blind}, which is opaque." if self.blind else "")

    @property
    def tiling_words(self) -> list[str]:
        if self.tiling is None:
            return [f"No tiling. {self.no_tiling}"]
        if len(set(self.tiling)) == 1:
            return [f"Tiling: {self.tiling[0].words}"]
        return [f"Tiling the {axis.name}: {tiles.words}" for axis, tiles in zip(self.axes, self.tiling, strict=True)]


def size_report(network: Network, runtime: str | None = None, up_to: int | None = None) -> SizeReport:
    """The rule for each spatial axis of the first input, and how to tile. Raises ValueError if it has none."""
    return finished(search_report(infer(network, runtime), up_to))


def search_report(analysis: Inference, up_to: int | None = None) -> Pausable[SizeReport]:
    tensor = input_tensor(analysis)
    if not tensor.spatial:
        raise ValueError(f"{analysis.network.first_input.name} has no spatial axes, so there are no sizes to try.")
    if up_to is not None and not 1 <= up_to <= MAX_SIZES:
        raise ValueError(f"The largest size to try must lie between 1 and {MAX_SIZES:,}.")
    current = tuple(size if isinstance(size, int) else None for size in tensor.spatial_dims)
    nearest = (yield from nearest_sizes(analysis)).found if analysis.errors else []
    held: Sizes = nearest[0] if nearest else current
    axes = []
    for index in range(len(current)):
        axes.append((yield from axis_sizes(analysis, index, held, up_to)))
    try:
        fitted = (yield from at_shape(analysis, shape_with(analysis, held))) if nearest else analysis
        tiling, reason = (yield from search_tiling(fitted)), ""
    except FieldUnavailable as error:
        tiling, reason = None, str(error)
    shapes = tuple(shape_with(analysis, sizes) for sizes in nearest)
    error_at = next(iter(analysis.errors), None)
    return SizeReport(analysis.network.first_input.shape, error_at, tuple(axes), shapes, tiling, reason)


def axis_sizes(analysis: Inference, index: int, held: Sizes, up_to: int | None = None) -> Pausable[AxisSizes]:
    size, name = input_tensor(analysis).spatial_dims[index], axis_names(len(held))[index]
    current = size if isinstance(size, int) else None
    checked = range(1, up_to + 1) if up_to else _worth_checking(current or 0)

    def trial(size: int) -> Sizes:
        return (*held[:index], size, *held[index + 1 :])

    tried = low = yield from sweep_up_to(analysis, trial, checked[-1] if checked.start == 1 else USUAL_LIMIT)
    if checked.start > 1:
        tried = yield from sweep(analysis, list(map(trial, checked)))
    smallest = low.errors.index(None) + 1 if None in low.errors else None
    return AxisSizes(name, index, current, held, checked, tried, smallest)


def _worth_checking(current: int, count: int = USUAL_LIMIT) -> range:
    """From 1 to well past the present size or, for a very large one, a stretch around it."""
    if current <= 2 * count:
        return range(1, max(count, current + count // 4) + 1)
    return range(current - count // 2, current + count // 2 + 1)


def _around(sizes: Sequence[int], current: int) -> tuple[int, ...]:
    below = max((size for size in sizes if size <= current), default=None)
    above = min((size for size in sizes if size >= current), default=None)
    return tuple(dict.fromkeys(size for size in (below, above) if size is not None))


class Nearest(NamedTuple):
    found: list[Sizes]
    """The nearest smaller and larger spatial sizes that fit, nearest first."""
    sides: list[int]
    """Those of the square inputs that fit."""
    rule: SizePattern | None
    """The rule for `sides`, if the nearest size follows it."""


def nearest_sizes(analysis: Inference, through: str | None = None) -> Pausable[Nearest]:
    """If no size suits the whole network, sizes at which the layers down to `through` fit will do."""
    current = numbers(input_tensor(analysis).spatial_dims)
    if not current:
        return Nearest([], [], None)
    network, rank = analysis.network, len(current)
    count = min(USUAL_LIMIT, max(64, 400_000 // sum(len(layer.inputs) or 1 for layer in network.layers)))
    spans = [_worth_checking(size, count) for size in current]
    sides = sorted(set().union(*spans))
    squares = yield from sweep(analysis, [(side,) * rank for side in sides])
    others: list[list[Sizes]] = []
    if rank > 1:
        others += [[(*current[:i], side, *current[i + 1 :]) for side in span] for i, span in enumerate(spans)]
        near = [range(max(size - _GRID_REACH, 1), size + _GRID_REACH + 1) for size in current]
        others += [list(product(*near))] if rank == 2 and count == USUAL_LIMIT else []

    def passing(trials: Sequence[Sizes], tried: SweepResult, limit: int) -> list[Sizes]:
        pairs = zip(trials, tried.errors, strict=True)
        return [sizes for sizes, error in pairs if error is None or network.positions[error] > limit]

    for limit in (len(network.layers), *([network.positions[through]] if through else ())):
        good = [sizes[0] or 0 for sizes in passing([(side,) for side in sides], squares, limit)]
        # Axes mostly act alone, so sides that suit a square are the first guess for each.
        options = [_around(good, size) for size in current]
        guesses: list[Sizes] = []
        for end in (0, -1) if good else ():
            guesses += product(*({size, choices[end]} for size, choices in zip(current, options, strict=True)))
        for trials in (guesses, *(others if limit == len(network.layers) else ())):
            if found := passing(trials, (yield from sweep(analysis, trials)), limit):
                nearest = _nearest_two(found, current)
                ruled = set(good).issuperset(nearest[0]) and sides[-1] - sides[0] < len(sides)
                return Nearest(nearest, good, rule_of(good, range(sides[0], sides[-1] + 1)) if ruled else None)
    return Nearest([], [], None)


def _nearest_two(found: list[Sizes], current: tuple[int, ...]) -> list[Sizes]:
    def changes(sizes: Sizes) -> list[int]:
        return [(size or old) - old for size, old in zip(sizes, current, strict=True)]

    if len(set(current)) == 1:
        found = [sizes for sizes in found if len(set(sizes)) == 1] or found
    ordered = sorted(found, key=lambda sizes: sum(map(abs, changes(sizes))))
    grows = sum(changes(ordered[0])) > 0
    return [ordered[0], *[sizes for sizes in ordered if (sum(changes(sizes)) > 0) != grows][:1]]
