"""What is kept beside the figures, what is packed, and what outlives R or a failure."""

import json
import shutil
import subprocess
import zipfile

import pandas as pd
import pytest

from dpshrink import __version__
from dpshrink.study.running.rscript import missing_r

OUTPUTS = {
    "figures": {
        "regret": {"call": "dpshrink.figures.rates:regret", "options": {"columns": "signal", "rows": "nonzero"}}
    },
    "tables": {"paired": {"call": "dpshrink.figures.tables:differences", "options": {"versus": "oracle"}}},
}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unpack_elsewhere(project, tmp_path):
    project.command("pack", "toy")
    zipfile.ZipFile(project.folder / "toy.zip").extractall(tmp_path / "elsewhere")
    shutil.rmtree(project.folder)
    project.folder = tmp_path / "elsewhere/toy"


def remove_r(project):
    tools = project.folder / "tools"
    tools.mkdir()
    for name in ("bash", "sh", "tee", "which", "snakemake"):
        (tools / name).symlink_to(shutil.which(name, path=project.environment["PATH"]))
    project.environment |= {"PATH": str(tools), "DPSHRINK_PEERS": "nowhere"}


def test_committed_evidence_draws_its_figures_and_survives_other_settings(project):
    project.configure(["halve", "oracle"], **OUTPUTS).run("toy")
    figures = project.folder / "paper_figures"
    provenance = json.loads((figures / "data/toy/provenance.json").read_text())
    assert provenance["version"] == __version__
    assert {"commit", "date", "python"} <= set(provenance)
    assert "4 replicates" in (figures / "paired.md").read_text()
    assert r"\label{tab:paired}" in (figures / "paired.tex").read_text()
    project.command("draw", "paper_figures/data/toy", "-o", "again")
    for name in ("paired.md", "paired.tex", "regret.png"):
        assert (project.folder / "again" / name).read_bytes() == (figures / name).read_bytes()

    subprocess.run("git init -q && git add paper_figures", shell=True, cwd=project.folder, check=True)
    committed = contents(figures)
    assert "publish=true" in project.run("toy", "--config", "replicates=2")
    assert "2 replicates" in (project.folder / "results/drafts/paired.md").read_text()
    assert contents(figures) == committed

    project.run("toy", "--config", "replicates=3", "publish=true")
    assert "3 replicates" in (figures / "paired.md").read_text()
    shutil.rmtree(project.folder / ".git")  # as in a download
    assert "publish=true" in project.run("paper_figures/paired.md", "--forceall", succeeds=False)
    assert "3 replicates" in (figures / "paired.md").read_text()


def test_a_packed_study_is_up_to_date_elsewhere(project, tmp_path):
    (project.folder / "table.txt").write_text("1")
    project.edit("envs/peers.yaml", "dependencies:", "dependencies:\n  - r-mine")
    project.configure(["halve", "oracle"], {"halve": {"call": "mine:halve", "files": "table.txt"}}, **OUTPUTS)
    output = project.run("results/toy/n40_nonzero4_signal3.csv")
    assert "] part of toy is done" in output
    assert "] toy is done" not in output
    with pytest.raises(subprocess.CalledProcessError):
        project.command("pack", "toy")
    project.run("toy")
    unpack_elsewhere(project, tmp_path)
    assert "r-mine" in (project.folder / "envs/peers.yaml").read_text()
    assert "Nothing to be done" in project.run()
    assert "Everything is up to date" in project.command("status")


def test_failures_can_be_counted(project, undisturbed):
    tables = {"losses": {"call": "dpshrink.figures.tables:by_method"}}
    project.configure(["halve", "npmle"], failures="count", tables=tables, replicates_per_job=4)
    (project.folder / "fault").write_text("raise")
    project.run("toy", cores=1)
    rows, summary = project.numbers(), pd.read_csv(project.folder / "results/toy/summary.csv")
    assert list(rows["failed_with"].dropna()) == ["ArithmeticError: no luck"]
    assert sorted(summary["failures"]) == [0, 0, 0, 1]
    assert list(summary["replicates"]) == [4] * 4
    rest = undisturbed[rows["failed_with"].isna()].groupby(["signal", "method"])["loss"]
    assert list(summary["loss"]) == pytest.approx(list(rest.mean()))
    assert list(summary["loss_se"]) == pytest.approx(list(rest.sem()))
    assert "halve failed in 1 of 8" in (project.folder / "paper_figures/losses.md").read_text()
    project.edit("config/config.yaml", "failures: count", "failures: stop")
    assert "replicate 2: ArithmeticError: no luck" in project.run("toy", succeeds=False)


@pytest.mark.skipif(bool(missing_r()), reason="R is not installed")
def test_r_runs_only_when_its_code_or_data_change_and_its_results_outlive_it(project):
    script = 'source("factor.R")\nf <- function(z) { cat("call\\n", file = "r_calls", append = TRUE); factor * z }'
    (project.folder / "scale.R").write_text(script)
    (project.folder / "factor.R").write_text("factor <- 1")
    (project.folder / "score.py").write_text("def score(fit, sample):\n    return 1")
    project.configure(["scale", "halve"], {"scale": {"script": "scale.R"}}, metrics=["score"], replicates_per_job=4)
    project.edit("config/config.yaml", "studies:", "metrics: {score: {call: 'score:score'}}\nstudies:")
    project.run("toy")
    project.edit("factor.R", "1", "0.5")
    assert {method for _, method, _ in project.simulated("toy")} == {"scale"}
    assert project.numbers().groupby("method")["loss"].sum().nunique() == 1

    calls = (project.folder / "r_calls").read_text()
    project.edit("score.py", "1", "2 + 0")
    project.run("toy")
    assert (project.folder / "r_calls").read_text() == calls
    assert list(project.numbers()["score"]) == [2] * 16

    remove_r(project)
    output = project.run("toy")
    assert "keeps the finished results of scale" in output
    assert "Nothing to be done" in output
    project.edit("score.py", "2 + 0", "3")
    project.run("toy")
    assert list(project.numbers()["score"]) == [3] * 16
    project.edit("factor.R", "0.5", "0.7")
    assert "toy leaves out scale" in project.run("toy")


@pytest.mark.skipif(bool(missing_r()), reason="R is not installed")
def test_a_packed_study_can_be_forced_to_run_again_without_r(project, tmp_path):
    (project.folder / "scale.R").write_text("f <- function(z) z / 2")
    project.configure(["scale", "halve"], {"scale": {"script": "scale.R"}}, replicates_per_job=4).run("toy")
    before = project.numbers()
    unpack_elsewhere(project, tmp_path)
    remove_r(project)
    assert {method for _, method, _ in project.simulated("--forceall")} == {"halve"}
    pd.testing.assert_frame_equal(project.numbers(), before)
