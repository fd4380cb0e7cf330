"""What PyTorch and Keras source share: statements, their variables, slices and size arithmetic."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from json.encoder import encode_basestring
from math import isfinite
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

from guiapp.analysis import Analysis
from guiapp.core.sizes import UNKNOWN, Dims, Expr, Size
from guiapp.formats.export.formulas import bare
from guiapp.formats.export.target import Cut, Outputs, Target, Variable

# A statement's result stands in the text as its number between two of these, until variables are chosen.
_MARK = "\0"
ITSELF = "\x03"
_WIDTH = 120


class Source(NamedTuple):
    text: str
    layers: dict[int, str]
    """The layer that a line belongs to, by line number from 0."""
    twins: Mapping[str, str] = MappingProxyType({})
    """The lines of a block name the layers of its first use. This leads there from those of the others."""


class CodeLine(NamedTuple):
    text: str
    layer: str | None = None


class Code(str):
    """Text that is already Python, and is not to be quoted."""

    __slots__ = ()


@dataclass(slots=True)
class Statement:
    layer: str
    expression: str
    declaration: str = ""
    """What it needs in the constructor."""
    note: str = ""
    shape: str = ""
    is_input: bool = False
    is_check: bool = False
    loop: str = ""
    """The head of a loop around it. The expression then reads its own last result, first `start`, as `ITSELF`."""
    start: str = ""


def quoted_text(text: str) -> str:
    """A string literal that holds any text as text."""
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else " " for letter in text)
    return encode_basestring(text)


class Script(Target):
    takes_sizes: ClassVar[bool]
    """Whether its layers are told the sizes that they will be given."""

    def __init__(self, analysis: Analysis, entries: Sequence[str] | None = None, taken: Sequence[str] = ()) -> None:
        super().__init__(analysis, entries, taken)
        self.statements: list[Statement] = []
        self.shapes: dict[str, Dims] = {}
        """For the comments in a part: the shapes at the variables' defaults."""

    @abstractmethod
    def use(self, block: str, label: str, inputs: Sequence[Variable], count: Size | None, counter: str) -> Variable:
        """Apply a block's class or function, once or `count` times."""

    def added(self, like: Variable, statement: Statement) -> Variable:
        self.statements.append(statement)
        return like._replace(ref=f"\0{len(self.statements) - 1}\0")

    @abstractmethod
    def definition(self, outputs: Outputs) -> list[CodeLine | str]:
        """The class or function of a flat network."""

    @abstractmethod
    def program(self, definitions: list[CodeLine | str], name: str | None = None) -> list[CodeLine | str]:
        """With the imports before, and the lines that try the definition of this name after."""

    @abstractmethod
    def size_code(self, size: Size) -> str: ...

    def assign(self, value: Variable, expression: str, declaration: str = "") -> Variable:
        # Two readers of one tensor often need it permuted or cast in the same way.
        if expression not in self._known:
            self._known[expression] = f"\0{len(self.statements)}\0"
            self.statements.append(Statement(self.step.layer.name, expression, declaration, self._note))
        self._note = ""
        return Variable(self._known[expression], value.order, value.dtype)

    def declare_input(self, rank: int, dtype: str, expression: str) -> Variable:
        statement = Statement(self.step.layer.name, expression, is_input=True)
        return self.added(Variable("", tuple(range(rank)), dtype), statement)

    def finish(self, value: Variable) -> Variable:
        if not value.ref.endswith("\0"):
            value = self.assign(value, value.ref)
        statement, name = self.statements[int(value.ref[1:-1])], self.step.layer.name
        if not statement.shape and not self.is_block:
            dims = self.shapes[name] if self.is_part else self.dims_of(name)
            sizes = ("?" if dims[axis] is UNKNOWN else str(dims[axis]) for axis in value.order)
            statement.shape = " ".join(f"({', '.join(sizes)})".split())
        return value

    def literal(self, value: Any) -> str:
        if type(value) is int or isinstance(value, Code):
            return str(value)
        if isinstance(value, str):
            return quoted_text(value)
        if isinstance(value, tuple | list):
            items = ", ".join(map(self.literal, value))
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        if isinstance(value, Expr):
            return self.size_code(value)
        return f'float("{value}")' if isinstance(value, float) and not isfinite(value) else repr(value)

    def call(self, function: str, *arguments: Any, **keywords: Any) -> str:
        """The text of a call. A keyword that is None is left out."""
        words = [argument.ref if isinstance(argument, Variable) else self.literal(argument) for argument in arguments]
        words += [f"{key}={self.literal(value)}" for key, value in keywords.items() if value is not None]
        return f"{function}({', '.join(words)})"

    def apply(self, function: str, value: Variable, /, *arguments: Any, **keywords: Any) -> Variable:
        return self.assign(value, self.call(function, value, *arguments, **keywords))

    def slice(self, value: Variable, cuts: dict[int, Cut]) -> Variable:
        cuts = {axis: cut for axis, cut in cuts.items() if cut != Cut()}
        if not cuts:
            return value
        parts = [self._cut(cuts.get(axis, Cut())) for axis in range(max(cuts) + 1)]
        return value._replace(ref=f"{value.ref}[{', '.join(parts)}]")

    def _cut(self, cut: Cut) -> str:
        start = "" if cut.start == 0 else self.literal(cut.start)
        stop = "" if cut.stop is None else self.literal(cut.stop)
        return f"{start}:{stop}" + (f":{self.literal(cut.step)}" if cut.step != 1 else "")

    def listed(self, values: Sequence[Variable]) -> Code:
        return Code(f"[{', '.join([value.ref for value in values])}]")

    def body(self, outputs: Outputs) -> tuple[list[tuple[Statement, str]], list[str]]:
        """The statements that the outputs need, each with its variable, and the outputs' variables.

        A result that only the next statement reads is held in `x`. The others are named after their layers.
        """
        results = [int(value.ref[1:-1]) for _, value in outputs]
        last_read = dict.fromkeys(results, len(self.statements))
        is_result, seen = set(results), set(map(str, results))
        for index in reversed(range(len(self.statements))):
            if self.statements[index].is_check:
                last_read[index] = index
            if index in last_read:
                statement = self.statements[index]
                # What a loop reads in every round must outlive the running variable.
                ends = len(self.statements) if statement.loop else index, index
                for text, end in zip((statement.expression, statement.start), ends, strict=True):
                    for read in set(text.split(_MARK)[1::2]) - seen:
                        last_read.setdefault(int(read), end)
                        seen.add(read)
            elif self.statements[index].is_input:
                last_read[index] = index
        live = sorted(last_read)
        following = dict(zip(live, [*live[1:], len(self.statements)], strict=True))
        variables: dict[int, str] = {}
        for index in reversed(live):
            statement = self.statements[index]
            alone = len(results) == 1 or index not in is_result
            if statement.is_check:
                variables[index] = ""
            elif statement.is_input or last_read[index] != following[index] or not alone:
                own = self.identifiers[statement.layer]
                is_output = statement.is_input or self.values[statement.layer].ref == f"\0{index}\0"
                variables[index] = own if is_output else self.names.fresh(f"{own}_part")
        computed = next((index for index in live if not self.statements[index].is_input), 0)
        clash = any(
            name == "x" and (not self.statements[index].is_input or last_read[index] > computed or index > computed)
            for index, name in variables.items()
        )
        unused = (name for name in ("out", "y") if name not in variables.values() and self.names.allows(name))
        running = (next(unused, None) or self.names.fresh("out")) if clash or not self.names.allows("x") else "x"
        chosen = {str(index): variables.get(index, running) for index in live}

        def filled(text: str) -> str:
            parts = text.split(_MARK)
            parts[1::2] = map(chosen.__getitem__, parts[1::2])
            return "".join(parts)

        for index in live:
            statement = self.statements[index]
            statement.expression, statement.start = filled(statement.expression), filled(statement.start)
        return (
            [(self.statements[index], variables.get(index, running)) for index in live],
            [variables.get(index, running) for index in results],
        )

    def assignments(self, body: Sequence[tuple[Statement, str]], depth: int) -> list[CodeLine]:
        """The statements as lines. A shape is noted wherever it changes."""
        lines, shown = [], ""
        for statement, variable in body:
            if statement.note:
                lines.append(CodeLine(f"# {statement.note}", statement.layer))
            comment = f"  # {statement.shape}" if statement.shape not in ("", shown) and not statement.is_input else ""
            shown = statement.shape or shown
            code = f"{'assert' if statement.is_check else f'{variable} ='} {statement.expression}"
            if statement.loop:
                heads = [f"{variable} = {statement.start}"] * (variable != statement.start) + [statement.loop]
                lines += [CodeLine(head, statement.layer) for head in heads]
                code = f"    {code.replace(ITSELF, variable)}"
            lines.append(CodeLine(code + comment if depth + len(code + comment) <= _WIDTH else code, statement.layer))
        return lines

    def returning(self, body: Sequence[tuple[Statement, str]], results: list[str], depth: int) -> list[CodeLine]:
        """The statements other than the inputs, and a `return`."""
        body = [entry for entry in body if not entry[0].is_input]
        lines = self.assignments(body, depth)
        if len(results) == 1 and body and body[-1][1] == results[0] and not body[-1][0].loop:
            return [*lines[:-1], lines[-1]._replace(text=lines[-1].text.replace(f"{results[0]} = ", "return ", 1))]
        return [*lines, CodeLine(f"return {', '.join(results)}")]

    @property
    def description(self) -> str:
        network = self.analysis.network
        # That of a network read from code is notes on the reading, which mean nothing in the new code.
        return "" if any(layer.line for layer in network.layers) else network.description


