"""Pools: with a window, to a wanted size, or over everything."""

from collections.abc import Sequence

from guiapp.core.formula import AS_GIVEN
from guiapp.core.layer import Context, Layer, Outcome, layer_type, setting
from guiapp.core.layers.constants import Constant, constant
from guiapp.core.layers.resizing import resized, wanted_sizes
from guiapp.core.layers.windowed import Windowed, window_route
from guiapp.core.links.link import WHOLE, Link, Route, link_with
from guiapp.core.links.maps import Bins
from guiapp.core.settings import SIGNED, Amounts, Choice, Count, Flag, Ints, ListOf, PerAxis, SizeRule
from guiapp.core.sizes import below
from guiapp.core.tensor import Tensor
from guiapp.core.window import SAME_MODES, AxisWindow, ResolvedWindow, resolve

_MODE = "Whether the mean or the largest value is kept."
_REDUCTIONS = (
    "mean", "sum", "max", "min", "prod", "l1", "l2", "logsumexp", "std", "var", "any", "all", "argmax", "argmin",
)  # fmt: skip


@layer_type()
class Pool(Windowed):
    family = "pooling"

    kernel: Ints = setting(PerAxis(), "How many cells the window takes in.", starter=2)
    stride: Ints | None = setting(PerAxis(), "How far the window moves between outputs.", default=None, unset="kernel")
    ceil_mode: bool = setting(
        Flag(), "Keep a last window that hangs over the edge, instead of dropping it.", default=False
    )
    textbook: bool = setting(
        Flag(),
        "In OpenVINO, round as the textbook and PyTorch do (its ceil_torch). Other runtimes ignore this.",
        default=False,
        tier="hidden",
    )

    def windows(self, ctx: Context) -> tuple[ResolvedWindow, ...]:
        if self.textbook:
            windows = tuple(map(resolve, self.axis_windows(ctx)))
            if not any(below(each.out, 1) for each in windows):
                return windows
        return super().windows(ctx)

    def axis_windows(self, ctx: Context) -> Sequence[AxisWindow]:
        windows = super().axis_windows(ctx)
        return [axis._replace(ceil_mode=True) for axis in windows] if self.ceil_mode else windows

    def infer(self, ctx: Context) -> Outcome:
        windows = self.windows(ctx)
        return Outcome(ctx.shaped(ctx.channels, tuple([resolved.out for resolved in windows])), windows=windows)

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        routes = dict(zip(ctx.spatial, map(window_route, ctx.spatial, outcome.windows or ()), strict=True))
        return (link_with(len(ctx.tensor.dims), routes),)

    def summary(self, spatial_rank: int) -> str:
        return super().summary(spatial_rank) + (", ceil" if self.ceil_mode else "")


@layer_type("max_pool", "Max pool")
class MaxPool(Pool):
    """Keeps the largest value of each window."""

    short_title = "Max pool"
    pools = "max"


@layer_type("avg_pool", "Average pool")
class AvgPool(Pool):
    """Keeps the mean of each window."""

    short_title = "Avg pool"
    pools = "avg"

    count_padding: str | None = setting(
        Choice(("yes", "no")),
        "Whether padding counts toward the mean. Unset, it does unless the padding is same.",
        default=None,
        tier="more",
        since=2,
    )
    divisor: int | None = setting(
        Count(), "What the sum is divided by.", default=None, tier="more", unset="the count", since=2
    )

    @property
    def counts_padding(self) -> bool:
        # PyTorch counts it. Keras, TFLite and ONNX, which have "same", leave it out.
        return self.padding not in SAME_MODES if self.count_padding is None else self.count_padding == "yes"


@layer_type("lp_pool", "Lp pool")
class LpPool(Pool):
    """Keeps a norm, such as the root of the summed squares, of each window."""

    short_title = "Lp pool"
    pools = "lp"

    power: Constant = constant("The power that values are raised to before they are summed.", 2)


