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
  with_nulls: {call: "dpshrink.study.real_scenarios:with_nulls"}
  narrow: {call: "dpshrink.study.real_scenarios:narrow"}
  estimated_se: {call: "dpshrink.study.real_scenarios:estimated_se"}
  counts: {call: "dpshrink.study.real_scenarios:counts"}
  following_se: {call: "dpshrink.study.real_scenarios:following_se"}
  any_design: {call: "dpshrink.study.dependence:any_design"}
  kept_rows: {call: "dpshrink.study.selected_rows:kept_rows"}
  several_outcomes: {call: "dpshrink.study.joint:several_outcomes"}
  for_timing: {call: "dpshrink.study.real_scenarios:for_timing"}
  public: {call: "dpshrink.study.public_data:public", requires: "dpshrink.study.public_data:missing", files:
    [public_data/brown_2005.csv, public_data/efron_morris_1970.csv, public_data/chetty_hendren_covariates.csv, public_data/golden_spike.csv]}

methods:
  # The paper's three. It does not give its NPMLE's grid; 300 points is our choice.
  bnp: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: gibbs}, label: DP (Gibbs)}
  npmle: {call: "dpshrink:fit_npmle", options: {grid: 300, selection: "off"}, label: NPMLE}
  oracle: {call: "dpshrink:separable_oracle", label: Oracle}
  # The paper's model, by other samplers or with other choices of α
  bnp_atoms: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: atoms, selection: "off"}, label: DP (atoms)}
  dp: {call: "dpshrink:fit_dp", options: {support: [-10, 10], selection: "off"}, label: DP}
  dp_alpha_1: {call: "dpshrink:fit_dp", options: {support: [-10, 10], alpha: 1, selection: "off"}, label: DP with α = 1}
  dp_alpha_mle: {call: "dpshrink:fit_dp", options: {support: [-10, 10], alpha: mle, selection: "off"}, label: DP with fitted α}
  dp_exact: {call: "dpshrink:exact_dp", options: {support: [-10, 10], alpha: 1}, label: DP}
  # With the model's own intervals
  dp_paper: {call: "dpshrink:fit_dp", options: {support: [-10, 10], calibrate: false, selection: "off"}, label: "DP, the paper's"}
  npmle_plug_in: {call: "dpshrink:fit_npmle", options: {calibrate: false, selection: "off"}, label: "NPMLE, plug-in"}
  # With nothing given but the data
  dp_free: {call: "dpshrink:fit_dp", label: DP}
  smooth_dp: {call: "dpshrink:fit_smooth_dp", label: Smooth DP}
  npmle_free: {call: "dpshrink:fit_npmle", label: NPMLE}
  normal: {call: "dpshrink:fit_normal", label: Normal prior}
  james_stein: {call: "dpshrink:james_stein", label: James-Stein}
  james_stein_plus: {call: "dpshrink:james_stein", options: {positive_part: true}, label: James-Stein+}
  z: {call: "dpshrink.study.baselines:unshrunk", label: Z}
  equivariant: {call: "dpshrink:equivariant_oracle", label: Equivariant oracle}
  # What users would otherwise do
  common: {call: "dpshrink:fit_smooth_dp", options: {se_dependence: "off", covariates: null}, label: One common prior}
  vouched: {call: "dpshrink:fit_smooth_dp", options: {se_dependence: "on"}, label: "Smooth DP, se vouched for"}
  naive: {call: "dpshrink:fit_smooth_dp", options: {selection: "off"}, label: Without correction}
  told: {call: "dpshrink:fit_smooth_dp", options: {selection: {p: 0.05}}, label: "Smooth DP, told the cut"}
  known_se: {call: "dpshrink.study.baselines:ignoring_df", label: Smooth DP without df}
  moderated_t: {call: "dpshrink.study.baselines:moderated_t", label: Moderated t}
  moderated_ranking: {call: "dpshrink.study.baselines:moderated_ranking", label: Moderated t}
  conjugate: {call: "dpshrink.study.baselines:conjugate", label: Conjugate prior}
  # For several outcomes
  together: {call: "dpshrink.study.joint:together", label: Joint}
  apart: {call: "dpshrink.study.joint:apart", label: Each outcome apart}
  # For the studies of time
  whole: {call: "dpshrink.study.benchmark:whole_answer", label: Smooth DP}
  with_intervals: {call: "dpshrink.study.benchmark:with_intervals", label: Smooth DP with intervals}
  bnp_short: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: gibbs, burn_in: 200, sweeps: 1000}, label: DP (Gibbs)}
  bnp_long: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: gibbs, sweeps: 100000}, label: DP (Gibbs)}
  atoms_loose: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: atoms, tolerance: 0.1}, label: DP (atoms)}
  atoms_tight: {call: "dpshrink:fit_dp", options: {support: [-10, 10], sampler: atoms, tolerance: 0.0005}, label: DP (atoms)}
  smooth_loose: {call: "dpshrink:fit_smooth_dp", options: {tolerance: 0.1}, label: Smooth DP}
  smooth_tight: {call: "dpshrink:fit_smooth_dp", options: {tolerance: 0.0005}, label: Smooth DP}
  conic: {call: "dpshrink:fit_npmle", options: {grid: 300, solver: conic}, label: NPMLE (conic)}
  # In R, at each setting that suits some job. Each is left out where R or its package is absent.
  ashr: {script: scripts/peers/ashr.R, label: ashr}
  ashr_normal: {script: scripts/peers/ashr.R, options: {components: normal}, label: "ashr, normal"}
  ashr_half: {script: scripts/peers/ashr.R, options: {components: halfuniform}, label: "ashr, half-uniform"}
  ashr_mode: {script: scripts/peers/ashr.R, options: {components: normal, mode: estimate}, label: "ashr, normal, free mode"}
  ashr_moderated: {script: scripts/peers/ashr.R, options: {moderate: true}, label: "ashr, moderated se"}
  mashr: {script: scripts/peers/mashr.R, label: mashr}
  mixsqp: {script: scripts/peers/mixsqp.R, label: mixsqp}
  selmodel: {script: scripts/peers/selmodel.R, label: selmodel}
  nimble: {script: scripts/peers/nimble.R, label: nimble}

