"""PyTorch's torch.nn layers."""

from guiapp.core import window
from guiapp.core.errors import ShapeError
from guiapp.core.layer import Context, Layer, Outcome
from guiapp.core.layers.normalising import GroupNorm
from guiapp.core.layers.windowed import Windowed
from guiapp.core.links.sampling import AxisResize, Kernels
from guiapp.core.runtimes import nearest, slopes
from guiapp.core.runtimes.base import Axes
from guiapp.core.runtimes.operators import ABSENT, CONVOLUTIONS, POOLS, SAME, Numbers, Operator, as_numbers, each
from guiapp.core.runtimes.profile import Profile
from guiapp.core.sizes import below
from guiapp.core.window import AxisWindow, ResolvedWindow

_EQUAL = Operator(numbers=Numbers.EQUAL)


class PyTorch(Profile):
    id = "pytorch"
    title = "PyTorch"
    evidence = "2.13.0, run"
    operators = (
        each(CONVOLUTIONS, _EQUAL._replace(keywords=SAME))
        | each(("conv_transpose", "max_pool"), _EQUAL)
        | {"avg_pool": _EQUAL._replace(lacks=("dilation",)), "binary_conv": ABSENT}
    )
    respells = True
    padding_modes = Profile.pad_modes
    prelu = slopes.one_or_per_channel

    def infer(self, layer: Layer, ctx: Context) -> Outcome:
        outcome = super().infer(layer, ctx)
        if type(layer) is GroupNorm and layer.groups is None and 2 < len(ctx.tensor.dims) < 6 and set(ctx.sizes) == {1}:
            need = "An instance norm needs more than one cell to take a mean and a spread from, in eval mode too"
            raise ShapeError("single_cell", f"{need}, but {ctx.gives}.")
        return outcome

    def check(self, layer: Windowed, ctx: Context, axes: Axes) -> None:
        for axis in axes:
            if layer.transposed:
                self._check_extra(layer, axis)
            elif layer.type in POOLS:
                if below(axis.kernel // 2, as_numbers(layer, axis)[0]):
                    raise self.refusal("pads a pool by at most half its kernel", "padding")
                if layer.pools == "avg" and len(axes) == 3 and below(axis.size, axis.kernel):
                    raise self.refusal("needs the unpadded input of a 3-D average pool to hold the kernel", "padding")
            elif axis.padding in SAME and below(1, axis.stride):
                raise self.refusal("takes same padding only at stride 1", "padding")

    def _check_extra(self, layer: Windowed, axis: AxisWindow) -> None:
        least = axis.full_size - sum(as_numbers(layer, axis))
        if axis.output_size is None:
            limit = max(axis.stride, axis.dilation)
            if below(limit - 1, window.resolve_transposed(axis).out - least):
                raise self.refusal(
                    f"needs output_padding below the larger of stride and dilation, here {limit}", "output_padding"
                )
        elif below(axis.output_size, least) or below(least + axis.stride - 1, axis.output_size):
            reach = f"{least} to {least + axis.stride - 1}" if axis.stride > 1 else least
            raise self.refusal(f"only reaches an output_size of {reach} here, not {axis.output_size}", "output_size")

    def resolve_transposed(self, layer: Windowed, axis: AxisWindow, rank: int) -> ResolvedWindow:
        if axis.output_size is None:
            return window.resolve_transposed(axis)
        before, after = as_numbers(layer, axis)
        return window.cropped(axis, (before, after), axis.output_size - axis.full_size + before + after)

    def scaled(self, size: int, scale: float) -> int:
        return int(size * scale)

    def resizes(self, axes: list[AxisResize]) -> tuple[list[AxisResize], Kernels | None]:
        axes = [axis.unchanged if axis.mode == "linear" and axis.keeps_size else axis for axis in axes]
        return axes, nearest.pytorch_image if len(axes) == 2 else nearest.pytorch
