"""What a reader leaves on a layer: things that it must say, and the sizes for which its answer holds."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from guiapp.core.errors import quoted
from guiapp.core.limits import MAX_NAME_LENGTH, MAX_SETTING
from guiapp.core.notation import one_line
from guiapp.core.settings import RELATIONS, Amount, Choice, Count, Kind, SizeRule, Text, Words

Remark: TypeAlias = tuple[str, str]
"""A code of `SEVERITY`, and the message."""
Condition: TypeAlias = tuple[Amount, str, int | str, str]
"""A size, how it compares with 0, the line that decided by it (0, 12 or "12 of parts.py"), and one of `ROLES`."""

# A branch decides which layers there are. So does a usual one, which nearly every input meets. A check only raises.
# The others are those of model files, each with what is said when it fails.
FILE_ROLES = {
    "operator": "An operator of the model depends on a size, and here it would do something else than at the size "
    "that it was read for. Export the model at this size.",
    "floats": "The model works out a size in floating point, which here comes out otherwise than its formula. "
    "Choose a neighbouring input size, or read the source or export the model at this one.",
    "formula": "The model's file gives a size here in terms of the input's, and that cannot follow the edit of an "
    "earlier layer. Make the edit in the source and export it again.",
}
ROLES = ("branch", "usual", "check", *FILE_ROLES)
MAX_REMARKS = 50
SEVERITY = {
    "guessed_input": "warning",
    "guessed_model": "warning",
    "guessed_value": "warning",
    "not_followed": "warning",
    "left_out": "warning",
    "failed_check": "warning",
    "target_shape": "warning",
    "computed_weights": "note",
    "computed_kernel": "note",
    "uncounted_macs": "note",
    "assumed": "note",
    "unused_parameters": "note",
    # Shapes, counts and fields hold, but the layer does not say all that the model computes. Only exports speak of it.
    "other_values": "",
}
INCOMPLETE = ("not_followed", "left_out")
"""The remarks which say that the network lacks some of what its model does."""
STORE_COMPUTED = "To export it, compute the tensor once and store it in the model as a parameter."
COMPARE: dict[str, Callable[[Any, Any], bool]] = dict(
    zip(RELATIONS, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge), strict=True)
)


def remark(code: str, message: str) -> Remark:
    """On one line, and short enough for a file."""
    return code, one_line(message[:MAX_NAME_LENGTH])


class RemarkKind(Kind):
    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) != 2:
            raise ValueError(f"takes entries of [code, message], not {quoted(value)}")
        return Choice(tuple(SEVERITY)).parse(value[0]), Text().parse(value[1])


class _Line(Count):
    def parse(self, value: Any) -> Any:
        return Words(Text().parse(value)) if isinstance(value, str) else super().parse(value)


class ConditionKind(SizeRule):
    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) != 4:
            raise ValueError(f"takes entries of [size, comparison, line, role], not {quoted(value)}")
        kinds = SizeRule(-MAX_SETTING), Choice(RELATIONS), _Line(0), Choice(ROLES)
        return tuple(kind.parse(item) for kind, item in zip(kinds, value, strict=True))
