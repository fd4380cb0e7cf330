"""Writing a network as PyTorch source, Keras source or an ONNX file.

`walk` visits the layers. A type's rule writes it for all three targets: as the target's own layer where there is
one, and otherwise from the few operations that every `Target` has. `program` does the same for a network
with variables or blocks, and writes each block once.
"""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from guiapp.analysis import Analysis
from guiapp.core.collector import collector_paused
from guiapp.core.settings import Choice
from guiapp.formats.export.classes import classes
from guiapp.formats.export.functions import functions
from guiapp.formats.export.keras import KerasTarget
from guiapp.formats.export.onnx import OnnxTarget
from guiapp.formats.export.parts import Unstructured
from guiapp.formats.export.program import StructuredProgram
from guiapp.formats.export.pytorch import PyTorchTarget
from guiapp.formats.export.script import Source, joined
from guiapp.formats.export.walk import ExportError, partly_read, walk
from guiapp.formats.outputs import joined_and_sealed, sealed, write_output

__all__ = ["SUFFIXES", "TITLES", "ExportError", "Source", "export", "source_code"]

TITLES = {"pytorch": "PyTorch", "keras": "Keras", "onnx": "ONNX"}
SUFFIXES = {"pytorch": ".py", "keras": ".py", "onnx": ".onnx"}
_SCRIPTS: dict[str, type[PyTorchTarget | KerasTarget]] = {"pytorch": PyTorchTarget, "keras": KerasTarget}


@collector_paused()
def source_code(analysis: Analysis, to: str) -> Source:
    """A PyTorch or Keras program. Raises ExportError, which names each layer that stands in the way."""
    network, notes = analysis.network, []
    if network.structure and _can_keep_structure(analysis):
        with suppress(Unstructured):
            program: StructuredProgram[Any] = StructuredProgram(analysis, _SCRIPTS[to])
            definitions, top = (classes if to == "pytorch" else functions)(program), program.parts[-1]
            source = joined(top.target.program(definitions, top.name))
            # Ungrouping renames layers but keeps their order.
            old = dict(zip(program.analysis.steps, analysis.steps, strict=True))
            twins = {old[name]: old[first] for name, first in program.twins().items()}
            return Source(source.text, {line: old[name] for line, name in source.layers.items()}, twins)
    if network.structure:
        notes = [
            "# This network cannot keep its structure in code: its blocks are written out, its variables filled in."
        ]
    script = _SCRIPTS[to](analysis)
    return joined([*notes, *script.program(script.definition(walk(script)))])


def _can_keep_structure(analysis: Analysis) -> bool:
    steps = analysis.steps.values()
    return all(step.tensor and not step.layer.tied for step in steps) and not partly_read(analysis)


def export(analysis: Analysis, to: str, path: str | PathLike[str] | None = None, force: bool = False) -> bytes:
    """The content of a file for "pytorch", "keras" or "onnx". Raises ExportError.

    With a `path` it is also written. Unless forced, that raises FileExistsError rather than replace someone's work.
    """
    try:
        to = Choice(tuple(TITLES)).parse(to)
    except ValueError as error:
        raise ValueError(f"The target {error}") from None
    if to in _SCRIPTS:
        data = sealed(source_code(analysis, to).text.encode(), "py")
    else:
        with collector_paused():
            graph = OnnxTarget(analysis)
            data = joined_and_sealed(graph.serialised(walk(graph)), "onnx")
    if path is not None:
        write_output(Path(path), data, force)
    return data
