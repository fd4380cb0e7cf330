"""In the child: running the source as Python runs a script."""

import ast
import builtins
import linecache
import os
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from guiapp.formats.code.text import tidy

_ASKS = "__convscope_runs_main__"


class RunningScript:
    def __init__(self, source: str, file: str | None, arguments: Sequence[str], path: Sequence[str]) -> None:
        self.source, self.file = source, file or "<code>"
        self._is_pasted = file is None
        module = ModuleType("__main__")
        self.names: dict[str, Any] = vars(module)
        # The module that started us must outlive its place, or its thread would lose its globals.
        self._starter, sys.modules["__main__"] = sys.modules["__main__"], module
        if file:
            packages = takewhile(lambda folder: (folder / "__init__.py").is_file(), Path(file).parents)
            package = ".".join(reversed([folder.name for folder in packages]))
            self.names.update(__file__=file, __package__=package or None)
            if file.lower().endswith(".ipynb"):
                vars(builtins)["display"] = lambda *values, **_: print(*values)
        sys.argv = [self.file, *arguments]
        sys.path[:0] = path
        # Keras asks for TensorFlow unless it is told otherwise.
        backends = [name for name in ("tensorflow", "jax", "torch") if find_spec(name)]
        if len(backends) == 1:
            os.environ.setdefault("KERAS_BACKEND", backends[0])

    def run(self, runs_main: Callable[[], bool]) -> None:
        """`runs_main` is asked at each `if __name__ == "__main__"`."""
        tree = self._parsed()
        for statement in tree.body:
            if isinstance(statement, ast.If) and _is_main_test(test := statement.test):
                statement.test = ast.copy_location(ast.Call(ast.Name(_ASKS, ast.Load()), [], []), test)
        self.names[_ASKS] = runs_main
        # A notebook's lines, and those of edited code, are not the ones in the file.
        lines = [f"{each}\n" for each in self.source.split("\n")]
        linecache.cache[self.file] = len(self.source), None, lines, self.file
        exec(compile(ast.fix_missing_locations(tree), self.file, "exec", dont_inherit=True), self.names)

    def _parsed(self) -> ast.Module:
        try:
            return ast.parse(self.source, "<code>")
        except SyntaxError:
            if not self._is_pasted:
                raise
        self.source = "\n".join(tidy(self.source))
        return ast.parse(self.source, "<code>")


def _is_main_test(test: ast.expr) -> bool:
    return ast.unparse(test) in ("__name__ == '__main__'", "'__main__' == __name__")
