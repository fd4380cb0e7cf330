"""What a row says of a layer or a group."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from guiapp.analysis import Analysis
from guiapp.core.notation import plural, show_bytes, show_compact, show_shape
from guiapp.core.sizes import PlainSize
from guiapp.core.step import Step
from guiapp.core.structure.outline import (
    Marks,
    OutlineRow,
    describe_group,
    describe_layer,
    marks_for,
    marks_of,
    share_of,
)
from guiapp.core.structure.tree import Child, Group, members_of
from guiapp.formats.tables import (
    cost_of,
    show_field,
    show_group_output,
    show_jump,
    show_local_field,
    show_output,
    warned_layers,
)


class Column(NamedTuple):
    title: str
    sample: str
    """Text as wide as the column should be."""


COLUMNS = {
    "field": Column("Field", "0000"),
    "jump": Column("Jump", "Jump"),
    "params": Column("Params", "00.0 M"),
    "macs": Column("MACs", "00.0 M"),
    "memory": Column("Memory", "00.0 MiB"),
}
SHOW_COST: Mapping[str, Callable[[PlainSize], str]] = {
    "params": show_compact,
    "macs": show_compact,
    "memory": show_bytes,
}
_NOUNS = {"params": "params", "macs": "MACs"}
_ROLES = {
    "output": "an output",
    "unread": "nothing reads it, so it counts as an output",
    "unused": "no output depends on it",
    "part unused": "no output depends on some of its layers",
}


class LayerRow(NamedTuple):
    name: str
    label: str
    summary: str
    output: str
    cells: dict[str, str]
    family: str
    """ "group" for a group, and empty for a use without layers."""
    state: str
    """ "fits", "error", "waits" or "off"."""
    marks: Marks = Marks()
    local_field: str = ""
    copies: int = 1
    costs: tuple[str, ...] = ()
    """Of a group: those that have no column."""
    share: float | None = None
    measured: str = ""
    """Of a group: the cost that its bar shows, if that has no column."""


def _macs(step: Step) -> int:
    return count if step.tensor and step.outcome and isinstance(count := step.outcome.macs, int) else 0


def _params(step: Step) -> int:
    return count if step.tensor and step.outcome and isinstance(count := step.outcome.params, int) else 0


class Content:
    """The rows of one analysis, each worked out when it is first asked for.

    A line may be of another analysis with the same groups.
    """

    def __init__(self, analysis: Analysis, columns: tuple[str, ...], earlier: "Content | None" = None) -> None:
        """An edit leaves most rows as they were in `earlier`."""
        self.analysis, self.columns = analysis, columns
        self.measure = "params" if "params" in columns and "macs" not in columns else "macs"
        """The cost that the bars show."""
        self._rows: dict[tuple[str, str, bool], tuple[object, LayerRow]] = {}
        """Each with what it was made from."""
        self._earlier = earlier._rows if earlier and earlier.columns == columns else {}

    @cached_property
    def marks(self) -> dict[str, Marks]:
        return marks_of(self.analysis, warned_layers(self.analysis))

    def _own(self, child: Child) -> Child:
        tree = self.analysis.blocks
        return tree[child.name] if type(child) is Group and tree.plan.parts.get(child.name) is child.part else child

    def share(self, child: Child) -> float | None:
        cost = cost_of(self.analysis, self._own(child), self.measure)
        return share_of(cost, getattr(self.analysis.totals, self.measure))

    def largest_share(self, lines: Iterable[OutlineRow], folded: Iterable[Group] | None) -> float:
        """Among the rows that have a bar. `folded` are the groups among them, if the rows leave no layer out."""
        if folded is None or not isinstance(total := getattr(self.analysis.totals, self.measure), int):
            return max((self.share(line.child) or 0 for line in lines if not line.is_open), default=0)
        # A layer in a folded group costs no more than the group does.
        dearest = max(self.analysis.each(_macs if self.measure == "macs" else _params))
        return max([share_of(dearest, total) or 0, *(self.share(group) or 0 for group in folded)])

    def row(self, line: OutlineRow) -> LayerRow:
        key = (line.name, line.label, isinstance(line.child, str))
        if key not in self._rows:
            line = line._replace(child=self._own(line.child))
            facts = self._facts(line.child)
            known, row = self._earlier.get(key, (None, None))
            if row is None or facts is None or facts != known:
                row = self._row(line)
            elif row.share is not None and (share := self.share(line.child)) != row.share:
                row = row._replace(share=share)
            self._rows[key] = facts, row
        return self._rows[key][1]

    def _facts(self, child: Child) -> object:
        """All that a row depends on, but for the total that it has a share of. None where that is not worth knowing."""
        analysis = self.analysis
        if isinstance(child, str):
            result = analysis[child]
            own: object = (result.step, self.marks.get(child))
        elif type(child) is Group:
            result, steps = analysis[child.output], list(map(analysis.steps.__getitem__, child.members))
            own = (child.part, steps, result.step, self.marks, child.block and describe_group(analysis, child))
        else:
            return None
        return own, result.shape, result.reach, result.local_reach, self._common_facts

    @cached_property
    def _common_facts(self) -> object:
        analysis = self.analysis
        total = getattr(analysis.totals, self.measure) if analysis.blocks else None
        # Whether there are shares at all depends on the kind of total.
        kind = bool(total) if isinstance(total, int) else total
        return analysis.network.first_input.shape[0], analysis.spatial_rank, kind

    def _row(self, line: OutlineRow) -> LayerRow:
        analysis, child = self.analysis, line.child
        cells = dict.fromkeys(self.columns, "")
        if not isinstance(child, str) and not child.members:
            summary, output = describe_group(analysis, child), show_group_output(analysis, child)
            state = "off" if child.copies else "waits"
            return LayerRow(line.name, line.label, summary, output, cells, "", state, copies=child.copies)
        result = analysis[child if isinstance(child, str) else child.output]
        shape, steps = result.shape, [analysis.steps[name] for name in members_of(child)]
        # The batch is left out while it is the input's, which the toolbar shows.
        with_batch = not shape or shape[0] != analysis.network.first_input.shape[0]
        if isinstance(child, str):
            summary, output = describe_layer(analysis, child), show_output(result, with_batch)
        else:
            summary, output = describe_group(analysis, child), show_group_output(analysis, child, with_batch)
        is_on = any(step.layer.enabled for step in steps)
        state = "error" if any(s.error for s in steps) else "waits" if shape is None else "fits" if is_on else "off"
        costs = {}
        for key in {*self.columns, *(() if isinstance(child, str) else _NOUNS)} & SHOW_COST.keys():
            if (count := cost_of(analysis, child, key)) != 0 and all(step.tensor for step in steps):
                costs[key] = SHOW_COST[key](count)
        texts = costs | ({} if state == "error" else {"field": show_field(result), "jump": show_jump(result)})
        share = self.share(child) if analysis.blocks else None
        measure = self.measure if share else ""
        return LayerRow(
            line.name,
            line.label,
            summary if is_on else f"off: {summary}",
            output if result.step.ctx or result.waits_for else "?",
            {key: texts.get(key, "") for key in cells},
            result.layer.family if isinstance(child, str) else "group",
            state,
            marks_for(child, self.marks),
            show_local_field(result) if texts.get("field") else "",
            1 if isinstance(child, str) else child.copies,
            tuple(
                f"{costs[key]} {noun}" for key, noun in _NOUNS.items() if key in costs and key not in (*cells, measure)
            ),
            share,
            costs[measure] if measure in costs and measure not in cells else "",
        )

    def in_words(self, line: OutlineRow) -> str:
        """All of a row, for its tooltip and for screen readers."""
        row, child = self.row(line), self._own(line.child)
        if not members_of(child):
            return f"{row.name}: {row.summary}; {'switched off' if row.copies else 'repeated 0 times'}"
        shape = self.analysis[child].shape if isinstance(child, str) else child.shape
        facts = [show_shape(shape) if shape and row.state != "error" else row.output]
        facts += [f"{COLUMNS[key].title.lower()} {text}" for key, text in row.cells.items() if text]
        facts += [f"local field {row.local_field}"] * bool(row.local_field) + list(row.costs)
        facts += [f"{row.measured} {_NOUNS[self.measure]}"] * bool(row.measured)
        if row.share:
            whole = "all" if self.analysis.totals.complete else "the known"
            facts.append(f"{row.share:.1%} of {whole} {_NOUNS[self.measure]}")
        parts = [
            row.summary + f" × {row.copies:,}" * (row.copies > 1),
            ", ".join(facts),
        ]
        parts += [_ROLES[row.marks.role]] if row.marks.role else []
        parts += [plural(row.marks.warnings, "warning")] if row.marks.warnings else []
        if not isinstance(child, str):
            parts.append("open" if line.is_open else "folded")
        return f"{row.name}: {'; '.join(parts)}"
