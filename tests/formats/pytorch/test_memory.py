"""Views that PyTorch refuses, constants with zeros, and tensors without cells."""

import pytest

import guiapp
from guiapp.formats.code import read_source
from tests.formats.pytorch.judging import SHAPES, Case

pytestmark = pytest.mark.filterwarnings("ignore")
readers = pytest.mark.parametrize("reader", ["source", "live"])
CONV = "self.c = nn.Conv2d(4, 4, 1) -- "
SOBEL = "torch.tensor([[1., 0, -1], [2, 0, -2], [1, 0, -1]]).repeat(4, 4, 1, 1)"


def analysed(case, reader):
    if reader == "live":
        return guiapp.analyse(case.model, input_shape=SHAPES[0])
    return guiapp.analyse(read_source(f"{case.text}model = Net()", input_shape=SHAPES[0]))


@pytest.mark.parametrize(
    ("line", "fails"),
    [
        ("x.permute(0, 2, 3, 1).view(x.size(0), -1)", True),
        ("x.permute(0, 2, 3, 1).view(x.size(0), -1, 4)", False),
        ("x.permute(0, 2, 3, 1).contiguous().view(x.size(0), -1)", False),
        ("y = x.transpose(1, 2); z = y.contiguous(); y.view(-1)", True),
        ("F.relu(x.transpose(1, 2) * 2).clone().view(-1)", True),
        ("y = x.transpose(1, 2); y += 1; y.view(-1)", True),
        ("x.transpose(1, 2).transpose(1, 2).view(-1)", False),
        ("x[:, :2].view(x.size(0), -1)", False),
        ("x[:, :2].view(-1)", True),
        ("x[..., 1:].view(x.size(0), -1)", True),
        ("x[..., [0, 1]].view(-1)", False),
        ("x.chunk(2, 1)[1].view(-1)", True),
        ("x[:, :1].expand(-1, 3, -1, -1).view(-1)", True),
        ("(x @ x.mT).transpose(1, 2).view(x.size(0), x.size(2), -1)", True),
        (f"{CONV}self.c(x).permute(0, 2, 3, 1).view(-1, 4)", True),
        (f"{CONV}self.c(x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)).view(x.size(0), -1)", True),
        (f"{CONV}self.c(x.to(memory_format=torch.channels_last)).permute(0, 2, 3, 1).view(-1, 4)", False),
        ("self.r = nn.LSTM(4, 3, batch_first=True) -- self.r(x.flatten(2).mT)[0].view(-1, 3)", True),
        ("torch.cat(x.chunk(2, 1)[::-1], 1).mT.view(-1, 5)", True),
        ("x.diagonal(0, -1, -2).view(-1)", True),
        ("x.diagonal(0, -1, -2).view(-1, 5)", False),
        ("x.unfold(-2, 2, 3).view(x.size(0), 4, -1)", True),
        ("F.glu(x, 3).permute(0, 2, 3, 1).view(-1, 4)", True),
        ("F.unfold(x, 2)[:, :1].expand(-1, 2, -1).view(-1)", True),
        ("x.transpose(0, 2).norm(dim=3).transpose(0, 1).view(-1, 2)", True),
        ("self.r = nn.GRU(4, 3) -- self.r(x.flatten(2).mT)[0].view(-1, 3)", False),
    ],
)
@readers
def test_a_view_fails_where_pytorch_refuses_it(line, fails, reader):
    case = Case(line)
    assert bool(case.error) == fails
    assert case.worst(reader)[0] == "right"


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize(
    "last", ["a.view(-1, 6)", "(a + y).view(-1, 6)", "(y + a).view(-1, 6)", "a.transpose(0, 1).view(-1, 6)"]
)
@readers
def test_a_view_after_attention_fails_where_pytorch_refuses_it(batch_first, last, reader):
    layer = f"self.a = nn.MultiheadAttention(6, 2, batch_first={batch_first})"
    case = Case(f"{layer} -- y = x.flatten(1, 2); a = self.a(y, y * 2, y * 2)[0]; {last}")
    assert bool(case.error) == (last.startswith(("a.view", "(a")) if batch_first else "transpose" in last)
    assert case.worst(reader)[0] == "right"


