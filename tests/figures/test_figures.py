import numpy as np
import pandas as pd
import pytest

from dpshrink.figures.comparisons import lines
from dpshrink.figures.rates import regrets, slope
from dpshrink.figures.text_table import TextTable, with_error
from dpshrink.plots.style import save
from dpshrink.study.summaries import Results


def test_the_root_is_taken_after_averaging_and_its_error_is_the_jackknifes():
    rng = np.random.default_rng(0)
    oracle, excess = rng.gamma(20, 5, 400), rng.gamma(2, 3, 400)
    rows = pd.DataFrame({"n": 100, "method": "m", "loss": oracle + excess, "regret": excess})
    found = regrets(Results(rows, rows, ["n"], {})).iloc[0]
    left_out = np.sqrt(((oracle + excess).sum() - oracle - excess) / 399 / 100) - np.sqrt(
        (oracle.sum() - oracle) / 399 / 100
    )
    assert found["root"] == pytest.approx(np.sqrt((oracle + excess).mean() / 100) - np.sqrt(oracle.mean() / 100))
    assert found["root_se"] == pytest.approx(left_out.std() * np.sqrt(399), rel=0.01)


def test_the_slope_of_a_power_law():
    n = np.array([10, 1e3, 1e4, 1e6])
    assert slope(pd.DataFrame({"n": n, "root": 3 / np.sqrt(n) + (n == 10), "root_se": 0}), "root") == pytest.approx(
        (-0.5, 0)
    )


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [(448.86, 4.44, "448.9 (4.4)"), (-0.0213, 0.0031, "−0.0213 (0.0031)"), (3.0, np.nan, "3")],
)
def test_numbers_are_rounded_to_their_error(value, error, text):
    assert with_error(value, error) == text


def test_text_stays_text():
    table = TextTable([["a", "b"]], [[r"x_1 & <b>|\input{f} 5%", "1"]])
    assert r"x\_1 \& \textless{}b\textgreater{}\textbar{}\textbackslash{}input\{f\} 5\% & 1 \\" in table.latex("")
    assert r"| x\_1 \& \<b\>\|\\input{f} 5% | 1 |" in table.markdown("")
    assert "<b>" not in table.html("<b>")


@pytest.mark.parametrize("ending", ["pdf", "png"])
def test_the_same_data_give_the_same_bytes(tmp_path, ending, monkeypatch):
    summary = pd.DataFrame({"n": [10, 100], "method": "m", "loss": [1.0, 2.0], "loss_se": 0.1})
    for moment in ("1", "2000000000"):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", moment)
        save(
            lines(Results(summary, summary, ["n"], {"m": r"$\bad$"}), "n", "loss", "loss"),
            tmp_path / f"{moment}.{ending}",
        )
    assert (tmp_path / f"1.{ending}").read_bytes() == (tmp_path / f"2000000000.{ending}").read_bytes()
