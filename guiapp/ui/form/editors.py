"""One editor for each kind of setting. No editor knows a layer type."""

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QLabel, QWidget

from guiapp.core import settings as kinds
from guiapp.core.adding.starters import further_input
from guiapp.core.blocks.variables import written
from guiapp.core.inference import Inference, LayerResult
from guiapp.core.layer import Setting
from guiapp.core.layers.constants import Real
from guiapp.core.notation import axis_names, parse_item, plural, show_shape, split_list
from guiapp.core.window import PADDING_MODES
from guiapp.ui.widgets.controls import (
    Chooser,
    LayerChooser,
    NumberBox,
    TextBox,
    column,
    describe,
    icon_button,
    label,
    link_button,
    row,
)
from guiapp.ui.widgets.style import icon

LINK_WIDTH = 24
MIXED = "mixed"
_INPUTS_AT_FIRST, _FURTHER_INPUTS = 8, 50


class Shown(NamedTuple):
    """The layer that the form shows."""

    analysis: Inference
    result: LayerResult
    is_new: bool
    """It is not the layer that was shown before."""
    others: tuple[LayerResult, ...] = ()
    """The other selected layers, which an edit changes too."""

    @property
    def selected(self) -> tuple[LayerResult, ...]:
        return (*self.others, self.result)

    def earlier(self) -> list[str]:
        network = self.analysis.network
        return [layer.name for layer in network.layers[: network.positions[self.result.name]]]

    def caption(self, name: str) -> str:
        return with_shape(name, self.analysis[name])

    def formula(self, setting: str) -> Any:
        """The expression that all selected layers have for a setting, if any."""
        network = self.analysis.network
        own = written(network, self.result.name).get(setting)
        return own if own and all(written(network, other.name).get(setting) == own for other in self.others) else None


class PerLayer(dict[str, Any]):
    """A value for each selected layer by its name, from an edit that leaves each a part of its own."""


def with_shape(name: str, result: LayerResult) -> str:
    """A layer in a menu of inputs."""
    return f"{name}  ·  {show_shape(result.shape[1:] or result.shape)}" if result.shape else name


def _entries(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple) else [value]


def _on_axes(values: Sequence[Any], rank: int) -> list[Any]:
    return [values[min(axis, len(values) - 1)] for axis in range(rank)]


def _blank(box: NumberBox) -> None:
    """Stepping starts from the current layer's value."""
    box.start = value if isinstance(value := box.value(), int | float) else box.start
    box.show_value(None, MIXED)


def _pairs(padding: Any) -> list[Sequence[Any]]:
    return [entry if isinstance(entry, tuple) else (entry, entry) for entry in _entries(padding)]


class Editor(QWidget):
    edited = Signal(object)
    """With the value as a file would give it; the core checks it."""
    keeps_typing = False
    """Showing a value would rewrite what is being typed, so the form waits until typing ends."""

    def __init__(self, spec: Setting) -> None:
        super().__init__()
        self.spec = spec
        self.rows: list[tuple[QLabel, QWidget]] = []
        """Further rows of the form that belong to this editor."""
        self.shown: Shown | None = None

    def show_value(self, value: Any, shown: Shown) -> None:
        raise NotImplementedError

    def actual(self, shown: Shown) -> Any:
        """What the value on show comes to, if that is an expression."""
        return getattr(shown.result.layer, self.spec.name)

    def differs(self, shown: Shown) -> bool:
        """Whether the other selected layers would show something else here."""
        own = self.compared(shown.result) if shown.others else None
        return any(self.compared(other) != own for other in shown.others)

    def compared(self, result: LayerResult) -> object:
        return getattr(result.layer, self.spec.name)

    def show_mixed(self, shown: Shown) -> None:
        """Blank what `show_value` has filled in, where the layers differ."""
        raise NotImplementedError

    def emit_for_each(self, alone: Any, own: Callable[[LayerResult, Any], Any]) -> None:
        """Emit `alone` for one layer, and for several what `own` makes of each and of its setting as it is written."""
        if not (self.shown and self.shown.others):
            self.edited.emit(alone)
            return
        network, name, values = self.shown.analysis.network, self.spec.name, PerLayer()
        for result in self.shown.selected:
            values[result.name] = own(result, written(network, result.name).get(name, getattr(result.layer, name)))
        self.edited.emit(values)

    def holding(self, control: QWidget) -> None:
        describe(control, self.spec.label, self.spec.help)
        self.setLayout(row(control))

    @property
    def placeholder(self) -> str:
        return self.spec.unset if self.spec.default is None else ""


