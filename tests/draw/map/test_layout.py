"""What holds of every map: no overlaps, and exactly the network's edges."""

from itertools import combinations, pairwise
from random import Random

import pytest

import guiapp
from guiapp.advice.pausable import finished
from guiapp.core import edits
from guiapp.core.structure.folding import folded_to_depth
from guiapp.draw.map.figure import map_of
from guiapp.draw.map.options import MapLook
from guiapp.draw.map.pen import Camera
from guiapp.draw.sketch import Label, Rect, Sketch, placed
from guiapp.draw.theme import DARK
from tests.helpers import analysed, conv, layer, network
from tests.random_networks import EVERYTHING, Grower

LOOKS = [MapLook(), MapLook(colour="macs", shapes=True), MapLook("volumes", "field")]


def mapped(analysis, folded=(), look=LOOKS[0]):
    return finished(map_of(analysis, folded, look))


def tangle(seed):
    """Random wiring over several resolutions, in random nested groups. Some of its merges do not fit."""
    random, layers, sizes, path = Random(seed), [], {"x": 32}, []
    for number in range(random.randint(1, 45)):
        path = path[: random.randint(0, 3)] if random.random() < 0.3 else path
        path = [*path, f"g{number}"] if random.random() < 0.3 else path
        name, names = ".".join([*path, f"n{number}"]), list(sizes)
        source = random.choice([names[-1], names[-1], random.choice(names)])
        size, kind = sizes[source], random.choice(["conv", "conv", "act", "down", "up", "add", "add", "head"])
        peers = [other for other in names if other != source and (sizes[other] == size or seed % 5 == 0)]
        if kind == "add" and peers:
            inputs = [source, *random.sample(peers, random.randint(1, min(len(peers), 3)))]
            layers.append(layer(name, "add", inputs=random.sample(inputs, len(inputs))))
        elif kind == "down" and size > 2:
            layers.append(layer(name, "max_pool", kernel=2, inputs=[source]))
            size //= 2
        elif kind == "up":
            layers.append(layer(name, "upsample", scale=2, inputs=[source]))
            size *= 2
        elif kind == "head":
            layers.append(layer(name, "global_pool", inputs=[source]))
            continue
        else:
            layers.append(
                layer(name, "activation", inputs=[source]) if kind == "act" else conv(name, 1, inputs=[source])
            )
        sizes[name] = size
    return analysed((1, 4, 32, 32), *layers)


def overlap(a, b):
    return a.left < b.right and b.left < a.right and a.top < b.bottom and b.top < a.bottom


def span(start, end):
    (left, right), (top, bottom) = (sorted(pair) for pair in zip(start, end, strict=True))
    return Rect(left, top, right - left, bottom - top)


def check(figure):
    layout, steps = figure.layout, figure.analysis.steps
    node_of, boxes = layout.graph.node_of, layout.boxes
    assert node_of.keys() == steps.keys()
    assert not any(overlap(a, b) for a, b in combinations(boxes, 2))
    wired = {(node_of[source], node_of[name]) for name, step in steps.items() for source in step.sources}
    assert sorted(route[:2] for route in layout.routes) == sorted((a, b) for a, b in wired if a != b)
    stretches = []
    for route in layout.routes:
        points = layout.points(route)
        assert boxes[route.source].grown(0.01).holds(*points[0]) and boxes[route.target].grown(0.01).holds(*points[-1])
        for start, end in pairwise(points):
            stretch = span(start, end)
            assert (stretch.width == 0) != (stretch.height == 0) and start[0] <= end[0]
            assert not any(overlap(stretch, box.grown(-0.01)) for box in boxes)
            stretches.append((route, stretch))
    # Two edges on one line would read as a third, unless they share an end.
    for (one, a), (other, b) in combinations(stretches, 2):
        if one.source != other.source and one.target != other.target and (a.width == 0) == (b.width == 0):
            assert not overlap(a.grown(1), b.grown(1))
    for frame, rect in zip(layout.graph.frames, layout.frames, strict=True):
        for index, box in enumerate(boxes):
            is_member = frame.first <= index <= frame.last
            assert all(rect.holds(*corner) for corner in box.corners) if is_member else not overlap(rect, box)
    for (inner, a), (outer, b) in combinations(zip(layout.graph.frames, layout.frames, strict=True), 2):
        is_within = outer.first <= inner.first and inner.last <= outer.last
        assert all(b.holds(*corner) for corner in a.corners) if is_within else not overlap(a, b)
    figure.draw(Sketch(*figure.natural_size(), DARK))


@pytest.mark.parametrize("seed", range(120))
def test_tangled_networks(seed):
    analysis, random = tangle(seed), Random(seed)
    for look in LOOKS:
        check(mapped(analysis, {name for name in analysis.blocks if random.random() < 0.25}, look))


@pytest.mark.parametrize("seed", range(20))
def test_every_layer_type(seed):
    analysis = Grower(seed).grown(EVERYTHING, 8)
    for look in LOOKS:
        check(mapped(analysis, (), look))


@pytest.mark.parametrize("name", ["first-steps", "u-net", "resnet-18", "tcn", "dcgan-generator", "c3d"])
@pytest.mark.parametrize("depth", [1, 9])
def test_examples(name, depth):
    analysis = guiapp.analyse(guiapp.example(name))
    for look in LOOKS:
        check(mapped(analysis, folded_to_depth(analysis.blocks, depth), look))


def u_net(side):
    return network(
        (1, 3, side, side),
        conv("enc", padding=1),
        layer("pool", "max_pool", kernel=2),
        conv("middle", padding=1),
        layer("up", "conv_transpose", out_channels=4, kernel=2, stride=2),
        layer("join", "concat", inputs=["enc", "up"]),
        conv("down", stride=2),
        layer("flat", "flatten"),
    )


