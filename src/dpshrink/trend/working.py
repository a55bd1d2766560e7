"""A trend under a working prior, which stands in for G: nulls, and three atoms. This file finds its best parameters.

They are those of the atoms, the log odds of a null, the logit of the power with which the scale follows the noise,
and then the coefficients of m, of log s and of logit π. Locations are in `spread`s. The constants are tuned, on
the study `dependence`.
"""

import copy
from typing import Self

import numpy as np

from dpshrink.families.evaluate import evaluate
from dpshrink.families.extent import Extent
from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.trend.levels import LevelFit
from dpshrink.trend.model import LARGEST_LOG, Placement, bounded_exp, logistic
from dpshrink.trend.scores import LOCATION, ODDS, SCALE, SIDES, Scores, scores

FEWEST = 10  # rows for a trend, and informative rows for one in the spread
ATOMS = 3
NULL_ODDS, POWER = 3 * ATOMS, 3 * ATOMS + 1
OWN = POWER + 1  # the number of parameters before the coefficients
# Their normal priors.
_OWN_MEAN = np.array([-0.5, 0.0, 0.5, -1.0, -1.3, -0.3, 0.0, 0.0, 0.0, 0.0, -1.5])
_OWN_PRECISION = np.append(np.repeat([0.1, 0.3, 0.5], ATOMS), [0.25, np.inf])
POWER_PRECISION = 0.3  # puts the power between 0.04 and 1.4, four times in five
_MOST_POWER = 2.0
_STEPS, _STEP_LENGTHS = 12, (1.0, 0.3, 0.1, 0.01)
_SETTLED = 0.05  # in log-likelihood


