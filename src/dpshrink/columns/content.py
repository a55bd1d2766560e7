"""Judge the columns of the estimates and their errors by what they hold, and only then by their names.

Tables often give one statistic in several forms. A *twin* is another column that repeats |estimate| / se: as an se, a
statistic or a p-value. It confirms one reading of the columns, and may show their degrees of freedom.
"""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dpshrink.columns import marks
from dpshrink.columns.p_values import TIGHT, best_df, common_df, could_be_of, df_of, sizes_of
from dpshrink.columns.recognise import is_trusted
from dpshrink.columns.rounded import Rounded
from dpshrink.columns.source import Source
from dpshrink.options.declared import Columns, flag
from dpshrink.options.layouts import SHRUNK, Layout
from dpshrink.tables.table import TableError

_LEAST_ROWS = 10  # fewer could agree by chance
_MOST_COLUMNS = 60  # that are searched for a twin
_NEARLY_NORMAL = 200.0  # tuned: with more df than this, a t that nobody declared is taken as normal
_SAME_ORDER = 0.98  # tuned: the rank correlation of a statistic with its own p-value
_UNRELATED = 0.5  # tuned: the rank correlation of a statistic with its real df stays below this
_SHRUNK = 0.9  # tuned: estimates are shrunk if they are typically below this share of what their p-values say

_RATIO = r"a?(or|hr|rr|irr)( a[12])?|(odds|hazard|risk|rate) ?ratios?|relative ?risk|exp ?coef|fc|fold ?change"
_SQUARE = r"f|lr|chi ?sq(uared?)?|chi2|wald"
_DF = r"df|dof|df (total|residual|resid)|(residual|resid) df|degrees of freedom"
# The option that a column was given to, the names that speak against that, and the option that they speak for.
_MISNAMED = (
    ("se", r"vi?|var|(sampling )?variances?|.* var(iance)?|var(iance)? .*", "variance"),
    ("se", r"p|p ?val(ue)?s?", "p_value"),
    ("variance", r"sei?|std ?err(or)?|standard ?errors?|.* se|se .*|lfcse|sebeta", "se"),
)
_ADJUSTED = r"padj|fdr|q ?val(ue)?s?|adj p( val(ue)?)?|p ?(val(ue)?s? )?adj(ust(ed)?)?"


class Twin(NamedTuple):
    name: str
    df: float | None = None  # of a p-value that is not the normal one
    is_moderated: bool = False  # most rows share a df that is not whole, unlike residual df and Welch's


def judge(sample: Source, columns: Columns) -> Columns:
    """Refuse columns that are not what their options take, and settle whether a statistic is a square."""
    if columns.statistic is not None and columns.squared is None:
        columns = replace(columns, squared=_is_square(sample, columns))
    if columns.df_from is not None and not _trusts(sample, columns, columns.df_from):
        if not could_be_of(sample.size(columns), sample.log_p(columns.df_from)):
            raise TableError(
                f"{columns.df_from!r} is not the two-sided p-value of these estimates on any degrees of freedom, so "
                "they were tested against a threshold, as by treat, or several at once. Give a plain test's table, "
                f"or --trust {columns.df_from!r}"
            )
    elif find_twin(sample, columns) is None:
        _check_other_readings(sample, columns)
        _check_names(sample, columns)
        if columns.p_value is not None and not _trusts(sample, columns, columns.p_value):
            marks.check_p_values(sample, columns)
    if columns.statistic is not None and not _trusts(sample, columns, columns.statistic):
        marks.check_statistics(sample, columns)
    return columns


def with_noise(sample: Source, columns: Columns) -> tuple[Columns, list[str]]:
    """Take the df that a twin shows, if none were given. Return remarks on what else would change the result."""
    if columns.df is not None or columns.df_from is not None:
        return columns, []
    twin = (_twin_of_interval if columns.ci else _twin_with_own_df)(sample, columns) or find_twin(sample, columns)
    if twin and twin.df and twin.df < _NEARLY_NORMAL and not _trusts(sample, columns, *columns.measured):
        chosen = Columns(df=f"{twin.df:.5g}") if columns.ci else Columns(df_from=twin.name)
        # t-values alone have no se to pool.
        return columns.over(replace(chosen, moderated=twin.is_moderated or columns.error is None)), []
    if columns.moderated:
        raise ValueError("--moderated needs the degrees of freedom: give --df or --df-from")
    if named := [name for name in sample.table.names if _is_named(name, _DF)]:
        advice = f"If the column {named[0]!r} has their degrees of freedom, give --df."
    elif twin is None and columns.statistic is not None and _is_named(columns.statistic, "t|f"):
        advice = "If they come from few replicates, give --df, and for limma's or edgeR's also --moderated."
    else:
        return columns, []
    return columns, [f"The se are taken as known. {advice}"]


