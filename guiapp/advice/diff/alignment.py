"""Which operation of one network is which of the other.

The walk goes from the outputs to the inputs. Where the two sides look alike it takes a step on both. Elsewhere it
looks a few operations ahead for the cheapest way on, so the time is linear in the size of the networks.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from guiapp.advice.diff.operations import COMMUTING, OUTPUTS, Operation
from guiapp.advice.diff.settings import own_settings

Pair: TypeAlias = tuple[Operation, Operation]

_LOOK_AHEAD = 6
# What it costs to pair two operations that differ, or to leave one out. The last grows with the depth that is lost.
_OTHER_NAME, _OTHER_SIZES, _OTHER_SETTINGS, _OTHER_KIND, _NEVER = 0.01, 0.08, 0.6, 1.7, 1e6
_LEFT_OUT, _EACH_LEVEL = 0.7, 0.3
_MOST_TRIED = 6


class _Looks(NamedTuple):
    own: int
    sizes: int
    near: int
    """Of itself and the operations just before it."""
    whole: int
    """Of itself and all before it."""


def _looks(operations: Sequence[Operation]) -> dict[Operation, _Looks]:
    looks: dict[Operation, _Looks] = {}
    rings: dict[Operation, list[int]] = {}
    for operation in operations:
        # Without what follows from the sizes that reach it, which may be the echo of a difference.
        sweeps = [(name, sweep) for name, sweep in operation.windows.items() if not sweep.is_idle]
        windows = sorted((name, *(sweep[2:6] if sweep.asked else (sweep.out,))) for name, sweep in sweeps)
        settings = frozenset(own_settings(operation.settings).items())
        own = hash((operation.kind, settings, tuple(windows), frozenset(operation.cuts.items())))
        before = [rings[source] for source in operation.sources]
        if len(before) > 1:
            order = sorted if operation.kind in COMMUTING else list
            inner = [hash(tuple(order(column))) for column in zip(*before, strict=True)]
        else:
            inner = before[0] if before else [0] * (_LOOK_AHEAD + 1)
        ring = rings[operation] = [own, *[hash((own, each)) for each in (*inner[:-2], inner[-1])]]
        looks[operation] = _Looks(own, hash(frozenset(operation.sizes.items())), ring[-2], ring[-1])
    return looks


class Alignment:
    def __init__(self, left: Sequence[Operation], right: Sequence[Operation], inputs: Iterable[Pair]) -> None:
        self.partner: dict[Operation, Operation] = {}
        """In both directions."""
        self._looks = _looks(left) | _looks(right)
        self._costs: dict[tuple[Operation, Operation, int], float] = {}
        self._unfinished: set[Operation] = set()
        for one, other in inputs:
            self.partner |= {one: other, other: one}
        waiting = [(left[-1], right[-1])]
        while waiting:
            one, other = waiting.pop()
            if self.partner.get(one) is other and len(one.inputs) > 1 < len(other.inputs):
                waiting += self._shortcuts(one, other)
            if one in self.partner or other in self.partner:
                continue
            if self._looks[one].near != self._looks[other].near and one.kind != OUTPUTS:
                cost, skipped = self._best(one, other, _LOOK_AHEAD)
                if skipped or cost >= _NEVER:
                    waiting += [skipped] if skipped else []
                    continue
            self.partner |= {one: other, other: one}
            # The longest way first: it passes the layers that the shortcuts lead to.
            self._unfinished.add(one)
            waiting += [(one, other), self._longest_way(one, other, _LOOK_AHEAD)]

    def _shortcuts(self, one: Operation, other: Operation) -> list[Pair]:
        """The sources that the longest way did not pass, the deepest last."""
        if one not in self._unfinished:
            return []
        self._unfinished.remove(one)
        free = [[source for source in each.sources if source not in self.partner] for each in (one, other)]
        return sorted(self._paired(free[0], free[1], one.kind in COMMUTING, _LOOK_AHEAD), key=_depth)

    def _longest_way(self, one: Operation, other: Operation, steps: int) -> Pair:
        ours, theirs = _deepest(one), _deepest(other)
        if len(ours) == len(theirs) == 1:
            return ours[0], theirs[0]
        stand_out = all(len(side) > 2 and side[0].depth > side[1].depth + 1 for side in (ours, theirs))
        if stand_out and (
            len(one.inputs) > _MOST_TRIED or one.sources.index(ours[0]) == other.sources.index(theirs[0])
        ):
            return ours[0], theirs[0]
        return max(self._paired(one.sources, other.sources, one.kind in COMMUTING, steps), key=_depth)

    def _cost(self, one: Operation, other: Operation, steps: int) -> float:
        ours, theirs = self._looks[one], self._looks[other]
        if ours.whole == theirs.whole and one.inputs:
            return 0 if one.name == other.name else _OTHER_NAME
        if not one.inputs and not other.inputs:
            return 0 if self.partner.get(one) is other else _OTHER_SETTINGS
        if not steps or ours.near == theirs.near:
            return _EACH_LEVEL * abs(one.depth - other.depth) + 2 * _OTHER_NAME
        key = one, other, steps
        if (cost := self._costs.get(key)) is None:
            cost = self._costs[key] = self._best(one, other, steps)[0]
        return cost

    def _best(self, one: Operation, other: Operation, steps: int) -> tuple[float, Pair | None]:
        """The cost of the best way on, and where it leads if it leaves one of the two out."""
        best: tuple[float, Pair | None] = _NEVER, None
        if (own := self._own_cost(one, other)) < _NEVER:
            many = max(len(one.inputs), len(other.inputs)) > 2
            way = (_deepest(one)[0], _deepest(other)[0]) if many else self._longest_way(one, other, steps - 1)
            best = own + self._cost(*way, steps - 1), None
        for left_out in (one, other):
            for source in _deepest(left_out):
                pair = (source, other) if left_out is one else (one, source)
                cost = _LEFT_OUT + _EACH_LEVEL * max(left_out.depth - source.depth, 1)
                if cost + _EACH_LEVEL * abs(pair[0].depth - pair[1].depth) < best[0]:
                    cost += self._cost(*pair, steps - 1)
                    best = min(best, (cost, pair), key=lambda way: way[0])
        return best

    def _own_cost(self, one: Operation, other: Operation) -> float:
        if not (one.inputs and other.inputs):
            return _NEVER
        if one.kind != other.kind:
            return _OTHER_KIND if (len(one.inputs) > 1) == (len(other.inputs) > 1) else _NEVER
        ours, theirs = self._looks[one], self._looks[other]
        cost = _OTHER_SETTINGS * (ours.own != theirs.own) + _OTHER_SIZES * (ours.sizes != theirs.sizes)
        return cost + _OTHER_NAME * (one.name != other.name)

    def _paired(self, ours: list[Operation], theirs: list[Operation], commute: bool, steps: int) -> list[Pair]:
        if len(ours) == len(theirs) == 1:
            return [(ours[0], theirs[0])]
        by_looks = {self._looks[source].near: source for source in theirs}
        if len(by_looks) == len(theirs) and sorted(by_looks) == sorted(self._looks[source].near for source in ours):
            return [(source, by_looks[self._looks[source].near]) for source in ours]
        reach = _MOST_TRIED if max(len(ours), len(theirs)) <= _MOST_TRIED else 1
        # Where the order matters, inputs change places only for a good reason.
        moving = _OTHER_NAME / 2 if commute else _OTHER_SETTINGS + _EACH_LEVEL
        shift = len(theirs) - len(ours)
        costs = {
            (i, j): self._cost(ours[i], theirs[j], steps) + moving * (j - i not in (0, shift))
            for i in range(len(ours))
            for j in {*range(i - reach, i + reach + 1), i + shift}
            if 0 <= j < len(theirs)
        }
        if len(ours) == len(theirs) == 2:
            straight = costs[0, 0] + costs[1, 1] <= costs[0, 1] + costs[1, 0] - moving
            return list(zip(ours, theirs if straight else theirs[::-1], strict=True))
        chosen: dict[int, int] = {}
        taken = set()
        for i, j in sorted(costs, key=lambda places: (costs[places], places)):
            if i not in chosen and j not in taken:
                chosen[i] = j
                taken.add(j)
        return [(ours[i], theirs[j]) for i, j in chosen.items()]


def _deepest(operation: Operation) -> list[Operation]:
    if len(operation.inputs) == 1:
        return [operation.inputs[0].source]
    return sorted(operation.sources, key=attrgetter("depth"), reverse=True)[:_MOST_TRIED]


def _depth(pair: Pair) -> int:
    return min(pair[0].depth, pair[1].depth)
