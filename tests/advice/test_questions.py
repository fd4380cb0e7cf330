"""Faults that people often ask about, each in a network small enough to work out by hand."""

import pytest

import guiapp
from guiapp.advice.search.rules import rule_of
from tests.advice.faulty import errors, merge, pool, unet
from tests.helpers import conv, layer, network


def first(net):
    problem = guiapp.analyse(net).problems[0]
    assert errors(problem.fixes[0].apply(net)) == []
    return problem, [fix.description for fix in problem.fixes]


def test_a_resize_to_a_constant_is_the_cause():
    resize = layer("grow", "upsample", output_size=16)
    net = network((1, 4, 32, 32), conv("down", stride=2, padding=1), resize, merge("add", "x", "grow"))
    problem, fixes = first(net)
    assert (problem.cause, problem.cause_setting) == ("grow", "output_size")
    assert fixes[0].startswith("Let grow resize like x")
    assert not any("stride" in words for words in fixes)


def test_a_skip_from_the_wrong_level():
    net = network(
        (1, 4, 32, 32), pool("a"), pool("b"), layer("grow", "upsample", scale=2), merge("concat", "grow", "x")
    )
    problem, fixes = first(net)
    assert (problem.cause, fixes[0]) == ("merge", "Let merge read a in place of x")


def test_a_position_table_for_another_image():
    tokens = (
        layer("rows", "reshape", shape=[1, 4, -1]),
        layer("turn", "permute", order=[0, 2, 1]),
        layer("cls", "attach"),
    )
    table = layer("table", "with_constant", function="add", constant_shape=[1, 17, 4])
    problem, fixes = first(network((1, 3, 16, 16), conv("patches", 8, stride=8), *tokens, table))
    assert "sized for 4 × 4 patches, which an input of 32 × 32 makes" in problem.message
    assert fixes[1].startswith("Use an input of 32 × 32")


def test_only_pytorch_refuses_an_instance_norm_on_one_cell():
    layers = pool("a"), pool("b"), layer("norm", "group_norm")
    problem, fixes = first(network((2, 4, 6, 6), *layers, runtime="pytorch"))
    assert (problem.code, problem.cause) == ("single_cell", "b")
    assert any(words.startswith("Use an input of 8 × 8") for words in fixes)
    assert errors(network((2, 4, 6, 6), *layers)) == []


def test_a_fix_for_every_size_leads_and_one_that_breaks_sizes_says_so():
    net = unet((1, 1, 250, 250), 3)
    fixes = guiapp.analyse(net).problems[0].fixes
    assert guiapp.fitting_sizes(fixes[0].apply(net), range(8, 300)) == list(range(8, 300))
    breaking = [fix for fix in fixes if not guiapp.fitting_sizes(fix.apply(net), [256])]
    assert breaking
    assert all("256 × 256 would stop fitting" in fix.description for fix in breaking)


def test_a_name_that_is_a_particle_is_quoted():
    net = network((1, 4, 8, 8), conv("up", in_channels=3))
    assert first(net)[1][0] == "Give “up” in_channels 4"
    net = network((1, 4, 8, 8), conv("c", out_channels=6, groups=4), conv("up", in_channels=6))
    assert "Give c out_channels 8, and give “up” in_channels 8" in first(net)[1]
    assert first(network((1, 4, 1, 1), pool("down")))[1][0] == "Remove “down”"


@pytest.mark.parametrize(
    ("residues", "period", "words"),
    [((7, 0, 1, 2), 8, "7 to 10, 15 to 18 and so on, every 8"), ((1,), 2, "odd sizes, from 7")],
)
def test_rules_are_given_by_example(residues, period, words):
    assert str(rule_of([size for size in range(7, 200) if size % period in residues], range(1, 200))) == words


def test_the_numbers_of_a_long_signal_are_not_rounded():
    net = network((1, 4, 4096), pool("frames", 1024), merge("concat", "x", "frames"))
    assert "divides the size by 1024," in first(net)[0].message
    branches = conv("a", kernel=7, stride=2), conv("b", stride=2, padding=1, inputs=["x"])
    problem = guiapp.analyse(network((1, 4, 220_503), *branches, merge("add", "a", "b"))).problems[0]
    assert "stride 2 alone gives 110251.5" in problem.message
