"""Where the arguments of a call stand in the text as it was given."""

import ast
import operator
import re
from collections.abc import Sequence
from typing import Any

Span = tuple[int, int, int, int]


class Spans:
    """Tidying keeps each line's number, but may shift what is on it."""

    def __init__(self, source: str = "", parsed: Sequence[str] = ()) -> None:
        self._given, self._parsed = re.split(r"\r\n?|\n", source), parsed
        self._is_as_given = self._given == parsed
        self.source = source
        self.may_yield = "yield" in source

    def of_call(self, site: tuple[ast.Call, list[Any]], names: Sequence[str], args: Sequence[Any]) -> dict[str, Span]:
        """By parameter. `site` is the latest call in the text with its arguments; `args` are those that arrived."""
        call, written = site
        # They differ where something like `partial` stands between the two.
        direct = len(written) == len(args) and all(map(operator.is_, written, args))
        nodes: dict[str, ast.expr] = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        for name, node in zip(names, call.args if direct else (), strict=False):
            if isinstance(node, ast.Starred):
                break
            nodes[name] = node
            if name.startswith("*"):
                # The parameter takes all that remain.
                nodes[name] = rest = ast.copy_location(ast.Tuple([], ast.Load()), node)
                rest.end_lineno, rest.end_col_offset = call.args[-1].end_lineno, call.args[-1].end_col_offset
                break
        return {name.lstrip("*"): span for name, node in nodes.items() if (span := self.of(node))}

    def of(self, node: ast.expr) -> Span | None:
        if not (node.lineno and node.end_lineno and node.end_col_offset):
            return None
        if self._is_as_given:
            return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
        start, end = self._column(node.lineno, node.col_offset), self._column(node.end_lineno, node.end_col_offset)
        return None if start is None or end is None else (node.lineno, start, node.end_lineno, end)

    def _column(self, line: int, column: int) -> int | None:
        if line > min(len(self._given), len(self._parsed)):
            return None
        if self._given[line - 1] == self._parsed[line - 1]:
            return column
        given, parsed = self._given[line - 1].rstrip().encode(errors="replace"), self._parsed[line - 1].encode()
        tail = parsed[column:]
        if tail and given.endswith(tail):
            return len(given) - len(tail)
        start = given.find(parsed.lstrip())
        return None if start < 0 else start + column - (len(parsed) - len(parsed.lstrip()))
