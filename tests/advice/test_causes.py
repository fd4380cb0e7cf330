"""Faults of the reported kinds at other sizes, depths, ranks and layouts. The numbers are worked out by hand."""

import pytest

import guiapp
from guiapp.core import edits
from guiapp.formats.code import read_source
from tests.advice.faulty import doubling, errors, halving, linear, merge, pool, unet, up
from tests.helpers import conv, layer, network

LAST = {"layout": "channels_last"}
FLAT = layer("flat", "flatten")

# A network, the cause, words of the message, and words of the best fix.
FAULTS = {
    "1-D U-Net": (
        unet((1, 1, 1001), 4),
        "d4",
        "multiples of 16 avoid the rounding; the nearest are 992 and 1008",
        "1008",
    ),
    "3-D U-Net": (unet((1, 1, 20, 64, 64), 3), "d3", "In the depth, d3 rounds 5 down to 2", "16 × 64 × 64"),
    "strided U-Net, channels last": (
        unet((1, 100, 150, 3), 3, "same", halving, doubling, **LAST),
        "d3",
        "rounds 25 up to 13, so the way up gives 26",
        "104 × 152",
    ),
    "unpadded U-Net": (unet((1, 1, 188, 188), 2, 0), "mid", "turns 45 into 43", "padding same"),
    "too deep a U-Net": (unet((1, 1, 8, 8), 4), "d3", "8 → 4 → 2 → 1", "16 × 16"),
    "stride 3 undone": (
        network((1, 4, 29), conv("enc", 5, stride=3, padding=1), up("dec", 5, 3, padding=1), merge("sub", "dec", "x")),
        "dec",
        "27 to 29 all shrink to 9",
        "dec padding 0",
    ),
    "two strides undone": (
        network(
            (1, 4, 28, 28),
            *map(halving, ("e1", "e2")),
            *(up(name, 3, padding=1) for name in ("d2", "d1")),
            merge("sub", "d1", "x"),
        ),
        "d2",
        "13 and 14 both shrink to 7",
        "d2 and d1 output_padding 1",
    ),
    "shortcut without stride": (
        network((1, 8, 16, 16), halving("c1"), conv("c2", 3, 16, padding=1), merge("add", "c2", "x")),
        "c1",
        "the shortcut keeps it",
        "Project x with a 1×1 convolution of stride 2",
    ),
    "shortcut with other channels": (
        network((1, 16, 16, 8), conv("c", 3, 16, padding=1), merge("add", "c", "x"), **LAST),
        "c",
        "the shortcut keeps the 8",
        "Project x to 16 channels",
    ),
    "dilation without its padding": (
        network((1, 4, 16, 16), conv("c1", padding=1, dilation=2), conv("c2", padding=1), merge("add", "c2", "x")),
        "c1",
        "needs 4 cells of padding in all, not 2",
        "c1 padding 2",
    ),
    "two branches of an inception block": (
        network(
            (1, 4, 16, 16),
            conv("a", 1),
            conv("b", 5, padding=1, inputs=["x"]),
            pool("p", 3, stride=1, inputs=["x"]),
            merge("concat", "a", "b", "p"),
            runtime="pytorch",
        ),
        "b",
        "turns 16 into 14",
        "Pad b and p",
    ),
    "gate without its axes": (
        network((2, 4, 8, 8), layer("gate", "global_pool", keep_axes=False), merge("mul", "x", "gate")),
        "gate",
        "fewer axes",
        "keep_axes on",
    ),
    "1-D flatten": (network((8, 2, 100), conv("c", 5), pool("p", 3), FLAT, linear(100)), "flat", "4 × 32 = 128", "128"),
    "pruned before a flatten": (
        network((8, 3, 9, 9), conv("c", 3, 8), FLAT, linear(784)),
        "flat",
        "16 channels",
        "392",
    ),
    "no flatten": (network((2, 4, 5, 5), linear(100)), "fc", "must be flattened", "Flatten x"),
    "view that does not divide": (
        network((1, 16, 12, 12), layer("view", "reshape", shape=[-1, 400]), linear(400)),
        "view",
        "2,304 values",
        "each sample, which keeps the batch, and give fc in_features 2304",
    ),
    "channels of a concat": (
        network((1, 3, 9, 9), conv("a", 1), merge("concat", "a", "x"), conv("c", in_channels=4)),
        "merge",
        "4 + 3 = 7",
        "in_channels 7",
    ),
    "concat along the batch": (
        network((2, 4, 9, 9), conv("a", 1), merge("concat", "a", "x") | {"axis": 0}, conv("c", in_channels=8)),
        "merge",
        "would give 8 if it joined along the channels",
        "merge axis 1",
    ),
    "batch flattened too": (
        network((4, 2, 5, 5), layer("view", "reshape", shape=[-1]), linear(50)),
        "view",
        "flattens the batch axis too",
        "Let view flatten each sample",
    ),
    "projection without stride": (
        network((1, 3, 21, 21), halving("main"), conv("short", [1, 1], inputs=["x"]), merge("add", "main", "short")),
        "short",
        "lacks that stride",
        "short stride 2",
    ),
    "no batch before a pad": (
        network((3, 9, 9), layer("pad", "pad", pads=[[0, 0], [0, 0], [0, 1], [0, 1]])),
        "x",
        "no batch axis",
        "1 × 3 × 9 × 9",
    ),
    "grey for RGB": (network((1, 1, 9, 9), conv("c", in_channels=3)), "x", "grey", "in_channels 1"),
    "sequence with channels last": (network((8, 100, 6), conv("c", in_channels=6)), "x", "last axis", "[0, 2, 1]"),
    "volume with channels last": (
        network((1, 16, 9, 9, 3), conv("c", in_channels=3)),
        "x",
        "last axis",
        "[0, 4, 1, 2, 3]",
    ),
    "frames before channels": (
        network((1, 16, 3, 9, 9), conv("c", in_channels=3)),
        "x",
        "16 frames",
        "[0, 2, 1, 3, 4]",
    ),
    "image without a batch": (network((3, 32, 32), conv("c", in_channels=3)), "x", "no batch axis", "1 × 3 × 32 × 32"),
    "RGB read as 3 rows": (network((1, 3, 32, 32), conv("c"), pool("p"), **LAST), "x", "axis 1", "1 × 32 × 32 × 3"),
    "channels for a pixel shuffle": (
        network((1, 3, 8, 8), conv("c", 3, 3), layer("shuffle", "pixel_shuffle", factor=3)),
        "c",
        "blocks of 9",
        "out_channels 27",
    ),
    "strided same on an odd side": (
        network((1, 3, 15, 15), conv("c", stride=2, padding="same"), runtime="pytorch"),
        "c",
        "only at stride 1",
        "padding 1, which reads the same cells",
    ),
}


