"""Tables that could be fitted, but would give wrong results without a word."""

import re
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.cli.table_arguments import Columns
from dpshrink.estimators.dependence import own_formula
from dpshrink.families.data import Data
from dpshrink.numerics.jit import Floats
from dpshrink.priors.features import Categories, Variable
from dpshrink.tables.table import Table, TableError, as_text, first_true, listing

_RATIO = r"a?(or|hr|rr|irr)( a[12])?|(odds|hazard|risk|rate) ?ratios?|relative ?risk|exp ?coef|fc|fold ?change"
_VARIANCE = r"vi?|var|(sampling )?variances?|.* var(iance)?|var(iance)? .*"
_SE = r"sei?|std ?err(or)?|standard ?errors?|.* se|se .*|lfcse|sebeta"
_ADJUSTED = r"padj|fdr|q ?val(ue)?|adj p( val(ue)?)?|p adj(ust(ed)?)?"
_P_VALUE = r"p|p ?val(ue)?s?"
_DF = r"df|dof|df (total|residual|resid)|(residual|resid) df|degrees of freedom"
_AT_AN_END = r"sum|average|mean|overall|pooled|[rf]e model|total \(.*\)"  # rows that sum the others up
_LEAST_CUT = 1.6  # se
_LABELS_CHECKED = 3  # columns


def _is_named(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, " ".join(re.findall(r"[^\W_]+", name.casefold()))) is not None


def check_names(table: Table, columns: Columns) -> None:
    """A column's name often says that it is not what its option takes."""
    mistakes = [
        (None if columns.ratio else columns.estimate, _RATIO, "a ratio: add --ratio"),
        (columns.se, _VARIANCE, "a variance: give it as --variance"),
        (columns.se, _P_VALUE, "a p-value: give it as --p-value"),
        (columns.variance, _SE, "a standard error: give it as --se"),
        (columns.p_value, _ADJUSTED, "an adjusted p-value: give the unadjusted one"),
    ]
    for name, pattern, advice in mistakes:
        if name is not None and _is_named(found := table.names[table.find(name)], pattern):
            raise TableError(f"by its name, the column {found!r} holds {advice}. If it does not, rename it")
    own = {
        table.find(name)
        for name in (columns.estimate, columns.count, columns.statistic, columns.p_value, *(columns.ci or ()))
        if name
    }
    for name in columns.covariate:
        if table.find(name) in own:
            raise TableError(f"the covariate {name!r} holds the estimates' own noise, which would pass for a trend")
    is_plinks = "TEST" in table.names and all(table.names[table.find(name)] != "TEST" for name in columns.by)
    if is_plinks and "ADD" in (terms := as_text(table.columns[table.find("TEST")]).unique().to_pylist()) and terms[1:]:
        raise TableError(f"the column 'TEST' mixes the terms {listing(terms)}: keep the ADD rows, or give --by TEST")


def check_categories(covariates: dict[str, Variable]) -> list[str]:
    """Dates, or numbers with units, are read as text. Return a remark on each covariate that was."""
    remarks = []
    for name, values in covariates.items():
        if isinstance(values, Categories):
            if len(values.levels) > max(0.8 * values.codes.size, 10):
                raise TableError(
                    f"the covariate {name!r} is text that hardly repeats ({listing(values.levels[:3])}, ...), so it "
                    "can explain nothing. If it is a quantity, write it as plain numbers, or empty where it is unknown"
                )
            remarks.append(f"The covariate {name} is read as {len(values.levels):,} categories.")
    return remarks


def unused_columns(table: Table, columns: Columns) -> list[str]:
    """Remarks on columns that would have changed the result."""
    if columns.estimate is None:
        return []
    remarks = []
    if not columns.error[1]:
        remarks.append("No --se was given, so every se is taken to be 1.")
    if columns.df is None and (df := [name for name in table.names if _is_named(name, _DF)]):
        remarks.append(f"The se are taken as known. If the column {df[0]!r} has their degrees of freedom, give --df.")
    return remarks


def refuse_totals(table: Table, used: np.ndarray, exempt: list[int]) -> None:
    """A spreadsheet's totals would pass for units, and change every result."""
    rows = np.flatnonzero(used)
    for at in [at for at in range(len(table.names)) if at not in exempt][: _LABELS_CHECKED if rows.size else 0]:
        labels = as_text(table.columns[at])
        suspects = pc.match_substring_regex(labels, rf"(?i)(totals?|^\s*({_AT_AN_END})):?\s*$").to_numpy() & used
        suspected = labels.filter(suspects).unique().to_pylist()[:1000]
        for label in suspected:
            words, row = label.strip().rstrip(":"), first_true(pc.equal(labels, label))
            is_total = words.casefold() in ("total", "totals", "grand total", "subtotal")
            is_at_an_end = re.fullmatch(_AT_AN_END, words.casefold()) and row in (rows[0], rows[-1])
            is_of_a_group = words.endswith(" Total") and first_true(pc.equal(labels, pa.scalar(words[:-6]))) >= 0
            if is_total or is_at_an_end or is_of_a_group:
                raise TableError(f"{table.place(row, at)} is {words!r}: delete this row, or rename it if it is a unit")


def check_estimates(data: Data, columns: Columns, groups: Iterable[np.ndarray | slice]) -> None:
    """Refuse estimates that are too alike to have an se of 1, or that were chosen for being significant."""
    if columns.estimate is None:
        return
    z, n = data.z, data.z.size
    # Wilson and Hilferty's normal approximation to χ², at five standard deviations.
    if not columns.error[1] and n >= 5 and z.var(ddof=1) < min(0.4, max(1 - 5 * np.sqrt(2 / (9 * n)), 0.3) ** 3):
        raise TableError(
            f"the estimates vary far less (sd {z.std():.2g}) than noise with an se of 1 would; give their standard "
            "errors with --se, --variance, --statistic, --p-value or --ci"
        )
    _refuse_selection(z, data.se)
    every_z, every_se = data.rows.estimates()
    for at in groups if columns.by else ():
        if (used := data.used[at]).sum() >= 200:  # one of many smaller groups could look selected by chance
            _refuse_selection(every_z[at][used], every_se[at][used])


def _refuse_selection(z: Floats, se: Floats) -> None:
    """An se from its own estimate gives |z| / se a sharp edge too, at the least count."""
    sizes = np.abs(z / se)
    strays = int(np.sum(sizes <= _LEAST_CUT))  # such as a favourite gene, added by hand
    if z.size >= 40 and strays <= 0.02 * z.size and (cut := _sharp_cut(sizes, strays)) and not own_formula(z, se):
        raise TableError(
            f"{'hardly any' if strays else 'no'} estimate is within {cut:.3g} se of 0, and many lie just beyond: the "
            "rows were selected by significance, so the prior cannot be learned from them. Give them all"
        )


def _sharp_cut(sizes: Floats, strays: int) -> float | None:
    """Noise blurs the edge of any distribution by an se. A cut leaves it sharp, with a long tail on the other side."""
    n, k, quantile = sizes.size, max(10, sizes.size // 10), NormalDist().inv_cdf
    sizes, least_blur = np.sort(sizes)[strays:], quantile((strays + k) / n) - quantile((strays + 1) / n)
    edge, tail = sizes[k - 1] - sizes[0], sizes[-k // 2] - sizes[k - 1]
    return float(sizes[0]) if sizes[0] < 8 and 0 < edge < 0.3 * least_blur and tail > 4 * edge else None
