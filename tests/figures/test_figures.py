import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from dpshrink.figures.comparisons import lines
from dpshrink.figures.latex import escape
from dpshrink.figures.rates import regrets, slope
from dpshrink.figures.speed import ratios
from dpshrink.figures.tables import by_method, compact
from dpshrink.figures.text_table import TextTable, with_error
from dpshrink.plots.style import looks, save
from dpshrink.study.summaries import Results, covariances, summarize


def test_the_root_is_taken_after_averaging_and_its_error_is_the_jackknifes():
    rng = np.random.default_rng(0)
    oracle, excess = rng.gamma(20, 5, 400), rng.gamma(2, 3, 400)
    rows = pd.DataFrame({"n": 100, "method": "m", "loss": oracle + excess, "regret": excess})
    rows = rows.assign(replicate=range(400), distance=rng.gamma(2, 3, 400))
    summary = summarize(rows, ["n", "method"]).merge(covariances(rows, ["n", "method"]))
    found = regrets(Results(None, summary, ["n"], {})).iloc[0]
    assert (found["summed"], found["summed_se"]) == pytest.approx((excess.mean(), excess.std(ddof=1) / 20))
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


@pytest.fixture
def with_grid():
    summary = pd.DataFrame(
        {"se_ratio": 10, "method": ["a", "a", "b"], "level": [1, 2, np.nan], "loss": [5.0, 3.0, 4.0]}
    )
    words = {"level": "threshold", "loss": "error", "se_ratio": "spread", "se_ratio=10": "tenfold"}
    summary["loss_se"] = 0.0
    return Results(summary, summary, ["se_ratio"], {"a": "A", "b": "B"}, ["level"], words)


def test_an_option_is_an_axis_along_which_other_methods_are_flat(with_grid):
    ax = lines(with_grid, "level", "loss", columns="se_ratio").axes[0]
    drawn = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    assert drawn == {"A": [[1, 5], [2, 3]], "B": [[1, 4], [2, 4]]}
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()) == ("threshold", "error", "tenfold")


def test_an_option_that_is_not_shown_splits_its_method(with_grid):
    table = by_method(with_grid, "loss")
    assert table.header == [["spread", "A, threshold = 1", "A, threshold = 2", "B"]]
    assert table.rows == [["tenfold", "5", "3", "4"]]


def test_the_compact_table_spans_its_first_axis():
    summary = pd.DataFrame({"k": [5, 5, 50, 50], "mu": [3, 4, 3, 4], "method": "m", "loss": [41.2, 32.7, 152.0, 3.4]})
    latex = compact(Results(summary, summary, ["k", "mu"], {"m": "M"}, words={"mu": "μ"}), titles={"m": "BNP"}).latex(
        ""
    )
    assert r"k & \multicolumn{2}{c}{5} & \multicolumn{2}{c}{50} \\ \cmidrule(lr){2-3}\cmidrule(lr){4-5}" in latex
    assert r"$\mu$ & 3 & 4 & 3 & 4 \\" in latex
    assert r"BNP & 41 & 33 & 152 & 3 \\" in latex


def test_lines_that_coincide_can_be_told_apart():
    styles = looks(["James-Stein", "James-Stein+", "mine", "yours"]).values()
    assert len({style["color"] for style in styles}) == len({style["linestyle"] for style in styles}) == 4


def test_greek_and_signs_become_commands():
    assert escape("σ² ≤ μ̂ é Α 中") == r"$\sigma$\textsuperscript{2} $\leq$ $\hat{\mu}$ \'{e} A \texttt{U+4E2D}"
    assert "U+" not in escape("".join(map(chr, [*range(0x391, 0x3A2), *range(0x3A3, 0x3CA)])))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdfLaTeX is not installed")
def test_any_text_compiles(tmp_path):
    text = "".join(map(chr, [*range(0x500), *range(0x1D00, 0x2400)]))
    table = TextTable([["α", "β"]], [[part, "1"] for part in re.findall(".{1,60}", text, re.DOTALL)]).latex(
        r"θ̂ ≥ ½ $`\frac{1}{n}`$", "tab:a_b"
    )
    document = rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "t.tex").write_text(document, encoding="ascii")
    run = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-2000:]


def test_an_option_whose_values_are_words_is_an_axis_too():
    summary = pd.DataFrame({"n": 5, "method": "m", "alpha": ["1", "mle"], "loss": [5.0, 3.0], "loss_se": 0.1})
    ax = lines(Results(summary, summary, ["n"], {"m": "M"}, ["alpha"], {"mle": "fitted"}), "alpha", "loss").axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "fitted"]
    assert ax.lines[0].get_xydata().tolist() == [[0, 5], [1, 3]]


def test_a_caption_may_hold_a_formula_and_a_long_table_keeps_one_number():
    table, caption = TextTable([["a"]], [["1"]] * 80), r"From $5 to $6, $`\mu_1 < 2`$."
    latex = table.latex(caption, "tab:long")
    assert r"\caption{From \$5 to \$6, $\mu_1 < 2$.}\label{tab:long}" in latex
    assert (latex.count(r"\begin{table}"), latex.count(r"\addtocounter"), latex.count(r"1 \\")) == (3, 2, 80)
    assert r"From \$5 to \$6, $`\mu_1 < 2`$." in table.markdown(caption)


def test_an_axis_that_is_left_over_gets_its_own_lines():
    summary = pd.DataFrame({"k": [1, 2, 1, 2], "n": [5, 5, 9, 9], "method": "m", "loss": [1, 2, 3, 4], "loss_se": 0})
    ax = lines(Results(None, summary, ["k", "n"], {"m": "M"}), "k", "loss").axes[0]
    assert {line.get_label(): list(line.get_ydata()) for line in ax.lines} == {"M, n = 5": [1, 2], "M, n = 9": [3, 4]}


def test_a_band_that_reaches_zero_runs_off_a_log_axis_with_a_note():
    summary = pd.DataFrame({"n": [1, 2, 3], "method": "m", "loss": [1, 1, -1], "loss_se": [0.1, 1, 1]})
    figure = lines(Results(None, summary, ["n"], {"m": "M"}), "n", "loss", log=True)
    ax = figure.axes[0]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].min() < 1e-6 < ax.get_ylim()[0]
    assert "run off the log axis. Means of 0 or less are not shown" in figure.get_supxlabel().replace("\n", " ")


def test_speed_is_compared_with_the_fastest_peer_and_the_worst_case_is_named():
    summary = pd.DataFrame({"shape": ["easy", "hard"] * 3, "method": list("mmppqq"), "cpu_seconds": [1, 4, 9, 2, 3, 8]})
    results = Results(
        None, summary.assign(n=10, family="f", se=1), ["n", "family", "shape", "se"], {k: k for k in "mpq"}
    )
    assert ratios(results, {"m": ["p", "q"]}).rows == [
        ["f", "10", "m", "p", "hard, se = 1", "1 to 4", "2 to 3", "0.5 to 3"]
    ]
