import itertools

import numpy as np
import pytest
from reference import ORACLE_Z, ORACLES, noisy
from scipy import special, stats

from dpshrink import equivariant_oracle, fit_normal, james_stein, separable_oracle


@pytest.mark.parametrize("case", ORACLES)
def test_oracles_match_the_reference(case):
    np.testing.assert_allclose(separable_oracle(ORACLE_Z, means=case["means"]).mean, case["separable"], atol=1e-8)
    np.testing.assert_allclose(equivariant_oracle(ORACLE_Z, means=case["means"]).mean, case["equivariant"], atol=1e-8)


def test_the_separable_oracle_of_many_means_is_the_plain_sum():
    rng = np.random.default_rng(0)
    means, se = rng.standard_t(3, 3000), rng.uniform(0.5, 2, 3000)
    z = noisy(means, se, 1)
    weights = special.softmax(stats.norm.logpdf(z[:, None], means, se[:, None]), axis=1)
    np.testing.assert_allclose(separable_oracle(z, se, means=means).mean, weights @ means, atol=1e-5)


@pytest.mark.parametrize("means", [[0, 0, 0, 0, 40, 40], [-1, 0, 0, 2, 2.5, 30], [1] * 6])
def test_the_equivariant_oracle_with_unequal_se_sums_over_permutations(means):
    se = np.array([0.5, 1, 2, 1, 3, 0.7])
    z, orders = noisy(np.array(means), se), np.array(list(itertools.permutations(means)))
    weights = special.softmax(stats.norm.logpdf(z, orders, se).sum(axis=1))
    np.testing.assert_allclose(equivariant_oracle(z, se, means=means).mean, weights @ orders, atol=1e-9)


@pytest.mark.parametrize(("count", "signal"), [(5, 7.0), (1500, 1.0), (300, 4.0)])
def test_the_equivariant_oracle_is_stable_at_large_n(count, signal):
    means = signal * (np.arange(3000) < count)
    z = noisy(means)
    log_odds = signal * z - signal**2 / 2

    def log_symmetric(values, degree):
        table = np.append(0.0, np.full(degree, -np.inf))
        for value in values:
            table[1:] = np.logaddexp(table[1:], table[:-1] + value)
        return table[-1]

    fit = equivariant_oracle(z, means=means)
    for unit in (0, 2999):
        log_chance = (
            log_odds[unit] + log_symmetric(np.delete(log_odds, unit), count - 1) - log_symmetric(log_odds, count)
        )
        assert fit.mean[unit] == pytest.approx(signal * np.exp(log_chance), abs=1e-8)


def test_the_equivariant_oracle_refuses_many_distinct_means():
    with pytest.raises(ValueError, match="at most 50,000 units whose means have two values, or 18"):
        equivariant_oracle(np.zeros(30), means=np.arange(30))


def test_james_stein():
    z = np.array([0.5, -0.5, 0.5, 0.5])
    np.testing.assert_allclose(james_stein(z).mean, -z)
    np.testing.assert_allclose(james_stein(z, positive_part=True).mean, 0)


@pytest.mark.parametrize("spread", [0.5, 3])
def test_the_normal_prior_has_a_closed_form_for_equal_se(spread):
    z = np.random.default_rng(0).normal(5, spread, 500)
    np.testing.assert_allclose(fit_normal(z).mean, z.mean() + max(0, 1 - 1 / z.var()) * (z - z.mean()), atol=1e-5)
