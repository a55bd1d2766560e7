# Every simulation, small: snakemake --cores 2 --configfile config/quick.yaml
results: results/quick
paper_figures: results/quick/paper_figures
replicates: 3
default_studies:
  [table1, regret, contraction, oracles, staircase, admissibility, coverage, accuracy, calibration, widths, estimated_se,
   counts, dependence, selection, joint, speed, solvers]

studies:
  table1:
    grid: {nonzero: [5, 50], signal: [3, 7]}
  regret:
    grid: [{n: [100, 1000], shape: [sparse, smooth], setting: [fixed, drawn]}]
  contraction:
    grid: [{n: [100, 1000], shape: [sparse, smooth], setting: [drawn]}]
  oracles:
    grid: {n: [10, 100], share: [0.5]}
  staircase:
    grid: {nonzero: [5, 50], signal: [3, 7]}
  admissibility:
    grid: {gap: [0, 3, 6]}
  coverage:
    grid: {shape: [sparse, smooth]}
  accuracy:
    grid: [{shape: [5pc-at-4, normal], n: [200], se_ratio: [1, 10]}]
  calibration:
    grid: [{n: [100, 1000], shape: [near-normal], nulls: [0.5, 0.9], se_ratio: [1], bias: [0, 0.1]}]
    methods: [smooth_dp, ashr_normal]
  widths:
    grid: [{n: [100], sd: [0, 0.3, 3]}]
  estimated_se:
    grid: [{n: [100, 300], df: [4], variances: [inverse-gamma], nulls: [0.5]}]
  counts:
    grid: [{n: [100, 300], family: [poisson], shape: [conjugate], events: [1]}]
  dependence:
    grid: [{n: [1000], design: [location, nulls-by-covariate, relative-lift]}]
  selection:
    grid: [{n: [1000], design: [p-0.05, whole]}]
  joint:
    grid: [{n: [400], design: [heavy-tails, clusters]}]
  speed:
    grid: [{n: [100, 1000], family: [normal], shape: [sparse], se_ratio: [1, 30]}]
  solvers:
    grid: [{n: [100, 1000], share: [0.05], signal: [4]}]
    methods: [bnp, bnp_atoms, npmle]
