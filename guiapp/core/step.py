"""One layer applied to what reaches it."""

from typing import Any, TypeAlias

from guiapp.core.errors import ShapeError
from guiapp.core.formula import Formula, Worked
from guiapp.core.layer import Context, Layer, Notice, Outcome
from guiapp.core.limits import MAX_RANK, MAX_SIZE
from guiapp.core.links.link import IDENTITY, Link, Route
from guiapp.core.links.passage import Ways, passage_for
from guiapp.core.notation import plural, show_shape
from guiapp.core.remarks import COMPARE, FILE_ROLES
from guiapp.core.settings import ANY_AXES, Pattern
from guiapp.core.sizes import UNKNOWN, Dims, Size, differ, product
from guiapp.core.stored import SHAPELESS, contradicts, stored_output
from guiapp.core.tensor import Tensor
from guiapp.core.window import ResolvedWindow

OTHER_BRANCH = "other_branch"
Alike: TypeAlias = "dict[tuple[object, ...], Step]"
"""The first step of each kind. Models repeat their blocks, so most steps can take their results from one before."""


class Step:
    """A layer fits (`outcome`), does not (`error`), or waits for one that does not (`waits_for`).

    An opaque layer whose shape nobody knows has an `outcome`, for its warning, but no `tensor`.
    """

    __slots__ = (
        "__weakref__",
        "_links",
        "_twin",
        "_ways",
        "ctx",
        "error",
        "inputs",
        "layer",
        "outcome",
        "sources",
        "tensor",
        "waits_for",
    )

    def __init__(
        self,
        layer: Layer,
        sources: tuple[str, ...],
        ctx: Context | None,
        waits_for: str | None = None,
        alike: "Alike | None" = None,
    ) -> None:
        self.layer = layer
        self.sources = sources
        """The layers that it really reads: only one of its inputs while it is switched off."""
        self.ctx = ctx
        self.waits_for = waits_for
        self.inputs: tuple[Tensor, ...] = ctx.tensors if ctx else ()
        self.outcome: Outcome | None = None
        self.error: ShapeError | None = None
        self._links: tuple[Link, ...] | None = None
        self._ways: Ways | None = None
        self._twin: Step | None = None
        self.tensor: Tensor | None = None
        if ctx is None:
            return
        key = None
        # Wide joins seldom repeat, and their keys would be long.
        if alike is not None and len(sources) < 4 and not ctx.others:
            key = (layer.likeness, ctx.tensors, ctx.runtime, ctx.channels_last)
            if twin := alike.get(key):
                self._twin, self.outcome, self.tensor = twin, twin.outcome, twin.tensor
                return
        try:
            outcome = self.outcome = _infer(layer, ctx)
        except ShapeError as error:
            # A traceback would keep the frames, and with them whole earlier analyses, alive.
            error.__context__ = None
            self.error = error.with_traceback(None)
            return
        if outcome.tensor is not SHAPELESS:
            self.tensor = outcome.tensor
        # Messages, and the working of a concat, have the names of the inputs in them.
        if key and alike is not None and not (outcome.notices or (outcome.working and layer.family == "merge")):
            alike[key] = self

    def __copy__(self) -> "Step":
        """The general way, through pickling's protocol, takes five times as long."""
        step = object.__new__(Step)
        for name in self.__slots__[1:]:
            setattr(step, name, getattr(self, name))
        return step

    @property
    def links(self) -> tuple[Link, ...]:
        if self._links is None:
            if self._twin and self._twin.outcome is self.outcome:
                self._links = self._twin.links
            elif self.ctx is None or self.outcome is None or not self.sources:
                self._links = ()
            elif self.layer.enabled:
                # One assignment, since another thread may ask at any moment.
                links = self.ctx.runtime.links(self.layer, self.ctx, self.outcome)
                is_bound = any(code == "computed_kernel" for code, _ in self.layer.remarks)
                self._links = tuple(map(_as_bound, links, self.inputs)) if is_bound else links
            else:
                self._links = (IDENTITY,)
        return self._links

    @links.setter
    def links(self, links: tuple[Link, ...]) -> None:
        self._links, self._ways = links, None

    @property
    def ways(self) -> Ways:
        """What fields are followed through."""
        if self._ways is None:
            out, each = self.tensor, zip(self.sources, self.links if self.tensor else (), self.inputs, strict=False)
            self._ways = tuple([(name, passage_for(link, tensor, out)) for name, link, tensor in each]) if out else ()
        return self._ways

    @property
    def windows(self) -> tuple[ResolvedWindow, ...]:
        """Also those of a layer whose window does not fit."""
        outcome, error = self.outcome, self.error
        return (outcome.windows if outcome else error.facts.get("windows") if error else None) or ()

    @property
    def costs(self) -> dict[str, Worked]:
        """How "params" and "macs" came out, where a formula gave them and they are not 0."""
        outcome, layer = self.outcome, self.layer
        if not (self.ctx and outcome and outcome.counted):
            return {}
        formula, arguments = outcome.counted
        count, extra = formula.function, _extra_params(layer, self.ctx, outcome)
        is_known, extra = (True, extra) if isinstance(extra, int) else (False, 0)

        def params(other: Any, *counts: Any) -> Any:
            own = 0 if layer.tied else count(*counts)[0]
            return own if not extra else own + other if extra > 0 else own - other

        words = ("further values" if extra > 0 else "values counted elsewhere", *formula.words)
        found = {"macs": Formula(lambda *counts: count(*counts)[1], formula.words, formula.optional)(*arguments)}
        if layer.extra_macs:
            del found["macs"]
        if is_known and outcome.params != 0:
            found = {"params": Formula(params, words, formula.optional)(abs(extra), *arguments)} | found
        return {name: worked for name, worked in found.items() if worked.value != 0}


