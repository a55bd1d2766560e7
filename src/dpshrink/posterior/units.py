"""What draws of the prior imply for every unit, at a cost that suits the number of units."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from dpshrink.families.data import Data
from dpshrink.numerics import distribution
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.moments import moments
from dpshrink.numerics.tabulate import tabulate
from dpshrink.priors.mixture import Draws

_DIRECT_ATOMS = 48  # up to here a unit costs no more than interpolating it
_DIRECT_WORK = 300_000
_TAIL_ATOMS = 8_000  # tails and quantiles use about this many atoms, from no fewer than 200 draws
_TINY = 1e-250


class Posterior:
    """Per-unit summaries. Each has a column for every unit: NaN where it is missing."""

    def __init__(self, data: Data, draws: Draws) -> None:
        self.data, self.draws = data, draws
        self.prior = draws.pooled()

    def moments(self) -> Floats:
        """The mean and the standard deviation."""

        def compute(z: Floats, se: Floats) -> Floats:
            result = moments(self.draws, z, se)[:2]
            np.sqrt(result[1], out=result[1])
            return result

        # Interpolation adds at most 0.01 to the summed squared error, and nothing visible to a single prior.
        accuracy = min(1e-3, 0.1 / np.sqrt(self.data.all_z.size)) if len(self.draws) > 1 else 1e-6
        cheapest = self._interpolated(compute, self.draws, self._in_data_units(accuracy))
        return self._for_all(cheapest, exact=lambda z: np.array([z, 0 * z]))

    def quantiles(self, levels: Floats) -> Floats:
        def compute(z: Floats, se: Floats) -> Floats:
            return distribution.quantiles(self._fewer, z, se, levels)

        # Quantiles of draws of many points are steps, whose Monte Carlo noise is not worth tracing.
        accuracy = 1e-6 if len(self.draws) == 1 else 0.03 if self.draws.sizes.mean() > 50 else 5e-3
        return self._for_all(self._interpolated(compute, self._fewer, self._in_data_units(accuracy)), lambda z: z)

    def tails(self, threshold: float) -> Floats:
        """The probabilities of lying below, at and above `threshold`."""

        def log_tails(z: Floats, se: Floats) -> Floats:  # on this scale small tails keep their relative accuracy
            return np.log(distribution.tails(self._fewer, z, se, threshold) + _TINY)

        def compute(z: Floats, se: Floats) -> Floats:
            chances = np.exp(self._interpolated(log_tails, self._fewer, lambda se: 2e-3)(z, se))
            chances[chances < 2 * _TINY] = 0.0
            return chances / chances.sum(axis=0)

        return self._for_all(compute, exact=lambda z: np.array([z < threshold, z == threshold, z > threshold]))

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Joint draws: all the units of a row share one draw of the prior."""

        def compute(z: Floats, se: Floats) -> Floats:
            result = np.empty((size, z.size))
            for row, index in enumerate(rng.integers(len(self.draws), size=size)):
                result[row] = distribution.sample(Draws.of(self.draws[index]), z, se, rng)
            return result

        return self._for_all(compute, exact=lambda z: z)

    @cached_property
    def _fewer(self) -> Draws:
        return self.draws.thinned(max(200, len(self.draws) * _TAIL_ATOMS // self.draws.atoms.size))

    def _in_data_units(self, accuracy: float) -> Callable[[Floats], Floats]:
        return lambda se: accuracy * np.minimum(se, self.prior.sd)

    @staticmethod
    def _interpolated(
        compute: Callable[[Floats, Floats], Floats], draws: Draws, tolerance: Callable[[Floats], Floats | float]
    ) -> Callable[[Floats, Floats], Floats]:
        def cheapest(z: Floats, se: Floats) -> Floats:
            if draws.atoms.size <= _DIRECT_ATOMS or draws.atoms.size * z.size <= _DIRECT_WORK:
                return compute(z, se)
            return tabulate(compute, z, se, tolerance)

        return cheapest

    def _for_all(self, compute: Callable[[Floats, Floats], Floats], exact: Callable[[Floats], Floats]) -> Floats:
        data = self.data
        if data.used.all():
            return compute(data.z, data.se)
        vague, noisy = data.uninformative, data.used | data.uninformative
        # An estimate this imprecise leaves the prior as it is, to the last digit.
        vast = 1e9 * (np.ptp(self.draws.atoms) + self.draws.scales.max() + abs(self.prior.mean)) or 1.0
        values = compute(np.where(vague, self.prior.mean, data.all_z)[noisy], np.where(vague, vast, data.all_se)[noisy])
        result = np.full((len(values), noisy.size), np.nan)
        result[:, noisy] = values
        result[:, data.exact] = exact(data.all_z[data.exact])
        return result
