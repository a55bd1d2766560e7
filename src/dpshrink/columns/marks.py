"""The marks that p-values and statistics bear if they do not test their estimate, two-sidedly, against 0."""

import numpy as np

from dpshrink.columns.source import Source
from dpshrink.numerics.jit import Floats
from dpshrink.options.declared import Columns
from dpshrink.tables.table import TableError

_SURE = 3.0  # sds of a rank correlation under independence
_KS_SURE = 2.0  # over √n: a sample's distribution strays this far from its own with a chance of exp(−8)
_HARMFUL_PILE = 0.1  # tuned: a smaller share of misplaced p-values or statistics changes the fit little
_MOST_ONES = 0.35  # tuned: exact tests of small counts give p = 1 to a fifth of the rows; thresholds, to most
_ARITHMETIC = 1e-9  # by which a tool may miss a p-value of 1
_LOWEST, _MOST_REPEATED = 0.1, 0.25  # tuned on voom: the share of least abundant genes, and of exact repeats among them


def check_p_values(sample: Source, columns: Columns) -> None:
    name, estimates = columns.p_value or "", signed_estimates(sample, columns)
    p = sample[name]
    known = (p >= 0) & (p <= 1) & (np.abs(estimates) > 0)
    p, estimates = p[known], estimates[known]
    remedy = f"Give the --se, or the plain two-sided p-values; or, if that is what they are, --trust {name!r}"
    for side in (estimates < 0, estimates > 0):
        rises = rank_correlation(np.abs(estimates[side]), p[side]) * np.sqrt(side.sum()) > _SURE
        if rises and np.median(p[side]) > 0.5:
            raise TableError(
                f"the p-values in {name!r} are one-sided: on one side of 0 they rise with the effect. {remedy}"
            )
    below = p[p < 1 - _ARITHMETIC]
    has_many_ones = p.size - below.size > max(_MOST_ONES * p.size, _KS_SURE * np.sqrt(p.size))
    if has_many_ones or (below.size and pile_up(below) > max(_HARMFUL_PILE, _KS_SURE / np.sqrt(below.size))):
        raise TableError(
            f"the p-values in {name!r} pile up towards 1, so they are adjusted, or test against a threshold. {remedy}"
        )


def check_statistics(sample: Source, columns: Columns) -> None:
    name, estimates = columns.statistic or "", signed_estimates(sample, columns)
    values, remedy = sample[name], f"Give the --se, or, if it is their plain z or t, --trust {name!r}"
    known = ~np.isnan(values) & (np.abs(estimates) > 0)
    values, estimates = values[known], estimates[known]
    near_zero = np.sum((values != 0) & (np.abs(values) <= 1))
    if np.sum(values == 0) > max(_HARMFUL_PILE * values.size, near_zero / 2, _SURE):
        raise TableError(
            f"the statistic {name!r} is often 0 where its estimate is not, so it tests against a threshold. {remedy}"
        )
    agreeing, opposed = np.sum(values * np.sign(estimates) > 0), np.sum(values * np.sign(estimates) < 0)
    if is_signed(values, estimates) and min(agreeing, opposed) > max(_HARMFUL_PILE * values.size, _SURE):
        raise TableError(
            f"the signs of {name!r} do not follow those of the estimates, so it tests something else. {remedy}"
        )


def check_filtered(sample: Source, columns: Columns, abundance: str) -> None:
    """Genes with hardly a read have the same few counts, so their rows repeat exactly. Their statistics are no t."""
    rows = np.column_stack([sample[name] for name in (abundance, *columns.measured)])
    lowest = rows[np.argsort(rows[:, 0])[: int(_LOWEST * len(rows))]]
    repeats = np.unique(lowest, axis=0, return_counts=True)[1]
    if repeats[repeats > _SURE].sum() > _MOST_REPEATED * len(lowest):
        raise TableError(
            f"the rows of the lowest {abundance!r} repeat exactly, as genes with hardly any reads do, and their "
            "statistics would give many false signs. Drop such genes before the tool runs, as with edgeR's "
            f"filterByExpr, or give --trust {abundance!r}"
        )


def pile_up(p: Floats) -> float:
    """How far the distribution of `p` falls below the least concave curve above it.

    True effects make p-values smaller, so the density of plain ones never rises, and their distribution is concave.
    """
    from scipy.optimize import isotonic_regression

    values, counts = np.unique(p, return_counts=True)
    shares, gaps = counts / p.size, np.diff(values, prepend=0.0).clip(1e-12)
    falling = isotonic_regression(shares / gaps, weights=gaps, increasing=False).x
    return float(np.cumsum(falling * gaps - shares).max())


def signed_estimates(sample: Source, columns: Columns) -> Floats:
    """With no effect at 0."""
    return sample[columns.estimate or ""] - bool(columns.ratio)


def is_signed(statistics: Floats, estimates: Floats) -> bool:
    """A square is never negative, but for a few that a tool's arithmetic puts just below 0."""
    return bool(np.sum(statistics < 0) > _HARMFUL_PILE * np.sum(estimates < 0))


def rank_correlation(x: Floats, y: Floats) -> float:
    known = ~(np.isnan(x) | np.isnan(y))
    ranks = [np.sort(values).searchsorted(values) for values in (x[known], y[known])]
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1]) if all(own.any() for own in ranks) else 0.0
