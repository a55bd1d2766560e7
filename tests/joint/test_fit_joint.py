import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dpshrink import fit_joint, fit_smooth_dp, load
from dpshrink.posterior.fit import svalues
from dpshrink.study.joint import DESIGNS, simulate

DATA = Path(os.getenv("DPSHRINK_TEST_DATA", "absent"))
NAMES = ["a", "b", "c", "d"]


def draw(design, n, seed=0):
    correlation, parts = DESIGNS[design]
    return *simulate(np.random.default_rng(seed), n, correlation, parts()), correlation


def independent(n, size, seed=0):
    rng = np.random.default_rng(seed)
    means = rng.normal(0, 3, (n, size)) * (rng.random((n, size)) < 0.15)
    return means, rng.normal(means)


def is_at_most(values, limit):
    return np.mean(values) <= limit + 3 * stats.sem(values)


@pytest.fixture(scope="module")
def shared():
    _, z, se, _, correlation = draw("heavy-tails", 300)
    z, se = (pd.DataFrame(values, [f"u{at}" for at in range(300)], NAMES) for values in (z, se))
    return z, se, fit_joint(z, se, correlation=correlation)


@pytest.mark.parametrize("design", ["heavy-tails", "one-normal", "clusters", "some-outcomes", "any-outcomes"])
def test_a_fit_is_near_the_true_priors_and_its_signs_and_intervals_hold(design):
    means, z, se, best, correlation = draw(design, 2000)
    fit = fit_joint(z, se, correlation=correlation)
    lower, upper = fit.interval()
    # Sums over each unit, since units are independent and their cells are not.
    assert is_at_most(((fit.mean - best) ** 2 - 0.05 * (best - means) ** 2).sum(axis=1), 0)
    assert is_at_most((fit.select() * ((np.sign(fit.mean) != np.sign(means)) - 0.06)).sum(axis=1), 0)
    assert is_at_most(((means < lower) | (upper < means)).mean(axis=1), 0.07)
    assert fit.select().sum() > 100


def test_intervals_cover_with_30_units():
    misses = []
    for seed in range(30):
        means, z, se, _, correlation = draw("one-normal", 30, seed)
        lower, upper = fit_joint(z, se, correlation=correlation).interval()
        misses.append(np.mean((means < lower) | (upper < means)))
    assert is_at_most(misses, 0.05)


def test_correlated_noise_alone_gives_no_signs_unless_it_is_called_independent():
    z = np.random.default_rng(0).multivariate_normal(np.zeros(4), 0.7 + 0.3 * np.eye(4), 500)
    assert not fit_joint(z, correlation=0.7).select().any()
    assert fit_joint(z, correlation=0).select().any()


def test_independent_outcomes_are_fitted_apart(tmp_path):
    z = independent(500, 8)[1]
    z[0, 0] = np.nan
    fit, alone = fit_joint(z, correlation=0), fit_smooth_dp(z[:, 1])
    assert fit.diagnostics["apart"]
    assert fit.mean[:, 1] == pytest.approx(alone.mean)
    assert fit.svalue()[:, 1] == pytest.approx(alone.svalue())
    assert fit.interval()[0][:, 1] == pytest.approx(alone.interval()[0])
    fit.save(tmp_path / "fit")
    new = load(tmp_path / "fit").predict(z[:5], 1.0)
    assert new.mean[:, 1] == pytest.approx(alone.predict(z[:5, 1], 1.0).mean)
    size, both = 400, new.prob_above(-0.1)[:, :2].prod(axis=1)
    assert new.prob_within({0: -0.1, 1: -0.1}, size=size) == pytest.approx(both, abs=4 * 0.5 / np.sqrt(size))


def test_outcomes_that_are_all_significant_are_not_taken_to_be_selected():
    assert fit_joint(np.full((40, 3), 5.0), correlation=0.3).mean == pytest.approx(5, abs=1 / np.sqrt(40))


def test_the_scale_of_an_outcome_changes_nothing(shared):
    z, se, fit = shared
    scales = np.array([1e-30, 1, 1e5, 1e30])
    scaled = fit_joint(z * scales, se * scales, correlation=0.5)
    assert scaled.mean / scales == pytest.approx(fit.mean, abs=1e-4)
    assert scaled.lfsr() == pytest.approx(fit.lfsr(), abs=1e-4)


def test_wild_se_missing_cells_and_an_outlier():
    rng = np.random.default_rng(0)
    means, se = draw("heavy-tails", 400)[0], 10 ** rng.uniform(-3, 3, (400, 4))
    means[0], se[1] = 1e7, 1e-9
    z = rng.normal(means, se)
    z[2:, 1:][rng.random((398, 3)) < 0.5] = np.nan
    fit = fit_joint(z, se, correlation=0)
    lower, upper = fit.interval()
    assert is_at_most(1 - ((lower <= means) & (means <= upper)).mean(axis=1), 0.05)
    assert fit.mean[1] == pytest.approx(z[1], abs=1e-5)


