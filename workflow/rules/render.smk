rule figure:
    input:
        unpack(lambda wildcards: pipeline.render_inputs(wildcards.figure)),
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
    """A study's figure, as PDF and PNG."""
    localrule: True
    conda:
        str(CONDA_ENV)
    params:
        command=command("render.py"),
        caption=lambda wildcards: pipeline.caption(wildcards.figure),
    shell:
        "{params.command:q} {input.recipe:q} {output:q} 2>&1 | tee {log:q}"


rule table:
    input:
        unpack(lambda wildcards: pipeline.render_inputs(wildcards.table)),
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
    """A study's table, as Markdown and LaTeX, and as HTML for the report."""
    localrule: True
    conda:
        str(CONDA_ENV)
    params:
        command=command("render.py"),
        caption=lambda wildcards: pipeline.caption(wildcards.table),
    shell:
        "{params.command:q} {input.recipe:q} {output:q} 2>&1 | tee {log:q}"
