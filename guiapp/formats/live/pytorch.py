"""Recording a PyTorch model: on shapes alone where that will do, and otherwise on values."""

import copy
import dis
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from guiapp.core.collector import collector_paused
from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.core.sizes import Shape
from guiapp.core.stored import PARAMETER
from guiapp.formats.builder.tracer import Origin
from guiapp.formats.builder.values import Node
from guiapp.formats.live import failures, modules
from guiapp.formats.live.execution import Executor, NeedsValues
from guiapp.formats.live.graph import Graph, Unrecordable
from guiapp.formats.live.inputs import Call, Example
from guiapp.formats.live.nested import found_in
from guiapp.formats.live.recorded import Recorded
from guiapp.formats.live.recorder import NeedsIntegers, Recorder
from guiapp.formats.live.state import preserved, undisturbed
from guiapp.formats.live.tensors import Tensors, dtype_name


def record(function: Any, model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Network:
    """`function` is the model, one of its methods, or a partial of either."""
    if isinstance(modules.inner(model), torch.jit.ScriptModule):
        raise LoadError(
            "A TorchScript model runs outside Python, where its layers cannot be followed. "
            "Give the model as it was before torch.jit.script or torch.jit.trace, or export it to ONNX."
        )
    called = function.func if isinstance(function, partial) and not function.args else function
    call = Call.of(modules.inner(model).forward if called is model else called, inputs, keywords)
    if not call.examples:
        raise LoadError(
            "The model needs an input: give a shape with its batch axis, such as (1, 3, 224, 224), or a tensor."
        )
    again = partial(_recorded, function, model, call)
    return Recorded.of(again([example.shape for example in call.examples]), again)


def _recorded(function: Any, model: Any, call: Call, shapes: Sequence[Shape]) -> Network:
    call, paths = call.resized(shapes), modules.paths(model)
    if any(
        isinstance(each, torch.nn.modules.lazy.LazyModuleMixin) and each.has_uninitialized_params() for each in paths
    ):
        # Running gives lazy layers their weights and another class. That happens to a copy.
        buffers = [each for module in paths for each in module._buffers.values() if torch.nn.parameter.is_lazy(each)]
        copies = {id(each): type(each)(device=each.device, dtype=each.dtype) for each in buffers}
        function, model = copy.deepcopy((function, model), copies)
        _Subject(function, model, modules.paths(model), call, is_copy=True).network()
        paths = modules.paths(model)
    network = _Subject(function, model, paths, call).network()
    return replace(network, name=type(modules.inner(model)).__name__[:100])


@dataclass(frozen=True)
class _Way:
    with_values: bool = False
    follows: bool = True
    """Whether the model is given sizes that keep their formulas."""
    tolerates: int = 0
    """The number of the call that is known to fail."""


class _Subject:
    """A model with its arguments."""

    def __init__(self, function: Any, model: Any, paths: dict[Any, str], call: Call, is_copy: bool = False) -> None:
        self.function, self.model, self.paths, self.call, self.is_copy = function, model, paths, call, is_copy
        self.weights = {
            id(weights): (f"{path}.{name}".lstrip("."), weights)
            for module, path in paths.items()
            for name, weights in module._parameters.items()
            if weights is not None and not torch.nn.parameter.is_lazy(weights)
        }
        held = [weights for _, weights in self.weights.values()]
        held = held or [each for module in paths for each in module._buffers.values() if each is not None]
        given = [example.tensor for example in call.examples if example.tensor is not None]
        self.device = next((each.device for each in (*held[:1], *given) if not each.is_meta), torch.device("cpu"))
        self.dtype = next((each.dtype for each in held if each.is_floating_point()), torch.get_default_dtype())

    def network(self) -> Network:
        try:
            try:
                # Searching all of PyTorch's objects for garbage takes longer than a recording.
                with collector_paused():
                    return self._settled(_Way())
            except NeedsValues:
                return self._settled(_Way(with_values=True))
        except NeedsIntegers as need:
            names = need.args[0]
            call = self.call.mapped(
                lambda each: replace(each, dtype=torch.int64) if each.name in names and not each.dtype else each
            )
            if call.examples == self.call.examples:
                raise LoadError("An embedding is given floating-point values, where it needs integers.") from None
            self.call = call
            return self.network()
        except Unrecordable as refusal:
            raise LoadError(str(refusal)) from None

    def _settled(self, way: _Way) -> Network:
        """Each pass runs the model from its start. One that succeeds is the only one."""
        first = _Pass(self, way)
        if first.error is None:
            return first.network()
        if not (first.checked_a_size or (first.failure and first.failure.number)):
            # The fault may be ours: some code takes no size but a plain `int`, and some needs values.
            plain = _Pass(self, replace(way, follows=False))
            if plain.error is None:
                return plain.network()
            if str(plain.error) != str(first.error):
                first, way = plain, replace(way, follows=False)
            if not (way.with_values or first.failure):
                raise NeedsValues
        if first.failure and first.failure.number:
            return _Pass(self, replace(way, tolerates=first.failure.number)).network()
        return first.network()


class _Pass:
    """One run of the model."""

    def __init__(self, subject: _Subject, way: _Way) -> None:
        self._subject, self._way = subject, way
        self.graph = graph = Graph(way.with_values)
        for key, tensor in modules.state(subject.model):
            kind = PARAMETER if isinstance(tensor, torch.nn.Parameter) else dtype_name(tensor.dtype)
            graph.state.add(key, id(tensor), tensor.shape, kind)
        self._executor = executor = Executor(subject.device, way.with_values)
        self._tensors = Tensors(graph, list(subject.paths))
        self._recorder = recorder = Recorder(graph, executor, self._tensors, way.follows, way.tolerates)
        self._watcher = modules.ModuleWatcher(recorder)
        self.error: Exception | None = None
        self._results: list[Any] = []
        with ExitStack() as stack:
            stack.callback(graph.close)
            stack.enter_context(undisturbed(subject.device))
            stack.enter_context(_unwatched(subject) if subject.is_copy else preserved(subject.paths))
            stack.enter_context(executor)
            call = subject.call.mapped(self._input)
            if not way.follows:
                graph.pin_inputs()
            for module, path in subject.paths.items():
                self._watcher.watch(module, path)
            function = subject.function
            if getattr(function, "__name__", "") == "forward":
                function = subject.model.forward
            if way.with_values:
                from guiapp.formats.live.compiled import Compiled  # PyTorch takes a second to import what it needs.

                stack.enter_context(Compiled(recorder))
            graph.top = sys._getframe()
            try:
                with recorder:
                    result = function(*call.args, **call.keywords)
            except Exception as error:
                self.error = error
            else:
                self._results = [self._tensors.output(tensor) for tensor in found_in(result, torch.Tensor)]
            self._deciding = graph.deciding

    def _input(self, example: Example) -> Any:
        subject = self._subject
        dtype = example.dtype or subject.dtype
        node = self.graph.input(example.shape, example.name, dtype_name(dtype))
        tensor = self._executor.blank(node.dims, dtype)
        if self._way.with_values:
            if example.tensor is not None and not example.tensor.is_meta:
                tensor.copy_(example.tensor)
            elif dtype.is_floating_point and "mask" not in example.name:
                # The same values each time, so that a model which branches on them gives the same network.
                tensor.copy_(torch.rand(node.dims, generator=torch.Generator().manual_seed(0)))
            elif "mask" in example.name:
                tensor.fill_(1)
        self._tensors.bind(tensor, node)
        return tensor

    @property
    def failure(self) -> failures.Failure | None:
        """Set if it was an operation that raised the error."""
        failure, error = self._recorder.failure, self.error
        return failure if failure and error and failure.error in (error, error.__cause__, error.__context__) else None

    @property
    def checked_a_size(self) -> bool:
        """Whether the code itself raised the error, straight after it had compared a size."""
        if self.error is None or len(self.graph.guards) <= self._recorder.decided:
            return False
        trace = self.error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        code = trace.tb_frame.f_code if trace else None
        return bool(
            trace and code and code is self._deciding and dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
        )

    def network(self) -> Network:
        graph = self.graph
        if self.error:
            self._show(self.error)
        else:
            graph.mention_unused({key: (name, each.numel()) for key, (name, each) in self._subject.weights.items()})
            depends = [isinstance(graph.current(value), Node) for value in self._results]
            if not any(depends):
                graph.remark("left_out", "The model returns no tensor that depends on its input.")
            elif not all(depends):
                message = "The model returns a tensor that does not depend on its input, which is left out."
                graph.remark("left_out", message)
        return graph.finish(self._results)

    def _show(self, error: Exception) -> None:
        """End the network with the layer at which the model stopped."""
        graph, failure, last = self.graph, self.failure, next(reversed(self.graph.nodes.values()))
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if graph.is_model_code(frame.filename)]
        if not frames and not failure and isinstance(error, TypeError | NotImplementedError) and not last.inputs:
            raise LoadError(f"The model cannot be called with these inputs. {failures.described(error)}.") from error
        raised_in = self._watcher.raised_in
        origin = failure.origin if failure else raised_in[1] if raised_in and raised_in[0] is error else Origin()
        if frames and not failure:
            origin = replace(origin, file=frames[-1].filename, line=frames[-1].lineno)
        graph.calling = failure.operator if failure else "check" if self.checked_a_size else "code"
        where = f" on line {origin.line}" if origin.line else ""
        stops = f"The layers after this are left out, as the model stops{where} with {failures.described(error)}."
        with graph.inside(origin if failure and failure.inputs else failures.checking(origin)):
            if not graph.reliable:
                graph.pin_inputs()
                graph.remark("left_out", stops, graph.append("activation", last, function="identity"))
            elif self.checked_a_size and (demand := failures.demand(graph, self._recorder.decided)):
                graph.remark("left_out", stops, failures.unmet(graph, demand))
            else:
                failures.failing(graph, failure.inputs if failure and failure.inputs else [last], error)


def _unwatched(subject: _Subject) -> ExitStack:
    """For a copy that is to keep what the pass does to it."""
    stack = ExitStack()
    for module in subject.paths:
        stack.callback(vars(module).pop, "forward", None)
    return stack