def _as_bound(link: Link, tensor: Tensor) -> Link:
    return link._replace(routes=link.routes or tuple(map(Route, range(len(tensor.dims)))), bound=True)


def _infer(layer: Layer, ctx: Context) -> Outcome:
    if not layer.enabled:
        return Outcome(ctx.tensor)
    doubts = _check_guards(layer, ctx) if layer.guards else ()
    if doubts and doubts[0].code == OTHER_BRANCH:
        return Outcome(SHAPELESS, UNKNOWN, UNKNOWN, notices=doubts)
    if layer.requires is not None and ctx.tensors:
        _check_requirement(layer.name, layer.requires, ctx)
    outcome = ctx.runtime.infer(layer, ctx)
    dims = outcome.tensor.dims
    if len(dims) > MAX_RANK:
        raise ShapeError("too_large", f"The output would have {len(dims)} axes; the limit is {MAX_RANK}.")
    for size in dims:
        if isinstance(size, int) and not 0 <= size <= MAX_SIZE:
            if size > 0:
                raise ShapeError("too_large", f"One axis would hold {size:.3g} cells; the limit is {MAX_SIZE:.3g}.")
            raise ShapeError("size_too_small", f"The output would be {show_shape(dims)}, with a negative size.")
    if layer.stored and (stored := stored_output(layer.stored, ctx.tensors)) and contradicts(stored, dims):
        message = f"The model's file stores {show_shape(stored)} here, but the layer gives {show_shape(dims)}."
        outcome = outcome._replace(notices=(*outcome.notices, Notice("warning", "stored_shape", message)))
    if layer.expect is not None and outcome.tensor is not SHAPELESS:
        _check_expectation(layer.name, layer.expect, outcome.tensor, ctx)
    if doubts:
        outcome = outcome._replace(notices=(*outcome.notices, *doubts))
    if layer.tied or layer.extra_params:
        params = (0 if layer.tied else outcome.params) + _extra_params(layer, ctx, outcome)
        outcome = outcome._replace(params=max(params, 0) if isinstance(params, int) else params)
    if layer.extra_macs:
        outcome = outcome._replace(macs=outcome.macs + layer.extra_macs)
    return outcome


def weight_counts(layer: Layer, ctx: Context, outcome: Outcome) -> Dims:
    """A layer's output channels, input channels and weights, which are the same in every runtime."""
    weights = product(outcome.weights) if outcome.weights else 0
    if not (layer.convolves or layer.type == "linear") or not (ctx.tensor.dims and outcome.tensor.dims):
        return 0, 0, weights
    axis = ctx.channel_axis if layer.convolves else -1
    return outcome.tensor.dims[axis], ctx.tensor.dims[axis], weights


