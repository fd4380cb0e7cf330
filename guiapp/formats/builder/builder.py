"""Adding layers one by one, each with its shape at the present input. Every reader builds on this."""

import builtins
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar, cast

from guiapp.core.layer import Context, Layer
from guiapp.core.layers import LAYER_TYPES
from guiapp.core.limits import MAX_SETTING
from guiapp.core.remarks import STORE_COMPUTED
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.settings import holds_expressions
from guiapp.core.sizes import UNKNOWN, Expr, Size, size_of, substitute
from guiapp.core.step import Alike, Step
from guiapp.core.tensor import Tensor, spatial_axes
from guiapp.formats.builder.naming import readable
from guiapp.formats.builder.scalars import Ratio, Scalar, ratio
from guiapp.formats.builder.values import (
    BadSetting,
    Constant,
    Node,
    Rejected,
    Unsupported,
    Value,
    amount,
    sizes,
    weights_in,
)

T = TypeVar("T")
Relation = Callable[[Any, Any], bool]

OPPOSITE: dict[Relation, Relation] = {
    operator.eq: operator.ne, operator.ne: operator.eq, operator.lt: operator.ge,
    operator.ge: operator.lt, operator.gt: operator.le, operator.le: operator.gt,
}  # fmt: skip
_PRODUCTS = re.compile(r"mm$|mv$|dot$|inner$|vecdot|matmul|einsum|matrix_power|bilinear|conv(\d|_|olution)")
_NAME, _TENSOR = operator.attrgetter("layer.name"), operator.attrgetter("tensor")
_PLAIN = frozenset((int, float, bool, str, type(None)))
_COMPOUND = (list, tuple, range, Expr, Ratio, Constant)


class Guard(NamedTuple):
    """What was built holds for as long as `relation(size, 0)` does."""

    size: Size
    relation: Relation
    line: int
    quiet: bool = False
    """Whether it goes without saying."""
    kept: str = ""
    """The role of a quiet one that the network keeps all the same: one of `remarks.ROLES`."""


