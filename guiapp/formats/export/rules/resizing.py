"""Resizes."""

from fractions import Fraction
from math import floor
from typing import Any, NamedTuple

import numpy as np

from guiapp.core.layers.resizing import Upsample
from guiapp.core.links.maps import Indices, Resample
from guiapp.core.links.sampling import scale_ratio
from guiapp.core.notation import parse_size
from guiapp.core.sizes import Dims, size_of
from guiapp.formats.export.keras import KerasTarget
from guiapp.formats.export.onnx import OnnxTarget
from guiapp.formats.export.pytorch import PyTorchTarget
from guiapp.formats.export.script import Code
from guiapp.formats.export.target import Refusal, Variable, uniform, with_rank
from guiapp.formats.export.task import AnyTarget, Task, rule

_MOST_LISTED_CELLS = 4096
_BY_LIST = "by a list of cells"
_USUAL_ROUNDINGS = {
    ("asymmetric", None), ("asymmetric", "floor"), ("half_pixel", None), ("half_pixel", "round_prefer_ceil"),
}  # fmt: skip
_BLENDS = {("linear", 1): "linear", ("linear", 2): "bilinear", ("linear", 3): "trilinear", ("cubic", 2): "bicubic"}


class Sampling(NamedTuple):
    """How a resize places its samples, with an entry for each spatial axis."""

    mode: str
    coordinates: str
    """One of "asymmetric", "half_pixel" and "align_corners"."""
    sizes: Dims
    outs: Dims
    scales: tuple[Fraction, ...] | None
    """Given if they, and not the sizes, set the distance between samples."""
    cells: tuple[Indices, ...] | None = None
    """What a nearest resize copies, if the sizes are numbers."""

    @property
    def whole_scales(self) -> tuple[int, ...] | None:
        whole = self.scales and all(scale.denominator == 1 for scale in self.scales)
        return tuple(map(int, self.scales or ())) if whole else None

    @property
    def follows_sizes(self) -> bool:
        """Whether the sizes alone give the same samples, because no scale leaves a fraction of a cell over."""
        axes = zip(self.sizes, self.outs, self.scales or (), strict=False)
        return all(size * scale.numerator == out * scale.denominator for size, out, scale in axes)

    def positions(self, axis: int) -> Any:
        """The outputs along one axis, in the single precision in which frameworks place them."""
        assert self.cells
        return np.arange(len(self.cells[axis]), dtype=np.float32) + np.float32(self.coordinates == "half_pixel") / 2


@rule("upsample", "scale output_size like mode align_corners coordinates rounding antialias")
def _upsample(task: Task, layer: Upsample) -> Variable:
    target, value, sampling = task.target, task.features(), _sampling(task, layer)
    nearest = layer.mode == "nearest"
    if layer.antialias and not nearest and task.step.links[0].bound:
        raise Refusal("Convscope cannot write a resize with antialiasing.")
    if sampling.coordinates != _BY_LIST and (resized := _resize(target, value, sampling)):
        return resized
    if sampling.cells:
        for axis, size, cells in zip(target.spatial(value), sampling.sizes, sampling.cells, strict=True):
            if len(cells) != size or (cells != np.arange(len(cells))).any():
                value = target.take(value, axis, cells.tolist())
        return value
    if not nearest and len(sampling.sizes) == 1 and (resized := _resized_as_one_row(target, value, sampling)):
        return resized
    if nearest:
        limit = f"A list of cells needs sizes of up to {_MOST_LISTED_CELLS:,}."
        raise Refusal(f"{target.title} has no such resize. {limit}")
    placing = "aligned corners" if sampling.coordinates == "align_corners" else f"{sampling.coordinates} coordinates"
    raise Refusal(f"{target.title} has no {len(sampling.sizes)}-D {layer.mode} resize with {placing} for these sizes.")


