"""Python's garbage collector searches the same objects again and again while many are made that last."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    # Only who turns it on again turns it off: otherwise two threads could leave it off for good.
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def count_as_old() -> None:
    """Spare what was just imported the search that is due when a pause ends."""
    # Unfreezing puts all in the oldest generation, and would undo a freeze of the program's own.
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()
