"""A study's records, gathered into its tidy tables."""

import json
from pathlib import Path

import pandas as pd

from dpshrink.files import write_text
from dpshrink.study.planning.plan import Plan
from dpshrink.study.storage import records
from dpshrink.study.summaries import paired_differences, summarize


def collect(plan: Plan, folder: Path, cell: str | None = None, replicate: int | None = None) -> list[records.Record]:
    """The records of the plan, or of a part of it, each with its `keys`. One that is not there is an error."""
    wanted = []
    for task in plan.tasks:
        if cell not in (None, task.cell):
            continue
        method = task.spec["method"]
        point = dict.fromkeys(plan.options, "") | method.get("point", {})
        keys = task.spec["cell"] | {"method": method["name"]} | point
        jobs = records.read_folder(task.folder(folder), task.identity)
        found = {index: record for job in jobs.values() for index, record in job.items()}
        for index in range(task.replicates) if replicate is None else [replicate]:
            if index not in found:
                raise ValueError(f"replicate {index} of {task.method} in {task.cell} is missing or damaged; run again")
            wanted.append(found[index] | {"keys": keys})
    return wanted


def tidy(found: list[records.Record]) -> pd.DataFrame:
    return pd.DataFrame(record["keys"] | {"replicate": record["replicate"]} | record["values"] for record in found)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_text(path, table.to_csv(index=False))


def write_study(plan: Plan, folder: Path) -> None:
    """Write replicates.csv, summary.csv, differences.csv and provenance.json."""
    if not plan.tasks:
        raise ValueError(f"none of the methods of {plan.name} can run here")
    found = collect(plan, folder)
    replicates = tidy(found)
    write_csv(replicates, folder / "replicates.csv")
    write_csv(summarize(replicates, [*plan.axes, "method", *plan.options]), folder / "summary.csv")
    by_variant = replicates.drop(columns=plan.options).assign(method=[record["method"] for record in found])
    write_csv(paired_differences(by_variant, plan.axes), folder / "differences.csv")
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
