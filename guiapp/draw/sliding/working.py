"""The arithmetic of one step, written out under the grids."""

from collections.abc import Callable, Iterator
from itertools import chain
from math import isnan
from typing import NamedTuple

import numpy as np

from guiapp.core.notation import plural
from guiapp.core.values.windows import Values
from guiapp.draw import typography
from guiapp.draw.sketch import Point, Rect, Sketch
from guiapp.draw.sliding.block import FLAT, in_three
from guiapp.draw.sliding.cell_styles import CellStyle, cell_styles, paint, plain_block, show_number, write
from guiapp.draw.sliding.entries import Entry, bias_entries, kernel_entries
from guiapp.draw.sliding.tracks import SlidingTrack
from guiapp.draw.sliding.values import LayerValues, Working
from guiapp.draw.sliding.words import equals
from guiapp.draw.theme import mixed

RESULT_ALONE = 44
"""The height of the working where its grids do not fit."""
_LABEL = 18
_SIGN = 30
_RESULT_WIDTHS = {"sum": 56, "max": 60, "stamp": 112}
_WIDE_RESULT = 140
_SMALLEST_CELL, _LARGEST_CELL = 17, 30
_WORDS = {"sum": "sum", "max": "maximum"}


class _Term(NamedTuple):
    sign: str
    title: str
    values: Values
    style: str


def _terms(samples: LayerValues, working: Working) -> list[_Term]:
    values, weights, terms, _, sums = working
    animation = samples.animation
    if weights is None:
        return [_Term("", "window", values, "tap")]
    if samples.operation == "xnor":
        matches = np.where(np.abs(values) == 1, terms > 0, np.nan)
        return [
            _Term("", "window", values, "tap"),
            _Term("xnor", "kernel", weights, "weight"),
            _Term("=", "matches", matches, "done"),
        ]
    return [
        _Term("", "input" if animation.stamps else "window", values, "tap"),
        _Term("×", "flipped kernel" if samples.is_flipped else "kernel", weights, "weight"),
        _Term("=", "stamp" if animation.stamps else "products", terms, "done"),
        *_further_terms(samples, sums),
    ]


def _further_terms(samples: LayerValues, sums: Values | None) -> list[_Term]:
    """What is added to the sum of the channel on show."""
    terms = []
    if sums is not None and len(sums) > 1:
        terms.append(_Term("+", plural(len(sums) - 1, "more channel"), sums[1:].sum(keepdims=True), "sum"))
    if sums is not None and samples.bias is not None:
        terms.append(_Term("+", "bias", samples.bias, "weight"))
    return [_Term("→", "sum", sums[:1], "sum"), *terms] if terms and sums is not None else []


def result_of(samples: LayerValues, working: Working) -> tuple[str, str]:
    """What is done with the terms, and what comes of it."""
    values, _, terms, result, _ = working
    shown = show_number(result, 2)
    if samples.animation.stamps:
        return "added to the output", ""
    if samples.operation == "sum" and _further_terms(samples, working.partial_sums):
        return "output", shown
    if isnan(result):
        return "no cell to take", "undefined"
    if samples.operation == "avg":
        total, count = float(np.nansum(values)), samples.divisor or np.count_nonzero(~np.isnan(values))
        words, tracks = "sum over the divisor" if samples.divisor else "mean", samples.animation.tracks
        if not samples.divisor and any(isinstance(t, SlidingTrack) and max(t.before, t.after) > 0 for t in tracks):
            words += ", without padding" if samples.skips_padding else ", padding counted"
        if result and not np.isclose(total / count, result):
            # OpenVINO also counts the taps that hang over the padding.
            count = round(total / result)
        return words, f"{show_number(total, 2)} / {count} {equals(total, result)} {shown}"
    if samples.operation == "norm":
        root, total = {2: "√", 3: "∛", 4: "∜"}.get(int(samples.power), ""), result**samples.power
        how = f"with p = {samples.power:g}" if np.isclose(total, np.nansum(values**samples.power)) else "scaled up"
        return f"norm, {how}", f"{root}{show_number(total, 2)} {equals(total, result)} {shown}"
    if samples.operation == "xnor":
        bits = np.abs(values) == 1
        count, matches, rest = int(bits.sum()), int((terms[bits] > 0).sum()), float(np.nansum(terms[~bits]))
        others = 0 if working.partial_sums is None else float(working.partial_sums[1:].sum())
        more = "".join(f" {'−' if part < 0 else '+'} {show_number(abs(part), 2)}" for part in (rest, others) if part)
        words = f"{matches} of {count} bits match" + (", plus channels" if others else "")
        return words, f"2×{matches} − {count}{more} {equals(result)} {shown}"
    return _WORDS[samples.operation], shown


