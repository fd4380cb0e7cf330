"""The checkpoint of an imported PyTorch model loads into its export, which then gives the same values."""

import pytest

import guiapp
from guiapp.formats.code import read_source
from tests import frameworks
from tests.formats.export.test_same_function import PROGRAM, with_other_weights
from tests.frameworks import torch

CONV = "nn.Conv2d(4, 4, 1)"
SEQUENCE = f"nn.Sequential({CONV}, nn.ReLU(), {CONV})"
TOKENS = "x = x.flatten(2).transpose(1, 2)"
PROGRAMS = {
    "unused module": ("self.n = nn.BatchNorm2d(3)", "return self.c(x)"),
    "sequence": (
        f"self.s = nn.Sequential({CONV}, nn.ReLU(), nn.MaxPool2d(2), nn.Sequential(nn.BatchNorm2d(4), nn.PReLU(4)))",
        "return self.s(x)",
    ),
    "list": (f"self.s = nn.ModuleList({CONV} for _ in range(3))", "return self.s[0](self.s[2](self.s[0](x)))"),
    "dictionary": (
        f"self.s = nn.ModuleDict({{'a b': {CONV}, 'class': {CONV}, '\"), print(1': {CONV}, '07': {CONV}}})",
        "return sum(each(x) for each in self.s.values())",
    ),
    "two names": ("self.n = nn.BatchNorm2d(4); self.m = self.n; self.e = self.c", "return self.m(self.e(self.n(x)))"),
    "reflected padding": ("self.e = nn.Conv2d(4, 4, 3, padding=1, padding_mode='reflect')", "return self.e(x)"),
    "repeated module": ("self.s = nn.Sequential(*[self.c] * 3)", "return self.s(x)"),
    "tied": ("self.e = nn.Conv2d(4, 4, 3, dilation=2); self.e.weight = self.c.weight", "return self.c(self.e(x))"),
    "tied autoencoder": ("", "return F.conv_transpose2d(self.d(x), self.d.weight, stride=2)"),
    "other dilation": ("", "return self.c(x) + F.conv2d(x, self.c.weight, self.c.bias, padding=2, dilation=2)"),
    "bare parameters": (
        "self.g = nn.Parameter(torch.ones(4)); self.b = nn.Parameter(torch.zeros(1))",
        "return self.g.view(1, -1, 1, 1) * x + self.g[:, None, None] * self.c(x) - self.b",
    ),
    "parameter list": (
        "self.p = nn.ParameterList([nn.Parameter(torch.randn(4, 1, 1)) for _ in range(2)])",
        "return x * self.p[1] + self.p[0]",
    ),
    "buffers": (
        "self.register_buffer('mean', torch.tensor([.1, .2, .3, .4]).view(1, 4, 1, 1)); "
        "self.register_buffer('scale', torch.tensor(2.0)); self.register_buffer('steps', torch.tensor(0)); "
        "self.register_buffer('unsaved', torch.ones(2), persistent=False)",
        "return self.c((x - self.mean) / self.scale)",
    ),
    "fixed kernel": ("self.register_buffer('k', torch.randn(4, 1, 3, 3))", "return F.conv2d(x, self.k, groups=4)"),
    "matrix": ("self.w = nn.Parameter(torch.randn(4, 4))", "return F.linear(x.mean((2, 3)) @ self.w, self.w)"),
    "functional norms": (
        "self.w = nn.Parameter(torch.randn(4)); self.b = nn.Parameter(torch.randn(4)); self.n = nn.BatchNorm2d(4)",
        "x = F.batch_norm(F.group_norm(x, 2, self.w, self.b), self.n.running_mean, self.n.running_var, self.b, self.w);"
        " return F.layer_norm(x.permute(0, 2, 3, 1), (4,), self.w, self.b)",
    ),
    "norms": (
        "self.r = nn.RMSNorm(4, 1e-6); self.i = nn.InstanceNorm2d(4, affine=True, track_running_stats=True); "
        "self.n = nn.BatchNorm2d(4, affine=False); self.l = nn.LayerNorm(4, bias=False)",
        "return self.l(self.r(self.n(self.i(x)).permute(0, 2, 3, 1)))",
    ),
    "class token": (
        "self.t = nn.Parameter(torch.randn(1, 1, 4))",
        f"{TOKENS}; return torch.cat([self.t.expand(x.size(0), -1, -1), x], 1)",
    ),
    "attention": (
        "self.a = nn.MultiheadAttention(4, 2, batch_first=True)", f"{TOKENS}; return self.a(x, x, x)[0]"
    ),
    "transformer": (
        "self.t = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 2, enable_nested_tensor=False)",
        f"{TOKENS}; return self.t(x)",
    ),
    "lstm": (
        "self.r = nn.LSTM(4, 3, batch_first=True, bidirectional=True)",
        f"{TOKENS}; y, (h, c) = self.r(x); return y, h, c",
    ),
    "stacked": ("self.r = nn.LSTM(4, 3, 2)", f"{TOKENS}; y, (h, _) = self.r(x); return y, h[-1]"),
    "gru": ("self.r = nn.GRU(4, 3, bias=False)", f"{TOKENS}; return self.r(x)[1]"),
}  # fmt: skip


