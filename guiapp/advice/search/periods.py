"""Once an input is well larger than a window, a stride more of it gives one more output and changes nothing else."""

from typing import NamedTuple

from guiapp.core.layer import Context, Layer
from guiapp.core.layers.windowed import Windowed
from guiapp.core.sizes import Dims
from guiapp.core.tensor import Tensor
from guiapp.core.window import span_of

# Runtimes that round in float32 may go their own way on longer axes.
_LONGEST = 2**22


class AxisPeriod(NamedTuple):
    axis: int
    least: int
    """From this input size on, every `inputs` more cells give `outputs` more."""
    inputs: int
    outputs: int


class Periods(NamedTuple):
    rank: int
    axes: tuple[AxisPeriod, ...]

    def reduced(self, dims: Dims) -> tuple[Dims, list[int]]:
        """The smallest input that behaves like this one, and how much less it gives on each axis."""
        small, growth = list(dims), [0] * self.rank
        for axis, least, inputs, outputs in self.axes:
            if isinstance(size := dims[axis], int) and least < size < _LONGEST:
                periods = (size - least) // inputs
                small[axis], growth[axis] = size - periods * inputs, periods * outputs
        return tuple(small), growth

    def repeat(self, dims: Dims, growth: tuple[int, ...]) -> bool:
        """Whether an input that grows by so much, any number of times, goes on behaving as it does."""
        return sum(map(bool, growth)) == sum(
            isinstance(size := dims[axis], int) and size >= least and growth[axis] > 0 and not growth[axis] % inputs
            for axis, least, inputs, _ in self.axes
        )


def periods_of(layer: Layer, ctx: Context, out: Tensor) -> Periods | None:
    """None unless this is a convolution or a pool that asks for no particular size."""
    if not (isinstance(layer, Windowed) and (layer.convolves or layer.pools)):
        return None
    if len(ctx.tensors) > 1 or layer.references or layer.guards or (layer.requires, layer.expect) != (None, None):
        return None
    axes = []
    for axis, window in zip(ctx.spatial, layer.axis_windows(ctx), strict=True):
        if window.output_size is not None or max(window.stride, window.span) > 2**10:
            return None
        pads = sum(abs(pad) for pad in window.padding if isinstance(pad, int))
        least = 3 * span_of(window.kernel, max(window.dilation, 1)) + 2 * window.stride + pads
        axes.append(AxisPeriod(axis, least, *((1, window.stride) if layer.transposed else (window.stride, 1))))
    return Periods(len(ctx.tensor.dims), tuple(axes)) if len(out.dims) == len(ctx.tensor.dims) else None