def _number_box(kind: kinds.Kind) -> NumberBox:
    if isinstance(kind, Real):
        return NumberBox(float("-inf"), 0.1, whole=False)
    if isinstance(kind, kinds.Number):
        return NumberBox(0.25 if 0 < kind.minimum < 1 else kind.minimum, 0.1 if kind.maximum <= 1 else 1, whole=False)
    return NumberBox(kind.minimum if isinstance(kind, kinds.Count) else 0)


class NumberEditor(Editor):
    def __init__(self, spec: Setting) -> None:
        super().__init__(spec)
        self.box = _number_box(spec.kind)
        self.box.edited.connect(self._emit)
        self.holding(self.box)

    def _emit(self) -> None:
        self.edited.emit(self.box.value())

    def show_value(self, value: Any, shown: Shown) -> None:
        self.box.start = None
        self.box.show_value(value, self.placeholder, self.actual(shown))

    def show_mixed(self, shown: Shown) -> None:
        _blank(self.box)


class AxisBoxes(QWidget):
    """A box for each spatial axis, and a link that keeps them equal."""

    edited = Signal()

    def __init__(self, name: str, help: str, kind: kinds.Kind, rank: int) -> None:
        super().__init__()
        self.boxes = [_number_box(kind) for _ in range(rank)]
        for box, axis in zip(self.boxes, axis_names(rank), strict=True):
            describe(box, f"{name}, {axis}", help)
            box.edited.connect(self._follow)
        self._edited: Sequence[NumberBox] = ()
        """The boxes that the latest edit has set."""
        self.link = icon_button("linked", f"Link {name.lower()} across axes", "Keep the same value on every axis.")
        self.link.setCheckable(True)
        self.link.setChecked(True)
        self.link.toggled.connect(self._show_link)
        self.link.clicked.connect(self._relink)
        self.setLayout(row(*self.boxes, self.link, spacing=4))
        self.link.setVisible(rank > 1)

    def values(self) -> list[Any]:
        return [box.value() for box in self.boxes]

    def over(self, own: Sequence[Any]) -> list[Any]:
        """A layer's own values, but for the axes that were just edited."""
        pairs = zip(self.boxes, _on_axes(own, len(self.boxes)), strict=True)
        return [box.value() if box in self._edited or value is None else value for box, value in pairs]

    def show_mixed(self, layers: Sequence[Sequence[Any]]) -> None:
        """Blank the axes on which these layers' values differ."""
        distinct = {tuple(_on_axes(values, len(self.boxes))) for values in layers}
        for box, values in zip(self.boxes, zip(*distinct, strict=True), strict=True):
            if len(set(values)) > 1:
                _blank(box)
        if any(len(set(values)) > 1 for values in distinct):
            self.link.setChecked(False)

    def show_values(
        self, values: list[Any], is_new: bool, placeholder: str = "", results: Sequence[Any] = (None,)
    ) -> None:
        for index, box in enumerate(self.boxes):
            box.start = None
            box.show_value(values[min(index, len(values) - 1)], placeholder, results[min(index, len(results) - 1)])
        if is_new or len(set(values)) > 1:
            self.link.setChecked(len(set(values)) == 1)
        self._make_room()

    def _make_room(self) -> None:
        """An expression for all axes is shown once, across the row."""
        kept = next((box for box in self.boxes if box.hasFocus()), self.boxes[0])
        is_one = self.link.isChecked() and isinstance(kept.value(), str)
        for box in self.boxes:
            if (is_one and box is not kept) != box.isHidden():
                box.setHidden(is_one and box is not kept)

    def _follow(self) -> None:
        source = self.sender()
        if isinstance(source, NumberBox):
            self._edited = self.boxes if self.link.isChecked() else (source,)
            for box in self.boxes:
                # An unset value has no single axes, so the first entry fills all of them.
                is_unset = box.value() is None and box.lineEdit().placeholderText() != MIXED
                if box is not source and (self.link.isChecked() or is_unset):
                    box.show_value(source.value() if self.link.isChecked() or box.start is None else box.start)
        self._make_room()
        self.edited.emit()

    def _show_link(self, linked: bool) -> None:
        self.link.setIcon(icon("linked" if linked else "unlinked"))
        self._make_room()

    def _relink(self, linked: bool) -> None:
        if linked and len(set(self.values())) > 1 and self.values()[0] is not None:
            self._edited = self.boxes
            self.show_values(self.values()[:1], is_new=False)
            self.edited.emit()


