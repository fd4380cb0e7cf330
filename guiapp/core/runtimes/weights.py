"""The order of the axes of a convolution's weights.

A layout is written as in the manual, such as "O,I/g,K": O output channels, I input channels, g groups,
M the multiplier and K the kernel's axes.
"""

from functools import cache, lru_cache
from typing import NamedTuple

from guiapp.core.sizes import Dims, Size


class Layouts(NamedTuple):
    conv: str = "O,I/g,K"
    depthwise_conv: str = "I*M,1,K"
    conv_transpose: str = "I,O/g,K"

    def of(self, kind: str) -> str:
        """The layout for a layer type. Binary weights are ordered like ordinary ones."""
        return str(getattr(self, kind, self.conv))


@cache
def weight_axes(layout: str, spatial_rank: int) -> tuple[str, ...]:
    """One letter or product for each axis, with K spelled out as L, or H and W, or D, H and W."""
    return tuple(layout.replace("K", ("L", "H,W", "D,H,W")[spatial_rank - 1]).split(","))


@lru_cache(maxsize=256)
def shape_in(layout: str, inputs: Size, outputs: Size, groups: Size, multiplier: int, kernel: Dims) -> Dims:
    sizes = {"O": outputs, "I": inputs, "g": groups, "M": multiplier, "I*M": outputs, "1": 1}
    dims: list[Size] = []
    for part in layout.split(","):
        if part == "K":
            dims += kernel
        elif part.endswith("/g"):
            dims.append(1 if part == "I/g" and inputs == groups else sizes[part[0]] // groups)
        else:
            dims.append(sizes[part])
    return tuple(dims)


def show_layout(layout: str, spatial_rank: int, kind: str) -> str:
    """Such as "[H, W, C, M]". A depthwise layer has only one channel count, so that is called C."""
    text = ", ".join(weight_axes(layout, spatial_rank)).replace("*", "×")
    return f"[{text.replace('I', 'C') if kind == 'depthwise_conv' else text}]"


def filter_order(layout: str) -> str:
    """The order in memory of the groups (g), a group's outputs (o) and inputs (i), and the kernel (K)."""
    parts = {"O": "go", "I": "gi", "O/g": "o", "I/g": "i", "g": "g", "M": "o", "I*M": "gio", "1": "", "K": "K"}
    order = "".join(parts[part] for part in layout.split(","))
    # Where both channel axes are whole, there is one group.
    return "".join(dict.fromkeys(order + "goi"))
