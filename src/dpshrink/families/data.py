"""The input of an estimator: all the rows that it was given, and which of them inform the fit."""

from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.covariates import check_covariates
from dpshrink.families.family import Family
from dpshrink.families.moderated import Moderated
from dpshrink.families.normal import Normal
from dpshrink.families.student import Student
from dpshrink.numerics.jit import Floats
from dpshrink.priors.variables import Variable, take

Observations: TypeAlias = ArrayLike | Family
STATUSES = ("ok", "missing", "exact", "prior_only")


class Data:
    """Observations, with masks of the rows that are left out of a fit."""

    def __init__(self, rows: Family, covariates: dict[str, Variable] | None = None) -> None:
        self.rows, self.covariates = rows, covariates or {}
        # Exact rows keep their estimate, and uninformative ones get the fitted prior.
        self.missing, self.exact, self.uninformative = rows.special_units()
        self.used = ~(self.missing | self.exact | self.uninformative)

    @cached_property
    def family(self) -> Family:
        """The rows that inform the fit."""
        return self.rows if self.used.all() else self.rows.take(self.used)

    @property
    def z(self) -> Floats:
        return self.family.estimates()[0]

    @property
    def se(self) -> Floats:
        return self.family.estimates()[1]

    def take(self, positions: np.ndarray | slice) -> "Data":
        """Some of the rows, each with the status that it has here."""
        part = Data.__new__(Data)
        part.rows = self.rows.take(positions)
        part.covariates = self.covariates_of(positions)
        for mask in ("missing", "exact", "uninformative", "used"):
            setattr(part, mask, getattr(self, mask)[positions])
        return part

    def covariates_of(self, positions: np.ndarray | slice) -> dict[str, Variable]:
        return {name: take(values, positions) for name, values in self.covariates.items()}

    def status_codes(self) -> np.ndarray:
        """Each row's position in `STATUSES`."""
        return (self.missing + 2 * self.exact + 3 * self.uninformative).astype(np.int8)

    def __len__(self) -> int:
        return len(self.rows)


def check_data(
    z: Observations,
    se: ArrayLike = 1.0,
    df: ArrayLike | None = None,
    covariates: Any = None,
    *,
    moderated: bool = False,
    for_fitting: bool = True,
) -> Data:
    """Copy the observations, or raise an error that names the first bad value."""
    if moderated and df is None:
        raise ValueError("a moderated se needs `df`: the degrees of freedom of its t, such as limma's df.total")
    if isinstance(z, Family):
        if df is not None or not np.array_equal(se, 1.0):
            raise ValueError(f"{type(z).__name__} counts take neither se nor df")
        rows = z
    else:
        rows = Normal(z, se) if df is None else (Moderated if moderated else Student)(z, se, df).simplest()
    data = Data(rows, check_covariates(covariates, len(rows), rows.index))
    if for_fitting and not data.used.any():
        raise ValueError(f"no usable row: none has both {rows.needs}")
    return data


def check_normal_data(z: ArrayLike, se: ArrayLike, *, for_fitting: bool = True) -> Data:
    """For the estimators that take no other family."""
    if isinstance(z, Family):
        raise ValueError(f"{type(z).__name__} counts need fit_smooth_dp, fit_dp or fit_npmle")
    return check_data(z, se, for_fitting=for_fitting)


class Form(NamedTuple):
    """The kind of rows that a fit takes, with what new ones take over from the fitted ones."""

    family: type[Family]
    settings: dict[str, Any]

    def no_rows(self) -> Data:
        return Data(self.family.no_rows(self.settings))

    def check_new(self, z: Observations, se: ArrayLike | None, df: ArrayLike | None, covariates: Any) -> Data:
        return check_data(self.family.new_rows(self.settings, z, se, df), covariates=covariates, for_fitting=False)


def refuse_wald_zeros(data: Data, remedy: str) -> None:
    """With no events, the usual se of a proportion or rate is 0, though such a row is anything but exact."""
    if data.exact.sum() < 2:
        return
    z, known = data.rows.estimates()[0], data.used | data.exact
    if z[known].min() >= 0 and np.array_equal(data.exact, known & ((z == 0) | (data.exact & (z == 1)))):
        raise ValueError(
            f"the se is 0 just where the estimate is 0 or 1, as for proportions and rates; those {data.exact.sum():,} "
            f"rows are not exact. Give the counts instead, with {remedy}"
        )
