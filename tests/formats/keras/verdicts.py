"""A Keras program run for real, against what is read from it in each way, and against what is then exported."""

import json
import re
from functools import cached_property

import keras
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import guiapp
from guiapp.formats.code import read_source
from guiapp.formats.keras.reader import from_config
from tests import frameworks
from tests.formats.keras.truth import run


def seeded(shape):
    """Weights of one size get the same values, so that two models need no map between their layers."""
    return np.random.default_rng(int(np.prod(shape))).uniform(-0.3, 0.7, shape).astype("float32")


def with_seeded_weights(model):
    for layer in model._flatten_layers():
        for variable in layer._trainable_variables:
            variable.assign(seeded(variable.shape))
    return model


def seeded_like_keras(module):
    for part in module.modules():
        kind = type(part).__name__
        for name, weights in part.named_parameters(recurse=False):
            values = seeded(weights.shape)
            if name.startswith("weight") and re.match("Conv|Linear|RNN|GRU|LSTM", kind):
                order = [*range(2, weights.ndim), 1, 0]
                values = seeded([weights.shape[axis] for axis in order]).transpose(np.argsort(order))
            if kind == "GRU":
                values = seeded((2, len(values)))[int("hh" in name)] if name.startswith("bias") else values
                update, reset, new = np.split(values, 3)
                values = np.concatenate([reset, update, new])
            weights.data = torch.tensor(values.copy())
    return module


