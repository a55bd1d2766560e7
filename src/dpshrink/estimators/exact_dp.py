"""The Dirichlet-process posterior without Monte Carlo error, for a handful of units."""

import math

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.compress import compress
from dpshrink.families.data import Data, check_normal_data
from dpshrink.families.extent import measure
from dpshrink.numerics.checks import check_support
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.truncated_normal import truncated_moments
from dpshrink.posterior.fit import Fit
from dpshrink.priors.concentration import PAPER_ALPHA, Alpha, GammaPrior, check_alpha, partition_concentration

MAX_UNITS = 12


def exact_dp(
    z: ArrayLike,
    se: ArrayLike = 1.0,
    *,
    support: tuple[float, float] | None = None,
    alpha: GammaPrior | float | dict[str, float] = PAPER_ALPHA,
) -> Fit:
    """The posterior mean and sd of `fit_dp`'s model, summed over every partition of at most 12 units.

    `diagnostics` has the `log_marginal` likelihood and `clusters_pmf`, the chances of 1, 2, ... clusters.
    """
    data = check_normal_data(z, se)
    n = data.z.size
    if n > MAX_UNITS:
        raise ValueError(f"exact_dp sums over all partitions, so it takes at most {MAX_UNITS} units, not {n}")
    lower, upper = measure(compress(data.family)).support if support is None else check_support(support)
    members = subsets(n)
    weights = members / data.se**2
    centre, error = weights @ data.z / weights.sum(axis=1), weights.sum(axis=1) ** -0.5
    mass, mean, variance = truncated_moments(centre, error, lower, upper)
    misfit = (weights * (data.z - centre.clip(lower, upper)[:, None]) ** 2).sum(axis=1)
    log_marginal = np.log(mass / (upper - lower)) - misfit / 2 - members @ np.log(data.se * math.sqrt(2 * math.pi))
    return sum_over_partitions(data, check_alpha(alpha), log_marginal, mean[:, None], variance[:, None])


def subsets(n: int) -> Floats:
    """Row b − 1 marks the units in the subset with bit mask b."""
    return ((np.arange(1, 2**n)[:, None] >> np.arange(n)) & 1).astype(float)


def sum_over_partitions(data: Data, alpha: Alpha, log_marginal: Floats, mean: Floats, variance: Floats) -> Fit:
    """Combine the marginal likelihood of each of the `subsets` as one cluster, and its units' moments there."""
    n = data.z.size
    members = subsets(n)
    log_cluster = np.concatenate([[-np.inf], log_marginal + [math.lgamma(size) for size in members.sum(axis=1)]])
    # log_ways[b, k] sums over the partitions of subset b into k clusters.
    log_ways = np.full((2**n, n + 1), -np.inf)
    log_ways[0, 0] = 0.0
    masks = np.arange(2**n)
    for whole in masks[1:]:
        first = masks[((masks & whole) == masks) & ((masks & whole & -whole) > 0)]  # hold the lowest unit
        log_ways[whole, 1:] = np.logaddexp.reduce(log_cluster[first, None] + log_ways[whole ^ first, :-1], axis=0)
    log_v = partition_concentration(alpha, n).log_v(np.arange(1, n + 1))
    log_total = np.logaddexp.reduce(log_v + log_ways[-1, 1:])
    log_rest = np.logaddexp.reduce(log_v + log_ways[masks[-1] ^ masks[1:], :-1], axis=1)
    chance = members * np.exp(log_cluster[1:] + log_rest - log_total)[:, None]
    overall = (chance * mean).sum(axis=0)
    sd = np.sqrt((chance * (variance + (mean - overall) ** 2)).sum(axis=0))
    diagnostics = {"log_marginal": float(log_total), "clusters_pmf": np.exp(log_v + log_ways[-1, 1:] - log_total)}
    return Fit("exact-dp", data, mean=overall, sd=sd, diagnostics=diagnostics)
