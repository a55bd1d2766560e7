"""The distribution of the true values of all the units, with its uncertainty."""

from typing import TYPE_CHECKING

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.posterior.summaries import Summaries

if TYPE_CHECKING:
    import pandas as pd

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_DRAWS, _STRATA = 400, 16
_ATOMS = 20_000  # in all the draws, beyond which they are thinned


class Population:
    """Draws of G. Under a trend, each is spread over strata of units that are placed alike."""

    def __init__(self, summaries: Summaries) -> None:
        location, scale = strata_of(summaries)
        draws = summaries.learned.for_bands
        count = draws.count_within(_ATOMS) // location.size
        draws = draws.thinned(min(max(count, 40), _DRAWS))
        self.shape, self._starts = draws.shape, draws.starts[:-1] * location.size
        self._draw = np.repeat(np.arange(len(draws)), draws.sizes * location.size)
        atoms, scales = (location + scale * draws.atoms[:, None]).ravel(), (scale * draws.scales[:, None]).ravel()
        self._ends = np.min(atoms - 6 * scales), np.max(atoms + 6 * scales)
        self._means, self._variances = draws.shape.moments(atoms, scales)
        self._weights = np.repeat(draws.weights, location.size)
        self._weights /= np.add.reduceat(self._weights, self._starts)[self._draw]

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the sd under each draw."""
        mean = self._average(self._means)
        return mean, np.sqrt(self._average(self._variances + (self._means - mean[self._draw]) ** 2))

    def cdf(self, x: Floats | float) -> Floats:
        """Under each draw, at one point or at one for each draw."""
        return self._average(
            self.shape.cdf(np.broadcast_to(x, self._starts.size)[self._draw], self._means, self._variances)
        )

    def quantile(self, level: float) -> Floats:
        low, high = (np.full(self._starts.size, end) for end in self._ends)
        for _ in range(45):
            middle = (low + high) / 2
            is_above = self.cdf(self.shape.unlink(middle)) >= level
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        return self.shape.unlink(high)

    def _average(self, values: Floats) -> Floats:
        return np.add.reduceat(self._weights * values, self._starts)


def strata_of(summaries: Summaries) -> Floats:
    """The location and the scale of each stratum of the fitted units."""
    if summaries.learned.strata is not None:
        return summaries.learned.strata
    placement, trend = summaries.placement, summaries.learned.trend
    if placement is None or trend is None:
        return np.array([[0.0], [1.0]])
    shift = placement.location - trend.pivot * (1 - placement.scale)
    order = np.argsort(shift if trend.location.features else placement.scale)
    strata = np.array_split(order, min(_STRATA, order.size))
    scale = np.sqrt([np.mean(placement.scale[stratum] ** 2) for stratum in strata])
    return np.array([np.array([shift[stratum].mean() for stratum in strata]) + trend.pivot * (1 - scale), scale])


def summary_table(population: Population, reference: float, near: float, level: float) -> "pd.DataFrame":
    import pandas as pd

    below, not_above = population.cdf(np.nextafter(reference - near, -np.inf)), population.cdf(reference + near)
    mean, sd = population.moments()
    rows = {"mean": mean, "sd": sd} | {f"{share:.0%}": population.quantile(share) for share in _QUANTILES}
    rows |= {"share below": below, "share near": not_above - below, "share above": 1 - not_above}
    draws = np.array(list(rows.values()))
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    # Shares must sum to 1. The sd and the quantiles have long tails, for which the median is the steadier.
    estimate = np.where([name.startswith("share") for name in rows], draws.mean(axis=1), np.median(draws, axis=1))
    table = pd.DataFrame({"estimate": estimate, "lower": lower, "upper": upper}, index=list(rows))
    table.attrs = {"reference": reference, "near": near}
    return table
