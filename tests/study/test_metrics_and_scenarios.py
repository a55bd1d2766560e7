import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dpshrink import Mixture, bayes_rule, fit_npmle, james_stein
from dpshrink.figures.pooled import against_best, pool, table
from dpshrink.study import metrics, public_data, real_scenarios
from dpshrink.study.baselines import moderated_statistic
from dpshrink.study.replicate import Sample, as_fit
from dpshrink.study.scenarios import from_prior
from dpshrink.study.summaries import Results


def test_coverage_counts_the_intervals_that_hold_their_mean():
    z, width = np.array([0.0, 1.0, 2.0, 8.0]), 2 * stats.norm.isf(0.025) * np.sqrt(0.5)
    sample = Sample(z, np.ones(4), z / 2 + np.array([0, 1.3, -1.3, 1.5]), None)  # the half-width is 1.39
    found = metrics.coverage(bayes_rule(z, prior=Mixture(0, scales=1)), sample, top=0.5)
    assert found == pytest.approx({"coverage": 0.75, "width": width, "top_coverage": 0.5, "top_width": width})


def test_signs_and_fifths_read_the_columns_of_any_method():
    means, ones = np.array([1.0, 0.0, -1.0, 1.0, 1.0]), np.ones(5)
    columns = {"mean": ones, "lfsr": [0, 0, 0.01, 0.15, 0.9], "lower": ones / 2, "upper": 2 * ones}
    fit, sample = as_fit(columns, "peer", ones), Sample(ones, np.arange(5.0, 0, -1), means, None)
    assert metrics.signs(fit, sample) == {"discoveries": 4, "false_signs": 0.5}
    assert list(metrics.coverage_by_se(fit, sample).values()) == [0.6, 1, 1, 0, 0, 1]


def test_from_prior_gives_quantiles_or_draws():
    rng = np.random.default_rng(0)
    np.testing.assert_array_equal(from_prior(rng, 40, "sparse", "fixed").means, [0] * 38 + [4] * 2)
    np.testing.assert_allclose(
        from_prior(rng, 4, "smooth", "fixed").means, stats.norm.ppf([1 / 8, 3 / 8, 5 / 8, 7 / 8], 0, 2)
    )
    drawn = from_prior(rng, 5000, "bimodal", "drawn")
    assert stats.kstest(drawn.means, lambda x: stats.norm.cdf(x[:, None], [-2.5, 2.5], 0.7).mean(axis=1)).pvalue > 1e-4
    assert drawn.prior.sd == pytest.approx(np.hypot(2.5, 0.7))


@pytest.mark.parametrize(
    "truth",
    [
        lambda rng: real_scenarios.estimated_se(rng, 50_000, 2, "two-groups", 0.5),
        lambda rng: real_scenarios.following_se(rng, 50_000, "both"),
    ],
)
def test_an_oracles_error_is_uncorrelated_with_its_estimate(truth):
    truth = truth(np.random.default_rng(0))
    assert stats.ttest_1samp((truth.means - truth.oracle) * truth.oracle, 0).pvalue > 1e-4


def test_the_moderated_t_has_its_null_distribution():
    truth = real_scenarios.estimated_se(np.random.default_rng(0), 20_000, 4, "inverse-gamma", 1.0)
    statistic, df = moderated_statistic(truth.z, truth.se, np.full(20_000, 4.0))
    assert df[0] == pytest.approx(8, abs=0.4)
    assert stats.kstest(stats.t.cdf(statistic, df), "uniform").pvalue > 1e-4


def test_pooled_cells_average_their_errors_too():
    cells = pd.DataFrame(
        {"a": 1, "b": [1, 2], "method": "m", "loss": [2, 6], "loss_se": [3, 4], "regret": 1, "regret_se": 0}
    )
    row = pool(Results(cells, cells, ["a", "b"], {"m": "M"}), ["a"]).summary.iloc[0]
    assert (row["loss"], row["loss_se"], row["loss_ratio"]) == pytest.approx((4, 2.5, (2 + 1.2) / 2))


def cells_of(method, loss, loss_se):
    return pd.DataFrame({"a": 1, "b": range(len(loss)), "method": method, "loss": loss, "loss_se": loss_se})


def results_of(*parts):
    cells = pd.concat(parts, ignore_index=True).assign(regret=1.0, regret_se=0.0)
    return Results(None, cells, ["a", "b"], {method: method.upper() for method in cells["method"]})


def test_a_blank_cell_does_not_shrink_the_pooled_error():
    row = pool(results_of(cells_of("m", [2, 6, np.nan], [3, 4, np.nan])), ["a"]).summary.iloc[0]
    assert (row["loss"], row["loss_se"], row["loss_cells"]) == (4, 2.5, 2)
    assert np.isnan(pool(results_of(cells_of("m", [2, 6], [3, np.nan])), ["a"]).summary["loss_se"][0])


def test_methods_are_pooled_over_the_same_cells_and_the_best_is_named():
    results = results_of(cells_of("m", [2, 6, 100], 0), cells_of("p", [8, 8], 0), cells_of("q", [4, 6, 0], 0))
    assert table(results, ["a"], ["loss"]).rows == [["1", "M", "4", "2"], ["1", "P", "8", "2"], ["1", "Q", "5", "2"]]
    assert against_best(results, ["a"], "m", ["loss"]).rows == [["1", "loss", "Q", "4", "5", "0.80", "2"]]
    assert against_best(results, ["a"], "m", ["loss"], more_is_better=["loss"]).rows[0][2] == "P"


def test_only_a_method_that_reports_convergence_has_it():
    z = np.array([0.0, 1.0, 5.0])
    assert metrics.converged(as_fit(z, "plain", z), None) == metrics.converged(james_stein(z), None) == {}
    assert metrics.converged(fit_npmle(z), None)["converged"] == 1


def test_the_scores_of_real_data():
    z, ones = np.array([0.0, 3.0, -2.0, 1.0]), np.ones(4)
    later = public_data.HeldOut(np.array([2.0, 0.0, 9.0, 1.0]), ones, np.array([1, 2, 0, 0]))
    fit = as_fit(z / 3, "third", z)
    assert public_data.held_out_error(fit, Sample(z, ones, z, None, extras=later)) == pytest.approx(3 / (3 + 2 * 8))
    found = public_data.ranking(fit, Sample(z, ones, z, None, extras=np.array([False, True, False, True])))
    assert found == {"auc_by_size": 0.75, "top_by_size": 1}


@pytest.mark.skipif(bool(public_data.missing()), reason="the public tables are not in public_data/")
def test_browns_batters_have_their_known_scores():
    truth = public_data.public("brown", covariates=False)
    assert (truth.z.size, truth.extras.weight.sum()) == (567, 499)
    grand_mean = as_fit(np.full(567, truth.z.mean()), "mean", truth.z)
    sample = Sample(truth.z, truth.se, truth.z, None, extras=truth.extras)
    assert public_data.held_out_error(grand_mean, sample) == pytest.approx(0.853, abs=5e-4)
