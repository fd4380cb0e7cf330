"""A lesson, and the check of a student's network against its task."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import prod
from operator import eq, ge, le
from typing import Any, NamedTuple

from guiapp.analysis import Analysis
from guiapp.core import edits
from guiapp.core.errors import FieldUnavailable, NoValues
from guiapp.core.field.region import grid_size
from guiapp.core.field.spans import mean_ends
from guiapp.core.inference import LayerResult
from guiapp.core.network import Network
from guiapp.core.notation import as_one, show_count, show_shape
from guiapp.core.settings import OWN_NUMBERS
from guiapp.core.values.given import output_of

Values = tuple[Any, ...]

RELATIONS: dict[str, Callable[[Any, Any], bool]] = {"": eq, "at least": ge, "at most": le}
ANY_WARNING = "warnings"


class Measure(NamedTuple):
    words: str
    """With `{}` where the layer's name goes."""
    read: Callable[[Analysis, LayerResult], Values | None]
    has_axes: bool = False


def _size(_: Analysis, result: LayerResult) -> Values | None:
    return result.step.tensor and result.step.tensor.spatial_dims


def _channels(_: Analysis, result: LayerResult) -> Values | None:
    tensor = result.step.tensor
    return tensor and tuple(size for axis, size in enumerate(tensor.dims) if axis and axis not in tensor.spatial)[:1]


