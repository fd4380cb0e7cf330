"""The results that all views draw from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

from guiapp.core.displayed import Displayed
from guiapp.core.errors import FieldUnavailable, ShapeError, quoted, suggestion
from guiapp.core.field.joins import with_running_joins
from guiapp.core.field.local import without_whole_map
from guiapp.core.field.reach import Reach, look_ahead, measure, narrowest
from guiapp.core.field.trace import ReceptiveField, Trace, cells_read, units_affected
from guiapp.core.field.working import field_working, jump_working
from guiapp.core.formula import Explanation, Worked
from guiapp.core.layer import Layer
from guiapp.core.layers.source import Input
from guiapp.core.memo import Memo, memo_for
from guiapp.core.network import Network
from guiapp.core.notation import axis_names
from guiapp.core.remarks import INCOMPLETE
from guiapp.core.running import pass_over
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.runtimes.base import Runtime
from guiapp.core.settings import Choice
from guiapp.core.sizes import UNKNOWN, PlainSize, Shape, Size, plain, total
from guiapp.core.step import Step
from guiapp.core.structure.tree import Tree
from guiapp.core.window import SPAN

T = TypeVar("T")


def run(network: Network, runtime: Runtime, known: dict[str, Step]) -> dict[str, Step]:
    """Apply every layer's rule, unless the step in `known` still holds. New steps are put there."""
    return pass_over(network, runtime, known).steps


