"""Run a job's replicates in a pool of long-lived workers, which spares each job a start of Python and numba."""

import atexit
import json
import os
import queue
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dpshrink.files import write_text
from dpshrink.study import records
from dpshrink.study.plan import Task

ONE_THREAD = dict.fromkeys(
    ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)
# More workers than cores would only cost memory.
_cores = threading.Semaphore(len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
_idle: queue.LifoQueue[subprocess.Popen] = queue.LifoQueue()
_workers: set[subprocess.Popen] = set()
_interrupted = threading.Event()


class JobError(RuntimeError):
    """A replicate could not be computed."""


def run_job(study_folder: Path, task: Task, output: Path, log: Path, python: str) -> None:
    """Write the records of the replicates that `output` is named for. A journal keeps those of an attempt cut short."""
    span, journal = records.parse_span(output.stem), output.with_suffix(".journal")
    done = records.read_intact(journal, task.identity) if journal.exists() else {}
    with _worker(python) as worker:
        for replicate in span:
            if replicate in done:
                continue
            reply = _ask(worker, {"spec": task.spec, "replicate": replicate, "log": str(log.absolute())})
            if "error" in reply:
                replay = shlex.join(["dpshrink", "replay", str(study_folder), task.cell, task.method, str(replicate)])
                raise JobError(
                    f"{task.method} failed in cell {task.cell}, replicate {replicate}: {reply['error']}\n"
                    f"Replay it with: {replay}"
                )
            done[replicate] = task.identity | {"replicate": replicate} | reply
            if replicate != span[-1]:
                with journal.open("a") as file:
                    file.write("\n" + records.seal(done[replicate]))  # a fresh line, after one cut short
    write_text(output, "".join(records.seal(done[replicate]) for replicate in span))
    journal.unlink(missing_ok=True)


@contextmanager
def _worker(python: str) -> Iterator[subprocess.Popen]:
    with _cores:
        if _interrupted.is_set():
            raise KeyboardInterrupt
        worker = None
        with suppress(queue.Empty):
            while (worker := _idle.get_nowait()).poll() is not None:
                worker = None
        if worker is None:
            command = [python, "-u", "-P", "-m", "dpshrink.study.worker", str(os.getpid())]
            pipe = subprocess.PIPE
            worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | ONE_THREAD, text=True)
            _workers.add(worker)
        try:
            yield worker
        finally:
            _idle.put(worker)


def _ask(worker: subprocess.Popen, request: dict[str, Any]) -> dict[str, Any]:
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError):
        print(json.dumps(request), file=worker.stdin, flush=True)
    if line := worker.stdout.readline():
        return dict(json.loads(line))
    code = worker.wait()
    if code == -signal.SIGINT:  # Ctrl-C reaches the workers too; jobs that wait for one must not start
        _interrupted.set()
    return {
        "error": f"its process {f'was killed ({signal.strsignal(-code)})' if code < 0 else f'exited with code {code}'}"
    }


@atexit.register
def _stop_workers() -> None:
    for worker in _workers:
        worker.kill()
        worker.wait()
