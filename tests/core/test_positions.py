"""Which axes hold positions, and fields through layers that move them. PyTorch's gradients are the truth."""

import numpy as np
import pytest

import guiapp
from tests.frameworks import F, torch, torch_module
from tests.helpers import analysed, conv, layer


def reshape(name, *shape):
    return layer(name, "reshape", shape=list(shape))


def permute(name, *order):
    return layer(name, "permute", order=list(order))


def run(analysis, x):
    values = {"x": x}
    for result in list(analysis)[1:]:
        given = [values[source] for source in result.step.sources]
        if result.type == "recurrent":
            y = torch.nn.LSTM(given[0].shape[-1], 3, batch_first=True).double()(given[0])[0]
        elif result.type == "attention":
            y = F.scaled_dot_product_attention(*given * 3, is_causal=result.layer.causal)
        else:
            inputs = [layer(name, "input", shape=list(values[name].shape)) for name in result.step.sources]
            alone = guiapp.Network.from_dict({"layers": [*inputs, result.layer.to_dict()]})
            y = torch_module(guiapp.analyse(alone)).double()(*given)
        values[result.name] = y
    return y


def reads(analysis, unit):
    """The input cells on which a unit of the last layer has a gradient."""
    source, out = analysis["x"].step.tensor, list(analysis)[-1].step.tensor
    torch.manual_seed(0)
    x = torch.rand(source.dims, dtype=torch.float64, requires_grad=True)
    y = run(analysis, x)
    y = y[tuple(dict(zip(out.spatial, unit, strict=True)).get(axis, slice(None)) for axis in range(y.ndim))]
    gradient = torch.autograd.grad(y, x, torch.rand_like(y))[0].abs()
    return gradient.sum([axis for axis in range(x.ndim) if axis not in source.spatial]).numpy() > 0


def measured(analysis):
    """The widest span of any unit on each axis, and on the first the most that one reads past its own cells."""
    sizes, views = list(analysis)[-1].step.tensor.spatial_dims, {}
    for unit in np.ndindex(*sizes):
        if len(cells := np.argwhere(reads(analysis, unit))):
            views[unit] = cells.min(axis=0), cells.max(axis=0)
    jump = analysis["x"].step.tensor.spatial_dims[0] / sizes[0]
    ahead = max(last[0] - (np.ceil((unit[0] + 1) * jump) - 1) for unit, (_, last) in views.items())
    return tuple(np.max([last - first + 1 for first, last in views.values()], axis=0)), max(ahead, 0)


LSTM = layer("r", "recurrent", hidden_size=3)
HEADS = {
    "samples": ((1, 40), [layer("u", "unsqueeze", axes=[1]), conv("c", 16, stride=4)], (1,), (16,)),
    "scaled samples": ((1, 20), [layer("a", "dropout"), reshape("u", 1, 1, -1), conv("c", 5)], (1,), (5,)),
    "grey, channels last": ((1, 7, 6, 1), [reshape("u", 1, 1, 7, 6), conv("c", [3, 2])], (1, 2), (3, 2)),
    "no channel axis": ((1, 7, 6), [layer("u", "unsqueeze", axes=[1]), conv("c", [2, 3])], (1, 2), (2, 3)),
    "time first": ((9, 1, 2), [permute("p", 1, 2, 0), conv("c")], (0,), (3,)),
    "projected steps": (
        (1, 9, 2),
        [layer("l", "linear", out_features=3), permute("p", 0, 2, 1), conv("c")],
        (1,),
        (3,),
    ),
    "frames": ((1, 24), [reshape("f", 1, 6, 4), permute("p", 0, 2, 1), conv("c", 2)], (1,), (8,)),
    "bands as channels": ((1, 1, 4, 9), [layer("s", "squeeze", axes=[1]), conv("c")], (3,), (3,)),
    "recurrent": ((1, 7, 4), [LSTM], (1,), (7,)),
    "permuted recurrent": ((1, 4, 7), [permute("p", 0, 2, 1), LSTM], (2,), (7,)),
    "attention": ((1, 7, 4), [layer("a", "attention", heads=2, causal=True)], (1,), (7,)),
    "map to sequence": (
        (1, 1, 3, 8),
        [conv("c", 2), permute("p", 0, 3, 1, 2), reshape("s", 1, 7, -1), LSTM],
        (2, 3),
        (3, 8),
    ),
}


