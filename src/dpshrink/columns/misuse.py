"""Tables that could be fitted, but would give wrong results without a word."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.numerics.jit import Floats
from dpshrink.options.declared import Columns
from dpshrink.tables.table import Table, TableError, as_text, first_true

_AT_AN_END = r"sum|average|mean|overall|pooled|[rf]e model|total \(.*\)"  # rows that sum the others up
_LABELS_CHECKED = 3  # columns


def check_roles(table: Table, columns: Columns) -> None:
    positions = [table.find(name) for name in columns.measured]
    if len(set(positions)) < len(positions):
        raise TableError("two options name the same column")
    noisy = (columns.estimate, columns.count, columns.statistic, columns.p_value, columns.df_from, *(columns.ci or ()))
    for name in columns.covariates:
        if table.find(name) in {table.find(own) for own in noisy if own}:
            raise TableError(f"the covariate {name!r} holds the estimates' own noise, which would pass for a trend")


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
                raise TableError(
                    f"{table.place(row, at)} is {words!r}: delete this row, or if it is a unit, give "
                    f"--trust {table.names[at]!r}"
                )


def refuse_narrow(z: Floats) -> None:
    """Refuse estimates that are too alike to have an se of 1."""
    # Wilson and Hilferty's normal approximation to χ², at five standard deviations.
    if z.size >= 5 and z.var(ddof=1) < min(0.4, max(1 - 5 * np.sqrt(2 / (9 * z.size)), 0.3) ** 3):
        raise TableError(
            f"the estimates vary far less (sd {z.std():.2g}) than noise with an se of 1 would; give their standard "
            "errors with --se, --variance, --statistic, --p-value or --ci"
        )
