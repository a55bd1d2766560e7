"""`dpshrink apply`: shrink new rows under a saved fit."""

from pathlib import Path
from typing import Any

from dpshrink.cli.arguments import Commands
from dpshrink.cli.fit import add_files
from dpshrink.options.declared import Added, Columns, Reading


def register(commands: Commands) -> None:
    about = "Shrink the rows of TABLE under a fit from `fit --save`. Its columns are as they were then, unless named."
    apply = commands.add_parser("apply", help="shrink new rows under a saved fit", description=about)
    apply.set_defaults(run=run)
    apply.add_argument("saved", type=Path, metavar="FILE", help="the saved fit")
    add_files(apply)
    for options in (Columns, Added, Reading):
        options.add_to(apply, but=("moderated",))  # the fit knows its own noise


def run(saved: Path, table: Path, output: Path, **options: Any) -> list[str]:
    from dpshrink.cli.applying import apply_to_table
    from dpshrink.cli.progress import showing_progress

    with showing_progress():
        return apply_to_table(saved, table, output, Columns.of(options), Reading.of(options), Added.of(options))
