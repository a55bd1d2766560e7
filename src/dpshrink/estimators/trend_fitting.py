"""Fit a `Trend`, under a working prior of three atoms that stands in for G."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dpshrink.estimators.selection import Block, choose_variances, given
from dpshrink.families.evaluate import evaluate
from dpshrink.families.extent import Extent
from dpshrink.families.family import Family, Units
from dpshrink.numerics.jit import Floats
from dpshrink.priors.features import Feature, Variable
from dpshrink.priors.trend import LARGEST_LOG_SCALE, PRECISION, Regression, Trend

_ATOMS = 3
_OWN = 3 * _ATOMS  # the working prior's parameters: locations in spreads, log scales and log weights
_OWN_START = np.array([-0.5, 0.0, 0.5, -1.2, -1.6, -0.7, 0.0, 0.0, 0.0])
_OWN_PRECISION = np.repeat([0.1, 0.3, 0.5], _ATOMS)
_ROUNDS, _STEPS = 8, 12  # of choosing blocks, and of climbing in between
_SETTLED = 0.05  # in log-likelihood
_DECISIVE = 0.05  # in log-likelihood per row
_CUSHION = 0.5
_PRICE = 1.0  # of a block, beside the log of their number


class Scores(NamedTuple):
    """Of each unit: its log-likelihood, and the derivatives of that by m, by log s and by each atom's parameters."""

    log_likelihood: Floats
    by_location: Floats
    by_log_scale: Floats
    by_atoms: Floats


def scores(units: Units, prior: Floats, pivot: float, shift: Floats, scale: Floats) -> Scores:
    """Under a `prior` with rows of θ, τ and w, which each unit has moved by its `shift` and `scale`."""
    atoms, scales, weights = prior[:, :, None]
    offsets = scale * (atoms - pivot)
    logs, by_atom, by_scale = evaluate(units, pivot + shift + offsets, scale * scales)
    peak = logs.max(axis=0)
    chance = weights * np.exp((logs - peak).clip(-100))
    total = chance.sum(axis=0)
    chance /= total
    by_atom *= chance
    by_scale *= chance
    by_atoms = np.vstack([by_atom * scale, by_scale, chance - weights])
    return Scores(peak + np.log(total), by_atom.sum(axis=0), (by_atom * offsets + by_scale).sum(axis=0), by_atoms)


def pivot_of(family: Family, extent: Extent) -> float:
    """Scaling about the null keeps nulls null. Far from the data, it would move them all instead."""
    return family.null if abs(extent.centre - family.null) < extent.spread else extent.centre


def blocks_of(features: list[Feature]) -> list[Block]:
    """The features' blocks for m and then for log s. All the lines of m are a block too, for many weak effects."""
    names = np.array([feature.name for feature in features for _ in feature.blocks])
    kinds = np.array([kind for feature in features for kind in feature.blocks])
    own = [
        (name, np.flatnonzero((names == name) & (kinds == kind)))
        for name, kind in dict.fromkeys(zip(names, kinds, strict=True))
    ]
    price = _PRICE + np.log(2 * len(own))
    blocks = [Block(columns + side * names.size, f"{side} {name}", price) for side in (0, 1) for name, columns in own]
    if np.sum(kinds == "line") > 2:
        blocks.append(Block(np.flatnonzero(kinds == "line"), "all lines", price))
    return blocks


