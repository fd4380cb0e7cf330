"""What a fix does to input sizes other than the present one."""

from typing import NamedTuple

from guiapp.advice.pausable import Pausable
from guiapp.advice.search.sweep import Sizes, input_tensor, sweep, until_repeating
from guiapp.advice.walk import numbers
from guiapp.core.inference import Inference
from guiapp.core.notation import show_shape

# Five halvings, the most that usual networks have, repeat their rounding after 32 sizes.
_NEIGHBOURS = 32
_MOST_TRIED = 1_500


class Neighbours(NamedTuple):
    trials: list[Sizes]
    fitting: list[Sizes]
    """Those that fit before any fix, the roundest first."""


class OtherSizes(NamedTuple):
    everywhere: bool
    """Whether all that were tried fit."""
    broken: Sizes | None
    """A size that fitted and no longer does."""
    failing: Sizes | None
    """Any size that does not fit."""

    @property
    def remark(self) -> str:
        if self.broken:
            return f" (but an input of {show_shape(self.broken)} would stop fitting)"
        return f" (fits the next {_NEIGHBOURS} input sizes too)" * self.everywhere


def proved_remark(after: Inference) -> Pausable[str | None]:
    """Words for a network that is proved to fit at its present size and all larger ones."""
    current = numbers(input_tensor(after).spatial_dims) or ()
    found = yield from until_repeating(after, lambda size: (size,) * len(current), _MOST_TRIED)
    if not found or not found.period or any(found.errors[-found.period :]):
        return None
    least = max((size for size, error in enumerate(found.errors, 1) if error), default=0) + 1
    return f" (works at any input size{f' from {least:,}' * (least > 1)})" if least <= min(current) else None


def neighbours(analysis: Inference) -> Pausable[Neighbours | None]:
    """The next larger inputs. None unless some of them fit, as only then does the fault depend on the size."""
    current = numbers(input_tensor(analysis).spatial_dims)
    if not current:
        return None
    trials: list[Sizes] = [tuple(size + more for size in current) for more in range(1, _NEIGHBOURS + 1)]
    rounded = [tuple(-(-size // unit) * unit for size in current) for unit in (8, 16, 32, 64, 128)]
    trials = [*dict.fromkeys([*rounded[2::-1], *rounded[3:], *trials])]
    errors = (yield from sweep(analysis, trials)).errors
    fitting = [sizes for sizes, error in zip(trials, errors, strict=True) if error is None]
    return Neighbours(trials, fitting) if fitting else None


def reach_of(after: Inference, around: Neighbours) -> Pausable[OtherSizes]:
    tried = yield from sweep(after, around.trials)
    failing = {sizes for sizes, error in zip(around.trials, tried.errors, strict=True) if error}
    broken = next((sizes for sizes in around.fitting if sizes in failing), None)
    return OtherSizes(not failing and not tried.blind, broken, min(failing, default=None))
