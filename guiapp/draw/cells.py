"""Cells as every figure needs them: with sizes that are numbers, within their map, and in words."""

from collections.abc import Iterator, Sequence
from itertools import chain

from guiapp.analysis import Analysis, analyse
from guiapp.core.field.region import Region
from guiapp.core.step import Step

Cell = tuple[int, ...]

_STAND_IN_SIZES = (32, 64, 128, 224, 256, 512, 572, 1024)


def default_layer(analysis: Analysis, view: str = "window") -> str:
    """The first that does not fit, or else the last of which the view has something to show."""
    if analysis.errors:
        return next(iter(analysis.errors))
    steps = analysis.steps.values()

    def maps() -> Iterator[Step]:
        return (step for step in reversed(steps) if step.tensor and set(step.tensor.spatial_dims) - {1})

    if view == "window":
        # A window that moves comes before one that has a single place.
        found = chain((step for step in chain(maps(), reversed(steps)) if step.windows), maps())
    else:
        found = chain(step for step in maps() if step.layer.family != "elementwise")
    return next(found, next(reversed(steps))).layer.name


def with_numbers(analysis: Analysis, layer: str) -> Analysis:
    """The analysis itself, or if its inputs have named sizes, one at the first usual size at which `layer` fits."""
    open_inputs = {
        name: step.tensor
        for name, step in analysis.steps.items()
        if not step.sources and step.tensor and not all(isinstance(size, int) for size in step.tensor.spatial_dims)
    }
    if not open_inputs:
        return analysis
    # Sizes that leave the layer several units come first.
    least = 5 * max((jump or 1 for jump in analysis[layer].jump or ()), default=1)
    for side in sorted(_STAND_IN_SIZES, key=lambda side: side < least):
        network = analysis.network
        for name, (dims, _, spatial) in open_inputs.items():
            shape = [
                side if axis in spatial and not isinstance(dims[axis], int) else size
                for axis, size in enumerate(analysis[name].shape or ())
            ]
            network = network.with_input_shape(shape, name)
        trial = analyse(network, analysis.runtime.id)
        if trial.steps[layer].tensor:
            return trial
    return analysis


def clamped(cell: Sequence[int] | None, size: Sequence[int]) -> Cell:
    """The nearest cell that exists; the central one if `cell` does not suit these axes."""
    if cell is None or len(cell) != len(size):
        return tuple(length // 2 for length in size)
    return tuple(min(max(position, 0), length - 1) for position, length in zip(cell, size, strict=True))


def show_cell(cell: Cell) -> str:
    return f"({', '.join(map(str, cell))})" if len(cell) > 1 else "".join(map(str, cell))


def show_span(first: int, last: int) -> str:
    # With a negative number, a dash would read as a minus.
    return f"{first} to {last}".replace("-", "−") if first < 0 else f"{first}–{last}"


def show_cells(axes: Sequence[Sequence[int]], nouns: Sequence[str] = ()) -> str:
    """Such as "rows 0, 2, 4, columns 3–5"."""
    parts = []
    for noun, cells in zip(nouns or cell_nouns(len(axes)), axes, strict=True):
        if len(cells) == 1:
            parts.append(f"{noun} {cells[0]}")
        elif cells[-1] - cells[0] == len(cells) - 1:
            parts.append(f"{noun}s {show_span(cells[0], cells[-1])}")
        else:
            listed = cells if len(cells) < 5 else [cells[0], cells[1], "…", cells[-1]]
            parts.append(f"{noun}s {', '.join(map(str, listed))}")
    return ("; " if any("," in part for part in parts) else ", ").join(parts)


def show_extent(region: Region) -> str:
    return show_cells([range(first, last + 1) for first, last in region.bounds])


def cell_nouns(rank: int) -> tuple[str, ...]:
    return ("slice", "row", "column")[-rank:] if rank in (2, 3) else ("cell",) * rank