def _column(term: _Term, size: float) -> float:
    width = FLAT.extent(tuple(in_three(term.values.shape, 1)))[0] * size
    return max(width, 38 * (term.style == "sum"), typography.text_width(term.title, 11) - 16)


def _width(samples: LayerValues, terms: list[_Term], size: float) -> float:
    result = _RESULT_WIDTHS.get("stamp" if samples.animation.stamps else samples.operation, _WIDE_RESULT)
    return sum(_column(term, size) + _SIGN for term in terms) + result


def _rows(terms: list[_Term]) -> int:
    return max(in_three(term.values.shape, 1)[1] for term in terms)


def _cell_size(samples: LayerValues, terms: list[_Term], width: float, height: float) -> int:
    """0 if the grids do not fit, which leaves only the result."""
    sizes = range(min(int((height - _LABEL) / _rows(terms)), _LARGEST_CELL), _SMALLEST_CELL - 1, -1)
    return next((size for size in sizes if _width(samples, terms, size) <= width), 0)


def room_for(samples: LayerValues, width: float, height: float) -> Point:
    """How much of the given room the working takes."""
    terms = _terms(samples, samples.working(samples.animation.cell(samples.animation.count // 2)))
    size = _cell_size(samples, terms, width, height)
    return (_width(samples, terms, size), max(_rows(terms) * size, 26) + _LABEL) if size else (0, RESULT_ALONE)


def draw_working(
    sketch: Sketch, box: Rect, samples: LayerValues, working: Working, white: float | None = None
) -> Callable[[], Iterator[Entry]]:
    """Returns how to list the numbers in it that can be changed. With `white`, the window is in shades of grey."""
    theme, terms = sketch.theme, _terms(samples, working)
    size = _cell_size(samples, terms, box.width, box.height)
    terms = terms if size else []
    x, middle = box.centre[0] - _width(samples, terms, size) / 2, box.centre[1] + _LABEL / 2
    learned = []
    for term in terms:
        values = term.values.reshape(in_three(term.values.shape, 1))
        width, (across, down) = _column(term, size), FLAT.extent(values.shape)
        block = plain_block(x + (width - across * size) / 2, middle - down * size / 2, values.shape, size)
        sketch.text(x - _SIGN / 2, middle, term.sign, 16 if len(term.sign) == 1 else 10, theme.muted, align="centre")
        sketch.text(x + width / 2, block.frame.rect.top - 10, term.title, 11, theme.muted, align="centre")
        if term.style == "sum":
            sketch.text(x + width / 2, middle, show_number(values.item(), 2), 14, align="centre")
        elif white and term.style == "tap":
            greys = (np.nan_to_num(values) / white * 32).clip(0, 32).round() / 32
            for grey in np.unique(greys).tolist():
                shade = CellStyle(mixed("#000000", "#f0f0f0", grey), text="#ffffff" if grey < 0.55 else "#1b2130")
                paint(sketch, block, greys == grey, shade)
                write(sketch, block, greys == grey, values, shade)
        else:
            style, missing = cell_styles(theme)[term.style], np.isnan(values)
            paint(sketch, block, ~missing, style, marked=False)
            paint(sketch, block, missing, cell_styles(theme)["waiting"]._replace(mark="cross"))
            write(sketch, block, ~missing, values, style, fractions=term.style == "weight")
        learned += [block] * (term.style == "weight")
        if samples.operation == "max":
            sketch.polygons(block.quads(values == working.result, 1), stroke=theme.unit, width=2.5)
        x += width + _SIGN
    if len(terms) > 3:
        sign = equals(working.result, *(term.values.item() for term in terms[3:]))
        sketch.text(x - _SIGN / 2, middle, sign, 16, theme.muted, align="centre")
    elif terms:
        sketch.arrow((x - _SIGN + 9, middle), (x - 9, middle), theme.muted)
    words, result = result_of(samples, working)
    sketch.text(x, middle - (size / 2 + 10 if len(terms) > 3 else 17 * bool(result)), words, 11, theme.muted)
    sketch.text(x, middle + 1, result, 20 if len(result) < 6 else 14, bold=True)
    return lambda: chain(
        *(kernel_entries(samples, block, samples.channel) for block in learned[:1]),
        *(bias_entries(samples, block) for block in learned[1:]),
    )
