import json
from pathlib import Path

import pytest

import guiapp
from tests.advice.diff.planting import analysed

CASES = [json.loads(line) for line in (Path(__file__).parents[2] / "cases/diffs.jsonl").read_text().splitlines()]
KERAS, PORT = (CASES[0][side]["text"] for side in ("left", "right"))
PLANTED = [
    ("cells", {"stride=2)": "stride=2, padding=1)", "F.pad(x, (0, 1, 0, 1))": "x"}),
    ("values", {", eps=1e-3": ""}),
    ("values", {", 0.3)": ")"}),
    ("values", {", count_include_pad=False": ""}),
    ("cells", {'"bilinear"': '"bilinear", align_corners=True'}),
    ("order", {".permute(0, 2, 3, 1)": ""}),
]
OTHERS = [
    ("cells", {'"bilinear"': '"nearest"'}),
    ("values", {"F.max_pool2d(x, 2)": "F.avg_pool2d(x, 2)"}),
    ("values", {"F.leaky_relu(self.norm(x), 0.3)": "F.relu(self.norm(x))"}),
    ("values", {"F.leaky_relu(self.norm(x), 0.3)": "self.norm(F.leaky_relu(x, 0.3))"}),
    ("values", {"(0, 1, 0, 1))": '(0, 1, 0, 1), mode="reflect")'}),
    ("cells", {"(0, 1, 0, 1)": "(1, 0, 1, 0)"}),
    ("shape", {"F.pad(x, (0, 1, 0, 1))": "x"}),
    ("shape", {"F.pad(x, (0, 1, 0, 1))": "x", "512": "288"}),
    ("shape", {"F.max_pool2d(x, 2)": "F.max_pool2d(x, 3, 2)", "512": "288"}),
    ("cells", {"F.max_pool2d(x, 2)": "F.max_pool2d(x, 3, 2, ceil_mode=True)"}),
    ("shape", {"scale_factor=2": "scale_factor=3", "512": "1152"}),
    ("shape", {"(512, 4)": "(512, 5)"}),
    ("shape", {"(512, 4)": "(500, 4)"}),
    ("shape", {"(3, 8,": "(3, 16,", "2d(8,": "2d(16,", "512": "1024"}),
    ("shape", {"16, 16)": "32, 32)", "512": "2048"}),
    ("missing", {"self.norm(x)": "x"}),
    ("missing", {"        x = F.max_pool2d(x, 2)\n": "", "512": "2048"}),
    ("missing", {".flatten(1))": ".flatten(1)).softmax(1)"}),
    ("order", {"permute(0, 2, 3, 1)": "permute(0, 3, 2, 1)"}),
    ("order", {"permute(0, 2, 3, 1)": "reshape(1, 8, 8, 8)"}),
]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "model.py").write_text(text)
        return guiapp.analyse(guiapp.load(path))

    return read


def changed(*changes):
    text = PORT
    for old, new in (item for change in changes for item in change.items()):
        assert old in text
        text = text.replace(old, new)
    return text


def kinds(left, right):
    found = guiapp.diff(left, right)
    assert [each.kind for each in guiapp.diff(right, left)] == [each.kind for each in found]
    return [each.kind for each in found]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_cases(case, read):
    assert kinds(read(case["left"]["text"]), read(case["right"]["text"])) == case["differences"]


@pytest.mark.parametrize(("kind", "change"), PLANTED + OTHERS)
def test_one_change_to_a_port_is_one_difference(kind, change, read):
    assert kinds(read(KERAS), read(changed(change))) == [kind]


def test_six_changes_are_six_differences(read):
    found = guiapp.diff(read(KERAS), read(changed(*(change for _, change in PLANTED))), ("Keras", "PyTorch"))
    assert [each.kind for each in found] == [kind for kind, _ in PLANTED]
    assert found[0].message == (
        "In Keras, conv2d pads 0 before and 1 after. In PyTorch, stem pads 1 before and 1 after. "
        "The outputs have the same size, but their windows lie 1 cell apart."
    )
    assert "by height, width and channels" in found[-1].message
    assert "by channels, height and width" in found[-1].message


def test_an_open_batch_and_open_sizes_take_the_other_side_s(read):
    assert guiapp.diff(read(KERAS.replace(", batch_size=1", "")), read(PORT.replace("zeros(1", "zeros(2"))).same
    open_sizes = analysed([{"type": "input", "shape": ["N", 3, "H", "W"]}, {"type": "max_pool", "kernel": 2}])
    found = guiapp.diff(open_sizes, open_sizes)
    assert found.same
    assert "1 × 3 × 224 × 224" in found.notes[0]


MODULE = """
import torch, torch.nn as nn, torch.nn.functional as F
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = {}, nn.Linear(8, 8)
    def forward(self, x):
        return {}
Net().eval()(torch.zeros(1, 8, 12, 12))
"""
CONV = "nn.Conv2d(8, 8, 3, padding=1)"
SPLIT = "x.view(1, 2, 2, 2, 12, 12)"
TOKENS = "x.flatten(2).transpose(1, 2)"


