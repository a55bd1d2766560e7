rule summarize:
    """A study's tidy tables, and what produced them."""
    localrule: True
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: pipeline.record_files(wildcards.study),
    output:
        f"{RESULTS}/{{study}}/replicates.csv",
        f"{RESULTS}/{{study}}/summary.csv",
        f"{RESULTS}/{{study}}/provenance.json",
    log:
        f"{RESULTS}/{{study}}/logs/summarize.log",
    conda:
        str(CONDA_ENV)
    params:
        command=command("summarize.py"),
        plan=lambda wildcards: pipeline.plan_digest(wildcards.study),
    shell:
        "{params.command:q} {input.plan:q} {params.plan} 2> {log:q}"


rule cell:
    """One cell: every replicate of every method."""
    localrule: True
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: pipeline.record_files(wildcards.study, wildcards.cell),
    output:
        f"{RESULTS}/{{study}}/{{cell}}.csv",
    log:
        f"{RESULTS}/{{study}}/logs/{{cell}}.log",
    wildcard_constraints:
        cell=pipeline.cells(),
    conda:
        str(CONDA_ENV)
    params:
        command=command("extract.py"),
        plan=lambda wildcards: pipeline.plan_digest(wildcards.study),
    shell:
        "{params.command:q} {input.plan:q} {params.plan} {output:q} {wildcards.cell:q} 2> {log:q}"


rule replicate:
    """One replicate of one cell: every method on the same data."""
    localrule: True
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: pipeline.record_files(wildcards.study, wildcards.cell, int(wildcards.replicate)),
    output:
        f"{RESULTS}/{{study}}/{{cell}}/{{replicate}}.csv",
    log:
        f"{RESULTS}/{{study}}/logs/{{cell}}/{{replicate}}.log",
    wildcard_constraints:
        cell=pipeline.cells(),
    conda:
        str(CONDA_ENV)
    params:
        command=command("extract.py"),
        plan=lambda wildcards: pipeline.plan_digest(wildcards.study),
    shell:
        "{params.command:q} {input.plan:q} {params.plan} {output:q} {wildcards.cell:q} {wildcards.replicate} 2> {log:q}"