@pytest.mark.parametrize("change", ["set_(torch.ones(6))", "set_(x.mean(1))", "set_()", "resize_as_(x).copy_(x)"])
def test_a_buffer_that_is_given_other_memory_gets_its_own_back(change):
    import torch

    model = Case(f"self.register_buffer('b', torch.arange(3.0)) -- self.b.{change}; x + self.b.sum()", []).model
    view = model.b[:]
    analysis = guiapp.analyse(model, input_shape=SHAPES[0])
    assert analysis[analysis.outputs[0]].shape == SHAPES[0]
    assert model.b.tolist() == [0, 1, 2]
    assert model.b.is_set_to(view)
    assert "set_" not in vars(torch.Tensor)


@pytest.mark.parametrize(
    "line",
    [
        "y = x + 1; y.set_(x.mean(1)); y",
        "self.b = torch.zeros(3) -- self.b.set_(x.mean(1)); self.b + 1",
        "self.b = torch.zeros(3) -- self.b.resize_as_(x).copy_(x); self.b + 1",
    ],
)
def test_a_recorded_tensor_that_is_given_other_memory_has_its_new_shape(line):
    assert Case(line).worst("live")[0] == "right"


@readers
def test_a_write_over_the_only_sample_is_not_taken_for_one_over_all(reader):
    assert Case("y = x.mean(2); y[-1:] = y.sum(0, True); y", SHAPES[::-1]).worst(reader)[0] == "right"


@readers
def test_an_assignment_that_fits_only_a_square_is_not_shown_for_other_sizes(reader):
    case = Case("y = x + 1; y[:] = x.mT; y", [(1, 4, 5, 5), (1, 4, 5, 6)])
    assert [bool(truth.error) for truth in case.truths] == [False, True]
    assert case.worst(reader)[0] == "right"


@pytest.mark.parametrize("line", ["x[:, :2].view(-1)", "x[:, None, 1].view(-1, 6)"])
@readers
def test_a_view_that_holds_only_for_one_sample_is_not_shown_for_two(line, reader):
    case = Case(line, [(1, 4, 5, 6), (2, 4, 5, 6)])
    assert [bool(truth.error) for truth in case.truths] == [False, True]
    assert case.worst(reader)[0] == "right"


@pytest.mark.parametrize(
    ("line", "exact"),
    [
        ("self.w, self.m = P(6, 6), torch.ones(6, 6).tril() -- x @ (self.w * self.m)", False),
        ("self.w, self.m = P(6, 6), torch.ones(6, 6).tril() -- F.linear(x, self.w * self.m)", False),
        ("self.w = P(5, 5) -- self.w.triu() @ x", False),
        ("self.w = P(6, 6) -- torch.einsum('bchw,wv->bchv', x, self.w * torch.eye(6))", False),
        ("self.w = P(6, 6) -- x @ (self.w.t() * 0.1)", True),
        ("self.w = P(12, 6) -- F.linear(x, self.w.chunk(2)[0] + self.w[6:])", True),
        (f"self.k = {SOBEL} -- F.conv2d(x, self.k)", False),
        (f"self.k = nn.Parameter({SOBEL}, requires_grad=False) -- F.conv2d(x, self.k)", False),
        (f"self.c = nn.Conv2d(4, 4, 3); self.c.weight.data = {SOBEL} -- self.c(x)", False),
        (f"self.c = nn.Conv2d(4, 4, 3); self.c.weight.data.copy_({SOBEL}) -- self.c(x)", False),
        ("k = torch.zeros(4, 1, 3, 3); k[:, :, 0, 0] = 1; F.conv2d(x, k, groups=4)", False),
        ("F.conv2d(x, torch.ones(4, 4, 3, 3) / 9)", True),
        ("F.conv2d(x, torch.tensor([[1., 2], [2, 1]]).expand(4, 4, 2, 2))", True),
        ("self.c = nn.Conv2d(4, 4, 3); self.c.weight.data.normal_(0, 0.1) -- self.c(x)", True),
        ("F.avg_pool2d(x * torch.ones(x.shape[2:]).tril(), 3)", False),
        ("F.avg_pool2d(x.masked_fill(torch.ones(x.shape[2:]).tril() > 0, 0), 3)", False),
        ("self.s = torch.rand(4, 1, 1) - 2 -- F.avg_pool2d(x * self.s, 3)", True),
    ],
)
@readers
def test_a_field_through_a_constant_with_zeros_is_a_bound(line, exact, reader):
    analysis = analysed(case := Case(line), reader)
    assert case.worst(reader)[0] == "right"
    assert analysis.receptive_field(analysis.outputs[0]).exact == exact