def read(text, how):
    exec(text, scope := {})
    original = with_other_weights(scope["model"])
    return original, read_source(text) if how == "source" else guiapp.from_model(original, (2, 4, 12, 12))


def assert_loads(original, network):
    module = frameworks.torch_module(guiapp.analyse(guiapp.Network.from_dict(network.to_dict())))
    module.load_state_dict(original.state_dict())
    assert len([*module.parameters()]) == len([*original.parameters()])
    for shape in ((2, 4, 12, 12), (2, 4, 17, 15)):
        x = [torch.randn(shape)]
        frameworks.assert_same_values(frameworks.run_torch(module, x), frameworks.run_torch(original, x))


@pytest.mark.parametrize("how", ["source", "live"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name, how):
    assert_loads(*read(PROGRAM.format(*PROGRAMS[name]), how))


@pytest.mark.parametrize(("model", "how"), [(SEQUENCE, "source"), (SEQUENCE, "live"), (CONV, "live")])
def test_a_model_that_is_one_of_pytorchs_own(model, how):
    text = f"import torch\nfrom torch import nn\nmodel = {model}.eval()\nmodel(torch.zeros(2, 4, 12, 12))"
    assert_loads(*read(text, how))


@pytest.mark.parametrize("how", ["source", "live"])
@pytest.mark.parametrize("factor", ["self.g.exp()", "self.g.flip(0)", "self.g.t()", "self.g.clone().add_(1)"])
def test_a_tensor_computed_from_a_parameter_does_not_pass_for_it(factor, how):
    text = PROGRAM.format("self.g = nn.Parameter(torch.randn(4, 4))", f"return x[:, :, :4, :4] * {factor}")
    with pytest.raises(guiapp.ExportError):
        guiapp.export(guiapp.analyse(read(text, how)[1]), "pytorch")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("norm", ["weight_norm", "spectral_norm", "parametrizations.weight_norm"])
def test_a_recurrent_layer_whose_weights_are_computed_is_refused(norm):
    member = f"self.r = nn.utils.{norm}(nn.GRU(4, 3), 'weight_hh_l0')"
    _, network = read(PROGRAM.format(member, f"{TOKENS}; return self.r(x)[0]"), "live")
    with pytest.raises(guiapp.ExportError):
        guiapp.export(guiapp.analyse(network), "pytorch")


def test_an_edit_changes_only_the_tensors_that_it_touches():
    original, network = read(PROGRAM.format("", "return self.d(self.c(x))"), "source")
    edited = network.with_layer(network["d"].changed(out_channels=7, bias=False))
    shapes = {key: each.shape for key, each in frameworks.torch_module(guiapp.analyse(edited)).state_dict().items()}
    assert shapes == {"c.weight": original.c.weight.shape, "c.bias": (4,), "d.weight": (7, 4, 3, 3)}


@pytest.mark.parametrize("how", ["source", "live"])
@pytest.mark.parametrize("write", ["data *= self.mask", "data.mul_(self.mask)", "data = self.c.weight * self.mask"])
def test_a_convolution_that_masks_its_kernel_is_not_exported_without_the_mask(write, how):
    mask = "self.register_buffer('mask', torch.ones(3, 3).tril())"
    _, network = read(PROGRAM.format(mask, f"self.c.weight.{write}; return self.c(x)"), how)
    with pytest.raises(guiapp.ExportError):
        guiapp.export(guiapp.analyse(network), "pytorch")


@pytest.mark.parametrize(("shape", "use"), [((4, 1, 1), "x * self.mask"), ((4, 4, 3, 3), "F.conv2d(x, self.mask)")])
def test_a_buffer_that_is_not_loaded_does_not_pass_for_the_model(shape, use):
    _, network = read(PROGRAM.format(f"self.register_buffer('mask', torch.rand{shape})", f"return {use}"), "source")
    analysis = guiapp.analyse(network)
    (found,) = frameworks.run_torch(frameworks.torch_module(analysis), frameworks.random_inputs(analysis))
    assert (found != found).all()


@pytest.mark.parametrize("how", ["source", "live"])
@pytest.mark.parametrize(
    ("member", "use"),
    [
        ("nn.Parameter(torch.randn(4, 4))", "x.mean((2, 3)) @ self.e.softmax(0)"),
        ("nn.Parameter(torch.randn(4))", "torch.cat([x.mean((2, 3)), self.e.exp().expand(x.size(0), -1)], 1)"),
        ("None", "F.batch_norm(x, torch.ones(4), torch.ones(4) * 2)"),
    ],
)
def test_weights_that_the_checkpoint_lacks_are_refused(member, use, how):
    _, network = read(PROGRAM.format(f"self.e = {member}", f"return {use}"), how)
    with pytest.raises(guiapp.ExportError, match="not kept"):
        guiapp.export(guiapp.analyse(network), "pytorch")
