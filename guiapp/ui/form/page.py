"""The editors of one layer type, generated from its settings."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QSizePolicy, QToolButton, QWidget

from guiapp.core import settings as kinds
from guiapp.core.layer import Layer, Setting
from guiapp.core.notation import axis_names
from guiapp.ui.form.editors import LINK_WIDTH, Editor, InputsEditor, Shown, editor_for
from guiapp.ui.widgets.controls import chain_tabs, column, describe, label, row, tooltip
from guiapp.ui.widgets.style import icon, set_role


def _is_per_axis(spec: Setting) -> bool:
    return isinstance(spec.kind, kinds.PerAxis | kinds.Padding)


def _is_shared(spec: Setting, types: set[type[Layer]]) -> bool:
    """Whether one value can serve layers of all these types. Connections are each layer's own."""
    if spec.name == "inputs" or isinstance(spec.kind, kinds.LayerName):
        return False
    theirs = (each.settings.get(spec.name) for each in types)
    return all(other and other.kind == spec.kind and other.label == spec.label for other in theirs)


class FormPage(QWidget):
    edited = Signal(str, object)

    def __init__(self, kind: type[Layer], spatial_rank: int, rank: int) -> None:
        super().__init__()
        self.editors: dict[str, Editor] = {}
        self.labels: dict[str, QLabel] = {}
        self._rows: dict[str, list[QWidget]] = {}
        self._headers: list[tuple[QWidget, list[str]]] = []
        self._ranks = (spatial_rank, rank)
        specs = [spec for spec in kind.settings.values() if spec.name != "layout" or kind.uses_layout]
        main = [spec for spec in specs if spec.tier == "main"]
        # Counts come first, then what is set per axis, then the switches that modify it.
        if any(map(_is_per_axis, main)):
            main.sort(key=lambda spec: 1 if _is_per_axis(spec) else 0 if isinstance(spec.kind, kinds.Count) else 2)
        if kind.min_inputs:
            main.insert(0, kind.settings["inputs"]._replace(label="Input" if kind.max_inputs == 1 else "Inputs"))
        self._several_inputs = kind.max_inputs != 1
        self._further = sorted((spec for spec in specs if spec.tier == "more"), key=lambda spec: spec.name == "layout")
        self._further.append(kind.settings["expect"])
        self._more: QWidget | None = None
        self._shown: Shown | None = None
        self._stack = column(self._section(main))
        self.setLayout(self._stack)
        self.expander = QToolButton()
        self._add_expander()

    def _add_expander(self) -> None:
        names = ", ".join(spec.label.lower() for spec in self._further)
        self.expander.setText("More settings")
        describe(self.expander, "More settings", f"Show {names}.")
        self.expander.setIcon(icon("right"))
        self.expander.setIconSize(self.expander.iconSize().scaled(10, 10, Qt.AspectRatioMode.KeepAspectRatio))
        self.expander.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.expander.setProperty("role", "flat")
        self.expander.setCheckable(True)
        self.expander.toggled.connect(self._expand)
        self._stack.addWidget(self.expander)

    def _expand(self, expanded: bool) -> None:
        self.expander.setIcon(icon("down" if expanded else "right"))
        if self._more is None:
            self._more = self._section(self._further)
            self._stack.addWidget(self._more)
            if self._shown:
                self.show_layer(self._shown._replace(is_new=True))
        self._more.setVisible(expanded)
        chain_tabs(self.expander, self._more)

    def _section(self, specs: list[Setting]) -> QWidget:
        section = QWidget()
        grid = QGridLayout(section)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(5)
        grid.setColumnStretch(1, 1)
        grid.setColumnMinimumWidth(0, self.fontMetrics().horizontalAdvance("Padding mode") + 4)
        has_header = self._ranks[0] == 1
        for spec in specs:
            if _is_per_axis(spec) and not has_header:
                grid.addWidget(header := self._axis_header(), grid.rowCount(), 1)
                self._headers.append((header, [each.name for each in specs if _is_per_axis(each)]))
                has_header = True
            editor = (
                InputsEditor(spec, self._several_inputs) if spec.name == "inputs" else editor_for(spec, *self._ranks)
            )
            editor.edited.connect(self._relay)
            self.editors[spec.name] = editor
            self.labels[spec.name] = label(spec.label)
            self.labels[spec.name].setToolTip(tooltip(editor.spec.help))
            rows = [(self.labels[spec.name], editor), *editor.rows]
            self._rows[spec.name] = [widget for pair in rows for widget in pair]
            for caption, widget in rows:
                line = grid.rowCount()
                grid.addWidget(caption, line, 0)
                grid.addWidget(widget, line, 1)
        return section

    def _axis_header(self) -> QWidget:
        header = QWidget()
        names = [label(name, "muted") for name in axis_names(self._ranks[0])]
        for name in names:
            name.setAlignment(Qt.AlignmentFlag.AlignCenter)
            name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        header.setLayout(layout := row(*names, spacing=4))
        layout.setContentsMargins(0, 4, LINK_WIDTH + 4, 0)
        return header

    def _relay(self, value: object) -> None:
        editor = self.sender()
        if isinstance(editor, Editor):
            self.edited.emit(editor.spec.name, value)

    def show_layer(self, shown: Shown, being_typed: str | None = None) -> None:
        self._shown = shown
        layer = shown.result.layer
        if shown.is_new and not self.expander.isChecked():
            # A setting that matters to the numbers is not left folded away.
            self.expander.setChecked(
                any(
                    getattr(layer, spec.name) != spec.default and not isinstance(spec.kind, kinds.Flag)
                    for spec in self._further
                )
            )
        layers = [layer, *(other.layer for other in shown.others)]
        types = {type(each) for each in layers}
        for name, editor in self.editors.items():
            is_shared = not shown.others or _is_shared(editor.spec, types)
            is_idle = not is_shared or (
                name != being_typed
                and all(not each.applies(name) and getattr(each, name) == editor.spec.default for each in layers)
            )
            if is_idle != editor.isHidden():
                for widget in self._rows[name]:
                    widget.setHidden(is_idle)
            if name != being_typed or not editor.keeps_typing:
                editor.shown = shown
                formula = shown.formula(name)
                editor.show_value(getattr(layer, name) if formula is None else formula, shown)
                if is_shared and formula is None and editor.differs(shown):
                    editor.show_mixed(shown)
        for header, names in self._headers:
            header.setHidden(all(self.editors[name].isHidden() for name in names))
        self.expander.setHidden(bool(shown.others) and not any(_is_shared(spec, types) for spec in self._further))

    def mark_at_fault(self, settings: set[str]) -> None:
        if any(spec.name in settings for spec in self._further):
            self.expander.setChecked(True)
        for name, caption in self.labels.items():
            set_role(caption, "at_fault" if name in settings else "")
