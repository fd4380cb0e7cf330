"""The differences between two networks, each where it begins."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from guiapp.advice.diff import axes as ax
from guiapp.advice.diff.alignment import Alignment
from guiapp.advice.diff.inputs import footing
from guiapp.advice.diff.lowering import lowered
from guiapp.advice.diff.operations import COMMUTING, OUTPUTS, Flow, Operation
from guiapp.advice.diff.pairs import Contrast, arranged_otherwise, contrasts
from guiapp.advice.diff.settings import RISING
from guiapp.core.collector import collector_paused
from guiapp.core.displayed import Displayed
from guiapp.core.errors import sentence
from guiapp.core.inference import Inference
from guiapp.core.notation import listed, plural, show_shape
from guiapp.core.remarks import INCOMPLETE

_MOST_ORIGINS = 8


class Difference(NamedTuple):
    left: str | None
    right: str | None
    kind: str
    """"shape", "cells", "values", "order" or "missing"."""
    message: str
    is_merged_norm: bool = False
    """A batch norm which the other side seems to have merged into the weights before it."""
    after: str | None = None
    """For a layer that is missing: the layer of the other side that it would follow."""


class Diff(Displayed, list[Difference]):
    """The differences in the order of the layers."""

    def __init__(
        self,
        found: Iterable[Difference],
        unknown: Sequence[str],
        notes: Sequence[str],
        pairs: dict[str, str],
        only_right: Iterable[str],
    ) -> None:
        super().__init__(found)
        self.unknown = tuple(unknown)
        """What could not be compared, in sentences."""
        self.notes = tuple(notes)
        self.pairs = pairs
        """For the layers of the left network that have one, the counterpart in the right."""
        self.only_right = frozenset(only_right)

    @property
    def same(self) -> bool:
        """Nothing differs, and everything could be compared."""
        return not self and not self.unknown

    @property
    def headline(self) -> str:
        if not self:
            if self.unknown:
                return "No difference was found, but not everything could be compared."
            return "The two networks compute the same, given the same weights."
        merged = sum(difference.is_merged_norm for difference in self)
        if merged == len(self):
            return f"The two networks differ only in {plural(merged, 'batch norm')} that may have been merged."
        return f"The two networks differ in {plural(len(self), 'place')}."

    def __str__(self) -> str:
        lines = [f"{difference.kind}: {difference.message}" for difference in self]
        return "\n".join([self.headline, *lines, *self.unknown, *self.notes])


@collector_paused()
def diff(left: Inference, right: Inference, names: tuple[str, str] = ("A", "B")) -> Diff:
    """Where two networks differ, in words that call them by `names`. Weights are not compared."""
    return _Report(left, right, names).result


class _Report:
    def __init__(self, left: Inference, right: Inference, names: tuple[str, str]) -> None:
        self.names, self.given = names, (left, right)
        both = footing(left, right)
        self.sides = [lowered(*both.left, right), lowered(*both.right, left)]
        ours, theirs = ({each.name: each for each in side if each.kind == "input"} for side in self.sides)
        inputs = [(ours[one], theirs[other]) for one, other in both.inputs]
        self.partner = Alignment(self.sides[0], self.sides[1], inputs).partner
        self.found: list[tuple[float, Difference]] = []
        self.origins: dict[Operation, frozenset[Operation]] = {}
        """The paired operations of the left network that an operation is, or that reach it through unpaired ones."""
        self.altered: set[Operation] = set()
        """Those at or after a difference."""
        self.disordered: set[Operation] = set()
        self.blamed_moves: set[tuple[str | None, str | None]] = set()
        self.merged_into: set[Operation] = set()
        self.only_right: list[str] = []
        self.half_known: list[str] = []
        self.places = {each: place for side in self.sides for place, each in enumerate(side)}

        self._trace_origins()
        self._report_unpaired()
        for one in self.sides[0]:
            if other := self.partner.get(one):
                self._compare(one, other)
            elif self.altered.intersection(one.sources):
                self.altered.add(one)
        pairs = {one.name: self.partner[one].name for one in self.sides[0][:-1] if one in self.partner}
        notes = []
        if both.example:
            notes.append(f"Neither input has numbers for its sizes, so they were compared at {both.example}.")
        if self.half_known:
            notes.append(f"A constant of {listed(self.half_known)} is known on one side only, and taken as a weight.")
        notes += self._unlike_storage(both.inputs)
        # One layer may be several operations, as attention is.
        once = {each[:3]: each for _, each in sorted(self.found, key=lambda entry: entry[0])}
        self.result = Diff(once.values(), list(self._unknown()), notes, pairs, self.only_right)

    def _unlike_storage(self, inputs: Iterable[tuple[str, str]]) -> Iterator[str]:
        """Exporters change both of these, so they are not taken for differences."""
        (left, right), (a, b) = self.given, self.names
        for one, other in inputs:
            if left[one].dtype != right[other].dtype and left[one].dtype and right[other].dtype:
                yield f"In {a}, {one} holds {left[one].dtype}. In {b}, {other} holds {right[other].dtype}."
        tied = [[name for name, step in side.steps.items() if step.layer.tied] for side in self.given]
        if len(tied[0]) != len(tied[1]):
            ours, theirs = (listed(names, most=3) or "none" for names in tied)
            yield f"Other layers share their weights with an earlier one: in {a} {ours}, and in {b} {theirs}."

    def _trace_origins(self) -> None:
        for number, side in enumerate(self.sides):
            for each in side:
                if each in self.partner:
                    self.origins[each] = frozenset([self.partner[each] if number else each])
                else:
                    reaching = {origin for source in each.sources for origin in self.origins[source]}
                    self.origins[each] = frozenset(sorted(reaching, key=self.places.__getitem__)[-_MOST_ORIGINS:])

    def _add(self, place: float, left: str | None, right: str | None, kind: str, message: str) -> None:
        self.found.append((place, Difference(left, right, kind, message)))

    def _say(self, one: Operation, left: str, right: str, found: Sequence[Contrast], effect: str = "") -> None:
        ours, theirs = (listed(words, most=9) for words in zip(*(each[1:3] for each in found), strict=True))
        message = f"In {self.names[0]}, {left} {ours}. In {self.names[1]}, {right} {theirs}."
        effect = effect or next((each.effect for each in found if each.effect), "")
        self._add(self.places[one], left, right, found[0].kind, f"{message} {effect}".strip())
        self.altered.add(one)

    def _runs(self, side: Sequence[Operation]) -> list[list[Operation]]:
        """The unpaired operations, grouped where they touch."""
        leader: dict[Operation, Operation] = {}

        def leader_of(each: Operation) -> Operation:
            while leader[each] is not each:
                leader[each] = leader[leader[each]]
                each = leader[each]
            return each

        for each in side:
            if each not in self.partner and each.has_shape:
                leader[each] = each
                for source in each.sources:
                    if source in leader:
                        leader[leader_of(source)] = each
        runs: dict[Operation, list[Operation]] = {}
        for each in leader:
            runs.setdefault(leader_of(each), []).append(each)
        return list(runs.values())

    def _report_unpaired(self) -> None:
        runs = [self._runs(side) for side in self.sides]
        swapped = self._report_swaps(runs)
        for number, side in enumerate(runs):
            for run in side:
                if run[0] in swapped:
                    continue
                self.altered.update(run)
                if any(_is_merged(each.reads) for each in run):
                    # It gives merged axes new names, which the other side then lacks.
                    self.disordered.update(run)
                if len(run) == 1 and run[0].follows_size and self._gets_other_sizes(run[0]):
                    continue
                if all(origin.has_shape and self.partner[origin].has_shape for origin in self.origins[run[0]]):
                    self._report_missing(number, run)

    def _gets_other_sizes(self, operation: Operation) -> bool:
        return any(origin.sizes != self.partner[origin].sizes for origin in self.origins[operation])

    def _report_swaps(self, runs: list[list[list[Operation]]]) -> set[Operation]:
        """Two neighbours in the other order are one difference, or none where the order does not matter."""
        lone = [{run[0] for run in side if len(run) == 1 and len(run[0].inputs) == 1} for side in runs]
        swapped: set[Operation] = set()
        for number in (0, 1):
            for late in sorted(lone[number], key=self.places.__getitem__):
                middle = late.sources[0]
                twin = self.partner.get(middle)
                early = twin.sources[0] if twin and len(twin.inputs) == 1 else None
                if twin and early and early in lone[1 - number] and not swapped & {early, late}:
                    if (early.kind, early.settings, early.cuts) != (late.kind, late.settings, late.cuts):
                        continue
                    if [sweep[2:6] for sweep in early.windows.values()] != [w[2:6] for w in late.windows.values()]:
                        continue
                    swapped |= {early, late}
                    if not (_commute(middle, late) or _commute(late, middle)):
                        sides = [(middle, late), (early, twin)][:: 1 - 2 * number]
                        words = [f"({first.title}) comes before {then.name} ({then.title})" for first, then in sides]
                        one = twin if number else middle
                        self._say(one, sides[0][0].name, sides[1][0].name, [Contrast("values", words[0], words[1])])
        return swapped

    def _report_missing(self, number: int, run: list[Operation]) -> None:
        first, origins = run[0], self.origins[run[0]]
        here, there = self.names[number], self.names[1 - number]
        source = first.sources[0] if first.inputs else None
        twin = self.partner.get(source) if source else None
        is_merged = bool(
            source and twin and len(run) == 1 and first.step.layer.type == "batch_norm" and twin.settings.get("bias")
        )
        if len(run) == 1:
            what = f"{first.name} ({first.title})"
        else:
            layers = list(dict.fromkeys(each.name for each in run))
            what = f"{plural(len(layers), 'layer')} ({listed(layers)})"
        message = f"Only {here} has {what}" + (f", after {first.inputs[0].layer}." if source else ".")
        if is_merged and source and twin:
            self.merged_into |= {source, twin}
            message += f" An exporter may have merged it into the weights of {twin.name} in {there}."
        place = max((self.places[origin] for origin in origins), default=0) + 0.5
        self.only_right += [each.name for each in run] * number
        left, right = (None, first.name) if number else (first.name, None)
        self.found.append((place, Difference(left, right, "missing", message, is_merged, twin.name if twin else None)))

    def _compare(self, one: Operation, other: Operation) -> None:
        if any(source in self.altered for source in (*one.sources, *other.sources)):
            self.altered.add(one)
        was_altered, count = one in self.altered, len(self.found)
        if not (one.has_shape and other.has_shape):
            self._report_error(one, other, was_altered)
            return
        flows = self._paired_flows(one, other)
        if one.kind == OUTPUTS:
            for ours, theirs in flows:
                if ours.source.has_shape and theirs.source.has_shape:
                    self._compare_output(one, ours, theirs)
            return
        same_input = len(flows) == len(one.inputs) == len(other.inputs) and all(a.sizes == b.sizes for a, b in flows)
        is_disordered = not self.disordered.isdisjoint((*one.sources, *other.sources))
        if is_disordered:
            same_input = False
        elif flows and one.kind == other.kind:
            same_input &= self._compare_axes(one, other, flows, same_input)
        if (is_disordered and one.kind != "weights") or (
            len(one.reads) != len(other.reads) and _is_merged(one.axes + other.axes) and one.windows != other.windows
        ):
            self.disordered.add(one)
        found = contrasts(one, other, same_input, {"bias"} if one in self.merged_into else set())
        if any((one.settings.get(key) is None) != (other.settings.get(key) is None) for key in ("constant", "scale")):
            self.half_known += [one.name] * (not found)
        is_reshaped = same_input and sorted(one.sizes.values()) != sorted(other.sizes.values())
        gives = [f"gives {self._shape(number, each.name)}" for number, each in enumerate((one, other))]
        if found:
            if is_reshaped and one.kind != "activation":
                found[0] = found[0]._replace(kind="shape")
            shapes = f"The first {gives[0]}, and the second {gives[1]}." * (is_reshaped and found[0].kind == "shape")
            self._say(one, one.name, other.name, found, shapes)
        elif (
            not was_altered and count == len(self.found) and one.sizes != other.sizes and _sets_sizes(one, is_reshaped)
        ):
            self._say(one, one.name, other.name, [Contrast("shape", gives[0], gives[1])])
        elif count == len(self.found):
            self._report_error(one, other, was_altered)

    def _shape(self, number: int, layer: str) -> str:
        return show_shape(self.given[number][layer].shape or (None,))

    def _report_error(self, one: Operation, other: Operation, was_altered: bool) -> None:
        errors = [side.errors.get(each.name) for side, each in zip(self.given, (one, other), strict=True)]
        if not was_altered and one.kind != OUTPUTS and (errors[0] is None) != (errors[1] is None):
            words = [f"does not fit: {error.message.rstrip('.')}" if error else "fits" for error in errors]
            self._say(one, one.name, other.name, [Contrast("shape", words[0], words[1])])

    def _paired_flows(self, one: Operation, other: Operation) -> list[tuple[Flow, Flow]]:
        """The inputs that come from the same place. Any other wiring is reported."""
        free = dict(enumerate(other.inputs))
        places: dict[int, int] = {}
        by_origin: dict[Operation, list[int]] = {}
        for j, flow in free.items():
            for origin in self.origins[flow.source]:
                by_origin.setdefault(origin, []).append(j)
        for exactly in (True, False):
            for i, flow in enumerate(one.inputs):
                origins = self.origins[flow.source]
                fits = {j for origin in origins for j in by_origin.get(origin, ()) if j in free}
                fits = {j for j in fits if not exactly or self.origins[free[j].source] == origins}
                if fits and i not in places:
                    places[i] = i if i in fits else min(fits)
                    del free[places[i]]
        ours, theirs = [flow for i, flow in enumerate(one.inputs) if i not in places], list(free.values())
        order = [places[i] for i in sorted(places)]
        # An input that only unpaired layers lead to is reported with them.
        ours, theirs = ([flow for flow in side if flow.source in self.partner] for side in (ours, theirs))
        verb = "gives out" if one.kind == OUTPUTS else "reads"
        names = ["the network"] * 2 if one.kind == OUTPUTS else [one.name, other.name]
        words = [f"{verb} {listed([flow.layer for flow in each.inputs])}" for each in (one, other)]
        if (ours and theirs) or ((ours or theirs) and len(one.inputs) != len(other.inputs)):
            same_sizes = [flow.sizes for flow in ours] == [flow.sizes for flow in theirs]
            kind = "cells" if same_sizes or one.sizes == other.sizes else "shape"
            effect = f"The counterpart of {ours[0].layer} is {self.partner[ours[0].source].name}." if ours else ""
            contrast = Contrast(kind if ours and theirs else "missing", words[0], words[1], effect)
        elif order != sorted(order) and one.kind == other.kind and not _is_symmetric(one):
            kind = "order" if one.kind in ("concat", OUTPUTS) else "values"
            contrast = Contrast(kind, words[0], words[1], "These are the same, in another order.")
        else:
            contrast = None
        if contrast:
            self._say(one, names[0], names[1], [contrast])
            place, difference = self.found[-1]
            self.found[-1] = place, difference._replace(left=one.name, right=other.name)
        return [(one.inputs[i], other.inputs[j]) for i, j in sorted(places.items())]

    def _compare_axes(self, one: Operation, other: Operation, flows: list[tuple[Flow, Flow]], exactly: bool) -> bool:
        """Whether the two get the same values in the same places, as far as that matters to them."""
        ours, theirs = next(((a, b) for a, b in flows if a.moved_by or b.moved_by), flows[0])
        shared = None if exactly else ours.sizes.keys() & theirs.sizes.keys()
        reads = [one.reads, other.reads]
        if len(reads[0]) != len(reads[1]):
            if one.kind in ("norm", *COMMUTING, "sub", "div", "combine") and exactly:
                reads = [(tuple(part for axis in each for part in axis),) for each in reads]
            else:
                reads = [tuple(axis for axis in each if ax.joined(axis)) for each in reads]
        if one.kind == "concat":
            shared = one.sizes.keys() & other.sizes.keys()
        pair = arranged_otherwise(reads[0], reads[1], shared)
        if pair is None:
            return True
        same_parts = sorted(part.name for part in pair[0]) == sorted(part.name for part in pair[1])
        if one.chooses_axes and not (same_parts and (ours.moved_by or theirs.moved_by)):
            kind = "shape" if one.kind == "concat" else "cells"
            words = [f"works along the {ax.in_words(axis)}" for axis in pair]
            self._say(one, one.name, other.name, [Contrast(kind, words[0], words[1])])
        else:
            self._report_order(one, other, ours, theirs, pair)
        return False

    def _compare_output(self, end: Operation, ours: Flow, theirs: Flow) -> None:
        if self.disordered & {ours.source, theirs.source}:
            return
        # The channels may stand anywhere, which is only a layout.
        axes = [
            sorted(filter(None, map(ax.joined, flow.axes)), key=lambda axis: ax.name_of(axis) == ax.CHANNELS)
            for flow in (ours, theirs)
        ]
        exactly = ours.sizes == theirs.sizes
        pair = arranged_otherwise(tuple(axes[0]), tuple(axes[1]), None if exactly else ours.sizes.keys() & theirs.sizes)
        if pair and (exactly or len(axes[0]) == len(axes[1])):
            self._report_order(end, self.partner[end], ours, theirs, pair)

    def _report_order(
        self, one: Operation, other: Operation, ours: Flow, theirs: Flow, pair: tuple[ax.Axis, ax.Axis]
    ) -> None:
        moves = ours.moved_by, theirs.moved_by
        if one.kind != "weights":
            self.disordered.add(one)
        self.altered.add(one)
        if moves in self.blamed_moves:
            return
        if any(moves):
            self.blamed_moves.add(moves)
        left, right = ours.moved_by or one.name, theirs.moved_by or other.name
        sizes = [sorted(size for size in map(ax.size_of, flow.axes) if size != 1) for flow in (ours, theirs)]
        if ours.sizes == theirs.sizes and sizes[0] != sizes[1]:
            left, right = ours.moved_by or ours.layer, theirs.moved_by or theirs.layer
            contrast = Contrast("shape", f"gives {self._shape(0, left)}", f"gives {self._shape(1, right)}")
        else:
            words = [
                f"{'lines up' if move else 'reads'} the values by {ax.in_words(axis)}"
                for move, axis in zip(moves, pair, strict=True)
            ]
            effect = "They are the same values in another order"
            effect += f", so the weights of {other.name} would meet the wrong ones." if one.kind == "weights" else "."
            contrast = Contrast("order", words[0], words[1], effect)
        self._say(one, left, right, [contrast])

    def _unknown(self) -> Iterator[str]:
        for name, side, operations in zip(self.names, self.given, self.sides, strict=True):
            if opaque := [each.name for each in operations if each.kind == "opaque" or _is_unnamed(each)]:
                yield f"In {name}, it is not known what {listed(opaque)} {'does' if len(opaque) == 1 else 'do'}."
            if lost := list(dict.fromkeys(each.name for each in operations if not each.has_shape)):
                yield f"In {name}, {listed(lost)} could not be compared, for lack of a shape."
            for layer, error in side.errors.items():
                yield sentence(f"In {name}, {layer} does not fit: {error.message}")
            for layer, step in side.steps.items():
                for code, message in step.layer.remarks:
                    if code in (*INCOMPLETE, "guessed_value", "guessed_model"):
                        yield sentence(f"In {name}, at {layer}: {message}")


def _is_merged(axes: ax.Axes) -> bool:
    return any(len(axis) > 1 or part.stride > 1 for axis in axes for part in axis)


def _is_symmetric(operation: Operation) -> bool:
    functions = ("mean", "squared_difference", "equal", "and", "or", "xor")
    return operation.kind in COMMUTING or operation.settings.get("function") in functions


def _is_unnamed(operation: Operation) -> bool:
    return getattr(operation.step.layer, "function", "") == "other"


def _sets_sizes(operation: Operation, is_reshaped: bool) -> bool:
    """Whether sizes that differ, with nothing before to explain it, differ because of this operation."""
    return operation.kind == "input" or (is_reshaped and bool(operation.reads or len(operation.inputs) > 1))


def _commute(pool: Operation, activation: Operation) -> bool:
    if activation.kind not in ("activation", "with_constant") or activation.reads:
        return False
    picks_cells = (pool.kind == "cut" and not pool.settings) or pool.settings.get("mode") == "nearest"
    is_max = pool.settings.get("keeps") == "the largest value" and pool.settings.get("padding holds") != "zeros"
    falls = any(activation.settings.get(name, 0) < 0 for name in ("slope", "alpha"))
    return picks_cells or (is_max and activation.settings.get("function") in RISING and not falls)
