"""Import statements: a module of the project is followed like the program itself, and a library has stand-ins."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from guiapp.core.errors import LoadError
from guiapp.formats.builder.tracer import Line
from guiapp.formats.code import text
from guiapp.formats.code.effects import only_reports
from guiapp.formats.code.patches import patching_modules
from guiapp.formats.code.project import MAX_FILES, Project, TooLarge
from guiapp.formats.code.python.budget import CannotFollow, Raised
from guiapp.formats.code.python.builtins import NO_ACCESS
from guiapp.formats.code.python.machine import Machine
from guiapp.formats.code.python.scopes import Function, Scope
from guiapp.formats.code.python.spans import Spans
from guiapp.formats.code.python.values import MISSING, Class, Object, Unknown

MAX_DEPTH = 30
# A file of the project that has one of these names is not what the import means.
_LIBRARIES = re.compile(
    "torch|keras|tensorflow|numpy|einops|abc|argparse|collections|copy|dataclasses|enum|functools|inspect|itertools"
    "|json|logging|math|numbers|operator|os|pathlib|random|re|sys|time|types|typing|warnings"
)
# torchvision's own, which reports to its maker through the insides of PyTorch.
_STOOD_IN_FOR = ("_log_api_usage_once",)
_HIDDEN = ("pow", "abs", "round", "max", "min", "sum", "any", "all")
_FILLING = ("append", "extend", "insert", "update", "setdefault")


def _is_installed(name: str) -> bool:
    return bool(_LIBRARIES.fullmatch(top := name.partition(".")[0])) or top in sys.stdlib_module_names


def _parsed(name: str, source: str) -> tuple[ast.Module, Spans, list[int]]:
    tree, lines, dropped = text.read(source, is_imported=True)
    text.relabel(tree, lambda number: Line(number, name, f"{number} of {name}"))
    return tree, Spans(source, lines), dropped


# A dialog reads the same files again at each key.
_remembered = lru_cache(maxsize=MAX_FILES)(_parsed)


class Module(Object):
    """A file or a package of the project."""

    def __init__(self, imports: Imports, path: Path, scope: Scope) -> None:
        self.imports, self.path, self.scope = imports, path, scope
        self.folder = path.parent if path.name == "__init__.py" else None if path.suffix == ".py" else path
        """Where a package's modules are."""
        self.tree: ast.Module | None = None
        self.has_begun = self.folder == path
        self.is_whole = True
        """False if it may have names that are not known."""
        self.waiting: list[Callable[[], None]] | None = None
        """While it runs: the imports from it, in a cycle, that are made again once it has all its names."""

    def __repr__(self) -> str:
        return (self.folder or self.path).stem

    def find(self, name: str) -> Any:
        self.imports.run(self)
        if name in self.scope.names and name not in _STOOD_IN_FOR:
            return self.scope.names[name]
        child = self.imports.child(self, name)
        if child is not None:
            self.imports.run(child)
        if (
            child is None
            and not name.startswith("__")
            and isinstance(hook := self.scope.names.get("__getattr__"), Function)
        ):
            return self.imports.machine.unless("AttributeError", partial(hook, name))
        return MISSING if child is None else child

    def attribute(self, name: str) -> Any:
        if name == "__dict__":
            self.imports.run(self)
            return self.scope.names
        if (found := self.find(name)) is not MISSING:
            return found
        if self.is_whole and self.folder is None and self.waiting is None and name not in _STOOD_IN_FOR:
            raise Raised("AttributeError", f"the module {self} has no attribute '{name}'")
        return self.imports.machine.environment.resolve(f".{self}.{name}")

    def assign(self, name: str, value: Any) -> None:
        self.imports.run(self)
        self.scope.names[name] = value


