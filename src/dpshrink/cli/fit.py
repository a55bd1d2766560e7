"""`dpshrink fit`: shrink the estimates in a table."""

from pathlib import Path
from typing import Any

from dpshrink import METHODS
from dpshrink.cli.arguments import Commands, count, positive
from dpshrink.cli.table_arguments import Columns, Files, add_table_arguments


def register(commands: Commands) -> None:
    about = "Write TABLE with each row's posterior mean, sd, interval, lfsr, lfdr, s-value and status added."
    fit = commands.add_parser("fit", help="shrink the estimates in a table", description=about)
    fit.set_defaults(run=run)
    add_table_arguments(fit)
    add = fit.add_argument_group("the fit").add_argument
    add("--method", choices=METHODS, default="smooth-dp", help="(default: smooth-dp)")
    add("--se-dependence", choices=("auto", "off"), default="auto", help="let the prior follow the se (default: auto)")
    add("--seed", type=count, default=0, metavar="N", help="(default: 0)")
    add("--tolerance", type=positive, metavar="X", help="the Monte Carlo error, or for npmle the KKT gap, to reach")
    add("--max-work", type=positive, metavar="X", help="the cap on sampling, in about CPU seconds (default: 60)")
    add = fit.add_argument_group("more files").add_argument
    add("--save", type=Path, metavar="FILE", help="the fit, for `dpshrink apply`")
    add("--groups", type=Path, metavar="FILE", help="a table with a row for each group of --by")
    add("--plot", type=Path, metavar="FILE", help="pictures of the fit, as .png, .pdf or .svg")
    add("--label", metavar="COL", help="the units' names in the plot (default: the first column of text)")


def run(**options: Any) -> list[str]:
    for name, needed in (("ci_level", "ci"), ("label", "plot")):
        if options[name] is not None and options[needed] is None:
            raise ValueError(f"--{name.replace('_', '-')} goes with --{needed}")
    columns, files = Columns.take_from(options), Files.take_from(options)

    from dpshrink.cli.fitting import Extras, fit_table
    from dpshrink.cli.progress import showing_progress

    extras = Extras(*(options.pop(name) for name in Extras._fields))
    with showing_progress():
        return fit_table(columns, files, extras, options)
