"""The dialogs that show a figure or the shape table as it will be exported."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase, QImage, QPixmap
from PySide6.QtWidgets import QCheckBox, QDialog, QPlainTextEdit, QSizePolicy, QWidget

from guiapp.analysis import Analysis
from guiapp.core.notation import plural
from guiapp.draw.export import SLIDE, STILL_FORMATS, Page
from guiapp.draw.field.figure import FieldFigure
from guiapp.draw.render import Raster
from guiapp.draw.sliding.figure import SlidingFigure
from guiapp.draw.steps import MOST_STEPS, NoAnimation, Steps, field_steps, window_steps
from guiapp.draw.theme import THEMES
from guiapp.formats.tables import shape_table
from guiapp.ui.views.field_tab import FieldTab
from guiapp.ui.views.sliding_canvas import SlidingCanvas
from guiapp.ui.views.sliding_tab import speed_chooser
from guiapp.ui.widgets.canvas import Canvas, raster_image
from guiapp.ui.widgets.controls import Chooser, NumberBox, button, card, column, describe, label, mark_invalid, row
from guiapp.ui.widgets.long_commands import MOST_LAYERS_AT_ONCE
from guiapp.ui.widgets.task import QuietTask

TABLES = {"csv": ("CSV", "csv"), "markdown": ("Markdown", "md"), "latex": ("LaTeX", "tex")}
"""The title and the file ending of each format."""

_SIZES = {"Slide, 16:9": SLIDE, "Slide, 4:3": (1440, 1080), "Square": (1200, 1200), "Small": (800, 450)}
_CROPPED = "cropped"
_PAGES = "pages"
_PREVIEW = (608, 342)
_SCREEN_SCALE = 2
# A whole large layer would play for an hour, so an excerpt is offered first.
_LONG_GIF, _EXCERPT = 1024, 100


def page_on_screen(canvas: Canvas) -> Page:
    width, height = (side * _SCREEN_SCALE for side in (canvas.width(), canvas.height()))
    return Page(width, height, canvas.document.theme, _SCREEN_SCALE * canvas.zoom)


def image_of(canvas: Canvas, page: Page, scale: float | None = None) -> QImage:
    raster = Raster()
    image = raster_image(raster, page.sketched(canvas.draw), scale or page.scale).copy()
    if not page.opaque:
        image.reinterpretAsFormat(QImage.Format.Format_RGBA8888)
    # The canvas must draw again, or it would answer the mouse from the page's layout.
    canvas.redraw()
    return image


def steps_of(canvas: Canvas, from_present: bool = False) -> Steps | None:
    """They have a figure of their own, so that a thread may draw them while the canvas goes on with its one."""
    document = canvas.document
    with suppress(NoAnimation):
        if isinstance(canvas, SlidingCanvas) and canvas.count:
            figure = SlidingFigure(canvas.figure.analysis, canvas.figure.layer, canvas.look)
            return window_steps(figure, canvas.cell if from_present else None)
        if isinstance(canvas, FieldTab):
            return field_steps(FieldFigure(document.analysis, document.current, canvas.picture), document.unit)
    return None


class _ExportDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, formats: list[tuple[str, str]]) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.format = Chooser(formats, "Format", fit=True)
        self.copy, self.save, cancel = button("&Copy"), button("&Save…", role="primary"), button("Cancel")
        self.save.setDefault(True)
        cancel.clicked.connect(self.reject)
        self.finished.connect(self.deleteLater)
        self._buttons = (cancel, self.copy, self.save)


class FigureDialog(_ExportDialog):
    def __init__(self, parent: QWidget, canvas: Canvas, choices: dict[str, object]) -> None:
        """`choices` holds what was chosen last time, and is kept up to date."""
        self.canvas, self._choices = canvas, choices
        self._steps = steps.length if (steps := steps_of(canvas)) else 0
        formats = [(name.upper(), name) for name in STILL_FORMATS]
        formats += [("PDF, a page a step", _PAGES), ("GIF", "gif")] * bool(self._steps)
        super().__init__(parent, "Export the view", formats)
        self._natural = canvas.natural_size()
        own = [("Cropped to the figure", _CROPPED)] * bool(self._natural)
        self.page_size = Chooser([*own, *_SIZES.items(), ("As on screen", None)], "Size", fit=True)
        self.theme = Chooser([(name.capitalize(), name) for name in THEMES], "Theme", fit=True)
        size_key = "Own size" if self._natural else "Size"
        self._choosers = {"Format": self.format, size_key: self.page_size, "Theme": self.theme}
        for name, chooser in self._choosers.items():
            chooser.show_value(choices.get(name, chooser.value()))
            chooser.setCurrentIndex(max(chooser.currentIndex(), 0))
            chooser.chosen.connect(self._show_page)
        self.speed = speed_chooser()
        self.speed.show_value(canvas.speed if isinstance(canvas, SlidingCanvas) else 1)
        self.speed.chosen.connect(self._show_details)
        self.frames = NumberBox(1)
        self.frames.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        describe(self.frames, "Frames", "With fewer frames than steps, the window starts at the step on show.")
        self.frames.show_value(self._steps if self._steps <= _LONG_GIF else _EXCERPT)
        self.frames.edited.connect(self._show_details)
        self._for_gif = (label("Speed", "muted"), self.speed)
        self._for_steps = (label("Steps", "muted"), self.frames)
        self.captions, self.transparent = QCheckBox("C&aptions"), QCheckBox("&Transparent background")
        describe(self.captions, "Captions", "The title, the sentences and the legend.")
        describe(self.transparent, "Transparent background", "For a slide that has a colour of its own.")
        for box, usual in ((self.captions, True), (self.transparent, False)):
            box.setChecked(bool(choices.get(box.accessibleName(), usual)))
            box.toggled.connect(self._show_page)
        self.preview = label()
        self.preview.setAccessibleName("Preview")
        self.preview.setMinimumSize(*_PREVIEW)
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.details = label(role="muted")
        settings, foot = row(*self._choosers.values(), None), row(self.details, None, *self._buttons)
        switches = row(self.captions, self.transparent, None, *self._for_gif, *self._for_steps, spacing=10)
        self.setLayout(column(settings, switches, self.preview, foot, margin=12, spacing=10))
        self._show_page()

    @property
    def file_format(self) -> str:
        return "pdf" if self.format.value() == _PAGES else str(self.format.value())

    @property
    def has_steps(self) -> bool:
        return self.format.value() in ("gif", _PAGES)

    @property
    def page(self) -> Page:
        is_clear = self.transparent.isChecked() and self.file_format != "gif"
        return replace(self._paper(), captions=self.captions.isChecked(), opaque=not is_clear)

    @property
    def _most_frames(self) -> int:
        return min(self._steps, MOST_STEPS.get(self.file_format, self._steps))

    def _paper(self) -> Page:
        theme, screen = THEMES[self.theme.value()], page_on_screen(self.canvas)
        size = self.page_size.value()
        if self._natural and size == _CROPPED:
            return Page.around(self._natural, theme, self.file_format)
        return Page(size[0], size[1], theme) if size else Page(screen.width, screen.height, theme, screen.zoom)

    @property
    def frame_count(self) -> int | None:
        """None if the box holds no count that can be made."""
        frames = self.frames.number()
        return frames if isinstance(frames, int) and 1 <= frames <= self._most_frames else None

    def chosen_steps(self) -> Steps | None:
        steps = steps_of(self.canvas, self.frame_count != self._steps) if self.has_steps else None
        return steps.first(self.frame_count) if steps else None

    def _show_page(self) -> None:
        self._choices.update({name: chooser.value() for name, chooser in self._choosers.items()})
        self._choices.update({box.accessibleName(): box.isChecked() for box in (self.captions, self.transparent)})
        page, ratio = self.page, self.devicePixelRatioF()
        shrink = min(_PREVIEW[0] / page.width, _PREVIEW[1] / page.height)
        # A long map may be far larger than any slide.
        scale = page.scale * min(1, 3 * shrink * ratio)
        image = image_of(self.canvas, page, scale).scaledToWidth(
            max(round(page.width * shrink * ratio), 1), Qt.TransformationMode.SmoothTransformation
        )
        image.setDevicePixelRatio(ratio)
        self.preview.setPixmap(QPixmap.fromImage(image))
        self._show_details()

    def _show_details(self) -> None:
        page, file_format, frames = self.page, self.file_format, self.frame_count
        is_gif, unit = file_format == "gif", "frame" if file_format == "gif" else "page"
        for widget in (*self._for_gif, *self._for_steps):
            widget.setVisible(is_gif if widget in self._for_gif else self.has_steps)
        self.transparent.setEnabled(not is_gif)
        self.copy.setVisible(not self.has_steps)
        self.save.setEnabled(not self.has_steps or frames is not None)
        mark_invalid(self.frames, frames is None)
        details = f"{page.width} × {page.height} pixels"
        if self.has_steps and frames is None:
            details = f"Give 1 to {self._most_frames:,} {unit}s."
        elif self.has_steps and frames:
            steps = plural(frames, unit) if frames == self._steps else f"{frames:,} of {self._steps:,} steps"
            details = f"{details}, {steps}, {frames / self.speed.value():,.1f} s" if is_gif else steps
        elif file_format != "png":
            details = "Sharp at any size, with text that can be edited"
        self.details.setText(details)


class TableDialog(_ExportDialog):
    def __init__(self, parent: QWidget, analysis: Analysis) -> None:
        super().__init__(parent, "Export the shape table", [(title, name) for name, (title, _) in TABLES.items()])
        self._analysis = analysis
        self.text = ""
        self._task = QuietTask(self)
        self.preview = QPlainTextEdit()
        self.preview.setAccessibleName("Preview")
        self.preview.setPlaceholderText("Making the table…")
        self.preview.setReadOnly(True)
        self.preview.setTabChangesFocus(True)
        self.preview.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.preview.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.format.chosen.connect(self._make_table)
        rows = (row(self.format, None), card(self.preview), row(None, *self._buttons))
        self.setLayout(column(*rows, margin=12, spacing=10))
        self.resize(820, 420)
        self._make_table()

    def _make_table(self) -> None:
        make = partial(shape_table, self._analysis, self.format.value())
        if len(self._analysis) > MOST_LAYERS_AT_ONCE:
            self._show_table("")
            self._task.start(make, self._show_table)
        else:
            self._show_table(make())

    def _show_table(self, text: str) -> None:
        self.text = text
        self.preview.setPlainText(text)
        self.copy.setEnabled(bool(text))
        self.save.setEnabled(bool(text))
