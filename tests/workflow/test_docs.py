import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from scipy import stats

from dpshrink.cli import main
from dpshrink.figures.text_table import with_error
from dpshrink.study.running.rscript import missing_r

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_example_of_extending_runs(project):
    (project.folder / "my_study.py").write_text(blocks("docs/extending.md", "python")[0])
    (project.folder / "my_study.yaml").write_text(blocks("docs/extending.md", "yaml")[0])
    project.run(*blocks("docs/extending.md", "sh")[0].split()[1:], cores=None)
    summary = pd.read_csv(project.folder / "results/thresholds/summary.csv")
    assert list(summary["method"]) == ["soft", "soft", "soft", "npmle"] * 2
    assert list(summary["level"].fillna(0)) == [0.5, 1, 2, 0] * 2
    assert summary["loss"].is_unique
    assert (summary["worst_error_se"] > 0).all()
    assert (project.folder / "paper_figures/thresholds.png").exists()

    losses = project.numbers("thresholds/replicates.csv").query("scale == 2").fillna({"level": 0})
    gaps = losses.query("level == 1")["loss"].to_numpy() - losses.query("method == 'npmle'")["loss"]
    pairs = pd.read_csv(project.folder / "results/thresholds/differences.csv")
    pair = pairs.query("scale == 2 and method == 'soft_level1' and versus == 'npmle'").iloc[0]
    assert (pair["loss"], pair["loss_se"]) == pytest.approx((gaps.mean(), gaps.sem()))
    row = f"| 2 | Soft threshold, level = 1 − NPMLE | {with_error(gaps.mean(), gaps.sem())} |"
    assert row in (project.folder / "paper_figures/thresholds_paired.md").read_text()


@pytest.mark.skipif(bool(missing_r()), reason="R is not installed")
def test_the_example_in_r_runs_and_is_rerun_when_it_changes(project):
    (project.folder / "linear.R").write_text(blocks("docs/extending.md", "r")[0])
    (project.folder / "absent.R").write_text("f <- function(z) noSuchPackage::shrink(z)")
    defined = yaml.safe_load(blocks("docs/extending.md", "yaml")[1])["methods"]
    defined |= {"absent": {"script": "absent.R"}, "z": {"call": "dpshrink.study.baselines:unshrunk"}}
    project.configure(["linear", "absent", "z"], defined)
    assert "toy leaves out absent: R lacks the package noSuchPackage" in project.run("toy")
    losses = project.numbers().groupby("method")["loss"].sum()
    assert losses["linear"] < losses["z"]
    project.edit("linear.R", "mean = centre + weight * (z - centre)", "mean = z")
    assert {method for _, method, _ in project.simulated("toy")} == {"linear"}
    assert project.numbers().groupby("method")["loss"].sum()["linear"] == losses["z"]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "config").symlink_to(ROOT / "config")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names["fit"].diagnostics["converged"]


def test_the_tutorial_runs_and_its_decision_holds(tmp_path, monkeypatch):
    (tmp_path / "config").symlink_to(ROOT / "config")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL):
        if language == "sh":
            assert main(code.split()[1:]) == 0
        else:
            exec(code, names)
    raw, shrunken, true = names["ship"][["lift", "post_mean", "true_lift"]].sum()
    assert abs(shrunken - true) < raw - true
    assert 0 < pd.read_csv("tomorrow_shrunk.csv")["post_mean"][0] < 2.4
    is_good = names["is_good"][names["chance"] > 0.9]
    assert is_good.sum() > stats.binom.ppf(0.001, is_good.size, 0.9) > 0


def test_the_docs_link_only_to_outputs_that_a_study_makes():
    studies = yaml.safe_load((ROOT / "config/config.yaml").read_text())["studies"]
    outputs = {name for study in studies.values() for kind in ("figures", "tables") for name in study.get(kind, {})}
    text = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    assert set(re.findall(r"paper_figures/(\w+)\.\w+\)", text)) <= outputs
    assert set(re.findall(r"paper_figures/data/(\w+)/", text)) <= set(studies)