@pytest.mark.parametrize(
    ("layer", "one", "other", "expected"),
    [
        (CONV, "x.mean((2, 3))", "F.adaptive_avg_pool2d(x, 1).flatten(1)", []),
        (CONV, "x.mean(3).mean(2)", "F.avg_pool2d(x, 12).view(1, -1)", []),
        (CONV, "x.flatten(2).mean(-1)", "x.permute(0, 2, 3, 1).mean((1, 2))", []),
        (CONV, "x.mean((2, 3))", "x.mean((1, 2))", ["shape"]),
        (CONV, "F.adaptive_max_pool2d(x, 4)", "F.max_pool2d(x, 3)", []),
        (CONV, "F.relu(F.max_pool2d(x, 2))", "F.max_pool2d(F.relu(x), 2)", []),
        (CONV, "F.leaky_relu(F.max_pool2d(x, 2), -1)", "F.max_pool2d(F.leaky_relu(x, -1), 2)", ["values"]),
        (CONV, "F.relu(F.avg_pool2d(x, 2))", "F.avg_pool2d(F.relu(x), 2)", ["values"]),
        (CONV, "F.max_pool2d(F.pad(x, (1, 1, 1, 1)), 3)", "F.max_pool2d(x, 3, padding=1)", ["values"]),
        (CONV, "F.max_pool2d(F.pad(x.relu(), (1, 1, 1, 1)), 3)", "F.max_pool2d(x.relu(), 3, padding=1)", []),
        (CONV, "F.silu(x)", "torch.sigmoid(x) * x", []),
        (CONV, "F.hardswish(x)", "x * F.relu6(x + 3) / 6", []),
        (CONV, "F.relu6(x)", "x.clamp(0, 6)", []),
        (CONV, "F.gelu(x)", "F.gelu(x, approximate='tanh')", ["values"]),
        (CONV, "x / 4", "0.25 * x", []),
        (CONV, "x / 255", "x / 256", ["values"]),
        (CONV, "x.relu().flatten(1)", "x.flatten(1).relu()", []),
        (CONV, "x.flatten(1)", "x", ["shape"]),
        (CONV, "x", "x.transpose(2, 3)", ["order"]),
        (CONV, "self.a(x) + x", "self.a(x.transpose(2, 3)) + x", ["order"]),
        (CONV, "x.softmax(1)", "x.permute(0, 2, 3, 1).softmax(-1)", []),
        (CONV, "x.softmax(1)", "x.softmax(-1)", ["cells"]),
        (CONV, "x - self.a(x)", "self.a(x) - x", ["values"]),
        (CONV, "torch.cat([x, self.a(x)], 1)", "torch.cat([x, self.a(x)], 2)", ["shape"]),
        (CONV, "torch.cat([x, self.a(x), x.relu()], 1)", "torch.cat([x, self.a(x)], 1)", ["missing"]),
        (CONV, "(y := self.a(x)).relu() + y", "self.a(x).relu() + x", ["cells"]),
        (CONV, "x[:, :, 1:-1, 1:-1]", "F.pad(x, (-1, -1, -1, -1))", []),
        (CONV, "x[:, :4]", "x[:, 4:]", ["cells"]),
        (CONV, "self.a(x)", "self.a(x.view(1, 2, 4, 12, 12).transpose(1, 2).reshape(1, 8, 12, 12))", ["order"]),
        (CONV, "F.pixel_shuffle(x, 2)", f"{SPLIT}.permute(0, 1, 4, 2, 5, 3).reshape(1, 2, 24, 24)", []),
        (CONV, "F.pixel_shuffle(x, 2)", f"{SPLIT}.permute(0, 3, 4, 1, 5, 2).reshape(1, 2, 24, 24)", ["order"]),
        (CONV, "F.interpolate(x, scale_factor=2)", "F.interpolate(x, size=24, mode='nearest-exact')", []),
        (CONV, "F.interpolate(x, size=17)", "F.interpolate(x, size=17, mode='nearest-exact')", ["cells"]),
        (CONV, "(self.a(x), x.relu())", "(x.relu(), self.a(x))", ["order"]),
        ("nn.Conv2d(8, 8, 1)", "self.a(x)", "self.b(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)", []),
        (
            "nn.MultiheadAttention(8, 2, batch_first=True)",
            f"self.a(y := {TOKENS}, y, y, need_weights=False)[0]",
            f"self.a(y := {TOKENS}.transpose(0, 1), y, y, need_weights=False)[0].transpose(0, 1)",
            ["cells"],
        ),
    ],
)  # fmt: skip
def test_spellings(layer, one, other, expected, read):
    assert kinds(read(MODULE.format(layer, one)), read(MODULE.format(layer, other))) == expected


def test_a_roll_matches_the_cuts_that_exporters_write_for_it(read):
    rolled, cut = "torch.roll(x, -3, 2)", "torch.cat([x[:, :, 3:], x[:, :, :3]], 2)"
    found = guiapp.diff(*(read(MODULE.format(CONV, text)) for text in (rolled, cut)))
    assert not found
    assert not found.same


