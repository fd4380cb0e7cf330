"""Every runtime's answer for every layer, held against the textbook's.

All runtimes get the same input for a layer: what reaches it in the network's own runtime. A difference therefore
shows at the layer that causes it, and not again at each one below.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from guiapp.core.errors import ShapeError
from guiapp.core.inference import Inference
from guiapp.core.layer import Context, Layer, Outcome
from guiapp.core.layers.normalising import GroupNorm
from guiapp.core.layers.resizing import Upsample
from guiapp.core.layers.windowed import Windowed
from guiapp.core.links.maps import Resample
from guiapp.core.notation import axis_names, plural, show_shape
from guiapp.core.runtimes import PROFILES
from guiapp.core.runtimes.base import TEXTBOOK, Runtime
from guiapp.core.runtimes.profile import DIFFERS, STUDIED, Profile, first_sentence, unverified
from guiapp.core.runtimes.window_rules import NEEDS_PAD, REFUSES
from guiapp.core.sizes import UNKNOWN, Dims, named
from guiapp.core.step import Step
from guiapp.core.tensor import Tensor, spatial_axes

# Of resizes and instance norms, only some departures are known.
_JUDGED = (*STUDIED, Upsample, GroupNorm)
# An edit leaves most steps as they were, and so their rows.
_ROWS: "WeakKeyDictionary[Step, tuple[tuple[Profile, ...], LayerComparison]]" = WeakKeyDictionary()


class Verdict(Enum):
    """In the order of need to know: the silent departures come first."""

    SHAPE = "another shape"
    CELLS = "other cells"
    REFUSES = "refuses"
    HELPER = "needs a helper layer"
    AGREES = "agrees"
    UNVERIFIED = "unverified"


class Finding(NamedTuple):
    """One runtime's answer for one layer."""

    runtime: Profile
    verdict: Verdict
    reason: str
    differs: bool = False
    """Whether it departs from the textbook. Refusing what the textbook refuses too does not."""
    dims: Dims | None = None
    """The runtime's shape, if that is not the textbook's."""

    @property
    def changes_results(self) -> bool:
        return self.verdict in (Verdict.SHAPE, Verdict.CELLS)


class LayerComparison(NamedTuple):
    layer: Layer
    spatial_rank: int
    dims: Dims | None
    """The textbook's shape; None where it has an error."""
    findings: tuple[Finding, ...]
    differs: bool

    @property
    def description(self) -> str:
        textbook = "has an error" if self.dims is None else f"gives {show_shape(self.dims)}"
        return f"{self.layer.summary(self.spatial_rank)}. The textbook {textbook}."

    def dims_in(self, finding: Finding) -> Dims | None:
        """The shape that a runtime gives; None if it gives none."""
        return None if finding.verdict in (Verdict.HELPER, Verdict.REFUSES) else finding.dims or self.dims


class Standing(NamedTuple):
    """One runtime's answer for the whole network."""

    finding: Finding
    """Its first departure that changes results, or its first of any kind, or else what holds for all layers."""
    layer: str | None
    """Where that is."""
    departures: int

    @property
    def place(self) -> str:
        return f"At {self.layer}" + (f" (and {self.departures - 1:,} more)" if self.departures > 1 else "")

    @property
    def summary(self) -> str:
        return f"{self.place}: {self.finding.reason}" if self.layer else self.finding.reason


class Agreement(NamedTuple):
    """The runtimes that give one answer."""

    verdict: Verdict
    runtimes: tuple[Profile, ...]
    reason: str


def grouped(answers: Iterable[Finding | Standing]) -> list[Agreement]:
    """Equal answers put together, with the runtime's name taken out of their reason."""
    groups: dict[tuple[Verdict, str], list[Profile]] = {}
    for answer in answers:
        finding = answer.finding if isinstance(answer, Standing) else answer
        reason = finding.reason.removeprefix(f"{finding.runtime.title} ")
        if isinstance(answer, Standing) and answer.layer:
            reason = f"{answer.place}: {reason}"
        groups.setdefault((finding.verdict, reason[0].upper() + reason[1:]), []).append(finding.runtime)
    order = list(Verdict)
    found = [Agreement(verdict, tuple(runtimes), reason) for (verdict, reason), runtimes in groups.items()]
    return sorted(found, key=lambda group: order.index(group.verdict))


