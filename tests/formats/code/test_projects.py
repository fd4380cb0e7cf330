"""Imports between the files of a project. Counts are worked out by hand: Conv2d(3, 4, 3) has 3·4·9 + 4 = 112."""

import json
import pickle
from pathlib import Path
from textwrap import dedent

import pytest

import guiapp
from guiapp.formats.code import CodeError, imports, project, read_file, read_source

RECORDED = [*map(json.loads, (Path(__file__).parents[2] / "cases/projects.jsonl").read_text("utf-8").splitlines())]
UNIT = """\
from torch import nn

class Unit(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.conv = nn.Conv2d(3, width, 3)

    def forward(self, x):
        return self.conv(x)
"""
SHAPE = (1, 3, 8, 8)


@pytest.fixture
def read(tmp_path):
    def read(files, model=None, shapes=(SHAPE,)):
        """The first file is opened."""
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(dedent(text), encoding="utf-8")
        return read_file(tmp_path / next(iter(files)), model, shapes)

    return read


def outcome(network):
    analysis = guiapp.analyse(network)
    return analysis[analysis.outputs[0]].shape, analysis.totals.params


def warnings(network):
    return [problem.message for problem in guiapp.analyse(network).problems if problem.severity == "warning"]


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["id"])
def test_recorded_projects(read, case):
    network = read({case["path"]: case["text"]} | case["beside"], case.get("model"), [tuple(case["input_shape"])])
    assert outcome(network) == (tuple(case["output_shapes"][0]), case["total_params"])


