"""Tidy tables from records."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpshrink.files import write_text
from dpshrink.study import records
from dpshrink.study.plan import Plan


@dataclass(frozen=True)
class Results:
    """What a figure or table gets: a study's two tidy tables, its grid's axes, and each method's label."""

    replicates: pd.DataFrame
    summary: pd.DataFrame
    axes: list[str]
    labels: dict[str, str]

    @property
    def varying_axes(self) -> list[str]:
        return [axis for axis in self.axes if self.summary[axis].nunique() > 1] or self.axes

    def require(self, *names: str | None) -> None:
        """Check that each name is an axis or a measure."""
        for name in names:
            if name is not None and name not in self.summary:
                known = [column for column in self.summary if not column.endswith("_se")]
                raise ValueError(f"the study has no {name!r}; it has {', '.join(known)}")

    @classmethod
    def read(cls, folder: Path, axes: list[str], labels: dict[str, str]) -> "Results":
        options: dict[str, Any] = {"dtype": {"method": str}, "keep_default_na": False, "na_values": [""]}
        replicates, summary = (pd.read_csv(folder / f"{name}.csv", **options) for name in ("replicates", "summary"))
        return cls(replicates, summary, axes, labels)


def collect(plan: Plan, folder: Path, cell: str | None = None, replicate: int | None = None) -> list[records.Record]:
    """The records of the plan, or of a part of it, each with its cell's `grid`. One that is not there is an error."""
    wanted = []
    for task in plan.tasks:
        if cell not in (None, task.cell):
            continue
        jobs = records.read_folder(task.folder(folder), task.identity)
        found = {index: record for job in jobs.values() for index, record in job.items()}
        for index in range(task.replicates) if replicate is None else [replicate]:
            if index not in found:
                raise ValueError(f"replicate {index} of {task.method} in {task.cell} is missing or damaged; run again")
            wanted.append(found[index] | {"grid": task.spec["cell"]})
    return wanted


def tidy(found: list[records.Record]) -> pd.DataFrame:
    return pd.DataFrame(r["grid"] | {"method": r["method"], "replicate": r["replicate"]} | r["values"] for r in found)


def summarize(replicates: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """The mean of every measure, and its Monte Carlo standard error, for each cell and method."""
    groups = replicates.drop(columns="replicate").groupby([*axes, "method"], sort=False)
    count, means = groups.size(), groups.mean(skipna=False)
    errors = groups.std(skipna=False).div(np.sqrt(count), axis=0).add_suffix("_se")
    columns = [name for measure in means for name in (measure, f"{measure}_se")]
    return pd.concat([count.rename("replicates"), means, errors], axis=1)[["replicates", *columns]].reset_index()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_text(path, table.to_csv(index=False))


def write_study(plan: Plan, folder: Path) -> None:
    """Write replicates.csv, summary.csv and provenance.json."""
    found = collect(plan, folder)
    replicates = tidy(found)
    write_csv(replicates, folder / "replicates.csv")
    write_csv(summarize(replicates, plan.axes), folder / "summary.csv")
    shared = {key: value for key, value in plan.tasks[0].spec.items() if key not in ("cell", "method")}
    provenance = shared | {
        "study": plan.name,
        "record_format": records.FORMAT,
        "packages": found[0]["packages"],  # as the jobs saw them, which under conda is not as Snakemake does
        "cpus": sorted({record["cpu"] for record in found}),
        "methods": {task.method: task.spec["method"] for task in plan.tasks},
        "tasks": [task.identity | {"grid": task.spec["cell"], "replicates": task.replicates} for task in plan.tasks],
    }
    write_text(folder / "provenance.json", json.dumps(provenance, indent=1) + "\n")
