"""A process that answers requests for replicates, a line of JSON each, until its parent is gone."""

import faulthandler
import json
import os
import platform
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import psutil

from dpshrink.numerics.sources import fingerprint
from dpshrink.study.plan import package_versions
from dpshrink.study.plugins import code_fingerprint
from dpshrink.study.replicate import run_replicate


def serve(parent: int) -> None:
    # Plug-ins may print or read, so the conversation moves off the standard streams.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    faulthandler.enable()
    machine = {"cpu": f"{platform.machine()} {llvm.get_host_cpu_name()}", "packages": package_versions()}
    for line in requests:
        request = json.loads(line)
        with Path(request["log"]).open("a") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        try:
            _check_code(request["spec"])
            reply = {"values": run_replicate(request["spec"], request["replicate"])} | machine
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


def _check_code(spec: dict[str, Any]) -> None:
    plugins = [spec["scenario"], spec["method"], *spec["metrics"].values()]
    same = all(code_fingerprint(plugin["call"]) == plugin["code"] for plugin in plugins)
    if not same or fingerprint("dpshrink.study.replicate") != spec["harness"]:
        raise RuntimeError("the code was edited during the run; start snakemake again")


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    for child in psutil.Process().children(recursive=True):  # programs that a method started
        with suppress(psutil.Error):
            child.kill()
    os._exit(1)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
