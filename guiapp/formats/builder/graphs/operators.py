"""Following the operators of a model file one by one."""

import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

from guiapp.core.errors import LoadError, quoted
from guiapp.core.limits import MAX_SETTING
from guiapp.core.notation import free_name
from guiapp.core.remarks import COMPARE, Condition
from guiapp.core.sizes import UNKNOWN, PlainSize, Shape
from guiapp.core.tensor import spatial_axes
from guiapp.formats.builder import arithmetic
from guiapp.formats.builder.builder import Builder, Guard
from guiapp.formats.builder.graphs.checks import MALFORMED, check_nesting, check_node_count, described, in_order
from guiapp.formats.builder.graphs.masks import Masks, added_to
from guiapp.formats.builder.graphs.sharing import Ledger
from guiapp.formats.builder.naming import weight_scope
from guiapp.formats.builder.values import BadSetting, Constant, Node, Op, Port, Unsupported, Value, amount, weights_in

Progress: TypeAlias = Callable[[float], object]
Result: TypeAlias = Value | Sequence[Value | None]
# Takes the graph, the op's options and its inputs.
Rule: TypeAlias = Callable[..., Result]
Values: TypeAlias = dict[Hashable, Value]

_SIGNS = {relation: sign for sign, relation in COMPARE.items()}
# In the three formats' own names: operators that hold graphs, and those that sum products.
_NESTING = re.compile(
    r"(?i)if|loop|scan|while|call.*|sequencemap|tensoriterator|stablehlo_(composite|while|case|custom.*)"
)
_MULTIPLYING = re.compile(r"(?i)conv(?!ert)|matmul|gemm|dot|einsum|fully|lstm|gru|rnn|svdf|att(entio)?n|ft\b|\.| ")
_MAY_BE_SHARED = (
    "Another operator also uses {}. The file does not say whether that is one parameter or several equal ones. "
    "It is counted again here, so the total may be too high."
)
_MAY_BE_FIXED = "The file does not say how much of {} is learned. All of it is counted, so the total may be too high."


