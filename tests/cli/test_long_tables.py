from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dpshrink import fit_joint, fit_smooth_dp, plots
from dpshrink.study.planning.dataset import Dataset

RNG = np.random.default_rng(0)
NAMES = ["clicks", "$sales$", "total"]
SE = RNG.uniform(0.5, 1, (200, 3))
Z = RNG.normal(RNG.normal(0, 3, (200, 1)) * (RNG.random((200, 1)) < 0.2) * [1, 0, -1], SE)
LONG = pd.DataFrame({"test": np.arange(200).repeat(3), "metric": NAMES * 200, "lift": Z.ravel(), "se": SE.ravel()})
OPTIONS = "--estimate lift --se se --unit test --outcome metric"


def test_a_long_table_in_any_order_gets_the_librarys_results_and_can_be_applied(run):
    table = pd.concat([LONG[:3], LONG[3:].sort_values("metric", kind="stable").drop(index=4)])
    found, printed = run(table, f"{OPTIONS} --correlation 0.1 --threshold 1 --level 0.9 --save a.fit --plot a.svg")
    z = np.where(np.arange(600).reshape(Z.shape) == 4, np.nan, Z)
    order = table["test"].unique()
    fit = fit_joint(z[order], SE[order], correlation=0.1).predict(z, SE)
    for name, values in fit.columns(0.9, threshold=1).items():
        if name != "svalue":  # the library also ranks the cell that the table lacks
            assert found[name].to_numpy() == pytest.approx(values.ravel()[table.index], abs=1e-9)
    assert "599 of 599 rows: 200 units with 3 outcomes" in printed
    assert f"  clicks: {(found.query('metric == @NAMES[0]')['svalue'] <= 0.05).sum()}\n" in printed
    assert "Correlation of the true effects" in Path("a.svg").read_text()

    new = table[::-1].assign(metric=table["metric"].str.upper())
    assert run(new, name="apply a.fit")[0]["post_mean"].to_numpy() == pytest.approx(found["post_mean"][::-1])
    assert run(table[:1], name="apply a.fit")[0]["status"][0] == "ok"
    assert "has no outcome 'views'" in run(table[:1].assign(metric="views"), code=2, name="apply a.fit")


@pytest.mark.parametrize("has_names", [False, True])
def test_the_correlation_comes_from_a_file_by_name(run, has_names):
    matrix = pd.DataFrame([[1, 0.3, 0], [0.3, 1, -0.2], [0, -0.2, 1]], NAMES, NAMES)
    matrix.iloc[::-1, ::-1].to_csv("r.csv", index=has_names)
    found = run(LONG, f"{OPTIONS} --correlation r.csv")[0]["post_mean"].to_numpy()
    assert found == pytest.approx(fit_joint(Z, SE, correlation=matrix.to_numpy()).mean.ravel())


def test_an_estimated_correlation_is_reported(run):
    noise = np.random.default_rng(0).multivariate_normal(np.zeros(3), 0.55 + 0.45 * np.eye(3), 3000)
    table = {"test": np.arange(3000).repeat(3), "metric": NAMES * 3000, "lift": noise.ravel(), "se": 1.0}
    assert "noise are estimated at 0.5" in run(table, f"{OPTIONS} --correlation estimate")[1]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LONG, "", "--outcome needs --correlation"),
        (LONG, "--correlation -0.9", "no correlation matrix"),
        (LONG, "--correlation absent.csv", "there is no file"),
        (LONG, "--correlation in.csv", "no square matrix"),
        (LONG, "--correlation 0 --rank", "--rank does not go"),
        (LONG, "--correlation 0 --method npmle", "--method does not go"),
        (LONG, "--correlation 0 --covariate se", "--covariate does not go"),
        (LONG, "--correlation 0 --by test", "--by does not go"),
        (LONG, "--correlation 0 --df 4", "few degrees of freedom"),
        (LONG.iloc[[0, 1, 2, 1]], "--correlation 0", "repeats the unit '0' with the outcome '$sales$'"),
        (LONG.assign(metric=np.arange(600) % 60), "--correlation 0", "2 to 50 outcomes, not 60"),
        (LONG.assign(metric=["a", "b", ""] * 200), "--correlation 0", "row 3 (line 4), column 'metric' is empty"),
        (LONG[:12], "--correlation 0 --save a.fit", "fewer than 5 rows"),
    ],
)
def test_errors_name_their_cause_and_write_nothing(run, table, options, message):
    assert message in run(table, f"{OPTIONS} {options}", code=2)
    assert not Path("out.csv").exists()


def test_options_that_need_each_other(run):
    assert "go together" in run(LONG, "--estimate lift --se se --unit test", code=2)
    assert "--correlation goes with --outcome" in run(LONG, "--estimate lift --se se --correlation 0", code=2)
    fit_smooth_dp(Z[:, 0]).save("one.fit")
    assert "a fit of one outcome" in run(LONG, OPTIONS, code=2, name="apply one.fit")
    dataset = {"path": "in.csv", "estimate": "lift", "unit": "test", "outcome": "metric"}
    assert "--correlation=0" in Dataset(**dataset, correlation=0).fit_options()
    with pytest.raises(ValueError, match="tracks no second file"):
        Dataset(**dataset, correlation="r.csv")


def test_the_plot_shows_the_correlation_of_the_effects_and_not_of_the_noise():
    rng = np.random.default_rng(0)
    means = rng.multivariate_normal(np.zeros(3), [[1, 0, -0.8], [0, 1, 0], [-0.8, 0, 1]], 2000)
    z = means + rng.multivariate_normal(np.zeros(3), 0.5 + 0.5 * np.eye(3), 2000)
    matrix, pair = plots.together(fit_joint(pd.DataFrame(z, columns=NAMES), correlation=0.5)).axes[:2]
    # An entry's error is about that of a covariance of z, whose variances are 2.
    assert matrix.images[0].get_array().data == pytest.approx(np.corrcoef(means.T), abs=4 * 2 / np.sqrt(2000))
    assert (pair.get_xlabel(), pair.get_ylabel()) == ("clicks", "total")
    assert matrix.get_yticklabels()[1].get_text() == r"\$sales\$"
