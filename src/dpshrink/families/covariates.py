"""The check of covariates."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from dpshrink.numerics.checks import check_vector, index_of, refuse
from dpshrink.priors.variables import PRECISION, Categories, Variable, level_name

MAX_COVARIATES = 200
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")  # as pandas infers them


def check_covariates(covariates: Any, size: int, index: Any) -> dict[str, Variable]:
    """Copy a DataFrame, a mapping, a Series or an array into named columns of numbers or of categories."""
    if covariates is None:
        return {}
    if hasattr(covariates, "to_pandas"):  # a table of pyarrow or polars
        covariates = covariates.to_pandas()
    if isinstance(covariates, Mapping) or hasattr(covariates, "columns"):
        columns = list(covariates.items())
    elif np.ndim(covariates) == 1:
        columns = [(getattr(covariates, "name", None) or "x1", covariates)]
    elif np.ndim(covariates) == 2:
        table = covariates if isinstance(covariates, np.ndarray) else np.array(covariates, dtype=object)
        columns = [(f"x{number}", _retyped(column)) for number, column in enumerate(table.T, 1)]
    else:
        raise ValueError("covariates must be a DataFrame, or an array with a row for each unit")
    indexes = [own for own in (index, *(index_of(values) for _, values in columns)) if own is not None]
    if not all(own.equals(indexes[0]) for own in indexes):
        raise ValueError("the observations and the covariates have different indexes; align them first")
    if len(columns) > MAX_COVARIATES:
        raise ValueError(f"there are {len(columns):,} covariates; the limit is {MAX_COVARIATES}. Is a row one unit?")
    checked = {str(name): _check_column(str(name), values, size) for name, values in columns}
    if len(checked) < len(columns) or PRECISION in checked:
        raise ValueError("every covariate needs a name of its own")
    return checked


def _retyped(column: np.ndarray) -> np.ndarray:
    """An array that holds any text holds its numbers as text too."""
    with suppress(ValueError):
        return column.astype(float) if column.dtype.kind in "US" else column
    return column


def _check_column(name: str, values: Any, size: int) -> Variable:
    if isinstance(values, Categories):
        return values
    if np.ndim(values) == 0:
        values = [values] * size
    if len(values) != size:
        raise ValueError(f"there are {size} units but the covariate {name!r} has {len(values)} values")
    if getattr(getattr(values, "dtype", None), "kind", "O") not in "biuf":
        import pandas as pd

        values = pd.Series(values).infer_objects()
        if (kind := pd.api.types.infer_dtype(values)) in ("date", "datetime", "period"):
            values = pd.Series(pd.PeriodIndex(values).to_timestamp() if kind == "period" else pd.to_datetime(values))
        if values.dtype.kind in "mM":  # dates and durations count as numbers
            values = pd.to_numeric(values.dt.as_unit("us")).where(values.notna())
        elif values.dtype == "category" or kind not in _NUMBERS:
            codes, distinct = pd.factorize(values)
            levels, renumbered = np.unique([*map(level_name, distinct.tolist()), ""], return_inverse=True)
            return Categories(renumbered[codes], tuple(levels.tolist()))
    numbers = check_vector(name, values)
    refuse(name, numbers, np.isinf(numbers), "a covariate must be finite, or missing")
    return numbers
