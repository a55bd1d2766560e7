"""The prior of the noise behind estimated standard errors, and how it is learned from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpshrink.families.family import LearnPrior
from dpshrink.families.normal import KNOWN_DF
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.quadrature import gauss_rules

MOST_PARTS = 6  # of a rule; the moments behind a longer one lose too many digits
_MOST_RULES = 2000  # for more distinct units than this, rules are interpolated in a table
_SE_STEP, _DF_STEP = 0.04, 0.15  # of that table, in logs; tuned, to give a posterior mean to within 0.005 se
_RULES_AT_ONCE = 2000  # bounds the memory
_MOST_UNITS = 50_000  # enough to learn the prior from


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
        log_se, log_df = np.log(se).clip(*self.log_se_range), np.log(df.clip(0, KNOWN_DF))
        distinct, inverse = np.unique(log_se + 1j * log_df, return_inverse=True)
        if distinct.size > _MOST_RULES:
            offsets, chances = self._interpolated(log_se, log_df)
        else:
            offsets, chances = self._in_pieces(distinct)[:, inverse]
        return se * np.exp(offsets.T * (df < KNOWN_DF)), chances.T

    def _interpolated(self, log_se: Floats, log_df: Floats) -> Floats:
        row, up = np.divmod((log_se - self.log_se_range[0]) / _SE_STEP, 1)
        column, right = np.divmod(log_df / _DF_STEP, 1)
        result = np.zeros((2, log_se.size, self.parts))
        for at in np.unique(column).astype(int):
            own = np.flatnonzero(column == at)
            below, shares = row[own].astype(int), (1 - right[own], right[own])
            for table, share in zip(map(self._column, (at, at + 1)), shares, strict=True):
                low, high = table[:, below], table[:, below + 1]
                result[:, own] += share[:, None] * (low + up[own, None] * (high - low))
        return result

    def _column(self, at: int) -> Floats:
        """Of the table: the rules at one df."""
        if at not in self._known_columns:
            log_se = np.arange(self.log_se_range[0], self.log_se_range[1] + 2 * _SE_STEP, _SE_STEP)
            self._known_columns[at] = self._in_pieces(log_se + 1j * at * _DF_STEP)
        return self._known_columns[at]

    @cached_property
    def _known_columns(self) -> dict[int, Floats]:
        return {}

    def _in_pieces(self, keys: np.ndarray) -> Floats:
        """Each key is log se + i log df."""
        pieces = np.array_split(keys, 1 + keys.size // _RULES_AT_ONCE)
        return np.concatenate([self._rules(piece.real, np.exp(piece.imag)) for piece in pieces], axis=1)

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


def learn_noise(se: Floats, df: Floats, learn: LearnPrior, rng: np.random.Generator) -> NoisePrior:
    """From positive, estimated se, by the smooth DP with gamma atoms for 1/σ²."""
    from scipy.special import gammaln, logsumexp, polygamma

    from dpshrink.families.poisson import Poisson

    log_se = np.log(se)
    ends, unit = np.array([log_se.min(), log_se.max()]), np.median(log_se)
    if log_se.size > _MOST_UNITS:
        chosen = np.append(rng.choice(log_se.size, _MOST_UNITS, replace=False), [log_se.argmin(), log_se.argmax()])
        log_se, df = log_se[chosen], df[chosen]
    prior, resolution = learn(Poisson.of_variances(np.exp(2 * (log_se - unit)), df))

    # The grid resolves both the narrowest atom and the sharpest likelihood.
    finest = max(resolution, 0.06)
    step = min(finest / 2, 1 / np.sqrt(2 * df.max()))
    log_sigma = np.arange(ends[0] - 1, ends[1] + 1 + 8 / max(df.min(), 1), step)
    # A few rows would count twice: in the prior, and again in their own posterior.
    shapes = 1 / (np.maximum(prior.scales, finest) ** 2 + polygamma(1, df.mean() / 2) * (2.5 / df.size) ** 2)
    log_ratio = (-2 * (log_sigma[:, None] - unit) - prior.atoms).clip(None, 50)  # of 1/σ² to each atom's mean
    log_density = shapes * (np.log(shapes) + log_ratio - np.exp(log_ratio)) - gammaln(shapes)
    log_chance = logsumexp(log_density + np.log(prior.weights), axis=1)
    log_chance -= logsumexp(log_chance)

    mean = np.exp(log_chance) @ log_sigma
    variance, noise = np.exp(log_chance) @ (log_sigma - mean) ** 2, polygamma(1, np.quantile(df, 0.1) / 2) / 4
    pull = variance / (variance + noise)
    parts = int(min(np.ceil(1.5 + 8 * np.sqrt(pull * noise)), MOST_PARTS))
    pull = max(pull, 0.3)  # so that the stand-in can be inverted
    return NoisePrior(log_sigma, log_chance, ends, parts, float(mean - pull * log_se.mean()), float(pull))
