"""Handing each operation of a running model to PyTorch's table, and holding the answer against the real result."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from guiapp.core.errors import ShapeError
from guiapp.core.sizes import Expr, product
from guiapp.formats.builder import arithmetic
from guiapp.formats.builder.graphs.checks import MALFORMED
from guiapp.formats.builder.scalars import Scalar
from guiapp.formats.builder.symbolic import symbolic
from guiapp.formats.builder.tracer import Origin
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, Value, weights_in
from guiapp.formats.live import failures, rules
from guiapp.formats.live.execution import Executor, NeedsValues
from guiapp.formats.live.graph import Graph, Mark, Unrecordable
from guiapp.formats.live.nested import leaves, mapped
from guiapp.formats.live.repeats import Repeats
from guiapp.formats.live.rules import Rule, words
from guiapp.formats.live.sizes import NUMBERS, wrapped
from guiapp.formats.live.tensors import RANDOM, Tensors, dtype_name

# What a tensor is asked that depends on no size and no value.
_PLAIN_FACTS = words(
    "dim ndim ndimension dtype requires_grad layout is_floating_point is_complex is_nested is_sparse is_quantized "
    "is_mkldnn is_contiguous grad grad_fn is_leaf names element_size itemsize _base _version __hash__ __repr__ "
    "__format__ _set_grad_enabled is_inference"
)
_PLACE_FACTS = words("device is_meta is_cpu is_cuda is_mps is_xpu get_device")
_TRUTHS = words("__bool__ equal allclose is_nonzero __contains__")
_READINGS = _TRUTHS | words("item tolist numpy __array__ __int__ __float__ __index__ __complex__ __dlpack__")
_LITERALS = ("tensor", "as_tensor", "asarray", "new_tensor")
_SHAPE_KERNELS = tuple(str(Path(torch.__file__).with_name(name)) for name in ("_meta_", "_refs", "_decomp", "_prims"))
_LAZY = frozenset((torch.nn.UninitializedParameter, torch.nn.UninitializedBuffer))
_REFUSALS = (Unsupported, ShapeError, *MALFORMED)


class NeedsIntegers(BaseException):
    """Inputs of which only the shape was given turn out to be indices. Its argument has their layers' names."""


@dataclass
class TorchCall:
    """One call, with its real arguments."""

    name: str
    rule: Rule | None
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    weights: Mapping[Hashable, int] = field(default_factory=dict)
    """By holder, the parameters that it uses."""
    tensors: list[Any] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    formulas: list[Scalar] = field(default_factory=list)
    """Of the sizes among its arguments."""
    target: Any = None
    """The tensor that it writes to."""


class Recorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, graph: Graph, executor: Executor, tensors: Tensors, follows: bool, tolerates: int) -> None:
        """`follows`: sizes keep their formulas. From call number `tolerates` on, if not 0, a failure is passed over."""
        super().__init__()
        self.graph, self.executor, self.tensors = graph, executor, tensors
        self._follows, self._tolerates = follows, tolerates
        self._repeats = Repeats(graph, tensors)
        self.origin: Callable[[], Origin] = Origin
        self.is_busy = False
        """Whether the calls that arrive are part of one that is being recorded."""
        self.calls = 0
        self.decided = 0
        """The number of guards after the last call."""
        self.failure: failures.Failure | None = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        name = name.partition(".")[0]  # An exported program calls overloads, such as `add.Tensor`.
        if name == "__get__":
            name = getattr(function.__self__, "__name__", None) or function.__self__.fget.__name__
        if name in _PLAIN_FACTS or function is torch.device:
            return function(*args, **kwargs)
        if self.is_busy:
            tensors = [item for item in leaves((args, kwargs)) if isinstance(item, torch.Tensor)]
            return self.executor.run(name, function, args, kwargs, tensors, False)[0]
        if sys._getframe(1).f_code.co_filename.startswith(_SHAPE_KERNELS) and not self.executor.with_values:
            raise NeedsValues  # Compiled code has called an operation, which is seen only when it runs on values.
        self.is_busy = True
        try:
            if name in ("shape", "size", "numel", "nelement", "__len__"):
                return self._measured(name, function, args, kwargs)
            if name in _PLACE_FACTS or (name == "type" and len(args) == 1 and not kwargs):
                # The model makes its constants where it believes the input to be, and they need their values.
                is_stand_in = args[0].is_meta
                return function(
                    torch.empty(0, dtype=args[0].dtype, device=self.executor.device) if is_stand_in else args[0]
                )
            if name in _READINGS:
                return self._read(name, function, args, kwargs)
            if name == "__set__":
                return self._assign(function, *args)
            if name == "_assert" and not isinstance(args[0], torch.Tensor):
                return self._check(function, args, kwargs)
            return self.record(name, function, args, kwargs)
        finally:
            self.is_busy = False

    def _measured(self, name: str, function: Any, args: Any, kwargs: Any) -> Any:
        x, graph = args[0] if args else kwargs["input"], self.graph
        real = function(*args, **kwargs)
        if not self._follows or (value := self.tensors.known(x)) is None:
            return real
        sizes = graph.current(value).sizes
        if name in ("numel", "nelement"):
            return wrapped(symbolic(graph, product(sizes), real))
        if isinstance(real, int):
            return wrapped(symbolic(graph, sizes[(*args[1:], *kwargs.values(), 0)[0]], real))
        return torch.Size([wrapped(symbolic(graph, *pair)) for pair in zip(sizes, real, strict=True)])

    def _read(self, name: str, function: Any, args: Any, kwargs: Any) -> Any:
        """The model looks at values."""
        call, graph = self._described(name, None, args, kwargs), self.graph
        if not self.executor.with_values and (call.nodes or any(tensor.is_meta for tensor in call.tensors)):
            if not graph.reliable:
                raise RuntimeError("it needs values, and there are none after a layer that fails")
            raise NeedsValues
        graph.pin([*self.tensors.formulas(call.tensors), *(size for value in call.values for size in value.sizes)])
        if call.nodes:
            where = f" on line {graph.line}" if graph.line else ""
            message = f"The code reads values{where}, so what follows is what it did for the example's values."
            graph.remark("not_followed", message)
            if name not in _TRUTHS:
                self.tensors.escaped += [node for node in call.nodes if node not in self.tensors.escaped]
        elif name in ("numpy", "__array__"):
            self.executor.protect(args[0])
        return (
            self.executor.run(name, function, args, kwargs, call.tensors, False)[0]
            if self.executor.with_values
            else function(*args, **kwargs)
        )

    def _assign(self, function: Any, tensor: Any, given: Any) -> None:
        """`tensor.data = ...`, or another of its attributes."""
        attribute, is_lazy = function.__self__.__name__, torch.nn.parameter.is_lazy(tensor)
        if attribute == "data" and not is_lazy:
            old, new = self.tensors.value(tensor), self.graph.current(self.tensors.value(given))
            if isinstance(old, Constant) and isinstance(new, Constant):
                new = Constant(new.dims, new.dtype, None, weights_in([old, new]))
            self.tensors.bind(tensor, new)
            if given.is_meta != tensor.is_meta:
                if given.shape != tensor.shape:
                    raise NeedsValues
                return
        if not is_lazy and attribute in ("data", "requires_grad", "grad"):
            self.executor.callback(function, tensor, getattr(tensor, attribute))
        function(tensor, given)

    def _check(self, function: Any, args: Any, kwargs: Any) -> None:
        """`torch._assert`, with which libraries check the size of their input."""
        self.calls += 1
        try:
            function(*args, **kwargs)
        except AssertionError as error:
            demand = failures.demand(self.graph, self.decided)
            if not (demand and 0 < self._tolerates <= self.calls):
                self.failure = failures.Failure(error, self.calls if demand else 0, "check", [], self.origin())
                raise
            self.graph.guards.pop()
            with self.graph.inside(failures.checking(self.origin())):
                self.tensors.rebind(demand.node, failures.unmet(self.graph, demand))

    def _described(self, name: str, rule: Rule | None, args: Any, kwargs: Any) -> TorchCall:
        call = TorchCall(name, rule, args, kwargs)
        for item in leaves((args, kwargs) if kwargs else args):
            if isinstance(item, torch.Tensor):
                call.tensors.append(item)
                call.values.append(value := self.graph.current(self.tensors.value(item)))
                if isinstance(value, Node):
                    call.nodes.append(value)
            elif type(item) in NUMBERS:
                call.formulas.append(item.inner.formula)
        call.weights = weights_in(call.values)
        return call

    def record(
        self, name: str, function: Any, args: Any, kwargs: Any, rule: Rule | None = None,
        weights: Mapping[Hashable, int] | None = None,
    ) -> Any:  # fmt: skip
        """Run one operation and add its layers. A whole module comes with its `rule` and its `weights`."""
        graph, executor = self.graph, self.executor
        if not rule and not _LAZY.isdisjoint(map(type, args)):
            return function(*args, **kwargs)
        self.calls += 1
        graph.calling, graph.origin = name.strip("_"), self.origin()
        likeness = None if executor.with_values else self._repeats.likeness(name, args, kwargs)
        if likeness and (result := self._repeats.repeated(likeness, args[0])) is not None:
            self.decided = len(graph.guards)
            return result
        start = graph.mark() if likeness else None
        call = self._described(name, rule or rules.find(name, _is_method(function)), args, kwargs)
        call.weights = {**call.weights, **weights} if weights else call.weights
        self._protect(call)
        if name == "embedding" and call.nodes and call.nodes[0] is call.values[0] and args[0].is_floating_point():
            raise NeedsIntegers(_roots(call.nodes[0]))
        try:
            if rule:
                result, first = function(*args, **kwargs), None
            else:
                result, first = executor.run(name, function, args, kwargs, call.tensors, bool(call.nodes))
        except Exception as error:
            result = self._failed(call, error)
        else:
            if result is first and args:
                result = args[0]
            elif kwargs.get("out") is not None:
                result = kwargs["out"]
            self._follow(call, result)
            if likeness and start:
                self._repeats.keep(likeness, start, result, args[0])
        self.decided = len(graph.guards)
        return result

    def _protect(self, call: TorchCall) -> None:
        name, args, kwargs = call.name, call.args, call.kwargs
        if kwargs.get("out") is not None:
            call.target = kwargs["out"]
        elif call.tensors and (rules.writes(name) or kwargs.get("inplace")):
            call.target = call.tensors[0]
        written = [*leaves(call.target)] if call.target is not None else []
        if self.executor.with_values or not call.nodes:
            # These update their statistics or their table as they go.
            if name in ("batch_norm", "instance_norm") or (name.startswith("embedding") and kwargs.get("max_norm")):
                written = call.tensors[1:]
            for tensor in written:
                if not isinstance(self.graph.current(self.tensors.value(tensor)), Node):
                    self.executor.protect(tensor)
        if name == "requires_grad_" and args[0].is_leaf:
            self.executor.callback(args[0].requires_grad_, args[0].requires_grad)

    def _follow(self, call: TorchCall, result: Any) -> None:
        graph, tensors = self.graph, self.tensors
        outputs = [item for item in leaves(call.target if result is None else result) if isinstance(item, torch.Tensor)]
        if any(tensor.is_nested for tensor in outputs):
            raise Unrecordable(f"The model makes a nested tensor in {call.name}, which has no single shape.")
        if not outputs:
            if result is not None:  # Such as strides, which are sizes in another form.
                graph.pin([*call.formulas, *(size for value in call.values for size in value.sizes)])
            return
        if tensors.escaped and call.name in _LITERALS and not call.tensors:
            tensors.from_outside(result)
            return
        mark = graph.mark(call.weights)
        values = self._by_rule(call, outputs, mark, False) or self._by_rule(call, outputs, mark, True)
        if values is None:
            values = self._without_rule(call, outputs)
        elif not call.nodes:
            graph.counted.difference_update(mark.uncounted)
        formulas = None
        for tensor, value in zip(outputs, values, strict=True):
            tensors.bind(tensor, value)
            if isinstance(now := graph.current(value), Constant):
                if formulas is None:
                    sizes = [size for each in (*call.values, now) for size in each.sizes if isinstance(size, Expr)]
                    drawn = [RANDOM] * any(word in call.name for word in ("rand", "normal", "uniform", "bernoulli"))
                    formulas = frozenset([*call.formulas, *sizes, *drawn, *tensors.formulas(call.tensors)])
                tensors.depends(tensor, formulas)
                if not (call.nodes or now.holder or rules.measures(call.name)):
                    now.weights = dict(call.weights)
                if call.name == "_weight_norm":
                    now.is_dense = getattr(call.values[0], "is_dense", False)

    def _applied(self, call: TorchCall, is_pinned: bool) -> Any:
        """The rule's answer. `is_pinned`: with numbers for sizes, for a rule that cannot take formulas."""
        graph, tensors = self.graph, self.tensors

        def given(item: Any) -> Any:
            if isinstance(item, torch.Tensor):
                value = tensors.value(item)
                if isinstance(now := graph.current(value), Constant):
                    tensors.read(item, now, is_pinned)
                return value
            if type(item) in NUMBERS:
                return item.inner.value if is_pinned else item.inner.formula
            if isinstance(item, torch.dtype):
                return dtype_name(item)
            return item.item() if type(item).__module__ == "numpy" and not item.ndim else item

        if is_pinned:
            graph.pin([*call.formulas, *tensors.formulas(call.tensors)])
        args, kwargs = mapped(call.args, given), mapped(call.kwargs, given) if call.kwargs else {}
        if (
            tensors.escaped
            and len(args) == 2
            and type(args[1]) is float
            and call.nodes
            and rules.is_cellwise(call.name)
        ):
            args = args[0], graph.opaque(tensors.escaped, (), operator="item", reason="a number may come from values")
        assert call.rule
        if not (call.weights and call.nodes):
            return call.rule(graph, *args, **kwargs)
        with graph.holding(call.weights):
            return call.rule(graph, *args, **kwargs)

    def _by_rule(self, call: TorchCall, outputs: Sequence[Any], mark: Mark, is_pinned: bool) -> list[Value] | None:
        """None, and nothing added, unless the rule gives the real shapes."""
        graph = self.graph
        if call.rule is None or (is_pinned and not (call.formulas or any(self.tensors.formulas(call.tensors)))):
            return None
        try:
            answer = self._applied(call, is_pinned)
            values = [item for item in leaves(answer) if isinstance(item, Value)]
            values = values or ([self.tensors.value(call.target)] if call.target is not None else [])
            made = graph.since(mark)
            if not all(node.fits for node in made):
                if not mark.reliable:
                    return values if self._agree(values, outputs) else None
                # Without values, PyTorch checks less than it will with them.
                if not self.executor.with_values and all(tensor.numel() for tensor in outputs):
                    raise NeedsValues
            elif graph.reliable == mark.reliable and self._agree(values, outputs):
                return [self._typed(value, tensor, made) for value, tensor in zip(values, outputs, strict=True)]
        except _REFUSALS as refusal:
            if type(refusal) is Rejected and call.nodes and mark.reliable and not self.executor.with_values:
                raise NeedsValues from None
        self._undo(call, mark)
        return None

    def _undo(self, call: TorchCall, mark: Mark) -> None:
        graph = self.graph
        made = {node.name for node in graph.since(mark)}
        graph.undo(mark)
        for tensor, before in zip(call.tensors, call.values, strict=True):
            if (
                tensor is call.target
                and getattr(graph.aliases.read(value := self.tensors.value(tensor)), "name", "") in made
            ):
                graph.aliases.write(value, before)

    def _agree(self, values: Sequence[Value], outputs: Sequence[Any]) -> bool:
        graph = self.graph
        return len(values) == len(outputs) and all(
            (dims := graph.current(value).dims) == tensor.shape or tuple(map(graph.value_of, dims)) == tensor.shape
            for value, tensor in zip(values, outputs, strict=True)
        )

    def _typed(self, value: Value, tensor: Any, made: Sequence[Node]) -> Value:
        dtype = dtype_name(tensor.dtype)
        if isinstance(value, Constant):
            value.dtype = dtype
        elif value.dtype != dtype and value in made:
            return arithmetic.cast(self.graph, value, dtype)
        return value

    def _without_rule(self, call: TorchCall, outputs: Sequence[Any]) -> list[Value]:
        """Opaque layers with the real shapes, which hold for as long as their inputs keep theirs."""
        graph, values = self.graph, list[Value]()
        constants = [size for value in call.values if isinstance(value, Constant) for size in value.sizes]
        graph.pin([*call.formulas, *constants, *self.tensors.formulas(call.tensors)])
        reason = "its rule does not cover this call" if call.rule else None
        if call.nodes and rules.selects(call.name, call.tensors, call.values):
            reason = "how many cells it gives depends on the values, and is that of the example"
            graph.remark("not_followed", "From here on, some sizes depend on the values. They are the example's.")
        if not call.nodes:
            graph.spent_without_rule(call.name)
        for tensor in outputs:
            shape, dtype = tuple(tensor.shape), dtype_name(tensor.dtype)
            if not call.nodes or 0 in shape:
                graph.pin([size for node in call.nodes for size in node.sizes])
                self.tensors.emptied = call.nodes or self.tensors.emptied
                value: Value = Constant(shape, dtype, None, dict(call.weights))
            else:
                fresh = sum(count for holder, count in call.weights.items() if holder not in graph.counted)
                graph.counted.update(call.weights)
                stored = [*(node.dims for node in call.nodes), shape]
                # Quantised layers keep their weights packed, where they cannot be counted.
                is_packed = any(isinstance(item, torch.ScriptObject) for item in call.args)
                value = graph.opaque(
                    call.nodes, None, dtype, None if is_packed else fresh, stored=stored, reason=reason
                )
            if tensor is call.target:
                graph.aliases.write(self.tensors.value(tensor), value)
                value = self.tensors.value(tensor)
            elif call.tensors and tensor is not call.tensors[0] and torch._C._is_alias_of(tensor, call.tensors[0]):
                graph.aliases.share(self.tensors.value(call.tensors[0]), value)
            values.append(value)
        return values

    def _failed(self, call: TorchCall, error: Exception) -> Any:
        """The error again, or stand-ins for the results if the layers after this one are wanted."""
        graph, executor = self.graph, self.executor
        mark, answer = graph.mark(call.weights), None
        if call.rule and call.nodes:
            with suppress(*_REFUSALS):
                answer = self._applied(call, False)
        is_explained = answer is not None and not all(node.fits for node in graph.since(mark))
        if mark.reliable and not is_explained and not executor.with_values:
            raise NeedsValues
        if answer is None or not 0 < self._tolerates <= self.calls:
            self._undo(call, mark)
            # The model may catch the error, and then goes on in a way that depends on these sizes.
            graph.pin([*call.formulas, *(size for value in call.values for size in value.sizes)])
            number = 0 if answer is None else self.calls
            self.failure = failures.Failure(error, number, graph.calling, call.nodes, graph.origin)
            raise error
        if mark.reliable and not is_explained:
            self._undo(call, mark)
            with graph.inside(failures.checking(graph.origin)):
                self.tensors.rebind(call.nodes[0], failures.failing(graph, call.nodes, error))
            answer = self._applied(call, False)

        def stand_in(value: Any) -> Any:
            if not isinstance(value, Value):
                return value
            now = graph.current(value)
            tensor = executor.blank([*map(graph.value_of, now.dims)], getattr(torch, now.dtype))
            self.tensors.bind(tensor, value)
            return tensor

        return mapped(answer, stand_in)


def _is_method(function: Any) -> bool:
    return (
        not hasattr(function, "__module__") or function.__module__ == "torch._tensor" or function.__name__ == "__get__"
    )


def _roots(node: Node) -> set[str]:
    found, frontier = {node}, [node]
    while frontier:
        fresh = set(frontier.pop().inputs) - found
        found |= fresh
        frontier += fresh
    return {each.label for each in found if not each.inputs}
