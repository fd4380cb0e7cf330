"""Results as text and as HTML. Text loads no matplotlib."""

from functools import singledispatch
from math import prod

import numpy as np

from guiapp.advice.diff.report import Diff
from guiapp.analysis import Analysis, analyse
from guiapp.core.errors import FieldUnavailable
from guiapp.core.field.trace import ReceptiveField, Trace
from guiapp.core.inference import LayerResult
from guiapp.core.links.cells import Mask
from guiapp.core.network import Network
from guiapp.core.notation import plural, show_compact, show_count, show_per_axis, show_shape
from guiapp.core.structure.folding import folded_to_rows
from guiapp.core.structure.outline import OutlineRow, outline
from guiapp.core.structure.tree import members_of
from guiapp.draw.cells import show_cell, show_extent
from guiapp.formats.facts import Fact, facts_of
from guiapp.formats.tables import show_output, shown_rows
from guiapp.formats.terminal import PIPE, fitted
from guiapp.notebook import markup
from guiapp.notebook.markup import MUTED, SEVERITY

_UNFOLDED_ROWS, _MOST_ROWS, _MOST_PROBLEMS = 40, 120, 12
_LONGEST_TYPED_SIDE, _LONGEST_DRAWN_SIDE = 40, 1024
_MOST_MAPPED_LAYERS = 2000
_RIGHT = "text-align:right;white-space:nowrap"


@singledispatch
def as_text(subject: object) -> str:
    return repr(subject)


@singledispatch
def as_html(subject: object) -> str:
    return markup.block(markup.line(str(subject)))


def _overview(analysis: Analysis) -> str:
    totals = analysis.totals
    costs = f"{show_compact(totals.params)} parameters, {show_compact(totals.macs)} MACs"
    runtime = f", by the rules of {analysis.runtime.title}" * (analysis.runtime.id != "generic")
    return f"{plural(len(analysis), 'layer')}, {costs}{' so far' * (not totals.complete)}{runtime}"


def _title(network: Network) -> str:
    return network.name or "Network"


def _table(analysis: Analysis) -> tuple[list[OutlineRow], list[list[str]], list[str]]:
    """The lines in sight; their cells between the headings and the totals; and a note on those that are left out."""
    if len(analysis) <= _UNFOLDED_ROWS:
        lines = [OutlineRow(name, name, 0) for name in analysis.steps]
    else:
        lines = outline(analysis, folded_to_rows(analysis.blocks, _UNFOLDED_ROWS))
    more = len(lines) - _MOST_ROWS
    notes = [f"The total includes {plural(more, 'more row')}. Iterate over the analysis for every layer."] * (more > 0)
    return lines[:_MOST_ROWS], shown_rows(analysis, lines[:_MOST_ROWS], len(analysis) > _UNFOLDED_ROWS), notes


def _problems(analysis: Analysis, layer: str | None = None) -> list[tuple[str, str, str]]:
    """Severity, lead and message; the worst first."""
    problems = [problem for problem in analysis.problems if layer in (None, problem.layer)]
    problems.sort(key=lambda problem: list(SEVERITY).index(problem.severity))
    shown = [(each.severity, f"{each.severity} at {each.layer}:", each.message) for each in problems[:_MOST_PROBLEMS]]
    more = len(problems) - len(shown)
    return shown + [("note", f"{more:,} more", "are in analysis.problems.")] * (more > 0)


def _problems_as_text(problems: list[tuple[str, str, str]]) -> list[str]:
    return [f"{lead} {message}" for _, lead, message in problems]


def _problems_as_html(problems: list[tuple[str, str, str]]) -> list[str]:
    return [markup.line(message, lead, lead_style=SEVERITY[severity]) for severity, lead, message in problems]


@as_text.register
def _analysis_as_text(analysis: Analysis) -> str:
    _, rows, notes = _table(analysis)
    heading = f"{_title(analysis.network)}: {_overview(analysis)}"
    return "\n".join([heading, fitted(rows, PIPE, list).rstrip(), *notes, *_problems_as_text(_problems(analysis))])


@as_html.register
def _analysis_as_html(analysis: Analysis) -> str:
    lines, (headers, *rows), notes = _table(analysis)

    def style_of(line: OutlineRow) -> str:
        members = members_of(line.child)
        if not line.is_open and any(name in analysis.errors for name in members):
            return f"{SEVERITY['error']};font-weight:600"
        return MUTED if members and analysis.steps[members[0]].waits_for else ""

    columns = ("white-space:pre", "", "white-space:nowrap", *[_RIGHT] * 5)
    return markup.block(
        markup.line(_overview(analysis), _title(analysis.network), MUTED),
        markup.table(headers, rows, columns, [*map(style_of, lines), "font-weight:600"]),
        *(markup.line(note, style=MUTED) for note in notes),
        *_problems_as_html(_problems(analysis)),
    )


