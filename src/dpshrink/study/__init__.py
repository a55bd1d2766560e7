"""Simulation studies: the science lies here, under the names that configs use, and the machinery in the folders."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# The workflow's files lie inside an installed package, and at the top of a checkout.
ROOT = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
# Every folder made by `dpshrink init` includes this, so the name must stay.
SNAKEFILE = ROOT / "Snakefile"


def locate(path: str, otherwise: Path = ROOT) -> Path:
    """A file that the config names: in the working folder, or else among the workflow's own."""
    return Path(path) if Path(path).exists() else otherwise / path
