"""The parts that fixes are put together from. A candidate becomes a fix once it has been tried."""

from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from guiapp.advice.search.solve import settings_in_words
from guiapp.core.edits import Edit, RemoveLayer, SetSettings

_PARTICLES = ("up", "down", "in", "out", "off", "on", "over", "back", "away", "way", "through", "it", "a")

Strategy = Enum("Strategy", "CROP PAD ENLARGE SHRINK KEEP_SIZE")


class Candidate(NamedTuple):
    cost: float
    description: str
    edits: tuple[Edit, ...]
    changes_count: bool = False
    """It changes a count that later layers may have been told to expect, and should be told anew."""
    strategy: Strategy | tuple[str, ...] = ()
    """Candidates with the same strategy, or the same settings to change, cure successive merges in the same way."""
    spreads: bool = False
    """It gives the sound branch the size of the faulty one, which the output then has too."""


# None stands for a pause in a long search.
Candidates: TypeAlias = Iterator[Candidate | None]


def spoken(name: str) -> str:
    """A layer's name, or a list of them, after a verb, with which a word such as "up" would make another verb."""
    first = name.split(" ")[0].rstrip(",")
    return f"“{first}”{name[len(first) :]}" if first.lower() in _PARTICLES else name


def change(name: str, /, **values: Any) -> Edit:
    return SetSettings(name, values)


def setting(cost: float, name: str, remark: str = "", /, **values: Any) -> Candidate:
    words = f"Give {spoken(name)} {settings_in_words(values)}{remark}"
    return Candidate(cost, words, (change(name, **values),), strategy=tuple(values))


def recount(cost: float, name: str, remark: str = "", /, **values: Any) -> Candidate:
    """A setting that changes how many channels or features a layer gives."""
    return setting(cost, name, remark, **values)._replace(changes_count=True)


def removal(cost: float, name: str) -> Candidate:
    return Candidate(cost, f"Remove {spoken(name)}", (RemoveLayer(name),))
