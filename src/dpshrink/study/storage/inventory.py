"""What a results folder holds, against what the config wants. Nothing here writes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dpshrink.study.planning import recipes
from dpshrink.study.planning.config import read_configs
from dpshrink.study.planning.costs import JOB_SECONDS, SCRIPT_SECONDS, Costs
from dpshrink.study.planning.pipeline import HOST, Pipeline
from dpshrink.study.planning.plan import Plan, Task, job_size, variant_name
from dpshrink.study.planning.targets import Targets
from dpshrink.study.storage import records


@dataclass(frozen=True)
class Status:
    """Counts of "done", "stale" and "missing", and the seconds that one core needs for the rest."""

    replicates: Counter[str]
    outputs: Counter[str]
    seconds: float


def open_pipeline(configfiles: list[Path]) -> Pipeline:
    """The working folder's pipeline, in the environment of its last run."""
    pipeline = Pipeline(read_configs([Path("config/config.yaml"), *configfiles]), Path.cwd())
    pipeline.check()
    tasks = (task for study in pipeline.config.studies for task in _last_tasks(pipeline, study))
    pipeline.environment = next((task.spec["environment"] for task in tasks), HOST)
    return pipeline


def statuses(pipeline: Pipeline) -> dict[str, Status]:
    """The status of each study, and of the datasets."""
    texts, targets, costs = recipes.contents(pipeline), Targets(pipeline), Costs(pipeline)
    found = {}
    for study, details in pipeline.config.studies.items():
        if not pipeline.plan(study).tasks:
            continue
        replicates: Counter[str] = Counter()
        seconds = 0.0
        for task in pipeline.plan(study).tasks:
            counts = _count_replicates(task, pipeline.folder(study))
            each = costs.replicate_seconds(study, task) + JOB_SECONDS / job_size(details, task.replicates, None)
            seconds += (task.replicates - counts["done"]) * each
            replicates += counts
        tidy = targets.tidy(study)
        is_complete = replicates["done"] == replicates.total()
        states = [_state(tidy, recipes.plan_file(pipeline, study), texts, is_complete)]
        outputs = {recipes.output_recipe(pipeline, name): paths for name, paths in targets.drawn(study).items()}
        outputs[recipes.evidence_recipe(pipeline, study)] = targets.evidence(study)
        states += [_state(paths, recipe, texts, states[0] == "done", tidy) for recipe, paths in outputs.items()]
        found[study] = _status(replicates, states, seconds)
    if fits := targets.datasets():
        states = [_state([fit], recipes.dataset_recipe(pipeline, Path(fit).parent.name), texts, True) for fit in fits]
        found["datasets"] = _status(Counter(), states, 0.0)
    return found


def old_files(pipeline: Pipeline, study: str) -> dict[Path, list[Path]]:
    """The folders of records that neither this config nor the last run uses, each with the files that runs wrote.

    Those of a method or study that cannot run here are kept, since nothing says which of them is current.
    """
    folder, tasks = pipeline.folder(study), pipeline.plan(study).tasks
    in_use = {task.folder(folder) for task in [*tasks, *_last_tasks(pipeline, study)]}
    absent = {
        variant_name(name, point) for name in pipeline.absent for point, _ in pipeline.config.methods[name].variants()
    }
    paths = sorted(set(folder.glob("records/*/*/*/")) - in_use) if tasks else []
    found = {path: _written_by_runs(path) for path in paths if path.parent.name not in absent}
    return {path: files for path, files in found.items() if files}


def _written_by_runs(folder: Path) -> list[Path]:
    """The job files and logs of a folder of records. A copy that lies under another name is the user's own."""
    identity = dict(zip(("cell", "method", "fingerprint"), folder.parts[-3:], strict=True))
    if any(path.is_symlink() for path in (folder, *folder.parents[:2])):
        return []
    files = [path for path in _job_named(folder, "jsonl|journal") if records.read_intact(path, identity)]
    logs = _job_named(Path(folder.parents[3], "logs", *identity.values()), "log")
    return [*files, *_job_named(folder, "damaged"), *logs] if files else []


def _job_named(folder: Path, endings: str) -> list[Path]:
    named = (path for path in sorted(folder.glob("*")) if re.fullmatch(rf"{records.SPAN}\.(?:{endings})", path.name))
    return [path for path in named if path.is_file()]


def _last_tasks(pipeline: Pipeline, study: str) -> list[Task]:
    path = recipes.plan_file(pipeline, study)
    return Plan.read(path).tasks if path.is_file() else []


def _count_replicates(task: Task, study_folder: Path) -> Counter[str]:
    """A replicate is stale if only other code or options have computed it."""
    folder, wanted = task.folder(study_folder), set(range(task.replicates))
    done = wanted & set().union(*records.read_folder(folder, task.identity, set_aside=False))
    for journal in folder.glob("*.journal"):
        done |= wanted & set(records.read_intact(journal, task.identity))
    others = [span for other in folder.parent.glob("*/") if other != folder for span in records.job_files(other)]
    stale = (wanted - done) & set().union(*others)
    return Counter(done=len(done), stale=len(stale), missing=len(wanted - done - stale))


def _state(paths: list[str], recipe: Path, texts: dict[Path, str], is_ready: bool, inputs: Sequence[str] = ()) -> str:
    """The state of an output's files. `is_ready` says whether what they are made from is done."""
    if not all(Path(path).exists() for path in paths):
        return "missing"
    if not is_ready or not recipes.holds(recipe, texts[recipe]):
        return "stale"
    made = min(Path(path).stat().st_mtime for path in paths)
    return "done" if all(Path(path).stat().st_mtime <= made for path in [str(recipe), *inputs]) else "stale"


def _status(replicates: Counter[str], states: list[str], seconds: float) -> Status:
    return Status(replicates, Counter(states), seconds + SCRIPT_SECONDS * sum(state != "done" for state in states))
