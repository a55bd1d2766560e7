"""What every family must do, against brute-force integration of its plain likelihood."""

import numpy as np
import pytest
from reference import assert_within_monte_carlo_error, base_on_a_grid, unblurred
from scipy import special, stats

from dpshrink import Binomial, Fit, Mixture, Poisson, fit_dp, fit_npmle, fit_smooth_dp, load, plots
from dpshrink.estimators.exact_dp import subsets, sum_over_partitions
from dpshrink.estimators.smooth_learning import SMOOTH_ALPHA, smooth_base
from dpshrink.families.compress import compress
from dpshrink.families.data import Data
from dpshrink.families.evaluate import evaluate
from dpshrink.families.extent import measure
from dpshrink.families.moderated import Moderated
from dpshrink.families.noise import NoisePrior
from dpshrink.families.normal import Normal
from dpshrink.families.student import Student
from dpshrink.priors.mixture import Draws
from dpshrink.summaries.conditional import condition
from dpshrink.summaries.learned import Learned

pytestmark = pytest.mark.filterwarnings("ignore::dpshrink.ConvergenceWarning")
Z, SE, DF, PRIOR_DF = np.array([-2.0, 0.1, 0.4, 1.5, 3.0]), np.array([1.0, 0.5, 2.0, 1.0, 0.7]), 4.0, 6.0
COUNTS, SIZES = np.array([0, 0, 1, 7, 30]), np.array([2, 12, 3, 9, 30])
LOG_SIGMA = np.linspace(-3, 5, 400)
# 1/σ² ~ χ²₆/6, so that the noise given se is exactly t.
NOISE = NoisePrior(LOG_SIGMA, -PRIOR_DF * (LOG_SIGMA + np.exp(-2 * LOG_SIGMA) / 2), np.array([-2.0, 2.0]), 6, 0.0, 0.4)
MODERATED = np.sqrt((PRIOR_DF + DF * SE**2) / (PRIOR_DF + DF))
# Each with its likelihood at a column of values, and the tolerance of its formulas.
FAMILIES = {
    "normal": (Normal(Z, SE), lambda x: stats.norm.pdf(Z, x, SE), 1e-4),
    "student": (Student(Z, SE, DF).with_noise(NOISE), lambda x: stats.t.pdf(Z, DF + PRIOR_DF, x, MODERATED), 3e-3),
    "moderated": (
        Moderated(Z, SE, 10).prepared(np.ones(5, bool), None, None),
        lambda x: stats.t.pdf(Z, 10, x, SE),
        3e-3,
    ),
    "poisson": (Poisson(COUNTS, SIZES), lambda x: stats.poisson.pmf(COUNTS, x * SIZES), 1e-3),
    "binomial": (Binomial(COUNTS, SIZES), lambda x: stats.binom.pmf(COUNTS, SIZES, x), 1e-3),
}
ESTIMATORS = [fit_smooth_dp, fit_dp, fit_npmle]


@pytest.fixture(params=FAMILIES)
def name(request):
    return request.param


def atom_on_a_grid(name, atom, scale, size=200_000):
    """Values and their chances, with cells even on the link scale."""
    if scale == 0:
        return FAMILIES[name][0].shape.unlink(np.array([[atom]])), np.ones((1, 1))
    t = np.linspace(atom - 12 * scale * (1 + 2 * scale), atom + 12 * scale * (1 + 2 * scale), size)[:, None]
    if name == "poisson":
        x, log_density = np.exp(t), (t - np.exp(t - atom)) / scale**2
    elif name == "binomial":
        a, b = (1 + np.exp([atom, -atom])) / scale**2
        x, log_density = special.expit(t), a * special.log_expit(t) + b * special.log_expit(-t)
    else:
        x, log_density = t, -0.5 * ((t - atom) / scale) ** 2
    return x, special.softmax(log_density)


@pytest.mark.parametrize(("atom", "scale"), [(0.3, 0.0), (-0.5, 0.01), (0.2, 0.3), (-1.0, 1.5)])
def test_the_marginal_likelihood_is_the_integral(name, atom, scale):
    family, likelihood, tolerance = FAMILIES[name]
    x, chance = atom_on_a_grid(name, atom, scale)
    ours = evaluate(family.units(), np.full(5, atom), scale)[0] + family.log_peaks()
    np.testing.assert_allclose(ours, np.log(np.sum(chance * likelihood(x), axis=0)), atol=10 * tolerance)