class Options(dict[str, Any]):
    """An operator's attributes. It notes which ones a rule asks for, so that none is ignored by oversight."""

    line = 1
    """Where it is written, in a file of text."""

    def __init__(self, entries: Any = ()) -> None:
        self.update(entries)
        self.unread = set(self)

    def __getitem__(self, name: str) -> Any:
        self.unread.discard(name)
        return dict.__getitem__(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        self.unread.discard(name)
        return dict.get(self, name, default)


def unary_rules(**functions: str) -> dict[str, Rule]:
    """Rules for a table of operators, each with its element-wise function. Further inputs are its parameters."""

    def rule(function: str, graph: Builder, _: object, x: Value, *more: Value | None) -> Value:
        if any(isinstance(value, Node) for value in more):
            raise Unsupported("one of its parameters is computed from the data")
        return arithmetic.unary(graph, function, x)

    return {operator: partial(rule, function) for operator, function in functions.items()}


def binary_rules(**functions: str) -> dict[str, Rule]:
    def rule(function: str, graph: Builder, _: object, *operands: Value) -> Value:
        return arithmetic.combine(graph, function, *operands)

    return {operator: partial(rule, function) for operator, function in functions.items()}


class GraphReader(Builder):
    """A format gives it operators, and a rule for each kind that it knows."""

    indirect: Sequence[str] = ()
    """The operators whose results need not depend on the values of all of their inputs."""

    def __init__(self, runtime: str, layout: str, rules: Mapping[str, Rule], progress: Progress | None) -> None:
        super().__init__(runtime, layout)
        self.rules = rules
        self.op = Op("", (), ())
        """The operator being followed."""
        self._progress = progress
        self.ledger = Ledger()
        self._masks = Masks(layout == "channels_last")
        self._guarded: dict[str, int] = {}
        """By layer, the number of guards that there were when it was made."""
        self._followed = self._done = self._depth = 0
        self._shown = 0.0

    @property
    def operator(self) -> str:
        return self.op.operator

    def started(self, node: Node) -> None:
        check_node_count(len(self.nodes))
        node.scope = self.op.scope
        if node.layer.type == "activation" and node.function == "softmax":
            self.mark_zeros(node, *added_to(node.source))
        if self.guards and node.inputs:
            met = max(self._guarded.get(source.name, 0) for source in node.inputs)
            self._guarded[node.name] = len(self.guards)
            if own := [_condition(guard) for guard in self.guards[met:] if not isinstance(guard.size, int)]:
                node.layer = node.layer.changed(guards=[*dict.fromkeys((*node.layer.guards, *own))])

    def may_hide(self, node: Node, const: Constant) -> bool:
        return node.source.tensor is not None and self._masks.hides(node, const)

    def with_indices(self, pooled: Value, dtype: str = "int64") -> Result:
        """A pool's result, and the places of its maxima if the operator has an output for them."""
        if len(self.op.outputs) < 2:
            return pooled
        return [pooled, self.changes_values(self.add("cast", pooled, dtype=dtype), "It gives the places of maxima.")]

    def charge(self, *values: Value | None) -> int | None:
        count = self.ledger.charge(values, self.op.scope)
        return count if count <= MAX_SETTING else None

    def counting(self, weights: Value, *more: Value | None) -> dict[str, Any]:
        return self.ledger.counting(weights, more, self.op.scope)

    def ignored(self, op: Op) -> Collection[str]:
        """The attributes that may matter, and that the op's rule did not ask for."""
        return ()

    def is_standard(self, operator: str) -> bool:
        """Whether the format's specification has the operator, so that its name says what it does."""
        return False

    def run(self, ops: Sequence[Op], values: Values) -> None:
        """Follow the ops, and add their outputs to `values`. A rule may call this for a nested graph."""
        check_node_count(self._followed + len(ops))
        check_nesting(self._depth)
        outer, tied = self.op, self.tied
        self._followed += len(ops)
        self._depth += 1
        try:
            for op in in_order(ops, values):
                if self._progress and self._done % 64 == 0:
                    self._shown = max(self._shown, 0.2 + 0.7 * self._done / self._followed)
                    self._progress(self._shown)
                self._done += 1
                inputs = [*map(values.get, op.inputs)]
                self.tied = tied or self.reuses_weights(op, inputs)
                self._follow(op, inputs, values)
        finally:
            self.op, self.tied = outer, tied
            self._depth -= 1

    def reuses_weights(self, op: Op, inputs: Sequence[Value | None]) -> bool:
        """For a format that says so itself. In the others, `counting` finds out from the constants."""
        return False

    def _follow(self, op: Op, inputs: Sequence[Value | None], values: Values) -> None:
        if not op.scope and len(inputs) > 1 and isinstance(inputs[1], Constant):
            op = op._replace(scope=scope) if (scope := weight_scope(inputs[1].name)) else op
        self.op = op
        results: Sequence[Value | None] = ()
        reason = None
        if rule := self.rules.get(op.operator):
            counted, guards = len(self.ledger), len(self.guards)
            try:
                result = rule(self, op.options, *inputs)
                made = (result,) if isinstance(result, Value) else result
                self._check_nothing_is_lost(op, inputs, made)
                results = made
            except LoadError:
                raise
            except BadSetting as error:
                if not any(isinstance(each, Constant) and 0 in (each.known_dims or ()) for each in inputs):
                    raise LoadError(f"{described(op)}: {error}.") from None
                reason = "one of its constants is empty"
            except Unsupported as error:
                reason = str(error) or None
            except MALFORMED:
                reason = "its inputs or attributes are not as its specification has them"
            if not results:
                self.ledger.forget_after(counted)
                self.ledger.guessed.clear()
                self.ledger.doubted.clear()
                del self.guards[guards:]
        ports = op.outputs
        if len(results) < len(ports):
            ports = self.completed(op, inputs)
        for index, port in enumerate(ports):
            value = results[index] if index < len(results) else None
            value = values[port.key] = value or self.stand_in(port, inputs, reason, first=index == 0)
            if isinstance(value, Node):
                (value.source if value.is_fused else value).aliases += port.names
                value.note_stored(port.shape)
            elif isinstance(value, Constant) and value.data is None and value.fill is None:
                self._masks.note(op.operator, inputs, value)
        if self.ledger.guessed or self.ledger.doubted:
            self._mention(self.ledger.guessed, _MAY_BE_SHARED)
            self._mention(self.ledger.doubted, _MAY_BE_FIXED)

    def _mention(self, tensors: list[str], message: str) -> None:
        if tensors and (last := next(reversed(self.nodes.values()), None)):
            last.layer = last.layer.remarked("not_followed", message.format(quoted(tensors[0])))
            tensors.clear()

    def _check_nothing_is_lost(self, op: Op, inputs: Sequence[Value | None], results: Sequence[Value | None]) -> None:
        if names := self.ignored(op):
            first = results[0] if results else None
            if first.type != "opaque" if isinstance(first, Node) else getattr(first, "data", None) is not None:
                raise Unsupported(f"its attribute {quoted(min(names))} has no counterpart here")
        if len(inputs) < 2 or self.authored or op.operator in self.indirect:
            return
        for value in inputs[1:]:
            # One that has a replacement is part of a layer that an exporter took apart.
            if isinstance(value, Node) and value.fits and not value.replacement and not _reaches(value, results):
                raise Unsupported("an input that is usually a constant is computed from the data")

    def completed(self, op: Op, inputs: Sequence[Value | None]) -> Sequence[Port]:
        """The outputs of an operator that is not followed. A format may know more of them than its file stores."""
        return op.outputs

    def learnable(self, inputs: Sequence[Value | None]) -> Sequence[Value | None]:
        """Those of the present operator's inputs that are parameters if they are stored."""
        return inputs

    def stand_in(self, port: Port, inputs: Sequence[Value | None], reason: str | None, first: bool) -> Value:
        """One output of an operator that is not followed. The `first` counts the op's weights."""
        nodes = [value for value in inputs if isinstance(value, Node)]
        if not nodes:
            known = port.shape is not None and all(isinstance(size, int) for size in port.shape)
            unread = [value for value in inputs if isinstance(value, Constant) and value.data is None]
            dims: Any = port.shape if known and port.sizes is None else port.sizes
            result = Constant(dims, port.dtype or "float32", None, weights_in(inputs))
            if unread:
                result.missing, result.name = unread[0].missing, unread[0].name
            return result
        nests = bool(_NESTING.fullmatch(self.operator))
        params = 0 if not first else None if nests else self.charge(*self.learnable(inputs))
        multiplies = first and (nests or _MULTIPLYING.search(self.operator) or not self.is_standard(self.operator))
        if nests and not reason:
            reason = "the layers inside it are left out of the totals"
        more = {"reason": reason, "multiplies": "yes" if multiplies else "no"}
        if port.sizes is not None:
            with suppress(Unsupported):
                return self.opaque(nodes, port.sizes, port.dtype, params, **more)
        stored = _pattern(nodes, port.shape) if port.shape is not None and all(node.tensor for node in nodes) else ()
        return self.opaque(nodes, None, port.dtype, params, stored=stored, **more)

    def add_input(self, port: Port) -> Value:
        """A graph's input. Its unknown sizes get names, which later layers can compute with."""
        self.op = Op("Input", (), (port,), scope=port.names[:1])
        if port.shape is None:
            raise LoadError(f"The input {quoted(port.names[0])} has no shape. Export the model with one.")
        dtype, rank, taken = port.dtype or "float32", len(port.shape), set(map(str, port.shape))
        if not rank:
            return Constant((), dtype)
        spatial = spatial_axes(rank, self.layout == "channels_last")
        letters = dict(zip(spatial, "L" if rank == 3 else "DHW"[5 - rank :], strict=False))
        number = str(len(self.nodes) + 1) if self.nodes else ""

        def named(axis: int, size: PlainSize) -> PlainSize:
            if isinstance(size, int) or (size and size.isidentifier() and len(size) < 60 and size.lower() != "none"):
                return size
            name = letters.get(axis, "C" if rank <= 5 else f"S{axis}_") + number if axis else "N"
            # One name on two axes would say that they are equal.
            return free_name(name, taken) if name in taken else name

        node = self.append("input", shape=[named(*entry) for entry in enumerate(port.shape)], dtype=dtype)
        node.aliases += port.names
        node.stored = port.shape
        return node


class ConfigReader(GraphReader):
    """For files that people write by hand. Each layer keeps its line."""

    authored = True

    def started(self, node: Node) -> None:
        super().started(node)
        if isinstance(options := self.op.options, Options):
            node.layer = node.layer.changed(line=options.line)


def _condition(guard: Guard) -> Condition:
    return amount(guard.size), _SIGNS[guard.relation], 0, guard.kept or "operator"


def _reaches(node: Node, results: Sequence[Value | None]) -> bool:
    """Whether any of an operator's results is computed from the node."""
    if isinstance(first := results[0], Node) and node in first.inputs:
        return True
    waiting, number = [result for result in results if isinstance(result, Node)], int(node.name[1:])
    for later in waiting:
        if later.name == node.name:
            return True
        waiting += [source for source in later.inputs if int(source.name[1:]) >= number and source not in waiting]
    return False


def _pattern(nodes: Sequence[Node], output: Shape) -> list[Shape]:
    """The input shapes that a stored shape goes with, and then that shape. Sizes that vary become letters."""
    meanings: dict[object, PlainSize] = {}
    shapes = []
    for node in nodes:
        stored = node.stored if node.stored and len(node.stored) == len(node.dims) else (None,) * len(node.dims)
        shape: list[PlainSize] = []
        for ours, theirs in zip(node.dims, stored, strict=True):
            entry: PlainSize = theirs if isinstance(theirs, int) else ours if isinstance(ours, int) else None
            if entry is None:
                entry = meanings.setdefault(object() if ours is UNKNOWN else str(ours), f"s{len(meanings)}")
            if isinstance(theirs, str):
                meanings.setdefault(theirs, entry)
            shape.append(None if isinstance(entry, int) and entry > MAX_SETTING else entry)
        shapes.append(tuple(shape))
    return [*shapes, tuple(meanings.get(size) if isinstance(size, str) else size for size in output)]
