localrules:
    summarize,
    cell,
    replicate,


rule summarize:
    """The tidy tables of a study, and what produced them."""
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: targets.records(wildcards.study),
        script=ROOT / "scripts" / "summarize.py",
    output:
        [f"{RESULTS}/{{study}}/{name}" for name in STUDY_FILES],
    log:
        f"{RESULTS}/{{study}}/logs/summarize.log",
    conda:
        CONDA_ENV
    params:
        python=PYTHON,
        plan=session.plan_digest,
    shell:
        "{params.python:q} {input.script:q} {input.plan:q} {params.plan} 2>&1 | tee {log:q}"


rule cell:
    """One cell: every replicate of every method."""
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: targets.records(wildcards.study, wildcards.cell),
        script=ROOT / "scripts" / "extract.py",
    output:
        f"{RESULTS}/{{study}}/{{cell}}.csv",
    log:
        f"{RESULTS}/{{study}}/logs/{{cell}}.log",
    wildcard_constraints:
        cell=targets.pattern("cells"),
    conda:
        CONDA_ENV
    params:
        python=PYTHON,
        plan=session.plan_digest,
    shell:
        "{params.python:q} {input.script:q} {input.plan:q} {params.plan} {output:q} {wildcards.cell:q} 2>&1 | tee {log:q}"


rule replicate:
    """One replicate of one cell: every method on the same data."""
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: targets.records(wildcards.study, wildcards.cell, int(wildcards.replicate)),
        script=ROOT / "scripts" / "extract.py",
    output:
        f"{RESULTS}/{{study}}/{{cell}}/{{replicate}}.csv",
    log:
        f"{RESULTS}/{{study}}/logs/{{cell}}/{{replicate}}.log",
    wildcard_constraints:
        cell=targets.pattern("cells"),
    conda:
        CONDA_ENV
    params:
        python=PYTHON,
        plan=session.plan_digest,
    shell:
        "{params.python:q} {input.script:q} {input.plan:q} {params.plan} {output:q} {wildcards.cell:q} {wildcards.replicate} 2>&1 | tee {log:q}"
