"""Handing each call of a live Keras model to the table in `formats.keras`, and checking the result against Keras."""

import inspect
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from math import prod
from typing import Any

import numpy as np

from guiapp.core.errors import LoadError
from guiapp.core.limits import MAX_LAYERS
from guiapp.core.network import Network
from guiapp.core.notation import one_line
from guiapp.core.sizes import UNKNOWN, Shape
from guiapp.core.stored import contradicts
from guiapp.core.tensor import BYTES_PER_ELEMENT
from guiapp.formats.builder.graphs.checks import MALFORMED
from guiapp.formats.builder.symbolic import SymInt, formula_of, value_of
from guiapp.formats.builder.tracer import Origin, Tracer
from guiapp.formats.builder.values import Constant, Node, Unsupported, worth_reading
from guiapp.formats.keras import operations
from guiapp.formats.keras.calling import KerasLayer, is_harmless
from guiapp.formats.keras.layers import LAYERS
from guiapp.formats.keras.masks import CONSTANT_OUTPUT, flattened
from guiapp.formats.live.keras_state import preserved, replaced, tensor_class
from guiapp.formats.live.nested import leaves, mapped

_OWN_CODE = ("keras", "guiapp", "torch", "tensorflow", "jax", "contextlib")
_OPERATORS = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "matmul": "matmul"}


class _Stopped(BaseException):
    """The model fails here. No `except Exception`, of Keras or of the model, may catch this."""


class _Graph(Tracer):
    @contextmanager
    def trial(self) -> Iterator[None]:
        """An exception takes back all that was added."""
        counts, state = (len(self.nodes), len(self.guards)), (self.reliable, {**self._required}, {*self.counted})
        try:
            yield
        except Exception:
            for node in self.made_since(counts[0]):
                del self.nodes[node.name]
            del self.guards[counts[1] :]
            self.reliable, self._required, self.counted = state
            raise


