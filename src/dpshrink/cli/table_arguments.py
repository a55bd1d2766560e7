"""The arguments that `fit` and `apply` share."""

import argparse
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from dpshrink.cli.arguments import encoding, non_negative, probability


@dataclass(frozen=True)
class Columns:
    """Which columns hold the data. A saved fit keeps this, so its fields are part of that format."""

    estimate: str | None = None
    se: str | None = None
    variance: str | None = None
    statistic: str | None = None
    p_value: str | None = None
    ci: list[str] | None = None
    ci_level: float = 0.95
    ratio: bool = False
    df: str | None = None  # a column, or a number
    count: str | None = None
    exposure: str | None = None
    trials: str | None = None
    reference: float | None = None
    covariate: list[str] = field(default_factory=list)
    by: list[str] = field(default_factory=list)

    @classmethod
    def take_from(cls, options: dict[str, Any], saved: dict[str, Any] | None = None) -> Self:
        """Remove these options from `options`. Those not given are as `saved`, but a new error replaces the old."""
        given = {own.name: value for own in fields(cls) if (value := options.pop(own.name)) is not None}
        if saved and sorted(given.get("by", [])) == sorted(saved.get("by", [])):
            given.pop("by", None)  # the groups' labels are in the saved order
        replaced = ERRORS if given.keys() & set(ERRORS) else ()
        return cls(**{name: value for name, value in (saved or {}).items() if name not in replaced} | given)

    def __post_init__(self) -> None:
        if (self.estimate is None) == (self.count is None):
            raise ValueError("give either --estimate or --count")
        unfit = ("exposure", "trials", "reference") if self.count is None else (*ERRORS, "ratio", "df")
        for name in unfit:
            if getattr(self, name) not in (None, False):
                raise ValueError(f"--{name.replace('_', '-')} goes with {'--estimate' if self.count else '--count'}")

    @property
    def error(self) -> tuple[str, list[str]]:
        """The option that gives the estimates' error, and its columns."""
        for name in ERRORS:
            if value := getattr(self, name):
                return name, value if isinstance(value, list) else [value]
        return "", []

    @property
    def constant_df(self) -> float | None:
        try:
            return float(self.df or "")
        except ValueError:
            return None

    @property
    def measured(self) -> list[str]:
        """The columns that must hold numbers."""
        df = None if self.constant_df is not None else self.df
        return [name for name in (self.estimate, *self.error[1], df, self.count, self.exposure, self.trials) if name]

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([*self.measured, *self.covariate, *self.by]))


ERRORS = ("se", "variance", "statistic", "p_value", "ci")


@dataclass(frozen=True)
class Files:
    """What to read, and what to write."""

    table: Path
    output: Path
    level: float
    margin: float | None
    rank: bool
    decimal: str | None
    sheet: str | None
    encoding: str | None

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> Self:
        return cls(**{own.name: options.pop(own.name) for own in fields(cls)})


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="delimited text, Parquet, a workbook or Stata's .dta")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="text, .parquet or .xlsx")

    estimates = parser.add_argument_group("estimates, with one column for their error (by default every se is 1)")
    estimates.add_argument("--estimate", metavar="COL")
    add = estimates.add_mutually_exclusive_group().add_argument
    add("--se", metavar="COL", help="standard errors")
    add("--variance", metavar="COL", help="their squares")
    add("--statistic", metavar="COL", help="z or t statistics")
    add("--p-value", metavar="COL", help="two-sided p-values, not adjusted")
    add("--ci", nargs=2, metavar=("LOW", "HIGH"), help="the ends of confidence intervals")
    add = estimates.add_argument
    add("--ci-level", type=probability, metavar="P", help="of those intervals (default: 0.95)")
    add("--ratio", action=argparse.BooleanOptionalAction, help="the estimates are odds, risk or hazard ratios")
    add("--df", metavar="COL_OR_NUMBER", help="the degrees of freedom of errors that were estimated")

    counts = parser.add_argument_group("counts")
    counts.add_argument("--count", metavar="COL", help="events or successes")
    add = counts.add_mutually_exclusive_group().add_argument
    add("--exposure", metavar="COL", help="for rates (default: 1)")
    add("--trials", metavar="COL", help="for proportions")
    counts.add_argument(
        "--reference", type=float, metavar="X", help="that signs compare with (default: the pooled rate)"
    )

    add = parser.add_argument_group("priors that differ between rows").add_argument
    add("--covariate", action="append", metavar="COL", help="let the prior follow this column; repeatable")
    add("--by", action="append", metavar="COL", help="fit the groups of this column apart; repeatable")

    add = parser.add_argument_group("results").add_argument
    add("--level", type=probability, default=0.95, metavar="P", help="of the intervals (default: 0.95)")
    add("--margin", type=non_negative, metavar="X", help="values within ±X have no sign (default: as the data resolve)")
    add("--rank", action="store_true", help="add ranks with intervals, within each group")

    add = parser.add_argument_group("files that leave these in doubt").add_argument
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one that has the columns)")
    add("--encoding", type=encoding, metavar="NAME", help="of a text file (default: UTF-8, UTF-16 or cp1252, as found)")
