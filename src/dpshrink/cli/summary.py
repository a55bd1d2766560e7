"""What a fit did, in plain words."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dpshrink.cli.table_arguments import Columns
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.description import describe_trend
from dpshrink.posterior.fit import Fit
from dpshrink.tables.table import Table

RATE = 0.05
_LISTED_NOTES, _LISTED_GROUPS = 12, 40
_MEANINGS = {
    "missing": "lack a value, and have empty results",
    "exact": "have se 0, and keep their estimate",
    "prior_only": "hold no information, and get the fitted prior",
    "no_prior": "are in a group without a fit, and have empty results",
}
_OPTIONS = {
    "`max_work`": "--max-work",
    "`max_rounds` or `tolerance`": "--tolerance",
    "`Poisson` or `Binomial`": "--count",
}


class Findings(NamedTuple):
    """Of one group."""

    rows: int
    mean: float  # of the true values, as is the sd
    sd: float
    shrinkage: float
    confident_signs: int
    reference: float
    diagnostics: dict[str, Any]
    trend: list[str]


def examine(fit: Fit, results: dict[str, Floats]) -> Findings:
    z, mean, sd = fit.data.z, fit.mean[fit.data.used], fit.sd[fit.data.used]
    centre = mean.mean()
    before = np.abs(z - centre).sum()
    shrinkage = max(1 - np.abs(mean - centre).sum() / before, 0.0) if before > 0 else 0.0
    spread, signed = np.sqrt(mean.var() + np.mean(sd**2)), int(np.sum(results["svalue"] <= RATE))
    return Findings(
        z.size, centre, spread, shrinkage, signed, fit.data.rows.reference, fit.diagnostics, describe_trend(fit)
    )


def describe(
    method: str, counts: dict[str, int], groups: dict[tuple[str, ...], Findings], columns: Columns
) -> list[str]:
    by, scale = columns.by, " on the log scale" if columns.ratio else ""
    within = f" in {len(groups):,} groups" if by else ""
    lines = [f"Fitted {method} to {counts['ok']:,} of {sum(counts.values()):,} rows{within}.", *special_rows(counts)]
    for key, own in list(groups.items())[:_LISTED_GROUPS]:
        facts = f"have mean {own.mean:.3g} and sd {own.sd:.3g}{scale}; shrinkage is {own.shrinkage:.0%}"
        if by:
            lines.append(
                f"  {group_name(by, key)}: {own.rows:,} rows {facts}; {own.confident_signs:,} confident signs."
            )
        else:
            lines.append(f"The true values {facts}.")
    if len(groups) > _LISTED_GROUPS:
        lines.append(f"  ...and {len(groups) - _LISTED_GROUPS:,} more groups, which --groups FILE lists.")
    lines.append(confident(sum(own.confident_signs for own in groups.values())))
    if columns.count is not None:
        lines.append(
            "Signs compare with each group's pooled rate."
            if by and columns.reference is None
            else f"Signs compare with {next(iter(groups.values())).reference:.4g}."
        )

    if followed := [(key, line) for key, own in groups.items() for line in own.trend]:
        lines += ["The prior differs between rows:", *_listed(by, followed)]
    else:
        lines.append("One prior serves all the rows" + (" of each group." if by else "."))
    if failed := sum(not own.diagnostics["converged"] for own in groups.values()):
        lines.append(f"Not converged in {failed} groups." if by else "Not converged.")
    else:
        key_name, label = ("kkt_gap", "KKT gap") if method == "npmle" else ("mc_error", "Monte Carlo error")
        worst = max(own.diagnostics[key_name] for own in groups.values())
        lines.append(f"Converged: the {label} is {'at most ' if by else ''}{worst:.2g}.")
    notes = [(key, note) for key, own in groups.items() for note in own.diagnostics["warnings"]]
    return lines + _listed(by, [(key, _with_options(note)) for key, note in notes])


def special_rows(counts: dict[str, int]) -> list[str]:
    return [f"{counts[status]:,} rows {meaning}." for status, meaning in _MEANINGS.items() if counts[status]]


def confident(count: int) -> str:
    return f"{count:,} rows have a confident sign: their svalue is at most {RATE}."


def group_name(by: list[str], key: tuple[str, ...]) -> str:
    return ", ".join(f"{column} = {value}" for column, value in zip(by, key, strict=True))


def group_table(groups: dict[tuple[str, ...], Findings], by: list[str], like: Table) -> Table:
    """A row for each group, to be written as the table `like` is."""
    names = ["rows", "mean", "sd", "shrinkage", "confident_signs"]
    columns: list[list[Any]] = [[key[at] for key in groups] for at in range(len(by))]
    columns += [[getattr(own, name) for own in groups.values()] for name in names]
    columns += [
        [bool(own.diagnostics["converged"]) for own in groups.values()],
        ["; ".join(own.trend) for own in groups.values()],
    ]
    arrays = [pa.chunked_array([values]) for values in columns]
    return Table(
        [*by, *names, "converged", "trend"], arrays, None, like.delimiter, like.decimal, encoding=like.encoding
    )


def _with_options(note: str) -> str:
    for argument, option in _OPTIONS.items():
        note = note.replace(argument, option)
    return note


def _listed(by: list[str], notes: list[tuple[tuple[str, ...], str]]) -> list[str]:
    lines = [f"  {group_name(by, key)}: {note}." if by else f"  {note[0].upper()}{note[1:]}." for key, note in notes]
    if len(lines) > _LISTED_NOTES:
        return [*lines[:_LISTED_NOTES], f"  ...and {len(lines) - _LISTED_NOTES} more."]
    return lines
