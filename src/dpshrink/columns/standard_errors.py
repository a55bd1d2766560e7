"""Estimates and their standard errors, from any of the ways in which tables give them."""

import numpy as np

from dpshrink.columns.p_values import check_range
from dpshrink.columns.rounded import Rounded
from dpshrink.columns.source import Source, interval_width
from dpshrink.numerics.checks import InputError, refuse
from dpshrink.numerics.jit import Floats, Ints
from dpshrink.options.declared import Columns

_VAGUE = 2.0  # an se is vague if its rounding leaves it open by this factor
_OFF_CENTRE = 0.02  # tuned: of an interval's width; rounding moves an estimate less far from its middle
_NEARER = 0.3  # tuned: a ratio is this much nearer to the geometric mean of its interval's ends
_OUTSIDE = 0.1  # of an interval's width, by which rounding may put the estimate outside it


def estimates_and_errors(source: Source, columns: Columns, group: Ints) -> tuple[dict[str, Floats], list[str]]:
    """Return z, and se and df if there are any, on the log scale for ratios; and remarks for the summary.

    `group` is the number of each row's group, since groups may differ in their units.
    """
    z = source[columns.estimate or ""]
    remarks: list[str] = []
    se: Floats | None
    if columns.p_value is not None:
        check_range(columns.p_value, source[columns.p_value])
    if columns.ratio:
        refuse("z", z, z < 0, "a ratio must be above 0; if these are its logs, give --no-ratio")
    df = source.df(columns)
    if columns.ci is not None:
        low, high = (source[name] for name in columns.ci)
        se = _interval_widths(z, low, high, columns.ratio, group) / interval_width(columns, df)
    elif columns.variance is not None:
        variance = source[columns.variance]
        refuse("se", variance, variance < 0, "a variance cannot be negative")
        se = np.sqrt(variance)
    elif columns.statistic is not None or columns.p_value is not None:
        se, remarks = _from_sizes(source.distance(columns), source.size(columns, df), group)
    else:
        se = None if columns.se is None else source[columns.se]
    if columns.ratio:
        # An empty cell of a 2 × 2 table gives a ratio of 0 or ∞, with an infinite se: no information.
        is_extreme = (z == 0) | (z == np.inf)
        refuse("z", z, is_extreme & np.isfinite(1.0 if se is None else se), "such a ratio cannot have a finite se")
        z = np.log(np.where(is_extreme, 1.0, z))
    return {name: values for name, values in {"z": z, "se": se, "df": df}.items() if values is not None}, remarks


def _from_sizes(distance: Rounded, size: Rounded, group: Ints) -> tuple[Floats, list[str]]:
    """se = distance / size. Where the digits of those two allow the typical se, or give none, that stands in.

    Otherwise rounding would make the se vary with the estimate, and a p-value of 0 would give an se of 0.
    """
    se = distance / size
    is_sharp = (se.value > 0) & np.isfinite(se.high) & (se.high <= _VAGUE * se.low)
    typical, largest = _middle_and_top(se.value, is_sharp, group)
    is_blank = (size.value == 0) & (se.low <= largest)  # a larger estimate with no statistic holds no information
    is_open = (se.low <= typical) & (typical <= se.high) | (size.value == np.inf) | is_blank
    has_typical = ~np.isnan(typical)
    result = np.where(is_open, np.where(has_typical, typical.clip(se.low, se.high), se.high), se.value)
    is_zero = (distance.value == 0) & ~np.isnan(size.value)
    result[is_zero] = np.where(has_typical, typical, np.inf)[is_zero]
    count = np.sum(~is_sharp & np.isfinite(result) & (result > 0))
    remark = (
        "rows, such as with a p-value or estimate of 0, do not fix their se. It is set as near the median as may be."
    )
    return result, [f"{count:,} {remark}"] if count else []


def _middle_and_top(values: Floats, known: np.ndarray, group: Ints) -> tuple[Floats, Floats]:
    """For each row, the median and the largest of its group's known values; NaN if there are none."""
    ordered = np.append(values[known][np.lexsort((values[known], group[known]))], np.nan)
    counts = np.bincount(group[known], minlength=group.max(initial=0) + 1)
    last = counts.cumsum() - 1
    middle, top = (ordered[np.where(counts > 0, at, -1)] for at in (last - counts // 2, last))
    return middle[group], top[group]


def _interval_widths(z: Floats, low: Floats, high: Floats, ratio: bool | None, group: Ints) -> Floats:
    refuse("se", low, low > high, "the lower end of an interval cannot exceed the upper")
    with np.errstate(divide="ignore", invalid="ignore"):
        middle = z
        if ratio:
            refuse("se", low, low < 0, "the interval of a ratio cannot start below 0")
            middle, low, high = np.log(z), np.log(low), np.log(high)
        elif ratio is None:
            _refuse_ratios(z, low, high, group)
        slack = _OUTSIDE * (high - low)
        refuse("z", z, (middle < low - slack) | (middle > high + slack), "it lies outside its interval")
        return np.where(np.isinf(middle) & bool(ratio), np.inf, high - low)


def _refuse_ratios(z: Floats, low: Floats, high: Floats, group: Ints) -> None:
    """Refuse if, in any group, most intervals are symmetric on the log scale and not as they stand."""
    off = np.abs((low + high) / 2 - z)
    is_ratio = (low > 0) & (off > _OFF_CENTRE * (high - low)) & (np.abs(np.sqrt(low * high) - z) < _NEARER * off)
    of_ratios = np.bincount(group, is_ratio) > np.bincount(group, ~np.isnan(off)) / 2
    if (found := is_ratio & of_ratios[group]).any():
        raise InputError(
            "z",
            int(found.argmax()),
            "has an interval that is symmetric on the log scale, like most rows beside it, so they are ratios: give "
            "--ratio, with any differences in a table of their own, or --no-ratio to fit them as they stand",
        )
