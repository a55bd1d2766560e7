"""The input of an estimator: all the rows that it was given, and which of them inform the fit."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.covariates import check_covariates
from dpshrink.families.family import Family
from dpshrink.families.normal import Normal
from dpshrink.families.student import NoisePrior, Student
from dpshrink.numerics.cells import unrepeated
from dpshrink.numerics.jit import Floats
from dpshrink.priors.features import Variable, take
from dpshrink.priors.shapes import NORMAL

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
        part.covariates = {name: take(values, positions) for name, values in self.covariates.items()}
        for mask in ("missing", "exact", "uninformative", "used"):
            setattr(part, mask, getattr(self, mask)[positions])
        return part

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
    for_fitting: bool = True,
) -> Data:
    """Copy the observations, or raise an error that names the first bad value."""
    if isinstance(z, Family):
        if df is not None or not np.array_equal(se, 1.0):
            raise ValueError(f"{type(z).__name__} counts take neither se nor df")
        rows = z
    else:
        rows = Normal(z, se) if df is None else Student(z, se, df).simplest()
    data = Data(rows, check_covariates(covariates, len(rows), rows.index))
    if for_fitting and not data.used.any():
        needs = "an estimate and a positive, finite standard error"
        if rows.shape != NORMAL:
            needs = f"a count and {rows.precision_name} above 0"
        raise ValueError(f"no usable row: none has both {needs}")
    return data


def check_normal_data(z: ArrayLike, se: ArrayLike, *, for_fitting: bool = True) -> Data:
    """For the estimators that take no other family."""
    if isinstance(z, Family):
        raise ValueError(f"{type(z).__name__} counts need fit_smooth_dp, fit_dp or fit_npmle")
    return check_data(z, se, for_fitting=for_fitting)


@dataclass(frozen=True)
class Form:
    """What new rows take over from the fitted ones. It holds none of their values."""

    shape_name: str = NORMAL.name
    reference: float = 0.0
    reference_error: float = 0.0
    se: float | None = None  # if all had the same, as for `df`
    df: float | None = None
    noise: NoisePrior | None = None

    @classmethod
    def of(cls, family: Family) -> Self:
        def common(name: str) -> float | None:
            values = unrepeated(getattr(family, name, np.empty(0)))
            return float(values[0]) if values.size and values.min() == values.max() else None

        noise = getattr(family, "noise", None)
        return cls(family.shape.name, family.reference, family.reference_error, common("se"), common("df"), noise)

    def no_rows(self) -> Data:
        if self.shape_name == NORMAL.name:
            return check_data([], for_fitting=False)
        from dpshrink.families.binomial import Binomial
        from dpshrink.families.poisson import Poisson

        family = Poisson if self.shape_name == Poisson.shape.name else Binomial
        return Data(family([], [], reference=self.reference))

    def check_new(self, z: Observations, se: ArrayLike | None, df: ArrayLike | None, covariates: Any) -> Data:
        if (z.shape if isinstance(z, Family) else NORMAL).name != self.shape_name:
            wanted = {"normal": "estimates", "gamma": "Poisson counts", "beta": "Binomial counts"}[self.shape_name]
            raise ValueError(f"this fit is of {wanted}, so new units must be {wanted} too")
        if isinstance(z, Family):
            if not getattr(z, "has_own_reference", True):
                z = copy.copy(z)
                z.reference, z.reference_error = self.reference, self.reference_error
            return check_data(z, 1.0 if se is None else se, df, covariates, for_fitting=False)
        se, df = self.se if se is None else se, self.df if df is None else df
        if se is None:
            raise ValueError("the fitted units had different standard errors, so give the se of the new ones")
        if df is None and self.noise is not None:
            raise ValueError("the fitted units had different degrees of freedom, so give the df of the new ones")
        data = check_data(z, se, df, covariates, for_fitting=False)
        if not isinstance(data.rows, Student):
            return data
        if self.noise is None:
            raise ValueError("this fit took its standard errors as known, so it cannot use df; refit with df")
        return Data(data.rows.with_noise(self.noise), data.covariates)


def refuse_wald_zeros(data: Data, remedy: str) -> None:
    """With no events, the usual se of a proportion or rate is 0, though such a row is anything but exact."""
    if data.rows.shape != NORMAL or data.exact.sum() < 2:
        return
    z, known = data.rows.estimates()[0], data.used | data.exact
    if z[known].min() >= 0 and np.array_equal(data.exact, known & ((z == 0) | (data.exact & (z == 1)))):
        raise ValueError(
            f"the se is 0 just where the estimate is 0 or 1, as for proportions and rates; those {data.exact.sum():,} "
            f"rows are not exact. Give the counts instead, with {remedy}"
        )
