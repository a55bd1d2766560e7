"""`dpshrink replay`: run one replicate of a study in the foreground."""

import sys
from pathlib import Path

from dpshrink.cli.arguments import Commands, count


def register(commands: Commands) -> None:
    replay = commands.add_parser("replay", help="run one replicate of a study in this process, and print its numbers")
    replay.set_defaults(run=run, show_traceback=True)
    replay.add_argument("study", type=Path, metavar="STUDY_FOLDER", help="such as results/table1")
    replay.add_argument("cell", metavar="CELL")
    replay.add_argument("method", metavar="METHOD")
    replay.add_argument("replicate", type=count, metavar="REPLICATE")


def run(study: Path, cell: str, method: str, replicate: int) -> list[str]:
    from dpshrink.study.planning.plan import Plan
    from dpshrink.study.replicate import run_replicate

    sys.path.insert(0, str(Path.cwd()))  # as in the workflow, for the user's own modules
    task = Plan.read(study / "plan.json").task(cell, method)
    return [f"{name} {value!r}" for name, value in run_replicate(task.spec, replicate).items()]