class Imports:
    def __init__(
        self, machine: Machine, project: Project | None, importing: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """`importing` is around the top level of each imported file."""
        self.machine, self.project, self._importing = machine, project, importing
        self.search_path: list[Any] = [""]
        """The program's `sys.path`."""
        self.modules: dict[Path, Module] = {}
        self.faults: list[str] = []
        """What kept a file from being read."""
        self.runs_packages = False
        """Whether importing a package's module first runs the package, which often imports far more than is needed."""
        self.rewrite: Callable[[ast.Module, str], None] | None = None
        """Changes the tree of each file, given its text."""
        self._by_scope: dict[Scope, Module] = {}
        self._searched: set[Path] = set()
        self._depth = 0
        if project:
            main = self._module(project.path, machine.globals)
            main.has_begun, main.waiting, main.scope.names["__name__"] = True, [], "__main__"

    @property
    def has_passed_over(self) -> bool:
        """Whether a package was left out that Python would have run."""
        return any(not module.has_begun for module in self.modules.values())

    def run_main(self, tree: ast.Module) -> None:
        main = self._by_scope.get(self.machine.globals)
        if main:
            self._enter_packages(main.path)
        try:
            self.machine.run(tree.body, self.machine.globals)
        finally:
            if main:
                self._finish(main)

    def bind(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        importer = self._by_scope.get(scope.top)
        if isinstance(node, ast.ImportFrom):
            module = self._find(importer, node.module or "", node.level)
            self.machine.outside_steps += not (module or _is_installed(node.module or ""))
            for alias in node.names:
                self._bind_from(node, alias, module, scope)
            return
        for alias in node.names:
            path = alias.name if alias.asname else alias.name.partition(".")[0]
            if module := self._find(importer, alias.name, 0):
                # A package that is passed over stays so until a name is taken from it.
                if not (module.folder and importer and importer.path.is_relative_to(module.folder)):
                    self.run(module)
                module = self._find(importer, path, 0, alias.name)
            self.machine.outside_steps += not (module or _is_installed(alias.name))
            scope.set(alias.asname or path, module or self.machine.environment.resolve(path))

    def by_name(self, name: Any, package: Any = None) -> Any:
        """`importlib.import_module`, for a module of the project or a library that has stand-ins."""
        if isinstance(name, Unknown):
            name.needed()
        if not name.startswith(".") and (module := self._find(self._by_scope.get(self.machine.globals), name, 0)):
            self.run(module)
            return module
        if name.partition(".")[0] not in ("torch", "numpy", "einops"):
            raise CannotFollow(f"importing {name} by its name is not available: {NO_ACCESS}")
        return self.machine.environment.resolve(name)

    def _bind_from(self, node: ast.ImportFrom, alias: ast.alias, module: Module | None, scope: Scope) -> None:
        name, values = alias.asname or alias.name, {}
        if name == "*" and module:
            self.run(module)
            public = module.scope.names.get("__all__")
            if not isinstance(public, list | tuple):
                public = [each for each in module.scope.names if not each.startswith("_")]
            values = {each: value for each in map(str, public) if (value := module.find(each)) is not MISSING}
        elif name == "*" and node.module in ("math", "numpy", "operator", "itertools"):
            # Their names hide those that are already there, such as `pow` and `max`.
            for each in (*scope.names, *_HIDDEN):
                if not isinstance(value := self.machine.environment.resolve(f"{node.module}.{each}"), Unknown):
                    values[each] = value
        elif module and (value := module.find(alias.name)) is not MISSING:
            values = {name: value}
        elif name != "*":
            value = self.machine.environment.resolve(f"{node.module or ''}.{alias.name}")
            if not (isinstance(value, Unknown) and isinstance(scope.names.get(name), Class | Function)):
                scope.set(name, value)
        # The names that a library's star would bring are found when they turn out to be undefined.
        if name == "*" and not (module and module.is_whole) and (importer := self._by_scope.get(scope)):
            importer.is_whole = False
        for key, value in values.items():
            scope.set(key, value)
        if module and module.waiting is not None and (name == "*" or not values):
            module.waiting.append(partial(self._bind_late, node, alias, module, scope))

    def _bind_late(self, node: ast.ImportFrom, alias: ast.alias, module: Module, scope: Scope) -> None:
        own = {name: value for name, value in scope.names.items() if not isinstance(value, Unknown)}
        self._bind_from(node, alias, module, scope)
        scope.names |= own

    def _find(self, importer: Module | None, name: str, level: int, whole: str = "") -> Module | None:
        """Where `name` is the start of the dotted name `whole`, it is found where that is."""
        if not (self.project and importer) or level > len(importer.path.parents):
            return None
        project, parts = self.project, (whole or name).split(".") if name else []
        if level:
            places = [importer.path.parents[level - 1]]
        elif _LIBRARIES.fullmatch(parts[0]):
            return None
        else:
            entries = [str(entry) for entry in self.search_path[:100] if not isinstance(entry, Unknown)]
            places = list(dict.fromkeys(project.places(parts[0], importer.path, entries)))
        self.machine.budget.tick()
        found = [(place, path) for place in places if (path := project.module_at(place.joinpath(*parts)))]
        # A file does not import itself, and a plain folder is a package only if nothing else has its name.
        found = [entry for entry in found if level or entry[1] != importer.path]
        if not found:
            return None
        place, path = min(found, key=lambda entry: entry[1].suffix != ".py")
        if whole:
            path = project.module_at(place.joinpath(*name.split("."))) or path
        self._enter_packages(path)
        return self._module(path)

    def child(self, package: Module, name: str) -> Module | None:
        assert self.project
        path = package.folder and name.isidentifier() and self.project.module_at(package.folder / name)
        return self._module(path) if path else None

    def _module(self, path: Path, scope: Scope | None = None) -> Module:
        if path not in self.modules:
            module = self.modules[path] = Module(self, path, scope or Scope())
            module.scope.names |= {"__name__": str(module), "__file__": str(path)}
            self._by_scope[module.scope] = module
        return self.modules[path]

    def _enter_packages(self, path: Path) -> None:
        """Of the packages around a module, only those that change something outside themselves run at once."""
        assert self.project
        packages, top = [], path.parent
        for folder in path.parents:
            file = self.project.module_at(folder)
            if file is None or file.name != "__init__.py":
                break
            top = folder
            if file not in self.modules and file != path:
                packages.append(self._module(file))
        for package in reversed(packages):
            if self.runs_packages or ((tree := self._tree(package)) and any(map(_reaches_out, tree.body))):
                self.run(package)
            else:
                with self.machine.budget.reading():
                    patches = list(patching_modules(self.project, package.path, top, self._searched))
                for patch in patches:
                    self._enter_packages(patch)
                    self.run(self._module(patch))

    def _tree(self, module: Module) -> ast.Module | None:
        assert self.project
        if module.tree is None and module.is_whole:
            budget, name = self.machine.budget, self.project.name_of(module.path)
            try:
                with budget.reading():
                    source = self.project.read(module.path).text
                    tree, self.machine.spans[name], dropped = (_parsed if self.rewrite else _remembered)(name, source)
                    if self.rewrite:
                        self.rewrite(tree, source)
                module.tree, module.is_whole = tree, not dropped
                if dropped:
                    self.faults.append(f"Line {dropped[0]} of {name} is not Python, and is left out.")
            except TooLarge as error:
                raise budget.refuse(str(error)) from None
            except (OSError, LoadError) as error:
                module.is_whole = False
                self.faults.append(f"{name} is not read. {getattr(error, 'strerror', None) or error}")
        return module.tree

    def run(self, module: Module) -> None:
        """Follow its top level, once."""
        if module.has_begun:
            return
        module.has_begun = True
        if (tree := self._tree(module)) is None:
            return
        if self._depth >= MAX_DEPTH:
            raise self.machine.budget.refuse(f"imports are nested more than {MAX_DEPTH} deep.")
        module.waiting = []
        self._depth += 1
        try:
            with self._importing(), self.machine.apart():
                self.machine.run(tree.body, module.scope)
        finally:
            self._depth -= 1
            self._finish(module)

    def _finish(self, module: Module) -> None:
        waiting, module.waiting = module.waiting or [], None
        for bind in waiting:
            bind()

    def lacks_names(self, scope: Scope) -> None:
        """A statement of this top level has failed."""
        if module := self._by_scope.get(scope):
            module.is_whole = False

    def definitions(self) -> dict[Any, ast.stmt]:
        """The classes and functions of the imported files, with the statement that makes each."""
        return {
            value: node
            for module in self.modules.values()
            for node in (module.tree.body if module.tree else ())
            if isinstance(node, ast.ClassDef | ast.FunctionDef)
            and isinstance(value := module.scope.names.get(node.name), Class | Function)
        }


def _reaches_out(statement: ast.stmt) -> bool:
    """Whether it sets an attribute or an item, fills a container, or calls a function only for what that does."""
    for node in () if isinstance(statement, ast.FunctionDef | ast.ClassDef) else ast.walk(statement):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return True
            case ast.Attribute(ast.Name("sys"), "path") | ast.Name("setattr"):
                return True
            case ast.Attribute(owner, name) if name in _FILLING and ast.unparse(owner) != "__all__":
                return True
            case ast.Expr(ast.Call(ast.Name(name))) if "register" not in name and not only_reports(node):
                return True
    return False
