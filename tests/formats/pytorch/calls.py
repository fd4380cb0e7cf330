"""The calls of `calls.txt`, each in every form that PyTorch may take it in."""

import inspect
import re
from itertools import count, takewhile
from pathlib import Path

import pytest

from guiapp.formats.pytorch import table

torch = pytest.importorskip("torch")

_PLACES = {"F": torch.nn.functional, "torch": torch, "torch.fft": torch.fft, "torch.linalg": torch.linalg}
_MADE = {"A": "F.avg_pool2d(x, 3, 1, 1)", "M": "F.avg_pool2d(x, 3, 1, 1) > 0.6", "I": "(3 * x).long().clamp(0, 3)"}
_MADE |= {"S": "x.flatten(2).mT", "T": "x[:, :, 0].mT"}
_NUMPY = {"dim": "axis", "keepdim": "keepdims", "input": "x"}


def variants(text):
    """The usual arguments, then each changed in turn."""
    entries = [re.fullmatch(r"(\S+) ([=?]) (.*)", entry).groups() for entry in text.split("; ")]
    usual = {name: values.split(" | ")[0] for name, sign, values in entries if sign == "="}
    yield usual
    for name, sign, values in entries:
        for value in values.split(" | ")[sign == "=" :]:
            yield usual | dict(part.split(" = ") for part in f"{name} = {value}".split(" & "))


def entries():
    """A name, whether it is only a method, whether it gives a constant, and its sets of arguments."""
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if not line.startswith("#"):
            names, _, text = line.partition(": ")
            for name in names.lstrip("+.").split():
                yield name, "." in names, "+" in names, [*variants(text)]


def parameters(name, is_method):
    return [*inspect.signature(table.find(name, is_method).function).parameters.values()][1:]


def _spellings(name, is_method, arguments):
    """By position in the table's order, by name, and by NumPy's names."""
    left, by_position, skipped = dict(arguments), [], []
    for each in parameters(name, is_method):
        if (key := "*" * (each.kind == each.VAR_POSITIONAL) + each.name) in left and each.kind != each.KEYWORD_ONLY:
            by_position += [*skipped, left.pop(key)]
            skipped = []
        elif each.default is not each.empty:
            skipped.append(repr(each.default))
    yield [*by_position, *(f"{key}={value}" for key, value in left.items())]
    if not any(key.startswith("*") for key in arguments):
        first, *others = arguments
        yield [arguments[first], *(f"{key}={arguments[key]}" for key in others)]
        yield [arguments[first], *(f"{_NUMPY.get(key, key)}={arguments[key]}" for key in others)]
        yield [arguments[first], *(arguments[key] for key in others)]
        yield [f"{key}={value}" for key, value in arguments.items()]


def _layer_forms(name, arguments):
    takes = [*inspect.signature(getattr(torch.nn, name).forward).parameters][1:]
    settings = ", ".join(f"{key}={value}" for key, value in arguments.items() if key not in takes)
    named = [f"{key}={arguments[key]}" for key in takes if key in arguments]
    leading = [arguments[key] for key in takewhile(arguments.__contains__, takes)]
    calls = dict.fromkeys(", ".join(each) for each in ([*leading, *named[len(leading) :]], named))
    return [written_out(f"self.m = nn.{name}({settings}) -- self.m({call})") for call in calls]


def forms(name, is_method, is_constant, arguments):
    if name[0].isupper():
        return _layer_forms(name, arguments)
    calls = []
    for first, *others in _spellings(name, is_method, arguments):
        for suffix in ("", "_"):
            places = [] if is_method else [key for key, place in _PLACES.items() if hasattr(place, name + suffix)]
            calls += [f"{place}.{name}{suffix}({', '.join([first, *others])})" for place in places]
            if hasattr(torch.Tensor, name + suffix) and re.match(r"[xAMIP]\b(?!=)", first):
                calls.append(f"({first}).{name}{suffix}({', '.join(others)})")
    return [_line(call, is_constant) for call in dict.fromkeys(calls)]


def _line(call, is_constant):
    if is_constant:
        call = f"x[0, 0, 0, 0] + {call}"
    elif re.search(r"[a-z]_\(|inplace|__setitem__", call):
        call = f"y = {call}; (y, x)"
    return written_out(call)


def written_out(line):
    setup, _, forward = line.rpartition(" -- ")
    held, numbers = [setup] * bool(setup), count()

    def hold(match):
        held.append(f"self.p{(number := next(numbers))} = {match[0]}")
        return f"self.p{number}"

    forward = re.sub(r"\bP\([\d, ]*\)", hold, forward)
    made = [f"{name} = {text}; " for name, text in _MADE.items() if re.search(rf"(?<!\.)\b{name}\b", forward)]
    return f"{'; '.join(held)} -- {''.join(made)}{forward}"
