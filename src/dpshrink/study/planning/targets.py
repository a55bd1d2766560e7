"""The files that the rules ask for, and the patterns that their names follow."""

import re
from collections.abc import Iterable

from dpshrink.study.planning.pipeline import Pipeline
from dpshrink.study.planning.plan import axes_of, cell_name, cover, job_size
from dpshrink.study.planning.recipes import output_recipe
from dpshrink.study.storage import records

STUDY_FILES = ("replicates.csv", "summary.csv", "differences.csv", "provenance.json")
_SUFFIXES = {"figures": ("pdf", "png"), "tables": ("md", "tex")}


class Targets:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._config = pipeline, pipeline.config

    def study(self, study: str) -> list[str]:
        """Everything that a study makes. Records are named too, or Snakemake would not miss one."""
        drawn = [path for paths in self.drawn(study).values() for path in paths]
        return [*self.tidy(study), *drawn, *self.records(study, only_missing=True)]

    def tidy(self, study: str) -> list[str]:
        return [f"{self._pipeline.results}/{study}/{name}" for name in STUDY_FILES]

    def drawn(self, study: str) -> dict[str, list[str]]:
        """The files of each of a study's figures and tables."""
        return {
            name: [f"{self._pipeline.figures}/{name}.{suffix}" for suffix in suffixes]
            for kind, suffixes in _SUFFIXES.items()
            for name in getattr(self._config.studies[study], kind)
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
            finished = self._pipeline.finished(study, task.cell, task.method)
            size = job_size(self._config.studies[study], task.replicates, self._pipeline.most_jobs)
            folder = task.folder(self._pipeline.folder(study)).as_posix()
            for span in cover(wanted, finished, size):
                if not (only_missing and span in finished):
                    files.append(f"{folder}/{records.span_name(span)}.jsonl")
        return files

    def datasets(self) -> list[str]:
        folder, datasets = f"{self._pipeline.results}/datasets", self._config.datasets
        return [f"{folder}/{name}/{method}.csv" for name, dataset in datasets.items() for method in dataset.methods]

    def render_inputs(self, output: str) -> dict[str, str | list[str]]:
        study = self._pipeline.outputs[output][0]
        return {"recipe": str(output_recipe(self._pipeline, output)), "tables": self.tidy(study)}

    def caption(self, output: str) -> str:
        """The caption as reStructuredText in which no character is markup."""
        return re.sub(r"([^\w\s]|_)", r"\\\1", " ".join(self._pipeline.outputs[output][1].caption.split()))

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
