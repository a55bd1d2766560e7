"""Rules that know the truth: the benchmarks of regret."""

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.compress import Fineness, compress
from dpshrink.families.data import Data, Observations, check_data, check_normal_data
from dpshrink.families.normal import Normal
from dpshrink.numerics.checks import check_vector
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit
from dpshrink.priors.mixture import Draws, Mixture
from dpshrink.summaries.learned import Learned

MAX_TWO_VALUED = 50_000
MAX_ANY_VALUED = 18


def bayes_rule(z: Observations, se: ArrayLike = 1.0, *, prior: Mixture) -> Fit:
    """The posterior under a known `prior`: the best rule when the means are drawn from it (equation 4)."""
    if not isinstance(prior, Mixture):
        raise ValueError(f"prior must be a Mixture, not {prior!r}")
    data = check_data(z, se, for_fitting=False)
    if prior.shape != data.rows.shape:
        raise ValueError(f"these observations need a prior of {data.rows.shape.name} atoms, not {prior.shape.name}")
    return Fit("bayes", data, Learned(Draws.of(prior)))


def separable_oracle(z: Observations, se: ArrayLike = 1.0, *, means: ArrayLike) -> Fit:
    """The best rule t(z_i): the Bayes rule for the empirical distribution of `means` (Theorem 4.8)."""
    data = check_data(z, se)
    shape = data.rows.shape
    truth = shape.link(_check_means(means, data))
    nodes = compress(Normal(truth, data.family.stand_in()[1].min()), Fineness(0.5, 0.3, 2))
    return Fit(
        "separable-oracle", data, Learned(Draws.of(Mixture(nodes.family.stand_in()[0], nodes.weight, shape=shape)))
    )


def equivariant_oracle(z: ArrayLike, se: ArrayLike = 1.0, *, means: ArrayLike) -> Fit:
    """The best permutation-equivariant rule: it knows `means` but not their order (Theorem 4.1).

    It is exact for means that take two values, up to 50,000 units, and for any means up to 18 units.
    """
    data = check_normal_data(z, se)
    truth = _check_means(means, data)[data.used]
    values, counts = np.unique(truth, return_counts=True)
    if truth.size > (MAX_TWO_VALUED if values.size <= 2 else MAX_ANY_VALUED):
        raise ValueError(
            f"equivariant_oracle takes at most {MAX_TWO_VALUED:,} units whose means have two values, or "
            f"{MAX_ANY_VALUED} with more; these {truth.size:,} have {values.size:,}. Use separable_oracle"
        )
    values = values if values.size <= 2 else truth
    log_likelihood = -0.5 * ((data.z[:, None] - values) / data.se[:, None]) ** 2
    if values.size == 1:
        chance = np.ones((truth.size, 1))
    elif values.size == 2:
        upper = _inclusion_chances(log_likelihood[:, 1] - log_likelihood[:, 0], counts[1])
        chance = np.column_stack([1 - upper, upper])
    else:
        chance = _matching_chances(log_likelihood)
    mean = (chance * values).sum(axis=1)
    return Fit("equivariant-oracle", data, mean=mean, sd=np.sqrt((chance * (values - mean[:, None]) ** 2).sum(axis=1)))


def _check_means(means: ArrayLike, data: Data) -> Floats:
    truth = check_vector("means", means)
    if truth.size != len(data) or not np.isfinite(truth).all():
        raise ValueError(f"means must hold a finite number for each of the {len(data)} estimates")
    return truth


def _inclusion_chances(log_odds: Floats, count: int) -> Floats:
    """r_i e_{k−1}(r without r_i) / e_k(r), for elementary symmetric polynomials e of the odds r and k = `count`.

    This is P(B_i = 1 | Σ B = k) for independent B_i with odds t r_i, whatever t. With t such that E Σ B = k, the
    event is likely, and inverting the characteristic function loses no digits.
    """
    low, high = -log_odds.max() - 40, -log_odds.min() + 40
    for _ in range(100):
        tilt = (low + high) / 2
        chance = 0.5 * (1 + np.tanh((log_odds + tilt) / 2))
        low, high = (tilt, high) if chance.sum() < count else (low, tilt)
    points = 2 * int(15 + 5 * np.sqrt(np.sum(chance * (1 - chance)))) + 1  # ten sd, so nothing aliases
    joint = np.zeros(chance.size)
    for index in range(points // 2 + 1):
        turn = np.exp(2j * np.pi * index / points)
        factors = 1 - chance + chance * turn
        term = np.exp(np.log(factors).sum()) * turn**-count * (2 if index else 1)
        joint += (term * chance * turn / factors).real
    return (joint * count / joint.sum()).clip(0, 1)


def _matching_chances(log_likelihood: Floats) -> Floats:
    """P(unit i has mean j) over all permutations, by sums over the subsets of means."""
    n = len(log_likelihood)
    masks, bits = np.arange(1 << n), 1 << np.arange(n)
    layers = [masks[np.bitwise_count(masks) == size] for size in range(n + 1)]

    def log_permanents(rows: Floats) -> Floats:
        """For each subset of means, the log sum over its matchings with the first rows."""
        table = np.where(masks == 0, 0.0, -np.inf)
        for row, layer in zip(rows, layers[1:], strict=True):
            table[layer] = np.logaddexp.reduce(table[layer[:, None] ^ bits] + row, axis=1)
        return table

    before, after = log_permanents(log_likelihood), log_permanents(log_likelihood[::-1])
    chance = np.empty((n, n))
    for unit, layer in enumerate(layers[:-1]):
        ways = np.where(layer[:, None] & bits, -np.inf, before[layer, None] + after[masks[-1] ^ layer[:, None] ^ bits])
        chance[unit] = np.exp(ways + log_likelihood[unit] - before[-1]).sum(axis=0)
    return chance
