"""`dpshrink apply`: shrink new rows under a saved fit."""

from pathlib import Path
from typing import Any

from dpshrink.cli.arguments import Commands
from dpshrink.cli.table_arguments import Columns, Files, add_table_arguments


def register(commands: Commands) -> None:
    about = "Shrink the rows of TABLE under a fit from `fit --save`. Its columns are as they were then, unless named."
    apply = commands.add_parser("apply", help="shrink new rows under a saved fit", description=about)
    apply.set_defaults(run=run)
    apply.add_argument("saved", type=Path, metavar="FILE", help="the saved fit")
    add_table_arguments(apply)


def run(saved: Path, **options: Any) -> list[str]:
    from dpshrink.cli.applying import apply_to_table
    from dpshrink.cli.progress import showing_progress
    from dpshrink.posterior.saving import read_fits

    fits, saved_options = read_fits(saved)
    with showing_progress():
        return apply_to_table(saved, fits, Columns.take_from(options, saved_options), Files.take_from(options))
