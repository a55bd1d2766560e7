"""Each formula of the calibration and of the shortcuts, on numbers that were worked out apart from the code."""

import numpy as np
import pytest
from scipy import stats

from dpshrink import Fit, Mixture, Poisson, bayes_rule, fit_npmle, load
from dpshrink.families.data import Data
from dpshrink.families.normal import Normal
from dpshrink.posterior.fit import svalues
from dpshrink.priors.mixture import Draws
from dpshrink.summaries import shortcuts
from dpshrink.summaries.calibration import Calibration, Resolution
from dpshrink.summaries.conditional import condition
from dpshrink.summaries.learned import Learned

RESOLUTION = Resolution(typical_se=2.0, units=10_000.0, calibration=Calibration(1.5))  # so ρ is a tenth of an se


def test_the_resolution_and_the_margin():
    assert RESOLUTION.typical == pytest.approx(0.2)
    assert RESOLUTION._replace(units=16.0).share == 0.32
    np.testing.assert_allclose(
        RESOLUTION.by_unit(np.array([1e-3, 2, 1e6])), [2**0.5 * 1e-4, 0.2, 2**0.5 * 0.2], rtol=1e-6
    )
    np.testing.assert_allclose(RESOLUTION.margin(np.array([8.0])), 0.2 * 2**0.5 * 8 * 0.6)
    np.testing.assert_allclose(RESOLUTION.margin(np.array([0.0]), reference_error=0.05), 0.1)
    assert not RESOLUTION._replace(calibration=None).margin(np.ones(2), 1.0).any()


def test_hidden_nulls():
    draws = Draws.of(Mixture([0.0, 3.0], [0.4, 0.6], [0.0, 1.5]))
    most = stats.norm.pdf(0, 3, 2.5) / stats.norm.pdf(0, 0, 2)
    moved = 0.6 * most * 0.125 / np.hypot(0.125, 11.25 / 15.25) * 0.6
    prior = RESOLUTION.with_hidden_nulls(draws, 0.0)[0]
    assert prior.weights[prior.atoms == 3] == pytest.approx(0.6 - moved)
    assert prior.weights[prior.atoms == 0].sum() == pytest.approx(0.4 + moved)


def test_a_point_is_blurred_and_one_at_the_margin_is_half_null():
    margin = RESOLUTION.margin(np.array([2.0]))[0]
    fit = Fit("test", Data(Normal([1.0], 2.0)), Learned(Draws.of(Mixture(margin)), RESOLUTION))
    np.testing.assert_allclose(
        np.ravel([fit.sd, *fit.interval(0.9)]), [0.3, *stats.norm.interval(0.9, margin, 0.3)], atol=1e-5
    )
    for distance, chance in ((margin, 0.5), (1.2 * margin, 0.5 ** (1.2**6))):
        assert condition(Normal([1.0], 2.0), Draws.of(Mixture(distance)), RESOLUTION, 0.0, True).tails[
            1
        ] == pytest.approx(chance)


def test_a_light_atom_is_blurred_by_its_own_few_units():
    resolution = RESOLUTION._replace(calibration=Calibration(1.0, 1.15))
    blur = resolution.blur_by_atom(Draws.of(Mixture([0.0, 10.0], [9984, 16])))
    np.testing.assert_allclose(blur, [1.15 * 0.9984**-0.25, 1.15 * 0.5 / 0.1])


def test_a_rate_of_0_is_as_uncertain_as_half_an_event():
    family = Poisson([0, 0, 0, 0], [1.0, 2.0, 3.0, 4.0])
    prior = family.off_the_limits(Mixture(family.mode_range()[0], shape=family.shape))
    jeffreys = stats.gamma(0.5, scale=1 / 10)
    assert (prior.mean, prior.sd) == pytest.approx((jeffreys.mean(), jeffreys.std()))
    assert Poisson([0, 0, 0, 1]).reference_error == 1
    assert Poisson([0, 9, 0, 16]).reference_error == pytest.approx(0.2)


def test_the_evidence_is_the_marginal_density():
    family, priors = Normal([-1.0, 4.0], [1.0, 0.5]), [Mixture([0, 2], [0.3, 0.7], [0, 1]), Mixture(1, scales=2)]
    ours = condition(family, Draws.join([Draws.of(prior) for prior in priors]), None).log_evidence[0]
    expected = np.mean([prior.marginal_density(family.z, family.se) for prior in priors], axis=0)
    np.testing.assert_allclose(ours + family.log_peaks(), np.log(expected))


def test_s_values():
    np.testing.assert_allclose(svalues(np.array([0.3, 0.0, 0.0, 0.6, np.nan])), [0.1, 0, 0, 0.6, np.nan])


def test_a_saved_npmle_keeps_its_refits(tmp_path):
    z = np.random.default_rng(0).normal(np.repeat([0.0, 4.0], 30))
    fit = fit_npmle(z)
    fit.save(tmp_path / "fit")
    plug_in = Fit("plug-in", fit.data, Learned(fit.prior_draws, fit.learned.resolution))
    new = load(tmp_path / "fit").predict(z)
    assert np.abs(new.sd - fit.sd).mean() < 0.3 * np.abs(plug_in.sd - fit.sd).mean()


def test_lone_units_keep_their_own_threshold(monkeypatch):
    monkeypatch.setattr(shortcuts, "_DIRECT_WORK", 0)
    monkeypatch.setattr(shortcuts, "_EXACT_WORK", 0)
    z, prior = np.append(np.linspace(0, 0.4, 50), 6.0), Mixture(0, scales=2)
    thresholds = 0.8 * z + np.linspace(-1, 1, 51)

    def ask(family, draws, at):
        return condition(family, draws, None, at).tails

    ours = shortcuts.Shortcuts(Normal(z), None).each_unit(ask, Draws.of(prior), lambda z, se: 1e-6, thresholds)
    np.testing.assert_allclose(ours[0], stats.norm.cdf(thresholds, 0.8 * z, 0.8**0.5))


def test_rank_intervals_have_their_level():
    """Unit 0 is certain, and each of 199 others lies above it with chance ½, so its rank is 1 + a binomial."""
    fit = bayes_rule(np.zeros(200), np.append(1e-6, np.ones(199)), prior=Mixture(0, scales=1))
    ranks = fit.ranks(0.95)
    np.testing.assert_allclose(
        [ranks.lower[0], ranks.upper[0]], np.add(1, stats.binom.interval(0.95, 199, 0.5)), atol=1
    )
