import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dpshrink import Mixture, bayes_rule
from dpshrink.figures.pooled import pool
from dpshrink.study import metrics, real_scenarios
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
