"""Lesson files: TOML, which a teacher can write by hand."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Any

from guiapp.analysis import Analysis, analyse
from guiapp.core.errors import EditError, LoadError, check_keys, quoted, suggestion
from guiapp.core.network import Network
from guiapp.core.notation import split_list
from guiapp.core.settings import OWN_NUMBERS
from guiapp.formats import native
from guiapp.formats.examples import example
from guiapp.formats.files import read_bytes
from guiapp.lesson import ANY_WARNING, MEASURES, Goal, Lesson, Without

SUFFIX = ".lesson.toml"
VIEWS = ("Receptive field", "Sliding window", "Axis", "Growth", "Map")
SWITCHES = ("stamps", "numbers", "oblique", "channels", "matrix")
MAX_LESSON_BYTES = 2**20
MAX_GOALS = 50

_TEXTS = ("title", "text", "task", "hint", "conclusion", "select", "view")
_LISTS = ("editable", "switches")
_KEYS = (*_TEXTS, *_LISTS, "network", "goal", "solution")
_RELATIONS = dict.fromkeys(("at least", ">=", "≥"), "at least") | dict.fromkeys(("at most", "<=", "≤"), "at most")


def lessons_in(folder: Path | None = None) -> list[Path]:
    """The lesson files of a folder in the order of their names; by default those that ship with Convscope."""
    folder = folder or Path(str(files("guiapp.resources").joinpath("lessons")))
    try:
        paths = [path for path in folder.iterdir() if path.name.lower().endswith(SUFFIX) and path.name[0] != "."]
    except OSError:
        return []
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name.lower()))


def load_lesson(path: str | PathLike[str]) -> Lesson:
    """Raises LoadError, with the cause, for a faulty lesson. That includes a task which is solved from the start."""
    path = Path(path)
    with _about(path.name):
        return _lesson(_parse(read_bytes(path, MAX_LESSON_BYTES)), path.parent)


def lesson_bytes(network: Network, keys: Mapping[str, str | list[str]], goal: Mapping[str, str]) -> bytes:
    """A lesson file with the network inside it. Raises LoadError if it would not open."""
    lines = [f"{key} = {_toml(value)}" for key, value in keys.items() if value]
    # TOML has no null, which a size may be, so the network stays JSON. There an apostrophe cannot end the text.
    written = native.dumps(network).replace("'", r"\u0027").replace("\x7f", r"\u007f")
    lines.append(f"network = '''\n{written}'''")
    if goal:
        lines += ["", "[[goal]]", *(f"{key} = {_toml(value)}" for key, value in goal.items())]
    data = "\n".join([*lines, ""]).encode(errors="replace")
    if len(data) > MAX_LESSON_BYTES:
        raise LoadError(f"The lesson would take {len(data):,} bytes; the limit is {MAX_LESSON_BYTES:,}.")
    _lesson(_parse(data), Path())
    return data


def _toml(value: str | list[str]) -> str:
    """JSON's strings are TOML's, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


@contextmanager
def _about(subject: str) -> Iterator[None]:
    """Says where a fault lies."""
    try:
        yield
    except OSError as error:
        raise LoadError(f"{subject}: {error.strerror or error}.") from None
    except (LoadError, EditError) as error:
        raise LoadError(f"{subject}: {error}{'' if str(error).endswith(('.', '?')) else '.'}") from None


