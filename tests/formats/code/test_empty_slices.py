"""A slice that keeps nothing is legal where it is joined to others."""

import pytest

import guiapp
from guiapp.formats.code import read_source

NET = """
class Net(nn.Module):
    def forward(self, x):
        return F.max_pool2d(torch.cat([{}, x[:, :4]], 1), 2)
"""


@pytest.mark.parametrize("part", ["x[:, 4:]", "x[:, 4:] * 2", "F.relu(-x[:, :0])"])
def test_an_empty_part_adds_nothing_to_a_concat(part):
    analysis = guiapp.analyse(read_source(NET.format(part), input_shape=(1, 4, 8, 8)))
    assert not analysis.errors
    assert "opaque" not in {layer.type for layer in analysis}
    assert analysis[analysis.outputs[0]].shape == (1, 4, 4, 4)


@pytest.mark.parametrize("part", ["x[:, :, 8:]", "x[:, :, 8:] * 2"])
def test_a_part_is_not_taken_to_be_empty_at_another_size(part):
    text = NET.format(part).replace("x[:, :4]], 1", "x], 2")
    network = guiapp.Network.from_dict(read_source(text, input_shape=(1, 4, 8, 8)).to_dict())
    analysis = guiapp.analyse(network, input_shape=(1, 4, 12, 8))
    assert analysis[analysis.outputs[0]].shape in (None, (1, 4, 8, 4))
