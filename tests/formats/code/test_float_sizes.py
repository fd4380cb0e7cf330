"""Sizes that a program works out in floating point, where 90 * 0.7 is just under 63."""

import math

import pytest

import guiapp
from guiapp.formats.code import read_source

FRAME = """
import math, torch, torch.nn as nn, torch.nn.functional as F
class Net(nn.Module):
    def forward(self, x):
        n = x.shape[2]
        return {}
"""
# Each with the length that Python gives, by PyTorch's documented floor(length * scale) for a resize.
LENGTHS = {
    "x[:, :, : int(n * 0.7)]": lambda n: int(n * 0.7),
    "x[:, :, : int(max(2, n * 0.7))]": lambda n: int(n * 0.7),
    "F.pad(x, (0, math.ceil(n * 1.1)))": lambda n: n + math.ceil(n * 1.1),
    "x[:, :, : round(n * 0.35)]": lambda n: round(n * 0.35),
    "x[:, :, : int(round(n / 3, 0))]": lambda n: round(n / 3),
    "F.pad(x, (0, int(n // 0.9)))": lambda n: n + int(n // 0.9),
    "x if n * 0.7 >= 63 else x[:, :, 1:]": lambda n: n - (n * 0.7 < 63),
    "F.interpolate(x, scale_factor=0.7, mode='area')": lambda n: int(n * 0.7),
    "F.interpolate(x, scale_factor=0.7, recompute_scale_factor=True)": lambda n: int(n * 0.7),
    "x[:, :, : np.ceil(math.sqrt(n)).astype(int)]": lambda n: math.ceil(math.sqrt(n)),
    "x[:, :, : torch.tensor(math.sqrt(n)).int().item()]": lambda n: math.isqrt(n),
    "x[:, :, :3] if math.sqrt(n) < 3 else x": lambda n: 3 if n < 9 else n,
    "x[:, :, : int(n * n / n**0.5 / 10)]": lambda n: min(n, int(n * n / n**0.5 / 10)),
    "x[:, :, :3] if isinstance(n / 2, float) else x": lambda n: 3,
    "F.interpolate(x, scale_factor=math.sqrt(n))": lambda n: int(n * math.sqrt(n)),
    "F.interpolate(x, scale_factor=15 / n)": lambda n: int(n * (15 / n)),
}


def length(network, size):
    shape = list(guiapp.analyse(network, input_shape=(1, 2, size)))[-1].shape
    return shape and shape[2]


@pytest.mark.parametrize("first", [8, 90])
@pytest.mark.parametrize("expression", LENGTHS)
def test_a_size_rounds_as_in_python_and_once_saved_is_right_or_unknown(expression, first):
    network = read_source(FRAME.format(expression), input_shape=(1, 2, first))
    saved = guiapp.Network.from_dict(network.to_dict())
    for size in (8, 11, 90, 170):
        assert length(network, size) == LENGTHS[expression](size)
        assert length(saved, size) in (LENGTHS[expression](size), None)


def test_a_division_of_two_sizes_needs_no_condition():
    network = read_source(FRAME.format("x[:, :, : math.ceil(n / 3)]"), input_shape=(1, 2, 8))
    assert not any(layer.guards for layer in network.layers)


@pytest.mark.parametrize("expression", ["x.narrow(2, 4, 5)", "x.narrow(2, -9, 2)", "x.topk(9)[0]"])
def test_more_cells_than_there_are_give_no_shape(expression):
    network = read_source(FRAME.format(expression), input_shape=(1, 2, 9))
    assert length(network, 9) and length(network, 8) is None
