"""The colours of the map's parts: by the kind of layer, or on a scale of cost or field."""

from collections.abc import Sequence
from functools import cached_property
from math import log

from guiapp.analysis import Analysis
from guiapp.core.notation import show_compact, show_count
from guiapp.draw.growth.series import with_one_sample
from guiapp.draw.map.graph import MapNode, MapPart
from guiapp.draw.map.options import COLOURS
from guiapp.draw.map.words import cost_of, output_of
from guiapp.draw.sketch import Rect, Sketch
from guiapp.draw.theme import Theme, mixed

_FIRST_TO_COUNT = ("upsampling", "convolution", "dense", "pooling", "merge")
_STEPS = 12


class Colouring:
    def __init__(self, analysis: Analysis, nodes: Sequence[MapNode], by: str) -> None:
        self.by, self._nodes = by, nodes
        self._analysis = with_one_sample(analysis) if by in ("macs", "params") else analysis
        self._per_sample = by == "macs" and self._analysis is not analysis

    def family(self, part: MapPart) -> str:
        """A group counts as the most telling kind of layer that it holds."""
        steps = self._analysis.steps
        if not part.is_group:
            return steps[part.name].layer.family
        families = {steps[name].layer.family for name in part.members}
        return next((family for family in _FIRST_TO_COUNT if family in families), "elementwise")

    def value(self, part: MapPart) -> int | None:
        """None where it is not known, or no number."""
        analysis = self._analysis
        if self.by == "field":
            reach = analysis.reaches.get(output_of(analysis, part))
            return max(size or 0 for size in reach.sizes) if reach and reach.sizes and all(reach.sizes) else None
        count = cost_of(analysis, part, self.by)
        return count if isinstance(count, int) else None

    def in_words(self, part: MapPart) -> str:
        if (value := self.value(part)) is None:
            return "?"
        if self.by != "field":
            return show_compact(value)
        return f"{'≤ ' * self._analysis[output_of(self._analysis, part)].field_is_bound}{show_count(value)}"

    @cached_property
    def most(self) -> int:
        return max([self.value(part) or 0 for node in self._nodes for part in node.parts])

    def shade(self, part: MapPart, theme: Theme) -> tuple[str, float]:
        """A colour, and how much of it the part's fill takes."""
        if self.by == "type":
            family = self.family(part)
            colour = theme.unit if family == "dense" else theme.family(family)
            return colour, 0 if family == "input" else 0.14
        if not (value := self.value(part)):
            return theme.faint, 0
        # Fields grow by factors, whereas costs add up.
        share = log(value) / log(max(self.most, 2)) if self.by == "field" else value / self.most
        return theme.accent, _strength(round(share * _STEPS) / _STEPS)

    def draw_legend(self, sketch: Sketch, right: float, y: float) -> float:
        """Returns its left."""
        if self.by == "type":
            return right
        theme, field = sketch.theme, self.by == "field"
        right -= sketch.text(
            right, y, (show_count if field else show_compact)(self.most), 11, theme.muted, align="right"
        )
        left = right - 6 - 6 * (_STEPS + 1)
        for step in range(_STEPS + 1):
            sketch.rect(Rect(left + 6 * step, y - 5, 6, 10), mixed(theme.paper, theme.accent, _strength(step / _STEPS)))
        title = f"{COLOURS[self.by]}{' a sample' * self._per_sample}   {int(field)}"
        return left - 6 - sketch.text(left - 6, y, title, 11, theme.muted, align="right")


def _strength(share: float) -> float:
    """Text must stay legible on the strongest."""
    return 0.05 + 0.55 * share
