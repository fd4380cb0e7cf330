"""ONNX Runtime's CPU kernels at opset 22."""

from array import array

from guiapp.core import window
from guiapp.core.formula import trunc_div
from guiapp.core.layer import Context
from guiapp.core.layers.windowed import Windowed
from guiapp.core.links.sampling import AxisResize, Kernels
from guiapp.core.runtimes import nearest
from guiapp.core.runtimes.base import Axes
from guiapp.core.runtimes.operators import ABSENT, CONVOLUTIONS, POOLS, SAME, Operator, each
from guiapp.core.runtimes.profile import Profile
from guiapp.core.sizes import Size, below, larger, smaller
from guiapp.core.window import SAME_MODES, AxisWindow, ResolvedWindow


class OnnxRuntime(Profile):
    id = "onnxruntime"
    title = "ONNX Runtime"
    evidence = "1.32.0 at opset 22, run"
    operators = each((*CONVOLUTIONS, *POOLS, "conv_transpose"), Operator()) | {"binary_conv": ABSENT}

    def check(self, layer: Windowed, ctx: Context, axes: Axes) -> None:
        same, dilated = axes[0].padding in SAME_MODES, any(axis.dilation > 1 for axis in axes)
        if same and dilated and layer.type in CONVOLUTIONS:
            raise self.refusal("refuses same padding with dilation when the model runs", "padding")
        for axis in axes:
            if layer.transposed:
                self._check_extra(axis)
            elif layer.type in POOLS and not same:
                if any(below(axis.kernel - 1, amount) for amount in window.fixed_padding(axis)):
                    raise self.refusal("needs a pool's padding to be smaller than its kernel", "padding")
            elif layer.pools == "max" and not dilated and below(total := window.same_total(axis), 0):
                raise self.refusal(f"refuses a max pool whose same padding comes out as {total}", "padding")

    def _check_extra(self, axis: AxisWindow) -> None:
        if axis.output_padding >= axis.stride:
            raise self.refusal(f"needs output_padding below the stride, {axis.stride}", "output_padding")
        # The kernel checks that a forward convolution of the result gives the input, so output_padding adds no room.
        most = axis.full_size + axis.stride - 1
        if axis.output_size is not None and below(most, axis.output_size):
            raise self.refusal(f"reaches an output_size of at most {most} here, not {axis.output_size}", "output_size")

    def resolve(self, layer: Windowed, axis: AxisWindow, rank: int) -> ResolvedWindow:
        pool, lower = layer.type in POOLS, axis.padding == "same_lower"
        if axis.padding not in SAME_MODES:
            return window.truncated(axis) if pool else window.resolve(axis)
        if axis.span == axis.kernel >= axis.stride:
            return window.resolve(axis)
        total = window.same_total(axis._replace(dilation=1))
        # Convolutions round a negative total up by one.
        before = trunc_div((total if pool else larger(total, smaller(total + 1, 0))) + lower, 2)
        after = larger(total - before, 0)
        if not pool:
            return ResolvedWindow(axis, before, after, window.SAME(axis.size, axis.stride))
        return ResolvedWindow(
            axis, before, after, window.truncated(axis._replace(padding=(before, total - before))).worked
        )

    def resolve_transposed(self, layer: Windowed, axis: AxisWindow, rank: int) -> ResolvedWindow:
        odd_cell_before = axis.padding not in SAME
        if axis.output_size is not None:
            return window.fitted(axis, axis.surplus, odd_cell_before)
        if axis.padding in SAME_MODES:
            return window.fitted(axis, max(axis.span + axis.output_padding - axis.stride, 0), odd_cell_before)
        return window.resolve_transposed(axis)

    def scaled(self, size: int, scale: float) -> int:
        return int(_single(_single(size) * _single(scale)))

    def resizes(self, axes: list[AxisResize]) -> tuple[list[AxisResize], Kernels | None]:
        copies = all(axis.keeps_size for axis in axes)
        kept = [copies or (axis.keeps_size and axis.scale in (None, 1)) for axis in axes]
        return [axis.unchanged if keeps else axis for axis, keeps in zip(axes, kept, strict=True)], nearest.onnxruntime

    def widest_border(self, mode: str, size: Size) -> Size | None:
        return None if mode == "circular" else super().widest_border(mode, size)


def _single(number: float) -> float:
    """The nearest 32-bit float."""
    return array("f", [number])[0]