LAYOUTS = {
    "module": {"p/a.py": "import parts\nnet = parts.Unit()", "p/parts.py": UNIT},
    "dotted": {"p/a.py": "import x.y.parts\nnet = x.y.parts.Unit()", "p/x/y/parts.py": UNIT},
    "renamed": {"p/a.py": "import x.parts as u\nnet = u.Unit()", "p/x/parts.py": UNIT},
    "submodule": {"p/a.py": "from x import parts\nnet = parts.Unit()", "p/x/parts.py": UNIT, "p/x/__init__.py": ""},
    "re-export": {
        "p/a.py": "from x import Block\nnet = Block()",
        "p/x/__init__.py": "from .parts import Unit as Block",
        "p/x/parts.py": UNIT,
    },
    "all": {
        "p/a.py": "WIDTH = 4\nfrom parts import *\nnet = Unit(WIDTH)",
        "p/parts.py": UNIT + "WIDTH = 9\n__all__ = ['Unit']",
    },
    "upwards": {"p/x/y/a.py": "from ...z.parts import Unit\nnet = Unit()", "p/z/parts.py": UNIT},
    "marked root": {"p/x/y/a.py": "from parts import Unit\nnet = Unit()", "p/parts.py": UNIT, "p/setup.py": ""},
    "src": {"p/a.py": "from x.parts import Unit\nnet = Unit()", "p/src/x/parts.py": UNIT},
    "beside models": {"p/models/a.py": "from parts import Unit\nnet = Unit()", "p/parts.py": UNIT},
    "the root's, in a package": {
        "p/x/a.py": "from parts import Unit\nnet = Unit()",
        "p/x/__init__.py": "",
        "p/x/parts.py": UNIT.replace("=4", "=9"),
        "p/parts.py": UNIT,
    },
    **{
        edit: {"p/x/a.py": f"import os, sys\nfrom pathlib import Path\n{edit}\nfrom parts import Unit\nnet = Unit()"}
        | {"p/z/parts.py": UNIT}
        for edit in (
            "sys.path.append('../z')",
            "sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), os.pardir, 'z'))",
            "sys.path += [str(Path(__file__).resolve().parents[1] / 'z')]",
        )
    },
    "inside a function": {
        "p/a.py": "def f():\n    from parts import Unit\n    return Unit()\nnet = f()",
        "p/parts.py": UNIT,
    },
    "cycle": {
        "p/a.py": "from parts import make\nWIDTH = 4\nnet = make()",
        "p/parts.py": UNIT + "import a\ndef make():\n    return Unit(a.WIDTH)",
    },
    "cycle through the package": {
        "p/x/a.py": "from x import Unit\nclass Net(Unit):\n    pass",
        "p/x/__init__.py": "from .parts import Unit\nfrom .a import Net",
        "p/x/parts.py": UNIT,
    },
    "own globals": {
        "p/a.py": "import parts\nWIDTH = 9\nparts.choose(4)\nnet = parts.make()",
        "p/parts.py": UNIT + "def choose(n):\n    global WIDTH\n    WIDTH = n\ndef make():\n    return Unit(WIDTH)",
    },
    "demonstrations": {
        "p/a.py": "from parts import Unit\nclass Net(Unit):\n    pass",
        "p/parts.py": UNIT + "import torch\nother = Unit(7)\nother(torch.zeros(1, 3, 5, 5))\n"
        "if __name__ == '__main__':\n    Unit = None",
    },
    "only imports": {"p/__init__.py": "from .parts import Unit", "p/parts.py": UNIT},
    "registry": {
        "p/a.py": "from x.names import NAMES\nnet = NAMES['unit']()",
        "p/x/names.py": "NAMES = {}",
        "p/x/__init__.py": "from . import parts",
        "p/x/parts.py": UNIT + "from .names import NAMES\nNAMES['unit'] = Unit",
    },
    "a package that patches": {
        "p/x/a.py": UNIT.replace("width, 3", "width, 5"),
        "p/x/__init__.py": "from torch import nn\nold = nn.Conv2d\nnn.Conv2d = lambda a, b, k: old(a, b, 3)",
    },
    "settings": {
        "p/a.py": UNIT
        + "from config import cfg\nmine = cfg.clone()\nmine.NET.WIDTH = 4\nnet = Unit(mine['NET'].WIDTH)",
        "p/config.py": "from yacs.config import CfgNode\ncfg = CfgNode({'NET': {'WIDTH': 9}})",
    },
    "a dictionary with attributes": {
        "p/a.py": UNIT + "from env import Attributes\nnet = Unit(Attributes({'width': 4}).width)",
        "p/env.py": "class Attributes(dict):\n    def __init__(self, *args):\n"
        "        super().__init__(*args)\n        self.__dict__ = self",
    },
    "fences in a docstring": {"p/a.py": '"""“Use”:\n```\nf()\n```\n"""\nfrom parts import Unit', "p/parts.py": UNIT},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_imports_are_followed(read, layout):
    network = read(LAYOUTS[layout])
    assert (outcome(network), warnings(network)) == (((1, 4, 6, 6), 112), [])


def test_a_keras_model_in_another_file(read):
    parts = (
        "import keras\ndef build():\n    return keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(4, 3)])"
    )
    network = read({"a.py": "from parts import build\nmodel = build()", "parts.py": parts}, shapes=[(1, 8, 8, 3)])
    assert outcome(network) == ((1, 6, 6, 4), 112)


def test_layers_tell_their_file_line_and_spans(read, tmp_path):
    main = "from x.parts import *\nnet = nn.Sequential(Unit(),\n    nn.Conv2d(4, 2, 1), Wide())"
    wide = "class Wide(nn.Conv2d):\n    def __init__(self):\n        super().__init__(2, 2, 5)"
    network = read({"a.py": main, "x/parts.py": UNIT + wide})
    _, inner, own, derived = network.layers
    assert [(each.file, each.line) for each in (inner, own, derived)] == [("x/parts.py", 6), ("a.py", 3), ("a.py", 3)]
    assert [(file.name, file.path) for file in network.files] == [(n, tmp_path / n) for n in ("a.py", "x/parts.py")]
    _, line, start, _, end = next(span for span in inner.spans if span[0] == "out_channels")
    assert network.files[1].text.splitlines()[line - 1][start:end] == "width"
    assert derived.spans == ()
    assert guiapp.Network.from_dict(pickle.loads(pickle.dumps(network)).to_dict()) == network


def test_a_fault_in_another_file_names_it(read):
    with pytest.raises(CodeError, match=r"^Line 6 of parts\.py: the code raises ZeroDivisionError") as caught:
        read({"a.py": "from parts import Unit", "parts.py": UNIT.replace("width, 3", "width // 0, 3")}, "Unit()")
    assert caught.value.line is None
    assert [file.name for file in caught.value.files] == ["a.py", "parts.py"]


def test_a_branch_in_another_file_is_read_again_from_the_same_texts(read, tmp_path):
    parts = UNIT.replace("return self.conv(x)", "return self.conv(x) if x.shape[2] > 5 else x")
    network = read({"a.py": "from parts import Unit", "parts.py": parts})
    (tmp_path / "parts.py").unlink()
    assert outcome(network.with_input_shape((1, 3, 4, 4)))[0] == (1, 3, 4, 4)
    saved = guiapp.Network.from_dict(network.to_dict()).with_input_shape((1, 3, 4, 4))
    assert "line 9 of parts.py" in warnings(saved)[0]


def test_an_export_keeps_a_branch_on_a_size(read):
    network = read({"a.py": UNIT.replace("return self.conv(x)", "return self.conv(x) if x.shape[2] > 5 else x")})
    assert b"does something else at this size" in guiapp.export(guiapp.analyse(network), "pytorch")


def test_settings_that_come_from_a_file_are_a_guess(read):
    main = UNIT + "from config import cfg\ncfg.merge_from_file('a.yaml')\nnet = Unit(cfg.WIDTH)"
    config = "from yacs.config import CfgNode\ncfg = CfgNode({'WIDTH': 4})"
    assert "leaves cfg as it was is a guess" in warnings(read({"a.py": main, "config.py": config}))[0]


@pytest.mark.parametrize("way", ["", "sys.path.append({outside!r})", "link"])
def test_nothing_outside_the_project_is_read(read, tmp_path, way):
    (tmp_path / "p").mkdir()
    if way == "link":
        (tmp_path / "p/parts.py").symlink_to(tmp_path / "parts.py")
    main = f"import sys\n{way.format(outside=str(tmp_path))}\nfrom parts import Unit\nfrom ..parts import Unit\n"
    network = read({"p/a.py": main + "net = nn.Sequential(Unit(), nn.ReLU())", "p/setup.py": "", "parts.py": UNIT})
    assert (len(network.files), outcome(network)[0]) == (1, None)


def test_a_class_of_a_module_can_be_chosen(read):
    assert outcome(read({"a.py": "import parts", "parts.py": UNIT}, "parts.Unit")) == ((1, 4, 6, 6), 112)


@pytest.mark.parametrize("model", [None, "Unit()"])
def test_a_file_that_is_not_text_is_named(read, model):
    with pytest.raises(CodeError, match=r"parts\.py is not read\. This is not plain text"):
        read({"a.py": "from parts import Unit", "parts.py": "\0"}, model)


@pytest.mark.parametrize(("owner", "limit"), [(project, "MAX_FILES"), (imports, "MAX_DEPTH")])
def test_limits(read, monkeypatch, owner, limit):
    monkeypatch.setattr(owner, limit, 3)
    with pytest.raises(CodeError, match=r"(limit of|more than) 3 "):
        read({f"m{n}.py": f"import m{n + 1}" for n in range(6)})


def test_the_chosen_model_wins_and_its_failure_is_reported():
    text = UNIT + "class Other(Missing.Base):\n    size = 1 // 0\nnet = Unit(9)\ndef small(n=4):\n    return Unit(n)"
    for model in ("small", "small()", "Unit(4)"):
        assert outcome(read_source(text, model=model, input_shape=SHAPE)) == ((1, 4, 6, 6), 112)
    with pytest.raises(CodeError, match="has no argument 'depth'"):
        read_source(text, model="Unit(depth=2)")
    with pytest.raises(CodeError, match="Line 11: the code raises ZeroDivisionError"):
        read_source(text, model="Other()")
    with pytest.raises(CodeError, match="depends on wrap"):
        read_source(text, model="small(wrap(Unit()).width)")


def test_a_demonstration_does_not_get_in_the_way_of_a_chosen_call():
    text = UNIT + "if __name__ == '__main__':\n    width = 4\n"
    assert outcome(read_source(text + "    while True: pass", "Unit(width=4)", SHAPE)) == ((1, 4, 6, 6), 112)
    assert outcome(read_source(text, "Unit(width)", SHAPE)) == ((1, 4, 6, 6), 112)


def test_a_pattern_that_could_take_for_ever_is_not_matched():
    with pytest.raises(CodeError, match=r"depends on re\.findall"):
        read_source(UNIT, "Unit(len(re.findall('(a+)+b', 'a' * 60)))", SHAPE)


def test_a_kernel_that_a_pass_fills_counts_its_sources():
    text = UNIT.replace("3)\n", "3)\n        self.other = nn.Conv2d(3, 4, 3, bias=False)\n")
    text = text.replace("return", "self.conv.weight.data = self.other.weight * 2\n        return")
    assert outcome(read_source(text, input_shape=SHAPE))[1] == 112 + 108


def test_a_width_from_a_shape_that_is_not_known_is_not_shown():
    text = UNIT + "x = torch.zeros(2, 9)\nnet = Unit(x[x > 0].shape[0])"
    assert outcome(read_source(text, "net", SHAPE))[0] is None


def test_an_unused_recurrent_layer_is_mentioned():
    network = read_source(UNIT.replace("3)\n", "3)\n        self.rnn = nn.GRU(2, 2)\n"), input_shape=SHAPE)
    assert ["rnn" in problem.message for problem in guiapp.analyse(network).problems] == [True]


def test_a_shape_for_each_input():
    text = UNIT.replace("x):", "x, shift=None):")
    text = text.replace("self.conv(x)", "self.conv(x) if shift is None else self.conv(x) + shift[:, :, None, None]")
    network = read_source(text, input_shape=[SHAPE, (1, 4)])
    assert (network["shift"].shape, outcome(network)[0], warnings(network)) == ((1, 4), (1, 4, 6, 6), [])
    with pytest.raises(CodeError, match=r"3 input shapes were given, but Unit\(\) takes 2 inputs"):
        read_source(text, input_shape=[SHAPE] * 3)


def test_an_unknown_function_that_is_given_the_model_is_a_warning():
    assert "rework is not in the text" in warnings(read_source(UNIT + "net = Unit()\nrework(2, net)", None, SHAPE))[0]
    assert warnings(read_source(UNIT + "net = Unit()\ntrain(net, data)", None, SHAPE)) == []


def test_going_through_a_checkpoint_changes_no_shape():
    load = """
        own, kept = self.state_dict(), {}
        for key, value in torch.load('a.pt').items():
            if key in own:
                kept[key] = value
        self.load_state_dict({k: v for k, v in kept.items()})
    """
    text = UNIT.replace("3)\n", "3)" + load)
    assert outcome(read_source(text, input_shape=SHAPE)) == ((1, 4, 6, 6), 112)
    with pytest.raises(CodeError, match=r"depends on torch\.load"):
        read_source(text.replace("kept[key] = value", "self.conv.stride = value"), input_shape=SHAPE)


def test_a_batch_norm_of_the_projects_own():
    text = """
    from torch.nn.modules.batchnorm import _BatchNorm
    class Norm(_BatchNorm):
        def forward(self, x):
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, self.training)
    net = nn.Sequential(nn.Conv2d(3, 4, 3), Norm(4))
    """
    assert outcome(read_source(dedent(text), input_shape=SHAPE)) == ((1, 4, 6, 6), 120)


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("rearrange(x, 'b c (h p) w -> b h (p w c)', p=2)", (1, 4, 48)),
        ("rearrange(x, 'b c ... -> b (...) c')", (1, 64, 3)),
        ("reduce(x, '... h w -> ...', reduction='max')", (1, 3)),
    ],
)
def test_einops(call, shape):
    assert outcome(read_source(UNIT.replace("self.conv(x)", f"einops.{call}"), input_shape=SHAPE))[0] == shape


