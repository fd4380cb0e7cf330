"""What the subcommands share."""

import argparse
import sys

from guiapp.analysis import Analysis, analyse
from guiapp.cli.opening import add_opening_arguments, network_of, offer_to_run
from guiapp.cli.streams import UsageError, tell
from guiapp.core.remarks import INCOMPLETE, SEVERITY, remark
from guiapp.core.runtimes import RUNTIMES
from guiapp.core.step import OTHER_BRANCH

OK, HAS_ERROR, UNREADABLE, UNKNOWN_SHAPES = 0, 1, 2, 3
# The codes of problems which leave shapes out although every layer may have one.
_LOST_SHAPES = ("opaque_shape", *INCOMPLETE)


def add_network_arguments(parser: argparse.ArgumentParser) -> None:
    add_opening_arguments(parser)
    parser.add_argument("--runtime", metavar="R", help=f"whose rules apply: {', '.join(RUNTIMES)}")


def parse_depth(text: str) -> int:
    text = text.strip()
    if text.lower() == "all":
        return sys.maxsize
    if not text.isdecimal() or len(text) > 9 or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number from 1, or all")
    return int(text)


def analysis_of(arguments: argparse.Namespace, lists_problems: bool = False) -> Analysis:
    network = network_of(arguments.file, arguments)
    try:
        analysis = analyse(network, arguments.runtime)
    except ValueError as error:
        raise UsageError(str(error)) from None
    # What the reader guessed or left out bears on every command's result.
    for problem in () if lists_problems else analysis.problems:
        if problem.severity == "warning" and problem.code in (*SEVERITY, *_LOST_SHAPES, OTHER_BRANCH):
            tell(f"warning at {problem.layer}: {problem.message}")
    # A reader of source code also has notes that belong to no layer.
    for note in getattr(network, "notes", ()):
        if all(remark("", note)[1] != message for layer in network.layers for _, message in layer.remarks):
            tell(f"convscope: {note}")
    if (
        hasattr(network, "has_guesses")
        and status_of(analysis) == UNKNOWN_SHAPES
        and (offer := offer_to_run(arguments.file, arguments))
    ):
        tell(f"convscope: Not all of the code could be followed. {offer}")
    return analysis


def layer_named(analysis: Analysis, name: str) -> str:
    try:
        return analysis[name].name
    except KeyError as error:
        raise UsageError(error.args[0]) from None


def status_of(analysis: Analysis) -> int:
    if analysis.errors:
        return HAS_ERROR
    unknown = any(step.tensor is None for step in analysis.steps.values())
    return UNKNOWN_SHAPES if unknown or any(problem.code in _LOST_SHAPES for problem in analysis.problems) else OK