class Comparison:
    def __init__(self, layers: Iterable[LayerComparison], runtimes: Sequence[Profile] = PROFILES) -> None:
        self.layers = tuple(layers)
        self.runtimes = tuple(runtimes)
        self.differing = tuple(row for row in self.layers if row.differs)
        self.changing = tuple(row for row in self.differing if any(each.changes_results for each in row.findings))
        """Those at which a runtime runs without complaint and gives something else."""

    @property
    def headline(self) -> str:
        if not self.differing:
            return "No runtime is known to differ."
        rows = self.changing or self.differing
        first, more = rows[0].layer.name, len(rows) - 1
        rest = f", and at {plural(more, 'later layer')}" if more else ""
        if self.changing:
            return f"The runtimes first differ at {first}{rest}."
        return f"No result is known to change. Some runtimes need another form at {first}{rest}."

    @property
    def leading(self) -> LayerComparison | None:
        """The first layer at which results differ, or else the first that some runtime does not take."""
        return next(iter(self.changing or self.differing), None)

    def standings(self) -> list[Standing]:
        return [self._standing(index, runtime) for index, runtime in enumerate(self.runtimes)]

    def _standing(self, index: int, runtime: Profile) -> Standing:
        if departing := [row for row in self.differing if row.findings[index].differs]:
            first = next((row for row in departing if row.findings[index].changes_results), departing[0])
            return Standing(first.findings[index], first.layer.name, len(departing))
        verdicts = [row.findings[index].verdict for row in self.layers]
        if Verdict.REFUSES in verdicts:
            row = self.layers[verdicts.index(Verdict.REFUSES)]
            return Standing(row.findings[index], row.layer.name, 0)
        agreed, unchecked = verdicts.count(Verdict.AGREES), verdicts.count(Verdict.UNVERIFIED)
        # Layers that only work cell by cell leave an agreement standing. An unverified window does not.
        doubted = any(
            verdict is Verdict.UNVERIFIED and isinstance(row.layer, Windowed)
            for verdict, row in zip(verdicts, self.layers, strict=True)
        )
        verdict = Verdict.UNVERIFIED if doubted or not agreed else Verdict.AGREES
        rest = f"; {unchecked:,} more {'is' if unchecked == 1 else 'are'} unverified" if unchecked else ""
        reason = (
            f"{runtime.title} agrees on {plural(agreed, 'layer')}{rest}."
            if agreed
            else "There is no evidence on these layers."
        )
        return Standing(Finding(runtime, verdict, reason), None, 0)


def compare(analysis: Inference, runtimes: Sequence[Profile] = PROFILES) -> Comparison:
    return Comparison(compare_layers(analysis, runtimes), runtimes)


def compare_layers(analysis: Inference, runtimes: Sequence[Profile] = PROFILES) -> Iterator[LayerComparison]:
    """One layer at a time, so that a window can spread the work. Inputs and layers that are off are left out."""
    chosen = tuple(runtimes)
    for step in _reached(analysis):
        if step.ctx and step.sources and step.layer.enabled:
            known = _ROWS.get(step)
            if known is None or known[0] != chosen:
                known = _ROWS[step] = chosen, _compared(step, step.ctx, chosen)
            yield known[1]


def _reached(analysis: Inference) -> Iterator[Step]:
    """The steps, carried on past a layer that the network's runtime refuses but another one takes."""
    if not analysis.errors:
        yield from analysis.steps.values()
        return
    tensors: dict[str, Tensor] = {}
    for name, step in analysis.steps.items():
        layer = step.layer
        references = layer.references if layer.enabled else ()
        if step.ctx is None and all(source in tensors for source in (*step.sources, *references)):
            inputs = tuple(tensors[source] for source in step.sources)
            last = (layer.layout or analysis.network.layout) == "channels_last"
            others = {source: tensors[source] for source in references}
            step = Step(layer, step.sources, Context(inputs, step.sources, others, analysis.runtime, last))
        tensor = step.tensor
        if step.error and step.ctx and isinstance(layer, _JUDGED):
            tries = (Step(layer, step.sources, step.ctx._replace(runtime=other)) for other in (TEXTBOOK, *PROFILES))
            tensor = next((attempt.tensor for attempt in tries if attempt.tensor), None)
        if tensor:
            tensors[name] = tensor
        yield step


def _compared(step: Step, ctx: Context, runtimes: tuple[Profile, ...]) -> LayerComparison:
    layer, rank = step.layer, len(ctx.tensor.dims) - 2
    if not isinstance(layer, _JUDGED):
        return LayerComparison(layer, rank, step.tensor and step.tensor.dims, _unstudied(layer.type, runtimes), False)
    kind: type = type(layer)
    settings = _settings_of(kind)[1](layer)
    return LayerComparison(
        layer, rank, *_judged(kind, settings, ctx.tensors, tuple(ctx.others.items()), ctx.channels_last, runtimes)
    )


@cache
def _unstudied(kind: str, runtimes: tuple[Profile, ...]) -> tuple[Finding, ...]:
    return tuple(Finding(runtime, Verdict.UNVERIFIED, unverified(kind)) for runtime in runtimes)