class WorkingModel:
    """`precision` is that of each parameter's prior. It is infinite for those that are left out."""

    def __init__(self, family: Family, extent: Extent, design: Floats) -> None:
        """`design` has a row for each column of the regressions."""
        self.units, self.design, self._se, self._centre = family.units(), design, family.stand_in()[1], extent.centre
        # Scaling about the null keeps nulls null. Far from the data, it would move them all instead.
        self.pivot = family.null if abs(extent.centre - family.null) < extent.spread else extent.centre
        self.spread, self._null = max(extent.spread / 2, extent.typical_se), family.null
        self.has_nulls = extent.support[0] < family.null < extent.support[1]
        # Rare events show a location long before they show a spread.
        self.sides = [LOCATION, *([SCALE, *[ODDS] * self.has_nulls] if extent.units >= FEWEST else [])]
        self._at_null = evaluate(self.units, np.full(len(family), family.null))[0]
        if not self.has_nulls:
            self._at_null[:] = -np.inf
        self.log_noise = family.noise_power * (family.precision() - family.precision().mean())
        self.weight = 1.0  # of each unit's log-likelihood; less, where rows repeat each other
        self.prior_mean = np.append(_OWN_MEAN, np.zeros(len(SIDES) * len(design)))
        self.precision = np.append(_OWN_PRECISION, np.full(len(SIDES) * len(design), np.inf))
        self.values = self.prior_mean.copy()
        self.levels: dict[tuple[int, str], LevelFit] = {}  # by side and name
        self._by_level, self._doubt = np.zeros((len(SIDES), len(family))), np.zeros(len(family))

    def copy(self) -> Self:
        other = copy.copy(self)
        other.values, other.precision = self.values.copy(), self.precision.copy()
        return other

    @property
    def free(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.precision))

    @property
    def power(self) -> float:
        return _MOST_POWER * float(logistic(self.values[POWER])) if np.isfinite(self.precision[POWER]) else 0.0

    @property
    def power_slope(self) -> float:
        """The change in the power for a unit change in its parameter."""
        share = float(logistic(self.values[POWER]))
        return _MOST_POWER * share * (1 - share)

    def set_levels(self, levels: dict[tuple[int, str], LevelFit]) -> None:
        self.levels, self._by_level, self._doubt = levels, np.zeros_like(self._by_level), np.zeros_like(self._doubt)
        for (side, _), fit in levels.items():
            effects, variances = fit.from_others()
            self._by_level[side] += effects
            self._doubt += (side == LOCATION) * self.spread**2 * variances

    def prior(self) -> Floats:
        """Rows of θ, τ and w."""
        locations, log_scales, log_weights = self.values[:NULL_ODDS].reshape(3, ATOMS)
        weights = np.exp(log_weights) / np.exp(log_weights).sum()
        return np.array([self._centre + self.spread * locations, self.spread * np.exp(log_scales), weights])

    def placement(self) -> Placement:
        coefficients = self.values[OWN:].reshape(len(SIDES), -1)
        used = coefficients.any(axis=0)
        shift, log_scale, log_odds = coefficients[:, used] @ self.design[used] + self._by_level
        log_odds = (log_odds + self.values[NULL_ODDS]).clip(-LARGEST_LOG / 2, LARGEST_LOG / 2)
        scale = bounded_exp(log_scale + self.power * self.log_noise)
        return Placement(self.pivot, self.spread * shift, scale, log_odds if self.has_nulls else None)

    def scores(self) -> Scores:
        """With those by a location in spreads."""
        found = scores(self.units, self.prior(), self.placement(), self._at_null, self._doubt)
        found.by_side[LOCATION] *= self.spread
        found.by_atoms[:ATOMS] *= self.spread
        return found

    def prior_moments(self) -> tuple[Floats, Floats]:
        """The mean and variance of each unit's prior, with its nulls."""
        placement = self.placement()
        (mean, variance), share = self._slab_moments(placement), placement.null_share
        gap = self._null - mean
        return mean + share * gap, (1 - share) * (variance + self._doubt + share * gap**2)

    def _slab_moments(self, placement: Placement) -> tuple[Floats, Floats]:
        atoms, scales, weights = self.prior()
        variance = weights @ ((atoms - weights @ atoms) ** 2 + scales**2)
        return placement.location + placement.scale * (weights @ atoms), placement.scale**2 * variance

    def height(self, found: Scores) -> float:
        """The log posterior."""
        free = self.free
        penalty = self.precision[free] @ (self.values[free] - self.prior_mean[free]) ** 2 / 2
        return float(self.weight * found.log_likelihood.sum() - penalty)

    def climb(self) -> Scores:
        """Maximise the `height` by scoring, with the outer products of the scores for the information."""
        free, found = self.free, self.scores()
        height = self.height(found)
        for _ in range(_STEPS):
            rows, start = self.rows(found.by_atoms, found.by_side, free), self.values
            gradient = self.weight * rows.sum(axis=1) - self.precision[free] * (start - self.prior_mean)[free]
            step = np.linalg.solve(with_prior(self.weight * (rows @ rows.T), self.precision[free]), gradient)
            step /= max(1.0, np.abs(step).max())
            for length in _STEP_LENGTHS:
                self.values = start.copy()
                self.values[free] += length * step
                if (gain := self.height(trial := self.scores()) - height) > 0:
                    found, height = trial, height + gain
                    break
            else:
                self.values = start
            if gain < _SETTLED:
                break
        return found

    def rows(self, by_atoms: Floats, by_side: Floats, chosen: np.ndarray) -> Floats:
        """Each unit's derivative by each of the `chosen` parameters, which are in order."""
        result = np.empty((chosen.size, by_side.shape[1]))
        for row, at in zip(result, chosen.tolist(), strict=True):
            if at < NULL_ODDS:
                row[:] = by_atoms[at]
            elif at == NULL_ODDS:
                row[:] = by_side[ODDS]
            elif at == POWER:
                row[:] = by_side[SCALE] * self.power_slope * self.log_noise
            else:
                side, column = divmod(at - OWN, len(self.design))
                np.multiply(by_side[side], self.design[column], out=row)
        return result

    def expected_squares(self, found: Scores) -> Floats:
        """About the expectation of each unit's squared score on each side. Their sums are those that were found."""
        placement = self.placement()
        (mean, variance), share, noise = self._slab_moments(placement), placement.null_share, self._se**2 + self._doubt
        from_pivot = variance + (mean - self.pivot - placement.shift) ** 2
        from_null = variance + (mean - self._null) ** 2
        shapes = (1 - share) * np.array(
            [1 / (variance + noise), (from_pivot / (from_pivot + noise)) ** 2, share * from_null / (from_null + noise)]
        )
        left = max(1 - (self.free.size - OWN) / share.size, 0.5)  # of the noise, after fitting
        return shapes * (np.sum(found.by_side**2, axis=1) / (left * shapes.sum(axis=1) + 1e-300))[:, None]

    def information(self, found: Scores, chosen: np.ndarray) -> Floats:
        """In the `chosen` parameters. A few units can lack large scores by chance, so expected ones count half."""
        sizes = np.sqrt((found.by_side**2 + self.expected_squares(found)) / 2)
        rows = self.rows(found.by_atoms, np.copysign(sizes, found.by_side), chosen)
        return self.weight * (rows @ rows.T)


def with_prior(information: Floats, precision: Floats) -> Floats:
    return information + np.diag(precision + 1e-9 * information.diagonal())
