"""The limits on time and memory, and the ways in which following a program can end."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import monotonic, thread_time
from typing import Any

from guiapp.core.errors import LoadError

MAX_SECONDS = 0.8
SECONDS_PER_LAYER = 0.001
SECONDS_PER_FILE = 0.02
MAX_TRACED_LAYERS = 20_000
MAX_LAYERS_IN_A_WHILE = 500
MAX_ITEMS = 200_000
MAX_ITEMS_IN_ALL = 10_000_000
MAX_INTEGER = 2**64
MAX_NESTING = 100

HOST_ERRORS = (TypeError, ValueError, LookupError, ArithmeticError)
VIEWS: tuple[type[Any], ...] = (type({}.keys()), type({}.values()), type({}.items()))
CONTAINERS: tuple[type[Any], ...] = (list, tuple, dict, set, frozenset, slice, *VIEWS)
SCALARS = frozenset((int, float, bool, type(None)))
_PLAIN: tuple[type[Any], ...] = (int, float, str, range, type(None), *CONTAINERS)


class Halt(Exception):
    """The statement cannot go on. The first statement that it passes fills in the line."""

    line = 0

    def __str__(self) -> str:
        return f"Line {self.line}: {self.args[0]}" if self.line else str(self.args[0])


class CannotFollow(Halt):
    """Python could run this, but the evaluator cannot."""


class NotKnown(CannotFollow):
    """A value is needed that the text does not give."""


class OnlyAtRunTime(NotKnown):
    """The value depends on data or on the installed libraries, so no usual value can stand in for it."""


class Raised(Halt):
    """Python would raise here too, and the program may catch it."""

    def __init__(self, kind: str, message: str = "") -> None:
        super().__init__(f"the code raises {kind}" + (f": {message[:200].rstrip('.')}." if message else "."))
        self.kind = kind
        self.message = message
        self.ancestors: tuple[str, ...] = ()
        """For a class of the program's own, the names of all that it derives from."""
        self.value: Any = None
        """And its instance."""


class WrongCount(Raised):
    """Unpacking fails, which often tells how many axes the code expects."""


def is_plain(value: Any) -> bool:
    """Whether the host does with it just what Python would."""
    return isinstance(value, _PLAIN)


def as_python_would(error: Exception, *operands: Any) -> Exception:
    """The host's error is the program's own if it is about plain data. Otherwise a stand-in lacks something."""
    if isinstance(error, LoadError):
        return error
    is_about_place = isinstance(error, LookupError | ZeroDivisionError) and is_plain(operands[0] if operands else None)
    flat = [item for each in operands for item in (parts_of(each) if isinstance(each, slice) else (each,))]
    return Raised(type(error).__name__, str(error)) if is_about_place or all(map(is_plain, flat)) else error


class LineError(LoadError):
    """The text is refused because of a line; 0 if none is to blame."""

    def __init__(self, line: int, reason: str, joint: str = ": ") -> None:
        super().__init__(f"Line {line}{joint}{reason}" if line else reason)
        self.line = line


class OverLimit(LineError):
    """Nothing in the program can catch this, and nothing after it is tried."""


def _full_collections() -> int:
    return int(gc.get_stats()[-1]["collections"])


class Budget:
    """Time is that of this thread on a processor, so a busy machine refuses nothing more than an idle one."""

    def __init__(self) -> None:
        self.line = self.passes = 0
        self.renew()

    def renew(self) -> None:
        self._deadline = thread_time() + MAX_SECONDS
        self._next_look = monotonic() + MAX_SECONDS
        self._items = self.layers = 0
        self.passes += 1
        self.spelled: list[tuple[str, Any]] = []
        """The sizes that this pass has put into text, each with its spelling."""
        self._collections: int | None = _full_collections()

    def refuse(self, reason: str) -> OverLimit:
        return OverLimit(self.line, reason)

    def tick(self) -> None:
        if monotonic() > self._next_look:
            left = self._deadline - thread_time()
            if left < 0 and self._collections not in (None, _full_collections()):
                # In a large process, such as a notebook's, one garbage collection can take all the time there is.
                self._collections, self._deadline, left = None, thread_time() + MAX_SECONDS, MAX_SECONDS
            if left < 0:
                raise self.refuse("the code was still running at the time limit. Is this an endless loop?")
            self._next_look = monotonic() + left

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Parsing a file has limits of its own, and earns time to follow it."""
        start = thread_time()
        try:
            yield
        finally:
            self._deadline += thread_time() - start + SECONDS_PER_FILE

    def count_layer(self) -> None:
        """Making or applying a layer is progress, which earns time."""
        self.layers += 1
        self._deadline += SECONDS_PER_LAYER
        if self.layers > MAX_TRACED_LAYERS:
            raise self.refuse(f"the code makes more than {MAX_TRACED_LAYERS:,} layers. Is this an endless loop?")

    def allocate(self, items: int, already: int = 0) -> None:
        """Account for items or characters before they are made."""
        self._items += max(items, 0)
        if items + already > MAX_ITEMS or self._items > MAX_ITEMS_IN_ALL:
            raise self.refuse("the code needs more memory than the limit allows.")
        self.tick()

    def number(self, value: Any) -> Any:
        if type(value) is int and not -MAX_INTEGER <= value <= MAX_INTEGER:
            raise CannotFollow("a whole number grows past the limit of 2**64.")
        return value

    def weigh(self, value: Any) -> int:
        """The size of a value with its shared parts written out: what hashing, comparing or printing it costs."""
        if type(value) in (tuple, list) and len(value) < 100 and SCALARS.issuperset(map(type, value)):
            return len(value) + 1
        weight, level = 0, [value]
        for _ in range(MAX_NESTING):
            deeper: list[Any] = []
            for item in level:
                weight += 1 + (len(item) if type(item) is str else 0)
                if isinstance(item, CONTAINERS):
                    deeper += parts_of(item)
                if weight + len(deeper) > MAX_ITEMS:
                    raise self.refuse("the code needs more memory than the limit allows.")
            if not deeper:
                self.tick()
                return weight
            level = deeper
        raise self.refuse(f"a value is nested more than {MAX_NESTING} deep.")


def parts_of(container: Any) -> Iterable[Any]:
    if isinstance(container, slice):
        return container.start, container.stop, container.step
    return (*container, *container.values()) if isinstance(container, dict) else container
