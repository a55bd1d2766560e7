"""Learn the prior of the noise from estimated standard errors, by the smooth DP with gamma atoms for 1/σ²."""

import numpy as np
from scipy.special import gammaln, logsumexp, polygamma

from dpshrink.estimators.smooth_learning import learn_smooth
from dpshrink.families.normal import ROUNDING
from dpshrink.families.poisson import Poisson
from dpshrink.families.student import KNOWN_DF, NoisePrior, Student
from dpshrink.samplers.convergence import Effort

_DRAWS = 100
_MOST_UNITS = 50_000  # enough to learn the prior from
_MOST_PARTS = 6


def learn_noise(family: Student, rng: np.random.Generator) -> NoisePrior:
    """`family` holds the rows that are used."""
    measured = (family.df < KNOWN_DF) & (family.se > ROUNDING * np.abs(family.z))
    if not measured.any():
        raise ValueError("no usable row: every estimated standard error is 0")
    log_se, df = np.log(family.se[measured]), family.df[measured]
    ends, unit = np.array([log_se.min(), log_se.max()]), np.median(log_se)
    if log_se.size > _MOST_UNITS:
        chosen = np.append(rng.choice(log_se.size, _MOST_UNITS, replace=False), [log_se.argmin(), log_se.argmax()])
        log_se, df = log_se[chosen], df[chosen]
    learned = learn_smooth(Poisson.of_variances(np.exp(2 * (log_se - unit)), df), Effort(1.0, 0.02, rng)).learned
    assert learned.resolution is not None
    prior = learned.for_means.thinned(_DRAWS).pooled()

    # The grid resolves both the narrowest atom and the sharpest likelihood.
    finest = max(learned.resolution.typical, 0.06)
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
    parts = int(min(np.ceil(1.5 + 8 * np.sqrt(pull * noise)), _MOST_PARTS))
    pull = max(pull, 0.3)  # so that the stand-in can be inverted
    return NoisePrior(log_sigma, log_chance, ends, parts, float(mean - pull * log_se.mean()), float(pull))
