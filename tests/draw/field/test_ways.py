"""The ways that are kept from one analysis to the next follow every edit."""

import guiapp
from guiapp.core import edits
from guiapp.draw.field.traced import TracedLayers
from tests.helpers import conv, layer, network

BLOCK = network(
    (1, 4, 9, 9), *(conv(name, padding=1) for name in "abc"), layer("sum", "add", inputs=["a", "c"]), conv("head")
)


def test_each_edit_is_followed():
    net = BLOCK
    for name, change, between, way in [
        ("b", {"bias": False}, "a b c sum", "a b c sum"),
        ("b", {"enabled": False}, "a c sum", "a c sum"),
        ("b", {"enabled": True}, "a b c sum", "a b c sum"),
        ("c", {"inputs": ("x",)}, "a c sum", "a sum"),
        ("sum", {"inputs": ("c", "b")}, "a b c sum", "a b sum"),
    ]:
        traced = TracedLayers(guiapp.analyse(net := edits.change(net, name, **change)), "head")
        assert (traced.between, traced.main_way) == (between.split(), way.split())


def test_a_change_of_a_number_keeps_them():
    first = TracedLayers(guiapp.analyse(BLOCK), "head")
    second = TracedLayers(guiapp.analyse(edits.change(BLOCK, "b", kernel=5, padding=2)), "b")
    assert second.ways is first.ways
    assert (second.between, second.padding("a"), first.padding("a")) == (["a"], [(2, 2)] * 2, [(1, 1)] * 2)
