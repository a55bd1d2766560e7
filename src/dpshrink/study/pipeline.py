"""What the rules need to know: the paths, inputs and resources of every job."""

import json
import math
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from dpshrink.files import write_text
from dpshrink.numerics.sources import digest, fingerprint
from dpshrink.study import records
from dpshrink.study.config import ConfigError, Output, check_plugins, parse_config
from dpshrink.study.jobs import JobError, run_job
from dpshrink.study.plan import (
    Plan,
    Task,
    absent_methods,
    check_job_count,
    cover,
    job_path,
    job_size,
    make_plan,
    package_versions,
)
from dpshrink.study.plugins import code_fingerprint

SUFFIXES = {"figures": ("pdf", "png"), "tables": ("md", "tex")}


class Pipeline:
    """A checked config with its plans.

    `most_jobs` caps the jobs of a cell and method, for a cluster. `environment` names the jobs' software.
    """

    def __init__(self, raw: dict[str, Any], root: Path, most_jobs: int | None, environment: str) -> None:
        self.config = config = parse_config(raw)
        check_job_count(config, most_jobs)
        self.results, self.figures = Path(config.results).as_posix(), Path(config.paper_figures).as_posix()
        self.outputs = {
            name: (study_name, output)
            for study_name, study in config.studies.items()
            for name, output in (study.figures | study.tables).items()
        }
        self._root, self._most_jobs, self._environment = root, most_jobs, environment
        self.absent: dict[str, str] = {}
        self.plan, self.plan_digest = cache(self._plan), cache(lambda study: digest(self.plan(study).to_json()))
        self._finished = cache(self._read_finished)

    def prepare(self) -> None:
        """Check the plug-ins, set damaged records aside, and write the files that tell Snakemake what changed.

        A plan or recipe is rewritten only when its content changes, so it works without Snakemake's own notes.
        """
        check_plugins(self.config)
        self.absent = absent_methods(self.config)
        for name, dataset in self.config.datasets.items():
            if not Path(self.dataset_path(name)).is_file():
                raise ConfigError(f"datasets.{name}.path: there is no file {dataset.path}")
            recipe = [dataset.path, self.fit_options(name), fingerprint("dpshrink.cli.fit_table"), package_versions()]
            _write_if_changed(f"{self.results}/datasets/{name}/recipe.json", json.dumps(recipe))
        for study in self.config.studies:
            _write_if_changed(f"{self.results}/{study}/plan.json", self.plan(study).to_json())
            for task in self.plan(study).tasks:
                self._finished(study, task.cell, task.method)
        for name, (study, output) in self.outputs.items():
            _write_if_changed(self.recipe(name), json.dumps(self._recipe(study, output), indent=1))

    def names(self, kind: str) -> str:
        """A pattern that matches the names of all "studies", "figures" or "tables"."""
        studies = self.config.studies
        names = studies if kind == "studies" else [name for study in studies.values() for name in getattr(study, kind)]
        return _one_of(names)

    def recipe(self, output: str) -> str:
        return f"{self.results}/{self.outputs[output][0]}/recipes/{output}.json"

    def render_inputs(self, output: str) -> dict[str, Any]:
        folder = f"{self.results}/{self.outputs[output][0]}"
        return {"recipe": self.recipe(output), "tables": [f"{folder}/replicates.csv", f"{folder}/summary.csv"]}

    def caption(self, output: str) -> str:
        """The caption as reStructuredText in which no character is markup."""
        return re.sub(r"([^\w\s]|_)", r"\\\1", " ".join(self.outputs[output][1].caption.split()))

    def study_targets(self, study: str) -> list[str]:
        """Everything that a study makes. Records are named too, or Snakemake would not miss one."""
        files = [f"{self.results}/{study}/{name}" for name in ("replicates.csv", "summary.csv", "provenance.json")]
        for kind, suffixes in SUFFIXES.items():
            names = getattr(self.config.studies[study], kind)
            files += [f"{self.figures}/{name}.{suffix}" for name in names for suffix in suffixes]
        return files + self.record_files(study, only_missing=True)

    def dataset_targets(self) -> list[str]:
        datasets = self.config.datasets.items()
        return [f"{self.results}/datasets/{name}/{method}.csv" for name, data in datasets for method in data.methods]

    def dataset_path(self, dataset: str) -> str:
        """A relative path is sought in the working folder, and then beside the Snakefile."""
        path = self.config.datasets[dataset].path
        return path if Path(path).exists() else str(self._root / path)

    def fit_options(self, dataset: str) -> list[str]:
        columns = self.config.datasets[dataset].model_dump(include={"estimate", "se", "by"}, exclude_none=True)
        return [f"--{option}={value}" for option, value in (columns | {"seed": self.config.seed}).items()]

    def left_out(self, study: str) -> list[str]:
        """A message for each of the study's methods that cannot run here."""
        used = {method for _, methods, _ in self.config.blocks_of(self.config.studies[study]) for method in methods}
        return [f"{study} leaves out {name}: {reason}" for name, reason in self.absent.items() if name in used]

    def cells(self) -> str:
        """A pattern that matches the name of every cell."""
        names = {task.cell for study in self.config.studies for task in self.plan(study).tasks}
        return _one_of(sorted(names))

    def record_files(
        self, study: str, cell: str | None = None, replicate: int | None = None, only_missing: bool = False
    ) -> list[str]:
        """The job outputs that hold a study, one of its cells, or one replicate of that."""
        files = []
        for task in self.plan(study).tasks:
            if cell in (None, task.cell):
                wanted = range(task.replicates) if replicate is None else range(replicate, replicate + 1)
                finished, folder = self._finished(study, task.cell, task.method), task.folder(Path(self.results, study))
                spans = cover(wanted, finished, job_size(self.config.studies[study], task.replicates, self._most_jobs))
                files += [job_path(folder, span) for span in spans if not (only_missing and span in finished)]
        return files

    def memory_mb(self, wildcards: Any, attempt: int) -> int:
        return attempt * (1500 + self._units(wildcards) // 4000)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        """Several times what the slowest built-in estimator needs."""
        replicates = len(records.parse_span(wildcards.span))
        return math.ceil(2 ** (attempt - 1) * (10 + replicates * (0.05 + self._units(wildcards) ** 0.5 / 1000)))

    def simulate(self, wildcards: Any, output: str, log: str, python: str) -> None:
        task = self._task(wildcards)
        if task.identity["fingerprint"] != wildcards.fingerprint:
            raise JobError("the code, config or packages changed after this job was planned; start snakemake again")
        run_job(Path(self.results, wildcards.study), task, Path(output), Path(log), python)

    def _task(self, wildcards: Any) -> Task:
        return self.plan(wildcards.study).task(wildcards.cell, wildcards.method)

    def _units(self, wildcards: Any) -> int:
        spec = self._task(wildcards).spec
        n = (spec["scenario"]["options"] | spec["cell"]).get("n")
        return n if isinstance(n, int) else 1000

    def _plan(self, study: str) -> Plan:
        return make_plan(self.config, study, self.absent, self._environment)

    def _read_finished(self, study: str, cell: str, method: str) -> set[range]:
        task = self.plan(study).task(cell, method)
        return set(records.read_folder(task.folder(Path(self.results, study)), task.identity))

    def _recipe(self, study: str, output: Output) -> dict[str, Any]:
        plan = self.plan(study)
        labels = {task.method: self.config.methods[task.method].label or task.method for task in plan.tasks}
        code = [code_fingerprint(output.call), fingerprint("dpshrink.figures.render")]
        return output.model_dump() | {"axes": plan.axes, "labels": labels, "code": code}


def _one_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names)) or "(?!)"


def _write_if_changed(path: str, text: str) -> None:
    if not Path(path).is_file() or Path(path).read_bytes() != text.encode():
        write_text(path, text)
