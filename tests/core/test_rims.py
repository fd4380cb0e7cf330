"""Padding that copies cells, on short, long and named axes. The truth is the exact field of every unit."""

from math import ceil
from random import Random

import pytest

from tests.helpers import analysed, conv, layer


def blocks(seed, mode=None):
    """Shifted windows, strides and skips, which keep any even length."""
    random, layers, last = Random(seed), [], "x"
    for number in range(random.randint(1, 3)):
        drawn, total = random.choice(["reflect", "replicate", "symmetric"]), 0
        for part in "ab":
            kernel, dilation = random.randint(1, 3), random.randint(1, 2)
            total = (kernel - 1) * dilation
            before = random.choice([0, total, random.randint(0, total)])
            padding = {"padding": [[before, total - before]], "padding_mode": mode or drawn}
            layers.append(conv(f"{part}{number}", kernel, 1, dilation=dilation, **padding))
        if random.random() < 0.4:
            shift = random.randint(-3, 3)
            layers.append(layer(f"shift{number}", "pad", pads=[[0, 0], [0, 0], [shift, -shift]], mode=mode or drawn))
        if random.random() < 0.3:
            layers += [layer(f"down{number}", "avg_pool", kernel=2), layer(f"up{number}", "upsample", scale=2)]
        if random.random() < 0.7:
            layers.append(layer(f"sum{number}", "add", inputs=[last, layers[-1]["name"]]))
        last = layers[-1]["name"]
    return layers


@pytest.mark.parametrize("seed", range(60))
def test_field_size_and_look_ahead_count_the_copied_cells(seed):
    layers = blocks(seed)
    name, short = layers[-1]["name"], analysed((1, 1, 80), *layers)
    views = [short.receptive_field(name, (unit,)).region().bounds[0] for unit in range(80)]
    size = max(last - first + 1 for first, last in views)
    ahead = max(0, *(last - ceil((unit + 1) * short[name].jump[0]) + 1 for unit, (_, last) in enumerate(views)))
    long, named = (analysed((1, 1, length), *layers)[name] for length in (10**8, "2*n"))
    for result in (short[name], long):
        assert (result.field_size, result.look_ahead) == ((size,), ahead)
    assert named.field_size in ((size,), (None,))
    assert named.look_ahead == ahead


def test_a_named_axis_keeps_the_sizes_that_a_mirror_cannot_change():
    mirror = {"type": "pad", "pads": [[0, 0], [0, 0], [1, 1], [1, 1]], "mode": "reflect"}
    block = [{"name": "p", **mirror}, conv("a"), {"name": "q", **mirror}, conv("b")]
    assert analysed((1, 4, "H", "W"), *block, layer("sum", "add", inputs=["x", "b"]))["sum"].field_size == (5, 5)
    causal = conv("a", padding="causal", padding_mode="reflect")
    result = analysed((1, 4, "T"), causal, layer("sum", "add", inputs=["x", "a"]))["sum"]
    assert (result.field_size, result.look_ahead) == ((3,), 2)


def test_wrapped_padding_reads_the_end_of_a_sequence():
    wrapped = conv("a", padding="causal", padding_mode="circular")
    assert [analysed((1, 1, length), wrapped)["a"].look_ahead for length in (12, "T")] == [11, None]
    assert analysed((1, 1, 12), wrapped)["a"].field_size == (3,)
    rolled = layer("a", "pad", pads=[[0, 0], [0, 0], [2, -2]], mode="circular")
    assert analysed((1, 1, 12), rolled)["a"].look_ahead == 8  # Unit 0 is the ninth of the ten cells that are kept.
