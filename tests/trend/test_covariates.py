"""Covariates in the forms that users give them, at fitting, saving and predicting."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from reference import covered

from dpshrink import fit_smooth_dp, load, plots
from dpshrink.trend.describe import sentences

DAYS = pd.date_range("2020-01-01", periods=300)


@pytest.mark.parametrize(
    "form",
    [
        {"x": [datetime.date(day.year, day.month, day.day) for day in DAYS]},
        {"x": DAYS.to_period("D")},
        {"x": pd.Series(DAYS.to_period("D"))},
        pa.table({"x": DAYS}),
        np.column_stack([np.arange(300) + 0.5, ["text"] * 300]),
    ],
)
def test_covariates_of_any_type_count_as_their_pandas_forms(form):
    z = np.random.default_rng(0).normal(np.linspace(-2, 2, 300))
    expected = fit_smooth_dp(z, covariates={"x": DAYS}).mean
    np.testing.assert_allclose(fit_smooth_dp(z, covariates=form).mean, expected, atol=0.05)


def test_a_series_in_another_order_is_not_matched_by_position():
    z = pd.Series([1.0, 2.0, 3.0], index=list("abc"))
    with pytest.raises(ValueError, match="different indexes"):
        fit_smooth_dp(z, covariates={"x": z[::-1]})


@pytest.mark.parametrize(
    "forms",
    [
        ([True, False], ["TRUE", "FALSE"], [1, 0], pd.Categorical([True, False])),
        (
            pd.to_datetime(["2021-05-01", "2020-01-01"]),
            ["2021-05-01", "2020-01-01"],
            ["2021-05-01 00:00:00", "2020-01-01T00:00"],
        ),
        ([22, "X"], ["22", "X"]),
    ],
)
def test_a_value_is_the_same_in_every_form(forms):
    z = np.random.default_rng(0).normal(np.tile([5.0, 1.0], 100))
    for fitted in forms:
        fit = fit_smooth_dp(z, covariates={"g": pd.Series(fitted).iloc[np.tile([0, 1], 100)].reset_index(drop=True)})
        for new in forms:
            np.testing.assert_allclose(fit.predict([0, 0], np.inf, covariates={"g": new}).mean, [5, 1], atol=0.4)


@pytest.mark.parametrize("count", [5, 40])
def test_a_saved_fit_forgets_a_level_with_one_row(count, tmp_path):
    rng, level = np.random.default_rng(0), np.append(np.arange(400) % count, 99)
    z = rng.normal(np.append(rng.normal(0, 2, count)[level[:-1]], -3), 0.1)
    fit = fit_smooth_dp(z, 0.1, covariates={"c": level.astype(str)})
    fit.save(tmp_path / "fit")
    new = {"z": np.zeros(3), "se": np.inf, "covariates": {"c": ["99", "unseen", "1"]}}
    lone, unseen, shared = load(tmp_path / "fit").predict(**new).mean
    assert lone == unseen
    assert shared == pytest.approx(fit.predict(**new).mean[2], abs=0.02)
    assert "support" not in load(tmp_path / "fit").diagnostics
    with pytest.raises(ValueError, match="fewer than 5 rows"):
        fit_smooth_dp([1.0, 2.0]).save(tmp_path / "few")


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
    assert "from team = 'a' to '$c'" in sentences(fit.learned, fit.data.rows)[0]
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
        ({"se_dependence": "yes"}, "se_dependence must be one of"),
    ],
)
def test_bad_covariates_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit_smooth_dp([1, 2, 3], **options)


def test_a_level_is_the_same_however_the_new_rows_are_typed():
    rng = np.random.default_rng(0)
    group = rng.integers(1, 4, 300)
    fit = fit_smooth_dp(rng.normal(5.0 * (group == 2)), covariates={"g": pd.Categorical(group)})
    for values in (pd.Categorical([2, None]), [2, None], ["2", "1"], 2):
        assert fit.predict([0, 0], np.inf, covariates={"g": values}).mean[0] == pytest.approx(5, abs=0.3)
    assert fit.predict([0], np.inf, covariates={"g": [None]}).mean[0] == pytest.approx(5 / 3, abs=0.4)
