"""OpenVINO's CPU plugin."""

from guiapp.core import window
from guiapp.core.layer import Context, Layer, Outcome
from guiapp.core.layers.elementwise import PRelu
from guiapp.core.layers.windowed import Windowed
from guiapp.core.links.sampling import AxisResize, Kernels
from guiapp.core.runtimes import nearest, slopes
from guiapp.core.runtimes.base import Axes
from guiapp.core.runtimes.operators import CONVOLUTIONS, POOLS, SAME, Operator, each
from guiapp.core.runtimes.profile import Profile
from guiapp.core.runtimes.weights import Layouts
from guiapp.core.sizes import below, larger
from guiapp.core.window import SAME_MODES, AxisWindow, ResolvedWindow

_GROUPED_LAYOUTS = Layouts("g,O/g,I/g,K", "I,M,1,K", "g,I/g,O/g,K")


class OpenVino(Profile):
    id = "openvino"
    title = "OpenVINO"
    evidence = "2026.5.1 with the CPU plugin, run"
    layouts = Layouts("O,I,K", "I,M,1,K", "I,O,K")
    operators = each((*CONVOLUTIONS, *POOLS, "binary_conv", "conv_transpose"), Operator())
    oversized = "refuses that even when it rounds up"
    offers_textbook_rounding = True
    pad_modes = ("zeros", "reflect", "replicate")

    def overhangs(self, layer: Windowed, resolved: ResolvedWindow) -> bool:
        return resolved.window.ceil_mode and super().overhangs(layer, resolved)

    def resolve(self, layer: Windowed, axis: AxisWindow, rank: int) -> ResolvedWindow:
        return window.rounded_up(axis) if axis.ceil_mode else window.resolve(axis)

    def resolve_transposed(self, layer: Windowed, axis: AxisWindow, rank: int) -> ResolvedWindow:
        same = axis.padding in SAME_MODES
        if axis.output_size is None:
            return window.cropped(axis, (0, 0), axis.output_padding) if same else window.resolve_transposed(axis)
        if same:
            return window.fitted(axis, axis.surplus, odd_cell_before=axis.padding in SAME)
        crop = larger(axis.surplus, 0)
        return window.cropped(axis, (0, crop), axis.output_padding + crop - axis.surplus)

    def resizes(self, axes: list[AxisResize]) -> tuple[list[AxisResize], Kernels | None]:
        return [axis.unchanged if axis.keeps_size else axis for axis in axes], nearest.openvino

    def untested(self, layer: Windowed, ctx: Context, axes: Axes) -> str | None:
        for axis in axes:
            if axis.padding not in SAME_MODES and (pad := window.fixed_padding(axis)) != (0, 0):
                if axis.output_size is not None:
                    return "conv_transpose with both output_size and padding in numbers"
                if layer.pools == "avg" and not axis.ceil_mode and not below(larger(*pad), axis.span):
                    return "avg_pool with padding as wide as its window"
        return None

    def prelu(self, layer: PRelu, ctx: Context) -> Outcome:
        return slopes.along_channels(self, layer, ctx) if slopes.fits_channels(layer, ctx) else layer.infer(ctx)

    def doubt(self, layer: Layer, ctx: Context) -> str | None:
        if isinstance(layer, PRelu) and not slopes.fits_channels(layer, ctx) and slopes.enlarges(layer, ctx):
            return "slopes that enlarge the input"
        return super().doubt(layer, ctx)

    def weight_layout(self, kind: str, spatial_rank: int, grouped: bool, channels_last: bool) -> str:
        return (_GROUPED_LAYOUTS if grouped else self.layouts).of(kind)
