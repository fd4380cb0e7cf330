"""Finding an input shape that a network takes, when the text gives none."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from math import prod

from guiapp.analysis import Analysis, analyse
from guiapp.core.errors import ShapeError
from guiapp.core.network import Network
from guiapp.core.step import Step
from guiapp.core.tensor import into_layout
from guiapp.formats.builder.constants import listed

Sizes = tuple[int, ...]

_USUAL_SIDES = (224, 32, 28, 64, 128, 256, 96, 48, 299, 227, 150, 100, 84, 112, 512, 572, 16)
_FIRST_SIDE = {2: 100, 3: 128, 4: 224, 5: 64}
_LONGEST_SIDE = {2: 1, 3: 2**20, 4: 4096, 5: 1024}
_MENTIONED = re.compile(
    r"(?:im(?:g|age)?_?(?:size|height|rows|h)|input_size|Resize|Crop|target_size)[ =:(\[]{1,6}(\d{1,4})\b", re.I
)
_SHAPE = re.compile(
    r"(?:\binputs?|\bimages?|\bdata|\bbatch)\b[^\n(\[=]{0,40}?(?:torch.Size\()?[(\[ ]"
    r"((?:\d{1,5}|N|B|None|bs|batch\w{0,5})(?: ?[,x×] ?\d{1,5}){2,4})\b",
    re.I,
)
_IMAGE_SIZE = re.compile(
    r"(?:\b(?:img|image|target)(?:_?size)? ?=|(?:Resize|Crop)\((?:size=)?)"
    r" ?[(\[]?([1-9]\d{1,3})(?:, ?([1-9]\d{1,3}))?\b",
    re.I,
)
_DATA_SETS = {"mnist": 28, "cifar": 32}
# How many layers a search may infer. It bounds the time, and unlike a clock gives the same answer everywhere.
_EFFORT = 12_000


def mentioned_sides(text: str) -> list[int]:
    sides = [int(side) for side in _MENTIONED.findall(text)[:3] if int(side) > 1]
    return sides + [side for name, side in _DATA_SETS.items() if name in text.lower()]


def likely_sides(text: str) -> list[int]:
    return [*mentioned_sides(text), *_USUAL_SIDES]


def mentioned_shapes(text: str, channels_last: bool) -> Iterator[Sizes]:
    """The input shapes in comments, prose and error messages, with and without a batch axis."""
    for found in islice(_SHAPE.finditer(text), 4):
        sizes = tuple(int(size) if size.isdecimal() else 1 for size in re.findall(r"\w+", found[1].replace("x", " ")))
        if all(sizes):
            yield from [sizes, (1, *sizes)][:: -1 if len(sizes) == 3 and "Conv1" not in text else 1]
    images = [(int(height), int(width or height)) for height, width in _IMAGE_SIZE.findall(text)[:2][::-1]]
    images += [(side, side) for name, side in _DATA_SETS.items() if re.search(rf"datasets\.\w*{name}", text, re.I)]
    for sizes in images[:1]:
        yield from ((1, *sizes, channels) if channels_last else (1, channels, *sizes) for channels in (3, 1))


def first_try(rank: int, channels_last: bool, sides: Sequence[int], channels: int = 3) -> Sizes:
    spatial = (sides[0] if sides and rank == 4 else _FIRST_SIDE[rank],) * (rank - 2)
    return (1, _FIRST_SIDE[2]) if rank == 2 else (1, *spatial, channels) if channels_last else (1, channels, *spatial)


def _moves_channels_first(network: Network) -> bool:
    """Whether the code begins by permuting an input that has its channels last."""
    order = into_layout(len(network.first_input.shape), channels_last=False)
    first = next((layer for layer in network.layers if layer.inputs and layer.type != "with_constant"), None)
    return network.layout != "channels_last" and first is not None and first.values.get("order") == order


class Search:
    """Changes the shape for as long as that lets more layers fit."""

    def __init__(self, network: Network, sides: Sequence[int]) -> None:
        self.network = network
        self.twins = [
            layer.name
            for layer in network.layers
            if layer.values.get("shape") == network.first_input.shape and not layer.inputs
        ]
        self.sides = [*sides, *_USUAL_SIDES]
        self.permutes = _moves_channels_first(network)
        self.channel_axis = -1 if network.layout == "channels_last" or self.permutes else 1
        self.effort = 0

    def steps(self, shape: Sizes) -> list[Step]:
        self.effort += len(self.network.layers)
        network = self.network
        for name in self.twins:
            network = network.with_input_shape(shape, name)
        return list(analyse(network).steps.values())

    def trouble(self, shape: Sizes) -> tuple[int, Step | None]:
        """The first layer that does not fit or that spills cells into the batch axis, and how far in it is."""
        steps = self.steps(shape)
        end = steps[-1].tensor
        spills = end is None or not end.dims or end.dims[0] != shape[0]
        for position, step in enumerate(steps):
            if step.error:
                return position, step
            if (
                spills
                and step.tensor
                and (step.layer.values.get("shape") or ())[:1] == (-1,)
                and step.tensor.dims[0] != shape[0]
            ):
                return position, step
        return len(steps), None

    def best(self, shape: Sizes) -> Sizes:
        if self.permutes and shape[1] < shape[-1]:
            shape = (shape[0], *shape[2:], shape[1])
        shape = self._as_generator(shape)
        reached, step = self.trouble(shape)
        while step is not None:
            if self.lacks_flatten(step):
                return self._as_flattened(shape, reached, step.layer.values["in_features"])
            if batched := self._with_batch(shape, reached, step):
                shape, (reached, step) = batched, self.trouble(batched)
                continue
            best = (reached, step, shape)
            for trial in self._trials(shape, reached, step):
                position, next_step = self.trouble(trial)
                if next_step is None or (position > best[0] and step.error and step.error.code == "channel_mismatch"):
                    best = (position, next_step, trial)  # type: ignore[assignment]
                    break
                if position > best[0]:
                    best = (position, next_step, trial)
                if self.effort > _EFFORT + 8 * len(self.network.layers):
                    return best[2]
            if best[0] == reached:
                break
            reached, step, shape = best
        return shape

    def _with_batch(self, shape: Sizes, position: int, step: Step) -> Sizes | None:
        """A recurrent layer whose initial state has a fixed batch tells the input's."""
        if not (step.layer.type == "recurrent" and step.error and step.error.code == "unmet_requirement"):
            return None
        wanted = step.error.facts.get("wanted", "")
        for axis in range(min(len(shape), 2)) if isinstance(wanted, int) and self.effort < _EFFORT else ():
            reached, now = self.trouble(trial := (*shape[:axis], wanted, *shape[axis + 1 :]))
            if reached > position or (reached == position and now and now.error and now.error.code != step.error.code):
                return trial
        return None

    def lacks_flatten(self, step: Step) -> bool:
        """A linear layer straight after convolutions. A width that made it fit would hide the fault."""
        if not (step.error and step.error.code == "feature_mismatch" and step.inputs[0].spatial[:2] == (2, 3)):
            return False
        above = self.network.layers[: self.network.positions[step.layer.name]]
        kinds = {layer.type for layer in above}
        return "conv" in kinds and not kinds & {"permute", "reshape", "flatten", "opaque"}

    def _as_flattened(self, shape: Sizes, position: int, count: int) -> Sizes:
        for trial in (*(self._square(shape, side) for side in self.sides), self._holding(shape, position, count)):
            if self._count(trial, position) == count:
                return trial
        return shape

    def _count(self, shape: Sizes, position: int) -> int:
        """How many values reach a layer."""
        inputs = self.steps(shape)[position].inputs
        return prod(size for size in inputs[0].dims if isinstance(size, int)) if inputs else 0

    def _as_generator(self, shape: Sizes) -> Sizes:
        """A network that begins by stamping without stride or crop takes one cell of noise."""
        first = next((layer.values for layer in self.network.layers if layer.type.startswith(("conv", "linear"))), {})
        stamps = "output_padding" in first and first["stride"] == 1 and first["padding"] in (0, "valid")
        return self._square(shape, 1) if stamps else shape

    def _square(self, shape: Sizes, side: int) -> Sizes:
        kept = (0, self.channel_axis % len(shape))
        # An axis that no longer has the size of the last spatial one has been fitted to a layer.
        old = shape[-1 if self.channel_axis == 1 else -2]
        return tuple(side if size == old and axis not in kept else size for axis, size in enumerate(shape))

    def _trials(self, shape: Sizes, position: int, step: Step) -> Iterator[Sizes]:
        values = step.layer.values
        wanted = [
            values.get("in_channels"),
            *listed([values.get("in_features")])[:1],
            *(values.get("shape") or values["requires"] or ()),
            *values.get("constant_shape", ()),
        ]
        numbers = [number for number in wanted if isinstance(number, int) and number > 0]
        axes = sorted(range(1, len(shape)), key=lambda axis: axis != self.channel_axis % len(shape))
        single = [(*shape[:axis], number, *shape[axis + 1 :]) for number in numbers for axis in axes]
        if values.get("in_channels"):
            yield from single
            # The input may be split or joined before it reaches the layer.
            yield from (
                (*shape[: axes[0]], count, *shape[axes[0] + 1 :])
                for count in (1, 2, 4, 6, numbers[0] * 2, numbers[0] // 2 or 1, numbers[0] // 4 or 1)
            )
            dims = step.inputs[0].dims if step.inputs else ()
            surplus = dims[self.channel_axis] - numbers[0] if len(dims) > 1 else 0
            if isinstance(surplus, int):
                yield from ((*shape[:a], shape[a] - surplus, *shape[a + 1 :]) for a in axes if shape[a] > surplus)
            return
        grey = (*shape[: axes[0]], 1, *shape[axes[0] + 1 :])
        bases = [shape, grey] if self.trouble(grey)[0] >= position else [shape]
        yield from (self._square(base, side) for side in self.sides for base in bases if len(shape) > 2)
        if len(shape) < 4:
            yield from single
        if numbers and len(shape) > 2:
            yield from (self._holding(base, position, prod(numbers)) for base in bases)
        if numbers and len(shape) > 3:
            yield from self._oblong(shape, position, prod(numbers))
        yield from single
        if len(shape) == 2:
            yield 1, prod(numbers)
        elif len(shape) == 5 or values.get("constant_shapes"):
            yield from (self._square(shape, side) for side in range(2, 64))

    def _oblong(self, shape: Sizes, position: int, count: int) -> Iterator[Sizes]:
        """Inputs whose first spatial axis differs from the others, as with a game board or a clip of frames."""
        axis, least = 2 if self.channel_axis == 1 else 1, self._holding(shape, position, count)[2]
        for side in self.sides[:6] if len(shape) == 5 else range(least, min(least * 3 // 2, least + 8) + 1):
            square = self._square(shape, side)
            lengths = range(1 if len(shape) == 5 else side // 2 or 1, side + 1)
            trials = [(*square[:axis], length, *square[axis + 1 :]) for length in lengths]
            too_small = bisect_left(trials, count, key=lambda trial: self._count(trial, position))
            yield trials[min(too_small, len(trials) - 1)]

    def _holding(self, shape: Sizes, position: int, count: int) -> Sizes:
        """The smallest square input for which at least `count` values reach a layer."""
        sides = range(1, _LONGEST_SIDE[len(shape)] + 1)
        too_small = bisect_left(sides, count, key=lambda side: self._count(self._square(shape, side), position))
        return self._square(shape, min(too_small + 1, len(sides)))


def is_about_rank(error: ShapeError) -> bool:
    return error.code in ("rank", "axis_count", "axis_range") or (error.setting == "requires" and "rank" in error.facts)


def takes(analysis: Analysis) -> bool:
    """Whether the first layer with weights fits. A fault after it may be the one that the person came with."""
    steps = list(analysis.steps.values())
    first = next((step for step in steps if step.layer.type.startswith(("conv", "linear", "depthwise"))), steps[-1])
    return first.tensor is not None and is_natural(analysis)


def is_natural(analysis: Analysis) -> bool:
    """False where a linear layer runs over the last axis of an image, which fits but is seldom meant."""
    for step in analysis.steps.values():
        if step.layer.family in ("convolution", "pooling", "upsampling") or step.layer.type == "opaque":
            break
        if step.layer.type == "linear":
            rank = len(step.inputs[0].dims) if step.inputs else 0
            return rank < 4 or rank != len(analysis.network.first_input.shape)
    return True
