"""What R methods answered, kept by the data that they were given.

A record depends on this package too, which makes the data and scores the answer. After an edit to it, the answer
is scored again, and R runs only if the data came out differently.
"""

import hashlib
import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from dpshrink.files import replacing
from dpshrink.numerics.sources import digest
from dpshrink.study.fingerprints.reach import reach
from dpshrink.study.planning.plan import Task
from dpshrink.study.running import rscript


def answer_path(task: Task, study_folder: Path, replicate: int) -> Path:
    """The folder is named by the script, its packages, its files and its options."""
    method = task.spec["method"]
    version = digest(json.dumps([method, task.spec["seed"], reach(method["call"]).fingerprint], sort_keys=True))
    return study_folder / "answers" / task.cell / task.method / version / f"{replicate}.npz"


def run_or_recall(
    path: Path, fingerprint: str, z: Any, inputs: dict[str, Any], seed: int, script: str, options: dict[str, Any]
) -> dict[str, Any]:
    """As `run_script`, for a record of this `fingerprint`. A record that is made a second time is made afresh."""
    data = hashlib.sha256(b"".join([str(seed).encode(), *(key.encode() + inputs[key].tobytes() for key in inputs)]))
    kept = _read(path)
    is_for_these_data = kept.pop("data", None) == data.hexdigest()
    is_repeated = kept.pop("fingerprint", None) == fingerprint
    if reason := rscript.missing(script):
        if not is_for_these_data:
            raise rscript.RGoneError(
                f"its data have changed, and {reason}. To leave it out here, delete {path.parents[3]}"
            )
    elif is_repeated or not is_for_these_data:
        kept = rscript.run_script(z, inputs, seed, script, options)
    with replacing(path) as scratch:
        np.savez(scratch, data=data.hexdigest(), fingerprint=fingerprint, **kept)
    return kept


def _read(path: Path) -> dict[str, Any]:
    """Nothing, if the file is missing or damaged."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as arrays:
        return dict(arrays)
    return {}
