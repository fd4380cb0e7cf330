"""The counts are torchvision's, unless they are worked out here."""

import pytest

import guiapp
from guiapp.core.adding.starters import add_block
from guiapp.core.blocks.grouping import change_use
from guiapp.formats.blocks import keep_block, own_blocks, shipped_blocks
from guiapp.formats.examples import example


def sketch(shape, *steps):
    """Each step adds a ready block at the end, and sets its repeat and arguments."""
    network = guiapp.Network.from_dict({"layers": [{"type": "input", "shape": shape}]})
    for name, repeat, arguments in steps:
        network, _ = add_block(guiapp.analyse(network), network.layers[-1].name, shipped_blocks()[name].clipping)
        network = change_use(network, network.structure.entries[-1].name, repeat=repeat, arguments=arguments)
    return guiapp.analyse(network)


def stages(block, counts):
    return [(block, n, {"channels": 64 * 2**k, "stride": 2 if k else 1}) for k, n in enumerate(counts)]


MOBILE = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
INVERTED = [("inverted-residual", n, {"expansion": t, "channels": c, "stride": s}) for t, c, n, s in MOBILE]
INCEPTION = 193 * (64 + 96 + 16 + 32) + (96 * 9 + 1) * 128 + (16 * 25 + 1) * 32


@pytest.mark.parametrize(
    ("shape", "steps", "params", "output"),
    [
        ((1, 3, 224, 224), [("conv-norm-activation", None, {"kernel": 7, "stride": 2})], 9_536, (1, 64, 112, 112)),
        ((1, 64, 56, 56), stages("residual", [3, 4, 6, 3]), 21_275_136, (1, 512, 7, 7)),
        ((1, 64, 56, 56), stages("bottleneck", [3, 4, 23, 3]), 42_490_624, (1, 2048, 7, 7)),
        ((1, 32, 112, 112), INVERTED, 1_810_784, (1, 320, 7, 7)),
        ((1, 256, 14, 14), [("squeeze-excite", None, {})], 8_464, (1, 256, 14, 14)),
        ((1, 192, 28, 28), [("inception", None, {})], INCEPTION, (1, 256, 28, 28)),
        ((1, 2048, 65, 65), [("aspp", None, {})], 15_535_104, (1, 256, 65, 65)),
        ((1, 64, 56, 56), [("dense", 6, {})], 335_040, (1, 256, 56, 56)),
        ((1, 1, 128), [("dilated-causal-stack", 4, {"channels": 25})], 100 + 50 + 7 * 76 * 25, (1, 25, 128)),
        ((1, 1, 256, 256), [("u-net", None, {})], 31_030_658 - 65 * 2, (1, 64, 256, 256)),
    ],
)
def test_a_ready_block_builds_its_network(shape, steps, params, output):
    analysis = sketch(shape, *steps)
    assert (analysis.totals.params, analysis[analysis.outputs[0]].shape, analysis.errors) == (params, output, {})


def test_mobilenet_v2_has_ten_skips():
    assert sum(layer.type == "add" for layer in sketch((1, 32, 112, 112), *INVERTED)) == 10


def test_ones_own_block_is_kept_with_its_variables(tmp_path):
    analysis, folder = guiapp.analyse(example("resnet-18")), tmp_path / "blocks"
    keep_block(analysis, "layer2", folder)
    with pytest.raises(FileExistsError):
        keep_block(analysis, "layer3", folder)
    (folder / "broken.convscope.json").write_text("{")
    (folder / "folder.convscope.json").mkdir()
    blocks, complaints = own_blocks(folder)
    assert [text.partition(": ")[0] for text in complaints] == ["broken.convscope.json", "folder.convscope.json"]
    network, _ = add_block(sketch((1, 64, 56, 56)), "input1", blocks["residual"].clipping)
    assert (guiapp.analyse(network).totals.params, network.variables) == (525_568, {"width": 64})
