"""A checked config with its plans, and the records that they have so far."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from dpshrink.study import locate
from dpshrink.study.planning.checks import absent_methods, check_plugins, unmet
from dpshrink.study.planning.config import ConfigError, Output, parse_config
from dpshrink.study.planning.plan import Plan, Task, check_job_count, make_plan
from dpshrink.study.storage import evidence, records
from dpshrink.study.storage.answers import answer_path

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
        self.drafts = f"{self.results}/drafts"
        self.outputs = {
            name: (study_name, output)
            for study_name, study in self.config.studies.items()
            for name, output in (study.figures | study.tables).items()
        }
        self.absent: dict[str, str] = {}
        self.plan = cache(self._plan)
        self.finished = cache(self._finished)
        self.figures_of = cache(self._figures_of)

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

    def shown(self, study: str, kind: str) -> dict[str, Output]:
        """A study's "figures" or "tables", other than those that select none of its cells and methods."""

        def selects(output: Output, spec: dict[str, Any]) -> bool:
            is_in_cell = all(spec["cell"][axis] in values for axis, values in output.where.items())
            return is_in_cell and (not output.methods or spec["method"]["name"] in output.methods)

        outputs, tasks = getattr(self.config.studies[study], kind), self.plan(study).tasks
        return {name: output for name, output in outputs.items() if any(selects(output, task.spec) for task in tasks)}

    def notes(self, study: str) -> list[str]:
        """A message for each part of the study that cannot run here."""
        details, plan = self.config.studies[study], self.plan(study)
        if reason := unmet(self.config.scenario_of(details)):
            return [f"{study} is left out: {reason}"]
        kept, messages = {task.spec["method"]["name"] for task in plan.tasks}, []
        for name in filter(self.absent.get, self.config.methods_of(details)):
            if name not in plan.left_out:
                messages.append(f"{study} keeps the finished results of {name}, which cannot run: {self.absent[name]}")
            else:
                where = " in the cells that it has not finished" if name in kept else ""
                messages.append(f"{study} leaves out {name}{where}: {self.absent[name]}")
        return messages

    def _plan(self, study: str) -> Plan:
        plan = make_plan(self.config, study, self.environment)
        if unmet(self.config.scenario_of(self.config.studies[study])):
            return replace(plan, tasks=[])
        tasks, left_out = [], set()
        for task in plan.tasks:
            if task.spec["method"]["name"] not in self.absent or self._was_run(study, task):
                tasks.append(task)
            else:
                left_out.add(task.spec["method"]["name"])
        return replace(plan, tasks=tasks, left_out=sorted(left_out))

    def _was_run(self, study: str, task: Task) -> bool:
        """Whether each replicate has a record, or an answer from R that can be scored."""
        folder = self.folder(study)
        done = set().union(*records.read_folder(task.folder(folder), task.identity, set_aside=False))
        return all(index in done or answer_path(task, folder, index).exists() for index in range(task.replicates))

    def _figures_of(self, study: str) -> str:
        """The folder of a study's figures, which is not that of committed ones with other settings."""
        is_protected = evidence.is_protected(Path(self.figures, "data", study), self.plan(study).settings)
        return self.drafts if is_protected and not self.config.publish else self.figures

    def _finished(self, study: str, cell: str, method: str) -> set[range]:
        """The spans of a task's finished jobs. Damaged ones are set aside."""
        task = self.plan(study).task(cell, method)
        return set(records.read_folder(task.folder(self.folder(study)), task.identity))