def _holes(analysis: Analysis, result: LayerResult) -> Values | None:
    """The input cells that lie among those the central unit sees, and that it does not see."""
    if result.step.tensor is None:
        return None
    try:
        region = analysis.receptive_field(result.name, [size // 2 for size in grid_size(result.step.tensor)]).region()
    except FieldUnavailable:
        return None
    return (region.spanned - region.count,) if region and region.exact else None


def _unread(analysis: Analysis, result: LayerResult) -> Values | None:
    try:
        region = analysis.cells_read(result.name).region()
    except FieldUnavailable:
        return None
    return (prod(region.size) - region.count,) if region.exact else None


def _offset(_: Analysis, result: LayerResult) -> Values | None:
    """How far the centre of a field lies from that of the input cells which its unit stands for."""
    offsets = []
    for axis in result.reach.axes if result.reach else ():
        ends = mean_ends(axis.span) if axis and axis.span and axis.span.anchor is None else None
        offset = round(abs(sum(ends) - float(axis.span.jump) + 1) / 2, 6) if axis and axis.span and ends else None
        offsets.append(int(offset) if offset is not None and offset.is_integer() else offset)
    return tuple(offsets)


def _of_values(read: Callable[[Any], float]) -> Callable[[Analysis, LayerResult], Values | None]:
    """A measure of the sizes of the values that a layer makes of the network's own `data`."""

    def measure(analysis: Analysis, result: LayerResult) -> Values | None:
        try:
            found = float(read(abs(output_of(analysis.steps, result.name)[0]).round(9)))
        except NoValues:
            return None
        return (int(found) if found.is_integer() else found,)

    return measure


def _total(name: str) -> Callable[[Analysis, LayerResult], Values | None]:
    return lambda analysis, _: (getattr(analysis.totals, name),) if analysis.totals.complete else None


MEASURES = {
    "size": Measure("Size of {}", _size, has_axes=True),
    "shape": Measure("Shape of {}", lambda _, result: result.shape, has_axes=True),
    "channels": Measure("Channels of {}", _channels),
    "field": Measure("Field of {}", lambda _, result: result.field_size, has_axes=True),
    "jump": Measure("Jump of {}", lambda _, result: result.jump, has_axes=True),
    "holes": Measure("Holes in the field of {}", _holes),
    "unread": Measure("Input cells that {} never reads", _unread),
    "offset": Measure("Cells by which {} is off centre", _offset, has_axes=True),
    "look_ahead": Measure("Steps that {} reads ahead", lambda _, result: (result.look_ahead,)),
    "peak": Measure("Strongest value of {}", _of_values(lambda sizes: sizes.max())),
    "zeros": Measure("Cells of {} that are 0", _of_values(lambda sizes: (sizes == 0).sum())),
    "params": Measure("Parameters of {}", lambda _, result: (result.params,)),
    "macs": Measure("MACs of {}", lambda _, result: (result.macs,)),
    "total_params": Measure("Parameters in all", _total("params")),
    "total_macs": Measure("MACs in all", _total("macs")),
    "layers": Measure("Layers after the input", lambda analysis, _: (sum(bool(r.step.sources) for r in analysis),)),
}


class GoalResult(NamedTuple):
    met: bool
    text: str
    is_fault: bool = False
    """An error or a forbidden edit, and not one of the goals."""


def show_values(values: Values) -> str:
    if len(set(values)) > 1:
        return show_shape(values)
    return show_count(values[0]) if isinstance(values[0], int) else show_shape(values[:1])


@dataclass(frozen=True)
class Goal:
    measure: str
    layer: str | None
    """None is whichever layer is last."""
    relation: str
    wanted: Values
    """One value for every axis, or one for each."""

    def verdict(self, analysis: Analysis) -> GoalResult:
        measure, name = MEASURES[self.measure], self.layer or analysis.network.layers[-1].name
        wanted = show_shape(self.wanted) if len(self.wanted) > 1 else show_values(self.wanted)
        text = f"{measure.words.format(name)}: {f'{self.relation} {wanted}'.strip()}"
        if name not in analysis:
            return GoalResult(False, f"{text} (that layer is gone)")
        found = measure.read(analysis, analysis[name])
        if not found or None in found:
            return GoalResult(False, f"{text} (not known now)")
        if self.measure == "field" and analysis[name].field_is_bound and self.relation != "at most":
            return GoalResult(False, f"{text} (now at most {show_values(found)})")
        targets = self.wanted * len(found) if len(self.wanted) == 1 else self.wanted
        met = len(targets) == len(found) and all(map(self._holds, found, targets))
        now = show_shape(found) if len(self.wanted) > 1 else show_values(found)
        return GoalResult(met, text if met and not self.relation else f"{text} (now {now})")

    def _holds(self, found: Any, wanted: Any) -> bool:
        return (not self.relation or isinstance(found, int | float)) and RELATIONS[self.relation](found, wanted)


@dataclass(frozen=True)
class Without:
    """The network must be rid of a warning or a note."""

    code: str

    def verdict(self, analysis: Analysis) -> GoalResult:
        found = any(
            problem.severity == "warning" if self.code == ANY_WARNING else problem.code == self.code
            for problem in analysis.problems
        )
        words = "warnings" if self.code == ANY_WARNING else f"“{self.code.replace('_', ' ')}” warning"
        return GoalResult(not found and not analysis.errors, f"No {words}")


@dataclass(frozen=True)
class Lesson:
    title: str
    text: str
    task: str
    network: Network
    goals: tuple[Goal | Without, ...]
    editable: frozenset[tuple[str, str]] | None
    """The layers and settings that the student may change. None allows every edit."""
    solution: Mapping[str, Mapping[str, Any]]
    """Settings by layer that solve the task, if the lesson gives any."""
    hint: str = ""
    conclusion: str = ""
    select: str = ""
    view: str = ""
    switches: frozenset[str] = frozenset()
    """What is switched on in the sliding window, such as "numbers"."""

    def check(self, analysis: Analysis) -> list[GoalResult]:
        """A line for each goal, after one for an error or a forbidden edit. The task is solved if all are met."""
        faults = [f"{name} must fit" for name in analysis.errors][:1]
        if forbidden := next(self._forbidden_edits(analysis.network), None):
            faults.append(f"{forbidden}, which this task does not allow")
        return [*(GoalResult(False, text, True) for text in faults), *(goal.verdict(analysis) for goal in self.goals)]

    def is_solved(self, analysis: Analysis) -> bool:
        return all(verdict.met for verdict in self.check(analysis))

    def solved(self) -> Network:
        """The network with the solution's settings. Raises EditError if one is not allowed."""
        network = self.network
        for name, values in self.solution.items():
            network = edits.change(network, name, **values)
        return network

    def _forbidden_edits(self, network: Network) -> Iterator[str]:
        start = self.network
        if self.editable is None:
            return
        if [(layer.name, layer.type) for layer in network.layers] != [(old.name, old.type) for old in start.layers]:
            yield "A layer was added, removed, moved, renamed or replaced"
            return
        for key in ("runtime", "layout"):
            if getattr(network, key) != getattr(start, key):
                yield f"The {key} was changed"
        # Playing with the numbers is harmless, unless the task is about them.
        is_about_values = any(isinstance(goal, Goal) and goal.measure in ("peak", "zeros") for goal in self.goals)
        for layer, old in zip(network.layers, start.layers, strict=True):
            for key, spec in layer.settings.items() if layer is not old else ():
                if key in OWN_NUMBERS and not is_about_values:
                    continue
                if (layer.name, key) not in self.editable and _plain(getattr(layer, key)) != _plain(getattr(old, key)):
                    change = "was switched off or on" if key == "enabled" else f"has “{spec.label}” changed"
                    yield f"{layer.name} {change}"


def _plain(value: Any) -> Any:
    """The form gives 3 where a file may have said [3, 3], or [[3, 3], [3, 3]]."""
    return as_one(tuple(map(as_one, value))) if isinstance(value, tuple) else value
