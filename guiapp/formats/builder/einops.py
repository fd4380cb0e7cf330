"""The functions of einops."""

import re
from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import Any

from guiapp.core.sizes import Size, product
from guiapp.formats.builder import arithmetic, sequences, shapes
from guiapp.formats.builder.builder import Builder
from guiapp.formats.builder.values import Unsupported, Value


def _groups(side: str) -> list[list[str]]:
    return [[name for name in re.findall(r"\w+", group) if name != "1"] for group in re.findall(r"\(.*?\)|\w+", side)]


def rearrange(
    graph: Builder, given: Value | Sequence[Value], pattern: str, reduction: str = "mean", **sizes: Size
) -> Value:
    if len(pattern) > 500:
        raise Unsupported("its pattern is too long")
    x = given if isinstance(given, Value) else shapes.stack(graph, given, 0)
    if "..." in pattern:
        count = x.rank - len(_groups(pattern.partition("->")[0].replace("...", " ")))
        pattern = pattern.replace("...", " ".join(f"_rest{axis}" for axis in range(count)))
    # Each number stands for an axis of its own.
    pattern = re.sub(r"\b(?!1\b)\d+\b", lambda number: f"{number[0]}_{number.start()}", pattern)
    before, after = map(_groups, pattern.split("->"))
    sizes |= {name: int(name.partition("_")[0]) for group in before + after for name in group if name[0].isdigit()}
    x = graph.require(x, len(before))
    for group, size in zip(before, x.sizes, strict=True):
        for name in group:
            if name not in sizes:
                sizes[name] = size // product([sizes[other] for other in group if other != name])
    axes, wanted = [name for group in before for name in group], [name for group in after for name in group]
    if any(len(group) != 1 for group in before):
        x = shapes.reshape(graph, x, [sizes[name] for name in axes])
    if gone := [position for position, name in enumerate(axes) if name not in wanted]:
        x = arithmetic.reduction(graph, reduction, x, gone, keep=False)
    axes = [name for name in axes if name in wanted]
    if new := [name for name in wanted if name not in axes]:
        x = shapes.tile(graph, x, [sizes[name] for name in new] + [1] * len(axes))
        axes = new + axes
    if axes != wanted:
        x = shapes.permute(graph, x, [axes.index(name) for name in wanted])
    if any(len(group) != 1 for group in after):
        x = shapes.reshape(graph, x, [product([sizes[name] for name in group]) for group in after])
    return x


def _around_star(pattern: str) -> tuple[int, int]:
    """How many axes stand before the star, and how many after it."""
    names = pattern.split()
    return names.index("*"), len(names) - names.index("*") - 1


def pack(graph: Builder, tensors: Sequence[Value], pattern: str) -> tuple[Value, list[tuple[Size, ...]]]:
    before, after = _around_star(pattern)
    parts, packed = [], []
    for x in tensors:
        x = x if x.rank >= before + after else graph.require(x, before + after)
        sizes, end = x.sizes, x.rank - after
        packed.append(middle := tuple(sizes[before:end]))
        parts.append(
            x if len(middle) == 1 else shapes.reshape(graph, x, [*sizes[:before], product(middle), *sizes[end:]])
        )
    return shapes.concat(graph, parts, before) if parts[1:] else parts[0], packed


def unpack(graph: Builder, tensor: Value, packed_shapes: Sequence[Sequence[Size]], pattern: str) -> list[Value]:
    before, after = _around_star(pattern)
    x = graph.require(tensor, before + after + 1)
    lengths = [-1 if -1 in shape else product(shape) for shape in packed_shapes]
    if -1 not in lengths:
        lengths[-1] = -1  # The last part takes what is left, so that its reshape fails if that is too much.
    parts = shapes.split(graph, x, before, lengths) if lengths[1:] else [x]
    return [
        shapes.reshape(graph, part, [*x.sizes[:before], *shape, *x.sizes[before + 1 :]])
        for part, shape in zip(parts, packed_shapes, strict=True)
    ]


def einsum(graph: Builder, *given: Any) -> Value:
    *operands, pattern = given
    letters = dict(zip(dict.fromkeys(re.findall(r"\w+", pattern)), ascii_letters, strict=False))
    return sequences.einsum(graph, re.sub(r"\w+", lambda name: letters[name[0]], pattern).replace(" ", ""), operands)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("rearrange", "reduce", "repeat"), rearrange),
    **{function.__name__: function for function in (pack, unpack, einsum)},
}
