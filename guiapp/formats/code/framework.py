"""What the stand-ins for PyTorch and Keras have in common."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from guiapp.core.sizes import PlainSize, Shape
from guiapp.formats.builder.tracer import Guess, Origin, Tracer
from guiapp.formats.code.arrays import Array
from guiapp.formats.code.python.machine import Machine
from guiapp.formats.code.python.scopes import Function
from guiapp.formats.code.python.values import Class, Instance, Unknown
from guiapp.formats.code.python.verbs import changes_layers, only_looks
from guiapp.formats.code.tensor import Boundary, Proxy, mapped, tensors_in

_HOLDING = (list, tuple, dict)
_HOLDING_NONE = frozenset((int, float, bool, str, type(None), Proxy))
_FLAG = re.compile(r"inference|train(ing)?|(is|use|return|with)_\w+")


class ExampleCall(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Demonstrated(Exception):
    """The top level has given its model an example input, and has nothing left to tell."""


class Framework:
    runtime: ClassVar[str]
    layout: ClassVar[str]
    entry: ClassVar[str]
    """The method that applies a layer."""
    aliases: ClassVar[dict[str, str]]
    """What the usual short names stand for when their imports are missing."""
    star_imports: ClassVar[tuple[str, ...]]
    builds_at_top: ClassVar[bool] = False
    """Whether applying layers to a tensor is how a model is put together, rather than how one is tried."""
    base: Class

    def __init__(self, machine: Machine, graph: Tracer) -> None:
        self.machine = machine
        self.graph = graph
        self.boundary = Boundary(machine, graph, self.tensor_member, self.elementwise)
        self.calls: dict[Instance, ExampleCall] = {}
        """The first example input that the program gives each model."""
        self.running: list[Instance] = []
        self.boundary.array = Array
        self.boundary.is_applying = lambda: bool(self.running)
        self.tracing = False
        """False while the program's own top level runs."""
        self.has_loose_layers = False
        """Whether the top level applies layers to a tensor itself."""
        self.editing: ast.stmt | None = None
        """The latest statement of the top level to add to a model that an earlier one made."""
        self.input_shapes: dict[int, Shape] = {}
        """What to use instead of the shapes that the program declares, by their number."""
        self.likely_shapes: list[Shape] = []
        """For the inputs whose shapes the text gives only in part, with usual sizes for the rest."""
        self.guesses: list[str] = []
        """What was taken for granted while the model was made."""
        self.everything_altered = ""
        """Why no module's output is known, if that is so."""
        self.is_training = False
        """Whether the top level is in a training loop."""
        self.closing_call: ast.Call | None = None
        """The call after which the top level only prints."""
        self._paths: dict[Instance, str] = {}

    def find(self, path: str) -> Any:
        """What a dotted name stands for, or MISSING."""
        raise NotImplementedError

    @staticmethod
    def tensor_member(x: Proxy, name: str) -> Any:
        raise NotImplementedError

    @staticmethod
    def elementwise(function: str, graph: Tracer, /, *operands: Any) -> Any:
        """What a tensor's operators do. `function` is the core's name."""
        raise NotImplementedError

    def warn(self, text: str) -> None:
        (self.graph.notes if self.tracing else self.guesses).append(Guess(f"Line {self.machine.budget.line}: {text}"))

    def handed_over(self, callee: Unknown, layer: Instance) -> None:
        """Told of a layer that is given to a function which is not in the text."""
        if changes_layers(callee.path) and not self.builds_at_top:
            self.alter(layer, f"it is given to {callee}")
        elif not only_looks(callee.path):
            self.warn(f"{callee} is not in the text, and is taken to leave the layers of {layer} as they are.")

    def alter(self, layer: Instance, reason: str) -> None:
        """Told of a layer that a statement which is not followed may have changed."""
        self.guesses.append(Guess(f"{layer} may not be as it is shown: {reason}."))

    def is_leaf(self, layer: Instance) -> bool:
        """Whether it is one of the framework's own layers, with none inside it."""
        return "leaf" in layer.state and not self.defines_entry(layer)

    def defines_entry(self, layer: Instance) -> bool:
        return isinstance(layer.cls.find(self.entry), Function)

    def is_layer(self, value: Any) -> bool:
        return isinstance(value, Instance) and self.base in value.cls.order

    def children(self, layer: Instance) -> Iterator[tuple[str, Instance]]:
        self.machine.budget.tick()
        is_own = layer.cls.is_hosted and "leaf" in layer.state and not self.builds_at_top
        if is_own and Instance not in map(type, layer.attributes.values()):
            return  # The lists of one of PyTorch's own layers hold only its settings.
        for name, value in layer.attributes.items():
            if (kind := type(value)) is Instance:
                if self.base in value.cls.order:
                    yield name, value
            elif kind not in _HOLDING_NONE and isinstance(value, _HOLDING):
                items = value.values() if isinstance(value, dict) else value
                if Instance in map(type, items):
                    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                        if self.is_layer(item) and isinstance(key, int | str):
                            yield f"{name}.{key}", item

    def descendants(self, root: Instance) -> dict[Instance, str]:
        """Every layer in a model, itself first, with its dotted name."""
        found: dict[Instance, str] = {}

        def visit(layer: Instance, path: str) -> None:
            if layer not in found:
                found[layer] = path
                for name, child in self.children(layer):
                    visit(child, f"{path}.{name}".lstrip(".")[-200:])

        visit(root, "")
        return found

    def variable_of(self, layer: Instance) -> str:
        return next((name for name, value in self.machine.globals.names.items() if value is layer), "")

    def enter(self, layer: Instance, apply: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Apply a layer or a model, so that what it does is named after it."""
        if not self.running:
            if not self.tracing and not tensors_in((args, kwargs)):
                return Unknown(self.machine, f"the output of {layer}")
            self._paths = self.descendants(layer)
            if not self.tracing:
                self.calls.setdefault(layer, ExampleCall(args, kwargs))
                if self._is_left_to_trace(layer):
                    raise Demonstrated
        path = self._paths.get(layer)
        if path is None:
            path = f"{self.graph.origin.path}.{layer.cls.name.lower()}".lstrip(".")
            self.name_children(layer, path)
        self.running.append(layer)
        try:
            with self.graph.inside(Origin(path)):
                return apply(*args, **kwargs)
        finally:
            self.running.pop()

    def _is_left_to_trace(self, model: Instance) -> bool:
        """Whether this pass would show nothing that the model's trace will not."""
        site = self.machine.site
        if self.builds_at_top or not site or site[0] is not self.closing_call or "leaf" in model.state:
            return False
        # A lazy layer takes its sizes from the first pass.
        is_lazy = any(cls.name.startswith("Lazy") for part in self._paths for cls in part.cls.order)
        is_first = len(self.calls) == 1 and not any(node.inputs for node in self.graph.nodes.values())
        return is_first and not is_lazy and model.state.get("statement") is not None

    def name_children(self, layer: Instance, path: str) -> None:
        self._paths |= {child: f"{path}.{name}".strip(".") for child, name in self.descendants(layer).items()}

    def as_leaf(self, layer: Instance, has_weights: bool, name: str = "") -> Origin:
        """Where the layers go that one of the framework's own turns into."""
        path, kind = self.graph.origin.path, layer.state["leaf"]
        if not name and (not path or path.isdigit()):
            name = f"{kind.lower()}_{path}" if path else self.variable_of(layer) or kind.lower()
        tied = has_weights and layer in self.graph.counted
        self.graph.counted.add(layer)
        line, spans = layer.line or self.machine.budget.line or 1, layer.state.get("spans", {})
        return Origin(path, name or path, kind, line, spans=spans, tied=tied)

    def told_inputs(self, model: Instance) -> list[Shape] | None:
        """The shapes of the inputs, if the text gives them."""
        call = self.calls.get(model)
        return [tensor.dims for tensor in tensors_in(call)] if call else None

    def input_names(self, model: Instance) -> list[str]:
        entry = model.cls.find(self.entry)
        if not isinstance(entry, Function):
            return ["input"]
        return [name for name in entry.required if not _FLAG.fullmatch(name)] or entry.positional[1:2] or ["input"]

    def most_inputs(self, model: Instance) -> int | None:
        """None if there is no limit."""
        entry, told = model.cls.find(self.entry), len(self.told_inputs(model) or ())
        if not isinstance(entry, Function):
            return max(told, 1)
        return None if entry.node.args.vararg else max(told, len(entry.positional) - 1)

    def trace(self, model: Instance, shapes: Sequence[Sequence[PlainSize]]) -> Any:
        """Apply a model to new inputs of these shapes."""
        entry, remaining = model.cls.find(self.entry), iter(shapes)
        names = iter(dict.fromkeys([*self.input_names(model), *getattr(entry, "positional", ())[1:]]))
        call = self.calls.get(model)
        if call is None or len(shapes) > len(list(tensors_in(call))):
            unfilled = getattr(entry, "required", [])[len(shapes) :]
            flags = {name: name == "inference" for name in unfilled if _FLAG.fullmatch(name)}
            self.graph.notes += [Guess(f"The text does not give {n}, so {v} is a guess.") for n, v in flags.items()]
            call = ExampleCall(tuple(self.boundary.constant([]) for _ in shapes), flags)
        args, kwargs = mapped(call, lambda x: self.boundary.input(next(remaining), next(names, "input"), x.value.dtype))
        return model(*args, **kwargs)

    def rebuilding(self, model: Instance, shapes: Sequence[Shape]) -> dict[int, Shape]:
        """The `input_shapes` with which the program must run again for the model to take these."""
        return {}

    def edit(self, container: Instance) -> None:
        if container.state.get("statement", self.machine.statement) is not self.machine.statement:
            self.editing = self.machine.statement

    def in_order(self, layers: list[Instance]) -> Instance:
        """A model of layers that the text only lists."""
        model = Instance(Class(self.machine, "Model", [self.base], {}))
        model.attributes = {self.variable_of(layer) or str(position): layer for position, layer in enumerate(layers)}
        return model
