"""Every option of `dpshrink fit`, declared once. The command line, its help and the config's datasets follow from here.

A field is an option of the same name. The first line of a class's docstring heads its part of the help.
"""

import argparse
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from dpshrink import METHODS
from dpshrink.options import kinds
from dpshrink.options.layouts import LAYOUTS

ERRORS = ("se", "variance", "statistic", "p_value", "ci")
DEFAULT_CI_LEVEL = 0.95


def option(about: str, metavar: str | None = None, default: Any = None, **more: Any) -> Any:
    """`more` is for argparse's `add_argument`."""
    about += "" if default is None else f" (default: {default})"
    return field(default=default, metadata={"help": about, "metavar": metavar} | more)


def repeatable(about: str, metavar: str = "COL") -> Any:
    return field(
        default_factory=list, metadata={"help": f"{about}; repeatable", "metavar": metavar, "action": "append"}
    )


def switch(about: str) -> Any:
    """It is None unless it is given, as --name or --no-name."""
    return field(default=None, metadata={"help": about, "action": argparse.BooleanOptionalAction})


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class Options:
    @classmethod
    def add_to(cls, parser: argparse.ArgumentParser, but: tuple[str, ...] = ()) -> None:
        group = parser.add_argument_group(str(cls.__doc__).splitlines()[0].rstrip("."))
        for own in fields(cls):
            if own.name not in but:
                group.add_argument(flag(own.name), **own.metadata)

    @classmethod
    def of(cls, parsed: dict[str, Any]) -> Self:
        return cls(**{own.name: parsed[own.name] for own in fields(cls) if parsed.get(own.name) is not None})

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None and value != []}

    def without(self, *names: str) -> Self:
        return self.of(vars(self) | dict.fromkeys(names))


@dataclass(frozen=True)
class Columns(Options):
    """The data: estimates with one column for their error, or counts. A known tool's table needs none of these.

    A saved fit keeps these, so their names are part of that format.
    """

    estimate: str | None = option("the estimates; without an error, every se is 1", "COL")
    se: str | None = option("their standard errors", "COL")
    variance: str | None = option("the squares of those", "COL")
    statistic: str | None = option("z or t statistics", "COL")
    squared: bool | None = switch("the statistic is an F or a chi-square, on 1 degree of freedom")
    p_value: str | None = option("two-sided p-values, not adjusted", "COL")
    ci: list[str] | None = option("the lower and upper ends of confidence intervals", "COL", nargs=2)
    ci_level: float | None = option(f"of those intervals (default: {DEFAULT_CI_LEVEL})", "P", type=kinds.probability)
    ratio: bool | None = switch("the estimates are odds, risk or hazard ratios")
    df: str | None = option("the degrees of freedom of errors that were estimated", "COL_OR_NUMBER")
    df_from: str | None = option("p-values, from which those degrees of freedom are worked out", "COL")
    moderated: bool | None = switch("the errors are moderated already, as limma's are, so the noise is a plain t")
    count: str | None = option("events or successes", "COL")
    exposure: str | None = option("for rates of events (default: 1)", "COL")
    trials: str | None = option("for proportions of successes", "COL")
    reference: float | None = option("the rate that signs compare with (default: the pooled one)", "X", type=float)
    covariate: list[str] = repeatable("let the prior follow this column")
    category: list[str] = repeatable("a covariate that is taken as categories, whatever it holds")
    by: list[str] = repeatable("fit the groups of this column apart")
    unit: str | None = option("the units of a long table, whose outcomes are fitted together", "COL")
    outcome: str | None = option("which of a unit's outcomes each row is", "COL")
    missing: list[str] = repeatable("a word or number that stands for a missing value", "WORD")
    trust: list[str] = repeatable("take this column as it is given, though it looks like something else")

    def over(self, base: "Columns") -> "Columns":
        """These options, and those of `base` that they leave open."""
        given = self.given()
        for rivals, dependent in ((ERRORS, ("squared",)), (("df", "df_from"), ())):
            if given.keys() & set(rivals):
                base = base.without(*rivals, *dependent)
        return replace(base, **given)

    def check(self) -> None:
        """Refuse options that contradict each other."""
        given = {name for name, value in self.given().items() if value is not False}
        exclusive = [("estimate", "count"), ERRORS, ("exposure", "trials"), ("df", "df_from", "count")]
        for rivals in (*exclusive, ("df_from", "p_value", "ci")):
            if len(both := [flag(name) for name in rivals if name in given]) > 1:
                raise ValueError(f"give either {both[0]} or {both[1]}")
        if "count" in given and (unfit := given & {*ERRORS, "ratio", "moderated", "squared"}):
            raise ValueError(f"{flag(min(unfit))} goes with --estimate")
        if "count" not in given and (unfit := given & {"exposure", "trials", "reference"}):
            raise ValueError(f"{flag(min(unfit))} goes with --count")
        if len(given & {"unit", "outcome"}) == 1:
            raise ValueError("--unit and --outcome go together")
        if "outcome" in given and (unfit := given & {"count", "covariate", "category"}):
            raise ValueError(f"{flag(min(unfit))} does not go with --outcome")
        if self.constant_df is not None and not self.constant_df > 0:
            raise ValueError(f"--df must be a column or a number above 0, not {self.df}")

    @property
    def error(self) -> str | None:
        """The name of the option that gives the estimates' error."""
        return next((name for name in ERRORS if getattr(self, name) is not None), None)

    @property
    def error_columns(self) -> list[str]:
        return self.ci or ([getattr(self, self.error)] if self.error else [])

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
        names = (self.estimate, *self.error_columns, df, self.df_from, self.count, self.exposure, self.trials)
        return [name for name in names if name is not None]

    @property
    def covariates(self) -> list[str]:
        return list(dict.fromkeys(self.covariate + self.category))

    @property
    def wanted(self) -> list[str]:
        cells = [name for name in (self.unit, self.outcome) if name is not None]
        return list(dict.fromkeys(self.measured + self.covariates + self.by + cells))


