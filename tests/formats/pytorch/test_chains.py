"""Random chains of operations, with views and writes in place, against PyTorch."""

import random
import re

import pytest

from tests.formats.pytorch.judging import SHAPES, Case, Truth

pytestmark = pytest.mark.filterwarnings("ignore")

# `a` and `b` stand for earlier tensors, `d` and `e` for axes of `a`, and `n` for 1, 2 or 3.
VIEWS = """
a.transpose(d, e) | a.movedim(d, e) | a.mT | a.permute(0, 2, 3, 1) | a.permute(0, 3, 1, 2) | a.unsqueeze(d)
a.squeeze(d) | a.flatten(d) | a.flatten(0, d) | a.view(a.size(0), -1) | a.view(-1, a.size(-1)) | a.view_as(b)
a.view(a.size(0), a.size(1), -1) | a.reshape(a.size(0), -1, a.size(-1)) | a.reshape_as(b) | a.contiguous() | a.detach()
a.unflatten(d, (2, -1)) | a[..., n:] | a[..., :-n] | a[:, ::2] | a[:, :, n] | a[:, None] | a[..., n::2] | a[:, -n:]
a.narrow(d, 1, n) | a.select(d, -n) | a.chunk(2, d)[-1] | a.split(2, d)[0] | a.unbind(d)[0] | a.expand_as(b) | a.data
a.tensor_split(2, d)[1] | a.unfold(d, 2, n) | a.diagonal(0, -1, -2) | a.float() | a.to(b) | F.dropout(a, 0.5, False)
a[..., : b.size(-1) // 2] | a[:, :1].expand(-1, n, *a.shape[2:]) | a[:]
"""
OTHERS = """
a + b | a * b | b - 2 * a | torch.maximum(a, b) | a.clone() | a.double().float() | a.tanh() | F.leaky_relu(a) | -a
a.mean(d, keepdim=True) | a.sum(d) | a.amax((d, e), True) | a.softmax(d) | a.cumsum(d) | a.flip(d) | a.roll(n, d)
torch.cat([a, b], d) | torch.stack([a, b], d) | a @ b.mT | a.repeat_interleave(2, d) | a.tile(n, 1) | a[..., [0, n]]
F.pad(a, (n, 0)) | F.pad(a, (1, -1, n, 0)) | F.pad(a, (1, 0, 0, 1), 'reflect') | F.pad(a, (1, 1, 1, 1), 'circular')
F.avg_pool2d(a, 3, 1, 1) | F.avg_pool2d(a, 2, n, ceil_mode=True) | F.max_pool2d(a, (1, 2)) | F.avg_pool1d(a, 2, 1)
F.adaptive_avg_pool2d(a, (n, None)) | F.interpolate(a, scale_factor=2) | F.interpolate(a, b.shape[2:], mode='bilinear')
F.pixel_shuffle(a, 2) | F.pixel_unshuffle(a, 2) | F.normalize(a, dim=d) | F.layer_norm(a, a.shape[-1:]) | a.diff(dim=d)
F.channel_shuffle(a, 2) | torch.einsum('...ij,...kj->...ik', a, b) | F.glu(a, d) | a.sort(d)[0] | a.tril() | a / a.std()
self.conv(a) | self.up(a) | self.line(a) | self.norm(a) | self.group(a) | self.fc(a) | self.gru(a)[0] | a * self.scale
self.attend(a, b, b)[0] | F.scaled_dot_product_attention(a, b, b, is_causal=True) | torch.lerp(a, b, 0.3)
torch.zeros_like(a) + b | a.new_ones(a.shape[-1]) * a | a.to(torch.float32, copy=True) | F.group_norm(a, 1)
a.index_select(d, torch.arange(n)) | a[:, [n, 0], n] | a[n, :, [0, 1]] | torch.Tensor(a.size()).fill_(1) * b
a.var(d, keepdim=True) | a.max(d, True).values | a.topk(n, d)[0] | torch.hstack([a, b]) | F.unfold(a, 2) | a.norm(dim=d)
torch.cat(a.chunk(2, d)[::-1], d) | torch.stack(a.unbind(d), e) | torch.cat([a[..., n:], a[..., :n]], -1) | a.mT @ b
torch.cat([a.new_zeros(a.shape), a], d) | a * torch.arange(a.size(-1)) | F.conv2d(a, a.new_ones(4, 1, n, 2), groups=4)
F.interpolate(a, scale_factor=0.7, mode='bicubic') | F.lp_pool2d(a.abs(), 2, 2) | a + a.size(d) | a.repeat(1, n, 1, 2)
F.linear(a, self.fc.weight[:n]) | self.fc.weight @ a | a.addcmul(b, a) | F.local_response_norm(a, 2) | a.ravel()
"""
WRITES = """
a += b | a *= 2 | a.mul_(b) | a.tanh_() | F.leaky_relu(a, inplace=True) | a[..., :n] = 0 | a[:, 0] = b[:, -1].clone()
a[..., 1:] = b[..., :-1].clone() | a[..., ::2] += 1 | a.copy_(b.flip(-1)) | a.unsqueeze_(d) | a.transpose_(d, e)
a[:, :2] += b.mean((-1, -2), True)[:, :2] | torch.add(b, 1, out=a) | a[..., n].zero_() | a.sub_(b.mean(d, True))
a.copy_(F.avg_pool2d(a, 3, 1, 1)) | a[..., [0, 2]] = b[..., :2].clone() | a.squeeze_(d) | a[n:].fill_(1)
a.data.mul_(b)
a[..., -1, :] = b.mean(-2) | a.clamp_(min=b.mean()) | a[:, None] += 1 | a.mT[..., 0] *= b[..., 0, :] | a[:] = b.flip(d)
a.view(-1)[:n] = 0 | a.flatten(d).add_(b.mean()) | torch.cumsum(b, d, out=a) | a[..., :n] = self.fc.bias[:n] | a.t_()
"""
MODULES = {
    "conv": "nn.Conv2d(4, 4, (3, 2), padding=1)", "up": "nn.ConvTranspose2d(4, 4, 3, 2)", "line": "nn.Conv1d(4, 4, 2)",
    "norm": "nn.BatchNorm2d(4)", "group": "nn.GroupNorm(2, 4)", "fc": "nn.Linear(4, 4)", "scale": "P(4, 1, 1)",
    "gru": "nn.GRU(4, 4, batch_first=True)", "attend": "nn.MultiheadAttention(4, 2, batch_first=True)",
}  # fmt: skip
POOLS = [text.strip().replace("\n", " | ").split(" | ") for text in (VIEWS, OTHERS, WRITES)]


