import json
import os
import re
import shutil

import pandas as pd
import pytest

from dpshrink import Binomial, fit_smooth_dp

CELLS = ("n40_nonzero4_signal3", "n40_nonzero4_signal6")
FIGURE = {"call": "dpshrink.figures.comparisons:lines", "options": {"x": "signal", "measure": "loss", "title": "loss"}}


def jobs(methods, spans="0123", cells=CELLS):
    return {(cell, method, span) for cell in cells for method in methods for span in spans}


def test_only_what_an_edit_touches_runs_again(project):
    project.copy("src")
    project.configure(["bnp", "npmle", "oracle"], figures={"loss": FIGURE})
    assert project.simulated("toy") == jobs(["bnp", "npmle", "oracle"])
    before, figure = project.numbers(), project.folder / "paper_figures/loss.png"

    for path in project.folder.glob("[scew]*/**/*"):  # code and config, as after a checkout
        path.touch()
    project.edit("src/dpshrink/study/scenarios.py", "Mixture([-1.5, 1.5])", "Mixture([-2, 2])")
    project.edit("src/dpshrink/study/scenarios.py", "nonzero must lie", "nonzero has to lie")
    project.edit("src/dpshrink/samplers/gibbs.py", "\nimport numpy", "\n# A comment.\nimport numpy")
    assert "Nothing to be done" in project.run("toy")

    project.edit("src/dpshrink/samplers/gibbs.py", "sums[0, i] += mean\n", "sums[0, i] += mean + 1.0\n")
    assert project.simulated("toy") == jobs(["bnp"])
    changed = project.numbers()["loss"] != before["loss"]
    assert changed.equals(before["method"] == "bnp")

    project.edit("src/dpshrink/estimators/npmle_solvers.py", "MAX_ATOMS = ", "MAX_ATOMS = 1 + ")
    assert project.simulated("toy") == jobs(["npmle"])

    picture = figure.read_bytes()
    project.edit("src/dpshrink/figures/panels.py", "BAND = 2.0", "BAND = 10.0")
    assert project.simulated("toy") == set()
    assert figure.read_bytes() != picture

    assert project.simulated("toy", "--config", "replicates=6") == jobs(["bnp", "npmle", "oracle"], "45")
    provenance = json.loads((project.folder / "results/toy/provenance.json").read_text())
    assert {"numpy", "numba", "scipy", "clarabel"} <= set(provenance["packages"])
    assert provenance["cpus"]
    assert [task["replicates"] for task in provenance["tasks"]] == [6] * 6


def test_one_replicate_then_one_cell_then_batches_give_the_same_numbers(project, undisturbed):
    project.configure(["halve", "npmle"], replicates_per_job=4)
    methods = ["halve", "npmle"]
    assert project.simulated(f"results/toy/{CELLS[0]}/2.csv") == jobs(methods, "2", CELLS[:1])
    assert project.simulated(f"results/toy/{CELLS[0]}.csv") == jobs(methods, ["0-1", "3"], CELLS[:1])
    assert project.simulated("toy") == jobs(methods, ["0-3"], CELLS[1:])
    pd.testing.assert_frame_equal(project.numbers(), undisturbed, check_exact=True)
    pd.testing.assert_frame_equal(project.numbers(f"toy/{CELLS[0]}.csv"), undisturbed[:8], check_exact=True)
    assert (undisturbed["loss"] - undisturbed["regret"]).round(9).nunique() == 8  # methods share their data


def test_a_fresh_clone_recomputes_committed_figures(project):
    project.configure(["halve"], figures={"loss": FIGURE})
    for target in ("toy", "paper_figures/loss.png"):
        (project.folder / "paper_figures").mkdir(exist_ok=True)
        for ending in ("png", "pdf"):
            (project.folder / f"paper_figures/loss.{ending}").write_text("committed")
        assert project.simulated(target) == jobs(["halve"])
        assert (project.folder / "paper_figures/loss.pdf").read_bytes().startswith(b"%PDF")
        shutil.rmtree(project.folder / "results")
        shutil.rmtree(project.folder / ".snakemake")


def test_a_mistyped_key_stops_the_run_without_a_traceback(project):
    output = project.configure(["halve"], replicats=3).run("toy", succeeds=False)
    assert "studies.toy.replicats: unknown key" in output
    assert "Traceback" not in output
    assert not (project.folder / "results").exists()


SHARED = """
import numpy as np

def means(n, nonzero, signal):
    return np.full(n, signal)

def scaled(z):
    return z * float(open("factor.txt").read())

def zero(z):
    return 0 * z
"""