def _sampling(task: Task, layer: Upsample) -> Sampling:
    nearest = layer.mode == "nearest"
    coordinates = layer.coordinates or ("asymmetric" if nearest else "half_pixel")
    if coordinates == "pytorch_half_pixel" and 1 not in task.outcome.tensor.spatial_dims:
        coordinates = "half_pixel"
    if layer.align_corners and (not nearest or layer.coordinates) and coordinates != "tf_half_pixel_for_nn":
        coordinates = "align_corners"
    if nearest and all(map(_repeats_cells, _resamples(task))):
        coordinates = "asymmetric"
    elif nearest and (coordinates, layer.rounding) not in _USUAL_ROUNDINGS:
        coordinates = _BY_LIST
    if coordinates in ("pytorch_half_pixel", "tf_half_pixel_for_nn"):
        raise Refusal(f"Convscope cannot write a {layer.mode} resize with {coordinates} coordinates.")
    sizes = task.sizes(lambda each: each.ctx.sizes)
    outs = task.sizes(lambda each: each.outcome.tensor.spatial_dims)
    scales: tuple[Fraction, ...] | None = None
    if layer.scale is not None:
        given: tuple[float, ...] = task.ctx.per_axis(layer.scale, "scale")
        scales = tuple(map(scale_ratio, given))
    cells = _copied_cells(task, outs) if nearest and all(isinstance(size, int) for size in sizes) else None
    if layer.like:
        outs = tuple(size_of(layer.like, axis) for axis in task.ctx.spatial)
    elif layer.references and layer.output_size is not None:
        asked: tuple[int | str, ...] = task.ctx.per_axis(layer.output_size, "output_size")
        outs = tuple(size if isinstance(size, int) else parse_size(size) for size in asked)
    return Sampling(layer.mode, coordinates, sizes, outs, scales, cells)


def _resamples(task: Task) -> list[Resample | None]:
    maps = (task.step.links[0].routes[axis].maps for axis in task.ctx.spatial)
    return [each[0] if each and isinstance(each[0], Resample) else None for each in maps]


def _repeats_cells(found: Resample | None) -> bool:
    """Whether each cell is simply repeated, which most ways of measuring and rounding come to."""
    if found is None or found.aligned_corners or found.shifts:
        return False
    return found.step.numerator == 1 and 0 <= found.start < found.step


def _copied_cells(task: Task, outs: Dims) -> tuple[Indices, ...] | None:
    cells = []
    for found, out in zip(_resamples(task), outs, strict=True):
        if not (found and isinstance(out, int) and out <= _MOST_LISTED_CELLS):
            return None
        cells.append(found.land(found.runs(np.arange(out))[0]))
    return tuple(cells)


def _resized_as_one_row(target: AnyTarget, value: Variable, sampling: Sampling) -> Variable | None:
    (axis,) = target.spatial(value)
    flat = sampling._replace(
        sizes=(1, *sampling.sizes), outs=(1, *sampling.outs), scales=sampling.scales and (Fraction(1), *sampling.scales)
    )
    image = _resize(target, with_rank(target.unsqueeze(value, (axis,)), 4), flat)
    return image and target.squeeze(image, (axis,))._replace(order=value.order)


def _resize(target: AnyTarget, value: Variable, sampling: Sampling) -> Variable | None:
    """The target's own resize, if it places its samples like this."""
    if isinstance(target, PyTorchTarget):
        return _pytorch_resize(target, value, sampling)
    if isinstance(target, KerasTarget):
        return _keras_resize(target, value, sampling)
    return _onnx_resize(target, value, sampling)


def _pytorch_resize(target: PyTorchTarget, value: Variable, sampling: Sampling) -> Variable | None:
    corners, scales = sampling.coordinates == "align_corners", sampling.scales
    if sampling.mode == "nearest":
        mode = "nearest-exact" if sampling.coordinates == "half_pixel" else "nearest"
    elif sampling.coordinates == "asymmetric" or not (mode := _BLENDS.get((sampling.mode, value.rank - 2), "")):
        return None
    outs = tuple(map(target.folded, sampling.outs))
    if scales and any(
        isinstance(size, int) and floor(size * float(scale)) != out
        for size, scale, out in zip(sampling.sizes, scales, outs, strict=True)
    ):
        # The product is a whole number that floating point just misses, so the size says the same.
        if not (corners or sampling.follows_sizes):
            return None
        scales = None
    if not corners and not _samples_alike(sampling._replace(scales=scales, outs=outs)):
        return None
    options = {"mode": mode, "align_corners": None if sampling.mode == "nearest" else corners}
    if scales:
        return target.module(value, "Upsample", scale_factor=uniform([*map(_factor, scales)]), **options)
    if all(isinstance(out, int) for out in sampling.outs):
        return target.module(value, "Upsample", size=uniform(outs), **options)
    size = target.literal(sampling.outs)
    whole = size.partition(".")[0][1:]
    if size == target.literal(tuple(Code(f"{whole}.size({axis})") for axis in target.spatial(value))):
        size = f"{whole}.shape[2:]" if target.step.layer.values.get("like") else size
    return target.apply("F.interpolate", value, size=Code(size), **options)


