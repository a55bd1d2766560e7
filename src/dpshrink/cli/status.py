"""`dpshrink status`: what is done, stale and missing in each study."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from dpshrink.cli.arguments import Commands, positive

if TYPE_CHECKING:
    from dpshrink.study.planning.pipeline import Pipeline

_STATES = ("done", "stale", "missing")


def register(commands: Commands) -> None:
    status = commands.add_parser("status", help="say what is done, stale and missing in each study")
    status.set_defaults(run=run)
    add_configfiles(status)
    status.add_argument("--cores", type=positive, metavar="N", help="for the time left (default: this machine's)")


def add_configfiles(command: argparse.ArgumentParser) -> None:
    about = "merged into config/config.yaml, as by snakemake"
    command.add_argument("--configfile", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help=about)


def open_here(configfile: list[Path]) -> "Pipeline":
    from dpshrink.study.storage.inventory import open_pipeline

    sys.path.insert(0, str(Path.cwd()))  # as in the workflow, for the user's own modules
    return open_pipeline(configfile)


def run(configfile: list[Path], cores: float | None) -> list[str]:
    from dpshrink.study.planning.costs import duration
    from dpshrink.study.running.pool import CORES
    from dpshrink.study.storage.inventory import statuses

    pipeline = open_here(configfile)
    cores = cores or CORES
    found = statuses(pipeline)
    rows = [["study", *_STATES, "time left", "outputs"]]
    for study, status in found.items():
        counts = [f"{status.replicates[state]:,}" if status.replicates else "" for state in _STATES]
        left = duration(status.seconds / cores) if status.seconds else ""
        rows.append([study, *counts, left, _in_words(status.outputs)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:-1], widths[1:]), row[-1]]) for row in rows]
    lines += [message for study in pipeline.config.studies for message in pipeline.notes(study)]
    if seconds := sum(status.seconds for status in found.values()):
        return [*lines, f"The counts are of replicates. In all, about {duration(seconds / cores)} on {cores:g} cores."]
    return [*lines, "Everything is up to date."]


def _in_words(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[state]} {state}" for state in _STATES if counts[state])
