"""The tracer of a recording: it knows which line of the model is running, and can take back a rule that was wrong."""

import sys
from collections.abc import Hashable, Iterable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

from guiapp.core.limits import MAX_LAYERS
from guiapp.core.sizes import Size
from guiapp.formats.builder.builder import Relation
from guiapp.formats.builder.scalars import Scalar, ratio
from guiapp.formats.builder.tracer import Tracer
from guiapp.formats.builder.values import Node, Unsupported, Value
from guiapp.formats.live.execution import NeedsValues
from guiapp.formats.live.sizes import retire

# Frames in these are not the model's own code.
_LIBRARIES = (
    *(f"{folder}{Path('/')}" for folder in (Path(torch.__file__).parent, Path(__file__).parents[2])),
    str(Path(sys.modules["contextlib"].__file__ or "")),
)


class Unrecordable(BaseException):
    """The model cannot be recorded, and the message says why. No `except Exception` of the model's may catch this."""


class Mark(NamedTuple):
    nodes: int
    guards: int
    remarks: int
    spent: int
    reliable: bool
    uncounted: list[Hashable]
    required: dict[str, Any]


class Graph(Tracer):
    def __init__(self, with_values: bool) -> None:
        super().__init__("pytorch", "channels_first", lambda: self.place_in_code()[1], self._check_length)
        self._with_values = with_values
        self.sizes: list[Any] = []
        """Those that the model has been given."""
        self.top: FrameType | None = None
        """The frame that calls the model."""
        self.calling = ""
        self.deciding: CodeType | None = None
        """The function that last compared a size."""

    @property
    def operator(self) -> str:
        return self.origin.operator or self.calling

    @property
    def is_plain(self) -> bool:
        """Whether all has fitted so far, and no demand waits for the next layer."""
        return self.reliable and not self._required

    def _check_length(self) -> None:
        if len(self.nodes) >= MAX_LAYERS:
            raise Unrecordable(f"The model runs more than the limit of {MAX_LAYERS:,} layers.")

    @staticmethod
    def is_model_code(file: str) -> bool:
        return not file.startswith(_LIBRARIES)

    def running_frame(self) -> FrameType | None:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not self.top:
            if not frame.f_code.co_filename.startswith(_LIBRARIES):
                return frame
            frame = frame.f_back
        return None

    def place_in_code(self) -> tuple[str | None, int]:
        frame = self.running_frame() if self.top else None
        return (frame.f_code.co_filename, frame.f_lineno or 0) if frame else (None, 0)

    def holds(self, left: Scalar, relation: Relation, right: Scalar, quiet: bool = False) -> bool:
        count = len(self.guards)
        answer = super().holds(left, relation, right, quiet)
        if len(self.guards) > count:
            self.deciding = frame.f_code if (frame := self.running_frame()) else None
        return answer

    def refuse(self, x: Value, error: str) -> Value:
        """PyTorch itself says whether it does, but lays a tensor without values out in its own way."""
        if not self._with_values:
            raise NeedsValues
        return x

    def pin(self, formulas: Iterable[Scalar]) -> None:
        """What follows holds only while these keep their present values."""
        for formula in formulas:
            if not isinstance(formula, int | float):
                try:
                    self.number(ratio(formula).top)
                    self.number(ratio(formula).bottom)
                except Unsupported:
                    self.pin_inputs()

    def pin_inputs(self) -> None:
        self.pin([size for node in self.nodes.values() if not node.inputs for size in node.sizes])

    def value_of(self, size: Size) -> Size:
        return size if isinstance(size, int) else self.resolve(size)

    def mark(self, holders: Iterable[Hashable] = ()) -> Mark:
        uncounted = [holder for holder in holders if holder not in self.counted]
        counts = len(self.nodes), len(self.guards), len(self._remarks), len(self._spent)
        return Mark(*counts, self.reliable, uncounted, {**self._required})

    def since(self, mark: Mark) -> list[Node]:
        return self.made_since(mark.nodes)[::-1]

    def undo(self, mark: Mark) -> None:
        for node in self.since(mark):
            del self.nodes[node.name]
        del self.guards[mark.guards :], self._remarks[mark.remarks :], self._spent[mark.spent :]
        self.reliable, self._required = mark.reliable, {**mark.required}
        self.counted.difference_update(mark.uncounted)

    def close(self) -> None:
        # A recording that is wrong for only a few sizes is still wrong, so no guard is dropped.
        self.guards = [guard._replace(kept="usual") if guard.quiet else guard for guard in self.guards]
        self.top = self.deciding = None
        retire(self.sizes)
