"""Keras models: a `.keras` archive or the result of `to_json()`. Only the configuration is read; none of it runs."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from guiapp.core.errors import LoadError, quoted
from guiapp.core.limits import MAX_TEXT_FILE_BYTES
from guiapp.core.network import Network
from guiapp.core.sizes import Shape
from guiapp.core.stored import contradicts
from guiapp.core.tensor import BYTES_PER_ELEMENT
from guiapp.formats.builder.graphs.checks import check_node_count, damage_reported
from guiapp.formats.builder.graphs.listing import network_of
from guiapp.formats.builder.graphs.operators import GraphReader, Progress, Values
from guiapp.formats.builder.naming import readable
from guiapp.formats.builder.values import Constant, Node, Op, Port, Unsupported, Value, stored_shape
from guiapp.formats.keras import operations
from guiapp.formats.keras.calling import KerasLayer, called, computing_type, is_harmless
from guiapp.formats.keras.layers import LAYERS
from guiapp.formats.keras.masks import bounded, flattened, is_passed_along, uncounted
from guiapp.formats.keras.versions import in_present_form
from guiapp.formats.native import parse_json

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


class _Key(NamedTuple):
    """A tensor: which output of which call of which layer."""

    layer: str
    call: int = 0
    output: int = 0

    def __repr__(self) -> str:
        return repr(self.layer)


class _Tensor(NamedTuple):
    """Stands among a call's arguments for one of the tensors that it reads."""

    position: int


class _Call(NamedTuple):
    entry: Mapping[str, Any]
    args: Any
    kwargs: Any
    repeated: bool
    """The layer was called before, and has the same weights now."""


def read_file(path: Path, progress: Progress | None = None) -> Network:
    with path.open("rb") as file, damage_reported("a Keras model", *_ZIP_ERRORS), zipfile.ZipFile(file) as archive:
        if "config.json" not in archive.namelist():
            raise LoadError("This zip archive holds no config.json, so it is not a Keras model.")
        if archive.getinfo("config.json").file_size > MAX_TEXT_FILE_BYTES:
            raise LoadError(f"Its config.json unpacks to more than the limit of {MAX_TEXT_FILE_BYTES // 2**20} MiB.")
        if archive.getinfo("config.json").compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # The other methods cannot be stopped at the limit.
            raise LoadError("Its config.json is compressed in a way that Keras never uses. Save the model again.")
        with archive.open("config.json") as member:
            text = member.read(MAX_TEXT_FILE_BYTES)
    return from_config(parse_json(text), progress, marks_sharing=True)


def from_config(config: Mapping[str, Any], progress: Progress | None = None, marks_sharing: bool = False) -> Network:
    """The network of a parsed `model.to_json()`. Settings that it leaves out have Keras's defaults.

    `marks_sharing` is for a `.keras` file, which alone tells the layers that several nested models share.
    """
    with damage_reported("a Keras model"):
        config = in_present_form(config)
        if not _is_model(config):
            raise LoadError(
                f"{quoted(config['class_name'])} is a subclassed model or a single layer, whose file lists no "
                "connected layers. Open its source, or give the model itself to guiapp.from_model."
            )
        formats = (each.get("config", {}).get("data_format") for each in _all_layers(config))
        graph = _KerasGraph(next(filter(None, formats), "channels_last"), progress)
        graph.shared = {_name(each) for each in _all_layers(config) if "shared_object_id" in each}
        graph.is_older = str(config.get("keras_version", "3"))[:2] in ("1.", "2.")
        graph.doubtful = set() if marks_sharing else _lookalikes(config)
        outputs = [graph.as_layer(output) for output in graph.run_model(config, None)]
        return network_of(graph, outputs, str(config["config"].get("name") or ""))


def _is_model(entry: Mapping[str, Any]) -> bool:
    config = entry.get("config", {})
    return "layers" in config and (entry["class_name"] in ("Sequential", "Pipeline") or "output_layers" in config)


