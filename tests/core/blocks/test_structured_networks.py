import pickle
from dataclasses import replace

import pytest

import guiapp
from guiapp.advice.search.solve import solve
from guiapp.cli import main
from guiapp.core import edits
from guiapp.core.adding.starters import add_layer
from guiapp.core.blocks import branches, clipboard, grouping, variables
from guiapp.core.errors import EditError, UnknownName
from guiapp.core.layers import LAYER_TYPES
from guiapp.core.structure import unfolding
from guiapp.core.structure.entries import Use
from guiapp.formats import native
from tests.core.blocks.samples import CASES, sample

CONV = LAYER_TYPES["conv"]
POOL = {"layers": [{"name": "in", "type": "input"}, {"name": "pool", "type": "max_pool", "kernel": 1}]}


def network(*layers, shape=(1, 3, 8, 8), **keys):
    return guiapp.Network.from_dict({"layers": [{"name": "x", "type": "input", "shape": shape}, *layers], **keys})


def conv(name="c", **settings):
    return {"name": name, "type": "conv", "kernel": 3, "out_channels": 4} | settings


def use(block="b", **fields):
    return {"name": "u", "type": "block", "block": block} | fields


def containing(*layers):
    return {"b": {"layers": [{"name": "in", "type": "input"}, *layers]}}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_agrees_with_pytorch(case):
    analysis = guiapp.analyse(guiapp.Network.from_dict(case["network"]).with_variables(**case["variables"]))
    assert {name: list(analysis[name].shape) for name in case["shapes"]} == case["shapes"]
    assert [list(analysis[name].shape) for name in analysis.outputs] == case["output_shapes"]
    assert analysis.totals.params == case["total_params"]


def test_expressions_stand_wherever_a_number_does():
    net = network(
        conv(kernel=["k", 1], padding=[["k - 1", 0], 0], out_channels="128*2"),
        {"type": "upsample", "scale": "k - 1"},
        {"type": "reshape", "shape": ["N", "2 ** k * size('c', 2)", -1], "expect": [None, "8 × side – 0", None]},
        shape=["N", 3, "side", "2 * side"],
        variables={"side": "k + 1", "k": 3},
    )
    assert [layer.shape for layer in guiapp.analyse(net)][1:] == [("N", 256, 4, 8), ("N", 256, 8, 16), ("N", 32, 1024)]
    assert native.loads(native.dumps(net)) == net == pickle.loads(pickle.dumps(net))
    assert net.to_dict()["layers"][1]["out_channels"] == "128*2"


@pytest.mark.parametrize(
    ("layer", "keys", "message"),
    [
        (conv(), {"variables": {"a": "b", "b": "a + 1"}}, "cycle: a → b → a"),
        (conv(kernel="3 // n"), {"variables": {"n": 0}}, "'c': 'kernel' divides by zero, in '3 // n' with n = 0"),
        (conv(kernel="n - 1"), {"variables": {"n": 1}}, "at least 1, but is zero, from 'n - 1' with n = 1"),
        (conv(kernel="9 ** 9 ** 9"), {}, "too large"),
        (conv(kernel="2 ** -1"), {}, "negative power"),
        (conv(kernel="6 / 2"), {}, "divide with //"),
        (conv(kernel="2 * widht"), {"variables": {"width": 1}}, "Did you mean 'width'"),
        (conv(), {"variables": {"my width": 1}}, "is not a name"),
        (use(), {"blocks": containing(use())}, "contains itself"),
        (use(repeat=1000), {"blocks": containing(use("p", repeat=1000)) | {"p": POOL}}, "limit"),
        (use(repeat=2**30), {"blocks": {"b": POOL}}, "limit"),
        (use(repeat=-1), {"blocks": {"b": POOL}}, "cannot be negative"),
        (use(arguments={"n": 1}), {"blocks": {"b": POOL}}, "has no argument 'n'"),
        (use(inputs=["x", "x"]), {"blocks": {"b": POOL}}, "2 inputs, but 'b' takes 1"),
        (use(), {"blocks": containing(conv(inputs=["x"]))}, "sees only its own"),
        (use("c"), {"blocks": {"b": POOL}}, "no block 'c'"),
    ],
)
def test_what_cannot_be_unfolded_is_refused(layer, keys, message):
    with pytest.raises(guiapp.LoadError) as refusal:
        network(layer, **keys)
    assert message in str(refusal.value)


def test_outputs_and_expect_may_name_a_use():
    net = network(use(repeat="n", expect="x"), blocks=containing(conv()), variables={"n": 2}, outputs=["u", "u.0.c"])
    assert net.with_variables(n=3).outputs == ("u.2.c", "u.0.c")
    assert list(guiapp.analyse(net).errors) == ["u.1.c"]


def test_a_last_use_without_copies_still_gives_an_output():
    net = network(conv("a"), conv("side"), use(repeat=0, inputs=["a"]), blocks={"b": POOL})
    assert guiapp.analyse(net).outputs == ("side", "a")


def test_a_variable_step_keeps_the_layers_that_stay():
    old = sample("resnet-18")
    new = old.with_variables(width=32)
    assert [a is b for a, b in zip(old.layers, new.layers, strict=True)] == [a.type != "conv" for a in old.layers]


def test_a_number_goes_to_the_argument_and_other_settings_to_the_block():
    net = sample("resnet-18")
    net = net.with_layer(net["layer3.1.conv2"].changed(out_channels=100, kernel=5))
    assert [(net[f"layer{n}.0.conv2"].out_channels, net[f"layer{n}.0.conv2"].kernel) for n in (2, 3)] == [
        (128, 5),
        (100, 5),
    ]


