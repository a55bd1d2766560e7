"""The input of a joint fit: a cell for each unit and outcome."""

from typing import Any, NamedTuple

import numpy as np

from dpshrink.families.data import STATUSES, check_data, refuse_wald_zeros
from dpshrink.joint.normals import Cells
from dpshrink.numerics.checks import InputError, index_of
from dpshrink.numerics.jit import Floats

MAX_OUTCOMES = 50  # the work for a unit grows as the fourth power of their number
_OK, _MISSING, _EXACT, _PRIOR_ONLY = map(STATUSES.index, ("ok", "missing", "exact", "prior_only"))


class Grid(NamedTuple):
    """The arrays are outcomes × units."""

    z: Floats
    se: Floats
    status: np.ndarray  # positions in `STATUSES`
    outcomes: list[Any]
    index: Any  # of the units, if they came in a DataFrame

    @property
    def used(self) -> np.ndarray:
        return self.status == _OK

    def cells(self, correlation: Floats) -> Cells:
        return Cells(np.where(self.used, self.z, 0.0), 1 / np.where(self.used, self.se, np.inf), correlation)

    def completed(self, results: Floats, if_exact: Any) -> Floats:
        """Units × outcomes, with the results of exact cells put in, and NaN for units without any cell."""
        return np.where(self.status == _MISSING, np.nan, np.where(self.status == _EXACT, if_exact, results)).T


def check_outcomes(count: int) -> None:
    if not 2 <= count <= MAX_OUTCOMES:
        raise ValueError(f"a joint fit takes 2 to {MAX_OUTCOMES} outcomes, not {count:,}")


def check_grid(z: Any, se: Any, fitted: list[Any] | None = None) -> Grid:
    """Copy the observations, or raise an error that names the first bad one. New units have the `fitted` outcomes."""
    if np.ndim(z) != 2 or not len(z):
        raise ValueError(f"z must have a row for each unit and a column for each outcome, not shape {np.shape(z)}")
    shape, index = np.shape(z), index_of(z)
    check_outcomes(shape[1])
    outcomes = fitted or (list(range(shape[1])) if index is None else z.columns.tolist())
    if len(set(outcomes)) != shape[1]:
        raise ValueError(f"z has {shape[1]} columns, but its {len(set(outcomes))} distinct outcomes are {outcomes}")
    if np.shape(se) not in ((), shape[1:], shape):
        raise ValueError(f"z has shape {shape} but se has {np.shape(se)}; give one se, or one for each outcome or cell")
    if index is not None and hasattr(se, "columns") and not se.index.equals(index):
        raise ValueError("z and se are DataFrames with different indexes; align them first")
    is_named = index is not None or fitted is not None
    z, se = (_in_order(name, values, outcomes if is_named else None) for name, values in (("z", z), ("se", se)))

    columns = []
    for at, outcome in enumerate(outcomes):
        try:
            columns.append(data := check_data(z[:, at], se[..., at] if se.ndim else se, for_fitting=False))
            refuse_wald_zeros(data, "`Binomial` or `Poisson`, one outcome at a time")
        except InputError as error:
            raise ValueError(f"{error.argument}[{error.position}, {outcome!r}] {error.problem}") from None
    status = np.array([data.status_codes() for data in columns])
    is_known = (status == _OK) | (status == _EXACT)
    status = np.where(is_known, status, np.where(is_known.any(axis=0), _PRIOR_ONLY, _MISSING))
    z, se = np.stack([data.rows.estimates() for data in columns], axis=1)
    return Grid(z, se, status, outcomes, index)


def _in_order(argument: str, values: Any, outcomes: list[Any] | None) -> np.ndarray:
    """A DataFrame's columns, or the entries of a Series, go by name."""
    if index_of(values) is not None and outcomes is not None:
        if absent := [name for name in outcomes if name not in values]:
            raise ValueError(f"{argument} lacks the outcome {absent[0]!r}; it has {list(values.keys())}")
        values = values[outcomes]
    return np.asanyarray(values)
