"""Every sampler against exact sums, against each other, and by simulation-based calibration."""

import numpy as np
import pytest
from reference import EXACT, assert_within_monte_carlo_error, base_on_a_grid, draw_from_base, noisy, spiked, unblurred
from scipy import stats
from scipy.special import gammaln, softmax

from dpshrink import GammaPrior, Mixture, exact_dp, fit_dp, fit_smooth_dp
from dpshrink.estimators.exact_dp import subsets, sum_over_partitions
from dpshrink.estimators.smooth_learning import SMOOTH_ALPHA, smooth_base
from dpshrink.families.compress import compress
from dpshrink.families.data import check_data
from dpshrink.families.extent import measure
from dpshrink.posterior.rows import RowSummaries
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import partition_concentration
from dpshrink.summaries.learned import Learned

TRUNCATION = 0.002  # the most that leaving out the lightest atoms may move a mean or an sd
pytestmark = pytest.mark.filterwarnings("ignore::dpshrink.ConvergenceWarning")  # LONG runs until its work is spent
LONG = {"tolerance": 1e-9, "max_work": 0.05}


def both(fit):
    return np.concatenate([fit.mean, fit.sd])


@pytest.mark.parametrize("name", EXACT)
def test_the_exact_sum_matches_the_reference(name):
    case = EXACT[name]
    fit = exact_dp(*case["data"], **case["model"])
    np.testing.assert_allclose(both(fit), case["mean"] + case["sd"], atol=2e-6)
    np.testing.assert_allclose(fit.diagnostics["clusters_pmf"], case["clusters_pmf"], atol=2e-6)
    assert fit.diagnostics["log_marginal"] == pytest.approx(case["log_marginal"], abs=2e-6)


@pytest.mark.parametrize("sampler", ["gibbs", "auto"])
@pytest.mark.parametrize("name", EXACT)
def test_gibbs_matches_the_exact_sum(name, sampler):
    case = EXACT[name]
    runs = [
        both(fit_dp(*case["data"], **case["model"], sampler=sampler, calibrate=False, seed=seed)) for seed in range(16)
    ]
    assert_within_monte_carlo_error(runs, case["mean"] + case["sd"])


@pytest.mark.parametrize("name", EXACT)
def test_atoms_match_the_exact_sum(name):
    data, model = EXACT[name]["data"], EXACT[name]["model"]
    if isinstance(model["alpha"], dict):
        model = model | {"alpha": 0.7 if name == "hyperprior" else GammaPrior(1, 1)}
    runs = [both(fit_dp(*data, **model, sampler="atoms", calibrate=False, seed=seed, **LONG)) for seed in range(12)]
    assert_within_monte_carlo_error(runs, both(exact_dp(*data, **model)), TRUNCATION)


def test_gibbs_draws_of_g_give_the_same_posterior():
    case = EXACT["fixed alpha"]
    fits = [fit_dp(*case["data"], **case["model"], sampler="gibbs", seed=seed) for seed in range(8)]
    assert_within_monte_carlo_error([fit.sample(500).mean(axis=0) for fit in fits], case["mean"])


@pytest.mark.parametrize("sampler", ["gibbs", "atoms"])
def test_alpha_at_its_marginal_maximum_likelihood(sampler):
    data, model = EXACT["fixed alpha"]["data"], {"support": (-10, 10), "alpha": "mle", "sampler": sampler}
    effort = LONG if sampler == "atoms" else {}
    runs = [np.log(fit_dp(*data, **model, seed=seed, **effort).alpha[:1]) for seed in range(8)]
    assert_within_monte_carlo_error(runs, np.log(2.64525), slack=0.005)  # the step of the search


def base_for(z, se, point_share=1 / 3):
    family = check_data(z, se).family
    extent = measure(compress(family))
    return smooth_base(family, extent, extent.support, point_share)


def exact_smooth(z, se):
    """Each cluster's integral over (θ, τ) by quadrature, and then the sum over partitions."""
    data = check_data(z, se)
    theta, tau, prior = base_on_a_grid(base_for(z, se))
    z, se = data.z[:, None], data.se[:, None]
    joint = np.exp(subsets(z.size) @ stats.norm.logpdf(z, theta, np.hypot(se, tau))) * prior
    marginal, pull = joint.sum(axis=1, keepdims=True), tau**2 / (tau**2 + se**2)
    centre = theta + pull * (z - theta)
    mean, square = joint @ centre.T / marginal, joint @ (centre**2 + pull * se**2).T / marginal
    return sum_over_partitions(data, SMOOTH_ALPHA, np.log(marginal[:, 0]), mean, square - mean**2)


@pytest.mark.parametrize("name", ["nearly one cluster", "unequal se", "fixed alpha"])
def test_the_smooth_dp_matches_its_exact_sum(name):
    data = EXACT[name]["data"]
    runs = [both(unblurred(fit_smooth_dp(*data, seed=seed, **LONG))) for seed in range(16)]
    assert_within_monte_carlo_error(runs, both(exact_smooth(*data)), TRUNCATION)


