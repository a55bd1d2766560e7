import re
import sys
from pathlib import Path

# A checkout runs its own code, even if another copy is installed.
sys.path[:0] = [str(Path(workflow.basedir, "src")), str(Path(workflow.current_basedir).parent)]

from dpshrink.study import ROOT
from dpshrink.study.storage.records import SPAN
from dpshrink.study.planning.targets import STUDY_FILES
from dpshrink_workflow.session import Session

session = Session(workflow, config)
pipeline, targets, costs = session.pipeline, session.targets, session.costs
RESULTS, FIGURES, DRAFTS = pipeline.results, pipeline.figures, pipeline.drafts
PYTHON, CONDA_ENV = session.python, str(session.conda_file)


wildcard_constraints:
    study=targets.pattern("studies"),
    cell=r"[^/]+",
    method=r"[^/]+",
    fingerprint=targets.runnable_fingerprints(),
    span=SPAN,
    replicate=r"\d+",
    figure=targets.pattern("figures"),
    table=targets.pattern("tables"),
    dataset=r"[^/]+",


def in_report(path, kind):
    """A "figure" or "table" as the report shows it: under its study, with its caption."""
    return report(
        path,
        caption="../report/output.rst",
        category=lambda wildcards: pipeline.outputs[wildcards.get(kind)][0],
        labels={"output": f"{{{kind}}}"},
    )