@pytest.mark.parametrize(
    "width",
    [
        "torch.diff(torch.round(torch.log(torch.tensor([1.0, 55.0])))).int().tolist()[0]",
        "Size['SMALL'].value",
        "Size(4).value",
        "4 if torch.zeros(1).type() == 'torch.FloatTensor' else 9",
        "Plan(3, 9)._replace(width=4).width",
        r"int(re.split(r'(\d.*)', 'k4')[1])",
        "4 if packaging.version.parse(torch.__version__) >= packaging.version.parse('1.10') else 9",
        "4 if 'silu' in dir(F) else 9",
        "len(inspect.getfullargspec(lambda a, b, c, d: 0).args)",
        "torch.eye(9)[torch.arange(4)[:, None], torch.arange(3)].shape[0]",
        "int((torch.arange(40) * 0.5).tolist()[8])",
        "Plan(3).width",
        "globals()['Plan'](3).width",
        "len(inspect.signature(lambda a, *b, c, **d: 0).parameters)",
    ],
)
def test_ways_to_work_out_a_width(width):
    text = (
        UNIT + "class Size(Enum):\n    SMALL = 4\nclass Plan(namedtuple('P', 'depth width', defaults=[4])):\n    pass\n"
    )
    assert outcome(read_source(f"{text}net = Unit({width})", "net", SHAPE)) == ((1, 4, 6, 6), 112)


