"""`dpshrink init`: lay out the workflow in a new folder."""

import shutil
from pathlib import Path

from dpshrink.cli.arguments import Commands

_PARTS = ("Snakefile", "config", "envs", "profiles", "scripts", "workflow")


def register(commands: Commands) -> None:
    init = commands.add_parser("init", help="lay out the Snakemake workflow in a folder, overwriting nothing")
    init.set_defaults(run=run)
    init.add_argument("folder", type=Path, metavar="DIR")


def run(folder: Path) -> list[str]:
    """Copy the workflow's files, other than those that `folder` has already. Return a summary."""
    package = Path(__file__).parents[1]
    source = package / "template" if (package / "template").is_dir() else package.parents[1]  # a wheel, or a checkout
    files = [path for part in _PARTS for path in (source / part, *sorted((source / part).rglob("*"))) if path.is_file()]
    written, kept = 0, []
    for path in files:
        target = folder / path.relative_to(source)
        if "__pycache__" in path.parts or path == source / "envs" / "run":  # that script installs a checkout
            continue
        if target.exists() or target.is_symlink():
            kept.append(f"Kept the existing {target}.")
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
            target.chmod(path.stat().st_mode | 0o200)  # the installed copy may be read-only
            written += 1
    return [*kept, f"Wrote {written} files to {folder}. There, try: snakemake --cores 2 --configfile config/quick.yaml"]
