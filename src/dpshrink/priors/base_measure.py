"""H, the distribution of a new atom N(θ, τ²), in the form that kernels read."""

from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import helper
from dpshrink.numerics.vectormath import exp, log


class BaseMeasure(NamedTuple):
    """θ is Cauchy(centre, spread) within [lower, upper]. τ is 0, or with chance `wide_share` log-uniform.

    The defaults give the paper's model: θ uniform, and τ = 0.
    """

    lower: float
    upper: float
    centre: float = 0.0
    spread: float = 1e100
    wide_share: float = 0.0
    least_scale: float = 1.0
    most_scale: float = 2.0

    def location_cdf(self, theta: np.ndarray) -> np.ndarray:
        left, right = np.arctan((np.array([self.lower, self.upper]) - self.centre) / self.spread)
        return (np.arctan((theta - self.centre) / self.spread) - left) / (right - left)

    def location_peak(self) -> float:
        """The density of θ at `centre`."""
        angles = np.arctan((np.array([self.lower, self.upper]) - self.centre) / self.spread)
        return float(1 / (self.spread * np.ptp(angles)))


@helper
def location_shape(base: BaseMeasure, atom: float) -> float:
    """The density of θ over that at the centre."""
    return (base.lower <= atom <= base.upper) / (1.0 + ((atom - base.centre) / base.spread) ** 2)


@helper
def scale_density(base: BaseMeasure, scale: float) -> float:
    """The chance that τ = 0, or else the density of log τ."""
    if scale == 0.0:
        return 1.0 - base.wide_share
    inside = base.least_scale <= scale <= base.most_scale
    return inside * base.wide_share / log(base.most_scale / base.least_scale)


@helper
def draw_scale(base: BaseMeasure, rng: np.random.Generator) -> float:
    if base.wide_share == 0.0 or rng.random() >= base.wide_share:
        return 0.0
    return log_uniform(rng, base.least_scale, base.most_scale)


@helper
def log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return least * exp(rng.random() * log(most / least))
