"""Tiles cut as advised reproduce the whole image in PyTorch."""

import numpy as np
import pytest

import guiapp
from tests.advice.faulty import doubling, halving, pool, unet, up
from tests.helpers import cases, conv, layer, network

(REPORTED,) = (case.values[0] for case in cases("reports.jsonl") if case.id == "report-unet-tile-halo")
TILED = {
    "reported": guiapp.Network.from_dict(REPORTED["network"]),
    "deep 1-D U-Net": unet((1, 1, 256), 4),
    "strided U-Net": unet((1, 1, 96), 2, down=halving, rise=doubling),
    "linear resizing": unet((1, 1, 96), 2, rise=lambda name: layer(name, "upsample", scale=2, mode="linear")),
    "unpadded": network((1, 1, 40), conv("a", 5), pool("p"), conv("b", dilation=2), up("up", 4)),
    "causal": network((1, 1, 40), conv("a", padding="causal"), conv("b", padding="causal", dilation=2)),
    "reflected": network((1, 1, 48), conv("a", 5, padding=2, padding_mode="reflect"), halving("b"), halving("c")),
    "stride beyond the tile": network((1, 1, 20), conv("a", 1, stride=3, padding=2)),
    "upscaler": network((1, 1, 20, 20), conv("a", 5, 9, padding=2), layer("shuffle", "pixel_shuffle", factor=3)),
}


def test_the_reported_unet():
    height, width = guiapp.tiling(TILED["reported"])
    assert height == width
    assert (height.alignment, height.halo, height.fields) == (4, (11, 11), (22, 26))


@pytest.mark.parametrize("network", TILED.values(), ids=TILED)
def test_tiles_reproduce_the_whole_in_pytorch(network):
    frameworks = pytest.importorskip("tests.frameworks")
    analysis, tiles = guiapp.analyse(network), guiapp.tiling(network)[-1]
    module = frameworks.with_positive_weights(frameworks.torch_module(analysis)).double()
    *others, size = network.first_input.shape
    advance, (before, after) = size - tiles.overlap, tiles.halo
    image = frameworks.torch.rand(*others, size + 2 * advance).double() + 0.5
    (whole,) = frameworks.run_torch(module, [image])
    shift = round(advance / list(analysis)[-1].jump[-1])
    covered = np.zeros(whole.shape[-1], bool)
    for number in range(3):
        (tile,) = frameworks.run_torch(module, [image[..., number * advance :][..., :size]])
        length, start = tile.shape[-1], number * shift
        same = np.isclose(tile, whole[..., start : start + length], rtol=1e-12, atol=0).reshape(-1, length).all(axis=0)
        kept = slice(before * (number > 0), length - after * (number < 2))
        assert same[kept].all()
        covered[start:][kept] = True
        if number == 1:
            assert (np.flatnonzero(same)[[0, -1]] == (before, length - after - 1)).all(), "a smaller halo would do"
    assert advance % tiles.alignment == 0
    assert covered.all()


@pytest.mark.parametrize(
    ("spoiler", "words"),
    [
        (layer("g", "global_pool"), "not fully convolutional"),
        (layer("g", "group_norm", groups=2), "not fully convolutional"),
        (layer("g", "upsample", scale=2, mode="linear", align_corners=True), "aligns corners"),
        (layer("g", "upsample", output_size=64), "does not follow"),
        (conv("g", padding=1, padding_mode="circular"), "wraps around"),
    ],
)
def test_networks_that_cannot_be_tiled_say_why(spoiler, words):
    with pytest.raises(guiapp.FieldUnavailable, match=words):
        guiapp.tiling(network((1, 4, 32, 32), conv("c", padding=1), spoiler))


def test_a_masked_kernel_is_tiled_as_the_whole_kernel():
    plain = network((1, 1, 20, 20), conv("masked", 5, padding=2), conv("b", padding=1))
    masked = plain.with_layer(plain["masked"].remarked("computed_kernel", "The kernel is multiplied by a mask."))
    assert guiapp.analyse(masked)["b"].field_is_bound
    # Two cells from the first window and one from the second, at each end.
    assert [(tiles.halo, tiles.overlap) for tiles in guiapp.tiling(masked)] == [((3, 3), 6)] * 2
