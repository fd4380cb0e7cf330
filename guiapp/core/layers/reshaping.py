"""Layers that rearrange values without changing them."""

from functools import reduce
from operator import mul

from guiapp.core.errors import ShapeError
from guiapp.core.formula import Formula
from guiapp.core.layer import Context, Layer, Outcome, layer_type, setting
from guiapp.core.links.link import IDENTITY, WHOLE, Link, Rearrangement, Route
from guiapp.core.notation import plural, show_count, show_shape
from guiapp.core.settings import SIGNED, Amount, Count, ListOf, SizeRule
from guiapp.core.sizes import UNKNOWN, Dims, below, differ, product
from guiapp.core.tensor import Tensor, spatial_axes

_LEFT_OVER = Formula(lambda values, other_sizes: values // other_sizes)


def _kept_axes(old: Dims, new: Dims) -> dict[int, int]:
    """The axes that a reshape leaves whole, and where they go. Sizes of 1 match last, as they could be anything."""
    kept: dict[int, int] = {}
    for i, size in sorted(enumerate(old), key=lambda entry: entry[1] == 1):
        places = [
            j
            for j, other in enumerate(new)
            if other == size
            and j not in kept.values()
            and (_same(old[:i], new[:j]) or _same(old[i + 1 :], new[j + 1 :]))
            # Two unknown sizes compare equal, though one may have taken in its neighbours.
            and (size is not UNKNOWN or i == j == 0 or (_alike(old[:i], new[:j]) and _alike(old[i:], new[j:])))
        ]
        if places:
            kept[i] = min(places, key=lambda j: abs(j - i))
    return kept


def _same(left: Dims, right: Dims) -> bool:
    return product(left) - product(right) == 0


def _alike(left: Dims, right: Dims) -> bool:
    """Equally many unknown sizes, and the same number of cells on the other axes."""
    known = (tuple(size for size in dims if size is not UNKNOWN) for dims in (left, right))
    return left.count(UNKNOWN) == right.count(UNKNOWN) and _same(*known)


@layer_type()
class _Reshaping(Layer):
    family = "shape"
    uses_layout = False

    def reshaped(self, ctx: Context, dims: Dims) -> Tensor:
        kept, before = _kept_axes(ctx.tensor.dims, dims), ctx.tensor.spatial
        if len(dims) >= 3 and before and all(axis in kept and ctx.tensor.dims[axis] != 1 for axis in before):
            return Tensor(dims, ctx.tensor.dtype, tuple(kept[axis] for axis in before))
        whole = [kept[axis] for axis in before if kept.get(axis) and ctx.tensor.dims[axis] != 1]
        if len(dims) == 3 and len(whole) == 1:
            # A sequence, whose features the other axes have become.
            return Tensor(dims, ctx.tensor.dtype, (whole[0],))
        last = len(ctx.tensor.dims) - 1
        stays_last = last > 1 and last not in before and kept.get(last) == len(dims) - 1 and dims[-1] != 1
        return Tensor(dims, ctx.tensor.dtype, spatial_axes(len(dims), ctx.channels_last or stays_last))

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        dims, out = ctx.tensor.dims, outcome.tensor.dims
        if dims == out:
            return (IDENTITY,)
        kept = _kept_axes(dims, out)
        routes = tuple(Route(kept[axis]) if axis in kept else WHOLE for axis in range(len(dims)))
        return (Link(routes, rearrangement=Rearrangement(out, tuple(range(len(out))))),)


@layer_type("flatten", "Flatten")
class Flatten(_Reshaping):
    """Lays everything after the batch axis out in one row."""

    def infer(self, ctx: Context) -> Outcome:
        if len(ctx.tensor.dims) < 2:
            raise ShapeError("rank", f"This needs a batch axis and at least one more, but {ctx.gives}.")
        batch, *rest = ctx.tensor.dims
        words = tuple(f"axis {axis}" for axis in range(1, len(rest) + 1))
        worked = Formula(lambda *sizes: reduce(mul, sizes), words)(*rest)
        return Outcome(Tensor((batch, worked.value), ctx.tensor.dtype, ()), working=(("features", worked),))


@layer_type("reshape", "Reshape")
class Reshape(_Reshaping):
    """Gives the same values another shape."""

    moves_axes = True

    shape: tuple[Amount, ...] = setting(
        ListOf(SizeRule(-1)), "Every axis, the batch first. One may be -1, which takes what is left.", starter=(1, -1)
    )

    def infer(self, ctx: Context) -> Outcome:
        wanted = [ctx.resolve(size, "shape") for size in self.shape]
        if wanted.count(-1) > 1:
            message = f"Only one size may be -1, but {show_shape(wanted)} has {wanted.count(-1)}."
            raise ShapeError("reshape_mismatch", message, "shape")
        if any(size != -1 and below(size, 1) for size in wanted):
            message = f"Sizes must be at least 1, which {show_shape(wanted)} is not."
            raise ShapeError("reshape_mismatch", message, "shape")
        have, given = list(ctx.tensor.dims), [size for size in wanted if size != -1]
        for size in [size for size in given if not isinstance(size, int)]:
            if size in have and (size is not UNKNOWN or self._copies_unknown(ctx)):
                have.remove(size)
                given.remove(size)
        values, taken = product(have), product(given)
        known = isinstance(values, int) and isinstance(taken, int)
        if differ(values, taken) if -1 not in wanted else known and values % taken != 0:
            verdict = f"is not a multiple of {show_count(taken)}" if -1 in wanted else f"holds {show_count(taken)}"
            lead = "which" if -1 in wanted else f"but {show_shape(wanted)}"
            tail = f", as {show_shape(wanted)} needs" if -1 in wanted else ""
            message = f"{ctx.gives}, or {plural(values, 'value')}, {lead} {verdict}{tail}."
            raise ShapeError("reshape_mismatch", message, "shape")
        worked = _LEFT_OVER(values, taken)
        dims = tuple(worked.value if size == -1 else size for size in wanted)
        return Outcome(self.reshaped(ctx, dims), working=(("the -1", worked),) if -1 in wanted else ())

    def _copies_unknown(self, ctx: Context) -> bool:
        """Whether the one unknown size of the input is the one that the shape takes from another layer."""
        return ctx.tensor.dims.count(UNKNOWN) == 1 and all(t.dims.count(UNKNOWN) <= 1 for t in ctx.others.values())

    def summary(self, spatial_rank: int) -> str:
        return f"Reshape to {show_shape(self.shape, '×')}" if not self.references else "Reshape"


@layer_type("squeeze", "Squeeze")
class Squeeze(_Reshaping):
    """Removes axes of size 1."""

    axes: tuple[int, ...] | None = setting(
        ListOf(SIGNED), "The axes to remove. -1 is the last.", default=None, unset="all of size 1"
    )

    def infer(self, ctx: Context) -> Outcome:
        dims = ctx.tensor.dims
        axes = [i for i, size in enumerate(dims) if size == 1] if self.axes is None else ctx.axes(self.axes, "axes")
        for axis in axes:
            if differ(dims[axis], 1):
                message = f"Only an axis of size 1 can go, but {ctx.gives}, with {dims[axis]} on axis {axis}."
                raise ShapeError("squeeze_mismatch", message, "axes", axis=axis)
        left = [axis for axis in range(len(dims)) if axis not in axes]
        tensor = self.reshaped(ctx, tuple(dims[axis] for axis in left))
        # A signal that loses its only channel keeps its steps.
        is_signal = len(left) == 2 and left[1] in ctx.tensor.spatial and dims[left[1]] != 1
        return Outcome(tensor._replace(spatial=(1,)) if is_signal else tensor)


@layer_type("unsqueeze", "Unsqueeze")
class Unsqueeze(_Reshaping):
    """Inserts axes of size 1."""

    axes: tuple[int, ...] = setting(
        ListOf(SIGNED), "Where the new axes stand in the output. -1 is the last.", starter=(-1,)
    )

    def infer(self, ctx: Context) -> Outcome:
        rank, old = len(ctx.tensor.dims) + len(self.axes), iter(ctx.tensor.dims)
        axes = ctx.axes(self.axes, "axes", rank)
        return Outcome(self.reshaped(ctx, tuple(1 if axis in axes else next(old) for axis in range(rank))))


@layer_type("permute", "Permute")
class Permute(Layer):
    """Puts the axes in another order."""

    family = "shape"
    uses_layout = False
    moves_axes = True

    order: tuple[int, ...] = setting(
        ListOf(Count(-12)), "For each output axis, the input axis that it is.", starter=(0, 2, 3, 1)
    )

    def resolved_order(self, ctx: Context) -> tuple[int, ...]:
        ctx.check_one_per_axis(self.order, "order", "entry", "entries")
        return ctx.axes(self.order, "order")

    def infer(self, ctx: Context) -> Outcome:
        order, (dims, dtype, spatial) = self.resolved_order(ctx), ctx.tensor
        return Outcome(Tensor(tuple(dims[axis] for axis in order), dtype, tuple(sorted(map(order.index, spatial)))))

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        order = self.resolved_order(ctx)
        return (Link(tuple(Route(order.index(axis)) for axis in range(len(order)))),)

    def summary(self, spatial_rank: int) -> str:
        return f"Permute {', '.join(map(str, self.order))}"
