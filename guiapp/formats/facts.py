"""One layer's results in words, for the form and for notebooks."""

import re
from pathlib import PurePath
from typing import NamedTuple

from guiapp.core.formula import Explanation
from guiapp.core.inference import Inference, LayerResult
from guiapp.core.notation import plural, show_bytes, show_count, show_per_axis, show_shape, with_ms
from guiapp.formats.tables import show_field, show_jump, show_local_field

_EXPLAINED = {"Field": "field_size", "Jump": "jump", "Parameters": "params", "MACs": "macs"}


class Fact(NamedTuple):
    name: str
    value: str
    explanation: Explanation | None = None


def _field_range(result: LayerResult) -> str:
    least = result.narrowest_field
    if least is None or None in least or least == result.field_size:
        return show_field(result)
    return f"{show_per_axis(least)} to {show_field(result)}, by position"


def _steps_ahead(result: LayerResult, steps: int) -> str:
    return with_ms("≤" * result.field_is_bound + plural(steps, "step"), result.in_ms(steps)) if steps else "none"


def facts_of(analysis: Inference, result: LayerResult, explanations: dict[str, Explanation]) -> list[Fact]:
    facts = []
    if result.shape is not None:
        facts = [
            ("Output", show_shape(result.shape)),
            ("Field", with_ms(_field_range(result), result.field_ms)),
            ("Local field", with_ms(show_local_field(result), result.in_ms((result.local_field_size or (None,))[0]))),
            ("Look-ahead", "" if (ahead := result.look_ahead) is None else _steps_ahead(result, ahead)),
            ("Jump", with_ms(show_jump(result), result.jump_ms)),
            ("Weights", show_shape(result.weight_shape) if result.weight_shape else ""),
            ("Parameters", show_count(result.params) if result.params != 0 else ""),
            ("MACs", show_count(result.macs) if result.macs != 0 else ""),
            ("Memory", f"{show_bytes(result.memory)}, {result.dtype}"),
        ]
    line, file = result.layer.line, result.layer.file
    place = f"{line} of {PurePath(file).name}" if file and file != analysis.network.first_input.file else str(line)
    facts += [*analysis.runtime.facts(result.step), ("Source line", place if line else "")]
    # A long formula in named sizes needs spaces to wrap at.
    return [
        Fact(name, re.sub(r"(?<=\S)([+-])(?=\d+\*)", r" \1 ", text), explanations.get(_EXPLAINED.get(name, "")))
        for name, text in facts
        if text
    ]
