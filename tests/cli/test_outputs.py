"""The summary, the further columns and files, and what a saved fit must not hold."""

import contextlib
import datetime
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from pydantic import ValidationError
from waiting import wait_for

from dpshrink import fit_smooth_dp, load
from dpshrink.cli.summary import in_options
from dpshrink.columns.observations import observe
from dpshrink.files import write_text
from dpshrink.options.declared import DECLARED, Columns, Reading, flag
from dpshrink.study.planning.dataset import Dataset

RNG = np.random.default_rng(0)
SE = RNG.uniform(0.1, 0.3, 300)
Z = RNG.normal(RNG.normal(0, 0.3, 300), SE)


def numbers_in(summary, start):
    line = next(line for line in summary.splitlines() if line.startswith(start))
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", line)]


def test_the_summary_gives_the_true_values_and_a_new_unit(run):
    z = np.random.default_rng(1).normal(5, np.hypot(2, 1), 2000)
    _, summary = run({"b": z, "s": 1}, "--estimate b --se s --level 0.9")
    mean, mean_lower, mean_upper, sd, sd_lower, sd_upper, level = numbers_in(summary, "The true values")
    assert level == 90
    assert (mean, sd) == pytest.approx((z.mean(), np.sqrt(z.var() - 1)), abs=0.05)
    assert mean_upper - mean_lower == pytest.approx(2 * 1.645 * z.std() / np.sqrt(z.size), rel=0.3)
    assert sd_lower < sd < sd_upper
    # The 5% quantile of 2,000 values has an sd of 0.05 of theirs.
    assert numbers_in(summary, "A new unit")[:2] == pytest.approx([5 - 1.645 * 2, 5 + 1.645 * 2], abs=0.35)
    assert "Monte Carlo" not in summary


def test_the_summary_shows_a_common_effect_that_no_row_does(run):
    se = RNG.uniform(0.3, 0.5, 40)
    noise = RNG.normal(0, se)
    _, summary = run({"yi": 0.25 + noise - np.average(noise, weights=se**-2), "sei": se})
    _, lower, upper, *_ = numbers_in(summary, "The true values")
    assert 0 < lower < 0.25 < upper


def test_the_monte_carlo_error_is_told_when_it_is_a_problem(run):
    _, summary = run({"b": Z, "s": SE}, "--estimate b --se s --tolerance 1e-5 --max-work 0.01")
    assert all(words in summary for words in ("Not converged", "Monte Carlo error", "--max-work"))
    assert in_options('give `se_dependence="on"`, not `support`') == "give --se-dependence on, not `support`"


@pytest.mark.parametrize("ratio", [False, True])
def test_a_threshold_is_in_the_units_of_the_estimates(run, ratio):
    show = np.exp if ratio else float
    columns = {"b": list(map(show, [*Z, 0.1, 0.3])), "s": [*SE, 0, 0], "g": [1] * 300 + [2, 2]}
    table, _ = run(columns, f"--estimate b --se s --by g --rank --threshold {show(0.2)}" + " --ratio" * ratio)
    assert list(table)[-6:] == ["svalue", "prob_above", "rank", "rank_lower", "rank_upper", "status"]
    np.testing.assert_allclose(table["prob_above"], [*fit_smooth_dp(Z, SE).prob_above(0.2), 0, 1], atol=0.02)


def test_a_group_that_cannot_be_fitted_is_named(run):
    columns = {"b": [*Z, 0, 0, 0.2, 0.4], "s": [*SE, 0, 0, 0.1, 0.1], "g": ["a"] * 300 + ["rates"] * 4}
    assert re.search("in the group g = rates: .* --count", run(columns, "--estimate b --se s --by g", code=2))
    table, _ = run(columns | {"s": [*SE, *[np.inf] * 4]}, "--estimate b --se s --by g")
    assert set(table["status"][300:]) == {"no_prior"}


def test_no_row_can_be_read_back_from_a_saved_fit(run):
    columns = {"b": Z, "s": 0.2, "g": ["alone", "pair", "pair"] + ["many"] * 297}
    assert "without 2 groups of fewer than 5 rows" in run(columns, "--estimate b --se s --by g --save fit")[1]
    assert list(load("fit")) == ["many"]
    assert "support" not in load("fit")["many"].diagnostics
    assert np.abs(np.load("fit")["numbers"][:, None] - Z).min() > 1e-12
    assert list(run(columns, name="apply fit")[0]["status"][:4]) == ["no_prior"] * 3 + ["ok"]
    assert "leave out --save" in run({"b": Z[:4], "s": 1}, "--estimate b --se s --save other", code=2)


def covariate(path, **options):
    return observe(Path(path), Columns(estimate="b", se="s", **options), Reading()).rows.covariates["x"]


