"""Running joins against the same network followed one concat input at a time."""

import random

import numpy as np
import pytest

import guiapp
from guiapp.core.field.reach import KnownReaches, measure
from guiapp.core.field.trace import ReceptiveField, units_affected
from tests.helpers import conv, layer, network


def densely_joined(seed):
    choose, layers, made = random.Random(seed), [], ["x"]
    for number in range(8):
        layers.append(layer(f"join{number}", "concat", inputs=list(made)))
        if choose.random() < 0.5:
            start = choose.randrange(2 * len(made))
            layers.append(layer(f"pick{number}", "slice", axis=1, start=start, stop=start + 2))
        kernel = [choose.choice([1, 3]), choose.choice([1, 2, 3])]
        layers.append(conv(f"conv{number}", kernel, out_channels=2, padding="same", dilation=choose.choice([1, 2])))
        made.append(f"conv{number}")
    return network((1, 2, 24, 24), *layers)


@pytest.mark.parametrize("seed", range(12))
def test_running_joins_change_no_field_and_no_count(seed):
    analysis = guiapp.analyse(densely_joined(seed))
    steps = analysis.steps
    assert not analysis.errors and len(analysis.field_steps) > len(steps)
    for name, reach in measure(steps, KnownReaches()).items():
        assert (analysis[name].field_size, analysis[name].field_is_bound) == (reach.sizes, reach.bound)
    for top in ("conv7", "join6"):
        quick, plain = analysis.receptive_field(top, (3, 12)), ReceptiveField(steps, top, (3, 12))
        assert quick.layers == plain.layers
        for name in plain.layers:
            assert np.array_equal(quick.mask(name), plain.mask(name))
            assert np.array_equal(quick.paths(name), plain.paths(name))
    affected = analysis.affected_units("conv7", (5, 5), "conv1")
    assert np.array_equal(affected.mask(), units_affected(steps, "conv1", (5, 5), "conv7").mask())


def test_each_dense_layer_doubles_the_paths():
    layers, made = [], ["x"]
    for number in range(10):
        layers += [layer(f"join{number}", "concat", inputs=list(made)), conv(f"conv{number}", 1)]
        made.append(f"conv{number}")
    field = guiapp.analyse(network((1, 2, 1, 1), *layers)).receptive_field("conv9")
    # A path may visit or skip each of the nine earlier convolutions.
    assert field.paths().item() == 2**9
    assert field.paths("join8").item() == 1
