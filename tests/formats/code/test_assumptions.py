"""What a reader might take for granted. Each program sets `n`, to Python's own value or to one that is not known."""

import pytest

import guiapp
from guiapp.formats.code import read_source
from tests.formats.code.test_python_rules import assert_as_python, padding, read, warnings

NUMPY = "import numbers, numpy as np\n"


@pytest.mark.parametrize(
    "question",
    [
        "isinstance(np.prod([2, 3]), int)",
        "isinstance(np.prod([2, 3]) // 2 + 1, int)",
        "isinstance(-abs(max(1, np.int64(3))), int)",
        "isinstance(int(np.prod([2, 3])), int)",
        "isinstance(np.array([2, 3]).tolist()[0], int)",
        "isinstance(np.prod([2, 3]), numbers.Integral)",
        "isinstance(np.sqrt(4), float)",
        "(np.sqrt(4) > 1) is True",
        "isinstance(np.any([1]), bool)",
        "np.any([1]) + np.all([1]) == 2",
        "~np.any([1])",
        "f'{np.any([1])}' == 'True'",
        "hasattr(3, 'ndim')",
        "hasattr(np.prod([3]), 'ndim')",
        "np.atleast_1d(3)[0] == 3",
    ],
)
def test_numpys_numbers_are_not_pythons(question):
    assert_as_python(f"{NUMPY}n = 1 if {question} else 2")


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("isinstance(np.prod(x.shape[1:]), int)", False),
        ("isinstance(x.shape[2] * 2, int)", True),
        ("hasattr(x.shape[2], 'ndim')", False),
        ("x.shape[2] is 8", True),
        ("x.shape[2] is x.shape[1]", False),
        ("isinstance((1, 2), torch.Size)", False),
        ("isinstance(x.shape[1:] + (1,), torch.Size)", True),
        ("torch.jit.isinstance(x, torch.Tensor)", True),
        ("torch._C._is_tracing()", False),
        ("'affine' in inspect.signature(nn.BatchNorm1d).parameters", True),
        ("'num_features' in inspect.signature(nn.GroupNorm).parameters", False),
        ("inspect.signature(nn.Softmax).parameters['dim'].kind == inspect.Parameter.POSITIONAL_OR_KEYWORD", True),
        ("importlib.import_module('torch.nn').ReLU is __import__('torch').nn.ReLU", True),
    ],
)
def test_questions_about_sizes_and_layers(question, answer):
    network = read(f"{NUMPY}import importlib, inspect\nn = 1 if {question} else 2")
    assert (padding(network), warnings(network)) == (1 if answer else 2, [])


def test_a_size_that_is_compared_with_is_follows_the_input():
    assert padding(read("n = 1 if x.shape[2] is 8 else 2"), 9) == 2


@pytest.mark.parametrize(
    "text",
    [
        "class A:\n    @property\n    def n(self): return self.m\n    def __getattr__(self, name):\n"
        "        if name == 'm': raise AttributeError(name)\n        return 3\nn = A().n",
        "class A:\n    @property\n    def n(self): return 2 * self.__dict__['n']\n"
        "a = A()\na.__dict__['n'] = 2\nn = a.n",
        "class A:\n    def __getattr__(self, name): return super().__getattribute__(name)\nn = getattr(A(), 'n', 5)",
        "class A:\n    'abc'\nclass B(A): pass\nn = len(A().__doc__) + (B.__doc__ is None)",
        "class A:\n    def __new__(cls, *args):\n        made = super().__new__(cls)\n        return made\n"
        "    def __init__(self, n): self.n = n\nn = A(3).n",
        "import enum\nclass Mode(str, enum.Enum):\n    A = 'ab '\n"
        "n = len(Mode.A.strip()) + isinstance(Mode, enum.EnumMeta) + isinstance(int, enum.EnumMeta)",
        "from collections.abc import Collection, Hashable\n"
        "n = sum(isinstance(v, k) for v in (1, [], (), 'a') for k in (Collection, Hashable, bytes))",
        "import inspect\nclass A:\n    def __init__(self, a, b=1): pass\n"
        "n = len(inspect.signature(A).parameters) + inspect.isclass(A) + inspect.isclass(3)",
        "mode, other = 'same', 'same'\nn = 1 if mode is other else 2",
    ],
)
def test_rules_of_python(text):
    assert_as_python(text)


