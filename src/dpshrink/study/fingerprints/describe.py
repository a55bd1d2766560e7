"""What results depend on: the code that plug-ins reach, their options, their files and the packages that they use."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dpshrink.numerics.sources import digest, installer
from dpshrink.study import locate
from dpshrink.study.fingerprints.reach import reach
from dpshrink.study.planning.config import Plugin
from dpshrink.study.running import rscript

HARNESS = "dpshrink.study.replicate:run_replicate"
_PACKAGES = ("numpy", "scipy", "numba", "llvmlite", "clarabel", "cvxpy")
_WORK_THROUGH = {"numba": "llvmlite", "cvxpy": "clarabel"}
_COMPUTE_NOTHING = {"platformdirs", "psutil"}  # they find folders and count memory


@cache
def package_versions() -> dict[str, str]:
    """The numerical packages, which every record names."""
    return {name: version(name) for name in _PACKAGES}


def describe(plugin: Plugin) -> dict[str, Any]:
    """A plug-in's settings, and the content of its files."""
    script = getattr(plugin, "script", None)
    return {
        "call": plugin.call,
        "options": {"script": script, "options": plugin.options} if script else plugin.options,
        "files": {path: file_digest(locate(path)) for path in plugin.files},
    }


def describe_code(*calls: str) -> dict[str, Any]:
    """The code that these functions can reach together, and the versions of the packages that it uses."""
    found = reach(*calls)
    packages = found.packages | {inner for outer, inner in _WORK_THROUGH.items() if outer in found.packages}
    versions = {name: _version(name) for name in sorted(packages - _COMPUTE_NOTHING)}
    return {"code": found.fingerprint, "packages": versions}


def plugins_of(spec: dict[str, Any]) -> list[dict[str, Any]]:
    return [spec["scenario"], spec["method"], *spec["metrics"].values()]


def calls_of(spec: dict[str, Any]) -> list[str]:
    """Every function that a replicate starts from."""
    return [HARNESS, *sorted(plugin["call"] for plugin in plugins_of(spec))]


def is_current(spec: dict[str, Any]) -> bool:
    """Whether a task is still as planned. Packages are not compared: under conda, jobs have their own."""
    method = spec["method"]
    script = method["options"]["script"] if method["script"] else None
    note = _inspected(script) if script and not rscript.missing(script) else None
    if note and (method["script"] != _without_files(note) or not _are_unchanged(note["files"])):
        return False
    files_agree = all(_are_unchanged(plugin["files"]) for plugin in plugins_of(spec))
    return files_agree and reach(*calls_of(spec)).fingerprint == spec["code"]


def describe_script(script: str, study_folder: Path) -> dict[str, Any] | None:
    """An R script's code and packages. Where it cannot run, as they were noted where it could, if it is unchanged."""
    note = script_note(script, study_folder)
    return note and _without_files(note)


def script_note(script: str, study_folder: Path) -> dict[str, Any] | None:
    """What R says of a script, with the content of the `files` that it read."""
    if not rscript.missing(script):
        return _inspected(script)
    path = note_path(script, study_folder)
    note = json.loads(path.read_text(encoding="utf-8")) if path.is_file() else None
    return note if note and _are_unchanged(note["files"]) else None


def note_path(script: str, study_folder: Path) -> Path:
    return study_folder / "scripts" / f"{digest(script + file_digest(locate(script)))}.json"


def file_digest(path: Path) -> str:
    """A hash of the content of a file, or of all the files in a folder. Nothing, if there is neither."""
    if path.is_dir():
        parts = sorted(part for part in path.iterdir() if part.name != "__pycache__")
        return digest(repr([(part.name, file_digest(part)) for part in parts]))
    if not path.exists():
        return ""
    status = path.stat()
    return _hash_file(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _hash_file(path: Path, stamp: tuple[int, ...]) -> str:
    """`stamp` renews the cache when the file is written."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _are_unchanged(files: dict[str, str]) -> bool:
    return all(file_digest(locate(path)) == known for path, known in files.items())


@cache
def _inspected(script: str) -> dict[str, Any]:
    found = rscript.inspect(script)
    files = {path: file_digest(locate(path)) for path in [script, *found.sourced]}
    return {"code": digest(found.code), "packages": found.packages, "files": files}


def _without_files(note: dict[str, Any]) -> dict[str, Any]:
    """The files' digests change with a comment, and the code does not."""
    return {key: value for key, value in note.items() if key != "files"}


@cache
def _version(package: str) -> str:
    found = installer(package)
    return found.version if found else ""
