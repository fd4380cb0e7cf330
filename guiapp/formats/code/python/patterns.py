"""The regular expressions with which models read strings such as "r2_k3_s22". The host cannot interrupt a match."""

from __future__ import annotations

import re
import warnings
from functools import partial
from typing import Any

from guiapp.formats.code.python.budget import CannotFollow
from guiapp.formats.code.python.machine import Machine
from guiapp.formats.code.python.strings import rely_on_text
from guiapp.formats.code.python.values import Method, Unknown, record

MAX_LENGTH = 64
MAX_CHOICES = 4
"""Of repeats and alternatives. With no group repeated, the work is at most the length to this power."""


def _apply(machine: Machine, name: str, pattern: Any, *args: Any, **options: Any) -> Any:
    if not isinstance(pattern, str) or not all(isinstance(each, str | int) for each in (*args, *options.values())):
        return Unknown(machine, f"re.{name}()")
    rely_on_text(machine.budget, pattern, *args)
    is_short = all(len(str(each)) <= MAX_LENGTH for each in (pattern, *args, *options.values()))
    is_plain = not re.search(r"\)[*+{]|\(\?[^:]|\{,?\d{3}", pattern) and "flags" not in options
    has_flags = len(args) > 1 + (name in ("sub", "split"))
    if has_flags or not (is_short and is_plain) or len(re.findall(r"[*+{|]|(?<!\()\?", pattern)) > MAX_CHOICES:
        return Unknown(machine, f"re.{name}()")
    try:
        with warnings.catch_warnings(action="ignore"):
            result = getattr(re, name)(pattern, *args, **options)
    except re.error as error:
        raise CannotFollow(f"this regular expression is not followed: {error}.") from None
    if isinstance(result, re.Match):
        methods = {key: getattr(result, key) for key in ("group", "groups", "start", "end", "span")}
        match = record(machine, "match", methods)
        match.cls.members["__getitem__"] = Method(lambda _, key: result[key])
        return match
    return result


def pattern_library(machine: Machine) -> dict[str, Any]:
    names = ("split", "match", "fullmatch", "search", "findall", "sub")
    return {f"re.{name}": partial(_apply, machine, name) for name in names}