@pytest.mark.parametrize(
    "text",
    [
        "from elsewhere import widen\nsizes = [1]\ndone = widen(sizes)\nn = sizes[0]",
        "from elsewhere import widen\nsizes = [1]\ndone = [widen(sizes)]\nn = sizes[0]",
        "a, b = (1, 2), tuple([1, 2])\nn = 1 if a is b else 2",
        "n = 1 if x.shape[2] * 100 is 800 else 2",
        "locals()['m'] = 3\nn = locals().get('m', 1)",
        "m = 1\ndef f():\n    k = m\n    m = 2\n    return k\nn = f()",
        "seen = []\nclass A:\n    def __del__(self): seen.append(1)\nA()\nn = len(seen)",
        "n = 1 if 'modules' in str(nn.ReLU) else 2",
        "from elsewhere import NORM\nn = 1 if callable(NORM) else 2",
        "from elsewhere import Whole\nn = 1 if isinstance(3, Whole) else 2",
        NUMPY + "a = np.array([1])\nt = torch.from_numpy(a)\na[0] = 2\nn = int(t[0])",
        NUMPY + "a = np.array([1])\nt = torch.from_numpy(a)\nt[0] = 2\nn = int(a[0])",
        NUMPY + "n = min(np.int64(3) // 0, 1)",
        "from elsewhere import Base\nclass Mine:\n    def __init__(self): pass\nclass A(Base, Mine): pass\nA(3)\nn = 1",
    ],
)
def test_what_is_not_known_gives_no_size(text):
    try:
        assert padding(read(text)) is None
    except guiapp.LoadError as error:
        assert "raises" not in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "from elsewhere import data\ncfg = dict(n=1)\nloaded = data(cfg)\nn = cfg['n']",
        "from elsewhere import data\nimport types\ncfg = types.SimpleNamespace(n=1)\nloaded = [data(cfg)]\nn = cfg.n",
        "from elsewhere import NORM\nn = 1 if NORM is None else 2",
        "n = 1 if torch.meshgrid.__kwdefaults__ is None else 2",
        "from elsewhere import Base\nclass A(Base):\n    def __init__(self):\n        self.n = 1\n"
        "        super().__init__()\nn = A().n",
        "from elsewhere import Base\nclass A(Base): pass\na = A()\na.n = 1\na.finish()\nn = a.n",
    ],
)
def test_a_setting_that_other_code_may_have_changed_is_a_guess(text):
    assert "guessed_value" in [problem.code for problem in guiapp.analyse(read(text)).problems]


def test_a_library_that_only_computes_leaves_a_list_alone():
    assert padding(read("import scipy.stats\nsizes = [1]\nmean = scipy.stats.gmean(sizes)\nn = sizes[0]")) == 1


@pytest.mark.parametrize(
    "text",
    [
        "a = np.array([4])\nsizes = torch.from_numpy(a)\na[0] = 8",
        "sizes = np.array([4])\nt = torch.from_numpy(sizes)\nt[0] = 8",
        "sizes = np.array([4])\nsizes.fill(8)",
        "sizes = [4]\nclass A:\n    def __del__(self): sizes[0] = 8\nA()",
        "sizes = [4]\nclass A:\n    def __init__(self):\n        open('a')\n        sizes[0] = 8\nA()",
    ],
)
def test_a_statement_that_is_left_out_leaves_no_old_size_behind(text):
    with pytest.raises(guiapp.LoadError, match=r"depends on|not followed"):
        read_source(f"{text}\nnet = nn.Linear(3, int(sizes[0]))", "net", (1, 3))


def test_a_weight_norm_from_elsewhere_is_guessed_to_be_pytorchs():
    analysis = guiapp.analyse(read_source("net = nn.Sequential(WeightNorm(nn.Linear(3, 5)))", "net", (1, 3)))
    assert analysis.totals.params == 3 * 5 + 5 + 5
    assert "guessed_value" in [problem.code for problem in analysis.problems]


def test_locals_of_the_top_level_are_its_variables():
    network = read_source("width = 2\nlocals()['width'] = 5\nnet = nn.Linear(3, width)", input_shape=(1, 3))
    assert guiapp.analyse(network).totals.params == 3 * 5 + 5


def test_a_failure_after_a_shape_that_is_not_known_is_not_the_codes():
    network = read("from elsewhere import spectrum\na, b, c, d = spectrum(x).shape\nn = 1")
    assert any("left out" in each for each in warnings(network))
    assert not any("raises" in each for each in warnings(network))