def band_of(figure, name):
    y = figure.spot_of(name).rect.centre[1]
    return next(number for number, band in enumerate(figure.layout.bands) if band.top < y < band.bottom)


def texts(figure):
    figure.draw(sketch := Sketch(*figure.natural_size(), DARK))
    return sketch.texts


@pytest.mark.parametrize("side", [24, 25])
def test_height_follows_resolution_even_past_an_error(side):
    figure = mapped(guiapp.analyse(u_net(side)))
    assert [band_of(figure, name) for name in figure.analysis.steps] == [0, 0, 1, 1, 0, 0, 1, 2]


def test_named_sizes_keep_the_shape():
    def to_fit(axis):
        return [0, f"size('enc', {axis}) - size('up', {axis})"]

    layers = u_net("S").to_dict()["layers"][1:5]
    layers += [
        layer("pad", "pad", pads=[[0, 0], [0, 0], to_fit(2), to_fit(3)]),
        layer("join", "concat", inputs=["enc", "pad"]),
    ]
    figure = mapped(analysed((1, 3, "S", "S"), *layers))
    assert not figure.analysis.errors
    assert [band_of(figure, name) for name in figure.analysis.steps] == [0, 0, 1, 1, 0, 0, 0]


def test_a_second_input_of_another_rank_has_positions_too():
    second = layer("volume", "input", shape=[1, 4, 4, 4, 4])
    figure = mapped(analysed((1, 4, 8, 8), second, conv("c", 1, inputs=["volume"])))
    assert band_of(figure, "c") == band_of(figure, "volume")


def test_a_squeeze_and_excite_stays_in_its_band():
    gate = [layer("squeeze", "global_pool"), conv("excite", 1), layer("scale", "mul", inputs=["c", "excite"])]
    assert len(mapped(analysed((1, 4, 8, 8), conv("c", 1), *gate)).layout.bands) == 1


def test_an_error_shows_its_paths_what_arrives_and_the_cause():
    figure = mapped(guiapp.analyse(u_net(25)))
    names = {index: name for name, index in figure.layout.graph.node_of.items()}
    marked = {(names[a], names[b]) for a, b, *_ in figure.fault().routes}
    assert marked == {("enc", "join"), *pairwise(["enc", "pool", "middle", "up", "join"])}
    assert {"25 × 25", "24 × 24", "cause: pool turns 25 into 12"} <= set(texts(figure))


def test_shapes_on_edges_and_costs_on_boxes():
    shown = texts(mapped(guiapp.analyse(u_net(24)), look=MapLook(colour="params", shapes=True)))
    # enc has 3 × 4 × 9 + 4 parameters.
    assert {"3×24×24", "4×12×12", "8×24×24", "112"} <= set(shown)


def test_a_number_moves_nothing_and_a_new_layer_only_what_follows():
    before = mapped(guiapp.analyse(net := u_net(24)))
    wider = guiapp.analyse(edits.change(net, "middle", out_channels=2048))
    assert finished(map_of(wider, (), MapLook(), before)).layout is before.layout
    assert mapped(wider).layout.boxes == before.layout.boxes
    longer = mapped(guiapp.analyse(edits.InsertAfter("middle", "conv", {"kernel": 1, "out_channels": 4}).apply(net)))
    for name in ("x", "enc", "pool", "middle"):
        assert longer.spot_of(name).rect == before.spot_of(name).rect


def test_names_stay_text():
    name = r"$\a$<b>"
    for look in LOOKS:
        assert name in texts(mapped(analysed((1, 3, 8, 8), conv(name)), look=look))


def labels_at(figure, scale):
    figure.draw_part(sketch := Sketch(4000, 2000, DARK), Camera(scale, 50, 50))
    return [mark for mark in sketch.marks if isinstance(mark, Label)]


@pytest.mark.parametrize("scale", [0.45, 0.7, 1])
@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("name", ["layer1.0.conv1", "layer1.1.conv2", "layer2.0.conv2"])
def test_the_notes_of_an_error_cover_no_other_text(name, depth, scale):
    analysis = guiapp.analyse(edits.change(guiapp.example("resnet-18").flattened(), name, dilation=2))
    figure = mapped(analysis, folded_to_depth(analysis.blocks, depth))
    notes = figure.fault(size=18 if scale < 0.72 else 11.5).notes
    assert any(note.text.startswith(f"cause: {name}") for note in notes)
    for label in labels_at(figure, scale):
        left, top, right, bottom = placed(label, 1)
        ink = Rect(left, top, right - left, bottom - top).grown(-2)
        assert all(label.text == text or not ink.meets(Camera(scale, 50, 50).to_page(rect)) for text, rect in notes)


@pytest.mark.parametrize("scale", [0.33, 0.42])
def test_from_afar_a_long_name_takes_two_lines(scale):
    analysis = guiapp.analyse(guiapp.example("u-net"))
    texts = [label.text for label in labels_at(mapped(analysis, folded_to_depth(analysis.blocks, 1)), scale)]
    assert {("decoder", str(number)) for number in (1, 2, 3, 4)} <= set(pairwise(texts))
    assert not any("…" in text for text in texts)


def test_volumes_share_a_caption_only_if_it_is_true_of_them_all():
    pool = layer("pool", "max_pool", kernel=3, stride=1, padding=1)
    stack = network((1, 3, 32, 32), conv("conv1", 3, 8, padding=1), pool, conv("conv2", 3, 16, padding=1))
    texts = {label.text for label in labels_at(mapped(guiapp.analyse(stack), look=MapLook("volumes")), 1)}
    assert {"conv1", "8 ch", "conv2", "16 ch"} <= texts