@pytest.mark.parametrize(("shape", "layers", "axes", "size"), HEADS.values(), ids=HEADS)
def test_the_spatial_axes_are_those_that_windows_slide_along(shape, layers, axes, size):
    analysis = analysed(shape, *layers)
    last = list(analysis)[-1]
    assert (analysis["x"].step.tensor.spatial, last.field_size, last.field_is_bound) == (axes, size, False)
    for unit in np.ndindex(*last.step.tensor.spatial_dims):
        np.testing.assert_array_equal(analysis.receptive_field(last.name, unit).mask(), reads(analysis, unit))


def test_named_sizes_and_indices_are_followed_too():
    analysis = analysed(
        ("N", "T"), layer("e", "embedding", entries=9, out_features=2), permute("p", 0, 2, 1), conv("c")
    )
    assert (analysis["c"].field_size, analysis["c"].look_ahead) == ((3,), 2)


def test_input_sizes_vary_along_the_samples():
    analysis = analysed((1, 40), layer("u", "unsqueeze", axes=[1]), conv("c", 16))
    assert guiapp.fitting_sizes(analysis.network, range(14, 18)) == [16, 17]


def test_a_flat_picture_is_measured_as_a_picture():
    analysis = analysed((1, 36), reshape("map", 1, 1, 6, 6), conv("c"))
    assert analysis["c"].field_size == (3, 3)
    np.testing.assert_array_equal(analysis.receptive_field("c", (1, 2)).mask(), reads(analysis, (1, 2)))


@pytest.mark.parametrize(
    "enlarge",
    [
        *(layer("up", "upsample", output_size=4, mode=mode) for mode in ("nearest", "linear", "cubic")),
        layer("up", "conv_transpose", out_channels=1, kernel=4),
        layer("up", "adaptive_pool", output_size=4),
    ],
)
def test_enlarging_one_cell_adds_nothing_to_the_field(enlarge):
    analysis = analysed((1, 1, 32, 32), layer("g", "global_pool"), enlarge, conv("c", padding=1))
    assert analysis["up"].field_size == analysis["c"].field_size == measured(analysis)[0] == (32, 32)


def test_cells_that_only_a_mirror_reaches_count():
    # Unit 0 reads its own cell, and through the mirror unit 3 of `ahead`, which reads cells 3 to 5.
    analysis = analysed(
        (1, 1, 12),
        conv("ahead", 3, 1, padding=[[0, 2]]),
        layer("late", "pad", pads=[[0, 0], [0, 0], [3, -3]], mode="reflect"),
        layer("sum", "add", inputs=["x", "late"]),
    )
    assert analysis["sum"].field_size == measured(analysis)[0] == (6,)


@pytest.mark.parametrize(
    ("after", "steps"),
    [
        (conv("c", padding="causal", stride=2), 0),
        (conv("c", padding="same", dilation=2), 2),
        (conv("c", 5, padding=2, stride=2), 1),
        (conv("c", padding="causal", padding_mode="reflect"), 2),
        (layer("c", "group_norm", groups=2), 11),
        (layer("c", "layer_norm", axes=[1]), 0),
        (layer("c", "upsample", scale=2, mode="linear"), 1),
        (layer("c", "conv_transpose", out_channels=1, kernel=4, stride=2, padding=1), 1),
    ],
)
def test_look_ahead(after, steps):
    analysis = analysed((1, 1, 12), conv("first", padding="causal"), after)
    assert analysis["c"].look_ahead == measured(analysis)[1] == steps


@pytest.mark.parametrize(
    "whole",
    [
        [layer("w", "group_norm")],
        [layer("w", "layer_norm", axes=[1, 2, 3])],
        [layer("g", "global_pool"), conv("e", 1), layer("w", "mul", inputs=["a", "e"])],
        [layer("g", "avg_pool", kernel=16), layer("w", "mul", inputs=["a", "g"])],
        [layer("g", "reduce", axes=[2, 3]), layer("w", "sub", inputs=["a", "g"])],
    ],
)
def test_the_local_field_is_that_of_the_windows_alone(whole):
    analysis = analysed((1, 1, 16, 16), conv("a", padding=1), *whole, conv("b", padding=1))
    plain = analysed((1, 1, 16, 16), conv("a", padding=1), conv("b", padding=1))
    assert analysis["b"].local_field_size == plain["b"].local_field_size == (5, 5)
    assert min(analysis["b"].field_size) >= 16
    np.testing.assert_array_equal(analysis.receptive_field("b", (1, 8), local=True).mask(), reads(plain, (1, 8)))
    assert "g" not in analysis or analysis["g"].local_field_size is None


