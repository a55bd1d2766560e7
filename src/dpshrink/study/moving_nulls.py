"""Tables in which the share of exact nulls follows a covariate or the precision. The oracle knows the prior."""

from typing import Any, Literal

import numpy as np
from scipy import stats

from dpshrink.families.poisson import Poisson
from dpshrink.study.replicate import Truth


def moving_nulls(
    rng: np.random.Generator, n: int, design: Literal["covariate", "se", "categories", "exposure"]
) -> Truth:
    if design == "exposure":
        return _rates(rng, n)
    covariates: Any
    share: np.ndarray
    se, covariates, slab = np.ones(n), None, (2.0, 1.0)
    if design == "covariate":
        covariates = rng.random(n)
        share = 0.8 * covariates**2
    elif design == "se":
        se, slab = np.exp(rng.uniform(-2.5, -0.5, n)), (0.7, 0.2)
        share = 0.7 / (1 + 0.1 / se**2)
    else:
        category = rng.integers(40, size=n)
        covariates, share = {"category": np.char.add("c", category.astype(str))}, 0.7 * (category < 8)
    means = rng.normal(*slab, n) * (rng.random(n) < share)
    z, (mean, sd) = rng.normal(means, se), slab
    real, null = share * stats.norm.pdf(z, mean, np.hypot(sd, se)), (1 - share) * stats.norm.pdf(z, 0, se)
    best = real / (real + null) * (mean + sd**2 / (sd**2 + se**2) * (z - mean))
    return Truth(means, se, z=z, covariates=covariates, oracle=best)


def _rates(rng: np.random.Generator, n: int) -> Truth:
    """Rates are 1, or else gamma with mean 2 and sd 0.3."""
    exposure, shape = np.exp(rng.uniform(np.log(3), np.log(150), n)), 44.0
    share = 0.7 / (1 + exposure / 10)
    rates = np.where(rng.random(n) < share, rng.gamma(shape, 2 / shape, n), 1.0)
    counts = rng.poisson(rates * exposure)
    real = share * stats.nbinom.pmf(counts, shape, shape / (shape + 2 * exposure))
    null = (1 - share) * stats.poisson.pmf(counts, exposure)
    best = (real * (shape + counts) / (shape / 2 + exposure) + null) / (real + null)
    return Truth(rates, z=Poisson(counts, exposure, reference=1.0), oracle=best)
