"""`analysis.evaluate` against PyTorch, on seeded random layers in 1 to 3 dimensions."""

import random

import numpy as np
import pytest

import guiapp
from guiapp.core.layers.elementwise import FUNCTIONS
from guiapp.core.runtimes import RUNTIMES
from tests.helpers import analysed, conv, layer

torch = pytest.importorskip("torch")
F = torch.nn.functional
every_seed = pytest.mark.parametrize("seed", range(36))


class Dice(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.rank, self.numbers = seed % 3 + 1, np.random.default_rng(seed)

    def axes(self, least, most):
        return [self.randint(least, most) for _ in range(self.rank)]

    def function(self, name):
        return getattr(F, f"{name}{self.rank}d")

    def tensor(self, *shape):
        return torch.tensor(self.numbers.normal(size=shape))

    def check(self, entry, x, expected, *arrays, **options):
        """In both layouts, if the layer has any."""
        analysis = analysed(x.shape, entry, **options)
        found = analysis.evaluate("l", x.numpy(), *(each.numpy() for each in arrays))
        assert found.shape == expected.shape == analysis["l"].shape
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
        if analysis["l"].layer.uses_layout and x.ndim == expected.ndim:
            x = x.movedim(1, -1)
            last = analysed(x.shape, entry, layout="channels_last", **options)
            found = last.evaluate("l", x.numpy(), *(each.numpy() for each in arrays))
            np.testing.assert_allclose(found, expected.movedim(1, -1), rtol=1e-6, atol=1e-6)


def padded(x, pads, mode="zeros", value=0):
    amounts = [amount for pair in reversed(pads) for amount in pair]
    return F.pad(x, amounts, value=value) if mode == "zeros" else F.pad(x, amounts, mode)


@every_seed
@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("kind", ["conv", "depthwise_conv"])
def test_convolution(kind, mode, seed):
    dice = Dice(seed)
    groups, depth, filters = dice.randint(1, 3), dice.randint(1, 3) if kind == "conv" else 1, dice.randint(1, 3)
    kernel, stride, dilation = dice.axes(1, 3), dice.axes(1, 3), dice.axes(1, 2)
    pads = [list(pair) for pair in zip(dice.axes(0, 3), dice.axes(0, 3), strict=True)]
    channels = {"out_channels": groups * filters, "groups": groups} if kind == "conv" else {"multiplier": filters}
    entry = layer(
        "l", kind, kernel=kernel, stride=stride, dilation=dilation, padding=pads, padding_mode=mode, **channels
    )
    x, bias = dice.tensor(2, groups * depth, *dice.axes(5, 8)), dice.tensor(groups * filters)
    weights = dice.tensor(groups * filters, depth, *kernel)
    expected = dice.function("conv")(padded(x, pads, mode), weights, bias, stride, 0, dilation, groups)
    dice.check(entry, x, expected, weights, bias)


@every_seed
def test_transposed_convolution(seed):
    dice = Dice(seed)
    groups, depth, filters, stride = dice.randint(1, 3), dice.randint(1, 3), dice.randint(1, 3), dice.axes(1, 3)
    settings = {"stride": stride, "dilation": dice.axes(1, 2), "padding": dice.axes(0, 1), "groups": groups}
    settings["output_padding"], kernel = [dice.randrange(step) for step in stride], dice.axes(1, 4)
    x, bias = dice.tensor(2, groups * depth, *dice.axes(4, 5)), dice.tensor(groups * filters)
    weights = dice.tensor(groups * depth, filters, *kernel)
    entry = layer("l", "conv_transpose", out_channels=groups * filters, kernel=kernel, **settings)
    dice.check(entry, x, dice.function("conv_transpose")(x, weights, bias, **settings), weights, bias)


@every_seed
def test_binary_convolution(seed):
    dice = Dice(seed)
    x, weights, value = dice.tensor(1, 2, *dice.axes(4, 6)), dice.tensor(3, 2, *[3] * dice.rank), seed // 3 % 3 - 1
    expected = dice.function("conv")(padded(x.sign(), [[1, 1]] * dice.rank, value=value), weights.sign())
    dice.check(layer("l", "binary_conv", out_channels=3, kernel=3, padding=1, pad_value=value), x, expected, weights)


@every_seed
def test_pools(seed):
    dice = Dice(seed)
    x, kernel = dice.tensor(2, 2, *dice.axes(7, 10)), dice.axes(2, 4)
    settings = {"stride": dice.axes(1, 3), "padding": dice.axes(0, 1), "ceil_mode": seed % 2 == 0}
    dilated = settings | {"dilation": dice.axes(1, 2)}
    dice.check(layer("l", "max_pool", kernel=kernel, **dilated), x, dice.function("max_pool")(x, kernel, **dilated))
    for counts in (True, False):
        entry = layer("l", "avg_pool", kernel=kernel, count_padding="yes" if counts else "no", **settings)
        dice.check(entry, x, dice.function("avg_pool")(x, kernel, count_include_pad=counts, **settings))
    if dice.rank > 1:
        expected = dice.function("avg_pool")(x, kernel, divisor_override=5, **settings)
        dice.check(layer("l", "avg_pool", kernel=kernel, divisor=5, **settings), x, expected)
    power, sides = dice.randint(1, 3), kernel if dice.rank > 1 else kernel[0]
    expected = dice.function("lp_pool")(x.abs(), power, sides, 2, seed % 2 == 0)
    dice.check(layer("l", "lp_pool", kernel=kernel, stride=2, power=power, ceil_mode=seed % 2 == 0), x.abs(), expected)
    for mode in ("avg", "max"):
        size = dice.axes(1, 11)
        pool = dice.function(f"adaptive_{mode}_pool")
        dice.check(layer("l", "adaptive_pool", output_size=size, mode=mode), x, pool(x, size))
        dice.check(layer("l", "global_pool", mode=mode), x, pool(x, 1))
        dice.check(layer("l", "global_pool", mode=mode, keep_axes=False), x, pool(x, 1).flatten(1))


@every_seed
def test_resizes(seed):
    dice = Dice(seed)
    x, size, scale = dice.tensor(1, 2, *dice.axes(3, 7)), dice.axes(1, 11), dice.choice([2, 3, 1.5, 0.5])
    modes = {"nearest": "nearest", "linear": ("linear", "bilinear", "trilinear")[dice.rank - 1]}
    for mode, theirs in (modes | ({"cubic": "bicubic"} if dice.rank == 2 else {})).items():
        aligned = None if mode == "nearest" else seed % 2 == 0
        for ours, asked in (({"output_size": size}, {"size": size}), ({"scale": scale}, {"scale_factor": scale})):
            entry = layer("l", "upsample", mode=mode, align_corners=bool(aligned), **ours)
            dice.check(entry, x, F.interpolate(x, mode=theirs, align_corners=aligned, **asked), runtime="pytorch")


@every_seed
@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate", "circular"])
def test_pads(mode, seed):
    dice = Dice(seed)
    x = dice.tensor(2, 2, *dice.axes(5, 7))
    pads = [list(pair) for pair in zip(dice.axes(-1, 3), dice.axes(-1, 3), strict=True)]
    entry = layer("l", "pad", pads=[[0, 0], [0, 0], *pads], mode=mode, value=-7)
    dice.check(entry, x, padded(x, pads, mode, -7))


@pytest.mark.parametrize("seed", range(6))
def test_norms_and_dense_layers(seed):
    dice = Dice(seed)
    x, scale, shift = dice.tensor(2, 6, *dice.axes(3, 4)), dice.tensor(6), dice.tensor(6)
    fresh = torch.zeros(6).double(), torch.ones(6).double()
    dice.check(layer("l", "batch_norm"), x, F.batch_norm(x, *fresh, scale, shift), scale, shift)
    dice.check(layer("l", "group_norm", groups=2), x, F.group_norm(x, 2, scale, shift), scale, shift)
    dice.check(layer("l", "group_norm", affine=False), x, F.instance_norm(x))
    dice.check(layer("l", "lrn", size=seed + 1, alpha=0.5), x, F.local_response_norm(x, seed + 1, 0.5))
    slopes = scale.reshape(6, *[1] * dice.rank)
    dice.check(layer("l", "prelu", alpha_shape=slopes.shape), x, F.prelu(x, scale), slopes)
    scale, shift = dice.tensor(*x.shape[-2:]), dice.tensor(*x.shape[-2:])
    dice.check(layer("l", "layer_norm", axes=[-2, -1]), x, F.layer_norm(x, scale.shape, scale, shift), scale, shift)
    entry = layer("l", "layer_norm", axes=[-2, -1], statistic="rms", epsilon=0.1)
    dice.check(entry, x, F.rms_norm(x, scale.shape, scale, 0.1), scale)
    dice.check(layer("l", "layer_norm", axes=[1], statistic="length", affine=False), x, F.normalize(x))
    weights, bias = dice.tensor(5, x.shape[-1]), dice.tensor(5)
    dice.check(layer("l", "linear", out_features=5), x, F.linear(x, weights, bias), weights, bias)


THEIRS = {
    "hard_sigmoid": F.hardsigmoid, "hard_swish": F.hardswish, "hard_tanh": F.hardtanh, "log_sigmoid": F.logsigmoid,
    "shrink": F.hardshrink, "not": torch.logical_not, "is_nan": torch.isnan, "is_inf": torch.isinf,
    "is_finite": torch.isfinite, "identity": torch.clone, "clip": torch.clone,
    "threshold": lambda x: F.threshold(x, 1, 0), "softmax": lambda x: x.softmax(1),
    "log_softmax": lambda x: x.log_softmax(1),
}  # fmt: skip


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "other"])
def test_activations(name):
    x = 3 * (dice := Dice(1)).tensor(2, 3, 4, 5)
    function = THEIRS.get(name) or getattr(F, name, None) or getattr(torch, name)
    dice.check(layer("l", "activation", function=name), x, function(x).double())