class PerAxisEditor(Editor):
    def __init__(self, spec: Setting, item: kinds.Kind, rank: int) -> None:
        super().__init__(spec)
        self.axes = AxisBoxes(spec.label, spec.help, item, rank)
        self.axes.edited.connect(self._emit)
        self.setLayout(row(self.axes))

    def _emit(self) -> None:
        def joined(values: list[Any]) -> Any:
            return values[0] if len(set(values)) == 1 else values

        self.emit_for_each(joined(self.axes.values()), lambda *layer: joined(self.axes.over(self._values(*layer))))

    def _values(self, result: LayerResult, value: Any) -> Sequence[Any]:
        return (value is None and result.in_effect(self.spec.name)) or _entries(value)

    def show_value(self, value: Any, shown: Shown) -> None:
        self.axes.show_values(_entries(value), shown.is_new, self.placeholder, _entries(self.actual(shown)))
        in_effect = shown.result.in_effect(self.spec.name)
        for box, start in zip(self.axes.boxes, chain(in_effect, repeat(None)), strict=False):
            if start is not None:
                box.start = start
                box.lineEdit().setPlaceholderText(str(start))

    def compared(self, result: LayerResult) -> object:
        values = self._values(result, getattr(result.layer, self.spec.name))
        return values[0] if len(set(values)) == 1 else tuple(values)

    def show_mixed(self, shown: Shown) -> None:
        self.axes.show_mixed([self._values(each, getattr(each.layer, self.spec.name)) for each in shown.selected])


