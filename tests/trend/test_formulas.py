"""Each formula of the trend, against a closed form or a second formulation."""

from itertools import islice

import numpy as np
import pytest
from scipy import special, stats

from dpshrink import Fit, Mixture, Poisson, bayes_rule
from dpshrink.families.data import Data
from dpshrink.families.evaluate import evaluate
from dpshrink.families.normal import Normal
from dpshrink.priors.mixture import Draws
from dpshrink.priors.variables import Categories
from dpshrink.summaries.calibration import Calibration, Resolution
from dpshrink.summaries.learned import Learned
from dpshrink.trend.blocks import evidence
from dpshrink.trend.error import inflated_tails, inflated_values, inflation
from dpshrink.trend.features import Feature
from dpshrink.trend.levels import LevelFit, Levels
from dpshrink.trend.model import Placement, Regression, Trend, Variances
from dpshrink.trend.own_noise import Residuals, repetition
from dpshrink.trend.population import spread
from dpshrink.trend.scores import scores

X, Z, SE = np.array([-1.0, 0.0, 0.5, 1.0]), np.array([-1.0, 0.2, 1.5, 4.0]), np.array([1.0, 0.5, 2.0, 1.0])
LINE = Feature("x", np.array([-1.0, 1.0]), (), np.array([[-1.0], [1.0], [0.0]]), ("line",))
G = Mixture([0.5, 2.0], [0.6, 0.4], [0.3, 1.0])


def line(slope, variance=0.0, intercept=0.0, centre=0.0):
    return Regression((LINE,), np.array([slope]), np.array([[variance]]), np.array([centre]), (), intercept)


def fit_under(trend, family=None, prior=G, resolution=None):
    resolution = resolution or Resolution(1.0, 100.0, None)
    return Fit("test", Data(family or Normal(Z, SE), {"x": X}), Learned(Draws.of(prior), resolution, trend=trend))


def own_prior(x, with_nulls, prior=G, pivot=1.5):
    """That of a unit under the trend of these tests, written out."""
    scale, share = np.exp(0.4 * x), special.expit(0.3 - x) * with_nulls
    atoms = np.append(pivot + 0.7 * x + scale * (prior.atoms - pivot), 0.0)
    return Mixture(
        atoms, np.append((1 - share) * prior.weights, share), np.append(scale * prior.scales, 0), prior.shape
    )


@pytest.mark.parametrize("with_nulls", [False, True])
@pytest.mark.parametrize("family", [Normal(Z, SE), Poisson([0, 2, 5, 30], [2, 1, 4, 3], reference=1.0)])
def test_every_summary_is_that_of_the_units_own_prior(family, with_nulls):
    prior = Mixture(G.atoms, G.weights, G.scales, family.shape)
    fit = fit_under(Trend(1.5, line(0.7), line(0.4), line(-1.0, 0, 0.3) if with_nulls else None), family, prior)
    ours = np.array([fit.mean, fit.sd, *fit.interval(0.8), fit.prob_above(1.2), fit.prob_above(-0.3), fit.lfsr()])
    draws = fit.sample(3000)
    for unit, x in enumerate(X):
        one = Fit("own", Data(family.take([unit])), Learned(Draws.of(own_prior(x, with_nulls, prior))))
        expected = [one.mean, one.sd, *one.interval(0.8), one.prob_above(1.2), one.prob_above(-0.3), one.lfsr()]
        np.testing.assert_allclose(ours[:, unit], np.ravel(expected), atol=2e-3)
        assert abs(draws[:, unit].mean() - one.mean[0]) < 4.5 * one.sd[0] / np.sqrt(3000)


