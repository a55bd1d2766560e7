# Every study, small: snakemake --cores 2 --configfile config/quick.yaml
results: results/quick
paper_figures: results/quick/paper_figures
replicates: 3
default_studies: [table1, regret, contraction, oracles, staircase, admissibility, coverage, accuracy, speed]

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
  speed:
    grid: [{n: [100, 1000], share: [0.05], signal: [4]}]
    methods: [bnp, bnp_atoms, npmle]
