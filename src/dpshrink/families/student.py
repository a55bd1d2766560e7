"""Estimates whose standard errors are estimated too: z ~ N(μ, σ²) and se² ~ σ² χ²_df / df.

The σ of the units have a prior of their own. Given a unit's se, its noise is then a scale mixture of normals, which a
few points of a Gauss rule in log σ stand for. Each point is one part of the likelihood.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.family import Placed
from dpshrink.families.normal import (
    Normal,
    normal_distribution,
    normal_likelihood,
    normal_posterior,
    normal_scores,
)
from dpshrink.numerics.checks import check_columns, refuse
from dpshrink.numerics.jit import Floats, Ints, compiled_methods
from dpshrink.numerics.quadrature import gauss_rules
from dpshrink.numerics.vectormath import ROOT_2PI

KNOWN_DF = 500.0  # from here, an se is taken to be its σ
_MOST_RULES = 20_000  # for more distinct units than this, the se and df of a rule are rounded
_RULES_AT_ONCE = 2000


@dataclass(frozen=True)
class NoisePrior:
    """The prior of log σ, on a grid."""

    log_sigma: Floats
    log_chance: Floats
    log_se_range: Floats  # of the units that it was learned from
    parts: int
    # The stand-in's log se is intercept + pull × log se: about the posterior mean of log σ.
    intercept: float
    pull: float

    def rules(self, se: Floats, df: Floats) -> tuple[Floats, Floats]:
        """The σ and the chance of each part, with a column for each unit."""
        # A unit beyond the learned range is treated as one at its edge, in units of its own se.
        keys = np.log(se).clip(*self.log_se_range) + 1j * np.log(df.clip(0, KNOWN_DF))
        distinct, inverse = np.unique(keys, return_inverse=True)
        if distinct.size > _MOST_RULES:
            distinct, inverse = np.unique(
                (keys.real * 500).round() / 500 + 1j * (keys.imag * 50).round() / 50, return_inverse=True
            )
        pieces = np.array_split(distinct, 1 + distinct.size // _RULES_AT_ONCE)
        offsets, chances = np.concatenate([self._rules(piece.real, np.exp(piece.imag)) for piece in pieces], axis=1)
        return se * np.exp(offsets[inverse].T * (df < KNOWN_DF)), chances[inverse].T

    def _rules(self, log_se: Floats, df: Floats) -> tuple[Floats, Floats]:
        """Gauss rules for log(σ / se), whose log-likelihood at x is −df (x + e^(−2x) / 2)."""
        offset = self.log_sigma - log_se[:, None]
        ratio = np.outer(np.exp(2 * log_se), np.exp(-2 * self.log_sigma))
        log_chance = self.log_chance - df[:, None] * (offset + ratio / 2)
        term = np.exp((log_chance - log_chance.max(axis=1, keepdims=True)).clip(-100))
        term /= term.sum(axis=1, keepdims=True)
        centre = np.sum(term * offset, axis=1, keepdims=True)
        offset -= centre
        spread = np.sqrt(np.sum(term * offset**2, axis=1, keepdims=True)) + 1e-3
        offset /= spread
        moments = np.empty((log_se.size, 2 * self.parts))
        for power in range(2 * self.parts):
            moments[:, power] = term.sum(axis=1)
            term *= offset
        points, chances = gauss_rules(moments)
        return centre + spread * points, chances


class Student(Normal):
    columns = ("z", "se", "df", "stretch")  # under a trend, z and σ are divided by `stretch`
    noise: NoisePrior  # set by `with_noise`, before anything but the checks and masks is used

    def __init__(self, z: ArrayLike, se: ArrayLike, df: ArrayLike) -> None:
        (self.z, self.se, self.df, self.stretch), self.index = check_columns(z=z, se=se, df=df, stretch=1)
        self._check()
        refuse("df", self.df, self.df < 0, "degrees of freedom cannot be negative")

    def simplest(self) -> Normal:
        """Plain normal units, if every se that counts is as good as known."""
        missing, _, uninformative = self.special_units()
        if (self.df[~missing & ~uninformative] < KNOWN_DF).any():
            return self
        known = Normal(np.where(missing, np.nan, self.z), self.se)
        known.index = self.index
        return known

    def with_noise(self, noise: NoisePrior) -> Self:
        changed = self._with(noise=noise)
        changed.index = self.index
        return changed

    def special_units(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An estimated se of 0 comes from tied replicates, and does not make a unit exact."""
        missing, exact, uninformative = super().special_units()
        missing = missing | np.isnan(self.df) | ((self.df == 0) & ~uninformative)
        return missing, exact & (self.df >= KNOWN_DF), uninformative & ~missing

    def stand_in(self) -> tuple[Floats, Floats]:
        moderated = np.exp(self.noise.intercept) * self._positive_se() ** self.noise.pull
        vague = self.se > 1e3 * np.exp(self.noise.log_se_range[1])
        return self.z, np.where(vague | (self.df >= KNOWN_DF), self.se, moderated) / self.stretch

    def at(self, z: Floats, se: Floats) -> Self:
        own_se = (se / np.exp(self.noise.intercept)) ** (1 / self.noise.pull)
        return self._with(z=z, se=own_se, df=np.full(z.size, self.df[0]), stretch=np.ones(z.size))

    def kinds(self) -> Ints | None:
        df, usual = self.df.clip(0, KNOWN_DF), self.se.max() <= 1e3 * np.exp(self.noise.log_se_range[1])
        if usual and df.min() == df.max() < KNOWN_DF and (self.stretch == 1).all():
            return None
        return np.round(3 * np.log(df + 1)).astype(int) + 64 * np.round(3 * np.log(self.stretch)).astype(int)

    def precision(self) -> Floats:
        return np.log(self._positive_se())

    def placed(self, location: Floats, scale: Floats) -> Placed:
        return Placed(self._with(z=(self.z - location) / scale, stretch=scale), location, scale)

    def simulate(self, values: Floats, rng: np.random.Generator) -> Floats:
        sigma, chance = self.noise.rules(self._positive_se(), self.df)
        part = np.sum(rng.random(values.shape)[..., None] > chance.cumsum(axis=0)[:-1].T, axis=-1)
        return rng.normal(values, sigma[part, np.arange(len(self))])

    def units(self) -> "StudentUnits":  # type: ignore[override]
        sigma, chance = self.noise.rules(self._positive_se(), self.df)
        sigma /= self.stretch
        height = chance.clip(1e-30) * self.stand_in()[1] / sigma
        return StudentUnits(self.z.copy(), np.ascontiguousarray(sigma), np.ascontiguousarray(height))

    def log_peaks(self) -> Floats:
        return -np.log(self.stand_in()[1] * ROOT_2PI)

    def blanked(self, blank: np.ndarray, centre: float, spread: float) -> Self:
        return super().blanked(blank, centre, spread)._with(df=np.where(blank, np.inf, self.df))

    def reach(self, drop: Floats | float) -> tuple[Floats, Floats]:
        """The tails are those of the widest part."""
        distance = self.units().sigma.max(axis=0) * np.sqrt(2 * drop)
        return self.z - distance, self.z + distance

    def _positive_se(self) -> Floats:
        return np.where(self.df < KNOWN_DF, np.maximum(self.se, np.exp(self.noise.log_se_range[0])), self.se)


@compiled_methods
class StudentUnits(NamedTuple):
    z: Floats
    sigma: Floats  # parts × units
    height: Floats  # each part's chance over its σ, times the stand-in's se

    def parts(self) -> int:
        return len(self.sigma)

    def likelihood(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        exponent, factor = normal_likelihood(self.z[unit], self.sigma[part, unit], atom, scale)
        return exponent, self.height[part, unit] * (1.0 if scale == 0.0 else factor)

    def scores(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        return normal_scores(self.z[unit], self.sigma[part, unit], atom, scale)

    def posterior(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        return normal_posterior(self.z[unit], self.sigma[part, unit], atom, scale)

    def distribution(self, mean: float, variance: float, x: float) -> tuple[float, float, float]:
        return normal_distribution(mean, variance, x)

    def slope(self, unit: int, value: float) -> float:
        return 1.0
