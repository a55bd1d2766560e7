"""A process that answers requests for replicates, a line of JSON each."""

import faulthandler
import json
import os
import platform
import time
import traceback
from pathlib import Path
from typing import Any

from dpshrink.numerics.jit import cpu_name
from dpshrink.study.fingerprints.describe import HARNESS, is_current, package_versions
from dpshrink.study.fingerprints.reach import reach
from dpshrink.study.replicate import run_replicate


def serve() -> None:
    # Plug-ins may print or read, so the conversation moves off the standard streams.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    faulthandler.enable()
    machine = {"cpu": f"{platform.machine()} {cpu_name()}", "packages": package_versions()}
    for line in requests:
        request = json.loads(line)
        with Path(request["log"]).open("a") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        try:
            _check_unchanged(request["spec"])
            start = time.perf_counter()
            values = run_replicate(request["spec"], request["replicate"])
            reply = {"values": values, "seconds": round(time.perf_counter() - start, 6)} | machine
            _check_unchanged(request["spec"])  # a file may have been replaced before the plug-in read it
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


def _check_unchanged(spec: dict[str, Any]) -> None:
    plugins = [spec["scenario"], spec["method"], *spec["metrics"].values()]
    if not all(map(is_current, plugins)) or reach(HARNESS).fingerprint != spec["harness"]:
        raise RuntimeError("the code or one of its files was edited during the run; start snakemake again")


if __name__ == "__main__":
    serve()
