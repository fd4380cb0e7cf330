"""From text as people paste it to a syntax tree. Every line keeps its number."""

import ast
import html
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import pairwise

from guiapp.core.errors import LoadError
from guiapp.formats.code.python.budget import LineError
from guiapp.formats.code.repairs import MODEL_CODE, Repair, dedented, indent

MAX_CHARACTERS = 2**20
_MAX_REPAIRS = 200
# Each repair parses the text again. This bounds the work for a long one.
_MAX_PARSED_CHARACTERS = 2**21

_TYPOGRAPHY = str.maketrans("\xa0\u2002\u2003\u2009\u3000“”‘’−", "     \"\"''-", "\ufeff\u200b")
_ENTITY = re.compile("&(gt|lt|amp|quot);")
_FENCE = re.compile(r"\s*(```|~~~)")
_BACKTICKS = re.compile(r"^(\s*)`{1,3}(?=\w+[ (.=])|(?<=[^`\s])`{1,3}$")
_NUMBER = re.compile(r" *(\d{1,6})[:.|]?( |$)")
# Markdown takes the underscores for emphasis.
_MANGLED_INIT = re.compile(r"(def |\)\.)(?:\*\*init\*\*|_?init_?) ?\(")
_PRIVATE = re.compile(r"__(?<!\w__)\w*+(?<!__)")
_PROMPT = re.compile(r"\s*(>>>|\.\.\.:?|In ?\[\d*\]:)( |$)")
_FIRST_PROMPT = re.compile(r"\s*>>> ")
_NOTEBOOK = re.compile(r"\s*(?:!|%%?)[a-z]|\s*Out ?\[\d*\]:")


def plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.translate(_TYPOGRAPHY))


def check(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise LoadError(f"The text is longer than the limit of {MAX_CHARACTERS:,} characters.")
    if "\0" in text:
        raise LoadError("This is not plain text. If it is source code, save it again as UTF-8.")


def read(text: str, is_imported: bool = False) -> tuple[ast.Module, list[str], list[int]]:
    """As `parse`. Sound Python is taken as it is, since its strings may hold anything that pasting leaves."""
    check(text)
    if not (_ENTITY.search(text) or ("def __init__" not in text and _MANGLED_INIT.search(text))):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return _tree(text, is_imported), re.split(r"\r\n?|\n", text), []
    return parse(tidy(text))


def relabel(tree: ast.Module, label: Callable[[int], int]) -> None:
    """Replace the line numbers that are told to people."""
    label = cache(label)
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt | ast.expr):
            node.lineno = label(node.lineno)


def _tree(code: str, is_imported: bool = False) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
    # What another file never uses itself is there for those that import it.
    tree = tree if is_imported else _with_methods_in_classes(tree)
    return _with_private_names(tree) if "__" in code and _PRIVATE.search(code) else tree


