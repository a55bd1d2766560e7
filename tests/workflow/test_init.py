"""Folders made by `dpshrink init` run the installed rules, whichever version made them."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from dpshrink.study.storage import records

ROOT = Path(__file__).parents[2]
OWN_RULE = """
rule count:
    input:
        "results/toy/summary.csv",
    output:
        "lines.txt",
    shell:
        "wc -l < {input} > {output}"
"""
RECORD = {"cell": "n10", "method": "z", "fingerprint": "0a1b2c3d4e5f", "replicate": 0, "values": {"cpu_seconds": 1}}
# What matters of a folder that version 0.1.0 made and ran in.
OLD_FOLDER = {
    "Snakefile": 'configfile: f"{workflow.basedir}/config/config.yaml"\ninclude: "workflow/rules/common.smk"\n',
    "workflow/rules/common.smk": (
        "from dpshrink.sources import digest\nfrom dpshrink.study.pipeline import Pipeline\n"
    ),
    "scripts/summarize.py": "from dpshrink.study.summaries import write_study\n",
    "envs/dpshrink.yaml": "channels: [conda-forge]\n",
    "profiles/default/config.yaml": "force-use-threads: true\n",
    "results/toy/records/n10/z/0a1b2c3d4e5f/0.jsonl": records.seal(RECORD),
    "config/config.yaml": """
default_studies: [toy]
scenarios:
  two_valued: {call: "dpshrink.study.scenarios:two_valued", options: {share: 0.1, signal: 4}}
methods:
  z: {call: "dpshrink.study.baselines:unshrunk", label: Z}
  mixsqp: {call: "dpshrink.study.benchmark:mixsqp", requires: "dpshrink.study.benchmark:missing_peers", label: mixsqp}
  nimble: {call: "dpshrink.study.benchmark:nimble", requires: "dpshrink.study.benchmark:missing_peers", label: nimble}
metrics:
  error: {call: "dpshrink.study.benchmark:numerical_error"}
studies:
  toy:
    scenario: two_valued
    grid: {n: [10]}
    methods: [z]
    replicates: 2
    tables:
      toy: {call: "dpshrink.figures.tables:by_measure", options: {measures: {loss: Loss}, stubs: name}}
""",
}


@pytest.fixture
def own_folder(project, tmp_path):
    """An empty working folder, for which this checkout is the installed package."""
    project.folder = tmp_path / "own folder"
    project.folder.mkdir()
    return project


def test_a_new_folder_holds_no_rules_but_takes_its_own(own_folder):
    own_folder.command("init", ".")
    assert sorted(path.name for path in own_folder.folder.iterdir()) == ["Snakefile", "config", "envs", "profiles"]
    own_folder.configure(["oracle"], {"halve": None})
    own_folder.edit("Snakefile", "rules.all.input,\n", f'rules.all.input,\n        "lines.txt",\n{OWN_RULE}')
    own_folder.run()
    assert int((own_folder.folder / "lines.txt").read_text()) == 3
    assert "There is nothing to upgrade" in own_folder.command("init", "--upgrade", ".")


def test_a_folder_of_the_first_version_runs_after_one_step(own_folder):
    folder = own_folder.folder
    for name, text in OLD_FOLDER.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    assert "Add --upgrade" in own_folder.command("init", ".")
    own_folder.command("init", "--upgrade", ".")
    own_folder.run()
    loss = pd.read_csv(folder / "results/toy/replicates.csv")["loss"]
    assert f"| 10 | z | {loss.mean():.1f}" in (folder / "paper_figures/toy.md").read_text()
    for name, text in OLD_FOLDER.items():
        kept = f"{name}.0.1.0" if name in ("Snakefile", "envs/dpshrink.yaml") else name
        assert (folder / kept).read_text() == text


def test_too_old_a_python_is_refused_and_what_it_left_is_replaced(tmp_path):
    def script(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(python):
        environment = os.environ | {"PYTHON": str(python), "PIP_NO_INDEX": "1"}
        return subprocess.run([tmp_path / "envs/run", "true"], env=environment, capture_output=True, text=True)

    script("envs/run", (ROOT / "envs/run").read_text())
    script("envs/requirements.txt", "")
    script(".venv/bin/python", '#!/bin/sh\necho "Python 3.9.2"\n[ "$1" = --version ]\n')
    refused = run(tmp_path / ".venv/bin/python")
    assert refused.returncode == 1
    assert "needs Python 3.11 or later" in refused.stderr
    run(sys.executable)  # gets as far as the project, which is not there to install
    assert subprocess.check_output([tmp_path / ".venv/bin/python", "-c", "print(1)"]) == b"1\n"