@layer_type("adaptive_pool", "Adaptive pool")
class AdaptivePool(Layer):
    """Pools to a fixed size, whatever the input's."""

    family = "pooling"

    output_size: Amounts = setting(PerAxis(SizeRule()), "The size that comes out.", starter=4)
    mode: str = setting(Choice(("avg", "max")), _MODE, default="avg")

    def infer(self, ctx: Context) -> Outcome:
        return resized(ctx, [AS_GIVEN(size) for size in wanted_sizes(ctx, self.output_size)])

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        return (_binned(ctx, outcome.tensor),)

    def summary(self, spatial_rank: int) -> str:
        return f"Adaptive {self.mode} pool"


def _binned(ctx: Context, out: Tensor) -> Link:
    dims = ctx.tensor.dims
    return link_with(len(dims), {axis: Route(axis, (Bins(dims[axis], out.dims[axis]),)) for axis in ctx.spatial})


@layer_type("global_pool", "Global pool")
class GlobalPool(Layer):
    """Pools each whole feature map to one value."""

    family = "pooling"

    mode: str = setting(Choice(("avg", "max")), _MODE, default="avg")
    keep_axes: bool = setting(Flag(), "Keep the spatial axes, each of size 1.", default=True)

    def infer(self, ctx: Context) -> Outcome:
        return Outcome(_reduced(ctx.tensor._replace(spatial=ctx.spatial), ctx.spatial, self.keep_axes))

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        if self.keep_axes and all(isinstance(size, int) for size in ctx.sizes):
            return (_binned(ctx, outcome.tensor),)
        return (_reducing_link(ctx.tensor, ctx.spatial, self.keep_axes),)

    def summary(self, spatial_rank: int) -> str:
        return f"Global {self.mode} pool"


@layer_type("reduce", "Reduce")
class Reduce(Layer):
    """Takes the mean, sum or another summary along any axes."""

    family = "pooling"
    uses_layout = False

    axes: tuple[int, ...] = setting(ListOf(SIGNED), "The axes to reduce. -1 is the last.", starter=(1,))
    mode: str = setting(Choice(_REDUCTIONS), "What is kept of the values.", default="mean")
    keep_axes: bool = setting(Flag(), "Keep the reduced axes, each of size 1.", default=True)
    correction: int = setting(
        Count(0), "What a variance takes from the count that it divides by.", default=0, tier="more", since=2
    )

    def applies(self, name: str) -> bool:
        return name != "correction" or self.mode in ("var", "std")

    def infer(self, ctx: Context) -> Outcome:
        tensor = _reduced(ctx.tensor, ctx.axes(self.axes, "axes"), self.keep_axes)
        dtype = "int64" if self.mode.startswith("arg") else "bool" if self.mode in ("any", "all") else tensor.dtype
        return Outcome(tensor._replace(dtype=dtype))

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        return (_reducing_link(ctx.tensor, ctx.axes(self.axes, "axes"), self.keep_axes),)

    def summary(self, spatial_rank: int) -> str:
        return f"{self.mode.capitalize()} over {list(self.axes)}"


def _reduced(tensor: Tensor, axes: tuple[int, ...], keep: bool) -> Tensor:
    if keep:
        return tensor.resized(tuple(1 if axis in axes else size for axis, size in enumerate(tensor.dims)))
    left = [axis for axis in range(len(tensor.dims)) if axis not in axes]
    spatial = tuple(left.index(axis) for axis in tensor.spatial if axis in left)
    return Tensor(tuple(tensor.dims[axis] for axis in left), tensor.dtype, spatial)


def _reducing_link(tensor: Tensor, axes: tuple[int, ...], keep: bool) -> Link:
    left = [axis for axis in range(len(tensor.dims)) if keep or axis not in axes]
    return Link(tuple(WHOLE if axis in axes else Route(left.index(axis)) for axis in range(len(tensor.dims))))
