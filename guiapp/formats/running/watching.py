"""In the child: noting the models that a script makes and calls, and stopping it where it begins to train."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from functools import wraps
from importlib.util import find_spec
from types import FrameType
from typing import Any, NamedTuple


class ModelCall(NamedTuple):
    model: Any
    args: tuple[Any, ...]
    keywords: dict[str, Any]


def is_keras(value: Any) -> bool:
    return _derives(type(value), "keras", "Layer")


def is_model(value: Any) -> bool:
    return _derives(type(value), "torch", "Module") or is_keras(value)


def is_model_class(value: Any) -> bool:
    return issubclass(type(value), type) and (_derives(value, "torch", "Module") or _derives(value, "keras", "Layer"))


def _derives(cls: type, package: str, name: str) -> bool:
    return any(base.__name__ == name and package in str(base.__module__).split(".")[0] for base in cls.__mro__)


def parts(model: Any) -> list[Any]:
    """The model and all the layers in it. One whose making failed may have none."""
    try:
        return list(model._flatten_layers() if is_keras(model) else model.modules())
    except AttributeError:
        return [model]


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def is_making_a_model(frame: FrameType) -> bool:
    return frame.f_code.co_name == "__init__" and is_model(frame.f_locals.get("self"))


class ScriptWatcher:
    """A finder of modules, so as to learn when a framework has been imported."""

    def __init__(self, file: str, stop: Callable[[bool], None]) -> None:
        """`stop` is told whether the script is about to train. It returns only if the script is to go on."""
        self.file, self._stop = file, stop
        self.made: dict[int, Any] = {}
        self.calls: dict[int, ModelCall] = {}
        """The first call of each model, or the one that failed."""
        self.failed: tuple[Any, BaseException] | None = None
        self.scopes: dict[Any, FrameType] = {}
        """The script's functions that had to do with a model, whose variables may name it."""
        self._places: set[tuple[Any, ...]] = set()
        self._owner = os.getpid(), threading.get_ident()
        self._is_inside = False
        self._waiting = {"torch": self._watch_torch, "keras": self._watch_keras}
        self._undo: list[tuple[Any, str, Any]] = []
        sys.meta_path.insert(0, self)

    def close(self) -> None:
        self._owner = 0, 0
        self._waiting.clear()
        for holder, name, original in self._undo:
            setattr(holder, name, original)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if not (watch := self._waiting.pop(name, None)):
            return None
        spec: Any = find_spec(name)
        # Libraries look for a framework without importing it.
        self._waiting[name] = watch
        if spec and spec.origin:
            execute = spec.loader.exec_module

            def execute_and_watch(module: Any) -> None:
                execute(module)
                if self._waiting.pop(name, None):
                    watch(module)

            spec.loader.exec_module = execute_and_watch
        return spec

    def _watch_torch(self, torch: Any) -> None:
        self._wrap(torch.nn.Module, "__init__", self._making)
        self._wrap(torch.nn.Module, "__call__", self._calling)
        self._wrap(torch.autograd, "backward", self._training)

    def _watch_keras(self, keras: Any) -> None:
        self._wrap(keras.Model, "__call__", self._calling)
        for name in ("compile", "summary"):
            self._wrap(keras.Model, name, self._making)
        for name in ("fit", "train_on_batch"):
            self._wrap(keras.Model, name, self._fitting)

    def _wrap(self, holder: Any, name: str, around: Callable[..., Any]) -> None:
        original = getattr(holder, name)

        @wraps(original)
        def wrapped(*args: Any, **keywords: Any) -> Any:
            if self._is_inside or self._owner != (os.getpid(), threading.get_ident()):
                return original(*args, **keywords)
            return around(original, args, keywords)

        self._undo.append((holder, name, original))
        setattr(holder, name, wrapped)

    def _note_scopes(self) -> None:
        for frame in frames(sys._getframe()):
            if frame.f_code.co_filename == self.file and frame.f_code.co_name != "__init__":
                self.scopes[frame.f_code] = frame

    def _making(self, original: Any, args: Any, keywords: Any) -> Any:
        self.made[id(args[0])] = args[0]
        self._note_scopes()
        return original(*args, **keywords)

    def _calling(self, original: Any, args: Any, keywords: Any) -> Any:
        model, caller = args[0], sys._getframe(2)
        # A constructor may try its first layers on a dummy input. Losses and transforms have no weights.
        if any(map(is_making_a_model, frames(caller))) or not has_weights(model):
            return original(*args, **keywords)
        self._note_scopes()
        call = ModelCall(model, args[1:], keywords)
        self.calls.setdefault(id(model), call)
        # The same call from the same place is a loop over data.
        place = id(model), *next(
            ((each.f_code, each.f_lasti) for each in frames(caller) if each.f_code.co_filename == self.file), (None, 0)
        )  # fmt: skip
        if place in self._places:
            self._stop(False)
        self._places.add(place)
        self._is_inside = True
        try:
            return original(*args, **keywords)
        except Exception as error:
            self.failed, self.calls[id(model)] = (model, error), call
            raise
        finally:
            self._is_inside = False

    def _training(self, original: Any, args: Any, keywords: Any) -> Any:
        if not any(map(has_weights, self.made.values())):
            return original(*args, **keywords)  # A lesson on gradients, before there is a model.
        self._note_scopes()
        self._stop(True)
        raise AssertionError("A script that trains does not go on.")

    def _fitting(self, original: Any, args: Any, keywords: Any) -> Any:
        model, data = args[0], args[1] if len(args) > 1 else keywords.get("x")
        self.made[id(model)] = model
        if shape := getattr(data, "shape", None):
            self.calls.setdefault(id(model), ModelCall(model, ((1, *shape[1:]),), {}))
        self._training(original, args, keywords)


def has_weights(model: Any) -> bool:
    return is_keras(model) or any(vars(part).get("_parameters") for part in parts(model))