def test_the_error_of_a_location_adds_tweedies_variance():
    """With a normal G, an error of variance v in the location adds (1 − B)² v, and the posterior stays normal."""
    fit = fit_under(Trend(0.0, line(0.7, variance=0.09, centre=0.2), line(0.0)), prior=Mixture(0, scales=1))
    pull = 1 / (1 + SE**2)
    mean = 0.7 * X + pull * (Z - 0.7 * X)
    sd = np.sqrt(pull * SE**2 + (1 - pull) ** 2 * 0.09 * (X - 0.2) ** 2)
    np.testing.assert_allclose([fit.mean, fit.sd], [mean, sd], rtol=1e-6)
    np.testing.assert_allclose(fit.interval(0.9), stats.norm.interval(0.9, mean, sd), atol=1e-4)
    np.testing.assert_allclose(fit.prob_above(0.3), stats.norm.sf(0.3, mean, sd), rtol=1e-6)
    np.testing.assert_allclose(fit.lfsr(), stats.norm.sf(np.abs(mean) / sd), rtol=1e-6)


def test_the_error_of_a_scale_counts_by_the_distance_from_the_pivot():
    factor = inflation(np.array([3.0]), np.array([0.5]), np.array([1.0]), Variances(np.zeros(1), np.array([0.04])))
    assert (factor * 0.5) ** 2 == pytest.approx(0.25 + 0.75**2 * 0.04 * 9.25)


def test_stretching_is_about_the_mean_on_the_link_scale():
    assert inflated_values(Poisson.shape, np.array([2.0]), np.array([4.0]), np.array([3.0])) == pytest.approx(16)
    tail = stats.norm.sf(2.0)
    chances = inflated_tails(np.array([[tail], [0.0], [1 - tail]]), np.array([2.0]))
    np.testing.assert_allclose(chances.ravel(), [stats.norm.sf(1), 0, stats.norm.cdf(1)])


def test_a_null_is_blurred_and_hidden_as_under_one_prior():
    """A trend with no effects and half nulls is the common prior with half its weight at 0."""
    resolution, slab = Resolution(1.0, 400.0, Calibration(1.35)), Mixture(1.0, scales=1.5)
    fit = fit_under(Trend(0.0, line(0.0), line(0.0), line(0.0)), prior=slab, resolution=resolution)
    common = Fit("common", Data(Normal(Z, SE)), Learned(Draws.of(Mixture([0, 1.0], 1, [0, 1.5])), resolution))
    np.testing.assert_allclose(
        [fit.mean, fit.lfsr(), fit.lfdr()], [common.mean, common.lfsr(), common.lfdr()], atol=1e-4
    )
    assert (fit.sd >= common.sd - 1e-9).all()
    np.testing.assert_allclose(fit.sd, common.sd, rtol=0.25)
    nulls = fit_under(Trend(0.0, line(0.0), line(0.0), line(0.0, 0, 30)), prior=slab, resolution=resolution)
    width = 1.35 * resolution.by_unit(SE)
    np.testing.assert_allclose(nulls.interval(), stats.norm.interval(0.95, 0, width), atol=1e-4)


def test_draws_of_a_regression_share_its_errors():
    levels = Levels("c", ("a", "b"), np.array([1.0, -1.0, 0.0]), np.array([0.25, 0.04, 1.0]))
    regression = Regression((LINE,), np.array([2.0]), np.array([[0.09]]), np.array([0.5]), (levels,), 3.0)
    variables = {"x": X, "c": Categories(np.array([0, 0, 1, 2]), ("a", "b", "new"))}
    same = np.equal.outer(*[variables["c"].codes] * 2)
    covariance = 0.09 * np.outer(X - 0.5, X - 0.5) + same * np.array([0.25, 0.25, 0.04, 1.0])
    np.testing.assert_allclose(regression(variables, 4), [3 + 2 * X + [1, 1, -1, 0], covariance.diagonal()])
    draws = np.array(list(islice(regression.draws(variables, 4, np.random.default_rng(0)), 20_000)))
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=4.5 * np.sqrt(2 / 20_000) * covariance.max())


