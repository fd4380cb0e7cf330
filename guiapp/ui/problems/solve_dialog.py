"""Solving backwards: type the size that a layer should give, and choose among the settings that reach it."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QGridLayout, QListWidget, QListWidgetItem, QWidget

from guiapp.advice.search.solve import Solution, free_settings, solve
from guiapp.advice.walk import numbers
from guiapp.core.notation import axis_names, show_shape
from guiapp.ui.document import Document
from guiapp.ui.widgets.controls import NumberBox, column, describe, dialog_buttons, label, row


class SolveDialog(QDialog):
    """Raises ValueError for a layer that cannot be solved for."""

    def __init__(self, document: Document, parent: QWidget) -> None:
        analysis, name = document.analysis, document.current
        solve(analysis, name, 1, limit=0)
        super().__init__(parent)
        self.document, self._analysis, self._layer = document, analysis, name
        self._solutions: list[Solution] = []
        step = analysis.steps[name]
        assert step.ctx is not None
        self.setWindowTitle("Solve for an output size")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        sizes = step.ctx.sizes
        start = numbers(step.tensor.spatial_dims if step.tensor else sizes) or sizes
        self.boxes, wanted = [], row(label("It should give"))
        for side, size in zip(axis_names(len(sizes)), start, strict=True):
            box = NumberBox(minimum=1)
            describe(box, f"Wanted {side}")
            box.show_value(size)
            box.edited.connect(self._size_edited)
            self.boxes.append(box)
            wanted.addWidget(box, 1)
        self.linked = QCheckBox("Same on every axis")
        describe(self.linked, "Same on every axis")
        self.linked.setChecked(len(set(start)) == 1)
        wanted.addWidget(self.linked)
        self.free: dict[str, QCheckBox] = {}
        choices = QGridLayout()
        for number, key in enumerate(free_settings(step.layer)):
            switch = self.free[key] = QCheckBox(step.layer.settings[key].label)
            describe(switch, f"Let {key.replace('_', ' ')} change")
            switch.setChecked(key != "dilation")
            switch.toggled.connect(self._solve)
            choices.addWidget(switch, number // 3, number % 3)
        self.results = QListWidget()
        describe(self.results, "Settings that give this size")
        self.results.setSpacing(2)
        self.results.setWordWrap(True)
        self.results.currentRowChanged.connect(self._preview)
        self.results.itemDoubleClicked.connect(self.accept)
        self.remark = label(role="muted", wrap=True)
        cancel, self.apply = dialog_buttons(self, "Apply")
        heading = label(f"{name} takes {show_shape(sizes)}", "heading", wrap=True)
        parts = (heading, wanted, label("These may change", "muted"), choices, self.results, self.remark)
        self.setLayout(column(*parts, row(None, cancel, self.apply), margin=14, spacing=9))
        self.linked.setVisible(len(sizes) > 1)
        self.resize(480, 400)
        self._solve()
        self.boxes[0].setFocus()
        self.boxes[0].selectAll()

    def _size_edited(self) -> None:
        edited = self.sender()
        if self.linked.isChecked() and isinstance(edited, NumberBox):
            for box in self.boxes:
                box.show_value(edited.value())
        self._solve()

    def _solve(self) -> None:
        wanted = numbers(box.number(self._analysis.network.variables) for box in self.boxes)
        free = [key for key, switch in self.free.items() if switch.isChecked()]
        try:
            self._solutions = solve(self._analysis, self._layer, wanted or (), free)
            runtime = self._analysis.runtime
            where = f" in {runtime.title}" if runtime.id != "generic" else ""
            remark = f"Each gives {show_shape(wanted or ())}{where}. The smallest change comes first."
            if not self._solutions:
                remark = f"These settings cannot give {show_shape(wanted or ())}{where}. Let more of them change."
        except ValueError as error:
            self._solutions, remark = [], str(error)
        self.remark.setText(remark)
        self.results.blockSignals(True)
        self.results.clear()
        for solution in self._solutions:
            words = solution.description
            self.results.addItem(QListWidgetItem(f"{words}   ({solution.remark})" if solution.remark else words))
        self.results.setCurrentRow(0)
        self.results.blockSignals(False)
        self.apply.setEnabled(bool(self._solutions))
        self._preview()

    @property
    def _chosen(self) -> Solution | None:
        place = self.results.currentRow()
        return self._solutions[place] if 0 <= place < len(self._solutions) else None

    def _preview(self) -> None:
        chosen = self._chosen
        self.document.preview(chosen.apply(self.document.network) if chosen and chosen.settings else None)

    def done(self, result: int) -> None:
        chosen = self._chosen
        self.document.preview(None)
        if result == QDialog.DialogCode.Accepted and chosen:
            self.document.apply(chosen.apply(self.document.network), "Solve for size")
        super().done(result)