metrics:
  converged: {call: "dpshrink.study.metrics:converged"}
  coverage: {call: "dpshrink.study.metrics:coverage"}
  coverage_by_se: {call: "dpshrink.study.metrics:coverage_by_se"}
  signs: {call: "dpshrink.study.metrics:signs"}
  signs_by_outcome: {call: "dpshrink.study.joint:signs_by_outcome"}
  dependence: {call: "dpshrink.study.metrics:dependence"}
  selection: {call: "dpshrink.study.metrics:selection"}
  hellinger: {call: "dpshrink.study.metrics:hellinger"}
  error: {call: "dpshrink.study.benchmark:numerical_error"}
  held_out: {call: "dpshrink.study.public_data:held_out_error"}
  ranking: {call: "dpshrink.study.public_data:ranking"}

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
  false_signs: false sign rate
  distance: regret
  loss_ratio: loss over the oracle's
  se_ratio=30: thirtyfold range of se
  student: estimated se
  poisson: Poisson
  two-groups: two groups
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
  nulls-and-slab: nulls and a smooth slab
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
        options: {measures: {cpu_seconds: Seconds}, ratio: [bnp, npmle]}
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
      - {n: [30, 100, 300, 1000, 10000], shape: &shapes [sparse, two-point, smooth], setting: &settings [fixed, drawn]}
      - {n: [100000], shape: *shapes, setting: *settings, replicates: 20}
      - {n: [1000000], shape: *shapes, setting: [drawn], replicates: 10}  # for fixed means, the noise would swamp it
    methods: [dp_alpha_1, dp, smooth_dp, npmle_free, james_stein, james_stein_plus, z]
    replicates: 40
    replicates_per_job: 40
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
        methods: &nonparametric [dp_alpha_1, dp, smooth_dp, npmle_free]
        caption: >-
          The same regret in summed squared error, for the nonparametric methods. A flat line is the parametric rate.
    tables:
      regret_table:
        call: "dpshrink.figures.rates:regret_table"
        methods: *nonparametric
        caption: Regret in summed squared error, with standard errors.
      regret_slopes:
        call: "dpshrink.figures.rates:regret_slopes"
        caption: Slopes of log regret (in root mean squared error) on log n, from n = 1,000, with standard errors.

  contraction:
    scenario: from_prior
    grid:
      - {n: [100, 1000, 10000], shape: *shapes, setting: *settings}
      - {n: [100000], shape: *shapes, setting: *settings, replicates: 4}
    methods: [dp_alpha_1, dp, npmle_free]
    replicates: 12
    replicates_per_job: 12
    metrics: [hellinger]
    figures:
      contraction:
        call: "dpshrink.figures.rates:contraction"
        caption: >-
          Theorems 3.6 and 4.9, which cover the DP with a fixed α, here 1; "DP" has the paper's hyperprior on α. The
          Hellinger distance from the true marginal density, for posterior draws, their mean and the NPMLE. The thin
          black line shows the shape of the bound, not its constant.
    tables:
      contraction_table:
        call: "dpshrink.figures.pooled:table"
        options: {by: [shape, n], measures: {hellinger: estimate, hellinger_draws: posterior draws}}
        caption: The Hellinger distance from the true marginal density, averaged over fixed and drawn means.

  oracles:
    scenario: two_valued
    grid: {n: [10, 30, 100, 300, 1000, 3000], share: [0.1, 0.5], signal: [2, 4]}
    methods: [equivariant]
    replicates: 100
    replicates_per_job: 100
    words: {share=0.1: 10% nonzero, share=0.5: 50% nonzero}
    figures:
      oracles:
        call: "dpshrink.figures.rates:oracle_gap"
        caption: >-
          Theorem 4.7. The separable oracle's risk minus the permutation-equivariant oracle's, when a share of the
          means is at μ and the rest at 0. The thin black line shows the shape of the bound.
    tables:
      oracles_table:
        call: "dpshrink.figures.tables:by_measure"
        options: {measures: {distance: gap in summed squared error}}
        caption: The separable oracle's risk minus the permutation-equivariant oracle's, with standard errors.

  staircase:
    scenario: sparse
    grid: {n: [1000], nonzero: [5, 50, 500], signal: [3, 4, 5, 7]}
    methods: [oracle, npmle, dp_alpha_1, dp_alpha_mle, dp]
    replicates: 40
    replicates_per_job: 40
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
    replicates: 1000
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
    methods: [dp_paper, npmle_plug_in, dp, npmle_free, smooth_dp]
    replicates: 25
    replicates_per_job: 25
    metrics: [coverage]
    figures:
      coverage:
        call: "dpshrink.figures.comparisons:dots"
        options:
          measures: &coverage_measures [coverage, top_coverage, width, top_width]
          marks: {coverage: 0.95, top_coverage: 0.95}
        caption: >-
          Coverage and width of 95% intervals at n = 1,000, over all units and over the top 5% by z. The first two are
          the models' own intervals, and the others are the defaults.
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
      - {shape: [normal, spike-slab, lognormal], n: [1000], se_ratio: [10], replicates: 15}
      - {shape: [t2, lognormal, far-normal, far-groups], n: [1000], se_ratio: [1], replicates: 15}
      - {shape: [5pc-at-4, normal, bimodal], n: [20, 100], se_ratio: [1]}
      - {shape: [5pc-at-4, normal, t2], n: [100000], se_ratio: [1], replicates: 10}
    methods: [npmle_free, dp_free, smooth_dp, normal]
    replicates: 50
    replicates_per_job: 50
    metrics: [converged]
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
      accuracy_differences:
        call: "dpshrink.figures.tables:differences"
        options: {versus: npmle_free}
        methods: [npmle_free, smooth_dp]
        caption: The smooth DP's summed squared error minus the NPMLE's on the same data, with standard errors.
      accuracy_time:
        call: "dpshrink.figures.tables:by_method"
        options: {measure: cpu_seconds}
        caption: CPU seconds of one call, with standard errors.

  calibration:
    scenario: with_nulls
    grid:
      - &stephens
        {n: [10, 100, 1000], shape: [spiky, near-normal, flat-top, skew, big-normal, bimodal], nulls: [0, 0.5, 0.9], se_ratio: [1, 10], bias: [0]}
      - &all_null {n: [10, 100, 1000], shape: [big-normal], nulls: [1], se_ratio: [1, 10], bias: [0], replicates: 50}
      - &one_sided {n: [10, 100, 1000], shape: [exponential, positive-normal], nulls: [0.8], se_ratio: [1, 10], bias: [0], replicates: 20}
      - &biased
        {n: [10, 100, 1000], shape: [big-normal], nulls: [0.95, 1], se_ratio: [1, 10], bias: [0.1], replicates: 20,
         methods: [smooth_dp, ashr, ashr_normal, ashr_half, ashr_mode]}
      - {<<: *stephens, n: [10000], replicates: 2}
      - {<<: *all_null, n: [10000], replicates: 10}
      - {<<: *one_sided, n: [10000], replicates: 4}
      - {<<: *biased, n: [10000], replicates: 4}
      - {<<: *stephens, n: [100000], nulls: [0.9], replicates: 2, methods: [smooth_dp]}
      - {<<: *all_null, n: [100000], replicates: 6, methods: [smooth_dp]}
      - {<<: *one_sided, n: [100000], replicates: 2, methods: [smooth_dp]}
      - {<<: *biased, n: [100000], replicates: 4, methods: [smooth_dp]}
      - {<<: *stephens, n: [1000], replicates: 2, methods: [dp_free, npmle_free]}
    methods: [smooth_dp, ashr, ashr_normal, ashr_half]
    replicates: 12
    replicates_per_job: 50
    metrics: [signs, coverage]
    words:
      nulls: share of nulls
      nulls=0: no nulls
      nulls=0.5: 50% null
      nulls=0.9: 90% null
      nulls=0.95: 95% null
      nulls=1: all null
      nulls=0.8: 80% null, one-sided
      bias=0: none
      bias=0.1: 0.1 se
      coverage: coverage
    figures:
      calibration:
        call: "dpshrink.figures.pooled:panels"
        options: &calibration_panels
          {x: n, columns: nulls, measures: [false_signs, coverage, distance], log: [distance], marks: &levels {false_signs: 0.05, coverage: 0.95}}
        methods: &with_ashr [smooth_dp, ashr, ashr_normal, ashr_half, ashr_mode]
        where: {bias: 0}
        caption: >-
          The share of wrong signs among the units selected at a nominal 5%, where a true 0 counts as wrong; the coverage
          of 95% intervals; and regret against the true prior's Bayes rule. Each is averaged over shapes of effects and
          over equal and unequal se. Bands span two standard errors each way.
      calibration_biased:
        call: "dpshrink.figures.pooled:panels"
        options: *calibration_panels
        where: {bias: 0.1, n: [100, 1000, 10000, 100000]}
        caption: The same from n = 100, when every estimate is biased by a tenth of its se.
    tables:
      calibration_table:
        call: "dpshrink.figures.pooled:table"
        options: {by: [bias, nulls, n], measures: [false_signs, discoveries, coverage, distance]}
        caption: Signs at a nominal 5%, 95% intervals and regret, averaged over shapes and se, with standard errors.
      calibration_best:
        call: "dpshrink.figures.pooled:against_best"
        options: {by: [bias, nulls, n], ours: smooth_dp, measures: [discoveries, distance], more_is_better: [discoveries]}
        methods: *with_ashr
        caption: >-
          The smooth DP beside ashr at its best setting for each row, averaged over shapes and se, with standard errors.
          The setting with the most discoveries may have more false signs too.

  widths:
    scenario: narrow
    grid:
      - {n: [10, 100, 1000], sd: &widths [0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 3, 10]}
      - {n: [10000], sd: *widths, replicates: 12}
      - {n: [100, 1000], sd: *widths, replicates: 5, methods: [dp_free, npmle_free, dp_paper, npmle_plug_in]}
    methods: [smooth_dp]
    replicates: 40
    replicates_per_job: 100
    metrics: [coverage]
    words: {sd: "sd of the means, in se", coverage: coverage}
    figures:
      widths:
        call: "dpshrink.figures.pooled:panels"
        options: {x: sd, columns: n, measures: [coverage], marks: *levels}
        caption: Coverage of 95% intervals for normal means of any width. Bands span two standard errors each way.
    tables:
      widths_table:
        call: "dpshrink.figures.tables:by_method"
        options: {measure: coverage}
        caption: Coverage of 95% intervals for normal means of any width, with standard errors.

  estimated_se:
    scenario: estimated_se
    grid:
      - &variances {n: [100, 1000], df: [2, 4, 10], variances: [equal, inverse-gamma, lognormal, two-groups], nulls: [0.5, 0.9]}
      - {<<: *variances, n: [10000], df: [4], replicates: 2, methods: [smooth_dp, moderated_t]}
    methods: [smooth_dp, moderated_t, known_se, ashr, ashr_moderated]
    replicates: 6
    replicates_per_job: 6
    metrics: [signs, coverage]
    words: {coverage: coverage}
    figures:
      estimated_se:
        call: "dpshrink.figures.pooled:panels"
        options: {x: n, columns: df, measures: [false_signs, coverage, distance], log: [distance], marks: *levels}
        caption: >-
          Standard errors estimated on 2, 4 and 10 degrees of freedom, averaged over four priors of the variances and two
          shares of nulls. Regret is against the rule that knows both priors. The moderated t selects by
          Benjamini-Hochberg, and does not shrink.
    tables:
      estimated_se_table:
        call: "dpshrink.figures.pooled:table"
        options: {by: [df, n], measures: [false_signs, discoveries, coverage, loss_ratio]}
        caption: Estimated standard errors, averaged over priors of the variances and shares of nulls, with standard errors.
      estimated_se_best:
        call: "dpshrink.figures.pooled:against_best"
        options: {by: [df, n], ours: smooth_dp, measures: [discoveries, distance], more_is_better: [discoveries]}
        methods: [smooth_dp, moderated_t, ashr_moderated]
        where: {n: [100, 1000]}
        caption: >-
          The smooth DP beside the better of the two peers that moderate the se, averaged over priors of the variances and
          shares of nulls, with standard errors.

  counts:
    scenario: counts
    grid:
      - &counts
        {n: [100, 1000], family: [poisson, binomial], shape: [conjugate, two-point, zero-inflated, heavy-tailed], events: [0.1, 1, 10, 10000]}
      - {<<: *counts, n: [10000], events: [1], replicates: 2}
      - {<<: *counts, replicates: 2, methods: [npmle_free, ashr, ashr_half]}
    methods: [smooth_dp, conjugate]
    replicates: 6
    replicates_per_job: 6
    failures: count
    metrics: [signs, coverage, converged]
    words: {events: events a row, coverage: coverage, shape: prior}
    figures:
      counts:
        call: "dpshrink.figures.pooled:panels"
        options: {x: n, columns: events, measures: [false_signs, coverage, distance], log: [distance], marks: *levels}
        caption: >-
          Poisson and binomial counts, averaged over conjugate, two-point, zero-inflated and heavy-tailed priors. Regret is
          against the true prior's Bayes rule, and signs compare with the pooled rate.
    tables:
      counts_table:
        call: "dpshrink.figures.pooled:table"
        options: {by: [family, shape, n], measures: [false_signs, coverage, distance]}
        caption: Counts, averaged over 0.1 to 10,000 events a row, with standard errors.
      counts_best:
        call: "dpshrink.figures.pooled:against_best"
        options: {by: [shape, events], ours: smooth_dp, measures: [distance]}
        where: {n: [100, 1000]}
        caption: >-
          The smooth DP beside the best other method for each row, averaged over Poisson and binomial counts and over
          n = 100 and 1,000, with standard errors.

  dependence:
    scenario: any_design
    grid:
      - &following {n: [1000], design: &trends [none, useless, location, scale, both, curved, curved-growing, covariates], replicates: 20}
      - {<<: *following, n: [100], replicates: 20}
      - {<<: *following, n: [10000], replicates: 2}
      - {n: [100], design: [location, both], replicates: 20, methods: [vouched]}
      - {n: [2000], design: &nulls [nulls-by-covariate, nulls-by-se, nulls-by-categories, nulls-by-exposure], replicates: 12}
      - &traps
        n: [1000]
        design: &no_trend
          [proportions, rates, log-rates, correlations, odds-ratios, relative-lift, exponential-means, log-odds-ratios, cohens-d,
           cohens-d-around-0, survey-totals, se-from-rounded-z, two-decimals, linked-variants, one-row-repeated, skewed-means, lognormal-noise,
           risk-differences, log-risk-ratios, mortality-ratios, variances, correlations-around-0, areas-under-curves,
           se-from-rounded-p, rows-listed-thrice]
        replicates: 8
      - {<<: *traps, n: [100], replicates: 30}
    methods: [smooth_dp, common]
    replicates: 20
    replicates_per_job: 20
    metrics: [signs, coverage_by_se, dependence]
    words:
      none: no dependence
      useless: 20 useless covariates
      both: location and scale
      curved-growing: curved, growing sd
      covariates: 3 of 5 covariates
      coverage: coverage
      nulls-by-covariate: nulls, by a covariate
      nulls-by-se: nulls, by the se
      nulls-by-categories: nulls, by categories
      nulls-by-exposure: nulls, by exposure
      coverage_1: coverage, least se
      coverage_3: coverage, middle se
      coverage_5: coverage, greatest se
      trend: trend used
      trap: se doubted
    figures:
      dependence:
        call: "dpshrink.figures.pooled:dots"
        options: {by: [design], measures: [loss_ratio, coverage_5, false_signs], marks: {loss_ratio: 1, coverage_5: 0.95, false_signs: 0.05}}
        where: {n: [1000, 2000], design: [none, useless, location, scale, both, curved, curved-growing, covariates,
          nulls-by-covariate, nulls-by-se, nulls-by-categories, nulls-by-exposure]}
        methods: [smooth_dp, common]
        caption: >-
          A prior that follows the se and covariates, beside one common prior, for 1,000 rows. In the last four designs the
          share of exact nulls varies, and there are 2,000 rows. The oracle knows the prior.
    tables:
      dependence_table:
        call: "dpshrink.figures.pooled:table"
        options: {by: [design, n], measures: [loss_ratio, coverage, coverage_1, coverage_3, coverage_5, trend, trap]}
        where: {design: *trends}
        caption: A prior that follows the se and covariates, beside one common prior, with standard errors.
      dependence_nulls:
        call: "dpshrink.figures.pooled:table"
        options: {by: [design], measures: [loss_ratio, false_signs, discoveries, coverage]}
        where: {design: *nulls}
        caption: A share of exact nulls that follows a covariate or the precision, in 2,000 rows, with standard errors.
      dependence_harm:
        call: "dpshrink.figures.pooled:table"
        options: {by: [design, n], measures: [loss_ratio, false_signs, coverage, trend, trap]}
        where: {design: *no_trend}
        caption: >-
          Tables whose prior follows nothing, though their se are computed, rounded or repeated as people do it. The oracle is
          the separable one, which takes the se as known.

  selection:
    scenario: kept_rows
    grid:
      - &kept {n: [100], design: [p-0.5, p-0.05, p-5e-8, one-sided, tenth-kept, half-kept, whole, no-zeros, from-10, binomial-from-10]}
      - {<<: *kept, n: [1000], replicates: 12}
      - {n: [10000], design: [p-0.5, p-0.05, p-5e-8, tenth-kept, half-kept], replicates: 2}
      - {n: [100], design: [tenth-kept, half-kept, whole], methods: [told, selmodel]}
      - {n: [1000], design: [tenth-kept, half-kept, whole], methods: [told, selmodel], replicates: 12}
      - {n: [1000], design: [p-0.05, tenth-kept, no-zeros], methods: [dp_free, npmle_free], replicates: 3}
    methods: [smooth_dp, naive]
    replicates: 30
    replicates_per_job: 30
    failures: count
    metrics: [signs, coverage, selection]
    words:
      p-0.5: p < 0.5 only
      p-0.05: p < 0.05 only
      p-5e-8: p < 5e-8 only
      one-sided: p < 0.05 and positive
      tenth-kept: a tenth of p > 0.05
      half-kept: half of p > 0.05
      whole: the whole table
      no-zeros: counts from 1
      from-10: counts from 10
      binomial-from-10: successes from 10
      over_raw: loss over the raw estimates'
      coverage: coverage
    figures:
      selection:
        call: "dpshrink.figures.pooled:dots"
        options: {by: [design], measures: [over_raw, coverage, false_signs], marks: *levels}
        where: {n: 1000}
        methods: [smooth_dp, naive, selmodel]
        caption: >-
          Tables of 1,000 rows that someone kept. The smooth DP has to find the selection itself. metafor's selmodel, with a
          normal prior, is told the cut, and needs rows on both sides of it.
    tables:
      selection_table:
        call: "dpshrink.figures.pooled:table"
        options: {by: [design, n], measures: [over_raw, loss_ratio, coverage, false_signs, discoveries, corrected]}
        caption: Selected rows, with standard errors. The oracle knows the prior of all the rows, seen or not.

  joint:
    scenario: several_outcomes
    grid:
      - {n: [1000], design: [heavy-tails, independent, clusters, some-outcomes, any-outcomes]}
      - {n: [400], design: [one-normal]}
      - {n: [2000], design: [patterns], replicates: 5}
      - n: [30]
        design: [heavy-tails, independent, clusters, some-outcomes, any-outcomes, one-normal, patterns]
        methods: [together]
        replicates: 60
    methods: [together, apart, mashr]
    replicates: 10
    replicates_per_job: 60
    metrics: [signs_by_outcome, coverage]
    words:
      heavy-tails: "4 outcomes, heavy tails"
      independent: "3 outcomes, independent"
      clusters: "2 outcomes, three clusters"
      some-outcomes: "6 outcomes, effects in blocks"
      any-outcomes: "5 outcomes, effects in any subset"
      one-normal: "3 outcomes, one normal"
      patterns: "10 outcomes, four patterns"
      coverage: coverage
    figures:
      joint:
        call: "dpshrink.figures.pooled:dots"
        options: {by: [design], measures: [loss_ratio, false_signs, coverage], marks: {loss_ratio: 1, false_signs: 0.05, coverage: 0.95}}
        where: {n: [400, 1000, 2000]}
        caption: >-
          Several outcomes for each of 400 to 2,000 units. The oracle knows the prior. mashr runs its recommended pipeline
          with the true correlation of the noise, and gives no intervals.
    tables:
      joint_table:
        call: "dpshrink.figures.pooled:table"
        options: {by: [design, n], measures: [loss_ratio, false_signs, discoveries, coverage, cpu_seconds]}
        caption: Several outcomes, with standard errors. Our CPU seconds include the intervals, which mashr does not give.
      joint_differences:
        call: "dpshrink.figures.tables:differences"
        options: {versus: together}
        where: {n: [400, 1000, 2000]}
        caption: Each method's summed squared error minus the joint fit's on the same data, with its standard error.

  real_data:
    scenario: public
    grid:
      - {table: [brown, zones-first, zones-second], covariates: [false]}
      - {table: [brown, zones-first, zones-second], covariates: [true], methods: [smooth_dp, dp_free, npmle_free]}
      - {table: [efron-morris], covariates: [false]}
      - {table: [spike-in], covariates: [false], methods: [smooth_dp, moderated_ranking, ashr_moderated], replicates: 1}
      - {table: [spike-in], covariates: [true], methods: [smooth_dp], replicates: 1}
    methods: [smooth_dp, dp_free, npmle_free, common, ashr_mode]
    replicates: 3
    replicates_per_job: 3
    metrics: [held_out, ranking]
    words:
      brown: Brown (2008)
      efron-morris: Efron and Morris (1975)
      zones-first: Chetty and Hendren (2018), first half
      zones-second: Chetty and Hendren (2018), second half
      covariates=False: "no"
      covariates=True: "yes"
    tables:
      real_data_scores:
        call: "dpshrink.figures.tables:by_method"
        options: {measure: held_out}
        where: {table: [brown, efron-morris, zones-first, zones-second]}
        caption: >-
          Squared error on held-out data, over that of the raw estimates. Replicates differ only in the method's seed, so
          the standard errors leave out the noise of the data.
      real_data_ranking:
        call: "dpshrink.figures.tables:by_measure"
        options:
          measures: {auc_by_size: "AUC, by size", top_by_size: "found, by size", auc_by_lfsr: "AUC, by lfsr", top_by_lfsr: "found, by lfsr"}
        where: {table: spike-in}
        caption: >-
          The spike-in experiment of Choe et al. (2005), ranked by the size of the estimate and by lfsr: the area under the
          ROC curve, and the spiked probes found among the top 1,331.

  speed:
    scenario: for_timing
    grid:
      - &timed
        n: [100, 1000, 10000]
        family: [normal]
        shape: [sparse, nulls-and-slab, smooth, heavy-tailed]
        se_ratio: [1, 30]
        methods: [whole, with_intervals, ashr_normal]
        replicates: 20
      - {<<: *timed, replicates: 5, methods: [npmle_free, mixsqp]}
      - {<<: *timed, n: [100000], replicates: 2, methods: [whole, ashr_normal, npmle_free]}
      - {<<: *timed, n: [1000000], shape: [nulls-and-slab], replicates: 2, methods: [whole, npmle_free]}
      - &others {<<: *timed, n: [1000], family: [student, poisson, binomial], replicates: 3, methods: [whole, ashr]}
      - {<<: *others, n: [100000], shape: [nulls-and-slab], replicates: 1, methods: [whole]}
    methods: [whole, with_intervals, ashr_normal, npmle_free, mixsqp]
    replicates: 5
    replicates_per_job: 5
    figures:
      speed:
        call: "dpshrink.figures.speed:against_n"
        where: {family: normal}
        caption: >-
          CPU seconds on one thread, ours under defaults. The smooth DP and ashr give each unit's mean, sd and local false sign
          rate. The NPMLE and mixsqp give means.
    tables:
      speed_table:
        call: "dpshrink.figures.speed:ratios"
        options: {peers: {whole: [ashr_normal, ashr], npmle_free: mixsqp}}
        caption: >-
          CPU seconds on one thread, and the fastest peer's time over ours. Each range is over equal and unequal se, and over
          four shapes of means; at a family's largest n, only nulls and a smooth slab. Below 1, the peer is faster.

  solvers:
    scenario: two_valued
    grid:
      - {n: [100, 1000, 10000], share: [0.05], signal: [4]}
      - {n: [100000, 1000000], share: [0.05], signal: [4], methods: [bnp_atoms, smooth_dp, npmle], replicates: 2}
      - {n: [100, 1000], share: [0.05], signal: [4], methods: [conic], replicates: 3}
      - {n: [1000], share: [0.05], signal: [4], methods: [nimble], replicates: 2}
      - n: [1000]
        share: [0.05]
        signal: [4]
        methods: [bnp_short, bnp_long, atoms_loose, atoms_tight, smooth_loose, smooth_tight]
        replicates: 3
    methods: [bnp, bnp_atoms, smooth_dp, npmle, mixsqp]
    replicates: 6
    replicates_per_job: 6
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
      solvers:
        call: "dpshrink.figures.comparisons:speed"
        caption: >-
          CPU seconds on one thread, with 5% of the means at 4. Left: against n, at default settings. Right: against
          the summed squared distance from a far more precise solution of each method's own problem.
    tables:
      solvers_table:
        call: "dpshrink.figures.tables:by_measure"
        options: {measures: [cpu_seconds, error], stubs: name}
        caption: CPU seconds on one thread, with 5% of the means at 4, and numerical error, with standard errors.
      solvers_ratios:
        call: "dpshrink.figures.speed:pairs"
        options: {peers: {npmle: [mixsqp, conic], bnp_atoms: [nimble], bnp: [nimble]}}
        where: {n: 1000}
        caption: Other solvers' times over ours for the same problem at n = 1,000, with standard errors.
