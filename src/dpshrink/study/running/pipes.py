"""Waiting for another process to answer."""

import select
import signal
import subprocess
from typing import IO


def has_answered(process: subprocess.Popen, pipe: IO) -> bool:
    """Wait until `pipe` can be read, or the process is dead: its children may hold the pipe open for ever."""
    watched = select.poll()
    watched.register(pipe, select.POLLIN)
    while not watched.poll(200):
        if process.poll() is not None:
            return False
    return True


def ending(code: int) -> str:
    """How a process ended, in words."""
    return f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
