"""Keras's `Layer`, `Sequential` and `Model`, and the names of the library."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from guiapp.core.sizes import PlainSize, Shape
from guiapp.core.tensor import BYTES_PER_ELEMENT
from guiapp.formats.builder.symbolic import value_of
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Node
from guiapp.formats.code.framework import Framework
from guiapp.formats.code.guessing import first_try
from guiapp.formats.code.keras import applications, building, leaves
from guiapp.formats.code.keras.functional import Calls, Wiring
from guiapp.formats.code.python.budget import CannotFollow, Raised
from guiapp.formats.code.python.machine import Machine
from guiapp.formats.code.python.scopes import Function
from guiapp.formats.code.python.values import MISSING, Class, Instance, Unknown, host_class, nothing
from guiapp.formats.code.tensor import Proxy, live_tensors, tensors_in
from guiapp.formats.keras import operations
from guiapp.formats.keras.calling import QUANTISABLE, listed, named_sizes, parameters
from guiapp.formats.keras.masks import CONSTANT_OUTPUT, bounded, flattened, is_passed_along, read_in_place, uncounted
from guiapp.formats.keras.versions import MERGE_MODES, ORDERINGS

_BESIDE_MODELS = re.compile(r"\.(losses|metrics|optimizers|data|datasets|initializers|applications|utils)\b|\.random$")
_MERGING = ("add", "subtract", "multiply", "average", "maximum", "minimum", "concatenate", "dot")
_AS_FUNCTIONS = {name.lower(): name for name in leaves.LEAVES}
_USING = "compile fit fit_generator evaluate summary save save_weights load_weights to_json get_weights set_weights"
# What Keras's own `Layer` and `Model` have, beyond what is followed here.
_MEMBERS = re.compile(
    r"_.*|(in|out)put(_\w+)?s?|\w*(weights|variables?|dtype|_policy|config|_mode|metrics?|_tree|_step|_batch|_spec)|"
    r"(predict|compute|get|set|reset|load|save|make|build|quantize|compiled?|supports|stop|stateless|symbolic)\w*|"
    r"trainable|built|count_params|loss(es)?|optimizer|history|path|autocast|activity_regularizer|export|to_yaml|"
    r"run_eagerly|jit_compile|steps_per_execution|distribute\w+|(in|out)bound_nodes|updates|stateful|submodules"
)
_WEIGHTS = re.compile(r"\w*(kernel|bias|gamma|beta|alpha|embeddings|moving_\w+|weights|variables)|cell|\w+_layer")
_WITH_WEIGHTS = re.compile("Conv|Dense|Normalization|PReLU|Embedding|RNN|GRU|LSTM|Bidi|Attention")
# The layers that others derive from, for `isinstance`.
_BASES = {"RNN": r"SimpleRNN|GRU|(Conv)?LSTM(\dD)?", "Dropout": r"SpatialDropout\dD", "Attention": "AdditiveAttention"}
# A subclass of one of Keras's layers may define these and still do what that layer does.
_BESIDE_CALL = re.compile(r"__\w+__|call|build|(get|from)_config|compute_(output_shape|mask)")


class _Declared(NamedTuple):
    """An input. Its number counts the inputs that the program has declared; its shape is None if not given."""

    number: int
    shape: Shape | None
    name: str = "input"
    likely: Shape = ()
    dtype: str = "float32"


def _own_name(class_name: str) -> str:
    """MaxPool2D and Convolution2D are other names for MaxPooling2D and Conv2D."""
    for short, full in ((r"Pool(?=\d)", "Pooling"), ("Avg", "Average"), ("Convolution", "Conv")):
        class_name = re.sub(short, full, class_name)
    return class_name.replace("GroupQuery", "GroupedQuery")


def _default_name(class_name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", class_name).lower()


def _sizes(shape: Any) -> list[Any]:
    return list(shape) if isinstance(shape, list | tuple | range) else [shape]


class KerasFramework(Framework):
    runtime = "keras"
    layout = "channels_last"
    entry = "call"
    builds_at_top = True
    aliases = {  # noqa: RUF012
        "tf": "tensorflow", "layers": "keras.layers", "L": "keras.layers", "KL": "keras.layers",
        "models": "keras.models", "K": "keras.backend", "backend": "keras.backend", "ops": "keras.ops",
    }  # fmt: skip
    star_imports = ("keras.layers",)
    tensor_member = staticmethod(leaves.member_of)
    elementwise = staticmethod(operations.elementwise)

    def __init__(self, machine: Machine, graph: Tracer) -> None:
        super().__init__(machine, graph)
        self._declared: dict[Any, _Declared] = {}
        self._calls = Calls(self.boundary)
        self._training: Any = None
        """What the layers that are being applied hand down as `training`."""
        self._latest: Instance | None = None
        """The layer whose constructor or `build` began last, which owns a variable that is made now."""
        self._has_open_sizes = False
        self._defaults = {"data_format": "channels_last"}
        self._policy: Any = "float32"
        self._numbers: Counter[str] = Counter()
        self.base = host_class(
            machine, "Layer", [], __init__=self._initialise, __call__=self._call, call=self._in_sequence,
            __getattr__=self._missing, build=nothing, add_loss=nothing, add_metric=nothing,
            add_weight=partial(building.add_weight, self.boundary),
            quantize=partial(self._reweigh, "quantization_config"), enable_lora=partial(self._reweigh, "lora_rank"),
        )  # fmt: skip
        members = dict.fromkeys(_USING.split(), self._use) | {"get_layer": self._get_layer, "build": self._build}
        model = host_class(machine, "Model", [self.base], __init__=self._connect, call=self._replay, **members)
        sequential = host_class(
            machine, "Sequential", [model], __init__=self._start, add=self._add, call=self._in_sequence,
            pop=lambda model: model.attributes.pop([key for key in model.attributes if key.isdigit()][-1]),
        )  # fmt: skip
        self._known: dict[str, Any] = {
            "Layer": self.base,
            "Model": model,
            "Functional": model,
            **dict.fromkeys(
                ("Variable", "variable"),
                lambda *args, **kwargs: building.variable(self.boundary, self._latest, *args, **kwargs),
            ),
            "Sequential": sequential,
            "Pipeline": host_class(machine, "Pipeline", [self.base], __init__=self._start),
            "Wrapper": host_class(machine, "Wrapper", [self.base], __init__=self._wrap),
            "Input": self._input,
            "image_data_format": lambda: self._defaults["data_format"],
            "image_dim_ordering": lambda: "tf" if self._defaults["data_format"] == "channels_last" else "th",
            "set_image_data_format": lambda data_format: self._defaults.update(data_format=data_format),
            "set_image_dim_ordering": lambda name: self._defaults.update(data_format=ORDERINGS[name]),
            **dict.fromkeys(
                ("set_global_policy", "set_dtype_policy", "set_policy"), lambda policy: setattr(self, "_policy", policy)
            ),
            **dict.fromkeys(("Policy", "DTypePolicy"), lambda name: name),
            "get": lambda name: self._leaf_class("Activation")(name or "linear") if not callable(name) else name,
            "merge": self._merge_by_mode,
            "TensorShape": machine.builtins["tuple"],
            "epsilon": lambda: 1e-7,
            "floatx": lambda: "float32",
            **{dtype: dtype for dtype in BYTES_PER_ELEMENT},
            "constant": lambda value, dtype=None, shape=None, **_: self.boundary.constant(shape) if shape else value,
        }
        self._helpers = applications.helpers(
            self.boundary, self._known["image_data_format"], lambda: self._has_open_sizes
        )

    def find(self, path: str) -> Any:
        *packages, name = path.split(".")
        if not re.match(r"(tensorflow|keras|tf_keras|keras_applications)\.", path):
            return MISSING
        if name in self._helpers:
            return self._helpers[name]
        if _BESIDE_MODELS.search(path) or (name == "get" and packages[-1] != "activations"):
            return MISSING
        if name in self._known:
            return self._known[name]
        if name in leaves.LEAVES:
            return self._leaf_class(_own_name(name))
        if packages == ["tensorflow", "layers"] and (leaf := _AS_FUNCTIONS.get(name.replace("_", ""))):
            # TensorFlow 1 makes and applies a layer in one call.
            return lambda inputs, *args, **options: self._leaf_class(leaf)(*args, **options)(inputs)
        if "layers" in packages:
            return partial(self._merge, name) if name in _MERGING else MISSING
        package = packages[-1] if "keras" in path else "tensorflow"
        return leaves.function(self.boundary, package, name, self._defaults)

    def _leaf_class(self, name: str) -> Class:
        def initialise(layer: Instance, /, *args: Any, **kwargs: Any) -> None:
            self.machine.budget.count_layer()
            leaves.construct(layer, name, args, kwargs, self._defaults["data_format"], self._policy)
            self._initialise(layer, **layer.attributes)

        def call(layer: Instance, /, *args: Any, **kwargs: Any) -> Any:
            path = self.graph.origin.path
            if self._training and "training" in parameters(leaves.LEAVES[name].rule):
                kwargs["training"] = self._training
            own = [
                key for cls in layer.cls.order for key, member in cls.members.items() if isinstance(member, Function)
            ]
            if changed := [key for key in own if not _BESIDE_CALL.fullmatch(key)]:
                layer.state["bound"].others[changed[0]] = True
            # An attribute's name says more than conv2d_3, but a position in a list does not.
            by_path = not layer.state.get("named") and not re.search(rf"(^|\.)(\d*|layer|{name.lower()})$", path)
            origin = self.as_leaf(layer, has_weights, path if by_path else str(layer.attributes["name"]))
            origin = origin if by_path else replace(origin, path=self._module())
            with self._calls.of(layer, is_leaf=True):
                return self.boundary.call(origin, partial(leaves.apply, self.boundary, layer), *args, **kwargs)

        def build(layer: Instance, /, *_: Any, **__: Any) -> None:
            layer.state["holds weights"] = has_weights

        has_weights = bool(_WITH_WEIGHTS.search(name))
        if name not in self._known:
            kin = next((base for base, pattern in _BASES.items() if re.fullmatch(pattern, name)), None)
            base = self._leaf_class(kin) if kin else self.base
            self._known[name] = host_class(self.machine, name, [base], __init__=initialise, call=call, build=build)
        cls: Class = self._known[name]
        return cls

    def _module(self) -> str:
        """The names of the nested models and the layer that are being applied, as in Keras's own paths."""
        return ".".join(str(layer.attributes.get("name", layer)) for layer in self.running[self.tracing :])[-200:]

    def _initialise(self, layer: Instance, /, *_: Any, name: Any = None, **options: Any) -> None:
        stem = _default_name(layer.cls.name)
        layer.state["named"] = isinstance(name, str) and bool(name)
        if not layer.state["named"]:
            name = f"{stem}_{self._numbers[stem]}" if self._numbers[stem] else stem
            self._numbers[stem] += 1
        layer.assign("name", name)
        self._latest = layer
        if isinstance(layer.cls.find("build"), Function):
            layer.assign("build", partial(self._own_build, layer))
        sample = options.get("input_shape", options.get("shape"))
        if sample is None and layer.state.get("leaf") == "Embedding":
            sample = [options["input_length"]] if "input_length" in options else None
        elif sample is None and options.get("input_dim") is not None:
            sample = [options["input_dim"]]
        batch = options.get("batch_input_shape", options.get("batch_shape"))
        if sample is not None or batch is not None:
            layer.state["input"] = self._declare(sample, options.get("batch_size"), batch, None, options.get("dtype"))

    def _declare(self, sample: Any, batch_size: Any, batch: Any, name: Any = None, dtype: Any = None) -> _Declared:
        self._numbers["declared inputs"] += 1
        number = self._numbers["declared inputs"]
        sizes = [*map(value_of, _sizes(batch) if batch is not None else [batch_size, *_sizes(sample)])]
        sizes[0] = None if isinstance(sizes[0], Unknown) else sizes[0]
        self._has_open_sizes = any(size is None for size in sizes[1:])
        shape = named_sizes(sizes)
        known = None if any(isinstance(size, Unknown) for size in shape) else shape
        # A single unknown may stand for the whole shape.
        has_rank = len(shape) > 2 or isinstance(sample, list | tuple)
        usual = first_try(len(shape) if has_rank and 1 < len(shape) < 6 else 4, True, ())
        likely = tuple(size if isinstance(size, int) else other for size, other in zip(shape, usual, strict=False))
        if known is None and has_rank:
            self.likely_shapes.append(likely)
        label = name if isinstance(name, str) else "input"
        dtype = dtype if isinstance(dtype, str) and dtype in BYTES_PER_ELEMENT else "float32"
        return _Declared(number, self.input_shapes.get(number, known), label, likely if has_rank else usual, dtype)

    def _input(
        self,
        shape: Any = None,
        batch_size: Any = None,
        dtype: Any = None,
        *_: Any,
        batch_shape: Any = None,
        name: Any = None,
        tensor: Any = None,
        **__: Any,
    ) -> Proxy:
        if shape is None and isinstance(tensor, Proxy):
            batch_shape = tensor.dims
        if shape is None and batch_shape is None:
            raise tensor.absence() if isinstance(tensor, Unknown) else Raised("ValueError", "Input needs a shape")
        return self._tensor(self._declare(shape, batch_size, batch_shape, name, dtype))

    def _tensor(self, declared: _Declared) -> Proxy:
        node = self.graph.input(declared.shape or declared.likely, declared.name, declared.dtype)
        self._declared[node] = declared
        return Proxy(self.boundary, node)

    def _call(self, layer: Instance, /, *args: Any, **kwargs: Any) -> Any:
        def apply(*args: Any, **kwargs: Any) -> Any:
            self._latest = layer
            if (reason := layer.state.get("altered")) and live_tensors(args):
                return self._unknown(layer, args, reason)
            if building.build_for_call(self.graph, layer, args, kwargs):
                self.name_children(layer, self.graph.origin.path)
            outer = self._training
            if isinstance(call := layer.cls.find("call"), Function):
                given = dict(zip(call.positional[1:], args, strict=False)) | kwargs
                self._training = given.get("training", outer)
                if not call.node.args.kwarg:
                    # Keras passes these on only to a layer that takes them.
                    kwargs = {k: v for k, v in kwargs.items() if k in call.parameters or k not in ("training", "mask")}
                if "training" in call.parameters and "training" not in given:
                    # The network shows the model at inference, where Keras hands down False.
                    kwargs["training"] = outer or False
                if "mask" in call.parameters and "mask" not in given:
                    kwargs["mask"] = self._mask_of(layer, args)
            else:
                self._training = kwargs.get("training", outer)
            try:
                return layer.attribute("call")(*args, **kwargs)
            finally:
                self._training = outer

        if args and self.is_layer(given := args[0]) and self.is_leaf(layer):
            advice = f"A layer is first made and then applied, as in {given}()(x)"
            raise Raised("TypeError", f"{layer} is given the layer of line {given.line}, not a tensor. {advice}")
        if args and isinstance(args[0], Unknown) and self.is_leaf(layer):
            args = self._undefined_input(layer, args[0]), *args[1:]
        start = len(self.graph.nodes)
        with self._calls.of(layer, is_leaf=False):
            result = self.enter(layer, apply, args, kwargs)
        self._calls.note_variables(layer, (args, kwargs), result, start)
        # A layer's `output` is that of its first call, but a Sequential calls its layers anew as it grows.
        if not self.running:
            layer.state.setdefault("first call", (args[0] if args else None, result))
        layer.state["last call"] = args[0] if args else None, result
        return result

    def _unknown(self, layer: Instance, inputs: Any, reason: str) -> Any:
        opaque = partial(Tracer.opaque, dims=None, params=None, reason=reason)
        return self.boundary.call(layer.cls.name, opaque, live_tensors(inputs))

    def alter(self, layer: Instance, reason: str) -> None:
        if "count" in layer.state:
            # The layers that a Sequential has so far are still its first.
            layer.state["count"] += 1
            layer.assign(str(layer.state["count"]), Unknown(self.machine, "what is added here"))
        else:
            layer.state.setdefault("altered", reason)

    def _mask_of(self, layer: Instance, args: tuple[Any, ...]) -> Any:
        """What Keras hands to a layer behind a `Masking` or an `Embedding` with `mask_zero`."""
        x = args[0] if args and isinstance(args[0], Proxy) and args[0].live else None
        calls = [self._calls.innermost.get(node) for node in read_in_place(x.value)] if x is not None else []
        if not any(
            c and (c.layer.state.get("leaf") == "Masking" or c.layer.attributes.get("mask_zero")) for c in calls
        ):
            return None
        self.graph.remark("guessed_value", f"That the layers before {layer} pass their mask on to it is a guess.")
        return self.boundary.call("mask", lambda graph, x: operations.reduction("any", graph, x, -1), x)

    def _own_build(self, layer: Instance, /, *args: Any, **kwargs: Any) -> None:
        self._latest = layer
        building.build(self.graph, layer, *args, **kwargs)
        if not self.running and len(args) == 1 and all(isinstance(size, int | None) for size in _sizes(args[0])):
            self._build(layer, args[0])

    def _reweigh(self, argument: str, model: Instance, /, *_: Any, **__: Any) -> None:
        """LoRA and quantisation change a layer in place, also in the functional models that already have it."""
        for layer in self.descendants(model):
            if layer.state.get("leaf") in QUANTISABLE or (layer is model and "leaf" in layer.state):
                layer.state["bound"].others[argument] = True
                layer.state["changed"] = f"with its argument {argument!r}, its parameters are not known"

    def _undefined_input(self, layer: Instance, variable: Unknown) -> Proxy:
        """An excerpt may begin with a tensor that the text never makes."""
        names = self.machine.globals.names
        if self.machine.scopes or self.running or variable.path in names or not variable.path.isidentifier():
            variable.needed()
        rank = int(found[1]) if (found := re.search(r"(\d)D", layer.cls.name)) else 2
        x = names[variable.path] = self._input([variable] * (rank + 1), name=variable.path)
        return x

    def _missing(self, layer: Instance, name: str) -> Any:
        if name == "layers":
            return self._layers(layer)
        if name == "strides" and "pool_size" in layer.state.get("bound", ()):
            return layer.attributes["pool_size"]
        if name in ("input_shape", "output_shape") and isinstance(x := self._missing(layer, name[:-6]), Proxy):
            return None, *x.shape[1:]
        if name in ("input", "inputs", "output", "outputs"):
            if "ends" not in layer.state and (declared := self._inputs_of(layer)) and "leaf" not in layer.state:
                x = self._tensor(declared[0])
                layer.state["ends"] = x, layer(x)
            ends = (
                layer.state.get("ends") or layer.state.get("first call") or layer.state.get("last call", (None, None))
            )
            if (end := ends[name.startswith("out")]) is not None:
                return tensors_in(end) if name.endswith("s") else end
        if (
            self.running
            and _WEIGHTS.fullmatch(name)
            and ("leaf" in layer.state or name.endswith(("weights", "variables")))
        ):
            raise CannotFollow(f"{layer}.{name} is not followed: the weights of Keras's own layers are only counted.")
        if "leaf" in layer.state or _MEMBERS.fullmatch(name):
            return Unknown(self.machine, f"{layer}.{name}")
        raise Raised("AttributeError", f"{layer} has no attribute '{name}'")

    def _layers(self, model: Instance) -> list[Instance]:
        """A functional model lists its inputs too."""
        if "wiring" not in model.state:
            return [*dict.fromkeys(child for _, child in self.children(model))]
        if "layers" not in model.state:
            wiring = model.state["wiring"]
            parts = self._calls.in_keras_order(wiring, flattened(wiring.outputs))
            model.state["layers"] = [part if isinstance(part, Instance) else self._input_layer(part) for part in parts]
        return list(model.state["layers"])

    def _input_layer(self, node: Node) -> Instance:
        layer, x = Instance(self._leaf_class("InputLayer")), Proxy(self.boundary, node)
        leaves.construct(layer, "InputLayer", (), {"name": node.label}, "")
        layer.state["first call"] = x, x
        return layer

    def _use(self, model: Instance, *_: Any, **__: Any) -> Unknown:
        model.state["finished"] = True
        return Unknown(self.machine, f"a result of {model}")

    def _build(self, model: Instance, input_shape: Any = None) -> None:
        if input_shape is not None and not self.running:
            model.state["input"] = self._declare(None, None, input_shape)

    def _get_layer(self, model: Instance, name: Any = None, index: Any = None) -> Instance:
        self._missing(model, "output")
        layers = self._layers(model)
        found = [layers[index]] if name is None else [layer for layer in layers if layer.attributes["name"] == name]
        if not found:
            raise CannotFollow(f"no layer of {model} is known to have the name {name}.")
        return found[0]

    def _merge(self, name: str, /, inputs: Any, *args: Any, **options: Any) -> Any:
        return self._leaf_class(name.capitalize())(*args, **options)(inputs)

    def _merge_by_mode(self, inputs: Any, mode: str = "sum", concat_axis: Any = -1, **options: Any) -> Any:
        """As Keras 1 spells it."""
        name = MERGE_MODES[mode]
        return self._merge(name, inputs, **{"axis": concat_axis} if mode == "concat" else {}, **options)

    def _start(self, model: Instance, layers: Any = None, *_: Any, **options: Any) -> None:
        self._initialise(model, **options)
        model.state["count"] = -1
        for layer in self.machine.items(layers or ()):
            self._add(model, layer)

    def _wrap(self, wrapper: Instance, layer: Any, **options: Any) -> None:
        self._initialise(wrapper, **options)
        wrapper.assign("layer", layer)

    def _add(self, model: Instance, layer: Any, rebuild: Any = True) -> None:
        self.edit(model)
        model.state.pop("ends", None)
        if isinstance(layer, Proxy) and layer.value in self._declared:
            model.state["input"] = self._declared[layer.value]
        elif self.is_layer(layer) or isinstance(layer, Unknown):
            position = model.state["count"] = model.state.get("count", -1) + 1
            model.assign(str(position), layer)
        else:
            raise Raised("TypeError", f"{model} takes layers, not {type(layer).__name__.lower()}")

    def _steps(self, model: Instance) -> list[Any]:
        return [layer for key, layer in model.attributes.items() if key.isdigit() or self.is_layer(layer)]

    def _in_sequence(self, model: Instance, inputs: Any, *_: Any, mask: Any = None, **__: Any) -> Any:
        x = inputs
        for layer in self._steps(model):
            x = layer(x)
        return self._masked(x, inputs, mask)

    def _masked(self, outputs: Any, inputs: Any, mask: Any) -> Any:
        masks, data = flattened(self.boundary.unwrap(mask)), self.boundary.unwrap(inputs)
        if foreign := [each for each in masks if not is_passed_along(each, data)]:
            return self.boundary.call("mask", bounded, outputs, foreign, "the model is called with a mask")
        return outputs

    def _connect(self, model: Instance, inputs: Any = None, outputs: Any = None, *_: Any, **options: Any) -> None:
        self._initialise(model, **options)
        inputs, outputs = options.get("input", inputs), options.get("output", outputs)
        if inputs is None or outputs is None:
            return
        if isinstance(outputs, dict):
            outputs = {key: outputs[key] for key in sorted(outputs)}
        for end in (*listed(inputs), *listed(outputs)):
            if isinstance(end, Unknown):
                end.needed()
        starts: list[Any] = [x.value for x in live_tensors(inputs)]
        ends: list[Any] = [x.value for x in live_tensors(outputs)]
        needed, nodes = {node.name for node in ends}, []
        for name, node in reversed(self.graph.nodes.items()):
            if name in needed and node not in starts:
                needed.update(node.needs)
                nodes.append(node)
        self.machine.budget.tick()
        if starts and not needed and tensors_in(outputs):
            raise CannotFollow("the model's outputs do not depend on the values of its inputs.")
        if not starts or not needed or any(not node.inputs for node in nodes):
            raise Raised("ValueError", "the model's outputs are not connected to its inputs")
        keys = list(inputs) if isinstance(inputs, dict) else [node.label for node in starts]
        wiring = Wiring(starts, keys, nodes[::-1], self.boundary.unwrap(outputs), list(self.graph.guards))
        declared = [self._declared.get(node) or _Declared(0, node.dims) for node in starts]
        model.state |= {"wiring": wiring, "ends": (inputs, outputs), "inputs": declared}
        makers = self._calls.outermost
        parts = dict.fromkeys(makers[node].layer for node in wiring.nodes if node in makers)
        model.attributes |= {str(position): part for position, part in enumerate(parts)}

    def _replay(self, model: Instance, inputs: Any, *_: Any, mask: Any = None, **__: Any) -> Any:
        wiring: Wiring | None = model.state.get("wiring")
        if wiring is None:
            raise Raised("NotImplementedError", f"{model} has no call()")
        if isinstance(inputs, dict) and all(key in inputs for key in wiring.keys):
            inputs = [inputs[key] for key in wiring.keys]
        given: list[Any] = [x.value if x.live else self.graph.input(x.dims) for x in tensors_in(inputs)]
        if len(given) != len(wiring.inputs):
            raise Raised("ValueError", f"{model} takes {len(wiring.inputs)} inputs but is given {len(given)}")
        changes = self._calls.changes(wiring)
        if part := changes.pop("activation", None):
            self.graph.remark("not_followed", f"{part} is shown with the activation that it was applied with.")
        reasons = [f"the {key} of {part} is set after it was applied" for key, part in changes.items()]
        for reason in (*reasons, *filter(None, (part.state.get("altered") for part in self.descendants(model)))):
            return self._unknown(model, self.boundary.wrap(given), reason)
        outputs = self.boundary.wrap(self._calls.replay(model, wiring, given, self._module()))
        if isinstance(outputs, list) and len(outputs) == 1:
            outputs = outputs[0]
        parts = [layer.state for layer in self.descendants(model)]
        if self._training and any(re.match("BatchNorm|Rand|.*Mix", part.get("leaf", "")) for part in parts):
            outputs = self.boundary.call("training", bounded, outputs, (), "the model is called with training=True")
        if reason := next((part["changed"] for part in parts if "changed" in part), None):
            outputs = self.boundary.call(model.cls.name, uncounted, outputs, reason)
        return self._masked(outputs, inputs, mask)

    def _inputs_of(self, model: Instance) -> list[_Declared]:
        if "inputs" in model.state or "input" in model.state:
            return model.state.get("inputs") or [model.state["input"]]
        steps = self._steps(model)
        return self._inputs_of(steps[0]) if steps and self.is_layer(steps[0]) else []

    def told_inputs(self, model: Instance) -> list[Shape] | None:
        shapes = [declared.shape for declared in self._inputs_of(model) if declared.shape]
        return shapes if shapes and len(shapes) == len(self._inputs_of(model)) else super().told_inputs(model)

    def input_names(self, model: Instance) -> list[str]:
        names = [declared.name for declared in self._inputs_of(model)]
        return names or [name for name in super().input_names(model) if name not in ("training", "mask")]

    def rebuilding(self, model: Instance, shapes: Sequence[Shape]) -> dict[int, Shape]:
        declared = model.state.get("inputs", ())
        return {old.number: shape for old, shape in zip(declared, shapes, strict=False) if old.shape != shape}

    def trace(self, model: Instance, shapes: Sequence[Sequence[PlainSize]]) -> Any:
        self._training = None
        result = self._traced(model, shapes)
        if len(live_tensors(result)) < len(tensors_in(result)):
            self.graph.remark("other_values", CONSTANT_OUTPUT)
        held = [(layer, building.weights_of(layer)) for layer in self.descendants(model)]
        names = {layer: str(layer.attributes.get("name", layer)) for layer, weights in held if weights}
        self.graph.mention_unused({key: (names[layer], n) for layer, weights in held for key, n in weights.items()})
        for layer, _ in held:
            if layer.state.get("holds weights") and layer not in self.graph.counted and self.graph.reliable:
                message = f"The total leaves out the parameters of {layer}, which is built but never called."
                self.graph.remark("unused_parameters", message)
        return result

    def _traced(self, model: Instance, shapes: Sequence[Sequence[PlainSize]]) -> Any:
        if not (declared := self._inputs_of(model)):
            if model in self.calls and "training" in self.calls[model].kwargs:
                # The example may come from a training step, but the network shows the model at inference.
                self.calls[model].kwargs["training"] = False
            return super().trace(model, shapes)
        pairs = zip(shapes, declared, strict=False)
        inputs = [Proxy(self.boundary, self.graph.input(shape, each.name, each.dtype)) for shape, each in pairs]
        return model(inputs if len(inputs) > 1 else inputs[0])
