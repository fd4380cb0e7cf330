"""The state that every view shows: one network, its analysis, the selection and the history."""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from guiapp.advice.diff.baseline import Baseline, Changes
from guiapp.analysis import Analysis, analyse
from guiapp.core import edits
from guiapp.core.blocks.editing import members_at, site_at, use_made_of
from guiapp.core.errors import EditError, FieldUnavailable
from guiapp.core.inference import Totals
from guiapp.core.memo import Memo
from guiapp.core.network import Network
from guiapp.core.runtimes.base import Runtime
from guiapp.core.step import Step
from guiapp.core.structure.folding import ROWS_ON_A_SCREEN, folded_to_rows
from guiapp.draw.cells import default_layer
from guiapp.draw.field.traced import TracedLayers
from guiapp.draw.theme import LIGHT, Theme

UNDO_STEPS = 1000
_MOST_LAYERS_COMPARED_AT_ONCE = 300
HIDDEN = "Hidden until you answer"


class _State(NamedTuple):
    network: Network
    selection: tuple[str, ...]
    """Never empty. The last is the current layer."""
    use: str | None = None
    """The use of a block that was selected as such."""


class _WithoutResults(Analysis):
    """What a quiz shows: every layer and its settings, and the shapes of the inputs alone."""

    problems = ()
    totals = Totals(None, None, None, complete=True)

    def __init__(self, network: Network, runtime: Runtime, steps: dict[str, Step], memo: Memo | None = None) -> None:
        blank = {name: Step(step.layer, step.sources, None) for name, step in steps.items() if step.sources}
        # The shared memo is for true results only.
        super().__init__(network, runtime, steps | blank)


class _Swap(QUndoCommand):
    """The one undoable step. It only assigns: an exception in here can crash Qt later."""

    def __init__(self, document: "Document", text: str, after: _State, run: Hashable) -> None:
        super().__init__(text)
        self.document, self.before, self.after, self.run = document, document._state, after, run

    def redo(self) -> None:
        self.document._state = self.after

    def undo(self) -> None:
        self.document._state = self.before


