"""Convolutions: ordinary, depthwise, binary and transposed."""

from collections.abc import Sequence
from math import prod
from typing import Any

from guiapp.core.errors import ShapeError
from guiapp.core.formula import costs, shared
from guiapp.core.layer import Context, Outcome, layer_type, setting
from guiapp.core.layers.windowed import PAD_MODES, Windowed, check_border, checked_channels, window_route
from guiapp.core.limits import MAX_OWN_NUMBERS
from guiapp.core.links.link import WHOLE, Channels, Link, Route, link_with
from guiapp.core.links.maps import Blocks, TransposedWindow
from guiapp.core.notation import axis_names, show_per_axis
from guiapp.core.settings import (
    KERNELS,
    Amounts,
    Choice,
    Count,
    Flag,
    Ints,
    ListOf,
    Number,
    Padding,
    PaddingValue,
    PerAxis,
    Planes,
    SizeRule,
)
from guiapp.core.sizes import Dims, Size, below
from guiapp.core.window import AxisWindow, Pair, ResolvedWindow

_OUT_CHANNELS = "How many feature maps the layer makes."
_BIAS = "Whether a learned value is added to each output channel."
_PADDING_MODE = "What the padding holds: zeros, or input cells mirrored, repeated or wrapped around."


@costs("groups", "batch")
def _costs(filters: Size, channels: Size, groups: Size, kernel: Dims, bias: bool, batch: Size, positions: Dims) -> Pair:
    weights = filters * shared(channels, groups) * prod(kernel)
    return weights + filters if bias else weights, batch * prod(positions) * weights


@layer_type()
class Convolution(Windowed):
    family = "convolution"
    convolves = True

    in_channels: int | None = setting(
        Count(), "If set, the incoming channels must be this many.", default=None, tier="more", unset="any"
    )

    weights: Any = setting(Planes(tuple(KERNELS)), "The kernels in figures.", default=None, tier="hidden", since=2)
    bias_values: tuple[float, ...] = setting(
        ListOf(Number(), MAX_OWN_NUMBERS), "The bias of each filter in figures.", default=(), tier="hidden", since=2
    )

    def grouping(self, channels: Size) -> tuple[Size, Size]:
        """The output channels and the number of groups."""
        raise NotImplementedError

    @property
    def has_bias(self) -> bool:
        return bool(getattr(self, "bias", False))

    @property
    def border(self) -> str:
        return str(getattr(self, "padding_mode", "zeros"))

    def infer(self, ctx: Context) -> Outcome:
        spatial = ctx.spatial
        channels = checked_channels(ctx, self.in_channels)
        outputs, groups = self.grouping(channels)
        if isinstance(groups, int) and groups > 1:
            for count, what, name in (
                (channels, f"the {channels} channels of {ctx.names[0]}", "groups"),
                (outputs, f"out_channels {outputs}", "out_channels"),
            ):
                if isinstance(count, int) and count % groups:
                    raise ShapeError("groups_indivisible", f"{groups} groups cannot share {what} evenly.", name)
        windows = self.windows(ctx)
        if self.border != "zeros":
            for axis, resolved in zip(spatial, windows, strict=True):
                check_border(ctx, self.border, axis, (resolved.before, resolved.after), "padding")
        kernel = tuple([resolved.window.kernel for resolved in windows])
        counts = (outputs, channels, groups, kernel, self.has_bias, ctx.tensor.dims[0], self.positions(windows))
        params, macs = _costs.function(*counts)
        return Outcome(
            ctx.shaped(outputs, tuple([resolved.out for resolved in windows])),
            params,
            macs,
            ctx.runtime.weight_shape(self, ctx, channels, outputs, groups, kernel),
            windows,
            (),
            (),
            (_costs, counts),
        )

    def positions(self, windows: tuple[ResolvedWindow, ...]) -> Dims:
        """At how many places on each axis the kernel is applied."""
        return tuple([resolved.out for resolved in windows])

    def route(self, axis: int, resolved: ResolvedWindow) -> Route:
        return window_route(axis, resolved, self.border)

    def links(self, ctx: Context, outcome: Outcome) -> tuple[Link, ...]:
        routes = dict(zip(ctx.spatial, map(self.route, ctx.spatial, outcome.windows or ()), strict=True))
        axis, channels = ctx.channel_axis, ctx.channels
        outputs, groups = self.grouping(channels)
        if groups == 1:
            routes[axis] = WHOLE
        elif not channels == outputs == groups:
            block_in, block_out = channels // groups, outputs // groups
            if isinstance(block_in, int) and isinstance(block_out, int) and isinstance(groups, int):
                routes[axis] = Route(axis, (Blocks(channels, outputs, block_in, block_out),))
            else:
                routes[axis] = WHOLE
        return (link_with(len(ctx.tensor.dims), routes, Channels.MIXES if groups == 1 else Channels.KEEPS),)


