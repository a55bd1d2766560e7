rule summarize:
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: pipeline.record_files(wildcards.study),
    output:
        f"{RESULTS}/{{study}}/replicates.csv",
        f"{RESULTS}/{{study}}/summary.csv",
        f"{RESULTS}/{{study}}/provenance.json",
    log:
        f"{RESULTS}/{{study}}/logs/summarize.log",
    """A study's tidy tables, and what produced them."""
    localrule: True
    conda:
        str(CONDA_ENV)
    params:
        command=command("summarize.py"),
        plan=lambda wildcards: pipeline.plan_digest(wildcards.study),
    shell:
        "{params.command:q} {input.plan:q} {params.plan} 2>&1 | tee {log:q}"


rule cell:
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: pipeline.record_files(wildcards.study, wildcards.cell),
    output:
        f"{RESULTS}/{{study}}/{{cell}}.csv",
    log:
        f"{RESULTS}/{{study}}/logs/{{cell}}.log",
    wildcard_constraints:
        cell=pipeline.cells(),
    """One cell: every replicate of every method."""
    localrule: True
    conda:
        str(CONDA_ENV)
    params:
        command=command("extract.py"),
        plan=lambda wildcards: pipeline.plan_digest(wildcards.study),
    shell:
        "{params.command:q} {input.plan:q} {params.plan} {output:q} {wildcards.cell:q} 2>&1 | tee {log:q}"


rule replicate:
    input:
        plan=f"{RESULTS}/{{study}}/plan.json",
        records=lambda wildcards: pipeline.record_files(wildcards.study, wildcards.cell, int(wildcards.replicate)),
    output:
        f"{RESULTS}/{{study}}/{{cell}}/{{replicate}}.csv",
    log:
        f"{RESULTS}/{{study}}/logs/{{cell}}/{{replicate}}.log",
    wildcard_constraints:
        cell=pipeline.cells(),
    """One replicate of one cell: every method on the same data."""
    localrule: True
    conda:
        str(CONDA_ENV)
    params:
        command=command("extract.py"),
        plan=lambda wildcards: pipeline.plan_digest(wildcards.study),
    shell:
        "{params.command:q} {input.plan:q} {params.plan} {output:q} {wildcards.cell:q} {wildcards.replicate} 2>&1 | tee {log:q}"