class Document(QObject):
    changed = Signal()
    """Anything that views show has changed, other than the unit and the folding."""
    unit_changed = Signal()
    folding_changed = Signal()
    """A group was folded or unfolded. Groups that come and go with an edit are told by `changed`."""
    compared = Signal()
    """`is_comparing` has ended."""
    replaced = Signal()
    """Another network was opened."""
    refused = Signal(str)
    value_ends = Signal()
    """Another layer is about to be selected."""
    typing_ends = Signal()
    """The network is about to be saved or replaced, so what is half typed must be settled."""

    def __init__(self, network: Network, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.history = QUndoStack(self)
        self.history.setUndoLimit(UNDO_STEPS)
        self.history.cleanChanged.connect(self._end_saved_run)
        self.path: Path | None = None
        """The network file that saving writes to."""
        self.checksum: int | None = None
        """Of that file as it was read or last saved, to notice if something else changes it."""
        self.origin: Path | None = None
        """The file that was opened, which may be a model."""
        self.theme: Theme = LIGHT
        self.concealed = False
        """Results are hidden, so that a student can predict them. The window applies this; no widget need ask."""
        self.traced: tuple[frozenset[str], ...] = ()
        """Up to two paths that the list marks."""
        self.changed_by_saving: frozenset[str] = frozenset()
        """The layers that the latest save in an editor changed or added, until the next edit."""
        self.unit: tuple[int, ...] | None = None
        """The chosen unit of the current layer. None is the central one."""
        self._prepared: Analysis | None = None
        self.analysis: Analysis = self.analyse(network)
        """What views show: the analysis of the network, or of a preview."""
        self._state = _State(network, (default_layer(self.analysis),))
        self.previous: Analysis | None = None
        """The analysis before the latest edit."""
        self.baseline: Baseline[Analysis] | None = None
        """What the network is held against. It outlasts opening another, and is neither saved nor undone."""
        self._changes: Changes[Analysis] | None = None
        self._preview: Network | None = None
        self._open: _Swap | None = None
        """The latest step, while a run of edits may still extend it."""
        self._folded: frozenset[str] = frozenset()
        self._groups_seen: set[str] | None = None
        """None until the folding is first asked for, which spares building the tree where no view needs it."""
        self._plan_seen: object = None

    @property
    def network(self) -> Network:
        return self._state.network

    @property
    def selection(self) -> tuple[str, ...]:
        return self._state.selection

    @property
    def current(self) -> str:
        name = self._state.selection[-1]
        return name if name in self.analysis.steps else self.analysis.network.layers[-1].name

    @property
    def use(self) -> str | None:
        """The path of the selected use of a block, or of the selected copy of a repeat."""
        if self._state.use or len(self.selection) == 1:
            return self._state.use
        return use_made_of(self.network, self.selection)

    @property
    def folded(self) -> frozenset[str]:
        """The names of the folded groups. Those of groups that are gone stay, so that an undo brings them back folded.

        A network opens folded to about a screen. A group that an edit makes is folded, unless the person is at work
        on a part of it.
        """
        tree = self.analysis.blocks
        if self._groups_seen is None:
            self._folded, self._groups_seen = folded_to_rows(tree, ROWS_ON_A_SCREEN), set(tree)
        elif tree.plan is not self._plan_seen and (new := set(tree) - self._groups_seen):
            selected = set(self.selection)
            in_use = {group.name for group in tree.ancestors(self.current) if not selected.issuperset(group.members)}
            self._folded |= new - in_use
            self._groups_seen |= new
        self._plan_seen = tree.plan
        return self._folded

    def set_folded(self, names: Collection[str]) -> None:
        """Folding is no edit: it has no undo step, and is not saved."""
        if (folded := frozenset(names)) != self.folded:
            self._folded = folded
            self.folding_changed.emit()

    def fold(self, group: str, folded: bool = True) -> None:
        self.set_folded(self.folded | {group} if folded else self.folded - {group})

    def reveal(self, layer: str) -> None:
        """Unfold the groups around a layer."""
        self.set_folded(self.folded - {group.name for group in self.analysis.blocks.ancestors(layer)})

    @property
    def changes(self) -> Changes[Analysis] | None:
        """Since the baseline, if there is one and results may be shown."""
        if self.baseline is None or self.concealed:
            return None
        known = self._changes
        if known is None or known.baseline is not self.baseline or known.analysis is not self.analysis:
            self._changes = Changes(self.baseline, self.analysis)
        return self._changes

    @property
    def is_comparing(self) -> bool:
        """Whether layers are still to be matched with the baseline's, and that takes too long to wait for."""
        if not (changes := self.changes) or "differences" in vars(changes):
            return False
        return max(len(self.analysis), len(changes.baseline.analysis)) > _MOST_LAYERS_COMPARED_AT_ONCE

    def pin(self, network: Network, title: str, is_ancestor: bool) -> None:
        self.baseline = Baseline(self._true_analysis(network), title, is_ancestor)
        self.changed.emit()

    def unpin(self) -> None:
        self.baseline = self._changes = None
        self.changed.emit()

    @property
    def is_previewing(self) -> bool:
        return self._preview is not None

    @property
    def is_modified(self) -> bool:
        return not self.history.isClean()

    def open(self, network: Network, path: Path | None = None, origin: Path | None = None) -> None:
        """Start over with another network."""
        self.analysis, self._prepared = self.analyse(network), None
        self._state = _State(network, (default_layer(self.analysis),))
        self.path, self.origin = path, origin or path
        self.previous, self._preview, self.unit, self.traced = None, None, None, ()
        self._groups_seen, self.changed_by_saving = None, frozenset()
        self.baseline = self.baseline and self.baseline._replace(is_ancestor=False)
        self.end_run()
        self.history.clear()
        self.history.setClean()
        self.replaced.emit()
        self.changed.emit()

    def follow(self, network: Network, changed: Collection[str] = ()) -> None:
        """Show a newer version of the file, and mark these layers. The history goes; selection and folding stay."""
        current = self.current
        self._state = _on_use(network, self._state.use) or _State(network, self._surviving(network, self.selection))
        self.end_run()
        self.history.clear()
        self.history.setClean()
        self._update(current, frozenset(changed))

    def apply(
        self,
        network: Network,
        text: str,
        select: Sequence[str] | None = None,
        run: Hashable = None,
        use: str | None = None,
    ) -> None:
        """Make `network` the current one, undoably. Consecutive edits with the same `run` are one undo.

        It selects the layers `select` or the use `use`. A selected use otherwise stays selected as it grows or shrinks.
        """
        if network == self.network:
            if self._preview is not None:
                self.preview(None)
            return
        current = self.current
        state = _on_use(network, use or (self.use if select is None else None)) or _State(
            network, self._surviving(network, self.selection if select is None else select)
        )
        # Not by mergeWith: PySide never frees a command that Qt has merged.
        if self._open and self._open.run == run:
            self._state = self._open.after = state
            if network == self._open.before.network:
                self._open.setObsolete(True)
                self.end_run()
                self.history.undo()
        else:
            step = _Swap(self, text, state, run)
            self._open = step if run else None
            self.history.push(step)
        self._update(current)

    def attempt(
        self, text: str, edit: Callable[[], Network | tuple[Network, str | Sequence[str] | None]], run: Hashable = None
    ) -> bool:
        """Apply what `edit` returns, a network and perhaps what to select, or say why it cannot be done."""
        try:
            result = edit()
        except EditError as error:
            self.refused.emit(str(error))
            return False
        network, select = result if isinstance(result, tuple) else (result, None)
        self.apply(network, text, [select] if isinstance(select, str) else select, run)
        return True

    def change(self, layer: str, setting: str, value: Any) -> None:
        """Set one setting, as part of a run of steps on it. Raises EditError for a value that is not allowed."""
        network = edits.change(self.network, layer, **{setting: value})
        self.apply(network, f"Change {setting.replace('_', ' ')}", run=(layer, setting))

    def move(self, names: Collection[str], after: str | None) -> None:
        """Each move of a run starts from the first one's network, so the rows passed on the way keep their wiring."""
        anchor = edits.anchor_for(self.network, names, after)
        self.attempt("Move", lambda: edits.move(self.before("move"), names, anchor), "move")

    def before(self, run: Hashable) -> Network:
        """The network as it was when this run of edits began; the present one if no such run is going on."""
        return self._open.before.network if self._open and self._open.run == run else self.network

    def abandon(self, layer: str, setting: str) -> None:
        """Take back the run of steps on a setting, such as the keystrokes that led up to a value that is refused."""
        self.apply(self.before((layer, setting)), f"Change {setting.replace('_', ' ')}", run=(layer, setting))

    def end_run(self) -> None:
        """The next edit gets an undo step of its own."""
        self._open = None

    def _end_saved_run(self, is_clean: bool) -> None:
        """Qt crashes if a step that holds the saved state is withdrawn."""
        if is_clean:
            self.end_run()

    def neighbour(self, direction: int) -> Network:
        """The network that an undo (-1) or a redo (1) would give."""
        number = self.history.index() - (direction < 0)
        step = self.history.command(number) if 0 <= number < self.history.count() else None
        return (step.before if direction < 0 else step.after).network if isinstance(step, _Swap) else self.network

    def undo(self) -> None:
        self._travel(self.history.undo)

    def redo(self) -> None:
        self._travel(self.history.redo)

    def select(self, names: Sequence[str]) -> None:
        if names:
            self._select(tuple(names), None)

    def select_use(self, path: str) -> None:
        """Select a use of a block with its layers. For one that has none, that is the layer which it passes on."""
        if state := _on_use(self.network, path):
            self._select(state.selection, path)

    def _select(self, names: tuple[str, ...], use: str | None) -> None:
        if (names, use) != self._state[1:]:
            self.value_ends.emit()
            if names[-1] != self.current:
                self.unit = None
            # Taking back a refused value may have taken layers away.
            self._state = _on_use(self.network, use) or _State(self.network, self._surviving(self.network, names))
            self.end_run()
            self.changed.emit()

    def set_unit(self, unit: tuple[int, ...] | None) -> None:
        if unit != self.unit:
            self.unit = unit
            self.unit_changed.emit()

    def preview(self, network: Network | None) -> None:
        """Show another network without editing; None returns to the real one."""
        if network is not self._preview:
            self._preview = network
            self.previous = self.analyse(self.network) if network else None
            self.analysis = self.analyse(network or self.network)
            self.changed.emit()

    def trace(self, *paths: Collection[str]) -> None:
        """Mark paths in the list until the next edit."""
        self.traced = tuple(map(frozenset, paths))
        self.changed.emit()

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.changed.emit()

    def analyse(self, network: Network) -> Analysis:
        """The window's one way to results, which it withholds while they are concealed."""
        return _WithoutResults.of(network) if self.concealed else self._true_analysis(network)

    def _true_analysis(self, network: Network) -> Analysis:
        prepared = self._prepared
        return prepared if prepared is not None and prepared.network is network else analyse(network)

    def prepare(self, network: Network, select: Sequence[str] | None = None) -> None:
        """Work out what the views will ask of a network that is about to be shown. Any thread may call this.

        `select` is what will then be selected, unless the network is opened anew.
        """
        analysis = analyse(network)
        _ = analysis.problems, analysis.local_reaches, analysis.reaches, analysis.blocks, analysis.totals
        _ = network.wiring.readers, analysis.outputs
        current = self._surviving(network, select)[-1] if select else default_layer(analysis)
        with suppress(FieldUnavailable):
            _ = (traced := TracedLayers(analysis, current)).field(None).path_counts, traced.main_way
        self._prepared = analysis

    def conceal(self, concealed: bool) -> None:
        if concealed != self.concealed:
            self.concealed = concealed
            self.previous, self._preview, self.traced = None, None, ()
            self.analysis = self.analyse(self.network)
            self.changed.emit()

    def _travel(self, step: Callable[[], None]) -> None:
        current = self.current
        self.end_run()
        step()
        self._update(current)

    def _update(self, formerly_current: str, saved: frozenset[str] = frozenset()) -> None:
        if self._preview is None:
            self.previous = self.analysis
        self._preview, self.traced, self.changed_by_saving = None, (), saved
        self.analysis, self._prepared = self.analyse(self.network), None
        if self.current != formerly_current:
            self.unit = None
        self.changed.emit()

    def _surviving(self, network: Network, names: Sequence[str]) -> tuple[str, ...]:
        """The names that `network` has, or else the layer that took their place."""
        if kept := tuple(name for name in names if name in network):
            return kept
        place = min(self.network.positions[name] for name in self.selection)
        return (network.layers[min(place, len(network.layers) - 1)].name,)


def _on_use(network: Network, path: str | None) -> _State | None:
    if not path or (members := members_at(network, path)) is None:
        return None
    site = site_at(network, path)
    output = site.holder.names[site.use.name] if path == site.path else network.unfolding.instances[f"{path}."].output
    # The output comes last, and so is the current layer.
    members = sorted(members, key=lambda name: name == output) or [output]
    return _State(network, tuple(members), path)
