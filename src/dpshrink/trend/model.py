"""The trend: a unit is exactly null with chance π_i. Otherwise μ_i = pivot + m_i + s_i (ν_i − pivot), with ν_i ~ G.

That is on the link scale. The shift m, log s and logit π are regressions on the covariates and the precision. The first
two average 0, so G is the prior of a typical unit that is not null.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.priors.variables import Variable, positions_in, take
from dpshrink.trend.features import Feature
from dpshrink.trend.levels import Levels

LARGEST_LOG = 40.0  # of a scale or of odds; keeps their squares within a float
_ROWS_AT_ONCE = 20_000  # bounds the memory
Variables = Mapping[str, Variable]


@dataclass(frozen=True)
class Regression:
    """m, log s or logit π, with the posterior of its coefficients."""

    features: tuple[Feature, ...]
    coefficients: Floats
    covariance: Floats
    centre: Floats  # the columns at which it has no error, since there G takes the error up
    levels: tuple[Levels, ...] = ()
    intercept: float = 0.0

    @property
    def terms(self) -> tuple[Feature | Levels, ...]:
        return self.features + self.levels

    def __call__(self, variables: Variables, size: int) -> Floats:
        """Rows of each unit's value, and of the variance of its error."""
        result = np.zeros((2, size))
        for start in range(0, size if self.features else 0, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            design = self._design(variables, part)
            offsets = design - self.centre
            result[:, part] = design @ self.coefficients, np.einsum("ij,ij->i", offsets @ self.covariance, offsets)
        for term in self.levels:
            result += np.array([term.effects, term.variances])[:, term.positions(variables[term.name])]
        result[0] += self.intercept
        return result

    def draws(self, variables: Variables, size: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Without end: all the units' values, under one draw of the coefficients at a time."""
        values, offsets = self(variables, size)[0], np.empty((size, 0))
        if self.features:
            variances, axes = np.linalg.eigh(self.covariance)
            offsets = (self._design(variables, slice(None)) - self.centre) @ (axes * np.sqrt(variances.clip(0)))
        levels = [(np.sqrt(term.variances), term.positions(variables[term.name])) for term in self.levels]
        while True:
            by_level = sum(rng.normal(0, sds)[positions] for sds, positions in levels)
            yield values + offsets @ rng.standard_normal(offsets.shape[1]) + by_level

    def only(self, name: str) -> "Regression":
        """As it is when all other variables are typical."""
        keep = np.array([feature.name == name for feature in self.features for _ in feature.blocks], bool)
        features = tuple(feature for feature in self.features if feature.name == name)
        return self._with(features, keep, tuple(term for term in self.levels if term.name == name))

    def without_lone_levels(self, variables: Variables) -> "Regression":
        """Levels that only one of these units has are forgotten, and count as new ones."""

        def is_shared(term: Feature | Levels) -> np.ndarray:
            rows = np.bincount(positions_in(term.levels, variables[term.name]) + 1, minlength=len(term.levels) + 1)
            return np.append(rows[1:] > 1, True)  # the last is a new level

        features, columns = [], [np.empty(0, bool)]
        for feature in self.features:
            keep = is_shared(feature) if feature.levels else np.ones(len(feature.blocks), bool)
            if feature.levels:
                feature = replace(feature, levels=tuple(compress(feature.levels, keep)), table=feature.table[keep])
            features.append(feature.only(keep))
            columns.append(keep)
        levels = tuple(term.only(is_shared(term)) for term in self.levels)
        return self._with(tuple(features), np.concatenate(columns), levels)

    def _with(self, features: tuple[Feature, ...], columns: np.ndarray, levels: tuple[Levels, ...]) -> "Regression":
        covariance = self.covariance[np.ix_(columns, columns)]
        return Regression(
            features, self.coefficients[columns], covariance, self.centre[columns], levels, self.intercept
        )

    def _design(self, variables: Variables, part: slice) -> Floats:
        return np.hstack([feature.columns(take(variables[feature.name], part)) for feature in self.features])


class Placement(NamedTuple):
    """Of each unit: m, s and logit π. Unless it is null, μ = location + scale × ν."""

    pivot: float
    shift: Floats
    scale: Floats
    log_odds: Floats | None

    @property
    def location(self) -> Floats:
        return self.shift + self.pivot * (1 - self.scale)

    @property
    def null_share(self) -> Floats:
        return np.zeros(self.shift.size) if self.log_odds is None else logistic(self.log_odds)


class Variances(NamedTuple):
    """Of the errors in each unit's m and log s."""

    shift: Floats
    log_scale: Floats


@dataclass(frozen=True)
class Trend:
    pivot: float
    location: Regression
    log_scale: Regression
    log_odds: Regression | None = None  # None if G holds the nulls itself, or there are none

    @property
    def terms(self) -> tuple[Feature | Levels, ...]:
        return self.location.terms + self.log_scale.terms + (self.log_odds.terms if self.log_odds else ())

    @property
    def names(self) -> list[str]:
        """Of the variables that it follows."""
        return list(dict.fromkeys(term.name for term in self.terms))

    def moves(self, null: float) -> bool:
        """Whether an atom of G at the null would leave it."""
        return bool(self.location.terms) or self.pivot != null

    def only(self, name: str) -> "Trend":
        """As it is when all other variables are typical."""
        return self._changed(lambda side: side.only(name))

    def without_lone_levels(self, variables: Variables) -> "Trend":
        return self._changed(lambda side: side.without_lone_levels(variables))

    def _changed(self, change: Callable[[Regression], Regression]) -> "Trend":
        return Trend(self.pivot, change(self.location), change(self.log_scale), self.log_odds and change(self.log_odds))

    def place(self, variables: Variables, size: int) -> tuple[Placement, Variances]:
        if absent := [name for name in self.names if name not in variables]:
            raise ValueError(f"the prior follows the covariates {', '.join(map(repr, absent))}, so give them too")
        shift, log_scale = self.location(variables, size), self.log_scale(variables, size)
        log_odds = None if self.log_odds is None else self.log_odds(variables, size)[0]
        placement = Placement(self.pivot, shift[0], bounded_exp(log_scale[0]), log_odds)
        return placement, Variances(shift[1], log_scale[1])

    def draws(self, variables: Variables, size: int, rng: np.random.Generator) -> Iterator[Placement]:
        """Without end: the placement of all the units, under one draw of the coefficients at a time."""
        shifts, log_scales = (side.draws(variables, size, rng) for side in (self.location, self.log_scale))
        all_odds = repeat(None) if self.log_odds is None else self.log_odds.draws(variables, size, rng)
        for shift, log_scale, log_odds in zip(shifts, log_scales, all_odds, strict=True):
            yield Placement(self.pivot, shift, bounded_exp(log_scale), log_odds)


def bounded_exp(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, -LARGEST_LOG, LARGEST_LOG))


def logistic(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -700)))
