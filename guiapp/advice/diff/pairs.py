"""How two operations that were paired differ in themselves, whatever reaches them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from guiapp.advice.diff import axes as ax
from guiapp.advice.diff.operations import AxisCut, Operation
from guiapp.advice.diff.settings import own_settings
from guiapp.advice.diff.windows import Sweep
from guiapp.core.links.maps import Resample, number
from guiapp.core.notation import listed, plural, show_per_axis

KINDS = ("shape", "cells", "order", "values", "missing")
"""Where a layer differs in several ways, the first of these names the difference."""
_SETTING_KINDS = {
    "output channels": "shape", "outputs for each channel": "shape", "hidden size": "shape", "out features": "shape",
    "projection": "shape", "cells": "shape", "repeats": "shape", "result": "shape", "groups": "cells", "mode": "cells",
    "antialias": "cells", "direction": "cells", "causal": "cells", "size": "cells", "indices": "cells", "end": "order",
}  # fmt: skip
_PHRASES = {
    "function": "is {}", "keeps": "keeps {}", "learns": "learns {}", "form": "uses {}", "mode": "resizes in {} mode",
    "output channels": "makes {} channels", "groups": "has {} groups", "padding holds": "pads with {}",
    "constant varies along": "has a constant that varies along {}", "slopes vary along": "has slopes along {}",
    "operator": "is the operator {}", "constant": "uses the constant {}",
}  # fmt: skip
_SPECIAL = {
    ("bias", True): "adds a bias", ("bias", False): "adds no bias", ("groups", 1): "has one group",
    ("padding holds", "nothing"): "leaves the padding out", ("output channels", 1): "makes one channel",
}  # fmt: skip


class Contrast(NamedTuple):
    """What each side does, as the rest of a sentence that begins with its name."""

    kind: str
    left: str
    right: str
    effect: str = ""


def contrasts(one: Operation, other: Operation, same_input: bool, ignored: set[str]) -> list[Contrast]:
    if one.kind != other.kind:
        cellwise = not (one.windows or other.windows or one.cuts or other.cuts)
        return [Contrast("values" if cellwise else "cells", f"is {one.title}", f"is {other.title}")]
    found = [*_windows(one, other, same_input), *_cuts(one, other, same_input)]
    if found:
        ignored = ignored | ({"padding holds"} - (one.settings.keys() & other.settings.keys()))
    found += _settings(one.settings, other.settings, ignored)
    if one.kind == "upsample":
        found += _resizes(one, other, same_input, says_where=not found)
    return sorted(found, key=lambda contrast: KINDS.index(contrast.kind))


def _settings(ours: dict[str, Any], theirs: dict[str, Any], ignored: set[str]) -> Iterator[Contrast]:
    if "outputs for each channel" in ours.keys() & theirs.keys():
        ours, theirs = own_settings(ours), own_settings(theirs)
    shared = [key for key in ours if key in theirs and key not in ignored]
    if ours.get("function") != theirs.get("function"):
        shared = ["function"]
    shared += [key for key in ("divisor", "groups") if (key in ours) != (key in theirs) and shared != ["function"]]
    for key in shared:
        pair = ours.get(key, "none"), theirs.get(key, "none")
        if pair[0] != pair[1] and None not in pair:
            wraps = key == "padding holds" and "circular copies" in pair
            yield Contrast("cells" if wraps else _SETTING_KINDS.get(key, "values"), *(_phrase(key, v) for v in pair))


def _phrase(key: str, value: Any) -> str:
    if special := _SPECIAL.get((key, value)):
        return special
    if isinstance(value, bool):
        return f"has {key} {'on' if value else 'off'}"
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return _PHRASES.get(key, f"has {key} {{}}").format(text if len(text) < 60 else f"{text[:57]}…")


def _windows(one: Operation, other: Operation, same_input: bool) -> Iterator[Contrast]:
    differing: dict[str, tuple[Sweep, Sweep]] = {}
    for name in one.windows | other.windows:
        ours = one.windows.get(name) or Sweep.idle(one.sizes.get(name, 1))
        theirs = other.windows.get(name) or Sweep.idle(other.sizes.get(name, 1))
        if not same_input and (one.follows_size or other.follows_size):
            # Only the sizes that both must reach can be held against each other.
            if ours.asked or theirs.asked or ours.out == theirs.out:
                continue
        elif ours.over(theirs.size).cells == theirs.cells:
            continue
        if (theirs := theirs.over(ours.size)).cells != ours.cells:
            differing[name] = ours, theirs
    if not differing:
        return
    sides = list(zip(*differing.values(), strict=True))
    kind = "shape" if any(ours.out != theirs.out for ours, theirs in differing.values()) else "cells"
    if not any(sweep.asked and not sweep.is_idle for side in sides for sweep in side):
        yield Contrast(kind, _pooling(one), _pooling(other))
        return
    along = "" if len(differing) == len(one.windows | other.windows) else f" along the {listed(list(differing))}"
    aspects = [key for key in ("kernel", "stride", "dilation") if len({_aspect(side, key) for side in sides}) > 1]
    effect = ""
    if not aspects and kind == "cells":
        shift = max(abs(ours.before - theirs.before) for ours, theirs in differing.values())
        effect = f"The outputs have the same size, but their windows lie {plural(shift, 'cell')} apart."
    words = [f"has {listed([_aspect(side, key) for key in aspects])}" if aspects else _padding(side) for side in sides]
    yield Contrast(kind, words[0] + along, words[1], effect)


def _pooling(operation: Operation) -> str:
    windows = operation.windows
    outs = [sweep.out for sweep in windows.values()]
    return f"pools the {listed(list(windows))} to {show_per_axis(outs)}" if windows else "pools nothing"


def _aspect(sweeps: tuple[Sweep, ...], key: str) -> str:
    values = [getattr(sweep, key) for sweep in sweeps]
    return f"{key} {show_per_axis(values)}" if all(values) else "uneven bins"


def _padding(sweeps: tuple[Sweep, ...]) -> str:
    if sweeps[0].transposed:
        ends = [(sweep.before, sweep.after) for sweep in sweeps]
    else:
        ends = [(sweep.before, max(sweep.after, _asked_after(sweep))) for sweep in sweeps]
    before, after = (show_per_axis(column) for column in zip(*ends, strict=True))
    text = f"{'crops' if sweeps[0].transposed else 'pads'} {before} before and {after} after"
    return f"{text} (ceil mode)" if sweeps[0].asked and sweeps[0].asked.ceil_mode else text


def _asked_after(sweep: Sweep) -> int:
    """Padding that no window reaches is still what the person wrote."""
    padding = sweep.asked.padding if sweep.asked else ""
    return 0 if isinstance(padding, str) or any(sweep.cropped) else number(padding[1]) + sweep.added[1]


def _cuts(one: Operation, other: Operation, same_input: bool) -> Iterator[Contrast]:
    if one.cuts == other.cuts or (not same_input and (one.follows_size or other.follows_size)):
        return
    pairs = [(one.cuts.get(name, AxisCut(0, 0)), other.cuts.get(name, AxisCut(0, 0))) for name in one.cuts | other.cuts]
    # One end of a slice moves with the size.
    share_an_end = all(a.step == b.step and (a.before == b.before or a.after == b.after) for a, b in pairs)
    if share_an_end and not same_input and one.step.layer.type == other.step.layer.type == "slice":
        return
    same_shape = all((a.before + a.after, a.step) == (b.before + b.after, b.step) for a, b in pairs)
    yield Contrast("cells" if same_shape else "shape", _cutting(one), _cutting(other))


def _cutting(operation: Operation) -> str:
    axes: dict[AxisCut, list[str]] = {}
    for name, cut in operation.cuts.items():
        axes.setdefault(cut, []).append(name)
    words = []
    for (before, after, step), names in axes.items():
        verb, sign = ("pads", 1) if max(before, after) > 0 else ("cuts off", -1)
        steps = f" in steps of {step}" if step > 1 else ""
        words.append(f"{verb} {sign * before} before and {sign * after} after along the {listed(names)}{steps}")
    return listed(words)


def _resizes(one: Operation, other: Operation, same_input: bool, says_where: bool) -> Iterator[Contrast]:
    ours, theirs = _samples(one), _samples(other)
    if len(ours) != len(theirs):
        return
    has_scales = same_input or not (one.follows_size or other.follows_size)
    if has_scales and _scales(one, same_input) != _scales(other, same_input):
        yield Contrast("shape", *(f"resizes by {show_per_axis(_scales(each, True))}" for each in (one, other)))
        return
    if same_input:
        differs = not all(map(_read_alike, ours, theirs))
    else:
        differs = any(
            a.aligned_corners != b.aligned_corners or (a.step == b.step and not _start_alike(a, b))
            for a, b in zip(ours, theirs, strict=True)
        )
    if differs and says_where:
        yield Contrast("cells", _sampling(one), _sampling(other), "The same output cell comes from other input cells.")


def _samples(operation: Operation) -> list[Resample]:
    routes = operation.step.links[0].routes
    return [each for route in routes for each in route.maps if isinstance(each, Resample)]


def _scales(operation: Operation, by_sizes: bool) -> list[float]:
    ctx, tensor = operation.step.ctx, operation.step.tensor
    assert ctx and tensor
    if not by_sizes:
        return list(ctx.per_axis(operation.step.layer.values["scale"], "scale"))
    ratios = [number(out) / number(size) for size, out in zip(ctx.sizes, tensor.spatial_dims, strict=True)]
    return [int(ratio) if ratio.is_integer() else ratio for ratio in ratios]


def _start_alike(one: Resample, other: Resample) -> bool:
    size, out = one.step.numerator * 4, one.step.denominator * 4
    return _read_alike(*(Resample(size, out, each.step, each.start, each.taps) for each in (one, other)))


def _read_alike(one: Resample, other: Resample) -> bool:
    if one.taps > 1 or one.size == 1:
        return one.size == 1 or (one.step, one.start) == (other.step, other.start)
    units = np.arange(min(number(one.out), 100_000))
    return bool((one.land(one.runs(units)[0]) == other.land(other.runs(units)[0])).all())


def _sampling(operation: Operation) -> str:
    layer: Any = operation.step.layer
    if _samples(operation)[0].aligned_corners:
        return "lines up the centres of the corner cells (align_corners)"
    coordinates = layer.coordinates or ("asymmetric" if layer.mode == "nearest" else "half_pixel")
    text = f"measures from {'the first cell' if coordinates == 'asymmetric' else 'the edge of the map'} ({coordinates})"
    return f"{text} and rounds by {layer.rounding}" if layer.rounding and layer.mode == "nearest" else text


def arranged_otherwise(ours: ax.Axes, theirs: ax.Axes, shared: set[str] | None) -> tuple[ax.Axis, ax.Axis] | None:
    """The first two axes that hold other things. Where sizes differ anyway, only the `shared` names count."""
    pairs = [(ax.joined(a), ax.joined(b)) for a, b in zip(ours, theirs, strict=False)]
    if shared is None:
        return next((pair for pair in pairs if pair[0] != pair[1]), None)
    for pair in pairs:
        left, right = ([*dict.fromkeys(part.name for part in axis if part.name in shared)] for axis in pair)
        if left != right and left and right:
            return pair
    return None
