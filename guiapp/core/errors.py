"""The exceptions that the core raises on purpose."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any


class LoadError(ValueError):
    """A file or dictionary cannot be read as a network."""


class EditError(ValueError):
    """An edit would leave no valid network, so it was not made."""

    def naming(self, label: str) -> str:
        """The message, with `label` for the setting that it is about."""
        return str(self)


class SettingError(EditError):
    """A setting cannot hold a value. Its arguments are the setting and the reason."""

    def __str__(self) -> str:
        return self.naming(f"'{self.args[0]}'")

    def naming(self, label: str) -> str:
        return f"{label} {self.args[1]}"


class UnknownName(SettingError):
    """An expression has names that are not variables. They are its third argument."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.args[2])


class FieldUnavailable(ValueError):
    """A receptive field cannot be traced."""


class ShapeError(Exception):
    """A layer cannot take what reaches it. The analysis records this as a problem."""

    def __init__(self, code: str, message: str, setting: str | None = None, **facts: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.setting = setting
        self.facts = facts


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or nothing if none is near."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(str(word).lower()[:100], spellings, n=1)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""


def sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


class NoValues(EditError):
    """A layer's values cannot be computed. The message says why."""


def check_keys(given: Iterable[str], known: Collection[str], owner: str, noun: str = "field") -> None:
    """Raises LoadError for the first key that is not known."""
    for key in given:
        if key not in known:
            hint = suggestion(key, known) or f" Its {noun}s are: {', '.join(known)}."
            raise LoadError(f"{owner} has no {noun} {quoted(key)}.{hint}")
