"""Standard errors from the other ways in which tables give an estimate's error."""

import numpy as np

from dpshrink.cli.table_arguments import Columns
from dpshrink.numerics.checks import refuse
from dpshrink.numerics.jit import Floats
from dpshrink.tables.table import matching

_SQUARED_STATISTICS = ("f", "lr", "chisq", "chi2", "chi sq", "chisquare", "wald")


def standard_errors(columns: Columns, z: Floats, given: list[Floats], df: Floats | None) -> tuple[Floats, list[str]]:
    """Return the se of `z`, which is on the log scale for ratios, and remarks for the summary."""
    (option, (name, *_)), values = columns.error, given[0]
    if option == "se":
        return values, []
    if option == "variance":
        refuse("se", values, values < 0, "a variance cannot be negative")
        return np.sqrt(values), []
    if option == "ci":
        return _from_interval(z, given[0], given[1], columns.ratio) / _statistic(np.array(1 - columns.ci_level), df), []
    remarks = []
    if option == "p_value":
        refuse("se", values, (values < 0) | (values > 1), "a p-value must lie between 0 and 1")
        if zeros := int(np.sum(values == 0)):  # rounded to 0, so below all that were not
            values = np.maximum(values, max(values[values > 0].min(initial=1e-3) / 2, 1e-300))
            remarks.append(f"{zeros:,} p-values of 0 are taken to be {np.nanmin(values):.2g}.")
        values = _statistic(values, df)
    elif matching(_SQUARED_STATISTICS, name):
        values = np.sqrt(values.clip(0))  # a tool may round a tiny one below 0
    elif np.sum((z < 0) & (values > 0)) > 0.05 * z.size and not (values < 0).any():
        raise ValueError(f"{name!r} is never negative, but the estimates are: for an F or χ² statistic, give --p-value")
    with np.errstate(divide="ignore", invalid="ignore"):
        se = np.abs(z / values)
    unknown = (z == 0) & ~np.isnan(values)
    if unknown.any() and (known := se[~unknown & np.isfinite(se)]).size:
        se[unknown] = np.median(known)
        remarks.append(
            f"{unknown.sum():,} estimates of no effect at all leave their se unknown, and get the median se."
        )
    return se, remarks


def _statistic(p: Floats, df: Floats | None) -> Floats:
    """The size of the z or t statistic with this two-sided p-value."""
    from scipy.special import ndtri, stdtrit

    size = np.abs(ndtri(p / 2) if df is None else stdtrit(df, p / 2))
    return np.where(p == 1, 0.0, size)


def _from_interval(z: Floats, low: Floats, high: Floats, ratio: bool) -> Floats:
    """Half the interval's width."""
    refuse("se", low, low > high, "the lower end of an interval cannot exceed the upper")
    with np.errstate(divide="ignore", invalid="ignore"):
        if ratio:
            refuse("se", low, low < 0, "the interval of a ratio cannot start below 0")
            low, high = np.log(low), np.log(high)
        elif np.sum(low > 0) == np.sum(~np.isnan(low)):
            off_centre = np.abs((low + high) / 2 - z) > 0.02 * (high - low)
            if (
                off_centre.mean() > 0.5
                and np.nanmedian(np.abs(np.sqrt(low * high) - z) / np.abs((low + high) / 2 - z)) < 0.3
            ):
                raise ValueError(
                    "these intervals are symmetric on the log scale, so the estimates are ratios: give --ratio"
                )
        slack = 0.1 * (high - low)
        refuse("z", np.exp(z) if ratio else z, (z < low - slack) | (z > high + slack), "it lies outside its interval")
    return (high - low) / 2
