"""A study expanded into tasks, one for each cell and method, and into the jobs that they still need."""

import inspect
import itertools
import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dpshrink.numerics.sources import digest, fingerprint
from dpshrink.study import records
from dpshrink.study.config import Cell, Config, ConfigError, Plugin, Study
from dpshrink.study.plugins import code_fingerprint, load

MAX_JOBS = 50_000
_PACKAGES = ("numpy", "scipy", "numba", "llvmlite", "clarabel", "cvxpy")


@cache
def package_versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def cell_name(cell: Cell) -> str:
    return "_".join(value if isinstance(value, str) else f"{axis}{value}" for axis, value in cell.items()) or "only"


@dataclass(frozen=True)
class Task:
    """The replicates of one method in one cell. `spec` holds everything that their numbers depend on."""

    cell: str
    method: str
    replicates: int
    spec: dict[str, Any]

    @cached_property
    def identity(self) -> dict[str, str]:
        return {"cell": self.cell, "method": self.method, "fingerprint": digest(json.dumps(self.spec, sort_keys=True))}

    def folder(self, study_folder: Path) -> Path:
        """New code or options mean a new folder, so records of old and new code never meet."""
        return study_folder / "records" / self.cell / self.method / self.identity["fingerprint"]


@dataclass(frozen=True)
class Plan:
    """A study with its config resolved. It is saved as plan.json, from which tables and replays are made."""

    name: str
    axes: list[str]
    tasks: list[Task]
    summary_code: str

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @classmethod
    def read(cls, path: Path, expected_digest: str | None = None) -> "Plan":
        text = path.read_text(encoding="utf-8")
        if expected_digest not in (None, digest(text)):
            raise ValueError(f"{path} was changed by another call of snakemake during this run; run again")
        fields = json.loads(text)
        return cls(**fields | {"tasks": [Task(**task) for task in fields["tasks"]]})

    def task(self, cell: str, method: str) -> Task:
        if (cell, method) not in self._by_name:
            raise ValueError(f"the study {self.name} has no cell {cell} with the method {method}")
        return self._by_name[cell, method]

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Task]:
        return {(task.cell, task.method): task for task in self.tasks}


def make_plan(config: Config, name: str, absent: Iterable[str], environment: str) -> Plan:
    """Expand a study, without the `absent` methods. `environment` names the software that jobs will run in."""
    study, tasks = config.studies[name], []
    # Merging configs can reorder keys, so cells are named in the order of the scenario's parameters.
    known = list(inspect.signature(load(config.scenario_of(study).call)).parameters)
    axes = [axis for axis in dict.fromkeys([*known, *sorted(study.grid[0].axes)]) if axis in study.grid[0].axes]
    shared = {
        "seed": config.seed,
        "scenario": {"name": study.scenario} | _describe(config.scenario_of(study)),
        "metrics": {metric: _describe(config.metrics[metric]) for metric in study.metrics},
        "harness": fingerprint("dpshrink.study.replicate"),
        "packages": package_versions(),
        "environment": environment,
    }
    for block, methods, count in config.blocks_of(study):
        for cell, method in itertools.product(block.cells(axes), methods):
            if method not in absent:
                spec = shared | {"cell": cell, "method": {"name": method} | _describe(config.methods[method])}
                tasks.append(Task(cell_name(cell), method, count, spec))
    seen = set()
    for task in tasks:
        if (task.cell, task.method) in seen:
            raise ConfigError(f"studies.{name}.grid: the cell {task.cell} appears twice with {task.method}")
        seen.add((task.cell, task.method))
    return Plan(name, axes, tasks, fingerprint("dpshrink.study.summaries"))


def absent_methods(config: Config) -> dict[str, str]:
    """The methods whose `requires` gives a reason to leave them out."""
    reasons = {name: load(method.requires)() for name, method in config.methods.items() if method.requires}
    return {name: reason for name, reason in reasons.items() if reason}


def job_size(study: Study, replicates: int, most_jobs: int | None) -> int:
    """Replicates in a job. By default one, or more if that keeps a task near 100 jobs."""
    size = study.replicates_per_job or min(max(replicates // 100, 1), 100)
    return max(size, math.ceil(replicates / most_jobs)) if most_jobs else size


def check_job_count(config: Config, most_jobs: int | None) -> None:
    for name, study in config.studies.items():
        jobs = sum(
            block.size * len(methods) * math.ceil(count / job_size(study, count, most_jobs))
            for block, methods, count in config.blocks_of(study)
        )
        if jobs > MAX_JOBS:
            raise ConfigError(
                f"studies.{name} would have {jobs:,} jobs; the limit is {MAX_JOBS:,}. "
                "Raise its replicates_per_job, or shrink its grid"
            )


def cover(wanted: range, finished: Iterable[range], size: int) -> list[range]:
    """Spans that hold all `wanted` replicates: the finished ones that help, then new ones of up to `size`."""
    spans, left = [], set(wanted)
    for span in sorted(finished, key=lambda span: (span.start, -span.stop)):
        if not left.isdisjoint(span):
            spans.append(span)
            left.difference_update(span)
    for _, run in itertools.groupby(enumerate(sorted(left)), key=lambda pair: (pair[1] - pair[0], pair[1] // size)):
        replicates = [replicate for _, replicate in run]
        spans.append(range(replicates[0], replicates[-1] + 1))
    return sorted(spans, key=lambda span: span.start)


def job_path(folder: Path, span: range) -> str:
    return f"{folder.as_posix()}/{records.span_name(span)}.jsonl"


def _describe(plugin: Plugin) -> dict[str, Any]:
    return {"call": plugin.call, "options": plugin.options, "code": code_fingerprint(plugin.call)}
