"""Keras 3 source: a functional model that runs on any backend."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from guiapp.core.layers.pooling import AvgPool
from guiapp.core.layers.source import Input
from guiapp.core.layers.windowed import Windowed
from guiapp.core.sizes import Atom, Dims, Size, below, named, size_of, substitute
from guiapp.core.window import Pair, ResolvedWindow
from guiapp.formats.export.formulas import is_settled, names_of, spaced
from guiapp.formats.export.names import identifier
from guiapp.formats.export.script import ITSELF, Code, CodeLine, Script, Statement, docstring, indented, text_of, unless
from guiapp.formats.export.target import (
    Axes,
    Cut,
    Filters,
    Options,
    Outputs,
    Refusal,
    Variable,
    gives,
    plain_pads,
    uniform,
)

_MERGES = {"add": "Add", "sub": "Subtract", "mul": "Multiply", "maximum": "Maximum", "minimum": "Minimum"}
_OPERATIONS = {"sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power"}
POOLS = {"max": "MaxPooling", "avg": "AveragePooling"}

_LEARNED = '''\


@keras.saving.register_keras_serializable()
class Learned(keras.Layer):
    """Gives its weights, whatever it is called on."""

    def __init__(self, shape, fill, **options):
        super().__init__(**options)
        self.weight = self.add_weight(shape=shape, initializer=keras.initializers.Constant(fill))

    def call(self, _):
        return ops.convert_to_tensor(self.weight)
'''


class KerasTarget(Script):
    title = "Keras"
    reserved = frozenset(["keras", "layers", "ops", "model", "float", "Learned"])
    has_channels_last = True

    takes_sizes = False

    def function(self, outputs: Outputs, everything: str) -> tuple[list[str], list[CodeLine]]:
        """The variables of the inputs, and the body. `everything` is the code of all parts."""
        if not self.is_block and "x" in self.steps and not self.steps["x"].sources:
            # The model needs its inputs at the end, so none can be the running variable.
            self.identifiers["x"] = self.names.fresh("inputs")
        body, results = self.body(outputs)
        inputs = [variable for statement, variable in body if statement.is_input]
        if self.is_block:
            return inputs, self.returning(body, results, 4)
        # Keras numbers its operations as "pad", "pad_1", ..., and no layer may share a name with one.
        operations = {"get_item", *re.findall(r"\bops\.(?:image\.)?(\w+)\(", everything)}

        def renamed(found: re.Match[str]) -> str:
            clashes = re.sub(r"_\d+$", "", found[1]) in operations
            return f'name="{self.names.fresh(f"{found[1]}_layer")}"' if clashes else found[0]

        for statement, _ in body:
            statement.expression = re.sub(r'name="([^"]+)"', renamed, statement.expression)
        ends = [names[0] if len(names) == 1 else f"[{', '.join(names)}]" for names in (inputs, results)]
        name = self.analysis.network.name
        model = self.call("keras.Model", *map(Code, ends), name=identifier(name).lower() if name else None)
        return inputs, [*self.assignments(body, 4), CodeLine(f"return {model}")]

    def definition(self, outputs: Outputs) -> list[CodeLine | str]:
        _, body = self.function(outputs, "".join(statement.expression for statement in self.statements))
        return ["", "", "def build_model():", *indented([*docstring(self.description), *body])]

    def program(self, definitions: list[CodeLine | str], name: str | None = None) -> list[CodeLine | str]:
        text = text_of(definitions)
        modules = [module for module in ("layers", "ops") if re.search(rf"\b{module}\.", text)]
        return [
            "import keras",
            *[f"from keras import {', '.join(modules)}"] * bool(modules),
            *(_LEARNED.splitlines() if "Learned(" in text else ()),
            *definitions,
            "",
            "",
            "model = build_model()",
            "",
            'if __name__ == "__main__":',
            "    model.summary()",
        ]

    def _name(self, label: str) -> str:
        """In a block, after the name of the use. No label has a hyphen, so no two names come out the same."""
        parts = ["{name}", label] if self.is_block else [label]
        return Code(f'f"{"-".join(parts)}"') if "{" in "".join(parts) else label

    def use(self, block: str, label: str, inputs: Sequence[Variable], count: Size | None, counter: str) -> Variable:
        """The arguments go in the place of a mark, once it is known what the function needs."""
        first, *others = inputs
        # A variable cannot have the name of a function, but layers can.
        label = label[:-1] if label == f"{self.step.layer.name}_" else label
        name = self.literal(self._name(label if count is None else f"{label}-{{{counter}}}"))
        tensors = ", ".join([first.ref if count is None else ITSELF, *(each.ref for each in others)])
        statement = Statement(self.step.layer.name, f"{block}({tensors}, \x04name={name})")
        if count is not None:
            statement.loop, statement.start = f"for {counter} in range({self.literal(count)}):", first.ref
        return self.added(first, statement)

    @cached_property
    def has_numbers(self) -> bool:
        """Whether a tensor knows all its sizes but the batch while the model is built."""
        inputs = (layer for layer in self.analysis.network.layers if isinstance(layer, Input))
        return all(isinstance(size, int) for layer in inputs for size in layer.shape[1:])

    def size_code(self, size: Size) -> str:
        def read(atom: Atom) -> Size | None:
            if names_of(atom.text):
                return None
            if not (self.is_part and self.has_numbers and atom.layer and self.locate(atom)[1]):
                raise Refusal("Keras cannot compute with sizes that are not numbers. Give the input a size.")
            value = self.values[atom.layer]
            return named(f"{value.ref}.shape[{value.order.index(self.locate(atom)[1])}]")

        return spaced(substitute(self.folded(size), read))

    def layer(
        self, value: Variable | Sequence[Variable], kind: str, *arguments: Any, role: str = "", **keywords: Any
    ) -> Variable:
        made = self._made(f"layers.{kind}", *arguments, role=role, has_weights=not role, **keywords)
        if isinstance(value, Variable):
            return self.assign(value, f"{made}({value.ref})")
        return self.assign(value[0], f"{made}({self.listed(value)})")

    def _made(self, kind: str, *arguments: Any, role: str, has_weights: bool, **keywords: Any) -> str:
        """The code of a layer, or the variable that holds it if it is called more than once."""

        def new() -> str:
            return self.call(kind, *arguments, **keywords, name=self._name(self.label(role)))

        if not (has_weights and self.shares_weights):
            return new()
        return self.once(self.call(kind, *arguments, **keywords), lambda: self.assign(Variable("", (), ""), new()).ref)

    @property
    def layout(self) -> Options:
        return {} if self.channels_last else {"data_format": "channels_first"}

    def input(self, dims: Dims, dtype: str) -> Variable:
        batch, *shape = [size if is_settled(size) else None for size in dims] or [None]
        made = self.call(
            "keras.Input", shape=tuple(shape), batch_size=batch, dtype=unless(dtype, "float32"), name=self.label()
        )
        return self.declare_input(len(dims), dtype, made)

    def stored(self, shape: tuple[int, ...], fill: float, learned: bool, role: str = "constant") -> Variable:
        made = self.call("ops.full", shape, fill)
        if learned:
            holder = self._made("Learned", shape, fill, role="constant", has_weights=True)
            made = f"ops.copy({holder}({self.values[self.step.sources[0]].ref}))"
        return Variable(made, tuple(range(len(shape))), "float32")

    def padding(self, kind: str, windows: Sequence[ResolvedWindow], border: str) -> Options | None:
        layer, unpadded = self.step.layer, plain_pads(windows) == [(0, 0)] * len(windows)
        same = border == "zeros" and all(gives(each, "same") for each in windows)
        if dilated(windows) and (kind != "conv" or strided(windows)):
            same = same and layer.depthwise and len(windows) < 3
        if kind == "avg" and len(windows) == 3 and any(below(each.window.size, each.window.kernel) for each in windows):
            same = False  # The PyTorch backend wants room for the kernel before any padding.
        if same and (not unpadded or windows[0].window.padding in ("same", "same_upper")):
            # Keras leaves the padding out of an average, whatever the layer asks for.
            return None if isinstance(layer, AvgPool) and layer.counts_padding else {"padding": "same"}
        if unpadded:
            return {}
        causal = (
            kind == "conv" and not layer.depthwise and len(windows) == 1 and self.channels_last and border == "zeros"
        )
        if causal and gives(windows[0], "causal") and not (dilated(windows) and strided(windows)):
            return {"padding": "causal"}
        return None

    def window_options(self, windows: Sequence[ResolvedWindow], with_stride: bool, padding: Options) -> Options:
        return {
            "kernel_size": uniform([each.window.kernel for each in windows]),
            "strides": unless(uniform([each.window.stride for each in windows]), 1) if with_stride else None,
            **padding,
            "dilation_rate": unless(uniform([each.window.dilation for each in windows]), 1),
        }

    def convolve(
        self, value: Variable, windows: Sequence[ResolvedWindow], filters: Filters, padding: Options
    ) -> Variable:
        rank, rest = len(windows), {"use_bias": unless(filters.bias, True), **self.layout}
        if filters.depthwise and rank < 3:
            multiplier = unless(self.step.layer.values["multiplier"], 1)
            window = self.window_options(windows, True, padding)
            return self.layer(value, f"DepthwiseConv{rank}D", **window, depth_multiplier=multiplier, **rest)
        both = dilated(windows) and strided(windows)
        if both:
            self.note("Keras takes no stride together with a dilation, so the slice after this does the striding.")
        window = self.window_options(windows, not both, padding)
        value = self.layer(value, f"Conv{rank}D", filters.outputs, **window, groups=unless(filters.groups, 1), **rest)
        steps = {axis: Cut(step=each.window.stride) for axis, each in zip(self.spatial(value), windows, strict=True)}
        return self.slice(value, steps) if both else value

    def pool(self, value: Variable, mode: str, windows: Sequence[ResolvedWindow], padding: Options) -> Variable | None:
        if dilated(windows):
            return None
        kernel = uniform([each.window.kernel for each in windows])
        strides = unless(uniform([each.window.stride for each in windows]), kernel)
        kind = f"{POOLS[mode]}{len(windows)}D"
        return self.layer(value, kind, pool_size=kernel, strides=strides, **padding, **self.layout)

    def reduce(self, value: Variable, mode: str, axes: Axes, keep_axes: bool) -> Variable:
        if mode in ("l1", "l2"):
            total = self.reduce(self.apply("ops.abs" if mode == "l1" else "ops.square", value), "sum", axes, keep_axes)
            return total if mode == "l1" else self.apply("ops.sqrt", total)
        value = self.apply(f"ops.{mode}", value, axis=uniform(axes), keepdims=keep_axes or None)
        return self.cast(value, "int64") if mode.startswith("arg") else value

    def _ends(self, value: Variable, amounts: dict[int, Any]) -> Any:
        """Amounts as the padding and cropping layers take them, if they lie on spatial axes."""
        axes = self.spatial(value)
        if not (1 <= len(axes) <= 3 and amounts.keys() <= set(axes)):
            return None
        pairs = tuple(amounts.get(axis, (0, 0)) for axis in axes)
        ends = {end for pair in pairs for end in pair}
        return ends.pop() if len(ends) == 1 else pairs if len(pairs) > 1 else pairs[0]

    def pad(self, value: Variable, amounts: dict[int, Pair], fill: float) -> Variable:
        layer, ends = self.step.layer, [self.folded(end) for pair in amounts.values() for end in pair]
        only_adds = isinstance(layer, Windowed) and not (layer.transposed or layer.values.get("ceil_mode"))
        if self.is_part and not (only_adds or all(isinstance(end, int) for end in ends)):
            raise Refusal("An amount may turn out negative, and Keras does not then crop.")
        if not fill and _is_computed(value) and (given := self._ends(value, amounts)):
            return self.layer(value, f"ZeroPadding{value.rank - 2}D", given, role="pad", **self.layout)
        pairs = [amounts.get(axis, (0, 0)) for axis in range(value.rank)]
        padded = self.call("ops.pad", value, pairs, constant_values=fill or None)
        return self.assign(value, padded) if _is_computed(value) else value._replace(ref=padded)

    def crop(self, value: Variable, amounts: dict[int, tuple[int, int]]) -> Variable:
        if (ends := self._ends(value, amounts)) and (value.rank > 3 or self.channels_last):
            return self.layer(value, f"Cropping{value.rank - 2}D", ends, role="crop", **self.layout)
        return super().crop(value, amounts)

    def border(self, value: Variable, amounts: dict[int, Pair], mode: str) -> Variable | None:
        # The PyTorch backend reflects only a run of up to three last axes that begins at axis 1 or 2.
        if mode == "symmetric" or (mode == "reflect" and min(amounts) in (1, 2) and value.rank - min(amounts) <= 3):
            return self.apply("ops.pad", value, [amounts.get(axis, (0, 0)) for axis in range(value.rank)], mode=mode)
        return None

    def slice(self, value: Variable, cuts: dict[int, Cut]) -> Variable:
        result = super().slice(value, cuts)
        # Keras cannot keep a bare slice as a key.
        is_bare = result is not value and all(cut == Cut() for axis, cut in cuts.items() if axis)
        return result._replace(ref=f"{result.ref[:-1]}, ...]") if is_bare else result

    def take(self, value: Variable, axis: int, cells: list[int]) -> Variable:
        return self.apply("ops.take", value, cells, axis=axis)

    def concat(self, values: Sequence[Variable], axis: int) -> Variable:
        axis_given = unless(axis, values[0].rank - 1)
        return self.layer(list(values), "Concatenate", axis=axis_given, role="concat")

    def combine(self, operation: str, operands: Sequence[Variable | float]) -> Variable:
        result, *others = operands
        assert isinstance(result, Variable)
        tensors = [each for each in operands if isinstance(each, Variable) and each.rank == result.rank]
        # Merge layers align axes from the front, and do not stretch the batch.
        batches = {tensor.dims[:1] for tensor in self.step.inputs}
        alike = len(tensors) == len(operands) and len(batches) == 1 and all(map(_is_computed, tensors))
        if alike and result.rank and operation in _MERGES and (operation != "sub" or len(others) == 1):
            return self.layer(tensors, _MERGES[operation], role=operation)
        for other in others:
            result = self.apply(f"ops.{_OPERATIONS.get(operation, operation)}", result, other)
        return result

    def clip(self, value: Variable, low: float, high: float) -> Variable:
        return self.apply("ops.clip", value, low, high)

    def cast(self, value: Variable, dtype: str) -> Variable:
        return self.apply("ops.cast", value, dtype)

    def flatten(self, value: Variable) -> Variable:
        return self.layer(value, "Flatten")

    def reshape(self, value: Variable, shape: Dims, result: Dims) -> Variable:
        batch = self.step.inputs[0].dims[:1]
        sizes: list[Size] = [size if isinstance(size, int) else -1 for size in result]
        keeps_batch = bool(shape) and (shape[0] == size_of(self.step.sources[0], 0) or result[:1] == batch)
        if self.is_part and keeps_batch and sizes[1:].count(-1) > 1:
            sizes = list(shape)
        if sizes[keeps_batch:].count(-1) > 1:
            raise Refusal("Keras reshapes to at most one size that is not a number. Give the input a size.")
        if keeps_batch:
            return self.layer(value, "Reshape", tuple(sizes[1:]), role="reshape")
        return self.apply("ops.reshape", value, tuple(sizes))

    def squeeze(self, value: Variable, axes: Axes) -> Variable:
        return self.apply("ops.squeeze", value, axis=uniform(axes))

    def unsqueeze(self, value: Variable, axes: Axes) -> Variable:
        for axis in axes:
            value = self.apply("ops.expand_dims", value, axis=axis)
        return value

    def permute(self, value: Variable, order: Axes) -> Variable:
        if order[0] == 0:
            return self.layer(value, "Permute", order[1:], role="permute")
        return self.apply("ops.transpose", value, order)


def _is_computed(value: Variable) -> bool:
    """Layers take only what comes from the model's inputs, and no constants."""
    return not value.ref.startswith("ops.")


def dilated(windows: Sequence[ResolvedWindow]) -> bool:
    return any(not below(each.window.dilation, 2) for each in windows)


def strided(windows: Sequence[ResolvedWindow]) -> bool:
    return any(not below(each.window.stride, 2) for each in windows)