def test_codes_are_categories_and_a_word_among_quantities_is_not(run):
    columns = {"b": Z, "s": SE, "x": [*(1 + np.arange(297) % 22), "X", "X", "X"]}
    assert "x is read as 23 categories" in run(columns, "--estimate b --se s --covariate x")[1]
    assert (
        "x is read as 3 categories" in run(columns | {"x": np.arange(300) % 3}, "--estimate b --se s --category x")[1]
    )
    assert "--missing 'refused'" in run(
        columns | {"x": [*SE[1:], "refused"]}, "--estimate b --se s --covariate x", code=2
    )
    np.testing.assert_array_equal(covariate("in.csv", covariate=["x"], missing=["Refused"]), [*SE[1:], np.nan])


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([True, False], np.array([True, False])),
        (["TRUE", "FALSE"], np.array([True, False])),
        ([datetime.date(2020, 1, 5), None], np.array(["2020-01-05", "NaT"], "datetime64[us]")),
        (
            pd.to_datetime(["2020-01-05 00:00", "2021-03-01 12:30"]),
            np.array(["2020-01-05", "2021-03-01T12:30"], "M8[us]"),
        ),
    ],
)
def test_truths_and_dates_are_the_same_from_every_format(tmp_path, ending, values, expected):
    table, path = pd.DataFrame({"b": Z[:2], "s": SE[:2], "x": values}), tmp_path / f"in.{ending}"
    getattr(table, {"xlsx": "to_excel"}.get(ending, f"to_{ending}"))(path, index=False)
    np.testing.assert_array_equal(covariate(path, covariate=["x"]), expected, strict=True)


@pytest.mark.parametrize("option", ["--covariate x", "--category x", "--by x"])
@pytest.mark.parametrize("levels", [[False, True], pd.to_datetime(["2020-01-05", "2020-02-01"])])
def test_a_fit_from_one_format_applies_to_another(run, option, levels):
    table = pd.DataFrame({"b": Z + np.arange(300) % 2, "s": SE, "x": list(levels) * 150})
    table.to_parquet("in.parquet")
    run(Path("in.parquet"), f"--estimate b --se s {option} --save fit")
    applied, summary = run(table.assign(s=np.inf), name="apply fit")
    np.testing.assert_allclose(applied["post_mean"][:2], [0, 1], atol=0.2)
    assert "no fitted effect" not in summary


def test_the_effects_of_every_covariate_in_every_group(run):
    rng = np.random.default_rng(2)
    code, truth, day = rng.integers(0, 8, 600), rng.random(600) < 0.5, rng.integers(0, 3, 600)
    shifts = np.array([0.4, -0.3, 0, 0.3, -0.4, 0.2, -0.2, 0])
    columns = {"b": rng.normal(1 + shifts[code] + 0.3 * truth, 0.2), "s": 0.15, "g": np.arange(600) // 300}
    columns |= {"code": code, "flag": truth, "day": np.datetime64("2020-01-05") + day}
    options = "--estimate b --se s --by g --covariate code --covariate flag --covariate day --effects effects.csv"
    assert "as codes" in run(columns, f"{options} --save fit")[1]
    assert "no fitted effect" not in run(columns, name="apply fit")[1]
    effects = pd.read_csv("effects.csv", dtype={"level": str})
    assert list(effects) == ["g", "covariate", "level", "rows", "effect", "lower", "upper"]
    assert set(effects.groupby(["g", "covariate"])["rows"].sum()) == {300}
    effect = effects.groupby(["covariate", "level"])["effect"].mean()
    np.testing.assert_allclose(effect["code"], shifts, atol=0.1)  # 4 sds of a mean of 75 rows
    assert effect["flag", "True"] - effect["flag", "False"] == pytest.approx(0.3, abs=0.07)
    assert list(effect["day"].index) == ["2020-01-05", "2020-01-06", "2020-01-07"]


def test_the_user_may_vouch_for_the_se(run):
    z = Z + 5 * SE
    table, _ = run({"b": z, "s": SE}, "--estimate b --se s --se-dependence on")
    np.testing.assert_array_equal(table["post_mean"], fit_smooth_dp(z, SE, se_dependence="on").mean)


def test_a_dataset_takes_every_option():
    for name in DECLARED.keys() - {"method", "plot", "save", "groups", "effects"}:
        assert Dataset.model_construct(**{name: "x"}).fit_options()[0].startswith(flag(name))
    dataset = Dataset(path="p", missing=[-999, "?"], threshold=0.5, ratio=False, se_dependence=True, save=True)
    assert dataset.fit_options() == [
        "--missing=-999",
        "--missing=?",
        "--no-ratio",
        "--se-dependence=on",
        "--threshold=0.5",
    ]
    assert dataset.side_files("results/dp") == ["--save=results/dp.fit"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"estimat": "b"}, "no key `estimat`"),
        ({"level": 95}, "between 0 and 1"),
        ({"se": ["a", "b"]}, "one value"),
        ({"se": "a", "variance": "b"}, "either --se or --variance"),
        ({"save": "my.fit"}, "true or false"),
        ({"max_work": 5, "methods": ["dp", "npmle"]}, "smooth-dp and dp"),
    ],
)
def test_a_dataset_is_checked_as_the_command_is(keys, message):
    with pytest.raises(ValidationError, match=message):
        Dataset(path="p", **keys)


def test_workers_exit_when_the_command_is_killed():
    code = (
        "from dpshrink.cli.groups import *; from dpshrink.cli.groups import _start_worker; import time\n"
        "pool = ProcessPoolExecutor(1, get_context('spawn'), _start_worker)\n"
        "print(pool.submit(os.getpid).result(), flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as command:
        worker = psutil.Process(int(command.stdout.readline()))
        command.kill()
    try:
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, seconds=20)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.kill()


@pytest.mark.parametrize("stand_in", [None, object()])
def test_a_file_is_replaced_where_the_standard_output_is_no_file(tmp_path, monkeypatch, stand_in):
    (tmp_path / "old").write_text("old")
    monkeypatch.setattr("sys.stdout", stand_in)
    write_text(tmp_path / "old", "new")
    assert (tmp_path / "old").read_text() == "new"
