"""Working out a convolution from the shape of its weights, such as "3×3×32×2 in ONE"."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from guiapp.core import edits
from guiapp.core.adding.starters import add_layer
from guiapp.core.errors import quoted, suggestion
from guiapp.core.inference import Inference
from guiapp.core.layer import LAYER_TYPES, Context
from guiapp.core.limits import MAX_SETTING
from guiapp.core.network import Network
from guiapp.core.notation import parse_item, plural, show_shape, split_list
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.runtimes.base import Runtime
from guiapp.core.runtimes.weights import show_layout
from guiapp.core.step import Step

_KINDS = ("conv", "depthwise_conv", "conv_transpose", "binary_conv")
_OTHER_NAMES = {"torch": "pytorch", "tensorflow": "keras", "tf": "keras", "onnx": "onnxruntime", "litert": "tflite"}
_LONGEST_TEXT = 200


class Reading(NamedTuple):
    """One layer whose weights have the shape."""

    kind: str
    settings: dict[str, Any]
    layout: str
    """The order of the axes, such as "[H, W, C, M]"."""

    @property
    def title(self) -> str:
        return LAYER_TYPES[self.kind].title

    @property
    def description(self) -> str:
        values = self.settings
        parts = [f"kernel {show_shape(values['kernel'], '×')}", plural(values["in_channels"], "channel")]
        if "multiplier" in values:
            parts.append(f"multiplier {values['multiplier']:,}")
        else:
            parts[1] += f" to {values['out_channels']:,}"
        if values.get("groups", 1) > 1:
            parts.append(plural(values["groups"], "group"))
        return ", ".join(parts)


def parse_weights(text: str) -> tuple[tuple[int, ...], Runtime | None]:
    """The sizes, and the runtime if the text ends with "in" and its name. Raises ValueError."""
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"A weight shape has at most {_LONGEST_TEXT} characters.")
    shape, *name = re.split(r"(?i)(?<![a-z])in(?:\s+|$)", text, maxsplit=1)
    sizes = []
    for item in split_list(shape):
        size = parse_item(item)
        if not isinstance(size, int) or not 1 <= size <= MAX_SETTING:
            raise ValueError(f"{quoted(item)} is not a size: each must be a whole number from 1 to {MAX_SETTING:,}.")
        sizes.append(size)
    if not 3 <= len(sizes) <= 6:
        raise ValueError(f"The weights of a convolution have 3 to 6 axes, not {len(sizes)}.")
    return tuple(sizes), _runtime_named(name[0]) if name and name[0].strip() else None


def _runtime_named(name: str) -> Runtime:
    ids = {key.replace("-", ""): key for key in RUNTIMES} | _OTHER_NAMES
    word = re.sub(r"[\W_]", "", name.lower())
    if word not in ids:
        titles = [runtime.title for runtime in RUNTIMES.values()]
        raise ValueError(f"There is no runtime {quoted(name.strip())}.{suggestion(name.strip(), titles)}")
    return RUNTIMES[ids[word]]


def readings(
    sizes: tuple[int, ...],
    runtime: Runtime,
    channels_last: bool = False,
    channels: int | None = None,
    spatial_rank: int | None = None,
) -> list[Reading]:
    """Every layer whose weights the runtime stores in this shape, the likeliest first.

    `channels` and `spatial_rank` describe what will reach the layer. The channels settle what the shape leaves open:
    the groups, and the multiplier where only its product with the channels is stored.
    """
    found = [
        reading
        for kind, rank in product(_KINDS, (1, 2, 3))
        if runtime.has_operator(kind, rank) and (kind != "binary_conv" or kind in getattr(runtime, "operators", ()))
        for reading in _readings_as(kind, rank, sizes, runtime, channels_last, channels)
    ]

    def oddness(reading: Reading) -> tuple[object, ...]:
        values = reading.settings
        kernel = values["kernel"]
        return (
            spatial_rank is not None and len(kernel) != spatial_rank,
            max(kernel) > 15,
            channels is not None and values["in_channels"] != channels,
            len(set(kernel)) > 1,
            max(kernel),
            values.get("groups", 1) > 1 or values.get("multiplier", 1) > 8,
            not (values.get("multiplier") == 1 and max(kernel) > 1 and values["in_channels"] > 1),
        )

    return sorted(found, key=oddness)


def _readings_as(
    kind: str, rank: int, sizes: tuple[int, ...], runtime: Runtime, channels_last: bool, channels: int | None
) -> Iterator[Reading]:
    plain, grouped = (runtime.weight_layout(kind, rank, flag, channels_last) for flag in (False, True))
    has_groups = "groups" in LAYER_TYPES[kind].settings and runtime.has_operator(kind, rank, "groups")
    for layout in [plain, grouped] if has_groups and grouped != plain else [plain]:
        parts = layout.split(",")
        if len(parts) - 1 + rank != len(sizes):
            continue
        start = parts.index("K")
        kernel = sizes[start : start + rank]
        given = dict(zip(parts, (*sizes[:start], 0, *sizes[start + rank :]), strict=True))
        if given.get("1", 1) == 1:
            values = _channel_settings(kind, given, channels, has_groups)
            if max(values.values()) <= MAX_SETTING:
                yield Reading(kind, {"kernel": kernel, **values}, show_layout(layout, rank, kind))


def _channel_settings(kind: str, given: dict[str, int], channels: int | None, has_groups: bool) -> dict[str, int]:
    def share(whole: int | None, part: int | None) -> int:
        return whole // part if whole and part and whole % part == 0 else 1

    if kind == "depthwise_conv":
        multiplier = given.get("M") or share(given["I*M"], channels)
        return {"in_channels": given.get("I") or given["I*M"] // multiplier, "multiplier": multiplier}
    groups = given.get("g", 1)
    if has_groups and "O" in given and "I/g" in given and given["O"] % share(channels, given["I/g"]) == 0:
        groups = share(channels, given["I/g"])
    inputs, outputs = (given.get(letter) or given[f"{letter}/g"] * groups for letter in "IO")
    return {"in_channels": inputs, "out_channels": outputs} | ({"groups": groups} if groups > 1 else {})


def readings_after(analysis: Inference, after: str, sizes: tuple[int, ...], runtime: Runtime) -> list[Reading]:
    """The readings, ranked for a new layer below `after`."""
    last, tensor = analysis.network.layout == "channels_last", analysis.steps[after].tensor
    if tensor is None or len(tensor.dims) < 3:
        return readings(sizes, runtime, last)
    channels = tensor.dims[-1 if last else 1]
    return readings(sizes, runtime, last, channels if isinstance(channels, int) else None, len(tensor.dims) - 2)


def tried(analysis: Inference, after: str, reading: Reading) -> Step:
    """What the layer would make of the output of `after`."""
    layer = LAYER_TYPES[reading.kind].build({"name": "new", "inputs": [after], **reading.settings})
    tensor, last = analysis.steps[after].tensor, analysis.network.layout == "channels_last"
    return Step(layer, (after,), Context((tensor,), (after,), {}, analysis.runtime, last) if tensor else None)


def add_reading(analysis: Inference, after: str, reading: Reading, within: str | None = None) -> tuple[Network, str]:
    """The network with the layer added below `after`, and that layer's name. `within` is as for `add_layer`."""
    network, name = add_layer(analysis, after, LAYER_TYPES[reading.kind], within)
    # Weights say nothing of the stride, so it is not the palette's guess either.
    return edits.change(network, name, stride=1, **reading.settings), name
