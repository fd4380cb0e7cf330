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
