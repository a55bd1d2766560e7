import os
import sys
from contextlib import suppress
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

ROOT = Path(workflow.basedir)
CONDA_ENV = ROOT / "envs" / "dpshrink.yaml"
USE_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

# A checkout runs its own code, even if another copy is installed. Users' modules lie in the working folder.
import_folders = [str(folder) for folder in (ROOT / "src", Path.cwd()) if folder.is_dir()]
sys.path[:0] = import_folders

import dpshrink
from dpshrink.numerics.sources import digest
from dpshrink.study.config import ConfigError
from dpshrink.study.jobs import ONE_THREAD, JobError
from dpshrink.study.pipeline import Pipeline
from dpshrink.study.records import SPAN

if USE_CONDA:  # jobs need this package, but none of the others that are installed beside it
    package = Path(dpshrink.__file__).parent
    link = Path(".snakemake", "import", digest(str(package)), "dpshrink").absolute()
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(package)
    import_folders.append(str(link.parent))
os.environ.update(ONE_THREAD, PYTHONPATH=os.pathsep.join(filter(None, [*import_folders, os.getenv("PYTHONPATH")])))
# Snakemake drops PYTHONPATH when it activates a conda environment.
PYTHON = ["env", f"PYTHONPATH={os.pathsep.join(import_folders)}", "python"] if USE_CONDA else sys.executable

try:
    pipeline = Pipeline(
        config,
        ROOT,
        most_jobs=int(workflow.resource_settings.overwrite_scatter.get("replicates", 0)),
        environment=digest(CONDA_ENV.read_text()) if USE_CONDA else "host",
    )
    if workflow.is_main_process:
        pipeline.prepare()
except ConfigError as error:
    sys.exit(f"The config cannot be run.\n{error}")

RESULTS, FIGURES = pipeline.results, pipeline.figures


wildcard_constraints:
    study=pipeline.names("studies"),
    cell=r"[^/]+",
    method=r"[^/]+",
    fingerprint=r"[0-9a-f]+",
    span=SPAN,
    replicate=r"\d+",
    figure=pipeline.names("figures"),
    table=pipeline.names("tables"),
    dataset=r"[^/]+",


def study_targets(study):
    for message in pipeline.left_out(study):
        logger.warning(message)
    return pipeline.study_targets(study)


def simulate(wildcards, output, log, conda_env):
    python = str(Path(conda_env, "bin", "python")) if conda_env else sys.executable
    try:
        pipeline.simulate(wildcards, output[0], log[0], python)
    except (JobError, OSError) as error:
        with suppress(OSError), open(log[0], "a") as file:  # on a cluster, the log is all that is shown
            print(error, file=file)
        raise WorkflowError(str(error)) from None
