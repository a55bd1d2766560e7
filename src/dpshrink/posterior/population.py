"""The distribution of the true values of all the units, with its uncertainty."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.priors.mixture import Draws

if TYPE_CHECKING:
    import pandas as pd

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_FEWEST_DRAWS, _MOST_DRAWS = 40, 400  # the fewest leave one in each tail of a 95% interval
_ATOMS = 20_000  # in all the draws, beyond which they are thinned


def few_draws(draws: Draws, atoms: int = _ATOMS) -> Draws:
    return draws.thinned(min(max(draws.count_within(atoms), _FEWEST_DRAWS), _MOST_DRAWS))


def with_doubt_of_reference(draws: Draws, family: Family) -> Draws:
    """A pooled rate comes from the data, so the atoms that are pinned to it are as uncertain as it is."""
    is_pinned = draws.atoms == family.null
    if not (family.reference_error > 0 and is_pinned.any()):
        return draws
    # To the noise of the counts, add that of which units the table happens to hold.
    shares = (sizes := np.exp(family.precision())) / sizes.sum()
    spread = draws.pooled().sd / draws.shape.slope(np.asarray(family.reference))
    error = np.hypot(family.reference_error, spread * np.linalg.norm(shares))
    shifts = np.random.default_rng(0).normal(0, error, len(draws))
    return replace(draws, atoms=draws.atoms + is_pinned * np.repeat(shifts, draws.sizes))


class Population:
    """Draws of the distribution of the values."""

    def __init__(self, draws: Draws) -> None:
        draws = few_draws(draws)
        self.shape, self._starts = draws.shape, draws.starts[:-1]
        self._draw = np.repeat(np.arange(len(draws)), draws.sizes)
        self._ends = np.min(draws.atoms - 6 * draws.scales), np.max(draws.atoms + 6 * draws.scales)
        self._means, self._variances = draws.shape.moments(draws.atoms, draws.scales)
        self._weights = draws.weights / np.add.reduceat(draws.weights, self._starts)[self._draw]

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
