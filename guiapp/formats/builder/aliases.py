"""Tensors that share memory. A write through one of them changes what the others hold.

A program's tensor is a `Value` object. Until something is written, it is its own present value. The layers that carry
a write over to another view are made only if that view is read again, as it seldom is.
"""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from guiapp.core.layers.borders import Slice
from guiapp.core.layers.reshaping import Permute
from guiapp.formats.builder import arithmetic, shapes
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Constant, Node, Value, constant, weights_in

Steps = tuple[Node, ...] | None
"""The layers that lead from the whole memory to a view. None if it is not known which cells, if any, they share."""

_REARRANGING = ("slice", "permute", "reshape", "flatten", "squeeze", "unsqueeze")
_REASON = "it shares memory with a tensor that is changed in place"


@dataclass(slots=True, eq=False)
class _Memory:
    value: Value
    constant: Constant | None
    """What it held when it last did not depend on an input."""
    writes: list[tuple[Steps, Value]] = field(default_factory=list)
    """Not yet in `value`."""
    version: int = 0


@dataclass(slots=True, eq=False)
class _View:
    memory: _Memory
    steps: Steps
    value: Value
    version: int
    twins: list[_View] = field(default_factory=list)
    """Those that may be one and the same tensor."""
    is_lost: bool = False
    """One of its twins has changed its shape in place."""


class Aliases:
    def __init__(self, graph: Builder) -> None:
        self._graph = graph
        self.views: dict[Value, _View] = {}
        self._is_strided = False
        """Whether axes were permuted, after which a reshape may copy."""

    def restart(self) -> None:
        """Parameters and buffers keep their shapes and weights, but not what an earlier input left in them."""
        kept = {key: view for key, view in self.views.items() if view.memory.constant}
        self.views, self._is_strided = kept, False
        for view in kept.values():
            memory = view.memory
            if memory.constant and not all(type(x) is Constant for x in (memory.value, *(w for _, w in memory.writes))):
                memory.value, memory.writes, memory.version = _forgotten(memory.constant), [], memory.version + 1
            if isinstance(view.value, Node):
                view.value, view.version = Constant(view.value.dims, view.value.dtype), -1

    def is_stale(self, tensor: Value) -> bool:
        return (view := self.views.get(tensor)) is not None and view.version != view.memory.version

    def read(self, tensor: Value) -> Value:
        if (view := self.views.get(tensor)) is None:
            return tensor
        if view.version != (memory := view.memory).version:
            while memory.writes:
                memory.value = self._merged(memory.value, *memory.writes.pop(0))
            self._hold(view, self._viewed(memory.value, view))
        return view.value

    def write(self, tensor: Value, new: Value) -> None:
        view = self._view(tensor)
        if any(step.type == "slice" and not step.fits for step in view.steps or ()):
            return  # It has no cells.
        memory = view.memory
        memory.version += 1
        if view.steps == ():
            memory.value, memory.writes = new, []
            memory.constant = new if isinstance(new, Constant) else memory.constant
        else:
            memory.writes.append((view.steps, new))
        self._hold(view, new)

    def overlap(self, one: Value, other: Value) -> bool:
        """Whether two tensors may have a cell of memory in common, at another place in each."""
        first, second = self.views.get(one), self.views.get(other)
        if first is None or second is None or first is second or first.memory is not second.memory:
            return False
        if first.steps is None or second.steps is None:
            return True
        for pair in zip_longest(first.steps, second.steps):
            if None in pair or pair[0].layer.likeness != pair[1].layer.likeness:
                return None in pair or not _are_apart(*pair)
        return False

    def resize(self, tensor: Value, new: Value) -> None:
        """A write that gives the tensor another shape. The other views of its memory keep theirs."""
        view = self._view(tensor)
        _lose_twins(view)
        whole = view.memory.value
        # Memory without cells has nothing for other views to keep.
        view.steps = () if isinstance(whole, Constant) and 0 in (whole.known_dims or ()) else None
        self.write(tensor, new)

    def pair(self, base: Value, result: Value) -> None:
        """PyTorch may have given the very tensor back, as a dropout does outside training."""
        one, other = self._view(base), self._view(result)
        other.twins = one.twins
        one.twins += [other] if one.twins else [one, other]

    def share(self, base: Value, result: Value, may_copy: bool = False) -> None:
        """`result` is a view of `base`. With `may_copy`, it is one only if the cells lie in order."""
        if result is not base:
            view = self._view(base)
            self.views[result] = _View(view.memory, self._steps(view, result, may_copy), result, view.version)

    def reshape(self, tensor: Value, result: Value) -> None:
        """The tensor itself becomes another view of its memory, as after `squeeze_`."""
        view = self._view(tensor)
        _lose_twins(view)
        view.steps = self._steps(view, result, False)
        view.value = result
        self._hold(view, result)

    def _view(self, tensor: Value) -> _View:
        if tensor not in self.views:
            self.views[tensor] = _View(_Memory(tensor, tensor if type(tensor) is Constant else None), (), tensor, 0)
        return self.views[tensor]

    def _hold(self, view: _View, value: Value) -> None:
        """A copy of its own, so that the present value can stand for the tensor too."""
        old, view.value, view.version = view.value, copy(value), view.memory.version
        if isinstance(view.value, Node):
            view.value.strides = old.strides if isinstance(old, Node) and old.dims == value.dims else None
        self.views[view.value] = view

    def _steps(self, view: _View, result: Value, may_copy: bool) -> Steps:
        base, steps = view.value, list[Node]()
        if view.steps is None or not (isinstance(base, Node) and isinstance(result, Node)):
            return None
        while result.name != base.name:
            if result.type in _REARRANGING:
                steps.insert(0, result)
            elif result.type != "dropout":
                return None
            result = result.source
        has_gaps = self._is_strided or any(step.type == "slice" for step in view.steps)
        self._is_strided |= any(step.type == "permute" for step in steps)
        return None if may_copy and has_gaps else (*view.steps, *steps)

    def _viewed(self, whole: Value, view: _View) -> Value:
        if view.is_lost:
            return self._graph.opaque([whole], None, reason=_REASON)
        if view.steps == ():
            return whole
        if view.steps is None or isinstance(whole, Constant):
            return self._mixed(view.value, whole)
        assert isinstance(whole, Node)
        for step in view.steps:
            whole = self._graph.like(step, whole, requires=None)
        return whole

    def _merged(self, whole: Value, steps: Steps, new: Value) -> Value:
        """`whole`, with `new` in the cells that the steps lead to."""
        graph = self._graph
        if steps == ():
            return new
        if steps is None or isinstance(whole, Constant) or not all(map(_can_be_undone, steps)):
            return self._mixed(whole, new)
        assert isinstance(whole, Node)
        step, rest = steps[0], steps[1:]
        inner = graph.like(step, whole, requires=None) if any(each.type == "slice" for each in rest) else step
        part = self._merged(inner, rest, new)
        if isinstance(step.layer, Permute):
            order = [whole.axis(axis) for axis in step.layer.order]
            return shapes.permute(graph, part, [order.index(axis) for axis in range(len(order))])
        if step.type != "slice":
            return shapes.reshape(graph, part, whole.sizes)
        axis, start, stop = (step.layer.values[key] for key in ("axis", "start", "stop"))
        before, after = shapes.outside(graph, whole, axis, start, stop)
        return shapes.concat(graph, [*before, part, *after], axis)

    def _mixed(self, old: Value, new: Value) -> Value:
        """Any cell may have come from either."""
        if isinstance(old, Constant) and isinstance(new, Constant):
            return _forgotten(old, new)
        return shapes.shaped(self._graph, old.sizes, old, new, reason=_REASON)


