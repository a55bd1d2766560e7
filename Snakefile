# Compound decisions and empirical Bayes via Bayesian nonparametrics (Ignatiadis and Kankanala, 2026).

from snakemake.utils import min_version

min_version("9.27")


configfile: f"{workflow.basedir}/config/config.yaml"


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"  # the checked config, and the names that the rules share
include: "workflow/rules/simulate.smk"  # replicates -> records
include: "workflow/rules/summarize.smk"  # records -> tidy tables
include: "workflow/rules/render.smk"  # tidy tables -> figures and printed tables
include: "workflow/rules/datasets.smk"  # your own tables -> fits
include: "workflow/rules/studies.smk"  # a target for each study: table1, regret, ...


rule all:
    """The default studies, and the datasets."""
    default_target: True
    input:
        lambda _: session.study_targets(*pipeline.config.default_studies),
        targets.datasets(),
