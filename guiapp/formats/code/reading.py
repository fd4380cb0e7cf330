"""From text to a network: which model, which input shape, and what must be said about both."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guiapp.analysis import analyse
from guiapp.core.collector import collector_paused
from guiapp.core.errors import LoadError, quoted
from guiapp.core.limits import MAX_NAME_LENGTH
from guiapp.core.network import Network
from guiapp.core.notation import one_line, plural, show_shape
from guiapp.core.sizes import PlainSize, Shape
from guiapp.formats.builder.builder import Guard
from guiapp.formats.builder.naming import readable
from guiapp.formats.builder.traced import Traced, fields_of
from guiapp.formats.builder.tracer import Guess, Line, file_of
from guiapp.formats.code import guessing, text, traces
from guiapp.formats.code.choosing import TOP_LEVEL, ModelCandidate, candidates, chosen, needs_demonstration
from guiapp.formats.code.evidence.messages import explanation, report_in
from guiapp.formats.code.evidence.reported import FROM_THE_ERROR, reported_input, with_report
from guiapp.formats.code.evidence.targets import with_checks, with_targets
from guiapp.formats.code.program import LeftOut, Program, ShownNote
from guiapp.formats.code.project import Project, SourceFile
from guiapp.formats.code.python.budget import CannotFollow, Halt, LineError, OverLimit, Raised, WrongCount
from guiapp.formats.code.python.machine import PROGRAM_ERRORS, as_halt
from guiapp.formats.code.python.spans import Spans
from guiapp.formats.code.python.values import Instance, Unknown
from guiapp.formats.code.pytorch.modules import TorchStandIn
from guiapp.formats.code.pytorch.printout import is_printout, read_printout
from guiapp.formats.inputs import input_shapes, parse_shapes, with_shapes
from guiapp.formats.notebooks import line_label, stored_errors

if TYPE_CHECKING:
    from guiapp.formats.code.evaluations import Record
    from guiapp.formats.patches.patch import Patch

_KERAS = re.compile(r"keras|tensorflow|\btf\.|\blayers\.([A-Z]|conv)|[a-z][123]D\(|\bDense\(|\bInput\(")
_PYTORCH = re.compile(r"(?<!tf\.)\bnn\.[A-Z]|\btorch\b|def forward|[a-z][123]d\(")
_MODEL_SIGNS = re.compile(r"\bnn\.[A-Z]|[a-z][123][dD]\(|\bDense\(|\bSequential\(")
_ONE_A_SAMPLE = re.compile(r"t|time(steps?)?|labels?|y|targets?|class(es)?|lengths?")
_GUESS = "The text gives no input shape, so {} is a guess."
_CODES: dict[type, str] = {Guess: "guessed_value", LeftOut: "left_out"}
_OTHER_GUESSES = "The shapes of the other inputs are guesses too."


class CodeError(LoadError):
    """The model cannot be read as it was chosen, though another of `models` might be."""

    def __init__(
        self,
        message: str,
        source: str,
        models: Sequence[str],
        line: int | None = None,
        files: Iterable[SourceFile] = (),
    ) -> None:
        super().__init__(message[0].upper() + message[1:])
        self.source = source
        self.models = tuple(models)
        self.line = int(line) if line and not file_of(line) else None
        """In `source`. The message names a line of another file."""
        self.files = tuple(files)


class MessageAlone(LoadError):
    """The text is an error message without its model, so there is nothing to run either."""


class NoModelError(LoadError):
    """The text is something else."""


@dataclass(frozen=True, eq=False)
class Pasted(Traced):
    """A network with the text that it came from, until it is edited."""

    source: str = field(default="", repr=False)
    file: str | None = None
    """What the layers from `source` have as their `file`."""
    files: tuple[SourceFile, ...] = field(default=(), repr=False)
    """All that were read, the opened one first. Empty if the text has no path."""
    asked_model: str | None = None
    asked_shapes: tuple[Shape, ...] = ()
    model: str = ""
    models: tuple[str, ...] = ()
    """All that could have been read. Each can be given as `class_name`."""
    model_is_guess: bool = False
    shape_guess: str = ""
    """The note that calls the input shape a guess."""
    notes: tuple[str, ...] = ()
    """All that was guessed or not followed. The description has as much of it as fits."""
    guards: tuple[Guard, ...] = field(default=(), repr=False)

    @property
    def has_guesses(self) -> bool:
        return self.model_is_guess or bool(self.shape_guess) or any(isinstance(note, Guess) for note in self.notes)

    @property
    def asked_shape(self) -> Shape | None:
        return self.asked_shapes[0] if self.asked_shapes else None

    def read_again(
        self,
        texts: Mapping[str | None, str],
        shapes: tuple[Shape, ...],
        watch: Callable[[Program], None] | None = None,
    ) -> Pasted:
        """With other texts for some files, by name. None is the one that was opened. Raises LoadError."""
        files = tuple(f._replace(text=texts.get(f.name if n else None, f.text)) for n, f in enumerate(self.files))
        return _answer(_Request(texts.get(None, self.source), self.asked_model, shapes, self.file, files, watch=watch))

    def recorded(self) -> tuple[Pasted, Record]:
        """The text followed once more, at the present input shapes, with a record of what each expression gave."""
        from guiapp.formats.code.evaluations import Record

        again = self.read_again({}, self.asked_shapes, (record := Record()).watch)
        if input_shapes(again) != input_shapes(self):
            again = self.read_again({}, input_shapes(self), (record := Record()).watch)
        return again, record

    def patch_to(self, network: Network, may_spread: bool = False) -> Patch:
        """The change to the text that makes it give an edited network. Raises EditError with the reason."""
        from guiapp.formats.patches.search import patch_between

        return patch_between(self, network, may_spread)

    def with_input_shape(self, shape: Sequence[PlainSize] | str, name: str | None = None) -> Network:
        """Asking for another input is the one step that may read the text again."""
        edited = super().with_input_shape(shape, name)
        if edited is self:
            return edited
        old, new = input_shapes(self), input_shapes(edited)
        place = [layer.name for layer in self.layers if layer.is_input].index(name or self.first_input.name)
        if place and any(code == "guessed_input" for code, _ in self.first_input.remarks):
            return edited
        fits = len(new[place]) == len(old[place]) and traces.holds(self.guards, edited)
        if self.model != TOP_LEVEL and not fits:
            with suppress(LoadError):
                shapes = new[: max(place + 1, len(self.asked_shapes))]
                again = _answer(_Request(self.source, self.asked_model, shapes, self.file, self.files))
                return replace(again, name=self.name, runtime=self.runtime)
        description = " ".join(self.description.replace(self.shape_guess, "").split())
        asked = new[: max(place + 1, len(self.asked_shapes))] if place else self.asked_shapes
        return replace(self, layers=edited.layers, description=description, asked_shapes=asked)


@dataclass
class _Request:
    source: str
    model: str | None
    shapes: tuple[Shape, ...]
    file: str | None
    files: tuple[SourceFile, ...]
    """The opened file, if the text has one, and any others whose texts are already known."""
    runs_packages: bool = False
    program: Program | None = None
    """The latest that was begun."""
    watch: Callable[[Program], None] | None = None
    """Told of each program before it runs."""

    @property
    def files_read(self) -> tuple[SourceFile, ...]:
        project = self.program and self.program.imports.project
        return tuple(project.files.values()) if project else self.files


def read_source(
    source: str,
    class_name: str | None = None,
    input_shape: Any = None,
    file: str | None = None,
    *,
    model: str | None = None,
    path: Path | None = None,
) -> Pasted:
    """Read source code or a printout, and say what had to be guessed. Raises LoadError.

    `model`, or `class_name`, is a class, a variable, or a call such as `UNet(3, 2)`. `input_shape` is a shape, or a
    list with one for each input. Imports are followed from `path`. The layers keep `file` as their source.
    """
    shapes = parse_shapes(input_shape)
    text.check(source)
    if not source.strip():
        raise LoadError("There is no text to read.")
    file = readable(file or (Path(path).name if path else "")) or None
    files = (SourceFile(file or "", Path(path), source),) if path else ()
    return _answer(_Request(source, model or class_name, shapes, file, files))


@collector_paused()
def _answer(request: _Request) -> Pasted:
    source, found = request.source, list[ModelCandidate]()
    try:
        program, found = _printout(source) if is_printout(text.plain(source)) else _source(request)
        program.graph.file = request.file
        return _read(program, found, request)
    except (LoadError, Halt, *PROGRAM_ERRORS) as error:
        imports = request.program and request.program.imports
        if imports and imports.has_passed_over and not request.runs_packages and not isinstance(error, OverLimit):
            # A package may fill a registry by importing its modules.
            try:
                return _answer(replace(request, runs_packages=True))
            except LoadError as again:
                if isinstance(error, Raised) and isinstance(again, CodeError):
                    raise
        if isinstance(error, NoModelError | MessageAlone):
            raise
        reason = error if isinstance(error, LoadError) else as_halt(error)
        line = reason.line if isinstance(reason, Halt | LineError) else 0
        message = " ".join([str(reason), *(imports.faults[:1] if imports else ())])
        if report := report_in(source):
            message += f" As for the error message in the text: {explanation(report)}"
        raise CodeError(message, source, [each.label for each in found], line, request.files_read) from None
    finally:
        # The collector's first search then frees the program, where it would otherwise keep it for two more.
        request.program = None


def _printout(source: str) -> tuple[Program, list[ModelCandidate]]:
    program = Program(TorchStandIn, ast.Module([], []))
    assert isinstance(program.framework, TorchStandIn)
    try:
        model, program.notes = read_printout(program.framework, text.plain(source))
    except Halt as halt:
        halt.line = program.budget.line
        raise
    return program, [ModelCandidate(model.cls.name, lambda: model, 0, model.cls.name)]


def _is_keras(code: str) -> bool:
    return (signs := len(_KERAS.findall(code))) > 0 and signs > len(_PYTORCH.findall(code))


def _source(
    request: _Request, input_shapes: dict[int, Shape] | None = None, is_keras: bool = False
) -> tuple[Program, list[ModelCandidate]]:
    source, project = request.source, None
    tree, lines, dropped = text.read(source)
    code = "\n".join(line.partition("#")[0] for line in lines)
    if (request.file or "").lower().endswith(".ipynb"):
        label = line_label(source)
        text.relabel(tree, lambda number: Line(number, None, label(number)))
    if request.files:
        project = Project(request.files[0].path, source, request.files[1:])
        project.widen(tree)
    if is_keras := is_keras or _is_keras(code):
        from guiapp.formats.code.keras.kernels import joined_kernels
        from guiapp.formats.code.keras.modules import KerasFramework

        program = Program(KerasFramework, tree, project)
        program.imports.rewrite = lambda tree, code: program.notes.extend(joined_kernels(tree, code))
        program.imports.rewrite(tree, code)
    else:
        program = Program(TorchStandIn, tree, project)
    request.program, program.imports.runs_packages = program, request.runs_packages
    program.machine.spans[None] = Spans(source, lines)
    program.framework.input_shapes = input_shapes or {}
    if request.model and not needs_demonstration(tree, request.model):
        program.machine.globals.names["__name__"] = "model"
    if request.watch:
        request.watch(program)
    program.run()
    if project and not (is_keras or _PYTORCH.search(code)) and _is_keras("".join(f.text for f in request.files_read)):
        return _source(request, input_shapes, is_keras=True)
    program.budget.renew()
    found = candidates(program)
    if not found and not request.model:
        if (report := report_in(source)) and not _MODEL_SIGNS.search(code):
            rest = "To find the layer and a fix, paste the model's source too, or what print(model) gives."
            raise MessageAlone(f"{explanation(report)} {rest}")
        raise _why_no_model(program, code)
    program.notes += [*program.imports.faults, *stored_errors(source)]
    program.notes += [f"{halt} The statement is skipped." for halt in program.failures]
    for numbers, reason, kind_of_note in (
        (dropped, "Not Python, and left out", str),
        (program.foreign, "Calls to other code are not followed", ShownNote),
    ):
        if numbers:
            program.notes.append(kind_of_note(f"{reason}: {_line_list(numbers)}."))
    return program, found


def _why_no_model(program: Program, code: str) -> LoadError:
    advice = "Paste the model's source, or what print(model) gives."
    if re.search(r"Layer \(type", code):
        return NoModelError(f"A summary table leaves out kernels and strides. {advice}")
    for line, name in program.foreign.items():
        if re.search(r"models\.|applications\.|timm\.|hub\.|load_model|from_pretrained", name):
            return LineError(line, f"the layers of {name} are not in the text. {advice}")
    if program.imports.faults:
        return LoadError("No PyTorch or Keras model was found.")
    if failure := program.broken or next(iter(program.failures), None):
        return LineError(failure.line, failure.args[0])
    return NoModelError(f"No PyTorch or Keras model was found. {advice}")


def _line_list(lines: Iterable[int]) -> str:
    lines = list(lines)
    if any(isinstance(line, Line) for line in lines):
        labels = list(dict.fromkeys(map(str, lines)))
        return f"line{'s' * (len(labels) > 1)} {', '.join(labels[:8])}{' and more' * (len(labels) > 8)}"
    runs: list[list[int]] = []
    for number in sorted(set(lines)):
        if runs and number == runs[-1][-1] + 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    listed = ", ".join("–".join(map(str, run)) for run in runs[:40]) + (" and more" if len(runs) > 40 else "")
    return f"line {listed}" if listed.isdigit() else f"lines {listed}"


def _read(program: Program, found: list[ModelCandidate], request: _Request) -> Pasted:
    wanted = request.model
    choice = chosen(program, found, wanted) if wanted else found[0]
    try:
        return _read_choice(program, found, choice, request)
    except Raised as raised:
        guesses = [*program.notes, *program.graph.notes, *program.framework.guesses]
        is_told = request.shapes or program.framework.calls or not program.framework.tracing
        # Even a constructor's defaults may not make a model.
        is_made_up = bool(choice.note) or (not wanted and choice.label.endswith(")") and not program.framework.tracing)
        if is_told and not is_made_up and not any(isinstance(note, Guess) for note in guesses):
            raise
        # The code may be sound, and the guess at fault.
        what = "arguments that were guessed" if is_told or is_made_up else "input shapes that were tried"
        halt = CannotFollow(raised.args[0].replace("the code raises", f"with the {what}, this stops with", 1))
        halt.line = raised.line
        raise halt from None


def _read_choice(program: Program, found: list[ModelCandidate], choice: ModelCandidate, request: _Request) -> Pasted:
    source, wanted, asked = request.source, request.model, request.shapes
    rivals = [] if wanted else [other.label for other in found[1:] if other.tier == choice.tier]
    notes = [f"The text has several models. This is {choice.label}, not {' or '.join(rivals[:5])}."] if rivals else []
    report = report_in(source)
    guess, codes = "", dict.fromkeys(notes, "guessed_model")
    if choice.make is None:
        result = traces.top_level_trace(program)
        guess = (
            ""
            if asked or not program.framework.likely_shapes
            else _GUESS.format(show_shape(result.network.first_input.shape))
        )
        result = result._replace(network=with_checks(with_shapes(result.network, asked)))
    else:
        program.budget.line = 0
        model = choice.make()
        if not program.framework.is_layer(model):
            if isinstance(model, Unknown):
                model.needed()
            raise LoadError(f"{quoted(choice.label)} is not a model.")
        told = program.framework.told_inputs(model)
        if len(asked) > (most := program.framework.most_inputs(model) or len(asked)):
            raise LoadError(f"{len(asked)} input shapes were given, but {choice.label} takes {plural(most, 'input')}.")
        shapes = told or _all_inputs(program, model, asked[0] if asked else _guess(program, model, source), len(asked))
        shapes = [*asked, *shapes[len(asked) :]]
        reported = None
        if report and not asked:
            reported = reported_input(
                report, source, shapes[0], bool(told), lambda first: traces.trace(program, model, [first, *shapes[1:]])
            )
            shapes[0] = reported or shapes[0]
        if declared := program.framework.rebuilding(model, shapes):
            program, found = _source(request, declared, is_keras=True)
            program.graph.file = request.file
            model = (chosen(program, found, choice.label).make or choice.make)()
        result = traces.with_mending_branches(program, model, shapes, traces.trace(program, model, shapes))
        guess = (FROM_THE_ERROR if reported else "" if asked or told else _GUESS).format(show_shape(shapes[0]))
        network = with_targets(program, model, with_checks(result.network), not rivals, bool(asked), wanted)
        result = result._replace(network=network)
        if len(shapes) > max(len(asked), 1) and not told:
            notes.append(_OTHER_GUESSES)
            result = result._replace(guards=(*result.guards, *traces.input_guards(result.network)))
    if report:
        result = result._replace(network=with_report(result.network, report, source, keeps_input=bool(asked)))
    lines = [guard.line for guard in traces.varying_guards(result.network, [g for g in result.guards if not g.quiet])]
    if lines:
        notes.append(ShownNote(f"What the code does on {_line_list(lines)} depends on the input's size."))
    notes += [*result.notes, *program.notes, *program.framework.guesses]
    said = tuple(note for note in dict.fromkeys([guess, choice.note, *notes]) if note)
    network = _with_remarks(
        result.network, said, {guess: "guessed_input", choice.note: "guessed_model"} | codes, len(asked)
    )
    values = fields_of(replace(network, name=choice.name[:100], description=_description(said)))
    return Pasted(
        **values,
        source=source,
        asked_model=wanted,
        asked_shapes=asked,
        file=request.file,
        files=request.files_read,
        model=choice.label,
        models=tuple(dict.fromkeys(candidate.label for candidate in found)),
        model_is_guess=bool(rivals or choice.note),
        shape_guess=guess,
        notes=said,
        guards=result.guards,
    )


def _with_remarks(network: Network, notes: Sequence[str], codes: Mapping[str, str], asked: int) -> Network:
    """The notes as problems of the inputs, so that every interface shows them and a saved network keeps them."""
    first, *others = (layer for layer in network.layers if layer.is_input)
    for note in notes:
        if note == _OTHER_GUESSES:
            for layer in others[max(asked - 1, 0) :]:
                network = network.with_layer(layer.remarked("guessed_input", "The shape of this input is a guess."))
        elif not isinstance(note, ShownNote):
            first = first.remarked(codes.get(note, _CODES.get(type(note), "assumed")), note)
    return network.with_layer(first)


def _all_inputs(program: Program, model: Instance, first: Shape, asked: int = 0) -> list[Shape]:
    others = program.framework.input_names(model)[1:]
    shapes = [first, *(first[:1] if _ONE_A_SAMPLE.fullmatch(name) else first for name in others)]
    if len(others) >= max(asked, 1):
        with suppress(Halt):
            # An input that goes straight into a linear layer of its own is a vector, whatever the first one is.
            for layer in traces.trace(program, model, shapes).network.layers:
                if (features := layer.values.get("in_features")) and layer.inputs[0] in others and not layer.tied:
                    shapes[1 + others.index(layer.inputs[0])] = first[0], features
    return shapes


def _guess(program: Program, model: Instance, source: str) -> Shape:
    """A shape that the text mentions, or else one with the usual number of axes that the network takes."""
    framework = program.framework
    sides, channels_last = guessing.mentioned_sides(source), framework.layout == "channels_last"
    # A constructor may try the first layers on a dummy input, to find the size of a linear layer.
    dummies = [shapes[0] for part in framework.descendants(model) if (shapes := framework.told_inputs(part))]
    for shape in (*dummies[:1], *guessing.mentioned_shapes(source, channels_last)):
        with suppress(Halt):
            probe = traces.trace(program, model, _all_inputs(program, model, shape))
            if not probe.odd and guessing.takes(analyse(probe.network)):
                return shape
    if framework.likely_shapes and len(framework.likely_shapes[0]) > 2:
        return framework.likely_shapes[0]
    tried: list[tuple[tuple[bool, bool, int], Shape]] = []
    failure, completed = None, False
    traced = set()
    # More channels are tried only if the code cannot run with three, as when it splits them.
    for rank, channels in product((2,) if framework.likely_shapes else (4, 2, 3, 5), (3, 64)):
        if rank in traced:
            continue
        shape = guessing.first_try(rank, channels_last, sides, channels)
        try:
            probe = traces.trace(program, model, _all_inputs(program, model, shape))
            # A comparison of whole shapes stops at the first size that differs.
            for _ in range(rank):
                if (demanded := traces.demanded_shape(program, probe.network)) == probe.network.first_input.shape:
                    break
                probe = traces.trace(program, model, _all_inputs(program, model, demanded))
            search = guessing.Search(free := traces.unguarded(probe.network), sides)
            shape = search.best(traces.demanded_shape(program, probe.network))
        except Halt as halt:
            failure = failure if failure and failure.line >= halt.line and not isinstance(failure, WrongCount) else halt
            continue
        traced.add(rank)
        completed |= probe.complete
        reached, step = search.trouble(shape)
        natural = not probe.odd and guessing.is_natural(analyse(free, input_shape=shape))
        if (step is None or search.lacks_flatten(step)) and natural and probe.complete:
            return shape
        wrong_rank = bool(step and step.error and guessing.is_about_rank(step.error))
        tried.append(((natural and not (wrong_rank and reached < 3), step is None and probe.complete, reached), shape))
    if failure and not (completed or (tried and isinstance(failure, WrongCount))):
        raise failure
    return max(tried, key=lambda entry: entry[0])[1]


def _description(notes: Sequence[str]) -> str:
    """As many notes as a network's file can hold, on one line."""
    description = ""
    for index, note in enumerate(notes):
        note = one_line(note[:400])
        if len(description) + len(note) > MAX_NAME_LENGTH - 60:
            return f"{description}There are {len(notes) - index} more notes."
        description += f"{note} "
    return description.strip()
