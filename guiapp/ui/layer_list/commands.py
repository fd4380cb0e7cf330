"""What the Edit and Layer menus do to the selected layers."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication

from guiapp.core import edits
from guiapp.core.adding.starters import with_channels_followed
from guiapp.core.blocks import clipboard
from guiapp.core.blocks.editing import holder_of, members_at, site_at, use_made_of
from guiapp.core.blocks.grouping import change_use, detach, remove_use
from guiapp.core.errors import EditError, LoadError
from guiapp.core.network import Network
from guiapp.core.structure.entries import Structure
from guiapp.core.structure.tree import Group
from guiapp.formats.native import parse_json
from guiapp.ui.layer_list.view import LayerView
from guiapp.ui.widgets.long_commands import Edited, LongCommands


class InsertionPoint(NamedTuple):
    after: str
    within: str | None
    """As for `Network.new_name`."""


class LayerCommands(QObject):
    def __init__(self, commands: LongCommands, view: LayerView) -> None:
        super().__init__(view)
        self.document, self.view, self._commands = commands.document, view, commands
        self.paste_text: Callable[[str], None] | None = None
        """Takes clipboard text that is not layers, such as source code."""

    def chosen(self) -> list[str]:
        """Nothing that a search keeps out of sight is changed."""
        if self._empty_use():
            self.document.refused.emit("This use of a block has no layers now. Switch it on, or give it a repeat.")
            return []
        if not (layers := self.view.rows.chosen(self.document.network)):
            self.document.refused.emit("The search hides the selection. Select a row, or clear the search.")
        return [layer.name for layer in layers]

    def _empty_use(self) -> str | None:
        """The selection then holds the layer that the use passes on, which is not what the person means."""
        use = self.document.use
        return use if use and not members_at(self.document.network, use) else None

    def place(self) -> InsertionPoint:
        """Where new layers go: below the selected row, so in a block only if a layer of it is selected and in sight."""
        document, network = self.document, self.document.network
        layers = self.view.rows.chosen(network)
        after = layers[-1].name if layers else max(document.selection, key=network.positions.__getitem__)
        use, selection = document.use, document.selection
        if not self._empty_use() and (group := self._folded_around(after)):
            after, use, selection = group.members[-1], group.path if group.block else None, (*selection, *group.members)
        if not network.structure:
            return InsertionPoint(after, None)
        if use:
            return InsertionPoint(after, site_at(network, use).holder.path)
        return InsertionPoint(after, holder_of(network.unfolding, selection).path)

    def _folded_around(self, layer: str) -> Group | None:
        """The group that keeps a layer out of sight. A search shows what it finds, whatever the folding."""
        document = self.document
        groups = () if self.view.rows.search else document.analysis.blocks.ancestors(layer)
        return next((group for group in groups if group.name in document.folded), None)

    def insert(self, text: str, edit: Callable[[], tuple[Network, str | Sequence[str]]], layers: int = 0) -> None:
        """Apply an edit that adds layers, about so many if that is known, and select those."""
        document = self.document
        document.preview(None)

        def with_channels() -> Edited:
            network, added = edit()
            return with_channels_followed(document.network, network, document.analyse), added

        def show(result: Edited) -> None:
            network, added = result
            added = [added] if isinstance(added, str) else added
            document.apply(network, text, added, use=use_made_of(network, added) if added else None)
            if not self.view.rows.chosen(document.network):
                self.view.search_obstructs.emit()

        self._commands.edit(text, with_channels, show, layers)

    def delete(self, goes_back: bool = False) -> None:
        """The row that takes their place is selected; with `goes_back` the one above, where a paste restores them."""
        document, network = self.document, self.document.network
        if use := self._empty_use():
            document.attempt("Delete", lambda: remove_use(network, use))
            return
        if not (names := self.chosen()):
            return
        last = network.layers[max(network.positions[names[0]] - 1, 0)].name
        around = document.analysis.blocks.ancestors(last)
        above = next((group.members for group in around if names[0] not in group.members), (last,))
        group = self._folded_around(names[-1])
        was_row = group is None or set(names).issuperset(group.members)

        def without() -> Edited:
            rest = with_channels_followed(network, edits.remove(network, set(names)), document.analyse)
            return rest, above if goes_back else names

        def show(result: Edited) -> None:
            document.attempt("Delete", lambda: result)
            # Otherwise the next command would act on one layer that is out of sight, in every use of its block.
            if was_row and (group := self._folded_around(document.current)):
                if group.block:
                    document.select_use(group.path)
                else:
                    document.select(sorted(group.members, key=lambda name: name == group.output))

        self._commands.edit("Delete", without, show)

    def duplicate(self) -> None:
        if names := set(self.chosen()):
            self.insert("Duplicate", lambda: clipboard.duplicate(self.document.network, names))

    def toggle(self) -> None:
        network = self.document.network
        if use := self.document.use:
            site = site_at(network, use)
            text = "Switch off" if site.use.enabled else "Switch on"
            # One copy of a repeat first becomes a use of its own.
            self.document.attempt(
                text,
                lambda: change_use(
                    network if use == site.path else detach(network, use), use, enabled=not site.use.enabled
                ),
            )
        elif chosen := self.chosen():
            names = [name for name in chosen if network[name].inputs]
            if not names:
                self.document.refused.emit("An input cannot be switched off.")
                return
            enabled = not any(network[name].enabled for name in names)
            changes = {name: {"enabled": enabled} for name in names}
            text = "Switch on" if enabled else "Switch off"
            self._commands.edit(text, lambda: (edits.change_all(network, changes), None))

    def move(self, direction: int) -> None:
        if self.view.rows.search:
            self.document.refused.emit("The search hides the rows that this would pass. Clear it first, or drag.")
        elif self.chosen():
            self.view.step_selection(direction)

    def select_neighbour(self, direction: int) -> None:
        if self.view.isVisible() and self.view.currentIndex().isValid():
            self.view.select_neighbour(direction)
            return
        names = list(self.document.network.positions)
        place = names.index(self.document.current) + direction if self.document.current in names else -1
        if 0 <= place < len(names):
            self.document.select([names[place]])

    def copy(self, then: Callable[[], None] | None = None) -> None:
        network, use = self.document.network, self._empty_use()
        if not (use or (names := set(self.chosen()))):
            return

        def as_text() -> str:
            data = clipboard.to_json(clipboard.as_clipping(network, use) if use else clipboard.copied(network, names))
            return json.dumps(data, ensure_ascii=False).replace('}, {"name"', '},\n{"name"')

        def hand_over(text: str) -> None:
            QApplication.clipboard().setText(text)
            if then:
                then()

        self._commands.run(
            "Copy", as_text, hand_over, lambda error: self.document.refused.emit(f"Cannot copy. {error}"), ValueError
        )

    def cut(self) -> None:
        self.copy(then=lambda: self.delete(goes_back=True))

    def paste(self) -> None:
        text = QApplication.clipboard().text().strip().rstrip(",")
        if not text.startswith(("{", "[")):
            if text and self.paste_text:
                self.paste_text(QApplication.clipboard().text())
            else:
                self.document.refused.emit("The clipboard holds no layers.")
            return
        after, within = self.place()
        self.insert(
            "Paste",
            lambda: clipboard.paste(self.document.network, after, _layers_in(text), within),
            layers=text.count('"type"'),
        )


def _layers_in(text: str) -> Structure:
    """Copied layers, lines from a network file, or a whole one."""
    try:
        entries = parse_json(text if text.startswith("[") else f"[{text}]")
        is_whole = len(entries) == 1 and isinstance(entries[0], dict) and "layers" in entries[0]
        return clipboard.from_json(entries[0] if is_whole else entries)
    except LoadError as error:
        raise EditError(f"Cannot paste. {error}") from None
