"""Long-lived workers, which spare each job a start of Python and numba."""

import atexit
import json
import math
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from dpshrink.study.running.pipes import ending, has_answered

ONE_THREAD = dict.fromkeys(
    ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
MAX_GROWTH = 500 * 2**20  # bytes that a worker may gain after its first replicate, before it is replaced
# Kills its whole process group once its input closes, which happens however this process ends.
_GUARD = ["sh", "-c", "read line; kill -s KILL 0"]

_cores = threading.Semaphore(CORES)  # more workers than cores would only cost memory
_idle: queue.LifoQueue["Worker"] = queue.LifoQueue()
_running: set["_Process"] = set()
_interrupted = threading.Event()


class _Process:
    """A Python that runs worker.py, in a process group with a guard and with all that its plug-ins start."""

    def __init__(self, python: str) -> None:
        self.guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        self.popen = subprocess.Popen(
            [python, "-u", "-P", "-m", "dpshrink.study.running.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
            text=True,
            process_group=self.guard.pid,
        )
        self._family = [psutil.Process(self.popen.pid)]
        self._listed_at = -math.inf
        self._first_size: int | None = None
        _running.add(self)

    def ask(self, request: dict[str, Any]) -> str:
        """The reply, or nothing if the process died."""
        assert self.popen.stdin and self.popen.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.popen.stdin, flush=True)
        return self.popen.stdout.readline() if has_answered(self.popen, self.popen.stdout) else ""

    def has_leaked(self) -> bool:
        if time.monotonic() > self._listed_at + 1:  # listing children takes longer than a small replicate
            self._listed_at = time.monotonic()
            with suppress(psutil.Error):
                self._family[1:] = self._family[0].children(recursive=True)
        size = 0
        for process in self._family:
            with suppress(psutil.Error):
                size += process.memory_info().rss
        self._first_size = self._first_size or size
        return size > self._first_size + MAX_GROWTH

    def kill(self) -> None:
        assert self.guard.stdin
        self.guard.stdin.close()

    def dismiss(self) -> None:
        assert self.popen.stdin
        with suppress(BrokenPipeError):
            self.popen.stdin.close()

    def stop(self) -> int:
        """Give the process a moment to tidy up, kill what is left of its group, and return its exit code."""
        self.dismiss()
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(2)
        self.kill()
        self.guard.wait()
        _running.discard(self)
        return self.popen.wait()


class Worker:
    """Computes replicates in another process, which it replaces when that dies or leaks."""

    def __init__(self, python: str) -> None:
        self._python = python
        self._process: _Process | None = None

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        if self._process and self._process.popen.poll() is not None:
            self._retire()
        if _interrupted.is_set():
            raise KeyboardInterrupt
        self._process = self._process or _Process(self._python)
        reply = self._process.ask(request)
        if not reply:
            return {"error": f"its process {ending(self._retire())}"}
        if self._process.has_leaked():
            self._retire()
        return dict(json.loads(reply))

    def _retire(self) -> int:
        assert self._process
        code = self._process.stop()
        self._process = None
        return code


@contextmanager
def borrow(python: str) -> Iterator[Worker]:
    with _cores:
        try:
            worker = _idle.get_nowait()
        except queue.Empty:
            worker = Worker(python)
        try:
            yield worker
        finally:
            _idle.put(worker)


def interrupt() -> None:
    """Kill the workers and start no more. Ctrl-C does not reach them, since they have process groups of their own."""
    _interrupted.set()
    for process in list(_running):
        process.kill()


@atexit.register
def _stop_all() -> None:
    for process in _running:  # so that they tidy up side by side
        process.dismiss()
    for process in list(_running):
        process.stop()
