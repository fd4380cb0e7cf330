"""Expected values here are derived by hand."""

import tracemalloc

import numpy as np
import pytest

import guiapp
from tests.helpers import analysed, conv, layer


def test_one_level_u_net():
    # The bottom sees 3 pooled cells, or 6; each convolution at full size adds 2, and the last one straddles two blocks.
    analysis = analysed(
        (1, 1, 32),
        conv("e", padding=1),
        layer("d", "max_pool", kernel=2),
        conv("m", padding=1),
        layer("u", "conv_transpose", out_channels=4, kernel=2, stride=2),
        layer("j", "concat", inputs=["e", "u"]),
        conv("out", padding=1),
    )
    assert (analysis["u"].field_size, analysis["out"].field_size, analysis["out"].jump) == ((8,), (10,), (1,))
    assert np.flatnonzero(analysis.receptive_field("out", (16,)).mask()).tolist() == list(range(11, 21))


def test_parallel_branches_make_a_cross_with_two_paths_in_the_middle():
    analysis = analysed(
        (1, 1, 5, 5),
        conv("wide", [1, 3], padding="same"),
        conv("tall", [3, 1], padding="same", inputs=["x"]),
        layer("sum", "add", inputs=["wide", "tall"]),
    )
    field = analysis.receptive_field("sum", (2, 2))
    assert field.paths()[1:4, 1:4].tolist() == [[0, 1, 0], [1, 2, 1], [0, 1, 0]]
    assert field.region().count == 5


def test_a_deep_network_has_counts_on_every_layer_and_they_follow_an_edit():
    def stack(kernel):
        still = [conv(f"c{number}", 1) for number in range(450)]
        return analysed((1, 4, 9), conv("first", kernel), *still, conv("wide"), conv("last")).receptive_field("last")

    field = stack(3)
    assert all(field.paths(f"c{number}").tolist() == [0, 1, 2, 3, 2, 1, 0] for number in range(0, 450, 7))
    assert field.paths().tolist() == [0, 1, 3, 6, 7, 6, 3, 1, 0]
    assert stack(1).paths().tolist() == [0, 0, 1, 2, 3, 2, 1, 0, 0]


def test_path_counts_of_residual_blocks_are_a_convolution_power():
    blocks = []
    for number in range(6):
        skip = blocks[-1]["name"] if blocks else "x"
        blocks += [conv(f"c{number}", padding=1), layer(f"s{number}", "add", inputs=[skip, f"c{number}"])]
    expected = np.zeros((15, 15))
    expected[7, 7] = 1
    for _ in range(6):
        expected = expected + sum(np.roll(expected, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1))
    assert (analysed((1, 4, 15, 15), *blocks).receptive_field("s5").paths() == expected).all()


def test_the_reverse_field_and_cells_never_read():
    analysis = analysed((1, 1, 10), conv("c", stride=2))
    assert analysis.affected_units("c", (4,)).mask().tolist() == [False, True, True, False]
    assert not analysis.affected_units("c", (9,)).mask().any()
    assert analysis.cells_read("c").mask().tolist() == [True] * 9 + [False]


def test_padding_that_wraps_around():
    field = analysed((1, 1, 6), conv("c", padding=1, padding_mode="circular")).receptive_field("c", (0,))
    assert np.flatnonzero(field.mask()).tolist() == [0, 1, 5]


def test_an_input_that_is_permuted_first_keeps_its_own_spatial_axes():
    analysis = analysed((1, 8, 6, 3), layer("p", "permute", order=[0, 3, 1, 2]), conv("c", [3, 1]))
    assert analysis["c"].field_size == (3, 1)
    assert np.argwhere(analysis.receptive_field("c", (0, 5)).mask()).tolist() == [[0, 5], [1, 5], [2, 5]]


def test_a_deep_field_in_a_large_volume_needs_no_dense_array():
    analysis = analysed((1, 1, 512, 512, 512), *(conv(f"c{n}", padding=1) for n in range(1000)))
    field = analysis.receptive_field("c999", (0, 256, 511))
    assert (analysis["c999"].field_size, field.region().count) == ((2001,) * 3, 512**3)
    assert np.isfinite(field.path_counts.get("x").at([np.arange(4)] * 3)).all()


@pytest.mark.parametrize(
    ("at", "words"), [((8, 0), "lies outside"), ((-1, 0), "lies outside"), ((1,), "2 spatial axes")]
)
def test_a_unit_that_does_not_exist(at, words):
    with pytest.raises(guiapp.FieldUnavailable, match=words):
        analysed((1, 1, 10, 10), conv("c")).receptive_field("c", at)


@pytest.mark.parametrize("blocks", [12, 400])
def test_paths_through_many_residual_blocks(blocks):
    """A block adds to each cell the sum of its 3 × 2 neighbourhood, which Python's integers count without rounding."""
    layers, skip = [], "x"
    for number in range(blocks):
        layers.append(conv(f"c{number}", kernel=[3, 2], padding=[1, [0, 1]]))
        layers.append(layer(f"s{number}", "add", inputs=[skip, f"c{number}"]))
        skip = f"s{number}"
    field = analysed((1, 4, 7, 9), *layers).receptive_field(skip, (1, 2))
    expected = np.zeros((7, 9), object)
    expected[1, 2] = 1
    for _ in range(blocks):
        padded = np.zeros((9, 10), object)
        padded[1:-1, 1:] = expected
        expected = expected + sum(padded[row : row + 7, column : column + 9] for row in range(3) for column in range(2))
    counts = field.path_counts.get("x")
    scaled = counts.at([np.arange(7), np.arange(9)])
    np.testing.assert_allclose(scaled, (expected / 2**counts.exponent).astype(float), rtol=1e-9)


def test_residual_blocks_behind_a_wide_dilation_are_counted_in_little_memory():
    layers, skip = [conv("wide", dilation=2048, padding="same")], "wide"
    for number in range(8):
        layers += [conv(f"c{number}", padding="same"), layer(f"s{number}", "add", inputs=[skip, f"c{number}"])]
        skip = f"s{number}"
    analysis = analysed((1, 4, 20_000, 20_000), *layers)
    tracemalloc.start()
    counts = analysis.receptive_field(skip, (10_000, 10_000)).path_counts.get("x")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 2**20
    # Each block has nine taps and a skip, and each of the nine wide taps gets all of those paths.
    around_one_tap = np.arange(-8, 9) + 10_000 - 2048
    assert np.ldexp(counts.at([around_one_tap] * 2).sum(), counts.exponent) == 10**8
