"""Estimates whose standard errors are estimated too: z ~ N(μ, σ²) and se² ~ σ² χ²_df / df.

The σ of the units have a prior of their own. Given a unit's se, its noise is then a scale mixture of normals, which a
few points of a Gauss rule in log σ stand for. Each point is one part of the likelihood.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.family import Family, LearnPrior, Placed
from dpshrink.families.noise import NoisePrior, learn_noise
from dpshrink.families.normal import (
    KNOWN_DF,
    ROUNDING,
    Normal,
    common_value,
    new_estimates,
    normal_distribution,
    normal_likelihood,
    normal_outside,
    normal_posterior,
    normal_scores,
)
from dpshrink.families.selection import Selection
from dpshrink.numerics.checks import check_columns, refuse
from dpshrink.numerics.jit import Floats, Ints, compiled_methods

_VAGUE = 1e3  # times the largest se that the noise was learned from; such an se is not moderated


class Student(Normal):
    name = "student"
    is_normal = False
    columns = ("z", "se", "df", "stretch")  # under a trend, z and σ are divided by `stretch`
    noise: NoisePrior  # set by `prepared` or `with_noise`, before anything but the checks and masks is used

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

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"df": common_value(self.df), "noise": self.noise}

    @classmethod
    def new_rows(cls, settings: dict[str, Any], z: Any, se: Any, df: Any) -> Family:
        z, se = new_estimates(settings, z, se)
        if df is None and settings["df"] is None:
            raise ValueError("the fitted units had different degrees of freedom, so give the df of the new ones")
        return cls(z, se, settings["df"] if df is None else df).with_noise(settings["noise"]).simplest()

    def prepared(self, used: np.ndarray, learn: LearnPrior, rng: np.random.Generator) -> Self:
        measured = used & (self.df < KNOWN_DF) & (self.se > ROUNDING * np.abs(self.z))
        if not measured.any():
            raise ValueError("no usable row: every estimated standard error is 0")
        return self.with_noise(learn_noise(self.se[measured], self.df[measured], learn, rng))

    def with_noise(self, noise: NoisePrior) -> Self:
        return self._same_rows_with(noise=noise)

    def selected(self, selection: Selection | None, used: np.ndarray, strictly: bool = False) -> Self:
        """Selection favours the se that came out small, so the prior of the noise would be learned wrongly."""
        rows = super().selected(selection, used, strictly=True)
        if rows.selection is not None:
            raise ValueError(
                f"these rows seem to be selected at p < {rows.selection['p']:.2g}, which cannot be corrected for when "
                "the se are estimated. Fit the whole table, give moderated se, or leave out df if it is large. If this "
                "is the whole table, set selection to 'off'"
            )
        return rows

    def _critical(self, p: float) -> Floats | float:
        from scipy.special import stdtrit

        distinct, inverse = np.unique(self.df.round(2), return_inverse=True)
        return -stdtrit(distinct, p)[inverse]

    def _p_values(self, at: np.ndarray) -> Floats:
        from scipy.special import stdtr

        return 2 * stdtr(self.df[at].round(2), -np.abs(self.z[at]) / self._positive_se()[at])  # type: ignore[no-any-return]

    def special_units(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An estimated se of 0 comes from tied replicates, and does not make a unit exact."""
        missing, exact, uninformative = super().special_units()
        missing = missing | np.isnan(self.df) | ((self.df == 0) & ~uninformative)
        return missing, exact & (self.df >= KNOWN_DF), uninformative & ~missing

    def stand_in(self) -> tuple[Floats, Floats]:
        moderated = np.exp(self.noise.intercept) * self._positive_se() ** self.noise.pull
        vague = self.se > _VAGUE * np.exp(self.noise.log_se_range[1])
        return self.z, np.where(vague | (self.df >= KNOWN_DF), self.se, moderated) / self.stretch

    def at(self, z: Floats, se: Floats) -> Self:
        own_se = (se / np.exp(self.noise.intercept)) ** (1 / self.noise.pull)
        return self._with(z=z, se=own_se, df=np.full(z.size, self.df[0]), stretch=np.ones(z.size))

    def kinds(self) -> Ints | None:
        df = self.df.clip(0, KNOWN_DF)
        if not self._has_vague_units() and df.min() == df.max() < KNOWN_DF and (self.stretch == 1).all():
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
        return StudentUnits(self.z.copy(), np.ascontiguousarray(1 / sigma), np.ascontiguousarray(height))

    def blanked(self, blank: np.ndarray, centre: float, spread: float) -> Self:
        return super().blanked(blank, centre, spread)._with(df=np.where(blank, np.inf, self.df))

    def reach(self, drop: Floats | float) -> tuple[Floats, Floats]:
        """The tails are those of the widest part."""
        distance = np.sqrt(2 * drop) / self.units().inverse_sigma.min(axis=0)
        return self.z - distance, self.z + distance

    def _has_vague_units(self) -> bool:
        return bool(self.se.max() > _VAGUE * np.exp(self.noise.log_se_range[1]))

    def _positive_se(self) -> Floats:
        least = np.exp(self.noise.log_se_range[0]) if hasattr(self, "noise") else self.se[self.se > 0].min(initial=1.0)
        return np.where(self.df < KNOWN_DF, np.maximum(self.se, least), self.se)


@compiled_methods
class StudentUnits(NamedTuple):
    z: Floats
    inverse_sigma: Floats  # parts × units
    height: Floats  # each part's chance over its σ, times the stand-in's se

    def parts(self) -> int:
        return len(self.inverse_sigma)

    def likelihood(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        exponent, factor = normal_likelihood(self.z[unit], self.inverse_sigma[part, unit], atom, scale)
        return exponent, self.height[part, unit] * factor

    def scores(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        return normal_scores(self.z[unit], self.inverse_sigma[part, unit], atom, scale)

    def posterior(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        return normal_posterior(self.z[unit], self.inverse_sigma[part, unit], atom, scale)

    def distribution(self, mean: float, variance: float, x: float) -> tuple[float, float, float]:
        return normal_distribution(mean, variance, x)

    def outside(self, unit: int, atom: float, scale: float, low: float, high: float) -> float:
        total = chances = 0.0
        for part in range(len(self.inverse_sigma)):
            chance = self.height[part, unit] / self.inverse_sigma[part, unit]
            total += chance * normal_outside(self.inverse_sigma[part, unit], atom, scale, low, high)
            chances += chance
        return total / chances

    def slope(self, unit: int, value: float) -> float:
        return 1.0
