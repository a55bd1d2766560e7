# Snakemake reads this profile on every run in this folder.
force-use-threads: true  # a job hands its replicates to a worker, so it needs no Snakemake of its own
scheduler: greedy  # the default solver takes longer than a job
scheduler-subsample: 100
max-jobs-per-timespan: 1000/1s
rerun-incomplete: true