class PaddingEditor(Editor):
    """A mode, and the amounts that it comes to. Editing an amount makes the padding explicit."""

    def __init__(self, spec: Setting, rank: int) -> None:
        super().__init__(spec)
        self.mode = Chooser([("explicit", None), *((mode, mode) for mode in PADDING_MODES)], spec.label, spec.help)
        self.mode.setPlaceholderText(MIXED)
        self.mode.chosen.connect(self._choose)
        self.uneven = QCheckBox("uneven")
        describe(self.uneven, f"Uneven {spec.label.lower()}", "Pad the two ends of an axis by different amounts.")
        self.uneven.clicked.connect(self._switch)
        self.setLayout(line := row(self.mode, self.uneven))
        line.setStretch(0, 1)
        self.mode.setMinimumWidth(70)
        self.before, self.after = (
            AxisBoxes(name, f"Cells of padding on this axis. {spec.help}", kinds.Count(0), rank)
            for name in (spec.label, f"{spec.label} after")
        )
        self.rows = [(label(role="muted"), self.before), (label("   after", "muted"), self.after)]
        self.before.edited.connect(self._emit_amounts)
        self.after.edited.connect(self._emit_amounts)

    def _choose(self, mode: str | None) -> None:
        if mode:
            self.edited.emit(mode)
        else:
            self._emit_amounts()

    def _switch(self, uneven: bool) -> None:
        self._show_ends()
        if not uneven and self.shown and self._is_uneven(self.shown):
            self._emit_amounts()

    def _show_ends(self) -> None:
        uneven = self.uneven.isChecked()
        self.rows[0][0].setText("   before" if uneven else "   each side")
        for widget in self.rows[1]:
            widget.setHidden(self.isHidden() or not uneven)

    def _emit_amounts(self) -> None:
        typed = self.sender()

        def joined(*amounts: Sequence[Any]) -> Any:
            ends = [
                [value if value is not None or boxes is typed else 0 for value in values]
                for boxes, values in zip((self.before, self.after), amounts, strict=True)
            ]
            pairs = zip(ends[0], ends[1] if self.uneven.isChecked() else ends[0], strict=True)
            entries = [before if before == after else (before, after) for before, after in pairs]
            return entries[0] if len(set(entries)) == 1 and isinstance(entries[0], int | str) else entries

        def own(result: LayerResult, value: Any) -> Any:
            ends = zip((self.before, self.after), zip(*self._amounts(result, value), strict=True), strict=True)
            rank = len(self.before.boxes)
            return joined(*(boxes.over(end) if boxes is typed else _on_axes(end, rank) for boxes, end in ends))

        self.emit_for_each(joined(self.before.values(), self.after.values()), own)

    def _amounts(self, result: LayerResult, value: Any = None) -> list[Sequence[Any]]:
        """Before and after on each axis, of `value` or else of the layer's own padding."""
        value = getattr(result.layer, self.spec.name) if value is None else value
        if value not in PADDING_MODES:
            return _pairs(value)
        resolved = result.padding or [(None, None)]
        return [tuple(n if isinstance(n, int) and n >= 0 else None for n in pair) for pair in resolved]

    def _is_uneven(self, shown: Shown) -> bool:
        in_layers = any(before != after for each in shown.selected for before, after in self._amounts(each))
        return in_layers or self.before.values() != self.after.values()

    def show_value(self, value: Any, shown: Shown) -> None:
        self.mode.show_value(self._mode_of(shown.result))
        pairs = self._amounts(shown.result, value)
        results = _pairs(self.actual(shown))
        for end, boxes in enumerate((self.before, self.after)):
            boxes.show_values([pair[end] for pair in pairs], shown.is_new, "auto", [pair[end] for pair in results])
        is_uneven = any(before != after for before, after in pairs)
        if shown.is_new or is_uneven:
            self.uneven.setChecked(is_uneven)
        self._show_ends()

    def _mode_of(self, result: LayerResult) -> str | None:
        return value if isinstance(value := getattr(result.layer, self.spec.name), str) else None

    def compared(self, result: LayerResult) -> object:
        return self._mode_of(result), result.padding or super().compared(result)

    def show_mixed(self, shown: Shown) -> None:
        layers = [self._amounts(each) for each in shown.selected]
        for end, boxes in enumerate((self.before, self.after)):
            boxes.show_mixed([[pair[end] for pair in pairs] for pairs in layers])
        if any(before != after for pairs in layers for before, after in pairs):
            self.uneven.setChecked(True)
            self._show_ends()
        if any(self._mode_of(other) != self._mode_of(shown.result) for other in shown.others):
            self.mode.setCurrentIndex(-1)


class PadsEditor(Editor):
    """Before and after for every axis of the tensor."""

    def __init__(self, spec: Setting, axes: int) -> None:
        super().__init__(spec)
        self.setLayout(row(label("before", "muted"), label("after", "muted")))
        self.pairs = [(NumberBox(kinds.SIGNED.minimum), NumberBox(kinds.SIGNED.minimum)) for _ in range(axes)]
        for axis, pair in enumerate(self.pairs):
            holder = QWidget()
            holder.setLayout(row(*pair))
            self.rows.append((label(f"   axis {axis}", "muted"), holder))
            for box, end in zip(pair, ("before", "after"), strict=True):
                describe(box, f"Axis {axis}, {end}", spec.help)
                box.edited.connect(self._emit)

    def _emit(self) -> None:
        typed = self.sender()

        def own(_: LayerResult, pads: Any) -> Any:
            amounts = [list(pair) for pair in self._on_every_axis(pads)]
            for pair, ends in zip(self.pairs, amounts, strict=False):
                ends[:] = [box.value() if box is typed else end for box, end in zip(pair, ends, strict=True)]
            return amounts

        self.emit_for_each([[box.value() for box in pair] for pair in self.pairs], own)

    def show_value(self, value: Any, shown: Shown) -> None:
        for axis in zip(self.pairs, self._on_every_axis(value), self._on_every_axis(self.actual(shown)), strict=False):
            for box, amount, result in zip(*axis, strict=True):
                box.show_value(amount, result=result)

    def show_mixed(self, shown: Shown) -> None:
        layers = [self._on_every_axis(getattr(each.layer, self.spec.name)) for each in shown.selected]
        for axis, pair in enumerate(self.pairs):
            for end, box in enumerate(pair):
                if len({pads[axis][end] for pads in layers}) > 1:
                    _blank(box)

    def _on_every_axis(self, pads: Sequence[Any]) -> list[Any]:
        return [*pads, *[(0, 0)] * (len(self.pairs) - len(pads))]


