rule simulate:
    """One method on one replicate of one cell, or on a span of replicates."""
    output:
        f"{RESULTS}/{{study}}/records/{{cell}}/{{method}}/{{fingerprint}}/{{span}}.jsonl",
    log:
        f"{RESULTS}/{{study}}/logs/{{cell}}/{{method}}/{{fingerprint}}/{{span}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=costs.memory_mb,
        runtime=costs.minutes,
    run:
        session.simulate(wildcards, output[0], log[0], conda_env)
