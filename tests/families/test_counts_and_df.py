import subprocess
import sys

import numba
import numpy as np
import pytest
from reference import assert_within_monte_carlo_error
from scipy import stats

from dpshrink import Binomial, Poisson, fit_dp, fit_normal, fit_npmle, fit_smooth_dp
from dpshrink.numerics.special import beta_distribution, gamma_distribution
from dpshrink.study import real_scenarios
from dpshrink.study.baselines import conjugate, moderated_t

ESTIMATORS = [fit_smooth_dp, fit_dp, fit_npmle]


@numba.njit
def both_distributions(mean, variance, x):
    return beta_distribution(mean, variance, x), gamma_distribution(mean, variance, x)


@pytest.mark.parametrize("a", [0.05, 0.7, 3, 7.9, 8.1, 200, 1e6])
@pytest.mark.parametrize("b", [0.3, 7.9, 50, 1e7, None])
def test_beta_and_gamma_tails_match_scipy(a, b):
    truth = stats.gamma(a) if b is None else stats.beta(a, b)
    for x in truth.ppf([1e-3, 0.025, 0.3, 0.5, 0.7, 0.975]):
        ours = both_distributions(truth.mean(), truth.var(), x)[b is None]
        assert ours == pytest.approx((truth.cdf(x), truth.sf(x), truth.pdf(x)), rel=4e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Poisson([1, -1]), r"counts\[1\] is -1"),
        (lambda: Poisson([1, 2, 0.5]), r"counts\[2\] is 0.5: a count must be a whole number"),
        (lambda: Poisson([1, 2], [1, 0]), r"counts\[1\] is 2: events need an exposure"),
        (lambda: Poisson([1, np.inf]), r"counts\[1\] is inf"),
        (lambda: Binomial([1, 5], [2, 4]), r"successes\[1\] is 5: there are more successes than trials"),
        (lambda: Binomial([1, 1], [2, 4.5]), r"trials\[1\] is 4.5"),
        (lambda: Binomial([1], [2], reference=1), "reference must lie strictly between 0 and 1"),
        (lambda: fit_smooth_dp(Poisson([1, 2]), se=2), "neither se nor df"),
        (lambda: fit_smooth_dp(Binomial([0], [0])), "no usable row"),
        (lambda: fit_normal(Poisson([1, 2])), "need fit_smooth_dp"),
        (lambda: fit_dp(Poisson([1, 2]), sampler="gibbs"), "estimates with known se"),
        (lambda: fit_npmle(Poisson([1, 2])).predict([0.5], 1), "must be Poisson counts"),
        (lambda: fit_smooth_dp([1, 2], 1, df=[3, -1]), r"df\[1\] is -1"),
        (lambda: fit_npmle([0, 0, 0.1, 0.2], [0, 0, 0.05, 0.06]), "`Binomial` or `Poisson`"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("family", [Poisson, Binomial])
def test_no_trials_a_missing_count_and_all_zeros(estimator, family):
    fit = estimator(family([0, np.nan, 3, 1, 7, 2], [0, 5, 10, 10, 12, 9]))
    assert list(fit.status[:3]) == ["prior_only", "missing", "ok"]
    np.testing.assert_allclose(fit.mean[:2], [fit.prior.mean, np.nan], rtol=1e-6)
    zeros = estimator(family(np.zeros(200), 10))
    lower, upper = zeros.interval()
    assert (lower == 0).all()
    assert ((zeros.mean > 0) & (zeros.mean <= upper) & (upper > 0.5 / 2000) & (upper < 0.02)).all()
    assert not zeros.select().any()


def test_all_successes_mirror_all_failures():
    none, every = (fit_npmle(Binomial(successes, 10)) for successes in ([0, 0, 0, 4], [10, 10, 10, 6]))
    np.testing.assert_allclose(every.mean, 1 - none.mean, atol=1e-4)
    assert every.interval()[1][0] == 1


def test_signs_compare_with_the_reference():
    counts = np.repeat([100, 200, 400], 20)
    pooled, given = fit_smooth_dp(Poisson(counts, 100)), fit_smooth_dp(Poisson(counts, 100, reference=1))
    assert pooled.data.rows.reference == pytest.approx(7 / 3)
    assert pooled.lfsr()[0] < 0.01
    assert given.lfsr()[0] > 0.9 > 0.01 > given.lfsr()[-1]


@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize("events", [0.1, 10_000])
def test_a_conjugate_prior_costs_little(family, events):
    ratios = []
    for seed in range(6):
        truth = real_scenarios.counts(np.random.default_rng(seed), 2000, family, "conjugate", events)
        ours, theirs = (np.sum((fit(truth.z).mean - truth.means) ** 2) for fit in (fit_smooth_dp, conjugate))
        ratios.append([ours / theirs])
    assert_within_monte_carlo_error(ratios, 1.0, slack=0.03)


@pytest.mark.parametrize("variances", ["equal", "inverse-gamma", "two-groups"])
def test_estimated_se_keep_signs_and_intervals(variances):
    runs = []
    for seed in range(6):
        truth = real_scenarios.estimated_se(np.random.default_rng(seed), 3000, 4, variances, 0.8)
        fit = fit_smooth_dp(truth.z, truth.se, df=4)
        chosen, (lower, upper) = fit.select(), fit.interval()
        assert chosen.sum() >= np.sum(moderated_t(truth.z, truth.se, np.full(3000, 4.0))["lfsr"] == 0)
        wrong = np.mean(np.sign(fit.mean[chosen]) != np.sign(truth.means[chosen]))
        ratio = np.sum((fit.mean - truth.means) ** 2) / np.sum((truth.oracle - truth.means) ** 2)
        runs.append([wrong, np.mean((lower <= truth.means) & (truth.means <= upper)), ratio])
    assert_within_monte_carlo_error(runs, [0.05, 0.96, 1.0], slack=0.015)


def test_infinite_df_is_the_normal_model_and_a_tied_se_is_not_exact():
    rng = np.random.default_rng(0)
    z, se = rng.normal(0, 2, 200), np.sqrt(rng.chisquare(3, 200) / 3)
    np.testing.assert_array_equal(fit_smooth_dp(z, se, df=np.inf).mean, fit_smooth_dp(z, se).mean)
    se[:3] = 0, 0, np.inf
    fit = fit_smooth_dp(z, se, df=np.append([3, np.inf], rng.integers(2, 6, 198)))
    assert list(fit.status[:4]) == ["ok", "exact", "prior_only", "ok"]
    assert fit.sd[0] > 0.3
    assert fit.sd[2] == pytest.approx(fit.prior.sd, rel=0.01)


def test_a_missing_df_among_large_ones_is_only_missing():
    np.testing.assert_array_equal(fit_npmle([1, 2, 5], df=[600, np.nan, 700]).mean, fit_npmle([1, np.nan, 5]).mean)


def test_one_unit_has_about_its_t_interval():
    lower, upper = fit_smooth_dp([50.0], 1.0, df=3).interval()
    assert (upper - lower)[0] / 2 > 0.8 * stats.t.isf(0.025, 3)


def test_a_family_is_loaded_only_when_used():
    code = "import dpshrink, sys; dpshrink.fit_smooth_dp([1, 2]); print('dpshrink.families.counts' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