class KerasRecorder:
    """Keras's `Layer.__call__` runs as it is, with its building, masks and `training`. What it ends in is replaced."""

    def __init__(self, keras: Any, model: Any) -> None:
        self.keras, self.model = keras, model
        self.layers = model._flatten_layers()
        formats = (layer.data_format for layer in self.layers if isinstance(vars(layer).get("data_format"), str))
        self.graph = _Graph("keras", next(formats, "channels_last"), lambda: 0, self._check_length)
        self._tensor = tensor_class(keras)
        self._built = {id(layer) for layer in self.layers if layer.built}
        self._frozen = {holder for layer in self.layers if not layer.trainable for holder in _weights(layer)}
        self._path: list[str] = []
        self._paused = False
        self._gives_formulas = True
        self._has_open_batch = False
        self._read: dict[Hashable, int] = {}
        """The weights that the model's code has computed with outside the symbolic tensors."""
        self._assigned: set[Hashable] = set()
        """The variables that the model's code has written to, as PixelCNN does to mask a kernel."""
        self._real: dict[int, tuple[Any, Any, int]] | None = None
        """While a layer runs on real tensors: by its id, each with its symbolic one and its version."""

    def _check_length(self) -> None:
        if len(self.graph.nodes) >= MAX_LAYERS:
            raise _Stopped(f"The model runs more than the limit of {MAX_LAYERS:,} layers.")

    def input(self, name: str, shape: Shape, dtype: str) -> Any:
        self._has_open_batch |= not isinstance(shape[0], int)
        return self._symbolic(self.graph.input(shape, name, dtype if dtype in BYTES_PER_ELEMENT else "float32"), dtype)

    def run(self, arguments: Callable[[], Any]) -> Network:
        keras, graph, ends = self.keras, self.graph, []
        members = [
            (keras.Layer, "__call__", self._layer_called),
            (keras.Layer, "symbolic_call", self._applied),
            (keras.Operation, "symbolic_call", self._applied),
            (keras.Layer, "_maybe_build", self._build),
            (keras.Layer, "_assert_input_compatibility", self._only_if_paused),
            (keras.Layer, "add_loss", lambda *_: None),
            (keras.src.ops.node.Node, "__init__", self._only_if_paused),
            (keras.Variable, "_direct_assign", self._assign),
            (keras.Variable, "value", self._value),
        ]
        # Keras hands an operation on constants alone straight to its backend.
        backend = getattr(keras.src.backend, "ops", keras.src.backend)
        members += [(backend.numpy, name, self._product) for name in ("matmul", "dot", "tensordot", "einsum")]
        members += [(backend.nn, name, self._product) for name in ("conv", "depthwise_conv", "conv_transpose")]
        members += [(keras.Variable, f"__{sign}__", partial(self._operator, name)) for sign, name in _OPERATORS.items()]
        with preserved(keras, self.layers), replaced(members):
            args, kwargs = arguments()
            try:
                result = self.model(
                    *args, **{"training": False} | kwargs if self.model._call_has_training_arg else kwargs
                )
                ends = [x.node for x in flattened(result) if isinstance(x, self._tensor)]
                if len(ends) < len(flattened(result)):
                    graph.remark("other_values", CONSTANT_OUTPUT)
                if not ends and flattened(result):
                    graph.remark("left_out", "The model's outputs do not depend on the values of its inputs.")
                self._prune(ends)
                parts = self.model._flatten_layers()
                graph.mention_unused({id(v): (p.name, prod(v.shape)) for p in parts for v in p._trainable_variables})
            except (Exception, _Stopped) as error:
                if isinstance(error, _Stopped) and error.args:
                    raise LoadError(error.args[0]) from None
                if graph.reliable:
                    raise LoadError(f"{self.model.name} cannot be called with these inputs: {_said(error)}") from None
                graph.remark("left_out", "The model fails at this input, so the layers after this one are left out.")
        return graph.finish(ends)

    def _prune(self, ends: Sequence[Node]) -> None:
        """Keras works out masks whether or not a layer takes them."""
        needed = {end.name for end in ends}
        for name, node in [*reversed(self.graph.nodes.items())] if ends and not self.graph.guards else ():
            if name in needed or node.params != 0 or not node.inputs or not node.fits:
                needed.update(node.needs)
            else:
                del self.graph.nodes[name]

    @contextmanager
    def _pause(self) -> Iterator[None]:
        """Keras works by itself in here, and what it asks of a size decides nothing."""
        outer, self._paused, guards = self._paused, True, len(self.graph.guards)
        try:
            yield
        finally:
            self._paused = outer
            del self.graph.guards[guards:]

    def _only_if_paused(self, original: Any, *args: Any, **kwargs: Any) -> None:
        if self._paused:
            original(*args, **kwargs)

    def _value(self, original: Any, variable: Any) -> Any:
        if not self._paused and (variable.trainable or id(variable) in self._frozen):
            self._read[id(variable)] = prod(variable.shape)
        return original(variable)

    def _operator(self, name: str, original: Any, variable: Any, other: Any) -> Any:
        """A variable's own operators go straight to the backend, which takes no symbolic tensor."""
        is_symbolic = isinstance(other, self._tensor)
        return getattr(self.keras.ops, name)(variable, other) if is_symbolic else original(variable, other)

    def _assign(self, original: Any, variable: Any, value: Any) -> None:
        if not self._paused:
            self._assigned.add(id(variable))

    def _product(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._paused:
            self.graph.spent(UNKNOWN)
        return original(*args, **kwargs)

    def _build(self, original: Any, layer: Any, call: Any) -> None:
        """A layer without a `build` of its own is built as its parts are called."""
        if self._paused:
            original(layer, call)
        elif not (layer.built or hasattr(layer.build, "_is_default") or isinstance(layer, self.keras.Sequential)):
            if not _kind(layer):
                # Its weights and settings may come from any size of its input.
                for x in self._tensors(call.arguments_dict):
                    self.graph.numbers(Constant.of(x.node.sizes[1:]))
            with self._pause(), suppress(Exception) if _kind(layer) else nullcontext():
                original(layer, call)

    def _tensors(self, value: Any) -> list[Any]:
        return [x for x in leaves(value) if isinstance(x, self._tensor)]

    def _symbolic(self, node: Any, dtype: str | None = None) -> Any:
        if not isinstance(node, Node):
            return self.keras.ops.zeros([*map(self.graph.number, node.dims)], dtype or node.dtype)
        x = self._tensor([size if isinstance(size, int) else 1 for size in node.dims], dtype or node.dtype, name="x")
        x.node, x.graph, x.gives_formulas = node, self.graph, lambda: self._gives_formulas
        return x

    def _for_keras(self, value: Any) -> Any:
        if isinstance(value, self._tensor):
            return self.keras.KerasTensor(value._shape, value.dtype, name="x")
        return value_of(value)

    def _for_table(self, value: Any) -> Any:
        if isinstance(value, self._tensor):
            return value.node
        if isinstance(value, SymInt | np.generic):
            return value.item() if isinstance(value, np.generic) else formula_of(value)
        is_weight = isinstance(value, self.keras.Variable)
        if not (is_weight or isinstance(value, np.ndarray) or self.keras.ops.is_tensor(value)):
            return value
        dims, dtype = tuple(map(int, value.shape)), self.keras.backend.standardize_dtype(value.dtype)
        result = Constant(dims, dtype if dtype in BYTES_PER_ELEMENT else "float32")
        if is_weight:
            is_learned = value.trainable or id(value) in self._frozen
            result = Constant.parameter(dims, id(value), result.dtype) if is_learned else result
            if id(value) in self._assigned:
                result.holder, result.is_dense = None, False
        elif not isinstance(value, np.ndarray):
            result.weights = {key: count for key, count in self._read.items() if key not in self.graph.counted}
        if not is_weight:
            data = np.array(self.keras.ops.convert_to_numpy(value))
            result.is_dense = bool(data.all())
            result.data = data.astype(object) if not result.weights and worth_reading(dims, result.dtype) else None
        return result

    def _origin(self, operation: Any) -> Origin:
        """Keras keeps no line for a layer, so only what the model's own `call` does has one."""
        frame: Any = sys._getframe(1)
        while frame.f_code is not KerasRecorder.run.__code__ and _package(frame.f_globals.get("__name__")) in _OWN_CODE:
            frame = frame.f_back
        place = (
            {}
            if frame.f_code is KerasRecorder.run.__code__
            else {"file": frame.f_code.co_filename, "line": frame.f_lineno}
        )
        name = operation.name if isinstance(operation, self.keras.Layer) else ""
        return Origin(".".join([*self._path[1:], name]).strip(".")[-200:], name, type(operation).__name__, **place)

    def _applied(self, original: Any, operation: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._paused or not self._tensors((args, kwargs)):
            return original(operation, *args, **kwargs)
        name = type(operation).__name__
        if not isinstance(operation, self.keras.Layer):
            if _package(type(operation).__module__) != "keras":
                return self._followed(operation, args, kwargs)
            settings = mapped(_settings(operation), self._for_table)
            return self._by_rule(
                operation, args, kwargs, lambda b, *a, **k: operations.apply_class(b, name, settings, a, k)
            )
        if isinstance(bound := self._bound(operation), KerasLayer):
            return self._by_rule(operation, args, kwargs, bound)
        return self._followed(operation, args, kwargs)

    def _bound(self, layer: Any) -> Any:
        """A layer or a function as the table calls it."""

        def call(graph: Tracer, *args: Any, **kwargs: Any) -> Any:
            given = mapped(args, lambda x: self._symbolic(x) if isinstance(x, Node) else x)
            return mapped(layer(*given, **kwargs), self._for_table)

        if not (base := _kind(layer)):
            return call
        try:
            with self._pause():
                config = base.get_config(layer)
        except Exception:
            return call  # It holds something that Keras cannot serialise, such as a lambda.
        config = {key: value for key, value in config.items() if not (isinstance(value, dict) and is_harmless(key))}
        config = {key: value for key, value in config.items() if value is not None or key in ("merge_mode", "axis")}
        # Its weights are counted as they are, so adapters need no rule.
        config.pop("lora_rank", None)
        config["dtype"] = layer.compute_dtype if layer.autocast or base.__name__ == "Embedding" else None
        for key in {"layer", "backward_layer", "cell"} & config.keys():
            config[key] = self._bound(
                getattr(layer, "forward_layer" if key == "layer" and hasattr(layer, "forward_layer") else key)
            )
        function = getattr(layer, "activation", None)
        if "activation" in config and not (
            isinstance(config["activation"], str) and _package(function.__module__) == "keras"
        ):
            config["activation"] = self._bound(function)
        bound = KerasLayer(base.__name__, LAYERS[base.__name__], (), config)
        if id(layer) in self._built or _weights(layer).keys() & self.graph.counted:
            shape = next(iter((layer._build_shapes_dict or {}).values()), ())
            bound.built = shape if all(isinstance(size, int | None) for size in shape or ()) else ()
        return bound

    def _keras_gives(self, operation: Any, args: Any, kwargs: Any, by_running: bool = False) -> Any:
        """The outputs that Keras works out, or its exception. Its shape rules are quick, but overlook some faults."""
        args, kwargs = mapped((args, kwargs), self._for_keras)
        try:
            with self._pause():
                if isinstance(operation, self.keras.Layer) and args:
                    operation._assert_input_compatibility(args[0])
                owner = self.keras.Operation if by_running else type(operation)
                outputs = owner.compute_output_spec(operation, *args, **kwargs)
        except Exception as error:
            return error
        is_empty = any(size is not None and size < 1 for x in flattened(outputs) for size in x.shape)
        return ValueError("its output has no cells") if is_empty else outputs

    def _by_rule(self, operation: Any, args: Any, kwargs: Any, rule: Any) -> Any:
        graph, start, was_reliable = self.graph, len(self.graph.nodes), self.graph.reliable
        weights, asked = _weights(operation), partial(self._keras_gives, operation, args, kwargs)
        with graph.inside(self._origin(operation)):
            try:
                with graph.trial():
                    with graph.holding(weights) if weights else nullcontext():
                        ours = rule(graph, *mapped(args, self._for_table), **mapped(kwargs, self._for_table))
                    if getattr(operation, "lora_enabled", False):
                        graph.changes_values(ours, "Its LoRA adapter is not kept.")
                        graph.spent(UNKNOWN)
                    if not self._assigned.isdisjoint(weights):
                        _mark_rewritten(graph, graph.made_since(start))
                    if not was_reliable:
                        return mapped(ours, self._symbolic)
                    if self._agree(ours, theirs := asked()) or self._agree(ours, theirs := asked(by_running=True)):
                        values = iter(flattened(ours))
                        return mapped(theirs, lambda x: self._symbolic(next(values), x.dtype))
                    if isinstance(theirs, Exception) and not all(node.fits for node in graph.made_since(start)):
                        return mapped(ours, self._symbolic)
                    raise Unsupported("its rule gives another shape than Keras does")
            except (Unsupported, *MALFORMED) as error:
                reason = str(error) if isinstance(error, Unsupported) else "it is given what its rule does not expect"
            return self._opaque(operation, (args, kwargs), asked(by_running=True), reason)

    def _agree(self, ours: Any, theirs: Any) -> bool:
        if isinstance(theirs, Exception) or not self.graph.reliable:
            return False
        shapes = [tuple(map(self.graph.resolve, value.dims)) for value in flattened(ours)]
        tensors = flattened(theirs)
        return len(shapes) == len(tensors) and not any(map(contradicts, [x.shape for x in tensors], shapes))

    def _opaque(self, operation: Any, given: Any, outputs: Any, reason: str) -> Any:
        """With the shapes that Keras gives, for as long as its inputs keep theirs."""
        graph = self.graph
        values = [value for value in map(self._for_table, leaves(given)) if isinstance(value, Node | Constant)]
        nodes = [*dict.fromkeys(value for value in values if isinstance(value, Node))]
        learned = Constant((), "float32", weights=_weights(operation))
        if isinstance(outputs, Exception):
            graph.opaque(nodes, None, params=None, reason=f"Keras fails at it: {_said(outputs)}".rstrip("."))
            raise _Stopped
        for size in leaves((given, _settings(operation) if operation and not _weights(operation) else ())):
            if isinstance(size, SymInt):
                size.fixed()
        batch = next(iter(graph.nodes.values())).dims[0] if self._has_open_batch else None

        def pattern(dims: Sequence[Any]) -> list[Any]:
            return ["n" if not axis and size == batch else size for axis, size in enumerate(dims)]

        def output(x: Any) -> Any:
            if not hasattr(x, "shape"):
                return x
            dtype = self.keras.backend.standardize_dtype(x.dtype)
            stored = [*(pattern(node.dims) for node in nodes), pattern([value_of(size) for size in x.shape])]
            own = dtype if dtype in BYTES_PER_ELEMENT else None
            node = graph.opaque(nodes, None, own, graph.charge(learned, *values), stored=stored, reason=reason or None)
            if None in stored[-1]:
                graph.reliable = False
                raise _Stopped
            return self._symbolic(node, dtype)

        return mapped(outputs, output)

    def _followed(self, layer: Any, args: Any, kwargs: Any) -> Any:
        """A model or a custom layer. Its code gets sizes as formulas, failing that numbers, and last real tensors."""
        keras, graph, outer = self.keras, self.graph, (self._gives_formulas, self._real)
        origin, failure = self._origin(layer), Exception()
        self._path.append(layer.name)
        try:
            if type(layer).call is keras.src.models.Functional.call and not flattened(kwargs.get("mask")):
                given = layer._standardize_inputs(args[0]) if isinstance(args[0], dict) else args[0]
                outputs = layer._run_through_graph(keras.tree.flatten(given))
                return outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs
            if type(layer).call is keras.Sequential.call and not kwargs.get("mask"):
                x = args[0]
                for part in layer.layers:
                    x = part(x)
                return x
            for self._gives_formulas, is_real in ((True, False), (False, False), (False, True)):
                self._real = {} if is_real else None
                try:
                    with graph.trial():
                        try:
                            return (
                                self._on_real(layer, origin, args, kwargs) if is_real else layer.call(*args, **kwargs)
                            )
                        except Exception as error:
                            if not graph.reliable:
                                raise _Stopped from error
                            raise
                except Exception as error:
                    failure = error
            with graph.inside(origin):
                return self._opaque(layer, (args, kwargs), failure, "")
        finally:
            self._path.pop()
            self._gives_formulas, self._real = outer

    def _on_real(self, layer: Any, origin: Origin, args: Any, kwargs: Any) -> Any:
        """Code that calls the backend itself runs on zeros. What it does between its sublayers is opaque."""
        for x in self._tensors((args, kwargs)):
            self.graph.numbers(Constant.of(x.node.sizes[self._has_open_batch :]))
        with self.graph.inside(origin):
            args, kwargs = mapped((args, kwargs), self._to_real)
            return mapped(layer.call(*args, **kwargs), self._from_real)

    def _to_real(self, x: Any) -> Any:
        if self._real is None or not isinstance(x, self._tensor):
            return x
        real = self.keras.ops.zeros(x._shape, x.dtype)
        self._real[id(real)] = real, x, getattr(real, "_version", 0)
        return real

    def _from_real(self, real: Any) -> Any:
        if self._real is None or not self.keras.ops.is_tensor(real):
            return real
        _, x, version = self._real.get(id(real), (None, None, -1))
        if version != getattr(real, "_version", 0):
            # The constant brings along the weights that the code has read.
            sources = [*(x for _, x, _ in self._real.values()), self.keras.ops.zeros(())]
            x = self._opaque(None, sources, real, "it calls the backend itself")
            self._real[id(real)] = real, x, getattr(real, "_version", 0)
        return x

    def _layer_called(self, original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._real is None or self._paused:
            return original(layer, *args, **kwargs)
        args, kwargs = mapped((args, kwargs), self._from_real)
        outer, self._real = self._real, None
        try:
            result = original(layer, *args, **kwargs)
        finally:
            self._real = outer
        return mapped(result, self._to_real)


def _mark_rewritten(graph: Tracer, nodes: Sequence[Node]) -> None:
    for node in nodes:
        if node.layer.convolves or node.type in ("linear", "einsum"):
            message = "The model writes to its kernel and may mask it, so fields through it are upper bounds."
            node.layer = node.layer.remarked("computed_kernel", message)
    graph.changes_values(nodes, "The model changes its weights as it runs.")


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _kind(layer: Any) -> Any:
    """The class of Keras that decides all that a layer does, if the table has it."""
    for cls in type(layer).__mro__:
        if cls.__module__.startswith("keras.src.layers"):
            return cls if cls.__name__ in LAYERS.keys() - {"Lambda"} and "call" not in vars(layer) else None
        if any(callable(member) for name, member in vars(cls).items() if name not in ("__init__", "get_config")):
            break
    return None


def _weights(layer: Any) -> dict[Hashable, int]:
    """Frozen ones count too."""
    parts = layer._flatten_layers() if hasattr(layer, "_flatten_layers") else ()
    return {id(variable): prod(variable.shape) for part in parts for variable in part._trainable_variables}


def _settings(operation: Any) -> dict[str, Any]:
    names = inspect.signature(type(operation).__init__).parameters
    given = getattr(getattr(operation, "_auto_config", None), "config", {})
    held = {name: given[name] if name in given else vars(operation).get(name, names) for name in names}
    return {name: value for name, value in held.items() if value is not names}


def _said(error: BaseException) -> str:
    """Keras wraps the message of what fails in a layer in an account of the call."""
    text = str(error).partition("\x1b[1m")[2].partition("\x1b[0m")[0] or str(error)
    return one_line(f"{type(error).__name__}: {text}"[:300])
