"""A sweep, which takes large sizes from small ones, against an analysis at each size."""

import random

import pytest

import guiapp
from guiapp.advice.pausable import finished
from guiapp.advice.search.sweep import sweep, sweep_up_to
from guiapp.advice.warnings.convolutions import unread_cells
from guiapp.core.inference import infer
from guiapp.core.runtimes import RUNTIMES
from tests.advice.faulty import unet
from tests.helpers import conv, layer, network


def any_window(choose):
    kind = choose.choice(["conv", "conv_transpose", "max_pool", "avg_pool"])
    settings = {
        "kernel": choose.randint(1, 5),
        "stride": choose.randint(1, 4),
        "dilation": choose.choice([1, 1, 2]),
        "padding": choose.choice([0, 1, 2, [[0, 3], [1, 0]], "same", "same_lower", "valid", "full"]),
    }
    if "pool" in kind:
        return layer("w", kind, ceil_mode=choose.random() < 0.5, **settings)
    if kind == "conv":
        settings["padding_mode"] = choose.choice(["zeros", "zeros", "reflect"])
    return layer("w", kind, out_channels=2, **settings)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_sweeps_agree_with_an_analysis_at_each_size(runtime):
    choose, sizes = random.Random(runtime), [*range(1, 60), 997, 50_000]
    for _ in range(30):
        built = network((1, 2, 64, 47), any_window(choose))
        found = finished(sweep(infer(built, runtime), [(size, None) for size in sizes]))
        for size, output, drops in zip(sizes, found.outputs, found.drops, strict=True):
            step = infer(built, runtime, (1, 2, size, 47)).steps["w"]
            assert output == step.tensor
            if output and not step.layer.transposed:
                first = step.outcome.windows[0]
                assert bool(drops & 1) == bool(first.window.stride > 1 and unread_cells(first))


def there_and_back(choose):
    """Two halvings and doublings, rejoined with the skip in one of the usual ways."""
    down = [
        choose.choice([layer(name, "max_pool", kernel=2, ceil_mode=True), conv(name, stride=2, padding=pad)])
        for name, pad in (("d1", choose.randint(0, 1)), ("d2", "same"))
    ]
    up = choose.choice(
        [layer("up", "upsample", scale=4), layer("up", "conv_transpose", out_channels=4, kernel=4, stride=4)]
    )
    gap = "size(a, 2) - size(up, 2)"
    match = choose.choice(
        [
            layer("m", "activation"),
            layer("m", "upsample", like="a"),
            layer("m", "crop", like="a"),
            layer("m", "crop", output_size=[300, 64]),
            layer("m", "slice", axis=2, stop=400),
            layer("m", "pad", pads=[[0, 0], [0, 0], [f"({gap})//2", f"{gap} - ({gap})//2"], [0, 0]]),
            layer("m", "pad", pads=[[0, 0], [0, 0], [0, "size(a, 2)//500"], [0, 0]]),
            layer("m", "upsample", output_size=["min(size(a, 2), 450)", 64]),
        ]
    )
    return network((1, 4, 64, 64), conv("a", padding=1), *down, up, match, layer("sum", "add", inputs=["a", "m"]))


def test_sizes_past_a_proved_repeat_are_those_that_trying_them_gives():
    choose, proved = random.Random(0), 0
    for _ in range(40):
        analysis = infer(there_and_back(choose))
        found = finished(sweep_up_to(analysis, lambda size: (size, None), 600))
        tried = finished(sweep(analysis, [(size, None) for size in range(1, 601)]))
        assert (found.errors, found.drops) == (tried.errors, tried.drops)
        assert list(map(found.output, range(600))) == tried.outputs
        proved += bool(found.period)
    assert proved >= 15


def test_the_original_unet_is_settled_for_every_size():
    (height, _) = guiapp.size_report(guiapp.example("u-net"), up_to=100_000).axes
    assert (height.tried.period, height.exact) == (16, list(range(188, 100_001, 16)))


def test_a_fix_claims_every_size_only_where_that_is_proved():
    small = unet((1, 3, 45, 45), 2)
    assert "works at any input size from 4" in guiapp.analyse(small).problems[0].fixes[0].description
    # Past 400 rows the slice ends before the other branch does.
    last = small.layers[-1].name
    ending = [layer("cut", "slice", axis=2, stop=400), layer("both", "add", inputs=[last, "cut"])]
    limited = guiapp.Network.from_dict({"layers": [each.to_dict() for each in small.layers] + ending})
    descriptions = [fix.description for fix in guiapp.analyse(limited).problems[0].fixes]
    assert "fits the next 32 input sizes too" in descriptions[0]
    assert not any("any input size" in words for words in descriptions)
