"""The ways that one figure hands on to the next follow every edit."""

import guiapp
from guiapp.draw.field.traced import TracedLayers
from tests.helpers import conv, layer, network


def block(b=None, c=None, join=("a", "c")):
    middle = [b or conv("b", padding=1), c or conv("c", padding=1)]
    layers = [conv("a", padding=1), *middle, layer("sum", "add", inputs=list(join)), conv("head", padding=1)]
    return guiapp.analyse(network((1, 4, 9, 9), *layers))


def test_each_edit_is_followed():
    earlier = None
    for analysis, between, way in [
        (block(), "a b c sum", "a b c sum"),
        (block(b=layer("b", "activation")), "a c sum", "a c sum"),
        (block(c=conv("c", padding=1, enabled=False)), "a b sum", "a b sum"),
        (block(c=conv("c", padding=1, inputs=["x"])), "a c sum", "a sum"),
        (block(c=conv("c", padding=1, inputs=["x"]), join=("c", "b")), "a b c sum", "a b sum"),
    ]:
        earlier = TracedLayers(analysis, "head", earlier)
        assert (earlier.between, earlier.main_way) == (between.split(), way.split())


def test_a_change_of_a_number_keeps_them():
    first = TracedLayers(block(), "head")
    second = TracedLayers(block(b=conv("b", 5, padding=2)), "b", first)
    assert second.ways is first.ways
    assert (second.between, second.padding("a"), first.padding("a")) == (["a"], [(2, 2)] * 2, [(1, 1)] * 2)
