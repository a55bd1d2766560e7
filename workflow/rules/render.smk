localrules:
    figure,
    table,
    draft_figure,
    draft_table,
    evidence,


rule figure:
    """A figure, as PDF and PNG."""
    input:
        unpack(lambda wildcards: targets.render_inputs(wildcards.figure, FIGURES)),
        script=ROOT / "scripts" / "render.py",
    output:
        f"{FIGURES}/{{figure}}.pdf",
        in_report(f"{FIGURES}/{{figure}}.png", "figure"),
    log:
        f"{RESULTS}/logs/{{figure}}.log",
    conda:
        CONDA_ENV
    params:
        python=PYTHON,
        caption=lambda wildcards: targets.caption(wildcards.figure),
    shell:
        "{params.python:q} {input.script:q} {input.recipe:q} {output:q} 2>&1 | tee {log:q}"


rule table:
    """A table, as Markdown and LaTeX, and as HTML for the report."""
    input:
        unpack(lambda wildcards: targets.render_inputs(wildcards.table, FIGURES)),
        script=ROOT / "scripts" / "render.py",
    output:
        f"{FIGURES}/{{table}}.md",
        f"{FIGURES}/{{table}}.tex",
        in_report(f"{RESULTS}/report/{{table}}.html", "table"),
    log:
        f"{RESULTS}/logs/{{table}}.log",
    conda:
        CONDA_ENV
    params:
        python=PYTHON,
        caption=lambda wildcards: targets.caption(wildcards.table),
    shell:
        "{params.python:q} {input.script:q} {input.recipe:q} {output:q} 2>&1 | tee {log:q}"


# The same two, for a study whose settings are not those of its committed figures.
use rule figure as draft_figure with:
    input:
        unpack(lambda wildcards: targets.render_inputs(wildcards.figure, DRAFTS)),
        script=ROOT / "scripts" / "render.py",
    output:
        f"{DRAFTS}/{{figure}}.pdf",
        in_report(f"{DRAFTS}/{{figure}}.png", "figure"),


use rule table as draft_table with:
    input:
        unpack(lambda wildcards: targets.render_inputs(wildcards.table, DRAFTS)),
        script=ROOT / "scripts" / "render.py",
    output:
        f"{DRAFTS}/{{table}}.md",
        f"{DRAFTS}/{{table}}.tex",
        in_report(f"{RESULTS}/report/{{table}}.html", "table"),


rule evidence:
    """A study's summary and provenance beside its figures, which can be drawn again from these."""
    input:
        unpack(lambda wildcards: targets.evidence_inputs(wildcards.study, wildcards.folder)),
        script=ROOT / "scripts" / "publish.py",
    output:
        summary="{folder}/data/{study}/summary.csv",
        provenance="{folder}/data/{study}/provenance.json",
    log:
        f"{RESULTS}/{{study}}/logs/evidence/{{folder}}.log",
    wildcard_constraints:
        folder="|".join(map(re.escape, [FIGURES, DRAFTS])),
    conda:
        CONDA_ENV
    params:
        python=PYTHON,
    shell:
        "{params.python:q} {input.script:q} {input.recipe:q} {output.summary:q} 2>&1 | tee {log:q}"
