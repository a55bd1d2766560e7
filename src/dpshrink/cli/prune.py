"""`dpshrink prune`: remove the records of code, options and cells that are no longer in use."""

import sys
from pathlib import Path

from dpshrink.cli.arguments import Commands
from dpshrink.cli.status import add_configfiles, open_here


def register(commands: Commands) -> None:
    prune = commands.add_parser("prune", help="list the records that no study uses, and remove them if you agree")
    prune.set_defaults(run=run)
    add_configfiles(prune)
    prune.add_argument("--yes", action="store_true", help="do not ask")


def run(configfile: list[Path], yes: bool) -> list[str]:
    from dpshrink.study.storage.inventory import old_files

    pipeline = open_here(configfile)
    old = {folder: files for study in pipeline.config.studies for folder, files in old_files(pipeline, study).items()}
    if not old:
        return ["There are no old records."]
    files = [path for paths in old.values() for path in paths]
    size = sum(path.lstat().st_size for path in files)
    print(*old, f"{len(old):,} folders of old records hold {size / 1e6:.1f} MB.", sep="\n", flush=True)
    if not (yes or _agrees()):
        return ["Nothing was removed. To remove them, add --yes."]
    for path in files:
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
    kept = [f"Kept {folder}, which holds other files too." for folder in old if folder.exists()]
    return [*kept, "Removed the old records, with their logs."]


def _agrees() -> bool:
    if not sys.stdin.isatty():
        return False
    print("Remove them? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