def test_products_that_are_not_counted_leave_the_totals_incomplete():
    network = read_source(UNIT.replace("self.conv(x)", "F.conv2d(x, x[:, :, :3, :3])"), input_shape=SHAPE)
    assert (outcome(network)[0], guiapp.analyse(network).totals.complete) == ((1, 1, 6, 6), False)


PARSER = """\
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("-w", "--width", type=int, default=9)
parser.add_argument("--narrow", dest="wide", action="store_false")
"""


@pytest.mark.parametrize(
    ("words", "width"),
    [("'--width', '4'", "args.width"), ("'--width=4'", "args.width"), ("'--narrow'", "9 if args.wide else 4")],
)
def test_options_that_the_program_gives_its_own_parser(words, width):
    text = f"{UNIT}{PARSER}args = parser.parse_args([{words}])\nnet = Unit({width})"
    assert outcome(read_source(text, "net", SHAPE)) == ((1, 4, 6, 6), 112)


def test_options_in_a_form_that_is_not_followed_are_unknown():
    with pytest.raises(CodeError, match="depends on --width"):
        read_source(f"{UNIT}{PARSER}net = Unit(parser.parse_args(['--wid', '4']).width)", "net", SHAPE)


def test_what_exec_may_change_is_unknown():
    with pytest.raises(CodeError, match="depends on what line"):
        read_source(f"{UNIT}width = 9\nexec('width = 4')\nnet = Unit(width)", "net", SHAPE)