@as_text.register
def _network_as_text(network: Network) -> str:
    return str(analyse(network))


@as_html.register
def _network_as_html(network: Network) -> str:
    from guiapp.notebook.pictures import map_picture

    analysis = analyse(network)
    if len(analysis) > _MOST_MAPPED_LAYERS:
        return as_html(analysis)
    variables = ", ".join(f"{name} = {value}" for name, value in network.variables.items())
    return markup.block(
        markup.line(_overview(analysis), _title(network), MUTED),
        *(markup.line(text) for text in (network.description, variables) if text),
        map_picture(analysis, f"The map of {_title(network)}"),
    )


def _layer_facts(result: LayerResult) -> list[tuple[str, str, str, str]]:
    """Name, value, formula in words and formula in numbers."""
    explanations = result.explanations
    facts = [fact for fact in facts_of(result.analysis, result, explanations) if fact.name != "Output"]
    first = [Fact("Output", show_output(result), explanations.get("shape"))]
    if span := explanations.get("span"):
        first.append(Fact("Span", show_per_axis([each.window.span for each in result.step.windows]), span))
    return [(name, value, *(explanation or ("", ""))) for name, value, explanation in first + facts]


def _layer_problems(result: LayerResult) -> list[tuple[str, str, str]]:
    return _problems(result.analysis, result.name) if isinstance(result.analysis, Analysis) else []


@as_text.register
def _layer_as_text(result: LayerResult) -> str:
    facts = _layer_facts(result)
    names, values = (max(len(fact[column]) for fact in facts) for column in (0, 1))
    lines = [f"{name:{names}}  {value:{values}}  {filled}".replace("\n", "; ") for name, value, _, filled in facts]
    return "\n".join(
        [f"{result.name}: {result.summary}", *map(str.rstrip, lines), *_problems_as_text(_layer_problems(result))]
    )


@as_html.register
def _layer_as_html(result: LayerResult) -> str:
    return markup.block(
        markup.line(result.summary, result.name, MUTED),
        markup.table((), _layer_facts(result), ("", "font-weight:600", MUTED, "")),
        *_problems_as_html(_layer_problems(result)),
    )


@as_html.register
def _diff_as_html(diff: Diff) -> str:
    rows = [(each.kind, each.left or "", each.right or "", each.message) for each in diff]
    table = markup.table(("Kind", "Left", "Right", "Difference"), rows, ("font-weight:600", "", "", ""))
    return markup.block(
        markup.line("", diff.headline),
        table if rows else "",
        *(markup.line(text, style=SEVERITY["warning"]) for text in diff.unknown),
        *(markup.line(text, style=MUTED) for text in diff.notes),
    )


def _cells_in_words(trace: Trace) -> str:
    subject = "These are"
    if isinstance(trace, ReceptiveField):
        subject = f"Unit {show_cell(trace.at)} of {trace.layer} sees" if trace.at else f"{trace.layer} sees"
    try:
        region = trace.region()
    except FieldUnavailable as error:
        return f"{subject} cells of {trace.default} that cannot be listed. {error}"
    if not region or not region.size:
        return f"{subject} {'all' if region else 'no cell'} of {trace.default}."
    count = f"{'at most ' * (not region.exact)}{show_count(region.count)} of the {plural(prod(region.size), 'cell')}"
    return f"{subject} {count} of {trace.default} ({show_shape(region.size)}), within {show_extent(region)}."


def _plane(trace: Trace, longest: int) -> Mask | None:
    """The cells as rows × columns, if they have one or two axes of at most that length."""
    try:
        region = trace.region()
    except FieldUnavailable:
        return None
    return np.atleast_2d(region.mask()) if len(region.size) in (1, 2) and max(region.size) <= longest else None


@as_text.register
def _cells_as_text(trace: Trace) -> str:
    plane = _plane(trace, _LONGEST_TYPED_SIDE)
    rows = [] if plane is None else [" ".join(row) for row in np.where(plane, "#", ".")]
    return "\n".join([_cells_in_words(trace), *rows])


@as_html.register
def _cells_as_html(trace: Trace) -> str:
    from guiapp.notebook.pictures import cells_picture

    words, plane = _cells_in_words(trace), _plane(trace, _LONGEST_DRAWN_SIDE)
    return markup.block(markup.line(words), "" if plane is None else cells_picture(plane, words))
