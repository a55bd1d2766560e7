"""Estimates with known standard errors: z ~ N(μ, se²)."""

import math
from dataclasses import asdict
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.family import Family, Placed
from dpshrink.families.selection import Selection, Window
from dpshrink.families.significance import direction, find_selection, window_of
from dpshrink.numerics.cells import unrepeated
from dpshrink.numerics.checks import Support, check_columns, check_vector, refuse
from dpshrink.numerics.jit import Floats, compiled_methods, helper
from dpshrink.numerics.single import inverse_root
from dpshrink.numerics.vectormath import ROOT_2PI, normal_cdf, normal_density

_LARGEST = 1e60  # beyond this, and below its inverse, squares of ratios leave the range of a float
KNOWN_DF = 500.0  # from here, an estimated se is taken to be its σ; a t is then within 1% of normal out to 2 se
ROUNDING = 1e-12  # a standard error below this share of its estimate, or of the median se, is rounding noise


class Normal(Family):
    name = "normal"
    is_normal = True
    columns: ClassVar[tuple[str, ...]] = ("z", "se")

    def __init__(self, z: ArrayLike, se: ArrayLike = 1.0) -> None:
        (self.z, self.se), self.index = check_columns(z=z, se=se)
        self._check()

    def _check(self) -> None:
        z, se = self.z, unrepeated(self.se)
        if not -_LARGEST <= z.min(initial=0) <= z.max(initial=0) <= _LARGEST:
            refuse("z", z, np.isinf(z), "an estimate must be finite")
            refuse("z", z, np.abs(z) > _LARGEST, "too large; rescale the data")
        refuse("se", se, se < 0, "a standard error cannot be negative")
        refuse("se", se, (se > _LARGEST) & (se < np.inf), "too large; rescale the data, or use inf")
        refuse("se", se, (se > 0) & (se < 1 / _LARGEST), "too small; rescale the data, or use 0")

    def settings(self) -> dict[str, Any]:
        return {"se": common_value(self.se)}

    @classmethod
    def new_rows(cls, settings: dict[str, Any], z: Any, se: Any, df: Any) -> Family:
        if df is not None and (check_vector("df", df) < KNOWN_DF).any():
            raise ValueError("this fit took its standard errors as known, so it cannot use df; refit with df")
        return cls(*new_estimates(settings, z, se))

    @classmethod
    def no_rows(cls, settings: dict[str, Any]) -> Family:
        return Normal([])

    def estimates(self) -> tuple[Floats, Floats]:
        return self.z, self.se

    def special_units(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        z, se = self.z, unrepeated(self.se)
        missing, limit = np.isnan(z) | np.isnan(se), se / ROUNDING
        exact = (z >= limit) | (z <= -limit)
        positive = se[(se > 0) & (se < np.inf)]
        if positive.size and positive.min() < ROUNDING * positive.max():
            exact |= (se < ROUNDING * np.quantile(positive, 0.5, method="lower")) & ~missing
        return missing, exact, np.isinf(se) & ~missing

    def stand_in(self) -> tuple[Floats, Floats]:
        return self.z, self.se

    def at(self, z: Floats, se: Floats) -> Self:
        return self._with(z=z, se=se)

    def precision(self) -> Floats:
        return np.log(self.se)

    def placed(self, location: Floats, scale: Floats) -> Placed:
        return Placed(self._with(z=(self.z - location) / scale, se=self.se / scale), location, scale)

    def simulate(self, values: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(values, self.se)

    def observations(self, estimates: Floats | None = None) -> Floats:
        return self.z if estimates is None else estimates

    def found_selection(self, used: np.ndarray, strictly: bool = False) -> dict[str, Any] | None:
        rows = self if used.all() else self.take(used)
        selection = find_selection(rows.z, rows._positive_se(), rows._critical, rows._p_values, strictly)
        return None if selection is None else asdict(selection)

    def selected(self, selection: Selection | None, used: np.ndarray, strictly: bool = False) -> Self:
        found = self.found_selection(used, strictly) if selection is None else asdict(selection)
        if found is None or found["kept"] == 1:
            return self
        return self._same_rows_with(selection=found | {"side": direction(self.z[used])})

    def window(self) -> Window | None:
        if self.selection is None:
            return None
        own = dict(self.selection)
        return window_of(
            side=own.pop("side"), selection=Selection(**own), se=self._positive_se(), critical=self._critical
        )

    def edges(self) -> tuple[float, ...]:
        window = self.window()
        ends = [0.0] if window is None else [float(np.median(end / self.se)) for end in (window.low, window.high)]
        return tuple(filter(math.isfinite, ends))

    def with_unseen(self, support: Support) -> Support:
        """The unseen side may mirror the seen one."""
        furthest = max(map(abs, support))
        return -furthest, furthest

    def _positive_se(self) -> Floats:
        return self.se

    def _critical(self, p: float) -> Floats | float:
        return -NormalDist().inv_cdf(p)

    def _p_values(self, at: np.ndarray) -> Floats:
        return np.array([math.erfc(abs(ratio) / math.sqrt(2)) for ratio in self.z[at] / self.se[at]])

    def units(self) -> "NormalUnits":
        return NormalUnits(self.z.copy(), 1 / self.se)

    def log_peaks(self) -> Floats:
        return -np.log(self.stand_in()[1] * ROOT_2PI)

    def blanked(self, blank: np.ndarray, centre: float, spread: float) -> Self:
        return self._with(z=np.where(blank, centre, self.z), se=np.where(blank, 1e9 * spread, self.se))


def common_value(column: Floats) -> float | None:
    """The value that all the units have, if they have one."""
    values = unrepeated(column)
    return float(values[0]) if values.size and values.min() == values.max() else None


def new_estimates(settings: dict[str, Any], z: Any, se: Any) -> tuple[Any, Any]:
    """The z and se of new rows. The se may be left out if all the fitted rows had the same."""
    if isinstance(z, Family):
        raise ValueError("this fit is of estimates, so new units must be estimates too")
    if se is None and settings["se"] is None:
        raise ValueError("the fitted units had different standard errors, so give the se of the new ones")
    return z, settings["se"] if se is None else se


@compiled_methods
class NormalUnits(NamedTuple):
    z: Floats
    inverse_se: Floats

    def parts(self) -> int:
        return 1

    def likelihood(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        return normal_likelihood(self.z[unit], self.inverse_se[unit], atom, scale)

    def scores(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        return normal_scores(self.z[unit], self.inverse_se[unit], atom, scale)

    def posterior(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        return normal_posterior(self.z[unit], self.inverse_se[unit], atom, scale)

    def distribution(self, mean: float, variance: float, x: float) -> tuple[float, float, float]:
        return normal_distribution(mean, variance, x)

    def outside(self, unit: int, atom: float, scale: float, low: float, high: float) -> float:
        return normal_outside(self.inverse_se[unit], atom, scale, low, high)

    def slope(self, unit: int, value: float) -> float:
        return 1.0


@helper
def _noise_share(inverse_se: float, scale: float) -> float:
    """If μ ~ N(θ, τ²), then z ~ N(θ, se² + τ²). This is the se over that sd."""
    return 1.0 if scale == 0.0 else inverse_root(1.0 + (scale * inverse_se) ** 2)


@helper
def normal_likelihood(z: float, inverse_se: float, atom: float, scale: float) -> tuple[float, float]:
    share = _noise_share(inverse_se, scale)
    return -0.5 * ((z - atom) * inverse_se * share) ** 2, share


@helper
def normal_scores(z: float, inverse_se: float, atom: float, scale: float) -> tuple[float, float]:
    precision = inverse_se**2 / (1.0 + (scale * inverse_se) ** 2)
    return precision * (z - atom), precision * scale * scale * (precision * (z - atom) ** 2 - 1.0)


@helper
def normal_posterior(z: float, inverse_se: float, atom: float, scale: float) -> tuple[float, float]:
    """μ is pulled from θ towards z by the share τ² / (se² + τ²)."""
    variance = (scale * _noise_share(inverse_se, scale)) ** 2
    return atom + variance * inverse_se**2 * (z - atom), variance


@helper
def normal_outside(inverse_se: float, atom: float, scale: float, low: float, high: float) -> float:
    inverse_sd = inverse_se * _noise_share(inverse_se, scale)
    return normal_cdf((low - atom) * inverse_sd) + normal_cdf((atom - high) * inverse_sd)


@helper
def normal_distribution(mean: float, variance: float, x: float) -> tuple[float, float, float]:
    inverse_sd = 1.0 / np.sqrt(variance)
    distance = (x - mean) * inverse_sd
    tail, density = normal_cdf(-abs(distance)), normal_density(distance, 1.0) * inverse_sd
    return (tail, 1.0 - tail, density) if distance < 0.0 else (1.0 - tail, tail, density)
