"""The summaries of every row of the data, whatever its status."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dpshrink.families.data import Data
from dpshrink.families.normal import ROUNDING
from dpshrink.numerics.jit import Floats
from dpshrink.summaries.learned import Learned
from dpshrink.summaries.units import UnitSummaries
from dpshrink.trend.summaries import TrendSummaries

_ROUNDING_ERRORS = 5.0  # times the largest se that counts as 0; its noise goes no further


class RowSummaries:
    """Each summary has a column for every row: NaN where it is missing."""

    def __init__(self, data: Data, learned: Learned) -> None:
        self.data, self.learned = data, learned
        self._has_posterior = data.used | data.uninformative
        family = data.family
        if data.uninformative.any():
            draws = learned.for_means
            centre = draws.pooled().mean
            spread = np.ptp(draws.atoms) + draws.scales.max() + abs(centre) or 1.0
            family = data.rows.blanked(data.uninformative, centre, spread).take(self._has_posterior)
        self.units: UnitSummaries | TrendSummaries
        if learned.trend is None or not len(family):
            self.units = UnitSummaries(family, learned)
        else:
            self.units = TrendSummaries(family, data.covariates_of(self._has_posterior), learned)

    @cached_property
    def mean(self) -> Floats:
        return self._with_fitted_prior("mean", self._each_row(self.units.mean[None], lambda z: z)[0])

    @cached_property
    def sd(self) -> Floats:
        return self._with_fitted_prior("sd", self._each_row(self.units.moments[1:], lambda z: 0 * z)[0])

    @cached_property
    def signs(self) -> Floats:
        """The chances of lying below the reference, too near it to tell, and above it."""
        data = self.data
        # An exact row that is within rounding of the reference has no sign.
        rounding = _ROUNDING_ERRORS * ROUNDING * np.median(data.se) if data.exact.any() and data.used.any() else 0.0
        return self._sides(self.units.signs(data.rows.reference), data.rows.reference, rounding)

    def tails(self, threshold: float) -> Floats:
        """The chances of lying below, at and above `threshold`."""
        return self._sides(self.units.tails(threshold), threshold)

    def quantiles(self, levels: Sequence[float]) -> Floats:
        return self._each_row(self.units.quantiles(levels), lambda z: z)

    def samples(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        return (self._each_row(batch, lambda z: z) for batch in self.units.samples(count, rng))

    def _with_fitted_prior(self, name: str, values: Floats) -> Floats:
        """Rows without information get the prior, which is that of all the draws and not of the few."""
        blank = self.data.uninformative
        if self.learned.few is None or not blank.any():
            return values
        values = values.copy()
        values[blank] = getattr(RowSummaries(self.data.take(blank), replace(self.learned, few=None)), name)
        return values

    def _sides(self, chances: Floats, threshold: float, margin: float = 0.0) -> Floats:
        low, high = threshold - margin, threshold + margin
        return self._each_row(chances, lambda z: np.array([z < low, (low <= z) & (z <= high), z > high]))

    def _each_row(self, by_unit: Floats, of_exact: Callable[[Floats], Floats]) -> Floats:
        data = self.data
        if by_unit.shape[1] == len(data):
            return by_unit
        result = np.full((len(by_unit), len(data)), np.nan)
        result[:, self._has_posterior] = by_unit
        if data.exact.any():
            result[:, data.exact] = of_exact(data.rows.estimates()[0][data.exact])
        return result
