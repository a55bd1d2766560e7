"""A study's records, gathered into its tidy tables."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from dpshrink.files import write_text
from dpshrink.study.planning.plan import Plan
from dpshrink.study.storage import records
from dpshrink.study.storage.evidence import origin
from dpshrink.study.summaries import FAILURE, covariances, paired_differences, summarize, with_differences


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
            record = found[index]
            if "failure" in record and not plan.counts_failures:
                raise ValueError(task.failure(folder, index, record["failure"]))
            outcome = {FAILURE: record.get("failure")} if plan.counts_failures else {}
            wanted.append(record | {"keys": keys, "values": record["values"] | outcome})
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
    if "loss" not in replicates:
        raise ValueError(f"every replicate of {plan.name} failed; the first with {found[0]['failure']}")
    keys = [*plan.axes, "method", *plan.options]
    by_variant = replicates.drop(columns=plan.options).assign(method=[record["method"] for record in found])
    differences = paired_differences(by_variant, plan.axes)
    summary = summarize(replicates, keys).merge(covariances(replicates, keys), how="left")
    paired = with_differences(by_variant[[*plan.axes, "method"]].drop_duplicates(), differences, plan.versus)
    write_csv(summary.join(paired.drop(columns=[*plan.axes, "method"])), folder / "summary.csv")
    write_csv(differences, folder / "differences.csv")
    write_text(folder / "provenance.json", json.dumps(_provenance(plan, found), indent=1) + "\n")


def _provenance(plan: Plan, found: list[records.Record]) -> dict[str, Any]:
    methods = {t.method: t.spec["method"] | {key: t.spec[key] for key in ("code", "packages")} for t in plan.tasks}
    return {
        "study": plan.name,
        **origin(),
        "settings": plan.settings,
        **{key: plan.tasks[0].spec[key] for key in ("seed", "scenario", "metrics", "environment")},
        "record_format": records.FORMAT,
        "packages": found[0]["packages"],  # as the jobs saw them, which under conda is not as Snakemake does
        "cpus": sorted({record["cpu"] for record in found}),
        "seconds": round(sum(map(records.seconds_of, found))),
        "methods": methods,
        "left_out": plan.left_out,
        "tasks": [task.identity | {"grid": task.spec["cell"], "replicates": task.replicates} for task in plan.tasks],
    }
