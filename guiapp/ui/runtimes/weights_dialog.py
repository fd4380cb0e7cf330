"""Adding a convolution by typing the shape of its weights."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QWidget

from guiapp.core.adding.weight_entry import Reading, add_reading, parse_weights, readings_after, tried
from guiapp.core.notation import show_shape
from guiapp.core.runtimes import RUNTIMES
from guiapp.ui.layer_list.commands import LayerCommands
from guiapp.ui.widgets.controls import Chooser, card, column, describe, dialog_buttons, label, row, show_text

_HINT = "Type the sizes in the order in which the runtime stores them."


class WeightsDialog(QDialog):
    def __init__(self, layers: LayerCommands, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Add from weight shape")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._layers, self.document = layers, (document := layers.document)
        document.preview(None)
        self._after, self._within = layers.place()
        self._readings: list[Reading] = []

        self.shape = QLineEdit(placeholderText="3×3×32×2 in ONE")
        describe(self.shape, "Weight shape", "Such as 64x3x7x7, (3, 3, 32, 64) or 3×3×32×2 in ONE.")
        self.shape.textChanged.connect(self._read)
        self.runtime = Chooser(
            [(runtime.title, runtime) for runtime in RUNTIMES.values()],
            "Stored by",
            "The runtime whose order of axes the shape is in.",
            fit=True,
        )
        self.runtime.show_value(document.analysis.runtime)
        self.runtime.chosen.connect(self._choose_runtime)
        self.choices = QListWidget()
        self.choices.setStyleSheet("QListWidget::item { padding: 6px 8px; }")
        self.choices.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        describe(self.choices, "Layers with these weights")
        self.choices.currentRowChanged.connect(self._explain)
        self.choices.itemDoubleClicked.connect(self.accept)
        self.message = label(wrap=True)
        self.message.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.message.setAlignment(Qt.AlignmentFlag.AlignTop)
        cancel, self.add = dialog_buttons(self, "Add layer")
        entry = row(label("Weights"), self.shape, label("stored by", "muted"), self.runtime)
        self.setLayout(
            column(entry, card(self.choices), self.message, row(None, cancel, self.add), margin=14, spacing=8)
        )
        self.resize(560, 320)
        self._read()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrow keys choose a layer while the focus stays in the text."""
        direction = {Qt.Key.Key_Down.value: 1, Qt.Key.Key_Up.value: -1}.get(event.key())
        if direction and self._readings:
            self.choices.setCurrentRow((self.choices.currentRow() + direction) % len(self._readings))
        else:
            super().keyPressEvent(event)

    def accept(self) -> None:
        if self._readings:
            reading = self._readings[self.choices.currentRow()]
            super().accept()
            add = partial(add_reading, self.document.analysis, self._after, reading, self._within)
            self._layers.insert(f"Add {reading.title.lower()}", add)

    def _choose_runtime(self) -> None:
        # A runtime named in the text would win over this choice.
        try:
            sizes, _ = parse_weights(self.shape.text())
        except ValueError:
            return
        self.shape.setText(show_shape(sizes, "×"))
        self._read()

    def _read(self) -> None:
        text = self.shape.text()
        self._readings = []
        self.choices.clear()
        try:
            sizes, named = parse_weights(text)
        except ValueError as error:
            show_text(self.message, str(error) if text.strip() else _HINT, "muted")
        else:
            self.runtime.show_value(runtime := named or self.runtime.value())
            self._readings = readings_after(self.document.analysis, self._after, sizes, runtime)
            show_text(self.message, f"No convolution of {runtime.title} has weights of {show_shape(sizes)}.", "error")
        self.choices.addItems([f"{each.title}   {each.layout}\n{each.description}" for each in self._readings])
        self.choices.setCurrentRow(0)
        self.add.setEnabled(bool(self._readings))

    def _explain(self, index: int) -> None:
        if 0 <= index < len(self._readings):
            step = tried(self.document.analysis, self._after, self._readings[index])
            if step.error:
                show_text(self.message, f"It will not fit below {self._after}: {step.error.message}", "warning")
            else:
                gives = f" and gives {show_shape(step.tensor.dims)}" if step.tensor else ""
                show_text(self.message, f"It goes below {self._after}{gives}.", "muted")
