# snakemake --profile profiles/slurm --default-resources slurm_account=ACCOUNT slurm_partition=PARTITION
executor: slurm
jobs: 50
local-cores: 2
retries: 2  # each with more memory and time
latency-wait: 60
set-scatter:
  replicates: 1  # jobs for each cell and method
show-failed-logs: true