@pytest.mark.parametrize(
    ("entry", "function"),
    [
        (layer("l", "activation", function="gelu", approximate=True), lambda x: F.gelu(x, approximate="tanh")),
        (layer("l", "crop", output_size=3), lambda x: x[..., 0:3, 1:4]),
        (layer("l", "slice", axis=1, start=1, step=2), lambda x: x[:, 1::2]),
        (layer("l", "pad", pads=[[0, 0], [1, 2], [0, 0], [0, 0]]), lambda x: F.pad(x, (0, 0, 0, 0, 1, 2))),
        (layer("l", "pixel_shuffle", factor=2), lambda x: F.pixel_shuffle(x, 2)),
        (layer("l", "pixel_unshuffle", factor=2), lambda x: F.pixel_unshuffle(x, 2)),
        (layer("l", "flatten"), lambda x: x.flatten(1)),
        (layer("l", "reshape", shape=[2, -1, 3]), lambda x: x.reshape(2, -1, 3)),
        (layer("l", "permute", order=[0, 3, 1, 2]), lambda x: x.permute(0, 3, 1, 2)),
        (layer("l", "dropout"), lambda x: x),
        (layer("l", "cast", dtype="int32"), lambda x: x.int()),
        (layer("l", "with_constant", function="sub", value=1, constant_first=True), lambda x: 1 - x),
        (layer("l", "reduce", axes=[1, 3], mode="std", correction=1), lambda x: x.std((1, 3), keepdim=True)),
        (layer("l", "reduce", axes=[1, 2], mode="logsumexp", keep_axes=False), lambda x: x.logsumexp((1, 2))),
        (layer("l", "reduce", axes=[2], mode="argmax"), lambda x: x.argmax(2, keepdim=True)),
        (conv("l", enabled=False), lambda x: x),
    ],
)
def test_layers_that_move_or_summarise_values(entry, function):
    x = 3 * (dice := Dice(1)).tensor(2, 8, 4, 6)
    dice.check(entry, x, function(x))


