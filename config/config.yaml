# The paper's study, and an experiment for each of its results. config/README.md explains every key.
seed: 0
results: results
paper_figures: paper_figures
default_studies: [table1, regret, contraction, oracles, staircase, admissibility, coverage]

scenarios:
  sparse: {call: "dpshrink.study.scenarios:sparse"}
  two_valued: {call: "dpshrink.study.scenarios:two_valued"}
  pair: {call: "dpshrink.study.scenarios:pair", units: 2}
  from_prior: {call: "dpshrink.study.scenarios:from_prior"}
  assorted: {call: "dpshrink.study.scenarios:assorted"}

methods:
  # The paper's three. It does not give its NPMLE's grid; 300 points is our choice.
  bnp: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: gibbs}, label: DP (Gibbs)}
  npmle: {call: "dpshrink:fit_npmle", options: {grid: 300}, label: NPMLE}
  oracle: {call: "dpshrink:separable_oracle", label: Oracle}
  # The paper's model, by other samplers or with other choices of α
  bnp_atoms: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: atoms}, label: DP (atoms)}
  dp: {call: "dpshrink:fit_dp", options: {support: [-10, 10]}, label: DP}
  dp_alpha_1: {call: "dpshrink:fit_dp", options: {support: [-10, 10], alpha: 1}, label: DP with α = 1}
  dp_alpha_mle: {call: "dpshrink:fit_dp", options: {support: [-10, 10], alpha: mle}, label: DP with fitted α}
  dp_exact: {call: "dpshrink:exact_dp", options: {support: [-10, 10], alpha: 1}, label: DP}
  # With nothing given but the data
  dp_free: {call: "dpshrink:fit_dp", label: DP}
  smooth_dp: {call: "dpshrink:fit_smooth_dp", label: Smooth DP}
  npmle_free: {call: "dpshrink:fit_npmle", label: NPMLE}
  normal: {call: "dpshrink:fit_normal", label: Normal prior}
  james_stein: {call: "dpshrink:james_stein", label: James-Stein}
  james_stein_plus: {call: "dpshrink:james_stein", options: {positive_part: true}, label: James-Stein+}
  z: {call: "dpshrink.study.baselines:unshrunk", label: Z}
  equivariant: {call: "dpshrink:equivariant_oracle", label: Equivariant oracle}
  # For the speed study
  bnp_short: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: gibbs, burn_in: 200, sweeps: 1000}, label: DP (Gibbs)}
  bnp_long: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: gibbs, sweeps: 100000}, label: DP (Gibbs)}
  atoms_loose: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: atoms, tolerance: 0.1}, label: DP (atoms)}
  atoms_tight: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: atoms, tolerance: 0.0005}, label: DP (atoms)}
  smooth_loose: {call: "dpshrink:fit_smooth_dp", options: {tolerance: 0.1}, label: Smooth DP}
  smooth_tight: {call: "dpshrink:fit_smooth_dp", options: {tolerance: 0.0005}, label: Smooth DP}
  conic: {call: "dpshrink:fit_npmle", options: {grid: 300, solver: conic}, label: NPMLE (conic)}
  # In R. Each is left out where R or its package is absent.
  ashr: {script: scripts/peers/ashr.R, label: ashr}
  mixsqp: {script: scripts/peers/mixsqp.R, label: mixsqp}
  nimble: {script: scripts/peers/nimble.R, label: nimble}

metrics:
  converged: {call: "dpshrink.study.metrics:converged"}
  coverage: {call: "dpshrink.study.metrics:coverage"}
  hellinger: {call: "dpshrink.study.metrics:hellinger"}
  error: {call: "dpshrink.study.benchmark:numerical_error"}

datasets:
  example: {path: config/example.csv, estimate: lift, se: lift_se, methods: [smooth-dp, dp, npmle]}

# How figures and tables write an axis, a measure or a value. A study may add its own.
words:
  loss: summed squared error
  regret: regret in summed squared error
  cpu_seconds: CPU seconds
  error: numerical error
  coverage: coverage, all
  top_coverage: coverage, top 5%
  width: width, all
  top_width: width, top 5%
  nonzero: nonzero means
  signal: μ
  shape: means
  fixed: fixed means
  drawn: drawn means
  se_ratio: standard errors
  se_ratio=1: equal se
  se_ratio=10: tenfold range of se
  0.5pc-at-3: 0.5% at 3
  0.5pc-at-7: 0.5% at 7
  5pc-at-4: 5% at 4
  50pc-at-5: 50% at 5
  narrow-normal: narrow normal
  spike-slab: spike and slab
  clipped-t3: clipped t₃
  t2: t₂
  far-normal: normal around 500
  far-groups: three distant groups

