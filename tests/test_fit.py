import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import noisy, spiked
from scipy import special, stats

from dpshrink import Mixture, bayes_rule, fit_dp, fit_npmle, fit_smooth_dp, james_stein, plots
from dpshrink.posterior.fit import COLUMNS

Z, SE = np.array([-3.0, -0.2, 0.5, 2.0, 9.0]), np.array([1.0, 0.5, 2.0, 1.0, 0.3])


def plain_cdf(draws, z, se, x):
    """P(μ ≤ x | z), straight from the definition."""
    total = 0.0
    for prior in draws:
        variance = prior.scales**2 + se**2
        chance = special.softmax(np.log(prior.weights) + stats.norm.logpdf(z, prior.atoms, np.sqrt(variance)))
        centre = prior.atoms + prior.scales**2 / variance * (z - prior.atoms)
        total += chance @ special.ndtr((x - centre) / (prior.scales * se / np.sqrt(variance) + 1e-100))
    return total / len(draws)


def test_a_normal_prior_gives_the_conjugate_posterior():
    fit = bayes_rule(Z, SE, prior=Mixture(1.0, scales=2.0))
    pull = 4 / (4 + SE**2)
    truth = stats.norm(1 + pull * (Z - 1), np.sqrt(pull) * SE)
    np.testing.assert_allclose([fit.mean, fit.sd], [truth.mean(), truth.std()])
    np.testing.assert_allclose(fit.interval(0.9), truth.interval(0.9), atol=1e-6)
    np.testing.assert_allclose(fit.prob_above(1.5), truth.sf(1.5), rtol=1e-7)
    np.testing.assert_allclose(fit.lfsr(), np.minimum(truth.cdf(0), truth.sf(0)), rtol=1e-7)
    np.testing.assert_allclose(fit.lfsr(0.5), np.minimum(truth.cdf(0.5), truth.sf(-0.5)), rtol=1e-7)
    assert stats.kstest(truth.cdf(fit.sample(2000)).ravel(), "uniform").pvalue > 1e-4


@pytest.mark.parametrize("seed", range(20))
def test_intervals_are_quantiles_of_any_mixture(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 8)
    prior = Mixture(rng.normal(0, 3, size), rng.random(size), rng.random(size) * (rng.random(size) < 0.5))
    fit = bayes_rule(Z, SE, prior=prior)
    for level, ends in zip((0.025, 0.975), fit.interval(), strict=True):
        for z, se, end in zip(Z, SE, ends, strict=True):
            assert plain_cdf([prior], z, se, end - 1e-4) <= level <= plain_cdf([prior], z, se, end + 1e-4)


def test_a_mean_of_exactly_zero_has_no_sign():
    fit = bayes_rule([2.0], prior=Mixture([0, 4]))
    assert fit.lfsr() == pytest.approx(0.5)
    assert fit.prob_above(4) == 0


@pytest.mark.parametrize("estimator", [fit_dp, fit_smooth_dp])
def test_interpolated_results_match_direct_ones(estimator):
    rng = np.random.default_rng(0)
    se = rng.uniform(0.7, 1.5, 30_000)
    z = noisy(rng.normal(0, 2, se.size) * (rng.random(se.size) < 0.3), se, 1)
    fit, some = estimator(z, se, tolerance=5), np.arange(0, se.size, 1000)
    direct = type(fit)("direct", fit.predict(z[some], se[some]).data, fit.learned)
    np.testing.assert_allclose([fit.mean[some], fit.sd[some]], [direct.mean, direct.sd], atol=1e-3)
    np.testing.assert_allclose(np.array(fit.interval())[:, some], direct.interval(), atol=0.03)
    np.testing.assert_allclose(fit.lfsr()[some], direct.lfsr(), rtol=0.02)


def test_leaving_out_far_atoms_changes_nothing():
    rng = np.random.default_rng(0)
    prior, z = Mixture(rng.uniform(0, 9000, 3000), rng.random(3000)), rng.uniform(-500, 9500, 10_000)
    fit, few = bayes_rule(z, prior=prior), bayes_rule(z[:50], prior=prior)
    np.testing.assert_allclose([fit.mean[:50], fit.interval()[0][:50]], [few.mean, few.interval()[0]], atol=1e-6)


def test_selection_is_the_largest_set_within_the_rate():
    fit = fit_smooth_dp(noisy(np.random.default_rng(1).normal(0, 2, 500)))
    chosen, lfsr = fit.select(0.05), fit.lfsr()
    assert fit.svalue()[chosen].max() == pytest.approx(lfsr[chosen].mean())
    assert (fit.lfdr() <= lfsr).all()
    assert lfsr[chosen].max() < lfsr[~chosen].min()
    assert lfsr[chosen].mean() <= 0.05 < np.append(lfsr[chosen], lfsr[~chosen].min()).mean()


def test_samples_are_joint():
    """Units that surely share a cluster share its uncertain location."""
    draws = fit_dp(spiked(300, 0, 0) * 0.5, calibrate=False).sample(400)
    assert np.mean(draws[:, 0] == draws[:, 1]) > 0.9
    assert draws[:, 0].std() > 0.03


def test_series_keep_their_index_and_inputs_are_copied():
    z = pd.Series([0.1, None, 3.0, -1.0], index=list("abcd"), dtype="Float64")
    se = pd.Series(1.0, index=z.index)
    fit = fit_npmle(z, se)
    se[:] = 9.0
    table = fit.to_frame()
    assert list(table.index) == list("abcd")
    assert list(table) == ["estimate", "se", *COLUMNS, "status"]
    np.testing.assert_array_equal(table["post_mean"], fit_npmle([0.1, np.nan, 3.0, -1.0]).mean)
    assert (table["se"] == 1).all()
    assert "3 of 4 units" in repr(fit)
    with pytest.raises(ValueError, match="different indexes"):
        fit_npmle(z, se[::-1])


@pytest.mark.parametrize("estimator", [fit_dp, fit_npmle, fit_smooth_dp])
def test_a_fit_is_plain_data(estimator):
    fit = estimator(Z, SE)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).to_frame(), fit.to_frame(), check_exact=True)


@given(st.lists(st.floats(-8, 8), min_size=1, max_size=30), st.integers(-40, 40), st.sampled_from([fit_npmle, fit_dp]))
def test_results_follow_a_change_of_units(z, power, estimator):
    first, second = estimator(z), estimator(np.multiply(z, 2.0**power), 2.0**power)
    error = first.diagnostics.get("mc_error", 1e-4)
    assert np.sum((second.mean / 2.0**power - first.mean) ** 2) <= 20 * error + 1e-9
    assert second.resolution == pytest.approx(first.resolution * 2.0**power)


def test_a_method_without_a_prior_says_so():
    with pytest.raises(AttributeError, match="james-stein has no prior"):
        james_stein(Z).interval()


def test_plots_show_the_fit_and_keep_names_as_text(tmp_path):
    fit = fit_smooth_dp(Z, SE)
    figure = plots.overview({r"$\notamacro$": fit})
    figure.savefig(tmp_path / "plot.png")
    np.testing.assert_allclose(figure.axes[0].collections[0].get_offsets(), np.column_stack([Z, fit.mean]))


def test_the_estimators_load_no_heavy_package():
    code = (
        "from dpshrink import *; import sys; print({'cvxpy', 'pandas', 'matplotlib', 'snakemake'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
