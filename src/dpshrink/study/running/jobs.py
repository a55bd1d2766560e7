"""A job: a span of replicates of one task, computed by a worker and written as one file of records."""

from pathlib import Path

from dpshrink.files import write_text
from dpshrink.study.planning.plan import Task
from dpshrink.study.running import pool
from dpshrink.study.storage import records
from dpshrink.study.storage.answers import answer_path


class JobError(RuntimeError):
    """A replicate could not be computed."""


def run_job(
    study_folder: Path, task: Task, output: Path, log: Path, python: str, counts_failures: bool = False
) -> None:
    """Write the records of the replicates that `output` is named for. A journal keeps those of an attempt cut short."""
    span, journal = records.parse_span(output.stem), output.with_suffix(".journal")
    done = records.read_intact(journal, task.identity) if journal.exists() else {}
    with pool.borrow(python) as worker:
        for replicate in span:
            if replicate in done:
                continue
            answer = str(answer_path(task, study_folder, replicate)) if task.spec["method"]["script"] else None
            request = {"spec": task.spec, "replicate": replicate, "log": str(log.absolute()), "answer": answer}
            reply = worker.ask(task.identity | request)
            if "error" in reply or ("failure" in reply and not counts_failures):
                raise JobError(task.failure(study_folder, replicate, reply.get("error") or reply["failure"]))
            done[replicate] = task.identity | {"replicate": replicate} | reply
            if replicate != span[-1]:
                with journal.open("a") as file:
                    file.write("\n" + records.seal(done[replicate]))  # a fresh line, after one cut short
    write_text(output, "".join(records.seal(done[replicate]) for replicate in span))
    journal.unlink(missing_ok=True)
