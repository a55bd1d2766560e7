"""What a plug-in's results depend on: its code, its options, its files and the packages that it uses."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dpshrink.numerics.sources import digest
from dpshrink.study import locate
from dpshrink.study.fingerprints.reach import reach
from dpshrink.study.planning.config import Plugin
from dpshrink.study.running import rscript

HARNESS = "dpshrink.study.replicate:run_replicate"
_PACKAGES = ("numpy", "scipy", "numba", "llvmlite", "clarabel", "cvxpy")


@cache
def package_versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def describe(plugin: Plugin) -> dict[str, Any]:
    """A plug-in as plain data, which changes whenever its results may."""
    script = getattr(plugin, "script", None)
    return {
        "call": plugin.call,
        "options": {"script": script, "options": plugin.options} if script else plugin.options,
        "code": reach(plugin.call).fingerprint,
        "files": {path: file_digest(locate(path)) for path in plugin.files},
        "packages": reach(plugin.call).versions,
        "script": _describe_script(script) if script else None,
    }


def is_current(described: dict[str, Any]) -> bool:
    """Whether a plug-in is still as described. Packages are not compared: under conda, jobs have their own."""
    if described["script"] and described["script"] != _describe_script(described["options"]["script"]):
        return False
    files_agree = all(file_digest(locate(path)) == known for path, known in described["files"].items())
    return files_agree and reach(described["call"]).fingerprint == described["code"]


def file_digest(path: Path) -> str:
    """A hash of the content of a file, or of all the files in a folder."""
    if path.is_dir():
        parts = sorted(part for part in path.iterdir() if part.name != "__pycache__")
        return digest(repr([(part.name, file_digest(part)) for part in parts]))
    status = path.stat()
    return _hash_file(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _hash_file(path: Path, stamp: tuple[int, ...]) -> str:
    """`stamp` renews the cache when the file is written."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _describe_script(script: str) -> dict[str, Any] | None:
    if rscript.missing_r():
        return None
    found = rscript.inspect(script)
    return {"code": digest(found.code), "packages": found.packages}
