"""How much time and memory a job is likely to need."""

import math
import statistics
from functools import cache
from typing import Any

from dpshrink.study.planning.pipeline import Pipeline
from dpshrink.study.planning.plan import Task
from dpshrink.study.storage import records

JOB_SECONDS = 0.02  # Snakemake's own work on a job
SCRIPT_SECONDS = 2.0  # a summary, a figure or a small dataset
_START_MINUTES = 5  # for a node to start Snakemake and compile
_MARGIN = 5  # a cluster job asks for this many times its likely time
_USUAL_UNITS = 1000
_FILES_READ = 5


class Costs:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._seconds = cache(self._estimate)

    def replicate_seconds(self, study: str, task: Task) -> float:
        return self._seconds(study, task.cell, task.method, 1)

    def job_seconds(self, wildcards: Any, attempt: int = 1) -> float:
        each = self._seconds(wildcards.study, wildcards.cell, wildcards.method, attempt)
        return JOB_SECONDS + len(records.parse_span(wildcards.span)) * each

    def minutes(self, wildcards: Any, attempt: int) -> int:
        return math.ceil(2 ** (attempt - 1) * (_START_MINUTES + _MARGIN * self.job_seconds(wildcards, attempt) / 60))

    def memory_mb(self, wildcards: Any, attempt: int) -> int:
        return attempt * (1500 + self._units(wildcards.study, self._pipeline.task(wildcards)) // 4000)

    def dataset_minutes(self, wildcards: Any, attempt: int) -> int:
        return attempt * int(15 + self._dataset_mb(wildcards) / 10)

    def dataset_memory_mb(self, wildcards: Any, attempt: int) -> int:
        return attempt * int(2000 + 30 * self._dataset_mb(wildcards))

    def _dataset_mb(self, wildcards: Any) -> float:
        return self._pipeline.dataset_path(wildcards.dataset).stat().st_size / 2**20

    def _estimate(self, study: str, cell: str, method: str, attempt: int) -> float:
        """Seconds for a replicate: as in the task's latest records, of any code, or else as for our own estimators.

        `attempt` renews the cache, so that a retry learns from the journal of the attempt before it.
        """
        task = self._pipeline.plan(study).task(cell, method)
        versions = task.folder(self._pipeline.folder(study)).parent
        for folder in sorted(versions.glob("*/"), key=lambda folder: -folder.stat().st_mtime):
            files = [*folder.glob("*.journal"), *folder.glob("*.jsonl")][:_FILES_READ]
            found = [record for path in files for record in records.read_intact(path, {}).values()]
            if found:
                return float(statistics.median(map(records.seconds_of, found)))
        return math.sqrt(self._units(study, task)) / 1000

    def _units(self, study: str, task: Task) -> int:
        scenario = self._pipeline.config.scenario_of(self._pipeline.config.studies[study])
        n = (scenario.options | task.spec["cell"]).get("n")
        return scenario.units or (n if isinstance(n, int) and n > 0 else _USUAL_UNITS)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
