"""The files that tell Snakemake what changed: a plan for each study, and a recipe for each figure and dataset.

Each is rewritten only when its content changes, so reruns follow content, and need none of Snakemake's own notes.
"""

import json
from pathlib import Path

from dpshrink.files import write_text
from dpshrink.numerics.sources import digest
from dpshrink.study.fingerprints.describe import describe, file_digest, package_versions
from dpshrink.study.fingerprints.reach import reach
from dpshrink.study.planning.config import Plugin
from dpshrink.study.planning.pipeline import Pipeline


def write_all(pipeline: Pipeline) -> None:
    for path, text in contents(pipeline).items():
        if not holds(path, text):
            write_text(path, text)


def contents(pipeline: Pipeline) -> dict[Path, str]:
    texts = {dataset_recipe(pipeline, name): _dataset_text(pipeline, name) for name in pipeline.config.datasets}
    texts |= {plan_file(pipeline, study): pipeline.plan(study).to_json() for study in pipeline.config.studies}
    return texts | {output_recipe(pipeline, name): _output_text(pipeline, name) for name in pipeline.outputs}


def holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def plan_file(pipeline: Pipeline, study: str) -> Path:
    return pipeline.folder(study) / "plan.json"


def plan_digest(pipeline: Pipeline, study: str) -> str:
    return digest(pipeline.plan(study).to_json())


def output_recipe(pipeline: Pipeline, output: str) -> Path:
    return pipeline.folder(pipeline.outputs[output][0]) / "recipes" / f"{output}.json"


def dataset_recipe(pipeline: Pipeline, dataset: str) -> Path:
    return Path(pipeline.results, "datasets", dataset, "recipe.json")


def _dataset_text(pipeline: Pipeline, name: str) -> str:
    command = reach("dpshrink.cli.fit")
    recipe = {
        "path": pipeline.config.datasets[name].path,
        "content": file_digest(pipeline.dataset_path(name)),
        "options": pipeline.fit_options(name) + pipeline.config.datasets[name].side_files(""),
        "code": command.fingerprint,
        "packages": package_versions() | command.versions,
    }
    return json.dumps(recipe, indent=1)


def _output_text(pipeline: Pipeline, name: str) -> str:
    study, output = pipeline.outputs[name]
    config, plan = pipeline.config, pipeline.plan(study)
    methods = (task.spec["method"]["name"] for task in plan.tasks)
    results = {
        "axes": plan.axes,
        "options": plan.options,
        "labels": {method: config.methods[method].label or method for method in methods},
        "words": config.words | config.studies[study].words,
    }
    renderer = describe(Plugin(call="dpshrink.figures.render:render"))
    return json.dumps(describe(output) | {"caption": output.caption, "results": results, "by": renderer}, indent=1)
