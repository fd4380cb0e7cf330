"""The rows of the list: which layers and groups show, and which layers each row stands for."""

from collections.abc import Collection, Sequence
from typing import Any

from PySide6.QtCore import QModelIndex, QObject, QPersistentModelIndex, QStringListModel, Qt

from guiapp.advice.diff.baseline import RowChange
from guiapp.advice.pausable import Pausable
from guiapp.core.layer import Layer
from guiapp.core.network import Network
from guiapp.core.structure.outline import SHORTEST_RUN, OutlineRow, Run, outline
from guiapp.core.structure.tree import Child, Group, descend, members_of
from guiapp.ui.document import Document
from guiapp.ui.layer_list.content import Content, LayerRow
from guiapp.ui.layer_list.gutter import Gutter
from guiapp.ui.layer_list.hidden import rows_of_hidden
from guiapp.ui.layer_list.search import Matches, RowSearch
from guiapp.ui.widgets.controls import tooltip

Index = QModelIndex | QPersistentModelIndex
_ROLES = Qt.ItemDataRole
_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable


class LayerRows(QStringListModel):
    """Qt keeps a copy of the names, so that its layout need not call back for each of thousands of rows."""

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self.document = document
        self.columns: tuple[str, ...] = ("field", "jump")
        self.search = ""
        self.hides_elementwise = False
        self.apart: frozenset[str] = frozenset()
        """The groups of the runs that were opened."""
        self.lines: list[OutlineRow] = []
        """They outlast an edit that leaves them in place, so their groups' results are to be had from `content`."""
        self._folded_groups: list[Group] = []
        self.names: list[str] = []
        """A group and a layer may have the same."""
        self.positions: dict[str, int] = {}
        """The row of each layer: its own, or that of the folded group around it."""
        self.content = Content(document.analysis, self.columns)
        self.gutter = Gutter(document.network, {})
        self._earlier: Content | None = None
        self._finder, self._query = RowSearch(), ""
        self._found: Matches | None = None
        self._toggled: frozenset[str] = frozenset()
        """Groups folded or opened during this search, which leaves the document's folding alone."""
        self._hidden: set[str] = set()
        self._made_from: object = None
        self._outlined_from: object = None
        self._wiring: object = None
        self._largest: float | None = None

    def sync(self) -> bool:
        """Follow the document. Returns whether the rows themselves changed, which drops Qt's selection."""
        document, analysis, old = self.document, self.document.analysis, self.content
        if is_new := (analysis, self.columns) != (old.analysis, old.columns):
            self.content = Content(analysis, self.columns, old)
            self._earlier = old if (old.analysis, old.columns) == (document.previous, self.columns) else None
        if self.search != self._query:
            self._toggled = frozenset()
        if is_new or self.search != self._query:
            self._query, self._found = (
                self.search,
                self._finder.find(self.content, self.search) if self.search else None,
            )
        folded = self._found.folded ^ self._toggled if self._found else document.folded
        made_from = (self.content, folded, self.apart, self.search, self.hides_elementwise and (self._kept,))
        if made_from == self._made_from:
            return False
        self._made_from, self._largest = made_from, None
        self._hidden = self._elementwise_in(analysis.network)
        network, names, positions = analysis.network, self.names, self.positions
        outlined_from = (analysis.blocks.plan, folded, self.apart, self._found, self._hidden)
        if outlined_from != self._outlined_from or not self._is_outline_lasting(network):
            self._outlined_from = outlined_from
            self._outline(folded)
        if self.positions is not positions or network.wiring is not self._wiring:
            self._wiring, self.gutter = network.wiring, Gutter(network, self.positions)
        return self.names is not names

    def _is_outline_lasting(self, network: Network) -> bool:
        """Runs come and go with shapes, and uses without layers are no part of the tree."""
        groups = self._folded_groups
        has_empty = network.structure and not all(site.copies for site in network.unfolding.sites.values())
        return len(groups) < SHORTEST_RUN and all(type(group) is Group for group in groups) and not has_empty

    def _outline(self, folded: frozenset[str]) -> None:
        analysis, shows = self.document.analysis, self._shows if self._found or self._hidden else None
        lines = outline(analysis, folded, analysis.blocks if self._found else self.apart, shows)
        self.lines = lines = [line for line in lines if members_of(line.child)] if self._found else lines
        self._folded_groups = [child for child, _, _, is_open in lines if not (is_open or isinstance(child, str))]
        positions = {name: row for row, line in enumerate(lines) if not line.is_open for name in members_of(line.child)}
        if positions != self.positions:
            self.positions = positions
        if (names := [line.name for line in lines]) != self.names:
            self.names = names
            self.setStringList(names)

    def read_for_search(self) -> Pausable[None]:
        """Afterwards a search is quick."""
        return self._finder.read(self.content)

    @property
    def _kept(self) -> str | None:
        """A layer that is selected by itself keeps its row, though others like it are hidden."""
        return self.document.current if len(self.document.selection) == 1 and not self.search else None

    def _elementwise_in(self, network: Network) -> set[str]:
        if not self.hides_elementwise:
            return set()
        analysis = self.document.analysis
        names = {layer.name for layer in network.layers if layer.family == "elementwise"}
        return names - {*analysis.errors, *analysis.outputs, self._kept}

    def _shows(self, name: str) -> bool:
        return name not in self._hidden and (not self._found or name in self._found.layers)

    def hidden_in(self, network: Network) -> dict[str, str]:
        """The element-wise layers that have no row, each with the layer whose row stands for it."""
        return rows_of_hidden(network, self._elementwise_in(network)) if self.hides_elementwise else {}

    def chosen(self, network: Network) -> list[Layer]:
        """What commands act on: the selected layers that the search finds, and those that their rows stand for."""
        rows = self.hidden_in(network)
        names = {name for name in self.document.selection if name in network}
        if self._found:
            names = {name for name in names if name not in rows and name in self._found.layers}
        return [layer for layer in network.layers if layer.name in names or rows.get(layer.name) in names]

    def layers_of(self, number: int) -> Sequence[str]:
        """What choosing a row selects. A group's output comes last, and so becomes the current layer."""
        child = self.lines[number].child
        if isinstance(child, str):
            return (child,)
        names = [name for name in child.members if not self._found or name in self._found.layers]
        if names and names[-1] != child.output and child.output in names:
            names.append(names.pop(names.index(child.output)))
        return names

    def layers_in(self, numbers: Collection[int], current: int) -> list[str]:
        """What several rows select. An open group counts whole, unless the range goes on into it."""
        whole = [n for n in sorted(numbers) if not (self.lines[n].is_open and n + 1 in numbers)]
        names = [name for number in sorted(whole, key=lambda n: n == current) for name in self.layers_of(number)]
        return list(dict.fromkeys(reversed(names)))[::-1]

    def parent_of(self, number: int) -> int | None:
        depth = self.lines[number].depth
        return next(row for row in range(number, -1, -1) if self.lines[row].depth < depth) if depth else None

    def next_closed(self, number: int, direction: int) -> int | None:
        """The next layer or folded group. Open groups are passed, since their layers follow."""
        numbers = range(number + direction, -1 if direction < 0 else len(self.lines), direction)
        return next((row for row in numbers if not self.lines[row].is_open and members_of(self.lines[row].child)), None)

    def end_of(self, number: int) -> int:
        """The first row after one and all that it holds."""
        depth, count = self.lines[number].depth, len(self.lines)
        return next((row for row in range(number + 1, count) if self.lines[row].depth <= depth), count)

    def set_open(self, group: Group, is_open: bool, deeply: bool = False) -> None:
        """Call `sync` afterwards: runs and searches fold without the document."""
        if isinstance(group, Run):
            self.apart |= {each.name for each in group.groups}
            if not deeply:
                return
        names = _names_in(group) if deeply else {group.name}
        if self._found:
            differing = {name for name in names if (name in self._found.folded) == is_open}
            self._toggled = self._toggled - names | differing
        else:
            if not is_open:
                self.apart -= _names_in(group) - {group.name}
            self.document.set_folded(self.document.folded - names if is_open else self.document.folded | names)

    def reveal(self, child: Child) -> None:
        around = {group.name for group in self.document.analysis.blocks.ancestors(child)}
        self.apart |= {child.name} if isinstance(child, Group) else set()
        self.document.set_folded(self.document.folded - around)

    @property
    def largest_share(self) -> float:
        """Among the rows that have a bar, so that the longest fills its column."""
        if self._largest is None:
            folded = None if self._found else self._folded_groups
            self._largest = self.content.largest_share(self.lines, folded) if self.content.analysis.blocks else 0
        return self._largest

    def row(self, number: int) -> LayerRow:
        return self.content.row(self.lines[number])

    def since(self, number: int) -> RowChange:
        """What has changed in a row since the baseline. An open group leaves that to its rows."""
        changes, line = self.document.changes, self.lines[number]
        if changes is None or line.is_open or changes.analysis is not self.content.analysis:
            return RowChange()
        if not changes.baseline.is_ancestor and self.document.is_comparing:
            return RowChange()
        return changes.of_layers(members_of(line.child), "" if isinstance(line.child, str) else line.name)

    def earlier(self, number: int) -> LayerRow | None:
        """A row as it was before the latest edit."""
        previous, line = self.document.previous, self.lines[number]
        if previous is None:
            return None
        if not self._earlier or self._earlier.analysis is not previous:
            self._earlier = Content(previous, self.columns)
        if type(line.child) is Group and previous.blocks.plan is self.content.analysis.blocks.plan:
            return self._earlier.row(line)
        if not all(name in previous.steps for name in members_of(line.child)):
            return None
        if isinstance(line.child, Group):
            # A block may give one of its inputs, which is none of its members.
            if line.child.members and line.child.output not in previous.steps:
                return None
            line = line._replace(child=line.child.under(previous))
        return self._earlier.row(line) if members_of(line.child) else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        return _FLAGS

    def data(self, index: Index, role: int = _ROLES.DisplayRole) -> Any:
        if role == _ROLES.DisplayRole:
            return self.lines[index.row()].label
        if role not in (_ROLES.AccessibleTextRole, _ROLES.ToolTipRole):
            return None
        text = self.content.in_words(self.lines[index.row()])
        return tooltip(text) if role == _ROLES.ToolTipRole else text


def _names_in(group: Group) -> set[str]:
    return {each.name for each in descend([group]) if not isinstance(each, Run)}
