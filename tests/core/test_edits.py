import pytest

import guiapp
from guiapp.core import edits
from guiapp.core.adding.starters import add_layer, retype
from guiapp.core.blocks import clipboard
from guiapp.core.errors import EditError
from guiapp.core.layer import LAYER_TYPES
from tests.helpers import conv, layer, network

SAME = {"padding": "same"}
BLOCK = network(
    (1, 4, 8, 8), conv("a", **SAME), conv("b", **SAME), layer("sum", "add", inputs=["x", "b"]), conv("c", **SAME)
)


def wiring(result):
    return " ".join(f"{layer.name}<{','.join(layer.inputs)}" for layer in result.layers[1:])


def test_deleting_reconnects_along_the_longer_way():
    assert wiring(edits.remove(BLOCK, {"sum"})) == "a<x b<a c<b"
    assert wiring(edits.remove(BLOCK, {"a", "b"})) == "sum<x,x c<sum"
    with pytest.raises(EditError, match="needs its input"):
        edits.remove(BLOCK, {"x"})


def test_moving_splices_a_layer_or_a_block_in():
    assert wiring(edits.move(BLOCK, {"a"}, "b")) == "b<x a<b sum<x,a c<sum"
    assert wiring(edits.move(BLOCK, {"a", "b", "sum"}, "c")) == "c<x a<c b<a sum<c,b"
    assert edits.move(BLOCK, {"b"}, "a") is BLOCK
    with pytest.raises(EditError, match="must be an input"):
        edits.move(BLOCK, {"c"}, None)


def test_duplicating_a_block_copies_its_skip():
    result, names = clipboard.duplicate(BLOCK, {"a", "b", "sum"})
    assert names == ["a2", "b2", "sum2"]
    assert wiring(result) == "a<x b<a sum<x,b a2<sum b2<a2 sum2<sum,b2 c<sum2"


def test_renaming_reaches_inputs_likes_and_size_expressions():
    before = network(
        (1, 4, 8, 8), conv("a"), layer("u", "upsample", like="x"), layer("r", "reshape", shape=["size('x', 0)", -1])
    )
    after = edits.rename(before, "x", "it's <b>")
    assert (after["a"].inputs, after["u"].like, after["r"].references) == (("it's <b>",), "it's <b>", ("it's <b>",))
    assert guiapp.analyse(after)["r"].shape == (1, 256)
    with pytest.raises(EditError, match="already named"):
        edits.rename(before, "a", "u")


def test_setting_one_alternative_unsets_the_others():
    result = edits.change(network((1, 1, 4), layer("u", "upsample", scale=2)), "u", output_size=7)
    assert guiapp.analyse(result)["u"].shape == (1, 1, 7)


def test_changing_the_type_keeps_shared_settings():
    result = retype(guiapp.analyse(BLOCK), "a", LAYER_TYPES["max_pool"])
    assert result["a"].to_dict() == {"name": "a", "type": "max_pool", "inputs": ["x"], "kernel": 3, "padding": "same"}


@pytest.mark.parametrize("kind", LAYER_TYPES)
def test_every_type_can_be_added_and_survives_saving(kind):
    result, name = add_layer(guiapp.analyse(BLOCK), "c", LAYER_TYPES[kind])
    assert guiapp.Network.from_dict(result.to_dict()) == result
    analysis = guiapp.analyse(result)
    assert analysis[name].shape and analysis[name].summary
    assert analysis.receptive_field(name).mask().ndim == 2


def with_outputs():
    layers = [{"name": "x", "type": "input", "shape": [1, 3, 8, 8]}]
    origin = {
        "module": "body.0",
        "file": "net.py",
        "line": 3,
        "spans": [["kernel", 3, 8, 3, 9]],
        "requires": [None] * 4,
    }
    layers += [{"name": name, "type": "max_pool", "kernel": 1, **origin} for name in "abc"]
    return guiapp.Network.from_dict({"outputs": ["c", "a"], "layers": layers})


@pytest.mark.parametrize(
    ("edit", "outputs"),
    [
        (lambda net: edits.rename(net, "c", "end"), ("end", "a")),
        (lambda net: edits.remove(net, ["c"]), ("b", "a")),
        (lambda net: edits.move(net, ["c"], "x"), ("b", "a")),
        (lambda net: edits.move(net, ["b"], "c"), ("b", "a")),
        (lambda net: clipboard.duplicate(net, ["c"])[0], ("c2", "a")),
        (edits.InsertAfter("c", "dropout", {}).apply, ("dropout1", "a")),
        (edits.InsertBefore("b", 0, "dropout", {}).apply, ("c", "a")),
        (lambda net: guiapp.mirror(guiapp.analyse(net), "a")[0], ("a_mirror", "a")),
    ],
)
def test_outputs_follow_edits(edit, outputs):
    assert edit(with_outputs()).outputs == outputs


def test_a_copy_keeps_the_requirement_but_comes_from_no_source():
    net, (name,) = clipboard.duplicate(with_outputs(), ["b"])
    copy = net[name]
    assert (copy.module, copy.file, copy.line, copy.spans, copy.requires) == (None, None, None, (), (None,) * 4)
    assert net["b"].spans == (("kernel", 3, 8, 3, 9),)
