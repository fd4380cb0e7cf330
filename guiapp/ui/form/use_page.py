"""The form of a use of a block: what it reads, how often it repeats, and its arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QGridLayout, QWidget

from guiapp.core.blocks.editing import members_at, site_at
from guiapp.core.blocks.grouping import change_use, rename_block
from guiapp.core.blocks.variables import remove_argument, rename_argument, set_argument
from guiapp.core.network import Network
from guiapp.core.notation import show_count, show_shape
from guiapp.core.sizes import plain, total
from guiapp.core.structure.outline import FIRST_COPY
from guiapp.core.structure.unfolding import Site
from guiapp.formats.facts import Fact
from guiapp.formats.tables import show_field
from guiapp.ui.document import Document
from guiapp.ui.form.editors import EXPECT_HELP, EXPECT_HINT, expected_from, show_expected, with_shape
from guiapp.ui.form.readout import Facts
from guiapp.ui.widgets.controls import (
    LayerChooser,
    NumberBox,
    TextBox,
    column,
    describe,
    label,
    link_button,
    row,
    rule,
    show_text,
)
from guiapp.ui.widgets.live_edit import LiveEdit, Typed
from guiapp.ui.widgets.named_numbers import NameDialog, NamedNumbers, name_and_value

_REPEAT_HELP = (
    "How many copies follow each other. With 0 the input passes through. In an argument, i counts them from 0."
)
_ARGUMENT_HELP = "A whole number or an expression, for this use alone. Empty, it has the block's default."


class UsePage(QWidget):
    def __init__(self, document: Document, live: LiveEdit) -> None:
        super().__init__()
        self.document, self._live, self._path = document, live, ""
        self._being_typed = ""
        self.about = label(role="muted", wrap=True)
        self.block = TextBox()
        describe(self.block, "Block name", "What the block is called in all its uses. Press Enter to rename it.")
        for signal in (self.block.editingFinished, document.value_ends, document.typing_ends):
            signal.connect(self._rename_block)
        self.choosers: list[LayerChooser] = []
        self._inputs = column(spacing=4)
        self.repeat = NumberBox()
        describe(self.repeat, "Repeat", _REPEAT_HELP)
        self.repeat.edited.connect(self._set_repeat)
        self.arguments = NamedNumbers("Argument", _ARGUMENT_HELP)
        self.arguments.edited.connect(self._set_argument)
        self.arguments.rename_asked.connect(self._ask_for_name)
        self.arguments.remove_asked.connect(self._remove_argument)
        add = link_button("+ Argument", "Add an argument, which the layers of the block can then use by its name.")
        add.clicked.connect(self._ask_for_argument)
        self.expect = TextBox(placeholderText=EXPECT_HINT)
        describe(self.expect, "Expect", EXPECT_HELP)
        self.expect.textEdited.connect(self._set_expect)
        grid = QGridLayout()
        grid.setSpacing(5)
        grid.setColumnStretch(1, 1)
        for line, text in enumerate(("Block", "Input", "Repeat", "Expect")):
            grid.addWidget(label(text), line, 0)
        grid.addWidget(self.block, 0, 1)
        grid.addLayout(self._inputs, 1, 1)
        grid.addWidget(self.repeat, 2, 1)
        grid.addWidget(self.expect, 3, 1)
        self._heading = label("Arguments", "heading")
        self.setLayout(column(self.about, grid, self._heading, self.arguments, row(add, None), spacing=7))
        for layout in (grid, self.arguments.grid):
            layout.setColumnMinimumWidth(0, self.fontMetrics().horizontalAdvance("Padding mode") + 4)
        self.problem, self.facts = label(role="error", wrap=True), Facts()
        self.summary = QWidget()
        """Its results, which the form puts below the complaints."""
        self.summary.setLayout(column(self.problem, rule(), self.facts, spacing=7))
        self.summary.hide()

    @property
    def _site(self) -> Site:
        return site_at(self.document.network, self._path)

    def show_use(self, path: str) -> None:
        self._path, unfolding = path, self.document.network.unfolding
        site = holder, use, copies = self._site
        block = unfolding.structure.blocks[use.block]
        show_text(self.about, self._about(site))
        if not self.block.isModified():
            self.block.show_text(use.block)
        self._show_inputs(site)
        self.repeat.show_value(1 if use.repeat is None else use.repeat, result=len(copies) if use.enabled else None)
        if self._being_typed != "expect":
            self.expect.show_text(show_expected(use.expect))
        own = [copy for copy in copies if path in (site.path, copy.path)]
        results = {name: _span([copy.values[name] for copy in own]) for name in block.arguments}
        written: dict[str, Any] = {name: use.arguments.get(name, default) for name, default in block.arguments.items()}
        if self._being_typed in written and self._being_typed not in use.arguments:
            written[self._being_typed] = None
        if FIRST_COPY in written.items() and self._being_typed != FIRST_COPY[0]:
            del written[FIRST_COPY[0]]
        self.arguments.show_numbers(written, results)
        self._heading.setVisible(bool(written))
        self._show_results(own[-1].output if own else holder.names[use.name])

    def _about(self, site: Site) -> str:
        unfolding, (holder, use, copies) = self.document.network.unfolding, site
        lines = [unfolding.structure.blocks[use.block].description]
        if self._path != site.path and len(copies) > 1:
            lines.append(f"One of {len(copies):,} copies. These settings are for all of them.")
        if holder.block and (around := len(list(unfolding.copies_of(holder.block)))) > 1:
            lines.append(f"It lies in a block, so an edit changes all {around:,} uses of that.")
        if not copies:
            lines.append(f"It {'has no copies' if use.enabled else 'is switched off'}, and passes its input on.")
        return " ".join(filter(None, lines))

    def _show_inputs(self, site: Site) -> None:
        holder, use, _ = site
        unfolding, analysis = self.document.network.unfolding, self.document.analysis

        def earlier() -> list[str]:
            names = list(holder.names)
            return list(dict.fromkeys([*names[: names.index(use.name)], *use.inputs]))

        def caption(name: str) -> str:
            layer = unfolding.find(holder, name)
            return with_shape(name, analysis[layer]) if layer in analysis.steps and layer else name

        while len(self.choosers) < len(use.inputs):
            chooser = LayerChooser()
            describe(chooser, f"Input {len(self.choosers) + 1}", "An earlier layer or use that this one reads.")
            chooser.chosen.connect(partial(self._set_input, len(self.choosers)))
            self._inputs.addWidget(chooser)
            QWidget.setTabOrder(self.choosers[-1] if self.choosers else self.block, chooser)
            self.choosers.append(chooser)
        for index, chooser in enumerate(self.choosers):
            chooser.setVisible(index < len(use.inputs))
            if index < len(use.inputs):
                chooser.show_layer(use.inputs[index], earlier, caption)

    def _show_results(self, output: str) -> None:
        analysis, members = self.document.analysis, members_at(self.document.network, self._path) or []
        inside = set(members)
        fault = next((p for p in analysis.problems if p.severity == "error" and p.layer in inside), None)
        show_text(self.problem, f"{fault.layer}: {fault.message}" if fault else "")
        result, facts = analysis[output], [("Layers", f"{len(members):,}")]
        outcomes = [analysis.steps[name].outcome for name in members if analysis.steps[name].tensor]
        if result.shape is not None:
            facts += [("Output", show_shape(result.shape)), ("Field", show_field(result))]
        if members and len(outcomes) == len(members):
            for title, cost in (("Parameters", "params"), ("MACs", "macs")):
                facts.append((title, show_count(plain(total([getattr(outcome, cost) for outcome in outcomes])))))
        self.facts.show_facts([Fact(name, value) for name, value in facts if value])

    def _change(self, key: str, title: str, value: Any, present: Any, edit: Callable[[Network], Network]) -> None:
        site = self._site
        # The copy that is selected may go with a change of the repeat.
        typed = Typed(title, value, present, site.holder, site.path if key == "repeat" else None)
        self._being_typed = key
        try:
            self._live.attempt(f"Change {title.lower()}", (site.path, key), edit, typed)
        finally:
            self._being_typed = ""

    def _before(self, key: str) -> Site:
        return site_at(self.document.before((self._site.path, key)), self._site.path)

    def _set_repeat(self) -> None:
        value, before = self.repeat.value(), self._before("repeat")
        # A use that runs once keeps its plain names. An empty box is refused, as it would do away with `i`.
        repeat = None if value == 1 and before.use.repeat is None else "" if value is None else value
        self._change("repeat", "Repeat", value, len(before.copies), lambda n: change_use(n, before.path, repeat=repeat))

    def _set_argument(self, name: str, value: Any) -> None:
        before = self._before(name)
        present = before.copies[0].values[name] if before.copies else None
        self._change(name, name, value, present, lambda n: change_use(n, before.path, arguments={name: value}))

    def _set_input(self, index: int, name: str) -> None:
        site = self._site
        inputs = [name if place == index else old for place, old in enumerate(site.use.inputs)]
        self._change("inputs", "Input", name, None, lambda n: change_use(n, site.path, inputs=inputs))

    def _set_expect(self, text: str) -> None:
        site = self._site
        result = self.document.analysis[site.holder.names[site.use.name]]
        value = text.strip() if text.strip() in site.holder.names else expected_from(text, result)
        self._change("expect", "Expect", text, None, lambda n: change_use(n, site.path, expect=value))

    def _rename_block(self) -> None:
        if self.block.isModified() and self.document.use == self._path:
            old, new = self._site.use.block, self.block.text()
            self.block.setModified(False)
            if not self.document.attempt("Rename block", lambda: rename_block(self.document.network, old, new)):
                self.block.show_text(old)
        self.block.setModified(False)

    def _ask_for_argument(self) -> None:
        block = self._site.use.block

        def add(text: str) -> None:
            self.document.apply(set_argument(self.document.network, block, *name_and_value(text)), "Add argument")

        NameDialog(self.window(), "New argument, with its default", add, hint="channels = 64").open()

    def _ask_for_name(self, old: str) -> None:
        block = self._site.use.block

        def rename(new: str) -> None:
            self.document.apply(rename_argument(self.document.network, block, old, new), "Rename argument")

        NameDialog(self.window(), "Rename the argument", rename, old).open()

    def _remove_argument(self, name: str) -> None:
        block = self._site.use.block
        self.document.attempt("Remove argument", lambda: remove_argument(self.document.network, block, name))


def _span(values: list[int]) -> int | str | None:
    """What an argument comes to in the copies of a repeat."""
    if len(set(values)) > 1:
        return f"{values[0]}{', ' if len(values) == 2 else ' … '}{values[-1]}"
    return values[0] if values else None
