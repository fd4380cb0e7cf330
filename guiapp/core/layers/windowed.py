"""What convolutions and pools share: a window on every spatial axis."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar

from guiapp.core.errors import ShapeError
from guiapp.core.layer import Context, Layer, layer_type, setting
from guiapp.core.links.link import Route
from guiapp.core.links.maps import Border, Window
from guiapp.core.notation import axis_names, show_per_axis, show_shape
from guiapp.core.settings import Count, Ints, Padding, PaddingValue, PerAxis
from guiapp.core.sizes import Dims, Size, below, differ
from guiapp.core.window import AxisWindow, Pair, ResolvedWindow, resolve, resolve_transposed

PAD_MODES = ("zeros", "reflect", "replicate", "circular", "symmetric")


@layer_type()
class Windowed(Layer):
    short_title: ClassVar[str]

    kernel: Ints = setting(PerAxis(), "How many taps the window has.", starter=3)
    stride: Ints | None = setting(PerAxis(), "How far the window moves between outputs.", default=1)
    dilation: Ints = setting(PerAxis(Count(0)), "The distance between taps. 1 leaves no gaps.", default=1)
    padding: PaddingValue = setting(
        Padding(),
        "Cells added around the input. valid adds none; same keeps the size at stride 1, with an odd cell "
        "after (same_upper) or before (same_lower); full lets every tap meet every cell; causal pads before only.",
        default=0,
    )

    def axis_windows(self, ctx: Context) -> Sequence[AxisWindow]:
        """What the settings ask for on each spatial axis."""
        settings = self.kernel, self.kernel if self.stride is None else self.stride, self.dilation, self.padding
        if windows := _axis_windows(ctx.tensors[0].dims, ctx.channels_last, *settings):
            return windows
        for value, name in zip(settings, ("kernel", "stride", "dilation", "padding"), strict=True):
            ctx.per_axis(value, name)
        raise AssertionError

    def by_textbook(self, axis: AxisWindow) -> ResolvedWindow:
        return resolve_transposed(axis) if self.transposed else resolve(axis)

    def windows(self, ctx: Context) -> tuple[ResolvedWindow, ...]:
        return self.checked(ctx, ctx.runtime.windows(self, ctx, self.axis_windows(ctx)))

    def checked(self, ctx: Context, windows: tuple[ResolvedWindow, ...]) -> tuple[ResolvedWindow, ...]:
        """The windows, unless one of them leaves no cells."""
        for index, resolved in enumerate(windows):
            if isinstance(resolved.out, int) and resolved.out < 1:
                raise window_too_large(ctx, windows, index)
        return windows

    def summary(self, spatial_rank: int) -> str:
        kernel = self.kernel if isinstance(self.kernel, tuple) else (self.kernel,) * max(spatial_rank, 1)
        parts = [f"{self.short_title} {show_shape(kernel, '×')}"]
        for label, value in (("stride", self.stride), ("dilation", self.dilation)):
            if value is not None and (text := show_per_axis(value if isinstance(value, tuple) else [value])) != "1":
                parts.append(f"{label} {text}")
        if isinstance(self.padding, str):
            parts.append(self.padding)
        elif (text := _show_padding(self.padding)) != "0":
            parts.append(f"pad {text}")
        return ", ".join(parts)


# A runtime asks for them several times, and each of the runtimes that are compared asks again.
@lru_cache(maxsize=256)
def _axis_windows(dims: Dims, channels_last: bool, *settings: Any) -> tuple[AxisWindow, ...]:
    """None at all if the settings do not have an entry for each spatial axis."""
    sizes = dims[1:-1] if channels_last else dims[2:]
    *taps, entries = [value if isinstance(value, tuple) else (value,) * len(sizes) for value in settings]
    if len(sizes) > 3 or {len(entries), *map(len, taps)} != {len(sizes)}:
        return ()
    padding = [entry if isinstance(entry, str | tuple) else (entry, entry) for entry in entries]
    return tuple(map(AxisWindow, sizes, *taps, padding))


def _show_padding(padding: int | tuple[int | tuple[int, int], ...]) -> str:
    entries = padding if isinstance(padding, tuple) else (padding,)
    pairs = [entry if isinstance(entry, tuple) else (entry, entry) for entry in entries]
    return show_per_axis([str(before) if before == after else f"{before}|{after}" for before, after in pairs])


def window_too_large(ctx: Context, windows: tuple[ResolvedWindow, ...], index: int) -> ShapeError:
    window, before, after, _ = windows[index]
    dilated = f" (kernel {window.kernel}, dilation {window.dilation})" if window.span != window.kernel else ""
    padded = f", or {window.size + before + after} with padding" if before != 0 or after != 0 else ""
    return ShapeError(
        "window_too_large",
        f"The window spans {window.span} cells{dilated}, but the {axis_names(len(windows))[index]} of "
        f"{ctx.names[0]} is only {window.size}{padded}.",
        "kernel",
        windows=windows,
        axis=ctx.spatial[index],
    )


def window_route(axis: int, resolved: ResolvedWindow, mode: str = "zeros") -> Route:
    window, before, after, _ = resolved
    taps = (window.kernel, window.stride, window.dilation)
    if mode == "zeros" or before == after == 0:
        plain = taps == (1, 1, 1) and before == after == 0
        return Route(axis, () if plain else (Window(window.size, resolved.out, before, *taps),))
    padded = window.size + before + after
    return Route(axis, (Window(padded, resolved.out, 0, *taps), Border(window.size, padded, before, mode)))


def check_border(ctx: Context, mode: str, axis: int, pad: Pair, name: str) -> None:
    """Padding that copies the input cannot be longer than what it copies."""
    size = ctx.tensor.dims[axis]
    widest = ctx.runtime.widest_border(mode, size)
    for amount in pad:
        if widest is not None and below(widest, amount):
            raise ShapeError(
                "border_too_wide",
                f"The {axis_label(ctx, axis)} of {ctx.names[0]} is {size}, so {mode} padding can add at most "
                f"{widest} at an end, not {amount}.",
                name,
                axis=axis,
            )


def axis_label(ctx: Context, axis: int) -> str:
    """An axis of the first input in words, such as "height"."""
    rank = len(ctx.tensor.dims)
    if 3 <= rank <= 5 and axis in ctx.spatial:
        return axis_names(rank - 2)[ctx.spatial.index(axis)]
    if axis == 0:
        return "batch"
    return "channel count" if rank <= 5 and axis == ctx.channel_axis else f"axis {axis}"


def checked_channels(ctx: Context, expected: int | None) -> Size:
    """The incoming channel count, held against the one that the layer was built for."""
    channels = ctx.channels
    if expected is None:
        return channels
    if differ(channels, expected):
        message = f"in_channels is {expected}, but {ctx.gives}, which has {channels} on its channel axis."
        raise ShapeError("channel_mismatch", message, "in_channels", axis=ctx.channel_axis)
    return expected
