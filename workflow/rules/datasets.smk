rule datasets:
    """Every table listed under `datasets`, fitted by each of its methods."""
    input:
        targets.datasets(),


rule shrink:
    """One of the user's tables, fitted by one method."""
    input:
        table=lambda wildcards: ancient(str(pipeline.dataset_path(wildcards.dataset))),  # the recipe has its hash
        recipe=f"{RESULTS}/datasets/{{dataset}}/recipe.json",
    output:
        table=f"{RESULTS}/datasets/{{dataset}}/{{method}}.csv",
        plot=report(
            f"{RESULTS}/datasets/{{dataset}}/{{method}}.png",
            caption="../report/dataset.rst",
            category="datasets",
            labels={"dataset": "{dataset}", "method": "{method}", "output": "plots"},
        ),
        summary=report(
            f"{RESULTS}/datasets/{{dataset}}/{{method}}.txt",
            category="datasets",
            labels={"dataset": "{dataset}", "method": "{method}", "output": "summary"},
        ),
    log:
        f"{RESULTS}/datasets/{{dataset}}/{{method}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=costs.dataset_memory_mb,
        runtime=costs.dataset_minutes,
    params:
        python=PYTHON,
        options=lambda wildcards: pipeline.fit_options(wildcards.dataset),
        side_files=lambda wildcards, output: pipeline.config.datasets[wildcards.dataset].side_files(
            output.table.removesuffix(".csv")
        ),
    shell:
        "{params.python:q} -m dpshrink fit {params.options:q} --method {wildcards.method:q} --plot {output.plot:q}"
        " {params.side_files:q} -o {output.table:q} -- {input.table:q} > {output.summary:q} 2> >(tee {log:q} >&2)"
