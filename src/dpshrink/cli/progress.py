"""What the command line says on standard error while it works."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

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


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, event: event.Event) -> None:
        if not self.said:
            self.said = True
            print("Compiling for this machine. This happens once, and takes up to half a minute.", file=sys.stderr)

    def on_end(self, event: event.Event) -> None:
        pass


@contextmanager
def showing_progress() -> Iterator[None]:
    logger, handler = logging.getLogger("dpshrink"), _Occasional()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with event.install_listener("numba:compile", _CompileNotice()):
            yield
    finally:
        logger.removeHandler(handler)
