"""PyTorch source: the `nn.Module` of a flat network, or of one part of a network with blocks."""

import re
from collections.abc import Sequence
from functools import cached_property
from math import inf
from typing import Any

from guiapp.analysis import Analysis
from guiapp.core.sizes import Atom, Dims, Size, below, named, substitute
from guiapp.core.window import Pair, ResolvedWindow
from guiapp.formats.export.checkpoint import Checkpoint
from guiapp.formats.export.formulas import names_of, spaced
from guiapp.formats.export.modules import STARTS, as_function, tensors_of
from guiapp.formats.export.names import class_name
from guiapp.formats.export.script import ITSELF, Code, CodeLine, Script, Statement, docstring, indented, text_of, unless
from guiapp.formats.export.target import Axes, Filters, Options, Outputs, Refusal, Variable, gives, plain_pads, uniform
from guiapp.formats.export.trial import trial_shapes

_MODULE_ATTRIBUTES = """
    add_module apply bfloat16 buffers call_super_init children compile cpu cuda double dump_patches eval extra_repr
    float forward get_buffer get_extra_state get_parameter get_submodule half ipu load_state_dict modules mtia
    named_buffers named_children named_modules named_parameters parameters register_backward_hook register_buffer
    register_forward_hook register_forward_pre_hook register_full_backward_hook register_full_backward_pre_hook
    register_load_state_dict_post_hook register_load_state_dict_pre_hook register_module register_parameter
    register_state_dict_post_hook register_state_dict_pre_hook requires_grad_ set_extra_state set_submodule
    share_memory state_dict T_destination to to_empty train training type xpu zero_grad
"""
_MODULE_NAMES = frozenset([*_MODULE_ATTRIBUTES.split(), "_modules", "_parameters", "_buffers"])
_SIGNS = {"add": " + ", "sub": " - ", "mul": " * ", "div": " / ", "pow": " ** ", "matmul": " @ "}