studies:
  table1:
    scenario: sparse
    grid: {n: [1000], nonzero: [5, 50, 500], signal: [3, 4, 5, 7]}
    methods: [bnp, bnp_atoms, npmle, oracle]
    replicates: 100
    metrics: [converged]
    tables:
      table1:
        call: "dpshrink.figures.tables:beside_paper"
        options: {measures: {loss: Loss, regret: Regret}}
        caption: >-
          Table 1 of the paper. Loss is the summed squared error, and regret the loss minus the oracle's on the same
          data. Monte Carlo standard errors are in parentheses.
      table1_compact:
        call: "dpshrink.figures.tables:compact"
        options: {titles: {bnp: BNP, npmle: NPMLE, oracle: Oracle}}
        caption: Table 1 in the paper's own form. Summed squared error at n = 1,000, averaged over the replicates.
      table1_differences:
        call: "dpshrink.figures.tables:differences"
        options: {versus: npmle}
        caption: >-
          Each method's summed squared error minus the NPMLE's on the same data, with the standard error of that
          paired difference.
      table2:
        call: "dpshrink.figures.tables:beside_paper"
        options: {measures: {cpu_seconds: Seconds}}
        caption: >-
          Table 2 of the paper. CPU seconds of one estimator call, warmed up, on one thread, with standard errors.
          The paper's wall times are from another machine.
    figures:
      table1_regret:
        call: "dpshrink.figures.comparisons:lines"
        options: {x: signal, measure: regret, columns: nonzero}
        caption: >-
          Regret against the separable oracle in the cells of Table 1. Bands span two standard errors each way. The two
          samplers compute the same posterior, so their lines coincide.
      table1_timing:
        call: "dpshrink.figures.comparisons:lines"
        options: {x: signal, measure: cpu_seconds, columns: nonzero, log: true}
        caption: CPU seconds of one estimator call in the cells of Table 1, warmed up, on one thread.

  regret:
    scenario: from_prior
    grid:
      - {n: [30, 100, 300, 1000, 3000, 10000], shape: &shapes [sparse, two-point, smooth], setting: &settings [fixed, drawn]}
      - {n: [100000], shape: *shapes, setting: *settings, replicates: 30}
      - {n: [1000000], shape: *shapes, setting: *settings, replicates: 12}
    methods: [dp_alpha_1, dp, smooth_dp, npmle_free, james_stein, james_stein_plus, z]
    replicates: 80
    replicates_per_job: 80
    metrics: [converged]
    figures:
      regret:
        call: "dpshrink.figures.rates:regret"
        caption: >-
          Theorems 1.2, 3.1 and 4.1, which cover the DP with a fixed α, here 1; "DP" has the paper's hyperprior on α.
          Root mean squared error minus the oracle's, for fixed means against the separable oracle and for drawn means
          against the Bayes rule. Bands span two standard errors each way. Slopes are fitted from n = 1,000. The thin
          black line shows the shape of the bound, not its constant.
      regret_summed:
        call: "dpshrink.figures.rates:regret"
        options: {summed: true}
        caption: The same regret in summed squared error. A flat line is the parametric rate.
    tables:
      regret_slopes:
        call: "dpshrink.figures.rates:regret_slopes"
        caption: Slopes of log regret (in root mean squared error) on log n, from n = 1,000, with standard errors.

  contraction:
    scenario: from_prior
    grid:
      - {n: [100, 1000, 10000], shape: *shapes, setting: *settings}
      - {n: [100000], shape: *shapes, setting: *settings, replicates: 12}
    methods: [dp_alpha_1, dp, npmle_free]
    replicates: 30
    replicates_per_job: 30
    metrics: [hellinger]
    figures:
      contraction:
        call: "dpshrink.figures.rates:contraction"
        caption: >-
          Theorems 3.6 and 4.9, which cover the DP with a fixed α, here 1; "DP" has the paper's hyperprior on α. The
          Hellinger distance from the true marginal density, for posterior draws, their mean and the NPMLE. The thin
          black line shows the shape of the bound, not its constant.

  oracles:
    scenario: two_valued
    grid: {n: [10, 30, 100, 300, 1000, 3000], share: [0.1, 0.5], signal: [2, 4]}
    methods: [equivariant]
    replicates: 200
    replicates_per_job: 200
    words: {share=0.1: 10% nonzero, share=0.5: 50% nonzero}
    figures:
      oracles:
        call: "dpshrink.figures.rates:oracle_gap"
        caption: >-
          Theorem 4.7. The separable oracle's risk minus the permutation-equivariant oracle's, when a share of the
          means is at μ and the rest at 0. The thin black line shows the shape of the bound.

  staircase:
    scenario: sparse
    grid: {n: [1000], nonzero: [5, 50, 500], signal: [3, 4, 5, 7]}
    methods: [oracle, npmle, dp_alpha_1, dp_alpha_mle, dp]
    replicates: 100
    replicates_per_job: 50
    tables:
      staircase:
        call: "dpshrink.figures.tables:by_method"
        options: {titles: {oracle: B, npmle: EB, dp_alpha_1: BB, dp_alpha_mle: EBB, dp: BBB}, total_of_first: 12}
        caption: >-
          Section 5, Good's staircase: regret in the cells of Table 1. B knows the means' distribution, so its regret
          is 0. EB is the NPMLE, BB the DP with α = 1, EBB the DP with α by marginal likelihood, and BBB the DP with the
          paper's hyperprior.

  admissibility:
    scenario: pair
    grid: {gap: [0, 1, 2, 3, 4, 5, 6, 8]}
    methods: [npmle_free, dp_exact, z]
    replicates: 1500
    replicates_per_job: 500
    figures:
      admissibility:
        call: "dpshrink.figures.admissibility:two_units"
        caption: >-
          Propositions 3.5 and 4.4, at n = 2. Left: the NPMLE's rule is flat on the set (11) and has a kink at its edge,
          while the DP's (α = 1, computed exactly) is smooth. Right: their risks. Neither lies below the other everywhere.

  coverage:
    scenario: from_prior
    grid: {n: [1000], shape: [sparse, two-point, spike-slab, bimodal, smooth], setting: [drawn]}
    methods: [dp, smooth_dp, npmle_free]
    replicates: 100
    replicates_per_job: 50
    metrics: [coverage]
    figures:
      coverage:
        call: "dpshrink.figures.comparisons:dots"
        options:
          measures: &coverage_measures [coverage, top_coverage, width, top_width]
          marks: {coverage: 0.95, top_coverage: 0.95}
        caption: Coverage and width of 95% intervals at n = 1,000, over all units and over the top 5% by z.
    tables:
      coverage_table:
        call: "dpshrink.figures.tables:by_measure"
        options: {measures: *coverage_measures}
        caption: Coverage and width of 95% intervals at n = 1,000, with standard errors.

  accuracy:
    scenario: assorted
    grid:
      - shape: [0.5pc-at-3, 0.5pc-at-7, 5pc-at-4, 50pc-at-5, narrow-normal, normal, spike-slab, clipped-t3, uniform,
                exponential, bimodal]
        n: [1000]
        se_ratio: [1]
        replicates: 200
      - {shape: [normal, spike-slab, lognormal], n: [1000], se_ratio: [10], replicates: 40}
      - {shape: [t2, lognormal, far-normal, far-groups], n: [1000], se_ratio: [1], replicates: 40}
      - {shape: [5pc-at-4, normal, bimodal], n: [20, 100], se_ratio: [1]}
      - {shape: [5pc-at-4, normal, t2], n: [100000], se_ratio: [1], replicates: 8}
    methods: [npmle_free, dp_free, smooth_dp, normal]
    replicates: 100
    replicates_per_job: 100
    metrics: [converged, coverage]
    figures:
      accuracy:
        call: "dpshrink.figures.comparisons:dots"
        options: {measures: [regret], log: true}
        caption: Regret against the separable oracle, with every method given nothing but the data.
    tables:
      accuracy_regret:
        call: "dpshrink.figures.tables:by_method"
        options: {total_of_first: 11}
        caption: Regret against the separable oracle, in summed squared error, with standard errors.
      accuracy_coverage:
        call: "dpshrink.figures.tables:by_method"
        options: {measure: coverage}
        caption: The share of 95% intervals that hold their mean, with standard errors.
      accuracy_time:
        call: "dpshrink.figures.tables:by_method"
        options: {measure: cpu_seconds}
        caption: CPU seconds of one call, with standard errors.

  speed:
    scenario: two_valued
    grid:
      - {n: [100, 1000, 10000, 100000], share: [0.05], signal: [4]}
      - {n: [1000000, 10000000], share: [0.05], signal: [4], methods: [bnp_atoms, smooth_dp, npmle], replicates: 3}
      - {n: [100, 1000], share: [0.05], signal: [4], methods: [conic]}
      - {n: [1000], share: [0.05], signal: [4], methods: [nimble], replicates: 3}
      - n: [1000]
        share: [0.05]
        signal: [4]
        methods: [bnp_short, bnp_long, atoms_loose, atoms_tight, smooth_loose, smooth_tight]
    methods: [bnp, bnp_atoms, smooth_dp, npmle, mixsqp]
    replicates: 5
    replicates_per_job: 5
    metrics: [error]
    words:
      bnp: DP (Gibbs), 10,000 sweeps
      bnp_short: DP (Gibbs), 1,000 sweeps
      bnp_long: DP (Gibbs), 100,000 sweeps
      bnp_atoms: DP (atoms)
      atoms_loose: DP (atoms), tolerance 0.1
      atoms_tight: DP (atoms), tolerance 0.0005
      smooth_dp: Smooth DP
      smooth_loose: Smooth DP, tolerance 0.1
      smooth_tight: Smooth DP, tolerance 0.0005
      npmle: NPMLE
      conic: NPMLE (conic)
    figures:
      speed:
        call: "dpshrink.figures.comparisons:speed"
        caption: >-
          CPU seconds on one thread, with 5% of the means at 4. Left: against n, at default settings. Right: against
          the summed squared distance from a far more precise solution of each method's own problem.
    tables:
      speed_table:
        call: "dpshrink.figures.tables:by_measure"
        options: {measures: [cpu_seconds, error], stubs: name}
        caption: CPU seconds on one thread, with 5% of the means at 4, and numerical error, with standard errors.
