import numpy as np
import pytest

import guiapp
from guiapp.draw.axis.figure import AxisFigure
from guiapp.draw.field.unit_figure import Pointer
from guiapp.draw.render import Raster, to_file_bytes
from guiapp.draw.sketch import Shapes, Sketch
from guiapp.draw.theme import LIGHT, rgba
from guiapp.formats.examples import example_groups
from tests.benchmarks.networks import residual_stack


def chain(shape, *layers):
    return guiapp.Network.from_dict({"layers": [{"name": "x", "type": "input", "shape": shape}, *layers]})


def conv(**settings):
    return {"type": "conv", "out_channels": 2, "kernel": 3, **settings}


def drawn(network, pointer=None, layer=None, size=(800, 600)):
    figure = AxisFigure(guiapp.analyse(network), layer or network.layers[-1].name)
    figure.draw(sketch := Sketch(*size, LIGHT), pointer)
    return figure, sketch


def wiring(figure, sketch, colour=LIGHT.accent):
    """The lines on show, each as the layer and cell at either end."""
    ends = [
        (figure.hit(*line[0]), figure.hit(*line[-1]))
        for mark in sketch.marks
        if isinstance(mark, Shapes) and not mark.closed and mark.stroke[:7] == colour
        for line in mark.points
    ]
    return {(upper.layer, upper.cell[-1], lower.layer, lower.cell[-1]) for upper, lower in ends if upper}


def test_a_causal_stack_is_wired_like_wavenet():
    network = chain([1, 1, 8], *(conv(kernel=2, dilation=d, padding="causal") for d in (1, 2, 4)))
    figure, sketch = drawn(network, Pointer(unit=(7,)))
    assert wiring(figure, sketch) == {
        *(("conv3", 7, "conv2", cell) for cell in (3, 7)),
        *(("conv2", unit, "conv1", unit - back) for unit in (3, 7) for back in (0, 2)),
        *(("conv1", unit, "x", unit - back) for unit in (1, 3, 5, 7) for back in (0, 1)),
    }
    assert "unit 7 sees cells 0–7 of the length: 8 cells" in sketch.texts


def test_transposed_and_reflected_taps():
    up = {"name": "up", "type": "conv_transpose", "out_channels": 1, "kernel": 3, "stride": 2}
    assert wiring(*drawn(chain([1, 1, 4], up), Pointer(unit=(4,)))) == {("up", 4, "x", 1), ("up", 4, "x", 2)}
    mirrored = chain([1, 1, 6], conv(dilation=2, padding=2, padding_mode="reflect"))
    assert wiring(*drawn(mirrored, Pointer(unit=(1,)))) == {("conv1", 1, "x", 1), ("conv1", 1, "x", 3)}


def test_a_skip_is_drawn_past_the_rows_that_it_skips():
    network = chain([1, 2, 9], conv(padding=1), {"type": "activation"}, {"type": "add", "inputs": ["x", "activation1"]})
    figure, sketch = drawn(network)
    assert wiring(figure, sketch, LIGHT.unit) == {("add1", 4, "x", 4)}
    assert ("add1", 4, "conv1", 4) in wiring(figure, sketch)


@pytest.mark.parametrize("axis", [-3, -2, -1])
def test_the_coloured_cells_are_the_cores(axis):
    network = chain([1, 1, 9, 14, 21], conv(kernel=[1, 2, 3], dilation=[1, 3, 4]), conv(stride=[1, 2, 3], kernel=2))
    figure, sketch = drawn(network, Pointer(unit=(2, 1, 3), axis=axis))
    pixels, field = Raster().paint(sketch), figure.analysis.receptive_field("conv2", (2, 1, 3))
    for part, name, grid, _ in figure.places:
        if part != "unit":
            seen = field.mask(name).any(axis=tuple(other for other in (-3, -2, -1) if other != axis))
            spots = [grid.place([(cell, cell)]) for cell in range(len(seen))]
            colours = np.array([pixels[int(spot.centre[1]), int(spot.left + 2)] for spot in spots], int)
            assert (colours[:, 2] - colours[:, 0] > 30).tolist() == seen.tolist()


def test_a_wide_axis_is_zoomed_and_holds_still_under_the_mouse():
    figure, sketch = drawn(chain([1, 1, 100_000], conv(), conv()))
    (top,) = (grid for part, _, grid, _ in figure.places if part == "unit")
    assert top.distinct and "zoomed" in sketch.texts
    edge = top.spans[1][0]
    figure.draw(Sketch(800, 600, LIGHT), Pointer(unit=(edge,), hovering=True))
    assert [grid for part, _, grid, _ in figure.places if part == "unit"] == [top]
    figure.draw(sketch := Sketch(800, 600, LIGHT), Pointer(unit=(3,)))
    assert ("conv2", 3, "conv1", 5) in wiring(figure, sketch)


def test_a_deep_network_says_what_it_leaves_out():
    figure, sketch = drawn(chain([1, 2, 4096], *[conv(padding=1)] * 1000))
    rows = {name for _, name, _, _ in figure.places}
    assert {"x", "conv1000"} < rows
    assert f"along the length, {1001 - len(rows)} rows left out" in sketch.texts
    assert "unit 2048 sees cells 1048–3048 of the length: 2,001 cells" in sketch.texts
    assert not wiring(figure, sketch)


def test_no_line_crosses_layers_that_are_left_out():
    figure, sketch = drawn(residual_stack(400), layer="conv90")
    assert wiring(figure, sketch) == set()


def test_a_few_taps_are_drawn_however_narrow_the_cells():
    figure, sketch = drawn(chain([1, 1, 100_000], conv(dilation=4096, padding="causal")))
    (lines,) = (mark for mark in sketch.marks if isinstance(mark, Shapes) and not mark.closed)
    gaps = np.diff(lines.points[:, 1, 0])
    assert len(gaps) == 2 and gaps[0] == pytest.approx(gaps[1]) and gaps[0] > 100
    assert "3 of these 8,193" in figure.description


def test_what_cannot_be_drawn_is_explained():
    assert "conv1 does not fit" in drawn(chain([1, 1, 2], conv()))[1].texts
    assert "no spatial axes" in drawn(chain([1, 8], {"type": "linear", "out_features": 2}))[0].description
    assert "only padding" in drawn(chain([1, 1, 4], conv(kernel=1, padding=3)), Pointer(unit=(0,)))[0].description


@pytest.mark.parametrize("name", example_groups()["networks"])
def test_every_example_shows_its_unit(name):
    network = guiapp.example(name)
    for layer in network.layers[:: max(len(network.layers) // 4, 1)]:
        figure, sketch = drawn(network, layer=layer.name, size=(420, 300))
        assert (Raster().paint(sketch)[40:260] == rgba(LIGHT.unit)).all(axis=-1).any(), figure.description


def test_names_stay_text_in_a_vector_file():
    assert b"$x_ &lt;b&gt;" in to_file_bytes(drawn(chain([1, 1, 8], conv(name="$x_ <b>")))[1], "svg")