def test_an_input_shape_keeps_the_variables():
    net = sample("blocks-unet-levels3-width3").with_input_shape((1, 1, 32, 32))
    assert net.variables["side"] == 32
    assert net.with_input_shape((1, 1, 32, 64)).to_dict()["layers"][0]["shape"] == [1, 1, "side", 64]
    assert net.with_input_shape("1, width, 8, 8").with_variables(width=7).first_input.shape == (1, 7, 8, 8)


def test_fixes_keep_the_structure():
    net = sample("blocks-unet-levels3-width3").with_variables(side=18)
    fixes = next(problem for problem in guiapp.analyse(net).problems if problem.severity == "error").fixes
    assert len(fixes) > 1 and not guiapp.analyse(fixes[0].apply(net)).errors
    assert all(fix.apply(net).structure.blocks for fix in fixes)


def test_a_solution_reaches_its_size_in_a_shared_block():
    net = sample("u-net")
    solutions = solve(guiapp.analyse(net), "down2b", 282)
    assert solutions and all(guiapp.analyse(each.apply(net))["down2b"].shape[2:] == (282, 282) for each in solutions)


def test_sketching_with_a_block_an_argument_and_a_variable():
    net, path = grouping.make_block(
        network(conv(padding=1), {"name": "a", "type": "activation"}), ["x", "c", "a"], "unit"
    )
    with pytest.raises(UnknownName) as unknown:
        variables.set_settings(net, [f"{path}.c"], out_channels="2 * width")
    assert unknown.value.names == ("width",)
    net = variables.set_argument(variables.add_variable(net, "width", 4), "unit", "n", "width")
    net = variables.set_settings(net, [f"{path}.c", f"{path}.a"], out_channels="n")
    net = grouping.change_use(net, path, repeat=3, arguments={"n": "width * 2 ** i"})
    net = grouping.rename_block(net, "unit", "step")
    with_defaults = Use("step", "step", net.structure.blocks["step"].inputs)
    clipping = replace(clipboard.as_clipping(net, path), entries=(with_defaults,))
    net, added = clipboard.paste_use(net, f"{path}.2.a", clipping, None)
    net = variables.rename_variable(net, "width", "w").with_variables(w=5)
    assert [layer.out_channels for layer in net.layers if layer.convolves] == [5, 10, 20, 5]
    assert added == ["step1.c", "step1.a"]
    assert {layer.out_channels for layer in variables.remove_argument(net, "step", "n").layers if layer.convolves} == {
        5
    }


def test_removing_the_last_copy_shortens_a_repeat():
    net = edits.remove(sample("blocks-tcn"), ["stack.2.conv", "stack.2.sum"])
    assert (len(net.layers), len(net.with_variables(depth=4).layers)) == (6, 8)


def test_a_layer_cannot_leave_its_block():
    with pytest.raises(EditError, match="into or out of"):
        edits.move(sample("resnet-18"), ["layer1.0.bn1"], "conv1")


def test_pasting_carries_blocks_and_variables():
    source = sample("resnet-18")
    data = clipboard.to_json(clipboard.copied(source, guiapp.analyse(source).blocks["layer2"].members))
    target = network(shape=(1, 64, 56, 56), blocks={"projection": POOL})
    net, _ = clipboard.paste(target, "x", clipboard.from_json(data))
    assert guiapp.analyse(net).totals.params == 525_568  # torchvision's resnet18().layer2
    assert set(net.structure.blocks) == {"projection", "projection_2", "residual"} and net.variables == {"width": 64}


def test_branches_are_added_and_merged():
    net, (second,) = branches.add_branch(network(conv(), {"name": "end", "type": "activation"}), ["c"])
    net, merge = branches.merge_branches(net, ["c", second])
    net, _ = branches.add_branch(net, [second])
    assert net["end"].inputs == (merge,) and guiapp.analyse(net)["end"].shape == (1, 12, 6, 6)


@pytest.mark.parametrize(("padding", "expected"), [(0, 0), (2, 1), ("causal", "causal")])
def test_a_new_convolution_is_like_its_neighbours(padding, expected):
    net = network(conv(kernel=5, padding=padding, out_channels="2 * w"), variables={"w": 6})
    net, name = add_layer(guiapp.analyse(net), "c", CONV)
    assert (net[name].padding, net[name].out_channels, net.with_variables(w=7)[name].out_channels) == (expected, 12, 14)


def test_set_on_the_command_line(tmp_path, capsys):
    native.save(sample("u-net"), path := tmp_path / "u.convscope.json")
    assert main(["shapes", str(path), "--set", "width=3*3", "--format", "csv"]) == 0
    assert "144" in capsys.readouterr().out
    assert main(["shapes", str(path), "--set", "widht=3"]) == 2
    assert "Did you mean 'width'" in capsys.readouterr().err


def test_a_block_that_uses_itself_twice_is_refused_before_it_is_unfolded(monkeypatch):
    def tree(levels):
        halves = [
            {"name": name, "type": "block", "block": "tree", "repeat": "min(n, 1)", "arguments": {"n": "n - 1"}}
            for name in ("left", "right")
        ]
        block = {"arguments": {"n": levels}, "layers": [*POOL["layers"], *halves]}
        return network({"name": "top", "type": "block", "block": "tree"}, blocks={"tree": block})

    assert len(tree(9).layers) == 1 + (2**10 - 1)
    made, make = [], unfolding._made
    monkeypatch.setattr(unfolding, "_made", lambda *arguments: made.append(1) or make(*arguments))
    with pytest.raises(ValueError, match="50,000"):
        tree(30)
    assert len(made) < 1000
