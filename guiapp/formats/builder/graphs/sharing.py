"""Counting a file's weights once, however many operators use them.

Most exporters also store equal constants once, and the vectors of an untrained model are equal by the hundred. In their
files, a vector with one value throughout counts once for each module that uses it.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from math import prod
from typing import Any

from guiapp.formats.builder.values import Constant, Stored, Value

# Those of a single bias, scale or slope. A longer vector is untrained at any value that it has throughout.
_INITIAL_VALUES = (0, 1, 0.25)


class Ledger:
    def __init__(self) -> None:
        self.merges = True
        """Whether the file's writer stores equal constants once."""
        self.modules: set[str] | None = None
        """The paths of the modules that have parameters, if the file lists them."""
        self.guessed: list[str] = []
        """The vectors that were counted again without a module's name to go by."""
        self._counted: dict[Hashable, tuple[str, ...]] = {}
        """By holder, the module that used it first; then each pair of a holder and a later module."""

    def __len__(self) -> int:
        return len(self._counted)

    def forget_after(self, length: int) -> None:
        while len(self._counted) > length:
            self._counted.popitem()

    def _is_new(self, holder: Hashable, const: Constant, scope: Sequence[str], may_be_merged: bool = True) -> bool:
        module = tuple(scope)
        if const.is_fixed:
            return False
        if holder not in self._counted:
            self._counted[holder] = module
            return True
        if not (may_be_merged and self.merges and _is_untrained(holder, const)):
            return False
        if not module:
            self.guessed.append(const.name)
            return True
        if self.modules is not None and self.modules.isdisjoint(accumulate(module, "{}.{}".format)):
            return False
        is_new = not _is_called_again(self._counted[holder], module) and (holder, module) not in self._counted
        self._counted[holder, module] = module
        return is_new

    def charge(self, values: Iterable[Value | None], scope: Sequence[str]) -> int:
        """The parameters among `values` that are not yet counted."""
        held = {holder: each for each in values if isinstance(each, Constant) for holder in each.weights}
        return sum([each.weights[holder] for holder, each in held.items() if self._is_new(holder, each, scope)])

    def counting(self, weights: Value, more: Iterable[Value | None], scope: Sequence[str]) -> dict[str, Any]:
        """The settings of a layer that counts `weights` and `more` itself, for those that are counted already."""
        tied = isinstance(weights, Constant) and not self._is_new(_holder(weights), weights, scope)
        settings: dict[str, Any] = {"tied": True} if tied else {}
        for const in more:
            # Beside shared weights, a vector that was seen before is shared as well.
            if isinstance(const, Constant) and self._is_new(_holder(const), const, scope, not tied) == tied:
                settings["extra_params"] = settings.get("extra_params", 0) + _cells(const) * (1 if tied else -1)
        return settings


def _is_called_again(first: Sequence[str], later: Sequence[str]) -> bool:
    """Exporters number the later calls of a module: `act`, `act_1`."""
    pairs = zip(first, later, strict=False)
    return len(first) == len(later) and all(one in (other, re.sub(r"_\d+$", "", other)) for one, other in pairs)


def _holder(const: Constant) -> Hashable:
    """The constant itself if it is a part of a larger one, or too small or too whole-numbered to have a holder."""
    if len(const.weights) == 1:
        ((holder, count),) = const.weights.items()
        if count == _cells(const):
            return holder
    return const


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
