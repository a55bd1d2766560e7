localrules:
    figure,
    table,


rule figure:
    """A figure, as PDF and PNG."""
    input:
        unpack(lambda wildcards: targets.render_inputs(wildcards.figure)),
        script=ROOT / "scripts" / "render.py",
    output:
        f"{FIGURES}/{{figure}}.pdf",
        report(
            f"{FIGURES}/{{figure}}.png",
            caption="../report/output.rst",
            category=lambda wildcards: pipeline.outputs[wildcards.figure][0],
            labels={"output": "{figure}"},
        ),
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
        unpack(lambda wildcards: targets.render_inputs(wildcards.table)),
        script=ROOT / "scripts" / "render.py",
    output:
        f"{FIGURES}/{{table}}.md",
        f"{FIGURES}/{{table}}.tex",
        report(
            f"{RESULTS}/report/{{table}}.html",
            caption="../report/output.rst",
            category=lambda wildcards: pipeline.outputs[wildcards.table][0],
            labels={"output": "{table}"},
        ),
    log:
        f"{RESULTS}/logs/{{table}}.log",
    conda:
        CONDA_ENV
    params:
        python=PYTHON,
        caption=lambda wildcards: targets.caption(wildcards.table),
    shell:
        "{params.python:q} {input.script:q} {input.recipe:q} {output:q} 2>&1 | tee {log:q}"
