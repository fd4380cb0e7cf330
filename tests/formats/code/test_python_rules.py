"""Rules of Python that decide a size. Each program sets `n`, and Python itself gives the expected value."""

import textwrap

import pytest

import guiapp
from guiapp.formats.code import read_source
from tests.formats.code import generated

FRAME = """
import functools, itertools, torch, torch.nn as nn, torch.nn.functional as F
class Net(nn.Module):
    def forward(self, x):
{}
        return F.pad(x, (0, n))
"""


def read(text, size=8):
    return read_source(FRAME.format(textwrap.indent(text, " " * 8)), "Net()", (1, 2, size))


def padding(network, size=8):
    shape = list(guiapp.analyse(network, input_shape=(1, 2, size)))[-1].shape
    return shape and shape[2] - size


def warnings(network):
    return [problem.message for problem in guiapp.analyse(network).problems if problem.severity == "warning"]


def assert_as_python(text):
    exec(f"import functools, itertools\n{text}", names := {})
    network = read(text)
    assert (padding(network), warnings(network)) == (names["n"], [])


@pytest.mark.parametrize("view", ["keys", "values", "items"])
def test_a_view_follows_its_dictionary(view):
    assert_as_python(f"d = dict(a=1)\nv = d.{view}()\nd['b'] = 2\nn = len(v) + len([e for e in v]) + ('b' in v)")


@pytest.mark.parametrize(
    ("source", "count"),
    [("m.children()", 2), ("m.named_modules()", 3), ("m.parameters()", 2), ("itertools.chain(m, m)", 4)],
)
def test_an_iterator_is_used_up(source, count):
    text = f"m = nn.Sequential(nn.Conv1d(2, 2, 1), nn.ReLU())\nit = {source}\nn = len(list(it)) + len(list(it))"
    assert padding(read(text)) == count


@pytest.mark.parametrize(("decorator", "n"), [("cache", 1), ("lru_cache", 1), ("lru_cache(maxsize=0)", 2)])
def test_a_cache_shares_a_module(decorator, n):
    text = f"@functools.{decorator}\ndef make(c): return nn.Conv1d(c, c, 1)\nn = 1 if make(2) is make(2) else 2"
    assert padding(read(text)) == n


def test_a_module_that_is_cached_by_a_size_is_refused():
    with pytest.raises(guiapp.LoadError, match="cache"):
        read("@functools.cache\ndef make(c): return nn.Conv1d(c, c, 1)\nmake(x.shape[2])\nn = 1")


def test_singledispatch_picks_by_type():
    assert_as_python(
        "@functools.singledispatch\ndef f(v): return 1\n@f.register(int)\ndef _(v): return 2\n"
        "@f.register\ndef _(v: tuple): return 4\nn = f('a') + f(3) + f((1, 2))"
    )


def test_a_descriptor_is_followed():
    assert_as_python(
        "class Twice:\n    def __set_name__(self, owner, name): self.name = name\n"
        "    def __get__(self, held, owner): return 1 if held is None else 2 * held.__dict__[self.name]\n"
        "    def __set__(self, held, value): held.__dict__[self.name] = value + 1\n"
        "class Settings:\n    width = Twice()\ns = Settings()\ns.width = 2\nn = s.width + Settings.width"
    )


@pytest.mark.parametrize(
    "text",
    [
        "c = 1\ng = (c for _ in range(2))\nc = 2\nn = sum(g)",
        "n = 1\nfor i, v in enumerate(n + 1 for _ in range(3)): n = v",
        "c = [1]\ng = map(lambda v: v + c[0], [1])\nc[0] = 2\nn = sum(g)",
        "seen = []\ndef g():\n    for i in range(3):\n        seen.append(i)\n        yield i\n"
        "n = 0\nfor _ in g(): n += len(seen)",
        "class S: pass\ns = S()\ndef g(s):\n    for s.c in (1, 2): yield\nnext(g(s))\nn = s.c",
        "n = 0\nfor f in (lambda: i for i in range(3)): n += f()",
    ],
)
def test_a_generator_runs_only_as_far_as_it_is_asked(text):
    assert_as_python(text)


@pytest.mark.parametrize(
    "text",
    [
        "c = 2\nn = 0\nfor v in (c * i for i in range(3)): n += v",
        "seen = []\nall_ = list(seen.append(i) for i in range(3))\nn = len(seen)",
        "c = [1, 2]\nn = 0\nfor a, b in zip(c, (v for v in c)): n += a\nc.append(1)",
    ],
)
def test_other_generators(text):
    assert_as_python(text)


def test_a_second_loop_over_an_iterator_is_refused():
    text = (
        "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.steps = nn.Sequential(nn.MaxPool1d(2)).children()\n    def forward(self, x):\n"
        "        for step in self.steps: x = step(x)\n        return F.relu(x)\nNet()(torch.zeros(1, 2, 8))"
    )
    with pytest.raises(guiapp.LoadError, match="an iterator that an earlier call"):
        read_source(text)


@pytest.mark.parametrize(
    "text",
    [
        "n = 1 if str(h) == '8' else 2",
        "n = {'s08': 1, 's12': 2}[f's{h:02d}']",
        "n = len('%s' % h)",
        "n = 1 if '{}'.format((h, 2)).startswith('(8') else 2",
    ],
)
def test_a_size_that_decides_as_text_is_guarded(text):
    network = read(f"h = x.shape[2]\n{text}")
    assert (padding(network), padding(network, 12)) == (1, 2)
    assert padding(guiapp.Network.from_dict(network.to_dict()), 12) is None


