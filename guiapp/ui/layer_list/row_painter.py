"""Painting the list: headings, rows and wiring."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QFontMetricsF, QPainter, QPainterPath, QPen, QStaticText

from guiapp.core.structure.outline import OutlineRow
from guiapp.draw.theme import Theme
from guiapp.ui.layer_list.content import COLUMNS, LayerRow
from guiapp.ui.layer_list.gutter import Edge

_LANE = 6
_GAP = 10
_LEAST_NAME = 64
_USUAL_NAME = 84
_LONG_NAME = 190
_MOST_FOR_SUMMARY = 70
_INDENT = 11
_DEEPEST = 7
_BAR = 38
_BEND = 14
_ELIDE = Qt.TextElideMode


@cache
def colour(name: str, opacity: float = 1) -> QColor:
    result = QColor(name)
    result.setAlphaF(opacity)
    return result


def _plain(text: str) -> QStaticText:
    made = QStaticText(text)
    made.setTextFormat(Qt.TextFormat.PlainText)
    return made


class Face:
    """A font that remembers its measurements and layouts, since most texts outlast a repaint."""

    def __init__(self, font: QFont) -> None:
        self.font, self.metrics = font, (metrics := QFontMetrics(font))
        # Given Qt's method itself, the cache would ask for its docstring, and PySide would load all its signatures.
        self.width = lru_cache(4096)(partial(metrics.horizontalAdvance))
        self.elided = lru_cache(1024)(partial(metrics.elidedText))
        self.ascent = QFontMetricsF(font).ascent()
        self.laid_out = lru_cache(1024)(_plain)


@lru_cache(8)
def _faces(font: QFont) -> tuple[Face, Face, Face]:
    bold, small = QFont(font), QFont(font)
    bold.setBold(True)
    small.setPointSizeF(font.pointSizeF() * 0.9)
    return Face(QFont(font)), Face(bold), Face(small)


class ShownRow(NamedTuple):
    """A row on show, and its state."""

    line: OutlineRow
    row: LayerRow
    changed: Collection[str] = ()
    """Of "output" and the columns, those that are highlighted."""
    selected: bool = False
    holds: str = ""
    """What is selected in a folded group, if that is only a part of it."""
    is_new: bool = False
    """A save of the file has just changed or added it."""
    since: tuple[str, ...] = ()
    """What has changed since the baseline."""


class Wires(NamedTuple):
    edges: Collection[Edge]
    pen: str
    width: float
    dashed: bool = False


class RowPainter:
    """The geometry of a row at one width, and how to paint in it."""

    def __init__(
        self,
        font: QFont,
        theme: Theme,
        width: int,
        lanes: int,
        keys: Sequence[str],
        shown: list[ShownRow],
        is_tree: bool,
        largest_share: float,
    ) -> None:
        """The columns are made wide enough for `shown`. There are bars if `largest_share` is above 0."""
        self.theme, self.width, self._largest = theme, width, largest_share
        self.plain, self.bold, self.small = _faces(font)
        self.height = row_height(font)
        self.first_line = 4 + self.plain.metrics.ascent()
        self.second_line = self.first_line + self.small.metrics.height() + 1
        self.dot_offset = self.first_line - self.plain.metrics.ascent() // 3
        self.spine = 14 + _LANE * lanes
        self.wires_end = self.spine + 7
        self.left = self.spine + 13 + 9 * is_tree
        advance, rows = self.plain.width, [each.row for each in shown]
        self.cells: dict[str, tuple[int, int]] = {}
        right = width - _GAP
        self.bar_left = right - _BAR
        self._indent, bars = _INDENT, (_BAR + _GAP) * bool(largest_share)
        right -= bars
        for key in reversed(keys):
            wanted = max(map(advance, {COLUMNS[key].sample, COLUMNS[key].title, *(row.cells[key] for row in rows)}))
            self.cells[key] = (right, room := min(wanted, advance("≤000×000×000")))
            right -= room + _GAP
        wanted = max(map(advance, {"000×00×00", *(row.output for row in rows if row.state in ("fits", "off"))}))
        longest = max(
            (
                self.name_left(line) + self.bold.width(row.label) + self.small.width(_times(row))
                for line, row, *_ in shown
            ),
            default=0,
        )
        name = min(max(longest - self.left + _GAP, _USUAL_NAME), _LONG_NAME)
        # Numbers come before names, and names before long formulas.
        kept = _LEAST_NAME if wanted <= advance("0000 × 000 × 000 × 000") and not is_tree else name
        tight = max((advance(row.output.replace(" × ", "×")) for row in rows if row.state == "fits"), default=0)
        least = min(tight, advance("0000×000×000×000"), right - self.left - _LEAST_NAME)
        self._shown, self._lacking = shown, wanted + name - (right - self.left)
        deepest = max((self.name_left(each.line) for each in shown), default=self.left)
        if is_tree and right - least - deepest < _LEAST_NAME:
            # Names come before bars and deep indents.
            self._indent, self._largest, right = _INDENT // 2, 0, right + bars
            self.cells = {key: (edge + bars, room) for key, (edge, room) in self.cells.items()}
        self.output_room = min(wanted, max(right - self.left - kept, least, 50))
        self.cuts_shapes = self.output_room < wanted
        self.output_left = right - self.output_room

    @property
    def shortfall(self) -> int:
        """How much wider the list would have to be to show whole shapes and names, and what blocks nearly fit."""
        lacks = [self._lacking]
        for line, row, *_ in self._shown:
            if row.family == "group":
                costs = self.small.width(" · ".join(row.costs)) + max(self.small.width(row.measured), _BAR)
                lack = self.name_left(line) + self.small.width(row.summary) + costs + 3 * _GAP - self.width
                lacks += [lack] * (lack <= _MOST_FOR_SUMMARY)
        return max(lacks)

    @property
    def geometry(self) -> object:
        """Where this is the same, rows with the same `looks` are painted alike."""
        columns = (self.width, self.left, self._indent, self.output_left, self.output_room, self.cells)
        return self.theme, self.plain, columns, self.cuts_shapes, bool(self._largest)

    def looks(self, shown: ShownRow) -> tuple[object, object]:
        """Of the part among the wires, and of the rest."""
        line, row, *state = shown
        node = (line.is_open, row.family, row.state, row.marks.role, shown.selected, bool(shown.holds))
        return node, (line.depth, isinstance(line.child, str), row._replace(share=self._bar(shown)), state)

    def _bar(self, shown: ShownRow) -> int:
        share = 0 if shown.line.is_open else shown.row.share
        return max(round(_BAR * share / self._largest), 1) if share and self._largest else 0

    def name_left(self, line: OutlineRow) -> int:
        return self.left + self._indent * min(line.depth, _DEEPEST)

    def _text(
        self, painter: QPainter, face: Face, x: int, y: int, room: int, text: str, pen: str, right: bool = False
    ) -> int:
        if face.width(text) > room:
            # Of a module path, the end says most.
            in_names = _ELIDE.ElideLeft if text.count(".") > 1 else _ELIDE.ElideMiddle
            text = text.replace(" × ", "×") if face is self.plain else text
            if face.width(text) > room:
                text = face.elided(text, in_names if face is self.bold else _ELIDE.ElideRight, room)
        width: int = face.width(text)
        painter.setFont(face.font)
        painter.setPen(colour(pen))
        painter.drawStaticText(QPointF(x - width * right, y - face.ascent), face.laid_out(text))
        return width

    def headings(
        self, painter: QPainter, baseline: int, first: str, output: str, cells: dict[str, str], pen: str
    ) -> None:
        """The cell "share" stands above the bars."""
        room = (self.output_left - 6 if output else self.width) - self.left
        self._text(
            painter, self.small, self.left, baseline, room, self.small.elided(first, _ELIDE.ElideLeft, room), pen
        )
        self._text(painter, self.small, self.output_left, baseline, self.output_room, output, pen)
        for key, text in cells.items():
            if key in self.cells:
                right, room = self.cells[key]
                self._text(painter, self.small, right, baseline, room + _GAP - 2, text, pen, right=True)
            elif self._largest:
                self._text(painter, self.small, self.bar_left, baseline, _BAR + _GAP, text, pen)

    def ground(self, painter: QPainter, top: int, shown: ShownRow) -> None:
        if shown.selected or shown.holds:
            opacity = 1 if shown.selected else 0.45
            # On a scaled screen, a smoothed edge would reach into the next row.
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            painter.fillRect(0, top, self.width, self.height, colour(self.theme.selection, opacity))
            painter.fillRect(0, top, 3, self.height, colour(self.theme.accent, opacity))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def row(self, painter: QPainter, top: int, shown: ShownRow) -> None:
        theme, baseline, (line, row, changed, *_) = self.theme, top + self.first_line, shown
        for depth in range(min(line.depth, _DEEPEST)):
            painter.fillRect(self.left + self._indent * depth - 8, top, 1, self.height, colour(theme.border))
        if row.family == "group":
            x, y = self.name_left(line) - 7.5, top + self.dot_offset
            arrow = ((-3.5, -2), (0, 1.5), (3.5, -2)) if line.is_open else ((-1.5, -4), (2, -0.5), (-1.5, 3))
            painter.setPen(QPen(colour(theme.muted), 1.5))
            painter.drawPolyline([QPointF(x + dx, y + dy) for dx, dy in arrow])
        output, output_room = row.output.replace(" × ", "×") if self.cuts_shapes else row.output, self.output_room
        if row.state not in ("fits", "off"):
            output = self.plain.elided(output, _ELIDE.ElideMiddle, self.width - self.output_left - _GAP)
            output_room = max(self.plain.width(output), output_room)
        boxes = [(right - room, room) for key, (right, room) in self.cells.items() if key in changed and row.cells[key]]
        for left, room in boxes + [(self.output_left, output_room)] * ("output" in changed):
            painter.fillRect(left - 3, top + 3, room + 6, self.plain.metrics.height() + 2, colour(theme.changed))
        pen = {"fits": theme.text, "error": theme.error}.get(row.state, theme.muted)
        pen = theme.muted if row.marks.role == "unused" and row.state == "fits" else pen
        left, times = self.name_left(line), _times(row)
        room = self.output_left - left - 6 - self.small.width(times)
        if shown.is_new:
            length = min(self.bold.width(row.label), room) + 6
            painter.fillRect(left - 3, top + 3, length, self.plain.metrics.height() + 2, colour(theme.changed))
        width = self._text(painter, self.bold, left, baseline, room, row.label, pen)
        if row.state == "off":
            painter.drawLine(left, baseline - 4, left + width, baseline - 4)
        if times:
            self._text(painter, self.small, left + width, baseline, self.width, times, theme.accent)
        # The numbers of an open group stand again in its last row.
        pen = theme.muted if line.is_open and row.state == "fits" else pen
        self._text(painter, self.plain, self.output_left, baseline, output_room, output, pen)
        for key, text in row.cells.items():
            if text:
                self._text(painter, self.plain, self.cells[key][0], baseline, self.cells[key][1], text, pen, right=True)
        if length := self._bar(shown):
            painter.fillRect(self.bar_left, top + self.dot_offset - 4, length, 7, colour(theme.accent, 0.6))
        self._second_line(painter, top + self.second_line, shown)

    def _second_line(self, painter: QPainter, baseline: int, shown: ShownRow) -> None:
        theme, small, line, row = self.theme, self.small, shown.line, shown.row
        left, right = self.name_left(line), self.width - _GAP
        role, warnings = ("", 0) if line.is_open else row.marks
        if role:
            pen, width = theme.accent if role == "output" else theme.warning, small.width(role)
            box = QRectF(left, baseline - small.metrics.ascent(), width + 10, small.metrics.height())
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour(pen, 0.14))
            painter.drawRoundedRect(box, 4, 4)
            left += self._text(painter, small, left + 5, baseline, width, role, pen) + 15
        since = list(shown.since)
        if row.measured and self._largest and not since:
            right -= max(self._text(painter, small, right, baseline, 2 * _BAR, row.measured, theme.muted, True), _BAR)
            right -= _GAP
        elif row.local_field and not (row.costs or since):
            right = self.cells["field"][0]
        summary = shown.holds or row.summary
        summary = f"⚠{f' {warnings} warnings,' * (warnings > 1)} {summary}" if warnings else summary
        notes = since or [f"local {row.local_field}"] * bool(row.local_field) + list(row.costs)
        # The summary keeps its first words, and the notes take the rest.
        room = right - left - _GAP - min(small.width(summary.partition(", ")[0]), small.width("inverted_residual"))
        while notes and small.width(" · ".join(notes)) > room:
            notes.pop()
        if notes:
            pen = theme.violet if since else theme.muted
            right -= self._text(painter, small, right, baseline, room, " · ".join(notes), pen, True) + _GAP
        if not isinstance(line.child, str):
            summary = _whole_items(summary, small, right - left)
        pen = theme.warning if warnings else theme.accent if shown.holds else theme.muted
        self._text(painter, small, left, baseline, right - left, summary, pen)

    def wires(self, painter: QPainter, offset: int, wires: Wires) -> None:
        """`offset` is where the first row's top lies. What several edges share is stroked once."""
        x, start, edges = self.spine + 0.5, offset + self.dot_offset, wires.edges
        style = Qt.PenStyle.DotLine if wires.dashed else Qt.PenStyle.SolidLine
        painter.setPen(QPen(colour(wires.pen), wires.width, style))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for lane in {edge.lane for edge in edges}:
            spans = [(start + e.top * self.height, start + e.bottom * self.height) for e in edges if e.lane == lane]
            side, bend = (x - 3 - _LANE * lane, _BEND) if lane else (x, 0)
            for top, bottom in _joined((top + bend, bottom - bend) for top, bottom in spans):
                painter.drawLine(QLineF(side, top, side, bottom))
            for y, down in {end for top, bottom in spans for end in ((top, 1), (bottom, -1))} if lane else ():
                path = QPainterPath(QPointF(x, y))
                path.quadTo(side, y + 2 * down, side, y + bend * down)
                painter.drawPath(path)

    def node(self, painter: QPainter, top: int, shown: ShownRow) -> None:
        """A dot for a layer, and a square for a folded group."""
        theme, x, y, line, row = self.theme, self.spine + 0.5, top + self.dot_offset, shown.line, shown.row
        if line.is_open or not row.family:
            return
        pen = theme.accent if row.family == "group" else theme.family(row.family)
        pen = {"fits": pen, "error": theme.error}.get(row.state, theme.faint)
        is_solid = row.state == "error" or (row.state == "fits" and row.marks.role != "unused")
        painter.setPen(QPen(colour(pen), 1.5))
        if row.family == "group":
            painter.setBrush(colour({theme.accent: theme.few}.get(pen, pen) if is_solid else theme.paper))
            painter.drawRoundedRect(QRectF(x - 4.5, y - 4.5, 9, 9), 2, 2)
        else:
            painter.setBrush(colour(pen if is_solid else theme.paper))
            radius = 2.5 if row.family == "elementwise" and row.state == "fits" else 4.5
            painter.drawEllipse(QPointF(x, y), radius, radius)


def _times(row: LayerRow) -> str:
    return f"  × {row.copies:,}" if row.copies != 1 else ""


def _whole_items(text: str, face: Face, room: int) -> str:
    """Half an argument would read as another value."""
    shorter = text
    while face.width(shorter) > room and (end := max(text.rfind(", "), text.rfind(" · "))) > 0:
        text = text[:end]
        shorter = f"{text} …"
    return shorter


def _joined(spans: Iterable[tuple[int, int]]) -> list[list[int]]:
    result: list[list[int]] = []
    for top, bottom in sorted(spans):
        if result and top <= result[-1][1]:
            result[-1][1] = max(result[-1][1], bottom)
        else:
            result.append([top, bottom])
    return result


def row_height(font: QFont) -> int:
    return 2 * QFontMetrics(font).height() + 8
