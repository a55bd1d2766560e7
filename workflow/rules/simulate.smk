rule simulate:
    """One method on one replicate of one cell, or on a span of replicates."""
    output:
        f"{RESULTS}/{{study}}/records/{{cell}}/{{method}}/{{fingerprint}}/{{span}}.jsonl",
    log:
        f"{RESULTS}/{{study}}/logs/{{cell}}/{{method}}/{{fingerprint}}/{{span}}.log",
    conda:
        str(CONDA_ENV)
    resources:
        mem_mb=pipeline.memory_mb,
        runtime=pipeline.minutes,
    run:
        simulate(wildcards, output, log, conda_env)
