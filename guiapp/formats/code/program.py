"""A pasted program: running its top level, and supplying what it takes from outside."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from guiapp.formats.builder.builder import OPPOSITE, Guard
from guiapp.formats.builder.tracer import Guess, Origin, Tracer
from guiapp.formats.code.arrays import numpy_member
from guiapp.formats.code.effects import (
    REPORTING,
    closing_call,
    names_changed,
    names_set,
    only_checks,
    only_reports,
    stores_into,
    trains,
)
from guiapp.formats.code.framework import Demonstrated, Framework
from guiapp.formats.code.imports import Imports, Module
from guiapp.formats.code.project import Project
from guiapp.formats.code.python.budget import CannotFollow, Halt, NotKnown, OnlyAtRunTime
from guiapp.formats.code.python.builtins import NO_ACCESS
from guiapp.formats.code.python.data import OPERATORS
from guiapp.formats.code.python.forgetting import forget_effects
from guiapp.formats.code.python.machine import Machine
from guiapp.formats.code.python.mappings import dictionary_class, settings_library
from guiapp.formats.code.python.paths import path_library
from guiapp.formats.code.python.patterns import pattern_library
from guiapp.formats.code.python.scopes import Function, Scope
from guiapp.formats.code.python.standard import standard_library
from guiapp.formats.code.python.values import (
    MISSING,
    Class,
    Decorated,
    Instance,
    Method,
    Super,
    Unknown,
    host_class,
    record,
)
from guiapp.formats.code.tensor import held_by, live_tensors, tensors_in
from guiapp.formats.code.usual import is_settings, usual_value

_OUTSIDE = re.compile(
    r"(os\.(?!path\.|environ|getenv)|(subprocess|socket|shutil|requests|urllib|http|ctypes|importlib|pickle)\.)"
    r"|.*\.(open|read_text|read_bytes|write_text|write_bytes)$"
)
_STAR_IMPORTS = ("collections", "functools", "dataclasses", "copy", "math", "itertools", "tqdm", "enum", "typing")
_WRAPPING = re.compile(r"(spectral|weight)_?norm\w*$", re.IGNORECASE)
_BARE_MODULE = re.compile(r"Module|Model|Mixin|Layer$")
_OPTIONAL = re.compile(r"(\.get|getenv|^getattr|^re\.\w+)\(\)$|^--|^wh(at|ether) ")
_NEVER_NONE = re.compile(r"(torch\w*|keras|tensorflow|numpy|timm|einops|inspect|typing|types)\.|the (output|text) of ")
_ALIASES = {"np": "numpy"}
_CHECKPOINT = re.compile(r"load_url|state_dict|torch\.load|load_file")


class ShownNote(str):
    """A note of something that the network's problems already say, or that does not bear on them."""


class LeftOut(str):
    """A note that the network lacks some of the model's layers."""


def _raises(statements: list[ast.stmt]) -> bool:
    return isinstance(statements[-1], ast.Raise)