def test_the_smooth_dp_of_points_is_the_dp():
    data, model = EXACT["unequal se"]["data"], {"support": (-10, 10), "alpha": 1.0}
    runs = [both(unblurred(fit_smooth_dp(*data, **model, point_share=1, seed=seed, **LONG))) for seed in range(12)]
    assert_within_monte_carlo_error(runs, both(exact_dp(*data, **model)), TRUNCATION)


@pytest.mark.parametrize(("n", "shape", "ratio"), [(300, "smooth", 1), (300, "smooth", 8), (2000, "two-point", 1)])
def test_atoms_match_long_gibbs_runs_under_the_hyperprior(n, shape, ratio):
    rng = np.random.default_rng(n)
    se = ratio ** rng.uniform(-0.5, 0.5, n)
    z = noisy(rng.normal(0, 2, n) if shape == "smooth" else 4.0 * (rng.random(n) < 0.05), se)
    probes = np.argsort(z)[np.linspace(0, n - 1, 12).astype(int)]

    def summary(**options):
        fit = fit_dp(z, se, support=(-10, 10), calibrate=False, **options)
        return np.concatenate([fit.mean[probes], fit.sd[probes], [np.median(fit.alpha)]])

    gaps = [summary(sampler="atoms", seed=s, **LONG) - summary(sampler="gibbs", seed=s) for s in range(10)]
    assert_within_monte_carlo_error(gaps, 0.0, TRUNCATION)


@pytest.mark.parametrize("smooth", [False, True])
def test_simulation_based_calibration(smooth, monkeypatch):
    """With the truth drawn from the prior, its rank among the posterior draws is uniform."""
    base = base_for([-3, 0, 3], 1.0) if smooth else BaseMeasure(-6.0, 6.0)
    monkeypatch.setattr(
        "dpshrink.estimators.smooth_learning.smooth_base", lambda *_: base
    )  # the prior cannot follow z here
    rng, ranks = np.random.default_rng(0), []
    for seed in range(200):
        alpha = rng.gamma(2, 0.5)
        sticks = rng.beta(1, alpha, 200)
        atoms, scales = draw_from_base(base, rng, 200)
        truth = Mixture(atoms, sticks * np.cumprod(np.append(1, 1 - sticks[:-1])), scales)
        chosen = rng.choice(truth.atoms.size, 400, p=truth.weights)
        means, se = rng.normal(truth.atoms[chosen], truth.scales[chosen]), rng.choice([0.5, 1.5], 400)
        z, options = noisy(means, se, seed), {"support": (-6, 6), "alpha": GammaPrior(2, 0.5), "tolerance": 0.3}
        fit = fit_smooth_dp(z, se, **options) if smooth else fit_dp(z, se, sampler="atoms", **options)
        draws = fit.learned.few
        ranks.append(
            [
                np.dot(RowSummaries(fit.data, Learned(draws)).tails(means[0])[:, 0], [0, rng.random(), 1]),
                np.mean(fit.alpha < alpha),
                (sum(draw.mean < truth.mean for draw in draws) + rng.random()) / (len(draws) + 1),
                (sum(draw.marginal_density(z[0]) < truth.marginal_density(z[0]) for draw in draws) + rng.random())
                / (len(draws) + 1),
            ]
        )
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 1e-4


def test_the_leave_one_out_identity():
    """Proposition 3.2: unit i's estimate is the Bayes rule for the posterior mean of G given the others."""
    z, units = spiked(200, 20, 3), [0, 50]
    gaps = []
    for seed in range(12):
        options = {"support": (-10, 10), "seed": seed}
        without = [fit_dp(np.delete(z, unit), **options).predict(z[unit]).mean[0] for unit in units]
        gaps.append(fit_dp(z, **options).mean[units] - without)
    assert_within_monte_carlo_error(gaps, 0.0)


def test_auto_turns_to_gibbs_on_data_that_look_like_h():
    z = noisy(np.random.default_rng(0).uniform(-60, 60, 300))
    fit, long = (fit_dp(z, support=(-60, 60), sampler=sampler) for sampler in ("auto", "gibbs"))
    assert fit.diagnostics["sampler"] == "gibbs"
    assert np.sum((fit.mean - long.mean) ** 2) < 3 * (fit.diagnostics["mc_error"] + long.diagnostics["mc_error"])


@pytest.mark.parametrize("prior", [GammaPrior(3, 0.25), GammaPrior(0.5, 100)])
def test_alpha_is_drawn_given_each_count(prior):
    """Given K clusters of n units, α has density p(α) α^K Γ(α) / Γ(α + n)."""
    counts, grid = np.tile([2, 40, 7], 3000), np.linspace(-14, 6, 20_000)
    draws = partition_concentration(prior, 100).sample(counts, np.random.default_rng(0))
    alpha = np.exp(grid)
    for count in (2, 7, 40):
        logs = (prior.shape + count) * grid - alpha / prior.scale + gammaln(alpha) - gammaln(alpha + 100)
        chances, own = softmax(logs), np.log(draws[counts == count])
        assert own.mean() == pytest.approx(chances @ grid, abs=4 * stats.sem(own))
        assert own.var() == pytest.approx(chances @ grid**2 - (chances @ grid) ** 2, rel=0.15)