def _lose_twins(view: _View) -> None:
    for twin in view.twins:
        if twin is not view:
            twin.version, twin.is_lost = -1, True


def _can_be_undone(step: Node) -> bool:
    return step.fits and step.layer.values.get("step", 1) == 1


def _are_apart(one: Node, other: Node) -> bool:
    """Whether two slices of one tensor have no cell in common, whatever its size."""
    first, second = one.layer, other.layer
    if not (isinstance(first, Slice) and isinstance(second, Slice) and one.axis(first.axis) == one.axis(second.axis)):
        return False
    for stop, start in ((first.stop, second.start), (second.stop, first.start)):
        if stop == start or (type(stop) is int and type(start) is int and (0 <= stop < start or stop < start < 0)):
            return True
    starts = {start for start in (first.start, second.start) if type(start) is int and 0 <= start < first.step}
    return first.step == second.step and len(starts) == 2


def _forgotten(old: Constant, *sources: Value) -> Constant:
    """With other values. A parameter that is filled from another is still just itself."""
    weights = old.weights if old.holder else weights_in((old, *sources))
    return replace(old, data=None, fill=None, weights=weights, is_dense=False)


def starts_dense(values: Constant) -> bool:
    """For the values that a parameter is given. Zeros throughout are there to be trained, but a pattern is meant."""
    return values.is_dense or values.fill == 0


def fitted(graph: Builder, target: Value, new: Value) -> Value:
    """`new` as it is stored in `target`, which keeps its shape and its type."""
    if isinstance(target, Constant) and isinstance(new, Constant):
        is_known = new.data is not None and new.known_dims == target.known_dims and not target.weights
        result = constant(arithmetic.cast(graph, new, target.dtype)) if is_known else _forgotten(target, new)
        result.is_dense = starts_dense(new) if target.holder else new.is_dense
        return result
    if isinstance(new, Node) and new.fits and new.dims != tuple(map(graph.resolve, target.dims)):
        new = graph.add("activation", new, function="identity", expect=target.sizes)
    return arithmetic.cast(graph, new, target.dtype)
