"""Signs and intervals under defaults, on the data where they are most likely to go wrong."""

import numpy as np
import pyarrow as pa
import pytest
from reference import noisy
from scipy import stats

from dpshrink import Mixture, bayes_rule, fit_dp, fit_npmle, fit_smooth_dp

pytestmark = pytest.mark.parametrize("estimator", [fit_smooth_dp, fit_dp, fit_npmle])


def covered(fit, means):
    lower, upper = fit.interval()
    return (lower <= means) & (means <= upper)


def assert_at_most(values, limit):
    """A mean within `limit` fails by chance once in 1,000 times."""
    assert np.mean(values) <= limit + stats.t.isf(1e-3, len(values) - 1) * stats.sem(values)


def test_pure_noise_has_no_sign(estimator):
    rng = np.random.default_rng(5)
    assert not estimator(rng.normal(size=10000)).select().any()
    se = rng.uniform(0.3, 0.7, 2000)
    assert not estimator(rng.normal(0, se), se).select().any()


@pytest.mark.parametrize(("nulls", "centre", "sd", "bias"), [(0.9, 0, 3, 0), (0.5, 1, 1, 0), (0.98, 0, 4, -0.1)])
def test_false_signs_stay_near_their_rate(estimator, nulls, centre, sd, bias):
    rates, found, possible = [], 0, 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        means = rng.normal(centre, sd, 5000) * (rng.random(5000) > nulls)
        z = rng.normal(means)
        fit = estimator(z + bias)
        possible += bayes_rule(z, prior=Mixture([0, centre], [nulls, 1 - nulls], [0, sd])).select(0.05).sum()
        chosen = fit.select(0.05)
        rates.append(np.mean(np.sign(fit.mean[chosen]) != np.sign(means[chosen])))
        found += chosen.sum()
    assert_at_most(rates, 0.06)
    assert found > 0.6 * possible


@pytest.mark.parametrize("width", [0, 0.1, 0.3, 2])
def test_intervals_cover_a_narrow_prior(estimator, width):
    misses = []
    for seed in range(10):
        means = np.random.default_rng(seed).normal(0, width, 1000)
        misses.append(1 - covered(estimator(noisy(means, seed=100 + seed)), means).mean())
    assert_at_most(misses, 0.1)


def test_nearly_null_means_are_covered(estimator):
    rng = np.random.default_rng(0)
    means, se = rng.normal(0, np.where(rng.random(6000) < 0.97, 0.02, 0.8)), rng.uniform(0.2, 0.24, 6000)
    assert covered(estimator(rng.normal(means, se), se), means).mean() >= 0.9


def test_rows_of_rounding_noise_do_not_harm_the_others(estimator):
    rng = np.random.default_rng(0)
    means, se = rng.normal(0, 0.3, 1000), rng.uniform(0.2, 0.24, 1000)
    z = rng.normal(means, se)
    alone = covered(estimator(z, se), means).mean()
    fit = estimator(np.append(z, rng.normal(0, 1e-16, 100)), np.append(se, rng.uniform(0.5e-16, 2e-16, 100)))
    assert covered(fit, np.append(means, np.zeros(100)))[:1000].mean() == pytest.approx(alone, abs=0.02)


@pytest.mark.parametrize(("vague", "count"), [(1e4, 300), (1e9, 300), (1e4, 1400)])
def test_vague_rows_get_about_the_prior(estimator, vague, count):
    means, se = np.random.default_rng(0).standard_normal(2000), np.where(np.arange(2000) < count, vague, 1.0)
    fit = estimator(noisy(means, se, 1), se)
    lower, upper = fit.interval()
    np.testing.assert_allclose(fit.mean[:count], 0, atol=0.2)
    np.testing.assert_allclose(fit.sd[:count], 1, atol=0.25)
    np.testing.assert_allclose([-lower[:count], upper[:count]], 1.96, atol=0.6)


def test_a_few_precise_rows_gain_and_are_covered(estimator):
    ratios, misses = [], []
    for seed in range(6):
        means, se = np.random.default_rng(seed).normal(0, 0.1, 2000), np.where(np.arange(2000) < 160, 0.02, 1.0)
        z = noisy(means, se, 100 + seed)
        fit = estimator(z, se)
        ratios.append(np.sum((fit.mean - means)[:160] ** 2) / np.sum((z - means)[:160] ** 2))
        misses.append(1 - covered(fit, means)[:160].mean())
    assert_at_most(ratios, 1.0)
    assert_at_most(misses, 0.07)


def test_a_remote_estimate_does_not_harm_the_others(estimator):
    means = np.random.default_rng(0).normal(0, 2, 300)
    z = noisy(means, seed=1)
    alone, fit = estimator(z), estimator(np.append(z, 1e7))
    assert covered(fit, np.append(means, 0))[:300].mean() == pytest.approx(covered(alone, means).mean(), abs=0.02)
    assert (fit.mean[-1], fit.sd[-1]) == pytest.approx((1e7, 1), abs=0.2)


def test_widely_spread_means_differ_between_seeds_as_reported(estimator):
    z = noisy(np.random.default_rng(0).uniform(0, 5000, 3000))
    fits = [estimator(z, seed=seed) for seed in range(4 if estimator is fit_smooth_dp else 2)]
    reported = np.mean([fit.diagnostics.get("mc_error", 0.0) for fit in fits])
    assert np.var([fit.mean for fit in fits], axis=0, ddof=1).sum() <= 3 * reported


def test_predict_takes_the_fits_se_only_if_it_had_one(estimator):
    z = noisy(np.random.default_rng(0).normal(0, 0.02, 200), 0.01, 1)
    fit = estimator(z, 0.01)
    np.testing.assert_array_equal(fit.predict(z[:3]).mean, fit.predict(z[:3], 0.01).mean)
    with pytest.raises(ValueError, match="give the se"):
        estimator(z, np.linspace(0.01, 0.02, 200)).predict(z[:3])


def test_arrow_arrays_work(estimator):
    z, se = [0.5, None, -2.0, 3.0], [1.0, 1.0, 0.5, 2.0]
    np.testing.assert_array_equal(estimator(pa.array(z), pa.chunked_array([se])).mean, estimator(z, se).mean)