def test_a_field_that_depends_on_the_position_has_a_range():
    analysis = guiapp.analyse(guiapp.example("u-net"))
    result = analysis["up1b_relu"]
    spans = {
        (bounds := analysis.receptive_field(result.name, (unit, 200)).region().bounds[0])[1] - bounds[0] + 1
        for unit in range(192, 208)
    }
    assert (min(spans), max(spans)) == (result.narrowest_field[0], result.field_size[0]) == (188, 204)


@pytest.mark.parametrize("shuffled", [True, False])
def test_a_split_is_exact_if_it_keeps_a_channel_that_sees_most(shuffled):
    layers = [conv("wide", 5, 2, padding=2), layer("j", "concat", inputs=["x", "wide"])]
    layers += [reshape("a", 1, 2, 2, 9), permute("b", 0, 2, 1, 3), reshape("c", 1, 4, 9)] * shuffled
    analysis = analysed((1, 2, 9), *layers, layer("half", "slice", axis=1, stop=2))
    assert (analysis["half"].field_size, analysis["half"].field_is_bound) == ((5,), not shuffled)
    assert measured(analysis)[0] == ((5,) if shuffled else (1,))


def in_windows(name):
    """Attention within the windows of 2 × 2 of a map of 8 × 8 with 2 channels last."""
    return [
        reshape(f"{name}1", 1, 4, 2, 4, 2, 2),
        permute(f"{name}2", 0, 1, 3, 2, 4, 5),
        reshape(f"{name}3", 16, 4, 2),
        layer(f"{name}4", "attention", heads=1),
        reshape(f"{name}5", 1, 4, 4, 2, 2, 2),
        permute(f"{name}6", 0, 1, 3, 2, 4, 5),
        reshape(name, 1, 8, 8, 2),
    ]


@pytest.mark.parametrize(
    ("shift", "size"),
    [
        ([], (2, 2)),
        ([layer("s", "pad", pads=[[0, 0], [1, -1], [0, 0], [0, 0]])], (4, 2)),
        (
            [
                layer("tail", "slice", axis=2, start=1),
                layer("head", "slice", axis=2, stop=1, inputs=["a"]),
                layer("rolled", "concat", inputs=["tail", "head"], axis=2),
            ],
            (2, 8),
        ),
    ],
)
def test_attention_in_shifted_windows(shift, size):
    analysis = analysed(
        (1, 1, 8, 8), conv("c", 1, 2), permute("p", 0, 2, 3, 1), *in_windows("a"), *shift, *in_windows("b")
    )
    assert analysis["b"].field_size == measured(analysis)[0] == size
    assert not analysis["b"].field_is_bound


def test_a_unit_sees_the_positions_that_a_reshape_made_its_channels():
    analysis = analysed((1, 1, 4, 6), reshape("r", 1, 4, 3, 2))
    assert analysis["r"].field_size == measured(analysis)[0] == (4, 1)


def test_a_pool_over_the_channels_has_positions_for_its_channels_until_they_are_put_back():
    there = [conv("c", padding=1), permute("p", 0, 2, 1), layer("m", "max_pool", kernel=2)]
    assert measured(analysed((1, 1, 12), *there))[0] == (12,)
    analysis = analysed((1, 1, 12), *there, permute("back", 0, 2, 1), conv("d", 1))
    # Before clipping, the padding counts at both ends.
    assert (analysis["m"].field_size, analysis["d"].field_size) == ((14,), measured(analysis)[0])


def test_a_tensor_that_is_flattened_whole_is_one_unit():
    layers = [{"type": "input", "shape": [1, 4, 6, 7]}, {"name": "flat", "type": "reshape", "shape": [-1]}]
    analysis = guiapp.analyse(guiapp.Network.from_dict({"layers": layers}))
    assert analysis["flat"].field_size == (6, 7)
    assert analysis.receptive_field("flat", at=()).mask().all()
