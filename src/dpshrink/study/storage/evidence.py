"""What is kept beside the figures: a study's summary, and where it came from."""

import json
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any

from dpshrink import __version__
from dpshrink.files import write_text
from dpshrink.study import ROOT

FILES = ("summary.csv", "provenance.json")
SUFFIXES = {"figures": ("pdf", "png"), "tables": ("md", "tex")}
_CODE = ("Snakefile", "config", "scripts", "src", "workflow")


def origin() -> dict[str, Any]:
    return {
        "version": __version__,
        "commit": _commit(),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
    }


def write_evidence(recipe: Path, folder: Path) -> None:
    """Copy the summary from beside `recipe`, and the provenance with the recipes of the figures."""
    provenance = read_provenance(recipe.parent) | json.loads(recipe.read_text(encoding="utf-8"))
    del provenance["tasks"]  # the summary has a row for each
    write_text(folder / "summary.csv", recipe.with_name("summary.csv").read_text(encoding="utf-8"))
    write_text(folder / "provenance.json", json.dumps(provenance, indent=1, ensure_ascii=False) + "\n")


def read_provenance(folder: Path) -> dict[str, Any]:
    """Nothing, if there is none that can be read."""
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / "provenance.json").read_text(encoding="utf-8")))
    return {}


def is_protected(folder: Path, settings: str) -> bool:
    """Whether the evidence there has other settings, and was published or committed. A download has no git to ask."""
    found = read_provenance(folder)
    if found.get("settings", settings) == settings:
        return False
    return bool(found.get("published") or _git(folder, "ls-files", "provenance.json"))


def _commit() -> str | None:
    """Of the checkout, marked if its code has changes; or of the git URL that the package was installed from."""
    if (ROOT / ".git").exists() and (commit := _git(ROOT, "rev-parse", "HEAD")):
        return f"{commit}-dirty" if _git(ROOT, "status", "--porcelain", "--", *_CODE) else commit
    with suppress(PackageNotFoundError, KeyError):
        return str(json.loads(distribution("dpshrink").read_text("direct_url.json") or "{}")["vcs_info"]["commit_id"])
    return None


def _git(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing if there is no git or no repository."""
    with suppress(OSError):
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True).stdout.strip()
    return ""