class ChoiceEditor(Editor):
    def __init__(self, spec: Setting, options: tuple[str, ...]) -> None:
        super().__init__(spec)
        unset = [(spec.unset, None)] if spec.default is None else []
        self.chooser = Chooser([*unset, *((option, option) for option in options)])
        self.chooser.setPlaceholderText(MIXED)
        self.chooser.chosen.connect(self.edited)
        self.holding(self.chooser)

    def show_value(self, value: Any, shown: Shown) -> None:
        self.chooser.show_value(value)

    def show_mixed(self, shown: Shown) -> None:
        self.chooser.setCurrentIndex(-1)


class FlagEditor(Editor):
    def __init__(self, spec: Setting) -> None:
        super().__init__(spec)
        self.box = QCheckBox()
        self.box.clicked.connect(self._emit)
        self.holding(self.box)

    def _emit(self) -> None:
        self.edited.emit(self.box.isChecked())

    def show_value(self, value: Any, shown: Shown) -> None:
        self.box.setCheckState(Qt.CheckState.Checked if value else Qt.CheckState.Unchecked)
        self.box.setTristate(False)

    def show_mixed(self, shown: Shown) -> None:
        self.box.setCheckState(Qt.CheckState.PartiallyChecked)


class TextEditor(Editor):
    """Text, a shape, or a list of numbers."""

    keeps_typing = True

    def __init__(self, spec: Setting) -> None:
        super().__init__(spec)
        self.box = TextBox(maxLength=2**31 - 1)
        self.box.textEdited.connect(self._emit)
        self.holding(self.box)

    def _emit(self, text: str) -> None:
        value = [parse_item(item) for item in split_list(text)] if isinstance(self.spec.kind, kinds.ListOf) else text
        self.edited.emit(value if text.strip() or self.spec.default is not None else None)

    def show_value(self, value: Any, shown: Shown) -> None:
        if value == () and self.spec.default is None:
            value = "[]"
        elif isinstance(value, tuple) and value:
            value = show_shape(value) if isinstance(self.spec.kind, kinds.InputShape) else ", ".join(map(str, value))
        self.box.setPlaceholderText(self.placeholder)
        self.box.show_text("" if value in (None, ()) else str(value))

    def show_mixed(self, shown: Shown) -> None:
        self.box.setPlaceholderText(MIXED)
        self.box.show_text("")


def expected_from(text: str, result: LayerResult) -> Any:
    """A typed `expect`: a layer's name, or sizes. Fewer sizes than the tensor has axes are its last ones."""
    sizes = [kinds.ANY_AXES if item == "…" else parse_item(item) for item in split_list(text)]
    is_shape = any(not isinstance(size, str) or size == kinds.ANY_AXES for size in sizes) or "," in text
    if not is_shape:
        return text.strip() or None
    # A layer that fails what is expected so far has no shape, but its error tells what it gives.
    step = result.step
    output = step.tensor or (step.error and step.error.facts.get("output")) or next(iter(step.inputs), None)
    rank = len(output.dims) if output else 0
    return [kinds.ANY_AXES, *sizes] if len(sizes) < rank and sizes[:1] != [kinds.ANY_AXES] else sizes


def show_expected(value: Any) -> str:
    return ", ".join("?" if size is None else str(size) for size in value) if isinstance(value, tuple) else value or ""


EXPECT_HELP = (
    "What should come out: sizes such as 64 x 56 x 56, with ? for any, or the name of an earlier layer whose size "
    "it should have. Anything else is shown as a problem."
)
EXPECT_HINT = "a shape or a layer"


class ExpectEditor(TextEditor):
    def __init__(self, spec: Setting) -> None:
        super().__init__(spec._replace(help=EXPECT_HELP))
        self.box.setPlaceholderText(EXPECT_HINT)

    def _emit(self, text: str) -> None:
        if shown := self.shown:
            is_layer = text.strip() in shown.analysis.network
            self.edited.emit(text.strip() if is_layer else expected_from(text, shown.result))

    def show_value(self, value: Any, shown: Shown) -> None:
        self.box.show_text(show_expected(value))

    def show_mixed(self, shown: Shown) -> None:
        self.box.show_text("")