class LayerResult(Displayed):
    """One layer's results. Where the layer does not fit, or waits for one that does not, they are None."""

    __slots__ = ("analysis", "step")

    def __init__(self, analysis: Inference, step: Step) -> None:
        self.analysis = analysis
        self.step = step

    def __repr__(self) -> str:
        return f"<{self.type} {self.name!r}: {self.shape}>"

    @property
    def layer(self) -> Layer:
        return self.step.layer

    @property
    def name(self) -> str:
        return self.step.layer.name

    @property
    def type(self) -> str:
        return self.step.layer.type

    @property
    def waits_for(self) -> str | None:
        """The layer whose error keeps this one from being worked out."""
        return self.step.waits_for

    @property
    def shape(self) -> Shape | None:
        """As the model's own code sees it: without a batch axis that was only lent to a single sample."""
        tensor, sources = self.step.tensor, self.step.sources
        if tensor is None:
            return None
        before = self.analysis.steps[sources[0]].layer if sources else self.layer
        is_lent = before.implicit and before.type == "unsqueeze" and before.enabled and not self.layer.implicit
        return tuple([size if type(size) is int else plain(size) for size in tensor.dims[is_lent:]])

    @property
    def dtype(self) -> str | None:
        return self.step.tensor.dtype if self.step.tensor else None

    @property
    def padding(self) -> tuple[tuple[PlainSize, PlainSize], ...] | None:
        windows = self.step.outcome.windows if self.step.outcome else None
        return tuple((plain(resolved.before), plain(resolved.after)) for resolved in windows) if windows else None

    def in_effect(self, setting: str) -> tuple[int | None, ...]:
        """What a per-axis setting that is left unset comes to on each axis, where that is a number."""
        outcome = self.step.outcome
        if outcome is None:
            return ()
        if setting == "output_size":
            values = outcome.tensor.spatial_dims
        else:
            values = tuple(getattr(resolved.window, setting) for resolved in outcome.windows or ())
        return tuple(value if isinstance(value, int) else None for value in values)

    @property
    def weight_shape(self) -> Shape | None:
        weights = self.step.outcome.weights if self.step.outcome else None
        return None if weights is None else tuple(map(plain, weights))

    @property
    def params(self) -> PlainSize:
        return plain(self.step.outcome.params) if self.step.outcome else None

    @property
    def macs(self) -> PlainSize:
        return plain(self.step.outcome.macs) if self.step.outcome else None

    @property
    def memory(self) -> PlainSize:
        """Bytes of the output, for the whole batch. A layer that is off makes none."""
        return plain(self.step.tensor.memory * self.layer.enabled) if self.step.tensor else None

    @property
    def reach(self) -> Reach | None:
        return self.analysis.reaches.get(self.name)

    @property
    def field_size(self) -> tuple[int | None, ...] | None:
        return reach.sizes if (reach := self.reach) else None

    @property
    def field_is_bound(self) -> bool:
        """Whether `field_size` is only an upper bound."""
        return bool((reach := self.reach) and reach.bound)

    @property
    def narrowest_field(self) -> tuple[int | None, ...] | None:
        """Below `field_size` where the span depends on where a unit stands, as after a transposed layer."""
        reach, tensor = self.reach, self.step.tensor
        return narrowest(reach, tensor) if reach and tensor else None

    @property
    def local_reach(self) -> Reach | None:
        local, reach = self.analysis.local_reaches.get(self.name), self.reach
        return local if local and reach and local.origin == reach.origin else None

    @property
    def local_field_size(self) -> tuple[int | None, ...] | None:
        """`field_size` without the paths through whole-map pools and statistics. None if there is no other path."""
        return reach.sizes if (reach := self.local_reach) else None

    @property
    def look_ahead(self) -> int | None:
        """With one spatial axis: the most input steps that a unit reads beyond its own last one."""
        reach, tensor = self.reach, self.step.tensor
        source = reach and self.analysis.steps[reach.origin].tensor
        return look_ahead(reach, tensor, source) if reach and tensor and source else None

    @property
    def jump(self) -> tuple[int | float | None, ...] | None:
        return reach.jumps if (reach := self.reach) else None

    def in_ms(self, steps: float | None) -> float | None:
        """Steps of the input as a time, if that has one spatial axis and a sample rate."""
        reach = self.reach
        source = self.analysis.steps[reach.origin].layer if reach and len(reach.sizes) == 1 else None
        rate = source.sample_rate if isinstance(source, Input) else None
        return None if steps is None or not rate else 1000 * steps / rate

    @property
    def field_ms(self) -> float | None:
        return self.in_ms(sizes[0]) if (sizes := self.field_size) else None

    @property
    def jump_ms(self) -> float | None:
        return self.in_ms(jumps[0] or None) if (jumps := self.jump) else None

    @property
    def look_ahead_ms(self) -> float | None:
        return self.in_ms(self.look_ahead)

    @property
    def working(self) -> tuple[tuple[str, Worked], ...]:
        """How the sizes came out, each with the name of its axis. A window that does not fit shows its too."""
        outcome = self.step.outcome
        if windows := self.step.windows:
            return tuple(zip(axis_names(len(windows)), (resolved.worked for resolved in windows), strict=True))
        return outcome.working if outcome else ()

    @property
    def formula(self) -> tuple[str, ...]:
        return tuple(worked.filled for _, worked in self.working)

    @property
    def explanations(self) -> dict[str, Explanation]:
        """How "shape", "span", "field_size", "jump", "params" and "macs" come out, for those that have a formula."""
        step, reaches = self.step, self.analysis.reaches
        windows = [resolved.window for resolved in step.windows]
        spans = [SPAN(window.kernel, window.dilation) for window in windows]
        per_axis = {
            "span": spans if any(window.span != window.kernel for window in windows) else [],
            "field_size": field_working(step, reaches),
            "jump": jump_working(step, reaches),
        }
        found = {"shape": Explanation.of(working)} if (working := self.working) else {}
        for name, axes in per_axis.items():
            if axes:
                found[name] = Explanation.of(zip(axis_names(len(axes)), axes, strict=True))
        return found | {name: Explanation(each.rule, each.filled_as_count) for name, each in step.costs.items()}

    @property
    def summary(self) -> str:
        tensors = self.step.inputs
        return self.layer.summary(len(tensors[0].dims) - 2 if tensors else self.analysis.spatial_rank)


class Totals(NamedTuple):
    params: PlainSize
    macs: PlainSize
    memory: PlainSize
    complete: bool
    """False if something is left out: layers that do not fit or were not read, or what an opaque layer costs."""


def _counted(step: Step) -> tuple[Size, Size, Size, bool]:
    """What a step adds to the totals."""
    layer, outcome = step.layer, step.outcome
    if not (step.tensor and outcome):
        return 0, 0, 0, False
    complete = not (layer.remarks and any(code in (*INCOMPLETE, "uncounted_macs") for code, _ in layer.remarks))
    params, macs = costs = outcome.params, outcome.macs
    if layer.type == "opaque" and UNKNOWN in costs:
        params, macs = (0 if cost is UNKNOWN else cost for cost in costs)
        complete = False
    return (params, macs, step.tensor.memory, complete) if layer.enabled else (0, 0, 0, complete)


