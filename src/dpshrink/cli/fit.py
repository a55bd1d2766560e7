"""`dpshrink fit`: shrink the estimates in a table."""

from pathlib import Path
from typing import Any

from dpshrink.cli.arguments import Commands, count, encoding, non_negative, positive, probability


def register(commands: Commands) -> None:
    about = "Write TABLE with the columns post_mean, post_sd, post_lower, post_upper, lfsr and status added."
    fit = commands.add_parser("fit", help="shrink the estimates in a table", description=about)
    fit.set_defaults(run=run)
    add = fit.add_argument
    add("table", type=Path, metavar="TABLE", help="CSV or TSV (gzipped too), Parquet or xlsx")
    add("--estimate", required=True, metavar="COL", help="the column of estimates")
    add("--se", metavar="COL", help="the column of standard errors (default: every se is 1)")
    add(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="the file to write, in the format of its ending"
    )
    add("--method", choices=("smooth-dp", "dp", "npmle"), default="smooth-dp", help="(default: smooth-dp)")
    add("--by", metavar="COL", help="fit the groups of this column apart")
    add("--plot", type=Path, metavar="FILE", help="also draw the fit, as .png, .pdf or .svg")
    add("--seed", type=count, default=0, metavar="N", help="(default: 0)")
    add("--level", type=probability, default=0.95, metavar="P", help="of the intervals (default: 0.95)")
    add(
        "--margin",
        type=non_negative,
        metavar="X",
        help="values within ±X have no sign",
    )
    add("--tolerance", type=positive, metavar="X", help="the Monte Carlo error, or for npmle the KKT gap, to reach")
    add("--max-work", type=positive, metavar="X", help="the cap on sampling, in about CPU seconds (default: 60)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, where the file leaves it in doubt")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one that has the columns)")
    add("--encoding", type=encoding, default="utf-8", metavar="NAME", help="of a text file (default: utf-8)")


def run(**options: Any) -> list[str]:
    from dpshrink.cli.fit_table import Request, fit_table
    from dpshrink.cli.progress import showing_progress

    with showing_progress():
        return fit_table(Request(**options))