@pytest.mark.parametrize(
    "line",
    [
        "y = x.tensor_split(2, 2)[1]; y += x.mean(); x",
        "y = F.dropout(x, 0.5, False); y.unsqueeze_(1); y, x",
        "y = x.unsqueeze(-1); torch.cumsum(y, 2, out=x); y, x",
        "y = F.dropout(x, 0.5, False); torch.add(x.unfold(3, 2, 1), 1, out=y); x",
        "x[1:].fill_(1); x",
        "y = x[:]; x.unsqueeze_(0); y",
        "y = x.data; y.transpose_(1, 2); x",
        "self.unused = P(3) -- x[2:].fill_(1); x + 1",
        "x[..., 6:] = x[..., :0].clone(); x",
        "torch.cat([x[1:], x[:1]]).mean(1)",
        "torch.FloatTensor(x.size()).fill_(1) + x",
    ],
)
@readers
def test_shared_memory_and_parts_without_cells(line, reader):
    assert Case(line).worst(reader)[0] in ("right", "unknown")


@pytest.mark.parametrize("line", ["x[:, 4:]", "x + 1, F.relu(x[:, :, 5:] * 2)"])
@readers
def test_an_empty_result_is_no_error(line, reader):
    words = [word for word, _ in Case(line).verdicts(reader)]
    assert words[0] == "unknown"
    assert set(words) <= {"unknown", "right"}


@pytest.mark.parametrize(
    "line",
    [
        "F.normalize(x.tensor_split(2, 0)[1], dim=-1)",
        "x.diff(dim=0)", "F.interpolate(x.diff(dim=0), scale_factor=2)", "x.diagonal(-1)", "x.diagonal(-2)",
        "x[:, :, 5:] @ x.mT", "x[..., 6:].sum(-1)", "x[..., 6:] + x[..., :1]", "x[..., 6:].flatten(1)",
        f"{CONV}self.c(x[2:])", "F.pad(x, (-3, -3))", "x.topk(0)[0]", "x.repeat(1, 1, x.size(0) - 1, 1)", "x.tile(0)",
        "x.repeat_interleave(0, 1)", "x[:, :1].expand(-1, 0, -1, -1)", "x[..., []]", "x[..., :1] + torch.zeros(0)",
        "x @ torch.zeros(6, 0)", "x.narrow(1, 0, 0)", "x.unfold(-1, 0, 1)", "F.adaptive_avg_pool2d(x, 0)",
    ],
)  # fmt: skip
@readers
def test_what_pytorch_computes_without_cells_is_no_error(line, reader):
    verdicts = Case(line).verdicts(reader)
    assert all(word in ("right", "unknown") and "empty at this size" not in why for word, why in verdicts), verdicts


@pytest.mark.parametrize(
    "line",
    [
        "x[..., 6:] + x", "x[..., 6:].amax(-1)", "torch.cat([x[..., 6:], x], 1)", "y = x[5]; x + 1",
        "self.c = nn.Linear(120, 4) -- self.c(x[:, 4:].flatten(1))", f"{CONV}self.c(x.mT[:, :, 6:].mT)",
        "x[..., [0, 9]] = 0; x", "x[..., 4:] = torch.ones(3); x", "x[0, ..., [0, 2]] = x[..., :2].clone(); x",
    ],
)  # fmt: skip
@readers
def test_cells_that_are_needed_and_not_there_are_an_error(line, reader):
    case = Case(line)
    assert case.error
    assert case.worst(reader)[0] == "right"


