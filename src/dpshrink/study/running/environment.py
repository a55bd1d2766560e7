"""The Python that jobs run in, and where it finds this package and the user's modules."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from dpshrink.numerics.sources import digest
from dpshrink.study.running.pool import ONE_THREAD


def set_up_jobs(home: Path, use_conda: bool) -> list[str]:
    """Set the variables that jobs inherit, and return the command that starts their Python."""
    folders = [str(folder) for folder in (home / "src", Path.cwd()) if folder.is_dir()]
    sys.path[:0] = folders
    if use_conda:
        folders.append(str(_folder_with_this_package_alone()))
    os.environ.update(ONE_THREAD, PYTHONPATH=os.pathsep.join(filter(None, [*folders, os.getenv("PYTHONPATH")])))
    if use_conda:  # Snakemake drops PYTHONPATH when it activates an environment
        return ["env", f"PYTHONPATH={os.pathsep.join(folders)}", "python"]
    return [sys.executable]


def _folder_with_this_package_alone() -> Path:
    """Jobs under conda need this package, but none of the others that are installed beside it."""
    package = Path(__file__).parents[2]
    link = Path(".snakemake", "import", digest(str(package)), package.name).absolute()
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(package)
    return link.parent
