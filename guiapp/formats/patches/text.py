"""Small changes to Python text that keep its layout, its comments and its way of writing things."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*\)|[^#\r\n;]+)", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r"""("{3}|'{3})[\s\S]*?\1|(["'])(?:\\.|(?!\2)[^\r\n])*\2|(#[^\r\n]*)""")


class Splice(NamedTuple):
    file: str | None
    start: int
    end: int
    text: str


Way: TypeAlias = tuple[Splice, ...]
"""One way to write an edit."""


class Unwritable(Exception):
    """This way of writing an edit is not possible here."""


class SourceText:
    def __init__(self, file: str | None, text: str, span_of: Callable[[Any], Any]) -> None:
        self.file, self.text, self._span_of = file, text, span_of
        ends = list(re.finditer(r"\r\n?|\n", text))
        self._starts = [0, *(end.end() for end in ends), len(text)]
        self._line_ends = [*(end.start() for end in ends), len(text)]
        self.newline = ends[0][0] if ends else "\n"

    def place(self, node: Any) -> tuple[int, int]:
        if not (found := self._span_of(node)):
            raise Unwritable
        line, column, last_line, last_column = found[1]
        return self._offset(line, column), self._offset(last_line, last_column)

    def _offset(self, line: int, column: int) -> int:
        start = self._starts[line - 1]
        return start + len(self.text[start : self._starts[line]].encode()[:column].decode(errors="ignore"))

    def of(self, node: Any) -> str:
        return self.text[slice(*self.place(node))]

    def replacing(self, node: Any, text: str) -> Splice:
        return Splice(self.file, *self.place(node), text)

    def inserting(self, offset: int, text: str) -> Splice:
        return Splice(self.file, offset, offset, text)

    def around(self, node: Any, template: str, whole: Any = None, needs_brackets: bool = True) -> Way:
        """`@` in the template is the expression, which stays where it is so that it can be edited too.

        The template takes the place of the `whole` that the expression is a part of, if one is given.
        """
        before, after = template.split("@")
        if needs_brackets and not before and not isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
            before, after = "(", f"){after}"
        (start, end), (first, last) = self.place(node), self.place(whole or node)
        return Splice(self.file, first, start, before), Splice(self.file, end, last, after)

    def _indent(self, node: Any) -> str | None:
        """None unless it begins its line."""
        before = self.text[self._starts[node.lineno - 1] : self.place(node)[0]]
        return None if before.strip() else before

    def lines_before(self, node: Any, lines: Sequence[str]) -> Splice:
        if (indent := self._indent(node)) is None:
            raise Unwritable
        # A comment above a line stays with it.
        number = node.lineno - 1
        while number and self.text[self._starts[number - 1] :].startswith(f"{indent}#"):
            number -= 1
        return self.inserting(self._starts[number], "".join(indent + line + self.newline for line in lines))

    def lines_after(self, node: Any, lines: Sequence[str]) -> Splice:
        if (indent := self._indent(node)) is None:
            raise Unwritable
        added = "".join(self.newline + indent + line for line in lines)
        return self.inserting(self._line_ends[node.end_lineno - 1], added)

    def items_before(self, node: Any, items: Sequence[str]) -> Way:
        if self._indent(node) is None:
            return (self.inserting(self.place(node)[0], "".join(f"{item}, " for item in items)),)
        return (self.lines_before(node, [f"{item}," for item in items]),)

    def items_after(self, node: Any, items: Sequence[str]) -> Way:
        """On lines of their own if the item before them has one."""
        end = self.place(node)[1]
        rest = self._rest(node, end)
        if self._indent(node) is None or not rest:
            return (self.inserting(end, "".join(f", {item}" for item in items)),)
        lines = [f"{item}," for item in items]
        if rest["comma"]:
            return (self.lines_after(node, lines),)
        return self.inserting(end, ","), self.lines_after(node, [*lines[:-1], items[-1]])

    def _rest(self, node: Any, end: int) -> re.Match[str] | None:
        """What follows on the line, if that is at most a comma and a comment."""
        rest = self.text[end : self._line_ends[node.end_lineno - 1]]
        return re.fullmatch(r"(?P<comma>\s*,)?\s*(?P<comment>#.*)?", rest)

    def removing(self, node: Any) -> Splice:
        """A statement, or an item with its comma. A comment beside it stays."""
        start, end = self.place(node)
        if self._indent(node) is not None and (rest := self._rest(node, end)):
            if rest["comment"]:
                return Splice(self.file, start, end + rest.start("comment"), "")
            return Splice(self.file, self._starts[node.lineno - 1], self._starts[node.end_lineno], "")
        if isinstance(node, ast.stmt):
            return Splice(self.file, start, end, "pass")
        if before := re.search(r", *$", self.text[self._starts[node.lineno - 1] : start]):
            return Splice(self.file, start - len(before[0]), end, "")
        after = re.match(r" *, *", self.text[end:])
        return Splice(self.file, start, end + (after.end() if after else 0), "")

    def with_keyword(self, call: ast.Call, name: str, value: str) -> Way:
        given = [*call.args, *call.keywords]
        spaced = any(re.match(r"\w+ = ", self.of(keyword)) for keyword in call.keywords)
        item = f"{name} = {value}" if spaced else f"{name}={value}"
        if not given:
            return (self.inserting(self.place(call)[1] - 1, item),)
        last = max(given, key=self.place)
        end = self.place(last)[1]
        if closing := re.match(r"\)+", self.text[end : self.place(call)[1] - 1]):
            return (self.inserting(end + closing.end(), f", {item}"),)
        return self.items_after(last, [item])

    @cached_property
    def _quote(self) -> str:
        quotes = [found[2] for found in _STRING_OR_COMMENT.finditer(self.text) if "__main__" not in found[0]]
        return "'" if quotes.count("'") > quotes.count('"') else '"'

    def literal(self, value: Any) -> str:
        return repr(value).replace("'", self._quote)

    def free_name(self, stem: str) -> str:
        """One that the file does not use as a variable."""
        words = {*re.findall(r"(?<![\w.])\w+|(?<=self\.)\w+", _STRING_OR_COMMENT.sub("", self.text))}
        return next(
            name for number in range(1, len(words) + 2) if (name := f"{stem}{number}".removesuffix("1")) not in words
        )

    @cached_property
    def _imports(self) -> list[tuple[str, str, int]]:
        """Each dotted name that is imported, what the file calls it, and where that stands."""
        found = []
        for statement in _IMPORT.finditer(self.text):
            names = re.sub(r"#.*", lambda comment: " " * len(comment[0]), statement[2])
            for name in re.finditer(r"([\w.]+|\*)(?: as (\w+))?", names):
                path = f"{statement[1]}.{name[1]}" if statement[1] else name[1] if name[2] else name[1].split(".")[0]
                called = name[2] or path.rpartition(".")[2]
                found.append((path, called, statement.start(2) + name.end()))
        return found

    def defining(self, lines: Sequence[str]) -> Splice:
        """A class or a function, below the imports. A tab in `lines` is one level of indentation."""
        ends = [statement.end() for statement in _IMPORT.finditer(self.text)]
        if not ends:
            raise Unwritable
        indent = re.search(r"^[ \t]+(?=\S)", self.text, re.MULTILINE)
        added = self.newline.join(["", "", "", *lines, ""]).replace("\t", indent[0] if indent else "    ")
        return self.inserting(next(end for end in self._line_ends if end >= ends[-1]), added)

    def named(self, path: str) -> tuple[str, Way]:
        """What to call something like `torch.nn.Flatten` in this file, and the import that this needs."""
        spellings = [path, f"tensorflow.{path}"] if path.startswith("keras") else [path]
        for imported, called, _ in sorted(self._imports, key=lambda entry: -len(entry[0])):
            for full in spellings:
                if f"{full}.".startswith(f"{imported}."):
                    return called + full[len(imported) :], ()
                if imported == f"{full.rpartition('.')[0]}.*":
                    return full.rpartition(".")[2], ()
        package, _, name = path.rpartition(".")
        for imported, _, end in reversed(self._imports):
            if imported.rpartition(".")[0].removeprefix("tensorflow.") == package:
                return name, (self.inserting(end, f", {name}"),)
        root = path.partition(".")[0]
        if first := next((each for each in _IMPORT.finditer(self.text) if root in each[0]), None):
            line = "from tensorflow import keras" if "tensorflow" in first[0] else f"import {root}"
            return path, (self.inserting(first.start(), line + self.newline),)
        # A fragment without its imports has the usual names.
        if root == "keras" and "layers." not in self.text:
            return name, ()
        return re.sub(r"^(torch\.(?=nn)|keras\.)", "", path.replace("torch.nn.functional", "F")), ()


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Raises Unwritable if two of them overlap, or if a comment would be lost."""
    parts, end = [], 0
    for splice in sorted(dict.fromkeys(splices), key=lambda splice: (splice.start, splice.end)):
        if splice.start < end:
            raise Unwritable
        parts += [text[end : splice.start], splice.text]
        end = splice.end
    result = "".join(parts) + text[end:]
    if _comments(result) != _comments(text):
        raise Unwritable
    return result


def _comments(text: str) -> list[str]:
    return sorted(found[3] for found in _STRING_OR_COMMENT.finditer(text) if found[3])
