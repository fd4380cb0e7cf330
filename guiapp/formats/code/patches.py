"""Finding the modules of a package that change what they import, by their text: parsing them all would be slow."""

import re
from collections.abc import Iterator
from pathlib import Path

from guiapp.core.errors import LoadError
from guiapp.formats.code.project import MAX_FILES, Project

_IMPORT = re.compile(r"^[ \t]*(?:from (\.*)([\w.]*) )?import (\([^()]*\)|.*)", re.MULTILINE)
# The name whose object a statement changes, wherever the statement stands.
_CHANGE = re.compile(
    r"(?:^|[:;])[ \t]*+(?:(?:set|del)attr\((\w+)|del (\w+)[.\[]|(\w++)(?:\.\w+|\[[^\]\n]*\])++ *[-+*/|]*=(?!=)"
    r"|(\w++)[\w.]{0,200}\.(?:append|extend|insert|update|setdefault|pop|remove|clear|add|reverse|sort)\()",
    re.MULTILINE,
)
_ANNOTATED = re.compile(r"^([ \t]*+(?!(?:else|try|except|finally)\b)[\w.]++):[^=\n]*+=", re.MULTILINE)
_ALIAS = re.compile(r"^[ \t]*+(?:for )?(\w++) (?:=|in) [(\[]?(\w++)[\w.]*+(?!\()", re.MULTILINE)
_CALL = re.compile(r"^[ \t]*+(\w++)[\w.]*+\(.*(?<!,)$", re.MULTILINE)
_LONG_STRING = re.compile(r"(\"{3}|'{3}).*?\1", re.DOTALL)
_DEFINITION = re.compile(r"^(?:def|class) (\w+)(.*(?:\n(?:[ \t)#].*)?$)*+)", re.MULTILINE)


def _run_on_import(source: str) -> tuple[str, set[str]]:
    """The top level with the functions that it calls, and the names of their parameters."""
    source = _ANNOTATED.sub(r"\1 =", _LONG_STRING.sub("''", source))
    bodies, code = dict(_DEFINITION.findall(source)), [_DEFINITION.sub("", source)]
    parameters: set[str] = set()
    for part in code:
        for name in sorted(bodies.keys() & set(_CALL.findall(part))):
            code.append(bodies.pop(name))
            parameters.update(re.findall(r"\w+", code[-1].partition(")")[0]))
    return "\n".join(code), parameters


def patching_modules(project: Project, path: Path, top: Path, seen: set[Path]) -> Iterator[Path]:
    """Of a file and all that it imports from the package `top`, in the order in which they would run."""
    if path in seen or len(seen) >= MAX_FILES or path.suffix != ".py":
        return
    seen.add(path)
    try:
        whole = project.peek(path)
    except (OSError, LoadError):
        return
    source, parameters = _run_on_import(whole)
    imported: set[str] = set()
    own: set[str] = set()
    for dots, module, listed in _IMPORT.findall(source):
        names = re.findall(r"\w[\w.]*|\*", listed)
        imported.update(name.partition(".")[0] for name in names)
        if dots or (module or names[0] if names else "").partition(".")[0] == top.name:
            own.update(name.partition(".")[0] for name in names)
        if len(dots) > len(path.parents):
            continue
        base = (path.parents[len(dots) - 1] if dots else top.parent).joinpath(*module.split("."))
        places = [base] if module else []
        places += (
            [base.joinpath(*name.split(".")) for name in names] if project.module_at(base) or base == top.parent else []
        )
        for place in places:
            if place.is_relative_to(top) and (found := project.module_at(place)):
                yield from patching_modules(project, found, top, seen)
    changed = {"".join(groups) for groups in _CHANGE.findall(source)} - {"__all__"}
    # A variable or a parameter may stand for what is imported, and a function of the package may change anything.
    foreign = imported | parameters | {alias for alias, name in _ALIAS.findall(source) if name in imported}
    if "*" in imported:
        foreign |= {n for n in changed if not re.search(rf"^\s*((class|def) {n}\b|{n} *[:=])", whole, re.MULTILINE)}
    # A registry that lacks an entry stops the model, which is then read again with all its packages.
    if changed & foreign or any(name in own and "register" not in name for name in _CALL.findall(source)):
        yield path
