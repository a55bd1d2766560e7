import re
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_example_of_extending_runs(project):
    (project.folder / "my_study.py").write_text(blocks("docs/extending.md", "python")[0])
    (project.folder / "my_study.yaml").write_text(blocks("docs/extending.md", "yaml")[0])
    project.run(*blocks("docs/extending.md", "sh")[0].split()[1:], cores=None)
    summary = pd.read_csv(project.folder / "results/thresholds/summary.csv")
    assert list(summary["method"]) == ["soft", "npmle"] * 2
    assert (summary["worst_error_se"] > 0).all()
    assert (project.folder / "paper_figures/thresholds.png").exists()


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "config").symlink_to(ROOT / "config")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names["fit"].diagnostics["converged"]