@pytest.mark.parametrize(
    ("line", "exact"),
    [
        ("x[..., 1:] += x[..., :-1]; x", False),
        ("x[..., 1:] = x[..., :-1]; x", False),
        ("x[:, 1:2] += x[:, :1]; x[..., 1:].add_(x[..., :-1]); x", False),
        ("torch.add(x[..., :-1], 1, out=x[..., 1:]); x", False),
        ("y = x[..., :2]; z = y[:, :, 1]; torch.cumsum(y, 1, out=z); z", False),
        ("x[..., 1:] = x[..., 1:] + x[..., :-1]; x", True),
        ("x[:, 0] += x[:, 1]; x", True),
        ("a, b = x.chunk(2, 1); a += b; x", True),
    ],
)
@readers
def test_a_write_over_what_is_still_being_read_gives_a_bound(line, exact, reader):
    analysis = analysed(case := Case(line), reader)
    assert case.worst(reader)[0] == "right"
    assert analysis[analysis.outputs[0]].field_is_bound != exact


@pytest.mark.parametrize(
    "line",
    ["x.softmax(1, torch.float64)", "F.log_softmax(x, 1, 3, torch.float64)", "(x > 0.5).mean(dtype=torch.float32)"],
)
@readers
def test_an_input_is_converted_to_the_given_type_first(line, reader):
    assert Case(line).worst(reader)[0] == "right"


@readers
def test_a_mean_of_truth_values_has_no_shape(reader):
    assert Case("(x > 0.5).mean()").worst(reader)[0] in ("right", "unknown")


@pytest.mark.parametrize("write", ["resize_(1000).zero_()", "t_()", "unsqueeze_(0)"])
def test_a_recording_undoes_a_new_shape_of_a_buffer(write):
    case = Case(f"self.register_buffer('b', torch.arange(6.0).view(2, 3)) -- self.b.{write}; x + 1", ())
    assert analysed(case, "live").outputs
    assert case.model.b.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_call_that_recurs_at_another_size_is_recorded_with_that_size():
    twice = "y = F.hardtanh(self.a(x), -9, 9); z = F.hardtanh(self.b(F.avg_pool2d(y, 2)), -9, 9); z.view(z.size(0), -1)"
    case = Case(f"self.a, self.b = nn.BatchNorm2d(4), nn.BatchNorm2d(4) -- {twice}")
    assert case.worst("live")[0] == "right"


def test_a_function_that_resizes_its_own_tensors_is_recorded():
    assert Case("self.n = nn.CrossMapLRN2d(3) -- self.n(x)").worst("live")[0] == "right"


def test_an_empty_slice_before_a_convolution_is_the_error():
    analysis = analysed(Case(f"{CONV}self.c(F.relu(x[..., :-0]))"), "source")
    assert [problem.code for problem in analysis.problems if problem.severity == "error"] == ["cropped_away"]


@readers
def test_products_of_constant_vectors_are_counted(reader):
    case = Case("self.w, self.v = P(6, 3), P(3) -- x + torch.mv(self.w, self.v) + self.v.dot(self.v)")
    assert analysed(case, reader).totals.macs == 6 * 3 + 3


@pytest.mark.parametrize(
    "line",
    [
        "x[:, : int(torch.tensor([3]))]",
        "self.d = nn.ModuleDict(); k = self.d.keys(); self.d['a'] = nn.ReLU(); self.n = len(k) -- x[:, : self.n]",
    ],
)
def test_small_habits(line):
    assert Case(line).worst("source")[0] == "right"


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_state_of_fixed_batch_tells_the_batch_of_a_guessed_input(batch_first):
    case = Case(f"self.r = nn.GRU(10, 8, batch_first={batch_first}) -- self.r(x, torch.zeros(1, 64, 8))[0]")
    analysis = guiapp.analyse(read_source(case.text))
    shape = next(iter(analysis)).shape
    assert (shape[not batch_first], shape[2], analysis.errors) == (64, 10, {})
