"""Every use of the undocumented names of Snakemake and its Slurm plugin. Check these when upgrading either."""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any, NamedTuple

import snakemake.report
from snakemake.exceptions import WorkflowError
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod
from snakemake_interface_logger_plugins.common import LogEvent

from dpshrink.study.running.pool import CORES
from dpshrink.study.running.progress import Progress, Work

_EVENTS_OF_EVERY_JOB = (LogEvent.JOB_INFO, LogEvent.JOB_STARTED, LogEvent.JOB_FINISHED, LogEvent.PROGRESS)
_LINES_OF_EVERY_JOB = re.compile(r"Select jobs|Job rate limit|Job \d+ has been submitted|Activating conda")


class Settings(NamedTuple):
    home: Path
    use_conda: bool
    most_jobs: int
    is_main_process: bool


def settings(workflow: Any) -> Settings:
    return Settings(
        home=Path(workflow.basedir),
        use_conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method,
        most_jobs=int(workflow.resource_settings.overwrite_scatter.get("replicates", 0)),
        is_main_process=workflow.is_main_process,
    )


def show_progress(workflow: Any, work: Callable[[str, Any, set[str]], Work]) -> None:
    """On the terminal, put lines by study in place of those on every job, unless a flag says what to print."""
    flags = workflow.output_settings
    if flags.dryrun or flags.verbose or flags.printshellcmds or flags.debug_dag or flags.quiet:
        return
    cores = min(workflow.resource_settings.cores or 1, CORES)
    progress = Progress({})

    def keep(record: logging.LogRecord) -> bool:
        nonlocal progress
        event = getattr(record, "event", None)
        if event == LogEvent.RUN_INFO:
            jobs = [job for job in workflow.dag.needrun_jobs() if job.output]
            summarized = {job.wildcards.study for job in jobs if job.rule.name == "summarize"}
            progress = Progress({job.jobid: work(job.rule.name, job.wildcards, summarized) for job in jobs}, cores)
        if event == LogEvent.JOB_FINISHED and (line := progress.finish(vars(record)["job_id"])):
            logger.info(line)
        if record.levelno > logging.INFO:
            return True
        return event not in _EVENTS_OF_EVERY_JOB and not _LINES_OF_EVERY_JOB.match(str(record.msg))

    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":  # the log file keeps everything
            handler.addFilter(keep)


def refuse_stale_reports() -> None:
    """By itself, --report embeds whatever files exist."""
    make_report = snakemake.report.auto_report

    async def checked(dag: Any, *arguments: Any) -> None:
        if stale := [job for job in dag.needrun_jobs() if job.output]:
            raise WorkflowError(
                f"The report would be out of date: {len(stale)} jobs have yet to run. "
                "To run them first, add this to the same command: --cores all --report-after-run"
            )
        await make_report(dag, *arguments)

    snakemake.report.auto_report = checked


def on_slurm(workflow: Any, prepare: Callable[[Any], None]) -> None:
    """Call `prepare` with the executor's settings, if it turns out to be Slurm's: it is chosen after the Snakefile."""
    execute = workflow.execute

    def prepared(executor_plugin: Any, executor_settings: Any, **more: Any) -> None:
        if executor_plugin.name == "slurm":
            prepare(executor_settings)
        execute(executor_plugin=executor_plugin, executor_settings=executor_settings, **more)

    workflow.execute = prepared


def follow_slurm_jobs(settings: Any) -> None:
    """Make a run end on any cluster.

    The plugin asks `sacct` wherever that is installed, even if it has no accounts to read. And it takes a job that
    `squeue` has purged to be still running.
    """
    import snakemake_executor_plugin_slurm as slurm

    for name in [name for name in os.environ if name.startswith("SQUEUE_")]:
        del os.environ[name]  # a user's filters would hide live jobs
    if not _has_accounting():
        settings.status_command = "squeue"
        slurm.is_query_tool_available = lambda tool: tool != "sacct"  # to which it turns if jobs are purged early
    if settings.status_command != "squeue":
        return
    check_jobs = slurm.Executor.check_active_jobs

    async def check_active_jobs(executor: Any, jobs: list[Any]) -> AsyncIterator[Any]:
        purged = await _purged(slurm, executor, jobs) if jobs else []
        for job in purged:
            executor.report_job_success(job)  # Snakemake then fails and retries it, if an output is missing
        async for job in check_jobs(executor, [job for job in jobs if job not in purged]):
            yield job

    slurm.Executor.check_active_jobs = check_active_jobs


def _has_accounting() -> bool:
    if not shutil.which("sacct"):
        return False
    return subprocess.run(["sacct", "--noheader", "--allocations"], capture_output=True).returncode == 0


async def _purged(slurm: Any, executor: Any, jobs: list[Any]) -> list[Any]:
    command = f"{slurm.query_job_status_squeue(executor.run_uuid)} --all"  # in hidden partitions too
    listed, _ = await slurm.query_job_status(command, executor.logger)
    if listed is None:  # squeue failed, which says nothing of the jobs
        return []
    numbers = {name.partition("_")[0] for name in listed}  # without the index in an array
    return [job for job in jobs if job.external_jobid.partition("_")[0] not in numbers]
