"""Python's collector of cycles searches every object again and again, which is wasted while nearly all live on."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 100_000  # between searches; about what importing one large package makes


def collect_seldom() -> None:
    """For a process of our own. Searches would take a third of a short command, as it imports and as it ends."""
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(gc.freeze)


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
