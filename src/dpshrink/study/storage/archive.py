"""A finished study as one zip file, which unpacks to a working folder that is up to date."""

import sys
import zipfile
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import yaml

from dpshrink.files import replacing
from dpshrink.numerics.sources import PACKAGE, installer, location
from dpshrink.study import ROOT, locate
from dpshrink.study.fingerprints.describe import HARNESS
from dpshrink.study.fingerprints.reach import reach
from dpshrink.study.planning import recipes
from dpshrink.study.planning.pipeline import HOST, Pipeline
from dpshrink.study.planning.targets import Targets
from dpshrink.study.storage.evidence import read_provenance

# Every file has this date, so that none is newer than what was made from it, in any time zone.
_DATE = (2000, 1, 1, 0, 0, 0)
_WORKFLOW = ("Snakefile", "workflow", "scripts", "profiles", "envs", "pyproject.toml", "LICENSE", "CITATION.cff")
_ENVIRONMENTS = ("envs/dpshrink.yaml", "envs/peers.yaml")  # a folder made by `dpshrink init` may have its own
_README = """# {studies}

Simulation results of dpshrink {version}, with the code that made them. The figures and tables are in `paper_figures/`,
and the summary and provenance of each study in `paper_figures/data/`. `results/` has every replicate.

With Python {python}:

```sh
python -m pip install --requirement envs/requirements.txt
snakemake --cores 4{flags}              # has nothing to do
snakemake --cores 4{flags} --forceall   # computes it all again
```

Methods in R keep their results on a machine without R. To compute them again, install `envs/peers.yaml`.
"""
Contents = dict[str, Path | str]  # by name in the archive: a file, or a text


def write_archive(pipeline: Pipeline, studies: list[str], output: Path) -> int:
    """Return the number of files. They come in the order in which they were made, for tools that drop dates."""
    contents = _code(pipeline, studies)
    for study in studies:
        contents |= _results(pipeline, study)
    with replacing(output) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(f"{output.stem}/{name}", _DATE)
            entry.external_attr = (content.stat().st_mode if isinstance(content, Path) else 0o100644) << 16
            entry.compress_type = zipfile.ZIP_DEFLATED
            archive.writestr(entry, content.read_bytes() if isinstance(content, Path) else content)
    return len(contents)


def _code(pipeline: Pipeline, studies: list[str]) -> Contents:
    """The layout of a clone, with a config of these studies alone and the user's own modules and files."""
    config = _config(pipeline, studies)
    contents: Contents = {name: path for part in _WORKFLOW for name, path in _files(ROOT / part, part)}
    contents |= {name: locate(name) for name in _ENVIRONMENTS}
    package = _files(Path(__file__).parents[2], f"src/{PACKAGE}")
    contents |= {name: path for name, path in package if not name.startswith(f"src/{PACKAGE}/template/")}

    plugins = [plugin for kind in ("scenarios", "methods", "metrics") for plugin in config[kind].values()]
    for study in config["studies"].values():
        plugins += [*study.get("figures", {}).values(), *study.get("tables", {}).values()]
        plugins += [{"call": study["scenario"]}] if ":" in study["scenario"] else []
    code = reach(HARNESS, *(plugin[key] for plugin in plugins for key in ("call", "requires") if key in plugin))
    for module in sorted(code.statements):
        if module.partition(".")[0] != PACKAGE and (path := location(module)):
            contents[module.replace(".", "/") + ("/__init__.py" if path.stem == "__init__" else ".py")] = path

    notes = [note for study in studies for note in recipes.script_notes(pipeline, study).values()]
    named = [name for part in [*plugins, *notes] for name in part.get("files", [])]
    for name in [*named, *(plugin["script"] for plugin in plugins if "script" in plugin)]:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise ValueError(f"{name} lies outside the working folder, so it cannot be packed; link to it from inside")
        contents |= _files(locate(name), name)

    flags = "" if pipeline.environment == HOST else " --sdm conda"
    made = read_provenance(pipeline.folder(studies[0]))
    return contents | {
        "README.md": _README.format(studies=", ".join(studies), flags=flags, **made),
        "config/config.yaml": yaml.safe_dump(config, sort_keys=False, allow_unicode=True),
        "envs/requirements.txt": _requirements(code.packages),
    }


def _config(pipeline: Pipeline, studies: list[str]) -> dict[str, Any]:
    config = pipeline.config
    chosen = [config.studies[study] for study in studies]
    used = {
        "scenarios": {study.scenario for study in chosen} & set(config.scenarios),
        "methods": {name for study in chosen for name in [*study.methods, *config.methods_of(study)]}
        | {name for study in chosen for output in (study.figures | study.tables).values() for name in output.methods},
        "metrics": {name for study in chosen for name in study.metrics},
        "studies": set(studies),
    }
    kept = config.model_dump(include=used | dict.fromkeys(("seed", "replicates", "words"), True), exclude_defaults=True)
    for method in kept.get("methods", {}).values():
        if "script" in method:
            del method["call"]
    return {"default_studies": studies, "scenarios": {}, "metrics": {}} | kept


def _requirements(packages: set[str]) -> str:
    """The pinned packages and those that the plug-ins use, as installed here: another version would rerun them."""

    def key(name: str) -> str:
        return name.lower().replace("_", "-")

    pins = (ROOT / "envs" / "requirements.txt").read_text(encoding="utf-8").splitlines()
    lines = {key(line.partition("==")[0]): line for line in pins if "==" in line}
    own = [found for found in map(installer, packages) if found]
    for found in [*(found for found in distributions(path=sys.path[::-1]) if key(found.name) in lines), *own]:
        lines[key(found.name)] = f"{found.name}=={found.version}"
    return "".join(f"{line}\n" for _, line in sorted(lines.items()))


def _results(pipeline: Pipeline, study: str) -> Contents:
    targets, drawn = Targets(pipeline), Targets(pipeline).drawn(study)
    inputs = [recipes.plan_file(pipeline, study), recipes.evidence_recipe(pipeline, study)]
    inputs += [*recipes.script_notes(pipeline, study), *(recipes.output_recipe(pipeline, name) for name in drawn)]
    pages = [f"{pipeline.results}/report/{name}.html" for name in pipeline.shown(study, "tables")]
    results = [*inputs, *map(Path, [*targets.records(study), *targets.tidy(study), *pages])]
    figures = map(Path, [*(path for paths in drawn.values() for path in paths), *targets.evidence(study)])
    contents: Contents = {f"results/{path.relative_to(pipeline.results).as_posix()}": path for path in results}
    home = pipeline.figures_of(study)
    return contents | {f"paper_figures/{path.relative_to(home).as_posix()}": path for path in figures}


def _files(path: Path, name: str) -> Iterator[tuple[str, Path]]:
    """A file, or all that a folder holds, each with its name in the archive."""
    if path.is_file():
        yield Path(name).as_posix(), path
    elif path.is_dir() and path.name != "__pycache__":
        for part in sorted(path.iterdir()):
            yield from _files(part, f"{name}/{part.name}")
