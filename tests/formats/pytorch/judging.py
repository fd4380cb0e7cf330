"""Judging what the two readers make of a few lines of `forward`, against what PyTorch does with them."""

import re
import textwrap

import numpy as np
import pytest

import guiapp
from guiapp.formats.code import read_source

torch = pytest.importorskip("torch")

SHAPES = (2, 4, 5, 6), (1, 4, 7, 4)
FRAME = """
import math, torch, torch.nn as nn, torch.nn.functional as F
def P(*sizes): return nn.Parameter(torch.rand(sizes) + 0.5)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
{}
    def forward(self, x):
{}
"""
# A matrix times a vector is a product too, though PyTorch's counter has no formula for it.
_UNCOUNTED = re.compile(r"mv|dot|inner|einsum|matmul|@|attention|Attention|Transformer|RNN|GRU|LSTM|[bB]ilinear|linear")

# Whether a change of one cell shows in these depends on the other values.
_STEPPED = re.compile(r"logical|isinf|bernoulli|\b(eq|ne|any|all|bool|asin|acos|atanh|M|I)_?\b|[<>]")


def program(line):
    """`setup -- forward`, with statements parted by semicolons. The last expression is returned."""
    setup, _, forward = line.rpartition(" -- ")
    *steps, last = forward.split("; ")
    return FRAME.format(*(textwrap.indent(part, " " * 8) for part in (setup, "\n".join([*steps, f"return {last}"]))))


def tensors_in(result):
    if isinstance(result, list | tuple):
        return [tensor for part in result for tensor in tensors_in(part)]
    return [result] if torch.is_tensor(result) else []


class Truth:
    """What the model does at one input shape. `error` is set if it fails."""

    def __init__(self, model, shape, line):
        from torch.utils.flop_counter import FlopCounterMode

        self.model, self.shape, self.error, self.macs, self._moved = model, shape, None, None, {}
        self.x = torch.rand(shape, generator=torch.Generator().manual_seed(0)) + 0.25
        try:
            self.outputs = self.run(self.x)
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}"[:150]
        self.is_smooth, self.is_repeatable = not _STEPPED.search(line), not re.search(r"empty|\.new\(", line)
        if re.search(r"conv|Conv|mm\(", line) and not _UNCOUNTED.search(line) and not self.error:
            with FlopCounterMode(display=False) as counter:
                self.run(self.x)
            self.macs = counter.get_total_flops() // 2

    @torch.no_grad()
    def run(self, x):
        torch.default_generator.manual_seed(0)
        return tensors_in(self.model(x.clone()))

    def moved(self, axes, factors):
        """For each output, whether each of its cells moves with each input position."""
        if (axes, factors) not in self._moved:
            sizes = [self.shape[axis] for axis in axes]
            found = self._moved[axes, factors] = [np.zeros((*y.shape, *sizes), bool) for y in self.outputs]
            for cell in np.ndindex(*sizes):
                for factor in factors:
                    x = self.x.clone()
                    x.movedim(axes, tuple(range(len(axes))))[cell] *= factor
                    try:
                        others = self.run(x)
                    except (RuntimeError, IndexError, ValueError):
                        continue
                    for moved, y, z in zip(found, self.outputs, others, strict=False):
                        if y.shape == z.shape:
                            moved[(..., *cell)] |= ((y != z) & ~(y.isnan() & z.isnan())).numpy()
        return self._moved[axes, factors]


def _fields(analysis, truth):
    axes = tuple(next(iter(analysis)).step.tensor.spatial)
    for number, name in enumerate(analysis.outputs if axes else ()):
        tensor, y = analysis.steps[name].tensor, truth.outputs[number]
        others = tuple(axis for axis in range(y.dim()) if axis not in tensor.spatial)
        for unit in {tuple(size * step // 2 - (step == 2) for size in tensor.spatial_dims) for step in range(3)}:
            try:
                field = analysis.receptive_field(name, at=unit)
            except guiapp.FieldUnavailable:
                return "unknown", "no field"
            cells, moved = field.mask(), truth.moved(axes, (50.3, -50.3))[number].any(others)[unit]
            if (moved & ~cells).any():
                return "wrong", f"the field of {name} at {unit} lacks cells"
            # A change may be lost in a maximum or a rounding, but NaN gets through.
            if field.exact and truth.is_smooth and (cells & ~moved).any():
                moved = moved | truth.moved(axes, (float("nan"),))[number].any(others)[unit]
                if (cells & ~moved).any():
                    return "wide", f"the exact field of {name} at {unit} has {cells.sum()} cells, not {moved.sum()}"
    return "right", ""


def _verdict(network, truth, fields):
    analysis = guiapp.analyse(network, input_shape=truth.shape)
    shapes = [analysis[name].shape for name in analysis.outputs]
    codes = {problem.code for problem in analysis.problems}
    if analysis.errors:
        if not (truth.error or fields or all(y.numel() for y in truth.outputs)):
            return "unknown", "the result is empty at this size"
        return ("right", "") if truth.error else ("wrong", f"a false error: {analysis.errors}")
    if any(shape is None or None in shape for shape in shapes) or codes & {"left_out", "not_followed"}:
        return "unknown", str([problem.message for problem in analysis.problems][:1])
    if truth.error:
        return "lenient", truth.error
    if shapes != (real := [tuple(y.shape) for y in truth.outputs]):
        return "wrong", f"shapes {shapes}, not {real}"
    types = [
        (analysis.steps[name].tensor.dtype, str(y.dtype)[6:])
        for name, y in zip(analysis.outputs, truth.outputs, strict=True)
    ]
    if other := [pair for pair in types if pair[0] != pair[1] and "complex" not in pair[1]]:
        return "wrong", "the type {}, not {}".format(*other[0])
    totals, params = analysis.totals, sum(weights.numel() for weights in truth.model.parameters())
    if totals.complete and totals.params != params and "unused_parameters" not in codes:
        return "wrong", f"{totals.params} parameters, not {params}"
    if totals.complete and truth.macs not in (None, totals.macs):
        return "wrong", f"{totals.macs} MACs, not {truth.macs}"
    return _fields(analysis, truth) if fields and truth.is_repeatable else ("right", "")


class Case:
    def __init__(self, line, shapes=SHAPES):
        self.text = program(line)
        exec(self.text, scope := {})
        torch.default_generator.manual_seed(0)
        self.model = scope["Net"]().eval()
        self.truths = [Truth(self.model, shape, line) for shape in shapes]
        self.error = self.truths[0].error if shapes else None

    def verdicts(self, reader):
        """At the traced size, then at the others with the model at hand and without. Each is a word and a reason.

        "lenient" is a shape for what PyTorch refuses, and "wide" an exact field with cells that no change showed.
        """
        first, *others = self.truths
        try:
            if reader == "source":
                network = read_source(f"{self.text}model = Net().eval()", input_shape=first.shape)
            else:
                network = guiapp.from_model(self.model, first.shape)
        except guiapp.LoadError as error:
            return [("right" if first.error else "wrong" if "raises" in str(error) else "unknown", str(error))]
        found = [_verdict(network, first, True)]
        saved = guiapp.Network.from_dict(network.to_dict())
        for truth in others if not first.error else ():
            found.append(_verdict(network, truth, False))
            word, reason = _verdict(saved, truth, False)
            found.append(("right", "") if word == "unknown" else (word, f"once saved, {reason}"))
        return found

    def worst(self, reader):
        order = ("wrong", "lenient", "wide", "unknown", "right")
        return min(self.verdicts(reader), key=lambda verdict: order.index(verdict[0]))
