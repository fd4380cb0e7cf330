"""Parameters beyond a layer's settings follow its edits. The counts are worked out by hand."""

import pytest

import guiapp
from guiapp.core import edits
from guiapp.formats.code import read_source


def normed(call, channels=4):
    source = f"import torch.nn as nn\nmodel = nn.Sequential(nn.utils.weight_norm(nn.{call}))"
    return read_source(source, input_shape=(1, channels, 16, 16))


@pytest.mark.parametrize(
    ("call", "change", "params"),
    [
        ("Conv2d(4, 8, 3)", {}, 8 * 4 * 9 + 8 + 8),
        ("Conv2d(4, 8, 3)", {"out_channels": 16}, 16 * 4 * 9 + 16 + 16),
        ("Conv2d(4, 8, 3)", {"kernel": 5}, 8 * 4 * 25 + 8 + 8),
        ("Conv2d(4, 8, 3)", {"bias": False}, 8 * 4 * 9 + 8),
        ("Conv2d(4, 8, 3), dim=None", {"out_channels": 16}, 16 * 4 * 9 + 16 + 1),
        ("Conv2d(4, 8, 3), dim=2", {"kernel": 5}, None),
        ("Conv2d(4, 4, 3)", {"kernel": 5}, 4 * 4 * 25 + 4 + 4),
        ("Conv2d(4, 4, 3)", {"out_channels": 16}, None),
        # A transposed layer's weights begin with its inputs.
        ("ConvTranspose2d(4, 8, 3)", {"out_channels": 16}, 4 * 16 * 9 + 16 + 4),
        ("Linear(16, 8)", {"out_features": 5}, 16 * 5 + 5 + 5),
    ],
)
def test_the_lengths_of_a_weight_norm_follow_an_edit_or_become_unknown(call, change, params):
    start = normed(call)
    name = start.layers[-1].name
    edited = guiapp.Network.from_dict(edits.change(start, name, **change).to_dict())
    for runtime in ("pytorch", "keras"):
        analysis = guiapp.analyse(edited, runtime)
        assert analysis.totals.params == params
        worked = analysis[name].step.costs.get("params")
        assert (worked and worked.value) == params