@cache
def _settings_of(kind: type[Layer]) -> tuple[list[str], Callable[[Layer], Any]]:
    """The settings that decide a layer's answer, without its name and origin, and how to fetch them at once."""
    names = ["layout", "enabled", *(name for name in kind.settings if name not in Layer.__annotations__)]
    return names, attrgetter(*names)


# Deep networks repeat their blocks, so layers are judged without their names.
@lru_cache(maxsize=512)
def _judged(
    kind: type,
    settings: tuple[Any, ...],
    tensors: tuple[Tensor, ...],
    others: tuple[tuple[str, Tensor], ...],
    channels_last: bool,
    runtimes: tuple[Profile, ...],
) -> tuple[Dims | None, tuple[Finding, ...], bool]:
    layer = kind(name="layer", **dict(zip(_settings_of(kind)[0], settings, strict=True)))
    if isinstance(layer, Windowed):
        tensors = (_with_named_sizes(tensors[0], channels_last),)
    names = tuple(f"input {number + 1}" for number in range(len(tensors))) if len(tensors) > 1 else ("the input",)
    ctx = Context(tensors, names, dict(others), TEXTBOOK, channels_last)
    textbook = _answer(TEXTBOOK, layer, ctx)
    findings = tuple([_finding(runtime, layer, ctx, textbook) for runtime in runtimes])
    dims = None if isinstance(textbook, ShapeError) else textbook.tensor.dims
    return dims, findings, any(finding.differs for finding in findings)


def _with_named_sizes(tensor: Tensor, channels_last: bool) -> Tensor:
    """Two rules give the same unknown for an unknown size, but different expressions for a named one."""
    axes = spatial_axes(len(tensor.dims), channels_last)
    sides = dict(zip(axes, axis_names(len(axes)), strict=True))
    dims = (named(sides[axis]) if size is UNKNOWN and axis in sides else size for axis, size in enumerate(tensor.dims))
    return tensor.resized(tuple(dims))


def _answer(runtime: Runtime, layer: Layer, ctx: Context) -> Outcome | ShapeError:
    try:
        return runtime.infer(layer, Context(ctx.tensors, ctx.names, ctx.others, runtime, ctx.channels_last))
    except ShapeError as error:
        return error


def _finding(runtime: Profile, layer: Layer, ctx: Context, textbook: Outcome | ShapeError) -> Finding:
    answer = _answer(runtime, layer, ctx)
    if isinstance(answer, ShapeError):
        if isinstance(textbook, ShapeError) and answer.code not in (REFUSES, NEEDS_PAD):
            try:
                if doubt := runtime.doubt(layer, ctx):
                    return Finding(runtime, Verdict.UNVERIFIED, unverified(doubt))
            except ShapeError:
                pass  # The settings do not even suit the input, which no runtime takes.
        verdict = Verdict.HELPER if answer.facts.get("helper") else Verdict.REFUSES
        reason = first_sentence(answer.message)
        return Finding(runtime, verdict, reason[0].upper() + reason[1:], isinstance(textbook, Outcome))
    remarks = {notice.code: notice.message for notice in answer.notices if notice.code.startswith("runtime_")}
    if DIFFERS in remarks:
        if isinstance(textbook, Outcome) and textbook.tensor.dims == answer.tensor.dims:
            return Finding(runtime, Verdict.CELLS, remarks[DIFFERS], True)
        return Finding(runtime, Verdict.SHAPE, remarks[DIFFERS], True, answer.tensor.dims)
    if isinstance(layer, Upsample) and _copies_other_cells(runtime, layer, ctx, answer):
        reason = f"{runtime.title} gives the textbook's shape, but in single precision finds other nearest cells."
        return Finding(runtime, Verdict.CELLS, reason, True)
    if doubt := runtime.doubt(layer, ctx):
        return Finding(runtime, Verdict.UNVERIFIED, unverified(doubt))
    return Finding(runtime, Verdict.AGREES, next(iter(remarks.values()), None) or _agreement(runtime, answer, textbook))


def _copies_other_cells(runtime: Profile, layer: Upsample, ctx: Context, answer: Outcome) -> bool:
    (link,) = runtime.links(layer, ctx._replace(runtime=runtime), answer)
    return any(isinstance(each, Resample) and each.shifts for route in link.routes for each in route.maps)


def _agreement(runtime: Profile, answer: Outcome, textbook: Outcome | ShapeError) -> str:
    spelling = ""
    if answer.windows and isinstance(textbook, Outcome) and textbook.windows:
        padding = answer.windows[0].window.padding
        spelling = f", with the padding written as {padding}" if padding != textbook.windows[0].window.padding else ""
    return f"{runtime.title} gives the textbook's shape from the same cells{spelling}."
