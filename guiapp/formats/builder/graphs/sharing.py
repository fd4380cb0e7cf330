"""Counting a file's weights once, however many operators use them.

Most exporters also store equal constants once, and the tensors of an untrained model are equal by the hundred. In their
files, such a tensor counts once for each module that uses it.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from math import prod
from typing import Any

from guiapp.formats.builder.values import NARROW, Constant, Stored, Value

# Those of a single bias, scale or slope. A longer vector is untrained at any value that it has throughout.
_INITIAL_VALUES = (0, 1, 0.25)
# PyTorch's newer exporter stores any equal tensors once, up to this many cells.
_MOST_MERGED = 1024


class Ledger:
    def __init__(self) -> None:
        self.merges = True
        """Whether the file's writer stores equal constants once."""
        self.numbers_calls = False
        """Whether the later calls of a module `act` are named `act_1` and so on."""
        self.copied: set[Hashable] = set()
        """The holders of which the file marks equal copies, without saying whose they are."""
        self.modules: Counter[str] | None = None
        """The number of parameters in each module, if the file lists them."""
        self.guessed: list[str] = []
        """The tensors that were counted again, though they may be shared."""
        self.doubted: list[str] = []
        """The tensors that were counted, though they may not be learned."""
        self._counted: dict[Hashable, tuple[str, ...]] = {}
        """By holder, the module that used it first; then each pair of a holder and a later module."""
        self._parts: dict[Hashable, dict[Constant, int]] = {}
        """By holder, the pieces of it that layers have counted, such as the query's third of a projection."""

    def __len__(self) -> int:
        return len(self._counted)

    def forget_after(self, length: int) -> None:
        while len(self._counted) > length:
            self._counted.popitem()

    def _is_new(self, holder: Hashable, const: Constant, scope: Sequence[str], role: str) -> bool:
        """`role` is "weights", "tied" or "own" for a vector beside shared or new weights, or "" for an operand."""
        module = tuple(scope)
        if const.is_fixed:
            return False
        if holder not in self._counted:
            self._counted[holder] = module
            if type(holder) is Stored and holder.may_be_fixed:
                self.doubted.append(const.name)
            return True
        if role == "tied" or not self.merges:
            return False
        is_small = self.modules is not None and const.params <= _MOST_MERGED
        if not ((untrained := _is_untrained(holder, const)) or is_small or holder in self.copied):
            return False
        if role == "own":
            return True
        first, seen = self._counted[holder], (holder, module) in self._counted
        self._counted[holder, module] = module
        if self.modules is None:
            is_new = not (seen or first == module or (self.numbers_calls and _is_called_again(first, module)))
            # One module may have two equal factors, as well as use one twice.
            is_guess = untrained and (not module or (not role and first == module))
        else:
            owners = [self.modules[path] for path in accumulate(module, "{}.{}".format)] or [self.modules[""]]
            is_new = not (seen or first == module) and any(owners)
            is_guess = not untrained if is_new else untrained and not role and owners[-1] > 1
        if is_guess:
            self.guessed.append(const.name)
        return is_new or is_guess

    def charge(self, values: Iterable[Value | None], scope: Sequence[str], role: str = "") -> int:
        """The parameters among `values` that are not yet counted."""
        held = {key: (each, n) for each in values if isinstance(each, Constant) for key, n in _learned(each).items()}
        new = [(key, n) for key, (each, n) in held.items() if self._is_new(key, each, scope, role)]
        return sum([count - self._in_parts(key) for key, count in new])

    def counting(self, weights: Value, more: Iterable[Value | None], scope: Sequence[str]) -> dict[str, Any]:
        """The settings of a layer that counts the cells of `weights` and `more`, where that is not what they add."""
        tied, extra = False, 0
        if isinstance(weights, Constant):
            count = self._added_by(weights, cells := _cells(weights), scope, "weights")
            tied, extra = not count, count and count - cells
        for const in more:
            if isinstance(const, Constant):
                # Beside shared weights, a vector that was seen before is shared as well.
                count = self._added_by(const, cells := _cells(const), scope, "tied" if tied else "own")
                extra += count if tied else count - cells
        return ({"tied": True} if tied else {}) | ({"extra_params": extra} if extra else {})

    def _added_by(self, const: Constant, cells: int, scope: Sequence[str], role: str) -> int:
        if not const.weights:
            # It is too small or too whole-numbered to have a holder.
            return cells * self._is_new(const, const, scope, role)
        (holder, count), *others = _learned(const).items()
        if not others and count == cells and not self._parts:
            return cells * self._is_new(holder, const, scope, role)
        if others or count <= cells:
            return self.charge([const], scope, role)
        if holder in self._counted or const in self._counted:
            return 0
        share = min(cells, count - self._in_parts(holder))
        self._counted[const] = ()
        self._parts.setdefault(holder, {})[const] = share
        return share

    def _in_parts(self, holder: Hashable) -> int:
        return sum(cells for part, cells in self._parts.get(holder, {}).items() if part in self._counted)


def _learned(const: Constant) -> dict[Hashable, int]:
    """Its holders, without the scales and zero points that quantised weights were combined with."""
    if len(const.weights) < 2:
        return const.weights
    first, count = next(iter(const.weights.items()))
    is_quantised = isinstance(first, Stored) and first.dtype in NARROW and count == _cells(const)
    return {first: count} if is_quantised else const.weights


def _is_called_again(first: Sequence[str], later: Sequence[str]) -> bool:
    pairs = zip(first, later, strict=False)
    return len(first) == len(later) and all(one in (other, re.sub(r"_\d+$", "", other)) for one, other in pairs)


def _is_untrained(holder: Hashable, const: Constant) -> bool:
    """Whether it is a vector that may stand for several."""
    if const.known_dims is None or (cells := _cells(const)) not in const.dims:
        return False
    if holder is const or cells == 1:
        return const.data is None or all(value in _INITIAL_VALUES for value in const.data.flat)
    return list(const.weights.values()) == [cells] and is_uniform(const)


def is_uniform(const: Constant) -> bool:
    """Whether the stored weights that it is made from have one value throughout."""
    found = [holder.read() if isinstance(holder, Stored) else None for holder in const.weights]
    return all(data is not None and data.size and (data == data.item(0)).all() for data in found)


def _cells(const: Constant) -> int:
    return prod([size for size in const.dims if isinstance(size, int)])
