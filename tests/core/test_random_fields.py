"""Every figure of a field is right, a marked bound, or None, in networks that move positions about at random."""

from math import ceil

import numpy as np
import pytest

import guiapp
from tests.core.dependencies import RandomNetwork
from tests.helpers import analysed, conv, layer


def by_unit(seen, spatial):
    """The cells that each unit sees. Beside positions and channels, further axes count samples, windows or heads."""
    others = [axis for axis in range(seen.ndim - 1) if axis not in spatial]
    if len(others) <= 2 or (not spatial and len(others) < 6):
        return seen.any(tuple(others[1:]), keepdims=True)
    return seen.any(-2, keepdims=True) if spatial and others[-1] == seen.ndim - 2 else seen


def ends(units, sides):
    """For each axis of the input, the first and last cell of each unit; NaN where it sees none."""
    for cells in np.indices(sides).reshape(len(sides), -1):
        found = np.where(units, cells, np.nan)
        yield np.fmin.reduce(found, -1), np.fmax.reduce(found, -1)


def check_size(size, widths, is_loose, what):
    widest = np.nan_to_num(widths).max()
    assert size is None or size >= widest, f"{what} too small"
    assert size is None or size == widest or is_loose, f"{what} too large"


def check_figures(result, value, sides):
    spatial, marks = result.step.tensor.spatial, value.marks
    is_loose = result.field_is_bound or "border" in marks
    for axis, (first, last) in enumerate(ends(by_unit(value.seen[..., 0, :], spatial), sides)):
        widths = last - first + 1
        if "ring" not in marks:
            check_size(result.field_size[axis], widths, is_loose, "field")
        if not is_loose and widths.size > np.isnan(widths).sum():
            assert result.narrowest_field[axis] in (None, np.nanmin(widths)), "narrowest"
        jump = result.jump[axis]
        if jump and not is_loose and not marks & {"uneven", "merge", "whole"}:
            steps = [np.diff(last, axis=each) for each in range(last.ndim)]
            assert any((step == jump).all() for step in steps), "jump"
        if len(sides) == 1 and result.look_ahead is not None and last.size == last.shape[spatial[0]]:
            own = [ceil(round((unit + 1) * (jump or sides[0] / last.size), 9)) - 1 for unit in range(last.size)]
            check_size(result.look_ahead, np.maximum(last.ravel() - own, 0), is_loose, "look-ahead")
    # Which other layers count as whole-map ones depends on their sizes.
    if result.local_field_size and not marks & {"ring", "norm"}:
        for size, (first, last) in zip(
            result.local_field_size, ends(by_unit(value.seen[..., 1, :], spatial), sides), strict=True
        ):
            check_size(size, last - first + 1, is_loose or result.local_reach.bound, "local")


def check_cells(analysis, value, made):
    spatial = analysis[value.name].step.tensor.spatial
    seen = value.seen[..., 0, :].any(tuple(axis for axis in range(len(value.dims)) if axis not in spatial))
    seen = seen.reshape(*seen.shape[:-1], *made.sides)
    unit, cell = (tuple(map(made.rng.randrange, sizes)) for sizes in (seen.shape[: len(spatial)], made.sides))
    for trace, expected in (
        (analysis.receptive_field(value.name, unit), seen[unit]),
        (analysis.affected_units(value.name, cell, "x"), seen[(..., *cell)]),
    ):
        assert (trace.mask() == expected).all() if trace.exact else (trace.mask() >= expected).all(), "cells"


def check(made, analysis, value):
    result = analysis[value.name]
    assert result.shape == value.dims, "shape"
    check_cells(analysis, value, made)
    if result.field_size and result.reach.origin == "x":
        check_figures(result, value, made.sides)


def has_the_positions_of_its_layout(made, analysis):
    """Otherwise its first window slides along other axes, and those are what fields are measured on."""
    return analysis["x"].step.tensor.spatial == tuple(made.map_axes(made.values[0].dims)[1])


@pytest.mark.parametrize(("start", "has_tables"), [(0, True), (100, True), (36_500, True), (44_900, False)])
def test_random_networks_against_brute_force(start, has_tables, monkeypatch):
    if not has_tables:  # As with named sizes, or very long axes.
        monkeypatch.setattr("guiapp.core.field.ends._MAX_LENGTH", 0)
    checked = 0
    for made in map(RandomNetwork, range(start, start + 100)):
        analysis = guiapp.analyse(guiapp.Network.from_dict(made.data))
        if has_the_positions_of_its_layout(made, analysis):
            checked += 1
            for value in made.values:
                check(made, analysis, value)
    assert checked > 60


@pytest.mark.parametrize("side", [8, "H"])
def test_a_unit_has_the_positions_that_became_its_channels(side):
    analysis = analysed((1, 2, side, 6), conv("c"), layer("f", "flatten"), layer("r", "reshape", shape=[1, -1, 2, 2]))
    assert analysis["f"].field_size == (8 if side == 8 else None, 6)
    assert (analysis["r"].field_size, analysis["r"].field_is_bound) == (analysis["f"].field_size, True)


def test_a_group_norm_of_features_has_a_local_field():
    analysis = analysed((1, 2, 9), layer("f", "flatten"), layer("n", "group_norm", groups=2))
    assert analysis["n"].local_field_size == (9,)


def test_a_signal_keeps_its_steps_without_its_channel():
    analysis = analysed((1, 2, 50), conv("c", 5, 1), layer("s", "squeeze", axes=[1]))
    assert (analysis["s"].field_size, analysis.receptive_field("s").region().count) == ((5,), 5)


def test_a_field_through_a_mean_over_the_last_axis():
    analysis = analysed((1, 9, 4), conv("c"), layer("m", "reduce", axes=[2], keep_axes=False), layout="channels_last")
    assert analysis.receptive_field("m").region().count == 3


@pytest.mark.parametrize("steps", [12, "T", None])
def test_a_flatten_of_joined_channels_sees_every_step(steps):
    joined = layer("j", "concat", inputs=["a", "b"])
    analysis = analysed((1, 4, steps), conv("a", 1), conv("b", 1), joined, layer("f", "flatten"))
    assert analysis["f"].field_size == (12 if steps == 12 else None,)


def test_a_reshape_keeps_unknown_sides_that_it_leaves_whole():
    analysis = analysed((1, 4, None, None), conv("c"), layer("u", "unsqueeze", axes=[1]))
    assert (analysis["u"].field_size, analysis["u"].field_is_bound) == ((3, 3), False)


def test_a_flatten_of_unknown_sides_has_no_known_field():
    # Its one unit reads every side whole.
    analysis = analysed((1, None, None, None), layer("f", "flatten"))
    assert analysis["f"].field_size == (None, None)