def network(*layers, shape=(1, 4, 16, 16)):
    return analysed([{"name": "x", "type": "input", "shape": list(shape)}, *layers])


def test_a_bias_added_afterwards_is_a_bias():
    conv = {"type": "conv", "out_channels": 6, "kernel": 3}
    add = {"type": "with_constant", "function": "add", "constant_shape": [6, 1, 1], "learned": True}
    assert kinds(network(conv), network(conv | {"bias": False}, add)) == []
    assert kinds(network(conv), network(conv, add)) == ["missing"]


def test_padding_both_ends_and_cutting_one_is_causal():
    conv, shape = {"type": "conv", "out_channels": 6, "kernel": 3}, (1, 4, 50)
    causal = network(conv | {"padding": "causal"}, shape=shape)
    assert kinds(causal, network(conv | {"padding": 2}, {"type": "slice", "axis": 2, "stop": -2}, shape=shape)) == []
    assert kinds(causal, network(conv | {"padding": 1}, shape=shape)) == ["cells"]


def test_keras_same_crops_a_transposed_convolution_at_the_end():
    up = {"type": "conv_transpose", "out_channels": 2, "kernel": 3, "stride": 2}
    same = network(up | {"padding": "same"})
    assert kinds(same, network(up | {"padding": 1, "output_padding": 1})) == ["cells"]
    assert kinds(same, network(up, {"type": "pad", "pads": [[0, 0], [0, 0], [0, -1], [0, -1]]})) == []


def test_an_opaque_layer_is_never_called_the_same():
    opaque = network({"name": "warp", "type": "opaque", "operator": "Warp", "shape": [1, 4, 16, 16]})
    found = guiapp.diff(opaque, opaque)
    assert not found
    assert not found.same
    assert "not everything" in found.headline
    assert "warp" in found.unknown[0]


def test_layers_without_a_shape_are_not_called_the_same():
    broken = network({"name": "big", "type": "max_pool", "kernel": 40}, {"type": "activation"})
    assert not guiapp.diff(broken, broken).same
    (found,) = guiapp.diff(network({"type": "max_pool", "kernel": 4}, {"type": "activation"}), broken)
    assert (found.kind, found.right) == ("shape", "big")


def test_whole_blocks_are_missing_as_one():
    resnet = guiapp.example("resnet-18")
    assert guiapp.diff(guiapp.analyse(resnet), guiapp.analyse(resnet.flattened())).same
    blocks = [
        network(
            *(
                layer
                for n in range(count)
                for layer in (
                    {"name": f"c{n}", "type": "conv", "out_channels": 4, "kernel": 3, "padding": 1},
                    {"name": f"r{n}", "type": "activation"},
                    {"name": f"s{n}", "type": "add", "inputs": [f"r{n}", f"s{n - 1}" if n else "x"]},
                )
            )
        )
        for count in (5, 8)
    ]
    (found,) = guiapp.diff(*blocks)
    assert (found.kind, found.left) == ("missing", None)
    assert "9 layers" in found.message


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["convolutions", "transformer"])
def test_a_model_and_its_export_differ_only_in_merged_norms(name, tmp_path):
    torch = pytest.importorskip("torch")
    pytest.importorskip("onnx")
    nn = torch.nn
    if name == "transformer":
        model, shape, norms = nn.Sequential(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)), (1, 10, 16), 0
    else:
        stem = [nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8), nn.SiLU(), nn.PixelShuffle(2), nn.Dropout()]
        model, shape, norms = (
            nn.Sequential(*stem, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2, 3)),
            (1, 3, 9, 9),
            1,
        )
    torch.onnx.export(model.eval(), (torch.zeros(shape),), tmp_path / "m.onnx", dynamo=False)
    found = guiapp.diff(guiapp.analyse(model, input_shape=shape), guiapp.analyse(guiapp.load(tmp_path / "m.onnx")))
    assert [each.is_merged_norm for each in found] == [True] * norms
    assert not found.unknown


def test_element_types_and_shared_weights_are_noted():
    def built(dtype, tied):
        layers = [{"name": name, "type": "conv", "kernel": 1, "out_channels": 2} for name in "ab"]
        source = {"name": "x", "type": "input", "shape": [1, 2, 4, 4], "dtype": dtype}
        return guiapp.analyse(guiapp.Network.from_dict({"layers": [source, layers[0], layers[1] | tied]}))

    assert not guiapp.diff(built("float32", {}), built("float32", {})).notes
    types, sharing = guiapp.diff(built("float32", {}), built("float16", {"tied": True})).notes
    assert "holds float16" in types and "in A none, and in B b" in sharing


def test_only_an_exponent_of_one_changes_nothing():
    power = {"type": "with_constant", "function": "pow", "value": 1}
    assert kinds(network(), network(power)) == []
    assert kinds(network(), network(power | {"constant_first": True})) == ["missing"]
