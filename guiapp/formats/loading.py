"""Opening any file that Convscope reads. Each reader is imported when it is first needed."""

from collections.abc import Callable, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from guiapp.core.errors import LoadError
from guiapp.core.network import Network
from guiapp.core.sizes import Shape
from guiapp.formats import native
from guiapp.formats.files import read_bytes
from guiapp.formats.inputs import parse_shapes, with_shapes
from guiapp.formats.signatures import check_contents

CODE_SUFFIXES = (".py", ".ipynb", ".txt")
FILE_KINDS: dict[str, tuple[str, ...]] = {
    "Convscope networks": (native.SUFFIX,),
    "ONNX models": (".onnx",),
    "TFLite models": (".tflite", ".lite"),
    "OpenVINO IR": (".xml",),
    "Keras models": (".keras", ".h5", ".hdf5", ".json"),
    "Darknet and Caffe models": (".cfg", ".prototxt"),
    "Model source, notebook or printout": CODE_SUFFIXES,
}

_MODEL_READERS = {".onnx": "onnx", ".tflite": "tflite", ".lite": "tflite", ".xml": "openvino", ".keras": "keras"}
_CONFIG_READERS = {".cfg": "darknet", ".prototxt": "caffe"}


def load(
    path: str | PathLike[str] | None = None,
    progress: Callable[[float], object] | None = None,
    *,
    model: str | None = None,
    input_shape: Any = None,
    run: bool = False,
    python: str | PathLike[str] | None = None,
    time_limit: float | None = None,
    arguments: Sequence[str] = (),
) -> Network:
    """Read a file as a network. Raises LoadError, with the cause, if it cannot be.

    `progress` is called now and then with the share that is done. Whatever it raises cancels the reading.
    `model` chooses one in source code, and `input_shape` is a shape or a list with one for each input.

    Only with `run=True` is code ever run: in a child process of `python`, with `arguments` as its command line, for
    at most `time_limit` seconds. A `model` such as "torchvision.models.resnet50()" then needs no file.
    """
    shapes = parse_shapes(input_shape)
    if run is True:
        from guiapp.formats.running import process, request

        asked = request.Request.of(None if path is None else Path(path), model, shapes, arguments, python, time_limit)
        return process.run(asked, lambda status: progress and progress(status.fraction))
    if run:
        raise TypeError(f"run is True or False, not {run!r}.")
    if path is None or python or time_limit or arguments:
        what = "A model without a file" if path is None else "With python, time_limit or arguments, the file"
        raise LoadError(f"{what} has to be run, which happens only with run=True.")
    path = Path(path)

    def report(fraction: float) -> None:
        try:
            if progress:
                progress(fraction)
        except Exception as reason:
            raise _Cancelled(reason) from None

    try:
        report(0.0)
        network = _read(path, report, model, shapes)
        report(1.0)
    except _Cancelled as cancelled:
        raise cancelled.args[0] from None
    except OSError as error:
        raise LoadError(f"{path.name or path}: {error.strerror or error}.") from None
    except LoadError as error:
        raise LoadError(f"{path.name or path}: {error}") from None
    return network


class _Cancelled(BaseException):
    """Carries the caller's exception past the readers, which take many exceptions for signs of a damaged file."""


def _read(path: Path, report: Callable[[float], None], model: str | None, shapes: Sequence[Shape]) -> Network:
    suffix = path.suffix.lower()
    if path.is_fifo() or path.is_char_device():
        with path.open("rb") as stream, import_module("guiapp.formats.streams").as_file(stream, path.name) as copy:
            return _read(copy, report, model, shapes)
    check_contents(path)
    network: Network
    if suffix in CODE_SUFFIXES:
        from guiapp.formats.code import read_file

        return read_file(path, model, shapes)
    if model:
        raise LoadError("A model can be chosen only in source code or a notebook. This file holds one network.")
    if suffix in _MODEL_READERS:
        network = import_module(f"guiapp.formats.{_MODEL_READERS[suffix]}.reader").read_file(path, report)
    elif suffix in (".h5", ".hdf5"):
        network = import_module("guiapp.formats.keras.hdf5").read_file(path, report)
    elif suffix in _CONFIG_READERS:
        network = import_module(f"guiapp.formats.{_CONFIG_READERS[suffix]}").read_file(path, report)
    elif isinstance(data := native.parse_json(read_bytes(path)), dict) and "class_name" in data:
        network = import_module("guiapp.formats.keras.reader").from_config(data, report)
    else:
        network = Network.from_dict(data)
    return with_shapes(network, shapes)