def check_layout(sample: Source, columns: Columns, layout: Layout) -> None:
    """Refuse a tool's table that looks like its usual one, but is not. `columns` are the layout's reading."""
    if layout.unshrunk and not _trusts(sample, columns, *columns.measured):
        _refuse_shrunk(sample, columns, layout.tool, *layout.unshrunk)
    if layout.abundance and sample.table.has(layout.abundance) and not _trusts(sample, columns, layout.abundance):
        marks.check_filtered(sample, columns, layout.abundance)


def _refuse_shrunk(sample: Source, columns: Columns, tool: str, statistic: str, p_value: str) -> None:
    """A tool's own shrinkage changes the estimates and their se, and leaves its test as it was."""
    size = sample.size(columns)
    if sample.table.has(statistic):
        # Only a signed statistic is Wald's, and one against a threshold lacks the same amount of every estimate.
        values, distance = sample[statistic], sample.distance(columns).value
        tested = (np.abs(values) > 0) & (size.value > 0)
        if not marks.is_signed(values, sample[columns.estimate or ""]) or not tested.any():
            return
        kept = np.abs(values[tested]) / size.value[tested]
        threshold = np.median(distance[tested] * (1 - kept)) * (values == 0).any()
        left = size.take(tested).map(lambda sizes: sizes * (1 - threshold / distance[tested]))
        is_shrunk, other = not left.agrees(abs(sample.rounded(statistic)).take(tested), TIGHT), statistic
    elif sample.table.has(p_value):
        kept = (size / sizes_of(sample.log_p(p_value))).value
        is_shrunk, other = bool(np.sum(kept < _SHRUNK) > np.sum(kept >= _SHRUNK)), p_value
    else:
        return
    if is_shrunk:
        raise TableError(
            f"{columns.estimate!r} over its se does not give {other!r} in this table of {tool}'s: {SHRUNK}. If "
            f"that is not so, give --trust {columns.estimate!r}"
        )


def find_twin(sample: Source, columns: Columns) -> Twin | None:
    """A p-value if there is one, since it says more."""
    size = sample.size(columns, None if columns.df_from else sample.df(columns))
    found = None
    for name in _others(sample, columns, size):
        may_be_p_value = columns.p_value is None and _holds_p_values(sample, name)
        if may_be_p_value and (twin := _as_p_value(size, sample.log_p(name), name)):
            return twin
        other = abs(sample.rounded(name))
        # A test and its p-value may both be of a threshold, so only an se vouches for them.
        forms = (
            [sample.distance(columns) / other]
            if columns.error in ("statistic", "p_value")
            else [other, other.map(np.sqrt)]
        )
        if any(size.agrees(form, TIGHT) for form in forms):
            found = Twin(name)
    return found


def _as_p_value(size: Rounded, log_p: Rounded, name: str) -> Twin | None:
    def fits(df: float | None) -> bool:
        return size.agrees(sizes_of(log_p, df), TIGHT)

    if fits(None):
        return Twin(name)
    if could_be_of(size, log_p) and fits(df := common_df(size, log_p)):
        return Twin(name, df, not fits(round(df)))
    return None


def _twin_with_own_df(sample: Source, columns: Columns) -> Twin | None:
    """A p-value whose df differ by row, as Welch's do. That of a rescaled statistic implies df that rise with it."""
    size = sample.size(columns)
    for name in _falling_p_values(sample, columns, size) if columns.p_value is None else []:
        if not could_be_of(size, log_p := sample.log_p(name)):
            continue
        if _as_p_value(size, log_p, name):
            return None
        df, telling = df_of(size, log_p), (size.value > 1) & np.isfinite(log_p.value)
        if telling.sum() >= _LEAST_ROWS and marks.rank_correlation(size.value[telling], df[telling]) < _UNRELATED:
            usual = float(np.median(df[telling]))
            is_whole = size.agrees(sizes_of(log_p, df.round()), TIGHT)
            return Twin(name, usual, bool(np.mean(df[telling] == usual) > 0.5) and not is_whole)
    return None


