"""Trying the candidates for a problem, and ranking those that work."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple
from weakref import WeakKeyDictionary

from guiapp.advice.causes.errors import explained
from guiapp.advice.findings import every_problem
from guiapp.advice.fixes.branches import for_branches, for_this_merge
from guiapp.advice.fixes.candidates import Candidate, Candidates, Strategy, change, setting, spoken
from guiapp.advice.fixes.costs import (
    BREAKS_SIZES,
    EVERY_SIZE,
    FOLLOW_UP,
    LAST_RESORT,
    LEAVES_AN_ERROR,
    NEW_WARNING,
    SYMPTOM,
)
from guiapp.advice.fixes.demands import for_requirement
from guiapp.advice.fixes.expectations import for_expectation
from guiapp.advice.fixes.layers import LAYER_CANDIDATES, for_misread_axes
from guiapp.advice.fixes.reach import Neighbours, OtherSizes, neighbours, proved_remark, reach_of
from guiapp.advice.fixes.runtimes import for_runtime
from guiapp.advice.fixes.warnings import SILENT_CANDIDATES
from guiapp.advice.pausable import Pausable
from guiapp.advice.problem import MAX_FIXES, Fix, Problem
from guiapp.advice.search.sweep import shape_with
from guiapp.advice.search.trials import analysed, at_shape
from guiapp.advice.walk import output, windows_of
from guiapp.advice.warnings.convolutions import unreached_cells
from guiapp.advice.warnings.silent import silent_faults
from guiapp.core.blocks.variables import twins
from guiapp.core.edits import ChangeType, SetSettings, isolating
from guiapp.core.errors import SettingError
from guiapp.core.inference import Inference
from guiapp.core.notation import listed
from guiapp.core.step import Step

_MAX_TRIED = 60
_MAX_FOLLOW_UPS = 6
_MAX_REPEATS = 8
_MAX_LEADING = 2
# Either makes the smaller map follow the larger.
_RESIZING = (("like",), Strategy.ENLARGE)
_FOLLOWING = (*_RESIZING, Strategy.CROP)

# A candidate that brings one of these warnings has hidden the error, not cured it.
_HIDING = {"broadcast", "batch_changed", "only_padding", "unreached_outputs"}

# A cure that repeats itself asks again of each trial.
_WARNINGS: WeakKeyDictionary[Inference, Counter[str]] = WeakKeyDictionary()

_CANDIDATES = {
    **LAYER_CANDIDATES,
    **SILENT_CANDIDATES,
    "shape_mismatch": for_branches,
    "unmet_requirement": for_requirement,
    "unexpected_output": for_expectation,
    "needs_pad": for_runtime,
    "runtime_refuses": for_runtime,
    "runtime_differs": for_runtime,
}


class _Passed(NamedTuple):
    cost: float
    fix: Fix
    after: Inference
    merges: tuple[str, ...] = ()
    """The further ones that it cures in the same way."""
    gain: float = 0
    """What has been taken off its cost as it works at every size."""
    sizes: OtherSizes | None = None


def checked_fixes(analysis: Inference, problem: Problem) -> Pausable[tuple[Fix, ...]]:
    if problem.severity != "error" and problem.code not in _CANDIDATES:
        return ()
    warnings = _warnings(analysis)
    candidates = []
    for candidate in _candidates(analysis, problem):
        if candidate and not _edits_implicit(analysis, candidate):
            candidates.append(candidate)
        yield
    around = (yield from neighbours(analysis)) if problem.severity == "error" and "pair" in problem.facts else None
    passed: list[_Passed] = []
    for number, candidate in enumerate(sorted(candidates, key=lambda candidate: candidate.cost)):
        if passed and (candidate.cost >= LAST_RESORT or number >= _MAX_TRIED):
            break
        plain = sorted(entry.cost + entry.gain for entry in passed)
        may_lead = around and candidate.strategy in _FOLLOWING and candidate.cost < SYMPTOM
        if len(passed) >= MAX_FIXES and candidate.cost >= plain[MAX_FIXES - 1] and not may_lead:
            continue
        found = yield from _tried(analysis, problem, candidate, warnings)
        if found and found.fix.next_error and candidate.strategy and problem.code == "shape_mismatch":
            found = (yield from _repeated(found, candidate)) or found
        found = found and (yield from _ranked(analysis, found, candidate, around))
        if found and all(found.after.network.layers != other.after.network.layers for other in passed):
            passed.append(found)
            passed.sort(key=lambda entry: entry.cost)
        yield
    # A few such fixes lead. More of them would crowd out the cure at the cause and the input sizes that fit.
    leading = [entry for entry in passed if entry.gain][:_MAX_LEADING]
    passed.sort(key=lambda entry: entry.cost + entry.gain * all(entry is not other for other in leading))
    fixes = []
    for _, fix, after, _, _, sizes in passed[:MAX_FIXES]:
        proved = (yield from proved_remark(after)) if sizes and sizes.everywhere else None
        fixes.append(replace(fix, description=fix.description + (proved or sizes.remark)) if sizes else fix)
    return tuple(fixes)


def _edits_implicit(analysis: Inference, candidate: Candidate) -> bool:
    network = analysis.network
    names = [edit.layer for edit in candidate.edits if isinstance(edit, SetSettings | ChangeType)]
    return any(
        name in network.positions and network[name].implicit and network[name].family == "shape" for name in names
    )


def _ranked(before: Inference, found: _Passed, candidate: Candidate, around: Neighbours | None) -> Pausable[_Passed]:
    """With the other merges that it cures, and what it does to other input sizes, in its words and its rank."""
    cost, gain, reach = found.cost, 0, None
    keeps_input = found.after.network.first_input.shape == before.network.first_input.shape
    if around and keeps_input and candidate.cost < LAST_RESORT:
        found, reach = yield from _for_every_size(found, candidate, around)
        gain = (EVERY_SIZE - FOLLOW_UP * candidate.spreads) * reach.everywhere
        cost += BREAKS_SIZES * bool(reach.broken) - gain
    likewise = f", and likewise for {listed(found.merges, most=3)}" if found.merges else ""
    fix = replace(found.fix, description=found.fix.description + likewise)
    return found._replace(cost=cost, gain=gain, fix=fix, sizes=reach)


def _candidates(analysis: Inference, problem: Problem) -> Candidates:
    step = analysis.steps[problem.layer]
    if problem.code in _CANDIDATES:
        # Beside an extreme setting, the next value to try may lie past a limit.
        with suppress(SettingError):
            yield from _CANDIDATES[problem.code](analysis, problem, step)
    if problem.severity == "error":
        yield from for_misread_axes(analysis, problem, step)
    # Switching a layer off would only silence what is expected of it.
    if problem.severity == "error" and problem.code != "unexpected_output":
        spec = step.layer.settings.get(problem.setting or "")
        if spec and spec.tier != "hidden" and getattr(step.layer, spec.name) != spec.starter:
            cost = LAST_RESORT if problem.code in _CANDIDATES else SYMPTOM
            yield setting(cost, problem.layer, **{spec.name: spec.starter})
        yield Candidate(LAST_RESORT + 1, f"Switch {spoken(problem.layer)} off", (change(problem.layer, enabled=False),))


def _repeated(first: _Passed, model: Candidate) -> Pausable[_Passed | None]:
    """The fix together with the same cure for each later merge that then clashes, as the levels of a U-Net do."""
    latest, edits, merges = first, first.fix.edits, list[str]()
    while (name := latest.fix.next_error) and latest.after.errors[name].code == "shape_mismatch":
        found = (yield from _cured_alike(latest.after, name, model)) if len(merges) < _MAX_REPEATS else None
        if found is None:
            return None
        latest, edits = found, edits + found.fix.edits
        merges.append(name)
    if not merges:
        return None
    fix = Fix(first.fix.description, edits, latest.fix.next_error)
    return _Passed(first.cost + FOLLOW_UP - LEAVES_AN_ERROR * (not fix.next_error), fix, latest.after, tuple(merges))


def _cured_alike(analysis: Inference, name: str, model: Candidate) -> Pausable[_Passed | None]:
    step, alike = analysis.steps[name], []
    problem, warnings = explained(analysis, step, analysis.errors[name], trace=True), _warnings(analysis)
    strategies = _RESIZING if model.strategy in _RESIZING else (model.strategy,)
    for candidate in for_this_merge(analysis, problem, step):
        alike += [candidate] if candidate and candidate.strategy in strategies else []
        yield
    alike += _following(analysis, step) if model.strategy == ("like",) else []
    # The very same cure comes first, as the merges may be one line of code.
    for candidate in sorted(alike, key=lambda candidate: (candidate.strategy != model.strategy, candidate.cost)):
        if found := (yield from _tried(analysis, problem, candidate, warnings)):
            return found
    return None


def _following(analysis: Inference, merge: Step) -> list[Candidate]:
    """For a branch whose size a resize last decided: that it take the other branch's size."""
    found = []
    for source, other in permutations(merge.sources[:2], 2):
        step = analysis.steps[source]
        while (
            step.layer.type != "upsample" and step.inputs and step.inputs[0].spatial_dims == output(step).spatial_dims
        ):
            step = analysis.steps[step.sources[0]]
        if step.layer.type == "upsample" and step.layer.values["like"] is None:
            found.append(Candidate(0, "", (change(step.layer.name, like=other),), strategy=("like",)))
    return found


