"""A process that answers requests for replicates, a line of JSON each."""

import faulthandler
import gc
import json
import os
import platform
import sys
import time
import traceback
from functools import partial
from pathlib import Path
from typing import Any

from dpshrink.numerics.jit import cpu_name
from dpshrink.study.fingerprints.describe import is_current, package_versions
from dpshrink.study.replicate import MethodError, run_replicate
from dpshrink.study.storage.answers import run_or_recall


def serve() -> None:
    # Plug-ins may print or read, so the conversation moves off the standard streams.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    faulthandler.enable()
    machine = {"cpu": f"{platform.machine()} {cpu_name()}", "packages": package_versions()}
    modules = 0
    for line in requests:
        request = json.loads(line)
        with Path(request["log"]).open("a") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        try:
            reply = _compute(request) | machine
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)
        if len(sys.modules) > modules:  # or the collector would walk all that was imported, in some method's time
            modules = len(sys.modules)
            gc.collect()
            gc.freeze()


def _compute(request: dict[str, Any]) -> dict[str, Any]:
    spec, reply = request["spec"], {}
    function = partial(run_or_recall, Path(request["answer"]), request["fingerprint"]) if request["answer"] else None
    _check_unchanged(spec)
    start = time.perf_counter()
    try:
        values = run_replicate(spec, request["replicate"], function)
    except MethodError as error:
        traceback.print_exc()
        values, reply = {}, {"failure": str(error)}
    seconds = round(time.perf_counter() - start, 6)
    _check_unchanged(spec)  # a file may have been replaced before the plug-in read it
    return reply | {"values": values, "seconds": seconds}


def _check_unchanged(spec: dict[str, Any]) -> None:
    if not is_current(spec):
        raise RuntimeError("the code or one of its files was edited during the run; start snakemake again")


if __name__ == "__main__":
    serve()
