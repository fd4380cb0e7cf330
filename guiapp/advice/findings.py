"""What is wrong with a network, or worth knowing about it."""

from dataclasses import replace
from itertools import chain

from guiapp.advice.causes.errors import explained
from guiapp.advice.problem import Problem
from guiapp.advice.warnings.silent import silent_faults
from guiapp.core.inference import Inference
from guiapp.core.notation import listed
from guiapp.core.remarks import SEVERITY
from guiapp.core.step import Step

SEVERITIES = ("error", "warning", "note")
# Tracing a cause walks up the network, so thousands of errors at once would take quadratic time.
MAX_TRACED_ERRORS = 200
# A network that has one of these in one block tends to have it in each.
_HABITS = ("checkerboard", "off_centre", "taps_on_padding", "unread_border", "window_dropped")


def find_problems(analysis: Inference) -> list[Problem]:
    """Errors, then warnings, then notes, each in list order and said once. They have no fixes yet."""
    alike: dict[object, list[Problem]] = {}
    found = every_problem(analysis)
    blamed = {problem.cause for problem in found if problem.severity == "error"}
    for number, problem in enumerate(found):
        if problem.code == "batch_changed" and problem.layer in blamed:
            continue  # The error has said so.
        is_note = problem.severity == "note"
        key = problem.code if problem.code in _HABITS else (problem.code, problem.message) if is_note else number
        alike.setdefault(key, []).append(problem)
    return [_with_repeats(*problems) for problems in alike.values()]


def _with_repeats(first: Problem, *others: Problem) -> Problem:
    if not others:
        return first
    return replace(first, message=f"{first.message} Likewise at {listed([each.layer for each in others], most=3)}.")


def _said_by(step: Step) -> list[Problem] | None:
    """What a layer's rule and its reader have to say."""
    name, notices, remarks = step.layer.name, step.outcome.notices if step.outcome else (), step.layer.remarks
    if not (notices or remarks):
        return None
    problems = [Problem.of(name, notice) for notice in notices]
    return problems + [
        Problem(name, SEVERITY[code], code, message, name) for code, message in remarks if SEVERITY[code]
    ]


def every_problem(analysis: Inference) -> list[Problem]:
    problems = [
        explained(analysis, analysis.steps[name], error, trace=number < MAX_TRACED_ERRORS)
        for number, (name, error) in enumerate(analysis.errors.items())
    ]
    problems += chain.from_iterable(filter(None, analysis.each(_said_by)))
    problems += silent_faults(analysis)
    positions = analysis.network.positions
    return sorted(problems, key=lambda problem: (SEVERITIES.index(problem.severity), positions[problem.layer]))
