"""Recording a live Keras model. It is called on symbolic tensors, so a large input costs no more than a small one."""

import inspect
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.core.settings import InputShape
from guiapp.core.sizes import Shape
from guiapp.formats.builder.naming import readable
from guiapp.formats.keras.calling import named_sizes
from guiapp.formats.keras.reader import from_config
from guiapp.formats.live.keras_calls import KerasRecorder
from guiapp.formats.live.recorded import Recorded


class _Example(NamedTuple):
    name: str
    shape: Shape
    dtype: str = "float32"


def record(model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Network:
    """Each input is a shape or an array, or a list or dictionary of those. Without any, the model's own are taken."""
    keras = sys.modules.get("keras")
    if getattr(keras, "Operation", None) not in type(model).__mro__:
        return _from_keras_2(model, _examples(_parsed([*inputs], "input")))
    args, kwargs = _arguments(model, inputs, keywords)

    def at(shapes: Sequence[Shape]) -> Network:
        recorder, remaining = KerasRecorder(keras, model), iter(shapes)
        network = recorder.run(
            lambda: _mapped((args, kwargs), lambda each: recorder.input(each.name, next(remaining), each.dtype))
        )
        return replace(network, name=readable(model.name)[:200])

    return Recorded.of(at([example.shape for example in _examples((args, kwargs))]), at)


def _from_keras_2(model: Any, examples: Sequence[_Example]) -> Network:
    try:
        config = json.loads(model.to_json())
    except Exception as error:
        raise LoadError(f"A model of Keras 2 is read from its to_json(), which fails: {error}") from None
    network = from_config(config)
    for layer, example in zip([each for each in network.layers if each.is_input], examples, strict=False):
        network = network.with_input_shape(example.shape, layer.name)
    return network


def _arguments(model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments of the model's call, with an `_Example` for each tensor."""
    own = _declared(model)
    parameters = [*inspect.signature(model.call).parameters.values()]
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD and p.name not in ("training", "mask")]
    names = names or ["input"]
    kwargs = {name: _parsed(value, name) for name, value in keywords.items()}
    if len(inputs) > len(names):
        inputs = [list(inputs)]
    args = [_parsed(value, name) for value, name in zip(inputs, names, strict=False)]
    if own and not _examples((args, kwargs)):
        return [_packed(model, own)], kwargs
    if not _examples((args, kwargs)):
        raise LoadError(f"{model.name} does not say what its input is. Give a shape, as in (1, 32, 32, 3).")
    if own:
        by_name = args[0] if args and isinstance(args[0], dict) else kwargs
        keys = sorted(model.input) if isinstance(getattr(model, "input", None), dict) else [each.name for each in own]
        named = [by_name.pop(key) for key in keys if key in by_name]
        given = _examples([named, args])
        if len(given) != len(own):
            raise LoadError(f"{model.name} takes the inputs {', '.join(keys)}, but is given {len(given)}.")
        given = [example._replace(shape=theirs.shape) for example, theirs in zip(own, given, strict=True)]
        args = [_packed(model, given)]
    return args, kwargs


def _packed(model: Any, examples: list[_Example]) -> Any:
    """As a functional model takes its inputs. It lists those of a dictionary by their sorted keys."""
    if isinstance(wanted := getattr(model, "input", None), dict) and len(wanted) == len(examples):
        return dict(zip(sorted(wanted), examples, strict=True))
    return examples if len(examples) > 1 else examples[0]


def _declared(model: Any) -> list[_Example]:
    """The inputs of a functional or Sequential model."""
    if tensors := getattr(getattr(model, "_functional", None) or model, "_inputs", None):
        return [_Example(x._keras_history.operation.name, named_sizes(x.shape), x.dtype) for x in tensors]
    return []


def _parsed(value: Any, name: str) -> Any:
    if isinstance(value, Mapping):
        return {key: _parsed(item, str(key)) for key, item in value.items()}
    if hasattr(value, "shape") and len(value.shape):
        dtype = str(getattr(value.dtype, "name", value.dtype)).removeprefix("torch.")
        # NumPy's float64 is a habit and no choice.
        return _Example(name, _shape([*value.shape], name), "float32" if dtype == "float64" else dtype)
    if isinstance(value, str) and "," in value:
        return _Example(name, _shape(value, name))
    if not isinstance(value, list | tuple):
        return value
    sizes = [size for size in value if not isinstance(size, str | None)]
    if sizes and all(isinstance(size, int | np.integer) and not isinstance(size, bool) for size in sizes):
        return _Example(name, _shape([int(size) if size in sizes else size for size in value], name))
    return [_parsed(item, f"{name}_{number}") for number, item in enumerate(value)]


def _shape(sizes: Any, name: str) -> Shape:
    try:
        return named_sizes(InputShape().parse(sizes))
    except ValueError as error:
        raise LoadError(f"The shape of '{name}' {error}.") from None


def _mapped(value: Any, change: Callable[[_Example], Any]) -> Any:
    if isinstance(value, _Example):
        return change(value)
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    return [_mapped(item, change) for item in value] if isinstance(value, list | tuple) else value


def _examples(value: Any) -> list[_Example]:
    found: list[_Example] = []
    _mapped(value, found.append)
    return found
