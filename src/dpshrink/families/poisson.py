"""Counts of events: y ~ Poisson(exposure × rate). An atom is a gamma distribution of mean e^θ and shape a = 1/τ²."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from dpshrink.families.counts import (
    LEAST_SEEN,
    LIMIT_EVENTS,
    NEARLY_ZERO,
    Counts,
    check_counts,
    concentration,
    log_shortfall,
    own_or,
    unless_all,
)
from dpshrink.families.family import Placed
from dpshrink.numerics.checks import Support, check_columns, refuse
from dpshrink.numerics.jit import Floats, Ints, compiled_methods, helper
from dpshrink.numerics.special import digamma_error, gamma_distribution, log_ratio, stirling_error
from dpshrink.numerics.vectormath import exp, log
from dpshrink.priors.shapes import GAMMA


class Poisson(Counts):
    """`counts` of events in an `exposure`, such as person-years or an expected count. The results are rates.

    Signs compare each rate with `reference`, which is by default the pooled rate. Rows with a count under `least`
    were left out of the table.
    """

    name = "poisson"
    value_name = "rate"
    needs = "a count and an exposure above 0"
    columns = ("counts", "exposure", "stretch")
    shape = GAMMA
    cost = 6.0
    precision_name = "exposure"

    def __init__(
        self, counts: ArrayLike, exposure: ArrayLike = 1.0, *, reference: float | None = None, least: int = 0
    ) -> None:
        (self.counts, self.exposure, self.stretch), self.index = check_columns(
            counts=counts, exposure=exposure, stretch=1
        )
        check_counts("counts", self.counts)
        exposure = self.exposure
        refuse("exposure", exposure, exposure < 0, "an exposure cannot be negative")
        refuse("exposure", exposure, (exposure > 1e30) | ((exposure > 0) & (exposure < 1e-30)), "rescale the exposures")
        refuse("counts", self.counts, (self.counts > 0) & (exposure == 0), "events need an exposure above 0")
        self._set_reference(reference)
        self._set_least("counts", least)

    @classmethod
    def of_variances(cls, variances: Floats, df: Floats) -> "Poisson":
        """Estimated variances say of the precisions 1/σ² just what df/2 events in an exposure of df s²/2 would."""
        family = cls(np.ones(df.size))._with(counts=df / 2, exposure=df * variances / 2)
        family._set_reference(None)
        return family

    @property
    def size(self) -> Floats:
        return self.exposure

    def _margins(self) -> tuple[Floats, Floats]:
        return self.counts, np.broadcast_to(np.inf, len(self))

    def _shapes(self, counts: Floats) -> Floats:
        means = np.arange(0.05, np.sqrt(counts.max()) + 2, 0.15) ** 2
        return np.exp(counts * np.log(means) - means - gammaln(counts + 1))

    def estimates(self) -> tuple[Floats, Floats]:
        exposure = np.where(self.exposure > 0, self.exposure, np.nan)
        return self.counts / exposure, np.sqrt(self.counts) / exposure

    def stand_in(self) -> tuple[Floats, Floats]:
        padded = self.counts + 0.5
        return np.log(padded / self.exposure) / self.stretch, 1 / (np.sqrt(padded) * self.stretch)

    def at(self, z: Floats, se: Floats) -> Self:
        padded = se**-2
        return self._with(
            counts=(padded - 0.5).clip(NEARLY_ZERO), exposure=padded * np.exp(-z), stretch=np.ones(z.size)
        )

    def kinds(self) -> Ints | None:
        return None if (self.stretch == 1).all() else self._kinds_by_trend()

    def placed(self, location: Floats, scale: Floats) -> Placed:
        factor = np.exp(location)
        return Placed(self._with(exposure=self.exposure * factor, stretch=scale), 0.0, factor)

    def simulate(self, values: Floats, rng: np.random.Generator) -> Floats:
        return rng.poisson((values * self.exposure).clip(0, 1e15)) / self.exposure

    def units(self) -> "PoissonUnits":
        constant = self.counts * np.log(self.exposure / (self.counts + 0.5))
        return PoissonUnits(self.counts.copy(), self.exposure.copy(), unless_all(self.stretch, 1.0), constant)

    def log_peaks(self) -> Floats:
        return self.counts * (np.log(self.counts + 0.5) - 1) - gammaln(self.counts + 1)

    def blanked(self, blank: np.ndarray, centre: float, spread: float) -> Self:
        return self._with(exposure=np.where(blank, 1e-12 / centre, self.exposure))

    def cover(self, support: Support) -> Support:
        """A tiny exposure allows almost any rate. It raises the upper end only as far as its count demands."""
        exposure = self.exposure + min(1 / self.reference, np.median(self.exposure))
        plausible = np.log((self.counts + 3 * np.sqrt(self.counts) + 3) / exposure) / self.stretch
        demanded = self.reach(4.5)[0] + 1.5
        return super().cover(support)[0], float(np.maximum(plausible, demanded).max())

    def reach(self, drop: Floats | float) -> tuple[Floats, Floats]:
        counts, log_exposure = self.counts.clip(1e-300), np.log(self.exposure)
        low = np.log(counts) - log_shortfall(counts, drop)
        high = np.log(counts + np.sqrt(2 * drop * counts) + drop)
        return (low - log_exposure) / self.stretch, (high - log_exposure) / self.stretch

    def mode_range(self) -> tuple[float, float]:
        """A count of 0 peaks at a rate of 0."""
        rates = np.where(self.counts > 1e-6, self.counts / self.exposure, LIMIT_EVENTS / self.exposure.sum())
        modes = np.log(rates) / self.stretch
        return float(modes.min()), float(modes.max())


@compiled_methods
class PoissonUnits(NamedTuple):
    counts: Floats
    exposure: Floats
    stretch: Floats | None
    constant: Floats  # y log(exposure / (y + ½))

    def parts(self) -> int:
        return 1

    def likelihood(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        """The negative binomial of mean M = exposure × e^θ, with its gamma functions in Stirling's form."""
        y, a, mean = _terms(self, unit, atom, scale)
        common = self.constant[unit] + y * own_or(self.stretch, unit, 1.0) * atom
        if scale == 0.0:
            return common + y - mean, 1.0
        exponent = (a + y) * log_ratio(a + y, a + mean, y - mean) + stirling_error(a + y) - stirling_error(a)
        return common + exponent, np.sqrt(a / (a + y))

    def scores(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        y, a, mean = _terms(self, unit, atom, scale)
        excess = (y - mean) / (a + mean)
        by_shape = log_ratio(a + y, a + mean, y - mean) - excess + digamma_error(a + y) - digamma_error(a)
        return own_or(self.stretch, unit, 1.0) * a * excess, -2.0 * a * by_shape

    def posterior(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        """A gamma distribution of shape a + y."""
        y, a, mean = _terms(self, unit, atom, scale)
        rate = exp(own_or(self.stretch, unit, 1.0) * atom)
        if scale == 0.0:
            return rate, 0.0
        rate *= (a + y) / (a + mean)
        return rate, rate * rate / (a + y)

    def distribution(self, mean: float, variance: float, x: float) -> tuple[float, float, float]:
        return gamma_distribution(mean, variance, x)

    def outside(self, unit: int, atom: float, scale: float, low: float, high: float) -> float:
        """One less the chances of the counts under `high`, each from the last."""
        _, a, mean = _terms(self, unit, atom, scale)
        log_chance, below = -a * log_ratio(a + mean, a, mean), 0.0
        for y in range(int(high)):
            below += exp(log_chance)
            log_chance += log((a + y) / (a + mean) * mean / (y + 1))
        return max(1.0 - below, 0.0) + LEAST_SEEN

    def slope(self, unit: int, value: float) -> float:
        return own_or(self.stretch, unit, 1.0) * value


@helper
def _terms(units: PoissonUnits, unit: int, atom: float, scale: float) -> tuple[float, float, float]:
    """The count, the atom's shape, and the count that it expects."""
    stretch = own_or(units.stretch, unit, 1.0)
    return units.counts[unit], concentration(stretch * scale), units.exposure[unit] * exp(stretch * atom)