@pytest.mark.parametrize(("atom", "scale"), [(0.3, 0.02), (0.2, 0.3), (-1.0, 1.5), (2.0, 3.0)])
@pytest.mark.parametrize("placed", [False, True])
def test_the_scores_are_the_derivatives(name, atom, scale, placed):
    family = FAMILIES[name][0]
    if placed:
        family = family.placed(np.linspace(-1, 1, 5), np.linspace(0.5, 1.3, 5)).family

    def logs(shift, log_stretch):
        return evaluate(family.units(), np.full(5, atom + shift), scale * np.exp(log_stretch))

    numerical = [(logs(*step)[0] - logs(*-step)[0]) / 2e-4 for step in 1e-4 * np.eye(2)]
    np.testing.assert_allclose(logs(0, 0)[1:], numerical, atol=2e-4, rtol=1e-4)


def test_placing_the_units_is_moving_the_prior(name):
    family, location, scale = FAMILIES[name][0], np.linspace(-1, 1, 5), np.linspace(0.5, 1.3, 5)
    placed, shift, factor = family.placed(location, scale)
    ours = shift + factor * condition(placed, Draws.of(Mixture(0.4, 1, 0.6, family.shape)), None).moments[0]
    for unit in range(5):
        moved = Mixture(location[unit] + scale[unit] * 0.4, 1, scale[unit] * 0.6, family.shape)
        assert ours[unit] == pytest.approx(condition(family, Draws.of(moved), None).moments[0, unit])


def test_every_summary_is_that_of_the_integral(name):
    family, likelihood, tolerance = FAMILIES[name]
    prior = Mixture([-1.0, 0.0, 0.8], [0.3, 0.3, 0.4], [1.2, 0.1, 0.5], family.shape)
    grids = [atom_on_a_grid(name, atom, scale) for atom, scale in zip(prior.atoms, prior.scales, strict=True)]
    x = np.concatenate([values for values, _ in grids])
    posterior = np.concatenate([w * chance for w, (_, chance) in zip(prior.weights, grids, strict=True)]) * likelihood(
        x
    )
    posterior /= posterior.sum(axis=0)
    fit, mean = Fit("test", Data(family), Learned(Draws.of(prior))), np.sum(posterior * x, axis=0)
    np.testing.assert_allclose(
        [fit.mean, fit.sd], [mean, np.sum(posterior * (x - mean) ** 2, axis=0) ** 0.5], atol=tolerance
    )
    np.testing.assert_allclose(fit.prob_above(0.45), np.sum(posterior * (x > 0.45), axis=0), atol=tolerance + 3e-4)
    for level, ends in zip((0.1, 0.9), fit.interval(0.8), strict=True):
        inside = ~np.isin(ends, family.shape.limits)
        np.testing.assert_allclose(np.sum(posterior * (x <= ends), axis=0)[inside], level, atol=tolerance + 3e-4)
    assert_within_monte_carlo_error(fit.sample(1500), mean, tolerance)


def test_units_follow_from_their_stand_in_and_stay_within_reach(name):
    family = FAMILIES[name][0]
    again, atoms = family.at(*family.stand_in()), np.full(5, 0.2)
    np.testing.assert_allclose(evaluate(again.units(), atoms, 0.5), evaluate(family.units(), atoms, 0.5), atol=1e-9)
    for end in family.reach(10.0):
        near = np.abs(end) < 30  # a count of 0 has no lower end
        assert (evaluate(family.units(), end.clip(-30, 30))[0][near] < -9).all()


def test_the_sampler_matches_the_sum_over_partitions(name):
    arguments = {"z": Z, "se": SE, "df": DF} if name == "student" else {"z": FAMILIES[name][0]}
    arguments = {"z": Z, "se": SE} if name == "normal" else arguments
    arguments = {"z": Z, "se": SE, "df": 10, "moderated": True} if name == "moderated" else arguments
    gaps = []
    for seed in range(8):
        fit = unblurred(fit_smooth_dp(**arguments, seed=seed, tolerance=1e-9, max_work=0.03))
        family = fit.data.family
        extent = measure(compress(family))
        theta, tau, chance = base_on_a_grid(smooth_base(family, extent, extent.support, 1 / 3), 60, 8)
        logs = evaluate(family.units(), np.outer(theta, np.ones(5)), tau[:, None])[0]
        joint = np.exp(subsets(5) @ logs.T) * chance
        if seed == 0 or name == "student":  # its noise is learned anew with each seed
            atoms = (
                Draws(*(np.array([v]) for v in (a, 1.0, s)), np.arange(2), family.shape)
                for a, s in zip(theta, tau, strict=True)
            )
            means = np.array([condition(family, atom, None).moments[0] for atom in atoms])
        exact = sum_over_partitions(
            fit.data, SMOOTH_ALPHA, np.log(joint.sum(axis=1)), joint @ means / joint.sum(axis=1)[:, None], 0.0
        )
        gaps.append(fit.mean - exact.mean)
    assert_within_monte_carlo_error(gaps, 0.0, slack=0.003)


