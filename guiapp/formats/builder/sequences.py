"""Recurrent layers, attention, einsum and table lookups."""

from collections.abc import Sequence
from typing import Any

from guiapp.core.errors import ShapeError
from guiapp.core.layers.einsum import subscripts
from guiapp.core.sizes import product
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Constant, Node, Rejected, Unsupported, Value, constant


def recurrent(
    graph: Builder,
    x: Value,
    states: Sequence[Value | None],
    results: Sequence[dict[str, Any]],
    type: str = "recurrent",
    **settings: Any,
) -> list[Value]:
    """One layer for each of the call's `results`, which are the settings that tell them apart."""
    computed = [state for state in states if isinstance(state, Node)]
    if computed != list(states[: len(computed)]):
        raise Unsupported("only a later one of its initial states is computed from the data")
    made = [
        graph.add(type, x, *computed, **settings | result, further_result=index > 0)
        for index, result in enumerate(results)
    ]
    return [with_weights(graph, result, *states) for result in made]


def with_weights(graph: Builder, x: Value, *values: Value | None) -> Value:
    """Count the learned constants among `values`, for which the layer that made `x` has no setting."""
    if isinstance(x, Node) and (params := graph.charge(*values)):
        x = graph.append("with_constant", x, function="add", learned=True, params=params)
        x.is_fused = True
    return x


def attention(graph: Builder, query: Value, key: Value, value: Value, mask: Value | None, **settings: Any) -> Value:
    inputs = [query, key, value]
    if len({type(each) for each in inputs}) > 1:
        # The core's layer takes no constants, but its rule still gives the shape and the projections' parameters.
        like = constant(graph.add("attention", *[Constant(each.sizes, each.dtype) for each in inputs], **settings))
        params = graph.charge(like, *inputs, mask)
        reason = "its query, key or value is a constant"
        return graph.opaque([*inputs, mask], like.dims, params=params, reason=reason, multiplies="yes")
    if isinstance(mask, Node):
        inputs.append(mask)
    while 1 < len(inputs) < 4 and inputs[-1] is inputs[-2]:
        inputs.pop()
    return with_weights(graph, graph.add("attention", *inputs, masked=isinstance(mask, Constant), **settings), mask)


def einsum(graph: Builder, equation: str, operands: Sequence[Value]) -> Value:
    try:
        subscripts(equation, [operand.rank for operand in operands])
    except ShapeError as error:
        if error.code == "equation":
            raise Rejected("RuntimeError", error.message) from None
    constants = [operand for operand in operands if isinstance(operand, Constant)]
    if len(constants) in (0, len(operands)):
        return graph.add("einsum", *operands, equation=equation)
    left, arrow, right = "".join(equation.split()).partition("->")
    terms = sorted(zip(left.split(","), operands, strict=True), key=lambda term: isinstance(term[1], Constant))
    params = graph.charge(*constants)
    learned = params == sum(product(constant.dims) for constant in constants)
    result = graph.append(
        "einsum",
        *[operand for operand in operands if isinstance(operand, Node)],
        equation=",".join(letters for letters, _ in terms) + arrow + right,
        constant_shapes=[constant.dims for constant in constants],
        learned=learned,
    )
    graph.mark_zeros(graph.mark_computed(result, *constants), *constants)
    return result if learned or not params else with_weights(graph, result, Constant.parameter([params]))


def embedding(graph: Builder, table: Constant, indices: Value) -> Value:
    """The rows of a table with two axes."""
    entries, features = graph.shape(table)
    params = graph.charge(table)
    learned = params == entries * features
    result = graph.add("embedding", indices, entries=entries, out_features=features, learned=learned, dtype=table.dtype)
    graph.mark_computed(result, table)
    return result if learned or not params else with_weights(graph, result, Constant.parameter([params]))
