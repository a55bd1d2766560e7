"""Whole fits under a trend, on data with a known truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import assert_within_monte_carlo_error, covered
from scipy import stats

from dpshrink import Binomial, Poisson, fit_dp, fit_npmle, fit_smooth_dp, load
from dpshrink.study.computed_se import DESIGNS
from dpshrink.study.dependence import any_design
from dpshrink.study.moving_nulls import moving_nulls
from dpshrink.study.real_scenarios import following_se
from dpshrink.trend.describe import sentences

SHARED = Path(__file__).parents[3] / "shared"
ESTIMATORS = [fit_smooth_dp, fit_dp, fit_npmle]


def loss(estimates, truth):
    return np.sum((estimates - truth.means) ** 2)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("design", ["none", "useless"])
def test_without_evidence_the_result_is_the_common_priors(estimator, design):
    same = 0
    for seed in range(6):
        truth = following_se(np.random.default_rng(seed), 500, design)
        fit, common = (
            estimator(truth.z, truth.se, covariates=truth.covariates),
            estimator(truth.z, truth.se, se_dependence="off"),
        )
        same += np.array_equal(fit.mean, common.mean)
        assert loss(fit.mean, truth) < 1.1 * loss(common.mean, truth)
    assert same >= 4


@pytest.mark.parametrize("design", ["location", "scale", "both", "curved", "curved-growing", "covariates"])
def test_a_dependence_is_followed_and_covered_at_every_se(design):
    ratios, coverages = [], []
    for seed in range(6):
        truth = following_se(np.random.default_rng(seed), 2000, design)
        fit = fit_smooth_dp(truth.z, truth.se, covariates=truth.covariates)
        ratios.append(loss(fit.mean, truth) / loss(truth.oracle, truth))
        coverages.append(covered(fit, truth.means)[np.argsort(truth.se)].reshape(5, -1).mean(axis=1))
    assert np.mean(ratios) < 1.15
    assert_within_monte_carlo_error(coverages, 0.95, slack=0.03)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_exact_nulls_stay_null_when_only_the_scale_varies(estimator):
    truth = following_se(np.random.default_rng(0), 5000, "scale")
    fit = estimator(truth.z, truth.se)
    chosen = fit.select()
    assert fit.learned.trend.log_scale.features
    assert chosen.sum() > 300
    assert np.mean(truth.means[chosen] == 0) < 0.05 + 3 * np.sqrt(0.05 / chosen.sum())


def test_intervals_hold_the_error_of_the_trend():
    """The values are exactly those of their categories, so the error is that of a mean of eight estimates."""
    rng, category = np.random.default_rng(0), np.arange(2000) // 8
    means = rng.normal(0, 3, 250)[category]
    fit = fit_smooth_dp(rng.normal(means), covariates=category.astype(str))
    assert np.sqrt(1 / 8) <= np.median(fit.sd) <= np.hypot(np.sqrt(1 / 8), 2 * fit.resolution)
    assert covered(fit, means).mean() > 0.95 - 3 * np.sqrt(0.05 * 0.95 / 250)


def false_signs(fit, means):
    """The numbers of selected rows whose sign is wrong, and of all."""
    chosen, reference = fit.select(), fit.data.rows.reference
    return np.sum(np.sign(fit.mean - reference)[chosen] != np.sign(means - reference)[chosen]), chosen.sum()


@pytest.mark.parametrize("design", [*DESIGNS, "proportions", "rates", "log-rates", "correlations", "odds-ratios"])
def test_an_se_from_its_own_estimate_does_no_harm(design):
    truth = any_design(np.random.default_rng(0), 1000, design)
    fit, common = fit_smooth_dp(truth.z, truth.se), fit_smooth_dp(truth.z, truth.se, se_dependence="off")
    assert loss(fit.mean, truth) <= 1.1 * loss(common.mean, truth)
    assert covered(fit, truth.means).mean() >= covered(common, truth.means).mean() - 3 * np.sqrt(
        0.05 / truth.means.size
    )
    (wrong, chosen), (wrong_before, chosen_before) = (false_signs(own, truth.means) for own in (fit, common))
    assert wrong <= chosen * max(wrong_before / max(chosen_before, 1), 0.05) + 3 * np.sqrt(0.05 * chosen)
    if design != "odds-ratios":  # half an event is added to each of their cells, which does bias the noisy ones
        assert fit.learned.trend is None or not fit.learned.trend.location.terms


def test_a_user_may_vouch_for_an_se_that_the_data_cannot():
    truth = following_se(np.random.default_rng(0), 150, "location")
    doubted, vouched = (fit_smooth_dp(truth.z, truth.se, se_dependence=choice) for choice in ("auto", "on"))
    assert doubted.learned.trend is None
    assert doubted.diagnostics["own_se"]["whole"] > 15
    assert "computed from its own estimate" in doubted.diagnostics["warnings"][0]
    assert loss(vouched.mean, truth) < 0.5 * loss(doubted.mean, truth)


def test_small_counts_with_an_se_are_refused():
    counts = np.random.default_rng(0).poisson(np.random.default_rng(1).gamma(0.6, 3, 600))
    with pytest.raises(ValueError, match="look like small counts"):
        fit_smooth_dp(15 * counts, np.maximum(15 * np.sqrt(counts), 7.3))


@pytest.mark.parametrize("design", ["covariate", "se", "categories", "exposure"])
def test_nulls_stay_null_while_their_share_moves(design):
    rates, gains = [], []
    for seed in range(5):
        truth = moving_nulls(np.random.default_rng(seed), 2000, design)
        wrong, chosen = false_signs(fit_smooth_dp(truth.z, truth.se, covariates=truth.covariates), truth.means)
        rates.append(wrong / chosen)
        gains.append(chosen - fit_smooth_dp(truth.z, truth.se, se_dependence="off").select().sum())
    assert np.mean(rates) < 0.05 + 3 * np.sqrt(0.05 / (5 * chosen))
    assert min(gains) > 0


def test_results_do_not_jump_when_a_weak_covariate_enters():
    ratios = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal(2000)
        z = rng.normal(rng.normal(0.17 * x, 1))
        fit = fit_smooth_dp(z, covariates=x)
        assert fit.learned.trend.location.terms
        ratios.append(fit.select().sum() / fit_smooth_dp(z).select().sum())
    assert 0.6 < np.mean(ratios) < 1.6


def test_a_sign_that_is_more_likely_wrong_is_never_selected():
    fit = fit_smooth_dp(np.random.default_rng(0).normal(np.repeat([0.0, 20.0], [20, 500])))
    assert fit.lfsr()[:20].min() > 0.5
    assert not fit.select()[:20].any()


def test_the_means_of_groups_share_the_error_of_the_trend():
    hits = []
    for seed in range(8):
        rng, group = np.random.default_rng(seed), np.arange(600) // 60
        means = rng.normal(0, 1, 10)[group] + rng.normal(0, 0.2, 600)
        draws = fit_smooth_dp(rng.normal(means), covariates=group.astype(str)).sample(200).reshape(200, 10, 60)
        lower, upper = np.quantile(draws.mean(axis=2), [0.025, 0.975], axis=0)
        hits += list((lower <= (truth := means.reshape(10, 60).mean(axis=1))) & (truth <= upper))
    assert np.mean(hits) > 0.95 - 3 * np.sqrt(0.05 * 0.95 / 80)


def test_a_small_far_category_counts_in_the_summary():
    rng, is_far = np.random.default_rng(0), np.arange(2000) < 40
    means = 10 * is_far + rng.normal(size=2000)
    sd = fit_smooth_dp(rng.normal(means), covariates={"far": is_far.astype(str)}).prior_summary().loc["sd"]
    assert sd["lower"] < means.std() < sd["upper"]
    assert sd["estimate"] == pytest.approx(means.std(), rel=0.05)


@pytest.mark.parametrize("count", [10, 600])
def test_the_effects_of_levels_are_shrunk_and_covered(count):
    """With normal priors, the best estimate of an effect has a closed form."""
    rng = np.random.default_rng(0)
    level, effects = rng.integers(count, size=3000), rng.normal(0, 1, count)
    z, rows = rng.normal(effects[level], np.sqrt(1.25)), np.bincount(level, minlength=count)
    table = fit_smooth_dp(z, covariates={"c": pd.Categorical(level), "x": rng.random(3000)}).effects("c")
    at = table.index.astype(int)
    best = np.bincount(level, z - z.mean(), count) / (rows + 1.25)
    np.testing.assert_array_equal(table["rows"], rows[at])
    assert np.sqrt(np.mean((table["effect"] - best[at]) ** 2)) < 0.08
    truth = (effects - effects[level].mean())[at]
    assert np.mean((table["lower"] <= truth) & (truth <= table["upper"])) > 0.95 - 3 * np.sqrt(0.05 / count)


def test_a_covariate_that_is_not_followed_has_no_effect():
    fit = fit_smooth_dp(np.random.default_rng(0).normal(size=60), covariates={"c": ["a", "b"] * 30})
    assert fit.effects("c").fillna(9).to_dict("list") == {
        "rows": [30, 30],
        "effect": [0, 0],
        "lower": [9, 9],
        "upper": [9, 9],
    }
    with pytest.raises(ValueError, match="no covariate 'd'; it has 'c'"):
        fit.effects("d")


def test_whole_number_codes_do_as_well_as_text():
    rng = np.random.default_rng(0)
    code = rng.integers(1, 60, 600)
    means = rng.normal(0, 1, 60)[code]
    z = rng.normal(means)
    numbers, text = (fit_smooth_dp(z, covariates={"region": column}) for column in (code, code.astype(str)))
    assert np.sum((numbers.mean - means) ** 2) < 1.1 * np.sum((text.mean - means) ** 2)
    assert "'region' holds whole numbers, which fit best as codes" in numbers.diagnostics["warnings"][0]


@pytest.mark.parametrize("family", [Poisson, Binomial])
@pytest.mark.parametrize("events", [2, 18])
def test_rare_events_keep_a_common_prior(family, events):
    trends = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        size = rng.integers(500, 10_000, 300)
        counts = family(rng.poisson(events * size / size.sum()), size)
        fit = fit_smooth_dp(counts)
        trends += fit.learned.trend is not None
        assert np.isfinite(list(fit.predict(counts).columns().values())).all()
    assert trends <= 1


def test_estimates_that_are_rounding_noise_get_no_sign():
    rng = np.random.default_rng(0)
    z, se = np.append(rng.normal(0, 1e-17, 180), rng.normal(size=420)), np.repeat([1e-16, 0.5], [180, 420])
    assert (fit_smooth_dp(z, se).lfsr()[:180] == 1).all()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("far", [-300.0, 20.0, 1e6])
def test_a_new_unit_beyond_the_fitted_ones_keeps_its_estimate(estimator, far):
    fit = estimator(np.random.default_rng(0).normal(0, 1.5, 300))
    new = fit.predict([far, 0.5])
    assert (new.mean[0], new.sd[0]) == pytest.approx((far, 1), abs=0.3)
    assert new.mean[1] == pytest.approx(fit.predict([0.5]).mean[0], abs=2e-3)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public tables")
def test_genes_without_reads_get_no_sign():
    table = pd.read_csv(SHARED / "data/airway_deseq2.csv")
    chosen = fit_smooth_dp(table["log2FoldChange"], table["lfcSE"]).select()
    assert (table["log2FoldChange"] / table["lfcSE"])[chosen].abs().min() > 1


@pytest.mark.parametrize("family", ["poisson", "binomial", "student"])
def test_every_family_follows_its_precision_and_covariates(family):
    rng = np.random.default_rng(0)
    size, x = np.round(60 * 20 ** rng.uniform(-0.5, 0.5, 3000)), rng.standard_normal(3000)
    values = 0.1 * (size / 60) ** 0.25 * np.exp(0.3 * x + rng.normal(0, 0.15, 3000))
    arguments = {
        "poisson": {"z": Poisson(rng.poisson(values * size), size)},
        "binomial": {"z": Binomial(rng.binomial(size.astype(int), values), size)},
        "student": {
            "z": rng.normal(values, 0.3 / size**0.5),
            "se": 0.3 * (rng.chisquare(8, 3000) / 8 / size) ** 0.5,
            "df": 8,
        },
    }[family]
    fit, common = fit_smooth_dp(**arguments, covariates=x), fit_smooth_dp(**arguments, se_dependence="off")
    assert np.sum((fit.mean - values) ** 2) < 0.6 * np.sum((common.mean - values) ** 2)
    assert covered(fit, values).mean() == pytest.approx(0.95, abs=0.025)
    assert len(sentences(fit.learned, fit.data.rows)) == 2


def test_the_last_digits_of_an_se_are_no_trend():
    rng = np.random.default_rng(0)
    means = 5 + rng.normal(size=500)
    replicates = np.round(means[:, None] + 0.6 * rng.normal(size=(500, 3))) / 10
    fit = fit_smooth_dp(replicates.mean(axis=1), stats.sem(replicates, axis=1), df=2)
    assert covered(fit, means / 10).mean() > 0.92


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_dependence_over_a_vast_range_of_se_is_found(estimator):
    rng = np.random.default_rng(0)
    se = np.exp(3 * rng.normal(size=500))
    means = 2 * se * rng.normal(size=500)
    assert covered(estimator(rng.normal(means, se), se), means).mean() > 0.92


@pytest.mark.parametrize("wide", [2, 20, 100])
def test_a_strong_effect_on_the_scale_is_found(wide):
    rng, group = np.random.default_rng(0), np.arange(600) % 2
    means = rng.normal(0, np.where(group, wide, 0.3))
    fit = fit_smooth_dp(rng.normal(means), covariates=group)
    assert np.mean((fit.mean - means)[group == 0] ** 2) < 0.11


def test_a_saved_trend_still_describes_all_the_fitted_units(tmp_path):
    x = np.random.default_rng(0).normal(size=500)
    fit = fit_smooth_dp(np.random.default_rng(1).normal(2 * x), covariates=x)
    fit.save(tmp_path / "fit")
    np.testing.assert_allclose(
        load(tmp_path / "fit").prior_summary()["estimate"], fit.prior_summary()["estimate"], atol=0.05
    )


@pytest.mark.parametrize("seed", range(3))
def test_an_se_and_a_sample_size_may_not_rebuild_the_estimate_together(seed):
    rng = np.random.default_rng(seed)
    size = np.exp(rng.uniform(np.log(100), np.log(3000), 5000)).round()
    means = rng.normal(0, 0.4, 5000) * (rng.random(5000) < 0.3)
    treated, controls = rng.binomial(size.astype(int), 1 / (1 + 24 * np.exp(-means))), rng.poisson(0.4 * size)
    cells = np.array([treated, size - treated, controls, 10 * size - controls]) + 0.5
    fit = fit_smooth_dp([1, -1, -1, 1] @ np.log(cells), np.sqrt(np.sum(1 / cells, axis=0)), covariates={"N": size})
    assert "own_se" in fit.diagnostics
    assert covered(fit, means).mean() > 0.9