def _extra_params(layer: Layer, ctx: Context, outcome: Outcome) -> Size:
    """One for each channel, as a weight norm or a bias has, follows an edit. Any other count is then not known."""
    extra, then = layer.extra_params, layer.extra_for
    if not extra or len(then) != 3:
        return extra
    now = weight_counts(layer, ctx, outcome)
    # A size that is not a number may be just what it was.
    if not any(map(differ, now, then)):
        return extra
    # A tied kernel's own values are its bias.
    sides = (0,) if layer.tied else (0, 1)
    counts = {now[side] * (extra // then[side]) for side in sides if abs(extra) == then[side]}
    if not counts and abs(extra) == then[2]:
        counts = {now[2] * (extra // then[2])}
    return counts.pop() if len(counts) == 1 else 1 if extra == 1 and not counts else UNKNOWN


def _check_guards(layer: Layer, ctx: Context) -> tuple[Notice, ...]:
    """A warning if the model's code would not come to this layer at these sizes, or might not."""
    doubts: tuple[Notice, ...] = ()
    for size, relation, line, role in layer.guards:
        where = f" on line {line}" if line else ""
        try:
            value = ctx.resolve(size, "guards")
        except ShapeError:
            value = None
        fails = value is None or (isinstance(value, int) and not COMPARE[relation](value, 0))
        if fails and role in FILE_ROLES:
            return (Notice("warning", OTHER_BRANCH, FILE_ROLES[role]),)
        if fails and role == "check":
            doubts += (Notice("warning", "failed_check", f"The code's own check{where} fails at these sizes."),)
        elif fails and isinstance(size, int):
            message = f"What the code does{where} depends on values that are known only when it runs."
            return (Notice("warning", OTHER_BRANCH, f"{message} The layers from here on are one possibility."),)
        elif fails:
            message = f"What the code does{where} depends on a size, and here it would do something else."
            return (Notice("warning", OTHER_BRANCH, f"{message} Read the model again at this size."),)
        elif role == "branch" and not (isinstance(value, int) or doubts):
            message = f"What the code does{where} depends on a size, so the shapes from here on hold only where"
            doubts = (Notice("warning", "some_sizes", f"{message} {value} {relation} 0."),)
    return tuple(dict.fromkeys(doubts))


def _check_requirement(name: str, pattern: Pattern, ctx: Context) -> None:
    dims = ctx.tensor.dims
    if facts := _mismatch(pattern, dims, ctx, "requires"):
        raise ShapeError("unmet_requirement", _in_words(f"{name} needs", ctx.gives, dims, facts), "requires", **facts)


def _check_expectation(name: str, expected: Pattern | str, output: Tensor, ctx: Context) -> None:
    gives = f"it gives {show_shape(output.dims)}"
    if isinstance(expected, str):
        sizes = ctx.others[expected].spatial_dims
        if len(sizes) != len(output.spatial):
            facts: dict[str, Any] = {"spatial_rank": len(sizes)}
        elif not (facts := _unmet(dict(zip(output.spatial, sizes, strict=True)), output.dims)):
            return
        wanted = f"the spatial sizes of {expected} ({show_shape(sizes) if sizes else 'none'})"
        message = f"{name} is expected to have {wanted}, but {gives}."
        facts["like"] = expected
    elif facts := _mismatch(expected, output.dims, ctx, "expect"):
        message = _in_words(f"{name} is expected to have", gives, output.dims, facts)
    else:
        return
    raise ShapeError("unexpected_output", message, "expect", output=output, **facts)


def _mismatch(pattern: Pattern, dims: Dims, ctx: Context, setting: str) -> dict[str, Any]:
    """The facts of how a shape certainly departs from a pattern; none if it may match."""
    at_least = ANY_AXES in pattern
    entries = pattern[at_least:]
    extra = len(dims) - len(entries)
    if extra < 0 or (extra and not at_least):
        return {"rank": len(entries), "at_least": at_least}
    wanted = {axis: ctx.resolve(size, setting) for axis, size in enumerate(entries, extra) if size is not None}
    return _unmet(wanted, dims)


def _unmet(wanted: dict[int, Size], dims: Dims) -> dict[str, Any]:
    unmet = {axis: size for axis, size in wanted.items() if differ(size, dims[axis])}
    return {"axis": max(unmet), "wanted": unmet[max(unmet)], "unmet": unmet} if unmet else {}


def _in_words(needs: str, gives: str, dims: Dims, facts: dict[str, Any]) -> str:
    if "rank" in facts:
        axes = "at least " * facts["at_least"] + plural(facts["rank"], "axis", "axes")
        return f"{needs} {axes}, but {gives}, which has {len(dims)}."
    axis = facts["axis"]
    place = "the last axis" if axis == len(dims) - 1 else f"axis {axis}"
    return f"{needs} {facts['wanted']} on {place}, but {gives}, which has {dims[axis]} there."