def test_special_cells(shared):
    z, se = np.full((3, 4), 4.0), np.ones((3, 4))
    z[0], z[1, 0], se[2, 0] = np.nan, np.nan, 0
    new = shared[2].predict(z, se)
    assert list(new.status[:, 0]) == ["missing", "prior_only", "exact"]
    assert np.isnan([new.mean[0, 0], new.svalue()[0, 0], new.sample(2)[0, 0, 0], new.prob_within(0)[0]]).all()
    assert new.mean[1, 0] > 2 and new.sd[1, 0] > new.sd[1, 1]  # from its other outcomes
    assert [own[2, 0] for own in (new.mean, new.sd, new.lfsr(), *new.interval(), new.sample(1)[0])] == [
        4,
        0,
        0,
        4,
        4,
        4,
    ]


def test_a_far_new_unit_keeps_its_estimates(shared):
    z = np.array([[1e3, -1e3, 0, 5]])
    new = shared[2].predict(z, 1.0)
    assert new.mean == pytest.approx(z, abs=0.01)
    assert new.sd == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("n", "size"), [(1, 2), (3, 5), (12, 50)])
def test_few_units_and_many_outcomes(n, size):
    means, z = independent(n, size)
    fit = fit_joint(z, correlation=0)
    assert (np.abs(fit.mean - means) < 5 * np.maximum(fit.sd, 1)).all()


def test_names_are_kept_and_matched(shared):
    z, se, fit = shared
    row = fit.to_frame().loc["u7", "c"]
    assert (row["estimate"], row["post_mean"], row["status"]) == (z.loc["u7", "c"], fit.mean[7, 2], "ok")
    assert fit.svalue()[:, 1] == pytest.approx(svalues(fit.lfsr()[:, 1]))
    assert fit.predict(z[NAMES[::-1]], se[list("badc")]).mean == pytest.approx(fit.mean)
    matrix = pd.DataFrame(np.corrcoef(z.T), NAMES, NAMES)
    assert fit_joint(z[:9], se[:9], correlation=matrix.iloc[::-1, ::-1]).correlation == pytest.approx(matrix.to_numpy())


def test_a_saved_fit_predicts_the_same_and_holds_no_row(shared, tmp_path):
    z, se, fit = shared
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(load(tmp_path / "fit").predict(z, se).to_frame(), fit.to_frame())
    with np.load(tmp_path / "fit") as archive:
        assert b"u7" not in archive["contents"].tobytes()
        numbers = np.abs(archive["numbers"])
    cells = np.concatenate([z.abs(), z**2, z**2 - se**2], axis=None)
    assert not np.isin(cells.astype(np.float32), numbers.clip(0, 1e9).astype(np.float32)).any()
    with pytest.raises(ValueError, match="'d' has fewer than 5 rows"):
        fit_joint(z.assign(d=z["d"][:4]), se, correlation=0.5).save(tmp_path / "few")