def _all_layers(model: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for entry in model["config"]["layers"]:
        yield from _all_layers(entry) if _is_model(entry) else (entry,)


def _name(entry: Mapping[str, Any]) -> str:
    return str(entry.get("name") or entry.get("config", {}).get("name"))


def _lookalikes(model: Mapping[str, Any]) -> set[int]:
    """The ids of the layers with the name and settings of an earlier one: each is that one or a clone."""
    first: dict[str, Mapping[str, Any]] = {}
    return {
        id(entry)
        for entry in _all_layers(model)
        if first.setdefault(name := _name(entry), entry) is not entry
        and first[name].get("config") == entry.get("config")
    }


class _KerasGraph(GraphReader):
    authored = True

    def __init__(self, layout: str, progress: Progress | None) -> None:
        self._rules: dict[str, Any] = {}
        super().__init__(
            "keras", "channels_first" if layout == "channels_first" else "channels_last", self._rules, progress
        )
        self._names: set[str] = set()
        self._path = ""
        """The names of the nested models that are being followed, each with a dot."""
        self.shared: set[str] = set()
        """The names of the layers that are marked as used in several places."""
        self.doubtful: set[int] = set()
        self.is_older = False
        """Whether Keras 1 or 2 wrote the file."""
        self._training = False
        """Whether a model around the present layer is called with `training=True`."""
        self._built: dict[Any, Shape] = {}
        """By layer, the shape that it was first applied to."""

    def started(self, node: Node) -> None:
        super().started(node)
        if self._path:
            node.layer = node.layer.changed(module=readable(self._path + node.scope[0])[-200:])

    def stand_in(self, port: Port, inputs: Sequence[Value | None], reason: str | None, first: bool) -> Value:
        result = super().stand_in(port, inputs, reason, first)
        if first and isinstance(result, Node) and not self.operator.startswith(("ops.", "Lambda")):
            # A configuration does not say what a custom layer learns.
            result.layer = result.layer.changed(params=None)
        return result

    def as_layer(self, output: Value) -> Value:
        """A model's output may take no more than its shape from the input, as `zeros_like` does."""
        if isinstance(output, Node) or not self.nodes:
            return output
        more: Any = {"operator": "constant", "reason": "it does not depend on the input's values"}
        return self.opaque([next(iter(self.nodes.values()))], output.sizes, output.dtype, **more)

    def reuses_weights(self, op: Op, inputs: Sequence[Value | None]) -> bool:
        return bool(op.options.repeated) or (
            not _is_model(op.options.entry) and self._holder(op.options) in self._built
        )

    def counting(self, weights: Value, *more: Value | None) -> dict[str, Any]:
        """The constants in a configuration are never learned."""
        return {"tied": True}

    def may_hide(self, node: Node, const: Constant) -> bool:
        """A configuration holds its constants as lists, which `literal` has searched for zeros."""
        return not const.is_dense

    def _holder(self, call: _Call) -> Any:
        """What stays the same for all the calls of one layer."""
        return name if self.shared and (name := _name(call.entry)) in self.shared else id(call.entry)

    def _apply(self, call: _Call, *inputs: Value) -> Any:
        args, kwargs = self._plain([call.args, call.kwargs], inputs)
        if "OpLambda" in call.entry["class_name"]:
            return called(operations.find("tensorflow", self.operator[4:]) or _not_known, self, *args, **kwargs)
        if self.operator.startswith("ops."):
            settings = {key: _whole(value) for key, value in self._plain(call.entry["config"]).items()}
            return operations.apply_class(self, self.operator[4:], settings, args, kwargs)
        layer = self._callable(call.entry)
        if isinstance(layer, KerasLayer) and inputs and isinstance(x := inputs[0], Node):
            layer.built = self._built.setdefault(self._holder(call), (x.tensor and stored_shape(x.dims)) or ())
        if self._training:
            kwargs["training"] = True
        start, result = len(self.nodes), layer(self, *args, **kwargs)
        if id(call.entry) in self.doubtful and any(node.params for node in self.made_since(start)):
            return uncounted(self, result, "the file does not say whether it shares the weights of its namesake")
        return result

    def _nested(self, model: Mapping[str, Any], _: object, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        outer = self._path, self._training
        self._path += f"{model['config'].get('name', 'model')}."
        self._training |= bool(training)
        if isinstance(inputs, Mapping):
            wanted = model["config"]["input_layers"]
            names = wanted if isinstance(wanted, Mapping) else [name for name in flattened(wanted) if type(name) is str]
            inputs = [inputs[name] for name in names]
        try:
            outputs = self.run_model(model, flattened(inputs))
        finally:
            self._path, self._training = outer
        if foreign := [each for each in flattened(mask) if not is_passed_along(each, inputs)]:
            outputs = bounded(self, outputs, foreign, "it is called with a mask")
        return outputs if len(outputs) > 1 else outputs[0]

    def _callable(self, entry: Any) -> Callable[..., Any]:
        """A layer, a model or a function, from what Keras has serialised."""
        if isinstance(entry, Mapping) and entry["class_name"] == "function" and _is_standard(entry):
            return operations.find(entry.get("module", "").rpartition(".")[2], entry["config"]) or _not_known
        if not isinstance(entry, Mapping) or not isinstance(entry.get("config", {}), Mapping):
            return _not_known
        if _is_model(entry):
            return partial(self._nested, entry)
        # In Keras 2, a random crop always gives the shape that is stored.
        if (kind := _operator(entry)) not in LAYERS or (kind == "RandomCrop" and self.is_older):
            return _not_known
        settings = {}
        for key, value in entry.get("config", {}).items():
            if key in ("merge_mode", "axis") or not (value is None or (type(value) is dict and is_harmless(key))):
                is_nested = key in ("layer", "backward_layer", "cell", "function")
                settings[key] = self._callable(value) if is_nested else _whole(self._plain(value))
        if isinstance(policy := entry.get("config", {}).get("dtype"), Mapping):
            settings["dtype"] = policy.get("config", {}).get("mode") or computing_type(policy)
        if self.is_older and settings.get("activation") == "hard_sigmoid":
            settings["activation"] = operations.older_hard_sigmoid
        elif (name := settings.get("activation")) and not (
            isinstance(name, str) and operations.find("activations", name)
        ):
            function = self._callable(entry["config"]["activation"])
            settings["activation"] = self._unknown_activation if function is _not_known else function
        return KerasLayer(kind, LAYERS[kind], (), settings)

    def _unknown_activation(self, _: object, x: Value) -> Value:
        return self.stand_in(self.op.outputs[0], [x], "its activation is not known", first=False)

    def _plain(self, value: Any, inputs: Sequence[Value] = ()) -> Any:
        """A value without the wrappers that Keras serialises it in."""
        if isinstance(value, _Tensor):
            return inputs[value.position]
        if isinstance(value, list):
            return [self._plain(item, inputs) for item in value]
        if not isinstance(value, Mapping):
            return value
        config = value.get("config", value)
        match value.get("class_name"):
            case "__tuple__":
                return self._plain(
                    config.get("value", config.get("items")) if isinstance(config, Mapping) else config, inputs
                )
            case "__tensor__" | "__numpy__":
                return config["value"]
            case "__ellipsis__":
                return ...
        if isinstance(config, Mapping) and config.keys() == {"start", "stop", "step"}:
            return slice(*(self._plain(config[end], inputs) for end in ("start", "stop", "step")))
        return {key: self._plain(item, inputs) for key, item in value.items()}

    def run_model(self, model: Mapping[str, Any], given: Sequence[Value] | None) -> list[Value]:
        """`given` are the inputs of a nested model."""
        check_node_count(len(model["config"]["layers"]))
        wiring = _Wiring(model)
        values: Values = {}
        as_declared = True
        for index, (key, shape, input_type) in enumerate(wiring.inputs):
            if given is None:
                if shape is None:
                    raise LoadError("The model was saved before it had an input shape. Begin it with keras.Input.")
                values[key] = self.add_input(Port(key, (key.layer,), shape, input_type))
            else:
                value = values[key] = given[index]
                # A shared Sequential declares open sizes, but its layers keep the shapes of its first call.
                built_for = wiring.stored.get(key, (shape,))[0]
                as_declared &= all(each is not None and _fits(each, value) for each in (shape, built_for))
        # Keras finds a layer by name in the outermost model that has one, and gives the output of its first call.
        fresh = {name for name, *_ in wiring.calls} - self._names
        self._names |= fresh | {key.layer for key in values if isinstance(key, _Key)}
        nodes = []
        for name, number, call, inputs in wiring.calls:
            operator = _operator(call.entry)
            self._rules[operator] = _KerasGraph._apply
            keeps_batch = operator not in ("Lambda", "model") and "." not in operator and _is_standard(call.entry)
            ports = []
            for output in range(wiring.output_counts.get((name, number), 1)):
                key = _Key(name, number, output)
                shape, dtype = wiring.stored.get(key, (None, None)) if as_declared else (None, None)
                if shape and shape[0] is None and keeps_batch:
                    shape = ("N", *shape[1:])
                ports.append(Port(key, (name,) if name in fresh and number == output == 0 else (), shape, dtype))
            nodes.append(Op(operator, inputs, ports, call, (name,)))
        self.run(nodes, values)
        if missing := [key for key in wiring.outputs if key not in values]:
            raise LoadError(f"Nothing in the model makes its output {missing[0]!r}.")
        return [values[key] for key in wiring.outputs]


def _not_known(*_: Any, **__: Any) -> Value:
    raise Unsupported


def _whole(value: Any) -> Any:
    """Some JSON writers turn 3 into 3.0."""
    if isinstance(value, list):
        return [*map(_whole, value)]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _fits(declared: Shape, value: Value) -> bool:
    """Whether the shapes that a nested model stores were worked out for an input such as this."""
    dims = value.tensor.dims if hasattr(value, "tensor") and value.tensor else None
    if dims is None or contradicts(declared, dims):
        return False
    return all(size is None or isinstance(ours, int) for size, ours in zip(declared, dims, strict=True))


def _is_standard(entry: Mapping[str, Any]) -> bool:
    return str(entry.get("module", "keras")).split(".")[0] in ("keras", "tf_keras", "tensorflow")


def _operator(entry: Mapping[str, Any]) -> str:
    name = str(entry["class_name"])
    if _is_model(entry):
        return "model"
    if not _is_standard(entry):
        return f"custom.{name}" if name in LAYERS or name.startswith(("ops.", "model")) else name
    if ".applications." in entry.get("module", ""):
        return f"applications.{name}"
    if name in ("TFOpLambda", "SlicingOpLambda"):
        return f"ops.{entry['config']['function'].rpartition('.')[2]}"
    return f"ops.{name}" if re.search(r"\.ops|\.activations\.", entry.get("module", "")) else name


class _Wiring:
    """The calls of a model's layers and the tensors between them, from the forms of Keras 2 and 3."""

    def __init__(self, model: Mapping[str, Any]) -> None:
        self.inputs: list[tuple[_Key, Shape | None, str]] = []
        self.calls: list[tuple[str, int, _Call, list[_Key]]] = []
        self.stored: dict[_Key, tuple[Shape | None, str | None]] = {}
        self.output_counts: dict[tuple[str, int], int] = {}
        self._entries: dict[str, Mapping[str, Any]] = {}
        config = model["config"]
        for number, entry in enumerate(config["layers"], 1):
            name = str(
                entry.get("name") or entry.get("config", {}).get("name") or f"{entry['class_name'].lower()}_{number}"
            )
            if self._entries.setdefault(name, entry) is not entry and self._entries[name] != entry:
                raise LoadError(f"Two layers are named {quoted(name)}.")
            if "output_layers" not in config:
                self._chain(model, name, entry)
        if "output_layers" in config:
            self._connect(config)
        elif not self.inputs:
            raise LoadError("The model has no layers.")
        else:
            self.outputs = [self._last]

    def _chain(self, model: Mapping[str, Any], name: str, entry: Mapping[str, Any]) -> None:
        built = entry.get("build_config", {}).get("input_shape")
        if entry["class_name"] == "InputLayer":
            self._last = _Key(name)
            self.inputs = [_declared(self._last, entry.get("config", {}))]
            return
        if not self.inputs:
            self._last = _Key("input" if name != "input" else "input_layer")
            whole = model["config"].get("build_input_shape") or (model.get("build_config") or {}).get("input_shape")
            self.inputs = [_declared(self._last, entry.get("config", {}), whole or built)]
        if isinstance(built, list) and not any(isinstance(size, list | dict) for size in built):
            self.stored[self._last] = stored_shape(built), None
        number = self.output_counts[name, -1] = self.output_counts.get((name, -1), -1) + 1
        self.calls.append((name, number, _Call(entry, [_Tensor(0)], {}, repeated=number > 0), [self._last]))
        self._last = _Key(name, number)

    def _connect(self, config: Mapping[str, Any]) -> None:
        modern = any(isinstance(node, Mapping) for each in self._entries.values() for node in each["inbound_nodes"])
        self._modern = modern
        for name, entry in self._entries.items():
            for number, node in enumerate(entry["inbound_nodes"]):
                keys: list[_Key] = []
                if isinstance(node, Mapping):
                    args, kwargs = self._marked([node.get("args", []), node.get("kwargs", {})], keys)
                else:
                    links = [node] if _is_link(node) or node[0] == "_CONSTANT_VALUE" else node
                    args = [link[2] if link[0] == "_CONSTANT_VALUE" else self._marked(link, keys) for link in links]
                    args = [args] if len(args) > 1 else args
                    kwargs = self._marked(links[0][3], keys) if isinstance(links, list) and len(links[0]) > 3 else {}
                self.calls.append((name, number, _Call(entry, args, kwargs, repeated=number > 0), keys))
        for key in self._keys(config["input_layers"]):
            self.inputs.append(_declared(key, self._entries[key.layer]["config"]))
        # Keras numbers the outputs in a dictionary by their sorted keys.
        ends = config["output_layers"]
        self.outputs = self._keys([ends[key] for key in sorted(ends)] if isinstance(ends, Mapping) else ends)

    def _keys(self, links: Any) -> list[_Key]:
        keys: list[_Key] = []
        self._marked(links, keys)
        return keys

    def _marked(self, value: Any, keys: list[_Key]) -> Any:
        """`value` with a mark in place of each tensor, whose key is added to `keys`."""
        if isinstance(value, Mapping) and value.get("class_name") == "__keras_tensor__":
            tensor = value["config"]
            key, dtype = _Key(*tensor["keras_history"]), tensor.get("dtype")
            if tensor.get("shape") is not None:
                self.stored[key] = stored_shape(tensor["shape"]), dtype if dtype in BYTES_PER_ELEMENT else None
        elif _is_link(value):
            # In this form, a nested model's own definition counts as its first call.
            kind = self._entries.get(value[0], {"class_name": ""})
            defined = _is_model(kind) and ("output_layers" in kind["config"] or not self._modern)
            key = _Key(value[0], max(value[1] - defined, 0), value[2])
        elif isinstance(value, Mapping):
            return {name: self._marked(item, keys) for name, item in value.items()}
        elif isinstance(value, list | tuple):
            return [self._marked(item, keys) for item in value]
        else:
            return value
        if not 0 <= key.output < 4096:
            raise ValueError(f"{key!r} has no output {key.output}")
        self.output_counts[key[:2]] = max(self.output_counts.get(key[:2], 1), key.output + 1)
        keys.append(key)
        return _Tensor(len(keys) - 1)


def _is_link(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and [type(item) for item in value[:3]] == [str, int, int]
        and value[0] != "_CONSTANT_VALUE"
    )


def _declared(key: _Key, config: Mapping[str, Any], otherwise: Any = None) -> tuple[_Key, Shape | None, str]:
    sizes = config.get("batch_shape") or config.get("batch_input_shape") or otherwise
    if sample := config.get("shape") or config.get("input_shape"):
        sizes = sizes or [None, *sample]
    dtype = config.get("input_dtype") or config.get("dtype")
    return (
        key,
        stored_shape(sizes) if sizes else None,
        dtype if isinstance(dtype, str) and dtype in BYTES_PER_ELEMENT else "float32",
    )
