"""Networks are plain values, and what is remembered about them lies elsewhere."""

import copy
import gc
import pickle
import random
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import MISSING, replace
from functools import partial

import pytest

import guiapp
from guiapp.core import edits
from guiapp.core.errors import EditError, LoadError
from guiapp.core.layers import LAYER_TYPES
from guiapp.core.memo import memo_for
from guiapp.core.step import Step
from guiapp.formats.code import read_source
from tests.helpers import conv, layer, network

SOURCE = """
import torch.nn as nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(3, 4, 3), nn.Linear(100, 2)
    def forward(self, x):
        return self.fc(self.conv(x).view(x.size(0), -1))
"""


def broken():
    return network((1, 3, 16, 16), conv("a"), conv("b"), layer("sum", "add", inputs=["a", "b"]), conv("c"))


def use_fully(start):
    analysis = guiapp.analyse(start)
    analysis.receptive_field(start.layers[1].name).mask()
    guiapp.compare(analysis)
    return [result.field_size for result in analysis], [problem.fixes for problem in analysis.problems]


@pytest.mark.parametrize("make", [broken, lambda: read_source(SOURCE, input_shape=(1, 3, 8, 8))])
def test_a_network_pickles_and_copies_after_any_use(make):
    start = make()
    assert any(use_fully(start)[1])
    shapes = [result.shape for result in guiapp.analyse(start)]
    for twin in (pickle.loads(pickle.dumps(start)), copy.deepcopy(start), copy.copy(start), make()):
        assert twin == start and hash(twin) == hash(start)
        assert [result.shape for result in guiapp.analyse(twin)] == shapes


def test_an_edit_works_out_only_what_it_changed():
    start = network((1, 3, 16, 16), conv("a", padding=1), conv("b", padding=1), conv("c"))
    before = guiapp.analyse(start)
    assert before["c"].field_size == (7, 7)
    after = guiapp.analyse(replace(edits.change(start, "b", dilation=2, padding=2), name="Other"))
    assert [name for name, step in after.steps.items() if step is not before.steps[name]] == ["b"]
    assert after["c"].field_size == (9, 9)
    assert after["a"].reach is before["a"].reach


def test_an_error_in_passing_does_not_lose_the_steps_below_it():
    start = network((1, 3, 16, 16), conv("a"), conv("b"))
    step = guiapp.analyse(start).steps["b"]
    assert guiapp.analyse(edits.change(start, "a", kernel=33))["b"].waits_for == "a"
    assert guiapp.analyse(start).steps["b"] is step


def test_searches_leave_the_next_edit_its_steps():
    start = broken()
    before = guiapp.analyse(start)
    reach = before["b"].reach
    assert before.problems[0].fixes
    guiapp.size_report(start)
    after = guiapp.analyse(start)
    assert all(after.steps[name] is before.steps[name] for name in ("x", "a", "b", "sum"))
    assert after["b"].reach is reach


def test_results_go_with_the_network():
    start = broken()
    use_fully(start)
    remembered = weakref.ref(guiapp.analyse(start).steps["a"])
    gc.collect()
    assert remembered()
    del start
    gc.collect()
    assert remembered() is None


def test_renaming_does_not_pile_results_up():
    current = network((1, 3, 16, 16), conv("c0"))
    for number in range(50):
        guiapp.analyse(current := edits.rename(current, f"c{number}", f"c{number + 1}"))
    assert len(memo_for(current).steps) <= 5


def test_threads_that_analyse_edits_of_one_network_get_their_own_results():
    start = network((1, 3, 2000), *(conv(f"c{number}") for number in range(300)))

    def last(kernel):
        result = guiapp.analyse(edits.change(start, "c0", kernel=kernel))["c299"]
        return result.shape[2], result.field_size[0]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(last, range(1, 17)))
    assert found == [(2000 - 598 - (kernel - 1), 598 + kernel) for kernel in range(1, 17)]


@pytest.mark.parametrize("kind", LAYER_TYPES.values(), ids=LAYER_TYPES)
def test_a_setting_that_is_left_out_has_its_default(kind):
    starter = kind.starter("a")
    defaults = {key: spec.default for key, spec in kind.settings.items() if spec.default is not MISSING}
    bare = kind(**{key: value for key, value in starter.values.items() if key not in defaults})
    assert bare.values == starter.values | defaults
    assert bare == kind(**bare.values) == pickle.loads(pickle.dumps(bare))


