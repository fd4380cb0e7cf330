"""Keras's `.h5` files. The configuration is one attribute; no weights are read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py

from guiapp.core.errors import LoadError
from guiapp.core.limits import MAX_TEXT_FILE_BYTES
from guiapp.core.network import Network
from guiapp.formats.builder.graphs.checks import damage_reported
from guiapp.formats.builder.graphs.operators import Progress
from guiapp.formats.keras.reader import from_config
from guiapp.formats.native import parse_json


def read_file(path: Path, progress: Progress | None = None) -> Network:
    with (
        path.open("rb") as stream,
        damage_reported("a Keras model", OSError, RuntimeError),
        h5py.File(stream, "r") as file,
    ):
        if "model_config" not in file.attrs:
            if "layer_names" in file.attrs or {"vars", "layers", "model_weights"} & set(file):
                raise LoadError(
                    "This file holds weights but no layers, as save_weights() writes it. Open the source that builds "
                    'the model, or load the weights into it and call model.save("model.keras").'
                )
            raise LoadError("This HDF5 file holds no Keras model. It may be a data set.")
        text = file.attrs["model_config"]
        data = text.encode() if isinstance(text, str) else bytes(memoryview(text))
        if len(data) > MAX_TEXT_FILE_BYTES:
            raise LoadError(f"Its configuration is longer than the limit of {MAX_TEXT_FILE_BYTES // 2**20} MiB.")
        config = parse_json(data)
        _mark_operations(config)
        version = file.attrs.get("keras_version", "3")
        config.setdefault("keras_version", version.decode() if isinstance(version, bytes) else version)
    return from_config(config, progress)


def _mark_operations(entry: Any) -> None:
    """Keras 3 leaves the modules out of this format. Only `trainable` tells the layer Add from the operation."""
    config = entry.get("config")
    if not isinstance(config, Mapping):
        return
    for layer in config.get("layers", ()):
        _mark_operations(layer)
    is_keras_3 = any(isinstance(node, Mapping) for node in entry.get("inbound_nodes", ()))
    if is_keras_3 and "trainable" not in config and "layers" not in config:
        entry.setdefault("module", "keras.ops")