def test_the_correlation_is_estimated_from_null_or_vague_units_and_else_refused():
    pairs, rng = np.triu_indices(4, 1), np.random.default_rng(0)
    _, z, se, _, correlation = draw("heavy-tails", 1000)
    assert fit_joint(z, se, correlation="estimate").correlation[pairs] == pytest.approx(correlation, abs=4 / 700**0.5)
    with pytest.raises(ValueError, match="takes 180 units"):
        fit_joint(z[:179], se[:179], correlation="estimate")
    means = rng.multivariate_normal(np.zeros(4), 4 * (0.9 + 0.1 * np.eye(4)), 1000)
    with pytest.raises(ValueError, match="too few units are null"):
        fit_joint(rng.normal(means), correlation="estimate")
    se = np.repeat([1.0, 20.0], 2000).reshape(1000, 4)
    assert fit_joint(rng.normal(means, se), se, correlation="estimate").correlation[pairs] == pytest.approx(
        0, abs=4 / 400**0.5
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"correlation": 1.5}, "beyond ±1"),
        ({"correlation": 1}, "not positive definite"),
        ({"correlation": -0.6}, "not positive definite"),
        ({"correlation": 2 * np.eye(3)}, "diagonal is not all 1"),
        ({"correlation": np.tril(0.5 + 0.5 * np.eye(3))}, "not symmetric"),
        ({"correlation": np.eye(2)}, "there are 3 outcomes"),
        ({"correlation": "auto"}, "or 'estimate'"),
        ({"correlation": None}, "finite number"),
        ({"z": np.ones((5, 51))}, "2 to 50 outcomes, not 51"),
        ({"z": np.ones((5, 1))}, "2 to 50 outcomes, not 1"),
        ({"z": np.ones(5)}, "a row for each unit"),
        ({"z": [[1, 2, np.nan]]}, "outcome 2 has no estimate"),
        ({"z": [[1, np.inf, 0]]}, r"z\[0, 1\] is inf"),
        ({"z": pd.DataFrame(np.ones((5, 3)), columns=list("aab"))}, "distinct outcomes"),
        ({"se": np.ones(5)}, "one for each outcome or cell"),
        ({"se": [1, 1, -1]}, "cannot be negative"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        fit_joint(**{"z": np.ones((5, 3)), "correlation": 0} | change)


def test_the_correlation_has_no_default_and_bounds_are_checked(shared):
    with pytest.raises(TypeError, match="correlation"):
        fit_joint(np.ones((5, 3)))
    for bounds, message in ((({"e": 0},), "names 'e'"), (([0, 0],), "each of the 4"), ((1, {"b": 0}), "not for 'b'")):
        with pytest.raises(ValueError, match=message):
            shared[2].prob_within(*bounds)


@pytest.mark.skipif(not DATA.is_dir(), reason="DPSHRINK_TEST_DATA does not name a folder of the public tables")
def test_tissues_fitted_together_predict_held_out_data_better():
    """Noise is added to fit and subtracted to score, which makes the two independent."""
    z = pd.read_csv(DATA / "gtex_z.csv", index_col=0).to_numpy()[:, :12]
    noise = np.random.default_rng(0).standard_normal(z.shape)
    together = fit_joint(z + noise, np.sqrt(2), correlation=0).mean
    apart = np.transpose([fit_smooth_dp(column, np.sqrt(2)).mean for column in (z + noise).T])
    gains = ((z - noise - apart) ** 2 - (z - noise - together) ** 2).mean(axis=1)
    assert gains.mean() > 5 * stats.sem(gains)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_effects_that_grow_with_their_se_are_covered_at_every_se(power, tmp_path):
    rng, n = np.random.default_rng(0), 1500
    se = np.outer(np.geomspace(0.1, 10, n), [1, 2, 3])
    effects = rng.multivariate_normal(np.zeros(3), 3 + np.eye(3), n) * (rng.random((n, 1)) < 0.5)
    means = effects * [1, 2, 3] * se[:, :1] ** power
    fit = fit_joint(z := rng.normal(means, se), se, correlation=0)
    assert fit._posterior.power == power
    lower, upper = fit.interval()
    by_third = ((lower <= means) & (means <= upper)).reshape(3, -1).mean(axis=1)
    assert by_third.min() > 0.95 - 3 * np.sqrt(0.05 * 0.95 / (n / 3))
    assert np.median(fit.sample(400).std(axis=0) / fit.sd, axis=1) == pytest.approx(1, abs=0.5)
    fit.save(tmp_path / "fit")
    np.testing.assert_allclose(load(tmp_path / "fit").predict(z[:9], se[:9]).mean, fit.mean[:9], atol=1e-9)


def test_selected_cells_are_refused():
    z = np.random.default_rng(0).normal(size=(4000, 3))
    z[np.abs(z) < 1.96] = np.nan
    with pytest.raises(ValueError, match=r"outcome 0 it seems that rows with p < 0\.05 .*selection to 'off'"):
        fit_joint(z, correlation=0)
    assert fit_joint(z, correlation=0, selection="off").mean.shape == z.shape


def test_one_dense_outcome_stops_the_estimate_of_the_correlation():
    z = np.random.default_rng(0).multivariate_normal([3, 0, 0], 0.8 + np.diag([1.2, 0.2, 0.2]), 2000)
    with pytest.raises(ValueError, match="too few units are null"):
        fit_joint(z, correlation="estimate")


def test_a_lone_far_unit_keeps_its_estimate_and_leaves_the_prior_as_it_was():
    _, z, se, _, correlation = draw("heavy-tails", 300)
    z[0] = [1234.5, -777.7, 4321, 50]
    fit, without = (fit_joint(z[first:], se[first:], correlation=correlation) for first in (0, 1))
    np.testing.assert_allclose(fit.mean[0], z[0], atol=0.05)
    assert np.abs(fit.mean[1:] - without.mean).mean() < 0.05
    wide = [atom.covariance for atom in fit._posterior.prior.atoms if atom.covariance.max() > 1e4]
    assert all(np.array_equal(covariance, np.diag(covariance.diagonal())) for covariance in wide)


def test_effects_whose_location_follows_the_se_are_fitted_apart():
    rng = np.random.default_rng(0)
    se = np.exp(rng.uniform(-1.5, 0.7, (2000, 1))) * [1, 1]
    means = rng.normal(-np.log(se), 0.15)
    fit = fit_joint(rng.normal(means, se), se, correlation=0)
    assert fit.diagnostics["apart"]
    assert np.mean((fit.mean - means) ** 2) < 2 * 0.15**2


@pytest.mark.parametrize("design", ["heavy-tails", "independent"])
def test_a_null_is_not_above_0(design):
    means, z, se, _, correlation = draw(design, 1000)
    chances = fit_joint(z, se, correlation=correlation).prob_within(lower={0: 0}, size=200)
    assert chances.mean() == pytest.approx(np.mean(means[:, 0] > 0), abs=0.05)
