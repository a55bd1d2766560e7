"""What a fit found, in an analyst's words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from dpshrink.cli.results import as_ratio
from dpshrink.columns.covariates import Key
from dpshrink.numerics.jit import Floats
from dpshrink.options.declared import DECLARED, Columns, flag
from dpshrink.posterior.fit import Fit
from dpshrink.trend.describe import sentences

RATE = 0.05
_LISTED_NOTES, _LISTED_GROUPS = 12, 40
_HALVINGS = 30
_MEANINGS = {
    "missing": "lack a value, and have empty results",
    "exact": "have se 0, and keep their estimate",
    "prior_only": "hold no information, and get the fitted prior",
    "no_prior": "are in a group without a fit, and have empty results",
}
_IN_OPTIONS = {
    r"`max_rounds` or ": "",
    r"(as|with) `(Poisson|Binomial)` or `(Poisson|Binomial)`( \(in the command, --count\))?": "with --count",
    r"fit those\.": "fit those with --count.",
    r"give counts their `least`": "give --least-count",
    r"a Selection is": "--selection P is",
    r"make it a category": "give it as --category",
    r"set (\w+) to '(\w+)'": r'give `\1="\2"`',
}


class Interval(NamedTuple):
    estimate: float
    lower: float
    upper: float

    @classmethod
    def of(cls, draws: Floats, level: float) -> "Interval":
        return cls(*np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2]).tolist())


class Findings(NamedTuple):
    """Of one group."""

    rows: int
    mean: Interval  # of the true values, as is the sd
    sd: Interval
    new_unit: Interval | None  # the true value of one more unit like these
    shrinkage: float
    confident_signs: int
    reference: float
    diagnostics: dict[str, Any]
    trend: list[str]


def examine(fit: Fit, results: dict[str, Floats], level: float, with_new_unit: bool) -> Findings:
    z, shrunken, population = fit.data.z, fit.mean[fit.data.used], fit.population()
    before, after = (np.abs(values - shrunken.mean()).sum() for values in (z, shrunken))
    mean, sd = population.moments()
    shares = (0.5, (1 - level) / 2, (1 + level) / 2)
    return Findings(
        rows=z.size,
        mean=Interval.of(mean, level),
        sd=Interval.of(sd, level),
        new_unit=Interval(*(_new_unit_quantile(population, share) for share in shares)) if with_new_unit else None,
        shrinkage=max(1 - after / before, 0.0) if before > 0 else 0.0,
        confident_signs=int(np.sum(results["svalue"] <= RATE)),
        reference=fit.data.rows.reference,
        diagnostics=fit.diagnostics,
        trend=sentences(fit.learned, fit.data.rows) if fit.learned else [],
    )


def _new_unit_quantile(population: Any, share: float) -> float:
    """A new unit comes from the average of the prior's draws, whose quantile lies among their own."""
    quantiles = population.quantile(share)
    low, high = quantiles.min(), quantiles.max()
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if population.cdf(middle).mean() >= share else (middle, high)
    return float(high)


def describe(
    method: str, counts: dict[str, int], groups: dict[Key, Findings], columns: Columns, level: float
) -> list[str]:
    by, first = columns.by, next(iter(groups.values()))
    within = f" in {len(groups):,} groups" if by else ""
    lines = [f"Fitted {method} to {counts['ok']:,} of {sum(counts.values()):,} rows{within}.", *special_rows(counts)]
    if first.new_unit is not None:
        _, lower, upper = _figures(first.new_unit, columns.ratio)
        lines += [
            f"The true values have {_mean_and_sd(first, columns.ratio)}; the intervals are of {100 * level:g}%.",
            f"A new unit's true value lies between {lower} and {upper}, with a chance of {100 * level:g}%.",
            f"The estimates are shrunk by {first.shrinkage:.0%}.",
        ]
    else:
        lines.append(f"The true values of each group, with {100 * level:g}% intervals:")
        lines += [
            f"  {group_name(by, key)}: {own.rows:,} rows have {_mean_and_sd(own, columns.ratio)}; "
            f"shrunk by {own.shrinkage:.0%}; {own.confident_signs:,} confident signs."
            for key, own in list(groups.items())[:_LISTED_GROUPS]
        ]
    if len(groups) > _LISTED_GROUPS:
        lines.append(f"  ...and {len(groups) - _LISTED_GROUPS:,} more groups, which --groups FILE lists.")
    lines.append(confident(sum(own.confident_signs for own in groups.values())))
    if columns.count is not None:
        reference = "each group's pooled rate" if by and columns.reference is None else f"{first.reference:.4g}"
        lines.append(f"Signs compare with {reference}.")

    if followed := [(key, line) for key, own in groups.items() for line in own.trend]:
        lines += ["The prior differs between rows:", *_listed(by, followed)]
    else:
        lines.append("One prior serves all the rows" + (" of each group." if by else "."))
    if failed := sum(not own.diagnostics["converged"] for own in groups.values()):
        lines.append(f"Not converged in {failed:,} groups." if by else "Not converged.")
    notes = [(key, in_options(note)) for key, own in groups.items() for note in own.diagnostics["warnings"]]
    return lines + (["Take note:", *_listed(by, notes)] if notes else [])


def special_rows(counts: dict[str, int]) -> list[str]:
    return [f"{counts[status]:,} rows {meaning}." for status, meaning in _MEANINGS.items() if counts[status]]


def confident(count: int) -> str:
    return f"{count:,} rows have a confident sign: their svalue is at most {RATE}."


def group_name(by: list[str], key: Key) -> str:
    return ", ".join(f"{column} = {value}" for column, value in zip(by, key, strict=True))


@contextmanager
def naming_group(by: list[str], key: Key) -> Iterator[None]:
    """Put an error of the library in the command's words, and say which group it is of."""
    try:
        yield
    except ValueError as error:
        raise ValueError((f"in the group {group_name(by, key)}: " if key else "") + in_options(str(error))) from error


def in_options(text: str) -> str:
    """The library names its arguments as `name` or `name="value"`. Those that are options are written as such."""
    for pattern, replacement in _IN_OPTIONS.items():
        text = re.sub(pattern, replacement, text)

    def option(match: re.Match[str]) -> str:
        return f"{flag(match[1])} {match[2] or ''}".rstrip() if match[1] in DECLARED else match[0]

    return re.sub(r'`(\w+)(?:="?([\w.]+)"?)?`', option, text).replace(" True", "")


def _mean_and_sd(own: Findings, ratio: bool | None) -> str:
    mean = "{} ({} to {})".format(*_figures(own.mean, ratio))
    sd = "{} ({} to {})".format(*_figures(own.sd, False))
    return f"geometric mean {mean}, and their logs have sd {sd}" if ratio else f"mean {mean} and sd {sd}"


def _figures(values: Interval, ratio: bool | None) -> list[str]:
    """To the decimal place that shows two digits of the interval's width."""
    shown = as_ratio(np.array(values)) if ratio else np.array(values)
    spread = np.ptp(shown) or np.abs(shown).max() / 10 or 1.0
    places = 1 - int(np.floor(np.log10(spread)))
    return [f"{round(float(value), places) + 0.0:.15g}" for value in shown]


def _listed(by: list[str], notes: list[tuple[Key, str]]) -> list[str]:
    lines = [f"  {group_name(by, key)}: {note}." if by else f"  {note[0].upper()}{note[1:]}." for key, note in notes]
    if len(lines) > _LISTED_NOTES:
        return [*lines[:_LISTED_NOTES], f"  ...and {len(lines) - _LISTED_NOTES} more."]
    return lines