def _for_every_size(found: _Passed, model: Candidate, around: Neighbours) -> Pausable[tuple[_Passed, OtherSizes]]:
    """A cure that follows the other branch is also given to the merges that clash only at other sizes."""
    first = reach = yield from reach_of(found.after, around)
    wider = found
    while reach.failing and model.strategy in _FOLLOWING and len(wider.merges) < _MAX_REPEATS:
        there = yield from at_shape(wider.after, shape_with(wider.after, reach.failing))
        name = next(iter(there.errors), None)
        if name is None or there.errors[name].code != "shape_mismatch":
            break
        if (more := (yield from _cured_alike(there, name, model))) is None:
            break
        after = yield from analysed(more.fix.apply(wider.after.network), there.runtime)
        if after.errors:
            break
        fix = replace(wider.fix, edits=wider.fix.edits + more.fix.edits)
        wider, reach = _Passed(found.cost, fix, after, (*wider.merges, name)), (yield from reach_of(after, around))
    return (wider, reach) if reach.everywhere else (found, first)


def _warnings(analysis: Inference) -> Counter[str]:
    if analysis in _WARNINGS:
        return _WARNINGS[analysis]
    found = Counter(problem.code for problem in silent_faults(analysis) if problem.severity == "warning")
    # The gaps of a checkerboard count too.
    stamping = (step for step in analysis.steps.values() if step.layer.transposed)
    found["unreached_outputs"] = sum(any(map(unreached_cells, windows_of(step))) for step in stamping)
    _WARNINGS[analysis] = found
    return found


