"""From the columns that tools write to results, groups and saved fits."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dpshrink import Binomial, Poisson, fit_npmle, fit_smooth_dp, load
from dpshrink.cli import main

DATA = Path(os.getenv("DPSHRINK_TEST_DATA", "absent"))
RNG = np.random.default_rng(0)
SE = RNG.uniform(0.1, 0.3, 300)
Z = RNG.normal(RNG.normal(0, 0.3, 300), SE)
P, HALF = 2 * stats.norm.sf(np.abs(Z / SE)), stats.norm.isf(0.025) * SE


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"yi": Z, "vi": SE**2}, "--estimate yi --variance vi"),
        ({"logFC": Z, "t": Z / SE}, "--estimate logFC --statistic t"),
        ({"logFC": Z, "F": (Z / SE) ** 2}, "--estimate logFC --statistic F"),
        ({"Effect": Z, "P-value": P}, "--estimate Effect --p-value P-value"),
        ({"b": Z, "lo": Z - HALF, "hi": Z + HALF}, "--estimate b --ci lo hi"),
        ({"b": Z, "lo": Z - SE, "hi": Z + SE}, "--estimate b --ci lo hi --ci-level 0.682689492137"),
        ({"OR": np.exp(Z), "SE": SE}, "--estimate OR --se SE --ratio"),
        ({"HR": np.exp(Z), "L95": np.exp(Z - HALF), "U95": np.exp(Z + HALF)}, "--estimate HR --ci L95 U95 --ratio"),
    ],
)
def test_every_form_of_error_gives_the_same_result(run, columns, options):
    table, _ = run(columns, f"{options} --method npmle")
    expected = fit_npmle(Z, SE).to_frame()[["post_mean", "post_lower"]]
    np.testing.assert_allclose(table[list(expected)], np.exp(expected) if "ratio" in options else expected, atol=2e-3)


def test_p_values_of_0_and_1_and_an_estimate_of_0(run):
    table, summary = run({"b": [3, 0.01, 0, *Z], "p": [0, 1, 1, *P]}, "--estimate b --p-value p")
    assert list(table["status"][:3]) == ["ok", "prior_only", "ok"]
    assert 0.5 < table["post_mean"][0] < 3
    assert abs(table["post_mean"][2]) < 0.05
    assert "2 rows, such as with a p-value or estimate of 0" in summary


SELECTED = np.array([z for z in np.random.default_rng(1).normal(0, 2.5, 3000) if abs(z) > 3])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"OR": np.exp(Z), "SE": SE}, "--estimate OR --se SE", "--ratio"),
        ({"b": np.exp(Z), "l": np.exp(Z - HALF), "u": np.exp(Z + HALF)}, "--estimate b --ci l u", "--ratio"),
        ({"yi": Z, "vi": SE**2}, "--estimate yi --se vi", "--variance"),
        ({"b": Z, "padj": P}, "--estimate b --p-value padj", "adjusted"),
        ({"b": Z, "stat": (Z / SE) ** 2}, "--estimate b --statistic stat", "--p-value"),
        ({"b": Z, "p": -np.log10(P)}, "--estimate b --p-value p", "between 0 and 1"),
        ({"b": Z, "s": SE}, "--estimate b --se s --ratio", "a ratio must be above 0"),
        ({"logFC": Z}, "--estimate logFC", "give their standard errors"),
        (
            {"b": SELECTED, "s": 1, "x": np.sin(np.arange(SELECTED.size))},
            "--estimate b --se s --covariate x",
            "were kept",
        ),
        ({"p": [0, 0, 0.1, 0.2], "s": [0, 0, 0.05, 0.06]}, "--estimate p --se s", "--count"),
        ({"y": [1, 5], "n": [2, 4]}, "--count y --trials n", "row 2 (line 3), column 'y' is 5"),
        ({"y": [1, 0.5]}, "--count y", "row 2 (line 3), column 'y' is 0.5"),
        ({"y": [1, 2]}, "--count y --se y", "--se goes with --estimate"),
        ({"aOR": np.exp(Z / 50), "l": 0.9, "u": 1.1}, "--estimate aOR --ci l u", "--ratio"),
        ({"b": Z, "P.Value": P}, "--estimate b --se P.Value", "--p-value"),
        ({"b": Z, "t": Z / SE}, "--estimate b --statistic t --covariate t", "own noise"),
        ({"b": Z, "s": SE, "x": [f"${at}" for at in range(300)]}, "--estimate b --se s --covariate x", "plain numbers"),
        ({"TEST": ["ADD", "AGE"], "b": [1, 2], "s": 1}, "--estimate b --se s", "--by TEST"),
        ({"study": ["a", "b", "Overall"], "b": [1, 3, 2], "s": 1}, "--estimate b --se s", "is 'Overall'"),
        ({"y": [1, 2]}, "--count y --label y", "--label goes with --plot"),
        ({"y": [1, 2]}, "--count y --save in.csv/fit", "cannot be written"),
        ({"y": [1, 2]}, "--count y --groups groups.json", "not supported"),
        ({"y": [1, 2]}, "", "either --estimate or --count"),
        ({"y": [1, 2]}, "--count y --save out.csv", "same name"),
    ],
)
def test_misuse_is_refused_with_its_remedy(run, columns, options, message):
    assert message in run(columns, options, code=2)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"b": SELECTED, "s": 1}, ""),
        ({"b": [0.1, *SELECTED], "s": 1}, ""),  # a favourite row, added by hand
        ({"b": [*Z, *SELECTED], "s": 1, "g": [0] * 300 + [1] * SELECTED.size}, "--by g"),
    ],
)
def test_selected_rows_are_corrected_for(run, columns, options):
    assert "the fit corrects for that" in run(columns, f"--estimate b --se s {options}")[1]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("least", [11, 45, 300])
def test_a_table_far_from_0_is_not_taken_for_a_selection(run, seed, least):
    rng = np.random.default_rng(seed)
    at_bats = np.round(least * (301 / least) ** rng.random(400))
    average = rng.binomial(at_bats.astype(int), rng.normal(0.26, 0.03, 400)).clip(3) / at_bats
    _, summary = run({"avg": average, "s": np.sqrt(average * (1 - average) / at_bats)}, "--estimate avg --se s")
    assert "--count" in summary


def test_counts_and_df_reach_their_families(run):
    counts, sizes = RNG.poisson(3, 80), RNG.integers(12, 30, 80)
    for option, family in (("--exposure", Poisson), ("--trials", Binomial)):
        table, _ = run({"y": counts, "n": sizes}, f"--count y {option} n")
        np.testing.assert_array_equal(table["post_mean"], fit_smooth_dp(family(counts, sizes)).mean)
    columns = {"b": Z, "s": SE, "df.total": 4}
    assert "'df.total'" in run(columns, "--estimate b --se s")[1]
    for df in ("df.total", "4"):
        np.testing.assert_array_equal(
            run(columns, f"--estimate b --se s --df {df}")[0]["post_mean"], fit_smooth_dp(Z, SE, df=4).mean
        )


def test_groups_covariates_ranks_and_a_saved_fit(run):
    x, team = RNG.standard_normal(300), np.array(["007", "8"])[np.arange(300) % 2]
    columns = {"a": np.arange(300) // 150, "team": team, "x": x, "b": Z + x, "s": SE}
    options = "--estimate b --se s --by a --by team --covariate x --rank --save fit --groups groups.csv --plot p.png"
    fitted, summary = run(columns, options)
    assert "in 4 groups" in summary
    assert "a = 1, team = 007: as x goes from" in summary
    assert list(pd.read_csv("groups.csv")["rows"]) == [75] * 4
    assert sorted(fitted["rank"][:150:2]) == list(range(1, 76))
    assert set(load("fit")) == {(a, b) for a in "01" for b in ("007", "8")}

    applied, summary = run(columns | {"a": np.append(5, columns["a"][1:])}, "", name="apply fit")
    assert applied["status"][0] == "no_prior"
    assert "299 of 300 rows" in summary
    assert np.median(np.abs(applied["post_mean"] - fitted["post_mean"])[1:]) < 0.01
    renamed = {"v" if name == "s" else name: values**2 if name == "s" else values for name, values in columns.items()}
    np.testing.assert_allclose(
        run(renamed, "--variance v", name="apply fit")[0]["post_mean"][1:], applied["post_mean"][1:]
    )


def test_apply_knows_its_groups_and_levels_in_another_order_or_spelling(run):
    g, h, c = np.arange(300) % 2, np.arange(300) // 150, np.arange(300) % 3
    columns = {"g": g, "h": h, "c": [f"0{code}" for code in c], "b": Z + c + 3 * g, "s": SE}
    run(columns, "--estimate b --se s --by g --by h --covariate c --method npmle --save fit")
    expected = run(columns, "", name="apply fit")[0]["post_mean"]
    applied, _ = run(columns | {"g": g * 1.0, "c": c}, "--by h --by g", name="apply fit")
    np.testing.assert_array_equal(applied["post_mean"], expected)
    assert "1 levels of c have no fitted effect, such as '3'" in run(columns | {"c": c + 1}, "", name="apply fit")[1]
    assert "none of these groups" in run(columns | {"g": 7}, "", code=2, name="apply fit")


def test_a_group_may_be_called_total(run):
    assert "in 2 groups" in run({"g": ["total", "direct"] * 150, "b": Z, "s": SE}, "--estimate b --se s --by g")[1]


def test_only_a_covariate_shows_the_decimal_mark(tmp_path):
    (tmp_path / "in.csv").write_text("y;x\n1;4,205\n3;0,5\n")
    assert main(["fit", f"{tmp_path}/in.csv", "--count", "y", "--covariate", "x", "-o", f"{tmp_path}/out.csv"]) == 0
    assert "\n1;4,205;1," in (tmp_path / "out.csv").read_text()


def test_p_values_stay_numbers_in_parquet(run):
    run({"b": [1, 2, 3], "p": ["1.5e-08", "NA", "0.25"]}, "--estimate b")
    assert main(["fit", "in.csv", "--estimate", "b", "-o", "out.parquet"]) == 0
    np.testing.assert_array_equal(pd.read_parquet("out.parquet")["p"], [1.5e-8, np.nan, 0.25])


def test_many_groups_give_the_same_results_on_any_number_of_cores(run, monkeypatch):
    monkeypatch.setattr("dpshrink.cli.groups._GROUPS_FOR_PROCESSES", 10)
    tables = []
    for threads in (1, 2):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        tables.append(run({"g": np.arange(300) // 6, "b": Z, "s": SE}, "--estimate b --se s --by g")[0])
    pd.testing.assert_frame_equal(*tables, check_exact=True)


PUBLIC = {
    "prostate": "--estimate Z",
    "efron_morris_1970": "--estimate derived_estimate --se derived_se",
    "brown_2005": "--estimate derived_estimate --se derived_se --covariate Pitcher",
    "chetty_hendren_cz": "--estimate theta25 --se se25",
    "airway_deseq2": "--estimate log2FoldChange --se lfcSE",
    "asos_ab_final": "--estimate derived_estimate --se derived_se --by metric_id",
    "eight_schools": "--estimate x --se s",
    "golden_spike": "--estimate derived_estimate --se derived_se --df df",
    "norberg_life": "--count deaths --exposure derived_expected",
    "scotland_lip": "--count cases --exposure expected --covariate aff",
    "tacks": "--count point_up --trials flicks",
    "surgery_nodes": "--count malignant --trials nodes",
    "rat_tumours": "--count tumours --trials rats",
}


@pytest.mark.skipif(not DATA.is_dir(), reason="DPSHRINK_TEST_DATA does not name a folder of the public tables")
@pytest.mark.parametrize("method", ["smooth-dp", "dp", "npmle"])
@pytest.mark.parametrize("name", PUBLIC)
def test_public_tables_converge_and_come_back_whole(name, method, tmp_path, capsys):
    source, target = DATA / f"{name}.csv", tmp_path / "out.csv"
    assert main(["fit", str(source), *PUBLIC[name].split(), "--method", method, "-o", str(target)]) == 0
    assert "Not converged" not in capsys.readouterr().out
    before, after = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in (source, target))
    pd.testing.assert_frame_equal(after[list(before)], before)
    assert np.isfinite(after.loc[after["status"] != "missing", "post_mean":"svalue"].astype(float)).all(axis=None)
