"""The files that tell Snakemake what changed: a plan for each study, and a recipe for each figure and dataset.

Each is rewritten only when its content changes, so reruns follow content, and need none of Snakemake's own notes.
"""

import json
from pathlib import Path
from typing import Any

from dpshrink.files import write_text
from dpshrink.numerics.sources import digest
from dpshrink.study.fingerprints.describe import describe, describe_code, file_digest, note_path, script_note
from dpshrink.study.planning.pipeline import Pipeline
from dpshrink.study.storage.evidence import read_provenance

RENDERER = "dpshrink.figures.render:render"


def write_all(pipeline: Pipeline) -> None:
    for path, text in contents(pipeline).items():
        if not holds(path, text):
            write_text(path, text)


def contents(pipeline: Pipeline) -> dict[Path, str]:
    texts = {dataset_recipe(pipeline, name): _dataset_text(pipeline, name) for name in pipeline.config.datasets}
    for study in pipeline.config.studies:
        texts[plan_file(pipeline, study)] = pipeline.plan(study).to_json()
        texts[evidence_recipe(pipeline, study)] = _evidence_text(pipeline, study)
        texts |= {path: json.dumps(note, indent=1) for path, note in script_notes(pipeline, study).items()}
    return texts | {output_recipe(pipeline, name): _output_text(pipeline, name) for name in pipeline.outputs}


def script_notes(pipeline: Pipeline, study: str) -> dict[Path, dict[str, Any]]:
    """What R said of the study's scripts, by which a machine without R knows their records."""
    folder, methods = pipeline.folder(study), pipeline.config.methods_of(pipeline.config.studies[study])
    scripts = [method.script for method in methods.values() if method.script]
    return {note_path(script, folder): note for script in scripts if (note := script_note(script, folder))}


def holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def plan_file(pipeline: Pipeline, study: str) -> Path:
    return pipeline.folder(study) / "plan.json"


def plan_digest(pipeline: Pipeline, study: str) -> str:
    return digest(pipeline.plan(study).to_json())


def output_recipe(pipeline: Pipeline, output: str) -> Path:
    return pipeline.folder(pipeline.outputs[output][0]) / "recipes" / f"{output}.json"


def evidence_recipe(pipeline: Pipeline, study: str) -> Path:
    return pipeline.folder(study) / "evidence.json"


def dataset_recipe(pipeline: Pipeline, dataset: str) -> Path:
    return Path(pipeline.results, "datasets", dataset, "recipe.json")


def _dataset_text(pipeline: Pipeline, name: str) -> str:
    recipe = {
        "path": pipeline.config.datasets[name].path,
        "content": file_digest(pipeline.dataset_path(name)),
        "options": pipeline.fit_options(name) + pipeline.config.datasets[name].side_files(""),
    }
    return json.dumps(recipe | describe_code("dpshrink.cli.fit"), indent=1)


def _output_text(pipeline: Pipeline, name: str) -> str:
    study, output = pipeline.outputs[name]
    recipe = output.model_dump() | describe(output) | describe_code(output.call, RENDERER)
    return json.dumps(recipe | {"results": _results(pipeline, study)}, indent=1)


def _evidence_text(pipeline: Pipeline, name: str) -> str:
    plan = pipeline.plan(name)
    before = read_provenance(Path(pipeline.figures_of(name), "data", name))
    stays_published = bool(before.get("published")) and before.get("settings") == plan.settings
    recipe = {"published": pipeline.config.publish or stays_published, "results": _results(pipeline, name)}
    for kind in ("figures", "tables"):
        recipe[kind] = {key: output.model_dump(exclude={"files"}) for key, output in pipeline.shown(name, kind).items()}
    return json.dumps(recipe, indent=1)


def _results(pipeline: Pipeline, study: str) -> dict[str, Any]:
    """The fields of a `Results`, other than its tables."""
    config, plan = pipeline.config, pipeline.plan(study)
    labels = {name: method.label or name for name, method in config.methods.items()}
    methods = (task.spec["method"]["name"] for task in plan.tasks)
    return {
        "axes": plan.axes,
        "options": plan.options,
        "labels": {method: labels[method] for method in methods},
        "words": config.words | config.studies[study].words,
        "left_out": [labels[method] for method in plan.left_out],
    }
