from itertools import pairwise

import numpy as np
import pytest

import guiapp
from guiapp.draw.field.figure import FieldFigure
from guiapp.draw.field.unit_figure import Pointer
from guiapp.draw.render import Raster, to_file_bytes
from guiapp.draw.sketch import Label, Sketch
from guiapp.draw.theme import LIGHT, rgba, translucent
from guiapp.draw.typography import abbreviated
from guiapp.formats.examples import example_groups
from tests.helpers import analysed, conv, layer


def drawn(analysis, name, pointer=None, size=(700, 520)):
    figure, sketch = FieldFigure(analysis, name), Sketch(*size, LIGHT)
    figure.draw(sketch, pointer)
    return figure, sketch


def test_the_pixels_show_the_field_its_holes_and_the_cells_never_read():
    figure, sketch = drawn(analysed((1, 1, 6, 6), conv("c", 2, stride=3, dilation=2)), "c", Pointer(unit=(1, 0)))
    pixels, grid = Raster().paint(sketch), next(grid for part, _, grid, _ in figure.places if part == "source")

    def symbol(row, column):
        cell = grid.place([(row, row), (column, column)])
        pixel = pixels[int(cell.top + 8), int(cell.left + 8)].tolist()
        return "." if pixel == rgba(LIGHT.cell).tolist() else "/" if pixel == rgba(LIGHT.unread).tolist() else "#"

    picture = ["".join(symbol(row, column) for column in range(6)) for row in range(6)]
    assert picture == ["./../.", "//////", "./../.", "#/#./.", "//////", "#/#./."]
    assert "sees rows 3–5, columns 0–2: 4 of 9 cells" in sketch.texts


def test_a_small_field_on_a_large_input_is_zoomed_to():
    figure, _ = drawn(analysed((1, 1, 4096, 4096), conv("c")), "c", Pointer(unit=(4000, 7)))
    grid = next(grid for part, _, grid, _ in figure.places if part == "source")
    assert grid.distinct and 4001 in grid.shown[0] and 8 in grid.shown[1]
    assert figure.hit(*grid.place([(4001, 4001), (8, 8)]).centre).cell == (4001, 8)


def test_named_sizes_are_drawn_at_a_stand_in_size_and_say_so():
    _, sketch = drawn(analysed(("N", 1, "H", "W"), conv("c", 40)), "c")
    assert "64 × 64 (for example)" in sketch.texts


def test_a_layer_that_waits_shows_why():
    _, sketch = drawn(analysed((1, 1, 3, 4), conv("c", 5), conv("d")), "d")
    assert {"d waits for c, which does not fit", "the window spans 5 × 5"} <= set(sketch.texts)


@pytest.mark.parametrize("name", example_groups()["networks"])
def test_every_example_stays_on_the_page(name):
    analysis = guiapp.analyse(guiapp.example(name))
    for result in list(analysis)[:: max(len(analysis) // 6, 1)]:
        figure, sketch = drawn(analysis, result.name, size=(560, 420))
        assert figure.places
        for _, _, grid, _ in figure.places:
            assert grid.rect.left >= 0 and grid.rect.right <= 560 and grid.rect.bottom <= 420
        assert all(0 <= mark.x <= 560 and 0 < mark.y < 420 for mark in sketch.marks if isinstance(mark, Label))


def test_names_stay_text_in_pixels_and_in_files():
    _, sketch = drawn(analysed((1, 1, 8), layer("$x_<b>$", "max_pool", kernel=2)), "$x_<b>$")
    assert "$x_<b>$" in sketch.texts
    assert np.unique(Raster().paint(sketch)).size > 10
    assert b"$x_&lt;b&gt;$</text>" in to_file_bytes(sketch, "svg")


def test_the_strip_counts_every_layer_that_it_passes_over():
    pairs = [(conv(f"c{number}", padding=1), layer(f"a{number}", "activation")) for number in range(20)]
    figure, sketch = drawn(analysed((1, 4, 9, 9), *(each for pair in pairs for each in pair)), "a19")
    places = [figure.analysis.network.positions[name] for part, name, _, _ in figure.places if part == "between"]
    assert len(places) > 2
    assert [text for text in sketch.texts if "via" in text] == [f"via {b - a - 1}" for a, b in pairwise(places)]


@pytest.mark.parametrize("size", [(600, 560), (750, 740), (1200, 700)])
def test_the_cone_of_a_wide_field_is_not_cut_by_the_caption(size):
    _, sketch = drawn(guiapp.analyse(guiapp.example("resnet-50")), "layer4.2.conv3", size=size)
    (rays,) = (mark for mark in sketch.marks if getattr(mark, "stroke", None) == translucent(LIGHT.unit, 0.75))
    assert len(rays.points) == 2


def test_long_names_keep_their_numbers():
    name = "features.denseblock4.denselayer43.conv2"
    shown = [abbreviated(name, width, 12) for width in (300, 240, 200, 160)]
    assert shown == [name, "…denseblock4.denselayer43.conv2", "…dense…4.dense…43.conv2", "…den…4.den…43.conv2"]