def tidy(text: str) -> list[str]:
    """The lines, without what a web page, a chat or a console has put around them."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), plain(text))
    if "def __init__" not in text:
        text = _MANGLED_INIT.sub(r"\1__init__(", text)
    lines = [line.expandtabs(4).rstrip() for line in text.split("\n")]
    if all(re.match(r">( |$)|$", line) for line in lines):
        lines = [line[2:] for line in lines]
    lines = _fenced([_BACKTICKS.sub(r"\1", line) if "`" in line else line for line in _unnumbered(lines)])
    if any(map(_FIRST_PROMPT.match, lines)) and not re.search("\"\"\"|'''", text.partition(">>> ")[0]):
        # Whatever follows the first prompt without one of its own is output.
        first = next(number for number, line in enumerate(lines) if _FIRST_PROMPT.match(line))
        lines[first:] = [line if _PROMPT.match(line) or _is_input(line) else "" for line in lines[first:]]
    elif not any(line.startswith("In") and _PROMPT.match(line) for line in lines):
        return dedented(lines)
    return dedented([_PROMPT.sub("", line, count=1) if _PROMPT.match(line) else line for line in lines])


def _unnumbered(lines: list[str]) -> list[str]:
    """Without the numbers of a listing."""
    numbers = [int(found[1]) if (found := _NUMBER.match(line)) else None for line in lines if line]
    is_listing = len(numbers) > 1 and all(a is not None and b is not None and a < b for a, b in pairwise(numbers))
    return [_NUMBER.sub("", line, count=1) for line in lines] if is_listing else lines


def _is_input(line: str) -> bool:
    return bool(re.match(r"\s+(?:nn\.|layers\.|self\.|def |return |super\(|\w+ = )", line))


def _fenced(lines: list[str]) -> list[str]:
    fences = [number for number, line in enumerate(lines) if _FENCE.match(line)]
    if len(fences) == 1 and not any(MODEL_CODE.match(line) for line in lines[fences[0] :]):
        fences.insert(0, -1)
    kept = [""] * len(lines) if fences else lines
    for start, end in zip(fences[::2], [*fences[1::2], len(lines)], strict=False):
        kept[start + 1 : end] = dedented(lines[start + 1 : end])
    return kept


def parse(lines: list[str]) -> tuple[ast.Module, list[str], list[int]]:
    """The tree, the lines that it was made from, and the numbers of those left out as they are not Python."""
    lines = [" " * indent(line) + "pass" if _NOTEBOOK.match(line) else line for line in lines]
    dropped = _drop_tracebacks(lines)
    if not any(map(indent, lines)):
        lines = _indented_again(lines)
    first_error: SyntaxError | None = None
    for _ in range(min(_MAX_REPAIRS, _MAX_PARSED_CHARACTERS // (sum(map(len, lines)) + 1))):
        try:
            return _tree("\n".join(lines)), lines, dropped
        except SyntaxError as error:
            first_error = error
            repair = Repair(lines, min(error.lineno or 1, len(lines)) - 1)
            if not repair.apply(error):
                break
            dropped += repair.dropped
        except (RecursionError, MemoryError):
            raise LoadError("The code is nested too deeply to be read.") from None
        except ValueError:
            raise LoadError("This is not plain text. If it is source code, save it again as UTF-8.") from None
    assert first_error
    raise LineError(first_error.lineno or 1, f"is not valid Python: {first_error.msg.rstrip('.?')}.", joint=" ")


def _indented_again(lines: list[str]) -> list[str]:
    """Some web pages strip all indentation. It can be put back for classes whose methods have no blocks in them."""
    result, depth, open_brackets = [], 0, 0
    for number, line in enumerate(lines, 1):
        code = line.partition("#")[0].rstrip()
        if re.match(r"class \w+.*:$", code):
            own, depth = 0, 1
        elif depth and re.match(r"def \w+\(self", code):
            own, depth = 1, 2
        elif depth == 2 and re.match(r"(for|if|while|with|try)\b.*:$", code):
            raise LineError(number, "the text has lost its indentation, so the end of this block is unknown.")
        else:
            own = depth
        result.append("    " * own + line if line else "")
        if depth == 2 and not open_brackets and code.startswith("return"):
            depth = -1
        open_brackets += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        if depth == -1:
            # Only another method keeps the class open.
            following = next((text for text in lines[number : number + 50] if text and text[0] != "#"), "")
            depth = -1 if open_brackets else int(bool(re.match(r"def \w+\(self", following)))
    return result


def _drop_tracebacks(lines: list[str]) -> list[int]:
    """A traceback quotes lines of the model, which must not be taken for the model."""
    dropped: list[int] = []
    start = None
    for number, line in enumerate(lines):
        if start is None and "Traceback (most recent call last)" in line and "#" not in line:
            start = number
        elif start is not None and re.match(r"\s*[\w.]*(Error|Exception):", line):
            dropped += range(start + 1, number + 2)
            lines[start : number + 1] = [""] * (number + 1 - start)
            start = None
    return dropped


def _with_methods_in_classes(tree: ast.Module) -> ast.Module:
    """Put a method that stands outside any class, or inside `__init__`, into the class above it or a new one."""
    body: list[ast.stmt] = []
    for statement in tree.body:
        if _takes_self(statement) and not _is_used(statement, tree):
            if not (body and isinstance(body[-1], ast.ClassDef)):
                body.append(ast.increment_lineno(ast.parse("class Model(Module): pass").body[0], statement.lineno - 1))
            assert isinstance(body[-1], ast.ClassDef)
            body[-1].body.append(statement)
        else:
            body.append(statement)
    for cls in [statement for statement in body if isinstance(statement, ast.ClassDef)]:
        inner = [s for method in cls.body if isinstance(method, ast.FunctionDef) for s in method.body if _takes_self(s)]
        cls.body[:0] = [function for function in inner if not _is_used(function, cls)]
    tree.body = body
    return tree


def _with_private_names(tree: ast.Module) -> ast.Module:
    """Python puts the name of the innermost class before a name such as `__width`."""
    for cls in reversed([node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]):
        for node in (part for statement in cls.body for part in ast.walk(statement)):
            for field in () if isinstance(node, ast.keyword | ast.alias) else ("id", "attr", "name", "arg"):
                if isinstance(name := getattr(node, field, None), str) and _PRIVATE.fullmatch(name):
                    setattr(node, field, f"_{cls.name.lstrip('_')}{name}")
    return tree


def _is_used(function: ast.stmt, tree: ast.AST) -> bool:
    """A function that is given to a class or an object later is where its author meant it to be."""
    name = getattr(function, "name", "")
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))


def _takes_self(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.FunctionDef) and [argument.arg for argument in statement.args.args[:1]] == ["self"]
