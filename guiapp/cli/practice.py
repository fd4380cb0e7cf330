"""`convscope practice`."""

import argparse
from pathlib import Path

from guiapp.cli.streams import Output, UsageError, add_output_arguments, named_format
from guiapp.core.errors import quoted
from guiapp.core.practice import TOPICS
from guiapp.draw.worksheet import SHEET_FORMATS, Sheet
from guiapp.formats.outputs import sealed

_TOPICS = {name.lower().replace(" ", "-"): name for name in TOPICS}


def _topic(text: str) -> str:
    return "-".join(text.lower().split())


def _seed(text: str) -> str:
    if not "".join(text.split()).isprintable() or not text.strip():
        raise argparse.ArgumentTypeError(f"give a word or a number, not {quoted(text)}")
    return text


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("seed", metavar="SEED", type=_seed, help="a word or a number; the same one gives the same questions")
    topics = f"one of {', '.join(_TOPICS)}; by default output shapes of every kind"
    add("--topic", metavar="TOPIC", choices=_TOPICS, type=_topic, help=topics)
    add("--answers", action="store_true", help="write the answer sheet, with the working")
    add_output_arguments(parser, "a .pdf or .md file; by default standard output")
    add("--format", choices=SHEET_FORMATS, type=str.lower, help="by default OUT's ending, or else md")


def run(arguments: argparse.Namespace) -> int:
    file_format = named_format(arguments, SHEET_FORMATS) or Path(arguments.output).suffix[1:] or "md"
    if file_format not in SHEET_FORMATS:
        raise UsageError(f"{arguments.output} must end in .pdf or .md.")
    output = Output(arguments, [], is_text=file_format == "md")
    sheet = Sheet(arguments.seed, _TOPICS.get(arguments.topic), arguments.answers)
    output.write(sealed(sheet.to_bytes(file_format), file_format))
    return 0