def _line(steps, results):
    setup = "; ".join(f"self.{name} = {made}" for name, made in MODULES.items() if f"self.{name}" in "".join(steps))
    return f"{setup} -- {'; '.join([*steps, results])}"


def chain(seed, shape=SHAPES[0]):
    """A program that runs at the first size, unless its last step is a view that PyTorch refuses."""
    draw, steps, names = random.Random(seed), [], ["x"]
    length = draw.randint(3, 7)
    while len(steps) < length:
        (pool,) = draw.choices(POOLS, (5, 4, 2))
        given = {"a": draw.choice([*names, *names[-1:] * 3]), "b": draw.choice(names), "n": draw.randint(1, 3)}
        given |= {"d": draw.randint(-3, 3), "e": draw.randint(-2, 2)}
        step = re.sub(r"(?<![\w.'])[abden]\b", lambda name, given=given: str(given[name[0]]), draw.choice(pool))
        new = [] if pool is POOLS[2] else [f"t{len(names)}"]
        step = " = ".join([*new, step])
        line = _line([*steps, step], ", ".join([*names, *new]))
        truth = Truth(Case(line, ()).model, shape, "")
        if truth.error and "view size is not compatible" in truth.error:
            return line
        if not truth.error and all(0 < y.numel() < 3000 and y.isfinite().all() for y in truth.outputs):
            steps, names = [*steps, step], [*names, *new]
    return _line(steps, ", ".join(dict.fromkeys([names[-1], draw.choice(names)])))


@pytest.mark.parametrize("seed", range(60))
def test_a_chain_is_right_or_unknown(seed):
    shapes = SHAPES[:: -1 if seed % 2 else 1]
    case = Case(line := chain(seed, shapes[0]), shapes)
    for reader in ("source", "live"):
        assert case.worst(reader)[0] != "wrong", (reader, line, case.worst(reader))