def simulated(name, n, rng):
    """The arguments of an estimator, and the true values."""
    size, values = np.round(40 * 4 ** rng.uniform(-0.5, 0.5, n)), rng.beta(3, 12, n)
    if name == "poisson":
        return {"z": Poisson(rng.poisson(values * size), size)}, values
    if name == "binomial":
        return {"z": Binomial(rng.binomial(size.astype(int), values), size)}, values
    if name == "moderated":
        se = 0.5 / np.sqrt(size)
        return {"z": values + se * rng.standard_t(7, n), "se": se, "df": 7, "moderated": True}, values
    sigma, df = 0.5 / np.sqrt(size), {"df": 4} if name == "student" else {}
    return {"z": rng.normal(values, sigma), "se": sigma * (np.sqrt(rng.chisquare(4, n) / 4) if df else 1)} | df, values


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_fit_gains_covers_and_offers_everything(name, estimator, tmp_path):
    arguments, truth = simulated(name, 1500, np.random.default_rng(0))
    fit = estimator(**arguments)
    table = fit.to_frame()
    assert fit.diagnostics["converged"]
    assert np.mean((fit.mean - truth) ** 2) < 0.8 * np.mean((table["estimate"] - truth) ** 2)
    assert np.mean((table["post_lower"] <= truth) & (truth <= table["post_upper"])) == pytest.approx(0.95, abs=0.025)
    assert fit.prior_summary().loc["mean", "estimate"] == pytest.approx(truth.mean(), abs=0.01)
    fit.save(tmp_path / "fit")
    assert (tmp_path / "fit").stat().st_size < 200_000
    arguments.pop("moderated", None)
    again = load(tmp_path / "fit").predict(**arguments).to_frame()
    assert again.equals(fit.predict(**arguments).to_frame())
    assert np.median(np.abs(again["post_mean"] - fit.mean) / fit.sd) < 0.02
    if estimator is fit_smooth_dp:
        assert len(plots.overview(fit).axes) >= 4


def test_many_units_get_what_a_few_of_them_would(name):
    """The first goes by compression and interpolation, and the second visits every atom."""
    fit = fit_smooth_dp(**simulated(name, 30_000, np.random.default_rng(1))[0], tolerance=2, se_dependence="off")
    some = np.arange(0, 30_000, 1000)
    direct = Fit("direct", fit.data.take(some), fit.learned)
    np.testing.assert_allclose([fit.mean[some], fit.sd[some]], [direct.mean, direct.sd], atol=1e-4)
    np.testing.assert_allclose(np.array(fit.interval())[:, some], direct.interval(), atol=3e-3)
    np.testing.assert_allclose(fit.lfsr()[some], direct.lfsr(), atol=0.01)


@pytest.mark.parametrize("df", [3, 5, 10, 39, 40, 400])
def test_a_moderated_se_has_the_tails_of_a_t(df):
    tails = np.array([0.1, 1e-2, 1e-3, 1e-4])
    units = Moderated(np.zeros(1), 2.0, df).prepared(np.ones(1, bool), None, None).units()
    chance = units.height / units.inverse_sigma / 2
    ours = np.sum(chance * stats.norm.sf(2 * stats.t.isf(tails, df) * units.inverse_sigma), axis=0)
    np.testing.assert_allclose(ours, tails, rtol=0.4 if df < 10 else 0.1)


def test_rules_from_the_table_match_those_worked_out_for_each_unit():
    rng = np.random.default_rng(0)
    df = np.exp(rng.uniform(0, 6, 3000))
    se = np.exp(rng.normal(0, 1, 3000)) * np.sqrt(rng.chisquare(df) / df)
    noise = fit_smooth_dp(rng.normal(0, se[:300]), se[:300], df=df[:300]).data.rows.noise
    together = noise.rules(se, df)
    apart = np.concatenate([noise.rules(se[at : at + 1000], df[at : at + 1000]) for at in (0, 1000, 2000)], axis=2)
    ours, exact = (np.sum(chance * stats.norm.pdf(2 * se, 0, sigma), axis=0) for sigma, chance in (together, apart))
    assert not np.array_equal(ours, exact)
    np.testing.assert_allclose(ours, exact, rtol=0.01)