def _parse(data: bytes) -> dict[str, Any]:
    try:
        text = data.decode("utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise LoadError("This is not UTF-8 text. Save the lesson again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
        advice = ' Text goes between straight quotes, "like this".' if re.search(r"=\s*([“”‘„«]|[^\W\d])", line) else ""
        if "\N{NO-BREAK SPACE}" in line:
            advice += " The line holds a no-break space, as pasted text often does. Type its spaces again."
        raise LoadError(f"This is not valid TOML: {error}{f' in {quoted(line)}' if line else ''}.{advice}") from None
    except (RecursionError, ValueError):
        raise LoadError("The file is nested too deeply, or holds a number with thousands of digits.") from None


def _lesson(data: dict[str, Any], folder: Path) -> Lesson:
    check_keys(data, _KEYS, "A lesson", "key")
    for table in ("network", "solution"):
        _check_none_strayed(data.get(table), f"[{table}]")
    goal_tables = data.get("goal", [])
    goal_tables = goal_tables if isinstance(goal_tables, list) else [goal_tables]
    for goal_table in goal_tables:
        _check_none_strayed(goal_table, "[[goal]]")
    texts = {key: _text(data, key) for key in _TEXTS}
    # With no task and nothing that belongs to one, a lesson only shows something.
    has_task = bool(texts["task"] or data.keys() & {"goal", "solution", "editable"})
    for key in ("title", *["task"] * has_task, "network"):
        if not texts.get(key, data.get(key)):
            raise LoadError(f"'{key}' is missing.")
    with _about("'network'"):
        network = _network(data["network"], folder)
    start = analyse(network)
    if texts["select"]:
        with _about("'select'"):
            _check_layer(texts["select"], network)
    views = {view.lower(): view for view in ("", *VIEWS)}
    if texts["view"].lower() not in views:
        raise LoadError(f"'view' must be one of {', '.join(VIEWS)}, not {quoted(texts['view'])}.")
    texts["view"] = views[texts["view"].lower()]
    if len(goal_tables) > MAX_GOALS:
        raise LoadError(f"The lesson has {len(goal_tables):,} goals; the limit is {MAX_GOALS}.")
    goals: list[Goal | Without] = []
    for number, goal_table in enumerate(goal_tables, 1):
        with _about(f"Goal {number}"):
            goals += _goals(goal_table, start)
    if has_task and not goals and not start.errors:
        raise LoadError("There is nothing to check. Add a [[goal]], or start from a network that does not fit.")
    with _about("'editable'"):
        editable = _editable(data["editable"], network) if "editable" in data else None
    switches = _switches(data.get("switches", []))
    with _about("'solution'"):
        solution = _solution(data.get("solution", {}), network)
        lesson = Lesson(
            network=network, goals=tuple(goals), editable=editable, solution=solution, switches=switches, **texts
        )
        if solution and (unmet := [found.text for found in lesson.check(analyse(lesson.solved())) if not found.met]):
            raise LoadError(f"It does not solve the task. {'. '.join(unmet[:3])}")
    if has_task and lesson.is_solved(start):
        raise LoadError("The network meets every goal from the start, so the student has nothing to do.")
    return lesson


def _check_none_strayed(table: object, heading: str) -> None:
    """TOML gives every line below a heading to that heading, which is easily overlooked."""
    for key, value in table.items() if isinstance(table, dict) else ():
        if key in (*_TEXTS, *_LISTS) and not isinstance(value, dict):
            raise LoadError(f"'{key}' stands below {heading}. Move it above the first heading in square brackets.")


def _text(data: dict[str, Any], key: str) -> str:
    """Lines flow together, and an empty line starts a paragraph."""
    value = data.get(key, "")
    if not isinstance(value, str):
        raise LoadError(f"'{key}' must be text in quotes, not {quoted(value)}.")
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", value.strip()))


def _network(value: object, folder: Path) -> Network:
    if isinstance(value, dict):
        return Network.from_dict(value)
    if not isinstance(value, str):
        raise LoadError(f"It must be a file's name, an example's name or a [network] table, not {quoted(value)}.")
    if value.lstrip().startswith("{"):
        return native.loads(value.encode())
    if not value.lower().endswith(".json"):
        return example(value)
    # A lesson is passed around, so it may only bring along what is in its own folder.
    name = PureWindowsPath(value)
    if name.anchor or ".." in name.parts or not value.isprintable():
        raise LoadError(f"{quoted(value)} must lie in the lesson's folder, and be named from there.")
    with _about(value):
        return native.loads(read_bytes(folder.joinpath(*name.parts)))


def _check_layer(name: object, network: Network) -> str:
    if not isinstance(name, str) or name not in network:
        raise LoadError(f"The network has no layer {quoted(name)}.{suggestion(name, list(network.positions)[:2000])}")
    return name


def _goals(table: object, start: Analysis) -> Iterator[Goal | Without]:
    if not isinstance(table, dict):
        raise LoadError(f"It must be a [[goal]] table, not {quoted(table)}.")
    check_keys(table, ("layer", *MEASURES, "without"), "A goal", "key")
    layer = _check_layer(table["layer"], start.network) if "layer" in table else None
    if not table.keys() - {"layer"}:
        raise LoadError(f"It asks for nothing. Add one of: {', '.join(MEASURES)}, without.")
    for key, value in table.items():
        if key == "without":
            yield from _withouts(value if isinstance(value, list) else [value], start)
        elif key != "layer":
            goal = _goal(key, layer, value)
            found = MEASURES[key].read(start, start[layer or start.network.layers[-1].name])
            axes = len(found or goal.wanted) if MEASURES[key].has_axes else 1
            if len(goal.wanted) not in (1, axes):
                raise LoadError(f"'{key}' has {len(goal.wanted)} values, but takes 1{f' or {axes}' * (axes > 1)}.")
            yield goal


def _withouts(codes: list[Any], start: Analysis) -> Iterator[Without]:
    # A code that the network does not start with is most likely mistyped, and would always pass.
    known = list(dict.fromkeys([ANY_WARNING, *(p.code for p in start.problems if p.severity != "error")]))
    for code in codes:
        if code not in known:
            raise LoadError(f"The network does not start with {quoted(code)}. 'without' can be: {', '.join(known)}.")
        yield Without(code)


def _goal(measure: str, layer: str | None, value: Any) -> Goal:
    relation, items = "", value if isinstance(value, list) else [value]
    if isinstance(value, str):
        words = " ".join(value.lower().split())
        sign = next((sign for sign in _RELATIONS if words.startswith(sign)), "")
        relation, words = _RELATIONS.get(sign, ""), words.removeprefix(sign).strip()
        # In a count, commas group the thousands.
        texts = split_list(words) if MEASURES[measure].has_axes else [re.sub(r"[,_ ](?=\d{3}\b)", "", words)]
        items = [int(text) if re.fullmatch(r"\d{1,30}", text) else text for text in texts]
    allowed = (int, float) if measure == "jump" else (int,)
    if not items or not all(type(item) in allowed and 0 <= item < 10**30 for item in items):
        example_values = '8, [8, 6] or "at least 8"' if MEASURES[measure].has_axes else '80 or "at most 80"'
        raise LoadError(f"'{measure}' must be a value such as {example_values}, not {quoted(value)}.")
    return Goal(measure, layer, relation, tuple(items))


def _editable(value: object, network: Network) -> frozenset[tuple[str, str]]:
    entries: list[Any] = value if isinstance(value, list) else [value]
    if not entries or not all(isinstance(entry, str) for entry in entries):
        raise LoadError(f'It must be a list such as ["conv1.stride", "pool1"], not {quoted(value)}.')
    allowed: set[tuple[str, str]] = set()
    for entry in entries:
        name, _, key = (entry, "", "") if entry in network or "." not in entry else entry.rpartition(".")
        layer = network[_check_layer(name, network)]
        shown = [setting for setting, spec in layer.settings.items() if spec.tier != "hidden" or setting in OWN_NUMBERS]
        if key and key not in ("inputs", "enabled"):
            check_keys({key: None}, shown, name, "key")
        allowed |= {(name, setting) for setting in ([key] if key else shown)}
    return frozenset(allowed)


def _switches(value: object) -> frozenset[str]:
    names = [str(entry).strip().lower() for entry in (value if isinstance(value, list) else [value])]
    if unknown := [name for name in names if name not in SWITCHES]:
        raise LoadError(f"'switches' can hold {', '.join(SWITCHES)}, but not {quoted(unknown[0])}.")
    return frozenset(names)


def _solution(value: object, network: Network) -> dict[str, dict[str, Any]]:
    if not isinstance(value, dict) or not all(isinstance(settings, dict) for settings in value.values()):
        raise LoadError("Each of its lines must name a layer and a setting, such as conv1.stride = 2.")
    for name, settings in value.items():
        _check_layer(name, network)
        if "name" in settings:
            raise LoadError("It cannot rename a layer.")
    return value
