"""Layers under weight norm and spectral norm, held against PyTorch."""

import pytest

import guiapp
from guiapp.core.stored import NORMS
from tests import frameworks
from tests.formats.export.test_checkpoints import CONV, assert_loads, read
from tests.formats.export.test_same_function import PROGRAM

pytestmark = pytest.mark.filterwarnings("ignore")
every_norm = pytest.mark.parametrize("norm", NORMS)
both_readers = pytest.mark.parametrize("how", ["source", "live"])
CAUSAL = """
class Causal(nn.Conv2d):
    def forward(self, x):
        return F.conv2d(F.pad(x, (2, 0, 2, 0)), self.weight, self.bias)
"""
PROGRAMS = {
    "kinds": (
        "self.s = nn.Sequential(N(nn.Conv2d(4, 6, 3, groups=2, bias=False)), N(nn.ConvTranspose2d(6, 5, 4, 2, 1)), "
        "N(nn.Conv2d(5, 3, 3, padding=1, padding_mode='reflect')), N(Causal(3, 2, 3))); self.l = N(nn.Linear(2, 3))",
        "return self.l(self.s(x).mean((2, 3)))",
    ),
    "dims": (
        "self.s = nn.Sequential(*[N(nn.ConvTranspose2d(4, 4, (2, 3)), dim=dim) for dim in (0, 1, 3, None)])",
        "return self.s(x)",
    ),
    "held and called twice": (
        f"self.e = N({CONV}); self.s = nn.Sequential(self.e, nn.ReLU()); self.e.weight.data.normal_(0, 0.01)",
        "return self.e(self.s(x))",
    ),
    "unused": (
        f"self.e = N(nn.Conv2d(4, 5, 3)); self.n = N(nn.LayerNorm(4)); self.b = N({CONV}, 'bias')", "return self.c(x)"
    ),
    "tied": ("self.e = nn.Conv2d(4, 4, 3); self.e.bias = self.c.bias; N(self.e)", "return self.e(self.c(x))"),
    "embedding": ("self.e = N(nn.Embedding(3, 5))", "return self.e(x.clamp(0, 2).long())"),
}  # fmt: skip


def normed(norm, members, body, how):
    text = PROGRAM.format(members, body).replace("\nclass ", f"\nN = nn.utils.{norm}{CAUSAL}class ", 1)
    return read(text, how)


@both_readers
@every_norm
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_checkpoint_loads(name, norm, how):
    assert_loads(*normed(norm, *PROGRAMS[name], how))


@both_readers
@pytest.mark.parametrize("norm", ["weight_norm", "spectral_norm"])
def test_a_removed_norm_leaves_a_plain_layer(norm, how):
    assert_loads(*normed(norm, f"self.e = nn.utils.remove_{norm}(N({CONV}))", "return self.e(x)", how))


@both_readers
@pytest.mark.parametrize("norm", ["spectral_norm", "parametrizations.spectral_norm"])
def test_a_spectral_norm_of_shared_weights(norm, how):
    members = "self.e = nn.Conv2d(4, 4, 3); self.e.weight = self.c.weight; N(self.e, 'weight', 3, 1e-3, 2)"
    assert_loads(*normed(norm, members, "return self.e(self.c(x))", how))


@every_norm
@pytest.mark.parametrize("edit", [{"out_channels": 7, "bias": False}, {"kernel": (3, 1)}, {"kernel": 5}], ids=str)
def test_an_edited_layer_keeps_its_norm(edit, norm):
    members = "self.e = N(nn.Conv2d(4, 4, (1, 3))); self.s = nn.Sequential(self.e)"
    _, network = normed(norm, members, "return self.e(x)", "source")
    module = frameworks.torch_module(guiapp.analyse(network.with_layer(network["e"].changed(**edit))))
    torch = frameworks.torch
    conv = torch.nn.Conv2d(4, edit.get("out_channels", 4), edit.get("kernel", (1, 3)), bias="bias" not in edit)
    expected, x = eval(f"torch.nn.utils.{norm}")(conv).eval(), [torch.randn(2, 4, 9, 9)]
    module.e.load_state_dict(expected.state_dict())
    frameworks.assert_same_values(frameworks.run_torch(module, x), frameworks.run_torch(expected, x))


@both_readers
@every_norm
@pytest.mark.parametrize("to", ["keras", "onnx"])
def test_other_targets_get_the_plain_layer(to, norm, how):
    def exported(wrapper):
        members = f"self.e = {wrapper}({CONV}); self.l = {wrapper}(nn.Linear(4, 3))"
        _, network = normed(norm, members, "return self.l(self.e(self.e(x)).mean((2, 3)))", how)
        return guiapp.export(guiapp.analyse(network), to)

    assert exported("N") == exported("")


@both_readers
@pytest.mark.parametrize(
    ("norm", "member", "use"),
    [
        ("weight_norm", f"N({CONV}, 'bias')", "self.e(x)"),
        ("weight_norm", "N(nn.BatchNorm2d(4))", "self.e(x)"),
        ("weight_norm", f"N({CONV})", "self.e.weight_v.data.mul_(2).sum() * 0 + self.e(x)"),
        ("parametrizations.weight_norm", f"N({CONV})", "F.conv2d(x, self.e.weight.flip(0))"),
        ("parametrizations.weight_norm", f"N({CONV})", "F.conv2d(x, self.e.weight.view(1, 4, 2, 2))"),
        ("parametrizations.weight_norm", "N(nn.Linear(4, 4))", "x.mean((2, 3)) @ self.e.weight"),
        ("parametrizations.spectral_norm", f"N(N({CONV}))", "self.e(x)"),
        ("parametrizations.spectral_norm", "N(N(nn.Conv2d(4, 4, 3, 1, 1, padding_mode='reflect')))", "self.e(x)"),
    ],
)
def test_any_other_use_is_refused_with_advice(norm, member, use, how):
    _, network = normed(norm, f"self.e = {member}", f"return {use}", how)
    with pytest.raises(guiapp.ExportError, match=r"not kept\. To export it, compute the tensor once"):
        guiapp.export(guiapp.analyse(network), "pytorch")


@both_readers
@pytest.mark.parametrize(
    ("norm", "member", "use"),
    [
        ("weight_norm", CONV, "self.e.forward(x)"),  # Only a call brings the weight up to date.
        ("parametrizations.weight_norm", CONV, "F.conv2d(x, self.e.weight)"),
        ("parametrizations.weight_norm", CONV, "F.conv2d(x, self.e.weight, self.c.bias)"),
        ("parametrizations.weight_norm", "nn.Embedding(3, 4)", "self.e.weight[x.clamp(0, 2).long()]"),
    ],
)
def test_what_a_call_of_the_module_would_not_give_is_refused(norm, member, use, how):
    _, network = normed(norm, f"self.e = N({member})", f"return {use}", how)
    with pytest.raises(guiapp.ExportError):
        guiapp.export(guiapp.analyse(network), "pytorch")