@dataclass(frozen=True)
class Reading(Options):
    """For files that leave these in doubt."""

    layout: str | None = option(
        "the tool that wrote it (default: as found)", choices=(*LAYOUTS, "none"), type=str.lower
    )
    decimal: str | None = option("the decimal mark; the other one separates thousands", "MARK", choices=(".", ","))
    sheet: str | None = option("of a workbook (default: the one that has the columns)", "NAME")
    encoding: str | None = option("of text (default: UTF-8, UTF-16 or cp1252, as found)", "NAME", type=kinds.encoding)


@dataclass(frozen=True)
class Added(Options):
    """The columns that are added."""

    level: float = option("of the intervals", "P", 0.95, type=kinds.probability)
    margin: float | None = option("values within ±X have no sign (default: as resolved)", "X", type=kinds.non_negative)
    threshold: float | None = option("add prob_above, the chance that a value exceeds X", "X", type=kinds.finite)
    rank: bool | None = switch("add ranks with intervals, within each group")


@dataclass(frozen=True)
class Estimator(Options):
    """The fit.

    All but `method`, `least_count` and `correlation` are passed to the estimator by name.
    """

    method: str = option("the estimator", default="smooth-dp", choices=tuple(METHODS))
    se_dependence: str = option(
        "let the prior follow the se; on vouches that the se holds none of its estimate's noise",
        default="auto",
        choices=("auto", "on", "off"),
    )
    selection: str | dict[str, float] = option(
        "correct for rows that were left out; P says that they were kept by a two-sided p-value under P",
        "auto|off|P",
        "auto",
        type=kinds.selection,
    )
    correlation: float | str | Path | None = option(
        "of the noise of a unit's outcomes; --outcome needs it", "X|estimate|FILE", type=kinds.correlation
    )
    least_count: int | None = option("rows with a lower count were left out of the table", "N", type=kinds.count)
    seed: int = option("of the random numbers", "N", 0, type=kinds.count)
    tolerance: float | None = option("the Monte Carlo error, or npmle's KKT gap, to reach", "X", type=kinds.positive)
    max_work: float | None = option("the cap on sampling, in about CPU seconds (default: 60)", "X", type=kinds.positive)


@dataclass(frozen=True)
class Extras(Options):
    """More files."""

    save: Path | None = option("the fit, for `dpshrink apply`", "FILE", type=Path)
    groups: Path | None = option("a table with a row for each group of --by", "FILE", type=Path)
    effects: Path | None = option("a table with the effect of each level of each covariate", "FILE", type=Path)
    plot: Path | None = option("pictures of the fit, as .png, .pdf or .svg", "FILE", type=Path)
    label: str | None = option("the units' names in the plot (default: the most varied column of text)", "COL")


FIT_OPTIONS = (Columns, Estimator, Added, Extras, Reading)
DECLARED = {own.name: own.metadata for group in FIT_OPTIONS for own in fields(group)}


def is_switch(name: str) -> bool:
    return DECLARED[name].get("action") is argparse.BooleanOptionalAction


def check_together(parsed: dict[str, Any]) -> None:
    """Refuse options that would do nothing without another, or that contradict one."""
    for name, needed in (
        ("ci_level", ["ci"]),
        ("label", ["plot"]),
        ("correlation", ["outcome"]),
        ("least_count", ["count"]),
        ("effects", ["covariate", "category"]),
    ):
        if parsed.get(name) is not None and not any(map(parsed.get, needed)):
            raise ValueError(f"{flag(name)} goes with {' or '.join(map(flag, needed))}")
    if parsed.get("method") == "npmle" and parsed.get("max_work") is not None:
        raise ValueError("--max-work is for the methods smooth-dp and dp")
    Columns.of(parsed).check()
    if parsed.get("outcome") is not None:
        if parsed.get("correlation") is None:
            raise ValueError(
                "--outcome needs --correlation, that of the outcomes' noise: 0 if they come from separate samples, "
                "or a number, a file with a matrix, or `estimate`. A wrong one gives false signs"
            )
        for name in ("method", "se_dependence", "tolerance", "max_work", "groups", "label"):
            if parsed.get(name) not in (None, getattr(Estimator, name, None)):
                raise ValueError(f"{flag(name)} does not go with --outcome")
        if parsed.get("selection") not in (None, "auto", "off"):
            raise ValueError("--selection P does not go with --outcome")


def as_arguments(values: dict[str, Any]) -> list[str]:
    """The command line that gives these options."""
    arguments = []
    for name, value in values.items():
        items = value if isinstance(value, list | tuple) else [value]
        if is_switch(name) and isinstance(value, bool):
            arguments.append(flag(name if value else f"no_{name}"))
        elif "nargs" in DECLARED[name]:
            arguments += [flag(name), *map(str, items)]
        else:
            arguments += [f"{flag(name)}={item}" for item in items]  # with =, a value may start with a dash
    return arguments
