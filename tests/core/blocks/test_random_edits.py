"""Random edits of structured networks, against the same edits of their flat lists."""

import random
from contextlib import suppress

import pytest

import guiapp
from guiapp.core import edits
from guiapp.core.adding.starters import add_layer
from guiapp.core.blocks import branches, clipboard, grouping, variables
from guiapp.core.errors import EditError
from guiapp.core.layers import LAYER_TYPES
from guiapp.formats import native
from guiapp.formats.blocks import shipped_blocks
from tests.core.blocks.samples import NAMES, sample, wiring

SEEDS = range(12)


def stretch(rng, network, most=6):
    start = rng.randrange(1, len(network.layers))
    return [layer.name for layer in network.layers[start : start + rng.randint(1, most)]]


def some_use(rng, network):
    unfolding = network.unfolding
    return rng.choice([path for path, site in unfolding.sites.items() if site.copies] + [
        prefix[:-1] for prefix in unfolding.instances if prefix
    ] or ["none"])  # fmt: skip


def check_saved(network):
    again = native.loads(native.dumps(network))
    assert (again.layers, again.outputs, again.to_dict()) == (network.layers, network.outputs, network.to_dict())
    assert again == network


def regrouped(rng, network):
    match rng.randrange(7):
        case 0 | 1:
            return grouping.make_block(network, stretch(rng, network))[0]
        case 2:
            return grouping.detach(network, some_use(rng, network))
        case 3:
            return grouping.ungroup(network, some_use(rng, network))[0]
        case 4:
            return grouping.change_use(network, some_use(rng, network), name=f"renamed{rng.randrange(99)}")
        case 5:
            return variables.remove_variable(network, rng.choice([*network.variables, "none"]))
    blocks = network.unfolding.structure.blocks
    block, argument = rng.choice([(name, each) for name in blocks for each in blocks[name].arguments] or [("", "")])
    return variables.rename_argument(network, block, argument, f"a{rng.randrange(99)}")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", NAMES)
def test_regrouping_changes_no_layer(name, seed):
    rng, network, made = random.Random(seed), sample(name), 0
    expected = wiring(network)
    for _ in range(10):
        try:
            network, made = regrouped(rng, network), made + 1
        except EditError as error:
            assert any(words in str(error) for words in ("Only a part", "There is no", "not a use", "already"))
        assert wiring(network) == expected
        check_saved(network)
    assert made


def flat_edit(rng, network):
    """An edit of one layer, and that layer."""
    layer = rng.choice(network.layers[1:])
    choices = [
        edits.InsertAfter(layer.name, "dropout", {}),
        edits.InsertBefore(layer.name, rng.randrange(len(layer.inputs)), "dropout", {}),
        edits.RemoveLayer(layer.name),
        edits.SetSettings(layer.name, {"enabled": False}),
        edits.ChangeType(layer.name, "concat"),
    ]
    if layer.type == "conv":
        key = rng.choice(["kernel", "out_channels", "stride", "dilation", "padding"])
        choices += [edits.SetSettings(layer.name, {key: rng.randint(1, 5)})] * 3
    return rng.choice(choices)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", NAMES)
def test_an_isolated_edit_is_the_edit_of_the_flat_list(name, seed):
    rng, network = random.Random(seed), sample(name)
    for _ in range(4):
        edit = flat_edit(rng, network)
        expected = edit.apply(network.flattened())
        network = edits.apply_all([*edits.isolating([edit], network), edit], network)
        assert wiring(network) == wiring(expected), edit
        assert network.variables
        check_saved(network)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", NAMES)
def test_an_edit_in_a_block_reaches_every_use(name, seed):
    rng, network = random.Random(seed), sample(name)
    edit = flat_edit(rng, network)
    twins, result = variables.twins(network, edit.layer), edit.apply(network)
    check_saved(result)
    if isinstance(edit, edits.InsertBefore):
        assert len(result.layers) == len(network.layers) + len(twins)
    elif isinstance(edit, edits.RemoveLayer):
        assert edit.layer not in result
    elif isinstance(edit, edits.SetSettings):
        assert result[edit.layer] == network[edit.layer].changed(**edit.settings)
        if not edit.settings.keys() & variables.written(network, edit.layer).keys():
            assert all(result[twin] == network[twin].changed(**edit.settings) for twin in twins)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", NAMES)
def test_any_edit_is_refused_or_gives_a_network_that_can_be_saved(name, seed):
    rng, network = random.Random(seed), sample(name)
    for _ in range(8):
        if len(network.layers) < 2:
            break
        net, names, other = network, stretch(rng, network), rng.choice(network.layers).name
        with suppress(EditError):
            match rng.randrange(11):
                case 0:
                    network = edits.move(net, names[:2], other)
                    assert set(network.positions) == set(net.positions)
                case 1:
                    network = edits.remove(net, names)
                    assert not set(names) & set(network.positions)
                case 2:
                    network = edits.rename(net, names[0], new := rng.choice(["other", f"{names[0]}_x"]))
                    assert wiring(network) == wiring(net) and new in network
                case 3:
                    network, added = clipboard.duplicate(net, names)
                    assert [network[each].type for each in added] == [net[each].type for each in names]
                case 4:
                    clipping = clipboard.from_json(clipboard.to_json(clipboard.copied(net, names)))
                    network, added = clipboard.paste(net, other, clipping)
                    assert [network[each].type for each in added] == [net[each].type for each in names]
                case 5:
                    network, _ = branches.add_branch(net, names[:2])
                case 6:
                    network, merge = branches.merge_branches(net, [names[0], other], "add")
                    assert set(network[merge].inputs) == {names[0], other}
                case 7:
                    network, added = add_layer(guiapp.analyse(net), other, LAYER_TYPES["conv"])
                    assert network[added].inputs == (other,)
                case 8:
                    network = edits.change(net, names[0], inputs=[other])
                    assert network[names[0]].inputs == (other,)
                case 9:
                    network = grouping.change_use(net, some_use(rng, net), repeat=rng.choice([None, 0, 1, 2]))
                case 10:
                    network, _ = clipboard.paste(net, other, shipped_blocks()["residual"].clipping)
        check_saved(network)
        tree = guiapp.analyse(network).blocks
        assert [n for child in tree.children for n in getattr(child, "members", [child])] == list(network.positions)