def status(project, study):
    return re.search(rf"^{study} +(.*)$", project.command("status"), re.MULTILINE)[1]


def test_files_and_single_functions_are_tracked_reported_and_pruned(project):
    (project.folder / "shared.py").write_text(SHARED)
    (project.folder / "factor.txt").write_text("1.0")
    defined = {"scaled": {"call": "shared:scaled", "files": ["factor.txt"]}, "zero": {"call": "shared:zero"}}
    project.configure(["scaled", "zero"], defined, scenario="shared:means", figures={"loss": FIGURE})
    assert re.fullmatch(r"0 +0 +16 +\d+ s +3 missing", status(project, "toy"))
    assert not (project.folder / "results").exists()
    output = project.run("toy")
    assert "toy is done" in output
    assert len(output.splitlines()) < 45

    project.edit("factor.txt", "1.0", "0.0")
    assert re.fullmatch(r"8 +8 +0 +\d+ s +3 stale", status(project, "toy"))
    assert project.simulated(f"results/toy/{CELLS[0]}.csv") == jobs(["scaled"], cells=CELLS[:1])
    assert "--report-after-run" in project.run("toy", "--report", "report.html", cores=None, succeeds=False)
    assert not (project.folder / "report.html").exists()
    assert project.simulated("toy", "--report", "report.html", "--report-after-run") == jobs(
        ["scaled"], cells=CELLS[1:]
    )
    assert list(project.numbers()["loss"]) == [40 * 3**2] * 8 + [40 * 6**2] * 8
    assert (project.folder / "report.html").exists()

    project.edit("shared.py", "0 * z", "0 * z + 3")
    assert project.simulated("toy") == jobs(["zero"])
    assert list(project.numbers().query("method == 'zero'")["loss"]) == [0] * 4 + [40 * 3**2] * 4

    listed = re.findall(r"^results/.*", project.command("prune"), re.MULTILINE)
    assert len(listed) == 4
    assert all((project.folder / path).exists() for path in listed)
    old = project.folder / listed[0]
    copy = shutil.copytree(old.parent, old.parent.with_name("my copy")) / old.name / "0.jsonl"
    own = [old / "notes.txt", old / "plots" / "0.jsonl", old / "9.jsonl", old.with_name("abcdef012345") / "0.jsonl"]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert f"Kept {listed[0]}" in project.command("prune", "--yes")
    assert all(
        path.exists()
        for path in [
            *own,
            copy,
        ]
    )
    assert not any((project.folder / path).exists() for path in [old / "0.jsonl", *listed[1:]])
    assert re.fullmatch(r"16 +0 +0 +3 done", status(project, "toy"))


def test_a_dataset_is_refitted_when_its_content_changes_whatever_its_date(project):
    table, fitted = project.folder / "table.csv", project.folder / "results/datasets/mine/npmle.csv"
    config = "datasets: {mine: {path: table.csv, estimate: z, se: s, methods: [npmle]}}"
    (project.folder / "config/config.yaml").write_text(config)
    for value in (1, 7):
        table.write_text("z,s\n" + f"{value - 0.1},1\n{value + 0.1},1\n" * 10)
        os.utime(table, (1e9, 1e9))
        project.run()
        assert list(pd.read_csv(fitted)["post_mean"]) == pytest.approx([value] * 20, abs=0.01)
    table.touch()
    assert "Nothing to be done" in project.run()


def test_datasets_may_hold_counts_or_estimated_se(project):
    table = pd.DataFrame({"y": [0, 3, 9, 4], "n": [10, 20, 30, 15], "s": [1.0, 2.0, 1.5, 3.0]})
    table.to_csv(project.folder / "table.csv", index=False)
    (project.folder / "config/config.yaml").write_text(
        "datasets: {counts: {path: table.csv, count: y, trials: n, groups: true},"
        " few: {path: table.csv, estimate: y, se: s, df: 3}}"
    )
    project.run()
    assert list(pd.read_csv(project.folder / "results/datasets/counts/smooth-dp_groups.csv")["rows"]) == [4]
    fits = {
        "counts": fit_smooth_dp(Binomial(table["y"], table["n"])),
        "few": fit_smooth_dp(table["y"], table["s"], df=3),
    }
    for name, fit in fits.items():
        fitted = pd.read_csv(project.folder / f"results/datasets/{name}/smooth-dp.csv")
        assert list(fitted["post_mean"]) == pytest.approx(fit.mean)
