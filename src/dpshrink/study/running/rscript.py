"""Methods written in R. Each process keeps one R alive, which runs serve.R."""

import atexit
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from dpshrink.study import locate
from dpshrink.study.plugins import COLUMNS
from dpshrink.study.running.pipes import ending, has_answered

_NULL, _NUMBERS, _FLAGS, _TEXT, _LIST = range(5)  # the kinds of value, as in serve.R
_HEAD = struct.Struct("ii")
_SERVER = Path(__file__).with_name("serve.R")


class RError(RuntimeError):
    """R raised an error."""


class RGoneError(RError, ChildProcessError):
    """R ended or is not there, which need not be the method's fault."""


class Script(NamedTuple):
    """What R finds in a script without running it."""

    code: str  # without comments or layout, and with that of the files that it sources and of serve.R
    parameters: list[str]
    packages: dict[str, str]  # the versions of R and of the packages that it names
    missing: list[str]
    sourced: list[str]  # the files that it sources, itself or through others
    untraced: list[str]  # and the code of the paths that it computes as it runs


def run_script(z: Any, inputs: dict[str, Any], seed: int, script: str, options: dict[str, Any]) -> dict[str, Any]:
    """Call a script's function with `options`, and with those of `inputs` and `seed` that it has a parameter for."""
    fields = ["mean", *COLUMNS, "cpu_seconds"]
    reply = _ask("run", script, inputs={"z": z} | inputs | {"seed": seed}, options=options, fields=fields)
    return dict(reply["result"], cpu_seconds=reply["result"].get("cpu_seconds", reply["seconds"]).item())


@cache
def inspect(script: str) -> Script:
    reply = _ask("inspect", script, server=str(_SERVER))
    lists = {name: reply[name].splitlines() for name in ("parameters", "missing", "sourced", "untraced")}
    return Script(code=reply["code"], packages=reply["packages"], **lists)


@cache
def missing_r() -> str | None:
    """Why no script can run here, if none can."""
    if shutil.which("Rscript", path=_search_path()) is None:
        return "R is not on PATH or in .peers (conda env create --prefix .peers --file envs/peers.yaml)"
    return None


def missing(script: str) -> str | None:
    """Why this script cannot run here, if it cannot."""
    if missing_r():
        return missing_r()
    if packages := inspect(script).missing:
        return f"R lacks the package {', '.join(packages)}"
    return None


def _search_path() -> str:
    """R's own environment comes first: packages such as nimble need its compiler too."""
    peers = Path(os.getenv("DPSHRINK_PEERS", ".peers"), "bin").absolute()
    return os.pathsep.join([str(peers), *os.get_exec_path()])


class _Session:
    def __init__(self) -> None:
        if reason := missing_r():
            raise RGoneError(reason)
        their_requests, requests = os.pipe()
        replies, their_replies = os.pipe()
        theirs = (their_requests, their_replies)
        self.requests, self.replies = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")
        self.printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.process = subprocess.Popen(
            ["Rscript", _SERVER, *(f"/dev/fd/{pipe}" for pipe in theirs)],
            stdin=subprocess.DEVNULL,
            stdout=self.printed,
            stderr=self.printed,
            pass_fds=theirs,
            env=os.environ | {"PATH": _search_path()},
        )
        for pipe in theirs:
            os.close(pipe)
        atexit.register(self.close)

    def ask(self, request: dict[str, Any]) -> Any:
        """R's reply, or None if it ended."""
        try:
            with suppress(BrokenPipeError, struct.error):
                _send(request, self.requests)
                self.requests.flush()
                if has_answered(self.process, self.replies):
                    return _receive(self.replies)
            return None
        finally:  # R outlives a job, so what it prints is passed on to the log of the current one
            self.printed.seek(0)
            sys.stderr.write(self.printed.read().decode(errors="replace"))
            self.printed.seek(0)
            self.printed.truncate()

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self.requests.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)  # for R to remove its temporary folder
        self.process.kill()


_session = cache(_Session)


def _ask(action: str, script: str, **details: Any) -> dict[str, Any]:
    session = _session()
    reply = session.ask({"action": action, "path": str(locate(script).absolute())} | details)
    if reply is None:
        _session.cache_clear()
        raise RGoneError(f"{script}: R {ending(session.process.wait())}")
    if "error" in reply:
        raise RError(f"{script}: {reply['error']}")
    return dict(reply)


def _send(value: Any, pipe: IO[bytes]) -> None:
    if value is None:
        pipe.write(_HEAD.pack(_NULL, 0))
    elif isinstance(value, str):
        pipe.write(_HEAD.pack(_TEXT, len(value.encode())) + value.encode())
    elif isinstance(value, dict | list):
        pipe.write(_HEAD.pack(_LIST, len(value)))
        for name, item in value.items() if isinstance(value, dict) else [("", item) for item in value]:
            _send(name, pipe)
            _send(item, pipe)
    else:
        numbers = np.asarray(value, dtype=float)
        pipe.write(_HEAD.pack(_FLAGS if isinstance(value, bool) else _NUMBERS, numbers.size))
        pipe.write(numbers.tobytes())


def _receive(pipe: IO[bytes]) -> Any:
    kind, size = _HEAD.unpack(pipe.read(_HEAD.size))
    if kind == _LIST:
        return {_receive(pipe): _receive(pipe) for _ in range(size)}
    if kind == _TEXT:
        return pipe.read(size).decode(errors="replace")
    return np.frombuffer(pipe.read(8 * size)).copy()