@pytest.mark.parametrize(("model", "errors"), [("Net(3)", 0), ("Net(5)", 1)])
def test_an_assertion_is_about_the_model_that_it_makes(model, errors):
    text = """
class Net(nn.Module):
    def __init__(self, n):
        super().__init__()
        self.fc = nn.Linear(4, n)
    def forward(self, x): return self.fc(x)
if __name__ == "__main__":
    mine = Net(5)
    assert mine(torch.zeros(1, 4)).shape == (1, 6)
"""
    assert len(guiapp.analyse(read_source(text, model, (1, 4))).errors) == errors


@pytest.mark.parametrize(
    ("result", "shape"),
    [
        ("packed", (2, 19, 5)),
        ("unpack(packed, kept, 'b * d')[0]", (2, 3, 5, 5)),
        ("unpack(packed, kept, 'b * d')[1]", (2, 5)),
        ("unpack(packed, [(4,), (-1, 3)], 'b * d')[1]", (2, 5, 3, 5)),
        ("unpack(packed, [(4,), (2, 3)], 'b * d')[1]", None),
        ("einsum(x, x, 'batch c h w, batch c h2 w -> batch h h2')", (2, 5, 5)),
    ],
)
def test_einops(result, shape):
    text = f"""
from einops import einsum, pack, unpack
class Net(nn.Module):
    def forward(self, x):
        packed, kept = pack([x, x[:, 0, 0], x[:, :, 0]], "b * d")
        return {result}
"""
    analysis = guiapp.analyse(read_source(text, input_shape=(1, 3, 4, 5)), input_shape=(2, 3, 5, 5))
    assert analysis[analysis.outputs[0]].shape == shape


@pytest.mark.parametrize(
    "view", ["np.split(k, 2)[1]", "np.array_split(k, 2)[1]", "np.atleast_2d(k)[0, 1:]", "np.moveaxis(k, 0, 0)[1:]"]
)
def test_a_write_through_a_view_reaches_the_array(view):
    assert_as_python(f"{NUMPY}k = np.array([1, 2])\n{view}[0] = 3\nn = int(k[1])")


@pytest.mark.parametrize("call", ["np.add(k, 2, out=k)", "k.clip(3, 5, out=k)", "np.cumsum([2, 2], out=k[::-1])"])
def test_numpy_writes_into_out(call):
    assert_as_python(f"{NUMPY}k = np.array([1, 3])\nresult = {call}\nn = int(k[0])")


@pytest.mark.parametrize(
    "text",
    [
        "k = [1, 3]\nnp.random.default_rng(0).shuffle(k)",
        "k = [1, 3]\nrng = random.Random(1)\nrng.shuffle(k)",
        "rows = [[1, 3]]\nfor i in range(1): random.shuffle(rows[i])\nk = rows[0]",
        "k = np.array([1, 3])\nresult = np.negative(k, out=k)",
        "a = np.array([[1, 3], [3, 1]])\nk = a[0]\nnp.fill_diagonal(np.fliplr(a), 5)",
        "k = np.array([1, 3])\nother = k.view()\nother += 1",
        "it = iter([1, 3])\nfirst = np.fromiter(it, int, 1)\nk = list(it)",
        "k = {0: 1}\nboth = collections.ChainMap(k)\nboth[0] = 2",
        "k = [1, 3]\nutils.init_widths(k)",
        "k = [1, 3]\ntrain_utils.halve(k)",
        "k = [1, 3]\nutils.Search().narrow(k)",
    ],
)
def test_data_that_other_code_may_change_is_unknown(text):
    with pytest.raises(guiapp.LoadError, match=r"does not give|not known|not followed"):
        read(f"{NUMPY}import collections, random, train_utils, utils\n{text}\nn = int(k[0])")


@pytest.mark.parametrize("call", ["utils.plot_widths(k)", "m = np.diff(k)", "utils.history().append(k)"])
def test_data_that_other_code_only_looks_at_stays(call):
    network = read(f"{NUMPY}import utils\nk = [1, 3]\n{call}\nn = k[1]")
    assert (padding(network), warnings(network)) == (3, [])


def handed_to(call):
    text = f"import utils\nmodel = nn.Sequential(nn.Conv1d(2, 2, 3))\n{call}\nmodel(torch.zeros(1, 2, 8))"
    return guiapp.analyse(read_source(text))