def test_strata_keep_the_mean_and_variance_of_their_units():
    placement = Placement(1.5, 0.7 * X, np.ones(4), 0.3 - X)
    weights, priors = np.array([1.0, 2.0, 0.5, 1.0]), []
    for x, share in zip(X, placement.null_share, strict=True):
        priors.append(Mixture([*(G.atoms + 0.7 * x), 0], [*((1 - share) * G.weights), share], [*G.scales, 0]))
    mean = np.average([prior.mean for prior in priors], weights=weights)
    variance = np.average([prior.sd**2 + (prior.mean - mean) ** 2 for prior in priors], weights=weights)
    ours = spread(G, placement, np.array([0, 0, 0, 1]), weights, 0.0)
    assert (ours.mean, ours.sd**2) == pytest.approx((mean, variance))
    alone = spread(G, Placement(1.5, 0.7 * X, np.exp(0.4 * X), None), np.arange(4), np.eye(4)[3], 0.0)
    assert (alone.mean, alone.sd) == pytest.approx((own_prior(1.0, False).mean, own_prior(1.0, False).sd))


@pytest.mark.parametrize("doubt", [0.0, 0.3])
def test_the_scores_are_the_derivatives_of_the_marginal_density(doubt):
    family = Normal(Z, SE)
    at_null = evaluate(family.units(), np.zeros(4))[0]

    def at(step):
        weights = special.softmax(np.log(G.weights) + step[7:])
        prior = np.array([G.atoms + step[3:5], G.scales * np.exp(step[5:7]), weights])
        placement = Placement(1.5, 0.7 * X + step[0], np.exp(0.4 * X + step[1]), 0.3 - X + step[2])
        return scores(family.units(), prior, placement, at_null, doubt)

    found = at(np.zeros(9))
    numerical = [(at(step).log_likelihood - at(-step).log_likelihood) / 2e-5 for step in 1e-5 * np.eye(9)]
    np.testing.assert_allclose(np.vstack([found.by_side, found.by_atoms]), numerical, atol=1e-6)
    if doubt == 0:
        densities = [own_prior(x, True).marginal_density(z, se) for x, z, se in zip(X, Z, SE, strict=True)]
        np.testing.assert_allclose(found.log_likelihood + family.log_peaks(), np.log(densities))


def test_the_evidence_of_a_block_is_its_marginal_likelihood_ratio():
    information, estimate = np.array([[4.0, 1.0], [1.0, 2.0]]), np.array([1.5, -2.0])
    gain, variance = evidence(information, information @ estimate)
    densities = [
        stats.multivariate_normal.logpdf(estimate, cov=np.linalg.inv(information) + v * np.eye(2))
        for v in (0, variance, variance * 3, variance / 3)
    ]
    assert gain == pytest.approx(densities[1] - densities[0])
    assert densities[1] == max(densities)


def test_a_level_has_the_normal_posterior_with_and_without_each_unit():
    category = Categories(np.array([0, 0, 0, 1]), ("a", "b"))
    fit = LevelFit(category, 1 / SE**2, Z / SE**2, 2.0)

    def posterior(units):
        precision = np.sum(1 / SE[units] ** 2)
        one = bayes_rule([np.sum((Z / SE**2)[units]) / precision], precision**-0.5, prior=Mixture(0, scales=2**0.5))
        return one.mean[0], one.sd[0] ** 2

    expected = [posterior([1, 2]), posterior([0, 2]), posterior([0, 1]), (0, 2)]
    np.testing.assert_allclose(np.transpose(fit.from_others()), expected)
    levels = fit.posterior("c", 3.0)
    np.testing.assert_allclose(
        np.c_[levels.effects / 3, levels.variances / 9], [posterior([0, 1, 2]), posterior([3]), (0, 2)]
    )


def test_the_score_statistic_is_chi_squared_and_repeats_are_counted():
    rng, statistics, repeats = np.random.default_rng(0), [], []
    for _ in range(300):
        log_se = rng.normal(0, 0.7, 400)
        residuals = Residuals(rng.normal(0, np.sqrt(1 + np.exp(2 * log_se))), np.ones(400))
        statistics.append(residuals.chi_square(log_se))
        copies = Residuals(*np.repeat(residuals, 5, axis=1))
        repeats.append([repetition(log_se, residuals), repetition(np.repeat(log_se, 5), copies)])
    assert stats.kstest(statistics, stats.chi2(5).cdf).pvalue > 1e-3
    np.testing.assert_allclose(np.median(repeats, axis=0), [1, 5 / (1 + 2 * np.sqrt(2 / 34))], rtol=0.1)