class Builder:
    authored = False
    """Whether the operations are the author's own. An exporter's are searched for the layers that it took apart."""
    pins_channels = False
    """Whether a layer keeps the input channels that it was made for even where earlier weights settle them."""

    def __init__(self, runtime: str, layout: str) -> None:
        self.runtime = RUNTIMES[runtime]
        self.layout = layout
        self.nodes: dict[str, Node] = {}
        self.guards: list[Guard] = []
        self.emptied: set[Node] = set()
        """The layers that do not fit because their result has no cells."""
        self.tied = False
        """The present operation reuses the weights of an earlier one."""
        self._made = 0
        self.alike: Alike = {}
        self._by_settings: dict[tuple[object, ...], Layer] = {}
        """Models repeat their blocks, so most layers need no checking of their own."""
        self._required: dict[str, tuple[int | None, dict[int, Size]]] = {}
        self._least: dict[Size, int] = {}
        """Formulas of the input's named sizes, and the least that each is wherever the convolutions and pools fit."""

    @property
    def operator(self) -> str:
        """The model's name for the present operation."""
        raise NotImplementedError

    @property
    def line(self) -> int:
        return 0

    def made_since(self, count: int) -> list[Node]:
        """The nodes after the first `count`, the newest first."""
        return [*islice(reversed(self.nodes.values()), len(self.nodes) - count)]

    def started(self, node: Node) -> None:
        """Told of each new node, to note where it comes from and to hold the limits."""

    def spent(self, macs: Size) -> None:
        """Told of the cost of an operation on constants alone. A file's runtime folds those when it loads."""

    def spent_without_rule(self, name: str) -> None:
        if _PRODUCTS.search(name):
            self.spent(UNKNOWN)

    def add(self, type: str, /, *inputs: Value, **settings: Any) -> Value:
        """Apply a layer. Its settings may hold size formulas. Applied to constants alone, it gives a constant."""
        if (kinds := {*map(builtins.type, inputs)}) <= {Node}:
            return self._append(type, cast("Sequence[Node]", inputs), settings)
        if Node in kinds:
            raise Unsupported("one of its inputs is a constant")
        return self._on_constants(self._layer(type, (), settings), inputs)

    def append(self, type: str, /, *inputs: Node, **settings: Any) -> Node:
        """`add`, for inputs that are known to be computed from the data."""
        return self._append(type, inputs, settings)

    def _append(self, type: str, inputs: Sequence[Node], settings: dict[str, Any]) -> Node:
        if inputs and self._required and (required := self._required.pop(inputs[0].name, None)):
            settings["requires"] = _pattern(*required)
        return self.place(self._layer(type, inputs, settings), inputs)

    def like(self, node: Node, *inputs: Node, **changes: Any) -> Node:
        """Append a copy of a node that reads other inputs."""
        copy = self.place(node.layer.changed(name=self._next_name(), **changes), inputs)
        copy.scope, copy.operands, copy.is_fused, copy.label = node.scope, node.operands, node.is_fused, node.label
        return copy

    def opaque(
        self,
        inputs: Sequence[Value | None],
        dims: Sequence[Size] | None,
        dtype: str | None = None,
        params: int | None = 0,
        **more: Any,
    ) -> Value:
        """An operation without a rule. `dims` is its shape where that is known all the same."""
        nodes = [value for value in inputs if isinstance(value, Node)]
        if not nodes:
            self.spent_without_rule(more.get("operator") or self.operator)
            first = next(filter(None, inputs), None)
            dtype = dtype or (first.dtype if first else "float32")
            return Constant(None if dims is None else tuple(dims), dtype, None, weights_in(inputs))
        if not isinstance(inputs[0], Node):
            more.pop("axes", None)
        more["operator"] = readable(more.get("operator") or self.operator)[:100] or "unknown"
        dtype = None if dtype == nodes[0].dtype else dtype
        return self.append("opaque", *nodes, shape=dims, dtype=dtype, params=params, **more)

    def require(self, x: Value, rank: int | None = None, sizes: Mapping[int, Size] | None = None) -> Value:
        """A demand on `x` that the next layer to read it makes. Gives `x`, with as many axes as are asked for."""
        wanted = dict(sizes or {})
        if rank is None and any(axis >= 0 for axis in wanted):
            rank = max(x.rank, max(wanted) + 1)
        count = max([x.rank, *(-axis for axis in wanted)]) if rank is None else rank
        if not isinstance(x, Node):
            if count != x.rank or any(self.holds(x.sizes[axis], operator.ne, size) for axis, size in wanted.items()):
                raise Rejected("RuntimeError", "a constant does not have the shape that is needed")
            return x
        earlier_rank, earlier = self._required.get(x.name, (None, {}))
        self._required[x.name] = earlier_rank if rank is None else rank, earlier | wanted
        if count == x.rank or x.tensor is None:
            return x
        dims = (*x.dims, *x.dims[-1:] * count, *(1,) * count)[:count]
        return replace(x, tensor=Tensor(dims, x.dtype, spatial_axes(count, self.layout == "channels_last")))

    def charge(self, *values: Value | None) -> int | None:
        """The parameters in the constants among `values`, for the layer that is about to count them."""
        count = sum(weights_in(values).values())
        return count if count <= MAX_SETTING else None

    def counting(self, weights: Value, *more: Value | None) -> dict[str, Any]:
        """The settings of a layer that counts its own weights, which here are these constants."""
        return {}

    def name_tensors(self, node: Value, tensors: Mapping[str, Any]) -> None:
        """Told of the constants that a layer uses, by role."""

    def changes_values(self, result: T, how: str = "It is quantised, and the scale is not kept.") -> T:
        """The layers have the model's shapes, counts and fields but not its values, so no export may take them."""
        if isinstance(result, Node):
            result.layer = result.layer.remarked("other_values", how)
        elif isinstance(result, list | tuple):
            for each in result:
                self.changes_values(each, how)
        return result

    def mark_computed(self, result: Value, *operands: Any) -> Value:
        """An export would learn a constant that a program computes from its weights. Gives `result`."""
        if any(type(x) is Constant and x.weights and self.is_computed(x) for x in operands):
            how = "It uses a tensor that is computed from weights in a way that is not kept."
            self.changes_values(result, f"{how} {STORE_COMPUTED}")
        return result

    def is_computed(self, weights: Constant) -> bool:
        return False

    def mark_zeros(self, result: Value, *factors: Any) -> Value:
        """Fields through a layer are bounds if a constant that it multiplies by may hold zeros. Gives `result`."""
        if isinstance(result, Node) and any(type(each) is Constant and self.may_hide(result, each) for each in factors):
            message = "One of its constants may mask some of the cells, so fields through it are upper bounds."
            result.layer = result.layer.remarked("computed_kernel", message)
        return result

    def may_hide(self, node: Node, const: Constant) -> bool:
        """Whether a constant of a layer may keep some cells from reaching its result."""
        return not const.is_dense

    def count_exactly(self, nodes: Sequence[Node], count: int) -> None:
        """Make the layers of one operation count this many parameters together, whatever their settings give."""
        holders = [node for node in nodes if node.params != 0] or nodes[-1:]
        known = [node.params for node in holders if isinstance(node.params, int)]
        if not holders or (len(known) == len(holders) and sum(known) == count):
            return
        # Where most are its own, the count is to follow an edit of the settings.
        keeps = len(known) == len(holders) and count - sum(known[1:]) > known[0] // 2
        if count and any(node.params is None for node in holders):
            return
        for node in holders[:1] if keeps else holders:
            share = count - sum(known[1:]) * keeps if node is holders[0] else 0
            extra = node.layer.extra_params + share - known[0] if keeps else share
            node.layer, node.params = node.layer.changed(tied=node.layer.tied or not keeps, extra_params=extra), share

    def place(self, layer: Layer, inputs: Sequence[Node]) -> Node:
        names = tuple(map(_NAME, inputs))
        node = Node(layer, [*map(self.nodes.__getitem__, names)], None, ())
        if getattr(layer, "further_result", False):
            alike = (other for other in reversed(self.nodes.values()) if other.type == layer.type)
            node.counted_by = next((other.counted_by or other for other in alike), None)
        self.started(node)
        self.nodes[layer.name] = node
        tensors = tuple(filter(None, map(_TENSOR, node.inputs)))
        references = layer.references
        others = {name: tensor for name in references if (tensor := self.nodes[name].tensor)} if references else {}
        if len(tensors) < len(inputs) or len(others) < len(references):
            return node
        last = (layer.layout or self.layout) == "channels_last"
        # Context(...) takes twice as long.
        ctx = tuple.__new__(Context, (tensors, names, others, self.runtime, last))
        step = Step(layer, names, ctx, None, self.alike)
        node.tensor, node.params = step.tensor, step.outcome.params if step.outcome else None
        if step.tensor is None:
            # The layers after it are still to be read, for when the user has repaired it.
            self.assume(node, step, ctx._replace(tensors=tuple([source.tensor for source in inputs if source.tensor])))
            return node
        dims = step.tensor.dims
        if step.outcome and step.outcome.windows:
            for size in dims:
                if not isinstance(size, int) and (found := _without_offset(size)):
                    formula, offset = found
                    self._least[formula] = max(self._least.get(formula, 1 - offset), 1 - offset)
        if layer.convolves:
            node.channel_axis = len(dims) - 1 if last else 1
        elif layer.type == "linear":
            node.channel_axis = len(dims) - 1
        elif inputs and not layer.moves_axes and (len(inputs) == 1 or len({each.channel_axis for each in inputs}) == 1):
            node.channel_axis = inputs[0].channel_axis if len(dims) == len(tensors[0].dims) else None
        return node

    def assume(self, node: Node, step: Step, ctx: Context) -> None:
        """Give a layer that does not fit, or that is not followed, a shape for the later ones to be read with."""
        if step.error:
            is_cut = step.error.code == "cropped_away" and node.type in ("slice", "pad")
            if is_cut or (node.type == "reshape" and 0 in node.layer.values["shape"]):
                self.emptied.add(node)
            by_textbook = Step(node.layer, ctx.names, ctx._replace(runtime=RUNTIMES["generic"])).tensor
            rank = len(getattr(node.layer, "shape", None) or max((tensor.dims for tensor in ctx.tensors), key=len))
            unknown = Tensor((UNKNOWN,) * rank, ctx.tensor.dtype, spatial_axes(rank, self.layout == "channels_last"))
            node.fits, node.tensor = bool(by_textbook), by_textbook or unknown

    def resolve(self, size: Size) -> Size:
        """A formula over the sizes of layers, at the present input."""
        return substitute(size, lambda atom: self.nodes[atom.layer].dims[atom.axis] if atom.layer else None)

    def usable(self, size: Size, inputs: Sequence[Node] = ()) -> Size:
        """A formula as a layer with these inputs may hold it."""
        return size

    def holds(self, left: Scalar, relation: Relation, right: Scalar, quiet: bool = False) -> bool:
        """Compare two sizes at the present input. The answer is kept as a guard."""
        a, b = ratio(left), ratio(right)
        gap = a.top * b.bottom - b.top * a.bottom
        if isinstance(gap, int):
            return relation(gap, 0)
        if not isinstance(value := self.resolve(gap), int):
            raise Unsupported("it depends on a size that is not a number")
        answer = relation(value, 0)
        self.guards.append(Guard(self.usable(gap), relation if answer else OPPOSITE[relation], self.line, quiet))
        return answer

    @contextmanager
    def quietly(self, kept: str = "") -> Iterator[None]:
        """What is decided by sizes in here is right for nearly every input, and so needs no note."""
        start = len(self.guards)
        try:
            yield
        finally:
            self.guards[start:] = [guard._replace(quiet=True, kept=kept) for guard in self.guards[start:]]

    def usually(self, left: Scalar, relation: Relation, right: Scalar) -> bool:
        """`holds`, for an answer that nearly every input gives."""
        start, answer = len(self.guards), self.holds(left, relation, right, True)
        self.guards[start:] = [guard._replace(kept="usual") for guard in self.guards[start:]]
        return answer

    def never_negative(self, size: Size) -> bool:
        """Whether a layer so far would have no cells at any input size that makes `size` negative."""
        found = _without_offset(self.resolve(size))
        return found is not None and found[0] in self._least and self._least[found[0]] + found[1] >= 0

    def number(self, size: Size) -> int:
        """The number that a formula comes to, for a use that cannot follow the input."""
        if isinstance(size, int):
            return size
        if not isinstance(value := self.resolve(size), int):
            raise Unsupported("a setting that is usually fixed depends on the input size")
        self.holds(size, operator.eq, value)
        return value

    def numbers(self, value: Value | None) -> list[int]:
        return [self.number(size) for size in sizes(value)]

    def shape(self, const: Constant) -> list[int]:
        return [size if isinstance(size, int) else self.number(size) for size in const.dims]

    def _next_name(self) -> str:
        self._made += 1
        return f"#{self._made}"

    def _layer(self, type: str, inputs: Sequence[Node], settings: dict[str, Any]) -> Layer:
        kind = LAYER_TYPES[type]
        if settings.get("layout") == self.layout:
            del settings["layout"]
        if self.tied:
            settings["tied"] = True
        if _PLAIN.issuperset(kinds := tuple(map(builtins.type, settings.values()))):
            # The types are part of it, as True equals 1.
            same: tuple[object, ...] = (type, kinds, *settings.items())
        else:
            for key, value in settings.items():
                if isinstance(value, _COMPOUND):
                    settings[key] = self._written(value, inputs, holds_expressions(kind.settings[key].kind))
            same = ()
            with suppress(ValueError):  # A number too long to print is refused below.
                same = (type, repr(settings))
        if twin := self._by_settings.get(same):
            return twin.unchecked(name=self._next_name())
        settings["name"] = self._next_name()
        try:
            layer = kind.build(settings)
        except ValueError as error:
            if 0 in settings.get("constant_shape", ()):
                raise Unsupported("one of its constants has no cells") from None
            raise BadSetting("ValueError", str(error)) from None
        if same:
            self._by_settings[same] = layer
        return layer

    def _written(self, value: Any, inputs: Sequence[Node], as_formula: bool) -> Any:
        """A setting as a network file has it."""
        if isinstance(value, Expr):
            return amount(self.usable(value, inputs)) if as_formula else self.number(value)
        if isinstance(value, Ratio):
            return self.number(value.top) / self.number(value.bottom)
        if isinstance(value, Constant):
            items = self._written(sizes(value), inputs, as_formula)
            return items[0] if len(items) == 1 else items
        if isinstance(value, list | tuple | range) and len(value) < 10_000:
            return [self._written(item, inputs, as_formula) if isinstance(item, _COMPOUND) else item for item in value]
        return value

    def _on_constants(self, layer: Layer, inputs: Sequence[Value]) -> Constant:
        """The layer's rule runs on formulas, so that the constant's shape follows the input."""
        last = (layer.layout or self.layout) == "channels_last"

        def tensor(dims: Sequence[Size], dtype: str = "float32") -> Tensor:
            return Tensor(tuple(dims), dtype, spatial_axes(len(dims), last))

        others = {name: tensor([size_of(name, a) for a in range(self.nodes[name].rank)]) for name in layer.references}
        names = ("a constant",) * len(inputs)
        tensors = tuple([tensor(value.dims, value.dtype) for value in inputs])
        step = Step(layer, names, Context(tensors, names, others, self.runtime, last))
        if step.tensor is None or step.outcome is None:
            # The message is to quote numbers, not formulas.
            tensors = tuple([each.resized(tuple(map(self.resolve, each.dims))) for each in tensors])
            error = Step(layer, names, Context(tensors, names, others, self.runtime, last)).error or step.error
            raise Rejected("RuntimeError", error.message) if error else Unsupported()
        self.spent(step.outcome.macs)
        result = Constant(step.tensor.dims, step.tensor.dtype, None, weights_in(inputs))
        if isinstance(params := self.resolve(step.outcome.params), int) and params:
            result.weights[layer.name] = params
        return result


def _pattern(rank: int | None, wanted: dict[int, Size]) -> list[Size | str | None]:
    entries: list[Size | str | None] = [None] * (-min(wanted, default=0) if rank is None else rank)
    for axis, size in wanted.items():
        entries[axis] = size
    return ["...", *entries] if rank is None else entries


def _without_offset(size: Size) -> tuple[Size, int] | None:
    """A size that varies, as a formula and the number that is added to it."""
    if isinstance(size, int) or size is UNKNOWN:
        return None
    offset = size.terms.get((), 0)
    return size - offset, offset