def test_a_package_that_fills_its_settings_is_followed(read):
    files = {
        "main.py": f"{UNIT}from nets.settings import WIDTHS\nnet = Unit(WIDTHS[-1])",
        "nets/settings.py": "WIDTHS = [9]",
        "nets/__init__.py": "from .settings import WIDTHS\nWIDTHS.append(4)",
    }
    assert outcome(read(files, "net")) == ((1, 4, 6, 6), 112)


def test_a_class_that_a_metaclass_makes_is_refused():
    lines = "class Maker(type):\n    def __call__(cls): return Unit(4)\nclass Net(Unit, metaclass=Maker): pass"
    with pytest.raises(CodeError):
        read_source(f"{UNIT}{lines}", "Net()", SHAPE)


@pytest.mark.parametrize(
    "patch",
    [
        "from .settings import WIDTHS\nif True:\n    WIDTHS[0] = 4",
        "def go():\n    from .settings import WIDTHS\n    WIDTHS.append(4)\ngo()",
        "from .settings import WIDTHS\ndef go(them): them[0] = 4\ngo(WIDTHS)",
        "from .settings import WIDTHS\nsame = WIDTHS\nsame[0] = 4",
        "from .settings import narrow\nnarrow()",
    ],
)
def test_such_a_change_may_be_in_a_block_or_a_function(read, patch):
    files = {
        "main.py": f"{UNIT}from nets.settings import WIDTHS\nnet = Unit(WIDTHS[-1])",
        "nets/settings.py": "WIDTHS = [9]\ndef narrow(): WIDTHS[0] = 4",
        "nets/__init__.py": "try:\n    from . import patch\nexcept ImportError:\n    pass",
        "nets/patch.py": patch,
    }
    assert outcome(read(files, "net")) == ((1, 4, 6, 6), 112)


