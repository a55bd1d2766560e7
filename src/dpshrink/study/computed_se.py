"""Tables in which the prior does not follow the se, though the estimates seem to.

Each design is a way in which people compute an se, round a table or repeat rows. It returns the true values, the
estimates and their se. The true values are independent of the sizes of the samples.
"""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from dpshrink.numerics.jit import Floats
from dpshrink.study.replicate import Truth

Table = tuple[np.ndarray, np.ndarray, np.ndarray]
Rng = np.random.Generator


def _sizes(rng: Rng, n: int, least: float, most: float) -> np.ndarray:
    return np.exp(rng.uniform(np.log(least), np.log(most), n)).round().astype(int)


def _sparse(rng: Rng, n: int, share: float, sd: float) -> Floats:
    return rng.normal(0, sd, n) * (rng.random(n) < share)


def _two_arms(rng: Rng, n: int, least: int, most: int, base: float, sd: float) -> tuple[Floats, ...]:
    """The log ratio of the arms' risks, the size of each, and the events among the treated and among the controls."""
    log_ratio, size = _sparse(rng, n, 0.3, sd), _sizes(rng, n, least, most)
    return log_ratio, size, *rng.binomial(size, base * np.exp([log_ratio, np.zeros(n)]))


def relative_lift(rng: Rng, n: int) -> Table:
    log_ratio, size, treated, controls = _two_arms(rng, n, 5000, 100_000, 0.03, 0.05)
    ratio = treated / controls
    return np.expm1(log_ratio), ratio - 1, ratio * np.sqrt(1 / treated + 1 / controls - 2 / size)


def exponential_means(rng: Rng, n: int) -> Table:
    means, size = _sparse(rng, n, 0.2, 0.3).clip(-0.8), _sizes(rng, n, 50, 1000)
    mean = (1 + means) * rng.gamma(size) / size
    return means, mean - 1, mean * np.sqrt(rng.gamma(size / 2) / (size / 2) / size)


def log_odds_ratios(rng: Rng, n: int) -> Table:
    means, size = _sparse(rng, n, 0.3, 0.4), _sizes(rng, n, 100, 3000)
    treated = rng.binomial(size, special.expit(special.logit(0.04) + means))
    controls = rng.binomial(10 * size, 0.04)
    cells = np.array([treated, size - treated, controls, 10 * size - controls]) + 0.5
    return means, np.array([1, -1, -1, 1]) @ np.log(cells), np.sqrt(np.sum(1 / cells, axis=0))


def lognormal_noise(rng: Rng, n: int) -> Table:
    """Means of skewed samples, with the se that those samples give."""
    means = _sparse(rng, n, 0.3, 0.2)
    samples = [rng.lognormal(-0.5, 1, size) - 1 for size in _sizes(rng, n, 10, 1000)]
    return means, means + [np.mean(sample) for sample in samples], np.array([stats.sem(sample) for sample in samples])


def _cohens_d(rng: Rng, means: Floats, size: np.ndarray) -> Table:
    d = rng.normal(means, np.sqrt(2 / size)) / np.sqrt(rng.chisquare(2 * size - 2) / (2 * size - 2))
    return means, d, np.sqrt(2 / size + d**2 / (4 * size))


def cohens_d(rng: Rng, n: int) -> Table:
    return _cohens_d(rng, rng.normal(0.4, 0.2, n), rng.integers(20, 25, n))


def cohens_d_around_0(rng: Rng, n: int) -> Table:
    return _cohens_d(rng, _sparse(rng, n, 0.3, 0.6), np.full(n, 20))


def survey_totals(rng: Rng, n: int) -> Table:
    """Each household that is sampled stands for 12."""
    means = rng.lognormal(5, 1, n)
    z = 12.0 * rng.poisson(means / 12)
    return means, z, np.sqrt(12 * z) * rng.lognormal(0, 0.15, n)


def se_from_rounded_z(rng: Rng, n: int) -> Table:
    means = _sparse(rng, n, 0.1, 3)
    z = rng.normal(means).round(3)
    return means, z, np.abs(z) / np.maximum(np.abs(z).round(2), 0.005)


def two_decimals(rng: Rng, n: int) -> Table:
    means, se = _sparse(rng, n, 0.3, 0.1), _sizes(rng, n, 100, 4000) ** -0.5
    return means, rng.normal(means, se).round(2), se.round(2)


def linked_variants(rng: Rng, n: int) -> Table:
    """Blocks of ten rows share their true value and nearly their se, and their noise is correlated at 0.8."""
    block = np.arange(n) // 10
    means, se = _sparse(rng, n, 0.03, 3)[block], rng.lognormal(0, 0.5, n)[block] * rng.lognormal(0, 0.002, n)
    return means, means + se * (np.sqrt(0.8) * rng.normal(size=n)[block] + np.sqrt(0.2) * rng.normal(size=n)), se


