"""Candidates that put a new layer on the way to one input of `reader`."""

from collections.abc import Sequence
from typing import Any

from guiapp.advice.fixes.candidates import Candidate, spoken
from guiapp.core.edits import Edit, InsertBefore
from guiapp.core.layers import LAYER_TYPES
from guiapp.core.notation import plural, show_shape
from guiapp.core.step import Step


def insert_before(reader: Step, kind: str, index: int = 0, /, **values: Any) -> Edit:
    """A new layer on the way from one input of `reader`. A `name` is the stem of its name."""
    if LAYER_TYPES[kind].uses_layout and reader.ctx and (spatial := reader.inputs[index].spatial):
        last = spatial[0] == 1
        if reader.layer.layout or last != reader.ctx.channels_last:
            values["layout"] = "channels_last" if last else "channels_first"
    return InsertBefore(reader.layer.name, index, kind, values)


def inserting(cost: float, words: str, reader: Step, kind: str, index: int = 0, /, **values: Any) -> Candidate:
    return Candidate(cost, words, (insert_before(reader, kind, index, **values),))


def permuting(cost: float, reader: Step, index: int, order: Sequence[int], remark: str = "") -> Candidate:
    words = f"Permute {spoken(reader.sources[index])} by {list(order)}{remark}"
    return inserting(cost, words, reader, "permute", index, order=order)


def unsqueezing(cost: float, reader: Step, index: int, axes: Sequence[int]) -> Candidate:
    dims = list(reader.inputs[index].dims)
    for axis in axes:
        dims.insert(axis, 1)
    words = f"Unsqueeze {spoken(reader.sources[index])} to {show_shape(dims)}"
    return inserting(cost, words, reader, "unsqueeze", index, axes=tuple(axes))


def projecting(cost: float, reader: Step, index: int, count: int, remark: str = "") -> Candidate:
    words = f"Project {spoken(reader.sources[index])} to {plural(count, 'channel')}{remark}"
    return inserting(cost, words, reader, "conv", index, name="project", kernel=1, out_channels=count)