@pytest.mark.parametrize(("network", "cause", "message", "cure"), FAULTS.values(), ids=FAULTS)
def test_the_cause_is_named_and_the_best_fix_cures_it(network, cause, message, cure):
    problem = guiapp.analyse(network).problems[0]
    assert (problem.severity, problem.cause) == ("error", cause)
    assert message in problem.message
    # Up to two fixes that work at any size come before the one that cures this size.
    place = next(place for place, fix in enumerate(problem.fixes) if cure in fix.description)
    assert place <= 2
    assert all("works at any input size" in fix.description for fix in problem.fixes[:place])
    assert errors(problem.fixes[0].apply(network)) == errors(problem.fixes[place].apply(network)) == []


def test_the_two_paths_run_from_the_fork_to_the_merge():
    problem = guiapp.analyse(unet((1, 3, 90, 90), 2)).problems[0]
    assert problem.paths == (("e2", "j2"), ("e2", "d2", "mid", "u2", "j2"))


@pytest.mark.parametrize("start", ["Crop", "Resize u4", "Pad u4", "Resize e4"])
def test_one_fix_treats_every_level_of_a_unet(start):
    odd = unet((1, 1, 1001), 4)
    fix = next(fix for fix in guiapp.analyse(odd).problems[0].fixes if fix.description.startswith(start))
    assert "j1" in fix.description
    assert errors(fix.apply(odd)) == []


def test_the_input_that_a_linear_layer_was_sized_for_is_the_round_one():
    # Sides of 32 to 39 leave 4 after three halvings, and 39 is the nearest to 64.
    large = network((1, 3, 64, 64), *map(pool, "abc"), FLAT, linear(3 * 4 * 4))
    assert "Use an input of 32 × 32" in " ".join(fix.description for fix in guiapp.analyse(large).problems[0].fixes)


LENET = """
import torch.nn as nn, torch.nn.functional as F
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2, self.fc = nn.Conv2d(3, 6, 5), nn.Conv2d(6, 16, 5), nn.Linear(400, 10)
    def forward(self, x):
        x = F.max_pool2d(self.conv2(F.max_pool2d(self.conv1(x), 2)), 2)
        return self.fc(x.view(-1, 16 * 5 * 5))
"""


@pytest.mark.parametrize(("shape", "code"), [((4, 3, 28, 28), "reshape_mismatch"), ((4, 3, 52, 52), "batch_changed")])
def test_a_view_in_pasted_code_is_led_back_to_the_size_it_was_written_for(shape, code):
    pasted = read_source(LENET, input_shape=shape)
    problem = guiapp.analyse(pasted).problems[0]
    assert problem.code == code
    assert "Use an input of 32 × 32" in problem.fixes[1].description
    assert [list(guiapp.analyse(fix.apply(pasted)))[-1].shape for fix in problem.fixes[:2]] == [(4, 10)] * 2


def test_attention_names_the_operand_with_other_features():
    attention = layer("att", "attention", inputs=["q", "kv"], heads=2, in_features=[8, 6, 6])
    net = network((2, 5, 3), layer("q", "linear", out_features=8), layer("kv", "linear", out_features=4), attention)
    (problem,) = guiapp.analyse(net).problems
    assert (problem.code, problem.cause, problem.cause_setting) == ("feature_mismatch", "kv", "out_features")
    assert [fix.description for fix in problem.fixes] == ["Give att in_features [8, 4, 4]", "Give kv out_features 6"]


def test_of_two_like_strides_both_are_named():
    strided = edits.change(guiapp.example("first-steps"), "conv2", stride=2)
    message = guiapp.analyse(strided).problems[0].message
    assert "conv3 turns 5 into 3" in message and "may as well lie in conv2" in message


def test_a_strided_convolution_is_suspected_before_a_pool():
    layers = (
        conv("a", stride=2, padding=1),
        layer("p", "max_pool", kernel=2),
        layer("q", "max_pool", kernel=2, inputs=["x"]),
    )
    problem = guiapp.analyse(network((1, 4, 16, 16), *layers, layer("sum", "add", inputs=["p", "q"]))).problems[0]
    assert (problem.cause, problem.cause_setting) == ("a", "stride")


def test_padding_is_offered_where_a_linear_layer_was_sized_for_it():
    layers = conv("conv", 5, 8), layer("pool", "max_pool", kernel=2), layer("flat", "flatten")
    broken = network((1, 3, 32, 32), *layers, layer("fc", "linear", in_features=8 * 16 * 16, out_features=10))
    cures = [fix.apply(broken) for fix in guiapp.analyse(broken).problems[0].fixes[:2]]
    assert (2, 2048) in [(cure["conv"].padding, cure["fc"].in_features) for cure in cures]
