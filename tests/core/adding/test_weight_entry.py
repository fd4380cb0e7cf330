import pytest

import guiapp
from guiapp.core.adding.weight_entry import add_reading, parse_weights, readings, readings_after
from guiapp.core.runtimes import RUNTIMES
from tests.helpers import analysed, conv, layer


@pytest.mark.parametrize(
    ("text", "runtime"),
    [
        ("3×3×32×2 in ONE", "one"),
        (" 3x3x32x2  IN  onnx runtime ", "onnxruntime"),
        ("(3, 3, 32, 2) in Arm NN 2019", "armnn-2019"),
        ("torch.Size([3, 3, 32, 2]) in torch", "pytorch"),
        ("[3,3,32,2]", None),
        ("3 3 32 2 in", None),
    ],
)
def test_reads_shapes_as_people_type_them(text, runtime):
    assert parse_weights(text) == ((3, 3, 32, 2), RUNTIMES.get(runtime))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("3×3", "3 to 6 axes, not 2"),
        ("3×0×3×3", "'0' is not a size"),
        ("3, N, 3", "'N' is not a size"),
        ("3×3×99999999999×1", "is not a size"),
        ("3×3×3 in Kerass", "Did you mean 'Keras'"),
        ("1," * 10_000, "at most 200 characters"),
    ],
)
def test_says_what_is_wrong(text, words):
    with pytest.raises(ValueError, match=words):
        parse_weights(text)


@pytest.mark.parametrize(
    ("text", "channels", "kind", "description"),
    [
        ("3×3×32×2 in ONE", None, "depthwise_conv", "kernel 3×3, 32 channels, multiplier 2"),
        ("3×3×32×2 in ONE", 32, "depthwise_conv", "kernel 3×3, 32 channels, multiplier 2"),
        ("3×3×32×2 in ONE", 3, "depthwise_conv", "kernel 3×3, 32 channels, multiplier 2"),
        ("3×3×32×2 in ONE", 2, "conv_transpose", "kernel 3×3, 2 channels to 32"),
        ("64×3×7×7 in PyTorch", 3, "conv", "kernel 7×7, 3 channels to 64"),
        ("64×1×3×3 in PyTorch", 32, "depthwise_conv", "kernel 3×3, 32 channels, multiplier 2"),
        ("32×1×5×5 in PyTorch", 1, "conv", "kernel 5×5, 1 channel to 32"),
        ("128×4×3×3 in PyTorch", 32, "conv", "kernel 3×3, 32 channels to 128, 8 groups"),
        ("3×3×32×64 in Keras", None, "conv", "kernel 3×3, 32 channels to 64"),
        ("1×3×3×96 in TFLite", 96, "depthwise_conv", "kernel 3×3, 96 channels, multiplier 1"),
        ("2×4×3×3×3 in OpenVINO", 6, "conv", "kernel 3×3, 6 channels to 8, 2 groups"),
    ],
)
def test_the_likeliest_reading(text, channels, kind, description):
    best = readings(*parse_weights(text), channels=channels, spatial_rank=2)[0]
    assert (best.kind, best.description) == (kind, description)


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
def test_every_layer_is_found_again_from_its_weights(runtime, layout):
    entries = [
        conv("y", [2, 3], 10),
        conv("y", [2, 3], 10, groups=2),
        layer("y", "depthwise_conv", kernel=[2, 3], multiplier=2),
        layer("y", "conv_transpose", kernel=[2, 3], out_channels=10),
    ]
    start = analysed([1, 8, 8, 8], runtime=runtime, layout=layout)
    for entry in entries:
        wanted = analysed([1, 8, 8, 8], entry, runtime=runtime, layout=layout)["y"]
        if wanted.shape:
            found = readings_after(start, "x", wanted.weight_shape, start.runtime)
            added = [guiapp.analyse(network)[name] for network, name in (add_reading(start, "x", r) for r in found)]
            assert (wanted.type, wanted.shape, wanted.weight_shape) in [
                (a.type, a.shape, a.weight_shape) for a in added
            ]
