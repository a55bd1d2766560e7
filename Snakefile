# Compound decisions and empirical Bayes via Bayesian nonparametrics (Ignatiadis and Kankanala, 2026).

from snakemake.utils import min_version

min_version("9.27")


configfile: f"{workflow.basedir}/config/config.yaml"


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/simulate.smk"
include: "workflow/rules/summarize.smk"
include: "workflow/rules/render.smk"
include: "workflow/rules/datasets.smk"


localrules:
    summarize,
    cell,
    replicate,
    figure,
    table,


rule all:
    """The default studies, and the datasets."""
    default_target: True
    input:
        lambda _: [path for study in pipeline.config.default_studies for path in study_targets(study)],
        pipeline.dataset_targets(),


rule datasets:
    """Every table listed under `datasets`, fitted by each of its methods."""
    input:
        pipeline.dataset_targets(),


# Each study is a target: table1, regret, ...
for study in pipeline.config.studies:

    rule:
        name:
            study
        input:
            lambda _, study=study: study_targets(study),
