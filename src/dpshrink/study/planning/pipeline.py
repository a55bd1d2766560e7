"""A checked config with its plans, and the records that they have so far."""

from functools import cache
from pathlib import Path
from typing import Any

from dpshrink.study import locate
from dpshrink.study.planning.checks import absent_methods, check_plugins
from dpshrink.study.planning.config import ConfigError, parse_config
from dpshrink.study.planning.plan import Plan, Task, check_job_count, make_plan
from dpshrink.study.storage import records

HOST = "host"  # the environment of jobs that run without conda


class Pipeline:
    """`home` is the Snakefile's folder, and `environment` names the jobs' software.

    `most_jobs` caps the jobs of a cell and method, for a cluster.
    """

    def __init__(self, raw: dict[str, Any], home: Path, most_jobs: int | None = None, environment: str = HOST) -> None:
        self.config = parse_config(raw)
        check_job_count(self.config, most_jobs)
        self.home, self.most_jobs, self.environment = home, most_jobs, environment
        self.results = Path(self.config.results).as_posix()
        self.figures = Path(self.config.paper_figures).as_posix()
        self.outputs = {
            name: (study_name, output)
            for study_name, study in self.config.studies.items()
            for name, output in (study.figures | study.tables).items()
        }
        self.absent: dict[str, str] = {}
        self.plan = cache(self._plan)
        self.finished = cache(self._finished)

    def check(self) -> None:
        """Check the plug-ins and files, and find the methods that cannot run here."""
        check_plugins(self.config)
        self.absent = absent_methods(self.config)
        for name, dataset in self.config.datasets.items():
            if not self.dataset_path(name).is_file():
                raise ConfigError(f"datasets.{name}.path: there is no file {dataset.path}")

    def folder(self, study: str) -> Path:
        return Path(self.results, study)

    def task(self, wildcards: Any) -> Task:
        return self.plan(wildcards.study).task(wildcards.cell, wildcards.method)

    def dataset_path(self, dataset: str) -> Path:
        return locate(self.config.datasets[dataset].path, self.home)

    def fit_options(self, dataset: str) -> list[str]:
        return [f"--seed={self.config.seed}", *self.config.datasets[dataset].fit_options()]  # its own seed wins

    def left_out(self, study: str) -> list[str]:
        """A message for each of the study's methods that cannot run here."""
        used = self.config.methods_of(self.config.studies[study])
        return [f"{study} leaves out {name}: {reason}" for name, reason in self.absent.items() if name in used]

    def _plan(self, study: str) -> Plan:
        return make_plan(self.config, study, self.absent, self.environment)

    def _finished(self, study: str, cell: str, method: str) -> set[range]:
        """The spans of a task's finished jobs. Damaged ones are set aside."""
        task = self.plan(study).task(cell, method)
        return set(records.read_folder(task.folder(self.folder(study)), task.identity))
