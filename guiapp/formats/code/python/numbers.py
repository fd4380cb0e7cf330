"""NumPy's single numbers. They calculate as Python's do, but a program that asks for their type can tell them apart."""

from copy import copy
from typing import Any

from guiapp.formats.builder.symbolic import SymInt


class _Integer(int):
    pass


class _Float(float):
    pass


class _Truth(int):
    def __repr__(self) -> str:
        return repr(bool(self))


_OF_NUMPY: dict[type, type] = {int: _Integer, float: _Float, bool: _Truth}
_OF_PYTHON = {ours: theirs for theirs, ours in _OF_NUMPY.items()}


def is_numpy(value: Any) -> bool:
    return type(value) in _OF_PYTHON or (type(value) is SymInt and value.is_numpy)


def as_numpy(value: Any) -> Any:
    """Anything but a number stays as it is."""
    if type(value) is SymInt:
        value = copy(value)
        value.is_numpy = True
    return _OF_NUMPY[type(value)](value) if type(value) in _OF_NUMPY else value


def as_python(value: Any) -> Any:
    return _OF_PYTHON[type(value)](value) if type(value) in _OF_PYTHON else value