def test_a_size_that_is_only_shown_is_not():
    network = read("h = x.shape[2]\ns = f'got {h}'\nprint(s)\ntorch._assert(True, s)\nn = len('a')")
    assert padding(guiapp.Network.from_dict(network.to_dict()), 12) == 1


@pytest.mark.parametrize(
    "expression",
    [
        "int((np.array([h, 2]) * 0.7)[0])",
        "int(np.floor(np.array([h, 2])[:1] * 0.7)[0])",
        "int((np.array([90, 2]) * 0.7)[0])",
        "int((torch.tensor([h, 2]) * 0.7)[0])",
        "int((torch.tensor([90, 2]) * 0.7)[0])",
        "int((torch.from_numpy(np.array([h, 2])) * 0.7)[0])",
        "int((np.array([h, 2], dtype=np.float32) * 0.7)[0])",
        "int((np.array([h] * 20) * 0.7)[0])",
        "int((np.array([h, 2]) // 0.9)[0])",
        "int((torch.tensor([h, 2]) // 0.1)[0])",
        "int((torch.tensor([h, 2]) % 0.1)[0] * 100)",
        "int((torch.arange(20) * 10 / 3 * 0.3)[9])",
    ],
)
def test_arrays_and_tensors_round_in_their_own_precision(expression):
    names = {"np": pytest.importorskip("numpy"), "torch": pytest.importorskip("torch")}
    network = read(f"h = x.shape[2]\nn = {expression}", 90)
    for size in (90, 11, 170):
        assert padding(network, size) == eval(expression, names | {"h": size})


def test_an_array_has_its_own_methods():
    assert padding(read("n = int((np.array([1, 2]) + 1).cumsum().repeat(2)[1])")) == 2
    assert padding(read("n = int(torch.from_numpy(np.array([1, 2]) + 1).repeat(2)[1])")) == 3
    assert padding(read("n = int(torch.tensor([2, 3]).numpy().repeat(2)[1])")) == 2


@pytest.mark.parametrize("make", ["", "torch.from_numpy", "torch.tensor", "torch.as_tensor", "torch.Tensor"])
def test_an_array_is_transposed_by_order_and_a_tensor_by_swapping(make):
    assert padding(read(f"n = {make}(np.zeros((2, 3))).transpose(0, 1).shape[0]")) == (3 if make else 2)


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_generated_programs_are_right_or_unknown(first):
    verdicts = {body: generated.verdict(body) for body in map(generated.program, range(first, first + 100))}
    assert {body: said for body, said in verdicts.items() if said not in ("right", "unknown", None)} == {}
    assert [*verdicts.values()].count("right") > 60


DECORATED = """
import library, torch
from timm.models import register_model
@{}
class Net(nn.Module):
    @{}
    def forward(self, x):
        return F.pad(x, (0, 3))
"""


@pytest.mark.parametrize(
    "decorator",
    [
        "torch.no_grad()",
        "torch.jit.export",
        "torch.compile(mode='default')",
        "library.MODELS.register_module()",
        "register_model",
        "library.add_start_docstrings('a')",
    ],
)
def test_a_decorator_that_changes_no_shape_is_passed_over(decorator):
    network = read_source(DECORATED.format(decorator, decorator), "Net()", (1, 2, 8))
    assert (padding(network), warnings(network)) == (3, [])


def test_what_another_decorator_wraps_is_unknown():
    assert padding(read_source(DECORATED.format("register_model", "library.twice"), "Net()", (1, 2, 8))) is None
    with pytest.raises(guiapp.LoadError, match=r"the decorator library\.wider is not in the text"):
        read_source(DECORATED.format("library.wider(2)", "torch.no_grad()"), "Net()", (1, 2, 8))


def test_the_version_of_pytorch_is_a_guess_where_it_decides():
    assert "version" in warnings(read("n = 1 if torch.__version__ >= '2' else 2"))[0]
    assert not warnings(read("print(torch.__version__)\nassert torch.__version__ >= '1'\nn = 1"))


@pytest.mark.parametrize(
    "text",
    [
        "sizes = [1]\nfor line in open('sizes'): sizes[0] += 1",
        "sizes = [1]\nother = sizes\nother.append(eval('2'))",
        "sizes = [1]\ndef grow(them): them.append(eval('2'))\ngrow(sizes)",
        "sizes = [1]\ndef grow():\n    global sizes\n    sizes = eval('[2]')\ngrow()",
        "sizes = [1, 2]\nimport random\nrandom.shuffle(sizes)",
        "rows = [[1], [1]]\nfor row in rows: row.append(eval('2'))\nsizes = rows[1]",
        "rows = [[1], [1]]\nrows[eval('1')].append(2)\nsizes = rows[1]",
        "sizes = [1]\nfor epoch in range(3): sizes[0] += 1",
    ],
)
def test_what_a_statement_that_is_not_followed_may_change_is_unknown(text):
    with pytest.raises(guiapp.LoadError, match="does not give"):
        read_source(f"{text}\nmodel = nn.Conv1d(2, sizes[-1], 1)")


def test_a_star_import_hides_a_builtin():
    network = read_source(
        "from numpy import *\nmodel = nn.Conv1d(2, sum([[1, 2], [3, 5]], 1)[1], 1)", "model", (1, 2, 8)
    )
    assert list(guiapp.analyse(network))[-1].shape == (1, 8, 8)