@pytest.mark.parametrize("kind", ["add", "sub", "mul", "div", "maximum", "minimum", "concat", "matmul"])
def test_merges(kind):
    other = {"concat": (2, 1, 4, 5), "matmul": (3, 5, 2)}.get(kind, (3, 1, 5))
    x, y = Dice(0).tensor(2, 3, 4, 5), Dice(1).tensor(*other)
    analysis = analysed(x.shape, layer("y", "input", shape=other), layer("l", kind, inputs=["x", "y"]))
    expected = torch.cat([x, y], 1) if kind == "concat" else getattr(torch, kind)(x, y)
    np.testing.assert_allclose(analysis.evaluate("l", [x.numpy(), y.numpy()]), expected)


@pytest.mark.parametrize(
    ("runtime", "entry", "arranged"),
    [
        ("keras", conv("l", [2, 3], 6, groups=2), lambda w: w.permute(2, 3, 1, 0)),
        ("tflite", conv("l", [2, 3], 6, groups=2), lambda w: w.permute(0, 2, 3, 1)),
        ("openvino", conv("l", [2, 3], 6, groups=2), lambda w: w.reshape(2, 3, 2, 2, 3)),
        (
            "keras",
            layer("l", "depthwise_conv", kernel=[2, 3], multiplier=2),
            lambda w: w.reshape(4, 2, 2, 3).permute(2, 3, 0, 1),
        ),
        ("tflite", layer("l", "depthwise_conv", kernel=[2, 3], multiplier=2), lambda w: w.permute(1, 2, 3, 0)),
        ("keras", layer("l", "conv_transpose", kernel=[2, 3], out_channels=5), lambda w: w.permute(2, 3, 1, 0)),
    ],
)
def test_weights_come_in_the_runtimes_own_order(runtime, entry, arranged):
    dice, plain = Dice(3), analysed((1, 4, 5, 6), entry)["l"]
    x, weights = dice.tensor(1, 4, 5, 6), dice.tensor(*plain.weight_shape)
    expected = (
        F.conv_transpose2d(x, weights) if plain.layer.transposed else F.conv2d(x, weights, groups=4 // weights.shape[1])
    )
    axis = 1 if runtime == "openvino" else -1
    layout = "channels_first" if axis == 1 else "channels_last"
    analysis = analysed(x.movedim(1, axis).shape, entry, runtime=runtime, layout=layout)
    found = analysis.evaluate("l", x.movedim(1, axis).numpy(), arranged(weights).numpy())
    np.testing.assert_allclose(found, expected.movedim(1, axis))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_every_runtimes_weight_shape_is_taken(runtime):
    for entry, fan_in in (
        (conv("l", 1, 6), 4),
        (layer("l", "conv_transpose", kernel=1, out_channels=6, groups=2), 2),
        (conv("l", 1, 6, groups=2), 2),
        (layer("l", "depthwise_conv", kernel=1, multiplier=2), 1),
        (layer("l", "conv_transpose", kernel=1, out_channels=6), 4),
    ):
        analysis = analysed((1, 4, 4, 4), entry, runtime=runtime)
        if not analysis.errors:
            assert set(analysis.evaluate("l", np.ones((1, 4, 4, 4)), np.ones(analysis["l"].weight_shape)).flat) == {
                fan_in
            }


def test_a_large_map_and_named_sizes():
    x, weights = Dice(0).tensor(2, 8, 150, 160), Dice(1).tensor(4, 8, 3, 3)
    analysis = analysed(("N", 8, "H", "W"), conv("l", padding="same"))
    np.testing.assert_allclose(analysis.evaluate("l", x.numpy(), weights.numpy()), F.conv2d(x, weights, padding=1))


@pytest.mark.parametrize(
    ("entry", "arrays", "words"),
    [
        (conv("l"), [(1, 2, 5, 5)], "l needs weights of 4 × 2 × 3 × 3"),
        (conv("l"), [(2, 5, 5), (4, 2, 3, 3)], "l reads 1 × 2 × 5 × 5, but x is 2 × 5 × 5"),
        (conv("l"), [(1, 2, 5, 5), (3, 3)], "takes weights of 4 × 2 × 3 × 3, not 3 × 3"),
        (conv("l", bias=False), [(1, 2, 5, 5), (4, 2, 3, 3), (4,)], "l takes no bias"),
        (conv("l", 9), [(1, 2, 5, 5)], "l does not fit"),
        (layer("l", "activation", function="other"), [(1, 2, 5, 5)], "does not compute the values of l"),
        (layer("l", "add", inputs=["x", "x"]), [(1, 2, 5, 5)], "a list of as many arrays"),
    ],
)
def test_what_cannot_be_computed_is_refused_with_the_cause(entry, arrays, words):
    with pytest.raises(ValueError, match=words):
        guiapp.analyse(analysed((1, 2, 5, 5), entry).network).evaluate("l", *map(np.ones, arrays))


def test_openvino_counts_the_taps_beyond_the_padding():
    pool = layer("l", "avg_pool", kernel=2, padding=[[1, 0]], ceil_mode=True, count_padding="yes")
    found = analysed((1, 1, 4), pool, runtime="openvino").evaluate("l", np.ones((1, 1, 4)))
    assert found.ravel().tolist() == [0.5, 1, 0.5]