def _tried(
    before: Inference, problem: Problem, candidate: Candidate, warnings: Counter[str]
) -> Pausable[_Passed | None]:
    """An edit inside a block changes every use. Where that does not work, the use is detached."""
    network, found = before.network, (yield from _tried_as_is(before, problem, candidate, warnings))
    if not (first := isolating(candidate.edits, network)):
        return found
    use = network.unfolding.origins[first[0].layer].instance
    if found is None:
        words = f"{candidate.description} (detaches {use.path})"
        alone = candidate._replace(cost=candidate.cost + FOLLOW_UP, description=words, edits=first + candidate.edits)
        return (yield from _tried_as_is(before, problem, alone, warnings))
    if len(twins(network, first[0].layer)) == 1:
        return found
    return found._replace(fix=replace(found.fix, description=f"{found.fix.description} (in block {use.block})"))


def _tried_as_is(
    before: Inference, problem: Problem, candidate: Candidate, warnings: Counter[str]
) -> Pausable[_Passed | None]:
    """The fix, if the problem is gone with it and every layer that fitted still does."""
    fix, told = Fix(candidate.description, candidate.edits), list[str]()
    try:
        network = fix.apply(before.network)
    except ValueError:
        return None
    while True:
        after = yield from analysed(network, before.runtime)
        stale = _stale_counts(before, after, problem, candidate) if len(told) < _MAX_FOLLOW_UPS else None
        if stale is None:
            break
        name, key, count = stale
        edit = change(name, **{key: count})
        try:
            network, fix = edit.apply(network), Fix(candidate.description, (*fix.edits, edit))
        except ValueError:
            return None
        told.append(f"{spoken(name)} {key} {count}")
    for name, step in before.steps.items():
        now = after.steps.get(name)
        if now and now.tensor is None and (step.tensor or (name == problem.layer and not now.outcome)):
            return None
    if any(name not in before.steps for name in after.errors):
        return None
    if problem.severity != "error" and _remains(before, after, problem):
        return None
    next_error = next((name for name in after.errors if name not in before.errors), None)
    cost = candidate.cost + FOLLOW_UP * len(told) * (not candidate.changes_count) + LEAVES_AN_ERROR * bool(next_error)
    raised = _warnings(after) - warnings
    if raised.keys() & _HIDING and candidate.cost < LAST_RESORT:
        return None
    cost += NEW_WARNING * bool(raised)
    description = f"{candidate.description}, and give {listed(told, most=3)}" if told else candidate.description
    return _Passed(cost, Fix(description, fix.edits, next_error), after)


def _stale_counts(
    before: Inference, after: Inference, problem: Problem, candidate: Candidate
) -> tuple[str, str, int] | None:
    """A later layer that still expects the count of channels or features from before the edit."""
    for name, error in after.errors.items():
        if error.code in ("channel_mismatch", "feature_mismatch") and error.setting and name in before.steps:
            if isinstance(getattr(after.network[name], error.setting), tuple):
                continue
            count = after.steps[name].inputs[0].dims[error.facts.get("axis", -1)]
            expected = before.steps[name].tensor or (candidate.changes_count and name not in before.errors)
            is_own = name == problem.layer and problem.code != "unexpected_output"
            if (expected or name == problem.layer) and not is_own and isinstance(count, int) and count < 2**31:
                return name, error.setting, count
    return None


def _remains(before: Inference, after: Inference, problem: Problem) -> bool:
    """Whether a warning is still there, or has merely moved to another layer."""
    old, new = (
        [other.layer for other in every_problem(each) if other.code == problem.code] for each in (before, after)
    )
    return problem.layer in new or len(new) >= len(old)