class PyTorchTarget(Script):
    title = "PyTorch"
    reserved = frozenset(
        [*_MODULE_ATTRIBUTES.split(), "self", "torch", "nn", "F", "min", "max", "float", "model", "print", "getattr"]
    )

    takes_sizes = True

    def __init__(self, analysis: Analysis, entries: Sequence[str] | None = None, taken: Sequence[str] = ()) -> None:
        super().__init__(analysis, entries, taken)
        self._stored: list[CodeLine] = []
        self._declarations: dict[str, str] = {}
        self.results: dict[str, Variable] = {}
        """By layer, the tuple that its module gave, from which other layers take their parts."""

    @cached_property
    def checkpoint(self) -> Checkpoint:
        network = self.analysis.network
        layers = [] if self.is_block else [each for each in network.layers if each.name in self.identifiers]
        is_imported = network.runtime == "pytorch" or any(layer.state for layer in layers)
        return Checkpoint(layers if is_imported else (), _MODULE_NAMES)

    def knows_by_name(self, role: str) -> bool:
        return role in self.checkpoint.roles(self.step.layer)

    def attribute(self, name: str) -> str:
        """A new attribute, which is none of the original model's."""
        while (found := self.names.fresh(name)) in self.checkpoint.roots:
            pass
        return found

    def label(self, role: str = "") -> str:
        name = super().label(role)
        return self.attribute(name) if name in self.checkpoint.roots else name

    def methods(self, outputs: Outputs) -> tuple[list[CodeLine], list[CodeLine]]:
        """What the constructor declares, and `forward`."""
        body, results = self.body(outputs)
        declared: dict[str, str] = {}
        for each, _ in body:
            if each.declaration:
                declared.setdefault(each.declaration, each.layer)
        inputs = [variable for each, variable in body if each.is_input]
        return (
            [*self.checkpoint.lines(), *map(CodeLine, declared, declared.values()), *self._stored],
            [CodeLine(f"def forward({', '.join(['self', *inputs])}):"), *indented(self.returning(body, results, 8))],
        )

    @property
    def _class_name(self) -> str:
        name = class_name(self.analysis.network.name)
        return f"{name}Net" if name in self.names else name

    def definition(self, outputs: Outputs) -> list[CodeLine | str]:
        (declared, forward), description = self.methods(outputs), docstring(self.description)
        constructor = [CodeLine("def __init__(self):"), *indented([CodeLine("super().__init__()"), *declared])]
        inside = [*(description and [*description, CodeLine("")]), *constructor, CodeLine(""), *forward]
        return ["", "", f"class {self._class_name}(nn.Module):", *indented(inside)]

    def program(self, definitions: list[CodeLine | str], name: str | None = None) -> list[CodeLine | str]:
        name = name or self._class_name
        inputs = {each.layer: self.identifiers[each.layer] for each in self.statements if each.is_input}
        return [
            "import torch",
            "import torch.nn as nn",
            *["import torch.nn.functional as F"] * bool(re.search(r"\bF\.", text_of(definitions))),
            *definitions,
            *self._trial(name, inputs, len(self.analysis.outputs)),
        ]

    def use(self, block: str, label: str, inputs: Sequence[Variable], count: Size | None, counter: str) -> Variable:
        """The declaration is only the attribute, until it is known what the class needs."""
        held, (first, *others) = f"self.{label}", inputs
        statement = Statement(self.step.layer.name, self.call(held, *inputs), held)
        if count is not None and others:
            each = self.names.fresh("block")
            statement.expression = self.call(each, Code(ITSELF), *others)
            statement.loop, statement.start = f"for {each} in {held}:", first.ref
        return self.added(first, statement)

    def _trial(self, name: str, inputs: dict[str, str], outputs: int) -> list[CodeLine | str]:
        shapes = trial_shapes(self.analysis)
        if shapes is None:
            return []
        lines: list[CodeLine | str] = ["", "", 'if __name__ == "__main__":', f"    model = {name}().eval()"]
        for layer, variable in inputs.items():
            dtype = self.values[layer].dtype
            maker = "torch.randn" if "float" in dtype else "torch.zeros"
            made = self.call(maker, *shapes[layer], dtype=None if dtype == "float32" else Code(f"torch.{dtype}"))
            lines.append(CodeLine(f"    {variable} = {made}", layer))
        call = f"model({', '.join(inputs.values())})"
        return [*lines, f"    print({call}.shape)" if outputs == 1 else f"    print([y.shape for y in {call}])"]

    def size_code(self, size: Size) -> str:
        def read(atom: Atom) -> Size | None:
            if names_of(atom.text):
                return None
            layer, axis = self.locate(atom)
            value = self.values[layer]
            return named(f"{value.ref}.size({value.order.index(axis)})")

        self.folded(size)
        return spaced(substitute(size, read))

    def check(self, size: Size, relation: str) -> None:
        """Fail at an input for which the model's own code would take another branch."""
        condition = f'{self.size_code(size)} {relation} 0, "The original model does something else at this size."'
        self.statements.append(Statement(self.step.layer.name, condition, is_check=True))

    def module(self, value: Variable, kind: str, *arguments: Any, **keywords: Any) -> Variable:
        made, layer = self.call(f"nn.{kind}", *arguments, **keywords), self.step.layer
        shapes = tensors_of(kind, value.rank, arguments, keywords)
        if shapes and (roles := self.checkpoint.roles(layer)):
            if held := self.checkpoint.module(layer, made, shapes):
                return self.assign(value, f"{held}({value.ref})")
            if "transposed" in roles and kind == "Linear" and not shapes["bias"]:
                matrix = self.checkpoint.tensor(layer, "transposed", arguments, None)
                return self.assign(value, f"{value.ref} @ {matrix}")
            wanted = {role: shape for role, shape in shapes.items() if shape and role in STARTS}
            if wanted.keys() <= roles.keys() and not keywords.get("padding_mode"):
                starts = STARTS | ({"weight": "1.0"} if "Norm" in kind else {})
                tensors = {r: Code(self.checkpoint.tensor(layer, r, shape, starts[r])) for r, shape in wanted.items()}
                function, given, options = as_function(kind, arguments, keywords, tensors)
                return self.apply(function, value, *given, **options)
            if layer.tied:
                raise Refusal("Some of its weights are constants whose values the network does not hold.")
        held = self._holder(made, any(shape is not None for shape in shapes.values()))
        return self.assign(value, f"{held}({value.ref})", self._declarations.get(held, ""))

    def sealed(self, made: str, value: Variable, *arguments: Any, **keywords: Any) -> Variable:
        """Apply a module whose tensors the network does not name one by one."""
        held = self._holder(made, has_weights=True, is_sealed=True)
        return self.assign(value, self.call(held, value, *arguments, **keywords), self._declarations.get(held, ""))

    def _holder(self, made: str, has_weights: bool, is_sealed: bool = False) -> str:
        """The attribute that holds a new module: where the original model has it, if it has."""

        def declare() -> str:
            if not (held := self.checkpoint.placed(self.step.layer, made, has_weights, is_sealed)):
                held = f"self.{self.label()}"
                self._declarations[held] = f"{held} = {made}"
            return held

        return self.once(made, declare)

    def method(self, value: Variable, name: str, *arguments: Any, **keywords: Any) -> Variable:
        return self.assign(value, self.call(f"{value.ref}.{name}", *arguments, **keywords))

    def input(self, dims: Dims, dtype: str) -> Variable:
        return self.declare_input(len(dims), dtype, "")

    def stored(self, shape: tuple[int, ...], fill: float, learned: bool, role: str = "constant") -> Variable:
        if self.knows_by_name(role):
            held = self.checkpoint.tensor(self.step.layer, role, shape, self.literal(float(fill)))
            return Variable(held, tuple(range(len(shape))), "float32")

        def declare() -> str:
            name, made = self.label("constant"), self.call("torch.full", shape, fill)
            buffer = f'self.register_buffer("{name}", {made}, persistent=False)'
            line = f"self.{name} = nn.Parameter({made})" if learned else buffer
            self._stored.append(CodeLine(line, self.step.layer.name))
            return f"self.{name}"

        return Variable(self.once((shape, fill), declare), tuple(range(len(shape))), "float32")

    def padding(self, kind: str, windows: Sequence[ResolvedWindow], border: str) -> Options | None:
        if border == "symmetric":
            return None
        if kind == "conv":
            mode = {"padding_mode": unless(border, "zeros")}
            same = all(each.window.stride == 1 and gives(each, "same") for each in windows)
            pads = plain_pads(windows, even=True)
            if same and (not pads or windows[0].window.padding in ("same", "same_upper")):
                return {"padding": "same", **mode}
            return {"padding": unless(uniform([before for before, _ in pads]), 0), **mode} if pads else None
        axes = [each.window for each in windows]
        if kind == "avg" and any(w.dilation > 1 or (len(axes) == 3 and below(w.size, w.kernel)) for w in axes):
            return None
        for ceil_mode in (True, False) if axes[0].ceil_mode else (False,):
            pads = plain_pads(windows, ceil_mode, even=True)
            if pads and all(pad == 0 or below(pad - 1, w.kernel // 2) for (pad, _), w in zip(pads, axes, strict=True)):
                return {"padding": unless(uniform([before for before, _ in pads]), 0), "ceil_mode": ceil_mode or None}
        return None

    def convolve(
        self, value: Variable, windows: Sequence[ResolvedWindow], filters: Filters, padding: Options
    ) -> Variable:
        return self.module(
            value,
            f"{'ConvTranspose' if self.step.layer.transposed else 'Conv'}{len(windows)}d",
            filters.inputs,
            filters.outputs,
            kernel_size=uniform([each.window.kernel for each in windows]),
            stride=unless(uniform([each.window.stride for each in windows]), 1),
            **padding,
            dilation=unless(uniform([each.window.dilation for each in windows]), 1),
            groups=unless(filters.groups, 1),
            bias=unless(filters.bias, True),
        )

    def pool(self, value: Variable, mode: str, windows: Sequence[ResolvedWindow], padding: Options) -> Variable | None:
        kernel, dilation = uniform([each.window.kernel for each in windows]), [each.window.dilation for each in windows]
        if mode == "avg" and max(dilation) > 1:
            return None
        return self.module(
            value,
            f"{mode.capitalize()}Pool{len(windows)}d",
            kernel_size=kernel,
            stride=unless(uniform([each.window.stride for each in windows]), kernel),
            **padding,
            dilation=unless(uniform(dilation), 1),
        )

    def reduce(self, value: Variable, mode: str, axes: Axes, keep_axes: bool) -> Variable:
        if mode == "prod" and len(axes) > 1:
            return self.reduce(self.reduce(value, mode, axes[1:], keep_axes), mode, axes[:1], keep_axes)
        options = {"dim": uniform(axes), "keepdim": keep_axes or None}
        if mode in ("l1", "l2"):
            return self.apply("torch.linalg.vector_norm", value, int(mode[1]), **options)
        name = f"a{mode}" if mode in ("max", "min") else mode
        return self.method(value, name, **options, correction=0 if mode in ("std", "var") else None)

    def _amounts(self, value: Variable, amounts: dict[int, Pair], first: int) -> Dims:
        return tuple(end for axis in reversed(range(first, value.rank)) for end in amounts.get(axis, (0, 0)))

    def pad(self, value: Variable, amounts: dict[int, Pair], fill: float) -> Variable:
        return self.apply("F.pad", value, self._amounts(value, amounts, min(amounts)), value=fill or None)

    def border(self, value: Variable, amounts: dict[int, Pair], mode: str) -> Variable | None:
        if mode == "symmetric" or min(amounts) < 2 or value.rank > 5:
            return None
        return self.apply("F.pad", value, self._amounts(value, amounts, 2), mode=mode)

    def take(self, value: Variable, axis: int, cells: list[int]) -> Variable:
        return self.assign(value, f"{value.ref}[{':, ' * axis}{cells}]")

    def concat(self, values: Sequence[Variable], axis: int) -> Variable:
        return self.assign(values[0], self.call("torch.cat", self.listed(values), dim=axis))

    def combine(self, operation: str, operands: Sequence[Variable | float]) -> Variable:
        result, *others = operands
        assert isinstance(result, Variable)
        if operation not in _SIGNS:
            for other in others:
                result = self.apply(f"torch.{operation}", result, other)
            return result
        terms = [each.ref if isinstance(each, Variable) else self.literal(each) for each in others]
        # Python's compiler recurses over a long sum, so it is written a few terms at a time.
        for start in range(0, len(terms), 16):
            result = self.assign(result, _SIGNS[operation].join([result.ref, *terms[start : start + 16]]))
        return result

    def clip(self, value: Variable, low: float, high: float) -> Variable:
        return self.method(value, "clamp", min=unless(low, -inf), max=unless(high, inf))

    def cast(self, value: Variable, dtype: str) -> Variable:
        return self.method(value, "float") if dtype == "float32" else self.method(value, "to", Code(f"torch.{dtype}"))

    def flatten(self, value: Variable) -> Variable:
        return self.apply("torch.flatten", value, 1)

    def reshape(self, value: Variable, shape: Dims, result: Dims) -> Variable:
        return self.method(value, "reshape", *(shape or [()]))

    def squeeze(self, value: Variable, axes: Axes) -> Variable:
        return self.method(value, "squeeze", uniform(axes))

    def unsqueeze(self, value: Variable, axes: Axes) -> Variable:
        return self.assign(value, value.ref + "".join(f".unsqueeze({axis})" for axis in axes))

    def permute(self, value: Variable, order: Axes) -> Variable:
        return self.method(value, "permute", *order)
