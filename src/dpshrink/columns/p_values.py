"""Two-sided p-values, the size |t| of their statistic, and its degrees of freedom: any two give the third.

p-values are held as logs, since tools print some that are too small for a float.
"""

from collections.abc import Callable

import numpy as np

from dpshrink.columns.rounded import Rounded
from dpshrink.numerics.checks import refuse
from dpshrink.numerics.jit import Floats

TIGHT = 1e-4  # the relative gap between two forms of one statistic that a tool's own arithmetic may leave
_LEAST_DF, _MOST_DF = 1.0, 1e6
_LEAST_LOG_P = -300.0  # scipy's t quantile holds down to here, on any df
_HALVINGS = 30
_BETTER = 0.5  # tuned: a t is believed if it leaves this share of the misfit of the normal
_ENOUGH_ROWS = 1000  # to find the common df from


def check_range(name: str, p: Floats) -> None:
    refuse(name, p, (p < 0) | (p > 1), "a p-value must lie between 0 and 1")


def size_of(log_p: Floats, df: Floats | float | None = None) -> Floats:
    """|t|, or without `df`, |z|."""
    from scipy.special import betaln, ndtri_exp, stdtrit

    if df is None:
        return np.abs(ndtri_exp(log_p - np.log(2)))
    size = np.where(log_p == 0, 0.0, np.abs(stdtrit(df, np.exp(log_p.clip(_LEAST_LOG_P)) / 2)))
    if (is_far := log_p < _LEAST_LOG_P).any():
        # There p = x^a / (a B(a, ½) √(1 − x)), nearly, with a = df / 2 and x = df / (df + t²).
        a = np.broadcast_to(df, log_p.shape)[is_far].clip(None, _MOST_DF) / 2
        log_x = rough = (log_p[is_far] + np.log(a) + betaln(a, 0.5)) / a
        for _ in range(3):
            log_x = rough + np.log(-np.expm1(log_x)) / (2 * a)
        with np.errstate(over="ignore"):
            size[is_far] = np.sqrt(2 * a * np.expm1(-log_x))
    return size


def sizes_of(log_p: Rounded, df: Floats | float | None = None) -> Rounded:
    return log_p.map(lambda values: size_of(values, df))


def could_be_of(size: Rounded, log_p: Rounded) -> bool:
    """Whether, in most rows, some df makes this the p-value of this statistic."""
    least, most = sizes_of(log_p), sizes_of(log_p, _LEAST_DF)
    return size.agrees(Rounded(least.value, least.low, most.high), TIGHT)


def common_df(size: Rounded, log_p: Rounded) -> float:
    """Within its rounding, each row allows a range of df. Return the middle of the stretch that most rows allow."""
    rows = np.flatnonzero(np.isfinite(size.value) & ~np.isnan(log_p.value))
    rows = rows[:: max(1, rows.size // _ENOUGH_ROWS)]
    starts = np.sort(_solve_df(size.high[rows] * (1 + TIGHT), log_p.high[rows]))
    ends = np.sort(_solve_df(size.low[rows] / (1 + TIGHT), log_p.low[rows]))
    if not rows.size:
        return _MOST_DF
    ended = ends.searchsorted(starts).clip(None, rows.size - 1)
    best = np.argmax(np.arange(rows.size) - ended)
    return float(2 / (1 / starts[best] + 1 / ends[ended[best]]))  # a t departs from the normal as 1 / df


def best_df(size: Callable[[float | None], Rounded], log_p: Rounded) -> float | None:
    """For a statistic whose own `size` depends on the df. None if no t suits the p-values much better than a normal."""
    from scipy.optimize import minimize_scalar

    def misfit(df: float | None) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            gaps = np.abs(np.log(size(df).value / size_of(log_p.value, df)))
        return float(np.median(np.nan_to_num(gaps, nan=np.inf)))

    best = minimize_scalar(lambda inverse: misfit(1 / inverse), bounds=(1 / _MOST_DF, 1 / _LEAST_DF))
    return float(1 / best.x) if best.fun < _BETTER * misfit(None) else None


def df_of(size: Rounded, log_p: Rounded) -> Floats:
    """Each row's df: the common one, unless its p-value says otherwise."""
    df = np.full(size.value.size, common := common_df(size, log_p))
    own = ~size.meets(sizes_of(log_p, common), TIGHT) & np.isfinite(size.value) & np.isfinite(log_p.value)
    df[own] = _solve_df(size.value[own], log_p.value[own])
    return df.round(3)


def _solve_df(size: Floats, log_p: Floats) -> Floats:
    """By bisection. The more df, the smaller is the statistic that a p-value stands for."""
    low, high = np.full(size.size, _LEAST_DF), np.full(size.size, _MOST_DF)
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        needs_more = size_of(log_p, middle) > size
        low, high = np.where(needs_more, middle, low), np.where(needs_more, high, middle)
    return high