def one_row_repeated(rng: Rng, n: int) -> Table:
    """A twentieth of the table is one noisy row, as when many genes have the same few reads."""
    means, se = _sparse(rng, n, 0.2, 2), rng.lognormal(0, 0.5, n)
    z, clump = rng.normal(means, se), slice(n // 20)
    means[clump], z[clump], se[clump] = 0.0, rng.normal(0, 3.5), 3.5
    return means, z, se


def skewed_means(rng: Rng, n: int) -> Table:
    """Revenue for each user, which is lognormal, less its usual value."""
    means, size = _sparse(rng, n, 0.2, 0.5).clip(-1.2), _sizes(rng, n, 60, 400)
    values = np.ma.array(rng.lognormal(0, 0.8, (n, 400)), mask=np.arange(400) >= size[:, None])
    values *= (1 + means / np.exp(0.32))[:, None]
    return means, values.mean(axis=1).data - np.exp(0.32), values.std(axis=1, ddof=1).data / np.sqrt(size)


# The designs from here on were first run after the trend's rules and constants were settled.


def risk_differences(rng: Rng, n: int) -> Table:
    """Against a known risk of 5%."""
    means, size = _sparse(rng, n, 0.3, 0.015).clip(-0.04), _sizes(rng, n, 300, 5000)
    share = rng.binomial(size, 0.05 + means) / size
    return means, share - 0.05, np.sqrt(share * (1 - share) / size)


def log_risk_ratios(rng: Rng, n: int) -> Table:
    means, size, treated, controls = _two_arms(rng, n, 300, 3000, 0.05, 0.4)
    treated, controls = treated + 0.5, controls + 0.5
    return means, np.log(treated / controls), np.sqrt(1 / treated + 1 / controls - 2 / size)


def mortality_ratios(rng: Rng, n: int) -> Table:
    """Observed over expected deaths, less 1."""
    means, expected = _sparse(rng, n, 0.3, 0.2).clip(-0.7), _sizes(rng, n, 15, 300)
    deaths = rng.poisson((1 + means) * expected)
    return means, deaths / expected - 1, np.sqrt(deaths) / expected


def variances(rng: Rng, n: int) -> Table:
    means, df = rng.lognormal(0, 0.25, n), _sizes(rng, n, 30, 200)
    z = means * rng.chisquare(df) / df
    return means, z, z * np.sqrt(2 / df)


def correlations_around_0(rng: Rng, n: int) -> Table:
    means, size = np.tanh(_sparse(rng, n, 0.3, 0.4)), _sizes(rng, n, 40, 60)
    z = np.tanh(rng.normal(np.arctanh(means), (size - 3) ** -0.5))
    return means, z, np.sqrt((1 - z**2) / (size - 2))


def areas_under_curves(rng: Rng, n: int) -> Table:
    """With Hanley and McNeil's se."""
    means, size = rng.beta(40, 10, n), _sizes(rng, n, 20, 200)
    z = special.expit(rng.normal(special.logit(means), np.sqrt(3.2 / size)))
    spread = z * (1 - z) + (size - 1) * (z / (2 - z) + 2 * z**2 / (1 + z) - 2 * z**2)
    return means, z, np.sqrt(spread) / size


def se_from_rounded_p(rng: Rng, n: int) -> Table:
    means, se = _sparse(rng, n, 0.2, 2.5), rng.lognormal(0, 0.2, n)
    z = rng.normal(means, se)
    p = np.array([float(f"{value:.2g}") for value in 2 * stats.norm.sf(np.abs(z) / se)]).clip(1e-300, 0.995)
    return means, z.round(2), np.abs(z.round(2)) / stats.norm.isf(p / 2)


def rows_listed_thrice(rng: Rng, n: int) -> Table:
    """As after a careless join."""
    means, se, row = _sparse(rng, n, 0.2, 2), rng.lognormal(0, 0.6, n), np.arange(n) // 3
    return means[row], rng.normal(means, se)[row], se[row]


DESIGNS: dict[str, Callable[[Rng, int], Table]] = {
    design.__name__.replace("_", "-"): design
    for design in (
        *(relative_lift, exponential_means, log_odds_ratios, cohens_d, cohens_d_around_0, survey_totals),
        *(se_from_rounded_z, two_decimals, linked_variants, one_row_repeated, skewed_means, lognormal_noise),
        *(risk_differences, log_risk_ratios, mortality_ratios, variances, correlations_around_0, areas_under_curves),
        *(se_from_rounded_p, rows_listed_thrice),
    )
}


def computed_se(rng: Rng, n: int, design: str) -> Truth:
    """Rows without a positive se are left out, as their owners would."""
    means, z, se = DESIGNS[design](rng, n)
    return Truth(means[se > 0], se[se > 0], z=z[se > 0])
