"""The few draws that a fit keeps must stand for the whole run."""

import numpy as np
import pytest
from reference import noisy

from dpshrink import Mixture, fit_dp, fit_smooth_dp, load
from dpshrink.families.normal import Normal
from dpshrink.priors.mixture import Draws
from dpshrink.samplers import runs
from dpshrink.samplers.atoms import chain
from dpshrink.samplers.thinning import balanced
from dpshrink.summaries.conditional import condition

RNG = np.random.default_rng(0)
SE = RNG.lognormal(0, 0.6, 400)
Z = noisy(RNG.laplace(0, 2, 400) * (RNG.random(400) < 0.4) / SE) * SE


def distance(rules, chosen):
    return np.sum((rules[chosen].mean(axis=0, dtype=float) - rules.mean(axis=0, dtype=float)) ** 2)


def test_the_choice_is_far_better_than_chance():
    """At random, 50 of 500 rows would miss the mean by 8 × (1/50 − 1/500), squared."""
    rules = np.random.default_rng(1).normal(3, 1, (500, 8)).astype(np.float32)
    chosen, error = balanced(rules, 50, np.inf)
    np.testing.assert_array_equal(chosen // 10, np.arange(50))
    assert error == pytest.approx(distance(rules, chosen), rel=1e-2)
    assert error < 8 * (1 / 50 - 1 / 500) / 30


@pytest.mark.parametrize("allowed", [1.0, 0.1, 1e-9, -1.0])
def test_it_keeps_as_many_as_the_error_needs(allowed):
    rules = np.random.default_rng(2).normal(size=(300, 200)).astype(np.float32)
    chosen, error = balanced(rules, 20, allowed)
    assert error == pytest.approx(distance(rules, chosen), abs=1e-5)
    assert error <= max(allowed, 0)
    assert np.unique(chosen).size == chosen.size
    assert (chosen.size == 300) == (allowed < 0.01)


@pytest.mark.parametrize("estimator", [fit_smooth_dp, fit_dp])
@pytest.mark.parametrize(("tolerance", "most_rules", "slack"), [(None, 2048, 0.3), (0.004, 2048, 0.3), (None, 100, 2)])
def test_the_error_that_is_reported_is_what_the_units_get(estimator, tolerance, most_rules, slack, monkeypatch):
    """A tight tolerance makes batches merge. Where only some nodes are looked at, the figure is rougher."""
    added = []

    def recording(*arguments):
        added.append(balanced(*arguments))
        return added[-1]

    monkeypatch.setattr(runs, "balanced", recording)
    monkeypatch.setattr(chain, "_MOST_RULES", most_rules)
    fit = estimator(Z, SE, tolerance=tolerance, se_dependence="off")
    few, every = (condition(Normal(Z, SE), draws, None).moments[0] for draws in (fit.learned.few, fit.prior_draws))
    error = np.sum(((few - every) / SE) ** 2)
    assert error == pytest.approx(added[0][1], rel=slack, abs=slack * 0.05 * fit.diagnostics["mc_error"])
    assert len(fit.learned.few) < len(fit.prior_draws) == fit.alpha.size


def test_new_units_get_the_average_of_all_the_draws(tmp_path):
    """The few draws were chosen for the fitted units, and say little of what lies beyond those."""
    fit = fit_smooth_dp(Z, SE, se_dependence="off")
    fit.save(tmp_path / "fit")
    for new in (fit.predict([0.0], 1.0), load(tmp_path / "fit")):
        assert (new.prior.mean, new.prior.sd) == pytest.approx((fit.prior.mean, fit.prior.sd))


def test_no_chain_starts_on_a_row():
    z = np.random.default_rng(0).normal(0, 30, 10)
    assert not any(np.isin(z, fit_smooth_dp(z, seed=seed).prior.atoms).any() for seed in range(10))


def test_gathering_points_leaves_each_draw_as_it_was():
    priors = [Mixture([0, 1, 0, 0], [1, 2, 3, 4], [0, 0, 0, 1]), Mixture(2.0), Mixture([0, 0])]
    gathered = Draws.join([Draws.of(prior) for prior in priors]).gathered(0.0)
    assert [prior.atoms.size for prior in gathered] == [3, 1, 1]
    for before, after in zip(priors, gathered, strict=True):
        np.testing.assert_allclose(after.cdf([-1, 0, 0.5, 1, 3]), before.cdf([-1, 0, 0.5, 1, 3]))