class WorkingModel:
    """The parameters are the working prior's, then the coefficients of m in spreads, then those of log s."""

    def __init__(self, family: Family, extent: Extent, variables: Mapping[str, Variable]) -> None:
        self.features = [Feature.of(name, values) for name, values in variables.items()]
        self.design = np.hstack([feature.columns(variables[feature.name]) for feature in self.features]).T.copy()
        self.units, self.pivot, self.centre = family.units(), pivot_of(family, extent), extent.centre
        self._se = family.stand_in()[1]
        self.spread = max(extent.spread / 2, extent.typical_se)
        self.values = np.append(_OWN_START, np.zeros(2 * len(self.design)))
        self.precision = np.append(_OWN_PRECISION, np.full(2 * len(self.design), np.inf))
        self._start = self.values.copy()
        is_covariate = np.array([feature.name != PRECISION for feature in self.features for _ in feature.blocks])
        self._cushion = _CUSHION * self.design @ self.design.T * np.outer(is_covariate, is_covariate)

    def fit(self) -> Trend | None:
        """Climb and choose blocks in turn. Return None if no block enters."""
        if not self.design.size:
            return None
        self._settle()
        if any(feature.name != PRECISION for feature in self.features):
            self._look_for_hidden_scales()
        return self._trend() if np.isfinite(self.precision[_OWN:]).any() else None

    @cached_property
    def _blocks(self) -> list[Block]:
        return blocks_of(self.features)

    def _settle(self) -> None:
        for _ in range(_ROUNDS):
            before = self.precision.copy()
            self.climb()
            self._choose_blocks()
            if np.allclose(self.precision, before, rtol=0.9, atol=0):
                break

    def _look_for_hidden_scales(self) -> None:
        """Groups of very different spread can take an atom each, and no score shows it. Equal atoms cannot do that."""
        settled, merit = (self.values.copy(), self.precision.copy()), self._merit()
        self.values[:] = self._start[:] = 0.0
        self._choose_blocks()
        self._start[:_OWN] = _OWN_START
        if np.isfinite(self.precision[-len(self.design) :]).any():
            self.values[:_OWN] = _OWN_START * np.repeat([0.1, 0.1, 0.0], _ATOMS)
            self.climb()
            self._settle()
            if self._merit() > merit + _DECISIVE:
                return
        self.values, self.precision = settled

    def _merit(self) -> float:
        """Akaike's criterion, as a log-likelihood per row."""
        logs = self._scores(self.values).log_likelihood
        return float(logs.mean() - np.isfinite(self.precision).sum() / logs.size)

    def _choose_blocks(self) -> None:
        """Set the prior precision of each coefficient, from a quadratic approximation about the current values."""
        found, every = self._scores(self.values), np.arange(self.values.size)
        gradient, information = self._derivatives(found, every)
        # Scores of the scale are so skewed that a stretch of a covariate can lack large ones by chance. Their
        # outer products would then understate the noise, so a share of the average is added.
        information[-len(self.design) :, -len(self.design) :] += np.mean(found.by_log_scale**2) * self._cushion
        pull = gradient + information @ self.values
        pull[:_OWN] += _OWN_PRECISION * self._start[:_OWN]
        information, pull = given(information, pull, every[:_OWN], _OWN_PRECISION)
        variances = choose_variances(information[_OWN:, _OWN:], pull[_OWN:], self._blocks)
        with np.errstate(divide="ignore"):
            self.precision[_OWN:] = 1 / variances
        self.values[np.isinf(self.precision)] = 0.0

    def climb(self) -> float:
        """Maximise the log posterior by scoring, with the outer products of the scores for the information."""
        free = np.flatnonzero(np.isfinite(self.precision))
        precision, start = self.precision[free], self._start[free]

        def height(values: Floats, found: Scores) -> float:
            return float(found.log_likelihood.sum() - precision @ (values[free] - start) ** 2 / 2)

        current = self._scores(self.values)
        for _ in range(_STEPS):
            gradient, information = self._derivatives(current, free)
            step = np.linalg.solve(_regular(information, precision), gradient - precision * (self.values[free] - start))
            step /= max(1.0, np.abs(step).max())
            before, gain = height(self.values, current), 0.0
            for length in (1.0, 0.3, 0.1, 0.01):
                values = self.values.copy()
                values[free] += length * step
                found = self._scores(values)
                if (gain := height(values, found) - before) > 0:
                    self.values, current = values, found
                    break
            if gain < _SETTLED:
                break
        return height(self.values, current)

    def _scores(self, values: Floats) -> Scores:
        return scores(self.units, self._prior(values), self.pivot, *self._shift_and_scale(values))

    def _prior(self, values: Floats) -> Floats:
        locations, log_scales, log_weights = values[:_OWN].reshape(3, _ATOMS)
        weights = np.exp(log_weights) / np.exp(log_weights).sum()
        return np.array([self.centre + self.spread * locations, self.spread * np.exp(log_scales), weights])

    def _shift_and_scale(self, values: Floats) -> tuple[Floats, Floats]:
        coefficients = values[_OWN:].reshape(2, -1)
        used = coefficients.any(axis=0)
        shift, log_scale = coefficients[:, used] @ self.design[used]
        return self.spread * shift, np.exp(log_scale.clip(-LARGEST_LOG_SCALE, LARGEST_LOG_SCALE))

    def _prior_sd(self) -> Floats:
        """Of each unit."""
        atoms, scales, weights = self._prior(self.values)
        return self._shift_and_scale(self.values)[1] * np.sqrt(weights @ ((atoms - weights @ atoms) ** 2 + scales**2))

    def _derivatives(self, found: Scores, free: np.ndarray) -> tuple[Floats, Floats]:
        """The gradient and the information in the `free` parameters, which include the working prior's."""
        side, column = np.divmod(free[_OWN:] - _OWN, len(self.design))
        by_side = np.array([self.spread * found.by_location, found.by_log_scale])
        rows = np.vstack(
            [self.spread * found.by_atoms[:_ATOMS], found.by_atoms[_ATOMS:], by_side[side] * self.design[column]]
        )
        return rows.sum(axis=1), rows @ rows.T

    def _trend(self) -> Trend:
        self.climb()
        found = self._scores(self.values)
        # The squared scores of a small category are too few to give its information. Their expectations are used.
        expected = 1 / np.hypot(self._se, self._prior_sd())
        left = max(1 - np.isfinite(self.precision).sum() / expected.size, 0.5)  # of the noise, after fitting
        expected *= np.sqrt(np.sum(found.by_location**2) / np.sum(expected**2) / left)
        found = found._replace(by_location=np.sign(found.by_location) * expected)
        ends, regressions = np.cumsum([len(feature.blocks) for feature in self.features]), []
        for first, unit in ((_OWN, self.spread), (_OWN + len(self.design), 1.0)):
            used = np.isfinite(self.precision[first : first + len(self.design)])
            parts = zip(self.features, np.split(used, ends[:-1]), strict=True)
            features = tuple(feature.only(keep) for feature, keep in parts if keep.any())
            free = np.append(np.arange(_OWN), first + np.flatnonzero(used))
            covariance = np.linalg.inv(_regular(self._derivatives(found, free)[1], self.precision[free]))[_OWN:, _OWN:]
            regressions.append(Regression(features, unit * self.values[free[_OWN:]], unit**2 * covariance))
        return Trend(self.pivot, *regressions)


def _regular(information: Floats, precision: Floats) -> Floats:
    return information + np.diag(precision + 1e-9 * information.diagonal())
