"""Columns are judged by what they hold, and a guess can always be overruled."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from dpshrink import fit_npmle
from dpshrink.columns.marks import pile_up
from dpshrink.columns.observations import observe
from dpshrink.columns.p_values import size_of
from dpshrink.columns.rounded import Rounded
from dpshrink.options.declared import Columns, Reading

RNG = np.random.default_rng(0)
SE = RNG.uniform(0.2, 0.5, 1000)
TRUTH = RNG.normal(0, 1.5, 1000) * (RNG.random(1000) < 0.15)
B = RNG.normal(TRUTH, SE)
Z = B / SE
P = 2 * stats.norm.sf(np.abs(Z))
BEYOND = np.sign(B) * np.maximum(np.abs(B) - 0.5, 0) / SE  # the statistic against a threshold of 0.5


@pytest.fixture
def read(tmp_path):
    def observed(columns, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "in.csv", index=False)
        return observe(tmp_path / "in.csv", Columns(estimate="b", **options), Reading())

    return observed


@pytest.mark.parametrize(
    ("option", "values", "cause"),
    [
        ("--p-value", stats.norm.cdf(Z), "one-sided"),
        ("--p-value", stats.norm.sf(Z), "one-sided"),
        ("--p-value", stats.false_discovery_control(P), "adjusted"),
        ("--p-value", np.minimum(1000 * P, 1), "adjusted"),
        ("--p-value", 2 * stats.norm.sf(np.abs(BEYOND)), "threshold"),
        ("--statistic", BEYOND, "threshold"),
        ("--statistic", RNG.permutation(Z), "do not follow"),
        ("--statistic", Z**2, "--squared"),
    ],
)
def test_a_column_of_another_test_is_known_by_its_content(run, option, values, cause):
    assert cause in run({"b": B, "x": values}, f"--estimate b {option} x", code=2)


@pytest.mark.parametrize("rows", [8, 40, 300, 3000])
@pytest.mark.parametrize("centre, spread, share", [(0, 0, 0), (0, 3, 0.3), (2, 0.3, 1), (-1, 1, 1), (4, 1, 0.5)])
def test_plain_p_values_and_statistics_pass_and_stay_normal(read, rows, centre, spread, share):
    rng = np.random.default_rng(rows)
    for digits in (2, 3, 15):
        se = np.exp(rng.normal(0, 1, rows))
        z = rng.normal(rng.normal(centre, spread, rows) * (rng.random(rows) < share))
        table = pd.DataFrame({"b": z * se, "s": se, "z": z, "p": 2 * stats.norm.sf(np.abs(z))}).round(digits)
        table["other"] = rng.random(rows)
        assert not read(table[["b", "p"]], p_value="p").choices
        assert not read(table[["b", "z"]], statistic="z").choices
        assert not read(table, se="s").choices


def test_the_pile_is_the_gap_under_the_concave_curve():
    assert pile_up(np.array([0.1, 0.2, 0.9, 1.0])) == pytest.approx(0.5 + 0.5 * 0.7 / 0.8 - 0.75)
    assert pile_up(np.array([0.1, 0.3, 0.6, 1.0])) == pytest.approx(0)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"b": B, "x": SE**2, "y": P}, "--se x", "by 'y', the column 'x' holds a variance"),
        ({"b": B, "x": 2 * stats.norm.sf(np.abs(BEYOND)), "y": BEYOND}, "--p-value x", "threshold"),
        ({"b": B, "x": SE, "y": Z}, "--variance x", "holds an se"),
        ({"b": np.exp(B), "x": SE, "y": P}, "--se x", "holds a ratio"),
        (
            {"b": B, "F": (Z**2 + Z[::-1] ** 2) / 2, "y": stats.chi2.sf(Z**2 + Z[::-1] ** 2, 2)},
            "--statistic F",
            "several",
        ),
    ],
)
def test_columns_that_repeat_each_other_are_checked(run, columns, options, cause):
    assert cause in run(columns, f"--estimate b {options}", code=2)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Wald": Z}, {"statistic": "Wald"}),
        ({"F": -Z}, {"statistic": "F"}),
        ({"Wald": Z**2}, {"statistic": "Wald"}),
        ({"x": Z**2, "y": P}, {"statistic": "x"}),
        ({"x": Z**2, "y": SE}, {"statistic": "x"}),
        ({"F": Z**2}, {"statistic": "F", "trust": ["F"]}),
        ({"FDR": P, "y": SE}, {"p_value": "FDR"}),
        ({"chisq": np.abs(Z), "y": P}, {"statistic": "chisq"}),
        ({"x": Z**2}, {"statistic": "x", "squared": True}),
        ({"LR": np.abs(Z)}, {"statistic": "LR", "squared": False}),
        ({"var": SE, "y": P}, {"se": "var"}),
        ({"var": SE}, {"se": "var", "trust": ["var"]}),
        ({"FDR": P}, {"p_value": "FDR", "trust": ["FDR"]}),
        ({"x": SE, "id": [*range(999), "Total"]}, {"se": "x", "trust": ["id"]}),
    ],
)
def test_no_column_has_to_be_renamed(read, columns, options):
    np.testing.assert_allclose(read({"b": B} | columns, **options).rows.vectors["se"], SE, rtol=1e-6)


def test_a_ratio_can_be_fitted_as_it_stands(run):
    table, _ = run({"RR": B + 10, "s": SE}, "--estimate RR --se s --no-ratio --method npmle")
    np.testing.assert_allclose(table["post_mean"], fit_npmle(B + 10, SE).mean)


def test_a_t_on_whole_df_has_an_estimated_se(read):
    observed = read({"b": B, "s": SE, "p": 2 * stats.t.sf(np.abs(Z), 6)}, se="s")
    assert (observed.columns.df_from, observed.columns.moderated) == ("p", False)
    np.testing.assert_allclose(observed.rows.vectors["df"], 6, atol=0.002)


@pytest.mark.parametrize(
    ("df", "moderated"),
    [
        (np.linspace(2, 8, 1000), False),
        (np.repeat([4, 6], [300, 700]), False),
        (np.repeat([4.3, 6.3], [300, 700]), True),
    ],
)
def test_df_that_differ_by_row_are_found(read, df, moderated):
    observed = read({"b": B, "s": SE, "p": 2 * stats.t.sf(np.abs(Z), df)}, se="s")
    assert (observed.columns.df_from, observed.columns.moderated) == ("p", moderated)
    np.testing.assert_allclose(observed.rows.vectors["df"], df, rtol=0.01)


@pytest.mark.parametrize("inflation", [1.02, 1.1, 1.4])
@pytest.mark.parametrize("digits", ["%.3f", "%.2g", "%.15g"])
def test_p_values_under_genomic_control_show_no_df(read, inflation, digits):
    p = [digits % own for own in stats.chi2.sf(Z**2 / inflation, 1)]
    assert not read({"b": B, "s": SE, "p": p}, se="s").choices


def test_p_values_printed_as_bounds_take_the_df_of_the_others(read, run):
    printed = [f"{p:.3f}" if p >= 0.001 else "<0.001" for p in 2 * stats.t.sf(np.abs(Z), 6)]
    observed = read({"b": B, "s": SE, "p": printed}, se="s")
    np.testing.assert_allclose(observed.rows.vectors["df"], 6, rtol=0.01)
    assert 2 not in observed.parsed  # or Parquet would lose the bounds
    assert "no p-value" in run({"b": B, "s": SE, "p": "word"}, "--estimate b --se s --df-from p", code=2)


@pytest.mark.parametrize("values", [{"statistic": Z.round(2)}, {"p_value": [float(f"{p:.3g}") for p in P]}])
def test_rounding_does_not_make_equal_se_vary(read, values):
    ((option, cells),) = values.items()
    se = read({"b": Z.round(3), "x": cells}, **{option: "x"}).rows.vectors["se"]
    assert np.mean(se == np.median(se)) > 0.99
    assert np.median(se) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("digits", "halves"), [("%.2f", [0.005, 0.005]), ("%.3g", [0.0005, 0.05]), ("%.0f", [0.5, 0.5])]
)
def test_rounding_is_learned_from_the_digits(digits, halves):
    rounded = Rounded.of(np.array([float(digits % value) for value in (0.777, 77.7, *(30 * B))]))
    np.testing.assert_allclose((rounded.high - rounded.value)[:2], halves)
    np.testing.assert_allclose((rounded.value - rounded.low)[:2], halves)


@pytest.mark.parametrize("added", [0, 1])
def test_the_floor_of_permutation_p_values_is_only_a_bound(run, added):
    rng = np.random.default_rng(1)
    truth = rng.normal(0, 8, 1000) * (rng.random(1000) < 0.15)
    b = rng.normal(truth)
    p = (np.floor(100 * 2 * stats.norm.sf(np.abs(b))) + added) / (100 + added)
    table, _ = run({"b": b, "p": p}, "--estimate b --p-value p")
    at_floor = p == p.min()
    assert np.mean((table["post_mean"] - truth)[at_floor] ** 2) < 1.1 * np.mean((b - truth)[at_floor] ** 2)
    assert np.median(table["post_sd"][at_floor]) == pytest.approx(1, abs=0.1)


def test_a_p_value_too_small_for_a_float_has_its_own_z(read, run):
    columns = {"b": [45, *Z], "p": ["3.35e-442", *P]}
    z = 45 / read(columns, p_value="p").rows.vectors["se"][0]
    assert np.log(2) + special.log_ndtr(-z) == pytest.approx(np.log(3.35) - 442 * np.log(10))
    run(columns, "--estimate b --p-value p --method npmle --groups groups.parquet")
    assert 1 not in read(columns, p_value="p").parsed  # or Parquet would get 0


@pytest.mark.parametrize("df", [3.5, 40, 5000])
def test_far_tails_of_t(df):
    log_p = np.array([-1.0, -100, -299, -301, -700])
    np.testing.assert_allclose(np.log(2 * stats.t.sf(size_of(log_p, df), df)), log_p, rtol=1e-4)


def test_groups_in_different_units_have_their_own_typical_se(read):
    units = np.repeat([1.0, 100.0], 500)
    b = np.append(Z[:500], Z[:500]) * units
    b[[0, 500]] = 0
    se = read({"b": b, "z": b / units, "g": units}, statistic="z", by=["g"]).rows.vectors["se"]
    np.testing.assert_allclose(se, units)


def test_ratios_in_one_group_are_not_signed_against_0(run):
    ratios = np.exp([-0.2, 0.1, -0.1])
    columns = {"g": [1] * 3 + [2] * 4, "b": [*ratios, -1, 0.3, -0.6, 0.2]}
    columns |= {
        "l": [*(ratios / 1.4).round(2), -2, -0.7, -1.6, -0.8],
        "u": [*(ratios * 1.4).round(2), 0, 1.3, 0.4, 1.2],
    }
    assert "--ratio" in run(columns, "--estimate b --ci l u --by g", code=2)
    run(columns, "--estimate b --ci l u --by g --no-ratio")


def t_tests(df, size=400):
    rng = np.random.default_rng(0)
    se, t = np.sqrt(rng.chisquare(4, size) / 4), rng.standard_t(4, size) + 4 * (rng.random(size) < 0.1)
    half = se * stats.t.isf(0.025, df)
    return {"b": t * se, "low": t * se - half, "high": t * se + half, "p": 2 * stats.t.sf(np.abs(t), df)}


@pytest.mark.parametrize(
    ("df", "chosen"),
    [
        (4, r"--df 4\b(?!.*--moderated)"),
        (7.3, r"--df 7\.(3|29).*--moderated"),
        (np.linspace(2, 4, 400), r"--df [23]\."),
    ],
)
def test_p_values_show_the_df_of_intervals(run, df, chosen):
    assert re.search(chosen, run(t_tests(df), "--estimate b --ci low high")[1].splitlines()[0])


def test_normal_intervals_and_unrelated_p_values_get_no_df(run):
    for table in (t_tests(np.inf), t_tests(4) | {"p": np.random.default_rng(1).random(400)}):
        assert "--df" not in run(table, "--estimate b --ci low high")[1]


def test_apply_names_the_p_values_that_it_lacks(run):
    table = t_tests(4)
    table["se"] = (table.pop("high") - table.pop("low")) / (2 * stats.t.isf(0.025, 4))
    run(table, "--estimate b --se se --save saved.fit")
    del table["p"]
    assert "p-values in 'p', which this table lacks" in run(table, code=2, name="apply saved.fit")
    assert run(table, "--df 4", name="apply saved.fit")[0]["post_mean"].notna().all()


def test_small_numbers_that_do_not_fall_with_the_statistic_are_no_p_values(read):
    """Any of them is the p-value of a large statistic on some few df."""
    rng = np.random.default_rng(0)
    table = {"b": rng.normal(0.54, 0.07, 18), "s": np.full(18, 0.075), "other_se": rng.uniform(0.02, 0.04, 18)}
    assert "df" not in read(table, se="s").rows.vectors
