"""The files that the rules ask for, and the patterns that their names follow."""

import re
from collections.abc import Iterable

from dpshrink.study.captions import write_caption
from dpshrink.study.planning.checks import unmet
from dpshrink.study.planning.config import ConfigError
from dpshrink.study.planning.pipeline import Pipeline
from dpshrink.study.planning.plan import Task, axes_of, cell_name, cover, job_size
from dpshrink.study.planning.recipes import evidence_recipe, output_recipe
from dpshrink.study.storage import evidence, records

STUDY_FILES = ("replicates.csv", "summary.csv", "differences.csv", "provenance.json")


class Targets:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._config = pipeline, pipeline.config

    def study(self, study: str) -> list[str]:
        """Everything that a study makes. Records are named too, or Snakemake would not miss one."""
        if unmet(self._config.scenario_of(self._config.studies[study])):
            return []
        drawn = [path for paths in self.drawn(study).values() for path in paths]
        return [*self.tidy(study), *drawn, *self.evidence(study), *self.records(study, only_missing=True)]

    def tidy(self, study: str) -> list[str]:
        return [f"{self._pipeline.results}/{study}/{name}" for name in STUDY_FILES]

    def evidence(self, study: str) -> list[str]:
        return [f"{self._pipeline.figures_of(study)}/data/{study}/{name}" for name in evidence.FILES]

    def drawn(self, study: str) -> dict[str, list[str]]:
        """The files of each of a study's figures and tables."""
        return {
            name: [f"{self._pipeline.figures_of(study)}/{name}.{suffix}" for suffix in suffixes]
            for kind, suffixes in evidence.SUFFIXES.items()
            for name in self._pipeline.shown(study, kind)
        }

    def records(
        self, study: str, cell: str | None = None, replicate: int | None = None, only_missing: bool = False
    ) -> list[str]:
        """The job outputs that hold a study, one of its cells, or one replicate of that."""
        files = []
        for task in self._pipeline.plan(study).tasks:
            if cell not in (None, task.cell):
                continue
            wanted = range(task.replicates) if replicate is None else range(replicate, replicate + 1)
            files += self._task_records(study, task, wanted, only_missing)
        return files

    def peers(self) -> list[str]:
        """The records of every study's methods in R."""
        plans = map(self._pipeline.plan, self._config.studies)
        pairs = [(plan.name, task) for plan in plans for task in plan.tasks if task.spec["method"]["script"]]
        return [path for study, task in pairs for path in self._task_records(study, task, range(task.replicates))]

    def _task_records(self, study: str, task: Task, wanted: range, only_missing: bool = False) -> list[str]:
        finished = self._pipeline.finished(study, task.cell, task.method)
        size = job_size(self._config.studies[study], task.replicates, self._pipeline.most_jobs)
        folder = task.folder(self._pipeline.folder(study)).as_posix()
        spans = [span for span in cover(wanted, finished, size) if not (only_missing and span in finished)]
        return [f"{folder}/{records.span_name(span)}.jsonl" for span in spans]

    def datasets(self) -> list[str]:
        folder, datasets = f"{self._pipeline.results}/datasets", self._config.datasets
        return [f"{folder}/{name}/{method}.csv" for name, dataset in datasets.items() for method in dataset.methods]

    def render_inputs(self, output: str, folder: str) -> dict[str, str | list[str]]:
        study = self._pipeline.outputs[output][0]
        self._check_folder(study, folder)
        return {"recipe": str(output_recipe(self._pipeline, output)), "tables": self.tidy(study)}

    def evidence_inputs(self, study: str, folder: str) -> dict[str, str | list[str]]:
        self._check_folder(study, folder)
        return {"recipe": str(evidence_recipe(self._pipeline, study)), "tables": self.tidy(study)}

    def diversion(self, study: str) -> str | None:
        """Why the study's figures do not go where the config says, if they do not."""
        if self._pipeline.figures_of(study) == self._pipeline.figures:
            return None
        return (
            f"{study} has other settings than its committed figures, so it is drawn in {self._pipeline.drafts}/. "
            "To replace them, add --config publish=true"
        )

    def _check_folder(self, study: str, folder: str) -> None:
        if folder == self._pipeline.figures and (reason := self.diversion(study)):
            raise ConfigError(reason)

    def caption(self, output: str) -> str:
        """The caption as reStructuredText in which only the mathematics is markup."""
        return write_caption(
            self._pipeline.outputs[output][1].caption,
            lambda text: re.sub(r"([^\w\s]|_)", r"\\\1", text),
            lambda formula: rf"\ :math:`{formula}`\ ",
        )

    def runnable_fingerprints(self) -> str:
        """A pattern for all but the finished tasks of methods that cannot run here.

        No rule makes their records, so that --forceall does not delete them.
        """
        pipeline = self._pipeline
        kept = [
            task.identity["fingerprint"]
            for study in self._config.studies
            for task in pipeline.plan(study).tasks
            if task.spec["method"]["name"] in pipeline.absent
            if not self._task_records(study, task, range(task.replicates), only_missing=True)
        ]
        return "".join(f"(?!{fingerprint})" for fingerprint in kept) + "[0-9a-f]+"

    def pattern(self, kind: str) -> str:
        """A pattern that matches the names of all "studies", "cells", "figures" or "tables"."""
        studies = self._config.studies
        names: Iterable[str]
        if kind == "studies":
            names = studies
        elif kind == "cells":
            blocks = [(block, axes_of(self._config, study)) for study in studies.values() for block in study.grid]
            names = sorted({cell_name(cell) for block, axes in blocks for cell in block.cells(axes)})
        else:
            names = [name for study in studies.values() for name in getattr(study, kind)]
        return "|".join(map(re.escape, names)) or "(?!)"
