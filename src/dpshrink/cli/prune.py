"""`dpshrink prune`: remove the records of code, options and cells that are no longer in use."""

import shutil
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
    from dpshrink.study.storage.inventory import old_folders

    pipeline = open_here(configfile)
    old = [folder for study in pipeline.config.studies for folder in old_folders(pipeline, study)]
    if not old:
        return ["There are no old records."]
    size = sum(path.lstat().st_size for folder in old for path in folder.iterdir())
    print(*old, f"{len(old):,} folders of old records hold {size / 1e6:.1f} MB.", sep="\n", flush=True)
    if not (yes or _agrees()):
        return ["Nothing was removed. To remove them, add --yes."]
    for folder in old:
        shutil.rmtree(folder)
        logs = Path(folder.parents[3], "logs", *folder.parts[-3:])
        if logs.is_dir():
            shutil.rmtree(logs)
    return ["Removed them, with their logs."]


def _agrees() -> bool:
    if not sys.stdin.isatty():
        return False
    print("Remove them? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
