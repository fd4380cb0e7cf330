"""Layers that join branches."""

from collections.abc import Sequence
from itertools import accumulate
from typing import ClassVar

from guiapp.core.errors import ShapeError
from guiapp.core.formula import Formula
from guiapp.core.layer import Context, Layer, Notice, Outcome, layer_type, setting
from guiapp.core.layers.windowed import axis_label
from guiapp.core.links.link import Channels, Link, Route, broadcast_link, link_with
from guiapp.core.links.maps import Window
from guiapp.core.notation import show_shape
from guiapp.core.settings import SIGNED
from guiapp.core.sizes import UNKNOWN, Dims, Size, differ, leaves, substitute
from guiapp.core.tensor import Tensor


def _clash(ctx: Context, left: int, right: int, axis: int, rule: str) -> ShapeError:
    """`axis` counts from the back, so that it suits both inputs whatever their ranks."""
    one, other = ctx.tensors[left], ctx.tensors[right]
    longer = ctx._replace(tensors=(max(one, other, key=lambda tensor: len(tensor.dims)),))
    side = axis_label(longer, len(longer.tensor.dims) + axis)
    return ShapeError(
        "shape_mismatch",
        f"{ctx.names[left]} is {show_shape(one.dims)} but {ctx.names[right]} is {show_shape(other.dims)}. "
        f"They differ in {side}, {one.dims[axis]} against {other.dims[axis]}, {rule}.",
        "inputs",
        pair=(left, right),
        axis=axis,
    )


def _first_clash(sizes: dict[int, Size]) -> tuple[int, int] | None:
    """Two inputs whose sizes certainly differ."""
    first_with = {size: index for index, size in reversed(sizes.items())}
    distinct = sorted(first_with.values())
    return next(((a, b) for b in distinct for a in distinct if a < b and differ(sizes[a], sizes[b])), None)


def plainest(sizes: Sequence[Size]) -> Size:
    """Of sizes that must be equal, the one that says most."""
    return min(sizes, key=lambda size: (not isinstance(size, int), size is UNKNOWN, len(str(size))))


def assumptions(sizes: Sequence[Size]) -> list[Notice]:
    distinct = [size for size in dict.fromkeys(sizes) if size is not UNKNOWN]
    if len(distinct) < 2:
        return []
    message = f"This fits only where {' equals '.join(map(str, distinct))}."
    names = {frozenset(leaves(size)) for size in distinct}
    if len(names) == 1 and len(names.pop()) == 1:
        large = [number for size in distinct if isinstance(number := substitute(size, lambda _: 10**9), int)]
        if max(large) > 1.01 * min(large):
            return [Notice("warning", "sizes_diverge", f"{message} They grow apart, so few sizes fit, if any.")]
    return [Notice("note", "assumed_equal", message)]


def broadcast(ctx: Context) -> Outcome:
    """Align the trailing axes; sizes must be equal or 1."""
    first = ctx.tensor
    if all(tensor.dims == first.dims for tensor in ctx.tensors):
        return Outcome(first)
    widest = max(ctx.tensors, key=lambda tensor: len(tensor.dims))
    dims: list[Size] = []
    notices: list[Notice] = []
    for axis in range(-len(widest.dims), 0):
        sizes = {i: t.dims[axis] for i, t in enumerate(ctx.tensors) if len(t.dims) >= -axis and t.dims[axis] != 1}
        if pair := _first_clash(sizes):
            raise _clash(ctx, *pair, axis, "and neither is 1")
        size = plainest([*sizes.values()] or [1])
        # Either of two unrelated sizes might be the 1 that stretches.
        if not isinstance(size, int) and len({frozenset(leaves(other)) for other in sizes.values()}) > 1:
            size = UNKNOWN
        else:
            notices += assumptions([*sizes.values()])
        dims.append(size)
    return Outcome(Tensor(tuple(dims), first.dtype, widest.spatial), notices=tuple(notices))


def broadcast_against(ctx: Context, dims: Dims, label: str, code: str, name: str) -> Outcome:
    """The input broadcast against a stored array, whose shape is the setting `name`. Messages call it `label`."""
    first = ctx.tensor
    try:
        outcome = broadcast(ctx._replace(tensors=(first, Tensor(dims, first.dtype, ())), names=(ctx.names[0], label)))
    except ShapeError as error:
        raise ShapeError(code, error.message, name) from None
    lead = len(outcome.tensor.dims) - len(first.dims)
    return outcome._replace(tensor=outcome.tensor._replace(spatial=tuple(axis + lead for axis in first.spatial)))


