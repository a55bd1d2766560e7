"""The `dpshrink` command. Each subcommand imports what it needs, so that --help is instant."""

import argparse
import codecs
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from dpshrink import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    command = options.pop("command")
    try:
        print("\n".join(command(**options)))
    except (ValueError, OSError) as error:
        if command is _replay:  # its traceback is what was asked for
            raise
        print(f"dpshrink: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("dpshrink: interrupted", file=sys.stderr)
        return 130
    return 0


def _fit(**options: object) -> list[str]:
    from dpshrink.progress import showing_progress
    from dpshrink.tables.command import Request, fit_table

    with showing_progress():
        return fit_table(Request(**options))  # type: ignore[arg-type]


def _init(folder: Path) -> list[str]:
    from dpshrink.scaffold import lay_out

    return lay_out(folder)


def _replay(study: Path, cell: str, method: str, replicate: int) -> list[str]:
    from dpshrink.study.plan import Plan
    from dpshrink.study.replicate import run_replicate

    sys.path.insert(0, str(Path.cwd()))  # as in the workflow, for the user's own modules
    task = Plan.read(study / "plan.json").task(cell, method)
    return [f"{name} {value!r}" for name, value in run_replicate(task.spec, replicate).items()]


def _number(kind: type, allowed: Callable[[float], bool], description: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if allowed(value := kind(text)):
                return value  # type: ignore[no-any-return]
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {description}, not {text!r}")

    return parse


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dpshrink", description="Shrink many noisy estimates by learning their prior."
    )
    parser.add_argument("--version", action="version", version=f"dpshrink {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    count = _number(int, lambda value: value >= 0, "a whole number ≥ 0")
    positive = _number(float, lambda value: 0 < value < float("inf"), "a positive number")
    probability = _number(float, lambda value: 0 < value < 1, "between 0 and 1")
    margin = _number(float, lambda value: 0 <= value < float("inf"), "a number ≥ 0")

    about = "Write TABLE with the columns post_mean, post_sd, post_lower, post_upper, lfsr and status added."
    fit = commands.add_parser("fit", help="shrink the estimates in a table", description=about)
    fit.set_defaults(command=_fit)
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
    add("--margin", type=margin, default=0.0, metavar="X", help="for lfsr, values within ±X have no sign (default: 0)")
    add("--tolerance", type=positive, metavar="X", help="the Monte Carlo error, or for npmle the KKT gap, to reach")
    add("--max-work", type=positive, metavar="X", help="the cap on sampling, in about CPU seconds (default: 60)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, where the file leaves it in doubt")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one that has the columns)")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="of a text file (default: utf-8)")

    init = commands.add_parser("init", help="lay out the Snakemake workflow in a folder, overwriting nothing")
    init.set_defaults(command=_init)
    init.add_argument("folder", type=Path, metavar="DIR")

    replay = commands.add_parser("replay", help="run one replicate of a study in this process, and print its numbers")
    replay.set_defaults(command=_replay)
    replay.add_argument("study", type=Path, metavar="STUDY_FOLDER", help="such as results/table1")
    replay.add_argument("cell", metavar="CELL")
    replay.add_argument("method", metavar="METHOD")
    replay.add_argument("replicate", type=count, metavar="REPLICATE")
    return parser
