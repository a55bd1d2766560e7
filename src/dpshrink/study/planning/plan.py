"""A study expanded into tasks, one for each cell and method, and into the jobs that they still need."""

import inspect
import itertools
import json
import math
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from dpshrink.numerics.sources import digest
from dpshrink.study.fingerprints.describe import calls_of, describe, describe_code, describe_script, plugins_of
from dpshrink.study.fingerprints.reach import reach
from dpshrink.study.planning.config import Cell, Config, ConfigError, Study
from dpshrink.study.plugins import load

MAX_JOBS = 50_000


def cell_name(cell: Cell) -> str:
    return "_".join(value if isinstance(value, str) else f"{axis}{value}" for axis, value in cell.items()) or "only"


def variant_name(method: str, point: Cell) -> str:
    """The name of a method at one point of its grid of options."""
    return "_".join([method, *(f"{option}{value}" for option, value in point.items())])


@dataclass(frozen=True)
class Task:
    """The replicates of one method, at one point of its grid, in one cell. `spec` holds all that they depend on."""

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

    def failure(self, study_folder: Path, replicate: int, cause: str) -> str:
        replay = shlex.join(["dpshrink", "replay", str(study_folder), self.cell, self.method, str(replicate)])
        return f"{self.method} failed in cell {self.cell}, replicate {replicate}: {cause}\nReplay it with: {replay}"


@dataclass(frozen=True)
class Plan:
    """A study with its config resolved. It is saved as plan.json, from which tables and replays are made."""

    name: str
    axes: list[str]
    tasks: list[Task]
    summary_code: str
    options: list[str] = field(default_factory=list)  # those that some method has a grid of
    versus: list[str] = field(default_factory=list)  # the methods that some table pairs the others with
    left_out: list[str] = field(default_factory=list)  # the methods that lack some cells, since they cannot run here
    counts_failures: bool = False

    @cached_property
    def settings(self) -> str:
        """A hash of what the config asks for, whatever the code."""
        tasks = [
            [task.cell, task.method, task.replicates, task.spec["seed"], task.spec["scenario"]["name"]]
            + [[plugin["call"], plugin["options"]] for plugin in plugins_of(task.spec)]
            for task in self.tasks
        ]
        return digest(repr(sorted(json.dumps(task, sort_keys=True) for task in tasks)))

    def to_json(self) -> str:
        return self._json

    @cached_property
    def _json(self) -> str:
        def plain(part: "Plan | Task") -> dict[str, Any]:
            return {own.name: getattr(part, own.name) for own in fields(part)}

        return json.dumps(self, default=plain) + "\n"

    @classmethod
    def read(cls, path: Path, expected_digest: str | None = None) -> "Plan":
        text = path.read_text(encoding="utf-8")
        if expected_digest not in (None, digest(text)):
            raise ValueError(f"{path} was changed by another call of snakemake during this run; run again")
        stored = json.loads(text)
        return cls(**stored | {"tasks": [Task(**task) for task in stored["tasks"]]})

    def task(self, cell: str, method: str) -> Task:
        if (cell, method) not in self._by_name:
            raise ValueError(f"the study {self.name} has no cell {cell} with the method {method}")
        return self._by_name[cell, method]

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Task]:
        return {(task.cell, task.method): task for task in self.tasks}


def axes_of(config: Config, study: Study) -> list[str]:
    """Merging configs can reorder keys, so cells are named in the order of the scenario's parameters."""
    known = list(inspect.signature(load(config.scenario_of(study).call)).parameters)
    return [axis for axis in dict.fromkeys([*known, *sorted(study.grid[0].axes)]) if axis in study.grid[0].axes]


def make_plan(config: Config, name: str, environment: str) -> Plan:
    """Expand a study. `environment` names the software that jobs will run in."""
    study = config.studies[name]
    axes, methods = axes_of(config, study), config.methods_of(study)
    shared: dict[str, Any] = {
        "seed": config.seed,
        "scenario": {"name": study.scenario} | describe(config.scenario_of(study)),
        "metrics": {metric: describe(config.metrics[metric]) for metric in study.metrics},
        "environment": environment,
    }
    variants: dict[str, list[dict[str, Any]]] = {key: [] for key in methods}
    for key, method in methods.items():
        script = describe_script(method.script, Path(config.results, name)) if method.script else None
        for point, variant in method.variants():
            spec = shared | {"method": {"name": key, "point": point, "script": script} | describe(variant)}
            variants[key].append(spec | describe_code(*calls_of(spec)))
    tasks: dict[tuple[str, str], Task] = {}
    for block, names, count in config.blocks_of(study):
        for cell, key in itertools.product(block.cells(axes), names):
            for spec in variants[key]:
                task = Task(cell_name(cell), variant_name(key, spec["method"]["point"]), count, spec | {"cell": cell})
                if (task.cell, task.method) in tasks:
                    raise ConfigError(f"studies.{name}.grid: the cell {task.cell} appears twice with {task.method}")
                tasks[task.cell, task.method] = task
    options = sorted({option for method in methods.values() for option in method.grid})
    versus = {output.options.get("versus") for output in study.tables.values() if output.call.endswith(":differences")}
    return Plan(
        name,
        axes,
        list(tasks.values()),
        reach("dpshrink.study.storage.collect").fingerprint,
        options,
        sorted(map(str, versus)),
        counts_failures=study.failures == "count",
    )


def job_size(study: Study, replicates: int, most_jobs: int | None) -> int:
    """Replicates in a job. By default one, or more if that keeps a task near 100 jobs."""
    size = study.replicates_per_job or min(max(replicates // 100, 1), 100)
    return max(size, math.ceil(replicates / most_jobs)) if most_jobs else size


def check_job_count(config: Config, most_jobs: int | None) -> None:
    for name, study in config.studies.items():
        jobs = sum(
            block.size
            * math.prod(map(len, config.methods[method].grid.values()))
            * math.ceil(count / job_size(study, count, most_jobs))
            for block, methods, count in config.blocks_of(study)
            for method in methods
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
