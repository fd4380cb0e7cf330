"""A proof that what fits repeats for ever, from two rounds of sizes.

Take the sizes `n`, `n + period`, `n + 2 × period` and so on. If a layer's inputs grow by the same amounts at each of
these steps, the rules here say when its output must too, and when it must go on fitting, or go on failing. If that
holds for every layer, the first two of the sizes settle all the others.
"""

from fractions import Fraction
from functools import lru_cache
from math import lcm

from guiapp.advice.search.periods import periods_of
from guiapp.advice.walk import numbers
from guiapp.core.layer import Context, Layer
from guiapp.core.layers.borders import Crop, Pad, Slice
from guiapp.core.layers.reshaping import Permute
from guiapp.core.layers.resizing import Upsample
from guiapp.core.layers.windowed import Windowed
from guiapp.core.links.maps import number
from guiapp.core.network import Network
from guiapp.core.notation import parse_size
from guiapp.core.settings import texts_in
from guiapp.core.sizes import leaves, named
from guiapp.core.tensor import Tensor

# They ask only that sizes be equal, or large enough, and what they give grows evenly with what they get.
_EVEN = {"adaptive_pool", "global_pool", "linear", "pixel_shuffle", "pixel_unshuffle", "reduce", "unsqueeze"}
_LONGEST_PERIOD = 256


def likely_period(network: Network, index: int) -> int | None:
    """After how many sizes the strides on one spatial axis round alike again. Only a guess; None if it is long."""
    rates: dict[str, Fraction] = {}
    period = 1
    for layer in network.layers:
        source = getattr(layer, "like", None) or next(iter(layer.inputs), "")
        rate = rates.get(source, Fraction(1))
        if layer.enabled and (gain := _gain(layer, index)) != 1:
            rate *= gain
            if (period := lcm(period, rate.denominator)) > _LONGEST_PERIOD:
                return None
        rates[layer.name] = rate
    return period


def _gain(layer: Layer, index: int) -> Fraction | int:
    if isinstance(layer, Windowed):
        value, grows = layer.stride or layer.kernel, layer.transposed
    else:
        value, grows = (
            getattr(layer, "scale" if isinstance(layer, Upsample) else "factor", 1),
            layer.family != "pooling",
        )
    value = value[min(index, len(value) - 1)] if isinstance(value, tuple) else value or 1
    return 1 if value == 1 else Fraction(value) if grows else 1 / Fraction(value)


def goes_on(layer: Layer, ctx: Context, later: Context, out: Tensor | None, later_out: Tensor | None) -> bool:
    """Whether a layer is sure to do as it does at these two inputs, one period apart, at all that follow."""
    before, after = ((*each.tensors, *each.others.values()) for each in (ctx, later))
    if before == after:
        return True
    if (layer.requires, layer.expect) != (None, None):
        # Sizes that grow evenly and are equal twice stay equal.
        if not out or texts_in((layer.requires, None if isinstance(layer.expect, str) else layer.expect)):
            return False
        layer = layer.changed(requires=None, expect=None)
    growths = [_growth(*pair) for pair in dict.fromkeys(zip(before, after, strict=True))]
    if not all(growths) or layer.guards:
        return False
    own = growths[0]
    if not out or not later_out:
        # Sizes that grow alike stay as far apart.
        compares = layer.family == "merge" or (isinstance(layer, Crop) and layer.like is not None)
        return compares and out is later_out and len(set(growths)) == 1
    if not (gain := _growth(out, later_out)):
        return False
    if isinstance(layer, Windowed):
        periods = periods_of(layer, ctx, out)
        return periods is not None and periods.repeat(ctx.tensor.dims, own)
    if isinstance(layer, Crop | Pad | Upsample):
        if isinstance(layer, Upsample) and layer.scale is not None:
            # Floating point is exact for such scales, whichever runtime multiplies.
            scales = [Fraction(scale) for scale in ctx.per_axis(layer.scale, "scale")]
            return all(s.denominator <= 64 and own[a] * s == gain[a] for a, s in zip(ctx.spatial, scales, strict=True))
        is_kept = isinstance(layer, Upsample) or gain == own or (isinstance(layer, Crop) and not any(gain))
        return is_kept and _formulas_are_even(layer, ctx, later)
    if layer.references:
        return False
    if isinstance(layer, Slice):
        return not own[layer.axis]
    if isinstance(layer, Permute):
        growing = [axis % len(own) for axis in layer.order if own[axis]]
        return growing == sorted(growing)
    return layer.family in ("elementwise", "merge") or layer.type in _EVEN


@lru_cache(maxsize=256)
def _growth(tensor: Tensor, later: Tensor) -> tuple[int, ...]:
    """Nothing unless only positions grow, and none of them from 1, which would broadcast."""
    if len(tensor.dims) != len(later.dims) or numbers(tensor.spatial_dims) is None:
        return ()
    growth = tuple(0 if old == new else new - old for old, new in zip(tensor.dims, later.dims, strict=True))
    for axis, more in enumerate(growth):
        if more != 0 and not (axis in tensor.spatial and tensor.dims[axis] != 1 and isinstance(more, int) and more > 0):
            return ()
    return tuple(map(number, growth))


def _formulas_are_even(layer: Crop | Pad | Upsample, ctx: Context, later: Context) -> bool:
    """Each is worked out for any number of periods. It must grow evenly, and follow only its own axis."""
    steps = named("periods")
    others = {
        name: tensor.resized(
            tuple(old + (new - old) * steps for old, new in zip(tensor.dims, later.others[name].dims, strict=True))
        )
        for name, tensor in ctx.others.items()
    }
    entries: dict[int, object]
    if isinstance(layer, Pad):
        entries = dict(enumerate(layer.pads))
    else:
        entries = dict(zip(ctx.spatial, ctx.per_axis(layer.output_size, "output_size"), strict=True))
    for axis, entry in entries.items():
        for text in texts_in(entry):
            first, second, any_later = (each.resolve(text, "") for each in (ctx, later, ctx._replace(others=others)))
            if any_later != first + (second - first) * steps or (isinstance(layer, Pad) and first != second):
                return False
            if any(not atom.layer or atom.axis % len(ctx.tensor.dims) != axis for atom in leaves(parse_size(text))):
                return False
    return True
