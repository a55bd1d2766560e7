"""The tables of --groups and --effects. They are written as the user's own table is."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dpshrink.cli.summary import Findings
from dpshrink.columns.covariates import Key
from dpshrink.columns.observations import Observed
from dpshrink.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd


def of_groups(groups: dict[Key, Findings], by: list[str], like: Table) -> Table:
    def row(own: Findings) -> dict[str, Any]:
        return {
            "rows": own.rows,
            "mean": own.mean.estimate,
            "sd": own.sd.estimate,
            "shrinkage": own.shrinkage,
            "confident_signs": own.confident_signs,
            "converged": bool(own.diagnostics["converged"]),
            "trend": "; ".join(own.trend),
            "mean_lower": own.mean.lower,
            "mean_upper": own.mean.upper,
            "sd_lower": own.sd.lower,
            "sd_upper": own.sd.upper,
        }

    return _table([(key, row(own)) for key, own in groups.items()], by, like)


def of_effects(groups: "dict[Key, dict[str, pd.DataFrame]]", observed: Observed) -> Table:
    """A row for each level of each covariate, in each group."""
    rows = [
        (key, {"covariate": name, "level": _as_written(level, observed.rows.covariates[name])} | row)
        for key, effects in groups.items()
        for name, frame in effects.items()
        for level, row in zip(frame.index, frame.to_dict("records"), strict=True)
    ]
    return _table(rows, observed.columns.by, observed.table)


def _as_written(level: str | float, covariate: Any) -> str:
    """The library holds True, False and dates as numbers."""
    if covariate.dtype == "category" or level == "":
        return str(level)
    if covariate.dtype.kind == "M":
        return str(np.datetime_as_string(np.datetime64(int(float(level)), "us"), "auto"))
    return str(bool(float(level))) if covariate.dtype.kind == "b" else f"{float(level):.15g}"


def _table(rows: list[tuple[Key, dict[str, Any]]], by: list[str], like: Table) -> Table:
    names = list(rows[0][1]) if rows else ["covariate"]
    columns = [[key[at] for key, _ in rows] for at in range(len(by))] + [
        [row[name] for _, row in rows] for name in names
    ]
    arrays = [pa.chunked_array([pa.array(values, from_pandas=True)]) for values in columns]
    names = [f"{name}_2" if name in by else name for name in names]
    return Table([*by, *names], arrays, None, like.delimiter, like.decimal, encoding=like.encoding)
