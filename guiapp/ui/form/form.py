"""The form of the current layer. Every step and keystroke is an edit; there is no Apply."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication

from guiapp.core import edits
from guiapp.core.adding.starters import retype
from guiapp.core.blocks.editing import site_at
from guiapp.core.blocks.grouping import change_use
from guiapp.core.blocks.variables import set_settings
from guiapp.core.errors import EditError
from guiapp.core.inference import LayerResult
from guiapp.core.layer import LAYER_TYPES, Layer
from guiapp.core.network import Network
from guiapp.core.settings import texts_in
from guiapp.ui.document import Document
from guiapp.ui.form.block_note import BlockNote
from guiapp.ui.form.editors import MIXED, PerLayer, Shown
from guiapp.ui.form.page import FormPage
from guiapp.ui.form.readout import Readout
from guiapp.ui.form.use_page import UsePage
from guiapp.ui.widgets.controls import (
    Chooser,
    NumberBox,
    TextBox,
    chain_tabs,
    column,
    describe,
    row,
    scrolled,
    tab_stops,
)
from guiapp.ui.widgets.document_view import DocumentView
from guiapp.ui.widgets.live_edit import LiveEdit, Typed

_KEPT_PAGES = 32


class Form(DocumentView):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.name = TextBox()
        self.name.setProperty("role", "title")
        describe(self.name, "Layer name", "The layer's name. Press Enter to rename it.")
        self.name.editingFinished.connect(self._rename)
        self.kind = Chooser(
            [(kind.title, kind) for kind in LAYER_TYPES.values()],
            "Layer type",
            "Turn the layer into another type, keeping the settings that both have.",
        )
        self.kind.setPlaceholderText(MIXED)
        self.kind.chosen.connect(self._retype)
        self.note = BlockNote(document)
        self.live = LiveEdit(self)
        self.complaint = self.live.complaint
        self.use_page = UsePage(document, self.live)
        self.use_page.hide()
        self.readout = Readout()
        self.page: FormPage | None = None
        self._pages: dict[tuple[type[Layer], int, int], FormPage] = {}
        self._layer = ""
        self._others: tuple[str, ...] = ()
        """The other selected layers."""
        self._use: str | None = None
        """The use of a block that is on show in place of a layer."""
        self._being_typed: str | None = None

        self._holder = column(self.use_page)
        parts = (self.name, self.kind, self.note, self._holder, self.live, self.readout, self.use_page.summary)
        content = column(*parts, None, margin=12, spacing=7)
        self._scroller = scrolled("Layer settings", content)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.setLayout(row(self._scroller))
        self.setMinimumWidth(270)
        document.typing_ends.connect(self._settle)

    def refresh(self) -> None:
        document, analysis = self.document, self.document.analysis
        use = None if document.is_previewing else document.use
        others = () if use else tuple(name for name in document.selection[:-1] if name in analysis.steps)
        layer = "" if use else document.current
        has_moved = (layer, others, use) != (self._layer, self._others, self._use)
        if self.name.isModified() and has_moved:
            # The selection moved on by keyboard in the middle of a rename, which still counts.
            QTimer.singleShot(0, self, partial(self._rename_to, self.name.text(), self._layer, self._use))
            self.name.setModified(False)
        self._layer, self._others, self._use = layer, others, use
        if not self.name.isModified():
            self._show_name()
        self.name.setReadOnly(bool(others))
        self.live.clear()
        page = None if use else self._page_for(analysis[layer])
        is_new = has_moved or page is not self.page
        self._turn_to(page)
        self.note.show_layers([*others, layer] if page else [])
        self.readout.setHidden(bool(others or use))
        if use:
            self.use_page.show_use(use)
        elif page:
            self._show_layer(page, Shown(analysis, analysis[layer], is_new, tuple(analysis[name] for name in others)))

    def _show_name(self) -> None:
        if self._use:
            self.name.show_text(site_at(self.document.network, self._use).use.name)
        else:
            self.name.show_text(f"{len(self._others) + 1:,} layers" if self._others else self._layer)

    def _turn_to(self, page: FormPage | None) -> None:
        """None is the page of a use."""
        if page is not self.page or self.use_page.isHidden() == (page is None):
            old = self.page or self.use_page
            had_focus = old.isAncestorOf(QApplication.focusWidget() or self) or self.kind.hasFocus()
            old.hide()
            self.page = page
            (page or self.use_page).show()
            self.kind.setVisible(page is not None)
            self.use_page.summary.setVisible(page is None)
            if had_focus:
                (self.kind if page else self.use_page.repeat).setFocus()

    def _show_layer(self, page: FormPage, shown: Shown) -> None:
        analysis, result = self.document.analysis, shown.result
        is_mixed = any(type(other.layer) is not type(result.layer) for other in shown.others)
        self.kind.show_value(None if is_mixed else type(result.layer))
        page.show_layer(shown, self._being_typed)
        faults = (problem for problem in analysis.problems if problem.severity != "note")
        places = (place for p in faults for place in ((p.layer, p.setting), (p.cause, p.cause_setting)))
        page.mark_at_fault({setting for layer, setting in places if setting and layer == result.name})
        if not shown.others:
            self.readout.show_layer(analysis, result)

    def focus_first_field(self) -> None:
        editors = [editor for name, editor in self.page.editors.items() if name != "inputs"] if self.page else []
        target = next((stop for editor in editors for stop in tab_stops(editor) if stop.isVisible()), None)
        target = target or (self.kind if self.page else self.use_page.repeat)
        target.setFocus(Qt.FocusReason.TabFocusReason)

    def start_renaming(self) -> None:
        if not self._use:
            self.document.select([self.document.current])
        self.name.setFocus()
        self.name.selectAll()

    def _page_for(self, result: LayerResult) -> FormPage:
        """The latest pages are kept, so that moving through the list builds no widgets."""
        layer, inputs = result.layer, result.step.inputs
        rank = len(inputs[0].dims) if inputs else self.document.analysis.spatial_rank + 2
        key = (type(layer), min(max(rank - 2, 1), 3), rank)
        if (page := self._pages.pop(key, None)) is None:
            if len(self._pages) >= _KEPT_PAGES:
                self._pages.pop(next(iter(self._pages))).deleteLater()
            page = FormPage(*key)
            page.edited.connect(self._edit)
            page.hide()
            self._holder.addWidget(page)
            chain_tabs(self.note.detach, page)
        self._pages[key] = page
        return page

    def _edit(self, setting: str, value: object) -> None:
        network, names, box = self.document.network, (*self._others, self._layer), self.window().focusWidget()
        values = value if isinstance(value, PerLayer) else dict.fromkeys(names, value)
        alike: dict[str, list[str]] = {}
        for name in names:
            alike.setdefault(repr(values[name]), []).append(name)
        # A step of a setting that is just an argument is for this use alone. What is typed is written as it is.
        is_step = isinstance(box, NumberBox) and box.is_stepping
        distinct = (values[group[0]] for group in alike.values())
        is_step = is_step and not any(texts_in(tuple(each) if isinstance(each, list) else each) for each in distinct)

        def edit(before: Network) -> Network:
            if is_step:
                return edits.change_all(before, {name: {setting: values[name]} for name in names})
            for group in alike.values():
                before = set_settings(before, group, **{setting: values[group[0]]})
            return before

        before = self.document.before((self._layer, setting))
        layer = (before if self._layer in before else network)[self._layer]
        scope = network.unfolding.origins[self._layer].instance if network.structure else None
        self._being_typed = setting
        try:
            typed = Typed(layer.settings[setting].label, values[self._layer], getattr(layer, setting), scope)
            self.live.attempt(f"Change {setting.replace('_', ' ')}", (self._layer, setting), edit, typed)
        finally:
            self._being_typed = None

    def _settle(self) -> None:
        if self.name.isModified():
            self._rename()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.live.take_key(event)
        super().keyPressEvent(event)

    def _rename(self) -> None:
        self.name.setModified(False)
        if not self._others:
            self._rename_to(self.name.text(), self._layer, self._use)

    def _rename_to(self, typed: str, old: str, use: str | None) -> None:
        document, new = self.document, typed.strip()
        try:
            if use and (site := site_at(document.network, use)).use.name != new:
                network = change_use(document.network, use, name=new)
                document.apply(network, "Rename", use=site.holder.prefix + new if document.use == use else None)
            elif new != old and old in document.network:
                selection = [new if name == old else name for name in document.selection]
                document.apply(edits.rename(document.network, old, new), "Rename", selection)
        except EditError as error:
            self._show_name()
            self.live.complain(str(error))

    def _retype(self, kind: type[Layer]) -> None:
        document = self.document
        names = sorted([self._layer, *self._others], key=document.network.positions.__getitem__)
        # From the layers as they first were, so that stepping through other types loses no setting.
        run = (self._layer, "type")

        def retyped() -> Network:
            network = document.before(run)
            for name in names:
                network = retype(document.analyse(network), name, kind)
            return network

        if any(type(document.network[name]) is not kind for name in names):
            document.attempt("Change type", retyped, run)
            self.refresh()
