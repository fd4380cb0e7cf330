"""What the receptive-field figure shows, apart from where: the layers, the cells and the words."""

from functools import cached_property, reduce
from math import log10, prod

import numpy as np

from guiapp.analysis import Analysis
from guiapp.core.field.region import Region, grid_size
from guiapp.core.field.trace import ReceptiveField
from guiapp.core.links.cells import Mask
from guiapp.core.notation import plural, show_shape, with_ms
from guiapp.draw.cells import Cell, clamped, show_cell, show_extent, with_numbers
from guiapp.draw.field.ways import ways_of


def spread(count: int, most: int) -> list[int]:
    """So many places among `count`, evenly from the first to the last."""
    return [round(place * ((count - 1) / max(most - 1, 1))) for place in range(most)]


def mask_on(region: Region, axis: int) -> Mask:
    masks = [masks[axis] for masks in region.axis_masks]
    return reduce(np.logical_or, masks) if masks else np.zeros(region.size[axis], bool)


def middle_cell(region: Region) -> Cell:
    """A cell amid the region, or amid the whole grid if the region is empty."""
    if not region:
        return tuple(length // 2 for length in region.size)
    return tuple(int(cells[len(cells) // 2]) for (cells,) in (mask.nonzero() for mask in region.axis_masks[0]))


class TracedLayers:
    """One layer of one analysis. Raises FieldUnavailable if it has no field to show."""

    def __init__(self, analysis: Analysis, layer: str) -> None:
        self.analysis = with_numbers(analysis, layer)
        self.has_stand_in_size = self.analysis is not analysis
        self.layer = layer
        self.read = self.analysis.cells_read(layer)
        self.ways = ways_of(self.analysis)
        if reach := self.analysis.reaches.get(layer):
            source = reach.origin
        else:
            source = next((name for name in self.read.layers if self.ways[name].rank), self.read.default)
        self.source = source
        """Where the field is shown: the input, the map that it unfolds to, or the first layer that has positions."""
        self._latest: ReceptiveField | None = None
        self._sizes: dict[str, Cell] = {}
        self._paddings: dict[str, list[tuple[int, int]]] = {}

    def size(self, name: str) -> Cell:
        if name not in self._sizes:
            tensor = self.analysis.steps[name].tensor
            self._sizes[name] = grid_size(tensor) if tensor else ()
        return self._sizes[name]

    def field(self, unit: Cell | None) -> ReceptiveField:
        unit = clamped(unit, self.size(self.layer))
        if self._latest is None or self._latest.at != unit:
            self._latest = self.analysis.receptive_field(self.layer, unit)
        return self._latest

    @cached_property
    def between(self) -> list[str]:
        return self.ways.between(self.source, self.layer)

    @cached_property
    def main_way(self) -> list[str]:
        return self.ways.main_way(self.source, self.layer)

    def pitch(self, name: str, axis: int) -> float:
        """How many cells of the source lie between two cells of a layer with as many spatial axes."""
        sizes, jumps = self.size(self.source), self.analysis[name].jump or ()
        jump = jumps[axis] if len(jumps) == len(sizes) else None
        # A stride wider than the input would push the other layers into a corner.
        return min(abs(jump) if jump else sizes[axis] / self.size(name)[axis], sizes[axis])

    def local_region(self, field: ReceptiveField) -> Region | None:
        """What the unit sees without the paths through whole-map pools and statistics, if that is less."""
        result = self.analysis[self.layer]
        if result.local_field_size in (None, result.field_size):
            return None
        region = self.analysis.receptive_field(self.layer, field.at, local=True).region(self.source)
        return region if region and region.bounds != field.region(self.source).bounds else None

    def sample(self, most: int) -> list[str]:
        """All the layers between, or else at most this many of those on the main way, evenly spread."""
        if len(self.between) <= most:
            return self.between
        names = self.main_way
        if len(names) <= most:
            return names
        return [names[place] for place in spread(len(names), most)]

    def _readers(self, name: str) -> list[str]:
        return [reader for reader in self.ways.readers.get(name, ()) if self.ways.feeds(reader, self.layer)]

    def padding(self, name: str) -> list[tuple[int, int]]:
        """The most that the next windows on the way add around a layer's output."""
        if name in self._paddings:
            return self._paddings[name]
        pads = [(0, 0)] * len(self.size(name))
        readers = self._readers(name)
        while readers and len(readers) < 50:
            step = self.analysis.steps[readers.pop()]
            windows = step.outcome.windows if step.outcome else None
            if windows and len(windows) == len(pads) and not step.layer.transposed:
                added = [(resolved.before, resolved.after) for resolved in windows]
                pads = [
                    (max(old[0], new[0]), max(old[1], new[1]))
                    if isinstance(new[0], int) and isinstance(new[1], int)
                    else old
                    for old, new in zip(pads, added, strict=True)
                ]
            elif step.layer.family == "elementwise" or not step.layer.enabled:
                readers += self._readers(step.layer.name)
        self._paddings[name] = pads
        return pads

    def size_text(self, name: str) -> str:
        size = self.size(name)
        return show_shape(size or (self.analysis[name].shape or ())[1:])

    def field_caption(self, field: ReceptiveField) -> str:
        region = field.region(self.source)
        if not region:
            return "sees no input cell, only padding"
        spanned = region.spanned
        cells = plural(spanned, "cell") if region.count == spanned else f"{region.count:,} of {spanned:,} cells"
        cells = with_ms(cells, self.analysis[self.layer].in_ms(spanned))
        verb = "sees" if region.exact else "sees at most"
        return (
            f"{verb} all {cells}" if region.count == prod(region.size) > 1 else f"{verb} {show_extent(region)}: {cells}"
        )

    def probe_caption(self, field: ReceptiveField, cell: Cell) -> str:
        """How the unit reaches one cell of the source."""
        counts = field.path_counts.get(self.source)
        if counts is None or cell not in field.region(self.source):
            return f"cell {show_cell(cell)}: not seen by the unit"
        scaled = float(counts.at([np.array([index]) for index in cell]).sum())
        if not counts.exact or scaled <= 0:
            return (
                f"cell {show_cell(cell)}: {'seen' if field.region(self.source).exact else 'perhaps seen'} by the unit"
            )
        digits = log10(scaled) + counts.exponent * log10(2)
        if digits < 9:
            return f"cell {show_cell(cell)}: {plural(round(10**digits), 'path')} from the unit"
        return f"cell {show_cell(cell)}: {10 ** (digits % 1):.2f}e{int(digits)} paths from the unit"
