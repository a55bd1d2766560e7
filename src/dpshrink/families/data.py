"""The input of an estimator: all the rows that it was given, and which of them inform the fit."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.family import Family
from dpshrink.families.normal import Normal
from dpshrink.numerics.jit import Floats

STATUSES = ("ok", "missing", "exact", "prior_only")


class Data:
    """Observations, with masks of the rows that are left out of a fit."""

    def __init__(self, rows: Family) -> None:
        self.rows = rows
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

    def status_codes(self) -> np.ndarray:
        """Each row's position in `STATUSES`."""
        return (self.missing + 2 * self.exact + 3 * self.uninformative).astype(np.int8)

    def __len__(self) -> int:
        return len(self.rows)


def check_data(z: ArrayLike, se: ArrayLike = 1.0, *, for_fitting: bool = True) -> Data:
    """Copy the observations, or raise an error that names the first bad value."""
    data = Data(Normal(z, se))
    if for_fitting and not data.used.any():
        raise ValueError("no usable row: none has both an estimate and a positive, finite standard error")
    return data
