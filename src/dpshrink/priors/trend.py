"""A prior whose location and scale differ between units.

On the link scale μ_i = pivot + m_i + s_i (ν_i − pivot), with ν_i ~ G. Both m and log s are linear in the columns of
some features, and average 0, so G is the prior of a typical unit.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.priors.features import Feature, Variable, take

PRECISION = ""  # the name, among the variables, of the log of the se, exposure or trials
LARGEST_LOG_SCALE = 40.0
_ROWS_AT_ONCE = 20_000


class Placement(NamedTuple):
    """For each unit, μ = location + scale × ν, with the variances of the errors in m and in log s."""

    location: Floats
    scale: Floats
    location_variance: Floats
    log_scale_variance: Floats


class Effects(NamedTuple):
    """Of one variable, at each of its points or levels, when all others are typical."""

    feature: Feature
    shift: Floats
    scale: Floats


@dataclass(frozen=True)
class Regression:
    """m or log s."""

    features: tuple[Feature, ...]
    coefficients: Floats
    covariance: Floats

    def __call__(self, variables: Mapping[str, Variable], size: int) -> Floats:
        """Rows of each unit's value, and of the variance of its error."""
        result = np.zeros((2, size))
        for start in range(0, size if self.features else 0, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            design = np.hstack([feature.columns(take(variables[feature.name], part)) for feature in self.features])
            result[:, part] = design @ self.coefficients, np.einsum("ij,ij->i", design @ self.covariance, design)
        return result

    def effect(self, name: str) -> Floats | float:
        """That of one variable, at each of its points or levels; 0 if it has none."""
        start = 0
        for feature in self.features:
            if feature.name == name:
                return feature.table[:-1] @ self.coefficients[start : start + len(feature.blocks)]
            start += len(feature.blocks)
        return 0.0


@dataclass(frozen=True)
class Trend:
    pivot: float
    location: Regression
    log_scale: Regression

    @property
    def names(self) -> list[str]:
        """Of the variables that it follows."""
        return list(dict.fromkeys(feature.name for feature in self.features))

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.location.features + self.log_scale.features

    def effects(self, name: str) -> Effects:
        if name not in self.names:
            raise ValueError(f"the prior does not follow {name!r}")
        own = [feature for feature in self.features if feature.name == name]
        feature, zeros = max(own, key=lambda feature: len(feature.blocks)), np.zeros(len(own[0].table) - 1)
        return Effects(feature, zeros + self.location.effect(name), np.exp(zeros + self.log_scale.effect(name)))

    def place(self, variables: Mapping[str, Variable], size: int) -> Placement:
        if absent := [name for name in self.names if name not in variables]:
            raise ValueError(f"the prior follows the covariates {', '.join(map(repr, absent))}, so give them too")
        shift, location_variance = self.location(variables, size)
        log_scale, log_scale_variance = self.log_scale(variables, size)
        scale = np.exp(log_scale.clip(-LARGEST_LOG_SCALE, LARGEST_LOG_SCALE))
        return Placement(shift + self.pivot * (1 - scale), scale, location_variance, log_scale_variance)
