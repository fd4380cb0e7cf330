"""Whether a file's constant hides cells that a layer would read, as a causal mask or a masked kernel does."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from operator import itemgetter
from typing import Any

from guiapp.formats.builder.values import Constant, Node, Stored, Value

# In the three formats' own names: operators that put other values into a constant, and those that scale it.
_CUTTING = re.compile(r"(?i)where|select.*|trilu|pad.*|scatter.*|concat.*")
_SCALING = ("Mul", "Multiply", "MUL")
# What attention adds to the scores that it is to leave out.
_VERY_LOW = -50
_SAMPLE = 64


class Masks:
    def __init__(self, channels_last: bool) -> None:
        self._channels_last = channels_last
        self._masked: set[Constant] = set()

    def note(self, operator: str, inputs: Sequence[Value | None], result: Constant) -> None:
        """Told of each operator that gives a constant whose values are not worked out."""
        if len(inputs) < 2:
            masks = operator == "Trilu"
        elif operator in _SCALING:
            # A factor for each channel, as in weight normalisation, hides no position.
            masks = all(isinstance(each, Constant) and _varies(each) for each in inputs)
            if masks and len(result.weights) == 2 and len(result.known_dims or ()) > 2:
                # One of the two is the mask, which is not learned.
                result.weights = dict([max(result.weights.items(), key=itemgetter(1))])
        else:
            masks = bool(_CUTTING.fullmatch(operator))
        if masks or (self._masked and not self._masked.isdisjoint(inputs)):
            self._masked.add(result)

    def hides(self, node: Node, const: Constant) -> bool:
        if node.layer.convolves:
            dims: Any = const.dims
            axes = node.source.rank - 2
            first = len(dims) - axes if not self._channels_last else 1 if axes == 2 else 0
            taps = prod(dims[first : first + axes])
            return taps != 1 and self._holds(const, partial(_has_dead_taps, prod(dims[:first]), taps))
        if node.function == "softmax":
            return self._holds(const, lambda data: data.min() < _VERY_LOW, unread=True)
        if node.type == "linear" and not (node.source.tensor and node.source.rank - 1 in node.source.tensor.spatial):
            return False
        return self._holds(const, _has_gaps if node.type == "linear" else _some_zeros, unread=True)

    def _holds(self, const: Constant, test: Callable[[Any], Any], unread: bool = False) -> bool:
        """Whether its values, or those that it is made from, may pass the test. `unread` answers if none are stored."""
        if const in self._masked:
            return True
        if const.fill is not None:
            return False
        if const.data is not None and const.data.size and all(isinstance(x, int | float) for x in const.data.flat):
            return bool(test(const.data.astype(float)))
        holders = [const.stored] if const.stored else [each for each in const.weights if isinstance(each, Stored)]

        def passes(holder: Stored) -> bool:
            return not holder.is_plain if (data := holder.read()) is None else bool(data.size and test(data))

        return any(map(passes, holders)) if holders else unread


def added_to(scores: Node) -> Iterator[Constant]:
    """The constants that were just added to a tensor, and that differ along its last axis."""
    while scores.type in ("with_constant", "cast", "reshape"):
        for const in scores.operands if scores.function in ("add", "sub") else ():
            if isinstance(const, Constant) and const.dims[-1:] not in ((), (1,)):
                yield const
        scores = scores.source


def _has_dead_taps(count: int, taps: int, data: Any) -> bool:
    if data.size % (count * taps):
        return False
    filters = data.reshape(count, taps, -1)
    if filters[0, :, 0].all():
        return False
    return _some_zeros(filters[:: count // _SAMPLE + 1, :, :: filters.shape[2] // _SAMPLE + 1].any(axis=(0, 2)))


def _has_gaps(matrix: Any) -> bool:
    """Quantising rounds a few of any matrix's weights to 0."""
    is_quantised = matrix.dtype.kind in "iu"
    return _some_zeros(matrix) and not (is_quantised and (matrix == 0).mean() < 0.25)


def _some_zeros(data: Any) -> bool:
    """Weights that are all zero are those of a model that is not trained yet."""
    return bool(data.any() and not data.all())


def _varies(const: Constant) -> bool:
    return any(size != 1 for size in (const.known_dims or ())[-2:])