def _twin_of_interval(sample: Source, columns: Columns) -> Twin | None:
    """A p-value that suits the intervals far better if both are of a t. Their width then depends on its df too."""
    for name in _falling_p_values(sample, columns, sample.size(columns)):
        size, log_p = partial(sample.size, columns), sample.log_p(name)
        if size(None).agrees(sizes_of(log_p), TIGHT):
            return Twin(name)
        if df := best_df(size, log_p):
            exact, whole = (size(own).agrees(sizes_of(log_p, own), TIGHT) for own in (df, round(df)))
            return Twin(name, round(df) if whole else df, exact and not whole)
    return None


def _is_square(sample: Source, columns: Columns) -> bool:
    name = columns.statistic or ""
    values, estimates = sample[name], marks.signed_estimates(sample, columns)
    if marks.is_signed(values, estimates):
        return False
    for squared in (False, True):
        if find_twin(sample, replace(columns, squared=squared)):
            return squared
    size = sample.size(replace(columns, squared=True))
    own = _falling_p_values(sample, columns, size)
    if _is_named(name, _SQUARE) and (not own or any(could_be_of(size, sample.log_p(other)) for other in own)):
        return True
    if not (estimates < 0).any() and not _is_named(name, _SQUARE):
        return False
    cause = f"by {own[0]!r} it tests several terms at once" if own else "nothing shows what it is"
    raise TableError(
        f"the statistic {name!r} has no sign, and {cause}. Give the estimates' --se or their own --p-value; or "
        "--squared if it is an F or χ² on 1 degree of freedom, or --no-squared if it is the size of a z or t"
    )


def _check_other_readings(sample: Source, columns: Columns) -> None:
    """Refuse the reading if a twin confirms another."""
    others = []
    if columns.se is not None:
        others.append((columns.se, replace(columns, se=None, variance=columns.se), "a variance: give it as --variance"))
    if columns.variance is not None:
        others.append(
            (columns.variance, replace(columns, variance=None, se=columns.variance), "an se: give it as --se")
        )
    if columns.ratio is None and columns.error in ("se", "variance"):
        others.append((columns.estimate or "", replace(columns, ratio=True), "a ratio: add --ratio"))
    for name, reading, advice in others:
        if not _trusts(sample, columns, name) and (twin := find_twin(sample, reading)):
            raise TableError(f"by {twin.name!r}, the column {name!r} holds {advice}, or else give --trust {name!r}")


def _check_names(sample: Source, columns: Columns) -> None:
    """Where the content says nothing, a name may still say that a column is not what its option takes."""
    name = columns.estimate or ""
    has_logs = ((sample[name] > -1) & (sample[name] < 0)).any()
    if columns.ratio is None and _is_named(name, _RATIO) and not has_logs and not _trusts(sample, columns, name):
        raise TableError(f"by its name, the column {name!r} holds a ratio: add --ratio, or --no-ratio if it does not")
    mistakes = [(given, pattern, f"belongs to {flag(right)}") for given, pattern, right in _MISNAMED]
    for given, pattern, advice in (*mistakes, ("p_value", _ADJUSTED, "is adjusted, and --p-value takes the plain one")):
        if (name := getattr(columns, given)) and _is_named(name, pattern) and not _trusts(sample, columns, name):
            raise TableError(f"by its name, the column {name!r} {advice}. If that is not so, give --trust {name!r}")


def _others(sample: Source, columns: Columns, size: Rounded) -> list[str]:
    """The columns that could be twins: those not in use, with enough numbers beside the estimates'."""
    table, names = sample.table, sample.table.names
    taken = {table.find(name) for name in columns.measured}
    return [
        name
        for at, name in enumerate(names[:_MOST_COLUMNS])
        if at not in taken
        and names.count(name) == 1
        and np.unique(sample.at(at)[np.isfinite(sample.at(at)) & (size.value > 0)]).size >= _LEAST_ROWS
    ]


def _falling_p_values(sample: Source, columns: Columns, size: Rounded) -> list[str]:
    """The columns that could be this statistic's p-values on some df: they fall as it rises."""
    others = (name for name in _others(sample, columns, size) if _holds_p_values(sample, name))
    return [name for name in others if marks.rank_correlation(size.value, sample[name]) < -_SAME_ORDER]


def _holds_p_values(sample: Source, name: str) -> bool:
    return not ((sample[name] < 0) | (sample[name] > 1)).any()


def _trusts(sample: Source, columns: Columns, *names: str) -> bool:
    return any(is_trusted(sample.table, columns, name) for name in names)


def _is_named(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, " ".join(re.findall(r"[^\W_]+", name.casefold()))) is not None