class Program:
    def __init__(self, kind: type[Framework], tree: ast.Module, project: Project | None = None) -> None:
        self.tree = tree
        self.machine = Machine(self)
        self.budget = self.machine.budget
        self.graph = Tracer(kind.runtime, kind.layout, lambda: self.budget.line, self.budget.count_layer)
        self.framework = kind(self.machine, self.graph)
        self.made: list[Instance] = []
        """The layers and models that it has made, less those made by another one's constructor."""
        self.notes: list[str] = []
        self.failures: list[Halt] = []
        """Of the top level's statements."""
        self.broken: Halt | None = None
        """The first failure of a top-level statement that makes layers."""
        self.foreign: dict[int, str] = {}
        """By line, the calls outside the model into code that is not in the text."""
        self.latest: tuple[Any, Any] | None = None
        """What the latest trace was asked for, and what it gave."""
        self.forced: set[ast.If] = set()
        self.size_branches: dict[ast.If, list[Guard]] = {}
        """The branches that the trace passed by because of a size."""
        self.demands: list[Guard] = []
        """The assertions about sizes that the trace did not meet."""
        self._standard = standard_library(self.machine)
        dictionary = self.machine.builtins["dict"].as_base = dictionary_class(self.machine)
        self._standard["collections.OrderedDict"].as_base = host_class(self.machine, "OrderedDict", [dictionary])
        self._standard |= settings_library(self.machine, dictionary) | pattern_library(self.machine)
        self.imports = Imports(self.machine, project, self._importing)
        self._standard["importlib.import_module"] = self.imports.by_name
        self.machine.builtins["__import__"] = self._import
        if project:
            self._standard |= path_library(self.machine, str(project.folder)) | {"sys.path": self.imports.search_path}
        self._failed: list[tuple[ast.stmt, Halt]] = []
        """The statements of every file's top level that have failed."""
        self._imported: set[Instance] = set()
        """The layers that the top levels of other files have made."""
        self._is_importing = False
        self._resolved: dict[str, Any] = {}
        self._training_loops: dict[ast.AST, bool] = {}

    @cached_property
    def source(self) -> str:
        """The code without comments, evenly spaced."""
        return ast.unparse(self.tree)

    def run(self) -> None:
        self.framework.closing_call = closing_call(self.tree.body)
        with suppress(Demonstrated):
            self.imports.run_main(self.tree)
        self.made = [layer for layer in self.made if layer not in self._imported or self.framework.variable_of(layer)]

    def bind_imports(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        self.imports.bind(node, scope)

    def _import(self, name: Any, globals: Any = None, locals: Any = None, fromlist: Any = ()) -> Any:
        module = self.imports.by_name(name)
        return module if fromlist else self.imports.by_name(name.partition(".")[0])

    @contextmanager
    def _importing(self) -> Iterator[None]:
        """What another file makes and tries for itself is not what this one is about."""
        framework, start, was_blank = self.framework, len(self.made), not self.graph.nodes
        outer = self._is_importing, framework.has_loose_layers, framework.is_training, framework.running
        self._is_importing, framework.running = True, []
        try:
            yield
        finally:
            self._is_importing, framework.has_loose_layers, framework.is_training, framework.running = outer
            self._imported.update(self.made[start:])
            if was_blank and self.graph.nodes and not framework.builds_at_top:
                self.graph.restart()

    def replace(self, path: str, value: Any) -> None:
        if "()" not in path and path != "sys.path":
            self._resolved[path] = value
        elif path == "sys.path" and isinstance(value, list):
            self.imports.search_path[:] = value

    def resolve(self, path: str) -> Any:
        if path == "torch.__version__" and not only_checks(self.machine.current):
            self.warn("the text does not give PyTorch's version, so a recent one is a guess.")
        if path not in self._resolved:
            found = self._find(path)
            self._resolved[path] = Unknown(self.machine, path) if found is MISSING else found
        return self._resolved[path]

    def _find(self, path: str) -> Any:
        if "()" in path:
            return MISSING  # A member of what an unknown call gave.
        if path in self._standard:
            return self._standard[path]
        if path.startswith("numpy."):
            return numpy_member(self.framework.boundary, path.removeprefix("numpy."))
        if is_settings(path.partition(".")[0]) and not path.endswith((".device", ".batch_size")):
            return self._guessed(path, usual_value(path.rpartition(".")[2], is_argument=True))
        return self.framework.find(path)

    def _guessed(self, name: str, value: Any) -> Any:
        if value is not MISSING:
            self.notes.append(Guess(f"The text does not give {name}, so {value} is a guess."))
        return value

    def undefined(self, name: str) -> Any:
        framework = self.framework
        if name in (aliases := _ALIASES | framework.aliases):
            return self.resolve(aliases[name])
        if name == "self":
            excerpt = host_class(self.machine, "Model", [framework.base], __getattr__=self._undefined_member)
            return self.machine.globals.names.setdefault(name, excerpt())
        if name == "Module":
            return framework.base
        if (value := self._guessed(name, usual_value(name))) is not MISSING:
            return value
        for package in (*_STAR_IMPORTS, *framework.star_imports):
            if name not in (package, "e", "device") and not isinstance(
                found := self.resolve(f"{package}.{name}"), Unknown
            ):
                return found
        return self.resolve(name)

    def _undefined_member(self, _: Instance, name: str) -> Any:
        """Of the `self` in an excerpt from a method."""
        value = self._guessed(f"self.{name}", usual_value(name))
        return Unknown(self.machine, f"self.{name}") if value is MISSING else value

    def call_unknown(self, callee: Unknown, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if _OUTSIDE.match(callee.path):
            raise CannotFollow(f"{callee}() is not available: {NO_ACCESS}")
        if (wrapping := _WRAPPING.search(callee.path)) and args and self.framework.is_layer(args[0]):
            if self.framework.runtime == "pytorch":
                own = f"torch.nn.utils.{wrapping[1].lower()}_norm"
                self.framework.warn(f"{callee} is not in the text. That it acts as {own} is a guess.")
                return self.resolve(own)(args[0])
            self.framework.warn(f"{callee} is not in the text, and is taken to leave its layer as it is.")
            return args[0]
        for layer in filter(self.framework.is_layer, held_by((args, kwargs))):
            self.framework.handed_over(callee, layer)
        name, inputs = callee.path.removesuffix("()"), live_tensors((args, kwargs))
        if (
            inputs
            and not REPORTING.fullmatch(name.rpartition(".")[2])
            and (self.framework.running or self.framework.runtime == "keras")
        ):
            origin = Origin(self.graph.origin.path, operator=name, line=self.budget.line or callee.line or None)
            return self.framework.boundary.call(origin, Tracer.opaque, inputs, None, params=None)
        if not (self.machine.scopes or self.framework.tracing or self._is_importing):
            self.foreign.setdefault(self.budget.line, name)
        return Unknown(self.machine, f"{name}()")

    def combine_unknown(self, unknown: Unknown, sign: type[ast.AST], operands: tuple[Any, ...]) -> Any:
        inputs, is_made = (
            live_tensors(operands),
            "()" in unknown.path and not unknown.path.startswith(("math.", "random.")),
        )
        if inputs and (is_made or sign is ast.MatMult):
            origin = Origin(self.graph.origin.path, operator=OPERATORS[sign].__name__.strip("_"))
            reason = f"the shape of {unknown} is not known"
            return self.framework.boundary.call(origin, Tracer.opaque, inputs, None, params=None, reason=reason)
        if inputs:
            self.graph.note(Guess(f"{unknown} is not in the text, and is taken to be a single number."))
            number = self.framework.boundary.constant([])
            return OPERATORS[sign](*(number if isinstance(operand, Unknown) else operand for operand in operands))
        if tensors_in(operands):
            return Unknown(self.machine, f"{unknown.path.removesuffix('()')}()")
        return Unknown(self.machine, unknown.path) if unknown.variable else unknown

    def stand_in_base(self, base: Unknown, members: dict[str, Any]) -> Class:
        """A base class from elsewhere, such as LightningModule, is taken for a layer if the class acts as one."""

        def inherited(instance: Instance, name: str) -> Any:
            return (
                partial(_save_hyperparameters, self.machine, instance)
                if name == "save_hyperparameters"
                else base.attribute(name)
            )

        if base.path.endswith("autograd.Function"):
            context = Unknown(self.machine, "ctx")
            apply = Decorated("classmethod", lambda cls, *args: cls.attribute("forward")(context, *args))
            return host_class(self.machine, "Function", [], apply=apply)

        def start(instance: Instance, /, *args: Any, **kwargs: Any) -> None:
            if instance.attributes.keys() - {"training"}:
                self.warn(f"that the constructor of {base} leaves the attributes of {instance} alone is a guess.")
            if isinstance(instance.cls.find("__init__", after=cls), Function) and "Mixin" not in base.path:
                raise CannotFollow(f"the constructor of {base} is not in the text, so what it calls is not known.")
            Super(cls, instance).attribute("__init__")(*args, **kwargs)

        bases = [self.framework.base] if self.framework.entry in members else []
        cls = host_class(self.machine, base.path, bases, __getattr__=inherited, __init__=start)
        cls.is_foreign = True
        if bases and not _BARE_MODULE.search(base.path):
            cls.members[self.framework.entry] = Method(lambda _, *args, **kwargs: base(*args, **kwargs))
        return cls

    @contextmanager
    def constructing(self, instance: Instance) -> Iterator[None]:
        start, is_layer = len(self.made), self.framework.is_layer(instance)
        self.machine.constructing += is_layer
        try:
            yield
        finally:
            self.machine.constructing -= is_layer
            if is_layer:
                del self.made[start:]
        if is_layer:
            instance.state["statement"] = self.machine.statement
            self.made.append(instance)

    def decide(self, statement: ast.If, scope: Scope) -> bool:
        guards = self.graph.guards
        start = len(guards)
        try:
            taken = bool(self.machine.deciding(self.machine.evaluate(statement.test, scope)))
        except NotKnown as reason:
            if not statement.orelse and all(map(only_reports, statement.body)):
                return False
            if not self.machine.scopes or self._is_importing:
                raise
            if isinstance(reason, OnlyAtRunTime) and self.framework.tracing:
                if not _raises(statement.body):
                    self.budget.line = statement.lineno
                    self.graph.undecided()
                    self.graph.notes.append(ShownNote(f"Line {statement.lineno}: {reason.args[0]}"))
                return bool(statement.orelse) and _raises(statement.orelse)
            notes = self.graph.notes if self.framework.tracing else self.notes
            notes.append(Guess(f"Line {statement.lineno}: {reason.args[0]} That the condition is false is a guess."))
            return False
        if len(guards) > start and statement in self.forced:
            guards[start:] = [guard._replace(quiet=True) for guard in guards[start:]]
            return True
        if len(guards) > start and _raises(statement.body):
            return not self._demanded(start, not taken, statement)
        if len(guards) > start and not taken:
            self.size_branches.setdefault(statement, []).extend(guards[start:])
        return taken

    def check(self, statement: ast.Assert, scope: Scope) -> bool:
        start = len(self.graph.guards)
        try:
            met = bool(self.machine.evaluate(statement.test, scope))
        except CannotFollow:
            return True  # It is about values, which change no shape.
        return self._demanded(start, met, statement) if len(self.graph.guards) > start else met

    def _demanded(self, start: int, met: bool, statement: ast.Assert | ast.If) -> bool:
        """A check of sizes never stops the trace: the layers after it are what the user has come to see."""
        guards, line = self.graph.guards, statement.lineno
        taken = [guard._replace(quiet=True, line=line) for guard in guards[start:]]
        # Where any one comparison can fail the check, the network keeps them all.
        other_ways = (
            ast.Or | ast.In | ast.NotEq | ast.Not
            if isinstance(statement, ast.Assert)
            else ast.And | ast.NotIn | ast.Eq | ast.Not
        )
        is_exact = len(taken) == 1 or not any(isinstance(node, other_ways) for node in ast.walk(statement.test))
        guards[start:] = [guard._replace(kept="check") for guard in taken] if is_exact and met else taken
        if not met:
            self.demands += taken
            self.graph.notes.append(ShownNote(f"Line {line}: the code's own check fails for this input shape."))
            if is_exact:
                guards.append(taken[-1]._replace(relation=OPPOSITE[taken[-1].relation], kept="check"))
            else:
                self.graph.remark("failed_check", f"The code's own check on line {line} fails for this input shape.")
        return True

    def skips(self, statement: ast.stmt, halt: Halt, scope: Scope) -> bool:
        if scope.parent:
            return self._skips_loading(statement, halt, scope)
        self.imports.lacks_names(scope)
        self._failed.append((statement, halt))
        framework, names, is_own = self.framework, scope.names, scope is self.machine.globals
        for name in names_changed(statement):
            value = names.get(name)
            is_settings = isinstance(value, Module) or (isinstance(value, Instance) and "items" in value.state)
            if is_settings or (not is_own and name != "__all__" and isinstance(value, Instance | Class | dict | list)):
                self.notes.append(Guess(f"{halt} That this leaves {name} as it was is a guess."))
        if isinstance(halt, CannotFollow) and not trains(statement):
            self._doubt_changed_layers(statement, names)
        if not trains(statement) and not isinstance(statement, ast.ClassDef | ast.FunctionDef):
            forget_effects(self.machine, statement, scope)
        if not is_own:
            # Another file's failure matters only where what it would have set is needed.
            names |= {name: Unknown(self.machine, name) for name in names_set(statement)}
            return True
        self.failures.append(halt)
        # What the statement had made may be only part of a model, and what it would have set is no longer known.
        self.made = [
            layer
            for layer in self.made
            if layer.state["statement"] is not statement
            or "finished" in layer.state
            or layer in framework.calls
            or (isinstance(statement, ast.Expr) and framework.defines_entry(layer))
        ]
        for node in ast.walk(statement):
            if (
                isinstance(node, ast.Name)
                and isinstance(node.ctx, ast.Store)
                and not framework.is_layer(names.get(node.id))
            ):
                if live_tensors(names.get(node.id)) and framework.builds_at_top and not trains(statement):
                    self.broken = self.broken or halt
                names[node.id] = Unknown(self.machine, node.id)
        if (
            self.broken is None
            and not trains(statement)
            and (framework.editing is statement or self.makes_layers(statement))
        ):
            self.broken = halt
        return True

    def failure_of(self, name: str) -> Halt | None:
        """What kept the latest statement that would have set a name from doing so."""
        return next((halt for statement, halt in reversed(self._failed) if name in names_set(statement)), None)

    def _skips_loading(self, statement: ast.stmt, halt: Halt, scope: Scope) -> bool:
        """Going through a checkpoint changes no shape if it only fills local variables, which are then unknown."""
        if not (isinstance(halt, NotKnown) and _CHECKPOINT.search(halt.args[0]) and scope.function):
            return False
        if not isinstance(statement, ast.For | ast.Assign | ast.Expr) or self.makes_layers(statement):
            return False
        parts, changed = list(ast.walk(statement)), set(names_changed(statement))
        if not any(isinstance(part, ast.For | ast.comprehension) for part in parts):
            return False
        for name in {part.id for part in parts if isinstance(part, ast.Name)}:
            value = holder.names[name] if (holder := scope.holder(name)) else None
            is_scratch = isinstance(value, Unknown | None) or (holder is scope and type(value) in (dict, list))
            if isinstance(value, Class | Function | Module) or (name in changed and not is_scratch):
                return False
        for name in changed | names_set(statement):
            scope.set(name, Unknown(self.machine, "state_dict()"))
        return True

    def _doubt_changed_layers(self, statement: ast.stmt, names: dict[str, Any]) -> None:
        used = [names.get(node.id) for node in ast.walk(statement) if isinstance(node, ast.Name)]
        code = [statement, *(each.node for each in used if isinstance(each, Function))]
        if any(map(stores_into, code)) and not any(map(trains, code)):
            for layer in filter(self.framework.is_layer, used):
                assert isinstance(layer, Instance)
                self.framework.alter(layer, f"line {statement.lineno} may change it, and is not followed")

    def faults(self) -> int:
        return 0 if self.graph.reliable else sum(not node.fits for node in self.graph.nodes.values())

    def warn(self, text: str) -> None:
        self.framework.warn(text)

    def present_pass(self) -> int | None:
        return self.budget.passes if self.framework.running else None

    def takes_as_given(self, unknown: Unknown) -> None:
        is_open = not _NEVER_NONE.match(unknown.path) and not only_checks(self.machine.current)
        if is_open or is_settings(unknown.path.partition(".")[0]) or _OPTIONAL.search(unknown.path):
            self.warn(f"the text does not give {unknown}. That it is not None is a guess.")

    def as_call(self, forward: Any) -> Any:
        """Outside the model, `model.forward(x)` shows which model gets which input, just as `model(x)` does."""
        layer = forward.args[0] if type(forward) is partial and forward.args else None
        is_outside = not (self.framework.running or self.machine.constructing) and self.framework.is_layer(layer)
        return layer if is_outside else forward

    def rounds_float(self) -> None:
        self.graph.rely_on_floats()

    def makes_layers(self, statement: ast.stmt) -> bool:
        calls = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
        names = {call.attr if isinstance(call, ast.Attribute) else getattr(call, "id", "") for call in calls}
        return any(isinstance(self.resolve(f"{self.framework.star_imports[0]}.{name}"), Class) for name in names)

    def runs_once(self, loop: ast.For | ast.While) -> bool:
        """One round of a training loop shows all that it can: which model gets which input."""
        if self.framework.running:
            return False
        if loop not in self._training_loops:
            self._training_loops[loop] = trains(loop) or (
                isinstance(loop, ast.For) and "epoch" in ast.unparse(loop.target)
            )
        self.framework.is_training |= self._training_loops[loop]
        return self._training_loops[loop]


def _save_hyperparameters(machine: Machine, instance: Instance, *_: Any, **__: Any) -> None:
    """Lightning keeps the constructor's arguments."""
    instance.assign("hparams", record(machine, "hparams", dict(machine.scopes[-1].names)))
