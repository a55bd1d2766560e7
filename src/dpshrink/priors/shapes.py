"""The shape of an atom: normal for values on the whole line, gamma for rates and beta for proportions.

An atom has a location θ and a scale τ on the *link* scale (the value itself, its log or its logit). Its mean is the
value at θ, and a small τ is its standard deviation on that scale. So τ = 0 is a point, whatever the shape.
"""

from dataclasses import dataclass

import numpy as np

from dpshrink.numerics.jit import Floats

LARGEST_LOGIT = 30.0  # beyond it, a proportion is 1 to the last digits


@dataclass(frozen=True)
class Shape:
    """The normal shape, and what every shape offers."""

    name = "normal"
    limits = (-np.inf, np.inf)

    def link(self, values: Floats) -> Floats:
        return values

    def unlink(self, locations: Floats) -> Floats:
        return locations

    def slope(self, values: Floats) -> Floats:
        """The change in a value for a unit change of its link."""
        return np.ones_like(values)

    def moments(self, atoms: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each atom."""
        mean = self.unlink(atoms)
        return mean, (scales * self.slope(mean)) ** 2

    def atoms_with(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The inverse of `moments`."""
        return self.link(mean), np.sqrt(variance) / self.slope(mean)

    def cdf(self, x: Floats, mean: Floats, variance: Floats) -> Floats:
        """P(value ≤ x) under the distributions of this shape with these moments."""
        is_point = variance == 0
        return np.where(
            is_point, x >= mean, self._cdf(x, mean, np.where(is_point, (0.1 * self.slope(mean)) ** 2, variance))
        )

    def draw(self, rng: np.random.Generator, mean: Floats, variance: Floats) -> Floats:
        values, wide = mean.copy(), variance > 0
        values[wide] = self._draw(rng, mean[wide], variance[wide])
        return values

    def _cdf(self, x: Floats, mean: Floats, variance: Floats) -> Floats:
        from scipy.special import ndtr

        return ndtr((x - mean) / np.sqrt(variance))

    def _draw(self, rng: np.random.Generator, mean: Floats, variance: Floats) -> Floats:
        return mean + np.sqrt(variance) * rng.standard_normal(mean.size)


class GammaShape(Shape):
    name = "gamma"
    limits = (0.0, np.inf)

    def link(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, 1e-300))

    def unlink(self, locations: Floats) -> Floats:
        return np.exp(locations)

    def slope(self, values: Floats) -> Floats:
        return values

    def _cdf(self, x: Floats, mean: Floats, variance: Floats) -> Floats:
        from scipy.special import gammainc

        return gammainc(mean**2 / variance, np.maximum(x, 0) * mean / variance)

    def _draw(self, rng: np.random.Generator, mean: Floats, variance: Floats) -> Floats:
        return rng.gamma(mean**2 / variance, variance / mean)


class BetaShape(Shape):
    name = "beta"
    limits = (0.0, 1.0)

    def link(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, 1e-300)) - np.log(np.maximum(1 - values, 1e-300))

    def unlink(self, locations: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(locations, -700, LARGEST_LOGIT)))

    def slope(self, values: Floats) -> Floats:
        return values * (1 - values)

    def moments(self, atoms: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """The two shapes sum to 1 / (τ² p (1 − p))."""
        mean, small_variance = super().moments(atoms, scales)
        return mean, small_variance / (1 + scales**2 * self.slope(mean))

    def atoms_with(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return super().atoms_with(mean, variance / (1 - variance / self.slope(mean)))

    def _cdf(self, x: Floats, mean: Floats, variance: Floats) -> Floats:
        from scipy.special import betainc

        return betainc(*self._shapes(mean, variance), np.clip(x, 0, 1))

    def _draw(self, rng: np.random.Generator, mean: Floats, variance: Floats) -> Floats:
        return rng.beta(*self._shapes(mean, variance))

    def _shapes(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        total = np.maximum(self.slope(mean) / variance - 1, 1e-3)
        return total * mean, total * (1 - mean)


NORMAL = Shape()
GAMMA, BETA = GammaShape(), BetaShape()
SHAPES = {shape.name: shape for shape in (NORMAL, GAMMA, BETA)}