def _factor(scale: Fraction) -> Code:
    text = f"{float(scale):g}"
    return Code(text if Fraction(text) == scale else f"{scale.numerator} / {scale.denominator}")


def _samples_alike(sampling: Sampling) -> bool:
    """Whether PyTorch's samples are the wanted ones."""
    for axis, (size, out) in enumerate(zip(sampling.sizes, sampling.outs, strict=True)):
        scale = sampling.scales[axis] if sampling.scales else None
        if not (isinstance(size, int) and isinstance(out, int)) or size == 1:
            continue
        # Where the size stays, or for nearest doubles, it takes a short cut that ignores the scale.
        short_cuts = {"nearest": (size, 2 * size), "linear": (size,)}.get(sampling.mode, ())
        if scale and size * scale != out and out in short_cuts:
            return False
        # It rounds in single precision, which can tip a sample into the cell before.
        step = np.float32(1 / float(scale)) if scale else np.float32(size) / np.float32(out)
        if sampling.cells and (np.floor(sampling.positions(axis) * step) != sampling.cells[axis]).any():
            return False
    return True


def _keras_resize(target: KerasTarget, value: Variable, sampling: Sampling) -> Variable | None:
    rank, outs = value.rank - 2, tuple(map(target.folded, sampling.outs))
    factors = sampling.whole_scales if sampling.scales else _whole_ratios(sampling.sizes, outs)
    if sampling.mode == "nearest":
        if not factors:
            return None
        if rank == 1 and not target.channels_last:
            return target.apply("ops.repeat", value, factors[0], axis=2)
        return target.layer(value, f"UpSampling{rank}D", size=uniform(factors), **target.layout)
    if rank != 2 or sampling.coordinates != "half_pixel" or not sampling.follows_sizes:
        return None
    blend = {"interpolation": f"bi{sampling.mode}", **target.layout}
    if factors:
        return target.layer(value, "UpSampling2D", size=uniform(factors), **blend)
    return target.layer(value, "Resizing", *outs, **blend)


def _whole_ratios(sizes: Dims, outs: Dims) -> tuple[int, ...] | None:
    ratios = [out // size for size, out in zip(sizes, outs, strict=True)]
    whole = [n for n, size, out in zip(ratios, sizes, outs, strict=True) if isinstance(n, int) and n * size == out]
    return tuple(whole) if len(whole) == len(sizes) else None


def _onnx_resize(target: OnnxTarget, value: Variable, sampling: Sampling) -> Variable | None:
    if sampling.mode == "cubic" and value.rank != 4:
        return None
    outs = tuple(map(target.folded, sampling.outs))
    by_size = sampling.follows_sizes or sampling.coordinates == "align_corners"
    scales = None if by_size and not sampling.whole_scales else sampling.scales
    for axis, (size, out) in enumerate(zip(sampling.sizes, outs, strict=True)):
        if isinstance(size, int) and isinstance(out, int):
            scale = np.float32(float(scales[axis])) if scales else np.float32(out) / np.float32(size)
            # ONNX Runtime multiplies in single precision, and ONNX's own shape inference in double.
            found = {int(scale * np.float32(size)), int(float(scale) * size)}
            if scales and (found != {out} or (out == size > 1 and scale != 1)):
                return None
            # Runtimes round in single precision, which can tip a sample into the next cell.
            if sampling.cells and (np.floor(sampling.positions(axis) / scale) != sampling.cells[axis]).any():
                return None
    if scales:
        wanted = [target.constant((1, 1, *map(float, scales)), np.float32)]
    else:
        assert target.step.ctx
        leading = (size_of(target.step.sources[0], axis) for axis in (0, target.step.ctx.channel_axis))
        wanted = ["", target.integers((*leading, *outs))]
    if sampling.mode == "cubic" and any(node.operator == "Transpose" for node in target.nodes):
        target.note("Changes nothing. It keeps ONNX Runtime from moving a transpose past the resize, which fails.")
        value = target.node("MaxPool", value, kernel_shape=[1, 1])
    rounding = "round_prefer_ceil" if sampling.coordinates == "half_pixel" else "floor"
    return target.node(
        "Resize",
        value,
        "",
        *wanted,
        mode=sampling.mode,
        coordinate_transformation_mode=sampling.coordinates,
        nearest_mode=rounding if sampling.mode == "nearest" else None,
    )