@pytest.mark.parametrize("name", ["train_prepare", "prune_and_print", "init_lora", "replaceLayers"])
@pytest.mark.parametrize("argument", ["model", "[model[0]]"])
def test_a_model_that_other_code_rebuilds_is_unknown(name, argument):
    assert list(handed_to(f"utils.{name}({argument})"))[-1].shape is None


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        *((name, []) for name in ("train_one_epoch", "count_parameters", "Trainer().fit", "get_model_complexity_info")),
        *((name, ["guessed_value"]) for name in ("train_slim", "train.halve", "Accelerator().prepare")),
    ],
)
def test_only_a_plain_name_is_trusted_with_a_model(name, codes):
    analysis = handed_to(f"utils.{name}(model)")
    assert list(analysis)[-1].shape == (1, 2, 6)
    assert [problem.code for problem in analysis.problems if problem.severity == "warning"] == codes


@pytest.mark.parametrize(
    "call", ["l1_unstructured(model[0], 'weight', 0.9)", "global_unstructured([(model[0], 'weight')], amount=0.9)"]
)
def test_the_field_of_a_pruned_layer_is_a_bound(call):
    analysis = handed_to(f"torch.nn.utils.prune.{call}")
    assert (analysis.totals.params, analysis.totals.complete) == (14, True)
    assert not analysis.receptive_field(analysis.outputs[0], at=(2,)).exact


def test_a_model_is_unknown_after_other_code_is_applied_to_rebuild_it():
    assert list(handed_to("model.apply(utils.dilate)"))[-1].shape is None


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("torch.is_tensor(np.zeros(2))", False),
        ("isinstance(np.zeros(2), torch.Tensor)", False),
        ("isinstance(x, torch.LongTensor)", False),
        ("isinstance(x.long(), torch.LongTensor)", True),
        ("isinstance(x, torch.FloatTensor)", True),
        ("list(nn.ParameterDict(dict(b=torch.ones(1), a=torch.ones(1))))[0] == 'a'", True),
        ("list(nn.ParameterDict(OrderedDict(b=torch.ones(1), a=torch.ones(1))))[0] == 'a'", False),
    ],
)
def test_questions_about_tensors(question, answer):
    assert padding(read(f"{NUMPY}from collections import OrderedDict\nn = 1 if {question} else 2")) == 2 - answer


def test_modules_with_their_duplicates_are_not_miscounted():
    with pytest.raises(guiapp.LoadError, match="remove_duplicate"):
        read("n = len(list(nn.Sequential(*[nn.ReLU()] * 2).named_modules(remove_duplicate=False)))")


@pytest.mark.parametrize(
    ("held", "is_said"),
    [("[conv]", True), ("nn.ModuleList([conv])", False), ("[conv]; self.conv = conv", False), ("[nn.ReLU()]", False)],
)
def test_parameters_that_pytorch_does_not_see_are_mentioned(held, is_said):
    network = read_source(
        "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        conv = nn.Conv1d(2, 2, 1)\n"
        f"        self.steps = {held}\n    def forward(self, x): return self.steps[0](x)",
        input_shape=(1, 2, 8),
    )
    assert any("steps.0, but PyTorch's" in problem.message for problem in guiapp.analyse(network).problems) == is_said


@pytest.mark.parametrize(
    ("text", "n"),
    [
        ("n = 1 + nn.Conv1d(2, 2, 1).weight.requires_grad", 2),
        ("n = 1 + nn.Conv1d(2, 2, 1).requires_grad_(False).weight.requires_grad", 1),
        ("n = 1 + nn.Conv1d(2, 2, 1).weight.requires_grad_(False).requires_grad", 1),
        ("n = 1 + nn.Parameter(torch.ones(1), requires_grad=False).requires_grad", 1),
        ("a = b = nn.Sequential(nn.ReLU())\nb *= 3\nn = len(a)", 3),
    ],
)
def test_changes_in_place_to_modules_and_parameters(text, n):
    assert padding(read(text)) == n


@pytest.mark.parametrize(
    ("change", "shape"),
    [
        ("copy.copy(model[0]).stride = (2,)", (1, 2, 6)),
        ("copy.copy(model[0]).weight = nn.Parameter(torch.ones(2, 2, 5))", None),
        ("copy.copy(model).append(nn.MaxPool1d(2))", None),
    ],
)
def test_a_shallow_copy_shares_weights_and_layers_but_not_settings(change, shape):
    assert list(handed_to(f"import copy\n{change}"))[-1].shape == shape


@pytest.mark.parametrize(("after", "is_masked"), [("", True), ("prune.remove(model[0], 'bias')", False)])
def test_a_mask_from_pruning_keeps_a_layer_from_being_exported(after, is_masked):
    network = handed_to(
        f"from torch.nn.utils import prune\nprune.l1_unstructured(model[0], 'bias', 1)\n{after}"
    ).network
    assert any(code == "other_values" for code, _ in network.layers[-1].remarks) == is_masked