def docstring(text: str) -> list[CodeLine]:
    return [CodeLine(f'""{quoted_text(text.strip())}""')] if text.strip() else []


def indented(lines: Iterable[CodeLine], layers: Mapping[str, str] | None = None) -> list[CodeLine]:
    """One level deeper. `layers` gives the lines other layers to belong to."""
    return [
        CodeLine(f"    {text}" if text else "", layers.get(layer) if layer and layers is not None else layer)
        for text, layer in lines
    ]


def wrapped(head: str, words: Sequence[str], tail: str, depth: int) -> list[CodeLine]:
    """A call or a signature, on one line if that has room."""
    if depth + len(bare(whole := f"{head}{', '.join(words)}{tail}")) <= _WIDTH:
        return [CodeLine(whole)]
    indent = " " * (len(head) - len(head.lstrip()))
    return [CodeLine(head), *(CodeLine(f"{indent}    {word},") for word in words), CodeLine(indent + tail)]


def text_of(lines: Iterable[CodeLine | str]) -> str:
    return "\n".join(line if isinstance(line, str) else line.text for line in lines)


def joined(lines: Sequence[CodeLine | str]) -> Source:
    owners = {number: line.layer for number, line in enumerate(lines) if isinstance(line, CodeLine) and line.layer}
    return Source(f"{bare(text_of(lines))}\n", owners)


def unless(value: Any, default: Any) -> Any:
    """A keyword's value, or None to leave it out because it is the default."""
    return None if value == default else value
