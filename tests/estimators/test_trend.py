import numpy as np
import pandas as pd
import pytest
from reference import assert_within_monte_carlo_error
from scipy import stats

from dpshrink import Binomial, Poisson, fit_dp, fit_npmle, fit_smooth_dp, load, plots
from dpshrink.estimators.selection import evidence
from dpshrink.estimators.trend_fitting import scores
from dpshrink.families.normal import Normal
from dpshrink.posterior.description import describe_trend
from dpshrink.study.real_scenarios import following_se

ESTIMATORS = [fit_smooth_dp, fit_dp, fit_npmle]


def loss(estimates, truth):
    return np.sum((estimates - truth.means) ** 2)


def covered(fit, means):
    lower, upper = fit.interval()
    return (lower <= means) & (means <= upper)


def test_the_scores_of_a_trend_are_its_derivatives():
    units, prior = Normal([-1.0, 0.5, 4.0], [1, 0.3, 2]).units(), np.array([[0.0, 2.0], [0.2, 1.0], [0.7, 0.3]])

    def at(shift, log_scale):
        return scores(units, prior, 0.5, np.full(3, 0.3 + shift), np.full(3, 1.4 * np.exp(log_scale)))

    numerical = [(at(*step).log_likelihood - at(*-step).log_likelihood) / 2e-5 for step in 1e-5 * np.eye(2)]
    np.testing.assert_allclose([at(0, 0).by_location, at(0, 0).by_log_scale], numerical, atol=1e-6)


def test_the_evidence_of_a_block_is_its_marginal_likelihood_ratio():
    information, estimate = np.array([[4.0, 1.0], [1.0, 2.0]]), np.array([1.5, -2.0])
    gain, variance = evidence(information, information @ estimate)
    densities = [
        stats.multivariate_normal.logpdf(estimate, cov=np.linalg.inv(information) + v * np.eye(2))
        for v in (0, variance, variance * 3, variance / 3)
    ]
    assert gain == pytest.approx(densities[1] - densities[0])
    assert densities[1] == max(densities)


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


@pytest.mark.parametrize("design", ["location", "scale", "both", "curved", "covariates"])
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


@pytest.mark.parametrize("ratio", [1, 2, 30])
@pytest.mark.parametrize("design", ["proportions", "rates", "log-rates", "correlations", "odds-ratios"])
def test_an_se_from_its_own_estimate_is_no_trap(design, ratio):
    truth = following_se(np.random.default_rng(0), 2000, design, ratio)
    fit = fit_smooth_dp(truth.z, truth.se)
    assert loss(fit.mean, truth) <= 1.2 * loss(fit_smooth_dp(truth.z, truth.se, se_dependence="off").mean, truth)
    assert covered(fit, truth.means).mean() >= 0.88
    assert design == "odds-ratios" or "`Poisson` or `Binomial`" in fit.diagnostics["warnings"][0]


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
    assert len(describe_trend(fit)) == 2


def test_text_missing_and_collinear_covariates_and_new_units(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"team": rng.choice(["a", "b", "$c"], 900), "x": rng.standard_normal(900), "one": 1.0})
    means = table["team"].map({"a": -2, "b": 0, "$c": 2}) + table["x"] + rng.normal(0, 0.3, 900)
    table["twice"], z = 2 * table["x"], rng.normal(means)
    table.loc[:49, ["x", "twice"]], table.loc[50:59, "team"] = np.nan, None
    fit = fit_smooth_dp(z, covariates=table)
    assert np.isfinite(fit.to_frame().drop(columns="status")).all(axis=None)
    assert np.mean((fit.mean - means)[60:] ** 2) < 0.12
    assert covered(fit, means)[:50].mean() > 0.8
    assert "from team = 'a' to '$c'" in describe_trend(fit)[0]
    plots.overview(fit).savefig(tmp_path / "plot.png")

    fit.save(tmp_path / "fit")
    new = pd.DataFrame({"team": ["a", "new", "b"], "x": [1.0, 0.0, 1e6], "twice": [2.0, 0.0, 2e6]})
    prediction = load(tmp_path / "fit").predict(np.zeros(3), np.inf, covariates=new).mean
    np.testing.assert_allclose(prediction, [-1, 0, table["x"].max()], atol=0.6)
    with pytest.raises(ValueError, match="follows the covariates 'team'"):
        fit.predict([1.0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": [1, 2]}, "3 units but the covariate 'x1' has 2"),
        ({"covariates": {"a": [1, np.inf, 2]}}, r"a\[1\] is inf"),
        ({"covariates": [1, 2, 3], "support": (0, 1)}, "leave out `support`"),
        ({"se_dependence": "on"}, "se_dependence must be one of"),
    ],
)
def test_bad_covariates_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit_smooth_dp([1, 2, 3], **options)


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
    assert fit.learned.trend.log_scale.features
    assert np.mean((fit.mean - means)[group == 0] ** 2) < 0.11


def test_a_level_is_the_same_however_the_new_rows_are_typed():
    rng = np.random.default_rng(0)
    group = rng.integers(1, 4, 300)
    fit = fit_smooth_dp(rng.normal(5.0 * (group == 2)), covariates={"g": pd.Categorical(group)})
    for values in (pd.Categorical([2, None]), [2, None], ["2", "1"], 2):
        assert fit.predict([0, 0], np.inf, covariates={"g": values}).mean[0] == pytest.approx(5, abs=0.3)
    assert fit.predict([0], np.inf, covariates={"g": [None]}).mean[0] == pytest.approx(5 / 3, abs=0.4)


def test_a_saved_trend_still_describes_all_the_fitted_units(tmp_path):
    x = np.random.default_rng(0).normal(size=500)
    fit = fit_smooth_dp(np.random.default_rng(1).normal(2 * x), covariates=x)
    fit.save(tmp_path / "fit")
    np.testing.assert_allclose(
        load(tmp_path / "fit").prior_summary()["estimate"], fit.prior_summary()["estimate"], atol=0.05
    )