@pytest.mark.parametrize("line", ["from . import patch", "from .more import *", "import nets.patch"])
def test_a_module_that_only_the_package_imports_may_change_settings(read, line):
    files = {
        "main.py": f"{UNIT}from nets.settings import WIDTHS\nnet = Unit(WIDTHS[-1])",
        "nets/settings.py": "WIDTHS = [9]",
        "nets/__init__.py": line,
        "nets/more.py": "from nets import (\n    patch,\n)",
        "nets/patch.py": "from .settings import WIDTHS\nWIDTHS[0] = 4",
    }
    assert outcome(read(files, "net")) == ((1, 4, 6, 6), 112)


def test_a_module_may_make_its_names_on_demand(read):
    files = {
        "main.py": f"{UNIT}from sizes import four\nnet = Unit(four)",
        "sizes.py": "def __getattr__(n): return len(n)",
    }
    assert outcome(read(files, "net")) == ((1, 4, 6, 6), 112)


def test_a_function_that_takes_self_can_be_imported(read):
    helper = "def keep(self, given):\n    for name in given: setattr(self, name, given[name])"
    main = UNIT.replace("self.conv = nn.Conv2d(3, width, 3)", "keep(self, dict(conv=nn.Conv2d(3, width, 3)))")
    assert outcome(read({"a.py": "from tools import keep\n" + main, "tools.py": helper})) == ((1, 4, 6, 6), 112)


def test_a_module_is_imported_by_its_name(read):
    main = "import importlib\nnet = importlib.import_module('nets.' + 'unit').Unit()"
    assert outcome(read({"a.py": main, "nets/unit.py": UNIT}, "net")) == ((1, 4, 6, 6), 112)


def test_a_module_that_imports_its_own_package_does_not_run_it(read):
    other = "from typing import List\nsizes: List[int] = [1]"
    network = read({"nets/a.py": "import nets\n" + UNIT, "nets/__init__.py": "from . import b", "nets/b.py": other})
    assert "b.py" not in [file.name for file in network.files]


@pytest.mark.parametrize("place", ["import", "notebook"])
@pytest.mark.parametrize(("side", "errors"), [(8, 0), (9, 1)])
def test_an_assertion_about_a_size_holds_wherever_it_stands(read, place, side, errors):
    unit = UNIT.replace("return self.conv(x)", "y = self.conv(x)\n        assert y.shape[2] == 6\n        return y")
    cell = {"cell_type": "code", "source": unit, "metadata": {}, "outputs": []}
    notebook = {"a.ipynb": json.dumps({"nbformat": 4, "cells": [cell]})}
    files = {"a.py": "from parts import Unit", "parts.py": unit} if place == "import" else notebook
    assert len(guiapp.analyse(read(files, "Unit()", [(1, 3, side, 8)])).errors) == errors