class LayerEditor(Editor):
    def __init__(self, spec: Setting) -> None:
        super().__init__(spec)
        self.chooser = LayerChooser(self.placeholder)
        self.chooser.chosen.connect(self.edited)
        self.holding(self.chooser)

    def show_value(self, value: Any, shown: Shown) -> None:
        self.chooser.show_layer(value, shown.earlier, shown.caption)


class InputsEditor(Editor):
    """The layers that a layer reads, with buttons to add and remove one where the type allows.

    Of many, as at the end of a dense block, only the last have a box until more are asked for.
    """

    def __init__(self, spec: Setting, variable: bool) -> None:
        super().__init__(spec)
        self.choosers: list[LayerChooser] = []
        self._names: tuple[str, ...] = ()
        self._most = _INPUTS_AT_FIRST
        self.earlier = link_button(help="Show more of the inputs.")
        self.earlier.clicked.connect(self._show_earlier)
        self._stack = column(self.earlier, spacing=4)
        self.more = icon_button("plus", "Add an input")
        self.fewer = icon_button("minus", "Remove the last input")
        self.more.clicked.connect(self._add)
        self.fewer.clicked.connect(self._remove)
        self.setLayout(row(self._stack, column(self.more, self.fewer, spacing=4), spacing=4))
        for button in (self.more, self.fewer):
            button.setVisible(variable)
        self._grow(2 if variable else 1)

    def _grow(self, count: int) -> None:
        while len(self.choosers) < count:
            chooser = LayerChooser()
            describe(chooser, f"Input {len(self.choosers) + 1}", "An earlier layer that this one reads.")
            chooser.chosen.connect(self._choose)
            self._stack.addWidget(chooser)
            if len(self.choosers) >= 2:
                QWidget.setTabOrder(self.choosers[-1], chooser)
            self.choosers.append(chooser)

    def _choose(self) -> None:
        chosen = [chooser.value() for chooser in self.choosers[: min(len(self._names), self._most)]]
        self.edited.emit([*self._names[: -self._most], *chosen])

    def _show_earlier(self) -> None:
        if self.shown:
            self._most += _FURTHER_INPUTS
            self.show_value(self._names, self.shown._replace(is_new=False))

    def _add(self) -> None:
        if self.shown and (name := further_input(self.shown.analysis, self.shown.result.name)):
            self.edited.emit([*self._names, name])

    def _remove(self) -> None:
        if len(self._names) > 1:
            self.edited.emit(list(self._names[:-1]))

    def show_value(self, value: Any, shown: Shown) -> None:
        self._names = value
        self.more.setEnabled(shown.analysis.network.positions[shown.result.name] > len(set(value)))
        self._most = _INPUTS_AT_FIRST if shown.is_new else self._most
        hidden, names = len(value[: -self._most]), value[-self._most :]
        self.earlier.setText(f"{plural(hidden, 'earlier input')}…")
        self.earlier.setAccessibleName(self.earlier.text())
        self.earlier.setVisible(hidden > 0)
        self._grow(len(names))
        for index, chooser in enumerate(self.choosers):
            chooser.setVisible(index < len(names))
            if index < len(names):
                chooser.setAccessibleName(f"Input {hidden + index + 1}")
                chooser.show_layer(names[index], shown.earlier, shown.caption)


def editor_for(spec: Setting, spatial_rank: int, rank: int) -> Editor:
    match spec.kind:
        case kinds.Count() | kinds.Number() | Real():
            return NumberEditor(spec)
        case kinds.PerAxis(item):
            return PerAxisEditor(spec, item, spatial_rank)
        case kinds.Padding():
            return PaddingEditor(spec, spatial_rank)
        case kinds.Pads():
            return PadsEditor(spec, rank)
        case kinds.Choice(options):
            return ChoiceEditor(spec, options)
        case kinds.Flag():
            return FlagEditor(spec)
        case kinds.PatternOrLayer():
            return ExpectEditor(spec)
        case kinds.LayerName():
            return LayerEditor(spec)
    return TextEditor(spec)
