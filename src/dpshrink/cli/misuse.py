"""Tables that could be fitted, but would give wrong results without a word."""

import re
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.cli.table_arguments import Columns
from dpshrink.estimators.dependence import own_formula
from dpshrink.families.data import Data
from dpshrink.tables.table import Table, TableError, as_text, first_true

_RATIO = r"or|hr|rr|irr|(odds|hazard|risk|rate) ?ratios?|relative ?risk|exp ?coef"
_VARIANCE = r"vi?|var|(sampling )?variances?|.* var(iance)?|var(iance)? .*"
_SE = r"sei?|std ?err(or)?|standard ?errors?|.* se|se .*|lfcse|sebeta"
_ADJUSTED = r"padj|fdr|q ?val(ue)?|adj p( val(ue)?)?|p adj(ust(ed)?)?"
_DF = r"df|dof|df (total|residual|resid)|(residual|resid) df|degrees of freedom"
_LABELS_CHECKED = 3  # columns


def _is_named(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, " ".join(re.findall(r"[^\W_]+", name.casefold()))) is not None


def check_names(table: Table, columns: Columns) -> None:
    """A column's name often says that it is not what its option takes."""
    mistakes = [
        (None if columns.ratio or columns.ci else columns.estimate, _RATIO, "a ratio: add --ratio"),
        (columns.se, _VARIANCE, "a variance: give it as --variance"),
        (columns.variance, _SE, "a standard error: give it as --se"),
        (columns.p_value, _ADJUSTED, "an adjusted p-value: give the unadjusted one"),
    ]
    for name, pattern, advice in mistakes:
        if name is not None and _is_named(found := table.names[table.find(name)], pattern):
            raise TableError(f"by its name, the column {found!r} holds {advice}. If it does not, rename it")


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


def refuse_totals(table: Table, used: np.ndarray, numeric: list[int]) -> None:
    """A spreadsheet's totals would pass for units, and change every result."""
    rows = np.flatnonzero(used)
    for at in [at for at in range(len(table.names)) if at not in numeric][: _LABELS_CHECKED if rows.size else 0]:
        labels = as_text(table.columns[at])
        suspects = pc.match_substring_regex(labels, r"(?i)(totals?|^\s*(sum|average)):?\s*$").to_numpy() & used
        suspected = labels.filter(suspects).unique().to_pylist()[:1000]
        for label in suspected:
            words, row = label.strip().rstrip(":"), first_true(pc.equal(labels, label))
            is_total = words.casefold() in ("total", "totals", "grand total", "subtotal")
            is_at_an_end = words.casefold() in ("sum", "average") and row in (rows[0], rows[-1])
            is_of_a_group = words.endswith(" Total") and first_true(pc.equal(labels, pa.scalar(words[:-6]))) >= 0
            if is_total or is_at_an_end or is_of_a_group:
                raise TableError(f"{table.place(row, at)} is {words!r}: delete this row, or rename it if it is a unit")


def check_estimates(data: Data, columns: Columns) -> None:
    """Refuse estimates that are too alike to have an se of 1, or that were chosen for being significant.

    An se from its own estimate gives |z| / se a sharp edge too, at the least count.
    """
    if columns.estimate is None:
        return
    z, n = data.z, data.z.size
    # Wilson and Hilferty's normal approximation to χ², at five standard deviations.
    if not columns.error[1] and n >= 5 and z.var(ddof=1) < min(0.4, max(1 - 5 * np.sqrt(2 / (9 * n)), 0.3) ** 3):
        raise TableError(
            f"the estimates vary far less (sd {z.std():.2g}) than noise with an se of 1 would; give their standard "
            "errors with --se, --variance, --statistic, --p-value or --ci"
        )
    if n >= 40 and (cut := _sharp_cut(np.abs(z / data.se))) and not own_formula(z, data.se):
        raise TableError(
            f"no estimate is within {cut:.3g} se of 0, and many lie just beyond: the rows were selected by "
            "significance, so the prior cannot be learned from them. Give them all"
        )


def _sharp_cut(sizes: np.ndarray) -> float | None:
    """Noise blurs the edge of any distribution by an se. A cut leaves it sharp, with a long tail on the other side."""
    if not 1.6 < sizes.min() < 8:
        return None
    sizes, k, quantile = np.sort(sizes), max(10, sizes.size // 10), NormalDist().inv_cdf
    least_blur = quantile(k / sizes.size) - quantile(1 / sizes.size)
    edge, tail = sizes[k - 1] - sizes[0], sizes[-k // 2] - sizes[k - 1]
    return float(sizes[0]) if 0 < edge < 0.3 * least_blur and tail > 4 * edge else None
