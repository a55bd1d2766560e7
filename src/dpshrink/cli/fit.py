"""`dpshrink fit`: shrink the estimates in a table."""

import argparse
from pathlib import Path
from typing import Any

from dpshrink.cli.arguments import Commands
from dpshrink.options.declared import FIT_OPTIONS, Added, Columns, Estimator, Extras, Reading, check_together


def register(commands: Commands) -> None:
    about = "Write TABLE with each row's posterior mean, sd, interval, lfsr, lfdr, s-value and status added."
    fit = commands.add_parser("fit", help="shrink the estimates in a table", description=about)
    fit.set_defaults(run=run)
    add_files(fit)
    for options in FIT_OPTIONS:
        options.add_to(fit)


def add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="delimited text, Parquet, a workbook or Stata's .dta")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="text, .parquet or .xlsx")


def run(table: Path, output: Path, **options: Any) -> list[str]:
    check_together(options)

    from dpshrink.cli.progress import showing_progress

    if options["outcome"] is None:
        from dpshrink.cli.fitting import fit_table
    else:  # apart, since it needs pandas, which is slow to import
        from dpshrink.cli.joint import fit_long_table as fit_table

    with showing_progress():
        return fit_table(
            table,
            output,
            Columns.of(options),
            Reading.of(options),
            Estimator.of(options),
            Added.of(options),
            Extras.of(options),
        )
