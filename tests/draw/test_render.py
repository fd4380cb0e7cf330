"""Text reaches the pixels, and not only the list of marks."""

import numpy as np
import pytest

from guiapp.draw import typography
from guiapp.draw.render import Raster
from guiapp.draw.sketch import Sketch
from guiapp.draw.theme import LIGHT


def inked(text, **style):
    sketch = Sketch(200, 60, LIGHT)
    sketch.text(100, 30, text, 20, "#000000", **style)
    return Raster().paint(sketch)[..., 0] < 128


@pytest.mark.parametrize(("align", "anchor"), [("left", 0), ("centre", 0.5), ("right", 1)])
def test_text_is_painted_at_its_anchor(align, anchor):
    rows, columns = np.nonzero(inked("HH 808", align=align))
    assert abs(columns.min() + anchor * np.ptp(columns) - 100) <= 3
    # Capitals of DejaVu Sans are 0.73 of the size high.
    assert abs((rows.min() + rows.max()) / 2 - 30) <= 1.5 and abs(np.ptp(rows) + 1 - 14.6) <= 1.5


def test_letters_stand_the_right_way_round():
    rows, columns = np.nonzero(inked("L"))
    assert rows.mean() > (rows.min() + rows.max()) / 2 and columns.mean() < (columns.min() + columns.max()) / 2


@pytest.mark.parametrize(("name", "start", "end"), [("decoder1", "dec", "…1"), ("features.12", "fe", "…12")])
def test_a_shortened_name_keeps_its_start_and_its_number(name, start, end):
    short = typography.shortened(name, 44, 12)
    assert short.startswith(start) and short.endswith(end) and typography.rough_width(short, 12) <= 44