@layer_type("conv", "Convolution")
class Conv(Convolution):
    """Slides learned kernels over the input."""

    short_title = "Conv"

    out_channels: int = setting(Count(), _OUT_CHANNELS, starter=16)
    groups: int = setting(Count(), "Splits the channels into this many separate convolutions.", default=1, tier="more")
    bias: bool = setting(Flag(), _BIAS, default=True, tier="more")
    padding_mode: str = setting(Choice(PAD_MODES), _PADDING_MODE, default="zeros", tier="more")

    def grouping(self, channels: Size) -> tuple[Size, Size]:
        return self.out_channels, self.groups

    def summary(self, spatial_rank: int) -> str:
        return super().summary(spatial_rank) + (f", {self.groups} groups" if self.groups > 1 else "")


@layer_type("depthwise_conv", "Depthwise convolution")
class DepthwiseConv(Convolution):
    """Convolves each channel on its own."""

    short_title = "Depthwise"
    depthwise = True

    multiplier: int = setting(Count(), "Output channels for each input channel.", default=1)
    bias: bool = setting(Flag(), _BIAS, default=True, tier="more")
    padding_mode: str = setting(Choice(PAD_MODES), _PADDING_MODE, default="zeros", tier="more")

    def grouping(self, channels: Size) -> tuple[Size, Size]:
        return channels * self.multiplier, channels


@layer_type("binary_conv", "Binary convolution")
class BinaryConv(Convolution):
    """A convolution of one-bit values, by XNOR and counting. It has no bias."""

    short_title = "Binary"

    out_channels: int = setting(Count(), _OUT_CHANNELS, starter=16)
    pad_value: float = setting(Number(), "The value that the padding holds.", default=0, tier="more")

    def grouping(self, channels: Size) -> tuple[Size, Size]:
        return self.out_channels, 1


@layer_type("conv_transpose", "Transposed convolution")
class ConvTranspose(Conv):
    """Stamps the kernel once for each input cell, which enlarges the map."""

    short_title = "Transposed"
    family = "upsampling"
    transposed = True

    kernel: Ints = setting(PerAxis(), "How many taps the stamp has.", starter=2)
    stride: Ints = setting(PerAxis(), "How far apart neighbouring input cells stamp.", default=1, starter=2)
    padding: PaddingValue = setting(
        Padding(), "Cells cropped from the ends of the result. same gives the input size times the stride.", default=0
    )
    output_padding: Ints = setting(
        PerAxis(Count(0)),
        "Cells added at the end, to choose among the sizes that a strided layer maps to one.",
        default=0,
        label="Output pad",
    )
    output_size: Amounts | None = setting(
        PerAxis(SizeRule()),
        "The size that you want. The padding is then worked out from it.",
        default=None,
        unset="from padding",
    )

    def axis_windows(self, ctx: Context) -> Sequence[AxisWindow]:
        wanted: tuple[int | str | None, ...] = ctx.per_axis(self.output_size, "output_size")
        return [
            axis._replace(output_padding=extra, output_size=None if size is None else ctx.resolve(size, "output_size"))
            for axis, extra, size in zip(
                super().axis_windows(ctx), ctx.per_axis(self.output_padding, "output_padding"), wanted, strict=True
            )
        ]

    def windows(self, ctx: Context) -> tuple[ResolvedWindow, ...]:
        if self.padding_mode != "zeros":
            message = f"A transposed convolution crops instead of padding, so it has no {self.padding_mode} mode."
            raise ShapeError("padding_mode", message, "padding_mode")
        return super().windows(ctx)

    def checked(self, ctx: Context, windows: tuple[ResolvedWindow, ...]) -> tuple[ResolvedWindow, ...]:
        for axis, side, resolved in zip(ctx.spatial, axis_names(len(windows)), windows, strict=True):
            if below(resolved.out, 1):
                crop = resolved.before + resolved.after
                message = f"The stamps cover a {side} of {resolved.out + crop}, and the padding crops {crop} of that."
                raise ShapeError("cropped_away", message, "padding", windows=windows, axis=axis)
        return windows

    def summary(self, spatial_rank: int) -> str:
        text = super().summary(spatial_rank)
        for label, value in (("output pad", self.output_padding), ("to", self.output_size)):
            values = value if isinstance(value, tuple) else (value,)
            if any(values):
                text += f", {label} {'match' if label == 'to' and self.references else show_per_axis(values)}"
        return text

    def positions(self, windows: tuple[ResolvedWindow, ...]) -> Dims:
        return tuple([resolved.window.size for resolved in windows])

    def route(self, axis: int, resolved: ResolvedWindow) -> Route:
        taps = resolved.window.kernel, resolved.window.stride, resolved.window.dilation
        return Route(axis, (TransposedWindow(resolved.window.size, resolved.out, resolved.before, *taps),))
