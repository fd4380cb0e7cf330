"""The `convscope` command. Each subcommand is a module here with `configure(parser)` and `run(arguments)`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from guiapp.cli.common import UNREADABLE
from guiapp.cli.streams import UsageError, tell, write
from guiapp.core.errors import LoadError

SUBCOMMANDS = {
    "shapes": "Print every layer's shape, field and cost",
    "fix": "List the fixes as patches, or write one to the file",
    "compare": "Show where the runtimes disagree",
    "diff": "Show where two networks differ",
    "sizes": "Show which input sizes fit",
    "draw": "Save a diagram as PNG, SVG, PDF or GIF",
    "export": "Write the network as PyTorch, Keras or ONNX",
    "practice": "Write a worksheet, or its answers, as PDF or Markdown",
}


def _misspelt(word: str) -> str | None:
    """The subcommand that a word is close to, if no file has that name."""
    if not word.isalpha() or os.path.lexists(word):
        return None
    from difflib import get_close_matches  # Not at launch, which it would slow.

    return next(iter(get_close_matches(word.lower(), SUBCOMMANDS)), None)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # What follows -- is the script's, where one is to be run.
    end = words.index("--") if "--" in words and "--run" in words[: words.index("--")] else len(words)
    known = argparse.Namespace(command=["convscope", *words[:end]], script_arguments=words[end + 1 :])
    words = words[:end]
    if words and words[0] in SUBCOMMANDS:
        name = words.pop(0)
        parser = argparse.ArgumentParser(f"convscope {name}", description=f"{SUBCOMMANDS[name]}.")
    else:
        if words and (meant := _misspelt(words[0])):
            tell(f"convscope: {words[0]} is neither a file nor a subcommand. Did you mean {meant}?")
            return UNREADABLE
        name = "gui"
        parser = argparse.ArgumentParser(
            "convscope",
            description="Open the window, on FILE or on an example.",
            epilog="subcommands:\n" + "\n".join(f"  {word:<10}{text}." for word, text in SUBCOMMANDS.items()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
    command = import_module(f"guiapp.cli.{name}")
    command.configure(parser)
    try:
        try:
            arguments = parser.parse_args(words, known)
        except SystemExit:
            write("")  # Flushes the help.
            raise
        status: int = command.run(arguments)
    except (LoadError, UsageError) as error:
        tell(f"convscope: {error}")
        return UNREADABLE
    except KeyboardInterrupt:
        return 130
    return status
