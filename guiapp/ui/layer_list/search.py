"""Finding rows by what they display."""

import re
from collections.abc import Collection
from typing import NamedTuple

from guiapp.advice.pausable import Pausable
from guiapp.core.structure.outline import OutlineRow
from guiapp.core.structure.tree import descend
from guiapp.ui.layer_list.content import Content, LayerRow


class Matches(NamedTuple):
    layers: frozenset[str]
    folded: frozenset[str]
    """Groups that are found by their own row, while nothing in them is."""


class RowSearch:
    def __init__(self) -> None:
        self._known: dict[str, tuple[object, str]] = {}
        """Each layer's text, with what it was made from. An edit leaves most of them as they were."""

    def read(self, content: Content) -> Pausable[None]:
        analysis, known = content.analysis, self._known
        for number, (name, step) in enumerate(analysis.steps.items()):
            reaches = (analysis.reaches.get(name), analysis.local_reaches.get(name))
            facts = (step, reaches, content.marks.get(name), content.columns)
            if (entry := known.get(name)) is None or entry[0] != facts:
                layer, row = step.layer, content.row(OutlineRow(name, name, 0))
                known[name] = facts, _text(row, layer.type, layer.title, *layer.aliases)
            if number % 50 == 0:
                yield

    def find(self, content: Content, query: str) -> Matches:
        analysis, tree = content.analysis, content.analysis.blocks
        for _ in self.read(content):
            pass
        self._known = {name: self._known[name] for name in analysis.steps}
        groups = {name: _text(content.row(OutlineRow(group, group.label, 0))) for name, group in tree.items()}
        terms = _terms(query, [*(text for _, text in self._known.values()), *groups.values()])
        layers = {name for name, (_, text) in self._known.items() if all(term.search(text) for term in terms)}
        folded: set[str] = set()
        for name in reversed(groups):
            if all(term.search(groups[name]) for term in terms) and layers.isdisjoint(tree[name].members):
                layers.update(tree[name].members)
                folded.update(group.name for group in descend([tree[name]]))
        return Matches(frozenset(layers), frozenset(folded))


def _text(row: LayerRow, *more: str) -> str:
    facts = [row.summary, *(f"{key} {text}" for key, text in row.cells.items() if text)]
    facts += [f"local {row.local_field}"] * bool(row.local_field) + ["warning"] * bool(row.marks.warnings)
    copies = f"×{row.copies}" * (row.copies != 1)
    return _plain(
        "\n".join([row.name, copies, ", ".join(facts), row.output, row.marks.role, *row.costs, row.measured, *more])
    )


def _plain(text: str) -> str:
    """So that `3x3`, `3×3` and `3 × 3` are the same."""
    return re.sub(r"(?<=\d) x (?=\d)|(?<!\S)x (?=\d)", "x", text.casefold().replace("×", "x"))


def _terms(query: str, texts: Collection[str]) -> list[re.Pattern[str]]:
    """Every word must occur. A number is matched whole, and stays with a setting before it, as in "stride 2"."""
    terms: list[str] = []
    for word in _plain(query).replace(",", " ").split():
        if terms and word[0].isdigit():
            setting = re.compile(rf", {re.escape(terms[-1])} ≤?\d")
            if any(map(setting.search, texts)):
                word = f"{terms.pop()} {word}"
        terms.append(word)
    return [re.compile(_pattern(term)) for term in terms]


def _pattern(term: str) -> str:
    is_number = term.rpartition(" ")[2].lstrip("x")[:1].isdigit()
    before, after = r"(?<!\d)" * term[0].isdigit(), r"(?!\d)" * (is_number and term[-1].isdigit())
    return before + " ≤?".join(map(re.escape, term.split(" "))) + after
