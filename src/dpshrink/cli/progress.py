"""What the command line says on standard error while it works."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from dpshrink.numerics.jit import on_compiling

_QUIET_SECONDS = 2.0


class _Occasional(logging.Handler):
    """Silent for a quick command, and a line every few seconds for a long one."""

    def __init__(self) -> None:
        super().__init__()
        self._start = self._last = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if (now := time.monotonic()) - self._last >= _QUIET_SECONDS:
            self._last = now
            print(f"[{now - self._start:.0f} s] {record.getMessage()}", file=sys.stderr)


@cache
def _say_compiling() -> None:
    print("Compiling for this machine. This happens once, and takes up to half a minute.", file=sys.stderr)


@contextmanager
def showing_progress() -> Iterator[None]:
    logger, handler = logging.getLogger("dpshrink"), _Occasional()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with on_compiling(_say_compiling):
            yield
    finally:
        logger.removeHandler(handler)
