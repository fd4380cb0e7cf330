"""Painting only what changed gives the pixels of painting it all."""

import random

import numpy as np
import pytest

from guiapp.draw.damage import DamageFinder
from guiapp.draw.render import Raster
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.theme import DARK, LIGHT


def random_mark(chance):
    sketch = Sketch(300, 200, LIGHT)
    x, y, colour = chance.uniform(-30, 310), chance.uniform(-30, 210), chance.choice(["#2360e6", "#e07c0080"])
    points = [[(x + chance.uniform(0, 50), y + chance.uniform(0, 50)) for _ in range(3)]]
    kind = chance.randrange(4)
    if kind == 0:
        sketch.text(x, y, "Åjg_12", chance.choice([9, 20]), align=chance.choice(["left", "centre", "right"]))
    elif kind == 1:
        sketch.polygons(points, colour, "#000000", chance.choice([1, 4]))
    elif kind == 2:
        sketch.lines(points, colour, chance.choice([0.7, 3]), dashed=chance.random() < 0.5)
    else:
        side = chance.choice([3, 40])
        colours = np.full((side, side, 4), 255, np.uint8)
        colours[-1, -1, 0] = chance.randrange(256)
        sketch.tiles(Rect(20, 20, 80, 80) if side > 3 else Rect(x, y, 31, 31), colours, gaps=side == 3)
    return sketch.marks[0]


@pytest.mark.parametrize("scale", [1, 1.5])
def test_any_change_of_the_marks(scale):
    chance, finder, raster = random.Random(0), DamageFinder(), Raster(blue_first=True)
    marks, theme = [random_mark(chance) for _ in range(12)], LIGHT
    screen = np.zeros((round(200 * scale), round(300 * scale), 4), np.uint8)
    for step in range(150):
        gone = marks.pop(chance.randrange(len(marks)))
        marks.insert(chance.randrange(len(marks)), chance.choice([gone, marks[0], *[random_mark(chance)] * 5]))
        theme = DARK if step == 70 else theme
        sketch = Sketch(300, 200, theme)
        sketch.marks = list(marks)
        damage = finder.since_last(sketch, scale)
        pixels = raster.paint(sketch, scale, damage)
        for left, top, width, height in damage.boxes:
            screen[top : top + height, left : left + width] = pixels[top : top + height, left : left + width]
        assert (screen[..., [2, 1, 0, 3]] == Raster().paint(sketch, scale)).all(), step


def test_what_stays_is_not_painted_again():
    finder, found = DamageFinder(), []
    for number in ("1", "1", "2"):
        sketch = Sketch(300, 200, LIGHT)
        sketch.rect(Rect(200, 100, 50, 50), "#000000")
        sketch.text(20, 20, number)
        found.append(len(finder.since_last(sketch, 1).marks))
    assert found == [2, 0, 1]