class Truth:
    def __init__(self, source):
        self.source, self.model = source, with_seeded_weights(run(source))
        self.shapes = [(x.shape[0] or 2, *x.shape[1:]) for x in self.model.inputs]
        self.inputs = [
            torch.randint(0, 4, shape, dtype=getattr(torch, x.dtype)) if "int" in x.dtype else torch.randn(shape)
            for x, shape in zip(self.model.inputs, self.shapes, strict=True)
        ]
        self.inputs[0][-1, -1:] = 0  # For the layers that mask zeros.
        # PyTorch's counter does not see into fused attention and recurrent kernels.
        with (
            torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
            FlopCounterMode(display=False) as flops,
        ):
            self.outputs = self.call(self.model, self.inputs)
        self.macs = flops.get_total_flops() // 2
        layers = self.model._flatten_layers()
        self.params = sum({id(v): int(np.prod(v.shape)) for each in layers for v in each._trainable_variables}.values())
        self._changed = {}

    @staticmethod
    def call(model, inputs):
        for layer in model._flatten_layers():
            if getattr(layer, "stateful", False):
                layer.reset_state()
        with torch.no_grad():
            given = keras.tree.pack_sequence_as(model.input, [x.clone() for x in inputs]) if inputs[1:] else inputs[0]
            return [y.detach().numpy() for y in keras.tree.flatten(model(given, training=False))]

    @cached_property
    def is_random(self):
        again = [self.call(self.model, self.inputs)[0] for _ in range(2)]
        return not all(np.array_equal(each, self.outputs[0], equal_nan=True) for each in again)

    def changed(self, axes):
        """For each cell of the first output, the cells along `axes` of the first input that change it."""
        if axes not in self._changed:
            x, y = self.inputs[0], self.outputs[0]
            sizes = [x.shape[axis] for axis in axes]
            moved = self._changed[axes] = np.zeros((*y.shape, *sizes), bool)
            for cell in np.ndindex(*sizes):
                for sign in (1, -1):
                    other = x.clone()
                    part = other.movedim(axes, tuple(range(len(axes))))[cell]
                    part.copy_(sign * (5 + 9 * torch.rand(part.shape)) if x.is_floating_point() else (part + sign) % 4)
                    z = self.call(self.model, [other, *self.inputs[1:]])[0]
                    moved[(..., *cell)] |= ~np.isclose(z, y, 1e-6, 1e-7, equal_nan=True)
        return self._changed[axes]

    def read(self, way):
        if way == "source":
            return read_source(self.source, "model")
        return from_config(json.loads(self.model.to_json())) if way == "json" else guiapp.from_model(self.model)

    def analysed(self, network):
        by_name = {x.name: shape for x, shape in zip(self.model.inputs, self.shapes, strict=True)}
        for layer, shape in zip([each for each in network.layers if each.is_input], self.shapes, strict=False):
            network = network.with_input_shape(by_name.get(layer.name, shape), layer.name)
        return guiapp.analyse(network)

    def verdict(self, analysis):
        """One of right, unknown, wrong, macs and wide, with the evidence. Wide is an exact field with idle cells."""
        if analysis.errors:
            return "wrong", next(iter(analysis.errors.values())).message
        shapes, totals = [analysis[name].shape for name in analysis.outputs], analysis.totals
        if any(shape is None or None in shape for shape in shapes):
            return "unknown", next((problem.message for problem in analysis.problems), "")
        if shapes != [y.shape for y in self.outputs]:
            return "wrong", f"shapes {shapes}, not {[y.shape for y in self.outputs]}"
        mentioned = any(problem.code == "unused_parameters" for problem in analysis.problems)
        if totals.complete and totals.params not in (None, self.params) and not mentioned:
            return "wrong", f"{totals.params} parameters, not {self.params}"
        if found := self._field_verdict(analysis):
            return found
        if not totals.complete or None in (totals.params, totals.macs):
            return "unknown", "totals"
        # Keras runs the first step of a recurrent layer twice, and PyTorch counts no product with a vector.
        if self.macs == 0 or any(each.type in ("recurrent", "conv_lstm") for each in analysis.network.layers):
            return ("right", "") if totals.macs <= self.macs or not self.macs else ("macs", f"{totals.macs}")
        return ("right", "") if totals.macs == self.macs else ("macs", f"{totals.macs}, not {self.macs}")

    def _field_verdict(self, analysis):
        name, found = analysis.outputs[0], None
        tensor, axes = analysis.steps[name].tensor, analysis.steps[analysis.network.first_input.name].tensor.spatial
        if not axes or np.prod([self.shapes[0][axis] for axis in axes]) > 130 or self.is_random:
            return None
        moved = self.changed(tuple(axes)).any(tuple(a for a in range(len(tensor.dims)) if a not in tensor.spatial))
        for unit in {tuple(size * third // 3 - (third == 3) for size in tensor.spatial_dims) for third in range(4)}:
            try:
                field = analysis.receptive_field(name, at=unit)
            except guiapp.FieldUnavailable:
                return "unknown", "field"
            if not hasattr(field, "mask") or field.mask().shape != moved[unit].shape:
                return "unknown", "field"
            if (moved[unit] & ~field.mask()).any():
                return "wrong", f"the field of {unit} lacks cells"
            if field.exact and self.outputs[0].dtype.kind == "f" and (moved[unit] != field.mask()).any():
                found = "wide", f"{field.mask().sum()} cells for {unit}, not {moved[unit].sum()}"
        return found

    def export_verdict(self, analysis):
        """Right if any target gives the model's values and the others refuse."""
        verdict = None
        for target in ("keras", "pytorch", "onnx"):
            try:
                if target == "keras":
                    found = self.call(with_seeded_weights(frameworks.keras_model(analysis)), self.inputs)
                else:
                    module = seeded_like_keras(frameworks.torch_module(analysis))
                    found = frameworks.run_torch(module, self.inputs)
                    found = frameworks.run_onnx(analysis, self.inputs, module, seeded) if target == "onnx" else found
                assert not self.is_random, "the model is random"
                assert [y.dtype for y in found] == [y.dtype for y in self.outputs], "other types"
                if "float16" not in self.source:
                    frameworks.assert_same_values(found, self.outputs)
                verdict = "right", ""
            except guiapp.ExportError as error:
                verdict = verdict or ("refused", next(iter(error.reasons.values())))
            except Exception as error:
                return "wrong", f"{target}: {' '.join(repr(error).split())}"
        return verdict