def results(analysis):
    layers = [
        (r.name, r.step.tensor, r.waits_for, r.step.error and r.step.error.message, r.params, r.macs, r.formula)
        for r in analysis
    ]
    groups = [
        (name, g.label, g.parent, g.block, g.members, g.output, g.inputs, g.copies, g.params, g.macs, g.memory, g.shape)
        for name, g in analysis.blocks.items()
    ]
    fields = [(r.step.links, r.field_size, r.jump) for r in analysis]
    return layers, groups, fields, analysis.totals, analysis.problems, analysis.outputs


def dense():
    layers, made = [], ["x"]
    for number in range(7):
        layers += [layer(f"b.j{number}", "concat", inputs=[*made]), conv(f"b.c{number}", padding="same")]
        made.append(f"b.c{number}")
    return network((1, 4, 12, 12), *layers)


def late_inputs():
    """Inputs that meet their first window far down, one of them by way of a permute."""
    first = [layer(f"a{number}", "activation") for number in range(10)]
    return network(
        (1, 12, 12, 4),
        *first,
        layer("turn", "permute", order=[0, 3, 1, 2]),
        conv("m.a", padding="same"),
        conv("m.b", padding="same"),
        layer("second", "input", shape=[1, 4, 12, 12]),
        *[layer(f"n.b{number}", "activation") for number in range(10)],
        conv("n.c", padding="same"),
        layer("sum", "add", inputs=["m.b", "n.c"]),
        layer("up", "upsample", output_size=["size('m.a', 2)", 8]),
    )


CHOICES = {
    "enabled": [True, True, False], "tied": [True, False], "module": [None, "m", "b.inner"], "bias": [True, False],
    "kernel": [1, 2, 3, 40], "stride": [1, 1, 2], "dilation": [1, 2, 4], "padding": [0, 1, "same"],
    "out_channels": [4, 8], "layout": [None, "channels_last"], "order": [[0, 3, 1, 2], [0, 1, 2, 3]],
}  # fmt: skip


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [dense, late_inputs, *(partial(guiapp.example, n) for n in ("u-net", "resnet-18"))])
def test_an_analysis_after_edits_equals_a_fresh_one(make, seed):
    rng, history = random.Random(seed), [make()]
    for _ in range(30):
        current = rng.choice([history[0], *history[-2:]])
        chosen = rng.choice(current.layers)
        key = rng.choice([key for key in CHOICES if key in chosen.settings])
        with suppress(EditError, LoadError):
            if rng.random() < 0.1:
                current = edits.remove(current, [chosen.name])
            else:
                current = edits.change(current, chosen.name, **{key: rng.choice(CHOICES[key])})
        history.append(current)
        analysis = guiapp.analyse(current)
        assert results(analysis) == results(guiapp.analyse(guiapp.Network.from_dict(current.to_dict())))
        for step in analysis.steps.values():
            alone = Step(step.layer, step.sources, step.ctx)
            assert (step.tensor and step.tensor.dims, step.costs.keys()) == (
                alone.tensor and alone.tensor.dims,
                alone.costs.keys(),
            )


def test_like_layers_share_their_results_but_not_their_names():
    joins = [layer(f"j{name}", "concat", inputs=[name, "x"]) for name in "ab"]
    analysis = guiapp.analyse(network((1, 4, 8, 8), conv("a", padding=1), conv("b", padding=1), *joins))
    assert analysis.steps["a"].outcome is analysis.steps["b"].outcome
    assert [analysis[name].working[0][1].rule for name in ("ja", "jb")] == ["a + x", "b + x"]


@pytest.mark.parametrize(
    "make", [broken, partial(guiapp.example, "resnet-18"), lambda: read_source(SOURCE, input_shape=(1, 3, 8, 8))]
)
def test_only_an_edit_of_the_connections_gives_a_new_wiring_and_plan(make):
    start = make()
    name, plan = start.layers[1].name, guiapp.analyse(start).blocks.plan
    changed, renamed = edits.change(start, name, kernel=5), edits.rename(start, name, "other")
    assert changed.wiring is start.wiring and guiapp.analyse(changed).blocks.plan is plan
    assert renamed.wiring is not start.wiring and guiapp.analyse(renamed).blocks.plan is not plan
    with pytest.raises(EditError, match="cannot be switched off"):
        edits.change(start, start.first_input.name, enabled=False)
