"""`convscope shapes`."""

import argparse
import shutil
import sys

from guiapp.cli.common import add_network_arguments, analysis_of, parse_depth, status_of
from guiapp.cli.fix import in_words, numbered_fixes
from guiapp.cli.streams import tell, write
from guiapp.formats.tables import TABLE_FORMATS, shape_table
from guiapp.formats.terminal import PIPE, Room


def configure(parser: argparse.ArgumentParser) -> None:
    add_network_arguments(parser)
    parser.add_argument("--format", choices=TABLE_FORMATS, default="table")
    parser.add_argument(
        "--depth",
        type=parse_depth,
        metavar="N",
        help="the levels of blocks and modules to show, or all",
    )
    parser.add_argument("--wide", action="store_true", help="shorten nothing to fit the terminal")


def _room() -> Room:
    is_terminal = sys.stdout and sys.stdout.isatty()
    return Room(shutil.get_terminal_size().columns, is_terminal=True) if is_terminal else PIPE


def run(arguments: argparse.Namespace) -> int:
    analysis = analysis_of(arguments, lists_problems=True)
    write(shape_table(analysis, arguments.format, arguments.depth, None if arguments.wide else _room()))
    fixes = {} if arguments.format == "json" else dict(numbered_fixes(analysis))
    report = "".join(
        f"{problem.severity} at {problem.layer}: {problem.message}\n"
        + "".join(in_words(number, fix) for number, fix in fixes.get(problem, ()))
        for problem in analysis.problems
    )
    if arguments.format == "table":
        write(report and f"\n{report}")
    elif arguments.format != "json" and report:
        tell(report.rstrip("\n"))
    return status_of(analysis)