class Inference:
    def __init__(self, network: Network, runtime: Runtime, steps: dict[str, Step], memo: Memo | None = None) -> None:
        self.network = network
        self.runtime = runtime
        self.steps = steps
        self.memo = memo or Memo()

    @classmethod
    def of(
        cls, network: Network, runtime: str | None = None, input_shape: Sequence[PlainSize] | str | None = None
    ) -> Self:
        """Raises ValueError for an unknown runtime or an `input_shape` that is not a shape."""
        if input_shape is not None:
            network = network.with_input_shape(input_shape)
        try:
            rules = RUNTIMES[Choice(tuple(RUNTIMES)).parse(runtime or network.runtime)]
        except ValueError as error:
            raise ValueError(f"The runtime {error}") from None
        memo = memo_for(network)
        alike, memo.alike = memo.alike, {}
        latest = memo.latest = pass_over(network, rules, memo.steps, memo.latest, alike.copy())
        return cls(network, rules, latest.steps, memo)

    def __iter__(self) -> Iterator[LayerResult]:
        return (LayerResult(self, step) for step in self.steps.values())

    def __len__(self) -> int:
        return len(self.steps)

    def __contains__(self, name: object) -> bool:
        return name in self.steps or name in self._aliases

    def __getitem__(self, name: str) -> LayerResult:
        step = self.steps.get(name) or self._aliases.get(name)
        if step is None:
            raise KeyError(f"There is no layer {quoted(name)}.{suggestion(name, list(self.steps)[:2000])}")
        return LayerResult(self, step)

    def each(self, function: Callable[[Step], T]) -> list[T]:
        """A function of the step alone, for every step. After an edit it is called only for the steps that changed."""
        return self.memo.each(function, self._step_list)

    @cached_property
    def _step_list(self) -> list[Step]:
        return list(self.steps.values())

    @cached_property
    def _aliases(self) -> dict[str, Step]:
        return {alias: step for step in self.steps.values() for alias in step.layer.aliases}

    @cached_property
    def spatial_rank(self) -> int:
        """The number of spatial axes to assume for a layer that nothing reaches."""
        return next((len(s.tensor.spatial) for s in self.steps.values() if s.tensor and s.tensor.spatial), 2)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return self.network.outputs or self.network.default_outputs

    @cached_property
    def blocks(self) -> Tree:
        """The uses of blocks and the imported modules, by name and as a tree."""
        return Tree(copy(self))  # A copy avoids a reference cycle.

    @cached_property
    def errors(self) -> dict[str, ShapeError]:
        """The bare errors by layer: cheaper than `problems`."""
        return {name: step.error for name, step in self.steps.items() if step.error}

    @cached_property
    def field_steps(self) -> Mapping[str, Step]:
        """The steps as fields are followed through them."""
        return with_running_joins(self.steps)

    @cached_property
    def reaches(self) -> dict[str, Reach]:
        return measure(self.field_steps, self.memo.reaches)

    @cached_property
    def local_steps(self) -> Mapping[str, Step]:
        changed = {step.layer.name: step for step in filter(None, self.each(without_whole_map))}
        return {**self.field_steps, **changed} if changed else self.field_steps

    @cached_property
    def local_reaches(self) -> dict[str, Reach]:
        steps = self.local_steps
        return self.reaches if steps is self.field_steps else measure(steps, self.memo.local_reaches, self.memo.reaches)

    @cached_property
    def totals(self) -> Totals:
        params, macs, memory, complete = zip(*self.each(_counted), strict=True)
        return Totals(plain(total(params)), plain(total(macs)), plain(total(memory)), all(complete))

    def receptive_field(self, layer: str, at: Sequence[int] | None = None, local: bool = False) -> ReceptiveField:
        """The cells that the unit at `at` depends on; by default the central unit. Raises FieldUnavailable.

        `local` leaves out the paths through whole-map pools and statistics.
        """
        name = self[layer].name
        if local and self[name].local_reach is None:
            raise FieldUnavailable(f"{name} has no local field.")
        return ReceptiveField(self.local_steps if local else self.field_steps, name, at)

    def affected_units(self, layer: str, at: Sequence[int], source: str | None = None) -> Trace:
        """The units of `layer` that depend on one cell of `source`; by default of the layer's input."""
        reach = self[layer].reach
        origin = self[source].name if source else reach.origin if reach else self.network.first_input.name
        return units_affected(self.field_steps, origin, at, self[layer].name)

    def cells_read(self, layer: str) -> Trace:
        """The cells that any unit of `layer` depends on."""
        return cells_read(self.field_steps, self[layer].name)


infer = Inference.of
