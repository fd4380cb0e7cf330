"""Normalisations. All but batch norm compute statistics from the input, which widens what a unit reads."""

from math import prod

from guiapp.core.errors import ShapeError
from guiapp.core.formula import costs
from guiapp.core.layer import Context, Layer, Outcome, layer_type, setting
from guiapp.core.layers.constants import Constant, constant
from guiapp.core.layers.windowed import checked_channels
from guiapp.core.links.link import WHOLE, Link, Route, link_with
from guiapp.core.links.maps import Blocks, Window
from guiapp.core.settings import SIGNED, Choice, Count, Flag, ListOf
from guiapp.core.sizes import Dims, Size

_AFFINE = "Whether a scale and a shift are learned."
_STATISTICS = {"deviation": "Layer norm", "rms": "RMS norm", "length": "Unit norm", "range": "Dynamic quantisation"}


@costs()
def _costs(scales: Dims, shifts: Dims, scaled: bool, shifted: bool) -> tuple[Size, Size]:
    return prod(scales) * scaled + prod(shifts) * shifted, 0


@layer_type()
class _Affine(Layer):
    family = "elementwise"

    affine: bool = setting(Flag(), _AFFINE, default=True, tier="more")
    only: str | None = setting(
        Choice(("scale", "shift")),
        "If set, only this one of the two is learned.",
        default=None,
        tier="more",
        unset="both",
    )
    epsilon: Constant | None = constant("What keeps the divisor from being zero.", unset="the framework's")

    def learning(self, ctx: Context, sizes: Dims) -> Outcome:
        if not self.affine:
            return Outcome(ctx.tensor)
        counts = (sizes, sizes, self.only != "shift", self.only != "scale")
        return Outcome(ctx.tensors[0], _costs.function(*counts)[0], 0, sizes, None, (), (), (_costs, counts))


@layer_type()
class _PerChannel(_Affine):
    in_channels: int | None = setting(
        Count(), "If set, the incoming channels must be this many.", default=None, unset="any"
    )

    def infer(self, ctx: Context) -> Outcome:
        return self.learning(ctx, (checked_channels(ctx, self.in_channels),))


@layer_type("batch_norm", "Batch norm")
class BatchNorm(_PerChannel):
    """Scales and shifts each channel by stored statistics, as at inference."""


@layer_type("group_norm", "Group norm")
class GroupNorm(_PerChannel):
    """Normalises each group of channels over the whole map. With a group for each channel it is instance norm."""

    groups: int | None = setting(
        Count(), "How many groups the channels form.", default=None, starter=1, unset="one a channel"
    )

    def infer(self, ctx: Context) -> Outcome:
        outcome, channels = super().infer(ctx), ctx.channels
        if self.groups and isinstance(channels, int) and channels % self.groups:
            message = f"{self.groups} groups cannot share the {channels} channels of {ctx.names[0]} evenly."
            raise ShapeError("groups_indivisible", message, "groups")
        return outcome

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        rank, axis, channels = len(ctx.tensor.dims), ctx.channel_axis, ctx.channels
        routes = dict.fromkeys(range(1, rank), WHOLE)
        if self.groups is None:
            del routes[axis]
        elif isinstance(channels, int):
            block = channels // self.groups
            routes[axis] = Route(axis, (Blocks(channels, channels, block, block),))
        return (link_with(rank, routes),)

    def summary(self, spatial_rank: int) -> str:
        return "Instance norm" if self.groups is None else f"Group norm, {self.groups} groups"


@layer_type("layer_norm", "Layer norm")
class LayerNorm(_Affine):
    """Normalises over the given axes."""

    uses_layout = False

    axes: tuple[int, ...] = setting(
        ListOf(SIGNED), "The axes that the statistics cover. -1 is the last.", default=(-1,)
    )
    statistic: str = setting(
        Choice(tuple(_STATISTICS)),
        "What it divides by: the deviation from the mean, the root mean square, the length as a vector, or the "
        "range, which it then rounds to 256 levels.",
        default="deviation",
        since={"range": 2},
        tier="more",
    )

    def infer(self, ctx: Context) -> Outcome:
        return self.learning(ctx, tuple(ctx.tensor.dims[axis] for axis in ctx.axes(self.axes, "axes")))

    def summary(self, spatial_rank: int) -> str:
        return _STATISTICS[self.statistic]

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        return (link_with(len(ctx.tensor.dims), dict.fromkeys(ctx.axes(self.axes, "axes"), WHOLE)),)


@layer_type("lrn", "Local response norm")
class LocalResponseNorm(Layer):
    """Normalises each value by those in neighbouring channels."""

    family = "elementwise"

    size: int = setting(Count(), "How many channels the statistics cover.", default=5)
    alpha: Constant = constant("The factor on the mean of their squares.", 1e-4)
    beta: Constant = constant("The power of the divisor.", 0.75)
    bias: Constant = constant("What is added to the scaled mean.", 1)

    def infer(self, ctx: Context) -> Outcome:
        checked_channels(ctx, None)
        return Outcome(ctx.tensor)

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        axis, channels = ctx.channel_axis, ctx.channels
        route = Route(axis, (Window(channels, channels, self.size // 2, self.size),))
        return (link_with(len(ctx.tensor.dims), {axis: route if isinstance(channels, int) else WHOLE}),)
