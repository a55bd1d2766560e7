"""One call of Snakemake: its set-up, and the steps that the rules hand over."""

import gc
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.logging import logger

from dpshrink.collector import collect_seldom, collector_paused
from dpshrink.numerics.sources import digest
from dpshrink.study import ROOT
from dpshrink.study.planning import recipes
from dpshrink.study.planning.config import ConfigError
from dpshrink.study.planning.costs import SCRIPT_SECONDS, Costs
from dpshrink.study.planning.pipeline import HOST, Pipeline
from dpshrink.study.planning.targets import Targets
from dpshrink.study.running import pool
from dpshrink.study.running.environment import set_up_jobs
from dpshrink.study.running.jobs import JobError, run_job
from dpshrink.study.running.progress import Work
from dpshrink_workflow import internals


class Session:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        collect_seldom()
        settings = internals.settings(workflow)
        self.python = set_up_jobs(settings.home, settings.use_conda)
        own_file = settings.home / "envs" / "dpshrink.yaml"
        self.conda_file = own_file if own_file.exists() else ROOT / "envs" / "dpshrink.yaml"
        environment = digest(self.conda_file.read_text()) if settings.use_conda else HOST
        try:
            self.pipeline = Pipeline(config, settings.home, settings.most_jobs, environment)
            if settings.is_main_process:
                self._prepare(workflow)
        except ConfigError as error:
            sys.exit(f"The config cannot be run.\n{error}")
        self.targets, self.costs = Targets(self.pipeline), Costs(self.pipeline)
        self._said: set[str] = set()
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, _interrupt)

    def study_targets(self, *studies: str) -> list[str]:
        for study in studies:
            for message in [*self.pipeline.notes(study), self.targets.diversion(study)]:
                if message and message not in self._said:
                    self._said.add(message)
                    logger.warning(message)
        return [path for study in studies for path in self.targets.study(study)]

    def plan_digest(self, wildcards: Any) -> str:
        return recipes.plan_digest(self.pipeline, wildcards.study)

    def simulate(self, wildcards: Any, output: str, log: str, conda_env: str | None) -> None:
        python = str(Path(conda_env, "bin", "python")) if conda_env else sys.executable
        task, plan = self.pipeline.task(wildcards), self.pipeline.plan(wildcards.study)
        try:
            if task.identity["fingerprint"] != wildcards.fingerprint:
                raise JobError("the code, config or packages changed after this job was planned; start snakemake again")
            run_job(self.pipeline.folder(wildcards.study), task, Path(output), Path(log), python, plan.counts_failures)
        except (JobError, OSError) as error:
            with suppress(OSError), Path(log).open("a") as file:  # on a cluster, the log is all that is shown
                print(error, file=file)
            raise WorkflowError(str(error)) from None

    def _prepare(self, workflow: Any) -> None:
        with collector_paused():
            self.pipeline.check()
            recipes.write_all(self.pipeline)
            gc.freeze()  # the modules and their syntax trees stay to the end
        for study in self.pipeline.config.studies:
            for task in self.pipeline.plan(study).tasks:  # damaged records must go before Snakemake sees them
                self.pipeline.finished(study, task.cell, task.method)
        internals.show_progress(workflow, self._work)
        internals.refuse_stale_reports()
        internals.on_slurm(workflow, internals.follow_slurm_jobs)

    def _work(self, rule: str, wildcards: Any, summarized: set[str]) -> Work:
        """What a job counts as in the progress lines. Only a study that will be `summarized` is done as a whole."""
        if output := wildcards.get("figure") or wildcards.get("table"):
            return Work(self.pipeline.outputs[output][0], SCRIPT_SECONDS)
        if rule in ("simulate", "cell", "replicate"):
            study = wildcards.study if wildcards.study in summarized else f"part of {wildcards.study}"
            return Work(study, self.costs.job_seconds(wildcards) if rule == "simulate" else SCRIPT_SECONDS)
        if rule in ("summarize", "evidence"):
            return Work(wildcards.study, SCRIPT_SECONDS)
        return Work("datasets" if rule == "shrink" else rule, SCRIPT_SECONDS)


def _interrupt(*_: Any) -> None:
    pool.interrupt()
    raise KeyboardInterrupt