@layer_type()
class Merge(Layer):
    family = "merge"
    min_inputs = 2
    max_inputs: ClassVar[int | None] = None

    def check_inputs(self, ctx: Context) -> None:
        if len(ctx.tensors) < self.min_inputs:
            message = f"This joins two or more layers, but reads only {ctx.names[0]}."
            raise ShapeError("too_few_inputs", message, "inputs")
        dtypes = [tensor.dtype for tensor in ctx.tensors]
        if dtypes.count(dtypes[0]) < len(dtypes):
            name, dtype = next(pair for pair in zip(ctx.names, dtypes, strict=True) if pair[1] != dtypes[0])
            raise ShapeError("mixed_types", f"{ctx.names[0]} holds {dtypes[0]} but {name} holds {dtype}.", "inputs")

    def summary(self, spatial_rank: int) -> str:
        return f"{self.title} {', '.join(self.inputs)}"


@layer_type()
class Arithmetic(Merge):
    uses_layout = False

    def infer(self, ctx: Context) -> Outcome:
        outcome = broadcast(ctx)
        self.check_inputs(ctx)
        return outcome

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        return tuple(broadcast_link(tensor.dims, outcome.tensor.dims) for tensor in ctx.tensors)


@layer_type("add", "Add")
class Add(Arithmetic):
    """Adds its inputs cell by cell, as a residual connection does."""


@layer_type("sub", "Subtract")
class Sub(Arithmetic):
    """Subtracts the other inputs from the first, cell by cell."""


@layer_type("mul", "Multiply")
class Mul(Arithmetic):
    """Multiplies its inputs cell by cell, as a gate does."""


@layer_type("div", "Divide")
class Div(Arithmetic):
    """Divides the first input by the others, cell by cell."""


@layer_type("maximum", "Maximum")
class Maximum(Arithmetic):
    """Keeps the largest of its inputs in each cell."""


@layer_type("minimum", "Minimum")
class Minimum(Arithmetic):
    """Keeps the smallest of its inputs in each cell."""


@layer_type("concat", "Concat")
class Concat(Merge):
    """Joins its inputs end to end along one axis, as a U-Net's skip does."""

    min_inputs = 1

    axis: int | None = setting(SIGNED, "The axis to join along. -1 is the last.", default=None, unset="channels")

    def joined_axis(self, ctx: Context) -> int:
        return ctx.channel_axis if self.axis is None else ctx.axis(self.axis, "axis")

    def infer(self, ctx: Context) -> Outcome:
        shapes, rank = [tensor.dims for tensor in ctx.tensors], len(ctx.tensor.dims)
        if len(set(map(len, shapes))) > 1:
            index = next(index for index, shape in enumerate(shapes) if len(shape) != rank)
            other = f"{ctx.names[index]} gives {show_shape(shapes[index])}"
            message = f"{ctx.gives} but {other}: they differ in their number of axes."
            raise ShapeError("rank", message, "inputs", pair=(0, index))
        joined = self.joined_axis(ctx)
        columns: list[Dims] = list(zip(*shapes, strict=True))
        total = Formula(lambda *parts: sum(parts[1:], parts[0]), ctx.names)(*columns[joined])
        dims, notices = [], []
        for axis, sizes in enumerate(columns):
            if axis == joined:
                dims.append(total.value)
            elif sizes.count(sizes[0]) == len(sizes):
                dims.append(sizes[0])
            elif pair := _first_clash(dict(enumerate(sizes))):
                raise _clash(ctx, *pair, axis - rank, f"and only the {axis_label(ctx, joined)} may differ")
            else:
                dims.append(plainest(sizes))
                notices += assumptions(sizes)
        self.check_inputs(ctx)
        working = ((axis_label(ctx, joined), total),)
        return Outcome(ctx.tensor.resized(tuple(dims)), working=working, notices=tuple(notices))

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        axis, out = self.joined_axis(ctx), outcome.tensor.dims
        sizes = [tensor.dims[axis] for tensor in ctx.tensors]
        effect = Channels.TILES if axis in ctx.tensor.spatial else Channels.PLACES
        return tuple(
            link_with(len(out), {axis: Route(axis, (Window(size, out[axis], end - size),))}, effect)
            for size, end in zip(sizes, accumulate(sizes), strict=True)
        )
