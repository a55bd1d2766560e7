"""H, the distribution of a new atom (θ, τ), in the form that kernels read."""

from math import exp
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, helper

_SEGMENTS = 3


class BaseMeasure(NamedTuple):
    """An atom is a *point* (τ = 0) or *wide*, and *pinned* (θ is exactly `null`) or *free*.

    A free θ is Cauchy(centre, spread) within [lower, upper]. A wide atom's log τ is uniform within one of three
    segments. The defaults give the paper's model: free points, with θ uniform.
    """

    lower: float
    upper: float
    centre: float = 0.0
    spread: float = 1e100
    wide_share: float = 0.0
    log_scale_edges: tuple[float, ...] = (0.0, 1.0, 2.0, 3.0)
    segment_chances: tuple[float, ...] = (0.0, 1.0, 0.0)
    null: float = np.nan
    pinned_points: float = 0.0  # the chance that a point is pinned
    pinned_wide: float = 0.0

    def location_cdf(self, theta: Floats) -> Floats:
        left, right = self._angles()
        return (np.arctan((theta - self.centre) / self.spread) - left) / (right - left)

    def heights(self) -> "Heights":
        left, right = self._angles()
        by_segment = self.wide_share * np.divide(self.segment_chances, np.diff(self.log_scale_edges).clip(1e-300))
        edges = np.exp(self.log_scale_edges)
        return Heights(float(1 / (self.spread * (right - left))), tuple(edges.tolist()), tuple(by_segment.tolist()))

    def _angles(self) -> Floats:
        return np.arctan((np.array([self.lower, self.upper]) - self.centre) / self.spread)


class Heights(NamedTuple):
    """The constants of a base measure's density, which would be slow to work out in every move."""

    peak: float  # of the density of a free θ
    scale_edges: tuple[float, ...]
    by_segment: tuple[float, ...]  # of the density of log τ


@helper
def atom_density(base: BaseMeasure, heights: Heights, atom: float, scale: float) -> float:
    """h(θ, τ): a chance where θ is pinned or τ is 0, and else a density in θ and log τ."""
    location = pin_chance(base, scale)
    if atom != base.null:
        if not base.lower <= atom <= base.upper:
            return 0.0
        location = (1.0 - location) * heights.peak / (1.0 + ((atom - base.centre) / base.spread) ** 2)
    return location * scale_density(base, heights, scale)


@helper
def pin_chance(base: BaseMeasure, scale: float) -> float:
    return base.pinned_points if scale == 0.0 else base.pinned_wide


@helper
def scale_density(base: BaseMeasure, heights: Heights, scale: float) -> float:
    """The chance that τ = 0, or else the density of log τ."""
    density, edges = (1.0 - base.wide_share) * (scale == 0.0), heights.scale_edges
    for segment in range(_SEGMENTS):
        density += heights.by_segment[segment] * ((edges[segment] <= scale) & (scale < edges[segment + 1]))
    return density


@helper
def draw_scale(base: BaseMeasure, rng: np.random.Generator) -> float:
    left, edges = rng.random(), base.log_scale_edges
    for segment in range(_SEGMENTS):
        chance = base.wide_share * base.segment_chances[segment]
        if left < chance:
            return exp(edges[segment] + left / chance * (edges[segment + 1] - edges[segment]))
        left -= chance
    return 0.0
